import numpy as np
import pytest
from scipy.signal import resample_poly

from pqdcore import PQDError
from pqdcore.dsp.decimate import decimate

TIME = np.arange(1280) / 12800


@pytest.mark.parametrize(("length", "factor"), [(1280, 8), (1001, 3), (50, 1), (77, 2)])
def test_it_agrees_with_scipy(length, factor):
    x = np.random.default_rng(0).normal(size=(2, 3, length))
    expected = resample_poly(x, 1, factor, axis=-1, window="hamming", padtype="antireflect")
    np.testing.assert_allclose(decimate(x, factor), expected, atol=1e-12, strict=True)


def test_mains_passes_to_the_very_ends_and_a_high_tone_does_not_alias():
    mains = np.sin(2 * np.pi * 50 * TIME + 1)
    np.testing.assert_allclose(decimate(mains), mains[::8], atol=0.01)
    assert abs(decimate(np.sin(2 * np.pi * 1000 * TIME))[10:-10]).max() < 0.003


def test_a_window_shorter_than_the_filter_keeps_a_ramp():
    np.testing.assert_allclose(decimate(np.arange(9), 4), [0, 4, 8], atol=1e-12)
    assert decimate(np.zeros((0, 2, 9)), 4).shape == (0, 2, 3)


def test_neither_form_nor_neighbours_change_a_bit(awkward):
    x = awkward(np.random.default_rng(0).normal(0, 100, (5, 301)))
    np.testing.assert_array_equal(decimate(x, 4, workers=2), [decimate(row, 4) for row in np.array(x, float)])


def test_a_bad_window_is_named():
    x = np.zeros((4, 3, 16))
    x[2, 1, 5] = np.nan
    with pytest.raises(PQDError, match="Window 2 holds NaN"):
        decimate(x)


@pytest.mark.parametrize("factor", [0, 17, 2.5, None])
def test_a_bad_factor_is_refused(factor):
    with pytest.raises(PQDError, match="from 1 to 16"):
        decimate(np.zeros(16), factor)
