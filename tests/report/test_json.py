import json
from dataclasses import replace
from datetime import UTC, datetime

import jsonschema
import numpy as np
import pytest

import pqdcore
from pqdcore import PQDError, Report
from pqdcore.cli import main
from pqdcore.event import Gap, RapidChange
from pqdcore.recording import StatusChange
from pqdcore.report import json_schema


@pytest.fixture(scope="module")
def report():
    made = pqdcore.synth.incident("fault", seed=3)
    recording = pqdcore.Recording.from_array(made.samples, made.fs, made.channels)
    found = pqdcore.analyze(recording, start_time=datetime(2030, 1, 7, tzinfo=UTC), interval="base")
    assert found.incidents[0].fault
    return replace(
        found,
        incidents=[replace(found.incidents[0], status=(StatusChange("52a", 0.2, False),), trigger=0.1)],
        gaps=[Gap(0.1, 0.2, ("Va",))],
        rapid_changes=[RapidChange(0.1, 0.2, ("Va",), 0.07, 0.06, True)],
    )


def validate(data):
    """The published schema lets a later release add keys. Here, each key must be in it."""
    schema = json_schema()
    for part in (schema, *schema["$defs"].values()):
        part["additionalProperties"] = False
    jsonschema.validate(data, schema)


def test_a_report_follows_the_schema_and_loads_back(report):
    validate(report.to_dict())
    assert Report.from_json(report.to_json()) == Report.from_dict(report.to_dict() | {"new": 1}) == report
    with pytest.raises(PQDError, match="no samples"):
        Report.from_json(report.to_json()).reopen()


def test_the_commands_output_loads_back(tmp_path, capsys):
    path = str(tmp_path / "a.npz")
    np.savez(path, volts=pqdcore.synth.recording().samples, fs=6400)
    assert main(["analyze", path, "--json"]) == 0
    validate(json.loads(line := capsys.readouterr().out))
    loaded = Report.from_json(line)
    assert loaded == pqdcore.analyze(path)
    assert loaded.reopen().duration == loaded.duration


def test_json_from_before_the_version_loads(report):
    later = ("version", "circuits", "incidents", "rapid_changes")
    fields = ("channels", "rows", "nominal", "nominal_source", "unit", "offsets")
    old = {name: own for name, own in report.to_dict().items() if name not in later}
    old["sets"] = [{name: getattr(circuit, name) for name in fields} for circuit in report.circuits]
    loaded = Report.from_dict(old)
    assert (loaded.nominal, loaded.events) == (report.nominal, report.events)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version 2"),
        ({"fs": "fast"}, "report.fs is 'fast'"),
        ({"events": [{}]}, r"events\[0\] lacks 'kind'"),
        ({"incidents": [None]}, r"incidents\[0\] is None"),
        ({"start_time": "noon"}, "start_time"),
    ],
)
def test_wrong_json_is_refused_with_its_place(report, change, message):
    with pytest.raises(PQDError, match=message):
        Report.from_dict(report.to_dict() | change)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(report.to_dict() | change, json_schema())


@pytest.mark.parametrize("text", ["", "[]", "{}", "events.jsonl"])
def test_other_text_is_refused(text):
    with pytest.raises(PQDError):
        Report.from_json(text)
