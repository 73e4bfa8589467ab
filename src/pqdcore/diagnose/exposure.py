"""What a load saw of an incident."""

import cmath
import math

from pqdcore._kernels import exposure as kernel
from pqdcore.diagnose.capture import TIME, Capture, Sequences
from pqdcore.diagnose.course import EDGE_ROWS, MAX_NEUTRAL_SHIFT_PU, Course
from pqdcore.diagnose.phases import MAX_SPARED_PU
from pqdcore.incident import LEVEL_STEP_PU, Exposure, stays_above
from pqdcore.standards import itic

MAX_BALANCED_RATIO = 0.15  # of negative sequence to the fall of positive; the other types have 0.5 or 1
MIN_EARTH_RATIO = 0.5  # of the zero to the negative sequence; types B and E have 1, and the others none
MIN_PN_SHARE = 1 / 6  # of the dip, by which the PN factor falls; types E to G have a third, the others none


def exposure_of(capture: Capture, course: Course, end: float) -> Exposure:
    """`end` is the incident's, in seconds. Beyond the capture, the voltage stays at its last level."""
    rows, limits, half = capture.rows, capture.thresholds, capture.half_cycle
    start = max(capture.second if capture.energised else capture.first - 2 * EDGE_ROWS, 0)
    stop = min(max(int(rows[:, TIME].searchsorted(end)) + EDGE_ROWS, capture.first + 2), len(rows))
    unseen = max(end - rows.item(-1, TIME) - half, 0)
    bounds = {
        "sag": limits.sag,
        "swell": limits.swell,
        "neutral_shift": MAX_NEUTRAL_SHIFT_PU,
        "spared": MAX_SPARED_PU,
        "level_step": LEVEL_STEP_PU,
    }
    residual, highest, swelled, sag_energy, below = kernel.levels(
        rows, start, stop, len(capture.letters), capture.to_earth, half, unseen, bounds
    )
    dip_type, characteristic = _dip_type(capture, course) if course.depth < limits.sag else (None, None)
    return Exposure(
        residual=residual,
        highest=highest,
        dip_type=dip_type,
        characteristic=None if characteristic is None else abs(characteristic),
        phase_jump=math.degrees(cmath.phase(characteristic))
        if characteristic and capture.supplied and abs(characteristic) > limits.interruption
        else None,
        point_on_wave=capture.point_on_wave,
        sag_energy=sag_energy,
        inside_itic=stays_above(below, itic.LOWER) and (not swelled or highest <= itic.limits(swelled)[1]),
        seconds_below=below,
    )


def _dip_type(capture: Capture, course: Course) -> tuple[str | None, complex]:
    """Bollen's letter and characteristic voltage, by symmetrical components, early in the dip."""
    row = max(min(capture.first + EDGE_ROWS, course.stop - EDGE_ROWS - 1), capture.first)
    during, supply = capture.voltages[row].tolist(), capture.supply
    if len(during) < 3:
        return None, min((now * abs(was) / was for now, was in zip(during, supply, strict=True)), key=abs)
    before = Sequences.of(supply).positive
    zero, positive, negative = Sequences.of(during)
    zero, positive, negative = zero / before, positive / before, negative / before
    if abs(negative) < MAX_BALANCED_RATIO * abs(1 - positive):
        return "B" if abs(zero) > abs(1 - positive) else "A", positive * abs(before)
    sector = round(cmath.phase(negative / (1 - positive or 1)) / (math.pi / 3))
    turned = negative * cmath.rect(1, -sector * math.pi / 3)
    characteristic, factor = positive - turned, positive + turned
    earthed = abs(zero) > MIN_EARTH_RATIO * abs(negative)
    both_fall = abs(1 - factor) > MIN_PN_SHARE * abs(1 - characteristic)
    if sector % 2:
        letter = "B" if earthed else "F" if both_fall else "D"
    else:
        letter = "E" if earthed else "G" if both_fall else "C"
    return letter, characteristic * abs(before)
