import subprocess
import sys

import numpy as np
import pytest

import own_labels
import pqdcore
from pqdcore import PQDError
from pqdcore.features.labels import METHODS
from pqdcore.learn.training import Trainer

X, Y = own_labels.windows(6)


def test_each_method_is_repeatable_and_loads_in_a_new_process(tmp_path):
    x = own_labels.windows(4, seed=1)[0]
    expected = ""
    np.save(tmp_path / "x.npy", x)
    for method in METHODS:
        for workers in (1, 2):
            model = pqdcore.train(X, Y, fs=3200, method=method, seed=3, workers=workers)
            model.save(tmp_path / f"{method}{workers}")
        assert (tmp_path / f"{method}1").read_bytes() == (tmp_path / f"{method}2").read_bytes()
        assert pqdcore.load_model(tmp_path / f"{method}1").input_spec == model.input_spec
        events = pqdcore.analyze(x[1], fs=3200, model=model).events
        assert {event.kind for event in events} == {"sag", *model.predict(x[1])} - {"normal"}
        expected += f"{model.predict(x).tolist()} {model.grades(x).tolist()}\n"
    code = (
        "import sys, numpy as np, pqdcore; x = np.load('x.npy')\n"
        f"for method in {METHODS}:\n"
        " model = pqdcore.load_model(method + '1')\n"
        " print(model.predict(x).tolist(), model.grades(x).tolist())\n"
        "assert not {'sklearn', 'scipy', 'pywt'} & set(sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == expected


def test_grades_follow_the_labels():
    x, labels = own_labels.windows(10, seed=1)
    model = own_labels.model()
    assert model.components == ("bank switching", "dip")
    assert np.array_equal(model.grades(x) > 0.5, labels[:, None] == model.components)


def test_odd_length_rate_unit_and_integer_labels():
    options = {"duration": 0.1913, "fs": 2711, "frequency": 60}
    x, labels = own_labels.windows(**options)
    unseen, truth = own_labels.windows(seed=1, **options)
    model = pqdcore.train((9000 * x).astype(np.int16), [len(label) for label in labels], fs=2711)
    assert (model.frequency, model.labels) == (60, ("14", "3", "6"))
    assert pqdcore.evaluate(9000 * unseen, np.char.str_len(truth) * 1.0, model=model).accuracy > 0.94


@pytest.mark.parametrize("samples", [8, 50, 130])
def test_two_short_windows_a_class_are_enough(samples):
    x = np.random.default_rng(0).normal(size=(4, samples)) + np.repeat([[0], [9]], 2, axis=0)
    assert pqdcore.train(x, list("aabb"), fs=3200, frequency=50).predict(x).tolist() == list("aabb")


def test_windows_that_are_all_alike_still_train():
    assert pqdcore.train(np.zeros((4, 640)), list("aabb"), fs=3200).grades(np.zeros(640)) == pytest.approx(
        0.5
    )


@pytest.mark.parametrize("by_phase", [False, True])
def test_which_phase_is_hit_matters_only_if_the_labels_say_so(by_phase):
    rng = np.random.default_rng(0)
    made = [("dip", 0), ("dip", 1)] if by_phase else [("dip", 0), ("bank switching", 0)]
    asked = made if by_phase else [("dip", 1), ("bank switching", 2)]
    x, unseen = (
        [
            own_labels.three_phase(kind, rng, 0.2, 3200, rng.uniform(0.02, 0.1), phase)
            for kind, phase in cases * 8
        ]
        for cases in (made, asked)
    )
    assert pqdcore.train(x, ["a", "b"] * 8, fs=3200).predict(unseen).tolist() == ["a", "b"] * 8


def test_a_label_that_is_only_a_size_is_learnt():
    x = own_labels.windows(12)[0][::3] * np.tile([[5], [50]], (6, 1))
    model = pqdcore.train(x[:8], ["light", "heavy"] * 4, fs=3200, channels=["Ia"])
    assert model.predict(x[8:]).tolist() == ["light", "heavy"] * 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": ["a"] * 18}, "only one class"),
        ({"labels": ["a"] * 17 + ["b"]}, "'b' has only one window"),
        ({"labels": Y[:-1]}, "17 labels for 18 windows"),
        ({"labels": None}, "labels are missing"),
        ({"labels": [np.nan] + [1] * 17}, "empty or NaN"),
        ({"groups": [np.datetime64("NaT", "D")] + [1] * 17}, "empty or NaN"),
        ({"groups": [1, 2]}, "2 groups for 18 windows"),
        ({"channels": ["Va", "Vb"]}, "2 names for 1 channels"),
        ({"windows": [*X[:-1], X[0, :-1]]}, "equal length"),
        ({"windows": np.where(np.arange(18)[:, None] == 4, np.nan, X)}, "window 4 holds NaN"),
        ({"windows": X[0]}, "shape"),
        ({"windows": np.stack([X] * 9, axis=2)}, "time on the last axis"),
        ({"windows": "absent.npz"}, "cannot read"),
        ({"fs": None}, "sample rate"),
        ({"fs": 10}, "a cycle"),
        ({"method": "svm"}, "choose from helm"),
        ({"seed": -1}, "seed"),
        ({"workers": 0}, "workers"),
        ({"normal": "fine"}, "no window is labelled"),
        ({"cycles": 5}, "folder"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(PQDError, match=message):
        pqdcore.train(**{"windows": X, "labels": Y, "fs": 3200} | change)


def test_augmenting_balances_the_classes():
    assert pqdcore.train(X[:-4], Y[:-4], fs=3200, augment=True).about["augmented to"] == "15 windows"


def test_cross_validation_never_trains_on_a_group_that_it_judges(monkeypatch):
    seen = []
    fit = Trainer.fit
    monkeypatch.setattr(Trainer, "fit", lambda self, data: seen.append(data.groups) or fit(self, data))
    result = pqdcore.cross_validate(X, Y, fs=3200, groups=np.arange(18) // 6, folds=3)
    assert sorted(np.unique(groups).tolist() for groups in seen) == [[0, 1], [0, 2], [1, 2]]
    assert len(result.predicted) == 18
    with pytest.raises(PQDError, match="two groups or more"):
        pqdcore.cross_validate(X, Y, fs=3200, groups=Y)


def test_evaluation_counts_what_was_confused():
    labels = np.where(np.arange(18) == 1, "normal", Y)
    result = pqdcore.evaluate(X, labels, model=own_labels.model())
    assert result.labels == ("bank switching", "dip", "normal")
    assert result.confusion.tolist() == [[6, 0, 0], [0, 5, 0], [0, 1, 6]]
    assert (result.accuracy, result.recall["normal"]) == (17 / 18, 6 / 7)
    with pytest.raises(PQDError, match="give at least"):
        pqdcore.evaluate(X, Y, model=own_labels.model(), fs=64000, frequency=50)


def test_evaluation_needs_the_nominal_of_windows_in_another_unit():
    model = own_labels.model()
    right = own_labels.model().predict(X).tolist()
    for nominal in (230, 0.001):
        assert pqdcore.evaluate(nominal * X, Y, model=model, nominal=nominal).predicted.tolist() == right
        with pytest.raises(PQDError, match="give their nominal"):
            pqdcore.evaluate(nominal * X, Y, model=model)


def test_evaluation_ignores_the_case_and_order_of_a_mixture():
    made = pqdcore.synth.labelled_windows(2, "paper", labels=["sag+harmonics", "normal"])
    result = pqdcore.evaluate(made.windows, ["Harmonics + sag", "Normal"] * 2)
    assert result.recall == {"normal": 1, "sag+harmonics": 1}


def test_a_gap_in_a_pandas_column_is_no_label():
    labels = pytest.importorskip("pandas").Series([None, None, *Y[2:]], dtype="string")
    with pytest.raises(PQDError, match="empty or NaN"):
        pqdcore.train(X, labels, fs=3200)


def test_measured_feeder_faults(public_data):
    data = np.load(public_data / "feeder_faults.npz")
    x = data["records"]
    labels = data["labels"]
    model = pqdcore.train(x[::2], labels[::2], fs=4096, channels=data["channels"])
    assert pqdcore.evaluate(x[1::2], labels[1::2], model=model).accuracy >= 0.93
    kinds = [{event.kind for event in pqdcore.analyze(one, fs=4096, model=model).events} for one in x[1::4]]
    assert np.mean([label in found for label, found in zip(labels[1::4], kinds, strict=True)]) >= 0.9


@pytest.mark.parametrize(("scale", "refused"), [(2.5, False), (3.5, True), (1 / 15, False), (1 / 325, True)])
def test_windows_in_another_unit_are_refused_or_scaled(scale, refused):
    model = own_labels.model()
    x, labels = own_labels.windows()
    if refused:
        with pytest.raises(PQDError, match="give their nominal"):
            model.predict(scale * x)
    else:
        assert len(model.predict(scale * x)) == len(x)
    assert np.mean(model.predict(scale * x, nominal=scale) == labels) > 0.95
    assert len(model.predict(np.random.default_rng(0).normal(0, 1e-3, x[:1].shape))) == 1
