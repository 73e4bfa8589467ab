"""Assemble a `Recording` from a configuration and its data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from pqdcore.errors import PQDError
from pqdcore.io.comtrade.ascii import TextTable, open_text
from pqdcore.io.comtrade.binary import open_binary
from pqdcore.io.comtrade.channels import describe
from pqdcore.io.comtrade.clock import StatedRates
from pqdcore.io.comtrade.config import parse
from pqdcore.io.comtrade.files import locate
from pqdcore.io.comtrade.status import StoredStatus
from pqdcore.io.grid import RowClock, even_grid, short_note, unused_rate
from pqdcore.io.timeline import Floats, Indices, Mask, Timeline, pieces
from pqdcore.recording import Recording, distinct_names

_PIECE_BYTES = 1 << 19
"""Of records handled at once: few enough to stay in the processor's cache."""
_OPENING_ROWS = 4096
_STRETCH = 8
"""Pieces that are timed by their first and last record."""
_COUNTED_PIECES = 64
"""In a longer file, missing values are found only as the samples are read."""


class Table(Protocol):
    """The stored records, each with a sample `number`, a time `stamp` and unscaled `values`."""

    @property
    def length(self) -> int: ...

    def records(self, start: int, stop: int) -> NDArray[np.void]: ...

    def clocks(self, records: NDArray[np.void]) -> tuple[Floats, Floats]:
        """The sample numbers and the timestamps, NaN where there is none."""

    def missing(self, records: NDArray[np.void]) -> Mask:
        """Which of the (records, channels) values hold no reading."""


@dataclass(frozen=True, eq=False)
class ScaledSource:
    """The first `length` records of a table as a*x+b."""

    table: Table
    length: int
    piece: int
    gains: Floats
    offsets: Floats
    has_missing: bool = True

    def block(self, rows: Sequence[int], start: int, stop: int) -> Floats:
        start, stop, _ = slice(start, stop).indices(self.length)
        chosen = list(rows)
        gains, offsets = self.gains[chosen, np.newaxis], self.offsets[chosen, np.newaxis]
        block = np.empty((len(chosen), max(stop - start, 0)))
        for low in range(start, stop, self.piece):
            records = self.table.records(low, min(low + self.piece, stop))
            part = block[:, low - start : low - start + len(records)]
            with np.errstate(invalid="ignore"):  # FLOAT32 data may hold infinities and signalling NaNs.
                np.multiply(records["values"].T[chosen], gains, out=part)
            if offsets.any():
                part += offsets
            if self.has_missing and (missing := self.table.missing(records)).any():
                part[missing.T[chosen]] = np.nan
        return block


def open_file(path: Path, fs: float | None, encoding: str | None) -> list[Recording]:
    """Open a record by any one of its files."""
    text, data = locate(path, encoding)
    config = parse(text)
    table = open_text(data, config, encoding) if config.encoding == "ASCII" else open_binary(data, config)
    if not table.length:
        raise PQDError(f"{data.path.name} holds no complete sample; export or copy the record again")
    config = replace(config, ends=_cumulative(config.ends, table.length))
    length, absent, notes = _reconcile(table, config.ends[-1])
    piece = max(_PIECE_BYTES // table.records(0, 1).itemsize, 256)

    opening = table.records(0, min(length, piece, _OPENING_ROWS))
    details = describe(config, np.where(table.missing(opening), 0, opening["values"]).T.copy())
    stated = None
    if config.rates:
        stated = StatedRates(1 / np.array(config.rates), np.array(config.ends[:-1], np.intp), config.tick)
        notes += stated.disagreement(table.clocks(opening[:256])[1])
    timeline = _timeline(table, length, piece, config.tick, stated)
    if not timeline.period:
        if fs is None:
            raise PQDError(
                "the record has neither a sample rate nor usable timestamps; give the rate with --fs"
            )
        timeline = Timeline()
        timeline.add_steady(length, 1 / fs)

    gains, offsets = np.array([(analog.gain, analog.offset) for analog in config.analogs]).T
    counted = length <= _COUNTED_PIECES * piece
    missing = _count_missing(table, length if counted else 0, piece, len(details))
    stored = ScaledSource(table, length, piece, gains, offsets, bool(missing.any()) or not counted)
    rates = (*config.rates, fs) if fs else config.rates
    grid = even_grid(stored, len(details), timeline, absent=absent, rates=rates)
    notes += unused_rate(fs, grid.fs)
    recording = Recording(
        grid.source, grid.fs, details, str(path), config.station, config.frequency, config.start_time
    )
    notes += [*grid.notes, *_missing_note(missing, recording.channels)]
    if config.statuses:
        rows = table.status if isinstance(table, TextTable) else table
        status = StoredStatus(rows, distinct_names(config.status_names), length, RowClock.of(grid))
        recording = replace(recording, status=status)
    return [replace(recording, notes=tuple(notes), trigger=config.trigger)]


def _cumulative(ends: tuple[int, ...], stored: int) -> tuple[int, ...]:
    """Some writers give each segment's length in place of its last sample number."""
    if sum(ends) == stored or any(later < earlier for earlier, later in pairwise(ends)):
        return tuple(accumulate(ends))
    return ends


def _reconcile(table: Table, declared: int) -> tuple[int, int, list[str]]:
    """How many records to read and how many are absent from the end, with a note if that is odd."""
    stored = table.length
    if declared in (0, stored):
        return stored, 0, []

    def number(row: int) -> float:
        return float(table.clocks(table.records(row, row + 1))[0][0])

    if stored < declared:
        # Rows lost on the way show as jumps in the numbers, and are not absent from the end as well.
        spanned = number(stored - 1) - float(table.records(0, 1)["number"][0]) + 1
        absent = declared - (int(spanned) if stored < spanned <= declared else stored)
        return stored, absent, [short_note(stored, declared - stored)]
    if number(declared) == number(declared - 1) + 1:
        return stored, 0, [f"the data holds {stored:,} samples, not the {declared:,} declared; read them all"]
    return declared, 0, []


def _timeline(table: Table, length: int, size: int, tick: float, stated: StatedRates | None) -> Timeline:
    """The rows' times. A stretch whose two ends keep to the stated rate is not read."""
    timeline = Timeline()
    for first, last, stretch in pieces(length, _STRETCH * size):
        ends = np.concatenate([table.records(row, row + 1) for row in (first, last - 1)])
        if stated and (period := stated.steady_period(first, last, *table.clocks(ends))):
            timeline.add_steady(stretch.stop - stretch.start, period)
            continue
        for low, high, piece in pieces(length, size, first + stretch.start, first + stretch.stop):
            numbers, stamps = table.clocks(table.records(low, high))
            if stated:
                stated.add(timeline, low, numbers, stamps, piece)
            else:
                timeline.add_times(stamps * tick, piece, tick)
    return timeline


def _count_missing(table: Table, length: int, size: int, analogs: int) -> Indices:
    counts = np.zeros(analogs, np.intp)
    for low in range(0, length, size):
        if (missing := table.missing(table.records(low, min(low + size, length)))).any():
            counts += missing.sum(axis=0)
    return counts


def _missing_note(counts: Indices, names: Sequence[str]) -> list[str]:
    affected = [name for name, count in zip(names, counts, strict=True) if count]
    if not affected:
        return []
    more = f" and {len(affected) - 4} more" if len(affected) > 4 else ""
    return [f"{counts.sum():,} missing value(s) in {', '.join(affected[:4])}{more} are left as gaps"]
