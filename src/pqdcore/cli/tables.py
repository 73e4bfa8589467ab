"""One circuit's measurements in a CSV or Parquet file, written as they come."""

import os
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from pqdcore._utils.checks import require_module
from pqdcore._utils.files import append_whole
from pqdcore.measure.values import Measurements
from pqdcore.report.rows import csv_lines
from pqdcore.report.wording import printable

GROUP_ROWS = 4096  # Parquet keeps an entry for each group and column in memory, so groups must not be small.
HEADERS = (b"time,start,duration,flagged,partial,", b"start,duration,flagged,partial,")


class CsvTable:
    """What cannot be measured is an empty cell."""

    def __init__(self, path: Path) -> None:
        self._path, self._file = path, path.open("xb", buffering=0)

    def write(self, values: Measurements) -> None:
        if self._file.tell() and not len(values):
            return
        columns = values.to_columns()
        cells = [np.asarray(column).tolist() for column in columns.values()]
        rows = [[None if cell != cell else cell for cell in row] for row in zip(*cells, strict=True)]
        append_whole(
            self._file, csv_lines(rows if self._file.tell() else [columns, *rows]).encode(), self._path
        )

    def close(self) -> None:
        self._file.close()


class ParquetTable:
    def __init__(self, path: Path) -> None:
        self._parquet, self._file = require_parquet(), path.open("xb")
        self._writer: Any = None
        self._waiting: list[Measurements] = []
        self._rows = 0

    def write(self, values: Measurements) -> None:
        if len(values) or not (self._waiting or self._writer):
            self._waiting.append(values)
            self._rows += len(values)
        if self._rows >= GROUP_ROWS:
            self._write_group()

    def close(self) -> None:
        with self._file:
            if self._waiting:
                self._write_group()
            if self._writer:
                self._writer.close()

    def _write_group(self) -> None:
        values = replace(self._waiting[0], table=np.concatenate([one.table for one in self._waiting]))
        self._waiting, self._rows = [], 0
        columns = {printable(name): column for name, column in values.to_columns().items()}
        table = require_module("pyarrow", "Parquet", "formats").table(columns)
        self._writer = self._writer or self._parquet.ParquetWriter(
            self._file, table.schema, use_dictionary=False, write_statistics=["time", "start"]
        )
        self._writer.write_table(table)


TABLES: dict[str, type[CsvTable | ParquetTable]] = {".csv": CsvTable, ".parquet": ParquetTable}


def require_parquet() -> ModuleType:
    return require_module("pyarrow.parquet", "Parquet", "formats")


def holds_measurements(path: str) -> bool:
    """Whether it is a CSV file that an earlier run wrote."""
    if not (path.lower().endswith(".csv") and os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as file:
        return file.read(max(map(len, HEADERS))).startswith(HEADERS)
