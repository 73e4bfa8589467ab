"""A table as named columns, whatever held it: their units, their numbers, and the dates of the rows.

The reader of a format finds the columns, and gives them as a `Table`. This module says what their names and
their text mean, so that text reads the same in a CSV file, a Parquet file and a data frame.
It does not know that the rows are samples. `waveform` makes a recording of a table.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache, partial
from itertools import accumulate, chain, islice
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqdcore.errors import PQDError
from pqdcore.io.axis import DAY, PIECE_ROWS
from pqdcore.io.disk import DiskArray, Floats, Mask, StoredArray
from pqdcore.io.text import STAMP, encoding_hint, kind_of, marks_of, numbers_in, plain_stamp

TEXT_ROWS = 1 << 13
"""The cells of a column that are held as text at once."""
SAMPLED_ROWS = 200
"""About so many cells, from all over a column, show what it holds."""
_MAX_WORDS_A_NUMBER = 4
"""A column with more words than this for each number is text. One with fewer is numbers with mistakes."""
_MAX_LINES_OF_WORDS = 1000
"""A column of times with more words than this has mistakes, and not only footers and remarks."""

ColumnKind = Literal["numbers", "stamps", "words"]


# Tables


class Cells(NamedTuple):
    """A column as text. It is read only when it is asked for."""

    sample: Sequence[str]
    """Cells from all over the column. The first row's comes first."""
    read: Callable[[], Iterator[str]]
    """Gives each row's cell."""


@dataclass(frozen=True, eq=False)
class TableColumn:
    name: str
    """It is empty if the table gives none."""
    values: StoredArray | None = None
    """Real numbers, datetime64 or timedelta64, with NaN or NaT for a missing one. Text has none."""
    unit: str = ""
    cells: Cells | None = None
    """The column as it is written, if it is stored as text."""
    zone: tzinfo | None = None
    """Where there is one, the values are in UTC."""
    flaw: str = ""
    """Why the column's numbers cannot be used. Whoever needs them refuses the table with this."""
    word_rows: frozenset[int] = frozenset()
    """The rows whose words are that flaw, if they are few."""
    headings: tuple[str, ...] = ()
    """The cells above it as they are written, from the top down. The name and the unit are read from them."""
    is_tagged: bool = False
    """Whether its one heading is made from the format's tags, so that users know it only by its name."""
    nominal: float | None = None
    """The nominal voltage that the file declares for it."""

    def holds(self, kinds: str) -> bool:
        """Whether its values have one of these kinds of dtype."""
        return self.values is not None and self.values.dtype.kind in kinds

    def as_text(self) -> Cells:
        if self.cells:
            return self.cells
        return cells_of(np.empty(0) if self.values is None else self.values)


def _row_number(row: int) -> str:
    return f"row {row + 1}"


@dataclass(frozen=True, eq=False)
class Table:
    """All the columns of a table, in their order. Those with values are equally long."""

    columns: Sequence[TableColumn]
    rate: float | None = None
    """The sample rate that the file states, in hertz."""
    absent: int = 0
    """The rows that are missing from the end of a file that was cut short."""
    notes: Sequence[str] = ()
    """What the reader left out."""
    lost_row: str = ""
    """Names the first row of numbers that the reader left out, if there is one."""
    place: Callable[[int], str] = _row_number
    """Says where a row is, as the user would look for it."""
    title: str = ""
    """The name of its sheet."""
    member: str = ""
    """The name of its file, if that lies in an archive."""
    station: str = ""
    frequency: float | None = None
    """The nominal frequency that the file declares."""
    has_captures: bool = False
    """Whether its file holds waveforms besides."""
    other_headers: Sequence[int] = ()
    """The lines of text among its rows that name other columns. Another table begins at each."""

    def refuse_flaws(self) -> None:
        for column in self.columns:
            if column.flaw:
                raise PQDError(column.flaw)


