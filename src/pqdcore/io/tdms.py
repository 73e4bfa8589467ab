"""National Instruments' TDMS."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import chain
from logging import LogRecord
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore.io.arrays.columns import Column, recording_of
from pqdcore.io.arrays.roles import MIN_SAMPLES
from pqdcore.io.disk import File
from pqdcore.io.formats import gather, require_few
from pqdcore.io.packed import Spool, unpacking
from pqdcore.recording import Recording

_PIECE_VALUES = 1 << 17


def open_file(file: File, fs: float | None, encoding: str | None) -> list[Recording]:
    """A recording for each set of a group's channels that share a rate and a start."""
    from nptdms import TdmsFile
    from nptdms.log import log_manager

    def note(record: LogRecord) -> None:
        """npTDMS only logs that a file is cut short, or that it cannot scale a channel."""
        notes[record.msg] = f"npTDMS: {record.getMessage()}"

    def read(rate: float | None, start: datetime | None, columns: list[Column]) -> list[Recording]:
        one = recording_of(columns, rate, fs)
        return [replace(one, start_time=one.start_time or start, notes=(*notes.values(), *one.notes))]

    notes: dict[str, str] = {}
    sets: dict[tuple[str, float | None, datetime | None, int], list[Any]] = {}
    spool, parts = Spool(file), []
    log_manager.console_handler.addFilter(note)
    try:
        with unpacking("the TDMS file"), np.errstate(all="ignore"), TdmsFile.open(file.open()) as tdms:
            for group in tdms.groups():
                for one in group.channels():
                    if len(one) >= MIN_SAMPLES and one.dtype.kind in "iufM":
                        rate, start = _timing({**tdms.properties, **group.properties, **one.properties})
                        sets.setdefault((group.name, rate, start, 0 if rate else len(one)), []).append(one)
            require_few(sum(map(len, sets.values())))
            for (name, rate, start, _), channels in sets.items():
                length, columns = max(map(len, channels)), []
                for one in channels:
                    unit = str(one.properties.get("unit_string", ""))
                    columns.append(Column(one.name, spool.add(_chunks(one, length)), unit, UTC))
                parts.append((f"group {name!r}", partial(read, rate, start, columns)))
    finally:
        log_manager.console_handler.removeFilter(note)
    return gather(
        parts, f"no channel holds {MIN_SAMPLES} or more numbers; give the .tdms file with the samples"
    )


def _timing(properties: dict[str, Any]) -> tuple[float | None, datetime | None]:
    """The rate in hertz and the start. Where LabVIEW knows neither, it writes 1 s and the year 1904."""
    step, start = float(properties.get("wf_increment", 1)), properties.get("wf_start_time")
    rate = float(f"{1 / step:.12g}") if 0 < step != 1 else None
    if (
        not isinstance(start, np.datetime64)
        or not isinstance(date := start.item(), datetime)
        or date.year <= 1904
    ):
        return rate, None
    return rate, date.replace(tzinfo=UTC) + timedelta(seconds=properties.get("wf_start_offset", 0))


def _chunks(channel: Any, length: int) -> Iterator[NDArray[Any]]:
    """The scaled values, and a gap up to `length`, since a file that is cut short has uneven channels."""
    dtype = channel.dtype if channel.dtype.kind == "M" else np.float64
    gap = np.broadcast_to(np.array(None, dtype), length - len(channel))
    for values in chain((chunk[:] for chunk in channel.data_chunks()), [gap]):
        length -= len(values)
        for start in range(0, len(values), _PIECE_VALUES):
            yield values[start : start + _PIECE_VALUES].astype(dtype)
    if length:
        raise ValueError("the channel does not hold what it declares")
