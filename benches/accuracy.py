"""How often the bundled model is right: python benches/accuracy.py [--model FILE]

The public data and the textbook yardstick come from the folder in PQDCORE_DATA and its parent.
"""

import argparse
from collections import Counter

import numpy as np
from yardsticks import data_folder, print_confusion, textbook

import pqdcore
from pqdcore import synth
from pqdcore.labels import COMPONENTS, NOT_MAINS, components_of
from pqdcore.learn.curriculum import OVERLAYS, PAIRS

SEED = 2_000_000  # far from those used in training and in choosing the model


def textbook_classes(model):
    print("\n# Textbook equations, 15 classes (synthetic, labelled by the generator), 300 a class")
    for number, protocol in enumerate(("paper", "field")):
        for snr in (None, 50, 40, 30, 20):
            windows, labels = textbook().fifteen_classes(300, protocol, snr, SEED + 100 * number + (snr or 0))
            predicted = model.predict(windows)
            noise = f"{snr} dB" if snr else "noise-free"
            print(f"{protocol:6}{noise:>11}: {100 * np.mean(predicted == labels):.2f} % of {len(labels)}")
        print_confusion(labels, predicted)


def measured_windows(model):
    print("\n# Measured windows (rule-derived labels); right if the label is among the components")
    data = np.load(data_folder() / "measured_windows.npz")
    labels, predicted = data["labels"], model.predict(data["windows"])
    right = np.array([label in guess.split("+") for label, guess in zip(labels, predicted, strict=True)])
    for label in np.unique(labels):
        print(f"{label:13}{100 * right[labels == label].mean():.2f} % of {np.sum(labels == label)}")
    print_confusion(labels, predicted)


def other_generator(model):
    print("\n# Another generator through analyze (synthetic, the publisher's labels)")
    data = np.load(data_folder() / "other_generator.npz")
    reports = [pqdcore.analyze(record, fs=float(data["fs"]), nominal=0.5**0.5, model=model) for record in data["records"]]
    kinds = np.array(["+".join(sorted({event.kind for event in report.events})) or "normal" for report in reports])
    print(f"exactly the label: {100 * np.mean(kinds == data['labels']):.2f} % of {len(kinds)}")
    print_confusion(data["labels"], kinds)


def steady_stretches(model):
    """Each recording up to shortly before its first RMS crossing, as expected.tsv lists it."""
    print("\n# Steady stretches of measured recordings (chosen by rule)")
    folder = data_folder()
    table = np.genfromtxt(folder / "comtrade/expected.tsv", delimiter="\t", names=True, dtype=None, encoding="utf-8")
    stretches = []
    for name in np.unique(table["file_"]):
        rows, recording = table[table["file_"] == name], pqdcore.read(folder / name)
        stop = np.nanmin([*rows["first_crossing_s"], recording.duration + 0.04]) - 0.04
        stretches.append((name, recording.samples[rows["analog_channel"] - 1, : int(stop * recording.fs)], recording.fs))
    faults = np.load(folder / "transmission_faults.npz")
    for number, volts in enumerate(faults["volts"]):
        rms = np.sqrt((volts[:, : volts.shape[1] // 128 * 128].reshape(3, -1, 128).astype(float) ** 2).mean(axis=2))
        cycles = (abs(rms / rms[:, :1] - 1) > 0.02).any(axis=0).argmax() - 1
        stretches.append((f"transmission_faults {number}", volts[:, : max(cycles, 0) * 128], float(faults["fs"])))
    for name, samples, fs in stretches:
        if samples.shape[1] >= 0.06 * fs:
            events = pqdcore.analyze(samples, fs=fs, model=model).events
            found = ", ".join(f"{event.kind} at {event.start:.2f} s" for event in events) or "no events"
            print(f"{name}: {len(samples)} channels, {samples.shape[1] / fs:.2f} s: {found}")
    data = np.load(folder / "measured_windows.npz")
    healthy = data["windows"][data["labels"] == "normal"]
    alarms = Counter(event.kind for window in healthy for event in pqdcore.analyze(window, fs=6400, model=model).events)
    print(f"{len(healthy)} healthy windows as records: {dict(alarms) or 'no events'}")
    for event in pqdcore.analyze(folder / "comtrade/ieeecomtrade/keating_1999.CFG", model=model).events:
        print(f"ieeecomtrade: {event.kind} at {event.start:.4f} s, {event.magnitude:.2f} pu, {event.details}")


def pairs(model):
    print("\n# Pairs outside the 15 classes (synthetic, labelled by pqdcore.synth): both above 0.5, and no other")
    for preset, labels, snr in (("physical", PAIRS, 40), ("field", OVERLAYS, 40), ("physical", PAIRS, None)):
        made = synth.labelled_windows(300, preset, labels=labels, snr=snr, seed=SEED)
        agrees = (model.grades(made.windows) > 0.5) == made.present
        right, lenient = agrees.all(axis=1), (agrees | made.doubtful).all(axis=1)
        print(
            f"{preset}, {f'{snr} dB' if snr else '10 to 120 dB'}: {100 * right.mean():.2f} % of {len(right)}; "
            f"{100 * lenient.mean():.2f} % if a side effect that the generator added may show"
        )
        print("  " + ", ".join(f"{label} {100 * right[made.labels == label].mean():.0f}" for label in labels))


def calibration(model):
    print("\n# Calibration (synthetic, physical preset): how often a component is present, by its grade")
    made = synth.labelled_windows(1000, labels=("normal", *COMPONENTS, *PAIRS), seed=SEED + 1)
    grades, present = model.grades(made.windows)[~made.doubtful], made.present[~made.doubtful]
    for low, high in ((0, 0.05), (0.05, 0.3), (0.3, 0.5), (0.5, 0.7), (0.7, 0.95), (0.95, 1.01)):
        chosen = (grades >= low) & (grades < high)
        print(f"mean grade {grades[chosen].mean():.3f}: present in {present[chosen].mean():.3f} of {chosen.sum()}")
    foreign = synth.labelled_windows(5000, labels=[NOT_MAINS], seed=SEED + 2).windows
    called = Counter("disturbance" if components_of(label) else str(label) for label in model.predict(foreign))
    print(f"{len(foreign)} signals that are not mains: {dict(called)}")


STUDIES = (textbook_classes, measured_windows, other_generator, steady_stretches, pairs, calibration)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--only", nargs="+", choices=[study.__name__ for study in STUDIES])
    arguments = parser.parse_args()
    for study in STUDIES:
        if not arguments.only or study.__name__ in arguments.only:
            study(pqdcore.load_model(arguments.model))
