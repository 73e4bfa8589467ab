"""Whatever `analyze` is given, as a `Recording`."""

import os
from typing import Any

from numpy.typing import ArrayLike

from pqdcore import io
from pqdcore.checks import as_channels
from pqdcore.engine import finite_peak
from pqdcore.errors import PQDError
from pqdcore.recording import Recording, default_names
from pqdcore.survey import Selection

PathLike = str | os.PathLike[str]


def as_recording(
    source: PathLike | Recording | ArrayLike,
    fs: float | None,
    channels: Selection | None,
    encoding: str | None,
) -> tuple[Recording, Selection | None]:
    """The recording, and the choice among its channels. For a bare array, `channels` may be their names."""
    if isinstance(source, Recording):
        if fs is not None and fs != source.fs:
            raise PQDError(f"fs is {fs}, but the recording is sampled at {source.fs:g} Hz; leave fs out")
        return source, channels
    if isinstance(source, str | os.PathLike):
        return io.open_one(source, fs=fs, encoding=encoding), channels
    values, names = _of_frame(source) if hasattr(source, "select_dtypes") else (source, None)
    samples = as_channels(values)
    if fs is None:
        raise PQDError("an array does not say its sample rate; give it in hertz, as in fs=6400")
    if names is None and (names := _as_names(channels, len(samples))):
        channels = None
    recording = Recording.from_array(samples, fs, names)
    finite_peak(samples)
    return recording, channels


def _of_frame(frame: Any) -> tuple[ArrayLike, list[str] | None]:
    """A DataFrame's numbers, with time on its longer axis, and their names if they are text."""
    table = (frame if len(frame) >= len(frame.columns) else frame.T).select_dtypes("number")
    named = any(isinstance(name, str) for name in table.columns)
    return table.to_numpy(float).T, [str(name) for name in table.columns] if named else None


def _as_names(channels: Selection | None, rows: int) -> list[str] | None:
    """One name for each row, unless they are the names that the rows have anyway."""
    given = [channels] if channels is None or isinstance(channels, str | int) else list(channels)
    names = [str(name) for name in given if isinstance(name, str)]
    return names if len(given) == len(names) == rows and set(names) != set(default_names(rows)) else None
