"""Sums over stretches of a sampled wave: phasors, mean squares and resampled windows.

Each output depends on its own samples alone, summed in a fixed order, so a stream gives the same
bits however it is chunked. Positions are in samples, and may be fractional.
"""

import numpy as np

from libc.limits cimport INT_MAX
from libc.string cimport memcpy

from pqdcore._kernels.memory cimport aligned, scratch
from pqdcore._kernels.simd cimport LANES32, f32v, splat32, totals32


cdef enum:
    RUN = 64  # outputs resampled at a time
    STRIP = 16  # Taps come in multiples of this, which fill any register.
    PARTS = 8  # separate partial sums, which the compiler keeps in vector registers


cdef inline double dot(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    cdef double part[PARTS]
    cdef double rest = 0
    cdef Py_ssize_t i, j, whole = n // PARTS
    for j in range(PARTS):
        part[j] = 0
    for i in range(whole):
        for j in range(PARTS):
            part[j] += a[i * PARTS + j] * b[i * PARTS + j]
    for i in range(whole * PARTS, n):
        rest += a[i] * b[i]
    return rest + (
        ((part[0] + part[4]) + (part[2] + part[6])) + ((part[1] + part[5]) + (part[3] + part[7]))
    )


cdef int require_inside(double first, double last, Py_ssize_t length) except -1:
    if not 0 <= first <= last < length:
        raise IndexError("positions lie outside the samples")
    return 0


def correlate(
    const double[:, ::1] x, const double[:, ::1] taps, Py_ssize_t start, Py_ssize_t hop, Py_ssize_t count
):
    """(channels, count, filters): each row of `taps` against x at start, start + hop, ..."""
    result = np.empty((x.shape[0], count, taps.shape[0]))
    cdef double[:, :, ::1] out = result
    cdef Py_ssize_t channel, k, row, width = taps.shape[1]
    if count:
        require_inside(start, start + (count - 1) * hop, x.shape[1])
        require_inside(start, start + (count - 1) * hop + width - 1, x.shape[1])
    with nogil:
        for channel in range(x.shape[0]):
            for k in range(count):
                for row in range(taps.shape[0]):
                    out[channel, k, row] = dot(&x[channel, start + k * hop], &taps[row, 0], width)
    return result


cdef inline double area_past_sample(const double* x, double fraction) noexcept nogil:
    """The trapezoid rule's area under x² up to `fraction` past x[0], less the squares before x[0]."""
    cdef double here = x[0] * x[0], slope = x[1] * x[1] - here
    return here * (0.5 + fraction) + 0.5 * slope * fraction * fraction


def mean_squares(const double[:, ::1] x, const double[::1] edges):
    """(channels, len(edges) - 1): the mean of x² between each edge and the next."""
    result = np.empty((x.shape[0], edges.shape[0] - 1))
    cdef double[:, ::1] out = result
    cdef Py_ssize_t channel, k, a, b
    cdef const double* row
    for k in range(out.shape[1]):
        require_inside(edges[k], edges[k + 1], x.shape[1] - 1)
    with nogil:
        for channel in range(x.shape[0]):
            row = &x[channel, 0]
            for k in range(out.shape[1]):
                a, b = <Py_ssize_t>edges[k], <Py_ssize_t>edges[k + 1]
                out[channel, k] = (
                    dot(row + a, row + a, b - a)
                    + area_past_sample(row + b, edges[k + 1] - b)
                    - area_past_sample(row + a, edges[k] - a)
                ) / (edges[k + 1] - edges[k])
    return result


cdef inline void resample_run(
    const float* x, double offset, double step, int first,
    const f32v* table, Py_ssize_t vecs, int phases, float* out, Py_ssize_t count,
) noexcept nogil:
    """`count` outputs from number `first` on, in three loops, so that each can use whole registers."""
    cdef int wholes[RUN]
    cdef int rows[RUN]
    cdef f32v sums[RUN]
    cdef const f32v* samples
    cdef f32v even, odd
    cdef double position
    cdef float totals[RUN]
    cdef int i
    cdef Py_ssize_t n, j
    for i in range(RUN):
        position = offset + (first + i) * step
        wholes[i] = <int>position
        rows[i] = <int>((position - wholes[i]) * phases + 0.5)
    for n in range(count):
        samples = <const f32v*>(x + wholes[n])
        even, odd = samples[0] * table[rows[n] * vecs], splat32(0)
        for j in range(1, vecs):
            even, odd = odd + samples[j] * table[rows[n] * vecs + j], even
        sums[n] = even + odd
    for n in range(count, RUN):
        sums[n] = splat32(0)
    for n in range(RUN // 8):
        totals32(sums + 8 * n, totals + 8 * n)
    memcpy(out, totals, count * sizeof(float))


def resample(
    const double[:, ::1] x,
    const Py_ssize_t[::1] rows,
    const double[::1] starts,
    const double[::1] steps,
    const float[:, ::1] table,
    Py_ssize_t length,
):
    """(len(rows), length) float32: x[rows[k]] at starts[k] + n * steps[k], through a polyphase filter.

    Row p of `table` holds the taps for a position p / (len(table) - 1) past a sample.
    """
    result = np.empty((rows.shape[0], length), np.float32)
    cdef float[:, ::1] out = result
    cdef Py_ssize_t width = table.shape[1], before = width // 2 - 1, k, n, first, span, count
    cdef int phases = table.shape[0] - 1
    cdef double widest = 0, offset
    if width == 0 or width % STRIP or phases < 0:
        raise ValueError(f"the taps must be a multiple of {<int>STRIP}")
    for k in range(rows.shape[0]):
        require_inside(rows[k], rows[k], x.shape[0])
        require_inside(0, steps[k], INT_MAX // (length + RUN))
        require_inside(
            starts[k] - before, starts[k] + (length - 1) * steps[k] + width - before, x.shape[1]
        )
        widest = max(widest, steps[k])
    storage = scratch((<Py_ssize_t>(length * widest) + width + 2) * sizeof(float))
    cdef float* near = <float*>aligned(storage)
    cdef const f32v* taps = <const f32v*>&table[0, 0]
    with nogil:
        for k in range(rows.shape[0]):
            # Counting from the window's own first sample keeps rounding free of the buffer's origin.
            first = <Py_ssize_t>starts[k]
            offset = starts[k] - first
            span = <Py_ssize_t>(offset + (length - 1) * steps[k]) + width + 1
            for n in range(min(span, x.shape[1] - first + before)):
                near[n] = <float>x[rows[k], first - before + n]
            for n from 0 <= n < length by RUN:
                count = min(<Py_ssize_t>RUN, length - n)
                if width == STRIP:  # up to 128 samples a cycle; as a constant, it unrolls
                    resample_run(near, offset, steps[k], n, taps, STRIP // LANES32, phases, &out[k, n], count)
                else:
                    resample_run(near, offset, steps[k], n, taps, width // LANES32, phases, &out[k, n], count)
    return result


def sharpest_bends(const double[:, ::1] x, const Py_ssize_t[:, ::1] edges, Py_ssize_t gap):
    """(len(edges), channels, stretches): the largest second difference between each edge and the next."""
    result = np.zeros((edges.shape[0], x.shape[0], edges.shape[1] - 1))
    cdef double[:, :, ::1] out = result
    cdef Py_ssize_t k, channel, j, n
    cdef const double* row
    cdef double most
    for k in range(edges.shape[0]):
        for j in range(out.shape[2]):
            require_inside(edges[k, j] - abs(gap), edges[k, j + 1] + abs(gap), x.shape[1])
    with nogil:
        for k in range(edges.shape[0]):
            for channel in range(x.shape[0]):
                row = &x[channel, 0]
                for j in range(out.shape[2]):
                    most = 0
                    for n in range(edges[k, j], edges[k, j + 1]):
                        most = max(most, abs(row[n - gap] - 2 * row[n] + row[n + gap]))
                    out[k, channel, j] = most
    return result
