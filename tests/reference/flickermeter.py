"""The flickermeter of one phase, with SciPy's filters."""

import numpy as np
from scipy.signal import lfilter, sosfilt


def smoothed(values, rate, start=0.0):
    return lfilter([rate], [1, rate - 1], values, zi=[(1 - rate) * start])[0]


def follow(x, level, sections, rates, step, steps):
    """`x` has a peak of 1 per unit. A value that lacks a sample is NaN, and the filters start again in it."""
    count = len(x) // (step * steps)
    squares = 2 * np.mean(x[: count * step * steps].reshape(count, steps, step) ** 2, axis=2)
    missing, found = np.isnan(squares).any(axis=1), []
    for part in filter(len, np.split(squares, np.flatnonzero(missing))):
        part = np.where(np.isnan(part).any(axis=1, keepdims=True), level, part).ravel()
        levels = smoothed(part, rates["level"], level)
        fade = np.minimum(rates["fade"] * np.arange(1, len(part) + 1), 1)
        swing = (part / np.maximum(levels, 1e-4) - 1) * fade**2 * (3 - 2 * fade)
        weighted = sosfilt(np.insert(sections, 3, 1, axis=1), swing)
        found.append(smoothed(weighted**2, rates["sensation"])[steps - 1 :: steps])
        level = levels[-1]
    return np.where(missing, np.nan, np.concatenate(found))
