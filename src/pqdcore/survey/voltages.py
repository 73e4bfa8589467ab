"""Which sets of channels are supply voltages, by their waves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqdcore._kernels.angles import two_of_three
from pqdcore.recording import Channel
from pqdcore.survey.names import declares_voltage, phase_of, primary_volts, surely_voltage
from pqdcore.survey.profile import Profile, median
from pqdcore.survey.sets import PICK_UP, common_scale, energised
from pqdcore.survey.standard import is_standard

CLEAN = 0.99  # of the power is the fundamental's in a supply voltage, up to a THD of 10 %
DISTORTED = 0.95  # and less than this only in a current, from a THD of 23 %
MAX_PHASE_RISE = 2.2  # A voltage to earth seldom swells by more,
MAX_LINE_RISE = 1.3  # nor one between lines.
MIN_RISE_RATIO = 1.2  # In a fault the current rises at least this much more than the voltage does.
MAX_STRAY = 0.15  # of its level; voltages of one site dip together to within this
ALIKE = 0.8  # Two transformers on one voltage read this near equal.
LIVE_SHARE = 0.5  # of a channel's highest level, from which its purity counts

CURRENT = "behaves as a current"

Sets = list[tuple[int, ...]]


def voltage_sets(
    sets: Sets, channels: Sequence[Channel], profile: Profile, frequency: float
) -> tuple[Sets, dict[int, str]]:
    """Leave out what is never energised, currents, and lone channels that only serve a relay. Gives why."""
    levels = _live_levels(channels, profile)
    kept: Sets = []
    reasons: dict[int, str] = {}
    for found in sets:
        scale = common_scale([channels[row] for row in found], [profile.levels[row] for row in found])
        own = [levels[row] * factor for row, factor in zip(found, scale, strict=True)]
        live = tuple(found[index] for index in energised(own))
        if len(found) == 3 and len(live) == 2 and two_of_three(profile.rows(live).frames):
            live = found
        reasons |= {row: "no mains voltage" for row in found if row not in live}
        kept += [live] if live else []

    if len(kept) > 1 and not any(map(surely_voltage, channels)):
        courses = [Course.of(profile.rows(found), channels[found[0]], frequency) for found in kept]
        supply = _supply_among(courses)
        for found, course in zip(kept.copy(), courses, strict=True):
            if course is not supply and course.is_current_beside(supply):
                kept.remove(found)
                reasons |= dict.fromkeys(found, CURRENT)

    lone = [found[0] for found in kept if len(found) == 1]
    for row in lone if len(lone) < len(kept) else ():
        # Three unlabelled strays may be the voltages, faulted out of shape, beside a tidy set of currents.
        if not phase_of(channels[row]) and (declares_voltage(channels[row]) or len(lone) < 3):
            kept.remove((row,))
            reasons[row] = "not one of a set of phases"
    return kept, reasons


def _live_levels(channels: Sequence[Channel], profile: Profile) -> list[float]:
    """Each channel's highest level, or 0 if it only ever shows noise and pick-up."""
    levels = [
        level if level > channel.noise_floor else 0.0
        for level, channel in zip(profile.levels, channels, strict=True)
    ]
    faint = PICK_UP * max(levels)
    for row in [row for row, level in enumerate(levels) if 0 < level < faint]:
        peers = [other for other, channel in enumerate(channels) if channel.unit == channels[row].unit]
        primary = [level * primary_volts(channel) for level, channel in zip(levels, channels, strict=True)]
        dwarfed = all(one[row] < PICK_UP * max(one[peer] for peer in peers) for one in (levels, primary))
        if dwarfed and profile.purity[row, profile.rms[row] > LIVE_SHARE * levels[row]].max() < CLEAN:
            levels[row] = 0.0
    return levels


class Course(NamedTuple):
    """How an unlabelled set behaves through the record."""

    phases: int
    level: float
    """Its highest. For three phases it is taken between lines, which an earth fault does not lift."""
    rise: float
    """From its opening to its highest."""
    lowest: NDArray[np.float64]
    """Its lowest phase in each frame, against the opening."""
    opens_live: bool
    purity: float
    standard: bool

    @classmethod
    def of(cls, part: Profile, channel: Channel, frequency: float) -> "Course":
        rms, live, phasor = part.rms, part.live, part.phasor
        level = (abs(phasor - phasor[[2, 0, 1]]) / np.sqrt(3) if len(rms) == 3 else rms).max(axis=0)
        top, opens_live, tiny = float(level.max()), bool(live[:, 0].any()), np.finfo(float).tiny
        usual = float(level[0] if opens_live else max(level[0], level[-1]))
        lowest = rms.min(axis=0) / max(rms[:, 0].min(), PICK_UP * top, tiny)
        purity = median(part.purity[live].tolist()) if live.any() else 0.0
        standard = is_standard(usual, channel=channel, frequency=frequency)
        return cls(len(rms), top, top / max(usual, PICK_UP * top, tiny), lowest, opens_live, purity, standard)

    def is_current_beside(self, supply: "Course") -> bool:
        if self.purity < DISTORTED < supply.purity:
            return True
        # A line's own transformer reads what the bus's does, once the line is energised.
        alike = any(ALIKE < self.level / supply.level * 3**power < 1 / ALIKE for power in (-0.5, 0, 0.5))
        if alike and (self.phases > 1 or not self.opens_live):
            return False
        if self.rise > max(
            MAX_LINE_RISE if self.phases == 3 and self.level < supply.level else MAX_PHASE_RISE,
            MIN_RISE_RATIO * supply.rise,
        ):
            return True
        strays = abs(self.lowest - supply.lowest).max() > MAX_STRAY
        return bool(strays and self.level < supply.level and not (alike or self.standard))


def _supply_among(courses: list[Course]) -> Course:
    """A supply is clean and stiff. Among those that are, it has the most phases and the highest level."""
    clean = [course for course in courses if course.purity > DISTORTED] or courses
    most = max(course.phases for course in clean)
    full = [course for course in clean if course.phases == most]
    least = min(course.rise for course in full)
    return max(
        (course for course in full if course.rise < MIN_RISE_RATIO * least), key=lambda course: course.level
    )
