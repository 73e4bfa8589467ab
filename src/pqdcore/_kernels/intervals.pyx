"""The base intervals of IEC 61000-4-30: 10 or 12 actual cycles, restarted at each tick of the clock."""

import numpy as np

from libc.math cimport M_PI, atan2, fabs, floor, isnan

from pqdcore._kernels.metering.clock cimport LIVE_PU, MAX_PULL
from pqdcore._kernels.metering.cycle cimport Cycle, require_cycles
from pqdcore._kernels.sums cimport dot


cdef enum:
    REFINEMENTS = 3  # Each shrinks the error by the share of any interharmonic, so twentyfold or more.


cdef struct Phasor:
    double real
    double imag


cdef struct Wave:
    const double* x  # the first channel, at place 0
    Py_ssize_t stride
    Py_ssize_t phases
    const double* gains
    const double* taps
    Py_ssize_t width


cdef inline Phasor probe(const Wave* wave, Py_ssize_t c, double place) noexcept nogil:
    """The fundamental of two cycles from a place between two samples."""
    cdef Py_ssize_t whole = <Py_ssize_t>place
    cdef const double* x = wave.x + c * wave.stride + whole
    cdef const double* sines = wave.taps + wave.width
    cdef double late = wave.gains[c] * (place - whole), early = wave.gains[c] - late
    return Phasor(
        early * dot(x, wave.taps, wave.width) + late * dot(x + 1, wave.taps, wave.width),
        early * dot(x, sines, wave.width) + late * dot(x + 1, sines, wave.width),
    )


cdef inline double slip(const Wave* wave, double first, double second) noexcept nogil:
    """The cycles by which the voltages are further on at the second place. It is 0 on a dead line."""
    cdef double along = 0, across = 0
    cdef Phasor a, b
    cdef Py_ssize_t c
    for c in range(wave.phases):
        a = probe(wave, c, first)
        b = probe(wave, c, second)
        if not isnan(a.real + b.real):
            along += b.real * a.real + b.imag * a.imag
            across += b.imag * a.real - b.real * a.imag
    return atan2(across, along) / (2 * M_PI) if along > LIVE_PU * LIVE_PU else 0


cdef inline double refined(
    const Wave* wave, double start, double guess, double period, double lowest, double highest
) noexcept nogil:
    """The length after which the wave repeats. The meter's is too rough: its error would leak eightfold.

    The same probe at both ends errs alike for all that repeats, interharmonics included.
    """
    cdef double length = guess, room = (1 + MAX_PULL) * guess + wave.width + 2
    cdef double first = min(max(start - wave.width // 2, lowest), highest - room)
    if not first >= lowest:
        return guess
    for _ in range(REFINEMENTS):
        length -= period * slip(wave, first, first + length)
        if fabs(length / guess - 1) > MAX_PULL:  # a jump of phase, and no frequency
            return guess
    return length


def bounds(
    double start, const double[:, :, ::1] cycles, const double[:, :] x, Py_ssize_t origin, Py_ssize_t first,
    const double[::1] gains, const double[:, ::1] taps, Py_ssize_t count, double tick, double between_ticks,
    double slack,
):
    """The intervals of `count` cycles from `start` on that these cycles complete, and the next one's start.

    Each row is a start, a stop, 1 if it reaches a tick, and each channel's offset. Places are in samples.
    x[:, 0] is at `origin`, and its run began at `first`. `tick` is the place of any one tick. An
    interval that ends within `slack` of a tick ends on it.
    """
    require_cycles(cycles, gains.shape[0])
    if x.shape[0] != cycles.shape[1] or taps.shape[0] < 2 or (x.shape[1] > 1 and x.strides[1] != 8):
        raise ValueError("the samples do not fit the cycles")
    result = np.empty((cycles.shape[0] // 4 + 3, 3 + x.shape[0]))
    if not x.shape[1]:
        return result[:0], start
    cdef double[:, ::1] out = result
    cdef Py_ssize_t stride = x.strides[0] // sizeof(double)
    cdef Wave wave = Wave(&x[0, 0] - origin, stride, gains.shape[0], &gains[0], &taps[0, 0], taps.shape[1])
    cdef Py_ssize_t k, c, found = 0, end = origin + x.shape[1]
    cdef const Cycle* row
    cdef double stop, following
    for k in range(cycles.shape[0]):
        row = <const Cycle*>&cycles[k, 0, 0]
        if row.start < start + (count + 1) * row.period or found == out.shape[0]:
            continue
        stop = start + refined(&wave, start, count * row.period, row.period, max(origin, first), end)
        if stop > end + 1:
            break
        following = tick + between_ticks * (floor((start + slack - tick) / between_ticks) + 1)
        out[found, 0] = start
        out[found, 1] = stop
        out[found, 2] = stop > following - slack
        for c in range(x.shape[0]):
            out[found, 3 + c] = row[c].offset
        start = following if stop > following - slack else stop
        found += 1
    return result[:found], start


def accumulate(
    double[:, ::1] state, const double[:, ::1] rows, const double[::1] keys, const unsigned char[::1] closing,
    Py_ssize_t highest,
):
    """Aggregate rows that share a key. A group ends before another key, or with a row that is `closing`.

    Column 0 is a weight, and is summed. Column 1 keeps its first value, the columns before `highest` their
    highest, and the rest their weighted mean. NaN is passed over. The state is (3, columns), and starts as 0.
    """
    cdef Py_ssize_t k, j, width = state.shape[1], count = 0
    if state.shape[0] != 3 or rows.shape[1] != width or not 2 <= highest <= width:
        raise ValueError("the rows do not fit the state")
    if keys.shape[0] != rows.shape[0] or closing.shape[0] != rows.shape[0]:
        raise ValueError("each row needs a key")
    result = np.empty((1 + np.count_nonzero(np.diff(keys)) + np.count_nonzero(closing), width))
    cdef double[:, ::1] out = result
    cdef double* totals = &state[0, 0]
    cdef double* weights = &state[1, 0]
    cdef const double* row
    cdef double weight
    for k in range(rows.shape[0]):
        row = &rows[k, 0]
        weight = rows[k, 0]
        if totals[0] and keys[k] != state[2, 0]:
            close(totals, weights, highest, width, &out[count, 0])
            count += 1
        if weight:
            if not totals[0]:
                for j in range(1, highest):
                    totals[j] = row[j]
            for j in range(2, highest):
                totals[j] = row[j] if row[j] > totals[j] or isnan(totals[j]) else totals[j]
            for j in range(highest, width):
                totals[j] += weight * row[j] if row[j] == row[j] else 0
                weights[j] += weight if row[j] == row[j] else 0
            totals[0] += weight
            state[2, 0] = keys[k]
        if totals[0] and closing[k]:
            close(totals, weights, highest, width, &out[count, 0])
            count += 1
    return result[:count]


cdef void close(double* totals, double* weights, Py_ssize_t highest, Py_ssize_t width, double* out) noexcept:
    cdef Py_ssize_t j
    for j in range(width):
        out[j] = totals[j] if j < highest else totals[j] / weights[j]
        totals[j] = weights[j] = 0
