"""Time and peak memory of `pqdcore measure` on a year of 10-minute values with 50 orders. Linux or macOS.

python benches/trend_year.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

DAYS = 365
ROWS_A_DAY = 144


def day_of(number, with_currents):
    rng = np.random.default_rng(number)
    levels = {"f [Hz]": 50, "U2/U1 [%]": 0.5}
    for phase in "123":
        levels |= {
            f"U L{phase} {name} [V]": volts for name, volts in (("avg", 230), ("min", 225), ("max", 235))
        }
        levels |= {f"THD U L{phase} [%]": 2, f"Pst L{phase}": 0.4}
        levels |= {f"U L{phase} H{order} [%]": 0.3 for order in range(2, 51)}
        if with_currents:
            levels |= {f"I L{phase} [A]": 80} | {f"I L{phase} H{order} [A]": 1 for order in range(2, 51)}
    values = np.array(list(levels.values())) * rng.normal(1, 0.002, (ROWS_A_DAY, len(levels)))
    times = pd.date_range(
        pd.Timestamp("2030-01-01 00:10") + pd.Timedelta(days=number), None, ROWS_A_DAY, "10min"
    )
    return pd.DataFrame(values.round(4), times.rename("Time"), list(levels))


def write(folder, with_currents, daily):
    for number in range(DAYS):
        path = Path(folder, f"{number if daily else 0}.csv")
        day_of(number, with_currents).to_csv(path, mode="a", header=not path.exists())


def measure(folder, *options):
    command = [sys.executable, "-m", "pqdcore", "measure", folder, "--nominal", "230", "--json", *options]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return f"{time.perf_counter() - began:.1f} s, {megabytes:.0f} MB"


if __name__ == "__main__":
    for with_currents, daily in ((False, False), (True, False), (False, True), (True, True)):
        with tempfile.TemporaryDirectory() as folder:
            write(folder, with_currents, daily)
            files = f"{DAYS} files" if daily else "one file"
            signals = "voltages and currents" if with_currents else "voltages"
            print(f"{signals}, {files}: {measure(folder, '--standard', 'en50160')}", flush=True)
