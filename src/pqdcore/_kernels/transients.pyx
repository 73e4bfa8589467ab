"""Where in a window oscillations and spikes lie, and how large they are.

Take off the local fundamental, then the shape that every cycle shares. A stretch of what is left that
stands out is a burst. Its form, and what the model saw, decide whether it is an oscillation or a spike.

A window has any multiple of CYCLE samples a cycle, so a fast recorder's detail is kept. A block is the
samples that take the place of one of the model's.
"""

import numpy as np

from libc.math cimport INFINITY, M_PI, NAN, cos, sin, sqrt

from pqdcore._kernels.clearance cimport SLOTS, WINDOW_SLOTS, Clearance, find_clearance
from pqdcore._kernels.cyclewise cimport (
    LIVE_PU, Carrier, dot, fill_carrier, load, peak, quantile, save, sort_cycles,
)
from pqdcore._kernels.findings cimport COLUMNS, Finding, require_recorded, store
from pqdcore._kernels.fourier cimport Complex
from pqdcore._kernels.memory cimport aligned, scratch
from pqdcore._kernels.shape.lanes cimport CYCLE, CYCLES, WINDOW, k, root, size, sort
from pqdcore._kernels.simd cimport LANES32, f32v, lane_max32, lane_sum32, max32, min32
from pqdcore._kernels.swings cimport (
    BINS, LOBE_SHARE, OSCILLATION_TURNS, Fourier, count_above, fill_fourier, find_rate, find_turns, high_pass,
    smooth,
)
from pqdcore._kernels.tile cimport round_up
from pqdcore._kernels.trains cimport (
    INWARD, MIN_PULSE_PU, NOISE_RATIO, OUTWARD, Pulses, find_pulses, find_train,
)


# Which slots are loud.
cdef float QUIET_SHARE = 0.4  # This share of the slots holds only noise, even beside a long oscillation.
cdef float LOUD_RATIO = 2.2  # Noise alone does not reach this multiple of a quiet slot's peak.
cdef float TAIL_SHARE = 0.15  # An oscillation is taken to end at this share of the window's peak.
cdef float MIN_LOUD_PU = MIN_PULSE_PU / 2  # This is low enough to give the least transient a tail.
cdef float CREST_SHARE = 0.8  # This share of the window's peak is loud in any noise.

# Which bursts are transients.
cdef float WIDE_NOISE_RATIO = 4.6  # This replaces NOISE_RATIO for a burst of more than one sample.
cdef float LASTING_RATIO = 1.75  # No peak of noise lifts a cycle's RMS this far above the quietest cycle's.
cdef float NOVEL_SHARE = 0.5  # The other cycles lack at least this share of a transient.
cdef float PRESENT_SHARE = 0.4  # The wave itself holds this share of a burst, and not only the shared shape.
cdef float REPEAT_SHARE = 0.35  # A neighbouring cycle that differs by less has the same distortion.
cdef double ARC_CYCLES = 0.75  # Arcing rings in several cycles, and unlike harmonics dies away in between.

# The form of a burst.
cdef float WIDTH_SHARE = 0.4  # Its width is measured at this share of its peak.
cdef double NARROW_CYCLES = 0.1  # What a step of level leaves is wider.
cdef float SPIKE_REBOUND = 0.2  # A burst that swings back by less of its peak is surely no oscillation.
cdef float OSCILLATION_REBOUND = 0.33  # Interpolation makes a spike swing back by less than this.
cdef float CLEAR_EXCESS_PU = 0.4  # From here on the form alone decides, whatever the model saw.
cdef float LONE_RATIO = 2  # Noise and wandering notches stay under this multiple of most cycles' peak.
cdef float SWING_SHARE = 0.12  # With a Q of 4, an oscillation's sixth swing is over this share of the peak.
# A clear oscillation has at most this period. Steps leave slower swings.
cdef double SLOW_OSCILLATION_CYCLES = 0.25
cdef double FAST_OSCILLATION_CYCLES = 1.0 / 24  # The model may miss an oscillation of a shorter period.
# An oscillation holds this share of its burst's peak. The rest may be a step.
cdef float OSCILLATION_SHARE = 0.4
cdef double BRIEF_CYCLES = 2.0 / CYCLE  # The model sees too little of a spike that is briefer.

