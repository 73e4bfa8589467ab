"""The strongest line between the harmonics of a window."""

from libc.math cimport M_PI, cos, sin, sqrt

from pqdcore._kernels.fourier cimport Complex, Root, find_places, transform
from pqdcore._kernels.shape.lanes cimport CYCLE, CYCLES, WINDOW
from pqdcore._kernels.simd cimport splat64


cdef extern from * nogil:
    """
    static const double MIN_TONE_ORDER = 1.65; /* Nearer the fundamental lie the side bands of flicker. */
    static const double MIN_TONE_SHARE = 0.3;  /* of the power that does not repeat; noise has no such line */
    static const double TONE_RATIO = 2;        /* of its RMS between cycles; an oscillation loses more */
    """
    const double MIN_TONE_ORDER
    const double MIN_TONE_SHARE
    const double TONE_RATIO


cdef enum:
    TONE_BINS = 40 * CYCLES  # up to the highest harmonic of the THD


cdef struct Tone:
    double order
    double size  # 0 if there is none


cdef struct ToneTables:
    Root roots[WINDOW]
    Py_ssize_t places[WINDOW]


cdef inline void fill_tone_tables(ToneTables* tables) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(WINDOW):
        tables.roots[i] = Root(cos(2 * M_PI * i / WINDOW), -sin(2 * M_PI * i / WINDOW))
    find_places(WINDOW, tables.places)


cdef inline double take_aperiodic(const float* window, Complex* z) noexcept nogil:
    """Fill `z` with the window less its mean cycle. Returns its mean square, or 0 if that is not steady."""
    cdef double powers[CYCLES]
    cdef double mean, rest, total = 0, least, most = 0
    cdef Py_ssize_t c, s
    for c in range(CYCLES):
        powers[c] = 0
    for s in range(CYCLE):
        mean = 0
        for c in range(CYCLES):
            mean += window[c * CYCLE + s]
        for c in range(CYCLES):
            rest = window[c * CYCLE + s] - mean / CYCLES
            z[c * CYCLE + s].re, z[c * CYCLE + s].im = splat64(rest), splat64(0)
            powers[c] += rest * rest
    least = powers[0]
    for c in range(CYCLES):
        total += powers[c]
        least = min(least, powers[c])
        most = max(most, powers[c])
    return total / WINDOW if most < TONE_RATIO * TONE_RATIO * least else 0


cdef inline double line(const Complex* z, const ToneTables* tables, Py_ssize_t i) noexcept nogil:
    cdef const Complex* value = z + tables.places[i]
    return 2 * sqrt((<const double*>&value.re)[0] ** 2 + (<const double*>&value.im)[0] ** 2) / WINDOW


cdef inline Tone find_tone(const float* window, const ToneTables* tables, Complex* z) noexcept nogil:
    """A line within a bin of a harmonic is part of that harmonic's subgroup."""
    cdef double power = take_aperiodic(window, z), top = 0, below, above, past, size
    cdef Py_ssize_t i, best = 0
    if not power:
        return Tone(0, 0)
    transform(z, WINDOW, tables.roots)
    for i in range(1, TONE_BINS):
        if line(z, tables, i) > top:
            best = i
            top = line(z, tables, i)
    if best < MIN_TONE_ORDER * <int>CYCLES or not 1 < best % CYCLES < CYCLES - 1:
        return Tone(0, 0)
    # A line between two bins is shared by them in inverse proportion to its distance from each.
    below = line(z, tables, best - 1)
    above = line(z, tables, best + 1)
    past = above / (top + above) if above > below else -below / (top + below)
    size = top * M_PI * past / sin(M_PI * past) if past else top
    return Tone((best + past) / CYCLES, size if size * size / 2 > MIN_TONE_SHARE * power else 0)
