"""Where in a window a transient lies, and how large it is.

Windows are ten cycles at any multiple of CYCLE samples a cycle, so a fast recorder's detail is kept.
The first `recorded` cycles are real; the rest only lengthen a short record.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqdcore.events.measures import LIVE, MIN_PULSE, Finding, Floats, by_cycle, carrier, pulse_trains
from pqdcore.labels import CYCLE, WINDOW_CYCLES

MIN_RING = 0.06  # per unit
CROSSING = 0.2  # per unit; how far from zero a zero crossing reaches
MIN_TRAIN = 0.08  # lower crests come with flicker and with healthy distortion
NOVEL = 0.5  # the least share of a transient that the other cycles lack
SLOTS = 8  # a cycle; transients are located to one


class Burst(NamedTuple):
    finding: Finding
    swings: bool
    """It goes both ways, as a ring does and an impulse does not."""
    narrow: bool
    """It is as brief as an impulse, which what a step of level leaves is not."""
    impulse: bool
    """It is narrow, and all to one side."""
    fast_ring: bool
    """It rings above the band that the model sees."""


def rings(windows: Floats, recorded: float) -> list[list[Finding]]:
    """For windows in which the model saw a ring."""
    candidates = ([burst for burst in found if not burst.impulse] for found in _find(windows, recorded))
    return [[ring for ring in _of_form(found, True) if ring.size > MIN_RING] for found in candidates]


def impulses(windows: Floats, recorded: float) -> list[list[Finding]]:
    """For the same windows: amid harmonics, the model may take an impulse for a ring."""
    return [[burst.finding for burst in found if burst.impulse] for found in _find(windows, recorded)]


def fast_rings(windows: Floats, recorded: float) -> list[list[Finding]]:
    """For windows with a sharp burst, whatever the model made of it."""
    return [[burst.finding for burst in found if burst.fast_ring] for found in _find(windows, recorded)]


def spikes(windows: Floats, recorded: float) -> list[list[Finding]]:
    """Lone impulses, and trains of them."""
    plain = windows[:, :: windows.shape[1] // (WINDOW_CYCLES * CYCLE)]
    findings = []
    # At a zero crossing a pulse points both ways. Beside clear notches, it is one more of them.
    inward = pulse_trains(plain, recorded, -1, CROSSING)
    outward = pulse_trains(plain, recorded, 1, [CROSSING if notch else 0 for notch in inward])
    for train, notch, found in zip(outward, inward, _find(windows, recorded), strict=True):
        lone = _of_form([burst for burst in found if burst.narrow], False)
        # A notch's overshoot is no train, and the jitter of a train's edges is no lone impulse.
        least = max([MIN_TRAIN, *(other.size for other in lone), *(0.5 * other.size for other in notch)])
        tall = train and train[0].size > least
        findings.append(train if tall else lone)
    return findings


def _of_form(bursts: list[Burst], swinging: bool) -> list[Finding]:
    """The bursts of the wanted form or, as the model is sure that there is one, the largest."""
    wanted = [burst.finding for burst in bursts if burst.swings == swinging]
    return wanted or sorted((burst.finding for burst in bursts), key=lambda finding: finding.size)[-1:]


def _find(windows: Floats, recorded: float) -> list[list[Burst]]:
    """Take off the local fundamental, then the shape that every cycle shares, and look at what is left."""
    cycle = windows.shape[1] // WINDOW_CYCLES
    turning = np.tile(carrier(cycle), WINDOW_CYCLES)
    total = np.cumsum(np.pad(windows * turning.conj(), ((0, 0), (1, 0))), axis=1)
    phasor = np.pad(
        (total[:, cycle:] - total[:, :-cycle]) / (cycle / 2), ((0, 0), (cycle // 2, cycle // 2 - 1)), "edge"
    )
    rest = by_cycle(windows - (phasor * turning).real)
    level = by_cycle(abs(phasor))
    relative = rest / np.maximum(level, LIVE)
    aperiodic = rest - level * np.median(relative, axis=1, keepdims=True)
    novel = np.maximum(level, LIVE) * _unrepeated(relative)
    return [
        _bursts(left.ravel(), whole.ravel(), new.ravel(), recorded)
        for left, whole, new in zip(aperiodic, rest, novel, strict=True)
    ]


def _unrepeated(cycles: Floats) -> Floats:
    """How far each sample lies beyond what three cycles reach at about its phase.

    Notches and harmonics come again in the next cycles, give or take a sample, and a transient does not.
    """
    slack = cycles.shape[2] // CYCLE
    near = [np.roll(cycles, by, axis=2) for by in range(-slack, slack + 1)]
    low, high = np.sort(np.min(near, axis=0), axis=1)[:, 2:3], np.sort(np.max(near, axis=0), axis=1)[:, -3:-2]
    return abs(cycles - np.clip(cycles, low, high))


def _bursts(rest: Floats, distortion: Floats, novel: Floats, recorded: float) -> list[Burst]:
    """The stretches of one window's aperiodic part that stand out."""
    cycle = len(rest) // WINDOW_CYCLES
    # A long ring leaks into the shared shape, and so into cycles where the wave itself is clean.
    both = np.stack([rest, distortion])
    peaks = abs(both).reshape(2, WINDOW_CYCLES * SLOTS, -1).max(axis=2).min(axis=0)
    noise = by_cycle(both)[:, : int(recorded)].std(axis=2).min()
    quiet = float(np.sort(peaks)[len(peaks) * 2 // 5])
    floor = max(2.2 * quiet, 0.15 * peaks.max(), MIN_PULSE / 2)
    loud = np.flatnonzero(peaks >= min(floor, 0.8 * peaks.max()))
    bursts = []
    for slots in np.split(loud, np.flatnonzero(np.diff(loud) > 3) + 1):
        start, stop = slots[0] / SLOTS, (slots[-1] + 1) / SLOTS
        during = slice(int(start * cycle), int(stop * cycle))
        part = rest[during]
        size = float(abs(part).max())
        # Arcing rings at the same phase of several cycles, and unlike harmonics dies away in between.
        arcs = stop - start < 0.75 and len(_turns(part, 0.3 * abs(distortion[during]).max())) >= 4
        own = arcs or novel[during].max() > NOVEL * size
        if (
            size > max(MIN_PULSE, 4.6 * noise)
            and own
            and not _belongs_to_distortion(part, distortion, during, cycle)
        ):
            rebound = min(part.max(), -part.min()) / size
            narrow = bool(np.count_nonzero(abs(part) > 0.4 * size) < cycle / 10)
            fast = _above_band(part, cycle)
            fast_ring = (
                cycle > CYCLE
                and abs(fast).max() > max(MIN_RING, 0.4 * size)
                and _resonates(fast, cycle, quiet)
            )
            rate = _rate(fast if fast_ring else part, cycle)
            finding, impulse = (
                Finding(start, stop, size, size, rate),
                narrow and rebound < 0.2 and not fast_ring,
            )
            bursts.append(Burst(finding, rebound > 0.33 or fast_ring, narrow, impulse, fast_ring))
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
    turns = _turns(part, max(0.12 * abs(part).max(), noise))
    return bool((turns[4:] - turns[:-4] < cycle / 12).any())


def _turns(part: Floats, floor: float) -> NDArray[np.intp]:
    """Where it has swung from beyond `floor` on one side to beyond it on the other."""
    loud = np.flatnonzero(abs(part) > floor)
    return np.asarray(loud[1:][np.diff(np.sign(part[loud])) != 0])


def _rate(part: Floats, cycle: int) -> float:
    """Oscillations a cycle. Below the second harmonic it would be a change of level."""
    padded = 2 * WINDOW_CYCLES
    return float(2 + abs(np.fft.rfft(part, padded * cycle))[2 * padded :].argmax() / padded)
