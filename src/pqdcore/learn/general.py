"""The default method, "helm": an H-ELM on general features, with both chosen by inner cross-validation."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.utils.validation import check_is_fitted, validate_data

from pqdcore.errors import PQDError
from pqdcore.features.cycles import Frames
from pqdcore.features.general import FAMILIES, Array, feature_parts, general_features
from pqdcore.features.labels import normal_labels
from pqdcore.features.recipe import Recipe
from pqdcore.features.wavelet import wavelet_taps
from pqdcore.learn.elm import fit_readout, fold, random_layer, sparse_autoencoder
from pqdcore.learn.freezing import freeze
from pqdcore.learn.sources import gather
from pqdcore.learn.training_set import TrainingSet, find_inputs
from pqdcore.learn.validation import Rows, as_pqd_error, folds, new_windows
from pqdcore.model import Model
from pqdcore.model.network import Layer, forward
from pqdcore.recording import Channel
from pqdcore.survey.names import named_sets

KEPT_FEATURES = 192  # So many of the best-ranked features feed the H-ELM.
HIDDEN_NODES = 1200
SCALES = (0.6, 1.3)  # These sizes of the tanh nodes' input are tried.
ALPHAS = (30.0, 300.0, 3.0)  # These ridge penalties are tried. Of equal trials, the first wins.
TRIAL_FOLDS = 3
TRIAL_ROWS = 900  # Of a larger set, about so many rows choose the settings.
RANKING_ROWS = 10 * TRIAL_ROWS  # About so many rank the features for the final model.
FEWEST_SAMPLED_PER_CLASS = (
    10  # A sample of the rows keeps so many of a class, however many classes there are.
)
PHASE_TOLERANCE_RADIANS = 0.5  # Three phases are a third of a cycle apart, to within this.
RICHER_ERROR_SHARE = 0.9  # A richer set of features must bring the error below this share of a plainer one's.


class GeneralFeatures(TransformerMixin, BaseEstimator):
    """The features from which `train`'s default method chooses, for (n, [channels,] samples) of any length.

    Parameters
    ----------
    fs : float
        The sample rate, in hertz.
    frequency : float, optional
        The power frequency, in hertz. By default `fit` finds whether it is 50 or 60.
    nominal : float, optional
        The RMS of healthy voltage, in the windows' unit. By default `fit` looks for a level that the windows
        share. A channel that has none is scaled by each window's first cycle.
    channels : sequence of str, optional
        Their names, which tell voltages from currents and show which channels are three phases.
    families : sequence of str
        Any of "bands" (wavelet and spectral), "cycles" (levels, cycle by cycle), "waveshape" (the bundled
        model's) and "level" (the first cycle's size). "sorted bands" and so on hide which phase is hit.
        Windows of under two cycles have no "cycles" or "waveshape".
    workers : int
        Threads.

    Attributes
    ----------
    window_shape_ : tuple of int
        The shape of one window.
    settings_ : dict
        The samples a cycle, nominal peaks and groups of three phases that `fit` found.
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
        """Find the windows' frequency, levels and phases.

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
        normal = normal_labels(np.unique(data.labels).tolist(), None)
        peaks = [channel.peak for channel in find_inputs(data, normal)]
        settings: dict[str, Any] = _feature_settings(data) | {"peaks": peaks}
        parts = feature_parts(windows[:1], wanted=self.families, **settings)
        widths = {name: parts[name].shape[1] for name in self.families if name in parts}
        if not widths:
            raise PQDError('The windows last under two cycles. Give longer ones, or families=["bands"].')
        self.settings_ = settings
        self.widths_ = widths
        self.window_shape_ = windows.shape[1:]
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.float32]:
        """The features, as (n, features).

        Parameters
        ----------
        X : array of (n, [channels,] samples)
            Windows, in the shape, rate and unit of `fit`.
        """
        windows = new_windows(self, X)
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


class _Trial(NamedTuple):
    parts: tuple[str, ...]
    scale: float
    alpha: float


def fit(data: TrainingSet, seed: int, workers: int) -> Model:
    """Choose features and settings by inner cross-validation, then train on all of `data`."""
    settings = _feature_settings(data)
    parts = feature_parts(data.windows, workers, **settings)
    classes, targets = _classes_and_targets(data)
    best, held_out = _best_trial(data, parts, settings, seed)

    x = np.hstack([parts[name] for name in best.parts])
    sample = _sample(classes, RANKING_ROWS, seed)
    worth = _worth({"all": x[sample]}, classes[sample], seed)
    columns, encoder = _encoder(x[sample], worth["all"], seed)
    hidden = _hidden(encoder, best.scale, seed)
    readout = fit_readout(hidden, x[:, columns], targets, alpha=best.alpha, workers=workers)
    recipe = Recipe("general", 1, settings | {"parts": list(best.parts), "columns": columns.tolist()})
    about = {"method": "helm", "chosen": f"{', '.join(best.parts)}; scale {best.scale}, alpha {best.alpha}"}
    layers = [layer.astype(np.float32) for layer in (*hidden, readout)]
    return freeze(data, recipe, layers, about, held_out=held_out)


def _best_trial(
    data: TrainingSet, parts: dict[str, NDArray[np.float32]], settings: dict[str, Any], seed: int
) -> tuple[_Trial, tuple[Array, NDArray[np.str_]]]:
    """The trial that does best on held-out rows, with its scores for those rows and their labels."""
    classes, targets = _classes_and_targets(data)
    sample = _sample(classes, TRIAL_ROWS, seed)
    choices = _choices(parts, settings)
    inner = folds(classes[sample], data.groups[sample], TRIAL_FOLDS, seed)
    # Where no group can be held out, the trials are judged on their own rows.
    splits = [(sample[known], sample[held]) for known, held in inner] or [(sample, sample)]
    offered = list(dict.fromkeys(name for choice in choices for name in choice))
    scores: dict[_Trial, list[Array]] = {}
    for known, held in splits:
        worth = _worth({name: parts[name][known] for name in offered}, classes[known], seed)
        for choice in choices:
            x = np.hstack([parts[name][np.concatenate([known, held])] for name in choice])
            ranks = np.concatenate([worth[name] for name in choice])
            for scale, alpha, found in _trials(x, targets[known], ranks, seed):
                scores.setdefault(_Trial(choice, scale, alpha), []).append(found)
    held = np.concatenate([held for _, held in splits])
    best = _least_error({trial: np.vstack(found) for trial, found in scores.items()}, targets[held])
    return best, (np.vstack(scores[best]), data.labels[held])


def _classes_and_targets(data: TrainingSet) -> tuple[Rows, NDArray[np.bool_]]:
    """The class of each window, as a number and as a row with one True."""
    classes = np.unique(data.labels, return_inverse=True)[1]
    return classes, classes[:, None] == np.arange(classes.max() + 1)


def _feature_settings(data: TrainingSet) -> dict[str, Any]:
    """What `feature_parts` needs to know of windows like those of `data`."""
    windows = data.windows.reshape(len(data.windows), -1, data.windows.shape[-1])
    return {
        "cycle": data.fs / data.frequency,
        "peaks": list(data.peaks or [None] * windows.shape[1]),
        "sets": _three_phase_sets(windows, data),
        "taps": wavelet_taps("db4").tolist(),
    }


def _three_phase_sets(windows: Array, data: TrainingSet) -> list[list[int]]:
    """Groups of three phases: those that the names show, or else neighbours a third of a cycle apart."""
    count = windows.shape[1]
    samples_per_cycle = data.fs / data.frequency
    named = named_sets([Channel(name) for name in data.channels], range(len(data.channels)))
    sets = [list(phases) for phases in named if len(phases) == 3]
    if sets:
        return sets
    phasor = Frames.of(windows[..., : round(samples_per_cycle)], samples_per_cycle).phasor[..., 0]
    for first in range(count - 2):
        three = phasor[:, first : first + 3]
        apart = np.median(abs(np.angle(three * np.roll(three, 1, axis=1).conj())), axis=0)
        is_free = not sets or first > sets[-1][-1]
        if is_free and (abs(apart - 2 * np.pi / 3) < PHASE_TOLERANCE_RADIANS).all():
            sets.append([first, first + 1, first + 2])
    return sets


def _choices(parts: dict[str, NDArray[np.float32]], settings: dict[str, Any]) -> list[tuple[str, ...]]:
    """The lists of families to try, the plainest first.

    The plainest sees neither which phase is hit, nor the size of a channel that has no nominal.
    """
    plain = [name for name in FAMILIES if name in parts]
    blind = [f"sorted {name}" for name in plain] if settings["sets"] else plain
    choices = [blind]
    if settings["sets"]:
        choices.append(blind + plain)
    if None in settings["peaks"]:
        choices += [[*choices[-1], "level"], ["level"]]
    if "waveshape" in parts and len(settings["peaks"]) == 1:
        choices.append(["waveshape"])
    return [tuple(choice) for choice in choices]


def _sample(classes: Rows, count: int, seed: int) -> Rows:
    """All the rows or, of more than `count`, an equal share from each class that has so many."""
    if len(classes) <= count:
        return np.arange(len(classes))
    order = np.random.default_rng(seed).permutation(len(classes))
    most = max(FEWEST_SAMPLED_PER_CLASS, count // (classes.max() + 1))
    return np.sort(np.concatenate([order[classes[order] == one][:most] for one in np.unique(classes)]))


def _worth(parts: dict[str, Array], classes: Rows, seed: int) -> dict[str, Array]:
    """How much each feature tells of the class.

    A random layer treats all its inputs alike, so a few telling features would drown among the many. Extra
    trees rank them; they take no part in predicting.
    """
    trees = ExtraTreesClassifier(100, class_weight="balanced", random_state=seed)
    worth = trees.fit(np.hstack(list(parts.values())), classes).feature_importances_
    ends = np.cumsum([part.shape[1] for part in parts.values()])
    return dict(zip(parts, np.split(worth + 1e-9, ends[:-1]), strict=True))


def _encoder(x: Array, worth: Array, seed: int) -> tuple[Rows, tuple[Layer, Layer]]:
    """The columns of most worth, and layers that squash them, weigh them and encode them."""
    columns = np.sort(np.argsort(-worth, kind="stable")[:KEPT_FEATURES])
    x = x[:, columns].astype(np.float64)
    worth = worth[columns]
    # The tanh bounds what a value far outside the training range can do.
    slope = 0.5 / np.maximum(x.std(axis=0), 0.01)
    squash = Layer(np.diag(slope), -x.mean(axis=0) * slope, "tanh")
    squashed = forward([squash], x)
    weights = worth**0.75 / np.maximum(squashed.std(axis=0), 0.1)
    covariance = np.atleast_2d(np.cov(squashed * weights, rowvar=False))
    covariance /= covariance.diagonal().mean() or 1
    rng = np.random.default_rng(seed)
    encoder = sparse_autoencoder(covariance, 2 * KEPT_FEATURES, rng, penalty=1e-4, iterations=100)
    code = weights[:, None] * encoder
    code /= (squashed @ code).var(axis=0).mean() ** 0.5 or 1
    return columns, (squash, Layer(code, -squashed.mean(axis=0) @ code))


def _hidden(encoder: tuple[Layer, Layer], scale: float, seed: int) -> tuple[Layer, ...]:
    rng = np.random.default_rng([seed, 1])
    return fold([*encoder, random_layer(encoder[-1].outputs, HIDDEN_NODES, rng, scale=scale)])


def _trials(
    x: Array, targets: NDArray[np.bool_], worth: Array, seed: int
) -> Iterator[tuple[float, float, Array]]:
    """Each scale and alpha, with the scores that it gives the held-out rows.

    The first rows of `x` have `targets`, and the rest are held out. There are fewer rows than nodes, so the
    ridge regression is solved in its dual form.
    """
    known = len(targets)
    prior = targets.mean(axis=0)
    columns, encoder = _encoder(x[:known], worth, seed)
    for scale in SCALES:
        hidden = forward(_hidden(encoder, scale, seed), x[:, columns])
        hidden -= hidden[:known].mean(axis=0)
        gram, cross = np.split(hidden @ hidden[:known].T, [known])
        for alpha in ALPHAS:
            yield scale, alpha, prior + cross @ np.linalg.solve(gram + alpha * np.eye(known), targets - prior)


def _least_error(scores: dict[_Trial, Array], targets: NDArray[np.bool_]) -> _Trial:
    """The trial of least squared error, which is steadier than a count. Each class weighs the same."""
    weights = targets @ (1 / np.maximum(targets.sum(axis=0), 1))
    plainest = next(iter(scores)).parts

    def error(trial: _Trial) -> float:
        squared = weights @ ((scores[trial].clip(0, 1) - targets) ** 2).sum(axis=1)
        return float(squared * (RICHER_ERROR_SHARE if trial.parts == plainest else 1))

    return min(scores, key=error)
