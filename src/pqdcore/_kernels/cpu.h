/* How many CPU levels this processor and its operating system can run: baseline, AVX2, AVX-512. */
#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))

#ifdef _MSC_VER
#include <immintrin.h>
#include <intrin.h>
static void pqd_cpuid(int leaf, unsigned r[4]) { __cpuidex((int *)r, leaf, 0); }
#else
#include <cpuid.h>
static void pqd_cpuid(int leaf, unsigned r[4]) { __cpuid_count(leaf, 0, r[0], r[1], r[2], r[3]); }
#endif

/* The register sets that the operating system saves on a context switch. */
static unsigned pqd_saved_registers(void) {
#if defined(__GNUC__) || defined(__clang__)
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
#else
    return (unsigned)_xgetbv(0);
#endif
}

static int pqd_has(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

static int pqd_level_count(void) {
    enum { EAX, EBX, ECX };
    const unsigned fma_osxsave_avx = 1u << 12 | 1u << 27 | 1u << 28;
    const unsigned bmi1_avx2_bmi2 = 1u << 3 | 1u << 5 | 1u << 8; /* MSVC's /arch:AVX2 emits BMI too */
    const unsigned avx512_f_dq_cd_bw_vl = 1u << 16 | 1u << 17 | 1u << 28 | 1u << 30 | 1u << 31;
    const unsigned ymm = 0x06, zmm = 0xe6;
    unsigned r[4], saved;

    pqd_cpuid(0, r);
    if (r[EAX] < 7) return 1;
    pqd_cpuid(1, r);
    if (!pqd_has(r[ECX], fma_osxsave_avx)) return 1;
    saved = pqd_saved_registers();
    pqd_cpuid(7, r);
    if (!pqd_has(saved, ymm) || !pqd_has(r[EBX], bmi1_avx2_bmi2)) return 1;
    return pqd_has(saved, zmm) && pqd_has(r[EBX], avx512_f_dq_cd_bw_vl) ? 3 : 2;
}

#else
static int pqd_level_count(void) { return 1; }
#endif
