import numpy as np
import pytest
from numpy.testing import assert_allclose

from metering import measured, troubled
from pqdcore import _kernels
from pqdcore._kernels import rapid
from pqdcore.dsp.fundamental import probe_taps
from pqdcore.measure.flicker import _sections
from pqdcore.measure.meter import PERIOD, RMS, START
from reference import flickermeter, intervals, spectrum
from reference import rapid as rapid_twin


@pytest.mark.usefixtures("cpu_level")
@pytest.mark.parametrize(("seed", "fs", "count"), [(0, 6400, 10), (1, 400, 12), (2, 3333, 10), (3, 1607, 12)])
def test_the_bounds_match_their_twin(seed, fs, count):
    x = troubled(seed, fs, 3)
    cycles, gains, taps = measured(x, fs).table, np.full(len(x), 0.7), probe_taps(round(fs / 50))
    found, _ = _kernels.intervals.bounds(0, cycles, x, 0, 0, gains, taps, count, -0.4 * fs, 1.3 * fs, 2)
    assert found[:, 2].sum() == 2
    assert_allclose(
        found, intervals.bounds(cycles, x, gains, taps, count, fs * np.arange(0.9, 5, 1.3), 2), atol=1e-6
    )


@pytest.mark.usefixtures("cpu_level")
@pytest.mark.parametrize("seed", range(3))
def test_aggregation_matches_its_twin_in_any_parts(seed):
    rng = np.random.default_rng(seed)
    rows, keys, closing = rng.random((80, 9)), np.sort(rng.integers(0, 9, 80)) * 1.0, rng.random(80) < 0.1
    rows[:, 2:][rng.random((80, 7)) < 0.3], closing[-1], state = np.nan, True, np.zeros((3, 9))
    found = [
        _kernels.intervals.accumulate(state, rows[part], keys[part], closing[part].view(np.uint8), 4)
        for part in np.split(np.arange(80), np.sort(rng.integers(0, 80, 30)))
    ]
    assert_allclose(np.concatenate(found), intervals.accumulate(rows, keys, closing, 4))


@pytest.mark.usefixtures("cpu_level")
@pytest.mark.parametrize(
    ("length", "cycles", "channels", "place"),
    [(1280, 10, 6, 63.33), (40.3, 10, 1, 19.5), (777.7, 12, 3, 211.96), (2051.2, 12, 9, 595.06)],
)
def test_the_spectrum_matches_its_twin(length, cycles, channels, place):
    rng = np.random.default_rng(channels)
    x, offsets = rng.standard_normal((channels, int(3 * length))), rng.normal(0, 0.1, channels)
    x[-1, int(1.5 * length)], voltages = np.nan, min(channels, 3)
    starts = [0, 1.1 * length, x.shape[1] - length - 0.4]
    bounds = np.array([[100 + start, 100 + start + length, 0, *offsets] for start in starts])
    subgroups = np.empty((3, channels * 101))
    signalling = np.empty((3, voltages))
    pairs = rng.integers(0, channels, (12, 2), np.intp)
    carrier = place / length
    found = _kernels.spectrum.measure(x, 100, bounds, cycles, pairs, carrier, subgroups, signalling)
    for start, own, means, groups, levels in zip(starts, *found, subgroups, signalling, strict=True):
        wanted = spectrum.measure(x, start, start + length, offsets, cycles, carrier)
        phasors, products, harmonics, between, at_carrier = wanted
        assert_allclose(own, phasors, atol=1e-4)
        assert_allclose(means, products[*pairs.T], atol=1e-12)
        assert_allclose(np.sqrt(levels), np.sqrt(at_carrier[:voltages]), atol=1e-4)
        assert_allclose(np.sqrt(groups), np.sqrt(np.append(harmonics, between)), atol=1e-4)


@pytest.mark.usefixtures("cpu_level")
@pytest.mark.parametrize(("seed", "step"), [(0, 1), (1, 2), (2, 3), (3, 2)])
def test_the_flickermeter_matches_its_twin(seed, step):
    x, sections = troubled(seed), _sections(6400 / step, 50, 230)
    rates, scales = {"level": 1e-3, "fade": 2e-3, "sensation": 3e-3}, np.array([[0.01, 0.7]] * len(x))
    state = _kernels.flickermeter.new_state([0.9] * len(x))
    parts = np.hsplit(x, [7 * 20 * step])
    found = np.vstack(
        [_kernels.flickermeter.follow(state, one, scales, sections, rates, step, 20) for one in parts]
    )
    wanted = [flickermeter.follow(0.7 * (row - 0.01), 0.9, sections, rates, step, 20) for row in x]
    assert_allclose(found.T, wanted, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize(("seed", "phases", "size"), [(0, 3, 100), (1, 1, 120), (2, 2, 20)])
def test_rapid_changes_match_their_twin(seed, phases, size):
    rng = np.random.default_rng(seed)
    levels = rng.choice(
        [0.8, 0.92, 0.93, 1, 1.02, 1.08, 1.15, np.nan], 60, p=[0.04, *[0.176] * 5, 0.04, 0.04]
    )
    rms = np.repeat(levels, rng.integers(1, 3 * size, 60))
    rms = rms[:, None] + rng.normal(0, 0.003, (len(rms), phases))
    cycles, times = np.zeros((len(rms), phases, 12)), 64.0 * np.arange(len(rms))
    cycles[..., START], cycles[..., PERIOD], cycles[..., RMS] = times[:, None] - 64, 128, rms
    limits, state = (
        {"rapid_change": 0.06, "rapid_hysteresis": 0.03, "sag": 0.9, "swell": 1.1},
        rapid.new_state(),
    )
    found = [
        one for part in np.array_split(cycles, 7) for one in rapid.follow(state, part, phases, size, limits)
    ]
    wanted = rapid_twin.follow(times, rms, size, limits)
    assert len(wanted) > 5
    assert_allclose([np.hstack(one) for one in found], [np.hstack(one) for one in wanted], atol=1e-12)
