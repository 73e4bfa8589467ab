"""PQDIF (IEEE 1159.3). Each waveform observation is a recording, and the trends are tables.

A file is a chain of records, and a record is a tree of tagged elements. An observation holds the series,
its data source defines them, and its monitor settings scale them.
"""

from __future__ import annotations

import math
import re
import struct
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from pqdcore.errors import PQDError
from pqdcore.io.axis import (
    DAY,
    MAX_RATE,
    MIN_RATE,
    MIN_TREND_SECONDS,
    Grid,
    Placed,
    RowTimes,
    on_one_grid,
    spare_samples,
    time_axis,
)
from pqdcore.io.columns import Table, TableColumn
from pqdcore.io.disk import ChangedError, File, Vector, VectorSource
from pqdcore.io.formats import require_few
from pqdcore.io.packed import Allowance, LimitError
from pqdcore.io.text import decode_names
from pqdcore.recording import Channel, Recording


def _guid(text: str) -> bytes:
    return UUID(text).bytes_le


class Tag:
    """The standard's identifiers that the reader needs, as they lie in a file."""

    SIGNATURE = _guid("4a111440-e49f-11cf-9900-505144494600")

    CONTAINER = _guid("89738606-f1c3-11cf-9d89-0080c72e70a3")
    DATA_SOURCE = _guid("89738619-f1c3-11cf-9d89-0080c72e70a3")
    SETTINGS = _guid("b48d858c-f5f5-11cf-9d89-0080c72e70a3")
    OBSERVATION = _guid("8973861a-f1c3-11cf-9d89-0080c72e70a3")
    COMPRESSION_STYLE = _guid("8973861b-f1c3-11cf-9d89-0080c72e70a3")
    COMPRESSION_ALGORITHM = _guid("8973861c-f1c3-11cf-9d89-0080c72e70a3")

    SOURCE_NAME = _guid("b48d8587-f5f5-11cf-9d89-0080c72e70a3")
    CHANNEL_DEFINITIONS = _guid("b48d858d-f5f5-11cf-9d89-0080c72e70a3")
    CHANNEL_NAME = _guid("b48d8590-f5f5-11cf-9d89-0080c72e70a3")
    PHASE = _guid("b48d8591-f5f5-11cf-9d89-0080c72e70a3")
    QUANTITY_TYPE = _guid("b48d8592-f5f5-11cf-9d89-0080c72e70a3")
    QUANTITY_MEASURED = _guid("c690e872-f755-11cf-9d89-0080c72e70a3")
    SERIES_DEFINITIONS = _guid("b48d8598-f5f5-11cf-9d89-0080c72e70a3")
    VALUE_TYPE = _guid("b48d859c-f5f5-11cf-9d89-0080c72e70a3")
    UNITS = _guid("b48d859b-f5f5-11cf-9d89-0080c72e70a3")
    STORAGE_METHOD = _guid("b48d85a1-f5f5-11cf-9d89-0080c72e70a3")
    CHARACTERISTIC = _guid("3d786f9e-f76e-11cf-9d89-0080c72e70a3")
    NOMINAL_QUANTITY = _guid("0fa118c8-cb4a-11d2-b30b-fe25cb9a1760")

    EFFECTIVE = _guid("62f28183-f9c4-11cf-9d89-0080c72e70a3")
    NOMINAL_FREQUENCY = _guid("0fa118c3-cb4a-11d2-b30b-fe25cb9a1760")
    USE_CALIBRATION = _guid("62f28180-f9c4-11cf-9d89-0080c72e70a3")
    USE_TRANSDUCER = _guid("62f28181-f9c4-11cf-9d89-0080c72e70a3")
    CHANNEL_SETTINGS = _guid("62f28182-f9c4-11cf-9d89-0080c72e70a3")
    SYSTEM_SIDE = _guid("62f2818a-f9c4-11cf-9d89-0080c72e70a3")
    MONITOR_SIDE = _guid("62f2818b-f9c4-11cf-9d89-0080c72e70a3")
    CALIBRATION_RATIO = _guid("62f2818f-f9c4-11cf-9d89-0080c72e70a3")
    CALIBRATION_OFFSET = _guid("62f2818e-f9c4-11cf-9d89-0080c72e70a3")

    OBSERVATION_NAME = _guid("3d786f8a-f76e-11cf-9d89-0080c72e70a3")
    START = _guid("3d786f8c-f76e-11cf-9d89-0080c72e70a3")
    CHANNELS = _guid("3d786f91-f76e-11cf-9d89-0080c72e70a3")
    DEFINITION_INDEX = _guid("b48d858f-f5f5-11cf-9d89-0080c72e70a3")
    CHANNEL_FREQUENCY = _guid("2747d442-2bd0-11d2-ae42-0060083a2628")
    CHANNEL_GROUP = _guid("f90de218-e67b-4cf1-a295-b021a2d46767")
    SERIES = _guid("3d786f93-f76e-11cf-9d89-0080c72e70a3")
    BASE_QUANTITY = _guid("3d786f95-f76e-11cf-9d89-0080c72e70a3")
    SCALE = _guid("3d786f96-f76e-11cf-9d89-0080c72e70a3")
    OFFSET = _guid("3d786f97-f76e-11cf-9d89-0080c72e70a3")
    SHARED_CHANNEL = _guid("8973861f-f1c3-11cf-9d89-0080c72e70a3")
    SHARED_SERIES = _guid("89738620-f1c3-11cf-9d89-0080c72e70a3")
    VALUES = _guid("3d786f99-f76e-11cf-9d89-0080c72e70a3")

    WAVEFORM = _guid("67f6af80-f753-11cf-9d89-0080c72e70a3")
    VALUE_LOG = _guid("67f6af82-f753-11cf-9d89-0080c72e70a3")
    TIME_SERIES = _guid("c690e862-f755-11cf-9d89-0080c72e70a3")
    INSTANT_SERIES = _guid("67f6af9b-f753-11cf-9d89-0080c72e70a3")  # Before version 1.5, it held the values.
    VALUE_SERIES = _guid("67f6af97-f753-11cf-9d89-0080c72e70a3")


