"""Text tables with a row a window: one with a column of labels, or one for each class."""

import unicodedata
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore.errors import PQDError
from pqdcore.io.disk import File
from pqdcore.io.folders import NOTE_NAME, is_visible
from pqdcore.io.formats import TABLE, suffix_of
from pqdcore.io.table.layout import decimal_marks
from pqdcore.io.table.sheet import Sheet, load
from pqdcore.io.text import is_comment, kind_of, marks_of, number, split
from pqdcore.learn.labelled.columns import FEWEST_SAMPLES, NAME_THE_LABELS, Columns, find_columns, runs_down
from pqdcore.learn.labelled.names import naming, role_of

_LAYOUT = "give a row for each window, and put recordings in one sub-folder for each class"
_TELLING_CELLS = 64  # at the start of a row: enough to tell what kind of row it is
_TELLING_ROWS = 8

Rows = dict[int, list[str]]
"""Cells, by the number of their line."""


def is_table(file: Path) -> bool:
    """Whether the suffix is that of a text table."""
    return suffix_of(file) in TABLE.suffixes


def class_tables(folder: Path) -> list[Path]:
    """The tables in a folder that has no sub-folders, less its notes."""
    with naming(folder):
        children = sorted(child for child in folder.iterdir() if is_visible(child.name))
        if any(child.is_dir() for child in children):
            return []
    return [child for child in children if is_table(child) and not NOTE_NAME.fullmatch(child.stem)]


def read_class_tables(files: list[Path]) -> dict[str, Any]:
    """As `read_labelled`. Each file's name is the label of its rows, unless it has a column of labels."""
    tables = [read_table(file, None, labelled=False) for file in files]
    for file, table in zip(files, tables, strict=True):
        table.setdefault("labels", [file.stem] * len(table["windows"]))
        if (own := _description(table)) != (first := _description(tables[0])):
            raise PQDError(f"{file} has {own}, but {files[0]} has {first}; make the tables alike")
    by_row = tables[0].keys() & {"windows", "labels", "groups"}
    return tables[0] | {key: np.concatenate([table[key] for table in tables]) for key in by_row}


def _description(table: dict[str, Any]) -> str:
    facts = [f"{key} {table[key]}" for key in ("channels", "fs", "frequency") if key in table]
    return ", ".join([f"{table['windows'].shape[-1]} samples a window", *facts, *table.keys() & {"groups"}])


def read_table(file: Path, label_name: str | None, labelled: bool) -> dict[str, Any]:
    """As `read_labelled`, from one table."""
    with naming(file):
        header, rows = _header_and_rows(load(File.at(file), None), label_name)
        columns = find_columns(header or _made_up_header(rows, label_name), label_name)
        if labelled and "labels" not in columns.facts:
            wanted = "of labels" if label_name is None else repr(label_name)
            raise PQDError(f"found no column {wanted}; {NAME_THE_LABELS}")
        values = _samples(rows, columns)
        if runs_down(values):
            raise PQDError(f"the waves run down the columns; {_LAYOUT}")
        facts = {key: [cells[at] for cells in rows.values()] for key, at in columns.facts.items()}
        if "" in facts.get("labels", ()):
            raise PQDError(f"line {list(rows)[facts['labels'].index('')]} has no label; give it one")
        if "labels" in facts:
            facts["labels"] = _in_one_case(facts["labels"])
        return columns.assembled(values, facts)


def _in_one_case(labels: list[str]) -> list[str]:
    """Labels that differ only in letter case, or in how accents are stored, take their commonest spelling."""
    labels = [unicodedata.normalize("NFC", label) for label in labels]
    spellings = {label.casefold(): label for label, _ in reversed(Counter(labels).most_common())}
    return [spellings[label.casefold()] for label in labels]


