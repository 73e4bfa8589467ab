"""The ambiguity method's six disturbances, and normal voltage. Time is in cycles of 50 Hz."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from pqdcore.errors import PQDError
from pqdcore.labels import NORMAL, NOT_MAINS, components_of
from pqdcore.synth import textbook
from pqdcore.synth.draws import TAU, Draws, Wave, decay, generator, require_snr
from pqdcore.synth.labelled import batches, require_labels, with_noise

SEVEN = (NORMAL, "harmonics", "capacitor_fast", "capacitor_slow", "sag_sudden", "sag_gradual", "swell")
CYCLES, CYCLE = 5, 256

# The ranges of a ring's oscillations a cycle, and of its lifetime.
RINGS = {"capacitor_fast": ((12, 15), (0.1, 0.4)), "capacitor_slow": ((6, 9), (0.4, 1))}
STEPS = {"sag_sudden": textbook.LEVELS["sag"], "swell": textbook.LEVELS["swell"]}


@dataclass(frozen=True, eq=False)
class FiveCycleSet:
    """Synthetic windows of 5 cycles, nominal peak 1, with the truth about each as in `LabelledSet`."""

    windows: NDArray[np.float32]
    labels: NDArray[np.str_]
    parameters: dict[str, NDArray[np.float64]]
    fs: ClassVar[float] = 50.0 * CYCLE


def seven_classes(
    per_class: int,
    preset: Literal["paper", "field"] = "field",
    *,
    labels: Sequence[str] = SEVEN,
    snr: float | None = None,
    seed: int | np.random.Generator = 0,
) -> FiveCycleSet:
    """Make `per_class` windows for each label, which may join any of the six disturbances with "+".

    The presets and `snr` are as in `labelled_windows`.
    """
    if preset not in ("paper", "field"):
        raise PQDError(f"the seven classes have no preset {preset!r}; choose paper or field")
    require_labels(per_class, labels, SEVEN[1:])
    if NOT_MAINS in labels:
        raise PQDError(f"{NOT_MAINS} is not among the seven classes; use labelled_windows")
    require_snr(snr)
    windows = np.empty((per_class * len(labels), CYCLES * CYCLE), np.float32)
    parameters: dict[str, NDArray[np.float64]] = {}
    for label, rows, draw in batches(per_class, labels, generator(seed)):
        windows[rows] = with_noise(draw, _disturbance(draw, components_of(label), preset == "field"), snr)
        draw.tell(parameters, rows, len(windows))
    return FiveCycleSet(windows, np.tile(np.array(labels, str), per_class), parameters)


def _disturbance(draw: Draws, components: tuple[str, ...], field: bool) -> Wave:
    t = np.arange(CYCLES * CYCLE, dtype=np.float32) / CYCLE
    _, wave = textbook.carrier(draw, t, "harmonics" in components, field)
    for kind, levels in STEPS.items():
        if kind in components:
            level, duration = draw.between(*levels), draw.between(1, 4)
            start = draw.between(0.25, CYCLES - 0.25 - duration)
            wave *= np.where((t >= start) & (t < start + duration), level, np.float32(1))
            draw.record(kind, start=start, duration=duration, magnitude=level)
    if "sag_gradual" in components:  # As when a motor starts: a sudden drop, and a slow recovery.
        level, start, lifetime = draw.between(0.1, 0.9), draw.between(0.25, 2.5), draw.between(1, 3)
        wave *= 1 - (1 - level) * (t >= start) * decay((t - start) / lifetime)
        draw.record("sag_gradual", start=start, magnitude=level, lifetime=lifetime)
    for kind, (rates, lifetimes) in RINGS.items():
        if kind in components:
            start, size = draw.between(0.5, 3.5), draw.between(0.3, 0.8)
            rate, lifetime = draw.between(*rates), draw.between(*lifetimes)
            since = np.maximum(t - start, 0)
            wave += size * decay(since / lifetime) * np.sin(TAU * rate * since)
            draw.record(kind, start=start, magnitude=size, rate=rate, lifetime=lifetime)
    return wave * draw.between(1 - 0.05 * field, 1 + 0.05 * field)
