import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pqdcore.errors import PQDError
from pqdcore.io import axis, comtrade, open_recordings, read

stated_or_not = pytest.mark.parametrize("stated", [True, False])


@pytest.fixture(autouse=True, params=[0, 1 << 19], ids=["many pieces", "one piece"])
def piece_size(request, monkeypatch):
    monkeypatch.setattr(comtrade, "_PIECE_BYTES", request.param)


@pytest.fixture
def error(wave):
    """The largest miss of the true wave, as a share of its peak."""

    def measure(recording):
        truth = 0.01 * wave(np.arange(recording.source.length) / recording.fs) + 0.5
        return np.nanmax(np.abs(recording.samples - truth)) / 90

    return measure


def segments(*parts):
    """Times and COMTRADE rate lines of consecutive (rate, count) segments."""
    steps = np.concatenate([np.full(count, 1 / rate) for rate, count in parts])
    ends = np.cumsum([count for _, count in parts])
    return np.cumsum(steps) - steps, [(rate, end) for (rate, _), end in zip(parts, ends, strict=True)]


@pytest.mark.parametrize(
    ("stamps", "fields"),
    [
        (np.arange(900) * 625 + 7000, {}),
        (np.arange(900) * 625 % 65536, {}),
        ((np.arange(900) * 625 - 200_000) % 2**32, {}),
        (np.arange(900) * 625 - 200_000, {"kind": "ASCII"}),
        (np.arange(900) * 2500, {"multiplier": "0.25"}),
        (np.arange(900) * 625_000, {"start": "03/04/2021,05:06:07.000000000"}),
        (np.arange(900) * 0.625, {"multiplier": "1000"}),
        (np.arange(900) * 625 + np.random.default_rng(0).integers(0, 200, 900), {}),
    ],
)
def test_rate_from_timestamps(record, stamps, fields):
    made = record(np.arange(900) / 1600, stamps=stamps, rates=[(0, 900)], **fields)
    recording = read(made.pair())
    assert recording.fs == pytest.approx(1600, rel=1e-3)
    assert_array_equal(recording.samples, made.volts)


@pytest.mark.parametrize("stamp", [0, 0xFFFFFFFF])
def test_no_clock_needs_fs(record, stamp):
    made = record(stamps=np.full(320, stamp), rates=[(0, 320)])
    with pytest.raises(PQDError, match="--fs"):
        read(made.pair())
    assert read(made.pair(), fs=1234.5).fs == 1234.5


