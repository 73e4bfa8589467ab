"""The cause of an incident, by physics. Each rule gives its evidence, and weak evidence gives "unknown"."""

import cmath
import math
from collections.abc import Sequence

import numpy as np

from pqdcore.diagnose.capture import GREATEST, LOWEST, Capture, Sequences
from pqdcore.diagnose.course import MAX_NEUTRAL_SHIFT_PU, MIN_RISE, Course
from pqdcore.diagnose.phases import MIN_EARTH_RATIO, Unbalance
from pqdcore.event import Event
from pqdcore.incident import Cause
from pqdcore.measure.sequence import sequences

Verdict = tuple[Cause, str]

MIN_SHIFT_SECONDS = 0.03  # Poles that close in turn shift the neutral for less.
LOW_VOLTS = 1000  # between lines; above it, no load returns through earth
TRANSMISSION_VOLTS = 100e3  # No motor disturbs such a network,
MAX_TRANSMITTED_AMPS = 3150  # and its switchgear is seldom rated for more.
# A neutral that swings:
MAX_SWING_PU = 0.5  # Only an earth fault shifts it further, even one that keeps going out.
MIN_SWING_ROWS = 6  # half cycles of shift; fewer may be the two edges of one brief shift
MAX_HELD_MOVE = 0.1  # of the shift in half a cycle, or 1.6 Hz; a fault holds it to the supply's frequency
# Inrush:
MAX_INRUSH_RISE_PU = 0.01  # It draws reactive power, so it does not raise the voltage.
MIN_SECOND_HARMONIC = 0.2  # of the current's change, as relays restrain on
MIN_EVEN_VOLTAGE_PU = 0.008  # of orders 2 and 4 together,
MIN_EVEN_SHARE = 0.25  # and against the change of the fundamental
MIN_INRUSH_RESIDUAL_PU = 0.65  # In a deeper dip, such harmonics are a saturated current transformer's.
MAX_PICKED_UP_SHARE = 0.12  # of the inrush may stay as real power; with more, load was switched on too
PICK_UP_ROWS = 50  # half cycles that it takes to see that
# Motors and faults:
MIN_SUDDEN_PU = 0.05  # Both change the voltage at once, by half a dip at least.
MIN_MOTOR_RESIDUAL_PU = 0.55  # Lower, a motor would stall.
MAX_MOTOR_UNBALANCE = 0.2
MIN_MOTOR_LAG = math.radians(45)  # A locked rotor draws at a power factor under 0.5, and loads above 0.8.
MIN_START_SECONDS = 0.6  # Protection clears a three-phase fault sooner.
MIN_ABRUPTNESS = 0.4  # A breaker ends a disturbance within a cycle. A motor comes up to speed over many.
MIN_RUN_UP_SECONDS = 0.25  # After a dip this long, a light motor may end
MAX_RUN_UP_ABRUPTNESS = 0.6  # nearly as abruptly.
MAX_REMAINING = 0.6  # of a starting current, once the motor runs
MAX_SINKING = 0.2  # of a dip in half a cycle; a bus that only motors hold up sinks faster
MIN_START_RISE = 2
MIN_FAULT_RISE = 3  # times the load, for a fault that leaves the voltage within its thresholds
MAX_FAULT_SECONDS = 2.0  # Such a current that goes on for longer is a load.
MIN_FAULT_UNBALANCE_PU = 0.03  # of negative sequence at one step; no load is allowed to cause that
MIN_RESIDUAL_RATIO = 0.3  # of the zero to the negative sequence of the change of current
MAX_COLLAPSE_SECONDS = 0.25  # An outage this brief is a close fault: a breaker takes longer to reclose.
# Switching:
MIN_CAPACITOR_STEP_PU = 0.001  # the lasting rise of voltage from a small bank
MAX_CAPACITOR_ANGLE = math.radians(20)  # between its current and a lead of 90 degrees
MIN_LOAD_STEP = 0.2  # of the load
MIN_VOLTAGE_STEP_PU = 0.02  # that lasts; a tap changer's is smaller


