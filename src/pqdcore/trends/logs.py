"""A table's columns, set aside in temporary space; and which of those logs are of one site."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from difflib import SequenceMatcher
from functools import cached_property
from itertools import islice, starmap
from typing import NamedTuple

import numpy as np

from pqdcore.errors import PQDError, some
from pqdcore.io.columns import Table, TableColumn
from pqdcore.io.disk import Floats, Indices, Mask, Scratch, Vector, bytes_of, piece_rows
from pqdcore.standards.sites import MAX_REPEATED_SECONDS, folder_of, sorted_by_series
from pqdcore.trends.meanings import (
    BETWEEN_LINES,
    FLAGS,
    LINES,
    NOT_READ,
    STATES,
    VOLTS,
    Meaning,
    circuits_in,
    is_own,
    meanings_of,
    own_meanings,
)
from pqdcore.trends.series import are_slow, wide_tables
from pqdcore.trends.tables import (
    TEN_MINUTES,
    RowStamps,
    Statements,
    flags_in,
    lists_events,
    step_of,
    times_of,
)
from pqdcore.trends.uses import MAX_NAMED_COLUMNS

_EVENT_MARK = re.compile(r"[' ]*(Ef?|E[ /]+Ef)[' ]*")


class LogColumn(NamedTuple):
    name: str
    meaning: Meaning
    place: int
    """Its index among the columns that are stored."""
    nominal: float | None = None


class _Block(NamedTuple):
    """Some rows in the store, a column after the other."""

    offset: int
    rows: int


@dataclass(eq=False)
class Log:
    """The columns of one circuit in one table. The rows are in the file's order."""

    source: str
    table: Table
    """It has no columns, so that the file's text is freed."""
    circuit: str
    """What tells it from the other circuits of its table."""
    times: RowStamps
    columns: tuple[LogColumn, ...]
    unused: tuple[tuple[str, str], ...]
    """The name of each other column, and why it is not used."""
    is_own: bool
    digests: Floats = field(repr=False)
    """Two rows with one digest hold the same values. It is NaN for a row that holds none."""
    counts: Indices = field(repr=False)
    """How many values each stored column has."""
    store: Scratch = field(repr=False)
    blocks: list[_Block] = field(repr=False)

    def read(self, column: LogColumn) -> Floats:
        parts = (self.store.read(offset + 8 * rows * column.place, 8 * rows) for offset, rows in self.blocks)
        return np.frombuffer(b"".join(parts))

    @property
    def name(self) -> str:
        return "#".join(filter(None, (self.source, self.table.member, self.table.title)))

    @cached_property
    def span(self) -> tuple[float, float]:
        return float(np.nanmin(self.times.stamps)), float(np.nanmax(self.times.stamps))

    @cached_property
    def step(self) -> float:
        return step_of(self.times.stamps[~np.isnan(self.digests)]) or TEN_MINUTES

    @cached_property
    def layout(self) -> int:
        """Logs that share it continue each other."""
        return hash(tuple(column[:3] for column in self.columns))

    def voltages(self) -> dict[Meaning, LogColumn]:
        """The columns with values of a voltage's phase."""
        return {
            column.meaning: column
            for column in reversed(self.columns)
            if column.meaning.signal == "voltage" and column.meaning.phase and self.counts[column.place]
        }

    @cached_property
    def rms(self) -> list[LogColumn]:
        return [one for one in self.columns if one.meaning.is_voltage_rms and self.counts[one.place]]


def logs_of(table: Table, source: str, stated: Statements, store: Scratch) -> Iterator[Log]:
    """A log for each circuit of the table. Its values go to the `store`."""
    times = times_of(table, stated)
    if not table.columns:
        raise PQDError(next(iter(table.notes), "the table has no columns"))
    if not times or np.isnan(times.stamps).all():
        raise PQDError("no column gives each row's date and time; add one, as in 2030-01-07 08:10:00")
    if not are_slow(table, times):
        raise PQDError("its rows come too fast for a trend; if they are a waveform, use pqdcore.analyze")
    if lists_events(table, times):
        raise PQDError("it lists events, and no values at a steady interval; export the trends")
    for wide, own_times in wide_tables(table, times):
        yield from _logs_of_columns(wide, own_times, source, stated, store)


