"""Where a circuit's voltage rests, in NumPy."""

import numpy as np

from reference.frames import LIVE, MEAN, RMS, steady

PLATEAU = 0.04


def circuit_level(frames):
    return np.sort(frames[..., RMS], axis=0)[len(frames) // 2]


def _live(frames):
    return frames[..., LIVE].any(axis=0)


def _unbalance(frames):
    rms = frames[..., RMS]
    return 1 - rms.min(axis=0) / np.maximum(rms.max(axis=0), np.finfo(float).tiny)


def plausible_frames(frames, max_swell, opens_standard):
    level, live = circuit_level(frames), _live(frames)
    plausible = live & (level >= level[live].max() / max_swell)
    if (
        opens_standard
        and steady(frames)[0]
        and _unbalance(frames)[0] < PLATEAU
        and level[0] >= level.max() / 4
    ):
        plausible |= live & (abs(level - level[0]) < PLATEAU * level[0])
    return plausible


def usable_frames(frames, plausible, event):
    level, live, unbalance = circuit_level(frames), _live(frames), _unbalance(frames)
    usable = plausible & steady(frames)
    framed = abs(level[0] - level[-1]) < PLATEAU * level[0]
    for end in (0, -1):
        usable[end] |= plausible[end] and (framed or (end == 0 and unbalance[0] < PLATEAU))
    if not usable.any():
        usable = live & (level >= (1 - event) * level[live].max())
    least = unbalance[usable].min()
    return usable & (unbalance <= least + 2 * PLATEAU), least


def plateau(level, among, height):
    inside = among & (abs(level - height) <= PLATEAU * height)
    first = inside.argmax()
    inside[first:] = np.minimum.accumulate(inside[first:])
    return inside, np.median(level[inside])


def fluctuates(frames):
    level, calm = circuit_level(frames)[_live(frames)], steady(frames)[_live(frames)]
    if len(level) < 9 or calm.mean() >= 0.7 or not level.all():
        return False
    away = abs(level - level[0]) > PLATEAU * level[0]
    opening = away.argmax()
    if calm[:3].all() and np.count_nonzero(~away[opening:]) < opening / 2:
        return False
    swing = level / np.median(level) - 1
    crossings = np.count_nonzero(np.diff(np.sign(swing[abs(swing) > PLATEAU / 2])))
    return crossings >= max(2, len(level) / 40) and abs(swing).max() < 0.25


def medians(frames, chosen):
    calm = chosen & steady(frames)
    calm = calm if calm.any() else circuit_level(frames) > 0
    return np.median(frames[..., RMS][:, chosen], axis=1), np.median(frames[..., MEAN][:, calm], axis=1)
