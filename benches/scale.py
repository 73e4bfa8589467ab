"""Memory on long records, and cores on many files: python benches/scale.py --help

It runs the command on synthetic COMTRADE and text. It needs 330 MB of temporary space an hour, and five times
the largest text. A part whose option is 0 is left out. POSIX only.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from pqdcore import Recording, synth
from pqdcore.io.comtrade import write

FS = 6400
JUDGED_FS = 1600  # Memory hardly depends on the rate, but time does. This shows the orders up to 15.
FIFTH = 0.055  # This is beyond the limit of IEEE 519.
MAX_MEGABYTES = 300
ROW = np.dtype([("number", "<u4"), ("stamp", "<u4"), ("counts", "<i2", 3)])
ASCII_CONFIG = (
    "Bay,1,1999\n5,3A,2D\n"
    + "".join(f"{n},V{phase},{phase},,V,1,0,0,-999,999,1,1,P\n" for n, phase in enumerate("ABC", 1))
    + "1,Trip,,,0\n2,52A,,,0\n50\n1\n{fs},{rows}\n"
    + "07/01/2030,08:00:00.000000\n" * 2
    + "ASCII\n1\n"
)
# A process inherits the peak memory of its parent, so a small one stands between.
LAUNCHER = """
import resource, subprocess, sys
subprocess.check_call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run(*arguments):
    """Seconds, peak megabytes and lines of output of one Python process."""
    start = time.perf_counter()
    command = [sys.executable, "-c", LAUNCHER, sys.executable, *map(str, arguments)]
    *lines, peak = subprocess.check_output(command, text=True).splitlines()
    seconds, unit = time.perf_counter() - start, 1 if sys.platform == "darwin" else 1024
    return seconds, int(peak) * unit / 1e6, lines


def analyze(path, workers):
    """Seconds, peak megabytes and events of one run of the command."""
    seconds, peak, lines = run("-m", "pqdcore", "analyze", path, "--json", "--workers", workers)
    return seconds, peak, sum(len(json.loads(line)["events"]) for line in lines)


def write_long(path, minutes):
    """The same minute, which holds one sag, over and over."""
    write(synth.recording([synth.Disturbance("sag", 30, 0.2, 0.6)], duration=60), path)
    rows = np.fromfile(path.with_suffix(".dat"), ROW)
    path.write_text(path.read_text().replace(f",{len(rows)}\n", f",{len(rows) * minutes}\n"))
    with path.with_suffix(".dat").open("ab") as file:
        for _ in range(minutes - 1):
            rows["number"] += len(rows)
            rows["stamp"] += np.uint32(60_000_000)
            rows.tofile(file)


def long_files(folder, hours):
    for minutes in (round(6 * hours), round(60 * hours)):
        write_long(folder / "long.cfg", minutes)
        seconds, peak, events = analyze(folder / "long.cfg", 1)
        assert events == minutes
        print(f"{minutes / 60:g} h, three phases at {FS} Hz, one core: {seconds:.1f} s, {peak:.0f} MB")
    (folder / "long.dat").unlink()


def write_text(path, head, form, fs, megabytes):
    """The same ten seconds, which hold one sag, until the file is that large. Returns how often."""
    made = synth.recording([synth.Disturbance("sag", 0.4, 0.2, 0.6)], duration=10, fs=fs)
    rows, count = [form.format(*volts) for volts in made.samples.T.tolist()], 0
    with path.open("w") as file:
        file.write(head)
        while file.tell() < megabytes * 1e6:
            numbers = range(count * len(rows), (count + 1) * len(rows))
            file.write("".join(row.format(n=n + 1, t=n / fs) for n, row in zip(numbers, rows, strict=True)))
            count += 1
    return count


