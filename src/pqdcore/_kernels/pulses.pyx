"""Where in a window notches recur, and how deep they are. The steps are in trains.pxd."""

import numpy as np

from pqdcore._kernels.cyclewise cimport Carrier, fill_carrier
from pqdcore._kernels.findings cimport COLUMNS, Finding, require_recorded, store
from pqdcore._kernels.memory cimport aligned, scratch
from pqdcore._kernels.shape.lanes cimport WINDOW
from pqdcore._kernels.trains cimport INWARD, Pulses, find_pulses, find_train


cdef Carrier carrier
fill_carrier(&carrier)


def notches(const float[:, ::1] windows, const double[::1] recorded):
    """At most one finding for each window of 1280 samples. Its size is the depth of the deepest notch."""
    if windows.shape[1] != WINDOW:
        raise ValueError(f"windows must have {WINDOW} samples")
    require_recorded(recorded, windows.shape[0])
    result, storage = np.empty((windows.shape[0], COLUMNS)), scratch(sizeof(Pulses))
    cdef double[:, ::1] table = result
    cdef Pulses* pulses = <Pulses*>aligned(storage)
    cdef Finding found
    cdef Py_ssize_t i, count = 0
    with nogil:
        for i in range(windows.shape[0]):
            find_pulses(&windows[i, 0], &carrier, pulses)
            found = find_train(pulses, INWARD, 0, recorded[i])
            if found.size > 0:
                store(table, count, i, found)
                count += 1
    return result[:count].copy()
