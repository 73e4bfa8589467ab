"""The section that the page opens with: the timeline and the table of incidents."""

from collections.abc import Callable
from xml.etree.ElementTree import Element

from pqdcore.incident import Exposure
from pqdcore.report import incident_text, wording
from pqdcore.report.page import timeline, viewer
from pqdcore.report.page.cases import Case
from pqdcore.report.page.markup import note, tag
from pqdcore.report.page.table import LINK, Cell, sortable

PAGE_ROWS = 15  # A row takes several lines, and the rest of the page must stay in reach.
COLUMNS = {
    "No.": LINK, "Time": "time", "Cause": "", "Depth": "number", "Duration": "number", "Sequence": "",
    "At a load": "number", "SEMI F47": "", "ITIC": "", "Recorders": "name", "Evidence": "evidence",
}  # fmt: skip
NOTE = (
    "Click a dot or a row to see its waveforms. A fault's depth and duration are those of its lowest phase "
    "until it ended. A load sees the voltage between lines, any outage that followed included, and is judged "
    "at the recorder where it fared worst. > marks a duration that the record cut short. Causes are "
    "inferred: check the evidence."
)


def section(found: list[Case]) -> Element | None:
    """The timeline, the table and the viewer of the cases `found`, if there are any."""
    if not found:
        return None
    table = sortable("incident-table", COLUMNS, [_row(case) for case in found], PAGE_ROWS)
    parts = timeline.figure(found), note(NOTE), table, *viewer.parts(found)
    return tag("section", tag("h2", "Incidents"), *parts, id="incidents")


def _row(case: Case) -> list[Cell]:
    incident, seen, fault = case.clearest, case.worst.incident.exposure, case.clearest.fault
    cause = " ".join(filter(None, [incident_text.cause(incident), incident.phases]))
    lows = [one.magnitude for one in incident.events if one.inside_itic is not None and one.kind != "swell"]
    depth = fault.depth if fault else min(lows, default=incident.exposure.residual)
    duration = incident_text.duration(incident)
    time = case.time.isoformat(" ", "milliseconds") if case.time else f"at {incident.start:.3f} s"
    return [
        (case.number, str(case.number)),
        (case.number, time),
        ", ".join(filter(None, [cause, incident.direction])),
        (round(depth, 2), f"{depth:.2f} pu"),
        (round(duration, 4), ">" * incident_text.cut_short(incident) + wording.length(duration)),
        ", ".join(fault.sequence) if fault else "",
        (round(seen.residual, 2), _at_load(seen)),
        _verdict(case, lambda seen: seen.inside_semi_f47),
        _verdict(case, lambda seen: seen.inside_itic),
        ", ".join(one.name for one in case.sightings),
        incident.evidence,
    ]


def _at_load(seen: Exposure) -> str:
    swelled = seen.highest > incident_text.HIGHEST_NORMAL_PU
    return f"{seen.residual:.2f}" + f"\N{EN DASH}{seen.highest:.2f}" * swelled + " pu"


def _verdict(case: Case, inside: Callable[[Exposure], bool]) -> str:
    outside, every = sum(not inside(one.incident.exposure) for one in case.sightings), len(case.sightings)
    return "outside" + f" at {outside} of {every}" * (outside < every) if outside else "inside"
