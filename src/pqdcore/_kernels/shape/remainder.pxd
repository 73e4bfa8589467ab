"""What is left when the strongest disturbance is taken away, so that one does not hide another.

Each score along the window is blind to one kind: lopsided clearance to oscillations and steps, two-sided
clearance to spikes and steps. Each is then described without what every cycle has, and without its own
highest place.
"""

from libc.math cimport M_PI

from pqdcore._kernels.shape.bursts cimport DOWN, EIGHTHS, GAPS, UP, Clearance, Spectrogram
from pqdcore._kernels.shape.envelope cimport Fit, fit_swing
from pqdcore._kernels.shape.lanes cimport (
    CYCLE, CYCLES, EIGHTH, FRAMES, HALF, QUARTER, WINDOW, Column, Tables,
    argmax, clip, k, length, median, pick, put, put_log, put_margin, root, size, sort, sort_long,
)
from pqdcore._kernels.shape.periodic cimport (
    WRAP, Template, band, describe_sparsity, describe_trains, fundamental, turn_outward,
)
from pqdcore._kernels.simd cimport f32v, if_less32, max32, min32


cdef enum:
    PHASES = 8  # eighths in a cycle
    ORDERS = 16  # Harmonic distortion lies mostly below this order.
    TALL_LINES = 9  # Harmonic distortion seldom has so many.
    SLOPES = 5  # The median of so many slopes leaves out both edges of a pulse.


cdef inline f32v nearby(const f32v* score, Py_ssize_t e) noexcept nogil:
    """The highest in an eighth and its two neighbours."""
    return max32(score[e], max32(score[max(e - 1, 0)], score[min(e + 1, EIGHTHS - 1)]))


cdef inline f32v highest(const f32v* values, Py_ssize_t count) noexcept nogil:
    cdef f32v most = k(0)
    cdef Py_ssize_t i
    for i in range(count):
        most = max32(most, values[i])
    return most


cdef inline void take_off_recurring(const f32v* score, f32v* novel) noexcept nogil:
    """Less what three cycles reach near each phase. The edges of a notch jitter in every cycle."""
    cdef f32v first, second, third, value
    cdef Py_ssize_t phase, c
    for phase in range(PHASES):
        first = second = third = k(0)
        for c in range(CYCLES):
            value = nearby(score, c * PHASES + phase)
            third = max32(third, min32(second, value))
            second = max32(second, min32(first, value))
            first = max32(first, value)
        for c in range(CYCLES):
            novel[c * PHASES + phase] = score[c * PHASES + phase] - third


cdef inline void describe_cycles(const f32v* score, Column* out) noexcept nogil:
    """What most cycles, half of them and a few of them reach."""
    cdef f32v peaks[CYCLES]
    cdef f32v ordered[CYCLES]
    cdef Py_ssize_t c
    for c in range(CYCLES):
        peaks[c] = highest(score + c * PHASES, PHASES)
    sort(peaks, ordered, CYCLES)
    put_log(out, ordered[2], 0.01)
    put_log(out, ordered[5], 0.01)
    put_log(out, ordered[7], 0.01)


cdef inline void describe_place(
    const Clearance* c, const Spectrogram* s, const f32v* novel, f32v at, Column* out
) noexcept nogil:
    """How the wave stands out at one eighth, whether it steps there, and what comes before and after."""
    cdef f32v up, down, frame = k(0.5) * at - k(0.75), scale = k(0.02)
    cdef f32v lopsided[GAPS]
    cdef Py_ssize_t gap
    for gap in range(GAPS):
        up = pick(c.clear[gap][UP], EIGHTHS, at)
        down = pick(c.clear[gap][DOWN], EIGHTHS, at)
        lopsided[gap] = size(up - down)
        scale = max32(scale, max32(up, down))
    put_log(out, pick(novel, EIGHTHS, at), 0.01)
    put_log(out, scale, 0)
    for gap in range(GAPS):
        put(out, lopsided[gap] / scale)
    put(out, pick(s.calm, FRAMES, frame))
    put_log(out, (pick(s.total, FRAMES, frame - k(2)) - s.noise) / scale, 0.02)
    put_log(out, (pick(s.total, FRAMES, frame) - s.noise) / scale, 0.02)
    put_log(out, (pick(s.total, FRAMES, frame + k(2)) - s.noise) / scale, 0.02)


cdef inline void describe_places(
    const f32v* score, const Clearance* c, const Spectrogram* s, Column* out
) noexcept nogil:
    """The highest place of a score, then the highest that is left."""
    cdef f32v novel[EIGHTHS]
    cdef f32v at
    cdef Py_ssize_t e
    describe_cycles(score, out)
    take_off_recurring(score, novel)
    for _ in range(2):
        at = argmax(novel, EIGHTHS)
        describe_place(c, s, novel, at, out)
        for e in range(EIGHTHS):
            novel[e] = if_less32(size(k(e - 1) - at), k(3.5), k(-1), novel[e])
    put_log(out, highest(novel, EIGHTHS), 0.01)


