"""What sags, swells, interruptions and gaps do to the flags, and the extremes that an interval keeps."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pqdcore
from waves import levels, mains, noisy, time

pytestmark = pytest.mark.filterwarnings("error")

FS = 800
TICK = datetime(2030, 1, 1)
FLAGS = ["flagged", "disturbed", "lasting", "interrupted", "missing"]


def supply(seconds, *spans, phases=3):
    t = time(seconds, FS)
    return noisy(mains(t, *[levels(t, *spans)] * phases), 70)


def of_file(x, interval="base", holes=(), **options):
    x = x.copy()
    for start, stop in holes:
        x[:, round(start * FS) : round(stop * FS)] = np.nan
    recording = pqdcore.Recording.from_array(x, FS)
    return pqdcore.analyze(recording, nominal=1, frequency=50, interval=interval, **options).measurements[0]


def of_stream(x, interval="base", holes=()):
    stream = pqdcore.Stream(FS, 50, 1, interval=interval)
    reached = 0
    for start, stop in holes:
        stream.push(x[:, reached : round(start * FS)])
        stream.gap(stop - start)
        reached = round(stop * FS)
    stream.push(x[:, reached:])
    stream.flush()
    return stream.take_measurements()


def span_of(values, flags):
    return [values.start[flags][0], values.column("stop")[flags][-1, 0]] if flags.any() else []


@pytest.mark.parametrize("level", [0.8, 1.2, 0])
@pytest.mark.parametrize(("seconds", "wanted"), [(59.9, []), (60.05, [62, 62.2]), (65, [62, 67.2])])
def test_a_disturbance_is_lasting_after_a_minute(level, seconds, wanted):
    x = supply(70, (2.05, 2.05 + seconds, level))
    values = of_file(x)
    assert_allclose(span_of(values, values.lasting), wanted, atol=0.02)
    assert_allclose(span_of(values, values.flagged), [2, np.ceil(5 * (2.05 + seconds)) / 5], atol=0.02)
    assert_array_equal(values.disturbed, values.flagged)
    assert_array_equal(values.interrupted, values.flagged & (level == 0))
    whole = of_file(x, "10min")
    assert (whole.lasting[0], whole.interrupted[0], whole.missing[0]) == (bool(wanted), level == 0, 0)
    assert_allclose(whole.disturbed, seconds / 70, atol=0.005)


@pytest.mark.parametrize(("pause", "lasting"), [(0.1, True), (0.6, False)])
def test_two_sags_add_up_only_without_a_clear_interval_between(pause, lasting):
    assert of_file(supply(75, (1, 36, 0.8), (36 + pause, 71, 0.8))).lasting.any() == lasting


@pytest.mark.parametrize("measure", [of_file, of_stream])
@pytest.mark.parametrize(("onset", "lasting"), [(0, True), (0.05, False)])
def test_a_sag_that_is_there_when_the_record_begins_is_lasting(measure, onset, lasting):
    values = measure(supply(4, (onset, 1.1, 0.8), (2.1, 3.1, 0.8)))
    assert_array_equal(values.lasting, lasting & (values.start < 1.1))


@pytest.mark.parametrize("measure", [of_file, of_stream])
@pytest.mark.parametrize(
    ("sag", "holes", "lasting"),
    [
        ((5, 8), [(6, 6.5)], False),
        ((2, 70), [(30, 30.5), (55, 56)], True),
        ((30, 62), [(2, 60)], False),
        ((30, 62), [(1, 60)], True),
        ((64, 66), [(1, 63)], False),
    ],
)
def test_a_sag_may_have_gone_on_through_a_gap(measure, sag, holes, lasting):
    """It counts from when the voltage was last seen within its limits."""
    end = sag[1] - 0.5
    assert measure(supply(72, (sag[0], end, 0.8)), holes=holes).lasting.any() == lasting


def test_missing_samples_are_no_disturbance():
    x = supply(6.1)
    x[1, round(1.05 * FS) : round(1.55 * FS)] = np.nan
    base = of_file(x)
    assert np.flatnonzero(base.missing).tolist() == np.flatnonzero(base.flagged).tolist() == [5, 6, 7]
    assert_array_equal(base.disturbed, np.where(base.missing, np.nan, 0))
    three = of_file(x, "3s")
    assert_allclose([getattr(three, name) for name in FLAGS], [[1, 0], [0, 0], [0, 0], [0, 0], [0.2, 0]])


def test_a_hole_shortens_the_duration_and_is_not_missing():
    values = of_stream(supply(10.1), "10min", [(4, 7)])
    assert_allclose(
        [getattr(values, name)[0] for name in [*FLAGS, "duration"]], [1, 0, 0, 0, 0, 7], atol=1e-3
    )


@pytest.mark.parametrize(
    ("spans", "wanted"), [([(1, 3, 0.11)], []), ([(1, 3, 0.11), (1.5, 1.6, 0.09)], [1.4, 3])]
)
def test_an_interruption_lasts_from_its_threshold_to_its_hysteresis(spans, wanted):
    values = of_file(supply(4, *((start + 0.05, stop - 0.02, level) for start, stop, level in spans)))
    assert_allclose(span_of(values, values.interrupted), wanted, atol=0.02)


def test_one_lost_phase_is_no_interruption():
    t = time(3, FS)
    values = of_file(noisy(mains(t, 1, levels(t, (1, 2, 0)), 1), 70))
    assert values.disturbed.any()
    assert not values.interrupted.any()


def troubled(rng):
    """Sags and swells of up to 70 s, and trips after which the line rings down."""
    t = time(100, FS)
    x = mains(t, 1, 1, 1, frequency=rng.uniform(49, 51))
    for start in rng.uniform(-2, 98, 8):
        during = (t > start) & (t < start + rng.choice([0.02, 0.3, 2, 5, 70], p=[0.2, 0.2, 0.3, 0.25, 0.05]))
        if rng.random() < 0.4:
            decay = np.exp(-(t[during] - start) / rng.uniform(0.1, 0.8))
            x[:, during] = mains(t[during], decay, decay, decay, frequency=rng.uniform(30, 44))
        else:
            x[:, during] *= rng.choice([0, 0.11, 0.5, 0.85, 1.2])
    x = noisy(x, 60)
    for start in rng.integers(0, len(t), 3):
        x[rng.integers(3) :, start : start + FS // 4] = x[-1, start]
    return x


@pytest.mark.parametrize("seed", range(4))
def test_any_chunking_gives_the_same_flags(seed):
    rng = np.random.default_rng(seed)
    x = troubled(rng)
    holes = {int(place): rng.choice([0, 0.01, 3, 70]) for place in rng.integers(0, x.shape[1], 2)}
    start_time = TICK - timedelta(seconds=rng.uniform(0, 100))

    def table(cuts):
        stream = pqdcore.Stream(FS, 50, 1, interval="base", start_time=start_time)
        edges = sorted({*cuts, *holes})
        parts = []
        for edge, chunk in zip([*edges, None], np.hsplit(x, edges), strict=True):
            stream.push(chunk)
            if edge in holes:
                stream.gap(holes[edge])
            parts.append(stream.take_measurements().table)
        stream.flush()
        return np.vstack([*parts, stream.take_measurements().table])

    assert_array_equal(table(rng.integers(0, x.shape[1], 1500).tolist()), table([]))


@pytest.mark.parametrize("interval", ["3s", "10min", "2h"])
def test_an_interval_keeps_the_extremes_of_its_base_values(interval):
    t = time(3.1, FS)
    hertz = 50 + 0.3 * np.sin(2 * np.pi * t / 3)
    x = mains(np.cumsum(hertz) / FS / 50, levels(t, (0.6, 1.2, 0.95)), levels(t, (2, 2.6, 1.04)))
    x[1, round(1.5 * FS) : round(1.55 * FS)] = np.nan
    values = of_file(x, interval, channels=[0, 1])
    assert_allclose([values.rms_min[0], values.rms_max[0]], [[0.95, 1], [1, 1.04]], atol=2e-3)
    assert_allclose([values.frequency_min[0], values.frequency_max[0]], [49.7, 50.3], atol=0.015)


def test_a_dead_line_is_the_lowest_rms_but_no_frequency():
    values = of_file(supply(3.1, (1, 2, 0)), "3s")
    assert_allclose(values.rms_min, 0, atol=1e-3)
    assert_allclose([values.frequency_min, values.frequency_max], 50, atol=0.2)
