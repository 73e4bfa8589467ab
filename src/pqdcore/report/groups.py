"""The same incident as several recorders saw it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NamedTuple

from pqdcore._utils import json_types
from pqdcore._utils.display import Section, Shown, counted
from pqdcore.diagnose.diagnosis import clearest
from pqdcore.diagnose.location import examine, from_other_end
from pqdcore.errors import PQDError, Refusal
from pqdcore.event import time_after
from pqdcore.incident import Incident
from pqdcore.line import LineEnd, Location, distance_in_words
from pqdcore.report import wording
from pqdcore.report.result import ReportData

# Some clocks are set by hand, or to the whole second. Two real recorders of the same faults differ by 0.81 s.
TOLERANCE_SECONDS = 1.0
# Synchronised recorders place one onset within a few cycles. They are joined first, so that a loose
# tolerance cannot pair a reclosure on one recorder with the first fault on another.
SYNCHRONISED_SECONDS = 0.1
HOUR_SECONDS = 3600
MAX_ZONE_HOURS = 14  # No local time is further from UTC.
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
PART_OF_FILE = re.compile(r"(.+)#\d+", re.DOTALL)


@dataclass(frozen=True, repr=False)
class IncidentGroup(Shown):
    """One incident, on each recorder that saw it.

    Attributes
    ----------
    incidents
        One for each recorder, by clock time.
    sources
        The `Report.source` of each incident.
    offsets
        The seconds by which each recorder's clock was taken to be ahead. They are whole hours.
    """

    incidents: tuple[Incident, ...]
    sources: tuple[str, ...]
    offsets: tuple[float, ...] = ()

    @property
    def clearest(self) -> Incident:
        """The incident of the recorder that saw it best. It gives the diagnosis."""
        return clearest(self.incidents)

    @property
    def time(self) -> datetime | None:
        """When it began by the earliest clock, or None without a clock."""
        time = self.incidents[0].time
        return time_after(time, -self.offsets[0]) if time and self.offsets else time

    @property
    def fullest(self) -> Incident:
        """The incident with the most breaker operations. One end of a line may reclose alone."""
        clearest = self.clearest
        return max(self.incidents, key=lambda one: (_breaker_steps(one), one is clearest))

    @cached_property
    def places(self) -> list["Place"]:
        """A `Place` for each line of the site file that saw the fault. The faulted line comes first."""
        by_line: dict[object, dict[int, list[Incident]]] = {}
        for incident in self.incidents:
            if end := incident.line_end:
                by_line.setdefault((end.line, end.names), {}).setdefault(end.number, []).append(incident)
        places = [_place([clearest(ends[number]) for number in sorted(ends)]) for ends in by_line.values()]
        return sorted(places, key=_doubt)

    @property
    def place(self) -> "Place | None":
        """The likeliest of the `places` that have a distance."""
        return next((place for place in self.places if place.location), None)

    def to_dict(self) -> dict[str, Any]:
        """The fields, `time`, `place` and `places` as JSON types. `clearest` is an index into `incidents`."""
        found = {
            "time": self.time,
            "sources": self.sources,
            "offsets": self.offsets,
            "place": self.place._asdict() if self.place else None,
            "places": [place._asdict() for place in self.places],
            "clearest": self.incidents.index(self.clearest),
            "incidents": self.incidents,
        }
        return json_types.to_dict(found)

    def _headline(self) -> str:
        when = wording.clock_time(self.time) or f"{self.clearest.start:.3f} s"
        recorders = counted(len(self.incidents), "recorder")
        return f"IncidentGroup at {when}: {wording.diagnosis(self.clearest)}; {recorders}"

    def _sections(self) -> list[Section]:
        def view_row(view: tuple[str, Incident]) -> tuple[str, ...]:
            source, incident = view
            return source, wording.as_seen(incident)

        def place_row(place: Place) -> tuple[str, ...]:
            is_on_line = {True: "yes", False: "no", None: "not known"}[place.is_on_line]
            distance = distance_in_words(place.location, place.end) if place.location else ""
            return place.end.line.name, is_on_line, wording.joined("; ", distance, place.remark)

        views = list(zip(self.sources, self.incidents, strict=True))
        return [
            Section.of("Recorders", (), views, view_row),
            Section.of("Lines", ("Name", "On it", "Distance"), self.places, place_row),
        ]


class Place(NamedTuple):
    """What the ends of one line tell of a fault together."""

    end: LineEnd
    """The end that the distance counts from."""
    location: Location | None
    """None if the distance is unknown, or the fault is not on this line."""
    is_on_line: bool | None
    """None if the recordings cannot tell."""
    remark: str
    """What else the user should know of the result. It may be empty."""

    def seen_from(self, end: LineEnd) -> Location | None:
        """The location, with its distance counted from `end`."""
        if self.location and end != self.end:
            return from_other_end(end.line, self.location)
        return self.location


def _place(views: list[Incident]) -> Place:
    """`views` are one for each end, in the site file's order."""
    end = views[0].line_end
    assert end
    return Place(end, *examine(end.line, *views))


def _doubt(place: Place) -> tuple[bool, float]:
    """A key that sorts the likeliest place first. A line that feeds the faulted one shows it far away."""
    location = place.location
    return not place.is_on_line, location.km / place.end.line.length_km if location else 1


def _breaker_steps(incident: Incident) -> int:
    return sum(step != "cleared" for step in incident.fault.sequence) if incident.fault else -1


class _View(NamedTuple):
    seconds: float
    incident: Incident
    source: str
    file: Hashable
    recorder: Hashable
    offset: float = 0.0
    """What has been taken off its `seconds`."""


