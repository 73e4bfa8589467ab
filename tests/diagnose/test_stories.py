"""The breaker's story, as the states tell it."""

from dataclasses import replace

import numpy as np
import pytest

import pqdcore
from feeder import ABC, FS, HEALTHY, NAMES, drawing, earth_fault, incidents, only, record, verdict
from pqdcore.diagnose.incidents import OBSERVED_SECONDS
from pqdcore.recording import Channel, StatusChange

DEAD = np.zeros(6)
OPEN = HEALTHY * [1, 1, 1, 0, 0, 0]


def pole_open(phase, voltage=0.12):
    """The open phase of a line picks up some voltage from the other two."""
    phasors = HEALTHY.copy()
    phasors[phase] *= voltage
    phasors[3 + phase] = 0
    return phasors


def conditions(incident):
    return [state.condition for state in incident.states]


@pytest.mark.parametrize("voltage", [0.12, 1], ids=["line side", "bus side"])
@pytest.mark.parametrize(("phase", "letter"), [(0, "A"), (1, "B"), (2, "C")])
def test_one_pole_trips_and_recloses(phase, letter, voltage):
    found = only(record(2, (0.3, 0.38, earth_fault(phase)), (0.38, 1.2, pole_open(phase, voltage))))
    assert verdict(found) == ("fault", f"{letter}G", "downstream")
    assert (found.fault.sequence, found.fault.poles) == (("tripped", "reclosed"), letter)
    assert (found.fault.duration, found.fault.dead_time) == pytest.approx((0.08, 0.82), abs=0.011)
    assert conditions(found) == ["load", "fault", "pole_open", "load"]
    assert [state.open_poles for state in found.states] == ["", "", letter, ""]


@pytest.mark.parametrize("off", [DEAD, OPEN], ids=["line side", "bus side"])
def test_a_reclose_onto_the_fault_locks_out(off):
    found = only(record(2.5, (0.3, 2.5, off), (0.3, 0.4, earth_fault()), (1, 1.06, earth_fault(size=30))))
    assert (found.fault.sequence, found.fault.poles) == (("tripped", "reclosed", "tripped"), "ABC")
    assert (found.fault.duration, found.fault.dead_time) == pytest.approx((0.1, 0.6), abs=0.011)
    assert found.fault.current == pytest.approx(100 * abs(earth_fault(size=30)[3]), rel=0.2)


def test_a_delayed_second_trip_is_told():
    found = only(record(3, (0.3, 3, OPEN), (0.3, 0.36, earth_fault()), (1, 1.8, earth_fault())))
    assert found.fault.sequence == ("tripped", "reclosed", "tripped")


def test_what_happens_in_the_dead_time_does_not_end_the_story():
    spans = (0.3, 0.38, earth_fault()), (0.38, 0.8, pole_open(0, 0.02)), (0.8, 1.5, pole_open(0, 0.2))
    assert only(record(2, *spans)).fault.sequence == ("tripped", "reclosed")


def test_a_record_that_opens_inside_a_fault_takes_its_load_from_after_it():
    found = only(record(1, (0, 0.07, earth_fault(1))))
    assert (*verdict(found), found.fault.sequence, found.fault.onset) == (
        "fault",
        "BG",
        "downstream",
        ("cleared",),
        None,
    )


def test_an_earth_fault_that_becomes_a_short_circuit_has_its_phases_and_current():
    short = drawing(12 * np.exp(-1.3j) * np.array([1, -1, 0]) * (ABC[0] - ABC[1])) + np.repeat(
        [0.5 * ABC[2], 0], 3
    )
    found = only(record(1.2, (0.2, 0.5, ABC - 0.95), (0.5, 0.6, short), (0.6, 1.2, OPEN)))
    assert (found.phases, found.fault.sequence) == ("ABG", ("tripped",))
    assert found.fault.current == pytest.approx(100 * abs(short[3:]).max(), rel=0.1)


@pytest.mark.parametrize(("longer", "sequence"), [(-0.1, ("tripped", "reclosed")), (0.1, ("tripped",))])
def test_both_sides_of_the_longest_dead_time(longer, sequence):
    closes = 0.3 + OBSERVED_SECONDS + longer
    found = incidents(record(closes + 1, (0.3, 0.4, earth_fault()), (0.4, closes, OPEN)))
    assert found[0].fault.sequence == sequence
    assert [one.cause for one in found[1:]] == ["switching"] * (longer > 0)


def test_a_line_that_only_feeds_a_fault_elsewhere_is_not_tripped():
    during = np.concatenate([ABC * (1, 1, 0.8), HEALTHY[3:] - 4 * np.exp(-1.3j) * ABC * (0, 0, 1)])
    found = only(record(1, (0.3, 0.42, during), (0.42, 1, HEALTHY * [1, 1, 1, 0.5, 0.5, 0.5])))
    assert verdict(found) == ("fault", "CG", "upstream")
    assert (found.fault.sequence, found.fault.poles, found.fault.dead_time) == (("cleared",), "", None)


