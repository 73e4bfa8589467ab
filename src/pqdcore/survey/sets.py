"""Grouping voltage channels into the sets of phases that belong together."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from pqdcore.recording import Channel
from pqdcore.survey.names import declares_voltage, named_sets, phase_of, primary_volts, surely_voltage
from pqdcore.survey.profile import Profile, median

PICK_UP = 0.02  # a dead conductor shows up to this share of its live neighbours' voltage
MAX_RISE = 2.2  # no voltage swells by more


def group(channels: Sequence[Channel], profile: Profile) -> list[tuple[int, ...]]:
    """Every channel in exactly one set: by its labels, else by the angles between the waves."""
    rows = range(len(channels))
    sets = named_sets(channels, rows)
    free = [row for row in rows if not any(row in found for found in sets)]
    if not sets and 1 < len(free) <= 3 and _one_supply(_aligned(free, channels, profile)):
        return [tuple(free)]
    # Phases lie side by side, or each beside its current. The surest signs have the first pick.
    for signs, step in product(([_three_phase, _spread_evenly], [_spread_evenly], [_three_phase]), (1, 2)):
        for first in free.copy():
            found = tuple(range(first, first + 3 * step, step))
            if set(found) <= set(free) and all(sign(_aligned(found, channels, profile)) for sign in signs):
                sets.append(found)
                free = [row for row in free if row not in found]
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


def _aligned(rows: Sequence[int], channels: Sequence[Channel], profile: Profile) -> Profile:
    part = profile.rows(rows)
    return part.scaled(common_scale([channels[row] for row in rows], part))


def drop_idle(
    sets: list[tuple[int, ...]], channels: Sequence[Channel], profile: Profile
) -> tuple[list[tuple[int, ...]], dict[int, str]]:
    """Leave out what is never energised, and lone channels that only serve a relay. Gives the reasons."""
    levels = profile.levels()
    levels[levels <= [channel.noise_floor for channel in channels]] = 0
    purity = (profile.purity * (profile.rms > 0.5 * levels[:, None])).max(axis=1)
    primary = levels * [primary_volts(channel) for channel in channels]
    for row in np.flatnonzero(purity < 0.99).tolist():
        peers = [other.unit == channels[row].unit for other in channels]
        if all(scale[row] < PICK_UP * scale[peers].max() for scale in (levels, primary)):
            levels[row] = 0

    kept: list[tuple[int, ...]] = []
    reasons: dict[int, str] = {}
    for found in sets:
        own = levels[list(found)] * common_scale([channels[row] for row in found], profile.rows(found))
        live = tuple(row for row, level in zip(found, own, strict=True) if level > PICK_UP * own.max())
        if len(found) == 3 and len(live) == 2 and _two_of_three(profile.rows(live)):
            live = found
        reasons |= {row: "no mains voltage" for row in found if row not in live}
        kept += [live] if live else []

    if len(kept) > 1 and not any(map(surely_voltage, channels)):
        for found in _currents(kept, profile):
            kept.remove(found)
            reasons |= dict.fromkeys(found, "behaves as a current")

    polyphase = [row for found in kept if len(found) > 1 for row in found]
    lone = [found[0] for found in kept if len(found) == 1 and polyphase]
    for row in lone:
        typical = median(profile.rms)
        # Three unlabelled strays may be the voltages, faulted out of shape, beside a tidy set of currents.
        alike = len(lone) >= 3 or (abs(typical[polyphase] - typical[row]) < 0.3 * typical[row]).any()
        if not phase_of(channels[row]) and (declares_voltage(channels[row]) or not alike):
            kept.remove((row,))
            reasons[row] = "not one of a set of phases"
    return kept, reasons


def _one_supply(profile: Profile) -> bool:
    """Whether two or three unlabelled channels can be phases of one supply."""
    levels = profile.levels()
    if len(levels) == 3:
        return bool(median(levels) >= levels.max() / 2)
    # A voltage and its current lie within a quarter cycle, and are seldom of one size.
    alike = np.ptp(profile.rms, axis=0) < 0.2 * profile.rms[0]
    apart = abs(np.angle(profile.phasor[0] * profile.phasor[1].conj())) > 0.55 * np.pi
    paired = (alike & profile.steady() | apart) & profile.live.all(axis=0)
    return bool(levels.min() >= levels.max() / 2 and paired.any())


def _three_phase(profile: Profile) -> bool:
    """Whether the phasors of three channels ever form a nearly equilateral triangle."""
    sides = abs(profile.phasor - np.roll(profile.phasor, 1, axis=0))
    shortest, longest = sides.min(axis=0), sides.max(axis=0)
    regular = (shortest > 0.8 * longest) & (longest > 0.8 * profile.rms.max(axis=0))
    return bool((regular & (profile.live.sum(axis=0) >= 2)).any())


def _spread_evenly(profile: Profile) -> bool:
    """Whether three channels mostly lie about 120 degrees apart, whatever a fault has made of their sizes."""
    angles = abs(np.angle(profile.phasor * np.roll(profile.phasor, 1, axis=0).conj()))
    return bool((profile.live & (abs(angles - 2 * np.pi / 3) < np.pi / 5)).all(axis=0).mean() > 0.5)


def _two_of_three(pair: Profile) -> bool:
    """Whether two phases lie 120 degrees apart, or down to 60 as when the third is earthed."""
    angle = abs(np.angle((pair.phasor[0] * pair.phasor[1].conj()).sum()))
    return bool(np.pi / 6 < angle < 0.8 * np.pi)


def _currents(sets: list[tuple[int, ...]], profile: Profile) -> list[tuple[int, ...]]:
    """The unlabelled sets that surge, or are distorted, as no voltage is, beside one that is neither."""
    suspects, sound = [], False
    size = max(map(len, sets))
    for found in sets:
        part = profile.rows(found)
        level, purity = part.rms.max(axis=0), median(part.purity[part.live])
        opens_live = part.live[:, 0].any()
        if purity < 0.95 or (opens_live and level.max() > MAX_RISE * max(level[0], level[-1])):
            suspects.append(found)
        else:
            sound |= bool(opens_live and purity > 0.99 and len(found) == size)
    return suspects if sound else []
