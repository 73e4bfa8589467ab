import subprocess
import sys

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from pqdcore import PQDError, synth
from pqdcore.learn import AmbiguityFeatures, ambiguity
from pqdcore.learn.training_set import TrainingSet
from reference import ambiguity as reference

pytestmark = pytest.mark.filterwarnings("error")


def tones(per_class, shape, cycles=(3, 5, 8), seed=0):
    """Noise, with a tone of each class's frequency in the last channel."""
    rng = np.random.default_rng(seed)
    classes = np.tile(np.arange(len(cycles)), per_class)
    windows = rng.normal(0, 0.2, (len(classes), *shape))
    phase = np.outer(np.take(cycles, classes), np.arange(shape[-1]) / shape[-1]) + rng.random(
        (len(classes), 1)
    )
    windows.reshape(len(classes), -1, shape[-1])[:, -1] += np.sin(2 * np.pi * phase)
    return windows, classes


def fit(windows, labels, fs=12800, seed=0, workers=1):
    return ambiguity.fit(TrainingSet(windows, labels, np.arange(len(labels)), fs, 50), seed, workers)


@pytest.fixture(scope="module")
def model():
    made = synth.seven_classes(150, snr=30)
    return fit(made.windows, made.labels)


@pytest.mark.filterwarnings("default")
@parametrize_with_checks([AmbiguityFeatures()])
def test_the_scikit_learn_contract(estimator, check):
    check(estimator)


def test_two_classes_get_the_best_fisher_ratios():
    windows, classes = tones(700, (80,), (3, 5))
    kernel = AmbiguityFeatures(5, max_correlation=1).fit(windows, classes)
    a, b = (abs(reference.plane(windows[classes == k])) for k in (0, 1))
    ratios = (a.mean(axis=0) - b.mean(axis=0)) ** 2 / (a.var(axis=0) + b.var(axis=0))
    np.testing.assert_allclose(kernel.ratios_, np.sort(ratios, axis=None)[:-6:-1])
    np.testing.assert_allclose(ratios[*kernel.points_[:, 1:].T], kernel.ratios_)


def test_a_loud_class_does_not_take_every_point():
    windows, classes = tones(30, (64,))
    windows[classes == 2] *= 100
    features = AmbiguityFeatures(3, max_correlation=1).fit_transform(windows, classes)
    a = features[classes == 0]
    b = features[classes == 1]
    assert ((a.min(axis=0) > b.max(axis=0)) | (b.min(axis=0) > a.max(axis=0))).any()


def test_no_two_points_are_correlated_above_the_limit():
    features = AmbiguityFeatures(20, max_correlation=0.7).fit_transform(*tones(40, (64,)))
    assert features.shape == (120, 20)
    assert abs(np.corrcoef(features.T) - np.eye(20)).max() <= 0.7


def test_the_telling_channel_is_found_and_drawn():
    windows, classes = tones(20, (3, 330))
    windows[:, 0] = 0
    kernel = AmbiguityFeatures(3).fit(windows, classes)
    assert all(name.startswith("channel2_lag") for name in kernel.get_feature_names_out())
    pictures = kernel.time_frequency(windows[:2])
    assert pictures.shape == (2, 3, 83, 165)
    assert pictures.any(axis=(0, 2, 3)).tolist() == [False, False, True]
    with pytest.raises(PQDError, match=r"\(3, 330\)"):
        kernel.transform(windows[..., :-1])


def test_it_can_be_tuned_in_a_pipeline():
    pipeline = make_pipeline(AmbiguityFeatures(), StandardScaler(), RidgeClassifier())
    grid = {"ambiguityfeatures__factor": [32, 2], "ambiguityfeatures__n_points": [6]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(*tones(20, (128,), (6, 9, 12)))
    assert (search.best_params_["ambiguityfeatures__factor"], search.best_score_) == (2, 1)


@pytest.mark.parametrize(
    "options", [{"n_points": 0}, {"factor": 0}, {"factor": 99}, {"max_correlation": 2}, {"workers": 0}]
)
def test_bad_settings_are_named(options):
    with pytest.raises(PQDError, match=next(iter(options))):
        AmbiguityFeatures(**options).fit(*tones(2, (32,)))


def test_the_method_learns_the_seven_classes(model):
    made = synth.seven_classes(100, snr=30, seed=1)
    assert np.mean(model.predict(made.windows) == made.labels) > 0.96
    high = model.grades(made.windows) > 0.5
    assert (high == (made.labels[:, None] == model.components)).all(axis=1).mean() > 0.93


@pytest.mark.parametrize("label", ["harmonics+swell", "capacitor_fast+harmonics"])
def test_grades_show_a_mixture_that_training_never_saw(model, label):
    grades = model.grades(synth.seven_classes(100, labels=[label], snr=30, seed=2).windows)
    assert ((grades > 0.5) == np.isin(model.components, label.split("+"))).all(axis=1).mean() > 0.8


def test_a_new_process_predicts_the_same_without_scipy(model, tmp_path):
    windows = synth.seven_classes(3, snr=30, seed=3).windows
    model.save(tmp_path / "m.pqm")
    np.save(tmp_path / "x.npy", windows)
    code = (
        "import sys, numpy as np, pqdcore;"
        "np.save('grades.npy', pqdcore.load_model('m.pqm').grades(np.load('x.npy')));"
        "assert not {'scipy', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "grades.npy"), model.grades(windows))


def test_the_seed_alone_fixes_the_model():
    made = synth.seven_classes(3, snr=30)
    first, again, other = (
        fit(made.windows, made.labels, seed=seed, workers=workers).grades(made.windows)
        for seed, workers in ((5, 1), (5, 2), (6, 1))
    )
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize(
    ("shape", "fs", "names"),
    [
        ((20,), 400, ["normal", "Störung"]),
        ((3, 327), 4096, ["A-G", "B-G", "A-G+B-G"]),
        ((1, 2011), 1000, ["normal", "not_mains"]),
        ((2, 5000), 100_000, ["normal", "1", "2"]),
    ],
)
def test_two_windows_a_class_of_any_shape_will_do(shape, fs, names):
    windows, classes = tones(2, shape, (3, 5, 8)[: len(names)])
    labels = np.array(names)[classes]
    model = fit(325 * windows, labels, fs)
    np.testing.assert_array_equal(model.predict(325 * windows), labels)
    assert model.grades(windows).shape == (len(labels), len(model.components))


def test_windows_that_tell_nothing_give_even_grades():
    model = fit(np.zeros((4, 50)), np.array(["a", "b"] * 2))
    np.testing.assert_allclose(model.grades(np.zeros(50)), [[0.5, 0.5]], atol=0.01)
