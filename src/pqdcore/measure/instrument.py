"""The class A instrument: from the meter to the values of each interval, on the clock."""

import math
from bisect import bisect_right
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple, get_args

import numpy as np

from pqdcore import _kernels
from pqdcore._kernels import rapid
from pqdcore.circuit import Circuit
from pqdcore.dsp.fundamental import probe_taps
from pqdcore.errors import PQDError
from pqdcore.event import RapidChange, clock_seconds, seconds, time_after
from pqdcore.measure import base, flicker
from pqdcore.measure.meter import Cycles, Floats, Meter
from pqdcore.measure.summary import DAY_SECONDS, FREQUENCY_SECONDS, Day, Summary, day_of
from pqdcore.measure.values import (
    BASE_PER_3S,
    SECONDS,
    Aggregator,
    Interval,
    Mask,
    Measurements,
    new_rows,
)

STEADY_INTERVALS = 5  # A voltage is steady by its last second.
FREQUENCY_PARTS = 1000  # small arrays are joined, as each costs more than its values
BATCH_SECONDS = 30  # of base values are worked out together, which shares the cost of each NumPy call
SLACK_SECONDS = 1e-3  # An interval that starts this near a tick starts on it, whatever the rounding.


@dataclass(frozen=True)
class Request:
    """What to measure."""

    interval: Interval
    start_time: datetime | None = None
    lamp: int | None = None
    summary: bool = True
    """Whether to keep what a verdict needs, which grows by about 1 MB a day."""


def require_interval(interval: Interval | None) -> Interval | None:
    if interval not in (None, *get_args(Interval)):
        raise PQDError(f"interval is {interval!r}; choose from {', '.join(get_args(Interval))}")
    return interval


class Disturbed(NamedTuple):
    """A stretch that flags the values it touches, in seconds."""

    start: float
    end: float
    lost: bool
    """It is an interruption or a gap, and not only a sag or swell."""