def _header_and_rows(sheet: Sheet, label_name: str | None) -> tuple[list[str], Rows]:
    """Titles, notes, empty rows and repeats of the header are left out. The rows are equally long."""
    lines = sheet.lines()
    filled = {at: cells for at, line in enumerate(lines, 1) if any(cells := split(line, sheet.separator))}
    wide = {line: cells for line, cells in filled.items() if sum(map(bool, cells)) >= FEWEST_SAMPLES}
    numeric = [
        line
        for line, cells in wide.items()
        if not is_comment(lines[line - 1])
        and sum(kind_of(cell) == "number" for cell in cells[:_TELLING_CELLS]) >= FEWEST_SAMPLES
    ]
    if not numeric:
        raise PQDError(f"no row holds {FEWEST_SAMPLES} numbers or more; {_LAYOUT}")
    header: list[str] = []
    above = [cells for line, cells in wide.items() if line < numeric[0]]
    if _is_header(wide[numeric[0]], label_name):
        header = wide[numeric.pop(0)]
    elif above:
        header = max(above, key=lambda cells: (len(set(cells)), _is_header(cells, label_name)))
    rows = {
        line: cells
        for line, cells in filled.items()
        if numeric and line >= numeric[0] and cells != header and not is_comment(lines[line - 1])
        if sum(bool(marks_of(cell)) for cell in cells[:_TELLING_CELLS]) > 1
        or (line < numeric[-1] and line in wide)
    }
    if not rows:
        raise PQDError(f"there is nothing below the header; {_LAYOUT}")
    width = Counter(map(_length, rows.values())).most_common(1)[0][0]
    if header and 2 * _length(header) < width:  # It is a title of many words.
        header = []
    width = _length(header) or width
    for line, cells in rows.items():
        if len(cells) < width or _length(cells) > width:
            raise PQDError(f"line {line} has {_length(cells)} cells, not {width}; make the rows equally long")
    return header[:width], {line: cells[:width] for line, cells in rows.items()}


def _length(cells: list[str]) -> int:
    """Without the empty cells at the end."""
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1]), 0)


def _is_header(cells: list[str], label_name: str | None) -> bool:
    """Whether a row names the labels, or numbers the samples by their places or times."""
    if any(role_of(cell, label_name) == "labels" for cell in cells if cell and not marks_of(cell)):
        return True
    steps = np.diff([number(cell, marks[0]) or 0 for cell in cells[1:-1] if (marks := marks_of(cell))])
    return len(steps) > 1 and bool(steps.min() > 0.5 * steps.max() > 0)


def _made_up_header(rows: Rows, label_name: str | None) -> list[str]:
    """For a table that has none: a column of words holds the labels, and one that counts is an index."""
    first = list(rows.values())[:_TELLING_ROWS]
    header = []
    for at, cells in enumerate(zip(*first, strict=True)):
        if all(kind_of(cell) == "text" for cell in cells):
            header.append("label" if label_name is None else "")
        else:
            header.append(str(at) if any(cells) else "")
    counts = [[str(start + row) for row in range(len(rows))] for start in (0, 1)]
    if len(rows) > 1 and [cells[0] for cells in rows.values()] in counts:
        header[0] = "index"
    return header


def _samples(rows: Rows, columns: Columns) -> NDArray[np.float64]:
    places, first = columns.places, list(rows.values())[:_TELLING_ROWS]
    mark = decimal_marks({0: tuple(cells[at] for cells in first for at in places)})[0]
    values = np.empty((len(rows), len(places)))
    for out, (line, cells) in zip(values, rows.items(), strict=True):
        out[:] = _numbers([cells[at] for at in places], mark)
        if not (sound := np.isfinite(out)).all():
            at = places[sound.argmin()]
            raise PQDError(
                f"line {line}, column {at + 1} holds {cells[at]!r}; give a number, or remove the row"
            )
    return values


def _numbers(cells: list[str], mark: str) -> NDArray[np.float64]:
    """NaN for what is no number."""
    if mark == ".":
        with suppress(ValueError):
            return np.array(cells, float)
    return np.array([number(cell, mark) for cell in cells], float)
