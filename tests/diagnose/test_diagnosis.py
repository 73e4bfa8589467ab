import numpy as np
import pytest

import pqdcore
from feeder import ABC, FS, HEALTHY, NAMES, UNITS, drawing, earth_fault, incidents, only, record, verdict
from pqdcore.diagnose import story
from waves import oscillation

FAULT = record(0.8, (0.3, 0.4, earth_fault(1)))
T = np.arange(FAULT.shape[1]) / FS


def generated(cause, seed, fs=6400, frequency=None):
    made = pqdcore.synth.incident(cause, seed, fs=fs, frequency=frequency)
    found = only(made.samples, fs=fs, nominal=made.nominal)
    assert verdict(found) == (cause, made.phases, made.direction), seed
    assert found.start == pytest.approx(made.onset, abs=0.02), seed
    assert (found.fault.sequence if found.fault else ()) == made.sequence, seed
    return found


@pytest.mark.parametrize(("fs", "frequency"), [(4000, 50), (7680, 60), (10000, 60), (12800, 50)])
@pytest.mark.parametrize("cause", pqdcore.synth.CAUSES)
def test_each_cause(cause, fs, frequency):
    for seed in range(2):
        generated(cause, seed, fs, frequency)


def test_the_ten_fault_types_from_both_sides_with_each_sequence():
    found = [generated("fault", seed) for seed in range(50)]
    assert len({one.phases for one in found}) == 10
    assert len({(one.direction, one.fault.sequence) for one in found}) == 6


def test_a_faults_own_figures():
    fault = only(FAULT).fault
    assert fault.depth == pytest.approx(0.5, abs=0.01)
    assert fault.duration == pytest.approx(0.1, abs=0.011)
    assert fault.current == pytest.approx(100 * abs(earth_fault(1)[4]), rel=0.2)  # with its decaying DC
    assert (fault.earth, fault.sequence) == (True, ("cleared",))


@pytest.mark.parametrize(("phase", "name"), [(0, "AG"), (1, "CG"), (2, "BG")])
def test_acb_rotation(phase, name):
    found = only(record(0.8, (0.3, 0.4, earth_fault(phase)))[[0, 2, 1, 3, 5, 4]])
    assert verdict(found) == ("fault", name, "downstream")
    assert np.argmin(np.abs(found.phasors["during"][:3])) == "ABC".index(name[0])


@pytest.mark.parametrize("order", [[0, 1, 2], [0, 2, 1]])
@pytest.mark.parametrize(("first", "name"), [(0, "AB"), (1, "BC"), (2, "CA")])
def test_line_to_line_voltages(first, name, order):
    pair = np.roll([1, -1, 0], first)
    supply = ABC[order]
    healthy = np.concatenate([supply, supply * np.exp(-0.4j)])
    during = healthy + drawing(15 * np.exp(-1.3j) * pair * (pair @ supply)) - HEALTHY
    x = record(0.8, (0, 0.8, healthy), (0.3, 0.4, during))
    x[:3] -= x[[1, 2, 0]]
    found = only(x, ["Vab", "Vbc", "Vca", *NAMES[3:]], nominal=400)
    assert verdict(found) == ("fault", name, "downstream")


@pytest.mark.parametrize(
    ("rows", "phases", "direction"),
    [
        ([1], None, None),
        ([1, 4], None, "downstream"),
        ([0, 1], None, None),
        ([0, 1, 3, 4], None, "downstream"),
        ([0, 1, 2], "BG", None),
    ],
)
def test_fewer_channels(rows, phases, direction):
    assert verdict(only(FAULT[rows], [NAMES[row] for row in rows])) == ("fault", phases, direction)


@pytest.mark.parametrize("row", [3, 4, 5])
@pytest.mark.parametrize("mistake", ["reversed", "swapped"])
def test_miswired_currents_are_mended(mistake, row):
    x, other = FAULT.copy(), 3 + (row + 1) % 3
    x[[row, other]] = (-x[row], x[other].copy()) if mistake == "reversed" else x[[other, row]]
    assert verdict(found := only(x)) == ("fault", "BG", "downstream")
    assert "mending" in found.evidence


def test_currents_that_are_only_noise_are_ignored():
    found = only(np.vstack([FAULT[:3], np.random.default_rng(1).normal(0, 0.1, (3, len(T)))]))
    assert verdict(found) == ("fault", "BG", None)
    assert found.fault.current is None


@pytest.mark.parametrize("row", [0, 1, 3, 4])
@pytest.mark.parametrize("start", [0.255, 0.275, 0.295, 0.315, 0.35])
def test_missing_samples_near_the_onset_never_mislead(row, start):
    x = FAULT.copy()
    x[row, round(start * FS) :][:20] = np.nan
    found = only(x)
    assert verdict(found) in [("fault", "BG", "downstream"), ("fault", "BG", None)]
    assert found.fault.sequence == ("cleared",)
    assert found.fault.duration == pytest.approx(0.1, abs=0.035)
    assert found.fault.current == pytest.approx(100 * abs(earth_fault(1)[4]), rel=0.2)


