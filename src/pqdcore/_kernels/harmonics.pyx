"""Where in a window harmonic distortion lasts, and its THD.

A uniform window gives the THD of its harmonic subgroups. Any other gives the THD of the shape that its
steadily distorted cycles share, so that an oscillation, a spike or the edge of a sag does not count. A steady
interharmonic adds to the THD of a uniform window.
"""

import numpy as np

from libc.math cimport M_PI, NAN, cos, sin, sqrt

from pqdcore._kernels.cyclewise cimport (
    Carrier, Fundamental, Phasor, dot, fill_carrier, find_fundamental, load, phasor_of, power_of, save,
)
from pqdcore._kernels.findings cimport COLUMNS, Finding, require_recorded, store
from pqdcore._kernels.fourier cimport Complex
from pqdcore._kernels.memory cimport aligned, scratch
from pqdcore._kernels.shape.lanes cimport CYCLE, CYCLES, HALF, QUARTER, WINDOW, k
from pqdcore._kernels.simd cimport LANES32, f32v
from pqdcore._kernels.tile cimport TILE_ROWS, TILE_VECS, multiply_tile
from pqdcore._kernels.tones cimport Tone, ToneTables, fill_tone_tables, find_tone


cdef float CYCLE_SHARE = 0.9  # One cycle needs only this share of the least THD, as it measures less well.
cdef float TONE_SHARE = 0.8  # Mains signalling stays below this share of the least THD.
cdef float MAX_NOISE_PU = 0.06  # Noise at 20 dB can put this much into the subgroups. More is distortion.
cdef float NOISE_MARGIN = 1.5  # The power of noise may be this multiple of what is expected.
cdef float UNIFORM_LEVEL_PU = 0.1  # The level of a uniform window varies by less than a sag.
cdef float UNIFORM_RATIO = 2  # Its THD varies by less than this; wandering notches need the room.
cdef float STEADY_RATIO = 1.3  # An oscillation loses more than this in STEADY_CYCLES.
cdef float TWIN_SHARE = 0.15  # Two cycles of one shape may differ by this share of their distortion.
cdef float FLANK_SHARE = 0.4  # With this share of their power beside them, two cycles are nearly three.
cdef float LEAKAGE_RATIO = 0.5  # A fundamental that changes by x a cycle looks like a THD of up to x / 2.
cdef float ACTIVE_SHARE = 0.6  # A cycle that is a third distorted has this share of the steady THD.

cdef enum:
    STEADY_CYCLES = 3  # Two may be the edges of a sag.
    HIGHEST_ORDER = 40
    PARTS = 4  # the cosines of the even and of the odd orders, and then their sines
    ORDERS = 32  # room for those of one part, in whole tiles
    SPECTRUM = PARTS * ORDERS
    ROWS = CYCLES + 2  # the cycles, and two rows for the side bins


cdef struct Tables:
    float basis[PARTS][QUARTER * ORDERS]  # as the panels of `multiply_tile`
    float slow[2][WINDOW]  # a cosine and a sine with one period in the window
    Carrier carrier
    ToneTables tones


cdef struct Work:
    Complex spectrum[WINDOW]
    float least  # THD
    float sides[2][CYCLE]
    float folded[PARTS][ROWS][QUARTER]
    float spectra[ROWS][SPECTRUM]
    float thd[CYCLES]  # of each cycle; 0 if it is not supplied
    Fundamental wave


cdef struct Steady:
    float thd
    float leakage  # the THD that the drift of the fundamental could cause in those cycles
    float brief  # the highest THD of a brief run, which needs no mean to tell it from noise


cdef bytearray table_storage = scratch(sizeof(Tables))
cdef Tables* tables = <Tables*>aligned(table_storage)


