"""The matrix product, one register-sized tile at a time."""

from pqdcore._kernels.simd cimport spread, vec


cdef enum:
    # 12 sums, 2 operands and 1 broadcast fit the 16 registers of SSE2 and AVX2.
    TILE_ROWS = 6
    TILE_VECS = 2


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t step) noexcept nogil:
    return (count + step - 1) // step * step


cdef inline void multiply_tile(
    const vec* left, Py_ssize_t left_stride, const vec* panel, Py_ssize_t depth,
    const vec* start, Py_ssize_t start_stride, vec* out, Py_ssize_t out_stride,
) noexcept nogil:
    """out = start + left @ panel, for TILE_ROWS rows of `depth` scalars and a (depth, TILE_VECS) panel.

    Strides count registers.
    """
    cdef vec sums[TILE_ROWS][TILE_VECS]
    cdef vec factor
    cdef Py_ssize_t row, column, k
    for row in range(TILE_ROWS):
        for column in range(TILE_VECS):
            sums[row][column] = start[row * start_stride + column]
    for k in range(depth):
        for row in range(TILE_ROWS):
            factor = spread(left + row * left_stride, k)
            for column in range(TILE_VECS):
                sums[row][column] += factor * panel[k * TILE_VECS + column]
    for row in range(TILE_ROWS):
        for column in range(TILE_VECS):
            out[row * out_stride + column] = sums[row][column]
