"""Stretching each window so that a cycle of its own frequency is exactly CYCLE samples."""

from libc.math cimport floorf

from pqdcore._kernels.shape.lanes cimport CYCLE, HALF, WINDOW, Tables, clip, k, length
from pqdcore._kernels.simd cimport LANES32, f32v, transpose32


cdef enum:
    MARGIN = 32  # samples continued beyond each end; a 3 % stretch uses 22
    STRIDE = MARGIN + WINDOW + MARGIN
    RUN = 16  # outputs that share one whole-sample shift
    HALVES = 20


cdef inline f32v totals(f32v* registers) noexcept nogil:
    """The sum of each of LANES32 registers, in a lane of its own. They are left transposed."""
    cdef f32v sums = k(0)
    cdef Py_ssize_t i
    transpose32(registers)
    for i in range(LANES32):
        sums += registers[i]
    return sums


cdef inline void half_cycle_sums(
    const float* windows, const Tables* tables, f32v* real, f32v* imag
) noexcept nogil:
    """Correlate each half cycle of each window, which has its margins, with the nominal fundamental."""
    cdef f32v along[LANES32]
    cdef f32v across[LANES32]
    cdef f32v samples
    cdef Py_ssize_t half, which, i, phase
    for half in range(HALVES):
        phase = half % 2 * HALF
        for which in range(LANES32):
            along[which] = across[which] = k(0)
            for i in range(HALF // LANES32):
                samples = (<const f32v*>(windows + which * STRIDE + half * HALF))[i]
                along[which] += samples * (<const f32v*>(tables.cosine + phase))[i]
                across[which] -= samples * (<const f32v*>(tables.sine + phase))[i]
        real[half] = totals(&along[0]) / k(HALF)
        imag[half] = totals(&across[0]) / k(HALF)


cdef inline f32v frequency_error(const f32v* real, const f32v* imag) noexcept nogil:
    """Actual over nominal frequency, less 1, from how far the phasor turns in a cycle.

    The mean is reweighted against outliers, since phase jumps and the edges of sags also turn it.
    """
    cdef f32v turn[HALVES - 3]
    cdef f32v weight[HALVES - 3]
    cdef f32v a, b, c, d, across, power, miss, share, top, bottom, mean = k(0)
    cdef Py_ssize_t i
    cdef float tolerance = 0.32
    for i in range(HALVES - 3):
        a = real[i] + real[i + 1]
        b = imag[i] + imag[i + 1]
        c = real[i + 2] + real[i + 3]
        d = imag[i + 2] + imag[i + 3]
        across = d * a - c * b
        power = length(c * a + d * b, across) + k(1e-6)
        turn[i] = across / power
        weight[i] = power * k((i + 2) * (HALVES - 2 - i))  # the middle counts most, as in a line fit
    for _ in range(5):
        top = k(0)
        bottom = k(0.02)
        for i in range(HALVES - 3):
            miss = (turn[i] - mean) * k(1 / tolerance)
            share = k(1) + miss * miss
            share = weight[i] / (share * share)
            top += share * turn[i]
            bottom += share
        mean = top / bottom
        tolerance = max(tolerance / 2, 0.04)
    return clip((mean + mean * mean * mean * k(1 / 6.0)) * k(1 / 6.2831853), -0.03, 0.03)


cdef inline void continue_ends(float* x, float period) noexcept nogil:
    """Fill the margins with the wave one period further in."""
    cdef Py_ssize_t i, whole = <Py_ssize_t>period
    cdef float part = period - whole
    for i in range(1, MARGIN + 1):
        x[-i] = (1 - part) * x[whole - i] + part * x[whole - i + 1]
        x[WINDOW - 1 + i] = (1 - part) * x[WINDOW - 1 + i - whole] + part * x[WINDOW - 2 + i - whole]


cdef inline void interpolate(const float* x, float slope, Py_ssize_t first, float* run) noexcept nogil:
    """RUN samples of a window that is stretched about its centre, by cubic interpolation."""
    cdef float shift = slope * (first + RUN // 2 - WINDOW // 2), t, a, b, c, d, bend, twist
    cdef const float* near = x + first + <Py_ssize_t>floorf(shift)
    cdef int i
    shift -= floorf(shift)
    for i in range(RUN):
        t = shift + slope * <float>(i - RUN // 2)
        a = near[i - 1]
        b = near[i]
        c = near[i + 1]
        d = near[i + 2]
        bend = <float>0.5 * (a + c) - b
        twist = <float>(1 / 6.0) * (d - a) + <float>0.5 * (b - c)
        run[i] = b + t * ((c - b) + (t - <float>1) * (bend + (t + <float>1) * twist))


cdef inline void stretch(float* windows, const float* errors, f32v* locked) noexcept nogil:
    """Resample each window, which has its margins, into its lane."""
    cdef float slopes[LANES32]
    cdef float runs[LANES32][RUN]
    cdef f32v square[LANES32]
    cdef Py_ssize_t first, which, i
    for which in range(LANES32):
        slopes[which] = 1 / (1 + errors[which]) - 1
        continue_ends(windows + which * STRIDE, CYCLE / (1 + errors[which]))
    for first from 0 <= first < WINDOW by RUN:
        for which in range(LANES32):
            interpolate(windows + which * STRIDE, slopes[which], first, runs[which])
        for i from 0 <= i < RUN by LANES32:
            for which in range(LANES32):
                square[which] = (<const f32v*>(runs[which] + i))[0]
            transpose32(&square[0])
            for which in range(LANES32):
                locked[first + i + which] = square[which]