cdef void fill_tables() noexcept:
    cdef Py_ssize_t order, column, s, place, width = TILE_VECS * LANES32
    cdef double angle
    fill_carrier(&tables.carrier)
    fill_tone_tables(&tables.tones)
    for s in range(WINDOW):
        tables.slow[0][s] = cos(2 * M_PI * s / WINDOW)
        tables.slow[1][s] = sin(2 * M_PI * s / WINDOW)
    for order in range(2, HIGHEST_ORDER + 1):
        column = order // 2 - 1
        for s in range(QUARTER):
            angle = 2 * M_PI * order * (s + 0.5) / CYCLE
            place = (column // width * QUARTER + s) * width + column % width
            tables.basis[order % 2][place] = cos(angle) / HALF
            tables.basis[2 + order % 2][place] = sin(angle) / HALF


fill_tables()


cdef void fold_sides(const float* window, Work* work) noexcept nogil:
    """Shift the window by one bin and add up its cycles, which puts the side bins on the harmonics."""
    cdef Py_ssize_t part, s, c
    cdef f32v total
    for part in range(2):
        for s from 0 <= s < CYCLE by LANES32:
            total = k(0)
            for c in range(CYCLES):
                total += load(window + c * CYCLE + s) * load(&tables.slow[part][c * CYCLE + s])
            save(&work.sides[part][s], total)


cdef void find_spectra(const float* window, Work* work) noexcept nogil:
    """Each part sees the four quarters of a cycle alike, but for their signs. So it needs only one."""
    cdef f32v zeros[TILE_VECS]
    cdef const float* cycle
    cdef float first, second, third, fourth
    cdef Py_ssize_t row, s, part, panel, width = TILE_VECS * LANES32
    for s in range(TILE_VECS):
        zeros[s] = k(0)
    for row in range(ROWS):
        cycle = window + row * CYCLE if row < CYCLES else &work.sides[row - CYCLES][0]
        for s in range(QUARTER):
            first = cycle[s]
            second = cycle[HALF - 1 - s]
            third = cycle[HALF + s]
            fourth = cycle[CYCLE - 1 - s]
            work.folded[0][row][s] = (first + fourth) + (second + third)
            work.folded[1][row][s] = (first + fourth) - (second + third)
            work.folded[2][row][s] = (first - fourth) - (second - third)
            work.folded[3][row][s] = (first - fourth) + (second - third)
    for part in range(PARTS):
        for panel in range((HIGHEST_ORDER // 2 - 1) // width + 1):
            for row from 0 <= row < ROWS by TILE_ROWS:
                multiply_tile(
                    <f32v*>work.folded[part][row], QUARTER // LANES32,
                    <f32v*>&tables.basis[part][panel * width * QUARTER], QUARTER, &zeros[0], 0,
                    <f32v*>&work.spectra[row][part * ORDERS + panel * width], SPECTRUM // LANES32,
                )


cdef inline float power(const float* spectrum) noexcept nogil:
    return dot(spectrum, spectrum, SPECTRUM)


cdef inline float extremes(const float* values, Py_ssize_t count, float* least) noexcept nogil:
    """The highest value. The lowest goes to `least`."""
    cdef float most = values[0]
    cdef Py_ssize_t i
    least[0] = values[0]
    for i in range(1, count):
        least[0] = min(least[0], values[i])
        most = max(most, values[i])
    return most


cdef bint is_uniform(const Work* work) noexcept nogil:
    cdef float low_level, low_thd
    cdef float high_level = extremes(work.wave.level, CYCLES, &low_level)
    cdef float high_thd = extremes(work.thd, CYCLES, &low_thd)
    return high_level - low_level < UNIFORM_LEVEL_PU and high_thd < UNIFORM_RATIO * low_thd


cdef float power_of_sum(const Work* work, const float* weights) noexcept nogil:
    """The power of a weighted sum of the cycles' spectra."""
    cdef float summed[SPECTRUM]
    cdef f32v total
    cdef Py_ssize_t s, c
    for s from 0 <= s < SPECTRUM by LANES32:
        total = k(0)
        for c in range(CYCLES):
            total += k(weights[c]) * load(&work.spectra[c][s])
        save(summed + s, total)
    return power(summed)


cdef Finding measure_uniform(const float* window, Work* work) noexcept nogil:
    """The THD of IEC 61000-4-7, unless it takes noise to lift it above the least, and any interharmonic."""
    cdef Tone tone = Tone(0, 0)
    cdef float weights[CYCLES]
    cdef Phasor mean = Phasor(0, 0)
    cdef float centres, harmonics, fundamental, noise, thd, least, total = 0, side = 2.0 / (CYCLES * CYCLES)
    cdef Py_ssize_t c, part
    for c in range(CYCLES):
        weights[c] = 1.0 / CYCLES
        mean.re += work.wave.phasor[c].re / CYCLES
        mean.im += work.wave.phasor[c].im / CYCLES
        total += (work.thd[c] * work.wave.level[c]) ** 2 / CYCLES
    centres = power_of_sum(work, weights)
    harmonics = centres
    fundamental = power_of(mean)
    for part in range(2):
        harmonics += side * power(work.spectra[CYCLES + part])
        fundamental += side * power_of(phasor_of(work.sides[part], &tables.carrier))
    # Noise fills the seven bins between two subgroups as it does the three of a subgroup.
    noise = min(NOISE_MARGIN * max(total - harmonics, <float>0) * 3 / 7, MAX_NOISE_PU * MAX_NOISE_PU)
    thd = sqrt(harmonics / fundamental)
    least = TONE_SHARE * work.least
    if total - centres > least * least * fundamental / 2:  # A low tone is partly taken for the fundamental.
        tone = find_tone(window, &tables.tones, work.spectrum)
        tone.size /= sqrt(fundamental)
    # The standard's value outweighs any other, and more so with an interharmonic.
    if tone.size > least:
        thd = sqrt(thd * thd + tone.size * tone.size)
        return Finding(0, CYCLES, thd, thd + 2.0, tone.order, tone.size)
    if not harmonics - noise > work.least * work.least * fundamental:
        thd = 0
    return Finding(0, CYCLES, thd, thd + 1.0, NAN, 0)


cdef inline float change(const Fundamental* wave, Py_ssize_t c) noexcept nogil:
    """How far the phasor moves from a cycle to the next, against the lower of their levels."""
    cdef Phasor a = wave.phasor[c], b = wave.phasor[c + 1]
    return sqrt(power_of(Phasor(b.re - a.re, b.im - a.im))) / min(wave.level[c], wave.level[c + 1])


cdef bint is_brief_run(const Work* work, Py_ssize_t c, Py_ssize_t cycles) noexcept nogil:
    """Whether a cycle and the next have one shape, and distortion reaches into the cycles beside them.

    Three cycles of distortion fill only two of the window's, unless they begin with one.
    """
    cdef const float* shape = work.spectra[c]
    cdef float own = power(shape), flanks = 0
    cdef float apart = own + power(work.spectra[c + 1]) - 2 * dot(shape, work.spectra[c + 1], SPECTRUM)
    if c > 0:
        flanks += power(work.spectra[c - 1])
    if c + 2 < cycles:
        flanks += power(work.spectra[c + 2])
    return apart < TWIN_SHARE * TWIN_SHARE * own and flanks > FLANK_SHARE * own


cdef Steady find_steady(const Work* work, Py_ssize_t cycles) noexcept nogil:
    """The highest THD that STEADY_CYCLES in a row keep, and that no drift of the fundamental explains."""
    cdef Steady steady = Steady(0, 0, 0)
    cdef float least, most, leakage, ratio
    cdef Py_ssize_t c, count
    for c in range(cycles - 1):
        for count in range(2, min(<Py_ssize_t>STEADY_CYCLES, cycles - c) + 1):
            most = extremes(&work.thd[c], count, &least)
            ratio = STEADY_RATIO if count == STEADY_CYCLES else sqrt(STEADY_RATIO)
            if least <= CYCLE_SHARE * work.least or most >= ratio * least:
                continue
            leakage = LEAKAGE_RATIO * min(change(&work.wave, c), change(&work.wave, c + count - 2))
            if count == STEADY_CYCLES and least > max(leakage, steady.thd):
                steady.thd = least
                steady.leakage = leakage
            elif count == 2 and least > max(leakage, work.least, steady.brief):
                if is_brief_run(work, c, cycles):
                    steady.brief = least
    return steady


cdef float shared_thd(const Work* work, Py_ssize_t cycles, Steady steady) noexcept nogil:
    """The THD of the mean of the cycles at the steady THD, or 0 if noise or drift may explain it."""
    cdef float weights[CYCLES]
    cdef float shared, noise, total = 0
    cdef Py_ssize_t c, count = 0
    for c in range(CYCLES):
        weights[c] = 0
        if c < cycles and steady.thd / STEADY_RATIO < work.thd[c] < steady.thd * STEADY_RATIO:
            weights[c] = 1 / work.wave.level[c]
            total += work.thd[c] * work.thd[c]
            count += 1
    shared = power_of_sum(work, weights) / (count * count)
    noise = NOISE_MARGIN * (total / count - shared) / (count - 1)  # the variance of the mean
    return sqrt(shared) if shared - noise > max(work.least, steady.leakage) ** 2 else 0


cdef bint measure(const float* window, double recorded, Work* work, Finding* found) noexcept nogil:
    cdef Py_ssize_t c, first = CYCLES, last = 0, cycles = <Py_ssize_t>(recorded + 0.5)
    cdef Steady steady
    cdef float thd
    find_fundamental(window, &tables.carrier, &work.wave)
    fold_sides(window, work)
    find_spectra(window, work)
    for c in range(CYCLES):
        work.thd[c] = sqrt(power(work.spectra[c])) / work.wave.level[c] if work.wave.supplied[c] else 0
    if is_uniform(work):
        found[0] = measure_uniform(window, work)
        return found.size > 0
    steady = find_steady(work, cycles)
    thd = max(shared_thd(work, cycles, steady) if steady.thd > 0 else 0, steady.brief)
    for c in range(CYCLES):
        if work.thd[c] > max(CYCLE_SHARE * work.least, ACTIVE_SHARE * max(steady.thd, steady.brief)):
            first = min(first, c)
            last = c
    found[0] = Finding(first, last + 1, thd, thd, NAN, 0)
    return thd > 0


def findings(const float[:, ::1] windows, const double[::1] recorded, float least=0.05):
    """At most one finding for each window of 1280 samples. Its size is the THD, which is over `least`.

    With an interharmonic, its rate is that tone's order, and its excess is the tone's size.
    """
    if windows.shape[1] != WINDOW:
        raise ValueError(f"windows must have {WINDOW} samples")
    require_recorded(recorded, windows.shape[0])
    result = np.empty((windows.shape[0], COLUMNS))
    storage = scratch(sizeof(Work))
    cdef double[:, ::1] table = result
    cdef Work* work = <Work*>aligned(storage)
    cdef Finding found
    cdef Py_ssize_t i, count = 0
    work.least = least
    with nogil:
        for i in range(windows.shape[0]):
            if measure(&windows[i, 0], recorded[i], work, &found):
                store(table, count, i, found)
                count += 1
    return result[:count].copy()
