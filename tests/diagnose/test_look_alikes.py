"""What looks like a fault and is none, beside the fault that it looks like."""

import numpy as np
import pytest

import pqdcore
from feeder import ABC, FS, HEALTHY, drawing, incidents, only, record, verdict

DEAD = np.zeros(6)
OPEN = HEALTHY * [1, 1, 1, 0, 0, 0]
ONLY_A = np.array([1, 0, 0])
UNEVEN = drawing(0.4 * HEALTHY[3:] * [0, 1, 0])  # Its load has a neutral.


def causes(x):
    return [one.cause for one in incidents(x)]


def fading(start, seconds, sizes, phasors, stop):
    """Spans of added current whose size runs through `sizes`, and then stays."""
    steps = round(100 * seconds)
    added = np.interp(np.linspace(0, 1, steps), np.linspace(0, 1, len(sizes)), sizes)
    return [(start + k / 100, stop, drawing(size * phasors)) for k, size in enumerate(added)]


@pytest.mark.parametrize(
    ("size", "lasts", "is_fault"),
    [(0.3, 0.004, False), (0.3, 0.02, True), (0.18, 0.02, False), (0.18, 0.05, True)],
)
def test_a_brief_and_slight_shift_of_the_neutral_may_be_poles_that_close_in_turn(size, lasts, is_fault):
    assert ("fault" in causes(record(1, (0.4, 0.4 + lasts, ABC - size))[:3])) == is_fault


@pytest.mark.parametrize("rows", [3, 6])
@pytest.mark.parametrize("scatter", [0.007, 0.02])
def test_poles_that_open_or_close_in_turn_make_no_fault(scatter, rows):
    partly = HEALTHY * [0, 1, 1, 0, 1, 1]
    x = record(2, (0.4, 1.3, partly), (0.4 + scatter, 1.3 - scatter, DEAD))
    assert "fault" not in causes(x[:rows])


@pytest.mark.parametrize("size", [0.6, 3])
@pytest.mark.parametrize(
    ("load", "is_fault"), [(HEALTHY, True), (UNEVEN, False)], ids=["three wires", "four wires"]
)
def test_a_brief_current_from_one_phase_is_a_fault_only_if_the_load_has_no_neutral(load, is_fault, size):
    stiff = np.concatenate([np.zeros(3), size * 1.4 * ONLY_A])
    assert ("fault" in causes(record(1.2, (0, 1.2, load), (0.4, 0.6, load + stiff)))) == is_fault


@pytest.mark.parametrize(("lag", "is_fault"), [(0.6, True), (1.0, False)])
def test_a_current_to_earth_that_builds_up_and_trips_must_be_resistive(lag, is_fault):
    spans = fading(0.4, 0.1, [0, 0.7], ONLY_A * np.exp(-1j * lag), 0.65)
    assert ("fault" in causes(record(1.2, *spans, (0.65, 1.2, OPEN)))) == is_fault


def test_a_motor_on_one_phase_that_stays_on_is_no_fault():
    spans = fading(0.4, 0.3, [7, 6.5, 2], ONLY_A * np.exp(-0.8j), 1.5)
    assert "fault" not in causes(record(1.5, *spans))


@pytest.mark.parametrize(("lag", "cause"), [(1.2, "motor_start"), (0.3, "switching")])
def test_a_surge_that_dies_away_is_a_motor_only_if_it_lags(lag, cause):
    assert only(record(2, *fading(0.4, 0.8, [4, 3.5, 1], ABC * np.exp(-1j * lag), 2))).cause == cause


@pytest.mark.parametrize(("size", "cause"), [(3, "fault"), (1.5, "switching")])
def test_a_brief_balanced_current_with_no_sag_must_be_heavy(size, cause):
    assert causes(record(1.2, (0.4, 0.5, drawing(size * np.exp(-1.3j) * ABC))))[0] == cause


