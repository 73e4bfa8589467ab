"""Tables in memory: data frames of any library, xarray's data sets, and mappings of names to samples."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from pqdcore.checks import is_masked, require_positive
from pqdcore.errors import PQDError
from pqdcore.io.arrays.assemble import clocked_grid, rises, seconds_from
from pqdcore.io.arrays.roles import RATE, TIME, key
from pqdcore.io.axis import NoRateError
from pqdcore.io.vectors import Vector, VectorSource
from pqdcore.recording import Channel, Recording

NO_RATE = "the table has no times that give its sample rate; give it in hertz, as in fs=6400"


class Column(NamedTuple):
    name: object
    values: NDArray[Any]
    unit: str = ""
    zone: tzinfo | None = None
    """Where there is one, the values are in UTC."""

    @property
    def is_time(self) -> bool:
        """Numbers must also rise, since "T" may be the last of the phases R, S and T."""
        values = self.values
        if values.dtype.kind not in "iuf":
            return values.dtype.kind in "Mm"
        named = TIME.fullmatch(key(str(self.name)))
        return bool(named) and values.ndim == 1 and len(values) > 1 and rises(values)


def from_table(table: Any, fs: float | None) -> tuple[Recording, bool]:
    """The recording, and whether the table names its channels. Missing values are gaps."""
    fs = None if fs is None else require_positive("fs", fs)
    columns = _columns(table)
    fs = fs or _stated_rate(columns)
    columns = [column for column in columns if column.values.ndim]
    channels = [one for one in columns if one.values.dtype.kind in "iuf" and not one.is_time]
    # Dates come first, as they also tell when the record began.
    clocks = sorted((one for one in columns if one.is_time), key=lambda one: one.values.dtype.kind != "M")
    _check(channels, clocks[:1])
    clock, start_time = _clock(clocks[0]) if clocks else (None, None)
    stored = VectorSource(tuple(Vector(one.values) for one in channels), len(channels[0].values))
    try:
        grid = clocked_grid(stored, clock, None, fs)
    except NoRateError as error:
        raise PQDError(NO_RATE) from error
    named = any(isinstance(one.name, str) for one in channels)
    details = tuple(
        Channel(str(one.name) if named else f"ch{number}", one.unit) for number, one in enumerate(channels, 1)
    )
    return Recording(grid.source, grid.fs, details, start_time=start_time, notes=tuple(grid.notes)), named


def _check(channels: list[Column], clocks: list[Column]) -> None:
    if not channels or not channels[0].values.size:
        raise PQDError("the table has no samples; give a column of real numbers for each channel")
    for name, values, *_ in channels + clocks:
        if values.shape != (len(channels[0].values),):
            raise PQDError(
                f"the column {name!r} has shape {values.shape}; give one-dimensional columns of equal length"
            )
    for name, values, *_ in channels:
        if np.isinf(values).any():
            raise PQDError(f"the column {name!r} has an infinite sample; repair it, or mark it with NaN")


def _stated_rate(columns: list[Column]) -> float | None:
    """A single number under a name such as "fs"."""
    rates = (one.values for one in columns if not one.values.ndim and RATE.fullmatch(key(str(one.name))))
    return next((require_positive("the table's sample rate", rate.item()) for rate in rates), None)


def _clock(column: Column) -> tuple[Vector, datetime | None]:
    if column.values.dtype.kind in "Mm" and np.isnat(column.values[0]):
        raise PQDError(f"the first time in {column.name!r} is missing; fill it, or drop the row")
    seconds, first = seconds_from(str(column.name), column.values)
    if first and column.zone:
        first = first.replace(tzinfo=UTC).astimezone(column.zone)
    return seconds, first


def _columns(table: Any) -> list[Column]:
    if hasattr(type(table), "coords"):
        return _of_xarray(table)
    if isinstance(table, Mapping):
        return [column for name, values in table.items() for column in _of_entry(name, values)]
    return _of_frame(table)


def _of_entry(name: object, values: Any) -> list[Column]:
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
    names = names or [name or 0 for name in frame.columns]
    columns = [_of_series(name, series) for name, series in zip(names, frame.iter_columns(), strict=True)]
    if index is not None and index.nlevels == 1:
        # An index of whole numbers only counts the rows, unless its name says more.
        name = "time" if index.dtype.kind == "f" and not TIME.fullmatch(key(str(index.name))) else index.name
        own = _of_series(name, nw.from_native(index.to_series(), series_only=True))
        columns += [own] if own.is_time else []
    return columns


def _of_series(name: object, series: Any) -> Column:
    import narwhals.stable.v2 as nw

    dtype = series.dtype
    if dtype == nw.Datetime and dtype.time_zone:
        in_utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return Column(name, in_utc.to_numpy(), zone=_zone(dtype.time_zone))
    if dtype in (nw.Datetime, nw.Duration):
        return Column(name, series.to_numpy())
    if not dtype.is_numeric():
        return Column(name, np.empty(0, object))
    plain = (dtype.is_float() or dtype.is_integer()) and not series.null_count()
    return Column(name, (series if plain else series.cast(nw.Float64)).to_numpy())


def _zone(name: str) -> tzinfo:
    """From a name such as "Europe/Oslo", or one that ends in an offset such as "+01:00"."""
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
            columns.append(Column(name, variable.to_numpy(), unit))
            continue
        rows = variable.transpose(others[0], along).to_numpy()
        for label, row in zip(variable[others[0]].to_numpy().tolist(), rows, strict=True):
            columns.append(Column(f"{name} {label}" if len(timed) > 1 else label, row, unit))
    for name, coordinate in data.coords.items():
        if coordinate.dims == (along,):
            times = coordinate.to_index().to_series() if name == along else coordinate.to_numpy()
            columns += [one for one in _of_entry(name, times)[:1] if one.is_time]
    rates = {name: value for name, value in data.attrs.items() if RATE.fullmatch(key(str(name)))}
    return columns + [Column(name, np.asarray(value)) for name, value in rates.items() if np.isscalar(value)]
