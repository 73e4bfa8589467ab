"""One list of events from all the detectors: findings are joined, graded, and told from side effects."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from pqdcore._kernels import windows as window_kernel
from pqdcore.circuit import Circuit
from pqdcore.detect import side_effects
from pqdcore.detect.criteria import SHAPES, TRANSIENTS, Settings
from pqdcore.detect.detector import (
    CHANNEL,
    END,
    EXCESS,
    KIND,
    NO_FINDINGS,
    OPENED,
    RATE,
    SIZE,
    START,
    TRUNCATED,
    Detector,
    Evidence,
    Floats,
    Mask,
)
from pqdcore.detect.history import CycleHistory, GradeHistory
from pqdcore.detect.side_effects import BRIEF_CYCLES, EDGE_CYCLES, TRAIN_CYCLES
from pqdcore.event import Event, seconds
from pqdcore.features.labels import WINDOW_CYCLES
from pqdcore.measure.meter import Cycles

HISTORY_CYCLES = 40  # So many cycles are kept behind the horizon. They outlast every wait and look back.
# Only the last so many cycles of a shape are looked at. They and their lead must fit in the history.
VIEW_CYCLES = 30


def shape_event(
    kind: str, start: float, end: float, truncated: bool, sizes: dict[str, float], details: dict[str, float]
) -> Event:
    """A disturbance of the wave's shape, from its size on each channel. Times are in seconds."""
    return Event(
        kind=kind,
        start=start,
        duration=end - start,
        channels=tuple(sizes),
        magnitude=max(sizes.values()),
        truncated=truncated,
        category=SHAPES[kind].category if kind in SHAPES else "",
        magnitudes=sizes,
        details=details,
    )


