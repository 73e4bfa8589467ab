"""Following a disturbance row by row, from its onset to its end and through what the breakers did."""

from libc.math cimport INFINITY, fabs

from pqdcore._kernels.memory cimport aligned, scratch
from pqdcore._kernels.metering.cycle cimport MAX_PHASES
from pqdcore._kernels.row cimport Phasor, Row, negative_sequence, rows_of, size_of, zero_sequence

cdef double ENDED_SHARE = 0.2  # of the current's rise is left at its end; a swinging fault current keeps more
cdef double MAX_SLIP_RADIANS = 0.06  # in half a cycle, which is 1 Hz; a tripped line rings further off


cdef enum State:
    OPEN, FAULTED, SOUND


cdef struct Limits:
    double sag
    double swell
    double interruption
    double neutral_shift
    double unbalance  # the most negative sequence of an undisturbed row
    double rise
    double open_share
    Py_ssize_t hold_rows
    Py_ssize_t edge_rows


cdef struct Before:
    bint known
    double voltage  # the greatest phase's
    double load
    double loads[MAX_PHASES]
    Py_ssize_t currents


cdef struct Mark:
    # What one row shows.
    double current  # the greatest phase's
    double size  # of the disturbance
    bint pole_open
    bint dead
    bint disturbed  # The voltage is.
    bint going  # The disturbance itself goes on.


cdef bint slips(const Row* was) noexcept nogil:
    """Whether the voltages turn from this row to the next by more than a supply's can.

    The zero sequence is left out, since a neutral that is not solidly earthed rings on a live network.
    """
    cdef Py_ssize_t c
    cdef const Row* now = was + 1
    cdef Phasor old = zero_sequence(<const Phasor*>was.voltages)
    cdef Phasor new = zero_sequence(<const Phasor*>now.voltages)
    cdef double real = -MAX_PHASES * (new.real * old.real + new.imag * old.imag)
    cdef double imag = -MAX_PHASES * (new.imag * old.real - new.real * old.imag)
    for c in range(MAX_PHASES):
        real += now.voltages[c].real * was.voltages[c].real + now.voltages[c].imag * was.voltages[c].imag
        imag += now.voltages[c].imag * was.voltages[c].real - now.voltages[c].real * was.voltages[c].imag
    return fabs(imag) > MAX_SLIP_RADIANS * real


cdef bint rings_down(const Row* rows, Py_ssize_t count, Py_ssize_t k, const Limits* limits) noexcept nogil:
    """The angle begins to move in the rows that only reach into the trip."""
    cdef Py_ssize_t ahead
    if k < limits.edge_rows or k + limits.hold_rows > count:
        return False
    for ahead in range(limits.hold_rows):
        if not slips(rows + k + ahead - limits.edge_rows):
            return False
    return True


cdef bint is_disturbed(const Row* row, const Limits* limits) noexcept nogil:
    return (
        row.lowest < limits.sag
        or row.greatest > limits.swell
        or size_of(zero_sequence(<const Phasor*>row.voltages)) > limits.neutral_shift
        or size_of(negative_sequence(<const Phasor*>row.voltages)) > limits.unbalance
    )


cdef void mark_rows(
    Mark* marks, const Row* rows, Py_ssize_t count, const Before* before, const Limits* limits
) noexcept nogil:
    cdef Py_ssize_t k, c
    cdef double amps
    for k in range(count):
        marks[k].dead = rows[k].greatest < limits.interruption or rings_down(rows, count, k, limits)
        marks[k].disturbed = is_disturbed(rows + k, limits)
        for c in range(before.currents):
            amps = size_of(rows[k].currents[c])
            marks[k].current = max(marks[k].current, amps)
            marks[k].pole_open |= amps < limits.open_share * before.loads[c]


cdef bint gauge(
    Mark* marks, const Row* rows, Py_ssize_t count, const Before* before, const Limits* limits
) noexcept nogil:
    """Give each row its size, and return whether that is by the current, which tells best once it rises."""
    cdef Py_ssize_t k
    cdef double early = 0
    for k in range(min(2 * limits.hold_rows, count)):
        early = max(early, marks[k].current)
    cdef bint by_current = before.known and early > limits.rise * before.load
    for k in range(count):
        if by_current:
            marks[k].size = marks[k].current - before.load
            marks[k].going = marks[k].size > ENDED_SHARE * (early - before.load)
        else:
            marks[k].size = before.voltage - rows[k].lowest
            marks[k].going = marks[k].disturbed and (marks[0].dead or not marks[k].dead)
    return by_current


