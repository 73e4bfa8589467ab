"""The data file, binary or ASCII: its values, its status changes and the times of its rows."""

from __future__ import annotations

import math
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from pqdcore.errors import PQDError
from pqdcore.io.axis import (
    MAX_TICKS_A_STEP,
    MIN_JUMP_RATIO,
    RowClock,
    RowTimes,
    doubtful,
    pieces,
    steps_after,
)
from pqdcore.io.comtrade.config import NOISE_COUNTS, VALUE_TYPES, Config, data_with_commas
from pqdcore.io.disk import File, Floats, Indices, Mask, bytes_of
from pqdcore.io.text import (
    PADDING,
    ParsedRows,
    RowParser,
    any_in_row,
    bounded_parts,
    count_lines,
    text_pieces,
)
from pqdcore.recording import LazyStatus, StatusChange, distinct_names

# The changes of the status channels, which are looked for only when they are asked for

_Bits = NDArray[np.uint8]
"""(rows, bytes). The first channel is the lowest bit of the first byte, as in the file's 16-bit words."""


class _StatusRows(Protocol):
    def states(self, start: int, stop: int) -> Iterator[tuple[Indices, _Bits]]:
        """Of rows start..stop, the first and all that differ from the one before, a piece at a time."""

    def loaded(self) -> _StatusRows:
        """The same, no longer tied to a file."""


@dataclass(frozen=True, eq=False)
class HeldRows:
    """The first row of a recording, and the rows at which a state changes."""

    rows: Indices
    bits: _Bits

    def states(self, start: int, stop: int) -> Iterator[tuple[Indices, _Bits]]:
        first, end = self.rows.searchsorted([start + 1, stop])
        yield self.rows[max(first - 1, 0) : end], self.bits[max(first - 1, 0) : end]

    def loaded(self) -> HeldRows:
        return self


@dataclass(frozen=True, eq=False)
class StoredStatus(LazyStatus):
    stored: _StatusRows
    declared: tuple[str, ...]
    length: int
    clock: RowClock

    @cached_property
    def names(self) -> tuple[str, ...]:
        return distinct_names(self.declared)

    def between(self, start: float, stop: float) -> Iterator[StatusChange]:
        first = bisect_left(range(self.length), start, key=self.clock.seconds)
        end = bisect_left(range(self.length), stop, key=self.clock.seconds)
        before = None
        for rows, states in self.stored.states(max(first - 1, 0), end):
            for row, bits in zip(rows.tolist(), states, strict=True):
                now = np.unpackbits(bits, count=len(self.names), bitorder="little")
                if before is not None:
                    for channel in np.flatnonzero(now != before).tolist():
                        yield StatusChange(self.names[channel], self.clock.seconds(row), bool(now[channel]))
                before = now

    def loaded(self) -> StoredStatus:
        return replace(self, stored=self.stored.loaded())


# Binary records, fetched a few at a time

_STATUS_PIECE_BYTES = 1 << 19
"""The bytes of records that are searched at once. They are few enough to stay in the processor's cache."""
_NO_STAMP = 0xFFFFFFFF
_MIN_CODE_RUN = 3
"""A live wave passes through -1 in one sample. So many samples of -1 in a row are a code."""
_MIN_CODE_CHANNELS = 3
"""Two live waves may be at -1 together. A record of so many channels, all at -1, is a code."""
_PADDING = (0, 0x1A1A1A1A, 0xFFFFFFFF)
"""The sample number of a record that is nothing but padding bytes."""


def record_type(file_type: str, analogs: int, statuses: int) -> np.dtype[np.void]:
    values = VALUE_TYPES[file_type]
    words = (statuses + 15) // 16
    return np.dtype(
        [("number", "<u4"), ("stamp", "<u4"), ("values", values, (analogs,)), ("status", "<u2", (words,))]
    )


