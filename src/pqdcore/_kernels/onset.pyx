"""What the samples around an onset tell, by how they differ from the last undisturbed cycle."""

import numpy as np

from libc.math cimport M_PI, atan2, ceil, cos, fabs, hypot, isnan, rint, sin, sqrt
from libc.string cimport memset

cdef double ONSET_SHARE = 0.08  # A fault at a zero crossing makes this share of its change in 5 degrees.
cdef double NOISE_RATIO = 2.5  # An onset exceeds this multiple of the greatest change in the cycle before.
cdef double ENERGY_CYCLES = 0.25  # Later, a network's own swing may turn the flow round.


cdef enum:
    ORDERS = 4
    MAX_CHANNELS = 6


cdef void add_changes(
    double* out, const double* x, Py_ssize_t start, Py_ssize_t stop, double back, double weight
) noexcept nogil:
    """Add x less its value `back` samples earlier, by the cubic through the four nearest."""
    cdef Py_ssize_t n, whole = <Py_ssize_t>ceil(back)
    cdef double change, t = whole - back
    cdef double a = -t * (t - 1) * (t - 2) / 6, b = (t + 1) * (t - 1) * (t - 2) / 2
    cdef double c = -(t + 1) * t * (t - 2) / 2, d = (t + 1) * t * (t - 1) / 6
    cdef const double* near
    for n in range(start, stop):
        near = x + n - whole - 1
        change = weight * (x[n] - (a * near[0] + b * near[1] + c * near[2] + d * near[3]))
        out[n] += change if change == change else 0  # isnan would keep this from being vectorised.


cdef void add_channel(
    double* out, const double* x, Py_ssize_t length, Py_ssize_t calm, double period, double weight
) noexcept nogil:
    cdef Py_ssize_t stop, start = <Py_ssize_t>period + 2, cycles = 1
    while start < length:
        stop = min(calm + <Py_ssize_t>ceil(cycles * period), length)
        add_changes(out, x, start, stop, cycles * period, weight)
        start = stop
        cycles += 1


def changes(const double[:, ::1] x, list mixing, Py_ssize_t calm, double period):
    """(mixes, samples): x less its cycle that ends at sample `calm`, carried on. Missing samples give 0.

    Before `calm`, it is x less the cycle before, which shows the noise. Each of `mixing` holds the weights of
    the first channels.
    """
    cdef Py_ssize_t mix, c
    cdef double weight
    if not (period > 3 and period + 2 <= calm <= x.shape[1] - 2):
        raise ValueError("there is no undisturbed cycle")
    result = np.zeros((len(mixing), x.shape[1]))
    cdef double[:, ::1] out = result
    for mix, weights in enumerate(mixing):
        if len(weights) > x.shape[0]:
            raise ValueError("there are more weights than channels of samples")
        for c, weight in enumerate(weights):
            if weight:
                add_channel(&out[mix, 0], &x[c, 0], x.shape[1], calm, period, weight)
    return result


