"""The nominal voltage of a circuit: given, declared by the file, or estimated from the samples.

An estimate goes by ordered evidence. First comes the voltage before the trigger, which is the opening of a
short record. A standard system voltage breaks a tie between that and another level. A long record goes by
its median.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from operator import mul, truediv
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from pqdcore._kernels import angles, plateaus
from pqdcore._kernels.frames import holds
from pqdcore.circuit import Circuit, Connection, PhaseOrder, Signal
from pqdcore.errors import PQDError, some
from pqdcore.recording import Channel, Recording
from pqdcore.survey.names import in_phase_order, is_line_voltage, is_per_unit, primary_volts
from pqdcore.survey.profile import Profile, median
from pqdcore.survey.sets import PICK_UP, common_scale
from pqdcore.survey.standard import PER_UNIT_LEVELS, TOLERANCE, is_standard

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

EVENT = 0.09  # Levels this close would be no event beside each other.
MAX_SWELL = 2.5  # A level further below the highest is a fault, or a dead line's pick-up.
MAX_BALANCED_SWELL = 1.3  # Without an earth fault, a network cannot rise further.
MAX_UNBALANCE = 0.2  # between the lowest and the highest phase; beyond it, the circuit is faulted
MATCHED_GAINS = 0.02  # Two phases this alike were not measured with gains of their own.
MAX_GAIN_RATIO = 3  # between uncalibrated sensors; a phase that is lower still is faulted
MAX_SENSOR_TURN = np.radians(25)  # Field sensors pick up this much of their neighbours.
MIN_NEUTRAL_SWING = 0.05  # of the phase voltage, RMS; it moves a phase by as much as an event
CALM_FRAMES = 3  # They span two and a half cycles, which recorders keep from before a trigger.
MAX_CALM_CHANGE = 0.03  # of a phase over those frames; a swinging neutral moves one further
MIN_RING = 0.06  # of the RMS, as for an oscillatory transient
RING_FRAMES = 2  # into a new level, no frame holds the step itself
EXACT = 0.01  # A level this near a standard voltage is no coincidence.

BEFORE_TRIGGER = "the voltage before the trigger"
OPENING = "the opening voltage"
STANDARD = "the level that is a standard voltage"
HIGHEST = "the highest steady voltage"
MEDIAN = "the median voltage"
LINES = "the line voltages, as the neutral swings"
SOUND_PHASES = "the sound phases, as the circuit is unbalanced throughout"


class IsStandard(Protocol):
    def __call__(self, level: float, tolerance: float = ...) -> bool: ...


class _Reference(NamedTuple):
    """The frames that are taken as undisturbed, and why."""

    frames: Mask
    source: str
    other: float | None = None
    """Another level that could be the nominal."""


class Estimate(NamedTuple):
    levels: list[float]
    offsets: list[float]
    source: str
    other: float | None
    own_gains: bool = False


def estimate_nominal(profile: Profile, trigger: float | None, is_standard: IsStandard) -> Estimate:
    """Each phase's nominal RMS and standing DC offset. `trigger` is in seconds, if the file gives one."""
    frames = profile.frames
    level = plateaus.circuit_level(frames)
    plausible = plateaus.plausible_frames(frames, MAX_SWELL, is_standard(level.item(0)))
    usable, least = plateaus.usable_frames(frames, plausible, EVENT)
    if not profile.whole:
        reading = _of_long_record(
            level, usable, plausible & profile.spread, profile.time, trigger, is_standard
        )
    elif least <= MAX_UNBALANCE and plateaus.fluctuates(frames):
        reading = _Reference(profile.live.max(axis=0), MEDIAN)
        if _neutral_swings(phasors := profile.phasor[:, reading.frames]):
            opening = profile.rms[:, :CALM_FRAMES]
            if (np.ptp(opening, axis=1) >= MAX_CALM_CHANGE * opening[:, 0]).any():
                shared = float(np.median(abs(phasors - np.roll(phasors, 1, axis=0))) / np.sqrt(3))
                return Estimate([shared] * 3, plateaus.medians(frames, reading.frames)[1], LINES, None)
            reading = _Reference(np.arange(len(level)) < CALM_FRAMES, OPENING)
            least = 1 - opening.min() / opening.max()
    else:
        reading = _of_short_record(level, usable, profile, trigger, is_standard)
    levels, offsets = plateaus.medians(frames, reading.frames)
    if least > MAX_UNBALANCE and not _only_in_size(profile, reading.frames, levels, is_standard):
        shared = _despite_fault(profile.phasor[:, reading.frames])
        return Estimate([shared] * len(levels), offsets, SOUND_PHASES, None)
    if _have_own_gains(levels, is_standard):
        return Estimate(levels, offsets, reading.source, reading.other, own_gains=True)
    shared = sorted(levels)[len(levels) // 2]
    return Estimate([shared] * len(levels), offsets, reading.source, reading.other)


def _of_short_record(
    level: Floats, usable: Mask, profile: Profile, trigger: float | None, is_standard: IsStandard
) -> _Reference:
    first = int(usable.argmax())
    opening, height = plateaus.plateau(level, usable, level[first])
    if trigger is not None and profile.time[first] < trigger:
        return _Reference(opening, BEFORE_TRIGGER)
    recovers = usable[-1] and abs(level[-1] - height) <= EVENT * height
    if recovers or not (apart := usable & (abs(level / height - 1) > EVENT)).any():
        return _Reference(opening, OPENING)
    # The record ends in another state than it began in, so either may be the event.
    higher = apart & (level > height)
    later, other = plateaus.plateau(level, apart, level[apart].max() if higher.any() else level[apart][-1])
    ours, theirs = is_standard(height), is_standard(other)
    if other < height:
        could_be_swell = theirs and not ours and height < MAX_BALANCED_SWELL * other
        if could_be_swell and is_standard(other, EXACT):
            return _Reference(later, STANDARD)
        return _Reference(opening, OPENING, other if could_be_swell else None)
    if ours != theirs:
        return _Reference(opening if ours else later, STANDARD)
    if other < MAX_BALANCED_SWELL * height and (ours or _rings(profile, int(later.argmax()))):
        return _Reference(opening, OPENING, other)
    # Sags are commoner than swells.
    return _Reference(later, HIGHEST, height if other < MAX_BALANCED_SWELL * height else None)


def _of_long_record(
    level: Floats, usable: Mask, spread: Mask, time: Floats, trigger: float | None, is_standard: IsStandard
) -> _Reference:
    """`spread` marks plausible frames that stand for equal shares of the record."""
    if trigger is not None and (before := usable & (time < trigger)).any():
        return _Reference(before, BEFORE_TRIGGER)
    frames = spread if spread.any() else usable
    opening, height = plateaus.plateau(level, usable, level[usable.argmax()])
    usual = median(level[frames].tolist())
    if height > (1 + EVENT) * usual and is_standard(height) and not is_standard(usual):
        return _Reference(opening, STANDARD)
    return _Reference(frames, MEDIAN)


def _rings(profile: Profile, frame: int) -> bool:
    """Whether the level that begins at a frame rings, as after a switching. The end of a sag seldom does."""
    purity = profile.purity.mean(axis=0)
    after = purity[min(frame + RING_FRAMES, len(purity) - 1)]
    return bool(min(purity[0], purity[-1]) - after > MIN_RING**2)


def _neutral_swings(phasors: NDArray[np.complex128]) -> bool:
    """Whether three phases move against each other. Then their median levels tell no gains."""
    if len(phasors) < 3:
        return False
    neutral = phasors.mean(axis=0)
    star = phasors[0] - neutral
    return bool(np.std(neutral * np.exp(-1j * np.angle(star))) > MIN_NEUTRAL_SWING * abs(star).mean())


def _have_own_gains(levels: list[float], is_standard: Callable[[float], bool]) -> bool:
    """Whether no two phases agree, and their levels are no known voltage, as from uncalibrated sensors."""
    ordered = sorted(levels)
    if len(ordered) == 1 or any(high < (1 + MATCHED_GAINS) * low for low, high in pairwise(ordered)):
        return False
    return not is_standard(ordered[len(ordered) // 2])


def _only_in_size(profile: Profile, frames: Mask, levels: list[float], is_standard: IsStandard) -> bool:
    """Whether three live phases of unknown gains are evenly spaced. A shifted neutral would turn them."""
    if len(levels) < 3 or is_standard(max(levels)) or min(levels) < max(levels) / MAX_GAIN_RATIO:
        return False
    phasors = profile.phasor[:, frames]
    apart = np.median(abs(np.angle(phasors * phasors[[1, 2, 0]].conj())), axis=1)
    return bool(abs(apart - 2 * np.pi / 3).max() < MAX_SENSOR_TURN and _have_own_gains(levels, is_standard))


def _despite_fault(phasors: NDArray[np.complex128]) -> float:
    """The nominal voltage of phases that are never balanced."""
    low, *middle, high = np.sort(np.median(abs(phasors), axis=1))
    if not middle:
        return float(high)
    between = np.median(abs(phasors - np.roll(phasors, 1, axis=0)), axis=1)
    # However the neutral is earthed, an earth fault spares the voltage between the two other phases.
    earth_fault = between.min() > (1 - EVENT) * between.max() or middle[0] - low > high - middle[0]
    spared = between.max() > (1 - MAX_UNBALANCE) * high
    return float(between.max() / np.sqrt(3) if earth_fault and spared else high)


AGREEMENT = 0.1  # A voltage further than this from a declared nominal would be an event.
MAX_LASTING_SWELL = 1.25
MIN_LASTING_SAG = 0.7
MIN_CAPTURED_SAG = 0.25  # in a record as short as a meter's capture of one event
CAPTURE_SECONDS = 3.0
MAX_RATED_SAG = 0.8  # Transformers are often rated this far above their network, so only less is a sag.


class Declared(NamedTuple):
    level: float
    source: str
    held: bool
    """Whether the record ever shows it. If not, the record lies inside one event."""


def declared_nominal(channel: Channel, estimate: float, profile: Profile, duration: float) -> Declared | None:
    """What the labels say, if the record bears it out. `estimate` is what the samples alone suggest."""
    lowest = MIN_CAPTURED_SAG if duration <= CAPTURE_SECONDS else MIN_LASTING_SAG
    if stated := channel.nominal:
        phase = stated / math.sqrt(3)
        if level := _agreeing([stated, phase, 3 * phase], estimate, profile, AGREEMENT):
            return Declared(level, "declared", True)
        inside = (one for one in (phase, stated) if lowest <= estimate / one < MAX_LASTING_SWELL)
        return Declared(level, "declared", False) if (level := next(inside, None)) else None
    if is_per_unit(channel):
        level = _agreeing(list(PER_UNIT_LEVELS), estimate, profile, AGREEMENT)
        return Declared(level, "declared", True) if level else None
    if not channel.rating:
        return None
    # Writers give the rating in volts or in kilovolts, whatever the channel's unit.
    rating = channel.rating * 1e3 ** round(math.log(estimate / channel.rating, 1e3))
    options = [rating] if is_line_voltage(channel) else [rating / math.sqrt(3), rating]
    # A rating is weaker evidence: a network that is run well above it only passes through it in a dip.
    clear = [one for one in options if estimate < (1 + TOLERANCE) * one]
    if level := _agreeing(clear, estimate, profile, TOLERANCE):
        return Declared(level, "declared by the transformer ratio", True)
    if lowest <= estimate / options[0] < MAX_RATED_SAG:
        return Declared(options[0], "declared by the transformer ratio", False)
    return None


def _agreeing(options: list[float], estimate: float, profile: Profile, tolerance: float) -> float | None:
    """The option that the estimate, or some part of the record, agrees with."""
    fitting = [option for option in options if abs(estimate / option - 1) < tolerance]
    # A sag passes through every lower level, so those prove nothing.
    held = [
        option
        for option in options
        if estimate < MAX_LASTING_SWELL * option and holds(profile.frames, option, tolerance)
    ]
    # An earth fault lifts one or two phases to the line voltage, but never all three.
    return next(iter(held + fitting if len(profile.levels) == 3 else fitting + held), None)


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
        nominal, source, is_declared = _found(
            first, estimate, profile, recording.duration, ", ".join(names), notes
        )
        nominal = list(map(truediv, nominal, scale))
    else:
        nominal, source = list(map(truediv, given, scale)) if len(set(given)) == 1 else given, "given"
        is_declared = True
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
    circuit = labelled_circuit(recording, rows, nominal, offsets)
    circuit = replace(circuit, order=rotation, nominal_source=source, is_declared=is_declared)
    units = [channel.unit for channel in details]
    if not circuit.unit and all(units):
        notes.append(f"{', '.join(names)} and their nominals are in {', '.join(units)}")
    return circuit


def labelled_circuit(
    recording: Recording,
    rows: Sequence[int],
    nominal: Sequence[float | None],
    offsets: Sequence[float],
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
        unit=details[0].unit if len(units) == 1 else "",
        to_volts=primary_volts(details[order[0]]),
    )


def _found(
    channel: Channel, estimate: Estimate, profile: Profile, duration: float, names: str, notes: list[str]
) -> tuple[list[float], str, bool]:
    """The nominal that the file declares, or else the estimate; its source; and whether it is declared."""
    declared = declared_nominal(channel, median(estimate.levels), profile, duration)
    if declared and not _is_outrun(channel, declared, estimate, profile):
        if not declared.held:
            notes.append(
                f"the declared nominal, taken as {declared.level:.4g}, is never held by {names}; "
                "if the record does not lie inside one event, give the right one with --nominal"
            )
        return [declared.level] * len(estimate.levels), declared.source, True
    if channel.nominal:
        notes.append(f"the declared nominal of {channel.nominal:.4g} does not fit {names}")
    if estimate.own_gains:
        notes.append(f"no two of {names} agree, nor are they a standard voltage, so each has its own nominal")
    if estimate.other:
        notes.append(
            f"the nominal of {names} may instead be {estimate.other:.4g}; if so, give it with --nominal"
        )
    return estimate.levels, f"estimated from {estimate.source}", False


def _is_outrun(channel: Channel, declared: Declared, estimate: Estimate, profile: Profile) -> bool:
    """Whether a mere transformer rating would make a swell of the sound voltage before the trigger."""
    if channel.nominal or is_per_unit(channel) or estimate.source != BEFORE_TRIGGER:
        return False
    return bool(declared.level < profile.rms[:, 0].max() / (1 + AGREEMENT) < median(estimate.levels))


def _phase_order(profile: Profile) -> PhaseOrder:
    lagging = angles.lag(profile.frames) if len(profile.levels) == 3 else 0
    return PhaseOrder.ABC if lagging > 0 else PhaseOrder.ACB if lagging < 0 else PhaseOrder.UNKNOWN
