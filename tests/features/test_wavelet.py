import tracemalloc

import numpy as np
import pytest
import pywt

from pqdcore.errors import PQDError
from pqdcore.features.cycles import rms_extremes
from pqdcore.features.recipe import Recipe
from pqdcore.features.wavelet import rms_margins, wavelet_feature_names, wavelet_features, wavelet_taps
from reference import wavelet as reference

MODES = ["periodization", "symmetric"]


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def assert_matches_reference(windows, **options):
    expected = reference.wavelet_features(windows, **options)
    np.testing.assert_allclose(wavelet_features(windows, **options), expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("mode", MODES)
def test_every_length_matches_pywavelets(cpu_level, mode):
    for length in [*range(1, 80), 255, 1279, 1280, 1281, 20_001]:
        # Deep levels of a very short window are flat but for rounding, and their skewness is then arbitrary.
        assert_matches_reference(noise(3, length), mode=mode, levels=8 if length > 80 else 3)


@pytest.mark.parametrize("mode", MODES)
def test_every_wavelet_matches_pywavelets(cpu_level, mode):
    for wavelet in pywt.wavelist(kind="discrete"):
        assert_matches_reference(noise(2, 301), wavelet=wavelet, levels=4, mode=mode)
        assert_matches_reference(noise(2, 7), wavelet=wavelet, levels=2, mode=mode)


@pytest.mark.parametrize("scale", [1e-30, 1e-3, 3e5, 1e40])
def test_accuracy_does_not_depend_on_the_unit(cpu_level, scale):
    windows = scale * (np.sin(np.arange(1280) * 0.05) + 0.01 * noise(4, 1280))
    np.testing.assert_allclose(wavelet_features(windows), reference.wavelet_features(windows), rtol=1e-9)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("scale", [1e-12, 1, 4e5, 1e12])
def test_single_precision_is_right_to_a_thousandth(cpu_level, mode, scale):
    windows = np.sin(np.arange(1280) * np.pi / 64 + noise(37, 1)) + 0.01 * noise(37, 1280)
    windows = (scale * windows).astype(np.float32)
    found = wavelet_features(windows, mode=mode, dtype=np.float32)
    units = np.tile([scale, scale, scale, 1, scale**2, 1, scale], 9)
    assert found.dtype == np.float32
    expected = reference.wavelet_features(windows, mode=mode)
    np.testing.assert_allclose(found / units, expected / units, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("length", [*range(1, 40), 4096, 4097])
def test_single_precision_takes_any_length(cpu_level, length):
    found = wavelet_features(noise(length), levels=1, dtype=np.float32)
    np.testing.assert_allclose(
        found, reference.wavelet_features(noise(length), levels=1), rtol=1e-3, atol=1e-3
    )


def test_one_long_window_takes_little_memory():
    window = noise(1 << 20)
    tracemalloc.start()
    wavelet_features(window)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * window.nbytes


def test_statistics_of_a_band_worked_by_hand(cpu_level):
    # Haar halves these pairs to an approximation of 1, 2, 6.
    features = wavelet_features(np.repeat([1, 2, 6], 2) / np.sqrt(2), "haar", levels=1)
    assert dict(zip(wavelet_feature_names(1)[7:], features[7:], strict=True)) == pytest.approx(
        {
            "A1_mean": 3,
            "A1_std": 7**0.5,
            "A1_rms": (41 / 3) ** 0.5,
            "A1_kurtosis": 98 / 3 / 49,
            "A1_entropy": -4 * np.log(4) - 36 * np.log(36),
            "A1_skewness": 6 / 7**1.5,
            "A1_range": 5,
        }
    )


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("value", [0.0, 1e-200, 0.1, 230e3])
def test_flat_bands_have_no_shape(cpu_level, mode, value):
    table = wavelet_features(np.full(1280, value), mode=mode).reshape(9, 7)
    assert np.isfinite(table).all()
    assert not table[:, [3, 5]].any()


def test_chosen_columns_equal_those_of_the_full_table(cpu_level):
    windows = noise(3, 1280)
    full = wavelet_features(windows)
    for columns in [[], [62, 0, 0, 30], *([column] for column in range(63))]:
        np.testing.assert_array_equal(wavelet_features(windows, columns=columns), full[:, columns])


def test_result_does_not_depend_on_batch_or_workers(cpu_level):
    windows = noise(450, 1280)
    singly = [wavelet_features(window) for window in windows]
    np.testing.assert_array_equal(wavelet_features(windows), singly)
    np.testing.assert_array_equal(wavelet_features(windows, workers=3), singly)


def test_any_real_array_works(awkward):
    windows = awkward(100 * noise(5, 300))
    np.testing.assert_array_equal(wavelet_features(windows), wavelet_features(np.array(windows, float)))


@pytest.mark.parametrize("leading", [(), (0,), (2, 3), (2, 0)])
def test_leading_axes_are_kept(leading):
    assert wavelet_features(noise(*leading, 64)).shape == (*leading, 63)


def test_taps_stand_in_for_a_name():
    taps = wavelet_taps("sym5").tolist()
    np.testing.assert_array_equal(wavelet_features(noise(99), taps), wavelet_features(noise(99), "sym5"))


@pytest.mark.parametrize("position", [0, 640, 1282])
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (-np.inf, "infinity"), (1e200, "too large")])
def test_an_unusable_sample_names_its_window(cpu_level, position, value, cause):
    windows = noise(300, 1283)
    windows[250, position] = value
    with pytest.raises(PQDError, match=f"Window 250 .*{cause}"):
        wavelet_features(windows, workers=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"windows": 1.0}, "shape"),
        ({"windows": np.empty((3, 0))}, "shape"),
        ({"windows": [[1, 2], [3]]}, "equal length"),
        ({"windows": [1j, 2]}, "real numbers"),
        ({"windows": ["1", "2"]}, "real numbers"),
        ({"windows": np.ma.array([1.0, 2.0], mask=[0, 1])}, "masked"),
        ({"wavelet": "db0"}, "Unknown wavelet"),
        ({"wavelet": ""}, "Unknown wavelet"),
        ({"wavelet": "morl"}, "Unknown wavelet"),
        ({"wavelet": np.ones((2, 3))}, "even length"),
        ({"wavelet": [[1, np.nan], [1, -1]]}, "finite"),
        ({"wavelet": np.full((2, 2), 1e200)}, "taps"),
        ({"levels": 0}, "levels"),
        ({"levels": 10**9}, "levels"),
        ({"levels": 2.5}, "levels"),
        ({"mode": "zero"}, "Unknown mode"),
        ({"dtype": int}, "Unknown dtype"),
        ({"windows": 1e16 * noise(64), "dtype": np.float32}, "too large for float32"),
        ({"workers": 0}, "workers"),
        ({"columns": [63]}, "0 to 62"),
        ({"columns": [-1]}, "0 to 62"),
        ({"columns": [True, False]}, "0 to 62"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(PQDError, match=message):
        wavelet_features(**{"windows": noise(64)} | arguments)


def stepped(level, first, last):
    """Ten cycles of 128 samples, at `level` from cycle `first` to `last`."""
    cycles = np.arange(1280) / 128
    return np.where((cycles >= first) & (cycles < last), level, 1) * np.sin(2 * np.pi * cycles)


def test_the_rms_extremes_are_those_of_every_cycle_around_the_window():
    windows = noise(5, 256)
    starts = range(0, 256, 2)
    levels = [np.sqrt(2 * np.mean(np.roll(windows, -start, axis=1)[:, :32] ** 2, axis=1)) for start in starts]
    np.testing.assert_allclose(rms_extremes(windows, 32), [np.min(levels, axis=0), np.max(levels, axis=0)])


@pytest.mark.parametrize(
    ("level", "above"),
    [
        (0.099, [False, False, False]),
        (0.101, [True, False, False]),
        (0.899, [True, False, False]),
        (0.901, [True, True, False]),
        (1.099, [True, True, False]),
        (1.101, [True, True, True]),
    ],
)
def test_each_rms_margin_changes_sign_at_its_limit(level, above):
    window = stepped(level, 3.3, 4.5)
    parted_by_the_roll = np.roll(window, -4 * 128)
    assert (rms_margins(np.array([window, parted_by_the_roll]), 128, 0.01) > 0).tolist() == [above] * 2


@pytest.mark.parametrize(
    ("shape", "cycle"), [((2, 3, 128), 32), ((2, 100), 32), ((2, 120), 24), ((2, 64), 0)]
)
def test_the_rms_needs_whole_cycles_of_one_channel(shape, cycle):
    with pytest.raises(PQDError, match="whole cycles"):
        rms_extremes(noise(*shape), cycle)


def test_the_recipe_with_rms_puts_the_margins_after_the_statistics():
    windows = noise(3, 256)
    recipe = Recipe("wavelet_and_rms", 1, {"cycle": 32, "spread": 0.01, "columns": [1, 9]})
    expected = np.hstack([wavelet_features(windows, columns=[1, 9]), rms_margins(windows, 32, 0.01)])
    np.testing.assert_array_equal(recipe(windows), expected)
    assert recipe(windows[:0]).shape == (0, 5)