# The tagged collections, scalars and vectors in a record. A link is followed only when it is asked for.

_ELEMENT = struct.Struct("<16sBB?xI4x")
_LINK_PLACE = 20
_COLLECTION = 1
_VECTOR = 3
_EPOCH = datetime(1899, 12, 30)
"""The standard counts from 1900 as spreadsheets do, two days ahead of the calendar."""

_TIMESTAMP = np.dtype([("days", "<u4"), ("seconds", "<f8")])
_TYPES: dict[int, np.dtype[Any]] = {
    **{1: np.dtype("u1"), 2: np.dtype("<u2"), 3: np.dtype("<u4")},  # Booleans
    **{10: np.dtype("u1"), 11: np.dtype("<u2")},  # Characters
    **{20: np.dtype("i1"), 21: np.dtype("<i2"), 22: np.dtype("<i4")},
    **{30: np.dtype("u1"), 31: np.dtype("<u2"), 32: np.dtype("<u4")},
    **{40: np.dtype("<f4"), 41: np.dtype("<f8"), 42: np.dtype("<c8"), 43: np.dtype("<c16")},
    **{50: _TIMESTAMP, 60: np.dtype("V16")},
}


class _RecordBytes:
    """A record's bytes. Each element is read once, so links that loop or overlap soon run out of room."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.room = len(data) // _ELEMENT.size
        self.collections: set[int] = set()

    def count_at(self, place: int, item_size: int) -> int:
        count = int.from_bytes(self.data[place : place + 4], "little")
        if place + 4 + count * item_size > len(self.data):
            raise PQDError("a count or link runs past the end of its record")
        return count


class _Collection:
    def __init__(self, body: _RecordBytes, place: int = 0) -> None:
        count = body.count_at(place, _ELEMENT.size)
        body.room -= count
        if body.room < 0 or place in body.collections:
            raise PQDError("its links form a loop")
        body.collections.add(place)
        self._body = body
        self._places = range(place + 4, place + 4 + count * _ELEMENT.size, _ELEMENT.size)
        self._by_tag = {body.data[start : start + 16]: start for start in reversed(self._places)}
        self._lists: dict[bytes, list[_Collection]] = {}

    def items(self, tag: bytes) -> list[_Collection]:
        """The collections within the tagged one."""
        if tag not in self._lists:
            outer = self._collections([self._by_tag[tag]] if tag in self._by_tag else [])
            self._lists[tag] = self._collections(outer[0]._places) if outer else []
        return self._lists[tag]

    def _collections(self, places: range | list[int]) -> list[_Collection]:
        elements = (_ELEMENT.unpack_from(self._body.data, place) for place in places)
        return [_Collection(self._body, link) for _, kind, _, _, link in elements if kind == _COLLECTION]

    def array(self, tag: bytes) -> NDArray[Any]:
        """A view of the tagged scalar or vector; empty if there is none."""
        place = self._by_tag.get(tag)
        if place is None:
            return np.empty(0)
        _, kind, physical, embedded, link = _ELEMENT.unpack_from(self._body.data, place)
        dtype = _TYPES.get(physical)
        if kind == _COLLECTION or dtype is None:
            raise PQDError("an element has an unknown type")
        if kind == _VECTOR:
            return np.frombuffer(self._body.data, dtype, self._body.count_at(link, dtype.itemsize), link + 4)
        start = place + _LINK_PLACE if embedded else link
        if start + dtype.itemsize > len(self._body.data):
            raise PQDError("a link runs past the end of its record")
        return np.frombuffer(self._body.data, dtype, 1, start)

    def number(self, tag: bytes, default: float = 0.0) -> float:
        values = self.array(tag)
        if not len(values):
            return default
        if values.dtype.kind not in "iufc" or not math.isfinite(values[0].item().real):
            raise PQDError("a number is invalid")
        return float(values[0].item().real)

    def integer(self, tag: bytes, default: int = 0) -> int:
        return int(self.number(tag, default))

    def guid(self, tag: bytes) -> bytes:
        return self.array(tag)[:1].tobytes()

    def text(self, tag: bytes) -> bytes | str:
        """Wide characters as text, and narrow ones as bytes, whose encoding the file does not state."""
        characters = self.array(tag)[:256]
        if characters.itemsize == 2:
            return characters.tobytes().decode("utf-16-le", "replace").partition("\0")[0]
        return characters.tobytes().partition(b"\0")[0]

    def time(self, tag: bytes) -> datetime | None:
        stamps = self.array(tag)
        return _moment(*stamps[0].item()) if len(stamps) and stamps.dtype == _TIMESTAMP else None


def _moment(days: int, seconds: float, epoch: datetime = _EPOCH) -> datetime | None:
    try:
        return epoch + timedelta(days, seconds)
    except (OverflowError, ValueError):
        return None


# The chain of records

_HEADER = struct.Struct("<16s16sIIII16x")
_RECORD_LEVEL = 2
_ZLIB = 1
_MAX_RECORDS = 1_000_000


@dataclass(frozen=True)
class _Record:
    kind: bytes
    start: int
    size: int
    checksum: int


class _Chain:
    """The records of a file. `broken` says why they end early, if they do."""

    def __init__(self, file: File, allowance: Allowance) -> None:
        self._file = file
        self._allowance = allowance
        self.broken = ""
        self.records = list(self._follow(file.size))
        if not self.records or self.records[0].kind != Tag.CONTAINER:
            raise PQDError("not a PQDIF file, or its opening is damaged; export or copy it again")
        self._packed = False
        # Writers differ in what they sum, if anything. The first record shows whether this one's sums hold.
        self._summed = _sums_up(self._stored(self.records[0]), self.records[0].checksum)
        try:
            container = self.open(self.records[0])
            style, algorithm = map(container.integer, (Tag.COMPRESSION_STYLE, Tag.COMPRESSION_ALGORITHM))
        except PQDError as error:
            raise PQDError(f"the first record is damaged: {error}; export or copy the file again") from error
        self._packed = bool(style and algorithm)
        if self._packed and (style, algorithm) != (_RECORD_LEVEL, _ZLIB):
            raise PQDError("the file has a withdrawn kind of compression; export it with record-level zlib")

    def open(self, record: _Record) -> _Collection:
        data = self._stored(record)
        if self._packed:
            try:
                data = self._allowance.inflate(data)  # zlib has a checksum of its own.
            except zlib.error as error:
                raise PQDError("its compressed data is corrupt") from error
        elif self._summed and record.checksum and not _sums_up(data, record.checksum):
            raise PQDError("its checksum does not hold")
        else:
            self._allowance.spend(len(data))
        return _Collection(_RecordBytes(data))

    def _stored(self, record: _Record) -> bytes:
        if record.size > self._allowance.left:
            self._allowance.spend(record.size)
        return self._file.read(record.start, record.size)

    def _follow(self, end: int) -> Iterator[_Record]:
        place = 0
        seen = set()
        covered = 0
        while True:
            header = self._file.read(place, _HEADER.size).ljust(_HEADER.size, b"\0")
            signature, kind, header_size, size, link, checksum = _HEADER.unpack(header)
            if signature != Tag.SIGNATURE or header_size < _HEADER.size or place + header_size + size > end:
                self.broken = (
                    f"the file is cut short or damaged at byte {place:,}, and is not read from there"
                )
                return
            covered += header_size + size
            if place in seen or covered > end:
                raise LimitError("the file's records overlap or link in a loop; export it again")
            seen.add(place)
            if len(seen) > _MAX_RECORDS:
                raise LimitError(f"the file holds over {_MAX_RECORDS:,} records; export it in parts")
            yield _Record(kind, place + header_size, size, checksum)
            if link in (0, end):
                return
            place = link


def _sums_up(data: bytes, checksum: int) -> bool:
    return checksum in (zlib.adler32(data), zlib.crc32(data))


# An observation's waveforms, with their definitions applied

_SCALED = 2
_INCREMENT = 4
_MAX_SHARES = 16  # A longer chain of series that share their values is taken for a loop.

_T = TypeVar("_T")
_R = TypeVar("_R")


class _Series(NamedTuple):
    stored: NDArray[Any]
    scale: float
    offset: float
    incremental: bool
    units: int
    nominal: float


class _Waveform(NamedTuple):
    definition: _Collection
    values: Vector
    units: int
    times: _Series
    nominal: float
    """The declared value. It may be RMS or peak, and on either side of the transducer."""
    ratio: float
    """The transducer's ratio, if it has been applied to the values."""


