"""Cutting windows out of a stream at any rate. A general resampler could not follow the mains frequency."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore import _kernels
from pqdcore._utils.checks import real_array
from pqdcore.errors import PQDError

Floats = NDArray[np.float64]
CutWindows = tuple[Floats, NDArray[np.float32]]
"""Where windows begin, and their (windows, channels, samples)."""

ZERO_CROSSINGS = 8  # The interpolating sinc has so many on each side.
TAP_POSITIONS = 512  # Taps are stored for so many positions between two samples.
HOPS = 5  # So many sliding windows begin within the length of one.
SHORTEST = 0.5  # A run shorter than this share of a window would be more filling than signal.

_KAISER_BETA = 7  # This damps the stop band by about 70 dB.
_BATCH_VALUES = 1 << 20  # So many samples of windows are cut at once.


def as_windows(windows: ArrayLike) -> NDArray[Any]:
    """A caller's windows as real numbers of (..., samples), with one sample or more."""
    samples = real_array(windows, "windows")
    if samples.ndim == 0 or samples.shape[-1] == 0:
        raise PQDError(
            f"The windows have shape {samples.shape}. Give (..., samples), with 1 or more samples."
        )
    return samples


def reach(step: float) -> int:
    """Samples that the filter uses on each side when it takes one output for `step` inputs."""
    return 8 * math.ceil(_half_width(step) / 8)


def _half_width(step: float) -> int:
    return 4 * math.ceil(ZERO_CROSSINGS * max(1.0, step) / 4)


@lru_cache(maxsize=16)
def sinc_table(step: float) -> NDArray[np.float32]:
    """Kaiser-windowed sinc taps that cut off at the lower of the two Nyquist frequencies."""
    stretch = max(1.0, step)
    half = _half_width(step)
    phases = math.ceil(TAP_POSITIONS / stretch)
    lag = np.arange(1 - half, half + 1) - np.arange(phases + 1)[:, None] / phases
    taps = np.sinc(lag / stretch) * np.i0(_KAISER_BETA * np.sqrt(1 - (lag / half) ** 2))
    padding = reach(step) - half  # The kernel takes whole registers.
    return np.pad(taps / taps.sum(axis=1, keepdims=True), ((0, 0), (padding, padding))).astype(np.float32)


def cut(samples: Floats, origin: int, starts: Floats, step: float, length: int) -> NDArray[np.float32]:
    """(starts, channels, length): a sample for each `step`, from each start. samples[:, 0] is at `origin`."""
    # The kernel takes a row, a start, a step, an offset and a gain for each window of each channel.
    places = np.empty((len(starts), len(samples), 5))
    places[..., 0] = np.arange(len(samples))
    places[..., 1] = starts[:, None]
    places[..., 2:] = (step, 0, 1)
    windows = _kernels.cycles.resample(samples, origin, places.reshape(-1, 5), 1, sinc_table(step), length)
    return windows.reshape(len(starts), len(samples), length)


def resampled(samples: NDArray[Any], step: float) -> NDArray[np.float32]:
    """(..., samples) with one sample for each `step` of them."""
    if step == 1:
        return samples.astype(np.float32)
    rows = np.ascontiguousarray(samples.reshape(-1, samples.shape[-1]), np.float64)
    length = fitting(samples.shape[-1], step)
    return cut(rows, 0, np.zeros(1), step, length).reshape(*samples.shape[:-1], length)


def fitting(samples: int, step: float) -> int:
    """How many samples, `step` apart, take the place of `samples`."""
    return max(1, math.floor(samples / step + 1e-6))


def prolonged(samples: NDArray[np.float32], length: int, samples_per_cycle: float) -> NDArray[np.float32]:
    """(..., length): the samples, then their last cycle over and over."""
    known = samples.shape[-1]
    if known >= length:
        return samples[..., :length]
    samples_per_cycle = min(samples_per_cycle, known - 1)
    places = known - 1 - (-np.arange(1, length - known + 1)) % max(samples_per_cycle, 1)
    below = places.astype(np.intp)
    share = (places - below).astype(np.float32)
    rest = (1 - share) * samples[..., below] + share * samples[..., np.minimum(below + 1, known - 1)]
    return np.concatenate([samples, rest], axis=-1)


def complete(windows: NDArray[np.float32], length: int, samples_per_cycle: int) -> NDArray[np.float32]:
    """Lengthen short windows with a typical cycle at their closing level: no step, no repeated transient."""
    count, known = windows.shape
    whole = known // samples_per_cycle
    closing = windows[:, -samples_per_cycle // 2 :]
    cycles = windows[:, -whole * samples_per_cycle :].reshape(count, whole, samples_per_cycle)
    unlike = abs((cycles**2).mean(axis=2) - (closing**2).mean(axis=1, keepdims=True))
    alike = np.argsort(unlike, kind="stable")[:, : max(3, (whole + 1) // 2), None]
    typical = np.median(np.take_along_axis(cycles, alike, axis=1), axis=1)
    tail = typical[:, -samples_per_cycle // 2 :]
    gain = np.clip((closing * tail).sum(axis=1) / ((tail * tail).sum(axis=1) + 1e-9), 0, 3)[:, None]
    return np.concatenate([windows, gain * typical[:, np.arange(length - known) % samples_per_cycle]], axis=1)


class Cutter:
    """Sliding windows of `length` samples from an unbroken run, one sample for each `step` of the run's.

    `samples_per_cycle` is the window's own. The last window ends with the run. A run of at least
    `SHORTEST` of a window is prolonged to fill one.
    """

    def __init__(
        self, channels: int, length: int, step: float, samples_per_cycle: float, first: int = 0
    ) -> None:
        self._length = length
        self._step = step
        self._samples_per_cycle = samples_per_cycle
        self._samples = np.empty((channels, 0))
        self._origin = first
        self.first = first
        self.span = length * step
        """The length of a window, in the run's samples."""
        self.hop = max(1, round(self.span / HOPS))
        self.next = first
        """Where the next regular window begins."""

    @property
    def seen(self) -> int:
        return self._origin + self._samples.shape[1]

    def push(self, block: Floats) -> Iterator[CutWindows]:
        self._samples = np.ascontiguousarray(np.concatenate([self._samples, block], axis=1))
        margin = reach(self._step) + 3
        yield from self._regular(self.seen - margin)
        surplus = self.next - self.hop - margin - self._origin
        if surplus > 0:
            self._samples = self._samples[:, surplus:].copy()
            self._origin += surplus

    def finish(self) -> Iterator[CutWindows]:
        yield from self._regular(self.seen)
        last = max(self.first, math.floor(self.seen - self.span))
        count = self.seen - self.first
        if last > self.next - self.hop and count >= SHORTEST * self.span:
            starts = np.array([float(last)])
            known = min(self._length, fitting(count, self._step))
            windows = cut(self._samples, self._origin, starts, self._step, known)
            yield starts, prolonged(windows, self._length, self._samples_per_cycle)

    def _regular(self, end: int) -> Iterator[CutWindows]:
        most = max(1, _BATCH_VALUES // (self._length * len(self._samples)))
        while True:
            ready = math.floor((end - self.span - self.next) / self.hop) + 1
            if ready <= 0:
                return
            count = min(most, ready)
            starts = self.next + self.hop * np.arange(float(count))
            self.next += self.hop * count
            yield starts, cut(self._samples, self._origin, starts, self._step, self._length)
