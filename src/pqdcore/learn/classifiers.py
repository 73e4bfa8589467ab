"""Extreme learning machines as scikit-learn classifiers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from pqdcore.errors import PQDError
from pqdcore.learn.elm import fit_encoder, fit_readout, fold, random_layer
from pqdcore.model.network import Layer, forward

RandomState = int | np.random.RandomState | None


class _RandomLayerClassifier(ClassifierMixin, BaseEstimator):
    """A subclass's linear encoder, then a random tanh layer and a ridge read-out."""

    n_hidden: int
    alpha: float
    scale: float
    random_state: RandomState
    workers: int

    def _fit_encoder(self, x: NDArray[Any], rng: np.random.Generator) -> Layer:
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        _check_count("n_hidden", self.n_hidden)
        _check_amount("alpha", self.alpha)
        _check_amount("scale", self.scale)
        with _as_pqd_error():
            x, labels = validate_data(self, X, y, dtype=[np.float64, np.float32])
            check_classification_targets(labels)
            rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        classes, indices = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise PQDError("The labels hold only one class. Give examples of two or more.")
        encoder = self._fit_encoder(x, rng)
        hidden = fold([encoder, random_layer(encoder.outputs, self.n_hidden, rng, scale=self.scale)])
        targets = indices[:, None] == np.arange(len(classes))
        self.layers_ = (*hidden, fit_readout(hidden, x, targets, alpha=self.alpha, workers=self.workers))
        self.classes_: NDArray[Any] = classes
        return self

    def decision_function(self, X: ArrayLike) -> NDArray[np.floating[Any]]:
        """Scores (n, classes), near 1 for the class and 0 for others; of two, the second less the first."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best: NDArray[np.intp] = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def _scores(self, X: ArrayLike) -> NDArray[np.floating[Any]]:
        check_is_fitted(self, "layers_")
        with _as_pqd_error():
            x = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        return forward(self.layers_, x, self.workers)


class ELMClassifier(_RandomLayerClassifier):
    """Extreme learning machine: z-scores, a random tanh layer and a ridge read-out.

    `n_hidden` counts the tanh nodes, `scale` sets the RMS of their input, and `alpha` is added to the
    diagonal of the read-out's Gram matrix.

    After `fit`, `forward(layers_, X)` gives a score for each of `classes_` from the raw features.
    """

    def __init__(
        self,
        n_hidden: int = 1000,
        *,
        alpha: float = 0.01,
        scale: float = 0.8,
        random_state: RandomState = None,
        workers: int = 1,
    ) -> None:
        self.n_hidden = n_hidden
        self.alpha = alpha
        self.scale = scale
        self.random_state = random_state
        self.workers = workers

    def _fit_encoder(self, x: NDArray[Any], rng: np.random.Generator) -> Layer:
        return fit_encoder(x, (), rng)


class HELMClassifier(_RandomLayerClassifier):
    """Hierarchical ELM (Tang, Deng and Huang, 2016): sparse autoencoders, then an ELM on their codes.

    `encoder_sizes` gives each autoencoder's nodes. They are linear, so the smallest bounds the rank of what
    the ELM sees. Each is solved by `iterations` FISTA steps with an L1 weight of `penalty`, and its codes are
    z-scored. The other parameters, and `layers_`, are as in `ELMClassifier`.
    """

    def __init__(
        self,
        encoder_sizes: Sequence[int] = (200, 200),
        n_hidden: int = 1000,
        *,
        alpha: float = 0.01,
        scale: float = 0.8,
        penalty: float = 1e-4,
        iterations: int = 500,
        random_state: RandomState = None,
        workers: int = 1,
    ) -> None:
        self.encoder_sizes = encoder_sizes
        self.n_hidden = n_hidden
        self.alpha = alpha
        self.scale = scale
        self.penalty = penalty
        self.iterations = iterations
        self.random_state = random_state
        self.workers = workers

    def _fit_encoder(self, x: NDArray[Any], rng: np.random.Generator) -> Layer:
        if np.ndim(self.encoder_sizes) != 1:
            raise PQDError(f"encoder_sizes is {self.encoder_sizes!r}. Give a sequence, such as (200, 200).")
        for size in self.encoder_sizes:
            _check_count("One of encoder_sizes", size)
        _check_count("iterations", self.iterations)
        _check_amount("penalty", self.penalty)
        encoder = fit_encoder(x, self.encoder_sizes, rng, penalty=self.penalty, iterations=self.iterations)
        if not encoder.weights.any() and np.ptp(x, axis=0).any():
            raise PQDError(f"A penalty of {self.penalty} shrinks every weight to zero. Give a smaller one.")
        return encoder


def _check_count(name: str, value: object) -> None:
    if not isinstance(value, Integral) or int(value) < 1:
        raise PQDError(f"{name} is {value!r}. Give a whole number, 1 or more.")


def _check_amount(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise PQDError(f"{name} is {value!r}. Give a finite number, 0 or more.")


@contextmanager
def _as_pqd_error() -> Iterator[None]:
    """scikit-learn's messages already name the cause and the remedy."""
    try:
        yield
    except ValueError as error:
        raise PQDError(str(error)) from error