class _MonitorSettings:
    """What a monitor settings record asks to be done to the stored values."""

    def __init__(self, record: _Collection) -> None:
        self.effective = record.time(Tag.EFFECTIVE)
        self.frequency = max(record.number(Tag.NOMINAL_FREQUENCY), 0) or None
        self.corrections: dict[int, tuple[float, float, float]] = {}
        """By channel definition: the calibration's gain and offset, and the transducer's ratio."""
        calibrated = record.number(Tag.USE_CALIBRATION)
        transduced = record.number(Tag.USE_TRANSDUCER)
        for channel in record.items(Tag.CHANNEL_SETTINGS) if calibrated or transduced else ():
            system = channel.number(Tag.SYSTEM_SIDE)
            monitor = channel.number(Tag.MONITOR_SIDE)
            self.corrections[channel.integer(Tag.DEFINITION_INDEX, -1)] = (
                (channel.number(Tag.CALIBRATION_RATIO) or 1.0) if calibrated else 1.0,
                channel.number(Tag.CALIBRATION_OFFSET) if calibrated else 0.0,
                system / monitor if transduced and system and monitor else 1.0,
            )


@dataclass(frozen=True)
class _Observation:
    record: _Collection
    source: _Collection
    settings: _MonitorSettings | None

    def waveforms(self, faults: list[str]) -> list[_Waveform]:
        found = _sound(self._waveform, self.record.items(Tag.CHANNELS), faults)
        require_few(len(found))
        return found

    def _waveform(self, channel: _Collection) -> _Waveform | None:
        definition = self.definition(channel)
        if definition.guid(Tag.QUANTITY_TYPE) != Tag.WAVEFORM:
            return None
        described = definition.items(Tag.SERIES_DEFINITIONS)[: len(channel.items(Tag.SERIES))]
        kinds = [series.guid(Tag.VALUE_TYPE) for series in described]
        if not kinds:
            return None
        kind = Tag.VALUE_SERIES if Tag.VALUE_SERIES in kinds else Tag.INSTANT_SERIES
        if Tag.TIME_SERIES not in kinds or kind not in kinds:
            raise PQDError("a waveform lacks its times or its values")
        values = self.series(channel, kinds.index(kind))
        if values.incremental or values.stored.dtype.kind not in "iuf":
            raise PQDError("a waveform is not stored as real numbers")
        if not len(values.stored):
            return None
        vector, ratio = self.corrected(channel, values)
        times = self.series(channel, kinds.index(Tag.TIME_SERIES))
        units = described[kinds.index(kind)].integer(Tag.UNITS)
        return _Waveform(definition, vector, units, times, values.nominal, ratio)

    def corrected(self, channel: _Collection, values: _Series) -> tuple[Vector, float]:
        """The values as the settings correct them, and the transducer's ratio that is part of that.

        The calibration's ratio is taken to come before its offset. No known file uses both.
        """
        corrections = self.settings.corrections if self.settings else {}
        gain, offset, ratio = corrections.get(channel.integer(Tag.DEFINITION_INDEX), (1.0, 0.0, 1.0))
        vector = Vector(values.stored, values.scale * gain * ratio, (values.offset * gain + offset) * ratio)
        return vector, ratio

    def definition(self, channel: _Collection) -> _Collection:
        index = channel.integer(Tag.DEFINITION_INDEX, -1)
        return _pick(self.source.items(Tag.CHANNEL_DEFINITIONS), index, "channel definition")

    def series(self, channel: _Collection, index: int, shares: int = 0) -> _Series:
        instance = _pick(channel.items(Tag.SERIES), index, "series")
        definition = _pick(self.definition(channel).items(Tag.SERIES_DEFINITIONS), index, "series definition")
        method = definition.integer(Tag.STORAGE_METHOD)
        series = _Series(
            instance.array(Tag.VALUES),
            1.0,
            0.0,
            bool(method & _INCREMENT),
            definition.integer(Tag.UNITS),
            0.0,
        )
        owner = -1 if len(series.stored) else instance.integer(Tag.SHARED_CHANNEL, -1)
        if owner >= 0:
            if shares > _MAX_SHARES:
                raise PQDError("its shared series form a loop")
            shared = _pick(self.record.items(Tag.CHANNELS), owner, "channel")
            series = self.series(shared, instance.integer(Tag.SHARED_SERIES, -1), shares + 1)
        if method & _SCALED:
            series = series._replace(scale=instance.number(Tag.SCALE, series.scale))
        if method & (_SCALED | _INCREMENT):
            series = series._replace(offset=instance.number(Tag.OFFSET, series.offset))
        # Writers with no base to give put 0 or 1.
        declared = instance.number(Tag.BASE_QUANTITY), definition.number(Tag.NOMINAL_QUANTITY)
        return series._replace(nominal=next((value for value in declared if value > 0 and value != 1), 0.0))


