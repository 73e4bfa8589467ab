"""Train the default models, from generated data alone: python tools/bundled_models.py NAME OUTPUT

"bundled" is the model of `analyze`. "mixtures" is that of `classify`. It is the installed bundled model,
trained further on windows of which many hold three components.
"""

import argparse
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqdcore.dsp.windows import complete, resampled
from pqdcore.event import RMS_KINDS
from pqdcore.features.general import NO_MAINS_FLAG, waveshape_features
from pqdcore.features.labels import (
    COMPONENTS,
    CYCLE,
    FIFTEEN,
    NORMAL,
    NOT_MAINS,
    WINDOW,
    WINDOW_CYCLES,
    components_of,
)
from pqdcore.features.recipe import Recipe
from pqdcore.learn.elm import fit_encoder, fit_readout, fold, random_layer
from pqdcore.model import Model, load_model
from pqdcore.model.network import Layer, logistic
from pqdcore.synth.labelled import OVERLAYS, PAIRS, LabelledSet, Preset, labelled_windows
from tuning import Array, Slope, fine_tune, softmax

LABELS = (*FIFTEEN, NOT_MAINS)
ENCODER_NODES = (256, 256)
HIDDEN_NODES = 512
METHOD = "a network that starts as an H-ELM and is then trained by gradient descent"


class Subset(NamedTuple):
    """One part of a training set, as the arguments of `labelled_windows`."""

    labels: tuple[str, ...]
    per_class: int
    preset: Preset = "physical"
    snr: float | None = None
    cycles: float = WINDOW_CYCLES


TRIPLES = tuple("+".join(triple) for triple in combinations(COMPONENTS, 3))
# The textbook's steps may overlap, so a window has only one.
TRIPLE_OVERLAYS = tuple(label for label in TRIPLES if len({*components_of(label)} & {*RMS_KINDS}) < 2)
LIVE_TRIPLES = tuple(label for label in TRIPLES if "interruption" not in label)
STEADY_KINDS = tuple(kind for kind in COMPONENTS if kind != "flicker")
FIELD_SNRS = (None, None, None, 60, 50, 45, 40, 35, 32, 30, 28, 26, 24, 22, 21, 20, 20, 20, 19, 18, 16)
SHORT_CYCLES = (5.2, 6, 6.8, 7.5, 8.3, 9.1)

BUNDLED_MIX = (
    # Of the physical model's classes, healthy mains and lone components are commonest, so they are repeated.
    *[Subset((*[NORMAL] * 6, *COMPONENTS, *FIFTEEN[1:], NOT_MAINS), 256)] * 36,
    # Notches take the most forms, and must be told from noise, spikes and rings.
    *[Subset((NORMAL, "notch", "notch", "notch", "spike", "oscillatory_transient"), 512)] * 10,
    # Only its lowest level makes a dying voltage a sag or an interruption, and it takes many forms.
    *[Subset(("sag", "interruption"), 1024)] * 16,
    # Pairs outside the 15 classes make each grade independent of the others.
    *[Subset(PAIRS, 256)] * 44,
    # The textbook's equations make those pairs too.
    *[Subset(OVERLAYS, 256, "field", snr) for snr in (None, 50, 45, 40, 40, 35, 30, 25, 20)],
    # A few triples keep a third component from hiding the other two.
    Subset(LIVE_TRIPLES, 192),
    # The textbook's classes come at any phase, frequency and level. They are hardest near 20 dB.
    *[Subset(FIFTEEN, 512, "field", snr) for snr in 2 * FIELD_SNRS],
    # They also come at exactly nominal phase, frequency and level.
    *[Subset(FIFTEEN, 512, "paper", snr) for snr in (None, 50, 40, 30, 24, 20, 20, 20, 20, 18)],
    # These records are too short to show flicker. They are completed to a window, as in `analyze`.
    *[Subset((NORMAL, NORMAL, *STEADY_KINDS, NOT_MAINS), 256, cycles=cycles) for cycles in (3, 3.4, 4, 4.7)],
    # These short records can show every class.
    *[Subset((NORMAL, NORMAL, *COMPONENTS, *FIFTEEN[1:]), 192, cycles=cycles) for cycles in SHORT_CYCLES],
)

