import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pqdcore import PQDError, _kernels, load_model
from pqdcore.features.general import first_waveshape_features, waveshape_features
from pqdcore.features.labels import FIFTEEN, NOT_MAINS
from pqdcore.synth import labelled_windows
from reference import waveshape as reference

T = np.arange(1280) / 128


@pytest.fixture(scope="module")
def windows():
    return labelled_windows(8, labels=(*FIFTEEN, NOT_MAINS), seed=2).windows


@pytest.fixture(scope="module")
def expected(windows):
    return reference.features(windows)


def test_every_column_matches_the_twin(cpu_level, windows, expected):
    """Float32 may settle a near-tie the other way, so a few windows may differ, but no column as a rule."""
    miss = abs(waveshape_features(windows) - expected)
    assert expected.std(axis=0).min() > 0.02, "a column that never varies is not being tested"
    assert np.median(miss, axis=0).max() < 2e-4
    assert (miss > 0.01).sum(axis=0).max() <= 4
    assert (miss > 0.01).any(axis=1).mean() < 0.1


def test_a_row_does_not_depend_on_its_batch_or_the_workers(cpu_level, windows):
    whole = waveshape_features(windows)
    for rows in (slice(5, 6), slice(3, 20), slice(None, None, -1)):
        assert_array_equal(waveshape_features(windows[rows]), whole[rows])
    assert_array_equal(waveshape_features(np.tile(windows, (5, 1)), workers=3), np.tile(whole, (5, 1)))


def test_any_form_of_array_gives_the_same_features(awkward, windows):
    given = awkward(3 * windows[:5].astype(float))
    assert_array_equal(waveshape_features(given), waveshape_features(np.array(given, float, order="C")))


def test_no_windows_give_no_rows(expected):
    assert waveshape_features(np.empty((0, 1280))).shape == (0, expected.shape[1])


@pytest.mark.parametrize("shape", [(1280,), (2, 1279), (2, 1, 1280), (0, 0)])
def test_other_shapes_are_refused(shape):
    with pytest.raises(PQDError, match="1280"):
        waveshape_features(np.zeros(shape))


def test_the_kernel_refuses_an_output_that_does_not_fit(windows):
    with pytest.raises(ValueError, match="do not fit"):
        _kernels.waveshape.features(windows, np.empty((1, _kernels.waveshape.FEATURES), np.float32))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("value", "sample"), [(np.nan, 0), (np.inf, 700), (-np.inf, 1279)])
def test_a_window_that_is_not_finite_is_named(cpu_level, dtype, value, sample):
    rows = np.zeros((530, 1280), dtype)
    rows[529, sample] = value
    with pytest.raises(PQDError, match="Window 529 "):
        waveshape_features(rows)


def test_huge_values_are_clipped(cpu_level, windows):
    signs = np.sign(windows[:16]).astype(float)
    assert_array_equal(waveshape_features(1e300 * signs), waveshape_features(16 * signs))


def test_degenerate_windows_give_finite_features(cpu_level):
    sine = np.sin(2 * np.pi * T)
    noise = np.random.default_rng(0).standard_normal(1280)
    shapes = np.array(
        [T >= 0, T == 0, T[-1] == T, T > 5, np.cos(128 * np.pi * T), sine, sine * (T < 0.5), noise]
    )
    for scale in (0, 1e-320, 1e-40, 1e-20, 1e-6, 1, -16, 1e300):
        assert np.isfinite(waveshape_features(scale * shapes)).all(), scale


@pytest.mark.parametrize(("speed", "start"), [(1, 0.13), (1, 0.37), (0.98, 0), (1.02, 0.6)])
def test_start_phase_and_frequency_hardly_matter(expected, speed, start):
    def steady(phase):
        sine, third, fifth = (np.sin(2 * np.pi * order * phase) for order in (1, 3, 5))
        waves = np.array([sine + 0.02 * fifth, sine + 0.1 * third + 0.08 * fifth, 0.5 * sine, 1.4 * sine])
        return waves + 0.003 * np.random.default_rng(0).standard_normal(1280)

    shifted = steady(speed * T + start)
    plain = steady(T)
    assert abs(load_model().grades(shifted) - load_model().grades(plain)).max() < 0.05
    # The later columns describe the highest places of the residual, which in these waves is only noise.
    moved = abs(first_waveshape_features(shifted) - first_waveshape_features(plain))
    moved /= expected.std(axis=0)[: moved.shape[1]]
    assert moved.mean(axis=1).max() < 0.1
    assert np.quantile(moved, 0.9, axis=1).max() < 0.3
