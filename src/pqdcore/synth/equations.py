"""The parametric equations that the literature tests on. Time is in nominal cycles.

There are three families: the textbook's 15 classes, the ambiguity method's seven, and the 29 of Igual,
Medrano, Arcega and Mantescu. Each function makes noise-free windows that hold all of `components`.
"""

import numpy as np

from pqdcore.features.labels import WINDOW_CYCLES
from pqdcore.synth.draws import TAU, Draws, Sampling, Wave, decay, fraction

_OSCILLATION = "oscillatory_transient"
_LEVELS = {"sag": (0.1, 0.9), "swell": (1.1, 1.8), "interruption": (0.0, 0.1)}
# In the field, the wave has a little of each harmonic. These are their greatest relative sizes.
_BACKGROUND = {3: 1.0, 5: 1.0, 7: 1.0, 9: 0.3, 11: 0.5, 13: 0.5}

_SEVEN_STEPS = {"sag_sudden": _LEVELS["sag"], "swell": _LEVELS["swell"]}
# Each oscillation has a range of rates, and a range of lifetimes.
_SEVEN_OSCILLATIONS = {"capacitor_fast": ((12, 15), (0.1, 0.4)), "capacitor_slow": ((6, 9), (0.4, 1))}

_IGUAL_OSCILLATION_HZ = (300, 900)
_IGUAL_OSCILLATION_LIFETIME_SECONDS = (0.008, 0.04)
_IGUAL_FLICKER_HZ = (8, 25)
_IGUAL_SPIKE_SECONDS = 0.001
_IGUAL_SPIKE_FALL_PER_SECOND = 344
_IGUAL_SPIKE_RISE_PER_SECOND = 750


def textbook(draw: Draws, components: tuple[str, ...], sampling: Sampling, *, field: bool) -> Wave:
    """The textbook's classes. Only in the `field` do phase, frequency, level and background vary."""
    t = sampling.times
    phase, wave = _carrier(draw, t, "harmonics" in components, field)
    for kind, outward in (("spike", 1), ("notch", -1)):
        if kind in components:
            width = draw.within(f"{kind}.width", 0.01, 0.05)
            size = draw.within(f"{kind}.magnitude", 0.1, 0.4)
            latest_end = 1 if field else 0.5
            inside = fraction(phase - draw.between(0, latest_end - width)) < width
            wave += outward * size * inside * np.sign(np.sin(TAU * phase))
            draw.record(kind, magnitude=size, width=width)
    for kind in _LEVELS:
        if kind in components:
            duration = draw.within(f"{kind}.duration", 1, 9)
            wave *= _step(draw, t, kind, draw.between(0, WINDOW_CYCLES - duration), duration)
    if "flicker" in components:
        depth = draw.within("flicker.magnitude", 0.1, 0.2)
        rate = draw.within("flicker.rate", 0.1, 0.4)
        wave *= 1 + depth * np.sin(TAU * rate * t + _field_angle(draw, field))
        draw.record("flicker", magnitude=depth, rate=rate)
    if _OSCILLATION in components:
        duration = draw.within(f"{_OSCILLATION}.duration", 0.5, 3)
        size = draw.within(f"{_OSCILLATION}.magnitude", 0.1, 0.8)
        rate = draw.within(f"{_OSCILLATION}.rate", 6, 18)
        start = draw.between(0, WINDOW_CYCLES - duration)
        since = np.where(t < start + duration, np.maximum(t - start, 0), 0)
        wave += size * np.exp(-since / draw.between(0.4, 2)) * np.sin(TAU * rate * since)
        draw.record(_OSCILLATION, start=start, duration=duration, magnitude=size, rate=rate)
    return wave * _field_factor(draw, field, 0.05)


