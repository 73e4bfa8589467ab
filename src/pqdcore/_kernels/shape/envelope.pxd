"""How well a constant, a step, a sinusoid, and a step times a sinusoid fit the envelope."""

from pqdcore._kernels.shape.lanes cimport (
    FRAMES, Column, clip, k, pick, put, put_log, put_margin, root, size, sort_long,
)
from pqdcore._kernels.simd cimport f32v, if_less32, max32, min32


cdef enum:
    SIDE = 20  # the middle frame and those on one side of it


cdef struct Fit:
    f32v level[FRAMES]  # the step
    f32v trust[FRAMES]  # near 0 where a frame straddles the step
    f32v swing[FRAMES]  # 1 + the sinusoid
    f32v inner, outer, first, stop
    f32v depth, rate, misfit


cdef inline void reset(Fit* fit) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(FRAMES):
        fit.level[i] = fit.trust[i] = fit.swing[i] = k(1)
    fit.depth = fit.rate = k(0)


cdef inline void measure_misfit(const f32v* envelope, Fit* fit) noexcept nogil:
    cdef f32v miss, total = k(0)
    cdef Py_ssize_t i
    for i in range(FRAMES):
        miss = envelope[i] - fit.level[i] * fit.swing[i]
        total += fit.trust[i] * miss * miss
    fit.misfit = root(total * k(1.0 / FRAMES))


cdef inline f32v explained(f32v excess, f32v weight, f32v whole) noexcept nogil:
    """The power that a level of their own explains in some frames."""
    return excess * excess / (weight * (whole - weight))


cdef inline void find_step(const f32v* envelope, Fit* fit) noexcept nogil:
    """The frames first..stop whose own level explains most, given the swing."""
    cdef f32v sums[FRAMES + 1]
    cdef f32v weights[FRAMES + 1]
    cdef f32v mean, before, weight, gain, row, best = k(-1)
    cdef Py_ssize_t i, j
    sums[0] = weights[0] = k(0)
    for i in range(FRAMES):
        sums[i + 1] = sums[i] + fit.swing[i] * envelope[i]
        weights[i + 1] = weights[i] + fit.swing[i] * fit.swing[i]
    mean = sums[FRAMES] / weights[FRAMES]
    for i in range(FRAMES + 1):
        sums[i] -= mean * weights[i]
    fit.first = k(1)
    fit.stop = k(FRAMES)
    for i in range(1, FRAMES):
        row = k(-1)
        for j in range(i + 1, FRAMES + 1):
            row = max32(row, explained(sums[j] - sums[i], weights[j] - weights[i], weights[FRAMES]))
        fit.first = if_less32(best, row, k(i), fit.first)
        best = max32(best, row)
    # Only the best row needs its place, so the search above keeps none.
    before = pick(sums, FRAMES, fit.first)
    weight = pick(weights, FRAMES, fit.first)
    best = k(-1)
    for j in range(2, FRAMES + 1):
        gain = explained(sums[j] - before, weights[j] - weight, weights[FRAMES])
        gain = if_less32(fit.first, k(j), gain, k(-1))
        fit.stop = if_less32(best, gain, k(j), fit.stop)
        best = max32(best, gain)


cdef inline void fit_step(const f32v* envelope, Fit* fit) noexcept nogil:
    cdef f32v inside[FRAMES]
    cdef f32v tops[2]
    cdef f32v bottoms[2]
    cdef f32v centre, edge, weight, last
    cdef Py_ssize_t i
    find_step(envelope, fit)
    last = if_less32(fit.stop, k(FRAMES), fit.stop, k(2 * FRAMES))  # the window's end is no edge
    tops[0] = tops[1] = bottoms[0] = bottoms[1] = k(0)
    for i in range(FRAMES):
        centre = k(i + 0.5)
        inside[i] = if_less32((centre - fit.first) * (centre - last), k(0), k(1), k(0))
        edge = min32(size(centre - fit.first), size(centre - last))
        fit.trust[i] = if_less32(edge, k(1), k(1e-3), k(1))
        weight = fit.trust[i] * fit.swing[i]
        tops[0] += inside[i] * weight * envelope[i]
        bottoms[0] += inside[i] * weight * fit.swing[i]
        tops[1] += (k(1) - inside[i]) * weight * envelope[i]
        bottoms[1] += (k(1) - inside[i]) * weight * fit.swing[i]
    fit.inner = tops[0] / bottoms[0]
    fit.outer = tops[1] / bottoms[1]
    for i in range(FRAMES):
        fit.level[i] = fit.outer + inside[i] * (fit.inner - fit.outer)
    measure_misfit(envelope, fit)


