"""Sags, swells and interruptions of up to three phases, from the meter's Urms(1/2).

A drop lasts from the first crossing of the sag threshold to recovery. If all phases fall below the
interruption threshold meanwhile, it is an outage, except where the line carries power-frequency voltage:
those parts are sags. So its events leave no hole, and a dead line's ringing makes no new ones.
"""

from libc.math cimport INFINITY, NAN, fabs, fmax, fmin, isnan

from pqdcore._kernels.metering.cycle cimport (
    MAX_PHASES, Cycle, end_of, fundamental_square, is_valid, require_cycles, second_half_square,
)

# What makes two successive cycles power-frequency voltage:
cdef double MIN_PURITY = 0.6  # the fundamental's share of the power; a fault's DC offset takes up to a third
cdef double MAX_SLIP_RADIANS = 0.15  # in half a cycle, which is 2.4 Hz; a tripped line rings further off
cdef double MIN_POWER_RATIO = 0.5  # from one to the other; below it, the line was switched in between


cdef enum:
    SAG
    SWELL
    INTERRUPTION


cdef enum:
    MIN_HOLDS = 2  # such pairs in a row; one may come from poles that open in turn, or by chance


cdef struct Span:
    bint open
    bint truncated
    double start
    double worst[MAX_PHASES]  # NaN until a value comes
    double peak
    bint clipped


cdef struct Limits:
    double sag
    double swell
    double interruption
    double hysteresis


cdef struct State:
    Cycle older[MAX_PHASES]
    Cycle last[MAX_PHASES]
    Cycle now[MAX_PHASES]  # is judged once the next has come
    bint begun
    Span swell
    Span sag
    Span outage
    bint dead  # All phases are below the interruption threshold.
    Py_ssize_t rows  # of the sag
    Py_ssize_t holds[MAX_PHASES]
    bint supplied  # The sag has shown power-frequency voltage.
    double supplied_to  # where that voltage last showed
    Span unsure  # the sag's values since then


cdef struct Row:
    # The cycles being judged, with those around them.
    const Cycle* older
    const Cycle* last
    const Cycle* now
    const Cycle* next
    Py_ssize_t phases
    Limits limits


def new_state():
    return bytearray(sizeof(State))


cdef inline bint beyond(double value, double limit, double sign) noexcept:
    return sign * (value - limit) > 0


cdef inline bint any_beyond(const Row* row, double limit, double sign) noexcept:
    cdef Py_ssize_t c
    for c in range(row.phases):
        if beyond(row.now[c].rms, limit, sign):
            return True
    return False


cdef inline double peak_of(const Cycle* cycles, Py_ssize_t phases) noexcept:
    cdef double peak = 0
    cdef Py_ssize_t c
    for c in range(phases):
        peak = fmax(peak, cycles[c].peak)
    return peak


cdef inline void note(Span* span, const Cycle* cycles, Py_ssize_t phases, double sign) noexcept:
    cdef Py_ssize_t c
    for c in range(phases):
        span.worst[c] = sign * fmax(sign * span.worst[c], sign * cycles[c].rms)
        span.clipped |= sign > 0 and cycles[c].clipped > 0
    span.peak = fmax(span.peak, peak_of(cycles, phases))


cdef inline void absorb(Span* span, const Span* other) noexcept:
    cdef Py_ssize_t c
    for c in range(MAX_PHASES):
        span.worst[c] = fmin(span.worst[c], other.worst[c])
    span.peak = fmax(span.peak, other.peak)


cdef inline Span span_from(double start, double peak) noexcept:
    cdef Span span
    span.open = True
    span.truncated = False
    span.start = start
    span.peak = peak
    span.clipped = False
    span.worst[:] = [NAN, NAN, NAN]
    return span


cdef inline double depth_into(const Cycle* cycle, double outside, double inside, double sign) noexcept:
    """How much of a cycle an event takes up, in samples, by its energy. The levels are mean squares."""
    cdef double worst = sign * fmax(sign * inside, sign * cycle.rms * cycle.rms)
    worst = sign * fmax(sign * worst, fmax(sign * cycle.half * cycle.half, sign * second_half_square(cycle)))
    return cycle.period * fmax(0, fmin(1, (cycle.rms * cycle.rms - outside) / (worst - outside)))


cdef Span crossing(const Row* row, double limit, double sign) noexcept:
    """An event that begins where the first phase stepped beyond the limit."""
    cdef Span span = span_from(INFINITY, peak_of(row.last, row.phases))
    cdef const Cycle* cycle
    cdef double before, taken
    cdef Py_ssize_t c
    for c in range(row.phases):
        cycle = row.now + c
        if not beyond(cycle.rms, limit, sign):
            continue
        if is_valid(row.last + c) or not beyond(cycle.half, limit, sign):
            before = row.last[c].half if is_valid(row.last + c) else cycle.half
            taken = depth_into(cycle, before * before, second_half_square(row.next + c), sign)
        else:
            taken = cycle.period
            span.truncated = True
        span.start = min(span.start, cycle.start + (cycle.period - taken))
    return span


