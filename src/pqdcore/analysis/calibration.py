"""A stream's nominal voltage and frequency, from its first samples that show mains."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pqdcore.analysis.engine import Engine
from pqdcore.circuit import Circuit
from pqdcore.detect.rms import rms_event
from pqdcore.errors import PQDError
from pqdcore.event import Event, seconds
from pqdcore.incident import Incident
from pqdcore.measure.instrument import Instrument
from pqdcore.recording import SYSTEMS, Recording
from pqdcore.survey import Survey, survey

STEP_CYCLES = 8  # Mains voltage is looked for this often, and it must have shown for this long.
REVIEW_SECONDS = 3.0  # A first estimate is judged again after this time.
MAX_NOMINAL_ERROR = 0.05  # A larger error is worth starting again for.
PICK_UP_PU = 2.5  # When every phase stays above this, what was learnt was a dead line's pick-up.


class Calibration:
    """Keeps the opening samples, surveys them, and replays them through an engine.

    It decides only at fixed positions, so the chunking makes no difference. It takes a row for each of the
    circuit's signals. A circuit whose nominal is not given has none until it is learnt.
    """

    def __init__(
        self,
        new_engine: Callable[[Circuit, float, int], Engine],
        circuit: Circuit,
        fs: float,
        frequency: float | None,
        position: int,
    ) -> None:
        self.circuit = circuit
        self.frequency = frequency
        self._new_engine = new_engine
        self._fs = fs
        self._given_frequency = frequency
        self._given_nominal = circuit.nominal if all(circuit.nominal) else None
        self._step = round(STEP_CYCLES * fs / (frequency or max(SYSTEMS)))
        self._engine: Engine | None = None
        self._position = position
        self._reported_to = 0.0
        self._begin_run()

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
        self._origin = self._position
        self._replayed_from = self._position
        self._kept: list[NDArray[np.float64]] = []
        self._delivered: list[Event] = []
        self._repeats: list[Event] = []
        self._on_trial = False
        self._leapt = False
        self._due = self._position + (round(REVIEW_SECONDS * self._fs) if self._engine else 2 * self._step)

    def _watch(self, samples: NDArray[np.number]) -> None:
        """Call a review soon after the voltage leaps, before any event that the leap causes can end."""
        if not self._engine or self._given_nominal or self._leapt:
            return
        peaks = PICK_UP_PU * np.sqrt(2) * np.array(self.circuit.nominal)
        above = (np.abs(samples[: len(peaks)], dtype=float) > peaks[:, None]).any(axis=0)
        if above.any():
            self._leapt = True
            self._due = self._position + int(above.argmax()) + self._step * 3 // 4

    def _review(self, closing: bool) -> list[Event]:
        kept = np.concatenate(self._kept, axis=1)
        is_fresh = not self._engine or self._overwhelmed()
        plan = None
        if not self._engine:
            if closing or self._survey(kept[:, : -self._step]):
                plan = self._survey(kept)
        elif is_fresh or self._on_trial:
            plan = self._survey(kept)
            if plan and self._agrees(plan):
                plan = None
        events = self._restart(plan, kept) if plan else []
        self._on_trial = bool(plan and is_fresh)
        self._leapt = False
        if not self._on_trial:
            kept = kept[:, -2 * self._step :].copy()
            since = (self._position - kept.shape[1]) / self._fs
            self._delivered = [event for event in self._delivered if event.end > since]
        self._kept = [kept]
        self._due += round(REVIEW_SECONDS * self._fs) if self._engine else self._step
        return events

    def _agrees(self, plan: Survey) -> bool:
        ratios = np.divide(plan.circuits[0].nominal, self.circuit.nominal)
        return bool(abs(ratios - 1).max() < MAX_NOMINAL_ERROR)

    def _overwhelmed(self) -> bool:
        swells = (event for event in self.open_events() if event.kind == "swell" and event.truncated)
        return self._leapt and any(min(swell.magnitudes.values()) > PICK_UP_PU for swell in swells)

    def _survey(self, samples: NDArray[np.float64]) -> Survey | None:
        """None while there is too little mains voltage to go by."""
        names = self.circuit.channels
        try:
            recording = Recording.from_array(samples[: len(names)], self._fs, names)
            return survey(
                recording, self._given_frequency, self._given_nominal, range(len(names)), one_set=True
            )
        except PQDError:
            return None

    def _restart(self, plan: Survey, kept: NDArray[np.float64]) -> list[Event]:
        (found,) = plan.circuits
        # The survey saw the voltages alone, so it knows neither how the stream is wired nor its bays.
        learnt = {voltage.name: voltage for voltage in found.voltages}
        voltages = tuple(
            replace(learnt[voltage.name], row=voltage.row, terms=voltage.terms)
            for voltage in self.circuit.voltages
        )
        self.circuit = replace(
            self.circuit,
            voltages=voltages,
            order=found.order,
            nominal_source=found.nominal_source,
            is_declared=found.is_declared,
        )
        self.frequency = plan.frequency
        self._replayed_from = self._position - kept.shape[1]
        self._engine = self._new_engine(self.circuit, plan.frequency, self._replayed_from)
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
        start = seconds(self._origin, fs)
        settings = self._engine.settings
        whole = rms_event(
            event.kind, start, event.end, event.truncated, event.magnitudes, event.details, settings
        )
        return replace(whole, grades=event.grades, explained_by=event.explained_by)
