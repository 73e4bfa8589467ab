"""The level and the fundamental of each channel, half cycle by half cycle."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pqdcore import _kernels
from pqdcore.dsp.clock import phasor_taps
from pqdcore.survey.excerpts import Excerpts

STEADY = 0.02  # the most that a steady level differs from its neighbours


@dataclass(frozen=True)
class Profile:
    """Arrays of (channels, frames). A frame is two Hann-weighted cycles; one with missing data is all 0."""

    rms: NDArray[np.float64]
    """Without the mean."""
    mean: NDArray[np.float64]
    phasor: NDArray[np.complex128]
    """The fundamental, as an RMS value."""

    @classmethod
    def of(cls, sample: Excerpts, frequency: float) -> "Profile":
        cycle = round(sample.fs / frequency)
        hop = cycle // 2
        weights = (1 - np.cos(np.pi * np.arange(2 * cycle) / cycle))[None] / (2 * cycle)
        taps = np.concatenate([phasor_taps(cycle) / np.sqrt(2), weights])
        parts = []
        for piece in sample.pieces:
            count = max(0, (piece.shape[1] - 2 * cycle) // hop + 1)
            squares = _kernels.cycles.correlate(piece * piece, weights, 0, hop, count)
            parts.append(
                np.concatenate([_kernels.cycles.correlate(piece, taps, 0, hop, count), squares], axis=2)
            )
        real, imag, mean, square = np.nan_to_num(np.concatenate(parts, axis=1)).transpose(2, 0, 1)
        return cls(np.sqrt(np.maximum(square - mean**2, 0)), mean, real + 1j * imag)

    def rows(self, rows: Sequence[int]) -> "Profile":
        return Profile(self.rms[list(rows)], self.mean[list(rows)], self.phasor[list(rows)])

    @property
    def purity(self) -> NDArray[np.float64]:
        """The fundamental's share of the alternating power."""
        return np.asarray((abs(self.phasor) / (self.rms + np.finfo(float).tiny)).clip(max=1) ** 2)

    @property
    def live(self) -> NDArray[np.bool_]:
        """Frames that look like mains voltage, rather than noise or ripple on DC."""
        return np.asarray((self.purity > 0.7) & (self.rms > 0.15 * abs(self.mean)) & (self.rms > 0))

    def steady(self) -> NDArray[np.bool_]:
        """(frames,): where no channel's level is changing, by the scale of the highest."""
        calm = abs(np.diff(self.rms, axis=1)).max(axis=0) <= STEADY * self.rms[:, 1:].max(axis=0)
        return np.concatenate([[True], calm]) & np.concatenate([calm, [True]])

    def levels(self) -> NDArray[np.float64]:
        """(channels,): the highest level at which each shows mains voltage; 0 if it never does."""
        live = self.live
        # Noise passes for mains in the odd frame, but neither often nor cleanly for long.
        clean = live & (self.purity > 0.95)
        often = live.mean(axis=1) > 0.3
        lasting = (clean[:, 2:] & clean[:, 1:-1] & clean[:, :-2]).any(axis=1) | clean[:, :2].all(axis=1)
        return np.asarray(np.where(often | lasting, (self.rms * live).max(axis=1), 0.0))
