"""Labels for a batch of windows of any rate, length and scale."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore._utils.checks import MIN_CYCLES, check_rate, real_array, require_positive, require_workers
from pqdcore._utils.parallel import run_blocks
from pqdcore.dsp.windows import SHORTEST, complete, fitting, prolonged, resampled
from pqdcore.errors import PQDError
from pqdcore.features.cycles import MAX_FREQUENCY_ERROR
from pqdcore.features.labels import NORMAL, NOT_MAINS, components_of
from pqdcore.model.frozen import Model, ModelLike, model_for
from pqdcore.model.input_spec import InputSpec
from pqdcore.recording import SYSTEMS
from pqdcore.survey.excerpts import MAX_VALUE, Excerpts
from pqdcore.survey.frequency import SEARCH, mains_frequency, system_frequency

if TYPE_CHECKING:
    from pqdcore.synth import LabelledSet

SPARE_SHARE = 0.01  # A remainder of this share of the model's window is not worth another piece.
SURVEYED_WINDOWS = 32  # So many are enough to tell 50 Hz from 60 Hz.

_BLOCK_VALUES = 1 << 18


def classify(
    windows: ArrayLike | LabelledSet,
    *,
    fs: float | None = None,
    frequency: float | None = None,
    nominal: float | None = None,
    model: ModelLike = None,
    workers: int = 1,
) -> NDArray[np.str_]:
    """Name the disturbances in each window of a batch.

    Parameters
    ----------
    windows : array of (n, samples) or (samples,), or a generated set
        Voltage, at least 2.5 cycles long. A trained model needs at least half of its own window. A model of
        several channels takes (n, channels, samples).
    fs : float, optional
        The sample rate, in hertz. By default it is the model's: 6400 for the bundled one.
    frequency : float, optional
        The power frequency, in hertz. The wave may be 3 % off it. If `fs` is given, the default is 50 or 60,
        whichever fits the windows. Otherwise it is the model's.
    nominal : float, optional
        The RMS of healthy voltage, in the windows' unit. By default the windows are in the model's unit,
        which for the bundled one is a nominal peak of 1. If they are over 3 times that, or under a twentieth
        of it, the nominal is guessed with a warning: it is the median RMS of all their first and last cycles.
        Windows that lie wholly in a sag or a swell may then pass for normal.
    model : Model, path or fitted scikit-learn classifier, optional
        By default, the bundled model.
    workers : int
        Threads.

    Returns
    -------
    array of n labels
        The bundled model gives "normal", "not_mains", or any components joined by "+". Another model gives
        one of its classes. There are no grades; `Model.grades` gives those.

    Notes
    -----
    A window that is shorter than the model's is filled by repeating a cycle. A longer one is cut into
    overlapping pieces. The bundled model then names every component of any piece, and another model names
    the disturbed class that most pieces have.

    Examples
    --------
    >>> t = np.arange(2000) / 10000
    >>> wave = 170 * np.sin(2 * np.pi * 60 * t) * np.where(abs(t - 0.1) < 0.04, 0.5, 1)
    >>> classify([wave], fs=10000, frequency=60, nominal=120.0).tolist()
    ['sag']
    """
    given: Any = windows
    # Only a generated set has this attribute. Importing its class would slow every start.
    if hasattr(given, "doubtful"):
        fs = fs or given.fs
        frequency = frequency or given.frequency
        given = given.windows
    rows = real_array(given, "windows")
    model, as_fitted = model_for(model, rows.shape[1:] or rows.shape)
    rows = by_channel(model, rows)
    if as_fitted and nominal is None:
        return model.classify_as_given(rows.reshape(-1, *model.shape), workers)[0]
    fs, frequency = rate_and_frequency(rows, fs, frequency, model)
    samples_per_cycle = model.samples_per_cycle if as_fitted else fs / frequency
    spec = model.input_spec or InputSpec()
    try:
        rows = spec.in_own_unit(rows, nominal, samples_per_cycle)
    except PQDError:  # Without a nominal, it refuses only voltages in another unit.
        if nominal is not None:
            raise
        guess = _typical_rms(rows, spec, samples_per_cycle)
        rows = spec.in_own_unit(rows, guess, samples_per_cycle)
        warnings.warn(
            f"no nominal is given, so the windows' usual RMS of {guess:.4g} is taken for it, and a sag or a "
            "swell that fills them passes for normal; give the RMS of healthy voltage, as in nominal=230",
            stacklevel=2,
        )
    return labels_of(model, rows, samples_per_cycle, workers)


def labels_of(
    model: Model, rows: NDArray[Any], samples_per_cycle: float, workers: int = 1, *, mixtures: bool = True
) -> NDArray[np.str_]:
    """A label for each of rows (n, channels, samples) in the model's unit, whatever their rate and length.

    Without `mixtures`, the bundled model keeps to its classes where a row fits in its window.
    """
    require_workers(workers)
    own = model.samples_per_cycle
    step = 1.0 if math.isclose(samples_per_cycle, own) else samples_per_cycle / own
    fewest = SHORTEST * model.shape[-1] / own if model.input_spec else MIN_CYCLES
    length = rows.shape[-1]
    cycles = length / samples_per_cycle
    if cycles < fewest:
        raise PQDError(
            f"the windows last {cycles:.3g} cycles; give at least {fewest:.3g}, with time "
            "on the last axis, and check fs"
        )
    labels = np.empty(len(rows), object)

    def run(part: slice) -> None:
        pieces = _pieces(model, rows[part] if step == 1 else resampled(rows[part], step))
        classes, grades = model.classify_as_given(pieces.reshape(-1, *model.shape), 1)
        classes = classes.reshape(len(pieces), -1)
        if model.input_spec:
            labels[part] = _commonest(classes, model.input_spec.normal)
        elif not mixtures and pieces.shape[1] == 1:
            labels[part] = classes[:, 0]
        else:
            labels[part] = _mixtures(model, classes, grades.reshape(*classes.shape, -1))

    size = math.prod(model.shape[:-1]) * max(length, fitting(length, step))
    run_blocks(run, len(rows), block=max(1, _BLOCK_VALUES // size), workers=workers)
    return labels.astype(str)


def by_channel(model: Model, rows: NDArray[Any]) -> NDArray[Any]:
    """The windows as (n, channels, samples), if they are finite and have the model's channels."""
    channels = math.prod(model.shape[:-1])
    lone = channels == 1 and rows.ndim in (1, 2)
    has_channels = rows.ndim in (2, 3) and rows.shape[-2] == channels
    if not (lone or has_channels) or not rows.shape[-1]:
        form = "(n, samples), with each phase as a window" if channels == 1 else f"(n, {channels}, samples)"
        raise PQDError(f"the windows have shape {rows.shape}; give {form}")
    rows = rows.reshape(-1, channels, rows.shape[-1])
    if rows.dtype not in (np.float32, np.float64):
        rows = rows.astype(np.float64)
    require_finite(rows)
    return rows


