"""The levels that a load saw in an incident's rows, and for how long."""

from libc.math cimport INFINITY, sqrt

from pqdcore._kernels.memory cimport aligned, scratch
from pqdcore._kernels.metering.cycle cimport MAX_PHASES
from pqdcore._kernels.row cimport Phasor, Row, distance, negative_sequence, rows_of, size_of, zero_sequence

cdef double MAX_NEUTRAL_DRIFT_PU = 0.03  # Less in half a cycle leaves under 1 % in the line voltages.
cdef double MAX_BLUR = 1.0 / 3  # So much of a neutral shift passes for negative sequence; a fault has 1/2.
cdef double LEVEL_MARGIN = 0.1  # This share of a step keeps noise from putting a voltage below its own level.


cdef struct Limits:
    double sag
    double swell
    double neutral_shift
    double spared  # the most negative sequence of an earth fault that spares the line voltages
    double level_step


cdef struct Seen:
    double levels[MAX_PHASES]
    double lowest
    Phasor zero
    double negative


cdef void between_lines(Seen* seen, const Row* rows, Py_ssize_t count, const Limits* limits) noexcept nogil:
    """Each phase has cycles of its own, so a neutral does not cancel while it moves. Bridge those rows."""
    cdef Py_ssize_t k, c
    cdef const Phasor* voltages
    cdef double shift, greatest_shift = 0
    cdef bint only_shifts = False
    for k in range(count):
        voltages = <const Phasor*>rows[k].voltages
        for c in range(3):
            seen[k].levels[c] = distance(voltages[c], voltages[(c + 1) % 3]) / sqrt(3)
        seen[k].zero = zero_sequence(voltages)
        seen[k].negative = size_of(negative_sequence(voltages))
        shift = size_of(seen[k].zero)
        greatest_shift = max(greatest_shift, shift)
        only_shifts |= shift > limits.neutral_shift and seen[k].negative < limits.spared
    if only_shifts:
        bridge(seen, count, MAX_BLUR * greatest_shift)


cdef bint neutral_moves(const Seen* seen, Py_ssize_t count, Py_ssize_t k) noexcept nogil:
    cdef double since = distance(seen[k].zero, seen[max(k - 1, 0)].zero)
    cdef double until = distance(seen[k].zero, seen[min(k + 1, count - 1)].zero)
    return max(since, until) > MAX_NEUTRAL_DRIFT_PU


cdef void bridge(Seen* seen, Py_ssize_t count, double blur) noexcept nogil:
    """Draw straight lines through the blurred rows. At either end, hold the nearest clear one."""
    cdef Py_ssize_t k, gap, last = -1
    cdef double share
    for k in range(count):
        if not (neutral_moves(seen, count, k) and seen[k].negative < blur):
            for gap in range(last + 1, k):
                share = <double>(gap - last) / (k - last)
                blend(seen + gap, seen + (last if last >= 0 else k), seen + k, share)
            last = k
    if last >= 0:
        for gap in range(last + 1, count):
            blend(seen + gap, seen + last, seen + last, 0)


cdef void blend(Seen* out, const Seen* one, const Seen* other, double share) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(3):
        out.levels[c] = one.levels[c] + share * (other.levels[c] - one.levels[c])


cdef double loss_of(const Row* row, Py_ssize_t phases, double sag) noexcept nogil:
    cdef Py_ssize_t c
    cdef double loss = 0
    for c in range(phases):
        if row.rms[c] < sag:
            loss += 1 - row.rms[c] * row.rms[c]
    return loss


cdef tuple seconds_below(const Seen* seen, Py_ssize_t count, double step, double half_cycle, double unseen):
    cdef Py_ssize_t k, level, levels = <Py_ssize_t>(1 / step + 0.5), below = 0
    storage = scratch(levels * sizeof(Py_ssize_t))
    cdef Py_ssize_t* just_below = <Py_ssize_t*>aligned(storage)
    cdef double place
    for k in range(count):
        place = seen[k].lowest / step + LEVEL_MARGIN + 1
        if 0 <= place < levels:
            just_below[<Py_ssize_t>place] += 1
    cdef list seconds = []
    cdef double time
    cdef object shared = 0.0  # Equal times share one object, since a week may have many thousand switchings.
    for level in range(levels):
        below += just_below[level]
        time = below * half_cycle + (unseen if seen[count - 1].lowest < level * step else 0)
        if time != <double>shared:
            shared = time
        seconds.append(shared)
    return tuple(seconds)


def levels(
    const double[:, ::1] table,
    Py_ssize_t start,
    Py_ssize_t stop,
    Py_ssize_t phases,
    bint to_earth,
    double half_cycle,
    double unseen,
    Limits limits,
):
    """(lowest, highest, seconds of swell, sag energy, seconds below each level) from row `start` to `stop`.

    Voltages `to_earth` are seen between lines. The last row goes on for `unseen` seconds.
    """
    cdef const Row* rows = rows_of(table, start)
    if not (start < stop <= table.shape[0] and 0 < phases <= MAX_PHASES and 0 < limits.level_step < 1):
        raise ValueError("the stretch lies outside the rows, or they have no such phases or levels")
    storage = scratch(table.shape[0] * sizeof(Seen))
    cdef Seen* seen = <Seen*>aligned(storage)
    cdef Py_ssize_t k, swelled = 0
    cdef double greatest, residual = INFINITY, highest = 0, losses = 0
    if to_earth:
        between_lines(seen, rows, table.shape[0], &limits)
    for k in range(start, stop):
        if to_earth:
            seen[k].lowest = min(seen[k].levels[0], seen[k].levels[1], seen[k].levels[2])
            greatest = max(seen[k].levels[0], seen[k].levels[1], seen[k].levels[2])
        else:
            seen[k].lowest = rows[k].lowest
            greatest = rows[k].greatest
        residual = min(residual, seen[k].lowest)
        highest = max(highest, greatest)
        swelled += greatest > limits.swell
        losses += loss_of(rows + k, phases, limits.sag)
    energy = losses * half_cycle + loss_of(rows + stop - 1, phases, limits.sag) * unseen
    below = seconds_below(seen + start, stop - start, limits.level_step, half_cycle, unseen)
    return residual, highest, swelled * half_cycle, energy, below
