"""Which channels are voltages, and which belong together."""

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
    ("amps", "before", "during", "current"),
    [
        (63.5, 1, 1.25, False), (63.5, 1, 1.35, True), (900, 1, 2.1, False), (900, 1, 2.3, True),
        (900, 0, 1, True),
        (40, 1, 0.9, False), (40, 1, 0.8, True), (230, 0, 1, False), (6350, 1, 0.5, False),
    ],
)  # fmt: skip
def test_an_unnamed_set_beside_a_stiff_supply(amps, before, during, current):
    gain = amps * before * levels(T, (0.4, 0.6, 0)) + amps * during * (1 - levels(T, (0.4, 0.6, 0)))
    found = rows([mains(T, gain, gain, gain, phase=0), 230 * HEALTHY])
    assert found == [(0, 1, 2)] * (not current) + [(3, 4, 5)]


@pytest.mark.parametrize("transposed", [False, True])
def test_channels_select_from_a_data_frame(transposed):
    frame = pd.DataFrame(mains(T, levels(T, (0.4, 0.6, 0.5)), 1, 1).T, columns=["Vc", "Va", "Vb"])
    frame = frame.T if transposed else frame.assign(remark="text")
    (sag,) = pqdcore.analyze(frame, fs=FS, channels=["Va", "Vb", "Vc"]).events
    assert sag.channels == ("Vc",)
    assert pqdcore.analyze(frame, fs=FS, channels=["Va", "Vb"]).events == []
