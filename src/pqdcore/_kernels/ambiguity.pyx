"""The instantaneous autocorrelation R[lag, t] = x[t] x[(t + lag) mod n], and its Fourier transform over t.

The plane has lags in the lanes, and chosen points have windows there. Complex arrays come as pairs of
doubles. Each function gives the first window with NaN, infinite or overflowing samples, or -1.
"""

from libc.string cimport memcpy

from pqdcore._kernels.fourier cimport Complex, Root, find_places, get, transform, transformable
from pqdcore._kernels.memory cimport aligned, scratch
from pqdcore._kernels.simd cimport LANES64, f64v, hold64, load64, splat64


cdef enum:
    LAGS = 2 * LANES64  # In one transform: half as its real part, and half as its imaginary part.
    UNROLL = 2  # Registers of windows that share each root.
    PAIR = 2
    GROUP = UNROLL * LANES64


cdef double MAX_ENERGY = 1e100


cdef inline bint usable(const double* x, Py_ssize_t n) noexcept nogil:
    cdef f64v sums = splat64(0)
    cdef double energy = 0
    cdef Py_ssize_t t, whole = n - n % LANES64
    for t from 0 <= t < whole by LANES64:
        sums += load64(x + t) * load64(x + t)
    for t in range(whole, n):
        energy += x[t] * x[t]
    for t in range(LANES64):
        energy += (<double*>&sums)[t]
    return energy <= MAX_ENERGY


cdef inline void repeat(const double* x, Py_ssize_t n, double* twice) noexcept nogil:
    """Two periods, so that t + lag needs no modulus."""
    memcpy(twice, x, n * sizeof(double))
    memcpy(twice + n, x, n * sizeof(double))


def autocorrelation(const double[:, ::1] windows, double[:, :, ::1] out):
    """Fill `out` (windows, lags, n) with R."""
    cdef Py_ssize_t count = windows.shape[0], n = windows.shape[1], lags = out.shape[1]
    if not 1 <= lags <= n or out.shape[0] != count or out.shape[2] != n:
        raise ValueError("out does not fit the windows")
    storage = scratch(2 * n * sizeof(double))
    cdef double* x = <double*>aligned(storage)
    cdef double* row
    cdef Py_ssize_t i, lag, t, refused = -1
    with nogil:
        for i in range(count):
            if not usable(&windows[i, 0], n):
                refused = i
                break
            repeat(&windows[i, 0], n, x)
            for lag in range(lags):
                row = &out[i, lag, 0]
                for t in range(n):
                    row[t] = x[t] * x[t + lag]
    return refused


cdef inline void correlate(const double* x, Py_ssize_t n, Py_ssize_t lag, Complex* z) noexcept nogil:
    """Half of R, for LAGS lags from `lag` on. The half spares `separate` its division."""
    cdef double half
    cdef Py_ssize_t t
    for t in range(n):
        half = 0.5 * x[t]
        z[t].re = half * load64(x + t + lag)
        z[t].im = half * load64(x + t + lag + LANES64)


cdef inline void scatter(f64v re, f64v im, Py_ssize_t rows, double* out, Py_ssize_t stride) noexcept nogil:
    """Lane i goes to row i of `out`, if there is one."""
    cdef Py_ssize_t lane
    for lane in range(LANES64):
        if lane < rows:
            out[lane * stride] = (<double*>&re)[lane]
            out[lane * stride + 1] = (<double*>&im)[lane]


