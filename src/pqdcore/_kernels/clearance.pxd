"""How far the samples of a window stand clear of both their neighbours, slot by slot.

A spike stands clear to one side, an oscillation to both, and a step to neither.
So each shows beside the others.
"""

from pqdcore._kernels.cyclewise cimport load
from pqdcore._kernels.shape.lanes cimport CYCLE, CYCLES, k
from pqdcore._kernels.simd cimport LANES32, f32v, lane_max32, max32, min32


cdef enum:
    SLOTS = 8  # a cycle; transients are located to one
    WINDOW_SLOTS = CYCLES * SLOTS


cdef struct Clearance:
    float lopsided[WINDOW_SLOTS]
    float two_sided[WINDOW_SLOTS]


cdef inline void add_clearance(
    const float* x, Py_ssize_t slot, Py_ssize_t gap, Py_ssize_t first, Py_ssize_t stop, Clearance* out
) noexcept nogil:
    """For neighbours `gap` samples away. The window's first and last slots lack one, and get none."""
    cdef float up[WINDOW_SLOTS]
    cdef float down[WINDOW_SLOTS]
    cdef f32v before, after, above, below
    cdef float near_up, near_down
    cdef Py_ssize_t i, t
    up[0] = down[0] = up[WINDOW_SLOTS - 1] = down[WINDOW_SLOTS - 1] = 0
    for i in range(max(first - 1, 1), min(stop + 1, WINDOW_SLOTS - 1)):
        above = below = k(0)
        for t from i * slot <= t < (i + 1) * slot by LANES32:
            before = load(x + t - gap)
            after = load(x + t + gap)
            above = max32(above, load(x + t) - max32(before, after))
            below = max32(below, min32(before, after) - load(x + t))
        up[i] = lane_max32(above)
        down[i] = lane_max32(below)
    for i in range(max(first, 1), min(stop, WINDOW_SLOTS - 1)):
        near_up = max(up[i - 1], up[i], up[i + 1])
        near_down = max(down[i - 1], down[i], down[i + 1])
        out.lopsided[i] = max(out.lopsided[i], up[i] - near_down, down[i] - near_up)
        out.two_sided[i] = max(out.two_sided[i], min(up[i], near_down), min(down[i], near_up))


cdef inline void find_clearance(
    const float* x, Py_ssize_t cycle, Py_ssize_t first, Py_ssize_t stop, Clearance* out
) noexcept nogil:
    """Fill in the slots from `first` to `stop`. No one gap suits every spike and every oscillation."""
    cdef Py_ssize_t i, block = cycle // CYCLE
    for i in range(first, stop):
        out.lopsided[i] = out.two_sided[i] = 0
    add_clearance(x, cycle // SLOTS, 2 * block, first, stop, out)
    add_clearance(x, cycle // SLOTS, 5 * block, first, stop, out)
    add_clearance(x, cycle // SLOTS, 12 * block, first, stop, out)
