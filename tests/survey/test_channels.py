"""Which channels are voltages, and which belong together."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import pqdcore
from pqdcore import Recording
from pqdcore.recording import ArraySource, Channel, Quantity
from pqdcore.survey import survey
from pqdcore.survey.names import quantity
from waves import FS, levels, mains, time

T = time(1)
HEALTHY = mains(T, 1, 1, 1)


def rows(x):
    return [phases.rows for phases in survey(Recording.from_array(np.vstack(x), FS)).circuits]


def named(x, *channels):
    return survey(Recording(ArraySource(np.vstack(x)), FS, tuple(Channel(*one) for one in channels)))


@pytest.mark.parametrize(
    ("name", "unit", "expected"),
    [
        ("Ua", "V/kV", Quantity.VOLTAGE), ("Ua", "\ufffd\ufffd", Quantity.VOLTAGE),
        ("A", "kV", Quantity.VOLTAGE),
        ("Ia", "V", Quantity.CURRENT), ("L1", "kA", Quantity.CURRENT), ("Ua", "deg", Quantity.OTHER),
        ("f", "Hz", Quantity.OTHER), ("L1", "LSB", Quantity.UNKNOWN), ("Ua", "A", Quantity.UNKNOWN),
        ("Ia 400 V", "", Quantity.CURRENT), ("I_V", "A", Quantity.CURRENT), ("IAW", "", Quantity.CURRENT),
        ("VAZ", "", Quantity.VOLTAGE), ("IN101", "", Quantity.UNKNOWN),
    ],
)  # fmt: skip
def test_quantities(name, unit, expected):
    assert quantity(Channel(name, unit)) == expected


@pytest.mark.parametrize("names", ["Ua Ub Uc", "A B C"])
def test_an_unknown_unit_rules_out_no_voltage(names):
    assert named([HEALTHY], *((name, "??") for name in names.split())).circuits[0].rows == (0, 1, 2)


@pytest.mark.parametrize("phase", ["", "N"])
def test_line_voltages_named_backwards_are_no_neutrals(phase):
    (circuit,) = named([HEALTHY], *((name, "V", phase) for name in ("U21", "U32", "U13"))).circuits
    assert (len(circuit.voltages), circuit.connection) == (3, "delta")


@pytest.mark.parametrize("size", [0.2, 1, 2, 4])
@pytest.mark.parametrize("lag", [0, 0.7])
def test_two_voltages_and_a_current_are_no_three_phases(size, lag):
    assert rows([HEALTHY[:2], mains(T, size, phase=0.3 - lag)]) == [(0, 1)]


@pytest.mark.parametrize(
    ("angle", "sets"), [(0.5, [(0,), (1,)]), (1.7, [(0,), (1,)]), (1.9, [(0, 1)]), (np.pi, [(0, 1)])]
)
def test_two_channels_are_a_set_by_their_angle(angle, sets):
    assert rows([HEALTHY[:1], mains(T, 1, phase=0.3 - angle)]) == sets


def test_a_fault_between_two_phases_throughout_is_one_set():
    assert rows([HEALTHY[0], HEALTHY[1:] * 0.6 + HEALTHY[:0:-1] * 0.4]) == [(0, 1, 2)]


@pytest.mark.parametrize(
    ("size", "before", "during", "lag", "is_current"),
    [
        # It has the supply's level, to earth or between lines.
        (230, 1, 0.5, 0.3, False), (230, 0, 1, 0, False), (398, 1, 1, 0.5, False), (133, 1, 1, 0.5, False),
        (210, 1, 1, 0.3, False), (205, 1, 1, 0.3, True),
        (230, 1, 1.08, 0.3, False), (230, 1, 1.12, 0.3, True),
        # It is the supply's copy on another scale.
        (63.5, 1, 1, 0.03, False), (63.5, 1, 1, 0.05, True),
        (63.5, 1, 0.97, 0, False), (63.5, 1, 0.95, 0, True),
        # It is neither.
        (40, 1, 0.9, 0.3, True), (900, 1, 2.1, 0.3, True), (900, 0, 1, 0.3, True), (5, 1, 1, 0.5, True),
    ],
)  # fmt: skip
def test_an_unnamed_set_beside_a_stiff_supply(size, before, during, lag, is_current):
    gain = size * np.where((T >= 0.4) & (T < 0.6), during, before)
    found = rows([mains(T, gain, gain, gain, phase=0.3 - lag), 230 * HEALTHY])
    assert found == ([(3, 4, 5)] if is_current else [(0, 1, 2), (3, 4, 5)])


@pytest.mark.parametrize(("third", "is_current"), [(0.04, False), (0.06, True)])
def test_an_unnamed_channel_at_the_supplys_level_is_a_current_if_it_is_more_distorted(third, is_current):
    found = rows([HEALTHY[:1], HEALTHY[:1] + mains(T, third, frequency=150)])
    assert found == ([(0,)] if is_current else [(0,), (1,)])


@pytest.mark.parametrize("amps", [0.5, 8, 60, 3000])
@pytest.mark.parametrize("step", [0.3, 0.85, 1.15, 4])
@pytest.mark.parametrize("first", [0, 1])
def test_a_households_current_raises_no_events(amps, step, first):
    load = mains(T, amps * levels(T, (0.3, 0.7, step)), phase=0.1) + mains(T, 0.2 * amps, frequency=150)
    report = pqdcore.analyze(np.roll(np.vstack([230 * HEALTHY[:1], load]), first, axis=0), fs=FS)
    assert report.events == []
    assert [signal.row for signal in report.circuits[0].signals] == [first, 1 - first]
    assert "--channels" in report.notes[0]


def test_unnamed_channels_may_stand_in_any_order():
    fault = levels(T, (0.4, 0.5, 0))
    volts = 6350 * mains(T, 0.5 + 0.5 * fault, 1, 1)
    amps = mains(T, 2000 - 1900 * fault, 100, 100, phase=-0.1)
    for order in list(permutations(range(6)))[::7]:
        (circuit,) = survey(Recording.from_array(np.vstack([volts, amps])[list(order)], FS)).circuits
        assert sorted(order[row] for row in circuit.rows) == [0, 1, 2]
        pairs = zip(circuit.voltages, circuit.currents, strict=True)
        shifts = {(order[current.row] - order[voltage.row]) % 3 for voltage, current in pairs}
        # Sets that stand side by side are taken in their order.
        is_tidy = all(
            np.ptp(np.diff([one.row for one in own])) == 0 for own in (circuit.voltages, circuit.currents)
        )
        assert shifts == {0} or (is_tidy and len(shifts) == 1), order


@pytest.mark.parametrize(("turn", "count"), [(0.7, 1), (0.9, 3)])
def test_three_unnamed_channels_that_make_no_set_are_voltages_unless_they_lie_as_loads(turn, count):
    x = [mains(T, size, phase=0.3 + angle) for size, angle in ((280, 0), (70, turn), (20, -turn))]
    assert len(rows(x)) == count


def test_measured_and_simulated_lines_without_names(public_data):
    for path in (public_data / "lines").glob("*.npz"):
        data = np.load(path)
        rates = np.broadcast_to(data["fs"], len(data["volts"]))
        for volts, amps, fs in zip(data["volts"], data["amps"], rates, strict=True):
            (circuit,) = survey(Recording.from_array(np.vstack([amps, volts]), float(fs))).circuits
            assert circuit.rows == (3, 4, 5)


@pytest.mark.parametrize("names", ["Ug_A Ug_B Ug_C Uvt_N", "Vo_L1 Vo_L2 Vo_L3 Vo", "V0 V1 V2 V3", "U0 U1 U2"])
def test_phases_whose_names_look_like_a_neutrals(names):
    names = names.split()
    x = np.vstack([HEALTHY, 0.1 * HEALTHY[0]])[: len(names)]
    assert pqdcore.analyze(x, fs=FS, channels=names).channels == tuple(names[:3])
    assert list(pqdcore.Stream(FS, 50, 1, channels=names).nominal) == names[:3]


def test_u0_before_three_phases_is_their_neutral():
    plan = named([0.1 * HEALTHY[0], HEALTHY], *[[name] for name in ("U0", "U1", "U2", "U3")])
    assert (plan.circuits[0].rows, plan.left_out) == ((1, 2, 3), {"U0": "neutral"})


@pytest.mark.parametrize("transposed", [False, True])
def test_channels_select_from_a_data_frame(transposed):
    frame = pd.DataFrame(mains(T, levels(T, (0.4, 0.6, 0.5)), 1, 1).T, columns=["Vc", "Va", "Vb"])
    frame = frame.T if transposed else frame.assign(remark="text")
    (sag,) = pqdcore.analyze(frame, fs=FS, channels=["Va", "Vb", "Vc"]).events
    assert sag.channels == ("Vc",)
    assert pqdcore.analyze(frame, fs=FS, channels=["Va", "Vb"]).events == []


@pytest.mark.parametrize(
    ("names", "connection"),
    [("TR_Va TR_Vb TR_Vc", "star"), ("Va-b Vb-c Vc-a", "delta"), ("UL1-L2 UL2-L3 UL3-L1", "delta")],
)
def test_only_the_letters_of_the_phase_tell_line_voltages(names, connection):
    assert named([HEALTHY], *([name] for name in names.split())).circuits[0].connection == connection
