"""Assess a generated supply by both standards: python benches/week.py DAYS. scale.py takes its memory."""

import math
import sys
from dataclasses import dataclass
from datetime import datetime

import numpy as np

import pqdcore
from pqdcore.analysis.engine import BLOCK
from pqdcore.recording import Channel

FS = 1600  # Memory hardly depends on the rate, but time does. This shows the orders up to 15.
FIFTH = 0.055  # inside the limit of EN 50160, and outside that of IEEE 519
SAG_EVERY, SAG_AT, SAG_SAMPLES = 86_400 * FS, 900 * FS, FS // 5
ANGLES = 2 * np.pi * (50 * np.arange(FS + BLOCK) / FS - np.arange(3)[:, None] / 3)
WAVE = 230 * np.sqrt(2) * (np.sin(ANGLES) + FIFTH * np.sin(5 * ANGLES))


@dataclass
class Supply:
    """Three phases with a fifth harmonic and one sag a day, made as they are read."""

    length: int

    def block(self, rows, start, stop):
        samples = WAVE[list(rows), start % FS : start % FS + stop - start]
        sag = SAG_AT - start % SAG_EVERY
        samples[:, max(sag, 0) : max(sag + SAG_SAMPLES, 0)] *= 0.6
        return samples


if __name__ == "__main__":
    supply = Supply(round(float(sys.argv[1]) * 86_400 * FS))
    channels = tuple(Channel(name, "V") for name in ("Va", "Vb", "Vc"))
    recording = pqdcore.Recording(supply, FS, channels, start_time=datetime(2030, 1, 7))
    report = pqdcore.analyze(recording, nominal=230, interval="10min")
    print(f"three phases at {FS} Hz: {len(report.measurements[0])} values, {len(report.events)} events")
    assert len(report.measurements[0]) == math.ceil(recording.duration / 600)
    for standard, expected in (("en50160", set()), ("ieee519", {"harmonic 5"})):
        assessment = pqdcore.assess(report, standard)
        failed = {check.name for check in assessment.checks if check.passed is False}
        assert failed == expected, failed
        print(f"{assessment.standard}: {assessment.verdict}; failed: {', '.join(failed) or 'none'}")
