"""Wavelet statistics in double precision."""

# The included file uses these.
from pqdcore._kernels.simd cimport (
    LANES64 as LANES, f64v as vec, load64 as load, log64_finish as log_finish,  # no-cython-lint
    log64_reduce as log_reduce, root64 as root, splat64 as splat,  # no-cython-lint
    transpose64 as transpose,  # no-cython-lint
)

ctypedef double real

cdef double MAX_NORM = 1e50  # Energies stay far from overflow below this.
cdef double MIN_STD = 1e-70  # A band is flat below this.
cdef double ROUNDING_NOISE = 1e-12  # Rounding leaves this share of the window's norm.

include "pqdcore/_kernels/bands.pxi"
