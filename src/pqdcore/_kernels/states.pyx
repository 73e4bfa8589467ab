"""Steady states: when the phasors of a circuit change, and what they are between two changes.

One test finds a change, both while a stream is watched and when an incident is cut into its states.
"""

from libc.math cimport INFINITY, atan2, fabs, sqrt

from pqdcore._kernels.memory cimport aligned, scratch
from pqdcore._kernels.metering.cycle cimport MAX_PHASES, Cycle, is_valid, require_cycles
from pqdcore._kernels.row cimport (
    Phasor, Row, distance, negative_sequence, positive_sequence, rows_of, size_of, zero_sequence,
)

cdef double NOISE_RATIO = 4  # White noise moves this many times its mean in one row out of 300,000.
cdef double NOISE_RATE = 1.0 / 32  # The noise is learnt over a third of a second, so a step hardly raises it.
cdef double MAX_NOISE_DROP = 10  # No noise is ever this much under its mean. So a fault is soon forgotten.
cdef double DEAD_SQUARE_PU = 0.01  # Voltages far below a tenth of the nominal have no angle to go by.
cdef double CURRENT_WEIGHT = 3  # A current times a change better than a voltage, which may ring after a trip.
cdef double SAME_ONSET_CYCLES = 1.25  # A threshold that is crossed later than this marks a new onset.


cdef enum:
    BACK = 4  # A step lies wholly between two rows that are this many half cycles apart.
    MAX_MIDDLE = 10  # The middle of a long state is taken at this row, before its angles have drifted.


cdef struct Limits:
    double sag
    double swell
    double hysteresis
    double voltage_step  # per unit
    double current_step  # as a share of the current
    double wave  # the least ratio of a current's fundamental to its distortion


cdef struct Gauge:
    # It follows the voltages, or the currents of one bay.
    Phasor recent[BACK][MAX_PHASES]
    double levels[BACK]
    Py_ssize_t count
    double noise
    double residual  # the size of the phasors' sum, as it has lately been


cdef inline Phasor turn_since(const Gauge* voltages, const Phasor* now, Py_ssize_t back) noexcept nogil:
    """The unit phasor by which the voltages have turned together, in so many half cycles.

    An error of frequency turns every channel alike, and that is no change.
    """
    cdef const Phasor* old = voltages.recent[(voltages.count + BACK - back) % BACK]
    cdef Phasor turn = Phasor(DEAD_SQUARE_PU, 0)
    cdef Py_ssize_t c
    if voltages.count:
        for c in range(MAX_PHASES):
            turn.real += now[c].real * old[c].real + now[c].imag * old[c].imag
            turn.imag += now[c].imag * old[c].real - now[c].real * old[c].imag
    cdef double size = size_of(turn)
    return Phasor(turn.real / size, turn.imag / size) if size > 0 else Phasor(1, 0)


cdef inline double moved_square(Phasor now, Phasor old, Phasor turn) noexcept nogil:
    old = Phasor(old.real * turn.real - old.imag * turn.imag, old.real * turn.imag + old.imag * turn.real)
    return (now.real - old.real) ** 2 + (now.imag - old.imag) ** 2