def _sound(read: Callable[[_T], _R | None], items: Iterable[_T], faults: list[str]) -> list[_R]:
    """What can be read of the items, so that one odd series does not lose the others."""
    found = []
    for item in items:
        try:
            found.append(read(item))
        except PQDError as error:
            faults.append(str(error))
    return [one for one in found if one is not None]


def _pick(items: list[_Collection], index: int, what: str) -> _Collection:
    if not 0 <= index < len(items):
        raise PQDError(f"it refers to {what} {index}, but there are only {len(items)}")
    return items[index]


# Channels with their own times, on common even grids

_CYCLES = 3
_VOLTS = 6
_MAX_RATES = 10_000


class _Part(NamedTuple):
    """Channels that share their times, from `start` seconds into the observation."""

    waveforms: list[_Waveform]
    grid: Grid
    start: float

    @property
    def end(self) -> float:
        return self.start + (self.grid.source.length - 1) / self.grid.fs


def _parts_in_time(
    waveforms: list[_Waveform],
    zero: datetime | None,
    frequency: float | None,
    fs: float | None,
    faults: list[str],
) -> list[_Part]:
    """One part for each stretch of time that the channels cover."""
    alike: dict[object, list[_Waveform]] = {}
    for waveform in waveforms:
        times = waveform.times
        key = hash(times.stored.tobytes()), times.stored.dtype, times[1:5], len(waveform.values)
        alike.setdefault(key, []).append(waveform)
    groups: list[list[_Part]] = []
    end = -math.inf
    parts = _sound(lambda group: _part(group, zero, frequency, fs), alike.values(), faults)
    for part in sorted(parts, key=lambda part: part.start):
        if part.start > end:
            groups.append([])
        groups[-1].append(part)
        end = max(end, part.end)
    return [group[0] if len(group) == 1 else _join(group) for group in groups]


def _part(
    waveforms: list[_Waveform], zero: datetime | None, frequency: float | None, fs: float | None
) -> _Part:
    times = waveforms[0].times
    length = len(waveforms[0].values)
    if times.stored.dtype.kind not in "iuf" and (times.incremental or times.stored.dtype != _TIMESTAMP):
        raise PQDError("a time series is not stored as numbers")
    if times.units == _CYCLES:
        if not frequency:
            raise PQDError("its times are in cycles, but the file gives no frequency")
        times = times._replace(scale=times.scale / frequency, offset=times.offset / frequency)
    clock, start, declared = _stepped(times, length) if times.incremental else _listed(times, zero)
    absent = declared - length
    if not 0 <= absent <= spare_samples(length, len(waveforms)):
        raise PQDError(f"a waveform has {length:,} values but {declared:,} times")
    if not math.isfinite(start):
        raise PQDError("its first time is no number")
    stored = VectorSource(tuple(waveform.values for waveform in waveforms), length)
    return _Part(waveforms, time_axis(stored, len(waveforms), clock, fs=fs, absent=absent), start)


