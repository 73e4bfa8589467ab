"""Which disturbances are side effects of others. Places are in samples, and `period` is a cycle of them."""

import numpy as np

from pqdcore.detect.criteria import Thresholds
from pqdcore.detect.detector import CHANNEL, END, RATE, SIZE, START, Floats
from pqdcore.measure.meter import Cycles

EDGE_CYCLES = 1.25  # A transient this near a step of the voltage may belong to the step.
TRAIN_CYCLES = 8  # Transients that go on for longer are no edge.
MIN_STEP_PU = 0.05  # A smaller change is no switching.
# A network rings by no more than the step that strikes it. The rest allows for the error in both.
MAX_EDGE_RING = 1.1
BRIEF_CYCLES = 4.1  # The longest trough or crest of the slowest flicker.
MAX_SWING = 1.3  # of flicker's depth, which is that of its fundamental
MIN_SWINGS = 1.5  # Fewer may be the two edges of a sag or swell.
MAX_LONE_SWING = 1.4  # of flicker's depth; one sag or swell goes twice as far to its own side
MIN_TRANSIENT_RATIO = 3  # A transient is at least this much taller than the change that it makes to the RMS.


def is_edge(around: Cycles, excess: float, thresholds: Thresholds) -> bool:
    """Whether a transient is no more than the network's answer to a step of a sag, swell or interruption.

    `excess` is how far it goes beyond both the wave before and the wave after.
    """
    if not _crosses(around, thresholds):
        return False
    phasor, before = around.phasor, around.valid.argmax(axis=0, keepdims=True)
    # A collapse of half a cycle moves the phasor by only half its depth.
    fall = np.take_along_axis(around.rms, before, axis=0) - around.half_rms
    step = np.fmax.reduce(np.fmax(abs(phasor - np.take_along_axis(phasor, before, axis=0)), fall), axis=None)
    return bool(step > MIN_STEP_PU and excess < MAX_EDGE_RING * step)


def is_dead(around: Cycles, thresholds: Thresholds) -> bool:
    """Whether the line has no power-frequency voltage either before a transient or after it."""
    return bool(len(around.table) and (abs(around.phasor[[0, -1]]) < thresholds.interruption).all())


def is_one_excursion(during: Cycles, swings: float, depth: float, thresholds: Thresholds) -> bool:
    """Whether flicker is only a sag or swell with slow edges: one swing, and to one side."""
    return (
        swings < MIN_SWINGS
        and _crosses(during, thresholds)
        and bool((abs(during.rms - 1) > MAX_LONE_SWING * depth).any())
    )


def is_swing_of(flicker: Floats, levels: dict[int, float], around: Cycles) -> bool:
    """Whether the worst level on each channel goes no further than the flicker that was found there."""
    for channel, level in levels.items():
        own = flicker[flicker[:, CHANNEL] == channel]
        if not len(own) or (own[:, END].max() - own[:, START].min()) * own[:, RATE].max() < MIN_SWINGS:
            return False
        if abs(level - around.rms[around.valid[:, channel], channel].mean()) > MAX_SWING * own[:, SIZE].max():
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


def _crosses(cycles: Cycles, thresholds: Thresholds) -> bool:
    return bool(((cycles.rms < thresholds.sag) | (cycles.rms > thresholds.swell)).any())
