"""Results print a short summary, and show as tables in a notebook."""

import io
import json
import pickle
import pydoc
from dataclasses import replace
from datetime import datetime
from typing import get_args
from xml.etree import ElementTree

import numpy as np
import pytest

import pqdcore
from pqdcore._utils import display
from pqdcore.event import RMS_KINDS, SHAPE_KINDS
from pqdcore.line import LineEnd

HOSTILE = "<script>\x1b[2J&$x$"
NAMES = [f"{HOSTILE} V{phase}" for phase in "abc"] + ["Ia", "Ib", "Ic"]
MADE = pqdcore.synth.incident("fault", seed=3)


@pytest.fixture(scope="module")
def results():
    report = pqdcore.analyze(MADE.samples, fs=MADE.fs, channels=NAMES, interval="base")
    model = pqdcore.load_model()
    return {
        "Report": report,
        "Incident": report.incidents[0],
        "Measurements": report.measurements[0],
        "Assessment": pqdcore.assess(report),
        "Model": replace(model, labels=(HOSTILE, *model.labels[1:])),
        "Stream": pqdcore.Stream(6400, channels=NAMES),
        "Recording": report.reopen(),
        "Circuit": report.circuits[0],
        "Check": pqdcore.assess(report).checks[0],
        "IncidentGroup": pqdcore.group_incidents([replace(report, source=HOSTILE)] * 2)[0],
    }


FACTS = {
    "Report": "fault CA, downstream",
    "Incident": "tripped, reclosed",
    "Measurements": "Frequency (Hz)",
    "Assessment": "not judged",
    "Model": "128 samples a cycle",
    "Stream": "not yet learnt",
    "Recording": "6 channels",
    "Circuit": "Ia, Ib, Ic",
    "Check": "of a week",
    "IncidentGroup": "tripped, reclosed",
}


@pytest.mark.parametrize("name", FACTS)
def test_a_result_is_one_line_in_a_list_and_a_screen_when_printed(results, name):
    line, summary = repr(results[name]), str(results[name])
    assert line.startswith(f"<{name} ")
    assert line.isprintable()
    assert len(line) < 200
    assert FACTS[name] in summary
    assert 1 < summary.count("\n") < 40
    assert summary.replace("\n", "").isprintable()


@pytest.mark.parametrize("name", FACTS)
def test_a_notebook_gets_tables_in_which_a_name_stays_text(results, name):
    page = ElementTree.fromstring(results[name]._repr_html_())
    assert {element.tag for element in page.iter()} <= {"div", "b", "table", "caption", "tr", "th", "td"}
    text = "".join(page.itertext())
    assert FACTS[name] in text
    assert r"<script>\x1b[2J&$x$" in text


def test_a_small_result_is_one_line():
    event = pqdcore.Event("sag", 0.5, 0.12, ("Va", "Vb"), 0.55, False, "", {})
    assert str(event) == "Event at 0.500 s: sag on Va, Vb, 0.550 pu for 120 ms"
    assert repr(event) == f"<{event}>"
    notice = pqdcore.Notice(3, "started", replace(event, truncated=True))
    assert str(notice) == "Notice 3, started: at 0.500 s, sag on Va, Vb, 0.550 pu for >120 ms"
    location = pqdcore.Location(8.24, 0.612, 10.3, "two ends")
    assert str(location) == "Location at 8.2 km (0.61 to 10.3 km), by two ends"


def test_a_fault_says_whether_its_current_has_a_unit(results):
    fault = replace(results["Incident"].fault, depth=0.4, duration=0.08, current=46.7)
    assert repr(fault) == "<Fault with a residual voltage of 0.40 pu for 80 ms, tripped, reclosed>"
    assert "46.7 as recorded, with no unit" in str(fault)
    assert "46.7 A\n" in str(replace(fault, current_unit="A"))


