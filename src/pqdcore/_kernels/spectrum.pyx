"""What each base interval holds: RMS, power, mains signalling, and the subgroups of IEC 61000-4-7.

An interval is no whole number of samples, and a resampler would lose the orders near half the sample rate. So
its bins are taken from the samples as they are: each is spread onto a fixed grid by a short kernel, the grid
is transformed, and the kernel's gain is divided out. One channel is in each lane.
"""

import numpy as np

from libc.math cimport M_PI, NAN, ceil, cos, fabs, rint, sin, sqrt
from libc.string cimport memset

from pqdcore._kernels.fourier cimport Complex, Root, find_places, transform
from pqdcore._kernels.memory cimport aligned, scratch
from pqdcore._kernels.simd cimport LANES64, f64v, splat64
from pqdcore._kernels.sums cimport at, centred_dot, into_lanes


cdef enum:
    POINTS = 800  # complex ones; a third more than the bin of the highest order
    GRID = 2 * POINTS
    TAPS = 6  # With that grid, aliases stay under 1e-4 up to that bin.
    PHASES = 128  # between two points of the grid, for which taps are stored
    ORDERS = 50
    MOST_CYCLES = 12
    BINS = 710  # A carrier of 3 kHz needs these on the slowest supply, 15 % under its nominal frequency.
    SOFT = 3  # samples on each side of an edge. A sharper one would alias, and leak the fundamental.
    RUN = 128  # samples put into lanes at a time


# A carrier this near a bin is on it, and reads at most 0.4 % low there.
cdef double MAX_OFF_BIN = 0.05


cdef struct Tables:
    double taps[PHASES + 2][8]
    double gain[BINS]  # from a bin's square to a mean square
    Root roots[POINTS]
    Root turns[BINS]
    Py_ssize_t places[POINTS]


cdef struct Work:
    f64v grid[GRID]
    f64v lanes[RUN]
    double taps[RUN][8]
    int points[RUN]
    f64v power[BINS]


cdef struct Interval:
    const double* x  # the first channel, at place 0
    Py_ssize_t stride
    Py_ssize_t lowest  # the place of the first sample in x
    Py_ssize_t highest  # the place of the last
    const double* offsets
    double start
    double stop
    Py_ssize_t first  # the first sample that counts
    Py_ssize_t end  # the place after the last that counts


cdef Tables tables


