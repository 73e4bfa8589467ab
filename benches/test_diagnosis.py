"""What diagnosis adds to the analysis of a small file."""

import numpy as np
import pytest

import pqdcore
from pqdcore import synth
from pqdcore.analysis import engine
from pqdcore.io.comtrade import write

FS = 6400


@pytest.mark.parametrize("record", ["fault", "quiet"])
def test_diagnosis_beside_none(versus, tmp_path, record):
    """The peer is the same analysis without incidents, so a ratio of 0.83 is a fifth more time."""
    made = synth.incident("fault", seed=9).recording() if record == "fault" else quiet_feeder()
    write(made, path := tmp_path / "small.cfg")

    def without():
        finder, engine.IncidentFinder = engine.IncidentFinder, lambda *_: None
        try:
            return pqdcore.analyze(path)
        finally:
            engine.IncidentFinder = finder

    def check(ours, plain):
        assert (ours.events, len(ours.incidents), plain.incidents) == (plain.events, record == "fault", [])

    versus(lambda: pqdcore.analyze(path), without, check=check, rounds=100)


def quiet_feeder():
    volts = synth.recording([], duration=2).samples
    return pqdcore.Recording.from_array(
        np.vstack([volts, volts / 20]), FS, ["Va", "Vb", "Vc", "Ia", "Ib", "Ic"]
    )
