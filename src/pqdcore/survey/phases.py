"""A circuit's voltages, with their nominal: given, declared or estimated."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from pqdcore.circuit import Circuit, Connection, PhaseOrder, Signal
from pqdcore.errors import PQDError
from pqdcore.recording import Channel, Recording
from pqdcore.survey.choice import some
from pqdcore.survey.declared import declared_nominal
from pqdcore.survey.names import in_phase_order, is_line_voltage, primary_volts
from pqdcore.survey.nominal import Estimate, estimate_nominal
from pqdcore.survey.profile import Profile, median
from pqdcore.survey.sets import PICK_UP, common_scale
from pqdcore.survey.standard import is_standard

MAX_MISFIT = 0.25  # A given nominal this far from the steady voltage is likely in another unit, or a peak.
MAX_OFFSET = 0.2  # of nominal RMS; standing DC beyond it comes from the instrument, not the network


def circuit_of(
    recording: Recording,
    rows: list[int],
    profile: Profile,
    frequency: float,
    given: NDArray[np.float64] | None,
    notes: list[str],
) -> Circuit:
    names = tuple(recording.channels[row] for row in rows)
    first: Channel = recording.details[rows[0]]
    scale = common_scale([recording.details[row] for row in rows], profile)
    profile, dead = profile.scaled(scale), np.zeros(len(rows))
    if profile.levels().any():
        standard = partial(is_standard, channel=first, frequency=frequency)
        estimate = estimate_nominal(profile, recording.trigger, standard)
    elif given is None:
        raise PQDError(
            f"{some(names, 3)} never shows mains voltage; leave it out, or give the nominal voltage"
        )
    else:
        estimate = Estimate(dead, dead, "", None)
    if given is None:
        nominal, source = _found(first, estimate, profile, recording.duration, ", ".join(names), notes)
        nominal = nominal / scale
    else:
        nominal, source = given / scale if np.ptp(given) == 0 else given, "given"
        typical, stated = median(estimate.levels), median(nominal * scale)
        if abs(typical / stated - 1) > MAX_MISFIT:
            notes.append(
                f"the nominal is given as {stated:.4g}, but the steady RMS of {', '.join(names)} "
                f"is {typical:.4g}; the nominal is an RMS value in the samples' own unit"
            )
    levels = profile.levels()
    if lost := [name for name, level in zip(names, levels, strict=True) if level < PICK_UP * levels.max()]:
        notes.append(
            f"{', '.join(lost)} is taken as a lost phase; if it is not wired, choose others with --channels"
        )
    offsets = estimate.offsets / scale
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
    to_volts = primary_volts(recording.details[rows[order[0]]])
    rotation = _phase_order(profile.phasor[order])
    return Circuit(
        tuple(voltages[index] for index in order), (), connection, rotation, source, unit, to_volts
    )


def _found(
    channel: Channel, estimate: Estimate, profile: Profile, duration: float, names: str, notes: list[str]
) -> tuple[NDArray[np.float64], str]:
    """The nominal that the file declares, or else the estimate, and which it is."""
    if declared := declared_nominal(channel, float(median(estimate.levels)), profile, duration):
        if not declared.held:
            notes.append(
                f"the declared nominal, taken as {declared.level:.4g}, is never held by {names}; "
                "if the record does not lie inside one event, give the right one with --nominal"
            )
        return np.full(len(estimate.levels), declared.level), declared.source
    if channel.nominal:
        notes.append(f"the declared nominal of {channel.nominal:.4g} does not fit {names}")
    if estimate.own_gains:
        notes.append(f"no two of {names} agree, nor are they a standard voltage, so each has its own nominal")
    if estimate.other:
        notes.append(
            f"the nominal of {names} may instead be {estimate.other:.4g}; if so, give it with --nominal"
        )
    return estimate.levels, f"estimated from {estimate.source}"


def _phase_order(phasors: NDArray[np.complex128]) -> PhaseOrder:
    if len(phasors) < 3:
        return PhaseOrder.UNKNOWN
    lagging = (phasors * np.roll(phasors, -1, axis=0).conj()).imag.sum()
    return PhaseOrder.ABC if lagging > 0 else PhaseOrder.ACB if lagging < 0 else PhaseOrder.UNKNOWN
