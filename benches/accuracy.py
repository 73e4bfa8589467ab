"""How often the bundled model is right: python benches/accuracy.py [--model FILE]

The public data and the textbook yardstick come from the folder in PQDCORE_DATA and its parent.
"""

import argparse
from collections import Counter
from contextlib import suppress

import numpy as np

import pqdcore
from pqdcore import synth
from pqdcore.features.labels import COMPONENTS, NOT_MAINS, components_of
from pqdcore.synth.labelled import OVERLAYS, PAIRS
from pqdcore.synth.three_phase import healthy_mains
from yardsticks import data_folder, print_confusion, textbook

SEED = 2_000_000  # This is far from the seeds used in training and in choosing the model.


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
    labels = data["labels"]
    predicted = model.predict(data["windows"])
    right = np.array([label in guess.split("+") for label, guess in zip(labels, predicted, strict=True)])
    for label in np.unique(labels):
        print(f"{label:13}{100 * right[labels == label].mean():.2f} % of {np.sum(labels == label)}")
    print_confusion(labels, predicted)


def other_generator(model):
    print("\n# Another generator through analyze (synthetic, the publisher's labels)")
    data = np.load(data_folder() / "other_generator.npz")
    reports = [
        pqdcore.analyze(record, fs=float(data["fs"]), nominal=0.5**0.5, model=model)
        for record in data["records"]
    ]
    kinds = np.array(
        [
            "+".join(sorted({event.kind for event in report.events if not event.explained_by})) or "normal"
            for report in reports
        ]
    )
    right = 100 * np.mean(kinds == data["labels"])
    print(f"exactly the label, side effects aside: {right:.2f} % of {len(kinds)}")
    print_confusion(data["labels"], kinds)


def kinds_of(samples, model, **options):
    return {event.kind for event in pqdcore.analyze(samples, model=model, **options).events}


def wandering_notches(model):
    print("\n# Pulses that do not repeat (synthetic, labelled by their generator): the kinds of pulse found")
    data = np.load(data_folder() / "wandering_notches.npz")
    pulses = {"notch", "spike", "oscillatory_transient"}
    for label in np.unique(data["labels"]):
        records = data["volts"][data["labels"] == label]
        found = (kinds_of(x, model, fs=float(data["fs"]), nominal=0.5**0.5) & pulses for x in records)
        print(label, dict(Counter("+".join(sorted(kinds)) or "none" for kinds in found)))


def faults_are_no_flicker(model):
    print("\n# Faults and switchings (the publishers' labels) that are called flicker")
    feeder = np.load(data_folder() / "feeder_faults.npz")["records"][:, 4:]
    sets = {"feeder_faults": (feeder, 4096.0)}
    for name in ("line_simulated", "bench_faults"):
        data = np.load(data_folder() / "incidents" / f"{name}.npz")
        sets[name] = data["volts"], float(data["fs"])
    for name, (records, fs) in sets.items():
        called = sum("flicker" in kinds_of(x, model, fs=fs, channels=["Va", "Vb", "Vc"]) for x in records)
        print(f"{name}: {called} of {len(records)}")


def healthy_records(model, seconds=300):
    print("\n# Healthy three-phase mains (synthetic), with load steps, wander and 3 to 6 % THD")
    found = Counter()
    for number in range(24):
        fs, frequency = ((6400, 50), (7680, 60), (10_000, 50), (3840, 60))[number % 4]
        samples = healthy_mains(seconds, fs, frequency, SEED + number)
        found.update(event.kind for event in pqdcore.analyze(samples, fs=fs, nominal=1, model=model).events)
    print(f"24 records of {seconds} s: {dict(found) or 'no events'}")


def steady_opening(samples, cycle):
    """The samples before any channel's RMS moves by 2 %, or its shape by 4 % of the peak in a cycle."""
    samples = samples[:, : np.append(np.isnan(samples).any(axis=0), True).argmax()]
    time = np.arange(samples.shape[1])
    first = np.sqrt((samples[:, : round(2 * cycle)] ** 2).mean(axis=1, keepdims=True))
    earlier = [
        np.array([np.interp(time - back * cycle, time, row, left=np.nan) for row in samples])
        for back in (1, 2)
    ]
    power = np.array(
        [np.convolve(row**2, np.ones(round(2 * cycle)) / round(2 * cycle), "valid") for row in samples]
    )
    moved = np.pad((abs(np.sqrt(power) - first) > 0.02 * first).any(axis=0), (round(2 * cycle) - 1, 0))
    changed = (abs(samples - 2 * earlier[0] + earlier[1]) > 0.04 * np.sqrt(2) * first).any(axis=0)
    return samples[:, : max(0, np.append(moved | changed, True).argmax() - round(cycle))]


