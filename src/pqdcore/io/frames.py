"""Tables in memory: data frames of any library, xarray's data sets, and mappings of names to samples."""

from collections.abc import Mapping, Set, Sized
from dataclasses import replace
from datetime import tzinfo
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore._utils.checks import is_masked, require_positive
from pqdcore.errors import PQDError
from pqdcore.io.arrays import RATE, plain_name
from pqdcore.io.axis import NoRateError
from pqdcore.io.columns import Table, TableColumn, column_of, index_column, label_text, table_of, zone_named
from pqdcore.io.formats import left_out
from pqdcore.io.waveform import recording_of
from pqdcore.recording import Recording


def open_table(source: Any, fs: float | None) -> Recording:
    """The recording of a table that has a row a sample. A pandas frame may also have a row a channel."""
    if fs is not None:
        fs = require_positive("fs", fs)
    if _is_pandas(source) and source.ndim == 2 and 0 < len(source) < len(source.columns):
        source = source.T
    try:
        return recording_of(read_table(source), fs)
    except NoRateError as error:
        raise PQDError(
            "the table has no times that give its sample rate; give it in hertz, as in fs=6400"
        ) from error


def read_table(source: Any, with_index: bool = True) -> Table:
    """The columns of a table. `with_index`, pandas' index comes first, unless it only counts the rows."""
    if hasattr(type(source), "coords"):
        return _of_xarray(source)
    if isinstance(source, Mapping):
        return _of_mapping(source)
    if _is_pandas(source):
        frame = source.to_frame() if source.ndim == 1 else source
        columns = [_of_vector(label_text(label), series) for label, series in frame.items()]
        return table_of(_of_index(frame.index) + columns if with_index else columns)
    return table_of(_of_frame(source))


def _is_pandas(source: Any) -> bool:
    """Only pandas has an index, and names that repeat or are no text."""
    return hasattr(type(source), "iloc")


def _of_frame(source: Any) -> list[TableColumn]:
    import narwhals.stable.v2 as nw

    try:
        frame = nw.from_native(source.to_frame() if hasattr(type(source), "to_frame") else source)
    except TypeError as error:
        raise PQDError(f"cannot read a {type(source).__name__}; give a data frame or an array") from error
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    columns = []
    for series in frame.iter_columns():
        dtype = series.dtype
        if dtype.is_numeric():
            is_plain = (dtype.is_float() or dtype.is_integer()) and not series.null_count()
            values = (series if is_plain else series.cast(nw.Float64)).to_numpy()
        elif dtype.is_nested():
            columns.append(TableColumn(series.name))
            continue
        else:
            values = series.to_numpy()  # Times with a zone come in UTC.
        columns.append(column_of(series.name, values, zone=zone_named(getattr(dtype, "time_zone", None))))
    return columns


def _of_index(index: Any) -> list[TableColumn]:
    if index.name is None and index.dtype.kind in "iu":
        return []  # To spell out the numbers of the rows would only take memory.
    levels = (index.get_level_values(level) for level in range(index.nlevels))
    return [one for level in levels for one in index_column(_of_vector(label_text(level.name), level))]


def _of_vector(name: str, values: Any) -> TableColumn:
    """The column of a series or an index of pandas, a series of another library, an array or a list."""
    if hasattr(type(values), "to_frame") and not hasattr(type(values), "array"):
        return replace(_of_frame(values)[0], name=name)
    array, zone = _of_pandas(values) if hasattr(type(values), "array") else _of_array(name, values)
    if array.ndim != 1:
        raise _unequal(name, array.shape)
    if array.dtype == object and len(array):
        zone = getattr(array[0], "tzinfo", None)
    return column_of(name, array, zone=zone)


