"""Which windows only repeat an earlier one, though their samples differ.

Under flicker no two cycles have the same level. Off the nominal frequency, no two meet the edges of a notch
alike. Yet ten cycles laid on top of each other cover the same band, window after window. That band is the
window's outline. It leaves out each half cycle's level and slope, so flicker does not widen it. Two windows
are alike if each outline lies within the other's margins.
"""

import numpy as np

from libc.math cimport INFINITY, M_PI, cos
from libc.string cimport memcpy

from pqdcore._kernels.cyclewise cimport load, save
from pqdcore._kernels.metering.cycle cimport MAX_PHASES
from pqdcore._kernels.shape.lanes cimport CYCLE, HALF, WINDOW, k, size
from pqdcore._kernels.simd cimport LANES32, f32v, if_less32, lane_max32, max32, min32, totals32


# An outline that bends more than this at one sample has an edge there. Harmonics and noise bend less.
cdef float MIN_EDGE_PU = 0.06
# A resampled edge rings by this share of its bend, and by more or less as it falls between two samples.
cdef float RINGING_SHARE = 0.15
# The level may move by this much, which is under half of the shallowest flicker that is reported.
cdef float LEVEL_MARGIN_PU = 0.004
# It may also move by this share of its swing, since twenty half cycles may miss the crest of a swing.
cdef float SWING_SHARE = 0.1


cdef enum:
    HALVES = 20
    RINGING = 4  # An edge rings for so many samples to each side.
    LEVEL = CYCLE  # After a column for each phase of the cycle come the level and the slope.
    SLOPE = CYCLE + 1
    COLUMNS = CYCLE + 16  # This fills any register.


cdef struct Outline:
    float low[COLUMNS]
    float high[COLUMNS]
    float floor[COLUMNS]  # These two are its margins.
    float ceiling[COLUMNS]


cdef struct Pattern:
    # This is the latest window of a channel that was unlike the pattern before.
    Outline outline
    Py_ssize_t count  # of the windows that have had it


# These are half a sine, and the same as it grows from minus to plus its own size. They are orthogonal.
cdef float HUMP[HALF]
cdef float TILT[HALF]
HUMP[:] = [cos(M_PI * (n + 0.5 - <int>HALF / 2.0) / <int>HALF) for n in range(HALF)]
TILT[:] = [HUMP[n] * (2 * (n + 0.5) / <int>HALF - 1) for n in range(HALF)]
cdef float HUMP_ENERGY = sum([HUMP[n] * HUMP[n] for n in range(HALF)])
cdef float TILT_ENERGY = sum([TILT[n] * TILT[n] for n in range(HALF)])


cdef inline void fit_halves(const float* window, float* fits) noexcept nogil:
    """The level and the slope of each half cycle, in turn."""
    cdef f32v sums[2 * HALVES]
    cdef f32v level, slope
    cdef Py_ssize_t half, s
    for half in range(HALVES):
        level = slope = k(0)
        for s from 0 <= s < HALF by LANES32:
            level += load(window + half * HALF + s) * load(HUMP + s)
            slope += load(window + half * HALF + s) * load(TILT + s)
        sums[2 * half] = level * k(1 / HUMP_ENERGY)
        sums[2 * half + 1] = slope * k(1 / TILT_ENERGY)
    for s from 0 <= s < 2 * HALVES by 8:
        totals32(sums + s, fits + s)


cdef void draw(const float* window, Outline* outline) noexcept nogil:
    cdef float fits[2 * HALVES]
    cdef f32v hump, tilt, rest, low, high
    cdef Py_ssize_t half, s, column
    cdef float fit
    fit_halves(window, fits)
    for s from 0 <= s < CYCLE by LANES32:
        hump = load(HUMP + s % HALF)
        tilt = load(TILT + s % HALF)
        low = k(INFINITY)
        high = k(-INFINITY)
        for half from s // HALF <= half < HALVES by 2:
            rest = load(window + half * HALF + s % HALF)
            rest -= k(fits[2 * half]) * hump + k(fits[2 * half + 1]) * tilt
            low = min32(low, rest)
            high = max32(high, rest)
        save(outline.low + s, low)
        save(outline.high + s, high)
    for column in range(LEVEL, COLUMNS):
        outline.low[column] = outline.high[column] = 0
    for column in range(LEVEL, SLOPE + 1):
        outline.low[column] = outline.high[column] = fits[column - LEVEL]
        for half in range(HALVES):
            fit = fits[2 * half + column - LEVEL] * (1 - 2 * (half % 2))  # Every other half is upside down.
            outline.low[column] = min(outline.low[column], fit)
            outline.high[column] = max(outline.high[column], fit)