def table_of(
    columns: Sequence[TableColumn], rate: float | None = None, absent: int = 0, notes: Sequence[str] = ()
) -> Table:
    """The table of a format that stores names and types. A name may end in its unit."""
    labels = split_labels([column.name for column in columns])
    named = [
        replace(column, name=name, unit=column.unit or unit, headings=(column.name,))
        for column, (name, unit) in zip(columns, labels, strict=True)
    ]
    # A row with a word for its time is a footer or a remark. Having no time, it will be left out.
    lines = next((one.word_rows for one in named if is_time_label(one.name, one.unit)), frozenset())
    if lines:
        named = [replace(one, flaw="") if one.word_rows and one.word_rows <= lines else one for one in named]
        notes = [
            *notes,
            f"{len(lines):,} row(s) of words were left out; the first is {_row_number(min(lines))}",
        ]
    return Table(named, rate, absent, notes)


def column_of(name: str, array: StoredArray, unit: str = "", zone: tzinfo | None = None) -> TableColumn:
    """The column of a vector of any type. Booleans count as text."""
    if array.dtype.kind in "iufMm":
        return TableColumn(name, array, unit, zone=zone)
    if array.dtype.kind not in "OSUTb":  # Complex numbers, for one, are no readings.
        return TableColumn(name)
    cells = cells_of(array)
    if array.dtype == object and _holds_plain_numbers(cells.sample):
        with suppress(TypeError, ValueError, OverflowError):  # This is much faster than to spell each out.
            return TableColumn(name, np.asarray(array, float), unit, cells)
    return replace(column_of_text(name, cells, unit), zone=zone)


def index_column(index: TableColumn, is_whole: bool = False) -> list[TableColumn]:
    """pandas' index as a column. One of floats is time. Whole numbers with no name only label the rows."""
    if is_whole or index.holds("iu"):
        return [index] if index.name else []
    if index.holds("f") and not is_time_label(*_split_label(index.name)):
        return [replace(index, name="time")]
    return [index]


def zone_named(name: str | None) -> tzinfo | None:
    """The zone of a name such as "Europe/Oslo", or of one that ends in an offset such as "+01:00"."""
    if not name:
        return None
    from zoneinfo import ZoneInfo

    with suppress(ValueError):
        return datetime.strptime(name[-6:], "%z").tzinfo or UTC
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name)
    return UTC


# Columns of text

_POWERS = {"": 0, "k": 3, "m": -3, "u": -6, "\xb5": -6, "\u03bc": -6, "n": -9}
QUANTITY = re.compile(
    r'(?<![^\s,;|"])(?P<digits>[+-]?\d+(?:\.\d+)?)(?:[eE](?P<power>[+-]?\d{1,3}))?'
    rf'[ \xa0]?(?P<prefix>[{"".join(_POWERS)}]?)(?P<unit>[VAs%]|Hz)(?![^\s,;|"])'
)
"""A cell that carries its unit, such as "230.1 V" or "12 ms"."""
_OTHER_QUANTITY = re.compile(r"[-+]?\d*[.,]\d+ ?[a-zA-Z\xb5]{1,3}")


def cell_text(value: object) -> str:
    """A value as a CSV file would hold it. A missing one is empty, and a whole number has no point."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace").strip()
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    if isinstance(value, timedelta):
        seconds, microseconds = divmod(abs(value) // timedelta(microseconds=1), 10**6)
        sign = "-" if value.days < 0 else ""
        return f"{sign}{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}.{microseconds:06}"
    text = str(value)
    return "" if text in ("None", "NaT", "<NA>") else text  # These are Python's and pandas' missing values.


def label_text(label: object) -> str:
    """A column's label as its name. The parts of a label with several levels are joined."""
    return " ".join(filter(None, map(cell_text, label if isinstance(label, tuple) else [label])))


def cells_of(array: StoredArray) -> Cells:
    def read() -> Iterator[str]:
        batches = (array[start : start + TEXT_ROWS] for start in range(0, len(array), TEXT_ROWS))
        return chain.from_iterable(map(_texts, batches))

    return Cells(_sampled(array, len(array)), read)


def cells_in_batches(batches: Callable[[], Iterable[Any]], length: int) -> Cells:
    """The cells of batches of rows that can only be decoded in turn. There are `length` rows in all."""
    sample = []
    for batch in batches():
        sample += _sampled(batch, length)
        if all(kind_of(cell) == "text" for cell in set(sample)):
            break  # These are words, and the rest need not be decoded to show that.
    return Cells(sample, lambda: chain.from_iterable(map(_texts, batches())))


