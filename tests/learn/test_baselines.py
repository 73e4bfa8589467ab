import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

from pqdcore import PQDError
from pqdcore.learn import PCASVMClassifier, PNNClassifier


@pytest.mark.parametrize("classifier", [PNNClassifier(), PCASVMClassifier()])
def test_keeps_the_scikit_learn_contract(classifier):
    check_estimator(classifier, on_skip=None)


@pytest.mark.parametrize(
    ("classifier", "name", "poor", "good"),
    [(PNNClassifier(), "spread", 5, 0.2), (PCASVMClassifier(), "n_components", 1, 2)],
)
def test_a_search_finds_the_setting_that_learns_a_curve(classifier, name, poor, good):
    x, labels = make_moons(300, noise=0.1, random_state=0)
    search = GridSearchCV(classifier, {name: [poor, good]}, cv=2).fit(x * [1e4, 1e-3], labels)
    assert search.best_params_ == {name: good}
    assert search.best_score_ > 0.97


def test_pnn_probabilities_are_shares_of_the_gaussians():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 3))
    labels = rng.integers(3, size=30)
    new = rng.normal(size=(9, 3))
    gaussians = np.exp(-(((new[:, None] - x) / x.std(axis=0)) ** 2).sum(axis=2) / (2 * 0.7**2))
    sums = gaussians @ np.eye(3)[labels]
    shares = PNNClassifier(0.7, workers=2).fit(x, labels).predict_proba(new)
    np.testing.assert_allclose(shares, sums / sums.sum(axis=1, keepdims=True))


def test_far_from_every_pattern_the_nearest_wins():
    assert PNNClassifier(0.01).fit([[0], [1]], ["a", "b"]).predict([[-900], [900]]).tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("classifier", "name"),
    [(PNNClassifier(0), "spread"), (PNNClassifier(np.nan), "spread"), (PCASVMClassifier(9), "n_components")],
)
def test_bad_parameters_are_named(classifier, name):
    with pytest.raises(PQDError, match=name):
        classifier.fit([[0], [1]], ["a", "b"])
