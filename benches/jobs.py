"""Whole jobs, each with a peer. For their distance from the limits: python benches/jobs.py

Each function takes a folder for its files. The supply runs at 49.93 Hz, since real mains is never exact.
"""

import json
import os
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_limits

import kernel_times
import pqdcore
from peers import PQOpen, pqopen_rms
from pqdcore import synth
from pqdcore.io.comtrade import write

FS = 6400
FREQUENCY = 49.93
SAG = synth.Disturbance("sag", 30, 0.2, 0.6)


class Job(NamedTuple):
    ours: Callable
    peer: Callable
    check: Callable
    """It is given the two results."""
    size: int
    """The bytes of the input."""
    rounds: int = 10


def whole(volts):
    return pqdcore.analyze(volts, fs=FS).events


def streamed(volts, pushes):
    stream = pqdcore.Stream(FS, 50, 230)
    blocks = volts.reshape(3, pushes, -1).swapaxes(0, 1)
    return [event for block in blocks for event in stream.push(block)] + stream.flush()


def minute(made, ours, _):
    volts = synth.recording([made] if made else [], duration=60, frequency=FREQUENCY).samples

    def check(events, trace):
        if not made:
            assert events == []
            assert_allclose(trace.mean(), 230, rtol=0.05)
            return
        (event,) = (event for event in events if not event.explained_by)
        assert event.kind == made.kind
        assert_allclose(event.duration, made.duration, atol=0.1)
        assert_allclose(event.magnitude, made.magnitude, rtol=0.1)
        if made.kind == "sag":
            assert_allclose(event.magnitude, trace.min() / 230, atol=0.003)

    return Job(partial(ours, volts), partial(pqopen_rms, volts, FS), check, volts.nbytes)


def fault_records(_):
    """The peer takes the same samples as one unbroken minute."""
    sags = [synth.Disturbance("sag", 0.2 + number / 2, 0.1, 0.6) for number in range(120)]
    volts = synth.recording(sags, duration=60, frequency=FREQUENCY).samples
    records = [record.copy() for record in np.split(volts, 120, axis=1)]

    def check(found, trace):
        assert [[event.kind for event in events] for events in found] == [["sag"]] * 120
        assert_allclose(min(events[0].magnitude for events in found), trace.min() / 230, atol=0.01)

    return Job(lambda: list(map(whole, records)), partial(pqopen_rms, volts, FS), check, volts.nbytes)


def all_measurements(_, seconds=120):
    """Three voltages and three currents, beside pqopen-lib's harmonics, flicker and power."""
    t = np.arange(seconds * FS) / FS
    angle = 2 * np.pi * (50.02 * t - np.arange(3)[:, None] / 3)
    volts = (np.sin(angle) + 0.03 * np.sin(5 * angle)) * (1 + 0.001 * np.sin(2 * np.pi * 8.8 * t))
    amperes = np.sin(angle - 0.5) + 0.2 * np.sin(7 * angle)
    noise = np.random.default_rng(0).normal(0, 1e-3, (6, len(t)))
    samples = np.sqrt(2) * np.repeat([230, 10], 3)[:, None] * (np.vstack([volts, amperes]) + noise)
    blocks = list(PQOpen.blocks(samples, FS))
    options = {"frequency": 50, "nominal": 230, "channels": ["Va", "Vb", "Vc", "Ia", "Ib", "Ic"]}

    def check(report, peer):
        values = report.measurements[0]
        for ours, theirs in (
            (values.frequency, peer.read("Freq", seconds - 10, seconds - 1)),
            (values.rms[:, :3], peer.phases("U{}_rms")),
            (values.rms[:, 3:], peer.phases("I{}_rms")),
            (values.harmonics[:, :3, 5], peer.phases("U{}_H_rms")[..., 5]),
            (values.harmonics[:, 3:, 7], peer.phases("I{}_H_rms")[..., 7]),
            (values.active_power, peer.phases("P{}")),
        ):
            assert_allclose(np.median(ours, axis=0), np.median(theirs, axis=0), rtol=0.02)

    return Job(
        partial(pqdcore.analyze, samples, fs=FS, interval="base", **options),
        lambda: PQOpen(FS, 50, 230, currents=True).feed(blocks),
        check,
        samples.nbytes,
        rounds=5,
    )


