"""Labelled sets of windows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import ClassVar, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from pqdcore.errors import PQDError
from pqdcore.labels import COMPONENTS, CYCLE, FIFTEEN, NOT_MAINS, WINDOW_CYCLES, components_of
from pqdcore.synth import not_mains, physical, recorder, textbook
from pqdcore.synth.draws import Draws, Wave, generator, require_snr

Preset = Literal["physical", "paper", "field"]

MAX_WINDOWS = 2_000_000
_BATCH = 32  # small enough for the intermediate arrays to stay in cache


@dataclass(frozen=True, eq=False)
class LabelledSet:
    """Synthetic windows at 128 samples a nominal cycle, nominal peak 1, with the truth about each."""

    windows: NDArray[np.float32]
    labels: NDArray[np.str_]
    parameters: dict[str, NDArray[np.float64]]
    """Such as "sag.magnitude", NaN where absent. Times are in cycles, and rates in oscillations a cycle."""
    doubtful: NDArray[np.bool_]
    """(windows, COMPONENTS): a side effect, such as a fault's ringing, that could fairly be called this."""
    fs: ClassVar[float] = 50.0 * CYCLE

    @property
    def present(self) -> NDArray[np.bool_]:
        """(windows, COMPONENTS): what the labels name."""
        names, index = np.unique(self.labels, return_inverse=True)
        table = [[kind in components_of(name) for kind in COMPONENTS] for name in names]
        return np.array(table, bool).reshape(-1, len(COMPONENTS))[index]


def labelled_windows(
    per_class: int,
    preset: Preset = "physical",
    *,
    labels: Sequence[str] = FIFTEEN,
    snr: float | None = None,
    cycles: float = WINDOW_CYCLES,
    seed: int | np.random.Generator = 0,
) -> LabelledSet:
    """Make `per_class` windows for each label, which may join any components with "+".

    "physical" models networks and recorders; without `snr` (dB) each window draws its own noise, and
    `cycles` may be as few as 3. "paper" and "field" are the textbook equations, noise-free without `snr`:
    the first at exactly nominal phase, frequency and level, the second with those varied.
    """
    _check(per_class, preset, labels, cycles)
    require_snr(snr)
    rng = generator(seed)
    count = per_class * len(labels)
    windows = np.empty((count, round(cycles * CYCLE)), np.float32)
    parameters: dict[str, NDArray[np.float64]] = {}
    doubtful = np.zeros((count, len(COMPONENTS)), bool)
    for label, rows, draw in batches(per_class, labels, rng):
        windows[rows] = _draw(draw, label, preset, snr, cycles)
        draw.tell(parameters, rows, count)
        for kind in draw.doubts.keys() - set(components_of(label)):
            doubtful[rows, COMPONENTS.index(kind)] = draw.doubts[kind]
    return LabelledSet(windows, np.tile(np.array(labels, str), per_class), parameters, doubtful)


def batches(
    per_class: int, labels: Sequence[str], rng: np.random.Generator
) -> Iterator[tuple[str, NDArray[np.intp], Draws]]:
    """A label, some of its rows in a set that cycles through the labels, and the draw for those rows."""
    for column, label in enumerate(labels):
        for first in range(0, per_class, _BATCH):
            draw = Draws(rng, min(_BATCH, per_class - first))
            yield label, (first + np.arange(draw.count)) * len(labels) + column, draw


def _draw(draw: Draws, label: str, preset: Preset, snr: float | None, cycles: float) -> Wave:
    if label == NOT_MAINS:
        return not_mains.signals(draw, round(cycles * CYCLE))
    components = tuple(sorted(set(components_of(label)), key=COMPONENTS.index))
    if preset == "physical":
        noise = recorder.draw_noise(draw) if snr is None else recorder.noise_level(draw, snr)
        return physical.disturbance(draw, components, cycles, noise)
    return with_noise(draw, textbook.disturbance(draw, components, preset == "field"), snr)


def with_noise(draw: Draws, wave: Wave, snr: float | Wave | None) -> Wave:
    """Add white noise, `snr` dB below each window's own power."""
    if snr is None:
        return wave
    sigma = np.sqrt((wave**2).mean(axis=1, keepdims=True)) * 10 ** (-snr / 20)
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
