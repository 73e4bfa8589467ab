"""A table as a trend: the times of its rows, its flags, and rows that hold one quantity each."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, timedelta, timezone, tzinfo
from typing import NamedTuple

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.event import clock_seconds
from pqdcore.io.axis import MIN_JUMP_RATIO, MIN_TREND_SECONDS, UNIX_SECONDS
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
from pqdcore.trends.meanings import FLAGS, TIME_ROLES, Clues, is_own
from pqdcore.trends.words import words_in

TEN_MINUTES = SECONDS["10min"]
JITTER_SHARE = 0.02  # A time may be off by this share of the step, as 09:59:59 is.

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

    moments = pd.to_datetime({name: _numbers(column) for name, column in parts.items()}, errors="coerce")
    return RowStamps((moments - pd.Timestamp(0)).dt.total_seconds().to_numpy(), list(parts.values()))


def _numbered_times(table: Table, stated: Statements) -> RowStamps | None:
    """A spreadsheet's days, Unix times, or a count of seconds or minutes."""
    for column in table.columns:
        if not column.holds("iuf") or not (is_time_label(column.name, "") or _DATE_NAME.search(column.name)):
            continue
        numbers = _numbers(column)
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
    times = _written_times(table, clock) or RowStamps(_numbers(columns["start"]), [], has_clock=False)
    used = [*clock, columns["start"], columns["duration"]]
    return times._replace(columns=used, role="start", lengths=_numbers(columns["duration"]))


def _numbers(column: TableColumn) -> Floats:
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
    codes: dict[str, int] = {}
    rows = np.fromiter((codes.setdefault(cell, len(codes)) for cell in column.as_text().read()), np.intp)
    if codes.keys() == {"", "F"}:  # Among empty cells, an F is a flag, and not the word false.
        return (rows == codes["F"]).astype(float)
    flags = np.array([not _NOT_FLAGGED.fullmatch(cell) for cell in codes], float)
    is_plain = all(_NOT_FLAGGED.fullmatch(cell) or _FLAGGED.fullmatch(cell) for cell in codes)
    is_understood = is_plain or not flags.all()
    if quantity == "status":
        is_understood = is_plain and bool(flags.any())
    return flags[rows] if is_understood else np.full(len(rows), np.nan)


# Tables with a row for each quantity

_MIN_ROWS_A_TIME = 1.5  # With fewer, the mean is nearer to one row for each time than to two.
_MAX_ROWS_A_TIME = 3  # A waveform whose clock is coarse has more rows for each time. So has a long table.
_SERIES_NAME = re.compile(
    r"(?i)(phase|fase|channel|kanal|order|ordnung|harmonic|h|meter|device)[ _]?(no)?\.?"
)
_KEY_NAME = re.compile(rf"{_SERIES_NAME.pattern}|\w*id[ _]?(no)?\.?")
_PLACE_NAME = re.compile(r"(?i)device|(?<![a-z])meter|site|station|location|source|ger[aä]t|messort|serial")
_UNIT_NAME = re.compile(r"(?i)units?|einheit|unit[eéà]|unidade?|jednostka|единиц\w*|单位")
_VALUE_NAME = re.compile(
    r"(?i)_?(value|(mess)?wert|valor|valeur|valore|warto[sś][cć]|reading|значение|数?值)"
)
_MAX_SERIES = 10_000  # With more, a column of remarks has been taken to name the quantities.


def _key_columns(table: Table, times: RowStamps) -> list[TableColumn]:
    """The columns that say what each row holds, if the times repeat."""
    stamps = times.stamps[~np.isnan(times.stamps)]
    count = len(np.unique(stamps))
    if len(stamps) == count:
        return []
    others = [column for column in table.columns if column not in times.columns]
    keys = [
        column
        for column in others
        if not _flag_kind(column) and (column.values is None or _KEY_NAME.fullmatch(column.name))
    ]
    if len(stamps) >= _MIN_ROWS_A_TIME * count:
        return keys
    # A phase or a meter that is logged only for a while repeats few times, as a change of clocks does.
    named = [column for column in keys if _SERIES_NAME.fullmatch(column.name)]
    return keys if any(_differs_at_one_time(column, times) for column in named) else []


def _differs_at_one_time(column: TableColumn, times: RowStamps) -> bool:
    firsts: dict[float, str] = {}
    rows = zip(times.stamps.tolist(), column.as_text().read(), strict=False)
    return any(firsts.setdefault(stamp, cell) != cell for stamp, cell in rows)


