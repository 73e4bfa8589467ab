"""A mixed-radix Fourier transform of one independent sequence in each lane, in place."""

from pqdcore._kernels.simd cimport f64v, splat64


cdef enum:
    MAX_RADIX = 61  # An odd radix costs its square. Above this, NumPy's chirp transform is quicker.


cdef struct Complex:
    f64v re
    f64v im


cdef struct Root:
    # Entry k of a table of n is exp(-2 pi i k / n).
    double re
    double im


cdef inline Py_ssize_t next_radix(Py_ssize_t span) noexcept nogil:
    """4, or else the least prime factor."""
    cdef Py_ssize_t radix = 2
    if span % 4 == 0:
        return 4
    while span % radix:
        radix += 1
    return radix


cdef inline bint transformable(Py_ssize_t n) noexcept nogil:
    while n > 1 and next_radix(n) <= MAX_RADIX:
        n //= next_radix(n)
    return n == 1


cdef inline void find_places(Py_ssize_t n, Py_ssize_t* places) noexcept nogil:
    """Where `transform` leaves each frequency: at its digits, reversed."""
    cdef Py_ssize_t k, radix, known = 1
    places[0] = 0
    while n > 1:
        radix = next_radix(n)
        n //= radix
        for k in range(known, known * radix):
            places[k] = places[k - known] + n
        known *= radix


cdef inline void put(Complex* z, f64v re, f64v im, const Root* turn, bint turned) noexcept nogil:
    cdef double cosine = turn.re, sine = turn.im
    z.re = re * cosine - im * sine if turned else re
    z.im = re * sine + im * cosine if turned else im


cdef inline void butterfly2(Complex* z, Py_ssize_t gap, const Root* roots, Py_ssize_t turn) noexcept nogil:
    cdef Complex a = z[0], b = z[gap]
    put(z, a.re + b.re, a.im + b.im, roots, False)
    put(z + gap, a.re - b.re, a.im - b.im, roots + turn, turn)


cdef inline void butterfly4(Complex* z, Py_ssize_t gap, const Root* roots, Py_ssize_t turn) noexcept nogil:
    cdef Complex a = z[0], b = z[gap], c = z[2 * gap], d = z[3 * gap]
    a.re, a.im, c.re, c.im = a.re + c.re, a.im + c.im, a.re - c.re, a.im - c.im
    b.re, b.im, d.re, d.im = b.re + d.re, b.im + d.im, b.re - d.re, b.im - d.im
    put(z, a.re + b.re, a.im + b.im, roots, False)
    put(z + gap, c.re + d.im, c.im - d.re, roots + turn, turn)
    put(z + 2 * gap, a.re - b.re, a.im - b.im, roots + 2 * turn, turn)
    put(z + 3 * gap, c.re - d.im, c.im + d.re, roots + 3 * turn, turn)


cdef inline void butterfly_odd(
    Complex* z, Py_ssize_t gap, const Root* roots, Py_ssize_t turn, Py_ssize_t radix, Py_ssize_t arc
) noexcept nogil:
    """Inputs j and -j share a cosine, as do outputs q and -q. roots[arc] is one turn / radix."""
    cdef Complex sums[MAX_RADIX]
    cdef Complex differences[MAX_RADIX]
    cdef Complex a, b, even, odd, first = z[0]
    cdef Root root
    cdef Py_ssize_t j, q, angle
    even = first
    for j in range(1, radix // 2 + 1):
        a, b = z[j * gap], z[(radix - j) * gap]
        sums[j].re, sums[j].im = a.re + b.re, a.im + b.im
        differences[j].re, differences[j].im = a.re - b.re, a.im - b.im
        even.re, even.im = even.re + sums[j].re, even.im + sums[j].im
    z[0] = even
    for q in range(1, radix // 2 + 1):
        even, odd.re, odd.im, angle = first, splat64(0), splat64(0), 0
        for j in range(1, radix // 2 + 1):
            angle += q - radix if angle + q >= radix else q
            root = roots[angle * arc]
            even.re, even.im = even.re + root.re * sums[j].re, even.im + root.re * sums[j].im
            odd.re, odd.im = odd.re - root.im * differences[j].im, odd.im + root.im * differences[j].re
        put(z + q * gap, even.re + odd.re, even.im + odd.im, roots + q * turn, turn)
        put(z + (radix - q) * gap, even.re - odd.re, even.im - odd.im, roots + (radix - q) * turn, turn)


cdef inline void stage(
    Complex* z, Py_ssize_t n, const Root* roots, Py_ssize_t span, Py_ssize_t radix
) noexcept nogil:
    """Split each transform of length `span` into `radix` shorter ones."""
    cdef Py_ssize_t gap = span // radix, blocks = n // span, arc = n // radix
    cdef Py_ssize_t j, block
    for j in range(gap):
        for block in range(blocks):
            if radix == 4:
                butterfly4(z + block * span + j, gap, roots, j * blocks)
            elif radix == 2:
                butterfly2(z + block * span + j, gap, roots, j * blocks)
            elif radix == 3:  # A constant radix unrolls.
                butterfly_odd(z + block * span + j, gap, roots, j * blocks, 3, arc)
            elif radix == 5:
                butterfly_odd(z + block * span + j, gap, roots, j * blocks, 5, arc)
            else:
                butterfly_odd(z + block * span + j, gap, roots, j * blocks, radix, arc)


cdef inline void transform(Complex* z, Py_ssize_t n, const Root* roots) noexcept nogil:
    """Decimation in frequency, for a `transformable` n."""
    cdef Py_ssize_t radix, span = n
    while span > 1:
        radix = next_radix(span)
        stage(z, n, roots, span, radix)
        span //= radix
