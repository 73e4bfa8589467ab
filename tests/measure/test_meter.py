import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from metering import PERIOD, circuit, closed_meter, measured, troubled
from pqdcore.measure.meter import CHANGE, LAG_CYCLES, OFFSET, START, Meter
from waves import FS, levels, mains, time


def sine(hertz, level=1.0, lag=0.0):
    """With a frequency for each sample. `lag` is in cycles."""
    return np.sqrt(2) * level * np.sin(2 * np.pi * (np.cumsum(hertz) / FS - lag))


@pytest.mark.parametrize("frequency", [43, 49.9, 50, 57.3])
def test_the_clock_coasts_through_jumps_and_outages(frequency):
    t = time(2)
    jump = 0.6 * ((t > 0.5) & (t < 0.6))
    x = mains(t, levels(t, (0.5, 0.6, 0.5), (1, 1.4, 0)), frequency=frequency, phase=jump)
    assert measured(x).frequency == pytest.approx(frequency, rel=1e-3)


def test_voltages_and_currents_have_their_rms_phasor_peak_and_distortion():
    t = time(0.5)
    volts = mains(t, 1, 0.8, 1.1, frequency=50.4)
    amperes = mains(t, 30, 30, 30, frequency=50.4, phase=-0.2) + mains(t, 4, 4, 4, frequency=252)
    cycles = measured(np.vstack([volts, amperes]), currents=3)
    whole = cycles.valid.all(axis=1)
    phasor = cycles.phasor[whole]
    assert whole.sum() >= 48
    assert abs(cycles.rms[whole] / [1, 0.8, 1.1, *[np.hypot(30, 4)] * 3] - 1).max() < 1e-3
    assert abs(cycles.peak[whole, :3] - [1, 0.8, 1.1]).max() < 1e-3
    assert cycles.distortion[whole, 3:] == pytest.approx(4, rel=0.01)
    assert np.angle(phasor[:, 3:] / phasor[:, :3]) == pytest.approx(-0.5, abs=2e-3)
    assert np.angle(phasor[:, 1] / phasor[:, 0], deg=True) == pytest.approx(-120, abs=0.1)


def test_a_gap_is_on_its_own_channel():
    x = mains(time(1), 1, 1, 1)
    whole = measured(x)
    x[2, 3000:4000] = np.nan
    meter = closed_meter(x)
    cycles = meter.measure()
    assert meter.gaps == [(3000, 4000, 2)]
    assert_array_equal(cycles.valid[:, :2], whole.valid[:, :2])
    lost = cycles.time[whole.valid[:, 2] & ~cycles.valid[:, 2], 2] * FS
    assert lost[[0, -1]] == pytest.approx([3000, 4000], abs=PERIOD / 2)
    assert cycles.rms[cycles.valid] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(("seed", "fs"), list(enumerate([400, 400, 1000, 1920, 6400, 6400])))
def test_any_chunking_gives_the_same_bits_across_pickling(seed, fs):
    x, rng = troubled(seed, fs), np.random.default_rng(seed)
    x[0, rng.integers(0, x.shape[1], 20)] = np.nan
    meter, parts = Meter(circuit(len(x)), fs, 50), []
    for chunk in np.split(x, np.sort(rng.integers(0, x.shape[1], 150)), axis=1):
        meter.append(chunk)
        parts.append(meter.measure().table)
        meter.forget(np.inf)
        meter = pickle.loads(pickle.dumps(meter))
    meter.close()
    assert_array_equal(np.concatenate([*parts, meter.measure().table]), measured(x, fs).table)


@pytest.mark.parametrize("length", [0, 1, 127, 128, 129, 300, 385])
def test_a_short_run_has_valid_cycles_once_it_holds_one(length):
    cycles = measured(mains(time(length / FS), 1))
    assert cycles.valid.any() == (length > PERIOD)
    assert cycles.rms[cycles.valid] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("opening", "hertz", "level", "followed"),
    [
        pytest.param(0, 50.5, 0.27, True, id="above MIN_TIMED_PU"),
        pytest.param(0, 50.5, 0.23, False, id="below MIN_TIMED_PU"),
        pytest.param(0.4, 53, 0.88, True, id="above SUPPLIED_PU"),
        pytest.param(0.4, 53, 0.83, False, id="below SUPPLIED_PU"),
        pytest.param(0.4, 51.35, 0.5, True, id="within MAX_PULL"),
        pytest.param(0.4, 51.65, 0.5, False, id="beyond MAX_PULL"),
        pytest.param(0, 66, 1, True, id="within MAX_SLIP"),
        pytest.param(0, 67, 1, False, id="beyond MAX_SLIP"),
    ],
)
def test_which_waves_set_the_frequency(opening, hertz, level, followed):
    later = time(1) >= opening
    cycles = measured(sine(np.where(later, hertz, 50), np.where(later, level, 1))[None])
    assert cycles.frequency[-1, 0] == pytest.approx(hertz if followed else 50, abs=0.1)


