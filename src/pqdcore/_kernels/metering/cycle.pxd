"""The meter's output, as the kernels see it. measure/meter.py names the same fields."""

from libc.math cimport fabs, isnan


cdef struct Cycle:
    # One cycle of one channel. Voltages are per unit; places are in samples from the start of the stream.
    double start
    double period
    double rms  # NaN where samples are missing
    double half  # the RMS of its first half
    double real
    double imag
    double peak
    double distortion  # the RMS of what is neither fundamental nor DC
    double offset  # the converter's, in the samples' unit
    double change  # the most that its second half differs from the reference, or 0 within the tolerance
    double aligned  # 1 if it starts at a zero crossing, and 0 if an end of the data has moved it
    double clipped


cdef enum:
    FIELDS = 12
    MAX_PHASES = 3


cdef inline bint is_valid(const Cycle* cycle) noexcept nogil:
    return not isnan(cycle.rms)


cdef inline double end_of(const Cycle* cycle) noexcept nogil:
    """Where the data stops, if this is the last cycle before a gap: one sample past its own end."""
    return cycle.start + cycle.period + 1


cdef inline double second_half_square(const Cycle* cycle) noexcept nogil:
    return fabs(2 * cycle.rms * cycle.rms - cycle.half * cycle.half)  # Rounding can make it negative.


cdef inline double fundamental_square(const Cycle* cycle) noexcept nogil:
    return cycle.real * cycle.real + cycle.imag * cycle.imag


cdef inline int require_cycles(const double[:, :, ::1] cycles, Py_ssize_t phases) except -1:
    if cycles.shape[2] != FIELDS or not 0 < phases <= min(cycles.shape[1], <Py_ssize_t>MAX_PHASES):
        raise ValueError("these are not the meter's cycles of one to three phases")
    return 0
