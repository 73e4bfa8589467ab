"""When something happens on a circuit: its voltage is beyond a threshold, or it or its current steps."""

from libc.math cimport fabs, fmax

from pqdcore._kernels.metering.cycle cimport MAX_PHASES, Cycle, fundamental_square, is_valid, require_cycles

cdef double MIN_STEP = 0.25  # of the highest current before; a load wanders by less in two cycles
cdef double MIN_PURITY = 0.6  # of a current's power is its fundamental's, unless it is only noise,
cdef double MIN_SURGE = 4  # or has risen this many times, as inrush does.
cdef double SAME_ONSET = 1.25  # cycles; a threshold that is crossed later begins a stretch of its own


cdef enum:
    BACK = 4  # half cycles to the values that a step is measured from, which do not overlap it


cdef struct Limits:
    double sag
    double swell
    double hysteresis
    double step


cdef struct State:
    Cycle currents[BACK][MAX_PHASES]
    double levels[BACK][MAX_PHASES]
    Py_ssize_t count
    bint beyond  # a threshold
    bint busy
    bint faint
    double start
    double end


def new_state():
    return bytearray(sizeof(State))


cdef inline bint is_beyond(const Cycle* row, Py_ssize_t phases, double low, double high) noexcept:
    cdef Py_ssize_t c
    for c in range(phases):
        if row[c].rms < low or row[c].rms > high:
            return True
    return False


cdef inline bint is_wave(const Cycle* cycle) noexcept:
    return fundamental_square(cycle) > MIN_PURITY * cycle.rms * cycle.rms


cdef inline bint steps(const Cycle* before, const Cycle* now, Py_ssize_t count) noexcept:
    cdef double level = 0, real, imag
    cdef Py_ssize_t c
    for c in range(count):
        level = fmax(level, before[c].rms)
    for c in range(count):
        real, imag = now[c].real - before[c].real, now[c].imag - before[c].imag
        if is_valid(before + c) and real * real + imag * imag > MIN_STEP * MIN_STEP * level * level:
            if is_wave(before + c) or is_wave(now + c) or now[c].rms > MIN_SURGE * level:
                return True
    return False


def follow(bytearray memory, const double[:, :, ::1] cycles, Py_ssize_t phases, Limits limits):
    """The stretches in which these cycles are disturbed, as (start, end, faint). Places are in samples.

    In a faint one, only the voltage steps. The last may go on in the next call.
    """
    require_cycles(cycles, phases)
    if len(memory) != sizeof(State):
        raise ValueError("this is no state of the trigger kernel")
    cdef State* state = <State*><char*>memory
    cdef Py_ssize_t k, c, slot, currents = min(cycles.shape[1] - phases, <Py_ssize_t>MAX_PHASES)
    cdef const Cycle* row
    cdef double margin
    cdef bint crosses, clear, faint, anew
    cdef list found = []
    for k in range(cycles.shape[0]):
        row, slot = <const Cycle*>&cycles[k, 0, 0], state.count % BACK
        margin, crosses = limits.hysteresis if state.beyond else 0, not state.beyond
        state.beyond = is_beyond(row, phases, limits.sag + margin, limits.swell - margin)
        clear = state.beyond or (state.count >= BACK and steps(state.currents[slot], row + phases, currents))
        faint = False
        for c in range(phases):
            faint |= state.count >= BACK and fabs(row[c].rms - state.levels[slot][c]) > limits.step
            state.levels[slot][c] = row[c].rms
        for c in range(currents):
            state.currents[slot][c] = row[phases + c]
        crosses &= state.beyond and row.start > state.start + SAME_ONSET * row.period
        anew = not state.busy or crosses or clear == state.faint
        if state.busy and (anew or not (clear or faint)):
            found.append((state.start, state.end, state.faint))
        if anew:
            state.start, state.faint = row.start, not clear
        state.end, state.busy, state.count = row.start + row.period / 2, clear or faint, state.count + 1
    return [*found, (state.start, state.end, state.faint)] if state.busy else found
