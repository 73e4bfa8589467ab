"""Cutting windows of whole cycles out of a stream, whatever its sample rate."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from pqdcore import _kernels
from pqdcore.dsp.tape import Tape
from pqdcore.labels import CYCLE, WINDOW

ZERO_CROSSINGS = 8  # on each side of the interpolating sinc
MAX_DETAIL = 8
PHASES = 512  # positions between two samples for which taps are stored


def reach(step: float) -> int:
    """Samples that the filter uses on each side when it takes one output for `step` inputs."""
    return 8 * math.ceil(_half_width(step) / 8)


def _half_width(step: float) -> int:
    return 4 * math.ceil(ZERO_CROSSINGS * max(1.0, step) / 4)


@lru_cache(maxsize=16)
def sinc_table(step: float) -> NDArray[np.float32]:
    """Kaiser-windowed sinc taps that cut off at the lower of the two Nyquist frequencies."""
    stretch, half = max(1.0, step), _half_width(step)
    phases = math.ceil(PHASES / stretch)
    lag = np.arange(1 - half, half + 1) - np.arange(phases + 1)[:, None] / phases
    taps = np.sinc(lag / stretch) * np.i0(7 * np.sqrt(1 - (lag / half) ** 2))
    padding = reach(step) - half  # The kernel takes whole registers.
    return np.pad(taps / taps.sum(axis=1, keepdims=True), ((0, 0), (padding, padding))).astype(np.float32)


@dataclass(frozen=True)
class Windows:
    """Where consecutive windows lie on a tape. Their samples are cut when asked for.

    A general resampler would hold samples back for many cycles, and could not follow the mains frequency.
    """

    tape: Tape
    fs: float
    starts: NDArray[np.float64]
    """Positions on the tape."""
    steps: NDArray[np.float64]
    """Samples of the tape for each of the window's."""
    nominal_step: float
    length: int = WINDOW
    """Less in a short record, whose window is lengthened by `complete`."""

    @cached_property
    def spans(self) -> NDArray[np.float64]:
        """(windows, 2): start and stop in seconds."""
        return np.stack([self.starts, self.starts + WINDOW * self.steps], axis=1) / self.fs

    @property
    def detail(self) -> int:
        """The multiple of CYCLE samples a cycle that keeps what the recorder saw."""
        return min(MAX_DETAIL, math.ceil(self.nominal_step - 0.25)) or 1

    def cut(
        self, windows: NDArray[np.intp], channels: NDArray[np.intp], detailed: bool = False
    ) -> NDArray[np.float32]:
        """One row for each pair of window and channel."""
        factor = self.detail if detailed else 1
        samples = _kernels.cycles.resample(
            self.tape.samples,
            np.ascontiguousarray(channels),
            self.starts[windows] - self.tape.origin,
            self.steps[windows] / factor,
            sinc_table(self.nominal_step / factor),
            self.length * factor,
        )
        return samples if self.length == WINDOW else complete(samples, WINDOW * factor, CYCLE * factor)

    def sharp(self) -> NDArray[np.bool_]:
        """(windows, channels): where some cycle has far more above the model's band than most do."""
        if self.detail == 1:
            return np.zeros((len(self.starts), len(self.tape.samples)), bool)
        cycles = self.length // CYCLE
        edges = (
            self.starts[:, None] + self.steps[:, None] * np.linspace(0, self.length - 1, cycles + 1)
        ).astype(np.intp)
        bends = _kernels.cycles.sharpest_bends(
            self.tape.samples, edges - self.tape.origin, round(self.nominal_step / 3) or 1
        )
        return np.asarray(bends.max(axis=2) > np.maximum(0.05, 2.5 * np.sort(bends)[..., (cycles - 1) // 3]))


def complete(windows: NDArray[np.float32], length: int, cycle: int) -> NDArray[np.float32]:
    """Lengthen short windows with a typical cycle at their closing level: no step, no repeated transient."""
    count, known = windows.shape
    whole, closing = known // cycle, windows[:, -cycle // 2 :]
    cycles = windows[:, -whole * cycle :].reshape(count, whole, cycle)
    unlike = abs((cycles**2).mean(axis=2) - (closing**2).mean(axis=1, keepdims=True))
    alike = np.argsort(unlike, kind="stable")[:, : max(3, (whole + 1) // 2), None]
    typical = np.median(np.take_along_axis(cycles, alike, axis=1), axis=1)
    tail = typical[:, -cycle // 2 :]
    gain = np.clip((closing * tail).sum(axis=1) / ((tail * tail).sum(axis=1) + 1e-9), 0, 3)[:, None]
    return np.concatenate([windows, gain * typical[:, np.arange(length - known) % cycle]], axis=1)
