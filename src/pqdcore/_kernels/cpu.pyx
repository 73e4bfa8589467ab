"""The CPU probe. Built for the baseline alone, so it runs anywhere."""

cdef extern from "cpu.h":
    int pqd_level_count()


def runnable_levels():
    """The CPU levels that this machine can run, slowest first."""
    return ("baseline", "avx2", "avx512")[:pqd_level_count()]
