"""A saved model keeps its meaning in every later release.

Each file in released/ was saved once, with random weights, and is never to be saved again.
If a test here fails, give the changed features a new version in `EXTRACTORS`, and add a file for it.
"""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pqdcore import load_model
from pqdcore.dsp.windows import resampled
from pqdcore.features.recipe import EXTRACTORS
from pqdcore.model.input_spec import Input, InputSpec

HERE = Path(__file__).with_name("released")

PINNED = {
    "aligned": (
        ["a+b", "a", "ok", "a"],
        [[0.5696, 0.2658], [0.6606, 0.4823], [0.224, 0.7866], [0.5734, 0.4458]],
    ),
    "general": (
        ["a+b", "a+b", "a", "ok"],
        [[0.2343, 0.2665], [0.321, 0.6955], [0.6138, 0.2967], [0.784, 0.815]],
    ),
    "general_short": (
        ["ok", "a+b", "a", "a+b"],
        [[0.1399, 0.8033], [0.8732, 0.0939], [0.1783, 0.5817], [0.4515, 0.7121]],
    ),
    "wavelet": (
        ["a+b", "ok", "ok", "a+b"],
        [[0.4396, 0.5189], [0.2232, 0.3501], [0.8039, 0.679], [0.2889, 0.5865]],
    ),
    "ambiguity": (
        ["a", "a+b", "a", "a+b"],
        [[0.3838, 0.3344], [0.619, 0.5203], [0.3892, 0.41], [0.7028, 0.6199]],
    ),
}


def windows(shape):
    """Clean, a sag on one phase, harmonics, flicker with an oscillation; of three phases and a current."""
    t = np.arange(shape[-1]) * 60 / 4096
    turn = 2 * np.pi * (t - np.arange(4)[:, None] / 3) + 0.3
    sine = np.sin(turn)
    ripple = 0.02 * np.sin(37 * t**2 + turn)
    waves = ripple + np.array(
        [
            sine,
            sine * np.where(abs(t - 3) < 1.2, [[0.5], [0.95], [1], [4]], 1),
            sine + [[0.15], [0.1], [0.05], [0.3]] * np.sin(5 * turn),
            sine * (1 + 0.1 * np.sin(t)) + 0.5 * (t > 3) * np.exp(-abs(t - 3)) * np.sin(70 * t),
        ]
    )
    return (waves * [[325], [325], [325], [40]])[:, : np.prod(shape[:-1], dtype=int)].reshape(-1, *shape)


def per_unit_windows():
    """The first phase of the same, at 128 samples a cycle."""
    return resampled(windows((683,)) / 325, 683 / 1280)[:, :1280]


@pytest.mark.parametrize("name", PINNED)
def test_outputs_are_as_when_it_was_saved(cpu_level, name):
    model = load_model(HERE / f"{name}.pqm")
    labels, grades = model.classify(windows(model.shape))
    assert labels.tolist() == PINNED[name][0]
    assert_allclose(grades, PINNED[name][1], atol=1e-3)


@pytest.mark.parametrize("name", PINNED)
def test_opening_loses_nothing(name, tmp_path):
    load_model(HERE / f"{name}.pqm").save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (HERE / f"{name}.pqm").read_bytes()


def test_a_file_without_a_threshold_asks_for_even_odds():
    assert load_model(HERE / "wavelet.pqm").grade_threshold == 0.5


def test_the_second_waveshape_features_are_as_when_they_were_saved(cpu_level):
    model = load_model(HERE / "waveshape_2.pqm")
    grades = model.grades(per_unit_windows())
    pinned = [[0.5859, 0.4917], [0.5845, 0.4846], [0.377, 0.4831], [0.4536, 0.5405]]
    assert_allclose(grades, pinned, atol=2e-3)
    assert model.grade_threshold == 0.7


def test_the_wavelet_features_with_rms_are_as_when_they_were_saved(cpu_level):
    model = load_model(HERE / "wavelet_and_rms.pqm")
    pinned = [[0.5609, 0.5755], [0.2318, 0.4057], [0.7155, 0.8515], [0.5077, 0.1586]]
    assert_allclose(model.grades(per_unit_windows()), pinned, atol=1e-3)


def test_the_input_spec_is_as_when_it_was_saved():
    inputs = (*(Input(name, True, 325, 325) for name in ("Va", "Vb", "Vc")), Input("Ia", False, 20, 80))
    floors = {"a": (0.05, 0.1), "a+b": (0.1, 0.2)}
    assert load_model(HERE / "general.pqm").input_spec == InputSpec(inputs, ("ok",), (0.25, 0.125), floors)


def test_every_version_of_every_recipe_has_a_file():
    recipes = [load_model(path).recipe for path in HERE.parent.rglob("*.pqm")]
    assert {(recipe.name, recipe.version) for recipe in recipes} == set(EXTRACTORS)
