import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

from pqdcore import synth
from pqdcore.learn import AugmentedClassifier, PNNClassifier, SwarmSelector, WaveletFeatures

GROUPS = np.arange(48) // 2
LABELS = GROUPS % 4 == 0
WINDOWS = np.tile(GROUPS[:, None], (1, 40)).astype(float)  # No operation changes a flat window's level.


class LeakFinder(ClassifierMixin, BaseEstimator):
    """Predicts True for a window of any group that it has seen."""

    def fit(self, X, y, groups=None):
        self.seen_ = X[:, 0].round()
        self.groups_ = groups
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.isin(X[:, 0], self.seen_)


def test_keeps_the_scikit_learn_contract():
    check_estimator(AugmentedClassifier(PNNClassifier()), on_skip=None)


def test_no_new_window_comes_from_the_test_fold():
    classifier = AugmentedClassifier(LeakFinder(), random_state=0)
    assert classifier.fit(WINDOWS, LABELS).predict(WINDOWS).all()
    assert len(classifier.estimator_.seen_) == 72
    assert not cross_val_predict(classifier, WINDOWS, LABELS, groups=GROUPS, cv=GroupKFold(3)).any()


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_a_search_and_the_steps_inside_it(routing):
    with config_context(enable_metadata_routing=routing):
        finder = LeakFinder().set_fit_request(groups=True) if routing else LeakFinder()
        search = GridSearchCV(
            make_pipeline(FunctionTransformer(), finder), {}, cv=GroupKFold(2), scoring="recall"
        )
        fitted = AugmentedClassifier(search, random_state=0).fit(WINDOWS, LABELS, GROUPS).estimator_
    assert fitted.best_score_ == 0
    np.testing.assert_array_equal(fitted.best_estimator_[-1].groups_, fitted.best_estimator_[-1].seen_)


@pytest.mark.parametrize("cv", [None, 2])
def test_a_search_by_a_count_of_folds_does_not_leak(cv):
    search = make_pipeline(GridSearchCV(LeakFinder(), {}, cv=cv, scoring="recall"))
    fitted = AugmentedClassifier(search, random_state=0).fit(WINDOWS, LABELS, GROUPS).estimator_
    assert (fitted[0].best_score_, search[0].cv) == (0, cv)


def test_wraps_the_whole_method_on_several_channels():
    made = synth.labelled_windows(24, "paper", labels=["swell", "harmonics"], snr=40)
    windows = np.stack([made.windows, -made.windows], axis=1)
    rows = np.r_[:8, 8:48:2]
    method = make_pipeline(
        WaveletFeatures(), SwarmSelector(particles=3, steps=2, random_state=0), PNNClassifier()
    )
    search = GridSearchCV(AugmentedClassifier(method, random_state=0), {"check": [True, False]}, cv=2)
    assert search.fit(windows[rows], made.labels[rows]).score(windows[9::2], made.labels[9::2]) > 0.8
    assert search.predict_proba(windows).shape == (48, 2)
    assert not hasattr(search, "decision_function")
