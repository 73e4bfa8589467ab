"""Rapid voltage changes of IEC 61000-4-30, from the meter's Urms(1/2)."""

from libc.math cimport fabs

from pqdcore._kernels.metering.cycle cimport MAX_PHASES, Cycle, is_valid, require_cycles


cdef enum:
    MOST_VALUES = 120  # a second of half cycles


cdef struct Limits:
    double rapid_change
    double rapid_hysteresis
    double sag
    double swell


cdef struct Spread:
    double mean
    double lowest
    double highest


cdef struct State:
    Spread spreads[MAX_PHASES]  # of the values
    double values[MAX_PHASES][MOST_VALUES]
    double times[MOST_VALUES]
    Py_ssize_t count  # since the last gap
    bint steady
    bint changing
    bint spoilt  # The change holds a sag or a swell.
    Py_ssize_t held  # values that must yet pass before it can be steady
    double start
    double before[MAX_PHASES]  # the last steady means
    double greatest[MAX_PHASES]


def new_state():
    return bytearray(sizeof(State))


cdef inline void add(double* values, Py_ssize_t count, Py_ssize_t size, double new, Spread* spread) noexcept:
    """Put a value in place of the oldest. All are read again only when that one was an extreme."""
    cdef Py_ssize_t n, place = count % size
    cdef double old = values[place]
    cdef bint was_extreme = (old == spread.lowest and new > old) or (old == spread.highest and new < old)
    values[place] = new
    if count < size - 1:
        return
    if was_extreme or place == size - 1:  # This also keeps rounding from building up in the mean.
        spread[0] = Spread(0, new, new)
        for n in range(size):
            spread.mean += values[n]
            spread.lowest = min(spread.lowest, values[n])
            spread.highest = max(spread.highest, values[n])
        spread.mean /= size
    else:
        spread.mean += (new - old) / size
        spread.lowest = min(spread.lowest, new)
        spread.highest = max(spread.highest, new)


cdef int judge(
    State* state, const Cycle* row, Py_ssize_t phases, Py_ssize_t size, Limits limits, list found
) except -1:
    cdef double band = limits.rapid_change - (limits.rapid_hysteresis if state.changing else 0)
    cdef const Spread* spreads = state.spreads
    cdef bint steady = True, beyond = False
    cdef Py_ssize_t c
    for c in range(phases):
        steady &= max(spreads[c].highest - spreads[c].mean, spreads[c].mean - spreads[c].lowest) <= band
        beyond |= spreads[c].lowest < limits.sag or spreads[c].highest > limits.swell
    if state.steady and not steady:
        state.changing = True
        state.spoilt = False
        state.held = size
        state.start = row.start + row.period / 2
        state.greatest[:] = [0, 0, 0]
    state.steady = steady and state.held <= 0
    if state.changing:
        state.spoilt |= beyond
        state.held -= 1
        for c in range(phases):
            state.greatest[c] = max(state.greatest[c], fabs(row[c].rms - state.before[c]))
    if state.changing and state.steady:
        state.changing = False
        if not state.spoilt:
            greatest = [state.greatest[c] for c in range(phases)]
            lasting = [spreads[c].mean - state.before[c] for c in range(phases)]
            found.append((state.start, max(state.start, state.times[state.count % size]), greatest, lasting))
    if state.steady:
        for c in range(phases):
            state.before[c] = spreads[c].mean
    return 0


def follow(
    bytearray memory, const double[:, :, ::1] cycles, Py_ssize_t phases, Py_ssize_t size, Limits limits
):
    """The changes that end here: start, end, and each phase's greatest and lasting change.

    The voltage is steady while its last `size` values lie near their mean. A gap ends a change unreported.
    """
    require_cycles(cycles, phases)
    if len(memory) != sizeof(State) or not 0 < size <= MOST_VALUES:
        raise ValueError("this is no state of the rapid-change kernel, or no size for it")
    cdef State* state = <State*><char*>memory
    cdef const Cycle* row
    cdef list found = []
    cdef Py_ssize_t k, c
    for k in range(cycles.shape[0]):
        row = <const Cycle*>&cycles[k, 0, 0]
        state.times[state.count % size] = row.start + row.period / 2
        for c in range(phases):
            add(state.values[c], state.count, size, row[c].rms, state.spreads + c)
        state.count += 1
        for c in range(phases):
            if not is_valid(row + c):
                state.count = state.held = state.steady = state.changing = 0
        if state.count >= size:
            judge(state, row, phases, size, limits, found)
    return found
