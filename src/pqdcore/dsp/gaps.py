"""Missing samples: where they lie, and bridging the briefest."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

BRIDGED = 1 / 32  # of a cycle; across more, the harmonics that a bridge leaves out could pass for a spike


def runs(values: NDArray[np.generic]) -> list[tuple[int, int]]:
    """The start and stop of each stretch of equal values."""
    return list(pairwise([0, *(np.flatnonzero(values[1:] != values[:-1]) + 1).tolist(), len(values)]))


def longest_bridge(samples_per_cycle: float) -> int:
    return max(int(BRIDGED * samples_per_cycle), samples_per_cycle > 7)


def bridged(samples: NDArray[np.float64], samples_per_cycle: float) -> NDArray[np.float64]:
    """A copy in which each brief run of NaN is the arc of the fundamental that joins its neighbours."""
    out, turn = samples.copy(), 2 * np.pi / samples_per_cycle
    for row in out:
        present = np.isfinite(row)
        known, missing = np.flatnonzero(present), np.flatnonzero(~present)
        following = np.searchsorted(known, missing)
        inside = (following > 0) & (following < len(known))
        missing, before, after = missing[inside], known[following[inside] - 1], known[following[inside]]
        brief = after - before - 1 <= longest_bridge(samples_per_cycle)
        missing, before, after = missing[brief], before[brief], after[brief]
        arc = row[before] * np.sin(turn * (after - missing)) + row[after] * np.sin(turn * (missing - before))
        row[missing] = arc / np.sin(turn * (after - before))
    return out
