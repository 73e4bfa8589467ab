"""The ambiguity method, "ambiguity-mlp".

It decimates a window, keeps the points of its ambiguity plane that best tell the classes apart (the modified
Fisher kernel), and classifies those with a tanh network.
"""

import math
import warnings
from itertools import combinations
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import normalize
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from pqdcore.dsp.decimate import decimate
from pqdcore.errors import PQDError
from pqdcore.features.ambiguity import ambiguity_features, ambiguity_plane, time_frequency
from pqdcore.features.cycles import Floats
from pqdcore.features.labels import NORMAL
from pqdcore.features.recipe import Recipe
from pqdcore.learn.elm import fit_encoder, fold
from pqdcore.learn.freezing import components, freeze, presence
from pqdcore.learn.training_set import TrainingSet
from pqdcore.learn.validation import check_count, new_windows, training_rows
from pqdcore.model import Model
from pqdcore.model.network import Layer

DECIMATED_LENGTH = 160
FEWEST_DECIMATED_SAMPLES_PER_CYCLE = 32  # The paper leaves so many.

# One channel's plane offers so many points. A longer window offers only its first lags.
MAX_CANDIDATES = 1 << 16
FEWEST_LAGS = 17  # It always offers half a cycle of lags.
SAMPLED_VALUES = 1 << 23  # So many values are kept for measuring correlations.
FEWEST_SAMPLED_WINDOWS = 64  # Fewer windows could not show a correlation.
ROUNDING_NOISE = 1e-12  # This is a share of the plane's peak.

NETWORK_NODES = 32
PENALTY = 0.3  # This is the L2 penalty on the network's weights.
ITERATIONS = 300  # L-BFGS takes at most so many steps.
# Two disturbances are mixed only if the cosine between their footprints on the plane is under this.
MAX_OVERLAP = 0.5

_BLOCK_VALUES = 1 << 20


class AmbiguityFeatures(TransformerMixin, BaseEstimator):
    """Learns a modified Fisher kernel from labelled windows. A feature is |A| / N at one of its points.

    A is the ambiguity plane of a window that was decimated to N samples. Pairs of classes take turns, the
    hardest pair first, and each takes the point that best tells its two classes apart.

    Parameters
    ----------
    n_points : int
        The most points of the plane to keep.
    factor : int, optional
        The decimation. By default, the largest that leaves 160 samples.
    max_correlation : float
        A point is skipped if its correlation with a chosen point is above this. A small training set may so
        give fewer than `n_points`.
    workers : int
        Threads.

    Attributes
    ----------
    points_ : array of (points, 3)
        The channel, lag and doppler of each chosen point. Above 511 decimated samples, only the first lags
        are candidates.
    ratios_ : array of (points,)
        The Fisher ratio for which each was chosen.
    factor_ : int
        The decimation that was used.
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
        self.points_, self.ratios_ = _choose_points(
            short, classes, self.n_points, self.max_correlation, self.workers
        )
        self.factor_ = int(factor)
        self.window_shape_ = x.shape[1:]
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """The features, as (n, points).

        Parameters
        ----------
        X : array of (n, [channels,] samples)
            Windows, in the shape, rate and unit of `fit`.
        """
        return ambiguity_features(new_windows(self, X), self.factor_, self.points_, self.workers)

    def time_frequency(self, X: ArrayLike) -> Floats:
        """Each window's class-dependent picture, as (n, [channels,] N // 2 + 1 frequencies, N times).

        Row k is k cycles a window. The picture shows what the classifier sees. It is not a spectrogram, and
        may be negative.

        Parameters
        ----------
        X : array of (n, [channels,] samples)
            Windows, in the shape, rate and unit of `fit`.
        """
        x = new_windows(self, X)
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
        tags.target_tags.required = True
        tags.input_tags.three_d_array = True
        return tags


def _choose_points(
    windows: Floats, classes: NDArray[np.intp], count: int, max_correlation: float, workers: int
) -> tuple[NDArray[np.intp], Floats]:
    """Up to `count` rows of (channel, lag, doppler) for windows (n, channels, N), and their Fisher ratios.

    Pairs of classes take turns, the hardest first, since one pooled ratio would spend every point on the
    easiest. Each takes its best point, but skips any that is correlated with a point already taken.
    """
    half = windows.shape[2] // 2 + 1
    shape = (windows.shape[1], min(half, max(FEWEST_LAGS, MAX_CANDIDATES // half)), half)
    moments = np.array([_moments(windows[classes == k], shape, workers) for k in range(classes.max() + 1)])
    means = moments[:, 0]
    variances = moments[:, 1]
    peaks = means.reshape(len(means), shape[0], -1).max(axis=(0, 2))
    noise = np.repeat((ROUNDING_NOISE * peaks) ** 2, shape[1] * half) + np.finfo(float).tiny

    def ratios(pair: tuple[int, int]) -> Floats:
        i, j = pair
        return (means[i] - means[j]) ** 2 / (variances[i] + variances[j] + noise)

    pairs = sorted(combinations(range(len(means)), 2), key=lambda pair: ratios(pair).max())
    sample = _unit_columns(windows, classes, shape, workers)
    free = np.ones(means.shape[1], bool)
    taken: dict[int, float] = {}
    while len(taken) < count and free.any():
        offers = np.where(free, ratios(pairs[len(taken) % len(pairs)]), -1)
        best = int(offers.argmax())
        taken[best] = offers[best]
        free[best] = False
        if max_correlation < 1:
            free &= abs(sample[:, best] @ sample) <= max_correlation
    return np.column_stack(np.unravel_index(list(taken), shape)), np.array(list(taken.values()))


def _magnitudes(windows: Floats, shape: tuple[int, int, int], workers: int) -> Floats:
    return np.abs(ambiguity_plane(windows, workers, lags=shape[1])).reshape(len(windows), -1)


def _blocks(windows: Floats, shape: tuple[int, int, int]) -> list[Floats]:
    size = max(1, _BLOCK_VALUES // math.prod(shape))
    return [windows[start : start + size] for start in range(0, len(windows), size)]


def _moments(windows: Floats, shape: tuple[int, int, int], workers: int) -> tuple[Floats, Floats]:
    """The mean and variance of |A|, summed about the first window's so that the squares do not cancel."""
    origin = _magnitudes(windows[:1], shape, 1)[0]
    sums, squares = np.zeros((2, len(origin)))
    for block in _blocks(windows, shape):
        offsets = _magnitudes(block, shape, workers) - origin
        sums += offsets.sum(axis=0)
        squares += np.einsum("ij,ij->j", offsets, offsets)
    mean = sums / len(windows)
    return origin + mean, np.maximum(squares / len(windows) - mean**2, 0)


