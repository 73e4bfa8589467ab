import numpy as np
import pytest

from pqdcore.dsp.windows import Cutter, prolonged


def sine(places):
    return np.sin(2 * np.pi * places / 81.92)


@pytest.mark.parametrize("step", [0.4, 1, 2.7])
def test_windows_hold_the_wave_at_their_places_up_to_the_end(step):
    cutter = Cutter(1, 200, step, 81.92 / step)
    x = sine(np.arange(3001.0))[None]
    batches = [batch for at in range(0, 3001, 97) for batch in cutter.push(x[:, at : at + 97])]
    starts, windows = map(np.concatenate, zip(*batches, *cutter.finish(), strict=True))
    assert windows[:, 0] == pytest.approx(sine(starts[:, None] + step * np.arange(200)), abs=2e-3)
    assert (starts[0], starts[-1]) == pytest.approx((0, 3001 - 200 * step), abs=1)


def test_prolonging_keeps_the_phase():
    assert prolonged(sine(np.arange(200)), 900, 81.92) == pytest.approx(sine(np.arange(900)), abs=1e-3)
