"""The depth and rate of the sinusoid that best fits the half-cycle RMS.

It is fitted to the relative changes from one value to the next, less any that stand out as steps, so that
a sag in the same window does not count as modulation. Rates are in oscillations a mains cycle.
"""

import numpy as np

from libc.math cimport M_PI, cos, log, sin, sqrt, tanh

from pqdcore._kernels.cyclewise cimport LIVE_PU
from pqdcore._kernels.findings cimport COLUMNS, Finding, require_recorded, store
from pqdcore._kernels.memory cimport aligned, scratch
from pqdcore._kernels.simd cimport LANES64, f64v, load64, splat64


cdef double FIRST_RATE = 0.05, RATE_STEP = 0.004  # the rates tried, which reach beyond those reported
cdef double MIN_RATE = 0.06  # Any slower, a window holds too little of a swing to tell it from a drift.
cdef double MAX_RATE = 0.62  # 31 Hz on 50 Hz mains; the eye hardly sees faster flicker
cdef double MIN_DEPTH = 0.01  # Healthy mains moves by less.
cdef double MAX_DEPTH = 0.35  # Deeper swings are sags and swells.
cdef double USUAL_SHARE = 0.75  # This share of the changes is no larger than the usual one.
cdef double STEP_RATIO = 2  # A step is this multiple of the usual change. A sinusoid's reaches only 1.1.
cdef double MIN_EXPLAINED_SHARE = 0.35  # This share of the power is low, as an arc furnace is no one tone.
cdef double MIN_SUPPLY_PU = 0.7  # A tripped line beats against what its neighbours induce, below this.
cdef double MOVE_SHARE = 0.3  # A change under this share of the swing does not show that flicker has begun.
cdef double RIDGE = 0.01  # This keeps a fit finite where few changes remain.

cdef enum:
    HALVES = 20
    RATES = 168  # whole registers


cdef struct Basis:
    double cosine[HALVES][RATES]
    double sine[HALVES][RATES]


cdef struct Changes:
    # Only the smooth ones, in order.
    Py_ssize_t count
    Py_ssize_t place[HALVES]  # the half cycle before each
    double value[HALVES]


cdef struct Fits:
    double explained[RATES]  # power
    double squared_swing[RATES]


cdef bytearray basis_storage = scratch(sizeof(Basis))
cdef Basis* basis = <Basis*>aligned(basis_storage)


cdef void fill_basis() noexcept:
    cdef Py_ssize_t t, r
    cdef double angle
    for t in range(HALVES):
        for r in range(RATES):
            angle = M_PI * (FIRST_RATE + RATE_STEP * r) * t
            basis.cosine[t][r] = cos(angle)
            basis.sine[t][r] = sin(angle)


fill_basis()


cdef double usual_change(const double* changes, Py_ssize_t count) noexcept nogil:
    cdef double usual = 0
    cdef Py_ssize_t i, j, below
    for i in range(count):
        below = 0
        for j in range(count):
            below += abs(changes[j]) < abs(changes[i])
        usual = max(usual, abs(changes[i]) if below <= USUAL_SHARE * count else 0)
    return usual


cdef void find_changes(const double* envelope, Py_ssize_t halves, Changes* smooth) noexcept nogil:
    cdef double changes[HALVES]
    cdef double step
    cdef Py_ssize_t t
    for t in range(halves - 1):
        changes[t] = log(max(envelope[t + 1], LIVE_PU) / max(envelope[t], LIVE_PU))
    step = STEP_RATIO * usual_change(changes, halves - 1)
    smooth.count = 0
    for t in range(halves - 1):
        if abs(changes[t]) < step and min(envelope[t], envelope[t + 1]) > LIVE_PU:
            smooth.place[smooth.count] = t
            smooth.value[smooth.count] = changes[t]
            smooth.count += 1


