"""Feature selection by a binary particle swarm."""

import math
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.metrics import check_scoring
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.validation import check_is_fitted

from pqdcore._utils.parallel import run_blocks
from pqdcore.errors import PQDError
from pqdcore.learn.validation import (
    RandomState,
    Rows,
    as_pqd_error,
    check_count,
    draw_seed,
    folds,
    group_numbers,
    training_rows,
)

Mask = NDArray[np.bool_]
Fitnesses = NDArray[np.float64]
Start = Literal["random", "ranked"]

FIRST_SIZES = (6, 24)  # The first particles hold at least and at most so many features.
MAX_PULL = 4.0  # A particle is pulled towards its own best position and the swarm's by up to this.
FLIPS = 1.0  # On average, a settled particle still sets so many bits a step, and clears as many.
FITNESS_FOLDS = 3

DEGREES_OF_FREEDOM = 5  # Within a class, and given the earlier ones, each feature follows such a Student's t.
LEAST_VARIANCE = 1e-3  # A feature that is constant within a class must not be divided by zero.


def _fly(
    fitness: Callable[[Mask], Fitnesses], masks: Mask, rng: np.random.Generator
) -> Iterator[tuple[Mask, float]]:
    """Kennedy and Eberhart's binary swarm. Gives the best mask so far and its fitness, step after step.

    `masks` holds each particle's first position, and `fitness` scores such an array. A velocity is the
    log-odds that a bit is set.
    """
    bests = masks.copy()
    best_scores = np.full(len(masks), -np.inf)
    velocities = np.where(masks, np.inf, -np.inf)
    while True:
        scores = fitness(masks)
        better = scores > best_scores
        bests[better] = masks[better]
        best_scores[better] = scores[better]
        leader = bests[best_scores.argmax()].copy()
        yield leader, float(best_scores.max())
        own, shared = rng.uniform(0, MAX_PULL, (2, *masks.shape))
        here = masks.astype(float)
        # Set bits and clear bits have their own limits of velocity. With one limit for both, a small subset
        # of many features would gain bits faster than it lost them.
        lowest = -np.log(max((~leader).sum() / FLIPS, 3))
        highest = np.log(max(leader.sum() / FLIPS, 3))
        velocities = np.clip(velocities, lowest, highest) + own * (bests - here) + shared * (leader - here)
        draws = velocities + rng.logistic(size=masks.shape)
        masks = (draws > 0) | (draws == draws.max(axis=1, keepdims=True))  # No mask is empty.


class SwarmSelector(SelectorMixin, BaseEstimator):
    """Keeps the columns on which `estimator` scores best on held-out rows, as a particle swarm finds them.

    Parameters
    ----------
    estimator, scoring
        As in `GridSearchCV`. The default is the paper's: the accuracy of an SVM, here on z-scores.
    particles, steps : int
        The masks tried at each step, and the steps. A mask tried before is not fitted again, and a perfect
        score ends the search.
    start : {"random", "ranked"}
        The particles start on features drawn at random, as in the paper, or on the best few of a quick
        forward ranking. The ranked start needs far fewer steps.
    max_rows : int
        Each trial is fitted on at most this many rows and scored on as many others, by cross-validation where
        there are few.
    random_state : int, optional
        The seed.
    workers : int
        Threads. The result does not depend on them.
    progress : bool
        Whether to draw a progress bar on standard error.

    Attributes
    ----------
    support_ : array of bool
        The mask of the chosen columns.
    score_ : float
        Their score. It is the best of many, and so is optimistic.
    history_ : array
        The best score so far, at each step.
    evaluations_ : int
        How many masks were tried.
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        estimator: BaseEstimator | None = None,
        *,
        particles: int = 12,
        steps: int = 40,
        start: Start = "random",
        scoring: str | Callable[..., float] | None = None,
        max_rows: int = 1500,
        random_state: RandomState = None,
        workers: int = 1,
        progress: bool = False,
    ) -> None:
        self.estimator = estimator
        self.particles = particles
        self.steps = steps
        self.start = start
        self.scoring = scoring
        self.max_rows = max_rows
        self.random_state = random_state
        self.workers = workers
        self.progress = progress

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Choose the columns.

        Parameters
        ----------
        X : array of (n, features)
            In any units.
        y : array of (n,)
            The labels.
        groups : array of (n,), optional
            The recording that each row came from. A split keeps the rows of a recording together.
        """
        for name in ("particles", "steps", "max_rows"):
            check_count(name, getattr(self, name))
        if self.start not in get_args(Start):
            raise PQDError(f"start is {self.start!r}. Choose 'random' or 'ranked'.")
        x, labels = training_rows(self, X, y)
        owners = group_numbers(groups, len(x))
        seed = draw_seed(self.random_state)
        splits = _trial_splits(labels, owners, self.max_rows, seed)
        score = self._scorer(x, labels, splits, seed)
        known: dict[bytes, float] = {}

        def fitness(masks: Mask) -> Fitnesses:
            new = list({mask.tobytes(): mask for mask in masks if mask.tobytes() not in known}.values())

            def try_out(part: slice) -> None:
                known[new[part.start].tobytes()] = score(new[part.start])

            run_blocks(try_out, len(new), block=1, workers=self.workers)
            return np.array([known[mask.tobytes()] for mask in masks])

        rng = np.random.default_rng(seed)
        if self.start == "ranked":
            orders = [_ranking(x, labels, *splits[0])] * self.particles
        else:
            orders = [rng.permutation(x.shape[1])[: FIRST_SIZES[1]].tolist() for _ in range(self.particles)]
        flight = _fly(fitness, _first_masks(orders, x.shape[1]), rng)
        history = []
        for _ in self._steps():
            support, best = next(flight)
            history.append(best)
            if best == 1:
                break
        if not np.isfinite(best):
            raise PQDError("No choice of features had a finite score. Check the estimator and the scoring.")
        self.support_ = support
        self.score_ = best
        self.history_ = np.array(history)
        self.evaluations_ = len(known)
        return self

    def transform(self, X: ArrayLike) -> Any:
        """The chosen columns.

        Parameters
        ----------
        X : array of (n, features)
            In the columns and units of `fit`.
        """
        check_is_fitted(self)
        with as_pqd_error():
            return super().transform(X)

    def _scorer(
        self, x: NDArray[Any], labels: NDArray[Any], splits: list[tuple[Rows, Rows]], seed: int
    ) -> Callable[[Mask], float]:
        judge = SVC(C=100) if self.estimator is None else clone(self.estimator)
        parameters = judge.get_params()
        unseeded = [name for name in parameters if name.endswith("random_state") and parameters[name] is None]
        judge.set_params(**dict.fromkeys(unseeded, seed))
        with as_pqd_error():
            scorer = check_scoring(judge, self.scoring)
        parts = []
        for train, test in splits:
            # Only the default SVM is given z-scores.
            scaler = StandardScaler(with_mean=self.estimator is None, with_std=self.estimator is None)
            seen = scaler.fit_transform(x[train])
            parts.append((seen, labels[train], scaler.transform(x[test]), labels[test]))

        def score(mask: Mask) -> float:
            scores = [
                scorer(clone(judge).fit(seen[:, mask], taught), unseen[:, mask], truth)
                for seen, taught, unseen, truth in parts
            ]
            return float(np.average(scores, weights=[len(test) for _, test in splits]))

        return score

    def _steps(self) -> Iterator[int]:
        if not self.progress:
            yield from range(self.steps)
            return

        from rich.console import Console
        from rich.progress import track

        yield from track(range(self.steps), "Selecting features", console=Console(stderr=True))

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _first_masks(orders: list[list[int]], columns: int) -> Mask:
    """Each particle holds the first columns of its own order: a few for the first, then more and more."""
    most = len(orders[0])
    fewest = min(FIRST_SIZES[0], math.ceil(most / 4))
    sizes = np.geomspace(fewest, most, len(orders)).round().astype(int)
    return np.array(
        [np.isin(np.arange(columns), own[:size]) for own, size in zip(orders, sizes, strict=True)]
    )


