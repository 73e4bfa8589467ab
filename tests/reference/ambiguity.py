"""The ambiguity plane, straight from its equations."""

import numpy as np


def autocorrelation(x):
    n = x.shape[-1]
    return x[..., None, :] * x[..., (np.arange(n // 2 + 1)[:, None] + np.arange(n)) % n]


def plane(x):
    n = x.shape[-1]
    return autocorrelation(x) @ np.exp(-2j * np.pi / n * (np.outer(np.arange(n), np.arange(n // 2 + 1)) % n))


def points(x, chosen):
    return plane(x)[..., chosen[:, 0], chosen[:, 1]]
