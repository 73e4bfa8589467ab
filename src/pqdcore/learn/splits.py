"""Splits that keep each class in proportion and each group whole.

scikit-learn's refuse a class with fewer members than folds, and may leave one out of the training part.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.intp]


def folds(labels: NDArray[Any], groups: NDArray[Any], count: int, seed: int) -> list[tuple[Rows, Rows]]:
    """Up to `count` pairs of training rows and held-out rows. No row is held out twice.

    Every training part has every class, so the only group of a class is never held out. A fold that would
    hold out nothing is left out, and the list may be empty.
    """
    classes, members = (np.unique(values, return_inverse=True)[1] for values in (labels, groups))
    tally = np.zeros((members.max() + 1, classes.max() + 1), np.intp)
    np.add.at(tally, (members, classes), 1)
    place = _deal(tally, count, np.random.default_rng(seed))
    for has in tally.T > 0:
        if np.ptp(place[has]) == 0:
            place[has.argmax()] = -1
    held = (place[members] == fold for fold in range(count))
    return [(np.flatnonzero(~out), np.flatnonzero(out)) for out in held if out.any()]


def holdout(labels: NDArray[Any], groups: NDArray[Any], share: float, seed: int) -> tuple[Rows, Rows]:
    """Training rows, with every class, and about `share` of the rows (at most half) held out.

    Where no group can be spared, both parts are all the rows.
    """
    everything = np.arange(len(labels))
    return next(iter(folds(labels, groups, max(2, round(1 / share)), seed)), (everything, everything))


def _deal(tally: NDArray[np.intp], count: int, rng: np.random.Generator) -> Rows:
    """The fold of each group of a (groups, classes) tally: the one that most lacks its rarest class."""
    totals = tally.sum(axis=0)
    rarest = np.where(tally > 0, totals, totals.max() + 1).argmin(axis=1)
    dealt, place = np.zeros((count, len(totals)), np.intp), np.empty(len(tally), np.intp)
    # Sizes within a factor of two count as equal, so that the seed matters even where all sizes differ.
    size = np.log2(tally.sum(axis=1)).astype(int)
    for group in np.lexsort((rng.random(len(tally)), -size, rarest, totals[rarest])):
        place[group] = np.lexsort((dealt.sum(axis=1), dealt[:, rarest[group]]))[0]
        dealt[place[group]] += tally[group]
    return place
