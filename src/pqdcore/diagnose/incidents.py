"""Gathering a circuit's changes, events and samples into incidents, as they arrive."""

import math
from bisect import bisect_left, insort
from dataclasses import dataclass
from operator import attrgetter

from pqdcore._kernels import states as kernel
from pqdcore.circuit import Circuit
from pqdcore.detect.criteria import TRANSIENTS, Settings
from pqdcore.detect.history import CycleHistory
from pqdcore.detect.side_effects import TRAIN_CYCLES
from pqdcore.diagnose.diagnosis import Diagnosis
from pqdcore.diagnose.states import change_limits
from pqdcore.diagnose.trace import FOLLOW_CYCLES, LEAD_CYCLES, Mark
from pqdcore.event import RMS_KINDS, Event
from pqdcore.incident import MINOR_CAUSES, Incident
from pqdcore.measure.meter import START, Cycles, Floats, Meter

PAUSE_SECONDS = 0.2  # Changes this close together have one cause.
OBSERVED_SECONDS = 10.0  # An incident is followed for this long, which shows a motor's start and a reclosing.
LEAD_SECONDS = 0.5  # So much of the time before an incident is looked at. It shows a current that builds up.
MAX_HELD_EVENTS = 100  # An incident with more is delivered, even though the voltage is still disturbed.
DELIVERY_CYCLES = 8  # All the events that have ended this far behind the horizon have been delivered.
EARLY_CYCLES = 1.5  # An event is timed by its whole cycle, so it may seem to begin this long before its mark.
BY_START = attrgetter("start")


@dataclass
class _Change:
    """A mark, as it grows. Places are in samples."""

    start: float
    end: float
    beyond: bool = False
    """Whether the voltage is beyond a threshold after a step."""
    is_transient: bool = False
    samples: Floats | None = None
    origin: int = 0