def _sampled(batch: Any, length: int) -> list[str]:
    # An odd step does not keep to every other row, which may be empty.
    return _texts(batch[:: length // SAMPLED_ROWS | 1]) + _texts(batch[-1:])


def _texts(batch: Any) -> list[str]:
    values = np.asarray(batch)
    if values.dtype.kind == "M":
        # This writes a midnight as a date alone. The fraction is left out only where it is zero.
        dates = np.datetime_as_string(values, "auto").tolist()
        return [date + ":00" if date.count(":") == 1 else date.removeprefix("NaT") for date in dates]
    if values.dtype.kind == "m":
        values = values.astype("m8[us]")
    return list(map(cell_text, values.tolist()))


def column_of_text(name: str, cells: Cells, unit: str = "") -> TableColumn:
    """The column, with the numbers that its text spells if it is a column of numbers."""
    sample, read = cells
    quantities = [match for cell in sample if (match := QUANTITY.fullmatch(cell))]
    if 2 * len(quantities) > len(sample):
        unit = quantities[0]["unit"]
        sample, read = _translated(without_units, cells)
    if kind_of_column(sample) != "numbers":
        return TableColumn(name, None, unit, cells, flaw=units_flaw(sample, name))

    (mark,) = decimal_marks({repr(name): sample}).values()
    words = StrayWords()
    word_rows: list[int] = []

    def blocks() -> Iterator[Floats]:
        first = 0
        for batch in _batches(read(), TEXT_ROWS):
            values, are_words = numbers_in(batch, mark)
            if are_words.any():
                row = int(are_words.argmax())
                words.add(are_words, batch[row], _row_number(first + row))
                if words.count <= _MAX_LINES_OF_WORDS:
                    word_rows.extend((first + np.flatnonzero(are_words)).tolist())
            first += len(batch)
            yield values

    column = words.judged(TableColumn(name, _spooled(blocks()), unit, cells))
    return replace(column, word_rows=frozenset(word_rows)) if len(word_rows) == words.count else column


@dataclass
class StrayWords:
    """The words that were found in a column which looked like numbers."""

    count: int = 0
    first: str = ""
    place: str = ""

    def add(self, are_words: Mask, first: str, place: str) -> None:
        if not self.count:
            self.first = first[:40]
            self.place = place
        self.count += int(are_words.sum())

    def judged(self, column: TableColumn) -> TableColumn:
        """The column as text, if it holds remarks. Among readings, a word is a mistake."""
        if not self.count or column.values is None:
            return column
        length = len(column.values)
        pieces = (column.values[start : start + PIECE_ROWS] for start in range(0, length, PIECE_ROWS))
        numbers = sum(int(np.isfinite(piece).sum()) for piece in pieces)
        if self.count > _MAX_WORDS_A_NUMBER * numbers or 2 * (self.count + numbers) < length:
            return replace(column, values=None)
        flaw = (
            f"{self.first!r} on {_within(self.place, column.name)} is not a number like the others in its "
            "column; correct it, or empty the cell to leave a gap"
        )
        return replace(column, flaw=flaw + encoding_hint(self.first))


def kind_of_column(sample: Iterable[str]) -> ColumnKind:
    """What a column holds, by some of its cells. An empty one counts as numbers."""
    kinds = list(map(kind_of, sample))
    numbers = kinds.count("number")
    words = kinds.count("text")
    if kinds.count("stamp") > numbers + words:
        return "stamps"
    return "words" if words > _MAX_WORDS_A_NUMBER * numbers else "numbers"


def decimal_marks(samples: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """The decimal mark of each named column. Where all its numbers are like 1,234, the others settle it."""
    everything = list(chain.from_iterable(samples.values()))
    if "," not in "".join(everything) and "." in map(marks_of, everything):
        return dict.fromkeys(samples, ".")
    votes = {
        name: Counter(marks for marks in map(marks_of, cells) if len(marks) == 1)
        for name, cells in samples.items()
    }
    everywhere = Counter[str]()
    for own in votes.values():
        everywhere.update(own)
    found = {}
    for name, cells in samples.items():
        marked = [] if votes[name] else [cell for cell in cells if re.search("[.,]", cell) and marks_of(cell)]
        if not marked:
            found[name] = max(".,", key=(votes[name] or everywhere).__getitem__)
        elif not any(re.fullmatch(r"[+-]?[1-9]\d*", cell) for cell in cells):
            # A wave in whole numbers would pass through some below 1000, which have no mark.
            found[name] = "," if "," in marked[0] else "."
        elif everywhere:
            found[name] = max(".,", key=everywhere.__getitem__)
        else:
            raise PQDError(
                f"{marked[0]!r} in column {name} may have a decimal mark or a thousands separator; "
                "save the numbers without thousands separators, or all with decimals"
            )
    return found


def without_units(text: str) -> str:
    """Each quantity as a number in its plain unit, since the prefix may change from row to row."""
    return QUANTITY.sub(
        lambda match: f"{match['digits']}e{int(match['power'] or 0) + _POWERS[match['prefix']]}", text
    )


def units_flaw(sample: Iterable[str], name: str) -> str:
    """The flaw of a column of text whose cells are numbers with a unit that is not read."""
    for cell in sample:
        if _OTHER_QUANTITY.fullmatch(cell):
            return f"column {name} has units in its cells, as in {cell!r}; move them to the header"
    return ""


def _holds_plain_numbers(sample: Sequence[str]) -> bool:
    marks = set(map(marks_of, sample))
    return "." in marks and "," not in marks


def _translated(translate: Callable[[str], str], cells: Cells) -> Cells:
    """Each cell in other words. One that repeats, as a date does, is translated once."""
    cached = lru_cache(maxsize=SAMPLED_ROWS)(translate)
    return Cells(list(map(cached, cells.sample)), lambda: map(cached, cells.read()))


def _batches(cells: Iterator[str], size: int) -> Iterator[list[str]]:
    while batch := list(islice(cells, size)):
        yield batch


def _spooled(blocks: Iterable[Floats]) -> DiskArray:
    return DiskArray.of_rows(blocks, 1).transpose(1, 0)[0]


def _within(place: str, name: str) -> str:
    return f"{place} of {name!r}" if name else place


# Names and units

LONGEST_LABEL = 200
"""A longer heading is prose, and has no unit."""
TIME_NAME = re.compile(
    r"^[tx]$|^x[-_ ]?(axis|value)$|^tout$|^domain$|time|zeit|temps|tiempo|tempo|czas"
    r"|epoch|elapsed|время|时间|時間",
    re.IGNORECASE,
)
_SECONDS = {
    r"s|se[ck]s?\.?|seconds?|sekunden?|секунды?|сек|с|秒": 1.0,  # noqa: RUF001
    r"m(s|se[ck]s?)|milli ?se[ck]\w*|millis|мс|毫秒": 1e-3,
    # A micro sign read in another code page is still the one letter beyond ASCII that can stand here.
    r"(u|[^\x00-\x7f])(s|se[ck]s?)|mi[ck]ro ?se[ck]\w*|micros|мкс|微秒": 1e-6,
    r"n(s|se[ck]s?)|nano ?se[ck]\w*|нс|纳秒": 1e-9,
    r"min|minutes?": 60.0,
}
_VOLTS = r"[kmк]?(?:v|volts?|в)(?:ac|rms|pk|peak)?"
_OTHER_UNITS = (
    # "Ua" and "Va" are phase voltages, not microamperes and volt-amperes.
    r"[kmµк]?(?:a|amps?|amperes?|а)|(?-i:uA)|[km]va|[km]?(?:w|var|wh|hz)"  # noqa: RUF001
    r"|p\.?u\.?|%|°[cf]?|deg ?c?|rad|rpm|nm|counts?|sequence"
)
UNIT = re.compile("|".join([*_SECONDS, _VOLTS, _OTHER_UNITS]), re.IGNORECASE)
_BRACKETED = re.compile(r"(.*?)\s*[(\[{<\uff08]\s*(?:in )?([^()\[\]]*?)\s*[)\]}>\uff09]")
_SUFFIXED = re.compile(r"(.+?)(\s*/\s*| in |_in_|, ?|[_ ])([^\s_/]+)")
_PHASE_LEAD = re.compile(r"^[uv](?![a-z]{3})|volt|phase|spann|tens|^(ch\w*|line)$", re.IGNORECASE)
_LAST_LETTER = re.compile(r"(.*)([a-z])(\W*)")
_PHASES = ("abc", "rst", "uvw")


@lru_cache(maxsize=256)
def seconds_in(unit: str) -> float | None:
    """How many seconds a unit is, if it is one of time."""
    return next((size for spelt, size in _SECONDS.items() if re.fullmatch(spelt, unit, re.IGNORECASE)), None)


def is_time_label(name: str, unit: str) -> bool:
    return bool(seconds_in(unit) or TIME_NAME.search(name))


def split_labels(labels: list[str]) -> list[tuple[str, str]]:
    """Each label's name and unit. One of a set such as U/R, U/S and U/T ends in its phase, not a unit."""
    spelt = {label.lower() for label in labels}
    return [
        (label, "")
        if len(label) > LONGEST_LABEL or _ends_in_phase(label.lower(), spelt)
        else _split_label(label)
        for label in labels
    ]


def _ends_in_phase(label: str, labels: set[str]) -> bool:
    match = _LAST_LETTER.fullmatch(label)
    if not match:
        return False
    stem, letter, tail = match.groups()
    return any(letter in three and {stem + phase + tail for phase in three} <= labels for three in _PHASES)


def _split_label(label: str) -> tuple[str, str]:
    """Part a label such as "Ua (kV)", "Ua/V" or "time_ms" into its name and its unit."""
    if not label or label[-1].isdigit():
        return label, ""
    bracketed = _BRACKETED.fullmatch(label)
    suffixed = _SUFFIXED.fullmatch(label)
    if bracketed and UNIT.fullmatch(bracketed[2]):
        name, unit = bracketed.groups()
        is_phase = unit in "Aa" and "(" in label and _PHASE_LEAD.search(name) and name[:2].lower() != "ch"
    elif suffixed and UNIT.fullmatch(suffixed[3]):
        name, joint, unit = suffixed.groups()
        # After a space or an underscore, a lone letter is more often a phase: U_A, U_S, U_V, Bus_Us.
        is_letter = len(unit) == 1 or unit in ("Us", "US", "uA")
        is_volts = unit == "V" and not re.fullmatch(r"(?i)[uvi]|phase|voltage|current", name)
        is_phase = joint in "_ " and is_letter and not is_volts and not TIME_NAME.search(name)
    elif probe := re.fullmatch(r"([VI])\(.+\)", label):  # SPICE names a node.
        return label, "V" if probe[1] == "V" else "A"
    else:
        return label, label if len(label) > 1 and seconds_in(label) else ""
    # A voltage is never in seconds: "Va sec" is a secondary value.
    is_secondary = seconds_in(unit) and _PHASE_LEAD.search(name) and not TIME_NAME.search(name)
    return (label, "") if is_phase or is_secondary else (name, unit)


# Dates and times of day

_NO_DAY = datetime(1900, 1, 1)
"""The day that a time with no date is given."""
_MIDNIGHT = re.compile(r"([T ]+(0?0:00(:00([.,]0+)?)?|12:00(:00)? ?AM))?", re.IGNORECASE)
_DATE_NAME = re.compile(r"date|datum|day|fecha|дата|日期", re.IGNORECASE)
_DOTTED_TIME = re.compile(r"[0-2]?\d\.([0-5]\d)\.[0-5]\d")
SPREADSHEET_EPOCH = datetime(1899, 12, 30)
SPREADSHEET_DAYS = (32_000, 73_000)
"""These are the years from about 1989 to 2100. A number of days between them is a date."""
HALVES = ("AM", "PM")
_PARSED_STAMPS = 1 << 15
"""The cells that pandas parses at once."""
_MAX_SPAN_TO_DAYS = 3
"""Dates are close if they span up to so many days for each step from one to the next."""


class Stamps(NamedTuple):
    """When each row was taken, by the table's columns of dates and times."""

    seconds: StoredArray
    """NaN where a row has no time."""
    origin: datetime | None
    """The moment from which the seconds count, if that is certain. It is in UTC if there is a zone."""
    zone: tzinfo | None
    columns: list[TableColumn]
    """The columns that spell the times."""
    notes: list[str]
    likely_origins: tuple[datetime, ...] = ()
    """Where the date is in doubt: the origin if the day comes first, and if the month does."""


def stamps_of(table: Table) -> Stamps | None:
    """The rows' times, from the finest column of times. A column of dates may give them their date."""
    texts = {}
    samples = {}
    for column in table.columns:
        if column.values is None or column.holds("Mm"):
            texts[column] = column.as_text()
        elif _DATE_NAME.fullmatch(column.name):
            texts[column] = _translated(_numbered_date, cells_of(column.values))
        if column in texts and kind_of_column(texts[column].sample) == "stamps":
            if _are_dotted_times(texts[column].sample):
                texts[column] = _translated(lambda cell: cell.replace(".", ":"), texts[column])
            elif any(plain_stamp(cell) != cell for cell in texts[column].sample):
                texts[column] = _translated(plain_stamp, texts[column])
            samples[column] = [match for cell in texts[column].sample if (match := _stamp(cell))]
    dates = [column for column, matches in samples.items() if all(map(_is_date_alone, matches))]
    # A duration is a time of day only beside a date. Otherwise it is a column of seconds like any other.
    times = [column for column in samples if column not in dates and (dates or not column.holds("m"))]
    if not times:
        return None
    time = max(times, key=lambda column: max(map(_fineness, samples[column])))
    if time.holds("M"):
        return _typed_stamps(time, samples[time][0]["date"])
    is_dated = any(match["date"] for match in samples[time])
    parts = {}
    if dates and not is_dated:
        parts[dates[0]] = _carried_down(_without_midnight(texts[dates[0]]))
    parts[time] = texts[time]
    for half in table.columns[table.columns.index(time) + 1 :][:1]:
        if half in texts and any(cell in HALVES for cell in texts[half].sample[:1]):
            parts[half] = texts[half]
    return _written_stamps(table, time, parts)


def seconds_of(times: StoredArray, zero: np.datetime64 | np.timedelta64) -> DiskArray:
    """The seconds from `zero`. They are subtracted as whole numbers, which keeps their nanoseconds."""
    pieces = (np.asarray(times[start : start + PIECE_ROWS]) for start in range(0, len(times), PIECE_ROWS))
    if times.dtype.kind == "m":
        pieces = (piece.astype("m8[ns]") for piece in pieces)
    return _spooled((piece - zero) / np.timedelta64(1, "s") for piece in pieces)


def _stamp(cell: str) -> re.Match[str] | None:
    match = STAMP.fullmatch(cell)
    return match if match and (match["date"] or match["second"]) else None


def _are_dotted_times(cells: Sequence[str]) -> bool:
    """Italian and Finnish Windows write 08.30.00. That is a time where its middle is no month."""
    matches = filter(None, map(_DOTTED_TIME.fullmatch, cells))
    return any(not 1 <= int(match[1]) <= 12 for match in matches)


def _is_date_alone(match: re.Match[str]) -> bool:
    """A spreadsheet or a data frame holds a date as its midnight."""
    return bool(match["date"] and _MIDNIGHT.fullmatch(match[0][match.end("date") :].rstrip("'\" \t")))


def _fineness(match: re.Match[str]) -> tuple[bool, bool, bool, int]:
    fraction = (match["fraction"] or "").rstrip("0")
    return bool(fraction), bool(match["hour"]), bool(match["date"]), len(fraction)


def _typed_stamps(column: TableColumn, first_date: str) -> Stamps:
    assert column.values is not None
    day = np.datetime64(first_date, "s")
    origin = day.item()
    if not isinstance(origin, datetime):  # The year is beyond Python's calendar.
        origin = None
    elif column.zone:
        origin = origin.replace(tzinfo=UTC)
    return Stamps(seconds_of(column.values, day), origin, column.zone, [column], [])


def _written_stamps(table: Table, time: TableColumn, parts: dict[TableColumn, Cells]) -> Stamps:
    """The `parts` are a row's date, its time and its AM or PM. Their cells are read as one."""
    samples = zip(*(part.sample for part in parts.values()), strict=False)
    parser = _StampParser.of(list(map(" ".join, samples)))
    parser.has_own_dates = len(parts) == 1
    columns = [part.read() for part in parts.values()]
    cells = columns[0] if len(columns) == 1 else map(" ".join, zip(*columns, strict=False))

    def blocks() -> Iterator[Floats]:
        for number, batch in enumerate(_batches(cells, _PARSED_STAMPS)):
            yield parser.seconds(
                np.fromiter(batch, object, len(batch)), partial(place, number * _PARSED_STAMPS)
            )

    def place(first: int, row: int) -> str:
        return _within(table.place(first + row), time.name)

    zone = time.zone or parser.zone
    return Stamps(_spooled(blocks()), parser.midnight, zone, list(parts), parser.notes, parser.likely_zeros)


def _without_midnight(dates: Cells) -> Cells:
    def date_of(cell: str) -> str:
        match = STAMP.fullmatch(cell)
        return match["date"] if match and match["date"] else cell

    is_bare = all(date_of(cell) == cell for cell in set(dates.sample))
    return dates if is_bare else _translated(date_of, dates)


def _carried_down(dates: Cells) -> Cells:
    """A date may stand only in the first row of its day, as a spreadsheet's merged cell does."""
    if 2 * dates.sample.count("") <= len(dates.sample):
        return dates

    def filled(cells: Iterable[str]) -> Iterator[str]:
        return accumulate(cells, lambda above, cell: cell or above)

    return Cells(list(filled(dates.sample)), lambda: filled(dates.read()))


def _numbered_date(cell: str) -> str:
    """The date that a whole number stands for, as a spreadsheet's day or as 20300107. Else the cell."""
    if re.fullmatch(r"(19|20)[0-9]{6}", cell):
        return f"{cell[:4]}-{cell[4:6]}-{cell[6:]}"
    if re.fullmatch("[0-9]{5}", cell) and SPREADSHEET_DAYS[0] < int(cell) < SPREADSHEET_DAYS[1]:
        return f"{SPREADSHEET_EPOCH + timedelta(int(cell)):%Y-%m-%d}"
    return cell


@dataclass
class _StampParser:
    """Reads dates and times as seconds from the midnight before the first. One cell shows their format."""

    order: str = "dmy"
    """The order of the day, the month and the year, where a date does not show it."""
    zero: datetime = _NO_DAY
    midnight: datetime | None = None
    """The same moment, if it is certain."""
    zone: tzinfo | None = None
    turn: float = 0.0
    """The seconds after which a clock with no date wraps."""
    notes: list[str] = field(default_factory=list)
    likely_zeros: tuple[datetime, ...] = ()
    has_own_dates: bool = False
    """Whether a date and its time share one cell. Then a date alone is its midnight."""
    _latest: float = math.nan

    @classmethod
    def of(cls, sample: Sequence[str]) -> _StampParser:
        timed = [match for match in map(_stamp, sample) if match and match["second"]]
        dates = list(dict.fromkeys(match["date"] for match in timed if match["date"]))
        if not dates:
            return cls(turn=DAY if timed and timed[0]["hour"] else 3600)
        first = timed[0]
        readings = {order: days for order in ("dmy", "mdy", "ymd") if (days := _days(dates, order))}
        if not readings:
            raise PQDError(f"the dates from {dates[0]!r} on are not all valid; write YYYY-MM-DD")
        # Rows that pass midnight go on the next day, not the next month. Some days may be missing.
        longest = timedelta(_MAX_SPAN_TO_DAYS * (len(dates) - 1) + 1)
        close = {key: days for key, days in readings.items() if max(days) - min(days) < longest}
        # A year of two digits comes first only if nothing else fits.
        likely = close or readings
        usual = {order: days for order, days in likely.items() if order != "ymd"}
        (order, days), *others = (usual or likely).items()
        if first["fraction"] and not first["hour"]:  # A spreadsheet shows only mm:ss.0.
            return cls(order, days[0], notes=["the times lack the hour, so the start time is unknown"])
        other_days = others[0][1] if others else days
        if other_days != days:
            doubt = f"{dates[0]!r} may be day first or month first"
            if [day - days[0] for day in days] != [day - other_days[0] for day in other_days]:
                raise PQDError(f"{doubt}; write the dates as YYYY-MM-DD")
            note = f"{doubt}, so the start time is unknown; write the dates as YYYY-MM-DD to set it"
            return cls(order, days[0], notes=[note], likely_zeros=(days[0], other_days[0]))
        if not first["zone"] and not first["offset"]:
            return cls(order, days[0], days[0])
        offset = (first["offset"] or "+00").replace(":", "").ljust(5, "0")
        return cls(order, days[0], days[0].replace(tzinfo=UTC), zone_named(offset))

    def seconds(self, cells: NDArray[Any], place: Callable[[int], str]) -> Floats:
        """The seconds of the next rows, and NaN where one has no time."""
        import pandas as pd

        seconds = np.full(len(cells), np.nan)
        left = np.arange(len(cells))
        while len(left):  # Each turn reads one way to write the cells, as with or without a fraction.
            match = STAMP.fullmatch(cells[left[0]])
            if not match or not self._has_time(match):
                left = left[[bool(one and self._has_time(one)) for one in map(STAMP.fullmatch, cells[left])]]
                continue
            form, elapsed = self._format(match)
            times = pd.to_datetime(
                cells if len(left) == len(cells) else cells[left],
                format=form,
                utc=True,
                errors="coerce",
                cache=False,
            )
            if pd.isna(times[0]):
                raise PQDError(
                    f"{match[0]!r} on {place(left[0])} is no valid time; write YYYY-MM-DD hh:mm:ss"
                )
            zero = np.datetime64(self.zero if match["date"] else _NO_DAY, "s")
            since = elapsed + (times.tz_localize(None).to_numpy() - zero) / np.timedelta64(1, "s")
            seconds[left] = -since if match["minus"] else since
            left = left[np.isnan(seconds[left])]
        known = np.isfinite(seconds)
        if self.turn and known.any():
            steps = np.nan_to_num(np.diff(seconds[known], prepend=self._latest))
            seconds[known] -= self.turn * np.cumsum(np.round(steps / self.turn))
            self._latest = seconds[known][-1]
        return seconds

    def _has_time(self, match: re.Match[str]) -> bool:
        return bool(match["second"] or (match["date"] and self.has_own_dates and not self.turn))

    def _format(self, match: re.Match[str]) -> tuple[str, float]:
        """The format of the cells written like this one, and the seconds that stay in it as plain text."""
        codes = {"offset": "%z", "half": "%p", "fraction": "%f", "second": "%S", "minute": "%M", "hour": "%I"}
        hour = int(match["hour"] or 0)
        elapsed = DAY * int(match["days"] or 0)
        if not match["half"] or not 1 <= hour <= 12:
            codes["hour"] = "%H"
            del codes["half"]
        if match["date"]:
            codes["date"] = _date_format(match["date"], self.order)
            if not match["hour"] and not match["fraction"]:  # A spreadsheet shows a date with hh:mm.
                codes |= {"half": "%p", "second": "%M", "minute": "%I" if match["half"] else "%H"}
                if match["minute"] == "24":
                    elapsed += DAY
                    del codes["minute"]
        if hour >= 24 and (hour == 24 or not match["date"]):
            # A day ends at 24:00, and a time since the start may run on from there.
            elapsed += 3600 * hour
            del codes["hour"]
        elif not match["date"] and not match["hour"] and int(match["minute"]) >= 60:
            elapsed += 60 * int(match["minute"])
            del codes["minute"]
        text = match[0]
        # The last group is replaced first, so that the places of the others hold.
        for group in sorted(filter(match.group, codes), key=match.start, reverse=True):
            text = text[: match.start(group)] + codes[group] + text[match.end(group) :]
        return text, elapsed


def _days(dates: list[str], order: str) -> list[datetime]:
    try:
        return [datetime.strptime(date, _date_format(date, order)) for date in dates]
    except ValueError:
        return []


def _date_format(date: str, order: str) -> str:
    if date.isdigit():
        return "%Y%m%d"
    first, second, _ = re.findall(r"\w+", date)
    if len(first) == 4 and first.isdigit():
        order = "ymd"
    elif not first.isdigit():
        order = "mdy"
    elif second.isalpha() or (order == "mdy" and "." in date):  # No country writes month.day.year.
        order = "dmy"
    roles = iter(order)

    def code(match: re.Match[str]) -> str:
        role = next(roles)
        size = len(match[0])
        if match[0].isalpha():
            if match[0].lower() == "sept":  # British English has this form.
                return "%bt"
            return "%b" if size == 3 else "%B"
        return "%Y" if role == "y" and size > 2 else f"%{role}"

    return re.sub(r"\w+", code, date)
