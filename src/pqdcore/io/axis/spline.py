"""Resample a solver's uneven steps, with a curve that does not ring where they bunch up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.axis.grid import Grid, jump_note
from pqdcore.io.axis.timeline import SLOWEST_WAVEFORM
from pqdcore.io.axis.times import PIECE_ROWS
from pqdcore.io.limits import MAX_RATE, MIN_RATE, spare_samples
from pqdcore.io.vectors import Floats, Vector
from pqdcore.recording import Source

_MARK_ROWS = 256  # The time of one row in so many is kept, to find the others by.
_MAX_OVERSAMPLING = 4  # times the mean rate
_TOO_UNEVEN = "the times are too uneven for one recording; check their unit, or split the file at its jumps"


@dataclass(frozen=True, eq=False)
class SplineSource:
    stored: Source
    times: Vector
    marks: Floats
    longest_step: float
    fs: float
    length: int

    def block(self, rows: Sequence[int], start: int, stop: int) -> Floats:
        from scipy.interpolate import Akima1DInterpolator

        grid = np.arange(*slice(start, stop).indices(self.length)) / self.fs
        samples = np.full((len(rows), len(grid)), np.nan)
        if not len(grid):
            return samples
        first, last = self.marks.searchsorted(grid[[0, -1]]).tolist()
        low, high = max(first - 2, 0) * _MARK_ROWS, min((last + 1) * _MARK_ROWS, self.stored.length)
        times = self.times.read(slice(low, high))
        distinct = np.append(np.diff(times) > 0, True)
        times, values = times[distinct], self.stored.block(rows, low, high)[:, distinct]
        step = np.clip(times.searchsorted(grid, side="right") - 1, 0, len(times) - 2)
        for channel, row in zip(samples, values, strict=True):
            if (known := np.isfinite(row)).sum() > 2:
                inside = (known[:-1] & known[1:] & (np.diff(times) <= self.longest_step))[step]
                channel[inside] = Akima1DInterpolator(times[known], row[known])(grid[inside])
        return samples


def splined(stored: Source, channels: int, times: Vector) -> Grid:
    """At the median step. A step far longer than the others is a gap."""
    times = replace(times, offset=times.offset - float(times.read(slice(1))[0]))
    starts = range(0, stored.length - 1, PIECE_ROWS)
    parts = [slice(start, min(start + PIECE_ROWS + 1, stored.length)) for start in starts]
    some = np.concatenate([np.diff(times.read(part))[:: len(parts)].copy() for part in parts])
    if not len(some := some[some > 0]):
        raise PQDError(_TOO_UNEVEN)
    longest = max(3 * float(np.percentile(some, 95)), 1 / SLOWEST_WAVEFORM)
    marks, jumps = [], []
    for part in parts:
        seconds = times.read(part)
        steps = np.diff(seconds)
        if not (steps >= 0).all():
            raise PQDError(_TOO_UNEVEN)
        marks.append(seconds[:-1:_MARK_ROWS].copy())
        jumps.append(seconds[:-1][steps > longest])
    mean_rate = 1 / some[some <= longest].mean()
    fs = float(f"{np.clip(1 / np.median(some), mean_rate, _MAX_OVERSAMPLING * mean_rate):.3g}")
    if not MIN_RATE <= fs <= MAX_RATE or seconds[-1] * fs > spare_samples(stored.length, channels):
        raise PQDError(_TOO_UNEVEN)
    source = SplineSource(stored, times, np.concatenate(marks), longest, fs, int(seconds[-1] * fs) + 1)
    notes = [f"the time steps are uneven; resampled to {fs:.6g} Hz", *jump_note(np.concatenate(jumps))]
    return Grid(source, fs, notes)
