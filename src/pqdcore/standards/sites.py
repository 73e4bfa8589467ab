"""One table of timed, flagged values for each site, from any reports, streams and trend files."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import PurePath
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from pqdcore.circuit import Circuit
from pqdcore.errors import PQDError
from pqdcore.event import clock_kind, clock_seconds
from pqdcore.measure.meter import Floats
from pqdcore.measure.summary import Day, Summary, is_steady, shows_level, summary_of
from pqdcore.measure.values import (
    DAY_SECONDS,
    SECONDS,
    SLACK_SECONDS,
    Aggregator,
    Mask,
    Measurements,
    slots_of,
)
from pqdcore.recording import Recording
from pqdcore.standards.judging import MIN_COVERAGE, Statistic, Weeks

TEN_MINUTES = SECONDS["10min"]
YEAR_SECONDS = 365 * DAY_SECONDS
# Once a year the clocks go back, and an hour comes twice. Files that share more time are of two sites.
MAX_REPEATED_SECONDS = 3600 + TEN_MINUTES / 2
SAME_TIME_SECONDS = 1  # Two intervals may overlap at a tick by less than this.
SAME_VALUE_SHARE = 1e-6  # Two copies of a value differ by less, even if one was stored in single precision.
# Recorders sort their files into folders such as 2030, 01, 2030-01-07, Jan, day3 or "week 2".
DATED_FOLDER = re.compile(
    r"(?i)(?:(?<!\d)(?:\d\d?|(?:19|20)\d\d|\d{6}|\d{8,14})(?!\d)|(?<=\d)t(?=\d)|[\W_]|day|week|month|year|[ck]?w"
    r"|jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)+"
)

T = TypeVar("T")


class MeasuredReport(Protocol):
    """What a verdict reads of a `Report`."""

    @property
    def source(self) -> str: ...
    @property
    def station(self) -> str: ...
    @property
    def start_time(self) -> datetime | None: ...
    @property
    def notes(self) -> Sequence[str]: ...
    @property
    def left_out(self) -> Mapping[str, str]: ...
    @property
    def summaries(self) -> list[Summary]: ...
    @property
    def reopen(self) -> Callable[[], Recording]: ...


class Stretch(NamedTuple):
    """One circuit's values from one report, stream or file."""

    summary: Summary
    report: MeasuredReport | None = None
    shift: float = 0.0
    """The seconds to add to its times, to put them on its site's clock."""

    @property
    def values(self) -> Measurements:
        return self.summary.ten_minutes

    @property
    def times(self) -> tuple[Floats, Floats]:
        """The start and the stop of each value, on its site's clock."""
        return self.values.start + self.shift, self.values.column("stop")[:, 0] + self.shift


