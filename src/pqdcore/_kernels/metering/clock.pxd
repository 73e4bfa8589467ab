"""Following the power frequency, each voltage's zero crossings, and each channel's DC offset.

The stream is cut into blocks of one nominal cycle. A probe takes the fundamental over two blocks. How far it
turns from one probe to the next gives the frequency, and its angle gives the zero crossings. Both coast
while the wave is disturbed.
"""

from libc.math cimport M_PI, atan2, ceil, fabs, rint, sqrt

from pqdcore._kernels.metering.integrals cimport cycle_mean
from pqdcore._kernels.sums cimport two_dots


cdef extern from *:
    """
    /* Below this the wave may be a dead line's own ringing, which must not set the frequency. */
    #define MIN_TIMED_PU 0.25
    /* From this level up the line is supplied, so the clock follows any frequency. */
    #define SUPPLIED_PU 0.85
    /* A lower voltage that is further off the clock than this share is a tripped line's ringing. */
    #define MAX_PULL 0.03
    /* Beyond this share of the nominal frequency, a probe is too weak to trust. */
    #define MAX_SLIP 0.33
    /* The edge of a sag turns the probe too, so its size must move less than this share in a block. */
    #define MAX_SIZE_STEP 0.03
    /* Below this a channel is dead, and has no zero crossings of its own. */
    #define LIVE_PU 0.05
    /* Two probes must agree on the zero crossings to this, which costs a one-cycle sag no accuracy. */
    #define AGREEMENT_CYCLES 0.005
    /* A channel keeps to its zero crossing this far from the clock's, so that it does not hop to and fro. */
    #define MAX_SHIFT_CYCLES 0.3
    /* A converter's offset moves less than this in half a cycle. The DC of a fault decays faster. */
    #define MAX_OFFSET_STEP_PU 0.003
    /* The DC of a fault current loses more than this share of itself in half a cycle, up to an X/R of 150. */
    #define MAX_OFFSET_DECAY 0.02
    """
    const double MIN_TIMED_PU, SUPPLIED_PU, MAX_PULL, MAX_SLIP, MAX_SIZE_STEP
    const double LIVE_PU, AGREEMENT_CYCLES, MAX_SHIFT_CYCLES, MAX_OFFSET_STEP_PU, MAX_OFFSET_DECAY


cdef enum:
    MEMORY = 15  # values in a median: enough to outvote the phase jumps at both ends of a sag
    STANDING_STEPS = 3  # half cycles over which a current's offset must stand; a transient may fake one step


cdef struct Median:
    double latest[MEMORY]
    double ordered[MEMORY]
    Py_ssize_t count


cdef struct Probe:
    double size  # per unit; NaN where samples are missing
    double angle  # cycles, at its middle, counted from a crest


cdef struct Channel:
    double gain  # to a peak of 1
    double skew  # samples
    double offset
    double shift  # cycles from the clock's zero crossings to its own
    Probe before
    Probe after
    Median offsets
    bint was_live


cdef inline double wrapped(double value, double period) noexcept nogil:
    return value - period * rint(value / period)


