"""Train the bundled model, from generated data alone: python tools/bundled_model.py OUTPUT"""

import argparse
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqdcore.dsp.windows import complete, resampled
from pqdcore.event import RMS_KINDS
from pqdcore.features.general import NO_MAINS_FLAG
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
from pqdcore.learn.elm import fold
from pqdcore.model import Model
from pqdcore.model.network import Layer, logistic
from pqdcore.synth import waveshapes
from pqdcore.synth.draws import Draws, Range
from pqdcore.synth.labelled import OVERLAYS, PAIRS, LabelledSet, Preset, labelled_windows
from pqdcore.synth.physical import IDEAL_BANDWIDTH
from tuning import Array, Slope, fine_tune, softmax

Mask = NDArray[np.bool_]

LABELS = (*FIFTEEN, NOT_MAINS)
TIMES = np.arange(WINDOW, dtype=np.float32) / CYCLE  # These are in cycles.
NOTCH_DEPTHS_PU = (0.1, 0.5)
STRIKE_NOISE_PU = 0.025  # An added transient stands clear of so much noise, which is 29 dB.
RECIPE = Recipe("waveshape", 2)
HIDDEN_NODES = (159, 95)  # With its veto node, each layer fills whole registers.
FIRST_GAIN = 0.7  # The first weights leave each node in the steep part of its tanh.
LEAST_SPREAD = 1e-6  # A feature that never varies must not be divided by zero.
VETO_GAIN = 20.0  # This takes a tanh all the way to 1.
# Mixtures are commoner in training than in the field, so a grade of 0.5 overstates the odds. This threshold
# was chosen on validation seeds.
GRADE_THRESHOLD = 0.7
SEED = 1
EPOCHS = 36
METHOD = "a network of two hidden layers, trained by gradient descent"


class Subset(NamedTuple):
    """One part of a training set: the arguments of `labelled_windows`, and what is done to its windows."""

    labels: tuple[str, ...]
    per_class: int
    preset: Preset = "physical"
    snr: Range | None = None
    cycles: float = WINDOW_CYCLES
    strikes: tuple[str, ...] = ()
    """Transients that are added at any moment. The presets keep theirs clear of the edges of a sag."""
    repeated: bool = False
    """Whether each of those strikes again every few cycles, as a contact that bounces does."""
    paused: bool = False
    """Whether its notches are left out for a cycle or two."""
    slow: bool = False
    """Whether a recorder kept only every SLOW_STEP-th sample, and `classify` then restored the rate."""


OSCILLATION = "oscillatory_transient"
TRIPLES = tuple("+".join(triple) for triple in combinations(COMPONENTS, 3))
# The textbook's steps may overlap, so a window has only one.
TRIPLE_OVERLAYS = tuple(label for label in TRIPLES if len({*components_of(label)} & {*RMS_KINDS}) < 2)
STEADY_KINDS = tuple(kind for kind in COMPONENTS if kind != "flicker")
FIELD_SNRS = (None, None, None, 60, 50, 45, 40, 35, 32, 30, 28, 26, 24, 22, 21, 20, 20, 20, 19, 18, 16)
MIXTURE_SNRS = (None, 50, 45, 40, 40, 35, 30, 25)
SHORT_CYCLES = (5.2, 6, 6.8, 7.5, 8.3, 9.1)
LASTING_KINDS = (*RMS_KINDS, "harmonics", "flicker", "notch")
LASTING = (NORMAL, *LASTING_KINDS, *("+".join(pair) for pair in combinations(LASTING_KINDS, 2)))
LASTING_OVERLAYS = tuple(label for label in LASTING if len({*components_of(label)} & {*RMS_KINDS}) < 2)
STRIKES = (
    ("spike",),
    ("spike",),
    (OSCILLATION,),
    (OSCILLATION, "spike"),
    (OSCILLATION, OSCILLATION, OSCILLATION),
)
# At 64 samples a cycle a pulse spans one to three samples, and a spike beside a notch looks like its ringing.
SLOW_STEP = 2
BOTH_PULSES = tuple(
    label for label in OVERLAYS + TRIPLE_OVERLAYS if {"spike", "notch"} <= {*components_of(label)}
)
SLOW_LABELS = (*COMPONENTS, *COMPONENTS, *OVERLAYS, *TRIPLE_OVERLAYS, *BOTH_PULSES, *["spike+notch"] * 4)

