"""Reports, measurements and verdicts on a terminal."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TextIO

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from pqdcore.errors import Refusal
from pqdcore.event import Event
from pqdcore.incident import Incident
from pqdcore.report import verdict, wording
from pqdcore.report.groups import IncidentGroup, group_incidents
from pqdcore.report.ranges import Ranges
from pqdcore.report.result import ReportData
from pqdcore.report.wording import headline, printable, signals
from pqdcore.standards import Assessment, Check


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # Rich would exit with 1, which here means that a file was refused.


def console(file: TextIO) -> Console:
    """A console that reads no markup in text, and that does not wrap lines for a pipe."""
    return _Console(
        file=file, markup=False, emoji=False, highlight=False, width=None if file.isatty() else 1000
    )


def show_table(table: Table, out: Console) -> None:
    """Print a `table` with no spaces after its lines, which would wrap when pasted."""
    for segments in out.render_lines(table, pad=False):
        line = Text.assemble(*((one.text, one.style or "") for one in segments))
        line.rstrip()
        out.print(Text.assemble(" ", line), soft_wrap=True)


def show(report: ReportData, file: TextIO) -> None:
    """Print to `file` what a `report` assumed, and what it found."""
    out = console(file)
    out.print(Text(wording.printable(report.source), "bold"), soft_wrap=True)
    for line in wording.assumptions(report):
        out.print("  " + wording.printable(line), soft_wrap=True)
    if not report.events:
        out.print("  No events.\n")
        return
    show_events(report, out)
    out.print()


def show_events(report: ReportData, out: Console) -> None:
    """Print to `out` a table of the `report`'s events, without the side effects."""
    numbers = [Column(title, justify="right", no_wrap=True) for title in ("Start (s)", "Duration")]
    words = [Column(title, overflow="fold") for title in ("Kind", "Size", "Channels", "Category")]
    table = Table(*numbers, *words, box=box.SIMPLE_HEAD, collapse_padding=True, show_edge=False)
    for event in (event for event in report.events if not event.explained_by):
        table.add_row(
            f"{event.start:.4f}",
            ">" * event.truncated + wording.length(event.duration),
            wording.printable(event.kind),
            wording.size(event),
            wording.printable(", ".join(event.channels)),
            event.category,
        )
    show_table(table, out)
    folded = Counter((event.explained_by, event.kind) for event in report.events if event.explained_by)
    for (cause, kind), count in folded.items():
        out.print(
            wording.printable(f"  Side effects of {cause}, not listed: {count} x {kind}"), soft_wrap=True
        )


WIDTH = 100
MARGIN = len("08:41:47.669  ")
MOST_EVENTS = 6  # named under an incident, which is about two lines


def show_incidents(
    reports: Sequence[ReportData], file: TextIO, evidence: bool = False, refused: Sequence[Refusal] = ()
) -> None:
    """The incidents, then the other events. One recording, or `evidence`, adds the grounds for both."""
    if not reports:
        return
    out, alone = console(file), len(reports) == 1
    out.width = min(out.width, WIDTH)
    groups, heading = group_incidents(reports), ""
    for group in groups:
        # Seconds count from the start of one recording, as clock times count from the start of a day.
        if (title := f"{group.time:%Y-%m-%d %Z}".strip() if group.time else group.sources[0]) != heading:
            _say(out, heading := title, style="bold")
        _show_group(out, group, named=bool(group.time) and not alone, evidence=evidence or alone)
    if not groups:
        out.print("No incidents.")
    for report in reports:
        _show_rest(out, report, evidence or alone)
    if refused or not alone:
        counts = f"Incidents: {len(groups):,}; recordings: {len(reports):,}"
        _say(out, counts + f"; refused: {len(refused):,}" * bool(refused) + ".", gap=True)
    if not alone and not evidence:
        _say(out, "--evidence adds the reasons and what was assumed; --events lists every event.")


def _show_group(out: Console, group: IncidentGroup, named: bool, evidence: bool) -> None:
    incident, count = group.clearest, len(group.sources)
    when = f"{group.time:%H:%M:%S.%f}"[:-3] if group.time else f"{incident.start:10.3f} s"
    _say(out, headline(incident) + f"; {count} recorders" * (count > 1), f"{when}  ")
    views = sorted(zip(group.incidents, group.sources, strict=True), key=lambda view: view[0] is not incident)
    lines = [wording.listed([source for _, source in views])] if named else []
    # The recorder with the clearest waveform need not be the one that is wired to the breaker.
    lines.append(signals(next((view for view, _ in views if view.status), incident)))
    if evidence:
        lines += [f"Evidence: {incident.evidence}" * bool(incident.evidence), _events(incident)]
    for line in filter(None, lines):
        _say(out, line, " " * MARGIN, "dim")


