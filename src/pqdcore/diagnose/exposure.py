"""What a load saw of an incident."""

import cmath
import math

from pqdcore._kernels import exposure as kernel
from pqdcore.diagnose.episode import Episode
from pqdcore.diagnose.trace import MAX_NEUTRAL_SHIFT_PU, MAX_SPARED_PU, TIME
from pqdcore.incident import LEVEL_STEP_PU, Exposure, stays_above
from pqdcore.measure.sequence import Sequences
from pqdcore.standards import itic

# A balanced sag's negative sequence is under this share of the positive's fall. The others have 0.5 or 1.
MAX_TYPE_A_RATIO = 0.15
MIN_ZERO_RATIO = 0.5  # Types B and E have as much zero sequence as negative, and the others have none.
# The PN factor of types E to G falls by a third of the sag, and that of the others holds.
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
    phase_jump = None
    if characteristic and episode.before and abs(characteristic) > limits.interruption:
        phase_jump = math.degrees(cmath.phase(characteristic))
    return Exposure(
        residual=residual,
        highest=highest,
        dip_type=dip_type,
        characteristic=None if characteristic is None else abs(characteristic),
        phase_jump=phase_jump,
        point_on_wave=episode.onset.point_on_wave,
        sag_energy=sag_energy,
        inside_itic=stays_above(below, itic.LOWER) and (not swelled or highest <= itic.limits(swelled)[1]),
        seconds_below=below,
    )


def _dip_type(episode: Episode) -> tuple[str | None, complex]:
    """Bollen's letter and characteristic voltage, by symmetrical components, early in the sag."""
    during = episode.opening[: episode.trace.phases]
    supply = episode.supply
    if len(during) < 3:
        return None, min((now * abs(was) / was for now, was in zip(during, supply, strict=True)), key=abs)
    before = Sequences.of(supply).positive
    zero, positive, negative = (one / before for one in Sequences.of(during))
    if abs(negative) < MAX_TYPE_A_RATIO * abs(1 - positive):
        # A neutral that only shifts leaves the lines balanced, but one phase falls.
        letter = "B" if abs(zero) > abs(1 - positive) else "A"
        return letter, positive * abs(before)
    sector = round(cmath.phase(negative / (1 - positive or 1)) / (math.pi / 3))
    turned = negative * cmath.rect(1, -sector * math.pi / 3)
    characteristic = positive - turned
    pn_factor = positive + turned
    one_phase_falls = sector % 2 == 1
    if abs(zero) > MIN_ZERO_RATIO * abs(negative):
        letter = "B" if one_phase_falls else "E"
    elif abs(1 - pn_factor) > MIN_PN_SHARE * abs(1 - characteristic):
        letter = "F" if one_phase_falls else "G"
    else:
        letter = "D" if one_phase_falls else "C"
    return letter, characteristic * abs(before)
