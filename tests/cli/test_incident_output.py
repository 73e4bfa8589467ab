import csv
import json
import pickle
import sys
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pytest

from pqdcore import analyze, analyze_all, synth
from pqdcore.io.comtrade import write
from pqdcore.recording import StatusChange


@pytest.fixture
def bays(run):
    """Two recorders of one sag, with harmonics later on."""
    events = [synth.Disturbance("sag", 1, 0.1, 0.5, "A"), synth.Disturbance("harmonics", 3, 1, 0.12, "ABC")]
    made = replace(synth.recording(events), start_time=datetime(2030, 1, 7, 12), trigger=1.01)
    for name in "ab":
        write(replace(made, station=name, status=[StatusChange("=Trip\x1b", 1.05, True)]), name)


def test_incidents_lead_and_other_events_follow(run, bays):
    out = run("analyze", ".", "--workers", 2)[1]
    assert out.startswith("2030-01-07\n12:00:0")
    assert (out.count("2 recorders"), out.count("THD 12.0 %"), "sag" in out) == (1, 2, False)
    assert "trigger +" in out
    assert r"=Trip\x1b on +" in out
    assert "Evidence:" in run("analyze", ".", "--workers", 1, "--evidence")[1]


def test_events_lists_them_all(run, bays):
    out = run("analyze", "a.cfg", "--events")[1]
    assert (out.startswith("a.cfg\n"), " sag " in out, "Evidence" in out) == (True, True, False)


def test_the_csv_has_the_rows_of_the_dataframe(run, bays):
    assert run("analyze", "a.cfg", "--incidents", "incidents.csv")[0] == 0
    (row,) = csv.DictReader(Path("incidents.csv").read_text().splitlines())
    frame = (report := analyze("a.cfg")).incidents_dataframe()
    assert list(row) == list(frame) == list(replace(report, incidents=[]).incidents_dataframe())
    assert (row["headline"], float(row["residual"])) == (frame.headline[0], frame.residual[0])
    assert row["status"].startswith(r"'=Trip\x1b on +")


def test_the_csv_harms_no_file(run, bays):
    Path("old.csv").write_text("kept")
    assert (run("analyze", "a.cfg", "--incidents", "old.csv")[0], Path("old.csv").read_text()) == (1, "kept")
    assert run("analyze", "a.cfg", "--incidents", "x.csv", "-o", "x.csv")[0] == 2
    assert run("analyze", "a.cfg", "--incidents", "b.cfg")[0] == 2


def test_json_and_pickles_hold_the_status_and_the_trigger(run, bays):
    (incident,) = json.loads(run("analyze", "a.cfg", "--json")[1])["incidents"]
    assert incident["status"] == [{"name": "=Trip\x1b", "start": 1.05, "state": True}]
    assert incident["trigger"] == 1.01
    (report,) = analyze_all("a.cfg")
    assert pickle.loads(pickle.dumps(report)).incidents == report.incidents


def test_the_list_counts_the_files_that_were_refused(run, bays):
    Path("bad.cfg").write_text("no record")
    assert "recordings: 2; refused: 1." in run("analyze", ".", "--workers", 1)[1]


@pytest.mark.parametrize(("option", "word"), [("--events", " sag "), ("--evidence", "Evidence:")])
def test_a_list_that_is_asked_for_is_printed_beside_a_file(run, bays, option, word):
    assert word in run("analyze", "a.cfg", option, "-o", "events.csv")[1]


def test_dask_names_its_extra(run, bays, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert 'pip install ".[dask]"' in run("analyze", "a.cfg", "--scheduler", "unused")[2]


@pytest.mark.parametrize(
    "options",
    [
        "--order severity --json",
        "--order severity --events",
        "--order severity -o events.csv",
        "--events --json",
        "--evidence --events",
    ],
)
def test_an_option_that_changes_nothing_is_named(run, bays, options):
    status, _, err = run("analyze", "a.cfg", *options.split())
    assert status == 0
    assert f"{options.split()[0]} is not used" in err
