"""The nominal voltage of a circuit: given, declared by the file, or estimated from the samples.

An estimate goes by the same ordered evidence at any length. First comes the voltage before the trigger.
Without a trigger it is the opening voltage, unless another level far outlasts it. A standard system voltage
breaks a tie.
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
from pqdcore.survey.names import in_phase_order, is_line_voltage, is_per_unit, phases_of, primary_volts
from pqdcore.survey.profile import MAX_OFFSET, Profile, median
from pqdcore.survey.sets import PICK_UP, Sets, common_scale
from pqdcore.survey.standard import PER_UNIT_LEVELS, TOLERANCE, is_standard, with_likely_unit

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

MAX_QUIET_STEP = 0.09  # Levels within this share would be no event beside each other.
MAX_SWELL = 2.5  # A level further below the highest is a fault, or a dead line's pick-up.
MAX_BALANCED_SWELL = 1.3  # Without an earth fault, a network cannot rise further.
MAX_UNBALANCE = 0.2  # A circuit whose lowest phase is this share below its highest is faulted.
MATCHED_GAINS = 0.02  # Two phases this alike were not measured with gains of their own.
MAX_GAIN_RATIO = 3  # Uncalibrated sensors differ this much. A phase that is lower still is faulted.
MAX_SENSOR_TURN = np.radians(25)  # Field sensors pick up this much of their neighbours.
MIN_NEUTRAL_SWING = 0.05  # This RMS share of the phase voltage moves a phase by as much as an event.
CALM_FRAMES = 3  # They span two and a half cycles, which recorders keep from before a trigger.
MAX_CALM_CHANGE = 0.03  # A swinging neutral moves a phase further than this over those frames.
MIN_OSCILLATION = 0.06  # of the RMS, which is the least size of an oscillatory transient
OSCILLATION_FRAMES = 2  # So far into a new level, no frame holds the step itself.
EXACT = 0.01  # A level this near a standard voltage is no coincidence.
SAME_LEVEL = 0.002  # Levels this close differ only by noise.
# The opening counts as if it had lasted this much longer. Faults and motor starts are over sooner.
HEAD_START_SECONDS = 20.0

DECLARED = "declared"
RATED = "declared by the transformer ratio"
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
    usable, least = plateaus.usable_frames(frames, plausible, MAX_QUIET_STEP)
    if least <= MAX_UNBALANCE and plateaus.fluctuates(frames):
        reading = _Reference(profile.live.max(axis=0), MEDIAN)
        phasors = profile.phasor[:, reading.frames]
        if _neutral_swings(phasors):
            opening = profile.rms[:, :CALM_FRAMES]
            if (np.ptp(opening, axis=1) >= MAX_CALM_CHANGE * opening[:, 0]).any():
                shared = float(np.median(abs(phasors - np.roll(phasors, 1, axis=0))) / np.sqrt(3))
                return Estimate([shared] * 3, plateaus.medians(frames, reading.frames)[1], LINES, None)
            reading = _Reference(np.arange(len(level)) < CALM_FRAMES, OPENING)
            least = 1 - opening.min() / opening.max()
    else:
        reading = _undisturbed(level, usable, profile, trigger, is_standard)
    levels, offsets = plateaus.medians(frames, reading.frames)
    if least > MAX_UNBALANCE and not _only_in_size(profile, reading.frames, levels, is_standard):
        shared = _despite_fault(profile.phasor[:, reading.frames])
        return Estimate([shared] * len(levels), offsets, SOUND_PHASES, None)
    if _have_own_gains(levels, is_standard):
        return Estimate(levels, offsets, reading.source, reading.other, own_gains=True)
    shared = sorted(levels)[len(levels) // 2]
    return Estimate([shared] * len(levels), offsets, reading.source, reading.other)


def _undisturbed(
    level: Floats, usable: Mask, profile: Profile, trigger: float | None, is_standard: IsStandard
) -> _Reference:
    first = int(usable.argmax())
    opening, height = plateaus.plateau(level, usable, level[first])
    if trigger is not None and profile.time[first] < trigger:
        return _Reference(opening, BEFORE_TRIGGER)
    recovers = bool(usable[-1] and abs(level[-1] - height) <= MAX_QUIET_STEP * height)
    if _is_outlasted(height, level, usable, profile):
        lasting = usable & profile.spread
        usual = median(level[lasting].tolist())
        # A sag may last however long. It is one if the opening is the standard voltage, or else comes back.
        opening_is_standard = is_standard(height)
        is_sag = opening_is_standard if opening_is_standard != is_standard(usual) else recovers
        if height <= (1 + MAX_QUIET_STEP) * usual or not is_sag:
            return _Reference(lasting, MEDIAN)
        return _Reference(opening, OPENING if recovers else STANDARD)
    if recovers:
        return _Reference(opening, OPENING)
    apart = usable & (abs(level / height - 1) > MAX_QUIET_STEP)
    if not apart.any():
        return _Reference(opening, OPENING)
    # The recording ends in another state than it began in, so either may be the event.
    higher = apart & (level > height)
    rival = level[apart].max() if higher.any() else level[apart][-1]
    later, other = plateaus.plateau(level, apart, rival)
    opening_is_standard = is_standard(height)
    other_is_standard = is_standard(other)
    if other < height:
        could_be_swell = other_is_standard and not opening_is_standard and height < MAX_BALANCED_SWELL * other
        if could_be_swell and is_standard(other, EXACT):
            return _Reference(later, STANDARD)
        return _Reference(opening, OPENING, other if could_be_swell else None)
    if opening_is_standard != other_is_standard:
        return _Reference(opening if opening_is_standard else later, STANDARD)
    if other < MAX_BALANCED_SWELL * height and (opening_is_standard or _rings(profile, int(later.argmax()))):
        return _Reference(opening, OPENING, other)
    # Sags are commoner than swells.
    return _Reference(later, HIGHEST, height if other < MAX_BALANCED_SWELL * height else None)


def _is_outlasted(height: float, level: Floats, usable: Mask, profile: Profile) -> bool:
    """Whether the voltage stays on one side of the opening's `height` for much longer than on the other."""
    duration = profile.time.item(-1)
    if duration <= HEAD_START_SECONDS:
        return False
    levels = level[usable & profile.spread]
    sides = np.sign(levels - height) * (abs(levels / height - 1) > SAME_LEVEL)
    seconds = duration / np.count_nonzero(profile.spread)
    # The frames at the opening's own level count for it, whichever side the others are on.
    return bool(seconds * (abs(sides.sum()) - np.count_nonzero(sides == 0)) > HEAD_START_SECONDS)


