"""Augmentation as a meta-estimator, so that it sees the training fold only."""

from collections.abc import Callable, Collection
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, StratifiedGroupKFold
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import has_fit_parameter

from pqdcore.learn.parameters import RandomState, draw_seed, new_rows, training_rows
from pqdcore.synth.augmentation import OPERATIONS, Operation, augment


def _inner_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class AugmentedClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Fits `estimator`, a classifier of windows, on a training set that `synth.augment` has balanced.

    Windows to predict pass through untouched. Any step of `estimator` that takes `groups` is given them,
    with each new window in its source's group, so that an inner split does not leak either. A search whose
    `cv` is a count of folds splits by those groups.

    Parameters
    ----------
    estimator : classifier of windows
    per_class, cycle, operations, check
        As for `synth.augment`. `cycle` is in samples.
    random_state : int, RandomState or None
        The same whole number gives the same result.
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        estimator: BaseEstimator,
        *,
        per_class: int | None = None,
        cycle: float | None = None,
        operations: Collection[Operation] = OPERATIONS,
        check: bool = True,
        random_state: RandomState = None,
    ) -> None:
        self.estimator = estimator
        self.per_class = per_class
        self.cycle = cycle
        self.operations = operations
        self.check = check
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Augment the windows, and fit on the result.

        Parameters
        ----------
        X : array of (n, [channels,] samples)
            Windows, in any unit and at any one rate.
        y : array of (n,)
            The labels.
        groups : array of (n,), optional
            The recording that each window came from.
        """
        windows, labels = training_rows(self, X, y, allow_nd=True)
        options = {name: getattr(self, name) for name in ("per_class", "cycle", "operations", "check")}
        more = augment(windows, labels, groups=groups, seed=draw_seed(self.random_state), **options)
        inner = _splitting_by_group(self.estimator)
        grouping = dict.fromkeys(_group_keywords(inner), more.groups)
        self.estimator_ = inner.fit(more.windows, more.labels, **grouping)
        self.classes_ = np.unique(labels)
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """A label for each window.

        Parameters
        ----------
        X : array of (n, [channels,] samples)
            Windows, in the shape, rate and unit of `fit`.
        """
        return self._ask("predict", X)

    @available_if(_inner_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: ArrayLike) -> NDArray[Any]:
        """The probability (n, classes) of each of `classes_`.

        Parameters
        ----------
        X : array of (n, [channels,] samples)
            Windows, in the shape, rate and unit of `fit`.
        """
        return self._ask("predict_proba", X)

    @available_if(_inner_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: ArrayLike) -> NDArray[Any]:
        """The inner classifier's scores.

        Parameters
        ----------
        X : array of (n, [channels,] samples)
            Windows, in the shape, rate and unit of `fit`.
        """
        return self._ask("decision_function", X)

    def _ask(self, method: str, X: ArrayLike) -> NDArray[Any]:
        windows = new_rows(self, X, allow_nd=True)
        return getattr(self.estimator_, method)(windows)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def _splitting_by_group(estimator: BaseEstimator) -> BaseEstimator:
    """A clone. A search's own default would ignore the groups, and score a window on its altered twin."""
    copy = clone(estimator)
    for part in (copy, *copy.get_params().values()):
        if isinstance(part, GridSearchCV | RandomizedSearchCV) and isinstance(part.cv, Integral | None):
            part.set_params(cv=StratifiedGroupKFold(part.cv or 5))
    return copy


def _group_keywords(estimator: object) -> list[str]:
    """The keywords of `estimator.fit` by which groups reach every part of it that splits rows."""
    if get_config()["enable_metadata_routing"]:
        return list(get_routing_for_object(estimator).consumes("fit", ["groups"]))
    if isinstance(estimator, Pipeline):
        return [f"{name}__{keyword}" for name, step in estimator.steps for keyword in _group_keywords(step)]
    if isinstance(estimator, GridSearchCV | RandomizedSearchCV):
        return ["groups", *_group_keywords(estimator.estimator)]
    return ["groups"] if has_fit_parameter(estimator, "groups") else []
