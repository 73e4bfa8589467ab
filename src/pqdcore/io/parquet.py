"""Apache Parquet, a column and a batch at a time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io import frames
from pqdcore.io.columns import (
    TEXT_ROWS,
    Table,
    TableColumn,
    cells_in_batches,
    column_of_text,
    index_column,
    table_of,
    zone_named,
)
from pqdcore.io.disk import File
from pqdcore.io.formats import require_few
from pqdcore.io.packed import MAX_UNPACKED_BYTES, PIECE_BYTES, Allowance, Spool, unpacking
from pqdcore.io.waveform import recording_of
from pqdcore.recording import Recording


def open_file(file: File, fs: float | None, encoding: str | None) -> list[Recording]:
    """The one recording of the table."""
    return [recording_of(read_table(file), fs)]


def read_tables(file: File, encoding: str | None, rows: int | None) -> list[Table]:
    """The one table, or its first `rows`."""
    if not rows:
        return [read_table(file)]
    from pyarrow import parquet

    with unpacking("the Parquet file"):
        stored = parquet.ParquetFile(file.open(), buffer_size=PIECE_BYTES, pre_buffer=False)
        opening = islice(stored.iter_batches(rows, use_threads=False), 1)
        return [frames.read_table(batch.to_pandas()) for batch in opening]


def read_table(file: File) -> Table:
    """The columns of the table. They need not fit in memory."""
    from pyarrow import parquet, types

    spool = Spool(file)
    columns = []
    with unpacking("the Parquet file"):
        # Without a buffer of fixed size, a whole row group is read at once.
        stored = parquet.ParquetFile(
            file.open(), buffer_size=PIECE_BYTES, pre_buffer=False, page_checksum_verification=True
        )
        schema = stored.schema_arrow
        if require_few(len(schema)) > len(set(schema.names)):
            raise PQDError("two columns have the same name; rename one")
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        for field in schema if stored.metadata.num_rows else ():
            column = _column(file, stored, field, spool)
            if column.values is not None and len(column.values) != stored.metadata.num_rows:
                raise ValueError("a column has lost rows")
            if field.name not in index:
                columns.append(column)
                continue
            # pandas makes up a name for an index that has none.
            name = "" if field.name.startswith("__index_level_") else field.name
            columns += index_column(replace(column, name=name), types.is_integer(field.type))
        # An index that steps evenly is not stored, but only described.
        for steps in index:
            if isinstance(steps, dict) and steps["name"]:
                columns.insert(0, _even_column(steps, stored.metadata.num_rows, spool))
    return table_of(columns)


def _even_column(steps: dict[str, Any], length: int, spool: Spool) -> TableColumn:
    rows = (np.arange(start, min(start + TEXT_ROWS, length)) for start in range(0, length or 1, TEXT_ROWS))
    return TableColumn(str(steps["name"]), spool.add(steps["start"] + steps["step"] * row for row in rows))


def _column(file: File, stored: Any, field: Any, spool: Spool) -> TableColumn:
    from pyarrow import types

    kind = field.type.value_type if types.is_dictionary(field.type) else field.type
    if types.is_nested(kind):
        return TableColumn(field.name)
    is_time = types.is_timestamp(kind) or types.is_duration(kind)
    is_number = types.is_floating(kind) or types.is_integer(kind) or types.is_decimal(kind)
    if not is_time and not is_number:
        batches = partial(_text_batches, file, stored, field.name)
        return column_of_text(field.name, cells_in_batches(batches, stored.metadata.num_rows))
    arrays = (
        batch.column(field.name) for batch in stored.iter_batches(columns=[field.name], use_threads=False)
    )
    # Floats keep their precision, in which a code for missing values is spelt.
    if is_number and not types.is_float32(kind):
        arrays = (array.cast("float64", safe=False) for array in arrays)
    values = spool.add(array.to_numpy(zero_copy_only=False) for array in arrays)
    return TableColumn(field.name, values, zone=zone_named(getattr(kind, "tz", None)))


def _text_batches(file: File, stored: Any, name: str) -> Iterator[Any]:
    """A date or a time of day alone is no timestamp, so such columns are read as text too."""
    from pyarrow import types

    allowance = Allowance(file.size, MAX_UNPACKED_BYTES)
    with unpacking("the Parquet file"):
        for batch in stored.iter_batches(TEXT_ROWS, columns=[name], use_threads=False):
            cells = batch.column(name)
            if types.is_dictionary(cells.type):
                cells = cells.dictionary_decode()
            if types.is_temporal(cells.type):
                cells = cells.cast("string")
            allowance.spend(cells.nbytes)
            yield cells.to_numpy(zero_copy_only=False)
