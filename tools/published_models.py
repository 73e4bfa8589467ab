"""Train a published method, on generated data alone: python tools/published_models.py NAME OUTPUT"""

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore import synth
from pqdcore.dsp.windows import resampled
from pqdcore.features.cycles import aligned
from pqdcore.features.labels import COMPONENTS, CYCLE, FIFTEEN, NORMAL, NOT_MAINS
from pqdcore.features.recipe import Recipe
from pqdcore.learn import wavelet
from pqdcore.learn.ambiguity import AmbiguityFeatures
from pqdcore.learn.elm import fit_encoder, fold, random_layer
from pqdcore.learn.freezing import components, freeze, presence
from pqdcore.learn.training_set import TrainingSet, find_input_spec
from pqdcore.model import Model
from pqdcore.model.input_spec import InputSpec
from pqdcore.model.network import Layer, logistic
from pqdcore.synth.labelled import SEVEN_CYCLES, SEVEN_SAMPLES_PER_CYCLE
from pqdcore.synth.three_phase import healthy_mains
from tuning import Array, fine_tune, softmax

Labelled = tuple[NDArray[np.floating[Any]], NDArray[np.str_]]

# Healthy mains, sags and other lone components are commonest, so they are repeated.
# There is no class for what is not mains: these features cannot tell it from a dead line.
PHYSICAL_LABELS = (
    *[NORMAL] * 14,
    *["sag"] * 18,
    *["interruption"] * 8,
    *["swell"] * 4,
    *COMPONENTS,
    *FIFTEEN[1:],
)
DEAD_RMS = (1e-4, 0.06)  # These are shares of the nominal peak. An interruption ends at 0.071.

DECIMATION = 8
POINTS = 100
KERNEL_WINDOWS = 6000  # These are enough to choose the points.
HIDDEN_NODES = 128
EPOCHS = 100


def wavelet_model(seed: int, per_class: int = 128) -> Model:
    """The method of `train`, with the RMS margins. It takes the bundled model's windows, and so its place."""
    data = _aligned_set(_fifteen_classes(per_class, np.random.default_rng(seed)), CYCLE)
    return _finished(wavelet.fit(data, seed, 1, with_rms=True), data)


def ambiguity_model(seed: int, per_class: int = 500) -> Model:
    """The Fisher kernel's points, and one tanh layer that gives both the scores and the grades."""
    rng = np.random.default_rng(seed)
    data = _aligned_set(_seven_classes(per_class, rng), SEVEN_SAMPLES_PER_CYCLE)
    some = data.rows(rng.permutation(len(data.labels))[:KERNEL_WINDOWS])
    kernel = AmbiguityFeatures(POINTS, factor=DECIMATION).fit(some.windows, some.labels)
    recipe = Recipe("ambiguity", settings={"factor": DECIMATION, "points": kernel.points_.tolist()})
    hidden, scores, odds = _network(recipe(data.windows), data.labels, rng)
    model = freeze(data, recipe, [hidden, scores], {"method": "ambiguity-mlp", "seed": seed}, odds=odds)
    floors = find_input_spec(data, InputSpec().inputs, (NORMAL,)).floors
    return replace(_finished(model, data), input_spec=InputSpec(floors=floors))


def _fifteen_classes(per_class: int, rng: np.random.Generator) -> Iterator[Labelled]:
    for _ in range(12):
        made = synth.labelled_windows(per_class, labels=PHYSICAL_LABELS, seed=rng)
        yield made.windows, made.labels
    for snr in (None, 50, 40, 30, 20):
        made = synth.labelled_windows(per_class, "field", snr=snr, seed=rng)
        yield made.windows, made.labels
    # A dead line shows only noise, offset and pick-up, of any shape.
    stray = synth.labelled_windows(2 * per_class, labels=(NOT_MAINS, NOT_MAINS, NORMAL), seed=rng).windows
    low, high = np.log(DEAD_RMS)
    levels = np.exp(rng.uniform(low, high, (len(stray), 1)))
    rms = np.sqrt((stray**2).mean(axis=1, keepdims=True))
    yield stray * levels / rms, np.full(len(stray), "interruption")


