"""How bad an event or an incident was: which are the worst, and what a load saw of them.

With an isolated neutral, a load between lines sees far less than a phase shows.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from pqdcore.event import RMS_KINDS, Event
from pqdcore.incident import Exposure, Incident
from pqdcore.report.result import ReportData
from pqdcore.report.wording import HIGHEST_NORMAL_PU, LOWEST_NORMAL_PU
from pqdcore.standards import itic

GRAVEST_FIRST = (
    "interruption",
    "sag",
    "swell",
    "spike",
    "oscillatory_transient",
    "harmonics",
    "flicker",
    "notch",
)
# A triggered recording seldom has more minor switchings, and they may be all that it shows.
MOST_MINOR_SWITCHINGS = 3


class IticPoint(NamedTuple):
    """A place on the ITIC chart."""

    seconds: float
    level: float


def of_event(event: Event) -> tuple[bool, float]:
    """A key to sort one kind by: outside the ITIC curve, then the energy lost or gained; or else the size."""
    if event.kind in RMS_KINDS:
        return event.inside_itic is False, abs(1 - event.magnitude**2) * event.duration
    return False, event.magnitude


def worst_events(reports: Iterable[ReportData], count: int) -> list[tuple[ReportData, Event]]:
    """The worst of each kind, then the second worst, and so on, as kinds share no scale."""
    by_kind = defaultdict(list)
    for report in reports:
        for event in report.events:
            by_kind[event.kind].append((report, event))
    kinds = dict.fromkeys([*GRAVEST_FIRST, *sorted(by_kind)])
    ranked = [heapq.nlargest(count, by_kind[kind], key=lambda pair: of_event(pair[1])) for kind in kinds]
    return [pair for places in zip_longest(*ranked) for pair in places if pair][:count]


def of_incident(incident: Incident) -> tuple[bool, bool, float]:
    """A key to sort by: beyond the curves, then how far the voltage went at a load and on its worst phase."""
    seen = incident.exposure
    moved = max(1 - seen.residual, seen.highest - 1)
    if incident.fault:
        moved += 1 - incident.fault.depth
    return not seen.inside_semi_f47, not seen.inside_itic, moved


def itic_point(incident: Incident) -> IticPoint | None:
    """The sag or the swell that decides its verdict. None if a load saw neither."""
    seen = incident.exposure
    sag = _sag_point(seen)
    swell = _swell_point(incident)
    if not seen.inside_itic:
        return swell if seen.rides_through(itic.LOWER) else sag
    return max(filter(None, [sag, swell]), key=lambda point: abs(1 - point.level), default=None)


def _sag_point(seen: Exposure) -> IticPoint | None:
    """Its duration is the time below the first step of the curve that it breaks, or else the lowest step."""
    steps = []
    allowed = 0.0
    for until, level in itic.LOWER:
        if seconds := seen.time_below(level):
            steps.append((round(seconds, 2) > allowed, seconds))
        allowed = until
    if not steps or seen.residual >= LOWEST_NORMAL_PU:
        return None
    _, seconds = max(steps, key=lambda step: step[0])
    return IticPoint(seconds, seen.residual)


def _swell_point(incident: Incident) -> IticPoint | None:
    seen = incident.exposure
    if seen.highest <= HIGHEST_NORMAL_PU and seen.inside_itic:
        return None
    seconds = sum(event.duration for event in incident.events if event.kind == "swell") or incident.duration
    if seen.inside_itic:  # A phase may swell for longer than the lines do.
        seconds = min(seconds, itic.UPPER[0][0])
    return IticPoint(seconds, seen.highest)


def without_minor_switchings(report: ReportData) -> ReportData:
    """The report as a list for people shows it. A minor switching has no event, and set nothing off."""
    kept = [
        one for one in report.incidents if one.cause != "switching" or one.events or one.status or one.trigger
    ]
    is_cluttered = len(report.incidents) - len(kept) > MOST_MINOR_SWITCHINGS
    return replace(report, incidents=kept) if is_cluttered else report


def outside_incidents(report: ReportData) -> list[Event]:
    """The events that belong to no incident."""
    held = {_key(event) for incident in report.incidents for event in incident.events}
    return [event for event in report.events if _key(event) not in held]


def judged_at_load(report: ReportData) -> ReportData:
    """The report, with no event outside the ITIC curve that a load would have ridden through."""
    spared = {
        _key(event)
        for incident in report.incidents
        for event in incident.events
        if event.inside_itic is False and _spared(incident.exposure, event)
    }
    events = [replace(one, inside_itic=True) if _key(one) in spared else one for one in report.events]
    return replace(report, events=events) if spared else report


def _spared(seen: Exposure, event: Event) -> bool:
    if event.kind == "swell":
        # The level is rounded as it is printed.
        return seen.inside_itic or round(seen.highest, 2) <= itic.limits(event.duration)[1]
    return seen.rides_through(itic.LOWER)


def _key(event: Event) -> tuple[str, float, tuple[str, ...]]:
    return event.kind, event.start, event.channels
