"""The cycle that a window repeats: its harmonics, and the pulses in it."""

from pqdcore._kernels.shape.lanes cimport (
    CYCLE, CYCLES, HALF, QUARTER, SPANS, Column, Tables,
    k, length, median, put, put_log, put_margin, root, size, sort_long,
)
from pqdcore._kernels.simd cimport f32v, if_less32, max32, min32


cdef enum:
    WRAP = 8  # samples by which a cycle is continued


cdef struct Template:
    f32v wave[CYCLE]
    f32v quadrature[CYCLE]  # the unit fundamental, a quarter cycle on
    f32v amplitude
    f32v real[HALF]
    f32v imag[HALF]


cdef inline void fold(const f32v* y, const f32v* amplitude, f32v* wave) noexcept nogil:
    """The mean cycle of the window's live part. Each phase's extremes are pulled in, to omit transients."""
    cdef f32v weight[CYCLES]
    cdef f32v square = k(1e-6), cube = k(1e-9), level, norm, mean, miss, low, high
    cdef f32v next_low, next_high
    cdef Py_ssize_t q, c, n
    for c in range(SPANS):
        square += amplitude[c] * amplitude[c]
        cube += amplitude[c] * amplitude[c] * amplitude[c]
    level = cube / square
    for q in range(4):
        norm = k(1e-3)
        for c in range(CYCLES):
            weight[c] = amplitude[min(max(4 * c + q - 2, 0), SPANS - 1)] / level
            norm += weight[c] * weight[c]
        for n in range(q * QUARTER, (q + 1) * QUARTER):
            mean = k(0)
            for c in range(CYCLES):
                mean += weight[c] * y[c * CYCLE + n]
            mean = mean / norm
            low = high = next_low = next_high = k(0)
            for c in range(CYCLES):
                miss = weight[c] * (y[c * CYCLE + n] - weight[c] * mean)
                next_low = min32(next_low, max32(low, miss))
                next_high = max32(next_high, min32(high, miss))
                low = min32(low, miss)
                high = max32(high, miss)
            wave[n] = mean - (low - next_low + high - next_high) / max32(norm, k(3))