@dataclass(frozen=True, eq=False)
class Records:
    """Each has a sample `number`, a time `stamp`, unscaled `values` and `status` bits."""

    data: File
    config: Config
    dtype: np.dtype[np.void]
    length: int
    numbered: bool = False
    """Whether the sample numbers count up, so that padding can be told from data."""

    def records(self, start: int, stop: int) -> NDArray[np.void]:
        size = self.dtype.itemsize
        return np.frombuffer(self.data.view(start * size, (stop - start) * size), self.dtype)

    def clocks(self, records: NDArray[np.void]) -> tuple[Floats, Floats]:
        """The sample numbers and the timestamps, NaN where there is none."""
        numbers = records["number"].astype(np.float64)
        stamps = records["stamp"].astype(np.float64)
        stamps[stamps == _NO_STAMP] = np.nan
        padding = self._padding(records)
        numbers[padding] = stamps[padding] = np.nan
        return numbers, stamps

    def missing(self, records: NDArray[np.void]) -> Mask:
        """Which of the (records, channels) values hold no reading."""
        values = records["values"]
        if values.dtype.kind == "f":
            missing: Mask = ~(np.abs(values) < np.finfo(np.float32).max)
        elif values.itemsize == 4:
            missing = values == np.iinfo(np.int32).min
        else:
            missing = _find_word(records, np.iinfo(np.int16).min, values.shape[1])
        if self.config.is_1991 and self.config.file_type == "BINARY":
            # That revision's code, 0xFFFF, is also the everyday value -1.
            code = values == -1
            missing |= code & np.array([analog.lowest >= 0 for analog in self.config.analogs])
            missing[code.all(axis=1) & (values.shape[1] >= _MIN_CODE_CHANNELS)] = True
            missing |= _runs_amid_a_wave(code, values)
        missing[self._padding(records)] = True
        return missing

    def states(self, start: int, stop: int) -> Iterator[tuple[Indices, _Bits]]:
        size = self.dtype.itemsize
        width = self.dtype["status"].itemsize
        # One field of raw bytes is copied faster than an array of words.
        whole = np.dtype([("before", f"V{size - width}"), ("status", f"V{width}")])
        piece = max(_STATUS_PIECE_BYTES // size, 2)
        for low in range(start, stop, piece):
            records = self.records(low, min(low + piece, stop))
            rows = np.arange(low, low + len(records))
            states = records.view(whole)["status"].copy()
            padding = self._padding(records)
            if len(padding):
                rows = np.delete(rows, padding)
                states = np.delete(states, padding)
            octets = states.view(np.uint8)
            changed = np.zeros(len(rows), dtype=bool)
            changed[:1] = True
            changed[np.flatnonzero(octets[width:] != octets[:-width]) // width + 1] = True
            yield rows[changed], octets.reshape(-1, width)[np.flatnonzero(changed)]

    def loaded(self) -> HeldRows:
        rows, bits = zip(*self.states(0, self.length), strict=True)
        return HeldRows(np.concatenate(rows), np.concatenate(bits))

    def _padding(self, records: NDArray[np.void]) -> NDArray[np.intp]:
        """The records that were never written: one padding byte throughout."""
        if not self.numbered:
            return np.empty(0, np.intp)
        alike = np.flatnonzero(records["number"] == records["stamp"])
        if len(alike):
            alike = alike[_is_padding(records["number"][alike])]
            octets = records[alike].view(np.uint8).reshape(-1, self.dtype.itemsize)
            alike = alike[(octets == octets[:, :1]).all(axis=1)]
        # A file numbered from zero may truly open with a record of zeros.
        opens = len(alike) and alike[0] == 0 and len(records) > 1 and records["number"][1] == 1
        return alike[1:] if opens else alike


def _runs_amid_a_wave(code: Mask, values: NDArray[np.integer]) -> Mask:
    """The runs of a code between live samples. The noise of a dead line may make such a run by chance."""
    found = np.zeros_like(code)
    lasting = code[_MIN_CODE_RUN - 1 :] & code[: 1 - _MIN_CODE_RUN]
    for column in np.flatnonzero(lasting.any(axis=0)):
        edges = np.flatnonzero(np.diff(code[:, column], prepend=False, append=False)).reshape(-1, 2)
        loud = np.abs(values[:, column].astype(np.int32)) > NOISE_COUNTS
        for start, stop in edges[edges[:, 1] - edges[:, 0] >= _MIN_CODE_RUN].tolist():
            sides = loud[max(start - _MIN_CODE_RUN, 0) : start], loud[stop : stop + _MIN_CODE_RUN]
            found[start:stop, column] = all(side.any() or not len(side) for side in sides)
    return found


def _is_padding(numbers: NDArray[np.integer]) -> Mask:
    return np.asarray((numbers[:, np.newaxis] == _PADDING).any(axis=1))


def _find_word(records: NDArray[np.void], word: int, analogs: int) -> Mask:
    """`records["values"] == word`, several times faster for searching the bytes as they lie."""
    rows, columns = np.divmod(np.flatnonzero(records.view("<i2") == word), records.itemsize // 2)
    columns -= 4  # The sample number and the timestamp take four words.
    analog = (columns >= 0) & (columns < analogs)
    found = np.zeros((len(records), analogs), dtype=bool)
    found[rows[analog], columns[analog]] = True
    return found


def open_binary(data: File, config: Config) -> Records:
    """Check that the records have the declared layout, as any other would read as plausible noise."""
    dtype = record_type(config.file_type, len(config.analogs), config.statuses)
    size = data.size
    table = Records(data, config, dtype, size // dtype.itemsize)
    numbers = table.records(0, min(table.length, 64))["number"].astype(np.int64)
    if len(numbers) < 2:
        return table
    written = numbers[: np.flatnonzero(~_is_padding(numbers)).max(initial=0) + 1]
    if np.count_nonzero(np.diff(written) == 1) > (len(written) - 1) / 2:
        return replace(table, numbered=True)
    if size != config.ends[-1] * dtype.itemsize and np.ptp(numbers) > 0:
        raise PQDError(
            f"{data.name} does not hold the {config.file_type} records of {len(config.analogs)} analog "
            f"and {config.statuses} status channels that the configuration declares; "
            "check that the files belong together, and the data file type"
        )
    return table


# ASCII data, parsed a piece at a time into records like those of binary data

_MISSING_CODES = (99999, 999999)
_BLANK = PADDING + ' \t\f,"'
_FILLED_LINE = re.compile(f"\n[{_BLANK}]*+[^\n]")
_QUOTED_LINE = re.compile(r'(?m)^"([^"\n]*)"$')
"""A spreadsheet quotes a line that it held in one cell."""


def open_text(data: File, config: Config, encoding: str | None) -> Records:
    values = ("values", float, (len(config.analogs),))
    status = ("status", "u1", (8 * math.ceil(config.statuses / 64),))  # Whole words keep the values aligned.
    dtype = np.dtype([("number", float), ("stamp", float), values, status])
    parts = _without_codes(_records(data, config, encoding, dtype), config)
    parsed = File.of(data.name, map(bytes_of, parts))
    return Records(parsed, config, dtype, parsed.size // dtype.itemsize)


def _without_codes(parts: Iterable[NDArray[np.void]], config: Config) -> Iterator[NDArray[np.void]]:
    """A code for a missing value becomes NaN. In a channel's range it may be a reading, unless it repeats."""
    highest = np.array([analog.highest for analog in config.analogs])
    above = np.full((1, len(highest)), np.nan)
    filled = (part for part in parts if len(part))
    for records, following in pairwise(chain(filled, [None])):
        assert records is not None
        values = records["values"]
        last = values[-1:].copy()
        if (values >= min(_MISSING_CODES)).any():
            below = np.full_like(last, np.nan) if following is None else following["values"][:1]
            around = np.vstack([above, values, below])
            repeats = (values == around[:-2]) | (values == around[2:])
            is_beyond = (highest <= values) | np.isinf(highest)
            values[np.isin(values, _MISSING_CODES) & (repeats | is_beyond)] = np.nan
        above = last
        yield records


def _records(
    data: File, config: Config, encoding: str | None, dtype: np.dtype[np.void]
) -> Iterator[NDArray[np.void]]:
    """The status cells seldom change, so they are read only from the lines that end unlike the one above."""
    used = 2 + len(config.analogs)
    analog_parser = RowParser(",", used, dict.fromkeys(range(used), "."))
    # The rest of a line opens with an empty cell. A cell after the last status shows that it is too long.
    status_parser = RowParser(",", 2 + config.statuses, dict.fromkeys(range(1, 2 + config.statuses), "."))
    line = 1
    count = 0
    states = np.zeros((1, config.statuses))
    pieces = filter(None, data_with_commas(text_pieces(data, encoding), data.name))
    for piece, following in pairwise(chain(pieces, [""])):
        text = _QUOTED_LINE.sub(r"\1", piece) if '"' in piece else piece
        if not following:
            text = _whole_lines(text, config, config.ends[-1] - count)
        for offset, part in bounded_parts(text, used + config.statuses):
            rows = analog_parser.parse(part)
            status = status_parser.parse("\n".join([*rows.rests, ""]))
            states = _carried_down(status.numbers[:, :-1], states[-1])
            bits = np.zeros((len(states), dtype["status"].itemsize), np.uint8)
            bits[:, : math.ceil(config.statuses / 8)] = np.packbits(states > 0, 1, "little")
            records = np.hstack([rows.numbers, bits.view(float)[rows.rest_of]]).view(dtype)[:, 0]
            empty = _empty_lines(part, rows, status, line + offset, data.name)
            yield np.delete(records, empty) if empty else records
            count += len(records) - len(empty)
        line += count_lines(text)


def _carried_down(states: Floats, above: Floats) -> Floats:
    """A status cell that is empty, or no number, keeps its state."""
    states[0] = np.where(np.isnan(states[0]), above, states[0])
    unknown = np.isnan(states)
    if not unknown.any():
        return states
    known = np.where(unknown, 0, np.arange(len(states))[:, np.newaxis])
    return np.take_along_axis(states, np.maximum.accumulate(known), axis=0)


def _whole_lines(text: str, config: Config, lacking: int) -> str:
    """The file's last piece, without a last line that is cut short or only marks the end."""
    end = len(text.rstrip(_BLANK + "\n"))
    if not end:
        return ""
    start = text.rfind("\n", 0, end) + 1
    last, line_break, _ = text[start:].partition("\n")
    before = text[:start]
    used = 2 + len(config.analogs)
    end_above = len(before.rstrip(_BLANK + "\n"))
    above = before[before.rfind("\n", 0, end_above) + 1 : before.find("\n", end_above)]
    fields = above.count(",") + 1 if end_above else used
    if last.count(",") + 1 < min(fields, used + config.statuses):
        return before
    # A line without its break may be cut mid-number: trust it only if it is the last one declared.
    if not line_break and len(_FILLED_LINE.findall("\n" + text)) < lacking:
        return before
    return before + last.rstrip(PADDING) + "\n"


def _empty_lines(text: str, rows: ParsedRows, status: ParsedRows, first: int, name: str) -> list[int]:
    """The empty lines. Any other line that is no record is refused, but status cells may be left out."""
    used = rows.numbers.shape[1]
    declared = used + status.numbers.shape[1] - 1
    is_short = np.array([0 < rest.count(",") < declared - used for rest in rows.rests])
    is_long = status.words[:, -1] | ~np.isnan(status.numbers[:, -1])
    garbled = any_in_row(rows.words)
    odd = garbled | (is_short | is_long)[rows.rest_of] | np.isnan(rows.numbers[:, -1])
    if not odd.any():
        return []
    lines = text.split("\n")
    empty = []
    for row in np.flatnonzero(odd).tolist():
        cells = lines[row].split(",")
        place = f"line {first + row} of {name}"
        if not lines[row].strip(_BLANK):
            empty.append(row)
        elif len(cells) != used and (len(cells) < declared or "".join(cells[declared:]).strip(_BLANK)):
            raise PQDError(
                f"{place} has {len(cells)} comma-separated field(s), but the configuration declares "
                f"{declared}; check that the files belong together, or correct the line"
            )
        elif garbled[row]:
            raise PQDError(f"{place} is not all numbers: {lines[row][:80]!r}; correct or delete it")
    return empty


# The times of the rows, where the configuration states the sample rates

_STRETCH = 8
"""So many pieces in a row are timed by their first and last record alone."""
_STATED_FIT_PERIODS = 1e-4
"""Stated rates are exact, so the lines follow the times that they give to so many periods."""
_COMPARED_STAMPS = 256
"""So many opening timestamps are enough to give a mean rate, even if they are coarse."""
_SILENT_RATE_SHARE = 0.05
"""Timestamps within this share of the stated period need no note, since writers round their step."""
_KEEPING_PACE_SHARE = 0.1
"""Timestamps that miss the stated period by this share or more are another clock, and show no lost data."""


@dataclass(frozen=True, eq=False)
class StatedRates:
    """The rates govern. Timestamps and sample numbers, which are often wrong, only reveal lost data."""

    periods: Floats
    ends: Indices
    """The row after each segment but the last."""
    tick: float

    def timeline(self, table: Records, length: int, size: int) -> RowTimes:
        """The rows' times, `size` at once. A stretch whose two ends keep to the rate is not read."""
        timeline = RowTimes()
        for first, last, stretch in pieces(length, _STRETCH * size):
            ends = np.concatenate([table.records(row, row + 1) for row in (first, last - 1)])
            if period := self._steady_period(first, last, *table.clocks(ends)):
                timeline.add_steady(stretch.stop - stretch.start, period)
                continue
            for low, high, piece in pieces(length, size, first + stretch.start, first + stretch.stop):
                self._add(timeline, low, *table.clocks(table.records(low, high)), piece)
        return timeline

    def _steady_period(self, low: int, high: int, numbers: Floats, stamps: Floats) -> float | None:
        """The period of rows low..high, if the clocks of the first and the last show that none is lost."""
        first, last = np.searchsorted(self.ends, [low, high - 1], side="right")
        period = float(self.periods[first])
        steps = high - low - 1
        # Stamps that are blank or stand still have nothing to add to the sample numbers.
        idle = np.isnan(stamps).all() or not stamps.any()
        miss = abs((stamps[1] - stamps[0]) * self.tick - steps * period)
        on_time = miss <= (MIN_JUMP_RATIO - 1) * period + self.tick
        return period if first == last and numbers[1] - numbers[0] == steps and (idle or on_time) else None

    def _add(self, timeline: RowTimes, low: int, numbers: Floats, stamps: Floats, piece: slice) -> None:
        """Append a piece of the rows that begin at `low`."""
        counted = steps_after(numbers)
        stamped = steps_after(stamps)
        stamped *= self.tick
        first, last = np.searchsorted(self.ends, [low, low + len(numbers) - 1], side="right")
        period = float(self.periods[first])
        may_jump = (counted > 1).any() or (stamped > MIN_JUMP_RATIO * period + self.tick).any()
        if first == last and not may_jump:
            timeline.add_steady(piece.stop - piece.start, period)
            return

        periods = self.periods[np.searchsorted(self.ends, low + np.arange(len(numbers)), side="right")]
        jumps = (counted > 1) & ~doubtful(counted) & (np.count_nonzero(counted == 1) > len(counted) / 2)
        steps = np.where(jumps, counted, 1) * periods
        following = np.append(periods[1:], periods[-1])
        longest = MIN_JUMP_RATIO * np.maximum(periods, following) + self.tick
        if _agree(stamped, periods, (stamped >= 0) & (stamped <= longest)):
            late = (stamped > longest) & ~doubtful(stamped)
            # Writers differ on which rate spans the step between two segments; the timestamps tell.
            spanned_by_next = np.abs(stamped - following) < np.abs(stamped - periods)
            steps = np.where(late, stamped, np.where(spanned_by_next & ~jumps, following, steps))
            jumps |= late
        timeline.add_steps(steps, periods, jumps, piece, _STATED_FIT_PERIODS * periods.min())

    def disagreement(self, stamps: Floats) -> list[str]:
        """A note if the opening timestamps tell of another rate than the first stated one."""
        steps = np.diff(stamps[: self.ends.min(initial=_COMPARED_STAMPS)]) * self.tick
        period = float(self.periods[0])
        if not (steps > 0).any() or abs(steps - period).max() <= self.tick:
            return []
        # A coarse clock steps by zero or by too much, so this is a mean. It leaves out the wraps and jumps.
        step = float(steps[(steps >= 0) & (steps <= MAX_TICKS_A_STEP * np.median(steps[steps > 0]))].mean())
        if abs(step - period) <= _SILENT_RATE_SHARE * period + self.tick:
            return []
        return [f"the timestamps suggest {1 / step:.6g} Hz; used the stated {1 / period:.6g} Hz"]


def _agree(stamped: Floats, periods: Floats, regular: Mask) -> bool:
    """Whether most timestamps keep pace with the stated rates, so that their jumps can be believed."""
    if np.count_nonzero(regular) <= len(regular) / 2:
        return False
    return bool(abs(np.mean(stamped[regular] / periods[regular]) - 1) < _KEEPING_PACE_SHARE)