def _stepped(times: _Series, length: int) -> tuple[RowTimes, float, int]:
    """The times, their start and their count. The series holds the number of rates, then counts and steps."""
    numbers = Vector(times.stored).read(slice(2 * _MAX_RATES + 1))
    if len(numbers) < 3 or not 1 <= numbers[0] <= len(numbers) // 2 or np.isnan(numbers).any():
        raise PQDError("a time series has no valid rates")
    timeline = RowTimes()
    declared = 0
    for count, step in zip(numbers[1::2].tolist(), numbers[2::2][: int(numbers[0])].tolist(), strict=False):
        if count < 0 or (count and not 1 / MAX_RATE <= step * times.scale <= 1 / MIN_RATE):
            raise PQDError("a time series has no valid rates")
        held = min(int(count), length - declared)
        if held > 0:
            timeline.add_steady(held, step * times.scale)
        declared += int(count)
    return timeline, times.offset, declared


def _listed(times: _Series, zero: datetime | None) -> tuple[Vector, float, int]:
    """The times, their start and their count. The series holds each sample's time, relative or absolute."""
    vector = Vector(times.stored, times.scale, times.offset)
    if times.stored.dtype == _TIMESTAMP and len(times.stored):
        days = times.stored["days"].astype(np.float64)
        midnight = _moment(int(days[0]), 0)
        seconds = (days - days[0]) * DAY + Vector(times.stored["seconds"]).read(slice(None))
        vector = Vector(seconds, offset=(midnight - zero).total_seconds() if midnight and zero else 0.0)
    return vector, float(vector.read(slice(1)).sum()), len(vector)


def _join(parts: list[_Part]) -> _Part:
    """Bring parts that overlap onto the grid of the fastest voltage, with gaps where one has no samples."""
    lead = max(parts, key=lambda part: (any(wave.units == _VOLTS for wave in part.waveforms), part.grid.fs))
    placed = [Placed(part.grid, len(part.waveforms), part.start) for part in parts]
    common = on_one_grid(placed, lead.grid.fs, lead.start)
    return _Part([waveform for part in parts for waveform in part.waveforms], common.grid, common.start)


# Each waveform's name, phase, unit and nominal RMS

# The residual and the net sum are no phases, and are left out of analysis as the neutral is.
_PHASES = {1: "A", 2: "B", 3: "C", 4: "N", 5: "AB", 6: "BC", 7: "CA", 8: "N", 9: "N"}
_UNITS = {0: "", 6: "V", 7: "A", 8: "VA", 9: "W", 10: "var", 15: "Hz", 19: "%", 20: "pu"}
_VOLTAGE = 1
_CURRENT = 2
_LEVEL_SAMPLES = 1 << 14
_USUAL_LEVEL_QUANTILE = 0.75
"""The usual level is this quantile of the levels, since a meter records more sags than swells."""
_NOMINAL_FIT_SHARE = 0.1
"""A reading of the declared nominal fits a level within this share, as a sound supply keeps to ±10 %."""

_Text = bytes | str


def _labels(waveform: _Waveform) -> tuple[_Text, str, str]:
    """The name as stored, the unit and the phase."""
    definition = waveform.definition
    phase = definition.integer(Tag.PHASE)
    measured = definition.integer(Tag.QUANTITY_MEASURED)
    unit = _UNITS.get(waveform.units, "other")
    if measured > _VOLTAGE and unit in ("", "%", "pu"):
        unit = f"{unit} of {'current' if measured == _CURRENT else 'another quantity'}".removeprefix(" of ")
    letter = {_VOLTAGE: "V", _CURRENT: "I"}.get(measured, "")
    name = definition.text(Tag.CHANNEL_NAME) or letter + _PHASES.get(phase, "").lower()
    return name, unit, _PHASES.get(phase, "")


def _decode_all(texts: Iterable[_Text], encoding: str | None) -> dict[_Text, str]:
    """The text of each of a file's names. Those in wide characters are text already."""
    distinct = dict.fromkeys(texts)
    decoded = decode_names((text for text in distinct if isinstance(text, bytes)), encoding, "a channel name")
    return {text: text if isinstance(text, str) else decoded[text] for text in distinct}


def _rms_nominals(waveforms: Sequence[_Waveform]) -> dict[tuple[float, float], float]:
    """The RMS that each declared nominal and transducer ratio stands for.

    A file does not say whether its nominal is RMS or peak, nor on which side of the transducer. The usual
    level of all the waveforms that declare it decides, so that a sag in one of them cannot.
    """
    levels: dict[tuple[float, float], list[float]] = {}
    for waveform in waveforms:
        if waveform.nominal and (level := _level(waveform)):
            levels.setdefault((waveform.nominal, waveform.ratio), []).append(level)
    usual = {key: float(np.quantile(found, _USUAL_LEVEL_QUANTILE)) for key, found in levels.items()}
    return {key: _fitting(*key, level) for key, level in usual.items()}


def _level(waveform: _Waveform) -> float:
    """The RMS of a sine with the same crests."""
    sizes = np.abs(waveform.values.read(slice(_LEVEL_SAMPLES)))
    sizes = sizes[np.isfinite(sizes)]
    return float(np.quantile(sizes, 0.9)) / (math.sqrt(2) * math.sin(0.45 * math.pi)) if len(sizes) else 0.0


def _fitting(nominal: float, ratio: float, level: float) -> float:
    options = (nominal * side / crest for side in (1, ratio) for crest in (1, math.sqrt(2)))
    misses = {rms: min(abs(level - rms * line) / level for line in (1, 3**-0.5, 3**0.5)) for rms in options}
    best = min(misses, key=misses.__getitem__)
    return best if misses[best] < _NOMINAL_FIT_SHARE else nominal


