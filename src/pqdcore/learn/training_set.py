"""Labelled windows: their checks, the inputs that they imply for a model, and their fit to a trained one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore._utils.checks import real_array
from pqdcore.errors import PQDError
from pqdcore.features.cycles import Deviation, Floats
from pqdcore.features.labels import normal_labels
from pqdcore.io.columns import cell_text
from pqdcore.model import Model
from pqdcore.model.classification import by_channel, require_finite
from pqdcore.model.frozen import MAX_WINDOW_VALUES
from pqdcore.model.input_spec import Input, InputSpec
from pqdcore.recording import Channel
from pqdcore.survey.names import exclusion

MIN_SAMPLES = 8
MAX_CHANNELS = 64
MAX_CLASSES = 200

_SAME_LEVEL = 0.12  # A level within this share of the typical one belongs to the same nominal.
_NEARLY_ALL = 0.85  # The typical level is a nominal if this share of some class's windows has it.
_PER_UNIT_PEAKS = np.sqrt([1, 2])  # Data in per unit has a peak of 1, or an RMS of 1.
_PER_UNIT_TOLERANCE = 0.04  # A typical level within this share of such a peak is taken to be exactly that.
_CALM_SHARE = 0.6  # A window is calm below this share of the deviation in a class's mildest windows.
_BLOCK_WINDOWS = 1024  # So many are measured at a time.


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Checked windows and their labels, whatever they were read from."""

    windows: NDArray[np.floating[Any]]
    """(n, samples) or (n, channels, samples), all finite."""
    labels: NDArray[np.str_]
    """Two classes or more. A fold of a small set may have only one window of a class."""
    groups: NDArray[np.intp]
    """The recording that each window came from. A split keeps each group whole."""
    fs: float
    frequency: float
    channels: tuple[str, ...] = ()
    """Their names, if known."""
    peaks: tuple[float | None, ...] = ()
    """Each channel's nominal peak, where all the windows share one."""
    normal: tuple[str, ...] = ()
    """The labels that mean no disturbance, once training has settled them."""
    notes: tuple[str, ...] = ()
    """What was left out in reading."""

    def rows(self, rows: NDArray[np.intp]) -> "TrainingSet":
        """The set of only the windows with these numbers."""
        return replace(self, windows=self.windows[rows], labels=self.labels[rows], groups=self.groups[rows])


def checked_windows(
    windows: ArrayLike, place: Callable[[int], str] | None = None
) -> NDArray[np.floating[Any]]:
    """`windows` as finite floats of (n, samples) or (n, channels, samples), whatever they came from.

    `place` says where a window is in a table.
    """
    rows = real_array(windows, "windows")
    if rows.ndim not in (2, 3) or not rows.size or rows.shape[-1] < MIN_SAMPLES:
        raise PQDError(
            f"the windows have shape {rows.shape}; give (n, samples) or (n, channels, samples), "
            f"with time on the last axis and {MIN_SAMPLES} samples or more"
        )
    if rows[0].size > MAX_WINDOW_VALUES or rows[0].size > MAX_CHANNELS * rows.shape[-1]:
        raise PQDError(
            f"the windows have shape {rows.shape}; the most is {MAX_CHANNELS} channels and "
            f"{MAX_WINDOW_VALUES:,} values in a window, with time on the last axis"
        )
    rows = np.ascontiguousarray(rows, np.float32 if rows.dtype == np.float32 else np.float64)
    require_finite(rows, place)
    return rows


def checked_names(values: ArrayLike | None, count: int, what: str, each: str = "windows") -> NDArray[np.str_]:
    """Labels, groups or channels as text, one for each of `count`. Whole numbers read as integers."""
    if values is None:
        raise PQDError(f"the {what} are missing; give one for each of the {count} {each}")
    given = np.asarray(values, object)
    if given.shape not in ((count,), (count, 1)):
        got = f"{len(given)} {what}" if given.ndim == 1 else f"{what} of shape {given.shape}"
        raise PQDError(f"got {got} for {count} {each}; give one for each")
    names = [cell_text(value) for value in given.ravel().tolist()]
    if "" in names:
        raise PQDError(f"number {names.index('')} of the {what} is empty or NaN; give one for each")
    return np.array(names, str)


def check_classes(labels: NDArray[np.str_], unit: str) -> None:
    """Refuse labels that cannot be learnt. There is one for each window or recording, as `unit` says."""
    classes, counts = np.unique(labels, return_counts=True)
    if len(classes) < 2:
        raise PQDError(f"there is only one class, {str(classes[0])!r}; give examples of two or more")
    if counts.min() < 2:
        raise PQDError(
            f"the class {str(classes[counts.argmin()])!r} has only one {unit}; "
            "give two or more of each class, or leave it out"
        )
    if len(classes) > MAX_CLASSES:
        raise PQDError(f"there are {len(classes)} classes; the most is {MAX_CLASSES}. Check the labels")


