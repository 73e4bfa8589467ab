"""The class A instrument: from the meter to the values of each interval, on the clock."""

import math
from bisect import bisect_right
from dataclasses import dataclass, replace
from datetime import datetime
from typing import get_args

import numpy as np

from pqdcore import _kernels
from pqdcore._kernels import rapid
from pqdcore.circuit import Circuit
from pqdcore.dsp.fundamental import probe_taps
from pqdcore.errors import PQDError
from pqdcore.event import RapidChange, clock_seconds, seconds, time_after
from pqdcore.measure import flicker
from pqdcore.measure.base import Gauge, Transformed, require_carrier
from pqdcore.measure.flags import Flagger, Span
from pqdcore.measure.meter import Cycles, Floats, Meter
from pqdcore.measure.summary import FREQUENCY_SECONDS, Day, Summary, with_days
from pqdcore.measure.values import (
    DAY_SECONDS,
    SECONDS,
    SLACK_SECONDS,
    Aggregator,
    Interval,
    Mask,
    Measurements,
    ThreeSeconds,
    new_rows,
)

STEADY_INTERVALS = 5  # A rapid change is measured against the mean of so many base intervals, or one second.
BATCH_SECONDS = 30  # Base values are worked out in such batches, to share the cost of each NumPy call.


@dataclass(frozen=True)
class Request:
    """What to measure."""

    interval: Interval
    start_time: datetime | None = None
    lamp: int | None = None
    summary: bool = True
    """Whether to keep what a verdict needs, which grows by about 1 MB a day."""
    carrier: float | None = None
    """The frequency of mains signalling, in hertz."""


def require_interval(interval: Interval | None) -> Interval | None:
    if interval is not None and interval not in get_args(Interval):
        raise PQDError(f"interval is {interval!r}; choose from {', '.join(get_args(Interval))}")
    return interval