class Merge:
    """Holds each event until all that bears on it is in. Places are in samples.

    Findings of one kind that follow each other are joined into a stretch, which has a row for each channel.
    A stretch becomes an event if one of its findings may open one, and it is no part of another event.
    """

    def __init__(self, circuit: Circuit, settings: Settings, detectors: Sequence[Detector]) -> None:
        self._settings = settings
        self._phases = len(circuit.voltages)
        self._names = [signal.name for signal in circuit.signals]
        pauses = {kind: pause for detector in detectors for kind, pause in detector.kinds.items()}
        self._kinds = list(pauses)
        self._pauses = np.array(list(pauses.values()), float)
        self._waits = np.maximum(self._pauses, EDGE_CYCLES * settings.period)
        self._pending: dict[str, float] = {}
        grader = max(detectors, key=lambda detector: len(detector.components))
        self._components = grader.components
        self._grade_threshold = grader.grade_threshold
        self._cycles = CycleHistory()
        self._grades = GradeHistory()
        self._waiting: list[Event] = []
        """The sags, swells and interruptions that have ended, but may yet prove to be side effects."""
        self._stretches = NO_FINDINGS
        self._recent = NO_FINDINGS
        """The measured findings that may open an event."""

    def add_cycles(self, cycles: Cycles) -> None:
        self._cycles.add(cycles)

    def add(self, detector: Detector, evidence: Evidence) -> None:
        self._waiting += evidence.events
        for windows, grades in evidence.grades:
            self._grades.add(windows, grades)
        self._pending |= evidence.pending
        parts = evidence.late + evidence.findings
        if not parts:
            return
        new = np.concatenate(parts)
        if not len(new):
            return
        numbers = [self._kinds.index(kind) for kind in detector.kinds]
        new[:, KIND] = np.take(numbers, new[:, KIND].astype(int))
        timely = new[sum(map(len, evidence.late)) :]
        # OPENED is finite if a finding may open an event, and EXCESS is finite if it was measured.
        opening = timely[np.isfinite(timely[:, OPENED] + timely[:, EXCESS])]
        self._recent = np.concatenate([self._recent, opening])
        every = np.concatenate([self._stretches, new])
        by_kind_and_start = np.lexsort(every.T[[START, KIND]])
        self._stretches = window_kernel.join(every[by_kind_and_start], self._pauses)

    def release(self, horizon: float, marks: list[float]) -> list[Event]:
        """The events that are settled, now that no finding will begin before `horizon`.

        `marks` are the places at which the detectors' open events may begin or end.
        """
        events: list[Event] = []
        fs = self._settings.fs
        if len(self._stretches):
            horizons = np.array([min(horizon, self._pending.get(kind, horizon)) for kind in self._kinds])
            kinds = self._stretches[:, KIND].astype(int)
            has_ended = self._stretches[:, END] < (horizons - self._waits)[kinds]
            ended = self._stretches[has_ended]
            events += self._events(ended)
            self._withdraw(self._bursts(ended), events)
            self._stretches = self._stretches[~has_ended]
            marks = marks + [place for place in self._stretches[:, OPENED].tolist() if place < math.inf]
        if self._waiting:
            events = self._settle(horizon) + events
            marks = marks + [time * fs for event in self._waiting for time in (event.start, event.end)]
        past = min([horizon, *self._pending.values(), *map(self._due, self._waiting)])
        past -= HISTORY_CYCLES * self._settings.period
        self._cycles.forget(past)
        self._grades.forget(past, marks)
        if len(self._recent):
            self._recent = self._recent[self._recent[:, END] > past]
        return events

    def preview(self, going_on: list[Event]) -> list[Event]:
        """The events that are not yet delivered. Later samples may extend or remove them."""
        measured = [self._explained(self._graded(event)) for event in self._waiting + going_on]
        return measured + [replace(event, truncated=True) for event in self._events(self._stretches)]

    # Sags, swells and interruptions

    def _settle(self, horizon: float) -> list[Event]:
        """Take the waiting events that are due."""
        settled = []
        waiting = []
        bursts = self._bursts(self._stretches)
        for event in self._waiting:
            due = self._due(event)
            if due >= horizon:
                waiting.append(event)
                continue
            explained = self._explained(event)
            # A trough waits for as long as its flicker may yet prove to be a fault's swings.
            since = event.start * self._settings.fs - BRIEF_CYCLES * self._settings.period
            is_near = (bursts[:, START] < due) & (bursts[:, END] > since)
            if explained.explained_by == "flicker" and is_near.any():
                waiting.append(event)
            else:
                settled.append(self._graded(explained))
        self._waiting = waiting
        return settled

    def _due(self, event: Event) -> float:
        """The place at which an event is settled. A brief sag or swell waits to see if flicker follows."""
        fs = self._settings.fs
        brief = BRIEF_CYCLES * self._settings.period
        wait = brief if event.duration * fs <= brief else 0
        return event.end * fs + wait

    def _explained(self, event: Event) -> Event:
        """A brief sag or swell, with the flicker or the transient whose side effect it is."""
        period = self._settings.period
        start = event.start * self._settings.fs
        end = event.end * self._settings.fs
        if event.kind == "interruption" or end - start > BRIEF_CYCLES * period or not len(self._recent):
            return event
        levels = {self._names.index(name): event.magnitudes[name] for name in event.channels}
        # The first and the last windows of flicker hold too little of it, so their neighbours count too.
        flicker = self._found("flicker", start - BRIEF_CYCLES * period, self._due(event))
        if len(flicker):
            around = self._between(end - WINDOW_CYCLES * period, end + BRIEF_CYCLES * period)
            if side_effects.is_swing_of(flicker, levels, around, self._settings.thresholds):
                return replace(event, explained_by="flicker")
        # An oscillation can only add energy, so it explains no sag.
        kinds = TRANSIENTS if event.kind == "swell" else ("spike",)
        for kind in kinds:
            found = self._found(kind, start - period, end)
            stands = [not (self._is_part_of_another(row) or self._is_edge(row)) for row in found.tolist()]
            if side_effects.is_energy_of(found[stands], levels, start, end, period):
                return replace(event, explained_by=kind)
        return event

    # Shapes

    def _events(self, stretches: Floats) -> Iterator[Event]:
        """An event for each stretch that has opened, and is more than a part of another event."""
        rows = [row for row in stretches.tolist() if row[OPENED] < math.inf]
        for _, group in groupby(rows, lambda row: (row[KIND], row[START])):
            channels = sorted(group, key=lambda row: row[CHANNEL])
            worst = max(channels, key=lambda row: row[SIZE])
            if self._is_part_of_another(worst):
                continue
            is_edge = self._is_edge(worst)
            if is_edge and self._is_error_of_edge(worst):
                continue
            event = self._graded(self._event(worst, channels))
            yield self._explained_shape(event, worst, is_edge)

    def _event(self, worst: list[float], channels: list[list[float]]) -> Event:
        kind = self._kind_of(worst)
        fs = self._settings.fs
        sizes = {self._names[int(row[CHANNEL])]: row[SIZE] for row in channels}
        details = {}
        if kind in SHAPES and SHAPES[kind].rate_name and not math.isnan(worst[RATE]):
            details[SHAPES[kind].rate_name] = worst[RATE] * fs
            if kind == "harmonics":
                details["interharmonic"] = worst[EXCESS]
        start = seconds(worst[OPENED], fs)
        end = seconds(worst[END], fs)
        return shape_event(kind, start, end, bool(worst[TRUNCATED]), sizes, details)

    def _explained_shape(self, event: Event, stretch: list[float], is_edge: bool) -> Event:
        """A shape, with the kind of event whose side effect it is."""
        thresholds = self._settings.thresholds
        end = stretch[END]
        start = max(stretch[OPENED], end - WINDOW_CYCLES * self._settings.period)
        if event.kind in TRANSIENTS:
            around = self._around(start, end)
            if side_effects.is_dead(around, thresholds):
                return replace(event, explained_by="interruption")
            if is_edge:
                return replace(event, explained_by=side_effects.crossed(around, thresholds))
        # Pulses raise the THD, even where the model sees no harmonics beside them.
        if event.kind == "harmonics" and event.grades.get("harmonics", 1) <= self._grade_threshold:
            for kind in ("notch", "spike"):
                if len(self._found(kind, start, end)):
                    return replace(event, explained_by=kind)
        return event

    def _is_part_of_another(self, stretch: list[float]) -> bool:
        """Whether a shape is only a part of another event. A trained model's own labels always stand."""
        if stretch[EXCESS] == math.inf:
            return False
        kind = self._kind_of(stretch)
        start = stretch[OPENED]
        end = stretch[END]
        period = self._settings.period
        if kind == "flicker":
            return self._is_fault(stretch)
        if kind == "oscillatory_transient":
            harmonics = self._found("harmonics", max(start, end - VIEW_CYCLES * period), end)
            return side_effects.is_distortion(harmonics, start, end, stretch[SIZE], period)
        if end - start > VIEW_CYCLES * period:
            return False
        if kind == "notch":
            return side_effects.is_arcing(*self._with_lead(start, end), wander=stretch[EXCESS] > 0)
        if kind == "spike" and end - start > TRAIN_CYCLES * period:
            is_low = stretch[SIZE] < side_effects.MAX_ARC_PU
            return is_low and side_effects.is_arcing(*self._with_lead(start, end), wander=False)
        if kind == "spike":
            oscillations = self._found("oscillatory_transient", start, end)
            return side_effects.is_part_of_oscillation(oscillations, start, end, period)
        return False

    def _is_edge(self, stretch: list[float]) -> bool:
        """Whether a shape is a transient that a step of the voltage accounts for."""
        start = stretch[OPENED]
        period = self._settings.period
        is_measured = self._kind_of(stretch) in TRANSIENTS and stretch[EXCESS] < math.inf
        if not is_measured or stretch[END] - start > TRAIN_CYCLES * period:
            return False
        flicker = self._found("flicker", start - period, start + period)
        # This is the most that a sinusoidal modulation moves the voltage in half a cycle.
        swing = math.pi * period * (flicker[:, SIZE] * flicker[:, RATE]).max(initial=0)
        around = self._around(start, start)
        return side_effects.is_edge(around, start, stretch[EXCESS], swing, self._settings.thresholds)

    def _is_error_of_edge(self, transient: list[float]) -> bool:
        """Whether a transient at a step is only the error in finding that step.

        It is, if it hardly overshoots the step, or if the step crosses no threshold.
        """
        thresholds = self._settings.thresholds
        if transient[EXCESS] < getattr(thresholds, self._kind_of(transient)):
            return True
        return not side_effects.crossed(self._around(transient[OPENED], transient[END]), thresholds)

    def _is_fault(self, flicker: list[float]) -> bool:
        """Whether swings of the voltage are those of a fault, a switching or one sag."""
        period = self._settings.period
        thresholds = self._settings.thresholds
        start = flicker[OPENED]
        end = flicker[END]
        cycles = (end - start) / period
        during = self._between(max(start, end - VIEW_CYCLES * period), end)
        if side_effects.is_neutral_swing(during) or side_effects.is_inside_fault(during, cycles, thresholds):
            return True
        if cycles > VIEW_CYCLES:
            return False
        channel = int(flicker[CHANNEL])
        depth = flicker[SIZE]
        swings = (end - start) * flicker[RATE]
        view, lead = self._with_lead(start, end)
        if not side_effects.shows_onset(view, channel, lead, swings, depth):
            return False
        return side_effects.is_aftermath(view, channel, cycles, swings, depth, thresholds)

    def _bursts(self, stretches: Floats) -> Floats:
        """The stretches of flicker that are brief enough to be judged whole."""
        if not len(stretches):
            return stretches
        is_brief = stretches[:, END] - stretches[:, START] <= VIEW_CYCLES * self._settings.period
        return stretches[is_brief & (stretches[:, KIND] == self._number("flicker"))]

    def _withdraw(self, bursts: Floats, events: list[Event]) -> None:
        """Forget the findings of the bursts that gave none of these events, so that they explain nothing."""
        middles = [(one.start + one.end) / 2 * self._settings.fs for one in events if one.kind == "flicker"]
        for start, end in bursts[:, [START, END]].tolist():
            if not any(start <= middle <= end for middle in middles):
                self._recent = self._recent[~self._overlap("flicker", start, end)]

    # Looking back

    def _graded(self, event: Event) -> Event:
        fs = self._settings.fs
        channels = [self._names.index(name) for name in event.channels]
        highest = self._grades.highest(channels, event.start * fs, event.end * fs)
        return replace(event, grades=dict(zip(self._components, highest, strict=False)))

    def _found(self, kind: str, start: float, end: float) -> Floats:
        """The recent findings of a kind that overlap the time from `start` to `end`."""
        return self._recent[self._overlap(kind, start, end)]

    def _overlap(self, kind: str, start: float, end: float) -> Mask:
        recent = self._recent
        is_of_kind: Mask = recent[:, KIND] == self._number(kind)
        return is_of_kind & (recent[:, START] < end) & (recent[:, END] > start)

    def _kind_of(self, finding: list[float]) -> str:
        return self._kinds[int(finding[KIND])]

    def _number(self, kind: str) -> int:
        """A kind that no detector finds has a number that no finding has."""
        return self._kinds.index(kind) if kind in self._kinds else -1

    def _between(self, start: float, end: float) -> Cycles:
        """The cycles whose middles lie from `start` to `end`."""
        half = self._settings.period / 2
        return self._cycles.between(start - half, end - half, self._phases)

    def _around(self, start: float, end: float) -> Cycles:
        """The cycles from the last one that is clear before a transient to the first one after it."""
        period = self._settings.period
        return self._between(start - (EDGE_CYCLES + 0.5) * period, end + EDGE_CYCLES * period)

    def _with_lead(self, start: float, end: float) -> tuple[Cycles, float]:
        """The cycles from a little before `start` to `end`, and how many of them lie before `start`."""
        period = self._settings.period
        view = self._between(start - (side_effects.BEFORE_FLICKER_CYCLES + 1) * period, end)
        first_middle = view.time[view.valid].min(initial=math.inf) * view.fs
        return view, (start - first_middle) / period + 0.5
