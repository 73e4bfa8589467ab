"""Put an observation's channels, each with its own time series, on common even grids."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.axis import time_axis
from pqdcore.io.axis.grid import Grid, GridSource, Runs
from pqdcore.io.axis.timeline import Timeline
from pqdcore.io.limits import MAX_RATE, MIN_RATE, spare_samples
from pqdcore.io.pqdif.elements import TIMESTAMP, moment
from pqdcore.io.pqdif.series import Series, Waveform, sound
from pqdcore.io.vectors import Floats, Vector, VectorSource
from pqdcore.recording import Source

_CYCLES, _VOLTS = 3, 6
_DAY = 86_400
_MAX_RATES = 10_000


class Part(NamedTuple):
    """Channels that share their times, from `start` seconds into the observation."""

    waveforms: list[Waveform]
    grid: Grid
    start: float

    @property
    def end(self) -> float:
        return self.start + (self.grid.source.length - 1) / self.grid.fs


@dataclass(frozen=True, eq=False)
class JoinedSource:
    """Each channel is a row of some source on the common grid."""

    channels: tuple[tuple[Source, int], ...]
    length: int

    def block(self, rows: Sequence[int], start: int, stop: int) -> Floats:
        start, stop, _ = slice(start, stop).indices(self.length)
        block = np.empty((len(rows), max(stop - start, 0)))
        for samples, (source, row) in zip(block, (self.channels[row] for row in rows), strict=True):
            samples[:] = source.block([row], start, stop)[0]
        return block


def captures(
    waveforms: list[Waveform],
    zero: datetime | None,
    frequency: float | None,
    fs: float | None,
    faults: list[str],
) -> list[Part]:
    """One part for each stretch of time that the channels cover."""
    alike: dict[object, list[Waveform]] = {}
    for waveform in waveforms:
        times = waveform.times
        key = hash(times.stored.tobytes()), times.stored.dtype, times[1:5], len(waveform.values)
        alike.setdefault(key, []).append(waveform)
    groups: list[list[Part]] = []
    end = -math.inf
    parts = sound(lambda group: _part(group, zero, frequency, fs), alike.values(), faults)
    for part in sorted(parts, key=lambda part: part.start):
        if part.start > end:
            groups.append([])
        groups[-1].append(part)
        end = max(end, part.end)
    return [group[0] if len(group) == 1 else _join(group) for group in groups]


def _part(
    waveforms: list[Waveform], zero: datetime | None, frequency: float | None, fs: float | None
) -> Part:
    times, length = waveforms[0].times, len(waveforms[0].values)
    if times.stored.dtype.kind not in "iuf" and (times.incremental or times.stored.dtype != TIMESTAMP):
        raise PQDError("a time series is not stored as numbers")
    if times.units == _CYCLES:
        if not frequency:
            raise PQDError("its times are in cycles, but the file gives no frequency")
        times = times._replace(scale=times.scale / frequency, offset=times.offset / frequency)
    clock, start, declared = _stepped(times, length) if times.incremental else _listed(times, zero)
    if not 0 <= (absent := declared - length) <= spare_samples(length, len(waveforms)):
        raise PQDError(f"a waveform has {length:,} values but {declared:,} times")
    if not math.isfinite(start):
        raise PQDError("its first time is no number")
    stored = VectorSource(tuple(waveform.values for waveform in waveforms), length)
    return Part(waveforms, time_axis(stored, len(waveforms), clock, fs=fs, absent=absent), start)


def _stepped(times: Series, length: int) -> tuple[Timeline, float, int]:
    """From the number of rates, then a count and a step for each. Also gives the start and the count."""
    numbers = Vector(times.stored).read(slice(2 * _MAX_RATES + 1))
    if len(numbers) < 3 or not 1 <= numbers[0] <= len(numbers) // 2 or np.isnan(numbers).any():
        raise PQDError("a time series has no valid rates")
    timeline, declared = Timeline(), 0
    for count, step in zip(numbers[1::2].tolist(), numbers[2::2][: int(numbers[0])].tolist(), strict=False):
        if count < 0 or (count and not 1 / MAX_RATE <= step * times.scale <= 1 / MIN_RATE):
            raise PQDError("a time series has no valid rates")
        if (held := min(int(count), length - declared)) > 0:
            timeline.add_steady(held, step * times.scale)
        declared += int(count)
    return timeline, times.offset, declared


def _listed(times: Series, zero: datetime | None) -> tuple[Vector, float, int]:
    """From one time a sample, relative or absolute."""
    vector = Vector(times.stored, times.scale, times.offset)
    if times.stored.dtype == TIMESTAMP and len(times.stored):
        days = times.stored["days"].astype(np.float64)
        midnight = moment(int(days[0]), 0)
        seconds = (days - days[0]) * _DAY + Vector(times.stored["seconds"]).read(slice(None))
        vector = Vector(seconds, offset=(midnight - zero).total_seconds() if midnight and zero else 0.0)
    return vector, float(vector.read(slice(1)).sum()), len(vector)


def _join(parts: list[Part]) -> Part:
    """Bring parts that overlap onto the grid of the fastest voltage, with gaps where one has no samples."""
    lead = max(parts, key=lambda part: (any(wave.units == _VOLTS for wave in part.waveforms), part.grid.fs))
    fs = lead.grid.fs
    start = lead.start - math.floor((lead.start - parts[0].start) * fs + 1e-3) / fs
    length = round((max(part.end for part in parts) - start) * fs) + 1
    waveforms = [waveform for part in parts for waveform in part.waveforms]
    if length > spare_samples(max(part.grid.source.length for part in parts), len(waveforms)):
        raise PQDError("its channels differ too much in rate to share a recording")
    channels: list[tuple[Source, int]] = []
    for part in parts:
        placed = _placed(part, start, fs, length)
        channels += [(placed, row) for row in range(len(part.waveforms))]
    notes = dict.fromkeys(note for part in parts for note in part.grid.notes)
    return Part(waveforms, Grid(JoinedSource(tuple(channels), length), fs, list(notes)), start)


def _placed(part: Part, start: float, fs: float, length: int) -> Source:
    source, first, last = part.grid.source, (part.start - start) * fs, (part.end - start) * fs
    ends = np.array([0, source.length - 1])
    runs = Runs(ends[:1], ends[1:], ends.astype(np.float64), np.array([first, last]) / fs)
    place = np.array([math.ceil(first - 1e-3)])
    on_grid = max(abs(first - place[0]), abs(last - place[0] - ends[1])) < 1e-3
    count = ends[1:] + 1 if on_grid else math.floor(last + 1e-3) - place + 1
    return GridSource(source, length, runs, place, count, place.astype(np.float64), None if on_grid else fs)
