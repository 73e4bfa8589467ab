"""Whether a stretch of samples oscillates, and how fast."""

from libc.math cimport INFINITY, M_PI, ceil, cos, sin, sqrt

from pqdcore._kernels.cyclewise cimport peak
from pqdcore._kernels.fourier cimport Complex, Root, find_places, transform
from pqdcore._kernels.simd cimport splat64


cdef extern from * nogil:
    """
    static const float LOBE_SHARE = 0.3f; /* of the peak; noise seldom reaches it */
    static const double MIN_RATE = 2;     /* oscillations a cycle; any slower is a change of level */
    """
    const float LOBE_SHARE
    const double MIN_RATE


cdef enum:
    OSCILLATION_TURNS = 5  # six swings, which the corners of a step or of a pulse do not make
    POINTS = 128  # of an oscillation go into its spectrum: a dozen periods or more, if it has them
    LEAD_POINTS = 32  # at most so many of them come before its peak
    BINS = 2 * POINTS  # Padding makes the top of a peak close to a parabola.


cdef struct Turns:
    Py_ssize_t count
    double quickest  # the fewest samples from the first to the last of OSCILLATION_TURNS in a row


cdef struct Fourier:
    Root roots[BINS]
    Py_ssize_t places[BINS]


cdef inline void fill_fourier(Fourier* fourier) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(BINS):
        fourier.roots[i] = Root(cos(2 * M_PI * i / BINS), -sin(2 * M_PI * i / BINS))
    find_places(BINS, fourier.places)


cdef inline Turns find_turns(const float* x, Py_ssize_t count, float floor) noexcept nogil:
    """Where it has swung from beyond `floor` on one side to beyond it on the other."""
    cdef Py_ssize_t latest[OSCILLATION_TURNS]
    cdef Turns turns = Turns(0, INFINITY)
    cdef Py_ssize_t t
    cdef float side = 0
    for t in range(count):
        if abs(x[t]) > floor:
            if x[t] * side < 0:
                latest[turns.count % OSCILLATION_TURNS] = t
                turns.count += 1
                if turns.count >= OSCILLATION_TURNS:
                    turns.quickest = min(turns.quickest, t - latest[turns.count % OSCILLATION_TURNS])
            side = x[t]
    return turns


cdef inline Py_ssize_t count_above(const float* x, Py_ssize_t count, float floor) noexcept nogil:
    cdef Py_ssize_t t, above = 0
    for t in range(count):
        above += abs(x[t]) > floor
    return above


cdef inline void high_pass(const float* x, Py_ssize_t count, Py_ssize_t reach, float* out) noexcept nogil:
    """Take off the mean within `reach` samples, which unlike a sharp filter adds no ringing."""
    cdef double total = 0, scale = 1.0 / (2 * reach + 1)
    cdef Py_ssize_t t
    for t in range(-reach, reach + 1):
        total += x[min(max(t, 0), count - 1)]
    for t in range(count):
        out[t] = x[t] - total * scale
        total += <double>x[min(t + reach + 1, count - 1)] - x[max(t - reach, 0)]


cdef inline void smooth(const float* x, Py_ssize_t count, float* out) noexcept nogil:
    """Remove the Nyquist frequency, at which an interpolated corner rings."""
    cdef Py_ssize_t t
    out[0] = (2 * x[0] + x[1]) / 4
    out[count - 1] = (x[count - 2] + 2 * x[count - 1]) / 4
    for t in range(1, count - 1):
        out[t] = (x[t - 1] + 2 * x[t] + x[t + 1]) / 4


cdef inline Py_ssize_t take_points(const float* x, Py_ssize_t count, Complex* z) noexcept nogil:
    """Fill `z` with the oscillation's start, in sums of as many samples as its lobes allow. Returns that."""
    cdef float top = peak(x, count), floor = LOBE_SHARE * top
    cdef Py_ssize_t lobe = count_above(x, count, floor) // (find_turns(x, count, floor).count + 1)
    cdef Py_ssize_t step = max(lobe // 2, 1), first = 0, crest = 0, i, t
    cdef double total
    while first < count and abs(x[first]) <= floor:
        first += 1
    while crest < count and abs(x[crest]) < top:
        crest += 1
    first = max(first - lobe, crest - LEAD_POINTS * step, 0)
    for i in range(BINS):
        total = 0
        if i < POINTS:
            for t in range(first + i * step, min(first + (i + 1) * step, count)):
                total += x[t]
        z[i].re, z[i].im = splat64(total), splat64(0)
    return step


cdef inline double bin_power(const Complex* z, const Fourier* fourier, Py_ssize_t i) noexcept nogil:
    cdef const Complex* value = z + fourier.places[i]
    return (<const double*>&value.re)[0] ** 2 + (<const double*>&value.im)[0] ** 2


cdef inline double find_rate(
    const float* x, Py_ssize_t count, Py_ssize_t cycle, const Fourier* fourier, Complex* z
) noexcept nogil:
    """Oscillations a cycle, from the peak of a spectrum whose size does not grow with the sample rate."""
    cdef double spacing = <double>cycle / (BINS * take_points(x, count, z))
    cdef Py_ssize_t i, best = min(<Py_ssize_t>ceil(MIN_RATE / spacing), <Py_ssize_t>POINTS)
    cdef double below, top, above
    transform(z, BINS, fourier.roots)
    top = bin_power(z, fourier, best)
    for i in range(best + 1, POINTS + 1):
        if bin_power(z, fourier, i) > top:
            best = i
            top = bin_power(z, fourier, i)
    below = sqrt(bin_power(z, fourier, best - 1))
    above = sqrt(bin_power(z, fourier, best + 1))
    top = sqrt(top)
    if below >= top or above > top:  # The spectrum only falls from MIN_RATE on.
        return max(MIN_RATE, (best - 1) * spacing)
    return max(MIN_RATE, (best + (above - below) / (2 * (2 * top - below - above))) * spacing)
