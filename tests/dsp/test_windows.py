import numpy as np
import pytest

from pqdcore.dsp.windows import complete, cut
from waves import FS, levels, mains, time


@pytest.mark.parametrize("fs", [1000, 6400, 7678.48, 100_000])
def test_windows_are_the_same_wave_at_any_rate(fs):
    def wave(t):
        return np.sin(100 * np.pi * t) + 0.1 * np.sin(500 * np.pi * t + 1)

    windows = cut(wave(time(0.4, fs))[None], 0, np.array([0.1013 * fs]), fs / FS, 1280)
    assert windows[0, 0] == pytest.approx(wave(0.1013 + time(0.2)), abs=1e-3)


def test_a_short_window_goes_on_at_its_closing_level_without_its_transient():
    t = time(0.2)
    whole = mains(t, levels(t, (0.06, 1, 0.5))).astype(np.float32)
    short = whole[:, :700].copy()
    short[0, 500] += 1
    assert complete(short, 1280, 128)[:, 700:] == pytest.approx(whole[:, 700:], abs=1e-5)
