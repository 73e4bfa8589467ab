"""The wavelet method, "dwt-pso-helm": wavelet statistics, a particle swarm to choose some, and an H-ELM."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted, validate_data

from pqdcore.errors import PQDError
from pqdcore.features.recipe import Recipe
from pqdcore.features.wavelet import (
    MAX_LEVELS,
    RMS_MARGINS,
    Mode,
    checked_columns,
    rms_margins,
    signed_log,
    wavelet_feature_names,
    wavelet_rows,
    wavelet_taps,
)
from pqdcore.learn.classifiers import HELMClassifier
from pqdcore.learn.freezing import freeze
from pqdcore.learn.swarm import SwarmSelector
from pqdcore.learn.training_set import TrainingSet
from pqdcore.learn.validation import as_pqd_error, folds, holdout, new_rows, new_windows
from pqdcore.model import Model
from pqdcore.model.network import forward

# These are the paper's feature sets: Table 2's for each level of noise, and Table 7's for its measured data.
# Each statistic lists its bands by the paper's numbers, in which 1 to 8 are D1 to D8, and 9 is A8.
PUBLISHED_SETS = {
    "20 dB": {
        "mean": (1, 3, 4, 6), "std": (1, 4, 6, 7), "rms": (3, 5, 6, 7, 8), "kurtosis": (7,),
        "entropy": (2, 7), "skewness": (4,), "range": (2, 3),
    },
    "30 dB": {
        "mean": (1, 3), "std": (2, 8, 9), "rms": (1, 8, 9), "kurtosis": (5,), "entropy": (1, 5, 9),
        "skewness": (9,), "range": (1, 3, 4, 5, 6, 9),
    },
    "40 dB": {
        "mean": (4, 5), "rms": (1, 4, 6, 7, 8, 9), "kurtosis": (4,), "entropy": (8,), "range": (2, 6, 8),
    },
    "50 dB": {
        "mean": (2, 3, 5, 8), "std": (1, 3, 4, 6, 8, 9), "rms": (7, 9), "kurtosis": (5, 7, 8),
        "entropy": (7,), "range": (2,),
    },
    "measured": {
        "mean": (3, 7), "std": (2, 7), "rms": (4, 6), "kurtosis": (6, 7, 9), "entropy": (2, 6, 7, 8),
        "range": (1,),
    },
}  # fmt: skip
PUBLISHED_BANDS = ("D1", "D2", "D3", "D4", "D5", "D6", "D7", "D8", "A8")

# These pairs of the H-ELM's scale and alpha are tried. The first smooths the most.
HELM_SETTINGS = ((0.5, 10.0), (0.8, 1.0), (0.8, 0.1), (0.8, 0.01), (1.2, 0.01))
AMPLE_HELM_SETTINGS = ((0.8, 0.1), (0.8, 0.001), (1.4, 0.01))  # Many windows need less smoothing.
AMPLE_NODES = 2000  # From so many nodes on, the ample settings are tried instead.
WINDOWS_PER_NODE = 12
NODE_LIMITS = (1000, 3000)  # The last layer has at least and at most so many.
WINDOWS_PER_SWARM_ROW = 15
SWARM_ROWS = (1500, 3000)  # With more rows, the swarm keeps features that mend only rare errors.
SWARM_STEPS = 20  # From a ranked start, later steps gain little.
RETARGETS = 20  # Later fits of the read-out gain little, and may overfit.
RMS_SPREAD_PU = 0.01  # Within this of its limit, an RMS margin changes fastest.


class WaveletFeatures(TransformerMixin, BaseEstimator):
    """`wavelet_features` of windows (n, samples) or (n, channels, samples): 63 columns a channel by default.

    They are named "D1_mean" to "A8_range", or with channels "ch0_D1_mean" and so on. `columns` picks some by
    name, number or mask, and only what those need is computed. `fit` learns only the windows' shape.

    Parameters
    ----------
    wavelet, levels, mode
        As for `wavelet_features`.
    columns : names, numbers or a mask, optional
        The columns to compute. By default, all of them.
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
    def published(cls, name: str = "measured", *, workers: int = 1) -> Self:
        """The columns that the wavelet paper chose for one of its own sets of data.

        Parameters
        ----------
        name : {"measured", "50 dB", "40 dB", "30 dB", "20 dB"}
            The 14 columns of its Table 7, for measured data, or those of its Table 2 for a level of noise.
        workers : int
            Threads.
        """
        if not isinstance(name, str) or name not in PUBLISHED_SETS:
            raise PQDError(f"Unknown set {name!r}. Choose from {', '.join(map(repr, PUBLISHED_SETS))}.")
        columns = tuple(
            f"{PUBLISHED_BANDS[band - 1]}_{statistic}"
            for statistic, bands in PUBLISHED_SETS[name].items()
            for band in bands
        )
        return cls(columns=columns, workers=workers)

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
        self.window_shape_ = windows.shape[1:]
        self._describe(windows[:1])  # This refuses bad settings now.
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.float64]:
        """The features, as (n, columns).

        Parameters
        ----------
        X : array of (n, [channels,] samples)
            Windows, in the shape, rate and unit of `fit`.
        """
        # The kernel refuses NaN and infinity itself, which saves a pass over the samples.
        return self._describe(new_windows(self, X, ensure_all_finite=False))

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
    """Scales each feature as asinh((x - median) / median absolute deviation).

    Kurtosis and entropy have heavy tails, which would flatten the other values in a z-score.
    """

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
    """The median distance from the centre. Rows at the centre are left out, since they may be most rows."""
    distances = abs(column - centre)
    apart = distances[distances > 1e-12 * abs(column).max()]
    return float(np.median(apart)) if len(apart) else 1 + abs(centre)


