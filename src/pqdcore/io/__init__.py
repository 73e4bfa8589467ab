"""Read recordings from files. One table maps a suffix to its reader, which is imported when first used."""

from __future__ import annotations

import os
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from pqdcore.errors import PQDError
from pqdcore.io.limits import MAX_LOADED_VALUES
from pqdcore.recording import Recording, require_positive

__all__ = ["FORMATS", "open_recordings", "read"]

FORMATS = {".cfg": "comtrade", ".dat": "comtrade", ".cff": "comtrade"}
"""The module, in this package, whose `open_file(path, fs, encoding)` reads each lower-case suffix."""


def open_recordings(
    path: str | os.PathLike[str], *, fs: float | None = None, encoding: str | None = None
) -> list[Recording]:
    """The recordings in a file. Binary samples stay on disk until a block of them is asked for.

    `fs` is the sample rate of a file that gives no times. `encoding` overrides the detected text encoding.
    """
    file = Path(path)
    if fs is not None:
        fs = require_positive("fs", fs)
    try:
        if not file.is_file():
            cause = "not a regular file" if file.exists() else "no such file"
            raise PQDError(f"{cause}; give the path of a recording")
        if (module := FORMATS.get(file.suffix.lower())) is None:
            raise PQDError(f"unknown file type {file.suffix!r}; give one of {', '.join(FORMATS)}")
        recordings = import_module(f"{__name__}.{module}").open_file(file, fs, encoding)
    except OSError as error:
        raise PQDError(f"cannot read {error.filename or file}: {error.strerror}; check the path") from error
    return [replace(recording, name=os.fspath(path)) for recording in recordings]


def read(path: str | os.PathLike[str], *, fs: float | None = None, encoding: str | None = None) -> Recording:
    """The recording in a file, held in memory. The options are those of `open_recordings`."""
    recordings = open_recordings(path, fs=fs, encoding=encoding)
    if len(recordings) != 1:
        raise PQDError(f"the file holds {len(recordings)} recordings; use pqdcore.io.open_recordings")
    (recording,) = recordings
    if (values := recording.source.length * len(recording.details)) > MAX_LOADED_VALUES:
        raise PQDError(
            f"the file holds {values:,} values, above the {MAX_LOADED_VALUES:,} that are read into memory; "
            "pass its path to pqdcore.analyze, or use pqdcore.io.open_recordings"
        )
    return recording.loaded()
