"""Where `measure` puts one timeline's values: a running summary, and a CSV or Parquet file a circuit."""

import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from pqdcore._utils.checks import require_module
from pqdcore._utils.display import printable
from pqdcore._utils.files import append_whole, require_writable, unwritable
from pqdcore.circuit import Circuit
from pqdcore.cli.common import complain, uninterrupted
from pqdcore.errors import PQDError
from pqdcore.measure.values import Measurements, Ranges

GROUP_ROWS = 4096  # Parquet keeps an entry for each group and column in memory, so groups must not be small.
LONGEST_LABEL = 24  # Two labels of so many characters fit in a file's name, even at four bytes a character.


class CsvValues:
    """One circuit's values in a CSV file. What cannot be measured is an empty cell."""

    def __init__(self, path: Path, lines: Measurements | None = None) -> None:
        self._lines = lines
        self._path = path
        self._file = path.open("xb", buffering=0)
        self.has_values = False
        """Whether the file holds values that can be read. A failed write leaves the rows before it whole."""

    def write(self, values: Measurements) -> None:
        from pqdcore.report.tables import csv_lines

        is_empty = not self._file.tell()
        if not (is_empty or len(values)):
            return
        columns = _columns_of(values, self._lines)
        cells = [np.asarray(column).tolist() for column in columns.values()]
        # Only NaN differs from itself.
        rows = [[None if cell != cell else cell for cell in row] for row in zip(*cells, strict=True)]
        append_whole(self._file, csv_lines([columns, *rows] if is_empty else rows).encode(), self._path)
        self.has_values |= bool(rows)

    def close(self) -> None:
        self._file.close()


class ParquetValues:
    """One circuit's values in a Parquet file.

    pyarrow writes to memory, and the bytes are passed on. Its writer cannot be closed after a failed write,
    and prints a traceback when it is freed.
    """

    def __init__(self, path: Path, lines: Measurements | None = None) -> None:
        self._lines = lines
        self._file = path.open("xb")
        self._encoded = io.BytesIO()
        self._writer: Any = None
        self._waiting: list[Measurements] = []
        self._waiting_rows = 0
        self._written_rows = 0
        self._is_broken = False
        self.has_values = False
        """Whether the file holds values that can be read. That needs the index which `close` writes."""

    def write(self, values: Measurements) -> None:
        if len(values) or not (self._waiting or self._writer):
            self._waiting.append(values)
            self._waiting_rows += len(values)
        if self._waiting_rows >= GROUP_ROWS:
            self._encode_group()
            self._pass_on()

    def close(self) -> None:
        if self._file.closed:
            return
        with self._file:
            if self._waiting:
                self._encode_group()
            if self._writer:
                self._writer.close()
            if self._is_broken:
                return
            self._pass_on()
        self.has_values = self._written_rows > 0

    def _encode_group(self) -> None:
        values = replace(self._waiting[0], table=np.concatenate([one.table for one in self._waiting]))
        self._waiting = []
        self._waiting_rows = 0
        columns = {printable(name): column for name, column in _columns_of(values, self._lines).items()}
        table = require_module("pyarrow", "Parquet", "formats").table(columns)
        if not self._writer:
            self._writer = require_parquet().ParquetWriter(
                self._encoded, table.schema, use_dictionary=False, write_statistics=["time", "start"]
            )
        self._writer.write_table(table)
        self._written_rows += len(values)

    def _pass_on(self) -> None:
        self._is_broken = True  # It stays so if the write fails.
        self._file.write(self._encoded.getvalue())
        self._is_broken = False
        self._encoded.seek(0)
        self._encoded.truncate()


VALUE_FILES: dict[str, type[CsvValues | ParquetValues]] = {".csv": CsvValues, ".parquet": ParquetValues}


def require_parquet() -> ModuleType:
    return require_module("pyarrow.parquet", "Parquet", "formats")


def _columns_of(values: Measurements, lines: Measurements | None) -> dict[str, Any]:
    """The columns of `values`, and of the same intervals between lines if a verdict needed them."""
    columns = values.to_columns()
    if lines is None:
        return columns
    from pqdcore.trends.meanings import BETWEEN_LINES

    middles = values.start + values.duration / 2
    computed = lines[(lines.start.searchsorted(middles) - 1).clip(0)].to_columns()
    others = [signal.name for signal in lines.circuit.currents] + [bay.name for bay in lines.circuit.bays]
    return columns | {
        f"{BETWEEN_LINES} {name}": own
        for name, own in computed.items()
        if name not in ("time", "start", "duration", "partial") and name.rpartition(" ")[0] not in others
    }