cdef bint changes(
    Gauge* gauge, const Phasor* now, const Phasor* turns, double level, double step
) noexcept nogil:
    """Whether three phasors have moved in one cycle or in two, by more than both their noise and a `step`.

    The step is a share of their `level`, before or after. Inputs that hold only noise have no level.
    """
    cdef Py_ssize_t c, oldest = gauge.count % BACK, middle = (gauge.count + BACK // 2) % BACK
    cdef Py_ssize_t row
    if not gauge.count:
        for row in range(BACK):
            gauge.levels[row] = level
            for c in range(MAX_PHASES):
                gauge.recent[row][c] = now[c]
    cdef double most = 0, floor = step * max(level, gauge.levels[oldest], gauge.levels[middle])
    for c in range(MAX_PHASES):
        most = max(most, moved_square(now[c], gauge.recent[middle][c], turns[0]))
        most = max(most, moved_square(now[c], gauge.recent[oldest][c], turns[1]))
        gauge.recent[oldest][c] = now[c]
    most = sqrt(most)
    cdef double limit = max(floor, NOISE_RATIO * gauge.noise)
    gauge.noise += NOISE_RATE * ((min(most, limit) if floor else most) - gauge.noise)
    gauge.noise = min(gauge.noise, MAX_NOISE_DROP * most)
    gauge.levels[oldest] = level
    gauge.count += 1
    return floor > 0 and most > limit


cdef bint creeps(Gauge* gauge, const Phasor* now, double step, bint has_changed) noexcept nogil:
    """Whether the sum of three currents has grown by a `step`, too slowly to be a change. A tree's does."""
    cdef double residual = 3 * size_of(zero_sequence(now))
    cdef bint has_crept = gauge.count > 1 and residual - gauge.residual > step > 0
    if has_changed or has_crept or gauge.count == 1:
        gauge.residual = residual
    gauge.residual += NOISE_RATE * (residual - gauge.residual)
    return has_crept


cdef bint voltages_change(
    Gauge* gauge, const Phasor* now, Phasor* turns, const Limits* limits
) noexcept nogil:
    """It fills in the two `turns`, for the currents of the same row."""
    turns[0] = turn_since(gauge, now, BACK // 2)
    turns[1] = turn_since(gauge, now, BACK)
    return changes(gauge, now, turns, 1, limits.voltage_step)


cdef inline double wave_level(const Phasor* currents, const double* distortion, double wave) noexcept nogil:
    """The greatest of three currents, among those that are waves and not only noise."""
    cdef Py_ssize_t c
    cdef double size, level = 0
    for c in range(MAX_PHASES):
        size = size_of(currents[c])
        if size > wave * distortion[c]:
            level = max(level, size)
    return level


# Watching a stream.


cdef struct Watch:
    bint beyond  # The voltage is beyond a threshold.
    bint busy
    double start
    double end


cdef struct Set:
    Py_ssize_t count
    Py_ssize_t channels[MAX_PHASES]


def new_watch(Py_ssize_t sets):
    return bytearray(sizeof(Watch) + sets * sizeof(Gauge))


cdef bint set_changes(
    Gauge* gauge, const Cycle* row, const Set* own, bint is_bay, Phasor* turns, const Limits* limits
) noexcept:
    cdef Phasor now[MAX_PHASES]
    cdef double distortion[MAX_PHASES]
    cdef const Cycle* cycle
    cdef Py_ssize_t c
    for c in range(MAX_PHASES):
        cycle = row + own.channels[min(c, own.count - 1)]
        if not is_valid(cycle):
            gauge.count = 0  # What happened in a gap is not known.
            return False
        now[c] = Phasor(cycle.real, cycle.imag)
        distortion[c] = cycle.distortion
    if not is_bay:
        return voltages_change(gauge, now, turns, limits)
    cdef double level = wave_level(now, distortion, limits.wave)
    cdef bint has_changed = changes(gauge, now, turns, level, limits.current_step)
    cdef double step = max(limits.current_step * level, NOISE_RATIO * gauge.noise) if level else 0
    return (own.count == MAX_PHASES and creeps(gauge, now, step, has_changed)) or has_changed


cdef bint is_beyond(const Cycle* row, Py_ssize_t phases, bint was, const Limits* limits) noexcept:
    cdef Py_ssize_t c
    cdef double margin = limits.hysteresis if was else 0
    for c in range(phases):
        if row[c].rms < limits.sag + margin or row[c].rms > limits.swell - margin:
            return True
        if was and not is_valid(row + c):
            return True
    return False


def watch(bytearray memory, const double[:, :, ::1] cycles, sets, Limits limits):
    """The marks in these cycles: where a set of channels changes, or the voltage crosses a threshold.

    The first of the `sets` is the voltages, and the others are bays. A mark is its start and its end, in
    samples, and whether the voltage is then beyond a threshold. The last may go on in the next call.
    """
    cdef Py_ssize_t k, s, c, count = len(sets), phases = len(sets[0])
    require_cycles(cycles, phases)
    if len(memory) != sizeof(Watch) + count * sizeof(Gauge):
        raise ValueError("this is no memory of a watch over these sets")
    storage = scratch(count * sizeof(Set))
    cdef Set* own = <Set*>aligned(storage)
    for s in range(count):
        own[s].count = len(sets[s])
        if not 0 < own[s].count <= MAX_PHASES or not 0 <= min(sets[s]) <= max(sets[s]) < cycles.shape[1]:
            raise ValueError("a set is not one to three of the cycles' channels")
        for c in range(own[s].count):
            own[s].channels[c] = sets[s][c]
    cdef Watch* state = <Watch*><char*>memory
    cdef Gauge* gauges = <Gauge*>(state + 1)
    cdef const Cycle* row
    cdef Phasor turns[2]
    cdef bint beyond, busy, anew
    cdef list marks = []
    for k in range(cycles.shape[0]):
        row = <const Cycle*>&cycles[k, 0, 0]
        beyond = is_beyond(row, phases, state.beyond, &limits)
        busy = beyond != state.beyond
        anew = busy and beyond and row.start > state.start + SAME_ONSET_CYCLES * row.period
        busy |= set_changes(gauges, row, own, False, turns, &limits)
        for s in range(1, count):
            if gauges[0].count:
                busy |= set_changes(gauges + s, row, own + s, True, turns, &limits)
            else:  # Without the voltages, the turn of the currents is not known.
                gauges[s].count = 0
        if state.busy and (anew or not busy):
            marks.append((state.start, state.end, state.beyond))
        if anew or not state.busy:
            state.start = row.start
        state.end = row.start + row.period / 2
        state.beyond = beyond
        state.busy = busy
    if state.busy:
        marks.append((state.start, state.end, state.beyond))
    return marks


# Cutting an incident into states.


cdef double gap_between(const Row* one, const Row* other, Py_ssize_t channel, double amps) noexcept nogil:
    """How far a channel moves: a voltage per unit, and a current as a share of `amps`."""
    if channel < MAX_PHASES:
        return distance(one.voltages[channel], other.voltages[channel])
    return distance(one.currents[channel - MAX_PHASES], other.currents[channel - MAX_PHASES]) / amps


cdef Py_ssize_t widest(const Row* one, const Row* other, Py_ssize_t channels, double amps) noexcept nogil:
    cdef Py_ssize_t c, best = 0
    for c in range(1, channels):
        if gap_between(one, other, c, amps) > gap_between(one, other, best, amps):
            best = c
    return best


cdef double place_of_edge(const Row* rows, Py_ssize_t span, Py_ssize_t c, double period) noexcept nogil:
    """Each row between the first and row `span` is a mixture of those two, by its share of the time."""
    cdef Py_ssize_t k
    cdef Phasor old = (<const Phasor*>rows[0].voltages)[c], new = (<const Phasor*>rows[span].voltages)[c], now
    cdef double share, place = (rows[0].starts[c] + rows[1].starts[c] + period) / 2
    cdef double square = distance(old, new) ** 2
    for k in range(1, span):
        now = (<const Phasor*>rows[k].voltages)[c]
        share = (now.real - new.real) * (old.real - new.real) + (now.imag - new.imag) * (old.imag - new.imag)
        share = min(max(share / square, 0), 1) if square > 0 else 0.5
        place += share * (rows[k + 1].starts[c] - rows[k - 1].starts[c]) / 2
    return place


def edges(const double[:, ::1] table, double period, Limits limits):
    """The place of each change, in samples, and its size. A change is where the phasors move fastest."""
    cdef const Row* rows = rows_of(table, 0)
    cdef Py_ssize_t k, c, first, last, count = table.shape[0]
    storage = scratch(2 * sizeof(Gauge) + 2 * (count + BACK) * sizeof(double))
    cdef Gauge* gauges = <Gauge*>aligned(storage)
    cdef double* speed = <double*>(gauges + 2)
    cdef double* changed = speed + count + BACK
    cdef double level, amps = 0
    cdef Phasor turns[2]
    for k in range(count):
        level = wave_level(<const Phasor*>rows[k].currents, <const double*>rows[k].distortion, limits.wave)
        amps = max(amps, level)
        changed[k] = voltages_change(gauges, <const Phasor*>rows[k].voltages, turns, &limits)
        changed[k] += changes(gauges + 1, <const Phasor*>rows[k].currents, turns, level, limits.current_step)
    amps /= CURRENT_WEIGHT
    cdef Py_ssize_t channels = 2 * MAX_PHASES if amps else MAX_PHASES
    for k in range(1, count - 1):
        c = widest(rows + k - 1, rows + k + 1, channels, amps)
        speed[k] = gap_between(rows + k - 1, rows + k + 1, c, amps)
    cdef list found = []
    for k in range(1, count - 1):
        if speed[k - 1] <= speed[k] > speed[k + 1] and changed[k + 1] and changed[min(k + 2, count - 1)]:
            first = k - 2 if k > 1 and speed[k - 2] <= speed[k - 1] else k - 1
            last = k + 2 if k + 2 < count and speed[k + 2] <= speed[k + 1] else k + 1
            c = widest(rows + first, rows + last, channels, amps)
            found.append((place_of_edge(rows + first, last - first, c, period), speed[k]))
    return found


cdef list mean_phasors(const Row* rows, Py_ssize_t count):
    """The voltages and then the currents. The ends count half, which cancels a decaying DC."""
    cdef Py_ssize_t k, c
    cdef double weight, real, imag
    cdef list phasors = []
    for c in range(2 * MAX_PHASES):
        real = imag = 0
        for k in range(count):
            weight = (0.5 if k == 0 or k == count - 1 else 1) / (count - 1) if count > 1 else 1
            real += weight * (<const Phasor*>rows[k].voltages)[c].real
            imag += weight * (<const Phasor*>rows[k].voltages)[c].imag
        phasors.append(complex(real, imag))
    return phasors


cdef double turn_of(const Row* was) noexcept nogil:
    """By how much the positive sequence turns from this row to the next, in radians."""
    cdef Phasor old = positive_sequence(<const Phasor*>was[0].voltages)
    cdef Phasor new = positive_sequence(<const Phasor*>was[1].voltages)
    return atan2(new.imag * old.real - new.real * old.imag, new.real * old.real + new.imag * old.imag)


def describe(const double[:, ::1] table, Py_ssize_t first, Py_ssize_t stop):
    """What the rows from `first` to `stop` hold, in the order of `Plateau` in diagnose/states.py."""
    cdef const Row* rows = rows_of(table, first) + first
    cdef Py_ssize_t k, c, count = stop - first, few = min(count, 3)
    if not first < stop <= table.shape[0]:
        raise ValueError("the stretch lies outside the rows")
    cdef double lowest = INFINITY, greatest = 0, peak = 0, zero = 0, positive = 0, negative = 0, slip = 0
    cdef double levels[MAX_PHASES]
    cdef double amps[MAX_PHASES]
    cdef double distortion[MAX_PHASES]
    for c in range(MAX_PHASES):
        levels[c] = amps[c] = distortion[c] = 0
    for k in range(count):
        lowest = min(lowest, rows[k].lowest)
        greatest = max(greatest, rows[k].greatest)
        peak = max(peak, rows[k].amps)
        zero += size_of(zero_sequence(<const Phasor*>rows[k].voltages)) / count
        positive += size_of(positive_sequence(<const Phasor*>rows[k].voltages)) / count
        negative += size_of(negative_sequence(<const Phasor*>rows[k].voltages)) / count
        slip += turn_of(rows + k - 1) / (count - 1) if k else 0
        for c in range(MAX_PHASES):
            levels[c] += rows[k].rms[c] / count
            amps[c] += size_of(rows[k].currents[c]) / count
            distortion[c] += rows[k].distortion[c] / count
    early = mean_phasors(rows, few)
    late = mean_phasors(rows + count - few, few)
    middle = mean_phasors(rows + min((count - few) // 2, <Py_ssize_t>MAX_MIDDLE), few)
    return (
        early, middle, late, levels, amps, distortion,
        lowest, greatest, peak, zero, positive, negative, fabs(slip),
    )
