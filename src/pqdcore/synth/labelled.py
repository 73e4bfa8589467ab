"""Labelled sets of windows: the classes, a table of their generators, and the one builder of a set."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from numbers import Integral, Real
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from pqdcore._utils.checks import require_positive
from pqdcore.errors import PQDError
from pqdcore.event import RMS_KINDS
from pqdcore.features.labels import (
    COMPONENTS,
    CYCLE,
    FIFTEEN,
    NORMAL,
    NOT_MAINS,
    WINDOW_CYCLES,
    components_of,
)
from pqdcore.synth import equations, physical
from pqdcore.synth.draws import Draws, Range, Sampling, Wave, generator, require_snr

Preset = Literal["physical", "paper", "field"]
"""The generators that `labelled_windows` offers."""
_Maker = Callable[[Draws, tuple[str, ...], Sampling], Wave]
"""It makes a batch of windows that hold the given components."""

MAX_WINDOWS = 2_000_000
MAX_SET_SAMPLES = 2_560_000_000
FEWEST_SAMPLES_PER_CYCLE = 16  # These still show the 7th harmonic.
MOST_SAMPLES_PER_CYCLE = 20_000
_MOST_MISSES = 100  # A range is refused when so many batches in a row have no window in it.
_BATCH = 32  # The intermediate arrays of so many windows stay in cache.

# Outside these magnitudes, in per unit, a window would not be what its label says.
_BELOW_NOMINAL = ("sag", "sag_sudden", "sag_gradual", "interruption")
_LIMITS = {f"{kind}.magnitude": (0.0, 1.0) for kind in _BELOW_NOMINAL} | {"swell.magnitude": (1.0, math.inf)}

_KNOWN = {frozenset(components_of(label)) for label in FIFTEEN}
PAIRS = tuple("+".join(pair) for pair in combinations(COMPONENTS, 2) if frozenset(pair) not in _KNOWN)
"""The mixtures of two components that are not among the 15 classes."""
OVERLAYS = tuple(pair for pair in PAIRS if not set(components_of(pair)) <= set(RMS_KINDS))
"""The pairs that suit the textbook's equations too, in which two steps of level could overlap."""

SEVEN = (NORMAL, "harmonics", "capacitor_fast", "capacitor_slow", "sag_sudden", "sag_gradual", "swell")
"""The classes of the ambiguity method."""
SEVEN_CYCLES = 5
SEVEN_SAMPLES_PER_CYCLE = 256

IGUAL = (
    NORMAL,
    "sag",
    "swell",
    "interruption",
    "spike",
    "oscillatory_transient",
    "harmonics",
    "harmonics+sag",
    "harmonics+swell",
    "flicker",
    "flicker+sag",
    "flicker+swell",
    "sag+oscillatory_transient",
    "swell+oscillatory_transient",
    "sag+gated_harmonics",
    "swell+gated_harmonics",
    "notch",
    "harmonics+sag+flicker",
    "harmonics+swell+flicker",
    "sag+gated_harmonics+gated_flicker",
    "swell+gated_harmonics+gated_flicker",
    "sag+gated_harmonics+oscillatory_transient",
    "swell+gated_harmonics+oscillatory_transient",
    "harmonics+sag+oscillatory_transient",
    "harmonics+swell+oscillatory_transient",
    "harmonics+sag+flicker+oscillatory_transient",
    "harmonics+swell+flicker+oscillatory_transient",
    "sag+gated_harmonics+gated_flicker+oscillatory_transient",
    "swell+gated_harmonics+gated_flicker+oscillatory_transient",
)
"""The 29 classes, in the authors' order. What is "gated" lasts only as long as the sag or swell."""
_IGUAL_COMPONENTS = tuple(dict.fromkeys(kind for label in IGUAL for kind in components_of(label)))


class _Generator(NamedTuple):
    make: _Maker
    components: tuple[str, ...]
    """A label may join any of these."""
    samples_per_cycle: int
    """The rate, unless the caller gives one."""
    margin_cycles: float = 0
    """An event is at least this much shorter than its window."""