cdef inline void analyse(Template* cycle, const Tables* tables) noexcept nogil:
    """The Fourier series of the wave. Odd orders see the difference of its halves, even ones the sum."""
    cdef f32v halves[2][HALF]
    cdef f32v real[4]
    cdef f32v imag[4]
    cdef Py_ssize_t group, j, n, phase
    for n in range(HALF):
        halves[0][n] = (cycle.wave[n] + cycle.wave[n + HALF]) * k(1.0 / HALF)
        halves[1][n] = (cycle.wave[n] - cycle.wave[n + HALF]) * k(1.0 / HALF)
    for group in range(HALF // 4):
        for j in range(4):
            real[j] = imag[j] = k(0)
        for n in range(HALF):
            for j in range(4):
                phase = (4 * group + j) * n & (CYCLE - 1)
                real[j] += halves[j & 1][n] * k(tables.cosine[phase])
                imag[j] += halves[j & 1][n] * k(tables.sine[phase])
        for j in range(4):
            cycle.real[4 * group + j] = real[j]
            cycle.imag[4 * group + j] = imag[j]
    cycle.amplitude = length(cycle.real[1], cycle.imag[1]) + k(1e-6)
    for n in range(CYCLE):
        cycle.quadrature[n] = (
            cycle.imag[1] * k(tables.cosine[n]) - cycle.real[1] * k(tables.sine[n])
        ) / cycle.amplitude


cdef inline f32v band(const f32v* power, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t step) noexcept nogil:
    cdef f32v total = k(0)
    while first < stop:
        total += power[first]
        first += step
    return root(total)


cdef inline void describe_harmonics(const Template* cycle, Column* out) noexcept nogil:
    cdef f32v power[HALF]
    cdef f32v ordered[HALF]
    cdef f32v scale = k(1) / max32(cycle.amplitude, k(0.2)), tallest
    cdef Py_ssize_t h
    for h in range(HALF):
        power[h] = (cycle.real[h] * cycle.real[h] + cycle.imag[h] * cycle.imag[h]) * scale * scale
    put_log(out, band(power, 2, 8, 2), 0.01)
    put_log(out, band(power, 3, 8, 2), 0.01)
    put_log(out, band(power, 8, 14, 1), 0.005)
    put_log(out, band(power, 14, 26, 1), 0.003)
    put_log(out, band(power, 26, 41, 1), 0.003)
    put_log(out, band(power, 41, HALF, 1), 0.003)
    put_log(out, band(power, 8, 41, 2), 0.003)
    put_margin(out, band(power, 2, 41, 1), 0.06, 0.015)
    put_margin(out, band(power, 2, 8, 1), 0.06, 0.02)
    # Harmonic distortion is a few tall lines; a pulse is many short ones.
    sort_long(power + 2, ordered, 39)
    put_log(out, root(ordered[38]), 0.002)
    put_log(out, root(ordered[36]), 0.002)
    put_log(out, root(ordered[33]), 0.002)
    put_log(out, root(ordered[26]), 0.002)
    put_log(out, root(ordered[14]), 0.002)
    tallest = band(ordered, 35, 39, 1)
    put_margin(out, tallest, 0.055, 0.015)
    put(out, tallest / (band(ordered, 0, 39, 1) + k(0.005)))


cdef inline void take_off(
    const Template* cycle, const Tables* tables, Py_ssize_t order, f32v* rest
) noexcept nogil:
    cdef Py_ssize_t n, phase
    for n in range(-WRAP, CYCLE + WRAP):
        phase = order * n & (CYCLE - 1)
        rest[n] -= cycle.real[order] * k(tables.cosine[phase]) + cycle.imag[order] * k(tables.sine[phase])


cdef inline f32v fundamental(const Template* cycle, Py_ssize_t n) noexcept nogil:
    """The unit fundamental at sample n."""
    return cycle.quadrature[(n + 3 * QUARTER) % CYCLE]


cdef inline void turn_outward(const Template* cycle, const f32v* rest, f32v* pulses) noexcept nogil:
    """Count as positive what adds to the size of the wave, as spikes do and notches do not."""
    cdef Py_ssize_t n
    for n in range(CYCLE + WRAP):
        pulses[n] = if_less32(fundamental(cycle, n), k(0), -rest[n % CYCLE], rest[n % CYCLE])


cdef inline void describe_extremes(
    const f32v* pulses, Py_ssize_t width, f32v* best, Column* out
) noexcept nogil:
    """The largest outward and inward mean over `width` samples. `best` keeps them as matched filters."""
    cdef f32v total = k(0), outward = k(0), inward = k(0)
    cdef Py_ssize_t n
    for n in range(width - 1):
        total += pulses[n]
    for n in range(CYCLE):
        total += pulses[n + width - 1]
        outward = max32(outward, total)
        inward = max32(inward, -total)
        total -= pulses[n]
    best[0] = max32(best[0], outward / root(k(width)))
    best[1] = max32(best[1], inward / root(k(width)))
    put_log(out, outward / k(width), 0.015)
    put_log(out, inward / k(width), 0.015)


cdef inline void describe_trains(const f32v* pulses, f32v noise, Column* out) noexcept nogil:
    cdef f32v best[2]
    best[0] = best[1] = k(0)
    describe_extremes(pulses, 1, best, out)
    describe_extremes(pulses, 2, best, out)
    describe_extremes(pulses, 3, best, out)
    describe_extremes(pulses, 5, best, out)
    put_margin(out, max32(best[0], best[1]) / (noise + k(0.02)), 1.1, 0.3)
    put_margin(out, (best[0] - best[1]) / (best[0] + best[1] + k(0.03)), 0, 0.15)


cdef inline void describe_sparsity(const Template* cycle, const f32v* pulses, Column* out) noexcept nogil:
    cdef f32v plain = k(0), square = k(0), cube = k(0), tallest = k(0), height = k(0)
    cdef Py_ssize_t n
    for n in range(CYCLE):
        plain += size(pulses[n])
        square += pulses[n] * pulses[n]
        cube += pulses[n] * pulses[n] * pulses[n]
        height = if_less32(tallest, size(pulses[n]), size(fundamental(cycle, n)), height)
        tallest = max32(tallest, size(pulses[n]))
    square = root(square * k(1.0 / CYCLE)) + k(0.003)
    put_log(out, square, 0)
    put(out, plain * k(1.0 / CYCLE) / square)
    put(out, tallest / square)
    put_margin(out, cube * k(1.0 / CYCLE) / (square * square * square), 0, 1.5)
    put(out, min32(height, k(0.3)) * tallest / (tallest + k(0.05)))  # near a zero, the sign says little


cdef inline void take_off_median(const f32v* rest, f32v* sharp) noexcept nogil:
    """The median of nine samples, two apart. Neighbours share their three sorted triples."""
    cdef f32v padded[3][WRAP + CYCLE + WRAP]
    cdef f32v* low = &padded[0][WRAP]
    cdef f32v* middle = &padded[1][WRAP]
    cdef f32v* high = &padded[2][WRAP]
    cdef Py_ssize_t n
    for n in range(-6, CYCLE + 6):
        low[n] = min32(rest[n - 2], min32(rest[n], rest[n + 2]))
        middle[n] = median(rest[n - 2], rest[n], rest[n + 2])
        high[n] = max32(rest[n - 2], max32(rest[n], rest[n + 2]))
    for n in range(CYCLE):
        sharp[n] = rest[n] - median(
            max32(low[n - 6], max32(low[n], low[n + 6])),
            median(middle[n - 6], middle[n], middle[n + 6]),
            min32(high[n - 6], min32(high[n], high[n + 6])),
        )


cdef inline void describe_pulses(
    const Template* cycle, const Tables* tables, f32v noise, Column* out
) noexcept nogil:
    cdef f32v padded[WRAP + CYCLE + WRAP]
    cdef f32v* rest = &padded[WRAP]
    cdef f32v sharp[CYCLE]
    cdef f32v pulses[CYCLE + WRAP]
    cdef Py_ssize_t n, i
    # Each order that is taken off costs a pulse some height, so the first look spares the even ones.
    for n in range(-WRAP, CYCLE + WRAP):
        rest[n] = cycle.wave[n & (CYCLE - 1)] - k(0.5) * cycle.real[0]
    for i in range(4):
        take_off(cycle, tables, 2 * i + 1, rest)
    turn_outward(cycle, rest, pulses)
    describe_trains(pulses, noise, out)

    # The second look is for pulses among harmonics: a running median follows those, but not a pulse.
    for i in range(1, 4):
        take_off(cycle, tables, 2 * i, rest)
    take_off_median(rest, sharp)
    turn_outward(cycle, sharp, pulses)
    describe_trains(pulses, noise, out)
    describe_sparsity(cycle, pulses, out)
