"""Sums over stretches of a sampled wave: correlations, bends and resampled windows.

Each output depends on its own samples alone, summed in a fixed order, so a stream gives the same
bits however it is chunked. Positions are in samples, and may be fractional.
"""

import numpy as np

from libc.limits cimport INT_MAX
from libc.math cimport isnan
from libc.string cimport memcpy

from pqdcore._kernels.memory cimport aligned, scratch
from pqdcore._kernels.simd cimport LANES32, f32v, load32, splat32, totals32
from pqdcore._kernels.sums cimport dot


cdef enum:
    RUN = 64  # outputs resampled at a time
    STRIP = 16  # Taps come in multiples of this, which fill any register.
    STRIPS = RUN // STRIP
    SHARP_REACH = 3  # samples beyond its ends that `resample_sharp` may read


# Across this, blending two filters errs by less than the steps between the rows of a table do.
cdef double MAX_DRIFT_SAMPLES = 0.04
cdef float[STRIP] BLEND = [n / <double>STRIP for n in range(STRIP)]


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
        even = samples[0] * table[rows[n] * vecs]
        odd = splat32(0)
        for j in range(1, vecs):
            even, odd = odd + samples[j] * table[rows[n] * vecs + j], even
        sums[n] = even + odd
    for n in range(count, RUN):
        sums[n] = splat32(0)
    for n in range(RUN // 8):
        totals32(sums + 8 * n, totals + 8 * n)
    memcpy(out, totals, count * sizeof(float))


cdef inline bint shift_run(
    const float* x, double offset, double step, int first, const float* table, int phases, float* out
) noexcept nogil:
    """As `resample_run`, but faster, if the step is so near 1 that no sample is skipped or repeated.

    The outputs of a strip have nearly the same filter, so each is a blend of its strip's first one and the
    next strip's. Each has a lane, and the strips are summed side by side.
    """
    cdef double start = offset + first * step, drift = step - 1
    cdef Py_ssize_t n, j, strip, whole = <Py_ssize_t>start
    start -= whole
    if not (abs(drift) * <int>STRIP < MAX_DRIFT_SAMPLES and 0 <= start + <int>RUN * drift <= 1):
        return False
    cdef const float* filters[STRIPS + 1]
    cdef f32v starts[STRIPS]
    cdef f32v ends[STRIPS]
    cdef f32v samples, blend
    for strip in range(STRIPS + 1):
        filters[strip] = table + STRIP * <int>((start + strip * STRIP * drift) * phases + 0.5)
    for n from 0 <= n < STRIP by LANES32:
        for strip in range(STRIPS):
            starts[strip] = ends[strip] = splat32(0)
        for j in range(STRIP):
            for strip in range(STRIPS):
                samples = load32(x + whole + strip * STRIP + n + j)
                starts[strip] += filters[strip][j] * samples
                ends[strip] += filters[strip + 1][j] * samples
        blend = load32(BLEND + n)
        for strip in range(STRIPS):
            (<f32v*>(out + strip * STRIP + n))[0] = starts[strip] + blend * (ends[strip] - starts[strip])
    return True


cdef double mirrored(const double* x, Py_ssize_t n, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
    """x[n], where beyond low..high the wave is turned about its end, which continues its value and slope."""
    cdef double base = 0, sign = 1
    cdef Py_ssize_t end
    while low < high and not low <= n <= high:
        end = low if n < low else high
        base += sign * 2 * x[end]
        sign = -sign
        n = 2 * end - n
    return base + sign * x[n if low < high else low]


cdef void fetch(
    const double* x, Py_ssize_t length, Py_ssize_t first, Py_ssize_t last, Py_ssize_t reach,
    double offset, double gain, float* out,
) noexcept nogil:
    """Samples first..last, scaled, and `reach` more to each side as far as the data goes on."""
    cdef Py_ssize_t n, low = first, high = last
    while low > max(first - reach, 0) and not isnan(x[low - 1]):
        low -= 1
    while high < min(last + reach, length - 1) and not isnan(x[high + 1]):
        high += 1
    out += reach - first
    for n in range(first - reach, low):
        out[n] = <float>((mirrored(x, n, low, high) - offset) * gain)
    for n in range(low, high + 1):
        out[n] = <float>((x[n] - offset) * gain)
    for n in range(high + 1, last + reach + 1):
        out[n] = <float>((mirrored(x, n, low, high) - offset) * gain)


cdef int require_rows(const double[:, :] x, const double[:, :] places) except -1:
    if (x.shape[1] > 1 and x.strides[1] != sizeof(double)) or places.shape[1] < 5:
        raise ValueError("the rows must be contiguous, and each place needs five values")
    return 0


def resample(
    const double[:, :] x, Py_ssize_t origin, const double[:, :] places, Py_ssize_t factor,
    const float[:, ::1] table, Py_ssize_t length, bint blend=False,
):
    """(len(places), length) float32, through a polyphase filter. x[:, 0] is sample `origin` of its stream.

    Each place is a row of x, a start, a step, an offset and a gain; `factor` outputs are taken for each step.
    Row p of `table` holds the taps for a position p / (len(table) - 1) past a sample. With `blend`,
    steps near 1 take a faster way that is as accurate, but that gives other bits than saved models know.
    """
    result = np.empty((places.shape[0], length), np.float32)
    cdef float[:, ::1] out = result
    cdef Py_ssize_t width = table.shape[1], reach = width // 2 + 1, k, n, first, count
    cdef int phases = table.shape[0] - 1
    cdef double widest = 0, past, step
    require_rows(x, places)
    if width == 0 or width % STRIP or phases < 0 or length < 1:
        raise ValueError(f"the taps must be a multiple of {<int>STRIP}, and the length 1 or more")
    for k in range(places.shape[0]):
        step = places[k, 2] / factor
        require_inside(places[k, 0], places[k, 0], x.shape[0])
        require_inside(0, step, INT_MAX // (length + RUN))
        require_inside(places[k, 1] - origin, places[k, 1] - origin + (length - 1) * step, x.shape[1])
        widest = max(widest, step)
    storage = scratch((<Py_ssize_t>(length * widest) + 2 * reach + 3) * sizeof(float))
    cdef float* near = <float*>aligned(storage)
    cdef const f32v* taps = <const f32v*>&table[0, 0]
    with nogil:
        for k in range(places.shape[0]):
            # Counting from the window's own first sample keeps rounding free of the buffer's origin.
            first = <Py_ssize_t>(places[k, 1] - origin)
            step = places[k, 2] / factor
            past = places[k, 1] - origin - first
            fetch(
                &x[<Py_ssize_t>places[k, 0], 0], x.shape[1], first,
                min(first + <Py_ssize_t>(past + (length - 1) * step), x.shape[1] - 1),
                reach, places[k, 3], places[k, 4], near,
            )
            for n from 0 <= n < length by RUN:
                count = min(<Py_ssize_t>RUN, length - n)
                if blend and width == STRIP and count == RUN:
                    if shift_run(near + 2, past, step, n, &table[0, 0], phases, &out[k, n]):
                        continue
                if width == STRIP:  # up to 128 samples a cycle; as a constant, it unrolls
                    resample_run(near + 2, past, step, n, taps, STRIP // LANES32, phases, &out[k, n], count)
                else:
                    resample_run(near + 2, past, step, n, taps, width // LANES32, phases, &out[k, n], count)
    return result


cdef inline float bend(const float* x) noexcept nogil:
    return abs((x - 1)[0] - 2 * x[0] + x[1])


cdef inline float limited_slope(const float* x) noexcept nogil:
    """The gentler of the slopes to each side, and 0 at a peak."""
    cdef float before = x[0] - (x - 1)[0], after = x[1] - x[0]
    return max(min(before, after), <float>0) + min(max(before, after), <float>0)


def resample_sharp(
    const double[:, :] x, Py_ssize_t origin, const double[:, :] places, Py_ssize_t factor, Py_ssize_t length
):
    """As `resample`, for about one output a sample or more. Each peak is kept as it was recorded.

    An output is the nearest sample, moved along its slope. A filter would overshoot at a sharp front.
    """
    result = np.empty((places.shape[0], length), np.float32)
    cdef float[:, ::1] out = result
    cdef Py_ssize_t k, n, first, nearest, previous
    cdef double widest = 0, past, step, position
    require_rows(x, places)
    for k in range(places.shape[0]):
        step = places[k, 2] / factor
        require_inside(places[k, 0], places[k, 0], x.shape[0])
        require_inside(places[k, 1] - origin, places[k, 1] - origin + (length - 1) * step, x.shape[1])
        widest = max(widest, step)
    storage = scratch((<Py_ssize_t>(length * widest) + 2 * SHARP_REACH + 3) * sizeof(float))
    cdef float* near = <float*>aligned(storage) + <int>SHARP_REACH
    with nogil:
        for k in range(places.shape[0]):
            first = <Py_ssize_t>(places[k, 1] - origin)
            step = places[k, 2] / factor
            past = places[k, 1] - origin - first
            previous = 0
            fetch(
                &x[<Py_ssize_t>places[k, 0], 0], x.shape[1], first,
                min(first + <Py_ssize_t>(past + (length - 1) * step), x.shape[1] - 1),
                SHARP_REACH, places[k, 3], places[k, 4], near - <int>SHARP_REACH,
            )
            for n in range(length):
                position = past + n * step
                nearest = <Py_ssize_t>(position + 0.5)
                # Where a sample has to be passed over, the sharper of the two is kept.
                if nearest > previous + 1 and bend(near + nearest - 1) > bend(near + nearest):
                    nearest -= 1
                out[k, n] = near[nearest] + (position - nearest) * limited_slope(near + nearest)
                previous = nearest
    return result


def sharpest_bends(
    const double[:, :] x, Py_ssize_t origin, const double[:, :] places, Py_ssize_t steps, Py_ssize_t parts,
    Py_ssize_t gap,
):
    """(len(places), parts): the largest second difference, `gap` apart, in each `steps` steps of a place."""
    result = np.zeros((places.shape[0], parts))
    cdef double[:, ::1] out = result
    cdef Py_ssize_t k, part, n, first, stop
    cdef const double* row
    cdef double start, most
    require_rows(x, places)
    require_inside(0, gap, x.shape[1])
    for k in range(places.shape[0]):
        require_inside(places[k, 0], places[k, 0], x.shape[0])
        require_inside(places[k, 1] - origin, places[k, 1] - origin + places[k, 2], x.shape[1])
    with nogil:
        for k in range(places.shape[0]):
            row = &x[<Py_ssize_t>places[k, 0], 0]
            start = places[k, 1] - origin
            first = <Py_ssize_t>start + gap
            for part in range(parts):
                stop = min(<Py_ssize_t>(start + (part + 1) * steps * places[k, 2]), x.shape[1] - gap)
                most = 0
                for n in range(first, stop):
                    most = max(most, abs(row[n - gap] - 2 * row[n] + row[n + gap]))  # It passes over NaN.
                out[k, part] = most * places[k, 4]
                first = max(first, stop)
    return result
