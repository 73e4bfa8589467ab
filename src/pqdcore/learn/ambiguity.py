"""Points of the ambiguity plane as a scikit-learn transformer."""

from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from pqdcore.dsp.decimate import decimate
from pqdcore.errors import PQDError
from pqdcore.features.ambiguity import Floats, ambiguity_features, time_frequency
from pqdcore.learn.fisher import choose_points
from pqdcore.learn.parameters import check_count, new_rows, training_rows

DECIMATED_LENGTH = 160


class AmbiguityFeatures(TransformerMixin, BaseEstimator):
    """Learns a modified Fisher kernel from labelled windows. A feature is |A| / N at one of its points.

    After `fit`, `points_` holds rows of (channel, lag, doppler), and `ratios_` the Fisher ratio that won each
    its place.

    Parameters
    ----------
    n_points : int
        The most points of the plane to keep.
    factor : int, optional
        The decimation. By default, the largest that leaves 160 samples.
    max_correlation : float
        No two points are correlated above it.
    workers : int
        Threads.
    """

    points_: NDArray[np.intp]
    ratios_: Floats
    factor_: int
    window_shape_: tuple[int, ...]

    def __init__(
        self, n_points: int = 60, *, factor: int | None = None, max_correlation: float = 0.9, workers: int = 1
    ) -> None:
        self.n_points = n_points
        self.factor = factor
        self.max_correlation = max_correlation
        self.workers = workers

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Choose the points.

        Parameters
        ----------
        X : array of (n, [channels,] samples)
            Windows, in any unit and at any one rate.
        y : array of (n,)
            The labels.
        """
        check_count("n_points", self.n_points)
        if not isinstance(self.max_correlation, Real) or not 0 <= float(self.max_correlation) <= 1:
            raise PQDError(f"max_correlation is {self.max_correlation!r}. Give a number from 0 to 1.")
        x, labels = training_rows(self, X, y, allow_nd=True)
        if x.ndim > 3 or not x.size:
            raise PQDError(f"The windows have shape {x.shape}. Give (n, samples) or (n, channels, samples).")
        classes = np.unique(labels, return_inverse=True)[1]
        factor = max(1, x.shape[-1] // DECIMATED_LENGTH) if self.factor is None else self.factor
        short = decimate(x.reshape(len(x), -1, x.shape[-1]), factor, self.workers)
        self.points_, self.ratios_ = choose_points(
            short, classes, self.n_points, self.max_correlation, self.workers
        )
        self.factor_, self.window_shape_ = int(factor), x.shape[1:]
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """The features, as (n, points).

        Parameters
        ----------
        X : array of (n, [channels,] samples)
            Windows, in the shape, rate and unit of `fit`.
        """
        return ambiguity_features(self._checked(X), self.factor_, self.points_, self.workers)

    def time_frequency(self, X: ArrayLike) -> Floats:
        """Each window's class-dependent picture, as (n, [channels,] N // 2 + 1 frequencies, N times).

        Parameters
        ----------
        X : array of (n, [channels,] samples)
            Windows, in the shape, rate and unit of `fit`.
        """
        x = self._checked(X)
        short = decimate(x.reshape(len(x), -1, x.shape[-1]), self.factor_, self.workers)
        pictures = [
            time_frequency(short[:, channel], self.points_[self.points_[:, 0] == channel, 1:], self.workers)
            for channel in range(short.shape[1])
        ]
        return np.stack(pictures, axis=1) if x.ndim == 3 else pictures[0]

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Such as "lag8_doppler10", or "channel2_lag8_doppler10".

        Parameters
        ----------
        input_features
            Ignored.
        """
        check_is_fitted(self, "points_")
        name = "channel{0}_lag{1}_doppler{2}" if len(self.window_shape_) == 2 else "lag{1}_doppler{2}"
        return np.array([name.format(*point) for point in self.points_], np.object_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.three_d_array = True
        return tags

    def _checked(self, X: ArrayLike) -> NDArray[Any]:
        x = new_rows(self, X, allow_nd=True)
        if x.shape[1:] != self.window_shape_:
            raise PQDError(f"Each window has shape {x.shape[1:]}. Give {self.window_shape_}, as in fit.")
        return x
