"""Grouping voltage channels into the sets of phases that belong together."""

from collections.abc import Callable, Sequence
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray

from pqdcore._kernels import angles, frames
from pqdcore.recording import Channel
from pqdcore.survey.names import named_sets, primary_volts
from pqdcore.survey.profile import Profile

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
