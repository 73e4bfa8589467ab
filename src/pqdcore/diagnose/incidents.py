"""Gathering a circuit's events, cycles and samples into incidents, as they arrive."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field
from enum import Enum
from operator import attrgetter

import numpy as np

from pqdcore._kernels import triggers
from pqdcore.circuit import Circuit
from pqdcore.detect.criteria import TRANSIENTS, Settings
from pqdcore.detect.history import CycleHistory
from pqdcore.detect.side_effects import TRAIN_CYCLES
from pqdcore.diagnose.capture import FOLLOW_CYCLES, LEAD_CYCLES, OnsetSamples, capture
from pqdcore.diagnose.course import OPEN_SHARE
from pqdcore.diagnose.diagnosis import clearest, diagnose, with_prelude
from pqdcore.event import RMS_KINDS, Event, in_order
from pqdcore.incident import Incident
from pqdcore.measure.meter import START, Cycles, Floats, Meter

MAX_WANDER_PU = 0.01  # before a faint stretch; in a voltage that wanders more, a step tells nothing
MIN_VOLTAGE_STEP_PU = 0.025  # in a triggered record; a tap changer's step is smaller
PAUSE_SECONDS = 0.2  # Disturbances this close together have one cause.
RECLOSE_SECONDS = 3.0  # While the current is off, the pause may be a breaker's dead time.
OBSERVED_SECONDS = 10.0  # of cycles are kept from an onset, which shows a motor's start and a reclosing
RAISED = 1.5  # While the current stays this many times the load, a motor may still be starting.
MAX_LATER_ONSETS = 2  # of one incident are looked at, which bounds the memory of an intermittent one
MAX_BURSTS = 100  # After so many without a pause, a new incident begins, so that a stream delivers them.
LEAD_ROWS_CYCLES = 4
DELIVERY_CYCLES = 8  # behind the horizon, all events that have ended are delivered
HISTORY_CYCLES = 40  # outlast the delivery of a transient
BY_START = attrgetter("start")


class Scope(Enum):
    """The causes that make no incident when there is no event."""

    TRIGGERED = ("unknown",)  # A recorder was triggered by something, if only by a change of load.
    CONTINUOUS = ("unknown", "switching")


@dataclass
class Pending:
    """A disturbed stretch. Places are in samples."""

    start: float
    end: float
    faint: bool = False
    """Whether only a step of the voltage shows it."""
    bursts: int = 1
    samples: OnsetSamples | None = None
    sampled: bool = False
    cycles: Cycles | None = None
    later: list["Pending"] = field(default_factory=list)
    """Where it began anew after a pause. A fault may follow a lesser disturbance."""


def _highest(rms: Floats) -> float:
    """Of those that are not missing, or 0."""
    return max([0.0, *rms.tolist()])  # NaN is never greater.


class IncidentFinder:
    """Follows one unbroken run."""

    def __init__(self, circuit: Circuit, settings: Settings, scope: Scope) -> None:
        self._circuit, self._settings, self._scope = circuit, settings, scope
        step = MIN_VOLTAGE_STEP_PU if scope == Scope.TRIGGERED else math.inf
        self._state, self._limits = triggers.new_state(), vars(settings.thresholds) | {"step": step}
        self._history = CycleHistory()
        self._stretches: list[Pending] = []
        self._events: list[Event] = []  # by start
        self._strikes: list[Incident] = []  # lone transients that may prove to be a fault's first strikes
        self._measured = 0.0
        self.needed = -math.inf
        """It has no use for the samples before this place."""

    def push(self, meter: Meter, cycles: Cycles, events: list[Event], horizon: float) -> list[Incident]:
        """The incidents that are complete. No event that ends before `horizon` is still to come."""
        period = self._settings.period
        if len(cycles.table):
            self._history.add(cycles)
            self._measured = float(cycles.table[-1, 0, START])
            for start, end, faint in triggers.follow(
                self._state, cycles.table, len(self._circuit.voltages), self._limits
            ):
                self._extend(Pending(start, end, faint))
        self._events += [event for event in events if event.kind != "flicker"]
        self._events.sort(key=BY_START)
        self.needed, found = self._measured - (LEAD_CYCLES + 1) * period, []
        settled = math.inf if meter.closed else min(horizon, self._measured) - DELIVERY_CYCLES * period
        if self._stretches or self._events:
            for stretch in self._onsets():
                self._keep(stretch, meter)
            self._drop_late_events()
            found = self._complete(settled)
        unkept = (stretch.start for stretch in self._onsets() if not stretch.cycles)
        self._history.forget(min([settled, *unkept]) - HISTORY_CYCLES * period)
        return found

    def _onsets(self) -> list[Pending]:
        return [onset for stretch in self._stretches for onset in (stretch, *stretch.later)]

    def _drop_late_events(self) -> None:
        """Changes of shape long after an onset are not its doing, and would pile up under a standing sag."""
        fs = self._settings.fs
        for stretch in self._stretches:
            if (late := stretch.start + OBSERVED_SECONDS * fs) < stretch.end:
                self._events = [
                    one
                    for one in self._events
                    if one.kind in RMS_KINDS or not late < one.start * fs < stretch.end
                ]

    def _extend(self, new: Pending) -> None:
        last = self._stretches[-1] if self._stretches else None
        if not last or self._stands_apart(last, new.start):
            self._stretches.append(new)
        elif last.faint and not new.faint:
            self._stretches[-1] = new
        else:
            begins = not new.faint and new.start > (last.later or [last])[-1].start
            if begins and len(last.later) < MAX_LATER_ONSETS:
                last.later.append(new)
            last.bursts += new.start > last.end
            last.end = max(last.end, new.end)

    def _stands_apart(self, last: Pending, start: float) -> bool:
        if start <= last.end:
            return False
        if last.bursts >= MAX_BURSTS:
            return True
        paused = start >= last.end + PAUSE_SECONDS * self._settings.fs  # spares most a look at the current
        return paused and start >= last.end + self._pause(last, self._current_ratio(last))

    def _current_ratio(self, stretch: Pending) -> float:
        """The highest current just after a stretch, over that before it; 1 if that is not known."""
        period, phases = self._settings.period, len(self._circuit.voltages)
        if not self._circuit.currents or stretch.end > stretch.start + OBSERVED_SECONDS * self._settings.fs:
            return 1.0
        rows = stretch.cycles or self._rows(stretch.start, stretch.end + period)
        last = rows.table[:, 0, START].searchsorted(stretch.end + period) - 1
        before, after = _highest(rows.rms[0, phases:]), _highest(rows.rms[last, phases:])
        return after / before if before else math.inf if after else 1.0

    def _pause(self, stretch: Pending, current_ratio: float) -> float:
        off = self._measured > stretch.end + self._settings.period and current_ratio < OPEN_SHARE
        return (RECLOSE_SECONDS if off else PAUSE_SECONDS) * self._settings.fs

    def _rows(self, start: float, stop: float) -> Cycles:
        lead = LEAD_ROWS_CYCLES * self._settings.period
        return self._history.between(start - lead, stop, len(self._circuit.signals))

    def _keep(self, stretch: Pending, meter: Meter) -> None:
        """Copy the samples around its onset, and its first cycles, before they are forgotten."""
        period, observed = self._settings.period, stretch.start + OBSERVED_SECONDS * self._settings.fs
        first, stop = (
            math.floor(stretch.start - LEAD_CYCLES * period),
            math.ceil(stretch.start + FOLLOW_CYCLES * period),
        )
        if not stretch.sampled and (meter.closed or meter.settled >= stop):
            first, stretch.sampled = max(first, meter.first), True
            stretch.samples = OnsetSamples(
                first, meter.samples[:, first - meter.origin : stop - meter.origin].copy()
            )
        elif not stretch.sampled:
            self.needed = min(self.needed, first)
        if not stretch.cycles and self._measured > observed:
            stretch.cycles = self._rows(stretch.start, observed)

    def _complete(self, settled: float) -> list[Incident]:
        fs, pause, found = self._settings.fs, PAUSE_SECONDS * self._settings.fs, []
        while self._stretches and settled > self._stretches[0].end + pause:
            stretch, following = self._stretches[0], self._opening(1)
            current_ratio = self._current_ratio(stretch)
            stop = stretch.end + self._pause(stretch, current_ratio)
            if current_ratio > RAISED:
                stop = max(stop, stretch.start + OBSERVED_SECONDS * fs)
            if settled <= (stop := min(stop, following)):
                break
            self._strikes += self._lone_transients(math.inf)
            own = self._take(min(stretch.end + pause, following), max(stop, stretch.end + pause))
            incidents = self._diagnosed(self._stretches.pop(0), own, stop)
            if self._strikes and incidents and incidents[0].fault:
                found += self._release(incidents[0].start)
                if strikes := [event for one in self._strikes for event in one.events]:
                    incidents, self._strikes = [with_prelude(incidents[0], strikes)], []
            found += self._release(math.inf) + incidents
        self._strikes += self._lone_transients(settled - pause)
        return found + self._release(self._opening(0) / fs)

    def _release(self, onset: float) -> list[Incident]:
        """Remove the lone transients that cannot be strikes of a fault at `onset`, in seconds."""
        released: list[Incident] = []
        lone, self._strikes = self._strikes, []
        for one in lone:
            may_be = one.cause in Scope.CONTINUOUS.value and onset < one.start + PAUSE_SECONDS
            (self._strikes if may_be else released).append(one)
        return released

    def _opening(self, index: int) -> float:
        """The place from which events belong to a stretch, if there are that many."""
        return (
            self._stretches[index].start - self._settings.period if index < len(self._stretches) else math.inf
        )

    def _take(self, begun: float, ended: float = math.inf) -> list[Event]:
        """Remove the events that have begun and ended by these places."""
        fs, events = self._settings.fs, self._events
        early = events[: bisect_left(events, begun, key=lambda one: one.start * fs)]
        events[: len(early)] = [one for one in early if one.end * fs > ended]
        return [one for one in early if one.end * fs <= ended]

    def _lone_transients(self, known: float) -> list[Incident]:
        """The incidents before the first stretch. All transients that begin before `known` have arrived."""
        if not self._events or not (early := self._take(min(known, self._opening(0)))):
            return []
        fs, period, found = self._settings.fs, self._settings.period, []
        early = in_order(early, None)
        lone = [one for one in early if one.kind in TRANSIENTS and one.duration * fs < TRAIN_CYCLES * period]
        while lone and (until := lone[0].start + PAUSE_SECONDS) * fs <= known:
            count = bisect_left(lone, until, key=BY_START)
            group, lone = lone[:count], lone[count:]
            end = max(one.end for one in group) * fs
            onsets = [Pending(one.start * fs - period / 2, end) for one in group[: 1 + MAX_LATER_ONSETS]]
            views = [self._seen_from(one, group, end, end + LEAD_ROWS_CYCLES * period) for one in onsets]
            if any(views) and not all(one.explained_by for one in group):
                found.append(clearest(filter(None, views)))
        self._events[:0] = lone
        return found

    def _diagnosed(self, stretch: Pending, events: list[Event], stop: float) -> list[Incident]:
        causing = [one for one in events if one.kind in RMS_KINDS + TRANSIENTS and not one.explained_by]
        incident = self._seen_from(stretch, events, stretch.end, stop)
        for later in stretch.later:
            if incident and incident.cause == "fault":
                break
            since = [one for one in events if one.end * self._settings.fs > later.start]
            other = self._seen_from(later, since, stretch.end, stop)
            if other and self._outweighs(other, incident):
                incident = other
                if before := [one for one in causing if one.kind in RMS_KINDS and one not in since]:
                    incident = with_prelude(other, before)
        return [incident] if incident and (causing or incident.cause not in self._scope.value) else []

    def _outweighs(self, later: Incident, first: Incident | None) -> bool:
        if not first or first.cause in Scope.CONTINUOUS.value:
            return later.cause not in Scope.CONTINUOUS.value
        return bool(later.fault and later.fault.depth < self._settings.thresholds.sag)

    def _seen_from(self, stretch: Pending, events: list[Event], end: float, stop: float) -> Incident | None:
        observed = min(stop, stretch.start + OBSERVED_SECONDS * self._settings.fs)
        rows = stretch.cycles or self._rows(stretch.start, observed)
        if stretch.cycles:  # They were kept before its stop was known.
            rows = Cycles(rows.table[: rows.table[:, 0, START].searchsorted(observed)], rows.fs)
        if stretch.faint and not self._was_steady(rows, stretch.start):
            return None
        known = capture(self._circuit, self._settings.thresholds, rows, stretch.samples, stretch.start)
        return diagnose(self._circuit, known, events, end / self._settings.fs) if known else None

    def _was_steady(self, rows: Cycles, start: float) -> bool:
        calm = rows.table[:, 0, START].searchsorted(start - self._settings.period)
        before = rows.rms[:calm, : len(self._circuit.voltages)]
        return bool(calm and np.ptp(before, axis=0).max() < MAX_WANDER_PU)