cdef Py_ssize_t end_of(const Mark* marks, Py_ssize_t count, Py_ssize_t hold_rows) noexcept nogil:
    """The first row from which it stays away for `hold_rows`, or for all that are left."""
    cdef Py_ssize_t k, stop = 0
    for k in range(count):
        if marks[k].going:
            stop = k + 1
        elif k + 1 - stop == hold_rows:
            break
    return stop


cdef State state_of(const Mark* mark, const Before* before, bint by_current) noexcept nogil:
    if before.known and before.load:  # One pole that opens is a trip too.
        if mark.pole_open or (mark.dead and not (by_current and mark.going)):
            return OPEN
    elif mark.dead:
        return OPEN
    return FAULTED if (mark.going if by_current else mark.disturbed) else SOUND


cdef list lasting_states(
    const Mark* marks, Py_ssize_t count, const Before* before, bint by_current, Py_ssize_t hold_rows
):
    cdef Py_ssize_t k, held = 0
    cdef State state, last = OPEN
    cdef list states = []
    for k in range(count):
        state = state_of(marks + k, before, by_current)
        held, last = held + 1 if state == last else 1, state
        if held == hold_rows + 1:
            states.append(<int>state)
    return states


cdef int recall(Before* before, bint known, list supply, list load) except -1:
    cdef Py_ssize_t c
    if len(load) > MAX_PHASES:
        raise ValueError("there are more than three currents")
    before.known, before.currents, before.voltage, before.load = known, len(load), 0, 0
    for voltage in supply:
        before.voltage = max(before.voltage, <double>abs(voltage))
    for c in range(before.currents):
        before.loads[c] = abs(load[c])
        before.load = max(before.load, before.loads[c])
    return 0


def follow(const double[:, ::1] table, Py_ssize_t first, bint known, list supply, list load, Limits limits):
    """(stop, depth, current, abruptness, remaining, states) from row `first` on, as in diagnose/course.py.

    `supply` and `load` are the phasors before, which were measured if `known`. `states` are those that last
    after the stop: 0 is open, 1 faulted and 2 sound.
    """
    cdef const Row* rows = rows_of(table, first) + first
    cdef Py_ssize_t k, count = table.shape[0] - first
    cdef Before before
    if limits.hold_rows < 1 or limits.edge_rows < 1:
        raise ValueError("a state and an edge take a row at least")
    recall(&before, known, supply, load)
    storage = scratch(count * sizeof(Mark))
    cdef Mark* marks = <Mark*>aligned(storage)
    mark_rows(marks, rows, count, &before, &limits)
    cdef bint by_current = gauge(marks, rows, count, &before, &limits)
    cdef Py_ssize_t stop = end_of(marks, count, limits.hold_rows)

    cdef double depth = INFINITY, peak = -INFINITY, current = 0, fall = 0
    for k in range(max(stop - limits.edge_rows, 1) if stop < count else count):
        depth, peak = min(depth, rows[k].lowest), max(peak, marks[k].size)
        current = max(current, marks[k].current)
    for k in range(min(stop + limits.hold_rows, count) - 2):
        fall = max(fall, marks[k].size - marks[k + 2].size)  # in one cycle
    abruptness, remaining = (fall / peak, marks[count - 1].size / peak) if peak > 0 else (0.0, 1.0)
    states = lasting_states(marks + stop, count - stop, &before, by_current, limits.hold_rows)
    return first + stop, depth, current, abruptness, remaining, states


cdef double rows_to_edge(const Row* rows, Py_ssize_t span, Py_ssize_t phase) noexcept nogil:
    """A row's mean square is that of the first row and that of row `span`, each for its share of the time."""
    cdef Py_ssize_t k
    cdef double old = rows[0].rms[phase] ** 2, new = rows[span].rms[phase] ** 2, total = 0
    for k in range(span):
        total += min(max((rows[k].rms[phase] ** 2 - new) / (old - new), 0), 1)
    return total


def between_edges(const double[:, ::1] table, tuple onset, tuple end, double least):
    """The rows from one edge to another, each given as a row before it and a row after it.

    Both are read on the phase that is lowest before the end. None unless its RMS steps by `least` at each.
    """
    cdef Py_ssize_t a = onset[0], b = onset[1], c = end[0], d = end[1], k, phase = 0
    if not 0 <= a < b <= c < d:
        raise ValueError("the rows of the edges are not in order")
    cdef const Row* rows = rows_of(table, d)
    for k in reversed(range(MAX_PHASES)):
        if rows[c].rms[k] == rows[c].lowest:
            phase = k
    if not min(rows[a].rms[phase] - rows[b].rms[phase], rows[d].rms[phase] - rows[c].rms[phase]) > least:
        return None
    return c + rows_to_edge(rows + c, d - c, phase) - a - rows_to_edge(rows + a, b - a, phase)