@pytest.mark.parametrize(("step", "found"), [(0.027, 51), (0.033, 50)])
def test_a_wave_whose_size_moves_fast_sets_no_frequency(step, found):
    t = time(0.4)
    x = mains(t, (1 + step) ** (-50 * t), frequency=51)
    assert measured(x).frequency[-1, 0] == pytest.approx(found, abs=0.05)


@pytest.mark.parametrize(("cycles", "highest"), [(5, 50), (10, 51)])
def test_the_median_outvotes_a_brief_change_of_frequency(cycles, highest):
    x = sine(50 * levels(time(1), (0.4, 0.4 + cycles / 50, 1.02)))
    assert measured(x[None]).frequency.max() == pytest.approx(highest, abs=0.05)


@pytest.mark.parametrize(
    ("level", "lag", "shift"),
    [
        pytest.param(0.055, lambda cycles: 0.2, 0.2, id="above LIVE_PU"),
        pytest.param(0.045, lambda cycles: 0.2, 0, id="below LIVE_PU"),
        pytest.param(0.2, lambda cycles: 0.0045 * cycles, 0.0045 * 49, id="within AGREEMENT_CYCLES"),
        pytest.param(0.2, lambda cycles: 0.0055 * cycles, 0, id="beyond AGREEMENT_CYCLES"),
        pytest.param(0.2, lambda cycles: np.minimum(0.2 + cycles / 300, 0.29), 0.29, id="within MAX_SHIFT"),
        pytest.param(0.2, lambda cycles: np.minimum(0.2 + cycles / 300, 0.31), -0.19, id="beyond MAX_SHIFT"),
    ],
)
def test_which_zero_crossings_a_second_phase_takes(level, lag, shift):
    t = time(1)
    hertz = np.full_like(t, 50)
    first, second = measured(np.array([sine(hertz), sine(hertz, level, lag(50 * t))])).time[96]
    assert 50 * (second - first) == pytest.approx(shift, abs=0.01)


@pytest.mark.parametrize(("step", "learnt"), [(0.0027, True), (0.0033, False)])
def test_dc_that_moves_fast_is_no_offset(step, learnt):
    t = time(0.4)
    x = mains(t, 1) + np.sqrt(2) * (0.2 - step * 100 * t)  # a step in each half cycle
    assert (measured(x).table[-1, 0, OFFSET] > 0.1) == learnt


@pytest.mark.parametrize(
    ("fs", "lost", "bridged"), [(6400, 4, True), (6400, 5, False), (400, 1, True), (350, 1, False)]
)
def test_only_the_briefest_gaps_are_bridged(fs, lost, bridged):
    whole = mains(time(0.3, fs), 1)
    x = whole.copy()
    x[0, 50 : 50 + lost] = np.nan
    meter = closed_meter(x, fs)
    assert meter.samples == pytest.approx(whole if bridged else x, nan_ok=True)
    assert meter.gaps == [(50, 50 + lost, 0)]


@pytest.mark.parametrize(("size", "change"), [(0.014, 0), (0.016, 0.016)])
def test_a_cycle_near_its_reference_has_not_changed(size, change):
    x = mains(time(1), 1)
    x[0, 4000] += np.sqrt(2) * size
    assert measured(x).table[10:90, 0, CHANGE].max() == pytest.approx(change, abs=5e-4)


def test_a_sample_is_in_all_its_cycles_after_the_stated_lag():
    x, meter, lags = mains(time(1), 1, 1, 1), Meter(circuit(3), FS, 50), []
    for chunk in np.split(x, 400, axis=1):
        meter.append(chunk)
        if len(table := meter.measure().table) and meter.length > FS / 2:
            lags.append((meter.length - table[0, :, START].min()) / PERIOD)
    assert LAG_CYCLES - 1 < max(lags) <= LAG_CYCLES
