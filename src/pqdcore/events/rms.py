"""Sags, swells and interruptions, from Urms(1/2): one-cycle RMS refreshed every half cycle."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqdcore.events import itic
from pqdcore.events.categories import rms_category
from pqdcore.events.event import Event
from pqdcore.events.thresholds import Thresholds

Floats = NDArray[np.float64]

EDGE_VALUES = 60  # a fall into an outage that takes over 30 cycles is a sag in its own right
HOLD = 0.1  # the most, in proportion, that a fault's level moves in half a cycle


class Trace(NamedTuple):
    """RMS values, with time on the last axis."""

    times: Floats
    """The middle of each value's cycle."""
    values: Floats
    states: NDArray[np.intp]
    """0 where it is healthy, and a number of its own for each mix of sag, swell and interruption."""

    @classmethod
    def empty(cls, channels: int) -> "Trace":
        return cls(np.empty(0), np.empty((channels, 0)), np.empty(0, np.intp))

    def then(self, later: "Trace") -> "Trace":
        return Trace(*(np.concatenate(parts, axis=-1) for parts in zip(self, later, strict=True)))

    def between(self, start: float, stop: float) -> "Trace":
        span = slice(*np.searchsorted(self.times, [start, stop]))
        return Trace(self.times[span], self.values[:, span], self.states[span])


@dataclass
class Run:
    """Consecutive RMS values at one depth: 0 healthy, 1 sag or swell, 2 interruption."""

    depth: int
    start: float
    values: Floats
    truncated: bool = False
    before: Floats | None = None
    """The value that came before it."""
    after_outage: bool = False


