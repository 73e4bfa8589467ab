"""The one way from a table to a recording: which column is the clock, and which are the channels.

Every format that holds columns ends in `recording_of`. So times, their unit, the order of the rows and the
codes for missing values are read by the same rules in all of them.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqdcore.errors import PQDError
from pqdcore.io.axis import (
    DAY,
    SLOWEST_WAVEFORM,
    UNIX_SECONDS,
    is_plausible,
    mains_rates,
    time_axis,
    typical_step,
    unstated_unit,
)
from pqdcore.io.columns import (
    SPREADSHEET_DAYS,
    SPREADSHEET_EPOCH,
    TIME_NAME,
    Stamps,
    Table,
    TableColumn,
    cells_of,
    is_time_label,
    seconds_in,
    seconds_of,
    stamps_of,
)
from pqdcore.io.disk import (
    LARGEST_READING,
    DiskArray,
    Floats,
    StoredArray,
    Vector,
    VectorSource,
    piece_rows,
    vectors_of,
)
from pqdcore.io.formats import left_out, missing_note
from pqdcore.recording import Channel, Recording

_Role = Literal["time", "counter", "channel"]

_PROBED_RUNS = 16
_RUN_ROWS = 1 << 12
"""A column is judged by so many runs of up to so many rows, from all over the table."""
_MAX_UNTIMED_SHARE = 0.1
"""With more rows that have samples but no time, the times are too few to trust."""
_MIN_FILLED_SHARE = 0.5
"""A column with fewer values than this share of the fullest is a side table, unless it is a wave."""

_CODE = re.compile(r"9{3,}(\.9+)?|32768")
_LEAST_CODE = 999
_MIN_CODE_RATIO = 2
"""A negative code is at least so many times every other reading of its column."""
_MAX_SURGE = 6
"""A positive code is at least so many times the wave's peak. Low-voltage arresters let through less."""

_MIN_ONE_WAY_RATIO = 20
"""A clock steps one way over so many times as often as the other, even if it wraps. A wave does not."""
_MIN_TICKING_SHARE = 0.01
"""A clock moves in over this share of the rows. A counter of events, or a state, moves more seldom."""
_MIN_SMOOTH_CORRELATION = 0.5
"""Neighbouring samples of a wave correlate by so much or more, from 7 samples a cycle up."""
_SAME_TIME_SHARE = 1e-6
"""Two copies of a time differ by less than this share, even if one has only seven digits."""
_COUNTING_SHARE = 0.01
"""Times whose typical step is within this share of 1 may count the samples, with a few odd steps."""
_MAX_SPACED_PAIRS_SHARE = 0.01
"""If a larger share of the rows are filled and follow a filled one, the empty rows are lost samples."""

_COUNTER_NAME = re.compile(
    r"[#n№]|n[or]\.?|i[dn]x|id|index|row|unnamed: 0|序号"
    r"|(sample|point|seq|record|scan)\w*[ _]?(no\.?|number|index|#)?",
    re.IGNORECASE,
)
_WAVE_NAME = re.compile(r"(?:[uvi]|voltage|current)[_ ]?(?:[abc]{1,2}|l?[123])?n?", re.IGNORECASE)
"""A column of such a name is a channel even if it only rises, as a wave does in a fraction of a cycle."""
_OPENING_ROWS = 48
"""So many rows show whether the channels take turns in the rows."""
_MIN_TURNS = 4
"""Names that come so many times in the same order do not do so by chance."""
_MAX_TREND_ROWS_A_SECOND = 7
"""The fastest trends have five values a second."""


