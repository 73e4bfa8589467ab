from itertools import islice

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.tree import ExtraTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from pqdcore import PQDError
from pqdcore.learn import SwarmSelector
from pqdcore.learn.swarm import _fly, _forward_ranking


def quadrants(count=240, columns=12):
    """Columns 3 and 7 decide the class together; each alone says nothing."""
    x = np.random.default_rng(0).normal(size=(count, columns))
    return x, x[:, 3] * x[:, 7] > 0


def quick(estimator=None, **parameters):
    return SwarmSelector(estimator, **{"particles": 4, "steps": 4, "random_state": 0} | parameters)


def spy():
    """A classifier, and a list that gains the rows that it was fitted on and scored on at each trial."""
    trials = []

    class Spy(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.seen_ = X, y
            return self

        def score(self, X, y):
            trials.append((*self.seen_, X))
            return 0.5

    return Spy(), trials


def test_keeps_the_scikit_learn_contract():
    check_estimator(quick(particles=2, steps=2), on_skip=None)


def test_the_swarm_finds_a_hidden_mask_from_a_random_start():
    rng = np.random.default_rng(0)
    hidden = rng.random(63) < 0.2
    flight = _fly(lambda masks: (masks == hidden).mean(axis=1), rng.random((12, 63)) < 0.5, rng)
    steps = list(islice(flight, 60))
    assert steps[0][1] < 0.75
    np.testing.assert_array_equal(steps[-1][0], hidden)


def test_the_ranking_passes_over_a_feature_that_repeats_a_better_one():
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=2000)
    x = rng.normal(size=(2000, 5))
    x[:, 1] += 8 * (labels // 2)
    x[:, 2] = x[:, 1] + 0.5 * x[:, 2]
    x[:, 4] += 2 * (labels % 2)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    assert _forward_ranking(x[:1000], labels[:1000], x[1000:], labels[1000:], 2) == [1, 4]


@pytest.mark.parametrize(("start", "always"), [("random", False), ("ranked", True)])
def test_only_a_ranked_start_gives_every_particle_the_telling_feature(start, always):
    judge, trials = spy()
    x, labels = quadrants(columns=63)
    x[:, 40] += 1000 * labels
    quick(judge, particles=12, steps=1, start=start, max_rows=80).fit(x, labels)
    assert {seen.shape[1] for seen, _, _ in trials} >= {6, 24}
    assert all(seen.max() > 500 for seen, _, _ in trials) == always


@pytest.mark.parametrize(("start", "steps"), [("random", 40), ("ranked", 12)])
def test_keeps_just_the_features_that_matter_whatever_their_units(start, steps):
    x, labels = quadrants()
    selector = quick(particles=6, steps=steps, start=start).fit(x * np.logspace(-6, 6, 12), labels)
    assert selector.get_support(indices=True).tolist() == [3, 7]
    assert selector.score_ == selector.history_[-1] == selector.history_.max() > 0.9


@pytest.mark.parametrize("estimator", [None, ExtraTreeClassifier()], ids=["svm", "unseeded"])
def test_the_seed_alone_decides_the_search(estimator):
    def search(**parameters):
        selector = quick(estimator, **parameters).fit(*quadrants())
        return selector.support_.tolist(), selector.history_.tolist()

    assert search() == search(workers=3) != search(random_state=1)


def test_no_mask_is_fitted_twice():
    judge, trials = spy()
    selector = quick(judge, steps=30, max_rows=50).fit(*quadrants(columns=8))
    assert len(trials) == selector.evaluations_ == len({seen.tobytes() for seen, _, _ in trials}) < 120


def test_no_split_parts_a_group():
    judge, trials = spy()
    groups = np.arange(120) // 5
    quick(judge).fit(np.tile(groups[:, None], 3), groups % 2, groups)
    assert trials
    assert not any(set(seen[:, 0]) & set(unseen[:, 0]) for seen, _, unseen in trials)


def test_trials_are_cut_down_but_keep_a_rare_class():
    judge, trials = spy()
    x, _ = quadrants(3000)
    quick(judge, max_rows=40).fit(x, np.arange(3000) < 2)
    assert {(len(seen) <= 42, len(unseen) <= 42, taught.any()) for seen, taught, unseen in trials} == {
        (1, 1, 1)
    }


def test_a_perfect_score_ends_the_search():
    x, labels = quadrants()
    assert quick().fit(x + 50 * labels[:, None], labels).history_.tolist() == [1]


def test_progress_goes_to_standard_error_only_when_asked(capsys):
    quick().fit(*quadrants())
    assert capsys.readouterr() == ("", "")
    quick(progress=True).fit(*quadrants())
    out, err = capsys.readouterr()
    assert not out
    assert "100%" in err


@pytest.mark.parametrize(
    ("parameters", "groups", "message"),
    [
        ({"particles": 0}, None, "particles"),
        ({"steps": 1.5}, None, "steps"),
        ({"start": "best"}, None, "'random' or 'ranked'"),
        ({"workers": 0}, None, "workers"),
        ({"scoring": "best"}, None, "scoring"),
        ({"scoring": lambda *_: np.nan}, None, "finite score"),
        ({}, [1, 2], "one for each"),
        ({}, quadrants()[1], "one group"),
    ],
)
def test_bad_input_is_named(parameters, groups, message):
    with pytest.raises(PQDError, match=message):
        quick(**parameters).fit(*quadrants(), groups)


def test_missing_groups_and_new_rows_with_nan_are_refused():
    x = np.random.default_rng(0).normal(size=(12, 3))
    labels = [0, 1] * 6
    selector = SwarmSelector(particles=2, steps=1)
    with pytest.raises(PQDError, match="groups is empty"):
        selector.fit(x, labels, groups=[None, "a", "b"] * 4)
    with pytest.raises(PQDError, match="NaN"):
        selector.fit(x, labels).transform(x * np.nan)
