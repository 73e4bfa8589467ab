"""The ambiguity method: decimate, keep the Fisher kernel's points, and classify them with a tanh network."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import normalize

from pqdcore.features.ambiguity import Floats
from pqdcore.features.labels import NORMAL
from pqdcore.features.recipe import Recipe
from pqdcore.learn.ambiguity import DECIMATED_LENGTH, AmbiguityFeatures
from pqdcore.learn.elm import fit_encoder, fold
from pqdcore.learn.freezing import components, freeze, presence
from pqdcore.learn.training_set import TrainingSet
from pqdcore.model import Model
from pqdcore.model.network import Layer

CYCLE = 32  # Decimation leaves at least so many samples a cycle, as in the paper.
HIDDEN = 32
PENALTY = 0.3
ITERATIONS = 300
MAX_OVERLAP = 0.5  # The cosine between two disturbances' footprints on the plane, for them to be mixed.


def fit(data: TrainingSet, seed: int, workers: int) -> Model:
    """Choose the kernel's points, and train one network for the labels and one for the grades.

    Parameters
    ----------
    data : TrainingSet
        Labelled windows, with their sample rate and frequency in hertz.
    seed : int
        The same seed gives the same model.
    workers : int
        Threads.
    """
    rng = np.random.default_rng(seed)
    factor = max(1, min(int(data.fs / data.frequency / CYCLE), data.windows.shape[-1] // DECIMATED_LENGTH))
    kernel = AmbiguityFeatures(factor=factor, workers=workers).fit(data.windows, data.labels)
    recipe = Recipe("ambiguity", settings={"factor": factor, "points": kernel.points_.tolist()})
    features = recipe(data.windows, workers)
    scaler = fit_encoder(features, (), rng)
    x = features @ scaler.weights + scaler.bias
    about = {"method": "ambiguity-mlp", "seed": int(seed), "windows": len(x)}

    hidden, scores = _network(x, data.labels, rng)
    if scores.outputs == 1:  # Of two classes, scikit-learn scores only the second.
        scores = Layer(scores.weights * [-1, 1], scores.bias * [-1, 1])
    if not (names := components(data.labels)):
        return freeze(data, recipe, fold([scaler, hidden, scores]), about)

    # A second network grades each component apart, so that two may both be high. It runs beside the first.
    present = presence(data.labels, names)
    grader, odds = _network(*_with_mixtures(x, present, data.labels == NORMAL, rng), rng)
    both = Layer(np.hstack([hidden.weights, grader.weights]), np.hstack([hidden.bias, grader.bias]), "tanh")
    scores = Layer(np.pad(scores.weights, [(0, HIDDEN), (0, 0)]), scores.bias)
    odds = Layer(np.pad(odds.weights, [(HIDDEN, 0), (0, 0)]), odds.bias)
    return freeze(data, recipe, fold([scaler, both, scores]), about, odds=odds)


def _network(x: Floats, targets: NDArray[Any], rng: np.random.Generator) -> tuple[Layer, Layer]:
    """The hidden and output layers, for labels or for a (rows, components) table of what is present."""
    network = MLPClassifier(
        (HIDDEN,), "tanh", solver="lbfgs", alpha=PENALTY, max_iter=ITERATIONS,
        random_state=int(rng.integers(2**31)),
    )  # fmt: skip
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Accuracy settles long before the loss does.
        network.fit(x, targets[:, 0] if targets.shape[1:] == (1,) else targets)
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
    a, b = rng.choice(disturbed, (2, 2 * len(x)))
    kept = apart[present[a].argmax(axis=1), present[b].argmax(axis=1)]
    a, b = a[kept], b[kept]
    return np.vstack([x, x[a] + moves[b]]), np.vstack([present, present[a] | present[b]])
