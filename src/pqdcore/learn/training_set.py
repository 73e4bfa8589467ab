"""Labelled windows, checked and ready for a training method."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class TrainingSet:
    windows: NDArray[np.floating[Any]]
    """(n, samples) or (n, channels, samples), all finite."""
    labels: NDArray[np.str_]
    """Two classes or more. A fold of a small set may have only one window of a class."""
    groups: NDArray[np.intp]
    """The recording that each window came from. No split may part a group."""
    fs: float
    frequency: float
    channels: tuple[str, ...] = ()
    """Their names, if known."""
    peaks: tuple[float | None, ...] = ()
    """Each channel's nominal peak, where all the windows share one."""

    def rows(self, rows: NDArray[np.intp]) -> "TrainingSet":
        return replace(self, windows=self.windows[rows], labels=self.labels[rows], groups=self.groups[rows])
