"""The sets of phases that belong together: which are supply voltages, and which currents go with them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqdcore._kernels import angles, frames
from pqdcore._kernels.angles import two_of_three
from pqdcore.circuit import Circuit, Signal
from pqdcore.recording import Channel, Recording
from pqdcore.survey.names import (
    declares_voltage,
    in_phase_order,
    is_current,
    named_sets,
    phase_of,
    primary_volts,
    surely_voltage,
)
from pqdcore.survey.profile import Profile, median
from pqdcore.survey.standard import is_standard

Sign = Callable[[NDArray[np.float64]], bool]
"""Whether the frames of some channels show them to be one set."""

PICK_UP = 0.02  # A dead conductor shows up to this share of its live neighbours' voltage.


def group(channels: Sequence[Channel], profile: Profile) -> list[tuple[int, ...]]:
    """Every channel in exactly one set: by its labels, else by the angles between the waves."""
    rows = range(len(channels))
    sets = named_sets(channels, rows)
    free = sorted(set(rows).difference(*sets))
    if not sets and len(free) <= 3 and not any(profile.levels):
        return [tuple(free)] if free else []  # A dead line shows no angles.
    # Phases lie side by side, or each beside its current. The surest signs have the first pick.
    surest_first: tuple[list[Sign], ...] = (
        [angles.opens_balanced],
        [angles.three_phase, angles.spread_evenly],
        [angles.three_phase],
        [angles.spread_evenly],
        [angles.sum_to_zero],
        [_one_lost],
    )
    for signs, step in product(surest_first, (1, 2)):
        if len(free) < 3:
            break
        for first in free[:-2]:
            found = (first, first + step, first + 2 * step)
            if set(found) <= set(free) and all(sign(_aligned(found, channels, profile)) for sign in signs):
                sets.append(found)
                free = [row for row in free if row not in found]
    for pair in combinations(free, 2) if not sets and len(free) <= 4 else ():
        if set(pair) <= set(free) and angles.two_phases(_aligned(pair, channels, profile)):
            sets.append(pair)
            free = [row for row in free if row not in pair]
    return sorted(sets + [(row,) for row in free])


def common_scale(channels: Sequence[Channel], levels: Sequence[float]) -> list[float]:
    """Factors that bring phases stored in V and kV, or as primary and secondary, to the first one's scale.

    Ratings are often wrong, so they count only where they bring the levels closer together.
    """
    volts = [primary_volts(channel) for channel in channels]
    if len(set(volts)) > 1:
        factors = [one / volts[0] for one in volts]
        stored = [level for level in levels if level > 0]
        common = [level * factor for level, factor in zip(levels, factors, strict=True) if level > 0]
        if len(stored) < 2 or max(common) / min(common) < max(stored) / min(stored):
            return factors
    return [1.0] * len(channels)


def _aligned(rows: Sequence[int], channels: Sequence[Channel], profile: Profile) -> NDArray[np.float64]:
    """Their frames, on one scale."""
    part = profile.rows(rows)
    return part.scaled(common_scale([channels[row] for row in rows], part.levels)).frames


def _one_lost(three: NDArray[np.float64]) -> bool:
    """Whether two are phases, and the third is dead throughout."""
    live = three[energised(frames.levels(three))]
    return len(live) == 2 and angles.two_phases(live) and angles.two_of_three(live)


def energised(levels: Sequence[float]) -> list[int]:
    """Which of a set's channels show more than pick-up."""
    floor = PICK_UP * max(levels)
    return [index for index, level in enumerate(levels) if level > floor]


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
        courses = [_Behaviour.of(profile.rows(found), channels[found[0]], frequency) for found in kept]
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


class _Behaviour(NamedTuple):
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
    def of(cls, part: Profile, channel: Channel, frequency: float) -> "_Behaviour":
        rms, live, phasor = part.rms, part.live, part.phasor
        level = (abs(phasor - phasor[[2, 0, 1]]) / np.sqrt(3) if len(rms) == 3 else rms).max(axis=0)
        top, opens_live, tiny = float(level.max()), bool(live[:, 0].any()), np.finfo(float).tiny
        usual = float(level[0] if opens_live else max(level[0], level[-1]))
        lowest = rms.min(axis=0) / max(rms[:, 0].min(), PICK_UP * top, tiny)
        purity = median(part.purity[live].tolist()) if live.any() else 0.0
        standard = is_standard(usual, channel=channel, frequency=frequency)
        return cls(len(rms), top, top / max(usual, PICK_UP * top, tiny), lowest, opens_live, purity, standard)

    def is_current_beside(self, supply: "_Behaviour") -> bool:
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


def _supply_among(courses: list[_Behaviour]) -> _Behaviour:
    """A supply is clean and stiff. Among those that are, it has the most phases and the highest level."""
    clean = [course for course in courses if course.purity > DISTORTED] or courses
    most = max(course.phases for course in clean)
    full = [course for course in clean if course.phases == most]
    least = min(course.rise for course in full)
    return max(
        (course for course in full if course.rise < MIN_RISE_RATIO * least), key=lambda course: course.level
    )


def with_currents(
    circuits: Sequence[Circuit],
    recording: Recording,
    rows: Sequence[int],
    unlabelled: Sequence[tuple[int, ...]],
) -> tuple[Circuit, ...]:
    """Each circuit takes a set of as many currents: one of the same circuit name, or else the nearest.

    Those are the channels among `rows` that are labelled as currents, and the `unlabelled` sets.
    """
    details, taken = recording.details, {signal.row for circuit in circuits for signal in circuit.voltages}
    rows = [row for row in rows if row not in taken and is_current(details[row])]
    if not rows and not unlabelled:
        return tuple(circuits)
    sets = named_sets(details, rows)
    loose = sorted(set(rows).difference(*sets), key=rows.index)
    if not sets and [len(loose)] == [len(circuit.voltages) for circuit in circuits]:
        sets = [tuple(loose)]  # There is one for each voltage, so their names need not tell their phases.
    else:
        sets += [(row,) for row in loose]
    sets += unlabelled
    result = []
    for circuit in circuits:
        first = circuit.voltages[0].row
        own_phases = {phase_of(details[row]) for row in circuit.rows}
        own = [_of_phases(found, own_phases, details) for found in sets]
        fitting = [found for found in own if len(found) == len(circuit.voltages)]
        unlike = {
            found: (details[found[0]].circuit != details[first].circuit, abs(found[0] - first))
            for found in fitting
        }
        best = min(fitting, key=unlike.__getitem__, default=())
        sets = [found for found in sets if set(found).isdisjoint(best)]
        ordered = [best[index] for index in in_phase_order([details[row] for row in best])]
        currents = tuple(Signal(recording.channels[row], row, skew=details[row].skew) for row in ordered)
        units = {details[row].unit for row in ordered}
        unit = units.pop() if len(units) == 1 else ""
        result.append(replace(circuit, currents=currents, current_unit=unit))
    return tuple(result)


def _of_phases(rows: tuple[int, ...], phases: set[str], details: Sequence[Channel]) -> tuple[int, ...]:
    """Those of the currents that are on these phases, if the labels tell every phase. Else all of them."""
    own = [phase_of(details[row]) for row in rows]
    if "" in phases or "" in own:
        return rows
    return tuple(row for row, phase in zip(rows, own, strict=True) if phase in phases)