def _describe(
    waveform: _Waveform, texts: dict[_Text, str], nominals: dict[tuple[float, float], float]
) -> Channel:
    name, unit, phase = _labels(waveform)
    return Channel(texts[name], unit, phase, nominal=nominals.get((waveform.nominal, waveform.ratio)))


# The recordings

_KINDS = {Tag.DATA_SOURCE: "data source", Tag.SETTINGS: "settings record", Tag.OBSERVATION: "observation"}


class _ObservedPart(NamedTuple):
    part: _Part
    station: _Text
    title: _Text
    channels: list[_Text]
    frequency: float | None
    start_time: datetime | None


@dataclass
class _FileWalk:
    """Where the reading stands. Observations follow their data source, and settings on either side of it."""

    chain: _Chain
    observe: Callable[[_Observation], None]
    kind: bytes | None
    """The observations of a source that defines no channel of this kind need not be unpacked."""
    source: _Collection | None = None
    has_kind: bool = False
    settings: list[_MonitorSettings | None] = field(default_factory=list)
    """None for a damaged record, whose ratios the observations may need."""
    spent: int = 0
    """How many of them are not meant for the next source. Straight after a source, all are its own."""

    def add(self, record: _Record) -> None:
        if record.kind == Tag.DATA_SOURCE:
            self.source = None
            self.settings = self.settings[self.spent :]
            self.spent = sys.maxsize
            source = self.chain.open(record)
            self.has_kind = not self.kind or _defines(source, self.kind)
            self.source = source
        elif record.kind == Tag.SETTINGS:
            self.settings.append(None)
            self.settings[-1] = _MonitorSettings(self.chain.open(record))
        else:
            self.spent = len(self.settings)
            if self.source is None or self.settings[-1:] == [None]:
                raise PQDError("its data source or settings are missing or damaged")
            if self.has_kind:
                opened = self.chain.open(record)
                settings = _in_effect(list(filter(None, self.settings)), opened.time(Tag.START))
                self.observe(_Observation(opened, self.source, settings))


def _defines(source: _Collection, kind: bytes) -> bool:
    return any(one.guid(Tag.QUANTITY_TYPE) == kind for one in source.items(Tag.CHANNEL_DEFINITIONS))


def _walk(
    file: File, allowance: Allowance, observe: Callable[[_Observation], None], kind: bytes | None = None
) -> str:
    """Hand each sound observation to `observe`. Returns what is wrong with the other records, in words."""
    counts = dict.fromkeys(_KINDS, 0)
    faults = []
    chain = _Chain(file, allowance)
    walk = _FileWalk(chain, observe, kind)
    for record in (record for record in chain.records if record.kind in _KINDS):
        counts[record.kind] += 1
        try:
            walk.add(record)
        except (LimitError, ChangedError):
            raise
        except PQDError as error:
            faults.append(f"{_KINDS[record.kind]} {counts[record.kind]} is unreadable, as {error}")
    if chain.broken:
        faults.append(chain.broken)
    more = f"; and {len(faults) - 2} more" if len(faults) > 2 else ""
    return "; ".join(faults[:2]) + more


def _losses(damage: str, is_all_lost: bool) -> list[str]:
    """The note on a file's damage, if it has any. Where nothing is left, the file is refused."""
    if damage and is_all_lost:
        raise PQDError(f"the file is damaged: {damage}. Export or copy it again")
    return [f"part of the file is lost: {damage}"] if damage else []


def _in_effect(settings: list[_MonitorSettings], when: datetime | None) -> _MonitorSettings | None:
    """The settings that took effect last before `when`, or else the latest in the file."""
    begun = [each for each in reversed(settings) if when and each.effective and each.effective <= when]
    if begun:
        return max(begun, key=lambda each: each.effective or datetime.min)
    return settings[-1] if settings else None


def _captures(observation: _Observation, allowance: Allowance, fs: float | None) -> Iterator[_ObservedPart]:
    zero = observation.record.time(Tag.START)
    frequency = observation.settings.frequency if observation.settings else None
    faults: list[str] = []
    waveforms = observation.waveforms(faults)
    # Stored series are paid for already. This bounds what sharing them can multiply.
    allowance.spend(sum(max(len(wave.values), len(wave.times.stored)) for wave in waveforms))
    station = observation.source.text(Tag.SOURCE_NAME)
    title = observation.record.text(Tag.OBSERVATION_NAME)
    parts = _parts_in_time(waveforms, zero, frequency, fs, faults)
    if not parts and faults:
        raise PQDError(faults[0])
    for part in parts:
        part.grid.notes.extend(f"some channels are left out, as {fault}" for fault in faults[:1])
        allowance.spend(part.grid.source.length - len(part.waveforms[0].values))
        names = [_labels(waveform)[0] for waveform in part.waveforms]
        start_time = _moment(0, part.start, zero) if zero else None
        yield _ObservedPart(part, station, title, names, frequency, start_time)


def open_file(file: File, fs: float | None, encoding: str | None) -> list[Recording]:
    """A recording for each waveform capture."""
    allowance = Allowance(file.size)
    found: list[_ObservedPart] = []
    damage = _walk(file, allowance, lambda one: found.extend(_captures(one, allowance, fs)))
    losses = _losses(damage, not found)
    if not found:
        raise PQDError(
            "the file holds no waveform, but only trends or event lists; give its trends to pqdcore measure "
            "(pqdcore.read_trends in Python), or export the meter's waveform captures"
        )
    texts = _decode_all(
        (text for each in found for text in (each.station, each.title, *each.channels)), encoding
    )
    nominals = _rms_nominals([waveform for each in found for waveform in each.part.waveforms])
    return [
        Recording(
            part.grid.source,
            part.grid.fs,
            tuple(_describe(waveform, texts, nominals) for waveform in part.waveforms),
            station=": ".join(filter(None, (texts[station], texts[title]))),
            frequency=frequency,
            start_time=start_time,
            notes=(*part.grid.notes, *losses),
        )
        for part, station, title, _, frequency, start_time in found
    ]


