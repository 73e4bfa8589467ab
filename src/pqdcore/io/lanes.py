"""Channels stored as one vector each, and their way onto an even grid."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.disk import Array
from pqdcore.io.grid import Grid, even_grid, short_note
from pqdcore.io.limits import MAX_RATE, MIN_RATE
from pqdcore.io.timeline import Floats, Timeline, pieces
from pqdcore.recording import Source

_PIECE = 1 << 16
_LARGEST = 1e30
"""Beyond this a value is a missing-value code or damage, and its square may overflow."""


@dataclass(frozen=True, eq=False)
class Lane:
    """A stored vector that stands for gain*x+offset."""

    stored: Array
    gain: float = 1.0
    offset: float = 0.0

    def __len__(self) -> int:
        return len(self.stored)

    def read(self, part: slice) -> Floats:
        with np.errstate(all="ignore"):
            values = np.array(self.stored[part], dtype=np.float64)
            values *= self.gain
            values += self.offset
            values[~(np.abs(values) < _LARGEST)] = np.nan
        return values


@dataclass(frozen=True, eq=False)
class LaneSource:
    lanes: tuple[Lane, ...]
    length: int

    def block(self, rows: Sequence[int], start: int, stop: int) -> Floats:
        start, stop, _ = slice(start, stop).indices(self.length)
        block = np.empty((len(rows), max(stop - start, 0)))
        for samples, row in zip(block, rows, strict=True):
            samples[:] = self.lanes[row].read(slice(start, stop))
        return block


def steady_grid(stored: Source, channels: int, fs: float, absent: int = 0) -> Grid:
    """Rows at one rate, with a gap for the `absent` ones that the file was cut short of."""
    if not MIN_RATE <= fs <= MAX_RATE:
        raise PQDError(f"the sample rate is {fs:g} Hz; give one from {MIN_RATE:g} to {MAX_RATE:g} Hz")
    if not absent:
        return Grid(stored, fs, [])
    timeline = Timeline()
    timeline.add_steady(stored.length, 1 / fs)
    grid = even_grid(stored, channels, timeline, absent=absent, rates=[fs])
    return grid._replace(notes=[short_note(stored.length, absent), *grid.notes])


def timeline_of(times: Lane, length: int) -> Timeline:
    """Follow the first `length` of a vector of seconds, which are as exact as their stored type."""
    dtype, timeline = times.stored.dtype, Timeline()
    for low, high, piece in pieces(length, _PIECE):
        seconds = times.read(slice(low, high))
        known = np.abs(seconds[np.isfinite(seconds)])
        size = float(np.quantile(known, 0.9)) if len(known) else 0.0
        tick = size * float(np.finfo(dtype).eps) if dtype.kind == "f" else abs(times.gain)
        timeline.add_times(seconds, piece, tick + _rounding(seconds, tick))
    return timeline


def _rounding(seconds: Floats, tick: float) -> float:
    """The last decimal place of times that were rounded, as by a text file; zero if they step evenly."""
    steps = np.diff(seconds[np.isfinite(seconds)])
    if len(steps) and np.mean(np.abs(steps - np.median(steps)) > 2 * tick) > 0.01:
        for place in (1e-3, 1e-4, 1e-5, 1e-6):
            if (np.abs(steps - place * np.rint(steps / place)) <= 2 * tick + 1e-6 * place).all():
                return place if np.subtract(*np.quantile(steps, [0.9, 0.1])) < 1.5 * place else 0.0
    return 0.0