def _events(incident: Incident) -> str:
    names = [
        f"{event.kind} {wording.size(event)} on {', '.join(event.channels)}"
        for event in incident.events
        if not event.explained_by
    ]
    more = [f"and {len(names) - MOST_EVENTS} more"] * (len(names) > MOST_EVENTS)
    return f"Events: {'; '.join(names[:MOST_EVENTS] + more)}" if names else ""


def _show_rest(out: Console, report: ReportData, in_full: bool) -> None:
    """What was assumed, or only what is amiss; and the events of no incident."""
    lines = wording.assumptions(report) if in_full else wording.readings(report) + wording.warnings(report)
    others = _others(report)
    if lines or others:
        _say(out, report.source, style="bold", gap=True)
    for line in lines:
        _say(out, line, "  ")
    if others:
        out.print("  Events outside incidents:")
        show_events(replace(report, events=others), out)
    elif in_full and not report.events:
        out.print("  No events.")


def _others(report: ReportData) -> list[Event]:
    taken = {(one.kind, one.start, one.channels) for incident in report.incidents for one in incident.events}
    return [one for one in report.events if (one.kind, one.start, one.channels) not in taken]


def _say(out: Console, text: str, lead: str = "", style: str = "", gap: bool = False) -> None:
    """Print `text` after `lead`, and wrap it under itself."""
    if gap:
        out.print()
    whole, room = Text(wording.printable(text), style), max(out.width - len(lead), MARGIN)
    for line in [whole] if cell_len(whole.plain) <= room else whole.wrap(out, room, overflow="fold"):
        line.rstrip()
        out.print(Text.assemble(lead, line), soft_wrap=True)
        lead = " " * len(lead)


MOST_CHANGES = 5
# The title, the factor and the format of each quantity.
QUANTITIES = {
    "frequency": ("Frequency (Hz)", 1, ".3f"),
    "unbalance": ("Unbalance (%)", 100, ".2f"),
    "zero_unbalance": ("Zero-sequence unbalance (%)", 100, ".2f"),
    "rms": ("RMS", 1, "z,.2f"),
    "thd": ("THD (%)", 100, ".2f"),
    "pinst": ("Highest Pinst", 1, ".2f"),
    "pst": ("Pst", 1, ".2f"),
    "plt": ("Plt", 1, ".2f"),
    "active_power": ("Active power", 1, "z,.2f"),
    "reactive_power": ("Reactive power", 1, "z,.2f"),
    "apparent_power": ("Apparent power", 1, "z,.2f"),
}


def show_basis(report: ReportData, file: TextIO) -> None:
    """What was measured, what was assumed, and how many events were found."""
    out = console(file)
    out.width = min(out.width, WIDTH)
    out.print(Text(wording.printable(report.source), "bold"))
    kinds = ", ".join(
        f"{count:,} {kind}" for kind, count in Counter(one.kind for one in report.events).items()
    )
    counts = f"Events: {kinds or 0}; rapid voltage changes: {len(report.rapid_changes):,}"
    for line in [*wording.assumptions(report), counts]:
        out.print(
            textwrap.fill(wording.printable(line), out.width, initial_indent="  ", subsequent_indent="    ")
        )


def show_summary(report: ReportData, circuits: Sequence[Ranges], file: TextIO) -> None:
    """Print to `file` the basis of a `report`, and the ranges of each of its `circuits`."""
    show_basis(report, file)
    out = console(file)
    for circuit in circuits:
        facts = circuit.to_dict()
        counts = "{intervals:,} ({interval}); flagged: {flagged:,}; partial: {partial:,}".format(**facts)
        out.print(wording.printable(f"  Intervals of {', '.join(facts['channels'])}: {counts}"))
        numbers = [Column(title, justify="right") for title in ("Lowest", "Mean", "Highest")]
        table = Table(
            "Quantity", Column("Channel", overflow="fold"), *numbers, box=box.SIMPLE_HEAD, show_edge=False
        )
        for row in facts["ranges"]:
            title, factor, form = QUANTITIES[row["name"]]
            cells = [format(factor * row[name], form) for name in ("lowest", "mean", "highest")]
            table.add_row(title, wording.printable(row["channel"]), *cells)
        if table.rows:
            show_table(table, out)
        if facts["flagged"]:
            out.print("  Flagged intervals, which an event or a gap touches, are included.")
    for change in sorted(report.rapid_changes, key=lambda change: -change.magnitude)[:MOST_CHANGES]:
        size = f"{100 * change.magnitude:.1f} % at {wording.moment(report, change.start)}"
        out.print(wording.printable(f"  Rapid change of {size} on {', '.join(change.channels)}"))
    out.print()


