"""Reports, measurements and verdicts on a terminal."""

from __future__ import annotations

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TextIO

import rich.table
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from pqdcore._utils.display import printable
from pqdcore.errors import Refusal
from pqdcore.event import magnitude_in_words
from pqdcore.incident import Incident
from pqdcore.measure.values import QuantityRange, Ranges
from pqdcore.report import listing, severity, tables, wording
from pqdcore.report.groups import IncidentGroup
from pqdcore.report.listing import Listing, Order
from pqdcore.report.result import ReportData
from pqdcore.report.tables import Column, Row
from pqdcore.standards.assessment import Assessment
from pqdcore.standards.judging import Check

if TYPE_CHECKING:
    from pqdcore.trends.uses import LoggedMeasurements

WIDTH = 100  # Prose wraps here, even on a wider terminal.
PIPE_WIDTH = 1000  # For a pipe, the lines of a table do not wrap.


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # Rich would exit with 1, which here means that a file was refused.


def console(file: TextIO, widest: int | None = None) -> Console:
    """A console that reads no markup in text."""
    width = None if file.isatty() else PIPE_WIDTH
    out = _Console(file=file, markup=False, emoji=False, highlight=False, width=width)
    if widest:
        out.width = min(out.width, widest)
    return out


def to_terminal(
    rows: Sequence[Row], columns: Sequence[Column[Row]], colours: Sequence[str] = (), **layout: Any
) -> rich.table.Table:
    """A table with Rich's `layout` options. `colours` are the styles of the first cell of each row."""
    table = rich.table.Table(box=box.SIMPLE_HEAD, **layout)
    for column in columns:
        if column.style == "number":
            table.add_column(column.heading, justify="right", no_wrap=True)
        else:
            table.add_column(column.heading, overflow="fold")
    for number, texts in enumerate(tables.text_rows(rows, columns)):
        first, *others = map(printable, texts)
        table.add_row(Text(first, colours[number] if colours else ""), *others)
    return table


def _print_table(table: rich.table.Table, out: Console) -> None:
    """Print a `table` with no spaces after its lines, which would wrap when pasted."""
    for segments in out.render_lines(table, pad=False):
        line = Text.assemble(*((one.text, one.style or "") for one in segments))
        line.rstrip()
        out.print(Text.assemble(" ", line), soft_wrap=True)


# Events


def show(report: ReportData, file: TextIO) -> None:
    """Print what a `report` assumed, and all its events."""
    out = console(file)
    out.print(Text(printable(report.source), "bold"), soft_wrap=True)
    for line in wording.assumptions(report):
        out.print("  " + printable(line), soft_wrap=True)
    if report.events:
        _show_events(report, out)
    else:
        out.print("  No events.")
    out.print()


def _show_events(report: ReportData, out: Console) -> None:
    """Print a table of the events. Side effects are only counted."""
    rows = [row for row in tables.event_rows(report) if not row.event.explained_by]
    _print_table(to_terminal(rows, tables.EVENTS_ON_A_TERMINAL, collapse_padding=True, show_edge=False), out)
    folded = Counter((event.explained_by, event.kind) for event in report.events if event.explained_by)
    for (cause, kind), count in folded.items():
        out.print(printable(f"  Side effects of {cause}, not listed: {count} x {kind}"), soft_wrap=True)


# Incidents

TIME_WIDTH = len("08:41:47.669  ")
MIN_SHARING_RECORDINGS = 3  # From so many on, a note is printed once, with a count.
FIGURE = re.compile(r"[-+]?\d[\d,.]*")
MOST_EVENTS = 6  # So many are named under an incident, which is about two lines.


