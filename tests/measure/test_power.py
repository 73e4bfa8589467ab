"""Power, power factor and current unbalance, against the plain means of the waves."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pqdcore
from pqdcore.measure.values import Ranges
from pqdcore.recording import ArraySource, Channel, Recording
from waves import FS, levels, mains, noisy, time

pytestmark = pytest.mark.filterwarnings("error")

T = time(3.1)
WHOLE = slice(3 * FS)
TURN = np.exp(2j * np.pi / 3)


def waves(phasors, order=1):
    return np.sqrt(2) * (np.array(phasors)[:, None] * np.exp(2j * np.pi * 50 * order * T)).real


def of_sequences(zero, positive, negative):
    return zero + positive * TURN ** -np.arange(3) + negative * TURN ** np.arange(3)


# Three wires carry no zero sequence, so every way to wire them must give the same.
SUPPLY = of_sequences(0, 230, 6 + 3j)
LOAD = of_sequences(0, 10 * np.exp(-0.6j), 2j)
VOLTS = waves(SUPPLY) + waves(of_sequences(0, 0, 11), 5)
AMPS = waves(LOAD) + waves(of_sequences(0, 1j, 3 + 1j), 5)


def recorded(name, volts, amps):
    """The wave of a channel such as Va, Vcb, U12 or Ic."""
    phases = ["abc123rst".index(mark) % 3 for mark in name[1:].lower()]
    if name[0] == "I":
        return amps[phases[0]]
    return volts[phases[0]] - (volts[phases[1]] if phases[1:] else 0)


def measured(names, volts=VOLTS, amps=AMPS, interval="3s", wired=None):
    """`wired` are the channels that really lie behind the names."""
    names = names.split()
    x = np.array([recorded(name, volts, amps) for name in (wired.split() if wired else names)])
    nominal = 230 if len(names[0]) == 2 else 230 * np.sqrt(3)
    stream = pqdcore.Stream(FS, 50, nominal, channels=names, interval=interval)
    stream.push(x)
    stream.flush()
    return stream.take_measurements()


def mean(x):
    return x[:, WHOLE].mean(axis=1)


def assert_three_wires(values, phases):
    active = mean(VOLTS * AMPS)
    apparent = np.sqrt(mean(VOLTS**2) * mean(AMPS**2))
    fundamental = SUPPLY * LOAD.conj()
    wanted = {
        "active_power": active[phases],
        "reactive_power": fundamental.imag[phases],
        "apparent_power": apparent[phases],
        "power_factor": (active / apparent)[phases],
        "displacement_factor": np.cos(np.angle(fundamental))[phases],
        "total_active_power": active.sum(),
        "total_reactive_power": fundamental.imag.sum(),
        "total_apparent_power": apparent.sum(),
        "total_power_factor": active.sum() / apparent.sum(),
        "total_displacement_factor": np.cos(np.angle(fundamental.sum())),
        "current_unbalance": 0.2,
        "current_zero_unbalance": 0 if len(phases) == 3 else np.nan,
        "unbalance": abs(6 + 3j) / 230,
    }
    for name, value in wanted.items():
        assert_allclose(getattr(values, name)[0], value, rtol=2e-4, atol=1e-5, err_msg=name)


@pytest.mark.parametrize(
    "voltages",
    [
        "Va Vb Vc",
        "Vab Vbc Vca",
        "Vab Vbc Vac",
        "Vab Vbc",
        "Vab Vcb",
        "Vab Vca",
        "Vab Vac",
        "Vbc Vca",
        "U12 U32",
    ],
)
@pytest.mark.parametrize("currents", ["Ia Ib Ic", "Ia Ic", "Ia Ib"])
def test_every_wiring_of_three_wires_gives_the_same(voltages, currents):
    assert_three_wires(
        measured(f"{voltages} {currents}"), ["abc".index(name[1]) for name in currents.split()]
    )


@pytest.mark.parametrize(
    ("names", "wired"), [("Vab Vbc", "Vab Vcb"), ("Vab Vcb", "Vab Vbc"), ("U21 U32", "U12 U23")]
)
def test_the_waves_overrule_the_polarity_that_an_open_delta_is_named_with(names, wired):
    assert_three_wires(measured(f"{names} Ia Ic", wired=f"{wired} Ia Ic"), [0, 2])


@pytest.mark.parametrize("names", ["Vab Vbc", "Vab Vcb"])
def test_a_deep_sag_does_not_pass_for_a_reversed_transformer(names):
    """With the other polarity, these two line voltages would make a balanced triangle."""
    supply = of_sequences(0, 230 * 2 / 3, -230 / 3 * TURN)
    lines = abs(supply - np.roll(supply, -1))
    assert_allclose(lines / lines[2], [3**-0.5, 3**-0.5, 1])
    values = measured(f"{names} Ia Ic", waves(supply), waves(LOAD))
    assert_allclose(values.unbalance, 0.5, rtol=1e-3)
    assert_allclose(values.total_active_power, (supply * LOAD.conj()).real.sum(), rtol=1e-3)


@pytest.mark.parametrize(("level", "wanted"), [(0.74, 0.5), (0.76, 0)])
def test_a_reversed_transformer_shows_by_a_third_voltage_beyond_any_swell(level, wanted):
    values = measured("Vab Vbc", waves(of_sequences(0, 230 * level, 0)), wired="Vab Vcb")
    assert_allclose(values.unbalance, wanted, atol=1e-3)


@pytest.mark.parametrize("degrees", [0, 40, -40, 90, 140, -140, 180])
def test_a_factor_has_the_sign_of_the_active_power(degrees):
    amps = waves(of_sequences(0, 10 * np.exp(-1j * np.radians(degrees)), 0)) + waves([7.5] * 3, 3)
    values = measured("Va Vb Vc Ia Ib Ic", waves(of_sequences(0, 230, 0)), amps)
    cosine = np.cos(np.radians(degrees))
    assert_allclose([values.displacement_factor[:, :1], values.total_displacement_factor], cosine, atol=1e-4)
    assert_allclose([values.power_factor[:, :1], values.total_power_factor], 0.8 * cosine, atol=1e-4)
    assert_allclose(values.reactive_power, 2300 * np.sin(np.radians(degrees)), atol=0.5)


@pytest.mark.parametrize("interval", ["3s", "10min", "2h"])
def test_a_longer_factor_is_a_ratio_of_powers(interval):
    """A heavy resistive load, and then a light inductive one. The mean of their factors is 0.33."""
    amps = np.where(T < 1, waves([100j]), waves([1]))
    values = measured("Va Ia", waves([230j]), amps, interval)
    assert_allclose([values.power_factor[0], values.total_power_factor[0]], 100 / 102, rtol=2e-3)
    assert_allclose(values.displacement_factor[0], 100 / np.hypot(100, 2), rtol=1e-4)


def test_the_mean_factor_of_a_summary_is_a_ratio_of_powers_too():
    values = measured("Va Ia", waves([230]), np.where(T < 1, waves([100]), waves([-1j])), "base")
    ranges = Ranges(values.circuit)
    for part in (values[:3], values[3:3], values[3:]):
        ranges.add(part)
    rows = {row.quantity.name: row[2:] for row in ranges.rows()}
    assert_allclose(rows["total_power_factor"], [0, 100 / 102, 1], atol=0.02)
    assert_allclose(rows["displacement_factor"], [0, 1, 1], atol=0.02)


def test_split_phase_has_factors_and_no_unbalance():
    amps = waves([10 * np.exp(-0.5j), -20])
    values = pqdcore.analyze(
        np.vstack([waves([120, -120]), amps]), fs=FS, channels=["V1", "V2", "I1", "I2"], interval="10min"
    ).measurements[0]
    assert_allclose(values.power_factor, [[np.cos(0.5), 1]], rtol=1e-4)
    assert_allclose(values.total_power_factor, (10 * np.cos(0.5) + 20) / 30, rtol=1e-4)
    assert_allclose(values.total_displacement_factor, np.cos(np.angle(10 * np.exp(0.5j) + 20)), rtol=1e-4)
    assert np.isnan(values.current_unbalance).all()


def test_one_voltage_gives_one_factor_and_the_unbalance_of_three_currents():
    values = measured("Vb Ia Ib Ic", waves(SUPPLY), waves(LOAD))
    assert_allclose(
        values.power_factor[0], [np.nan, np.cos(np.angle(SUPPLY[1] / LOAD[1])), np.nan], rtol=1e-4
    )
    assert np.isnan(values.total_power_factor).all()
    assert_allclose(values.current_unbalance, 0.2, rtol=1e-4)


def test_one_line_voltage_is_that_of_a_lone_load_but_of_no_phase():
    assert_allclose(measured("Vab Ia", waves([400, 0]), waves([5])).power_factor, 1, rtol=1e-4)
    assert np.isnan(measured("Vab Ia Ib Ic").power_factor).all()


@pytest.mark.parametrize("voltages", ["Va Vb Vc", "Vab Vbc Vca", "Vab Vcb"])
@pytest.mark.parametrize("rotation", [[0, 1, 2], [0, 2, 1]])
@pytest.mark.parametrize("negative", [0.5, 25])
def test_the_voltages_tell_which_sequence_of_the_currents_is_the_positive(voltages, rotation, negative):
    amps = waves(of_sequences(3, 10, negative * 1j))
    values = measured(f"{voltages} Ia Ib Ic", VOLTS[rotation], amps[rotation])
    assert_allclose(values.current_unbalance, negative / 10, rtol=1e-3)
    assert_allclose(values.current_zero_unbalance, 0.3, rtol=1e-3)


@pytest.mark.parametrize(("backward", "wanted"), [(0.49, 2.5), (0.51, 0.4)])
def test_voltages_that_show_no_rotation_leave_it_to_the_currents(backward, wanted):
    volts = waves(of_sequences(0, 150, 150 * backward))
    values = measured("Va Vb Vc Ia Ib Ic", volts, waves(of_sequences(0, 10, 25)))
    assert_allclose(values.current_unbalance, wanted, rtol=1e-3)


@pytest.mark.parametrize(("positive", "wanted"), [(0.09, np.nan), (0.11, 10 / 0.11)])
def test_currents_without_a_positive_sequence_have_no_unbalance(positive, wanted):
    values = measured("Va Vb Vc Ia Ib Ic", VOLTS, waves(of_sequences(10, positive, 0)))
    assert_allclose(values.current_zero_unbalance, wanted, rtol=1e-2)


def test_skew_is_taken_out_of_the_voltage_and_the_current_that_are_computed():
    names = ["Vab", "Vcb", "Ia", "Ic"]
    skews = 1e-4 * np.arange(4)
    delays = np.exp(2j * np.pi * 50 * skews)
    x = waves([recorded(name, SUPPLY, LOAD) for name in names] * delays)
    details = tuple(Channel(name, skew=skew) for name, skew in zip(names, skews, strict=True))
    report = pqdcore.analyze(Recording(ArraySource(x), FS, details), nominal=400, interval="3s")
    powers = SUPPLY * LOAD.conj()
    assert_allclose(report.measurements[0].total_active_power, powers.real.sum(), rtol=1e-4)
    assert_allclose(report.measurements[0].total_apparent_power, abs(powers).sum(), rtol=1e-4)


def test_a_missing_current_spoils_only_what_it_is_in():
    x = noisy(np.vstack([mains(T, 1, 1, 1), mains(T, 5, 5, 5 * levels(T, (1.05, 1.1, np.nan)))]), 70)
    recording = pqdcore.Recording.from_array(x, FS, ["Va", "Vb", "Vc", "Ia", "Ib", "Ic"])
    base, three = (pqdcore.analyze(recording, interval=name).measurements[0] for name in ("base", "3s"))
    assert_allclose(base.power_factor[5], [1, 1, np.nan], rtol=1e-4)
    assert np.isnan([base.total_power_factor[5], base.current_unbalance[5]]).all()
    assert_allclose(three.total_power_factor, 1, rtol=1e-4)


def test_the_columns_name_each_current_and_bay():
    found = measured("Va Vb Vc Ia Ic")
    columns = found.to_columns()
    assert columns["Ic power_factor"][0] == found.power_factor[0, 1]
    assert columns["Ia, Ic total_displacement_factor"][0] == found.total_displacement_factor[0, 0]
    assert columns["Ia, Ic current_unbalance"][0] == pytest.approx(0.2, rel=1e-3)
