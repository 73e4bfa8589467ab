"""Text for every reader: bytes to lines, lines to cells, and cells to numbers."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np

from pqdcore._kernels import cells as cell_kernel
from pqdcore.errors import PQDError
from pqdcore.io.disk import File, Floats, Indices, Mask

MAX_HEADER_BYTES = 1 << 24
"""The longest header or configuration. It is held in memory."""
MAX_LINE_CHARACTERS = 1 << 28
"""The longest line. A channel that runs in a row is one long line."""
PIECE_CHARACTERS = 1 << 18
"""The text that is handled at once. With its copies and its numbers, it stays in the processor's cache."""
PADDING = "\x00\x1a"
"""What some recorders fill the end of a file with."""

_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1256", "cp1257", "cp850", "cp866"),
    *("gb18030", "big5", "cp932", "cp949"),
]
"""What instruments and Windows write. Among all that chardet knows, a few letters mislead it more often."""
_OPENING_BYTES = 1 << 16
_FIRST_ROWS = re.compile(rb'(?:[\r\n]{1,2}[ \t",;|]{0,32}[-+]?\d[^\r\n]*){3}')
"""Three lines in a row that begin with a number. The header ends with them."""
_MAX_CELL_LINES = 100
"""A quote that stays open for more lines than this is a stray one, and opens no cell."""
_OPENS_QUOTE = re.compile(r'(?:^|[,;|\t ])"(?:[^"]|"")*+$')
_CLOSES_QUOTE = re.compile(r'(?:[^"]|"")*+"(?:[,;|\t ]|$)')


def detect_encoding(header: bytes, what: str) -> str:
    """The encoding of `what`. Only its header is judged, since many numbers would drown the few words."""
    if header.isascii() and 0 not in header:
        return "utf-8"  # chardet would take 30 MB for its models, and say the same.
    import chardet

    found = chardet.detect(
        header, include_encodings=_ENCODINGS, compat_names=False, max_bytes=len(header) + 1
    )["encoding"]
    if found is None and 0 in header:
        raise PQDError(f"{what} does not look like text; if it is, name its encoding with --encoding")
    # A header can be ASCII though a later cell is not. A few control codes in it leave chardet no answer.
    return "utf-8" if found in ("ascii", None) else found


def header_of(file: File) -> bytes:
    """The lines down to the first rows of numbers. If they are plain ASCII, the later rows count too."""
    opening = without_padding(file.read(0, _OPENING_BYTES))
    rows = _FIRST_ROWS.search(opening)
    header = opening[: rows.end()] if rows else opening
    return opening if header.isascii() and not opening.isascii() else header


def without_padding(data: bytes) -> bytes:
    """Padding would make text look binary. In UTF-16 and UTF-32, zeros are parts of the characters."""
    stripped = data.rstrip(f"{PADDING}\r\n".encode())
    return data if 0 in stripped else stripped


@contextmanager
def _decoding(encoding: str | None, what: str) -> Iterator[str]:
    """Gives what to do with a bad byte. A guess may fail on a label, but that must not lose the numbers."""
    try:
        yield "strict" if encoding else "replace"
    except LookupError as error:
        raise PQDError(f"unknown encoding {encoding!r}; give one such as utf-8, gbk or cp1251") from error
    except UnicodeError as error:
        raise PQDError(f"{what} is not {encoding} text; give another --encoding, or none") from error


def decode(data: bytes, encoding: str | None, what: str, header: bytes | None = None) -> str:
    """The text of `what`, in the given encoding, or else in that of its `header` or of all the data."""
    with _decoding(encoding, what) as errors:
        codec = encoding or detect_encoding(header or data, what)
        return data.decode(codec, errors).removeprefix("\ufeff")


def decode_names(names: Iterable[bytes], encoding: str | None, what: str) -> dict[bytes, str]:
    """Decode names together, as each alone is too short to show its encoding."""
    distinct = list(dict.fromkeys(names))
    lines = b"\n".join(b" ".join(name.split()) for name in distinct)
    decoded = decode(lines, encoding, what).split("\n")
    return dict.fromkeys(distinct, "") | dict(zip(distinct, decoded, strict=False))


