"""The wavelet filter bank fused with each band's statistics.

The lanes run along time, so one window's work stays in the L1 cache and a lone window is as fast as many.
"""

from libc.math cimport sqrt

from pqdcore._kernels.memory cimport aligned, scratch
from pqdcore._kernels.simd cimport (
    LANES64, f64v, if_less64, load64, log64_finish, log64_reduce, max64, min64, prefetch, splat64,
)
from pqdcore._kernels.tile cimport round_up


cdef enum:
    MEAN, STD, RMS, KURTOSIS, ENTROPY, SKEWNESS, RANGE, STATISTICS


cdef enum:
    UNROLL = 4  # Independent sums, to hide the latency of a multiply-add.
    STRIP = UNROLL * LANES64


cdef double MAX_NORM = 1e50  # Fourth powers overflow not far above this,
cdef double MIN_STD = 1e-70  # and underflow below this.
cdef double ROUNDING_NOISE = 1e-12  # Of the window's norm.
cdef double[8] LANE_NUMBERS = [0, 1, 2, 3, 4, 5, 6, 7]


cdef struct Bank:
    const double* low
    const double* high
    Py_ssize_t taps
    Py_ssize_t lead  # Samples that the first output needs from before the signal's start.
    bint periodic
    # Buffers, each with room to run a STRIP past its end.
    double* even
    double* odd
    double* approximation
    double* detail


cdef inline double total(f64v x) noexcept nogil:
    cdef double result = (<double*>&x)[0]
    cdef int lane
    for lane in range(1, LANES64):
        result += (<double*>&x)[lane]
    return result


cdef inline double greatest(f64v x) noexcept nogil:
    cdef double result = (<double*>&x)[0]
    cdef int lane
    for lane in range(1, LANES64):
        result = max(result, (<double*>&x)[lane])
    return result


cdef inline f64v head(const double* values, Py_ssize_t count, double fill) noexcept nogil:
    """The first `count` values, then `fill` in the other lanes."""
    return if_less64(load64(LANE_NUMBERS), splat64(count), load64(values), splat64(fill))


cdef inline double norm(const double* x, Py_ssize_t n) noexcept nogil:
    cdef f64v sums[UNROLL]
    cdef f64v values
    cdef double rest = 0
    cdef Py_ssize_t i, u, whole = n - n % STRIP
    for u in range(UNROLL):
        sums[u] = splat64(0)
    for i from 0 <= i < whole by STRIP:
        for u in range(UNROLL):
            values = load64(x + i + u * LANES64)
            sums[u] += values * values
    for i in range(whole, n):
        rest += x[i] * x[i]
    return sqrt(total(sums[0] + sums[1] + sums[2] + sums[3]) + rest)


cdef inline double extended(const double* x, Py_ssize_t n, Py_ssize_t i, bint periodic) noexcept nogil:
    """x[i] for any i. Periodization first repeats the last sample of an odd length."""
    cdef Py_ssize_t period = n + (n & 1) if periodic else 2 * n
    while i < 0:
        i += period
    while i >= period:
        i -= period
    if i < n:
        return x[i]
    return x[n - 1 if periodic else period - 1 - i]


cdef void deinterleave(const Bank* bank, const double* x, Py_ssize_t n, Py_ssize_t pairs) noexcept nogil:
    """Deal the extended signal into even and odd samples, so that the filters read with unit stride."""
    cdef Py_ssize_t lead = bank.lead
    cdef Py_ssize_t first = (lead + 1) // 2, end = max(first, (n + lead) // 2)
    cdef double* even = bank.even
    cdef double* odd = bank.odd
    cdef Py_ssize_t i
    for i in range(first):
        even[i] = extended(x, n, 2 * i - lead, bank.periodic)
        odd[i] = extended(x, n, 2 * i + 1 - lead, bank.periodic)
    for i in range(end, pairs):
        even[i] = extended(x, n, 2 * i - lead, bank.periodic)
        odd[i] = extended(x, n, 2 * i + 1 - lead, bank.periodic)
    for i in range(first, end):
        even[i], odd[i] = x[2 * i - lead], x[2 * i + 1 - lead]


cdef inline void add_tap(
    const double* samples, double low, double high, f64v* approximation, f64v* detail
) noexcept nogil:
    cdef f64v values
    cdef int u
    for u in range(UNROLL):
        values = load64(samples + u * LANES64)
        approximation[u] += low * values
        detail[u] += high * values


