"""The wavelet paper's tables and figures, and the effect of augmentation: python benches/paper_tables.py

The study "measured" uses recorded faults, labelled by their publishers. The other windows are synthetic, and
labelled by their generator: the textbook yardstick if PQDCORE_DATA is set, else pqdcore.synth.
Features and settings are chosen on the training windows alone.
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
from pqdcore.learn.validation import folds, holdout
from yardsticks import data_folder, textbook

SEED = 3_000_000  # This is far from the seeds used in designing the method.
SNRS = (50, 40, 30, 20)
OURS = "dwt-pso-helm"
WITH_TABLE_2 = "H-ELM, Table 2's features"
FEATURE_SETS = {"H-ELM": "All 63 features", "PSO-H-ELM": "The swarm's", WITH_TABLE_2: "Table 2's"}
AUGMENTED_PER_CLASS = 250  # Four classes then make the paper's 1000 windows.
MEASURED_FOLDS = 5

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
TABLE_8 = {  # Each holds the accuracy and the seconds.
    "PCA-SVM": (83.94, 1.28),
    "ELM": (89.73, 0.34),
    "PNN": (84.93, 0.98),
    "H-ELM": (92.56, 0.12),
    "PSO-H-ELM": (93.01, 0.08),
}


@dataclass
class Result:
    train_seconds: float
    train_accuracy: float
    test_seconds: float
    test_accuracy: float
    recalls: dict
    features: int


def draw(per_class, protocol, snr, seed):
    if "PQDCORE_DATA" in os.environ:
        return textbook().fifteen_classes(per_class, protocol, snr, seed)
    made = synth.labelled_windows(per_class, protocol, snr=snr, seed=seed)
    return made.windows, made.labels


def measure(fit, x, labels, unseen, truth):
    start = time.perf_counter()
    model = fit(x, labels)
    fitted = time.perf_counter()
    right = model.predict(unseen) == truth
    tested = time.perf_counter()
    recalls = {label: 100 * right[truth == label].mean() for label in np.unique(truth)}
    recalled = 100 * np.mean(model.predict(x) == labels)
    inputs = model.layers[0].inputs if isinstance(model, pqdcore.Model) else x.shape[1]
    return Result(fitted - start, recalled, tested - fitted, 100 * right.mean(), recalls, inputs)


def tuned(estimator, x, labels, groups, **grid):
    search = GridSearchCV(estimator, grid, cv=[holdout(labels, groups, 1 / 3, 0)], refit=False)
    return estimator.set_params(**search.fit(x, labels).best_params_)


def five_classifiers(x, labels, groups, workers):
    """The paper's classifiers, each with the columns that it takes. The swarm starts at random."""
    rows = x, labels, groups
    every = slice(None)
    chosen = learn.SwarmSelector(random_state=0, workers=workers).fit(*rows).support_
    return {
        "PCA-SVM": (tuned(learn.PCASVMClassifier(), *rows, n_components=[0.95, 0.999], C=[10, 100]), every),
        "ELM": (
            tuned(learn.ELMClassifier(random_state=0), *rows, scale=[0.4, 0.8], alpha=[0.001, 0.1, 10]),
            every,
        ),
        "PNN": (tuned(learn.PNNClassifier(), *rows, spread=[0.25, 0.5, 1, 2, 4]), every),
        "H-ELM": (learn.HELMClassifier.published(random_state=0), every),
        "PSO-H-ELM": (learn.HELMClassifier.published(random_state=0), chosen),
    }


def measure_each(classifiers, x, labels, unseen, truth):
    """Each result is the fastest of three like runs, because one run may take only milliseconds."""
    results = {}
    for name, (estimator, columns) in classifiers.items():
        runs = [measure(estimator.fit, x[:, columns], labels, unseen[:, columns], truth) for _ in range(3)]
        results[name] = min(runs, key=lambda run: run.train_seconds + run.test_seconds)
    return results


def measure_recipe(data, unseen, truth, workers):
    return measure(lambda *_: wavelet.fit(data, 0, workers), data.windows, data.labels, unseen, truth)


