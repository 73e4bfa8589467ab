import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from metering import troubled
from pqdcore import _kernels
from pqdcore.dsp.fundamental import probe_taps
from pqdcore.measure.meter import DISTORTION, IMAG, REAL
from reference import meter as reference

pytestmark = pytest.mark.usefixtures("cpu_level")


def new_meter(scales, leaders, period):
    return _kernels.meter.Meter(scales, leaders, period, probe_taps(round(period)), 0, 0, 0.015)


@pytest.mark.parametrize(
    ("seed", "fs", "duration"),
    [
        (9, 1000, 0.7),
        (1, 400, 0.7),
        (2, 6400, 0.7),
        (3, 1920, 0.7),
        (5, 3333, 0.7),
        (6, 1607, 0.11),
        (8, 800, 0.03),
    ],
)
def test_the_meter_matches_its_twin(seed, fs, duration):
    volts = troubled(seed, fs, duration)
    x = np.vstack([volts, 20 * np.roll(volts[0], 3) + 30 * (seed % 2)])
    leaders = [len(volts) - 1]
    scales = np.array([(0.7, 0.01, 0.1 * row) for row in range(len(x))])
    meter = new_meter(scales, leaders, fs / 50)
    meter.append(x)
    meter.close()
    found, wanted = meter.measure(), reference.measure(x, scales, leaders, fs / 50, 0.015)
    carried = [REAL, IMAG, DISTORTION]
    assert_allclose(np.delete(found, carried, 2), np.delete(wanted, carried, 2), atol=1e-7)
    # The kernel keeps its carrier while the frequency hardly moves.
    size = np.array([1] * len(volts) + [20])[:, None]
    assert_allclose(found[..., carried[:2]] / size, wanted[..., carried[:2]] / size, atol=5e-4)
    assert_allclose(*((table[..., [DISTORTION]] / size) ** 2 for table in (found, wanted)), atol=5e-4)


@pytest.mark.parametrize(("seed", "block"), [(0, 128), (1, 32), (2, 20), (3, 8)])
def test_frozen_samples_match_their_twin(seed, block):
    rng, count, t = np.random.default_rng(seed), 3 - seed % 3, np.arange(100 * block) / block
    x = np.sin(2 * np.pi * (0.99 * t - np.arange(count + 1)[:, None] / 3))
    for start in block * np.arange(3, 99, 3) + rng.integers(0, block, 32):
        rows = slice(None) if rng.random() < 0.5 else rng.integers(count + 1)
        x[rows, start : start + rng.integers(1, block)] = x[rows, start, None]
    scales = np.array([(1.0, 0, 0)] * len(x))
    meter = new_meter(scales, [0], block)
    meter.append(x)
    wanted = reference.thawed(x, scales, count, block)
    assert np.isnan(wanted).any()
    assert_allclose(meter.samples, wanted)


@pytest.mark.parametrize("stride", [1, 3])
@pytest.mark.parametrize("last", [-9, np.nan, np.inf])
def test_the_largest_sample_is_nan_unless_all_are_finite(stride, last):
    x = np.random.default_rng(0).standard_normal((2, 111))[:, ::stride]
    x[-1, -1] = last
    assert _kernels.meter.largest(x) == pytest.approx(9 if np.isfinite(last) else np.nan, nan_ok=True)


def test_samples_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="do not fit"):
        new_meter(np.ones((2, 3)), [2], 16)
    meter = new_meter(np.ones((2, 3)), [], 16)
    with pytest.raises(ValueError, match="do not fit"):
        meter.append(np.zeros((3, 5)))
    meter.close()
    with pytest.raises(ValueError, match="do not fit"):
        meter.append(np.zeros((2, 5)))


def measured_with_tail(x, period, tail):
    """The cycles of a meter that was saved and loaded, and whose spare room holds `tail`."""
    meter = new_meter(np.array([(1.0, 0, 0)] * len(x)), [0], period)
    meter.append(x)
    meter.close()
    saved = meter.__getstate__()
    tape = saved[5]
    tape[:, x.shape[1] :] = tail
    meter.__setstate__(saved)
    return meter.measure()


@pytest.mark.parametrize("block", [3, 4, 6, 8, 16, 128])
@pytest.mark.parametrize("frequency", [0.68, 0.7, 0.75, 1, 1.3])
def test_what_lies_beyond_the_last_sample_changes_nothing(block, frequency):
    for length in (3 * block, 3 * block + 1, 14 * block + 1):
        for phase in np.linspace(0, np.pi, 8):
            wave = np.sin(2 * np.pi * frequency * np.arange(length) / block + phase)
            x = np.array([wave, wave + 30])
            assert_array_equal(measured_with_tail(x, block, 30), measured_with_tail(x, block, np.nan))


@pytest.mark.parametrize("gap_end", [288, 289, 410])
@pytest.mark.parametrize(("held", "is_frozen"), [(1, True), (0, False)])
@pytest.mark.parametrize("chunk", [1, 50, 1000])
def test_a_freeze_is_found_just_after_a_bridged_gap_in_any_chunks(gap_end, held, is_frozen, chunk):
    x = np.sin(2 * np.pi * np.arange(1000) / 128)[None]
    x[0, gap_end - 2 : gap_end] = np.nan
    x[0, 416:600] = held
    meter = _kernels.meter.Meter(np.array([(1.0, 0, 0)]), [], 128, probe_taps(128), 0, 4, 0.015)
    for first in range(0, 1000, chunk):
        meter.append(x[:, first : first + chunk])
    assert np.flatnonzero(np.isnan(meter.samples)).tolist() == (list(range(417, 600)) if is_frozen else [])
