"""The modified Fisher kernel: the points of the ambiguity plane that best tell classes apart."""

import math
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from pqdcore.features.ambiguity import Floats, ambiguity_plane

_MAX_CANDIDATES = 1 << 16  # On one channel's plane. A longer window offers only its first lags,
_FEWEST_LAGS = 17  # but at least half a cycle of them.
_BLOCK_VALUES = 1 << 20
_SAMPLE_VALUES = 1 << 23  # Kept for measuring correlations,
_FEWEST_SAMPLES = 64  # unless that is too few windows to tell.
_ROUNDING_NOISE = 1e-12  # Of the plane's peak.


def choose_points(
    windows: Floats, classes: NDArray[np.intp], count: int, max_correlation: float, workers: int
) -> tuple[NDArray[np.intp], Floats]:
    """Up to `count` rows of (channel, lag, doppler) for windows (n, channels, N), and their Fisher ratios.

    Pairs of classes take turns, the hardest first, since one pooled ratio would spend every point on the
    easiest. Each takes its best point among those not yet taken, nor correlated with one that is.
    """
    half = windows.shape[2] // 2 + 1
    shape = (windows.shape[1], min(half, max(_FEWEST_LAGS, _MAX_CANDIDATES // half)), half)
    moments = np.array([_moments(windows[classes == k], shape, workers) for k in range(classes.max() + 1)])
    means, variances = moments[:, 0], moments[:, 1]
    peaks = means.reshape(len(means), shape[0], -1).max(axis=(0, 2))
    noise = np.repeat((_ROUNDING_NOISE * peaks) ** 2, shape[1] * half) + np.finfo(float).tiny

    def ratios(pair: tuple[int, int]) -> Floats:
        i, j = pair
        return (means[i] - means[j]) ** 2 / (variances[i] + variances[j] + noise)

    pairs = sorted(combinations(range(len(means)), 2), key=lambda pair: ratios(pair).max())
    sample = _unit_columns(windows, classes, shape, workers)
    free = np.ones(means.shape[1], bool)
    taken: dict[int, float] = {}
    while len(taken) < count and free.any():
        offers = np.where(free, ratios(pairs[len(taken) % len(pairs)]), -1)
        best = int(offers.argmax())
        taken[best], free[best] = offers[best], False
        if max_correlation < 1:
            free &= abs(sample[:, best] @ sample) <= max_correlation
    return np.column_stack(np.unravel_index(list(taken), shape)), np.array(list(taken.values()))


def _magnitudes(windows: Floats, shape: tuple[int, int, int], workers: int) -> Floats:
    return np.abs(ambiguity_plane(windows, workers, lags=shape[1])).reshape(len(windows), -1)


def _blocks(windows: Floats, shape: tuple[int, int, int]) -> list[Floats]:
    return np.split(windows, range(0, len(windows), max(1, _BLOCK_VALUES // math.prod(shape)))[1:])


def _moments(windows: Floats, shape: tuple[int, int, int], workers: int) -> tuple[Floats, Floats]:
    """The mean and variance of |A|, summed about the first window's so that the squares do not cancel."""
    origin = _magnitudes(windows[:1], shape, 1)[0]
    sums, squares = np.zeros((2, len(origin)))
    for block in _blocks(windows, shape):
        offsets = _magnitudes(block, shape, workers) - origin
        sums += offsets.sum(axis=0)
        squares += np.einsum("ij,ij->j", offsets, offsets)
    mean = sums / len(windows)
    return origin + mean, np.maximum(squares / len(windows) - mean**2, 0)


def _unit_columns(
    windows: Floats, classes: NDArray[np.intp], shape: tuple[int, int, int], workers: int
) -> Floats:
    """|A| of windows from across the classes, scaled so that products of columns are correlations."""
    size = min(len(windows), max(_FEWEST_SAMPLES, _SAMPLE_VALUES // math.prod(shape)))
    rows = np.argsort(classes, kind="stable")[np.arange(size) * len(windows) // size]
    sample = np.vstack([_magnitudes(block, shape, workers) for block in _blocks(windows[rows], shape)])
    sample -= sample.mean(axis=0)
    sample /= np.sqrt(np.einsum("ij,ij->j", sample, sample)) + np.finfo(float).tiny
    return sample