def compare(per_class, snr, workers):
    """Each classifier's result at one level of noise."""
    windows, labels = draw(per_class, "paper", snr, SEED + snr)
    new_windows, truth = draw(per_class, "paper", snr, SEED + 100 + snr)
    groups = np.arange(len(labels))
    features = learn.WaveletFeatures()
    x = features.fit_transform(windows)
    table_2 = learn.WaveletFeatures.published(f"{snr} dB").fit(windows).columns_
    classifiers = five_classifiers(x, labels, groups, workers)
    classifiers[WITH_TABLE_2] = learn.HELMClassifier.published(random_state=0), table_2
    results = measure_each(classifiers, x, labels, features.transform(new_windows), truth)
    data = TrainingSet(windows, labels, groups, 6400, 50)
    results[OURS] = measure_recipe(data, new_windows, truth, workers)
    chosen = features.get_feature_names_out()[classifiers["PSO-H-ELM"][1]]
    print(f"{snr} dB: {' '.join(chosen)}. {OURS} took {results[OURS].train_seconds:.0f} s.", flush=True)
    return results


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
        print_table(
            f"Table 5, and Figures 5 and 6: {field.replace('_', ' ')}",
            rows(field, FEATURE_SETS),
            published,
            digits,
        )
    for name in ("PSO-H-ELM", OURS):
        recalls = {label: [run[name].recalls[label] for run in runs] for label in FIFTEEN}
        print_table(f"Table 6: recall of {name}, %", recalls, TABLE_6, 0)
    print_table("Figures 5 and 6: the count of features", rows("features", [*FEATURE_SETS, OURS]), {}, 0)
    if options.figures:
        draw_figures(runs, options.figures)


def draw_figures(runs, path):
    """The paper's Figures 5 and 6: the same H-ELM on selected features, and on all."""
    from matplotlib.figure import Figure

    panels = (
        ("Figure 5: training time", "train_seconds", "ms", 1000),
        ("Figure 5: test time", "test_seconds", "ms", 1000),
        ("Figure 6: training accuracy", "train_accuracy", "%", 1),
        ("Figure 6: test accuracy", "test_accuracy", "%", 1),
    )
    figure = Figure(figsize=(8, 5), layout="constrained")
    places = np.arange(len(SNRS))
    for axes, (title, field, unit, factor) in zip(figure.subplots(2, 2).flat, panels, strict=True):
        for offset, (name, label) in enumerate(FEATURE_SETS.items(), start=-1):
            heights = [factor * getattr(run[name], field) for run in runs]
            axes.bar(places + offset / 4, heights, 1 / 4, label=label)
        axes.set_xticks(places, [f"{snr} dB" for snr in SNRS])
        axes.set(title=title, ylabel=unit)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=len(FEATURE_SETS))
    figure.savefig(path, dpi=100)


def seeds(options):
    print(f"\n# The paper's row by pqdcore.train on {options.ample} windows a class: test accuracy, %")
    print("Each seed has its own training windows, its own model, and 1000 new windows a class to test.")
    published = dict(zip(SNRS, TABLE_4["PSO-H-ELM"], strict=True))
    for snr in options.snrs:
        scores = []
        for seed in range(options.seeds):
            windows, labels = draw(options.ample, "paper", snr, SEED + 1000 * seed + snr)
            start = time.perf_counter()
            model = pqdcore.train(windows, labels, fs=6400, method=OURS, seed=seed, workers=options.workers)
            seconds = time.perf_counter() - start
            unseen, truth = draw(1000, "paper", snr, SEED + 1000 * seed + 400 + snr)
            scores.append(100 * np.mean(model.predict(unseen) == truth))
            size = f"{model.layers[0].inputs} features, {model.layers[0].outputs} nodes"
            print(f"{snr} dB, seed {seed}: {scores[-1]:.2f}; {size}, {seconds:.0f} s", flush=True)
        if len(scores) > 1:
            spread = (
                f"standard deviation {np.std(scores, ddof=1):.2f}, {min(scores):.2f} to {max(scores):.2f}"
            )
            print(f"{snr} dB: mean {np.mean(scores):.2f}, {spread}; the paper has {published[snr]}")


