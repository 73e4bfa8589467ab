"""One frame of the survey's profile. An array of (channels, frames, 6) holds them."""

from libc.math cimport fabs


cdef struct Frame:
    double rms  # without the mean
    double mean
    double real  # of the fundamental, as an RMS value
    double imag
    double purity  # the fundamental's share of the alternating power
    double live  # 1 if it looks like mains voltage, rather than noise or ripple on DC; else 0


ctypedef const double[:, :, ::1] Frames


cdef inline const Frame* at(Frames frames, Py_ssize_t channel, Py_ssize_t k) noexcept:
    return <const Frame*>&frames[channel, k, 0]


cdef inline int require_frames(Frames frames, Py_ssize_t fewest, Py_ssize_t most) except -1:
    if not fewest <= frames.shape[0] <= most:
        raise ValueError(f"it takes {fewest} to {most} channels")
    if frames.shape[1] < 2 or frames.shape[2] * sizeof(double) != sizeof(Frame):
        raise ValueError("these are not the frames of a profile")
    return 0


cdef inline double lowest_rms(Frames frames, Py_ssize_t k) noexcept:
    cdef Py_ssize_t c
    cdef double found = at(frames, 0, k).rms
    for c in range(1, frames.shape[0]):
        found = min(found, at(frames, c, k).rms)
    return found


cdef inline double highest_rms(Frames frames, Py_ssize_t k) noexcept:
    cdef Py_ssize_t c
    cdef double found = at(frames, 0, k).rms
    for c in range(1, frames.shape[0]):
        found = max(found, at(frames, c, k).rms)
    return found


cdef inline Py_ssize_t live_channels(Frames frames, Py_ssize_t k) noexcept:
    cdef Py_ssize_t c, count = 0
    for c in range(frames.shape[0]):
        count += at(frames, c, k).live != 0
    return count


cdef inline bint is_steady(Frames frames, Py_ssize_t k) noexcept:
    """Whether no channel's level changes on either side of a frame, by the scale of the highest."""
    cdef double STEADY = 0.02  # the most that a steady level differs from its neighbours
    cdef Py_ssize_t c, later
    cdef double most
    for later in range(max(k, 1), min(k + 2, frames.shape[1])):
        most = STEADY * highest_rms(frames, later)
        for c in range(frames.shape[0]):
            if fabs(at(frames, c, later).rms - at(frames, c, later - 1).rms) > most:
                return False
    return True
