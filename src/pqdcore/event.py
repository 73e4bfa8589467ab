"""Disturbances, rapid voltage changes and gaps, as they are reported, and the times that they carry."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from pqdcore._utils import json_types
from pqdcore._utils.display import Section, Shown, at_least, duration_in_words

EventKind = Literal[
    "sag", "swell", "interruption", "harmonics", "oscillatory_transient", "spike", "flicker", "notch"
]
"""The kinds of event. A model that you train adds its own labels to them."""
RMS_KINDS = ("sag", "swell", "interruption")
SHAPE_KINDS = ("harmonics", "oscillatory_transient", "spike", "flicker", "notch")
TICKS_PER_SECOND = 2**30


@dataclass(frozen=True, repr=False)
class Event(Shown):
    """A disturbance on one circuit. Times are seconds from the first sample; sizes are per unit.

    Attributes
    ----------
    kind
        One of the eight in `EventKind`, or a label of a model that you have trained.
    start
        In seconds from the first sample.
    duration
        In seconds.
    channels
        Those that it affects.
    magnitude
        The residual voltage of a sag or an interruption, the highest RMS of a swell, or the THD of harmonics.
        For the other kinds, it is the size of the disturbance.
    truncated
        It touches an end of the recording, or a gap, so it may have lasted longer.
    category
        Its IEEE 1159 category.
    magnitudes
        The magnitude on each channel.
    grades
        The model's highest grade for each component while it lasted.
    details
        Further measurements: a transient's `frequency` or flicker's `rate`, in hertz; a sag's `peak`.
    time
        When it began, where the recording has a start time.
    inside_itic
        For a sag, swell or interruption: whether equipment built to the ITIC curve should ride it through.
    explained_by
        The kind whose side effect it is, such as "flicker" for a sag that is one of its troughs.
    """

    kind: EventKind | str
    start: float
    duration: float
    channels: tuple[str, ...]
    magnitude: float
    truncated: bool
    category: str
    magnitudes: dict[str, float] = field(hash=False)
    grades: dict[str, float] = field(default_factory=dict, hash=False)
    details: dict[str, float] = field(default_factory=dict, hash=False)
    time: datetime | None = None
    inside_itic: bool | None = None
    explained_by: EventKind | str | None = None

    @property
    def end(self) -> float:
        """In seconds from the first sample."""
        return self.start + self.duration

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON types."""
        return json_types.to_dict(self)

    def _headline(self) -> str:
        return f"Event at {self.start:.3f} s: {_event_in_words(self)}"


@dataclass(frozen=True)
class RapidChange:
    """A quick change between two steady voltages that is no sag or swell. Sizes are per unit.

    Attributes
    ----------
    start
        In seconds from the first sample.
    duration
        In seconds.
    channels
        Those that it affects.
    magnitude
        ΔUmax: the furthest that any phase went from its level before.
    steady_change
        ΔUss: how far the level after is from the level before, on the phase that moved most.
    rising
        Whether the voltage rose.
    time
        When it began, where the recording has a start time.
    """

    start: float
    duration: float
    channels: tuple[str, ...]
    magnitude: float
    steady_change: float
    rising: bool
    time: datetime | None = None

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON types."""
        return json_types.to_dict(self)


@dataclass(frozen=True)
class Gap:
    """A stretch of missing data, in seconds from the first sample.

    Attributes
    ----------
    start
        In seconds from the first sample.
    duration
        In seconds.
    channels
        Those that lack the samples.
    """

    start: float
    duration: float
    channels: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Notice(Shown):
    """A step in the life of one of a stream's events.

    Attributes
    ----------
    id
        Counts from 1 in each stream. Each has one "started", and then one "delivered" or "withdrawn".
    state
        "started", "delivered" or "withdrawn".
    event
        As it stood then. A delivered one is final.
    """

    id: int
    state: Literal["started", "delivered", "withdrawn"]
    event: Event

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON types."""
        return json_types.to_dict(self)

    def _headline(self) -> str:
        return f"Notice {self.id}, {self.state}: at {self.event.start:.3f} s, {_event_in_words(self.event)}"