def _rings(profile: Profile, frame: int) -> bool:
    """Whether the level that begins at a frame rings, as after a switching. The end of a sag seldom does."""
    purity = profile.purity.mean(axis=0)
    after = purity[min(frame + OSCILLATION_FRAMES, len(purity) - 1)]
    return bool(min(purity[0], purity[-1]) - after > MIN_OSCILLATION**2)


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
    earth_fault = between.min() > (1 - MAX_QUIET_STEP) * between.max() or middle[0] - low > high - middle[0]
    spared = between.max() > (1 - MAX_UNBALANCE) * high
    return float(between.max() / np.sqrt(3) if earth_fault and spared else high)


AGREEMENT = 0.1  # A voltage further than this from a declared nominal would be an event.
# A declared nominal stands for a recording that lies wholly between these shares of it. Beyond them, the
# declaration is more likely to be wrong than the supply.
MAX_LASTING_SWELL = 1.25
MIN_LASTING_SAG = 0.7
MIN_CAPTURED_SAG = 0.25  # A sag that fills a recording may be this deep, if it is as short as one capture.
CAPTURE_SECONDS = 3.0
MAX_RATED_SAG = 0.8  # Transformers are often rated this far above their network, so only less is a sag.


class Declared(NamedTuple):
    level: float
    source: str
    held: bool
    """Whether the recording ever shows it. If not, the recording lies inside one event."""