cdef inline void describe_transients(const Clearance* c, const Spectrogram* s, Column* out) noexcept nogil:
    cdef f32v lopsided[EIGHTHS]
    cdef f32v two_sided[EIGHTHS]
    cdef f32v one_gap[EIGHTHS]
    cdef f32v up, down
    cdef Py_ssize_t e, gap
    for e in range(EIGHTHS):
        lopsided[e] = two_sided[e] = k(0)
    for gap in range(GAPS):
        for e in range(EIGHTHS):
            up = nearby(c.clear[gap][UP], e)
            down = nearby(c.clear[gap][DOWN], e)
            one_gap[e] = max32(c.clear[gap][UP][e] - down, c.clear[gap][DOWN][e] - up)
            lopsided[e] = max32(lopsided[e], one_gap[e])
            two_sided[e] = max32(two_sided[e], min32(up, down))
        put_log(out, highest(one_gap, EIGHTHS), 0.01)
    describe_places(lopsided, c, s, out)
    describe_places(two_sided, c, s, out)


cdef inline void describe_unrung(
    const f32v* r, const Clearance* c, const Spectrogram* s, Column* out
) noexcept nogil:
    """An oscillation's samples follow from their two neighbours. Where one does not, something new begins."""
    cdef f32v jumps[EIGHTHS]
    cdef f32v beside = k(0), square = k(1e-6), pitch, most
    cdef Py_ssize_t e, n
    for n in range(1, WINDOW - 1):
        beside += r[n] * (r[n - 1] + r[n + 1])
        square += r[n] * r[n]
    pitch = beside / square
    for e in range(EIGHTHS):
        most = k(0)
        for n in range(max(e * EIGHTH, 1), min((e + 1) * EIGHTH, WINDOW - 1)):
            most = max32(most, size(r[n - 1] + r[n + 1] - pitch * r[n]))
        jumps[e] = most
    put(out, pitch)
    describe_places(jumps, c, s, out)


