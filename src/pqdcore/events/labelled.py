"""Events under a trained model's own names."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqdcore.dsp.cutting import Batch, Cutter
from pqdcore.events.categories import SHAPE_CATEGORIES
from pqdcore.events.event import Event
from pqdcore.features.deviation import Deviation
from pqdcore.labels import RMS_KINDS, components_of
from pqdcore.model import Model
from pqdcore.model.input_spec import InputSpec


class Verdict(NamedTuple):
    """What the model says of one window. Places are in the stream's samples."""

    window: float
    start: float
    end: float
    label: str
    steady: bool
    weight: float
    sizes: NDArray[np.float64]
    """(2, channels): size and distortion, NaN on a channel that is not disturbed."""
    grades: NDArray[np.float64]


@dataclass
class Episode:
    start: float
    end: float
    grades: NDArray[np.float64]
    sizes: dict[int, float] = field(default_factory=dict)


class LabelDetector:
    """An unbroken run of per-unit samples in, events out. Times are seconds from its first sample.

    The windows that see one disturbance vote on its label. One that holds it where the training windows did
    weighs most, since a glimpse at a window's edge may look like anything.
    """

    def __init__(
        self,
        model: Model,
        fs: float,
        frequency: float,
        channels: tuple[str, ...],
        nominal: NDArray[np.float64],
        workers: int,
    ) -> None:
        self._model, self._fs, self._channels, self._workers = model, fs, channels, workers
        self._intake = model.input_spec or InputSpec()
        self._gains = self._intake.gains(nominal)[:, None]
        self._cycle = model.fs / model.frequency
        self._cutter = Cutter(len(channels), model.shape[-1], fs / frequency / self._cycle, self._cycle)
        self._slack = fs / frequency  # Sightings this close are of one disturbance.
        self._pause = 1.5 * self._cutter.hop
        self._kinds = {
            label: [kind for kind in components_of(label) if kind.lower() not in RMS_KINDS]
            for label in set(model.labels) - set(self._intake.normal)
        }
        # A lane is the channels that make one window.
        self._lanes: list[deque[Verdict]] = [
            deque() for _ in range(len(channels) // len(self._intake.inputs))
        ]
        self._waiting: deque[tuple[int, Verdict]] = deque()
        self._episodes: dict[str, list[Episode]] = {kind: [] for kind in model.components}

    def push(self, block: NDArray[np.float64]) -> list[Event]:
        self._take(self._cutter.push(block * self._gains))
        horizon = self._cutter.next - self._cutter.hop  # the last window may begin anywhere after this
        self._settle(horizon)
        return self._ended(min([horizon, *(verdict.window for _, verdict in self._waiting)]))

    def finish(self) -> list[Event]:
        self._take(self._cutter.finish())
        self._settle(math.inf)
        return self._ended(math.inf)

    def open_events(self) -> list[Event]:
        episodes = [(kind, episode) for kind, some in self._episodes.items() for episode in some]
        return [replace(self._event(kind, episode), truncated=True) for kind, episode in episodes]

    def _take(self, batches: Iterable[Batch]) -> None:
        input_spec, span, lanes = self._intake, self._cutter.span, len(self._lanes)
        usual, spread = input_spec.onset
        for starts, cut in batches:
            windows = cut.reshape(-1, len(input_spec.inputs), cut.shape[2])
            labels, grades = self._model.classify(windows.reshape(-1, *self._model.shape), self._workers)
            deviation = Deviation.of(windows, self._cycle, input_spec.peaks)
            places = np.minimum(np.repeat(starts, lanes)[:, None] + span * deviation.spans, self._cutter.seen)
            weights = 1 / (
                1 + ((deviation.spans[:, 0] - usual) / max(spread, self._cutter.hop / span / 2)) ** 4
            )
            sizes = np.stack([deviation.size.max(axis=2), np.median(deviation.distortion, axis=2)], axis=1)
            sizes = np.where(deviation.disturbed.max(axis=2)[:, None], sizes, np.nan)
            for row, label in enumerate(labels.tolist()):
                window, lane = float(starts[row // lanes]), row % lanes
                if input_spec.too_calm(label, *deviation.measures[row].tolist()):
                    continue
                (start, end), steady = places[row].tolist(), not deviation.measures[row, 0]
                verdict = Verdict(window, start, end, label, steady, weights[row], sizes[row], grades[row])
                self._settle(window)
                if not steady and None in input_spec.peaks:
                    verdict = self._continued(verdict, lane)
                self._lanes[lane].append(verdict)
                if self._kinds.get(verdict.label) and start < end:
                    self._waiting.append((lane, verdict))

    def _continued(self, verdict: Verdict, lane: int) -> Verdict:
        """A window that opens inside a disturbance defers to the best that saw it begin.

        With no nominal to go by, it would take the disturbance for calm, and the recovery for an onset.
        """
        window = verdict.window
        earlier = [other for other in self._lanes[lane] if other.weight and not other.steady]
        if not (seen := [other for other in earlier if other.start < window < other.end]):
            return verdict
        best = max(seen, key=lambda other: other.weight)
        return best._replace(window=window, start=window, end=max(verdict.start, window + 1), weight=0.0)

    def _settle(self, horizon: float) -> None:
        """Put to the vote each verdict that no window from `horizon` on can overlap."""
        reach = self._cutter.span + self._slack
        while self._waiting and self._waiting[0][1].window + reach <= horizon:
            lane, verdict = self._waiting.popleft()
            votes: defaultdict[str, float] = defaultdict(float)
            for other in self._lanes[lane]:
                apart = max(other.start - verdict.end, verdict.start - other.end)
                if other.steady == verdict.steady and apart < self._slack:
                    votes[other.label] += other.weight
            if max(votes, key=votes.__getitem__) == verdict.label:
                for kind in self._kinds[verdict.label]:
                    self._add(kind, lane, verdict)
        for recent in self._lanes:
            while recent and recent[0].window + 2 * reach < horizon:
                recent.popleft()

    def _add(self, kind: str, lane: int, verdict: Verdict) -> None:
        sizes = enumerate(verdict.sizes[int(kind == "harmonics")].tolist(), lane)
        episode = Episode(verdict.start, verdict.end, verdict.grades)
        episode.sizes = {channel: size for channel, size in sizes if not math.isnan(size)}
        apart = []
        for other in self._episodes[kind]:
            if other.end + self._pause < verdict.start or verdict.end + self._pause < other.start:
                apart.append(other)
                continue
            episode.start, episode.end = min(episode.start, other.start), max(episode.end, other.end)
            episode.grades = np.maximum(episode.grades, other.grades)
            for channel, size in other.sizes.items():
                episode.sizes[channel] = max(size, episode.sizes.get(channel, 0))
        self._episodes[kind] = [*apart, episode]

    def _ended(self, horizon: float) -> list[Event]:
        """The events that no verdict from `horizon` on can extend."""
        events = []
        for kind, episodes in self._episodes.items():
            events += [self._event(kind, done) for done in episodes if done.end + self._pause < horizon]
            episodes[:] = [episode for episode in episodes if episode.end + self._pause >= horizon]
        return events

    def _event(self, kind: str, episode: Episode) -> Event:
        sizes = {self._channels[channel]: size for channel, size in sorted(episode.sizes.items())}
        return Event(
            kind=kind,
            start=episode.start / self._fs,
            duration=(episode.end - episode.start) / self._fs,
            channels=tuple(sizes),
            magnitude=max(sizes.values()),
            truncated=episode.start == 0 or episode.end >= self._cutter.seen - 1,
            category=SHAPE_CATEGORIES.get(kind, ""),
            magnitudes=sizes,
            grades=dict(zip(self._model.components, episode.grades.tolist(), strict=True)),
        )
