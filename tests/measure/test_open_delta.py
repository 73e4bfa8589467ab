"""Two line voltages give the third."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pqdcore
from pqdcore.circuit import Circuit, Connection, Signal, sides_of
from waves import FS, levels, mains, time

pytestmark = pytest.mark.filterwarnings("error")

T = time(5)
STAR = 11_547 * (mains(T, 1, 1, 0.88) + mains(T, 0.05, 0, 0.05, frequency=250))
AMPS = mains(T, 50, 50, 50, phase=0)[::2]


def analysed(names, wired, star=STAR):
    lines = [star["abc".index(start)] - star["abc".index(end)] for start, end in wired.split()]
    x = np.vstack([*lines, AMPS])
    recording = pqdcore.Recording.from_array(x, FS, [*names.split(), "Ia", "Ic"])
    return pqdcore.analyze(recording, nominal=20_000, frequency=50, interval="10min")


def between_lines(report):
    return report.summaries[0].between_lines(report.reopen()).ten_minutes


@pytest.mark.parametrize(
    ("names", "wired", "channels"),
    [
        ("Vab Vbc", "ab bc", "Vab Vbc Vab+Vbc"),
        ("Vab Vcb", "ab cb", "Vab Vcb Vab-Vcb"),
        ("Vab Vbc", "ab cb", "Vab Vbc Vab-Vbc"),
        ("Vab Vca", "ab ca", "Vab Vab+Vca Vca"),
        ("Vbc Vca", "bc ca", "Vbc+Vca Vbc Vca"),
    ],
)
def test_the_values_between_lines_are_those_of_three_recorded_voltages(names, wired, channels):
    report = analysed(names, wired)
    found = between_lines(report)
    (wanted,) = analysed("Vab Vbc Vca", "ab bc ca").measurements
    assert found.channels == (*channels.split(), "Ia", "Ic")
    for name in ("rms", "thd", "unbalance", "power_factor", "total_active_power"):
        assert_allclose(getattr(found, name), getattr(wanted, name), rtol=1e-4, atol=1e-5, err_msg=name)
    assert_allclose(report.measurements[0].unbalance, 0.04167, atol=1e-4)


def test_the_polarity_is_found_after_a_dead_opening():
    star = STAR * levels(T, (0, 2.5, 0))
    found = between_lines(analysed("Vab Vbc", "ab cb", star))
    assert_allclose(found.rms, analysed("Vab Vbc Vca", "ab bc ca", star).measurements[0].rms, rtol=1e-3)


def test_the_verdict_sees_the_third_voltage():
    """Only the voltage that is not recorded has too much fifth harmonic."""
    star = 11_547 * (mains(T, 1, 1, 1) + np.array([[0.07], [0], [-0.07]]) * mains(T, 1, frequency=250))
    checks = pqdcore.assess(analysed("Vab Vbc", "ab bc", star)).checks
    assert {check.channel for check in checks if check.passed is False} == {"Vab+Vbc"}


@pytest.mark.parametrize(
    ("names", "wanted"),
    [
        (("Bus12 Vab", "Bus12 Vcb"), ((0, 1), (1, -1))),
        (("BusVbc", "BusVac"), ((1, 1), (2, -1))),
        (("U_L2-L3", "U_L3-L1"), ((1, 1), (2, 1))),
        (("URS", "UTS"), ((0, 1), (1, -1))),
        (("V RY", "V BR"), ((0, 1), (2, 1))),
        (("U21", "U32"), ((0, 1), (1, 1))),
        (("ch1", "ch2"), ((0, 1), (1, 1))),
        (("Vab", "Vba"), ((0, 1), (1, 1))),
    ],
)
def test_the_names_tell_the_sides(names, wanted):
    signals = tuple(Signal(name, row, 1.0) for row, name in enumerate(names))
    assert sides_of(Circuit(signals, connection=Connection.DELTA)) == wanted


@pytest.mark.parametrize(("wired", "metered"), [("ab cb", "ac"), ("ac bc", "ab"), ("ab ac", "bc")])
def test_currents_without_phases_are_those_of_two_wattmeters(wired, metered):
    volts = dict(zip("abc", mains(T, 230, 230, 230), strict=True))
    lines = [volts[start] - volts[end] for start, end in wired.split()]
    x = np.vstack([*lines, *(volts[phase] / 23 for phase in metered)])
    names = [*(f"V{pair}" for pair in wired.split()), "Current X", "Current Z"]
    (values,) = pqdcore.analyze(x, fs=FS, channels=names, interval="3s").measurements
    assert_allclose(values.total_active_power, 6900, rtol=1e-3)


def test_a_verdict_on_two_of_the_voltages_says_so():
    report = analysed("Vab Vbc", "ab bc")
    note = "only Vab, Vbc are judged, as there are no values of a third voltage"
    assert note in pqdcore.assess(report.measurements).notes
    assert note not in pqdcore.assess(report).notes
