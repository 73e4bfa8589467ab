"""Read recordings from files."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

from pqdcore._utils.checks import require_positive
from pqdcore.errors import PQDError
from pqdcore.io.disk import File, in_folder
from pqdcore.io.folders import Stamp, stamp
from pqdcore.io.formats import SUFFIXES, format_of
from pqdcore.io.packed import PIECE_BYTES, without_gz
from pqdcore.recording import Recording

__all__ = ["SUFFIXES", "open_one", "open_recordings", "read"]

Location = str | os.PathLike[str] | BinaryIO


def open_recordings(
    path: Location, *, fs: float | None = None, encoding: str | None = None
) -> list[Recording]:
    """The recordings in a file. Samples stay on disk until a block of them is asked for.

    Where there are several, they are named PATH#1, PATH#2 and so on.

    Parameters
    ----------
    path
        A file in one of the formats of the manual: its path, or an open binary file.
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
        raise PQDError(
            f"cannot read {error.filename or name}: {error.strerror or error}; check the path"
        ) from error
    if len(recordings) == 1:
        return [replace(recordings[0], name=name)]
    return [replace(one, name=f"{name}#{number}") for number, one in enumerate(recordings, 1)]


def _on_disk(path: Path) -> File:
    if path.is_dir():
        raise PQDError(f"{path} is a folder; analyse it with pqdcore.analyze_all")
    if not path.is_file():
        raise PQDError(
            f"{'not a regular file' if path.exists() else 'no such file'}; give the path of a recording"
        )
    return File.at(path)


def _name_of(stream: object) -> str:
    return name if isinstance(name := getattr(stream, "name", None), str) else "file"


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


def open_one(path: Location, *, fs: float | None = None, encoding: str | None = None) -> Recording:
    """As `open_recordings`, for a file that must hold just one.

    Parameters
    ----------
    path
        A file in one of the formats of the manual: its path, or an open binary file.
    fs
        The sample rate in hertz, for a file that gives no times.
    encoding
        The text encoding, such as "cp1251". By default it is detected.
    """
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


def read(path: Location, *, fs: float | None = None, encoding: str | None = None) -> Recording:
    """The recording in a file, held in memory. The samples are in the file's units.

    Parameters
    ----------
    path
        A file in one of the formats of the manual: its path, or an open binary file.
    fs
        The sample rate in hertz, for a file that gives no times.
    encoding
        The text encoding, such as "cp1251". By default it is detected.
    """
    recording = open_one(path, fs=fs, encoding=encoding)
    if (values := recording.source.length * len(recording.details)) > MAX_LOADED_VALUES:
        raise PQDError(
            f"the file holds {values:,} values, above the {MAX_LOADED_VALUES:,} that are read into memory; "
            "pass its path to pqdcore.analyze, or use pqdcore.open_recordings"
        )
    return recording.loaded()


MAX_LOADED_VALUES = 1 << 31
"""Channels times samples that `read` holds in memory."""
