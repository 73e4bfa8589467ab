"""Sums along a stretch of samples. They run from its first sample, so its address changes no bit."""

from libc.math cimport fabs

from pqdcore._kernels.simd cimport LANES64, f64v, lane_max64, lane_sum64, max64, size64, splat64, transpose64


cdef inline f64v at(const double* values, Py_ssize_t n) noexcept nogil:
    return (<const f64v*>(values + n))[0]


cdef inline void into_lanes(
    const double* x, Py_ssize_t stride, Py_ssize_t rows, Py_ssize_t count, f64v* out
) noexcept nogil:
    """A register for each sample of some rows, with a row in each lane. Spare lanes repeat the last row."""
    cdef f64v square[8]
    cdef Py_ssize_t n, lane, whole = count & -LANES64
    for n from 0 <= n < whole by LANES64:
        for lane in range(LANES64):
            square[lane] = at(x + min(lane, rows - 1) * stride, n)
        transpose64(square)
        for lane in range(LANES64):
            out[n + lane] = square[lane]
    for n in range(whole, count):
        for lane in range(LANES64):
            (<double*>(out + n))[lane] = x[min(lane, rows - 1) * stride + n]


cdef inline double dot(const double* a, const double* b, Py_ssize_t count) noexcept nogil:
    """Two sums take turns, so that no addition waits for the one before it."""
    cdef f64v even = splat64(0), odd = splat64(0)
    cdef double rest = 0
    cdef Py_ssize_t n, whole = count - count % LANES64
    for n from 0 <= n < whole by LANES64:
        even, odd = odd + at(a, n) * at(b, n), even
    for n in range(whole, count):
        rest += a[n] * b[n]
    return rest + lane_sum64(even + odd)


cdef inline void two_dots(
    const double* x, const double* a, const double* b, Py_ssize_t count, double* with_a, double* with_b
) noexcept nogil:
    """As `dot` with each of two rows, in one pass."""
    cdef f64v a_even = splat64(0), a_odd = a_even, b_even = a_even, b_odd = a_even
    cdef Py_ssize_t n, whole = count - count % LANES64
    for n from 0 <= n < whole by LANES64:
        a_even, a_odd = a_odd + at(x, n) * at(a, n), a_even
        b_even, b_odd = b_odd + at(x, n) * at(b, n), b_even
    with_a[0] = dot(x + whole, a + whole, count - whole) + lane_sum64(a_even + a_odd)
    with_b[0] = dot(x + whole, b + whole, count - whole) + lane_sum64(b_even + b_odd)


cdef inline double centred_dot(
    const double* a, double a_offset, const double* b, double b_offset, Py_ssize_t count
) noexcept nogil:
    cdef f64v even = splat64(0), odd = splat64(0)
    cdef double rest = 0
    cdef Py_ssize_t n, whole = count - count % LANES64
    for n from 0 <= n < whole by LANES64:
        even, odd = odd + (at(a, n) - a_offset) * (at(b, n) - b_offset), even
    for n in range(whole, count):
        rest += (a[n] - a_offset) * (b[n] - b_offset)
    return rest + lane_sum64(even + odd)


cdef inline double largest_size(const double* x, Py_ssize_t count) noexcept nogil:
    """The largest |x|, or NaN if any is not finite."""
    cdef f64v most = splat64(0), poison = splat64(0), values
    cdef double found, spoilt
    cdef Py_ssize_t n, whole = count - count % LANES64
    for n from 0 <= n < whole by LANES64:
        values = at(x, n)
        most = max64(most, size64(values))
        poison += values - values
    found = lane_max64(most)
    spoilt = lane_sum64(poison)
    for n in range(whole, count):
        found = max(found, fabs(x[n]))
        spoilt += x[n] - x[n]
    return found + spoilt
