"""On which side of the recorder the cause lies."""

from pqdcore.diagnose.capture import Capture
from pqdcore.incident import Cause, Direction

MIN_FLOW = 0.1  # A weaker flow of energy may be the transformers' error.
MIN_STEP_SHARE = 0.1  # of the load; a current that changes less may only follow the noise,
MIN_CLEAR_FLOW = 0.5  # unless it follows the voltage this closely.
MIN_BANK_SHARE = 0.03  # of the load, as a lasting leading current


def direction_of(capture: Capture, cause: Cause) -> tuple[Direction | None, str]:
    """The direction, and its evidence."""
    if not capture.currents.size or not capture.before or cause == "unknown":
        return None, ""
    if not capture.wiring.trusted:
        return None, "the currents do not fit the voltages' phases, so they give no direction"
    side, evidence = _of_bank(capture) if cause == "capacitor_switching" else _by_energy(capture)
    if side and not capture.wiring.is_plain:
        evidence += ", after mending the currents' polarity or order by the load before"
    return side, evidence


def _by_energy(capture: Capture) -> tuple[Direction | None, str]:
    step, load = max(map(abs, capture.steps(capture.first)[1])), max(map(abs, capture.load))
    if abs(capture.flow) < (MIN_FLOW if step > MIN_STEP_SHARE * load else MIN_CLEAR_FLOW):
        return None, ""
    side: Direction = "downstream" if capture.flow < 0 else "upstream"
    return side, f"the energy of the first changes came from {side} ({abs(capture.flow):.2f} of 1)"


def _of_bank(capture: Capture) -> tuple[Direction | None, str]:
    """A ring's energy swings to and fro, but the bank's own current stays."""
    pairs = zip(capture.voltages[capture.settled].tolist(), capture.steps(capture.settled)[1], strict=False)
    leading = sum((current * voltage.conjugate()).imag for voltage, current in pairs)
    if leading > MIN_BANK_SHARE * sum(map(abs, capture.load)):
        return "downstream", "its leading current flows through the recorder"
    return "upstream", "no leading current was added"
