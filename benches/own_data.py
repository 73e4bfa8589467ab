"""How well the default training method does: python benches/own_data.py [--shuffles N]

The public data and the textbook yardstick come from the folder in PQDCORE_DATA and its parent.
"""

import argparse
import time

import numpy as np
from scipy.signal import resample_poly
from sklearn.cluster import AgglomerativeClustering

import pqdcore
from yardsticks import data_folder, print_confusion, textbook

SEED = 3_000_000  # This is far from the seeds used in designing the method.
KINDRED_GROUPS = 30


def cross_validated(title, shuffles, *data, **options):
    print(f"\n# {title}, 5 folds")
    results = []
    for seed in range(shuffles):
        began = time.perf_counter()
        results.append(pqdcore.cross_validate(*data, seed=seed, **options))
        print(f"shuffle {seed}: {100 * results[-1].accuracy:.1f} % in {time.perf_counter() - began:.0f} s")
    truth, predicted = np.hstack([(result.truth, result.predicted) for result in results])
    print(f"mean: {100 * np.mean(truth == predicted):.1f} % of {len(results[0].truth)}")
    print_confusion(truth, predicted)


def feeder_faults(shuffles):
    path = data_folder() / "feeder_faults.npz"
    cross_validated("Feeder faults (measured, the publishers' labels)", shuffles, path)
    # The file does not say which records share a site. Those that open at like levels may.
    opening = np.log(np.load(path)["records"][..., :82].std(axis=2))
    kindred = AgglomerativeClustering(KINDRED_GROUPS).fit_predict(opening)
    cross_validated(f"The same, in {KINDRED_GROUPS} groups by opening levels", shuffles, path, groups=kindred)


def textbook_classes():
    print("\n# Textbook equations, field protocol, 30 dB (synthetic, labelled by the generator)")
    unseen, truth = textbook().fifteen_classes(300, "field", 30, SEED)
    print(f"15 classes, bundled model: {100 * pqdcore.evaluate(unseen, truth).accuracy:.1f} %")
    for count in (20, 300):
        model = pqdcore.train(*textbook().fifteen_classes(count, "field", 30, SEED + count), fs=6400)
        accuracy = pqdcore.evaluate(unseen, truth, model=model).accuracy
        print(f"15 classes, trained on {count} a class: {100 * accuracy:.1f} %")
    known, unseen = (
        (resample_poly(x, 3, 11, axis=1, padtype="line")[:, :331], labels)
        for x, labels in (textbook().seven_classes(100, "field", 30, SEED + part) for part in (1, 2))
    )
    accuracy = pqdcore.evaluate(*unseen, model=pqdcore.train(*known, fs=12800 * 3 / 11)).accuracy
    print(f"7 classes, 331 samples at 3491 Hz, trained on 100 a class: {100 * accuracy:.1f} %")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shuffles", type=int, default=3)
    shuffles = parser.parse_args().shuffles
    feeder_faults(shuffles)
    textbook_classes()
    cross_validated("Another generator (synthetic, its own labels)", 1, data_folder() / "other_generator.npz")