MIX = (
    # Of the physical model's classes, healthy mains and lone components are commonest, so they are repeated.
    *[Subset((*[NORMAL] * 6, *COMPONENTS, *FIFTEEN[1:], NOT_MAINS), 256)] * 36,
    # Notches take the most forms, and must be told from noise, spikes and oscillations.
    *[Subset((NORMAL, "notch", "notch", "notch", "spike", OSCILLATION), 512)] * 10,
    # Only its lowest level makes a dying voltage a sag or an interruption, and it takes many forms.
    *[Subset(("sag", "interruption"), 1024)] * 16,
    # Pairs outside the 15 classes make each grade independent of the others.
    *[Subset(PAIRS, 256)] * 32,
    # Triples keep a third component from hiding the other two.
    *[Subset(TRIPLES, 256)] * 2,
    *[Subset(TRIPLE_OVERLAYS, 256)] * 8,
    *[Subset(TRIPLE_OVERLAYS, 512, snr=snr) for snr in MIXTURE_SNRS[1:]],
    # The textbook's equations make those mixtures too.
    *[Subset(OVERLAYS, 384, "field", snr) for snr in (*MIXTURE_SNRS, 20)],
    *[Subset(TRIPLE_OVERLAYS, 320, "field", snr) for snr in MIXTURE_SNRS],
    Subset(TRIPLE_OVERLAYS + OVERLAYS, 256, "paper", 45),
    *[Subset(SLOW_LABELS, 128, "field", snr, slow=True) for snr in (None, 50, 40, 40, 30)],
    *[Subset(LASTING_OVERLAYS, 512, "field", (30, 60), strikes=strikes) for strikes in 2 * STRIKES],
    *[Subset(LASTING_OVERLAYS, 512, snr=(30, 60), strikes=strikes) for strikes in STRIKES],
    # The textbook's classes come at any phase, frequency and level. They are hardest near 20 dB.
    *[Subset(FIFTEEN, 512, "field", snr) for snr in 2 * FIELD_SNRS],
    # They also come at exactly nominal phase, frequency and level.
    *[Subset(FIFTEEN, 512, "paper", snr) for snr in (None, 50, 40, 30, 24, 20, 20, 20, 20, 18)],
    # These recordings are too short to show flicker. They are completed to a window, as in `analyze`.
    *[Subset((NORMAL, NORMAL, *STEADY_KINDS, NOT_MAINS), 256, cycles=cycles) for cycles in (3, 3.4, 4, 4.7)],
    # These short recordings can show every class.
    *[Subset((NORMAL, NORMAL, *COMPONENTS, *FIFTEEN[1:]), 192, cycles=cycles) for cycles in SHORT_CYCLES],
    # Without as many pairs, the triples would teach it to expect a third component in every clean mixture.
    *[Subset((*FIFTEEN[1:], *OVERLAYS), 768, snr=snr) for snr in MIXTURE_SNRS[1:]],
    # Oscillations that come every few cycles are no notches, though each may begin with a swing towards zero.
    Subset((NORMAL,) * 8 + LASTING_OVERLAYS, 1024, "field", (30, 60), strikes=(OSCILLATION,), repeated=True),
    # A notch that is missing is no spike.
    Subset(
        ("notch", "notch", "notch", "harmonics+notch", "flicker+notch"), 4096, "field", (30, 70), paused=True
    ),
)


@dataclass(frozen=True)
class Examples:
    """Features, with targets for each component. The last column of `present` is for NOT_MAINS."""

    features: NDArray[np.float32]
    present: NDArray[np.bool_]
    doubtful: NDArray[np.bool_]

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
    windows, present, doubtful = subset_windows(subset, rng)
    return Examples(RECIPE(windows), present, doubtful)


def subset_windows(subset: Subset, rng: np.random.Generator) -> tuple[Array, Mask, Mask]:
    """The windows, with what is present and what is doubtful in them, as in `Examples`."""
    make = partial(
        labelled_windows,
        subset.per_class,
        subset.preset,
        labels=subset.labels,
        snr=subset.snr,
        cycles=subset.cycles,
    )
    made = _with_pauses(make, rng) if subset.paused else make(seed=rng)
    windows = made.windows if subset.cycles == WINDOW_CYCLES else complete(made.windows, WINDOW, CYCLE)
    present = np.column_stack([made.present, made.labels == NOT_MAINS])
    doubtful = made.doubtful
    for kind in subset.strikes:
        draw = Draws(rng, len(windows))
        strike = waveshapes.switching_oscillation if kind == OSCILLATION else waveshapes.lone_spike
        times = TIMES
        moments = draw.between(0.05, WINDOW_CYCLES - 0.35)
        if subset.repeated:
            spacing = draw.either(0.5, draw.among(2, 2, 3, 4), draw.between(1.8, 4))
            moments = moments * moments / WINDOW_CYCLES  # An early first strike leaves room for more.
            times = np.where(times < moments, times, moments + (times - moments) % spacing)
        bandwidth = np.array([IDEAL_BANDWIDTH], np.float32)
        noise = np.array([STRIKE_NOISE_PU], np.float32)
        windows += strike(draw, times, moments, bandwidth, noise)
        present[:, COMPONENTS.index(kind)] = True
        for side_effect, rows in draw.doubts.items():
            doubtful[:, COMPONENTS.index(side_effect)] |= rows
    if subset.slow:
        windows = resampled(resampled(windows, SLOW_STEP), 1 / SLOW_STEP)
    return windows, present, doubtful & ~present[:, :-1]