class OutputNames:
    """Names the files after `--output`, and never after a file that is read or written already."""

    def __init__(self, output: Path, force: bool, inputs: Sequence[str]) -> None:
        self.force = force
        self._output = output
        self._taken = set(map(_identity, inputs))

    def take(self, labels: Sequence[str]) -> Path:
        safe = [re.sub(r"[^\w.-]+", "_", label)[-LONGEST_LABEL:] for label in labels]
        paths = _numbered(self._output.with_stem("-".join([self._output.stem, *safe])))
        path = next(path for path in paths if _identity(path) not in self._taken)
        require_writable(path, self.force)
        self._taken.add(_identity(path))
        return path

    def give_back(self, path: Path) -> None:
        self._taken.remove(_identity(path))


def _identity(path: str | Path) -> str:
    return os.path.realpath(path).casefold()  # Some file systems ignore the letter case.


def _numbered(path: Path) -> Iterator[Path]:
    yield path
    yield from (path.with_stem(f"{path.stem}-{number}") for number in count(2))


class _Draft(NamedTuple):
    file: CsvValues | ParquetValues
    path: Path
    target: Path


class TimelineSink:
    """Takes the values of one timeline, for its summary and its files.

    A file takes its name only when it is complete, so a failed run harms no earlier result.
    `label` tells the timeline from the others, and is empty if there are none.
    """

    def __init__(self, names: OutputNames | None, label: str) -> None:
        self.ranges: dict[Circuit, Ranges] = {}
        self.failure: PQDError | None = None
        """A failed write. The analysis would take it for a fault of the recording, and go on."""
        self._names = names
        self._label = label
        self._drafts: dict[Circuit, _Draft] = {}

    def begin(self, circuits: Sequence[Circuit], lines: Mapping[Circuit, Measurements] | None = None) -> None:
        """What was written before is dropped. `lines` are some circuits' 10-minute values between lines."""
        self.ranges = {circuit: Ranges(circuit) for circuit in circuits}
        if not self._names:
            return
        while self._drafts:
            _, draft = self._drafts.popitem()
            with suppress(OSError):  # Its values are not wanted.
                draft.file.close()
            with self._writing(draft.target):
                draft.path.unlink()
            self._names.give_back(draft.target)
        for circuit in circuits:
            labels = [self._label, circuit.voltages[0].name if len(circuits) > 1 else ""]
            target = self._names.take([label for label in labels if label])
            paths = _numbered(target.with_stem(f"{target.stem}.partial"))
            path = next(path for path in paths if not os.path.lexists(path))
            with self._writing(target):
                file = VALUE_FILES[target.suffix.lower()](path, (lines or {}).get(circuit))
                self._drafts[circuit] = _Draft(file, path, target)

    def write(self, values: Measurements) -> None:
        if not len(values) and self.ranges[values.circuit].intervals:
            return
        with uninterrupted():
            if draft := self._drafts.get(values.circuit):
                with self._writing(draft.target):
                    draft.file.write(values)
            self.ranges[values.circuit].add(values)

    def commit(self) -> None:
        for circuit, draft in list(self._drafts.items()):
            with self._writing(draft.target):
                draft.file.close()
                # Another run may have taken the name meanwhile.
                require_writable(draft.target, bool(self._names and self._names.force))
                draft.path.replace(draft.target.resolve())
            del self._drafts[circuit]
            complain(f"wrote {draft.target}; intervals: {self.ranges[circuit].intervals:,}")

    def close(self) -> None:
        """Keep what a failed run has measured, under the name of its draft, if it can be read."""
        for draft in self._drafts.values():
            with suppress(OSError):  # The first failure is the one to report.
                draft.file.close()
            if draft.file.has_values:
                complain(f"the values so far are in {draft.path}")
            else:
                with suppress(OSError):
                    draft.path.unlink()

    @contextmanager
    def _writing(self, target: Path) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = unwritable(target, error)
            raise self.failure from error
        except PQDError as error:
            self.failure = error
            raise
