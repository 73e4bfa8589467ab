"""Reports on a terminal, with their incidents first."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from pqdcore.errors import Refusal
from pqdcore.event import Event
from pqdcore.incident import Incident
from pqdcore.report import wording
from pqdcore.report.groups import IncidentGroup, group_incidents
from pqdcore.report.incident_text import headline, signals
from pqdcore.report.result import ReportData
from pqdcore.report.terminal import console, show_events

WIDTH = 100
MARGIN = len("08:41:47.669  ")
MOST_EVENTS = 6  # named under an incident, which is about two lines


def show(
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