def show_incidents(
    reports: Sequence[ReportData],
    file: TextIO,
    evidence: bool = False,
    refused: Sequence[Refusal] = (),
    causes: Collection[str] | None = None,
    order: Order = "time",
) -> None:
    """Print the incidents, then the other events. One recording, or `evidence`, adds the grounds for both."""
    if not reports:
        return
    out = console(file, WIDTH)
    alone = len(reports) == 1
    in_full = evidence or alone
    listed = Listing.of(reports, causes)
    stations = {report.source: report.station for report in reports}
    heading = ""
    for group in listing.in_order(listed.groups, order):
        # Seconds count from the start of one recording, as clock times count from the start of a day.
        title = f"{group.time:%Y-%m-%d %Z}".strip() if group.time else group.sources[0]
        if title != heading:
            heading = title
            _say(out, heading, style="bold")
        recorders = []
        if group.time and not alone:
            recorders = listing.recorder_lines(group, [stations[source] for source in group.sources])
        _show_group(out, group, recorders, in_full)
    remarks = listed.remarks()
    if not (remarks or listed.groups):
        remarks = ["No incidents."]
    for line in remarks:
        _say(out, line)
    shared = _shared_notes(reports, exactly=in_full)
    for report in reports:
        own = replace(report, notes=[note for note in report.notes if _shape(note, in_full) not in shared])
        _show_rest(out, own, in_full, with_events=not causes)
    if shared:
        out.print()
    for holders in shared.values():
        _say(out, _counted_note(holders))
    if refused or not alone:
        counts = f"Incidents: {len(listed.groups):,}; recordings: {len(reports):,}"
        if refused:
            counts += f"; refused: {len(refused):,}"
        out.print()
        _say(out, f"{counts}.")
    if not in_full:
        _say(out, "--evidence adds the reasons and what was assumed; --events lists every event.")


def _show_group(out: Console, group: IncidentGroup, recorders: list[str], in_full: bool) -> None:
    incident = group.clearest
    when = f"{group.time:%H:%M:%S.%f}"[:-3] if group.time else f"{incident.start:10.3f} s"
    headline = wording.headline(listing.as_one(group))
    if len(group.sources) > 1:
        headline += f"; {len(group.sources)} recorders"
    _say(out, headline, f"{when}  ")
    lines = [*listing.place_lines(group), *recorders, wording.protection(group.fullest)]
    # The recorder with the clearest waveform need not be the one that is wired to the breaker.
    with_status = next((one for one in (incident, *group.incidents) if one.status), incident)
    lines.append(wording.signals(with_status))
    if in_full and incident.evidence:
        lines.append(f"Evidence: {incident.evidence}")
    if in_full:
        lines.append(_events_of(incident))
    for line in filter(None, lines):
        _say(out, line, " " * TIME_WIDTH, "dim")


def _shape(note: str, exactly: bool) -> str:
    """Notes that differ only in their figures count as one, unless the user has asked for everything."""
    return note if exactly else FIGURE.sub("0", note)


def _shared_notes(reports: Sequence[ReportData], exactly: bool) -> dict[str, dict[str, str]]:
    """For each shape of note that many recordings have: their sources, each with its own words."""
    holders: dict[str, dict[str, str]] = defaultdict(dict)
    for report in reports:
        for note in report.notes:
            holders[_shape(note, exactly)].setdefault(report.source, note)
    return {shape: own for shape, own in holders.items() if len(own) >= MIN_SHARING_RECORDINGS}


def _counted_note(holders: dict[str, str]) -> str:
    source, note = next(iter(holders.items()))
    example = "such as" if len(set(holders.values())) == 1 else "with the figures of"
    return f"Note on {len(holders):,} recordings, {example} {source}: {note}"


def _events_of(incident: Incident) -> str:
    names = [
        f"{event.kind} {magnitude_in_words(event)} on {', '.join(event.channels)}"
        for event in incident.events
        if not event.explained_by
    ]
    if len(names) > MOST_EVENTS:
        names[MOST_EVENTS:] = [f"and {len(names) - MOST_EVENTS} more"]
    return f"Events: {'; '.join(names)}" if names else ""


