# The wavelet filter bank and each band's statistics, for the `real` type of the including module.
# Each lane holds one window, so a band of five coefficients is as efficient as a long one.

from pqdcore._kernels.memory cimport aligned, scratch
from pqdcore._kernels.simd cimport if_less, maximum, minimum, prefetch


cdef enum:
    MEAN, STD, RMS, KURTOSIS, ENTROPY, SKEWNESS, RANGE, STATISTICS


cdef enum:
    UNROLL = 4  # Independent sums, to hide the latency of a multiply-add.
    MOST_LEVELS = 64
    SHORT_BAND = 32  # Such a band is often nearly constant, so the rounding of its mean is taken off too.


cdef struct Bank:
    const real* low
    const real* high
    Py_ssize_t taps
    bint periodic
    vec* signal  # the window, then each approximation; it has room for its extension at both ends
    vec* detail


cdef vec gather(const real* windows, Py_ssize_t count, Py_ssize_t n, vec* x) noexcept nogil:
    """Put `count` windows in the lanes, the last also in any spare ones. Gives their norms."""
    cdef const real* rows[LANES]
    cdef vec square[LANES]
    cdef vec energy = splat(0), part
    cdef Py_ssize_t i, lane, whole = n - n % LANES
    for lane in range(LANES):
        rows[lane] = windows + min(lane, count - 1) * n
    for i from 0 <= i < whole by LANES:
        for lane in range(LANES):
            square[lane] = load(rows[lane] + i)
        transpose(&square[0])
        part = splat(0)
        for lane in range(LANES):
            x[i + lane] = square[lane]
            part += square[lane] * square[lane]
        energy += part
    for i in range(whole, n):
        for lane in range(LANES):
            (<real*>(x + i))[lane] = rows[lane][i]
        energy += x[i] * x[i]
    return root(energy)


cdef inline vec extended(const vec* x, Py_ssize_t n, Py_ssize_t i, bint periodic) noexcept nogil:
    """x[i] for any i. Periodization first repeats the last sample of an odd length."""
    cdef Py_ssize_t period = n + (n & 1) if periodic else 2 * n
    while i < 0:
        i += period
    while i >= period:
        i -= period
    if i < n:
        return x[i]
    return x[n - 1 if periodic else period - 1 - i]


cdef inline void filter_and_halve(
    const Bank* bank, const vec* x, Py_ssize_t count, bint low, bint high
) noexcept nogil:
    """The approximation overwrites the signal, behind where the filters read."""
    cdef vec approximation[UNROLL]
    cdef vec detail[UNROLL]
    cdef vec values
    cdef Py_ssize_t k, j, u
    cdef Bank b = bank[0]  # A copy, which the stores below cannot alias.
    for k from 0 <= k < count by UNROLL:
        for u in range(UNROLL):
            approximation[u] = detail[u] = splat(0)
        for j in range(b.taps):
            for u in range(UNROLL):
                values = load(<const real*>(x + 2 * (k + u) + j))
                if low:
                    approximation[u] += b.low[b.taps - 1 - j] * values
                if high:
                    detail[u] += b.high[b.taps - 1 - j] * values
        for u in range(UNROLL):
            (<vec*>x)[k + u] = approximation[u]
            b.detail[k + u] = detail[u]


cdef Py_ssize_t split(Bank* bank, Py_ssize_t n, bint low, bint high) noexcept nogil:
    """One level: the approximation (`low`), the detail or both. Gives their length."""
    cdef Py_ssize_t count = (n + 1) // 2 if bank.periodic else (n + bank.taps - 1) // 2
    cdef Py_ssize_t i, lead = bank.taps // 2 - 1 if bank.periodic else bank.taps - 2
    cdef vec* x = bank.signal
    for i in range(-lead, 0):
        x[i] = extended(x, n, i, bank.periodic)
    for i in range(n, 2 * count + bank.taps - 2 - lead):
        x[i] = extended(x, n, i, bank.periodic)
    bank.signal = x - lead
    if low and high:  # Constant flags let the compiler drop the unused filter.
        filter_and_halve(bank, bank.signal, count, True, True)
    elif low:
        filter_and_halve(bank, bank.signal, count, True, False)
    else:
        filter_and_halve(bank, bank.signal, count, False, True)
    return count


cdef inline void first_pass(
    const vec* c, Py_ssize_t n, bint with_entropy, const vec* upcoming, vec* out
) noexcept nogil:
    """The mean, the range and the entropy. This slowest loop also fetches a part of the next windows."""
    cdef vec sums = splat(0), entropy = sums, energy = sums, reduced = sums, exponent = sums
    cdef vec value, lowest = c[0], highest = c[0]
    cdef Py_ssize_t i
    for i in range(n):
        prefetch(upcoming + i)
        value = load(<const real*>(c + i))
        sums += value
        lowest = minimum(lowest, value)
        highest = maximum(highest, value)
        if with_entropy:  # Each turn finishes one logarithm and begins the next.
            entropy -= energy * log_finish(reduced, exponent)
            energy = value * value
            reduced = log_reduce(energy, &exponent)
    out[<int>MEAN] = sums / splat(n)
    out[<int>RANGE] = highest - lowest
    out[<int>ENTROPY] = entropy - energy * log_finish(reduced, exponent)


