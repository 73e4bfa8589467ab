"""Where in a window a transient lies, and how large it is.

Windows are ten cycles at any multiple of CYCLE samples a cycle, so a fast recorder's detail is kept.
"""

from typing import NamedTuple

import numpy as np

from pqdcore.events.measures import LIVE, MIN_PULSE, Finding, Floats, by_cycle, carrier, pulse_trains
from pqdcore.labels import CYCLE, WINDOW_CYCLES

MIN_RING = 0.06  # per unit
SLOTS = 8  # a cycle; transients are located to one


class Burst(NamedTuple):
    finding: Finding
    swings: bool
    """It goes both ways, as a ring does and an impulse does not."""
    fast_ring: bool
    """It rings above the band that the model sees."""


def rings(windows: Floats) -> list[list[Finding]]:
    """For windows in which the model saw a ring."""
    return [[ring for ring in _of_form(found, True) if ring.size > MIN_RING] for found in _find(windows)]


def fast_rings(windows: Floats) -> list[list[Finding]]:
    """For windows with a sharp burst, whatever the model made of it."""
    return [[burst.finding for burst in found if burst.fast_ring] for found in _find(windows)]


def spikes(windows: Floats) -> list[list[Finding]]:
    """Lone impulses, and trains of them."""
    trains = pulse_trains(windows[:, :: windows.shape[1] // (WINDOW_CYCLES * CYCLE)], 1)
    findings = []
    for train, found in zip(trains, _find(windows), strict=True):
        lone = _of_form(found, False)
        # The jitter of a train's edges leaves small bursts of its own.
        tall = train and train[0].size > 0.5 * max((burst.size for burst in lone), default=0)
        findings.append(train if tall else lone)
    return findings


def _of_form(bursts: list[Burst], swinging: bool) -> list[Finding]:
    """The bursts of the wanted form or, as the model is sure that there is one, the largest."""
    wanted = [burst.finding for burst in bursts if burst.swings == swinging]
    return wanted or sorted((burst.finding for burst in bursts), key=lambda finding: finding.size)[-1:]


def _find(windows: Floats) -> list[list[Burst]]:
    """Take off the local fundamental, then the shape that every cycle shares, and look at what is left."""
    cycle = windows.shape[1] // WINDOW_CYCLES
    turning = np.tile(carrier(cycle), WINDOW_CYCLES)
    total = np.cumsum(np.pad(windows * turning.conj(), ((0, 0), (1, 0))), axis=1)
    phasor = np.pad((total[:, cycle:] - total[:, :-cycle]) / (cycle / 2), ((0, 0), (cycle // 2, cycle // 2 - 1)), "edge")
    rest = by_cycle(windows - (phasor * turning).real)
    level = by_cycle(abs(phasor))
    shape = np.median(rest / np.maximum(level, LIVE), axis=1, keepdims=True)
    return [_bursts(left.ravel(), whole.ravel()) for left, whole in zip(rest - level * shape, rest, strict=True)]


def _bursts(rest: Floats, distortion: Floats) -> list[Burst]:
    """The stretches of one window's aperiodic part that stand out."""
    cycle = len(rest) // WINDOW_CYCLES
    peaks = abs(rest).reshape(WINDOW_CYCLES * SLOTS, -1).max(axis=1)
    floor = max(2.2 * np.quantile(peaks, 0.4), 0.15 * peaks.max(), MIN_PULSE / 2)
    loud = np.flatnonzero(peaks >= min(floor, 0.8 * peaks.max()))
    bursts = []
    for slots in np.split(loud, np.flatnonzero(np.diff(loud) > 3) + 1):
        start, stop = slots[0] / SLOTS, (slots[-1] + 1) / SLOTS
        during = slice(int(start * cycle), int(stop * cycle))
        part = rest[during]
        size = float(abs(part).max())
        # Where a notch or a harmonic has merely stopped, the wave itself is clean.
        if size > MIN_PULSE and np.minimum(abs(part), abs(distortion[during])).max() > 0.4 * size:
            swings = min(part.max(), -part.min()) > 0.33 * size
            fast = _above_band(part, cycle)
            fast_ring = cycle > CYCLE and abs(fast).max() > max(MIN_RING, 0.4 * size) and _resonates(fast)
            rate = _rate(fast if fast_ring else part, cycle)
            bursts.append(Burst(Finding(start, stop, size, size, rate), swings or fast_ring, fast_ring))
    return bursts


def _above_band(part: Floats, cycle: int) -> Floats:
    """Less its running mean over a fortieth of a cycle, which unlike a sharp filter adds no ringing."""
    width = cycle // 80 * 2 + 1
    return part - np.convolve(np.pad(part, width // 2, "edge"), np.full(width, 1 / width), "valid")


def _resonates(part: Floats) -> bool:
    """Whether it swings five times or more, and at one pitch, as the corners of a step or pulse do not."""
    swings = 1 + np.count_nonzero(np.diff(np.sign(part[abs(part) > 0.15 * abs(part).max()])))
    likeness = np.fft.irfft(abs(np.fft.rfft(part, 2 * len(part))) ** 2)[: len(part)]
    first_opposed = np.argmax(likeness < 0)
    return bool(swings >= 5 and likeness[first_opposed:].max() > 0.3 * likeness[0])


def _rate(part: Floats, cycle: int) -> float:
    """Oscillations a cycle. Below the second harmonic it would be a change of level."""
    padded = 2 * WINDOW_CYCLES
    return float(2 + abs(np.fft.rfft(part, padded * cycle))[2 * padded :].argmax() / padded)
