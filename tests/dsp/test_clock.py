import numpy as np
import pytest
from pqdcore.dsp.clock import Clock
from pqdcore.dsp.tape import Tape

from pqdcore.dsp.windows import Windows, complete, reach
from waves import FS, levels, mains, time


def taped(x, margin=40):
    tape = Tape(len(x), margin)
    tape.append(x / np.sqrt(2))
    tape.close()
    return tape


@pytest.mark.parametrize("frequency", [43, 49.9, 50, 57.3])
def test_the_clock_coasts_through_jumps_and_outages(frequency):
    t = time(2)
    x = mains(
        t, levels(t, (0.5, 0.6, 0.5), (1, 1.4, 0)), frequency=frequency, phase=0.6 * ((t > 0.5) & (t < 0.6))
    )
    clock = Clock(FS / 50)
    clock.advance(taped(x))
    assert np.diff(clock.position(np.arange(80))) == pytest.approx(FS / frequency, rel=1e-3)


@pytest.mark.parametrize("fs", [1000, 6400, 7678.48, 100_000])
def test_windows_are_the_same_wave_at_any_rate(fs):
    def wave(t):
        return np.sin(100 * np.pi * t) + 0.1 * np.sin(500 * np.pi * t + 1)

    step = fs / FS
    tape = taped(np.sqrt(2) * wave(time(0.4, fs))[None], reach(step) + 2)
    windows = Windows(tape, fs, np.array([0.1013 * fs]), np.array([step]), step)
    assert windows.cut(*np.zeros((2, 1), np.intp))[0] == pytest.approx(wave(0.1013 + time(0.2)), abs=1e-3)


def test_a_short_window_goes_on_at_its_closing_level_without_its_transient():
    t = time(0.2)
    whole = mains(t, levels(t, (0.06, 1, 0.5))).astype(np.float32)
    short = whole[:, :700].copy()
    short[0, 500] += 1
    assert complete(short, 1280, 128)[:, 700:] == pytest.approx(whole[:, 700:], abs=1e-5)
