"""Floors on synthetic windows that the generator labelled, from a seed that training does not use."""

import numpy as np
import pytest

from pqdcore import load_model
from pqdcore.features.labels import COMPONENTS, FIFTEEN, NOT_MAINS
from pqdcore.model.frozen import BUNDLED
from pqdcore.synth import labelled_windows
from pqdcore.synth.labelled import PAIRS

SEED = 90210
T = np.arange(1280) / 128


def test_it_is_small_and_names_every_class():
    assert BUNDLED.stat().st_size < 2_000_000
    assert (load_model().labels, load_model().components) == ((*FIFTEEN, NOT_MAINS), COMPONENTS)


@pytest.mark.parametrize(
    ("preset", "snr", "overall", "worst_class"),
    [
        ("paper", None, 0.985, 0.9),
        ("field", 40, 0.98, 0.88),
        ("field", 20, 0.96, 0.85),
        ("physical", None, 0.92, 0.8),
    ],
)
def test_accuracy(preset, snr, overall, worst_class):
    made = labelled_windows(96, preset, snr=snr, seed=SEED)
    right = (load_model().predict(made.windows) == made.labels).reshape(-1, len(FIFTEEN))
    assert right.mean() >= overall
    assert right.mean(axis=0).min() >= worst_class


def test_mixtures_outside_the_classes_are_graded_and_the_grades_are_calibrated():
    made = labelled_windows(192, labels=PAIRS, seed=SEED)
    grades = load_model().grades(made.windows)
    assert ((grades > 0.5) == made.present).all(axis=1).mean() >= 0.75
    for low, high in ((0, 0.1), (0.1, 0.5), (0.5, 0.9), (0.9, 1)):
        chosen = (low <= grades) & (grades <= high) & ~made.doubtful
        assert made.present[chosen].mean() == pytest.approx(grades[chosen].mean(), abs=0.15)


@pytest.mark.parametrize("kind", ["noise", "DC", "400 Hz", "35 Hz", "75 Hz"])
def test_what_is_no_mains_is_neither_normal_nor_a_confident_disturbance(kind):
    rng = np.random.default_rng(SEED)
    waves = {
        "noise": rng.standard_normal((60, 1280)),
        "DC": rng.choice([-1, 1], (60, 1)) * np.ones(1280),
    } | {f"{hz} Hz": np.sin(2 * np.pi * (hz / 50 * T + rng.random((60, 1)))) for hz in (35, 75, 400)}
    windows = np.geomspace(0.2, 300, 60)[:, None] * waves[kind]
    assert "normal" not in load_model().predict(windows)
    assert load_model().grades(windows).max() < 0.5


def test_a_clean_sine_is_normal_and_a_dead_line_is_an_interruption(cpu_level):
    sines = [np.sin(2 * np.pi * speed * T + start) for speed in (0.98, 1, 1.02) for start in range(6)]
    assert set(load_model().predict(sines)) == {"normal"}
    assert load_model().grades(sines).max() < 0.1
    assert load_model().predict(np.zeros(1280)) == "interruption"
