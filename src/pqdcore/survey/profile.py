"""The level and the fundamental of each channel, half cycle by half cycle."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqdcore._kernels import frames as frame_kernel
from pqdcore.dsp.fundamental import probe_taps
from pqdcore.survey.excerpts import Excerpts

RMS, MEAN, REAL, IMAG, PURITY, LIVE = range(6)  # as in the kernels' Frame


class Profile(NamedTuple):
    """A frame is two Hann-weighted cycles. One with missing data is all 0.

    The first and the last are one plain cycle, since a fault may leave no more.
    """

    frames: NDArray[np.float64]
    """(channels, frames, 6). The properties give each field as (channels, frames)."""
    levels: list[float]
    """The highest level at which each channel shows mains voltage; 0 if it never does."""
    time: NDArray[np.float64]
    """(frames,): where each ends, in seconds."""
    spread: NDArray[np.bool_]
    """(frames,): those that together stand for the whole record evenly."""
    whole: bool
    """Whether they cover the record."""

    @classmethod
    def of(cls, sample: Excerpts, frequency: float) -> "Profile":
        x, cycle = sample.joined, round(sample.fs / frequency)
        if x.shape[1] < cycle:  # A record of one nominal cycle may fall just short of an actual one.
            x = np.pad(x, ((0, 0), (0, cycle - x.shape[1])), "edge")
        stops, time, spread = _places(sample.lengths, sample.starts, sample.fs, cycle)
        frames = frame_kernel.measure(x, _taps(cycle), stops)
        return cls(frames, frame_kernel.levels(frames), time, spread, sample.whole)

    def rows(self, rows: Sequence[int]) -> "Profile":
        if (chosen := list(rows)) == list(range(len(self.levels))):
            return self
        return self._replace(frames=self.frames.take(chosen, 0), levels=[self.levels[row] for row in chosen])

    def scaled(self, gains: list[float]) -> "Profile":
        if gains.count(1) == len(gains):
            return self
        frames = self.frames.copy()
        frames[..., :PURITY] *= np.reshape(gains, (-1, 1, 1))
        return self._replace(frames=frames, levels=frame_kernel.levels(frames))

    def without_skew(self, turns: Sequence[float]) -> "Profile":
        """As if sampled together, given the cycles by which each channel is sampled late."""
        if not any(turns):
            return self
        turned = self._replace(frames=self.frames.copy())
        turned.phasor[:] *= np.exp(-2j * np.pi * (np.array(turns)[:, None] % 1))
        return turned

    @property
    def rms(self) -> NDArray[np.float64]:
        """Without the mean."""
        return self.frames[..., RMS]

    @property
    def mean(self) -> NDArray[np.float64]:
        return self.frames[..., MEAN]

    @property
    def phasor(self) -> NDArray[np.complex128]:
        """The fundamental, as an RMS value."""
        return self.frames.view(np.complex128)[..., REAL // 2]

    @property
    def purity(self) -> NDArray[np.float64]:
        """The fundamental's share of the alternating power."""
        return self.frames[..., PURITY]

    @property
    def live(self) -> NDArray[np.bool_]:
        """Frames that look like mains voltage, rather than noise or ripple on DC."""
        return self.frames[..., LIVE] > 0


@lru_cache(maxsize=32)
def _places(
    lengths: tuple[int, ...], starts: tuple[float, ...], fs: float, cycle: int
) -> tuple[NDArray[np.intp], NDArray[np.float64], NDArray[np.bool_]]:
    """Where the weighted frames stop in the joined pieces; and every frame's `time` and `spread`."""
    ends = np.cumsum([0, *lengths])
    stops = np.arange(2 * cycle, ends[-1] + 1, cycle // 2, dtype=np.intp)
    own = ends.searchsorted(stops) - 1
    since = stops - ends[own]
    inside = since >= 2 * cycle  # The others straddle two pieces.
    own = np.concatenate([[0], own[inside], [len(lengths) - 1]])
    since = np.concatenate([[cycle], since[inside], lengths[-1:]])
    return stops[inside], np.take(starts, own) + since / fs, since <= lengths[-1]


@lru_cache(maxsize=8)
def _taps(cycle: int) -> NDArray[np.float64]:
    """(4, cycle): the probe's window over its two cycles, and the sinusoid that gives an RMS phasor."""
    angle = 2 * np.pi * np.arange(cycle) / cycle
    window = probe_taps(cycle)[2].reshape(2, cycle)
    return np.vstack([window, np.sqrt(2) * np.cos(angle), -np.sqrt(2) * np.sin(angle)])


def median(values: Sequence[float]) -> float:
    """On so few values, np.median spends most of its time on its options."""
    ordered = sorted(values)
    return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2
