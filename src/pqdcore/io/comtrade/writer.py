"""Write a recording as a BINARY pair: of 1999, or of 2013 where the start time has a zone."""

import math
import os
import re
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.comtrade.binary import record_type
from pqdcore.io.comtrade.config import UNSET_CLOCK
from pqdcore.io.vectors import Floats, Indices
from pqdcore.recording import Recording

_FULL_SCALE = 32767
_MISSING = -32768
_LAST_COUNT = 0xFFFFFFFE
_BLOCK_VALUES = 1 << 20

_Status = dict[str, Indices]
"""For each status channel, the rows at which a state begins, above those states."""


def write(recording: Recording, path: str | os.PathLike[str]) -> Path:
    """Write the .cfg and .dat of `path`, which names either or neither, and return the path of the .cfg.

    Each channel is rounded to 1/32767 of its own peak. Samples that are not finite become missing values.
    Each status channel that changes is written, and begins in the opposite of its first new state.

    Parameters
    ----------
    recording
        What to write. Its channels keep their units.
    path
        The .cfg, the .dat, or their common stem.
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
    status = _status(recording)
    text = _configuration(recording, gains, multiplier, list(status))
    # The samples may be streaming from the very file that is being replaced.
    partial = data_path.with_name(f"{data_path.name}.part")
    try:
        with partial.open("wb") as file:
            for start, block in _blocks(recording):
                counts = block / gains[:, np.newaxis]
                file.write(_records(counts, start, 1e6 / recording.fs / multiplier, status))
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


def _status(recording: Recording) -> _Status:
    steps: dict[str, list[tuple[int, bool]]] = {}
    for change in sorted(recording.status, key=lambda change: change.start):
        row = max(round(change.start * recording.fs), 0)
        steps.setdefault(change.name, [(0, not change.state)]).append((row, change.state))
    return {name: np.array(pairs, np.intp).T.copy() for name, pairs in steps.items()}


def _records(counts: Floats, start: int, ticks_a_sample: float, status: _Status) -> bytes:
    rows = np.arange(start, start + counts.shape[1])
    records = np.zeros(len(rows), record_type("BINARY", len(counts), len(status)))
    records["number"] = rows + 1
    records["stamp"] = np.rint(rows * ticks_a_sample)
    records["values"] = np.where(np.isfinite(counts), np.rint(counts), _MISSING).T
    for channel, (begins, states) in enumerate(status.values()):
        word, bit = divmod(channel, 16)
        records["status"][:, word] |= states[begins.searchsorted(rows, "right") - 1].astype(np.uint16) << bit
    return records.tobytes()


def _configuration(recording: Recording, gains: Floats, multiplier: int, status: list[str]) -> str:
    count = len(recording.details)
    first = recording.start_time or UNSET_CLOCK
    triggered = first + timedelta(seconds=recording.trigger or 0) if recording.start_time else first
    times = [f"{time:%d/%m/%Y,%H:%M:%S.%f}" for time in (first, triggered)]
    zone = re.sub(r"(...)(..).*", r"\1h\2", f"{first:%z}")
    lines = [f"{_field(recording.station)},pqdcore,{2013 if zone else 1999}"]
    lines.append(f"{count + len(status)},{count}A,{len(status)}D")
    for number, (channel, gain) in enumerate(zip(recording.details, gains, strict=True), 1):
        names = ",".join(map(_field, (channel.name, channel.phase, channel.circuit, channel.unit)))
        scale = f"{gain:.17g},0,{channel.skew * 1e6:.12g},{-_FULL_SCALE},{_FULL_SCALE}"
        side = "P" if channel.to_primary == 1 else "S"
        lines.append(f"{number},{names},{scale},{float(channel.to_primary)!r},1,{side}")
    lines += [f"{number},{_field(name)},,,0" for number, name in enumerate(status, 1)]
    rates = f"{float(recording.fs)!r},{recording.source.length}"
    lines += [f"{recording.frequency or 0:.12g}", "1", rates, *times, "BINARY", str(multiplier)]
    lines += [f"{zone},{zone}", "0,0"] if zone else []
    return "".join(f"{line}\r\n" for line in lines)


def _field(text: str) -> str:
    """The format has no quoting, so a comma becomes a semicolon and a line break a space."""
    return " ".join(text.replace(",", ";").splitlines())
