"""One disturbance, one event: settling between what the RMS and the wave shape each report."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pqdcore.events.event import Event
from pqdcore.events.rms import Trace
from pqdcore.events.shapes import OPEN, TRANSIENTS
from pqdcore.labels import RMS_KINDS

# In cycles.
EDGE = 1.25  # a transient that begins this near a step of the RMS belongs to the step
BRIEF = 4.1  # the longest trough or crest of flicker
TRAIN = 8  # transients that go on for longer are no edge
HISTORY = 40  # kept behind the horizon; it outlasts every wait above

CAUSES = ("flicker", *TRANSIENTS)
STEP = 0.05  # a change of RMS that can set the network ringing
MILD = 0.25  # flicker or a ring moves the RMS no further from nominal than this


class Arbiter:
    """Holds each event until all the windows that bear on it are in, then grades it or drops it."""

    def __init__(self, components: tuple[str, ...], channels: tuple[str, ...], frequency: float) -> None:
        self._components = components
        self._channels = channels
        self._cycle = 1 / frequency
        self._waiting: list[Event] = []
        self._trace = Trace.empty(len(channels))
        self._rings: list[Event] = []
        self._explained: list[Event] = []
        self._spans = np.empty((0, 2))
        self._grades = np.empty((0, len(channels), len(components)))
        self._causes = np.empty((0, len(channels), len(CAUSES)))
        self._earlier: dict[tuple[str, float], NDArray[np.float64]] = {}

    def take_events(self, events: list[Event]) -> None:
        self._waiting += events
        self._rings += [event for event in events if event.kind == "oscillatory_transient"]

    def take_trace(self, trace: Trace) -> None:
        self._trace = self._trace.then(trace)

    def take_windows(
        self,
        spans: NDArray[np.float64],
        grades: NDArray[np.float64],
        confirmed: dict[str, NDArray[np.float64]],
    ) -> None:
        causes = [confirmed.get(kind, np.zeros(grades.shape[:2])) for kind in CAUSES]
        self._causes = np.concatenate([self._causes, np.stack(causes, axis=2)])
        self._spans = np.concatenate([self._spans, spans])
        self._grades = np.concatenate([self._grades, grades])

    def release(self, horizon: float, unfinished: list[Event]) -> list[Event]:
        """The events that are settled, now that every window beginning before `horizon` is in."""
        mild = [event for event in self._waiting if event.start < horizon and self._is_explained(event)]
        self._explained += mild
        ripe = [event for event in self._waiting if event not in mild and self._due(event) < horizon]
        self._waiting = [
            event for event in self._waiting if event not in mild and self._due(event) >= horizon
        ]
        released = [self._graded(event) for event in ripe if self._stands(event, unfinished)]
        self._forget(horizon - HISTORY * self._cycle, unfinished + self._waiting)
        return released

    def preview(self, unfinished: list[Event]) -> list[Event]:
        """The waiting and the unfinished events, as far as the windows so far bear them out."""
        return [
            self._graded(event) for event in self._waiting + unfinished if self._stands(event, unfinished)
        ]

    def _stands(self, event: Event, unfinished: list[Event]) -> bool:
        """Whether an event is more than a side effect of another."""
        if event.kind in RMS_KINDS:
            return not self._is_swing(event)
        if event.kind == "flicker":
            return not self._is_one_excursion(event)
        if event.kind not in TRANSIENTS or event.duration > TRAIN * self._cycle:
            return True
        rings = self._rings + [other for other in unfinished if other.kind == "oscillatory_transient"]
        if event.kind == "spike" and any(ring.start < event.end and event.start < ring.end for ring in rings):
            return False
        return not self._is_edge(event)

    def _is_edge(self, event: Event) -> bool:
        """Whether a transient comes with the start or end of an RMS event, or a lasting step within one."""
        near, half = EDGE * self._cycle, self._cycle / 2
        onset = self._trace.between(event.start - near - half, event.start + near)
        states = onset.states.copy()
        for mild in self._explained:
            states *= (onset.times < mild.start - near) | (onset.times > mild.end + near)
        if not states.any():
            return False
        if np.ptp(states):
            return True
        # A ring's own energy lifts the RMS too, but only while it lasts.
        values = self._trace.between(event.start - near - half, event.end + near).values
        return bool((abs(values[:, -1] - values[:, 0]) > STEP).any())

    def _is_one_excursion(self, event: Event) -> bool:
        """Whether flicker is only a sag or swell with slow edges: one swing, and to one side."""
        if event.truncated or event.duration * event.details["rate"] > 1.5:
            return False
        during = self._trace.between(event.start, event.end)
        return bool(during.states.any() and abs(during.values - 1).max() > 1.4 * event.magnitude)

    def _graded(self, event: Event) -> Event:
        rows = [self._channels.index(name) for name in event.channels]
        grades = self._highest(event, np.ones(len(self._spans), bool))
        if grades is None:
            return event
        return replace(
            event, grades=dict(zip(self._components, grades[rows].max(axis=0).tolist(), strict=True))
        )

    def _due(self, event: Event) -> float:
        return event.end + (EDGE * self._cycle if event.kind in TRANSIENTS else 0)

    def _is_explained(self, event: Event) -> bool:
        """Whether a brief, mild sag or swell is only a swing of flicker, or a transient's energy."""
        if not self._is_mild(event):
            return False
        seen = (self._spans[:, 0] <= event.start) & (event.start < self._spans[:, 1])
        if not seen.any() or event.kind not in self._components:
            return False
        own = self._grades[seen, :, self._components.index(event.kind)].max(axis=0)
        flickers, rings, spikes = self._causes[seen].max(axis=0).T
        explained = ((flickers > 0) | (rings > 0) & (event.kind == "swell")) & (own < OPEN)
        if event.kind == "swell" and event.duration < EDGE * self._cycle:
            # A pulse must be tall to move a whole cycle's RMS.
            explained |= spikes > 4 * (event.magnitude - 1)
        return self._accounts_for(event, explained, flickers > 0)

    def _is_swing(self, event: Event) -> bool:
        """Whether a brief, mild sag or swell goes no further than the flicker measured around it."""
        if not self._is_mild(event):
            return False
        # The last windows of flicker hold too little of it to measure, so those before them count too.
        seen = self._causes[self._overlapping(event, BRIEF * self._cycle), :, 0]
        depths = seen.max(axis=0, initial=0) * (len(seen) > 1)  # a lone window may have measured the sag
        swings = abs(np.array(list(event.magnitudes.values())) - 1)
        return self._accounts_for(event, swings < 1.15 * depths, (depths > 0) | (swings > 0.02))

    def _is_mild(self, event: Event) -> bool:
        brief = event.duration <= BRIEF * self._cycle
        return event.kind in RMS_KINDS and brief and abs(event.magnitude - 1) <= MILD

    def _accounts_for(self, event: Event, explained: NDArray[np.bool_], flickers: NDArray[np.bool_]) -> bool:
        # Flicker moves its phases together. After an earth fault they beat in turn, and each swing counts.
        together = (np.array(list(event.magnitudes.values())) - 1) / (event.magnitude - 1) > 0.3
        return bool(explained[np.isin(self._channels, event.channels)].all() and together[flickers].all())

    def _overlapping(self, event: Event, lead: float = 0) -> NDArray[np.bool_]:
        return (self._spans[:, 0] < event.end) & (event.start - lead < self._spans[:, 1])

    def _highest(self, event: Event, among: NDArray[np.bool_]) -> NDArray[np.float64] | None:
        """(channels, components): the highest grades of the chosen windows that overlap the event."""
        seen = list(self._grades[among & self._overlapping(event)])
        if (earlier := self._earlier.get((event.kind, event.start))) is not None:
            seen.append(earlier)
        return np.max(seen, axis=0) if seen else None

    def _forget(self, time: float, lasting: list[Event]) -> None:
        old = self._spans[:, 1] < time
        highest = {(event.kind, event.start): self._highest(event, old) for event in lasting}
        self._earlier = {key: grades for key, grades in highest.items() if grades is not None}
        self._spans, self._grades, self._causes = self._spans[~old], self._grades[~old], self._causes[~old]
        self._trace = self._trace.between(time, np.inf)
        self._rings = [event for event in self._rings if event.end > time]
        self._explained = [event for event in self._explained if event.end > time]
