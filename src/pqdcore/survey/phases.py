"""One set of phases with its nominal: given, declared or estimated."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pqdcore.errors import PQDError
from pqdcore.recording import Channel, Recording
from pqdcore.survey.choice import some
from pqdcore.survey.declared import agreeing, throughout_event
from pqdcore.survey.nominal import estimate_nominal
from pqdcore.survey.profile import Profile, median
from pqdcore.survey.sets import PICK_UP, common_scale

MAX_OFFSET = 0.2  # of nominal RMS; standing DC beyond it comes from the instrument, not the network


@dataclass(frozen=True)
class PhaseSet:
    """One to three voltage channels whose events are merged."""

    channels: tuple[str, ...]
    rows: tuple[int, ...]
    nominal: tuple[float, ...]
    """The RMS that is 1 per unit on each channel."""
    nominal_source: str
    unit: str
    """Empty unless the channels share one."""
    offsets: tuple[float, ...]
    """The instrument's DC offset that is taken off each channel; nearly always 0."""


def phase_set(
    recording: Recording,
    rows: list[int],
    profile: Profile,
    given: NDArray[np.float64] | None,
    notes: list[str],
) -> PhaseSet:
    names = tuple(recording.channels[row] for row in rows)
    first: Channel = recording.details[rows[0]]
    scale = common_scale([recording.details[row] for row in rows], profile)
    profile, dead = profile.scaled(scale), np.zeros(len(rows))
    if profile.levels().any():
        estimate, offsets, source = estimate_nominal(profile)
    elif given is None:
        raise PQDError(
            f"{some(names, 3)} never shows mains voltage; leave it out, or give the nominal voltage"
        )
    else:
        estimate, offsets, source = dead, dead, ""
    nominal, typical = estimate / scale, float(median(estimate))
    if given is not None:
        nominal, source = given / scale if np.ptp(given) == 0 else given, "given"
        if abs(typical / (stated := median(nominal * scale)) - 1) > 0.25:
            notes.append(
                f"the nominal is given as {stated:.4g}, but the steady RMS of {', '.join(names)} "
                f"is {typical:.4g}; the nominal is an RMS value in the samples' own unit"
            )
    elif declared := agreeing(first, typical, profile):
        nominal, source = declared / scale, "declared"
    elif first.nominal and (declared := throughout_event(first.nominal, typical, recording.duration)):
        nominal, source = declared / scale, "declared"
        notes.append(
            f"the declared nominal, taken as {declared:.4g}, is never held by {', '.join(names)}; "
            "if the record does not lie inside one event, give the right one with --nominal"
        )
    elif first.nominal:
        notes.append(f"the declared nominal of {first.nominal:.4g} does not fit {', '.join(names)}")
    levels = profile.levels()
    if lost := [name for name, level in zip(names, levels, strict=True) if level < PICK_UP * levels.max()]:
        notes.append(
            f"{', '.join(lost)} is taken as a lost phase; if it is not wired, choose others with --channels"
        )
    offsets = offsets / scale
    offsets = np.where(abs(offsets) > MAX_OFFSET * nominal, offsets, 0.0)
    if offsets.any():
        notes.append(f"a standing DC offset was taken off {', '.join(names)}")
    units = [recording.details[row].unit for row in rows]
    unit = first.unit if len({unit.lower() for unit in units}) == 1 else ""
    if not unit and all(units):
        notes.append(f"{', '.join(names)} and their nominals are in {', '.join(units)}")
    return PhaseSet(names, tuple(rows), tuple(nominal.tolist()), source, unit, tuple(offsets.tolist()))