def cause_of(capture: Capture, course: Course, unbalance: Unbalance, events: Sequence[Event]) -> Verdict:
    if (
        verdict := _swinging_neutral(capture, course, unbalance)
        or _earth_fault(capture, course)
        or _inrush(capture, course)
    ):
        return verdict
    if capture.energised and course.depth > MIN_INRUSH_RESIDUAL_PU:
        return "switching", "a dead line was energised"
    kinds = {event.kind for event in events if not event.explained_by}
    dips = course.depth < capture.thresholds.sag and kinds & {"sag", "interruption"}
    if dips and (not capture.supplied or max(map(abs, capture.voltage_steps(capture.first))) > MIN_SUDDEN_PU):
        return _dip(capture, course, unbalance)
    if not capture.supplied:
        return "unknown", "the record opens inside it"
    if verdict := _unbalance(capture, course, unbalance) or _in_the_currents(capture, course, unbalance):
        return verdict
    return ("unknown", "the voltage sank by degrees") if dips else _switching(capture, events)


def _milliseconds(course: Course) -> str:
    return f"{'' if course.ended else 'over '}{1000 * course.duration:.0f} ms"


def _amps(current: float) -> str:
    return f"{current:.0f}" if current >= 100 else f"{current:.3g}"


def _went(capture: Capture, current: float) -> str:
    return (
        f"the current went from {_amps(capture.load_amps)} to {_amps(current)} {capture.current_unit}".strip()
    )


def _currents(capture: Capture, course: Course) -> str:
    if not capture.supplied or not capture.load:
        return ""
    return f", and {_went(capture, course.current)}"


def _lag(capture: Capture, row: int) -> float:
    """By how much the change of current lags the voltage, in radians."""
    power = sum(
        u * i.conjugate()
        for u, i in zip(capture.voltages[row].tolist(), capture.current_steps(row), strict=False)
    )
    return cmath.phase(power)


def _voltage_rise(capture: Capture, row: int) -> float:
    return (sum(map(abs, capture.voltages[row].tolist())) - sum(map(abs, capture.supply))) / len(
        capture.supply
    )


def _swinging_neutral(capture: Capture, course: Course, unbalance: Unbalance) -> Verdict | None:
    """Brief arcs to earth, switching and ferroresonance all set it swinging, and the swing names no phase."""
    if not capture.to_earth or unbalance.shift < MIN_EARTH_RATIO or _is_fed(capture, course):
        return None
    zero, positive, _ = sequences(*capture.voltages.T)
    size = abs(zero)
    shifted = size > MAX_NEUTRAL_SHIFT_PU
    if (
        shifted.sum() < MIN_SWING_ROWS
        or size.max() > MAX_SWING_PU
        or abs(positive).min() < capture.thresholds.sag
    ):
        return None
    held = shifted[1:] & (abs(np.diff(zero / positive)) < MAX_HELD_MOVE * size[1:])
    if (held[1:] & held[:-1])[capture.first :].any():
        return None
    return "unknown", f"the neutral swung by up to {size.max():.2f} pu, and never stood still"


def _earth_fault(capture: Capture, course: Course) -> Verdict | None:
    """In a network that is not solidly earthed, it shifts the neutral and spares the line voltages."""
    if not capture.to_earth or course.duration < MIN_SHIFT_SECONDS:
        return None
    zero, positive, negative = map(abs, Sequences.of(capture.voltages[capture.second].tolist()))
    if zero > max(MAX_NEUTRAL_SHIFT_PU, 2 * negative) and positive > capture.thresholds.sag - negative:
        return "fault", f"the neutral shifted by {zero:.2f} pu for {_milliseconds(course)}"
    return None


def _inrush(capture: Capture, course: Course) -> Verdict | None:
    """A saturated core draws current in one half of each cycle, so it makes even harmonics."""
    if course.depth < MIN_INRUSH_RESIDUAL_PU or _voltage_rise(capture, capture.first) > MAX_INRUSH_RISE_PU:
        return None
    cut_off = course.tripped or _is_abrupt(course)  # An edge has every harmonic.
    windows = capture.orders(course.duration / capture.half_cycle / 2 if cut_off else math.inf)
    verdicts = [_even_harmonics(capture, course, orders) for orders in windows]
    return verdicts[0] if verdicts and all(verdicts) else None


