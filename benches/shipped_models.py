"""How often the published methods' shipped models are right: python benches/shipped_models.py

The public data and the textbook yardstick come from the folder in PQDCORE_DATA and its parent.
"""

import argparse
from functools import partial

import numpy as np

import pqdcore
from accuracy import SEED, healthy_records, measured_windows, steady_stretches
from pqdcore import synth
from pqdcore.model.frozen import SHIPPED
from yardsticks import textbook


def score(title, model, windows, labels):
    print(f"{title}: {100 * np.mean(model.predict(windows) == labels):.2f} % of {len(labels)}")


def fifteen_classes(model):
    print("\n# 15 classes (synthetic, labelled by their generator)")
    for snr in (40, 30, 20):
        score(f"textbook, field, {snr} dB", model, *textbook().fifteen_classes(300, "field", snr, SEED + snr))
    made = synth.labelled_windows(300, seed=SEED)
    score("physical", model, made.windows, made.labels)


def border(model):
    print("\n# Steps of four cycles at 40 dB (synthetic, pqdcore.synth): % called an interruption, of 500")
    for level in (0.05, 0.08, 0.09, 0.11, 0.12, 0.15, 0.2):
        kind = "interruption" if level < 0.1 else "sag"
        ranges = {f"{kind}.magnitude": level, f"{kind}.duration": 4}
        made = synth.labelled_windows(500, "field", labels=[kind], snr=40, seed=SEED, ranges=ranges)
        called = ["interruption" in label for label in model.predict(made.windows)]
        print(f"{level} pu: {100 * np.mean(called):.1f}")


def seven_classes(model):
    print("\n# Textbook equations, 7 classes (synthetic, labelled by the generator)")
    for snr in (40, 30, 20):
        score(f"field, {snr} dB", model, *textbook().seven_classes(1000, "field", snr, SEED + snr))


STUDIES = {"dwt-pso-helm": (fifteen_classes, border, measured_windows), "ambiguity-mlp": (seven_classes,)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SHIPPED, default=SHIPPED)
    for name in parser.parse_args().only:
        print(f"\n## {name}")
        for study in (*STUDIES[name], partial(healthy_records, seconds=10), steady_stretches):
            study(pqdcore.load_model(name))
