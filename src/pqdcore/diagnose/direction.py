"""On which side of the recorder the cause lies."""

import cmath
import math

from pqdcore.diagnose.capture import Capture, Sequences
from pqdcore.diagnose.course import MAX_ADDED_UNBALANCE_PU, MAX_NEUTRAL_SHIFT_PU
from pqdcore.incident import Cause, Direction

MIN_FLOW = 0.1  # A weaker flow of energy may be the transformers' error.
MIN_STEP_SHARE = 0.1  # of the load; a current that changes less may only follow the noise,
MIN_CLEAR_FLOW = 0.5  # unless it follows the voltage this closely.
MIN_BANK_SHARE = 0.03  # of the load, as a lasting leading current
MIN_RESIDUAL_SHARE = 0.002  # of the load; the transformers' errors cancel in a change, so little is enough
# In degrees, by which the change of current leads that of the voltage:
SOURCE_LEAD = (80, 150)  # The negative sequence is drawn from an inductive source.
CHARGING_LEAD = (60, 92)  # A healthy feeder's zero sequence only charges its own capacitance,
EARTH_FAULT_LEAD = (110, 300)  # and a faulted one's feeds the other feeders and the neutral's resistor.


def direction_of(capture: Capture, cause: Cause) -> tuple[Direction | None, str]:
    """The direction, and its evidence."""
    if not capture.load or not capture.supplied or cause == "unknown":
        return None, ""
    if not capture.wiring.trusted:
        return None, "the currents do not fit the voltages' phases, so they give no direction"
    side, evidence = _of_bank(capture) if cause == "capacitor_switching" else _by_energy(capture)
    if not side and cause == "fault" and capture.currents.shape[1] == 3:
        side, evidence = _by_sequences(capture)
    if side and not capture.wiring.is_plain:
        evidence += ", after mending the currents' polarity or order by the load before"
    return side, evidence


def _by_energy(capture: Capture) -> tuple[Direction | None, str]:
    step, load = max(map(abs, capture.current_steps(capture.first))), capture.load_amps
    if abs(capture.flow) < (MIN_FLOW if step > MIN_STEP_SHARE * load else MIN_CLEAR_FLOW):
        return None, ""
    side: Direction = "downstream" if capture.flow < 0 else "upstream"
    return side, f"the energy of the first changes came from {side} ({abs(capture.flow):.2f} of 1)"


def _by_sequences(capture: Capture) -> tuple[Direction | None, str]:
    """As directional relays do. A network with little loss stores the first energy and gives it back."""
    volts = Sequences.of(capture.voltage_steps(capture.second))
    amps = Sequences.of(capture.current_steps(capture.second))
    load = capture.load_amps
    if abs(volts.negative) > MAX_ADDED_UNBALANCE_PU and abs(amps.negative) > load:
        lead = math.degrees(cmath.phase(amps.negative / volts.negative))
        if SOURCE_LEAD[0] < lead < SOURCE_LEAD[1]:
            return "downstream", f"the negative-sequence current leads its voltage by {lead:.0f} degrees"
    elif abs(volts.zero) > MAX_NEUTRAL_SHIFT_PU and abs(amps.zero) > MIN_RESIDUAL_SHARE * load:
        lead = math.degrees(cmath.phase(amps.zero / volts.zero)) % 360
        if CHARGING_LEAD[0] < lead < CHARGING_LEAD[1]:
            return "upstream", "the residual current only charges the feeder"
        if EARTH_FAULT_LEAD[0] < lead < EARTH_FAULT_LEAD[1]:
            return "downstream", "the residual current feeds the rest of the network"
    return None, ""


def _of_bank(capture: Capture) -> tuple[Direction | None, str]:
    """A ring's energy swings to and fro, but the bank's own current stays."""
    pairs = zip(
        capture.voltages[capture.settled].tolist(), capture.current_steps(capture.settled), strict=False
    )
    leading = sum((current * voltage.conjugate()).imag for voltage, current in pairs)
    if leading > MIN_BANK_SHARE * sum(map(abs, capture.load)):
        return "downstream", "its leading current flows through the recorder"
    return "upstream", "no leading current was added"
