"""Which channels are the phases of one set, and which of those sets are supply voltages."""

import cmath
import math
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqdcore._kernels import angles, frames
from pqdcore._kernels.angles import two_of_three
from pqdcore.recording import Channel
from pqdcore.survey.choice import NO_SET
from pqdcore.survey.names import (
    declares_voltage,
    named_sets,
    phase_of,
    primary_volts,
    surely_voltage,
)
from pqdcore.survey.profile import Profile

Sign = Callable[[NDArray[np.float64]], bool]
"""Whether the frames of some channels show them to be one set."""
Sets = list[tuple[int, ...]]

PICK_UP = 0.02  # A dead conductor shows up to this share of its live neighbours' voltage.
MAX_SCATTERED = 8  # Among more channels, three that lie apart too often look like a set by chance.
MAX_PAIRED = 4  # Two waves are a weak sign of a set, so pairs are sought only among so few channels.


def group(channels: Sequence[Channel], profile: Profile, stated: Sets | None = None) -> Sets:
    """Every channel in exactly one set: as `stated`, or by its labels, or by the angles between the waves."""
    sets = list(stated or ())
    sets += named_sets(channels, sorted(set(range(len(channels))).difference(*sets)))
    free = sorted(set(range(len(channels))).difference(*sets))
    if not sets and len(free) <= 3 and not any(profile.levels):
        return [tuple(free)] if free else []  # A dead line shows no angles.
    # The surest signs have the first pick. Only sure ones join channels that lie apart.
    regular: list[Sign] = [angles.three_phase, angles.spread_evenly]
    tries: list[tuple[Callable[[list[int]], Sets], list[Sign]]] = [
        (_side_by_side, [angles.opens_balanced]),
        (_scattered, [angles.opens_balanced, angles.three_phase]),
        (_side_by_side, regular),
        (_side_by_side, [angles.three_phase]),
        (_side_by_side, [angles.spread_evenly]),
        (_side_by_side, [angles.sum_to_zero]),
        (_side_by_side, [_one_lost]),
        (_scattered, regular),
    ]
    for threes, signs in tries:
        if len(free) < 3:
            break
        for found in threes(free):
            if set(found) <= set(free) and all(sign(_aligned(found, channels, profile)) for sign in signs):
                sets.append(found)
                free = [row for row in free if row not in found]
    if not sets and len(free) <= MAX_PAIRED:
        for pair in combinations(free, 2):
            if set(pair) <= set(free) and angles.two_phases(_aligned(pair, channels, profile)):
                sets.append(pair)
                free = [row for row in free if row not in pair]
    return sorted(sets + [(row,) for row in free])


def _side_by_side(rows: list[int]) -> Sets:
    """Phases usually follow each other, or each lies beside its current."""
    return [(first, first + step, first + 2 * step) for step in (1, 2) for first in rows[:-2]]


def _scattered(rows: list[int]) -> Sets:
    return list(combinations(rows, 3)) if len(rows) <= MAX_SCATTERED else []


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


CLEAN = 0.99  # This share of a supply voltage's power is the fundamental's, up to a THD of 10 %.
LIVE_SHARE = 0.5  # A channel's purity counts from this share of its highest level.

NO_MAINS = "no mains voltage"
NO_SUPPLY = "neither a supply voltage, nor a current of any bay"


def voltage_sets(
    sets: Sets, channels: Sequence[Channel], profile: Profile, stated: Sets
) -> tuple[Sets, dict[int, str]]:
    """Leave out what is never energised, currents, and lone channels that only serve a relay. Gives why.

    A set that is `stated` is kept whole, unless it is dead throughout.
    """
    is_unlabelled = not stated and not any(map(surely_voltage, channels))
    # Three phases beside far larger currents are no pick-up.
    sure = [row for found in sets for row in found if is_unlabelled and len(found) == 3]
    levels = _live_levels(channels, profile, sure)
    kept: Sets = []
    reasons: dict[int, str] = {}
    for found in sets:
        scale = common_scale([channels[row] for row in found], [profile.levels[row] for row in found])
        own = [levels[row] * factor for row, factor in zip(found, scale, strict=True)]
        live = tuple(found[index] for index in energised(own))
        has_lost_one = len(found) == 3 and len(live) == 2 and two_of_three(profile.rows(live).frames)
        if has_lost_one or (live and found in stated):
            live = found
        reasons |= {row: NO_MAINS for row in found if row not in live}
        if live:
            kept.append(live)

    if len(kept) > 1 and is_unlabelled:
        voltages = _behaving_as_voltages(kept, profile)
        reasons |= {row: NO_SUPPLY for found in kept if found not in voltages for row in found}
        kept = voltages

    lone = [found for found in kept if len(found) == 1]
    if len(lone) == len(kept):
        return kept, reasons
    for found in lone:
        channel = channels[found[0]]
        # Three unlabelled strays may be the voltages, faulted out of shape, beside a tidy set of currents.
        is_stray = declares_voltage(channel) or len(lone) < 3
        if is_stray and found not in stated and not phase_of(channel):
            kept.remove(found)
            reasons[found[0]] = NO_SET
    return kept, reasons