def feeder_faults():
    """The measured records. Each voltage has its own unknown gain, so its first cycle sets its unit."""
    data = np.load(data_folder() / "feeder_faults.npz")
    records = data["records"].astype(float)
    fs = float(data["fs"])
    is_voltage = np.char.startswith(data["channels"], "V")
    records[:, is_voltage] /= np.sqrt(2) * records[:, is_voltage, : round(fs / 50)].std(axis=2, keepdims=True)
    return TrainingSet(records, data["labels"], np.arange(len(records)), fs, 50)


def compare_measured(seen, held, workers):
    """Each classifier's result on the `held` records, when it is trained on `seen`."""
    features = learn.WaveletFeatures()
    x = features.fit_transform(seen.windows)
    classifiers = five_classifiers(x, seen.labels, seen.groups, workers)
    results = measure_each(classifiers, x, seen.labels, features.transform(held.windows), held.labels)
    return results | {OURS: measure_recipe(seen, held.windows, held.labels, workers)}


def measured(options):
    data = feeder_faults()
    classes, counts = np.unique(data.labels, return_counts=True)
    print(f"\n# {len(data.labels)} measured faults, labelled by their publishers; not the paper's data")
    plain = []
    augmented = []
    held_labels = []
    for train, test in folds(data.labels, data.groups, MEASURED_FOLDS, 0):
        seen = data.rows(train)
        held = data.rows(test)
        more = synth.augment(seen.windows, seen.labels, per_class=AUGMENTED_PER_CLASS, cycle=data.fs / 50)
        balanced = TrainingSet(more.windows, more.labels, more.groups, data.fs, 50)
        plain.append(compare_measured(seen, held, options.workers))
        augmented.append(compare_measured(balanced, held, options.workers))
        held_labels.append(held.labels)

    def accuracy(runs, name):
        scores = [run[name].test_accuracy for run in runs]
        mean = np.average(scores, weights=[len(labels) for labels in held_labels])
        return f"{mean:.1f} ± {np.std(scores, ddof=1) / len(scores) ** 0.5:.1f}"

    def recall(name, label):
        weights = [np.sum(labels == label) for labels in held_labels]
        return np.average([run[name].recalls[label] for run in augmented], weights=weights)

    print(f"\n# Table 8: accuracy, %, ± its standard error over {MEASURED_FOLDS} folds; and seconds a fold")
    print("\n| | Not augmented | Augmented | The paper | Seconds | The paper |\n" + "|---" * 6 + "|")
    for name in augmented[0]:
        seconds = np.mean([run[name].train_seconds + run[name].test_seconds for run in augmented])
        their_accuracy, their_seconds = TABLE_8.get(name, ("", ""))
        cells = (
            name,
            accuracy(plain, name),
            accuracy(augmented, name),
            their_accuracy,
            f"{seconds:.3f}",
            their_seconds,
        )
        print(f"| {' | '.join(map(str, cells))} |")
    print("\n# Table 9: recall after augmentation, %")
    print("\n| | Records | " + " | ".join(augmented[0]) + " |\n" + "|---" * (len(augmented[0]) + 2) + "|")
    for label, count in zip(classes, counts, strict=True):
        print(
            f"| {label} | {count} | "
            + " | ".join(f"{recall(name, label):.0f}" for name in augmented[0])
            + " |"
        )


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


STUDIES = {study.__name__: study for study in (tables, seeds, measured, augmentation, million)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=STUDIES, default=["tables", "augmentation"])
    parser.add_argument("--per-class", type=int, default=300)
    parser.add_argument("--figures", metavar="FILE", help="tables: the picture of Figures 5 and 6 to write")
    parser.add_argument("--ample", type=int, default=3000, help="seeds: windows a class")
    parser.add_argument("--seeds", type=int, default=5, help="seeds: how many")
    parser.add_argument("--snrs", type=int, nargs="+", choices=SNRS, default=[50], help="seeds: decibels")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    print("Windows from", "the textbook yardstick" if "PQDCORE_DATA" in os.environ else "pqdcore.synth")
    for name in arguments.only:
        STUDIES[name](arguments)
