import tracemalloc

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from pqdcore.errors import PQDError
from pqdcore.learn import ELMClassifier, HELMClassifier
from pqdcore.model.network import forward


@pytest.fixture(params=[ELMClassifier(), HELMClassifier((20, 20))], ids=["elm", "helm"])
def classifier(request):
    return clone(request.param).set_params(n_hidden=100, random_state=0)


def rings(count, seed=0):
    """Three concentric rings, which no linear rule separates, in very unequal units."""
    rng = np.random.default_rng(seed)
    ring = rng.integers(3, size=count)
    angle = rng.uniform(0, 2 * np.pi, count)
    points = (1 + ring + rng.normal(0, 0.05, count)) * [1e4 * np.cos(angle), 1e-3 * np.sin(angle)]
    return points.T + 7, np.array(["inner", "middle", "outer"])[ring]


def test_keeps_the_scikit_learn_contract(classifier):
    check_estimator(classifier, on_skip=None)


def test_learns_a_nonlinear_rule(classifier):
    assert classifier.fit(*rings(600)).score(*rings(600, seed=1)) > 0.97


def test_layers_give_the_scores_from_raw_features(classifier):
    x, labels = rings(300)
    layers = classifier.fit(x, labels).layers_
    assert [layer.activation for layer in layers] == ["tanh", "linear"]
    np.testing.assert_array_equal(classifier.classes_[forward(layers, x).argmax(1)], classifier.predict(x))
    np.testing.assert_array_equal(forward(layers, x), classifier.decision_function(x))


def test_the_seed_alone_decides_the_model(classifier):
    def weights(**parameters):
        return classifier.set_params(**parameters).fit(*rings(100)).layers_[-1].weights

    np.testing.assert_array_equal(weights(), weights(workers=2))
    assert not np.allclose(weights(), weights(random_state=1))


def test_the_narrowest_autoencoder_bounds_the_rank():
    x = np.random.default_rng(0).normal(size=(200, 12))
    fitted = HELMClassifier((3, 8), 30, random_state=0).fit(x, x[:, 0] > 0)
    assert np.linalg.matrix_rank(fitted.layers_[0].weights) == 3


def test_the_published_preset_scales_the_largest_tanh_input_to_s():
    x = np.random.default_rng(0).standard_t(3, size=(5000, 14))
    hidden = HELMClassifier.published(random_state=0).fit(x, x[:, 0] > 0).layers_[0]
    assert (hidden.outputs, np.linalg.matrix_rank(hidden.weights)) == (290, 10)
    assert abs(x @ hidden.weights + hidden.bias).max() == pytest.approx(0.8)
    check_estimator(HELMClassifier.published(), on_skip=None)


@pytest.mark.parametrize("scaling", ["rms", "peak"])
def test_memory_does_not_grow_with_rows_times_nodes(classifier, scaling):
    x, labels = rings(60_000)
    classifier.set_params(scaling=scaling)
    tracemalloc.start()
    classifier.fit(x, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16e6  # The whole hidden layer would take 48 MB.


@pytest.mark.parametrize(
    "parameter",
    [
        {"n_hidden": 0},
        {"alpha": -1},
        {"scale": np.nan},
        {"scaling": "max"},
        {"encoder_sizes": 10},
        {"encoder_sizes": (10, 0)},
        {"iterations": 0},
        {"penalty": 1e6},
        {"workers": 0},
    ],
)
def test_bad_parameters_are_named(parameter):
    with pytest.raises(PQDError, match=next(iter(parameter))):
        HELMClassifier((5,), 5).set_params(**parameter).fit(*rings(30))


@pytest.mark.parametrize(
    ("x", "labels", "message"),
    [
        ([[0], [1]], ["a", "a"], "one class"),
        ([[0], [np.nan]], ["a", "b"], "NaN"),
        ([[0], [1e200]], ["a", "b"], "too large"),
        ([[0], [1]], ["a", "b", "c"], "inconsistent"),
    ],
)
def test_bad_data_is_refused(classifier, x, labels, message):
    with pytest.raises(PQDError, match=message):
        classifier.fit(x, labels)


def test_probabilities_follow_how_often_a_class_is_right(classifier):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=3000)
    x = rng.normal(size=(3000, 2)) + labels[:, None]
    shares = classifier.fit(x[:1500], labels[:1500]).predict_proba(x[1500:])
    assert shares.max(axis=1).mean() == pytest.approx(classifier.score(x[1500:], labels[1500:]), abs=0.06)


def test_retargets_find_a_border_that_far_rows_pull_aside():
    x = np.append(np.linspace(0, 0.099, 300), np.linspace(0.101, 1, 300))[:, None]
    labels = x[:, 0] > 0.1
    helm = HELMClassifier((5,), 4, random_state=0)
    errors = np.sum(helm.fit(x, labels).predict(x) != labels)
    assert np.sum(helm.set_params(retargets=50).fit(x, labels).predict(x) != labels) < errors / 2
    with pytest.raises(PQDError, match="retargets"):
        helm.set_params(retargets=-1).fit(x, labels)
