"""What the estimators share: checks of their parameters and rows, and splits for validation."""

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

Rows = NDArray[np.intp]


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
    """Raise scikit-learn's refusals as ours. Their messages already name the cause and the remedy."""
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
    names = checked_names(groups, count, "groups", "rows")
    given = np.ravel(groups)
    return np.unique(names if given.dtype == object else given, return_inverse=True)[1]


def new_rows(estimator: BaseEstimator, X: ArrayLike, **options: Any) -> NDArray[Any]:
    """Rows checked against those that the estimator was fitted on."""
    check_is_fitted(estimator)
    with as_pqd_error():
        return validate_data(estimator, X, dtype=[np.float64, np.float32], reset=False, **options)


def new_windows(transformer: BaseEstimator, X: ArrayLike, **options: Any) -> NDArray[Any]:
    """Windows checked against the `window_shape_` that the transformer was fitted on."""
    windows = new_rows(transformer, X, allow_nd=True, **options)
    fitted_shape = transformer.window_shape_
    if windows.shape[1:] != fitted_shape:
        raise PQDError(f"Each window has shape {windows.shape[1:]}. Give {fitted_shape}, as in fit.")
    return windows


def folds(labels: NDArray[Any], groups: NDArray[Any], count: int, seed: int) -> list[tuple[Rows, Rows]]:
    """Up to `count` pairs of training rows and held-out rows. No row is held out twice.

    Every training part has every class, so the only group of a class is never held out. A fold that would
    hold out nothing is left out, and the list may be empty. scikit-learn's splits would refuse a class with
    fewer members than folds, and may leave one out of the training part.
    """
    classes = np.unique(labels, return_inverse=True)[1]
    members = np.unique(groups, return_inverse=True)[1]
    tally = np.zeros((members.max() + 1, classes.max() + 1), np.intp)
    np.add.at(tally, (members, classes), 1)
    place = _deal(tally, count, np.random.default_rng(seed))
    for has in tally.T > 0:
        # If one fold has all the groups of a class, one of them is never held out.
        if np.ptp(place[has]) == 0:
            place[has.argmax()] = -1
    held = (place[members] == fold for fold in range(count))
    return [(np.flatnonzero(~out), np.flatnonzero(out)) for out in held if out.any()]


def holdout(labels: NDArray[Any], groups: NDArray[Any], share: float, seed: int) -> tuple[Rows, Rows]:
    """Training rows, with every class, and about `share` of the rows (at most half) held out.

    Where no group can be spared, both parts are all the rows.
    """
    everything = np.arange(len(labels))
    splits = folds(labels, groups, max(2, round(1 / share)), seed)
    return splits[0] if splits else (everything, everything)


def _deal(tally: NDArray[np.intp], count: int, rng: np.random.Generator) -> Rows:
    """The fold of each group of a (groups, classes) tally: the one that most lacks its rarest class."""
    totals = tally.sum(axis=0)
    rarest = np.where(tally > 0, totals, totals.max() + 1).argmin(axis=1)
    dealt = np.zeros((count, len(totals)), np.intp)
    place = np.empty(len(tally), np.intp)
    # Sizes within a factor of two count as equal, so that the seed matters even where all sizes differ.
    size = np.log2(tally.sum(axis=1)).astype(int)
    for group in np.lexsort((rng.random(len(tally)), -size, rarest, totals[rarest])):
        place[group] = np.lexsort((dealt.sum(axis=1), dealt[:, rarest[group]]))[0]
        dealt[place[group]] += tally[group]
    return place
