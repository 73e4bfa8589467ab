"""Joining what overlapping windows and the phases of a set show into events of wave shape."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from pqdcore.events.categories import SHAPE_CATEGORIES
from pqdcore.events.event import Event
from pqdcore.events.measures import MEASURES, Finding
from pqdcore.labels import WINDOW_CYCLES

TRANSIENTS = ("oscillatory_transient", "spike")
OPEN = 0.5  # the grade that begins an event
HOLD = 0.05  # the grade that keeps a lasting one going, so that a borderline level is one event

MIN_SAMPLES_PER_CYCLE = {"harmonics": 16, "flicker": 16, "oscillatory_transient": 32, "spike": 64, "notch": 64}
PAUSE = {"harmonics": 3, "flicker": 4, "oscillatory_transient": 0.5, "spike": 1.25, "notch": 3}  # cycles
RATE_NAMES = {"oscillatory_transient": "frequency", "flicker": "rate"}


def visible_kinds(samples_per_cycle: float) -> tuple[str, ...]:
    """The kinds of wave shape that a sample rate can show."""
    return tuple(kind for kind in MEASURES if samples_per_cycle >= 0.97 * MIN_SAMPLES_PER_CYCLE[kind])


@dataclass(frozen=True)
class Graded:
    """Consecutive windows of one set, and the model's verdict on each."""

    starts: NDArray[np.float64]
    stops: NDArray[np.float64]
    """Seconds. A short record's window reaches past its end."""
    samples: NDArray[np.float32]
    """(windows, channels, samples)"""
    grades: NDArray[np.float64]
    """(windows, channels, components)"""


@dataclass
class Episode:
    """An event that later windows may yet extend."""

    start: float
    end: float
    best: dict[int, Finding] = field(default_factory=dict)
    """The weightiest finding on each channel, its rate in hertz."""

    def take(self, channel: int, finding: Finding) -> None:
        if channel not in self.best or finding.weight > self.best[channel].weight:
            self.best[channel] = finding


class ShapeDetector:
    """Turns the grades of one kind into events."""

    def __init__(self, kind: str, column: int, channels: tuple[str, ...], frequency: float) -> None:
        self.kind = kind
        self._column = column
        self._channels = channels
        self._pause = PAUSE[kind] / frequency
        self._cycle = 1 / frequency
        self._episodes: list[Episode] = []

    def push(self, graded: Graded, end: float) -> None:
        """Take more windows. `end` is the end of the record in seconds, or infinity while it goes on."""
        grades = graded.grades[..., self._column]
        transient = self.kind in TRANSIENTS
        windows, channels = np.nonzero(grades > (OPEN if transient else HOLD))
        if not len(windows) or (not self._episodes and grades.max() <= OPEN):
            return
        measured = MEASURES[self.kind](graded.samples[windows, channels].astype(np.float64))
        for window, channel, findings in zip(windows.tolist(), channels.tolist(), measured, strict=True):
            start, stop = float(graded.starts[window]), float(graded.stops[window])
            cycle = (stop - start) / WINDOW_CYCLES
            for finding in findings:
                span = start + finding.start * cycle, min(start + finding.stop * cycle, end)
                # A scrap at a window's edge is better judged by the neighbour that sees all of it.
                scrap = (finding.stop <= 1 and start > 0) or (finding.start >= WINDOW_CYCLES - 1 and stop < end - cycle / 2)
                if span[0] < span[1] and not (transient and scrap):
                    self._add(*span, channel, finding._replace(rate=finding.rate / cycle), grades[window, channel] > OPEN)

    def ended(self, horizon: float, end: float) -> list[Event]:
        """Hand over the events that no window from `horizon` on can extend."""
        done = [episode for episode in self._episodes if episode.end + self._pause < horizon]
        self._episodes = self._episodes[len(done) :]
        return [self._event(episode, end) for episode in done]

    def open_events(self, end: float) -> list[Event]:
        return [self._event(episode, end) for episode in self._episodes]

    def _add(self, start: float, end: float, channel: int, finding: Finding, opens: bool) -> None:
        apart = [other for other in self._episodes if start > other.end + self._pause or other.start > end + self._pause]
        joined = [other for other in self._episodes if other not in apart]
        if not joined and not opens:
            return
        episode = Episode(min([start, *(other.start for other in joined)]), max([end, *(other.end for other in joined)]))
        for other in joined:
            for known in other.best.items():
                episode.take(*known)
        if opens:
            episode.take(channel, finding)
        self._episodes = sorted([*apart, episode], key=lambda other: other.start)

    def _event(self, episode: Episode, end: float) -> Event:
        worst = max(episode.best.values(), key=lambda finding: finding.size)
        sizes = {self._channels[channel]: float(episode.best[channel].size) for channel in sorted(episode.best)}
        slack = self._cycle / (16 if self.kind in TRANSIENTS else 1)
        return Event(
            kind=self.kind,
            start=float(episode.start),
            duration=float(episode.end - episode.start),
            channels=tuple(sizes),
            magnitude=float(worst.size),
            truncated=bool(episode.start < slack or episode.end > end - slack),
            category=SHAPE_CATEGORIES[self.kind],
            magnitudes=sizes,
            details={} if math.isnan(worst.rate) else {RATE_NAMES[self.kind]: float(worst.rate)},
        )
