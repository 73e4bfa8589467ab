"""Apache Parquet, a column and a batch at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

from numpy.typing import NDArray

from pqdcore.errors import PQDError
from pqdcore.io.arrays.columns import Column, recording_of
from pqdcore.io.arrays.written import Texts
from pqdcore.io.disk import File
from pqdcore.io.formats import require_few
from pqdcore.io.frames import index_column, zone_named
from pqdcore.io.packed import MAX_UNPACKED_BYTES, PIECE_BYTES, Allowance, Spool, unpacking
from pqdcore.io.table.labels import split_labels
from pqdcore.recording import Recording

_TEXT_ROWS = 1 << 13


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
        texts = _texts(table, file)
    return [recording_of(columns, None, fs, texts=texts)]


def _texts(table: Any, file: File) -> Texts:
    """A date or a time of day alone is no timestamp, so such columns are read as text too."""
    from pyarrow import types

    kinds = types.is_string, types.is_large_string, types.is_date, types.is_time
    stored = {
        one.name: one.type.value_type if types.is_dictionary(one.type) else one.type
        for one in table.schema_arrow
    }
    names = [name for name, kind in stored.items() if any(is_(kind) for is_ in kinds)]
    require_few(len(names))

    def batches(chosen: Sequence[int]) -> Iterator[list[list[Any]]]:
        own, allowance = [names[at] for at in chosen], Allowance(file.size, MAX_UNPACKED_BYTES)
        with unpacking("the Parquet file"):
            for batch in table.iter_batches(_TEXT_ROWS, columns=own, use_threads=False):
                columns = [batch.column(name).cast("string") for name in own]
                allowance.spend(sum(column.nbytes for column in columns))
                yield [column.to_pylist() for column in columns]

    return Texts(names, batches)


def _batches(table: Any, name: str, is_time: bool) -> Iterator[NDArray[Any]]:
    for batch in table.iter_batches(columns=[name], use_threads=False):
        values = batch.column(name)
        yield (values if is_time else values.cast("float64", safe=False)).to_numpy(zero_copy_only=False)