cdef double greatest(const double[:, ::1] x, Py_ssize_t c, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Even and odd samples have a maximum each, so that neither waits for the other."""
    cdef Py_ssize_t n
    cdef double even = 0, odd = 0
    for n in range(start, stop, 2):
        even = max(even, fabs(x[c, n]))
        odd = max(odd, fabs(x[c, min(n + 1, stop - 1)]))
    return max(even, odd)


def first_change(const double[:, ::1] changes, Py_ssize_t calm, Py_ssize_t stop):
    """The first sample from `calm` to `stop` at which any channel has clearly changed; else `stop`."""
    cdef Py_ssize_t c, n, first = stop
    cdef double noise = 0, most = 0
    if not 0 <= calm <= stop <= changes.shape[1]:
        raise ValueError("the stretch lies outside the samples")
    for c in range(changes.shape[0]):
        noise = max(noise, greatest(changes, c, 0, calm))
        most = max(most, greatest(changes, c, calm, stop))
    for c in range(changes.shape[0]):
        for n in range(calm, first):
            if fabs(changes[c, n]) > max(NOISE_RATIO * noise, ONSET_SHARE * most):
                first = n
                break
    return first


def point_on_wave(
    const double[:, ::1] x, list mixing, const double[:, ::1] changes, Py_ssize_t onset, double period
):
    """The angle half a sample before the onset, in degrees from a rising zero crossing; None after a gap.

    It is that of the voltage which changes most in the cycle after. `mixing` makes the voltages from `x`.
    """
    cdef Py_ssize_t c, worst = 0, cycle = <Py_ssize_t>rint(period)
    cdef double size, weight, most = 0, real = 0, imag = 0, own_re, own_im
    if not (0 < cycle <= onset <= min(x.shape[1], changes.shape[1]) and changes.shape[0] == len(mixing)):
        raise ValueError("the cycle before the onset lies outside the samples")
    for c in range(changes.shape[0]):
        size = greatest(changes, c, onset, min(onset + cycle, changes.shape[1]))
        if size > most:
            worst = c
            most = size
    if len(mixing[worst]) > x.shape[0]:
        raise ValueError("there are more weights than channels of samples")
    for c, weight in enumerate(mixing[worst]):
        own_re, own_im = phasor_after(&x[c, onset - cycle], cycle, 2 * M_PI / period)
        real += weight * own_re
        imag += weight * own_im
    return None if isnan(real) else (atan2(imag, real) * 180 / M_PI + 450) % 360


cdef (double, double) phasor_after(const double* x, Py_ssize_t count, double step) noexcept nogil:
    """The phasor half a sample after the last, of a wave that turns by `step` a sample. It is Goertzel's."""
    cdef Py_ssize_t n
    cdef double last = 0, before = 0, twice_cos = 2 * cos(step)
    for n in range(count):
        last, before = x[n] - before + twice_cos * last, last
    return (last - before) * cos(step / 2), (last + before) * sin(step / 2)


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
        real = real + alpha * alpha - beta * beta
        imag -= 2 * alpha * beta
        total += alpha * alpha + beta * beta
    return complex(real / total, imag / total) if total > 0 else 0j


def low_orders(const double[:, ::1] changes, Py_ssize_t start, double period, Py_ssize_t cycles):
    """(channels, 4): the RMS of orders 1 to 4 over some cycles. A Hann window keeps a decaying DC out."""
    cdef Py_ssize_t c, n, order, count = <Py_ssize_t>(cycles * period + 0.5)
    if not (cycles >= 2 and 0 <= start <= changes.shape[1] - count and count > 0):
        raise ValueError("the cycles lie outside the samples")
    if changes.shape[0] > MAX_CHANNELS:
        raise ValueError("there are more than three phases")
    cdef double sums[MAX_CHANNELS][ORDERS][2]
    memset(sums, 0, sizeof(sums))
    cdef double turn_re = cos(2 * M_PI / period), turn_im = sin(2 * M_PI / period), re = 1, im = 0
    cdef double slow_re = cos(2 * M_PI / count), slow_im = sin(2 * M_PI / count), hann_re = 1, hann_im = 0
    cdef double own_re, own_im
    for n in range(start, start + count):
        own_re = (1 - hann_re) * sqrt(2) / count
        own_im = 0
        for order in range(ORDERS):
            own_re, own_im = own_re * re - own_im * im, own_re * im + own_im * re
            for c in range(changes.shape[0]):
                sums[c][order][0] += own_re * changes[c, n]
                sums[c][order][1] += own_im * changes[c, n]
        re, im = re * turn_re - im * turn_im, re * turn_im + im * turn_re
        hann_re, hann_im = hann_re * slow_re - hann_im * slow_im, hann_re * slow_im + hann_im * slow_re
    return [
        [hypot(sums[c][order][0], sums[c][order][1]) for order in range(ORDERS)]
        for c in range(changes.shape[0])
    ]


def fitted_phasors(const double[:, ::1] x, list starts, Py_ssize_t count, double period):
    """(starts, 2, channels): the RMS phasor of the sine that best fits `count` samples from each start.

    The second is that of the slope, scaled so that it equals the first for a pure sine. Angles count from
    sample 0.
    """
    cdef Py_ssize_t window, c, n, start
    cdef double step = 2 * M_PI / period
    cdef double cosine, sine, cc, cs, ss, slope, scale
    if count < 2 or not period > 2:
        raise ValueError("a sine needs more samples")
    result = np.zeros((len(starts), 2, x.shape[0], 2))
    cdef double[:, :, :, ::1] sums = result
    for window, start in enumerate(starts):
        if not 1 <= start <= x.shape[1] - count - 1:
            raise ValueError("a window lies outside the samples")
        cc = cs = ss = 0
        for n in range(start, start + count):
            cosine = cos(step * n)
            sine = -sin(step * n)
            cc += cosine * cosine
            cs += cosine * sine
            ss += sine * sine
            for c in range(x.shape[0]):
                slope = x[c, n + 1] - x[c, n - 1]
                sums[window, 0, c, 0] += cosine * x[c, n]
                sums[window, 0, c, 1] += sine * x[c, n]
                sums[window, 1, c, 0] += cosine * slope
                sums[window, 1, c, 1] += sine * slope
        # These solve the two normal equations. A sine's slope leads it by a quarter turn, which is undone.
        for c in range(x.shape[0]):
            scale = 1 / (sqrt(2) * (cc * ss - cs * cs))
            cosine = sums[window, 0, c, 0]
            sine = sums[window, 0, c, 1]
            sums[window, 0, c, 0] = scale * (ss * cosine - cs * sine)
            sums[window, 0, c, 1] = scale * (cc * sine - cs * cosine)
            scale /= 2 * sin(step)
            cosine = sums[window, 1, c, 0]
            sine = sums[window, 1, c, 1]
            sums[window, 1, c, 0] = scale * (cc * sine - cs * cosine)
            sums[window, 1, c, 1] = scale * (cs * sine - ss * cosine)
    return result.view(complex)[..., 0]
