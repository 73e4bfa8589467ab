"""The bundled model's features, with one window in each SIMD lane. The steps are in shape/."""

from libc.math cimport M_PI, cos, sin, sqrt

from pqdcore._kernels.memory cimport aligned, scratch
from pqdcore._kernels.shape.bursts cimport (
    REACH, Clearance, Spectrogram, describe_bursts, find_clearance, mark_steps, transform,
)
from pqdcore._kernels.shape.envelope cimport Fit, describe_envelope
from pqdcore._kernels.shape.lanes cimport (
    CYCLE, FRAMES, HALF, QUARTER, SPANS, WINDOW, Column, Tables, k, lane, put_log, size,
)
from pqdcore._kernels.shape.levels cimport describe_levels
from pqdcore._kernels.shape.lock cimport HALVES, MARGIN, frequency_error, half_cycle_sums, stretch
from pqdcore._kernels.shape.periodic cimport Template, analyse, describe_harmonics, describe_pulses, fold
from pqdcore._kernels.shape.remainder cimport (
    describe_directions, describe_hidden_trains, describe_quiet_swing, describe_smooth_cycle,
    describe_transients, describe_unrung,
)
from pqdcore._kernels.shape.residual cimport Modulation, demodulate, subtract
from pqdcore._kernels.simd cimport LANES32, f32v, max32, transpose32


ctypedef fused sample:
    float
    double

cdef enum:
    MOST_FEATURES = 288
    MOST_LANES = 16
    LARGEST = 16  # per unit; samples are clipped here, so that nothing overflows


cdef struct Work:
    f32v wave[REACH + WINDOW + REACH]
    f32v features[MOST_FEATURES]
    Template cycle
    Modulation modulation
    Spectrogram spectrogram
    Clearance clearance
    float raw[MOST_LANES][MARGIN + WINDOW + MARGIN]


cdef Tables tables


cdef void fill_tables() noexcept:
    cdef Py_ssize_t n, line
    cdef double angle
    for n in range(CYCLE):
        tables.cosine[n] = cos(2 * M_PI * n / CYCLE)
        tables.sine[n] = sin(2 * M_PI * n / CYCLE)
    for n in range(QUARTER):
        tables.taper[n] = cos(M_PI * (n + 0.5) / HALF) / sqrt(QUARTER)
    for n in range(QUARTER // 2):
        for line in range(QUARTER):
            angle = 2 * M_PI * line * (n + 0.5) / HALF
            tables.even[n][line] = cos(angle)
            tables.odd[n][line] = sin(angle)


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
    half_cycle_sums(work.raw[0] + MARGIN, &tables, real, imag)
    error = frequency_error(real, imag)
    stretch(work.raw[0] + MARGIN, <const float*>&error, work.wave + REACH)


cdef Py_ssize_t describe(Work* work, const char* upcoming, Py_ssize_t length) noexcept nogil:
    """Fill work.features from the locked windows, and return how many there are.

    Meanwhile, `length` bytes of the `upcoming` windows are fetched.
    """
    cdef f32v* y = work.wave + REACH
    cdef f32v amplitude[SPANS]
    cdef Fit fit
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
    describe_envelope(work.modulation.envelope, work.spectrogram.noise, &fit, &out)
    for n in range(FRAMES):
        turn = max32(turn, size(work.modulation.across[n]))
    put_log(&out, turn, 0.02)
    mark_steps(&work.modulation, fit.swing, &work.spectrogram)
    find_clearance(y, &work.clearance)
    describe_bursts(&work.clearance, &work.spectrogram, &out)

    # Version 1 of the features ends here. Saved models and the general features take those columns.
    describe_transients(&work.clearance, &work.spectrogram, &out)
    describe_unrung(y, &work.clearance, &work.spectrogram, &out)
    describe_directions(&work.clearance, &work.cycle, &out)
    describe_smooth_cycle(&work.cycle, &tables, &out)
    describe_hidden_trains(&work.cycle, &tables, work.spectrogram.noise, &out)
    describe_quiet_swing(work.modulation.envelope, &work.spectrogram, &fit, &out)
    return out.next - &work.features[0]


cdef Py_ssize_t count_features():
    storage = scratch(sizeof(Work))
    return describe(<Work*>aligned(storage), NULL, 0)


FEATURES = count_features()


cdef void store(f32v* features, Py_ssize_t windows, Py_ssize_t columns, float* out) noexcept nogil:
    """Write each lane's features as a row, a square of registers at a time."""
    cdef Py_ssize_t first, which, whole = columns - columns % LANES32
    for first from 0 <= first < whole by LANES32:
        transpose32(features + first)
        for which in range(windows):
            (<f32v*>(out + which * columns + first))[0] = features[first + which]
    for first in range(whole, columns):
        for which in range(windows):
            out[which * columns + first] = lane(features, first, which)[0]


cdef Py_ssize_t run(const sample[:, ::1] windows, float[:, ::1] out) except -2:
    if windows.shape[1] != WINDOW or out.shape[0] != windows.shape[0] or out.shape[1] != FEATURES:
        raise ValueError("the windows and the output do not fit")
    storage = scratch(sizeof(Work))
    cdef Work* work = <Work*>aligned(storage)
    cdef const sample* upcoming
    cdef Py_ssize_t first = 0, count, which
    with nogil:
        while first < windows.shape[0]:
            count = min(<Py_ssize_t>LANES32, windows.shape[0] - first)
            for which in range(count):
                if not load(&windows[first + which, 0], work.raw[which] + MARGIN):
                    return first + which
            lock(work)
            upcoming = &windows[first, 0] + count * WINDOW
            describe(work, <const char*>upcoming, count * WINDOW * sizeof(sample))
            store(work.features, count, out.shape[1], &out[first, 0])
            first += count
    return -1


def features(windows, out):
    """Fill `out` from float32 or float64 windows. Returns the first that is not finite, or -1."""
    return run[float](windows, out) if windows.itemsize == 4 else run[double](windows, out)
