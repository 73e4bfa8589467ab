"""Oscillations and spikes in the residual, told apart from noise and from the edges of sags."""

from pqdcore._kernels.shape.lanes cimport (
    EIGHTH, FRAMES, QUARTER, QUARTERS, Column, Tables,
    argmax, k, pick, put, put_log, put_margin, root, size, sort_long,
)
from pqdcore._kernels.shape.residual cimport Modulation
from pqdcore._kernels.simd cimport f32v, if_less32, max32, min32, prefetch


cdef enum:
    BINS = 32  # two harmonic orders apart
    LOWEST = 2
    GROUP = 5  # bins summed at once
    GROUPS = 6
    REACH = 12  # zeros before and after the residual
    EIGHTHS = 80
    GAPS = 3  # for narrow, middling and wide pulses
    UP = 0
    DOWN = 1


cdef struct Spectrogram:
    f32v power[FRAMES][BINS]  # white noise of variance 1 gives 1
    f32v total[FRAMES]
    f32v calm[FRAMES]  # near 0 where the fundamental steps
    f32v noise


cdef struct Clearance:
    f32v peak[2][EIGHTHS]  # up and down
    f32v clear[GAPS][2][EIGHTHS]  # how far a sample stands clear of both its neighbours a gap away


cdef inline void transform(
    const f32v* residual, const Tables* tables, Spectrogram* s, const char* upcoming, Py_ssize_t length
) noexcept nogil:
    """Folding each frame about its centre halves the products, and folding each half does so again."""
    cdef f32v even[2][EIGHTH]  # for the even bins and for the odd ones
    cdef f32v odd[2][EIGHTH]
    cdef f32v real[GROUP]
    cdef f32v imag[GROUP]
    cdef f32v ordered[FRAMES]
    cdef const f32v* centre
    cdef f32v total, near, far
    cdef Py_ssize_t frame, group, n, m, j, first, share = length // (FRAMES * GROUPS)
    for frame in range(FRAMES):
        centre = residual + (frame + 1) * QUARTER
        total = k(0)
        for n in range(EIGHTH):
            m = QUARTER - 1 - n
            near = k(tables.taper[n]) * (centre[n] + centre[-1 - n])
            far = k(tables.taper[m]) * (centre[m] + centre[-1 - m])
            even[0][n] = near + far
            even[1][n] = near - far
            near = k(tables.taper[n]) * (centre[n] - centre[-1 - n])
            far = k(tables.taper[m]) * (centre[m] - centre[-1 - m])
            odd[0][n] = near - far
            odd[1][n] = near + far
        for group in range(GROUPS):
            for n from 0 <= n < share by 64:
                prefetch(upcoming + (frame * GROUPS + group) * share + n)
            first = LOWEST + group // 2 * 2 * GROUP + group % 2
            for j in range(GROUP):
                real[j] = imag[j] = k(0)
            for n in range(EIGHTH):
                for j in range(GROUP):
                    real[j] += even[group % 2][n] * k(tables.even[n][first + 2 * j])
                    imag[j] += odd[group % 2][n] * k(tables.odd[n][first + 2 * j])
            for j in range(GROUP):
                s.power[frame][first + 2 * j] = real[j] * real[j] + imag[j] * imag[j]
                total += s.power[frame][first + 2 * j]
        s.total[frame] = root(total * k(1.0 / (BINS - LOWEST)))
    sort_long(s.total, ordered, FRAMES)
    s.noise = ordered[14]


cdef inline void mark_steps(const Modulation* m, const f32v* swing, Spectrogram* s) noexcept nogil:
    cdef f32v level, turn
    cdef Py_ssize_t frame, a, b
    for frame in range(FRAMES):
        a = max(frame - 2, 0)
        b = min(frame + 2, FRAMES - 1)
        level = min32(size(m.along[b] - m.along[a]), size(m.along[b] / swing[b] - m.along[a] / swing[a]))
        turn = m.across[b] - m.across[a]
        # A step leaves a residual in proportion to its height; a burst far larger is something more.
        level = (level * level + turn * turn) / (s.total[frame] * s.total[frame] + k(1e-4))
        s.calm[frame] = k(1) / (k(1) + level * level * k(1 / 36.0))


