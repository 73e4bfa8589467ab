"""Joining what overlapping windows and the phases of a set show into events of wave shape."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqdcore.dsp.windows import Windows
from pqdcore.events import bursts, measures
from pqdcore.events.categories import SHAPE_CATEGORIES
from pqdcore.events.event import Event
from pqdcore.events.measures import Finding
from pqdcore.labels import CYCLE, WINDOW_CYCLES

TRANSIENTS = ("oscillatory_transient", "spike")
OPEN = 0.5  # the grade that begins an event
HOLD = 0.05  # the grade that keeps a lasting one going, so that a borderline level is one event
BATCH = 64  # windows measured at a time


class Kind(NamedTuple):
    measure: Callable[[measures.Floats, float], list[list[Finding]]]
    samples_per_cycle: int
    """The fewest that can show it."""
    pause: float
    """Findings no more than this many cycles apart are one event."""
    rate_name: str = ""
    opening_size: float = 0
    """Smaller findings only keep an event going."""


KINDS = {
    "harmonics": Kind(measures.harmonics, 16, 3, opening_size=0.065),
    "oscillatory_transient": Kind(bursts.rings, 32, 0.5, "frequency"),
    "spike": Kind(bursts.spikes, 64, 1.25),
    "flicker": Kind(measures.flicker, 16, 4, "rate"),
    "notch": Kind(measures.notches, 64, 3),
}


def visible_kinds(samples_per_cycle: float) -> tuple[str, ...]:
    """The kinds of wave shape that a sample rate can show."""
    return tuple(name for name, kind in KINDS.items() if samples_per_cycle >= 0.97 * kind.samples_per_cycle)


def _firm(value: float) -> float:
    """Without the last bits, which in NumPy depend on how many windows are measured together."""
    return round(float(value), 8)


def _is_scrap(near: float, far: float) -> bool:
    """Whether a finding that lies so many cycles from a window's edge is close to it, or cut by it."""
    return far <= 2 or (near < 0.5 and far < 4.5)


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

    def __init__(
        self, kind: str, components: tuple[str, ...], channels: tuple[str, ...], frequency: float
    ) -> None:
        self.kind = kind
        self._components = components
        self._channels = channels
        self._pause = KINDS[kind].pause / frequency
        self._cycle = 1 / frequency
        self._episodes: list[Episode] = []

    def push(self, windows: Windows, grades: NDArray[np.float64], end: float) -> NDArray[np.float64]:
        """Take more windows and their (windows, channels, components) grades.

        `end` is the end of the record in seconds, or infinity while it goes on. Returns, for each window
        and channel, the size where the kind was both graded and measured, and else 0.
        """
        confirmed = np.zeros(grades.shape[:2])
        for window, channel, opens, finding in self._findings(windows, grades):
            start, stop = windows.spans[window].tolist()
            cycle = (stop - start) / WINDOW_CYCLES
            span = start + finding.start * cycle, min(start + finding.stop * cycle, end)
            # A scrap at a window's edge is better judged by the neighbour that sees all of it.
            scrap = (_is_scrap(finding.start, finding.stop) and start > 0) or (
                _is_scrap(WINDOW_CYCLES - finding.stop, WINDOW_CYCLES - finding.start)
                and stop < end - cycle / 2
            )
            # What the record's edge cuts short may as well be a step as an impulse.
            cut_off = finding.stop - finding.start < 1 and (span[0] == 0 or span[1] > end - cycle / 16)
            if (
                span[0] < span[1]
                and not (scrap and self.kind in TRANSIENTS)
                and not (cut_off and self.kind == "spike")
            ):
                self._add(*span, channel, finding._replace(rate=finding.rate / cycle), opens)
                confirmed[window, channel] = max(confirmed[window, channel], opens * finding.size)
        return confirmed

    def _findings(
        self, windows: Windows, all_grades: NDArray[np.float64]
    ) -> Iterator[tuple[int, int, bool, Finding]]:
        """Window, channel, whether it may open an event, and finding; in order of time."""
        transient = self.kind in TRANSIENTS
        grades = all_grades[..., self._components.index(self.kind)]
        searches = [(KINDS[self.kind].measure, grades > (OPEN if transient else HOLD))]
        if self.kind == "oscillatory_transient":
            searches.append((bursts.fast_rings, windows.sharp() & (grades <= OPEN)))
        elif self.kind == "spike":
            rings = all_grades[..., self._components.index("oscillatory_transient")]
            searches.append((bursts.impulses, (rings > OPEN) & (grades <= OPEN)))
        elif not self._episodes and grades.max() <= OPEN:
            return
        found: dict[tuple[int, ...], list[Finding]] = {}
        for measure, chosen in searches:
            for batch in (
                np.array_split(np.argwhere(chosen), 1 + chosen.sum() // BATCH) if chosen.any() else ()
            ):
                samples = windows.cut(batch[:, 0], batch[:, 1], detailed=transient).astype(np.float64)
                measured = measure(samples, windows.length / CYCLE)
                found |= dict(zip(map(tuple, batch.tolist()), measured, strict=True))
        for window, channel in sorted(found):
            for finding in found[window, channel]:
                opens = transient or (
                    grades[window, channel] > OPEN and finding.size > KINDS[self.kind].opening_size
                )
                yield window, channel, opens, finding

    def ended(self, horizon: float, end: float) -> list[Event]:
        """Hand over the events that no window from `horizon` on can extend."""
        done = [episode for episode in self._episodes if episode.end + self._pause < horizon]
        self._episodes = self._episodes[len(done) :]
        return [self._event(episode, end) for episode in done]

    def open_events(self, end: float) -> list[Event]:
        return [self._event(episode, end) for episode in self._episodes]

    def _add(self, start: float, end: float, channel: int, finding: Finding, opens: bool) -> None:
        apart = [
            other
            for other in self._episodes
            if start > other.end + self._pause or other.start > end + self._pause
        ]
        joined = [other for other in self._episodes if other not in apart]
        if not joined and not opens:
            return
        episode = Episode(
            min([start, *(other.start for other in joined)]), max([end, *(other.end for other in joined)])
        )
        for other in joined:
            for known in other.best.items():
                episode.take(*known)
        if opens:
            episode.take(channel, finding)
        self._episodes = sorted([*apart, episode], key=lambda other: other.start)

    def _event(self, episode: Episode, end: float) -> Event:
        worst = max(episode.best.values(), key=lambda finding: finding.size)
        sizes = {
            self._channels[channel]: _firm(episode.best[channel].size) for channel in sorted(episode.best)
        }
        slack = self._cycle / (16 if self.kind in TRANSIENTS else 1)
        return Event(
            kind=self.kind,
            start=float(episode.start),
            duration=float(episode.end - episode.start),
            channels=tuple(sizes),
            magnitude=_firm(worst.size),
            truncated=bool(episode.start < slack or episode.end > end - slack),
            category=SHAPE_CATEGORIES[self.kind],
            magnitudes=sizes,
            details={name: _firm(worst.rate)} if (name := KINDS[self.kind].rate_name) else {},
        )