def _unit_columns(
    windows: Floats, classes: NDArray[np.intp], shape: tuple[int, int, int], workers: int
) -> Floats:
    """|A| of windows from across the classes, scaled so that products of columns are correlations."""
    size = min(len(windows), max(FEWEST_SAMPLED_WINDOWS, SAMPLED_VALUES // math.prod(shape)))
    rows = np.argsort(classes, kind="stable")[np.arange(size) * len(windows) // size]
    sample = np.vstack([_magnitudes(block, shape, workers) for block in _blocks(windows[rows], shape)])
    sample -= sample.mean(axis=0)
    sample /= np.sqrt(np.einsum("ij,ij->j", sample, sample)) + np.finfo(float).tiny
    return sample


def fit(data: TrainingSet, seed: int, workers: int) -> Model:
    """Choose the kernel's points, and train one network for the labels and one for the grades."""
    rng = np.random.default_rng(seed)
    most_for_rate = int(data.fs / data.frequency / FEWEST_DECIMATED_SAMPLES_PER_CYCLE)
    most_for_length = data.windows.shape[-1] // DECIMATED_LENGTH
    factor = max(1, min(most_for_rate, most_for_length))
    kernel = AmbiguityFeatures(factor=factor, workers=workers).fit(data.windows, data.labels)
    recipe = Recipe("ambiguity", settings={"factor": factor, "points": kernel.points_.tolist()})
    features = recipe(data.windows, workers)
    scaler = fit_encoder(features, (), rng)
    x = features @ scaler.weights + scaler.bias
    about = {"method": "ambiguity-mlp", "seed": int(seed), "windows": len(x)}

    hidden, scores = _network(x, data.labels, rng)
    if scores.outputs == 1:  # Of two classes, scikit-learn scores only the second.
        scores = Layer(scores.weights * [-1, 1], scores.bias * [-1, 1])
    names = components(data.labels, data.normal)
    if not names:
        return freeze(data, recipe, fold([scaler, hidden, scores]), about)

    # A second network grades each component apart, so that two may both be high. It runs beside the first.
    present = presence(data.labels, names)
    mixed_x, mixed_present = _with_mixtures(x, present, data.labels == NORMAL, rng)
    grader, odds = _network(mixed_x, mixed_present, rng)
    both = Layer(np.hstack([hidden.weights, grader.weights]), np.hstack([hidden.bias, grader.bias]), "tanh")
    scores = Layer(np.pad(scores.weights, [(0, NETWORK_NODES), (0, 0)]), scores.bias)
    odds = Layer(np.pad(odds.weights, [(NETWORK_NODES, 0), (0, 0)]), odds.bias)
    return freeze(data, recipe, fold([scaler, both, scores]), about, odds=odds)


def _network(x: Floats, targets: NDArray[Any], rng: np.random.Generator) -> tuple[Layer, Layer]:
    """The hidden and output layers, for labels or for a (rows, components) table of what is present."""
    if targets.shape[1:] == (1,):
        targets = targets[:, 0]
    network = MLPClassifier(
        (NETWORK_NODES,),
        "tanh",
        solver="lbfgs",
        alpha=PENALTY,
        max_iter=ITERATIONS,
        random_state=int(rng.integers(2**31)),
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Accuracy settles long before the loss does.
        network.fit(x, targets)
    hidden, output = zip(network.coefs_, network.intercepts_, strict=True)
    return Layer(*hidden, "tanh"), Layer(*output)


def _with_mixtures(
    x: Floats, present: NDArray[np.bool_], normal: NDArray[np.bool_], rng: np.random.Generator
) -> tuple[Floats, NDArray[np.bool_]]:
    """Add made-up mixtures, where the labels have normal rows but no mixture of their own.

    From pure classes alone, a network learns that one disturbance rules out the rest. Two that move different
    points of the plane away from normal move both when mixed. Two that move the same points, as a sag and a
    swell do, would pass for one or cancel, and are left apart.
    """
    disturbed = np.flatnonzero(present.any(axis=1))
    if not normal.any() or present.sum(axis=1).max() > 1:
        return x, present
    moves = x - x[normal].mean(axis=0)
    footprints = normalize(present.T @ moves**2)
    apart = footprints @ footprints.T < MAX_OVERLAP
    first, second = rng.choice(disturbed, (2, 2 * len(x)))
    kept = apart[present[first].argmax(axis=1), present[second].argmax(axis=1)]
    first = first[kept]
    second = second[kept]
    mixed = x[first] + moves[second]
    return np.vstack([x, mixed]), np.vstack([present, present[first] | present[second]])