def _show_rest(out: Console, report: ReportData, in_full: bool, with_events: bool) -> None:
    """Print what was assumed, or only the warnings. Then print the events that belong to no incident."""
    readings = wording.readings(report) if with_events else []
    lines = wording.assumptions(report) if in_full else readings + wording.warnings(report)
    others = severity.outside_incidents(report) if with_events else []
    if lines or others:
        out.print()
        _say(out, report.source, style="bold")
    for line in lines:
        _say(out, line, "  ")
    if others:
        out.print("  Events outside incidents:")
        _show_events(replace(report, events=others), out)
    elif in_full and not report.events:
        out.print("  No events.")


def _say(out: Console, text: str, lead: str = "", style: str = "") -> None:
    """Print `text` after `lead`, and wrap it under itself."""
    whole = Text(printable(text), style)
    room = max(out.width - len(lead), TIME_WIDTH)
    lines = [whole] if cell_len(whole.plain) <= room else whole.wrap(out, room, overflow="fold")
    for line in lines:
        line.rstrip()
        out.print(Text.assemble(lead, line), soft_wrap=True)
        lead = " " * len(lead)


# Measurements

MOST_CHANGES = 5  # A summary names the largest rapid changes. The page and the JSON have them all.


def _figure(row: QuantityRange, value: float) -> str:
    return format(row.quantity.factor * value, row.quantity.form)


RANGE_COLUMNS: tuple[Column[QuantityRange], ...] = (
    Column("Quantity", "quantity.title"),
    Column("Channel", "channel"),
    Column("Lowest", "lowest", lambda row: _figure(row, row.lowest), style="number"),
    Column("Mean", "mean", lambda row: _figure(row, row.mean), style="number"),
    Column("Highest", "highest", lambda row: _figure(row, row.highest), style="number"),
)


def show_basis(report: ReportData, file: TextIO) -> None:
    """Print what was measured, what was assumed, and how many events were found."""
    counts = Counter(event.kind for event in report.events)
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in counts.items())
    found = f"Events: {kinds or 0}; rapid voltage changes: {len(report.rapid_changes):,}"
    _show_facts(report.source, [*wording.assumptions(report), found], file)


def show_logged(values: LoggedMeasurements, ranges: Ranges | None, file: TextIO, with_notes: bool) -> None:
    """Print what each column of a trend file was taken for, and any `ranges`. A verdict prints the notes."""
    start = f" from {wording.clock_time(values.start_time, 'seconds')}" if values.start_time else ""
    lines = [
        f"{len(values):,} stored values{start}; flagged: {int(values.flagged.sum()):,}",
        f"Nominal: {values.describe_nominal()}",
        *(f"{taken[0].upper()}{taken[1:]}: {names}" for taken, names in values.describe_columns()),
    ]
    if with_notes:
        lines += [f"Note: {note}" for note in values.notes]
    _show_facts(wording.joined(": ", values.source, values.station), lines, file)
    rows = ranges.rows() if ranges else []
    if rows:
        out = console(file)
        _print_table(to_terminal(rows, RANGE_COLUMNS, show_edge=False), out)
        out.print()


def _show_facts(title: str, lines: list[str], file: TextIO) -> None:
    out = console(file, WIDTH)
    out.print(Text(printable(title), "bold"))
    for line in lines:
        out.print(textwrap.fill(printable(line), out.width, initial_indent="  ", subsequent_indent="    "))


def show_summary(report: ReportData, circuits: Sequence[Ranges], file: TextIO) -> None:
    """Print the basis of a `report`, the ranges of each of its `circuits`, and its largest rapid changes."""
    show_basis(report, file)
    out = console(file)
    for ranges in circuits:
        intervals = f"Intervals of {', '.join(ranges.channels)}: {ranges.intervals:,} ({ranges.interval})"
        out.print(printable(f"  {intervals}; flagged: {ranges.flagged:,}; partial: {ranges.partial:,}"))
        if rows := ranges.rows():
            _print_table(to_terminal(rows, RANGE_COLUMNS, show_edge=False), out)
        if ranges.flagged:
            out.print("  Flagged intervals, which an event or a gap touches, are included.")
    for change in sorted(report.rapid_changes, key=lambda change: -change.magnitude)[:MOST_CHANGES]:
        size = f"{100 * change.magnitude:.1f} % at {wording.moment(report, change.start)}"
        out.print(printable(f"  Rapid change of {size} on {', '.join(change.channels)}"))
    out.print()


