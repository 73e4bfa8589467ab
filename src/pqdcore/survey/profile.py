"""The level and the fundamental of each channel, half cycle by half cycle."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqdcore._kernels import frames as frame_kernel
from pqdcore.dsp.fundamental import probe_taps
from pqdcore.recording import Recording
from pqdcore.survey.excerpts import Excerpts

RMS, MEAN, REAL, IMAG, PURITY, LIVE = range(6)  # These are the fields of the kernels' Frame.

MAX_OFFSET = 0.2  # Standing DC beyond this share of the RMS comes from the instrument, not the network.
MIN_OTHER_SIDE = 0.05  # A lesser share of a channel's peak, on the other side of zero, may be noise.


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
    """(frames,): those that together stand for the whole recording evenly."""

    @classmethod
    def of(cls, sample: Excerpts, frequency: float) -> "Profile":
        x = sample.joined
        cycle = round(sample.fs / frequency)
        if x.shape[1] < cycle:  # A recording of one nominal cycle may fall just short of an actual one.
            x = np.pad(x, ((0, 0), (0, cycle - x.shape[1])), "edge")
        stops, time, spread = _places(sample.lengths, sample.starts, sample.fs, cycle)
        frames = frame_kernel.measure(x, _taps(cycle), stops)
        return cls(frames, frame_kernel.levels(frames), time, spread)

    def rows(self, rows: Sequence[int]) -> "Profile":
        chosen = list(rows)
        if chosen == list(range(len(self.levels))):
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

    def changes(self) -> NDArray[np.float64]:
        """How far the levels move from each frame to the next. The product of two is their correlation."""
        moves = abs(np.diff(self.rms)).sum(axis=0)
        moves -= moves.mean()
        return moves / max(float(np.linalg.norm(moves)), np.finfo(float).tiny)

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


class Waves(NamedTuple):
    """What the survey has seen of some rows of a recording."""

    rows: list[int]
    sample: Excerpts
    frequency: float
    profile: Profile

    @classmethod
    def seen(cls, recording: Recording, rows: list[int], sample: Excerpts, frequency: float) -> "Waves":
        turns = [recording.details[row].skew * frequency for row in rows]
        return cls(rows, sample, frequency, Profile.of(sample, frequency).without_skew(turns))

    def of(self, rows: Sequence[int]) -> Profile:
        return self.profile.rows([self.rows.index(row) for row in rows])

    def changes_sign(self, row: int) -> bool:
        """Whether a row reaches well to both sides of zero, as no magnitude does."""
        x = self.sample.joined[self.rows.index(row)]
        sides = float(np.nanmax(x)), -float(np.nanmin(x))
        return min(sides) > MIN_OTHER_SIDE * max(sides)

    def alternating_share(self, row: int) -> float:
        """The share of a row's power that changes sign in half a cycle, less the share that does not."""
        x = self.sample.joined[self.rows.index(row)]
        if self.sample.has_gaps:
            x = x[np.isfinite(x)]
        half = round(self.sample.fs / self.frequency / 2)
        if len(x) <= half:
            return 0.0
        x = x - x.mean()
        return -float(x[half:] @ x[:-half]) / max(float(x[half:] @ x[half:]), np.finfo(float).tiny)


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