def _of_pandas(series: Any) -> tuple[NDArray[Any], tzinfo | None]:
    """The values and their zone. pandas' own types, which can mark a missing value, become NumPy's."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return series.to_numpy(), None
    if dtype.kind in "iuf":
        return series.to_numpy(float, na_value=np.nan), None
    if hasattr(dtype, "tz"):
        return series.to_numpy(f"M8[{dtype.unit}]"), dtype.tz
    if dtype.kind in "Mm" and hasattr(dtype, "pyarrow_dtype"):
        return _of_array(str(series.name), series.array.__arrow_array__())
    return series.to_numpy(object), None


def _of_array(name: str, values: Any) -> tuple[NDArray[Any], tzinfo | None]:
    """The values, and the zone that an array of Arrow may have."""
    try:
        array = np.ma.filled(values.astype(float), np.nan) if is_masked(values) else np.asarray(values)
    except ValueError as error:
        raise PQDError(f"the column {name!r} is no array; give one number for each sample") from error
    return array, zone_named(getattr(getattr(values, "type", None), "tz", None))


def _of_mapping(entries: Mapping[Any, Any]) -> Table:
    """A single number may be the rate. Entries that are series bring their index."""
    vectors = {label: values for label, values in entries.items() if not _is_single(values)}
    columns = {_of_vector(label_text(label), values): len(values) for label, values in vectors.items()}
    indexes = [values.index for values in vectors.values() if _is_pandas(values)]
    if indexes and (index := _of_index(indexes[0])):
        if not all(map(indexes[0].equals, indexes)):
            raise PQDError("the series have different indexes; join them in one data frame first")
        columns = dict.fromkeys(index, len(indexes[0])) | columns
    length = next((rows for column, rows in columns.items() if column.values is not None), 0)
    for column, rows in columns.items():
        if column.values is not None and rows != length:
            raise _unequal(column.name, (rows,))
    singles = {label_text(label): values for label, values in entries.items() if label not in vectors}
    unused = [name for name in singles if not RATE.fullmatch(plain_name(name))]
    unused += [column.name for column, rows in columns.items() if rows != length]
    fitting = [column for column, rows in columns.items() if rows == length]
    return table_of(fitting, _stated_rate(singles), notes=left_out("entries that are no columns", unused))


def _is_single(value: Any) -> bool:
    return (
        isinstance(value, str | bytes | Mapping | Set)
        or not isinstance(value, Sized)
        or getattr(value, "ndim", 1) == 0
    )


def _stated_rate(entries: Mapping[Any, Any]) -> float | None:
    """A single number under a name such as "fs"."""
    for label, value in entries.items():
        if RATE.fullmatch(plain_name(label_text(label))) and _is_single(value):
            return require_positive("the table's sample rate", np.asarray(value).item())
    return None


def _unequal(name: str, shape: tuple[int, ...]) -> PQDError:
    return PQDError(f"the column {name!r} has shape {shape}; give one-dimensional columns of equal length")


def _of_xarray(data: Any) -> Table:
    """Time runs along the longest dimension. A variable with a second one has a channel for each label."""
    along = max(data.sizes, key=data.sizes.__getitem__, default=None)
    variables = dict(data.data_vars) if hasattr(data, "data_vars") else {data.name or "": data}
    timed = {label_text(name): variable for name, variable in variables.items() if along in variable.dims}
    columns = []
    for name, coordinate in data.coords.items():
        if coordinate.dims == (along,):
            values = coordinate.to_index() if name == along else coordinate.to_numpy()
            column = _of_vector(label_text(name), values)
            unit = str(coordinate.attrs.get("units", ""))
            columns += index_column(replace(column, unit=unit)) if name == along else [column]
    for name, variable in timed.items():
        unit = str(variable.attrs.get("units", ""))
        others = [dimension for dimension in variable.dims if dimension != along]
        if len(others) != 1:
            columns.append(replace(_of_vector(name, variable.to_numpy()), unit=unit))
            continue
        rows = variable.transpose(others[0], along).to_numpy()
        for label, row in zip(variable[others[0]].to_numpy().tolist(), rows, strict=True):
            columns.append(column_of(f"{name} {label}" if len(timed) > 1 else label_text(label), row, unit))
    rate = _stated_rate(data.attrs)
    unused = [label_text(name) for name in variables if label_text(name) not in timed]
    return table_of(columns, rate, notes=left_out("variables without times", unused))