cdef struct Sinusoid:
    f32v angle  # radians a frame
    f32v along, across, offset, gain


cdef inline void sample_sinusoid(f32v angle, f32v* cosine, f32v* sine) noexcept nogil:
    """cos and sin of angle * (0, 1, ... FRAMES // 2): time runs both ways from the middle frame."""
    cdef f32v square = angle * angle, twice
    cdef Py_ssize_t i
    cosine[0] = k(1)
    sine[0] = k(0)
    cosine[1] = k(1) + square * (
        k(-1 / 2.0) + square * (k(1 / 24.0) + square * (k(-1 / 720.0) + square * k(1 / 40320.0)))
    )
    sine[1] = angle * (k(1) + square * (k(-1 / 6.0) + square * (k(1 / 120.0) + square * k(-1 / 5040.0))))
    twice = cosine[1] + cosine[1]
    for i in range(2, SIDE):
        cosine[i] = twice * cosine[i - 1] - cosine[i - 2]
        sine[i] = twice * sine[i - 1] - sine[i - 2]


cdef struct Folded:
    # Weights and weighted data, as sums and differences of the frames either side of the middle.
    f32v weight_sum[SIDE]
    f32v weight_difference[SIDE]
    f32v data_sum[SIDE]
    f32v data_difference[SIDE]
    f32v weight, data


cdef inline void try_sinusoid(const Folded* f, f32v angle, Sinusoid* best) noexcept nogil:
    """Weighted least squares of offset + along cos + across sin; kept where it beats `best`."""
    cdef f32v cosine[SIDE]
    cdef f32v sine[SIDE]
    cdef f32v c = k(0), s = k(0), cc = k(0), cs = k(0), dc = k(0), ds = k(0), ss, scale, along, across, gain
    cdef f32v inverse = k(1) / f.weight, ridge = k(0.003) * (f.weight + k(1))
    cdef Py_ssize_t i
    sample_sinusoid(angle, cosine, sine)
    for i in range(SIDE):
        c += f.weight_sum[i] * cosine[i]
        s += f.weight_difference[i] * sine[i]
        cc += f.weight_sum[i] * cosine[i] * cosine[i]
        cs += f.weight_difference[i] * sine[i] * cosine[i]
        dc += f.data_sum[i] * cosine[i]
        ds += f.data_difference[i] * sine[i]
    # The ridge keeps a short live stretch from being fitted by a slow, huge swing.
    ss = f.weight - cc - s * s * inverse + ridge
    cc = cc - c * c * inverse + ridge
    cs -= c * s * inverse
    dc -= f.data * c * inverse
    ds -= f.data * s * inverse
    scale = k(1) / (cc * ss - cs * cs)
    along = (dc * ss - ds * cs) * scale
    across = (ds * cc - dc * cs) * scale
    gain = along * dc + across * ds
    best.angle = if_less32(best.gain, gain, angle, best.angle)
    best.along = if_less32(best.gain, gain, along, best.along)
    best.across = if_less32(best.gain, gain, across, best.across)
    best.offset = if_less32(best.gain, gain, (f.data - along * c - across * s) * inverse, best.offset)
    best.gain = max32(best.gain, gain)


cdef inline void fit_swing(const f32v* envelope, Fit* fit) noexcept nogil:
    """The sinusoid, of 0.06 to 0.62 swings a cycle, that explains most, given the step."""
    cdef Folded f
    cdef Sinusoid best
    cdef f32v cosine[SIDE]
    cdef f32v sine[SIDE]
    cdef f32v late, early, centre, offset, even, odd
    cdef Py_ssize_t i, a, b, middle = FRAMES // 2
    cdef float spacing = 0.0625
    f.weight = k(1e-4)
    f.data = k(0)
    for i in range(middle + 1):
        a = middle + i
        b = middle - i
        late = fit.trust[a] * fit.level[a]
        early = fit.trust[b] * fit.level[b] * k(i > 0)
        f.weight_sum[i] = late * fit.level[a] + early * fit.level[b]
        f.weight_difference[i] = late * fit.level[a] - early * fit.level[b]
        f.data_sum[i] = late * envelope[a] + early * envelope[b]
        f.data_difference[i] = late * envelope[a] - early * envelope[b]
        f.weight += f.weight_sum[i]
        f.data += f.data_sum[i]
    best.angle = k(0.125)
    best.along = k(0)
    best.across = k(0)
    best.offset = k(1)
    best.gain = k(-1)
    for i in range(14):
        try_sinusoid(&f, k(0.125 + spacing * i), &best)
    for _ in range(3):
        spacing /= 2
        centre = best.angle
        try_sinusoid(&f, centre - k(spacing), &best)
        try_sinusoid(&f, centre + k(spacing), &best)

    offset = max32(best.offset, k(0.01))
    sample_sinusoid(best.angle, cosine, sine)
    for i in range(middle + 1):
        even = best.along * cosine[i] / offset
        odd = best.across * sine[i] / offset
        fit.swing[middle + i] = clip(k(1) + even + odd, 0.5, 1.5)
        fit.swing[middle - i] = clip(k(1) + even - odd, 0.5, 1.5)
    for i in range(FRAMES):
        fit.level[i] *= offset
    fit.depth = min32(root(best.along * best.along + best.across * best.across) / offset, k(1))
    fit.rate = best.angle
    measure_misfit(envelope, fit)


