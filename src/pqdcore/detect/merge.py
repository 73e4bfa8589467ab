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
)
from pqdcore.detect.history import CycleHistory, GradeHistory
from pqdcore.detect.side_effects import BRIEF_CYCLES, EDGE_CYCLES, TRAIN_CYCLES
from pqdcore.detect.waveform import Mask
from pqdcore.event import Event, seconds
from pqdcore.features.labels import WINDOW_CYCLES
from pqdcore.measure.meter import Cycles

HISTORY_CYCLES = 40  # are kept behind the horizon, which outlasts every wait and every look back
VIEW_CYCLES = (
    30  # The last so many of an episode are looked at. With the cycles before them, they are still kept.
)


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
    """Holds each event until all that bears on it is in. Places are in samples."""

    def __init__(self, circuit: Circuit, settings: Settings, detectors: Sequence[Detector]) -> None:
        self._settings, self._phases = settings, len(circuit.voltages)
        self._names = [signal.name for signal in circuit.signals]
        pauses = {kind: pause for detector in detectors for kind, pause in detector.kinds.items()}
        self._kinds, self._pauses = list(pauses), np.array(list(pauses.values()), float)
        self._waits = np.maximum(self._pauses, EDGE_CYCLES * settings.period)
        self._pending: dict[str, float] = {}
        grader = max(detectors, key=lambda detector: len(detector.components))
        self._components = grader.components
        self._grade_threshold = grader.grade_threshold
        self._cycles, self._grades = CycleHistory(), GradeHistory()
        self._waiting: list[Event] = []
        self._episodes = NO_FINDINGS
        self._recent = NO_FINDINGS
        """The measured findings that may open an event."""

    def add_cycles(self, cycles: Cycles) -> None:
        self._cycles.add(cycles)

    def add(self, detector: Detector, evidence: Evidence) -> None:
        self._waiting += evidence.events
        for windows, grades in evidence.grades:
            self._grades.add(windows, grades)
        self._pending |= evidence.pending
        if (parts := evidence.late + evidence.findings) and len(new := np.concatenate(parts)):
            new[:, KIND] = np.take(
                [self._kinds.index(kind) for kind in detector.kinds], new[:, KIND].astype(int)
            )
            timely = new[sum(map(len, evidence.late)) :]
            opening = timely[np.isfinite(timely[:, OPENED] + timely[:, EXCESS])]
            self._recent = np.concatenate([self._recent, opening])
            every = np.concatenate([self._episodes, new])
            self._episodes = window_kernel.join(every[np.lexsort(every.T[[START, KIND]])], self._pauses)

    def release(self, horizon: float, marks: list[float]) -> list[Event]:
        """The events that are settled, now that no finding will begin before `horizon`."""
        events: list[Event] = []
        fs = self._settings.fs
        if len(self._episodes):
            horizons = np.array([min(horizon, self._pending.get(kind, horizon)) for kind in self._kinds])
            ended = self._episodes[:, END] < (horizons - self._waits)[self._episodes[:, KIND].astype(int)]
            events += self._events(self._episodes[ended])
            self._withdraw(self._bursts(self._episodes[ended]), events)
            self._episodes = self._episodes[~ended]
            marks = marks + [place for place in self._episodes[:, OPENED].tolist() if place < math.inf]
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
        """Events not yet delivered. Later samples may extend or remove them."""
        measured = [self._explained(self._graded(event)) for event in self._waiting + going_on]
        return measured + [replace(event, truncated=True) for event in self._events(self._episodes)]

    def _settle(self, horizon: float) -> list[Event]:
        """Take the measured events that are due. A swing waits while its flicker may yet prove a fault's."""
        settled, waiting, bursts = [], [], self._bursts(self._episodes)
        for event in self._waiting:
            if (due := self._due(event)) < horizon:
                explained = self._explained(event)
                since = event.start * self._settings.fs - BRIEF_CYCLES * self._settings.period
                undecided = (bursts[:, START] < due) & (bursts[:, END] > since)
                if not (explained.explained_by == "flicker" and undecided.any()):
                    settled.append(self._graded(explained))
                    continue
            waiting.append(event)
        self._waiting = waiting
        return settled

    def _bursts(self, episodes: Floats) -> Floats:
        """The episodes of flicker that are brief enough to be judged whole."""
        if not len(episodes):
            return episodes
        brief = episodes[:, END] - episodes[:, START] <= VIEW_CYCLES * self._settings.period
        return episodes[brief & (episodes[:, KIND] == self._number("flicker"))]

    def _withdraw(self, bursts: Floats, events: list[Event]) -> None:
        """Forget the findings of the bursts that gave none of these events, so that they explain nothing."""
        middles = [(one.start + one.end) / 2 * self._settings.fs for one in events if one.kind == "flicker"]
        for start, end in bursts[:, [START, END]].tolist():
            if not any(start <= middle <= end for middle in middles):
                self._recent = self._recent[~self._overlap("flicker", start, end)]

    def _due(self, event: Event) -> float:
        """A brief sag or swell waits to see whether flicker follows."""
        brief = BRIEF_CYCLES * self._settings.period
        return event.end * self._settings.fs + (brief if event.duration * self._settings.fs <= brief else 0)

    def _events(self, episodes: Floats) -> Iterator[Event]:
        rows = [row for row in episodes.tolist() if row[OPENED] < math.inf]
        for _, group in groupby(rows, lambda row: (row[KIND], row[START])):
            channels = sorted(group, key=lambda row: row[CHANNEL])
            worst = max(channels, key=lambda row: row[SIZE])
            if not self._is_side_effect(worst):
                yield self._explained_shape(self._graded(self._event(worst, channels)), worst)

    def _event(self, worst: list[float], channels: list[list[float]]) -> Event:
        kind = self._kinds[int(worst[KIND])]
        fs = self._settings.fs
        sizes = {self._names[int(row[CHANNEL])]: row[SIZE] for row in channels}
        details = {}
        if kind in SHAPES and SHAPES[kind].rate_name and not math.isnan(worst[RATE]):
            details[SHAPES[kind].rate_name] = worst[RATE] * fs
            if kind == "harmonics":
                details["interharmonic"] = worst[EXCESS]
        start = seconds(worst[OPENED], fs)
        return shape_event(kind, start, seconds(worst[END], fs), bool(worst[TRUNCATED]), sizes, details)

    def _graded(self, event: Event) -> Event:
        channels, fs = [self._names.index(name) for name in event.channels], self._settings.fs
        highest = self._grades.highest(channels, event.start * fs, event.end * fs)
        return replace(event, grades=dict(zip(self._components, highest, strict=False)))

    def _found(self, kind: str, start: float, end: float) -> Floats:
        """The recent findings of a kind that overlap a stretch."""
        return self._recent[self._overlap(kind, start, end)]

    def _overlap(self, kind: str, start: float, end: float) -> Mask:
        recent = self._recent
        return np.asarray(
            (recent[:, KIND] == self._number(kind)) & (recent[:, START] < end) & (recent[:, END] > start)
        )

    def _number(self, kind: str) -> int:
        return self._kinds.index(kind) if kind in self._kinds else -1

    def _between(self, start: float, end: float) -> Cycles:
        """The cycles whose middles lie in a stretch."""
        half = self._settings.period / 2
        return self._cycles.between(start - half, end - half, self._phases)

    def _around(self, start: float, end: float) -> Cycles:
        """From the last cycle clear before a transient to the first one after it."""
        period = self._settings.period
        return self._between(start - (EDGE_CYCLES + 0.5) * period, end + EDGE_CYCLES * period)

    def _with_lead(self, start: float, end: float) -> tuple[Cycles, float]:
        """The cycles of a stretch and a few before it, and how many of those there are."""
        period = self._settings.period
        view = self._between(start - (side_effects.LEAD_CYCLES + 1) * period, end)
        return view, (start - view.time[view.valid].min(initial=math.inf) * view.fs) / period + 0.5

    def _is_side_effect(self, episode: list[float]) -> bool:
        """Whether a shape is only a part of another event. A trained model's own labels always stand."""
        kind, start, end = self._kinds[int(episode[KIND])], episode[OPENED], episode[END]
        period, thresholds = self._settings.period, self._settings.thresholds
        if episode[EXCESS] == math.inf:
            return False
        if kind == "flicker":
            return self._is_fault(episode)
        if kind == "notch" and end - start <= VIEW_CYCLES * period:
            return side_effects.is_arcing(*self._with_lead(start, end), wander=episode[EXCESS] > 0)
        if kind == "spike" and TRAIN_CYCLES * period < end - start <= VIEW_CYCLES * period:
            is_low = episode[SIZE] < side_effects.MAX_ARC_PU
            return is_low and side_effects.is_arcing(*self._with_lead(start, end), wander=False)
        if kind == "oscillatory_transient":
            harmonics = self._found("harmonics", max(start, end - VIEW_CYCLES * period), end)
            if side_effects.is_distortion(harmonics, start, end, episode[SIZE], period):
                return True
        if kind == "spike" and end - start <= TRAIN_CYCLES * period:
            rings = self._found("oscillatory_transient", start, end)
            if side_effects.is_part_of_ring(rings, start, end, period):
                return True
        # What hardly overshoots an edge, or a step within the thresholds, is only the error in finding it.
        return self._is_edge(episode) and (
            episode[EXCESS] < getattr(thresholds, kind)
            or not side_effects.crossed(self._around(start, end), thresholds)
        )

    def _is_edge(self, episode: list[float]) -> bool:
        """Whether it is a transient that a step of the voltage accounts for."""
        start, end, period = episode[OPENED], episode[END], self._settings.period
        is_measured = self._kinds[int(episode[KIND])] in TRANSIENTS and episode[EXCESS] < math.inf
        if not is_measured or end - start > TRAIN_CYCLES * period:
            return False
        flicker = self._found("flicker", start - period, start + period)
        swing = math.pi * period * (flicker[:, SIZE] * flicker[:, RATE]).max(initial=0)
        around = self._around(start, start)
        return side_effects.is_edge(around, start, episode[EXCESS], swing, self._settings.thresholds)

    def _is_fault(self, flicker: list[float]) -> bool:
        """Whether swings of the voltage are those of a fault, a switching or one dip."""
        period, thresholds = self._settings.period, self._settings.thresholds
        start, end, depth = flicker[OPENED], flicker[END], flicker[SIZE]
        cycles, swings = (end - start) / period, (end - start) * flicker[RATE]
        during = self._between(max(start, end - VIEW_CYCLES * period), end)
        if side_effects.is_neutral_swing(during) or side_effects.is_inside_fault(during, cycles, thresholds):
            return True
        if cycles > VIEW_CYCLES:
            return False
        channel, (view, lead) = int(flicker[CHANNEL]), self._with_lead(start, end)
        return side_effects.shows_onset(view, channel, lead, swings, depth) and side_effects.is_aftermath(
            view, channel, cycles, swings, depth, thresholds
        )

    def _explained(self, event: Event) -> Event:
        """A brief sag or swell, with the flicker or the transient whose side effect it is."""
        fs, period = self._settings.fs, self._settings.period
        start, end = event.start * fs, event.end * fs
        if event.kind == "interruption" or end - start > BRIEF_CYCLES * period or not len(self._recent):
            return event
        levels = {self._names.index(name): event.magnitudes[name] for name in event.channels}
        # The first and the last windows of flicker hold too little of it, so their neighbours count too.
        flicker = self._found("flicker", start - BRIEF_CYCLES * period, self._due(event))
        if len(flicker):
            around = self._between(end - WINDOW_CYCLES * period, end + BRIEF_CYCLES * period)
            if side_effects.is_swing_of(flicker, levels, around, self._settings.thresholds):
                return replace(event, explained_by="flicker")
        for kind in TRANSIENTS if event.kind == "swell" else ["spike"]:  # A ring can only add energy.
            found = self._found(kind, start - period, end)
            standing = found[
                [not (self._is_side_effect(row) or self._is_edge(row)) for row in found.tolist()]
            ]
            if side_effects.is_energy_of(standing, levels, start, end, period):
                return replace(event, explained_by=kind)
        return event

    def _explained_shape(self, event: Event, episode: list[float]) -> Event:
        """A dead line rings. Pulses raise the THD, where the model sees no harmonics beside them."""
        end, period = episode[END], self._settings.period
        start = max(episode[OPENED], end - WINDOW_CYCLES * period)
        if event.kind in TRANSIENTS and side_effects.is_dead(
            self._around(start, end), self._settings.thresholds
        ):
            return replace(event, explained_by="interruption")
        if self._is_edge(episode):
            around = self._around(start, end)
            return replace(event, explained_by=side_effects.crossed(around, self._settings.thresholds))
        if event.kind == "harmonics" and event.grades.get("harmonics", 1) <= self._grade_threshold:
            pulses = (kind for kind in ("notch", "spike") if len(self._found(kind, start, end)))
            return replace(event, explained_by=next(pulses, None))
        return event
