"""wavelet_features beside PyWavelets and vectorised NumPy statistics."""

import numpy as np
import pytest
import pywt

from pqdcore.features.wavelet import wavelet_features
from reference.wavelet import statistics

pytestmark = pytest.mark.filterwarnings("ignore:Level value of 8 is too high")


def peer(windows, mode):
    bands = pywt.wavedec(windows, "db4", mode, level=8)[::-1]
    return np.stack([column for band in bands for column in statistics(band, noise=0)], axis=-1)


def noisy_sines(count):
    rng = np.random.default_rng(0)
    phase = 2 * np.pi * (np.arange(1280) / 128 + rng.random((count, 1)))
    return np.sin(phase) + rng.normal(0, 0.01, phase.shape)


@pytest.mark.parametrize("mode", ["periodization", "symmetric"])
def test_4500_windows(versus, mode):
    windows = noisy_sines(4500)
    versus(lambda: wavelet_features(windows, mode=mode), lambda: peer(windows, mode))


def test_100_calls_of_one_window(versus):
    windows = noisy_sines(100)
    versus(
        lambda: [wavelet_features(window) for window in windows],
        lambda: [peer(window, "periodization") for window in windows],
    )
