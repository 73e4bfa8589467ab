"""A circuit's voltages, with their nominal: given, declared or estimated."""

from collections.abc import Sequence
from functools import partial
from operator import mul, truediv

from pqdcore._kernels import angles
from pqdcore.circuit import Circuit, Connection, PhaseOrder, Signal
from pqdcore.errors import PQDError, some
from pqdcore.recording import Channel, Recording
from pqdcore.survey.declared import AGREEMENT, Declared, declared_nominal
from pqdcore.survey.names import in_phase_order, is_line_voltage, is_per_unit, primary_volts
from pqdcore.survey.nominal import BEFORE_TRIGGER, Estimate, estimate_nominal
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
    given: list[float] | None,
    notes: list[str],
) -> Circuit:
    names, details = [recording.channels[row] for row in rows], [recording.details[row] for row in rows]
    first, scale = details[0], common_scale(details, profile.levels)
    profile, dead = profile.scaled(scale), [0.0] * len(rows)
    if any(profile.levels):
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
        nominal = list(map(truediv, nominal, scale))
    else:
        nominal, source = list(map(truediv, given, scale)) if len(set(given)) == 1 else given, "given"
        typical, stated = median(estimate.levels), median(list(map(mul, nominal, scale)))
        if abs(typical / stated - 1) > MAX_MISFIT:
            notes.append(
                f"the nominal is given as {stated:.4g}, but the steady RMS of {', '.join(names)} "
                f"is {typical:.4g}; the nominal is an RMS value in the samples' own unit"
            )
    floor = PICK_UP * max(profile.levels)
    if lost := [name for name, level in zip(names, profile.levels, strict=True) if level < floor]:
        notes.append(
            f"{', '.join(lost)} is taken as a lost phase; if it is not wired, choose others with --channels"
        )
    offsets = [
        offset if abs(offset) > MAX_OFFSET * level else 0.0
        for offset, level in zip(map(truediv, estimate.offsets, scale), nominal, strict=True)
    ]
    if any(offsets):
        notes.append(f"a standing DC offset was taken off {', '.join(names)}")
    rotation = _phase_order(profile.rows(in_phase_order(details)))
    circuit = labelled_circuit(recording, rows, nominal, offsets, source, rotation)
    units = [channel.unit for channel in details]
    if not circuit.unit and all(units):
        notes.append(f"{', '.join(names)} and their nominals are in {', '.join(units)}")
    return circuit


def labelled_circuit(
    recording: Recording,
    rows: Sequence[int],
    nominal: Sequence[float | None],
    offsets: Sequence[float],
    nominal_source: str = "given",
    rotation: PhaseOrder = PhaseOrder.UNKNOWN,
) -> Circuit:
    """Put some voltages in order, and add what their labels say. It reads no samples."""
    details = [recording.details[row] for row in rows]
    order = in_phase_order(details)
    voltages = tuple(
        Signal(
            recording.channels[rows[index]], rows[index], nominal[index], offsets[index], details[index].skew
        )
        for index in order
    )
    units = {channel.unit.lower() for channel in details}
    return Circuit(
        voltages,
        connection=Connection.DELTA if is_line_voltage(details[0]) else Connection.STAR,
        order=rotation,
        nominal_source=nominal_source,
        unit=details[0].unit if len(units) == 1 else "",
        to_volts=primary_volts(details[order[0]]),
    )


def _found(
    channel: Channel, estimate: Estimate, profile: Profile, duration: float, names: str, notes: list[str]
) -> tuple[list[float], str]:
    """The nominal that the file declares, or else the estimate, and which it is."""
    declared = declared_nominal(channel, median(estimate.levels), profile, duration)
    if declared and not _is_outrun(channel, declared, estimate, profile):
        if not declared.held:
            notes.append(
                f"the declared nominal, taken as {declared.level:.4g}, is never held by {names}; "
                "if the record does not lie inside one event, give the right one with --nominal"
            )
        return [declared.level] * len(estimate.levels), declared.source
    if channel.nominal:
        notes.append(f"the declared nominal of {channel.nominal:.4g} does not fit {names}")
    if estimate.own_gains:
        notes.append(f"no two of {names} agree, nor are they a standard voltage, so each has its own nominal")
    if estimate.other:
        notes.append(
            f"the nominal of {names} may instead be {estimate.other:.4g}; if so, give it with --nominal"
        )
    return estimate.levels, f"estimated from {estimate.source}"


def _is_outrun(channel: Channel, declared: Declared, estimate: Estimate, profile: Profile) -> bool:
    """Whether a mere transformer rating would make a swell of the sound voltage before the trigger."""
    if channel.nominal or is_per_unit(channel) or estimate.source != BEFORE_TRIGGER:
        return False
    return bool(declared.level < profile.rms[:, 0].max() / (1 + AGREEMENT) < median(estimate.levels))


def _phase_order(profile: Profile) -> PhaseOrder:
    lagging = angles.lag(profile.frames) if len(profile.levels) == 3 else 0
    return PhaseOrder.ABC if lagging > 0 else PhaseOrder.ACB if lagging < 0 else PhaseOrder.UNKNOWN
