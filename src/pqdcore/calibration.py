"""Feeds that find their own nominal voltage, frequency or offset from the first samples that show mains."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqdcore.errors import PQDError
from pqdcore.events.event import Event
from pqdcore.events.rms import extended_to
from pqdcore.feed import Feed, Setup
from pqdcore.recording import Recording
from pqdcore.survey import survey
from pqdcore.survey.frequency import SYSTEMS

STEP = 8  # cycles from one look for mains to the next; it must have shown for that long
REVIEW = 3.0  # seconds after which a first estimate is judged again
MISTAKEN = 0.05  # the error in a nominal that is worth starting again for
PICK_UP = 2.5  # per unit; when every phase stays above it, what was learnt was a dead line's pick-up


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
    (phases,) = plan.sets
    return Scale(plan.frequency, np.array(phases.nominal), np.array(phases.offsets))


class CentringFeed(Feed):
    """Knows its nominal, and learns only the converter's DC offset, from the opening cycles."""

    _opening: tuple[NDArray[np.float64], ...] | None = ()

    def push(self, samples: NDArray[np.number]) -> list[Event]:
        if self._opening is None:
            return super().push(samples)
        needed = round(STEP * self._setup.fs / self.frequency) - sum(part.shape[1] for part in self._opening)
        self._opening += (samples[:, :needed].astype(np.float64),)
        return [] if samples.shape[1] < needed else self._centre() + super().push(samples[:, needed:])

    def gap(self, samples: int) -> list[Event]:
        return self._centre() + super().gap(samples)

    def _centre(self) -> list[Event]:
        if not self._opening or not (opening := np.concatenate(self._opening, axis=1)).size:
            return []
        self._opening = None
        if scale := find_scale(opening, self._setup.fs, self.frequency, self.nominal):
            self._offsets = scale.offsets[:, None]
        return super().push(opening)


class CalibratingFeed:
    """Keeps the opening samples, surveys them, and replays them through a `Feed`.

    It decides only at fixed positions, so the chunking makes no difference.
    """

    def __init__(
        self,
        setup: Setup,
        channels: tuple[str, ...],
        frequency: float | None,
        nominal: NDArray[np.float64] | None,
        position: int,
    ) -> None:
        self._setup, self._channels, self._given = setup, channels, (frequency, nominal)
        self._step = round(STEP * setup.fs / (frequency or max(SYSTEMS)))
        self._feed: Feed | None = None
        self._position = position
        self._begin_run()

    @property
    def frequency(self) -> float | None:
        return self._feed.frequency if self._feed else self._given[0]

    @property
    def nominal(self) -> NDArray[np.float64] | None:
        return self._feed.nominal if self._feed else self._given[1]

    def push(self, samples: NDArray[np.number]) -> list[Event]:
        events = []
        while samples.shape[1]:
            self._watch(samples[:, : self._due - self._position])
            part, samples = np.hsplit(samples, [self._due - self._position])
            self._kept.append(part.astype(np.float64))
            self._position += part.shape[1]
            events += self._deliver(self._feed.push(part) if self._feed else [])
            if self._position == self._due:
                events += self._review(closing=False)
        return events

    def gap(self, samples: int) -> list[Event]:
        events = self._review(closing=True) if self._kept else []
        events += self._deliver(self._feed.gap(samples) if self._feed else [])
        self._position += samples
        self._begin_run()
        return events

    def open_events(self) -> list[Event]:
        return [self._whole(event) for event in self._feed.open_events()] if self._feed else []

    def _begin_run(self) -> None:
        self._origin = self._replayed_from = self._position
        self._kept: list[NDArray[np.float64]] = []
        self._delivered: list[Event] = []
        self._repeats: list[Event] = []
        self._on_trial = self._leapt = False
        self._due = self._position + (round(REVIEW * self._setup.fs) if self._feed else 2 * self._step)

    def _watch(self, samples: NDArray[np.number]) -> None:
        """Call a review soon after the voltage leaps, before any event that the leap causes can end."""
        if self._feed and self._given[1] is None and not self._leapt:
            above = (np.abs(samples, dtype=float) > PICK_UP * np.sqrt(2) * self._feed.nominal[:, None]).any(
                axis=0
            )
            if above.any():
                self._leapt, self._due = True, self._position + int(above.argmax()) + self._step * 3 // 4

    def _review(self, closing: bool) -> list[Event]:
        kept, fresh, scale = np.concatenate(self._kept, axis=1), True, None
        if not self._feed:
            scale = self._survey(kept) if closing or self._survey(kept[:, : -self._step]) else None
        elif (fresh := self._overwhelmed()) or self._on_trial:
            scale = self._survey(kept)
            if scale and abs(scale.nominal / self._feed.nominal - 1).max() < MISTAKEN:
                scale = None
        events = self._restart(scale, kept) if scale else []
        self._on_trial, self._leapt = bool(scale and fresh), False
        if not self._on_trial:
            kept = kept[:, -2 * self._step :].copy()
            since = (self._position - kept.shape[1]) / self._setup.fs
            self._delivered = [event for event in self._delivered if event.end > since]
        self._kept = [kept]
        self._due += round(REVIEW * self._setup.fs) if self._feed else self._step
        return events

    def _overwhelmed(self) -> bool:
        swells = (event for event in self.open_events() if event.kind == "swell" and event.truncated)
        return self._leapt and any(min(swell.magnitudes.values()) > PICK_UP for swell in swells)

    def _survey(self, samples: NDArray[np.float64]) -> Scale | None:
        return find_scale(samples, self._setup.fs, *self._given)

    def _restart(self, scale: Scale, kept: NDArray[np.float64]) -> list[Event]:
        self._replayed_from = self._position - kept.shape[1]
        self._feed = Feed(self._setup, self._channels, *scale, self._replayed_from)
        self._repeats = self._delivered.copy()
        return self._deliver(self._feed.push(kept))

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
        fs = self._setup.fs
        opens = event.kind in ("sag", "interruption") and event.start <= self._replayed_from / fs
        if not (self._feed and opens and self._origin < self._replayed_from):
            return event
        return extended_to(event, self._origin / fs, self._feed.frequency)
