"""A table as a trend: the times of its rows and its flags, and whether it only lists events."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import UTC, timedelta, timezone, tzinfo
from typing import NamedTuple, TypeVar

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.event import clock_seconds
from pqdcore.io.axis import MIN_JUMP_RATIO, UNIX_SECONDS
from pqdcore.io.columns import (
    SPREADSHEET_DAYS,
    SPREADSHEET_EPOCH,
    Table,
    TableColumn,
    is_time_label,
    kind_of_column,
    seconds_in,
    stamps_of,
)
from pqdcore.io.disk import Floats, Indices, Vector
from pqdcore.measure.values import DAY_SECONDS, SECONDS
from pqdcore.trends.meanings import TIME_ROLES, Clues, is_own
from pqdcore.trends.words import words_in

TEN_MINUTES = SECONDS["10min"]
JITTER_SHARE = 0.02  # A time may be off by this share of the step, as 09:59:59 is.

_Cell = TypeVar("_Cell")

Statements = Callable[[str], str]
"""What the site file says of a column, by its name. It is empty if it says nothing."""


# The times of the rows

_ROLE_WORDS = {
    "start": re.compile(r"(?i)start|begin|d[eé]but|in[ií][cz]i|pocz|начал|开始|起始|\b(from|von|desde)\b"),
    "end": re.compile(
        r"(?i)(?<![a-z])(end|stop)|\b(to|bis|fin|fine|final|fim|hasta)\b|koniec|конец|оконч|结束"
    ),
}
_DURATION = r"dura[tczç]|dauer|dur[eé]e|trwani|длительн|持续"
_NO_CLOCK = re.compile(rf"(?i)elapsed|^etime|{_DURATION}|interval$|period$")
_DATE_NAME = re.compile(r"(?i)dat[aeu]|fecha|stamp|дата|日期")
_OFFSET = re.compile(r"\b(?:UTC|GMT) ?(?:([-+±])(\d\d?)(?::?([0-5]\d))?)?|(?<=[a-z_])UTC")
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")
# A bare count is a trend's time only in steps of so many seconds. A waveform may count its rows as 0, 1, 2.
_MIN_COUNTED_STEP = 10
_MAX_OFFSET_HOURS = 14  # No time zone is further from UTC.


class RowStamps(NamedTuple):
    stamps: Floats
    """Seconds since 1970 where there is a clock. NaN for a row that has no time."""
    columns: list[TableColumn]
    role: str = ""
    """One of `TIME_ROLES`, if the file tells which end of its interval a value bears."""
    has_clock: bool = True
    zone: tzinfo | None = None
    lengths: Floats | None = None
    month_first: float = 0.0
    """Where the dates may have the month first: the seconds by which that would move them."""
    notes: Sequence[str] = ()


def times_of(table: Table, stated: Statements) -> RowStamps | None:
    if is_own([column.name for column in table.columns]):
        return _own_times(table)
    dated = [column for column in table.columns if _holds_stamps(column)]
    dated = [column for column in dated if _is_clock(column.name)] or dated
    roles = {column: _role_of(column, stated) for column in dated}
    # A column of dates with neither role serves both.
    start, end = (
        _written_times(table, [one for one in dated if roles[one] in (role, "")]) for role in TIME_ROLES
    )
    if start and "start" in roles.values():
        lengths = None
        if end and "end" in roles.values():
            lengths = (end.stamps - start.stamps) % DAY_SECONDS
        return start._replace(role="start", lengths=lengths, columns=[*dated, *start.columns])
    if end:
        return end._replace(role="end" if "end" in roles.values() else "", columns=[*dated, *end.columns])
    return _calendar_times(table) or _numbered_times(table, stated)


def _holds_stamps(column: TableColumn) -> bool:
    if column.values is not None:
        return column.holds("Mm")
    return kind_of_column(column.as_text().sample) == "stamps"


def _is_clock(name: str) -> bool:
    """Other times are lengths, or tell when a lowest or a highest value came."""
    clues = Clues.of(words_in(name))
    # With no signal, "min" may be the minutes of "h:min:s".
    is_extreme = "max" in clues.statistics or ("min" in clues.statistics and clues.signal)
    return not is_extreme and not _NO_CLOCK.search(name)


def _role_of(column: TableColumn, stated: Statements) -> str:
    if (statement := stated(column.name).lower()) in TIME_ROLES:
        return statement
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", column.name)
    return next((role for role, words in _ROLE_WORDS.items() if words.search(name)), "")


def _written_times(table: Table, chosen: list[TableColumn]) -> RowStamps | None:
    columns = [one for one in table.columns if one in chosen or not _holds_stamps(one)]
    stamps = stamps_of(replace(table, columns=columns)) if chosen else None
    if not stamps:
        return None
    seconds = np.array(stamps.seconds, float)
    origin = stamps.origin or next(iter(stamps.likely_origins), None)
    if not origin:
        return RowStamps(seconds, stamps.columns, has_clock=False, notes=stamps.notes)
    zone = stamps.zone
    if not zone:
        zone = _zone_named_by(stamps.columns[-1])
        if zone:
            origin = origin.replace(tzinfo=zone)
    month_first = timedelta()
    if stamps.likely_origins:
        month_first = stamps.likely_origins[1] - stamps.likely_origins[0]
    return RowStamps(
        seconds + clock_seconds(origin), stamps.columns, zone=zone, month_first=month_first.total_seconds()
    )


def _zone_named_by(column: TableColumn) -> tzinfo | None:
    """The zone in a heading such as "Time (UTC+1)"."""
    match = _OFFSET.search(" ".join([column.name, *column.headings[-1:]]))
    if not match or int(match[2] or 0) > _MAX_OFFSET_HOURS:
        return None
    offset = timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0))
    return timezone(-offset if match[1] == "-" else offset)


def _calendar_times(table: Table) -> RowStamps | None:
    """The times from columns named year, month, day, hour, minute and perhaps second."""
    named = {column.name.lower(): column for column in table.columns if column.holds("iuf")}
    parts = {name: named[name] for name in _CALENDAR if name in named}
    if not parts.keys() >= set(_CALENDAR[:-1]):
        return None
    import pandas as pd

    moments = pd.to_datetime({name: numbers_of(column) for name, column in parts.items()}, errors="coerce")
    return RowStamps((moments - pd.Timestamp(0)).dt.total_seconds().to_numpy(), list(parts.values()))


def _numbered_times(table: Table, stated: Statements) -> RowStamps | None:
    """A spreadsheet's days, Unix times, or a count of seconds or minutes."""
    for column in table.columns:
        if not column.holds("iuf") or not (is_time_label(column.name, "") or _DATE_NAME.search(column.name)):
            continue
        numbers = numbers_of(column)
        known = numbers[~np.isnan(numbers)]
        times = RowStamps(numbers, [column], _role_of(column, stated))
        if len(known) < 2:
            continue
        if SPREADSHEET_DAYS[0] < known.min() <= known.max() < SPREADSHEET_DAYS[1] and not column.unit:
            return times._replace(stamps=(numbers * DAY_SECONDS + clock_seconds(SPREADSHEET_EPOCH)).round(3))
        for size in (1, 1e-3, 1e-6, 1e-9):
            if UNIX_SECONDS[0] < size * known.min() <= size * known.max() < UNIX_SECONDS[1]:
                return times._replace(stamps=size * numbers, zone=UTC)
        unit = seconds_in(column.unit)
        if unit and step_of(unit * known) >= _MIN_COUNTED_STEP:
            return times._replace(stamps=unit * numbers, has_clock=False)
    return None


