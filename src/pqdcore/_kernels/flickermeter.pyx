"""The flickermeter of IEC 61000-4-15, from samples to Pinst, with one phase in each lane.

measure/flicker.py designs its filters.
"""

import numpy as np

from libc.math cimport NAN, isnan

from pqdcore._kernels.simd cimport LANES64, f64v, max64, min64, splat64

cdef double MIN_LEVEL = 1e-4  # a mean square, per unit; a dead line's noise is not scaled up to a supply


cdef enum:
    SECTIONS = 6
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


cdef inline void advance(
    f64v* state, const f64v* squares, Py_ssize_t count, const double* sections, Rates rates
) noexcept nogil:
    cdef f64v own[ROWS]
    cdef f64v value, filtered, fade
    cdef Py_ssize_t n, j
    cdef const double* section
    for j in range(ROWS):
        own[j] = state[j * (SLOTS // LANES64)]
    for n in range(count):
        own[<int>LEVEL] += rates.level * (squares[n] - own[<int>LEVEL])
        # The carrier is faded in, or its sudden start would ring the filters for seconds.
        own[<int>FADE] = fade = min64(own[<int>FADE] + rates.fade, splat64(1))
        value = squares[n] / max64(own[<int>LEVEL], splat64(MIN_LEVEL)) - 1.0
        value = value * fade * fade * (3.0 - 2.0 * fade)
        for j in range(SECTIONS):
            section = sections + 5 * j
            filtered = section[0] * value + own[2 * j]
            own[2 * j] = section[1] * value + own[2 * j + 1] - section[3] * filtered
            own[2 * j + 1] = section[2] * value - section[4] * filtered
            value = filtered
        own[<int>SENSATION] += rates.sensation * (value * value - own[<int>SENSATION])
    for j in range(ROWS):
        state[j * (SLOTS // LANES64)] = own[j]


cdef inline bint load(
    const double* x, double offset, double scale, Py_ssize_t step, Py_ssize_t count, double* squares
) noexcept nogil:
    """The mean square of each step's samples, into one lane. Returns whether none is missing."""
    cdef double square, total = 0
    cdef Py_ssize_t n, i
    for n in range(count):
        square = 0
        for i in range(n * step, (n + 1) * step):
            square += (x[i] - offset) * (x[i] - offset)
        squares[n * LANES64] = scale * square
        total += square
    return not isnan(total)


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
    cdef bint whole[SLOTS]
    cdef double* lane
    for n in range(steps):
        squares[n] = splat64(1)
    with nogil:
        for k in range(out.shape[0]):
            for first from 0 <= first < phases by LANES64:
                for c in range(first, min(first + LANES64, phases)):
                    lane = <double*>squares + c - first
                    whole[c] = load(
                        &x[c, k * step * steps], scales[c, 0], 2 * scales[c, 1] ** 2 / step, step, steps, lane
                    )
                    if not whole[c]:  # It starts again, and keeps only its level.
                        for n in range(steps):
                            lane[n * LANES64] = state[<int>LEVEL, c]
                        for j in range(ROWS):
                            state[j, c] = state[j, c] if j == LEVEL else 0
                advance(<f64v*>&state[0, first], squares, steps, &sections[0, 0], rates)
            for c in range(phases):
                out[k, c] = state[<int>SENSATION, c] if whole[c] else NAN
    return result
