"""Rows through a stack of dense layers, a cache-sized block of rows at a time."""

from cython cimport floating
from libc.string cimport memcpy, memset

from pqdcore._kernels.memory cimport aligned, scratch
from pqdcore._kernels.simd cimport f32v, f64v, tanh, vec
from pqdcore._kernels.tile cimport TILE_ROWS, TILE_VECS, multiply_tile, round_up


cdef enum:
    BLOCK_ROWS = 16 * TILE_ROWS  # Enough to repay packing the weights.


cdef struct Layer:
    const char* weights
    const char* bias
    Py_ssize_t inputs
    Py_ssize_t output_bytes
    bint is_tanh


cdef inline Py_ssize_t row_stride(Py_ssize_t row_bytes, Py_ssize_t vec_bytes) noexcept nogil:
    """Registers in a row of whole tiles. The tile count is odd, or rows would share cache sets."""
    return (round_up(row_bytes, TILE_VECS * vec_bytes) // (TILE_VECS * vec_bytes) | 1) * TILE_VECS


cdef inline void pack(
    const char* matrix, Py_ssize_t rows, Py_ssize_t row_bytes, Py_ssize_t offset, vec* panel
) noexcept nogil:
    """Copy one tile's width of columns, from byte `offset` of each row, padded with zeros."""
    cdef Py_ssize_t row, width = TILE_VECS * sizeof(vec)
    if offset + width <= row_bytes:
        for row in range(rows):
            memcpy(panel + row * TILE_VECS, matrix + row * row_bytes + offset, width)
    else:
        memset(panel, 0, rows * width)
        for row in range(rows):
            memcpy(panel + row * TILE_VECS, matrix + row * row_bytes + offset, row_bytes - offset)


cdef void apply_layer(
    const Layer* layer, const vec* x, Py_ssize_t x_stride, Py_ssize_t rows, vec* out, vec* panel
) noexcept nogil:
    cdef vec bias[TILE_VECS]
    cdef Py_ssize_t stride = row_stride(layer.output_bytes, sizeof(vec))
    cdef Py_ssize_t vecs = round_up(layer.output_bytes, sizeof(vec)) // sizeof(vec)
    cdef Py_ssize_t row, column
    for column from 0 <= column < vecs by TILE_VECS:
        pack(layer.weights, layer.inputs, layer.output_bytes, column * sizeof(vec), panel)
        pack(layer.bias, 1, layer.output_bytes, column * sizeof(vec), &bias[0])
        for row from 0 <= row < rows by TILE_ROWS:
            multiply_tile(
                x + row * x_stride, x_stride, panel, layer.inputs,
                &bias[0], 0, out + row * stride + column, stride,
            )
    if layer.is_tanh:
        for row in range(rows):
            for column in range(row * stride, row * stride + vecs):
                out[column] = tanh(out[column])


cdef void apply_stack(
    const Layer* layers, Py_ssize_t depth, const char* x, Py_ssize_t x_bytes, Py_ssize_t rows, char* out,
    vec* current, vec* following, vec* panel,
) noexcept nogil:
    """One block of rows. The two buffers take turns as a layer's input and output."""
    cdef Py_ssize_t row, i, out_bytes = layers[depth - 1].output_bytes
    cdef Py_ssize_t stride = row_stride(x_bytes, sizeof(vec))
    for row in range(rows):
        memcpy(current + row * stride, x + row * x_bytes, x_bytes)
    for i in range(depth):
        apply_layer(layers + i, current, stride, rows, following, panel)
        stride = row_stride(layers[i].output_bytes, sizeof(vec))
        current, following = following, current
    for row in range(rows):
        memcpy(out + row * out_bytes, current + row * stride, out_bytes)


def forward(list stack, const floating[:, ::1] x, floating[:, ::1] out):
    """Fill `out` with `x` passed through `stack`, a list of (weights, bias, is_tanh)."""
    cdef Py_ssize_t i, depth = len(stack), width = x.shape[1], widest = width
    cdef const floating[:, ::1] weights
    cdef const floating[::1] bias
    layer_storage = scratch(depth * sizeof(Layer))
    cdef Layer* layers = <Layer*>aligned(layer_storage)
    for i in range(depth):
        weights, bias, is_tanh = stack[i]
        if weights.shape[0] != width or weights.shape[1] != bias.shape[0] or width == 0:
            raise ValueError("the layers do not fit their inputs")
        layers[i] = Layer(
            <const char*>&weights[0, 0], <const char*>&bias[0],
            width, bias.shape[0] * sizeof(floating), is_tanh,
        )
        width = bias.shape[0]
        widest = max(widest, width)
    if depth == 0 or out.shape[0] != x.shape[0] or out.shape[1] != width:
        raise ValueError("out does not fit the last layer")

    cdef Py_ssize_t vec_bytes = sizeof(f32v) if floating is float else sizeof(f64v)
    cdef Py_ssize_t block = min(<Py_ssize_t>BLOCK_ROWS, round_up(x.shape[0], TILE_ROWS))
    cdef Py_ssize_t buffer_bytes = block * row_stride(widest * sizeof(floating), vec_bytes) * vec_bytes
    storage = scratch(2 * buffer_bytes + widest * TILE_VECS * vec_bytes)
    cdef char* first = <char*>aligned(storage)
    cdef char* second = first + buffer_bytes
    cdef char* panel = second + buffer_bytes
    cdef Py_ssize_t rows, x_bytes = x.shape[1] * sizeof(floating)
    with nogil:
        for i from 0 <= i < x.shape[0] by BLOCK_ROWS:
            rows = min(block, x.shape[0] - i)
            if floating is float:
                apply_stack(
                    layers, depth, <const char*>&x[i, 0], x_bytes, rows, <char*>&out[i, 0],
                    <f32v*>first, <f32v*>second, <f32v*>panel,
                )
            else:
                apply_stack(
                    layers, depth, <const char*>&x[i, 0], x_bytes, rows, <char*>&out[i, 0],
                    <f64v*>first, <f64v*>second, <f64v*>panel,
                )
