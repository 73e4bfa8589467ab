"""A window as ten cycles side by side: the phasor of each, and statistics across them.

The lanes of a register hold neighbouring samples of one window, so no window can affect another.
Lengths are multiples of 16 samples, which fill any register.
"""

from libc.math cimport M_PI, cos, sin, sqrt

from pqdcore._kernels.shape.lanes cimport CYCLE, CYCLES, k, size
from pqdcore._kernels.simd cimport LANES32, f32v, if_less32, lane_max32, lane_sum32, max32, min32


cdef extern from * nogil:
    """
    static const float LIVE_PU = 0.15f;         /* The shape of a dead line is of no interest. */
    static const float MAX_SLIP_RADIANS = 0.2f; /* in a cycle: 3 % off the mains frequency */
    """
    const float LIVE_PU
    const float MAX_SLIP_RADIANS


cdef struct Carrier:
    float cosine[CYCLE]
    float sine[CYCLE]


cdef struct Phasor:
    # The wave is re cos + im sin.
    float re
    float im


cdef struct Fundamental:
    Phasor phasor[CYCLES]
    float level[CYCLES]
    bint supplied[CYCLES]  # live and in step with the mains, as a tripped line's own ringing is not


cdef inline f32v load(const float* values) noexcept nogil:
    return (<const f32v*>values)[0]


cdef inline void save(float* values, f32v lanes) noexcept nogil:
    (<f32v*>values)[0] = lanes


cdef inline float dot(const float* a, const float* b, Py_ssize_t count) noexcept nogil:
    cdef f32v total = k(0)
    cdef Py_ssize_t i
    for i in range(count // LANES32):
        total += load(a + i * LANES32) * load(b + i * LANES32)
    return lane_sum32(total)


cdef inline float peak(const float* x, Py_ssize_t count) noexcept nogil:
    """The largest magnitude."""
    cdef f32v most = k(0)
    cdef Py_ssize_t i
    for i in range(count // LANES32):
        most = max32(most, size(load(x + i * LANES32)))
    return lane_max32(most)


cdef inline f32v under(float x, f32v limit) noexcept nogil:
    return if_less32(size(k(x)), limit, k(1), k(0))


cdef inline float count_under(const float* x, Py_ssize_t count, float limit) noexcept nogil:
    """How many magnitudes are below a limit."""
    cdef f32v below = k(0)
    cdef Py_ssize_t i
    for i in range(count // LANES32):
        below += if_less32(size(load(x + i * LANES32)), k(limit), k(1), k(0))
    return lane_sum32(below)


cdef inline float quantile(const float* x, Py_ssize_t count, float share) noexcept nogil:
    """The magnitude with that share of the others below it. Counting ranks needs no branch."""
    cdef f32v value, below, found = k(0), rank = k(<int>(share * count))
    cdef Py_ssize_t i, j
    for i in range(count // LANES32):
        value = size(load(x + i * LANES32))
        below = k(0)
        for j in range(0, count, 4):  # Four at a time, as each addition waits for the last.
            below += (under(x[j], value) + under(x[j + 1], value)) + (
                under(x[j + 2], value) + under(x[j + 3], value)
            )
        found = max32(found, if_less32(rank, below, k(0), value))
    return lane_max32(found)


cdef inline void order(f32v* pair) noexcept nogil:
    cdef f32v lower = min32(pair[0], pair[1])
    pair[1] = max32(pair[0], pair[1])
    pair[0] = lower


cdef inline void sort_cycles(const float* first, Py_ssize_t cycle, f32v* ordered) noexcept nogil:
    """The ten values at each of a register's phases, from the lowest."""
    cdef f32v values[CYCLES]
    cdef Py_ssize_t c, _
    for c in range(CYCLES):
        values[c] = load(first + c * cycle)
    for _ in range(CYCLES // 2):  # The odd and the even neighbours take turns, and all stay in registers.
        for c in range(CYCLES // 2):
            order(values + 2 * c)
        for c in range(CYCLES // 2 - 1):
            order(values + 2 * c + 1)
    for c in range(CYCLES):
        ordered[c] = values[c]


cdef inline f32v mean_of(const f32v* values, Py_ssize_t count) noexcept nogil:
    cdef f32v total = values[0]
    cdef Py_ssize_t i
    for i in range(1, count):
        total += values[i]
    return total * k(<float>1 / count)


cdef inline void shared_cycle(const float* window, float* shared) noexcept nogil:
    """The mean cycle, without what only one cycle has, such as the edge of a sag."""
    cdef f32v ordered[CYCLES]
    cdef Py_ssize_t s
    for s from 0 <= s < CYCLE by LANES32:
        sort_cycles(window + s, CYCLE, ordered)
        save(shared + s, mean_of(ordered + 1, CYCLES - 2))


cdef inline void fill_carrier(Carrier* carrier) noexcept nogil:
    cdef Py_ssize_t s
    for s in range(CYCLE):
        carrier.cosine[s] = cos(2 * M_PI * s / CYCLE)
        carrier.sine[s] = sin(2 * M_PI * s / CYCLE)


cdef inline Phasor phasor_of(const float* cycle, const Carrier* carrier) noexcept nogil:
    return Phasor(2 * dot(cycle, carrier.cosine, CYCLE) / CYCLE, 2 * dot(cycle, carrier.sine, CYCLE) / CYCLE)


cdef inline float power_of(Phasor p) noexcept nogil:
    return p.re * p.re + p.im * p.im


cdef inline bint in_step(const Fundamental* wave, Py_ssize_t c) noexcept nogil:
    """Whether a cycle and the next have about the same phase."""
    cdef Phasor a = wave.phasor[c], b = wave.phasor[c + 1]
    return a.re * b.re + a.im * b.im >= cos(MAX_SLIP_RADIANS) * wave.level[c] * wave.level[c + 1]


cdef inline void find_fundamental(
    const float* window, const Carrier* carrier, Fundamental* wave
) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(CYCLES):
        wave.phasor[c] = phasor_of(window + c * CYCLE, carrier)
        wave.level[c] = sqrt(power_of(wave.phasor[c]))
    for c in range(CYCLES):
        wave.supplied[c] = wave.level[c] > LIVE_PU and (
            (c > 0 and in_step(wave, c - 1)) or (c < CYCLES - 1 and in_step(wave, c))
        )
