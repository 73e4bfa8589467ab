"""The level and the fundamental of each channel, half cycle by half cycle."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pqdcore import _kernels
from pqdcore.dsp.probe import probe_taps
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
    ends: NDArray[np.float64]
    """(channels, 2): the RMS of the first and of the last cycle alone, without the mean."""

    @classmethod
    def of(cls, sample: Excerpts, frequency: float) -> "Profile":
        cycle = round(sample.fs / frequency)
        hop, taps = cycle // 2, probe_taps(cycle)
        sums, squares = [], []
        for piece in sample.pieces:
            count = max(0, (piece.shape[1] - 2 * cycle) // hop + 1)
            sums.append(_kernels.cycles.correlate(piece, taps, 0, hop, count))
            squares.append(_kernels.cycles.correlate(piece * piece, taps[2:], 0, hop, count))
        frames = np.concatenate([np.concatenate(sums, axis=1), np.concatenate(squares, axis=1)], axis=2)
        frames[~np.isfinite(frames)] = 0
        real, imag, mean, square = np.ascontiguousarray(frames.transpose(2, 0, 1))
        ends = np.stack([sample.pieces[0][:, :cycle], sample.pieces[-1][:, -cycle:]], axis=1)
        ends = np.where(np.isfinite(ends), ends, 0).std(axis=2)
        return cls(np.sqrt(np.maximum(square - mean**2, 0)), mean, (real + 1j * imag) / np.sqrt(2), ends)

    def rows(self, rows: Sequence[int]) -> "Profile":
        if list(rows) == list(range(len(self.rms))):
            return self
        chosen = list(rows)
        return Profile(self.rms[chosen], self.mean[chosen], self.phasor[chosen], self.ends[chosen])

    def scaled(self, gains: NDArray[np.float64]) -> "Profile":
        if (gains == 1).all():
            return self
        gain = gains[:, None]
        return Profile(self.rms * gain, self.mean * gain, self.phasor * gain, self.ends * gain)

    def without_skew(self, turns: Sequence[float]) -> "Profile":
        """As if sampled together, given the cycles by which each channel is sampled late."""
        if not any(turns):
            return self
        return replace(self, phasor=self.phasor * np.exp(-2j * np.pi * (np.c_[turns] % 1)))

    @cached_property
    def purity(self) -> NDArray[np.float64]:
        """The fundamental's share of the alternating power."""
        return np.asarray((abs(self.phasor) / (self.rms + np.finfo(float).tiny)).clip(max=1) ** 2)

    @cached_property
    def live(self) -> NDArray[np.bool_]:
        """Frames that look like mains voltage, rather than noise or ripple on DC."""
        return np.asarray((self.purity > 0.7) & (self.rms > 0.15 * abs(self.mean)) & (self.rms > 0))

    def steady(self) -> NDArray[np.bool_]:
        """(frames,): where no channel's level is changing, by the scale of the highest."""
        calm = abs(np.diff(self.rms, axis=1)).max(axis=0) <= STEADY * self.rms[:, 1:].max(axis=0)
        return np.concatenate([[True], calm]) & np.concatenate([calm, [True]])

    def levels(self) -> NDArray[np.float64]:
        """(channels,): the highest level at which each shows mains voltage; 0 if it never does."""
        return self._levels.copy()

    @cached_property
    def _levels(self) -> NDArray[np.float64]:
        live = self.live
        # Noise passes for mains in the odd frame, but neither often nor cleanly for long.
        clean = live & (self.purity > 0.95)
        often = live.mean(axis=1) > 0.3
        lasting = (clean[:, 2:] & clean[:, 1:-1] & clean[:, :-2]).any(axis=1)
        lasting |= clean[:, 0] | clean[:, -1]
        return np.asarray(np.where(often | lasting, (self.rms * live).max(axis=1), 0.0))


def median(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Along the last axis. On arrays this small, np.median spends most of its time on its options."""
    ordered, count = np.sort(values), values.shape[-1]
    return np.asarray((ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2)
