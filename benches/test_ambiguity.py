"""The ambiguity kernels beside a NumPy gather and rfft of the same 81 lags."""

import numpy as np

from pqdcore import ambiguity_plane, ambiguity_points

LATER = (np.arange(81)[:, None] + np.arange(160)) % 160
POINTS = np.random.default_rng(1).integers(81, size=(40, 2))
# The peer reuses its arrays. With new ones, page faults can make it several times slower.
PRODUCTS = np.empty((16, 81, 160))
PLANES = np.empty((16, 81, 81), complex)


def peer(windows):
    windows.take(LATER, axis=1, out=PRODUCTS, mode="clip")
    return np.fft.rfft(np.multiply(PRODUCTS, windows[:, None], out=PRODUCTS), out=PLANES)


def noise(count):
    return np.random.default_rng(0).normal(size=(count, 160))


def test_plane_of_16_windows(versus):
    windows = noise(16)
    versus(lambda: ambiguity_plane(windows), lambda: peer(windows), rounds=200)


def test_40_points_of_16_windows(versus):
    windows = noise(16)
    versus(lambda: ambiguity_points(windows, POINTS), lambda: peer(windows)[:, *POINTS.T], rounds=200)
