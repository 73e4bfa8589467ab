"""Which phases a fault is on, and whether earth is involved."""

import cmath
import math

import numpy as np

from pqdcore.diagnose.capture import Capture, Sequences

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
ROWS = 3  # are averaged, which cancels a decaying DC. Later, machines and swings blur the angles.


def unbalance_of_steps(capture: Capture, stop: int) -> tuple[complex, float, float]:
    """The changes of sequence: negative over positive; and zero over negative, in voltage and in current.

    Voltages and currents each count as far as they have changed. The fault lasts up to row `stop`.
    """
    rows = range(capture.first, max(min(capture.first + ROWS, stop), capture.first + 1))
    weights = np.array([0.25, 0.5, 0.25] if len(rows) == ROWS else [1 / len(rows)] * len(rows))
    volts, amps = (
        Sequences.of((weights @ now[rows.start : rows.stop] - was).tolist())
        for now, was in ((capture.voltages, capture.supply), (capture.currents, capture.load))
    )
    load = max(map(abs, capture.load), default=0)
    sureness = (
        min(abs(volts.positive) / MIN_STEP_PU, 10) ** 2,
        min(abs(amps.positive) / (MIN_STEP_SHARE * load + 1e-30), 5) ** 2
        * bool(capture.before)
        * capture.wiring.trusted,
    )
    ratios = [one.negative / one.positive if one.positive else 0 for one in (volts, amps)]
    ratio = (sureness[0] * ratios[0] + sureness[1] * ratios[1]) / (sum(sureness) or 1)
    shift = abs(volts.zero) / (abs(volts.negative) + MIN_STEP_PU)
    residual = abs(amps.zero) / (abs(amps.negative) + MIN_STEP_SHARE * load / 4 + 1e-30)
    return ratio, shift, residual


def is_balanced(ratio: complex, shift: float) -> bool:
    """Two phases to a good earth split the unbalance between the negative and the zero sequence."""
    return abs(ratio) * (1 + shift) < MAX_BALANCED_RATIO


def faulted_phases(capture: Capture, stop: int) -> tuple[str | None, bool | None]:
    """The phases, as in "CAG", and whether earth is involved."""
    if len(capture.letters) < 3:
        return None, None
    ratio, shift, residual = unbalance_of_steps(capture, stop)
    step = Sequences.of(capture.steps(capture.first)[0])
    if shift > MIN_NEUTRAL_SHIFT_RATIO and abs(step.negative) < MAX_SPARED_PU:
        zero = -step.zero * cmath.rect(1, NEUTRAL_LAG)
        return capture.letters[max(range(3), key=lambda k: (zero / capture.supply[k]).real)] + "G", True
    if is_balanced(ratio, shift):
        return "ABC", None
    ratio = capture.axis if abs(capture.axis) > MIN_STRAIGHTNESS else ratio
    faulted = {capture.letters[k] for k in SECTORS[round(cmath.phase(ratio) / (math.pi / 3)) % 6]}
    can_tell = capture.to_earth or capture.currents.shape[1] == 3
    earth = len(faulted) == 1 or max(shift, residual) > MIN_EARTH_RATIO
    name = next(name for name in ("A", "B", "C", "AB", "BC", "CA") if set(name) == faulted)
    return name + "G" * earth, earth if earth or can_tell else None