def _own_times(table: Table) -> RowStamps:
    columns = {column.name: column for column in table.columns}
    clock = [columns["time"]] if "time" in columns else []
    times = _written_times(table, clock) or RowStamps(numbers_of(columns["start"]), [], has_clock=False)
    used = [*clock, columns["start"], columns["duration"]]
    return times._replace(columns=used, role="start", lengths=numbers_of(columns["duration"]))


def numbers_of(column: TableColumn) -> Floats:
    if column.values is None:
        raise PQDError(f"the column {column.name!r} holds words; give it numbers")
    return Vector(column.values).read(slice(None))


def step_of(stamps: Floats) -> float:
    """The usual seconds from one time to the next, whatever their order and their holes. 0 if all are one."""
    steps = np.diff(np.unique(stamps))
    if not len(steps):
        return 0.0
    # Holes only lengthen steps, so the usual step is near the lower quartile.
    short = np.quantile(steps, 0.25, method="lower")
    step = float(np.median(steps[(steps >= short / MIN_JUMP_RATIO) & (steps <= short * MIN_JUMP_RATIO)]))
    round_step = TEN_MINUTES / round(TEN_MINUTES / step) if step < TEN_MINUTES else 60 * round(step / 60)
    return round_step if abs(round_step / step - 1) <= JITTER_SHARE else step