# The trends. What the tags say of a series becomes its heading, in the words that an export would use.

STATISTICS = {
    _guid("67f6af9a-f753-11cf-9d89-0080c72e70a3"): "avg",
    Tag.VALUE_SERIES: "value",
    Tag.INSTANT_SERIES: "value",
    _guid("67f6af98-f753-11cf-9d89-0080c72e70a3"): "min",
    _guid("67f6af99-f753-11cf-9d89-0080c72e70a3"): "max",
}
CHARACTERISTICS = {
    _guid("a6b31ae5-b451-11d1-ae17-0060083a2628"): "RMS",
    _guid("07ef68af-9ff5-11d2-b30b-006008b37183"): "frequency",
    _guid("a6b31aec-b451-11d1-ae17-0060083a2628"): "THD",
    _guid("a6b31ae9-b451-11d1-ae17-0060083a2628"): "harmonic",  # By its frequency
    _guid("53be6ba8-0789-455b-9a95-da128683dda7"): "harmonic",  # By its group
    _guid("a6b31ae8-b451-11d1-ae17-0060083a2628"): "unbalance",
    _guid("a6b31ae7-b451-11d1-ae17-0060083a2628"): "zero unbalance",
    _guid("515bf320-71ca-11d4-a4b3-444553540000"): "Pst",
    _guid("515bf321-71ca-11d4-a4b3-444553540000"): "Plt",
    _guid("2257ec05-06ea-4709-b43a-0c00534d554a"): "sliding Plt",
    _guid("a6b31ae1-b451-11d1-ae17-0060083a2628"): "active power",
    _guid("a6b31ae4-b451-11d1-ae17-0060083a2628"): "reactive power",
    _guid("a6b31ae6-b451-11d1-ae17-0060083a2628"): "apparent power",
    _guid("a6b31ae3-b451-11d1-ae17-0060083a2628"): "power factor",
    _guid("a6b31ad3-b451-11d1-ae17-0060083a2628"): "displacement factor",
    _guid("b82b5c83-55c7-11d5-a4b3-444553540000"): "status",
}
_UNSAID = (b"", _guid("a6b31adf-b451-11d1-ae17-0060083a2628"))
"""With these characteristics, only the channel's name tells what it holds."""
_PHASE_WORDS = {0: "", 1: "AN", 2: "BN", 3: "CN", 5: "AB", 6: "BC", 7: "CA", 13: "total", 16: ""}
_INTERHARMONIC_NAME = re.compile(r"(?i)\bIHD?\b|inter")
"""Some meters tag their interharmonics as harmonics."""
_TRANSFORMED_UNITS = range(6, 11)
"""These run from volts to vars. A ratio or a frequency is the same on both sides of a transducer."""
_MAX_LOG_SECONDS = 1e10
"""No observation lasts three centuries."""
_ON_ORDER = 0.01
"""A frequency within this many orders of a harmonic is that harmonic."""


class _LogLabel(NamedTuple):
    """What tells one logged series from the others. Its observations are joined."""

    station: _Text
    name: _Text
    detail: str
    """Its order and its statistic, which the name lacks."""
    heading: str
    is_tagged: bool
    """Whether the heading is complete without the name."""
    definition: int


@dataclass
class _LoggedSeries:
    frequency: float | None
    nominal: float | None
    are_starts: bool
    """Whether the first value bears the time at which its observation starts. Then it cannot bear its end."""
    times: list[NDArray[np.datetime64]] = field(default_factory=list)
    values: list[Vector] = field(default_factory=list)


@dataclass
class _Trends:
    """The logged series of the observations so far."""

    allowance: Allowance
    series: dict[_LogLabel, _LoggedSeries] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    has_captures: bool = False

    def add(self, observation: _Observation) -> None:
        channels = observation.record.items(Tag.CHANNELS)
        kinds = _sound(partial(self._add_channel, observation), channels, self.faults)
        self.has_captures |= Tag.WAVEFORM in kinds

    def _add_channel(self, observation: _Observation, channel: _Collection) -> bytes:
        """Returns the kind of the channel."""
        definition = observation.definition(channel)
        kind = definition.guid(Tag.QUANTITY_TYPE)
        described = definition.items(Tag.SERIES_DEFINITIONS)[: len(channel.items(Tag.SERIES))]
        types = [series.guid(Tag.VALUE_TYPE) for series in described]
        if kind != Tag.VALUE_LOG or Tag.TIME_SERIES not in types:
            return kind
        zero = observation.record.time(Tag.START)
        frequency = observation.settings.frequency if observation.settings else None
        times = None
        for index in (index for index, one in enumerate(types) if one in STATISTICS):
            values = observation.series(channel, index)
            if values.incremental or values.stored.dtype.kind not in "iuf" or not len(values.stored):
                continue
            self.allowance.spend(8 * len(values.stored))
            if times is None:
                stored = observation.series(channel, types.index(Tag.TIME_SERIES))
                times = _log_times(stored, len(values.stored), zero)
            if len(times) != len(values.stored):
                raise PQDError(f"a trend has {len(values.stored):,} values but {len(times):,} times")
            steps = abs(np.diff(times))
            if len(steps) and np.median(steps) / np.timedelta64(1, "s") < MIN_TREND_SECONDS:
                break
            vector, ratio = observation.corrected(channel, values)
            if values.units not in _TRANSFORMED_UNITS:
                vector = Vector(values.stored, values.scale, values.offset)
            label = _log_label(observation, channel, described[index], frequency)
            if label not in self.series:
                nominal = _logged_nominal(vector, values, ratio)
                self.series[label] = _LoggedSeries(frequency, nominal, times[0] == np.datetime64(zero))
            self.series[label].times.append(times)
            self.series[label].values.append(vector)
        return kind


