"""CSV, TSV and text, as recorders, oscilloscopes, simulators and spreadsheets save them.

The file's lines are a `_Sheet`. Its `_RowLayout` says where the rows of numbers are, the headings above them
name the columns, and the rows are parsed a piece at a time. The result is a `Table`.
"""

from __future__ import annotations

import re
from bisect import bisect
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain, compress, islice, pairwise, repeat, zip_longest
from typing import NamedTuple

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.axis import MAX_RATE, MIN_RATE
from pqdcore.io.columns import (
    HALVES,
    LONGEST_LABEL,
    QUANTITY,
    SAMPLED_ROWS,
    TIME_NAME,
    UNIT,
    Cells,
    StrayWords,
    Table,
    TableColumn,
    decimal_marks,
    kind_of_column,
    seconds_in,
    split_labels,
    units_flaw,
    without_units,
)
from pqdcore.io.disk import DiskArray, File, Floats, Indices, Mask, Scratch
from pqdcore.io.formats import MAX_CHANNELS
from pqdcore.io.text import (
    MAX_HEADER_BYTES,
    PIECE_CHARACTERS,
    SPACES,
    ParsedRows,
    RowParser,
    any_in_row,
    bounded_parts,
    count_lines,
    encoding_hint,
    is_comment,
    kind_of,
    marks_of,
    number,
    split,
    text_pieces,
)
from pqdcore.io.waveform import recording_of
from pqdcore.recording import Recording

MAX_HEADING_LINES = 10_000
"""The most lines above the first row of numbers."""
_BLANK = ' \t,;|"'
"""A line of only these holds nothing."""
_OPENING_CHARACTERS = 1 << 15
_MIN_OPENING_LINES = 24
_MAX_OPENING_CHARACTERS = 1 << 20
"""A file's opening ends once it has both sizes above, or else this one."""
_MAX_TABLES = 200
"""The file is read again for each. One table for each of 50 orders on three phases fits."""


def open_file(
    file: File, fs: float | None, encoding: str | None, separator: str | None = None
) -> list[Recording]:
    """The one recording of a table, whether its channels run down the columns or along the rows."""
    return [recording_of(_table_of(_upright(_load(file, encoding, separator)), MAX_CHANNELS), fs)]


def read_table(file: File, encoding: str | None, max_columns: int = MAX_CHANNELS) -> Table:
    """The columns of a table as it is written. They need not fit in memory."""
    return _table_of(_load(file, encoding), max_columns)


def read_tables(
    file: File, encoding: str | None, rows: int | None, separator: str | None = None
) -> list[Table]:
    """The tables that stand below each other, in at most the first `rows` lines. Most files have one."""
    if rows:
        opening = "".join(islice(_opening_lines(file, encoding), rows))
        file = File.of(file.name, [opening.encode(errors="replace")])
        encoding = "utf-8"
    sheet = _load(file, encoding, separator)
    whole = _table_of(sheet, MAX_CHANNELS)
    if not whole.other_headers:
        return [whole]
    if len(whole.other_headers) >= _MAX_TABLES:
        raise PQDError(f"the file holds over {_MAX_TABLES} tables below each other; give each a file")
    tables = []
    for start, stop in pairwise([0, *whole.other_headers, sheet.length]):
        texts = (text for _, text in replace(sheet, units=()).between(start, stop))
        title = f"from {sheet.place(start)}" if start else ""
        try:
            part = _load(File.of(file.name, map(str.encode, texts)), "utf-8", sheet.separator)
            tables.append(replace(_table_of(part, MAX_CHANNELS), title=title))
        except PQDError as error:
            tables.append(Table([], notes=[str(error)], title=title))
    return tables


def _opening_lines(file: File, encoding: str | None) -> Iterator[str]:
    """Titles are short, so many of them are taken. Of long rows, a few show as much as many."""
    size = 0
    for count, line in enumerate(chain.from_iterable(map(_lines, text_pieces(file, encoding)))):
        yield line + "\n"
        size += len(line)
        is_enough = size > _OPENING_CHARACTERS and count + 1 >= _MIN_OPENING_LINES
        if is_enough or size > _MAX_OPENING_CHARACTERS:
            return


def _table_of(sheet: _Sheet, max_columns: int) -> Table:
    layout = _find_layout(sheet, max_columns)
    labels, rate = _read_headings(sheet, layout)
    body = _Body(sheet, layout)
    in_side_blocks = {side + offset for side in layout.sides for offset in range(_SIDE_WIDTH)}
    columns = [
        replace(body.column(at, *label), headings=headings)
        for at, (label, headings) in enumerate(zip(labels, _cells_above(sheet, layout), strict=True))
        if at not in in_side_blocks
    ]
    return Table(
        columns,
        rate,
        notes=body.notes(),
        lost_row=body.lost_row,
        place=body.place,
        other_headers=body.other_headers,
    )


# Lines, and the separator between their cells