class Instrument:
    """Measures one circuit through any number of runs. Places are in samples from the start of the stream."""

    def __init__(
        self, circuit: Circuit, fs: float, frequency: float, limits: dict[str, float], request: Request
    ) -> None:
        self._fs = fs
        self._frequency = frequency
        self._limits = limits
        self._request = request
        self._cycles = 12 if round(frequency, -1) == 60 else 10
        self._gains = np.array([voltage.gain for voltage in circuit.voltages])
        self._clock = clock_seconds(request.start_time) % DAY_SECONDS
        self.lamp = flicker.choose_lamp(circuit, frequency, request.lamp)
        carrier = require_carrier(request.carrier, fs)
        self._empty = Measurements(
            circuit,
            "base",
            request.start_time,
            self.lamp.volts,
            new_rows(circuit, 0),
            frequency,
            carrier=carrier,
        )
        self._gauge = Gauge(circuit, fs, self._cycles, carrier)
        self._flagger = Flagger(len(circuit.voltages), frequency, limits)
        self._three_seconds = ThreeSeconds(circuit)
        self._ten_minutes = Aggregator(circuit)
        self._two_hours = Aggregator(circuit)
        self._ready: list[Measurements] = []
        self._changes: list[RapidChange] = []
        self._latest = self._empty
        self._waiting: list[Transformed] = []
        self._pinst: list[tuple[Floats, Floats]] = []
        self._seconds = np.empty((0, 4))
        """The base values of the 10 seconds under way: start, stop, the seconds of a cycle, and flag."""
        self._frequencies = np.empty((0, 4))
        """The 10-second values of the 10 minutes under way."""
        self._kept: list[Measurements] = []
        """The 10-minute values, for the summary."""
        self._days: dict[int, Day] = {}
        self._end: int | None = None

    def begin_run(self, position: int) -> None:
        follows_gap = self._end is not None and position > self._end
        self._flagger.begin_run(position / self._fs, follows_gap)
        if follows_gap:
            self._three_seconds.mark_gap()
            self._ten_minutes.mark_gap()
            self._hand_over("3s", self._three_seconds.flush())
        self._next = float(position)
        self._flickermeter = flicker.Flickermeter(
            self._empty.circuit, self._fs, self._frequency, self._empty.lamp, position
        )
        self._rapid = rapid.new_state()

    @property
    def needed(self) -> float:
        """It has no use for the samples before this place."""
        return min(self._next - 2 * self._fs / self._frequency, self._flickermeter.position)

    @property
    def due(self) -> float:
        """Until the stream is this long, no interval closes."""
        return self._next + (self._cycles + 1) * self._fs / self._frequency

    @property
    def latest(self) -> Measurements:
        """The last base interval, if there has been one."""
        self._work_out()
        return self._latest

    def take(self) -> Measurements:
        """The intervals that have closed since the last call."""
        self._work_out()
        ready = self._ready
        self._ready = []
        return self._joined(self._request.interval, ready)

    def take_changes(self) -> list[RapidChange]:
        changes = self._changes
        self._changes = []
        return changes

    def summary(self) -> Summary:
        return Summary(self._joined("10min", self._kept), dict(self._days))

    def _joined(self, interval: Interval, parts: list[Measurements]) -> Measurements:
        table = np.concatenate([self._empty.table, *(part.table for part in parts)])
        ten_seconds = None
        if interval == "10min":
            carried = [part.ten_seconds for part in parts if part.ten_seconds is not None]
            ten_seconds = np.concatenate([np.empty((0, 4)), *carried])
        return replace(self._empty, interval=interval, table=table, ten_seconds=ten_seconds)

    def push(self, meter: Meter, cycles: Cycles, ended: list[Span], going_on: list[Span]) -> None:
        """`ended` are the RMS events that these cycles end, and `going_on` those that remain."""
        self._flagger.push(cycles, ended, going_on)
        self._follow_changes(cycles)
        places, pinst = self._flickermeter.push(meter, cycles)
        if len(places):
            self._pinst.append((places, pinst))
        bounds, self._next = _kernels.intervals.bounds(
            self._next, cycles.table, meter.samples, meter.origin, meter.first, self._gains,
            probe_taps(round(self._fs / self._frequency)), self._cycles, -self._clock * self._fs,
            SECONDS["10min"] * self._fs, SLACK_SECONDS * self._fs,
        )  # fmt: skip
        if len(bounds):
            self._waiting.append(self._gauge.transform(meter, bounds))
        is_full = self._waiting and self._next - self._waiting[0].bounds[0, 0] > BATCH_SECONDS * self._fs
        if meter.closed or is_full:
            self._work_out()
        if meter.closed:
            self._end = meter.length

    def _work_out(self) -> None:
        """Complete and aggregate the base values that wait."""
        if not self._waiting:
            return
        found = Transformed(*map(np.concatenate, zip(*self._waiting, strict=True)))
        self._waiting = []
        self._gauge.fill(found)
        values = replace(self._empty, table=found.rows)
        self._flagger.flag(values)
        self._fill_pinst(values, found.bounds)
        self._latest = replace(values, table=values.table[-1:].copy())
        self._aggregate(values, found.bounds[:, 2] > 0)

    def finish(self) -> None:
        """Close the intervals that are under way, as partial ones."""
        self._hand_over("3s", self._three_seconds.flush())
        self._close_frequencies(np.empty((0, 4)), math.inf)
        self._close_ten_minutes(self._ten_minutes.flush())
        self._hand_over("2h", self._two_hours.flush())

    def _needs(self, interval: Interval) -> bool:
        return self._request.summary or self._request.interval == interval

    def _slots(self, times: Floats, length: float) -> Floats:
        """The number of the stretch of the clock that each time lies in, counted from the first midnight."""
        return np.floor((times + self._clock + SLACK_SECONDS) / length)

    def _follow_changes(self, cycles: Cycles) -> None:
        names = [voltage.name for voltage in self._empty.circuit.voltages]
        began = self._request.start_time
        size = 2 * STEADY_INTERVALS * self._cycles
        for first, last, greatest, lasting in rapid.follow(
            self._rapid, cycles.table, len(names), size, self._limits
        ):
            start = seconds(first, self._fs)
            end = seconds(last, self._fs)
            most = max(greatest)
            least = min(most, self._limits["rapid_change"])
            channels = tuple(name for name, own in zip(names, greatest, strict=True) if own >= least)
            time = time_after(began, start) if began else None
            step = max(lasting, key=abs)
            self._changes.append(RapidChange(start, end - start, channels, most, abs(step), step > 0, time))

    def _fill_pinst(self, values: Measurements, bounds: Floats) -> None:
        first = bisect_right(self._pinst, bounds[0, 0], key=lambda part: part[0][0])
        places, pinst = map(np.concatenate, zip(*self._pinst[max(first - 1, 0) :], strict=True))
        edges = places.searchsorted(bounds[:, :2].ravel())
        padded = np.concatenate([pinst, pinst[-1:]])
        highest = np.fmax.reduceat(padded, edges)[::2]
        values.column("pinst")[:] = self._where_live(values, highest)

    def _where_live(self, values: Measurements, severity: Floats) -> Floats:
        """A dead phase has no flicker, though the flickermeter finds some in its noise."""
        return np.where(values.dead[:, : len(self._gains)] == 1, np.nan, severity)

    def _aggregate(self, values: Measurements, at_tick: Mask) -> None:
        rows = values.table
        slots = self._slots(values.start, SECONDS["10min"])
        self._hand_over("base", rows)
        if self._needs("3s"):
            self._hand_over("3s", self._three_seconds.push(rows, slots))
        if self._needs("10min"):
            brief = np.hstack([values.column(name) for name in ("start", "stop", "cycle_seconds", "flagged")])
            self._close_frequencies(brief, self._next / self._fs)
        self._close_ten_minutes(self._ten_minutes.push(rows, slots, at_tick))

    def _close_ten_minutes(self, rows: Floats) -> None:
        if not len(rows):
            return
        values = replace(self._empty, table=rows)
        slots = self._slots(values.start, SECONDS["10min"])
        places, pinst = map(np.concatenate, zip(*self._pinst, strict=True))
        own = self._slots(places / self._fs, SECONDS["10min"])
        cubes = np.array([flicker.pst(pinst[own == slot]) ** 3 for slot in slots])
        values.column("pst")[:] = self._where_live(values, cubes)
        later = own > slots[-1]
        self._pinst = [(places[later], pinst[later])] if later.any() else []
        is_inside = self._slots(self._frequencies[:, 0], SECONDS["10min"]) <= slots[-1]
        self._hand_over("10min", rows, self._frequencies[is_inside])
        self._frequencies = self._frequencies[~is_inside]
        hours = self._slots(values.start, SECONDS["2h"])
        closing = self._slots(values.column("stop")[:, 0], SECONDS["2h"]) > hours
        self._hand_over("2h", self._two_hours.push(rows, hours, closing))

    def _close_frequencies(self, brief: Floats, following: float) -> None:
        """Each 10-second value is that of the base intervals that lie wholly inside it."""
        rows = np.concatenate([self._seconds, brief])
        slots = self._slots(rows[:, 0], FREQUENCY_SECONDS)
        closed = slots < self._slots(np.array(following), FREQUENCY_SECONDS)
        self._seconds = rows[~closed]
        if not closed.any():
            return
        inside = closed & (self._slots(rows[:, 1] - 2 * SLACK_SECONDS, FREQUENCY_SECONDS) == slots)
        found = [self._frequencies]
        for slot in dict.fromkeys(slots[inside].tolist()):
            start, stop, cycle_seconds, flagged = rows[inside & (slots == slot)].T
            found.append(
                np.array([[start[0], (stop - start).sum(), 1 / cycle_seconds.mean(), flagged.max()]])
            )
        self._frequencies = np.concatenate(found)

    def _hand_over(self, interval: Interval, rows: Floats, ten_seconds: Floats | None = None) -> None:
        is_asked = interval == self._request.interval
        is_judged = self._request.summary and interval in ("3s", "10min")
        if not len(rows) or not (is_asked or is_judged):
            return
        values = replace(self._empty, interval=interval, table=rows, ten_seconds=ten_seconds)
        if is_asked:
            self._ready.append(values)
        if is_judged and interval == "10min":
            self._kept.append(values)
        elif is_judged:
            self._days = with_days(self._days, values)