cdef inline void keep_better(Fit* fit, const Fit* rival) noexcept nogil:
    cdef f32v own = fit.misfit
    cdef Py_ssize_t i
    for i in range(<Py_ssize_t>(sizeof(Fit) // sizeof(f32v))):
        (<f32v*>fit)[i] = if_less32(rival.misfit, own, (<const f32v*>rival)[i], (<f32v*>fit)[i])


cdef inline void describe_step(const Fit* fit, Column* out) noexcept nogil:
    cdef f32v low = min32(fit.inner, fit.outer), high = max32(fit.inner, fit.outer)
    cdef f32v ratio = low / (high + k(1e-3)), share = (fit.stop - fit.first) * k(1.0 / FRAMES)
    cdef f32v step = high - low
    put_log(out, step, 0.01)
    put_margin(out, ratio, 0.93, 0.03)
    put_margin(out, ratio, 0.1, 0.01)
    put_margin(out, low, 0.1, 0.01)
    put_margin(out, low, 0.92, 0.04)
    put_margin(out, high, 1.08, 0.04)
    put_margin(out, low + high, 2, 0.08)
    put_margin(out, fit.inner - fit.outer, 0, 0.08)
    put(out, min32(share, k(1) - share) * step / (step + k(0.05)))


cdef inline void describe_envelope(const f32v* envelope, f32v noise, Fit* fit, Column* out) noexcept nogil:
    """Leaves the best fit in `fit`."""
    cdef Fit rival
    cdef f32v moves[FRAMES - 2]
    cdef f32v ordered[FRAMES]
    cdef f32v stepped, swung, floor = k(0.1) * noise + k(0.001)
    cdef Py_ssize_t i
    reset(fit)
    fit_step(envelope, fit)
    describe_step(fit, out)
    stepped = fit.misfit + floor
    reset(&rival)
    fit_swing(envelope, &rival)
    swung = rival.misfit + floor
    put_log(out, rival.depth, 0.005)
    put_margin(out, swung / floor, 3.5, 1.5)
    put_margin(out, stepped / floor, 3.5, 1.5)

    # Alternating fits can stall, so one starts from the step and one from the sinusoid.
    for _ in range(2):
        fit_swing(envelope, fit)
        fit_step(envelope, fit)
        fit_step(envelope, &rival)
        fit_swing(envelope, &rival)
    fit_step(envelope, &rival)
    keep_better(fit, &rival)
    describe_step(fit, out)
    put_log(out, fit.depth, 0.005)
    put_margin(out, fit.depth, 0.06, 0.03)
    put(out, fit.rate * fit.depth / (fit.depth + k(0.02)))
    put_log(out, stepped, 0)
    put_log(out, swung, 0)
    put_log(out, fit.misfit + floor, 0)
    put(out, (fit.misfit + floor) / stepped)
    put(out, (fit.misfit + floor) / swung)
    put(out, (stepped - swung) / (stepped + swung))
    put_margin(out, fit.depth * max32(fit.inner, fit.outer) / (fit.misfit + floor), 4, 2)

    for i in range(FRAMES - 2):
        moves[i] = size(envelope[i + 2] - envelope[i])
    sort_long(moves, ordered, FRAMES - 2)
    put_log(out, ordered[9], 0.005)
    put_log(out, ordered[18], 0.005)
    put_log(out, ordered[28], 0.005)
    put_log(out, ordered[36], 0.005)
    sort_long(envelope, ordered, FRAMES)
    put_margin(out, ordered[1], 0.1, 0.03)
    put_margin(out, ordered[0], 0.85, 0.1)
    put_margin(out, ordered[38], 1.15, 0.1)
