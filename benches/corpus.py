"""The events and incidents of a fixed corpus, to show what a change to the engine does.

    python benches/corpus.py save before.json     # before the change
    python benches/corpus.py compare before.json  # after it
    python benches/corpus.py screen               # with and without the change screen

The corpus is 300 generated recordings and, if PQDCORE_DATA is set, the public ones.
"""

import argparse
import json
import os
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np

import pqdcore
from pqdcore import Recording, synth
from pqdcore.report import wording

NAMES = ["Va", "Vb", "Vc", "Ia", "Ib", "Ic"]
SIZES = {
    "sag": (0.2, 0.88),
    "swell": (1.12, 1.6),
    "interruption": (0, 0.05),
    "harmonics": (0.08, 0.2),
    "oscillatory_transient": (0.1, 0.8),
    "spike": (0.1, 0.6),
    "flicker": (0.03, 0.15),
    "notch": (0.1, 0.4),
}


def generated():
    for seed in range(300):
        rng = np.random.default_rng(seed)
        made = []
        for number, kind in enumerate(rng.choice(list(SIZES), 3)):
            lasts = {"spike": (3e-4, 9e-4), "oscillatory_transient": (0.005, 0.02)}.get(kind, (0.05, 0.9))
            start, size = number + rng.uniform(0.1, 0.9), rng.uniform(*SIZES[kind])
            phases = "ABC" if kind == "interruption" else rng.choice(["A", "BC", "ABC"])
            made.append(synth.Disturbance(str(kind), start, rng.uniform(*lasts), size, str(phases)))
        fs, frequency = rng.choice([3200, 6400, 10_000, 25_600]), rng.choice([50, 60]) + rng.normal(0, 0.05)
        made = synth.recording(made, duration=4, fs=float(fs), frequency=frequency, seed=seed)
        yield f"generated {seed}", made, {"nominal": 230}


def public(folder):
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() in (".cfg", ".cff", ".csv", ".wav", ".pqd", ".zic", ".zip"):
            try:
                recordings = pqdcore.open_recordings(path)
            except pqdcore.PQDError:
                continue
            yield from ((os.path.relpath(one.name, folder), one, {}) for one in recordings)
    for path in [folder / "transmission_faults.npz", *sorted(folder.glob("incidents/**/*.npz"))]:
        data = dict(np.load(path))
        rates = np.broadcast_to(data["fs"], len(data["volts"]))
        for number, (volts, fs) in enumerate(zip(data["volts"], rates, strict=True)):
            samples = np.vstack([volts, data["amps"][number]]) if "amps" in data else volts
            yield f"{path.stem} {number}", Recording.from_array(samples, float(fs), NAMES[: len(samples)]), {}
    for number, record in enumerate(np.load(folder / "feeder_faults.npz")["records"]):
        yield f"feeder_faults {number}", Recording.from_array(record[4:], 4096, NAMES[:3]), {}


def corpus():
    """A name, a recording and the options of `analyze` for each member."""
    yield from generated()
    if folder := os.environ.get("PQDCORE_DATA"):
        yield from public(Path(folder))


def events():
    found = {}
    for name, recording, options in corpus():
        try:
            report = pqdcore.analyze(recording, **options)
        except pqdcore.PQDError:
            continue
        found[name] = [
            [one.kind, one.start, one.duration, one.magnitude, list(one.channels)] for one in report.events
        ]
        found[name] += [
            [wording.diagnosis(one), one.start, one.duration, one.exposure.residual, list(one.channels)]
            for one in report.incidents
        ]
    return found


def compare(before, after, seconds, per_unit):
    """Print the events that have no match within the tolerances. Returns how many there are."""

    def matches(one, other):
        near = np.abs(np.subtract(one[1:4], other[1:4])) <= (seconds, seconds, per_unit)
        return one[0] == other[0] and near.all()

    tally = Counter()
    for name in before | after:
        old, new = before.get(name, []), after.get(name, [])
        for sign, own, others in (("-", old, new), ("+", new, old)):
            for event in own:
                if not any(matches(event, other) for other in others):
                    tally[sign + event[0]] += 1
                    print("{}: {} {} at {:.3f} s for {:.3f} s, {:.3f}".format(name, sign, *event))
    counts = (sum(map(len, found.values())) for found in (before, after))
    print(
        "{} recordings; {} events and incidents before, {} after; unmatched:".format(len(after), *counts),
        dict(tally),
    )
    return tally.total()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["save", "compare", "screen"])
    parser.add_argument("file", nargs="?", type=Path, default="corpus.json")
    arguments = parser.parse_args()
    if arguments.action == "save":
        arguments.file.write_text(json.dumps(events()))
    elif arguments.action == "compare":
        compare(json.loads(arguments.file.read_text()), events(), seconds=0.025, per_unit=0.03)
    else:
        with mock.patch("pqdcore.measure.meter.CHANGE_PU", -1.0):
            unscreened = events()
        raise SystemExit(compare(unscreened, events(), seconds=0, per_unit=0) > 0)