cdef int fill_tables() except -1:
    def kernel(lag):  # an exponential of a semicircle, which is as good as Kaiser's window
        return np.exp(1.9 * <int>TAPS * (np.sqrt(np.maximum(1 - (2 * lag / <int>TAPS) ** 2, 0)) - 1))

    cdef Py_ssize_t k, j
    taps = kernel(np.arange(<int>TAPS) - (TAPS // 2 - 1) - np.arange(PHASES + 2)[:, None] / <double>PHASES)
    lags = np.linspace(-TAPS // 2, TAPS // 2, 121)
    angles = 2 * np.pi / <int>GRID * np.outer(np.arange(<int>BINS), lags)
    gains = np.trapezoid(np.cos(angles) * kernel(lags), lags)
    for k in range(PHASES + 2):
        for j in range(TAPS):
            tables.taps[k][j] = taps[k, j]
    for k in range(BINS):
        tables.gain[k] = (2 if k else 1) / gains[k] ** 2
        tables.turns[k] = Root(cos(2 * M_PI * k / <int>GRID), -sin(2 * M_PI * k / <int>GRID))
    for k in range(POINTS):
        tables.roots[k] = Root(cos(4 * M_PI * k / <int>GRID), -sin(4 * M_PI * k / <int>GRID))
    find_places(POINTS, tables.places)
    return 0


fill_tables()


cdef inline double rise(double since) noexcept nogil:
    """A soft step: the integral of a Hann window."""
    cdef double share = min(max(since / (2 * SOFT) + 0.5, 0.0), 1.0)
    return share - sin(2 * M_PI * share) / (2 * M_PI)


cdef inline double sample(const Interval* span, Py_ssize_t c, Py_ssize_t n) noexcept nogil:
    """A sample less its offset. Beyond the data, the wave is turned about its end."""
    cdef const double* x = span.x + c * span.stride
    cdef Py_ssize_t end = min(max(n, span.lowest), span.highest)
    return 2 * x[end] - x[2 * end - n] - span.offsets[c]


cdef inline double mean_product(
    const Interval* span, Py_ssize_t a, Py_ssize_t b, const double* edges
) noexcept nogil:
    """The mean product of two channels. `edges` has the weights of the first and the last samples."""
    cdef Py_ssize_t n, inner = span.first + 2 * SOFT, outer = span.end - 2 * SOFT, count = outer - inner
    cdef const double* x = span.x + a * span.stride + inner
    cdef const double* y = span.x + b * span.stride + inner
    cdef double total = centred_dot(x, span.offsets[a], y, span.offsets[b], count)
    for n in range(2 * SOFT):
        total += edges[n] * sample(span, a, span.first + n) * sample(span, b, span.first + n)
        total += edges[2 * SOFT + n] * sample(span, a, outer + n) * sample(span, b, outer + n)
    return total / (span.stop - span.start)


cdef inline void load(
    const Interval* span, Py_ssize_t channel, Py_ssize_t lanes, Py_ssize_t first, Py_ssize_t count,
    const double* edges, f64v* out,
) noexcept nogil:
    """Weighted samples from `first` on, with a channel in each lane."""
    cdef Py_ssize_t c, n, inner = span.first + 2 * SOFT - first, outer = span.end - 2 * SOFT - first
    cdef Py_ssize_t start = min(max(inner, 0), count), stop = min(max(outer, start), count)
    cdef f64v offsets
    into_lanes(span.offsets + channel, 1, lanes, 1, &offsets)
    into_lanes(span.x + channel * span.stride + first + start, span.stride, lanes, stop - start, out + start)
    for n in range(start, stop):
        out[n] -= offsets
    for c in range(lanes):
        for n in range(start):
            (<double*>(out + n))[c] = edges[2 * SOFT - inner + n] * sample(span, channel + c, first + n)
        for n in range(stop, count):
            (<double*>(out + n))[c] = edges[2 * SOFT + n - outer] * sample(span, channel + c, first + n)


cdef inline void find_taps(
    const Interval* span, Py_ssize_t first, Py_ssize_t count, Work* work
) noexcept nogil:
    """For each sample, the first point of the grid that it reaches, and its weight on each of its points."""
    cdef double pitch = <int>(GRID * PHASES) / (span.stop - span.start)
    cdef double place, start = (first - span.start) * pitch + <int>(GRID * PHASES)
    cdef double pasts[RUN]
    cdef int phases[RUN]  # These count from the start of the grid.
    cdef const double* taps
    cdef int n, j
    for n in range(RUN):
        place = start + n * pitch
        phases[n] = <int>place
        pasts[n] = place - phases[n]
        work.points[n] = phases[n] // PHASES - (TAPS // 2 - 1)
    for n in range(count):
        taps = tables.taps[<unsigned int>phases[n] % PHASES]
        for j from 0 <= j < TAPS by LANES64:
            (<f64v*>&work.taps[n][j])[0] = at(taps, j) + pasts[n] * (at(taps + 8, j) - at(taps, j))


cdef inline void spread(Work* work, Py_ssize_t count) noexcept nogil:
    """The points that a sample reaches are summed in registers, and join the grid as the samples pass on."""
    cdef f64v cells[TAPS]
    cdef Py_ssize_t n, j, point = work.points[0]
    cdef size_t place = point % GRID
    for j in range(TAPS):
        cells[j] = splat64(0)
    for n in range(count):
        while point < work.points[n]:
            work.grid[place] += cells[0]
            for j in range(TAPS - 1):
                cells[j] = cells[j + 1]
            cells[TAPS - 1] = splat64(0)
            point += 1
            place = place + 1 if place + 1 < GRID else 0
        for j in range(TAPS):
            cells[j] += work.taps[n][j] * work.lanes[n]
    for j in range(TAPS):
        work.grid[(place + j) % GRID] += cells[j]


cdef inline Complex bin_at(const Complex* z, Py_ssize_t k) noexcept nogil:
    """A bin of the real grid, from the transform of its even and odd points as one complex sequence."""
    cdef Complex a = z[tables.places[k]], b = z[tables.places[(POINTS - k) % POINTS]], out
    cdef f64v odd_re = 0.5 * (a.im + b.im), odd_im = 0.5 * (b.re - a.re)
    out.re = 0.5 * (a.re + b.re) + tables.turns[k].re * odd_re - tables.turns[k].im * odd_im
    out.im = 0.5 * (a.im - b.im) + tables.turns[k].re * odd_im + tables.turns[k].im * odd_re
    return out


cdef inline f64v mean_square(const Complex* z, Py_ssize_t k, double length) noexcept nogil:
    """The mean square of one bin. It is NaN from half the sample rate up."""
    cdef Complex value = bin_at(z, k)
    return (value.re * value.re + value.im * value.im) * (
        tables.gain[k] / (length * length) if 2 * k < length else NAN
    )


cdef inline f64v carrier_square(const Complex* z, double place, double length) noexcept nogil:
    """Mains signalling at a `place` among the bins: its own bin, or else the four nearest."""
    if not 1 <= place < BINS - 2:
        return splat64(NAN)
    if fabs(place - rint(place)) < MAX_OFF_BIN:
        return mean_square(z, <Py_ssize_t>rint(place), length)
    cdef Py_ssize_t k, below = <Py_ssize_t>place
    cdef f64v total = splat64(0)
    for k in range(below - 1, below + 3):
        total += mean_square(z, k, length)
    return total


cdef inline Complex analyse(
    const Interval* span, Py_ssize_t channel, Py_ssize_t lanes, Py_ssize_t cycles, const double* edges,
    Work* work,
) noexcept nogil:
    """Transform work.grid, fill work.power with each bin's mean square, and give the fundamental's phasor."""
    cdef Py_ssize_t n, k, count
    cdef double length = span.stop - span.start
    cdef Complex* z = <Complex*>work.grid
    cdef Complex value
    memset(work.grid, 0, sizeof(work.grid))
    for n from span.first <= n < span.end by RUN:
        count = min(span.end - n, <Py_ssize_t>RUN)
        load(span, channel, lanes, n, count, edges, work.lanes)
        find_taps(span, n, count, work)
        spread(work, count)
    transform(z, POINTS, tables.roots)
    for k in range(ORDERS * cycles + 2):
        work.power[k] = mean_square(z, k, length)
    value = bin_at(z, cycles)
    cdef double scale = sqrt(tables.gain[cycles]) / length
    value.re, value.im = scale * value.re, scale * value.im
    return value


cdef inline void put(f64v values, Py_ssize_t lanes, double* out, Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(lanes):
        out[c * stride] = (<double*>&values)[c]


cdef inline void group(
    const f64v* power, Py_ssize_t cycles, Py_ssize_t lanes, double* harmonics, double* between
) noexcept nogil:
    cdef Py_ssize_t order, k
    cdef f64v total
    put(power[0], lanes, harmonics, ORDERS + 1)
    for order in range(ORDERS):
        total = splat64(0)
        for k in range(order * cycles + 2, (order + 1) * cycles - 1):
            total += power[k]
        put(total, lanes, between + order, ORDERS)
        k = (order + 1) * cycles
        put(power[k - 1] + power[k] + power[k + 1], lanes, harmonics + order + 1, ORDERS + 1)


def measure(
    const double[:, :] x, Py_ssize_t origin, const double[:, ::1] bounds, Py_ssize_t cycles,
    const Py_ssize_t[:, ::1] pairs, double carrier, double[:, :] subgroups, double[:, :] signalling,
):
    """Measure the intervals that `intervals.bounds` gives. x[:, 0] is sample `origin`.

    Each row of `subgroups` gets the mean squares of every channel's orders 0 to 50, then of its 50 gaps.
    Each row of `signalling` gets those at the `carrier`, in cycles a sample, for as many channels as it has
    columns. Returns each channel's fundamental as an RMS phasor, and the mean product of each of the `pairs`
    of channels.
    """
    cdef Py_ssize_t k, c, n, lanes, channels = x.shape[0]
    if not (3 <= cycles <= MOST_CYCLES and bounds.shape[1] == 3 + channels):
        raise ValueError("the intervals do not fit the samples")
    if subgroups.shape[0] != bounds.shape[0] or subgroups.shape[1] != channels * (2 * ORDERS + 1):
        raise ValueError("the output does not fit the intervals")
    if signalling.shape[0] != bounds.shape[0] or signalling.shape[1] > channels:
        raise ValueError("the output does not fit the intervals")
    for n in range(pairs.shape[0]):
        if not (pairs.shape[1] == 2 and 0 <= pairs[n, 0] < channels and 0 <= pairs[n, 1] < channels):
            raise ValueError("the pairs do not fit the channels")
    result = np.empty((bounds.shape[0], channels), complex), np.empty((bounds.shape[0], pairs.shape[0]))
    if not bounds.shape[0]:
        return result
    if x.strides[1] != sizeof(double) or subgroups.strides[1] != sizeof(double):
        raise ValueError("the rows must be contiguous")
    for k in range(bounds.shape[0]):
        if not origin <= bounds[k, 0] < bounds[k, 1] - 4 * SOFT - 2 < origin + x.shape[1] - 4 * SOFT:
            raise IndexError("an interval lies outside the samples, or is too short")
    storage = scratch(sizeof(Work))
    cdef Work* work = <Work*>aligned(storage)
    cdef double[:, ::1] phasors = result[0].view(float), products = result[1]
    cdef double edges[4 * SOFT]
    cdef double shift, length
    cdef Complex phasor
    cdef Interval span
    span.x = &x[0, 0] - origin
    span.stride = x.strides[0] // sizeof(double)
    span.lowest = origin
    span.highest = origin + x.shape[1] - 1
    with nogil:
        for k in range(bounds.shape[0]):
            # At an end of the data it moves by a few samples, so that its soft edge lies on real ones.
            shift = max(min(span.highest - SOFT - bounds[k, 1], 0.0), span.lowest + SOFT - bounds[k, 0])
            shift = min(shift, max(span.highest + 1 - bounds[k, 1], 0.0))
            span.start = bounds[k, 0] + shift
            span.stop = bounds[k, 1] + shift
            span.offsets = &bounds[k, 3]
            span.first = <Py_ssize_t>ceil(span.start) - SOFT
            span.end = <Py_ssize_t>ceil(span.stop) + SOFT
            for n in range(2 * SOFT):
                edges[n] = rise(span.first + n - span.start)
                edges[2 * SOFT + n] = rise(span.stop - (span.end - 2 * SOFT + n))
            for c from 0 <= c < channels by LANES64:
                lanes = min(channels - c, <Py_ssize_t>LANES64)
                phasor = analyse(&span, c, lanes, cycles, edges, work)
                put(phasor.re, lanes, &phasors[k, 2 * c], 2)
                put(phasor.im, lanes, &phasors[k, 2 * c + 1], 2)
                group(
                    work.power, cycles, lanes, &subgroups[k, c * (ORDERS + 1)],
                    &subgroups[k, channels * (ORDERS + 1) + c * ORDERS],
                )
                if c < signalling.shape[1]:
                    length = span.stop - span.start
                    put(
                        carrier_square(<Complex*>work.grid, carrier * length, length),
                        min(lanes, signalling.shape[1] - c), &signalling[k, c],
                        signalling.strides[1] // sizeof(double),
                    )
            for n in range(pairs.shape[0]):
                products[k, n] = mean_product(&span, pairs[n, 0], pairs[n, 1], edges)
    return result
