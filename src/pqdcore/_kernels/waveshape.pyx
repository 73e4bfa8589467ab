"""The bundled model's features, with one window in each SIMD lane. The steps are in shape/."""

from libc.math cimport M_PI, cos, sin, sqrt

from pqdcore._kernels.memory cimport aligned, scratch
from pqdcore._kernels.shape.bursts cimport REACH, Spectrogram, describe_bursts, mark_steps, transform
from pqdcore._kernels.shape.envelope cimport describe_envelope
from pqdcore._kernels.shape.lanes cimport (
    CYCLE, FRAMES, HALF, QUARTER, SPANS, WINDOW, Column, Tables, k, lane, put_log, size,
)
from pqdcore._kernels.shape.levels cimport describe_levels
from pqdcore._kernels.shape.lock cimport HALVES, MARGIN, frequency_error, half_cycle_sums, stretch
from pqdcore._kernels.shape.periodic cimport Template, analyse, describe_harmonics, describe_pulses, fold
from pqdcore._kernels.shape.residual cimport Modulation, demodulate, subtract
from pqdcore._kernels.simd cimport LANES32, f32v, max32


ctypedef fused sample:
    float
    double

cdef enum:
    MOST_FEATURES = 192
    MOST_LANES = 16
    LARGEST = 16  # per unit; samples are clipped here, so that nothing overflows


cdef struct Work:
    f32v wave[REACH + WINDOW + REACH]
    f32v features[MOST_FEATURES]
    Template cycle
    Modulation modulation
    Spectrogram spectrogram
    float raw[MOST_LANES][MARGIN + WINDOW + MARGIN]


cdef Tables tables


cdef void fill_tables() noexcept:
    cdef Py_ssize_t n, line
    cdef double angle
    for n in range(CYCLE):
        tables.cosine[n], tables.sine[n] = cos(2 * M_PI * n / CYCLE), sin(2 * M_PI * n / CYCLE)
    for n in range(QUARTER):
        tables.taper[n] = cos(M_PI * (n + 0.5) / HALF) / sqrt(QUARTER)
    for n in range(QUARTER // 2):
        for line in range(QUARTER):
            angle = 2 * M_PI * line * (n + 0.5) / HALF
            tables.even[n][line], tables.odd[n][line] = cos(angle), sin(angle)


fill_tables()


cdef inline bint load(const sample* window, float* raw) noexcept nogil:
    """Copy and clip one window. Returns whether it is all finite."""
    cdef Py_ssize_t n
    cdef int broken = 0
    cdef float value
    for n in range(WINDOW):
        broken |= <float>(window[n] - window[n]) != <float>0
        value = <float>window[n]
        value = value if value < <float>LARGEST else <float>LARGEST
        raw[n] = value if value > <float>-LARGEST else <float>-LARGEST
    return not broken


cdef void lock(Work* work) noexcept nogil:
    cdef f32v real[HALVES]
    cdef f32v imag[HALVES]
    cdef f32v error
    cdef Py_ssize_t which
    for which in range(LANES32):
        half_cycle_sums(work.raw[which] + MARGIN, &tables, real, imag, which)
    error = frequency_error(real, imag)
    stretch(work.raw[0] + MARGIN, <const float*>&error, work.wave + REACH)


cdef Py_ssize_t describe(Work* work, const char* upcoming, Py_ssize_t length) noexcept nogil:
    """Fill work.features from the locked windows, and return how many there are.

    Meanwhile, `length` bytes of the `upcoming` windows are fetched.
    """
    cdef f32v* y = work.wave + REACH
    cdef f32v amplitude[SPANS]
    cdef f32v swing[FRAMES]
    cdef f32v offset, turn = k(0)
    cdef Column out
    cdef Py_ssize_t n
    out.next = &work.features[0]
    offset = describe_levels(y, &tables, amplitude, &out)
    for n in range(WINDOW):
        y[n] -= offset
    fold(y, amplitude, work.cycle.wave)
    analyse(&work.cycle, &tables)
    demodulate(y, &work.cycle, &work.modulation)
    subtract(y, &work.cycle, &work.modulation)
    transform(y, &tables, &work.spectrogram, upcoming, length)

    describe_harmonics(&work.cycle, &out)
    describe_pulses(&work.cycle, &tables, work.spectrogram.noise, &out)
    describe_envelope(work.modulation.envelope, work.spectrogram.noise, swing, &out)
    for n in range(FRAMES):
        turn = max32(turn, size(work.modulation.across[n]))
    put_log(&out, turn, 0.02)
    mark_steps(&work.modulation, swing, &work.spectrogram)
    describe_bursts(y, &work.spectrogram, &out)
    return out.next - &work.features[0]


cdef Py_ssize_t count_features():
    storage = scratch(sizeof(Work))
    return describe(<Work*>aligned(storage), NULL, 0)


FEATURES = count_features()


cdef Py_ssize_t run(const sample[:, ::1] windows, float[:, ::1] out) except -2:
    if windows.shape[1] != WINDOW or out.shape[0] != windows.shape[0] or out.shape[1] != FEATURES:
        raise ValueError("the windows and the output do not fit")
    storage = scratch(sizeof(Work))
    cdef Work* work = <Work*>aligned(storage)
    cdef const sample* upcoming
    cdef Py_ssize_t first = 0, count, which, column
    with nogil:
        while first < windows.shape[0]:
            count = min(<Py_ssize_t>LANES32, windows.shape[0] - first)
            for which in range(count):
                if not load(&windows[first + which, 0], work.raw[which] + MARGIN):
                    return first + which
            lock(work)
            upcoming = &windows[first, 0] + count * WINDOW
            describe(work, <const char*>upcoming, count * WINDOW * sizeof(sample))
            for which in range(count):
                for column in range(out.shape[1]):
                    out[first + which, column] = lane(work.features, column, which)[0]
            first += count
    return -1


def features(windows, out):
    """Fill `out` from float32 or float64 windows. Returns the first that is not finite, or -1."""
    return run[float](windows, out) if windows.itemsize == 4 else run[double](windows, out)
