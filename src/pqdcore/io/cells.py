"""Split a line into cells, and read one cell."""

import csv
import math
import re
from contextlib import suppress
from typing import Literal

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
