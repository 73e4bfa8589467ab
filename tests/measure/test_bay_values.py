"""Measurements cover every bay, and currents lose a converter's offset."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pqdcore
from metering import measured
from pqdcore.circuit import Bay, Circuit, Signal
from pqdcore.measure.meter import OFFSET, START, Meter
from pqdcore.report import measured as drawn
from pqdcore.report import wording
from waves import FS, mains, time

pytestmark = pytest.mark.filterwarnings("error")

T = time(0.5)
VOLTS = mains(T, 230, 230, 230)
LOAD = mains(T, 10, 10, 10, phase=0.3 - np.pi / 3)
POWER = 2300 * np.exp(1j * np.pi / 3)


def values_of(rows, names):
    return pqdcore.analyze(np.vstack(rows), fs=FS, channels=names.split(), interval="base").measurements[0]


def powers(values):
    return values.active_power[0] + 1j * values.reactive_power[0]


def totals(values):
    return values.total_active_power[0] + 1j * values.total_reactive_power[0]


def test_each_current_has_the_power_of_its_own_phase():
    values = values_of([VOLTS, LOAD, 2 * LOAD[::2], 3 * LOAD[1], LOAD[0]], "Va Vb Vc Ia Ib Ic Ia2 Ic2 Ib3 In")
    assert_allclose(powers(values), POWER * np.array([1, 1, 1, 2, 2, 3, np.nan]), rtol=1e-4)
    assert_allclose(values.apparent_power[0], 2300 * np.array([1, 1, 1, 2, 2, 3, np.nan]), rtol=1e-4)
    assert_allclose(totals(values), POWER * np.array([3, 6, np.nan, np.nan]), rtol=1e-4)
    assert_allclose(values.total_apparent_power[0], [6900, 13800, np.nan, np.nan], rtol=1e-4)
    assert values.to_columns()["Ia2, Ic2 total_active_power"][0] == pytest.approx(6900, rel=1e-4)


@pytest.mark.parametrize("names", ["Va Vb Vc", "Vab Vbc Vca"])
def test_two_current_transformers_give_the_total_of_three_whatever_the_unbalance(names):
    volts = mains(T, 230, 200, 245) + mains(T, 9, 9, 9, frequency=250)
    amps = mains(T, 10, 3, 17, phase=-0.2) + mains(T, 2, 1, 1, frequency=250)
    amps -= amps.mean(axis=0)
    expected = (volts * amps).sum(axis=0).mean()
    if "Vab" in names:
        volts = volts - np.roll(volts, -1, axis=0)
    two = totals(values_of([volts, amps[::2]], f"{names} Ia Ic"))
    assert_allclose(two, totals(values_of([volts, amps], f"{names} Ia Ib Ic")), rtol=1e-6)
    assert_allclose(two.real, expected, rtol=1e-4)


@pytest.mark.parametrize(("name", "phase"), [("V", 0), ("Va", 0), ("Vb", 1), ("UL3", 2)])
def test_one_voltage_gives_the_power_of_one_of_three_currents(name, phase):
    values = values_of([VOLTS[phase], LOAD], f"{name} Ia Ib Ic")
    assert_allclose(powers(values), np.where(np.arange(3) == phase, POWER, np.nan), rtol=1e-4)
    assert_allclose(values.rms[0, 1:], 10, rtol=1e-4)
    assert np.isnan(totals(values)).all()


@pytest.mark.parametrize("names", ["V I", "V Ib", "Vc I", "Vo Io"])
def test_a_lone_current_is_on_the_phase_of_a_lone_voltage(names):
    assert_allclose(totals(values_of([VOLTS[0], LOAD[0]], names)), [POWER], rtol=1e-4)


def test_split_phase():
    values = values_of([VOLTS[0], -VOLTS[0], LOAD[0], -2 * LOAD[0]], "V1 V2 I1 I2")
    assert_allclose([*powers(values), *totals(values)], POWER * np.array([1, 2, 3]), rtol=1e-4)


def test_a_current_takes_the_cycles_of_its_own_voltage():
    names = ["Va", "Vb", "Vc", "Ia", "Ic", "In"]
    signals = [Signal(name, row, 230 if row < 3 else None) for row, name in enumerate(names)]
    bays = Bay("feeder", ("Ia", "Ic"), "AC"), Bay("earth", ("In",), "N")
    meter = Meter(Circuit(tuple(signals[:3]), tuple(signals[3:]), bays=bays), FS, 50)
    meter.append(np.vstack([VOLTS, LOAD]))
    starts = meter.measure().table[10, :, START]
    assert len(set(starts[:3])) == 3
    assert starts[3:].tolist() == starts[[0, 2, 0]].tolist()


@pytest.mark.parametrize("offset", [-0.5, 3, 2048])
def test_a_current_loses_a_converters_offset_in_a_file_and_a_stream(offset):
    x = np.vstack([VOLTS[0], LOAD[0] + offset])
    report = pqdcore.analyze(x, fs=FS, channels=["V", "I"], interval="base")
    stream = pqdcore.Stream(FS, 50, 230, channels=["V", "I"], interval="base")
    stream.push(x)
    assert_allclose([report.measurements[0].rms[0, 1], stream.latest.rms[0, 1]], 10, rtol=1e-4)
    assert ("a standing DC offset was taken off I" in report.notes) == (abs(offset) > 2)


@pytest.mark.parametrize(
    ("start", "lifetime", "offset"), [(0, 0.05, 0), (0, 0.45, 0), (0, 0.55, 14), (0.03, 5, 0), (0.1, 5, 0)]
)
def test_decaying_dc_is_kept_unless_it_stands_from_the_first_sample(start, lifetime, offset):
    amps = LOAD[0] + np.where(start <= T, 14 * np.exp(-(T - start) / lifetime), 0)
    found = measured(np.vstack([VOLTS[0] / 230, amps]), currents=1).table[:, 1, OFFSET]
    assert_allclose(found, offset, atol=0.7)


@pytest.fixture(scope="module")
def two_feeders():
    t = time(4)
    clean = mains(t, 400, 400, 400)
    distorted = mains(t, 20, 20, 20) + mains(t, 6, 6, 6, frequency=250)
    x = np.vstack([mains(t, 230, 230, 230), clean, distorted[::2], mains(t, 90, frequency=150)])
    names = ["Va", "Vb", "Vc", "Main Ia", "Main Ib", "Main Ic", "Drive Ia", "Drive Ic", "Main In"]
    return pqdcore.analyze(x, fs=FS, channels=names, nominal=230, interval="10min")


@pytest.mark.parametrize(("il", "name", "tdd"), [(450, "Main", 0), (25, "Drive", 0.24)])
def test_ieee_519_judges_the_bay_that_il_belongs_to(two_feeders, il, name, tdd):
    judged = pqdcore.assess(two_feeders, "ieee519", isc=10_000, il=il)
    check = next(check for check in judged.checks if check.name == "TDD")
    assert check.channel.startswith(name)
    assert check.value == pytest.approx(tdd, abs=1e-3)
    assert any(f"those of {name}" in note for note in judged.notes)
    (circuit,) = drawn.circuits(two_feeders, judged)
    titles = [bars.title for bars in drawn.spectra_of(circuit)]
    assert [f"of {name} (% of IL)" in title for title in titles[1:]] == [name == "Main", name == "Drive"]


def test_each_bay_is_listed_and_drawn(two_feeders):
    (circuit,) = drawn.circuits(two_feeders, None)
    panels = {panel.title.split(" (")[0]: list(panel.colours) for panel in drawn.trends_of(circuit).panels}
    assert panels["RMS current of Drive"] == ["Drive Ia", "Drive Ic"]
    assert panels["RMS current of Main N"] == ["Main In"]
    assert panels["Total power of Main"] == ["Active", "Reactive", "Apparent"]
    assert panels["Total power of Drive"] == ["Active", "Reactive", "Apparent"]
    assert "Total power of Main N" not in panels
    listed = "Main (Main Ia, Main Ib, Main Ic); Drive (Drive Ia, Drive Ic); Main N (Main In)"
    assert f"Their currents: {listed}" in wording.assumptions(two_feeders)


def test_the_currents_of_a_report_from_before_bays_become_one_bay():
    report = pqdcore.analyze(np.vstack([VOLTS, LOAD]), fs=FS, channels=["Va", "Vb", "Vc", "Ia", "Ib", "Ic"])
    stored = json.loads(report.to_json())
    del stored["circuits"][0]["bays"], stored["circuits"][0]["phases"]
    assert pqdcore.Report.from_dict(stored).circuits == report.circuits