cdef float ONSET_SHARE = 0.3  # A transient begins at this share of its clearance. A step has less.
cdef float MIN_CLEAR_SHARE = 0.2  # What a plain step leaves has less clearance than this share of its peak.
# A dying oscillation is less lopsided than this share of its two-sided clearance.
cdef float LOPSIDED_SHARE = 0.5

# What is reported.
cdef float MIN_OSCILLATION_PU = 0.06  # Ordinary switching of loads leaves smaller oscillations.
cdef double MIN_OSCILLATION_RATE = 2.5  # A lower rate is inrush's second harmonic, or a step.
cdef double MIN_SMALL_OSCILLATION_RATE = 3.5  # Inrush has a third harmonic too, but not of CLEAR_EXCESS_PU.
cdef float MIN_BRIEF_PU = 0.1  # Smaller clicks come from the recorder as often as from the mains.
cdef float MIN_TRAIN_PU = 0.08  # Lower crests come with flicker and with healthy distortion.
cdef float CROSSING_PU = 0.2  # This near zero, a pulse points both ways.
cdef float OVERSHOOT_SHARE = 0.5  # A pulse under this share of a notch's depth is its overshoot.

cdef enum:
    GAP_SLOTS = 3  # Loud slots this near are one burst, as the crests of a slow oscillation are.
    MOST_BURSTS = WINDOW_SLOTS // (GAP_SLOTS + 1)
    MOST_FOUND = MOST_BURSTS + 1  # A spike may hide in a burst.
    REPEAT_CYCLES = 3  # What so many cycles have is distortion.
    EDGE_CYCLES = 3  # This near the window's edge, a train may show too few of its pulses.
    ARC_TURNS = 4  # A notch or a spike makes fewer.
    WIDE_BLOCKS = 4  # Their mean halves the noise.
    APART_CYCLES = 2  # from a sample to the wave before and after it, so that most oscillations are over


cdef enum Form:
    UNCLEAR
    OSCILLATION
    SPIKE


cdef struct Burst:
    Finding finding
    Form form  # where that is clear without the model
    bint lone  # far above what most cycles have
    bint narrow  # as brief as a spike
    float rebound  # its peak to the other side, against its size


cdef struct Work:
    Complex spectrum[BINS]
    Pulses pulses
    float plain[WINDOW]  # the mean of each block
    float low[WINDOW]  # the extremes of the relative distortion in each block
    float high[WINDOW]
    float novel[WINDOW]  # how far each block goes beyond what the other cycles reach
    float slots[WINDOW_SLOTS]  # the peak in each
    Burst bursts[MOST_BURSTS]
    Py_ssize_t count  # of bursts
    Py_ssize_t cycle  # samples
    Py_ssize_t known  # samples in the recorded slots; the rest of a short run's window is filling
    float quiet  # the peak of a quiet slot
    float usual  # the peak of the median cycle
    float noise  # RMS
    # Each as long as a window.
    const float* wave
    float* distortion  # the wave less its local fundamental
    float* aperiodic  # and less the shape that the cycles share
    float* level  # of the local fundamental; later, room to filter a burst
    float* relative  # distortion over level; likewise
    # Each as long as a cycle.
    float* cosine
    float* sine


cdef Carrier carrier
cdef Fourier fourier
fill_carrier(&carrier)
fill_fourier(&fourier)


