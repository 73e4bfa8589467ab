import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import resample_poly
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import precision_recall_fscore_support
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

import own_labels
import pqdcore
from pqdcore import PQDError, learn
from pqdcore.model.classification import rate_and_frequency

LABELS = ["normal", "sag", "sag+harmonics+oscillatory_transient", "swell+flicker", "interruption"]


def waves(fs, frequency, cycles, at=1.2):
    """One of each of LABELS, with a peak of 1. The steps begin `at` so many cycles."""
    t = np.arange(round(cycles * fs / frequency)) * frequency / fs
    sine = np.sin(2 * np.pi * t + 1)
    during = (t > at) & (t < at + 3)
    age = np.maximum(t - at - 4.3, 0)
    oscillation = 0.5 * np.exp(-2 * age) * np.sin(2 * np.pi * 12 * age)
    harmonics = 0.12 * np.sin(6 * np.pi * t) + 0.1 * np.sin(10 * np.pi * t)
    flicker = 1 + 0.12 * np.sin(2 * np.pi * 0.3 * t)
    sag, swell, outage = (np.where(during, level, 1) for level in (0.5, 1.5, 0.02))
    return np.array(
        [sine, sine * sag, (sine + harmonics) * sag + oscillation, sine * swell * flicker, sine * outage]
    )


NAMED = [label.replace("swell+flicker", "flicker+swell") for label in LABELS]


@pytest.mark.parametrize(
    ("fs", "frequency", "cycles"),
    [(6400, 50, 10), (10000, 60, 10), (3200, 50, 8), (44100, 60, 12), (50e3, 400, 37)],
)
def test_mixtures_are_named_at_any_rate_length_and_scale(fs, frequency, cycles):
    volts = 120 * 2**0.5 * waves(fs, frequency, cycles)
    assert pqdcore.classify(volts, fs=fs, frequency=frequency, nominal=120.0).tolist() == NAMED


def test_the_frequency_and_a_plainly_other_scale_are_found():
    with pytest.warns(UserWarning, match="no nominal"):
        assert pqdcore.classify((9000 * waves(10000, 60, 10)).astype(np.int16), fs=10000).tolist() == NAMED


@pytest.mark.parametrize("frequency", [50, 60])
def test_the_frequency_is_found_at_the_models_own_rate_too(frequency):
    windows = waves(6400, frequency, 10)
    assert pqdcore.classify(windows, fs=6400).tolist() == NAMED
    assert pqdcore.evaluate(windows, NAMED, fs=6400).accuracy == 1


@pytest.mark.parametrize(("tone", "frequency"), [(57.5, 50), (58.5, 60), (61.5, 60), (62.5, 50)])
def test_only_a_wave_near_the_other_system_overrules_the_models_frequency(tone, frequency):
    assert rate_and_frequency(waves(6400, tone, 10), 6400, None, pqdcore.load_model()) == (6400, frequency)


def test_a_model_of_another_system_keeps_its_frequency():
    railway = replace(pqdcore.load_model(), fs=128 * 16.7, frequency=16.7)
    assert pqdcore.classify(waves(railway.fs, 16.7, 10), fs=railway.fs, model=railway).tolist() == NAMED


@pytest.mark.parametrize("at", np.arange(8, 13, 0.7))
def test_a_step_anywhere_in_a_long_window_is_only_itself(at):
    assert pqdcore.classify(waves(6400, 50, 30, at)[[1, 4]]).tolist() == ["sag", "interruption"]


def test_lone_empty_and_foreign_windows():
    assert pqdcore.classify(waves(6400, 50, 3)[0]).tolist() == ["normal"]
    assert pqdcore.classify(np.empty((0, 2000)), fs=10000).shape == (0,)
    assert pqdcore.classify(np.random.default_rng(0).normal(0, 0.5, 1280)).tolist() == ["not_mains"]


