"""Tables as data. A table is a list of columns, and each column says how to read its cell from a row.

CSV and DataFrames are made here. `terminal.to_terminal` and `page.markup.to_html` show the same columns to
people. A table that only the page or the terminal has is defined there.
"""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, TypeVar

from pqdcore._utils.checks import require_module
from pqdcore._utils.display import at_least, duration_in_words, printable
from pqdcore.event import Event, in_one_zone, kind_in_words, magnitude_in_words
from pqdcore.incident import Incident
from pqdcore.report import severity, wording
from pqdcore.report.result import ReportData
from pqdcore.standards.assessment import Assessment
from pqdcore.standards.judging import Check

if TYPE_CHECKING:
    import pandas

Row = TypeVar("Row")
CellStyle = Literal["", "number", "number wraps", "name", "time", "prose", "evidence", "incident"]
"""The classes of page.css. An "incident" is the number of one, and opens its viewer."""

# This finds text that a spreadsheet would run. In many locales, a new cell also begins after a semicolon.
FORMULA = re.compile(r"""(^|;)(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])""")
MOST_LEADING_CHECKS = 25  # So many rows fit on one screen.
CLOSEST_HARMONICS = 3  # So many of the harmonics that pass are listed.


@dataclass(frozen=True)
class Column(Generic[Row]):
    name: str
    """Its heading."""
    value: str | Callable[[Row], Any]
    """What a file holds: the path of a row's attribute, or a function of the row. A number sorts the page."""
    text: Callable[[Row], str] | None = None
    """What people read, if that is not the value itself."""
    title: str = ""
    """The heading that people read, if that is not the name."""
    style: CellStyle = ""
    digits: int | None = None
    """The page sorts by the value rounded to these decimals, so that it need not list a text many times."""
    dtype: str = "string"
    """Its type in pandas, or "time" for times with or without a zone."""

    @property
    def heading(self) -> str:
        return self.title or self.name

    def values(self, rows: Iterable[Row]) -> list[Any]:
        read = attrgetter(self.value) if isinstance(self.value, str) else self.value
        return [read(row) for row in rows]

    def texts(self, rows: Iterable[Row]) -> list[str]:
        if self.text:
            return [self.text(row) for row in rows]
        return [str(value) for value in self.values(rows)]


def count_column(name: str, count: Callable[[Row], int]) -> Column[Row]:
    """A column of whole numbers, with their thousands apart."""
    return Column(name, count, lambda row: f"{count(row):,}", style="number")


def text_rows(rows: Sequence[Row], columns: Sequence[Column[Row]]) -> list[tuple[str, ...]]:
    """What people read in each row."""
    return list(zip(*(column.texts(rows) for column in columns), strict=True))


def without_empty_times(rows: Sequence[Row], columns: Sequence[Column[Row]]) -> list[Column[Row]]:
    """The columns, less a column of times if no row has a clock."""
    return [column for column in columns if column.style != "time" or any(column.values(rows))]


def csv_lines(table: Iterable[Iterable[Any]]) -> str:
    """One line for each row, with no text that a spreadsheet would run."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [FORMULA.sub(r"\1'", printable(cell)) if isinstance(cell, str) else cell for cell in row]
        for row in table
    )
    return text.getvalue()


@dataclass(frozen=True)
class ReportTable(Generic[Row]):
    """A table for programs, to which each report adds its rows."""

    rows: Callable[[ReportData], list[Row]]
    columns: tuple[Column[Row], ...]

    def __getitem__(self, name: str) -> Column[Row]:
        return {column.name: column for column in self.columns}[name]

    def csv_heading(self) -> str:
        return csv_lines([[column.name for column in self.columns]])

    def csv_rows(self, rows: Sequence[Row]) -> str:
        return csv_lines(zip(*(column.values(rows) for column in self.columns), strict=True))

    def to_dataframe(self, reports: Iterable[ReportData]) -> pandas.DataFrame:
        """The rows of all the reports, with their times in one zone."""
        pandas = require_module("pandas", "a DataFrame")
        rows = [row for report in reports for row in self.rows(report)]
        cells = {}
        for column in self.columns:
            values = column.values(rows)
            if column.dtype == "time":
                cells[column.name] = in_one_zone(values)
            else:
                cells[column.name] = pandas.Series(values, dtype=column.dtype)
        return pandas.DataFrame(cells)


# Events


class EventRow(NamedTuple):
    source: str
    station: str
    event: Event
    inside_at_load: bool | None
    """Its `inside_itic`, as a load between lines saw it."""


def event_rows(report: ReportData, folder: str = "") -> list[EventRow]:
    """A row for each event. The source omits `folder`."""
    source = report.source.removeprefix(folder)
    pairs = zip(report.events, severity.judged_at_load(report).events, strict=True)
    return [EventRow(source, report.station, event, judged.inside_itic) for event, judged in pairs]


def _itic_text(row: EventRow) -> str:
    text = {True: "inside", False: "outside", None: ""}[row.inside_at_load]
    if row.inside_at_load != row.event.inside_itic:
        text += " at a load"
    if row.inside_at_load and row.event.truncated:
        text += " so far"
    return text


def _rate(row: EventRow) -> float | None:
    """The frequency of an oscillatory transient or an interharmonic, or flicker's rate, in hertz."""
    return row.event.details.get("frequency", row.event.details.get("rate"))


