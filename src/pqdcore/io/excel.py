"""Excel workbooks. Each sheet is written out as text, and read as any other table of text."""

import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import cache, partial
from itertools import islice, repeat
from typing import Any

from pqdcore.errors import PQDError
from pqdcore.io import delimited
from pqdcore.io.arrays import MIN_SAMPLES
from pqdcore.io.columns import Table, cell_text
from pqdcore.io.disk import File
from pqdcore.io.formats import gather, suffix_of
from pqdcore.io.packed import Allowance, members_of, unpacking
from pqdcore.recording import Recording

_MAX_ROWS = 1 << 20
"""The most that Excel allows in a sheet."""
_ROW_BYTES = 16
"""Each row is charged this, and each cell a byte. Empty ones take no room in the file, but time to read."""
_SEARCHED_ROWS = 256
"""So many rows from the top are searched for formulas that have no value."""
_END_OF_DAY = datetime(1900, 1, 1)
"""openpyxl rounds to the millisecond, and gives this for a time of day that rounds up to midnight."""
_STRICT = b"http://purl.oclc.org/ooxml/"
"""The namespaces of Strict Open XML begin so. openpyxl knows only those of the usual kind."""


def open_file(file: File, fs: float | None, encoding: str | None) -> list[Recording]:
    """A recording for each sheet that holds a waveform."""
    if _is_text(file):
        return delimited.open_file(file, fs, encoding)
    _screen(file)
    allowance = Allowance(file.size)
    formulas = cache(partial(_workbook, file, values=False))
    sheets = (
        (f"sheet {sheet.title!r}", partial(_read, sheet, formulas, allowance, fs))
        for sheet in _workbook(file, values=True).worksheets
        if not _is_empty(sheet)
    )
    return gather(sheets, "no sheet holds a waveform; give one a row a sample and a column a channel")


def read_tables(file: File, encoding: str | None, rows: int | None) -> Iterator[Table]:
    """A table for each sheet, or for its first `rows`."""
    if _is_text(file):
        yield from delimited.read_tables(file, encoding, rows)
        return
    _screen(file)
    allowance = Allowance(file.size)
    for sheet in _workbook(file, values=True).worksheets:
        if _is_empty(sheet):
            continue
        with _reading():
            text = File.of(sheet.title, islice(_lines(sheet, allowance), rows))
        try:
            tables = delimited.read_tables(text, "utf-8", None, "\t")
        except PQDError as error:
            tables = [Table([], notes=[str(error)])]
        for table in tables:
            yield replace(table, title=f"{sheet.title} {table.title}".strip())


def _is_text(file: File) -> bool:
    """Instruments give text the suffix of a workbook."""
    if file.read(0, 2) == b"\xd0\xcf" or suffix_of(file.name) in (".xlsb", ".ods"):
        raise PQDError(
            "an .xls, .xlsb, .ods or locked workbook is not read; save it as plain .xlsx or as CSV"
        )
    return file.read(0, 2) != b"PK"


@contextmanager
def _reading() -> Iterator[None]:
    with unpacking("the workbook"), warnings.catch_warnings(action="ignore"):
        yield


def _screen(file: File) -> None:
    with _reading(), zipfile.ZipFile(file.open()) as archive:
        Allowance(file.size).spend(sum(member.file_size for member in members_of(archive)))
        if "xl/workbook.xml" in archive.namelist() and _STRICT in archive.read("xl/workbook.xml"):
            raise PQDError(
                "the workbook is saved as Strict Open XML, which is not read; "
                "save it with the type Excel Workbook (.xlsx), or as CSV"
            )


def _workbook(file: File, values: bool) -> Any:
    """With the saved values of its formulas, or else with the formulas themselves."""
    from openpyxl import load_workbook

    with _reading():
        book = load_workbook(file.open(), read_only=True, data_only=values, keep_links=False)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some programs state a wrong size, to which the rows would be cut.
    return book


def _is_empty(sheet: Any) -> bool:
    with _reading():
        return next(sheet.values, None) is None


def _read(sheet: Any, formulas: Callable[[], Any], allowance: Allowance, fs: float | None) -> list[Recording]:
    """A formula that has no value reads as an empty cell. So it is looked for only if something is amiss."""
    with _reading():
        text = File.of(sheet.title, _lines(sheet, allowance))
    lines = list(islice(filter(bytes.strip, text.open()), MIN_SAMPLES))
    is_small = len(lines) < MIN_SAMPLES and all(len(line.split(b"\t")) < MIN_SAMPLES for line in lines)
    try:
        recordings = [] if is_small else delimited.open_file(text, fs, "utf-8", "\t")
    except PQDError as error:
        if unsaved := _unsaved_formulas(sheet, formulas()):
            raise PQDError(unsaved) from error
        raise
    if recordings and not recordings[0].notes:
        return recordings
    unsaved = _unsaved_formulas(sheet, formulas())
    if unsaved and not recordings:
        raise PQDError(unsaved)
    return [replace(one, notes=(*one.notes, unsaved)) if unsaved else one for one in recordings]


def _lines(sheet: Any, allowance: Allowance) -> Iterator[bytes]:
    """Formatting alone may reach far to the right and down. Such cells are no part of the table."""
    width = 0
    empty_rows = 0
    for number, row in enumerate(sheet.values):
        if number == _MAX_ROWS:
            raise PQDError(f"the sheet has over {_MAX_ROWS:,} rows, so it is damaged; save it again")
        allowance.spend(_ROW_BYTES + len(row))
        if row.count(None) == len(row):
            empty_rows += 1
            continue
        if row[width:].count(None) < len(row) - width:
            width = 1 + max(at for at, cell in enumerate(row) if cell is not None)
        cells = [_cell(value) for value in row[:width]]
        line = "\t".join(cells + [""] * (width - len(cells)))
        allowance.spend(len(line) + empty_rows * width)
        yield from repeat(b"\t" * (width - 1) + b"\n", empty_rows)
        yield f"{line}\n".encode()
        empty_rows = 0


def _cell(value: object) -> str:
    if isinstance(value, int | float):
        return str(value)
    if value == _END_OF_DAY:
        return "24:00:00.000000"
    return " ".join(cell_text(value).replace('"', "'").split())


def _unsaved_formulas(sheet: Any, formulas: Any) -> str:
    """Names the columns whose formulas have no saved value, as when a program wrote the workbook."""
    columns: dict[str, None] = {}
    with _reading():
        rows = zip(sheet.values, formulas[sheet.title].rows, strict=False)
        for values, cells in islice(rows, _SEARCHED_ROWS):
            for value, cell in zip(values, cells, strict=False):
                if value is None and cell.data_type == "f":
                    columns[cell.column_letter] = None
    if not columns:
        return ""
    return (
        f"the formulas in column {', '.join(columns)} have no saved values; "
        "open the workbook in a spreadsheet and save it again"
    )
