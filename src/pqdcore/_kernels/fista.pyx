"""The FISTA loop. Columns are independent problems, so a narrow panel of them runs to the end in cache."""

from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from pqdcore._kernels.memory cimport aligned, scratch
from pqdcore._kernels.simd cimport LANES64, f64v, max64, min64, splat64
from pqdcore._kernels.tile cimport TILE_ROWS, TILE_VECS, multiply_tile, round_up


cdef enum:
    PANEL_COLUMNS = TILE_VECS * LANES64


cdef struct Panel:
    f64v* offset
    f64v* solution
    f64v* ahead  # The extrapolated point, where the gradient is taken.
    f64v* stepped


cdef inline f64v shrink(f64v x, f64v threshold) noexcept nogil:
    return x - max64(-threshold, min64(threshold, x))


cdef void solve_panel(
    const f64v* step, Py_ssize_t stride, Py_ssize_t size, double threshold, Py_ssize_t iterations, Panel panel
) noexcept nogil:
    cdef double t = 1, next_t, momentum
    cdef f64v solution
    cdef Py_ssize_t row, i
    for _ in range(iterations):
        for row from 0 <= row < size by TILE_ROWS:
            multiply_tile(
                step + row * stride, stride, panel.ahead, size,
                panel.offset + row * TILE_VECS, TILE_VECS, panel.stepped + row * TILE_VECS, TILE_VECS,
            )
        next_t = (1 + sqrt(1 + 4 * t * t)) / 2
        momentum = (t - 1) / next_t
        t = next_t
        for i in range(size * TILE_VECS):
            solution = shrink(panel.stepped[i], splat64(threshold))
            panel.ahead[i] = solution + momentum * (solution - panel.solution[i])
            panel.solution[i] = solution


def iterate(
    const double[:, ::1] step, const double[:, :] offset, double threshold, Py_ssize_t iterations,
    double[:, :] out,
):
    """From zero, repeat `out = shrink(step @ ahead + offset, threshold)` with Nesterov's momentum."""
    cdef Py_ssize_t size = offset.shape[0], columns = offset.shape[1]
    if not size == step.shape[0] == step.shape[1] == out.shape[0] or out.shape[1] != columns:
        raise ValueError("step, offset and out do not fit each other")

    cdef Py_ssize_t rows = round_up(size, TILE_ROWS)
    cdef Py_ssize_t stride = round_up(size, LANES64) // LANES64 | 1  # Odd, or rows would share cache sets.
    cdef Py_ssize_t vecs = rows * TILE_VECS
    storage = scratch((4 * vecs + rows * stride) * sizeof(f64v))
    cdef f64v* base = <f64v*>aligned(storage)
    cdef Panel panel = Panel(base, base + vecs, base + 2 * vecs, base + 3 * vecs)
    cdef f64v* padded_step = base + 4 * vecs
    cdef Py_ssize_t first, row, column, width
    with nogil:
        for row in range(size):
            memcpy(padded_step + row * stride, &step[row, 0], size * sizeof(double))
        for first from 0 <= first < columns by PANEL_COLUMNS:
            width = min(<Py_ssize_t>PANEL_COLUMNS, columns - first)
            memset(base, 0, 4 * vecs * sizeof(f64v))
            for row in range(size):
                for column in range(width):
                    (<double*>panel.offset)[row * PANEL_COLUMNS + column] = offset[row, first + column]
            solve_panel(padded_step, stride, size, threshold, iterations, panel)
            for row in range(size):
                for column in range(width):
                    out[row, first + column] = (<double*>panel.solution)[row * PANEL_COLUMNS + column]
