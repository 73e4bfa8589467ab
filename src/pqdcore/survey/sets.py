"""Grouping voltage channels into the sets of phases that belong together."""

from collections.abc import Sequence

import numpy as np

from pqdcore.recording import Channel
from pqdcore.survey.names import declares_voltage, named_sets, phase_of
from pqdcore.survey.profile import Profile

PICK_UP = 0.02  # a dead conductor shows up to this share of its live neighbours' voltage


def group(channels: Sequence[Channel], profile: Profile) -> list[tuple[int, ...]]:
    """Every channel in exactly one set: by its labels, else by the angles between the waves."""
    rows = range(len(channels))
    sets = named_sets(channels, rows)
    free = [row for row in rows if not any(row in found for found in sets)]
    if not sets and len(free) <= 3 and _one_supply(profile):
        return [tuple(free)]
    while free:
        size = 3 if len(free) >= 3 and _three_phase(profile.rows(free[:3])) else 1
        sets.append(tuple(free[:size]))
        free = free[size:]
    return sorted(sets)


def drop_idle(
    sets: list[tuple[int, ...]], channels: Sequence[Channel], profile: Profile
) -> tuple[list[tuple[int, ...]], dict[int, str]]:
    """Leave out what is never energised, and lone channels that only serve a relay. Gives the reasons."""
    levels = profile.levels()
    levels[levels <= [channel.noise_floor for channel in channels]] = 0
    purity = (profile.purity * (profile.rms > 0.5 * levels[:, None])).max(axis=1)
    for row, channel in enumerate(channels):
        peers = [other.unit == channel.unit for other in channels]
        if levels[row] < PICK_UP * levels[peers].max() and purity[row] < 0.99:
            levels[row] = 0

    kept: list[tuple[int, ...]] = []
    reasons: dict[int, str] = {}
    for found in sets:
        live = tuple(row for row in found if levels[row] > PICK_UP * levels[list(found)].max())
        if len(found) == 3 and len(live) == 2 and _neutral_displaced(profile.rows(live)):
            live = found
        reasons |= {row: "no mains voltage" for row in found if row not in live}
        kept += [live] if live else []

    polyphase = [row for found in kept if len(found) > 1 for row in found]
    typical = np.median(profile.rms, axis=1)
    for (row,) in [found for found in kept if len(found) == 1 and polyphase]:
        alike = (abs(typical[polyphase] - typical[row]) < 0.3 * typical[row]).any()
        if not phase_of(channels[row]) and (declares_voltage(channels[row]) or not alike):
            kept.remove((row,))
            reasons[row] = "not one of a set of phases"
    return kept, reasons


def _one_supply(profile: Profile) -> bool:
    """Whether two or three unlabelled channels can be phases of one supply."""
    levels = profile.levels()
    if len(levels) == 3:
        return bool(np.median(levels) >= levels.max() / 2)
    return bool(levels.min() >= levels.max() / 2)


def _three_phase(profile: Profile) -> bool:
    """Whether the phasors of three channels ever form a nearly equilateral triangle."""
    sides = abs(profile.phasor - np.roll(profile.phasor, 1, axis=0))
    shortest, longest = sides.min(axis=0), sides.max(axis=0)
    regular = (shortest > 0.8 * longest) & (longest > 0.8 * profile.rms.max(axis=0))
    return bool((regular & (profile.live.sum(axis=0) >= 2)).any())


def _neutral_displaced(pair: Profile) -> bool:
    """Whether two phases lie nearer 60 than 120 degrees apart, as when the third is earthed."""
    angle = abs(np.angle((pair.phasor[0] * pair.phasor[1].conj()).sum()))
    return bool(np.pi / 6 < angle < 0.6 * np.pi)