class Instrument:
    """Measures one circuit through any number of runs. Places are in samples from the start of the stream."""

    def __init__(
        self, circuit: Circuit, fs: float, frequency: float, limits: dict[str, float], request: Request
    ) -> None:
        self._fs, self._frequency, self._limits, self._request = fs, frequency, limits, request
        self._cycles = 12 if round(frequency, -1) == 60 else 10
        self._gains = np.array([voltage.gain for voltage in circuit.voltages])
        self._first_day, self._clock = divmod(clock_seconds(request.start_time), DAY_SECONDS)
        self.lamp = flicker.choose_lamp(circuit, frequency, request.lamp)
        self._none = Measurements(circuit, "base", request.start_time, self.lamp.volts, new_rows(circuit, 0))
        self._aggregators = {name: Aggregator(circuit) for name in ("3s", "10min", "2h")}
        self._ready: list[Floats] = []
        self._changes: list[RapidChange] = []
        self._latest = self._none
        self._disturbed: list[Disturbed] = []
        self._going_on: list[Disturbed] = []
        self._waiting: list[tuple[Floats, Floats, Floats]] = []
        """Bounds, rows and sums of base intervals."""
        self._pinst: list[tuple[Floats, Floats]] = []
        self._ten_minutes: list[Floats] = []
        self._seconds = np.empty((0, 4))
        """The base values of the 10 seconds under way: start, stop, the seconds of a cycle, and flag."""
        self._frequencies: list[Floats] = []
        self._days: dict[int, Day] = {}
        self._since_tick = 0
        self._end: int | None = None

    def begin_run(self, position: int) -> None:
        if self._end is not None and position > self._end:
            self._disturbed.append(Disturbed(self._end / self._fs, position / self._fs, True))
            self._aggregators["3s"].mark_gap()
            self._aggregators["10min"].mark_gap()
            self._end_three_seconds()
        self._next = float(position)
        self._flickermeter = flicker.Flickermeter(
            self._none.circuit, self._fs, self._frequency, self._none.lamp, position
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
        table, self._ready = np.concatenate([self._none.table, *self._ready]), []
        return replace(self._none, interval=self._request.interval, table=table)

    def take_changes(self) -> list[RapidChange]:
        changes, self._changes = self._changes, []
        return changes

    def summary(self) -> Summary:
        table = np.concatenate([self._none.table, *self._ten_minutes])
        frequencies = np.concatenate([np.empty((0, 4)), *self._frequencies])
        values = replace(self._none, interval="10min", table=table)
        return Summary(values, self._frequency, frequencies, dict(self._days), self.lamp.source)

    def push(self, meter: Meter, cycles: Cycles, ended: list[Disturbed], going_on: list[Disturbed]) -> None:
        """`ended` are the RMS events that these cycles end, and `going_on` those that remain."""
        self._disturbed += ended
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
            self._waiting.append((bounds, *base.transform(self._none.circuit, meter, bounds, self._cycles)))
        self._going_on = going_on
        if meter.closed or (
            self._waiting and self._next - self._waiting[0][0][0, 0] > BATCH_SECONDS * self._fs
        ):
            self._work_out()
        if meter.closed:
            self._end = meter.length

    def _work_out(self) -> None:
        """Complete and aggregate the base values that wait."""
        if not self._waiting:
            return
        (bounds, rows, sums), self._waiting = map(np.concatenate, zip(*self._waiting, strict=True)), []
        values = replace(self._none, table=rows)
        base.fill(values, sums, bounds, self._cycles, self._fs)
        self._flag(values, self._disturbed + self._going_on)
        self._fill_pinst(values, bounds)
        self._latest = replace(values, table=values.table[-1:].copy())
        self._aggregate(values, bounds[:, 2] > 0)
        self._disturbed = [one for one in self._disturbed if one.end >= self._next / self._fs - SLACK_SECONDS]

    def finish(self) -> None:
        """Close the intervals that are under way, as partial ones."""
        self._end_three_seconds()
        self._close_ten_minutes(self._aggregators["10min"].flush())
        self._hand_over("2h", self._aggregators["2h"].flush())
        self._close_frequencies(np.empty((0, 4)), math.inf)

    def _end_three_seconds(self) -> None:
        self._hand_over("3s", self._aggregators["3s"].flush())
        self._since_tick = 0

    def _slots(self, times: Floats, length: float) -> Floats:
        """The number of the stretch of the clock that each time lies in, counted from the first midnight."""
        return np.floor((times + self._clock + SLACK_SECONDS) / length)

    def _follow_changes(self, cycles: Cycles) -> None:
        names, began = [voltage.name for voltage in self._none.circuit.voltages], self._request.start_time
        size = 2 * STEADY_INTERVALS * self._cycles
        for first, last, greatest, lasting in rapid.follow(
            self._rapid, cycles.table, len(names), size, self._limits
        ):
            start, end, most = seconds(first, self._fs), seconds(last, self._fs), max(greatest)
            least = min(most, self._limits["rapid_change"])
            channels = tuple(name for name, own in zip(names, greatest, strict=True) if own >= least)
            time = time_after(began, start) if began else None
            step = max(lasting, key=abs)
            self._changes.append(RapidChange(start, end - start, channels, most, abs(step), step > 0, time))

    def _flag(self, values: Measurements, disturbed: list[Disturbed]) -> None:
        start, stop = values.column("start"), values.column("stop")
        first, last, lost = np.reshape(disturbed, (-1, 3)).T
        # The first interval after a gap in a stream only borders on it, but belongs with it.
        touched = (start < last + SLACK_SECONDS * lost) & (stop > first)
        missing = np.isnan(values.column("rms")[:, : len(self._gains)]).any(axis=1)
        values.column("lost")[:, 0] = missing | (touched & (lost > 0)).any(axis=1)
        values.column("flagged")[:, 0] = values.column("disturbed")[:, 0] = missing | touched.any(axis=1)

    def _fill_pinst(self, values: Measurements, bounds: Floats) -> None:
        first = bisect_right(self._pinst, bounds[0, 0], key=lambda part: part[0][0])
        places, pinst = map(np.concatenate, zip(*self._pinst[max(first - 1, 0) :], strict=True))
        edges = places.searchsorted(bounds[:, :2].ravel())
        padded = np.concatenate([pinst, pinst[-1:]])
        values.column("pinst")[:] = np.fmax.reduceat(padded, edges)[::2]

    def _aggregate(self, values: Measurements, at_tick: Mask) -> None:
        rows, slots = values.table, self._slots(values.start, SECONDS["10min"])
        self._hand_over("base", rows)
        # The 3-second values count their base values from the last tick.
        restarts = np.maximum.accumulate(np.where(at_tick, np.arange(1, len(rows) + 1), -self._since_tick))
        counts = np.arange(1, len(rows) + 1) - np.append(-self._since_tick, restarts[:-1])
        self._since_tick = int(len(rows) - restarts[-1])
        self._hand_over(
            "3s", self._aggregators["3s"].push(rows, slots, at_tick | (counts % BASE_PER_3S == 0))
        )
        self._close_ten_minutes(self._aggregators["10min"].push(rows, slots, at_tick))
        if self._request.summary:
            brief = np.hstack([values.column(name) for name in ("start", "stop", "cycle_seconds", "flagged")])
            self._close_frequencies(brief, self._next / self._fs)

    def _close_ten_minutes(self, rows: Floats) -> None:
        if not len(rows):
            return
        values = replace(self._none, table=rows)
        slots = self._slots(values.start, SECONDS["10min"])
        places, pinst = map(np.concatenate, zip(*self._pinst, strict=True))
        own = self._slots(places / self._fs, SECONDS["10min"])
        values.column("pst")[:] = [flicker.pst(pinst[own == slot]) ** 3 for slot in slots]
        later = own > slots[-1]
        self._pinst = [(places[later], pinst[later])] if later.any() else []
        self._hand_over("10min", rows)
        hours = self._slots(values.start, SECONDS["2h"])
        closing = self._slots(values.column("stop")[:, 0], SECONDS["2h"]) > hours
        self._hand_over("2h", self._aggregators["2h"].push(rows, hours, closing))

    def _close_frequencies(self, brief: Floats, following: float) -> None:
        """Each 10-second value is that of the base intervals that lie wholly inside it."""
        rows = np.concatenate([self._seconds, brief])
        slots = self._slots(rows[:, 0], FREQUENCY_SECONDS)
        closed = slots < self._slots(np.array(following), FREQUENCY_SECONDS)
        self._seconds = rows[~closed]
        inside = self._slots(rows[:, 1] - 2 * SLACK_SECONDS, FREQUENCY_SECONDS) == slots
        for slot in np.unique(slots[closed & inside]):
            start, stop, cycle_seconds, flagged = rows[inside & (slots == slot)].T
            self._frequencies.append(
                np.array([[start[0], (stop - start).sum(), 1 / cycle_seconds.mean(), flagged.max()]])
            )
        if len(self._frequencies) > FREQUENCY_PARTS:
            self._frequencies = [np.concatenate(self._frequencies)]

    def _hand_over(self, interval: Interval, rows: Floats) -> None:
        if len(rows) and interval == self._request.interval:
            self._ready.append(rows)
        if not (len(rows) and self._request.summary):
            return
        if interval == "10min":
            self._ten_minutes.append(rows)
        elif interval == "3s":
            values = replace(self._none, interval=interval, table=rows)
            days = self._slots(values.start, DAY_SECONDS) + self._first_day
            for number in np.unique(days[~values.flagged]).astype(int).tolist():
                day = day_of(values[~values.flagged & (days == number)])
                self._days[number] = self._days[number].joined(day) if number in self._days else day
