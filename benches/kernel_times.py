"""Each kernel's time in real jobs, beside this core's limits: python benches/kernel_times.py

The limits come from a few lines of C, so it needs a compiler with GNU vector types.
"""

import ctypes
import io
import subprocess
import tempfile
from collections import Counter
from contextlib import ExitStack
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from time import perf_counter
from unittest.mock import patch

import numpy as np

import pqdcore
from pqdcore import _kernels, synth
from pqdcore.learn.elm import fista

BUILT = {module.name for module in iter_modules(_kernels.__path__)}
WIDE = {name.removesuffix("_baseline") for name in BUILT if name.endswith("_baseline")}
KERNELS = sorted(WIDE | {name for name in BUILT if name.rpartition("_")[0] not in WIDE} - {"cpu", "views"})

# Multiplications, alone or fused with an addition, from a call's arguments. A float counts half.
# The other kernels mostly compare, sort and branch, so only memory gives them a limit.
MULTIPLICATIONS = {
    "cycles.resample": lambda x, origin, places, factor, table, length, *_: (
        len(places) * length * table.shape[1] / 2
    ),
    "dense.forward": lambda stack, x, out: len(x) * sum(layer[0].nbytes for layer in stack) / 8,
    "fista.iterate": lambda step, offset, threshold, iterations, out: len(step) * offset.size * iterations,
    "flickermeter.follow": lambda state, x, scales, sections, rates, step, steps: x.size * (1 + 36 / step),
    "harmonics.findings": lambda windows, *_: 38_000 * len(windows) / 2,
    "likeness.sources": lambda state, windows, *_: 4 * windows.size / 2,
    "meter.append": lambda self, x: 11 * x.size,
    "spectrum.measure": lambda x, origin, bounds, *_: 23_000 * len(x) * len(bounds),
    "wavelet.band_statistics": lambda windows, *_: 24 * windows.size,
    "wavelet32.band_statistics": lambda windows, *_: 21 * windows.size / 2,
    "waveshape.features": lambda windows, out: 107_000 * len(windows) / 2,
}
PEAKS = """
typedef double v __attribute__((vector_size(BYTES), aligned(8)));
double multiply(long turns, double by) {
    v s[12];
    for (int i = 0; i < 12; i++) s[i] = (v){0} + i * by;
    while (turns--) for (int i = 0; i < 12; i++) s[i] = s[i] * by + 1;
    for (int i = 1; i < 12; i++) s[0] += s[i];
    return s[0][0] + s[0][BYTES / 8 - 1];
}
"""


@cache
def jobs():
    """Between them they call every kernel."""
    kinds = {"flicker": 0.06, "notch": 0.3, "harmonics": 0.12, "spike": 0.5}
    shapes = [synth.Disturbance(kind, 1 + 15 * n, 14, size) for n, (kind, size) in enumerate(kinds.items())]
    volts, windows = (
        synth.recording(shapes, duration=61).samples,
        np.random.default_rng(0).normal(size=(1024, 1280)),
    )
    names, single = ["Va", "Vb", "Vc", "Ia", "Ib", "Ic"], windows.astype(np.float32)
    feeder = pqdcore.Recording.from_array(np.vstack([volts, volts / 20]), 6400, names)
    faults = [synth.incident("fault", seed=seed).recording() for seed in range(10)]
    made = synth.labelled_windows(8, labels=["normal", "sag"], seed=0)
    trained, hidden = pqdcore.train(made), np.tanh(np.random.default_rng(0).normal(size=(400, 200)))
    config = "Bay,1,1999\n1,1A,0D\n1,Va,,,V,1,0\n50\n1\n6400,64000\n,\n,\nASCII\n"
    lines = "".join(f"{row},,{count:.0f}\n" for row, count in enumerate(volts[0, :64_000], 1))
    text = f"--- file type: CFG ---\n{config}--- file type: DAT ASCII ---\n{lines}".encode()
    return [
        lambda: pqdcore.read(io.BytesIO(text)),
        lambda: pqdcore.analyze(feeder, interval="base"),
        lambda: [pqdcore.analyze(fault, model=model) for fault in faults for model in (None, trained)],
        lambda: pqdcore.wavelet_features(windows),
        lambda: pqdcore.wavelet_features(single, dtype=np.float32),
        lambda: pqdcore.ambiguity_plane(windows[:64, :160]),
        lambda: fista(hidden.T @ hidden, hidden.T @ hidden[:, :64], penalty=1, iterations=100),
    ]


def size_of(value):
    return len(value) if isinstance(value, bytes) else getattr(value, "nbytes", 0)


def run_jobs(work=None):
    """For each kernel: its seconds, its multiplications, and the bytes of its arguments and results."""
    work = work or jobs()
    seconds, multiplications, moved = Counter(), Counter(), Counter()

    def timed(kernel, name, function):
        def call(*arguments):
            start = perf_counter()
            result = function(*arguments)
            seconds[kernel] += perf_counter() - start
            multiplications[kernel] += MULTIPLICATIONS.get(f"{kernel}.{name}", lambda *_: 0)(*arguments)
            moved[kernel] += sum(map(size_of, (*arguments, result)))
            return result

        return call

    with ExitStack() as stack:
        for kernel in KERNELS:
            module = (
                getattr(_kernels, kernel) if kernel in WIDE else import_module(f"pqdcore._kernels.{kernel}")
            )
            for name, member in list(vars(module).items()):
                if name == "Meter":
                    methods = {own: timed(kernel, own, getattr(member, own)) for own in ("append", "measure")}
                    stack.enter_context(patch.object(module, name, type(name, (member,), methods)))
                elif "cython_function" in type(member).__name__ and name[0] != "_":
                    stack.enter_context(patch.object(module, name, timed(kernel, name, member)))
        for job in work:
            job()
    return seconds, multiplications, moved


def least_seconds(call, rounds=30):
    times = []
    for _ in range(rounds):
        start = perf_counter()
        call()
        times.append(perf_counter() - start)
    return min(times)


def reading_rate():
    """Bytes a second, from an array that fits the last cache but no nearer one."""
    values = np.ones(1 << 19)
    return values.nbytes / least_seconds(values.max)


def multiplying_rate():
    """Doubles a second, in registers as wide as those of the kernels in use."""
    width, turns = {"avx512": 64, "avx2": 32}.get(_kernels.LEVEL, 16), 1_000_000
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-O3", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC", f"-DBYTES={width}"]
        subprocess.run(
            ["cc", *flags, "-xc", "-", "-o", path := Path(folder, "peak.so")],
            input=PEAKS,
            text=True,
            check=True,
        )
        multiply = ctypes.CDLL(str(path)).multiply
        return (
            12
            * turns
            * width
            / 8
            / least_seconds(lambda: multiply(ctypes.c_long(turns), ctypes.c_double(0.5)))
        )


if __name__ == "__main__":
    runs, reading, multiplying = [run_jobs() for _ in range(15)], reading_rate(), multiplying_rate()
    print(f"{_kernels.LEVEL}: {multiplying / 1e9:.0f} G multiplications and {reading / 1e9:.0f} GB a second")
    _, multiplications, moved = runs[0]
    for kernel in KERNELS:
        taken = min(seconds[kernel] for seconds, *_ in runs)
        limit, kind = max(
            (multiplications[kernel] / multiplying, "arithmetic"), (moved[kernel] / reading, "memory")
        )
        print(f"{kernel:14}{taken * 1e3:8.2f} ms{taken / limit:8.1f} times its {kind} limit")
