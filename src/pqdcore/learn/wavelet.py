"""Wavelet statistics as a scikit-learn transformer, and a scaling that suits them."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from pqdcore.errors import PQDError
from pqdcore.features.wavelet import Mode, checked_columns, wavelet_feature_names
from pqdcore.features.wavelet_channels import signed_log, wavelet_rows
from pqdcore.learn.parameters import as_pqd_error, new_rows

# The paper's Table 7.
PUBLISHED_COLUMNS = (
    "D3_mean", "D7_mean", "D2_std", "D7_std", "D4_rms", "D6_rms", "D6_kurtosis", "D7_kurtosis", "A8_kurtosis",
    "D2_entropy", "D6_entropy", "D7_entropy", "D8_entropy", "D1_range",
)  # fmt: skip


class WaveletFeatures(TransformerMixin, BaseEstimator):
    """`wavelet_features` of windows (n, samples) or (n, channels, samples): 63 columns a channel by default.

    They are named "D1_mean" to "A8_range", or with channels "ch0_D1_mean" and so on. `columns` picks some by
    name, number or mask, and only what those need is computed. `fit` learns only the windows' shape.

    Parameters
    ----------
    wavelet, levels, mode
        As for `wavelet_features`.
    columns : names, numbers or a mask, optional
    workers : int
        Threads.
    """

    def __init__(
        self,
        wavelet: str = "db4",
        levels: int = 8,
        mode: Mode = "periodization",
        *,
        columns: Sequence[str] | ArrayLike | None = None,
        workers: int = 1,
    ) -> None:
        self.wavelet = wavelet
        self.levels = levels
        self.mode = mode
        self.columns = columns
        self.workers = workers

    @classmethod
    def published(cls, *, workers: int = 1) -> Self:
        """The 14 columns of the wavelet paper's Table 7, which it chose for its own measured data.

        Parameters
        ----------
        workers : int
            Threads.
        """
        return cls(columns=PUBLISHED_COLUMNS, workers=workers)

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Note the windows' shape.

        Parameters
        ----------
        X : array of (n, [channels,] samples)
            Windows, in any unit and at any one rate.
        y
            Ignored.
        """
        with as_pqd_error():
            windows = validate_data(self, X, dtype=[np.float64, np.float32], allow_nd=True)
        names = wavelet_feature_names(self.levels)
        if windows.ndim == 3:
            names = [f"ch{channel}_{name}" for channel in range(windows.shape[1]) for name in names]
        self.columns_ = _numbers(self.columns, names)
        self.names_ = np.array(names, object)[self.columns_]
        self.shape_ = windows.shape[1:]
        self._describe(windows[:1])  # Refuses bad settings now.
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.float64]:
        # The kernel refuses NaN and infinity itself, which saves a pass over the samples.
        """The features, as (n, columns).

        Parameters
        ----------
        X : array of (n, [channels,] samples)
            Windows, in the shape, rate and unit of `fit`.
        """
        windows = new_rows(self, X, allow_nd=True, ensure_all_finite=False)
        if windows.shape[1:] != self.shape_:
            raise PQDError(
                f"Each window has shape {windows.shape[1:]}. Give the shape that was fitted, {self.shape_}."
            )
        return self._describe(windows)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """The columns' names.

        Parameters
        ----------
        input_features
            Ignored.
        """
        check_is_fitted(self)
        return self.names_.copy()

    def _describe(self, windows: NDArray[Any]) -> NDArray[np.float64]:
        return wavelet_rows(
            windows, self.wavelet, self.levels, self.mode, self.workers, columns=self.columns_
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


class SignedLogScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """asinh((x - median) / median absolute deviation), so that a heavy tail does not flatten the rest."""

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Find each column's median and spread.

        Parameters
        ----------
        X : array of (n, features)
            In any units.
        y
            Ignored.
        """
        with as_pqd_error():
            x = validate_data(self, X, dtype=np.float64)
        self.centres_ = np.median(x, axis=0)
        self.spreads_ = np.array([_spread(*pair) for pair in zip(x.T, self.centres_, strict=True)])
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.float64]:
        """The scaled features, which have no unit.

        Parameters
        ----------
        X : array of (n, features)
            In the columns and units of `fit`.
        """
        return signed_log(new_rows(self, X), self.centres_, self.spreads_)


def _spread(column: NDArray[np.float64], centre: float) -> float:
    """Rows that equal the centre but for rounding are left out, since they may be most of them."""
    distances = abs(column - centre)
    apart = distances[distances > 1e-12 * abs(column).max()]
    return float(np.median(apart)) if len(apart) else 1 + abs(centre)


def _numbers(columns: Sequence[str] | ArrayLike | None, names: list[str]) -> NDArray[np.intp]:
    chosen = np.arange(len(names)) if columns is None else np.asarray(columns)
    if chosen.dtype == bool and chosen.shape == (len(names),):
        chosen = np.flatnonzero(chosen)
    if chosen.ndim != 1 or not len(chosen):
        raise PQDError(f"columns is {columns!r}. Give a list of one or more names or numbers.")
    if chosen.dtype.kind in "UO":
        if unknown := [name for name in chosen.tolist() if name not in names]:
            raise PQDError(
                f"Unknown column {unknown[0]!r}. The names run from {names[0]!r} to {names[-1]!r}."
            )
        chosen = np.array([names.index(str(name)) for name in chosen])
    return checked_columns(chosen, len(names))
