"""wavelet_features beside PyWavelets and vectorised NumPy statistics."""

import numpy as np
import pytest

import peers
from pqdcore import wavelet_features


@pytest.mark.parametrize("mode", ["periodization", "symmetric"])
def test_wavelet_4500_windows(versus, mode):
    windows = peers.noisy_sines(4500)
    versus(lambda: wavelet_features(windows, mode=mode), lambda: peers.wavelet_features(windows, mode))


@pytest.mark.parametrize("mode", ["periodization", "symmetric"])
def test_wavelet_4500_windows_in_float32(versus, mode):
    windows = peers.noisy_sines(4500).astype(np.float32)

    def check(ours, theirs):
        assert ours.dtype == theirs.dtype == np.float32
        np.testing.assert_allclose(ours, peers.wavelet_features(windows.astype(float), mode), 1e-3, 1e-3)

    versus(
        lambda: wavelet_features(windows, mode=mode, dtype=np.float32),
        lambda: peers.wavelet_features(windows, mode),
        check=check,
    )


def test_wavelet_100_calls_of_one_window(versus):
    windows = peers.noisy_sines(100)
    versus(
        lambda: [wavelet_features(window) for window in windows],
        lambda: [peers.wavelet_features(window) for window in windows],
    )