def text_pieces(file: File, encoding: str | None) -> Iterator[str]:
    """The text in pieces of whole rows. Each row is one line that ends in LF, but for the file's last."""
    with _decoding(encoding, file.name) as errors:
        codec = encoding or detect_encoding(header_of(file), file.name)
        text = io.TextIOWrapper(file.open(), codec, errors)
        while piece := text.read(PIECE_CHARACTERS):
            rest_of_line = text.readline(MAX_LINE_CHARACTERS)
            if len(rest_of_line) == MAX_LINE_CHARACTERS:
                raise PQDError(f"a line has over {MAX_LINE_CHARACTERS:,} characters; write a sample a line")
            piece += rest_of_line
            if '"' in piece:
                piece = _unbroken(_to_closing_quote(piece, text))
            piece = piece.removeprefix("\ufeff").rstrip(PADDING).replace("\u2212", "-")
            if piece:
                yield piece


def _to_closing_quote(piece: str, text: io.TextIOBase) -> str:
    """The piece, with the next lines if it ends within a quoted cell."""
    quotes = piece.count('"')
    for _ in range(_MAX_CELL_LINES):
        if quotes % 2:
            line = text.readline(MAX_LINE_CHARACTERS)
            piece += line
            quotes += line.count('"')
    return piece


def _unbroken(text: str) -> str:
    """Join the lines of a quoted cell, and close a quote that is left open. Every line keeps its number."""
    lines = text.split("\n")
    odd = [at for at, line in enumerate(lines) if line.count('"') % 2]
    for first, last in zip(odd, [*odd[1:], None], strict=False):
        if not _OPENS_QUOTE.search(lines[first]):
            continue
        if last and last - first <= _MAX_CELL_LINES and _CLOSES_QUOTE.match(lines[last]):
            joined = " ".join(lines[first : last + 1])
            lines[first : last + 1] = [""] * (last - first) + [joined]
        else:
            lines[first] = "".join(lines[first].rsplit('"', 1))
    return "\n".join(lines)


def count_lines(text: str) -> int:
    """As `text.count` of the line breaks, and many times as fast in a long text."""
    return cell_kernel.count_lines(text.encode(errors="replace"))


def encoding_hint(text: str) -> str:
    """What to add to the refusal of text that a wrong code page may have garbled."""
    return "" if text.isascii() else "; if it is garbled, name the encoding, as in --encoding utf-8"


# Cells

CellKind = Literal["number", "stamp", "missing", "text"]

SPACES = " "
"""The separator that stands for any run of white space."""