@pytest.mark.parametrize("before", [DEAD, OPEN], ids=["line side", "bus side"])
def test_closing_onto_a_fault(before):
    during = earth_fault(1) * [1, 1, 1, 0, 1, 0]
    found = only(record(2, (0, 2, before), (1, 1.08, during)))
    assert verdict(found) == ("fault", "BG", "downstream")
    assert found.start == pytest.approx(1, abs=0.011)
    assert found.fault.sequence == ("tripped",)


def test_a_fault_soon_after_an_energising_is_an_incident_of_its_own():
    found = incidents(record(2, (0, 0.6, DEAD), (0.6, 0.95, 1.05 * HEALTHY), (0.95, 1.03, earth_fault(1))))
    assert [verdict(one) for one in found] == [
        ("switching", None, "downstream"),
        ("fault", "BG", "downstream"),
    ]


@pytest.mark.parametrize("lost", [(0, 0, 0), (1, 0, 1), (0.1, 1, 0.1)])
def test_a_voltage_that_vanishes_under_a_steady_load_is_a_lost_signal(lost):
    found = only(record(1.5, (0.5, 1.5, ABC * lost)))
    assert verdict(found) == ("voltage_signal_lost", None, None)
    assert found.exposure.residual == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("start", [0, 0.5])
@pytest.mark.parametrize(("level", "cause"), [(0.6, "voltage_signal_lost"), (0.8, "fault")])
def test_a_lost_phase_may_be_fed_back(level, cause, start):
    assert only(record(1.5, (start, 1.5, ABC * (1, level, 1)))).cause == cause


def test_a_voltage_that_vanishes_with_its_current_is_a_lost_supply():
    found = only(record(1.5, (0.5, 1.5, DEAD)))
    assert (found.cause, conditions(found)) == ("unknown", ["load", "dead"])
    assert found.exposure.residual < 0.01


def two_buses(first, second):
    names = [f"{name} bus {bus}" for bus in (1, 2) for name in NAMES]
    return pqdcore.analyze(np.vstack([first, second]), fs=FS, channels=names, nominal=230).incidents


def test_an_earth_fault_keeps_its_phase_when_its_load_is_transferred():
    shifted = np.concatenate([ABC - 0.95 * ABC[0], HEALTHY[3:]])
    giver = record(2, (0.3, 1, shifted), (1, 2, DEAD))
    taker = record(2, (1.03, 1.2, drawing(6 * np.exp(-1.2j) * ABC)), (1.2, 2, drawing(HEALTHY[3:])))
    (found,) = two_buses(giver, taker)
    assert (found.cause, found.phases, found.fault.sequence) == ("fault", "AG", ("tripped", "transferred"))


def test_a_transfer_without_a_fault_is_one_switching():
    (found,) = two_buses(record(2, (1, 2, OPEN)), record(2, (1.02, 2, drawing(HEALTHY[3:]))))
    assert found.cause == "switching"
    assert "load moved" in found.evidence


@pytest.mark.parametrize(("depth", "cause"), [(0.8, "motor_start"), (0.6, "fault")])
def test_a_current_on_one_bus_explains_only_a_shallow_dip_on_another(depth, cause):
    sizes = np.interp(np.arange(80), [0, 50, 79], [6, 5.5, 0.5])
    start = record(
        2, *((0.5 + k / 100, 2, drawing(size * np.exp(-1.25j) * ABC)) for k, size in enumerate(sizes))
    )
    assert [one.cause for one in two_buses(start, record(2, (0.5, 0.6, ABC * (1, depth, 1))))] == [cause]


@pytest.mark.parametrize(("later", "phases"), [(0.05, ["AG"]), (0.3, ["AG", "BG"])])
def test_faults_on_two_buses_join_only_if_they_begin_together(later, phases):
    second = record(2, (0.5 + later, 1.3, ABC * (1, 0.7, 1)))
    assert [one.phases for one in two_buses(record(2, (0.5, 1.1, earth_fault())), second)] == phases


def feeders(voltages, *currents):
    names = NAMES[:3] + [f"{name} feeder {number}" for number in range(len(currents)) for name in NAMES[3:]]
    (found,) = pqdcore.analyze(np.vstack([voltages, *currents]), fs=FS, channels=names, nominal=230).incidents
    return found


