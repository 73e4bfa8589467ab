"""Whatever `analyze` is given, as a `Recording`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Protocol, cast

from numpy.typing import ArrayLike

from pqdcore import io
from pqdcore._utils.checks import ChannelChoice, as_channels, checked_channels
from pqdcore.analysis.engine import finite_peak
from pqdcore.errors import PQDError
from pqdcore.recording import Recording, default_names
from pqdcore.survey import Selection

PathLike = str | os.PathLike[str]
TABLE_MARKS = ("columns", "coords", "to_frame")  # of a frame, of xarray's types, and of a series


class Table(Protocol):
    """A data frame of pandas, Polars, Arrow or any other library that narwhals knows."""

    @property
    def columns(self) -> Any: ...


Samples = PathLike | Recording | ArrayLike | Table | Mapping[Any, Any]


def as_recording(
    source: Samples, fs: float | None, channels: ChannelChoice | None, encoding: str | None
) -> tuple[Recording, Selection | None]:
    """The recording, and the choice among its channels. For a bare array, `channels` may be their names."""
    chosen = checked_channels(channels)
    if isinstance(source, Recording):
        if fs is not None and fs != source.fs:
            raise PQDError(f"fs is {fs}, but the recording is sampled at {source.fs:g} Hz; leave fs out")
        return source, chosen
    if isinstance(source, str | os.PathLike):
        return io.open_one(source, fs=fs, encoding=encoding), chosen
    if isinstance(source, Mapping) or any(hasattr(type(source), mark) for mark in TABLE_MARKS):
        return _of_table(source, fs, chosen)
    samples = as_channels(cast(ArrayLike, source))
    if fs is None:
        raise PQDError("an array does not say its sample rate; give it in hertz, as in fs=6400")
    names = _as_names(chosen, len(samples))
    recording = Recording.from_array(samples, fs, names)
    finite_peak(samples)
    return recording, None if names else chosen


def _of_table(
    table: Any, fs: float | None, chosen: list[str | int] | None
) -> tuple[Recording, Selection | None]:
    from pqdcore.io.frames import from_table

    recording, named = from_table(table, fs)
    names = _as_names(chosen, len(recording.details))
    # A series or a DataArray is also an array, whose rows may be given other names.
    is_array = not isinstance(table, Mapping) and not hasattr(type(table), "columns")
    own = {name.lower() for name in recording.channels}
    if names and (not named or (is_array and own.isdisjoint(name.lower() for name in names))):
        details = tuple(replace(one, name=name) for one, name in zip(recording.details, names, strict=True))
        return replace(recording, details=details), None
    return recording, chosen


def _as_names(chosen: list[str | int] | None, rows: int) -> list[str] | None:
    """One name for each row, unless they are the names that the rows have anyway."""
    names = [name for name in chosen or () if isinstance(name, str)]
    return (
        names if len(chosen or ()) == len(names) == rows and set(names) != set(default_names(rows)) else None
    )
