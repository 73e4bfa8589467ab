"""Checks that the estimators share."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from pqdcore.errors import PQDError
from pqdcore.learn.training_set import checked_names

RandomState = int | np.random.RandomState | None


def check_count(name: str, value: object) -> None:
    """Refuse a `value` of the parameter `name` that is no whole number from 1 up."""
    if not isinstance(value, Integral) or int(value) < 1:
        raise PQDError(f"{name} is {value!r}. Give a whole number, 1 or more.")


def check_amount(name: str, value: object) -> None:
    """Refuse a `value` of the parameter `name` that is negative or not finite."""
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise PQDError(f"{name} is {value!r}. Give a finite number, 0 or more.")


@contextmanager
def as_pqd_error() -> Iterator[None]:
    """scikit-learn's messages already name the cause and the remedy."""
    try:
        yield
    except ValueError as error:
        raise PQDError(str(error)) from error


def draw_seed(random_state: RandomState) -> int:
    """A seed for NumPy's generators, from a scikit-learn `random_state`."""
    with as_pqd_error():
        return int(check_random_state(random_state).randint(2**31 - 1))


def training_rows(
    estimator: BaseEstimator, X: ArrayLike, y: ArrayLike, **options: Any
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The checked rows and labels that an estimator is to be fitted on."""
    with as_pqd_error():
        x, labels = validate_data(estimator, X, y, dtype=[np.float64, np.float32], **options)
        check_classification_targets(labels)
    if (labels == labels[0]).all():
        raise PQDError("The labels hold only one class. Give examples of two or more.")
    return x, labels


def group_numbers(groups: ArrayLike | None, count: int) -> NDArray[np.intp]:
    """A number for the group of each of `count` rows. Without groups, each row is its own."""
    if groups is None:
        return np.arange(count)
    names, given = checked_names(groups, count, "groups", "rows"), np.ravel(groups)
    return np.unique(names if given.dtype == object else given, return_inverse=True)[1]


def new_rows(estimator: BaseEstimator, X: ArrayLike, **options: Any) -> NDArray[Any]:
    """Rows checked against those that the estimator was fitted on."""
    check_is_fitted(estimator)
    with as_pqd_error():
        return validate_data(estimator, X, dtype=[np.float64, np.float32], reset=False, **options)
