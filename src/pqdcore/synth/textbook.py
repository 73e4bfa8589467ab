"""The parametric equations that the literature tests on. Time is in nominal cycles."""

import numpy as np

from pqdcore.features.labels import CYCLE, WINDOW_CYCLES
from pqdcore.synth.draws import TAU, Draws, Wave, fraction

LEVELS = {"sag": (0.1, 0.9), "swell": (1.1, 1.8), "interruption": (0.0, 0.1)}
BACKGROUND = {3: 1.0, 5: 1.0, 7: 1.0, 9: 0.3, 11: 0.5, 13: 0.5}


def timeline(cycles: float, cycle: float) -> Wave:
    """The times of a window's samples, at `cycle` samples a cycle."""
    return np.arange(round(cycles * cycle), dtype=np.float32) / cycle


def carrier(draw: Draws, t: Wave, distorted: bool, field: bool) -> tuple[Wave, Wave]:
    """The phase in cycles, and the wave. Only in the field do phase, frequency and background vary."""
    phase = t * draw.between(1 - 0.01 * field, 1 + 0.01 * field) + field * draw.between(0, 1)
    wave = np.sin(TAU * phase)
    lines: list[tuple[int, Wave]] = []
    if distorted:
        sizes = draw.between(0.05, 0.15, 3)
        draw.record("harmonics", thd=np.linalg.norm(sizes, axis=1, keepdims=True))
        lines += zip((3, 5, 7), sizes.T, strict=True)
    if field:
        sizes = draw.between(0, list(BACKGROUND.values()), len(BACKGROUND))
        sizes *= draw.between(0, 0.03) / np.linalg.norm(sizes, axis=1, keepdims=True)
        lines += zip(BACKGROUND, sizes.T, strict=True)
    for order, size in lines:
        wave += size[:, None] * np.sin(TAU * order * phase + field * draw.angle())
    return phase, wave


def step(draw: Draws, t: Wave, kind: str, start: Wave, duration: Wave) -> Wave:
    level = draw.within(f"{kind}.magnitude", *LEVELS[kind])
    draw.record(kind, start=start, duration=duration, magnitude=level)
    return np.where((t >= start) & (t < start + duration), level, np.float32(1))


def disturbance(draw: Draws, components: tuple[str, ...], field: bool, cycle: float = CYCLE) -> Wave:
    """Noise-free windows that hold all of `components`, at `cycle` samples a cycle."""
    t = timeline(WINDOW_CYCLES, cycle)
    phase, wave = carrier(draw, t, "harmonics" in components, field)
    for kind, outward in (("spike", 1), ("notch", -1)):
        if kind in components:
            width, size = draw.within(f"{kind}.width", 0.01, 0.05), draw.within(f"{kind}.magnitude", 0.1, 0.4)
            inside = fraction(phase - draw.between(0, (1 if field else 0.5) - width)) < width
            wave += outward * size * inside * np.sign(np.sin(TAU * phase))
            draw.record(kind, magnitude=size, width=width)
    for kind in LEVELS:
        if kind in components:
            duration = draw.within(f"{kind}.duration", 1, 9)
            wave *= step(draw, t, kind, draw.between(0, WINDOW_CYCLES - duration), duration)
    if "flicker" in components:
        depth, rate = draw.within("flicker.magnitude", 0.1, 0.2), draw.within("flicker.rate", 0.1, 0.4)
        wave *= 1 + depth * np.sin(TAU * rate * t + field * draw.angle())
        draw.record("flicker", magnitude=depth, rate=rate)
    if "oscillatory_transient" in components:
        duration = draw.within("oscillatory_transient.duration", 0.5, 3)
        size = draw.within("oscillatory_transient.magnitude", 0.1, 0.8)
        rate = draw.within("oscillatory_transient.rate", 6, 18)
        start = draw.between(0, WINDOW_CYCLES - duration)
        since = np.where(t < start + duration, np.maximum(t - start, 0), 0)
        wave += size * np.exp(-since / draw.between(0.4, 2)) * np.sin(TAU * rate * since)
        draw.record("oscillatory_transient", start=start, duration=duration, magnitude=size, rate=rate)
    return wave * draw.between(1 - 0.05 * field, 1 + 0.05 * field)
