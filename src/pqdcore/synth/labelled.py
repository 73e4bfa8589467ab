"""Labelled sets of windows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from pqdcore.errors import PQDError
from pqdcore.features.labels import COMPONENTS, CYCLE, FIFTEEN, NOT_MAINS, WINDOW_CYCLES, components_of
from pqdcore.synth import physical, textbook
from pqdcore.synth.draws import Draws, Wave, generator
from pqdcore.synth.ranges import Range, checked_ranges, checked_snr, samples_per_cycle

Preset = Literal["physical", "paper", "field"]

MAX_WINDOWS = 2_000_000
MAX_SAMPLES = 2_560_000_000  # in a whole set
_MOST_MISSES = 100  # batches in a row with no window in the caller's ranges
_BATCH = 32  # small enough for the intermediate arrays to stay in cache


@dataclass(frozen=True, eq=False)
class LabelledSet:
    """Synthetic windows with a nominal peak of 1, with the truth about each.

    Attributes
    ----------
    windows
        (n, samples), with a nominal peak of 1.
    labels
        One for each window.
    parameters
        Such as "sag.magnitude", NaN where absent. Times are in cycles, and rates in oscillations a cycle.
    doubtful
        (windows, COMPONENTS): a side effect, such as a fault's ringing, that could fairly be called this.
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
        """(windows, COMPONENTS): what the labels name."""
        names, index = np.unique(self.labels, return_inverse=True)
        table = [[kind in components_of(name.replace("gated_", "")) for kind in COMPONENTS] for name in names]
        return np.array(table, bool).reshape(-1, len(COMPONENTS))[index]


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
        The nominal power frequency, in hertz.
    ranges
        A number or (lowest, highest) for any name in `LabelledSet.parameters`. Magnitudes are per unit,
        times in cycles, and rates in oscillations a cycle. "physical" can only narrow its own ranges.

    Examples
    --------
    >>> made = labelled_windows(2, "field", fs=10_000, snr=(20, 50), ranges={"sag.magnitude": (0.7, 0.9)})
    >>> made.windows.shape
    (30, 2000)
    """
    _check(per_class, preset, labels, cycles)
    cycle, noise = samples_per_cycle(fs, frequency, CYCLE), checked_snr(snr)
    if cycle != CYCLE and NOT_MAINS in labels:
        raise PQDError(f"{NOT_MAINS} is made at {CYCLE} samples a cycle only; leave out fs, or that label")

    def make(draw: Draws, label: str) -> Wave:
        return _draw(draw, label, preset, noise, cycles, cycle)

    made = draw_set(make, per_class, labels, round(cycles * cycle), seed, checked_ranges(ranges, cycles))
    return LabelledSet(*made, float(fs or cycle * frequency), float(frequency))


def draw_set(
    make: Callable[[Draws, str], Wave],
    per_class: int,
    labels: Sequence[str],
    length: int,
    seed: int | np.random.Generator,
    ranges: dict[str, tuple[float, float]],
) -> tuple[NDArray[np.float32], NDArray[np.str_], dict[str, NDArray[np.float64]], NDArray[np.bool_]]:
    """The first four fields of a `LabelledSet` whose rows cycle through the labels."""
    rng, count = generator(seed), per_class * len(labels)
    if count * length > MAX_SAMPLES:
        raise PQDError(f"{count:,} windows of {length:,} samples are over {MAX_SAMPLES:,}; ask for less")
    if ranges:
        _require_parameters(make, labels, ranges)
    windows = np.empty((count, length), np.float32)
    parameters: dict[str, NDArray[np.float64]] = {}
    doubtful = np.zeros((count, len(COMPONENTS)), bool)
    for column, label in enumerate(labels):
        waiting, misses = np.arange(column, count, len(labels)), 0
        while len(waiting):
            draw = Draws(rng, _BATCH if ranges else min(_BATCH, len(waiting)), ranges=dict(ranges))
            waves, kept = make(draw, label), draw.in_ranges()[: len(waiting)]
            if (misses := 0 if len(kept) else misses + 1) == _MOST_MISSES:
                names = " and ".join(name for name in draw.ranges if name in draw.truth)
                raise PQDError(f"this generator makes no {label} with {names} in that range; widen it")
            rows, waiting = waiting[: len(kept)], waiting[len(kept) :]
            windows[rows] = waves[kept]
            for name, values in draw.truth.items():
                if name not in parameters:
                    parameters[name] = np.full(count, np.nan)
                parameters[name][rows] = values[kept]
            for kind in draw.doubts.keys() - set(components_of(label)):
                doubtful[rows, COMPONENTS.index(kind)] = draw.doubts[kind][kept]
    return windows, np.tile(np.array(labels, str), per_class), parameters, doubtful


def _require_parameters(
    make: Callable[[Draws, str], Wave], labels: Sequence[str], ranges: dict[str, tuple[float, float]]
) -> None:
    trial = Draws(generator(0), 1)
    for label in labels:
        make(trial, label)
    if unknown := sorted(ranges.keys() - trial.truth.keys()):
        known = ", ".join(sorted(trial.truth)) or "none"
        raise PQDError(f"these windows have no parameter {unknown[0]!r}; they have {known}")


def _draw(draw: Draws, label: str, preset: Preset, snr: Range | None, cycles: float, cycle: float) -> Wave:
    if label == NOT_MAINS:
        return physical.not_mains(draw, round(cycles * CYCLE))
    components = tuple(sorted(set(components_of(label)), key=COMPONENTS.index))
    if preset == "physical":
        noise = physical.draw_noise(draw) if snr is None else physical.noise_level(draw, draw.snr(snr))
        return physical.disturbance(draw, components, cycles, noise, cycle)
    return with_noise(draw, textbook.disturbance(draw, components, preset == "field", cycle), snr)


def with_noise(draw: Draws, wave: Wave, snr: Range | Wave | None) -> Wave:
    """Add white noise, `snr` dB below each window's own power."""
    if snr is None:
        return wave
    sigma = np.sqrt((wave**2).mean(axis=1, keepdims=True)) * 10 ** (-draw.snr(snr) / 20)
    return np.asarray(wave + sigma * draw.noise(wave.shape[1]), np.float32)


def require_labels(per_class: int, labels: Sequence[str], components: Sequence[str]) -> None:
    if isinstance(labels, str):
        raise PQDError(f"labels is the text {labels!r}; give a list, such as [{labels!r}]")
    if not isinstance(per_class, int | Integral) or not 0 <= per_class * max(len(labels), 1) <= MAX_WINDOWS:
        raise PQDError(
            f"{per_class!r} windows a class is out of range; give a count, up to {MAX_WINDOWS:,} in all"
        )
    for label in labels:
        if not isinstance(label, str) or not set(components_of(label)) <= set(components):
            raise PQDError(
                f"unknown label {label!r}; give normal, or join some of {', '.join(components)} with +"
            )


def _check(per_class: int, preset: str, labels: Sequence[str], cycles: float) -> None:
    if preset not in get_args(Preset):
        raise PQDError(f"unknown preset {preset!r}; choose from {', '.join(get_args(Preset))}")
    require_labels(per_class, labels, COMPONENTS)
    fewest = 3 if preset == "physical" else WINDOW_CYCLES
    if not isinstance(cycles, float | Real) or not fewest <= cycles <= WINDOW_CYCLES:
        raise PQDError(f"cycles is {cycles}; the physical preset makes 3 to 10, and the others 10")