@dataclass(frozen=True, eq=False)
class CircuitTimeline:
    """The values of one site, on one clock. A verdict is a function of this alone."""

    source: str
    ten_minutes: Measurements
    """All the values, flagged or not, in order. Times count from the earliest stretch's first sample."""
    days: dict[int, Day]
    stretches: list[Stretch] = field(repr=False)
    """What it was joined from, as recorded."""

    @property
    def recorded(self) -> Circuit:
        """The circuit as the files hold it, even if the values are computed between lines."""
        return self.stretches[0].values.circuit

    @property
    def frequencies(self) -> Floats:
        """As `Measurements.ten_seconds`."""
        stored = self.ten_minutes.ten_seconds
        return np.empty((0, 4)) if stored is None else stored

    @property
    def is_unjoined(self) -> bool:
        """Whether it is of several files without a clock, each of which cuts its last intervals short."""
        return not self.ten_minutes.start_time and any(stretch.shift for stretch in self.stretches)

    def between_lines(self) -> "CircuitTimeline":
        """Voltages to earth, or two between lines, are read again and measured as three between lines."""
        measured = []
        for stretch in self.stretches:
            if not (stretch.report and stretch.summary.between_lines):
                return self
            again = stretch.summary.between_lines(stretch.report.reopen())
            measured.append(stretch._replace(summary=_of_report(again, stretch.report)))
        return replace(_joined(measured), source=self.source, stretches=self.stretches)

    @cached_property
    def span(self) -> float:
        """The seconds from the first value's start to the last one's end, with any that the clock repeats."""
        values = self.ten_minutes
        if not len(values):
            return 0.0
        repeats = np.diff(slots_of(values, TEN_MINUTES)) == 0
        return float(values.column("stop").max() - values.start[0] + values.duration[1:][repeats].sum())

    @cached_property
    def weeks(self) -> Weeks:
        return Weeks(slots_of(self.ten_minutes, TEN_MINUTES), TEN_MINUTES, self.span)

    @cached_property
    def seconds(self) -> Floats:
        """The time that was measured in each value."""
        return self.ten_minutes.duration * (1 - self.ten_minutes.missing)

    @cached_property
    def is_whole(self) -> Mask:
        """Partial values count only if there are no whole ones, and not in files that are unjoined."""
        whole = self.seconds >= MIN_COVERAGE * TEN_MINUTES
        return whole if whole.any() or self.is_unjoined else self.seconds > 0

    @cached_property
    def shows_level(self) -> Mask:
        """Which values count for the magnitude and the frequency."""
        return self.is_whole & shows_level(self.ten_minutes)

    @cached_property
    def is_steady(self) -> Mask:
        """Which values count for all the other checks."""
        return self.is_whole & is_steady(self.ten_minutes)

    @property
    def duration(self) -> float:
        """The seconds for which a live supply was measured."""
        live = self.is_whole & ~self.ten_minutes.interrupted
        return float(self.seconds[live].sum())

    def weekly(self, values: Floats, share: float, counted: Mask | None = None) -> list[Statistic]:
        """The level that a share of the values stay within, for each of their columns, in its worst week."""
        counted = self.is_steady if counted is None else counted
        known = counted[:, None] & ~np.isnan(values)
        return self.weeks.worst(np.where(known, values, np.nan), self.seconds[:, None] * known, share)


def timelines(results: Iterable[MeasuredReport | Measurements]) -> list[CircuitTimeline]:
    """A site is its station, channels, folder and options together."""
    groups = defaultdict(list)
    for stretch in _stretches(results):
        groups[_identity(stretch.values)].append(stretch)
    found = [_joined(site) for stretches in groups.values() for site in _apart(_on_one_clock(stretches))]
    # Two sites may name one station. Then their files tell them apart.
    uses = Counter((line.source, line.recorded.channels) for line in found)
    return [
        replace(line, source=line.stretches[0].values.source or line.source)
        if uses[line.source, line.recorded.channels] > 1
        else line
        for line in found
    ]


def folder_of(source: str) -> tuple[str, ...]:
    """The folder that makes a file a site's, without those that only sort the files by date."""
    parts = PurePath(os.path.abspath(source)).parent.parts
    return tuple(part for part in parts if not DATED_FOLDER.fullmatch(part))


def series_of(source: str) -> str:
    """What the names of one recorder's files share: all but their dates and counters."""
    return re.sub(r"\d+", "", source)


def sorted_by_series(
    files: Sequence[T], name_of: Callable[[T], str], together: Callable[[list[list[T]]], list[list[T]]]
) -> list[list[T]]:
    """Sort files into sites. `together` joins the groups of files that can be of one site.

    Files whose names differ only in their numbers are joined first. So where two meters share a folder,
    a file of one does not fill a hole of the other.
    """
    series = defaultdict(list)
    for file in files:
        series[series_of(name_of(file))].append([file])
    return together([group for own in series.values() for group in together(own)])


def _stretches(results: Iterable[MeasuredReport | Measurements]) -> Iterator[Stretch]:
    """Values of under 10 minutes are put together first, since a stream hands them over a few at a time."""
    fine = defaultdict(list)
    for result in results:
        if not isinstance(result, Measurements):
            yield from (Stretch(_of_report(summary, result), result) for summary in result.summaries)
        elif result.interval == "10min":
            yield Stretch(summary_of(result))
        elif result.interval == "2h":
            raise PQDError('2-hour values are too long to be judged; measure with interval="10min"')
        else:
            fine[_identity(result), result.interval, result.start_time].append(result)
    for parts in fine.values():
        table = np.concatenate([part.table for part in parts])
        # Where the times begin again, another recording begins.
        for own in np.split(table, 1 + np.flatnonzero(np.diff(replace(parts[0], table=table).start) <= 0)):
            yield Stretch(summary_of(replace(parts[0], table=own)))