def _logs_of_columns(
    table: Table, times: RowStamps, source: str, stated: Statements, store: Scratch
) -> Iterator[Log]:
    columns = [column for column in table.columns if column not in times.columns]
    own = is_own([column.name for column in table.columns])
    names, meanings = _own_named(columns) if own else _named(table, columns, source, stated)
    circuits = _own_circuits(names, meanings) if own else circuits_in(meanings)
    if not circuits:
        raise PQDError(
            f"no column is known as a voltage's RMS, THD, harmonic or flicker: "
            f"{some([name for name in names if name], MAX_NAMED_COLUMNS) or 'none has a name'}; "
            "name them as in 'U L1 avg [V]', or say what they are in the site file's columns"
        )
    used = sorted({at for members in circuits.values() for at in members})
    places = {at: place for place, at in enumerate(used)}
    vectors = [_vector(columns[at], meanings[at], len(times.stamps)) for at in used]
    are_values = np.array([meanings[at].quantity not in (*FLAGS, *STATES) for at in used])
    blocks, digests, counts = _stored(vectors, are_values, store)
    notes = [*table.notes, *times.notes, *(columns[at].flaw for at in used if columns[at].flaw)]
    voltages = Counter(names[at] for at in used if meanings[at].is_voltage_rms)
    if alike := [name for name, count in voltages.items() if count > 1]:
        notes.append(
            f"several columns are named {some(alike, MAX_NAMED_COLUMNS)}, and the first is taken for the "
            "mean; if it is a minimum or a maximum, say so in its name"
        )
    if untimed := int((np.isnan(times.stamps) & ~np.isnan(digests)).sum()):
        notes.append(f"{untimed:,} row(s) with values but no time were left out")
    digests[np.isnan(times.stamps)] = np.nan
    if np.isnan(digests).all():
        raise PQDError(next(filter(None, (one.flaw for one in columns)), "its columns hold no values"))
    unused = tuple(
        (name, meaning.reason or NOT_READ)
        for at, (name, meaning) in enumerate(zip(names, meanings, strict=True))
        if at not in places and name and not own
    )
    bare = Table([], notes=notes, title=table.title, member=table.member, station=table.station)
    for circuit, members in circuits.items():
        yield Log(
            source,
            replace(bare, frequency=table.frequency),
            _circuit_name(circuit, circuits, meanings, own),
            times._replace(columns=[]),
            tuple(LogColumn(names[at], meanings[at], places[at], columns[at].nominal) for at in members),
            unused,
            own,
            digests,
            counts,
            store,
            blocks,
        )


def _circuit_name(name: str, circuits: dict[str, list[int]], meanings: Sequence[Meaning], own: bool) -> str:
    if own:
        return ", ".join(meanings[at].channel for at in circuits[""] if meanings[at].is_voltage_rms)
    return name if len(circuits) > 1 else ""


def _named(
    table: Table, columns: list[TableColumn], source: str, stated: Statements
) -> tuple[Sequence[str], Sequence[Meaning]]:
    """The name and the meaning of each column."""
    headings = tuple(map(_headings_of, columns))
    # A title stands in the first cell of its line, which is mostly above the times.
    rows = zip(*(column.headings for column in table.columns if column.headings), strict=False)
    titles = (table.title, *(row[0] for row in rows if not any(row[1:])))
    names, meanings = meanings_of(headings, titles)
    names = tuple(one.name if one.is_tagged else name for one, name in zip(columns, names, strict=True))
    statements = tuple(stated(name) or stated(one.name) for name, one in zip(names, columns, strict=True))
    if any(statements):
        meanings = meanings_of(headings, titles, statements)[1]
    return names, meanings


def _headings_of(column: TableColumn) -> tuple[str, ...]:
    """A column's headings, with the unit that its cells carry.

    Sonel's analysers mark an event by an E, in a column that is named E.
    """
    *upper, lowest = column.headings or (column.name,)
    if _EVENT_MARK.fullmatch(lowest) and all(
        map(_EVENT_MARK.fullmatch, filter(None, column.as_text().sample))
    ):
        lowest = "flag E"
    elif column.unit in ("V", "A", "%") and column.unit not in " ".join(column.headings):
        lowest += f" [{column.unit}]"
    return *upper, lowest


