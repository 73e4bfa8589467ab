"""A rate comes from the padded spectrum of the whole burst, which the kernel only approaches."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from reference.cyclewise import CYCLE, CYCLES, LIVE_PU, Finding, carrier, quantile
from reference.pulses import INWARD, MIN_PULSE_PU, OUTWARD, train

SLOTS, GAP_SLOTS = 8, 3
QUIET_SHARE, LOUD_RATIO, TAIL_SHARE, CREST_SHARE = 0.4, 2.2, 0.15, 0.8
NOISE_RATIO, NOVEL_SHARE, PRESENT_SHARE = 6.8, 0.5, 0.4
WIDE_NOISE_RATIO, LASTING_RATIO, WIDE_BLOCKS = 4.6, 1.75, 4
REPEAT_CYCLES, EDGE_CYCLES, REPEAT_SHARE = 3, 3, 0.35
ARC_CYCLES, ARC_TURNS, LOBE_SHARE = 0.75, 4, 0.3
WIDTH_SHARE, NARROW_CYCLES, BRIEF_CYCLES = 0.4, 0.1, 2 / CYCLE
SPIKE_REBOUND, OSCILLATION_REBOUND = 0.2, 0.33
APART_CYCLES, CLEAR_EXCESS_PU, LONE_RATIO = 2, 0.4, 2
SWING_SHARE, OSCILLATION_SHARE, SLOW_OSCILLATION_CYCLES, FAST_OSCILLATION_CYCLES = 0.12, 0.4, 0.25, 1 / 24
MIN_OSCILLATION_PU, MIN_BRIEF_PU, MIN_TRAIN_PU = 0.06, 0.1, 0.08
CROSSING_PU, OVERSHOOT_SHARE = 0.2, 0.5
MIN_OSCILLATION_RATE, MIN_SMALL_OSCILLATION_RATE = 2.5, 3.5
GAPS, ONSET_SHARE, MIN_CLEAR_SHARE, LOPSIDED_SHARE = (2, 5, 12), 0.3, 0.2, 0.5
MIN_RATE, PADDED_CYCLES = 2, 20


class Burst(NamedTuple):
    finding: Finding
    form: str | None
    narrow: bool
    rebound: float
    spike_onset: float = np.nan
    is_clear: bool = True

    @property
    def swings(self):
        return self.form == "oscillation" or self.rebound > OSCILLATION_REBOUND

    @property
    def is_spike(self):
        return self.form == "spike" if self.form else self.narrow and self.rebound < SPIKE_REBOUND


def findings(window, recorded, oscillation_seen, spike_seen):
    bursts = list(find_bursts(window, recorded))
    possible = [b for b in bursts if oscillation_seen and not b.is_spike]
    oscillations = [b for b in bursts if b.form == "oscillation" or (b in possible and b.swings)]
    oscillations = oscillations or sorted(possible, key=lambda burst: burst.finding.size)[-1:]
    spikes = [
        b.finding._replace(start=b.spike_onset, rate=np.nan)
        for b in bursts
        if b.form == "spike"
        or (spike_seen and b.narrow and not b.swings)
        or (oscillation_seen and b.is_spike)
        if np.isfinite(b.spike_onset)
    ]
    if spike_seen:
        plain = window.reshape(CYCLES * CYCLE, -1).mean(axis=1)
        notch = train(plain, recorded, INWARD, CROSSING_PU)
        least = max([MIN_TRAIN_PU, *(s.size for s in spikes), *(OVERSHOOT_SHARE * n.size for n in notch)])
        trains = train(plain, recorded, OUTWARD, CROSSING_PU if notch else 0)
        trains = [found._replace(excess=found.size) for found in trains if found.size > least]
        hidden = hidden_spike(window, recorded)
        spikes = trains or spikes + [
            h for h in hidden if not any(s.start <= h.start < s.stop for s in spikes)
        ]
    oscillations = [b.finding for b in oscillations if b.is_clear]
    return [one for one in oscillations if one.size > MIN_OSCILLATION_PU and is_fast(one)], spikes


def is_fast(oscillation):
    return oscillation.rate > (
        MIN_OSCILLATION_RATE if oscillation.excess > CLEAR_EXCESS_PU else MIN_SMALL_OSCILLATION_RATE
    )


def noise_of(both, recorded):
    return both.reshape(2, CYCLES, -1)[:, : int(recorded)].std(axis=2).min()


def clearance(aperiodic):
    """The lopsided and the two-sided clearance of each slot. The first and the last have none."""
    gaps = np.multiply(GAPS, len(aperiodic) // (CYCLES * CYCLE))
    beside = [[np.roll(aperiodic, by) for by in (-gap, 0, gap)] for gap in gaps]
    clear = (aperiodic - np.median(beside, axis=1)).reshape(len(gaps), CYCLES * SLOTS, -1)
    sides = np.stack([clear, -clear]).max(axis=3, initial=0)
    sides[..., [0, -1]] = 0
    opposite = maximum_filter1d(sides, 3)[::-1]
    return (sides - opposite).max(axis=(0, 1), initial=0), np.minimum(sides, opposite).max(axis=(0, 1))


def onset(score, run, size):
    """NaN where the burst lacks that form."""
    if run[0] == 0 or run[-1] == len(score) - 1:
        return run[0] / SLOTS
    own = score[run[0] : run[-1] + 1]
    if own.max() <= MIN_CLEAR_SHARE * size:
        return np.nan
    return (run[0] + np.argmax(own >= ONSET_SHARE * own.max())) / SLOTS


def hidden_spike(window, recorded):
    distortion, aperiodic, novel = separate(window)
    heights, two_sided = clearance(aperiodic)
    heights *= heights > LOPSIDED_SHARE * np.maximum(two_sided, np.roll(two_sided, -1))
    heights *= novel.reshape(len(heights), -1).max(axis=1) > NOVEL_SHARE * heights
    present = np.minimum(abs(aperiodic), abs(distortion)).reshape(len(heights), -1).max(axis=1)
    heights *= present >= PRESENT_SHARE * heights
    at = SLOTS // 2 + heights[SLOTS // 2 : int(recorded * SLOTS) - SLOTS // 2].argmax()
    both = np.stack([aperiodic, distortion])
    top = abs(both).reshape(2, len(heights), -1).max(axis=2).min(axis=0).max()
    if heights[at] <= max(MIN_PULSE_PU, NOISE_RATIO * noise_of(both, recorded), TAIL_SHARE * top):
        return []
    beyond = excess(window, recorded).reshape(len(heights), -1)[at].max()
    return [Finding(at / SLOTS, (at + 1) / SLOTS, heights[at], heights[at], np.nan, beyond)]


def separate(window):
    """The distortion, its aperiodic part, and how novel each block is."""
    cycle = len(window) // CYCLES
    turning = np.tile(carrier(cycle), CYCLES)
    total = np.cumsum(np.pad(window * turning.conj(), (1, 0)))
    phasor = np.pad((total[cycle:] - total[:-cycle]) / (cycle / 2), (cycle // 2, cycle // 2 - 1), "edge")
    distortion, scale = window - (phasor * turning).real, np.maximum(abs(phasor), LIVE_PU)
    blocks = (distortion / scale).reshape(CYCLES, CYCLE, -1)
    aperiodic = distortion - abs(phasor) * np.tile(np.clip(0, *np.sort(blocks, axis=0)[4:6]).ravel(), CYCLES)
    novel = np.maximum(beyond_reach(blocks.max(axis=2)), beyond_reach(-blocks.min(axis=2)))
    return distortion, aperiodic, novel.ravel() * scale[:: cycle // CYCLE]


def beyond_reach(extremes):
    near = np.max([np.roll(extremes, by, axis=1) for by in (-1, 0, 1)], axis=0)
    return np.maximum(extremes - np.sort(near, axis=0)[-REPEAT_CYCLES], 0)


def find_bursts(window, recorded):
    cycle = len(window) // CYCLES
    distortion, aperiodic, novel = separate(window)
    both = np.stack([aperiodic, distortion])
    slots = abs(both).reshape(2, CYCLES * SLOTS, -1).max(axis=2).min(axis=0)
    noise = noise_of(both, recorded)
    lopsided, two_sided = clearance(aperiodic)
    two_sided = np.minimum(two_sided, clearance(distortion)[1])
    quiet = quantile(slots, QUIET_SHARE)
    usual = np.sort(slots.reshape(CYCLES, SLOTS).max(axis=1)[: int(recorded)])[(int(recorded) - 1) // 2]
    floor = max(LOUD_RATIO * quiet, TAIL_SHARE * slots.max(), MIN_PULSE_PU / 2)
    loud = np.flatnonzero(slots >= min(floor, CREST_SHARE * slots.max()))
    for run in np.split(loud, np.flatnonzero(np.diff(loud) > GAP_SLOTS) + 1):
        start, stop = run[0] / SLOTS, (run[-1] + 1) / SLOTS
        during = slice(int(start * cycle), int(stop * cycle))
        part = aperiodic[during]
        size, present = abs(part).max(), abs(both[:, during]).min(axis=0).max()
        swings = turns(part, LOBE_SHARE * abs(distortion[during]).max())
        arcs = stop - start < ARC_CYCLES and len(swings) >= ARC_TURNS
        lasts = aperiodic[min(during.start, len(window) - cycle) :][:cycle].std() > LASTING_RATIO * noise
        inside = stop - start <= 1 and start >= 1 and stop <= CYCLES - 1
        beside = max(abs(np.roll(distortion, by)[during]).max() for by in (-cycle, cycle))
        apart = inside and beside < REPEAT_SHARE * size
        width = WIDE_BLOCKS * cycle // CYCLE
        wide = abs(np.convolve(part, np.ones(width))[: len(part)]).max() / width > WIDE_NOISE_RATIO * noise
        if (
            size > max(MIN_PULSE_PU, (WIDE_NOISE_RATIO if lasts or wide else NOISE_RATIO) * noise)
            and (arcs or apart or novel[int(start * CYCLE) : int(stop * CYCLE)].max() > NOVEL_SHARE * size)
            and present >= PRESENT_SHARE * size
            and not ends_a_train(distortion, during, cycle)
        ):
            finding = Finding(start, stop, size, size, np.nan, excess(window, recorded)[during].max())
            oscillation_onset = onset(two_sided, run, size)
            finding = finding._replace(start=np.fmax(oscillation_onset, start))
            ringing = aperiodic[int(finding.start * cycle) : during.stop]
            burst = describe(part, ringing, cycle, finding, present > LONE_RATIO * usual, quiet)
            yield burst._replace(
                spike_onset=onset(lopsided, run, size), is_clear=np.isfinite(oscillation_onset)
            )


def describe(part, ringing, cycle, finding, lone, quiet):
    width = np.count_nonzero(abs(part) > WIDTH_SHARE * finding.size) / cycle
    narrow, rebound = width < NARROW_CYCLES, max(min(part.max(), -part.min()), 0) / finding.size
    large = lone and finding.excess > CLEAR_EXCESS_PU
    brief = lone and cycle > CYCLE and width < BRIEF_CYCLES and finding.size > MIN_BRIEF_PU
    for tried, period in (
        (cycle > CYCLE, int(FAST_OSCILLATION_CYCLES * cycle)),
        (large, SLOW_OSCILLATION_CYCLES * cycle),
    ):
        fast = high_pass(part, int(period // 2))
        tall = abs(fast).max() > max(MIN_OSCILLATION_PU, OSCILLATION_SHARE * finding.size)
        if tried and tall and swings_six_times(fast, period, quiet):
            return Burst(finding._replace(rate=rate(fast, cycle)), "oscillation", narrow, rebound)
    form = "spike" if (large or brief) and narrow and rebound < OSCILLATION_REBOUND else None
    finding = finding._replace(rate=rate(ringing, cycle))
    fast = high_pass(ringing, int(period // 2))
    tall = abs(fast).max() > OSCILLATION_SHARE * finding.size
    if not is_fast(finding) and tall and swings_six_times(fast, period, quiet):
        finding = finding._replace(rate=rate(fast, cycle))
    return Burst(finding, form, narrow, rebound)


def excess(window, recorded):
    cycle = len(window) // CYCLES
    t = np.arange(int(recorded * SLOTS) * cycle // SLOTS)
    before = window[t - cycle * np.minimum(t // cycle, APART_CYCLES)]
    after = window[t + cycle * np.minimum(t[::-1] // cycle, APART_CYCLES)]
    return np.pad(abs(window[t] - np.median([before, window[t], after], axis=0)), (0, len(window) - len(t)))


def ends_a_train(distortion, during, cycle):
    if EDGE_CYCLES * cycle < during.start and during.stop < (CYCLES - EDGE_CYCLES) * cycle:
        return False
    own, *others = (np.roll(distortion, by)[during][:cycle] for by in (0, -cycle, cycle))
    return any(np.linalg.norm(own - other) < REPEAT_SHARE * np.linalg.norm(own) for other in others)


def high_pass(part, reach):
    return part - np.convolve(np.pad(part, reach, "edge"), np.ones(2 * reach + 1), "valid") / (2 * reach + 1)


def swings_six_times(part, period, quiet):
    part = np.convolve(part, (0.25, 0.5, 0.25), "same")
    where = turns(part, max(SWING_SHARE * abs(part).max(), quiet))
    return (where[4:] - where[:-4] < 2 * period).any()


def turns(part, floor):
    loud = np.flatnonzero(abs(part) > floor)
    return loud[1:][np.diff(np.sign(part[loud])) != 0]


def rate(part, cycle):
    spectrum = abs(np.fft.rfft(part, PADDED_CYCLES * cycle))
    return MIN_RATE + spectrum[MIN_RATE * PADDED_CYCLES :].argmax() / PADDED_CYCLES
