"""Memory on a long file, and cores on many small ones: python benches/scale.py [--hours 10] [--files 10000]

It runs the command on synthetic COMTRADE, and needs 330 MB of temporary space an hour. POSIX only.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from pqdcore import synth
from pqdcore.io.comtrade import write

FS = 6400
ROW = np.dtype([("number", "<u4"), ("stamp", "<u4"), ("counts", "<i2", 3)])
# A process inherits the peak memory of its parent, so a small one stands between.
LAUNCHER = """
import resource, subprocess, sys
subprocess.check_call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def analyze(path, workers):
    """Seconds, peak megabytes and events of one run of the command."""
    command = [sys.executable, "-m", "pqdcore", "analyze", path, "--json", "--workers", str(workers)]
    start = time.perf_counter()
    *lines, peak = subprocess.check_output([sys.executable, "-c", LAUNCHER, *command]).splitlines()
    seconds, unit = time.perf_counter() - start, 1 if sys.platform == "darwin" else 1024
    return seconds, int(peak) * unit / 1e6, sum(len(json.loads(line)["events"]) for line in lines)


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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=10)
    parser.add_argument("--files", type=int, default=10_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        long_files(Path(scratch), arguments.hours)
        many_files(Path(scratch, "many"), arguments.files)
