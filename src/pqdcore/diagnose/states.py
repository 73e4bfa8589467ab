"""Cutting a trace into steady states. What each state means is told in episode.py."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from pqdcore._kernels import states as kernel
from pqdcore.detect.criteria import Thresholds
from pqdcore.diagnose.trace import AMPS, EARLIEST, LATEST, MAX_HUM_SHARE, MIN_WAVE_RATIO, Mark, Onset, Trace

MIN_VOLTAGE_STEP_PU = 0.025  # A tap changer's step is smaller.
MIN_CURRENT_STEP = 0.15  # A load wanders by less than this share in two cycles.
MAX_ONSETS = 4  # So many of the first marks are tried as the onset of an incident. This bounds the work.
SETTLE_CYCLES = 0.1  # A cycle that begins this long after a change lies wholly in the new state.
SAME_EDGE_CYCLES = 0.75  # The phasors time a change to within this of what its samples show.
PULSE_ROWS = 7  # So many half cycles reach from just before a pulse to just after it.
MIN_PULSE_RATIO = 2  # No decaying offset adds this much to a current.
MIN_STEADY_ROWS = 2  # A state with fewer whole cycles may be only a part of a change.


class Plateau(NamedTuple):
    """The time between two changes. Its figures are from the cycles that lie wholly inside it."""

    start: float
    """In seconds."""
    end: float
    first: int
    """Its first row."""
    stop: int
    is_steady: bool
    flowing: set[int]
    """The columns whose current is a wave, and not only noise or hum."""
    early: list[complex]
    """The phasors of three voltages and then of three currents, in its first cycles."""
    middle: list[complex]
    late: list[complex]
    levels: list[float]
    """The mean RMS of each voltage."""
    amps: list[float]
    """The mean fundamental of each current."""
    distortion: list[float]
    lowest: float
    greatest: float
    peak_amps: float
    zero: float
    """The mean size of the voltages' zero sequence. The next two fields are likewise."""
    positive: float
    negative: float
    slip: float
    """The radians by which the voltages turn against the supply's frequency in half a cycle."""

    @property
    def duration(self) -> float:
        return self.end - self.start


def change_limits(thresholds: Thresholds) -> dict[str, float]:
    """What the kernel takes for a change."""
    steps = {"voltage_step": MIN_VOLTAGE_STEP_PU, "current_step": MIN_CURRENT_STEP, "wave": MIN_WAVE_RATIO}
    return vars(thresholds) | steps


def cut(trace: Trace, marks: Sequence[Mark]) -> tuple[list[Plateau], dict[int, Onset]]:
    """The states, and the onset of each one that a mark begins, by its index."""
    margin = SAME_EDGE_CYCLES * trace.period
    opening = trace.rows.item(0, EARLIEST)
    edges = dict(kernel.edges(trace.rows, trace.period, change_limits(trace.thresholds)))
    onsets: list[Onset] = []
    for mark in _with_main_change(marks, edges, trace.period):
        if mark.start <= trace.rows.item(0, LATEST):
            onset = Onset(opening)
        else:
            near = (place for place in edges if mark.start - margin < place < mark.start + 2 * margin)
            onset = trace.onset(mark) or Onset(next(near, mark.start + trace.period / 2))
        if not onsets or onset.place > onsets[-1].place + margin:
            onsets.append(onset)
    marked = [onset.place for onset in onsets]
    others = [edge for edge in edges if edge > marked[0] and all(abs(edge - one) > margin for one in marked)]
    others += [place + trace.period for place in marked if _is_pulse(trace, place, [*marked, *others])]
    places = sorted({opening, *marked, *others})
    closing = max(trace.rows.item(-1, LATEST) + trace.period, places[-1])
    states = [plateau(trace, start, end) for start, end in pairwise([*places, closing])]
    return states, {places.index(onset.place): onset for onset in onsets}


def _is_pulse(trace: Trace, onset: float, edges: list[float]) -> bool:
    """Whether a current comes and goes within the cycle after an onset, which is too soon for an edge."""
    if any(onset < edge < onset + 2 * trace.period for edge in edges):
        return False
    first = int(trace.rows[:, LATEST].searchsorted(onset - trace.period)) - 1
    amps = trace.rows[max(first, 0) :, AMPS][:PULSE_ROWS].tolist()
    return first >= 0 and len(amps) == PULSE_ROWS and max(amps) > MIN_PULSE_RATIO * max(amps[0], amps[-1])


def _with_main_change(marks: Sequence[Mark], edges: dict[float, float], period: float) -> list[Mark]:
    """The first marks, and the first large change. A small one may have run on into that, under one mark."""
    sizes = {place - period / 2: size for place, size in edges.items() if place > marks[0].start}
    largest = max(sizes.values(), default=0)
    main = next((start for start, size in sizes.items() if size > largest / 2), marks[0].start)
    chosen = list(marks[:MAX_ONSETS])
    if all(abs(main - mark.start) > period for mark in chosen):
        covering = [mark for mark in marks if mark.start < main + period][-1]
        chosen.append(covering if covering.start > main - period else covering._replace(start=main))
    return sorted(chosen, key=lambda mark: mark.start)


def plateau(trace: Trace, start: float, end: float) -> Plateau:
    """Describe the stretch between two places, which are in samples."""
    rows = trace.rows
    margin = SETTLE_CYCLES * trace.period
    is_first = start <= rows.item(0, EARLIEST)
    is_last = end >= rows.item(-1, LATEST) + trace.period
    first = 0 if is_first else int(rows[:, EARLIEST].searchsorted(start + margin))
    stop = len(rows) if is_last else int(rows[:, LATEST].searchsorted(end - margin - trace.period, "right"))
    # Recorders may keep only one cycle from before a fault.
    is_steady = stop - first >= (1 if is_first else MIN_STEADY_ROWS)
    if stop <= first:
        first = 0 if is_first else _telling_row(trace, stop, first)
        stop = first + 1
    state = Plateau(
        start / trace.fs, end / trace.fs, first, stop, is_steady, set(), *kernel.describe(rows, first, stop)
    )
    hum = MAX_HUM_SHARE * trace.peak_amps
    for column, (amps, rest) in enumerate(zip(state.amps, state.distortion, strict=True)):
        # A pulse is no wave, but neither is it noise.
        is_pulse = not is_steady and amps > trace.peak_amps / MIN_PULSE_RATIO
        if is_pulse or amps > max(MIN_WAVE_RATIO * rest, hum):
            state.flowing.add(column)
    return state


def _telling_row(trace: Trace, first: int, stop: int) -> int:
    """One of the rows that reach into a state of under a cycle: the middle one, or the top of a pulse."""
    before = max(first - PULSE_ROWS // 2, 0)
    amps = trace.rows[before : stop + 2, AMPS].tolist()
    if amps and max(amps) > MIN_PULSE_RATIO * max(amps[0], amps[-1]):
        return before + amps.index(max(amps))
    return min((first + stop) // 2, len(trace.rows) - 1)