_GROUPS = " '\u2019\xa0\u202f"
"""What may part the thousands, besides the mark that is not the decimal one."""
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(?:\d+(?:[{mark}]\d+|\.)?|[1-9]\d{{0,2}}(?:[{group}{_GROUPS}]\d{{3}})+(?:[{mark}]\d+)?"
        rf"|(?<![^+-])[{mark}]\d+)(?:[ed][+-]?\d+)?",
        re.IGNORECASE | re.ASCII,
    )
    for mark, group in (".,", ",.")
}
_TO_PLAIN = {mark: str.maketrans(f"{mark}dD", ".ee", group + _GROUPS) for mark, group in (".,", ",.")}
_MISSING = re.compile(
    r"|[-?*#.\u2013\u2014]+|-( -)+|#[a-z/0 ]+[!?]|#n/?[av]|n[/.]?a\.?|<na>|nat|null|none|missing|invalid"
    r"|err(or)?|burnout|[+-]?(nan(\(ind\))?|inf(inity)?|\u221e|1\.#[a-z]+0*"
    r"|o\.?l\.?|ovf|ovld?|(over|under) ?(load|range|flow)?)",
    re.IGNORECASE,
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
STAMP = re.compile(
    r"""[='" ]{0,3}(?P<date>\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d{8}(?=[T ])"""
    rf"""|\d{{1,4}}[- ]{_MONTH}[- ]\d{{1,4}}|{_MONTH} \d\d?,? \d{{4}})?[T ,_="]{{0,12}}"""
    r"(?:(?(date)(?:0 days )?|(?P<minus>-)?(?:(?P<days>\d{1,4}) days? )?)"
    r"(?:(?P<hour>\d{1,3}):)?(?P<minute>\d\d?):(?P<second>\d\d?)(?:(?:[.,]|:(?=\d{3}))(?P<fraction>\d+))?"
    r' ?(?P<half>[AP]M)? ?(?P<zone>Z|UTC|GMT)?(?P<offset>[+-]\d\d(?::?\d\d)?)?)?[\'" \t]*',
    re.IGNORECASE | re.ASCII,
)
_BUDDHIST_YEARS = 543
"""Thai instruments count the years from so much earlier."""
_OFFSETS = {"+00:00": "WET", "+01:00": "CET|MEZ|BST|WEST", "+02:00": "CEST|MESZ|EET", "+03:00": "EEST|MSK"}
_DATE = r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}"
_WEEKDAY = re.compile(r"^(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? ")
_LOCAL_SPELLINGS: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"^(\d{4})年(\d\d?)月(\d\d?)日": r"\1-\2-\3",
    r"^(\d\d?)\. ?(\d\d?)\. ?(\d{4})\.?": r"\1.\2.\3",
    r"^(\d{4})\. ?(\d\d?)\. ?(\d\d?)\.": r"\1-\2-\3",
    rf"^({_DATE})(?: - | ?@ ?)(?=\d\d?:)": r"\1 ",
    rf"^({_DATE})[ _T](\d\d?)[-.](\d\d)[-.](\d\d)": r"\1 \2:\3:\4",
    rf"^(\d\d?:[\d:.]+(?: [AP]M)?),? ({_DATE})$": r"\2 \1",
    r"(?<=UTC|GMT)([-+])(\d)$": r"\g<1>0\2:00",
    r"^25\d\d(?=[-/]\d\d?[-/])|(?<=\d/)25\d\d(?= |$)": lambda year: str(int(year[0]) - _BUDDHIST_YEARS),
    r"(?i)(?<=\d)\s([ap])\.\s?m\.$": lambda half: f" {half[1].upper()}M",
    r"(?<=:\d\d)( [AP]M)? (\d{1,3}) ?msec$": lambda end: f".{int(end[2]):03}{end[1] or ''}",
    **{rf"(?<=:\d\d) ?(?:{names})$": offset for offset, names in _OFFSETS.items()},
}
"""Ways to write a date or a time that `STAMP` does not know, and what each stands for."""
_LOCAL_SPELLING = re.compile(r"[年mTZK@]|\. |\.$|25\d\d| - |[ _]\d\d?[-./]|:.* \d{4}")
"""Every cell that one of them fits holds this. Few others do, so most are passed over quickly."""
_COMMENT = re.compile(r"\s*(#(?![#A-Z/0]+[!?]|N/?[AV]|###)|%|//|!)")
_WORDS = re.compile(r'"[^"]*"|\S+')


def split(line: str, separator: str) -> list[str]:
    """The cells of a line, without their quotes and padding."""
    if '"' not in line:
        if separator == SPACES:
            return line.split()
        is_padded = " " in line or not line.isascii() or (separator != "\t" and "\t" in line)
        return [cell.strip() for cell in line.split(separator)] if is_padded else line.split(separator)
    if separator == SPACES:
        return list(map(bare, _WORDS.findall(line)))
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # The csv module refuses a very long cell.
        cells = line.split(separator)
    return list(map(bare, cells))


def bare(cell: str) -> str:
    """The cell without its padding and quotes, also those of a spreadsheet's ="text"."""
    return cell.removeprefix("=").strip('" \t\xa0')


def number(cell: str, mark: str) -> float | None:
    """The value of a cell with the decimal `mark`: NaN if it marks missing data, None if it is no number."""
    if _NUMBERS[mark].fullmatch(cell):
        return float(cell.translate(_TO_PLAIN[mark]))
    return math.nan if _MISSING.fullmatch(cell) else None


def _numbers_in(cells: Sequence[str], mark: str) -> tuple[Floats, Mask]:
    """As `numbers_in`, for the cells that are no plain numbers."""
    known = {cell: number(bare(cell), mark) for cell in set(cells)}
    values = [known[cell] for cell in cells]
    return np.array(values, float), np.array([value is None for value in values], bool)


def marks_of(cell: str) -> str:
    """The decimal marks with which the cell is a number."""
    marks = "." if _NUMBERS["."].fullmatch(cell) else ""
    return marks + "," if _NUMBERS[","].fullmatch(cell) else marks


def kind_of(cell: str) -> CellKind:
    if _NUMBERS["."].fullmatch(cell) or _NUMBERS[","].fullmatch(cell):
        return "number"
    if _MISSING.fullmatch(cell):
        return "missing"
    match = STAMP.fullmatch(cell) or STAMP.fullmatch(plain_stamp(cell))
    return "stamp" if match and (match["date"] or match["second"]) else "text"