def _own_named(columns: list[TableColumn]) -> tuple[Sequence[str], Sequence[Meaning]]:
    names = tuple("".join(column.headings[-1:]) or column.name for column in columns)
    recorded = tuple(name for name in names if not name.startswith(BETWEEN_LINES))
    computed = tuple(name.removeprefix(BETWEEN_LINES).strip() for name in names[len(recorded) :])
    return names, own_meanings(recorded) + own_meanings(computed, are_computed=True)


def _own_circuits(names: Sequence[str], meanings: Sequence[Meaning]) -> dict[str, list[int]]:
    found = defaultdict(list)
    for at, (name, meaning) in enumerate(zip(names, meanings, strict=True)):
        if meaning.quantity:
            found[BETWEEN_LINES if name.startswith(BETWEEN_LINES) else ""].append(at)
    return found


def _vector(column: TableColumn, meaning: Meaning, length: int) -> Vector:
    if meaning.quantity in (*FLAGS, "lasting", "interrupted"):
        return Vector(flags_in(column, meaning.quantity))
    return Vector(column.values if column.holds("iuf") else np.broadcast_to(np.nan, length))  # type: ignore[arg-type]


def _stored(vectors: list[Vector], are_values: Mask, store: Scratch) -> tuple[list[_Block], Floats, Indices]:
    """Copy the columns to the store, so that each can be read alone. Also gives their digests and counts."""
    length = len(vectors[0])
    size = piece_rows(len(vectors))
    weights = np.sqrt(np.arange(2, len(vectors) + 2))[:, None]
    blocks = []
    digests = np.empty(length)
    counts = np.zeros(len(vectors), np.intp)
    for start in range(0, length, size):
        part = slice(start, min(start + size, length))
        block = np.array([vector.read(part) for vector in vectors])
        known = ~np.isnan(block)
        # The cube root keeps a large column from hiding a change in a small one.
        sums = (weights * np.cbrt(np.where(known, block, -np.pi))).cumsum(axis=0)[-1]
        digests[part] = np.where(known[are_values].any(axis=0), sums, np.nan)
        counts += known.sum(axis=1)
        blocks.append(_Block(store.size, block.shape[1]))
        store.write(bytes_of(block))
    return blocks, digests, counts


def continued(logs: Sequence[Log]) -> Log:
    """Logs of one layout as one."""
    first = logs[0]
    lengths = [log.times.lengths for log in logs if log.times.lengths is not None]
    times = first.times._replace(
        stamps=np.concatenate([log.times.stamps for log in logs]),
        lengths=np.concatenate(lengths) if len(lengths) == len(logs) else None,
    )
    return replace(
        first,
        times=times,
        digests=np.concatenate([log.digests for log in logs]),
        counts=np.sum([log.counts for log in logs], axis=0),
        blocks=[block for log in logs for block in log.blocks],
    )


# Sites

SHEET_ROUNDING_SHARE = 1e-3  # Two sheets may round one value differently, by up to this share.
MAX_LEVEL_RATIO = 2.2  # One site's voltages differ by less: by the root of three, and by their tolerance.


def sites_of(logs: Sequence[Log], options_of: Callable[[Log], Hashable]) -> list[list[Log]]:
    """Sort logs into sites. Those of one site continue each other, or complete each other in time."""
    groups = defaultdict(list)
    for log in logs:
        clock = log.times.zone is None if log.times.has_clock else log.source
        folder = folder_of(f"{log.source}#{log.table.member}" if log.table.member else log.source)
        groups[folder, log.table.station, log.circuit, clock, options_of(log)].append(log)
    found = []
    for group in groups.values():
        _settle_dates(group)
        ordered = sorted(group, key=_rank)
        sites = sorted_by_series(ordered, lambda log: log.name, _together)
        found += [sorted(site, key=_rank) for site in sites]
    return found


def _rank(log: Log) -> tuple[bool, float]:
    return not log.rms, log.span[0]


def _together(groups: list[list[Log]]) -> list[list[Log]]:
    sites: list[list[Log]] = []
    for group in groups:
        fitting = [site for site in sites if _fits(site, group)]
        if len(fitting) > 1:
            fitting.sort(key=lambda site: -_likeness(site, group[0]))
        if fitting:
            fitting[0] += group
        else:
            sites.append(group)
    return sites