def _noisy(equation: _Maker) -> _Maker:
    """The equation, with white noise that lies the asked decibels below each window's own power."""

    def make(draw: Draws, components: tuple[str, ...], sampling: Sampling) -> Wave:
        wave = equation(draw, components, sampling)
        if sampling.snr is None:
            return wave
        sigma = np.sqrt((wave**2).mean(axis=1, keepdims=True)) * 10 ** (-draw.snr(sampling.snr) / 20)
        return np.asarray(wave + sigma * draw.noise(wave.shape[1]), np.float32)

    return make


# Each generator is listed under its number of classes and its preset.
_GENERATORS = {
    (15, "physical"): _Generator(physical.recorded_windows, COMPONENTS, CYCLE),
    (15, "paper"): _Generator(_noisy(partial(equations.textbook, field=False)), COMPONENTS, CYCLE),
    (15, "field"): _Generator(_noisy(partial(equations.textbook, field=True)), COMPONENTS, CYCLE),
    (7, "paper"): _Generator(
        _noisy(partial(equations.seven, field=False)), SEVEN[1:], SEVEN_SAMPLES_PER_CYCLE, 0.5
    ),
    (7, "field"): _Generator(
        _noisy(partial(equations.seven, field=True)), SEVEN[1:], SEVEN_SAMPLES_PER_CYCLE, 0.5
    ),
    (29, "paper"): _Generator(_noisy(equations.igual), _IGUAL_COMPONENTS, 320),
}


@dataclass(frozen=True, eq=False)
class LabelledSet:
    """Synthetic windows, with the truth about each.

    Attributes
    ----------
    windows
        (n, samples), with a nominal peak of 1.
    labels
        One for each window.
    parameters
        The true values for each window, by names such as "sag.magnitude". A value is NaN where the window
        has no such component. Times are in cycles, and rates in oscillations a cycle.
    doubtful
        (windows, 8 components). It is True where a side effect, such as a fault's ringing, could fairly be
        called that component although the label does not name it.
    fs
        Samples a second.
    frequency
        The nominal power frequency, in hertz.
    """

    windows: NDArray[np.float32]
    labels: NDArray[np.str_]
    parameters: dict[str, NDArray[np.float64]]
    doubtful: NDArray[np.bool_]
    fs: float = 50.0 * CYCLE
    frequency: float = 50.0

    @property
    def present(self) -> NDArray[np.bool_]:
        """(windows, 8 components): what each label names. Of the seven classes, only two are components."""
        names, index = np.unique(self.labels, return_inverse=True)
        table = [[kind in components_of(name.replace("gated_", "")) for kind in COMPONENTS] for name in names]
        return np.array(table, bool).reshape(-1, len(COMPONENTS))[index]


FiveCycleSet = LabelledSet
"""Another name for what `seven_classes` returns."""


