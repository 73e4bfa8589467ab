"""Labels for a batch of windows of any rate, length and scale."""

from __future__ import annotations

import math
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore._utils.checks import MIN_CYCLES, check_rate, real_array, require_positive, require_workers
from pqdcore._utils.parallel import run_blocks
from pqdcore.dsp.windows import SHORTEST, complete, fitting, prolonged, resampled
from pqdcore.errors import PQDError
from pqdcore.features.labels import NORMAL, NOT_MAINS, components_of
from pqdcore.model.frozen import (
    BUNDLED,
    Classifier,
    Model,
    ModelLike,
    as_model,
    fitted_shape,
    from_estimator,
    load_model,
)
from pqdcore.model.input_spec import InputSpec
from pqdcore.recording import SYSTEMS
from pqdcore.survey.excerpts import MAX_VALUE, Excerpts
from pqdcore.survey.frequency import SEARCH, mains_frequency, system_frequency

if TYPE_CHECKING:
    from pqdcore.synth import LabelledSet

PRESENT_GRADE = 0.5  # A component with a higher grade is named.
# The mixture model saw more mixtures than there are, so it must be surer. Chosen on validation seeds.
MIXTURE_PRESENT_GRADE = 0.75
SPARE_SHARE = 0.01  # of the model's window; no more than this at the end is not worth another piece
SURVEYED_WINDOWS = 32  # are enough to tell 50 Hz from 60 Hz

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
        Voltage, 2.5 cycles or more of it. A trained model needs half of its own window, and one of several
        channels takes (n, channels, samples).
    fs : float, optional
        The sample rate, in hertz. By default it is the model's: 6400 for the bundled one.
    frequency : float, optional
        The system's frequency, in hertz. The wave may be 3 % off it. By default it is 50 or 60, whichever
        fits the windows.
    nominal : float, optional
        The RMS of healthy voltage, in the windows' unit. By default the windows are in the model's unit,
        which for the bundled one is a nominal peak of 1. If they are plainly in another, the median RMS of
        their first and last cycles serves.
    model : Model, path or fitted scikit-learn classifier, optional
        By default, a bundled model that is trained on mixtures of up to three components.
    workers : int
        Threads.

    Returns
    -------
    array of n labels
        The bundled model gives "normal", "not_mains", or any components joined by "+". Another model gives
        one of its classes.

    Examples
    --------
    >>> t = np.arange(2000) / 10000
    >>> wave = 170 * np.sin(2 * np.pi * 60 * t) * np.where(abs(t - 0.1) < 0.04, 0.5, 1)
    >>> classify([wave], fs=10000, frequency=60, nominal=120.0).tolist()
    ['sag']
    """
    given: Any = windows
    if hasattr(given, "doubtful"):  # A generated set. Importing its class would slow every start.
        given, fs, frequency = given.windows, fs or given.fs, frequency or given.frequency
    rows = real_array(given, "windows")
    model, as_fitted = model_for(mixture_model() if model is None else model, rows.shape[1:] or rows.shape)
    rows = by_channel(model, rows)
    if as_fitted and nominal is None:
        return model.classify_as_given(rows.reshape(-1, *model.shape), workers)[0]
    fs = model.fs if fs is None else require_positive("the sample rate", fs)
    if frequency is None:
        frequency = model.frequency if fs == model.fs or not len(rows) else _system_frequency(rows, fs)
    check_rate(fs, frequency)
    cycle = model.fs / model.frequency if as_fitted else fs / frequency
    spec = model.input_spec or InputSpec()
    try:
        rows = spec.in_own_unit(rows, nominal, cycle)
    except PQDError:  # Without a nominal, it refuses only voltages in another unit.
        if nominal is not None:
            raise
        rows = spec.in_own_unit(rows, _typical_rms(rows, spec, cycle), cycle)
    return labels_of(model, rows, cycle, workers)


@cache
def mixture_model() -> Model:
    """The bundled model, trained further on mixtures of up to three components."""
    return load_model(BUNDLED.with_name("mixtures.pqm"))


def model_for(model: ModelLike, shape: tuple[int, ...]) -> tuple[Model, bool]:
    """The model, and whether it is a bare classifier that was fitted on windows of this shape.

    Such a classifier knows neither its rate nor its unit, so it is shown the windows as they are.

    Parameters
    ----------
    model : Model, path or fitted scikit-learn classifier
    shape : tuple of int
        Of one window: (samples,) or (channels, samples).
    """
    if isinstance(model, Classifier) and not isinstance(model, Model):
        own = fitted_shape(model)
        if shape and (own in ((), shape) or (len(shape) == 2 and own == shape[:1])):
            return from_estimator(model, shape=shape, fs=None), True
    return as_model(model), False


def labels_of(
    model: Model, rows: NDArray[Any], cycle: float, workers: int = 1, *, mixtures: bool = True
) -> NDArray[np.str_]:
    """A label for each row, whatever its rate and length.

    Parameters
    ----------
    model : Model
    rows : array of (n, channels, samples)
        In the model's unit.
    cycle : float
        The rows' samples a cycle.
    workers : int
        Threads.
    mixtures : bool
        If false, the bundled model keeps to its classes where a row fits in its window.
    """
    require_workers(workers)
    own_cycle = model.fs / model.frequency
    step = 1.0 if math.isclose(cycle, own_cycle) else cycle / own_cycle
    fewest = SHORTEST * model.shape[-1] / own_cycle if model.input_spec else MIN_CYCLES
    if (known := rows.shape[-1]) / cycle < fewest:
        raise PQDError(
            f"the windows last {known / cycle:.3g} cycles; give at least {fewest:.3g}, with time "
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

    size = math.prod(model.shape[:-1]) * max(known, fitting(known, step))
    run_blocks(run, len(rows), block=max(1, _BLOCK_VALUES // size), workers=workers)
    return labels.astype(str)


def by_channel(model: Model, rows: NDArray[Any]) -> NDArray[Any]:
    """The windows as (n, channels, samples), if they are finite and have the model's channels.

    Parameters
    ----------
    model : Model
    rows : array of ([n,] [channels,] samples)
        In any unit.
    """
    channels = math.prod(model.shape[:-1])
    lone = channels == 1 and rows.ndim in (1, 2)
    if not (lone or (rows.ndim in (2, 3) and rows.shape[-2] == channels)) or not rows.shape[-1]:
        form = "(n, samples), with each phase as a window" if channels == 1 else f"(n, {channels}, samples)"
        raise PQDError(f"the windows have shape {rows.shape}; give {form}")
    rows = rows.reshape(-1, channels, rows.shape[-1])
    rows = rows if rows.dtype in (np.float32, np.float64) else rows.astype(np.float64)
    if not (sound := np.maximum(rows.max(axis=(1, 2)), -rows.min(axis=(1, 2))) < MAX_VALUE).all():
        raise PQDError(
            f"window {sound.argmin()} holds NaN, infinity or a value above {MAX_VALUE:g}; remove or repair it"
        )
    return rows


def _system_frequency(rows: NDArray[Any], fs: float) -> float:
    check_rate(fs, min(SYSTEMS))
    some = rows[:: 1 + len(rows) // SURVEYED_WINDOWS].reshape(-1, rows.shape[-1]).astype(np.float64)
    return system_frequency(mains_frequency(Excerpts([some], fs, whole=False), *SEARCH), None)


def _typical_rms(rows: NDArray[Any], spec: InputSpec, cycle: float) -> float:
    """Most windows open or close undisturbed."""
    voltages, width = [channel.voltage for channel in spec.inputs], round(cycle)
    ends = np.stack([rows[:, voltages, :width], rows[:, voltages, -width:]], dtype=np.float64)
    return float(np.sqrt(np.median((ends * ends).mean(axis=-1))))


def _pieces(model: Model, rows: NDArray[Any]) -> NDArray[Any]:
    """(n, pieces, channels, the model's length). Short rows are filled; long ones are cut with overlap."""
    length, known, cycle = model.shape[-1], rows.shape[-1], model.fs / model.frequency
    if known < length:
        filled = (
            prolonged(rows, length, cycle) if model.input_spec else complete(rows[:, 0], length, round(cycle))
        )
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
    best: NDArray[np.intp] = np.where(np.isin(names, normal), 0.5 * (votes > 0), votes).argmax(axis=1)
    return names[best]


def _mixtures(model: Model, classes: NDArray[np.str_], grades: NDArray[np.float64]) -> NDArray[np.str_]:
    """For each row of pieces, all the components that any shows, spelt as the model's class if it has one."""
    present = grades > (MIXTURE_PRESENT_GRADE if model is mixture_model() else PRESENT_GRADE)
    if {"sag", "interruption"} <= set(model.components):
        # A piece that catches only the edge of an interruption sees a sag.
        dead = present[..., model.components.index("interruption")]
        beside = np.pad(dead, ((0, 0), (1, 1)))
        present[..., model.components.index("sag")] &= dead | ~(beside[:, :-2] | beside[:, 2:])
    sets, index = np.unique(present.any(axis=1), axis=0, return_inverse=True)
    spelling = {frozenset(components_of(label)): label for label in model.labels}
    spelling[frozenset()] = NORMAL
    found = ([name for name, has in zip(model.components, row, strict=True) if has] for row in sets)
    names = np.array([spelling.get(frozenset(parts), "+".join(parts)) for parts in found])[index.ravel()]
    foreign = (classes == NOT_MAINS).any(axis=1) & (names == NORMAL)
    return np.where(foreign, NOT_MAINS, names)
