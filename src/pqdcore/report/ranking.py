"""Which events are the worst."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from itertools import zip_longest
from typing import TypeVar

from pqdcore.event import RMS_KINDS, Event
from pqdcore.report.result import ReportData

AnyReport = TypeVar("AnyReport", bound=ReportData)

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


def severity(event: Event) -> tuple[bool, float]:
    """Within a kind: outside the ITIC curve first, then by the energy lost or gained; else by size."""
    if event.kind in RMS_KINDS:
        return event.inside_itic is False, abs(1 - event.magnitude**2) * event.duration
    return False, event.magnitude


def worst(reports: Iterable[AnyReport], count: int) -> list[tuple[AnyReport, Event]]:
    """The worst of each kind, then the second worst, and so on, as kinds share no scale."""
    by_kind = defaultdict(list)
    for report in reports:
        for event in report.events:
            by_kind[event.kind].append((report, event))
    kinds = dict.fromkeys([*GRAVEST_FIRST, *sorted(by_kind)])
    ranked = [heapq.nlargest(count, by_kind[kind], key=lambda pair: severity(pair[1])) for kind in kinds]
    return [pair for places in zip_longest(*ranked) for pair in places if pair][:count]
