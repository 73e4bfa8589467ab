"""SIMD registers and their elementary functions, shared by the kernels.

Cython takes a register for a scalar, and the C compiler applies + - * / to every lane. So:
- declare each register variable, and make one from a scalar with `splat`;
- beside an f32v, cast scalars to float, as in `<float>0.1 * x`;
- compare with `if_less`, `minimum` and `maximum`, never with `<`.

The polynomials are Taylor series, shortened by Chebyshev economisation.
"""

from libc.stdint cimport uint32_t, uint64_t


cdef extern from "simd.h" nogil:
    ctypedef double f64v
    ctypedef float f32v
    ctypedef uint64_t u64v
    ctypedef uint32_t u32v

    enum:
        LANES64 "PQD_LANES64"
        LANES32 "PQD_LANES32"

    f64v splat64 "pqd_splat64"(double x)
    f32v splat32 "pqd_splat32"(float x)
    u64v bits64 "pqd_bits64"(f64v x)
    u32v bits32 "pqd_bits32"(f32v x)
    f64v real64 "pqd_real64"(u64v bits)
    f32v real32 "pqd_real32"(u32v bits)
    f64v if_less64 "pqd_if_less64"(f64v a, f64v b, f64v yes, f64v no)
    f32v if_less32 "pqd_if_less32"(f32v a, f32v b, f32v yes, f32v no)
    f64v min64 "pqd_min64"(f64v a, f64v b)
    f32v min32 "pqd_min32"(f32v a, f32v b)
    f64v max64 "pqd_max64"(f64v a, f64v b)
    f32v max32 "pqd_max32"(f32v a, f32v b)
    f64v root64 "pqd_root64"(f64v x)
    f32v root32 "pqd_root32"(f32v x)
    double lane_sum64 "pqd_lane_sum64"(f64v x)
    float lane_sum32 "pqd_lane_sum32"(f32v x)
    double lane_max64 "pqd_lane_max64"(f64v x)
    float lane_max32 "pqd_lane_max32"(f32v x)
    f64v lane_numbers64 "pqd_lane_numbers64"()
    void transpose64 "pqd_transpose64"(f64v* rows)
    void transpose32 "pqd_transpose32"(f32v* rows)
    void totals32 "pqd_totals32"(const f32v* registers, float* out)
    f64v hold64 "pqd_hold64"(f64v x)
    f32v hold32 "pqd_hold32"(f32v x)
    void prefetch "pqd_prefetch"(const void* address)


ctypedef fused vec:
    f32v
    f64v


cdef inline f64v load64(const double* values) noexcept nogil:
    return hold64((<const f64v*>values)[0])


cdef inline f32v load32(const float* values) noexcept nogil:
    return hold32((<const f32v*>values)[0])


cdef inline f64v size64(f64v x) noexcept nogil:
    """|x|, by clearing the sign's bit."""
    return real64(bits64(x) & 0x7FFFFFFFFFFFFFFFULL)


cdef inline vec spread(const vec* values, Py_ssize_t i) noexcept nogil:
    """Scalar i of an array, in every lane."""
    if vec is f32v:
        return splat32((<const float*>values)[i])
    else:
        return splat64((<const double*>values)[i])


cdef inline vec if_less(vec a, vec b, vec yes, vec no) noexcept nogil:
    if vec is f32v:
        return if_less32(a, b, yes, no)
    else:
        return if_less64(a, b, yes, no)


cdef inline vec minimum(vec a, vec b) noexcept nogil:
    if vec is f32v:
        return min32(a, b)
    else:
        return min64(a, b)


cdef inline vec maximum(vec a, vec b) noexcept nogil:
    if vec is f32v:
        return max32(a, b)
    else:
        return max64(a, b)