def _of_report(summary: Summary, report: MeasuredReport) -> Summary:
    """The summary, with what its report knows of where it is from."""
    reasons = defaultdict(list)
    for name, reason in report.left_out.items():
        reasons[reason].append(name)
    notes = (*report.notes, *(f"{', '.join(names)} left out: {reason}" for reason, names in reasons.items()))
    origin = {"source": report.source, "station": report.station, "start_time": report.start_time}
    return replace(summary, ten_minutes=replace(summary.ten_minutes, notes=notes, **origin))  # type: ignore[arg-type]


def _identity(values: Measurements) -> Hashable:
    circuit = values.circuit
    options = values.nominal_frequency, values.lamp, circuit.is_declared and circuit.nominal, circuit.unit
    wiring = values.channels, len(circuit.voltages), len(circuit.bays)
    return values.station, wiring, folder_of(values.source), options, clock_kind(values.start_time)


def _on_one_clock(stretches: list[Stretch]) -> list[Stretch]:
    """In order of time. Without a clock, one that begins again follows the others."""
    if stretches[0].values.start_time:
        zero = min(clock_seconds(stretch.values.start_time) for stretch in stretches)
        shifted = [one._replace(shift=clock_seconds(one.values.start_time) - zero) for one in stretches]
        return sorted(shifted, key=lambda one: one.shift + one.values.start[:1].sum())
    shifted = []
    shift = 0.0
    reached = 0.0
    for stretch in stretches:
        if shift + stretch.values.start.min(initial=np.inf) < reached - SAME_TIME_SECONDS:
            shift = np.ceil((reached - SAME_TIME_SECONDS) / TEN_MINUTES) * TEN_MINUTES or TEN_MINUTES
        shifted.append(stretch._replace(shift=float(shift)))
        reached = shifted[-1].times[1].max(initial=reached)
    return shifted


