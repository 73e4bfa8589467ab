"""Flicker that is too slow or too shallow for one window, from the turns of each phase's one-cycle RMS.

An edge is where the RMS has come back from its last extreme by twice the least depth. Edges that come
quickly, at an even pace and between the same two levels are flicker.
"""

import numpy as np

from cpython.bytearray cimport PyByteArray_FromStringAndSize
from libc.math cimport INFINITY

from pqdcore._kernels.findings cimport PLACED_COLUMNS, Placed
from pqdcore._kernels.metering.cycle cimport MAX_PHASES, Cycle, end_of, is_valid, require_cycles


cdef double MAX_EDGE_CYCLES = 15  # An edge's second half lasts at most this. The eye sees no slower drift.
cdef double MIN_PERIOD_CYCLES = 3.5  # The one-cycle RMS shows little of a faster swing.
cdef double MAX_PERIOD_CYCLES = 255  # This is 0.2 Hz on 50 Hz mains. Slower swings are loads that switch.
cdef double MIN_STREAK_CYCLES = 40  # Noise may keep an even pace for a few edges, but not for so long.
cdef double FINE_PERIOD_CYCLES = 7  # From here on, this measures better than a window does.
cdef double PACE_RATIO = 1.3  # Periods may differ by this ratio, as they are timed to half a cycle.
cdef double SWING_RATIO = 1.3  # Swings may differ by this ratio. Unrelated loads differ by more.
cdef double MAX_DEPTH = 0.35  # Deeper swings are sags and swells.
cdef double MIN_SUPPLY_PU = 0.7  # A tripped line beats against what its neighbours induce, below this.
cdef double DUTY_RATIO = 2  # Where swings cross a threshold, a less even duty is a string of sags or swells.
cdef double HOLD_PERIODS = 1.5  # Flicker goes on while edges come this often, so a sag does not split it.

cdef enum:
    EDGES = 6  # three periods; two sags in a row make four


cdef struct Limits:
    double flicker
    double sag
    double swell


cdef struct Trace:
    bint running
    double first  # the start of this unbroken run
    double end
    double period  # of the mains
    double extreme[2]  # since the last edge: the lowest RMS, and minus the highest
    double left[2]  # where the RMS was last within the least depth of each
    int awaited  # the side whose edge comes next, or -1 for either
    Py_ssize_t count  # of edges
    double place[EDGES]  # of each, the latest last
    double level[EDGES]  # the extreme before each
    double since  # where the edges became regular, or infinity
    double pace  # the period of the flicker under way, or 0


cdef struct Found:
    Placed* next  # where the next finding goes
    Py_ssize_t channel


NO_FINDINGS = np.empty((0, <Py_ssize_t>PLACED_COLUMNS))


def new_state():
    return bytearray(MAX_PHASES * sizeof(Trace))


cdef inline bint is_even(const double* x, Py_ssize_t lag, double ratio, double* least) noexcept:
    """Whether the differences between values `lag` apart agree. The smallest goes to `least`."""
    cdef double most = 0
    cdef Py_ssize_t i
    least[0] = INFINITY
    for i in range(EDGES - lag):
        least[0] = min(least[0], abs(x[i + lag] - x[i]))
        most = max(most, abs(x[i + lag] - x[i]))
    return most < ratio * least[0]


cdef double regular_depth(const Trace* trace, const Limits* limits, double pace) noexcept:
    """The depth of the latest edges if they are flicker, or 0."""
    cdef double least, swing, a = trace.level[EDGES - 1], b = trace.level[EDGES - 2]
    cdef bint crosses = min(a, b) < limits.sag or max(a, b) > limits.swell
    if (
        trace.count == EDGES and pace > MIN_PERIOD_CYCLES * trace.period and max(a, b) > MIN_SUPPLY_PU
        and is_even(trace.place, 2, PACE_RATIO, &least)
        and (not crosses or is_even(trace.place, 1, DUTY_RATIO, &least))
        and is_even(trace.level, 1, SWING_RATIO, &swing)
        and swing < MAX_DEPTH * (a + b)
    ):
        return swing / (a + b)
    return 0


cdef inline void hold(Found* found, double start, double end, bint truncated) noexcept:
    """Add a finding that only keeps an event going."""
    found.next[0] = Placed(0, found.channel, start, end, INFINITY, truncated, 0, 0, 0, 0)
    found.next += 1