def _ranking(x: NDArray[Any], labels: NDArray[Any], train: Rows, test: Rows) -> list[int]:
    """The best columns by a quick forward selection, as many as a first particle may hold."""
    scaler = StandardScaler().fit(x[train])
    seen = scaler.transform(x[train])
    unseen = scaler.transform(x[test])
    return _forward_ranking(seen, labels[train], unseen, labels[test], FIRST_SIZES[1])


def _trial_splits(
    labels: NDArray[Any], groups: NDArray[Any], most: int, seed: int
) -> list[tuple[Rows, Rows]]:
    """As many folds as hold out about `most` rows, each part cut down to about that many."""
    splits = folds(labels, groups, FITNESS_FOLDS, seed)[: max(1, FITNESS_FOLDS * most // len(labels))]
    if not splits:
        raise PQDError("No rows can be held out, because each class lies in one group. Give more groups.")
    rng = np.random.default_rng(seed)

    def some(rows: Rows) -> Rows:
        members = (rng.permutation(rows[labels[rows] == label]) for label in np.unique(labels[rows]))
        return np.concatenate([own[: math.ceil(len(own) * most / len(rows))] for own in members])

    return [(some(train), some(test)) for train, test in splits]


def _forward_ranking(
    seen: NDArray[Any], taught: NDArray[Any], unseen: NDArray[Any], truth: NDArray[Any], count: int
) -> list[int]:
    """The first `count` columns that greedy forward selection takes for a quadratic discriminant.

    It is fitted on `seen` and judged by the probability that it gives `truth` for `unseen`, both z-scored.
    Each chosen column is regressed out of the rest, class by class, so one pass scores every candidate.
    """
    classes = np.unique(taught)
    members = [seen[taught == label].astype(np.float32) for label in classes]
    fitted = [rows - rows.mean(axis=0) for rows in members]
    judged = np.array([unseen.astype(np.float32) - rows.mean(axis=0) for rows in members])
    # The variance of a few rows is not to be trusted.
    floors = np.array([[LEAST_VARIANCE + (3 / len(rows)) ** 2] for rows in members], np.float32)
    right = np.searchsorted(classes, truth), np.arange(len(truth))
    evidence = np.zeros((len(classes), len(truth), 1), np.float32)
    chosen: list[int] = []
    for _ in range(min(count, seen.shape[1])):
        variances = (np.array([(rows**2).mean(axis=0) for rows in fitted]) + floors)[:, None]
        distances = judged**2 / (DEGREES_OF_FREEDOM * variances)
        surprise = np.log(variances) + (DEGREES_OF_FREEDOM + 1) * np.log1p(distances)
        totals = evidence - surprise / 2
        odds = np.exp(np.maximum(totals - totals.max(axis=0), -30))
        merit = (odds[right] / odds.sum(axis=0)).mean(axis=0)
        merit[chosen] = -1
        best = int(merit.argmax())
        chosen.append(best)
        evidence = totals[:, :, [best]]
        for rows, others, variance in zip(fitted, judged, variances[:, 0, best], strict=True):
            slopes = rows[:, best] @ rows / (len(rows) * variance)
            rows -= np.outer(rows[:, best], slopes)
            others -= np.outer(others[:, best], slopes)
    return chosen
