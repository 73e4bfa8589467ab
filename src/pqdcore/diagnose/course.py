"""How a disturbance went on: how long it lasted, how it ended, and what the breakers did."""

import math
from typing import NamedTuple

from pqdcore._kernels import course as kernel
from pqdcore.diagnose.capture import TIME, Capture, Sequences

MIN_RISE = 1.5  # times the load, from which the current, and not the voltage, tells how long it lasts
OPEN_SHARE = 0.15  # of the load; less flows only as a line's charging current
MAX_NEUTRAL_SHIFT_PU = 0.15  # A healthy isolated neutral stays within this.
MAX_ADDED_UNBALANCE_PU = 0.02  # of negative sequence, which is all that a supply may have
HOLD_ROWS = 3  # A state must last this long. Fewer half cycles straddle a change.
EDGE_ROWS = 2  # The last before a change reach into it.
CLEAR_ROWS = 4  # Back from the first row after an edge, no phase's cycle reaches the edge.
MIN_EDGE_PU = 0.05  # A smaller step of RMS is too easily a drift to be timed.
OPEN, FAULTED, SOUND = range(3)  # the states of a line after a fault


class Course(NamedTuple):
    stop: int
    """The row at which the disturbance itself has ended, or the count of rows."""
    ended: bool
    duration: float
    depth: float
    current: float
    """The highest on any phase, or 0."""
    rise: float
    """That current over the load before."""
    abruptness: float
    """The most of the disturbance that went away within one cycle, as a share."""
    remaining: float
    """The share of it that is left at the end of the capture."""
    sequence: tuple[str, ...]

    @property
    def tripped(self) -> bool:
        return self.sequence[:1] == ("tripped",)


def course_of(capture: Capture) -> Course:
    rows, load = capture.rows, capture.load_amps
    stop, depth, current, abruptness, remaining, states = kernel.follow(
        rows, capture.first, capture.supplied, capture.supply, capture.load, _limits(capture)
    )
    ended = stop < len(rows)
    end = rows.item(stop, TIME) - capture.half_cycle if ended else rows.item(-1, TIME) + capture.half_cycle
    rise = current / load if load else math.inf if current else 0.0
    timed = _between_edges(capture, stop) if ended and rise <= MIN_RISE else None
    return Course(
        stop=stop,
        ended=ended,
        duration=max(timed or end - capture.onset, capture.half_cycle),
        depth=depth,
        current=current,
        rise=rise,
        abruptness=abruptness,
        remaining=remaining,
        sequence=_sequence(states),
    )


def _between_edges(capture: Capture, stop: int) -> float | None:
    """The seconds that a dip with two sharp edges lasts. Its rows last longer: each is a cycle wide."""
    first, last = capture.first, len(capture.rows) - 1
    if not capture.supplied or first < EDGE_ROWS or stop <= first + 1:
        return None
    onset = max(first - CLEAR_ROWS, 0), first
    end = max(stop - CLEAR_ROWS, first), min(stop + EDGE_ROWS, last)
    rows = kernel.between_edges(capture.rows, onset, end, MIN_EDGE_PU)
    return rows and rows * capture.half_cycle


def _limits(capture: Capture) -> dict[str, float]:
    """A limit is infinite where the capture cannot show what it bounds."""
    compares = capture.supplied and len(capture.supply) == 3
    unbalance = abs(Sequences.of(capture.supply).negative) if compares else math.inf
    return {
        "sag": capture.thresholds.sag,
        "swell": capture.thresholds.swell,
        "interruption": capture.thresholds.interruption,
        "neutral_shift": MAX_NEUTRAL_SHIFT_PU if capture.to_earth else math.inf,
        "unbalance": unbalance + MAX_ADDED_UNBALANCE_PU,
        "rise": MIN_RISE,
        "open_share": OPEN_SHARE,
        "hold_rows": HOLD_ROWS,
        "edge_rows": EDGE_ROWS,
    }


def _sequence(states: list[int]) -> tuple[str, ...]:
    """What followed a fault, from the states that lasted after it."""
    steps: list[str] = []
    for state in states:
        tripped = steps[-1:] == ["tripped"]
        if state == OPEN and not tripped:
            steps.append("tripped")
        elif state != OPEN and tripped:
            steps.append("reclosed")
        elif state == SOUND and not steps:
            steps.append("cleared")
    return tuple(steps)
