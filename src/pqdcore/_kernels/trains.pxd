"""Pulses that recur each cycle: notches, which point towards zero, and spikes, which point away."""

from libc.math cimport INFINITY, M_2_SQRTPI, NAN, sqrt
from libc.string cimport memcpy, memset

from pqdcore._kernels.cyclewise cimport (
    Carrier, Fundamental, count_under, find_fundamental, load, mean_of, peak, quantile, save, shared_cycle,
    sort_cycles,
)
from pqdcore._kernels.findings cimport Finding
from pqdcore._kernels.shape.lanes cimport CYCLE, CYCLES, WINDOW, k, size, sort
from pqdcore._kernels.simd cimport LANES32, f32v, if_less32, lane_max32, lane_sum32, max32, min32


cdef extern from * nogil:
    """
    static const float MIN_PULSE_PU = 0.045f;     /* Healthy mains has ripples up to this. */
    static const float PROMINENCE_RATIO = 4;      /* to the usual value; a sinusoid's crest has 1.2 */
    static const float USUAL_SHARE = 0.6f;        /* of a cycle is free of pulses */
    static const float MEMBER_SHARE = 0.5f;       /* of the second tallest pulse; the tallest may be alone */
    static const float SHORT_TRAIN_SHARE = 0.4f;  /* of a short recording's cycles make a train */
    static const float NOISE_RATIO = 6.8f;        /* to the quietest cycle's RMS; hours of noise peak lower */
    """
    const float NOISE_RATIO
    const float MIN_PULSE_PU
    const float PROMINENCE_RATIO
    const float USUAL_SHARE
    const float MEMBER_SHARE
    const float SHORT_TRAIN_SHARE


cdef enum:
    INWARD = -1
    OUTWARD = 1
    TRAIN_CYCLES = 3  # Two pulses may be the edges of a sag.
    # A running median of this reach to each side follows harmonics, but not pulses. `sort_cycles` takes ten.
    MEDIAN_SAMPLES = 10
    CORNER_SAMPLES = 3  # A pulse peaks this near its corner.


cdef struct Pulses:
    float fundamental[WINDOW]
    float distortion[WINDOW]  # the wave less its fundamental
    float outward[WINDOW]  # the wave less its fundamental and its harmonics, positive away from zero
    float chosen[WINDOW]  # those of one direction
    bint supplied[CYCLES]


cdef inline void wrap(const float* cycle, float* wrapped) noexcept nogil:
    """A cycle with MEDIAN_SAMPLES more at each end."""
    memcpy(wrapped, cycle + CYCLE - MEDIAN_SAMPLES, MEDIAN_SAMPLES * sizeof(float))
    memcpy(wrapped + MEDIAN_SAMPLES, cycle, CYCLE * sizeof(float))
    memcpy(wrapped + MEDIAN_SAMPLES + CYCLE, cycle, MEDIAN_SAMPLES * sizeof(float))


cdef inline void running_median(float* cycle) noexcept nogil:
    """The median of each sample, the ten before it and the ten after it. Each ten are sorted only once."""
    cdef float wrapped[CYCLE + 2 * MEDIAN_SAMPLES + 16]  # The last register may reach beyond the samples.
    cdef float runs[MEDIAN_SAMPLES][CYCLE + 16]  # Each column has the ten from there on, in order.
    cdef f32v ordered[MEDIAN_SAMPLES]
    cdef f32v before, after, lower, upper
    cdef Py_ssize_t s, rank
    wrap(cycle, wrapped)
    memset(wrapped + CYCLE + 2 * MEDIAN_SAMPLES, 0, 16 * sizeof(float))
    for s from 0 <= s <= CYCLE + MEDIAN_SAMPLES by LANES32:
        sort_cycles(wrapped + s, 1, ordered)
        for rank in range(MEDIAN_SAMPLES):
            save(&runs[rank][s], ordered[rank])
    # Pair the lowest of one run with the highest of the other, and so on. Each pair then has one value from
    # the lower half of all twenty, and one from the upper half.
    for s from 0 <= s < CYCLE by LANES32:
        lower = k(-INFINITY)
        upper = k(INFINITY)
        for rank in range(MEDIAN_SAMPLES):
            before = load(&runs[rank][s])
            after = load(&runs[MEDIAN_SAMPLES - 1 - rank][s + MEDIAN_SAMPLES + 1])
            lower = max32(lower, min32(before, after))
            upper = min32(upper, max32(before, after))
        save(cycle + s, min32(max32(load(cycle + s), lower), upper))


