"""Long stretches of healthy mains, in which nothing should be reported."""

import numpy as np
from numpy.typing import NDArray

from pqdcore.synth.draws import TAU, generator

HEALTHY_ORDERS = np.array([3, 5, 7, 11, 13])
LOAD_STEP_SECONDS = 5  # On average, a load switches this often.


def mains(seconds: float, fs: float, frequency: float = 50, seed: int = 0) -> NDArray[np.float64]:
    """(3, samples) with a nominal RMS of 1: load steps of up to 4 %, wander, 3 to 6 % THD and noise."""
    rng = generator(seed)
    t = np.arange(round(seconds * fs)) / fs

    def wander(longest_seconds: float) -> NDArray[np.float64]:
        """A slow swing between -1 and 1."""
        period_seconds = rng.uniform(longest_seconds / 4, longest_seconds)
        return np.asarray(np.sin(TAU * (t / period_seconds + rng.random())))

    switchings = np.sort(rng.uniform(0, seconds, rng.poisson(seconds / LOAD_STEP_SECONDS)))
    loads = rng.uniform(-0.02, 0.02, len(switchings) + 1)[switchings.searchsorted(t)]
    level = 1 + loads + 0.03 * wander(200) + 0.005 * wander(8)
    cycles = np.cumsum(frequency + 0.08 * wander(100)) / fs + rng.random()
    sizes = rng.uniform(0.2, 1, len(HEALTHY_ORDERS)) / HEALTHY_ORDERS
    sizes /= np.linalg.norm(sizes)
    thd = 0.045 + 0.015 * wander(100)
    shifts = rng.uniform(0, TAU, len(HEALTHY_ORDERS))
    out = rng.normal(0, 0.003, (3, len(t)))
    for phase, row in enumerate(out):
        angle = TAU * (cycles - phase / 3)
        distortion = sum(
            a * np.sin(n * angle + b) for n, a, b in zip(HEALTHY_ORDERS, sizes, shifts, strict=True)
        )
        row += np.sqrt(2) * level * (np.sin(angle) + thd * distortion)
    return out
