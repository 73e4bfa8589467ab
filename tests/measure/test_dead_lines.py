"""A dead voltage, and a current that does not flow, have no ratios."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pqdcore
from pqdcore.measure.summary import distortion_levels
from pqdcore.measure.values import Ranges
from waves import levels, mains, noisy, time

pytestmark = pytest.mark.filterwarnings("error")

FS = 3200
NAMES = ["Va", "Vb", "Vc", "Ia", "Ib", "Ic"]
FACTORS = ["power_factor", "displacement_factor", "total_power_factor", "total_displacement_factor"]
RATIOS = ["thd", "fundamental", "unbalance", "zero_unbalance", "current_unbalance", "pinst", "pst", *FACTORS]
T = time(6.1, FS)


def loaded(volts=(1, 1, 1), amps=(1, 1, 1)):
    """The voltages have a THD of 4 %, and the currents of 20 % and a displacement factor of 0.8."""
    voltages = mains(T, *volts) + 0.04 * mains(T, *volts, frequency=250)
    currents = mains(T, *amps, phase=0.3 - np.arccos(0.8)) + 0.2 * mains(T, *amps, frequency=350)
    return noisy(np.vstack([voltages, currents]), 60)


def measured(x, interval, names=NAMES, fs=FS, frequency=50):
    stream = pqdcore.Stream(fs, frequency, 1, channels=names, interval=interval)
    stream.push(x)
    stream.flush()
    return stream.take_measurements()


@pytest.mark.parametrize("interval", ["base", "3s", "10min", "2h"])
def test_a_dead_line_has_magnitudes_and_no_ratios(interval):
    values = measured(loaded([0] * 3, [0] * 3), interval)
    assert [name for name in [*RATIOS, "frequency", "plt"] if not np.isnan(getattr(values, name)).all()] == []
    assert np.isnan(distortion_levels(values)[:, :3]).all()
    assert_allclose(values.rms, 1e-3, rtol=0.2)
    assert (values.dead == 1).all()
    ranges = Ranges(values.circuit)
    ranges.add(values)
    assert all(row.quantity.name.endswith(("rms", "_power")) for row in ranges.rows())


@pytest.mark.parametrize("interval", ["3s", "10min", "2h"])
def test_a_partly_dead_interval_has_the_ratios_of_its_live_part(interval):
    live = [levels(T, (1, 9, 0))] * 3
    values = measured(loaded(np.multiply(live, [[1], [1], [0.97]]), live), interval)[0]
    assert_allclose(values.thd, [[0.04] * 3 + [0.2] * 3], rtol=0.02)
    assert_allclose(values.unbalance, 0.0101, atol=5e-4)
    assert_allclose(values.current_unbalance, 0, atol=2e-3)
    assert_allclose(values.total_displacement_factor, 0.8, atol=2e-3)
    assert_allclose(values.total_power_factor, 0.8 / np.hypot(1, 0.2), atol=3e-3)
    assert_allclose(values.dead, 1 - 1 / values.duration[0], rtol=1e-3)


def test_the_summary_leaves_out_the_dead_intervals():
    live = [levels(T, (1, 5, 0))] * 3
    values = measured(loaded(live, live), "base")
    ranges = Ranges(values.circuit)
    ranges.add(values)
    rows = {(row.quantity.name, row.channel): row[2:] for row in ranges.rows()}
    assert_allclose(rows["thd", "Vb"], 0.04, atol=3e-3)
    assert_allclose(rows["unbalance", ""], 0, atol=3e-3)
    assert_allclose(rows["displacement_factor", "Ia"], 0.8, atol=3e-3)


def test_a_lost_phase_has_no_ratios_of_its_own_but_is_unbalance():
    values = measured(loaded([1, 0, 1], [1, 1, 0]), "10min")
    assert_allclose(values.thd, [[0.04, np.nan, 0.04, 0.2, 0.2, np.nan]], rtol=0.02)
    assert_allclose(values.displacement_factor, [[0.8, np.nan, np.nan]], atol=1e-3)
    assert_allclose(values.total_displacement_factor, 0.8, atol=1e-3)
    assert_allclose([values.unbalance[0], values.current_zero_unbalance[0, 0]], 0.5, atol=1e-3)
    assert np.isnan(values.pst[0, :3]).tolist() == [False, True, False]


def test_currents_keep_their_ratios_when_the_voltage_transformer_is_lost():
    values = measured(loaded([0] * 3, [1, 1, 0.7]), "3s")
    assert_allclose(values.thd[:, 3:], 0.2, rtol=0.02)
    assert_allclose(values.current_unbalance, 1 / 9, rtol=0.02)
    assert all(np.isnan(getattr(values, name)).all() for name in FACTORS)


@pytest.mark.parametrize(("level", "thd"), [(0.048, np.nan), (0.052, 0.04)])
def test_a_voltage_is_dead_under_a_twentieth_of_its_nominal(level, thd):
    assert_allclose(measured(loaded([level] * 3)[:3], "3s", NAMES[:3]).thd, thd, atol=0.01)


def test_a_trapped_charge_is_no_supply():
    x = noisy(np.where(T < 1, mains(T, 1), 0.8), 60)
    values = measured(x, "base", ["Va"])[6:]
    assert_allclose(values.rms, 0.8, rtol=1e-3)
    assert np.isnan([values.thd[:, 0], values.frequency]).all()
    assert values.interrupted.all()


@pytest.mark.parametrize(("fs", "frequency"), [(400, 50), (1920, 60), (6400, 50)])
@pytest.mark.parametrize("idle", ["noise", "steps", "zeros", "offset", "third harmonic"])
def test_a_current_that_does_not_flow_has_no_ratios(fs, frequency, idle):
    t = time(60, fs)
    noise = np.random.default_rng(1).standard_normal(len(t))
    amps = {
        "noise": 40 * noise,
        "steps": np.rint(0.7 * noise),
        "zeros": 0 * t,
        "offset": 5 + 1e-3 * noise,
        "third harmonic": mains(t, 5, frequency=3 * frequency)[0],
    }[idle]
    values = measured(np.vstack([mains(t, 1, frequency=frequency), amps]), "10min", ["V", "I"], fs, frequency)
    assert np.isnan([values.thd[0, 1], *(getattr(values, name)[0, 0] for name in FACTORS)]).all()


@pytest.mark.parametrize(("ratio", "dead"), [(19, 1), (21, 0)])
def test_a_current_flows_if_its_fundamental_stands_out_of_the_bins_near_it(ratio, dead):
    """One tone holds all the noise of 28 bins, and the fundamental's subgroup has three."""
    amps = mains(T, np.sqrt(3 * ratio / 28)) + mains(T, 1, frequency=175)
    assert (measured(np.vstack([mains(T, 1), amps]), "base", ["V", "I"]).dead[:, 1] == dead).all()


