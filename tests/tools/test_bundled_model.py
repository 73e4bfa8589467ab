import numpy as np
import pytest
from numpy.testing import assert_array_equal

import bundled_model
from bundled_model import MIX, Subset, examples, subset_windows
from pqdcore import load_model
from pqdcore.features.labels import COMPONENTS, NOT_MAINS
from pqdcore.synth import labelled_windows

TINY = (Subset(bundled_model.LABELS, 40, "field", 40), Subset(("normal", "sag"), 8, cycles=4))


@pytest.fixture(autouse=True)
def small_network(monkeypatch):
    monkeypatch.setattr(bundled_model, "HIDDEN_NODES", (48, 32))


@pytest.mark.parametrize(
    ("present", "labels"),
    [
        ((), {"normal"}),
        ((NOT_MAINS,), {NOT_MAINS}),
        (("sag", "harmonics"), {"sag+harmonics"}),
        (("sag", "notch"), {"sag"}),
        (("spike", "notch"), {"spike", "notch"}),
        (("sag", "flicker", "harmonics"), {"sag+harmonics", "flicker+sag"}),
    ],
)
def test_the_labels_that_fit_a_mixture(present, labels):
    fitting = bundled_model.fitting_labels(np.isin([(*COMPONENTS, NOT_MAINS)], present))
    assert set(np.array(bundled_model.LABELS)[fitting[0]]) == labels


def test_examples_depend_on_the_seed_and_not_on_the_workers():
    alone = examples(TINY, 0, 1)
    shared = examples(TINY, 0, 2)
    other = examples(TINY, 1, 1)
    assert_array_equal(alone.features, shared.features)
    assert not np.array_equal(alone.features, other.features)
    assert alone.present.shape == (len(alone.features), 9)
    assert alone.doubtful.shape == (len(alone.features), 8)
    assert alone.present[:, -1].sum() == 40


def test_every_subset_can_be_made():
    data = examples(tuple(dict.fromkeys(subset._replace(per_class=1) for subset in MIX)), 0, 1)
    assert np.isfinite(data.features).all()


def test_a_tiny_fit_learns_labels_and_grades():
    fresh = labelled_windows(20, "field", snr=40, seed=5)
    model = bundled_model.fit(examples(TINY, 0, 1), 0, epochs=300)
    assert np.mean(model.predict(fresh.windows) == fresh.labels) > 0.9
    assert np.mean((model.grades(fresh.windows) - fresh.present) ** 2) < 0.02


def test_even_an_untrained_network_knows_what_is_no_mains():
    model = bundled_model.fit(examples(TINY, 0, 1), 0, epochs=0)
    labels, grades = model.classify(np.ones(1280))
    assert labels.tolist() == [NOT_MAINS]
    assert grades.max() < 1e-3


def test_added_transients_are_labelled():
    rng = np.random.default_rng(0)
    windows, present, _ = subset_windows(Subset(("normal",), 32, "field", strikes=("spike",)), rng)
    assert (present == np.isin((*COMPONENTS, NOT_MAINS), "spike")).all()
    assert abs(np.diff(windows, 2)).max(axis=1).min() > 0.02


def test_a_pause_takes_out_notches_and_nothing_else():
    windows, *_ = subset_windows(Subset(("notch",), 32, "field", paused=True), np.random.default_rng(0))
    bends = abs(np.diff(windows, 2))[:, : 9 * 128].reshape(32, 9, 128).max(axis=2)
    assert 0.02 < np.mean(bends < 0.02) < 0.25
    assert bends.max() < 1.1


def test_the_command_writes_the_same_model_each_time(monkeypatch, tmp_path):
    monkeypatch.setattr(bundled_model, "MIX", TINY)
    for name in "ab":
        monkeypatch.setattr("sys.argv", ["", str(tmp_path / name), "--epochs", "3", "--seed", "7"])
        bundled_model.main()
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert load_model(tmp_path / "a").about["seed"] == 7