MOST_PASSING_ORDERS = 3  # those nearest their limits
MOST_UNDECIDED_ORDERS = 3
RESULT_TEXTS = {False: Text("FAIL", "bold red"), None: Text("no data", "yellow"), True: Text("pass", "green")}
HYPHENS = str.maketrans("\N{EN DASH}\N{MINUS SIGN}", "--")  # Old code pages lack them.
NO_CERTIFICATE = "This follows the standard's definitions. It is no certificate."


def show_verdict(assessment: Assessment, file: TextIO) -> None:
    """Print to `file` the verdict of an `assessment`, and its checks."""
    out = console(file)
    out.width = min(out.width, WIDTH) - 1  # Tables are indented.
    out.print(Text(f"\n{assessment.standard}: {assessment.verdict}", "bold"))
    results = [check.passed for check in assessment.checks]
    failed, undecided, passed = (results.count(result) for result in RESULT_TEXTS)
    out.print(f"Checks that fail: {failed}; without enough data: {undecided}; that pass: {passed}")
    if assessment.indicative:
        out.print(f"The standard asks for a week, and {_length(assessment.duration)} could be judged.")
    tens = [line.ten_minutes for line in assessment.timelines]
    if flagged := sum(int(values.flagged.sum()) for values in tens):
        share = f"{flagged:,} of {sum(map(len, tens)):,}"
        out.print(f"Flagged 10-minute values: {share} (an event or a gap touches them).")
        out.print("They are left out, unless the voltage was too low or too high for over a minute.")
    sources = dict.fromkeys(check.source for check in assessment.checks)
    for source in sources:
        if len(sources) > 1:
            out.print(Text(f"\n{printable(source)}", "bold"))
        checks = [check for check in assessment.checks if check.source == source]
        listed, remarks = _chosen(checks)
        out.print()
        show_table(_table(listed), out)
        out.print()
        for remark in remarks:
            out.print(remark)
    for note in assessment.notes:
        out.print(printable(f"Note: {note}"))
    out.print(NO_CERTIFICATE)


def _chosen(checks: list[Check]) -> tuple[list[Check], list[str]]:
    """Those to list, in order, and a line about each kind of the rest."""
    failed = sorted((check for check in checks if check.passed is False), key=lambda check: check.margin)
    undecided, passed = (
        [check for check in checks if check.passed is result and not check.order] for result in (None, True)
    )
    unseen, within = (
        [check for check in checks if check.passed is result and check.order] for result in (None, True)
    )
    within.sort(key=lambda check: check.margin)
    remarks = []
    if len(unseen) > MOST_UNDECIDED_ORDERS:
        orders = ", ".join(_spans({check.order for check in unseen if check.order}))
        remarks.append(f"No data for harmonic orders {orders}: too low a sample rate, or too few values.")
        unseen = []
    if rest := within[MOST_PASSING_ORDERS:]:
        remarks.append(f"{len(rest)} more checks of harmonics pass with more margin; --json lists them all.")
    return failed + undecided + unseen + passed + within[:MOST_PASSING_ORDERS], remarks


def _table(checks: list[Check]) -> Table:
    words = [Column(title, overflow="fold") for title in ("Check", "Channel", "Statistic")]
    numbers = [Column(title, justify="right", no_wrap=True) for title in ("Value", "Limit", "Margin")]
    table = Table(
        Column("Result", no_wrap=True),
        *words,
        *numbers,
        box=box.SIMPLE_HEAD,
        padding=0,
        pad_edge=False,
        show_edge=False,
    )
    for check in checks:
        *cells, _ = verdict.cells(check)
        table.add_row(RESULT_TEXTS[check.passed], *(printable(cell).translate(HYPHENS) for cell in cells))
    return table


def _spans(orders: set[int]) -> Iterator[str]:
    """Neighbours are joined, as in "16 to 25"."""
    firsts, lasts = (sorted(order for order in orders if order + step not in orders) for step in (-1, 1))
    for first, last in zip(firsts, lasts, strict=True):
        yield str(first) if first == last else f"{first} to {last}"


def _length(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"
