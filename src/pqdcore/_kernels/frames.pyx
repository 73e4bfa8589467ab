"""The frames of the survey's profile, and the levels that they show."""

import numpy as np

from libc.float cimport DBL_MIN
from libc.math cimport fabs, isfinite, sqrt

from pqdcore._kernels.frame cimport Frame, Frames, at, require_frames
from pqdcore._kernels.simd cimport LANES64, f64v, lane_sum64, load64, splat64

cdef double MIN_PURITY = 0.7  # A wave with less of the fundamental is no mains voltage.
cdef double CLEAN_PURITY = 0.95  # Noise never reaches this for long.
cdef Py_ssize_t CLEAN_FRAMES = 3  # So many frames in a row are long.
cdef double MIN_RIPPLE = 0.15  # An RMS under this share of the mean is ripple on DC.
cdef double MIN_LIVE_SHARE = 0.3  # Noise passes for mains in under this share of the frames.


cdef enum:
    EARLY, LATE, COSINE, SINE, TAP_ROWS


cdef inline Frame described(double mean, double square, double real, double imag) noexcept nogil:
    if not isfinite(square):
        mean = square = real = imag = 0
    cdef double power = max(square - mean * mean, 0), rms = sqrt(power)
    cdef double purity = min((real * real + imag * imag) / (power + DBL_MIN), 1)
    return Frame(rms, mean, real, imag, purity, purity > MIN_PURITY and rms > MIN_RIPPLE * fabs(mean))


cdef Frame measured(const double* x, const double* y, const double* taps, Py_ssize_t cycle) noexcept nogil:
    """The frame of the cycles x and y. They are weighted and added first, since both meet one sinusoid."""
    cdef const double* early = taps + EARLY * cycle
    cdef const double* late = taps + LATE * cycle
    cdef const double* cosine = taps + COSINE * cycle
    cdef const double* sine = taps + SINE * cycle
    cdef f64v means = splat64(0), squares = splat64(0), reals = splat64(0), imags = splat64(0), xs, ys
    cdef Py_ssize_t n, whole = cycle - cycle % LANES64
    for n from 0 <= n < whole by LANES64:
        xs = load64(early + n) * load64(x + n)
        ys = load64(late + n) * load64(y + n)
        means += xs + ys
        squares += xs * load64(x + n) + ys * load64(y + n)
        reals += (xs + ys) * load64(cosine + n)
        imags += (xs + ys) * load64(sine + n)
    cdef double mean = lane_sum64(means), square = lane_sum64(squares)
    cdef double real = lane_sum64(reals), imag = lane_sum64(imags), both
    for n in range(whole, cycle):
        both = early[n] * x[n] + late[n] * y[n]
        mean += both
        square += early[n] * x[n] * x[n] + late[n] * y[n] * y[n]
        real += both * cosine[n]
        imag += both * sine[n]
    return described(mean, square, real, imag)


def measure(const double[:, ::1] x, const double[:, ::1] taps, const Py_ssize_t[::1] stops):
    """(channels, 2 + stops, 6): the first cycle, the two cycles up to each stop, and the last cycle.

    `taps` is (4, cycle): the weights of the earlier and the later cycle, a cosine and a sine.
    """
    cdef Py_ssize_t c, k, cycle = taps.shape[1], count = stops.shape[0], length = x.shape[1]
    cdef const double* row
    cdef Frame* out
    if taps.shape[0] != TAP_ROWS or not 0 < cycle <= length:
        raise ValueError("the taps do not fit the samples")
    for k in range(count):
        if not 2 * cycle <= stops[k] <= length:
            raise ValueError("a frame lies outside the samples")
    result = np.empty((x.shape[0], count + 2, sizeof(Frame) // sizeof(double)))
    cdef double[:, :, ::1] frames = result
    with nogil:
        for c in range(x.shape[0]):
            row = &x[c, 0]
            out = <Frame*>&frames[c, 0, 0]
            # The two weights add up to a constant, so a cycle taken twice is weighed evenly.
            out[0] = measured(row, row, &taps[0, 0], cycle)
            for k in range(count):
                out[k + 1] = measured(row + stops[k] - 2 * cycle, row + stops[k] - cycle, &taps[0, 0], cycle)
            out[count + 1] = measured(row + length - cycle, row + length - cycle, &taps[0, 0], cycle)
    return result


cdef inline bint is_clean(const Frame* frame) noexcept:
    return frame.live != 0 and frame.purity > CLEAN_PURITY


cdef double level_of(const Frame* row, Py_ssize_t count) noexcept:
    """Noise passes for mains in the odd frame, but neither often nor cleanly for long."""
    cdef Py_ssize_t k, run = 0
    cdef double highest = 0, live = 0
    # A fault may leave little at either end.
    cdef bint lasting = is_clean(row) or is_clean(row + 1)
    lasting |= is_clean(row + count - 2) and is_clean(row + count - 1)
    for k in range(count):
        live += row[k].live
        highest = max(highest, row[k].rms * row[k].live)
        run = run + 1 if is_clean(row + k) else 0
        lasting |= run >= CLEAN_FRAMES
    return highest if lasting or live / count > MIN_LIVE_SHARE else 0


def levels(Frames frames):
    """The highest level at which each channel shows mains voltage; 0 if it never does."""
    cdef Py_ssize_t c
    require_frames(frames, 0, frames.shape[0])
    return [level_of(at(frames, c, 0), frames.shape[1]) for c in range(frames.shape[0])]


def holds(Frames frames, double level, double tolerance):
    """Whether in some frame every channel is live, and within a share `tolerance` of the level."""
    cdef Py_ssize_t c, k
    require_frames(frames, 1, 3)
    for k in range(frames.shape[1]):
        for c in range(frames.shape[0]):
            if not (at(frames, c, k).live and fabs(at(frames, c, k).rms / level - 1) < tolerance):
                break
        else:
            return True
    return False
