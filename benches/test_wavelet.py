"""wavelet_features beside PyWavelets and vectorised NumPy statistics."""

import pytest

import peers
from pqdcore import wavelet_features


@pytest.mark.parametrize("mode", ["periodization", "symmetric"])
def test_wavelet_4500_windows(versus, mode):
    windows = peers.noisy_sines(4500)
    versus(lambda: wavelet_features(windows, mode=mode), lambda: peers.wavelet_features(windows, mode))


def test_wavelet_100_calls_of_one_window(versus):
    windows = peers.noisy_sines(100)
    versus(
        lambda: [wavelet_features(window) for window in windows],
        lambda: [peers.wavelet_features(window) for window in windows],
    )
