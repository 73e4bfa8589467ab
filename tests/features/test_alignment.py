import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pqdcore import PQDError
from pqdcore.features.cycles import aligned


def waves(cycle, cycles, count=40):
    rng = np.random.default_rng(0)
    t = np.arange(cycle * cycles) / cycle
    return np.sin(2 * np.pi * (t * rng.uniform(0.975, 1.025, (count, 1)) + rng.random((count, 1))))


@pytest.mark.parametrize(("cycle", "cycles"), [(128, 10), (256, 5)])
def test_any_phase_and_frequency_give_the_same_sine(cpu_level, cycle, cycles):
    sine = np.sin(2 * np.pi * np.arange(cycle * cycles) / cycle)
    assert abs(aligned(waves(cycle, cycles), cycle) - sine).max() < 0.03


@pytest.mark.parametrize("place", [40, 640, 1240])
def test_a_spike_is_kept_even_near_an_end(place):
    spiked = waves(128, 10)
    spiked[:, place : place + 4] += 3
    assert (aligned(spiked, 128).max(axis=1) > 1.8).all()


def test_a_window_does_not_depend_on_the_others():
    windows = np.random.default_rng(0).normal(size=(300, 1280))
    assert_array_equal(aligned(windows, 128, workers=2)[[5, 299]], aligned(windows[[5, 299]], 128))


def test_dead_huge_and_absent_windows_pass():
    assert_allclose(aligned(np.zeros((2, 1280)), 128), 0)
    assert np.isfinite(aligned(1e300 * waves(128, 10), 128)).all()
    assert aligned(np.zeros((0, 1280)), 128).shape == (0, 1280)


@pytest.mark.parametrize(
    ("shape", "cycle"), [((1, 256), 128), ((1, 1000), 128), ((1, 1000), 100), ((1, 2, 1280), 128)]
)
def test_unfit_windows_are_refused(shape, cycle):
    with pytest.raises(PQDError, match="cannot be aligned"):
        aligned(np.zeros(shape), cycle)
