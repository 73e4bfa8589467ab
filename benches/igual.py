"""The three training methods on the 29 classes of Igual and others: python benches/igual.py

The data is synthetic and labelled by the generator. Each method runs once, with its default settings.
"""

import argparse
import time

import pqdcore
from pqdcore.features.labels import METHODS

SEED = 29_000_000  # This is far from the seeds used in designing the methods.

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--per-class", type=int, default=40, help="windows a class to train on")
    parser.add_argument("--test", type=int, default=50, help="windows a class to test on")
    parser.add_argument("--fs", type=float, default=6400)
    parser.add_argument("--snr", type=float, default=40)
    parser.add_argument("--method", choices=METHODS, action="append")
    given = parser.parse_args()
    known, unseen = (
        pqdcore.synth.igual_classes(count, fs=given.fs, snr=given.snr, seed=SEED + part)
        for part, count in enumerate((given.per_class, given.test))
    )
    print(f"29 classes (synthetic, labelled by the generator), {given.fs:g} Hz, {given.snr:g} dB")
    print(f"{len(known.labels)} windows to train, {len(unseen.labels)} to test")
    for method in given.method or METHODS:
        began = time.process_time()
        model = pqdcore.train(known, method=method)
        seconds = time.process_time() - began
        scores = pqdcore.evaluate(unseen, model=model)
        worst = sorted(scores.recall.items(), key=lambda pair: pair[1])[:3]
        print(f"{method}: {100 * scores.accuracy:.1f} %, trained in {seconds:.0f} s of processor time")
        print("  worst:", ", ".join(f"{label} {100 * recall:.0f} %" for label, recall in worst), flush=True)
