"""Read recordings from files. One table maps a suffix to its reader, which is imported when first used."""

from __future__ import annotations

import os
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from pqdcore.checks import require_positive
from pqdcore.errors import PQDError
from pqdcore.io.limits import MAX_LOADED_VALUES
from pqdcore.recording import Recording

__all__ = ["FORMATS", "open_one", "open_recordings", "read"]

FORMATS = {
    **dict.fromkeys((".cfg", ".dat", ".cff"), "comtrade"),
    **dict.fromkeys((".csv", ".tsv", ".txt", ".asc", ".prn", ".lvm", ".out"), "table"),
    **dict.fromkeys((".pqd", ".pqdif"), "pqdif"),
    **dict.fromkeys((".npy", ".npz"), "npy"),
    ".mat": "mat",
    ".wav": "wav",
}
"""The module, in this package, whose `open_file(path, fs, encoding)` reads each lower-case suffix."""


def open_recordings(
    path: str | os.PathLike[str], *, fs: float | None = None, encoding: str | None = None
) -> list[Recording]:
    """The recordings in a file. Binary samples stay on disk until a block of them is asked for.

    Where there are several, they are named PATH#1, PATH#2 and so on.

    Parameters
    ----------
    path
        A file with one of the suffixes in `FORMATS`.
    fs
        The sample rate in hertz, for a file that gives no times.
    encoding
        The text encoding, such as "cp1251". By default it is detected.
    """
    file = Path(path)
    if fs is not None:
        fs = require_positive("fs", fs)
    try:
        if not file.is_file():
            if file.is_dir():
                raise PQDError(f"{file} is a folder; analyse it with pqdcore.analyze_all")
            cause = "not a regular file" if file.exists() else "no such file"
            raise PQDError(f"{cause}; give the path of a recording")
        if (module := FORMATS.get(file.suffix.lower())) is None:
            raise PQDError(f"unknown file type {file.suffix!r}; give one of {', '.join(FORMATS)}")
        recordings = import_module(f"{__name__}.{module}").open_file(file, fs, encoding)
    except OSError as error:
        raise PQDError(f"cannot read {error.filename or file}: {error.strerror}; check the path") from error
    if len(recordings) == 1:
        return [replace(recordings[0], name=os.fspath(path))]
    return [replace(one, name=f"{os.fspath(path)}#{number}") for number, one in enumerate(recordings, 1)]


def open_one(
    path: str | os.PathLike[str], *, fs: float | None = None, encoding: str | None = None
) -> Recording:
    """As `open_recordings`, for a file that must hold just one.

    Parameters
    ----------
    path
        A file with one of the suffixes in `FORMATS`.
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


def reopen(path: str, index: int, fs: float | None, encoding: str | None) -> Recording:
    """One recording of a file again, for a report that did not keep its samples."""
    recordings = open_recordings(path, fs=fs, encoding=encoding)
    if index >= len(recordings):
        raise PQDError(f"{path} has changed; analyse it again")
    return recordings[index]


def read(path: str | os.PathLike[str], *, fs: float | None = None, encoding: str | None = None) -> Recording:
    """The recording in a file, held in memory. The samples are in the file's units.

    Parameters
    ----------
    path
        A file with one of the suffixes in `FORMATS`.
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
