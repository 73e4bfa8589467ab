"""Train the bundled model, from generated data alone: python -m pqdcore.learn.bundled OUTPUT"""

import argparse
import os
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from pqdcore.event import RMS_KINDS
from pqdcore.features.general import NO_MAINS_FLAG
from pqdcore.features.labels import COMPONENTS, CYCLE, FIFTEEN, NOT_MAINS, WINDOW, components_of
from pqdcore.features.recipe import Recipe
from pqdcore.learn.elm import fit_encoder, fit_readout, fold, random_layer
from pqdcore.learn.training_mix import SUBSETS, Examples, examples
from pqdcore.learn.tuning import Array, fine_tune, softmax
from pqdcore.model import Model
from pqdcore.model.network import Layer

LABELS = (*FIFTEEN, NOT_MAINS)
ENCODERS = (256, 256)
HIDDEN = 512
EPOCHS = 40
METHOD = "a network that starts as an H-ELM and is then trained by gradient descent"


def fitting_labels(present: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """(n, LABELS): those that describe each window best. In other mixtures, the RMS event comes first."""
    names = (*COMPONENTS, NOT_MAINS)
    parts = np.array([[name in (label, *components_of(label)) for name in names] for label in LABELS])
    worth = parts @ np.array([3 if name in RMS_KINDS else 1 for name in names])
    scores = np.where(~present @ parts.T, -1, worth)
    return np.asarray(scores == scores.max(axis=1, keepdims=True))


def fit(data: Examples, seed: int, epochs: int = EPOCHS) -> Model:
    """An H-ELM whose layers are then fine-tuned on the log loss, which also calibrates its grades."""
    rng = np.random.default_rng(seed)
    fitting, present = fitting_labels(data.present), data.present[:, :-1]
    scaling = fit_encoder(data.features, (), rng)
    x = (data.features @ scaling.weights + scaling.bias).astype(np.float32)
    encoder = fit_encoder(x, ENCODERS, rng)
    hidden = fold([encoder, random_layer(encoder.outputs, HIDDEN, rng, scale=0.8)])
    readout = fit_readout(hidden, x, np.hstack([fitting, present]), alpha=1e-3 * len(x))
    # Least squares aims at 0 and 1; this puts its scores on the scale of log-odds.
    layers = (*hidden, Layer(8 * readout.weights, 8 * readout.bias - 4))

    if epochs:
        layers = fine_tune(layers, x, log_loss_slope(data), rng, epochs=epochs, rate=3e-3, decay=1e-5)
    frozen = tuple(layer.astype(np.float32) for layer in with_veto(*fold([scaling, *layers])))
    about = {
        "method": METHOD if epochs else "an H-ELM",
        "training": f"{len(x):,} synthetic windows",
        "seed": seed,
    }
    return Model(LABELS, COMPONENTS, (WINDOW,), 50.0 * CYCLE, 50.0, Recipe("waveshape"), frozen, about)


def log_loss_slope(data: Examples) -> Callable[[Array, NDArray[np.intp]], Array]:
    """The slope of the loss by the outputs for some rows of `data`. Doubtful components count for nothing."""
    fitting, present, sure = fitting_labels(data.present), data.present[:, :-1], ~data.doubtful[:, :-1]

    def slope(outputs: Array, rows: NDArray[np.intp]) -> Array:
        scores, odds = outputs[:, : len(LABELS)], outputs[:, len(LABELS) :]
        label_error = softmax(scores) - softmax(np.where(fitting[rows], scores, -np.inf))
        grade_error = (0.5 + 0.5 * np.tanh(odds / 2) - present[rows]) * sure[rows]
        return np.hstack([label_error, grade_error])

    return slope


def with_veto(hidden: Layer, readout: Layer) -> tuple[Layer, Layer]:
    """Add a node by which the NO_MAINS_FLAG feature overrules the rest, even far from all training data."""
    only_flag = 20.0 * (np.arange(hidden.inputs) == NO_MAINS_FLAG)
    sway = 2 * (abs(readout.weights).sum(axis=0) + abs(readout.bias)).max()
    verdict = sway * np.array([label == NOT_MAINS for label in LABELS] + [-1] * len(COMPONENTS))
    return (
        Layer(np.column_stack([hidden.weights, only_flag]), np.append(hidden.bias, 0), "tanh"),
        Layer(np.vstack([readout.weights, verdict]), readout.bias),
    )


def main() -> None:
    """Write the model to the file that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", help="the model file to write")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--epochs", type=int, default=EPOCHS, help="of fine-tuning; 0 leaves the plain H-ELM")
    arguments = parser.parse_args()
    data = examples(SUBSETS, arguments.seed, workers=os.cpu_count() or 1)
    fit(data, arguments.seed, arguments.epochs).save(arguments.output)


if __name__ == "__main__":
    main()