cdef double recovery(const Row* row, Span* span, double limit, double sign) noexcept:
    """Where the last phase came back within the limit, or went missing."""
    cdef double end = NAN, cut = NAN, inside
    cdef const Cycle* cycle
    cdef Py_ssize_t c
    for c in range(row.phases):
        cycle = row.last + c
        if beyond(cycle.rms, limit, sign) and is_valid(row.now + c):
            inside = row.older[c].half * row.older[c].half
            end = fmax(end, cycle.start + depth_into(cycle, second_half_square(row.now + c), inside, sign))
        elif beyond(cycle.rms, limit, sign):
            cut = fmax(cut, end_of(cycle))
            span.truncated = True
    span.peak = fmax(span.peak, peak_of(row.now, row.phases))
    if cut > span.start:  # However brief that makes it, it does not outlast its samples.
        return fmax(end, cut)
    # No phase was beyond if it was an outage that only its ringing kept open.
    return max(row.now.start if isnan(end) else end, span.start + row.now.period / 2)


cdef int deliver(list events, int kind, Span* span, double end, Py_ssize_t phases) except -1:
    span.open = False
    worst = [span.worst[c] for c in range(phases)]
    events.append((kind, span.start, end, span.truncated, worst, span.peak, span.clipped))
    return 0


cdef inline bint is_mains(const Cycle* cycle, double least) noexcept:
    return fundamental_square(cycle) > max(least * least, MIN_PURITY * cycle.rms * cycle.rms)


cdef inline bint holds(const Cycle* before, const Cycle* after, double least) noexcept:
    """Whether a phase carries power-frequency voltage through two successive cycles."""
    cdef double along = after.real * before.real + after.imag * before.imag
    cdef double across = after.imag * before.real - after.real * before.imag
    cdef double ratio = fundamental_square(after) / fundamental_square(before)
    return (
        is_mains(before, least) and is_mains(after, least)
        and fabs(across) < MAX_SLIP_RADIANS * along and MIN_POWER_RATIO < ratio < 1 / MIN_POWER_RATIO
    )


cdef int follow_swell(State* state, const Row* row, list events) except -1:
    cdef double back = row.limits.swell - row.limits.hysteresis
    if not state.swell.open and any_beyond(row, row.limits.swell, 1):
        state.swell = crossing(row, row.limits.swell, 1)
    if state.swell.open and any_beyond(row, back, 1):
        note(&state.swell, row.now, row.phases, 1)
    elif state.swell.open:
        deliver(events, SWELL, &state.swell, recovery(row, &state.swell, back, 1), row.phases)
    return 0


cdef bint is_dead(const State* state, const Row* row) noexcept:
    """It takes every phase to begin an outage, but one that goes missing does not end it."""
    cdef double limit = row.limits.interruption + (row.limits.hysteresis if state.dead else 0)
    cdef Py_ssize_t c, low = 0, valid = 0
    for c in range(row.phases):
        low += row.now[c].rms < limit
        valid += is_valid(row.now + c)
    return low == row.phases or (state.dead and 0 < low == valid)


cdef bint is_low(const State* state, const Row* row) noexcept:
    """Whether a drop goes on. Only power-frequency voltage ends an outage."""
    cdef Py_ssize_t c
    if state.outage.open:
        for c in range(row.phases):
            if is_valid(row.now + c) and not is_mains(row.now + c, row.limits.interruption):
                return True
    return any_beyond(row, row.limits.sag + row.limits.hysteresis, -1)


cdef void begin_sag(State* state, Span span) noexcept:
    state.sag = span
    state.unsure = span_from(span.start, 0)
    state.rows = 0
    state.supplied = False
    state.holds[:] = [0, 0, 0]


cdef int extend_sag(State* state, const Row* row, list events) except -1:
    """Values count once two holds follow them, since the last before an outage reach into it."""
    cdef Py_ssize_t c, most = 0
    for c in range(row.phases):
        if state.rows and holds(row.last + c, row.now + c, row.limits.interruption):
            state.holds[c] += 1
        else:
            state.holds[c] = 0
        most = max(most, state.holds[c])
    if state.rows >= 2:
        note(&state.unsure, row.older, row.phases, -1)
    state.rows += 1
    if most < MIN_HOLDS:
        return 0
    if state.outage.open:  # The line is supplied again, and what came before was the outage's.
        absorb(&state.outage, &state.unsure)
        state.unsure = state.sag = span_from(max(row.older[0].start, state.sag.start), 0)
        deliver(events, INTERRUPTION, &state.outage, state.sag.start, row.phases)
    if most == MIN_HOLDS:
        note(&state.unsure, row.last, row.phases, -1)
    absorb(&state.sag, &state.unsure)
    state.sag.peak = fmax(state.sag.peak, peak_of(row.now, row.phases))
    state.supplied = True
    state.supplied_to = row.now.start + row.now.period
    state.unsure = span_from(state.supplied_to, 0)
    return 0