def test_a_shallow_balanced_fault_that_trips_its_bay():
    found = only(record(1.2, (0.4, 0.8, drawing(10 * np.exp(-1.3j) * ABC)), (0.8, 1.2, OPEN)))
    assert (*verdict(found), found.fault.sequence) == ("fault", "ABC", "downstream", ("tripped",))


def test_a_bus_that_its_motors_hold_up_runs_down_with_no_fault():
    x = record(1.5)[:3]
    x *= np.exp(-(np.arange(x.shape[1]) / FS - 0.4).clip(0) / 0.35)
    assert causes(x) == ["unknown"]


def test_a_load_that_draws_little_in_a_deep_dip_is_not_tripped():
    found = only(record(1.2, (0.4, 0.55, 0.12 * HEALTHY)))
    assert (*verdict(found), found.fault.sequence) == ("fault", "ABC", "upstream", ("cleared",))


@pytest.mark.parametrize(
    ("added", "cause"), [(0.8j, "capacitor_switching"), (-0.6 * np.exp(-0.7j), "switching")]
)
def test_an_oscillation_and_a_rise_are_a_capacitor_only_if_the_current_leads(added, cause):
    x = record(1.2, (0.405, 1.2, drawing(added * ABC)))
    since = np.arange(x.shape[1]) / FS - 0.405
    x[0] += 130 * np.sin(2 * np.pi * 600 * since) * np.exp(-abs(since) / 0.004) * (since > 0)
    assert only(x).cause == cause


@pytest.mark.parametrize(("source", "is_fault"), [(0.6, False), (1.0, True)], ids=["building", "network"])
def test_a_heavy_current_on_one_phase_needs_a_sag_where_the_supply_is_resistive(source, is_fault):
    added = 6 * np.exp(-0.9j) * ONLY_A
    during = UNEVEN + np.concatenate([-0.012 * np.exp(1j * source) * added, added])
    assert ("fault" in causes(record(1.2, (0, 1.2, UNEVEN), (0.4, 0.6, during)))) == is_fault


@pytest.mark.parametrize(("size", "found"), [(20, [("fault", "AG", "downstream")]), (1.5, [])])
def test_a_fault_that_a_fuse_clears_in_half_a_cycle(size, found):
    x = record(1)
    pulse = np.sin(np.linspace(0, np.pi, FS // 100))
    x[3, 1296:][: len(pulse)] += size * 141 * pulse
    x[0, 1296:][: len(pulse)] -= size * 3 * np.cos(np.linspace(0, np.pi, FS // 100))
    assert [verdict(one) for one in incidents(x) if one.cause == "fault"] == found


@pytest.mark.parametrize("hum", [0, 0.5])
@pytest.mark.parametrize("dead", [0.08, 0.2, 0.5])
def test_an_energised_line_is_no_fault_however_short_its_record_or_loud_its_hum(dead, hum):
    x = record(1, (0, dead, DEAD))
    x[3:] += hum * np.sin(100 * np.pi * np.arange(FS) / FS)
    (found,) = incidents(x)
    assert (found.cause, found.start) == ("switching", pytest.approx(dead, abs=0.011))


def test_noise_on_a_tripped_line_is_no_second_fault():
    x = record(4, (0.3, 0.4, drawing(25 * ONLY_A * np.exp(-1.3j))), (0.4, 4, DEAD))
    x[3, 2 * FS : 3 * FS] += np.sin(100 * np.pi * np.arange(FS) / FS)
    assert causes(x) == ["fault"]


@pytest.mark.parametrize("opens", [0, 0.3], ids=["opens in the dead time", "one pole is switched"])
def test_an_open_pole_without_a_fault_is_none(opens):
    assert "fault" not in causes(record(1.5, (opens, 0.9, HEALTHY * [0.15, 1, 1, 0, 1, 1])))


@pytest.mark.parametrize("seed", [565, 907])
def test_inrush_that_moves_the_neutral_a_little_is_no_arc(seed):
    made = pqdcore.synth.incident("transformer_energizing", seed=seed)
    assert {one.cause for one in pqdcore.analyze(made.recording()).incidents} == {"transformer_energizing"}
