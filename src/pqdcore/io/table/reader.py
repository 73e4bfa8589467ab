"""Assemble a `Recording` from a table of text."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.grid import Grid, unused_rate
from pqdcore.io.table.body import Body, read_body, without_codes
from pqdcore.io.table.clock import role_of
from pqdcore.io.table.dates import read_stamps
from pqdcore.io.table.headings import read_headings
from pqdcore.io.table.labels import TIME_NAME, seconds_in
from pqdcore.io.table.layout import Layout, find_layout
from pqdcore.io.table.sheet import Sheet, load
from pqdcore.io.table.spacing import rounding, spaced, steady, typical_step
from pqdcore.io.time_unit import DAY, unstated_unit
from pqdcore.io.timeline import Floats, Indices
from pqdcore.recording import Channel, Recording

_UNIX_SECONDS = (6e8, 4.2e9)
_SPREADSHEET_DAYS = (32_000, 73_000)
"""Both span about 1989 to 2100: a time in there is a date."""


@dataclass(frozen=True, eq=False)
class Clock:
    """A reading for each row, NaN where it has none."""

    readings: Floats
    unit: float | None
    """Seconds in one unit of the readings, if that is stated."""
    counts: bool = False
    origin: datetime | None = None
    notes: list[str] = field(default_factory=list)


def open_file(path: Path, fs: float | None, encoding: str | None) -> list[Recording]:
    """The recordings at `path`. `fs`, in hertz, and `encoding` are as in `open_recordings`."""
    sheet = load(path, encoding)
    layout = find_layout(sheet)
    body = read_body(sheet, layout)
    columns = {at: row for at, row in zip(layout.marks, body.numbers, strict=True) if np.isfinite(row).any()}
    if not columns or len(body.lines) < 2:
        raise PQDError("the table holds fewer than two rows of samples; export the whole waveform")
    headings = read_headings(sheet, layout, sorted([*columns, *layout.stamps]))
    labels = headings.columns
    roles = {at: role_of(labels[at], column) for at, column in columns.items()}
    channels = [at for at in columns if roles[at] == "channel"]
    if not channels:
        raise PQDError("the table has times or sample numbers but no waveform; export the voltages too")
    values = np.array([without_codes(columns[at]) for at in channels])
    details = tuple(replace(labels[at], name=labels[at].name or f"ch{n}") for n, at in enumerate(channels, 1))

    def place(row: int) -> str:
        return sheet.place(int(body.lines[row]))

    times = [(labels[at], columns[at]) for at in columns if roles[at] == "time"]
    counters = [columns[at] for at in columns if roles[at] == "counter"]
    rates = [rate for rate in (headings.rate, fs) if rate]
    clock = _clock(body, times, counters, rates, place)
    if clock is None:
        grid, start = steady(_without_spacer_rows(values), _required(rates)), None
    else:
        _refuse_stacked_channels(sheet, layout, body, clock)
        rows = _rows_in_order(clock.readings, values, place)
        grid, start = _timed(clock, rows, values, headings.rate, fs)

    notes = [*body.notes, *(clock.notes if clock else []), *grid.notes]
    if empty := [labels[at].name for at in layout.marks if at not in columns and labels[at].unit]:
        notes.append(f"no values in {', '.join(empty[:4])}; left out")
    if untimed := clock and int(np.isfinite(values[:, np.isnan(clock.readings)]).any(axis=0).sum()):
        notes.append(f"{untimed:,} row(s) with samples but no time were left out")
    notes += unused_rate(fs, grid.fs)
    if missing := np.count_nonzero(np.isnan(values[:, np.isfinite(clock.readings)] if clock else values)):
        notes.append(f"{missing:,} missing value(s) are left as gaps")
    return [Recording(grid.source, grid.fs, details, str(path), start_time=start, notes=tuple(notes))]


def _required(rates: list[float]) -> float:
    if not rates:
        raise PQDError(
            "the table has no usable time column and states no sample rate; give the rate with --fs"
        )
    return rates[0]


def _clock(
    body: Body,
    times: list[tuple[Channel, Floats]],
    counters: list[Floats],
    rates: list[float],
    place: Callable[[int], str],
) -> Clock | None:
    """The finest clock in the table. Date-times that are too coarse to serve still give the start."""
    stamps = read_stamps(body.stamps, place) if body.stamps else None
    origin, notes = (stamps.midnight, stamps.notes) if stamps else (None, [])
    times = [(label, column) for label, column in times if _moves(column)]
    times.sort(
        key=lambda time: (not seconds_in(time[0].unit), not TIME_NAME.search(time[0].name), -_moves(time[1]))
    )
    if stamps and np.isfinite(stamps.seconds).any():
        seconds, moves = stamps.seconds, _moves(stamps.seconds)
        for label, column in times:
            unit = seconds_in(label.unit) or 1.0
            if (
                unit < 1
                and not np.nansum(seconds % 1)
                and moves
                and 0 <= np.nanmin(column) <= np.nanmax(column) * unit < 1
            ):
                return Clock(
                    seconds + column * unit, 1.0, origin=origin, notes=notes
                )  # A column of fractions.
        if not times and (moves > len(seconds) / 100 or (moves and not rates)):
            return Clock(seconds, 1.0, origin=origin, notes=notes)
        origin = origin and origin + timedelta(seconds=float(np.nanmin(seconds)))
    if times:
        label, column = times[0]
        for other, readings in times[1:]:
            if other == label and label.name and not np.allclose(readings, column, 1e-6, 0, equal_nan=True):
                raise PQDError("the channels have time columns that differ; save each in a file of its own")
        return Clock(
            column - np.nanmin(column) if origin else column, seconds_in(label.unit), False, origin, notes
        )
    if counters and _moves(counters[0]):
        return Clock(counters[0] - np.nanmin(counters[0]), None, True, origin, notes)
    return Clock(np.arange(len(body.lines), dtype=float), None, True, origin, notes) if stamps else None


def _moves(column: Floats) -> int:
    return int(np.count_nonzero(np.diff(column[np.isfinite(column)])))


def _without_spacer_rows(values: Floats) -> Floats:
    """With no clock, an empty row is a lost sample, unless one follows every row."""
    return values[:, ::2] if np.isnan(values[:, 1::2]).all() else values


def _refuse_stacked_channels(sheet: Sheet, layout: Layout, body: Body, clock: Clock) -> None:
    """Rows of time, channel and value would pass for one fast channel with a coarse clock."""
    if clock.readings[0] != clock.readings[1]:
        return
    rows = [sheet.cells(line) for line in body.lines[:48]]
    for at, cells in enumerate(zip(*rows, strict=False)):
        count = len(set(cells))
        if 1 < count <= len(cells) // 4 and cells[count:] == cells[:-count] and at not in layout.stamps:
            raise PQDError(
                f"from {sheet.place(layout.start)} on, the channels named in column {at + 1} take turns in "
                "the rows; give each channel a column of its own"
            )


def _rows_in_order(readings: Floats, values: Floats, place: Callable[[int], str]) -> Indices:
    """The rows that have a time, oldest first, without those written twice."""
    timed = np.isfinite(readings)
    rows = np.flatnonzero(timed)
    untimed = rows[0] + np.flatnonzero(~timed[rows[0] : rows[-1]])
    if np.isfinite(values[:, untimed]).any(axis=0).sum() > len(rows) / 10:
        raise PQDError(f"{place(untimed[0])} and many more have samples but no time; fill in the times")
    steps = np.diff(readings[rows])
    if np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0):
        rows, steps = rows[::-1], -steps[::-1]
    if len(back := np.flatnonzero(steps < 0)):
        raise PQDError(
            f"time steps back on {place(rows[back[0] + 1])}; correct it, sort the rows by time, "
            "or save each record in a file of its own"
        )
    still = np.flatnonzero(steps == 0)
    twice = still[(values[:, rows[still]] == values[:, rows[still + 1]]).all(axis=0)]
    return np.delete(rows, twice) if len(twice) == len(still) else rows


def _timed(
    clock: Clock, rows: Indices, values: Floats, stated: float | None, fs: float | None
) -> tuple[Grid, datetime | None]:
    readings, values = clock.readings[rows], values.take(rows, axis=1)
    rates = [rate for rate in (stated, fs) if rate]
    steps, notes = np.diff(readings), []
    if clock.counts:
        unit: float | None = 1 / _required(rates) / (1 if stated else float(np.median(steps[steps > 0])))
    elif (unit := clock.unit) is None:
        step = typical_step(steps)
        if (unit := unstated_unit(step, values, rates)) is None and fs:
            unit = 1 / fs / step
        elif unit is not None and unit != 1:
            notes.append(f"the time column states no unit; the wave or the rate shows it to be {unit:g} s")
    if unit is None:
        raise PQDError(
            f"the times, {readings[0]:g}, {readings[1]:g} and so on, have no unit, and none makes the wave "
            "50 or 60 Hz; name it in the header, as in 'time (ms)', or give the rate with --fs"
        )
    if not 1e-12 < (readings[-1] - readings[0]) * unit < 1e12:
        raise PQDError("the times span no plausible duration; correct them or their unit")
    ticks = np.zeros(len(rows)) if clock.counts else rounding(readings) * unit
    grid = spaced(values, (readings - readings[0]) * unit, ticks, rates)
    return grid._replace(notes=notes + grid.notes), _start(clock.origin, float(readings[0]), unit)


def _start(origin: datetime | None, first: float, unit: float) -> datetime | None:
    if origin is None and unit == DAY and _SPREADSHEET_DAYS[0] < first < _SPREADSHEET_DAYS[1]:
        origin = datetime(1899, 12, 30)
    elif origin is None and _UNIX_SECONDS[0] < first * unit < _UNIX_SECONDS[1]:
        origin = datetime(1970, 1, 1, tzinfo=UTC)
    return origin + timedelta(seconds=first * unit) if origin and 1 < origin.year < 9999 else None
