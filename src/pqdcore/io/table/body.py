"""Parse the rows of samples, a piece at a time and each piece by the fastest means that fits it."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.table.cells import SPACES, is_comment, kind_of, marks_of, number, split
from pqdcore.io.table.layout import Layout
from pqdcore.io.table.sheet import Sheet
from pqdcore.io.text import encoding_hint
from pqdcore.io.timeline import Floats, Indices

_PIECE_CELLS = 1 << 14
_OVERLOAD = 9e37
"""Instruments write 9.9e37 for a reading out of range."""
_CODE = re.compile(r"9{3,}(\.9+)?|32768")
_MIN_CODE_RATIO = 2
_MAX_SURGE = 6
"""Times the wave's peak. Low-voltage arresters let through less."""
_WITNESSES = 32
"""Rows that show what a whole last line looks like."""


@dataclass(frozen=True, eq=False)
class Body:
    lines: Indices
    """Where each row is in the sheet."""
    numbers: Floats
    """(columns of numbers, rows)."""
    stamps: list[str]
    """Each row's date and time cells, joined; empty if there are none."""
    notes: list[str]


def read_body(sheet: Sheet, layout: Layout) -> Body:
    stop, notes = layout.stop, []
    unended = not sheet.ends_cleanly and stop == len(sheet.lines) and stop > layout.start + 2
    if unended and len(sheet.cells(stop - 1)) < len(sheet.cells(stop - 2)):
        stop, unended = stop - 1, False
        notes.append(f"{sheet.place(stop)} is cut off and was left out")
    lines, numbers = [], []
    stamps: list[str] = []
    size = max(_PIECE_CELLS // layout.width, 16)
    for low in range(layout.start, stop, size):
        piece = range(low, min(low + size, stop))
        texts = sheet.lines[piece.start : piece.stop]
        if (values := _plain(texts, sheet.separator, layout)) is None:
            kept, rows = _rows(sheet, layout, piece)
            values = _convert(sheet, layout, kept, rows)
            lines.append(np.array(kept, np.intp))
        else:
            rows = [split(text, sheet.separator) for text in texts] if layout.stamps else []
            lines.append(np.arange(piece.start, piece.stop))
        numbers.append(values)
        if layout.stamps:
            stamps += map(" ".join, zip(*([row[at] for row in rows] for at in layout.stamps), strict=True))
    table = np.ascontiguousarray(np.concatenate(numbers).T)
    table[~(np.abs(table) < _OVERLOAD)] = np.nan
    if unended and list(layout.marks)[-1:] == [layout.width - 1] and _ends_mid_number(sheet, table[-1]):
        table[-1, -1] = np.nan
        notes.append(f"the last number on {sheet.place(stop - 1)} is cut off")
    return Body(np.concatenate(lines), table, stamps, notes)


def without_codes(channel: Floats) -> Floats:
    """A code such as -9999, far beyond all the other readings, marks missing data.

    Codes are negative by custom, so a positive one must also lie beyond what a true surge could reach.
    """
    size = np.abs(channel)
    peak = np.nanmax(size)
    beyond = _MAX_SURGE if np.nanmin(channel) > -peak else _MIN_CODE_RATIO
    if _CODE.fullmatch(f"{peak:.12g}") and not ((size > peak / beyond) & (size < peak)).any():
        return np.where(size == peak, np.nan, channel)
    return channel


def _plain(texts: list[str], separator: str, layout: Layout) -> Floats | None:
    """NumPy's parser, for lines that all have the same cells and nothing odd in them."""
    columns, marks = list(layout.marks), set(layout.marks.values())
    whole = "\n".join(texts)
    if separator == SPACES:
        widths = set(map(len, map(str.split, texts)))
    else:
        widths = {count + 1 for count in set(map(str.count, texts, repeat(separator)))}
    if widths != {layout.width} or len(marks) != 1 or '"' in whole or "#" in whole or not texts[0].strip():
        return None
    if marks == {","}:
        if "." in whole:
            return None
        texts = whole.replace(",", ".").split("\n")
    if columns[-1] == layout.width - 1 and all(text.rstrip(" ").endswith(separator) for text in texts):
        columns.pop()
    with suppress(ValueError):
        delimiter = None if separator == SPACES else separator
        values = np.loadtxt(texts, comments=None, delimiter=delimiter, usecols=columns or None, ndmin=2)
        if len(values) == len(texts):
            return np.pad(values, [(0, 0), (0, len(layout.marks) - len(columns))], constant_values=np.nan)
    return None


def _rows(sheet: Sheet, layout: Layout, piece: range) -> tuple[list[int], list[list[str]]]:
    """The lines that are rows, and their cells at full width. Comments and repeated headings drop out."""
    kept, rows, width = [], [], layout.width
    for line in piece:
        text = sheet.lines[line]
        cells = split(text, sheet.separator)
        if not cells or not cells[0][-1:].isdigit() or not cells[0][0].isdigit() or len(cells) != width:
            words = any(kind_of(cell) == "text" for cell in cells) and not layout.is_row(cells)
            remark = words and (len(cells) < width or not any(map(marks_of, cells)))
            if is_comment(text) or (remark and not marks_of(cells[0])) or (width > 1 and not text.strip(" ")):
                continue
            if any(map(marks_of, cells[width:])) or (sheet.separator == SPACES and 0 < len(cells) < width):
                raise PQDError(
                    f"{sheet.place(line)} has {len(cells)} cell(s) where the others have {width}; "
                    "correct or delete it"
                )
            cells += [""] * (width - len(cells))
        kept.append(line)
        rows.append(cells)
    return kept, rows


def _convert(sheet: Sheet, layout: Layout, lines: list[int], rows: list[list[str]]) -> Floats:
    values = np.empty((len(rows), len(layout.marks)))
    for index, (at, mark) in enumerate(layout.marks.items()):
        cells = [row[at] or "nan" for row in rows]
        with suppress(ValueError):
            plain = cells if mark == "." else [cell.replace(".", " ").replace(",", ".") for cell in cells]
            values[:, index] = list(map(float, plain))
            continue
        read = [number(cell, mark) for cell in cells]
        if None in read:
            row = read.index(None)
            raise PQDError(
                f"{cells[row][:40]!r} on {sheet.place(lines[row])} is not a number like the others in its "
                "column; correct it, or empty the cell to leave a gap" + encoding_hint(cells[row])
            )
        values[:, index] = read
    return values


def _ends_mid_number(sheet: Sheet, column: Floats) -> bool:
    """Whether the last number has lost digits: it breaks a fixed format, or leaps from the wave."""
    count = min(_WITNESSES, len(column))
    lines = range(len(sheet.lines) - count, len(sheet.lines))
    *before, last = ["".join(sheet.cells(line)[-1:]).replace(",", ".") for line in lines]
    decimals = {len(cell.partition(".")[2]) for cell in before}
    if len(decimals) == 1 and len(last.partition(".")[2]) < decimals.pop():
        return True
    bends = np.abs(np.diff(column[-count:], 2))
    return len(bends) > 1 and len(last) < max(map(len, before)) and bool(bends[-1] > 4 * bends[:-1].max())
