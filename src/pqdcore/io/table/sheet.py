"""A file's lines and the separator between their cells."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from pathlib import Path

from pqdcore.errors import PQDError
from pqdcore.io.limits import MAX_CHANNELS, MAX_TEXT_BYTES
from pqdcore.io.table.cells import SPACES, is_comment, kind_of, split
from pqdcore.io.table.quantities import as_numbers, column_units, lines_with_units
from pqdcore.io.text import decode

MAX_LINE = 1 << 28
"""Characters: a channel in a row is one long line."""

_SEPARATORS = ("\t", ";", "|", SPACES, ",")
"""In the order that settles a tie. The comma is last, as it may be a decimal mark."""
_DECLARED = re.compile(r'"?sep=([,;|\t ])"?[,;]*', re.IGNORECASE)
_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 1 << 17
_SCORED_CHARACTERS = 400


@dataclass(frozen=True, eq=False)
class Sheet:
    lines: list[str]
    separator: str
    ends_cleanly: bool
    """Whether the last line has its line break, and so cannot have been cut off."""
    titles: int | None = None
    """Where the channels were in rows: the lines above them. The file's columns are then the other lines."""
    units: tuple[str, ...] = ()
    """Each column's, where they stood in the cells."""

    def cells(self, line: int) -> list[str]:
        return split(self.lines[line], self.separator)

    def place(self, line: int) -> str:
        return f"line {line + 1}" if self.titles is None else f"column {line + 1 - self.titles}"


def load(path: Path, encoding: str | None) -> Sheet:
    """The file's sheet, with a row a sample."""
    return _upright(load_as_written(path, encoding))


def load_as_written(path: Path, encoding: str | None) -> Sheet:
    """The file's sheet, whichever way its samples run."""
    if (size := path.stat().st_size) > MAX_TEXT_BYTES:
        raise PQDError(
            f"the file has {size:,} bytes of text, above the limit of {MAX_TEXT_BYTES:,}; split it"
        )
    text = decode(path.read_bytes(), encoding, path.name).rstrip("\x00\x1a").replace("\u2212", "-")
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    lines = text.removeprefix("\ufeff").removesuffix("\n").split("\n")
    if max(map(len, lines)) > MAX_LINE:
        raise PQDError(f"a line is longer than the limit of {MAX_LINE:,} characters; write a sample a line")
    if declared := _DECLARED.fullmatch(lines[0]):
        lines[0] = ""
    if measured := lines_with_units(sample(lines)):
        lines = list(map(as_numbers, lines))
    separator = declared[1] if declared else _separator(lines)
    return Sheet(lines, separator, text.endswith("\n"), units=column_units(measured, separator))


def sample(lines: list[str]) -> list[str]:
    """Filled lines from all over the file, but for the start, where the headings are."""
    filled = [line for line in lines[:: len(lines) // 2000 | 1] if line.strip(' \t,;|"')]
    filled = [line for line in filled if not is_comment(line)]
    body = filled[min(len(filled) // 4, 100) :]
    count = min(_SAMPLE_LINES, _SAMPLE_CHARACTERS * len(body) // (sum(map(len, body)) + 1) + 1)
    return body[:: len(body) // count | 1]


def _separator(lines: list[str]) -> str:
    """The separator that leaves the most digits in cells that are numbers or times."""
    rows = [line[:_SCORED_CHARACTERS] for line in sample(lines)]

    def score(separator: str) -> int:
        cells = (cell for row in rows for cell in split(row, separator))
        return sum(sum(map(str.isdigit, cell)) for cell in cells if kind_of(cell) != "text")

    scores = {
        mark: score(mark)
        for mark in _SEPARATORS
        if sum(mark in row.strip(" ") for row in rows) > len(rows) / 2
    }
    best = max(scores, key=scores.__getitem__, default="\t")
    if best == "," and score("\t") >= scores[best] and _has_decimal_commas(lines, rows):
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
    line = next(number for number, text in enumerate(lines, 1) if text.startswith(rows[0]))
    raise PQDError(
        f"{rows[0]!r} on line {line} may be one number or two; "
        "add a header, or a first line 'sep=,' for two columns or 'sep=;' for one"
    )


def _upright(sheet: Sheet) -> Sheet:
    """Turn a sheet that has a channel a row, which shows in lines far longer than they are many."""
    lines, separator = sheet.lines, sheet.separator
    if len(lines) > MAX_CHANNELS or len(split(max(lines, key=len), separator)) < max(2 * len(lines), 32):
        return sheet
    rows = [split(line, separator) for line in lines]
    width = max(map(len, rows))
    channels = [row for row in rows if 2 * len(row) > width and any(row)]
    titles = ["\t".join(row) for row in rows if 2 * len(row) <= width and any(row)]
    if any(
        sum(kind_of(cell) == "number" for cell in row[:64]) >= 16 for row in rows if 2 * len(row) <= width
    ):
        raise PQDError("the channels are in rows of very different lengths; make them equally long")
    columns = ["\t".join(column) for column in zip_longest(*channels, fillvalue="")]
    return Sheet(titles + columns, "\t", sheet.ends_cleanly, len(titles))
