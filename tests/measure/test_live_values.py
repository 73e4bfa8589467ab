"""The values that a Stream hands over."""

import pickle
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pqdcore
from waves import levels, mains, noisy, time

pytestmark = pytest.mark.filterwarnings("error")

CHANNELS = ["Va", "Vb", "Vc", "Ia", "Ib", "Ic"]
TICK = datetime(2030, 1, 1, tzinfo=UTC)


def eventful(rng, fs, system):
    """Off its frequency, with a rapid change, RMS events, a jump of phase and frozen samples."""
    t, hertz = time(9, fs), system * rng.uniform(0.86, 1.14)
    spans = zip(rng.uniform(4, 9, 5), rng.uniform(0.01, 0.4, 5), [0, 0.5, 0.85, 1.2, 0.05], strict=True)
    level = levels(t, (1.5, 9, 0.93), *((start, start + length, to) for start, length, to in spans))
    volts = mains(t, level, level, level, frequency=hertz, phase=0.3 + 0.5 * (t > 6))
    x = noisy(np.vstack([volts, mains(t, 5, 6, 7, frequency=hertz)]), 60)
    for start in rng.integers(4 * fs, 8 * fs, 2):
        x[:, start : start + fs // 20] = x[:, start : start + 1]
    return x


@pytest.mark.parametrize("interval", ["base", "3s", "10min", "2h"])
@pytest.mark.parametrize(("seed", "fs", "system"), [(0, 1600, 50), (1, 1920, 60), (2, 400, 50)])
def test_any_chunking_gives_the_values_of_the_batch(interval, seed, fs, system):
    rng = np.random.default_rng([seed, len(interval), ord(interval[0])])
    x = eventful(rng, fs, system)
    options = {"fs": fs, "frequency": system, "nominal": 1, "channels": CHANNELS, "interval": interval}
    options["start_time"] = TICK - timedelta(seconds=rng.uniform(1, 8))
    report, stream, tables, changes = pqdcore.analyze(x, **options), pqdcore.Stream(**options), [], []
    for chunk in np.hsplit(x, np.sort(rng.integers(0, x.shape[1], 300))):
        stream.push(chunk)
        if rng.random() < 0.5:
            tables.append(stream.take_measurements().table)
            changes += stream.take_rapid_changes()
        if rng.random() < 0.03:
            stream = pickle.loads(pickle.dumps(stream))
    stream.flush()
    assert_array_equal(np.vstack([*tables, stream.take_measurements().table]), report.measurements[0].table)
    assert changes + stream.take_rapid_changes() == report.rapid_changes != []


def across_gap(interval, gap, start_time=None):
    stream, x = pqdcore.Stream(800, 50, 1, interval=interval, start_time=start_time), mains(time(4, 800), 1)
    stream.push(x)
    stream.gap(gap)
    stream.push(x)
    stream.flush()
    return stream.take_measurements()


def test_a_gap_flags_the_first_base_value_after_it():
    values = across_gap("base", 100)
    assert_allclose(values.start[values.flagged], [104])
    assert_allclose(values.rms, 1, atol=1e-3)


def test_no_three_second_value_spans_a_gap():
    values = across_gap("3s", 100)
    assert_allclose(values.start, [0, 3, 104, 107], atol=1e-4)
    assert values.partial.tolist() == [False, True, False, True]
    assert values.flagged.tolist() == [False, True, True, False]


@pytest.mark.parametrize("interval", ["10min", "2h"])
def test_a_gap_across_a_tick_flags_both_sides(interval):
    values = across_gap(interval, 100, TICK - timedelta(seconds=50))
    assert values.flagged.tolist() == values.partial.tolist() == [True, True]


def test_a_value_is_handed_over_soon_after_its_interval():
    stream, x = pqdcore.Stream(800, 50, 1, interval="3s"), mains(time(3.2, 800), 1)
    stream.push(x[:, :2390])
    assert len(stream.take_measurements()) == 0
    stream.push(x[:, 2390:])
    assert [len(stream.take_measurements()) for _ in range(2)] == [1, 0]


def test_the_latest_value_is_a_base_value():
    t, stream = time(2.15, 800), pqdcore.Stream(800, 50, 1, interval="10min")
    assert stream.latest is None
    stream.push(mains(t, levels(t, (1.5, 9, 0.95))))
    assert stream.latest.interval == "base"
    assert_allclose([*stream.latest.start, *stream.latest.rms[0]], [1.8, 0.95], atol=1e-3)


@pytest.mark.parametrize("opening", [1, 0.7, 0.85])
def test_a_stream_that_learns_its_nominal_gives_each_interval_once(opening):
    t, stream, taken = time(6, 1600), pqdcore.Stream(1600, interval="base"), []
    assert stream.take_measurements() is None
    for chunk in np.hsplit(230 * mains(t, *[levels(t, (0, 0.6, opening))] * 3), 60):
        stream.push(chunk)
        taken += list(stream.take_measurements() or [])
    assert_allclose([one.start[0] for one in taken], 0.2 * np.arange(29), atol=2e-3)
    assert_allclose(taken[-1].rms, 230, rtol=1e-4)


@pytest.mark.parametrize(
    ("given", "measured"),
    [
        ("Vb Ia Ib Ic", "Vb Ia Ib Ic"),
        ("Ic Ib Ia Vc Va", "Va Vc Ia Ib Ic"),
        ("Va Vb Vc Ia Ib In", "Va Vb Vc Ia Ib In"),
        ("Vab Vbc Vca In Ic Ib Ia", "Vab Vbc Vca Ia Ib Ic In"),
        ("U1 U2 I1 I2", "U1 U2 I1 I2"),
    ],
)
def test_every_current_is_measured_in_the_order_of_its_phases(given, measured):
    stream = pqdcore.Stream(800, 50, 1, channels=given.split(), interval="base")
    assert stream.take_measurements().channels == tuple(measured.split())


def test_a_stream_without_an_interval_says_how_to_get_one():
    with pytest.raises(pqdcore.PQDError, match="give it an interval"):
        pqdcore.Stream(800, 50, 1).take_measurements()


def test_memory_stays_constant():
    stream, x, sizes = pqdcore.Stream(400, 50, 1, interval="3s"), mains(time(600, 400), 1), []
    for polls in (1, 1, 200):
        stream.push(x)
        for _ in range(polls):
            stream.take_measurements()
        sizes.append(len(pickle.dumps(stream)))
    assert sizes[2] < sizes[1] + 100
