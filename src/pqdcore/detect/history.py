"""What the merge remembers of the recent past, in constant memory."""

from collections import deque

import numpy as np

from pqdcore.detect.detector import Floats
from pqdcore.measure.meter import START, Cycles

MARGIN_SAMPLES = 0.01  # Windows and events share their edges, and rounding must not make them overlap.
MAX_SEPARATE_WINDOWS = 512  # Under a long event, old windows are joined once there are more than this.

# These are the columns that say where a graded window lies.
SPAN_CHANNEL, SPAN_START, SPAN_STOP = range(3)


class CycleHistory:
    """The meter's recent cycles, in the parts in which they arrived."""

    def __init__(self) -> None:
        self._parts: deque[Cycles] = deque()

    def add(self, cycles: Cycles) -> None:
        if len(cycles.table):
            self._parts.append(cycles)

    def between(self, start: float, stop: float, phases: int) -> Cycles:
        """The rows whose first voltage's cycle begins from `start` to `stop`, in samples."""
        tables = []
        for part in self._parts:
            first, last = part.table[:, 0, START].searchsorted([start, stop])
            tables.append(part.table[first:last, :phases])
        table = np.concatenate(tables) if len(tables) > 1 else tables[0]
        return Cycles(table, self._parts[0].fs)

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
        """Each component's highest grade in a stretch of some channels. It is empty if none was graded."""
        if not self._parts:
            return []
        windows, grades = self._joined()
        chosen = windows[:, SPAN_START] < stop - MARGIN_SAMPLES
        chosen &= windows[:, SPAN_STOP] > start + MARGIN_SAMPLES
        chosen &= (windows[:, SPAN_CHANNEL, None] == channels).any(axis=1)
        return grades[chosen].max(axis=0).tolist() if chosen.any() else []

    def forget(self, place: float, marks: list[float]) -> None:
        """Forget the windows that end before `place`, but for what open events will ask of them.

        Those events begin and end at the `marks`.
        """
        self._oldest = min([place, *marks])
        while self._parts and _end_before(self._parts[0][0], self._oldest):
            self._parts.popleft()
        if self._oldest < place and sum(len(windows) for windows, _ in self._parts) > MAX_SEPARATE_WINDOWS:
            self._condense(place, marks)

    def _condense(self, place: float, marks: list[float]) -> None:
        """Old windows of one channel that lie between the same marks share a row, with the highest grades."""
        windows, grades = self._joined()
        edges = np.sort(marks)
        marks_before_start = edges.searchsorted(windows[:, SPAN_START] + MARGIN_SAMPLES, "right")
        marks_before_stop = edges.searchsorted(windows[:, SPAN_STOP] - MARGIN_SAMPLES)
        base = len(marks) + 1
        shared_keys = (windows[:, SPAN_CHANNEL] * base + marks_before_start) * base + marks_before_stop
        own_keys = np.arange(-len(windows), 0)
        keys = np.where(windows[:, SPAN_STOP] < place, shared_keys, own_keys)
        order = np.argsort(keys, kind="stable")
        firsts = np.flatnonzero(np.diff(keys[order], prepend=np.inf))
        self._parts = deque([(windows[order[firsts]], np.maximum.reduceat(grades[order], firsts))])

    def _joined(self) -> tuple[Floats, Floats]:
        if len(self._parts) > 1:
            windows, grades = map(np.concatenate, zip(*self._parts, strict=True))
            # `forget` drops only whole parts. So old windows go here, or the joined part would only grow.
            wanted = windows[:, SPAN_STOP] >= min(self._oldest, windows[-1, SPAN_STOP])
            self._parts = deque([(windows[wanted], grades[wanted])])
        return self._parts[0]


def _end_before(windows: Floats, place: float) -> bool:
    """The last window nearly always tells. For a stream's few windows, a list is quicker than NumPy."""
    return windows.item(-1, SPAN_STOP) < place and max(windows[:, SPAN_STOP].tolist()) < place
