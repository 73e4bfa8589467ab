"""The wavelet paper's classifiers for scikit-learn: the ELMs, their baselines, and augmented training."""

from collections.abc import Callable, Collection, Sequence
from numbers import Integral
from typing import Any, ClassVar, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_softmax, logsumexp, softmax
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, StratifiedGroupKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from pqdcore._utils.parallel import run_blocks
from pqdcore.errors import PQDError
from pqdcore.learn.elm import fit_encoder, fit_readout, fit_retargeted_readout, fold, random_layer, with_peak
from pqdcore.learn.validation import (
    RandomState,
    as_pqd_error,
    check_amount,
    check_count,
    draw_seed,
    new_rows,
    training_rows,
)
from pqdcore.model.network import Layer, forward
from pqdcore.synth.augmentation import OPERATIONS, Operation, augment

Scaling = Literal["rms", "peak"]

CALIBRATION_ROWS = 1000  # At most this many training rows set how sharp the probabilities are.
SHARPNESSES = np.geomspace(0.5, 32, 25)  # These factors from scores to log-odds are tried.

_BLOCK_DISTANCES = 1 << 20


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

    def _fit_readout(self, hidden: Sequence[Layer], x: NDArray[Any], targets: NDArray[np.bool_]) -> Layer:
        return fit_readout(hidden, x, targets, alpha=self.alpha, workers=self.workers)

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
        self.layers_ = (*hidden, self._fit_readout(hidden, x, targets))
        some = rng.permutation(len(x))[:CALIBRATION_ROWS]
        self.sharpness_ = _sharpness(forward(self.layers_, x[some], self.workers), targets[some])
        self.classes_: NDArray[Any] = classes
        return self

    def decision_function(self, X: ArrayLike) -> NDArray[np.floating[Any]]:
        """The scores, as (n, classes). They are near 1 for a row's class, and near 0 for the others.

        With two classes there is one score a row: the second class's less the first's.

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

        It is the softmax of the scores times `sharpness_`. The sharpness is fitted on training rows, so a
        network that overfits is too sure. Wrap it in `CalibratedClassifierCV` if that matters.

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

    It is fitted in blocks, so its memory does not grow with the rows. After `fit`, `layers_` holds the
    network from the raw features to a score for each of `classes_`.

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
    retargets : int, optional
        Further fits of the read-out, in which a score above 1 for a row's own class, or below 0 for another,
        is no error. They sharpen the borders between classes. The paper has none.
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
        retargets: int | None = None,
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
        self.retargets = retargets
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

    def _fit_readout(self, hidden: Sequence[Layer], x: NDArray[Any], targets: NDArray[np.bool_]) -> Layer:
        if self.retargets is None:
            return super()._fit_readout(hidden, x, targets)
        check_count("retargets", self.retargets)
        return fit_retargeted_readout(
            hidden, x, targets, alpha=self.alpha, passes=self.retargets, workers=self.workers
        )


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
            # The sums are taken in logarithms, since all the Gaussians underflow far from the patterns.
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
        pca = PCA(self.n_components, svd_solver="full")
        svm = SVC(C=self.C, gamma=self.gamma)
        with as_pqd_error():
            self.pipeline_ = make_pipeline(StandardScaler(), pca, svm).fit(x, labels)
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


def _inner_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class AugmentedClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Fits `estimator`, a classifier of windows, on a training set that `synth.augment` has balanced.

    Windows to predict pass through untouched. Any step of `estimator` that takes `groups` is given them,
    with each new window in its source's group, so that an inner split does not leak either. A search whose
    `cv` is a count of folds splits by those groups.

    Parameters
    ----------
    estimator : classifier of windows
        It is cloned, and the fitted clone is `estimator_`.
    per_class, cycle, operations, check
        As for `synth.augment`. `cycle` is in samples.
    random_state : int, RandomState or None
        The same whole number gives the same result.
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        estimator: BaseEstimator,
        *,
        per_class: int | None = None,
        cycle: float | None = None,
        operations: Collection[Operation] = OPERATIONS,
        check: bool = True,
        random_state: RandomState = None,
    ) -> None:
        self.estimator = estimator
        self.per_class = per_class
        self.cycle = cycle
        self.operations = operations
        self.check = check
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Augment the windows, and fit on the result.

        Parameters
        ----------
        X : array of (n, [channels,] samples)
            Windows, in any unit and at any one rate.
        y : array of (n,)
            The labels.
        groups : array of (n,), optional
            The recording that each window came from.
        """
        windows, labels = training_rows(self, X, y, allow_nd=True)
        options = {name: getattr(self, name) for name in ("per_class", "cycle", "operations", "check")}
        more = augment(windows, labels, groups=groups, seed=draw_seed(self.random_state), **options)
        inner = _splitting_by_group(self.estimator)
        grouping = dict.fromkeys(_group_keywords(inner), more.groups)
        self.estimator_ = inner.fit(more.windows, more.labels, **grouping)
        self.classes_ = np.unique(labels)
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """A label for each window.

        Parameters
        ----------
        X : array of (n, [channels,] samples)
            Windows, in the shape, rate and unit of `fit`.
        """
        return self._ask("predict", X)

    @available_if(_inner_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: ArrayLike) -> NDArray[Any]:
        """The probability (n, classes) of each of `classes_`.

        Parameters
        ----------
        X : array of (n, [channels,] samples)
            Windows, in the shape, rate and unit of `fit`.
        """
        return self._ask("predict_proba", X)

    @available_if(_inner_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: ArrayLike) -> NDArray[Any]:
        """The inner classifier's scores.

        Parameters
        ----------
        X : array of (n, [channels,] samples)
            Windows, in the shape, rate and unit of `fit`.
        """
        return self._ask("decision_function", X)

    def _ask(self, method: str, X: ArrayLike) -> NDArray[Any]:
        windows = new_rows(self, X, allow_nd=True)
        return getattr(self.estimator_, method)(windows)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def _splitting_by_group(estimator: BaseEstimator) -> BaseEstimator:
    """A clone whose searches split by group. By default they would test on altered training windows."""
    copy = clone(estimator)
    for part in (copy, *copy.get_params().values()):
        if isinstance(part, GridSearchCV | RandomizedSearchCV) and isinstance(part.cv, Integral | None):
            part.set_params(cv=StratifiedGroupKFold(part.cv or 5))
    return copy


def _group_keywords(estimator: object) -> list[str]:
    """The keywords of `estimator.fit` by which groups reach every part of it that splits rows."""
    if get_config()["enable_metadata_routing"]:
        return list(get_routing_for_object(estimator).consumes("fit", ["groups"]))
    if isinstance(estimator, Pipeline):
        return [f"{name}__{keyword}" for name, step in estimator.steps for keyword in _group_keywords(step)]
    if isinstance(estimator, GridSearchCV | RandomizedSearchCV):
        return ["groups", *_group_keywords(estimator.estimator)]
    return ["groups"] if has_fit_parameter(estimator, "groups") else []
