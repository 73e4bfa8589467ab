"""Train the network of `classify`, from generated data alone: python -m pqdcore.learn.mixtures OUTPUT

It is the bundled model, trained further on windows of which many hold three components.
"""

import argparse
from dataclasses import replace
from itertools import combinations

import numpy as np

from pqdcore.dsp.windows import resampled
from pqdcore.event import RMS_KINDS
from pqdcore.features.general import waveshape_features
from pqdcore.features.labels import COMPONENTS, components_of
from pqdcore.learn.bundled import log_loss_slope, with_veto
from pqdcore.learn.elm import fold
from pqdcore.learn.training_mix import OVERLAYS, PAIRS, SUBSETS, Examples, Subset, examples
from pqdcore.learn.tuning import fine_tune
from pqdcore.model import Model, load_model
from pqdcore.model.network import Layer
from pqdcore.synth import labelled_windows

EPOCHS = 20
TRIPLES = tuple("+".join(triple) for triple in combinations(COMPONENTS, 3))
# The textbook's steps may overlap, so a window has only one.
TRIPLE_OVERLAYS = tuple(label for label in TRIPLES if len({*components_of(label)} & {*RMS_KINDS}) < 2)
MIX = (
    # A share of the bundled model's own mix, so that it forgets nothing.
    *[subset._replace(per_class=subset.per_class // 6) for subset in SUBSETS],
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


def fit(data: Examples, seed: int, epochs: int = EPOCHS) -> Model:
    """The bundled model after `epochs` more passes over `data`, in the order that `seed` draws.

    Parameters
    ----------
    data : Examples
        The waveshape features of per-unit windows, and the components of each.
    seed : int
    epochs : int
    """
    start = load_model()
    hidden, readout = start.layers
    # Gradient descent needs z-scores, and leaves out the last node, which is the veto.
    mean, spread = data.features.mean(axis=0, dtype=float), data.features.std(axis=0, dtype=float) + 1e-6
    weights = hidden.weights[:, :-1]
    layers = (
        Layer(spread[:, None] * weights, hidden.bias[:-1] + mean @ weights, "tanh"),
        Layer(readout.weights[:-1].astype(float), readout.bias),
    )
    x, rng = ((data.features - mean) / spread).astype(np.float32), np.random.default_rng(seed)
    tuned = fine_tune(layers, x, log_loss_slope(data), rng, epochs=epochs, rate=2e-3, decay=1e-5)
    whole = with_veto(*fold([Layer(np.diag(1 / spread), -mean / spread), *tuned]))
    about = {"method": "the bundled model, trained further", "training": f"{len(x):,} synthetic windows"}
    frozen = tuple(layer.astype(np.float32) for layer in whole)
    return replace(start, layers=frozen, about=about | {"seed": seed})


def _slow_examples(snr: float | None, rng: np.random.Generator) -> Examples:
    """Textbook windows as a slow recorder keeps them, and as `classify` then restores their rate."""
    made = labelled_windows(SLOW_PER_CLASS, "field", labels=SLOW_LABELS, snr=snr, seed=rng)
    windows = resampled(resampled(made.windows, SLOW_STEP), 1 / SLOW_STEP)
    present, doubtful = (np.pad(marks, ((0, 0), (0, 1))) for marks in (made.present, made.doubtful))
    return Examples(waveshape_features(windows), present, doubtful)


def _all_examples(seed: int) -> Examples:
    rng = np.random.default_rng([seed, 1])
    parts = [examples(MIX, seed, workers=1), *(_slow_examples(snr, rng) for snr in SLOW_SNRS)]
    columns = zip(*((part.features, part.present, part.doubtful) for part in parts), strict=True)
    return Examples(*map(np.concatenate, columns))


def main() -> None:
    """Write the model to the file that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", help="the model file to write")
    parser.add_argument("--seed", type=int, default=2)
    arguments = parser.parse_args()
    fit(_all_examples(arguments.seed), arguments.seed).save(arguments.output)


if __name__ == "__main__":
    main()
