"""The flickermeter of IEC 61000-4-15, from samples to Pinst, with one phase in each lane.

measure/flicker.py designs its filters.
"""

import numpy as np

from libc.math cimport NAN, isnan
from libc.string cimport memcpy

from pqdcore._kernels.simd cimport LANES64, f64v, hold64, max64, min64, splat64
from pqdcore._kernels.sums cimport into_lanes

cdef double MIN_LEVEL = 1e-4  # a mean square, per unit; a dead line's noise is not scaled up to a supply


cdef enum:
    SECTIONS = 6
    TOGETHER = 3  # sections that share a loop
    SLOTS = 8  # phases, in whole registers of any width
    RUN = 256  # steps put into lanes at a time
    # The rows of the state, after two for each section:
    LEVEL = 2 * SECTIONS
    FADE = LEVEL + 1
    SENSATION = LEVEL + 2
    ROWS = LEVEL + 3


cdef struct Rates:
    # What each step adds to the level, the fade and the sensation, as shares.
    double level
    double fade
    double sensation


def new_state(levels):
    """`levels` are each phase's mean square at the start, per unit."""
    state = np.zeros((<int>ROWS, <int>SLOTS))
    state[<int>LEVEL, : len(levels)] = levels
    return state


cdef inline f64v* row_of(f64v* state, Py_ssize_t row) noexcept nogil:
    return state + row * (SLOTS // LANES64)


cdef inline void demodulate(f64v* state, f64v* values, Py_ssize_t count, Rates rates) noexcept nogil:
    """Turn mean squares into their departure from the level."""
    cdef f64v level = row_of(state, LEVEL)[0], fade = row_of(state, FADE)[0]
    cdef Py_ssize_t n
    for n in range(count):
        level = (1 - rates.level) * level + hold64(rates.level * values[n])
        # The carrier is faded in, or its sudden start would ring the filters for seconds.
        fade = min64(fade + rates.fade, splat64(1))
        values[n] = (values[n] / max64(level, splat64(MIN_LEVEL)) - 1.0) * (fade * fade * (3.0 - 2.0 * fade))
    row_of(state, LEVEL)[0] = level
    row_of(state, FADE)[0] = fade


cdef inline void weigh(f64v* state, f64v* values, Py_ssize_t count, const double* sections) noexcept nogil:
    """Pass the values through TOGETHER sections, whose rows the `state` begins with."""
    cdef f64v own[2 * TOGETHER]
    cdef double terms[TOGETHER][5]
    cdef f64v value, filtered
    cdef Py_ssize_t n, j
    memcpy(terms, sections, sizeof(terms))
    for j in range(2 * TOGETHER):
        own[j] = row_of(state, j)[0]
    for n in range(count):
        value = values[n]
        for j in range(TOGETHER):
            filtered = terms[j][0] * value + own[2 * j]
            own[2 * j] = terms[j][1] * value + own[2 * j + 1] - terms[j][3] * filtered
            own[2 * j + 1] = terms[j][2] * value - terms[j][4] * filtered
            value = filtered
        values[n] = value
    for j in range(2 * TOGETHER):
        row_of(state, j)[0] = own[j]


cdef inline void advance(
    f64v* state, f64v* values, Py_ssize_t count, const double* sections, Rates rates
) noexcept nogil:
    """The blocks of the meter take the values in turn. In one loop, each step would wait for the last."""
    cdef f64v sensation = row_of(state, SENSATION)[0]
    cdef Py_ssize_t n, first
    demodulate(state, values, count, rates)
    for first from 0 <= first < SECTIONS by TOGETHER:
        weigh(row_of(state, 2 * first), values, count, sections + 5 * first)
    for n in range(count):
        sensation = (1 - rates.sensation) * sensation + hold64(rates.sensation * values[n] * values[n])
    row_of(state, SENSATION)[0] = sensation


cdef inline f64v load(
    const double* x, Py_ssize_t stride, Py_ssize_t phases, const double* scales, Py_ssize_t step,
    Py_ssize_t count, f64v* squares,
) noexcept nogil:
    """The mean square of each step's samples. Returns their sum, which is NaN where a sample is missing."""
    cdef f64v samples[RUN]
    cdef f64v offsets_and_gains[2]
    into_lanes(scales, 2, phases, 2, offsets_and_gains)
    cdef f64v offset = offsets_and_gains[0]
    cdef f64v scale = offsets_and_gains[1] * offsets_and_gains[1] * (2.0 / step)
    cdef f64v square = splat64(0), total = splat64(0)
    cdef Py_ssize_t first, n, length, left = step
    for first from 0 <= first < count * step by RUN:
        length = min(count * step - first, <Py_ssize_t>RUN)
        into_lanes(x + first, stride, phases, length, samples)
        for n in range(length):
            square += (samples[n] - offset) * (samples[n] - offset)
            left -= 1
            if not left:
                squares[0] = scale * square
                squares += 1
                total += square
                square = splat64(0)
                left = step
    return total


def follow(
    double[:, ::1] state, const double[:, :] x, const double[:, ::1] scales, const double[:, ::1] sections,
    Rates rates, Py_ssize_t step, Py_ssize_t steps,
):
    """(n, phases): Pinst after each `steps` steps of `step` samples. It is NaN where samples are missing.

    `scales` has each phase's offset and gain. Each section is b0, b1, b2, a1 and a2.
    """
    cdef Py_ssize_t k, first, c, j, n, phases = x.shape[0]
    if state.shape[0] != ROWS or state.shape[1] != SLOTS:
        raise ValueError("this is no flickermeter's state")
    if sections.shape[0] != SECTIONS or sections.shape[1] != 5:
        raise ValueError("these are no flickermeter's filters")
    if not (phases == scales.shape[0] <= SLOTS and scales.shape[1] == 2 and step > 0 and 0 < steps <= RUN):
        raise ValueError("the samples do not fit the flickermeter")
    result = np.empty((x.shape[1] // (step * steps), phases))
    cdef double[:, ::1] out = result
    if out.shape[0] and x.strides[1] != sizeof(double):
        raise ValueError("the rows must be contiguous")
    cdef f64v squares[RUN]
    cdef Py_ssize_t lanes, stride = x.strides[0] // <Py_ssize_t>sizeof(double)
    cdef double totals[SLOTS]
    with nogil:
        for k in range(out.shape[0]):
            for first from 0 <= first < phases by LANES64:
                lanes = min(phases - first, <Py_ssize_t>LANES64)
                (<f64v*>(totals + first))[0] = load(
                    &x[first, k * step * steps], stride, lanes, &scales[first, 0], step, steps, squares
                )
                for c in range(first, first + LANES64):
                    if isnan(totals[c]):  # It starts again, and keeps only its level.
                        for n in range(steps):
                            (<double*>(squares + n))[c - first] = state[<int>LEVEL, c]
                        for j in range(ROWS):
                            state[j, c] = state[j, c] if j == LEVEL else 0
                advance(<f64v*>&state[0, first], squares, steps, &sections[0, 0], rates)
            for c in range(phases):
                out[k, c] = NAN if isnan(totals[c]) else state[<int>SENSATION, c]
    return result