cdef void remove_fundamental(Work* work) noexcept nogil:
    """Fit the fundamental to the cycle centred on each sample, or to the nearest whole cycle."""
    cdef Py_ssize_t cycle = work.cycle, half = cycle // 2, c, s, t
    cdef const float* x = work.wave
    cdef double re = 0, im = 0, scale = 1.0 / half
    cdef f32v along, across, level, distortion
    for s in range(cycle):
        re += scale * x[s] * work.cosine[s]
        im += scale * x[s] * work.sine[s]
    # The phasor slides. Its steps, then its parts, are kept where the level and `relative` will be.
    for c in range(CYCLES):
        for s from 0 <= s < cycle by LANES32:
            t = c * cycle + s
            along = k(0)
            if half <= t < CYCLES * cycle - half:  # Half a cycle away, the carrier is inverted.
                along = k(scale) * (load(x + t - half) - load(x + t + half))
            save(work.level + t, along * load(work.cosine + s))
            save(work.relative + t, along * load(work.sine + s))
    for t in range(CYCLES * cycle):
        work.level[t], re = re, re + work.level[t]
        work.relative[t], im = im, im + work.relative[t]
    for c in range(CYCLES):
        for s from 0 <= s < cycle by LANES32:
            t = c * cycle + s
            along = load(work.level + t)
            across = load(work.relative + t)
            distortion = load(x + t) - (along * load(work.cosine + s) + across * load(work.sine + s))
            level = root(along * along + across * across)
            save(work.distortion + t, distortion)
            save(work.level + t, level)
            save(work.relative + t, distortion / max32(level, k(LIVE_PU)))