class Track:
    """Follows the voltage to one side of nominal: `sign` is -1 for below and +1 for above."""

    def __init__(
        self, sign: int, thresholds: Thresholds, channels: tuple[str, ...], frequency: float
    ) -> None:
        self._sign = sign
        self._kinds = ("swell",) if sign > 0 else ("sag", "interruption")
        self._thresholds = thresholds
        self._channels = channels
        self._frequency = frequency
        self._run: Run | None = None

    def push(self, values: Floats, halves: Floats, times: Floats) -> tuple[list[Event], NDArray[np.intp]]:
        """Take values[:, k], the RMS over halves k and k + 1, which begin at times[k] and times[k + 1].

        Returns the events that ended, and the depth of each value.
        """
        if self._run and not self._run.depth and not self._beyond(values, self._kinds[0], 0).any():
            self._run.values = values[:, -1:]  # the usual case: healthy, and staying so
            return [], np.zeros(values.shape[1], np.intp)
        depths = self._latch(values)
        if self._run is None:
            late = depths[0] > self._depth(halves[:, :1], 0)[0]
            self._run = Run(int(depths[0]), times[int(late)], values[:, :0], truncated=not late)
        events: list[Event] = []
        done = 0
        for k in np.flatnonzero(np.diff(depths, prepend=self._run.depth)).tolist():
            run, depth = self._run, int(depths[k])
            self._keep(run, values[:, done:k])
            passed = self._halves_before(halves[:, k : k + 2], run.depth, depth)
            time = 2 * times[k + 1] - times[k] if passed == 2 else times[k + passed]
            time = time if time > run.start else times[k + 1]
            events += self._event(run, time, values[:, k : k + 1], before_outage=depth == 2)
            self._run = Run(depth, time, values[:, :0], False, run.values[:, -1:], run.depth == 2)
            done = k
        self._keep(self._run, values[:, done:])
        return events, depths

    def open_events(self, now: float) -> list[Event]:
        """The event in progress, if any, as it would be if the record ended `now`."""
        return list(self._event(self._run, now, None, before_outage=False)) if self._run else []

    def _halves_before(self, halves: Floats, old: int, new: int) -> int:
        """How many of the two half cycles of the value that changed the depth came before the change."""
        if new == 2:
            return 0
        if old == 2:  # A sliver of voltage lifts a half cycle over so low a threshold, so go by its energy.
            first, second = halves.max(axis=0) ** 2
            return 0 if first > second / 2 else 1 if second > 0.5 else 2
        if new > old:
            return int(self._depth(halves[:, :1], 0)[0] < new)
        return int(self._depth(halves[:, :1], self._thresholds.hysteresis)[0] > new)

    def _beyond(self, values: Floats, kind: str, margin: float) -> NDArray[np.bool_]:
        limit: float = getattr(self._thresholds, kind)
        return self._sign * (values - limit) > -margin

    def _crossed(self, values: Floats, margin: float) -> Iterator[NDArray[np.bool_]]:
        for kind in self._kinds:
            beyond = self._beyond(values, kind, margin)
            yield beyond.sum(axis=0) >= (len(values) if kind == "interruption" else 1)

    def _depth(self, values: Floats, margin: float) -> NDArray[np.intp]:
        return np.asarray(np.sum(list(self._crossed(values, margin)), axis=0))

    def _latch(self, values: Floats) -> NDArray[np.intp]:
        """Depths with hysteresis: a value inside the band keeps the state of the one before."""
        depths = np.zeros(values.shape[1], np.intp)
        was = self._run.depth if self._run else 0
        crossings = self._crossed(values, 0), self._crossed(values, self._thresholds.hysteresis)
        for level, (opens, holds) in enumerate(zip(*crossings, strict=True)):
            decisive = np.maximum.accumulate(np.where(opens | ~holds, np.arange(len(opens)), -1))
            depths += np.where(decisive < 0, was > level, opens[decisive])
        return depths

    def _keep(self, run: Run, values: Floats) -> None:
        """Add to a run in constant memory: both ends stay whole, and the middle shrinks to its worst."""
        kept = np.concatenate([run.values, values], axis=1)
        if kept.shape[1] > 2 * EDGE_VALUES + 1:
            middle = self._worst(kept[:, EDGE_VALUES:-EDGE_VALUES])[:, None]
            kept = np.concatenate([kept[:, :EDGE_VALUES], middle, kept[:, -EDGE_VALUES:]], axis=1)
        run.values = kept

    def _worst(self, values: Floats) -> Floats:
        return np.asarray(values.max(axis=1) if self._sign > 0 else values.min(axis=1))

    def _event(self, run: Run, end: float, after: Floats | None, before_outage: bool) -> Iterator[Event]:
        if not run.depth:
            return
        values = run.values
        if run.depth == 1 and (run.after_outage or before_outage):
            values = values[:, self._fault(run, after, before_outage)]
        kind = self._kinds[run.depth - 1]
        if not values.size or not (crossed := self._beyond(self._worst(values), kind, 0)).any():
            return
        worst = self._worst(values)
        duration, magnitude = float(end - run.start), float(self._worst(worst[None])[0])
        yield Event(
            kind=kind,
            start=float(run.start),
            duration=duration,
            channels=tuple(name for name, hit in zip(self._channels, crossed, strict=True) if hit),
            magnitude=magnitude,
            truncated=run.truncated or after is None,
            category=rms_category(kind, duration, self._frequency),
            magnitudes=dict(zip(self._channels, worst.tolist(), strict=True)),
            inside_itic=itic.inside(magnitude, duration),
        )

    def _fault(self, run: Run, after: Floats | None, before_outage: bool) -> slice:
        """The part of a sag beside an outage that is not merely the outage's edge.

        An edge falls, or rises, without pause: at once, or in proportion as motors run down. A fault
        holds a level between two larger moves.
        """
        count = run.values.shape[1]
        if count <= 2:  # as many values as can straddle one instant
            return slice(0)
        lead = run.values[:, :1] if run.before is None else run.before
        trail = run.values[:, -1:] if after is None else after
        path = np.concatenate([lead, run.values, trail], axis=1)
        moves = abs(np.diff(np.log(np.maximum(path, self._thresholds.interruption)))).max(axis=0)
        # What happened beyond an end of the record is unknown, so the other side decides alone.
        moves[0] = np.inf if run.before is None else moves[0]
        moves[-1] = np.inf if after is None else moves[-1]
        flanks = np.minimum(np.maximum.accumulate(moves), np.maximum.accumulate(moves[::-1])[::-1])
        holds = np.flatnonzero(
            moves < np.minimum(0.3 * flanks, HOLD)
        )  # move i leads from value i - 1 to value i
        if not holds.size:
            return slice(0, count if count > EDGE_VALUES else 0)
        # The outer value of the first and of the last hold may still reach into the outage.
        first, stop = holds[0] if run.after_outage else 0, holds[-1] if before_outage else count
        return slice(first, max(stop, first + 1))


def extended_to(event: Event, start: float, frequency: float) -> Event:
    """A sag, swell or interruption that turns out to have begun earlier."""
    duration = event.end - start
    category, inside = rms_category(event.kind, duration, frequency), itic.inside(event.magnitude, duration)
    return replace(event, start=start, duration=duration, category=category, inside_itic=inside)


class RmsDetector:
    """Merges the phases of one set into polyphase events."""

    def __init__(self, thresholds: Thresholds, channels: tuple[str, ...], frequency: float) -> None:
        self._tracks = [Track(sign, thresholds, channels, frequency) for sign in (-1, 1)]
        self._squares: Floats = np.empty((len(channels), 0))
        self._times: Floats = np.empty(0)

    def push(self, squares: Floats, times: Floats) -> tuple[list[Event], Trace]:
        """Take half-cycle mean squares, per unit of nominal RMS, and the times at which they begin.

        Returns the events that ended, and the new RMS values.
        """
        squares = np.concatenate([self._squares, squares], axis=1)
        times = np.concatenate([self._times, times])
        self._squares, self._times = squares[:, -1:], times[-1:]
        if len(times) < 2:
            return [], Trace.empty(len(squares))
        values = np.sqrt((squares[:, 1:] + squares[:, :-1]) / 2)
        (low, below), (high, above) = (track.push(values, np.sqrt(squares), times) for track in self._tracks)
        return low + high, Trace(times[1:], values, below + 3 * above)

    def open_events(self, now: float) -> list[Event]:
        return [event for track in self._tracks for event in track.open_events(now)]
