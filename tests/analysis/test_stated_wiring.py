"""A site file states the wiring and the ratios, where a recording cannot tell them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pqdcore
from pqdcore import PQDError, Recording, Report
from pqdcore.io.comtrade import write
from pqdcore.report import drawing
from pqdcore.report.page import write_html
from waves import levels, mains, time

FS = 3200
T = time(1, FS)
FAULT = 1 - levels(T, (0.5, 0.6, 0))
VOLTS = mains(T, 57.7 * (1 - 0.5 * FAULT), 57.7, 57.7)
AMPS = mains(T, 1, 1, 1, phase=0) + mains(T, 9 * FAULT, 0, 0, phase=-1)
PLAIN = ["Va", "Vb", "Vc", "Ia", "Ib", "Ic"]


@pytest.fixture
def analyzed(tmp_path):
    def analyze(text, rows, names=None, **options):
        (tmp_path / "site.toml").write_text(text)
        recording = Recording.from_array(np.vstack(rows), FS, names)
        return pqdcore.analyze(recording, site=tmp_path / "site.toml", **options)

    return analyze


def told(report):
    return [(one.cause, one.phases, one.direction, one.bay) for one in report.incidents]


def test_inputs_without_names_take_the_stated_phases_and_ratios(analyzed):
    text = """
        [[site]]
        vt_ratio = "110000/100"
        [[site.circuit]]
        voltages = [4, "ch2", "CH6"]
        phases = "cab"
        [[site.bay]]
        name = "Line 7"
        currents = ["ch3", "ch1", "ch5"]
        ct_ratio = "600:5"
    """
    report = analyzed(text, [AMPS[1], VOLTS[0], AMPS[0], VOLTS[2], AMPS[2], VOLTS[1], VOLTS[0]])
    (circuit,) = report.circuits
    assert circuit.channels == ("ch2", "ch6", "ch4")
    assert circuit.phase_volts == pytest.approx(63_470, rel=1e-3)
    assert told(report) == [("fault", "AG", "downstream", "Line 7")]
    assert report.incidents[0].fault.current == pytest.approx(120 * 9.58, rel=0.02)
    assert report.incidents[0].fault.current_unit == "A"
    assert (list(report.left_out), report.notes) == (["ch7"], [])


def test_what_is_not_stated_is_found_as_usual(analyzed):
    text = """
        ct_ratio = 40
        [[bay]]
        name = "Spare"
        currents = ["X1", "X2"]
        voltage = "Vb 2"
    """
    names = [*PLAIN, "Va 2", "Vb 2", "Vc 2", "X1", "X2"]
    first, second = analyzed(text, [VOLTS, AMPS, VOLTS, 0 * AMPS[:2]], names).circuits
    found = [(bay.name, bay.phases, bay.to_amperes) for bay in first.bays + second.bays]
    assert (found, len(first.bays)) == ([("Ia, Ib, Ic", "ABC", 40), ("Spare", "AC", 40)], 1)


def test_voltages_between_lines(analyzed):
    text = '[[circuit]]\nvoltages = [1, 2, 3]\nconnection = "delta"'
    (circuit,) = analyzed(text, [VOLTS - np.roll(VOLTS, -1, axis=0)]).circuits
    assert (circuit.connection, circuit.phases) == ("delta", "ABC")


def test_reversed_channels_are_turned_back(analyzed):
    signs = np.c_[[1, -1, 1, -1, -1, -1]]
    text = 'reversed = ["Vb", "Ia", "Ib", "Ic"]'
    report = analyzed(text, signs * np.vstack([VOLTS, AMPS]), PLAIN, interval="base")
    plain = analyzed("", [VOLTS, AMPS], PLAIN, interval="base")
    assert (report.events, told(report)) == (plain.events, told(plain))
    assert_allclose(report.measurements[0].table, plain.measurements[0].table)
    checks = [pqdcore.assess(one, "en50160-mv", as_recorded=False).checks for one in (report, plain)]
    assert_allclose(*([check.value for check in own] for own in checks))


def test_two_breakers_are_summed_in_the_values_and_the_plots(tmp_path):
    """A current circulates through both, and the second has another ratio and is reversed."""
    (tmp_path / "site.toml").write_text("""
        reversed = ["IAX", "IBX", "ICX"]
        [[bay]]
        name = "Line"
        currents = ["IAW", "IBW", "ICW"]
        ct_ratio = 100
        [[bay]]
        name = "Line"
        currents = ["IAX", "IBX", "ICX"]
        ct_ratio = 200
    """)
    ring = mains(T, 3, 3, 3, phase=2)
    x = np.vstack([VOLTS, 0.4 * AMPS + ring, -(0.6 * AMPS - ring) / 2])
    write(
        Recording.from_array(x, FS, [*PLAIN[:3], "IAW", "IBW", "ICW", "IAX", "IBX", "ICX"]),
        tmp_path / "a.cfg",
    )
    (report,) = pqdcore.analyze_all(tmp_path / "a.cfg", site=tmp_path / "site.toml", interval="base")
    assert told(report) == [("fault", "AG", "downstream", "Line")]
    assert report.incidents[0].fault.current == pytest.approx(958, rel=0.02)
    assert report.measurements[0].channels[3:] == ("IAW + IAX", "IBW + IBX", "ICW + ICX")
    assert report.left_out == {}
    loaded = Report.from_json(report.to_json())
    assert loaded == report
    assert_allclose(drawing.reopened(loaded).samples[3:6], AMPS, atol=2e-3)
    write_html([loaded], tmp_path / "page.html")
    assert "has changed" not in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[bay]\ncurrents = [4]", "double brackets"),
        ("[[bay]]\ncurrent = [4]", "'current' is unknown in a bay"),
        ("[[bay]]\nname = 'x'", "give channels by name or number"),
        ("[[bay]]\nname = 7\ncurrents = [4]", "text in quotes"),
        ("[[bay]]\ncurrents = [3, 4, 5, 6]", "a bay of its own"),
        ("[[bay]]\ncurrents = [4, 5]\nphases = 'AA'", "phases is 'AA'"),
        ("[[bay]]\ncurrents = [4, 5]\nphases = 'AN'", "phases is 'AN'"),
        ("[[bay]]\nname = 'x'\ncurrents = [4]\n[[bay]]\nname = 'x'\ncurrents = [5, 6]", "the same phases"),
        ("[[circuit]]\nvoltages = [1]\nconnection = 'wye'", "star, delta"),
        ("ct_ratio = '600/0'", "two ratings"),
        ("vt_ratio = -1", "positive number"),
        ("vt_ratio = true", "positive number"),
        ("reversed = true", "give channels"),
        ("reversed = ['Ix']", "does not fit: there is no channel 'Ix'"),
        ("[[bay]]\ncurrents = ['Ia', 4]", "wires Ia twice"),
        ("[[bay]]\ncurrents = ['Ia']\nvoltage = 'Ib'", "it is a current"),
    ],
)
def test_bad_wiring_is_refused(analyzed, text, message):
    with pytest.raises(PQDError, match=message):
        analyzed(text, [VOLTS, AMPS], PLAIN)