@pytest.mark.parametrize("faulted", range(3))
def test_an_earth_fault_on_an_isolated_neutral_is_fed_by_the_bay_with_most_residual(faulted):
    """Each healthy feeder only charges its own capacitance, and the faulted one carries the sum."""
    x = record(1)
    shift = -0.95 * x[1] * ((np.arange(FS) / FS - 0.4) / 0.002).clip(0, 1)
    amps_per_volt = np.array([0.008, 0.012, 0.004])
    amps_per_volt[faulted] -= amps_per_volt.sum()
    charging = np.outer(amps_per_volt, np.gradient(shift) * FS / (100 * np.pi))
    found = feeders(
        x[:3] + shift, *(load * x[3:] + own for load, own in zip((0.5, 1, 5), charging, strict=True))
    )
    assert (*verdict(found), found.bay) == ("fault", "BG", "downstream", f"feeder {faulted}")
    assert found.fault.current == pytest.approx(3 * 0.95 * 230 * abs(amps_per_volt[faulted]), rel=0.1)


@pytest.mark.parametrize("error", [0.99, 1.01])
def test_a_fault_that_passes_two_bays_is_told_by_the_one_that_it_leaves_through(error):
    x = record(1, (0.3, 0.4, earth_fault()))
    found = feeders(x[:3], -error * x[3:], x[3:])
    assert (found.bay, found.direction) == ("feeder 1", "downstream")


def test_of_an_incomer_and_a_feeder_the_one_that_opens_tells_the_story():
    x = record(1, (0.3, 0.4, earth_fault()), (0.4, 1, OPEN))
    found = feeders(x[:3], 1.02 * x[3:] + 2 * record(1)[3:], x[3:])
    assert (found.bay, found.fault.sequence) == ("feeder 1", ("tripped",))


def test_two_transformers_and_a_residual_give_both_the_trip_and_the_current_to_earth():
    x = record(
        1.2, (0.3, 0.7, np.append(ABC - ABC[1], HEALTHY[3:] + 0.1j * ABC * (0, 1, 0))), (0.7, 1.2, OPEN)
    )
    found = only(np.vstack([x[[0, 1, 2, 3, 5]], x[3:].sum(axis=0)]), ["Ua", "Ub", "Uc", "Ia", "Ic", "3I0"])
    assert (found.phases, found.fault.sequence, found.channels[3:]) == (
        "BG",
        ("tripped",),
        ("Ia", "Ic", "3I0"),
    )
    assert found.fault.current == pytest.approx(10, rel=0.1)


@pytest.mark.parametrize("pair", [(1, -1, 0), (0, 1, -1), (-1, 0, 1)])
def test_a_stream_copes_with_an_unwired_middle_current(pair):
    x = record(1, (0.4, 0.5, drawing(12 * np.exp(-1.3j) * np.array(pair) * (ABC @ pair))))
    x[4] = np.random.default_rng(0).normal(0, 0.2, x.shape[1])
    stream = pqdcore.Stream(FS, 50, 230, channels=NAMES, incidents=True)
    stream.push(x)
    stream.flush()
    (streamed,) = stream.take_incidents()
    assert (verdict(streamed), streamed.evidence) == (verdict(only(x)), only(x).evidence)
    assert streamed.channels[3:] == ("Ia", "Ic")


@pytest.mark.parametrize(
    ("name", "at", "times"),
    [
        ("TRIP", 0.325, (0.025, 0.055)),
        ("21 Trip Z1", 0.34, (0.04, 0.04)),
        ("PHS DIST Z1 OP", 0.34, (0.04, 0.04)),
        ("Gen. AUS", 0.34, (0.04, 0.04)),
        ("Trip blocked", 0.325, (None, None)),
        ("Trip Ready", 0.325, (None, None)),
        ("52A", 0.325, (None, None)),
        ("TRIP", 0.5, (None, None)),
    ],
)
def test_a_trip_command_parts_the_clearing_time(name, at, times):
    made = pqdcore.Recording.from_array(record(1, (0.3, 0.38, earth_fault()), (0.38, 1, OPEN)), FS, NAMES)
    (found,) = pqdcore.analyze(replace(made, status=[StatusChange(name, at, True)])).incidents
    assert (found.fault.relay_time, found.fault.breaker_time) == pytest.approx(times, abs=0.006)


@pytest.mark.parametrize(("unit", "amps", "said"), [("A", 1, "A"), ("kA", 1000, "A"), ("", 1, "")])
def test_the_fault_current_is_in_amperes_where_the_file_gives_a_unit(unit, amps, said):
    details = tuple(Channel(name, unit=unit if name[0] == "I" else "V") for name in NAMES)
    x = record(0.8, (0.3, 0.4, earth_fault()))
    x[3:] /= amps
    (found,) = pqdcore.analyze(replace(pqdcore.Recording.from_array(x, FS), details=details)).incidents
    assert found.fault.current == pytest.approx(100 * abs(earth_fault()[3]), rel=0.05)
    assert found.fault.current_unit == said
    assert f"{found.fault.current:.0f} {said}".strip() + ", unbalanced" in found.evidence
