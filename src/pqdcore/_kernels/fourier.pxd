"""A mixed-radix Fourier transform of one independent sequence in each lane, in place."""

from pqdcore._kernels.simd cimport f64v, hold64, splat64


cdef enum:
    MAX_RADIX = 61  # An odd radix costs its square, so larger primes are left to NumPy.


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


cdef inline Complex get(const Complex* z) noexcept nogil:
    return Complex(hold64(z.re), hold64(z.im))


cdef inline void fold(Complex* a, Complex* b) noexcept nogil:
    """Their sum and their difference."""
    a.re, a.im, b.re, b.im = a.re + b.re, a.im + b.im, a.re - b.re, a.im - b.im


cdef inline void put(Complex* z, f64v re, f64v im, const Root* turn, bint turned) noexcept nogil:
    cdef double cosine = turn.re, sine = turn.im
    z.re = re * cosine - im * sine if turned else re
    z.im = re * sine + im * cosine if turned else im


cdef inline void butterfly2(Complex* z, Py_ssize_t gap, const Root* roots, Py_ssize_t turn) noexcept nogil:
    cdef Complex a = get(z), b = get(z + gap)
    fold(&a, &b)
    put(z, a.re, a.im, roots, False)
    put(z + gap, b.re, b.im, roots + turn, turn != 0)


cdef inline void butterfly4(Complex* z, Py_ssize_t gap, const Root* roots, Py_ssize_t turn) noexcept nogil:
    cdef Complex a = get(z), b = get(z + gap), c = get(z + 2 * gap), d = get(z + 3 * gap)
    fold(&a, &c)
    fold(&b, &d)
    put(z, a.re + b.re, a.im + b.im, roots, False)
    put(z + gap, c.re + d.im, c.im - d.re, roots + turn, turn != 0)
    put(z + 2 * gap, a.re - b.re, a.im - b.im, roots + 2 * turn, turn != 0)
    put(z + 3 * gap, c.re - d.im, c.im + d.re, roots + 3 * turn, turn != 0)


cdef inline void butterfly5(Complex* z, Py_ssize_t gap, const Root* roots, Py_ssize_t turn) noexcept nogil:
    """`butterfly_odd`, written out."""
    cdef double cos1 = 0.30901699437494745, sin1 = 0.9510565162951535  # a fifth of a turn
    cdef double cos2 = -0.8090169943749475, sin2 = 0.5877852522924731  # two fifths
    cdef Complex a = get(z), b = get(z + gap), c = get(z + 2 * gap)
    cdef Complex d = get(z + 3 * gap), e = get(z + 4 * gap), even, odd
    fold(&b, &e)
    fold(&c, &d)
    put(z, a.re + b.re + c.re, a.im + b.im + c.im, roots, False)
    even.re, even.im = a.re + cos1 * b.re + cos2 * c.re, a.im + cos1 * b.im + cos2 * c.im
    odd.re, odd.im = sin1 * e.re + sin2 * d.re, sin1 * e.im + sin2 * d.im
    put(z + gap, even.re + odd.im, even.im - odd.re, roots + turn, turn != 0)
    put(z + 4 * gap, even.re - odd.im, even.im + odd.re, roots + 4 * turn, turn != 0)
    even.re, even.im = a.re + cos2 * b.re + cos1 * c.re, a.im + cos2 * b.im + cos1 * c.im
    odd.re, odd.im = sin2 * e.re - sin1 * d.re, sin2 * e.im - sin1 * d.im
    put(z + 2 * gap, even.re + odd.im, even.im - odd.re, roots + 2 * turn, turn != 0)
    put(z + 3 * gap, even.re - odd.im, even.im + odd.re, roots + 3 * turn, turn != 0)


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
        a = z[j * gap]
        b = z[(radix - j) * gap]
        sums[j].re, sums[j].im = a.re + b.re, a.im + b.im
        differences[j].re, differences[j].im = a.re - b.re, a.im - b.im
        even.re, even.im = even.re + sums[j].re, even.im + sums[j].im
    z[0] = even
    for q in range(1, radix // 2 + 1):
        even = first
        odd.re = splat64(0)
        odd.im = splat64(0)
        angle = 0
        for j in range(1, radix // 2 + 1):
            angle += q - radix if angle + q >= radix else q
            root = roots[angle * arc]
            even.re, even.im = even.re + root.re * sums[j].re, even.im + root.re * sums[j].im
            odd.re, odd.im = odd.re - root.im * differences[j].im, odd.im + root.im * differences[j].re
        put(z + q * gap, even.re + odd.re, even.im + odd.im, roots + q * turn, turn != 0)
        put(z + (radix - q) * gap, even.re - odd.re, even.im - odd.im, roots + (radix - q) * turn, turn != 0)


cdef inline void stage(
    Complex* z, Py_ssize_t n, const Root* roots, Py_ssize_t span, Py_ssize_t radix
) noexcept nogil:
    """Split each transform of length `span` into `radix` shorter ones."""
    cdef Py_ssize_t gap = span // radix, blocks = n // span, arc = n // radix
    cdef Py_ssize_t j, block
    if radix == 4:  # Tested outside the loops, so that each keeps its operands in registers.
        for j in range(gap):
            for block in range(blocks):
                butterfly4(z + block * span + j, gap, roots, j * blocks)
    elif radix == 2:
        for j in range(gap):
            for block in range(blocks):
                butterfly2(z + block * span + j, gap, roots, j * blocks)
    elif radix == 5:
        for j in range(gap):
            for block in range(blocks):
                butterfly5(z + block * span + j, gap, roots, j * blocks)
    else:
        for j in range(gap):
            for block in range(blocks):
                butterfly_odd(z + block * span + j, gap, roots, j * blocks, radix, arc)


cdef inline void transform(Complex* z, Py_ssize_t n, const Root* roots) noexcept nogil:
    """Decimation in frequency, for a `transformable` n."""
    cdef Py_ssize_t radix, span = n
    while span > 1:
        radix = next_radix(span)
        stage(z, n, roots, span, radix)
        span //= radix