def require_finite(windows: NDArray[Any], place: Callable[[int], str] | None = None) -> None:
    """Refuse a window that holds NaN or a huge value. `place` says where a window is in a table."""
    axes = tuple(range(1, windows.ndim))
    is_usable = np.maximum(windows.max(axis=axes), -windows.min(axis=axes)) < MAX_VALUE
    if not is_usable.all():
        first = int(is_usable.argmin())
        window = f"the window on {place(first)}" if place else f"window {first}"
        raise PQDError(f"{window} holds NaN, infinity or a value above {MAX_VALUE:g}; remove or repair it")


def rate_and_frequency(
    windows: NDArray[Any], fs: float | None, frequency: float | None, model: Model | None
) -> tuple[float, float]:
    """The sample rate and the power frequency: as given, or else from the windows and their model."""
    if fs is not None:
        fs = require_positive("the sample rate", fs)
        if frequency is None:
            frequency = _found_frequency(windows, fs, model)
    elif model:
        fs = model.fs
        if frequency is None:
            frequency = model.frequency
    else:
        raise PQDError(
            "the windows do not say their sample rate; give it in hertz, as in fs=6400 or --fs 6400"
        )
    check_rate(fs, frequency)
    return fs, float(frequency)


def _found_frequency(windows: NDArray[Any], fs: float, model: Model | None) -> float:
    """50 or 60 Hz. Windows at a model's own rate keep its frequency, unless they show the other system's."""
    if model and not len(windows):
        return model.frequency
    expected = model.frequency if model and fs == model.fs else None
    if expected and expected not in SYSTEMS:
        return expected
    check_rate(fs, min(SYSTEMS))
    some = windows[:: 1 + len(windows) // SURVEYED_WINDOWS].reshape(-1, windows.shape[-1]).astype(np.float64)
    measured = mains_frequency(Excerpts([some], fs, whole=False), *SEARCH)
    nearest = system_frequency(measured, None)
    # A tripped line may ring at any frequency, which says nothing of its system.
    if expected and abs(measured / nearest - 1) > MAX_FREQUENCY_ERROR:
        return expected
    return nearest


def _typical_rms(rows: NDArray[Any], spec: InputSpec, samples_per_cycle: float) -> float:
    """The median RMS of the first and last cycles, since most windows open or close undisturbed."""
    voltages = [channel.voltage for channel in spec.inputs]
    width = round(samples_per_cycle)
    ends = np.stack([rows[:, voltages, :width], rows[:, voltages, -width:]], dtype=np.float64)
    return float(np.sqrt(np.median((ends * ends).mean(axis=-1))))


def _pieces(model: Model, rows: NDArray[Any]) -> NDArray[Any]:
    """(n, pieces, channels, the model's length). Short rows are filled; long ones are cut with overlap."""
    length = model.shape[-1]
    known = rows.shape[-1]
    if known < length:
        if model.input_spec:
            filled = prolonged(rows, length, model.samples_per_cycle)
        else:
            filled = complete(rows[:, 0], length, round(model.samples_per_cycle))
        return filled.reshape(len(rows), 1, -1, length)
    hops = math.ceil(2 * (known / length - 1 - SPARE_SHARE))
    starts = np.linspace(0, known - length, hops + 1).astype(np.intp)
    return np.lib.stride_tricks.sliding_window_view(rows, length, axis=2).swapaxes(1, 2)[:, starts]


def _commonest(classes: NDArray[np.str_], normal: tuple[str, ...]) -> NDArray[np.str_]:
    """For each row of pieces, the disturbed class that most have; a normal one only if all are normal."""
    if classes.shape[1] == 1:
        return classes[:, 0]
    names, index = np.unique(classes, return_inverse=True)
    votes = (index.reshape(*classes.shape, 1) == np.arange(len(names))).sum(axis=1)
    # A normal class counts as half a vote at most, so that any disturbed piece outvotes it.
    best: NDArray[np.intp] = np.where(np.isin(names, normal), np.minimum(votes, 0.5), votes).argmax(axis=1)
    return names[best]


def _mixtures(model: Model, classes: NDArray[np.str_], grades: NDArray[np.float64]) -> NDArray[np.str_]:
    """For each row of pieces, all the components that any shows, spelt as the model's class if it has one."""
    present = grades > model.grade_threshold
    if {"sag", "interruption"} <= set(model.components):
        # A piece that catches only the edge of an interruption sees a sag.
        dead = present[..., model.components.index("interruption")]
        beside = np.pad(dead, ((0, 0), (1, 1)))
        present[..., model.components.index("sag")] &= dead | ~(beside[:, :-2] | beside[:, 2:])
    mixtures, index = np.unique(present.any(axis=1), axis=0, return_inverse=True)
    spelling = {frozenset(components_of(label)): label for label in model.labels}
    spelling[frozenset()] = NORMAL
    found = ([name for name, has in zip(model.components, row, strict=True) if has] for row in mixtures)
    names = np.array([spelling.get(frozenset(parts), "+".join(parts)) for parts in found])[index.ravel()]
    is_not_mains = (classes == NOT_MAINS).any(axis=1) & (names == NORMAL)
    return np.where(is_not_mains, NOT_MAINS, names)
