"""What was found in one recording, and what was assumed to find it."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from pqdcore.events.event import Event
from pqdcore.survey import PhaseSet


@dataclass(frozen=True)
class Gap:
    """A stretch of missing data, in seconds from the first sample."""

    start: float
    duration: float
    channels: tuple[str, ...]


@dataclass(frozen=True)
class Report:
    source: str
    station: str
    start_time: datetime | None
    fs: float
    duration: float
    frequency: float
    frequency_source: str
    """One of "given", "declared" and "measured"."""
    sets: list[PhaseSet]
    left_out: dict[str, str]
    """The reason for each channel that was not analysed."""
    not_assessed: list[str]
    """Kinds that the sample rate, or the record's length, cannot show."""
    gaps: list[Gap]
    notes: list[str]
    events: list[Event]
    """By start time."""

    @property
    def channels(self) -> tuple[str, ...]:
        """The channels that were analysed."""
        return tuple(name for phases in self.sets for name in phases.channels)

    @property
    def nominal(self) -> dict[str, float]:
        """The RMS that was taken as 1 per unit on each channel."""
        return {
            name: rms
            for phases in self.sets
            for name, rms in zip(phases.channels, phases.nominal, strict=True)
        }

    def to_dict(self) -> dict[str, Any]:
        """Everything, ready for `json.dumps`."""
        return vars(self) | {
            "start_time": self.start_time and self.start_time.isoformat(),
            "sets": [asdict(phases) for phases in self.sets],
            "gaps": [asdict(gap) for gap in self.gaps],
            "events": [event.to_dict() for event in self.events],
        }
