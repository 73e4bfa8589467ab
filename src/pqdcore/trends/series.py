"""Tables with a row for each quantity or meter: the columns that name a series, and its values."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from pqdcore.errors import PQDError, some
from pqdcore.io.axis import MIN_TREND_SECONDS
from pqdcore.io.columns import Table, TableColumn
from pqdcore.io.disk import Floats, Indices, Mask
from pqdcore.standards.sites import MAX_REPEATED_SECONDS, YEAR_SECONDS
from pqdcore.trends.meanings import FLAGS, Clues, is_own
from pqdcore.trends.tables import RowStamps, coded, flags_in, numbers_of, occurrences, step_of, times_of
from pqdcore.trends.uses import MAX_NAMED_COLUMNS
from pqdcore.trends.words import words_in

_MIN_ROWS_A_TIME = 1.5  # With fewer, the mean is nearer to one row for each time than to two.
_MAX_ROWS_A_TIME = 3  # A waveform whose clock is coarse has more rows for each time. So has a long table.
_SERIES_NAME = re.compile(
    r"(?i)(phase|fase|channel|kanal|order|ordnung|harmonic|h|meter|device|site|station|location)"
    r"[ _]?(no|id|name)?\.?"
)
_KEY_NAME = re.compile(rf"{_SERIES_NAME.pattern}|\w*id[ _]?(no)?\.?")
_PLACE_NAME = re.compile(r"(?i)device|(?<![a-z])meter|site|station|location|source|ger[aä]t|messort|serial")
_UNIT_NAME = re.compile(r"(?i)units?|einheit|unit[eéà]|unidade?|jednostka|единиц\w*|单位")
_VALUE_NAME = re.compile(
    r"(?i)_?(value|(mess)?wert|valor|valeur|valore|warto[sś][cć]|reading|значение|数?值)"
)
_MAX_SERIES = 10_000  # With more, a column of remarks has been taken to name the quantities.


# The columns that name a series


def _key_columns(table: Table, times: RowStamps) -> list[TableColumn]:
    """The columns that may say what each row holds, if the times repeat."""
    stamps = times.stamps[~np.isnan(times.stamps)]
    count = len(np.unique(stamps))
    if len(stamps) == count:
        return []
    keys = [column for column in table.columns if column not in times.columns and _may_be_key(column)]
    if count > 1:
        # The ID of a row names no series, since it never comes again at another time.
        keys = [column for column in keys if _comes_again(column, times)]
    # A series that is short, or slower than the others, repeats few of the times.
    if len(stamps) < _MIN_ROWS_A_TIME * count and not _any_parts_rows(keys, table, times):
        return []
    return keys


def _without_remarks(keys: list[TableColumn], times: RowStamps) -> list[TableColumn]:
    # The numbers are tried first, so that of a name and its ID, the name stays.
    for column in sorted(keys, key=lambda one: one.values is None):
        others = [one for one in keys if one is not column]
        if _is_remark(column, others, times):
            keys = others
    return keys


def _may_be_key(column: TableColumn) -> bool:
    return not _flag_kind(column) and (column.values is None or bool(_KEY_NAME.fullmatch(column.name)))


def _comes_again(column: TableColumn, times: RowStamps) -> bool:
    firsts: dict[str, float] = {}
    rows = _timed_cells(column, times, ~np.isnan(times.stamps))
    return any(firsts.setdefault(cell, stamp) != stamp for stamp, cell in rows)


def _is_remark(column: TableColumn, others: list[TableColumn], times: RowStamps) -> bool:
    """Whether it only cuts up the series that the other columns name, as a weekday or a comment does."""
    if any(name.search(column.name) for name in (_PLACE_NAME, _UNIT_NAME)):
        return False
    if _SERIES_NAME.fullmatch(column.name) or _names_quantities(column.as_text().sample):
        return False
    own = coded(column.as_text().read())[1]
    series = coded(_row_cells(others))[1] if others else np.zeros_like(own)
    # Words that never change within a series are a part of its name. An ID adds nothing to the name.
    if column.values is None and _pair_count(series, own) == len(np.unique(series)):
        return False
    slots = np.unique(np.nan_to_num(times.stamps) + 1j * series, return_inverse=True)[1]
    return _pair_count(slots, own) == len(np.unique(slots))


def _names_quantities(cells: Sequence[str]) -> bool:
    clues = [Clues.of(words_in(cell)) for cell in cells]
    known = sum(bool(one.signals | one.topics | one.phases | one.statistics | one.units) for one in clues)
    return 2 * known > len(cells)


def _row_cells(columns: list[TableColumn]) -> Iterator[tuple[str, ...]]:
    return zip(*(column.as_text().read() for column in columns), strict=True)


def _pair_count(first: Indices, second: Indices) -> int:
    return len(np.unique(first + 1j * second))


def _any_parts_rows(keys: list[TableColumn], table: Table, times: RowStamps) -> bool:
    """Whether one tells the rows of a time apart. A remark may differ too, in the hour that comes twice."""
    named = [column for column in keys if _SERIES_NAME.fullmatch(column.name)]
    if any(_times_with_two_cells(column, times, ~np.isnan(times.stamps)) for column in named):
        return True
    others = [column for column in keys if column not in named]
    if not others:
        return False
    rivals = _rivals(table, times)
    return any(_outlast_clock_change(_times_with_two_cells(column, times, rivals)) for column in others)


def _outlast_clock_change(stamps: set[float]) -> bool:
    ordered = np.array(sorted(stamps))
    years = np.split(ordered, 1 + np.flatnonzero(np.diff(ordered) > YEAR_SECONDS / 2))
    return any(len(year) and np.ptp(year) > MAX_REPEATED_SECONDS for year in years)


def _rivals(table: Table, times: RowStamps) -> Mask:
    """The rows that share their time, and have numbers of their own. A copy or a bare remark has none."""
    ordered = np.sort(times.stamps)
    rows = np.flatnonzero(np.isin(times.stamps, ordered[1:][np.diff(ordered) == 0]))
    numbers = [numbers_of(column)[rows] for column in _value_columns(table, times)]
    has_number = np.any([~np.isnan(one) for one in numbers], axis=0)
    distinct = _distinct_rows(times.stamps[rows], numbers)
    is_rival = np.zeros(len(times.stamps), bool)
    is_rival[rows[distinct]] = True
    is_rival[rows] &= has_number
    return is_rival


def _times_with_two_cells(column: TableColumn, times: RowStamps, chosen: Mask) -> set[float]:
    firsts: dict[float, str] = {}
    rows = _timed_cells(column, times, chosen)
    return {stamp for stamp, cell in rows if firsts.setdefault(stamp, cell) != cell}


def _timed_cells(column: TableColumn, times: RowStamps, chosen: Mask) -> Iterator[tuple[float, str]]:
    return compress(zip(times.stamps.tolist(), column.as_text().read(), strict=False), chosen)


def _distinct_rows(stamps: Floats, numbers: Iterable[Floats]) -> Indices:
    """The first of each set of rows with the same time and numbers, in their order."""
    marks = np.column_stack([stamps, *map(np.nan_to_num, numbers)])
    return np.sort(np.unique(marks, axis=0, return_index=True)[1])


def _value_columns(table: Table, times: RowStamps) -> list[TableColumn]:
    """The columns of numbers. Where some have a heading, one without is an index, as pandas writes it."""
    columns = [
        column
        for column in table.columns
        if column not in times.columns and column.holds("iuf")
        if not _may_be_key(column) and not _flag_kind(column)
    ]
    return [column for column in columns if _heading(column)] or columns


def _heading(column: TableColumn) -> str:
    return "".join(column.headings[-1:])


def _flag_kind(column: TableColumn) -> str:
    """One of `FLAGS`, or else nothing."""
    quantity = Clues.of(words_in(column.name)).meaning().quantity
    return quantity if quantity in FLAGS else ""


# A column for each series


def wide_tables(table: Table, times: RowStamps) -> Iterable[tuple[Table, RowStamps]]:
    """The table itself, unless it has a row for each quantity."""
    keys = [] if is_own([column.name for column in table.columns]) else _key_columns(table, times)
    keys = _without_remarks(keys, times)
    return _widened(table, times, keys) if keys else [(table, times)]


def _widened(table: Table, times: RowStamps, keys: list[TableColumn]) -> Iterator[tuple[Table, RowStamps]]:
    """A table with a column for each quantity, for each meter that the rows name."""
    codes, series = coded(_row_cells(keys))
    if len(codes) > _MAX_SERIES:
        raise PQDError(f"the rows name over {_MAX_SERIES:,} quantities; remove the columns of remarks")
    held = {column: numbers_of(column) for column in _value_columns(table, times)}
    if len(held) > 1 and not any(map(_heading, held)):
        raise PQDError("several columns of numbers have no heading; call the one with the values 'Value'")
    for column in table.columns:
        if column not in times.columns and (kind := _flag_kind(column)):
            held[column] = flags_in(column, kind)
    notes = list(table.notes)
    used = {*keys, *held, *times.columns}
    unused = [column.name for column in table.columns if column.name and column not in used]
    if unused:
        notes.append(f"these columns name no quantity, and were left out: {some(unused, MAX_NAMED_COLUMNS)}")
    order = series.argsort(kind="stable")
    meters = defaultdict(list)
    for cells_of_series, rows in zip(codes, np.split(order, np.bincount(series).cumsum()[:-1]), strict=True):
        named = list(zip(keys, cells_of_series, strict=True))
        meter = " ".join(cell for column, cell in named if _PLACE_NAME.search(column.name))
        rows = rows[~np.isnan(times.stamps[rows])]
        rows = rows[_distinct_rows(times.stamps[rows], (one[rows] for one in held.values()))]
        meters[meter].append((" ".join(filter(None, (_key_text(*pair) for pair in named))), rows))
    for meter, own in meters.items():
        # The real part is a row's time, and the imaginary part how often that has come before.
        places = [times.stamps[rows] + 1j * occurrences(times.stamps[rows]) for _, rows in own]
        distinct, firsts = np.unique(np.concatenate(places), return_index=True)
        columns = {}
        for (name, rows), place in zip(own, places, strict=True):
            at = distinct.searchsorted(place)
            for column, values in held.items():
                label = "" if _VALUE_NAME.fullmatch(column.name) else _heading(column)
                heading = "flag" if _flag_kind(column) else f"{name} {label}".strip()
                if heading not in columns:
                    columns[heading] = np.full(len(distinct), np.nan)
                columns[heading][at] = np.fmax(columns[heading][at], values[rows])
        wide = [TableColumn(heading, values, headings=(heading,)) for heading, values in columns.items()]
        sources = np.concatenate([rows for _, rows in own])[firsts]
        lengths = None if times.lengths is None else times.lengths[sources]
        yield (
            replace(table, columns=wide, station=meter or table.station, notes=notes),
            times._replace(stamps=distinct.real, lengths=lengths),
        )


def _key_text(column: TableColumn, cell: str) -> str:
    if _PLACE_NAME.search(column.name) or not cell:
        return ""
    if _UNIT_NAME.fullmatch(column.name):
        return f"[{cell}]"
    return f"{column.name} {cell}" if cell.isdecimal() or len(cell) == 1 else cell


# A trend or a waveform


def holds_trends(table: Table) -> bool:
    """Whether its rows come too slowly for a waveform. The first of them are enough to tell."""
    times = times_of(table, lambda _: "")
    return times is not None and are_slow(table, times)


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
