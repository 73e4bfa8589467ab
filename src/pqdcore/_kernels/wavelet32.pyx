"""Wavelet statistics in single precision."""

# The included file uses these.
from pqdcore._kernels.simd cimport (
    LANES32 as LANES, f32v as vec, load32 as load, log32_finish as log_finish,  # no-cython-lint
    log32_reduce as log_reduce, root32 as root, splat32 as splat,  # no-cython-lint
    transpose32 as transpose,  # no-cython-lint
)

ctypedef float real

cdef double MAX_NORM = 1e15  # Energies stay far from overflow below this.
cdef double MIN_STD = 1e-30  # A band is flat below this.
cdef double ROUNDING_NOISE = 3e-8  # Rounding leaves this share of the window's norm.

include "pqdcore/_kernels/bands.pxi"