cdef inline float find_corners(const float* distortion, float* corner) noexcept nogil:
    """Fill in the sharpest recurring bend near each phase. Returns the least that counts as a corner."""
    cdef float wrapped[CYCLE + 2 * MEDIAN_SAMPLES]
    cdef float shared[CYCLE]
    cdef float bends[WINDOW]
    cdef const float* x = wrapped + MEDIAN_SAMPLES
    cdef f32v most
    cdef Py_ssize_t c, s, j
    for c in range(CYCLES):
        wrap(distortion + c * CYCLE, wrapped)
        for s in range(CYCLE):
            bends[c * CYCLE + s] = x[s - 1] - 2 * x[s] + x[s + 1]
    shared_cycle(bends, shared)
    wrap(shared, wrapped)
    for s from 0 <= s < CYCLE by LANES32:
        most = k(0)
        for j in range(-CORNER_SAMPLES, CORNER_SAMPLES + 1):
            most = max32(most, size(load(x + s + j)))
        save(corner + s, most)
    return PROMINENCE_RATIO * quantile(shared, CYCLE, USUAL_SHARE)


cdef inline void find_pulses(const float* window, const Carrier* carrier, Pulses* pulses) noexcept nogil:
    cdef Fundamental wave
    cdef float harmonics[CYCLE]
    cdef f32v sine, pulse
    cdef Py_ssize_t c, s, t
    find_fundamental(window, carrier, &wave)
    for c in range(CYCLES):
        pulses.supplied[c] = wave.supplied[c]
        for s from 0 <= s < CYCLE by LANES32:
            t = c * CYCLE + s
            sine = k(wave.phasor[c].re) * load(carrier.cosine + s)
            sine += k(wave.phasor[c].im) * load(carrier.sine + s)
            save(pulses.fundamental + t, sine)
            save(pulses.distortion + t, load(window + t) - sine)
    shared_cycle(pulses.distortion, harmonics)
    running_median(harmonics)
    for c in range(CYCLES):
        for s from 0 <= s < CYCLE by LANES32:
            t = c * CYCLE + s
            pulse = (load(pulses.distortion + t) - load(harmonics + s)) * k(wave.supplied[c])
            save(pulses.outward + t, if_less32(load(pulses.fundamental + t), k(0), -pulse, pulse))


cdef inline Py_ssize_t tallest_phase(const Pulses* pulses) noexcept nogil:
    """Where the tallest pulse recurs, or -1. Unlike a crest of harmonics, it stands out or has a corner."""
    cdef f32v ordered[CYCLES]
    cdef float recurring[CYCLE]
    cdef float shared[CYCLE]
    cdef float corner[CYCLE]
    cdef float prominent, sharp, tallest = 0
    cdef Py_ssize_t s, phase = -1
    for s from 0 <= s < CYCLE by LANES32:
        sort_cycles(pulses.chosen + s, CYCLE, ordered)
        save(recurring + s, mean_of(ordered + CYCLES - 1 - TRAIN_CYCLES, TRAIN_CYCLES))
        save(shared + s, mean_of(ordered + 1, CYCLES - 2))
    for s in range(CYCLE):
        if recurring[s] > tallest:
            phase = s
            tallest = recurring[s]
    if count_under(shared, CYCLE, tallest / PROMINENCE_RATIO) > <int>(USUAL_SHARE * <int>CYCLE):
        return phase  # The usual case, for which nothing need be ranked.
    prominent = PROMINENCE_RATIO * quantile(shared, CYCLE, USUAL_SHARE)
    sharp = find_corners(pulses.distortion, corner)
    phase = -1
    tallest = 0
    for s in range(CYCLE):
        if recurring[s] > tallest and (recurring[s] > prominent or corner[s] > sharp):
            phase = s
            tallest = recurring[s]
    return phase