@pytest.mark.parametrize(
    ("windows", "options", "message"),
    [
        (np.ones((2, 3, 1280)), {}, "each phase as a window"),
        (np.ones((1280, 5)), {}, "time on the last axis"),
        (np.full((2, 1280), np.nan), {}, "window 0 holds NaN"),
        (np.ones(1280), {"fs": 0}, "sample rate"),
        (np.ones(1280), {"nominal": -1}, "nominal"),
        (np.ones(1280), {"model": SVC()}, "fit one first"),
    ],
)
def test_bad_input_is_refused(windows, options, message):
    with pytest.raises(PQDError, match=message):
        pqdcore.classify(windows, **options)


def test_predict_points_to_classify():
    with pytest.raises(PQDError, match=r"pqdcore\.classify"):
        pqdcore.load_model().predict(np.ones((4, 2000)))


def test_classifying_does_not_import_scikit_learn():
    code = "import sys, pqdcore; pqdcore.classify([0.0] * 2000, fs=9000); assert 'sklearn' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_trained_model_takes_another_rate():
    x, labels = own_labels.windows(2)
    finer = np.array([np.interp(np.arange(2 * len(row)) / 2, np.arange(len(row)), row) for row in x])
    assert pqdcore.classify(finer, fs=6400, model=own_labels.model()).tolist() == labels.tolist()
    assert pqdcore.evaluate(finer, labels, fs=6400, model=own_labels.model()).accuracy == 1


def test_evaluate_scores_mixtures_at_any_rate():
    truth = ["Normal", "sag", "oscillatory_transient + Sag+harmonics", "swell+flicker", "sag"]
    result = pqdcore.evaluate(waves(10000, 60, 10), truth, fs=10000)
    assert result.accuracy == 0.8
    expected = precision_recall_fscore_support(result.truth, result.predicted, labels=list(result.classes))
    np.testing.assert_allclose(list(result.classes.values()), np.transpose(expected))
    assert result.components["sag"] == (1, 2 / 3, 0.8, 3)
    assert "sag 100.0 % 50.0 % 66.7 % 2" in " ".join(str(result).split())


@pytest.fixture(scope="module")
def made():
    return pqdcore.synth.labelled_windows(20, "field", labels=["normal", "sag", "notch"], snr=40)


@pytest.mark.parametrize("last", [SVC(), learn.ELMClassifier(50, random_state=0)], ids=["svc", "elm"])
def test_a_pipeline_serves_as_a_model(made, last):
    pipeline = make_pipeline(learn.GeneralFeatures(), StandardScaler(), last).fit(made.windows, made.labels)
    own = pipeline.predict(made.windows).tolist()
    assert pqdcore.classify(made.windows, model=pipeline).tolist() == own
    assert pqdcore.evaluate(made.windows, made.labels, model=pipeline).predicted.tolist() == own
    volts = 170 * resample_poly(made.windows, 10000, 60 * 128, axis=1, padtype="antireflect")
    assert np.mean(pqdcore.classify(volts, fs=10000, nominal=120, model=pipeline) == own) > 0.9
    notched = made.windows[made.labels == "notch"][0]
    assert "notch" in {event.kind for event in pqdcore.analyze(notched, fs=6400, model=pipeline).events}
    pqdcore.Stream(fs=6400, nominal=0.5**0.5, model=pipeline).push(notched)


def test_a_classifier_of_other_windows_is_told_their_rate_and_unit(tmp_path):
    one, labels = own_labels.windows()
    x = np.stack([one, -one], axis=1)
    numbers = np.unique(labels, return_inverse=True)[1]
    steps = learn.GeneralFeatures(3200), ExtraTreesClassifier(20, random_state=0)
    pipeline = make_pipeline(*steps).fit(325 * x, numbers)
    assert pqdcore.evaluate(325 * x, numbers, model=pipeline).accuracy == 1
    model = pickle.loads(pickle.dumps(pqdcore.from_estimator(pipeline, fs=3200, nominal=230, normal=2)))
    assert pqdcore.evaluate(x, numbers, model=model, nominal=0.5**0.5).accuracy == 1
    assert model.components == ("0", "1")
    with pytest.raises(PQDError, match="joblib"):
        model.save(tmp_path / "model.pqm")


