"""The recent samples of a stream."""

import numpy as np
from numpy.typing import NDArray


class Tape:
    """Holds what is still needed of a stream, addressed by position from its first sample.

    `margin` samples are mirrored beyond each end of the stream, so that filters can reach past them.
    """

    def __init__(self, channels: int, margin: int) -> None:
        self.samples: NDArray[np.float64] = np.empty((channels, 0))
        self.origin = 0
        """The position of samples[:, 0]."""
        self.length = 0
        """Samples seen so far."""
        self.closed = False
        self._margin = margin

    def append(self, block: NDArray[np.float64]) -> None:
        was_short = self.length <= self._margin
        self.samples = np.concatenate([self.samples, block], axis=1)
        self.length += block.shape[1]
        if was_short and self.length > self._margin:
            self._mirror(self._margin, 0)

    def close(self) -> None:
        if self.length:
            self._mirror(self._margin if self.length <= self._margin else 0, self._margin)
        self.closed = True

    def forget(self, position: float) -> None:
        """Drop the samples that nothing from `position` on can reach."""
        surplus = int(position) - self._margin - self.origin
        if surplus > 0:
            self.samples = self.samples[:, surplus:].copy()
            self.origin += surplus

    def _mirror(self, before: int, after: int) -> None:
        # An odd reflection continues both the value and the slope.
        self.samples = np.pad(self.samples, ((0, 0), (before, after)), "reflect", reflect_type="odd")
        self.origin -= before
