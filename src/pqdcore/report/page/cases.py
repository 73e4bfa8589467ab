"""The incidents as the page numbers them, each with the recorders that saw it."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from pqdcore.incident import Incident
from pqdcore.report import listing, severity, wording
from pqdcore.report.groups import IncidentGroup
from pqdcore.report.result import ReportData


@dataclass(frozen=True, eq=False)
class Sighting:
    """An incident on one recorder."""

    incident: Incident
    report: ReportData
    name: str
    """The recording's name, without the folder that all share."""


@dataclass(frozen=True, eq=False)
class Case:
    """An incident with its number on the page, and each recorder that saw it."""

    number: int
    time: datetime | None
    sightings: tuple[Sighting, ...]
    """The clearest is first."""
    worst: Sighting
    """Where a load fared worst."""
    group: IncidentGroup
    recorders: list[str]
    """What each station saw, in words."""

    @property
    def clearest(self) -> Incident:
        """The view of the incident that tells most."""
        return self.sightings[0].incident

    @property
    def link(self) -> str:
        """It opens the viewer."""
        return f"#incident-{self.number}"

    @property
    def title(self) -> str:
        """Its number, with the place and the headline of its worst view."""
        return f"No. {self.number}, {self.worst.name}: {wording.headline(self.worst.incident)}"

    @property
    def remarks(self) -> list[str]:
        """The lines that the viewer shows under its title."""
        recorders = self.recorders if len(self.sightings) > 1 else []
        return [*listing.place_lines(self.group), *recorders, self.grounds]

    @property
    def grounds(self) -> str:
        """The fullest story of the protection, and the evidence for the diagnosis."""
        return wording.joined(" \N{EM DASH} ", wording.protection(self.group.fullest), self.clearest.evidence)

    @cached_property
    def as_one(self) -> Incident:
        return listing.as_one(self.group)


def cases_of(groups: list[IncidentGroup], reports: list[ReportData], folder: str) -> list[Case]:
    """The cases by time. Those without a clock come last."""
    # Two reports may have one source, as arrays do, and copies of a report share their incidents.
    owners = {(report.source, id(one)): report for report in reports for one in report.incidents}
    cases = []
    for number, group in enumerate(groups, 1):
        clearest = group.clearest
        sightings = [
            Sighting(one, owners[source, id(one)], source.removeprefix(folder))
            for one, source in zip(group.incidents, group.sources, strict=True)
        ]
        recorders = listing.recorder_lines(group, (one.report.station for one in sightings), folder)
        sightings.sort(key=lambda one: one.incident is not clearest)
        worst = max(sightings, key=lambda one: severity.of_incident(one.incident))
        cases.append(Case(number, group.time, tuple(sightings), worst, group, recorders))
    return cases


def gravest_first(cases: list[Case]) -> list[Case]:
    """The cases by how badly a load fared."""
    return sorted(cases, key=lambda case: severity.of_incident(case.worst.incident), reverse=True)
