"""The wavelet paper's Tables 3 to 6, and the effect of augmentation: python benches/paper_tables.py

The windows are synthetic, and labelled by their generator: the textbook yardstick if PQDCORE_DATA is set,
else pqdcore.synth. Features and settings are chosen on the training windows; the test windows are a new draw.
"""

import argparse
import os
import time
import tracemalloc
from dataclasses import dataclass

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import pqdcore
from pqdcore import learn, synth
from pqdcore.features.labels import FIFTEEN
from pqdcore.learn import wavelet
from pqdcore.learn.training_set import TrainingSet
from pqdcore.learn.validation import holdout
from yardsticks import textbook

SEED = 3_000_000  # This is far from the seeds used in designing the method.
SNRS = (50, 40, 30, 20)
OURS = "dwt-pso-helm"

# These are the paper's figures, in the order of SNRS.
TABLE_3 = {
    "PNN": (3.107, 3.109, 3.134, 3.106),
    "H-ELM": (0.953, 0.738, 0.863, 0.864),
    "PSO-H-ELM": (0.283, 0.338, 0.330, 0.325),
}
TABLE_4 = {
    "PCA-SVM": (98.30, 97.40, 96.30, 95.00),
    "ELM": (98.40, 97.23, 94.90, 91.32),
    "PNN": (94.67, 94.32, 93.64, 91.00),
    "H-ELM": (98.10, 97.60, 96.27, 93.20),
    "PSO-H-ELM": (98.60, 98.10, 97.67, 95.20),
}
TABLE_5 = {
    "train_seconds": {"H-ELM": (0.200, 0.202, 0.194, 0.204), "PSO-H-ELM": (0.169, 0.120, 0.101, 0.155)},
    "train_accuracy": {"H-ELM": (98.93, 98.53, 97.25, 95.54), "PSO-H-ELM": (99.24, 98.61, 97.57, 95.55)},
    "test_seconds": {"H-ELM": (0.115, 0.170, 0.144, 0.164), "PSO-H-ELM": (0.120, 0.163, 0.140, 0.150)},
    "test_accuracy": {name: TABLE_4[name] for name in ("H-ELM", "PSO-H-ELM")},
}
TABLE_6 = dict.fromkeys(FIFTEEN, (100, 100, 100, 100)) | {
    "normal": (100, 100, 100, 98),
    "sag": (96, 96, 94, 94),
    "swell": (88, 86, 88, 90),
    "flicker": (96, 94, 96, 84),
    "sag+harmonics": (98, 98, 92, 82),
    "swell+harmonics": (100, 100, 100, 98),
    "flicker+sag": (98, 98, 96, 84),
}


@dataclass
class Result:
    train_seconds: float
    train_accuracy: float
    test_seconds: float
    test_accuracy: float
    recalls: dict


def draw(per_class, protocol, snr, seed):
    if "PQDCORE_DATA" in os.environ:
        return textbook().fifteen_classes(per_class, protocol, snr, seed)
    made = synth.labelled_windows(per_class, protocol, snr=snr, seed=seed)
    return made.windows, made.labels


def measure(fit, x, labels, unseen, truth):
    """The fitted model, and its result."""
    start = time.perf_counter()
    model = fit(x, labels)
    fitted = time.perf_counter()
    right = model.predict(unseen) == truth
    tested = time.perf_counter()
    recalls = {label: 100 * right[truth == label].mean() for label in FIFTEEN}
    recalled = 100 * np.mean(model.predict(x) == labels)
    return model, Result(fitted - start, recalled, tested - fitted, 100 * right.mean(), recalls)


def compare(per_class, snr, workers):
    """Each classifier's result at one level of noise."""
    windows, labels = draw(per_class, "paper", snr, SEED + snr)
    new_windows, truth = draw(per_class, "paper", snr, SEED + 100 + snr)
    groups = np.arange(len(labels))

    def train(windows, labels):
        return wavelet.fit(TrainingSet(windows, labels, groups, 6400, 50), 0, workers)

    def tuned(estimator, **grid):
        search = GridSearchCV(estimator, grid, cv=[holdout(labels, groups, 1 / 3, 0)], refit=False)
        return estimator.set_params(**search.fit(x, labels).best_params_)

    model, ours = measure(train, windows, labels, new_windows, truth)
    print(f"{snr} dB, trained in {ours.train_seconds:.0f} s: {' '.join(model.about['features'])}", flush=True)
    features = learn.WaveletFeatures()
    x = features.fit_transform(windows)
    unseen = features.transform(new_windows)
    chosen = np.isin(features.get_feature_names_out(), model.about["features"])
    every = slice(None)
    baselines = {
        "PCA-SVM": (tuned(learn.PCASVMClassifier(), n_components=[0.95, 0.999], C=[10, 100]), every),
        "ELM": (tuned(learn.ELMClassifier(random_state=0), scale=[0.4, 0.8], alpha=[0.001, 0.1]), every),
        "PNN": (tuned(learn.PNNClassifier(), spread=[0.25, 0.5, 1, 2]), every),
        "H-ELM": (learn.HELMClassifier.published(random_state=0), every),
        "PSO-H-ELM": (learn.HELMClassifier.published(random_state=0), chosen),
        "wide H-ELM": (
            tuned(learn.HELMClassifier(random_state=0), scale=[0.4, 0.8], alpha=[0.001, 0.1]),
            every,
        ),
    }
    results = {
        name: measure(estimator.fit, x[:, columns], labels, unseen[:, columns], truth)[1]
        for name, (estimator, columns) in baselines.items()
    }
    return results | {OURS: ours}


