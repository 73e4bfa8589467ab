"""Where in a window notches recur, and how deep they are.

Those that keep their phase are found as in trains.pxd, even deep in noise. Those that wander must each
stand out in their own cycle.
"""

import numpy as np

from libc.math cimport NAN

from pqdcore._kernels.cyclewise cimport Carrier, count_under, fill_carrier, load, save
from pqdcore._kernels.findings cimport COLUMNS, Finding, require_recorded, store
from pqdcore._kernels.memory cimport aligned, scratch
from pqdcore._kernels.shape.lanes cimport CYCLE, CYCLES, WINDOW, k
from pqdcore._kernels.simd cimport LANES32, f32v, if_less32, lane_max32, max32
from pqdcore._kernels.trains cimport INWARD, Pulses, find_pulses, find_train, running_median, train_of


cdef float CLEAR_RATIO = 6  # Noise seldom peaks at this multiple of the median size in its cycle.
cdef float WANDER_SHARE = 0.25  # Wandering notches follow the wave, down to this share of the second deepest.
cdef float INWARD_SHARE = 0.8  # A notch needs only this share of the outward peaks, since its edges ring.
cdef float FIXED_CYCLES = 5  # Notches at one phase of so many do not wander, though a sag may hide the rest.

cdef Carrier carrier
fill_carrier(&carrier)


cdef Finding find_wandering(Pulses* pulses, double recorded) noexcept nogil:
    """The train of each cycle's deepest notch. Most cycles with a clear pulse must have it inwards."""
    cdef float depth[CYCLES]
    cdef float height[CYCLES]
    cdef float smooth[CYCLE]
    cdef float inwards = 0, outwards = 0, quiet
    cdef f32v pulse, down, up
    cdef Py_ssize_t c, s, t
    for c in range(CYCLES):
        for s from 0 <= s < CYCLE by LANES32:
            save(smooth + s, load(pulses.distortion + c * CYCLE + s))
        running_median(smooth)
        down = up = k(0)
        for s from 0 <= s < CYCLE by LANES32:
            t = c * CYCLE + s
            pulse = load(pulses.distortion + t) - load(smooth + s)
            pulse = if_less32(load(pulses.fundamental + t), k(0), pulse, -pulse)
            save(smooth + s, pulse)
            down = max32(down, pulse)
            up = max32(up, -pulse)
        depth[c] = lane_max32(down)
        height[c] = lane_max32(up)
        quiet = count_under(smooth, CYCLE, max(depth[c], height[c]) / CLEAR_RATIO)
        if not pulses.supplied[c] or quiet < CYCLE // 2:
            depth[c] = height[c] = 0
        inwards += depth[c] > INWARD_SHARE * height[c]
        outwards += height[c] > 0
    cdef Finding train = train_of(depth, WANDER_SHARE, <Py_ssize_t>recorded)
    return train if 2 * inwards > outwards else Finding(0, 0, 0, 0, NAN, 0)


cdef Finding measure(const float* window, double recorded, Pulses* pulses) noexcept nogil:
    """The train that fills more cycles."""
    cdef Finding fixed, wandering
    find_pulses(window, &carrier, pulses)
    fixed = find_train(pulses, INWARD, 0, recorded)
    if fixed.excess < <int>CYCLES:
        wandering = find_wandering(pulses, recorded)
        if wandering.excess > fixed.excess:
            wandering.excess = wandering.size if fixed.excess < FIXED_CYCLES else 0
            return wandering
    fixed.excess = 0
    return fixed


def notches(const float[:, ::1] windows, const double[::1] recorded):
    """At most one finding for each window of 1280 samples. Its size is the depth of the deepest notch.

    Its excess is the same where the notches wander, and else 0.
    """
    if windows.shape[1] != WINDOW:
        raise ValueError(f"windows must have {WINDOW} samples")
    require_recorded(recorded, windows.shape[0])
    result = np.empty((windows.shape[0], COLUMNS))
    storage = scratch(sizeof(Pulses))
    cdef double[:, ::1] table = result
    cdef Pulses* pulses = <Pulses*>aligned(storage)
    cdef Finding found
    cdef Py_ssize_t i, count = 0
    with nogil:
        for i in range(windows.shape[0]):
            found = measure(&windows[i, 0], recorded[i], pulses)
            if found.size > 0:
                store(table, count, i, found)
                count += 1
    return result[:count].copy()
