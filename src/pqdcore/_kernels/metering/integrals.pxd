"""What one cycle holds, by the trapezoid rule between two places that need not be samples.

A cycle's samples are summed a register at a time. What follows is a long chain of short steps. So it waits
until there is a cycle for each lane, and is then done for all of them at once.
"""

from libc.math cimport M_PI, ceil

from pqdcore._kernels.metering.cycle cimport Cycle
from pqdcore._kernels.simd cimport (
    LANES64, f64v, if_less64, lane_max64, lane_numbers64, lane_sum64, max64, min64, root64, size64, splat64,
    transpose64,
)
from pqdcore._kernels.sums cimport at


cdef enum:
    MAX_LANES = 8  # The sums read up to a register beyond their last sample, so each array has this to spare.


cdef struct Wave:
    # These are the samples, and a carrier that begins with the first of them.
    const double* x
    double offset
    const double* cosine
    const double* sine


cdef struct Integrals:
    # Each is still spread over the lanes.
    f64v plain
    f64v square
    f64v half  # This is the square, up to the middle.
    f64v cosine
    f64v sine
    f64v peak


cdef inline f64v share_before(double place, Py_ssize_t n) noexcept nogil:
    """For the samples from n on, the part of their weight in the trapezoid rule that lies before `place`."""
    cdef f64v ahead = min64(max64((place - n) - lane_numbers64(), splat64(-1)), splat64(1))
    return 0.5 + ahead - 0.5 * ahead * size64(ahead)


cdef inline f64v up_to(Wave wave, Py_ssize_t n, Py_ssize_t last) noexcept nogil:
    """The samples from n on, less the offset, with zeros after the `last`."""
    return if_less64(lane_numbers64(), splat64(last + 1 - n), at(wave.x, n) - wave.offset, splat64(0))


cdef inline void add(Integrals* sums, Wave wave, Py_ssize_t n, f64v values, f64v weights) noexcept nogil:
    cdef f64v weighted = weights * values
    sums.plain += weighted
    sums.square += weighted * values
    sums.cosine += weighted * at(wave.cosine, n)
    sums.sine += weighted * at(wave.sine, n)
    sums.peak = max64(sums.peak, size64(values))


cdef inline Py_ssize_t add_whole(Integrals* sums, Wave wave, Py_ssize_t n, Py_ssize_t end) noexcept nogil:
    """Add the registers that fit from sample n up to `end`. Gives the sample after them."""
    while n + LANES64 <= end:
        add(sums, wave, n, at(wave.x, n) - wave.offset, splat64(1))
        n += LANES64
    return n


cdef inline Integrals integrate(Wave wave, double start, double stop) noexcept nogil:
    """From `start`, which is under 1, to `stop`: all before the stop, less all before the start."""
    cdef Integrals sums = Integrals(splat64(0), splat64(0), splat64(0), splat64(0), splat64(0), splat64(0))
    cdef double middle = (start + stop) / 2
    cdef Py_ssize_t n, pause, last = <Py_ssize_t>ceil(stop)
    cdef f64v values
    for n from 0 <= n < 2 by LANES64:
        add(&sums, wave, n, up_to(wave, n, last), -share_before(start, n))
    pause = add_whole(&sums, wave, 0, <Py_ssize_t>middle)
    sums.half = sums.square
    for n from pause <= n < <Py_ssize_t>middle + 2 by LANES64:
        values = up_to(wave, n, last)
        sums.half += share_before(middle, n) * values * values
    pause = add_whole(&sums, wave, pause, last - 1)
    for n from pause <= n <= last by LANES64:
        add(&sums, wave, n, up_to(wave, n, last), share_before(stop, n))
    return sums


cdef inline double cycle_mean(const double* x, double period) noexcept nogil:
    return lane_sum64(integrate(Wave(x, 0, x, x), 0, period).plain) / period


cdef struct Batch:
    # These are the integrals of the cycles that wait, and what else each needs.
    f64v plain[MAX_LANES]
    f64v square[MAX_LANES]
    f64v half[MAX_LANES]
    f64v cosine[MAX_LANES]
    f64v sine[MAX_LANES]
    f64v peak[MAX_LANES]
    double gains[MAX_LANES]
    double lengths[MAX_LANES]  # in samples
    double angles[MAX_LANES]  # in cycles, from the clock's crest to the first sample
    Cycle* cycles[MAX_LANES]
    Py_ssize_t count


