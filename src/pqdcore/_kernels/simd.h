/* One SIMD register of doubles (f64v) or floats (f32v), and the few operations that C's operators lack.
 * Compilers without GNU vector types (MSVC; clang-cl has them) get registers of one lane.
 * Define PQD_ONE_LANE to try those with any compiler. */
#ifndef PQD_SIMD_H
#define PQD_SIMD_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#if (defined(__GNUC__) || defined(__clang__)) && !defined(PQD_ONE_LANE)

#if defined(__AVX512F__)
#define PQD_BYTES 64
#define PQD_X86(op) _mm512_##op
#elif defined(__AVX2__)
#define PQD_BYTES 32
#define PQD_X86(op) _mm256_##op
#elif defined(__SSE2__)
#define PQD_BYTES 16
#define PQD_X86(op) _mm_##op
#else
#define PQD_BYTES 16
#endif

#ifdef PQD_X86
#include <immintrin.h>
#endif

/* Aligned like one lane, so that a register may be read at any position in an array. */
#define PQD_VECTOR(lane) __attribute__((vector_size(PQD_BYTES), aligned(sizeof(lane)), may_alias))
#define PQD_MASK(comparison) (comparison)
#define PQD_UNROLL _Pragma("GCC unroll 16")
#define pqd_prefetch(address) __builtin_prefetch(address, 0, 2)

#else
#define PQD_VECTOR(lane)
#define PQD_MASK(comparison) (-(comparison))
#define PQD_UNROLL
#define pqd_prefetch(address) ((void)0)
#endif

#define PQD_DEFINE(bits, lane)                                                                          \
    typedef lane f##bits##v PQD_VECTOR(lane);                                                           \
    typedef uint##bits##_t u##bits##v PQD_VECTOR(lane);                                                 \
    enum { PQD_LANES##bits = sizeof(f##bits##v) / sizeof(lane) };                                       \
    static inline f##bits##v pqd_splat##bits(lane x) { f##bits##v zero = {0}; return x - zero; }        \
    static inline u##bits##v pqd_bits##bits(f##bits##v x) {                                             \
        u##bits##v u; memcpy(&u, &x, sizeof u); return u;                                               \
    }                                                                                                   \
    static inline f##bits##v pqd_real##bits(u##bits##v u) {                                             \
        f##bits##v x; memcpy(&x, &u, sizeof x); return x;                                               \
    }                                                                                                   \
    static inline f##bits##v pqd_if_less##bits(f##bits##v a, f##bits##v b, f##bits##v yes,              \
                                               f##bits##v no) {                                         \
        u##bits##v mask = (u##bits##v)PQD_MASK(a < b);                                                  \
        return pqd_real##bits((mask & pqd_bits##bits(yes)) | (~mask & pqd_bits##bits(no)));             \
    }

PQD_DEFINE(64, double)
PQD_DEFINE(32, float)

/* Each gives its second argument where either is NaN. */
#ifdef PQD_X86
#define pqd_min64 PQD_X86(min_pd)
#define pqd_max64 PQD_X86(max_pd)
#define pqd_min32 PQD_X86(min_ps)
#define pqd_max32 PQD_X86(max_ps)
#else
static inline f64v pqd_min64(f64v a, f64v b) { return pqd_if_less64(a, b, a, b); }
static inline f64v pqd_max64(f64v a, f64v b) { return pqd_if_less64(b, a, a, b); }
static inline f32v pqd_min32(f32v a, f32v b) { return pqd_if_less32(a, b, a, b); }
static inline f32v pqd_max32(f32v a, f32v b) { return pqd_if_less32(b, a, a, b); }
#endif