def declared_nominal(channel: Channel, estimate: float, profile: Profile, duration: float) -> Declared | None:
    """What the labels say, if the recording bears it out. `estimate` is what the samples alone suggest."""
    lowest = MIN_CAPTURED_SAG if duration <= CAPTURE_SECONDS else MIN_LASTING_SAG
    stated = channel.nominal
    if stated:
        # A file may declare the voltage between lines for a channel to earth, or the other way round.
        phase = stated / math.sqrt(3)
        level = _agreeing([stated, phase, 3 * phase], estimate, profile, AGREEMENT)
        if level:
            return Declared(level, DECLARED, True)
        inside = [one for one in (phase, stated) if lowest <= estimate / one < MAX_LASTING_SWELL]
        return Declared(inside[0], DECLARED, False) if inside else None
    if is_per_unit(channel):
        level = _agreeing(list(PER_UNIT_LEVELS), estimate, profile, AGREEMENT)
        return Declared(level, DECLARED, True) if level else None
    if not channel.rating:
        return None
    # Writers give the rating in volts or in kilovolts, whatever the channel's unit.
    rating = channel.rating * 1e3 ** round(math.log(estimate / channel.rating, 1e3))
    options = [rating] if is_line_voltage(channel) else [rating / math.sqrt(3), rating]
    # A rating is weaker evidence: a network that is run well above it only passes through it in a sag.
    clear = [one for one in options if estimate < (1 + TOLERANCE) * one]
    level = _agreeing(clear, estimate, profile, TOLERANCE)
    if level:
        return Declared(level, RATED, True)
    if lowest <= estimate / options[0] < MAX_RATED_SAG:
        return Declared(options[0], RATED, False)
    return None


def _agreeing(options: list[float], estimate: float, profile: Profile, tolerance: float) -> float | None:
    """The option that the estimate, or some part of the recording, agrees with."""
    fitting = [option for option in options if abs(estimate / option - 1) < tolerance]
    # A sag passes through every lower level, so those prove nothing.
    held = [
        option
        for option in options
        if estimate < MAX_LASTING_SWELL * option and holds(profile.frames, option, tolerance)
    ]
    # An earth fault lifts one or two phases to the line voltage, but never all three.
    likeliest_first = held + fitting if len(profile.levels) == 3 else fitting + held
    return likeliest_first[0] if likeliest_first else None


MAX_MISFIT = 0.25  # A given nominal this far from the steady voltage is likely in another unit, or a peak.
SAME_VOLTAGE = 0.02  # Two transformers that measure one voltage read this near equal.


def circuits_of(
    recording: Recording,
    rows: list[int],
    sets: Sets,
    profile: Profile,
    frequency: float,
    given: list[float] | None,
    notes: list[str],
) -> tuple[Circuit, ...]:
    """A circuit for each of the `sets` of indices into `rows`, `profile` and the `given` nominals."""
    circuits = [
        _circuit_of(
            recording,
            [rows[index] for index in found],
            profile.rows(found),
            frequency,
            None if given is None else [given[index] for index in found],
            notes,
        )
        for found in sets
    ]
    if len(circuits) == 1 or all(circuit.is_declared for circuit in circuits):
        return tuple(circuits)
    profiles = [profile.rows([rows.index(row) for row in circuit.rows]) for circuit in circuits]
    return _with_shared_nominals(circuits, profiles, recording.details)


def _with_shared_nominals(
    circuits: list[Circuit], profiles: list[Profile], channels: Sequence[Channel]
) -> tuple[Circuit, ...]:
    """One voltage that is measured twice has one nominal: a stated one, or that of the set live first."""

    def doubt(index: int) -> tuple[bool, int, bool, bool]:
        """A transformer's rating counts only if no set that has one has set it aside."""
        circuit = circuits[index]
        first_live = int(profiles[index].live.any(axis=0).argmax())
        is_rated = bool(channels[circuit.rows[0]].rating)
        return circuit.nominal_source != DECLARED, first_live, not is_rated, circuit.is_declared

    shared = list(circuits)
    leaders: list[int] = []
    for index in sorted(range(len(circuits)), key=doubt):
        own = circuits[index]
        same = (one for one in leaders if _is_same(own, profiles[index], circuits[one], profiles[one]))
        leader = None if own.nominal_source == DECLARED else next(same, None)
        if leader is None:
            leaders.append(index)
            continue
        other = circuits[leader]
        scale = other.to_volts / own.to_volts
        if own.nominal == other.nominal and own.nominal_source == other.nominal_source:
            continue
        pairs = zip(own.voltages, other.nominal, strict=True)
        shared[index] = replace(
            own,
            voltages=tuple(replace(voltage, nominal=scale * nominal) for voltage, nominal in pairs),
            nominal_source=f"{other.nominal_source}, as for {other.channels[0]}",
            is_declared=other.is_declared,
        )
    return tuple(shared)