def _flag_kind(column: TableColumn) -> str:
    """One of `FLAGS`, or else nothing."""
    quantity = Clues.of(words_in(column.name)).meaning().quantity
    return quantity if quantity in FLAGS else ""


def wide_tables(table: Table, times: RowStamps) -> Iterable[tuple[Table, RowStamps]]:
    """The table itself, unless it has a row for each quantity."""
    keys = [] if is_own([column.name for column in table.columns]) else _key_columns(table, times)
    return _widened(table, times, keys) if keys else [(table, times)]


def _widened(table: Table, times: RowStamps, keys: list[TableColumn]) -> Iterator[tuple[Table, RowStamps]]:
    """A table with a column for each quantity, for each meter that the rows name."""
    codes: dict[tuple[str, ...], int] = {}
    cells = zip(*(column.as_text().read() for column in keys), strict=True)
    series = np.fromiter((codes.setdefault(own, len(codes)) for own in cells), np.intp, len(times.stamps))
    if len(codes) > _MAX_SERIES:
        raise PQDError(f"the rows name over {_MAX_SERIES:,} quantities; remove the columns of remarks")
    held = {
        column: flags_in(column, _flag_kind(column)) if _flag_kind(column) else _numbers(column)
        for column in table.columns
        if column not in (*keys, *times.columns) and (column.holds("iuf") or _flag_kind(column))
    }
    order = series.argsort(kind="stable")
    meters = defaultdict(list)
    for cells_of_series, rows in zip(codes, np.split(order, np.bincount(series).cumsum()[:-1]), strict=True):
        named = list(zip(keys, cells_of_series, strict=True))
        meter = " ".join(cell for column, cell in named if _PLACE_NAME.search(column.name))
        rows = rows[~np.isnan(times.stamps[rows])]
        marks = np.column_stack([times.stamps[rows], *(np.nan_to_num(one[rows]) for one in held.values())])
        rows = rows[np.sort(np.unique(marks, axis=0, return_index=True)[1])]
        meters[meter].append((" ".join(filter(None, (_key_text(*pair) for pair in named))), rows))
    for meter, own in meters.items():
        # The real part is a row's time, and the imaginary part how often that has come before.
        places = [times.stamps[rows] + 1j * occurrences(times.stamps[rows]) for _, rows in own]
        distinct, firsts = np.unique(np.concatenate(places), return_index=True)
        columns = {}
        for (name, rows), place in zip(own, places, strict=True):
            at = distinct.searchsorted(place)
            for column, values in held.items():
                label = "" if _VALUE_NAME.fullmatch(column.name) else "".join(column.headings[-1:])
                heading = "flag" if _flag_kind(column) else f"{name} {label}".strip()
                if heading not in columns:
                    columns[heading] = np.full(len(distinct), np.nan)
                columns[heading][at] = np.fmax(columns[heading][at], values[rows])
        wide = [TableColumn(heading, values, headings=(heading,)) for heading, values in columns.items()]
        sources = np.concatenate([rows for _, rows in own])[firsts]
        lengths = None if times.lengths is None else times.lengths[sources]
        yield (
            replace(table, columns=wide, station=meter or table.station),
            times._replace(stamps=distinct.real, lengths=lengths),
        )


def _key_text(column: TableColumn, cell: str) -> str:
    if _PLACE_NAME.search(column.name) or not cell:
        return ""
    if _UNIT_NAME.fullmatch(column.name):
        return f"[{cell}]"
    return f"{column.name} {cell}" if cell.isdecimal() or len(cell) == 1 else cell


def holds_trends(table: Table) -> bool:
    """Whether its rows come too slowly for a waveform. The first of them are enough to tell."""
    times = times_of(table, lambda _: "")
    return times is not None and are_slow(table, times)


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


def are_slow(table: Table, times: RowStamps) -> bool:
    if is_own([column.name for column in table.columns]):
        return True
    stamps = times.stamps[~np.isnan(times.stamps)]
    if len(stamps) == 1:
        return True  # The last of a meter's daily files may have one row.
    step = step_of(stamps)
    if len(stamps) <= _MAX_ROWS_A_TIME * len(np.unique(stamps)):
        return step >= MIN_TREND_SECONDS
    # Channels may take turns in a waveform's rows too. There, a name comes again at the same time.
    keys = _key_columns(table, times)
    rows = list(zip(times.stamps, *(column.as_text().read() for column in keys), strict=False))
    return bool(keys) and 2 * len(set(rows)) > len(rows) and not 0 < step < MIN_TREND_SECONDS
