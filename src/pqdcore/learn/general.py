"""The default method's features as a scikit-learn transformer."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from pqdcore.errors import PQDError
from pqdcore.features.general import FAMILIES, feature_parts, general_features
from pqdcore.features.labels import NORMAL
from pqdcore.learn.methods.helm import feature_settings
from pqdcore.learn.parameters import as_pqd_error, new_rows
from pqdcore.learn.sources import gather
from pqdcore.learn.training_set import find_inputs


class GeneralFeatures(TransformerMixin, BaseEstimator):
    """The features from which `train`'s default method chooses, for (n, [channels,] samples) of any length.

    Parameters
    ----------
    fs : float
        The sample rate, in hertz.
    frequency : float, optional
        The system's frequency, in hertz. By default `fit` finds whether it is 50 or 60.
    nominal : float, optional
        The RMS of healthy voltage, in the windows' unit. By default `fit` looks for a level that the windows
        share. A channel that has none is scaled by each window's first cycle.
    channels : sequence of str, optional
        Their names, which tell voltages from currents and show the three-phase sets.
    families : sequence of str
        Any of "bands" (wavelet and spectral), "cycles" (levels, cycle by cycle), "waveshape" (the bundled
        model's) and "level" (the first cycle's size). "sorted bands" and so on hide which phase is hit.
        Windows of under two cycles have no "cycles" or "waveshape".
    workers : int
        Threads.

    Attributes
    ----------
    window_shape_ : tuple of int
    settings_ : dict
        The samples a cycle, nominal peaks and three-phase sets that `fit` found.
    """

    def __init__(
        self,
        fs: float = 6400.0,
        *,
        frequency: float | None = None,
        nominal: float | None = None,
        channels: Sequence[str] | None = None,
        families: Sequence[str] = FAMILIES,
        workers: int = 1,
    ) -> None:
        self.fs = fs
        self.frequency = frequency
        self.nominal = nominal
        self.channels = channels
        self.families = families
        self.workers = workers

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Find the windows' frequency, levels and sets.

        Parameters
        ----------
        X : array of (n, [channels,] samples)
            Windows at `fs`, in any unit.
        y : array of (n,), optional
            The labels, which help to find the levels.
        """
        known = (*FAMILIES, "level")
        if not len(self.families) or any(name.removeprefix("sorted ") not in known for name in self.families):
            raise PQDError(f"families is {self.families!r}. Give a list of some of {', '.join(known)}.")
        with as_pqd_error():
            windows = validate_data(self, X, dtype=[np.float64, np.float32], allow_nd=True)
        labels = np.zeros(len(windows)) if y is None or np.ndim(y) != 1 else y
        data = gather(
            windows,
            labels,
            fs=self.fs,
            frequency=self.frequency,
            channels=self.channels,
            nominal=self.nominal,
        )
        peaks = [channel.peak for channel in find_inputs(data, [NORMAL])]
        settings: dict[str, Any] = feature_settings(data) | {"peaks": peaks}
        parts = feature_parts(windows[:1], wanted=self.families, **settings)
        if not (widths := {name: parts[name].shape[1] for name in self.families if name in parts}):
            raise PQDError('The windows last under two cycles. Give longer ones, or families=["bands"].')
        self.settings_, self.widths_, self.window_shape_ = settings, widths, windows.shape[1:]
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.float32]:
        """The features, as (n, features).

        Parameters
        ----------
        X : array of (n, [channels,] samples)
            Windows, in the shape, rate and unit of `fit`.
        """
        windows = new_rows(self, X, allow_nd=True)
        if windows.shape[1:] != self.window_shape_:
            raise PQDError(
                f"Each window has shape {windows.shape[1:]}. Give {self.window_shape_}, as in fit."
            )
        return general_features(windows, self.workers, parts=list(self.widths_), **self.settings_)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """Each column's family and number in it, such as "bands_0".

        Parameters
        ----------
        input_features
            Ignored.
        """
        check_is_fitted(self, "widths_")
        names = [f"{name}_{number}" for name, width in self.widths_.items() for number in range(width)]
        return np.array(names, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