def test_an_incident_says_which_distance_it_has(results):
    end = LineEnd(pqdcore.Line(10, 1 + 4j, 3 + 12j, name="Line 7"), ("North", "South"), 0)
    incident = replace(results["Incident"], line_end=end, location=pqdcore.Location(8, 7, 9, "one end"))
    assert "Line 7" in str(incident)
    assert "8.0 km from North (7.0 to 9.0 km), by one end; group_incidents" in str(incident)
    assert "group_incidents" not in str(replace(incident, line_end=replace(end, names=("North",))))
    assert "by two ends\n" in str(replace(incident, location=pqdcore.Location(8, 7, 9, "two ends")))


@pytest.mark.parametrize(("extra", "ending"), [(0, "Va, Vc"), (1, "and 1 more")])
def test_a_long_table_is_cut(results, extra, ending):
    event = replace(results["Report"].events[0], channels=("Va", "Vc"))
    assert str(replace(results["Report"], events=[event] * (display.MAX_ROWS + extra))).endswith(ending)


@pytest.mark.parametrize("extra", [0, 1])
def test_a_long_cell_is_cut(results, extra):
    evidence = "x" * (display.MAX_CHARACTERS + extra)
    assert (evidence in str(replace(results["Incident"], evidence=evidence))) == (not extra)


def test_results_with_nothing_in_them_print(results):
    assert "0 base intervals" in str(results["Measurements"][:0])
    assert "0 events" in str(pqdcore.analyze(np.sin(np.arange(6400) * np.pi / 64), fs=6400))


def test_the_package_shows_only_its_public_names_and_maps_them_all():
    assert set(dir(pqdcore)) == {*pqdcore.__all__, "__version__"}
    words = set(pqdcore.__doc__.replace(".", " ").replace(",", " ").split())
    assert {name for name in pqdcore.__all__ if not {name, f"{name}s"} & words} == set()
    assert "Judge a supply" in pydoc.render_doc(pqdcore)
    assert not hasattr(pqdcore, "nonesuch")


def test_the_type_of_a_kind_lists_the_kinds():
    assert get_args(pqdcore.EventKind) == RMS_KINDS + SHAPE_KINDS


def test_all_that_a_stream_hands_over_converts_to_strict_json():
    options = {"interval": "base", "notices": True, "incidents": True, "start_time": datetime(2030, 1, 7)}
    stream = pqdcore.Stream(6400, 50, 230, **options)
    steps = np.where(np.arange(8 * 6400) < 6.5 * 6400, 1, 0.93)
    events = stream.push(pqdcore.synth.recording(duration=8).samples * steps) + stream.flush()
    values = stream.take_measurements()
    for taken in events, stream.take_notices(), stream.take_incidents(), stream.take_rapid_changes():
        assert json.loads(json.dumps([one.to_dict() for one in taken], allow_nan=False))
    loaded = json.loads(json.dumps(values.to_dict(), allow_nan=False))
    assert (loaded["interval"], loaded["time"][0]) == ("base", "2030-01-07T00:00:00")
    assert None in loaded["ch1 thd"]
    np.testing.assert_array_equal(np.array(loaded["ch1 thd"], float), values.thd[:, 0])


def test_a_stream_from_another_version_is_refused_before_its_state_is_read(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(pqdcore, "__version__", "9.9.9")
        saved = pickle.dumps(pqdcore.Stream(6400, 50, 230, channels=["Va"]))
    moved = saved.replace(b"pqdcore.detect.merge", b"pqdcore.detect.moved")
    assert moved != saved
    with pytest.raises(pqdcore.PQDError, match=r"pickled by pqdcore 9\.9\.9, and this is"):
        pickle.loads(moved)


def test_a_stream_from_before_pickles_held_a_version_is_refused():
    with pytest.raises(pqdcore.PQDError, match=r"0\.2\.0"):
        pickle.load(io.BytesIO(b"cpqdcore.stream\nStream\n."))