def _settle_dates(logs: list[Log]) -> None:
    """A daily file does not show whether 01/07 is in January. The right reading puts the files close."""
    doubtful = [log for log in logs if log.times.month_first]
    firsts = np.array([np.nanmin(log.times.stamps) for log in logs])
    shifts = np.array([log.times.month_first for log in logs])
    day_span = np.ptp(firsts)
    month_span = np.ptp(firsts + shifts)
    for log in doubtful:
        if month_span < day_span:
            log.times = log.times._replace(stamps=log.times.stamps + log.times.month_first)
        elif month_span == day_span:
            note = "the dates may have the day or the month first; the day is taken to come first"
            log.table = replace(log.table, notes=[*log.table.notes, note])


def _likeness(site: list[Log], log: Log) -> float:
    """Where two meters share a folder, the names of their files tell them apart."""
    nearest = min(site, key=lambda other: abs(other.span[0] - log.span[0]))
    return SequenceMatcher(None, nearest.name, log.name).ratio()


def _fits(site: list[Log], group: list[Log]) -> bool:
    """They must have something in common, and agree wherever they share some time."""
    pairs = [(one, other) for one in site for other in group]
    beside = [
        (one, other) for one, other in pairs if one.span[0] <= other.span[1] and other.span[0] <= one.span[1]
    ]
    return bool(beside or any(starmap(_are_related, pairs))) and all(starmap(_agree, beside))


def _are_related(one: Log, other: Log) -> bool:
    if one.layout == other.layout or one.source == other.source:
        return True
    voltages = [{(column.name, column.meaning) for column in log.rms} for log in (one, other)]
    return bool(one.rms) and voltages[0] == voltages[1]


def _agree(one: Log, other: Log) -> bool:
    """Whether two logs that share some time can be of one site."""
    is_one_file = (one.source, one.table.member) == (other.source, other.table.member)
    if one.step != other.step and is_one_file:
        return _are_of_one_level(one, other)
    if one.layout == other.layout:
        return not _are_rivals(one, other, one.digests, other.digests, 0)
    columns = one.voltages()
    shared = [(columns[meaning], own) for meaning, own in other.voltages().items() if meaning in columns]
    if shared:
        pairs = ((one.read(first), other.read(second)) for first, second in shared)
        return not any(_are_rivals(one, other, *pair, SHEET_ROUNDING_SHARE) for pair in pairs)
    if is_one_file or not (one.rms and other.rms):
        return _are_of_one_level(one, other)
    # Two files with voltages are of one site only if each has other phases.
    phases = [column.meaning.phase for log in (one, other) for column in log.rms]
    return len(set(phases)) == len(phases) and len({phase in LINES for phase in phases}) == 1 and all(phases)


def _are_rivals(one: Log, other: Log, first: Floats, second: Floats, share: float) -> bool:
    """Whether they give other values for the same time, for longer than a change of clocks explains."""
    known = np.flatnonzero(~np.isnan(first + one.times.stamps))
    order = known[one.times.stamps[known].argsort(kind="stable")]
    if not len(order):
        return False
    stamps = one.times.stamps[order]
    at = stamps.searchsorted(other.times.stamps - one.step / 2).clip(max=len(order) - 1)
    is_near = abs(stamps[at] - other.times.stamps) <= one.step / 2
    differs = is_near & (abs(first[order[at]] - second) > share * abs(second))
    return bool(differs.sum() * other.step > MAX_REPEATED_SECONDS)


def _are_of_one_level(one: Log, other: Log) -> bool:
    levels = [
        np.nanmax(log.read(column)) * VOLTS.get(column.meaning.unit, 1)
        for log in (one, other)
        for column in islice(log.rms, 1)
    ]
    return len(levels) < 2 or bool(max(levels) <= MAX_LEVEL_RATIO * min(levels) or not min(levels))


def start_of(seconds: float, log: Log) -> datetime:
    """The date and time of a stamp, in a log that has a clock."""
    try:
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)
        return moment.astimezone(log.times.zone) if log.times.zone else moment.replace(tzinfo=None)
    except OverflowError as error:
        raise PQDError("a date lies beyond the calendar; correct it") from error
