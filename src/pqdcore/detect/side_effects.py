"""Which disturbances are side effects of others. Places are in samples, and `period` is a cycle of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore.detect.criteria import Thresholds
from pqdcore.detect.detector import CHANNEL, END, EXCESS, SIZE, START, Floats
from pqdcore.measure.meter import ALIGNED, Cycles

# Transients at a step of the voltage

EDGE_CYCLES = 1.25  # A step of the voltage shows in the RMS within so many cycles.
TRAIN_CYCLES = 8  # Transients that go on for longer are a train, which no single step causes.
MIN_STEP_PU = 0.05  # A smaller change is no switching.
# A step that strikes a transient moves the voltage by this share of its size on each side of the onset.
# A step that is a third of a cycle away moves it by less.
MIN_ONSET_SHARE = 0.2
# A network rings by no more than the step that strikes it. The rest allows for the error in both.
MAX_EDGE_OSCILLATION = 1.1
# At a step that crosses no threshold, a transient of under this share of it is an error in finding the step.
MAX_PLAIN_OSCILLATION = 0.3
# `half_rms` is that of a cycle's first half, whose middle lies this far before the middle of the cycle.
HALF_RMS_LEAD_CYCLES = 0.25

# Flicker, and the swings that look like it

BRIEF_CYCLES = 4.1  # A trough or a crest of the slowest flicker in a window lasts no longer.
# Flicker's depth is that of its fundamental. A trough or a crest goes up to this many times as far.
MAX_SWING = 1.3
# Flicker swings equally to both sides of its mean. A single sag or swell goes twice its depth, to one side.
MAX_LONE_SWING = 1.4
MIN_SWINGS = 1.5  # Fewer swings may be the two edges of a sag or swell.
# A recording shows flicker begin if it has so many cycles before it, or opens with so many steady ones.
BEFORE_FLICKER_CYCLES = 2.5
STILL_CYCLES = 2
# A steady level moves by less than this share of flicker's depth. A swing of 5 Hz moves more at its crest.
STILL_SHARE = 0.04
MIN_PLATEAU_SHARE = 0.25  # Rectangular flicker is that steady for at least this share of the time.
MIN_BURST_CYCLES = 13  # The swings that a fault or a switching leaves die away sooner.
MIN_BURST_SWINGS = 2.5  # Two sags make no more swings than this.
FAULT_CYCLES = 150  # Swings inside a sag or swell belong to its cause, unless they last longer.
# Flicker leaves this share of one phase's swing in the sum of three. A swinging neutral cancels in the sum.
MIN_SUMMED_SHARE = 0.65

# Arcing

# A fault turns the phase by more than this in half a cycle. A fluctuating load hardly turns it.
MAX_JUMP_RADIANS = 0.3
MIN_JUMP_PU = 0.6  # At a lower level, the edge of a plain sag seems to turn the phase too.
MIN_FAULT_PU = 0.2  # Notches alone move the RMS by less.
MAX_ARC_PU = 1.0  # An arc cuts off no more than the wave's peak, so a taller spike is no part of its train.

# Transients among other shapes

ONSET_CYCLES = 0.2  # A spike that begins this near an oscillation is its first swing.
LONE_CYCLES = 0.6  # A single spike is over within so many cycles.
MAX_TONE_RATIO = 1.5  # An oscillation of under this many times an interharmonic is only its start or its end.
# The crests of brief distortion, and the step of its sag, are no taller than this many times its THD.
MAX_CREST_RATIO = 4
MIN_TRANSIENT_RATIO = 3  # A transient is at least this much taller than the change that it makes to the RMS.


def is_edge(around: Cycles, onset: float, excess: float, swing: float, thresholds: Thresholds) -> bool:
    """Whether a transient is no more than the network's answer to a step of the voltage at its `onset`.

    `excess` is how far it goes beyond both the wave before and the wave after. Flicker, which is no step,
    moves the phasor by `swing` in half a cycle.
    """
    if not len(around.table):
        return False
    phasor = around.phasor
    before = around.valid.argmax(axis=0, keepdims=True)
    # A collapse of half a cycle moves the phasor by only half its depth.
    fall = np.take_along_axis(around.rms, before, axis=0) - around.half_rms
    change = abs(phasor - np.take_along_axis(phasor, before, axis=0))
    step = np.fmax.reduce(np.fmax(change, fall), axis=None)
    share = MAX_EDGE_OSCILLATION if crossed(around, thresholds) else MAX_PLAIN_OSCILLATION
    if not (step > MIN_STEP_PU and excess < share * step):
        return False
    cycles = (around.time - onset / around.fs) * around.frequency
    moved = max(_move_across(phasor, cycles), _move_across(around.half_rms, cycles - HALF_RMS_LEAD_CYCLES))
    return bool(moved - swing > MIN_ONSET_SHARE * step)


def _move_across(values: NDArray[Any], cycles: Floats) -> float:
    """How far some phase moves both in the half cycle before a moment and in the one after it.

    `cycles` is the time from that moment to the middle of each value. A step moves a value for as long as it
    lies among that value's samples, so by as much before it as after it.
    """
    most = 0.0
    for course, times in zip(values.T, cycles.T, strict=True):
        known = np.isfinite(course)
        if known.any():
            path = np.cumsum(abs(np.diff(course[known], prepend=course[known][0])))
            most = max(most, np.diff(np.interp([-0.5, 0, 0.5], times[known], path)).min())
    return most


def crossed(cycles: Cycles, thresholds: Thresholds) -> str | None:
    """The gravest kind of event that the RMS of these cycles reaches."""
    rms = cycles.rms
    if (rms < thresholds.interruption).all(axis=1).any():
        return "interruption"
    if (rms < thresholds.sag).any():
        return "sag"
    return "swell" if (rms > thresholds.swell).any() else None


def is_dead(around: Cycles, thresholds: Thresholds) -> bool:
    """Whether the line has no power-frequency voltage either before a transient or after it."""
    return bool(len(around.table) and (abs(around.phasor[[0, -1]]) < thresholds.interruption).all())


def shows_onset(view: Cycles, channel: int, lead: float, swings: float, depth: float) -> bool:
    """Whether flicker begins `lead` cycles into a view, after a steady level, or amid a jump of phase."""
    # An end of the data moves the cycles beside it onto each other, which would look steady.
    whole = view.valid[:, channel] & (view.table[:, channel, ALIGNED] > 0)
    rms = view.rms[whole, channel]
    still = STILL_SHARE * depth
    if lead > BEFORE_FLICKER_CYCLES or len(rms) < 2 * STILL_CYCLES:
        return True
    steady = int(np.argmax(np.append(abs(rms - rms[0]) > still, True)))
    plateaus = abs(np.diff(rms[steady:])) < still
    rectangular = swings >= MIN_SWINGS and plateaus.sum() > MIN_PLATEAU_SHARE * len(plateaus)
    # Each row is a cycle long, and begins half a cycle after the last.
    opens_still = (steady + 1) / 2 >= STILL_CYCLES
    return _jumps(view) or (opens_still and not rectangular)


def is_aftermath(
    view: Cycles, channel: int, cycles: float, swings: float, depth: float, thresholds: Thresholds
) -> bool:
    """Whether a burst of flicker is too brief for a load's, or goes too far from the level before it."""
    rms = view.rms[view.valid[:, channel], channel]
    lopsided = crossed(view, thresholds) and (abs(rms - rms[:1]) > MAX_LONE_SWING * depth).any()
    return bool(lopsided or cycles < MIN_BURST_CYCLES or swings < MIN_BURST_SWINGS)


