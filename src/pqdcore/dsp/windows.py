"""Cutting windows of whole cycles out of a stream, whatever its sample rate."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pqdcore import _kernels
from pqdcore.dsp.tape import Tape

ZERO_CROSSINGS = 8  # on each side of the interpolating sinc
PHASES = 512  # positions between two samples for which taps are stored


def reach(step: float) -> int:
    """Samples that the filter uses on each side when it takes one output for `step` inputs."""
    return 4 * math.ceil(ZERO_CROSSINGS * max(1.0, step) / 4)


@lru_cache(maxsize=16)
def sinc_table(step: float) -> NDArray[np.float64]:
    """Kaiser-windowed sinc taps that cut off at the lower of the two Nyquist frequencies."""
    stretch, half = max(1.0, step), reach(step)
    phases = math.ceil(PHASES / stretch)
    lag = np.arange(1 - half, half + 1) - np.arange(phases + 1)[:, None] / phases
    taps = np.sinc(lag / stretch) * np.i0(7 * np.sqrt(1 - (lag / half) ** 2))
    return np.asarray(taps / taps.sum(axis=1, keepdims=True))


def cut(
    tape: Tape,
    rows: NDArray[np.intp],
    starts: NDArray[np.float64],
    steps: NDArray[np.float64],
    length: int,
    nominal_step: float,
) -> NDArray[np.float32]:
    """One window of `length` samples for each row, start position and step.

    A general resampler holds samples back for many cycles and cannot follow the mains frequency.
    """
    table = sinc_table(nominal_step)
    return _kernels.cycles.resample(tape.samples, rows, starts - tape.origin, steps, table, length)


def complete(windows: NDArray[np.float32], length: int, cycle: int) -> NDArray[np.float32]:
    """Lengthen short windows with their median cycle, which repeats no transient."""
    count, known = windows.shape
    whole = known // cycle
    typical = np.median(windows[:, : whole * cycle].reshape(count, whole, cycle), axis=1)
    return np.concatenate([windows, typical[:, np.arange(known, length) % cycle]], axis=1)
