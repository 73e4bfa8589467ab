"""Assemble a `Recording` from a configuration and its data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.axis import time_axis
from pqdcore.io.axis.grid import RowClock
from pqdcore.io.axis.timeline import Timeline
from pqdcore.io.axis.times import timeline_of
from pqdcore.io.comtrade.ascii import open_text
from pqdcore.io.comtrade.binary import Records, open_binary
from pqdcore.io.comtrade.channels import describe
from pqdcore.io.comtrade.clock import StatedRates
from pqdcore.io.comtrade.config import parse
from pqdcore.io.comtrade.files import locate
from pqdcore.io.comtrade.status import StoredStatus
from pqdcore.io.disk import DiskArray, File
from pqdcore.io.vectors import Floats, Indices, Vector
from pqdcore.recording import Recording

_PIECE_BYTES = 1 << 19
"""Of records handled at once: few enough to stay in the processor's cache."""
_OPENING_ROWS = 4096
_COUNTED_PIECES = 64
"""In a longer file, missing values are found only as the samples are read."""


@dataclass(frozen=True, eq=False)
class ScaledSource:
    """The first `length` records of a table as a*x+b."""

    table: Records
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


def open_file(file: File, fs: float | None, encoding: str | None) -> list[Recording]:
    """Open a record by any one of its files."""
    text, data = locate(file, encoding)
    config = parse(text)
    table = open_text(data, config, encoding) if config.encoding == "ASCII" else open_binary(data, config)
    if not table.length:
        raise PQDError(f"{data.name} holds no complete sample; export or copy the record again")
    config = replace(config, ends=_cumulative(config.ends, table.length))
    length, absent, notes = _reconcile(table, config.ends[-1])
    piece = max(_PIECE_BYTES // table.records(0, 1).itemsize, 256)

    opening = table.records(0, min(length, piece, _OPENING_ROWS))
    details = describe(config, np.where(table.missing(opening), 0, opening["values"]).T.copy())
    gains, offsets = np.array([(analog.gain, analog.offset) for analog in config.analogs]).T
    counted = length <= _COUNTED_PIECES * piece
    missing = _count_missing(table, length if counted else 0, piece, len(details))
    stored = ScaledSource(table, length, piece, gains, offsets, bool(missing.any()) or not counted)
    clock: Timeline | None
    if config.rates:
        stated = StatedRates(1 / np.array(config.rates), np.array(config.ends[:-1], np.intp), config.tick)
        notes += stated.disagreement(table.clocks(opening[:256])[1])
        clock = stated.timeline(table, length, piece)
    else:
        stamps = (
            table.clocks(table.records(low, min(low + piece, length)))[1] for low in range(0, length, piece)
        )
        clock = timeline_of(Vector(DiskArray.of_rows(stamps, 1).transpose(1, 0)[0], config.tick), stored, 0)
    grid = time_axis(stored, len(details), clock, stated=config.rates, fs=fs, absent=absent)
    recording = Recording(
        grid.source,
        grid.fs,
        details,
        station=config.station,
        frequency=config.frequency,
        start_time=config.start_time,
    )
    notes += [*config.notes, *grid.notes, *_missing_note(missing, recording.channels)]
    if config.statuses:
        status = StoredStatus(table, config.status_names, length, RowClock.of(grid))
        recording = replace(recording, status=status)
    return [replace(recording, notes=tuple(notes), trigger=config.trigger)]


def _cumulative(ends: tuple[int, ...], stored: int) -> tuple[int, ...]:
    """Some writers give each segment's length in place of its last sample number."""
    if sum(ends) == stored or any(later < earlier for earlier, later in pairwise(ends)):
        return tuple(accumulate(ends))
    return ends


def _reconcile(table: Records, declared: int) -> tuple[int, int, list[str]]:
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
        return stored, absent, []
    if number(declared) == number(declared - 1) + 1:
        return stored, 0, [f"the data holds {stored:,} samples, not the {declared:,} declared; read them all"]
    return declared, 0, []


def _count_missing(table: Records, length: int, size: int, analogs: int) -> Indices:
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
