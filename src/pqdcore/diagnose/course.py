"""How a disturbance went on: how long it lasted, how it ended, and what the breakers did."""

from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqdcore.diagnose.capture import Capture
from pqdcore.measure.sequence import TURN

Mask = NDArray[np.bool_]

MIN_RISE = 1.5  # times the load, from which the current, and not the voltage, tells how long it lasts
ENDED_SHARE = 0.2  # of the current's rise is left when it has ended; a swinging fault current keeps more
OPEN_SHARE = 0.15  # of the load; less flows only as a line's charging current
MAX_SLIP_RADIANS = 0.06  # in half a cycle, which is 1 Hz; a tripped line rings further off the supply
MAX_NEUTRAL_SHIFT_PU = 0.15  # A healthy isolated neutral stays within this.
MAX_ADDED_UNBALANCE_PU = 0.02  # of negative sequence, which is all that a supply may have
NEGATIVE = np.array([1, 1 / TURN, TURN]) / 3
HOLD_ROWS = 3  # A state must last this long. Fewer half cycles straddle a change.
EDGE_ROWS = 2  # The last before a change reach into it.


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
    first, limits = capture.first, capture.thresholds
    voltages, rms, amps = capture.voltages[first:], capture.rms[first:], abs(capture.currents[first:])
    lowest, load = rms.min(axis=1), max(map(abs, capture.load), default=0.0)
    greatest = rms.max(axis=1)
    turned = (voltages[1:] * voltages[:-1].conj()).sum(axis=1)
    # The angle begins to move in the rows that only reach into the trip.
    slipping = np.append([False] * EDGE_ROWS, abs(turned.imag) > MAX_SLIP_RADIANS * turned.real)[: len(rms)]
    dead = (greatest < limits.interruption) | _lasting(slipping)
    shifted = abs(voltages.sum(axis=1)) > 3 * MAX_NEUTRAL_SHIFT_PU if capture.to_earth else False
    disturbed = (lowest < limits.sag) | (greatest > limits.swell) | shifted
    if capture.before and voltages.shape[1] == 3:
        disturbed |= abs(voltages @ NEGATIVE) > abs(capture.supply @ NEGATIVE) + MAX_ADDED_UNBALANCE_PU
    highest = amps.max(axis=1, initial=0)
    early = float(highest[: 2 * HOLD_ROWS].max())
    if by_current := early > MIN_RISE * load and (capture.before is not None or early > 0 < load):
        size = highest - load
        going = size > ENDED_SHARE * (early - load)
    else:
        size = max(map(abs, capture.supply)) - lowest
        going = disturbed & (~dead | dead[0])
    over = _lasting(~going) | np.minimum.accumulate(~going[::-1])[::-1]
    ended = bool(over.any())
    stop = int(over.argmax()) if ended else len(going)
    inside = slice(max(stop - EDGE_ROWS * ended, 1))
    end = (
        capture.times[first + stop] - capture.half_cycle if ended else capture.times[-1] + capture.half_cycle
    )
    peak, current = float(size[inside].max()), float(highest[inside].max())
    falls = size[: max(stop + HOLD_ROWS - 2, 0)][: max(len(size) - 2, 0)] - size[2 : stop + HOLD_ROWS]
    opened = dead
    if load and capture.before:  # One pole that opens is a trip too.
        opened = (amps < OPEN_SHARE * np.abs(capture.load)).any(axis=1) | (dead & ~(by_current & going))
    return Course(
        stop=first + stop,
        ended=ended,
        duration=max(float(end) - capture.onset, capture.half_cycle),
        depth=float(lowest[inside].min()),
        current=current,
        rise=current / load if load else np.inf if current else 0.0,
        abruptness=float(falls.max(initial=0)) / peak if peak > 0 else 0.0,
        remaining=float(size[-1]) / peak if peak > 0 else 1.0,
        sequence=_sequence(opened[stop:], going[stop:] if by_current else disturbed[stop:]),
    )


def _lasting(state: Mask) -> Mask:
    """The rows from which a state holds for HOLD_ROWS."""
    held = state.copy()
    for ahead in range(1, HOLD_ROWS):
        held[:-ahead] &= state[ahead:]
    held[1 - HOLD_ROWS :] = False
    return held


def _sequence(opened: Mask, faulted: Mask) -> tuple[str, ...]:
    """What followed a fault, from the rows after it."""
    rows = np.where(opened, 0, np.where(faulted, 1, 2)).tolist()
    states = [state for state, run in groupby(rows) if len(list(run)) > HOLD_ROWS]
    steps: list[str] = []
    for state in states:
        tripped = steps[-1:] == ["tripped"]
        if state == 0 and not tripped:
            steps.append("tripped")
        elif state and tripped:
            steps.append("reclosed")
        elif state == 2 and not steps:
            steps.append("cleared")
    return tuple(steps)