cdef inline void describe_band(
    const Spectrogram* s, Py_ssize_t low, Py_ssize_t stop, Column* out
) noexcept nogil:
    """The band's usual level, and its strongest line over a half, one and two cycles."""
    cdef f32v level[FRAMES]
    cdef f32v ordered[FRAMES]
    cdef f32v calm[FRAMES]
    cdef f32v anywhere = k(0), brief = k(0), medium = k(0), lasting = k(0), usual
    cdef Py_ssize_t frame, line
    for frame in range(FRAMES):
        level[frame] = k(0)
    for line in range(low, stop):
        for frame in range(FRAMES):
            level[frame] += s.power[frame][line]
            anywhere = max32(anywhere, s.power[frame][line])
            calm[frame] = s.power[frame][line] * s.calm[frame]
            brief = max32(brief, calm[frame])
        for frame in range(FRAMES - 2):
            calm[frame] += calm[frame + 1] + calm[frame + 2]
            medium = max32(medium, calm[frame])
        for frame in range(FRAMES - 5):
            lasting = max32(lasting, calm[frame] + calm[frame + 3])
    sort_long(level, ordered, FRAMES)
    usual = root(ordered[17] * k(1.0 / (stop - low)))
    put_log(out, usual, 0.003)
    put_log(out, root(ordered[30] * k(1.0 / (stop - low))), 0.003)
    put_log(out, root(anywhere), 0.03)
    put_log(out, root(brief), 0.03)
    put_log(out, root(lasting), 0.03)
    put_margin(out, root(medium) / (k(0.5) * (usual + s.noise) + k(0.02)), 4, 1)


cdef inline void describe_burst(const Spectrogram* s, const f32v* strength, Column* out) noexcept nogil:
    """The frame of most `strength`: its spectrum's shape, and how it rises and dies away."""
    cdef f32v power[BINS]
    cdef f32v at = argmax(strength, FRAMES), chosen, line, tallest = k(0), pitch = k(0), total = k(0.003)
    cdef f32v peak = pick(s.total, FRAMES, at) + k(0.01)
    cdef Py_ssize_t frame, i
    for i in range(LOWEST, BINS):
        power[i] = k(0)
    for frame in range(FRAMES):
        chosen = if_less32(size(at - k(frame)), k(0.5), k(1), k(0))
        for i in range(LOWEST, BINS):
            power[i] += chosen * s.power[frame][i]
    for i in range(LOWEST, BINS - 1):
        line = power[i] + power[i + 1]
        pitch = if_less32(tallest, line, k(i), pitch)
        tallest = max32(tallest, line)
        total += power[i]
    put_log(out, pick(strength, FRAMES, at), 0.005)
    put(out, tallest / total)
    put(out, power[LOWEST] / total)
    put(out, (power[LOWEST] + power[LOWEST + 1]) / (tallest + k(0.003)))
    put_log(out, pitch * tallest / (tallest + k(0.01)), 2)
    put(out, pick(s.calm, FRAMES, at))
    for i in range(-1, 3):
        if i:
            put(out, min32((pick(s.total, FRAMES, at + k(2 * i)) - s.noise) / peak, k(1)))


cdef inline void find_clear(const f32v* r, Py_ssize_t gap, f32v* up, f32v* down) noexcept nogil:
    """The clearance of one eighth."""
    cdef f32v above = k(0), below = k(0)
    cdef Py_ssize_t n
    for n in range(EIGHTH):
        above = max32(above, r[n] - max32(r[n - gap], r[n + gap]))
        below = max32(below, min32(r[n - gap], r[n + gap]) - r[n])
    up[0] = above
    down[0] = below


cdef inline void find_clearance(const f32v* residual, Clearance* c) noexcept nogil:
    cdef const f32v* r
    cdef f32v up, down
    cdef Py_ssize_t e, n
    for e in range(EIGHTHS):
        r = residual + e * EIGHTH
        up = k(0)
        down = k(0)
        for n in range(EIGHTH):
            up = max32(up, r[n])
            down = min32(down, r[n])
        c.peak[UP][e] = up
        c.peak[DOWN][e] = -down
        find_clear(r, 2, &c.clear[0][UP][e], &c.clear[0][DOWN][e])
        find_clear(r, 5, &c.clear[1][UP][e], &c.clear[1][DOWN][e])
        find_clear(r, REACH, &c.clear[2][UP][e], &c.clear[2][DOWN][e])


