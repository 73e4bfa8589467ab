"""The 29 classes of Igual, Medrano, Arcega and Mantescu. Time is in nominal cycles.

The equations and ranges are those of their "Integral mathematical model of power quality disturbances".
"""

from collections.abc import Mapping, Sequence
from numbers import Real

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.features.labels import NORMAL, components_of
from pqdcore.synth.draws import TAU, Draws, Wave, decay, fraction
from pqdcore.synth.labelled import LabelledSet, draw_set, require_labels, with_noise
from pqdcore.synth.ranges import Range, checked_ranges, checked_snr, samples_per_cycle
from pqdcore.synth.textbook import LEVELS, step, timeline

RING = "oscillatory_transient"


def _both(*patterns: str) -> list[str]:
    return [pattern.format(kind) for pattern in patterns for kind in ("sag", "swell")]


IGUAL = (
    *(NORMAL, "sag", "swell", "interruption", "spike", RING, "harmonics"),
    *_both("harmonics+{}"),
    "flicker",
    *_both("flicker+{}", "{}+" + RING, "{}+gated_harmonics"),
    "notch",
    *_both("harmonics+{}+flicker", "{}+gated_harmonics+gated_flicker"),
    *_both("{}+gated_harmonics+" + RING, "harmonics+{}+" + RING),
    *_both("harmonics+{}+flicker+" + RING, "{}+gated_harmonics+gated_flicker+" + RING),
)
"""In the authors' order. What is "gated" lasts only as long as the sag or swell."""

RING_HZ = (300, 900)
RING_LIFETIME_SECONDS = (0.008, 0.04)
FLICKER_HZ = (8, 25)
SPIKE_SECONDS = 0.001
SPIKE_FALL_PER_SECOND, SPIKE_RISE_PER_SECOND = 344, 750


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
    require_labels(per_class, labels, [kind for label in IGUAL for kind in components_of(label)])
    if unknown := [label for label in labels if label not in IGUAL]:
        raise PQDError(f"{unknown[0]!r} is not among the 29 classes; choose from {', '.join(IGUAL)}")
    if not isinstance(cycles, float | Real) or not 3 <= cycles <= 100:
        raise PQDError(f"cycles is {cycles!r}; give 3 to 100")
    cycle, noise = samples_per_cycle(fs, frequency, 320), checked_snr(snr)
    t = timeline(cycles, cycle)

    def make(draw: Draws, label: str) -> Wave:
        return with_noise(draw, _disturbance(draw, t, components_of(label), cycles, frequency), noise)

    made = draw_set(make, per_class, labels, len(t), seed, checked_ranges(ranges, cycles))
    return LabelledSet(*made, float(fs or cycle * frequency), float(frequency))


def _disturbance(draw: Draws, t: Wave, kinds: tuple[str, ...], cycles: float, frequency: float) -> Wave:
    sine = np.sin(TAU * t + draw.angle())
    carrier, gated = sine, "gated_harmonics" in kinds
    if gated or "harmonics" in kinds:
        carrier = sine + _harmonics(draw, t, (3, 5, 7) if len(kinds) == 1 else (3, 5))
    change, span = np.zeros_like(t), None
    for kind in (kind for kind in LEVELS if kind in kinds):
        duration = draw.within(f"{kind}.duration", 1, cycles - 1)
        span = draw.between(0, cycles - duration), duration
        change = step(draw, t, kind, *span) - 1
    ring = np.zeros_like(t)
    if RING in kinds:
        ring = _ring(draw, t, None if "harmonics" in kinds else span, cycles, frequency)
    flicker = np.ones_like(t)
    if "flicker" in kinds or "gated_flicker" in kinds:
        flicker = _flicker(draw, t, frequency)

    if "spike" in kinds:
        return sine + _spike(draw, t, cycles, frequency)
    if "notch" in kinds:
        return sine - np.sign(sine) * _notches(draw, t)
    if gated:
        return sine + (carrier * change + ring) * flicker
    if "flicker" in kinds and "harmonics" not in kinds:  # Here the two add, where elsewhere they multiply.
        return sine * (flicker + change)
    return (carrier * (1 + change) + ring) * flicker


def _harmonics(draw: Draws, t: Wave, orders: tuple[int, ...]) -> Wave:
    sizes = [draw.between(0.05, 0.15) for _ in orders]
    draw.record("harmonics", thd=np.linalg.norm(sizes, axis=0))
    lines = [size * np.sin(TAU * n * t + draw.angle()) for n, size in zip(orders, sizes, strict=True)]
    return np.asarray(sum(lines))


def _flicker(draw: Draws, t: Wave, frequency: float) -> Wave:
    depth = draw.within("flicker.magnitude", 0.05, 0.1)
    rate = draw.within("flicker.rate", *np.divide(FLICKER_HZ, frequency))
    draw.record("flicker", magnitude=depth, rate=rate)
    return 1 + depth * np.sin(TAU * rate * t)


def _ring(draw: Draws, t: Wave, span: tuple[Wave, Wave] | None, cycles: float, frequency: float) -> Wave:
    """Within the start and duration of `span`, or else anywhere."""
    if span:
        duration: Wave = draw.between(np.minimum(0.2, span[1]), span[1])
        start: Wave = span[0] + draw.between(0, span[1] - duration)
    else:
        duration = draw.within(f"{RING}.duration", 0.5, cycles / 3.33)
        start = draw.between(0, cycles - duration)
    size = draw.within(f"{RING}.magnitude", 0.1, 0.8)
    rate = draw.within(f"{RING}.rate", *np.divide(RING_HZ, frequency))
    lifetime = draw.within(f"{RING}.lifetime", *np.multiply(RING_LIFETIME_SECONDS, frequency))
    draw.record(RING, start=start, duration=duration, magnitude=size, rate=rate, lifetime=lifetime)
    age = t - start
    wave = size * decay(age / lifetime) * np.sin(TAU * rate * age + draw.angle())
    return np.asarray(wave * ((age >= 0) & (age < duration)))


def _spike(draw: Draws, t: Wave, cycles: float, frequency: float) -> Wave:
    """A double exponential that is cut off while it still rises, at 0.24 of its scale."""
    start, scale = draw.between(1, cycles - 1), draw.within("spike.scale", 0.222, 1.11)
    draw.record("spike", start=start, scale=scale)
    seconds = (t - start) / float(frequency)
    shape = decay(SPIKE_FALL_PER_SECOND * seconds) - decay(SPIKE_RISE_PER_SECOND * seconds)
    return np.asarray(scale * shape * (seconds < SPIKE_SECONDS))


def _notches(draw: Draws, t: Wave) -> Wave:
    count = draw.among(1, 2, 4, 6)
    size, width = draw.within("notch.magnitude", 0.1, 0.4), draw.within("notch.width", 0.01, 0.05)
    draw.record("notch", magnitude=size, width=width, pulses=count)
    return np.asarray(size * (fraction(count * (t - draw.between(0, 1 / count - width))) < count * width))