def text_files(folder, megabytes):
    scope = "X,CH1,Start,Increment,\nSequence,Volt,0,2e-05,\n"
    kinds = {
        "CSV": ("long.csv", "time,Va,Vb,Vc\n", "{{t:.8f}},{:.3f},{:.3f},{:.3f}\n", FS),
        "Oscilloscope export": ("scope.csv", scope, "{{n}},{:.2e},\n", 50_000),
        "ASCII COMTRADE": ("text.dat", "", "{{n}},,{:.0f},{:.0f},{:.0f},0,1\n", FS),
    }
    for kind, (name, head, form, fs) in kinds.items():
        for size in (megabytes, 10 * megabytes):
            count = write_text(path := folder / name, head, form, fs, size)
            (folder / "text.cfg").write_text(ASCII_CONFIG.format(fs=fs, rows=count * 10 * fs))
            seconds, peak, events = analyze(path, 1)
            print(f"{kind}, {path.stat().st_size / 1e6:.0f} MB, one core: {seconds:.1f} s, {peak:.0f} MB")
            assert (events, peak < MAX_MEGABYTES) == (count, True)
        path.unlink()


def many_files(folder, count):
    folder.mkdir()
    write(synth.recording([synth.Disturbance("sag", 0.2, 0.1, 0.6)], duration=0.5), folder / "0.cfg")
    for number in range(1, count):
        for suffix in (".cfg", ".dat"):
            shutil.copy(folder / f"0{suffix}", folder / f"{number}{suffix}")
    times = {}
    for workers in sorted({1, 2, os.cpu_count()}):
        times[workers], peak, events = analyze(folder, workers)
        assert events == count
        ratio = times[1] / times[workers]
        print(f"{count:,} files, --workers {workers}: {times[workers]:.1f} s, {ratio:.2f}x, {peak:.0f} MB")


def write_hours(folder, hours):
    """Hourly files of three phases with a fifth harmonic. They share their samples on disk."""
    folder.mkdir()
    angles = 2 * np.pi * (50 * np.arange(JUDGED_FS) / JUDGED_FS - np.arange(3)[:, None] / 3)
    second = 230 * np.sqrt(2) * (np.sin(angles) + FIFTH * np.sin(5 * angles))
    samples = np.tile(second.astype(np.float32), 3600)
    start = datetime(2030, 1, 7)
    recording = Recording.from_array(samples, JUDGED_FS, ["Va", "Vb", "Vc"])
    write(replace(recording, start_time=start), folder / "0.cfg")
    config = (folder / "0.cfg").read_text()
    for hour in range(1, hours):
        stamps = (f"{time:%d/%m/%Y,%H}" for time in (start, start + timedelta(hours=hour)))
        (folder / f"{hour}.cfg").write_text(config.replace(*stamps))
        os.link(folder / "0.dat", folder / f"{hour}.dat")


def judged_hours(folder, hours):
    write_hours(folder, hours)
    options = "--nominal", 230, "--standard", "ieee519", "--json", "--workers", 1
    seconds, peak, (line,) = run("-m", "pqdcore", "measure", folder, *options)
    print(f"{hours} hourly files at {JUDGED_FS} Hz, judged on one core: {seconds:.0f} s, {peak:.0f} MB")
    verdict = json.loads(line)
    assert {check["name"] for check in verdict["checks"] if check["passed"] is False} == {"harmonic 5"}
    assert (round(verdict["duration"] / 3600), peak < MAX_MEGABYTES) == (hours, True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=10)
    parser.add_argument("--text", type=float, default=172, help="megabytes; ten times that is run too")
    parser.add_argument("--files", type=int, default=10_000)
    parser.add_argument("--judged", type=int, default=168, help="hourly files that get one verdict")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.hours:
            long_files(Path(scratch), arguments.hours)
        if arguments.text:
            text_files(Path(scratch), arguments.text)
        if arguments.files:
            many_files(Path(scratch, "many"), arguments.files)
        if arguments.judged:
            judged_hours(Path(scratch, "hours"), arguments.judged)
