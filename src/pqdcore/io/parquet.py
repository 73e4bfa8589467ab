"""Apache Parquet, a column and a batch at a time."""

from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

from pqdcore.errors import PQDError
from pqdcore.io.arrays.columns import Column, recording_of
from pqdcore.io.arrays.spool import Spool
from pqdcore.io.disk import File
from pqdcore.io.frames import index_column, zone_named
from pqdcore.io.limits import require_few
from pqdcore.io.packed import PIECE_BYTES, unpacking
from pqdcore.io.table.labels import split_labels
from pqdcore.recording import Recording


def open_file(file: File, fs: float | None, encoding: str | None) -> list[Recording]:
    """The one recording of the table's numbers and times."""
    from pyarrow import parquet, types

    kinds = types.is_floating, types.is_integer, types.is_decimal, types.is_timestamp, types.is_duration
    spool, columns = Spool(file), []
    with unpacking("the Parquet file"):
        # Without a buffer of fixed size, a whole row group is read at once.
        table = parquet.ParquetFile(
            file.open(), buffer_size=PIECE_BYTES, pre_buffer=False, page_checksum_verification=True
        )
        schema = table.schema_arrow
        fields = [one for one in schema if table.metadata.num_rows and any(is_(one.type) for is_ in kinds)]
        require_few(len(fields))
        if len(set(names := [one.name for one in fields])) < len(names):
            raise PQDError("two columns have the same name; rename one")
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        for field, (name, unit) in zip(fields, split_labels(names), strict=True):
            values = spool.add(_batches(table, field.name, types.is_temporal(field.type)))
            column = Column(name, values, unit, zone_named(getattr(field.type, "tz", None)))
            columns += (
                index_column(column, types.is_floating(field.type)) if field.name in index else [column]
            )
        if any(len(one.values) != table.metadata.num_rows for one in columns):
            raise ValueError("a column has lost rows")
    return [recording_of(columns, None, fs)]


def _batches(table: Any, name: str, is_time: bool) -> Iterator[NDArray[Any]]:
    for batch in table.iter_batches(columns=[name], use_threads=False):
        values = batch.column(name)
        yield (values if is_time else values.cast("float64", safe=False)).to_numpy(zero_copy_only=False)
