"""What was found in one recording, and what was assumed to find it."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any, Self

from pqdcore.circuit import Circuit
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

NOT_IN_JSON = ("reopen", "measurements", "summaries")


@dataclass(frozen=True)
class ReportData:
    """The fields of a `Report`, and their JSON. Its tables and plots are built on this."""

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
    def channels(self) -> tuple[str, ...]:
        """The channels that were analysed."""
        return tuple(name for phases in self.circuits for name in phases.channels)

    @property
    def nominal(self) -> dict[str, float]:
        """The RMS that was taken as 1 per unit on each channel, in the samples' unit."""
        return {
            name: rms
            for phases in self.circuits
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
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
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
    def from_json(cls, text: str | bytes) -> Self:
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


def _with_lists(value: Gap) -> dict[str, Any]:
    return {name: list(own) if isinstance(own, tuple) else own for name, own in vars(value).items()}
