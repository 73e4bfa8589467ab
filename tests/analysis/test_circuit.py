import pytest

import pqdcore
from pqdcore.circuit import Connection, PhaseOrder
from waves import FS, levels, mains, time

T = time(0.5)
VOLTS = 230 * mains(T, 1, 1, 1)


def circuit_of(x, names):
    (circuit,) = pqdcore.analyze(x, fs=FS, channels=names).circuits
    return circuit


def test_voltages_and_currents_are_put_in_phase_order():
    volts, amperes = 230 * mains(T, 1, levels(T, (0.2, 0.3, 0.5)), 1), mains(T, 9, 9, 9, phase=0)
    x = [amperes[2], amperes[0], amperes[1], volts[1], volts[0], volts[2]]
    report = pqdcore.analyze(x, fs=FS, channels=["Ic", "Ia", "Ib", "Vb", "Va", "Vc"])
    (circuit,) = report.circuits
    assert [(one.name, one.row) for one in circuit.voltages] == [("Va", 4), ("Vb", 3), ("Vc", 5)]
    assert [(one.name, one.row) for one in circuit.currents] == [("Ia", 1), ("Ib", 2), ("Ic", 0)]
    assert [one.nominal for one in circuit.signals] == [pytest.approx(230, rel=0.01)] * 3 + [None] * 3
    assert (circuit.channels, circuit.rows) == (("Va", "Vb", "Vc"), (4, 3, 5))
    assert [(event.kind, event.channels) for event in report.events] == [("sag", ("Vb",))]


@pytest.mark.parametrize(
    ("names", "connection"),
    [(["Va", "Vb", "Vc"], Connection.STAR), (["Vab", "Vbc", "Vca"], Connection.DELTA)],
)
def test_the_names_tell_the_connection(names, connection):
    assert circuit_of(VOLTS, names).connection == connection


@pytest.mark.parametrize(
    ("rows", "names", "order"),
    [
        ([0, 1, 2], ["Va", "Vb", "Vc"], PhaseOrder.ABC),
        ([0, 2, 1], ["Va", "Vb", "Vc"], PhaseOrder.ACB),
        ([0, 2, 1], ["Va", "Vc", "Vb"], PhaseOrder.ABC),
        ([0], ["Va"], PhaseOrder.UNKNOWN),
    ],
)
def test_the_waves_tell_the_phase_order(rows, names, order):
    assert circuit_of(VOLTS[rows], names).order == order