def find_inputs(data: TrainingSet, normal: Sequence[str]) -> tuple[Input, ...]:
    """Each channel's undisturbed level. `data.peaks` overrules what the windows suggest."""
    windows = data.windows.reshape(len(data.windows), -1, data.windows.shape[-1])
    width = round(data.fs / data.frequency)
    ends = np.stack([windows[..., :width], windows[..., -width:]]).astype(np.float64)
    # The levels are (channels, windows, ends).
    levels = np.sqrt(2 * (ends * ends).mean(axis=3)).transpose(2, 1, 0) + 1e-30
    healthy = np.isin(data.labels, normal)
    rows = healthy if healthy.any() else ~healthy
    typical = np.median(levels[:, rows, 0], axis=1)
    # Unnamed channels pass for phase voltages if they are few, and of one size.
    alike = len(typical) <= 3 and typical.max() < 2 * typical.min()
    inputs = []
    for row, level in enumerate(levels):
        name = data.channels[row] if data.channels else ""
        may_be_voltage = not exclusion(Channel(name))
        peak = data.peaks[row] if data.peaks else None
        if peak is None and may_be_voltage:
            peak = _nominal(level[rows], data.labels[rows], typical[row])
        if peak:
            low = high = peak
        else:
            # The two ends must differ, because equal ends would state a nominal.
            low, high = (np.quantile(level[:, 0], [0.05, 0.95]) * [1, 1.001]).tolist()
        inputs.append(Input(name, may_be_voltage and bool(name or alike), low, high))
    return tuple(inputs)


def find_input_spec(data: TrainingSet, inputs: tuple[Input, ...], normal: tuple[str, ...]) -> InputSpec:
    """Where the disturbances of `data` begin and how mild they get, leaving out the `normal` labels."""
    windows = data.windows.reshape(len(data.windows), len(inputs), -1)
    peaks = [channel.peak for channel in inputs]
    blocks = (windows[start : start + _BLOCK_WINDOWS] for start in range(0, len(windows), _BLOCK_WINDOWS))
    found = (Deviation.of(block, data.fs / data.frequency, peaks) for block in blocks)
    # The columns are each window's greatest change, its greatest size and its onset.
    table = np.vstack([np.column_stack([deviation.measures, deviation.spans[:, 0]]) for deviation in found])
    onsets = table[(table[:, 0] > 0) & ~np.isin(data.labels, normal), 2]
    early, usual, late = np.quantile(onsets, [0.1, 0.5, 0.9]).tolist() if len(onsets) else (0, 0.5, 1)
    floors = {}
    for label in np.setdiff1d(data.labels, normal).tolist():
        change, size = np.quantile(table[data.labels == label, :2], 0.05, axis=0, method="higher").tolist()
        floors[label] = _CALM_SHARE * change, _CALM_SHARE * size
    return InputSpec(inputs, normal, (usual, (late - early) / 2), floors)


def _nominal(ends: Floats, labels: NDArray[np.str_], typical: float) -> float | None:
    """The typical level, if nearly all windows of some class open or close at it."""
    near = (abs(ends / typical - 1) < _SAME_LEVEL).max(axis=1)
    is_dead = typical < 1e-20
    if is_dead or not any(near[labels == label].mean() >= _NEARLY_ALL for label in np.unique(labels)):
        return None
    for peak in _PER_UNIT_PEAKS:
        if abs(typical / peak - 1) < _PER_UNIT_TOLERANCE:
            return float(peak)
    return float(typical)


def windows_as_trained(model: Model, data: TrainingSet, nominal: float | None) -> NDArray[np.floating[Any]]:
    """(n, channels, samples) in the model's order of channels and, given their `nominal`, in its scale."""
    input_spec = model.input_spec or InputSpec()
    windows = by_channel(model, data.windows)
    names = [name.lower() for name in data.channels]
    wanted = [one.name.lower() for one in input_spec.inputs]
    if names != wanted and sorted(names) == sorted(wanted):
        windows = windows[:, [names.index(name) for name in wanted]]
    return input_spec.in_own_unit(windows, nominal, data.fs / data.frequency)


def labels_as_trained(model: Model, labels: NDArray[np.str_]) -> NDArray[np.str_]:
    """The labels in the model's spelling: "Harmonics + sag" is its "sag+harmonics", and "OK" its "normal"."""
    classes, index = np.unique(labels, return_inverse=True)
    mixtures = [
        "+".join(name for name in model.components if name in _parts(one)) for one in classes.tolist()
    ]
    spelling = {}
    for normal in (model.input_spec or InputSpec()).normal[:1]:
        spelling = {_parts(label): normal for label in normal_labels(classes.tolist(), None)}
    spelling |= {_parts(label): label for label in (*mixtures, *model.labels)}
    own = [one if one in model.labels else spelling.get(_parts(one), one) for one in classes.tolist()]
    return np.array(own)[index]


def _parts(label: str) -> tuple[str, ...]:
    return tuple(sorted(part.strip() for part in label.lower().split("+")))
