import json
import re
from pathlib import Path

import numpy as np
import pytest

from pqdcore import _kernels, synth
from pqdcore.cli import COMMANDS


def test_the_table_says_what_was_assumed_and_found(run):
    assert "synthetic" in run("synth", "a.cfg")[1]
    status, out, err = run("analyze", "a.cfg")
    assert (status, err) == (0, "")
    for text in ("50 Hz (declared)", "1 pu = 230", "estimated", "sag", "0.020 pu", "THD 12.0 %", "pu at 6"):
        assert text in out


def test_json_is_one_line_a_recording_and_a_bad_file_stops_nothing(run):
    run("synth", "a.cfg", "--event", "sag,1,0.2,0.6,b", "--frequency", 60, "--fs", 7680)
    run("synth", "lone.cfg")
    Path("lone.dat").unlink()
    status, out, err = run("analyze", "lone.cfg", "a.cfg", "--json")
    (report,) = map(json.loads, out.splitlines())
    (event,) = report["events"]
    assert (status, report["source"], report["frequency"], event["channels"]) == (1, "a.cfg", 60, ["Vb"])
    assert "lone.dat" in err
    assert "Traceback" not in err


def test_options_reach_the_analysis(run):
    run("synth", "a.cfg", "--event", "sag,1,0.2,0.6,B")
    report = json.loads(run("analyze", "a.cfg", "--json", "--channels", "va,3", "--nominal", 200)[1])
    assert [(event["kind"], event["channels"]) for event in report["events"]] == [("swell", ["Va", "Vc"])]


@pytest.mark.parametrize(
    "call", ["", "analyze", "analyze a.cfg --fs -1", "synth a.txt", "synth a.cfg --event sag,1"]
)
def test_a_wrong_call_exits_2(run, call):
    assert run(*call.split())[0] == 2


def test_a_damaged_model_is_named(run):
    Path("m.pqm").write_bytes(b"PK nonsense")
    status, _, err = run("analyze", "a.cfg", "--model", "m.pqm")
    assert (status, "m.pqm is damaged" in err) == (1, True)


def test_synth_keeps_existing_files(run):
    Path("a.dat").write_text("measured")
    assert run("synth", "a.cfg")[0] == 1
    assert Path("a.dat").read_text() == "measured"
    assert run("synth", "a.cfg", "--force")[0] == 0


def test_synth_writes_a_labelled_set(run):
    run("synth", "set.npz", "--per-class", 2, "--labels", "sag,notch+swell")
    with np.load("set.npz") as made:
        assert (made["windows"].shape, made["labels"].tolist()) == ((4, 1280), ["sag", "notch+swell"] * 2)
        assert np.isnan(made["sag.magnitude"]).tolist() == [False, True] * 2


def test_synth_writes_the_seven_classes(run):
    run("synth", "set.npz", "--per-class", 2, "--classes", 7)
    with np.load("set.npz") as made:
        assert (made["windows"].shape, len(set(made["labels"])), made["fs"]) == ((14, 1280), 7, 12800)
    status, _, err = run("synth", "other.npz", "--classes", 7, "--preset", "physical")
    assert (status, "choose paper or field" in err) == (1, True)


def test_info_shows_the_cpu_level(run):
    assert f"CPU level: {_kernels.LEVEL}" in run("info")[1]


def test_names_cannot_steer_the_terminal(run):
    run("synth", "a.cfg")
    Path("a.cfg").write_text(Path("a.cfg").read_text().replace(",V", ",[red]\x1b[2JV", 1))
    out = run("analyze", "a.cfg")[1]
    assert "\x1b" not in out
    assert r"[red]\x1b[2JVa" in out


@pytest.mark.parametrize("form", ["--json", "--events", "--output events.csv"])
def test_a_cause_that_would_filter_nothing_is_refused(run, form):
    run("synth", "a.cfg")
    status, _, err = run("analyze", "a.cfg", "--cause", "fault", *form.split())
    assert (status, "--cause is for the list" in err) == (2, True)
    assert run("analyze", "a.cfg", "--cause", "fault", "--incidents", "i.csv", *form.split())[0] == 0


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_has_a_help_that_says_more_than_its_default(run, command):
    status, out, _ = run(command, "--help")
    entries = re.split(r"\n  (?=-)", out)[1:]
    assert (status, bool(entries)) == (0, True)
    for entry in entries:
        _, *words = re.split(r"\s{2,}", entry.partition("\n\n")[0])
        assert len(" ".join(words).partition("(default")[0].split()) >= 3, entry


def test_the_help_names_every_cause_that_can_be_simulated(run):
    out = run("synth", "--help")[1]
    assert [cause for cause in synth.CAUSES if cause not in out] == []