cdef inline Finding train_of(const float* height, float share, Py_ssize_t cycles) noexcept nogil:
    """The cycles whose pulses reach a share of the second tallest. The size is their median height.

    The excess is how many they are, for the caller to compare and replace.
    """
    cdef f32v heights[CYCLES]  # the same in every lane, for `sort`
    cdef f32v ordered[CYCLES]
    cdef float least, median
    cdef Py_ssize_t c, members = 0, recorded = 0, first = CYCLES, last = 0
    for c in range(CYCLES):
        heights[c] = k(height[c])
    sort(heights, ordered, CYCLES)
    least = max(MIN_PULSE_PU, share * lane_max32(ordered[CYCLES - 2]))
    for c in range(CYCLES):
        if height[c] > least:
            members += 1
            recorded += c < cycles
            first = min(first, c)
            last = c
    if recorded < min(<float>TRAIN_CYCLES, SHORT_TRAIN_SHARE * cycles):
        return Finding(0, 0, 0, 0, NAN, 0)
    median = lane_max32(mean_of(ordered + CYCLES - 1 - members // 2, 2 - members % 2))
    return Finding(first, last + 1, median, median, NAN, members)


cdef inline float find_noise(const Pulses* pulses, Py_ssize_t cycles) noexcept nogil:
    """The deviation of the noise, from the two neighbouring cycles that differ least."""
    cdef f32v total
    cdef float least = INFINITY
    cdef Py_ssize_t c, t
    for c in range(1, cycles):
        total = k(0)
        for t from c * CYCLE <= t < (c + 1) * CYCLE by LANES32:
            total += size(load(pulses.distortion + t) - load(pulses.distortion + t - CYCLE))
        least = min(least, lane_sum32(total))
    return least / (<int>CYCLE * M_2_SQRTPI)


cdef inline bint is_chance(
    const Pulses* pulses, Py_ssize_t phase, Py_ssize_t first, Py_ssize_t stop, float noise
) noexcept nogil:
    """Whether noise alone could give those cycles their mean at a phase, over one sample and over three."""
    cdef const float* cycle
    cdef float narrow = 0, wide = 0, chance = NOISE_RATIO * noise * sqrt(stop - first)
    cdef Py_ssize_t c
    for c in range(first, stop):
        cycle = pulses.chosen + c * CYCLE
        narrow += cycle[phase]
        wide += cycle[(phase + CYCLE - 1) % CYCLE] + cycle[phase] + cycle[(phase + 1) % CYCLE]
    return max(narrow, wide / <float>2) < chance  # Neighbouring samples share some of their noise.


cdef inline Finding train_at(const Pulses* pulses, Py_ssize_t phase, Py_ssize_t cycles) noexcept nogil:
    """The train of the pulses within a sample of a phase."""
    cdef float height[CYCLES]
    cdef const float* cycle
    cdef Py_ssize_t c
    for c in range(CYCLES):
        cycle = pulses.chosen + c * CYCLE
        height[c] = max(cycle[(phase + CYCLE - 1) % CYCLE], cycle[phase], cycle[(phase + 1) % CYCLE])
    cdef Finding train = train_of(height, MEMBER_SHARE, cycles)
    cdef Py_ssize_t first = <Py_ssize_t>train.start, stop = min(<Py_ssize_t>train.stop, cycles)
    if train.size > 0 and is_chance(pulses, phase, first, stop, find_noise(pulses, cycles)):
        return Finding(0, 0, 0, 0, NAN, 0)
    return train


cdef inline Finding find_train(
    Pulses* pulses, int direction, float clearance, double recorded
) noexcept nogil:
    """The tallest train where the fundamental is at least `clearance` from zero. Its size is 0 if none."""
    cdef Py_ssize_t t, phase = -1
    cdef f32v pulse
    for t from 0 <= t < WINDOW by LANES32:
        pulse = k(direction) * load(pulses.outward + t)
        save(pulses.chosen + t, if_less32(size(load(pulses.fundamental + t)), k(clearance), k(0), pulse))
    if peak(pulses.chosen, WINDOW) > MIN_PULSE_PU:
        phase = tallest_phase(pulses)
    return train_at(pulses, phase, <Py_ssize_t>recorded) if phase >= 0 else Finding(0, 0, 0, 0, NAN, 0)