def seven(draw: Draws, components: tuple[str, ...], sampling: Sampling, *, field: bool) -> Wave:
    """The ambiguity method's six disturbances, and normal voltage. `field` is as in `textbook`."""
    t = sampling.times
    _, wave = _carrier(draw, t, "harmonics" in components, field)
    for kind, levels in _SEVEN_STEPS.items():
        if kind in components:
            level = draw.within(f"{kind}.magnitude", *levels)
            duration = draw.within(f"{kind}.duration", 1, 4)
            start = draw.between(0.25, sampling.cycles - 0.25 - duration)
            wave *= np.where((t >= start) & (t < start + duration), level, np.float32(1))
            draw.record(kind, start=start, duration=duration, magnitude=level)
    if "sag_gradual" in components:
        # The voltage drops at once and recovers slowly, as when a motor starts.
        level = draw.within("sag_gradual.magnitude", 0.1, 0.9)
        start = draw.between(0.25, 2.5)
        lifetime = draw.within("sag_gradual.lifetime", 1, 3)
        wave *= 1 - (1 - level) * (t >= start) * decay((t - start) / lifetime)
        draw.record("sag_gradual", start=start, magnitude=level, lifetime=lifetime)
    for kind, (rates, lifetimes) in _SEVEN_OSCILLATIONS.items():
        if kind in components:
            start = draw.between(0.5, 3.5)
            size = draw.within(f"{kind}.magnitude", 0.3, 0.8)
            rate = draw.within(f"{kind}.rate", *rates)
            lifetime = draw.within(f"{kind}.lifetime", *lifetimes)
            since = np.maximum(t - start, 0)
            wave += size * decay(since / lifetime) * np.sin(TAU * rate * since)
            draw.record(kind, start=start, magnitude=size, rate=rate, lifetime=lifetime)
    return wave * _field_factor(draw, field, 0.05)


def _carrier(draw: Draws, t: Wave, distorted: bool, field: bool) -> tuple[Wave, Wave]:
    """The phase in cycles, and the wave with its harmonics."""
    phase = t * _field_factor(draw, field, 0.01) + draw.between(0, 1 if field else 0)
    wave = np.sin(TAU * phase)
    lines: list[tuple[int, Wave]] = []
    if distorted:
        sizes = draw.between(0.05, 0.15, 3)
        draw.record("harmonics", thd=np.linalg.norm(sizes, axis=1, keepdims=True))
        lines += zip((3, 5, 7), sizes.T, strict=True)
    if field:
        sizes = draw.between(0, list(_BACKGROUND.values()), len(_BACKGROUND))
        sizes *= draw.between(0, 0.03) / np.linalg.norm(sizes, axis=1, keepdims=True)
        lines += zip(_BACKGROUND, sizes.T, strict=True)
    for order, size in lines:
        wave += size[:, None] * np.sin(TAU * order * phase + _field_angle(draw, field))
    return phase, wave


def _field_factor(draw: Draws, field: bool, spread: float) -> Wave:
    """A factor within `spread` of 1 in the field, and exactly 1 elsewhere."""
    return draw.between(1 - spread, 1 + spread) if field else draw.between(1, 1)


def _field_angle(draw: Draws, field: bool) -> Wave:
    """Any angle in the field, and 0 elsewhere."""
    return draw.between(0, TAU if field else 0)


def _step(draw: Draws, t: Wave, kind: str, start: Wave, duration: Wave) -> Wave:
    """The gain of a sag, swell or interruption."""
    level = draw.within(f"{kind}.magnitude", *_LEVELS[kind])
    draw.record(kind, start=start, duration=duration, magnitude=level)
    return np.where((t >= start) & (t < start + duration), level, np.float32(1))