def labelled_windows(
    per_class: int,
    preset: Preset = "physical",
    *,
    labels: Sequence[str] = FIFTEEN,
    snr: Range | None = None,
    cycles: float = WINDOW_CYCLES,
    seed: int | np.random.Generator = 0,
    fs: float | None = None,
    frequency: float = 50,
    ranges: Mapping[str, Range] | None = None,
) -> LabelledSet:
    """Make labelled windows of any disturbances and their mixtures.

    Parameters
    ----------
    per_class
        Windows for each label.
    preset
        "physical" models networks and recorders. "paper" and "field" are the textbook equations: the
        first at exactly nominal phase, frequency and level, the second with those varied.
    labels
        Each is "normal", or joins any components with "+".
    snr
        Noise, in decibels below the signal: a number, or (lowest, highest) for each window to draw from.
        By default "physical" draws from a wide range, and the others have no noise.
    cycles
        The length of a window in nominal cycles: 10, or 3 to 10 for "physical".
    seed
        The same seed gives the same windows.
    fs
        Samples a second. By default there are 128 a cycle.
    frequency
        The nominal power frequency, in hertz. The classes are defined in cycles, so at 60 Hz oscillations
        and flicker are 1.2 times as fast.
    ranges
        A number or (lowest, highest) for any name in `LabelledSet.parameters`. Magnitudes are per unit,
        times in cycles, and rates in oscillations a cycle. In the equations, a range for a magnitude,
        duration, width or rate replaces the usual one. Any other range, and every range of "physical", can
        only be narrowed: a window outside it is drawn again, and 3200 misses in a row are refused.

    Examples
    --------
    >>> made = labelled_windows(2, "field", fs=10_000, snr=(20, 50), ranges={"sag.magnitude": (0.7, 0.9)})
    >>> made.windows.shape
    (30, 2000)
    """
    if preset not in get_args(Preset):
        raise PQDError(f"unknown preset {preset!r}; choose from {', '.join(get_args(Preset))}")
    source = _GENERATORS[15, preset]
    _require_labels(source, per_class, labels)
    fewest = 3 if preset == "physical" else WINDOW_CYCLES
    if not isinstance(cycles, float | Real) or not fewest <= cycles <= WINDOW_CYCLES:
        raise PQDError(f"cycles is {cycles}; the physical preset makes 3 to 10, and the others 10")
    sampling = _checked_sampling(source, cycles, fs, frequency, snr)
    if sampling.samples_per_cycle != CYCLE and NOT_MAINS in labels:
        raise PQDError(f"{NOT_MAINS} is made at {CYCLE} samples a cycle only; leave out fs, or that label")
    return _build(source, per_class, labels, sampling, seed, ranges)


def seven_classes(
    per_class: int,
    preset: Literal["paper", "field"] = "field",
    *,
    labels: Sequence[str] = SEVEN,
    snr: Range | None = None,
    seed: int | np.random.Generator = 0,
    fs: float | None = None,
    frequency: float = 50,
    ranges: Mapping[str, Range] | None = None,
) -> LabelledSet:
    """Make labelled windows of the ambiguity method's classes, 5 cycles long.

    The method's source gives no ranges, so these are common ones. Frequencies are for a 50 Hz system.

    - "normal": a sine wave.
    - "harmonics": the 3rd, 5th and 7th, each of 5 to 15 %.
    - "capacitor_fast": an oscillation of 0.3 to 0.8 pu at 600 to 750 Hz, with a time constant of 2 to 8 ms.
    - "capacitor_slow": the same at 300 to 450 Hz, and 8 to 20 ms.
    - "sag_sudden": 0.1 to 0.9 pu for 1 to 4 cycles.
    - "sag_gradual": a drop to 0.1 to 0.9 pu, which recovers with a time constant of 1 to 3 cycles.
    - "swell": 1.1 to 1.8 pu for 1 to 4 cycles.

    Parameters
    ----------
    per_class
        Windows for each label.
    labels
        Each is "normal", or joins any of the six disturbances in `SEVEN` with "+".
    fs, frequency
        The sample rate and the nominal power frequency, in hertz. By default there are 256 samples a cycle.
    preset, snr, seed, ranges
        As in `labelled_windows`; `snr` is in decibels.

    Examples
    --------
    >>> seven_classes(2, snr=30).windows.shape
    (14, 1280)
    """
    if preset not in ("paper", "field"):
        raise PQDError(f"the seven classes have no preset {preset!r}; choose paper or field")
    source = _GENERATORS[7, preset]
    _require_labels(source, per_class, labels)
    if NOT_MAINS in labels:
        raise PQDError(f"{NOT_MAINS} is not among the seven classes; use labelled_windows")
    sampling = _checked_sampling(source, SEVEN_CYCLES, fs, frequency, snr)
    return _build(source, per_class, labels, sampling, seed, ranges)


