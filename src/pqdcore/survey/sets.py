"""Grouping voltage channels into the sets of phases that belong together."""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray

from pqdcore.recording import Channel
from pqdcore.survey.names import named_sets, primary_volts
from pqdcore.survey.profile import Profile

PICK_UP = 0.02  # A dead conductor shows up to this share of its live neighbours' voltage.
ALIKE = 0.8  # The sides of a sound set's triangle, and the sizes of two sound phases, are this near equal.
ANGLE_TOLERANCE = np.pi / 5  # A fault between two phases turns them about this far.
MAX_RESIDUAL = 0.1  # of the largest phase: the sum of three that are faulted clear of earth
MIN_PAIR_ANGLE = np.pi / 6  # The sound phases close to 60 degrees when the third is earthed.


def group(channels: Sequence[Channel], profile: Profile) -> list[tuple[int, ...]]:
    """Every channel in exactly one set: by its labels, else by the angles between the waves."""
    rows = range(len(channels))
    sets = named_sets(channels, rows)
    free = [row for row in rows if not any(row in found for found in sets)]
    if not sets and len(free) <= 3 and not profile.levels().any():
        return [tuple(free)] if free else []  # A dead line shows no angles.
    # Phases lie side by side, or each beside its current. The surest signs have the first pick.
    surest_first = (
        [_opens_balanced],
        [_three_phase, _spread_evenly],
        [_three_phase],
        [_spread_evenly],
        [_sum_to_zero],
        [_one_lost],
    )
    for signs, step in product(surest_first, (1, 2)):
        for first in free.copy():
            found = tuple(range(first, first + 3 * step, step))
            if set(found) <= set(free) and all(sign(_aligned(found, channels, profile)) for sign in signs):
                sets.append(found)
                free = [row for row in free if row not in found]
    for pair in combinations(free, 2) if not sets and len(free) <= 4 else ():
        if set(pair) <= set(free) and _two_phases(_aligned(pair, channels, profile)):
            sets.append(pair)
            free = [row for row in free if row not in pair]
    return sorted(sets + [(row,) for row in free])


def common_scale(channels: Sequence[Channel], profile: Profile) -> NDArray[np.float64]:
    """Factors that bring phases stored in V and kV, or as primary and secondary, to the first one's scale.

    Ratings are often wrong, so they count only where they bring the levels closer together.
    """
    factors = np.array([primary_volts(channel) for channel in channels])
    factors /= factors[0]
    if (factors == 1).all():
        return factors
    levels = profile.levels()
    live = levels > 0
    if live.sum() > 1 and np.ptp(np.log((levels * factors)[live])) >= np.ptp(np.log(levels[live])):
        return np.ones(len(channels))
    return factors


def two_of_three(pair: Profile) -> bool:
    """Whether two channels lie as two phases of three do, and not in line or opposed."""
    angle = abs(np.angle((pair.phasor[0] * pair.phasor[1].conj()).sum()))
    return bool(MIN_PAIR_ANGLE < angle < np.pi - ANGLE_TOLERANCE)


def _aligned(rows: Sequence[int], channels: Sequence[Channel], profile: Profile) -> Profile:
    part = profile.rows(rows)
    return part.scaled(common_scale([channels[row] for row in rows], part))


def _opens_balanced(profile: Profile) -> bool:
    phasors = profile.phasor[:, 0]
    alike = abs(phasors).min() > ALIKE * abs(phasors).max()
    return bool(alike and abs(phasors.sum()) < MAX_RESIDUAL * abs(phasors).max() and profile.live[:, 0].all())


def _three_phase(profile: Profile) -> bool:
    """Whether the phasors of three channels ever form a nearly equilateral triangle."""
    sides = profile.between_lines
    shortest, longest = sides.min(axis=0), sides.max(axis=0)
    regular = (shortest > ALIKE * longest) & (longest > ALIKE * profile.rms.max(axis=0))
    # An earth fault moves the star point as far as a corner, but not beyond.
    around = abs(profile.phasor.sum(axis=0)) < np.sqrt(3) * longest / ALIKE**0.25
    return bool((regular & around & (profile.live.sum(axis=0) >= 2)).any())


def _spread_evenly(profile: Profile) -> bool:
    """Whether three channels mostly lie about 120 degrees apart, whatever a fault has made of their sizes."""
    angles = abs(np.angle(profile.phasor * profile.phasor[[2, 0, 1]].conj()))
    return bool((profile.live & (abs(angles - 2 * np.pi / 3) < ANGLE_TOLERANCE)).all(axis=0).mean() > 0.5)


def _sum_to_zero(profile: Profile) -> bool:
    balanced = abs(profile.phasor.sum(axis=0)) < MAX_RESIDUAL * profile.rms.max(axis=0)
    return bool((balanced & profile.live.all(axis=0)).mean() > 0.5)


def _one_lost(profile: Profile) -> bool:
    """Whether two are phases, and the third is dead throughout."""
    levels = profile.levels()
    live = np.flatnonzero(levels > PICK_UP * levels.max()).tolist()
    return len(live) == 2 and _two_phases(profile.rows(live)) and two_of_three(profile.rows(live))


def _two_phases(pair: Profile) -> bool:
    """Whether two channels are ever of one size, and further apart than a voltage and its current."""
    alike = pair.rms.min(axis=0) > ALIKE * pair.rms.max(axis=0)
    apart = abs(np.angle(pair.phasor[0] * pair.phasor[1].conj())) > 2 * np.pi / 3 - ANGLE_TOLERANCE / 2
    return bool((alike & apart & pair.live.all(axis=0) & pair.steady).any())