def _seven_classes(per_class: int, rng: np.random.Generator) -> Iterator[Labelled]:
    """The physical generator has neither two kinds of sag nor two of oscillation, so equations make those."""
    for snr in (None, 50, 40, 40, 35, 30, 30, 30, 30, 30, 25, 25, 20, 20):
        made = synth.seven_classes(per_class, snr=snr, seed=rng)
        yield made.windows, made.labels
    labels = (*[NORMAL] * 12, "harmonics", "harmonics", "swell", "swell")
    recorded = synth.labelled_windows(per_class, labels=labels, cycles=SEVEN_CYCLES, seed=rng)
    yield resampled(recorded.windows, CYCLE / SEVEN_SAMPLES_PER_CYCLE), recorded.labels
    # These sags and swells last longer than a window.
    for label, (low, high) in (("sag_sudden", (0, 0.85)), ("swell", (1.15, 1.8))):
        steady = synth.seven_classes(2 * per_class, labels=[NORMAL], snr=40, seed=rng).windows
        yield steady * rng.uniform(low, high, (len(steady), 1)), np.full(len(steady), label)
    for seed in rng.integers(2**31, size=per_class).tolist():
        mains = healthy_mains(2 * SEVEN_CYCLES / 50, 50 * SEVEN_SAMPLES_PER_CYCLE, seed=seed) / np.sqrt(2)
        windows = mains.reshape(-1, SEVEN_CYCLES * SEVEN_SAMPLES_PER_CYCLE)
        yield windows, np.full(len(windows), NORMAL)


def _aligned_set(parts: Iterable[Labelled], samples_per_cycle: int) -> TrainingSet:
    ready = [(aligned(windows, samples_per_cycle), labels) for windows, labels in parts]
    windows, labels = (np.concatenate(column) for column in zip(*ready, strict=True))
    return TrainingSet(windows, labels, np.arange(len(labels)), 50.0 * samples_per_cycle, 50.0)


def _network(
    features: NDArray[Any], labels: NDArray[np.str_], rng: np.random.Generator
) -> tuple[Layer, Layer, Layer]:
    """By backpropagation: the hidden layer, and from it the labels' scores and the components' log-odds."""
    scaling = fit_encoder(features, (), rng)
    x = (features @ scaling.weights + scaling.bias).astype(np.float32)
    named = labels[:, None] == np.unique(labels)
    present = presence(labels, components(labels))
    count = named.shape[1]

    def slope(outputs: Array, rows: NDArray[np.intp]) -> Array:
        grades = logistic(outputs[:, count:])
        return np.hstack([softmax(outputs[:, :count]) - named[rows], grades - present[rows]])

    outputs = count + present.shape[1]
    start = (
        random_layer(x.shape[1], HIDDEN_NODES, rng, scale=0.5),
        Layer(np.zeros((HIDDEN_NODES, outputs)), np.zeros(outputs)),
    )
    tuned = fine_tune(start, x, slope, rng, epochs=EPOCHS, rate=1e-2, decay=1e-5)
    hidden, last = (layer.astype(np.float32) for layer in fold([scaling, *tuned]))
    scores = Layer(last.weights[:, :count], last.bias[:count])
    odds = Layer(last.weights[:, count:], last.bias[count:])
    return hidden, scores, odds


def _finished(model: Model, data: TrainingSet) -> Model:
    """The model of aligned windows, made to align its own, in float32."""
    return replace(
        model,
        recipe=model.recipe.after_alignment(round(data.fs / data.frequency)),
        layers=tuple(layer.astype(np.float32) for layer in model.layers),
        about=model.about | {"training": f"{len(data.labels):,} synthetic windows"},
    )


BUILDERS = {"dwt-pso-helm": wavelet_model, "ambiguity-mlp": ambiguity_model}


def main() -> None:
    """Write the model that the command line names to the file that it names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=BUILDERS)
    parser.add_argument("output", help="the model file to write")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    BUILDERS[arguments.name](arguments.seed).save(arguments.output)


if __name__ == "__main__":
    main()