def _even_harmonics(capture: Capture, course: Course, orders: list[list[float]]) -> Verdict | None:
    phases = len(capture.letters)
    first, second, _, fourth = max(orders[:phases], key=lambda own: math.hypot(own[1], own[3]))
    even = math.hypot(second, fourth)
    if len(orders) > phases:
        fundamental, second = (math.hypot(*(own[order] for own in orders[phases:])) for order in (0, 1))
        if second > MIN_SECOND_HARMONIC * max(
            fundamental, MIN_LOAD_STEP * math.hypot(*map(abs, capture.load))
        ):
            last = len(capture.rows) - 1
            stays = math.hypot(*map(abs, capture.current_steps(last))) * math.cos(_lag(capture, last))
            evidence = f"the change of current has {100 * second / fundamental:.0f} % of second harmonic"
            if stays > MAX_PICKED_UP_SHARE * fundamental and last > capture.first + PICK_UP_ROWS:
                return "switching", f"{evidence}, but load stays on"
            return "transformer_energizing", evidence
    if even > max(MIN_EVEN_VOLTAGE_PU, MIN_EVEN_SHARE * first) and not course.rise > MIN_FAULT_RISE:
        return "transformer_energizing", f"the voltage gained {100 * even:.1f} % of even harmonics"
    return None


def _dip(capture: Capture, course: Course, unbalance: Unbalance) -> Verdict:
    fell = (
        f"the voltage fell to {course.depth:.2f} pu for {_milliseconds(course)}{_currents(capture, course)}"
    )
    if verdict := _outage(capture, course, fell):
        return verdict
    if not unbalance.balanced:
        return "fault", f"{fell}, unbalanced"
    if not capture.supplied and not course.ended:
        return "unknown", f"the record lies inside it: {fell}"
    return _balanced_fault(capture, course, fell) or _slow_dip(capture, course, unbalance, fell)


def _is_fed(capture: Capture, course: Course) -> bool:
    """Whether the cause draws its current through the recorder."""
    return capture.supplied and course.rise > MIN_RISE


def _outage(capture: Capture, course: Course, fell: str) -> Verdict | None:
    """The voltage vanished, or a breaker opened, before any fault could show."""
    if _is_fed(capture, course):
        return None
    vanished = capture.rows.item(capture.first, GREATEST) < capture.thresholds.interruption
    if vanished and capture.supplied and course.ended and course.duration < MAX_COLLAPSE_SECONDS:
        return "fault", fell
    if vanished or (course.tripped and course.duration < MIN_SHIFT_SECONDS):
        return "unknown", "the supply was lost, with no fault in sight"
    return None


def _balanced_fault(capture: Capture, course: Course, fell: str) -> Verdict | None:
    """A balanced dip that no motor makes: too deep, ended by a breaker, or in too strong a network."""
    fed = _is_fed(capture, course)
    ran_down = course.tripped and not (fed or course.abruptness > MIN_ABRUPTNESS or _holds(capture))
    if course.depth < MIN_MOTOR_RESIDUAL_PU and not ran_down:
        return "fault", fell
    if _is_abrupt(course) and (course.ended or course.remaining < MAX_REMAINING):
        return "fault", f"{fell}, and it ended within a cycle"
    if course.tripped and course.duration < MIN_START_SECONDS and _holds(capture):
        return "fault", f"{fell}, until a breaker opened"
    if fed and capture.line_volts > TRANSMISSION_VOLTS:
        return "fault", fell
    return None


def _slow_dip(capture: Capture, course: Course, unbalance: Unbalance, fell: str) -> Verdict:
    """A balanced dip with no sharp end in sight. It is a motor's if it recovers, or lags for long."""
    if course.tripped or course.remaining > 1 / MAX_REMAINING:
        return "unknown", "the voltage ran down, with no fault in sight"
    fed = _is_fed(capture, course)
    resistive = fed and _lag(capture, capture.first) < MIN_MOTOR_LAG
    like_motor = abs(unbalance.ratio) < MAX_MOTOR_UNBALANCE and not resistive
    if like_motor and course.remaining < MAX_REMAINING:
        return "motor_start", f"{fell}, balanced, and recovered slowly"
    if like_motor and fed and course.duration > MIN_START_SECONDS:
        return "motor_start", f"{fell}, balanced and lagging, for longer than a fault would last"
    if fed and course.duration < MIN_START_SECONDS:
        return "fault", fell
    return "unknown", f"{fell}, balanced; the record does not show how it ended"


def _is_abrupt(course: Course) -> bool:
    return course.abruptness > (
        MIN_ABRUPTNESS if course.duration < MIN_RUN_UP_SECONDS else MAX_RUN_UP_ABRUPTNESS
    )