def _live_levels(channels: Sequence[Channel], profile: Profile, sure: list[int]) -> list[float]:
    """Each channel's highest level, or 0 if it only shows noise and pick-up. The `sure` are no pick-up."""
    levels = [
        level if level > channel.noise_floor else 0.0
        for level, channel in zip(profile.levels, channels, strict=True)
    ]
    faint = PICK_UP * max(levels)
    for row in [row for row, level in enumerate(levels) if 0 < level < faint and row not in sure]:
        peers = [other for other, channel in enumerate(channels) if channel.unit == channels[row].unit]
        primary = [level * primary_volts(channel) for level, channel in zip(levels, channels, strict=True)]
        dwarfed = all(one[row] < PICK_UP * max(one[peer] for peer in peers) for one in (levels, primary))
        if dwarfed and profile.purity[row, profile.rms[row] > LIVE_SHARE * levels[row]].max() < CLEAN:
            levels[row] = 0.0
    return levels


# Sets without labels

# A passive load's current follows its voltage, and then only their sizes tell them apart. With this weight,
# a tenfold level makes up for a rise or a distortion of about 12 %.
LEVEL_WEIGHT = 0.05
PHASE_WEIGHT = 0.2  # One voltage beside three currents is rare, and one stray beside three voltages is not.
MAX_TELLING_RISE = 2.0  # A greater rise tells no more: a line with series capacitors may resonate.
SETTLING_FRAMES = 3  # So far into a new level, no frame holds the step itself.

ALIKE = 0.9  # Two transformers on one network read this near equal.
MAX_EXTRA_DISTORTION = 0.05  # One voltage is no more distorted than another by this share of its RMS.
MAX_EXTRA_RISE = 1.1  # One voltage rises no further than another by this factor.
MAX_COPY_ERROR = 0.04  # One voltage on two scales keeps its ratio to within this share, in size and in angle.
MAX_LOAD_ANGLE = math.radians(45)  # A load's current usually lies this near its voltage.


def _behaving_as_voltages(sets: Sets, profile: Profile) -> Sets:
    """The likeliest set is the supply. Any other is a current, unless it behaves as a voltage beside that."""
    behaviours = [_Behaviour.of(profile.rows(found)) for found in sets]
    supply = min(behaviours, key=lambda one: one.doubt)
    # Three channels alone are usually three voltages, even if their sensors' gains make no set of them.
    may_be_phases = len(profile.levels) == 3 and all(len(found) == 1 for found in sets)
    return [
        found
        for found, one in zip(sets, behaviours, strict=True)
        if one is supply or one.is_voltage_beside(supply) or (may_be_phases and one.is_phase_beside(supply))
    ]


class _Behaviour(NamedTuple):
    """How an unlabelled set behaves, from when it is first energised."""

    phases: int
    opens_dead: bool
    level: float
    """Its first level. For three phases it is the positive sequence, which no unbalance hides."""
    rise: float
    """Its highest level over its first. Three phases count between lines, which an earth fault spares."""
    distortion: float
    """Its first distortion, as a share of the RMS."""
    phasor: NDArray[np.complex128]
    """The phasors of its first phase, over its first level."""

    @classmethod
    def of(cls, part: Profile) -> "_Behaviour":
        phases = len(part.levels)
        sizes = abs(part.phasor - part.phasor[[2, 0, 1]]) / math.sqrt(3) if phases == 3 else part.rms
        levels = sizes.max(axis=0)
        faint = max(PICK_UP * float(levels.max()), np.finfo(float).tiny)
        first = int((part.live.any(axis=0) & (levels > faint)).argmax())
        if first:
            first = min(first + SETTLING_FRAMES, len(levels) - 1)
        level = max(float(levels[first]), faint)
        rise = max(float(levels.max()) / level, 1.0)
        if phases == 3:
            # The transform of three points gives their zero sequence, and then one for each rotation.
            level = max(float(abs(np.fft.fft(part.phasor[:, first])[1:]).max()) / 3, faint)
        distortion = math.sqrt(1 - part.purity[:, first : first + SETTLING_FRAMES].max(axis=1).mean())
        return cls(phases, first > 0, level, rise, distortion, part.phasor[0] / level)

    @property
    def doubt(self) -> float:
        """A supply is stiff and clean, and usually has the highest level and the most phases."""
        rise = MAX_TELLING_RISE if self.opens_dead else min(self.rise, MAX_TELLING_RISE)
        size = LEVEL_WEIGHT * math.log(self.level) + PHASE_WEIGHT * self.phases
        return math.log(rise) + self.distortion - size

    def is_phase_beside(self, supply: "_Behaviour") -> bool:
        """Whether it is nearly as stiff and as clean as the supply, and not at the angle of a load."""
        is_clean = self.distortion <= supply.distortion + MAX_EXTRA_DISTORTION
        is_stiff = self.rise <= MAX_TELLING_RISE * supply.rise
        angle = cmath.phase(np.vdot(supply.phasor, self.phasor))
        return is_clean and is_stiff and abs(angle) > MAX_LOAD_ANGLE

    def is_voltage_beside(self, supply: "_Behaviour") -> bool:
        """Whether it has the supply's level, to earth or between lines, or is its copy on another scale."""
        if self.distortion > supply.distortion + MAX_EXTRA_DISTORTION:
            return False
        for ratio in (1, math.sqrt(3), 1 / math.sqrt(3)):
            if ALIKE < self.level / (ratio * supply.level) < 1 / ALIKE:
                return self.rise < MAX_EXTRA_RISE * supply.rise
        # On one phase, a heater's current is such a copy too, and is the likelier.
        error = abs(self.phasor - supply.phasor).max()
        return bool(self.phases == 3 and error < MAX_COPY_ERROR)
