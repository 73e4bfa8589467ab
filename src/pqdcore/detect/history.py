"""What the merge remembers of the recent past, in constant memory."""

from collections import deque

import numpy as np

from pqdcore.detect.detector import Floats
from pqdcore.measure.meter import START, Cycles

MARGIN_SAMPLES = 0.01  # Windows and events share their edges, and rounding must not make them overlap.
MOST_WINDOWS = 512  # that are kept one by one under a long event


class CycleHistory:
    def __init__(self) -> None:
        self._parts: deque[Cycles] = deque()

    def add(self, cycles: Cycles) -> None:
        if len(cycles.table):
            self._parts.append(cycles)

    def between(self, start: float, stop: float, phases: int) -> Cycles:
        """Those whose first voltage's cycle begins from `start` to `stop`, in samples."""
        parts = [
            part.table[slice(*part.table[:, 0, START].searchsorted([start, stop])), :phases]
            for part in self._parts
        ]
        return Cycles(np.concatenate(parts) if len(parts) > 1 else parts[0], self._parts[0].fs)

    def forget(self, place: float) -> None:
        while len(self._parts) > 1 and self._parts[1].table.item(0, 0, START) < place:
            self._parts.popleft()


class GradeHistory:
    """Windows, as their channel, start and stop, with their grades."""

    def __init__(self) -> None:
        self._parts: deque[tuple[Floats, Floats]] = deque()
        self._oldest = 0.0

    def add(self, windows: Floats, grades: Floats) -> None:
        if grades.size:
            self._parts.append((windows, grades))

    def highest(self, channels: list[int], start: float, stop: float) -> list[float]:
        """Each component's, among the windows that overlap a stretch of those channels. Empty if none do."""
        if not self._parts:
            return []
        windows, grades = self._joined()
        chosen = (windows[:, 1] < stop - MARGIN_SAMPLES) & (windows[:, 2] > start + MARGIN_SAMPLES)
        chosen &= (windows[:, :1] == channels).any(axis=1)
        return grades[chosen].max(axis=0).tolist() if chosen.any() else []

    def forget(self, place: float, marks: list[float]) -> None:
        """Of the windows that end before `place`, keep what events that begin or end at `marks` can ask."""
        oldest = self._oldest = min([place, *marks])
        while self._parts and _end_before(self._parts[0][0], oldest):
            self._parts.popleft()
        if oldest == place or sum(len(windows) for windows, _ in self._parts) <= MOST_WINDOWS:
            return
        windows, grades = self._joined()
        edges, places, old = np.sort(marks), len(marks) + 1, windows[:, 2] < place
        begun = edges.searchsorted(windows[:, 1] + MARGIN_SAMPLES, "right")
        ended = edges.searchsorted(windows[:, 2] - MARGIN_SAMPLES)
        # Old windows of one channel that lie alike to every mark can share a row.
        alike = (windows[:, 0] * places + begun) * places + ended
        keys = np.where(old, alike, np.arange(-len(old), 0))
        order = np.argsort(keys, kind="stable")
        firsts = np.flatnonzero(np.diff(keys[order], prepend=np.inf))
        self._parts = deque([(windows[order[firsts]], np.maximum.reduceat(grades[order], firsts))])

    def _joined(self) -> tuple[Floats, Floats]:
        if len(self._parts) > 1:
            windows, grades = map(np.concatenate, zip(*self._parts, strict=True))
            wanted = windows[:, 2] >= min(self._oldest, windows[-1, 2])  # or the one part would only grow
            self._parts = deque([(windows[wanted], grades[wanted])])
        return self._parts[0]


def _end_before(windows: Floats, place: float) -> bool:
    """The last window nearly always tells. For a stream's few, a list is quicker than NumPy."""
    return windows.item(-1, 2) < place and max(windows[:, 2].tolist()) < place
