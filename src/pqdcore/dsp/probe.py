"""The probe by which the survey and the meter find the fundamental before its frequency is known."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray


@lru_cache(maxsize=8)
def probe_taps(cycle: int) -> NDArray[np.float64]:
    """(3, 2 * cycle): Hann-weighted taps for the fundamental's real and imaginary peak, and for the mean.

    The first two are blind to DC and to every harmonic.
    """
    angle = 2 * np.pi * np.arange(2 * cycle) / cycle
    return (
        np.stack([np.cos(angle), -np.sin(angle), np.full(2 * cycle, 0.5)]) * (1 - np.cos(angle / 2)) / cycle
    )
