"""Where, and by how much, a window departs from a clean and steady wave. It needs no training."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore.features.cycles import Floats, Frames

NOTICEABLE = 0.015  # A smaller change, in per unit, is only drift.
DISTURBED_SHARE = 0.3  # A frame or a channel is disturbed from this share of the greatest change.


@dataclass(frozen=True)
class Deviation:
    """Arrays of (windows, channels, frames), per unit."""

    size: Floats
    """How far the cycle is from a clean wave at the nominal level."""
    distortion: Floats
    """Against the cycle's own fundamental."""
    change: Floats
    """How far it is from the window's calmest cycle; 0 throughout a steady channel."""
    edges: Floats
    """(frames, 2): each frame's start and stop, as shares of the window."""

    @classmethod
    def of(
        cls, windows: NDArray[Any], samples_per_cycle: float, peaks: Sequence[float | None]
    ) -> "Deviation":
        """Of (windows, channels, samples). A channel with no nominal peak is judged by its opening cycle."""
        frames = Frames.of(windows, samples_per_cycle)
        level = abs(frames.phasor)
        known = np.array(peaks, float)[:, None]
        highest = np.hypot(level, frames.distortion).max(axis=2, keepdims=True) + 1e-30
        scale = np.where(np.isnan(known), highest, known)
        off = abs(level - np.where(np.isnan(known), level[..., :1], known)) / scale
        rough = frames.distortion / scale
        calm = rough.min(axis=2, keepdims=True)
        change = np.hypot(off - off.min(axis=2, keepdims=True), rough - calm)
        change *= change.max(axis=2, keepdims=True) > NOTICEABLE + calm * (0.5 + calm)
        starts = frames.hop * np.arange(level.shape[2])
        edges = np.column_stack([starts, starts + frames.width]) / windows.shape[2]
        return cls(np.hypot(off, rough), rough / np.maximum(level / scale, 0.1), change, edges)

    @cached_property
    def measures(self) -> Floats:
        """(windows, 2): the greatest change and the greatest size."""
        return np.column_stack([self.change.max(axis=(1, 2)), self.size.max(axis=(1, 2))])

    @cached_property
    def disturbed(self) -> NDArray[np.bool_]:
        """Every frame of a steady window counts."""
        return np.asarray(self.change >= DISTURBED_SHARE * self.measures[:, 0, None, None])

    @cached_property
    def spans(self) -> Floats:
        """(windows, 2): where the disturbance starts and stops, as shares of the window."""
        hit = self.disturbed.max(axis=1)
        last = len(self.edges) - 1
        first = hit.argmax(axis=1)
        final = last - hit[:, ::-1].argmax(axis=1)
        # The outer half of the outer frames is clean, or the frame beyond would be disturbed too.
        inset = self.edges[0, 1] / 4 * np.clip(final - first, 0, 2)
        starts = np.where(first > 0, self.edges[first, 0] + inset, 0)
        stops = np.where(final < last, self.edges[final, 1] - inset, 1)
        return np.column_stack([starts, stops])
