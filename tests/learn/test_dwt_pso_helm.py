import subprocess
import sys

import numpy as np
import pytest

from pqdcore import synth
from pqdcore.features.cycles import aligned
from pqdcore.learn.training_set import TrainingSet
from pqdcore.learn.wavelet import _nodes_for, fit

CLASSES = ["normal", "sag", "harmonics", "sag+harmonics"]
DEEP = {"sag.magnitude": (0.11, 0.14), "interruption.magnitude": (0.06, 0.09)}


def training_set(windows, labels, groups=None, fs=6400):
    return TrainingSet(windows, labels, np.arange(len(labels)) if groups is None else groups, fs, 50)


def textbook(per_class, seed):
    made = synth.labelled_windows(per_class, "paper", labels=CLASSES, snr=40, seed=seed)
    return made.windows, made.labels


@pytest.fixture(scope="module")
def model():
    return fit(training_set(*textbook(40, 0)), seed=0, workers=1)


def test_classifies_and_grades_new_windows_from_few_features(model):
    windows, labels = textbook(50, 1)
    assert np.mean(model.predict(windows) == labels) > 0.95
    sags = model.grades(windows)[:, model.components.index("sag")] > 0.5
    assert np.mean(sags == np.char.startswith(labels, "sag")) > 0.95
    assert model.recipe(windows).shape[1] == len(model.about["features"]) < 30


def test_the_seed_alone_decides_the_model(model, tmp_path):
    model.save(tmp_path / "one")
    fit(training_set(*textbook(40, 0)), seed=0, workers=2).save(tmp_path / "two")
    assert (tmp_path / "one").read_bytes() == (tmp_path / "two").read_bytes()


def test_a_new_process_predicts_alike_without_heavy_imports(model, tmp_path):
    windows, _ = textbook(5, 2)
    model.save(tmp_path / "model")
    np.save(tmp_path / "windows.npy", windows)
    code = (
        "import sys, numpy as np, pqdcore;"
        "print(pqdcore.load_model(sys.argv[1]).grades(np.load(sys.argv[2])).tolist());"
        "assert not {'pywt', 'sklearn', 'scipy'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", code, tmp_path / "model", tmp_path / "windows.npy"]
    assert subprocess.check_output(command, text=True).strip() == str(model.grades(windows).tolist())


@pytest.mark.parametrize("shape", [(1,), (7,), (3, 101)])
@pytest.mark.parametrize("groups", [[0, 1, 2, 3], [0, 0, 1, 1]], ids=["apart", "one group a class"])
def test_two_short_windows_a_class_are_enough(shape, groups):
    windows = np.random.default_rng(0).uniform(1, 1.1, (4, *shape)) * 1e4
    windows[2:] *= 5
    labels = np.array(["low", "low", "high", "high"])
    model = fit(training_set(windows, labels, np.array(groups), fs=1000), seed=0, workers=1)
    np.testing.assert_array_equal(model.predict(windows), labels)


def test_finds_the_one_channel_that_matters_beside_a_dead_one():
    def three_channels(seed):
        windows, labels = textbook(30, seed)
        noise = np.random.default_rng(seed).normal(size=windows.shape)
        return np.stack([noise, 0 * noise, windows], axis=1), labels

    model = fit(training_set(*three_channels(0)), seed=0, workers=1)
    windows, labels = three_channels(1)
    assert np.mean(model.predict(windows) == labels) > 0.9


def test_the_rms_margins_part_a_deep_sag_from_an_interruption(monkeypatch):
    monkeypatch.setattr("pqdcore.learn.wavelet.NODE_LIMITS", (100, 100))

    def deep(seed):
        made = synth.labelled_windows(
            100, "field", labels=["sag", "interruption"], snr=50, seed=seed, ranges=DEEP
        )
        return aligned(made.windows, 128), made.labels

    model = fit(training_set(*deep(0)), seed=0, workers=1, with_rms=True)
    windows, labels = deep(1)
    assert model.about["features"][-3:] == ["interruption_margin", "sag_margin", "swell_margin"]
    assert np.mean(model.predict(windows) == labels) > 0.95


def test_the_network_grows_with_the_data_up_to_a_limit():
    assert [_nodes_for(count) for count in (4, 4500, 24_000, 45_000, 10**6)] == [1000, 1000, 2000, 3000, 3000]