def plain_stamp(cell: str) -> str:
    """A date or a time in a local spelling, as `STAMP` knows it. Any other cell stays as it is."""
    if not cell[:1].isdigit():
        return _WEEKDAY.sub("", cell)
    if _LOCAL_SPELLING.search(cell):
        for spelling, plain in _LOCAL_SPELLINGS.items():
            cell = re.sub(spelling, plain, cell)
    return cell


def is_comment(line: str) -> bool:
    return bool(_COMMENT.match(line))


# Rows of numbers

# These mark the columns that have no decimal mark, as in _kernels/cells.pyx.
_SKIPPED = 0
_TEXT = 1
MAX_PARSED_CELLS = 2 * PIECE_CHARACTERS
"""The most cells that are parsed at once. A piece of full lines has fewer, as each cell takes a character."""


def bounded_parts(text: str, width: int) -> Iterator[tuple[int, str]]:
    """The lines in parts that a `RowParser` of this width can hold, each with the index of its first line.

    An empty line costs the parser as much as a full one. So a text of many empty or short lines is split, and
    the parts that have only empty lines are skipped.
    """
    if count_lines(text) * width <= MAX_PARSED_CELLS:
        yield 0, text
        return
    lines = text.split("\n")[:-1]
    size = max(MAX_PARSED_CELLS // width, 1)
    for start in range(0, len(lines), size):
        part = lines[start : start + size]
        if any(part):
            yield start, "\n".join([*part, ""])


class ParsedRows(NamedTuple):
    """There is a row for each line, also for an empty one."""

    numbers: Floats
    """(rows, columns of numbers), NaN where there is none."""
    words: Mask
    """Which of those cells hold something that is neither a number nor a mark for missing data."""
    texts: list[list[str]]
    rests: list[str]
    """What follows the last column, from its separator on. Rows that end alike in turn share one."""
    rest_of: Indices
    """Each row's place in `rests`."""


class RowParser:
    """Reads lines of `width` cells: the columns that have a decimal mark in `marks`, and the `texts`.

    Both are in the order of the columns.
    """

    def __init__(
        self, separator: str, width: int, marks: Mapping[int, str], texts: Sequence[int] = ()
    ) -> None:
        columns = bytearray([_SKIPPED] * width)
        for at, mark in marks.items():
            columns[at] = ord(mark)
        for at in texts:
            columns[at] = _TEXT
        self._separator = ord(separator)
        self._columns = bytes(columns)
        self._marks = np.array(list(marks.values()))
        self._text_count = len(texts)

    def parse(self, lines: str) -> ParsedRows:
        numbers, places, unread, cells, rests, rest_of = cell_kernel.parse(
            lines.encode(errors="replace"), self._separator, self._columns
        )
        words = np.zeros(numbers.shape, bool)
        texts = [cells[at :: self._text_count] for at in range(self._text_count)]
        if not unread:
            return ParsedRows(numbers, words, texts, rests, rest_of)
        # The kernel hands back each cell that is no plain number, such as "1,234.5" or "#N/A".
        unread_marks = self._marks.take(np.remainder(places, len(self._marks)))
        for mark in ".,":
            chosen = unread_marks == mark
            values, are_words = _numbers_in(list(compress(unread, chosen)), mark)
            numbers.put(np.compress(chosen, places), np.where(np.isinf(values), np.nan, values))
            words.put(np.compress(chosen, places), are_words)
        return ParsedRows(numbers, words, texts, rests, rest_of)


def numbers_in(cells: Sequence[str], mark: str) -> tuple[Floats, Mask]:
    """The value of each cell or NaN, and which cells are neither a number nor a mark for missing data."""
    lines = "\n".join(cells) + "\n"
    if count_lines(lines) != len(cells):  # A cell holds a line break.
        return _numbers_in(cells, mark)
    rows = RowParser("\n", 1, {0: mark}).parse(lines)
    return rows.numbers[:, 0], rows.words[:, 0]


def any_in_row(cells: Mask) -> Mask:
    """As `cells.any(axis=1)`, which is slow along short rows."""
    found = np.zeros(len(cells), bool)
    found[np.flatnonzero(cells) // max(cells.shape[1], 1)] = True
    return found
