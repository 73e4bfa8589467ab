"""What was found in one recording, and the JSON that stores it."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field, fields, make_dataclass
from datetime import datetime
from functools import cache, partial
from typing import Any, Literal, Self, TypedDict, get_type_hints

from pqdcore import io
from pqdcore._utils import json_types
from pqdcore.circuit import PHASES, Circuit, Signal
from pqdcore.detect.brief import Reading
from pqdcore.detect.criteria import Thresholds
from pqdcore.errors import PQDError
from pqdcore.event import Event, Gap, RapidChange
from pqdcore.incident import Incident
from pqdcore.measure.summary import Summary
from pqdcore.measure.values import Measurements
from pqdcore.recording import Recording, fingerprint

# The version rises when a key is removed or changes its meaning, and not when one is added.
JSON_VERSION = 2
NOT_IN_JSON = ("reopen", "measurements", "summaries")


@dataclass(frozen=True)
class ReportData:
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
        The recording's length, in seconds.
    frequency
        The nominal power frequency, in hertz.
    frequency_source
        Where the frequency came from: "given" by you, "declared" by the file, or "measured".
    thresholds
        The thresholds that were used, per unit.
    circuits
        Each circuit: its voltages, its nominal, and the currents of its bays.
    left_out
        The reason for each channel that was not analysed.
    not_assessed
        The kinds of event that the sample rate is too low for, or the recording too short for.
    gaps
        The stretches of missing data.
    notes
        What was repaired or assumed.
    events
        What the voltage did, such as sags, by start time.
    reopen
        Gives the recording again. A file's samples are not kept, so that many reports fit in memory.
    incidents
        What happened, such as faults, by start time. Each holds its own events.
    measurements
        The values of each circuit, if an `interval` was asked for.
    rapid_changes
        The rapid voltage changes, if an `interval` was asked for.
    summaries
        For each circuit, what `assess` judges: the 10-minute values, the 10-second frequencies and more.
    readings
        The RMS and THD of each voltage, if the recording is too short for one measuring interval.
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
    def channels(self) -> tuple[str, ...]:
        """The channels that were analysed."""
        return tuple(name for circuit in self.circuits for name in circuit.channels)

    @property
    def nominal(self) -> dict[str, float]:
        """The RMS that was taken as 1 per unit on each channel, in the samples' unit."""
        return {
            name: rms
            for circuit in self.circuits
            for name, rms in zip(circuit.channels, circuit.nominal, strict=True)
        }

    def to_dict(self) -> dict[str, Any]:
        """Everything but the measurements, as JSON types. `pqdcore.report.json_schema` describes it."""
        return json.loads(self.to_json())

    def to_json(self) -> str:
        """The report as one line of JSON, as `pqdcore analyze --json` prints it."""
        stored = {one.name: getattr(self, one.name) for one in fields(self) if one.name not in NOT_IN_JSON}
        # JSON has no infinity. Such a threshold turns its kind off, and is written as null.
        levels = vars(self.thresholds)
        stored["thresholds"] = {name: None if level == math.inf else level for name, level in levels.items()}
        return json_types.to_json({"version": JSON_VERSION, **stored})

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Load a report from a dictionary. It has no measurements, since JSON does not store them.

        Parameters
        ----------
        data : mapping
            From `to_dict`, or parsed from the JSON of this release or an earlier one.
            Unknown keys are passed over.

        Returns
        -------
        Report
            It equals the original. A plot reads the samples from the file that `source` names.
        """
        if not isinstance(data, Mapping):
            raise PQDError(
                f"a report is a JSON object, not a {type(data).__name__}; give one report at a time"
            )
        version = data.get("version", 0)
        if version not in range(JSON_VERSION + 1):
            raise PQDError(
                f"the report has version {version!r}, and this pqdcore reads up to {JSON_VERSION}; "
                "upgrade pqdcore"
            )
        try:
            upgraded = _upgraded(data) | {"thresholds": _with_infinities(data["thresholds"])}
            stored = vars(json_types.from_dict(upgraded, _stored_report()))
        except (ValueError, LookupError) as error:
            raise PQDError(f"cannot read the report ({error}); give JSON that pqdcore wrote") from error
        del stored["version"]
        reopen = partial(_open_source, stored["source"], stored["fs"], stored["fingerprint"])
        return cls(**stored, reopen=reopen)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Load a report from JSON text. It has no measurements, since JSON does not store them.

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
        except (TypeError, ValueError, RecursionError) as error:
            raise PQDError(f"cannot read the report ({error}); give the text of one line of JSON") from error
        return cls.from_dict(data)


def json_schema() -> dict[str, Any]:
    """The JSON Schema (draft 2020-12) of `Report.to_dict`, and so of each line of `--json`.

    Examples
    --------
    >>> jsonschema.validate(report.to_dict(), json_schema())  # doctest: +SKIP
    """
    schema = json_types.schema_of(_stored_report())
    for threshold in schema["$defs"]["Thresholds"]["properties"].values():
        threshold["type"] = ["number", "null"]
    return {"$id": f"urn:pqdcore:report:{JSON_VERSION}", **schema}


@cache
def _stored_report() -> type[Any]:
    """A dataclass of what the JSON holds: the version, and most of a report's fields."""
    types = get_type_hints(ReportData)
    stored: list[tuple[str, Any, Any]] = [("version", Literal[JSON_VERSION], field())]
    for one in fields(ReportData):
        if one.name not in NOT_IN_JSON:
            stored.append((one.name, types[one.name], copy(one)))
    return make_dataclass("Report", stored, namespace={"__doc__": ReportData.__doc__})


