"""How often exactly the right components are named: python benches/strong_disturbances.py

The records have up to three strong disturbances. Their generator shares no code with pqdcore.synth, and
trains nothing. The features, the threshold and the rules of `analyze` were chosen on seed 1.
Times are in seconds, and the nominal peak is 1.
"""

import argparse
from itertools import combinations

import numpy as np

import pqdcore

STEPS = {"sag": (0.2, 0.8), "swell": (1.2, 1.7), "interruption": (0.0, 0.06)}
SHAPES = ("harmonics", "oscillatory_transient", "spike", "flicker", "notch")
SNR_DECIBELS = (35, 55)
CLEAR_CYCLES = 0.75  # A transient keeps this far from the ends of the record, and from a dead stretch.


def mixtures(count):
    """Every set of so many components that has at most one step of level."""
    return [parts for parts in combinations((*STEPS, *SHAPES), count) if len(STEPS.keys() & parts) < 2]


def record(parts, rng, fs=6400, frequency=50, cycles=10):
    """Steady disturbances fill the record. A step and the transients come at any time."""
    between = rng.uniform
    cycle = 1 / frequency
    t = np.arange(round(cycles * fs / frequency)) / fs
    turns = frequency * between(0.995, 1.005) * t + between(0, 1)
    sine = np.sin(2 * np.pi * turns)
    orders = np.array([3, 5, 7, 11, 13])
    sizes = between(0.2, 1, len(orders)) * [1, 1, 0.8, 0.4, 0.3]
    sizes *= (between(0.1, 0.25) if "harmonics" in parts else between(0, 0.025)) / np.linalg.norm(sizes)
    wave = sine + sizes @ np.sin(2 * np.pi * (orders[:, None] * turns + between(0, 1, (len(orders), 1))))
    is_train = rng.random() < 0.4
    if "notch" in parts:
        wave -= _pulses(turns, rng.choice([1, 2, 6]), rng) * np.sign(sine)
    if "spike" in parts and is_train:
        wave += _pulses(turns, rng.choice([1, 2]), rng) * np.sign(sine)

    dead = (0, 0)
    for kind in STEPS.keys() & parts:
        duration = between(2, min(0.45 * cycles, 12)) * cycle
        start = between(1.5 * cycle, (cycles - 1.5) * cycle - duration)
        wave *= np.where((t >= start) & (t < start + duration), between(*STEPS[kind]), 1)
        dead = (start, start + duration) if kind == "interruption" else dead
    if "flicker" in parts:
        wave *= 1 + between(0.05, 0.15) * np.sin(2 * np.pi * (between(6, 20) * t + between(0, 1)))

    def since():
        while True:
            moment = between(CLEAR_CYCLES, cycles - 1 - CLEAR_CYCLES) * cycle
            if not dead[0] - CLEAR_CYCLES * cycle < moment < dead[1]:
                return np.where(t >= moment, t - moment, np.nan)

    if "oscillatory_transient" in parts:
        age = since()
        oscillation = np.exp(-age / between(0.003, 0.02)) * np.sin(2 * np.pi * between(350, 1300) * age)
        wave += rng.choice([-1, 1]) * between(0.3, 0.8) * np.nan_to_num(oscillation)
    if "spike" in parts and not is_train:
        across = since() / between(0.0003, 0.001)
        shape = across < 1 if rng.random() < 0.5 else np.nan_to_num(np.exp(-across))
        wave += rng.choice([-1, 1]) * between(0.4, 1) * shape
    noise = 0.5**0.5 * 10 ** (-between(*SNR_DECIBELS) / 20)
    return between(0.98, 1.02) * wave + rng.normal(0, noise, len(t))


def _pulses(turns, count, rng):
    width = rng.uniform(0.015, 0.04)
    return rng.uniform(0.2, 0.45) * ((turns - rng.uniform(0, 1)) % (1 / count) < width)


def labelled(count, each, seed, **sampling):
    """So many records of each mixture of `count` components, and those components."""
    rng = np.random.default_rng([seed, count])
    labels = mixtures(count) * each
    return np.array([record(parts, rng, **sampling) for parts in labels]), [set(parts) for parts in labels]


def classified(records):
    return [set(label.split("+")) for label in pqdcore.classify(records, fs=6400, frequency=50)]


def analyzed(records):
    """The kinds of the events that are no side effect of another."""
    reports = (pqdcore.analyze(samples, fs=6400, frequency=50, nominal=0.5**0.5) for samples in records)
    return [{event.kind for event in report.events if not event.explained_by} for report in reports]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--each", type=int, default=50, help="records of each mixture")
    arguments = parser.parse_args()
    print(f"{'Percent right, by the number of components':44}{1:6}{2:6}{3:6}  Targets")
    for title, name, cycles, targets in (
        ("classify, 10 cycles", classified, 10, "99 96 90"),
        ("analyze, 10 cycles", analyzed, 10, "98 92 80"),
        ("analyze, 50 cycles", analyzed, 50, "98 92 80"),
    ):
        row = ""
        for count in (1, 2, 3):
            records, truth = labelled(count, arguments.each, arguments.seed, cycles=cycles)
            right = [found == parts for found, parts in zip(name(records), truth, strict=True)]
            row += f"{100 * np.mean(right):6.1f}"
        print(f"{title:44}{row}  {targets}")


if __name__ == "__main__":
    main()
