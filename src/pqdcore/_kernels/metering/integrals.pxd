"""What one cycle holds, by the trapezoid rule between two places that need not be samples."""

from libc.math cimport ceil, fabs

from pqdcore._kernels.simd cimport LANES64, f64v, max64, splat64
from pqdcore._kernels.sums cimport at, highest, total


cdef struct Integrals:
    double plain
    double square
    double cosine
    double sine
    double peak


cdef inline void add(Integrals* sums, double value, double cosine, double sine, double weight) noexcept nogil:
    sums.plain += weight * value
    sums.square += weight * value * value
    sums.cosine += weight * value * cosine
    sums.sine += weight * value * sine


cdef inline void add_end(
    Integrals* sums, const double* x, double offset, const double* cosine, const double* sine,
    Py_ssize_t n, double past, double sign,
) noexcept nogil:
    """The area up to `past` beyond sample n, less the plain sum of the samples before n."""
    add(sums, x[n] - offset, cosine[n], sine[n], sign * (0.5 + past - 0.5 * past * past))
    add(sums, x[n + 1] - offset, cosine[n + 1], sine[n + 1], sign * 0.5 * past * past)


cdef inline Integrals integrate(
    const double* x, double offset, const double* cosine, const double* sine, double start, double stop
) noexcept nogil:
    """Of x - offset from `start`, which is under 1, to `stop`. It reads up to x[ceil(stop)]."""
    cdef f64v plain = splat64(0), square = plain, along = plain, across = plain, peak = plain, values
    cdef Py_ssize_t n, last = <Py_ssize_t>ceil(stop) - 1, whole = (last + 1) - (last + 1) % LANES64
    for n from 0 <= n < whole by LANES64:
        values = at(x, n) - offset
        plain += values
        square += values * values
        along += values * at(cosine, n)
        across += values * at(sine, n)
        peak = max64(peak, max64(values, -values))
    cdef Integrals sums = Integrals(total(plain), total(square), total(along), total(across), highest(peak))
    for n in range(whole, last + 1):
        add(&sums, x[n] - offset, cosine[n], sine[n], 1)
        sums.peak = max(sums.peak, fabs(x[n] - offset))
    sums.peak = max(sums.peak, fabs(x[last + 1] - offset))
    add(&sums, x[last] - offset, cosine[last], sine[last], -1)
    add_end(&sums, x, offset, cosine, sine, 0, start, -1)
    add_end(&sums, x, offset, cosine, sine, last, stop - last, 1)
    return sums


cdef inline double farthest(
    const double* x, const double* reference, double past, Py_ssize_t count
) noexcept nogil:
    """The most that x differs from the reference, which is read `past` beyond each of its samples."""
    cdef f64v most = splat64(0), apart
    cdef Py_ssize_t n, whole = count - count % LANES64
    for n from 0 <= n < whole by LANES64:
        apart = at(x, n) - ((1 - past) * at(reference, n) + past * at(reference, n + 1))
        most = max64(most, max64(apart, -apart))
    cdef double found = highest(most)
    for n in range(whole, count):
        found = max(found, fabs(x[n] - ((1 - past) * reference[n] + past * reference[n + 1])))
    return found