cdef void note_last_rows(State* state, const Row* row) noexcept:
    if state.rows >= 2:
        note(&state.unsure, row.older, row.phases, -1)
    if state.rows >= 1:
        note(&state.unsure, row.last, row.phases, -1)


cdef int begin_outage(State* state, const Row* row, list events) except -1:
    """It began when the power-frequency voltage ended. A fall that held no such voltage is all its edge."""
    cdef double start = min(state.supplied_to, row.now.start)
    note_last_rows(state, row)
    if state.supplied:
        deliver(events, SAG, &state.sag, start, row.phases)
        state.outage = span_from(start, 0)
    elif not state.outage.open:
        state.outage = state.sag
    absorb(&state.outage, &state.unsure)
    state.sag.open = False
    return 0


cdef int end_drop(State* state, const Row* row, list events) except -1:
    cdef Span* span = &state.outage if state.outage.open else &state.sag
    cdef double end = recovery(row, span, row.limits.sag + row.limits.hysteresis, -1)
    if state.sag.open:
        note_last_rows(state, row)
        absorb(span, &state.unsure)
    deliver(events, INTERRUPTION if state.outage.open else SAG, span, end, row.phases)
    state.sag.open = state.dead = False
    return 0


cdef int follow_drop(State* state, const Row* row, list events) except -1:
    if not (state.sag.open or state.outage.open):
        if not any_beyond(row, row.limits.sag, -1):
            return 0
        begin_sag(state, crossing(row, row.limits.sag, -1))
    elif not is_low(state, row):
        return end_drop(state, row, events)
    state.dead = is_dead(state, row)
    if state.dead:
        if state.sag.open:
            begin_outage(state, row, events)
        note(&state.outage, row.now, row.phases, -1)
        return 0
    if not state.sag.open:
        begin_sag(state, span_from(row.now.start, 0))
    return extend_sag(state, row, events)


cdef inline Cycle missing(const Cycle* like) noexcept:
    cdef Cycle cycle = like[0]
    cycle.rms = cycle.half = cycle.peak = NAN
    return cycle


cdef int step(State* state, const Cycle* newest, Py_ssize_t phases, Limits limits, list events) except -1:
    cdef Row row = Row(&state.older[0], &state.last[0], &state.now[0], newest, phases, limits)
    cdef Py_ssize_t c
    if not state.begun:
        for c in range(phases):
            state.older[c] = state.last[c] = state.now[c] = missing(newest + c)
    follow_drop(state, &row, events)
    follow_swell(state, &row, events)
    for c in range(phases):
        state.older[c] = state.last[c]
        state.last[c] = state.now[c]
        state.now[c] = newest[c]
    state.begun = True
    return 0


cdef State* state_in(bytearray memory) except NULL:
    if len(memory) != sizeof(State):
        raise ValueError("this is no state of the RMS kernel")
    return <State*><char*>memory


def follow(bytearray memory, const double[:, :, ::1] cycles, Py_ssize_t phases, Limits limits):
    """The events that end here: kind, start, end, truncated, each phase's worst, peak, clipped."""
    cdef State* state = state_in(memory)
    cdef list events = []
    cdef Py_ssize_t k
    require_cycles(cycles, phases)
    for k in range(cycles.shape[0]):
        step(state, <const Cycle*>&cycles[k, 0, 0], phases, limits, events)
    return events


def cut_short(bytearray memory, Py_ssize_t phases, Limits limits):
    """The events that would end if the data stopped now. The state stays as it is."""
    cdef State state = state_in(memory)[0]
    cdef Cycle none[MAX_PHASES]
    cdef list events = []
    cdef Py_ssize_t c
    phases = min(phases, <Py_ssize_t>MAX_PHASES)
    for c in range(phases):
        none[c] = missing(state.now + c)
    for _ in range(2):
        step(&state, none, phases, limits, events)
    return events


def marks(bytearray memory):
    """The places at which events that are not yet delivered may turn out to begin or end."""
    cdef State* state = state_in(memory)
    cdef list found = [state.swell.start] if state.swell.open else []
    if state.outage.open:
        found.append(state.outage.start)
    if state.sag.open:
        found.append(state.sag.start)
    if state.sag.open and state.supplied:
        found.append(state.supplied_to)
    return found