def igual_classes(
    per_class: int,
    *,
    labels: Sequence[str] = IGUAL,
    snr: Range | None = None,
    cycles: float = 10,
    seed: int | np.random.Generator = 0,
    fs: float = 16_000,
    frequency: float = 50,
    ranges: Mapping[str, Range] | None = None,
) -> LabelledSet:
    """Make windows of the 29 classes of Igual and others (2018). The defaults are the authors'.

    The authors round each start and end to a sample, and here they fall anywhere. The ranges are theirs:

    - Sag, swell and interruption: 0.1 to 0.9, 1.1 to 1.8 and 0 to 0.1 pu, from 1 cycle to the window's
      length less 1.
    - Harmonics: the 3rd and 5th, and in class 7 the 7th, each of 5 to 15 %.
    - Flicker: 5 to 10 % at 8 to 25 Hz.
    - Oscillatory transient: 0.1 to 0.8 pu at 300 to 900 Hz, with a time constant of 8 to 40 ms. It lies
      inside the sag or swell, except in classes 24 to 27.
    - Spike: 1 ms of a double exponential, times a "spike.scale" of 0.222 to 1.11. Its peak is 0.05 to
      0.26 pu.
    - Notch: 1, 2, 4 or 6 a cycle, 0.1 to 0.4 pu deep and 0.01 to 0.05 cycles wide.

    Parameters
    ----------
    per_class
        Windows for each label.
    labels
        Some of `IGUAL`.
    snr
        White noise, in decibels below each window's power: a number or (lowest, highest). By default none.
    cycles
        The length of a window, from 3 to 100 cycles.
    seed
        The same seed gives the same windows.
    fs, frequency
        The sample rate and the power frequency, in hertz.
    ranges
        As in `labelled_windows`.

    Examples
    --------
    >>> igual_classes(2, snr=(20, 50)).windows.shape
    (58, 3200)
    """
    source = _GENERATORS[29, "paper"]
    _require_labels(source, per_class, labels)
    for label in labels:
        if label not in IGUAL:
            raise PQDError(f"{label!r} is not among the 29 classes; choose from {', '.join(IGUAL)}")
    if not isinstance(cycles, float | Real) or not 3 <= cycles <= 100:
        raise PQDError(f"cycles is {cycles!r}; give 3 to 100")
    sampling = _checked_sampling(source, cycles, fs, frequency, snr)
    return _build(source, per_class, labels, sampling, seed, ranges)


def _build(
    source: _Generator,
    per_class: int,
    labels: Sequence[str],
    sampling: Sampling,
    seed: int | np.random.Generator,
    ranges: Mapping[str, Range] | None,
) -> LabelledSet:
    """A set whose rows cycle through the labels. A window that misses the ranges is drawn again."""
    limits = _checked_ranges(ranges, sampling.cycles - source.margin_cycles)
    rng = generator(seed)
    count = per_class * len(labels)
    if count * sampling.length > MAX_SET_SAMPLES:
        raise PQDError(
            f"{count:,} windows of {sampling.length:,} samples are over {MAX_SET_SAMPLES:,}; ask for less"
        )
    if limits:
        _require_parameters(source, labels, sampling, limits)
    windows = np.empty((count, sampling.length), np.float32)
    parameters: dict[str, NDArray[np.float64]] = {}
    doubtful = np.zeros((count, len(COMPONENTS)), bool)
    for column, label in enumerate(labels):
        waiting = np.arange(column, count, len(labels))
        misses = 0
        while len(waiting):
            draw = Draws(rng, _BATCH if limits else min(_BATCH, len(waiting)), ranges=dict(limits))
            waves = _batch(source, draw, label, sampling)
            kept = draw.in_ranges()[: len(waiting)]
            misses = 0 if len(kept) else misses + 1
            if misses == _MOST_MISSES:
                names = " and ".join(name for name in draw.ranges if name in draw.truth)
                raise PQDError(f"this generator makes no {label} with {names} in that range; widen it")
            rows = waiting[: len(kept)]
            waiting = waiting[len(kept) :]
            windows[rows] = waves[kept]
            for name, values in draw.truth.items():
                if name not in parameters:
                    parameters[name] = np.full(count, np.nan)
                parameters[name][rows] = values[kept]
            for kind in draw.doubts.keys() - set(components_of(label)):
                doubtful[rows, COMPONENTS.index(kind)] = draw.doubts[kind][kept]
    every_label = np.tile(np.array(labels, str), per_class)
    return LabelledSet(windows, every_label, parameters, doubtful, sampling.fs, float(sampling.frequency))


