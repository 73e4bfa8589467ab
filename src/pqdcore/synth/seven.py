"""The ambiguity method's six disturbances, and normal voltage. Time is in cycles of the mains."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pqdcore.errors import PQDError
from pqdcore.features.labels import NORMAL, NOT_MAINS, components_of
from pqdcore.synth import textbook
from pqdcore.synth.draws import TAU, Draws, Wave, decay
from pqdcore.synth.labelled import draw_set, require_labels, with_noise
from pqdcore.synth.ranges import Range, checked_ranges, checked_snr, samples_per_cycle

SEVEN = (NORMAL, "harmonics", "capacitor_fast", "capacitor_slow", "sag_sudden", "sag_gradual", "swell")
CYCLES, CYCLE = 5, 256

# The ranges of a ring's oscillations a cycle, and of its lifetime.
RINGS = {"capacitor_fast": ((12, 15), (0.1, 0.4)), "capacitor_slow": ((6, 9), (0.4, 1))}
STEPS = {"sag_sudden": textbook.LEVELS["sag"], "swell": textbook.LEVELS["swell"]}


@dataclass(frozen=True, eq=False)
class FiveCycleSet:
    """Synthetic windows of 5 cycles, nominal peak 1, with the truth about each as in `LabelledSet`.

    Attributes
    ----------
    windows
        (n, samples), with a nominal peak of 1.
    labels
        One for each window.
    parameters
        As in `LabelledSet`.
    fs
        The sample rate, in hertz.
    frequency
        The nominal power frequency, in hertz.
    """

    windows: NDArray[np.float32]
    labels: NDArray[np.str_]
    parameters: dict[str, NDArray[np.float64]]
    fs: float = 50.0 * CYCLE
    frequency: float = 50.0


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
) -> FiveCycleSet:
    """Make labelled windows of the ambiguity method's classes, 5 cycles long.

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
    require_labels(per_class, labels, SEVEN[1:])
    if NOT_MAINS in labels:
        raise PQDError(f"{NOT_MAINS} is not among the seven classes; use labelled_windows")
    cycle, noise = samples_per_cycle(fs, frequency, CYCLE), checked_snr(snr)
    t = textbook.timeline(CYCLES, cycle)

    def make(draw: Draws, label: str) -> Wave:
        return with_noise(draw, _disturbance(draw, t, components_of(label), preset == "field"), noise)

    made = draw_set(make, per_class, labels, len(t), seed, checked_ranges(ranges, CYCLES - 0.5))
    return FiveCycleSet(*made[:3], float(fs or cycle * frequency), float(frequency))


def _disturbance(draw: Draws, t: Wave, components: tuple[str, ...], field: bool) -> Wave:
    _, wave = textbook.carrier(draw, t, "harmonics" in components, field)
    for kind, levels in STEPS.items():
        if kind in components:
            level, duration = draw.within(f"{kind}.magnitude", *levels), draw.within(f"{kind}.duration", 1, 4)
            start = draw.between(0.25, CYCLES - 0.25 - duration)
            wave *= np.where((t >= start) & (t < start + duration), level, np.float32(1))
            draw.record(kind, start=start, duration=duration, magnitude=level)
    if "sag_gradual" in components:  # As when a motor starts: a sudden drop, and a slow recovery.
        level, start = draw.within("sag_gradual.magnitude", 0.1, 0.9), draw.between(0.25, 2.5)
        lifetime = draw.within("sag_gradual.lifetime", 1, 3)
        wave *= 1 - (1 - level) * (t >= start) * decay((t - start) / lifetime)
        draw.record("sag_gradual", start=start, magnitude=level, lifetime=lifetime)
    for kind, (rates, lifetimes) in RINGS.items():
        if kind in components:
            start, size = draw.between(0.5, 3.5), draw.within(f"{kind}.magnitude", 0.3, 0.8)
            rate, lifetime = draw.within(f"{kind}.rate", *rates), draw.within(f"{kind}.lifetime", *lifetimes)
            since = np.maximum(t - start, 0)
            wave += size * decay(since / lifetime) * np.sin(TAU * rate * since)
            draw.record(kind, start=start, magnitude=size, rate=rate, lifetime=lifetime)
    return wave * draw.between(1 - 0.05 * field, 1 + 0.05 * field)
