"""The cycle that a window repeats: its harmonics, and the pulses in it."""

from pqdcore._kernels.shape.lanes cimport (
    CYCLE, CYCLES, HALF, QUARTER, SPANS, Column, Tables,
    k, length, put, put_log, put_margin, root, size, sort,
)
from pqdcore._kernels.simd cimport f32v, if_less32, max32, min32


cdef enum:
    SMOOTH_ORDERS = 9  # taken off before pulses are sought
    WRAP = 16


cdef struct Template:
    f32v wave[CYCLE]
    f32v quadrature[CYCLE]  # the unit fundamental, a quarter cycle on
    f32v amplitude
    f32v real[HALF]
    f32v imag[HALF]


cdef inline void fold(const f32v* y, const f32v* amplitude, f32v* wave) noexcept nogil:
    """The mean cycle of the window's live part. Dropping each phase's two extremes leaves out transients."""
    cdef f32v weight[CYCLES]
    cdef f32v square = k(1e-6), cube = k(1e-9), level, norm, mean, miss, low, high, rest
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
            low, high = k(0), k(0)
            for c in range(CYCLES):
                miss = weight[c] * (y[c * CYCLE + n] - weight[c] * mean)
                low, high = min32(low, miss), max32(high, miss)
            rest = max32(norm - k(1.5), k(3))
            wave[n] = mean - (low + high) / rest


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
            real[j], imag[j] = k(0), k(0)
        for n in range(HALF):
            for j in range(4):
                phase = (4 * group + j) * n & (CYCLE - 1)
                real[j] += halves[j & 1][n] * k(tables.cosine[phase])
                imag[j] += halves[j & 1][n] * k(tables.sine[phase])
        for j in range(4):
            cycle.real[4 * group + j], cycle.imag[4 * group + j] = real[j], imag[j]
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
    sort(power + 2, ordered, 39)
    put_log(out, root(ordered[38]), 0.002)
    put_log(out, root(ordered[36]), 0.002)
    put_log(out, root(ordered[33]), 0.002)
    put_log(out, root(ordered[26]), 0.002)
    put_log(out, root(ordered[14]), 0.002)
    tallest = band(ordered, 35, 39, 1)
    put_margin(out, tallest, 0.055, 0.015)
    put(out, tallest / (band(ordered, 0, 39, 1) + k(0.005)))


cdef inline void describe_extremes(const f32v* pulses, Py_ssize_t width, f32v* extremes, Column* out) noexcept nogil:
    """The largest outward and inward mean over `width` samples."""
    cdef f32v total = k(0), outward = k(0), inward = k(0), scale = k(1.0 / width)
    cdef Py_ssize_t n
    for n in range(width - 1):
        total += pulses[n]
    for n in range(CYCLE):
        total += pulses[n + width - 1]
        outward, inward = max32(outward, total), max32(inward, -total)
        total -= pulses[n]
    outward, inward = outward * scale, inward * scale
    put_log(out, max32(outward, inward), 0.015)
    put(out, (outward - inward) / (outward + inward + k(0.03)))
    extremes[0] = max32(extremes[0], outward * k(width ** 0.5))
    extremes[1] = max32(extremes[1], inward * k(width ** 0.5))


cdef inline void describe_pulses(const Template* cycle, const Tables* tables, f32v noise, Column* out) noexcept nogil:
    """Pulses count as outward where they add to the size of the wave, as spikes do and notches do not."""
    cdef f32v sharp[CYCLE + 2 * WRAP]
    cdef f32v pulses[CYCLE + WRAP]
    cdef f32v near[9]
    cdef f32v ordered[9]
    cdef f32v extremes[2]
    cdef f32v value, fundamental, square = k(0), cube = k(0), plain = k(0), tallest = k(0), height = k(0)
    cdef Py_ssize_t n, h
    for n in range(CYCLE):
        value = cycle.wave[n] - k(0.5) * cycle.real[0]
        for h in range(1, SMOOTH_ORDERS + 1):
            value -= cycle.real[h] * k(tables.cosine[h * n & (CYCLE - 1)])
            value -= cycle.imag[h] * k(tables.sine[h * n & (CYCLE - 1)])
        sharp[WRAP + n] = value
    for n in range(WRAP):
        sharp[n], sharp[WRAP + CYCLE + n] = sharp[CYCLE + n], sharp[WRAP + n]

    for n in range(CYCLE + WRAP):
        pulses[n] = if_less32(cycle.quadrature[(n + 3 * QUARTER) % CYCLE], k(0), -sharp[WRAP + n], sharp[WRAP + n])
    extremes[0], extremes[1] = k(0), k(0)
    describe_extremes(pulses, 1, extremes, out)
    describe_extremes(pulses, 2, extremes, out)
    describe_extremes(pulses, 4, extremes, out)
    put_margin(out, extremes[0] / (noise + k(0.02)), 1.3, 0.4)
    put_margin(out, extremes[1] / (noise + k(0.02)), 1.3, 0.4)

    # A running median takes off the lobes that the missing low orders leave beside a pulse.
    for n in range(CYCLE):
        for h in range(9):
            near[h] = sharp[WRAP + n + 2 * (h - 4)]
        sort(near, ordered, 9)
        value, fundamental = sharp[WRAP + n] - ordered[4], cycle.quadrature[(n + 3 * QUARTER) % CYCLE]
        pulses[n] = if_less32(fundamental, k(0), -value, value)
        plain += size(value)
        square += value * value
        cube += value * value * pulses[n]
        height = if_less32(tallest, size(value), size(fundamental), height)
        tallest = max32(tallest, size(value))
    for n in range(WRAP):
        pulses[CYCLE + n] = pulses[n]
    describe_extremes(pulses, 1, extremes, out)
    describe_extremes(pulses, 3, extremes, out)
    describe_extremes(pulses, 6, extremes, out)
    square = root(square * k(1.0 / CYCLE)) + k(0.003)
    put_log(out, square, 0)
    put(out, plain * k(1.0 / CYCLE) / square)
    put(out, tallest / square)
    put_margin(out, cube * k(1.0 / CYCLE) / (square * square * square), 0, 1.5)
    put(out, min32(height, k(0.3)) * tallest / (tallest + k(0.05)))