def recording_of(table: Table, fs: float | None) -> Recording:
    """The table's channels, evenly sampled. Its notes name every column and row that is left out."""
    table.refuse_flaws()
    table = _without_default_names(table)
    stamps = stamps_of(table)
    dated, profiles = _profiles(table, stamps)
    if dated and not (fs or table.rate):
        _refuse_trend(dated)
    roles = _roles(profiles)
    channels = [profile for profile, role in roles.items() if role == "channel"]
    if not channels:
        raise PQDError("the table has times or row numbers but no samples; export the voltages too")
    rates = [rate for rate in (table.rate, fs) if rate]
    clock = _find_clock(roles, stamps, dated, bool(rates))
    if clock and rates and _is_a_total(clock, channels, rates):
        clock = None
    if clock:
        _refuse_stacked_channels(table, clock)

    times, stored, row_notes = _rows_in_order(table, clock, channels)
    start = _opening(stamps, dated)
    unit_notes: list[str] = []
    if clock and times is not None:
        times, start, unit_notes = _in_seconds(clock, times, stored, table.rate, fs)
    if start and stamps and stamps.zone:
        start = start.astimezone(stamps.zone)
    grid = time_axis(stored, len(channels), times, stated=[table.rate], fs=fs, absent=table.absent)

    details = tuple(
        Channel(profile.name or f"ch{number}", profile.unit) for number, profile in enumerate(channels, 1)
    )
    notes = [*table.notes, *(stamps.notes if stamps else ()), *unit_notes, *grid.notes]
    notes += _column_notes(table, profiles, roles, stamps, clock)
    notes += row_notes
    notes += missing_note(_count_missing(stored), [channel.name for channel in details])
    return Recording(grid.source, grid.fs, details, start_time=start, notes=tuple(notes))


def _without_default_names(table: Table) -> Table:
    """pandas calls unnamed columns 0, 1, 2 and so on."""
    numbers = [column.name for column in table.columns if column.name.isdecimal()]
    if not numbers or numbers != [str(number) for number in range(len(numbers))]:
        return table
    columns = [replace(one, name="") if one.name.isdecimal() else one for one in table.columns]
    return replace(table, columns=columns)


# What each column holds


@dataclass(eq=False)
class _ColumnProfile:
    """What one pass over a column of numbers shows."""

    column: TableColumn
    values: StoredArray
    unit: str
    lowest: float = math.inf
    highest: float = -math.inf
    count: int = 0
    """The rows that have a value."""
    least_step: float = math.inf
    """The smallest step from a row to the next. It is followed only until one is negative or unknown."""
    probe: Floats = field(default_factory=lambda: np.empty(0))
    """Runs from all over the column, or the whole of a short one."""
    _last: float = -math.inf

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def is_complete(self) -> bool:
        return self.count == len(self.values)

    @property
    def is_named_time(self) -> bool:
        return is_time_label(self.name, self.unit)

    def known(self) -> Floats:
        """The probe without its missing values."""
        return self.probe if self.is_complete else self.probe[np.isfinite(self.probe)]

    def moves(self) -> int:
        """How often the probe changes from one row to the next."""
        return int(np.count_nonzero(np.diff(self.known())))

    def vector(self, code: float | None = None) -> Vector:
        return Vector(self.values, code=code, is_sound=self.is_complete and not code)

    def add(self, piece: NDArray[Any]) -> NDArray[Any]:
        """Take the next rows, and give them back with NaN for each value that is no reading."""
        lowest = float(piece.min())
        highest = float(piece.max())
        self.count += len(piece)
        if not -LARGEST_READING < lowest <= highest < LARGEST_READING:
            piece = Vector(piece).read(slice(None))
            lowest = np.fmin.reduce(piece, initial=math.inf)
            highest = np.fmax.reduce(piece, initial=-math.inf)
            self.count -= int(np.isnan(piece).sum())
            self.least_step = math.nan
        if self.least_step >= 0:
            steps = np.subtract(piece[1:], piece[:-1], dtype=np.float64)
            self.least_step = float(steps.min(initial=min(self.least_step, float(piece[0]) - self._last)))
            self._last = float(piece[-1])
        self.lowest = min(self.lowest, lowest)
        self.highest = max(self.highest, highest)
        return piece