@pytest.mark.parametrize(("share", "dead"), [(0.9e-3, 1), (1.1e-3, 0)])
def test_a_fundamental_must_be_a_thousandth_of_the_current(share, dead):
    amps = mains(T, share) + mains(T, 1, frequency=150)
    assert (measured(np.vstack([mains(T, 1), amps]), "base", ["V", "I"]).dead[1:-1, 1] == dead).all()


@pytest.mark.parametrize("scale", [1e-6, 1, 1e4])
@pytest.mark.parametrize("load", ["light", "rectifier", "one cycle in ten"])
def test_awkward_loads_flow_in_any_unit(scale, load):
    (volts,) = mains(T, 1)
    amps = {
        "light": 3e-3 * volts,
        "rectifier": np.sign(volts) * (abs(volts) > 1.41),
        "one cycle in ten": volts * (abs(T % 0.2 - 0.1042) < 0.01),
    }[load]
    values = measured(np.vstack([volts, scale * noisy(amps, 60)]), "base", ["V", "I"])
    assert (values.displacement_factor > 0.98).all()


def test_an_analysers_ratios_on_a_dead_line_are_blanked_too():
    values = measured(loaded()[:3], "3s", NAMES[:3])[:2]
    values.column("dead")[:] = np.nan
    values.column("stated_thd")[:] = 0.3**2
    values.column("rms")[1] = 0.01**2
    assert_allclose(values.thd, [[0.3] * 3, [np.nan] * 3])
    assert np.isnan(values.unbalance).tolist() == [False, True]
