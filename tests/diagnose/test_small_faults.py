"""Trees, arcs and restriking earth faults, and the switchings that look like them."""

import numpy as np
import pytest

from feeder import ABC, FS, HEALTHY, UNITS, drawing, incidents, only, record, verdict

PEAK_VOLTS = UNITS[0, 0]
PEAK_AMPS = UNITS[3, 0]


def seconds(x):
    return np.arange(x.shape[1]) / FS


def leaking(phase=0, share=0.6, rise=0.15, gap=0.0, trips=None):
    """A current to earth that grows from 0.4 s on. An arc conducts only above its `gap`, per unit."""
    x = record(1.2)
    t = seconds(x)
    volts = x[phase] / PEAK_VOLTS
    conducted = np.sign(volts) * (abs(volts) - gap).clip(0) / (1 - gap)
    x[3 + phase] += share * PEAK_AMPS * conducted * ((t - 0.4) / rise).clip(0, 1)
    if trips:
        x[3:, t > trips] = 0
    return x


@pytest.mark.parametrize(("phase", "name"), [(0, "AG"), (1, "BG"), (2, "CG")])
@pytest.mark.parametrize("rise", [0.06, 0.15, 0.4])
def test_an_arcing_current_that_builds_up_is_a_fault(rise, phase, name):
    found = only(leaking(phase, rise=rise, gap=0.35))
    assert verdict(found) == ("fault", name, "downstream")
    assert "arc" in found.evidence
    assert 0.39 < found.start < 0.4 + rise


def test_a_smooth_current_that_builds_up_is_a_fault_only_if_it_trips():
    tripped = only(leaking(trips=0.8))
    assert (*verdict(tripped), tripped.fault.sequence) == ("fault", "AG", "downstream", ("tripped",))
    assert "fault" not in [one.cause for one in incidents(leaking())]


@pytest.mark.parametrize("gap", [0, 0.35], ids=["heater", "rectifier"])
def test_a_load_on_one_phase_is_no_fault(gap):
    assert only(leaking(rise=1e-9, gap=gap)).cause == "switching"


def test_a_soft_start_on_three_phases_is_no_fault():
    spans = [(0.4 + k / 100, 1.5, drawing(k / 30 * HEALTHY[3:])) for k in range(30)]
    assert "fault" not in [one.cause for one in incidents(record(1.5, *spans))]


def restriking(count, apart=0.06, size=0.8):
    """Each strike pulls the neutral over, and it then rings down off the supply's frequency."""
    x = record(1)
    shift = np.zeros(x.shape[1])
    for strike in range(count):
        since = seconds(x) - (0.305 + strike * apart)
        shift = np.where(since < 0, shift, np.cos(2 * np.pi * 42 * since) * np.exp(-abs(since) / 0.05))
    x[:3] -= size * PEAK_VOLTS * shift
    return x


@pytest.mark.parametrize("rows", [3, 6])
@pytest.mark.parametrize(("count", "apart"), [(1, 0), (3, 0.06), (6, 0.04), (3, 0.16)])
def test_a_restriking_earth_fault_is_one_fault(count, apart, rows):
    found = only(restriking(count, apart)[:rows])
    assert found.cause == "fault"
    assert found.phases in ("AG", None)
    assert found.start == pytest.approx(0.305, abs=0.015)


def swinging(size, hertz=40, start=0.1, standing=0.0):
    """The neutral rings off the supply's frequency, around a standing shift."""
    x = record(0.4)
    t = seconds(x)
    swing = size * np.sin(2 * np.pi * hertz * (t - start)) + standing * np.sin(100 * np.pi * t)
    x[:3] += PEAK_VOLTS * swing * (start <= t)
    return x


@pytest.mark.parametrize("start", [0, 0.1])
@pytest.mark.parametrize("standing", [0, 0.12])
def test_a_swinging_neutral_is_a_fault_on_no_known_phase(start, standing):
    found = only(swinging(0.25, start=start, standing=standing))
    assert verdict(found) == ("fault", None, None)
    assert "the neutral swung" in found.evidence


@pytest.mark.parametrize(("load", "cause"), [(1.1, "fault"), (1.3, "switching")])
def test_a_neutral_that_swings_as_load_is_switched_is_no_fault(load, cause):
    x = swinging(0.25)
    x[3:, round(0.1 * FS) :] *= load
    assert only(x).cause == cause


@pytest.mark.parametrize(("size", "hertz"), [(0.6, 40), (0.3, 49)], ids=["far", "held"])
def test_a_neutral_that_shifts_far_or_holds_is_a_fault_even_as_load_is_switched(size, hertz):
    x = swinging(size, hertz)
    x[3:, round(0.1 * FS) :] *= 1.3
    assert "the neutral shifted" in only(x).evidence


def test_a_neutral_that_rings_after_an_earth_fault_is_no_trip():
    x = record(0.8, (0.2, 0.3, ABC - 1))[:3]
    since = seconds(x) - 0.3
    x -= PEAK_VOLTS * np.sin(80 * np.pi * since) * np.exp(-abs(since) / 0.05) * (since >= 0)
    found = only(x)
    assert (found.phases, found.fault.sequence) == ("AG", ("cleared",))


@pytest.mark.parametrize("rows", [3, 6])
def test_an_earth_fault_that_changes_just_before_its_trip_lasts_until_the_trip(rows):
    """Its last cycle is too brief to be steady, but it is not the ringing of the dead line."""
    x = record(0.8, (0.2, 0.3, ABC - 0.5), (0.3, 0.32, ABC - 1))
    x[:, seconds(x) >= 0.32] = 0
    found = only(x[:rows])
    assert (found.phases, found.fault.sequence) == ("AG", ("tripped",))
    assert found.fault.duration == pytest.approx(0.12, abs=0.006)