# Verdicts

MOST_UNDECIDED_ORDERS = 3  # More harmonics without data take one line together.
RESULT_WORDS = {False: "FAIL", None: "no data", True: "pass"}
RESULT_STYLES = {False: "bold red", None: "yellow", True: "green"}
HYPHENS = str.maketrans("\N{EN DASH}\N{MINUS SIGN}", "--")  # Old code pages lack them.


def show_verdict(assessment: Assessment, file: TextIO) -> None:
    """Print the verdict and its checks. What fails comes first, and harmonics that pass take a few lines."""
    out = console(file, WIDTH)
    out.width -= 1  # Tables are indented.
    out.print(Text(f"\n{assessment.standard}: {assessment.verdict}", "bold"))
    counts = Counter(check.passed for check in assessment.checks)
    out.print(
        f"Checks that fail: {counts[False]}; without enough data: {counts[None]}; that pass: {counts[True]}"
    )
    if assessment.indicative:
        where = " at the site with the least data" if len(assessment.sites) > 1 else ""
        length = _rough_length(assessment.duration)
        out.print(f"The standard asks for a week, and {length} could be judged{where}.")
    for site in assessment.sites:
        if len(assessment.sites) > 1:
            out.print(Text(f"\n{printable(wording.site_verdict(site))}", "bold"))
        listed, remarks = _chosen(site.checks)
        out.print()
        _print_table(_check_table(listed), out)
        out.print()
        for remark in remarks:
            out.print(remark)
    for note in assessment.notes:
        out.print(printable(f"Note: {note}"))
    out.print("This follows the standard's definitions. It is no certificate.")


def _chosen(checks: list[Check]) -> tuple[list[Check], list[str]]:
    """The checks to list, in order, and a line about each kind of the rest."""
    failed = sorted((check for check in checks if check.passed is False), key=lambda check: check.margin)
    undecided = [check for check in checks if check.passed is None and not check.order]
    undecided_orders = [check for check in checks if check.passed is None and check.order]
    passed = [check for check in checks if check.passed and not check.order]
    passed_orders = [check for check in checks if check.passed and check.order]
    passed_orders.sort(key=lambda check: check.margin)
    remarks = []
    if len(undecided_orders) > MOST_UNDECIDED_ORDERS:
        orders = ", ".join(_spans({check.order for check in undecided_orders if check.order}))
        remarks.append(f"No data for harmonic orders {orders}: they are not recorded, or too few count.")
        undecided_orders = []
    closest = passed_orders[: tables.CLOSEST_HARMONICS]
    more = len(passed_orders) - len(closest)
    if more:
        remarks.append(f"{more} more checks of harmonics pass with more margin; --json lists them all.")
    return failed + undecided + undecided_orders + passed + closest, remarks


def _check_table(checks: list[Check]) -> rich.table.Table:
    """The result comes first here, in colour."""
    *others, result = tables.CHECK_COLUMNS
    columns = [replace(result, text=lambda check: RESULT_WORDS[check.passed]), *map(_with_hyphens, others)]
    colours = [RESULT_STYLES[check.passed] for check in checks]
    table = to_terminal(checks, columns, colours, padding=0, pad_edge=False, show_edge=False)
    table.columns[0].no_wrap = True
    return table


def _with_hyphens(column: Column[Check]) -> Column[Check]:
    return replace(column, text=lambda check: column.texts([check])[0].translate(HYPHENS))


def _spans(orders: set[int]) -> Iterator[str]:
    """The orders with neighbours joined, as in "16 to 25"."""
    firsts = sorted(order for order in orders if order - 1 not in orders)
    lasts = sorted(order for order in orders if order + 1 not in orders)
    for first, last in zip(firsts, lasts, strict=True):
        yield str(first) if first == last else f"{first} to {last}"


def _rough_length(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"
