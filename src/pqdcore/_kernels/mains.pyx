"""The search for the power frequency, before and after the spans are multiplied by the tones."""

import numpy as np

from libc.float cimport DBL_MIN
from libc.math cimport isfinite, sqrt

from pqdcore._kernels.memory cimport aligned, scratch
from pqdcore._kernels.sums cimport dot


cdef double centre(const double* x, Py_ssize_t stride, double* out, Py_ssize_t count) noexcept nogil:
    """Writes every `stride`-th sample less their mean, and gives their energy. A missing one counts as 0."""
    cdef Py_ssize_t n
    cdef double mean = 0, value
    for n in range(count):
        value = x[n * stride] if isfinite(x[n * stride]) else 0
        out[n] = value
        mean += value
    mean /= count
    for n in range(count):
        out[n] -= mean
    return dot(out, out, count) + DBL_MIN


def spans(const double[:, ::1] x, list starts, Py_ssize_t length, Py_ssize_t stride):
    """Spans of x, thinned and without DC, as (channels * spans, samples); and (channels, spans) energies."""
    if length < 1 or stride < 1 or min(starts) < 0 or max(starts) + length > x.shape[1]:
        raise ValueError("a span lies outside the samples")
    cdef Py_ssize_t c, k, start, count = len(starts), samples = (length + stride - 1) // stride
    result = np.empty((x.shape[0] * count, samples)), np.empty((x.shape[0], count))
    cdef double[:, ::1] out = result[0], energy = result[1]
    for k, start in enumerate(starts):
        for c in range(x.shape[0]):
            energy[c, k] = centre(&x[c, start], stride, &out[c * count + k, 0], samples)
    return result


cdef inline double share_of(const double* parts, Py_ssize_t tone, double per_energy) noexcept nogil:
    """The share of a span's energy that lies in one steady sinusoid."""
    return (parts[2 * tone] * parts[2 * tone] + parts[2 * tone + 1] * parts[2 * tone + 1]) * per_energy


cdef inline Py_ssize_t place_of_highest(const double* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t n, place = 0
    cdef double highest = values[0]
    for n in range(1, count):
        if values[n] > highest:
            highest = values[n]
            place = n
    return place


def clearest(const double[:, ::1] parts, const double[:, ::1] energy, const double[::1] favour):
    """The best tone of the best span, and its greatest share of a channel's energy there.

    `parts` is (channels * spans, 2 * tones): each span along each tone's cosine and sine. A tone scores
    its share to the fourth power, times the span's RMS against the channel's highest, summed over the
    channels. Each span's best score is then multiplied by that tone's `favour`.
    """
    cdef Py_ssize_t channels = energy.shape[0], count = energy.shape[1], tones = favour.shape[0]
    if parts.shape[0] != channels * count or parts.shape[1] != 2 * tones or not count * tones:
        raise ValueError("the parts do not fit the spans and the tones")
    cdef bytearray storage = scratch(count * tones * sizeof(double))
    cdef double* score = <double*>aligned(storage)
    cdef Py_ssize_t c, k, tone, best_span = 0, best_tone = 0
    cdef double highest, weight, per_energy, share, best = 0
    for c in range(channels):
        highest = energy[c, place_of_highest(&energy[c, 0], count)]
        for k in range(count):
            weight = sqrt(energy[c, k] / highest)
            per_energy = 1 / energy[c, k]
            for tone in range(tones):
                share = share_of(&parts[c * count + k, 0], tone, per_energy)
                score[k * tones + tone] += weight * (share * share) * (share * share)
    for k in range(count):
        tone = place_of_highest(score + k * tones, tones)
        if score[k * tones + tone] * favour[tone] > best:
            best = score[k * tones + tone] * favour[tone]
            best_span = k
            best_tone = tone
    share = 0
    for c in range(channels):
        share = max(share, share_of(&parts[c * count + best_span, 0], best_tone, 1 / energy[c, best_span]))
    return best_tone, share
