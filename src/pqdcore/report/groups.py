"""The same incident as several recorders saw it."""

import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from pqdcore.diagnose.diagnosis import clearest
from pqdcore.errors import PQDError, Refusal
from pqdcore.incident import Incident
from pqdcore.report.result import ReportData

# Some clocks are set by hand, or to the whole second. Two real recorders of the same faults differ by 0.81 s.
TOLERANCE_SECONDS = 1.0
# Synchronised recorders place one onset within a few cycles. They are joined first, so that a loose
# tolerance cannot pair a reclosure on one recorder with the first fault on another.
SYNCHRONISED_SECONDS = 0.1
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
PART_OF_FILE = re.compile(r"(.+)#\d+", re.DOTALL)


@dataclass(frozen=True)
class IncidentGroup:
    """One incident, on each recorder that saw it.

    Attributes
    ----------
    incidents
        One for each recorder, by clock time.
    sources
        The `Report.source` of each incident.
    """

    incidents: tuple[Incident, ...]
    sources: tuple[str, ...]

    @property
    def clearest(self) -> Incident:
        """The view that tells most."""
        return clearest(self.incidents)

    @property
    def time(self) -> datetime | None:
        """When it began by the earliest clock, or None without a clock."""
        return self.incidents[0].time


class _View(NamedTuple):
    seconds: float
    incident: Incident
    source: str
    file: Hashable
    recorder: Hashable


def group_incidents(
    reports: Iterable[ReportData | Refusal], tolerance: float = TOLERANCE_SECONDS
) -> list[IncidentGroup]:
    """Join the incidents that several recorders saw at the same clock time.

    Parameters
    ----------
    reports : iterable of Report
        Refusals are passed over. Times without a zone are read in the first zone that a report has.
    tolerance : float
        How far the recorders' clocks may differ, in seconds.

    Returns
    -------
    list of IncidentGroup
        By time. Two incidents of one file never join. Nor do those of two files with the same station and
        channels, unless they begin together. Incidents without a clock stay alone, and come last.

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
        file = part[1] if part else number
        recorder = (report.station, report.channels) if report.station and not part else file
        for incident in report.incidents:
            if incident.time is None:
                alone.append(IncidentGroup((incident,), (report.source,)))
                continue
            time = incident.time.replace(tzinfo=incident.time.tzinfo or zone)
            views.append(_View((time - EPOCH).total_seconds(), incident, report.source, file, recorder))
    groups = [[view] for view in sorted(views, key=lambda view: view.seconds)]
    groups = _joined(groups, min(tolerance, SYNCHRONISED_SECONDS), lambda view: view.file)
    groups = _joined(groups, tolerance, lambda view: view.recorder)
    timed = [
        IncidentGroup(tuple(view.incident for view in group), tuple(view.source for view in group))
        for group in groups
    ]
    return timed + alone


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
