"""The standard system voltages, which break a tie between two readings of a recording."""

import math
from bisect import bisect
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from pqdcore.recording import Channel
from pqdcore.survey.names import is_line_voltage, phase_of, primary_volts, stated_volts

TOLERANCE = 0.05  # Networks are run about this near their nominal voltage.
GUESS_TOLERANCE = 0.02  # Many a level is within 5 % by chance, so only a nearer one tells a unit.
MAX_KILOVOLTS_ONLY = 40  # No standard voltage is this low in volts.

# These follow IEC 60038 and ANSI C84.1, for 50 and for 60 Hz. All but SINGLE_PHASE are between lines.
LOW_VOLTAGE = {50: (380, 400, 415, 690), 60: (208, 220, 380, 480, 600)}
SINGLE_PHASE = {50: (220, 230, 240), 60: (120, 127, 220, 240)}
SECONDARY = (100, 110, 115, 120)  # Voltage transformers give these.
KILOVOLTS = {
    50: (3.3, 6, 6.6, 10, 11, 15, 20, 22, 33, 35, 66, 110, 132, 150, 220, 275, 330, 400, 500, 750),
    60: (4.16, 12.47, 13.2, 13.8, 24.94, 34.5, 46, 69, 115, 138, 161, 230, 345, 500, 765),
}
PER_UNIT_LEVELS = (1, math.sqrt(0.5))  # A wave in per unit has an RMS of 1, or a peak of 1.


def is_standard(level: float, tolerance: float = TOLERANCE, *, channel: Channel, frequency: float) -> bool:
    """Whether an RMS in the channel's unit is a standard voltage, on either side of its transformer."""
    is_phase = bool(phase_of(channel))
    levels = _levels(_system(frequency), not is_phase, is_phase or not is_line_voltage(channel))
    volts = stated_volts(channel)
    if volts is None and any(abs(level / unit - 1) < tolerance for unit in PER_UNIT_LEVELS):
        return True
    return any(_is_near(level * scale, levels, tolerance) for scale in {volts or 1, primary_volts(channel)})


def is_standard_between_lines(volts: float, frequency: float) -> bool:
    return _is_near(volts, _levels(_system(frequency), True, False), GUESS_TOLERANCE)


def with_likely_unit(channel: Channel, rms: NDArray[np.float64], frequency: float) -> Channel:
    """The first of a set of phases, in kV if it has no unit and is hardly in volts.

    `rms` is (phases, frames).
    """
    if channel.unit:
        return channel
    opening = rms[:, 0].tolist()
    in_volts = partial(is_standard, channel=channel, frequency=frequency)
    if in_volts(max(opening)) or in_volts(rms.item(0, -1)):
        return channel
    highest = float(rms.max())
    if in_volts(highest):
        return channel
    in_kilovolts = replace(channel, unit="kV")
    if highest < MAX_KILOVOLTS_ONLY:
        return in_kilovolts
    # Sensors of unknown gains may show any level, so only phases that agree tell a unit.
    agree = min(opening) > (1 - GUESS_TOLERANCE) * max(opening)
    fits = is_standard(opening[0], GUESS_TOLERANCE, channel=in_kilovolts, frequency=frequency)
    return in_kilovolts if agree and fits else channel


def _system(frequency: float) -> int:
    """The nearer of 50 and 60 Hz."""
    return 50 if frequency < 55 else 60


def _is_near(volts: float, levels: list[float], tolerance: float) -> bool:
    above = bisect(levels, volts, 1, len(levels) - 1)
    return abs(volts / levels[above - 1] - 1) < tolerance or abs(volts / levels[above] - 1) < tolerance


@lru_cache
def _levels(system: int, lines: bool, phase: bool) -> list[float]:
    """The standard volts between `lines`, from a `phase` to earth, or both, in rising order."""
    between = [*LOW_VOLTAGE[system], *SECONDARY, *(1e3 * kilovolts for kilovolts in KILOVOLTS[system])]
    to_earth = [*(volts / math.sqrt(3) for volts in between), *SINGLE_PHASE[system]]
    if system == 60:
        to_earth.append(115)  # In 60 Hz practice, a transformer from phase to earth may also give 115 V.
    levels: list[float] = []
    if lines:
        levels += between
    if phase:
        levels += to_earth
    return sorted(levels)