cdef inline void fit(
    const Changes* changes, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t r, double ridge, Fits* fits
) noexcept nogil:
    """Least squares of a cos + b sin on some of the changes, for one register of rates from `r` on."""
    cdef f64v c, s, y, a, b, ss, inverse
    cdef f64v cc = splat64(0), cs = splat64(0), cy = splat64(0), sy = splat64(0)
    cdef Py_ssize_t i
    for i in range(first, stop):
        c = load64(&basis.cosine[changes.place[i]][r])
        s = load64(&basis.sine[changes.place[i]][r])
        y = splat64(changes.value[i])
        cc += c * c
        cs += c * s
        cy += c * y
        sy += s * y
    ss = splat64(stop - first + ridge) - cc
    cc += splat64(ridge)
    inverse = splat64(1) / (cc * ss - cs * cs)
    a = (ss * cy - cs * sy) * inverse
    b = (cc * sy - cs * cy) * inverse
    (<f64v*>&fits.explained[r])[0] = a * cy + b * sy
    (<f64v*>&fits.squared_swing[r])[0] = a * a + b * b


cdef Py_ssize_t best_rate(const Changes* changes, Fits* fits) noexcept nogil:
    cdef Py_ssize_t r, best = 0
    cdef double most = 0
    for r in range(RATES // LANES64):
        fit(changes, 0, changes.count, r * LANES64, RIDGE, fits)
    for r in range(RATES):
        if fits.explained[r] > most:
            best = r
            most = fits.explained[r]
    return best


cdef bint is_supplied(const double* envelope, Py_ssize_t halves) noexcept nogil:
    cdef Py_ssize_t t
    for t in range(halves):
        if envelope[t] >= MIN_SUPPLY_PU:
            return True
    return False


cdef inline double depth_of(double swing, double rate) noexcept nogil:
    """Undo the difference, the logarithm, and the mean over a half cycle, which sin^2 weights."""
    cdef double u = rate / 2, sine = sin(M_PI * u)
    return tanh(swing / (2 * sine)) * (1 - u * u) * M_PI * u / sine


cdef bint measure(const double* envelope, Py_ssize_t halves, Finding* found) noexcept nogil:
    cdef Changes changes
    cdef Fits fits
    cdef Py_ssize_t i, best, first = HALVES, last = -1
    cdef double rate, share, depth, move, power = 0
    find_changes(envelope, halves, &changes)
    best = best_rate(&changes, &fits)
    rate = FIRST_RATE + RATE_STEP * best
    move = MOVE_SHARE * sqrt(fits.squared_swing[best])
    for i in range(changes.count):
        power += changes.value[i] * changes.value[i]
        if abs(changes.value[i]) > move:
            first = min(first, i)
            last = i
    if last < 0 or not MIN_RATE < rate < MAX_RATE:
        return False
    share = fits.explained[best] / power
    # Flicker may begin or end in the window, so fit again where it moves, if that holds a whole swing.
    if (last + 1 - first) * rate > 2:
        fit(&changes, first, last + 1, best - best % LANES64, 0, &fits)
    depth = depth_of(sqrt(fits.squared_swing[best]), rate)
    found[0] = Finding(
        changes.place[first] / 2.0, changes.place[last] / 2.0 + 1, depth,
        share * changes.count / (halves - 1), rate, 0,
    )
    return MIN_DEPTH < depth < MAX_DEPTH and share > MIN_EXPLAINED_SHARE and is_supplied(envelope, halves)


def findings(const double[:, ::1] envelopes, const double[::1] recorded):
    """At most one finding for each row. Its size is the depth of modulation.

    A row is the per-unit RMS of 20 half cycles that begin at the wave's own zero crossings.
    """
    if envelopes.shape[1] != HALVES:
        raise ValueError(f"envelopes must have {HALVES} half cycles")
    require_recorded(recorded, envelopes.shape[0])
    result = np.empty((envelopes.shape[0], COLUMNS))
    cdef double[:, ::1] table = result
    cdef Finding found
    cdef Py_ssize_t i, count = 0
    with nogil:
        for i in range(envelopes.shape[0]):
            if measure(&envelopes[i, 0], <Py_ssize_t>(2 * recorded[i]), &found):
                store(table, count, i, found)
                count += 1
    return result[:count].copy()