cdef inline void enter(
    Batch* batch, Cycle* cycle, Integrals sums, double gain, double length, double angle
) noexcept nogil:
    """The cycle has its measurements once the batch is full, or is finished."""
    cdef Py_ssize_t lane = batch.count
    batch.plain[lane] = sums.plain
    batch.square[lane] = sums.square
    batch.half[lane] = sums.half
    batch.cosine[lane] = sums.cosine
    batch.sine[lane] = sums.sine
    batch.peak[lane] = sums.peak
    batch.gains[lane] = gain
    batch.lengths[lane] = length
    batch.angles[lane] = angle
    batch.cycles[lane] = cycle
    batch.count += 1
    if batch.count == LANES64:
        finish(batch)


cdef inline f64v totals(f64v* registers) noexcept nogil:
    """The sum of each register, in the lane of its number. The registers are overwritten."""
    cdef Py_ssize_t lane
    transpose64(registers)
    cdef f64v found = registers[0]
    for lane in range(1, LANES64):
        found += registers[lane]
    return found


cdef inline f64v maxima(f64v* registers) noexcept nogil:
    cdef Py_ssize_t lane
    transpose64(registers)
    cdef f64v found = registers[0]
    for lane in range(1, LANES64):
        found = max64(found, registers[lane])
    return found


cdef inline void turned(f64v cycles, f64v* cosine, f64v* sine) noexcept nogil:
    """The cosine and sine of angles in cycles, to 1e-8. Taylor's series gives a quarter, doubled twice."""
    cdef f64v whole = (cycles + 6755399441055744.0) - 6755399441055744.0  # At 1.5 times 2^52, sums round.
    cdef f64v x = M_PI / 2 * (cycles - whole)
    cdef f64v z = x * x
    cdef f64v s = x * (1 + z * (-1 / 6.0 + z * (1 / 120.0 + z * (-1 / 5040.0 + z * (1 / 362880.0)))))
    cdef f64v c = 1 + z * (-0.5 + z * (1 / 24.0 + z * (-1 / 720.0 + z * (1 / 40320.0 - z * (1 / 3628800.0)))))
    c, s = c * c - s * s, 2 * c * s
    cosine[0] = c * c - s * s
    sine[0] = 2 * c * s


cdef inline f64v root_of(f64v square) noexcept nogil:
    """The square root, or 0 where rounding has made the square negative."""
    return root64(max64(splat64(0), square))


cdef inline void finish(Batch* batch) noexcept nogil:
    """Turn the integrals into measurements, per unit, and hand them to their cycles."""
    cdef f64v along, across
    turned(at(batch.angles, 0), &along, &across)
    cdef f64v gain = at(batch.gains, 0)
    cdef f64v scale = 2 * gain / at(batch.lengths, 0)
    cdef f64v cosine = scale * totals(batch.cosine)
    cdef f64v sine = scale * totals(batch.sine)
    cdef f64v mean = scale * totals(batch.plain)
    cdef f64v square = gain * scale * totals(batch.square)
    cdef f64v rms = root_of(square)
    cdef f64v half = root_of(2 * gain * scale * totals(batch.half))
    cdef f64v real = cosine * along - sine * across
    cdef f64v imag = -(sine * along + cosine * across)
    cdef f64v peak = gain * maxima(batch.peak)
    cdef f64v distortion = root_of(square - real * real - imag * imag - mean * mean / 2)
    cdef Py_ssize_t lane
    cdef Cycle* cycle
    for lane in range(batch.count):
        cycle = batch.cycles[lane]
        cycle.rms = (<double*>&rms)[lane]
        cycle.half = (<double*>&half)[lane]
        cycle.real = (<double*>&real)[lane]
        cycle.imag = (<double*>&imag)[lane]
        cycle.peak = (<double*>&peak)[lane]
        cycle.distortion = (<double*>&distortion)[lane]
    batch.count = 0


cdef inline double farthest(
    const double* x, const double* reference, const double* steps, double past, Py_ssize_t count
) noexcept nogil:
    """The most that x differs from the reference, which is read `past` beyond each of its samples."""
    cdef f64v apart, most = splat64(0)
    cdef Py_ssize_t n, whole = count & -LANES64
    for n from 0 <= n < whole by LANES64:
        most = max64(most, size64(at(x, n) - at(reference, n) - past * at(steps, n)))
    apart = size64(at(x, whole) - at(reference, whole) - past * at(steps, whole))
    return lane_max64(max64(most, if_less64(lane_numbers64(), splat64(count - whole), apart, splat64(0))))
