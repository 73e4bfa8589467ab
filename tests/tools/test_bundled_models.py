import numpy as np
import pytest
from numpy.testing import assert_array_equal

import bundled_models
from bundled_models import BUNDLED_MIX, Subset, examples
from pqdcore import load_model
from pqdcore.features.labels import COMPONENTS, NOT_MAINS
from pqdcore.synth import labelled_windows

TINY = (Subset(bundled_models.LABELS, 40, "field", 40), Subset(("normal", "sag"), 8, cycles=4))


@pytest.fixture(autouse=True)
def small_network(monkeypatch):
    monkeypatch.setattr(bundled_models, "ENCODER_NODES", (48,))
    monkeypatch.setattr(bundled_models, "HIDDEN_NODES", 64)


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
    fitting = bundled_models.fitting_labels(np.isin([(*COMPONENTS, NOT_MAINS)], present))
    assert set(np.array(bundled_models.LABELS)[fitting[0]]) == labels


def test_examples_depend_on_the_seed_and_not_on_the_workers():
    alone = examples(TINY, 0, 1)
    shared = examples(TINY, 0, 2)
    other = examples(TINY, 1, 1)
    assert_array_equal(alone.features, shared.features)
    assert not np.array_equal(alone.features, other.features)
    assert alone.present.shape == (len(alone.features), 9)
    assert alone.doubtful.shape == (len(alone.features), 8)
    assert alone.present[:, -1].sum() == 40


def test_every_lesson_can_be_made():
    data = examples(tuple(dict.fromkeys(subset._replace(per_class=1) for subset in BUNDLED_MIX)), 0, 1)
    assert np.isfinite(data.features).all()


def test_a_tiny_fit_learns_and_fine_tuning_improves_its_grades():
    data = examples(TINY, 0, 1)
    fresh = labelled_windows(20, "field", snr=40, seed=5)
    plain = bundled_models.fit(data, 0, epochs=0)
    tuned = bundled_models.fit(data, 0, epochs=200)
    assert np.mean(plain.predict(fresh.windows) == fresh.labels) > 0.7
    assert np.mean(tuned.predict(fresh.windows) == fresh.labels) > 0.9
    before, after = (np.mean((model.grades(fresh.windows) - fresh.present) ** 2) for model in (plain, tuned))
    assert after < before / 2


def test_the_command_writes_the_same_model_each_time(monkeypatch, tmp_path):
    monkeypatch.setattr(bundled_models, "BUNDLED_MIX", TINY)
    for name in "ab":
        monkeypatch.setattr("sys.argv", ["", "bundled", str(tmp_path / name), "--epochs", "3", "--seed", "7"])
        bundled_models.main()
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert load_model(tmp_path / "a").about["seed"] == 7


def test_training_further_starts_from_the_bundled_model(monkeypatch):
    monkeypatch.setattr(bundled_models, "MIXTURES_MIX", TINY)
    monkeypatch.setattr(bundled_models, "SLOW_PER_CLASS", 1)
    windows = labelled_windows(4, "field", snr=40, seed=5).windows
    untouched = bundled_models.train_mixtures(epochs=0)
    trained = bundled_models.train_mixtures(epochs=20)
    assert abs(untouched.grades(windows) - load_model().grades(windows)).max() < 1e-3
    assert abs(trained.grades(windows) - load_model().grades(windows)).max() > 1e-3
