"""Splitting a window into its repeating cycle, that cycle's envelope, and what is left."""

from pqdcore._kernels.shape.lanes cimport FRAMES, HALF, QUARTER, QUARTERS, k, length
from pqdcore._kernels.shape.periodic cimport Template
from pqdcore._kernels.simd cimport f32v


cdef struct Modulation:
    f32v along[FRAMES]  # the fundamental in phase with the template's
    f32v across[FRAMES]  # and in quadrature
    f32v envelope[FRAMES]


cdef inline void demodulate(const f32v* y, const Template* cycle, Modulation* m) noexcept nogil:
    """Fit each half cycle as a multiple of the template plus a multiple of its quadrature."""
    cdef f32v on_wave[QUARTERS]
    cdef f32v on_quadrature[QUARTERS]
    cdef f32v energy[4]
    cdef f32v overlap[4]
    cdef f32v a, b, tt, tq, scale
    cdef Py_ssize_t q, n
    for q in range(4):
        a = k(1e-6)
        b = k(0)
        for n in range(q * QUARTER, (q + 1) * QUARTER):
            a += cycle.wave[n] * cycle.wave[n]
            b += cycle.wave[n] * cycle.quadrature[n]
        energy[q] = a
        overlap[q] = b
    for q in range(QUARTERS):
        a = b = k(0)
        for n in range(QUARTER):
            a += y[q * QUARTER + n] * cycle.wave[q % 4 * QUARTER + n]
            b += y[q * QUARTER + n] * cycle.quadrature[q % 4 * QUARTER + n]
        on_wave[q] = a
        on_quadrature[q] = b
    for q in range(FRAMES):
        tt = (energy[q % 4] + energy[(q + 1) % 4]) * k(1.0001)
        tq = overlap[q % 4] + overlap[(q + 1) % 4]
        a = on_wave[q] + on_wave[q + 1]
        b = on_quadrature[q] + on_quadrature[q + 1]
        scale = k(1) / (tt * k(HALF / 2) - tq * tq)
        m.along[q] = (a * k(HALF / 2) - b * tq) * scale * cycle.amplitude
        m.across[q] = (b * tt - a * tq) * scale
        m.envelope[q] = length(m.along[q], m.across[q])


cdef inline void subtract(f32v* y, const Template* cycle, const Modulation* m) noexcept nogil:
    """Leave in y what the modulated template does not explain."""
    cdef f32v along, across, along_step, across_step, inverse = k(1) / cycle.amplitude
    cdef Py_ssize_t q, n, before, after
    for q in range(QUARTERS):
        before = max(q - 1, 0)
        after = min(q, FRAMES - 1)
        along = m.along[before] * inverse
        across = m.across[before]
        along_step = (m.along[after] * inverse - along) * k(1.0 / QUARTER)
        across_step = (m.across[after] - across) * k(1.0 / QUARTER)
        for n in range(QUARTER):
            y[q * QUARTER + n] -= (
                (along + along_step * k(n)) * cycle.wave[q % 4 * QUARTER + n]
                + (across + across_step * k(n)) * cycle.quadrature[q % 4 * QUARTER + n]
            )
