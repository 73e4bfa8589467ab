"""Signs, in a profile's phasors, that two or three channels are phases of one circuit."""

from libc.math cimport M_PI, atan2, fabs, hypot, sqrt

from pqdcore._kernels.frame cimport (
    Frame,
    Frames,
    at,
    highest_rms,
    is_steady,
    live_channels,
    lowest_rms,
    require_frames,
)

cdef double ALIKE = 0.8  # A sound circuit's sides, and the sizes of two sound phases, are this near equal.
cdef double THIRD = 2 * M_PI / 3  # of a turn
cdef double ANGLE_TOLERANCE = M_PI / 5  # A fault between two phases turns them about this far.
cdef double MAX_RESIDUAL = 0.1  # With no fault to earth, three phases sum to under this share of the largest.
cdef double MIN_PAIR_ANGLE = M_PI / 6  # The sound phases close to 60 degrees when the third is earthed.


cdef inline double along(const Frame* a, const Frame* b) noexcept:
    """The real part of a times the conjugate of b."""
    return a.real * b.real + a.imag * b.imag


cdef inline double across(const Frame* a, const Frame* b) noexcept:
    """Its imaginary part."""
    return a.imag * b.real - a.real * b.imag


cdef inline double angle(const Frame* a, const Frame* b) noexcept:
    return fabs(atan2(across(a, b), along(a, b)))


cdef inline double size(const Frame* a) noexcept:
    return hypot(a.real, a.imag)


cdef inline double side(const Frame* a, const Frame* b) noexcept:
    return hypot(a.real - b.real, a.imag - b.imag)


cdef inline double residual(const Frame* a, const Frame* b, const Frame* c) noexcept:
    return hypot(a.real + b.real + c.real, a.imag + b.imag + c.imag)


def opens_balanced(Frames frames):
    """Whether three channels begin live, of one size, and with a sum of nothing."""
    require_frames(frames, 3, 3)
    a = at(frames, 0, 0)
    b = at(frames, 1, 0)
    c = at(frames, 2, 0)
    cdef double largest = max(size(a), size(b), size(c))
    cdef bint alike = min(size(a), size(b), size(c)) > ALIKE * largest
    return alike and residual(a, b, c) < MAX_RESIDUAL * largest and live_channels(frames, 0) == 3


def three_phase(Frames frames):
    """Whether the phasors of three channels ever form a nearly equilateral triangle."""
    cdef Py_ssize_t k
    cdef double shortest, longest
    cdef bint regular, around
    require_frames(frames, 3, 3)
    for k in range(frames.shape[1]):
        a = at(frames, 0, k)
        b = at(frames, 1, k)
        c = at(frames, 2, k)
        shortest = min(side(a, b), side(b, c), side(c, a))
        longest = max(side(a, b), side(b, c), side(c, a))
        regular = shortest > ALIKE * longest and longest > ALIKE * highest_rms(frames, k)
        # An earth fault moves the star point as far as a corner, but not beyond.
        around = residual(a, b, c) < sqrt(3) * longest / sqrt(sqrt(ALIKE))
        if regular and around and live_channels(frames, k) >= 2:
            return True
    return False


def spread_evenly(Frames frames):
    """Whether three channels mostly lie about 120 degrees apart, whatever a fault has made of their sizes."""
    cdef Py_ssize_t k, count = 0
    cdef double worst
    require_frames(frames, 3, 3)
    for k in range(frames.shape[1]):
        a = at(frames, 0, k)
        b = at(frames, 1, k)
        c = at(frames, 2, k)
        worst = max(fabs(angle(a, b) - THIRD), fabs(angle(b, c) - THIRD), fabs(angle(c, a) - THIRD))
        count += worst < ANGLE_TOLERANCE and live_channels(frames, k) == 3
    return 2 * count > frames.shape[1]


def sum_to_zero(Frames frames):
    """Whether three live channels mostly sum to zero."""
    cdef Py_ssize_t k, count = 0
    require_frames(frames, 3, 3)
    for k in range(frames.shape[1]):
        a = at(frames, 0, k)
        b = at(frames, 1, k)
        c = at(frames, 2, k)
        count += residual(a, b, c) < MAX_RESIDUAL * highest_rms(frames, k) and live_channels(frames, k) == 3
    return 2 * count > frames.shape[1]


def two_phases(Frames frames):
    """Whether two channels are ever of one size, and further apart than a voltage and its current."""
    cdef Py_ssize_t k
    cdef bint alike, apart
    require_frames(frames, 2, 2)
    for k in range(frames.shape[1]):
        alike = lowest_rms(frames, k) > ALIKE * highest_rms(frames, k)
        apart = angle(at(frames, 0, k), at(frames, 1, k)) > THIRD - ANGLE_TOLERANCE / 2
        if alike and apart and live_channels(frames, k) == 2 and is_steady(frames, k):
            return True
    return False


def two_of_three(Frames frames):
    """Whether two channels lie as two phases of three do, and not in line or opposed."""
    cdef Py_ssize_t k
    cdef double real = 0, imag = 0
    require_frames(frames, 2, 2)
    for k in range(frames.shape[1]):
        real += along(at(frames, 0, k), at(frames, 1, k))
        imag += across(at(frames, 0, k), at(frames, 1, k))
    return MIN_PAIR_ANGLE < fabs(atan2(imag, real)) < M_PI - ANGLE_TOLERANCE


def lag(Frames frames):
    """Above 0 if, over the recording, each of three channels lags the one before; below 0 if it leads."""
    cdef Py_ssize_t k
    cdef double total = 0
    require_frames(frames, 3, 3)
    for k in range(frames.shape[1]):
        a = at(frames, 0, k)
        b = at(frames, 1, k)
        c = at(frames, 2, k)
        total += across(a, b) + across(b, c) + across(c, a)
    return total