EVENT_TABLE: ReportTable[EventRow] = ReportTable(
    event_rows,
    (
        Column("source", "source", title="Recording", style="name"),
        Column("station", "station"),
        Column("kind", "event.kind", lambda row: kind_in_words(row.event), title="Kind"),
        Column(
            "start", "event.start", lambda row: f"{row.event.start:.4f}",
            title="Start (s)", style="number", digits=4, dtype="float64",
        ),
        Column(
            "duration", "event.duration",
            lambda row: at_least(duration_in_words(row.event.duration), row.event.truncated),
            title="Duration", style="number", digits=6, dtype="float64",
        ),
        Column(
            "time", "event.time", lambda row: wording.clock_time(row.event.time),
            title="Time", style="time", dtype="time",
        ),
        Column(
            "magnitude", "event.magnitude", lambda row: magnitude_in_words(row.event),
            title="Magnitude", style="number wraps", digits=3, dtype="float64",
        ),
        Column("channels", lambda row: ", ".join(row.event.channels), title="Channels", style="name"),
        Column("category", "event.category", title="Category"),
        Column("truncated", "event.truncated", dtype="bool"),
        Column("inside_itic", "event.inside_itic", _itic_text, title="ITIC", dtype="boolean"),
        Column("rate", _rate, dtype="float64"),
        Column("grade", lambda row: row.event.grades.get(row.event.kind), dtype="float64"),
        Column("peak", lambda row: row.event.details.get("peak"), dtype="float64"),
        Column("explained_by", "event.explained_by"),
    ),
)  # fmt: skip
EVENTS_ON_THE_PAGE = [
    EVENT_TABLE[name]
    for name in (
        "source",
        "time",
        "start",
        "duration",
        "kind",
        "magnitude",
        "channels",
        "category",
        "inside_itic",
    )
]
EVENTS_ON_A_TERMINAL = [
    EVENT_TABLE["start"],
    # A terminal gives a long duration in minutes or hours.
    replace(
        EVENT_TABLE["duration"],
        text=lambda row: at_least(wording.length(row.event.duration), row.event.truncated),
    ),
    *(EVENT_TABLE[name] for name in ("kind", "magnitude", "channels", "category")),
]


# Incidents


class IncidentRow(NamedTuple):
    report: ReportData
    incident: Incident


def _of_fault(name: str) -> Callable[[IncidentRow], Any]:
    """It reads a field of the fault, or None for another cause."""
    return lambda row: row.incident.fault and getattr(row.incident.fault, name)


def _of_location(name: str) -> Callable[[IncidentRow], Any]:
    return lambda row: row.incident.location and getattr(row.incident.location, name)


def _status_text(row: IncidentRow) -> str:
    return ", ".join(wording.status_change(change, row.incident) for change in row.incident.status)


