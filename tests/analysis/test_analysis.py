import json

import numpy as np
import pytest

import pqdcore
from pqdcore import PQDError, Recording, synth
from pqdcore.io import comtrade
from waves import FS, events, levels, mains, time

T = time(1)
SAGGED = mains(T, levels(T, (0.4, 0.6, 0.5)), 1, 1)


def test_the_example_recording_gives_back_what_was_put_in(tmp_path):
    report = pqdcore.analyze(comtrade.write(synth.recording(), tmp_path / "example.cfg"))
    assert [event.kind for event in report.events] == [made.kind for made in synth.EXAMPLE]
    for event, made in zip(report.events, synth.EXAMPLE, strict=True):
        assert event.channels == tuple(f"V{phase.lower()}" for phase in made.phases)
        assert (event.start, event.duration) == pytest.approx((made.start, made.duration), abs=0.021)
        assert event.magnitude == pytest.approx(made.magnitude, rel=0.1)
    assert report.nominal["Va"] == pytest.approx(230, rel=0.002)
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["events"][0]["kind"] == "sag"


def test_any_form_of_array_works(awkward):
    (event,) = events(awkward(np.round(10_000 * SAGGED)), nominal=None)
    assert (event.kind, round(event.magnitude, 3)) == ("sag", 0.5)


def test_an_arrays_rows_can_be_named_or_chosen():
    assert events(SAGGED, channels=["L1", "L2", "L3"])[0].channels == ("L1",)
    assert events(SAGGED, channels=[1, 2]) == []


def test_the_input_is_left_alone():
    x = SAGGED + 3
    events(x, nominal=None)
    np.testing.assert_array_equal(x, SAGGED + 3)


def test_missing_data_is_a_gap_and_no_outage():
    x = SAGGED.copy()
    x[:, 640:1600] = np.nan
    report = pqdcore.analyze(Recording.from_array(x, FS))
    ((gap,), (event,)) = report.gaps, report.events
    assert (gap.start, gap.duration, event.kind) == (0.1, pytest.approx(0.15), "sag")
    assert event.start == pytest.approx(0.4, abs=0.011)


def test_a_dead_record_is_an_outage_when_the_nominal_is_known():
    (event,) = events(np.zeros((3, FS)))
    assert (event.kind, event.duration, event.truncated) == ("interruption", 1, True)


def test_a_nominal_in_the_wrong_unit_is_pointed_out():
    assert "steady RMS" in pqdcore.analyze(SAGGED, fs=FS, nominal=1000).notes[0]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (np.where(T == 0.5, np.nan, SAGGED), {}, "sample 3200 of row 0 is NaN"),
        (np.where(T == 0.5, np.inf, SAGGED), {}, "infinite"),
        (SAGGED.T, {}, "transpose"),
        (SAGGED[None], {}, "shape"),
        (SAGGED + 0j, {}, "real numbers"),
        ([[1, 2], [3]], {}, "length"),
        (None, {}, "real numbers"),
        ([], {}, "too short"),
        (SAGGED[:, :100], {}, "too short"),
        (np.zeros((0, FS)), {}, "no voltage channel"),
        (SAGGED, {"fs": None}, "sample rate"),
        (SAGGED, {"fs": -1}, "sample rate"),
        (SAGGED, {"fs": 100}, "sample rate"),
        (SAGGED, {"frequency": 0}, "frequency"),
        (SAGGED, {"nominal": np.nan}, "nominal"),
        (SAGGED, {"nominal": [1, 1]}, "nominal"),
        (SAGGED, {"nominal": 1e-9}, "nominal"),
        (SAGGED, {"channels": ["Vx"]}, "choose from ch1"),
        (SAGGED, {"model": "absent.pqm"}, "absent.pqm"),
        (SAGGED, {"workers": 0}, "workers"),
        (SAGGED * 1e200, {}, "too large"),
    ],
)
def test_bad_input_is_named(source, options, message):
    with pytest.raises(PQDError, match=message):
        pqdcore.analyze(source, **{"fs": FS} | options)
