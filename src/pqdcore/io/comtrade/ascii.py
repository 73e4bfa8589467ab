"""ASCII data, parsed into memory."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, islice, takewhile

import numpy as np
from numpy.typing import NDArray

from pqdcore.errors import PQDError
from pqdcore.io.comtrade.config import Config
from pqdcore.io.comtrade.files import Extent
from pqdcore.io.comtrade.separators import data_with_commas
from pqdcore.io.comtrade.status import Bits
from pqdcore.io.limits import MAX_TEXT_BYTES
from pqdcore.io.text import decode
from pqdcore.io.timeline import Floats, Indices, Mask

_MISSING_CODES = (99999, 999999)
_LARGEST = 1e38
_PIECE = 1 << 20
_BLANK = '\x00\x1a \t\r\n,"'


@dataclass(frozen=True, eq=False)
class TextStatus:
    """The text of the data, whose status cells are parsed only when they are asked for."""

    pieces: list[tuple[int, str]]
    """Whole lines, with the row of the first."""
    skipped: int
    """The cells before the first status."""
    count: int

    def states(self, start: int, stop: int) -> Iterator[tuple[Indices, Bits]]:
        state, last = np.zeros(self.count, np.uint8), ""
        for row, line in self._lines(start, stop):
            if (cells := "".join(line.split(",", self.skipped)[self.skipped :])) and cells != last:
                last = cells
                for channel, cell in enumerate(cells.split(",")[: self.count]):
                    with suppress(ValueError):  # A cell that is empty, or no number, keeps its state.
                        state[channel] = float(cell.strip(_BLANK)) > 0
                yield np.array([row]), np.packbits(state[np.newaxis], axis=1, bitorder="little")

    def loaded(self) -> TextStatus:
        return self

    def _lines(self, start: int, stop: int) -> Iterator[tuple[int, str]]:
        opening = max(bisect_right(self.pieces, start, key=lambda piece: piece[0]) - 1, 0)
        for first, piece in takewhile(lambda piece: piece[0] < stop, self.pieces[opening:]):
            lines = enumerate((line for line in piece.split("\n") if line.strip(_BLANK)), first)
            yield from islice(lines, max(start - first, 0), stop - first)


@dataclass(frozen=True, eq=False)
class TextTable:
    table: NDArray[np.void]
    status: TextStatus

    @property
    def length(self) -> int:
        return len(self.table)

    def records(self, start: int, stop: int) -> NDArray[np.void]:
        return self.table[start:stop]

    def clocks(self, records: NDArray[np.void]) -> tuple[Floats, Floats]:
        return records["number"], records["stamp"]

    def missing(self, records: NDArray[np.void]) -> Mask:
        values: Floats = records["values"]
        return np.isnan(values)


def open_text(data: Extent, config: Config, encoding: str | None) -> TextTable:
    analogs = len(config.analogs)
    parser = _Parser(data.path.name, 2 + analogs, 2 + analogs + config.statuses)
    text = _text(data, encoding)
    stop = len(text.rstrip("\x00\x1a \t\r\n"))
    end = text.rfind("\n", 0, stop) + 1
    parsed = [("", np.empty((0, parser.used))), *parser.parse(text, end)]
    # A last line without its newline may be cut mid-number: trust it only if it completes the record.
    if "\n" in text[stop:] or sum(len(cells) for _, cells in parsed) + 1 >= config.ends[-1]:
        with suppress(PQDError):
            parsed.extend(parser.parse(text[end:stop], stop - end))
    del text  # The pieces may hold a copy of it.
    pieces, cells = zip(*parsed, strict=True)
    firsts = accumulate(map(len, cells), initial=0)
    status = TextStatus(list(zip(firsts, pieces, strict=False)), parser.used, config.statuses)
    table = np.concatenate(cells)
    table[~(np.abs(table) < _LARGEST)] = np.nan
    _blank_missing_codes(table[:, 2:], config)
    dtype = np.dtype([("number", float), ("stamp", float), ("values", float, (analogs,))])
    return TextTable(table.view(dtype)[:, 0], status)


def _text(data: Extent, encoding: str | None) -> str:
    if (size := data.size()) > MAX_TEXT_BYTES:
        raise PQDError(
            f"{data.path.name} has {size:,} bytes of text, above the limit of {MAX_TEXT_BYTES:,}; "
            "export the record as BINARY"
        )
    content = data.read(0, size)
    # The standard says ASCII, whatever the names in the configuration are in; an editor may disagree.
    plain = content.isascii() and b"\x00" not in content[:2]
    try:
        text = decode(content, "ascii" if plain else encoding, data.path.name)
    except PQDError as error:
        raise PQDError(f"the configuration declares ASCII data, but {error}") from error
    return data_with_commas(text if "\n" in text else text.replace("\r", "\n"), data.path.name)


def _blank_missing_codes(values: Floats, config: Config) -> None:
    """A code inside a channel's declared range may be a reading, unless it repeats."""
    highest = np.array([analog.highest for analog in config.analogs])
    for code in _MISSING_CODES:
        if (found := values == code).any():
            missing = found & ((highest <= code) | np.isinf(highest))
            repeats = found[1:] & found[:-1]
            missing[1:] |= repeats
            missing[:-1] |= repeats
            values[missing] = np.nan


