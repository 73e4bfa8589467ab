"""Parse the rows of samples, a piece at a time, into a table of numbers that need not fit in memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.disk import DiskArray, Floats, Mask
from pqdcore.io.table.dates import Stamps
from pqdcore.io.table.layout import Layout
from pqdcore.io.table.sheet import Sheet
from pqdcore.io.text import (
    SPACES,
    ParsedRows,
    encoding_hint,
    is_comment,
    kind_of,
    marks_of,
    parse_rows,
    split,
)

STAMPS, LINES = -2, -1
"""The last two columns of a body: the seconds of each row's date and time, and its line in the sheet."""

_OVERLOAD = 9e37  # Instruments write 9.9e37 for a reading out of range.
_BLOCK_VALUES = 1 << 18
_PROBED_BLOCKS = 16
_WITNESSES = 32  # rows that show what a whole last line looks like


@dataclass(frozen=True, eq=False)
class Body:
    table: DiskArray
    """(rows, the layout's columns of numbers and two more)."""
    lowest: Floats
    highest: Floats
    """Of each column; NaN if it is empty."""
    complete: Mask
    rising: Mask
    """Whether it has a value in every row, and whether each is above all before."""
    stamps: Stamps
    notes: list[str]

    def blocks(self, backwards: bool = False) -> Iterator[Floats]:
        """All the rows, as (columns, rows)."""
        size, order = _BLOCK_VALUES // self.table.shape[1], -1 if backwards else 1
        for start in range(0, len(self.table), size)[::order]:
            yield np.asarray(self.table[start : start + size].transpose(1, 0))[:, ::order]

    @cached_property
    def probe(self) -> Floats:
        """(columns, rows) of runs from all over the table, or the whole of a small one."""
        size = max(4 * _BLOCK_VALUES // self.table.shape[1] // _PROBED_BLOCKS, 16)
        starts = range(0, len(self.table), max(size, len(self.table) // _PROBED_BLOCKS))
        return np.hstack([np.asarray(self.table[start : start + size].transpose(1, 0)) for start in starts])


def read_body(sheet: Sheet, layout: Layout) -> Body:
    stop, notes = layout.stop, []
    unended = not sheet.ends_cleanly and stop == sheet.length and stop > layout.start + 2
    if unended and len(sheet.cells(stop - 1)) < len(sheet.cells(stop - 2)):
        stop, unended = stop - 1, False
        notes.append(f"{sheet.place(stop)} is cut off and was left out")
    cut_cell = unended and list(layout.marks)[-1:] == [layout.width - 1]
    probed = [
        sheet.cells(layout.start),
        *(split(line, sheet.separator) for line in sheet.sample),
        sheet.cells(stop - 1),
    ]
    stamps = Stamps.of([" ".join(row[at] for at in layout.stamps if at < len(row)) for row in probed])
    lowest, highest = np.full((2, len(layout.marks) + 2), np.nan)
    complete, rising = np.ones((2, len(lowest)), bool)

    def blocks() -> Iterator[Floats]:
        for first, text in sheet.between(layout.start, stop):
            columns = _columns(sheet, layout, stamps, first, text)
            if cut_cell and stop - 1 in columns[LINES, -1:] and _ends_mid_number(sheet, columns[STAMPS - 1]):
                columns[STAMPS - 1, -1] = np.nan
                notes.append(f"the last number on {sheet.place(stop - 1)} is cut off")
            complete[np.isnan(columns).any(axis=1)] = False
            rising[(columns[:, 1:] <= columns[:, :-1]).any(axis=1)] = False
            rising[(columns[:, :1] <= highest[:, np.newaxis]).any(axis=1)] = False
            np.fmin(lowest, np.fmin.reduce(columns, axis=1, initial=np.nan), out=lowest)
            np.fmax(highest, np.fmax.reduce(columns, axis=1, initial=np.nan), out=highest)
            yield columns.T

    return Body(DiskArray.of_rows(blocks(), len(lowest)), lowest, highest, complete, rising, stamps, notes)


def _columns(sheet: Sheet, layout: Layout, stamps: Stamps, first: int, text: str) -> Floats:
    rows = parse_rows(text, sheet.separator, layout.width, layout.marks, layout.stamps)
    columns = np.full((len(layout.marks) + 2, len(rows.numbers)), np.nan)
    np.copyto(columns[:STAMPS], rows.numbers.T, where=np.abs(rows.numbers.T) < _OVERLOAD)
    columns[LINES] = first + np.arange(len(rows.numbers))
    kept = _kept(sheet, layout, first, text, rows)
    columns = columns if kept.all() else columns[:, kept]
    if layout.stamps:
        cells = reduce(lambda left, right: left + " " + right, rows.texts)[kept]
        columns[STAMPS] = stamps.seconds(cells, lambda row: sheet.place(int(columns[LINES, row])))
    return columns


def _kept(sheet: Sheet, layout: Layout, first: int, text: str, rows: ParsedRows) -> Mask:
    """Which lines are rows of samples. Comments, empty lines and repeated headings drop out."""
    empty = np.isnan(rows.numbers)
    lacking = empty.any(axis=1) if sheet.separator == SPACES else empty.all(axis=1)
    odd = rows.words.any(axis=1) | rows.overlong | lacking
    kept = np.ones(len(odd), bool)
    # A single character is found much faster than two.
    commented = any(mark[0] in text and mark in text for mark in ("#", "%", "//", "!"))
    if not commented and not odd.any():
        return kept
    lines, width = text.split("\n")[:-1], layout.width
    if commented:
        kept[:] = [not is_comment(line) for line in lines]
    for row in np.flatnonzero(odd & kept).tolist():
        if not lines[row].strip(" "):
            kept[row] = width == 1
            continue
        cells = split(lines[row], sheet.separator)
        words = any(kind_of(cell) == "text" for cell in cells) and not layout.is_row(cells)
        if words and not marks_of(cells[0]) and (len(cells) < width or not any(map(marks_of, cells))):
            kept[row] = False
        elif any(map(marks_of, cells[width:])) or (sheet.separator == SPACES and 0 < len(cells) < width):
            raise PQDError(
                f"{sheet.place(first + row)} has {len(cells)} cell(s) where the others have {width}; "
                "correct or delete it"
            )
        elif rows.words[row].any():
            cell = "".join(cells[list(layout.marks)[rows.words[row].argmax()] :][:1])
            raise PQDError(
                f"{cell[:40]!r} on {sheet.place(first + row)} is not a number like the others in its "
                "column; correct it, or empty the cell to leave a gap" + encoding_hint(cell)
            )
    return kept


def _ends_mid_number(sheet: Sheet, column: Floats) -> bool:
    """Whether the last number has lost digits: it breaks a fixed format, or leaps from the wave."""
    lines = sheet.bottom[-min(_WITNESSES, len(column)) :]
    *before, last = ["".join(split(line, sheet.separator)[-1:]).replace(",", ".") for line in lines]
    decimals = {len(cell.partition(".")[2]) for cell in before}
    if len(decimals) == 1 and len(last.partition(".")[2]) < decimals.pop():
        return True
    bends = np.abs(np.diff(column[-len(lines) :], 2))
    return len(bends) > 1 and len(last) < max(map(len, before)) and bool(bends[-1] > 4 * bends[:-1].max())
