"""Where a sheet's rows of samples begin and end, and what each column holds."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import zip_longest

from pqdcore.errors import PQDError
from pqdcore.io.formats import MAX_CHANNELS
from pqdcore.io.table.sheet import MAX_HEADING_LINES, Sheet
from pqdcore.io.text import STAMP, encoding_hint, is_comment, kind_of, marks_of, split

_GARBLED = re.compile(r"(\w+ )?\W?\d+[.,\uff0e]\d[^\s]*")
_SIDE_LABEL = "Sample Interval"
_SIDE_ROWS = 32


@dataclass(frozen=True)
class Layout:
    width: int
    marks: dict[int, str]
    """The decimal mark of each column of numbers. An empty column counts as one."""
    stamps: list[int]
    """Columns of dates, of times of day, or of AM and PM."""
    sides: list[int]
    """Where each block of labels and values begins that Tektronix puts beside the first samples."""
    start: int = 0
    stop: int = 0

    def is_row(self, cells: list[str], *, garbled: bool = False) -> bool:
        """Whether the cells are samples, with no words where numbers or times belong.

        A row with a `garbled` number is to be refused by its line, and not passed over as a heading.
        """
        own = [cells[column] for column in (*self.marks, *self.stamps[:1]) if column < len(cells)]
        kinds = {
            kind_of(cell)
            for cell in own
            if not (garbled and _GARBLED.fullmatch(cell) and kind_of(cell) == "text")
        }
        return "text" not in kinds and bool(kinds - {"missing"})


def find_layout(sheet: Sheet) -> Layout:
    lines = sheet.sample
    if any(len(split(line[: 64 * MAX_CHANNELS], sheet.separator)) > MAX_CHANNELS for line in lines):
        raise PQDError(f"the table has more columns than the limit of {MAX_CHANNELS:,}; export fewer")
    rows = [split(line, sheet.separator) for line in lines]
    rows = [row for row in rows if any(map(marks_of, row))]
    if not rows and sheet.length <= MAX_HEADING_LINES:
        raise PQDError(
            "the file holds no table of numbers; give one with a row a sample and a column a channel"
        )
    if not rows:
        raise _no_first_row(sheet)
    widths = sorted(map(len, rows))
    narrowest, width = widths[len(widths) // 10], widths[len(widths) * 9 // 10]
    if width * len(sheet.top) > 8 * sum(map(len, sheet.top)) + (1 << 22):
        raise PQDError(f"most lines have far fewer than the {width} cells of others; keep only the table")

    top = [split(line, sheet.separator) for line in sheet.top[:4] if _SIDE_LABEL in line]
    sides = [at for row in top for at, cell in enumerate(row[:-4]) if cell == _SIDE_LABEL]
    sides = [at for at in sides if sum(not any(row[at : at + 3]) for row in rows) > len(rows) / 2]
    columns = dict(enumerate(zip_longest(*(row[:width] for row in rows), fillvalue="")))
    numbers, stamps = {}, []
    for at, cells in columns.items():
        kinds = Counter(map(kind_of, cells))
        if any(side <= at < side + 3 for side in sides):
            continue
        if kinds["stamp"] > kinds["number"] + kinds["text"] or (
            at - 1 in stamps and cells[0] in ("AM", "PM")
        ):
            stamps.append(at)
        elif kinds["text"] <= 4 * kinds["number"]:
            numbers[at] = cells
        elif measured := [
            cell for cell in cells if re.fullmatch(r"[-+]?\d*[.,]\d+ ?[a-zA-Z\xb5]{1,3}", cell)
        ]:
            raise PQDError(
                f"column {at + 1} has units in its cells, as in {measured[0]!r}; move them to the header"
            )
    layout = Layout(width, decimal_marks(numbers), _one_clock(columns, stamps), sides)
    start = _first_row(sheet, layout, narrowest)
    return replace(layout, start=start, stop=_last_row(sheet, layout, start, narrowest) + 1)


def side_notes(sheet: Sheet, layout: Layout, side: int) -> list[tuple[str, str]]:
    """The label and value pairs of one block beside the samples."""
    lines = range(layout.start, min(layout.start + _SIDE_ROWS, layout.stop, len(sheet.top)))
    return [(pair[0], pair[1]) for line in lines if len(pair := sheet.cells(line)[side : side + 2]) == 2]


def _one_clock(columns: dict[int, tuple[str, ...]], stamps: list[int]) -> list[int]:
    """The columns that spell one moment, in order: a date, the finest time, and its AM or PM."""
    cells = {at: max(columns[at], key=lambda cell: (kind_of(cell) == "stamp", len(cell))) for at in stamps}
    if not (times := [at for at in stamps if ":" in cells[at]]):
        return stamps
    time = max(times, key=lambda at: len(cells[at].partition(":")[2]))
    is_dated = (match := STAMP.fullmatch(cells[time])) and match["date"]
    dates = [] if is_dated else [at for at in stamps if at not in times and kind_of(cells[at]) == "stamp"]
    half = [time + 1] if cells.get(time + 1) in ("AM", "PM") else []
    return [*dates[:1], time, *half]


def decimal_marks(columns: dict[int, tuple[str, ...]]) -> dict[int, str]:
    """A column's own numbers settle its mark. Where all are like 1,234, the other columns do."""
    votes = {
        at: Counter(mark for mark in map(marks_of, cells) if len(mark) == 1) for at, cells in columns.items()
    }
    everywhere = sum(votes.values(), Counter[str]())
    marks = {}
    for at, cells in columns.items():
        marked = [cell for cell in cells if marks_of(cell) and ("," in cell or "." in cell)]
        if votes[at] or not marked:
            marks[at] = max(".,", key=(votes[at] or everywhere).__getitem__)
        elif not any(re.fullmatch(r"[+-]?[1-9]\d*", cell) for cell in cells):
            # A wave in whole numbers would pass through some below 1000, which have no mark.
            marks[at] = "," if "," in marked[0] else "."
        elif everywhere:
            marks[at] = max(".,", key=everywhere.__getitem__)
        else:
            raise PQDError(
                f"{marked[0]!r} in column {at + 1} may have a decimal mark or a thousands separator; "
                "save the numbers without thousands separators, or all with decimals"
            )
    return marks