cdef inline const float* wrapped(const float* cycle, float* storage) noexcept nogil:
    """A copy of a cycle that goes on for RINGING samples beyond each end."""
    memcpy(storage, cycle + CYCLE - RINGING, RINGING * sizeof(float))
    memcpy(storage + RINGING, cycle, CYCLE * sizeof(float))
    memcpy(storage + RINGING + CYCLE, cycle, RINGING * sizeof(float))
    return storage + <int>RINGING


cdef inline f32v bend_at(const float* x) noexcept nogil:
    return size(load(x - 1) - k(2) * load(x) + load(x + 1))


cdef void add_margins(Outline* outline, float tolerance) noexcept nogil:
    """An edge may fall a sample earlier or later, and may ring. Elsewhere there is only the tolerance."""
    cdef float storage[3][CYCLE + 2 * RINGING]
    cdef float bends[CYCLE]
    cdef const float* low = wrapped(outline.low, storage[0])
    cdef const float* high = wrapped(outline.high, storage[1])
    cdef f32v bend, margin, lowest, highest
    cdef float slack
    cdef Py_ssize_t s, near
    for s from 0 <= s < CYCLE by LANES32:
        bend = max32(bend_at(low + s), bend_at(high + s))
        save(bends + s, if_less32(k(MIN_EDGE_PU), bend, bend, k(0)))
    cdef const float* edges = wrapped(bends, storage[2])
    for s from 0 <= s < CYCLE by LANES32:
        bend = k(0)
        for near in range(-RINGING, RINGING + 1):
            bend = max32(bend, load(edges + s + near))
        margin = k(tolerance) + k(RINGING_SHARE) * bend
        lowest = min32(load(low + s), min32(load(low + s - 1), load(low + s + 1)))
        highest = max32(load(high + s), max32(load(high + s - 1), load(high + s + 1)))
        save(outline.floor + s, if_less32(k(0), load(edges + s), lowest, load(low + s)) - margin)
        save(outline.ceiling + s, if_less32(k(0), load(edges + s), highest, load(high + s)) + margin)
    for s in range(LEVEL, COLUMNS):
        slack = LEVEL_MARGIN_PU if s == LEVEL else tolerance
        slack += SWING_SHARE * (outline.high[s] - outline.low[s])
        outline.floor[s] = outline.low[s] - slack
        outline.ceiling[s] = outline.high[s] + slack


cdef inline bint lies_within(const Outline* inner, const Outline* outer) noexcept nogil:
    cdef f32v beyond = k(0)
    cdef Py_ssize_t s
    for s from 0 <= s < COLUMNS by LANES32:
        beyond = max32(beyond, load(outer.floor + s) - load(inner.low + s))
        beyond = max32(beyond, load(inner.high + s) - load(outer.ceiling + s))
    return lane_max32(beyond) == 0


def new_state():
    return bytearray(MAX_PHASES * sizeof(Pattern))


def sources(bytearray memory, const float[:, ::1] windows, const Py_ssize_t[::1] channels, float tolerance):
    """The window whose grades each can take: MAX_PHASES + n for window n here, or else its channel.

    That is itself, unless the last two of its channel had the same outline. Two are needed since windows
    overlap, and so one disturbance shows in both. A channel stands for its last source in an earlier call.
    """
    if len(memory) != MAX_PHASES * sizeof(Pattern):
        raise ValueError("this is no state of the likeness kernel")
    if windows.shape[1] != WINDOW or channels.shape[0] != windows.shape[0]:
        raise ValueError(f"give windows of {WINDOW} samples, and a channel for each")
    result = np.empty(windows.shape[0], np.intp)
    cdef Py_ssize_t[::1] out = result
    cdef Py_ssize_t latest[MAX_PHASES]
    latest[:] = [0, 1, 2]
    cdef Pattern* pattern
    cdef Outline outline
    cdef bint is_alike
    cdef Py_ssize_t i
    for i in range(windows.shape[0]):
        if not 0 <= channels[i] < MAX_PHASES:
            raise IndexError("a window has no channel")
        pattern = <Pattern*><char*>memory + channels[i]
        draw(&windows[i, 0], &outline)
        add_margins(&outline, tolerance)
        is_alike = lies_within(&outline, &pattern.outline) and lies_within(&pattern.outline, &outline)
        if not (pattern.count and is_alike):
            pattern.outline = outline
            pattern.count = 0
        pattern.count += 1
        if pattern.count <= 2:
            latest[channels[i]] = MAX_PHASES + i
        out[i] = latest[channels[i]]
    return result
