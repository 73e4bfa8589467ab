"""Which phases a fault is on, and whether earth is involved."""

import cmath
import math
from operator import mul
from typing import NamedTuple

from pqdcore.diagnose.capture import LOWEST, PHASE_RMS, Capture, Sequences
from pqdcore.measure.sequence import Phasors

# The angle from the change of positive sequence to that of negative sequence, in steps of 60 degrees.
SECTORS = ((0,), (0, 1), (1,), (1, 2), (2,), (2, 0))
MAX_BALANCED_RATIO = 0.4  # of the other sequences' changes to the positive one; an unbalanced fault has 1
MIN_EARTH_RATIO = 0.1  # of the zero sequence to the negative, above the errors of three transformers
MIN_NEUTRAL_SHIFT_RATIO = 3  # A neutral that shifts this much more is isolated, or earthed through a coil.
MAX_SPARED_PU = 0.05  # of negative sequence; with more, the line voltages tell the phases
MIN_STRAIGHTNESS = 0.95  # Changes this near one line show it even where the network swings off frequency.
MIN_STEP_PU = 0.01  # A smaller change of voltage has no angle to go by.
MIN_STEP_SHARE = 0.2  # Nor has a smaller change of the load current.
NEUTRAL_LAG = math.radians(15)  # Fault resistance turns an isolated neutral's shift back by up to 90 degrees.
# Up to three rows are averaged, which cancels a decaying DC. Later, machines and swings blur the angles.
WEIGHTS = ((1.0,), (0.5, 0.5), (0.25, 0.5, 0.25))


class Unbalance(NamedTuple):
    """Of the changes of sequence."""

    ratio: complex
    """Negative over positive."""
    shift: float
    """Zero over negative, in the voltages."""
    residual: float
    """And in the currents."""

    @property
    def balanced(self) -> bool:
        """Two phases to a good earth split the unbalance between the negative and the zero sequence."""
        return abs(self.ratio) * (1 + self.shift) < MAX_BALANCED_RATIO


def unbalance_of_steps(capture: Capture, stop: int) -> Unbalance:
    """Voltages and currents each count as far as they have changed. The fault lasts up to row `stop`."""
    rows = slice(capture.first, max(min(capture.first + len(WEIGHTS), stop), capture.first + 1))
    volts, load = _mean_steps(capture.voltages[rows], capture.supply), capture.load_amps
    sureness = min(abs(volts.positive) / MIN_STEP_PU, 10) ** 2
    ratio = sureness * volts.negative / volts.positive if volts.positive else 0
    residual = 0.0
    if capture.load:
        amps = _mean_steps(capture.currents[rows], capture.load)
        residual = abs(amps.zero) / (abs(amps.negative) + MIN_STEP_SHARE * load / 4 + 1e-30)
        if amps.positive and capture.supplied and capture.wiring.trusted:
            weight = min(abs(amps.positive) / (MIN_STEP_SHARE * load + 1e-30), 5) ** 2
            ratio, sureness = ratio + weight * amps.negative / amps.positive, sureness + weight
    return Unbalance(ratio / (sureness or 1), abs(volts.zero) / (abs(volts.negative) + MIN_STEP_PU), residual)


def _mean_steps(rows: Phasors, before: list[complex]) -> Sequences:
    weights = WEIGHTS[len(rows) - 1]
    return Sequences.of(
        [sum(map(mul, weights, now)) - was for now, was in zip(rows.T.tolist(), before, strict=True)]
    )


def faulted_phases(capture: Capture, unbalance: Unbalance) -> tuple[str | None, bool | None]:
    """The phases, as in "CAG", and whether earth is involved."""
    if len(capture.letters) < 3:
        return None, None
    ratio, shift, residual = unbalance
    if shift > MIN_NEUTRAL_SHIFT_RATIO:
        step = Sequences.of(capture.voltage_steps(capture.first))
        if abs(step.negative) < MAX_SPARED_PU:
            zero = -step.zero * cmath.rect(1, NEUTRAL_LAG)
            return capture.letters[max(range(3), key=lambda k: (zero / capture.supply[k]).real)] + "G", True
    if unbalance.balanced:
        return "ABC", None
    ratio = capture.axis if abs(capture.axis) > MIN_STRAIGHTNESS else ratio
    faulted = "".join([capture.letters[k] for k in SECTORS[round(cmath.phase(ratio) / (math.pi / 3)) % 6]])
    can_tell = capture.to_earth or capture.currents.shape[1] == 3
    earth = len(faulted) == 1 or max(shift, residual) > MIN_EARTH_RATIO
    return _named(faulted, earth), earth if earth or can_tell else None


def spread(capture: Capture, phases: str, last: int) -> str | None:
    """The phases of a fault that has reached another by row `last`: a sound one ends up the lowest."""
    if phases == "ABC" or last <= capture.second:
        return None
    deepest = capture.first + int(capture.rows[capture.first : last + 1, LOWEST].argmin())
    early, late = (
        dict(zip(capture.letters, capture.rows[row, PHASE_RMS].tolist(), strict=True))
        for row in (capture.second, deepest)
    )
    began, lowest, sag = phases.rstrip("G"), min(late, key=late.__getitem__), capture.thresholds.sag
    if lowest in began or early[lowest] < sag or any(late[one] >= sag for one in began):
        return None
    zero, _, negative = map(abs, Sequences.of(capture.voltages[deepest].tolist()))
    if zero > MIN_NEUTRAL_SHIFT_RATIO * negative:  # The neutral has only turned.
        return None
    return _named(began + lowest, "G" in phases)


def _named(faulted: str, earth: bool) -> str:
    if len(faulted) == 3:
        return "ABC"
    return (faulted if faulted in "ABCA" else faulted[::-1]) + "G" * earth  # AB, BC or CA