cdef inline double median_with(Median* median, double value) noexcept nogil:
    """Add a value, in place of the oldest once it is full, and return the median."""
    cdef Py_ssize_t i = 0, slot = median.count % MEMORY, size = min(median.count + 1, <Py_ssize_t>MEMORY)
    while i < size - 1 and (median.count < MEMORY or median.ordered[i] != median.latest[slot]):
        i += 1
    while i > 0 and median.ordered[i - 1] > value:
        median.ordered[i] = median.ordered[i - 1]
        i -= 1
    while i < size - 1 and median.ordered[i + 1] < value:
        median.ordered[i] = median.ordered[i + 1]
        i += 1
    median.ordered[i] = median.latest[slot] = value
    median.count += 1
    return (median.ordered[(size - 1) // 2] + median.ordered[size // 2]) / 2


cdef inline Probe probe(const double* x, const double* taps, Py_ssize_t width, double gain) noexcept nogil:
    """`taps` has a row of `width` for the real part, then one for the imaginary part."""
    cdef double real, imag
    two_dots(x, taps, taps + width, width, &real, &imag)
    return Probe(gain * sqrt(real * real + imag * imag), atan2(imag, real) / (2 * M_PI))


cdef inline double turn_of(const Channel* channel) noexcept nogil:
    """Cycles from one probe to the next."""
    return 1 + wrapped(channel.after.angle - channel.before.angle, 1)


cdef inline bint is_steady(const Channel* channel) noexcept nogil:
    return fabs(channel.after.size - channel.before.size) < MAX_SIZE_STEP * channel.after.size


cdef inline double follow_frequency(
    const Channel* channels, Py_ssize_t count, Median* turns, double turn
) noexcept nogil:
    """The cycles in a block: the median of the latest trustworthy estimates. `turn` is the last result."""
    cdef double top = 0, bottom = 0, own, size
    cdef Py_ssize_t c
    for c in range(count):
        own = turn_of(channels + c)
        size = channels[c].after.size
        if not (is_steady(channels + c) and size > MIN_TIMED_PU and fabs(own - 1) < MAX_SLIP):
            continue
        if size > SUPPLIED_PU or not turns.count or fabs(own - turn) < MAX_PULL:
            top += size * size * own
            bottom += size * size
    return median_with(turns, top / bottom) if bottom else turn


cdef inline bint follow_crossings(Channel* channel, double clock, double turn) noexcept nogil:
    """`clock` is the count of cycles at the middle of the earlier probe. Returns whether they showed."""
    if not (channel.before.size > LIVE_PU and fabs(turn_of(channel) - turn) < AGREEMENT_CYCLES):
        return False
    channel.shift += wrapped(0.25 - channel.before.angle + clock - channel.shift, 0.5)
    if fabs(channel.shift) > MAX_SHIFT_CYCLES:
        channel.shift = wrapped(channel.shift, 0.5)
    return True


cdef inline void learn_offset(
    Channel* channel, const double* x, Py_ssize_t block, double turn
) noexcept nogil:
    """The median DC of the first steady, live cycles. A line that opens dead lends its own until then.

    x begins with the earlier probe.
    """
    cdef bint live = channel.after.size > LIVE_PU or channel.before.size > LIVE_PU
    if live and not channel.was_live:
        channel.was_live = True
        channel.offsets.count = 0
    if channel.offsets.count == MEMORY or (channel.was_live and not (live and is_steady(channel))):
        return
    cdef double mean = cycle_mean(x + block // 2, block / turn)
    if channel.gain * fabs(cycle_mean(x + block, block / turn) - mean) < MAX_OFFSET_STEP_PU:
        channel.offset = median_with(&channel.offsets, mean)


cdef inline Py_ssize_t standing_samples(Py_ssize_t block, double turn) noexcept nogil:
    """How many samples `find_standing_offset` needs. At a low frequency, they exceed three blocks."""
    return STANDING_STEPS * (block // 2) + <Py_ssize_t>ceil(block / turn) + 1


cdef inline void find_standing_offset(
    Channel* channel, const double* x, Py_ssize_t block, double turn
) noexcept nogil:
    """A current's offset is the DC that stands through its first cycles.

    Later cycles tell nothing: the DC of inrush, or of a current transformer after a fault, may decay slowly.
    """
    cdef double mean = cycle_mean(x, block / turn), total = mean, later
    cdef Py_ssize_t step
    for step in range(1, STANDING_STEPS + 1):
        later = cycle_mean(x + step * (block // 2), block / turn)
        if not fabs(later - mean) < MAX_OFFSET_DECAY * fabs(mean):
            return
        mean = later
        total += later
    channel.offset = total / (STANDING_STEPS + 1)
