"""The level and the fundamental of each channel, half cycle by half cycle."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from pqdcore import _kernels
from pqdcore.dsp.probe import probe_taps
from pqdcore.survey.excerpts import Excerpts

STEADY = 0.02  # the most that a steady level differs from its neighbours
MIN_PURITY = 0.7  # Less of the fundamental is no mains voltage,
CLEAN_PURITY = 0.95  # and noise never reaches this for long.
MIN_RIPPLE = 0.15  # of the mean; less is ripple on DC
MIN_LIVE_SHARE = 0.3  # of the frames; noise passes for mains in fewer


@dataclass(frozen=True)
class Profile:
    """Arrays of (channels, frames). One with missing data is all 0.

    A frame is two Hann-weighted cycles. The first and the last are one plain cycle, since a fault may
    leave no more.
    """

    rms: NDArray[np.float64]
    """Without the mean."""
    mean: NDArray[np.float64]
    phasor: NDArray[np.complex128]
    """The fundamental, as an RMS value."""
    time: NDArray[np.float64]
    """(frames,): where each ends, in seconds."""
    spread: NDArray[np.bool_]
    """(frames,): those that together stand for the whole record evenly."""
    whole: bool
    """Whether they cover the record."""

    @classmethod
    def of(cls, sample: Excerpts, frequency: float) -> "Profile":
        cycle = round(sample.fs / frequency)
        hop, lengths = cycle // 2, np.array([piece.shape[1] for piece in sample.pieces])
        x, ends = np.ascontiguousarray(np.concatenate(sample.pieces, axis=1)), np.cumsum(lengths)
        if x.shape[1] < cycle:  # A record of one nominal cycle may fall just short of an actual one.
            x = np.pad(x, ((0, 0), (0, cycle - x.shape[1])), "edge")
        stops = np.arange(2 * cycle, x.shape[1] + 1, hop)
        own = ends.searchsorted(stops)
        since = stops - (ends - lengths)[own]
        inside = since >= 2 * cycle  # The others straddle two pieces.
        plain = _sums(np.concatenate([x[:, :cycle], x[:, -cycle:]], axis=1), _cycle_taps(cycle), cycle, 2)
        weighted = _sums(x, probe_taps(cycle), hop, len(stops))[:, inside]
        frames = np.concatenate([plain[:, :1], weighted, plain[:, 1:]], axis=1)
        frames[~np.isfinite(frames)] = 0
        real, imag, mean, square = np.ascontiguousarray(frames.transpose(2, 0, 1))
        own = np.concatenate([[0], own[inside], [len(ends) - 1]])
        since = np.concatenate([[cycle], since[inside], lengths[-1:]])
        rms, phasor = np.sqrt(np.maximum(square - mean**2, 0)), (real + 1j * imag) / np.sqrt(2)
        return cls(
            rms,
            mean,
            phasor,
            np.take(sample.starts, own) + since / sample.fs,
            since <= lengths[-1],
            sample.whole,
        )

    def rows(self, rows: Sequence[int]) -> "Profile":
        if (chosen := list(rows)) == list(range(len(self.rms))):
            return self
        return replace(self, rms=self.rms[chosen], mean=self.mean[chosen], phasor=self.phasor[chosen])

    def scaled(self, gains: NDArray[np.float64]) -> "Profile":
        if (gains == 1).all():
            return self
        gain = gains[:, None]
        return replace(self, rms=self.rms * gain, mean=self.mean * gain, phasor=self.phasor * gain)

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
        return np.asarray(
            (self.purity > MIN_PURITY) & (self.rms > MIN_RIPPLE * abs(self.mean)) & (self.rms > 0)
        )

    @cached_property
    def between_lines(self) -> NDArray[np.float64]:
        """Of three phases: the fundamental between each and the one before."""
        return np.asarray(abs(self.phasor - self.phasor[[2, 0, 1]]))

    @cached_property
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
        clean = live & (self.purity > CLEAN_PURITY)
        often = live.mean(axis=1) > MIN_LIVE_SHARE
        lasting = (clean[:, 2:] & clean[:, 1:-1] & clean[:, :-2]).any(axis=1)
        lasting |= clean[:, :2].any(axis=1) | clean[:, -2:].all(axis=1)
        return np.asarray(np.where(often | lasting, (self.rms * live).max(axis=1), 0.0))


def _sums(x: NDArray[np.float64], taps: NDArray[np.float64], hop: int, count: int) -> NDArray[np.float64]:
    """(channels, count, 4): the fundamental's real and imaginary peak, the mean, and the mean square."""
    correlate = _kernels.cycles.correlate
    return np.concatenate(
        [correlate(x, taps, 0, hop, count), correlate(x * x, taps[2:], 0, hop, count)], axis=2
    )


@lru_cache(maxsize=8)
def _cycle_taps(cycle: int) -> NDArray[np.float64]:
    """The probe folded onto one cycle, which weighs it evenly."""
    return probe_taps(cycle)[:, :cycle] + probe_taps(cycle)[:, cycle:]


def median(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Along the last axis. On arrays this small, np.median spends most of its time on its options."""
    ordered, count = np.sort(values), values.shape[-1]
    return np.asarray((ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2)
