import pytest

import pqdcore
from pqdcore import synth


@pytest.mark.parametrize("phases", ["A", "BC", "ABC"])
def test_a_swell_in_which_no_phase_falls_is_no_fault(phases):
    made = synth.recording([synth.Disturbance("swell", 0.3, 0.2, 1.25, phases)], duration=1)
    (incident,) = pqdcore.analyze(made).incidents
    assert (incident.cause, incident.phases) == ("unknown", None)