def coded(cells: Iterable[_Cell]) -> tuple[dict[_Cell, int], Indices]:
    """A number for each different cell, in the order in which they come, and the number of each row."""
    codes: dict[_Cell, int] = {}
    rows = np.fromiter((codes.setdefault(cell, len(codes)) for cell in cells), np.intp)
    return codes, rows


def occurrences(keys: np.ndarray) -> Indices:
    """For each key, how often it has come before."""
    order = keys.argsort(kind="stable")
    counts = np.empty(len(keys), np.intp)
    counts[order] = np.arange(len(keys)) - keys[order].searchsorted(keys[order])
    return counts


# Flags

_NOT_FLAGGED = re.compile(
    r"(?i)|-+( -)*|0+([.,]0*)?|0x0+|f|false|falsch|faux|falso|n|no|nein|non"
    r"|n[aã]o|nie|нет|否|无|正常|ok|none|nan|n/?a|null|good|valid|normal|(un|not ?)(flagged|marked)"
)
_FLAGGED = re.compile(
    r"(?i)1([.,]0*)?|x|\*|!|true|yes|y|.*(flag|mark|dip|sag|swell|interrupt|invalid|event).*"
)


def flags_in(column: TableColumn, quantity: str) -> Floats:
    """1 where a row is flagged, and else 0. It is all NaN if the column is not understood.

    That is so where unknown codes would flag every row. A status must show that it is a flag: it holds only
    plain marks, and at least one.
    """
    codes, rows = coded(column.as_text().read())
    if codes.keys() == {"", "F"}:  # Among empty cells, an F is a flag, and not the word false.
        return (rows == codes["F"]).astype(float)
    flags = np.array([not _NOT_FLAGGED.fullmatch(cell) for cell in codes], float)
    is_plain = all(_NOT_FLAGGED.fullmatch(cell) or _FLAGGED.fullmatch(cell) for cell in codes)
    is_understood = is_plain or not flags.all()
    if quantity == "status":
        is_understood = is_plain and bool(flags.any())
    return flags[rows] if is_understood else np.full(len(rows), np.nan)


# Lists of events

_EVENTS = re.compile(r"(?i)[eé]v[eé]n|ereignis|zdarzen|событи|事件|alarm|transient|\b(dip|sag|swell)")


def lists_events(table: Table, times: RowStamps) -> bool:
    """Whether its rows are sags and the like. Taken for a trend, each would seem to last for minutes."""
    names = [column.name for column in table.columns]
    is_named_so = _EVENTS.search(table.title) or re.search(_DURATION, " ".join(names), re.IGNORECASE)
    if not is_named_so or is_own(names):
        return False
    stamps = np.unique(times.stamps[~np.isnan(times.stamps)])
    step = step_of(stamps)
    steady = np.count_nonzero(abs(np.diff(stamps) - step) <= JITTER_SHARE * step)
    return bool(2 * steady <= len(stamps))
