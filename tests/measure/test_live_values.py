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
    assert not stream.take_measurements()
    for chunk in np.hsplit(230 * mains(t, *[levels(t, (0, 0.6, opening))] * 3), 60):
        stream.push(chunk)
        taken += list(stream.take_measurements())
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


@pytest.mark.parametrize("interval", ["base", "3s", "10min"])
@pytest.mark.parametrize("given", [{}, {"nominal": 120}, {"frequency": 60, "channels": ["Va", "Ia"]}])
def test_the_empty_values_of_a_learning_stream_can_be_sent_and_judged(given, interval):
    stream = pqdcore.Stream(1920, interval=interval, **given)
    x = mains(time(4, 1920), 120, 120, frequency=60)
    parts = [stream.take_measurements(), *taken_from(stream, x, 40)]
    for empty in parts[:2]:
        assert (empty.to_dict()["interval"], empty.to_dict()["start"]) == (interval, [])
        assert f"0 {interval} intervals" in str(empty)
    assert pqdcore.assess(parts).to_dict() == pqdcore.assess(filter(len, parts)).to_dict()


def test_empty_values_alone_are_incomplete_once_the_nominal_is_known():
    known = pqdcore.Stream(800, 50, 230, channels=["Va"], interval="10min")
    assert pqdcore.assess([known.take_measurements()]).verdict == "indicative: incomplete"
    with pytest.raises(pqdcore.PQDError, match="no measurements"):
        pqdcore.assess([pqdcore.Stream(800, interval="10min").take_measurements()])


def test_a_stream_without_an_interval_says_how_to_get_one():
    with pytest.raises(pqdcore.PQDError, match="give it an interval"):
        pqdcore.Stream(800, 50, 1).take_measurements()


@pytest.mark.parametrize("interval", ["3s", "10min"])
def test_memory_stays_constant(interval):
    stream, x, sizes = pqdcore.Stream(400, 50, 1, interval=interval), mains(time(600, 400), 1), []
    for polls in (1, 1, 200):
        stream.push(x)
        for _ in range(polls):
            stream.take_measurements()
        sizes.append(len(pickle.dumps(stream)))
    assert sizes[2] < sizes[1] + 100


def taken_from(stream, x, count):
    parts = []
    for chunk in np.array_split(x, count, axis=1):
        stream.push(chunk)
        parts.append(stream.take_measurements())
    stream.flush()
    return [*parts, stream.take_measurements()]


@pytest.mark.parametrize("lead", [0.1, 2.9, 3.05, 4.33, 5.95])
def test_three_seconds_run_on_across_a_tick_in_any_chunks(lead):
    t = time(14, 800)
    x = mains(t, 1 + 0.005 * t, frequency=50.125)
    options = {"fs": 800, "frequency": 50, "nominal": 1, "start_time": TICK - timedelta(seconds=lead)}
    base, three = (pqdcore.analyze(x, interval=name, **options).measurements[0] for name in ("base", "3s"))
    restart = np.flatnonzero(np.isclose(base.start, lead))[0]
    firsts = [*range(0, restart, 15), *range(restart, len(base), 15)]
    assert_array_equal(three.start, base.start[firsts])
    assert_allclose(three.rms[:, 0] ** 2, [np.mean(base.rms[first : first + 15] ** 2) for first in firsts])
    parts = taken_from(pqdcore.Stream(interval="3s", **options), x, 200)
    assert_array_equal(np.vstack([part.table for part in parts]), three.table)


def test_a_gap_ends_both_of_two_overlapping_values():
    values = across_gap("3s", 100, TICK - timedelta(seconds=3.4))
    assert_allclose(values.start, [0, 3, 3.4, 104, 107], atol=1e-4)
    assert_allclose(values.duration, [3, 1, 0.6, 3, 1], atol=1e-3)
    assert values.flagged.tolist() == [False, True, True, True, False]


@pytest.fixture(scope="module")
def half_an_hour():
    """It starts before a tick, fails on its fifth harmonic and unbalance, and has a sag and flicker."""
    t = time(1900, 800)
    hertz = 50 + 0.2 * np.sin(t / 40)
    cycles = np.cumsum(hertz) / 800 / 50
    level = levels(t, (900, 900.3, 0.7)) * (1 + 0.001 * np.sin(2 * np.pi * 8.8 * t))
    x = 230 * (mains(cycles, level, level, 0.93 * level) + mains(cycles, *[0.07] * 3, frequency=250))
    start_time = TICK - timedelta(seconds=35)
    return x, {"fs": 800, "frequency": 50, "nominal": 230, "channels": CHANNELS[:3], "start_time": start_time}


def test_ten_minutes_carry_their_ten_seconds_of_frequency(half_an_hour):
    x, options = half_an_hour
    report = pqdcore.analyze(x, interval="10min", **options)
    (values,) = report.measurements
    assert_array_equal(values.ten_seconds, report.summaries[0].ten_minutes.ten_seconds)
    parts = [part for part in taken_from(pqdcore.Stream(interval="10min", **options), x, 150) if len(part)]
    assert [len(part.ten_seconds) for part in parts] == [4, 60, 60, 60, 7]
    for number, part in enumerate(parts):
        assert_array_equal(part.ten_seconds, values[number].ten_seconds)
    assert_array_equal(np.vstack([part.ten_seconds for part in parts]), values.ten_seconds)


@pytest.mark.parametrize("standard", ["en50160", "ieee519"])
@pytest.mark.parametrize("interval", ["base", "3s", "10min"])
def test_a_streams_values_get_the_verdict_of_the_batch(half_an_hour, standard, interval):
    x, options = half_an_hour
    wanted = pqdcore.assess(pqdcore.analyze(x, interval="10min", **options), standard)
    found = pqdcore.assess(taken_from(pqdcore.Stream(interval=interval, **options), x, 97), standard)
    assert found.verdict == wanted.verdict == "indicative: outside the limits"
    for check, other in zip(found.checks, wanted.checks, strict=True):
        # Only 10-minute values have Pst, and only shorter ones give those of 3 seconds.
        if ("3-second" in check.statistic) if interval == "10min" else (check.name == "flicker Plt"):
            assert check.passed is None
            continue
        assert check.passed == other.passed, check
        tolerance = 0 if interval == "10min" else 1e-4
        assert_allclose(check.value, other.value, atol=tolerance, rtol=0, err_msg=str(check))


def test_a_streams_two_hours_are_too_long_to_be_judged():
    with pytest.raises(pqdcore.PQDError, match='interval="10min"'):
        pqdcore.assess(across_gap("2h", 1))


def test_a_stream_that_learns_its_nominal_can_be_judged():
    stream = pqdcore.Stream(fs=800, frequency=50, interval="3s")
    parts = taken_from(stream, mains(time(40, 800), 230), 400)
    assert len(parts[0]) == 0
    assert pqdcore.assess(parts).duration == pytest.approx(40, abs=0.5)
