"""A file's lines and the separator between their cells."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise, zip_longest

from pqdcore.errors import PQDError
from pqdcore.io.disk import File
from pqdcore.io.formats import MAX_CHANNELS
from pqdcore.io.table.quantities import as_numbers, column_units, lines_with_units
from pqdcore.io.text import (
    MAX_HEADER_BYTES,
    PIECE_CHARACTERS,
    SPACES,
    is_comment,
    kind_of,
    split,
    text_pieces,
)

MAX_HEADING_LINES = 10_000

_SEPARATORS = ("\t", ";", "|", SPACES, ",")
"""In the order that settles a tie. The comma is last, as it may be a decimal mark."""
_DECLARED = re.compile(r'"?sep=([,;|\t ])"?[,;]*', re.IGNORECASE)
_NAME = re.compile(r"(?=.*[^\W\d]{2})[^\t;|,]+")
_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 1 << 17
_SCORED_CHARACTERS = 400


@dataclass(frozen=True, eq=False)
class Sheet:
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
    """Where the channels were in rows: the lines above them. The file's columns are then the other lines."""
    units: tuple[str, ...] = ()
    """Each column's, where they stood in the cells."""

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
            piece += "" if piece.endswith("\n") else "\n"
            end = first + piece.count("\n")
            if first < start or end > stop:
                piece = "\n".join([*_lines(piece)[max(start - first, 0) : max(stop - first, 0)], ""])
            if piece:
                yield max(first, start), as_numbers(piece) if self.units else piece
            first = end

    def lines(self) -> list[str]:
        return [line for _, piece in self.between(0, self.length) for line in _lines(piece)]


def load(file: File, encoding: str | None) -> Sheet:
    """The file's sheet, whichever way its samples run."""
    top: list[str] = []
    middle: list[str] = []
    last = deque[str](maxlen=2)
    length = held = 0
    pieces: Callable[[], Iterable[str]] = partial(text_pieces, file, encoding)
    for number, piece in enumerate(pieces()):
        if length < MAX_HEADING_LINES + _SAMPLE_LINES and (held < MAX_HEADER_BYTES or length < 8):
            top, held = top + _lines(piece), held + len(piece)
        elif number % (file.size // PIECE_CHARACTERS // _SAMPLE_LINES + 1) == 0:
            middle += piece[:_SAMPLE_CHARACTERS].split("\n", 4)[:-1]
        length += piece.count("\n") + (not piece.endswith("\n"))
        last.append(piece)
    if not top:
        raise PQDError("the file is empty; export or copy it again")
    if whole := length == len(top) and held < 2 * PIECE_CHARACTERS:
        pieces = partial(list, ["\n".join(top) + "\n"])
    bottom = top if whole else _lines("".join(last))
    if declared := _DECLARED.fullmatch(top[0]):
        top[0] = ""
    middle += [] if length == len(top) else _lines(last[-1])[4:][-_SAMPLE_LINES:]
    lines = _below_titles(_sample(top) + _sample(middle, 0))
    if measured := lines_with_units(lines):
        top, bottom, lines = (list(map(as_numbers, part)) for part in (top, bottom, lines))
    separator = declared[1] if declared else _separator(top, lines)
    units = column_units(measured, separator)
    return Sheet(pieces, top, bottom, lines, length, separator, last[-1].endswith("\n"), units=units)


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n")


def _below_titles(lines: list[str]) -> list[str]:
    """From the first three in a row that are mostly digits, since titles may outnumber the samples."""
    openings = (line[:80].replace(" ", "") for line in lines)
    dense = [2 * sum(map(str.isdigit, text)) > len(text) for text in openings]
    return next((lines[at:] for at in range(len(lines) - 2) if all(dense[at : at + 3])), lines)


def _sample(lines: list[str], headings: int = 100) -> list[str]:
    """Filled lines from all over the file, but for the start, where the headings are."""
    filled = [line for line in lines[:: len(lines) // 2000 | 1] if line.strip(' \t,;|"')]
    filled = [line for line in filled if not is_comment(line)]
    body = filled[min(len(filled) // 4, headings) :]
    count = min(_SAMPLE_LINES, _SAMPLE_CHARACTERS * len(body) // (sum(map(len, body)) + 1) + 1)
    return body[:: len(body) // count | 1]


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


def upright(sheet: Sheet) -> Sheet:
    """Turn a sheet that has a channel a row, which shows in lines far longer than they are many."""
    separator = sheet.separator
    longest = max(sheet.top, key=len)
    if sheet.length > MAX_CHANNELS or len(split(longest, separator)) < max(2 * sheet.length, 32):
        return sheet
    rows = [split(line, separator) for line in sheet.lines()]
    width = max(map(len, rows))
    channels = [row for row in rows if 2 * len(row) > width and any(row)]
    titles = [row for row in rows if 2 * len(row) <= width and any(row)]
    if len(set(names := channels[0][-16:])) == 16 and all(kind_of(name) == "text" for name in names):
        return sheet  # It is the header of a table of many channels.
    if any(sum(kind_of(cell) == "number" for cell in row[:64]) >= 16 for row in titles):
        raise PQDError("the channels are in rows of very different lengths; make them equally long")
    lines = ("\t".join(row) + "\n" for row in chain(titles, zip_longest(*channels, fillvalue="")))
    turned = load(File.of("", map(str.encode, chain(["sep=\t\n"], lines))), "utf-8")
    return replace(turned, ends_cleanly=sheet.ends_cleanly, titles=len(titles) + 1)
