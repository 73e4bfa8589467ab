"""What the recorder did, and the grid did not: samples that froze, and crests that were clipped."""

from libc.math cimport fabs, fmin


cdef extern from *:
    """
    /* A value held this near the wave's middle is an outage. */
    #define MIN_FROZEN_PU 0.15
    /* Several phases never hold still together, though a file may repeat each sample of a slower one. */
    #define SHARED_HOLD_CYCLES 0.125
    /* One phase holds for up to half a cycle when it is clipped. */
    #define LONE_HOLD_CYCLES 0.6
    /* An 8-bit converter flattens a crest for less than this. It is a clip of a twentieth. */
    #define MIN_CLIPPED_CYCLES 0.1
    /* A recorder's range is not this small, but a deep sag may span only a few of its counts. */
    #define MIN_CLIPPED_PU 0.5
    """
    const double MIN_FROZEN_PU, SHARED_HOLD_CYCLES, LONE_HOLD_CYCLES, MIN_CLIPPED_CYCLES, MIN_CLIPPED_PU


cdef enum:
    MIN_HELD = 3  # samples after the first; fewer may be equal by chance


cdef inline Py_ssize_t held_for(const double* last, Py_ssize_t most) noexcept nogil:
    """How many of the samples before `last` equal it, up to `most`."""
    cdef Py_ssize_t count = 0
    while count < most and last[-count - 1] == last[0]:
        count += 1
    return count


cdef inline Py_ssize_t first_hold(
    const double* x, Py_ssize_t count, Py_ssize_t stride, Py_ssize_t least
) noexcept nogil:
    """The first sample, of those a `stride` apart, that equals the `least` before it. Else `count`."""
    cdef Py_ssize_t n
    for n from 0 <= n < count by stride:
        if x[n] == x[n - least] and held_for(x + n, least) == least:
            return n
    return count


cdef inline double mean_before(const double* x, Py_ssize_t count) noexcept nogil:
    cdef double mean = 0
    cdef Py_ssize_t n
    for n in range(1, count + 1):
        mean += x[-n] / count
    return mean


cdef inline bint is_off_centre(double held, double middle, double offset, double gain) noexcept nogil:
    """Whether a value is far from the known offset, and from the wave's `middle` unless that is NaN."""
    return gain * fmin(fabs(held - middle), fabs(held - offset)) > MIN_FROZEN_PU


cdef inline bint is_long_crest(const double* x, Py_ssize_t count, Py_ssize_t n, double least) noexcept nogil:
    """Whether sample n lies among `least` equal ones, and is the cycle's highest or its lowest."""
    cdef Py_ssize_t i, last = n
    while last + 1 < count and x[last + 1] == x[n]:
        last += 1
    if 1 + held_for(x + last, last) < least:
        return False
    cdef double high = x[0], low = x[0]
    for i in range(count):
        high = max(high, x[i])
        low = min(low, x[i])
    return x[n] == high or x[n] == low


cdef inline bint is_clipped(const double* x, Py_ssize_t count, double offset, double gain) noexcept nogil:
    """Whether a cycle holds its highest or its lowest value for long. A true crest is round, or noisy."""
    cdef double least = max(MIN_CLIPPED_CYCLES * count, <double>MIN_HELD)
    cdef Py_ssize_t n, stride = <Py_ssize_t>least - 1  # A hold that long covers one of the tested pairs.
    for n from 0 <= n < count - 1 by stride:
        if x[n] == x[n + 1] and gain * fabs(x[n] - offset) >= MIN_CLIPPED_PU:
            if is_long_crest(x, count, n, least):
                return True
    return False