def _profiles(table: Table, stamps: Stamps | None) -> tuple[_ColumnProfile | None, list[_ColumnProfile]]:
    """The profile of the rows' dates and times, and that of each other column which has any number."""
    profiles = []
    for column in table.columns:
        if column.values is None or (stamps and column in stamps.columns):
            continue
        if column.holds("iuf"):
            profiles.append(_ColumnProfile(column, column.values, column.unit))
        elif column.holds("m"):
            profiles.append(_ColumnProfile(column, seconds_of(column.values, np.timedelta64(0, "s")), "s"))
    dated = _ColumnProfile(stamps.columns[-1], stamps.seconds, "s") if stamps else None
    if profiles:
        _scan([*profiles, dated] if dated else profiles)
    profiles = [profile for profile in profiles if profile.count]
    if not profiles or len(profiles[0].values) < 2:
        raise PQDError("the table has no samples; give each channel a column of two or more real numbers")
    return dated if dated and dated.count else None, profiles


def _scan(profiles: list[_ColumnProfile]) -> None:
    """The columns are read side by side, since they may share the pages of a file."""
    length = len(profiles[0].values)
    size = piece_rows(len(profiles))
    starts = range(0, length, size)
    probed = starts[:: len(starts) // (_PROBED_RUNS + 1) + 1]
    run = size if length <= _PROBED_RUNS * _RUN_ROWS else _RUN_ROWS
    runs: dict[_ColumnProfile, list[Floats]] = {profile: [np.empty(0)] for profile in profiles}
    with np.errstate(invalid="ignore"):  # Damaged floats may be signalling NaNs.
        for start in starts:
            for profile in profiles:
                piece = profile.add(np.asarray(profile.values[start : start + size]))
                if start in probed:
                    runs[profile].append(piece[:run].astype(np.float64))
    for profile in profiles:
        profile.probe = np.concatenate(runs.pop(profile))


def _roles(profiles: list[_ColumnProfile]) -> dict[_ColumnProfile, _Role]:
    """The role of each column. The columns of a side table have none."""
    roles = {profile: _role_of(profile) for profile in profiles}
    fullest = max((profile.count for profile, role in roles.items() if role == "channel"), default=0)
    named_times = [profile for profile, role in roles.items() if role == "time" and profile.is_named_time]
    # Times that are mostly missing are to be refused for that, unless the table has better ones.
    best_time = max(named_times, key=lambda profile: profile.count, default=None)

    def is_beside(profile: _ColumnProfile) -> bool:
        if profile.count >= _MIN_FILLED_SHARE * fullest or profile is best_time:
            return False
        values = profile.known()
        return not (_is_smooth(values) if _WAVE_NAME.fullmatch(profile.name) else _is_wave(values))

    return {profile: role for profile, role in roles.items() if not is_beside(profile)}


def _role_of(profile: _ColumnProfile) -> _Role:
    """A column tells the time if its name says so, or if it only rises or only falls, as no wave does."""
    name = profile.name.lower()
    has_time_name = bool(TIME_NAME.search(name))
    if profile.unit.lower() == "sequence":
        return "counter"
    if seconds_in(profile.unit) and (has_time_name or profile.unit != "S"):
        return "time"
    if profile.unit and (not has_time_name or len(name) == 1):
        return "channel"
    steps = np.diff(profile.known())
    rises = int(np.count_nonzero(steps > 0))
    falls = int(np.count_nonzero(steps < 0))
    needed = max(_MIN_ONE_WAY_RATIO * min(rises, falls), _MIN_TICKING_SHARE * len(steps), 1)
    one_way = max(rises, falls) > needed
    counts = one_way and not (steps % 1).any()
    by_one = counts and np.median(np.abs(steps)) == 1
    if has_time_name and not (by_one and name == "x"):
        # A time column in disorder is to be refused. But "Real-time voltage" is a channel, and so is phase T.
        only_time = TIME_NAME.fullmatch(name) and name != "x"
        return "time" if one_way or (only_time and not _is_wave(profile.known())) else "channel"
    if by_one or (counts and _COUNTER_NAME.fullmatch(name)):
        return "counter"
    return "time" if one_way and not _WAVE_NAME.fullmatch(name) else "channel"


def _is_wave(values: Floats) -> bool:
    """Whether the values swing smoothly through zero and back."""
    signs = np.sign(values[values != 0])
    return bool(np.count_nonzero(np.diff(signs)) > 1) and _is_smooth(values)


def _is_smooth(values: Floats) -> bool:
    centred = values - values.sum() / max(len(values), 1)
    return bool(np.sum(centred[1:] * centred[:-1]) >= _MIN_SMOOTH_CORRELATION * np.sum(centred**2))


def _column_notes(
    table: Table,
    profiles: list[_ColumnProfile],
    roles: dict[_ColumnProfile, _Role],
    stamps: Stamps | None,
    clock: _Clock | None,
) -> list[str]:
    """Name each column that is neither a channel nor the clock, by the reason."""
    used = {profile.column for profile in (clock.weights if clock else ())}
    used.update(stamps.columns if stamps else ())
    profiled = {profile.column: profile for profile in profiles}
    names: dict[str, list[str]] = {}
    for number, column in enumerate(table.columns, 1):
        profile = profiled.get(column)
        role = roles.get(profile) if profile else None
        is_blank = not profile and not column.name and column.holds("iuf")
        if column in used or role == "channel" or is_blank:
            continue
        if not profile:
            reason = "columns without numbers"
        elif not role:
            reason = "columns with values in few rows"
        elif role == "time" and not profile.is_named_time:
            reason = "columns that only rise or fall, as no wave does,"
        else:
            reason = "other columns of times or row numbers"
        names.setdefault(reason, []).append(column.name or f"column {number}")
    return [note for reason, own in names.items() for note in left_out(reason, own)]


# The clock


class _Clock(NamedTuple):
    weights: dict[_ColumnProfile, float]
    """The columns whose weighted sum is each row's reading. The first has the weight 1."""
    unit: float | None = None
    """The seconds in one unit of the readings, if that is stated."""
    origin: datetime | None = None
    zero: float = 0.0
    """The reading at the `origin`."""
    counts: bool = False
    """Whether the readings are sample numbers."""

    @property
    def lead(self) -> _ColumnProfile:
        return next(iter(self.weights))

    def read(self, part: slice) -> Floats:
        return np.sum([weight * one.vector().read(part) for one, weight in self.weights.items()], axis=0)

    def probe(self) -> Floats:
        return np.sum([weight * profile.probe for profile, weight in self.weights.items()], axis=0)


def _find_clock(
    roles: dict[_ColumnProfile, _Role], stamps: Stamps | None, dated: _ColumnProfile | None, has_rate: bool
) -> _Clock | None:
    """The finest clock in the table. Dates and times that are too coarse to serve still give the start."""
    moves = {profile: profile.moves() for profile, role in roles.items() if role != "channel"}
    times = [profile for profile in moves if roles[profile] == "time" and moves[profile]]
    times.sort(key=lambda one: (not seconds_in(one.unit), not TIME_NAME.search(one.name), -moves[one]))
    if stamps and dated:
        ticks = dated.moves()
        if ticks and not (dated.known() % 1).any():
            for profile in times:
                unit = seconds_in(profile.unit)
                if unit and unit < 1 and profile.lowest >= 0 and profile.highest * unit < 1:
                    # This column holds the fractions of the whole seconds.
                    return _Clock({dated: 1, profile: unit}, 1.0, stamps.origin)
        if ticks > len(dated.probe) / 2:  # Beside so fine a clock, a column that only rises is a total.
            times = [profile for profile in times if profile.is_named_time and moves[profile] >= ticks]
        if not times and (ticks > _MIN_TICKING_SHARE * len(dated.probe) or (ticks and not has_rate)):
            return _Clock({dated: 1}, 1.0, stamps.origin)
    origin = _opening(stamps, dated)
    if times:
        _refuse_unlike_times(*times)
        return _Clock({times[0]: 1}, seconds_in(times[0].unit), origin, times[0].lowest if origin else 0.0)
    counter = next((profile for profile in moves if roles[profile] == "counter"), None)
    if counter and moves[counter]:
        return _Clock({counter: 1}, None, origin, counter.lowest, counts=True)
    return None


def _refuse_trend(dated: _ColumnProfile) -> None:
    """A trend may have a row for each quantity, but a waveform has far more rows in a second."""
    moments = np.unique(dated.known())
    if len(moments) > 1:
        step = float(np.median(np.diff(moments)))
        if len(dated.known()) / len(moments) < _MAX_TREND_ROWS_A_SECOND * step:
            raise PQDError(
                f"its rows are {step:.3g} s apart, so they are a trend and no waveform; "
                "give it to pqdcore measure (pqdcore.read_trends in Python)"
            )


def _refuse_unlike_times(time: _ColumnProfile, *others: _ColumnProfile) -> None:
    for other in others:
        is_namesake = time.name and (other.name, other.unit) == (time.name, time.unit)
        if not is_namesake:
            continue
        if not np.allclose(other.probe, time.probe, rtol=_SAME_TIME_SHARE, atol=0, equal_nan=True):
            raise PQDError("the channels have time columns that differ; save each in a file of its own")


def _is_a_total(clock: _Clock, channels: list[_ColumnProfile], rates: list[float]) -> bool:
    """Whether the clock is a rising column of another name, such as "Energy", that no unit of time fits."""
    if clock.unit or clock.counts or not clock.lead.name or clock.lead.is_named_time:
        return False
    readings = clock.lead.known()
    step = typical_step(Vector(readings if readings[-1] > readings[0] else -readings))
    stored = VectorSource(tuple(profile.vector() for profile in channels), len(clock.lead.values))
    return not step or not unstated_unit(step, stored, len(channels), rates)


def _in_seconds(
    clock: _Clock, times: Vector, stored: VectorSource, stated: float | None, fs: float | None
) -> tuple[Vector | None, datetime | None, list[str]]:
    """The clock's readings as seconds, the start time, and any note on their unit."""
    rates = [rate for rate in (stated, fs) if rate]
    if clock.counts and not rates:
        return None, clock.origin, []
    first, second = times.read(slice(2)).tolist()
    unit = clock.unit
    notes = []
    step = 0.0 if unit else typical_step(times)
    if step and clock.counts:
        unit = 1 / rates[0] / (1 if stated else max(round(step), 1))
    elif abs(step - 1) < _COUNTING_SHARE and rates and mains_rates(stored, len(stored.vectors), rates[:1]):
        unit = 1 / rates[0]  # These times only count the samples.
    elif step:
        unit = unstated_unit(step, stored, len(stored.vectors), rates)
        if unit and unit != 1:
            notes.append(f"the time column states no unit; the wave or the rate shows it to be {unit:g} s")
        elif not unit and step * SLOWEST_WAVEFORM < 1:
            unit = 1.0  # In any smaller unit, steps this short would mean megahertz.
        elif not unit and rates:
            unit = 1 / rates[0] / step
    if not unit:
        raise PQDError(
            f"the times, {first:g}, {second:g} and so on, have no unit, and none makes the wave "
            "50 or 60 Hz; name it in the header, as in 'time (ms)', or give the rate with --fs"
        )
    if not is_plausible((times.read(slice(-1, None))[0] - first) * unit):
        raise PQDError("the times span no plausible duration; correct them or their unit")
    return replace(times, gain=unit), _moment(clock.origin, first - clock.zero, unit), notes


def _opening(stamps: Stamps | None, dated: _ColumnProfile | None) -> datetime | None:
    """The earliest of the rows' dates and times."""
    return _moment(stamps.origin, dated.lowest, 1.0) if stamps and stamps.origin and dated else None


def _moment(origin: datetime | None, reading: float, unit: float) -> datetime | None:
    """With no origin, a reading may still be a Unix time or a spreadsheet's day."""
    if origin is None and unit == DAY and SPREADSHEET_DAYS[0] < reading < SPREADSHEET_DAYS[1]:
        origin = SPREADSHEET_EPOCH
    elif origin is None and UNIX_SECONDS[0] < reading * unit < UNIX_SECONDS[1]:
        origin = datetime(1970, 1, 1, tzinfo=UTC)
    if origin and origin.year > 1:
        with suppress(OverflowError):
            return origin + timedelta(seconds=reading * unit)
    return None


# The rows


def _refuse_stacked_channels(table: Table, clock: _Clock) -> None:
    """Rows of time, channel and value would pass for one fast channel with a coarse clock."""
    first, second = clock.read(slice(2))
    if first != second:
        return
    for number, column in enumerate(table.columns, 1):
        if column.values is None:
            cells = list(islice(column.as_text().read(), _OPENING_ROWS))
        else:
            cells = list(cells_of(column.values[:_OPENING_ROWS]).read())
        count = len(set(cells))
        are_names = column.values is None or all(cell.isdecimal() for cell in cells)
        if are_names and 1 < count <= len(cells) // _MIN_TURNS and cells[count:] == cells[:-count]:
            raise PQDError(
                f"from {table.place(0)} on, the channels named in {column.name or f'column {number}'} "
                "take turns in the rows; give each channel a column of its own"
            )


def _rows_in_order(
    table: Table, clock: _Clock | None, channels: list[_ColumnProfile]
) -> tuple[Vector | None, VectorSource, list[str]]:
    """The clock's readings and the channels, oldest first, and notes on the rows that are left out.

    Most tables are in order already, and are not copied.
    """
    codes = _missing_codes(channels)
    vectors = tuple(profile.vector(codes.get(profile)) for profile in channels)
    stored = VectorSource(vectors, len(channels[0].values))
    if clock is None:
        return None, _without_spacing(stored, channels), []

    readings = clock.probe()
    timed = np.isfinite(readings)
    steps = np.diff(readings[timed])
    # A clock that is too coarse gives unlike rows one time. Equal rows may then be true samples.
    is_coarse = not steps.all() and any(
        (np.abs(np.diff(profile.probe[timed])[steps == 0]) > 0).any() for profile in channels
    )
    least_step = clock.lead.least_step
    if len(clock.weights) == 1 and (least_step > 0 or (least_step == 0 and is_coarse)):
        return clock.lead.vector(), stored, []

    sorter = _RowSorter(table, clock, stored, backwards=np.sign(steps).sum() < 0, drops_repeats=not is_coarse)
    times, *copies = vectors_of(DiskArray.of_rows(sorter.blocks(), 1 + len(channels)))
    if len(times) < 2 or sorter.untimed > _MAX_UNTIMED_SHARE * len(times) + 2:
        raise PQDError(f"{sorter.untimed:,} rows have samples but no time; fill in the times")
    notes = []
    if sorter.untimed:
        notes.append(f"{sorter.untimed:,} row(s) with samples but no time were left out")
    if sorter.repeated:
        notes.append(f"{sorter.repeated:,} row(s) that repeat the row before were left out")
    copies = [replace(copy, is_sound=one.is_sound) for copy, one in zip(copies, vectors, strict=True)]
    return times, VectorSource(tuple(copies), len(times)), notes


@dataclass
class _RowSorter:
    """Copies the rows oldest first, and counts those that have no time or stand twice."""

    table: Table
    clock: _Clock
    stored: VectorSource
    backwards: bool
    drops_repeats: bool
    untimed: int = 0
    repeated: int = 0

    def blocks(self) -> Iterator[Floats]:
        """Each is (rows, time and channels)."""
        order = -1 if self.backwards else 1
        before = np.full((1 + len(self.stored.vectors), 1), np.nan)
        for part in _parts(self.stored)[::order]:
            numbers = np.arange(part.start, part.stop)[::order]
            rows = np.vstack([self.clock.read(part), _block(self.stored, part)])[:, ::order]
            timed = np.isfinite(rows[0])
            if not timed.all():
                self.untimed += int(np.isfinite(rows[:, ~timed]).any(axis=0).sum())
                rows = rows[:, timed]
            steps = np.diff(rows[0], prepend=before[0])
            if (steps < 0).any():
                raise PQDError(
                    f"time steps back on {self.table.place(int(numbers[timed][steps < 0][0]))}; correct it, "
                    "sort the rows by time, or save each recording in a file of its own"
                )
            if self.drops_repeats and not steps.all():
                is_new = (steps != 0) | (np.abs(np.diff(rows, prepend=before)) > 0).any(axis=0)
                self.repeated += int((~is_new).sum())
                rows = rows[:, is_new]
            if rows.size:
                before = rows[:, -1:]
            yield rows.T


def _without_spacing(stored: VectorSource, channels: list[_ColumnProfile]) -> VectorSource:
    """With no clock, an empty row is a lost sample, unless one follows every row."""
    if any(profile.is_complete for profile in channels):
        return stored
    filled = np.any(np.isfinite([profile.probe for profile in channels]), axis=0)
    if np.mean(filled[1:] & filled[:-1]) > _MAX_SPACED_PAIRS_SHARE:
        return stored
    blocks = (_block(stored, part) for part in _parts(stored))
    copy = DiskArray.of_rows((block[:, np.isfinite(block).any(axis=0)].T for block in blocks), len(channels))
    return VectorSource(tuple(vectors_of(copy)), len(copy))


def _missing_codes(channels: list[_ColumnProfile]) -> dict[_ColumnProfile, float]:
    """The size of a code such as -9999, for each channel in which it lies far beyond the other readings.

    Codes are negative by custom, so a positive one must also lie beyond what a true surge could reach.
    """
    suspects = {}
    for profile in channels:
        peak = max(-profile.lowest, profile.highest)
        # A code is spelt in the precision in which it is stored.
        precision = np.float32 if profile.values.dtype.itemsize == 4 and profile.column.holds("f") else float
        if peak < _LEAST_CODE:
            continue
        if _CODE.fullmatch(np.format_float_positional(precision(peak), precision=6, trim="-")):
            suspects[profile] = peak
    if not suspects:
        return {}
    codes = np.array(list(suspects.values()))[:, np.newaxis]
    ratios = [_MAX_SURGE if profile.lowest > -peak else _MIN_CODE_RATIO for profile, peak in suspects.items()]
    floors = codes / np.array(ratios)[:, np.newaxis]
    stored = VectorSource(tuple(profile.vector() for profile in suspects), len(channels[0].values))
    is_reading = np.zeros(len(suspects), bool)
    for part in _parts(stored):
        sizes = np.abs(_block(stored, part))
        is_reading |= ((sizes > floors) & (sizes < codes)).any(axis=1)
    return {
        one: peak for (one, peak), reading in zip(suspects.items(), is_reading, strict=True) if not reading
    }


def _count_missing(stored: VectorSource) -> Sequence[int]:
    counts = np.zeros(len(stored.vectors), int)
    if rows := [row for row, vector in enumerate(stored.vectors) if not vector.is_sound]:
        for part in _parts(stored):
            counts[rows] += np.isnan(stored.block(rows, part.start, part.stop)).sum(axis=1)
    return counts.tolist()


def _parts(stored: VectorSource) -> list[slice]:
    size = piece_rows(len(stored.vectors))
    return [slice(start, min(start + size, stored.length)) for start in range(0, stored.length, size)]


def _block(stored: VectorSource, part: slice) -> Floats:
    return stored.block(range(len(stored.vectors)), part.start, part.stop)
