"""National Instruments' TDMS.

npTDMS reads the samples. It keeps only the last value of a property, though each segment of a file may state
a new one, as when a second capture is appended. So the segments' properties are followed here.
"""

import io
import struct
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import chain
from logging import LogRecord
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqdcore.errors import PQDError
from pqdcore.io.arrays import MIN_SAMPLES
from pqdcore.io.columns import TableColumn, seconds_in, table_of
from pqdcore.io.disk import DiskArray, File
from pqdcore.io.formats import gather, left_out, require_few
from pqdcore.io.packed import Spool, unpacking
from pqdcore.io.waveform import recording_of
from pqdcore.recording import Recording

_MAX_JITTER_SECONDS = 0.02
"""A segment that begins within a cycle of where the last one ended goes on from it."""
_PIECE_VALUES = 1 << 17
_TIMING = ("wf_increment", "wf_xunit_string", "wf_start_time", "wf_start_offset")
_SCALING = ("NI_Scale[", "unit_string")


class _Timing(NamedTuple):
    rate: float | None
    start: datetime | None


class _SetKey(NamedTuple):
    """What the channels of one recording have in common."""

    group: str
    timing: _Timing
    turn: int
    """It counts a channel's captures that have this timing."""
    length: int | None
    """Channels without a rate belong together only if they are equally long."""


class _Statement(NamedTuple):
    """A property takes a new value, in the segment that begins at the byte `position`."""

    position: int
    name: str
    value: Any


def open_file(file: File, fs: float | None, encoding: str | None) -> list[Recording]:
    """A recording for each set of a group's channels that share a rate and a start."""
    from nptdms import TdmsFile

    spool = Spool(file)
    stream = file.open()
    sets = defaultdict[_SetKey, list[TableColumn]](list)
    unused = []
    with (
        _logged() as notes,
        unpacking("the TDMS file"),
        np.errstate(all="ignore"),
        TdmsFile.open(stream) as tdms,
    ):
        statements = _statements(file)
        channels = [(group, channel) for group in tdms.groups() for channel in group.channels()]
        require_few(len(channels))
        for group, channel in channels:
            own = sorted(
                chain(statements["/"], statements[group.path], statements[channel.path]),
                key=lambda statement: statement.position,
            )
            if len(channel) < MIN_SAMPLES or channel.dtype.kind not in "iufM" or _is_spectrum(own):
                unused.append(f"{group.name}/{channel.name}")
                continue
            captures = _Captures(channel, own, stream)
            values = spool.add(captures.chunks())
            notes.update(captures.notes)
            unit = str(channel.properties.get("unit_string", ""))
            seen = Counter[_Timing]()
            for timing, rows in captures.spans():
                column = TableColumn(channel.name, values[rows], unit, zone=UTC)
                seen[timing] += 1
                length = None if timing.rate else rows.stop - rows.start
                sets[_SetKey(group.name, timing, seen[timing], length)].append(column)
    shared = [*notes.values(), *left_out("channels without a waveform", unused)]
    parts = (
        (f"group {key.group!r}", partial(_read, columns, key.timing, shared, spool, fs))
        for key, columns in sets.items()
    )
    return gather(
        parts, f"no channel holds {MIN_SAMPLES} or more samples; give the .tdms file with the waveform"
    )


@contextmanager
def _logged() -> Iterator[dict[str, str]]:
    """npTDMS only logs that a file is cut short, or that it cannot scale a channel. Each kind is a note."""
    from nptdms.log import log_manager

    notes: dict[str, str] = {}

    def note(record: LogRecord) -> None:
        notes[record.msg] = f"npTDMS: {record.getMessage()}"

    log_manager.console_handler.addFilter(note)
    try:
        yield notes
    finally:
        log_manager.console_handler.removeFilter(note)


def _read(
    columns: list[TableColumn], timing: _Timing, notes: list[str], spool: Spool, fs: float | None
) -> list[Recording]:
    """A file that is cut short has uneven channels. The shorter ones end in a gap."""
    arrays = [column.values for column in columns if isinstance(column.values, DiskArray)]
    length = max(map(len, arrays))
    even = [
        replace(column, values=array if len(array) == length else spool.add(_padded(array, length)))
        for column, array in zip(columns, arrays, strict=True)
    ]
    recording = recording_of(table_of(even, timing.rate, notes=notes), fs)
    return [replace(recording, start_time=recording.start_time or timing.start)]


def _padded(array: DiskArray, length: int) -> Iterator[NDArray[Any]]:
    gap = np.broadcast_to(np.array(None, array.dtype), length - len(array))
    for values in array, gap:
        for start in range(0, len(values), _PIECE_VALUES):
            yield np.asarray(values[start : start + _PIECE_VALUES])


