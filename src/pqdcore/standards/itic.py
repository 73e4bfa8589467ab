"""The ITIC curve: the voltages that electronic equipment should ride through, and for how long."""

import math

import numpy as np

# Each step is a pair: up to this many seconds, the limit is this level per unit.
LOWER = ((0.02, 0.0), (0.5, 0.7), (10.0, 0.8), (math.inf, 0.9))
UPPER = ((0.5, 1.2), (math.inf, 1.1))
# The upper limit begins with a slope through these seconds and levels.
IMPULSES = ((0.001, 2.0), (0.003, 1.4))


def limits(duration: float) -> tuple[float, float]:
    """The lowest and the highest RMS inside the curve, for an event of that many seconds."""
    # Without the rounding, one cycle of a supply at 49.99 Hz would count as longer than 20 ms.
    seconds = float(f"{duration:.2g}") if duration < 0.1 else round(duration, 2)
    low, high = (next(level for until, level in side if seconds <= until) for side in (LOWER, UPPER))
    if 0 < seconds <= IMPULSES[-1][0]:
        times, levels = zip(*IMPULSES, strict=True)
        high = float(np.interp(math.log(seconds), np.log(times), levels))
    return low, high


def inside(magnitude: float, duration: float) -> bool:
    low, high = limits(duration)
    return low <= magnitude <= high
