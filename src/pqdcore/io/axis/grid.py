"""Put rows with a `Timeline` on one even grid: untouched where that is true enough, else interpolated."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.axis.timeline import SLOWEST_WAVEFORM, SUMMARY_RATIO, Timeline
from pqdcore.io.limits import MAX_RATE, MIN_RATE, spare_samples
from pqdcore.io.vectors import Floats, Indices
from pqdcore.recording import ArraySource, Source

_MAX_DRIFT = 0.003
"""Seconds by which untouched samples may stray from their true times."""
_MAX_WANDER = 0.05
"""The share by which the rate of untouched samples may stray from its mean."""
_NODES = 6
"""Rows behind an interpolated sample. Unlike a filter, a short polynomial does not ring at gaps."""
_SINGLE_PRECISION = 1e-7
_CHUNK = 1 << 13


class Grid(NamedTuple):
    source: Source
    fs: float
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Runs:
    """The unbroken stretches of waveform: the first and last row of each, and the knots that time them."""

    first: Indices
    last: Indices
    knot_rows: Floats
    knot_times: Floats

    def time_of(self, rows: Indices | Floats) -> Floats:
        return np.interp(rows, self.knot_rows, self.knot_times)

    def row_at(self, times: Floats) -> Floats:
        return np.interp(times, self.knot_times, self.knot_rows)

    def spans(self) -> tuple[Indices, Floats, Floats]:
        """Each straight line that lies within a run: its first knot, its rows and its seconds."""
        run = np.searchsorted(self.first, self.knot_rows[:-1], side="right") - 1
        rows, seconds = np.diff(self.knot_rows), np.diff(self.knot_times)
        inside = np.flatnonzero((run >= 0) & (self.knot_rows[1:] <= self.last[run]) & (seconds > 0))
        return inside, rows[inside], seconds[inside]


@dataclass(frozen=True, eq=False)
class RowClock:
    """Where each stored row lies on a grid. It holds no samples."""

    fs: float
    layout: GridSource | None

    @classmethod
    def of(cls, grid: Grid) -> RowClock:
        if not isinstance(grid.source, GridSource):
            return cls(grid.fs, None)
        return cls(grid.fs, replace(grid.source, stored=ArraySource(np.empty((0, 0)))))

    def seconds(self, row: int) -> float:
        return (self.layout.place_of(row, self.fs) if self.layout else row) / self.fs


def even_grid(stored: Source, channels: int, timeline: Timeline, absent: int, rates: list[float]) -> Grid:
    """Lay `stored` out in time. `absent` rows are missing from its end; `rates` are those that are stated."""
    if timeline.steady and not absent:
        return Grid(stored, _settled(1 / timeline.period, timeline, rates), [])
    runs, notes = _waveform_runs(timeline)
    if absent:
        held = f"the data holds {stored.length:,} of {stored.length + absent:,} declared samples"
        notes.insert(0, f"{held}; the rest is a gap")
    spare = spare_samples(stored.length, channels)
    _, rows, seconds = runs.spans()
    fs = mean_rate = float(rows.sum() / seconds.sum()) if len(rows) else 1 / timeline.period
    if resample := not _nearly_even(runs, fs, timeline.tolerance):
        well_timed = seconds > 20 * timeline.tolerance
        fs = min(float(np.max((rows / seconds)[well_timed], initial=fs)), spare / seconds.sum())
    elif (regular := np.abs(seconds * fs - rows) <= _MAX_WANDER * rows + 2 * timeline.tolerance * fs).any():
        fs = float(rows[regular].sum() / seconds[regular].sum())  # An odd step or two must not bend the rate.
    fs = _settled(fs, timeline, rates)

    starts, ends = runs.time_of(runs.first) * fs, runs.time_of(runs.last) * fs
    if resample:
        notes.append(f"the sample rate varies; resampled to {fs:.6g} Hz")
        origins = np.ceil(starts - 1e-3)
        counts = (np.floor(ends + 1e-3) - origins + 1).astype(np.intp)
    else:
        origins, counts = np.round(starts), runs.last - runs.first + 1
    tail = absent * fs / mean_rate
    if runs.last[-1] < stored.length - 1:
        tail += timeline.end * fs - ends[-1] - 1
    blanks = np.append(origins - np.append(0, (origins + counts)[:-1]), max(round(tail), 0))
    blanks[1:-1] = np.maximum(blanks[1:-1], 1)
    if not resample and len(counts) == 1 and not blanks.any():
        return Grid(stored, fs, notes)

    gaps = _shorten(blanks, spare, fs)
    places = np.cumsum(gaps[:-1] + counts) - counts
    if len(cut := np.flatnonzero(gaps[:-1] < blanks[:-1])):
        notes.append(
            f"a gap of {blanks[cut[0]] / fs:.6g} s is too long to keep and was shortened; "
            f"times from {places[cut[0]] / fs:.6g} s on are too early"
        )
    length = int(gaps.sum() + counts.sum())
    return Grid(
        GridSource(stored, length, runs, places, counts, origins, fs if resample else None), fs, notes
    )


def _settled(fs: float, timeline: Timeline, stated: list[float]) -> float:
    """A stated rate, or else the roundest one, that fits the times as well as their rounding lets any."""
    doubt = min(timeline.tick * fs, 1) / timeline.length + 1e-9
    stated = [rate for rate in stated if abs(rate / fs - 1) <= max(doubt, _SINGLE_PRECISION)]
    if abs(round(fs) / fs - 1) <= _SINGLE_PRECISION:
        stated.append(float(round(fs)))
    rounded = (float(f"{fs:.{digits}g}") for digits in range(2, 12))
    fs = stated[0] if stated else next((rate for rate in rounded if abs(rate / fs - 1) <= doubt), fs)
    if not MIN_RATE <= fs <= MAX_RATE:
        raise PQDError(f"the file's times give a sample rate of {fs:g} Hz; correct their unit or multiplier")
    return fs


def jump_note(times: Floats) -> list[str]:
    if not len(times):
        return []
    return [f"time jumps {len(times)} time(s), first at {times[0]:.6g} s; each jump is a gap"]


def _waveform_runs(timeline: Timeline) -> tuple[Runs, list[str]]:
    """Split the rows at their breaks and leave out the summaries, with a note on each kind of gap."""
    knots = np.concatenate(timeline.rows).astype(np.float64), np.concatenate(timeline.times)
    last = np.concatenate([*timeline.breaks, [timeline.length - 1]])
    first = np.append(0, last[:-1] + 1)
    starts, ends = np.interp(first, *knots), np.interp(last, *knots)
    rates = np.divide(last - first, ends - starts, out=np.zeros(len(first)), where=ends > starts)
    summary = (rates < SLOWEST_WAVEFORM) & (rates * SUMMARY_RATIO < rates.max()) & (rates > 0)
    notes = []
    if summary.any():
        notes.append(
            f"{summary.sum()} slow segment(s), the first at {starts[summary][0]:.6g} s and "
            f"{rates[summary][0]:.4g} Hz, hold no waveform and are left as gaps"
        )
    notes += jump_note(ends[:-1][~summary[:-1] & ~summary[1:]])
    if timeline.setbacks:
        notes.append(f"time wraps or steps back {timeline.setbacks} time(s); the samples are taken in order")
    return Runs(first[~summary], last[~summary], *knots), notes


def _nearly_even(runs: Runs, fs: float, tolerance: float) -> bool:
    """Whether every run can pass for sampled at `fs`."""
    knots, rows, seconds = runs.spans()
    wanders = np.abs(seconds - rows / fs) > _MAX_WANDER * seconds + 2 * tolerance
    if rows[wanders].sum() > _NODES:  # An odd step or two is a clock being corrected, not a new rate.
        return False
    first = runs.first[np.searchsorted(runs.first, runs.knot_rows[knots], side="right") - 1]
    drift = runs.knot_times[knots + 1] - runs.time_of(first) - (runs.knot_rows[knots + 1] - first) / fs
    return bool((np.abs(drift) <= max(_MAX_DRIFT, 1 / fs) + tolerance).all())


def _shorten(blanks: Floats, spare: int, fs: float) -> Indices:
    """Keep the shortest gaps that fit in `spare` samples, and cut the others to at most a second."""
    order = np.argsort(blanks)
    long = order[np.cumsum(blanks[order]) > spare]
    gaps = blanks.copy()
    gaps[long] = np.minimum(blanks[long], max(min(int(fs), spare // max(len(long), 1)), 1))
    return gaps.astype(np.intp)


@dataclass(frozen=True, eq=False)
class GridSource:
    """Runs of stored rows at their places on the grid, with NaN between them."""

    stored: Source
    length: int
    runs: Runs
    places: Indices
    counts: Indices
    origins: Floats
    """Where each run would begin had no gap been shortened."""
    resampled_to: float | None

    def block(self, rows: Sequence[int], start: int, stop: int) -> Floats:
        start, stop, _ = slice(start, stop).indices(self.length)
        block = np.full((len(rows), max(stop - start, 0)), np.nan)
        begun_before, begun_by_stop = np.searchsorted(self.places, [start, stop])
        for run in range(max(begun_before - 1, 0), begun_by_stop):
            place = int(self.places[run])
            end = min(stop, place + int(self.counts[run]))
            for low in range(max(start, place), end, _CHUNK):
                high = min(low + _CHUNK, end)
                block[:, low - start : high - start] = self._within(rows, run, low - place, high - place)
        return block

    def place_of(self, row: int, fs: float) -> float:
        """The sample at which a stored row lies. A row of a summary lies in a gap."""
        runs, run = self.runs, int(self.runs.first.searchsorted(row, side="right")) - 1
        if run >= 0 and self.resampled_to is None and row <= runs.last[run]:
            return float(self.places[run] + row - runs.first[run])
        shift = self.places[run] - self.origins[run] if run >= 0 else 0
        limit = self.places[run + 1] - 1 if run + 1 < len(self.places) else self.length
        return float(min(runs.time_of(np.array(row)) * fs + shift, limit))

    def _within(self, rows: Sequence[int], run: int, start: int, stop: int) -> Floats:
        """Samples start..stop of one run."""
        first, last = int(self.runs.first[run]), int(self.runs.last[run])
        if self.resampled_to is None:
            return self.stored.block(rows, first + start, first + stop)
        times = (self.origins[run] + np.arange(start, stop)) / self.resampled_to
        nodes = _nodes(self.runs, times, first, last)
        low = int(nodes.min())
        values = self.stored.block(rows, low, int(nodes.max()) + 1)
        weights = _lagrange_weights(self.runs.time_of(nodes) - times)
        samples = np.zeros((len(rows), len(times)))
        for node, weight in zip(nodes - low, weights, strict=True):
            samples += weight * values.take(node, axis=1)
        return samples


def _nodes(runs: Runs, times: Floats, first: int, last: int) -> Indices:
    """The (nodes, times) rows to interpolate from, all within first..last."""
    count = min(_NODES, last - first + 1)
    offsets = np.arange(count)[:, np.newaxis] - (count - 1) // 2
    before = np.clip(runs.row_at(times).astype(np.intp), first, max(last - 1, first))
    adjacent = np.clip(before + offsets[0], first, last - count + 1) + offsets - offsets[0]
    # Beside a faster segment, adjacent rows bunch up and amplify noise: skip rows to keep the spacing.
    time = runs.time_of(before)
    spaced = np.rint(runs.row_at(time + offsets * (runs.time_of(before + 1) - time))).astype(np.intp)
    usable = (np.diff(spaced, axis=0) > 0).all(axis=0) & (spaced[0] >= first) & (spaced[-1] <= last)
    return np.where(usable, spaced, adjacent)


def _lagrange_weights(offsets: Floats) -> Floats:
    """Weights that give, at time zero, the polynomial through nodes at the given (nodes, times) offsets."""
    weights = np.ones_like(offsets)
    for node, own in enumerate(offsets):
        for other in np.delete(offsets, node, axis=0):
            weights[node] *= np.divide(other, other - own, out=np.full_like(own, 0.5), where=other != own)
    return weights