MIXTURES_MIX = (
    # A share of the bundled model's own mix keeps it from forgetting.
    *[subset._replace(per_class=subset.per_class // 6) for subset in BUNDLED_MIX],
    *[Subset(TRIPLE_OVERLAYS, 640, "field", snr) for snr in (None, 50, 45, 40, 40, 35, 30, 25)],
    *[Subset(OVERLAYS, 512, "field", snr) for snr in (None, 50, 40, 30)],
    Subset(TRIPLE_OVERLAYS + OVERLAYS, 256, "paper", 45),
    *[Subset(TRIPLES, 256)] * 4,
    *[Subset(PAIRS, 256)] * 8,
)
# At 64 samples a cycle a pulse spans one to three samples, and a spike beside a notch looks like its ringing.
SLOW_STEP = 2
BOTH_PULSES = tuple(
    label for label in OVERLAYS + TRIPLE_OVERLAYS if {"spike", "notch"} <= {*components_of(label)}
)
SLOW_LABELS = (*COMPONENTS, *COMPONENTS, *OVERLAYS, *TRIPLE_OVERLAYS, *BOTH_PULSES, *["spike+notch"] * 4)
SLOW_SNRS = (None, 50, 40, 40, 30)
SLOW_PER_CLASS = 128


@dataclass(frozen=True)
class Examples:
    """Features, with targets for each component. The last column of `present` is for NOT_MAINS."""

    features: NDArray[np.float32]
    present: NDArray[np.bool_]
    doubtful: NDArray[np.bool_]

    @classmethod
    def of(cls, made: LabelledSet, windows: Array) -> "Examples":
        """The examples of a generated set, whose own windows became `windows`."""
        present = np.column_stack([made.present, made.labels == NOT_MAINS])
        return cls(waveshape_features(windows), present, made.doubtful)

    @classmethod
    def joined(cls, parts: Iterable["Examples"]) -> "Examples":
        columns = zip(*((part.features, part.present, part.doubtful) for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))


def examples(subsets: tuple[Subset, ...], seed: int, workers: int) -> Examples:
    """The same seed gives the same examples, whatever the number of workers."""
    generators = np.random.default_rng(seed).spawn(len(subsets))
    with ThreadPoolExecutor(workers) as pool:
        return Examples.joined(pool.map(_subset_examples, subsets, generators))


def _subset_examples(subset: Subset, rng: np.random.Generator) -> Examples:
    made = labelled_windows(
        subset.per_class, subset.preset, labels=subset.labels, snr=subset.snr, cycles=subset.cycles, seed=rng
    )
    windows = made.windows if subset.cycles == WINDOW_CYCLES else complete(made.windows, WINDOW, CYCLE)
    return Examples.of(made, windows)


def _slow_examples(snr: float | None, rng: np.random.Generator) -> Examples:
    """Textbook windows as a slow recorder keeps them, and as `classify` then restores their rate."""
    made = labelled_windows(SLOW_PER_CLASS, "field", labels=SLOW_LABELS, snr=snr, seed=rng)
    return Examples.of(made, resampled(resampled(made.windows, SLOW_STEP), 1 / SLOW_STEP))


def train_bundled(seed: int = 1, epochs: int = 40) -> Model:
    """The model of `analyze`."""
    return fit(examples(BUNDLED_MIX, seed, workers=os.cpu_count() or 1), seed, epochs)


def train_mixtures(seed: int = 2, epochs: int = 20) -> Model:
    """The model of `classify`."""
    rng = np.random.default_rng([seed, 1])
    parts = [examples(MIXTURES_MIX, seed, workers=1), *(_slow_examples(snr, rng) for snr in SLOW_SNRS)]
    return _fit_further(load_model(), Examples.joined(parts), seed, epochs)


def fit(data: Examples, seed: int, epochs: int) -> Model:
    """An H-ELM whose layers are then fine-tuned on the log loss, which also calibrates its grades."""
    rng = np.random.default_rng(seed)
    scaling = fit_encoder(data.features, (), rng)
    x = (data.features @ scaling.weights + scaling.bias).astype(np.float32)
    encoder = fit_encoder(x, ENCODER_NODES, rng)
    hidden = fold([encoder, random_layer(encoder.outputs, HIDDEN_NODES, rng, scale=0.8)])
    targets = np.hstack([fitting_labels(data.present), data.present[:, :-1]])
    readout = fit_readout(hidden, x, targets, alpha=1e-3 * len(x))
    # Least squares aims at 0 and 1. This puts its scores on the scale of log-odds.
    layers = (*hidden, Layer(8 * readout.weights, 8 * readout.bias - 4))

    if epochs:
        layers = fine_tune(layers, x, _log_loss_slope(data), rng, epochs=epochs, rate=3e-3, decay=1e-5)
    frozen = _with_veto(*fold([scaling, *layers]))
    about = _about(METHOD if epochs else "an H-ELM", data, seed)
    return Model(LABELS, COMPONENTS, (WINDOW,), 50.0 * CYCLE, 50.0, Recipe("waveshape"), frozen, about)


def _fit_further(start: Model, data: Examples, seed: int, epochs: int) -> Model:
    """A bundled model after `epochs` more passes over `data`, in the order that `seed` draws."""
    hidden, readout = start.layers
    # Gradient descent needs z-scores, and leaves out the last node, which is the veto.
    mean = data.features.mean(axis=0, dtype=float)
    spread = data.features.std(axis=0, dtype=float) + 1e-6
    weights = hidden.weights[:, :-1]
    layers = (
        Layer(spread[:, None] * weights, hidden.bias[:-1] + mean @ weights, "tanh"),
        Layer(readout.weights[:-1].astype(float), readout.bias),
    )
    x = ((data.features - mean) / spread).astype(np.float32)
    rng = np.random.default_rng(seed)
    tuned = fine_tune(layers, x, _log_loss_slope(data), rng, epochs=epochs, rate=2e-3, decay=1e-5)
    frozen = _with_veto(*fold([Layer(np.diag(1 / spread), -mean / spread), *tuned]))
    return replace(start, layers=frozen, about=_about("the bundled model, trained further", data, seed))


def fitting_labels(present: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """(n, LABELS): those that describe each window best. In other mixtures, the RMS event comes first."""
    names = (*COMPONENTS, NOT_MAINS)
    parts = np.array([[name in (label, *components_of(label)) for name in names] for label in LABELS])
    worth = parts @ np.array([3 if name in RMS_KINDS else 1 for name in names])
    scores = np.where(~present @ parts.T, -1, worth)
    return np.asarray(scores == scores.max(axis=1, keepdims=True))


def _log_loss_slope(data: Examples) -> Slope:
    """The slope of the loss by the outputs for some rows of `data`. Doubtful components count for nothing."""
    fitting = fitting_labels(data.present)
    present = data.present[:, :-1]
    sure = ~data.doubtful

    def slope(outputs: Array, rows: NDArray[np.intp]) -> Array:
        scores, odds = np.hsplit(outputs, [len(LABELS)])
        label_error = softmax(scores) - softmax(np.where(fitting[rows], scores, -np.inf))
        grade_error = (logistic(odds) - present[rows]) * sure[rows]
        return np.hstack([label_error, grade_error])

    return slope


def _with_veto(hidden: Layer, readout: Layer) -> tuple[Layer, Layer]:
    """The layers in float32, with one more node by which the NO_MAINS_FLAG feature overrules the rest.

    The node is not trained, so it works even far from all training data.
    """
    only_flag = 20.0 * (np.arange(hidden.inputs) == NO_MAINS_FLAG)
    sway = 2 * (abs(readout.weights).sum(axis=0) + abs(readout.bias)).max()
    verdict = sway * np.array([label == NOT_MAINS for label in LABELS] + [-1] * len(COMPONENTS))
    hidden = Layer(np.column_stack([hidden.weights, only_flag]), np.append(hidden.bias, 0), "tanh")
    readout = Layer(np.vstack([readout.weights, verdict]), readout.bias)
    return hidden.astype(np.float32), readout.astype(np.float32)


def _about(method: str, data: Examples, seed: int) -> dict[str, object]:
    return {"method": method, "training": f"{len(data.features):,} synthetic windows", "seed": seed}


BUILDERS = {"bundled": train_bundled, "mixtures": train_mixtures}


def main() -> None:
    """Write the model that the command line names to the file that it names."""
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("name", choices=BUILDERS)
    parser.add_argument("output", help="the model file to write")
    parser.add_argument("--seed", type=int, help="default: that of the installed weights")
    parser.add_argument("--epochs", type=int, help="of fine-tuning; 0 leaves the bundled model a plain H-ELM")
    options = vars(parser.parse_args())
    build = BUILDERS[options.pop("name")]
    output = options.pop("output")
    build(**options).save(output)


if __name__ == "__main__":
    main()