def substation_records(folder):
    """Public records in ASCII COMTRADE. The peer only reads them. There is no job without PQDCORE_DATA."""
    import comtrade

    if not os.environ.get("PQDCORE_DATA"):
        return None
    for archive in Path(os.environ["PQDCORE_DATA"], "records").glob("substation_*.zip"):
        with zipfile.ZipFile(archive) as packed:
            packed.extractall(folder / archive.stem)
    paths = sorted(map(str, folder.rglob("*.cfg")))

    def check(reports, records):
        assert any(report.incidents for report in reports)
        for path, report, record in zip(paths, reports, records, strict=True):
            assert_allclose(pqdcore.read(path).samples, record.analog, rtol=1e-6, atol=1e-6)
            assert_allclose(report.duration * report.fs, record.total_samples)

    size = sum(path.stat().st_size for path in folder.rglob("*.dat"))
    return Job(
        lambda: list(map(pqdcore.analyze, paths)), lambda: list(map(comtrade.load, paths)), check, size
    )


def long_csv(folder):
    """The peer only parses the table, and checks neither its rows nor its times."""
    path = folder / "long.csv"
    volts = synth.recording([SAG], duration=100, frequency=FREQUENCY).samples
    table = np.c_[np.arange(volts.shape[1]) / FS, volts.T]
    np.savetxt(path, table, "%.8f,%.3f,%.3f,%.3f", header="t (s),Va,Vb,Vc", comments="")

    def check(report, frame):
        assert [event.kind for event in report.events] == ["sag"]
        assert_allclose(pqdcore.read(path).samples, frame.to_numpy().T[1:], rtol=1e-12)

    return Job(partial(pqdcore.analyze, path), partial(pd.read_csv, path), check, path.stat().st_size)


def command(folder):
    """A whole process, on a file of five seconds. The peer is a process that only imports NumPy."""
    path = write(synth.recording(), folder / "small.cfg")

    def python(*arguments):
        return subprocess.check_output([sys.executable, *arguments])

    def check(line, _):
        assert len(json.loads(line)["events"]) == 5

    ours = partial(python, "-m", "pqdcore", "analyze", "--json", path)
    return Job(ours, partial(python, "-c", "import numpy"), check, 0, rounds=15)


JOBS = {
    "ASCII COMTRADE records": substation_records,
    "a CSV of 640,000 rows": long_csv,
    "a quiet minute": partial(minute, None, whole),
    "one sag": partial(minute, SAG, whole),
    "harmonics throughout": partial(minute, synth.Disturbance("harmonics", 0, 60, 0.12), whole),
    "notches throughout": partial(minute, synth.Disturbance("notch", 0, 60, 0.3), whole),
    "flicker throughout": partial(minute, synth.Disturbance("flicker", 0, 60, 0.06), whole),
    "a stream, a second a push": partial(minute, SAG, partial(streamed, pushes=60)),
    "a stream, a cycle a push": partial(minute, SAG, partial(streamed, pushes=3000)),
    "120 records": fault_records,
    "all measurements": all_measurements,
    "the command": command,
}


def print_distance(name, job, reading, multiplying):
    """The limit is to read the input once or to do the kernels' multiplications, whichever takes longer."""
    taken = kernel_times.least_seconds(job.ours, 30)
    runs = [kernel_times.run_jobs([job.ours]) for _ in range(30)]
    in_kernels = min(sum(seconds.values()) for seconds, *_ in runs)
    limit, kind = max((job.size / reading, "memory"), (sum(runs[0][1].values()) / multiplying, "arithmetic"))
    print(
        f"{name:28}{taken * 1e3:7.1f} ms{in_kernels / taken:6.0%} in kernels"
        f"{taken / limit:7.0f} times its {kind} limit of {limit * 1e3:.2f} ms"
    )


if __name__ == "__main__":
    rates = kernel_times.reading_rate(), kernel_times.multiplying_rate()
    for name, make in JOBS.items():
        with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
            job = make(Path(folder))
            if job and job.size:  # The limit of the command is its peer.
                print_distance(name, job, *rates)
