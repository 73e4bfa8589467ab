"""How often `pqdcore.classify` names exactly the components of a window: python benches/mixtures.py

The table's windows are synthetic, and labelled by `pqdcore.synth`. Neither training nor tuning used these
seeds. With PQDCORE_DATA set, two public files follow.
"""

import argparse
import os
import time
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.signal import resample_poly

import pqdcore
from pqdcore.event import RMS_KINDS
from pqdcore.features.labels import COMPONENTS, components_of

# Each is a rate, a frequency and a nominal RMS.
# SciPy resamples, so that pqdcore does not undo its own filter.
FORMS = ((6400, 50, 0.5**0.5), (10000, 60, 120.0), (25600, 50, 230.0), (3840, 60, 7200.0))
# A clear case stands off every class boundary, and leaves each component a live stretch to show in.
CLEAR = {
    "sag.magnitude": (0.15, 0.85),
    "swell.magnitude": (1.15, np.inf),
    "interruption.magnitude": (0, 0.08),
    **{f"{kind}.duration": (1.5, 6) for kind in RMS_KINDS},
    "harmonics.thd": (0.08, np.inf),
    "flicker.magnitude": (0.04, np.inf),
    "notch.magnitude": (0.15, np.inf),
    "spike.magnitude": (0.15, np.inf),
    "oscillatory_transient.magnitude": (0.2, np.inf),
}


def labels_of(count):
    """Every mixture of so many components, with at most one step of level."""
    mixtures = [parts for parts in combinations(COMPONENTS, count) if len({*parts} & {*RMS_KINDS}) < 2]
    return ["+".join(parts) or "normal" for parts in mixtures]


def is_clear(made):
    outside = [
        (made.parameters[name] < low) | (made.parameters[name] > high)
        for name, (low, high) in CLEAR.items()
        if name in made.parameters
    ]
    return ~np.any([made.doubtful.any(axis=1), *outside], axis=0)


def rightly_named(made, fs, frequency, nominal):
    windows = (
        resample_poly(made.windows, fs, 128 * frequency, axis=1, padtype="antireflect") * nominal * 2**0.5
    )
    named = pqdcore.classify(windows, fs=fs, frequency=frequency, nominal=nominal)
    return np.array(
        [{*components_of(a)} == {*components_of(b)} for a, b in zip(named, made.labels, strict=True)]
    )


def public(folder):
    other = np.load(folder / "other_generator.npz")
    result = pqdcore.evaluate(other["records"], other["labels"], fs=16000, frequency=50, mixtures=True)
    print(f"\nAnother generator's records of 7.8 cycles at 16 kHz, labelled by its publisher\n{result}")
    result = pqdcore.evaluate(other["records"], other["labels"], fs=16000, frequency=50)
    print(f"The same, held to the 15 classes: {100 * result.accuracy:.1f} %")
    measured = np.load(folder / "measured_windows.npz")
    named = pqdcore.classify(measured["windows"])
    labels = measured["labels"]
    print("\nMeasured windows, labelled by an RMS rule: percent with the label among their components")
    for label in np.unique(labels):
        found = [label in name.split("+") for name in named[labels == label]]
        print(f"{label:14}{100 * np.mean(found):6.1f} of {len(found)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=9000)
    parser.add_argument("--per-class", type=int, default=100)
    arguments = parser.parse_args()
    print("Percent with exactly the right components, at 40 dB.")
    rates = "".join(f"{f'{fs}/{frequency}':>10}" for fs, frequency, _ in FORMS)
    print(f"{'Preset':10}{'Parts':>6}{'Clear':>7}{rates}{'All':>7}{'6400/50':>9}")
    pulses = []
    for preset in ("field", "physical"):
        for count in range(4):
            labels = labels_of(count)
            seed = arguments.seed + count
            size = arguments.per_class * (1 if count else 10)
            made = pqdcore.synth.labelled_windows(size, preset, labels=labels, snr=40, seed=seed)
            clear = is_clear(made)
            right = [rightly_named(made, *form) for form in FORMS]
            shares = "".join(f"{100 * own[clear].mean():10.1f}" for own in right)
            whole = f"{len(clear):7}{100 * right[0].mean():9.1f}"
            print(f"{preset:10}{count:6}{clear.sum():7}{shares}{whole}")
            both = made.present[:, [COMPONENTS.index(kind) for kind in ("spike", "notch")]].all(axis=1)
            if count < 2:
                continue
            for name, rows in (("both", clear & both), ("others", clear & ~both)):
                shares = "".join(f"{100 * own[rows].mean():10.1f}" for own in right)
                pulses.append(f"{preset:10}{count:6}{rows.sum():7}{shares}  {name}")
    print("The clear cases with both a spike and a notch, and the others", *pulses, sep="\n")
    windows = np.zeros((2000, 1667)) + np.sin(np.arange(1667) * 0.012 * np.pi)
    start = time.process_time()
    pqdcore.classify(windows, fs=10000, frequency=60)
    print(f"{len(windows) / (time.process_time() - start):,.0f} windows a second at 10000/60, on one core")
    if "PQDCORE_DATA" in os.environ:
        public(Path(os.environ["PQDCORE_DATA"]))


if __name__ == "__main__":
    main()