def is_inside_fault(during: Cycles, cycles: float, thresholds: Thresholds) -> bool:
    """Whether some phase is in a sag, or in a swell, for as long as the voltage swings."""
    beyond = (during.rms < thresholds.sag).all(axis=0) | (during.rms > thresholds.swell).all(axis=0)
    return bool(cycles < FAULT_CYCLES and len(during.table) and beyond.any())


def is_neutral_swing(during: Cycles) -> bool:
    """Whether three phases rise and fall in turn, as after an earth fault. Loads between them see nothing."""
    moves = np.diff(during.rms[during.valid.all(axis=1)], axis=0)
    if moves.shape[1] < 3 or not len(moves):
        return False
    return bool(abs(moves.sum(axis=1)).sum() < MIN_SUMMED_SHARE * abs(moves).sum(axis=0).max())


def is_arcing(view: Cycles, lead: float, wander: bool) -> bool:
    """Whether pulses, which begin `lead` cycles into a view, came with a fault."""
    spread = np.fmax.reduce(view.rms) - np.fmin.reduce(view.rms)
    return bool(lead > EDGE_CYCLES and (spread > MIN_FAULT_PU).any() and (wander or _jumps(view)))


def is_part_of_oscillation(oscillations: Floats, start: float, end: float, period: float) -> bool:
    """Whether a spike is only some swings of the oscillations around it. A lone one may strike amid them."""
    is_lone = end - start < LONE_CYCLES * period
    if not is_lone:
        return len(oscillations) > 0
    return bool((abs(oscillations[:, START] - start) < ONSET_CYCLES * period).any())


def is_distortion(harmonics: Floats, start: float, end: float, size: float, period: float) -> bool:
    """Whether an oscillation is only an end of an interharmonic, or all of some brief, steady distortion."""
    apart = np.maximum(abs(harmonics[:, START] - start), abs(harmonics[:, END] - end))
    is_crests = (apart < EDGE_CYCLES * period) & (size < MAX_CREST_RATIO * harmonics[:, SIZE])
    is_tone = size < MAX_TONE_RATIO * harmonics[:, EXCESS]
    return bool((is_tone | is_crests).any())


def is_swing_of(flicker: Floats, levels: dict[int, float], around: Cycles, thresholds: Thresholds) -> bool:
    """Whether the worst level on each channel goes no further than the flicker that was found there."""
    for channel, level in levels.items():
        own = flicker[flicker[:, CHANNEL] == channel]
        if not len(own):
            return False
        # A true sag or swell nearby says nothing of the level about which the voltage swings.
        depth = own[:, SIZE].max()
        rms = around.rms[:, channel]
        usual = rms[(rms > thresholds.sag - depth) & (rms < thresholds.swell + depth)]
        if not len(usual) or abs(level - usual.mean()) > MAX_SWING * depth:
            return False
    return True


def is_energy_of(
    transients: Floats, levels: dict[int, float], start: float, end: float, period: float
) -> bool:
    """Whether on each channel a transient lasts as long as the change of the RMS, and is far taller."""
    near = EDGE_CYCLES * period
    covering = transients[(transients[:, START] < start + near) & (transients[:, END] > end - near)]
    return all(
        (covering[covering[:, CHANNEL] == channel, SIZE] > MIN_TRANSIENT_RATIO * abs(level - 1)).any()
        for channel, level in levels.items()
    )


def _jumps(cycles: Cycles) -> bool:
    """Whether the phase of some voltage jumps, as at a fault."""
    turns = abs(np.angle(cycles.phasor[1:] * cycles.phasor[:-1].conj()))
    is_high = np.minimum(cycles.rms[1:], cycles.rms[:-1]) > MIN_JUMP_PU
    return bool((turns[is_high] > MAX_JUMP_RADIANS).any())