class IncidentFinder:
    """Follows one unbroken run. Places are in samples."""

    def __init__(self, circuit: Circuit, settings: Settings) -> None:
        self._circuit = circuit
        self._settings = settings
        self._limits = change_limits(settings.thresholds)
        # A residual current has no load to be measured against, so its changes mark nothing.
        bays = [circuit.columns_of(bay) for bay in circuit.bays if not bay.is_residual]
        self._sets = [list(range(len(circuit.voltages))), *bays]
        self._watch = kernel.new_watch(len(self._sets))
        self._history = CycleHistory()
        self._changes: list[_Change] = []
        self._latest: _Change | None = None
        self._events: list[Event] = []
        self._measured = 0.0
        self._done = -math.inf
        """The end of the last incident's changes."""
        self._beyond = False
        self._reading: tuple[int, Diagnosis] | None = None
        """How many of the first changes have been read, and a diagnosis that waits for more."""
        self._held: Diagnosis | None = None
        """A diagnosis that waits for the voltage to recover, since only then are its events complete."""
        self.needed = -math.inf
        """It has no use for the samples before this place."""

    def push(self, meter: Meter, cycles: Cycles, events: list[Event], horizon: float) -> list[Incident]:
        """The incidents that are complete. No event that ends before `horizon` is still to come."""
        period = self._settings.period
        if len(cycles.table):
            self._history.add(cycles)
            self._measured = cycles.table.item(-1, 0, START)
            for start, end, beyond in kernel.watch(self._watch, cycles.table, self._sets, self._limits):
                self._add_mark(start, end, beyond)
        for event in events:
            self._add_event(event)
        self.needed = self._measured - (LEAD_CYCLES + 1) * period
        settled = math.inf if meter.closed else min(horizon, self._measured) - DELIVERY_CYCLES * period
        found = []
        if self._changes or self._events or self._held:
            self._keep_samples(meter)
            while self._changes:
                complete = self._complete(settled)
                if complete is None:
                    break
                found += complete
            found += self._tidy(settled)
        first = min(settled, self._changes[0].start) if self._changes else settled
        self._history.forget(first - LEAD_SECONDS * self._settings.fs - TRAIN_CYCLES * period)
        return found

    def _add_mark(self, start: float, end: float, beyond: bool) -> None:
        latest = self._latest
        if latest and latest.start == start and latest.end > self._done:
            latest.end = end
            latest.beyond = beyond
        else:
            self._latest = _Change(start, end, beyond)
            insort(self._changes, self._latest, key=BY_START)

    def _add_event(self, event: Event) -> None:
        """Harmonics, notches and flicker are states of the supply, but a lone transient is a change."""
        fs = self._settings.fs
        period = self._settings.period
        if event.kind != "flicker":
            insort(self._events, event, key=BY_START)
        is_lone = event.kind in TRANSIENTS and event.duration * fs < TRAIN_CYCLES * period
        if is_lone and not event.explained_by and event.start * fs > self._done:
            change = _Change(event.start * fs - period / 2, event.end * fs, is_transient=True)
            insort(self._changes, change, key=BY_START)

    def _keep_samples(self, meter: Meter) -> None:
        """Copy the samples around each onset, before they are forgotten."""
        period = self._settings.period
        for change in self._changes:
            if change.is_transient or change.samples is not None:
                continue
            first = max(math.floor(change.start - LEAD_CYCLES * period), meter.first)
            stop = math.ceil(change.start + FOLLOW_CYCLES * period)
            if meter.closed or meter.settled >= stop:
                change.samples = meter.samples[:, first - meter.origin : stop - meter.origin].copy()
                change.origin = first
            else:
                self.needed = min(self.needed, first)

    def _complete(self, settled: float) -> list[Incident] | None:
        """Finish the first group of changes. None if more must be measured first."""
        fs = self._settings.fs
        if not self._reading:
            count = self._group_after(0)
            if settled <= self._end_of(count):
                return None
            diagnosis = self._diagnosed(count, self._end_of(count))
            if not diagnosis:
                return self._finish(count, None)
            self._reading = count, diagnosis
        count, diagnosis = self._reading
        # A story may go on with the next changes: a breaker recloses, or a long disturbance ends.
        while diagnosis.may_reclose or diagnosis.may_go_on:
            deadline = self._changes[0].start + OBSERVED_SECONDS * fs
            following = self._changes[count].start if count < len(self._changes) else math.inf
            more = count
            longer = None
            if following < deadline:
                more = self._group_after(count)
                if settled <= self._end_of(more):
                    return None
                longer = self._diagnosed(more, self._end_of(more))
            elif settled <= deadline:
                return None
            if longer and longer.continues(diagnosis, following / fs):
                count = more
                diagnosis = longer
                self._reading = count, diagnosis
                continue
            if diagnosis.may_go_on and self._measured > self._end_of(count):
                # What has been measured since may still show it dying away.
                stop = min(deadline, following - self._settings.period)
                diagnosis = self._diagnosed(count, stop) or diagnosis
            break
        return self._finish(count, diagnosis)

    def _group_after(self, count: int) -> int:
        """How many changes there are up to the next pause, or up to the end of what is observed."""
        changes = self._changes
        fs = self._settings.fs
        observed = changes[0].start + OBSERVED_SECONDS * fs
        end = changes[count].end
        count += 1
        while count < len(changes) and changes[count].start < min(end + PAUSE_SECONDS * fs, observed):
            end = max(end, changes[count].end)
            count += 1
        return count

    def _end_of(self, count: int) -> float:
        """The end of the pause after the first changes."""
        fs = self._settings.fs
        end = max(change.end for change in self._changes[:count])
        return min(end, self._changes[0].start + OBSERVED_SECONDS * fs) + PAUSE_SECONDS * fs

    def _diagnosed(self, count: int, stop: float) -> Diagnosis | None:
        """Read the first changes from the cycles up to a place."""
        fs = self._settings.fs
        period = self._settings.period
        changes = self._changes[:count]
        start = changes[0].start
        after_last = min(self._done + period / 2, start - LEAD_CYCLES * period)
        lead = max(start - LEAD_SECONDS * fs, after_last)
        cycles = self._history.between(lead, stop, len(self._circuit.signals))
        # The samples time a step better than a transient at the same place does.
        near = EARLY_CYCLES * period
        steps = [one.start for one in changes if not one.is_transient]
        marks = [
            Mark(one.start, one.samples, one.origin)
            for one in changes
            if not (one.is_transient and any(abs(one.start - step) <= near for step in steps))
        ]
        events = self._events[self._count_before(start - near) : self._count_before(self._end_of(count))]
        oscillations = [one for one in events if one.kind == "oscillatory_transient" and not one.explained_by]
        return Diagnosis.of(self._circuit, self._settings.thresholds, cycles, marks, oscillations)

    def _count_before(self, place: float) -> int:
        """How many of the events begin before a place."""
        return bisect_left(self._events, place / self._settings.fs, key=BY_START)

    def _finish(self, count: int, diagnosis: Diagnosis | None) -> list[Incident]:
        fs = self._settings.fs
        changes = self._changes[:count]
        stop = self._end_of(count)
        start = changes[0].start
        if diagnosis and diagnosis.opening.was_dead:
            start = diagnosis.opening.start * fs  # The outage before an energising had another cause.
        self._give_held(start - EARLY_CYCLES * self._settings.period)
        # An event that outlasts the pause may not have been delivered yet, so it waits for the next changes.
        taken = self._events[: self._count_before(stop)]
        events = [event for event in taken if event.end * fs <= stop]
        self._events[: len(taken)] = [event for event in taken if event.end * fs > stop]
        crossed = any(change.beyond for change in changes)
        steps = [change for change in changes if not change.is_transient]
        if steps:
            self._beyond = steps[-1].beyond
        self._done = stop - PAUSE_SECONDS * fs
        del self._changes[:count]
        self._reading = None

        found = []
        held = self._held
        if held and (not diagnosis or not diagnosis.episode.last or diagnosis.cause in MINOR_CAUSES):
            held.events += events
        elif diagnosis:
            diagnosis.events = events
            if self._beyond and not held:
                self._held = diagnosis
            elif diagnosis.is_incident(crossed):
                found.append(diagnosis.incident())
        if self._held and (not self._beyond or len(self._held.events) > MAX_HELD_EVENTS):
            found[:0] = self._release()
        return found

    def _give_held(self, place: float) -> None:
        """The events before a place belong to no later change. A held diagnosis takes its sags and swells."""
        count = self._count_before(place)
        if self._held:
            since = self._held.opening.start - PAUSE_SECONDS
            self._held.events += [
                one for one in self._events[:count] if one.kind in RMS_KINDS and one.start > since
            ]
        del self._events[:count]

    def _release(self) -> list[Incident]:
        held = self._held
        self._held = None
        return [held.incident()] if held and held.is_incident(crossed=True) else []

    def _tidy(self, settled: float) -> list[Incident]:
        """Let go of the events that no change can still claim."""
        first = min(settled, self._changes[0].start) if self._changes else settled
        self._give_held(first - (TRAIN_CYCLES + EARLY_CYCLES) * self._settings.period)
        return self._release() if settled == math.inf else []
