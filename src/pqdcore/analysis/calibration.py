"""A stream's nominal voltage and frequency, from its first samples that show mains."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqdcore.analysis.engine import Engine
from pqdcore.detect.rms import lasting
from pqdcore.errors import PQDError
from pqdcore.event import Event, seconds
from pqdcore.incident import Incident
from pqdcore.measure.instrument import Instrument
from pqdcore.recording import SYSTEMS, Recording
from pqdcore.survey import survey

STEP_CYCLES = 8  # from one look for mains to the next; it must have shown for that long
REVIEW_SECONDS = 3.0  # after which a first estimate is judged again
MISTAKEN = 0.05  # the error in a nominal that is worth starting again for
PICK_UP_PU = 2.5  # When every phase stays above it, what was learnt was a dead line's pick-up


class Scale(NamedTuple):
    frequency: float
    nominal: NDArray[np.float64]
    offsets: NDArray[np.float64]


def find_scale(
    samples: NDArray[np.float64], fs: float, frequency: float | None, nominal: NDArray[np.float64] | None
) -> Scale | None:
    """None while there is too little mains voltage to go by."""
    names = ("Va", "Vb", "Vc")[: len(samples)]  # which the survey takes for one set
    try:
        plan = survey(Recording.from_array(samples, fs, names), frequency, nominal, names)
    except PQDError:
        return None
    (phases,) = plan.circuits
    return Scale(plan.frequency, np.array(phases.nominal), np.array(phases.offsets))


class Calibration:
    """Keeps the opening samples, surveys them, and replays them through an engine.

    It decides only at fixed positions, so the chunking makes no difference. The first `phases` rows are
    voltages.
    """

    def __init__(
        self,
        make_engine: Callable[[Scale, int], Engine],
        fs: float,
        frequency: float | None,
        nominal: NDArray[np.float64] | None,
        phases: int,
        position: int,
    ) -> None:
        self._make_engine, self._fs, self._given = make_engine, fs, (frequency, nominal)
        self._step = round(STEP_CYCLES * fs / (frequency or max(SYSTEMS)))
        self._engine: Engine | None = None
        self._nominal, self._phases = np.empty(0), phases
        self._position, self._reported_to = position, 0.0
        self._begin_run()

    @property
    def frequency(self) -> float | None:
        return self._engine.settings.frequency if self._engine else self._given[0]

    @property
    def nominal(self) -> NDArray[np.float64] | None:
        return self._nominal if self._engine else self._given[1]

    @property
    def instrument(self) -> Instrument | None:
        return self._engine.instrument if self._engine else None

    def advance(self) -> None:
        if self._engine:
            self._engine.advance()

    def take_incidents(self) -> list[Incident]:
        """Without those that an earlier nominal has already given."""
        found = self._engine.take_incidents() if self._engine else []
        new = [one for one in found if one.start >= self._reported_to]
        self._reported_to = max([self._reported_to, *(one.start + 1 / self._fs for one in new)])
        return new

    def finish(self) -> list[Event]:
        return self.skip(0) + (self._engine.finish() if self._engine else [])

    def push(self, samples: NDArray[np.number]) -> list[Event]:
        events = []
        while samples.shape[1]:
            self._watch(samples[:, : self._due - self._position])
            part, samples = np.hsplit(samples, [self._due - self._position])
            self._kept.append(part.astype(np.float64))
            self._position += part.shape[1]
            events += self._deliver(self._engine.push(part) if self._engine else [])
            if self._position == self._due:
                events += self._review(closing=False)
        return events

    def skip(self, samples: int) -> list[Event]:
        events = self._review(closing=True) if self._kept else []
        events += self._deliver(self._engine.skip(samples) if self._engine else [])
        self._position += samples
        self._begin_run()
        return events

    def open_events(self) -> list[Event]:
        return [self._whole(event) for event in self._engine.open_events()] if self._engine else []

    def _begin_run(self) -> None:
        self._origin = self._replayed_from = self._position
        self._kept: list[NDArray[np.float64]] = []
        self._delivered: list[Event] = []
        self._repeats: list[Event] = []
        self._on_trial = self._leapt = False
        self._due = self._position + (round(REVIEW_SECONDS * self._fs) if self._engine else 2 * self._step)

    def _watch(self, samples: NDArray[np.number]) -> None:
        """Call a review soon after the voltage leaps, before any event that the leap causes can end."""
        if self._engine and self._given[1] is None and not self._leapt:
            above = (
                np.abs(samples[: self._phases], dtype=float)
                > PICK_UP_PU * np.sqrt(2) * self._nominal[:, None]
            ).any(axis=0)
            if above.any():
                self._leapt, self._due = True, self._position + int(above.argmax()) + self._step * 3 // 4

    def _review(self, closing: bool) -> list[Event]:
        kept, fresh, scale = np.concatenate(self._kept, axis=1), True, None
        if not self._engine:
            scale = self._survey(kept) if closing or self._survey(kept[:, : -self._step]) else None
        elif (fresh := self._overwhelmed()) or self._on_trial:
            scale = self._survey(kept)
            if scale and abs(scale.nominal / self._nominal - 1).max() < MISTAKEN:
                scale = None
        events = self._restart(scale, kept) if scale else []
        self._on_trial, self._leapt = bool(scale and fresh), False
        if not self._on_trial:
            kept = kept[:, -2 * self._step :].copy()
            since = (self._position - kept.shape[1]) / self._fs
            self._delivered = [event for event in self._delivered if event.end > since]
        self._kept = [kept]
        self._due += round(REVIEW_SECONDS * self._fs) if self._engine else self._step
        return events

    def _overwhelmed(self) -> bool:
        swells = (event for event in self.open_events() if event.kind == "swell" and event.truncated)
        return self._leapt and any(min(swell.magnitudes.values()) > PICK_UP_PU for swell in swells)

    def _survey(self, samples: NDArray[np.float64]) -> Scale | None:
        return find_scale(samples[: self._phases], self._fs, *self._given)

    def _restart(self, scale: Scale, kept: NDArray[np.float64]) -> list[Event]:
        self._replayed_from = self._position - kept.shape[1]
        self._engine, self._nominal = self._make_engine(scale, self._replayed_from), scale.nominal
        self._repeats = self._delivered.copy()
        return self._deliver(self._engine.push(kept))

    def _deliver(self, events: list[Event]) -> list[Event]:
        """Without those that an earlier nominal has already given."""
        new = [
            self._whole(event)
            for event in events
            if not any(
                old.kind == event.kind and old.start < event.end and event.start < old.end
                for old in self._repeats
            )
        ]
        self._delivered += new
        return new

    def _whole(self, event: Event) -> Event:
        """An outage that opens the replay went on through all the dead samples that were not kept."""
        fs = self._fs
        opens = event.kind in ("sag", "interruption") and event.start <= seconds(self._replayed_from, fs)
        if not (self._engine and opens and self._origin < self._replayed_from):
            return event
        return lasting(event, seconds(self._origin, fs), event.end, self._engine.settings.frequency)
