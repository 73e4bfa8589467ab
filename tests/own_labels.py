"""A small world of labels that are no standard component, made without pqdcore.synth. Nominal RMS is 1."""

from functools import cache

import numpy as np

import pqdcore
from pqdcore.io import comtrade
from pqdcore.recording import Channel, Recording
from waves import levels, mains, noisy, oscillation, time

LABELS = ("normal", "dip", "bank switching")


def wave(label, rng, duration=0.2, fs=3200, start=None, frequency=50):
    t = time(duration, fs)
    start = rng.uniform(0.02, 0.12) if start is None else start
    dip = (start, start + rng.uniform(0.05, 0.07), rng.uniform(0.4, 0.7) if label == "dip" else 1)
    x = mains(t, levels(t, dip), frequency=frequency, phase=rng.uniform(0, 6))[0]
    x += (label == "bank switching") * oscillation(t, start, rng.uniform(0.4, 0.7), rng.uniform(400, 600))
    return noisy(x, 45, rng.integers(1 << 30))


def windows(per_class=12, seed=0, **options):
    rng, labels = np.random.default_rng(seed), np.tile(LABELS, per_class)
    return np.array([wave(label, rng, **options) for label in labels]), labels


@cache
def model(volts=1):
    x, labels = windows(20)
    return pqdcore.train(volts * x, labels, fs=3200)


def three_phase(label, rng, duration, fs, start, phase):
    """The disturbance on one phase."""
    t = time(duration, fs)
    x = mains(t, *np.ones((3, len(t))), phase=rng.uniform(0, 6))
    x[phase] *= levels(t, (start, start + 0.06, rng.uniform(0.4, 0.7) if label == "dip" else 1))
    x[phase] += (label == "bank switching") * oscillation(t, start, rng.uniform(0.4, 0.7), 500)
    return noisy(x, 45, rng.integers(1 << 30))


def write(path, samples, fs, names=("Va", "Vb", "Vc")):
    path.parent.mkdir(parents=True, exist_ok=True)
    details = tuple(Channel(name, "A" if name[0] == "I" else "V") for name in names[: len(samples)])
    comtrade.write(Recording(Recording.from_array(samples, fs).source, fs, details, frequency=50), path)


def folder(root, labels=LABELS, count=4, seed=0, phases=3):
    """Recordings of differing length, rate and voltage, each mostly healthy."""
    rng = np.random.default_rng(seed)
    for label in labels:
        for number in range(count):
            fs, duration = rng.choice([3200, 4000, 10000]), rng.uniform(0.8, 1.5)
            x = three_phase(label, rng, duration, fs, rng.uniform(0.2, 0.6), rng.integers(phases))
            write(root / label / f"{number}.cfg", rng.choice([230, 63500]) * x[:phases], float(fs))
    return root
