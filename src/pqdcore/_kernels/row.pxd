"""A half cycle of an incident, as the kernels see it. diagnose/trace.py names the same fields."""

from libc.math cimport sqrt

from pqdcore._kernels.metering.cycle cimport MAX_PHASES


cdef struct Phasor:
    double real
    double imag


cdef struct Row:
    # Phases that the circuit or the bay lacks are 0.
    Phasor voltages[MAX_PHASES]  # from the star point
    Phasor currents[MAX_PHASES]
    double rms[MAX_PHASES]  # of each voltage
    double distortion[MAX_PHASES]  # of each current
    double starts[2 * MAX_PHASES]  # of each voltage's cycle and then of each current's, in samples
    double lowest  # of `rms`
    double greatest
    double amps  # the fundamental of the greatest current
    double earliest  # of `starts`
    double latest
    double time  # the middle of the first voltage's cycle, in seconds


cdef enum:
    ROW_FIELDS = 30


cdef inline const Row* rows_of(const double[:, ::1] table, Py_ssize_t row) except NULL:
    if table.shape[1] != ROW_FIELDS or not 0 <= row < table.shape[0]:
        raise ValueError("these are not an incident's rows, or the row lies outside them")
    return <const Row*>&table[0, 0]


cdef inline double size_of(Phasor one) noexcept nogil:
    return sqrt(one.real * one.real + one.imag * one.imag)


cdef inline double distance(Phasor a, Phasor b) noexcept nogil:
    return size_of(Phasor(a.real - b.real, a.imag - b.imag))


cdef inline Phasor zero_sequence(const Phasor* v) noexcept nogil:
    return Phasor((v[0].real + v[1].real + v[2].real) / 3, (v[0].imag + v[1].imag + v[2].imag) / 3)


cdef inline Phasor negative_sequence(const Phasor* v) noexcept nogil:
    cdef double real = v[0].real - (v[1].real + v[2].real) / 2 + sqrt(0.75) * (v[1].imag - v[2].imag)
    cdef double imag = v[0].imag - (v[1].imag + v[2].imag) / 2 - sqrt(0.75) * (v[1].real - v[2].real)
    return Phasor(real / 3, imag / 3)


cdef inline Phasor positive_sequence(const Phasor* v) noexcept nogil:
    cdef Phasor zero = zero_sequence(v)
    cdef Phasor negative = negative_sequence(v)
    return Phasor(v[0].real - zero.real - negative.real, v[0].imag - zero.imag - negative.imag)