cdef void add_edge(Trace* trace, double place, double level, const Limits* limits, Found* found) noexcept:
    cdef Py_ssize_t i
    for i in range(EDGES - 1):
        trace.place[i] = trace.place[i + 1]
        trace.level[i] = trace.level[i + 1]
    trace.place[EDGES - 1] = place
    trace.level[EDGES - 1] = level
    trace.count = min(trace.count + 1, <Py_ssize_t>EDGES)
    cdef double pace = (place - trace.place[1]) / 2, depth = regular_depth(trace, limits, pace)
    cdef double weight = 2 if pace > FINE_PERIOD_CYCLES * trace.period else 0  # A window's is from 0 to 1.
    # Flicker begins at its first edge, or with the run if that is within a period.
    cdef double start = trace.first if trace.place[0] - trace.first < pace else trace.place[0]
    start = min(start, trace.since) if depth > limits.flicker else INFINITY
    trace.since = start
    if place - start > MIN_STREAK_CYCLES * trace.period:
        trace.pace = pace
        trace.since = place - MIN_STREAK_CYCLES * trace.period
        found.next[0] = Placed(
            0, found.channel, start, place, start, start == trace.first, depth, weight, 1 / pace, 0
        )
        found.next += 1
    elif trace.pace:
        hold(found, trace.place[EDGES - 2], place, False)


cdef inline void expire(Trace* trace, double now) noexcept:
    """Forget the edges that are too old for the next to follow them."""
    if trace.count and now - trace.place[EDGES - 1] > HOLD_PERIODS * trace.pace:
        trace.pace = 0
    if trace.count > 1 and now - trace.place[EDGES - 2] > MAX_PERIOD_CYCLES * trace.period:
        trace.count = 1
    if trace.count == 1 and now - trace.place[EDGES - 1] > MAX_PERIOD_CYCLES * trace.period:
        trace.count = 0
        trace.pace = 0
        trace.awaited = -1


cdef void step(Trace* trace, const Cycle* cycle, const Limits* limits, Found* found) noexcept:
    cdef double now = cycle.start + cycle.period / 2, value
    cdef int side
    if not trace.running:
        trace.running = True
        trace.first = cycle.start
        trace.awaited = -1
        trace.extreme[0] = trace.extreme[1] = INFINITY
    trace.end = end_of(cycle)
    trace.period = cycle.period
    expire(trace, now)
    for side in range(2):
        value = -cycle.rms if side else cycle.rms
        trace.extreme[side] = min(trace.extreme[side], value)
        if value - trace.extreme[side] < limits.flicker:
            trace.left[side] = now
    for side in range(2):
        value = -cycle.rms if side else cycle.rms
        if trace.awaited != 1 - side and value - trace.extreme[side] > 2 * limits.flicker:
            if now - trace.left[side] > MAX_EDGE_CYCLES * cycle.period:
                trace.count = 0
                trace.pace = 0
            else:
                add_edge(trace, now, abs(trace.extreme[side]), limits, found)
            trace.awaited = 1 - side
            trace.extreme[side] = value
            trace.extreme[1 - side] = -value
            trace.left[0] = trace.left[1] = now
            break


def follow(bytearray memory, const double[:, :, ::1] cycles, Py_ssize_t phases, Limits limits):
    """The findings in these cycles, and the place before which no later one begins. Their kind is 0."""
    require_cycles(cycles, phases)
    if len(memory) != MAX_PHASES * sizeof(Trace):
        raise ValueError("this is no state of the slow flicker kernel")
    cdef Py_ssize_t room = phases * cycles.shape[0] * sizeof(Placed)
    cdef bytearray storage = PyByteArray_FromStringAndSize(NULL, room)  # Zeroing it would be slow.
    cdef Placed* rows = <Placed*><char*>storage
    cdef Found found = Found(rows, 0)
    cdef double pending = INFINITY
    cdef const Cycle* cycle
    cdef Trace* trace
    cdef Py_ssize_t k, c
    for c in range(phases):
        trace = <Trace*><char*>memory + c
        found.channel = c
        for k in range(cycles.shape[0]):
            cycle = <const Cycle*>&cycles[k, c, 0]
            if is_valid(cycle):
                step(trace, cycle, &limits, &found)
                continue
            if trace.end - trace.place[EDGES - 1] < trace.pace:
                hold(&found, trace.place[EDGES - 1], trace.end, True)
            trace.running = False
            trace.count = 0
            trace.pace = 0
        if trace.count:
            pending = min(pending, trace.since, trace.place[EDGES - trace.count])
        if trace.running and min(pending, trace.end) - trace.first < MAX_PERIOD_CYCLES * trace.period:
            pending = min(pending, trace.first)
    if found.next == rows:  # the usual case, which a stream meets many times a second
        return NO_FINDINGS, pending
    kept = bytearray((<char*>rows)[: (found.next - rows) * sizeof(Placed)])
    return np.frombuffer(kept).reshape(-1, <Py_ssize_t>PLACED_COLUMNS), pending
