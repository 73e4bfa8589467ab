import numpy as np
import pytest

import pqdcore
from incidents import NAMED, NONE, records


@pytest.mark.parametrize("name", NAMED)
def test_the_named_records(public_data, name):
    (labels,), (found,) = records(name)
    assert found[labels != NONE].tolist() == labels[labels != NONE].tolist()


def test_substation_earth_faults_are_told_from_switching(public_data):
    paths = sorted((public_data / "incidents/oscgrid").glob("*.npz"))
    labels, found = map(np.concatenate, zip(*(records(f"oscgrid/{one.stem}") for one in paths), strict=True))
    assert set(found[labels[:, 0] == "fault", 0]) == {"fault"}
    assert "fault" not in found[labels[:, 0] == "switching", 0]


@pytest.mark.parametrize("number", [17, 18, 20])
def test_one_oscillation_is_one_incident(public_data, number):
    recordings = list(pqdcore.open_recordings(public_data / "pqdif/waveforms.pqd"))
    assert len(pqdcore.analyze(recordings[number - 1]).incidents) == 1


@pytest.mark.parametrize(("turns", "phases"), [(0, "CG"), (1, "AG"), (2, "BG")])
def test_an_earth_fault_before_a_trip_is_the_same_on_any_phase(public_data, turns, phases):
    volts = np.load(public_data / "transmission_faults.npz")["volts"][1]
    (found,) = pqdcore.analyze(np.roll(volts, turns, axis=0), fs=6400, channels=["Va", "Vb", "Vc"]).incidents
    assert (found.phases, found.fault.duration) == (phases, pytest.approx(0.079, abs=0.005))
