"""What every standard judges with: a circuit's values on one clock, their statistics, and the check."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, reduce
from typing import Any, Protocol

import numpy as np

from pqdcore._utils import json_types
from pqdcore.circuit import Circuit
from pqdcore.event import clock_kind, clock_seconds
from pqdcore.measure.instrument import SLACK_SECONDS
from pqdcore.measure.meter import Floats
from pqdcore.measure.summary import DAY_SECONDS, FREQUENCY_SECONDS, Day, Summary, judged
from pqdcore.measure.values import SECONDS, Aggregator, Interval, Measurements
from pqdcore.recording import Recording

WEEK_SECONDS = 7 * 86_400
# A voltage transformer gives 100 to 120 V between lines, and the lowest supply has 173 V.
SECONDARY_VOLTS = (90, 130)
# A whole 10-second value holds this share of its time, as a base interval at each end is left out.
MIN_WHOLE_SHARE = 0.9


class MeasuredReport(Protocol):
    """What a verdict reads of a `Report`."""

    @property
    def source(self) -> str: ...
    @property
    def station(self) -> str: ...
    @property
    def start_time(self) -> datetime | None: ...
    @property
    def duration(self) -> float: ...
    @property
    def frequency(self) -> float: ...
    @property
    def summaries(self) -> list[Summary]: ...
    @property
    def reopen(self) -> Callable[[], Recording]: ...


@dataclass(frozen=True, eq=False)
class CircuitTimeline:
    """One circuit's values from any number of reports, on one clock."""

    source: str
    ten_minutes: Measurements
    """All of them, flagged or not. Times count from the earliest report's first sample."""
    nominal_frequency: float
    frequencies: Floats
    """As in `Summary`."""
    days: list[Day]
    lamp_source: str
    members: list[tuple[MeasuredReport, Summary]] = field(repr=False)
    """What it was joined from, as recorded."""

    @property
    def recorded(self) -> Circuit:
        """The circuit as the files hold it, even if the values are computed between lines."""
        return self.members[0][1].ten_minutes.circuit

    @property
    def is_unjoined(self) -> bool:
        """Whether it is of several files without a clock, each of which cuts its last intervals short."""
        return len(self.members) > 1 and not self.members[0][0].start_time

    def between_lines(self) -> "CircuitTimeline":
        """Three voltages to earth are read again, and measured between lines. Others stay as they are."""
        lines = [(report, own.between_lines) for report, own in self.members if own.between_lines]
        if len(lines) < len(self.members):
            return self
        joined = _joined([(report, measure(report.reopen())) for report, measure in lines])
        return replace(joined, members=self.members)

    @property
    def line_volts(self) -> float:
        """The nominal between lines, to three figures: 93 kV to earth is a system of 161 kV."""
        return float(f"{np.sqrt(3) * self.ten_minutes.circuit.phase_volts:.3g}")

    @cached_property
    def judged(self) -> Measurements:
        """The values that count."""
        return self._whole(judged(self.ten_minutes))

    @property
    def two_hours(self) -> Measurements:
        """The 2-hour values that count. One flagged value flags its two hours."""
        values = aggregated(self.ten_minutes, "2h")
        spoilt = np.setdiff1d(self.ten_minutes.start, judged(self.ten_minutes).start)
        values = values[~np.isin(np.arange(len(values)), values.start.searchsorted(spoilt, "right") - 1)]
        return self._whole(values)

    def _whole(self, values: Measurements) -> Measurements:
        """Partial values count only in a record too short for others, and not if it is only cut up."""
        return values if values.partial.all() and not self.is_unjoined else values[~values.partial]

    @property
    def judged_frequencies(self) -> Floats:
        """(n, 2): the start and the hertz of the 10-second values that count."""
        start, seconds, hertz, flagged = self.frequencies.T
        lasting = judged(self.ten_minutes)
        lasting = lasting[lasting.flagged]
        during = lasting.start.searchsorted(start, "right") > lasting.column("stop")[:, 0].searchsorted(start)
        counted = ((flagged == 0) | during) & ~np.isnan(hertz)
        whole = counted & (seconds > MIN_WHOLE_SHARE * FREQUENCY_SECONDS)
        return np.column_stack([start, hertz])[whole if whole.any() else counted]


def aggregated(values: Measurements, interval: Interval) -> Measurements:
    """Values in order of time, joined within each such interval of the clock."""
    clock = clock_seconds(values.start_time) % SECONDS["2h"] + SLACK_SECONDS
    aggregator = Aggregator(values.circuit)
    slots = np.floor((values.start + clock) / SECONDS[interval])
    rows = aggregator.push(np.ascontiguousarray(values.table), slots, np.zeros(len(values), bool))
    return replace(values, interval=interval, table=np.concatenate([rows, aggregator.flush()]))