def _holds(capture: Capture) -> bool:
    """Whether the voltage stepped to a level, as in a fault, and did not just run down."""
    first, second = capture.rows.item(capture.first, LOWEST), capture.rows.item(capture.second, LOWEST)
    return first - second < MAX_SINKING * (1 - first)


def _unbalance(capture: Capture, course: Course, unbalance: Unbalance) -> Verdict | None:
    """A fault through a high resistance, or far away, may unbalance the voltage without a dip."""
    if len(capture.letters) < 3 or course.duration < MIN_SHIFT_SECONDS:
        return None
    row = capture.second
    negative = abs(Sequences.of(capture.voltages[row].tolist()).negative) - abs(
        Sequences.of(capture.supply).negative
    )
    if negative > MIN_FAULT_UNBALANCE_PU and not unbalance.balanced:
        if not capture.load and course.depth > min(map(abs, capture.supply)) - MIN_VOLTAGE_STEP_PU:
            return "unknown", f"unbalance rose by {negative:.2f} pu, but no phase fell"
        return (
            "fault",
            f"unbalance rose by {negative:.2f} pu for {_milliseconds(course)}{_currents(capture, course)}",
        )
    return None


def _in_the_currents(capture: Capture, course: Course, unbalance: Unbalance) -> Verdict | None:
    """A fault or a start that leaves the voltage within its thresholds."""
    if not capture.load:
        return None
    residual = unbalance.residual
    rose = f"{_went(capture, course.current)} for {_milliseconds(course)}"
    unbalanced, lag = not unbalance.balanced, _lag(capture, capture.first)
    transmission = capture.line_volts > TRANSMISSION_VOLTS
    if transmission and course.rise > MIN_FAULT_RISE and course.current > MAX_TRANSMITTED_AMPS:
        return "fault", f"{rose}, more than a line carries"
    if capture.line_volts > LOW_VOLTS and unbalanced and residual > MIN_RESIDUAL_RATIO and course.rise > 1:
        return "fault", f"{rose}, with a return through earth"
    brief, abrupt = course.duration < MAX_FAULT_SECONDS, course.ended and _is_abrupt(course)
    lagging = lag > MIN_MOTOR_LAG
    if (
        course.rise > MIN_FAULT_RISE
        and brief
        and (
            (abrupt and course.duration > MIN_SHIFT_SECONDS) or (not course.ended and unbalanced and lagging)
        )
    ):
        return "fault", rose
    if (
        course.rise > MIN_START_RISE
        and lagging
        and not (unbalanced or transmission)
        and not abrupt
        and course.remaining < MAX_REMAINING
    ):
        return (
            "motor_start",
            f"{rose}, balanced and lagging by {math.degrees(lag):.0f} degrees, and fell slowly",
        )
    return None


def _switching(capture: Capture, events: Sequence[Event]) -> Verdict:
    rings = [event for event in events if event.kind == "oscillatory_transient" and not event.explained_by]
    row = capture.settled
    rise = _voltage_rise(capture, row)
    step, load = max(map(abs, capture.current_steps(row)), default=0), capture.load_amps
    ringing = (
        f"a ring of {rings[0].magnitude:.2f} pu at {rings[0].details.get('frequency', 0):.0f} Hz, and "
        if rings
        else ""
    )
    leads = step > MIN_LOAD_STEP * load and abs(_lag(capture, row) + math.pi / 2) < MAX_CAPACITOR_ANGLE
    if (
        rise > MIN_CAPACITOR_STEP_PU
        and rise < capture.thresholds.swell - 1
        and rings
        and (leads or step <= MIN_LOAD_STEP * load)
    ):
        return "capacitor_switching", f"{ringing}the voltage stayed {100 * rise:.1f} % higher"
    if step > MIN_LOAD_STEP * load:
        return "switching", ringing + _went(capture, abs(capture.currents[row]).max())
    lasting = min(abs(Sequences.of(capture.voltage_steps(one)).positive) for one in (row, -1))
    if rings or (
        lasting > MIN_VOLTAGE_STEP_PU and abs(rise - _voltage_rise(capture, -1)) < MIN_VOLTAGE_STEP_PU / 2
    ):
        return "switching", f"{ringing}the voltage changed by {round(100 * rise, 1) + 0:+.1f} %"
    return "unknown", "neither the voltage nor the current shows a known pattern"