cdef void remove_shared_shape(Work* work) noexcept nogil:
    """The shared shape is the median cycle, and follows the level into a sag."""
    cdef f32v ordered[CYCLES]
    cdef f32v median
    cdef Py_ssize_t s, c, t
    for s from 0 <= s < work.cycle by LANES32:
        sort_cycles(work.relative + s, work.cycle, ordered)
        # Of the two middle values, that nearer zero leaves out an oscillation that every other cycle has.
        median = min32(max32(k(0), ordered[CYCLES // 2 - 1]), ordered[CYCLES // 2])
        for c in range(CYCLES):
            t = c * work.cycle + s
            save(work.aperiodic + t, load(work.distortion + t) - median * load(work.level + t))


cdef void find_block_extremes(Work* work) noexcept nogil:
    cdef Py_ssize_t b, t, block = work.cycle // CYCLE
    for b in range(WINDOW):
        work.low[b] = work.high[b] = work.relative[b * block]
    for t in range(1, block):
        for b in range(WINDOW):
            work.low[b] = min(work.low[b], work.relative[b * block + t])
            work.high[b] = max(work.high[b], work.relative[b * block + t])


cdef void find_reach(const float* extremes, float sign, float* reach) noexcept nogil:
    """How far REPEAT_CYCLES all go to one side, within a block of each phase."""
    cdef float near[WINDOW]
    cdef f32v ordered[CYCLES]
    cdef const float* x
    cdef Py_ssize_t c, s
    for c in range(CYCLES):
        x = extremes + c * CYCLE
        near[c * CYCLE] = max(sign * x[CYCLE - 1], sign * x[0], sign * x[1])
        for s in range(1, CYCLE - 1):
            near[c * CYCLE + s] = max(sign * x[s - 1], sign * x[s], sign * x[s + 1])
        near[c * CYCLE + CYCLE - 1] = max(sign * x[CYCLE - 2], sign * x[CYCLE - 1], sign * x[0])
    for s from 0 <= s < CYCLE by LANES32:
        sort_cycles(near + s, CYCLE, ordered)
        save(reach + s, k(sign) * ordered[CYCLES - REPEAT_CYCLES])


cdef void find_novel(Work* work) noexcept nogil:
    """Notches and harmonics come again in the next cycles, give or take a block, and a transient does not."""
    cdef float low[CYCLE]
    cdef float high[CYCLE]
    cdef Py_ssize_t c, s, b, block = work.cycle // CYCLE
    find_block_extremes(work)
    find_reach(work.low, -1, low)
    find_reach(work.high, 1, high)
    for c in range(CYCLES):
        for s in range(CYCLE):
            b = c * CYCLE + s
            work.novel[b] = max(work.high[b] - high[s], low[s] - work.low[b], <float>0)
        for b in range(c * CYCLE, (c + 1) * CYCLE):
            work.novel[b] *= max(work.level[b * block], LIVE_PU)


cdef Finding from_onset(const Work* work, Finding burst, Form form) noexcept nogil:
    """The burst from where it takes that form. Its size is 0 if it never does.

    What a step leaves is loud for half a cycle each way, so a burst may begin before its transient.
    """
    cdef Clearance own, whole
    cdef float* clear = &own.two_sided[0] if form == OSCILLATION else &own.lopsided[0]
    cdef Py_ssize_t i, first = <Py_ssize_t>(burst.start * SLOTS), stop = <Py_ssize_t>(burst.stop * SLOTS)
    cdef float most = 0
    if first == 0 or stop == WINDOW_SLOTS:  # The clearance at an end of the window is unknown.
        return burst
    find_clearance(work.aperiodic, work.cycle, first, stop, &own)
    # A long oscillation leaks into the shared shape, and so into the cycles before it.
    if form == OSCILLATION:
        find_clearance(work.distortion, work.cycle, first, stop, &whole)
        for i in range(first, stop):
            clear[i] = min(clear[i], whole.two_sided[i])
    for i in range(first, stop):
        most = max(most, clear[i])
    while clear[first] < ONSET_SHARE * most:
        first += 1
    burst.start = <double>first / SLOTS
    if most <= MIN_CLEAR_SHARE * burst.size:
        burst.size = 0
    return burst


cdef float deviation(const float* x, Py_ssize_t count) noexcept nogil:
    cdef f32v total = k(0), squares = k(0), mean
    cdef Py_ssize_t t
    for t from 0 <= t < count by LANES32:
        total += load(x + t)
    mean = k(lane_sum32(total) / count)
    for t from 0 <= t < count by LANES32:
        squares += (load(x + t) - mean) * (load(x + t) - mean)
    return sqrt(lane_sum32(squares) / count)


cdef float usual_peak(const float* slots, Py_ssize_t cycles) noexcept nogil:
    cdef f32v peaks[CYCLES]
    cdef f32v ordered[CYCLES]
    cdef Py_ssize_t c, i
    for c in range(cycles):
        peaks[c] = k(0)
        for i in range(c * SLOTS, (c + 1) * SLOTS):
            peaks[c] = max32(peaks[c], k(slots[i]))
    sort(peaks, ordered, cycles)
    return lane_max32(ordered[(cycles - 1) // 2])


cdef void find_background(Work* work, Py_ssize_t cycles) noexcept nogil:
    """The lower of two measures, as a long oscillation leaks through the shared shape into clean cycles."""
    cdef Py_ssize_t i, cycle = work.cycle, slot = cycle // SLOTS
    for i in range(WINDOW_SLOTS):
        work.slots[i] = min(peak(work.aperiodic + i * slot, slot), peak(work.distortion + i * slot, slot))
    work.quiet = quantile(work.slots, WINDOW_SLOTS, QUIET_SHARE)
    work.usual = usual_peak(work.slots, cycles)
    work.noise = INFINITY
    for i in range(cycles):
        work.noise = min(work.noise, deviation(work.aperiodic + i * cycle, cycle))
        work.noise = min(work.noise, deviation(work.distortion + i * cycle, cycle))


cdef float present_peak(const Work* work, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
    """How much of a burst the wave itself has. It is clean where notches or harmonics only pause."""
    cdef f32v most = k(0)
    cdef Py_ssize_t t
    for t from start <= t < start + count by LANES32:
        most = max32(most, min32(size(load(work.aperiodic + t)), size(load(work.distortion + t))))
    return lane_max32(most)


cdef bint repeats(const Work* work, Py_ssize_t start, Py_ssize_t count, Py_ssize_t cycles) noexcept nogil:
    """Whether the distortion is about the same so many cycles later, going round the window."""
    cdef const float* x = work.distortion
    cdef f32v difference, squares = k(0)
    cdef Py_ssize_t t
    for t from start <= t < start + count by LANES32:
        difference = load(x + t) - load(x + (t + cycles * work.cycle) % (CYCLES * work.cycle))
        squares += difference * difference
    return lane_sum32(squares) < REPEAT_SHARE * REPEAT_SHARE * dot(x + start, x + start, count)


cdef bint ends_a_train(const Work* work, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
    """Whether the burst is the first or last of a train that lies mostly outside the window."""
    if EDGE_CYCLES * work.cycle < start and start + count < (CYCLES - EDGE_CYCLES) * work.cycle:
        return False
    count = min(count, work.cycle)
    return repeats(work, start, count, 1) or repeats(work, start, count, CYCLES - 1)


cdef bint is_apart(const Work* work, Py_ssize_t start, Py_ssize_t count, float height) noexcept nogil:
    """Whether the cycles before and after are clean there. Distortion would not skip them."""
    if count > work.cycle or start < work.cycle or start + count > (CYCLES - 1) * work.cycle:
        return False
    cdef float before = peak(work.distortion + start - work.cycle, count)
    cdef float after = peak(work.distortion + start + work.cycle, count)
    return max(before, after) < REPEAT_SHARE * height


cdef bint is_own(const Work* work, Py_ssize_t start, Py_ssize_t count, float height) noexcept nogil:
    """Whether the burst is more than a change in distortion that the other cycles have too."""
    cdef Py_ssize_t block = work.cycle // CYCLE
    cdef float floor = LOBE_SHARE * peak(work.distortion + start, count)
    if peak(work.novel + start // block, count // block) > NOVEL_SHARE * height:
        return True
    if is_apart(work, start, count, height):
        return True
    if count >= ARC_CYCLES * work.cycle:
        return False
    return find_turns(work.aperiodic + start, count, floor).count >= ARC_TURNS


cdef float find_excess(const Work* work, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
    """How far the wave goes beyond both the wave before and the wave after, which a step does not."""
    cdef Py_ssize_t t, back, ahead, cycle = work.cycle
    cdef f32v x, before, after, most = k(0)
    for t from start <= t < min(start + count, work.known) by LANES32:
        # In the first and the last recorded cycle nothing tells a transient from a step, and this gives 0.
        back = min(t // cycle, <Py_ssize_t>APART_CYCLES)
        ahead = min((work.known - 1 - t) // cycle, <Py_ssize_t>APART_CYCLES)
        x = load(work.wave + t)
        before = load(work.wave + t - back * cycle)
        after = load(work.wave + t + ahead * cycle)
        most = max32(most, max32(x - max32(before, after), min32(before, after) - x))
    return lane_max32(most)


cdef float find_rebound(const float* x, Py_ssize_t count) noexcept nogil:
    cdef f32v up = k(0), down = k(0)
    cdef Py_ssize_t t
    for t from 0 <= t < count by LANES32:
        up = max32(up, load(x + t))
        down = max32(down, -load(x + t))
    return min(lane_max32(up), lane_max32(down)) / max(lane_max32(up), lane_max32(down))


cdef bint rings(Work* work, const float* x, Py_ssize_t count, Py_ssize_t period, float least) noexcept nogil:
    """Whether it swings six times with no more than that period, and by more than `least`."""
    cdef float* fast = work.level
    cdef float* smoothed = work.relative
    cdef float floor
    high_pass(x, count, period // 2, fast)
    if peak(fast, count) <= least:
        return False
    smooth(fast, count, smoothed)
    floor = max(SWING_SHARE * peak(smoothed, count), work.quiet)
    return find_turns(smoothed, count, floor).quickest < (OSCILLATION_TURNS - 1) / 2.0 * period


cdef void find_form(Work* work, const float* x, Py_ssize_t count, Burst* burst) noexcept nogil:
    cdef float height = burst.finding.size, least = max(MIN_OSCILLATION_PU, OSCILLATION_SHARE * height)
    cdef double width = <double>count_above(x, count, WIDTH_SHARE * height) / work.cycle
    cdef bint detailed = work.cycle > CYCLE
    cdef bint large = burst.lone and burst.finding.excess > CLEAR_EXCESS_PU
    cdef Py_ssize_t fast = <Py_ssize_t>(FAST_OSCILLATION_CYCLES * work.cycle)
    cdef Py_ssize_t slow = <Py_ssize_t>(SLOW_OSCILLATION_CYCLES * work.cycle)
    cdef bint brief = burst.lone and detailed and width < BRIEF_CYCLES and height > MIN_BRIEF_PU
    burst.narrow = width < NARROW_CYCLES
    burst.rebound = find_rebound(x, count)
    burst.form = UNCLEAR
    if (detailed and rings(work, x, count, fast, least)) or (large and rings(work, x, count, slow, least)):
        burst.form = OSCILLATION
        burst.finding.rate = find_rate(work.level, count, work.cycle, &fourier, work.spectrum)
    elif (large or brief) and burst.narrow and burst.rebound < OSCILLATION_REBOUND:
        burst.form = SPIKE


cdef float wide_peak(const float* x, Py_ssize_t count, Py_ssize_t width) noexcept nogil:
    """The largest magnitude of the mean over `width` samples."""
    cdef float total = 0, most = 0
    cdef Py_ssize_t t
    for t in range(count):
        total += x[t] - (x[t - width] if t >= width else 0)
        most = max(most, abs(total))
    return most / width


cdef bint clears_noise(const Work* work, Py_ssize_t start, Py_ssize_t count, float height) noexcept nogil:
    """A peak of noise is one sample. So a burst that is wider, or that lasts, may be lower."""
    cdef const float* cycle = work.aperiodic + min(start, (CYCLES - 1) * work.cycle)
    cdef float least = WIDE_NOISE_RATIO * work.noise
    if height > NOISE_RATIO * work.noise:
        return True
    if height > least and deviation(cycle, work.cycle) > LASTING_RATIO * work.noise:
        return True
    return wide_peak(work.aperiodic + start, count, WIDE_BLOCKS * work.cycle // CYCLE) > least


cdef void add_burst(Work* work, Py_ssize_t first_slot, Py_ssize_t stop_slot) noexcept nogil:
    """Keep a run of loud slots, if it is a transient."""
    cdef Py_ssize_t slot = work.cycle // SLOTS, start = first_slot * slot, count = stop_slot * slot - start
    cdef float height = peak(work.aperiodic + start, count), present = present_peak(work, start, count)
    cdef Burst* burst = &work.bursts[work.count]
    if (
        height > MIN_PULSE_PU
        and clears_noise(work, start, count, height)
        and is_own(work, start, count, height)
        and present >= PRESENT_SHARE * height
        and not ends_a_train(work, start, count)
    ):
        burst.finding = Finding(
            <double>first_slot / SLOTS, <double>stop_slot / SLOTS, height, height, NAN,
            find_excess(work, start, count),
        )
        burst.lone = present > LONE_RATIO * work.usual
        find_form(work, work.aperiodic + start, count, burst)
        work.count += 1


cdef void find_bursts(Work* work, double recorded) noexcept nogil:
    cdef Py_ssize_t i, first = -1, last = -1
    cdef float top, floor
    work.known = <Py_ssize_t>(recorded * SLOTS) * (work.cycle // SLOTS)
    remove_fundamental(work)
    remove_shared_shape(work)
    find_novel(work)
    find_background(work, <Py_ssize_t>recorded)
    top = peak(work.slots, WINDOW_SLOTS)
    floor = min(max(LOUD_RATIO * work.quiet, TAIL_SHARE * top, MIN_LOUD_PU), CREST_SHARE * top)
    work.count = 0
    for i in range(WINDOW_SLOTS):
        if work.slots[i] >= floor:
            if first >= 0 and i - last > GAP_SLOTS:
                add_burst(work, first, last + 1)
                first = -1
            if first < 0:
                first = i
            last = i
    if first >= 0:
        add_burst(work, first, last + 1)


cdef inline bint swings(const Burst* burst) noexcept nogil:
    return burst.form == OSCILLATION or burst.rebound > OSCILLATION_REBOUND


cdef inline bint is_spike(const Burst* burst) noexcept nogil:
    """It is no oscillation, even if the model saw one, as it may amid harmonics."""
    if burst.form == UNCLEAR:
        return burst.narrow and burst.rebound < SPIKE_REBOUND
    return burst.form == SPIKE


cdef void choose_oscillations(const Work* work, bint seen, bint* chosen) noexcept nogil:
    """If the model saw an oscillation and no burst has its form, it is the largest that may be one."""
    cdef const Burst* burst
    cdef Py_ssize_t i, largest = -1
    cdef bint possible, found = False
    for i in range(work.count):
        burst = &work.bursts[i]
        possible = seen and not is_spike(burst)
        chosen[i] = burst.form == OSCILLATION or (possible and swings(burst))
        found |= chosen[i]
        if possible and (largest < 0 or burst.finding.size >= work.bursts[largest].finding.size):
            largest = i
    if largest >= 0 and not found:
        chosen[largest] = True


cdef inline bint is_fast(const Finding* oscillation) noexcept nogil:
    cdef bint is_clear = oscillation.excess > CLEAR_EXCESS_PU
    return oscillation.rate > (MIN_OSCILLATION_RATE if is_clear else MIN_SMALL_OSCILLATION_RATE)


cdef void measure_rate(Work* work, Finding* oscillation) noexcept nogil:
    """Where a step outweighs the oscillation in the spectrum, the oscillation is filtered from it."""
    cdef Py_ssize_t start = <Py_ssize_t>(oscillation.start * work.cycle)
    cdef Py_ssize_t count = <Py_ssize_t>(oscillation.stop * work.cycle) - start
    cdef Py_ssize_t slow = <Py_ssize_t>(SLOW_OSCILLATION_CYCLES * work.cycle)
    cdef const float* x = work.aperiodic + start
    oscillation.rate = find_rate(x, count, work.cycle, &fourier, work.spectrum)
    if not is_fast(oscillation) and rings(work, x, count, slow, OSCILLATION_SHARE * oscillation.size):
        oscillation.rate = find_rate(work.level, count, work.cycle, &fourier, work.spectrum)


cdef Py_ssize_t list_oscillations(Work* work, bint seen, Finding* found) noexcept nogil:
    cdef bint chosen[MOST_BURSTS]
    cdef Py_ssize_t i, count = 0
    cdef Finding oscillation
    choose_oscillations(work, seen, chosen)
    for i in range(work.count):
        if not chosen[i]:
            continue
        oscillation = from_onset(work, work.bursts[i].finding, OSCILLATION)
        if oscillation.size > MIN_OSCILLATION_PU:
            if work.bursts[i].form != OSCILLATION:
                measure_rate(work, &oscillation)
            if is_fast(&oscillation):
                found[count] = oscillation
                count += 1
    return count


cdef const float* plain_wave(Work* work) noexcept nogil:
    """The window at CYCLE samples a cycle. Means, unlike single samples, let little alias."""
    cdef Py_ssize_t b, t, block = work.cycle // CYCLE
    cdef double total
    if block == 1:
        return work.wave
    for b in range(WINDOW):
        total = 0
        for t in range(b * block, (b + 1) * block):
            total += work.wave[t]
        work.plain[b] = total / block
    return work.plain


cdef Finding find_spike_train(Work* work, double recorded) noexcept nogil:
    """Spikes that recur in each cycle. The size is 0 if there are none."""
    cdef Finding notch, train
    find_pulses(plain_wave(work), &carrier, &work.pulses)
    notch = find_train(&work.pulses, INWARD, CROSSING_PU, recorded)
    # Beside clear notches, a pulse at a zero crossing is one more of them.
    train = find_train(&work.pulses, OUTWARD, CROSSING_PU if notch.size > 0 else 0, recorded)
    if train.size <= max(MIN_TRAIN_PU, OVERSHOOT_SHARE * notch.size):
        train.size = 0
    train.excess = train.size
    return train


cdef Finding find_hidden_spike(const Work* work) noexcept nogil:
    """The most lopsided slot that the other cycles lack. It may lie in an oscillation, or beside a step."""
    cdef Finding found = Finding(0, 0, 0, 0, NAN, 0)
    cdef float height, tail = TAIL_SHARE * peak(work.slots, WINDOW_SLOTS)
    cdef float least = max(MIN_PULSE_PU, NOISE_RATIO * work.noise, tail)
    cdef Py_ssize_t i, slot = work.cycle // SLOTS, blocks = CYCLE // SLOTS
    cdef Clearance clear
    find_clearance(work.aperiodic, work.cycle, 0, work.known // slot, &clear)
    for i in range(SLOTS // 2, work.known // slot - SLOTS // 2):  # Nearer an end, a step looks the same.
        height = clear.lopsided[i]
        if (
            height > max(least, LOPSIDED_SHARE * max(clear.two_sided[i], clear.two_sided[i + 1]))
            and peak(work.novel + i * blocks, blocks) > NOVEL_SHARE * height
            and present_peak(work, i * slot, slot) >= PRESENT_SHARE * height
        ):
            least = height
            found = Finding(
                <double>i / SLOTS, (i + 1.0) / SLOTS, height, height, NAN, find_excess(work, i * slot, slot)
            )
    return found


cdef Py_ssize_t list_spikes(
    Work* work, bint seen, bint oscillation_seen, double recorded, Finding* found
) noexcept nogil:
    cdef const Burst* burst
    cdef Py_ssize_t i, count = 0
    cdef double tallest = 0
    cdef Finding train, hidden
    for i in range(work.count):
        burst = &work.bursts[i]
        if (
            burst.form == SPIKE
            or (seen and burst.narrow and not swings(burst))
            or (oscillation_seen and is_spike(burst))
        ):
            found[count] = from_onset(work, burst.finding, SPIKE)
            tallest = max(tallest, found[count].size)
            if found[count].size > 0:
                count += 1
    if not seen:
        return count
    train = find_spike_train(work, recorded)
    if train.size > tallest:  # The jitter of a train's edges is no lone spike.
        found[0] = train
        return 1
    hidden = find_hidden_spike(work)
    for i in range(count):
        if found[i].start <= hidden.start < found[i].stop:
            return count
    if hidden.size > 0:
        found[count] = hidden
        count += 1
    return count


cdef bytearray lay_out(Py_ssize_t cycle):
    """Memory for a Work, followed by its arrays."""
    cdef Py_ssize_t s, length = CYCLES * cycle, head = round_up(sizeof(Work), sizeof(f32v))
    storage = scratch(head + (4 * length + 2 * cycle) * sizeof(float))
    cdef Work* work = <Work*>aligned(storage)
    work.cycle = cycle
    work.distortion = <float*>(<char*>work + head)
    work.aperiodic = work.distortion + length
    work.level = work.aperiodic + length
    work.relative = work.level + length
    work.cosine = work.relative + length
    work.sine = work.cosine + cycle
    with nogil:
        for s in range(cycle):
            work.cosine[s] = cos(2 * M_PI * s / cycle)
            work.sine[s] = sin(2 * M_PI * s / cycle)
    return storage


def findings(
    const float[:, ::1] windows, const double[::1] recorded,
    const unsigned char[::1] oscillations_seen, const unsigned char[::1] spikes_seen,
):
    """The findings of oscillations, and those of spikes. Sizes are peaks, per unit.

    `oscillations_seen` and `spikes_seen` say in which windows the model saw that kind.
    """
    cdef Py_ssize_t i, j, oscillation_count = 0, spike_count = 0, count = windows.shape[0]
    if windows.shape[1] == 0 or windows.shape[1] % WINDOW:
        raise ValueError(f"windows must have a multiple of {WINDOW} samples")
    if oscillations_seen.shape[0] != count or spikes_seen.shape[0] != count:
        raise ValueError("oscillations_seen and spikes_seen need one value for each window")
    require_recorded(recorded, count)
    tables = np.empty((2, count * MOST_FOUND, COLUMNS))
    storage = lay_out(windows.shape[1] // CYCLES)
    cdef double[:, ::1] oscillation_table = tables[0], spike_table = tables[1]
    cdef Work* work = <Work*>aligned(storage)
    cdef Finding found[MOST_FOUND]
    with nogil:
        for i in range(count):
            work.wave = &windows[i, 0]
            find_bursts(work, recorded[i])
            for j in range(list_oscillations(work, oscillations_seen[i], found)):
                store(oscillation_table, oscillation_count, i, found[j])
                oscillation_count += 1
            for j in range(list_spikes(work, spikes_seen[i], oscillations_seen[i], recorded[i], found)):
                store(spike_table, spike_count, i, found[j])
                spike_count += 1
    return tables[0, :oscillation_count].copy(), tables[1, :spike_count].copy()
