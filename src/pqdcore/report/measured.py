"""Each measured circuit with its checks: what the trends, the spectra and the verdict table are made from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from pqdcore.errors import PQDError, Refusal
from pqdcore.event import clock_kind, clock_seconds
from pqdcore.report import traces
from pqdcore.report.result import ReportData
from pqdcore.standards import Assessment, Check, assess, ieee519
from pqdcore.standards.timeline import Timeline

Results = ReportData | Iterable[ReportData | Refusal]


@dataclass(frozen=True, eq=False)
class Measured:
    timeline: Timeline
    checks: list[Check]
    standard: str
    for_reference: bool
    """No verdict was asked for, so the limits are only a guide."""
    reports: list[ReportData]
    """Those that the timeline may have been made from."""

    @property
    def channels(self) -> tuple[str, ...]:
        """The names of the voltages, and then of the currents."""
        return self.timeline.ten_minutes.channels

    @property
    def recorded(self) -> tuple[str, ...]:
        """The same as the files name them. They differ where the voltages are computed between lines."""
        return tuple(signal.name for signal in self.timeline.recorded.signals)

    @property
    def basis(self) -> str:
        """Whose limits are drawn, in words."""
        return f"Limits of {self.standard}" + ", for reference only" * self.for_reference

    @property
    def is_ieee(self) -> bool:
        """Whether the limits are those of IEEE 519."""
        return self.standard == ieee519.EDITION

    def check(self, name: str) -> Check | None:
        """The first of that name. Of IEEE 519's several, it is the one for 95 % of a week."""
        return next((check for check in self.checks if check.name == name), None)

    @cached_property
    def parts(self) -> list[tuple[float, ReportData]]:
        """Its reports, each with its start on the timeline. Several without a clock have no such place."""
        values = self.timeline.ten_minutes
        own = [
            report
            for report in self.reports
            if report.frequency == self.timeline.nominal_frequency
            and clock_kind(report.start_time) == clock_kind(values.start_time)
            and any(summary.ten_minutes.channels == self.recorded for summary in report.summaries)
        ]
        stations = {one.station for one in own if self.timeline.source in (one.station, one.source)}
        own = [report for report in own if report.station in stations]
        if len(stations) > 1 or (len(own) > 1 and not values.start_time):
            return []
        starts = [clock_seconds(report.start_time) - clock_seconds(values.start_time) for report in own]
        return sorted(zip(starts, own, strict=True), key=lambda part: part[0])

    @cached_property
    def current_unit(self) -> str:
        """Empty unless the recording can still say it."""
        currents = self.timeline.ten_minutes.circuit.currents
        if not (currents and self.parts):
            return ""
        try:
            details = traces.reopened(self.parts[0][1]).details
        except (PQDError, OSError):
            return ""
        units = {details[current.row].unit for current in currents}
        return units.pop() if len(units) == 1 else ""


def circuits(results: Results, assessment: Assessment | None) -> list[Measured]:
    """Without an assessment, the limits are those of EN 50160."""
    given = [results] if isinstance(results, ReportData) else results
    reports = [one for one in given if isinstance(one, ReportData) and one.summaries]
    if not (assessment or reports):
        return []
    judged = assessment or assess(reports, as_recorded=True)
    return [
        Measured(timeline, checks, judged.standard, assessment is None, reports)
        for timeline, checks in zip(judged.timelines, _by_circuit(judged.checks), strict=True)
    ]


def worst(found: list[Measured], most: int) -> list[Measured]:
    """Those with the least margin, in their own order."""

    def margin(circuit: Measured) -> float:
        return min((check.margin for check in circuit.checks if check.passed is not None), default=1)

    return sorted(sorted(found, key=margin)[:most], key=found.index)


def _by_circuit(checks: list[Check]) -> Iterator[list[Check]]:
    """A standard begins each circuit with the same check."""
    first = checks[0].name, checks[0].statistic
    starts = [index for index, check in enumerate(checks) if (check.name, check.statistic) == first]
    return (checks[start:stop] for start, stop in zip(starts, [*starts[1:], len(checks)], strict=True))