def kind_in_words(event: Event) -> str:
    """The kind of an `event`, with the kind whose side effect it is."""
    return f"{event.kind} (from {event.explained_by})" if event.explained_by else event.kind


def magnitude_in_words(event: Event) -> str:
    """The magnitude of an `event`, with its unit."""
    if event.kind in RMS_KINDS:
        return at_least(f"{event.magnitude:.3f} pu", "clipped" in event.details)
    if event.kind == "harmonics" and "interharmonic" in event.details:
        tone = f"{100 * event.details['interharmonic']:.1f} % at {event.details['frequency']:.0f} Hz"
        return f"THD {100 * event.magnitude:.1f} %, with {tone}"
    if event.kind == "harmonics":
        return f"THD {100 * event.magnitude:.1f} %"
    if event.kind == "flicker" and "rate" in event.details:
        return f"±{100 * event.magnitude:.1f} % at {event.details['rate']:.1f} Hz"
    if event.kind == "oscillatory_transient" and "frequency" in event.details:
        return f"{event.magnitude:.2f} pu at {event.details['frequency']:.0f} Hz"
    return f"{event.magnitude:.2f} pu"


def _event_in_words(event: Event) -> str:
    """Such as "sag on Va, 0.550 pu for 120 ms"."""
    lasted = at_least(duration_in_words(event.duration), event.truncated)
    return f"{kind_in_words(event)} on {', '.join(event.channels)}, {magnitude_in_words(event)} for {lasted}"


def events_section(events: Sequence[Event]) -> Section:
    """The events, for the summary of a result."""

    def row(event: Event) -> tuple[str, ...]:
        figures = (f"{figure:.3f}" for figure in (event.start, event.duration, event.magnitude))
        return kind_in_words(event), *figures, ", ".join(event.channels)

    return Section.of("Events", ("Kind", "Start (s)", "Duration (s)", "Magnitude", "Channels"), events, row)


def seconds(place: float, fs: float) -> float:
    """A place in samples as a time. On this grid, an event's end is exactly the start of the next."""
    return round(place / fs * TICKS_PER_SECOND) / TICKS_PER_SECOND


def time_after(began: datetime, seconds: float) -> datetime:
    """The time some seconds later. A plain sum would be an hour out after a change to or from summer time."""
    later = timedelta(seconds=seconds)
    if not began.tzinfo:
        return began + later
    return (began.astimezone(UTC) + later).astimezone(began.tzinfo)


def in_one_zone(times: Sequence[datetime | None]) -> list[datetime | None]:
    """The times in the first zone that any has, so that they compare. Those without one are read in it."""
    zone = next((time.tzinfo for time in times if time and time.tzinfo), None)
    if not zone:
        return list(times)
    return [time and time.replace(tzinfo=time.tzinfo or zone).astimezone(zone) for time in times]


def in_order(events: Iterable[Event], start_time: datetime | None) -> list[Event]:
    """The events by start, each with its absolute time if the first sample has one."""
    if start_time:
        events = (replace(event, time=time_after(start_time, event.start)) for event in events)
    return sorted(events, key=lambda event: (event.start, event.kind))


def clock_kind(start_time: datetime | None) -> bool | None:
    """Whether there is a clock, and whether it has a zone. Only files that agree can share a timeline."""
    return None if start_time is None else start_time.tzinfo is not None


def clock_seconds(start_time: datetime | None) -> float:
    """The seconds since 1970. A time without a zone is taken as it reads."""
    if start_time is None:
        return 0.0
    return (start_time if start_time.tzinfo else start_time.replace(tzinfo=UTC)).timestamp()


def clock_offset_in_words(seconds: float) -> str:
    """Such as "3 h ahead" or "0.81 s behind"."""
    hours, rest = divmod(abs(seconds), 3600)
    minutes, rest = divmod(rest, 60)
    parts = [
        f"{size:g} {unit}" for size, unit in ((hours, "h"), (minutes, "min"), (round(rest, 6), "s")) if size
    ]
    return " ".join([*parts, "ahead" if seconds > 0 else "behind"])
