"""Where in a window a transient lies, and how large it is.

Windows are ten cycles at any multiple of CYCLE samples a cycle, so a fast recorder's detail is kept.
"""

from typing import NamedTuple

import numpy as np

from pqdcore.events.measures import LIVE, MIN_PULSE, Finding, Floats, by_cycle, carrier, notches, pulse_trains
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
    plain = windows[:, :: windows.shape[1] // (WINDOW_CYCLES * CYCLE)]
    findings = []
    for train, notch, found in zip(pulse_trains(plain, 1), notches(plain), _find(windows), strict=True):
        lone = _of_form(found, False)
        # A notch's overshoot is no train, and the jitter of a train's edges is no lone impulse.
        tall = train and train[0].size > 0.3 * max((other.size for other in lone + notch), default=0)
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
    phasor = np.pad(
        (total[:, cycle:] - total[:, :-cycle]) / (cycle / 2), ((0, 0), (cycle // 2, cycle // 2 - 1)), "edge"
    )
    rest = by_cycle(windows - (phasor * turning).real)
    level = by_cycle(abs(phasor))
    shape = np.median(rest / np.maximum(level, LIVE), axis=1, keepdims=True)
    return [
        _bursts(left.ravel(), whole.ravel()) for left, whole in zip(rest - level * shape, rest, strict=True)
    ]


def _bursts(rest: Floats, distortion: Floats) -> list[Burst]:
    """The stretches of one window's aperiodic part that stand out."""
    cycle = len(rest) // WINDOW_CYCLES
    peaks = abs(rest).reshape(WINDOW_CYCLES * SLOTS, -1).max(axis=1)
    quiet = float(np.sort(peaks)[len(peaks) * 2 // 5])
    floor = max(2.2 * quiet, 0.15 * peaks.max(), MIN_PULSE / 2)
    loud = np.flatnonzero(peaks >= min(floor, 0.8 * peaks.max()))
    bursts = []
    for slots in np.split(loud, np.flatnonzero(np.diff(loud) > 3) + 1):
        start, stop = slots[0] / SLOTS, (slots[-1] + 1) / SLOTS
        during = slice(int(start * cycle), int(stop * cycle))
        part = rest[during]
        size = float(abs(part).max())
        if size > MIN_PULSE and not _belongs_to_distortion(part, distortion, during, cycle):
            swings = min(part.max(), -part.min()) > 0.33 * size
            fast = _above_band(part, cycle)
            fast_ring = (
                cycle > CYCLE
                and abs(fast).max() > max(MIN_RING, 0.4 * size)
                and _resonates(fast, cycle, quiet)
            )
            rate = _rate(fast if fast_ring else part, cycle)
            bursts.append(Burst(Finding(start, stop, size, size, rate), swings or fast_ring, fast_ring))
    return bursts


def _belongs_to_distortion(part: Floats, distortion: Floats, during: slice, cycle: int) -> bool:
    """Whether a burst only marks where notches or harmonics begin or end within the window."""
    if np.minimum(abs(part), abs(distortion[during])).max() < 0.4 * abs(part).max():
        return True  # the wave itself is clean there
    if 3 * cycle < during.start and during.stop < len(distortion) - 3 * cycle:
        return False
    # Near the window's edge, it may be the last or the first of a train that lies mostly outside.
    own, others = (
        distortion[during][:cycle],
        (np.roll(distortion, by)[during][:cycle] for by in (-cycle, cycle)),
    )
    return any(np.linalg.norm(own - other) < 0.35 * np.linalg.norm(own) for other in others)


def _above_band(part: Floats, cycle: int) -> Floats:
    """Less its running mean over a fortieth of a cycle, which unlike a sharp filter adds no ringing."""
    width = cycle // 80 * 2 + 1
    return part - np.convolve(np.pad(part, width // 2, "edge"), np.full(width, 1 / width), "valid")


def _resonates(part: Floats, cycle: int, noise: float) -> bool:
    """Whether it swings six times in quick succession, which the corners of a step or a pulse do not."""
    part = np.convolve(part, (0.25, 0.5, 0.25))  # an interpolated corner rings at the recorder's Nyquist rate
    loud = np.flatnonzero(abs(part) > max(0.12 * abs(part).max(), noise))
    turns = loud[1:][np.diff(np.sign(part[loud])) != 0]
    return bool((turns[4:] - turns[:-4] < cycle / 12).any())


def _rate(part: Floats, cycle: int) -> float:
    """Oscillations a cycle. Below the second harmonic it would be a change of level."""
    padded = 2 * WINDOW_CYCLES
    return float(2 + abs(np.fft.rfft(part, padded * cycle))[2 * padded :].argmax() / padded)
