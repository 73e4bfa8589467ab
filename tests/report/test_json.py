import cmath
import json
import math
import os
import subprocess
import sys
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from pathlib import Path
from zoneinfo import ZoneInfo

import jsonschema
import numpy as np
import pandas
import pytest

import pqdcore
from pqdcore import PQDError, Report, Thresholds
from pqdcore._utils import json_types
from pqdcore.cli import main
from pqdcore.event import Gap, RapidChange
from pqdcore.incident import Fault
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


def released(version):
    """What that release wrote: a feeder's fault, step and gap; and since 0.2.0, a record of two cycles."""
    return (Path(__file__).parent / "released" / f"{version}.jsonl").read_text().splitlines()


def assert_holds(found, expected):
    """Every key of `expected` is in `found`, with the same value but for rounding."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-14)
    else:
        assert (type(found), found) == (type(expected), expected)


def test_a_report_follows_the_schema_and_loads_back(report):
    validate(report.to_dict())
    assert Report.from_json(report.to_json()) == Report.from_dict(report.to_dict() | {"new": 1}) == report
    with pytest.raises(PQDError, match="no samples"):
        Report.from_json(report.to_json()).reopen()


def test_a_phasor_is_its_size_and_degrees_and_loads_right_to_rounding(report):
    (incident,) = report.incidents
    (loaded,) = Report.from_json(report.to_json()).incidents
    assert loaded.phasors.keys() == incident.phasors.keys() >= {"before", "during"}
    for when, phasors in incident.phasors.items():
        np.testing.assert_allclose(loaded.phasors[when], phasors, rtol=1e-14)
    assert replace(incident, phasors={"during": (-2j,)}).to_dict()["phasors"] == {"during": [[2, -90]]}


def test_the_parts_have_the_json_that_they_have_in_a_report(report):
    data = report.to_dict()
    for name in "events", "incidents", "rapid_changes":
        assert [one.to_dict() for one in getattr(report, name)] == data[name]


def test_the_commands_output_loads_back(tmp_path, capsys):
    path = str(tmp_path / "a.npz")
    np.savez(path, volts=pqdcore.synth.recording().samples, fs=6400)
    assert main(["analyze", path, "--json"]) == 0
    line = capsys.readouterr().out
    validate(json.loads(line))
    loaded = Report.from_json(line)
    assert loaded == pqdcore.analyze(path)
    assert loaded.reopen().duration == loaded.duration


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0", "0.3.0"])
def test_the_json_of_each_release_loads_whole(version):
    for line in released(version):
        loaded = Report.from_json(line)
        written = json.loads(line)
        written.pop("version", None)
        if "sets" in written:
            for circuit, voltages in zip(loaded.circuits, written.pop("sets"), strict=True):
                assert json_types.to_dict({name: getattr(circuit, name) for name in voltages}) == voltages
        for incident, stored in zip(loaded.incidents, written.get("incidents", []), strict=True):
            for when, pairs in stored.pop("rectangular_phasors", {}).items():
                np.testing.assert_allclose(incident.phasors[when], np.dot(pairs, [1, 1j]), rtol=1e-14)
        assert_holds(loaded.to_dict(), written)
        validate(loaded.to_dict())


@pytest.mark.parametrize("version", ["0.2.0", "0.3.0"])
def test_the_saved_files_have_every_part(version):
    feeder, brief = map(Report.from_json, released(version))
    fault = feeder.incidents[0]
    assert (feeder.station, feeder.start_time.utcoffset()) == ("Sør", timedelta(hours=1))
    assert (fault.phases, fault.status) == ("AG", (StatusChange("Trip", 1.08, True),))
    assert fault.phasors["during"][0] == pytest.approx(cmath.rect(0.5, -math.pi / 2), abs=1e-3)
    assert feeder.gaps == [Gap(5.5, 0.1, ("Vb",))]
    assert feeder.rapid_changes[0].magnitude == pytest.approx(0.07, abs=1e-3)
    assert brief.readings[0].thd == pytest.approx(0.05, abs=1e-3)


def test_the_thresholds_of_an_old_report_serve_a_new_analysis():
    old = Report.from_json(released("0.1.0")[0])
    assert vars(old.thresholds) == vars(Thresholds())
    assert old.to_dict()["events"][0]["explained_by"] is None
    assert len(pqdcore.analyze(pqdcore.synth.recording(), thresholds=old.thresholds).events) == 5


def test_version_2_only_drops_the_copies(report):
    data = report.to_dict()
    assert data["version"] == 2
    assert "sets" not in data
    assert "rectangular_phasors" not in data["incidents"][0]


def test_numbers_of_any_type_are_written_as_plain_ones(report):
    event = replace(report.events[0], start=np.float32(0.5), truncated=np.True_, channels=(np.str_("Va"),))
    thresholds = Thresholds(sag=Fraction(3, 4), swell=np.int64(2))
    odd = replace(report, events=[event], thresholds=thresholds, fs=np.float64(6400))
    validate(odd.to_dict())
    assert Report.from_json(odd.to_json()) == odd


def test_an_infinite_threshold_is_valid_json_and_loads_back(report):
    odd = replace(report, thresholds=Thresholds(flicker=math.inf, swell=np.float32("inf")))
    data = json.loads(odd.to_json(), parse_constant=pytest.fail)
    assert data["thresholds"]["flicker"] is None
    validate(data)
    assert Report.from_dict(data) == odd
    earlier = odd.to_json().replace('"flicker": null', '"flicker": Infinity')
    assert "Infinity" in earlier
    assert Report.from_json(earlier) == odd


def test_nan_loads_back(report):
    odd = replace(report, events=[replace(report.events[0], magnitude=math.nan)])
    assert math.isnan(Report.from_json(odd.to_json()).events[0].magnitude)


def test_any_name_loads_back(report):
    name = "母线\n\udcff.cfg"
    event = replace(report.events[0], channels=(name,), magnitudes={name: 0.5})
    odd = replace(report, source=name, left_out={name: name}, events=[event])
    assert odd.to_json().isascii()
    assert Report.from_json(odd.to_json().encode()) == odd


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse a name that is not Unicode")
def test_a_file_whose_name_is_not_unicode_is_found_again(tmp_path, capsys):
    path = str(tmp_path / os.fsdecode(b"\xff.npz"))
    np.savez(path, volts=pqdcore.synth.recording([], duration=1).samples, fs=6400)
    assert main(["analyze", path, "--json"]) == 0
    assert Report.from_json(capsys.readouterr().out).reopen().duration == 1
    assert main(["measure", path, "--standard", "en50160", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["checks"][0]["source"] == path


@pytest.mark.parametrize(
    ("time", "text"),
    [
        (datetime(2030, 1, 7), "2030-01-07T00:00:00"),
        (datetime(2030, 1, 7, microsecond=5000, tzinfo=UTC), "2030-01-07T00:00:00.005000+00:00"),
        (datetime(2030, 7, 7, tzinfo=ZoneInfo("Europe/Oslo")), "2030-07-07T00:00:00+02:00"),
        (pandas.Timestamp("2030-01-07 08:00"), "2030-01-07T08:00:00"),
    ],
)
def test_times_are_spelt_as_isoformat_spells_them(report, time, text):
    data = replace(report, start_time=time).to_dict()
    assert data["start_time"] == text
    assert Report.from_dict(data).start_time == time


def test_a_new_field_with_a_default_needs_no_other_edit(report):
    @dataclass(frozen=True)
    class Later(Fault):
        current_unit: str = ""

    old = json_types.to_dict(replace(report.incidents[0].fault, cycles=None))
    assert json_types.to_dict(json_types.from_dict(old, Later)) == old | {"current_unit": ""}
    assert json_types.from_dict(old | {"current_unit": "A"}, Later).current_unit == "A"
    assert json_types.schema_of(Later)["properties"]["current_unit"] == {"type": "string", "default": ""}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "version 3.*upgrade"),
        ({"version": [2]}, r"version \[2\]"),
        ({"fs": "fast"}, r"Expected `float`, got `str` - at `\$.fs`"),
        ({"events": [{}]}, r"field `kind` - at `\$.events\[0\]`"),
        ({"incidents": [None]}, r"`null` - at `\$.incidents\[0\]`"),
        ({"start_time": "noon"}, "start_time"),
        ({"thresholds": [None]}, r"`array` - at `\$.thresholds`"),
    ],
)
def test_wrong_json_is_refused_with_its_place(report, change, message):
    with pytest.raises(PQDError, match=message):
        Report.from_dict(report.to_dict() | change)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(report.to_dict() | change, json_schema())


@pytest.mark.parametrize("phasor", [[1], [1, 2, 3], "12", [1, None], None])
def test_a_wrong_phasor_is_refused_with_its_place(report, phasor):
    data = report.to_dict()
    data["incidents"][0]["phasors"]["during"][0] = phasor
    with pytest.raises(PQDError, match=r"incidents\[0\].phasors"):
        Report.from_dict(data)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(data, json_schema())


def test_values_that_no_report_can_have_are_refused(report):
    with pytest.raises(PQDError, match=r"out of order.*thresholds"):
        Report.from_dict(report.to_dict() | {"thresholds": {"sag": 2}})
    data = report.to_dict()
    data["incidents"][0]["exposure"]["seconds_below"] = []
    with pytest.raises(PQDError, match="give JSON that pqdcore wrote"):
        Report.from_dict(data)


@pytest.mark.parametrize("change", [{"rows": [0]}, {"rows": None}, {"unit": 1}])
def test_wrong_sets_are_refused(change):
    data = json.loads(released("0.1.0")[0])
    data["sets"][0] |= change
    with pytest.raises(PQDError, match="give JSON that pqdcore wrote"):
        Report.from_dict(data)


@pytest.mark.parametrize(
    "text", ["", "[]", "{}", "events.jsonl", b"\xff", None, pytest.param("[" * 100_000, id="deep")]
)
def test_other_text_is_refused(text):
    with pytest.raises(PQDError):
        Report.from_json(text)


def test_only_json_imports_msgspec(example):
    code = "import sys, pqdcore.cli; pqdcore.cli.main(sys.argv[1:]); sys.exit('msgspec' in sys.modules)"
    call = [sys.executable, "-c", code, "analyze", example]
    assert subprocess.run(call, capture_output=True).returncode == 0
    assert subprocess.run([*call, "--json"], capture_output=True).returncode == 1