def steady_stretches(model):
    print("\n# Steady openings of measured recordings (chosen by rule)")
    folder = data_folder()
    records = [
        (f"transmission fault {number}", volts.astype(float), 6400, 50)
        for number, volts in enumerate(np.load(folder / "transmission_faults.npz")["volts"])
    ]
    records += [
        (f"feeder fault {number}", record[4:].astype(float), 4096, 50)
        for number, record in enumerate(np.load(folder / "feeder_faults.npz")["records"])
    ]
    for path in sorted(folder.glob("comtrade/*/*.[cC][fF][gG]")):
        with suppress(pqdcore.PQDError):
            recording = pqdcore.read(path)
            report = pqdcore.analyze(recording, model=model)
            records += [
                (path.name, recording.samples[list(phases.rows)], recording.fs, report.frequency)
                for phases in report.circuits
            ]
    count = 0
    seconds = 0
    alarms = 0
    for name, samples, fs, frequency in records:
        steady = steady_opening(samples, fs / frequency)
        if steady.shape[1] >= 3 * fs / frequency:
            with suppress(pqdcore.PQDError):  # A dead line is steady too.
                for event in pqdcore.analyze(steady, fs=fs, model=model).events:
                    alarms += 1
                    print(f"  {name}: {event.kind} of {event.magnitude:.3f} at {event.start:.2f} s")
                count += 1
                seconds += steady.shape[1] / fs
    print(f"{alarms} events in {count} stretches of {seconds:.1f} s in all")
    data = np.load(folder / "measured_windows.npz")
    normal = data["windows"][data["labels"] == "normal"]
    kinds = Counter(
        event.kind for window in normal for event in pqdcore.analyze(window, fs=6400, model=model).events
    )
    print(f"{len(normal)} healthy windows as records: {dict(kinds) or 'no events'}")
    for event in pqdcore.analyze(folder / "comtrade/ieeecomtrade/keating_1999.CFG", model=model).events:
        print(f"ieeecomtrade: {event.kind} at {event.start:.4f} s, {event.magnitude:.2f} pu")


def pairs(model):
    print("\n# Pairs outside the 15 classes (synthetic, pqdcore.synth's labels): just those two are named")
    for preset, labels, snr in (("physical", PAIRS, 40), ("field", OVERLAYS, 40), ("physical", PAIRS, None)):
        made = synth.labelled_windows(300, preset, labels=labels, snr=snr, seed=SEED)
        agrees = (model.grades(made.windows) > model.grade_threshold) == made.present
        right = agrees.all(axis=1)
        lenient = (agrees | made.doubtful).all(axis=1)
        print(
            f"{preset}, {snr or '10 to 120'} dB: {100 * right.mean():.2f} % of {len(right)}; "
            f"{100 * lenient.mean():.2f} % if a side effect that the generator added may show"
        )
        print("  " + ", ".join(f"{label} {100 * right[made.labels == label].mean():.0f}" for label in labels))


def calibration(model):
    print("\n# Calibration (synthetic, physical preset): how often a component is present, by its grade")
    made = synth.labelled_windows(1000, labels=("normal", *COMPONENTS, *PAIRS), seed=SEED + 1)
    grades = model.grades(made.windows)[~made.doubtful]
    present = made.present[~made.doubtful]
    for low, high in ((0, 0.05), (0.05, 0.3), (0.3, 0.5), (0.5, 0.7), (0.7, 0.95), (0.95, 1.01)):
        chosen = (grades >= low) & (grades < high)
        print(
            f"mean grade {grades[chosen].mean():.3f}: true in {present[chosen].mean():.3f} of {chosen.sum()}"
        )
    others = synth.labelled_windows(5000, labels=[NOT_MAINS], seed=SEED + 2).windows
    called = Counter("disturbance" if components_of(label) else str(label) for label in model.predict(others))
    print(f"{len(others)} signals that are not mains: {dict(called)}")


STUDIES = (
    textbook_classes,
    measured_windows,
    other_generator,
    wandering_notches,
    faults_are_no_flicker,
    healthy_records,
    steady_stretches,
    pairs,
    calibration,
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--only", nargs="+", choices=[study.__name__ for study in STUDIES])
    arguments = parser.parse_args()
    for study in STUDIES:
        if not arguments.only or study.__name__ in arguments.only:
            study(pqdcore.load_model(arguments.model))