def timelines(reports: Sequence[MeasuredReport]) -> Iterator[CircuitTimeline]:
    """Circuits are one if station, channels, frequency and kind of clock are. With none, they take turns."""
    groups = defaultdict(list)
    for report in reports:
        for summary in report.summaries:
            key = (
                report.station,
                summary.ten_minutes.channels,
                report.frequency,
                clock_kind(report.start_time),
            )
            groups[key].append((report, summary))
    for members in groups.values():
        yield _joined(sorted(members, key=lambda member: clock_seconds(member[0].start_time)))


def _joined(members: list[tuple[MeasuredReport, Summary]]) -> CircuitTimeline:
    earliest, first = members[0]
    tables = []
    frequencies = []
    days = defaultdict(list)
    reached = 0.0
    elapsed = 0.0
    for report, summary in members:
        clocked = clock_seconds(report.start_time) - clock_seconds(earliest.start_time)
        shift = clocked if report.start_time else np.ceil(reached / SECONDS["10min"]) * SECONDS["10min"]
        values = replace(summary.ten_minutes, table=summary.ten_minutes.table.copy())
        values.column("start")[:] += shift
        values.column("stop")[:] += shift
        # What two files both hold counts once.
        tables.append(values.table[(values.start + values.column("stop")[:, 0]) / 2 >= reached])
        own = summary.frequencies + np.array([shift, 0, 0, 0])
        frequencies.append(own[own[:, 0] + own[:, 1] / 2 >= reached])
        for key, day in summary.days.items():
            days[key if report.start_time else key + elapsed // DAY_SECONDS].append(day)
        reached = max(reached, shift + report.duration)
        elapsed += report.duration
    values = aggregated(replace(first.ten_minutes, table=np.concatenate(tables)), "10min")
    joined = [reduce(Day.joined, parts) for parts in days.values()]
    source = earliest.station if earliest.station and len(members) > 1 else earliest.source
    return CircuitTimeline(
        source,
        values,
        first.nominal_frequency,
        np.concatenate(frequencies),
        joined,
        first.lamp_source,
        members,
    )


@dataclass(frozen=True)
class Check:
    """A statistic against its limit. Both are ratios, except that Plt has no unit."""

    name: str
    value: float
    """On the worst channel, in the worst week or day. It is NaN where there is too little data."""
    limit: float
    """The most that is allowed."""
    statistic: str
    """How the value is taken, in words."""
    channel: str
    source: str = ""
    order: int | None = None
    """Of a harmonic."""

    @property
    def passed(self) -> bool | None:
        """None where there is too little data."""
        return None if math.isnan(self.value) else self.value <= self.limit

    @property
    def margin(self) -> float:
        """The share of the limit that is left. It is negative where the check fails."""
        return 1 - self.value / self.limit

    def to_dict(self) -> dict[str, Any]:
        """The fields, `passed` and `margin` as JSON types. NaN becomes None."""
        derived = {"passed": self.passed, "margin": self.margin}
        return json_types.to_dict(vars(self) | derived, nan_as_none=True)


def within(values: Floats, share: float) -> Floats:
    """For each column: the level that a share of its values do not exceed. NaN is passed over."""
    if not len(values):
        return np.full(values.shape[1:], np.nan)
    ordered = np.sort(values, axis=0)
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    # Without the rounding, 95 % of 20 values would be more than 19.
    ranks = np.maximum(np.ceil(np.round(share * counts, 9)).astype(np.intp) - 1, 0)
    return np.take_along_axis(ordered, np.expand_dims(ranks, 0), axis=0)[0]


def in_worst_week(times: Floats, values: Floats, share: float) -> Floats:
    """`within`, for each column's worst week. The last week ends with the record, so each is whole."""
    if not len(times):
        return within(values, share)
    last = max(times[0], times[-1] + 1 - WEEK_SECONDS)
    starts = [*np.arange(times[0], last, WEEK_SECONDS), last]
    weeks = (values[slice(*times.searchsorted([start, start + WEEK_SECONDS]))] for start in starts)
    return np.fmax.reduce([within(week, share) for week in weeks])


def worst(
    name: str,
    values: Floats,
    channels: tuple[str, ...],
    limit: float,
    statistic: str,
    order: int | None = None,
) -> Check:
    """The check of the channel with the highest value. One value stands for all the channels."""
    index = int(np.nan_to_num(values, nan=-np.inf).argmax())
    is_of_one = len(values) == len(channels) and not np.isnan(values[index])
    channel = channels[index] if is_of_one else ", ".join(channels)
    return Check(name, float(values[index]), limit, statistic, channel, order=order)
