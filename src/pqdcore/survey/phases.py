"""A circuit's voltages, with their nominal: given, declared or estimated."""

import numpy as np
from numpy.typing import NDArray

from pqdcore.circuit import Circuit, Connection, PhaseOrder, Signal
from pqdcore.errors import PQDError
from pqdcore.recording import Channel, Recording
from pqdcore.survey.choice import some
from pqdcore.survey.declared import agreeing, throughout_event
from pqdcore.survey.names import in_phase_order, is_line_voltage
from pqdcore.survey.nominal import estimate_nominal
from pqdcore.survey.profile import Profile, median
from pqdcore.survey.sets import PICK_UP, common_scale

MAX_OFFSET = 0.2  # of nominal RMS; standing DC beyond it comes from the instrument, not the network


def circuit_of(
    recording: Recording,
    rows: list[int],
    profile: Profile,
    given: NDArray[np.float64] | None,
    notes: list[str],
) -> Circuit:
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
    voltages = [
        Signal(name, row, level, offset, recording.details[row].skew)
        for name, row, level, offset in zip(names, rows, nominal.tolist(), offsets.tolist(), strict=True)
    ]
    order = in_phase_order([recording.details[row] for row in rows])
    connection = Connection.DELTA if is_line_voltage(first) else Connection.STAR
    rotation = _phase_order(profile.phasor[order])
    return Circuit(tuple(voltages[index] for index in order), (), connection, rotation, source, unit)


def _phase_order(phasors: NDArray[np.complex128]) -> PhaseOrder:
    if len(phasors) < 3:
        return PhaseOrder.UNKNOWN
    lagging = (phasors * np.roll(phasors, -1, axis=0).conj()).imag.sum()
    return PhaseOrder.ABC if lagging > 0 else PhaseOrder.ACB if lagging < 0 else PhaseOrder.UNKNOWN