def print_table(title, measured, published, digits):
    print(f"\n# {title}; the paper's in brackets\n\n| | " + " | ".join(f"{snr} dB" for snr in SNRS) + " |")
    print("|---" * (len(SNRS) + 1) + "|")
    for name, values in measured.items():
        theirs = [f" ({value:g})" for value in published[name]] if name in published else [""] * len(SNRS)
        cells = [f"{value:.{digits}f}{other}" for value, other in zip(values, theirs, strict=True)]
        print(f"| {name} | {' | '.join(cells)} |")


def tables(options):
    print(f"# {options.per_class} windows a class to train on, and as many to test. The swarm chose:")
    runs = [compare(options.per_class, snr, options.workers) for snr in SNRS]

    def rows(field, names):
        return {name: [getattr(run[name], field) for run in runs] for name in names}

    totals = {name: [run[name].train_seconds + run[name].test_seconds for run in runs] for name in TABLE_3}
    print_table("Table 3: seconds to train and test, given the features", totals, TABLE_3, 3)
    print_table("Table 4: test accuracy, %", rows("test_accuracy", runs[0]), TABLE_4, 1)
    for field, published in TABLE_5.items():
        digits = 3 if "seconds" in field else 1
        print_table(f"Table 5: {field.replace('_', ' ')}", rows(field, published), published, digits)
    for name in ("PSO-H-ELM", OURS):
        recalls = {label: [run[name].recalls[label] for run in runs] for label in FIFTEEN}
        print_table(f"Table 6: recall of {name}, %", recalls, TABLE_6, 0)


def sizes(options):
    print("\n# The paper's row by pqdcore.train: test accuracy, %, on a new draw of 1000 windows a class")
    print("\n| Windows a class | dB | Accuracy | The paper | Seconds | CPU seconds | Features | Nodes |")
    print("|---" * 8 + "|")
    for per_class in options.sizes:
        for snr, published in zip(SNRS, TABLE_4["PSO-H-ELM"], strict=True):
            windows, labels = draw(per_class, "paper", snr, SEED + snr)
            start = time.perf_counter()
            cpu = time.process_time()
            model = pqdcore.train(windows, labels, fs=6400, method=OURS, workers=options.workers)
            seconds = f"{time.perf_counter() - start:.0f} | {time.process_time() - cpu:.0f}"
            unseen, truth = draw(1000, "paper", snr, SEED + 400 + snr)
            right = 100 * np.mean(model.predict(unseen) == truth)
            hidden = model.layers[0]
            cells = per_class, snr, f"{right:.2f}", published, seconds, hidden.inputs, hidden.outputs
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


def augmentation(options, draws=8):
    counts = {"sag": 160, "swell": 10, "harmonics": 10, "oscillatory_transient": 10, "flicker": 10}
    plain = make_pipeline(
        learn.WaveletFeatures(), learn.SignedLogScaler(), learn.HELMClassifier(alpha=10, random_state=0)
    )

    def copies(windows, labels):
        rows = np.concatenate([np.resize(np.flatnonzero(labels == label), counts["sag"]) for label in counts])
        return clone(plain).fit(windows[rows], labels[rows])

    ways = {
        "none": clone(plain).fit,
        "plain copies": copies,
        "unchecked": learn.AugmentedClassifier(plain, check=False, random_state=0).fit,
        "checked": learn.AugmentedClassifier(plain, random_state=0).fit,
    }
    print(f"\n# Augmentation of {counts} at 30 dB: mean recall, %, and its standard error over {draws} draws")
    print("\n| | " + " | ".join(ways) + " |\n" + "|---" * (len(ways) + 1) + "|")
    for protocol in ("paper", "field"):
        unseen, truth = draw(200, protocol, 30, SEED + 200)
        unseen = unseen[np.isin(truth, list(counts))]
        truth = truth[np.isin(truth, list(counts))]
        scores = []
        for number in range(draws):
            windows, labels = draw(counts["sag"], protocol, 30, SEED + 300 + number)
            rows = np.concatenate(
                [np.flatnonzero(labels == label)[:count] for label, count in counts.items()]
            )
            scores.append(
                [100 * fit(windows[rows], labels[rows]).score(unseen, truth) for fit in ways.values()]
            )
        means = np.mean(scores, axis=0)
        errors = np.std(scores, axis=0, ddof=1) / draws**0.5
        print(f"| {protocol} | " + " | ".join(map("{:.1f} ± {:.1f}".format, means, errors)) + " |")


def million(options):
    print("\n# Peak memory of an H-ELM's fit, beyond its input (rows drawn again and again from 4500)")
    windows, labels = draw(300, "paper", 30, SEED)
    x = learn.WaveletFeatures().fit_transform(windows)
    classes = np.unique(labels, return_inverse=True)[1]
    for count in (100_000, 1_000_000):
        rows = np.random.default_rng(0).integers(len(x), size=count)
        many = x.astype(np.float32)[rows]
        taught = classes[rows]
        helm = learn.HELMClassifier(random_state=0, workers=options.workers)
        tracemalloc.start()
        helm.fit(many, taught)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(
            f"{count:>9,} rows of {many.nbytes / 1e6:.0f} MB: {peak / 1e6:.0f} MB; "
            f"the whole hidden layer would take {8 * count * helm.n_hidden / 1e6:,.0f} MB"
        )


STUDIES = {study.__name__: study for study in (tables, sizes, augmentation, million)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=STUDIES, default=["tables", "augmentation"])
    parser.add_argument("--per-class", type=int, default=300)
    parser.add_argument("--sizes", type=int, nargs="+", default=[300, 3000], help="windows a class")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    print("Windows from", "the textbook yardstick" if "PQDCORE_DATA" in os.environ else "pqdcore.synth")
    for name in arguments.only:
        STUDIES[name](arguments)
