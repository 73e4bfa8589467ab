"""What one cycle holds, by the trapezoid rule between two places that need not be samples."""

from libc.math cimport M_PI, ceil, fabs, rint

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


cdef inline double square_past(const double* x, double offset, double past) noexcept nogil:
    cdef double here = (x[0] - offset) * (x[0] - offset), slope = (x[1] - offset) * (x[1] - offset) - here
    return here * (0.5 + past) + 0.5 * slope * past * past


cdef inline double integrate_square(const double* x, double offset, double start, double stop) noexcept nogil:
    """The square of `integrate` alone."""
    cdef f64v square = splat64(0), values
    cdef Py_ssize_t n, last = <Py_ssize_t>stop, whole = last - last % LANES64
    cdef double found = square_past(x + last, offset, stop - last) - square_past(x, offset, start)
    for n from 0 <= n < whole by LANES64:
        values = at(x, n) - offset
        square += values * values
    for n in range(whole, last):
        found += (x[n] - offset) * (x[n] - offset)
    return found + total(square)


cdef inline void turned(double cycles, double* cosine, double* sine) noexcept nogil:
    """Of an angle in cycles, to 1e-8: a quarter of it by Taylor's series, doubled twice. libm is slower."""
    cdef double x = M_PI / 2 * (cycles - rint(cycles)), z = x * x
    cdef double s = x * (1 + z * (-1 / 6.0 + z * (1 / 120.0 + z * (-1 / 5040.0 + z * (1 / 362880.0)))))
    cdef double c = 1 + z * (-0.5 + z * (1 / 24.0 + z * (-1 / 720.0 + z * (1 / 40320.0 - z / 3628800.0))))
    c, s = c * c - s * s, 2 * c * s
    cosine[0], sine[0] = c * c - s * s, 2 * c * s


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
