"""The page's incidents: numbered, and each with the reports of the recorders that saw it."""

from dataclasses import dataclass
from datetime import datetime

from pqdcore.incident import Incident
from pqdcore.report import incident_text, loads
from pqdcore.report.groups import group_incidents
from pqdcore.report.result import ReportData


@dataclass(frozen=True, eq=False)
class Sighting:
    """An incident on one recorder."""

    incident: Incident
    report: ReportData
    name: str
    """The recording's, without the folder that all share."""


@dataclass(frozen=True, eq=False)
class Case:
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
        return f"No. {self.number}, {self.worst.name}: {incident_text.headline(self.worst.incident)}"


def cases(reports: list[ReportData], folder: str) -> list[Case]:
    """By time. Those without a clock come last."""
    # Two reports may have one source, as arrays do, and copies of a report share their incidents.
    owners = {(report.source, id(one)): report for report in reports for one in report.incidents}
    found = []
    for number, group in enumerate(group_incidents(reports), 1):
        clearest = group.clearest
        sightings = [
            Sighting(one, owners[source, id(one)], source.removeprefix(folder))
            for one, source in zip(group.incidents, group.sources, strict=True)
        ]
        sightings.sort(key=lambda one: one.incident is not clearest)
        worst = max(sightings, key=lambda one: loads.severity(one.incident))
        found.append(Case(number, group.time, tuple(sightings), worst))
    return found


def gravest_first(found: list[Case]) -> list[Case]:
    """The cases `found`, by the severity of their worst views."""
    return sorted(found, key=lambda case: loads.severity(case.worst.incident), reverse=True)