def _apart(stretches: list[Stretch]) -> list[list[Stretch]]:
    """Sort stretches into sites, so that none has two values for more time than a change of clocks gives."""
    allowed = MAX_REPEATED_SECONDS * (1 + max(stretch.shift for stretch in stretches) // YEAR_SECONDS)

    def together(groups: list[list[Stretch]]) -> list[list[Stretch]]:
        sites: list[list[Stretch]] = []
        repeated: list[float] = []
        for group in groups:
            for number, site in enumerate(sites):
                seconds = repeated[number] + sum(
                    one.values.duration[_overlap(site, one)[1]].sum() for one in group
                )
                if seconds <= allowed:
                    site += group
                    repeated[number] = seconds
                    break
            else:
                sites.append(group)
                repeated.append(0.0)
        return sites

    places = {id(stretch): place for place, stretch in enumerate(stretches)}
    sites = sorted_by_series(stretches, lambda stretch: stretch.values.source, together)
    return [sorted(site, key=lambda stretch: places[id(stretch)]) for site in sites]


def _overlap(earlier: Sequence[Stretch], stretch: Stretch) -> tuple[Mask, Mask]:
    """Which of its values are copies of earlier ones, and which are other values for the same intervals."""
    copies = np.zeros(len(stretch.values), bool)
    rivals = np.zeros(len(stretch.values), bool)
    start, stop = stretch.times
    if not len(start):
        return copies, rivals
    for other in earlier:
        if not len(other.values):
            continue
        if other.shift + other.values.column("stop")[-1, 0] < start[0] + SLACK_SECONDS:
            continue
        other_start, other_stop = other.times
        # An hour that repeats has two values for each interval.
        last = other_start.searchsorted((start + stop) / 2, "right") - 1
        for rows in (last.clip(0), (last - 1).clip(0)):
            apart = np.maximum(abs(other_start[rows] - start), abs(other_stop[rows] - stop))
            is_whole = np.minimum(stop - start, (other_stop - other_start)[rows]) > MIN_COVERAGE * TEN_MINUTES
            is_alike = np.isclose(
                _marks(other.values)[rows],
                _marks(stretch.values),
                rtol=SAME_VALUE_SHARE,
                atol=0,
                equal_nan=True,
            )
            copies |= (apart < SAME_TIME_SECONDS) & is_alike.all(axis=1)
            rivals |= apart <= np.where(is_whole, TEN_MINUTES / 2, SAME_TIME_SECONDS)
    return copies, rivals & ~copies


def _marks(values: Measurements) -> Floats:
    """What tells one value from another. A hundredth is added, since a figure near 0 is only rounding."""
    spectra = values.column("harmonics").reshape(len(values), -1)
    weighted = np.sqrt(np.add.reduce(spectra, 1, where=spectra > 0))
    figures = (
        values.rms,
        values.thd,
        values.pst,
        values.plt,
        values.unbalance,
        values.frequency,
        values.flagged,
    )
    return np.column_stack([*figures, weighted]) + 0.01


def _joined(stretches: list[Stretch]) -> CircuitTimeline:
    """A copy counts once. Two parts of one interval become one value."""
    first = stretches[0].values
    kept = [~_overlap(stretches[:number], stretch)[0] for number, stretch in enumerate(stretches)]
    zero = min(stretches, key=lambda stretch: stretch.shift).values.start_time
    notes = tuple(dict.fromkeys(note for stretch in stretches for note in stretch.values.notes))
    if copies := sum(int((~rows).sum()) for rows in kept):
        notes += (f"{copies:,} value(s) that two files both hold count once",)
    earliest = min(stretch.shift for stretch in stretches)
    stretches = [stretch._replace(shift=stretch.shift - earliest) for stretch in stretches]
    values = replace(first, start_time=zero, notes=notes)
    if len(stretches) > 1:
        values = replace(
            values, table=_table_of(stretches, kept), ten_seconds=_frequencies_of(stretches, kept)
        )
    source = first.station if first.station and len(stretches) > 1 else first.source or first.station
    return CircuitTimeline(source, _merged(values), _days_of(stretches, kept), stretches)


def _table_of(stretches: list[Stretch], kept: list[Mask]) -> Floats:
    """The rows by their start. Each is copied only once, since a year of them is large."""
    starts = np.concatenate([stretch.times[0][rows] for stretch, rows in zip(stretches, kept, strict=True)])
    places = starts.argsort(kind="stable").argsort()
    table = np.full((len(starts), max(stretch.values.table.shape[1] for stretch in stretches)), np.nan)
    values = replace(stretches[0].values, table=table)
    for stretch, rows in zip(stretches, kept, strict=True):
        own, places = np.split(places, [rows.sum()])
        stored = stretch.values.table
        table[own, : stored.shape[1]] = stored if rows.all() else stored[rows]
        values.column("start")[own] += stretch.shift
        values.column("stop")[own] += stretch.shift
    return table


def _frequencies_of(stretches: list[Stretch], kept: list[Mask]) -> Floats:
    """The 10-second values that lie in the rows that are kept, by their start."""
    parts = [np.empty((0, 4))]
    for stretch, rows in zip(stretches, kept, strict=True):
        own = stretch.values.ten_seconds
        if own is not None and len(rows):
            holders = stretch.values.start.searchsorted(own[:, 0] + own[:, 1] / 2) - 1
            parts.append(own[rows[holders.clip(0)]] + [stretch.shift, 0, 0, 0])
    joined = np.concatenate(parts)
    return joined[joined[:, 0].argsort(kind="stable")]


def _days_of(stretches: list[Stretch], kept: list[Mask]) -> dict[int, Day]:
    days: dict[int, Day] = {}
    elapsed = 0.0
    for stretch, rows in zip(stretches, kept, strict=True):
        offset = 0 if stretch.values.start_time or not stretch.shift else int(elapsed // DAY_SECONDS)
        if rows.any():
            for number, day in stretch.summary.days.items():
                key = number + offset
                days[key] = days[key].joined(day) if key in days else day
        elapsed += stretch.values.duration.sum()
    return days


def _merged(values: Measurements) -> Measurements:
    """Join the values that follow each other within one interval. Those that overlap stay apart."""
    if (np.diff(values.start) < 0).any():
        values = values[values.start.argsort(kind="stable")]
    follows = values.start[1:] > values.column("stop")[:-1, 0] - SAME_TIME_SECONDS
    joins = follows & (np.diff(slots_of(values, TEN_MINUTES)) == 0)
    if not joins.any():
        return values
    aggregator = Aggregator(values.circuit, values.table.shape[1])
    keys = np.append(0.0, np.cumsum(~joins))
    closing = np.append(~joins, True)
    return replace(values, table=aggregator.push(np.ascontiguousarray(values.table), keys, closing))
