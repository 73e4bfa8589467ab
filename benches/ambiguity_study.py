"""How often the ambiguity method is right: python benches/ambiguity_study.py

Every window is synthetic and labelled by its generator. Those of the textbook yardstick come from the parent
of the folder in PQDCORE_DATA.
"""

from itertools import combinations
from time import perf_counter

import numpy as np

from pqdcore import synth
from pqdcore.learn import ambiguity
from pqdcore.learn.freezing import presence
from pqdcore.learn.training_set import TrainingSet
from yardsticks import print_confusion, textbook

SEED = 3_000_000  # This is far from the seeds used in choosing the settings.
PER_CLASS = 300


def train(windows, labels, seed):
    return ambiguity.fit(TrainingSet(windows, labels, np.arange(len(labels)), 12800, 50), seed, 1)


def trial(protocol, snr, seed):
    """A model, and windows with their labels that it has not seen."""
    model = train(*textbook().seven_classes(PER_CLASS, protocol, snr, SEED + 2 * seed), seed)
    return model, *textbook().seven_classes(PER_CLASS, protocol, snr, SEED + 2 * seed + 1)


def accuracy():
    print(f"# Textbook equations, 7 classes: {PER_CLASS} a class to train, and as many to test")
    for protocol, snr in (("paper", 30), ("field", 40), ("field", 20), ("field", 30)):
        start = perf_counter()
        scores = []
        for seed in range(5):
            model, windows, labels = trial(protocol, snr, seed)
            predicted = model.predict(windows)
            scores.append(100 * np.mean(predicted == labels))
        print(
            f"{protocol}, {snr} dB: {np.mean(scores):.2f} % over 5 seeds, from {min(scores):.2f} to "
            f"{max(scores):.2f}; {(perf_counter() - start) / 5:.1f} s each"
        )
    print_confusion(labels, predicted)


def other_generator():
    made = synth.seven_classes(PER_CLASS, snr=30, seed=SEED)
    windows, labels = textbook().seven_classes(PER_CLASS, "field", 30, SEED + 100)
    right = train(made.windows, made.labels, 0).predict(windows) == labels
    print(f"\n# Trained on pqdcore.synth, tested on the textbook equations: {100 * right.mean():.2f} %")


def grades():
    print("\n# Trained on single disturbances (field, 30 dB): just the right grades are above 0.5")
    model, windows, labels = trial("field", 30, 0)

    def score(windows, labels):
        return 100 * ((model.grades(windows) > 0.5) == presence(labels, model.components)).all(axis=1).mean()

    print(f"{'the 7 classes':32}{score(windows, labels):6.1f} %")
    for number, pair in enumerate(map("+".join, combinations(synth.SEVEN[1:], 2))):
        made = synth.seven_classes(PER_CLASS, labels=[pair], snr=30, seed=SEED + 200 + number)
        print(f"{pair:32}{score(made.windows, made.labels):6.1f} %")


if __name__ == "__main__":
    accuracy()
    other_generator()
    grades()