INCIDENT_TABLE: ReportTable[IncidentRow] = ReportTable(
    lambda report: [IncidentRow(report, incident) for incident in report.incidents],
    (
        Column("source", "report.source"),
        Column("station", "report.station"),
        Column("time", "incident.time", dtype="time"),
        Column("start", "incident.start", dtype="float64"),
        Column("duration", "incident.duration", dtype="float64"),
        Column("cause", "incident.cause"),
        Column("phases", "incident.phases"),
        Column("direction", "incident.direction"),
        Column("headline", lambda row: wording.headline(row.incident)),
        Column("fault_depth", _of_fault("depth"), dtype="float64"),
        Column("fault_duration", _of_fault("duration"), dtype="float64"),
        Column("fault_current", _of_fault("current"), dtype="float64"),
        Column("fault_earth", _of_fault("earth"), dtype="boolean"),
        Column("fault_sequence", lambda row: row.incident.fault and ", ".join(row.incident.fault.sequence)),
        Column("residual", "incident.exposure.residual", dtype="float64"),
        Column("highest", "incident.exposure.highest", dtype="float64"),
        Column("dip_type", "incident.exposure.dip_type"),
        Column("characteristic", "incident.exposure.characteristic", dtype="float64"),
        Column("phase_jump", "incident.exposure.phase_jump", dtype="float64"),
        Column("point_on_wave", "incident.exposure.point_on_wave", dtype="float64"),
        Column("sag_energy", "incident.exposure.sag_energy", dtype="float64"),
        Column("inside_itic", "incident.exposure.inside_itic", dtype="bool"),
        Column("inside_semi_f47", "incident.exposure.inside_semi_f47", dtype="bool"),
        Column("events", lambda row: len(row.incident.events), dtype="int64"),
        Column("channels", lambda row: ", ".join(row.incident.channels)),
        Column("trigger", "incident.trigger", dtype="float64"),
        Column("status", _status_text),
        Column("evidence", "incident.evidence"),
        Column("bay", "incident.bay"),
        Column("fault_current_unit", _of_fault("current_unit")),
        Column("fault_poles", _of_fault("poles")),
        Column("fault_dead_time", _of_fault("dead_time"), dtype="float64"),
        Column("fault_relay_time", _of_fault("relay_time"), dtype="float64"),
        Column("fault_breaker_time", _of_fault("breaker_time"), dtype="float64"),
        Column("line", lambda row: row.incident.line_end and row.incident.line_end.line.name),
        Column("line_end", lambda row: row.incident.line_end and row.incident.line_end.name),
        Column("distance_km", _of_location("km"), dtype="float64"),
        Column("distance_low_km", _of_location("low_km"), dtype="float64"),
        Column("distance_high_km", _of_location("high_km"), dtype="float64"),
        Column("distance_method", _of_location("method")),
    ),
)


# The checks of a verdict

RESULTS = {False: "Fail", None: "Not judged", True: "Pass"}
CHECK_COLUMNS: tuple[Column[Check], ...] = (
    Column("Check", wording.check_name),
    Column("Channel", "channel"),
    Column("Statistic", "statistic"),
    Column("Value", "value", wording.check_value, style="number"),
    Column("Limit", "limit", wording.check_limit, style="number"),
    Column("Margin", "margin", wording.check_margin, style="number"),
    Column("Coverage", "coverage", wording.check_coverage, style="number"),
    Column("Result", lambda check: RESULTS[check.passed]),
)


def check_columns(assessment: Assessment, folder: str = "") -> tuple[Column[Check], ...]:
    """`CHECK_COLUMNS`, after the site if there are several. Its name omits `folder`."""
    if len({check.source for check in assessment.checks}) <= 1:
        return CHECK_COLUMNS
    return Column("Site", lambda check: check.source.removeprefix(folder), style="name"), *CHECK_COLUMNS


def ordered_checks(assessment: Assessment) -> list[Check]:
    """Failures, the worst first; then what could not be judged; then the rest, the closest first."""

    def rank(check: Check) -> tuple[int, float]:
        return list(RESULTS).index(check.passed), 0 if check.passed is None else check.margin

    return sorted(assessment.checks, key=rank)


def leading_checks(assessment: Assessment) -> list[Check]:
    """The checks that a reader sees first. A single harmonic is among them if it fails or comes closest."""
    checks = ordered_checks(assessment)
    closest = [check for check in checks if check.order and check.passed][:CLOSEST_HARMONICS]
    leading = [check for check in checks if check.passed is False or not check.order or check in closest]
    return leading[:MOST_LEADING_CHECKS]


def other_checks(assessment: Assessment) -> list[Check]:
    """The checks that `leading_checks` leaves out."""
    shown = set(map(id, leading_checks(assessment)))
    return [check for check in assessment.checks if id(check) not in shown]