_SEPARATORS = ("\t", ";", "|", SPACES, ",")
"""They are in the order that settles a tie. The comma is last, as it may be a decimal mark."""
_DECLARED = re.compile(r'"?sep=([,;|\t ])"?[,;]*', re.IGNORECASE)
_NAME = re.compile(r"(?=.*[^\W\d]{2})(?:[^\t;|,]|, )+")
_CONTENT = re.compile(f"[^\n{_BLANK}]")
_TOP_LINES = MAX_HEADING_LINES + SAMPLED_ROWS
_SAMPLE_CHARACTERS = 1 << 17
_SCORED_CHARACTERS = 400
_MAX_HELD_CHARACTERS = 1 << 21
"""A text that was split into lines whole, and is no longer than this, is not read a second time."""


@dataclass(frozen=True, eq=False)
class _Sheet:
    """Only the lines at either end, and a sample of those between, are held in memory."""

    pieces: Callable[[], Iterable[str]]
    top: list[str]
    bottom: list[str]
    sample: list[str]
    length: int
    separator: str
    ends_cleanly: bool
    """Whether the last line has its line break, and so cannot have been cut off."""
    titles: int | None = None
    """The number of title lines, if the sheet was turned. Each other line is then a column of the file."""
    units: tuple[str, ...] = ()
    """The unit of each column, if the units stood in the cells."""

    def line(self, line: int) -> str:
        return self.top[line] if line < len(self.top) else self.bottom[line - self.length]

    def cells(self, line: int) -> list[str]:
        return split(self.line(line), self.separator)

    def place(self, line: int) -> str:
        return f"line {line + 1}" if self.titles is None else f"column {line + 1 - self.titles}"

    def between(self, start: int, stop: int) -> Iterator[tuple[int, str]]:
        """The text of these lines in pieces, each with the number of its first line."""
        first = 0
        for piece in self.pieces():
            if not piece.endswith("\n"):
                piece += "\n"
            end = first + count_lines(piece)
            if first < start or end > stop:
                piece = "\n".join([*_lines(piece)[max(start - first, 0) : max(stop - first, 0)], ""])
            if piece:
                yield max(first, start), without_units(piece) if self.units else piece
            first = end


