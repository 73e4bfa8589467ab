"""Windows of ten cycles on each phase: where they lie, whether they are new, and the events in them.

Each unbroken run of a channel has a window at its start, one at every tenth cycle, and one at its end. The
window midway between two is spare, unless the wave changes in it or in the next one.
"""

import numpy as np

from libc.math cimport INFINITY, NAN, floor, sqrt

from pqdcore._kernels.findings cimport COLUMNS, PLACED_COLUMNS, Placed
from pqdcore._kernels.metering.cycle cimport (
    MAX_PHASES, Cycle, end_of, fundamental_square, is_valid, require_cycles, second_half_square,
)

# A finding this near a window's edge, or cut by it, is better judged by the neighbour that sees all of it.
cdef double SCRAP_CYCLES = 2
cdef double CUT_CYCLES = 0.5
cdef double LONGEST_SCRAP_CYCLES = 4.5  # The neighbour sees half of the window.
# A transient is located to an eighth of a cycle and the rest to one, so this near an end it touches it.
cdef double TRANSIENT_SLACK_CYCLES = 0.0625
cdef double LASTING_SLACK_CYCLES = 1


cdef enum:
    CYCLE = 128  # samples of a window
    CYCLES = 10
    HALVES = 20
    HOP = 10  # half cycles
    KEPT = 32  # half cycles; more than a window and its edges


cdef struct Window:
    # detect/waveform.py names the same fields. The first five tell `cycles.resample` what to cut.
    double channel
    double start
    double step
    double offset
    double gain
    double recorded  # cycles; fewer than ten in a short run
    double since  # Findings before this place are left to the windows before.
    double stop
    double first
    double last
    double fresh  # 1 if the wave has changed since the last fresh window began
    double change  # the most, per unit
    double distortion  # what its three most distorted cycles reach, against their fundamental
    double source  # the fresh window that it is like: a channel's last before, or the count of channels + n
    double halves  # how many of the envelope's values are real
    double envelope[HALVES]


cdef enum:
    WINDOW_FIELDS = 15 + HALVES


cdef struct Run:
    Cycle cycles[KEPT]
    double distortions[KEPT]  # squared, against the fundamental
    Py_ssize_t count
    double halves[KEPT]
    Py_ssize_t half_count
    Py_ssize_t next  # the cycle at which the next window starts
    Py_ssize_t changed  # the last cycle that changed
    Py_ssize_t graded  # the first cycle of the last fresh window
    double start
    double horizon
    Window spare
    bint has_spare


def new_state():
    return bytearray(MAX_PHASES * sizeof(Run))


cdef inline bint shows_shape(const Cycle* cycle) noexcept nogil:
    """A clipped cycle has the recorder's shape, and not the grid's."""
    return is_valid(cycle) and not cycle.clipped


cdef inline bint continues(const Run* run, const Cycle* cycle) noexcept nogil:
    """Across a gap of under half a cycle, both cycles are valid, but they were moved apart."""
    cdef const Cycle* before = &run.cycles[(run.count + KEPT - 1) % KEPT]
    if not (run.count and shows_shape(cycle)):
        return False
    return (cycle.aligned and before.aligned) or cycle.start < end_of(before)


cdef inline void remember(Run* run, const Cycle* cycle) noexcept nogil:
    if not run.count:
        run.start = cycle.start
        run.half_count = 0
        run.next = 0
        run.changed = 0
        run.graded = 0
    if cycle.change:
        run.changed = run.count + 1  # The half that changed is also the first of the next cycle.
    run.cycles[run.count % KEPT] = cycle[0]
    run.distortions[run.count % KEPT] = cycle.distortion**2 / (fundamental_square(cycle) + 1e-30)
    run.count += 1
    if cycle.aligned:  # The second half stands in until the next cycle brings it as its first.
        run.half_count += 1
        run.halves[(run.half_count - 1) % KEPT] = cycle.half
        run.halves[run.half_count % KEPT] = sqrt(second_half_square(cycle))


cdef inline void survey(const Run* run, Py_ssize_t first, Window* out) noexcept nogil:
    """The mean period, the greatest change and the lasting distortion of the cycles from `first` on."""
    cdef double worst[3]
    cdef double period = 0, share
    cdef const Cycle* cycle
    cdef Py_ssize_t k, i
    worst[:] = [0, 0, 0]
    out.change = 0
    for k in range(first, run.count):
        cycle = &run.cycles[k % KEPT]
        period += cycle.period
        out.change = max(out.change, cycle.change if cycle.change < INFINITY else 0)
        share = run.distortions[k % KEPT]
        for i in range(3):
            worst[i], share = max(worst[i], share), min(worst[i], share)
    out.step = period / (run.count - first) / CYCLE
    out.distortion = sqrt(worst[2])