class _Captures:
    """Reads a channel, and finds the rows at which its clock jumps or its rate changes."""

    def __init__(self, channel: Any, statements: list[_Statement], stream: BinaryIO) -> None:
        self.notes: dict[str, str] = {}
        self._channel = channel
        self._stream = stream
        self._pending = deque(statements)
        # A property that is first stated after the data holds for that data too, unless it is an offset.
        self._properties = {statement.name: statement.value for statement in reversed(statements)}
        self._properties.pop("wf_start_offset", None)
        self._starts: list[tuple[int, _Timing]] = []
        self._latest = 0, _Timing(None, None)

    def chunks(self) -> Iterator[NDArray[Any]]:
        """The scaled values."""
        dtype = self._channel.dtype if self._channel.dtype.kind == "M" else np.float64
        row = 0
        for chunk in self._channel.data_chunks():
            values = chunk[:]
            if self._take_statements(self._stream.tell(), row) or not self._starts:
                self._follow(row, _timing(self._properties))
            row += len(values)
            for start in range(0, len(values), _PIECE_VALUES):
                yield values[start : start + _PIECE_VALUES].astype(dtype, copy=False)
        if row != len(self._channel):
            raise ValueError("the channel does not hold what it declares")

    def spans(self) -> Iterator[tuple[_Timing, slice]]:
        final = _timing(self._properties | {statement.name: statement.value for statement in self._pending})
        stops = [row for row, _ in self._starts[1:]] + [len(self._channel)]
        for (row, timing), stop in zip(self._starts, stops, strict=True):
            if stop == len(self._channel):  # A writer may fill in its defaults when it closes the file.
                timing = _Timing(timing.rate or final.rate, timing.start or final.start)
            yield timing, slice(row, stop)

    def _take_statements(self, position: int, row: int) -> bool:
        """Apply the statements up to the segment that is being read, and say whether there were any."""
        taken = False
        while self._pending and self._pending[0].position < position:
            _, name, value = self._pending.popleft()
            if row and name.startswith(_SCALING) and value != self._properties[name]:
                raise PQDError(
                    f"the scale or unit of {self._channel.name} changes within the file; "
                    "save each capture in a file of its own"
                )
            self._properties[name] = value
            taken = True
        return taken

    def _follow(self, row: int, timing: _Timing) -> None:
        last_row, last = self._latest
        if self._starts and timing == last:
            return
        self._latest = row, timing
        if self._starts and timing.rate == last.rate:
            if not (timing.rate and timing.start and last.start):
                return
            miss = abs((timing.start - last.start).total_seconds() - (row - last_row) / timing.rate)
            if miss <= _MAX_JITTER_SECONDS:
                if miss * timing.rate > 0.5:
                    self.notes["jitter"] = (
                        "the segments' start times jitter; the samples are taken as unbroken"
                    )
                return
        self._starts.append((row, timing))


def _timing(properties: dict[str, Any]) -> _Timing:
    """Where LabVIEW knows neither the rate nor the start, it writes 1 s and the year 1904."""
    unit = seconds_in(str(properties.get("wf_xunit_string", "")).strip()) or 1.0
    step = float(properties.get("wf_increment", 0)) * unit
    rate = float(f"{1 / step:.12g}") if 0 < step != 1 else None
    start = properties.get("wf_start_time")
    if not isinstance(start, datetime) or start.year <= 1904:
        return _Timing(rate, None)
    offset = timedelta(seconds=properties.get("wf_start_offset", 0) * unit)
    return _Timing(rate, start.replace(tzinfo=UTC) + offset)


def _is_spectrum(statements: list[_Statement]) -> bool:
    return any(
        name == "wf_xunit_string" and str(value).lower().endswith("hz") for _, name, value in statements
    )


# The segments' properties, as NI's "TDMS File Format Internal Structure" lays them out

_LEAD_IN_BYTES = 28
_HAS_METADATA = 1 << 1
_IS_BIG_ENDIAN = 1 << 6
_NO_NEW_INDEX = (0, 0xFFFFFFFF)
_SCALER_BYTES = {0x1269: 20, 0x126A: 17}
"""The size of a scaler in each kind of index of DAQmx's raw data."""
_STRING = 0x20


def _statements(file: File) -> defaultdict[str, list[_Statement]]:
    """For the path of each object, the values that its timing and scaling take, in the file's order."""
    found = defaultdict[str, list[_Statement]](list)
    latest: dict[tuple[str, str], Any] = {}
    last_metadata = b""
    for position, metadata, order in _segments(file):
        if metadata != last_metadata:
            for path, name, value in _properties(io.BytesIO(metadata), order):
                if name.startswith(_TIMING + _SCALING) and latest.get((path, name)) != value:
                    latest[path, name] = value
                    found[path].append(_Statement(position, name, value))
        last_metadata = metadata
    return found


def _segments(file: File) -> Iterator[tuple[int, bytes, str]]:
    """The position, the metadata and the byte order of each segment that has whole metadata."""
    stream = file.open()
    position = 0
    while position + _LEAD_IN_BYTES <= file.size:
        stream.seek(position)
        lead_in = stream.read(_LEAD_IN_BYTES)
        (contents,) = struct.unpack_from("<I", lead_in, 4)
        order = ">" if contents & _IS_BIG_ENDIAN else "<"
        size, metadata_size = struct.unpack_from(f"{order}QQ", lead_in, 12)
        if contents & _HAS_METADATA and stream.tell() + metadata_size <= file.size:
            yield position, stream.read(metadata_size), order
        position += _LEAD_IN_BYTES + size


def _properties(metadata: BinaryIO, order: str) -> Iterator[tuple[str, str, Any]]:
    """Each property of a segment, as its object's path, its name and its value."""
    from nptdms import types

    def word() -> int:
        return struct.unpack(f"{order}I", metadata.read(4))[0]

    for _ in range(word()):
        path = types.String.read(metadata, order)
        index = word()
        if index not in _NO_NEW_INDEX:
            data_type = word()
            metadata.read(12)  # These hold the dimension and the number of values.
            if index in _SCALER_BYTES:
                metadata.read(word() * _SCALER_BYTES[index])
                metadata.read(word() * 4)
            elif data_type == _STRING:
                metadata.read(8)
        for _ in range(word()):
            name = types.String.read(metadata, order)
            value = types.tds_data_types[word()].read(metadata, order)
            yield path, name, value.as_datetime64().item() if hasattr(value, "as_datetime64") else value
