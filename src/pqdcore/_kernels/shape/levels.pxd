"""How the RMS, the fundamental and the distortion vary from cycle to cycle."""

from pqdcore._kernels.shape.lanes cimport (
    CYCLE, FRAMES, HALF, QUARTER, QUARTERS, SPANS, Column, Tables,
    clip, k, length, put, put_log, put_margin, root, size, sort_long,
)
from pqdcore._kernels.simd cimport f32v, if_less32, max32, min32


cdef struct Quarters:
    f32v plain[QUARTERS]
    f32v square[QUARTERS]
    f32v cosine[QUARTERS]
    f32v sine[QUARTERS]
    float own_cosine[4]  # the sums for a wave that is 1 throughout
    float own_sine[4]


cdef inline f32v two(const f32v* values) noexcept nogil:
    return values[0] + values[1]


cdef inline f32v four(const f32v* values) noexcept nogil:
    return two(values) + two(values + 2)


cdef inline void sum_quarters(const f32v* y, const Tables* tables, Quarters* sums) noexcept nogil:
    cdef Py_ssize_t q, i
    cdef f32v plain, square, cosine, sine, value
    for q in range(4):
        sums.own_cosine[q] = 0
        sums.own_sine[q] = 0
        for i in range(q * QUARTER, (q + 1) * QUARTER):
            sums.own_cosine[q] += tables.cosine[i]
            sums.own_sine[q] += tables.sine[i]
    for q in range(QUARTERS):
        plain = square = cosine = sine = k(0)
        for i in range(QUARTER):
            value = y[q * QUARTER + i]
            plain += value
            square += value * value
            cosine += value * k(tables.cosine[q % 4 * QUARTER + i])
            sine += value * k(tables.sine[q % 4 * QUARTER + i])
        sums.plain[q] = plain
        sums.square[q] = square
        sums.cosine[q] = cosine
        sums.sine[q] = sine


cdef inline void describe_live_part(const Quarters* sums, f32v offset, Column* out) noexcept nogil:
    """The distortion of the strongest half cycles, which shows even if an outage leaves only one."""
    cdef f32v amplitude[FRAMES]
    cdef f32v rest[FRAMES]
    cdef f32v cosine, sine, power, weight, highest = k(0), least = k(1), total = k(0), weights = k(1e-6)
    cdef Py_ssize_t i
    for i in range(FRAMES):
        # Over half a cycle, the offset leaks into the fundamental.
        cosine = two(sums.cosine + i) - offset * k(sums.own_cosine[i % 4] + sums.own_cosine[(i + 1) % 4])
        sine = two(sums.sine + i) - offset * k(sums.own_sine[i % 4] + sums.own_sine[(i + 1) % 4])
        power = two(sums.square + i) - offset * (k(2) * two(sums.plain + i) - k(HALF) * offset)
        amplitude[i] = length(cosine, sine) * k(2.0 / HALF)
        rest[i] = root(max32(power * k(2.0 / HALF) - amplitude[i] * amplitude[i], k(0)))
        highest = max32(highest, amplitude[i])
    for i in range(FRAMES):
        weight = clip(k(10) * amplitude[i] / (highest + k(0.01)) - k(8), 0, 1)
        least = min32(least, rest[i] + k(1) - weight)
        weight = weight / (rest[i] + k(0.02))
        total += weight * rest[i]
        weights += weight
    put_log(out, least, 0.02)
    put_log(out, total / weights, 0.02)
    put_margin(out, least, 0.07, 0.03)


cdef inline f32v foreign(const Quarters* sums, const f32v* rms, const f32v* purity) noexcept nogil:
    """1 for a steady signal that is too large for per unit, or in which no two cycles look like mains."""
    cdef f32v a, b, c, d, alike, lowest = rms[0], highest = rms[0], mains = k(0)
    cdef Py_ssize_t i
    for i in range(SPANS):
        lowest = min32(lowest, rms[i])
        highest = max32(highest, rms[i])
    for i in range(SPANS - 4):
        a = four(sums.cosine + i)
        b = four(sums.sine + i)
        c = four(sums.cosine + i + 4)
        d = four(sums.sine + i + 4)
        alike = if_less32(size(a * d - b * c), k(0.3) * (a * c + b * d), k(1), k(0))
        mains = max32(mains, alike * min32(purity[i], purity[i + 4]))
    mains = if_less32(lowest, k(2.5), mains, k(0))
    return if_less32(max32(k(0.11), highest * k(0.625)), lowest, if_less32(mains, k(0.7), k(1), k(0)), k(0))


cdef inline f32v describe_levels(
    const f32v* y, const Tables* tables, f32v* amplitude, Column* out
) noexcept nogil:
    """Fills amplitude[SPANS] with the fundamental of each cycle. Returns the standing DC offset."""
    cdef Quarters sums
    cdef f32v rms[SPANS]
    cdef f32v mean[SPANS]
    cdef f32v purity[SPANS]
    cdef f32v distortion[SPANS]
    cdef f32v ordered[SPANS]
    cdef f32v power, offset
    cdef Py_ssize_t i
    sum_quarters(y, tables, &sums)
    for i in range(SPANS):
        power = four(sums.square + i) * k(2.0 / CYCLE)
        rms[i] = root(power)
        mean[i] = four(sums.plain + i) * k(1.0 / CYCLE)
        amplitude[i] = length(four(sums.cosine + i), four(sums.sine + i)) * k(2.0 / CYCLE)
        power -= amplitude[i] * amplitude[i]
        purity[i] = amplitude[i] / (rms[i] + k(0.01))
        distortion[i] = root(max32(power - k(2) * mean[i] * mean[i], k(0))) / max32(amplitude[i], k(0.2))

    put(out, foreign(&sums, rms, purity))
    sort_long(rms, ordered, SPANS)
    put(out, min32(ordered[0], k(3)))
    put(out, min32(ordered[9], k(3)))
    put(out, min32(ordered[18], k(3)))
    put(out, min32(ordered[27], k(3)))
    put(out, min32(ordered[36], k(3)))
    put_margin(out, ordered[0], 0.1, 0.05)
    put_margin(out, ordered[0], 0.9, 0.04)
    put_margin(out, ordered[36], 1.1, 0.04)
    put_margin(out, ordered[36], 0.12, 0.05)
    put_margin(out, ordered[9], 2.4, 0.3)

    sort_long(amplitude, ordered, SPANS)
    put_log(out, ordered[0], 0.03)
    put_margin(out, ordered[0], 0.1, 0.015)
    put_margin(out, ordered[0], 0.9, 0.04)
    put_margin(out, ordered[36], 1.1, 0.04)
    put_log(out, ordered[36] - ordered[0], 0.01)
    put_log(out, ordered[27] - ordered[9], 0.01)

    sort_long(purity, ordered, SPANS)
    put(out, ordered[18])
    put_margin(out, ordered[34], 0.8, 0.1)

    sort_long(distortion, ordered, SPANS)
    put_log(out, ordered[4], 0.02)
    put_log(out, ordered[18], 0.02)
    put_log(out, ordered[26], 0.02)
    put_log(out, ordered[36], 0.02)

    sort_long(mean, ordered, SPANS)
    offset = ordered[18]
    put_log(out, size(offset), 0.03)
    put_log(out, ordered[36] - ordered[0], 0.02)
    describe_live_part(&sums, offset, out)
    return offset
