"""Extreme learning machines as scikit-learn classifiers."""

from collections.abc import Sequence
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from pqdcore.errors import PQDError
from pqdcore.learn.elm import fit_encoder, fit_readout, fold, random_layer, with_peak
from pqdcore.learn.parameters import (
    RandomState,
    check_amount,
    check_count,
    draw_seed,
    new_rows,
    training_rows,
)
from pqdcore.model.network import Layer, forward

Scaling = Literal["rms", "peak"]

CALIBRATION_ROWS = 1000  # At most this many training rows set how sharp the probabilities are.
SHARPNESSES = np.geomspace(0.5, 32, 25)  # tried, as factors from scores to log-odds


class _RandomLayerClassifier(ClassifierMixin, BaseEstimator):
    """A subclass's linear encoder, then a random tanh layer and a ridge read-out."""

    n_hidden: int
    alpha: float
    scale: float
    scaling: Scaling
    random_state: RandomState
    workers: int

    def _fit_encoder(self, x: NDArray[Any], rng: np.random.Generator) -> Layer:
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the labels from the features, and return self.

        Parameters
        ----------
        X : array of (n, features)
            In any units.
        y : array of (n,)
            The labels.
        """
        check_count("n_hidden", self.n_hidden)
        check_amount("alpha", self.alpha)
        check_amount("scale", self.scale)
        if self.scaling not in get_args(Scaling):
            raise PQDError(f"scaling is {self.scaling!r}. Choose 'rms' or 'peak'.")
        x, labels = training_rows(self, X, y)
        rng = np.random.default_rng(draw_seed(self.random_state))
        classes, indices = np.unique(labels, return_inverse=True)
        encoder = self._fit_encoder(x, rng)
        hidden = fold([encoder, random_layer(encoder.outputs, self.n_hidden, rng, scale=self.scale)])
        if self.scaling == "peak":
            hidden = (with_peak(hidden[0], x, self.scale, self.workers),)
        targets = indices[:, None] == np.arange(len(classes))
        self.layers_ = (*hidden, fit_readout(hidden, x, targets, alpha=self.alpha, workers=self.workers))
        some = rng.permutation(len(x))[:CALIBRATION_ROWS]
        self.sharpness_ = _sharpness(forward(self.layers_, x[some], self.workers), targets[some])
        self.classes_: NDArray[Any] = classes
        return self

    def decision_function(self, X: ArrayLike) -> NDArray[np.floating[Any]]:
        """Scores (n, classes), near 1 for the class and 0 for others; of two, the second less the first.

        Parameters
        ----------
        X : array of (n, features)
            In the columns and units of `fit`.
        """
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """A label for each row.

        Parameters
        ----------
        X : array of (n, features)
            In the columns and units of `fit`.
        """
        best: NDArray[np.intp] = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """The probability (n, classes) of each of `classes_`.

        It is the softmax of the scores times `sharpness_`. That is fitted on training rows, so a network that
        overfits is too sure; `sklearn.calibration.CalibratedClassifierCV` mends that.

        Parameters
        ----------
        X : array of (n, features)
            In the columns and units of `fit`.
        """
        return np.asarray(softmax(self._scores(X).astype(np.float64) * self.sharpness_, axis=1))

    def _scores(self, X: ArrayLike) -> NDArray[np.floating[Any]]:
        check_is_fitted(self, "layers_")
        return forward(self.layers_, new_rows(self, X), self.workers)


def _sharpness(scores: NDArray[Any], targets: NDArray[np.bool_]) -> float:
    """The factor of least log loss. As in Platt scaling, the targets stop short of 0 and 1."""
    doubt = targets.shape[1] / (len(targets) + 2 * targets.shape[1])
    softened = (1 - doubt) * targets + doubt / targets.shape[1]
    return float(max(SHARPNESSES, key=lambda factor: (softened * log_softmax(factor * scores, axis=1)).sum()))


class ELMClassifier(_RandomLayerClassifier):
    """Extreme learning machine: z-scores, a random tanh layer and a ridge read-out.

    After `fit`, `forward(layers_, X)` gives a score for each of `classes_` from the raw features.

    Parameters
    ----------
    n_hidden : int
        The count of tanh nodes.
    alpha : float
        Added to the diagonal of the read-out's Gram matrix.
    scale, scaling
        `scale` sets the RMS of the nodes' input or, with `scaling="peak"`, its largest size over the training
        rows. The latter is the S of the H-ELM papers.
    random_state : int, optional
        The seed.
    workers : int
        Threads.
    """

    def __init__(
        self,
        n_hidden: int = 1000,
        *,
        alpha: float = 0.01,
        scale: float = 0.8,
        scaling: Scaling = "rms",
        random_state: RandomState = None,
        workers: int = 1,
    ) -> None:
        self.n_hidden = n_hidden
        self.alpha = alpha
        self.scale = scale
        self.scaling = scaling
        self.random_state = random_state
        self.workers = workers

    def _fit_encoder(self, x: NDArray[Any], rng: np.random.Generator) -> Layer:
        return fit_encoder(x, (), rng)


class HELMClassifier(_RandomLayerClassifier):
    """Hierarchical ELM (Tang, Deng and Huang, 2016): sparse autoencoders, then an ELM on their codes.

    Parameters
    ----------
    encoder_sizes : tuple of int
        Each autoencoder's nodes. They are linear, so the smallest bounds the rank of what the ELM sees. Their
        codes are z-scored.
    n_hidden, alpha, scale, scaling
        As in `ELMClassifier`, as is `layers_`.
    penalty, iterations
        The L1 weight of each autoencoder, and the FISTA steps that solve it.
    random_state : int, optional
        The seed.
    workers : int
        Threads.
    """

    def __init__(
        self,
        encoder_sizes: Sequence[int] = (200, 200),
        n_hidden: int = 1000,
        *,
        alpha: float = 0.01,
        scale: float = 0.8,
        scaling: Scaling = "rms",
        penalty: float = 1e-4,
        iterations: int = 500,
        random_state: RandomState = None,
        workers: int = 1,
    ) -> None:
        self.encoder_sizes = encoder_sizes
        self.n_hidden = n_hidden
        self.alpha = alpha
        self.scale = scale
        self.scaling = scaling
        self.penalty = penalty
        self.iterations = iterations
        self.random_state = random_state
        self.workers = workers

    @classmethod
    def published(cls, *, random_state: RandomState = None, workers: int = 1) -> Self:
        """The wavelet paper's Table 7: N1 = N2 = 10, N3 = 290, P = 2^-30 and S = 0.8.

        Parameters
        ----------
        random_state : int, optional
            The seed.
        workers : int
            Threads.
        """
        return cls(
            (10, 10),
            290,
            alpha=2.0**-30,
            scale=0.8,
            scaling="peak",
            random_state=random_state,
            workers=workers,
        )

    def _fit_encoder(self, x: NDArray[Any], rng: np.random.Generator) -> Layer:
        if np.ndim(self.encoder_sizes) != 1:
            raise PQDError(f"encoder_sizes is {self.encoder_sizes!r}. Give a sequence, such as (200, 200).")
        for size in self.encoder_sizes:
            check_count("One of encoder_sizes", size)
        check_count("iterations", self.iterations)
        check_amount("penalty", self.penalty)
        encoder = fit_encoder(x, self.encoder_sizes, rng, penalty=self.penalty, iterations=self.iterations)
        if not encoder.weights.any() and np.ptp(x, axis=0).any():
            raise PQDError(f"A penalty of {self.penalty} shrinks every weight to zero. Give a smaller one.")
        return encoder
