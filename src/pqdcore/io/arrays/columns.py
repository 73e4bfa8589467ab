"""Named columns, of which one may be time, as a `Recording`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.arrays.roles import MIN_SAMPLES, TIME, key
from pqdcore.io.arrays.written import Texts, written_times
from pqdcore.io.axis import PIECE_ROWS, NoRateError, time_axis, typical_step, unstated_unit
from pqdcore.io.disk import DiskArray, Floats, StoredArray, Vector, VectorSource, columns_of
from pqdcore.io.table.labels import seconds_in
from pqdcore.recording import Channel, Recording

_LONGEST_PERIOD = 0.01
"""Seconds. Times that step further are sample numbers, or in a unit that the file does not state."""


class Column(NamedTuple):
    name: str
    """Empty if it has none."""
    values: StoredArray
    unit: str = ""
    zone: tzinfo | None = None
    """Where there is one, the values are in UTC."""

    @property
    def is_time(self) -> bool:
        if self.values.dtype.kind not in "iuf" or len(self.values.shape) != 1:
            return self.values.dtype.kind in "Mm"
        if seconds_in(self.unit):
            return True
        if key(self.name) == "t":  # It may be the last of the phases R, S and T.
            return len(self.values) > 1 and _rises(self.values)
        return bool(TIME.fullmatch(key(self.name)))

    def seconds(self) -> Vector:
        if self.values.dtype.kind in "Mm":
            return columns_of(DiskArray.of_rows(_elapsed(self.values), 1))[0]
        named = TIME.fullmatch(key(self.name))
        return Vector(self.values, seconds_in(self.unit or (named and named["unit"]) or "") or 1.0)

    def start(self) -> datetime | None:
        first = np.asarray(self.values[:1])
        if first.dtype.kind in "Mm" and np.isnat(first[0]):
            raise PQDError(f"the first time in {self.name!r} is missing; fill it, or drop the row")
        if first.dtype.kind != "M" or not isinstance(date := first.astype("M8[us]").item(), datetime):
            return None
        return date.replace(tzinfo=UTC).astimezone(self.zone) if self.zone else date


def _elapsed(dates: StoredArray) -> Iterator[Floats]:
    """Seconds from the first. They are subtracted as whole numbers, which keeps their nanoseconds."""
    unit = f"{dates.dtype.kind}8[ns]"
    first = np.asarray(dates[:1], unit)
    for start in range(0, len(dates), PIECE_ROWS):
        yield (np.asarray(dates[start : start + PIECE_ROWS], unit) - first) / np.timedelta64(1, "s")


def recording_of(
    columns: Sequence[Column],
    rate: float | None,
    fs: float | None,
    absent: int = 0,
    texts: Texts | None = None,
) -> Recording:
    """From columns of one length. `rate` is what the file states; `fs` and `absent` are as in `time_axis`.

    The table's `texts` give the start and the clock where no column of dates or of times does.
    """
    # Dates come first, as they also tell when the record began.
    clocks = sorted((one for one in columns if one.is_time), key=lambda one: one.values.dtype.kind != "M")
    channels = [one for one in columns if not one.is_time]
    is_timed = bool(clocks)
    for end in (0, -1):
        if len(channels) > 1 and len(channels[end].values) >= MIN_SAMPLES and _rises(channels[end].values):
            clocks.append(channels.pop(end))
    if not channels or not len(channels[0].values):
        raise PQDError("the table has no samples; give a column of real numbers for each channel")
    stored = VectorSource(tuple(Vector(one.values) for one in channels), len(channels[0].values))
    start, clock = (clocks[0].start(), clocks[0].seconds()) if clocks else (None, None)
    notes = []
    if texts and not start and (written := written_times(texts)):
        start, notes = written.start, written.notes
        if not is_timed and (written.is_fine or not (clock or rate or fs)):
            clock = written.seconds
    if clock and (step := typical_step(clock)) >= _LONGEST_PERIOD:
        rates = [one for one in (rate, fs) if one]
        unit = None if abs(step - 1) < 0.01 else unstated_unit(step, stored, len(channels), rates)
        clock = replace(clock, gain=clock.gain * unit) if unit and step * unit < _LONGEST_PERIOD else None
        if not clock and not rates:
            raise NoRateError("the file's times are not in seconds; give the rate with --fs")
    grid = time_axis(stored, len(channels), clock, stated=[rate], fs=fs, absent=absent)
    details = tuple(Channel(one.name or f"ch{number}", one.unit) for number, one in enumerate(channels, 1))
    return Recording(grid.source, grid.fs, details, start_time=start, notes=(*notes, *grid.notes))


def _rises(vector: StoredArray) -> bool:
    """Whether it climbs as only time does. Either view alone could catch a wave on its way up."""
    values = Vector(vector)
    opening, overall = (
        np.diff(values.read(part)) for part in (slice(256), slice(0, None, len(vector) // 32 + 1))
    )
    return bool(np.mean(overall > 0) > 0.9 and np.mean(opening < 0) < 0.02)
