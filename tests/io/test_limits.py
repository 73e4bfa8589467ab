"""Both sides of the limits by which the readers judge times, columns and headers."""

from contextlib import nullcontext

import numpy as np
import pytest

from pqdcore.errors import PQDError
from pqdcore.io import axis, delimited, open_recordings, packed
from pqdcore.io.comtrade import config, data
from pqdcore.io.disk import File, Vector
from pqdcore.recording import ArraySource
from pqdif_writer import build, channel, definition, observation, source, steps

FS = 1600
ROWS = np.arange(1000)
T = ROWS / FS


def sine(times, hertz=50):
    return 325 * np.sin(2 * np.pi * hertz * times + 0.3)


def times_of(steps):
    return np.append(0, np.cumsum(steps))


def around(odd, usual):
    """The `usual` steps, with an `odd` one in their middle."""
    return np.insert(np.asarray(usual, float), len(usual) // 2, odd)


def says(recording, words):
    return any(words in note for note in recording.notes)


def refused(is_refused, cause):
    return pytest.raises(PQDError, match=cause) if is_refused else nullcontext()


@pytest.fixture
def load(tmp_path):
    """Open a CSV file of (name, values) columns."""

    def load(*columns, fs=None):
        names, values = zip(*columns, strict=True)
        rows = zip(*(np.asarray(one).tolist() for one in values), strict=True)
        lines = [",".join(map(str, row)) for row in (names, *rows)]
        (tmp_path / "r.csv").write_text("\n".join(lines) + "\n")
        (recording,) = open_recordings(tmp_path / "r.csv", fs=fs)
        return recording

    return load


# What a column holds


@pytest.mark.parametrize(("rows_a_wrap", "is_channel"), [(19, True), (23, False)])
def test_a_column_that_seldom_steps_back_is_no_wave(load, rows_a_wrap, is_channel):
    recording = load(("time (s)", T), ("Ua", sine(T)), ("Energy", ROWS % rows_a_wrap / 2))
    assert ("Energy" in recording.channels) == is_channel


@pytest.mark.parametrize(("rows_a_rise", "is_channel"), [(110, True), (90, False)])
def test_a_column_that_seldom_rises_is_no_clock(load, rows_a_rise, is_channel):
    recording = load(("time (s)", T), ("Ua", sine(T)), ("Tap", ROWS // rows_a_rise / 2))
    assert ("Tap" in recording.channels) == is_channel


@pytest.mark.parametrize(("rows_a_tick", "fs"), [(110, 1100), (90, 1000)])
def test_dates_that_seldom_tick_give_way_to_a_given_rate(load, rows_a_tick, fs):
    dates = np.datetime64("2030-01-14T08:20:00.001") + ROWS // rows_a_tick * rows_a_tick
    recording = load(("time", dates.astype(str)), ("Ua", sine(ROWS / 1000)), fs=1100)
    assert recording.fs == pytest.approx(fs)


@pytest.mark.parametrize(("correlation", "is_channel"), [(0.55, True), (0.45, False)])
def test_a_short_column_is_a_channel_if_it_is_smooth(load, correlation, is_channel):
    short = np.where(ROWS < 300, np.sin(np.arccos(correlation) * ROWS), np.nan)
    assert ("Ub" in load(("time (s)", T), ("Ua", sine(T)), ("Ub", short)).channels) == is_channel


@pytest.mark.parametrize(("share", "is_refused"), [(0.9e-6, False), (1.1e-6, True)])
def test_the_time_columns_of_two_channels_must_agree(load, share, is_refused):
    with refused(is_refused, "time columns that differ"):
        load(("time", T), ("Ua", sine(T)), ("time", T * (1 + share)), ("Ub", sine(T)))


@pytest.mark.parametrize(("ratio", "is_refused"), [(1.0009, False), (1.0011, True)])
def test_the_time_vectors_of_a_file_must_span_the_same(tmp_path, ratio, is_refused):
    np.savez(tmp_path / "r.npz", v=sine(T), t=T, time=1000 * ratio * T)
    with refused(is_refused, "disagree"):
        open_recordings(tmp_path / "r.npz")


@pytest.mark.parametrize(("count", "is_refused"), [(12, True), (13, False)])
def test_names_must_come_several_times_to_take_turns(load, count, is_refused):
    with refused(is_refused, "take turns"):
        load(("time (s)", ROWS // count / 100), ("id", ROWS % count), ("Ua", sine(T)))


@pytest.mark.parametrize(("pairs", "is_spaced"), [(9, True), (11, False)])
def test_empty_rows_are_spacing_only_if_nearly_every_row_has_one(tmp_path, pairs, is_spaced):
    is_filled = (ROWS % 2 == 0) | (pairs > ROWS)
    np.save(tmp_path / "r.npy", np.where(is_filled, sine(T), np.nan))
    (recording,) = open_recordings(tmp_path / "r.npy", fs=FS)
    assert recording.source.length == (is_filled.sum() if is_spaced else len(ROWS))


# The unit of the times


@pytest.mark.parametrize(("step", "rate"), [(1.009, 1200), (1.011, 1000)])
def test_times_in_steps_of_one_count_the_samples(load, step, rate):
    """As milliseconds, they would give a mains wave too."""
    recording = load(("time", step * ROWS), ("Ua", sine(ROWS / 1200, 60)), fs=1200)
    assert recording.fs == pytest.approx(rate / step)


@pytest.mark.parametrize(("ticks", "lost"), [(1, 5), (1, 15), (7, 5), (7, 50)])
def test_lost_rows_do_not_bend_a_known_rate(tmp_path, ticks, lost):
    kept = np.delete(ROWS, np.linspace(30, 970, lost).astype(int))
    np.savez(tmp_path / "r.npz", time=ticks * kept, v=sine(T[kept]), fs=FS)
    (recording,) = open_recordings(tmp_path / "r.npz")
    assert recording.fs == FS
    assert np.flatnonzero(np.isfinite(recording.samples[0])).tolist() == kept.tolist()


@pytest.mark.parametrize(("given", "fs"), [(1.018 * FS, FS), (1.022 * FS, 1.022 * FS)])
def test_a_rate_that_is_near_shows_the_unit_of_the_times(load, given, fs):
    assert load(("time", 1000 * T), ("Ua", sine(T, 400)), fs=given).fs == pytest.approx(fs)


@pytest.mark.parametrize(
    ("powers", "is_refused"),
    [
        pytest.param({50: 0.55, 150: 0.25, 250: 0.2}, False, id="above _MIN_TONE_SHARE"),
        pytest.param({50: 0.45, 150: 0.3, 250: 0.25}, True, id="below _MIN_TONE_SHARE"),
        pytest.param({50: 0.4, 54: 0.3, 250: 0.3}, False, id="within _TONE_WIDTH_SHARE"),
        pytest.param({50: 0.4, 56: 0.3, 250: 0.3}, True, id="beyond _TONE_WIDTH_SHARE"),
    ],
)
def test_only_a_wave_of_one_tone_shows_the_unit_of_the_times(load, powers, is_refused):
    times = np.arange(2000) / 1250
    wave = sum(power**0.5 * sine(times, hertz) for hertz, power in powers.items())
    with refused(is_refused, "have no unit"):
        assert load(("time", 1000 * times), ("Ua", wave)).fs == 1250


@pytest.mark.parametrize(("span", "is_plausible"), [(0.9e-12, 0), (1.1e-12, 1), (0.9e12, 1), (1.1e12, 0)])
def test_the_span_of_the_times_must_be_plausible(load, span, is_plausible):
    with pytest.raises(PQDError, match="a sample rate of" if is_plausible else "no plausible duration"):
        load(("time (s)", np.linspace(0, span, 1000)), ("Ua", sine(T)))


@pytest.mark.parametrize(("seconds", "is_date"), [(5.9e8, 0), (6.1e8, 1), (4.1e9, 1), (4.3e9, 0)])
def test_a_time_of_our_age_is_a_unix_date(load, seconds, is_date):
    assert bool(load(("time (s)", seconds + T), ("Ua", sine(T))).start_time) == is_date


# Following the times


def followed(steps, tick=0.0):
    """The steps are in milliseconds, so that they are those of a waveform."""
    timeline = axis.RowTimes()
    timeline.add_times(times_of(steps) / 1000, slice(0, len(steps) + 1), tick)
    return timeline


@pytest.mark.parametrize(
    ("jitter", "step", "jumps"), [(0.0, 1.45, 0), (0.0, 1.55, 1), (0.05, 1.67, 0), (0.05, 1.73, 1)]
)
def test_a_jump_must_be_nearer_to_two_periods_by_more_than_the_jitter(jitter, step, jumps):
    usual = np.tile([1 - jitter, 1, 1 + jitter], 40)
    usual[62] = step
    assert len(followed(usual).breaks[0]) == jumps


@pytest.mark.parametrize(("step", "taken"), [(1.45, 1.45), (1.55, 1), (0.55, 0.55), (0.45, 1)])
def test_an_odd_first_step_is_a_wild_time(step, taken):
    assert 1000 * followed([step, *[1] * 99]).end == pytest.approx(100 + taken)


@pytest.mark.parametrize(("step", "is_straight"), [(1.18, True), (1.22, False)])
def test_the_lines_bend_only_for_a_miss_that_matters(step, is_straight):
    assert (len(followed(around(step, [1] * 100)).rows[0]) == 2) == is_straight


@pytest.mark.parametrize(("later", "periods"), [(12.4, 1), (12.6, 2)])
def test_steps_within_their_rounding_have_one_period(later, periods):
    assert len(np.unique(axis._sampling_periods(np.repeat([10, later], 50), 1)[0])) == periods


@pytest.mark.parametrize(("step", "counts"), [(2.4, True), (2.6, False)])
def test_the_mean_step_of_a_coarse_clock_leaves_out_its_jumps(step, counts):
    ticks = around(step, np.tile([0, 1], 50))
    mean = pytest.approx(ticks.mean() if counts else 0.5)
    assert axis._mean_step(ticks) == mean
    assert 1000 * followed(ticks).period == mean


@pytest.mark.parametrize(("far", "tick"), [(9.12345, 1e-5), (11.12345, 1e-3)])
def test_the_digits_of_a_wild_time_do_not_count(far, tick):
    assert axis._rounding(np.repeat([1.001, 1.002, far], [48, 48, 4])) == pytest.approx(tick, rel=0.2)


@pytest.mark.parametrize(("miss", "is_single"), [(0.55, True), (0.65, False)])
def test_times_near_those_of_32_bits_are_as_coarse_as_those(miss, is_single):
    microseconds = 1e6 * (1000 + np.arange(16384) / 16384)
    near = microseconds[abs(microseconds % 1 - miss) < 0.02]
    assert (axis._rounding(np.floor(near) / 1e6) > 1 / 16384) == is_single


@pytest.mark.parametrize(
    ("late", "count", "in_bursts"), [(1.18, 30, False), (1.22, 30, True), (2, 4, False), (2, 6, True)]
)
def test_a_clock_stamps_packets_if_many_ticks_change_abruptly(late, count, in_bursts):
    ticks = np.ones(101)
    ticks[1 : 3 * count : 3] = late
    assert axis._in_bursts(ticks, 0) == in_bursts


@pytest.mark.parametrize(("ratio", "is_solver"), [(1.18, False), (1.22, True)])
def test_a_solver_changes_its_step_abruptly(load, ratio, is_solver):
    times = times_of(np.tile(np.repeat([1, ratio], 30), 12)) / 6400
    assert says(load(("time (s)", times), ("Ua", sine(times))), "steps are uneven") == is_solver


@pytest.mark.parametrize(("ratio", "is_gap"), [(2.9, False), (3.1, True)])
def test_a_solvers_step_is_a_gap_if_it_is_far_longer_than_the_others(load, ratio, is_gap):
    times = times_of(around(ratio, np.tile(np.repeat([0.3, 1], 10), 20))) / 700
    recording = load(("time (s)", times), ("Ua", sine(times)))
    assert says(recording, "steps are uneven")
    assert says(recording, "time jumps") == is_gap


# The grid


def stated(*segments):
    """The times of (count, rate) segments."""
    timeline = axis.RowTimes()
    for count, rate in segments:
        timeline.add_steady(count, 1 / rate)
    return timeline


def rate_of(timeline):
    return axis.time_axis(ArraySource(np.zeros((1, timeline.length))), 1, timeline).fs


@pytest.mark.parametrize(("samples", "is_steady"), [(0.9e-3, True), (1.1e-3, False)])
def test_rows_are_steady_while_they_lie_on_one_grid(samples, is_steady):
    assert stated((100, FS), (100, FS * (1 + samples / 100))).steady == is_steady


@pytest.mark.parametrize(("share", "is_rounded"), [(0.9e-9, True), (1.1e-9, False)])
def test_a_rate_is_rounded_only_by_the_error_of_floats(share, is_rounded):
    assert (rate_of(stated((100, 1234.5 * (1 + share)))) == 1234.5) == is_rounded


@pytest.mark.parametrize(("fast_rows", "sets_the_rate"), [(30, False), (36, True)])
def test_only_a_well_timed_stretch_sets_the_rate_of_the_grid(fast_rows, sets_the_rate):
    timeline = stated((200, FS / 2), (fast_rows, FS))
    timeline.tolerance = 1e-3
    assert (rate_of(timeline) == FS) == sets_the_rate


@pytest.mark.parametrize(
    ("channels", "lost", "is_kept"),
    [(1, 8_300_000, True), (1, 8_400_000, False), (4000, 9_900, True), (4000, 10_100, False)],
)
def test_a_gap_is_kept_if_the_size_of_the_file_warrants_it(channels, lost, is_kept):
    stored = ArraySource(np.broadcast_to(0.0, (channels, len(ROWS))))
    grid = axis.time_axis(stored, channels, Vector((ROWS + lost * (ROWS >= 500)) / FS))
    assert (grid.source.length == len(ROWS) + lost) == is_kept


# COMTRADE


def opened(made, **parts):
    (recording,) = open_recordings(made.pair(**parts))
    return recording


@pytest.mark.parametrize(("size", "is_used"), [(0.9e-12, 0), (1.1e-12, 1), (0.9e12, 1), (1.1e12, 0)])
def test_a_rating_or_a_time_multiplier_must_be_plausible(record, size, is_used):
    made = record(analog=f"A,Bus 1,V,0.01,0,0,-32767,32767,{size},1,S", multiplier=str(size))
    factor = size if is_used else 1
    assert opened(made).details[0].to_primary == factor
    assert config.parse(made.config()).tick == 1e-6 * factor


@pytest.mark.parametrize(("lines", "hertz"), [("16.7\r\n15", 16.7), ("15", None)])
def test_a_number_after_an_empty_line_is_the_frequency_or_the_number_of_rates(record, lines, hertz):
    made = record(rates=[(FS, end) for end in range(40, 321, 20)])
    text = made.config().replace("\r\n50\r\n15\r\n", f"\r\n\r\n{lines}\r\n")
    assert opened(made, config=text).frequency == hertz


@pytest.mark.parametrize(("swing", "floor"), [(76, 0), (84, 20)])
def test_unscaled_counts_have_a_noise_floor_if_a_channel_stands_clear_of_it(record, swing, floor):
    made = record(analog="A,Bus 1,A,1,0,0,-32767,32767,1,1,P")
    made.counts = made.counts.clip(-swing, swing)
    assert opened(made).details[0].noise_floor == floor


@pytest.mark.parametrize(("counts", "is_missing"), [(20, False), (21, True)])
def test_a_run_of_the_code_of_1991_is_missing_unless_it_lies_in_noise(record, counts, is_missing):
    made = record(revision="")
    made.counts[0] = counts
    made.counts[0, 100:103] = -1
    assert np.isnan(opened(made).samples[0, 100]) == is_missing


@pytest.mark.parametrize(("channels", "is_missing"), [(2, False), (3, True)])
def test_the_code_of_1991_in_every_channel_is_missing_if_they_are_enough(record, channels, is_missing):
    made = record(revision="")
    made.counts = made.counts[:channels]
    made.counts[:, 100] = -1
    assert np.isnan(opened(made).samples[0, 100]) == is_missing


@pytest.mark.parametrize(
    ("pace", "step", "is_gap"), [(1, 1.45, False), (1, 1.55, True), (1.09, 50, True), (1.11, 50, False)]
)
def test_a_late_timestamp_is_a_gap_if_the_others_keep_to_the_stated_rate(record, pace, step, is_gap):
    made = record(stamps=625 * times_of(around(step, [pace] * 318)))
    assert says(opened(made), "time jumps") == is_gap


@pytest.mark.parametrize(
    ("pattern", "has_note"), [([1.045], False), ([1.055], True), ([1, 1, 2.4], True), ([1, 1, 2.6], False)]
)
def test_timestamps_of_another_rate_get_a_note(record, pattern, has_note):
    made = record(stamps=625 * times_of(np.resize(pattern, 319)))
    assert says(opened(made), "timestamps suggest") == has_note


@pytest.mark.parametrize(("standing", "has_note"), [(255, True), (256, False)])
def test_only_the_opening_timestamps_are_compared(standing, has_note):
    rates = data.StatedRates(np.array([1 / FS]), np.empty(0, np.intp), 1e-6)
    assert bool(rates.disagreement(625.0 * (standing <= ROWS))) == has_note


@pytest.mark.parametrize(("miss", "is_straight"), [(0.9e-4, True), (1.1e-4, False)])
def test_two_stated_rates_are_one_line_only_if_they_hardly_differ(record, miss, is_straight):
    made = record()
    table = data.open_binary(File.at(made.pair().with_suffix(".dat")), config.parse(made.config()))
    rates = data.StatedRates(np.array([1, 1 + miss / 80]) / FS, np.array([160]), 1e-6)
    assert (len(rates.timeline(table, 320, 320).rows[0]) == 2) == is_straight


# PQDIF


@pytest.mark.parametrize(
    ("levels", "is_peak"),
    [
        pytest.param([1 / 0.91], True, id="within _NOMINAL_FIT_SHARE"),
        pytest.param([1 / 0.89], False, id="beyond _NOMINAL_FIT_SHARE"),
        pytest.param([0.7] * 6 + [1] * 3, True, id="within _USUAL_LEVEL_QUANTILE"),
        pytest.param([0.7] * 7 + [1] * 2, False, id="beyond _USUAL_LEVEL_QUANTILE"),
    ],
)
def test_a_declared_nominal_is_a_peak_if_the_usual_level_fits_that(tmp_path, levels, is_peak):
    wave = sine(T, 50.3)
    captures = [observation(channel(0, steps((len(T), FS)), level * wave)) for level in levels]
    (tmp_path / "r.pqd").write_bytes(build(source(definition("Va", nominal=325.0)), *captures))
    nominal = open_recordings(tmp_path / "r.pqd")[0].details[0].nominal
    assert nominal == pytest.approx(325 / 2**0.5 if is_peak else 325)


# Sizes


@pytest.mark.parametrize(
    ("file_size", "allowed"), [(1000, 256 << 20), (1 << 20, 400 << 20), (1 << 30, 2048 << 20)]
)
def test_a_file_may_unpack_to_a_size_that_follows_its_own(file_size, allowed):
    allowance = packed.Allowance(file_size)
    allowance.spend(allowed)
    with pytest.raises(packed.LimitError, match="unpacks to more"):
        allowance.spend(1)


@pytest.mark.parametrize(("width", "lines"), [(1000, 33), (4000, 24), (100_000, 11)])
def test_the_opening_of_a_text_has_enough_lines_unless_they_are_huge(width, lines):
    file = File.of("r.csv", [b"1" * width + b"\n"] * 40)
    assert len(list(delimited._opening_lines(file, "utf-8"))) == lines


@pytest.mark.parametrize(("lines", "is_refused"), [(5700, False), (5900, True)])
def test_short_lines_may_not_make_a_table_far_larger_than_its_file(lines, is_refused):
    half = (b"1," * 999 + b"1\n") * 50
    file = File.of("r.csv", [half + b"\n" * (lines - 100) + half])
    with refused(is_refused, "far fewer"):
        delimited.read_table(file, "utf-8")


@pytest.mark.parametrize("lost", [0.03, 0.1])
@pytest.mark.parametrize(("heading", "fs", "given"), [("t (ms)", 1000, None), ("time", 1600, 1600)])
def test_rows_lost_at_random_are_not_taken_for_a_rounded_clock(tmp_path, heading, fs, given, lost):
    rows = np.arange(4000)
    kept = rows[(np.random.default_rng(0).random(4000) > lost) | (rows == 0)]
    table = np.column_stack([kept, sine(kept / fs)])
    np.savetxt(tmp_path / "a.csv", table, "%d,%.3f", header=f"{heading},Va", comments="")
    (recording,) = open_recordings(tmp_path / "a.csv", fs=given)
    assert recording.fs == pytest.approx(fs)
    assert recording.samples[0, kept] == pytest.approx(table[:, 1], abs=0.01)


@pytest.mark.parametrize("fs", [960, 800, 600])
def test_a_rounded_clock_is_not_taken_for_lost_rows(tmp_path, fs):
    t = np.arange(4000) / fs
    np.savetxt(tmp_path / "a.csv", np.column_stack([t, sine(t)]), "%.3f", ",", header="t (s),Va", comments="")
    (recording,) = open_recordings(tmp_path / "a.csv")
    assert recording.fs == pytest.approx(fs)
    assert recording.samples[0] == pytest.approx(sine(t), abs=0.01)
