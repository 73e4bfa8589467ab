"""Sags and swells as a load saw them. With an isolated neutral, that is far less than a phase shows."""

from dataclasses import replace
from typing import NamedTuple

from pqdcore.event import Event
from pqdcore.incident import LEVEL_STEP_PU, Exposure, Incident
from pqdcore.report.incident_text import HIGHEST_NORMAL_PU, LOWEST_NORMAL_PU
from pqdcore.report.result import ReportData
from pqdcore.standards import itic


class Point(NamedTuple):
    """A place on the ITIC chart."""

    seconds: float
    level: float


def seconds_below(exposure: Exposure, level: float) -> float:
    """How long the RMS of an `exposure` was below a per-unit `level`."""
    return exposure.seconds_below[round(level / LEVEL_STEP_PU)]


def severity(incident: Incident) -> tuple[bool, bool, float]:
    """Beyond the curves first, then by how far the voltage went at a load, and on its worst phase."""
    seen = incident.exposure
    moved = max(1 - seen.residual, seen.highest - 1) + (1 - incident.fault.depth if incident.fault else 0)
    return not seen.inside_semi_f47, not seen.inside_itic, moved


def itic_point(incident: Incident) -> Point | None:
    """The sag or the swell that decides its verdict. None if a load saw neither."""
    seen = incident.exposure
    sag, swell = _sag_point(seen), _swell_point(incident)
    if not seen.inside_itic:
        return swell if seen.rides_through(itic.LOWER) else sag
    return max(filter(None, [sag, swell]), key=lambda point: abs(1 - point.level), default=None)


def _sag_point(seen: Exposure) -> Point | None:
    """It lasts for the time below the first step that it breaks, or else the lowest that it passes."""
    steps, allowed = [], 0.0
    for until, level in itic.LOWER:
        if seconds := seconds_below(seen, level):
            steps.append((round(seconds, 2) > allowed, seconds))
        allowed = until
    if not steps or seen.residual >= LOWEST_NORMAL_PU:
        return None
    return Point(max(steps, key=lambda step: step[0])[1], seen.residual)


def _swell_point(incident: Incident) -> Point | None:
    seen = incident.exposure
    if seen.highest <= HIGHEST_NORMAL_PU and seen.inside_itic:
        return None
    seconds = sum(event.duration for event in incident.events if event.kind == "swell") or incident.duration
    if seen.inside_itic:  # A phase may swell for longer than the lines do.
        seconds = min(seconds, itic.UPPER[0][0])
    return Point(seconds, seen.highest)


def lone_events(report: ReportData) -> list[Event]:
    """The sags, swells and interruptions of no incident. Only their own phases tell what a load saw."""
    held = {_key(event) for incident in report.incidents for event in incident.events}
    return [event for event in report.events if event.inside_itic is not None and _key(event) not in held]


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
        # Rounded as it is printed.
        return seen.inside_itic or round(seen.highest, 2) <= itic.limits(event.duration)[1]
    return seen.rides_through(itic.LOWER)


def _key(event: Event) -> tuple[str, float, tuple[str, ...]]:
    return event.kind, event.start, event.channels