cdef inline f32v in_quarter(const f32v* eighths, Py_ssize_t q) noexcept nogil:
    return max32(eighths[2 * q], eighths[2 * q + 1])


cdef inline void describe_clearance(
    const Clearance* c, const Spectrogram* s, Py_ssize_t gap, f32v* clear, f32v* calm, Column* out
) noexcept nogil:
    """Fills `clear` for each quarter, and `calm` with the same, discounted at steps."""
    cdef Py_ssize_t q
    for q in range(QUARTERS):
        clear[q] = max32(in_quarter(c.clear[gap][UP], q), in_quarter(c.clear[gap][DOWN], q))
        calm[q] = clear[q] * min32(s.calm[max(q - 1, 0)], s.calm[min(q, FRAMES - 1)])
    put_log(out, pick(calm, QUARTERS, argmax(calm, QUARTERS)), 0.02)


cdef inline void describe_polarity(
    const f32v* high, const f32v* low, const Spectrogram* s, Column* out
) noexcept nogil:
    """The most one-sided and most two-sided stretches, so that a spike shows beside a larger oscillation."""
    cdef f32v up, down, calm, one_sided = k(0), two_sided = k(0)
    cdef Py_ssize_t q
    for q in range(QUARTERS - 2):
        up = max32(max32(high[q], high[q + 1]), high[q + 2])
        down = max32(max32(low[q], low[q + 1]), low[q + 2])
        calm = min32(s.calm[q], s.calm[q + 1])
        one_sided = max32(one_sided, calm * max32(high[q + 1] - k(2) * down, low[q + 1] - k(2) * up))
        two_sided = max32(two_sided, calm * min32(k(2) * up - down, k(2) * down - up))
    put_log(out, one_sided, 0.02)
    put_log(out, two_sided - k(2.5) * s.noise, 0.02)


cdef inline void describe_spikes(const Clearance* c, const Spectrogram* s, Column* out) noexcept nogil:
    """A spike stands clear of both sides, unlike a step, and has no opposite swing, unlike an oscillation."""
    cdef f32v high[QUARTERS]
    cdef f32v low[QUARTERS]
    cdef f32v clear[QUARTERS]
    cdef f32v calm[QUARTERS]
    cdef f32v ordered[QUARTERS]
    cdef f32v at, up, down, peak, usual
    cdef Py_ssize_t q, gap
    for q in range(QUARTERS):
        high[q] = in_quarter(c.peak[UP], q)
        low[q] = in_quarter(c.peak[DOWN], q)
    for gap in range(GAPS):
        describe_clearance(c, s, gap, clear, calm, out)
    sort_long(clear, ordered, QUARTERS)
    usual = ordered[20]
    put_log(out, ordered[39], 0.02)
    put_log(out, ordered[34], 0.02)

    describe_polarity(high, low, s, out)

    at = argmax(calm, QUARTERS)
    put_margin(out, pick(calm, QUARTERS, at) / (usual + k(0.03)), 2, 0.7)
    up = down = k(0)
    for q in range(-1, 2):
        up = max32(up, pick(high, QUARTERS, at + k(q)))
        down = max32(down, pick(low, QUARTERS, at + k(q)))
    peak = max32(up, down) + k(0.02)
    put_log(out, peak, 0)
    put(out, size(up - down) / peak)
    put_log(out, size(up - down), 0.03)
    put(out, max32(pick(s.total, FRAMES, at), pick(s.total, FRAMES, at - k(1))) / peak)


cdef inline void describe_bursts(const Clearance* c, const Spectrogram* s, Column* out) noexcept nogil:
    cdef f32v excess[FRAMES]
    cdef Py_ssize_t frame
    put_log(out, s.noise, 0.002)
    describe_band(s, LOWEST, 5, out)
    describe_band(s, 5, 11, out)
    describe_band(s, 11, 20, out)
    describe_band(s, 20, BINS, out)
    for frame in range(FRAMES):
        excess[frame] = s.total[frame] - s.noise
    describe_burst(s, excess, out)
    for frame in range(FRAMES):
        excess[frame] *= s.calm[frame]
    describe_burst(s, excess, out)
    describe_spikes(c, s, out)