def _log_times(times: _Series, length: int, zero: datetime | None) -> NDArray[np.datetime64]:
    if zero is None or not len(times.stored):
        raise PQDError("a trend lacks its times")
    if times.stored.dtype.kind not in "iuf" and (times.incremental or times.stored.dtype != _TIMESTAMP):
        raise PQDError("a time series is not stored as numbers")
    if times.incremental:
        numbers = Vector(times.stored).read(slice(2 * _MAX_RATES + 1))
        pairs = numbers[1 : len(numbers) - 1 + len(numbers) % 2].reshape(-1, 2)
        if not len(pairs) or not (pairs >= 0).all() or pairs[:, 0].sum() < length:
            raise PQDError("a time series has no valid rates")
        steps = times.scale * pairs[pairs[:, 0].cumsum().searchsorted(np.arange(length), "right"), 1]
        seconds = times.offset + steps.cumsum() - steps
    else:
        seconds = _listed(times, zero)[0].read(slice(None))
    if not (abs(seconds) < _MAX_LOG_SECONDS).all():
        raise PQDError("a trend's times are no numbers")
    return np.datetime64(zero, "ms") + np.round(1e3 * seconds).astype("m8[ms]")


def _log_label(
    observation: _Observation, channel: _Collection, series: _Collection, frequency: float | None
) -> _LogLabel:
    definition = observation.definition(channel)
    characteristic = series.guid(Tag.CHARACTERISTIC)
    quantity = CHARACTERISTICS.get(characteristic, "" if characteristic in _UNSAID else "other")
    detail = STATISTICS[series.guid(Tag.VALUE_TYPE)]
    if quantity == "harmonic":
        order = channel.number(Tag.CHANNEL_GROUP, math.nan)
        if math.isnan(order):
            order = channel.number(Tag.CHANNEL_FREQUENCY, math.nan) / (frequency or math.nan)
        if abs(order - np.round(order)) < _ON_ORDER:
            detail = f"H{round(order)} {detail}"
        else:
            quantity = "other"
    measured = {_VOLTAGE: "voltage", _CURRENT: "current"}.get(definition.integer(Tag.QUANTITY_MEASURED), "")
    phase = _PHASE_WORDS.get(definition.integer(Tag.PHASE), "other")
    if quantity == "frequency" or quantity.endswith("unbalance"):
        phase = ""  # Meters file these under any phase.
    unit = _UNITS.get(series.integer(Tag.UNITS), "")
    heading = f"{measured} {phase} {quantity} {detail} [{unit}]"
    station = observation.source.text(Tag.SOURCE_NAME)
    name = definition.text(Tag.CHANNEL_NAME)
    return _LogLabel(station, name, detail, heading, bool(quantity), channel.integer(Tag.DEFINITION_INDEX))


def _logged_nominal(vector: Vector, values: _Series, ratio: float) -> float | None:
    if values.units != _VOLTS or not values.nominal:
        return None
    level = float(np.quantile(np.nan_to_num(vector.read(slice(_LEVEL_SAMPLES))), _USUAL_LEVEL_QUANTILE))
    return _fitting(values.nominal, ratio, level) if level > 0 else values.nominal


def read_tables(file: File, encoding: str | None, rows: int | None) -> Iterator[Table]:
    """A table for each set of logged series that share a station and their times."""
    trends = _Trends(Allowance(file.size))
    notes = _losses(_walk(file, trends.allowance, trends.add, Tag.VALUE_LOG), not trends.series)
    notes += [f"some channels are left out, as {fault}" for fault in trends.faults[:1]]
    if trends.faults and not trends.series:
        raise PQDError(f"its trends are unreadable, as {trends.faults[0]}; export or copy the file again")
    if trends.has_captures:
        notes.append("the file's waveform captures are no part of these values")
    texts = _decode_all((text for label in trends.series for text in label[:2]), encoding)
    alike: dict[object, list[_LogLabel]] = {}
    for label, series in trends.series.items():
        key = label.station, series.are_starts, hash(np.concatenate(series.times).tobytes())
        alike.setdefault(key, []).append(label)
    for labels in alike.values():
        first = trends.series[labels[0]]
        time_name = "start" if first.are_starts else "time"
        columns = [TableColumn(time_name, np.concatenate(first.times), headings=(time_name,))]
        for label in labels:
            series = trends.series.pop(label)
            name = texts[label.name]
            heading = label.heading if label.is_tagged else f"{name} {label.heading}"
            if _INTERHARMONIC_NAME.search(name):
                heading = heading.replace(" harmonic", " interharmonic")
            values = np.concatenate([vector.read(slice(None)) for vector in series.values])
            title = f"{name or label.heading.strip()} {label.detail}"
            columns.append(
                TableColumn(title, values, headings=(heading,), nominal=series.nominal, is_tagged=True)
            )
        station = texts[labels[0].station]
        yield Table(
            columns, notes=notes, station=station, frequency=first.frequency, has_captures=trends.has_captures
        )