def _first_row(sheet: Sheet, layout: Layout, narrowest: int) -> int:
    """The first row of samples. One or two rows of numbers above the header are metadata."""
    found: list[int] = []
    for line in range(min(len(sheet.top), MAX_HEADING_LINES + 1)):
        if is_comment(sheet.line(line)) or len(cells := sheet.cells(line)) < narrowest:
            continue
        if layout.is_row(cells, garbled=True):
            if found or not _numbers_the_columns(cells, sheet.top[line + 1 : line + 2]):
                found.append(line)
        elif any(cells) and not any(map(marks_of, cells)):
            if any(kind_of(cell) == "text" for cell in cells):
                found.clear()
            elif not found and kind_of(cells[0]) == "missing" and re.fullmatch("(?i)nan|#n/a", cells[0]):
                found.append(line)
        if len(found) == 3:
            break
    if not found:
        raise _no_first_row(sheet)
    return found[0]


def _no_first_row(sheet: Sheet) -> PQDError:
    cause = f"no row of samples in the first {MAX_HEADING_LINES:,} lines; keep only the table"
    return PQDError(cause + encoding_hint("".join(sheet.sample)))


def _last_row(sheet: Sheet, layout: Layout, start: int, narrowest: int) -> int:
    """The last row above any footer. A line without its break may be cut short anywhere."""
    for line in range(sheet.length - 1, max(start, sheet.length - len(sheet.bottom)), -1):
        if sheet.line(line) and not is_comment(sheet.line(line)):
            cells, whole = sheet.cells(line), sheet.ends_cleanly or line < sheet.length - 1
            is_row = layout.is_row(cells, garbled=whole) and (len(cells) >= narrowest or not whole)
            if is_row and not _is_summary(sheet, start, line):
                return line
    return max(start, sheet.length - len(sheet.bottom))


def _is_summary(sheet: Sheet, start: int, line: int) -> bool:
    """Whether a last row of numbers has a header of its own, such as "RMS Ua,RMS Ub"."""
    if is_comment(above := sheet.line(line - 1)) or above in sheet.top[:start]:
        return False
    names = split(above, sheet.separator)
    return len(names) == len(sheet.cells(line)) > 1 and all(kind_of(name) == "text" for name in names)


def _numbers_the_columns(cells: list[str], below: list[str]) -> bool:
    """Whether this is the header 0, 1, 2... that pandas gives to unnamed columns."""
    names = cells[1:] if cells[0] == "" else cells
    counts = len(cells) > 1 and names == [str(count) for count in range(len(names))]
    return counts and (cells[0] == "" or any("." in line for line in below))
