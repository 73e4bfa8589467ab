"""Text for every reader: bytes to lines, lines to cells, and cells to numbers."""

import csv
import io
import math
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqdcore.errors import PQDError
from pqdcore.io.disk import File, Floats, Mask

MAX_LINE_CHARACTERS = 1 << 28  # A channel in a row is one long line.
PIECE_CHARACTERS = 1 << 20
PADDING = "\x00\x1a"

_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1256", "cp1257", "cp850", "cp866"),
    *("gb18030", "big5", "cp932", "cp949"),
]
"""What instruments and Windows write. Among all that chardet knows, a few letters mislead it more often."""
_DETECTED_BYTES = 1 << 16
_NO_WORDS = re.compile(rb"[-+\d.,;:/eE\s]{8,}|\0{8,}|[\x01-\x08\x0e-\x1f](?!\0)")
"""Numbers, padding and control codes, which say nothing of the code page and drown the few words that do."""
_MAX_CELL_LINES = 100
_OPENS_QUOTE = re.compile(r'(?:^|[,;|\t ])"(?:[^"]|"")*+$')
_CLOSES_QUOTE = re.compile(r'(?:[^"]|"")*+"(?:[,;|\t ]|$)')


def _detect(data: bytes, what: str) -> str:
    import chardet

    text = _NO_WORDS.sub(b" ", data)
    found = chardet.detect(text, include_encodings=_ENCODINGS, compat_names=False, max_bytes=len(text) + 1)
    if found["encoding"] is None:
        raise PQDError(f"{what} does not look like text; if it is, name its encoding with --encoding")
    return found["encoding"]


@contextmanager
def _decoding(encoding: str | None, what: str) -> Iterator[str]:
    """Gives what to do with a bad byte. A guess may fail on a label, but that must not lose the numbers."""
    try:
        yield "strict" if encoding else "replace"
    except LookupError as error:
        raise PQDError(f"unknown encoding {encoding!r}; give one such as utf-8, gbk or cp1251") from error
    except UnicodeError as error:
        raise PQDError(f"{what} is not {encoding} text; give another --encoding, or none") from error


def decode(data: bytes, encoding: str | None, what: str) -> str:
    """Decode `data`, the content of `what`, in the given encoding or else the detected one."""
    with _decoding(encoding, what) as errors:
        return data.decode(encoding or _detect(data, what), errors).removeprefix("\ufeff")


def text_pieces(file: File, encoding: str | None) -> Iterator[str]:
    """The text in pieces of whole rows. Each row is one line that ends in LF, but for the file's last."""
    with _decoding(encoding, file.name) as errors:
        codec = encoding or _detect(file.read(0, _DETECTED_BYTES), file.name)
        # The start of a file can be ASCII though a later name is not.
        text = io.TextIOWrapper(file.open(), "utf-8" if codec == "ascii" else codec, errors)
        while piece := text.read(PIECE_CHARACTERS):
            if len(rest := text.readline(MAX_LINE_CHARACTERS)) == MAX_LINE_CHARACTERS:
                raise PQDError(f"a line has over {MAX_LINE_CHARACTERS:,} characters; write a sample a line")
            piece += rest
            if '"' in piece:
                quotes = piece.count('"')
                for _ in range(_MAX_CELL_LINES):
                    if quotes % 2:
                        line = text.readline(MAX_LINE_CHARACTERS)
                        piece, quotes = piece + line, quotes + line.count('"')
                piece = _unbroken(piece)
            if piece := piece.removeprefix("\ufeff").rstrip(PADDING).replace("\u2212", "-"):
                yield piece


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


def encoding_hint(text: str) -> str:
    """What to add to the refusal of text that a wrong code page may have garbled."""
    return "" if text.isascii() else "; if it is garbled, name the encoding, as in --encoding utf-8"


