"""Where a circuit's voltage rests, by its profile: the evidence for its nominal."""

import numpy as np

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, NAN, fabs

from pqdcore._kernels.frame cimport (
    Frames,
    at,
    highest_rms,
    is_steady,
    live_channels,
    lowest_rms,
    require_frames,
)
from pqdcore._kernels.memory cimport aligned, scratch

cdef double PLATEAU = 0.04  # Levels this close are one.
cdef double MAX_RESONANCE = 4  # With series capacitors, a fault may lift a standard voltage this far.
cdef double MAX_FLUCTUATION = 0.25  # A fluctuation stays within this share of the median level.
cdef double MIN_SWINGS_PER_FRAME = 1.0 / 40  # Slower swings are plateaus.
cdef Py_ssize_t MIN_SWINGING_FRAMES = 9  # Fewer hold one event at most.
cdef Py_ssize_t MIN_OPENING_FRAMES = 3  # The crest of a fluctuation is not steady for so long.
cdef double MAX_STEADY_SHARE = 0.7  # A fluctuating voltage is steady for under this share of its frames.

ctypedef const unsigned char[::1] Mask


cdef double ranked(double* values, Py_ssize_t count, Py_ssize_t rank) noexcept:
    """The value that sorting would put at `rank`, by Hoare's selection. It reorders them."""
    cdef Py_ssize_t low = 0, high = count - 1, i, j
    cdef double pivot
    while low < high:
        pivot = values[rank]
        i = low
        j = high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while pivot < values[j]:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i += 1
                j -= 1
        if j < rank:
            low = i
        if rank < i:
            high = j
    return values[rank]