cdef inline f64v log64_reduce(f64v x, f64v* exponent) noexcept nogil:
    """The first half of ln x, for finite x >= 0. It is finite at 0, so that 0 ln 0 = 0."""
    # x = 2^e m with m in [1/sqrt 2, sqrt 2), and ln m = 2 atanh((m - 1) / (m + 1)).
    cdef u64v shifted = bits64(x) + 0x00095F619980C433ULL  # The bits of 1 less those of 1/sqrt 2.
    exponent[0] = real64((shifted >> 52) | 0x4330000000000000ULL) - 4503599627371519.0  # 2^52 + 1023
    cdef f64v m = real64((shifted & 0x000FFFFFFFFFFFFFULL) + 0x3FE6A09E667F3BCDULL)
    return (m - 1.0) / (m + 1.0)


cdef inline f64v log64_finish(f64v s, f64v exponent) noexcept nogil:
    """ln x to 1e-13. The halves are apart so that a loop can work while a division is under way."""
    cdef f64v z = s * s
    cdef f64v z2 = z * z
    cdef f64v series = (1.999999999999947 + 0.6666666667963781 * z) + z2 * (
        (0.39999994875889094 + 0.285721676640746 * z) + z2 * (0.2217419091834013 + 0.19608897761379132 * z)
    )
    return 0.6931471805599453 * exponent + s * series


cdef inline f32v log32_reduce(f32v x, f32v* exponent) noexcept nogil:
    """As log64_reduce, to float precision."""
    cdef u32v shifted = bits32(x) + 0x004AFB0DU
    exponent[0] = real32((shifted >> 23) | 0x4B000000U) - <float>8388735.0  # 2^23 + 127
    cdef f32v m = real32((shifted & 0x007FFFFFU) + 0x3F3504F3U)
    return (m - <float>1) / (m + <float>1)


cdef inline f32v log32_finish(f32v s, f32v exponent) noexcept nogil:
    cdef f32v z = s * s
    cdef f32v series = <float>2 + z * (<float>0.6666667 + z * (<float>0.4 + z * <float>0.2857143))
    return <float>0.6931472 * exponent + s * series


cdef inline f32v log32(f32v x) noexcept nogil:
    cdef f32v exponent, reduced = log32_reduce(x, &exponent)
    return log32_finish(reduced, exponent)


cdef inline f64v tanh64(f64v x) noexcept nogil:
    # tanh x = t / (t + 2) with t = exp(2x) - 1 = 2^n (exp(2r) - 1) + 2^n - 1, which stays exact near 0.
    x = min64(splat64(20), max64(splat64(-20), x))
    cdef f64v rounded = 2.8853900817779268 * x + 6755399441056767.0  # Leaves n + 1023 in the low bits.
    cdef f64v power = real64(bits64(rounded) << 52)
    cdef f64v r = x - 0.34657359027997264 * (rounded - 6755399441056767.0)
    cdef f64v r2 = r * r
    cdef f64v r4 = r2 * r2
    cdef f64v high = (0.001410930734925045 + 0.00028289390876371737 * r) + 5.142535843165546e-05 * r2
    cdef f64v middle = (0.26666666666622707 + 0.08888888916794317 * r) + r2 * (
        0.025396825459263094 + 0.00634918511211448 * r
    )
    cdef f64v low = (2.0 + 2.000000000000002 * r) + r2 * (1.3333333333333346 + 0.6666666666651702 * r)
    cdef f64v t = (power * r) * (low + r4 * (middle + r4 * high)) + (power - 1.0)
    return t / (t + 2.0)


cdef inline f32v tanh32(f32v x) noexcept nogil:
    """As tanh64, to float precision."""
    x = min32(splat32(10), max32(splat32(-10), x))
    cdef f32v rounded = <float>2.88539 * x + <float>12583039.0
    cdef f32v power = real32(bits32(rounded) << 23)
    cdef f32v r = x - <float>0.3465736 * (rounded - <float>12583039.0)
    cdef f32v r2 = r * r
    cdef f32v high = (<float>1.33332 + <float>0.6666616 * r) + r2 * (<float>0.2678128 + <float>0.08922311 * r)
    cdef f32v t = (power * r) * ((<float>2 + <float>2 * r) + r2 * high) + (power - <float>1)
    return t / (t + <float>2)


cdef inline vec tanh(vec x) noexcept nogil:
    if vec is f32v:
        return tanh32(x)
    else:
        return tanh64(x)
