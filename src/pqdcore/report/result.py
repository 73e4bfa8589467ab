"""What was found in one recording, and what was assumed to find it."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from pqdcore.circuit import Circuit, PhaseSet
from pqdcore.detect.brief import Reading
from pqdcore.detect.criteria import Thresholds
from pqdcore.errors import PQDError
from pqdcore.event import Event, Gap, RapidChange
from pqdcore.incident import Incident
from pqdcore.measure.summary import Summary
from pqdcore.measure.values import Measurements
from pqdcore.recording import Recording
from pqdcore.report import schema
from pqdcore.report.decode import decode_fields

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

    from pqdcore.report.plots.canvas import Place

NOT_IN_JSON = ("reopen", "measurements", "summaries")


@dataclass(frozen=True)
class Refusal:
    """A file, or one recording in it, that could not be analysed.

    Attributes
    ----------
    source
        The file or recording.
    reason
        The cause and the remedy, in words.
    """

    source: str
    reason: str


@dataclass(frozen=True)
class Report:
    """What was found in one recording. Times are seconds from the first sample, and rates are in hertz.

    Attributes
    ----------
    source
        The recording's name.
    station
        The station's name, if it is known.
    start_time
        When the first sample was taken, if that is known.
    fs
        The sample rate, in hertz.
    duration
        In seconds.
    frequency
        The nominal power frequency, in hertz.
    frequency_source
        One of "given", "declared" and "measured".
    thresholds
        Those that were used, per unit.
    circuits
        Each set of phases, with its currents.
    left_out
        The reason for each channel that was not analysed.
    not_assessed
        Kinds that the sample rate, or the record's length, cannot show.
    gaps
        The stretches of missing data.
    notes
        What was repaired or assumed.
    events
        By start time.
    reopen
        Gives the recording again. A file's samples are not kept, so that many reports fit in memory.
    incidents
        By start time.
    measurements
        One for each circuit, if an `interval` was asked for.
    rapid_changes
        The rapid voltage changes, if an `interval` was asked for.
    summaries
        For each circuit, what `assess` judges: the 10-minute values, the 10-second frequencies and more.
    readings
        The RMS and THD of each voltage, if the record is under three cycles.
    fingerprint
        A checksum of some of a file's samples, by which a report from JSON knows that file again.
    """

    source: str
    station: str
    start_time: datetime | None
    fs: float
    duration: float
    frequency: float
    frequency_source: str
    thresholds: Thresholds
    circuits: list[Circuit]
    left_out: dict[str, str]
    not_assessed: list[str]
    gaps: list[Gap]
    notes: list[str]
    events: list[Event]
    reopen: Callable[[], Recording] = field(repr=False, compare=False)
    incidents: list[Incident] = field(default_factory=list)
    measurements: list[Measurements] = field(default_factory=list, compare=False)
    rapid_changes: list[RapidChange] = field(default_factory=list)
    summaries: list[Summary] = field(default_factory=list, repr=False, compare=False)
    readings: list[Reading] = field(default_factory=list)
    fingerprint: str = field(default="", repr=False, compare=False)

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
        """The RMS that was taken as 1 per unit on each channel, in the samples' unit."""
        return {
            name: rms
            for phases in self.sets
            for name, rms in zip(phases.channels, phases.nominal, strict=True)
        }

    def to_dict(self) -> dict[str, Any]:
        """Everything but the measurements, as JSON types. `pqdcore.report.json_schema` describes it."""
        fields = {name: value for name, value in vars(self).items() if name not in NOT_IN_JSON}
        return {
            "version": schema.VERSION,
            **fields,
            "start_time": self.start_time and self.start_time.isoformat(),
            "thresholds": {name: float(level) for name, level in vars(self.thresholds).items()},
            "frequency": float(self.frequency),
            "circuits": [schema.circuit_to_dict(circuit) for circuit in self.circuits],
            "sets": [_with_lists(phases) for phases in self.sets],
            "gaps": [_with_lists(gap) for gap in self.gaps],
            "incidents": [incident.to_dict() for incident in self.incidents],
            "rapid_changes": [change.to_dict() for change in self.rapid_changes],
            "readings": [dict(vars(reading)) for reading in self.readings],
            "events": [event.to_dict() for event in self.events],
        }

    def to_json(self) -> str:
        """`to_dict` as one line of JSON, as `pqdcore analyze --json` prints it."""
        return json.dumps(self.to_dict())

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Report:
        """The report that gave `data`, without its measurements.

        Parameters
        ----------
        data : mapping
            From `to_dict`, or parsed from JSON. Unknown keys are passed over.

        Returns
        -------
        Report
            It equals the original. A plot reads the samples from the file that `source` names.
        """
        fields = decode_fields(cls, schema.as_fields(data), "report", NOT_IN_JSON)
        reopen = partial(schema.open_source, fields["source"], fields["fs"], fields.get("fingerprint", ""))
        return cls(**fields, reopen=reopen)

    @classmethod
    def from_json(cls, text: str | bytes) -> Report:
        """As `from_dict`, for JSON text.

        Parameters
        ----------
        text : str or bytes
            From `to_json`, or one line of `--json` or of a .jsonl file.

        Examples
        --------
        >>> reports = [Report.from_json(line) for line in open("events.jsonl")]  # doctest: +SKIP
        """
        try:
            data = json.loads(text)
        except (TypeError, ValueError) as error:
            raise PQDError(f"cannot read the report ({error}); give the text of one line of JSON") from error
        return cls.from_dict(data)

    def to_dataframe(self) -> pandas.DataFrame:
        """A pandas row for each event. `start` and `duration` are seconds, and `magnitude` is per unit."""
        from pqdcore.report.rows import to_dataframe

        return to_dataframe([self])

    def incidents_dataframe(self) -> pandas.DataFrame:
        """A pandas row for each incident. Times are seconds, voltages per unit and angles degrees."""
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
        """Draw the waveforms and the RMS trace, with the events marked.

        Parameters
        ----------
        path : path, optional
            Where to save it too.
        start, stop : float, optional
            The stretch to draw, in seconds from the first sample.
        ax : matplotlib Axes, optional
            A subplot to draw in, in place of a new figure.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from pqdcore.report import plots

        return plots.recording(self, path, start=start, stop=stop, ax=ax)


def _with_lists(value: PhaseSet | Gap) -> dict[str, Any]:
    return {name: list(own) if isinstance(own, tuple) else own for name, own in vars(value).items()}
