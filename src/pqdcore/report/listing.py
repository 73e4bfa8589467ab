"""The list of incidents for people: which are in it, in which order, and what each entry says."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, get_args

from pqdcore.diagnose.diagnosis import clearest
from pqdcore.errors import PQDError
from pqdcore.event import clock_offset_in_words
from pqdcore.incident import Cause, Incident
from pqdcore.line import kilometres
from pqdcore.report import severity, wording
from pqdcore.report.groups import IncidentGroup, Place, group_incidents
from pqdcore.report.result import ReportData

Order = Literal["time", "severity"]
CAUSES = get_args(Cause)
ORDERS = get_args(Order)
MOST_STATIONS = 4  # A line has two ends. A wide sag may be seen by dozens, and those are only named.


class Listing(NamedTuple):
    """The incidents to list, by time, and how many are left out."""

    groups: list[IncidentGroup]
    minor: int
    other_causes: int

    @classmethod
    def of(cls, reports: Sequence[ReportData], causes: Collection[str] | None = None) -> "Listing":
        causes = checked_causes(causes)
        listed = [severity.without_minor_switchings(report) for report in reports]
        minor = sum(len(one.incidents) - len(own.incidents) for one, own in zip(reports, listed, strict=True))
        groups = group_incidents(listed)
        kept = [group for group in groups if group.clearest.cause in causes]
        return cls(kept, minor, len(groups) - len(kept))

    def remarks(self) -> list[str]:
        """What is not listed."""
        lines = [wording.minor_switchings(self.minor)] if self.minor else []
        if self.other_causes:
            lines.append(f"Incidents of other causes, not listed: {self.other_causes:,}.")
        return lines


def checked_causes(causes: Collection[str] | None) -> Collection[str]:
    """The `causes`, which must be known ones. If none is given, it returns them all."""
    if isinstance(causes, str):
        causes = [causes]
    chosen = causes or CAUSES
    if unknown := [cause for cause in chosen if cause not in CAUSES]:
        raise PQDError(f"unknown cause {unknown[0]!r}; choose from {', '.join(CAUSES)}")
    return chosen


def in_order(groups: list[IncidentGroup], order: Order) -> list[IncidentGroup]:
    """`groups` are by time. The most severe is the one at which a load fared worst, on any recorder."""
    if order not in ORDERS:
        raise PQDError(f"unknown order {order!r}; choose from {', '.join(ORDERS)}")
    if order == "time":
        return groups
    return sorted(groups, key=lambda group: max(map(severity.of_incident, group.incidents)), reverse=True)


def as_one(group: IncidentGroup) -> Incident:
    """The clearest view, with the fullest story of the breakers, and the distance from all the views."""
    incident = group.clearest
    fullest = group.fullest.fault
    if not (incident.fault and fullest):
        return incident
    place = group.place
    return replace(
        incident,
        fault=replace(incident.fault, sequence=fullest.sequence),
        line_end=place and place.end,
        location=place and place.location,
    )


def place_lines(group: IncidentGroup) -> list[str]:
    """Which line a fault is on, and the stretch to search. The lines that it is not on are named together."""
    is_placed = group.place is not None
    lines = [
        _on_line(place)
        for place in group.places
        if place is group.place or (place.is_on_line and not is_placed)
    ]
    lines += [f"{place.end.line.name}: {place.remark}" for place in group.places if place.remark]
    if healthy := [place.end.line.name for place in group.places if place.is_on_line is False]:
        lines.append(f"not on {wording.listed(healthy)}")
    return lines


def _on_line(place: Place) -> str:
    name = place.end.line.name
    found = place.location
    if not found:
        return f"on {name}, at no known distance"
    low = kilometres(found.low_km)
    high = kilometres(found.high_km)
    stretch = f"{low} to {high} km from {place.end.name}, by {found.method}"
    return f"on {name}, {stretch}" if place.is_on_line else f"if on {name}: {stretch}"


def recorder_lines(group: IncidentGroup, stations: Iterable[str], folder: str = "") -> list[str]:
    """What each station saw, the clearest first. `stations` has one for each view, and may be empty."""
    views = defaultdict(list)
    offsets = group.offsets or [0.0] * len(group.sources)
    for number, station in enumerate(stations):
        views[station or group.sources[number], offsets[number]].append(number)
    best = {}
    for key, numbers in views.items():
        chosen = clearest(group.incidents[number] for number in numbers)
        numbers.sort(key=lambda number: group.incidents[number] is not chosen)
        best[key] = chosen
    first = group.clearest
    ranked = sorted(views, key=lambda key: (best[key] is not first, best[key].direction != "downstream"))
    lines = []
    for key in ranked[:MOST_STATIONS]:
        files = wording.listed([group.sources[number].removeprefix(folder) for number in views[key]])
        seen = wording.as_seen(best[key]) if len(views) > 1 else ""
        _, offset = key
        clock = f"its clock is taken to be {clock_offset_in_words(offset)}" if offset else ""
        lines.append(wording.joined(": ", files, wording.joined("; ", seen, clock)))
    others = [number for key in ranked[MOST_STATIONS:] for number in views[key]]
    if others:
        files = wording.listed([group.sources[number].removeprefix(folder) for number in others])
        line = f"also {files}"
        if any(offsets[number] for number in others):
            line += ": some clocks are taken to differ by whole hours"
        lines.append(line)
    return lines


def located_together(reports: Sequence[ReportData]) -> list[ReportData]:
    """The reports, with each fault's distance taken from both ends of its line, where both saw it."""
    located = {
        id(incident): replace(incident, location=place.seen_from(incident.line_end))
        for group in group_incidents(reports)
        for place in group.places
        for incident in group.incidents
        if incident.line_end and incident.line_end.is_of_same_line(place.end)
    }
    return [
        replace(report, incidents=[located.get(id(one), one) for one in report.incidents])
        for report in reports
    ]