cdef inline void both_filters(const Bank* bank, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t half = bank.taps // 2, last = bank.taps - 1
    cdef f64v approximation[UNROLL]
    cdef f64v detail[UNROLL]
    cdef Py_ssize_t k, j, u
    cdef Bank b = bank[0]  # A copy, which the stores below cannot alias.
    for k from 0 <= k < count by STRIP:
        for u in range(UNROLL):
            approximation[u] = splat64(0)
            detail[u] = splat64(0)
        for j in range(half):
            add_tap(b.even + k + j, b.low[last - 2 * j], b.high[last - 2 * j], approximation, detail)
            add_tap(b.odd + k + j, b.low[last - 2 * j - 1], b.high[last - 2 * j - 1], approximation, detail)
        for u in range(UNROLL):
            (<f64v*>(b.approximation + k))[u] = approximation[u]
            (<f64v*>(b.detail + k))[u] = detail[u]


cdef void one_filter(const Bank* bank, const double* taps, Py_ssize_t count, double* out) noexcept nogil:
    """Half of both_filters, summed in the same order, so that a subset equals the full table to the bit."""
    cdef Py_ssize_t half = bank.taps // 2, last = bank.taps - 1
    cdef const double* even = bank.even
    cdef const double* odd = bank.odd
    cdef f64v sums[UNROLL]
    cdef Py_ssize_t k, j, u
    for k from 0 <= k < count by STRIP:
        for u in range(UNROLL):
            sums[u] = splat64(0)
        for j in range(half):
            for u in range(UNROLL):
                sums[u] += taps[last - 2 * j] * load64(even + k + j + u * LANES64)
                sums[u] += taps[last - 2 * j - 1] * load64(odd + k + j + u * LANES64)
        for u in range(UNROLL):
            (<f64v*>(out + k))[u] = sums[u]


cdef Py_ssize_t split(const Bank* bank, const double* x, Py_ssize_t n, bint low, bint high) noexcept nogil:
    """One level: filter and halve x into the approximation (`low`), the detail or both. Gives the length."""
    cdef Py_ssize_t count = (n + 1) // 2 if bank.periodic else (n + bank.taps - 1) // 2
    deinterleave(bank, x, n, count + bank.taps // 2 - 1)
    if low and high:
        both_filters(bank, count)
    elif low:
        one_filter(bank, bank.low, count, bank.approximation)
    else:
        one_filter(bank, bank.high, count, bank.detail)
    return count


cdef struct Entropy:
    f64v sums
    # The latest register of energies, with its logarithms half done.
    f64v energy
    f64v reduced
    f64v exponent


cdef inline void add_entropy(Entropy* state, f64v c) noexcept nogil:
    """Begin on `c`, and finish the register before it."""
    cdef f64v exponent, energy = c * c
    cdef f64v reduced = log64_reduce(energy, &exponent)
    state.sums -= state.energy * log64_finish(state.reduced, state.exponent)
    state.energy, state.reduced, state.exponent = energy, reduced, exponent


cdef inline double entropy(const double* c, Py_ssize_t n, const double* upcoming) noexcept nogil:
    """The slowest loop and the lightest on memory, so it also fetches n samples of the next window."""
    cdef Py_ssize_t i, whole = n - n % LANES64
    cdef Entropy state = Entropy(splat64(0), splat64(0), splat64(0), splat64(0))
    for i from 0 <= i < whole by LANES64:
        prefetch(upcoming + i)
        add_entropy(&state, load64(c + i))
    if whole < n:
        add_entropy(&state, head(c + whole, n - whole, 0))
    return total(state.sums - state.energy * log64_finish(state.reduced, state.exponent))


cdef inline void mean_and_range(const double* c, Py_ssize_t n, double* out) noexcept nogil:
    cdef Py_ssize_t i, whole = n - n % (2 * LANES64)
    cdef f64v a, b, sums = splat64(0), lowest = splat64(c[0]), highest = lowest
    for i from 0 <= i < whole by 2 * LANES64:
        a = load64(c + i)
        b = load64(c + i + LANES64)
        sums += a + b
        lowest = min64(lowest, min64(a, b))
        highest = max64(highest, max64(a, b))
    for i from whole <= i < n by LANES64:
        sums += head(c + i, n - i, 0)
        a = head(c + i, n - i, c[0])
        lowest = min64(lowest, a)
        highest = max64(highest, a)
    out[<int>MEAN] = total(sums) / n
    out[<int>RANGE] = greatest(highest) + greatest(-lowest)


cdef inline void add_powers(f64v a, f64v b, f64v* sums) noexcept nogil:
    """Add the second, third and fourth powers of two registers."""
    cdef f64v a2 = a * a, b2 = b * b
    sums[0] += a2 + b2
    sums[1] += a2 * a + b2 * b
    sums[2] += a2 * a2 + b2 * b2


cdef inline void moments(const double* c, Py_ssize_t n, double noise, double* out) noexcept nogil:
    """Taken about the mean in a second pass: raw powers would cancel in a nearly constant band."""
    cdef double mean = out[<int>MEAN]
    cdef Py_ssize_t i, whole = n - n % (2 * LANES64)
    cdef f64v powers[3]
    for i in range(3):
        powers[i] = splat64(0)
    for i from 0 <= i < whole by 2 * LANES64:
        add_powers(load64(c + i) - mean, load64(c + i + LANES64) - mean, powers)
    add_powers(
        head(c + whole, n - whole, mean) - mean,
        head(c + whole + LANES64, n - whole - LANES64, mean) - mean,
        powers,
    )
    cdef double second = total(powers[0]), third = total(powers[1]), fourth = total(powers[2])
    cdef double variance = second / max(n - 1, 1), std = sqrt(variance)
    out[<int>STD] = std
    out[<int>RMS] = sqrt(second / n + mean * mean)
    out[<int>KURTOSIS] = fourth / (n * variance * variance) if std > noise else 0
    out[<int>SKEWNESS] = third / (n * variance * std) if std > noise else 0


cdef void describe(
    const double* c, Py_ssize_t n, int wanted, double noise, const double* upcoming, double* out
) noexcept nogil:
    """At least those statistics of a band whose bits are set in `wanted`."""
    if wanted & ~(1 << ENTROPY):
        mean_and_range(c, n, out)
    if wanted & (1 << ENTROPY):
        out[<int>ENTROPY] = entropy(c, n, upcoming)
    if wanted & (1 << STD | 1 << RMS | 1 << KURTOSIS | 1 << SKEWNESS):
        moments(c, n, noise, out)


cdef bint describe_window(
    const Bank* bank, const double* x, Py_ssize_t n, const int* wanted, Py_ssize_t depth, Py_ssize_t levels,
    const double* upcoming, double* table,
) noexcept nogil:
    """Fill the (levels + 1, STATISTICS) table down to level `depth`. False if the samples are unusable."""
    cdef double size = norm(x, n), noise = ROUNDING_NOISE * size + MIN_STD
    cdef Py_ssize_t level
    if not size <= MAX_NORM:
        return False
    for level in range(depth):
        n = split(bank, x, n, level + 1 < depth or wanted[levels] != 0, wanted[level] != 0)
        x = bank.approximation
        describe(bank.detail, n, wanted[level], noise, upcoming, table + level * STATISTICS)
        upcoming += n
    describe(x, n, wanted[levels], noise, upcoming, table + levels * STATISTICS)
    return True


def band_statistics(
    const double[:, ::1] windows, const double[:, ::1] taps, Py_ssize_t levels, bint periodic,
    const Py_ssize_t[::1] columns, double[:, ::1] out,
):
    """Fill `out` with the chosen columns of each window's statistics, computing only what they need.

    `taps` holds the low-pass and high-pass decomposition filters. Gives the first window with NaN, infinite
    or overflowing samples, or -1.
    """
    cdef Py_ssize_t count = windows.shape[0], n = windows.shape[1], length = taps.shape[1]
    if n < 1 or not 1 <= levels <= 64 or taps.shape[0] != 2 or length < 2 or length % 2:
        raise ValueError("the windows, levels or taps are out of range")
    if out.shape[0] != count or out.shape[1] != columns.shape[0]:
        raise ValueError("out does not fit the windows and columns")

    cdef int[65] wanted
    cdef double[65 * STATISTICS] table
    cdef Py_ssize_t i, j, band, depth = 0
    for band in range(levels + 1):
        wanted[band] = 0
    for j in range(columns.shape[0]):
        if not 0 <= columns[j] < (levels + 1) * STATISTICS:
            raise ValueError("a column is out of range")
        band = columns[j] // STATISTICS
        wanted[band] |= 1 << columns[j] % STATISTICS
        depth = max(depth, min(band + 1, levels))

    cdef Py_ssize_t room = round_up(n // 2 + 2 * length, STRIP) + STRIP
    storage = scratch(4 * room * sizeof(double))
    cdef double* base = <double*>aligned(storage)
    cdef Py_ssize_t lead = length // 2 - 1 if periodic else length - 2
    cdef Py_ssize_t shift = -((lead + 1) // 2) & (LANES64 - 1)  # Aligns the stores of deinterleave.
    cdef Bank bank = Bank(
        &taps[0, 0], &taps[1, 0], length, lead, periodic,
        base + shift, base + room + shift, base + 2 * room, base + 3 * room,
    )
    cdef Py_ssize_t refused = -1
    with nogil:
        for i in range(count):
            if not describe_window(
                &bank, &windows[i, 0], n, wanted, depth, levels, &windows[min(i + 1, count - 1), 0], table
            ):
                refused = i
                break
            for j in range(columns.shape[0]):
                out[i, j] = table[columns[j]]
    return refused
