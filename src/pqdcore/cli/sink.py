"""Where `measure` puts one timeline's values: a running summary, and a CSV or Parquet file a circuit."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from pqdcore._utils.checks import require_module
from pqdcore._utils.files import append_whole, require_writable
from pqdcore.circuit import Circuit
from pqdcore.cli.common import complain, uninterrupted
from pqdcore.measure.summary import Ranges
from pqdcore.measure.values import Measurements
from pqdcore.report.tables import csv_lines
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


LONGEST_LABEL = 24  # characters; two labels of four bytes a character must fit in a file's name


@dataclass
class Names:
    """Names the files after `--output`, and never after a file that is read or written already."""

    output: Path
    force: bool
    taken: set[str] = field(default_factory=set)

    def free(self, labels: Sequence[str]) -> Path:
        safe = [re.sub(r"[^\w.-]+", "_", label)[-LONGEST_LABEL:] for label in labels]
        paths = _numbered(self.output.with_stem("-".join([self.output.stem, *safe])))
        path = next(path for path in paths if self.key(path) not in self.taken)
        require_writable(path, self.force)
        self.taken.add(self.key(path))
        return path

    @staticmethod
    def key(path: str | Path) -> str:
        return os.path.realpath(path).casefold()  # Some file systems ignore the letter case.


@dataclass(frozen=True)
class _Draft:
    table: CsvTable | ParquetTable
    path: Path
    target: Path


class TimelineSink:
    """A file takes its name only when it is complete, so a failed run harms no earlier result.

    `label` tells the timeline from the others, and is empty if there are none.
    """

    def __init__(self, names: Names | None, label: str) -> None:
        self.ranges: dict[Circuit, Ranges] = {}
        self._names, self._label = names, label
        self._drafts: dict[Circuit, _Draft] = {}

    def begin(self, circuits: Sequence[Circuit]) -> None:
        self.ranges = {circuit: Ranges(circuit) for circuit in circuits}
        if not self._names:
            return
        while self._drafts:
            _, draft = self._drafts.popitem()
            draft.table.close()
            draft.path.unlink()
            self._names.taken.remove(Names.key(draft.target))
        for circuit in circuits:
            labels = [self._label, circuit.voltages[0].name if len(circuits) > 1 else ""]
            target = self._names.free([label for label in labels if label])
            paths = _numbered(target.with_stem(f"{target.stem}.partial"))
            path = next(path for path in paths if not os.path.lexists(path))
            self._drafts[circuit] = _Draft(TABLES[target.suffix.lower()](path), path, target)

    def write(self, values: Measurements) -> None:
        if not len(values) and self.ranges[values.circuit].intervals:
            return
        with uninterrupted():
            if draft := self._drafts.get(values.circuit):
                draft.table.write(values)
            self.ranges[values.circuit].add(values)

    def commit(self) -> None:
        for circuit, draft in list(self._drafts.items()):
            draft.table.close()
            # Another run may have taken the name meanwhile.
            require_writable(draft.target, bool(self._names and self._names.force))
            draft.path.replace(draft.target.resolve())
            del self._drafts[circuit]
            complain(f"wrote {draft.target}; intervals: {self.ranges[circuit].intervals:,}")

    def close(self) -> None:
        """Keep what a failed run has measured, under the name of its draft."""
        for circuit, draft in self._drafts.items():
            with suppress(OSError):  # The failure has been reported.
                draft.table.close()
                if self.ranges[circuit].intervals:
                    complain(f"the values so far are in {draft.path}")
                else:
                    draft.path.unlink()


def _numbered(path: Path) -> Iterator[Path]:
    yield path
    yield from (path.with_stem(f"{path.stem}-{number}") for number in count(2))
