"""Estimating the nominal voltage of one set of phases from the levels that it holds."""

import numpy as np
from numpy.typing import NDArray

from pqdcore.survey.profile import Profile, median

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

PLATEAU = 0.04  # levels this close are one
MAX_SWELL = 2.5  # a plateau further below the highest cannot be nominal
MAX_UNBALANCE = 0.2  # between the lowest and the highest phase; beyond it, the set is faulted
BRIEF = 40  # frames, of half a cycle each
PER_UNIT_LEVELS = np.array([1, 0.5**0.5])  # an RMS of 1, or a peak of 1
ROUND_LEVELS = np.array([100 / 3**0.5, 110 / 3**0.5, 110, 120, 220, 230, 240, 400])


def estimate_nominal(profile: Profile) -> tuple[Floats, Floats, str]:
    """Each phase's nominal RMS and standing DC offset, and how they were found."""
    level = np.sort(profile.rms, axis=0)[len(profile.rms) // 2]
    live = profile.live.sum(axis=0) > 0
    steady = live & profile.steady()
    plausible = live & (level >= level[live].max() / MAX_SWELL)
    usable = plausible & steady if (plausible & steady).any() else live & (level >= 0.9 * level[live].max())

    unbalance = 1 - profile.rms.min(axis=0) / np.maximum(profile.rms.max(axis=0), np.finfo(float).tiny)
    if live[0] and unbalance[0] < 2 * PLATEAU and unbalance[usable].min() > MAX_UNBALANCE:
        usable[0] = True  # the fault came too early for the voltage before it to look steady
    fluctuating = _fluctuates(level[live], steady[live])
    if (least := unbalance[usable].min()) > MAX_UNBALANCE:
        frames = _healthiest(level, usable)
        nominal = np.full(len(profile.rms), _despite_fault(profile.phasor[:, frames]))
        how = "estimated from the sound phases, as the set is unbalanced throughout"
    elif fluctuating:
        frames = live
        nominal, how = (
            median(profile.rms[:, frames]),
            "estimated as the middle of a fluctuating voltage",
        )
    else:
        frames = _healthiest(level, usable & (unbalance <= least + 2 * PLATEAU))
        nominal, how = median(profile.rms[:, frames]), "estimated from the steady voltage"
    if len(level) <= BRIEF and not fluctuating and _framed(profile.ends, nominal):
        nominal, how = profile.ends.mean(axis=1), "estimated from the first and the last cycle"
    return nominal, median(profile.mean[:, frames]), how


def _framed(ends: Floats, plateau: Floats) -> bool:
    """Whether the record opens and closes at one level, too briefly to look steady, around an event."""
    if ends.min() < (1 - PLATEAU) * ends.max():
        return False
    ratio = ends.mean() / plateau.mean()
    return bool(ratio > 1 / MAX_SWELL and abs(ratio - 1) > PLATEAU)


def _fluctuates(level: Floats, steady: Mask) -> bool:
    """Whether the level keeps swinging about its median, so that no plateau is nominal."""
    swing = level / median(level) - 1
    crossings = np.count_nonzero(np.diff(np.sign(swing[abs(swing) > PLATEAU / 2])))
    often = len(level) > 6 and crossings >= max(2, len(level) / 40)
    return bool(often and abs(swing).max() < 0.25 and steady.mean() < 0.7)


def _healthiest(level: Floats, usable: Mask) -> Mask:
    """The first stretch of the plateau that is most likely the undisturbed voltage.

    Recorders open before the event and close after it, events are the lesser part of a long record,
    and sags are commoner than swells. No one sign is decisive, so each has a vote.
    """
    plateaus, rest = [], usable.copy()
    while rest.any():
        members = rest & (abs(level - level[rest.argmax()]) <= PLATEAU * level[rest.argmax()])
        plateaus.append(members)
        rest &= ~members
    heights = np.array([median(level[members]) for members in plateaus])
    held = np.array(plateaus)
    share = held.sum(axis=1) / usable.sum()
    opens, closes = np.any(held[:, :3], axis=1), np.any(held[:, -3:], axis=1)
    highest = heights >= heights[share >= min(0.05, share.max())].max()
    familiar = _near(heights, ROUND_LEVELS) + 2 * _near(heights, PER_UNIT_LEVELS)
    best = int(np.argmax(share + 1.1 * opens + closes + 1.4 * (opens & closes) + 0.9 * highest + familiar))
    # An opening that would be no event beside the winner is simply the voltage before the event.
    if opens[0] and abs(heights[0] / heights[best] - 1) < 0.09 and share[best] < 0.97:
        best = 0
    frames: Mask = plateaus[best]
    return frames & (np.cumsum(np.diff(frames, prepend=False)) == 1)


def _near(heights: Floats, levels: Floats) -> Mask:
    return np.asarray((abs(heights[:, None] / levels - 1) < 0.005).any(axis=1))


def _despite_fault(phasors: NDArray[np.complex128]) -> float:
    """The nominal voltage of phases that are never balanced."""
    low, *middle, high = np.sort(median(np.abs(phasors)))
    if not middle:
        return float(high)
    between = median(np.abs(phasors - np.roll(phasors, 1, axis=0)))
    # However the neutral is earthed, an earth fault spares the voltage between the two other phases.
    earth_fault = between.min() > 0.9 * between.max() or middle[0] - low > high - middle[0]
    return float(between.max() / np.sqrt(3) if earth_fault and between.max() > 0.8 * high else high)
