"""The standard system voltages, which break a tie between two readings of a record."""

import math
from bisect import bisect
from functools import lru_cache

from pqdcore.recording import Channel
from pqdcore.survey.names import is_line_voltage, phase_of, primary_volts, stated_volts

TOLERANCE = 0.05  # Networks are run about this near their nominal voltage.

# Volts between lines, after IEC 60038 and ANSI C84.1, for 50 and for 60 Hz.
LOW_VOLTAGE = {50: (380, 400, 415, 690), 60: (208, 220, 380, 480, 600)}
SINGLE_PHASE = {50: (220, 230, 240), 60: (120, 127, 220, 240)}
SECONDARY = (100, 110, 115, 120)  # of voltage transformers
KILOVOLTS = {
    50: (3.3, 6, 6.6, 10, 11, 15, 20, 22, 33, 35, 66, 110, 132, 150, 220, 275, 330, 400, 500, 750),
    60: (4.16, 12.47, 13.2, 13.8, 24.94, 34.5, 46, 69, 115, 138, 161, 230, 345, 500, 765),
}
PER_UNIT_LEVELS = (1, math.sqrt(0.5))  # an RMS of 1, or a peak of 1


def is_standard(level: float, tolerance: float = TOLERANCE, *, channel: Channel, frequency: float) -> bool:
    """Whether an RMS in the channel's unit is a standard voltage, on either side of its transformer."""
    lines = True if is_line_voltage(channel) else False if phase_of(channel) else None
    levels, volts = _levels(50 if frequency < 55 else 60, lines), stated_volts(channel)
    if volts is None and any(abs(level / unit - 1) < tolerance for unit in PER_UNIT_LEVELS):
        return True
    return any(_is_near(level * scale, levels, tolerance) for scale in {volts or 1, primary_volts(channel)})


def _is_near(volts: float, levels: list[float], tolerance: float) -> bool:
    above = bisect(levels, volts, 1, len(levels) - 1)
    return abs(volts / levels[above - 1] - 1) < tolerance or abs(volts / levels[above] - 1) < tolerance


@lru_cache
def _levels(system: int, lines: bool | None) -> list[float]:
    """Between lines, to earth, or either, in rising order."""
    between = [*LOW_VOLTAGE[system], *SECONDARY, *(1e3 * kilovolts for kilovolts in KILOVOLTS[system])]
    # In 60 Hz practice a transformer from phase to earth also gives 115 or 120 V.
    to_earth = [*(volts / math.sqrt(3) for volts in between), *SINGLE_PHASE[system], *[115] * (system == 60)]
    return sorted(between * (lines is not False) + to_earth * (lines is not True))
