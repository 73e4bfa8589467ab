"""Tables in memory: data frames of any library, xarray's data sets, and mappings of names to samples."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from pqdcore._utils.checks import is_masked, require_positive
from pqdcore.errors import PQDError
from pqdcore.io.arrays.columns import Column, recording_of
from pqdcore.io.arrays.roles import RATE, key
from pqdcore.io.arrays.written import Texts
from pqdcore.io.axis import PIECE_ROWS, NoRateError
from pqdcore.recording import Recording

NO_RATE = "the table has no times that give its sample rate; give it in hertz, as in fs=6400"


def from_table(table: Any, fs: float | None) -> tuple[Recording, bool]:
    """The recording, and whether the table names its channels. Missing values are gaps."""
    fs = None if fs is None else require_positive("fs", fs)
    columns = _columns(table)
    fs = fs or _stated_rate(columns)
    words = [one for one in columns if one.values.dtype.kind in "OU"]
    columns = [one for one in columns if one.values.shape and one.values.dtype.kind in "iufMm"]
    texts = _texts([one for one in words if columns and one.values.shape == columns[0].values.shape])
    for name, values, *_ in columns:
        if values.shape != (len(columns[0].values),):
            raise PQDError(
                f"the column {name!r} has shape {values.shape}; give one-dimensional columns of equal length"
            )
        if np.isinf(values).any():
            raise PQDError(f"the column {name!r} has an infinite sample; repair it, or mark it with NaN")
    try:
        recording = recording_of(columns, None, fs, texts=texts)
    except NoRateError as error:
        raise PQDError(NO_RATE) from error
    return recording, any(one.name and not one.is_time for one in columns)


def _texts(columns: list[Column]) -> Texts:
    def batches(chosen: Sequence[int]) -> Iterator[list[list[Any]]]:
        for start in range(0, len(columns[0].values), PIECE_ROWS):
            yield [np.asarray(columns[at].values[start : start + PIECE_ROWS]).tolist() for at in chosen]

    return Texts([one.name for one in columns], batches)


def _may_be_time(column: Column) -> bool:
    return column.is_time or column.values.dtype.kind in "OU"


def index_column(index: Column, is_float: bool) -> list[Column]:
    """pandas' index, if it is time. One of whole numbers only counts the rows, unless its name says more."""
    index = index._replace(name="t") if is_float and not index.is_time else index
    return [index] if _may_be_time(index) else []


def _name(label: object) -> str:
    """A label that is no text only numbers its column."""
    return label if isinstance(label, str) else ""


def _stated_rate(columns: list[Column]) -> float | None:
    """A single number under a name such as "fs"."""
    rates = (one.values for one in columns if not one.values.shape and RATE.fullmatch(key(one.name)))
    return next(
        (require_positive("the table's sample rate", np.asarray(rate).item()) for rate in rates), None
    )


def _columns(table: Any) -> list[Column]:
    if hasattr(type(table), "coords"):
        return _of_xarray(table)
    if isinstance(table, Mapping):
        return [column for name, values in table.items() for column in _of_entry(_name(name), values)]
    return _of_frame(table)


def _of_entry(name: str, values: Any) -> list[Column]:
    if hasattr(type(values), "to_frame") and hasattr(type(values), "iloc"):  # It brings its time index.
        own, *index = _of_frame(values)
        return [own._replace(name=name), *index]
    try:
        array = np.ma.filled(values.astype(float), np.nan) if is_masked(values) else np.asarray(values)
    except ValueError as error:
        raise PQDError(f"the column {name!r} is no array; give one number for each sample") from error
    if array.dtype == object and array.ndim == 1 and len(array):
        if isinstance(first := array[0], datetime):
            times = [one.astimezone(UTC).replace(tzinfo=None) for one in array] if first.tzinfo else array
            return [Column(name, np.array(times, "datetime64[us]"), zone=first.tzinfo)]
        with suppress(TypeError, ValueError):
            array = array.astype(float)  # None becomes NaN.
    return [Column(name, array)]


def _of_frame(table: Any) -> list[Column]:
    import narwhals.stable.v2 as nw

    is_series = hasattr(type(table), "to_frame")
    if is_series:
        table = table.to_frame()
    names = index = None
    if hasattr(type(table), "iloc"):  # Only pandas has an index, and names that repeat or are no text.
        table = table.T if len(table) < len(table.columns) and len(table) else table
        names, index = list(table.columns), table.index
        table = table.set_axis([str(number) for number in range(len(names))], axis=1)
    try:
        frame = nw.from_native(table)
    except TypeError as error:
        raise PQDError(f"cannot read a {type(table).__name__}; give a data frame or an array") from error
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    names = list(map(_name, names or frame.columns))
    columns = [_of_series(name, series) for name, series in zip(names, frame.iter_columns(), strict=True)]
    if index is not None and index.nlevels == 1:
        own = _of_series(_name(index.name), nw.from_native(index.to_series(), series_only=True))
        columns += index_column(own, index.dtype.kind == "f")
    return columns


def _of_series(name: str, series: Any) -> Column:
    import narwhals.stable.v2 as nw

    dtype = series.dtype
    if dtype == nw.Datetime and dtype.time_zone:
        in_utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return Column(name, in_utc.to_numpy(), zone=zone_named(dtype.time_zone))
    if dtype in (nw.Datetime, nw.Duration):
        return Column(name, series.to_numpy())
    if dtype in (nw.String, nw.Categorical):
        return Column(name, np.asarray(series.to_numpy(), object))
    if not dtype.is_numeric():
        return Column(name, np.empty(0, object))
    plain = (dtype.is_float() or dtype.is_integer()) and not series.null_count()
    return Column(name, (series if plain else series.cast(nw.Float64)).to_numpy())


def zone_named(name: str | None) -> tzinfo | None:
    """From a name such as "Europe/Oslo", or one that ends in an offset such as "+01:00"."""
    if not name:
        return None
    with suppress(ValueError):
        return datetime.strptime(name[-6:], "%z").tzinfo or UTC
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name)
    return UTC


def _of_xarray(data: Any) -> list[Column]:
    """Time runs along the longest dimension. A variable with a second one has a channel for each label."""
    if not data.sizes:
        return []
    along = max(data.sizes, key=data.sizes.__getitem__)
    variables = data.data_vars.items() if isinstance(data, Mapping) else [(data.name, data)]  # type: ignore[attr-defined]
    timed = [(name, variable) for name, variable in variables if along in variable.dims]
    columns = []
    for name, variable in timed:
        unit, others = str(variable.attrs.get("units", "")), [one for one in variable.dims if one != along]
        if len(others) != 1:
            columns.append(Column(_name(name), variable.to_numpy(), unit))
            continue
        rows = variable.transpose(others[0], along).to_numpy()
        for label, row in zip(variable[others[0]].to_numpy().tolist(), rows, strict=True):
            columns.append(Column(f"{name} {label}" if len(timed) > 1 else _name(label), row, unit))
    for name, coordinate in data.coords.items():
        if coordinate.dims == (along,):
            times = coordinate.to_index().to_series() if name == along else coordinate.to_numpy()
            columns += [one for one in _of_entry(_name(name), times)[:1] if _may_be_time(one)]
    rates = {name: value for name, value in data.attrs.items() if RATE.fullmatch(key(str(name)))}
    return columns + [Column(name, np.asarray(value)) for name, value in rates.items() if np.isscalar(value)]