cdef inline void describe_directions(const Clearance* c, const Template* cycle, Column* out) noexcept nogil:
    """Pulses that wander stay out of the repeated cycle. Those that point towards zero are notches."""
    cdef f32v inward[EIGHTHS]
    cdef f32v outward[EIGHTHS]
    cdef f32v sine, up, down
    cdef Py_ssize_t e
    for e in range(EIGHTHS):
        sine = fundamental(cycle, e % PHASES * EIGHTH + EIGHTH // 2)
        up = max32(c.clear[1][UP][e], c.clear[2][UP][e])
        down = max32(c.clear[1][DOWN][e], c.clear[2][DOWN][e])
        inward[e] = if_less32(sine, k(0), up, down)
        outward[e] = if_less32(sine, k(0), down, up)
    describe_cycles(inward, out)
    describe_cycles(outward, out)


cdef inline void describe_smooth_cycle(
    const Template* cycle, const Tables* tables, Column* out
) noexcept nogil:
    """The harmonics of the repeated cycle without its pulses, which have harmonics of their own."""
    cdef f32v slopes[CYCLE + SLOPES]
    cdef f32v smooth[CYCLE]
    cdef f32v ordered[SLOPES]
    cdef f32v power[ORDERS]
    cdef f32v real, imag, sign, both, scale, level = max32(cycle.amplitude, k(0.2))
    cdef Py_ssize_t n, order
    for n in range(CYCLE + SLOPES):
        slopes[n] = cycle.wave[(n + 1) % CYCLE] - cycle.wave[n % CYCLE]
    for n in range(CYCLE):
        sort(slopes + n, ordered, SLOPES)
        smooth[n] = ordered[SLOPES // 2]
    for order in range(2, ORDERS):
        real = k(0)
        imag = k(0)
        sign = k(-1 if order % 2 else 1)
        for n in range(HALF):  # Half a cycle on, an odd order has the other sign.
            both = smooth[n] + sign * smooth[n + HALF]
            real += both * k(tables.cosine[order * n & (CYCLE - 1)])
            imag += both * k(tables.sine[order * n & (CYCLE - 1)])
        scale = k(1 / (M_PI * order)) / level  # A slope's harmonics grow with their order.
        power[order] = (real * real + imag * imag) * scale * scale
    put_log(out, band(power, 2, 8, 2), 0.01)
    put_log(out, band(power, 3, 4, 1), 0.01)
    put_log(out, band(power, 5, 8, 2), 0.01)
    put_log(out, band(power, 8, ORDERS, 1), 0.005)
    put_margin(out, band(power, 2, ORDERS, 1), 0.06, 0.02)


cdef inline void describe_trains_apart(
    const Template* cycle, const f32v* rest, Py_ssize_t gap, Column* out
) noexcept nogil:
    """The tallest pulse of a cycle each way, and the tallest that is no rebound of one the other way."""
    cdef f32v clear[CYCLE]
    cdef f32v outward[CYCLE + WRAP]
    cdef f32v before, after, sine
    cdef f32v tallest_out = k(0), tallest_in = k(0), apart_out = k(0), apart_in = k(0)
    cdef Py_ssize_t n, i
    for n in range(CYCLE):
        before = rest[(n - gap) & (CYCLE - 1)]
        after = rest[(n + gap) & (CYCLE - 1)]
        clear[n] = rest[n] - median(rest[n], before, after)
    turn_outward(cycle, clear, outward)
    for n in range(CYCLE):
        before = after = k(0)
        for i in range(-3, 4):
            before = min32(before, outward[(n + 2 * i) & (CYCLE - 1)])
            after = max32(after, outward[(n + 2 * i) & (CYCLE - 1)])
        sine = clip(k(5) * size(fundamental(cycle, n)), 0, 1)  # Near a zero, the direction says little.
        tallest_out = max32(tallest_out, outward[n])
        tallest_in = max32(tallest_in, -outward[n])
        apart_out = max32(apart_out, sine * (outward[n] + before))
        apart_in = max32(apart_in, sine * (-outward[n] - after))
    put_log(out, tallest_out, 0.015)
    put_log(out, tallest_in, 0.015)
    put_log(out, apart_out, 0.015)
    put_log(out, apart_in, 0.015)


cdef inline void cap_lines(
    const Template* cycle, const Tables* tables, f32v* capped, Column* out
) noexcept nogil:
    """The repeated cycle with no line above the TALL_LINES-th tallest. A pulse has many lines, and stays."""
    cdef f32v lines[HALF]
    cdef f32v ordered[HALF]
    cdef f32v real[HALF]
    cdef f32v imag[HALF]
    cdef f32v sums[2][2]
    cdef f32v cap, share, excess = k(0)
    cdef Py_ssize_t order, n, odd, phase
    for order in range(2, HALF):
        lines[order] = length(cycle.real[order], cycle.imag[order])
    sort_long(lines + 2, ordered, HALF - 2)
    cap = ordered[HALF - 2 - TALL_LINES]
    for order in range(2, HALF):
        share = min32(cap / (lines[order] + k(1e-9)), k(1))
        real[order] = share * cycle.real[order]
        imag[order] = share * cycle.imag[order]
        excess += max32(lines[order] - cap, k(0)) * max32(lines[order] - cap, k(0))
    put_log(out, root(excess), 0.01)
    put_log(out, cap, 0.002)
    # The sums for one sample also give those at its mirror images in the other three quarters.
    for n in range(QUARTER + 1):
        sums[0][0] = sums[0][1] = sums[1][0] = sums[1][1] = k(0)
        for order in range(2, HALF, 2):
            for odd in range(2):
                phase = (order + odd) * n & (CYCLE - 1)
                sums[odd][0] += real[order + odd] * k(tables.cosine[phase])
                sums[odd][1] += imag[order + odd] * k(tables.sine[phase])
        capped[n] = sums[0][0] + sums[1][0] + sums[0][1] + sums[1][1]
        capped[HALF - n] = sums[0][0] - sums[1][0] - sums[0][1] + sums[1][1]
        capped[HALF + n] = sums[0][0] - sums[1][0] + sums[0][1] - sums[1][1]
        capped[-n & (CYCLE - 1)] = sums[0][0] + sums[1][0] - sums[0][1] - sums[1][1]


cdef inline void describe_hidden_trains(
    const Template* cycle, const Tables* tables, f32v noise, Column* out
) noexcept nogil:
    """Pulses among tall harmonics, and spikes among notches."""
    cdef f32v rest[CYCLE]
    cdef f32v pulses[CYCLE + WRAP]
    cdef Py_ssize_t n
    for n in range(CYCLE):
        rest[n] = cycle.wave[n] - cycle.amplitude * fundamental(cycle, n)
    describe_trains_apart(cycle, rest, 6, out)
    cap_lines(cycle, tables, rest, out)
    describe_trains_apart(cycle, rest, 4, out)
    turn_outward(cycle, rest, pulses)
    describe_trains(pulses, noise, out)
    describe_sparsity(cycle, pulses, out)


cdef inline void describe_quiet_swing(
    const f32v* envelope, const Spectrogram* s, Fit* fit, Column* out
) noexcept nogil:
    """The envelope's sinusoid once more, without the frames that a transient or an edge disturbs."""
    cdef f32v excess, floor = k(0.1) * s.noise + k(0.001)
    cdef Py_ssize_t frame
    for frame in range(FRAMES):
        excess = max32(s.total[frame] - s.noise, k(0)) / (s.noise + k(0.01))
        fit.trust[frame] /= k(1) + excess * excess
    fit_swing(envelope, fit)
    put_log(out, fit.depth, 0.005)
    put_log(out, fit.misfit + floor, 0)
    put(out, fit.rate * fit.depth / (fit.depth + k(0.02)))
    put_margin(out, fit.depth * max32(fit.inner, fit.outer) / (fit.misfit + floor), 6, 3)
