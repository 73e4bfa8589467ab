"""The nominal voltage of a circuit from its samples, by ordered evidence.

First comes the voltage before the trigger, which is the opening of a short record. A standard system voltage
breaks a tie between that and another level. A long record goes by its median.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from pqdcore._kernels import plateaus
from pqdcore.survey.profile import Profile, median

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

EVENT = 0.09  # Levels this close would be no event beside each other.
MAX_SWELL = 2.5  # A level further below the highest is a fault, or a dead line's pick-up.
MAX_BALANCED_SWELL = 1.3  # Without an earth fault, a network cannot rise further.
MAX_UNBALANCE = 0.2  # between the lowest and the highest phase; beyond it, the circuit is faulted
MATCHED_GAINS = 0.02  # Two phases this alike were not measured with gains of their own.
MAX_GAIN_RATIO = 3  # between uncalibrated sensors; a phase that is lower still is faulted
MAX_SENSOR_TURN = np.radians(25)  # Field sensors pick up this much of their neighbours.
MIN_NEUTRAL_SWING = 0.05  # of the phase voltage, RMS; it moves a phase by as much as an event
CALM_FRAMES = 3  # They span two and a half cycles, which recorders keep from before a trigger.
MAX_CALM_CHANGE = 0.03  # of a phase over those frames; a swinging neutral moves one further
MIN_RING = 0.06  # of the RMS, as for an oscillatory transient
RING_FRAMES = 2  # into a new level, no frame holds the step itself
EXACT = 0.01  # A level this near a standard voltage is no coincidence.

BEFORE_TRIGGER = "the voltage before the trigger"
OPENING = "the opening voltage"
STANDARD = "the level that is a standard voltage"
HIGHEST = "the highest steady voltage"
MEDIAN = "the median voltage"
LINES = "the line voltages, as the neutral swings"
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
    levels: list[float]
    offsets: list[float]
    source: str
    other: float | None
    own_gains: bool = False


def estimate_nominal(profile: Profile, trigger: float | None, is_standard: IsStandard) -> Estimate:
    """Each phase's nominal RMS and standing DC offset. `trigger` is in seconds, if the file gives one."""
    frames = profile.frames
    level = plateaus.circuit_level(frames)
    plausible = plateaus.plausible_frames(frames, MAX_SWELL, is_standard(level.item(0)))
    usable, least = plateaus.usable_frames(frames, plausible, EVENT)
    if not profile.whole:
        reading = _of_long_record(
            level, usable, plausible & profile.spread, profile.time, trigger, is_standard
        )
    elif least <= MAX_UNBALANCE and plateaus.fluctuates(frames):
        reading = Reading(profile.live.max(axis=0), MEDIAN)
        if _neutral_swings(phasors := profile.phasor[:, reading.frames]):
            opening = profile.rms[:, :CALM_FRAMES]
            if (np.ptp(opening, axis=1) >= MAX_CALM_CHANGE * opening[:, 0]).any():
                shared = float(np.median(abs(phasors - np.roll(phasors, 1, axis=0))) / np.sqrt(3))
                return Estimate([shared] * 3, plateaus.medians(frames, reading.frames)[1], LINES, None)
            reading = Reading(np.arange(len(level)) < CALM_FRAMES, OPENING)
            least = 1 - opening.min() / opening.max()
    else:
        reading = _of_short_record(level, usable, profile, trigger, is_standard)
    levels, offsets = plateaus.medians(frames, reading.frames)
    if least > MAX_UNBALANCE and not _only_in_size(profile, reading.frames, levels, is_standard):
        shared = _despite_fault(profile.phasor[:, reading.frames])
        return Estimate([shared] * len(levels), offsets, SOUND_PHASES, None)
    if _have_own_gains(levels, is_standard):
        return Estimate(levels, offsets, reading.source, reading.other, own_gains=True)
    shared = sorted(levels)[len(levels) // 2]
    return Estimate([shared] * len(levels), offsets, reading.source, reading.other)


def _of_short_record(
    level: Floats, usable: Mask, profile: Profile, trigger: float | None, is_standard: IsStandard
) -> Reading:
    first = int(usable.argmax())
    opening, height = plateaus.plateau(level, usable, level[first])
    if trigger is not None and profile.time[first] < trigger:
        return Reading(opening, BEFORE_TRIGGER)
    recovers = usable[-1] and abs(level[-1] - height) <= EVENT * height
    if recovers or not (apart := usable & (abs(level / height - 1) > EVENT)).any():
        return Reading(opening, OPENING)
    # The record ends in another state than it began in, so either may be the event.
    higher = apart & (level > height)
    later, other = plateaus.plateau(level, apart, level[apart].max() if higher.any() else level[apart][-1])
    ours, theirs = is_standard(height), is_standard(other)
    if other < height:
        could_be_swell = theirs and not ours and height < MAX_BALANCED_SWELL * other
        if could_be_swell and is_standard(other, EXACT):
            return Reading(later, STANDARD)
        return Reading(opening, OPENING, other if could_be_swell else None)
    if ours != theirs:
        return Reading(opening if ours else later, STANDARD)
    if other < MAX_BALANCED_SWELL * height and (ours or _rings(profile, int(later.argmax()))):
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
    opening, height = plateaus.plateau(level, usable, level[usable.argmax()])
    usual = median(level[frames].tolist())
    if height > (1 + EVENT) * usual and is_standard(height) and not is_standard(usual):
        return Reading(opening, STANDARD)
    return Reading(frames, MEDIAN)


def _rings(profile: Profile, frame: int) -> bool:
    """Whether the level that begins at a frame rings, as after a switching. The end of a sag seldom does."""
    purity = profile.purity.mean(axis=0)
    after = purity[min(frame + RING_FRAMES, len(purity) - 1)]
    return bool(min(purity[0], purity[-1]) - after > MIN_RING**2)


def _neutral_swings(phasors: NDArray[np.complex128]) -> bool:
    """Whether three phases move against each other. Then their median levels tell no gains."""
    if len(phasors) < 3:
        return False
    neutral = phasors.mean(axis=0)
    star = phasors[0] - neutral
    return bool(np.std(neutral * np.exp(-1j * np.angle(star))) > MIN_NEUTRAL_SWING * abs(star).mean())


def _have_own_gains(levels: list[float], is_standard: Callable[[float], bool]) -> bool:
    """Whether no two phases agree, and their levels are no known voltage, as from uncalibrated sensors."""
    ordered = sorted(levels)
    if len(ordered) == 1 or any(high < (1 + MATCHED_GAINS) * low for low, high in pairwise(ordered)):
        return False
    return not is_standard(ordered[len(ordered) // 2])


def _only_in_size(profile: Profile, frames: Mask, levels: list[float], is_standard: IsStandard) -> bool:
    """Whether three live phases of unknown gains are evenly spaced. A shifted neutral would turn them."""
    if len(levels) < 3 or is_standard(max(levels)) or min(levels) < max(levels) / MAX_GAIN_RATIO:
        return False
    phasors = profile.phasor[:, frames]
    apart = np.median(abs(np.angle(phasors * phasors[[1, 2, 0]].conj())), axis=1)
    return bool(abs(apart - 2 * np.pi / 3).max() < MAX_SENSOR_TURN and _have_own_gains(levels, is_standard))


def _despite_fault(phasors: NDArray[np.complex128]) -> float:
    """The nominal voltage of phases that are never balanced."""
    low, *middle, high = np.sort(np.median(abs(phasors), axis=1))
    if not middle:
        return float(high)
    between = np.median(abs(phasors - np.roll(phasors, 1, axis=0)), axis=1)
    # However the neutral is earthed, an earth fault spares the voltage between the two other phases.
    earth_fault = between.min() > (1 - EVENT) * between.max() or middle[0] - low > high - middle[0]
    spared = between.max() > (1 - MAX_UNBALANCE) * high
    return float(between.max() / np.sqrt(3) if earth_fault and spared else high)