@dataclass(frozen=True)
class _Parser:
    file: str
    used: int
    """The leading fields that are read: sample number, timestamp and analog values."""
    declared: int
    """Those and the status values."""

    def parse(self, text: str, end: int) -> Iterator[tuple[str, Floats]]:
        """Each piece of text[:end], if it has status cells, and its (rows, used) numbers."""
        start, line_number = 0, 1
        while start < end:
            stop = text.find("\n", start + _PIECE, end) + 1 or end
            piece = text[start:stop].removesuffix("\n")
            if (cells := self._regular(piece)) is None:
                cells = self._irregular(piece, line_number)
            yield piece if self.declared > self.used else "", cells
            start, line_number = stop, line_number + piece.count("\n") + 1

    def _regular(self, piece: str) -> Floats | None:
        """NumPy's parser, for lines that all have the declared fields. Whole numbers parse faster."""
        lines = piece.split("\n")
        if piece.count(",") != len(lines) * (self.declared - 1):
            return None
        if ",," in lines[0]:
            lines = piece.replace(",,", ",nan,").split("\n")
        for dtype in np.int64, np.float64:
            with suppress(ValueError):
                if dtype is np.float64 or not ("." in piece or "n" in lines[0]):
                    return self._load(lines, dtype)
        return None

    def _irregular(self, piece: str, first_line: int) -> Floats:
        """Allow empty lines and cells, trailing commas and quotes; name the line that is past repair."""
        rows = []
        for number, line in enumerate(piece.split("\n"), first_line):
            if not line.strip(_BLANK):
                continue
            cells = [cell.strip('\x1a \t\r"') for cell in line.split(",")]
            if len(cells) != self.used and (len(cells) < self.declared or any(cells[self.declared :])):
                raise PQDError(
                    f"line {number} of {self.file} has {len(cells)} comma-separated field(s), but the "
                    f"configuration declares {self.declared}; check that the files belong together, "
                    "or correct the line"
                )
            try:
                rows.append([float(cell or "nan") for cell in cells[: self.used]])
            except ValueError as error:
                raise PQDError(
                    f"line {number} of {self.file} is not all numbers: {line[:80]!r}; correct or delete it"
                ) from error
        return np.array(rows).reshape(-1, self.used)

    def _load(self, lines: list[str], dtype: type[np.number]) -> Floats:
        cells = np.loadtxt(lines, dtype, comments=None, delimiter=",", usecols=range(self.used), ndmin=2)
        return cells.astype(np.float64, copy=False)