def _numbers(columns: Sequence[str] | ArrayLike | None, names: list[str]) -> NDArray[np.intp]:
    """The numbers of the columns, whether they are given as names, numbers or a mask."""
    chosen = np.arange(len(names)) if columns is None else np.asarray(columns)
    if chosen.dtype == bool and chosen.shape == (len(names),):
        chosen = np.flatnonzero(chosen)
    if chosen.ndim != 1 or not len(chosen):
        raise PQDError(f"columns is {columns!r}. Give a list of one or more names or numbers.")
    if chosen.dtype.kind in "UO":
        unknown = [name for name in chosen.tolist() if name not in names]
        if unknown:
            raise PQDError(
                f"Unknown column {unknown[0]!r}. The names run from {names[0]!r} to {names[-1]!r}."
            )
        chosen = np.array([names.index(str(name)) for name in chosen])
    return checked_columns(chosen, len(names))


def _nodes_for(windows: int) -> int:
    """The size of the H-ELM's last layer, which grows with the training set."""
    return int(np.clip(windows // WINDOWS_PER_NODE, *NODE_LIMITS))


def fit(data: TrainingSet, seed: int, workers: int, *, with_rms: bool = False) -> Model:
    """Choose features and settings on held-out windows, then train on all of `data`.

    `with_rms` adds `rms_margins` to the swarm's choice, and needs aligned, per-unit windows of one channel.
    """
    samples_per_cycle = data.fs / data.frequency
    levels = _levels(samples_per_cycle, data.windows.shape[-1])
    features = WaveletFeatures(levels=levels, workers=workers)
    raw = features.fit_transform(data.windows)
    scaler = SignedLogScaler().fit(raw)
    x = np.asarray(scaler.transform(raw))
    rms_settings: dict[str, Any] = {"cycle": round(samples_per_cycle), "spread": RMS_SPREAD_PU}
    margins = rms_margins(data.windows, **rms_settings) if with_rms else np.empty((len(x), 0))
    # The swarm sees the margins, so that it looks for statistics which tell what they do not.
    chosen = _chosen_columns(np.hstack([x, margins]), data, seed, workers)
    columns = chosen[chosen < x.shape[1]]
    helm, held_out = _fitted_helm(np.hstack([x[:, columns], margins]), data, seed, workers)

    settings = {
        "wavelet": wavelet_taps(features.wavelet).tolist(),
        "levels": levels,
        "mode": features.mode,
        "columns": columns.tolist(),
        "centres": scaler.centres_[columns].tolist(),
        "spreads": scaler.spreads_[columns].tolist(),
    }
    recipe = Recipe("wavelet", 1, settings)
    names = features.get_feature_names_out()[columns].tolist()
    if with_rms:
        recipe = Recipe("wavelet_and_rms", 1, settings | rms_settings)
        names += RMS_MARGINS
    about = {
        "method": "dwt-pso-helm",
        "features": names,
        "scale": helm.scale,
        "alpha": helm.alpha,
        "retargets": helm.retargets or 0,
        "seed": seed,
    }
    return freeze(data, recipe, helm.layers_, about, held_out=held_out)


def _chosen_columns(x: NDArray[Any], data: TrainingSet, seed: int, workers: int) -> NDArray[np.intp]:
    if not folds(data.labels, data.groups, 2, seed):  # With nothing to hold out, no choice can be judged.
        return np.arange(x.shape[1])
    rows = int(np.clip(len(x) // WINDOWS_PER_SWARM_ROW, *SWARM_ROWS))
    selector = SwarmSelector(
        steps=SWARM_STEPS, start="ranked", max_rows=rows, random_state=seed, workers=workers
    )
    return np.flatnonzero(selector.fit(x, data.labels, data.groups).support_)


def _fitted_helm(
    x: NDArray[Any], data: TrainingSet, seed: int, workers: int
) -> tuple[HELMClassifier, tuple[NDArray[Any], NDArray[np.str_]]]:
    """The H-ELM of the best settings, fitted on all rows; and the scores and labels that judged them."""
    train, test = holdout(data.labels, data.groups, 1 / 3, seed)

    def accuracy(trial: HELMClassifier) -> float:
        return float(trial.fit(x[train], data.labels[train]).score(x[test], data.labels[test]))

    nodes = _nodes_for(len(x))
    trials = [
        HELMClassifier(n_hidden=nodes, scale=scale, alpha=alpha, random_state=seed, workers=workers)
        for scale, alpha in (AMPLE_HELM_SETTINGS if nodes >= AMPLE_NODES else HELM_SETTINGS)
    ]
    accuracies = [accuracy(trial) for trial in trials]
    best = trials[np.argmax(accuracies)]
    retargeted = clone(best).set_params(retargets=RETARGETS)
    if accuracy(retargeted) > max(accuracies):
        best = retargeted
    held_out = forward(best.layers_, x[test]), data.labels[test]
    return best.fit(x, data.labels), held_out


def _levels(samples_per_cycle: float, samples: int) -> int:
    """One level below the fundamental, as the paper's 8 are at 128 samples a cycle, if the window allows."""
    return max(1, min(round(math.log2(samples_per_cycle)) + 1, samples.bit_length() - 2, MAX_LEVELS))