cdef double median_of(double* values, Py_ssize_t count) noexcept:
    if not count:
        return NAN
    return (ranked(values, count, (count - 1) // 2) + ranked(values, count, count // 2)) / 2


cdef double median_among(const double* values, Py_ssize_t step, Mask chosen) except? -1:
    """The median of the chosen values, which lie `step` apart."""
    cdef bytearray storage = scratch(chosen.shape[0] * sizeof(double))
    cdef double* kept = <double*>aligned(storage)
    cdef Py_ssize_t k, count = 0
    for k in range(chosen.shape[0]):
        if chosen[k]:
            kept[count] = values[k * step]
            count += 1
    return median_of(kept, count)


cdef inline int require_equal(Py_ssize_t count, Py_ssize_t other) except -1:
    if count != other or not count:
        raise ValueError("it takes one value for each frame")
    return 0


cdef inline double level_at(Frames frames, Py_ssize_t k) noexcept:
    if frames.shape[0] < 3:
        return highest_rms(frames, k)
    cdef double a = at(frames, 0, k).rms, b = at(frames, 1, k).rms
    return max(min(a, b), min(max(a, b), at(frames, 2, k).rms))


cdef inline double unbalance_at(Frames frames, Py_ssize_t k) noexcept:
    return 1 - lowest_rms(frames, k) / max(highest_rms(frames, k), DBL_MIN)


def circuit_level(Frames frames):
    """(frames,): the middle of three phases, or the higher of two."""
    cdef Py_ssize_t k
    require_frames(frames, 1, 3)
    result = np.empty(frames.shape[1])
    cdef double[::1] level = result
    for k in range(frames.shape[1]):
        level[k] = level_at(frames, k)
    return result


cdef double highest_level(Frames frames, bint only_live) noexcept:
    cdef Py_ssize_t k
    cdef double highest = 0
    for k in range(frames.shape[1]):
        if not only_live or live_channels(frames, k):
            highest = max(highest, level_at(frames, k))
    return highest


def plausible_frames(Frames frames, double max_swell, bint opens_standard):
    """The live frames that are no further than `max_swell` below the highest, or like a sound opening."""
    require_frames(frames, 1, 3)
    cdef Py_ssize_t k
    cdef double level, opening = level_at(frames, 0), lowest = highest_level(frames, True) / max_swell
    cdef bint sound = opens_standard and is_steady(frames, 0) and unbalance_at(frames, 0) < PLATEAU
    sound &= opening >= highest_level(frames, False) / MAX_RESONANCE
    result = np.zeros(frames.shape[1], bool)
    cdef unsigned char[::1] plausible = result
    for k in range(frames.shape[1]):
        if live_channels(frames, k):
            level = level_at(frames, k)
            plausible[k] = level >= lowest or (sound and fabs(level - opening) < PLATEAU * opening)
    return result


cdef double keep_best_balanced(Frames frames, unsigned char[::1] chosen) noexcept:
    """Leave only the best balanced frames chosen. Gives the least unbalance."""
    cdef Py_ssize_t k
    cdef double least = INFINITY
    for k in range(frames.shape[1]):
        if chosen[k]:
            least = min(least, unbalance_at(frames, k))
    for k in range(frames.shape[1]):
        chosen[k] &= unbalance_at(frames, k) <= least + 2 * PLATEAU
    return least


def usable_frames(Frames frames, Mask plausible, double event):
    """The best balanced of the steady, plausible frames, and their least unbalance.

    If none is steady, they come from those within a share `event` of the highest level.
    """
    require_frames(frames, 1, 3)
    require_equal(frames.shape[1], plausible.shape[0])
    cdef Py_ssize_t k, last = frames.shape[1] - 1, count = 0
    result = np.empty(frames.shape[1], bool)
    cdef unsigned char[::1] usable = result
    # An event may leave too little at an end to look steady. Balance, or the other end, vouches for it.
    cdef bint framed = fabs(level_at(frames, 0) - level_at(frames, last)) < PLATEAU * level_at(frames, 0)
    cdef bint vouched
    for k in range(last + 1):
        vouched = (k == 0 and (framed or unbalance_at(frames, 0) < PLATEAU)) or (k == last and framed)
        usable[k] = plausible[k] and (vouched or is_steady(frames, k))
        count += usable[k]
    cdef double lowest
    if not count:
        lowest = (1 - event) * highest_level(frames, True)
        for k in range(last + 1):
            usable[k] = live_channels(frames, k) > 0 and level_at(frames, k) >= lowest
    return result, keep_best_balanced(frames, usable)


def plateau(const double[::1] level, Mask among, double height):
    """The first stretch of frames at a height, and their median level."""
    require_equal(level.shape[0], among.shape[0])
    cdef Py_ssize_t k
    result = np.zeros(level.shape[0], bool)
    cdef unsigned char[::1] inside = result
    for k in range(level.shape[0]):
        inside[k] = among[k] and fabs(level[k] - height) <= PLATEAU * height
        if k and inside[k - 1] and not inside[k]:
            break
    return result, median_among(&level[0], 1, inside)


cdef bint swings(const double* level, Py_ssize_t count, double median) noexcept:
    """Whether the level crosses its median often, and never strays far."""
    cdef Py_ssize_t k, crossings = 0
    cdef double swing, previous = 0
    for k in range(count):
        swing = level[k] / median - 1
        if level[k] == 0 or fabs(swing) >= MAX_FLUCTUATION:
            return False
        if fabs(swing) > PLATEAU / 2:
            crossings += swing * previous < 0
            previous = swing
    return crossings >= max(2.0, MIN_SWINGS_PER_FRAME * count)


cdef bint leaves_opening(const double* level, Py_ssize_t count) noexcept:
    """Whether, once it has left its opening, the level is back there for under half as long."""
    cdef Py_ssize_t k, opening = 0, back = 0
    for k in range(count):
        if fabs(level[k] - level[0]) > PLATEAU * level[0]:
            opening = opening or k
        elif opening:
            back += 1
    return 2 * back < opening


def fluctuates(Frames frames):
    """Whether the level of the live frames keeps swinging about its median, so that no plateau is nominal."""
    require_frames(frames, 1, 3)
    cdef bytearray storage = scratch(2 * frames.shape[1] * sizeof(double))
    cdef double* level = <double*>aligned(storage)
    cdef double* copy = level + frames.shape[1]
    cdef Py_ssize_t k, count = 0, steady = 0
    cdef bint opens_steady = False
    for k in range(frames.shape[1]):
        if live_channels(frames, k):
            level[count] = copy[count] = level_at(frames, k)
            count += 1
            steady += is_steady(frames, k)
            opens_steady |= steady == count == MIN_OPENING_FRAMES
    if count < MIN_SWINGING_FRAMES or <double>steady / count >= MAX_STEADY_SHARE:
        return False
    if opens_steady and leaves_opening(level, count):
        return False  # A fault set it swinging, about another level.
    return swings(level, count, median_of(copy, count))


def medians(Frames frames, Mask chosen):
    """Each phase's median RMS in the chosen frames, and its median mean."""
    require_frames(frames, 1, 3)
    require_equal(frames.shape[1], chosen.shape[0])
    cdef Py_ssize_t c, k, step = frames.shape[2], count = 0
    cdef unsigned char[::1] calm = bytearray(frames.shape[1])
    # An event shifts the mean of a frame that it cuts, so those tell no offset.
    for k in range(frames.shape[1]):
        calm[k] = chosen[k] and is_steady(frames, k)
        count += calm[k]
    if not count:
        for k in range(frames.shape[1]):
            calm[k] = level_at(frames, k) > 0
    return (
        [median_among(&at(frames, c, 0).rms, step, chosen) for c in range(frames.shape[0])],
        [median_among(&at(frames, c, 0).mean, step, calm) for c in range(frames.shape[0])],
    )