cdef inline void describe(Run* run, bint last, Window* out) noexcept nogil:
    """The next window, or the one that ends with the run."""
    cdef Py_ssize_t k, first = max(run.count - HALVES, 0)
    cdef const Cycle* newest = &run.cycles[(run.count - 1) % KEPT]
    cdef Py_ssize_t known = run.half_count
    if known > 0 and (last or known < HALVES):  # The newest cycle's second half counts too.
        known += 1
    survey(run, first, out)
    cdef double span = CYCLES * CYCLE * out.step
    out.since = run.cycles[run.next % KEPT].start
    out.start = max(run.start, min(INFINITY if last else out.since, end_of(newest) - span))
    out.stop = min(out.start + span, end_of(newest))
    out.recorded = floor((out.stop - out.start) / out.step + 1e-6) / CYCLE
    out.first = out.start == run.start
    out.last = last
    out.offset = newest.offset
    out.fresh = run.changed >= run.graded
    if out.fresh:
        run.graded = first
    out.halves = min(known, <Py_ssize_t>HALVES)
    for k in range(HALVES):
        out.envelope[k] = run.halves[(known - <Py_ssize_t>out.halves + k) % KEPT] if k < known else 0


cdef inline Py_ssize_t take_windows(Run* run, bint last, Window* out) noexcept nogil:
    """Write the next window unless it is spare, and give the count of those written.

    A spare one goes before a fresh one after all, since a large change hides the steady wave beside it.
    """
    cdef Window window
    cdef Py_ssize_t count = 0
    describe(run, last, &window)
    if run.has_spare and window.fresh:
        out[0] = run.spare
        out[0].since = window.since
        count += 1
    run.has_spare = run.next % HALVES and not (last or window.fresh)
    run.next += HOP
    if run.has_spare:
        run.spare = window
        return count
    out[count] = window
    return count + 1


def plan(bytearray memory, const double[:, :, ::1] cycles, const double[::1] gains, double shortest):
    """The windows that these cycles complete, the count of the fresh ones, and the horizon.

    No later window has a finding before the horizon. A run of under `shortest` cycles has no window.
    """
    cdef Py_ssize_t k, c, i, count = 0, fresh = 0, phases = gains.shape[0]
    require_cycles(cycles, phases)
    if len(memory) != MAX_PHASES * sizeof(Run):
        raise ValueError("this is no state of the window kernel")
    result = np.empty((phases * (cycles.shape[0] + 1), <Py_ssize_t>WINDOW_FIELDS))
    cdef double[:, ::1] out = result
    cdef Run* runs = <Run*><char*>memory
    cdef Py_ssize_t sources[MAX_PHASES]
    cdef const Cycle* cycle
    cdef Window taken[2]
    cdef Window* window
    cdef Run* run
    cdef bint goes_on, due
    sources[:] = [0, 1, 2]
    for k in range(cycles.shape[0]):
        for c in range(phases):
            run = runs + c
            cycle = <const Cycle*>&cycles[k, c, 0]
            goes_on = continues(run, cycle)
            if goes_on:
                remember(run, cycle)
            due = run.count == run.next + HALVES if goes_on else run.count > 0
            for i in range(take_windows(run, not goes_on, taken) if due else 0):
                if taken[i].recorded < shortest:
                    continue
                window = <Window*>&out[count, 0]
                window[0] = taken[i]
                if window.fresh:
                    sources[c] = phases + fresh
                    fresh += 1
                window.channel = c
                window.gain = gains[c]
                window.source = sources[c]
                count += 1
            if not goes_on:
                run.count = 0
                if shows_shape(cycle):
                    remember(run, cycle)
            run.horizon = run.cycles[run.next % KEPT].start if run.count else cycle.start
    cdef double horizon = INFINITY
    for c in range(phases):
        horizon = min(horizon, runs[c].horizon)
    return result[:count], fresh, horizon


cdef inline bint is_scrap(double near, double far) noexcept nogil:
    """Whether the next window sees more of a finding that lies `near` to `far` cycles off their edge."""
    return far <= SCRAP_CYCLES or (near < CUT_CYCLES and far < LONGEST_SCRAP_CYCLES)