cdef inline void separate(
    const Complex* z, Py_ssize_t n, const Py_ssize_t* places, Py_ssize_t rows, double* out
) noexcept nogil:
    """Rows of the plane: the spectra of z's two parts, told apart by their symmetry about doppler 0."""
    cdef Complex a, b
    cdef Py_ssize_t doppler, stride = 2 * (n // 2 + 1)
    for doppler in range(n // 2 + 1):
        a = get(z + places[doppler])
        b = get(z + places[n - doppler if doppler else 0])
        scatter(a.re + b.re, a.im - b.im, rows, out + 2 * doppler, stride)
        scatter(a.im + b.im, b.re - a.re, rows - LANES64, out + 2 * doppler + LANES64 * stride, stride)


def has_plane(Py_ssize_t n):
    """Whether `plane` takes windows of n samples: it does unless n has a large prime factor."""
    return transformable(n)


def plane(const double[:, ::1] windows, const double[::1] roots, double[:, :, ::1] out):
    """Fill `out` (windows, lags, dopplers) with the plane. `roots` holds exp(-2 pi i k / n)."""
    cdef Py_ssize_t count = windows.shape[0], n = windows.shape[1], lags = out.shape[1], dopplers = n // 2 + 1
    if not transformable(n) or roots.shape[0] != 2 * n:
        raise ValueError("the windows or roots are out of range")
    if lags > n or out.shape[0] != count or out.shape[2] != 2 * dopplers:
        raise ValueError("out does not fit the windows")
    storage = scratch(n * sizeof(Complex) + (3 * n + LAGS) * sizeof(double))
    cdef Complex* z = <Complex*>aligned(storage)
    cdef double* x = <double*>(z + n)
    cdef Py_ssize_t* places = <Py_ssize_t*>(x + 2 * n + LAGS)
    cdef Py_ssize_t i, lag, refused = -1
    with nogil:
        find_places(n, places)
        for i in range(count):
            if not usable(&windows[i, 0], n):
                refused = i
                break
            repeat(&windows[i, 0], n, x)
            for lag from 0 <= lag < lags by LAGS:
                correlate(x, n, lag, z)
                transform(z, n, <const Root*>&roots[0])
                separate(z, n, places, lags - lag, &out[i, lag, 0])
    return refused


cdef inline void transform_at(
    const f64v* x, Py_ssize_t n, const Root* roots, const Py_ssize_t** points, Complex* out
) noexcept nogil:
    """A PAIR of points, for a GROUP of windows that run on for half a period.

    Times t and n - t share a root, and the two points share the samples at those times.
    """
    cdef const f64v* later[PAIR]
    cdef Py_ssize_t angles[PAIR]
    cdef Py_ssize_t turns[PAIR]
    cdef Complex sums[PAIR][UNROLL]
    cdef f64v first, last, early, late
    cdef Py_ssize_t t, p, u, middle = n // 2 * UNROLL
    for p in range(PAIR):
        later[p] = x + points[p][0] * UNROLL
        angles[p] = 0
        turns[p] = points[p][1] - n
        for u in range(UNROLL):
            # Held, or clang may fuse this product for one u and the next product for another.
            sums[p][u].re, sums[p][u].im = hold64(x[u] * later[p][u]), splat64(0)
            if n % 2 == 0:
                sums[p][u].re += (-1.0 if points[p][1] % 2 else 1.0) * x[middle + u] * later[p][middle + u]
    for t in range(1, (n + 1) // 2):
        for p in range(PAIR):
            angles[p] += turns[p]
            angles[p] += n & -<Py_ssize_t>(angles[p] < 0)  # The modulus, without a branch to mispredict.
        for u in range(UNROLL):
            first = hold64(x[t * UNROLL + u])
            last = hold64(x[(n - t) * UNROLL + u])
            for p in range(PAIR):
                early = first * later[p][t * UNROLL + u]
                late = last * later[p][(n - t) * UNROLL + u]
                sums[p][u].re += roots[angles[p]].re * (early + late)
                sums[p][u].im += roots[angles[p]].im * (early - late)
    for p in range(PAIR):
        for u in range(UNROLL):
            out[p * UNROLL + u] = sums[p][u]


def all_below(const Py_ssize_t[:, ::1] indices, Py_ssize_t limit):
    cdef Py_ssize_t i, j
    for i in range(indices.shape[0]):
        for j in range(indices.shape[1]):
            if not 0 <= indices[i, j] < limit:
                return False
    return True


def points(
    const double[:, ::1] windows, const double[::1] roots, const Py_ssize_t[:, ::1] chosen, double[:, ::1] out
):
    """Fill `out` (windows, points) with the plane at each (lag, doppler) of `chosen`."""
    cdef Py_ssize_t count = windows.shape[0], n = windows.shape[1], wanted = chosen.shape[0]
    cdef Py_ssize_t first, i, k, p, t, present
    if n < 1 or roots.shape[0] != 2 * n or chosen.shape[1] != 2:
        raise ValueError("the windows, roots or points are out of range")
    if out.shape[0] != count or out.shape[1] != 2 * wanted:
        raise ValueError("out does not fit the windows and points")
    for k in range(wanted):
        if not (0 <= chosen[k, 0] <= n // 2 and 0 <= chosen[k, 1] <= n // 2):
            raise ValueError("a point is out of range")

    storage = scratch((n + n // 2) * GROUP * sizeof(double))
    cdef double* x = <double*>aligned(storage)
    cdef Complex sums[PAIR * UNROLL]
    cdef const Py_ssize_t* pair[PAIR]
    cdef Complex value
    cdef Py_ssize_t refused = -1
    with nogil:
        for first from 0 <= first < count by GROUP:
            present = min(<Py_ssize_t>GROUP, count - first)
            for i in range(present):
                if refused < 0 and not usable(&windows[first + i, 0], n):
                    refused = first + i
                for t in range(n):
                    x[t * GROUP + i] = windows[first + i, t]
            if refused >= 0:
                break
            memcpy(x + n * GROUP, x, n // 2 * GROUP * sizeof(double))
            for k from 0 <= k < wanted by PAIR:
                pair[0] = &chosen[k, 0]
                pair[1] = &chosen[min(k + 1, wanted - 1), 0]
                transform_at(<const f64v*>x, n, <const Root*>&roots[0], pair, sums)
                for p in range(min(<Py_ssize_t>PAIR, wanted - k)):
                    for i from 0 <= i < present by LANES64:
                        value = sums[p * UNROLL + i // LANES64]
                        scatter(value.re, value.im, present - i, &out[first + i, 2 * (k + p)], 2 * wanted)
    return refused
