"""Sums over stretches of a sampled wave, in NumPy."""

from itertools import pairwise

import numpy as np


def correlate(x, taps, start, hop, count):
    return x[:, start + hop * np.arange(count)[:, None] + np.arange(taps.shape[1])] @ taps.T


def mean_squares(x, edges):
    """The mean between edges of the straight lines that join the squared samples."""
    samples = np.arange(x.shape[1])

    def mean(row, a, b):
        knots = np.r_[a, samples[(a < samples) & (samples < b)], b]
        return np.trapezoid(np.interp(knots, samples, row**2), knots) / (b - a)

    return np.array([[mean(row, a, b) for a, b in pairwise(edges)] for row in x])


def resample(x, rows, starts, steps, table, length):
    whole, fraction = np.divmod(starts[:, None] + steps[:, None] * np.arange(length), 1)
    width = table.shape[1]
    near = x[rows[:, None, None], whole.astype(int)[..., None] + np.arange(width) - (width // 2 - 1)]
    return (near * table[(fraction * (len(table) - 1) + 0.5).astype(int)]).sum(axis=-1)


def sharpest_bends(x, edges, gap):
    bends = abs(np.roll(x, gap, axis=1) - 2 * x + np.roll(x, -gap, axis=1))
    return np.array([[bends[:, a:b].max(axis=1, initial=0) for a, b in pairwise(row)] for row in edges]).mT
