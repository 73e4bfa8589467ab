import numpy as np

from reference.cyclewise import CYCLE, CYCLES, Finding, carrier, phasors, quantile, span, supplied

MIN_PULSE_PU = 0.045
PROMINENCE_RATIO, USUAL_SHARE = 4, 0.6
MEMBER_SHARE, NOISE_RATIO = 0.5, 6.8
TRAIN_CYCLES, SHORT_TRAIN_SHARE = 3, 0.4
MEDIAN_SAMPLES, CORNER_SAMPLES = 10, 3
CLEAR_RATIO, WANDER_SHARE, INWARD_SHARE, FIXED_CYCLES = 6, 0.25, 0.8, 5
INWARD, OUTWARD = -1, 1


def notches(window, recorded):
    fixed, loose = train(window, recorded, INWARD, 0), wandering(window, recorded)
    members = sum(found.excess for found in fixed)
    if loose and loose[0].excess > members:
        return [found._replace(excess=found.size * (members < FIXED_CYCLES)) for found in loose]
    return [found._replace(excess=0) for found in fixed]


def wandering(window, recorded):
    cycles = window.reshape(CYCLES, CYCLE)
    fundamental = (phasors(cycles)[:, None] * carrier(CYCLE)).real
    rest = np.array([own - np.median(around(own, MEDIAN_SAMPLES), axis=0) for own in cycles - fundamental])
    inward = np.where(fundamental < 0, rest, -rest)
    quiet = (abs(rest) < abs(rest).max(axis=1, keepdims=True) / CLEAR_RATIO).mean(axis=1)
    clear = supplied(phasors(cycles)) & (quiet >= 0.5)
    depths, heights = clear * inward.max(axis=1), clear * -inward.min(axis=1)
    mostly_inward = 2 * (depths > INWARD_SHARE * heights).sum() > (heights > 0).sum()
    return train_of(depths, WANDER_SHARE, recorded) if mostly_inward else []


def train(window, recorded, direction, clearance):
    cycles = window.reshape(CYCLES, CYCLE)
    fundamental = (phasors(cycles)[:, None] * carrier(CYCLE)).real
    distortion = cycles - fundamental
    pulses = distortion - np.median(around(shared(distortion), MEDIAN_SAMPLES), axis=0)
    pulses *= direction * np.sign(fundamental) * supplied(phasors(cycles))[:, None]
    pulses *= abs(fundamental) >= clearance
    bends = abs(shared(np.roll(distortion, 1, axis=1) - 2 * distortion + np.roll(distortion, -1, axis=1)))
    recurring = np.sort(pulses, axis=0)[-1 - TRAIN_CYCLES : -1].mean(axis=0)
    corner = stands_out(around(bends, CORNER_SAMPLES).max(axis=0), bends)
    recurring *= stands_out(recurring, shared(pulses)) | corner
    phase = recurring.argmax()
    heights = pulses.take(range(phase - 1, phase + 2), axis=1, mode="wrap").max(axis=1)
    found = train_of(heights, MEMBER_SHARE, recorded) if recurring[phase] > 0 else []
    near = pulses.take(range(phase - 1, phase + 2), axis=1, mode="wrap")[: int(recorded)]
    noise = abs(np.diff(distortion[: int(recorded)], axis=0)).mean(axis=1).min() * np.sqrt(np.pi) / 2
    return [one for one in found if not is_chance(near[int(one.start) : int(one.stop)], noise)]


def is_chance(near, noise):
    return max(near[:, 1].sum(), near.sum() / 2) < NOISE_RATIO * noise * np.sqrt(len(near))


def train_of(heights, share, recorded):
    members = heights > max(MIN_PULSE_PU, share * np.sort(heights)[-2])
    if members[: int(recorded)].sum() < min(TRAIN_CYCLES, SHORT_TRAIN_SHARE * int(recorded)):
        return []
    size = np.median(heights[members])
    return [Finding(*span(members), size, size, excess=members.sum())]


def stands_out(values, usual):
    return values > PROMINENCE_RATIO * quantile(usual, USUAL_SHARE)


def shared(cycles):
    return np.sort(cycles, axis=0)[1:-1].mean(axis=0)


def around(cycle, reach):
    return np.array([np.roll(cycle, by) for by in range(-reach, reach + 1)])