def test_a_pipeline_may_begin_with_a_function(made):
    pipeline = make_pipeline(FunctionTransformer(pqdcore.wavelet_features), SVC()).fit(
        made.windows, made.labels
    )
    assert (pqdcore.classify(made.windows, model=pipeline) == pipeline.predict(made.windows)).all()


def test_general_features_are_named_and_free_of_scale(made):
    features = learn.GeneralFeatures()
    found = features.fit_transform(made.windows, made.labels)
    assert found.shape == (60, len(set(features.get_feature_names_out())))
    per_unit = learn.GeneralFeatures(nominal=0.5**0.5).fit_transform(made.windows)
    scaled = learn.GeneralFeatures(nominal=256 * 0.5**0.5).fit_transform(256 * made.windows)
    np.testing.assert_allclose(scaled, per_unit, atol=1e-3)
    with pytest.raises(PQDError, match="families"):
        learn.GeneralFeatures(families="bands").fit(made.windows)


def test_a_classifier_of_features_is_not_shown_windows():
    made = pqdcore.synth.labelled_windows(3, labels=["normal", "sag"])
    features = pqdcore.wavelet_features(made.windows)
    bare = pqdcore.learn.PNNClassifier().fit(features, made.labels)
    with pytest.raises(pqdcore.PQDError, match="before it in a pipeline"):
        pqdcore.classify(made.windows, model=bare)
    assert pqdcore.classify(features, model=bare).tolist() == bare.predict(features).tolist()


@pytest.mark.parametrize(("margin", "named"), [(-0.01, True), (0.01, False)])
def test_a_component_is_named_above_the_models_own_threshold(margin, named):
    model = pqdcore.load_model()
    windows = pqdcore.synth.labelled_windows(200, labels=["spike"]).windows
    grades = model.grades(windows)[:, model.components.index("spike")]
    unsure = abs(grades - 0.7).argmin()
    model = replace(model, grade_threshold=grades[unsure] + margin)
    assert ("spike" in pqdcore.classify(windows[unsure], model=model)[0]) is named


def test_the_default_is_the_bundled_model():
    windows = pqdcore.synth.labelled_windows(20, labels=["sag+spike+notch", "flicker+harmonics+spike"])
    assert (
        pqdcore.classify(windows).tolist() == pqdcore.classify(windows, model=pqdcore.load_model()).tolist()
    )


def test_a_threshold_is_kept_in_the_file(tmp_path):
    replace(pqdcore.load_model(), grade_threshold=0.83).save(tmp_path / "strict.pqm")
    assert pqdcore.load_model(tmp_path / "strict.pqm").grade_threshold == 0.83


@pytest.mark.parametrize("threshold", [0, 1, float("nan")])
def test_a_threshold_that_is_no_grade_is_refused(threshold):
    with pytest.raises(pqdcore.PQDError, match="between 0 and 1"):
        replace(pqdcore.load_model(), grade_threshold=threshold)


@pytest.mark.filterwarnings("error")
def test_a_guessed_nominal_is_named_in_a_warning():
    sag = 0.5 * np.sin(np.arange(1280) * np.pi / 64)
    volts = 230 * 2**0.5 * sag
    assert pqdcore.classify([sag]).tolist() == pqdcore.classify([volts], nominal=230).tolist() == ["sag"]
    with pytest.warns(UserWarning, match=r"RMS of 115 is taken.*nominal=230") as caught:
        pqdcore.classify([volts])
    assert caught[0].filename == __file__
    assert pqdcore.load_model().predict([volts]).tolist() == ["not_mains"]
