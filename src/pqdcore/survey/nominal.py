"""The nominal voltage of a circuit from its samples, by ordered evidence.

First comes the voltage before the trigger, which is the opening of a short record. A standard system voltage
breaks a tie between that and another level. A long record goes by its median.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from pqdcore.survey.profile import Profile, median

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

PLATEAU = 0.04  # Levels this close are one.
EVENT = 0.09  # Levels this close would be no event beside each other.
MAX_SWELL = 2.5  # A level further below the highest is a fault, or a dead line's pick-up.
MAX_RESONANCE = 4  # With series capacitors, a fault may lift a standard voltage this far.
MAX_BALANCED_SWELL = 1.3  # Without an earth fault, a network cannot rise further.
MAX_UNBALANCE = 0.2  # between the lowest and the highest phase; beyond it, the circuit is faulted
MATCHED_GAINS = 0.02  # Two phases this alike were not measured with gains of their own.
MAX_GAIN_RATIO = 3  # between uncalibrated sensors; a phase that is lower still is faulted
MAX_SENSOR_TURN = np.radians(25)  # Field sensors pick up this much of their neighbours.
EXACT = 0.01  # A level this near a standard voltage is no coincidence.
MAX_FLUCTUATION = 0.25  # of the median level
MIN_SWINGS_PER_FRAME = 1 / 40  # Slower swings are plateaus.
MIN_SWINGING_FRAMES = 9  # Fewer hold one event at most.
MIN_OPENING_FRAMES = 3  # The crest of a fluctuation is not steady for so long.
MAX_STEADY_SHARE = 0.7  # of a fluctuating voltage

BEFORE_TRIGGER = "the voltage before the trigger"
OPENING = "the opening voltage"
STANDARD = "the level that is a standard voltage"
HIGHEST = "the highest steady voltage"
MEDIAN = "the median voltage"
SOUND_PHASES = "the sound phases, as the circuit is unbalanced throughout"


class IsStandard(Protocol):
    def __call__(self, level: float, tolerance: float = ...) -> bool: ...


class Reading(NamedTuple):
    """The frames that are taken as undisturbed, and why."""

    frames: Mask
    source: str
    other: float | None = None
    """Another level that could be the nominal."""


class Estimate(NamedTuple):
    levels: Floats
    offsets: Floats
    source: str
    other: float | None
    own_gains: bool = False


def estimate_nominal(profile: Profile, trigger: float | None, is_standard: IsStandard) -> Estimate:
    """Each phase's nominal RMS and standing DC offset. `trigger` is in seconds, if the file gives one."""
    level = np.sort(profile.rms, axis=0)[len(profile.rms) // 2]
    live = profile.live.max(axis=0)
    plausible = live & (level >= level[live].max() / MAX_SWELL)
    unbalance = 1 - profile.rms.min(axis=0) / np.maximum(profile.rms.max(axis=0), np.finfo(float).tiny)
    if profile.steady[0] and unbalance[0] < PLATEAU and level[0] >= level.max() / MAX_RESONANCE:
        plausible |= live & (abs(level - level[0]) < PLATEAU * level[0]) & is_standard(float(level[0]))
    usable = plausible & profile.steady
    # An event may leave too little at an end to look steady. Balance, or the other end, vouches for it.
    framed = abs(level[0] - level[-1]) < PLATEAU * level[0]
    for end in (0, -1):
        usable[end] |= plausible[end] and (framed or (end == 0 and unbalance[0] < PLATEAU))
    if not usable.any():
        usable = live & (level >= (1 - EVENT) * level[live].max())
    least = unbalance[usable].min()
    usable &= unbalance <= least + 2 * PLATEAU

    if not profile.whole:
        reading = _of_long_record(
            level, usable, plausible & profile.spread, profile.time, trigger, is_standard
        )
    elif least <= MAX_UNBALANCE and _fluctuates(level[live], profile.steady[live]):
        reading = Reading(live, MEDIAN)
    else:
        reading = _of_short_record(level, usable, profile.time, trigger, is_standard)
    # An event shifts the mean of a frame that it cuts, so those tell no offset.
    calm = reading.frames & profile.steady
    levels, offsets = (
        median(profile.rms[:, reading.frames]),
        median(profile.mean[:, calm if calm.any() else level > 0]),
    )
    if least > MAX_UNBALANCE and not _only_in_size(profile, reading.frames, levels, is_standard):
        shared = _despite_fault(profile.phasor[:, reading.frames])
        return Estimate(np.full(len(levels), shared), offsets, SOUND_PHASES, None)
    if _have_own_gains(levels, is_standard):
        return Estimate(levels, offsets, reading.source, reading.other, own_gains=True)
    shared = np.sort(levels)[len(levels) // 2]
    return Estimate(np.full(len(levels), shared), offsets, reading.source, reading.other)


def _of_short_record(
    level: Floats, usable: Mask, time: Floats, trigger: float | None, is_standard: IsStandard
) -> Reading:
    first = int(usable.argmax())
    opening = _plateau(level, usable, level[first])
    height = float(median(level[opening]))
    if trigger is not None and time[first] < trigger:
        return Reading(opening, BEFORE_TRIGGER)
    apart = usable & (abs(level / height - 1) > EVENT)
    if not apart.any() or (usable[-1] and not apart[-1]):
        return Reading(opening, OPENING)
    # The record ends in another state than it began in, so either may be the event.
    higher = apart & (level > height)
    later = _plateau(level, apart, level[apart].max() if higher.any() else level[apart][-1])
    other = float(median(level[later]))
    ours, theirs = is_standard(height), is_standard(other)
    if other < height:
        could_be_swell = theirs and not ours and height < MAX_BALANCED_SWELL * other
        if could_be_swell and is_standard(other, EXACT):
            return Reading(later, STANDARD)
        return Reading(opening, OPENING, other if could_be_swell else None)
    if ours != theirs:
        return Reading(opening if ours else later, STANDARD)
    if ours and other < MAX_BALANCED_SWELL * height:
        return Reading(opening, OPENING, other)
    # Sags are commoner than swells.
    return Reading(later, HIGHEST, height if other < MAX_BALANCED_SWELL * height else None)


def _of_long_record(
    level: Floats, usable: Mask, spread: Mask, time: Floats, trigger: float | None, is_standard: IsStandard
) -> Reading:
    """`spread` marks plausible frames that stand for equal shares of the record."""
    if trigger is not None and (before := usable & (time < trigger)).any():
        return Reading(before, BEFORE_TRIGGER)
    frames = spread if spread.any() else usable
    opening = _plateau(level, usable, level[usable.argmax()])
    usual, height = float(median(level[frames])), float(median(level[opening]))
    if height > (1 + EVENT) * usual and is_standard(height) and not is_standard(usual):
        return Reading(opening, STANDARD)
    return Reading(frames, MEDIAN)


def _plateau(level: Floats, among: Mask, height: float) -> Mask:
    """The first stretch of frames at a height."""
    frames = among & (abs(level - height) <= PLATEAU * height)
    first = int(frames.argmax())
    frames[first:] = np.minimum.accumulate(frames[first:])
    return frames


def _fluctuates(level: Floats, steady: Mask) -> bool:
    """Whether the level keeps swinging about its median, so that no plateau is nominal."""
    if len(level) < MIN_SWINGING_FRAMES or steady.mean() >= MAX_STEADY_SHARE or not level.all():
        return False
    away = abs(level - level[0]) > PLATEAU * level[0]
    opening = int(away.argmax())
    if steady[:MIN_OPENING_FRAMES].all() and np.count_nonzero(~away[opening:]) < opening / 2:
        return False  # A fault set it swinging, about another level.
    swing = level / median(level) - 1
    crossings = np.count_nonzero(np.diff(np.sign(swing[abs(swing) > PLATEAU / 2])))
    return bool(crossings >= max(2, MIN_SWINGS_PER_FRAME * len(level)) and abs(swing).max() < MAX_FLUCTUATION)


def _have_own_gains(levels: Floats, is_standard: Callable[[float], bool]) -> bool:
    """Whether no two phases agree, and their levels are no known voltage, as from uncalibrated sensors."""
    ordered = np.sort(levels).tolist()
    if len(ordered) == 1 or any(high < (1 + MATCHED_GAINS) * low for low, high in pairwise(ordered)):
        return False
    return not is_standard(ordered[len(ordered) // 2])


def _only_in_size(profile: Profile, frames: Mask, levels: Floats, is_standard: IsStandard) -> bool:
    """Whether three live phases of unknown gains are evenly spaced. A shifted neutral would turn them."""
    if len(levels) < 3 or is_standard(float(levels.max())) or levels.min() < levels.max() / MAX_GAIN_RATIO:
        return False
    phasors = profile.phasor[:, frames]
    apart = median(abs(np.angle(phasors * phasors[[1, 2, 0]].conj())))
    return bool(abs(apart - 2 * np.pi / 3).max() < MAX_SENSOR_TURN and _have_own_gains(levels, is_standard))


def _despite_fault(phasors: NDArray[np.complex128]) -> float:
    """The nominal voltage of phases that are never balanced."""
    low, *middle, high = np.sort(median(np.abs(phasors)))
    if not middle:
        return float(high)
    between = median(np.abs(phasors - np.roll(phasors, 1, axis=0)))
    # However the neutral is earthed, an earth fault spares the voltage between the two other phases.
    earth_fault = between.min() > (1 - EVENT) * between.max() or middle[0] - low > high - middle[0]
    spared = between.max() > (1 - MAX_UNBALANCE) * high
    return float(between.max() / np.sqrt(3) if earth_fault and spared else high)
