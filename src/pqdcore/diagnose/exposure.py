"""What a load saw of an incident."""

import cmath
import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pqdcore.detect import itic
from pqdcore.diagnose.capture import Capture, Sequences
from pqdcore.diagnose.course import EDGE_ROWS, MAX_NEUTRAL_SHIFT_PU, NEGATIVE, Course
from pqdcore.diagnose.phases import MAX_SPARED_PU
from pqdcore.incident import LEVEL_STEP_PU, Exposure
from pqdcore.measure.sequence import Phasors

LEVELS = np.arange(0, 1, LEVEL_STEP_PU)
MAX_NEUTRAL_DRIFT_PU = 0.03  # in half a cycle; a slower one leaves under 1 % in the line voltages
MAX_BLUR = 1 / 3  # of the neutral's shift may pass for negative sequence; a second fault gives a half
MAX_BALANCED_RATIO = 0.15  # of negative sequence to the fall of positive; the other types have 0.5 or 1
MIN_EARTH_RATIO = 0.5  # of the zero to the negative sequence; types B and E have 1, and the others none
MIN_PN_SHARE = 1 / 6  # of the dip, by which the PN factor falls; types E to G have a third, the others none


def exposure_of(capture: Capture, course: Course, end: float) -> Exposure:
    """`end` is the incident's, in seconds. Beyond the capture, the voltage stays at its last level."""
    first = capture.second if capture.energised else capture.first - 2 * EDGE_ROWS
    rows = slice(max(first, 0), max(int(capture.times.searchsorted(end)) + EDGE_ROWS, capture.first + 2))
    phases, limits, half = capture.rms[rows], capture.thresholds, capture.half_cycle
    seen = _between_lines(capture.voltages)[rows] if capture.to_earth else phases
    lowest, unseen = seen.min(axis=1), max(end - float(capture.times[-1]) - half, 0)
    below = np.sort(lowest).searchsorted(LEVELS - LEVEL_STEP_PU / 10) * half + unseen * (lowest[-1] < LEVELS)
    losses = ((1 - phases * phases) * (phases < limits.sag)).sum(axis=1)
    highest = seen.max(axis=1)
    swelled = half * np.count_nonzero(highest > limits.swell)
    dip_type, characteristic = _dip_type(capture, course) if course.depth < limits.sag else (None, None)
    exposure = Exposure(
        residual=float(lowest.min()),
        highest=float(highest.max()),
        dip_type=dip_type,
        characteristic=None if characteristic is None else abs(characteristic),
        phase_jump=math.degrees(cmath.phase(characteristic))
        if characteristic and capture.before and abs(characteristic) > limits.interruption
        else None,
        point_on_wave=capture.point_on_wave,
        sag_energy=float(losses.sum() * half + losses[-1] * unseen),
        inside_itic=bool(highest.max() <= itic.limits(swelled)[1] or not swelled),
        seconds_below=tuple(below.tolist()),
    )
    return exposure if exposure.rides_through(itic.LOWER) else replace(exposure, inside_itic=False)


def _between_lines(voltages: Phasors) -> NDArray[np.floating]:
    """Each phase has cycles of its own, so a neutral does not cancel while it moves. Bridge those rows."""
    lines: NDArray[np.floating] = abs(voltages - voltages[:, [1, 2, 0]]) / math.sqrt(3)
    zero, negative = voltages.mean(axis=1), abs(voltages @ NEGATIVE)
    if not ((abs(zero) > MAX_NEUTRAL_SHIFT_PU) & (negative < MAX_SPARED_PU)).any():
        return lines
    moves = abs(np.diff(zero, prepend=zero[0], append=zero[-1])) > MAX_NEUTRAL_DRIFT_PU
    blurred = (moves[:-1] | moves[1:]) & (negative < MAX_BLUR * abs(zero).max())
    if not blurred.all():
        for line in lines.T:
            line[blurred] = np.interp(np.flatnonzero(blurred), np.flatnonzero(~blurred), line[~blurred])
    return lines


def _dip_type(capture: Capture, course: Course) -> tuple[str | None, complex]:
    """Bollen's letter and characteristic voltage, by symmetrical components, early in the dip."""
    row = max(min(capture.first + EDGE_ROWS, course.stop - EDGE_ROWS - 1), capture.first)
    during, supply = capture.voltages[row].tolist(), capture.supply
    if len(during) < 3:
        return None, min((now * abs(was) / was for now, was in zip(during, supply, strict=True)), key=abs)
    before = Sequences.of(supply).positive
    zero, positive, negative = (part / before for part in Sequences.of(during))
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
