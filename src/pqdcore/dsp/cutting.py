"""Windows of any length and rate, cut from samples at another."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore import _kernels
from pqdcore.dsp.tape import Tape
from pqdcore.dsp.windows import reach, sinc_table

Batch = tuple[NDArray[np.float64], NDArray[np.float32]]
"""Where windows begin, and their (windows, channels, samples)."""

HOPS = 5  # windows that begin within the length of one
SHORTEST = 0.5

_BATCH_VALUES = 1 << 20


def cut(tape: Tape, starts: NDArray[np.float64], step: float, length: int) -> NDArray[np.float32]:
    """(starts, channels, length): a sample for each `step` of the tape's, from each of the positions."""
    channels = len(tape.samples)
    rows, places = np.tile(np.arange(channels), len(starts)), np.repeat(starts - tape.origin, channels)
    steps = np.full(len(rows), step, float)
    samples = _kernels.cycles.resample(tape.samples, rows, places, steps, sinc_table(step), length)
    return samples.reshape(len(starts), channels, length)


def resampled(samples: NDArray[Any], step: float) -> NDArray[np.float32]:
    """(..., samples) with one sample for each `step` of them."""
    if step == 1:
        return samples.astype(np.float32)
    rows = samples.reshape(-1, samples.shape[-1])
    tape = Tape(len(rows), reach(step) + 2)
    tape.append(np.ascontiguousarray(rows, np.float64))
    tape.close()
    length = fitting(samples.shape[-1], step)
    return cut(tape, np.zeros(1), step, length).reshape(*samples.shape[:-1], length)


def fitting(samples: int, step: float) -> int:
    """How many samples, `step` apart, take the place of `samples`."""
    return max(1, math.floor(samples / step + 1e-6))


def prolonged(samples: NDArray[np.float32], length: int, cycle: float) -> NDArray[np.float32]:
    """(..., length): the samples, then their last cycle over and over."""
    known = samples.shape[-1]
    if known >= length:
        return samples[..., :length]
    cycle = min(cycle, known - 1)
    places = known - 1 - (-np.arange(1, length - known + 1)) % max(cycle, 1)
    below = places.astype(np.intp)
    share = (places - below).astype(np.float32)
    rest = (1 - share) * samples[..., below] + share * samples[..., np.minimum(below + 1, known - 1)]
    return np.concatenate([samples, rest], axis=-1)


class Cutter:
    """Overlapping windows of `length` samples from a stream, one sample for each `step` of the stream's.

    `cycle` is the window's samples a cycle. The last window ends with the stream. A stream of at least
    `SHORTEST` of a window is prolonged to fill one.
    """

    def __init__(self, channels: int, length: int, step: float, cycle: float) -> None:
        self._length, self._step, self._cycle = length, step, cycle
        self._tape = Tape(channels, reach(step) + 2)
        self.span = length * step
        """A window, in the stream's samples."""
        self.hop = max(1, round(self.span / HOPS))
        self.next = 0
        """Where the next regular window begins."""

    @property
    def seen(self) -> int:
        return self._tape.length

    def push(self, block: NDArray[np.float64]) -> Iterator[Batch]:
        self._tape.append(block)
        yield from self._regular(self._tape.length - reach(self._step) - 3)
        self._tape.forget(self.next - self.hop)

    def finish(self) -> Iterator[Batch]:
        self._tape.close()
        yield from self._regular(self.seen)
        last = max(0, math.floor(self.seen - self.span))
        if last > self.next - self.hop and self.seen >= SHORTEST * self.span:
            starts, known = np.array([float(last)]), min(self._length, fitting(self.seen, self._step))
            yield starts, prolonged(cut(self._tape, starts, self._step, known), self._length, self._cycle)

    def _regular(self, end: int) -> Iterator[Batch]:
        most = max(1, _BATCH_VALUES // (self._length * len(self._tape.samples)))
        while (count := min(most, math.floor((end - self.span - self.next) / self.hop) + 1)) > 0:
            starts = self.next + self.hop * np.arange(float(count))
            self.next += self.hop * count
            yield starts, cut(self._tape, starts, self._step, self._length)
