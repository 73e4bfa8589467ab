"""On which side of the recorder the cause lies."""

from pqdcore.diagnose.capture import Capture
from pqdcore.incident import Direction

MIN_FLOW = 0.1  # A weaker flow of energy may be the transformers' error.
MIN_STEP_SHARE = 0.1  # of the load; a current that changes less only follows the noise


def direction_of(capture: Capture) -> tuple[Direction | None, str]:
    """The direction, and its evidence."""
    if not capture.currents.size or not capture.before:
        return None, ""
    if not capture.wiring.trusted:
        return None, "the currents do not fit the voltages' phases, so they give no direction"
    step, load = max(map(abs, capture.steps(capture.first)[1])), max(map(abs, capture.load))
    if abs(capture.flow) < MIN_FLOW or step < MIN_STEP_SHARE * load:
        return None, ""
    side: Direction = "downstream" if capture.flow < 0 else "upstream"
    mended = "" if capture.wiring.is_plain else ", after mending their polarity or order by the load before"
    return side, f"the energy of the first changes came from {side} ({abs(capture.flow):.2f} of 1){mended}"
