"""Excel workbooks. Each sheet is written out as text, and read as any other table."""

import warnings
import zipfile
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from pqdcore.errors import PQDError
from pqdcore.io import table
from pqdcore.io.arrays.roles import MIN_SAMPLES
from pqdcore.io.disk import File
from pqdcore.io.formats import gather, suffix_of
from pqdcore.io.packed import Allowance, members_of, unpacking
from pqdcore.recording import Recording

_ROW_BYTES, _CELL_BYTES = 256, 8
"""Charged for empty ones too. They take no room in the file, but time to read."""


def open_file(file: File, fs: float | None, encoding: str | None) -> list[Recording]:
    """A recording for each sheet that holds a waveform."""
    from openpyxl import load_workbook

    if file.read(0, 2) == b"\xd0\xcf" or suffix_of(file.name) in (".xlsb", ".ods"):
        raise PQDError(
            "an .xls, .xlsb, .ods or locked workbook is not read; save it as plain .xlsx or as CSV"
        )
    if file.read(0, 2) != b"PK":  # Instruments give text the suffix of a workbook.
        return table.open_file(file, fs, encoding)
    with unpacking("the workbook"), warnings.catch_warnings(action="ignore"):
        members = members_of(zipfile.ZipFile(file.open()))
        Allowance(file.size).spend(sum(member.file_size for member in members))
        book = load_workbook(file.open(), read_only=True, data_only=True, keep_links=False)
    allowance = Allowance(file.size)
    sheets = ((f"sheet {one.title!r}", partial(_read, one, allowance, fs)) for one in book.worksheets)
    return gather(sheets, "no sheet holds a waveform; give one a row a sample and a column a channel")


def _read(sheet: Any, allowance: Allowance, fs: float | None) -> list[Recording]:
    with unpacking("the workbook"), warnings.catch_warnings(action="ignore"):
        text = File.of(sheet.title, _lines(sheet, allowance))
    lines = list(islice(filter(bytes.strip, text.open()), MIN_SAMPLES))
    is_note = len(lines) < MIN_SAMPLES and all(len(line.split(b"\t")) < MIN_SAMPLES for line in lines)
    return [] if is_note else table.open_file(text, fs, "utf-8")


def _lines(sheet: Any, allowance: Allowance) -> Iterator[bytes]:
    sheet.reset_dimensions()  # Some programs state a wrong size, to which the rows would be cut.
    width = 0
    for row in sheet.values:
        width = max(width, len(row))
        cells = ["" if cell is None else " ".join(str(cell).replace('"', "'").split()) for cell in row]
        line = "\t".join(cells + [""] * (width - len(row)))
        allowance.spend(_ROW_BYTES + max(_CELL_BYTES * width, len(line)))
        yield f"{line}\n".encode()