def group_incidents(
    reports: Iterable[ReportData | Refusal], tolerance: float = TOLERANCE_SECONDS
) -> list[IncidentGroup]:
    """Join the incidents that several recorders saw at the same time.

    Clocks that differ by whole hours are joined too, where they saw a fault on the same phases.

    Parameters
    ----------
    reports : iterable of Report
        Refusals are passed over. Times without a zone are read in the first zone that a report has.
    tolerance : float
        How far the recorders' clocks may differ, in seconds.

    Returns
    -------
    list of IncidentGroup
        By time. Two incidents of one file never join. Two files with the same station and channels join
        only where their incidents begin together. Incidents without a clock stay alone, and come last.

    Examples
    --------
    >>> for group in group_incidents(analyze_all("records")):  # doctest: +SKIP
    ...     print(group.time, group.clearest.cause, group.sources)
    """
    if not tolerance >= 0:
        raise PQDError(f"the tolerance must be 0 seconds or more; got {tolerance}")
    found = [report for report in reports if isinstance(report, ReportData) and report.incidents]
    zone = next((one.start_time.tzinfo for one in found if one.start_time and one.start_time.tzinfo), UTC)
    views = []
    alone = []
    for number, report in enumerate(found):
        part = PART_OF_FILE.fullmatch(report.source)
        # The recordings of one file are named as in meter.pqd#2.
        file = part[1] if part else number
        recorder = (report.station, report.channels) if report.station and not part else file
        for incident in report.incidents:
            if incident.time is None:
                alone.append(IncidentGroup((incident,), (report.source,), (0.0,)))
                continue
            time = incident.time.replace(tzinfo=incident.time.tzinfo or zone)
            views.append(_View((time - EPOCH).total_seconds(), incident, report.source, file, recorder))
    groups = _grouped(views, tolerance)
    if offsets := _whole_hours(groups, tolerance):
        views = [view._replace(offset=offsets.get(view.file, 0.0)) for view in views]
        groups = _grouped([view._replace(seconds=view.seconds - view.offset) for view in views], tolerance)
    return [*map(_group_of, groups), *alone]


def _group_of(views: list[_View]) -> IncidentGroup:
    return IncidentGroup(
        tuple(view.incident for view in views),
        tuple(view.source for view in views),
        tuple(view.offset for view in views),
    )


def _grouped(views: list[_View], tolerance: float) -> list[list[_View]]:
    groups = [[view] for view in sorted(views, key=lambda view: view.seconds)]
    groups = _joined(groups, min(tolerance, SYNCHRONISED_SECONDS), lambda view: view.file)
    return _joined(groups, tolerance, lambda view: view.recorder)


def _whole_hours(groups: list[list[_View]], tolerance: float) -> dict[Hashable, float]:
    """The seconds by which some files' clocks are ahead of the earliest clock that saw the same fault.

    Files that share an incident share their clock, so they move together, with all their incidents.
    """
    clocks: dict[Hashable, set[Hashable]] = {}
    offsets: dict[Hashable, float] = {}

    def unite(files: Iterable[Hashable]) -> None:
        first, *others = sorted((clocks.setdefault(file, {file}) for file in files), key=len, reverse=True)
        for other in others:
            if other is not first:
                first |= other
                clocks.update(dict.fromkeys(other, first))

    for group in groups:
        unite(view.file for view in group)
    faults = [(view, group) for group in groups for view in group if view.incident.fault]
    faults.sort(key=lambda pair: pair[0].seconds)
    times = [view.seconds for view, _ in faults]
    for later, group in faults:
        for hours in range(MAX_ZONE_HOURS, 0, -1):
            time = later.seconds - hours * HOUR_SECONDS
            near = slice(bisect_left(times, time - tolerance), bisect_right(times, time + tolerance))
            for earlier, other in faults[near]:
                # Two ends of one line are known to be neighbours, so their clocks may be as loose as any.
                is_likely = _are_line_ends(later, earlier) or (
                    abs(earlier.seconds - time) <= SYNCHRONISED_SECONDS and _are_other_recorders(group, other)
                )
                if clocks[later.file] is clocks[earlier.file] or not (is_likely and _agree(later, earlier)):
                    continue
                ahead = hours * HOUR_SECONDS + offsets.get(earlier.file, 0) - offsets.get(later.file, 0)
                offsets |= {file: offsets.get(file, 0) + ahead for file in clocks[later.file]}
                unite([later.file, earlier.file])
    return offsets


def _are_line_ends(one: _View, other: _View) -> bool:
    end = one.incident.line_end
    far = other.incident.line_end
    return bool(end and far and end.is_of_same_line(far) and end != far)


def _are_other_recorders(group: list[_View], other: list[_View]) -> bool:
    return {view.recorder for view in group}.isdisjoint(view.recorder for view in other)


def _agree(one: _View, other: _View) -> bool:
    """Whether two faults began or ended on the same phases. A weak end may not show the earth."""
    return not _spellings(one.incident).isdisjoint(_spellings(other.incident))


def _spellings(incident: Incident) -> set[str]:
    cycles = incident.fault and incident.fault.cycles
    return {phases.rstrip("G") for phases in (incident.phases, cycles and cycles.faulted) if phases}


def _joined(groups: list[list[_View]], span: float, owner: Callable[[_View], Hashable]) -> list[list[_View]]:
    """Add each group to the one before it, if the two fit in `span` seconds and share no owner."""
    joined: list[list[_View]] = []
    owners: set[Hashable] = set()
    for group in groups:
        own = set(map(owner, group))
        if joined and group[-1].seconds - joined[-1][0].seconds <= span and own.isdisjoint(owners):
            joined[-1] += group
            owners |= own
        else:
            joined.append(group)
            owners = own
    return joined