def place(
    const double[:, ::1] found, const double[:, ::1] windows, int kind, bint transient, bint spike,
    double least, const unsigned char[::1] opening,
):
    """Turn a measuring kernel's findings, in cycles of their windows, into rows of the stream's findings.

    One may open an event if its size is over `least` and its window is among the `opening`.
    """
    if found.shape[1] != COLUMNS or windows.shape[1] != WINDOW_FIELDS or opening.shape[0] != windows.shape[0]:
        raise ValueError("the findings do not fit the windows")
    result = np.empty((found.shape[0], <Py_ssize_t>PLACED_COLUMNS))
    cdef double[:, ::1] out = result
    cdef double slack = TRANSIENT_SLACK_CYCLES if transient else LASTING_SLACK_CYCLES, start, stop, period
    cdef Py_ssize_t k, index, count = 0
    cdef const Window* window
    cdef Placed* finding
    cdef bint opens, begins, ends
    for k in range(found.shape[0]):
        if not 0 <= found[k, 0] < windows.shape[0]:
            raise IndexError("a finding lies outside the windows")
        index = <Py_ssize_t>found[k, 0]
        finding = <Placed*>&out[count, 0]
        window = <const Window*>&windows[index, 0]
        start = found[k, 1]
        stop = min(found[k, 2], window.recorded)
        period = CYCLE * window.step
        begins = window.first and start < slack
        ends = window.last and stop > window.recorded - slack
        if transient and not window.first and is_scrap(start, stop):
            continue
        if transient and not window.last and is_scrap(CYCLES - stop, CYCLES - start):
            continue
        if spike and (begins or ends) and stop - start < 1:  # Cut short, it may as well be a step.
            continue
        if transient and found[k, 3] <= least:  # It has no hysteresis.
            continue
        opens = opening[index] and found[k, 3] > least
        start = max(window.start + start * period, window.since)
        stop = window.start + stop * period
        finding[0] = Placed(
            kind, window.channel, start, stop, start if opens else INFINITY, (begins and opens) or ends,
            found[k, 3], found[k, 4], found[k, 5] / period, found[k, 6],
        )
        if start < stop:
            count += 1
    return result[:count]


cdef inline bint outweighs(const Placed* one, const Placed* other) noexcept nogil:
    """A total order, so that the result does not depend on which came first."""
    if (one.opened < INFINITY) != (other.opened < INFINITY):
        return one.opened < INFINITY
    return one.weight > other.weight or (one.weight == other.weight and one.size > other.size)


def join(const double[:, ::1] findings, const double[::1] pauses):
    """Join findings, sorted by kind and start, that are no further apart than their kind's pause.

    Each episode becomes a row for each of its channels: its weightiest finding, with the episode's span.
    """
    if findings.shape[1] != PLACED_COLUMNS:
        raise ValueError("these are no findings")
    result = np.empty((findings.shape[0], <Py_ssize_t>PLACED_COLUMNS))
    if not findings.shape[0]:
        return result
    cdef double[:, ::1] out = result
    cdef const Placed* rows = <const Placed*>&findings[0, 0]
    cdef Placed* joined = <Placed*>&out[0, 0]
    cdef Py_ssize_t k = 0, i, first, count = 0
    cdef Placed whole
    cdef double pause
    while k < findings.shape[0]:
        whole = rows[k]
        first = count
        pause = pauses[<Py_ssize_t>whole.kind] if 0 <= whole.kind < pauses.shape[0] else NAN
        if not whole.start <= whole.end + pause:
            raise ValueError("a finding has no kind, or no span")
        while k < findings.shape[0] and rows[k].kind == whole.kind and rows[k].start <= whole.end + pause:
            whole.end = max(whole.end, rows[k].end)
            whole.opened = min(whole.opened, rows[k].opened)
            whole.truncated = max(whole.truncated, rows[k].truncated)
            whole.excess = max(whole.excess, rows[k].excess)
            i = first
            while i < count and joined[i].channel != rows[k].channel:
                i += 1
            if i == count or outweighs(rows + k, joined + i):
                joined[i] = rows[k]
            count = max(count, i + 1)
            k += 1
        for i in range(first, count):
            joined[i].start = whole.start
            joined[i].end = whole.end
            joined[i].excess = whole.excess
            joined[i].truncated = whole.truncated
            if joined[i].opened < INFINITY:
                joined[i].opened = whole.opened
    return result[:count]
