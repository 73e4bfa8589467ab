from pathlib import Path

import pytest

import pqdcore


@pytest.mark.parametrize(
    "call", ["a.cfg --range sag.magnitude=0.5", "a.npz --event sag,1,1,0.5", "a.cfg --per-class 2"]
)
def test_an_option_for_the_other_kind_of_file_is_refused(run, call):
    name, option, value = call.split()
    status, _, err = run("synth", name, option, value)
    assert (status, f"{option} does not apply" in err, Path(name).exists()) == (2, True, False)


@pytest.mark.parametrize(("name", "data"), [("A.CFG", "A.DAT"), ("A.Cfg", "A.dat"), ("a.cfg", "a.DAT")])
def test_a_data_file_is_kept_whatever_its_case(run, name, data):
    Path(data).write_text("measured")
    assert run("synth", name)[0] == 1
    assert Path(data).read_text() == "measured"


def test_an_incident_is_written_with_its_currents(run):
    assert run("synth", "start.cfg", "--incident", "motor_start", "--seed", 4)[0] == 0
    (incident,) = pqdcore.analyze("start.cfg").incidents
    assert (incident.cause, len(incident.channels)) == ("motor_start", 6)


def test_an_incident_takes_no_events(run):
    status, _, err = run("synth", "start.cfg", "--incident", "fault", "--event", "sag,1,1,0.5")
    assert (status, "--event does not apply" in err) == (2, True)