def test_coarse_timestamps_do_not_contradict_the_stated_rate(record):
    recording = read(record(stamps=np.arange(320) * 625 // 1000 * 1000).pair())
    assert (recording.source.length, recording.notes) == (320, ())


def test_stated_rate_governs(record):
    made = record(stamps=np.arange(320) * 6250)
    recording = read(made.pair(), fs=5000)
    assert_array_equal(recording.samples, made.volts)
    assert recording.fs == 1600
    assert "suggest 160 Hz" in recording.notes[0]
    assert "5000 Hz" in recording.notes[1]


@stated_or_not
@pytest.mark.parametrize("lost", [1, 400])
@pytest.mark.parametrize("at", [100, 255, 256, 257])
def test_jump_in_time_is_a_gap(record, error, stated, lost, at):
    kept = np.delete(np.arange(600 + lost), np.arange(at, at + lost))
    recording = read(record(kept / 1600, rates=[(1600 * stated, 600)]).pair())
    assert_array_equal(np.flatnonzero(~np.isnan(recording.samples[0])), kept)
    assert error(recording) < 2e-4
    assert "jumps 1 time" in recording.notes[0]


def test_lost_lines_without_timestamps_are_a_gap(record):
    made = record(kind="ASCII")
    lines = [line.split(b",", 2) for line in made.data().splitlines(keepends=True)]
    data = b"".join(number + b",," + rest for number, _, rest in lines[:100] + lines[150:])
    volts = made.volts
    volts[:, 100:150] = np.nan
    assert_array_equal(read(made.pair(data=data)).samples, volts)


@stated_or_not
@pytest.mark.parametrize("wild", [3, 4_000_000_000])
@pytest.mark.parametrize("rows", [[0], [100], [255], [256], [100, 101, 102], [599]])
def test_wild_timestamp_changes_nothing(record, stated, wild, rows):
    made = record(np.arange(600) / 1600, rates=[(1600 * stated, 600)])
    made.stamps += 1e6
    made.stamps[rows] = wild
    recording = read(made.pair())
    assert recording.fs == pytest.approx(1600)
    assert_array_equal(recording.samples, made.volts)


def test_huge_gaps_are_shortened(record):
    made = record(rates=[(1600, 9_000_000_000)], stamps=np.arange(320) * 625 + (np.arange(320) >= 100) * 4e9)
    recording = read(made.pair())
    assert recording.duration == 2.2
    assert_array_equal(recording.samples[:, 1700:1920], made.volts[:, 100:])
    assert "4000 s is too long to keep" in recording.notes[-1]


@stated_or_not
@pytest.mark.parametrize("summary_rate", [50, 200])
def test_summary_segment_is_a_gap(record, error, stated, summary_rate):
    times, rates = segments((3200, 320), (summary_rate, 30), (3200, 320), (summary_rate, 10))
    made = record(times, rates=rates if stated else [(0, 680)])
    made.counts[:, 320:350] = made.counts[:, 670:] = 6364
    recording = read(made.pair())
    assert recording.fs == pytest.approx(3200, rel=1e-4)
    assert recording.duration == pytest.approx(0.2 + 40 / summary_rate, abs=1e-3)
    assert np.isfinite(recording.samples[0]).sum() == (640 if stated else 639)
    assert error(recording) < 5e-3
    assert "2 slow segment" in recording.notes[0]


def test_four_samples_a_cycle_throughout_is_no_summary(record):
    made = record(np.arange(320) / 200, rates=[(200, 320)])
    assert_array_equal(read(made.pair()).samples, made.volts)


def test_near_equal_rates_are_left_untouched(record):
    times, rates = segments((2401.5, 300), (2396, 300), (2409, 300))
    made = record(times, rates=rates)
    recording = read(made.pair())
    assert recording.fs == pytest.approx(899 / times[-1])
    assert_array_equal(recording.samples, made.volts)


@stated_or_not
@pytest.mark.parametrize("slow", [800, 1000, 3200])
def test_several_rates_join_without_artefacts(record, error, stated, slow):
    times, rates = segments((slow, 200), (6400, 640), (slow, 200))
    path = record(times, rates=rates if stated else [(0, 1040)]).pair()
    (recording,) = open_recordings(path)
    assert recording.fs == (6400 if stated else pytest.approx(6400, rel=1e-3))
    assert not np.isnan(recording.samples).any()
    assert error(recording) < (5e-4 if stated else 6e-3)
    parts = [recording.source.block([1], start, start + 77) for start in range(0, 9000, 77)]
    assert_allclose(np.hstack(parts), recording.samples[[1]], atol=1e-9)


def test_step_between_segments_may_belong_to_the_later_rate(record, error):
    times = np.concatenate([np.arange(300) / 6400, 299 / 6400 + np.arange(1, 301) / 1600])
    assert error(read(record(times, rates=[(6400, 300), (1600, 600)]).pair())) < 5e-4


def test_segment_lengths_in_place_of_sample_numbers(record, error):
    times, _ = segments((6400, 200), (1600, 300))
    assert error(read(record(times, rates=[(6400, 200), (1600, 300)]).pair())) < 5e-4


def test_rate_that_drifts_far_is_resampled(record, error):
    steps = np.linspace(1 / 3840, 1 / 3200, 3000)
    recording = read(record(np.cumsum(steps) - steps[0], rates=[(0, 3000)]).pair())
    assert "resampled" in recording.notes[0]
    assert error(recording) < 0.01
    # What is left is slow phase wander: the second difference holds no spike.
    assert np.abs(np.diff(recording.samples, 2)).max() < 1.1 * 90 * (100 * np.pi / recording.fs) ** 2


# The limits of a jump


def steps_with(*odd, count=100):
    """Steps of 1, with some `odd` ones in their middle."""
    steps = np.ones(count)
    steps[count // 2 : count // 2 + len(odd)] = odd
    return steps


@pytest.mark.parametrize(("step", "is_jump"), [(1.49, False), (1.51, True)])
def test_a_step_is_a_jump_once_it_is_nearer_to_two_periods(step, is_jump):
    assert axis._jumps(steps_with(step), 0.01)[0].any() == is_jump


@pytest.mark.parametrize(("step", "tick"), [(1.39, 0.39), (1.41, 0)])
def test_only_steps_near_the_shortest_show_the_rounding(step, tick):
    assert axis._jumps(steps_with(step), 1)[1] == pytest.approx(tick)


@pytest.mark.parametrize(
    ("odd", "are_exact"), [([2], True), ([2, 2, 2], False), ([2, 0.9991], True), ([2, 0.9989], False)]
)
def test_a_doubled_step_is_a_jump_if_the_others_show_no_rounding(odd, are_exact):
    assert axis._jumps(steps_with(*odd, count=120), 1)[0].any() == are_exact


@pytest.mark.parametrize(("usual", "tick"), [(1.4, 1), (1.6, 1.92)])
def test_a_coarse_clock_may_tick_less_often_than_its_last_digit(usual, tick):
    assert axis._jumps(np.tile([0, usual], 50), 1)[1] == pytest.approx(tick)


@pytest.mark.parametrize(("step", "is_jump"), [(1.4, False), (1.6, True)])
def test_rounding_explains_one_tick_beyond_the_mean_step(step, is_jump):
    assert axis._jumps(np.append(np.tile([0, 1.0], 50), step), 1)[0].any() == is_jump


@pytest.mark.parametrize(
    ("count", "in_a_row", "are_lost"),
    [(100, 4, True), (100, 5, False), (10_000, 14, True), (10_000, 15, False)],
)
def test_many_jumps_in_a_row_are_a_slower_stretch(count, in_a_row, are_lost):
    steps = steps_with(*[3] * in_a_row, count=count)
    line = axis._straight(np.append(0, steps.cumsum()), 0, steps > 1)
    assert (line is not None) == are_lost
