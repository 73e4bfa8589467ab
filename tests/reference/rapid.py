"""Rapid voltage changes, in NumPy."""

import numpy as np


def follow(times, rms, size, limits):
    """`rms` is (half cycles, phases). A change is its start and end, and its greatest and lasting sizes."""
    found, before, opened = [], None, None
    for k in range(size - 1, len(rms)):
        window = rms[k + 1 - size : k + 1]
        mean = window.mean(axis=0)
        band = limits["rapid_change"] - (0 if opened is None else limits["rapid_hysteresis"])
        steady = abs(window - mean).max() <= band
        if np.isnan(window).any():
            before = opened = None
        elif opened is None:
            opened = k if before is not None and not steady else None
            before = mean if steady else before
        elif steady and k >= opened + size:
            seen = rms[opened + 1 - size : k + 1]
            if limits["sag"] <= seen.min() and seen.max() <= limits["swell"]:
                greatest = abs(rms[opened : k + 1] - before).max(axis=0)
                found.append((times[opened], times[k + 1 - size], greatest, mean - before))
            before, opened = mean, None
    return found
