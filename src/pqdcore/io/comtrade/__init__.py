"""COMTRADE (IEEE C37.111), as a .cfg and .dat pair or as one .cff.

Every revision and data encoding is read. `write` makes a BINARY pair.
"""

import math
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.axis import RowClock, RowTimes, time_axis, timeline_of
from pqdcore.io.comtrade.config import UNSET_CLOCK, describe, locate, parse
from pqdcore.io.comtrade.data import Records, StatedRates, StoredStatus, open_binary, open_text, record_type
from pqdcore.io.disk import DiskArray, File, Floats, Indices, Vector
from pqdcore.io.formats import missing_note
from pqdcore.recording import Recording

__all__ = ["open_file", "write"]


_PIECE_BYTES = 1 << 19
"""The bytes of records that are handled at once. They are few enough to stay in the processor's cache."""
_OPENING_ROWS = 4096
"""So many rows show each channel's swing, from which its noise floor is judged."""
_COUNTED_PIECES = 64
"""Missing values are counted in a file of up to so many pieces. A longer one is opened unread."""


@dataclass(frozen=True, eq=False)
class _ScaledSource:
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
        gains = self.gains[chosen, np.newaxis]
        offsets = self.offsets[chosen, np.newaxis]
        block = np.empty((len(chosen), max(stop - start, 0)))
        for low in range(start, stop, self.piece):
            records = self.table.records(low, min(low + self.piece, stop))
            part = block[:, low - start : low - start + len(records)]
            with np.errstate(invalid="ignore"):  # FLOAT32 data may hold infinities and signalling NaNs.
                np.multiply(records["values"].T[chosen], gains, out=part)
            if offsets.any():
                part += offsets
            if self.has_missing:
                missing = self.table.missing(records)
                if missing.any():
                    part[missing.T[chosen]] = np.nan
        return block