@pytest.mark.parametrize("rows", [slice(6), slice(4, 5)])
def test_a_gap_is_no_incident_and_no_trip(rows):
    x = record(2, (1, 1.1, earth_fault()))
    x[rows, FS // 2 : FS * 3 // 4] = x[rows, round(1.15 * FS) : round(1.25 * FS)] = np.nan
    assert verdict(found := only(x)) == ("fault", "AG", "downstream")
    assert found.fault.sequence == ("cleared",)


def test_a_fault_that_shows_only_in_the_currents():
    found = only(record(11, (5, 5.2, earth_fault(2, size=4))))
    assert verdict(found) == ("fault", "CG", "downstream")
    assert found.fault.depth == pytest.approx(0.92, abs=0.01)


def test_a_motor_start_that_shows_only_in_the_currents():
    sizes = np.interp(np.arange(150), [0, 90, 149], [3, 2.7, 0.4])
    spans = [(4 + k / 100, 11, drawing(size * np.exp(-1.25j) * ABC)) for k, size in enumerate(sizes)]
    assert verdict(only(record(11, *spans))) == ("motor_start", None, "downstream")


@pytest.mark.parametrize("seconds", [9, 11])
def test_load_changes_are_switchings_at_any_length(seconds):
    loads = [(1, 2, 0.5), (3, 3.5, 1.5), (5, 7, -0.6), (8, 11, 3)]
    found = incidents(
        record(seconds, *((start, stop, drawing(size * HEALTHY[3:])) for start, stop, size in loads))
    )
    assert [one.start for one in found] == pytest.approx([1, 2, 3, 3.5, 5, 7, 8], abs=0.005)
    assert {verdict(one) for one in found} == {("switching", None, "downstream")}


@pytest.mark.parametrize(("step", "count"), [(0.13, 0), (0.2, 1)])
def test_both_sides_of_the_least_step_of_current(step, count):
    assert len(incidents(record(1, (0.5, 1, drawing(step * HEALTHY[3:]))))) == count


@pytest.mark.parametrize(("step", "count"), [(0.02, 0), (0.03, 1)])
def test_both_sides_of_the_least_step_of_voltage(step, count):
    assert len(incidents(record(1, (0.5, 1, (1 + step) * ABC))[:3])) == count


@pytest.mark.parametrize("phases", ["A", "BC", "ABC"])
def test_a_swell_in_which_no_phase_falls_is_no_fault(phases):
    swell = pqdcore.synth.Disturbance("swell", 0.3, 0.2, 1.25, phases)
    (found,) = pqdcore.analyze(pqdcore.synth.recording([swell], duration=1)).incidents
    assert (found.cause, found.phases) == ("unknown", None)


@pytest.mark.parametrize("seconds", [2, 11])
@pytest.mark.parametrize("state", ["healthy", "harmonics", "notches", "flicker"])
def test_a_steady_state_is_no_incident(state, seconds):
    x, t = record(seconds, fs=6400), np.arange(seconds * 6400) / 6400
    angle = 100 * np.pi * t + np.angle(HEALTHY)[:, None]
    changed = {
        "healthy": x,
        "harmonics": x + UNITS * (0.08 * np.sin(5 * angle) + 0.05 * np.sin(7 * angle)),
        "notches": x * (1 - 0.4 * ((angle - 1) % np.pi < 0.15)),
        "flicker": x * (1 + 0.04 * np.sin(2 * np.pi * 8.8 * t)),
    }
    assert incidents(changed[state], fs=6400) == []


@pytest.mark.parametrize("rows", [3, 6])
@pytest.mark.parametrize("hertz", [42, 47])
def test_a_tripped_line_that_rings_near_the_power_frequency(hertz, rows):
    x, after = record(1.5, (0.3, 0.38, earth_fault()), (0.38, 1.5, np.zeros(6))), np.arange(3584) / FS
    x[:3, -len(after) :] += UNITS[:3] * (ABC[:, None] * np.exp((2j * np.pi * hertz - 3) * after)).imag
    found = only(x[:rows])
    assert (found.phases, found.fault.sequence) == ("AG", ("tripped",))
    assert found.fault.duration == pytest.approx(0.08, abs=0.025)
    assert found.fault.depth == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(("apart", "count"), [(0.012, 1), (0.025, 1), (0.06, 1), (0.35, 2)])
def test_oscillations_close_together_are_one_incident(apart, count):
    x = record(0.8)[:3]
    x[0] += 325 * oscillation(T, 0.305, lifetime=0.002)
    x[1] += 325 * oscillation(T, 0.305 + apart, lifetime=0.002)
    found = incidents(x)
    assert len(found) == count
    assert found[0].start < 0.31
    assert found[-1].end > 0.305 + apart


@pytest.mark.parametrize("dead", [0.3, 2])
def test_an_energised_line_starts_where_it_is_energised(dead):
    found = only(record(dead + 1, (0, dead, np.zeros(6))))
    assert found.cause == "switching"
    assert found.start == pytest.approx(dead, abs=0.02)
    assert found.duration < 0.1
    assert found.exposure.inside_semi_f47


@pytest.mark.parametrize(("details", "words"), [({"frequency": 650.2}, " at 650 Hz"), ({}, "")])
def test_the_evidence_gives_a_transients_frequency_only_if_it_was_measured(details, words):
    event = pqdcore.Event("oscillatory_transient", 0.1, 0.01, ("Va",), 0.4, False, "", {}, details=details)
    assert story._oscillation(event) == f"an oscillatory transient of 0.40 pu{words}"
