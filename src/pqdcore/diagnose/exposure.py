"""What a load saw of an incident."""

import cmath
import math

from pqdcore._kernels import exposure as kernel
from pqdcore.diagnose.episode import Episode
from pqdcore.diagnose.trace import MAX_NEUTRAL_SHIFT_PU, MAX_SPARED_PU, TIME
from pqdcore.incident import LEVEL_STEP_PU, Exposure, stays_above
from pqdcore.measure.sequence import Sequences
from pqdcore.standards import itic

# A balanced dip's negative sequence is under this share of the positive's fall. The others have 0.5 or 1.
MAX_BALANCED_RATIO = 0.15
MIN_EARTH_RATIO = 0.5  # Types B and E have as much zero sequence as negative, and the others have none.
# The PN factor of types E to G falls by a third of the dip, and that of the others holds.
MIN_PN_SHARE = 1 / 6
EDGE_ROWS = 2  # So many half cycles on each side of a change reach into it.


def exposure_of(episode: Episode, start: float, end: float) -> Exposure:
    """From `start` to `end`, in seconds. Beyond the rows, the voltage stays at its last level."""
    trace = episode.trace
    rows = trace.rows
    limits = trace.thresholds
    half = trace.half_cycle
    first, stop = rows[:, TIME].searchsorted([start, end]).tolist()
    first = episode.during[0].first if episode.was_dead else max(min(first, len(rows) - 1) - EDGE_ROWS, 0)
    stop = min(max(stop + EDGE_ROWS, episode.during[0].first + EDGE_ROWS), len(rows))
    unseen = max(end - rows.item(-1, TIME) - half, 0)
    depth = episode.depth
    if episode.before and episode.kind == "voltage_signal_lost":  # The load saw none of that.
        first = episode.before.first
        stop = episode.before.stop
        unseen = 0
        depth = episode.before.lowest
    bounds = {
        "sag": limits.sag,
        "swell": limits.swell,
        "neutral_shift": MAX_NEUTRAL_SHIFT_PU,
        "spared": MAX_SPARED_PU,
        "level_step": LEVEL_STEP_PU,
    }
    residual, highest, swelled, sag_energy, below = kernel.levels(
        rows, first, stop, trace.phases, trace.to_earth, half, unseen, bounds
    )
    dip_type, characteristic = _dip_type(episode) if depth < limits.sag else (None, None)
    return Exposure(
        residual=residual,
        highest=highest,
        dip_type=dip_type,
        characteristic=None if characteristic is None else abs(characteristic),
        phase_jump=math.degrees(cmath.phase(characteristic))
        if characteristic and episode.before and abs(characteristic) > limits.interruption
        else None,
        point_on_wave=episode.onset.point_on_wave,
        sag_energy=sag_energy,
        inside_itic=stays_above(below, itic.LOWER) and (not swelled or highest <= itic.limits(swelled)[1]),
        seconds_below=below,
    )


def _dip_type(episode: Episode) -> tuple[str | None, complex]:
    """Bollen's letter and characteristic voltage, by symmetrical components, early in the dip."""
    during = episode.opening[: episode.trace.phases]
    supply = episode.supply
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
