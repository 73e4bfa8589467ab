import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from pqdcore import PQDError, synth, wavelet_features
from pqdcore.features.recipe import Recipe
from pqdcore.learn import PNNClassifier, SignedLogScaler, SwarmSelector, WaveletFeatures


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


@pytest.mark.parametrize("transformer", [WaveletFeatures(), WaveletFeatures.published(), SignedLogScaler()])
def test_keeps_the_scikit_learn_contract(transformer):
    check_estimator(transformer, on_skip=None)


def test_names_63_columns_of_each_channel():
    single = WaveletFeatures().fit(noise(2, 256))
    triple = WaveletFeatures().fit(noise(2, 3, 256))
    assert single.get_feature_names_out()[[0, 8, 62]].tolist() == ["D1_mean", "D2_std", "A8_range"]
    assert triple.get_feature_names_out()[[0, 188]].tolist() == ["ch0_D1_mean", "ch2_A8_range"]
    windows = noise(5, 3, 256)
    np.testing.assert_array_equal(triple.transform(windows), wavelet_features(windows).reshape(5, 189))


@pytest.mark.parametrize("columns", [["ch0_D2_std", "ch2_D1_mean"], [8, 126], np.isin(range(189), [8, 126])])
def test_a_subset_reads_only_the_channels_that_it_needs(columns):
    windows = noise(4, 3, 256)
    expected = wavelet_features(windows).reshape(4, -1)[:, [8, 126]]
    subset = WaveletFeatures(columns=columns).fit(windows)
    windows[:, 1] = np.nan
    np.testing.assert_array_equal(subset.transform(windows), expected)
    assert subset.get_feature_names_out().tolist() == ["ch0_D2_std", "ch2_D1_mean"]


def test_the_published_columns_are_those_of_table_7():
    # Band, and statistic in Table 1's order: mean, std, RMS, kurtosis, entropy, skewness, range.
    table = {0: (3, 7), 1: (2, 7), 2: (4, 6), 3: (6, 7, 9), 4: (2, 6, 7, 8), 6: (1,)}
    expected = [7 * (band - 1) + statistic for statistic, bands in table.items() for band in bands]
    assert WaveletFeatures.published().fit(noise(1, 1280)).columns_.tolist() == expected


@pytest.mark.parametrize(
    ("name", "count", "first", "last"),
    [
        ("20 dB", 19, "D1_mean", "D3_range"),
        ("30 dB", 19, "D1_mean", "A8_range"),
        ("40 dB", 13, "D4_mean", "D8_range"),
        ("50 dB", 17, "D2_mean", "D2_range"),
    ],
)
def test_the_sets_of_table_2_come_by_name(name, count, first, last):
    names = WaveletFeatures.published(name).fit(noise(1, 1280)).get_feature_names_out()
    assert (len(set(names)), names[0], names[-1]) == (count, first, last)


@pytest.mark.parametrize("name", ["10 dB", 50, ["50 dB"]])
def test_an_unknown_set_is_refused_with_the_known_names(name):
    with pytest.raises(PQDError, match="'50 dB', 'measured'"):
        WaveletFeatures.published(name)


def test_works_in_a_searched_pipeline():
    made = synth.labelled_windows(20, "paper", labels=["normal", "swell", "harmonics"], snr=40)
    selector = SwarmSelector(particles=3, steps=2, random_state=0)
    pipeline = make_pipeline(WaveletFeatures(), SignedLogScaler(), selector, PNNClassifier())
    search = GridSearchCV(pipeline, {"waveletfeatures__levels": [1, 8]}, cv=2).fit(made.windows, made.labels)
    assert search.best_score_ > 0.9
    best = search.best_estimator_
    assert best[:-1].get_feature_names_out().tolist() == best[0].names_[best[2].support_].tolist()


def test_the_signed_log_tames_a_tail_and_survives_flat_columns():
    x = np.array([[0, 1, 2, 3, 1e6], [7] * 5, [0] * 5, [0, 0, 0, 1e-17, 1]]).T
    scaled = SignedLogScaler().fit_transform(x)
    np.testing.assert_allclose(scaled[:, 0], np.arcsinh((x[:, 0] - 2) / 1.5))
    assert not scaled[:, 1:3].any()
    assert scaled[3, 3] < 1e-9 < 0.5 < scaled[4, 3]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"columns": ["D9_mean"]}, "Unknown column 'D9_mean'"),
        ({"columns": "D1_mean"}, "a list"),
        ({"columns": []}, "one or more"),
        ({"columns": [63]}, "0 to 62"),
        ({"columns": [True]}, "0 to 62"),
        ({"wavelet": "db0"}, "Unknown wavelet"),
        ({"levels": 0}, "levels"),
    ],
)
def test_bad_parameters_are_refused_at_fit(parameters, message):
    with pytest.raises(PQDError, match=message):
        WaveletFeatures(**parameters).fit(noise(2, 64))


def test_windows_of_another_shape_are_refused():
    with pytest.raises(PQDError, match=r"\(3, 64\)"):
        WaveletFeatures().fit(noise(2, 3, 64)).transform(noise(2, 3, 65))
    with pytest.raises(PQDError, match="channels, samples"):
        WaveletFeatures().fit(noise(2, 2, 2, 64))


@pytest.mark.parametrize(("centres", "spreads"), [([0], [0]), ([np.nan], [1]), ([0, 0], [1, 1]), ([0], None)])
def test_a_recipe_with_a_damaged_scaling_is_refused(centres, spreads):
    recipe = Recipe("wavelet", settings={"columns": [1], "centres": centres, "spreads": spreads})
    with pytest.raises(PQDError, match="spread"):
        recipe(noise(0, 64))