def open_file(file: File, fs: float | None, encoding: str | None) -> list[Recording]:
    """Open a recording by any one of its files."""
    text, data = locate(file, encoding)
    config = parse(text)
    table = open_text(data, config, encoding) if config.file_type == "ASCII" else open_binary(data, config)
    if not table.length:
        raise PQDError(f"{data.name} holds no complete sample; export or copy the recording again")
    config = replace(config, ends=_cumulative(config.ends, table.length))
    length, absent, notes = _reconcile(table, config.ends[-1])
    piece = max(_PIECE_BYTES // table.records(0, 1).itemsize, 256)

    opening = table.records(0, min(length, piece, _OPENING_ROWS))
    details = describe(config, np.where(table.missing(opening), 0, opening["values"]).T.copy())
    gains, offsets = np.array([(analog.gain, analog.offset) for analog in config.analogs]).T
    counted = length <= _COUNTED_PIECES * piece
    missing = _count_missing(table, length if counted else 0, piece, len(details))
    stored = _ScaledSource(table, length, piece, gains, offsets, bool(missing.any()) or not counted)
    clock: RowTimes | None
    if config.rates:
        stated = StatedRates(1 / np.array(config.rates), np.array(config.ends[:-1], np.intp), config.tick)
        notes += stated.disagreement(table.clocks(opening)[1])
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
    notes += [*config.notes, *grid.notes, *missing_note(missing, recording.channels)]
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
        missing = table.missing(table.records(low, min(low + size, length)))
        if missing.any():
            counts += missing.sum(axis=0)
    return counts


# Writing: a BINARY pair of 1999, or of 2013 where the start time has a zone

_FULL_SCALE = 32767
_MISSING = -32768
_LAST_COUNT = 0xFFFFFFFE
_BLOCK_VALUES = 1 << 20

_Status = dict[str, Indices]
"""For each status channel, the rows at which a state begins, above those states."""


def write(recording: Recording, path: str | os.PathLike[str]) -> Path:
    """Write a recording as a BINARY COMTRADE pair, and return the path of the .cfg.

    The revision is 1999, or 2013 if the start time has a zone. The trigger is written only with a start time.
    Names are in UTF-8, and a comma in a name becomes a semicolon.

    Each channel is rounded to 1/32767 of its own peak. Samples that are not finite become missing values.
    Each status channel that changes is written, and begins in the opposite of its first new state.

    Parameters
    ----------
    recording
        What to write. Its channels keep their units.
    path
        The .cfg, the .dat, or their common stem.
    """
    config_path, data_path = _pair(Path(path))
    length = recording.source.length
    if not 0 < length <= _LAST_COUNT or not recording.details:
        raise PQDError(f"cannot write {length:,} samples; give a channel of 1 to {_LAST_COUNT:,} samples")
    peaks = np.zeros(len(recording.details))
    for _, block in _blocks(recording):
        peaks = np.maximum(peaks, np.max(np.abs(block), axis=1, where=np.isfinite(block), initial=0))
    gains = np.where(peaks > 0, peaks, 1) / _FULL_SCALE
    multiplier = max(math.ceil(recording.duration * 1e6 / _LAST_COUNT), 1)
    status = _status(recording)
    text = _configuration(recording, gains, multiplier, list(status))
    # The samples may be streaming from the very file that is being replaced.
    partial = data_path.with_name(f"{data_path.name}.part")
    try:
        with partial.open("wb") as file:
            for start, block in _blocks(recording):
                counts = block / gains[:, np.newaxis]
                file.write(_records(counts, start, 1e6 / recording.fs / multiplier, status))
        partial.replace(data_path)
        config_path.write_bytes(text.encode(errors="replace"))
    except OSError as error:
        raise PQDError(f"cannot write {config_path}: {error.strerror}; choose another path") from error
    finally:
        if os.path.isfile(partial):
            partial.unlink()
    return config_path


def _pair(path: Path) -> tuple[Path, Path]:
    if not path.name or path.suffix.lower() == ".cff":
        raise PQDError(f"cannot write {path}; give a name that ends in .cfg")
    if path.suffix.lower() not in (".cfg", ".dat"):
        path = path.with_name(f"{path.name}.cfg")
    if path.suffix.isupper():
        return path.with_suffix(".CFG"), path.with_suffix(".DAT")
    return path.with_suffix(".cfg"), path.with_suffix(".dat")


def _blocks(recording: Recording) -> Iterator[tuple[int, Floats]]:
    rows = range(len(recording.details))
    length = recording.source.length
    size = max(_BLOCK_VALUES // len(rows), 1)
    for start in range(0, length, size):
        yield start, recording.source.block(rows, start, min(start + size, length))


def _status(recording: Recording) -> _Status:
    steps: dict[str, list[tuple[int, bool]]] = {}
    for change in sorted(recording.status, key=lambda change: change.start):
        row = max(round(change.start * recording.fs), 0)
        steps.setdefault(change.name, [(0, not change.state)]).append((row, change.state))
    return {name: np.array(pairs, np.intp).T.copy() for name, pairs in steps.items()}


def _records(counts: Floats, start: int, ticks_a_sample: float, status: _Status) -> bytes:
    rows = np.arange(start, start + counts.shape[1])
    records = np.zeros(len(rows), record_type("BINARY", len(counts), len(status)))
    records["number"] = rows + 1
    records["stamp"] = np.rint(rows * ticks_a_sample)
    records["values"] = np.where(np.isfinite(counts), np.rint(counts), _MISSING).T
    for channel, (begins, states) in enumerate(status.values()):
        word, bit = divmod(channel, 16)
        records["status"][:, word] |= states[begins.searchsorted(rows, "right") - 1].astype(np.uint16) << bit
    return records.tobytes()


def _configuration(recording: Recording, gains: Floats, multiplier: int, status: list[str]) -> str:
    count = len(recording.details)
    first = recording.start_time or UNSET_CLOCK
    triggered = first + timedelta(seconds=recording.trigger or 0) if recording.start_time else first
    times = [f"{time:%d/%m/%Y,%H:%M:%S.%f}" for time in (first, triggered)]
    zone = re.sub(r"(...)(..).*", r"\1h\2", f"{first:%z}")
    lines = [f"{_field(recording.station)},pqdcore,{2013 if zone else 1999}"]
    lines.append(f"{count + len(status)},{count}A,{len(status)}D")
    for number, (channel, gain) in enumerate(zip(recording.details, gains, strict=True), 1):
        names = ",".join(map(_field, (channel.name, channel.phase, channel.circuit, channel.unit)))
        scale = f"{gain:.17g},0,{channel.skew * 1e6:.12g},{-_FULL_SCALE},{_FULL_SCALE}"
        side = "P" if channel.to_primary == 1 else "S"
        lines.append(f"{number},{names},{scale},{float(channel.to_primary)!r},1,{side}")
    lines += [f"{number},{_field(name)},,,0" for number, name in enumerate(status, 1)]
    rates = f"{float(recording.fs)!r},{recording.source.length}"
    lines += [f"{recording.frequency or 0:.12g}", "1", rates, *times, "BINARY", str(multiplier)]
    if zone:
        lines += [f"{zone},{zone}", "0,0"]
    return "".join(f"{line}\r\n" for line in lines)


def _field(text: str) -> str:
    """The format has no quoting, so a comma becomes a semicolon and a line break a space."""
    return " ".join(text.replace(",", ";").splitlines())