#define PQD_ROOT(bits, lane, sqrt)                                                                      \
    static inline f##bits##v pqd_root##bits(f##bits##v x) {                                             \
        lane lanes[PQD_LANES##bits];                                                                    \
        memcpy(lanes, &x, sizeof x);                                                                    \
        for (int i = 0; i < PQD_LANES##bits; i++) lanes[i] = sqrt(lanes[i]);                            \
        memcpy(&x, lanes, sizeof x);                                                                    \
        return x;                                                                                       \
    }

PQD_ROOT(64, double, sqrt)
PQD_ROOT(32, float, sqrtf)

/* The sum or the greatest of the lanes. The register is folded in half again and again, so that few steps
 * wait for each other. Once the loops are unrolled, each swap is one shuffle. */
#define PQD_FOLD(name, bits, lane, join)                                                                \
    static inline lane pqd_lane_##name##bits(f##bits##v x) {                                            \
        lane lanes[PQD_LANES##bits], swapped[PQD_LANES##bits];                                          \
        f##bits##v other;                                                                               \
        PQD_UNROLL for (int half = PQD_LANES##bits / 2; half; half /= 2) {                              \
            memcpy(lanes, &x, sizeof x);                                                                \
            PQD_UNROLL for (int i = 0; i < PQD_LANES##bits; i++) swapped[i] = lanes[i ^ half];          \
            memcpy(&other, swapped, sizeof x);                                                          \
            x = join(other, x);                                                                         \
        }                                                                                               \
        memcpy(lanes, &x, sizeof x);                                                                    \
        return lanes[0];                                                                                \
    }
#define PQD_ADD(a, b) ((a) + (b))

PQD_FOLD(sum, 64, double, PQD_ADD)
PQD_FOLD(sum, 32, float, PQD_ADD)
PQD_FOLD(max, 64, double, pqd_max64)
PQD_FOLD(max, 32, float, pqd_max32)

/* 0, 1, 2 and so on, along the lanes. */
static inline f64v pqd_lane_numbers64(void) {
    static const double numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
    return *(const f64v *)numbers;
}

/* Transpose a square of registers. Zipping its halves together once for each bit of an index does that. */
#if defined(PQD_BYTES) && (defined(__clang__) || __GNUC__ >= 12)
#define PQD_ZIP2(i, n) i, i + n
#define PQD_ZIP4(i, n) PQD_ZIP2(i, n), PQD_ZIP2(i + 1, n)
#define PQD_ZIP8(i, n) PQD_ZIP4(i, n), PQD_ZIP4(i + 2, n)
#define PQD_ZIP16(i, n) PQD_ZIP8(i, n), PQD_ZIP8(i + 4, n)
#define PQD_TRANSPOSE(bits, n)                                                                          \
    static inline void pqd_transpose##bits(f##bits##v *rows) {                                          \
        _Pragma("GCC unroll 4") for (int bit = 1; bit < n; bit *= 2) {                                  \
            f##bits##v was[n];                                                                          \
            _Pragma("GCC unroll 16") for (int i = 0; i < n; i++) was[i] = rows[i];                      \
            _Pragma("GCC unroll 8") for (int i = 0; i < n / 2; i++) {                                   \
                rows[2 * i] = __builtin_shufflevector(was[i], was[i + n / 2], PQD_ZIP##n(0, n));        \
                rows[2 * i + 1] = __builtin_shufflevector(was[i], was[i + n / 2], PQD_ZIP##n(n / 2, n)); \
            }                                                                                           \
        }                                                                                               \
    }
#if PQD_BYTES == 64
PQD_TRANSPOSE(64, 8) PQD_TRANSPOSE(32, 16)
#elif PQD_BYTES == 32
PQD_TRANSPOSE(64, 4) PQD_TRANSPOSE(32, 8)
#else
PQD_TRANSPOSE(64, 2) PQD_TRANSPOSE(32, 4)
#endif
#else
#define PQD_TRANSPOSE(bits, lane)                                                                       \
    static inline void pqd_transpose##bits(f##bits##v *rows) {                                          \
        lane was[PQD_LANES##bits][PQD_LANES##bits];                                                     \
        memcpy(was, rows, sizeof was);                                                                  \
        for (int i = 0; i < PQD_LANES##bits; i++)                                                       \
            for (int j = 0; j < PQD_LANES##bits; j++) ((lane *)(rows + i))[j] = was[j][i];              \
    }
PQD_TRANSPOSE(64, double) PQD_TRANSPOSE(32, float)
#endif

/* The sum of the lanes of each of eight registers. GCC's own choice of shuffles takes three times as long. */
static inline void pqd_totals32(const f32v *registers, float *out) {
    const float *lanes = (const float *)registers;
#if defined(PQD_X86) && PQD_BYTES >= 32
    __m256 v[8];
    for (int i = 0; i < 8; i++) {
        v[i] = _mm256_loadu_ps(lanes + i * PQD_LANES32);
        if (PQD_LANES32 == 16) v[i] += _mm256_loadu_ps(lanes + i * PQD_LANES32 + 8);
    }
    for (int i = 0; i < 4; i++)
        v[i] = _mm256_unpacklo_ps(v[2 * i], v[2 * i + 1]) + _mm256_unpackhi_ps(v[2 * i], v[2 * i + 1]);
    for (int i = 0; i < 2; i++)
        v[i] = _mm256_shuffle_ps(v[2 * i], v[2 * i + 1], 0x44) + _mm256_shuffle_ps(v[2 * i], v[2 * i + 1], 0xEE);
    _mm256_storeu_ps(out, _mm256_permute2f128_ps(v[0], v[1], 0x20) + _mm256_permute2f128_ps(v[0], v[1], 0x31));
#else
    for (int i = 0; i < 8; i++) {
        out[i] = lanes[i * PQD_LANES32];
        for (int j = 1; j < PQD_LANES32; j++) out[i] += lanes[i * PQD_LANES32 + j];
    }
#endif
}

/* Keep a value in a register. GCC would read it from memory again for each use, and a product that is held
 * is never fused with a sum. */
#ifdef PQD_X86
#define PQD_REGISTER "+v"
#elif defined(PQD_BYTES) && defined(__aarch64__)
#define PQD_REGISTER "+w"
#endif
#ifdef PQD_REGISTER
static inline f64v pqd_hold64(f64v x) { __asm__("" : PQD_REGISTER(x)); return x; }
static inline f32v pqd_hold32(f32v x) { __asm__("" : PQD_REGISTER(x)); return x; }
#else
#define pqd_hold64(x) (x)
#define pqd_hold32(x) (x)
#endif

#endif
