"""From a trained network to a `Model`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from pqdcore.features.labels import components_of
from pqdcore.features.recipe import Recipe
from pqdcore.learn.elm import fold
from pqdcore.learn.training_set import TrainingSet
from pqdcore.model import Model
from pqdcore.model.network import Layer, forward


def components(labels: NDArray[np.str_], normal: Sequence[str] = ()) -> tuple[str, ...]:
    """The components that the labels name, less the `normal` ones, in the order of a model's grades."""
    disturbed = set(np.unique(labels).tolist()) - set(normal)
    return tuple(sorted({part for label in disturbed for part in components_of(label)}))


def presence(labels: NDArray[np.str_], names: Sequence[str]) -> NDArray[np.bool_]:
    """(labels, names): whether each label has each component."""
    classes, index = np.unique(labels, return_inverse=True)
    return np.array([[name in components_of(label) for name in names] for label in classes], bool)[index]


def freeze(
    data: TrainingSet,
    recipe: Recipe,
    layers: Sequence[Layer],
    about: dict[str, Any],
    *,
    held_out: tuple[NDArray[Any], NDArray[np.str_]] | None = None,
    odds: Layer | None = None,
) -> Model:
    """The model of `layers`, which take the recipe's features to a score for each of `np.unique(labels)`.

    Grades are calibrated on `held_out`: the scores and labels of windows that a similar network was not
    trained on. Without it the training windows are used, and the grades are too sure.

    A method with its own log-odds passes `odds`: a linear layer from the last layer's inputs to each of
    `components(data.labels, data.normal)`. The last layer must be linear.
    """
    *hidden, readout = layers
    names = components(data.labels, data.normal)
    weights = readout.weights
    bias = readout.bias
    if odds is None and names:
        scores, labels = held_out or (forward(layers, recipe(data.windows)), data.labels)
        if len(np.unique(labels)) < readout.outputs:
            # A class that could not be held out still needs its grade.
            absent = ~np.isin(data.labels, labels)
            scores = np.vstack([scores, forward(layers, recipe(data.windows[absent]))])
            labels = np.concatenate([labels, data.labels[absent]])
        (odds,) = fold([readout, _calibration(scores, presence(labels, names))])
    if odds is not None:
        weights = np.hstack([weights, odds.weights])
        bias = np.concatenate([bias, odds.bias])
    stack = (*hidden, Layer(weights.astype(readout.weights.dtype), bias))
    classes = tuple(np.unique(data.labels).tolist())
    return Model(classes, names, data.windows.shape[1:], data.fs, data.frequency, recipe, stack, about)


def _calibration(scores: NDArray[Any], present: NDArray[np.bool_]) -> Layer:
    """Platt scaling from all the scores to each component's log-odds.

    Its targets stop short of 0 and 1, by more for fewer examples, so that a clean split stays finite.
    """
    mean = scores.mean(axis=0, dtype=np.float64)
    spread = float((scores - mean).std()) or 1.0
    # scikit-learn takes no soft targets. So each row is given twice, as present and as absent, with weights.
    twice = np.tile((scores - mean) / spread, (2, 1))
    sides = np.repeat([1, 0], len(scores))
    fits = []
    for has in present.T:
        target = np.where(has, 1 - 1 / (has.sum() + 2), 1 / ((~has).sum() + 2))
        regression = LogisticRegression(C=10, solver="newton-cholesky")
        fits.append(regression.fit(twice, sides, sample_weight=np.concatenate([target, 1 - target])))
    weights = np.column_stack([fit.coef_[0] for fit in fits]) / spread
    return Layer(weights, np.concatenate([fit.intercept_ for fit in fits]) - mean @ weights)
