"""What the samples around an onset tell, by how they differ from the last undisturbed cycle."""

import numpy as np

from libc.math cimport M_PI, cos, fabs, floor, isnan, sin, sqrt

cdef double ONSET_SHARE = 0.08  # of the greatest change; a fault at a zero crossing reaches it in 5 degrees
cdef double NOISE_RATIO = 2.5  # to the greatest change in the cycle before
cdef double ENERGY_CYCLES = 0.25  # Later, a network's own swing may turn the flow round.


cdef enum:
    ORDERS = 4


cdef inline double at(const double* x, double place) noexcept nogil:
    """By the cubic through the four nearest samples."""
    cdef Py_ssize_t n = <Py_ssize_t>place
    cdef double t = place - n, bend = (x[n - 1] + x[n + 1]) / 2 - x[n]
    cdef double twist = (x[n + 2] - x[n - 1]) / 6 + (x[n] - x[n + 1]) / 2
    return x[n] + t * (x[n + 1] - x[n] + (t - 1) * (bend + (t + 1) * twist))


def changes(const double[:, ::1] x, Py_ssize_t calm, double period):
    """(channels, samples): x less its cycle that ends at sample `calm`, carried on. Missing samples give 0.

    Before `calm`, it is x less the cycle before, which shows the noise.
    """
    cdef Py_ssize_t c, n
    cdef double back
    if not (period > 3 and period + 1 < calm <= x.shape[1] - 2):
        raise ValueError("there is no undisturbed cycle")
    result = np.zeros((x.shape[0], x.shape[1]))
    cdef double[:, ::1] out = result
    with nogil:
        for c in range(x.shape[0]):
            for n in range(<Py_ssize_t>period + 2, x.shape[1]):
                back = period * (1 + floor((n - calm) / period)) if n >= calm else period
                out[c, n] = x[c, n] - at(&x[c, 0], n - back)
                out[c, n] = 0 if isnan(out[c, n]) else out[c, n]
    return result


def first_change(const double[:, ::1] changes, Py_ssize_t calm, Py_ssize_t stop):
    """The first sample from `calm` to `stop` at which any channel has clearly changed; else `stop`."""
    cdef Py_ssize_t c, n, first = stop
    cdef double noise = 0, most = 0
    if not 0 <= calm <= stop <= changes.shape[1]:
        raise ValueError("the stretch lies outside the samples")
    for c in range(changes.shape[0]):
        for n in range(calm):
            noise = max(noise, fabs(changes[c, n]))
        for n in range(calm, stop):
            most = max(most, fabs(changes[c, n]))
    for c in range(changes.shape[0]):
        for n in range(calm, first):
            if fabs(changes[c, n]) > max(NOISE_RATIO * noise, ONSET_SHARE * most):
                first = n
                break
    return first


def energy_flow(
    const double[:, ::1] voltages, const double[:, ::1] currents, Py_ssize_t onset, double period
):
    """From -1 to 1: the energy of the changes just after the onset, against the most that it could be.

    A disturbance is the source of its own changes, so their energy flows away from it.
    """
    cdef Py_ssize_t c, n, stop = min(onset + <Py_ssize_t>(ENERGY_CYCLES * period + 1), voltages.shape[1])
    cdef double energy = 0, volts = 0, amps = 0
    if voltages.shape[0] != currents.shape[0] or voltages.shape[1] != currents.shape[1] or onset < 0:
        raise ValueError("the currents do not fit the voltages")
    for c in range(voltages.shape[0]):
        for n in range(onset, stop):
            energy += voltages[c, n] * currents[c, n]
            volts += voltages[c, n] * voltages[c, n]
            amps += currents[c, n] * currents[c, n]
    return energy / sqrt(volts * amps) if volts * amps > 0 else 0.0


def axis(const double[:, ::1] changes, Py_ssize_t start, Py_ssize_t stop):
    """The line along which three phases change, as the mean square of their space vector over its mean size.

    Its size is 1 if they change along one line, and 0 if they are balanced. For a sine it has the angle of
    the negative sequence to the positive, but it holds at any frequency.
    """
    cdef Py_ssize_t n
    cdef double alpha, beta, real = 0, imag = 0, total = 0
    if changes.shape[0] != 3 or start < 0:
        raise ValueError("an axis takes three phases")
    for n in range(start, min(stop, changes.shape[1])):
        alpha = (2 * changes[0, n] - changes[1, n] - changes[2, n]) / 3
        beta = (changes[1, n] - changes[2, n]) / sqrt(3)
        real, imag = real + alpha * alpha - beta * beta, imag - 2 * alpha * beta
        total += alpha * alpha + beta * beta
    return complex(real / total, imag / total) if total > 0 else 0j


def low_orders(const double[:, ::1] changes, Py_ssize_t start, double period, Py_ssize_t cycles):
    """(channels, 4): the RMS of orders 1 to 4 over some cycles. A Hann window keeps a decaying DC out."""
    cdef Py_ssize_t c, n, order, count = <Py_ssize_t>(cycles * period + 0.5)
    if not (cycles >= 2 and 0 <= start <= changes.shape[1] - count and count > 0):
        raise ValueError("the cycles lie outside the samples")
    sums = np.zeros((changes.shape[0], <int>ORDERS, 2))
    cdef double[:, :, ::1] out = sums
    cdef double turn_re = cos(2 * M_PI / period), turn_im = sin(2 * M_PI / period), re = 1, im = 0
    cdef double slow_re = cos(2 * M_PI / count), slow_im = sin(2 * M_PI / count), hann_re = 1, hann_im = 0
    cdef double own_re, own_im
    for n in range(start, start + count):
        own_re, own_im = (1 - hann_re) * sqrt(2) / count, 0
        for order in range(ORDERS):
            own_re, own_im = own_re * re - own_im * im, own_re * im + own_im * re
            for c in range(changes.shape[0]):
                out[c, order, 0] += own_re * changes[c, n]
                out[c, order, 1] += own_im * changes[c, n]
        re, im = re * turn_re - im * turn_im, re * turn_im + im * turn_re
        hann_re, hann_im = hann_re * slow_re - hann_im * slow_im, hann_re * slow_im + hann_im * slow_re
    return np.hypot(sums[..., 0], sums[..., 1])
