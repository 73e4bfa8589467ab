"""What several benchmarks compare with."""

import warnings

import numpy as np
import pywt

from reference.wavelet import statistics


def wavelet_features(windows, mode="periodization"):
    """Batched PyWavelets, and vectorised NumPy statistics."""
    with warnings.catch_warnings(action="ignore"):  # that eight levels are many
        bands = pywt.wavedec(windows, "db4", mode, level=8)[::-1]
    return np.stack([column for band in bands for column in statistics(band, noise=0)], axis=-1)


def noisy_sines(count):
    rng = np.random.default_rng(0)
    phase = 2 * np.pi * (np.arange(1280) / 128 + rng.random((count, 1)))
    return np.sin(phase) + rng.normal(0, 0.01, phase.shape)
