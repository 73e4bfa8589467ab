"""Write a recording as a 1999 BINARY pair."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.comtrade.binary import record_type
from pqdcore.io.comtrade.config import UNSET_CLOCK
from pqdcore.io.timeline import Floats
from pqdcore.recording import Recording

_FULL_SCALE = 32767
_MISSING = -32768
_LAST_COUNT = 0xFFFFFFFE
_BLOCK_VALUES = 1 << 20


def write(recording: Recording, path: str | os.PathLike[str]) -> Path:
    """Write the .cfg and .dat of `path`, which names either or neither, and return the path of the .cfg.

    Each channel is rounded to 1/32767 of its own peak. Samples that are not finite become missing values.
    """
    config_path, data_path = _pair(Path(path))
    length = recording.source.length
    if not 0 < length <= _LAST_COUNT or not recording.details:
        raise PQDError(f"cannot write {length:,} samples; give a channel of 1 to {_LAST_COUNT:,} samples")
    peaks = np.zeros(len(recording.details))
    for _, block in _blocks(recording):
        peaks = np.maximum(peaks, np.max(np.abs(block), axis=1, where=np.isfinite(block), initial=0))
    gains = np.where(peaks > 0, peaks, 1) / _FULL_SCALE
    multiplier = max(math.ceil(recording.duration * 1e6 / _LAST_COUNT), 1)
    text = _configuration(recording, gains, multiplier)
    # The samples may be streaming from the very file that is being replaced.
    partial = data_path.with_name(f"{data_path.name}.part")
    try:
        with partial.open("wb") as file:
            for start, block in _blocks(recording):
                file.write(_records(block / gains[:, np.newaxis], start, 1e6 / recording.fs / multiplier))
        partial.replace(data_path)
        config_path.write_bytes(text.encode(errors="replace"))
    except OSError as error:
        raise PQDError(f"cannot write {config_path}: {error.strerror}; choose another path") from error
    finally:
        if os.path.isfile(partial):
            partial.unlink()
    return config_path


def _pair(path: Path) -> tuple[Path, Path]:
    if not path.name or path.suffix.lower() == ".cff":
        raise PQDError(f"cannot write {path}; give a name that ends in .cfg")
    if path.suffix.lower() not in (".cfg", ".dat"):
        path = path.with_name(f"{path.name}.cfg")
    if path.suffix.isupper():
        return path.with_suffix(".CFG"), path.with_suffix(".DAT")
    return path.with_suffix(".cfg"), path.with_suffix(".dat")


def _blocks(recording: Recording) -> Iterator[tuple[int, Floats]]:
    rows, length = range(len(recording.details)), recording.source.length
    size = max(_BLOCK_VALUES // len(rows), 1)
    for start in range(0, length, size):
        yield start, recording.source.block(rows, start, min(start + size, length))


def _records(counts: Floats, start: int, ticks_a_sample: float) -> bytes:
    rows = np.arange(start, start + counts.shape[1])
    records = np.zeros(len(rows), record_type("BINARY", len(counts), 0))
    records["number"] = rows + 1
    records["stamp"] = np.rint(rows * ticks_a_sample)
    records["values"] = np.where(np.isfinite(counts), np.rint(counts), _MISSING).T
    return records.tobytes()


def _configuration(recording: Recording, gains: Floats, multiplier: int) -> str:
    count = len(recording.details)
    start = f"{recording.start_time or UNSET_CLOCK:%d/%m/%Y,%H:%M:%S.%f}"
    lines = [f"{_field(recording.station)},pqdcore,1999", f"{count},{count}A,0D"]
    for number, (channel, gain) in enumerate(zip(recording.details, gains, strict=True), 1):
        names = ",".join(map(_field, (channel.name, channel.phase, channel.circuit, channel.unit)))
        scale = f"{gain:.17g},0,{channel.skew * 1e6:.12g},{-_FULL_SCALE},{_FULL_SCALE}"
        side = "P" if channel.to_primary == 1 else "S"
        lines.append(f"{number},{names},{scale},{float(channel.to_primary)!r},1,{side}")
    rates = f"{float(recording.fs)!r},{recording.source.length}"
    lines += [f"{recording.frequency or 0:.12g}", "1", rates, start, start, "BINARY", str(multiplier)]
    return "".join(f"{line}\r\n" for line in lines)


def _field(text: str) -> str:
    """The format has no quoting, so a comma becomes a semicolon and a line break a space."""
    return " ".join(text.replace(",", ";").splitlines())
