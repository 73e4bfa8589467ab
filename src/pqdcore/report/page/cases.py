"""The incidents as the page numbers them, each with the recorders that saw it."""

from dataclasses import dataclass
from datetime import datetime

from pqdcore.incident import Incident
from pqdcore.report import severity, wording
from pqdcore.report.groups import group_incidents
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
        return [grounds(self.clearest)]


def cases_of(reports: list[ReportData], folder: str) -> list[Case]:
    """The cases by time. Those without a clock come last."""
    # Two reports may have one source, as arrays do, and copies of a report share their incidents.
    owners = {(report.source, id(one)): report for report in reports for one in report.incidents}
    cases = []
    for number, group in enumerate(group_incidents(reports), 1):
        clearest = group.clearest
        sightings = [
            Sighting(one, owners[source, id(one)], source.removeprefix(folder))
            for one, source in zip(group.incidents, group.sources, strict=True)
        ]
        sightings.sort(key=lambda one: one.incident is not clearest)
        worst = max(sightings, key=lambda one: severity.of_incident(one.incident))
        cases.append(Case(number, group.time, tuple(sightings), worst))
    return cases


def gravest_first(cases: list[Case]) -> list[Case]:
    """The cases by how badly a load fared."""
    return sorted(cases, key=lambda case: severity.of_incident(case.worst.incident), reverse=True)


def grounds(incident: Incident) -> str:
    """What the protection did, and the evidence for the diagnosis."""
    return wording.joined(" \N{EM DASH} ", wording.protection(incident), incident.evidence)