Kind = Literal["number", "stamp", "missing", "text"]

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
    r"|[-?*#.\u2013\u2014]+|#[a-z/0 ]+[!?]|#n/?[av]|n[/.]?a\.?|<na>|nat|null|none|missing|invalid"
    r"|err(or)?|burnout|[+-]?(nan(\(ind\))?|inf(inity)?|\u221e|1\.#[a-z]+0*"
    r"|o\.?l\.?|ovf|ovld?|(over|under) ?(load|range|flow)?)",
    re.IGNORECASE,
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
STAMP = re.compile(
    r"""[='" ]{0,3}(?P<date>\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d{8}(?=[T ])"""
    rf"""|\d{{1,4}}[- ]{_MONTH}[- ]\d{{1,4}}|{_MONTH} \d\d?,? \d{{4}})?[T ,_="]{{0,12}}"""
    r"(?:(?(date)|(?P<minus>-)?(?:(?P<days>\d{1,4}) days? )?)"
    r"(?:(?P<hour>\d{1,3}):)?(?P<minute>\d\d?):(?P<second>\d\d?)(?:(?:[.,]|:(?=\d{3}))(?P<fraction>\d+))?"
    r' ?(?P<half>[AP]M)? ?(?P<zone>Z|UTC|GMT)?(?P<offset>[+-]\d\d(?::?\d\d)?)?)?[" \t]*',
    re.IGNORECASE | re.ASCII,
)
_COMMENT = re.compile(r"\s*(#(?![#A-Z/0]+[!?]|N/?[AV]|###)|%|//|!)")
_WORDS = re.compile(r'"[^"]*"|\S+')


def split(line: str, separator: str) -> list[str]:
    """The cells of a line, without their quotes and padding."""
    if '"' not in line:
        return line.split() if separator == SPACES else [cell.strip() for cell in line.split(separator)]
    cells = _WORDS.findall(line) if separator == SPACES else line.split(separator)
    if separator != SPACES:
        with suppress(csv.Error):
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return list(map(bare, cells))


def bare(cell: str) -> str:
    """Without its padding and quotes, also those of a spreadsheet's ="text"."""
    return cell.removeprefix("=").strip('" \t\xa0')


def number(cell: str, mark: str) -> float | None:
    """The value of a cell with the decimal `mark`: NaN if it marks missing data, None if it is no number."""
    if _NUMBERS[mark].fullmatch(cell):
        return float(cell.translate(_TO_PLAIN[mark]))
    return math.nan if _MISSING.fullmatch(cell) else None


def marks_of(cell: str) -> str:
    """The decimal marks with which the cell is a number."""
    return "".join(mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(cell))


def kind_of(cell: str) -> Kind:
    if marks_of(cell):
        return "number"
    if _MISSING.fullmatch(cell):
        return "missing"
    return "stamp" if (match := STAMP.fullmatch(cell)) and (match["date"] or match["second"]) else "text"


def is_comment(line: str) -> bool:
    return bool(_COMMENT.match(line))


class ParsedRows(NamedTuple):
    """One for each line, also for an empty one."""

    numbers: Floats
    """(rows, columns of numbers), NaN where there is none."""
    words: Mask
    """Which of those cells hold something that is neither a number nor a mark for missing data."""
    texts: list[NDArray[Any]]
    overlong: Mask


def parse_rows(
    text: str, separator: str, width: int, marks: Mapping[int, str], texts: Sequence[int] = ()
) -> ParsedRows:
    """Of whole lines of `width` cells, the columns that have a decimal mark in `marks`, and the `texts`."""
    import pandas as pd

    decimal = "," if separator != "," and "," in marks.values() else "."
    as_text = [*texts, *(at for at, mark in marks.items() if mark != decimal)]
    # With a header and chosen columns, pandas takes lines of any length. It would end a cell at a NUL.
    header = separator.join(map(str, range(width + 1))) + "\n"
    data = (header + text.replace("\0", "\ufffd")).encode(errors="replace")
    try:
        with warnings.catch_warnings(action="ignore"):
            frame = pd.read_csv(
                io.BytesIO(data), sep=r"\s+" if separator == SPACES else separator, decimal=decimal,
                usecols=[*marks, *texts, width], dtype={str(at): object for at in as_text} or None,
                index_col=False, skip_blank_lines=False, skipinitialspace=True, low_memory=False,
            )  # fmt: skip
    except (ValueError, OverflowError) as error:
        raise PQDError("a quote is not closed, or a cell is damaged; correct it") from error
    if len(frame) != np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")) - 1:
        raise PQDError("a quote is not closed; correct it")
    numbers = np.empty((len(marks), len(frame)))
    words = np.zeros(numbers.shape, bool)
    for index, (at, mark) in enumerate(marks.items()):
        if (cells := frame[str(at)]).dtype.kind in "iuf":
            numbers[index] = cells.to_numpy()
            continue
        codes, distinct = pd.factorize(cells)
        read = [*(number(bare(str(cell)), mark) for cell in distinct.tolist()), np.nan]
        numbers[index] = np.array(read, float)[codes]
        words[index] = np.array([value is None for value in read])[codes]
    columns = [frame[str(at)].to_numpy(object, na_value="") for at in texts]
    return ParsedRows(numbers.T, words.T, columns, frame[str(width)].notna().to_numpy())


MAX_HEADER_BYTES = 1 << 24