def _is_same(one: Circuit, profile: Profile, other: Circuit, other_profile: Profile) -> bool:
    """Whether two sets agree while both are live: at first, and mostly. Two buses may be joined later."""
    both = profile.live.any(axis=0) & other_profile.live.any(axis=0)
    if one.phases != other.phases or one.connection != other.connection or not both.any():
        return False
    apart = abs(one.to_volts * profile.rms - other.to_volts * other_profile.rms).max(axis=0)[both].tolist()
    settled = apart[min(CALM_FRAMES, len(apart) // 2)]
    return max(settled, median(apart)) < SAME_VOLTAGE * other.to_volts * max(other.nominal)


def _circuit_of(
    recording: Recording,
    rows: list[int],
    profile: Profile,
    frequency: float,
    given: list[float] | None,
    notes: list[str],
) -> Circuit:
    names = [recording.channels[row] for row in rows]
    details = [recording.details[row] for row in rows]
    scale = common_scale(details, profile.levels)
    profile = profile.scaled(scale)
    if any(profile.levels):
        likely = with_likely_unit(details[0], profile.rms, frequency)
        standard = partial(is_standard, channel=likely, frequency=frequency)
        estimate = estimate_nominal(profile, recording.trigger, standard)
    elif given is None:
        raise PQDError(
            f"{some(names, 3)} never shows mains voltage; leave it out, or give the nominal voltage"
        )
    else:
        estimate = Estimate([0.0] * len(rows), [0.0] * len(rows), "", None)
    if given is None:
        nominal, source, is_declared = _found(
            details[0], estimate, profile, recording.duration, ", ".join(names), notes
        )
        nominal = list(map(truediv, nominal, scale))
    else:
        nominal = list(map(truediv, given, scale)) if len(set(given)) == 1 else given
        source = "given"
        is_declared = True
        typical = median(estimate.levels)
        stated = median(list(map(mul, nominal, scale)))
        if abs(typical / stated - 1) > MAX_MISFIT:
            notes.append(
                f"the nominal is given as {stated:.4g}, but the steady RMS of {', '.join(names)} "
                f"is {typical:.4g}; the nominal is an RMS value in the samples' own unit"
            )
    floor = PICK_UP * max(profile.levels)
    lost = [name for name, level in zip(names, profile.levels, strict=True) if level < floor]
    if lost:
        notes.append(
            f"{', '.join(lost)} never shows a voltage, which counts as a lost or faulted phase; "
            "if it is not wired, choose others with --channels"
        )
    offsets = [
        offset if abs(offset) > MAX_OFFSET * level else 0.0
        for offset, level in zip(map(truediv, estimate.offsets, scale), nominal, strict=True)
    ]
    if any(offsets):
        notes.append(f"a standing DC offset was taken off {', '.join(names)}")
    rotation = _phase_order(profile.rows(in_phase_order(details)))
    circuit = labelled_circuit(recording, rows, nominal, offsets, rotation, source, is_declared)
    units = [channel.unit for channel in details]
    if not circuit.unit and all(units):
        notes.append(f"{', '.join(names)} and their nominals are in {', '.join(units)}")
    return circuit


def labelled_circuit(
    recording: Recording,
    rows: Sequence[int],
    nominal: Sequence[float | None],
    offsets: Sequence[float],
    rotation: PhaseOrder = PhaseOrder.UNKNOWN,
    source: str = "given",
    is_declared: bool = True,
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
        connection=Connection.DELTA if any(map(is_line_voltage, details)) else Connection.STAR,
        order=rotation,
        nominal_source=source,
        is_declared=is_declared,
        unit=details[0].unit if len(units) == 1 else "",
        to_volts=primary_volts(details[order[0]]),
        phases="".join(sorted(phases_of(details))),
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
                "if the recording does not lie inside one event, give the right one with --nominal"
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
    if lagging > 0:
        return PhaseOrder.ABC
    if lagging < 0:
        return PhaseOrder.ACB
    return PhaseOrder.UNKNOWN
