"""What was found in one recording, and what was assumed to find it."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any

from pqdcore.circuit import Circuit, PhaseSet
from pqdcore.detect.criteria import Thresholds
from pqdcore.event import Event, Gap, RapidChange
from pqdcore.incident import Incident
from pqdcore.measure.summary import Summary
from pqdcore.measure.values import Measurements
from pqdcore.recording import Recording

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

    from pqdcore.report.plots.canvas import Place


@dataclass(frozen=True)
class Refusal:
    """A file, or one recording in it, that could not be analysed."""

    source: str
    reason: str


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
    thresholds: Thresholds
    circuits: list[Circuit]
    left_out: dict[str, str]
    """The reason for each channel that was not analysed."""
    not_assessed: list[str]
    """Kinds that the sample rate, or the record's length, cannot show."""
    gaps: list[Gap]
    notes: list[str]
    events: list[Event]
    """By start time."""
    reopen: Callable[[], Recording] = field(repr=False, compare=False)
    """Gives the recording again. A file's samples are not kept, so that many reports fit in memory."""
    incidents: list[Incident] = field(default_factory=list)
    """By start time."""
    measurements: list[Measurements] = field(default_factory=list, compare=False)
    """One for each circuit, if an `interval` was asked for."""
    rapid_changes: list[RapidChange] = field(default_factory=list)
    summaries: list[Summary] = field(default_factory=list, repr=False, compare=False)
    """For each circuit, what `assess` judges: the 10-minute values, the 10-second frequencies and more."""

    @property
    def sets(self) -> list[PhaseSet]:
        """The voltages of each circuit."""
        return [circuit.phase_set for circuit in self.circuits]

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
        """Everything but the measurements, ready for `json.dumps`."""
        fields = {"sets" if name == "circuits" else name: value for name, value in vars(self).items()}
        del fields["reopen"], fields["measurements"], fields["summaries"]
        return fields | {
            "start_time": self.start_time and self.start_time.isoformat(),
            "thresholds": dict(vars(self.thresholds)),
            "sets": [dict(vars(phases)) for phases in self.sets],
            "gaps": [dict(vars(gap)) for gap in self.gaps],
            "incidents": [incident.to_dict() for incident in self.incidents],
            "rapid_changes": [change.to_dict() for change in self.rapid_changes],
            "events": [event.to_dict() for event in self.events],
        }

    def to_dataframe(self) -> pandas.DataFrame:
        """One row for each event."""
        from pqdcore.report.rows import to_dataframe

        return to_dataframe([self])

    def incidents_dataframe(self) -> pandas.DataFrame:
        """One row for each incident."""
        from pqdcore.report.incident_rows import to_dataframe

        return to_dataframe([self])

    def plot(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        start: float | None = None,
        stop: float | None = None,
        ax: Place = None,
    ) -> Figure:
        """The waveforms and the RMS trace, with the events marked; from `start` to `stop` seconds if given.

        With a `path`, it is also saved there. With a matplotlib subplot `ax`, it is drawn in that.
        """
        from pqdcore.report import plots

        return plots.recording(self, path, start=start, stop=stop, ax=ax)
