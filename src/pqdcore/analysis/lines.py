"""The faults of a report or a stream, placed on the lines of a site file."""

from collections.abc import Sequence
from dataclasses import replace

from pqdcore.analysis.site import Site, StatedEnd
from pqdcore.circuit import Bay, Circuit
from pqdcore.diagnose.location import is_secondary, locate
from pqdcore.incident import Incident
from pqdcore.line import LineEnd
from pqdcore.report import Report


def with_lines(report: Report, site: Site) -> Report:
    """The report, with its faults `on_lines`."""
    ends = site.line_ends(report.source, report.station)
    if not ends:
        return report
    incidents, notes = on_lines(report.incidents, report.circuits, ends)
    return replace(report, incidents=incidents, notes=[*report.notes, *notes])


def on_lines(
    incidents: list[Incident], circuits: Sequence[Circuit], ends: list[StatedEnd]
) -> tuple[list[Incident], list[str]]:
    """Each fault that a line's bay saw gets that end of the line, and its distance from there.

    The notes say why a distance is missing.
    """
    if not any(incident.fault for incident in incidents):
        return incidents, []
    bays = [bay for circuit in circuits for bay in circuit.bays if not bay.is_residual]
    notes = []
    by_bay = {}
    # A station's lines may be in separate files. So a missing bay matters only if a fault has no line.
    faulted = {incident.bay for incident in incidents if incident.fault}
    is_unplaced = any(bay.name in faulted and not any(one.is_of(bay) for one in ends) for bay in bays)
    for stated in ends:
        own = [bay for bay in bays if stated.is_of(bay)]
        if len(own) == 1 and (stated.bay or len(ends) == 1):
            by_bay[own[0].name] = stated.end
        elif own or is_unplaced or not bays:
            notes.append(_why_no_bay(stated, bays))
    placed = [_placed(incident, by_bay.get(incident.bay or ""), notes) for incident in incidents]
    return placed, list(dict.fromkeys(notes))


def _why_no_bay(stated: StatedEnd, bays: list[Bay]) -> str:
    names = "; ".join(bay.name for bay in bays)
    cause = (
        f"its bay is not clear; name it in the site file, from: {names}" if bays else "no current is recorded"
    )
    return f"no distance is given on {stated.end.line.name}, as {cause}"


def _placed(incident: Incident, end: LineEnd | None, notes: list[str]) -> Incident:
    if not (end and incident.fault):
        return incident
    if not incident.fault.cycles:
        notes.append("a distance needs three voltages, and three currents that fit them")
    elif is_secondary(incident):
        notes.append("a distance needs primary values; give vt_ratio and ct_ratio in the site file")
    return replace(incident, line_end=end, location=locate(end.line, incident))