def _with_infinities(thresholds: Any) -> Any:
    """Stored thresholds, with infinity for each null. What is no mapping is refused later, with its place."""
    if not isinstance(thresholds, Mapping):
        return thresholds
    return {name: math.inf if level is None else level for name, level in thresholds.items()}


class _VoltageSet(TypedDict):
    """What release 0.1.0 wrote of each circuit, under the key `sets`."""

    channels: list[str]
    rows: list[int]
    nominal: list[float]
    offsets: list[float]
    nominal_source: str
    unit: str


def _upgraded(data: Mapping[str, Any]) -> dict[str, Any]:
    """A report of any version, as this version has it.

    The keys that version 1 has besides, `sets` and `rectangular_phasors`, only repeat others.
    """
    upgraded = {**data, "version": JSON_VERSION}
    if "sets" in data and "circuits" not in data:
        sets = json_types.from_dict(data["sets"], list[_VoltageSet])
        upgraded["circuits"] = [_circuit_of(one) for one in sets]
    circuits = json_types.from_dict(upgraded["circuits"], list[dict[str, Any]])
    if data.get("version") != JSON_VERSION:
        circuits = [_upgraded_circuit(circuit) for circuit in circuits]
    upgraded["circuits"] = [_with_bay(circuit) for circuit in circuits]
    return upgraded


def _with_bay(old: dict[str, Any]) -> dict[str, Any]:
    """Before circuits had bays, they had a current for each voltage, or none."""
    if "bays" in old or not old.get("currents"):
        return old
    names = [current.name for current in json_types.from_dict(old["currents"], list[Signal])]
    unit = old.get("current_unit", "")
    bay = {"name": ", ".join(names), "channels": names, "phases": PHASES[: len(names)], "unit": unit}
    return old | {"bays": [bay]}


def _upgraded_circuit(old: dict[str, Any]) -> dict[str, Any]:
    """Before version 2, only the words of its source told that a nominal was an estimate."""
    return old | {"is_declared": not str(old["nominal_source"]).startswith("estimated")}


def _circuit_of(old: _VoltageSet) -> dict[str, Any]:
    signals = zip(old["channels"], old["rows"], old["nominal"], old["offsets"], strict=True)
    voltages = [
        {"name": name, "row": row, "nominal": nominal, "offset": offset}
        for name, row, nominal, offset in signals
    ]
    return {"voltages": voltages, "nominal_source": old["nominal_source"], "unit": old["unit"]}


def _open_source(source: str, fs: float, known: str) -> Recording:
    """A loaded report's `source`, at `fs` hertz. It must still have the `known` fingerprint, if any."""
    if os.path.isfile(source):
        path = source
        number = "1"
    else:
        path, _, number = source.rpartition("#")
    if not (number.isdecimal() and os.path.isfile(path)):
        raise PQDError(
            f"a report from JSON holds no samples, and there is no file {source}; analyse it again"
        )
    recording = io.reopen(path, int(number) - 1, fs, None)
    if known and fingerprint(recording) != known:
        raise PQDError(f"{source} has changed; analyse it again")
    return recording
