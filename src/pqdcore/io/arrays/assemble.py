"""Give each layout its clock, and make it a `Recording`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.arrays.layout import Layout, lay_out
from pqdcore.io.arrays.roles import FREQUENCY, NOMINAL, PERIOD, RATE, TIME, Roles, key
from pqdcore.io.axis import Grid, NoRateError, time_axis
from pqdcore.io.axis.times import typical_step
from pqdcore.io.axis.unit import unstated_unit
from pqdcore.io.disk import Array
from pqdcore.io.text import decode
from pqdcore.io.vectors import Vector, VectorSource
from pqdcore.recording import Channel, Recording

_UNITS = {"ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_LONGEST_PERIOD = 0.01
"""Seconds. Times that step further are sample numbers, or in a unit that the file does not state."""


def recordings_from(
    arrays: Mapping[str, Array], fs: float | None, encoding: str | None, absent: int = 0
) -> list[Recording]:
    """The recordings among a file's named arrays, which were cut short by `absent` samples."""
    roles = Roles({name: _as_text(array, encoding, name) for name, array in arrays.items()})
    layouts, unused = lay_out(roles)
    period = roles.scalar(PERIOD)
    rate = roles.scalar(RATE) or (float(f"{1 / period:.12g}") if period else None)
    times, frequency, nominal = roles.times(), roles.scalar(FREQUENCY), roles.scalar(NOMINAL)
    shared = [f"arrays of another shape were left out: {', '.join(unused[:8])}"] if unused else []
    recordings = []
    for layout in layouts:
        channels, clock, start_time = _split_time(layout, times)
        stored = VectorSource(tuple(Vector(vector) for _, vector in channels), len(channels[0][1]))
        grid = clocked_grid(stored, clock, rate, fs, absent)
        details = tuple(
            Channel(name or f"ch{number}", nominal=nominal) for number, (name, _) in enumerate(channels, 1)
        )
        label = [f"labelled {layout.label}"] if layout.label else []
        notes = (*label, *shared, *grid.notes)
        recordings.append(
            Recording(grid.source, grid.fs, details, frequency=frequency, start_time=start_time, notes=notes)
        )
    return recordings


def _as_text(array: Array, encoding: str | None, name: str) -> Array:
    if array.dtype.kind != "S" or len(array.shape) != 1:
        return array
    return np.array(decode(b"\n".join(np.asarray(array).tolist()), encoding, name).split("\n"))


def _split_time(
    layout: Layout, times: Mapping[str, Array]
) -> tuple[list[tuple[str, Array]], Vector | None, datetime | None]:
    """The channels that are not time, the seconds if anything gives them, and the absolute start."""
    channels = list(layout.channels)
    clocks = [(name, vector) for name, vector in times.items() if len(vector) == len(channels[0][1])]
    spans = [_span(seconds_from(name, vector)[0]) for name, vector in clocks] if len(clocks) > 1 else []
    if spans and max(spans) > 1.001 * min(spans):
        raise PQDError(
            f"the time vectors {', '.join(name for name, _ in clocks[:8])} disagree; "
            "save each with its own samples in a file of its own"
        )
    for end in (0, -1):
        if len(channels) > 1 and (TIME.fullmatch(key(channels[end][0])) or rises(channels[end][1])):
            clocks.append(channels.pop(end))
    return (channels, *seconds_from(*clocks[0])) if clocks else (channels, None, None)


def seconds_from(name: str, vector: Array) -> tuple[Vector, datetime | None]:
    if vector.dtype.kind in "Mm":
        return _from_dates(np.asarray(vector))
    match = TIME.fullmatch(key(name))
    return Vector(vector, _UNITS.get(match["unit"], 1.0) if match else 1.0), None


def _span(seconds: Vector) -> float:
    return float(np.ptp(seconds.read(slice(0, None, len(seconds) - 1))))


def _from_dates(dates: np.ndarray) -> tuple[Vector, datetime | None]:
    unit = "datetime64[ns]" if dates.dtype.kind == "M" else "timedelta64[ns]"
    first = dates[:1].astype(unit.replace("ns", "us")).item()
    seconds = (dates.astype(unit) - dates[:1].astype(unit)) / np.timedelta64(1, "s")
    return Vector(seconds), first if isinstance(first, datetime) else None


def rises(vector: Array) -> bool:
    """Whether it climbs as only time does. Either view alone could catch a wave on its way up."""
    values = Vector(vector)
    opening, overall = (
        np.diff(values.read(part)) for part in (slice(256), slice(0, None, len(vector) // 32 + 1))
    )
    return bool(np.mean(overall > 0) > 0.9 and np.mean(opening < 0) < 0.02)


def clocked_grid(
    stored: VectorSource, clock: Vector | None, stated: float | None, fs: float | None, absent: int = 0
) -> Grid:
    """Steps too long for seconds may be in a smaller unit, unless they only count the samples."""
    channels, rates = len(stored.vectors), [rate for rate in (stated, fs) if rate]
    if clock and (step := typical_step(clock)) >= _LONGEST_PERIOD:
        unit = None if abs(step - 1) < 0.01 else unstated_unit(step, stored, channels, rates)
        clock = replace(clock, gain=clock.gain * unit) if unit and step * unit < _LONGEST_PERIOD else None
        if not clock and not rates:
            raise NoRateError("the file's times are not in seconds; give the rate with --fs")
    return time_axis(stored, channels, clock, stated=[stated], fs=fs, absent=absent)
