"""The version and the schema of a report's JSON, and where that JSON differs from the report's fields."""

import json
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pqdcore import io
from pqdcore.circuit import Circuit
from pqdcore.errors import PQDError
from pqdcore.recording import Recording

VERSION = 1  # It rises when a key is removed or changes its meaning, and not when one is added.
FINGERPRINT_SAMPLES = 1 << 13  # at each end of a recording: over a second, and quick to read


def json_schema() -> dict[str, Any]:
    """The JSON Schema (draft 2020-12) of `Report.to_dict`, and so of each line of `--json`.

    Examples
    --------
    >>> jsonschema.validate(report.to_dict(), json_schema())  # doctest: +SKIP
    """
    return json.loads(Path(__file__).with_name("report.schema.json").read_text("utf-8"))


def circuit_to_dict(circuit: Circuit) -> dict[str, Any]:
    """The fields of a `circuit` as JSON types."""
    return vars(circuit) | {
        "voltages": [dict(vars(signal)) for signal in circuit.voltages],
        "currents": [dict(vars(signal)) for signal in circuit.currents],
        "connection": circuit.connection.value,
        "order": circuit.order.value,
    }


def as_fields(data: object) -> dict[str, Any]:
    """A report's JSON object, with the keys that the report's own fields have."""
    if not isinstance(data, Mapping):
        raise PQDError(f"a report is a JSON object, not a {type(data).__name__}; give one report at a time")
    if (version := data.get("version", VERSION)) != VERSION:
        raise PQDError(
            f"the report has version {version!r}, and this pqdcore reads {VERSION}; upgrade pqdcore"
        )
    found = dict(data)
    if "circuits" not in found and "sets" in found:  # as 0.1.0 wrote it
        found["circuits"] = [_circuit_of(one) for one in found["sets"]]
    if isinstance(incidents := found.get("incidents"), list):
        found["incidents"] = [
            {**one, "phasors": one.get("rectangular_phasors")} if isinstance(one, Mapping) else one
            for one in incidents
        ]
    return found


def _circuit_of(phases: Mapping[str, Any]) -> dict[str, Any]:
    signals = zip(phases["channels"], phases["rows"], phases["nominal"], phases["offsets"], strict=False)
    voltages = [dict(zip(("name", "row", "nominal", "offset"), one, strict=True)) for one in signals]
    return {"voltages": voltages, "nominal_source": phases["nominal_source"], "unit": phases["unit"]}


def fingerprint(recording: Recording) -> str:
    """A checksum of the ends of a `recording`. Unlike a file's dates, it survives a copy."""
    rows, length = range(len(recording.details)), recording.source.length
    count, checksum = min(length, FINGERPRINT_SAMPLES), 0
    for start in sorted({0, length - count}):
        block = recording.source.block(rows, start, start + count)
        with np.errstate(over="ignore"):  # Machines differ in the last bits of a double, and in those of NaN.
            checksum = zlib.crc32(np.nan_to_num(block.astype("<f4", order="C")).data, checksum)
    return f"{checksum:08x}"


def open_source(source: str, fs: float, known: str) -> Recording:
    """A loaded report's `source`, at `fs` hertz. It must still have the `known` fingerprint, if any."""
    path, _, number = source.rpartition("#")
    if os.path.isfile(source):
        path, number = source, "1"
    if not (number.isdecimal() and os.path.isfile(path)):
        raise PQDError(
            f"a report from JSON holds no samples, and there is no file {source}; analyse it again"
        )
    recording = io.reopen(path, int(number) - 1, fs, None)
    if known and fingerprint(recording) != known:
        raise PQDError(f"{source} has changed; analyse it again")
    return recording