def _batch(source: _Generator, draw: Draws, label: str, sampling: Sampling) -> Wave:
    if label == NOT_MAINS:
        return physical.not_mains(draw, sampling.length)
    components = tuple(kind for kind in source.components if kind in components_of(label))
    return source.make(draw, components, sampling)


def _require_labels(source: _Generator, per_class: int, labels: Sequence[str]) -> None:
    if isinstance(labels, str):
        raise PQDError(f"labels is the text {labels!r}; give a list, such as [{labels!r}]")
    if not isinstance(per_class, int | Integral) or not 0 <= per_class * max(len(labels), 1) <= MAX_WINDOWS:
        raise PQDError(
            f"{per_class!r} windows a class is out of range; give a count, up to {MAX_WINDOWS:,} in all"
        )
    for label in labels:
        if not isinstance(label, str) or not set(components_of(label)) <= set(source.components):
            raise PQDError(
                f"unknown label {label!r}; give normal, or join some of {', '.join(source.components)} with +"
            )


def _require_parameters(
    source: _Generator, labels: Sequence[str], sampling: Sampling, ranges: dict[str, tuple[float, float]]
) -> None:
    """Refuse a range for a parameter that none of these labels has."""
    trial = Draws(generator(0), 1)
    for label in labels:
        _batch(source, trial, label, sampling)
    unknown = sorted(ranges.keys() - trial.truth.keys())
    if unknown:
        known = ", ".join(sorted(trial.truth)) or "none"
        raise PQDError(f"these windows have no parameter {unknown[0]!r}; they have {known}")


def _checked_sampling(
    source: _Generator, cycles: float, fs: float | None, frequency: float, snr: Range | None
) -> Sampling:
    hertz = require_positive("the frequency", frequency)
    if fs is None:
        samples_per_cycle: float = source.samples_per_cycle
        fs = samples_per_cycle * frequency
    else:
        samples_per_cycle = require_positive("the sample rate", fs) / hertz
    if not FEWEST_SAMPLES_PER_CYCLE <= samples_per_cycle <= MOST_SAMPLES_PER_CYCLE:
        raise PQDError(
            f"{fs:g} samples a second are {samples_per_cycle:.3g} a cycle at {hertz:g} Hz; "
            f"give a rate that makes {FEWEST_SAMPLES_PER_CYCLE} to {MOST_SAMPLES_PER_CYCLE:,}"
        )
    return Sampling(cycles, samples_per_cycle, float(fs), frequency, _checked_snr(snr))


def _checked_snr(snr: Range | None) -> Range | None:
    """None, a number of decibels, or a range of them as a tuple."""
    if snr is None or isinstance(snr, str) or not hasattr(snr, "__len__"):
        require_snr(snr)
        return snr
    low, high = _ends("snr", snr)
    require_snr(low)
    return low, high


def _checked_ranges(ranges: Mapping[str, Range] | None, longest: float) -> dict[str, tuple[float, float]]:
    """Both ends of each range. A duration may be up to `longest` cycles."""
    if not isinstance(ranges, Mapping | None):
        raise PQDError(f"ranges is {ranges!r}; give a mapping, such as {{'sag.magnitude': (0.5, 0.9)}}")
    checked = {str(name): _ends(name, value) for name, value in (ranges or {}).items()}
    for name, (low, high) in checked.items():
        usual_most = longest if name.endswith(".duration") else math.inf
        least, most = _LIMITS.get(name, (0, usual_most))
        if low < least or high > most:
            raise PQDError(f"{name} is {low:g} to {high:g}; keep it within {least:g} to {most:g}")
        if low == 0 and name.endswith((".duration", ".lifetime", ".width")):
            raise PQDError(f"{name} begins at 0; give a number of cycles above zero")
    return checked


def _ends(name: str, value: object) -> tuple[float, float]:
    match list(value) if hasattr(value, "__iter__") else [value, value]:
        case [Real() as low, Real() as high] if -math.inf < float(low) <= float(high) < math.inf:
            return float(low), float(high)
    raise PQDError(f"{name} is {value!r}; give a number, or the lowest and then the highest")
