from dataclasses import replace

import pytest

from incident_samples import FAULT, exposure, incident
from pqdcore import Event
from pqdcore.recording import StatusChange
from pqdcore.report.wording import headline, protection, signals


def test_headlines():
    assert (
        headline(incident())
        == "fault CAG, downstream; 0.55 pu for 58 ms, then tripped; 900 A; outside SEMI F47"
    )
    assert "; current 900;" in headline(incident(fault=replace(FAULT, current_unit="")))
    motor = incident(
        cause="motor_start", phases=None, fault=None, duration=2.5, exposure=exposure(0.85, seconds=2.5)
    )
    assert headline(motor) == "motor start, downstream; 0.85 pu for 2.50 s"
    assert headline(replace(motor, exposure=exposure(1, 1.2))).endswith("; 1.20 pu for 2.50 s")
    assert headline(replace(motor, exposure=exposure(0.95))).endswith("; no sag or swell at a load")
    event = Event("spike", 1, 0.001, ("Va",), 0.6, False, "impulsive", (0.6,))
    spike = replace(motor, exposure=exposure(1), events=(event,))
    assert headline(spike).endswith("; transient of 0.60 pu")


@pytest.mark.parametrize(
    ("lowest", "highest", "earth", "said"),
    [(0.9, 1.1, True, True), (0.89, 1, True, False), (1, 1.11, True, False), (1, 1, False, False)],
)
def test_an_earth_fault_that_loads_did_not_see_says_so(lowest, highest, earth, said):
    made = incident(fault=replace(FAULT, earth=earth), exposure=exposure(lowest, highest))
    assert ("line voltages normal" in headline(made)) == said


def test_signals_prefer_trips_and_breakers():
    names = {"X": 0.99, "Y": 1.01, "TRIP": 1.02, "52A": 2.5}
    status = tuple(StatusChange(name, start, name != "52A") for name, start in names.items())
    assert signals(incident(status=status[:3])) == "X on -10 ms, Y on +10 ms, TRIP on +20 ms"
    assert signals(incident(status=status, trigger=1.004)) == (
        "X on -10 ms, trigger +4 ms, TRIP on +20 ms, 52A off +1.50 s and 1 more"
    )


@pytest.mark.parametrize("trip", ["Откл U2", "Auslösung", "87L OPERATE"])
def test_signals_know_every_trip_that_the_diagnosis_knows(trip):
    status = tuple(StatusChange(name, 1 + n / 100, True) for n, name in enumerate([*"XYZ", trip]))
    assert f"{trip} on +30 ms" in signals(incident(status=status))


@pytest.mark.parametrize(("poles", "words"), [("A", "pole A"), ("BC", "poles B and C"), ("ABC", "all poles")])
def test_the_poles_that_opened_are_named(poles, words):
    assert f"{words} opened" in protection(incident(fault=replace(FAULT, poles=poles)))