def _load(file: File, encoding: str | None, separator: str | None = None) -> _Sheet:
    pieces: Callable[[], Iterable[str]] = partial(text_pieces, file, encoding)
    top: list[str] = []
    middle: list[str] = []
    recent = deque[str](maxlen=2)
    last: list[str] = []
    held = 0
    passed = 0
    length = 0
    for count, piece in enumerate(pieces()):
        if passed < _TOP_LINES and (held < MAX_HEADER_BYTES or passed < 8):
            top += _lines(piece)
            held += len(piece)
        elif count % (file.size // PIECE_CHARACTERS // SAMPLED_ROWS + 1) == 0:
            middle += piece[:_SAMPLE_CHARACTERS].split("\n", 4)[:-1]
        passed += count_lines(piece) + (not piece.endswith("\n"))
        recent.append(piece)
        # A spreadsheet writes empty rows down to its last formatted cell, which may be a million lines on.
        if not count or _CONTENT.search(piece):
            length = passed
            last = list(recent)
    if not top:
        raise PQDError("the file is empty; export or copy it again")
    del top[length:]
    bottom = _lines("".join(last)) if length > len(top) else top
    if length > len(top):
        middle += _lines(last[-1])[4:][-SAMPLED_ROWS:]
    elif held < _MAX_HELD_CHARACTERS:
        pieces = partial(list, ["\n".join(top) + "\n"])
    declared = _DECLARED.fullmatch(top[0])
    if declared:
        separator = separator or declared[1]
        top[0] = ""
    sample = _below_titles(_sample(top) + _sample(middle, 0))
    with_units = _lines_with_units(sample)
    if with_units:
        top, bottom, sample = (list(map(without_units, lines)) for lines in (top, bottom, sample))
    separator = separator or _separator(top, sample)
    units = _units_in_cells(with_units, separator)
    return _Sheet(pieces, top, bottom, sample, length, separator, last[-1].endswith("\n"), units=units)


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n")


def _is_filled(line: str) -> bool:
    return bool(line.strip(_BLANK)) and not is_comment(line)


def _below_titles(lines: list[str]) -> list[str]:
    """The lines from the first three in a row that are mostly digits. Titles may outnumber the samples."""
    openings = (line[:80].replace(" ", "") for line in lines)
    dense = [2 * sum(map(str.isdigit, text)) > len(text) for text in openings]
    return next((lines[at:] for at in range(len(lines) - 2) if all(dense[at : at + 3])), lines)


def _sample(lines: list[str], headings: int = 100) -> list[str]:
    """Filled lines from all over the file, but for the start, where the headings are."""
    stride = len(lines) // 2000 | 1
    filled = list(filter(_is_filled, lines[::stride]))
    if stride > 1 and len(filled) < SAMPLED_ROWS:
        filled = list(filter(_is_filled, lines))
    body = filled[min(len(filled) // 4, headings) :]
    count = min(SAMPLED_ROWS, _SAMPLE_CHARACTERS * len(body) // (sum(map(len, body)) + 1) + 1)
    return body[:: len(body) // count | 1]


def _lines_with_units(lines: list[str]) -> list[str]:
    """The lines with a number in volts or seconds, if most have one. A lone A may be a phase."""
    found = [
        line
        for line in lines
        if ("V" in line or "s" in line) and any(match["unit"] != "A" for match in QUANTITY.finditer(line))
    ]
    return found if 2 * len(found) > len(lines) else []


def _units_in_cells(lines: list[str], separator: str) -> tuple[str, ...]:
    rows = (split(QUANTITY.sub(r"\g<unit>", line), separator) for line in lines)
    return tuple(
        next((cell[-1] for cell in cells if cell.endswith(("V", "A", "s", "%"))), "")
        for cells in zip_longest(*rows, fillvalue="")
    )


def _separator(top: list[str], lines: list[str]) -> str:
    """The separator that leaves the most digits in cells that are numbers or times."""
    rows = [line[:_SCORED_CHARACTERS] for line in lines]

    def score(separator: str) -> int:
        cells = (cell for row in rows for cell in split(row, separator))
        sure = separator in "\t;|"  # Between these, "Bay 4 North" is one cell and hides no column.
        whole = (cell for cell in cells if kind_of(cell) != "text" or (sure and _NAME.fullmatch(cell)))
        return sum(sum(map(str.isdigit, cell)) for cell in whole)

    scores = {
        mark: score(mark)
        for mark in _SEPARATORS
        if sum(mark in row.strip(" ") for row in rows) > len(rows) / 2
    }
    best = max(scores, key=scores.__getitem__, default="\t")
    # In "2030-01-07 08:00:00,230", spaces would leave a date, a time with a fraction, and no value.
    if best == SPACES and scores.get(",") == scores[best] and not any(map(marks_of, split(rows[0], best))):
        return ","
    if best == "," and score("\t") >= scores[best] and _has_decimal_commas(top, rows):
        return "\t"
    return best if scores.get(best) else "\t"


def _has_decimal_commas(lines: list[str], rows: list[str]) -> bool:
    """Whether lines such as 12,5 hold one number and not two."""
    if any('"' in row or "," not in row or re.search(r"^\s*-0,|,0\d", row) for row in rows):
        return True
    firsts = [re.sub(r"[^\d-]", "", row.partition(",")[0]) for row in rows]
    if all((len(a), a) < (len(b), b) for a, b in pairwise(firsts)):
        return False
    if headings := [line for line in lines[:100] if kind_of(line.strip()) == "text"]:
        return "," not in headings[-1]
    raise PQDError(
        f"{rows[0]!r} may be one number or two; "
        "add a header, or a first line 'sep=,' for two columns or 'sep=;' for one"
    )


def _upright(sheet: _Sheet) -> _Sheet:
    """Turn a sheet that has a channel a row, which shows in lines far longer than they are many."""
    separator = sheet.separator
    longest = max(sheet.top, key=len)
    if sheet.length > MAX_CHANNELS or len(split(longest, separator)) < max(2 * sheet.length, 32):
        return sheet
    rows = [split(line, separator) for _, piece in sheet.between(0, sheet.length) for line in _lines(piece)]
    width = max(map(len, rows))
    channels = [row for row in rows if 2 * len(row) > width and any(row)]
    titles = [row for row in rows if 2 * len(row) <= width and any(row)]
    names = channels[0][-16:] if channels else []
    if len(set(names)) == 16 and all(kind_of(name) == "text" for name in names):
        return sheet  # It is the header of a table of many channels.
    if any(sum(kind_of(cell) == "number" for cell in row[:64]) >= 16 for row in titles):
        raise PQDError("the channels are in rows of very different lengths; make them equally long")
    lines = ("\t".join(row) + "\n" for row in chain(titles, zip_longest(*channels, fillvalue="")))
    turned = _load(File.of("", map(str.encode, lines)), "utf-8", "\t")
    return replace(turned, ends_cleanly=sheet.ends_cleanly, titles=len(titles))


# Where the rows of numbers begin and end, and what each column holds

_GARBLED = re.compile(r"(\w+ )?\W?\d+[.,\uff0e]\d[^\s]*")
_SIDE_LABEL = "Sample Interval"
_SIDE_WIDTH = 3
_SIDE_ROWS = 32
"""Tektronix puts its settings beside the first samples: a label, a value and a unit on each of some rows."""
_MIN_NUMBERED_COLUMNS = 8
"""So many numbers that rise evenly along a line are no samples. They number the columns."""
_MAX_CELLS_A_CHARACTER = 8
_SPARE_CELLS = 1 << 22
"""Short lines are filled up to the table's width. These limits keep a small file from making a huge table."""


@dataclass(frozen=True)
class _RowLayout:
    width: int
    narrowest: int
    """The fewest cells that the rows usually have."""
    marks: dict[int, str]
    """The decimal mark of each column of numbers. An empty column counts as one."""
    filled: list[int]
    """The columns of numbers that have one in most rows. The others may hold remarks or a side table."""
    stamps: list[int]
    """The columns of dates, of times of day, or of AM and PM."""
    sides: list[int]
    """Where each block of Tektronix's settings begins."""
    start: int = 0
    stop: int = 0
    numbered_header: int | None = None
    """The line that names the columns by numbers, if there is one."""
    lost_above: tuple[int, ...] = ()
    """The lines above the start that look like rows of samples."""

    def kinds(self, cells: list[str]) -> list[str]:
        """The kind of each cell where a number or a time belongs."""
        return [kind_of(cells[at]) for at in sorted([*self.filled, *self.stamps[:1]]) if at < len(cells)]

    def is_row(self, cells: list[str], *, garbled: bool = False) -> bool:
        """Whether the cells are samples, with no words where numbers or times belong.

        A row with a `garbled` number is to be refused by its line, and not passed over as a heading.
        """
        # An oscilloscope writes a setting's label where the rows of samples have an empty first cell.
        if cells and self.filled[:1] == [1] and 0 in self.marks and kind_of(cells[0]) == "text":
            return False
        if garbled:
            cells = ["" if _GARBLED.fullmatch(cell) and kind_of(cell) == "text" else cell for cell in cells]
        kinds = set(self.kinds(cells))
        return "text" not in kinds and bool(kinds - {"missing"})

    def is_mostly_numbers(self, cells: list[str]) -> bool:
        kinds = self.kinds(cells)
        return 0 < len(kinds) <= 2 * (kinds.count("number") + kinds.count("stamp"))


def _find_layout(sheet: _Sheet, max_columns: int) -> _RowLayout:
    if any(len(split(line[: 64 * max_columns], sheet.separator)) > max_columns for line in sheet.sample):
        raise PQDError(f"the table has more columns than the limit of {max_columns:,}; export fewer")
    rows = [split(line, sheet.separator) for line in sheet.sample]
    rows = [row for row in rows if any(map(marks_of, row))]
    if not rows and sheet.length <= MAX_HEADING_LINES:
        raise PQDError(
            "the file holds no table of numbers; give one with a row a sample and a column a channel"
        )
    if not rows:
        raise _no_first_row(sheet)
    widths = sorted(map(len, rows))
    narrowest = widths[len(widths) // 10]
    width = widths[len(widths) * 9 // 10]
    if width * len(sheet.top) > _MAX_CELLS_A_CHARACTER * sum(map(len, sheet.top)) + _SPARE_CELLS:
        raise PQDError(f"most lines have far fewer than the {width} cells of others; keep only the table")

    top = [split(line, sheet.separator) for line in sheet.top[:4] if _SIDE_LABEL in line]
    sides = [at for row in top for at, cell in enumerate(row[:-4]) if cell == _SIDE_LABEL]
    sides = [at for at in sides if sum(not any(row[at : at + _SIDE_WIDTH]) for row in rows) > len(rows) / 2]
    numbers = {}
    stamps: list[int] = []
    for at, cells in enumerate(zip_longest(*(row[:width] for row in rows), fillvalue="")):
        if any(side <= at < side + _SIDE_WIDTH for side in sides):
            continue
        kind = kind_of_column(cells)
        if kind == "stamps" or (at - 1 in stamps and cells[0] in HALVES):
            stamps.append(at)
        elif kind == "numbers":
            numbers[at] = cells
    marks = decimal_marks({str(at + 1): cells for at, cells in numbers.items()})
    filled = [at for at, cells in numbers.items() if 2 * cells.count("") <= len(cells)]
    layout = _RowLayout(
        width,
        narrowest,
        dict(zip(numbers, marks.values(), strict=True)),
        filled or list(numbers),
        stamps,
        sides,
    )
    layout = _with_start(sheet, layout)
    return replace(layout, stop=_last_row(sheet, layout) + 1)


def _with_start(sheet: _Sheet, layout: _RowLayout) -> _RowLayout:
    """Find the first row of samples. One or two rows of numbers above the header are metadata."""
    found: list[int] = []
    lost: list[int] = []
    header = None
    numbered_header = None
    for line in range(min(len(sheet.top), MAX_HEADING_LINES + 1)):
        cells = sheet.cells(line)
        if is_comment(sheet.line(line)) or len(cells) < layout.narrowest:
            continue
        if not found and numbered_header is None and _numbers_the_columns(sheet, layout, line):
            header = numbered_header = line
        elif layout.is_row(cells, garbled=True):
            found.append(line)
        elif header == line - 1 and layout.is_mostly_numbers(cells) and layout.kinds(cells)[0] != "text":
            found.append(line)  # It is a first row with a word in it, and is to be refused for that.
        elif any(cells) and not any(map(marks_of, cells)):
            if any(kind_of(cell) == "text" for cell in cells):
                header = line
                lost += found
                found.clear()
            elif not found and re.fullmatch("(?i)nan|#n/a", cells[0]):
                found.append(line)
        if len(found) == 3:
            break
    if not found:
        raise _no_first_row(sheet)
    for line in range(found[0] - 1, -1 if header is None else header, -1):
        cells = sheet.cells(line)
        is_full = len(cells) >= layout.narrowest
        is_like_a_row = layout.is_mostly_numbers(cells) if is_full else layout.is_row(cells)
        if not _is_filled(sheet.line(line)) or not is_like_a_row or _is_name_row(cells):
            break
        lost.append(line)
    return replace(layout, start=found[0], numbered_header=numbered_header, lost_above=tuple(sorted(lost)))


def _numbers_the_columns(sheet: _Sheet, layout: _RowLayout, line: int) -> bool:
    """Whether the line is a header of numbers: pandas' 0, 1, 2, or the times of a window's samples."""
    if line + 1 >= len(sheet.top):
        return False
    cells = sheet.cells(line)
    names = cells[1:] if cells[0] == "" else cells
    if len(cells) > 1 and names == [str(count) for count in range(len(names))]:
        return cells[0] == "" or "." in sheet.line(line + 1) or len(names) >= _MIN_NUMBERED_COLUMNS
    return _rises_evenly(cells, layout) and not _rises_evenly(sheet.cells(line + 1), layout)


def _rises_evenly(cells: list[str], layout: _RowLayout) -> bool:
    """Whole numbers may be in any order, since a header may be sorted as text."""
    names = [cells[at] for at in layout.filled if at < len(cells) and marks_of(cells[at])]
    if len(names) < _MIN_NUMBERED_COLUMNS:
        return False
    values = [number(name, marks_of(name)[0]) or 0 for name in names]
    if all(name.isdecimal() for name in names) and set(np.diff(sorted(values))) == {1}:
        return True
    steps = np.diff(values)
    return bool(steps.min() > 0.5 * steps.max() > 0)


def _no_first_row(sheet: _Sheet) -> PQDError:
    cause = f"no row of samples in the first {MAX_HEADING_LINES:,} lines; keep only the table"
    return PQDError(cause + encoding_hint("".join(sheet.sample)))


def _last_row(sheet: _Sheet, layout: _RowLayout) -> int:
    """The last row above any footer. A line without its break may be cut short anywhere."""
    highest = max(layout.start, sheet.length - len(sheet.bottom))
    for line in range(sheet.length - 1, highest, -1):
        if _is_filled(sheet.line(line)):
            cells = sheet.cells(line)
            is_whole = sheet.ends_cleanly or line < sheet.length - 1
            is_short = is_whole and len(cells) < layout.narrowest
            is_row = not is_short and layout.is_row(cells, garbled=is_whole)
            if is_row and not _is_summary(sheet, layout.start, line):
                return line
    return highest


def _is_summary(sheet: _Sheet, start: int, line: int) -> bool:
    """Whether a last row of numbers has a header of its own, such as "RMS Ua,RMS Ub"."""
    above = sheet.line(line - 1)
    if is_comment(above) or above in sheet.top[:start]:
        return False
    names = split(above, sheet.separator)
    return len(names) == len(sheet.cells(line)) > 1 and all(kind_of(name) == "text" for name in names)


# What the lines above the samples say

_NAME_ROW = re.compile(r"trace ?name|channel data|signal name|source", re.IGNORECASE)
_UNIT_ROW = re.compile(r"(v|vertical |y_)?units?(_label)?", re.IGNORECASE)
_VALUE = (
    r"\W{0,3}?(?:[(\[](?P<above>[^)\]]{1,8})[)\]])?[\s:=\"]*(?:CH\d:)?"
    r"(?P<value>\d[\d.,]*(?:e[+-]?\d+)?)\s*(?P<unit>[^\s,;]*)"
)
_RATE = re.compile(
    rf"(?:\bsampl(?:e|ing)[ _]?(?:rate|freq(?:uency)?)|\bfs|abtastrate|采样率){_VALUE}", re.IGNORECASE
)
_PERIOD = re.compile(
    rf"(?:\bsampl(?:e|ing)[ _]?(?:interval|period)|\bdelta[ _]?[xt]|\bdt|\btinc|hresolution"
    rf"|\bx?increment|time ?step){_VALUE}",
    re.IGNORECASE,
)
_RATE_PREFIXES = {"k": 1e3, "m": 1e6, "g": 1e9}
_NEAREST_ROWS = 4
"""The names and the units are looked for in so many rows above the samples."""
_HEADING_ROWS = 6
"""A title, the place, the quantity, the phase, the statistic and the unit may each have a row."""


def _read_headings(sheet: _Sheet, layout: _RowLayout) -> tuple[list[tuple[str, str]], float | None]:
    """Each column's name and unit, and the sample rate that the metadata states."""
    used = sorted([*layout.filled, *layout.stamps]) or [0]
    texts = [line.lstrip("#%!/ ") for line in sheet.top[: layout.start] if line.strip(_BLANK)]
    rows = [_heading_cells(text, sheet.separator, layout.width) for text in texts]
    names, units = _names_and_units(rows, used, layout.width, sheet.cells(layout.start)[0] == "1")
    if layout.numbered_header is not None and not any(names):
        names = _padded(sheet.cells(layout.numbered_header), layout.width)
    if sheet.separator == "," and rows and 1 < len(rows[-1]) <= used[-1] and _is_name_row(rows[-1]):
        _refuse_split_numbers(sheet, layout, len(rows[-1]))
    for side in layout.sides:
        lines = range(layout.start, min(layout.start + _SIDE_ROWS, layout.stop, len(sheet.top)))
        beside_samples = (sheet.cells(line)[side : side + 2] for line in lines)
        pairs = [pair for pair in beside_samples if len(pair) == 2]
        settings = {pair[0]: pair[1] for pair in pairs}
        beside = slice(side + _SIDE_WIDTH, side + _SIDE_WIDTH + 2)
        names[beside] = "Time", settings.get("Source", "")
        units[beside] = "s", settings.get("Vertical Units", "")
        rows += pairs
    row_units = [unit if kind_of(unit) == "text" else "" for unit in units]
    cell_units = chain(sheet.units, repeat(""))
    labels = [
        (name, in_cells or in_name or in_row)
        for (name, in_name), in_row, in_cells in zip(split_labels(names), row_units, cell_units, strict=False)
    ]
    return labels[: layout.width], _stated_rate(rows)


def _cells_above(sheet: _Sheet, layout: _RowLayout) -> list[tuple[str, ...]]:
    """For each column, its cells in the nearest lines above the rows that are not empty."""
    above = (line for at, line in enumerate(sheet.top[: layout.start]) if at not in layout.lost_above)
    lines = [line.lstrip("# ") for line in above if line.strip(_BLANK)][-_HEADING_ROWS:]
    rows = [_padded(_heading_cells(line, sheet.separator, layout.width), layout.width) for line in lines]
    return list(zip(*rows, strict=True)) or [()] * layout.width


def _heading_cells(text: str, separator: str, width: int) -> list[str]:
    """Between spaces, a name may itself hold one."""
    cells = split(text, separator)
    if separator == SPACES and len(cells) != width:
        ways = re.split(r"\s\s+|\t", text.strip()), re.split(r"(?<![/\s])\s++(?![(\[/])", text.strip())
        cells = next((way for way in ways if len(way) == width), cells)
    return [cell[:LONGEST_LABEL] for cell in cells]


def _padded(cells: list[str], width: int) -> list[str]:
    return (cells + [""] * width)[:width]


def _names_and_units(
    rows: list[list[str]], used: list[int], width: int, counted: bool
) -> tuple[list[str], list[str]]:
    names: list[str] = []
    units: list[str] = []
    for row in reversed(rows[-_NEAREST_ROWS:]):
        if len(row) <= used[-1]:
            continue
        cells = [row[at] for at in used]
        if not units and _is_unit_row(cells):
            units = [cell.strip("()[] ") for cell in row]
        elif not names and _is_name_row(cells):
            names = row
        elif names and _tells_apart(cells, [names[at] for at in used]):
            pairs = zip(row, names, strict=False)
            names = [name if TIME_NAME.search(name) else f"{bus} {name}".strip() for bus, name in pairs]
    if not names and not units and rows and len(rows[-1]) == width - 1 > 1 and _is_name_row(rows[-1]):
        # R leaves its column of row numbers out of the header; others leave the last column unnamed.
        names = ["", *rows[-1]] if counted else rows[-1]
    for row in rows:  # Oscilloscopes list each setting as a label, then a value a channel.
        if len(row) > used[-1] > 0 and _NAME_ROW.fullmatch(row[0]):
            units = units or [unit for _, unit in split_labels(names)]
            names = [names[0] if names and used[0] == 0 else "", *row[1:]]
        elif len(row) > used[-1] > 0 and _UNIT_ROW.fullmatch(row[0]) and not any(units[1:]):
            units = [units[0] if units else "", *row[1:]]
    return _padded(names, width), _padded(units, width)


def _tells_apart(above: list[str], names: list[str]) -> bool:
    """Whether a row names the bus of each of the same quantities, as a simulator's first header does."""
    return len(set(names)) < len(names) == len(set(zip(above, names, strict=True))) and _is_name_row(above)


def _is_unit_row(cells: list[str]) -> bool:
    filled = [cell.strip("()[] ") for cell in cells if kind_of(cell) != "missing"]
    known = sum(bool(UNIT.fullmatch(cell)) for cell in filled)
    return 2 * known > len(filled) and not {"U", "B"} & set(filled)


def _is_name_row(cells: list[str]) -> bool:
    kinds = [kind_of(cell) for cell in cells]
    return "text" in (kinds[1:] or kinds) or (bool(TIME_NAME.search(cells[0])) and "stamp" not in kinds)


def _refuse_split_numbers(sheet: _Sheet, layout: _RowLayout, named: int) -> None:
    if not any("." in line for line in sheet.top[layout.start : layout.start + 100]):
        raise PQDError(
            f"{sheet.place(layout.start)} has {layout.width} cells under {named} names, as if commas "
            "were both separators and decimal marks; save the table with semicolons or decimal points"
        )


def _stated_rate(rows: list[list[str]]) -> float | None:
    # Rigol writes the label above its value.
    stacked = [
        [label, value]
        for above, below in pairwise(rows)
        for label, value in zip(above, below, strict=False)
        if label == "Increment"
    ]
    for text in (" ".join(row[:16]) for row in stacked + rows):
        match = _RATE.search(text) or _PERIOD.search(text)
        if not match:
            continue
        digits = match["value"].rstrip(",.")
        unit = match["above"] or match["unit"]
        marks = marks_of(digits)
        value = number(digits, marks[0]) if marks else None
        if not value:
            continue
        if match.re is _PERIOD:
            rate = 1 / value / (seconds_in(unit) or 1)
        else:
            prefix = re.fullmatch(r"([kmg])(hz|sa?/s|sps|sa)", unit.lower())
            if prefix and len(marks) == 2:  # 6,400 kHz is 6.4 kHz.
                value = float(digits.replace(",", "."))
            elif len(marks) == 2 and value < 100:  # 6.400 Hz is 6400 Hz: no waveform is sampled at 6.4.
                value = float(re.sub(r"[.,](?=\d{3}$)", "", digits).replace(",", "."))
            rate = value * _RATE_PREFIXES[prefix[1]] if prefix else value
        if MIN_RATE <= rate <= MAX_RATE:
            return float(f"{rate:.12g}")
    return None


# The rows

_WITNESSES = 32
"""So many rows before the last show what a whole line looks like."""


@dataclass
class _Leftovers:
    """A count of lines or cells that are no part of the table, and the first of them."""

    count: int = 0
    first: str = ""

    def add(self, text: str, place: str) -> None:
        if not self.count:
            self.first = f"{text.strip(_BLANK)[:40]!r} on {place}"
        self.count += 1

    def note(self, what: str) -> list[str]:
        return [f"{self.count:,} {what} were left out; the first is {self.first}"] if self.count else []


class _Piece(NamedTuple):
    """Which lines of a piece of the text are rows of samples."""

    first: int
    """Its first line in the sheet."""
    rows: int
    kept: bytes
    """A bit for each line. It is empty where all are rows."""

    def lines(self) -> Indices:
        """The line of each row, counted from the first."""
        if not self.kept:
            return np.arange(self.rows)
        return np.flatnonzero(np.unpackbits(np.frombuffer(self.kept, np.uint8)))


class _Body:
    """The rows of a sheet, parsed a piece at a time into temporary space."""

    def __init__(self, sheet: _Sheet, layout: _RowLayout) -> None:
        self.lost_row = ""
        self.other_headers: list[int] = []
        self._sheet = sheet
        self._layout = layout
        self._stop = layout.stop
        self._cut_notes: list[str] = []
        self._other_lines = _Leftovers()
        self._remarks = _Leftovers()
        self._words = defaultdict[int, StrayWords](StrayWords)
        self._positions = {at: position for position, at in enumerate(layout.marks)}
        self._pieces: list[_Piece] = []
        # Dates and times are nearly always asked for, so their text is kept and not parsed twice.
        self._stamps = Scratch()
        self._stamp_spans = defaultdict[int, list[tuple[int, int]]](list)

        for line in layout.lost_above:
            self._leave_out(sheet.line(line), line)
        may_be_cut = not sheet.ends_cleanly and layout.stop == sheet.length > layout.start + 2
        if may_be_cut and len(sheet.cells(layout.stop - 1)) < len(sheet.cells(layout.stop - 2)):
            self._stop -= 1
            may_be_cut = False
            self._note_cut(f"{sheet.place(self._stop)} is cut off and was left out")
        blocks = self._blocks(may_be_cut and layout.width - 1 in layout.marks)
        self._numbers = DiskArray.of_rows(blocks, len(layout.marks)).transpose(1, 0)
        for line in range(layout.stop, sheet.length):
            self._leave_out(sheet.line(line), line)
        sampled = [sheet.line(layout.start), *sheet.sample, sheet.line(self._stop - 1)]
        sampled_rows = [_padded(split(line, sheet.separator), layout.width) for line in sampled]
        self._samples = list(zip(*sampled_rows, strict=True))

    def column(self, at: int, name: str, unit: str) -> TableColumn:
        read = partial(self._kept_stamps if at in self._layout.stamps else self._cells, at)
        cells = Cells(self._samples[at], read)
        if at not in self._positions:
            return TableColumn(name, None, unit, cells, flaw=units_flaw(cells.sample, str(at + 1)))
        column = TableColumn(name, self._numbers[self._positions[at]], unit, cells)
        return self._words[at].judged(column) if at in self._words else column

    def place(self, row: int) -> str:
        ends = list(accumulate(piece.rows for piece in self._pieces))
        at = bisect(ends, row)
        piece = self._pieces[at]
        return self._sheet.place(piece.first + int(piece.lines()[row - ends[at]]))

    def notes(self) -> list[str]:
        lines = self._other_lines.note("line(s) that are no rows of samples")
        return [*self._cut_notes, *lines, *self._remarks.note("remark(s) beyond the last column")]

    def _texts(self) -> Iterator[tuple[int, str]]:
        """The text of the rows in pieces, each with the number of its first line."""
        for first, text in self._sheet.between(self._layout.start, self._stop):
            for offset, part in bounded_parts(text, self._layout.width):
                yield first + offset, part

    def _cells(self, at: int) -> Iterator[str]:
        for (_, text), piece in zip(self._texts(), self._pieces, strict=True):
            lines = text.split("\n")
            for line in piece.lines().tolist():
                yield "".join(split(lines[line], self._sheet.separator)[at : at + 1])

    def _kept_stamps(self, at: int) -> Iterator[str]:
        pieces = (self._stamps.read(*span).decode().split("\n") for span in self._stamp_spans[at])
        return chain.from_iterable(pieces)

    def _blocks(self, last_cell_may_be_cut: bool) -> Iterator[Floats]:
        sheet = self._sheet
        layout = self._layout
        parser = RowParser(sheet.separator, layout.width, layout.marks, layout.stamps)
        for first, text in self._texts():
            rows = parser.parse(text)
            kept = self._kept(first, text, rows)
            is_whole = kept.all()
            block = rows.numbers if is_whole else rows.numbers[kept]
            has_last_row = first + len(kept) == self._stop and kept[-1]
            if last_cell_may_be_cut and has_last_row and _ends_mid_number(sheet, block[:, -1]):
                block[-1, -1] = np.nan
                self._note_cut(f"the last number on {sheet.place(self._stop - 1)} is cut off")
            for at, cells in zip(layout.stamps, rows.texts, strict=True):
                if len(block):
                    written = "\n".join(cells if is_whole else compress(cells, kept)).encode()
                    self._stamp_spans[at].append((self._stamps.size, len(written)))
                    self._stamps.write(written)
            self._pieces.append(_Piece(first, len(block), b"" if is_whole else np.packbits(kept).tobytes()))
            yield block

    def _kept(self, first: int, text: str, rows: ParsedRows) -> Mask:
        """Which lines are rows of samples. Comments, empty lines and repeated headings drop out."""
        separator = self._sheet.separator
        layout = self._layout
        empty = np.isnan(rows.numbers)
        lacking = any_in_row(empty)
        if separator != SPACES:  # Only between spaces does an empty cell shift the others.
            lacking[lacking] = empty[lacking].all(axis=1)
        is_long = np.array([bool(rest.strip(_BLANK)) for rest in rows.rests])[rows.rest_of]
        odd = any_in_row(rows.words) | is_long | lacking
        kept = np.ones(len(odd), bool)
        # A single character is found much faster than two.
        has_comments = any(mark[0] in text and mark in text for mark in ("#", "%", "//", "!"))
        header = "" if layout.numbered_header is None else self._sheet.line(layout.numbered_header)
        has_header = bool(header) and f"\n{header}\n" in f"\n{text}"
        if not (has_comments or has_header or odd.any()):
            return kept

        lines = text.split("\n")[:-1]
        if has_comments:
            kept[:] = [not is_comment(line) for line in lines]
        for row, line in enumerate(lines if has_header else ()):
            if line == header:
                kept[row] = False
                self._other_lines.add(line, self._sheet.place(first + row))
        for row in np.flatnonzero(odd & kept).tolist():
            kept[row] = self._is_kept(lines[row], first + row)

        words = rows.words & kept[:, np.newaxis]
        for position in np.flatnonzero(words.any(axis=0)).tolist():
            at = list(layout.marks)[position]
            row = int(words[:, position].argmax())
            cell = "".join(split(lines[row], separator)[at : at + 1])
            self._words[at].add(words[:, position], cell, self._sheet.place(first + row))
        return kept

    def _is_kept(self, text: str, line: int) -> bool:
        """Judge a line that is unlike the others. One whose cells may have shifted is refused."""
        separator = self._sheet.separator
        width = self._layout.width
        if not text.strip(_BLANK):
            return width == 1 or bool(text.strip(" "))  # A row of empty cells may be a lost sample.
        cells = split(text, separator)
        has_words = any(kind_of(cell) == "text" for cell in cells) and not self._layout.is_row(cells)
        if has_words and not marks_of(cells[0]) and (len(cells) < width or not any(map(marks_of, cells))):
            self._leave_out(text, line)
            if _names_dated_columns(cells) and text not in self._sheet.top[: self._layout.start]:
                self.other_headers.append(line)
            return False
        beyond = cells[width:]
        if separator == SPACES:
            has_shifted = len(cells) < width or any(map(marks_of, beyond))
        else:
            has_shifted = any(map(marks_of, beyond[:1]))
        if has_shifted:
            raise PQDError(
                f"{self._sheet.place(line)} has {len(cells)} cell(s) where the others have {width}; "
                "correct or delete it"
            )
        if any(beyond):
            self._remarks.add(" ".join(filter(None, beyond)), self._sheet.place(line))
        return True

    def _leave_out(self, text: str, line: int) -> None:
        if not _is_filled(text):
            return
        self._other_lines.add(text, self._sheet.place(line))
        if self.lost_row:
            return
        numbers = list(filter(marks_of, split(text, self._sheet.separator)))
        if len(numbers) > 1:
            self.lost_row = f"{self._sheet.place(line)} is unlike the other rows"

    def _note_cut(self, note: str) -> None:
        self._cut_notes.append(note)
        self.lost_row = self.lost_row or note.removesuffix(" and was left out")


def _names_dated_columns(cells: list[str]) -> bool:
    """Whether a line is the header of a table with times, and not a remark or a setting."""
    names = list(filter(None, cells))
    are_words = len(names) > 1 and all(kind_of(name) == "text" for name in names)
    return are_words and any(map(TIME_NAME.search, names[:3]))


def _ends_mid_number(sheet: _Sheet, column: Floats) -> bool:
    """Whether the last number has lost digits: it breaks a fixed format, or leaps from the wave."""
    lines = sheet.bottom[-min(_WITNESSES, len(column)) :]
    *before, last = ["".join(split(line, sheet.separator)[-1:]).replace(",", ".") for line in lines]
    decimals = {len(cell.partition(".")[2]) for cell in before}
    if len(decimals) == 1 and len(last.partition(".")[2]) < decimals.pop():
        return True
    with np.errstate(all="ignore"):
        bends = np.abs(np.diff(column[-len(lines) :], 2))
        return len(bends) > 1 and len(last) < max(map(len, before)) and bool(bends[-1] > 4 * bends[:-1].max())