def igual(draw: Draws, components: tuple[str, ...], sampling: Sampling) -> Wave:
    """The 29 classes of the "Integral mathematical model of power quality disturbances", with its ranges."""
    t = sampling.times
    sine = np.sin(TAU * t + draw.angle())
    gated = "gated_harmonics" in components
    carrier = sine
    if gated or "harmonics" in components:
        carrier = sine + _igual_harmonics(draw, t, (3, 5, 7) if len(components) == 1 else (3, 5))
    change = np.zeros_like(t)  # This is the step of a sag, swell or interruption, from a gain of 1.
    span = None
    for kind in _LEVELS:
        if kind in components:
            duration = draw.within(f"{kind}.duration", 1, sampling.cycles - 1)
            span = draw.between(0, sampling.cycles - duration), duration
            change = _step(draw, t, kind, *span) - 1
    oscillation = np.zeros_like(t)
    if _OSCILLATION in components:
        oscillation = _igual_oscillation(draw, sampling, None if "harmonics" in components else span)
    flicker = np.ones_like(t)
    if "flicker" in components or "gated_flicker" in components:
        flicker = _igual_flicker(draw, sampling)

    if "spike" in components:
        return sine + _igual_spike(draw, sampling)
    if "notch" in components:
        return sine - np.sign(sine) * _igual_notches(draw, t)
    if gated:
        return sine + (carrier * change + oscillation) * flicker
    if "flicker" in components and "harmonics" not in components:
        # Here the flicker and the change add, where elsewhere they multiply.
        return sine * (flicker + change)
    return (carrier * (1 + change) + oscillation) * flicker


def _igual_harmonics(draw: Draws, t: Wave, orders: tuple[int, ...]) -> Wave:
    sizes = [draw.between(0.05, 0.15) for _ in orders]
    draw.record("harmonics", thd=np.linalg.norm(sizes, axis=0))
    lines = [size * np.sin(TAU * order * t + draw.angle()) for order, size in zip(orders, sizes, strict=True)]
    return np.asarray(sum(lines))


def _igual_flicker(draw: Draws, sampling: Sampling) -> Wave:
    depth = draw.within("flicker.magnitude", 0.05, 0.1)
    rate = draw.within("flicker.rate", *np.divide(_IGUAL_FLICKER_HZ, sampling.frequency))
    draw.record("flicker", magnitude=depth, rate=rate)
    return 1 + depth * np.sin(TAU * rate * sampling.times)


def _igual_oscillation(draw: Draws, sampling: Sampling, span: tuple[Wave, Wave] | None) -> Wave:
    """An oscillation within the start and duration of `span`, or else anywhere."""
    if span:
        duration: Wave = draw.between(np.minimum(0.2, span[1]), span[1])
        start: Wave = span[0] + draw.between(0, span[1] - duration)
    else:
        duration = draw.within(f"{_OSCILLATION}.duration", 0.5, sampling.cycles / 3.33)
        start = draw.between(0, sampling.cycles - duration)
    size = draw.within(f"{_OSCILLATION}.magnitude", 0.1, 0.8)
    rate = draw.within(f"{_OSCILLATION}.rate", *np.divide(_IGUAL_OSCILLATION_HZ, sampling.frequency))
    lifetimes = np.multiply(_IGUAL_OSCILLATION_LIFETIME_SECONDS, sampling.frequency)
    lifetime = draw.within(f"{_OSCILLATION}.lifetime", *lifetimes)
    draw.record(_OSCILLATION, start=start, duration=duration, magnitude=size, rate=rate, lifetime=lifetime)
    age = sampling.times - start
    wave = size * decay(age / lifetime) * np.sin(TAU * rate * age + draw.angle())
    return np.asarray(wave * ((age >= 0) & (age < duration)))


def _igual_spike(draw: Draws, sampling: Sampling) -> Wave:
    """A double exponential that is cut off while it still rises, at 0.24 of its scale."""
    start = draw.between(1, sampling.cycles - 1)
    scale = draw.within("spike.scale", 0.222, 1.11)
    draw.record("spike", start=start, scale=scale)
    seconds = (sampling.times - start) / float(sampling.frequency)
    shape = decay(_IGUAL_SPIKE_FALL_PER_SECOND * seconds) - decay(_IGUAL_SPIKE_RISE_PER_SECOND * seconds)
    return np.asarray(scale * shape * (seconds < _IGUAL_SPIKE_SECONDS))


def _igual_notches(draw: Draws, t: Wave) -> Wave:
    count = draw.among(1, 2, 4, 6)
    size = draw.within("notch.magnitude", 0.1, 0.4)
    width = draw.within("notch.width", 0.01, 0.05)
    draw.record("notch", magnitude=size, width=width, pulses=count)
    return np.asarray(size * (fraction(count * (t - draw.between(0, 1 / count - width))) < count * width))