def _with_pauses(make: Callable[..., LabelledSet], rng: np.random.Generator) -> LabelledSet:
    """The same draws are made with notches and without, and each window takes a stretch of the second."""
    seed = int(rng.integers(1 << 32))
    notched = make(seed=seed, ranges={"notch.magnitude": NOTCH_DEPTHS_PU})
    plain = make(seed=seed, ranges={"notch.magnitude": 0})
    draw = Draws(rng, len(plain.windows))
    pause = abs(TIMES - draw.between(0, WINDOW_CYCLES)) < draw.among(0.5, 0.5, 1)
    return replace(notched, windows=np.where(pause, plain.windows, notched.windows))


def fit(data: Examples, seed: int, epochs: int) -> Model:
    """A network that is trained on the log loss, which also calibrates its grades."""
    rng = np.random.default_rng(seed)
    mean = data.features.mean(axis=0, dtype=float)
    spread = data.features.std(axis=0, dtype=float) + LEAST_SPREAD
    x = (data.features - mean.astype(np.float32)) / spread.astype(np.float32)
    sizes = (x.shape[1], *HIDDEN_NODES, len(LABELS) + len(COMPONENTS))
    weights = [rng.normal(0, FIRST_GAIN / shape[0] ** 0.5, shape) for shape in pairwise(sizes)]
    start = [Layer(own, np.zeros(own.shape[1]), "tanh") for own in weights]
    start[-1] = replace(start[-1], activation="linear")
    layers = fine_tune(start, x, _log_loss_slope(data), rng, epochs=epochs, rate=3e-3, decay=1e-5)
    frozen = _with_veto(fold([Layer(np.diag(1 / spread), -mean / spread), *layers]))
    about = {"method": METHOD, "training": f"{len(x):,} synthetic windows", "seed": seed}
    return Model(
        LABELS, COMPONENTS, (WINDOW,), 50.0 * CYCLE, 50.0, RECIPE, frozen, about, None, GRADE_THRESHOLD
    )


def fitting_labels(present: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """(n, LABELS): those that describe each window best. In other mixtures, the RMS event comes first."""
    names = (*COMPONENTS, NOT_MAINS)
    parts = np.array([[name in (label, *components_of(label)) for name in names] for label in LABELS])
    worth = parts @ np.array([3 if name in RMS_KINDS else 1 for name in names])
    names_an_absent_part = ~present @ parts.T
    scores = np.where(names_an_absent_part, -1, worth)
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


def _with_veto(layers: tuple[Layer, ...]) -> tuple[Layer, ...]:
    """The layers in float32, with one more node each, by which the NO_MAINS_FLAG feature overrules the rest.

    Those nodes are not trained, so they work even far from all training data.
    """
    *hidden, readout = layers
    widened = []
    for number, layer in enumerate(hidden):
        if number == 0:
            weights = np.pad(layer.weights, ((0, 0), (0, 1)))
            weights[NO_MAINS_FLAG, -1] = VETO_GAIN
        else:  # This node follows the veto node of the layer before.
            weights = np.pad(layer.weights, ((0, 1), (0, 1)))
            weights[-1, -1] = VETO_GAIN
        widened.append(Layer(weights, np.append(layer.bias, 0), "tanh"))
    # The veto must outweigh the most that all the trained nodes can add to an output.
    sway = 2 * (abs(readout.weights).sum(axis=0) + abs(readout.bias)).max()
    verdict = sway * np.array([label == NOT_MAINS for label in LABELS] + [-1] * len(COMPONENTS))
    widened.append(Layer(np.vstack([readout.weights, verdict]), readout.bias))
    return tuple(layer.astype(np.float32) for layer in widened)


def main() -> None:
    """Write the model to the file that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", help="the model file to write")
    parser.add_argument("--seed", type=int, default=SEED, help="default: that of the installed weights")
    parser.add_argument("--epochs", type=int, default=EPOCHS, help="passes over the training set")
    options = parser.parse_args()
    data = examples(MIX, options.seed, workers=os.cpu_count() or 1)
    fit(data, options.seed, options.epochs).save(options.output)


if __name__ == "__main__":
    main()