cdef inline void add_powers(vec a, vec b, vec* sums) noexcept nogil:
    """Add the second, third and fourth powers of two coefficients."""
    cdef vec a2 = a * a, b2 = b * b
    sums[0] += a2 + b2
    sums[1] += a2 * a + b2 * b
    sums[2] += a2 * a2 + b2 * b2


cdef inline void moments(const vec* c, Py_ssize_t n, vec noise, vec* out) noexcept nogil:
    """About the mean, since raw powers would cancel; and in units of the range, so that none overflows."""
    cdef vec mean = out[<int>MEAN], unit = out[<int>RANGE] + splat(MIN_STD), scale = splat(1) / unit
    cdef vec zero = splat(0), bias = zero, count = splat(n)
    cdef vec sums[3]
    cdef Py_ssize_t i
    sums[0] = sums[1] = sums[2] = zero
    if n <= SHORT_BAND:
        for i in range(n):
            bias += c[i] - mean
    bias *= scale / count
    if n & 1:
        add_powers((c[0] - mean) * scale - bias, zero, sums)
    for i from n & 1 <= i < n by 2:
        add_powers((c[i] - mean) * scale - bias, (c[i + 1] - mean) * scale - bias, sums)
    cdef vec variance = sums[0] / splat(max(n - 1, 1)), std = root(variance)
    out[<int>STD] = std * unit
    out[<int>RMS] = root(sums[0] / count * unit * unit + mean * mean)
    out[<int>KURTOSIS] = if_less(noise, std * unit, sums[2] / (count * variance * variance), zero)
    out[<int>SKEWNESS] = if_less(noise, std * unit, sums[1] / (count * variance * std), zero)


cdef void describe(
    const vec* c, Py_ssize_t n, int wanted, vec noise, const vec* upcoming, vec* out
) noexcept nogil:
    """At least those statistics of a band whose bits are set in `wanted`."""
    if wanted & (1 << ENTROPY):
        first_pass(c, n, True, upcoming, out)
    elif wanted:
        first_pass(c, n, False, upcoming, out)
    if wanted & (1 << STD | 1 << RMS | 1 << KURTOSIS | 1 << SKEWNESS):
        moments(c, n, noise, out)


cdef void describe_bands(
    Bank bank, Py_ssize_t n, vec norm, const int* wanted, Py_ssize_t depth, Py_ssize_t levels,
    const vec* upcoming, vec* table,
) noexcept nogil:
    """Fill the (levels + 1, STATISTICS) table down to level `depth`."""
    cdef vec noise = splat(ROUNDING_NOISE) * norm + splat(MIN_STD)
    cdef Py_ssize_t level
    for level in range(depth):
        n = split(&bank, n, level + 1 < depth or wanted[levels] != 0, wanted[level] != 0)
        describe(bank.detail, n, wanted[level], noise, upcoming, table + level * STATISTICS)
        upcoming += n
    describe(bank.signal, n, wanted[levels], noise, upcoming, table + levels * STATISTICS)


def band_statistics(
    const real[:, ::1] windows, const real[:, ::1] taps, Py_ssize_t levels, bint periodic,
    const Py_ssize_t[::1] columns, real[:, ::1] out,
):
    """Fill `out` with the chosen columns of each window's statistics, computing only what they need.

    `taps` holds the low-pass and high-pass decomposition filters. Gives the first window with NaN, infinite
    or overflowing samples, or -1.
    """
    cdef Py_ssize_t count = windows.shape[0], n = windows.shape[1], length = taps.shape[1]
    if n < 1 or not 1 <= levels <= MOST_LEVELS or taps.shape[0] != 2 or length < 2 or length % 2:
        raise ValueError("the windows, levels or taps are out of range")
    if out.shape[0] != count or out.shape[1] != columns.shape[0]:
        raise ValueError("out does not fit the windows and columns")

    cdef int[MOST_LEVELS + 1] wanted
    cdef Py_ssize_t first, lane, j, band, depth = 0
    for band in range(levels + 1):
        wanted[band] = 0
    for j in range(columns.shape[0]):
        if not 0 <= columns[j] < (levels + 1) * STATISTICS:
            raise ValueError("a column is out of range")
        band = columns[j] // STATISTICS
        wanted[band] |= 1 << columns[j] % STATISTICS
        depth = max(depth, min(band + 1, levels))

    # Each level's approximation begins up to `length` before its signal.
    cdef Py_ssize_t room = n + 2 * (length + UNROLL), before = levels * length
    cdef Py_ssize_t cells = (levels + 1) * STATISTICS
    storage = scratch((cells + before + room + room // 2) * sizeof(vec))
    cdef vec* table = <vec*>aligned(storage)
    cdef vec* signal = table + cells + before
    cdef Bank bank = Bank(&taps[0, 0], &taps[1, 0], length, periodic, signal, signal + room)
    cdef vec norm
    cdef const vec* upcoming
    cdef Py_ssize_t lanes
    with nogil:
        for first from 0 <= first < count by LANES:
            lanes = min(<Py_ssize_t>LANES, count - first)
            norm = gather(&windows[first, 0], lanes, n, signal)
            for lane in range(lanes):
                if not (<real*>&norm)[lane] <= MAX_NORM:
                    with gil:
                        return first + lane
            upcoming = <const vec*>(&windows[first, 0] + lanes * n)
            describe_bands(bank, n, norm, wanted, depth, levels, upcoming, table)
            for lane in range(lanes):
                for j in range(columns.shape[0]):
                    out[first + lane, j] = (<real*>(table + columns[j]))[lane]
    return -1
