"""The classifiers that the wavelet paper compares itself with, besides the plain ELM."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import logsumexp, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pqdcore._utils.parallel import run_blocks
from pqdcore.errors import PQDError
from pqdcore.learn.parameters import as_pqd_error, check_amount, new_rows, training_rows

_BLOCK_DISTANCES = 1 << 20


class PNNClassifier(ClassifierMixin, BaseEstimator):
    """Probabilistic neural network: a Gaussian of width `spread` on each z-scored training row.

    A class's probability is its share of the Gaussians' sum. It keeps every training row.

    Parameters
    ----------
    spread : float
        In standard deviations of the features.
    workers : int
        Threads.
    """

    def __init__(self, spread: float = 0.5, *, workers: int = 1) -> None:
        self.spread = spread
        self.workers = workers

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the labels from the features, and return self.

        Parameters
        ----------
        X : array of (n, features)
            In any units.
        y : array of (n,)
            The labels.
        """
        check_amount("spread", self.spread)
        if self.spread == 0:
            raise PQDError("spread is 0. Give a width above 0, in standard deviations.")
        x, labels = training_rows(self, X, y)
        self.classes_, indices, counts = np.unique(labels, return_inverse=True, return_counts=True)
        self.scaler_ = StandardScaler().set_output(transform="default")
        self.patterns_ = self.scaler_.fit_transform(x[indices.argsort(kind="stable")].astype(float))
        self.boundaries_ = counts.cumsum()[:-1]
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """The probability (n, classes) of each of `classes_`.

        Parameters
        ----------
        X : array of (n, features)
            In the columns and units of `fit`.
        """
        rows = new_rows(self, X)
        out = np.empty((len(rows), len(self.classes_)))

        def weigh(part: slice) -> None:
            scaled = self.scaler_.transform(rows[part].astype(float))
            exponents = euclidean_distances(scaled, self.patterns_, squared=True) / (-2 * self.spread**2)
            # In logarithms, since far from every pattern all the Gaussians underflow.
            sums = [logsumexp(own, axis=1) for own in np.split(exponents, self.boundaries_, axis=1)]
            out[part] = softmax(np.column_stack(sums), axis=1)

        run_blocks(weigh, len(rows), block=_BLOCK_DISTANCES // len(self.patterns_), workers=self.workers)
        return out

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """A label for each row.

        Parameters
        ----------
        X : array of (n, features)
            In the columns and units of `fit`.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


class PCASVMClassifier(ClassifierMixin, BaseEstimator):
    """z-scores, their principal components, and a radial-basis SVM.

    Parameters
    ----------
    n_components : int or float
        A count, or the share of the variance to keep.
    C, gamma
        As in `SVC`.
    """

    def __init__(self, n_components: float = 0.99, *, C: float = 100, gamma: float | str = "scale") -> None:
        self.n_components = n_components
        self.C = C
        self.gamma = gamma

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the labels from the features, and return self.

        Parameters
        ----------
        X : array of (n, features)
            In any units.
        y : array of (n,)
            The labels.
        """
        x, labels = training_rows(self, X, y)
        steps = StandardScaler(), PCA(self.n_components, svd_solver="full"), SVC(C=self.C, gamma=self.gamma)
        with as_pqd_error():
            self.pipeline_ = make_pipeline(*steps).fit(x, labels)
        self.classes_ = self.pipeline_.classes_
        return self

    def decision_function(self, X: ArrayLike) -> NDArray[np.float64]:
        """The SVM's scores, as in `SVC`.

        Parameters
        ----------
        X : array of (n, features)
            In the columns and units of `fit`.
        """
        rows = new_rows(self, X)
        return self.pipeline_.decision_function(rows)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """A label for each row.

        Parameters
        ----------
        X : array of (n, features)
            In the columns and units of `fit`.
        """
        rows = new_rows(self, X)
        return self.pipeline_.predict(rows)
