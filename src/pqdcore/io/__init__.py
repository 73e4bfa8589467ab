"""Recordings, from files and from whatever else a caller gives. `as_recording` is the one door.

| Module                         | Job                                                          |
| `formats`, `folders`           | The table of formats; finding their files                    |
| `disk`, `packed`, `text`       | A file's bytes, what they unpack to, and their text          |
| `columns`, `waveform`          | A table as named columns; a table as a recording             |
| `arrays`, `frames`             | Tables from named arrays, and from data frames               |
| `axis`, `joining`              | The time axis; consecutive files as one recording            |
| `comtrade`, `delimited`, ...   | One format each, as `formats.FORMATS` lists them             |
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Protocol, cast

from numpy.typing import ArrayLike

from pqdcore._utils.checks import (
    ChannelChoice,
    as_channels,
    checked_channels,
    finite_peak,
    require_positive,
)
from pqdcore.errors import PQDError
from pqdcore.io.disk import File, in_folder
from pqdcore.io.folders import Stamp, refuse_own_table, stamp
from pqdcore.io.formats import SUFFIXES, format_of
from pqdcore.io.packed import PIECE_BYTES, without_gz
from pqdcore.recording import Recording, default_names

if TYPE_CHECKING:
    from pqdcore.io.columns import Table

__all__ = ["SUFFIXES", "as_recording", "open_recordings", "read"]

MAX_LOADED_VALUES = 1 << 31
"""The most channels times samples that `read` holds in memory."""
_TABLE_MARKS = ("columns", "coords", "to_frame")
"""A frame, a type of xarray and a series each have one of these attributes."""


class DataFrame(Protocol):
    """A data frame of pandas, Polars, Arrow or any other library that narwhals knows."""

    @property
    def columns(self) -> Any: ...


PathLike = str | os.PathLike[str]
PathOrFile = PathLike | BinaryIO
RecordingLike = PathLike | Recording | ArrayLike | DataFrame | Mapping[Any, Any]


def as_recording(
    source: RecordingLike, fs: float | None, channels: ChannelChoice | None, encoding: str | None
) -> tuple[Recording, list[str | int] | None]:
    """The recording, and the choice among its channels. For a bare array, `channels` may be their names."""
    chosen = checked_channels(channels)
    if isinstance(source, Recording):
        if fs is not None and fs != source.fs:
            raise PQDError(f"fs is {fs}, but the recording is sampled at {source.fs:g} Hz; leave fs out")
        return source, chosen
    if isinstance(source, str | os.PathLike):
        return open_one(source, fs=fs, encoding=encoding), chosen
    if isinstance(source, Mapping) or any(hasattr(type(source), mark) for mark in _TABLE_MARKS):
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
) -> tuple[Recording, list[str | int] | None]:
    from pqdcore.io.frames import open_table

    recording = open_table(table, fs)
    names = _as_names(chosen, len(recording.details))
    if not names:
        return recording, chosen
    own = [name.lower() for name in recording.channels]
    is_unnamed = all(name.removeprefix("ch").isdecimal() for name in own)
    # A series or a DataArray is also an array, whose rows may be given other names.
    is_array = not isinstance(table, Mapping) and not hasattr(type(table), "columns")
    if not (is_unnamed or is_array) or any(name.lower() in own for name in names):
        return recording, chosen
    details = tuple(replace(one, name=name) for one, name in zip(recording.details, names, strict=True))
    return replace(recording, details=details), None


def _as_names(chosen: list[str | int] | None, rows: int) -> list[str] | None:
    """One name for each row, unless they are the names that the rows have anyway."""
    names = [name for name in chosen or () if isinstance(name, str)]
    if len(chosen or ()) == len(names) == rows and set(names) != set(default_names(rows)):
        return names
    return None


def open_recordings(
    path: PathOrFile, *, fs: float | None = None, encoding: str | None = None
) -> list[Recording]:
    """Open every recording in a file, and leave the samples on disk.

    Use it for a file that is too long for memory, or that holds several recordings, as PQDIF files and zips
    may. Several recordings are named PATH#1, PATH#2 and so on.

    Parameters
    ----------
    path
        A path, or a file that is open in binary mode. The format is found from the content and the name.
    fs
        The sample rate in hertz, for a file that gives no times.
    encoding
        The text encoding, such as "cp1251". By default it is detected.
    """
    fs = None if fs is None else require_positive("fs", fs)
    name = os.fspath(path) if isinstance(path, str | os.PathLike) else _name_of(path)
    try:
        file = _on_disk(Path(path)) if isinstance(path, str | os.PathLike) else _copied(path, Path(name))
        recordings = format_of(file).open(file, fs, encoding)
    except OSError as error:
        raise _unreadable(name, error) from error
    if len(recordings) == 1:
        return [replace(recordings[0], name=name)]
    return [replace(one, name=f"{name}#{number}") for number, one in enumerate(recordings, 1)]


def open_tables(path: PathLike, encoding: str | None, rows: int | None = None) -> Iterator[Table]:
    """The tables in a file, whatever their rows are. With `rows`, each may end after so many.

    A part that cannot be read, such as a sheet, is a table with no columns and a note.
    """
    try:
        file = _on_disk(Path(path))
        yield from format_of(file).tables(file, encoding, rows)
    except OSError as error:
        raise _unreadable(os.fspath(path), error) from error


def _unreadable(name: str, error: OSError) -> PQDError:
    return PQDError(f"cannot read {error.filename or name}: {error.strerror or error}; check the path")


def _on_disk(path: Path) -> File:
    if path.is_dir():
        raise PQDError(f"{path} is a folder; analyse it with pqdcore.analyze_all")
    if not path.is_file():
        cause = "not a regular file" if path.exists() else "no such file"
        raise PQDError(f"{cause}; give the path of a recording")
    return File.at(path)


def _name_of(stream: object) -> str:
    name = getattr(stream, "name", None)
    return name if isinstance(name, str) else "file"


def _copied(stream: BinaryIO, path: Path) -> File:
    """The rest of an open file, which need not seek. Its companions are looked for beside its name."""
    if (
        getattr(stream, "closed", False)
        or not hasattr(stream, "read")
        or not isinstance(stream.read(0), bytes)
    ):
        raise PQDError('give a path, or a file that is open for reading bytes, as by open(path, "rb")')
    name = without_gz(path.name)  # gzip.open keeps the packed name.
    file = File.of(name, iter(partial(stream.read, PIECE_BYTES), b""))
    return replace(file, beside=partial(in_folder, path.absolute().parent)) if path.is_file() else file


def open_one(path: PathOrFile, *, fs: float | None = None, encoding: str | None = None) -> Recording:
    """As `open_recordings`, for a file that must hold just one."""
    if isinstance(path, str | os.PathLike):
        refuse_own_table(os.fspath(path))
    recordings = open_recordings(path, fs=fs, encoding=encoding)
    if len(recordings) != 1:
        raise PQDError(
            f"the file holds {len(recordings)} recordings; analyse them with pqdcore.analyze_all, "
            "or get each with pqdcore.open_recordings"
        )
    return recordings[0]


def reopen(
    path: str, index: int, fs: float | None, encoding: str | None, seen: Stamp | None = None
) -> Recording:
    """One recording of a file again, for a report that did not keep its samples."""
    recordings = open_recordings(path, fs=fs, encoding=encoding)
    if index >= len(recordings) or seen not in (None, stamp(path)):
        raise PQDError(f"{path} has changed; analyse it again")
    return recordings[index]


def read(path: PathOrFile, *, fs: float | None = None, encoding: str | None = None) -> Recording:
    """Read a file's one recording into memory.

    The samples are in the file's own units, and missing ones are NaN. The recording's `notes` say what was
    repaired, assumed or left out. For a file with several recordings, use `open_recordings`.

    Parameters
    ----------
    path
        A path, or a file that is open in binary mode. The format is found from the content and the name.
    fs
        The sample rate in hertz, for a file that gives no times.
    encoding
        The text encoding, such as "cp1251". By default it is detected.
    """
    recording = open_one(path, fs=fs, encoding=encoding)
    values = recording.source.length * len(recording.details)
    if values > MAX_LOADED_VALUES:
        raise PQDError(
            f"the file holds {values:,} values, above the {MAX_LOADED_VALUES:,} that are read into memory; "
            "pass its path to pqdcore.analyze, or use pqdcore.open_recordings"
        )
    return recording.loaded()
