"""Verdicts. The limits are written out here again, so that a slip in the product's tables shows."""

import io
import json
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

import pqdcore
from pqdcore.measure.summary import Day, with_days
from pqdcore.report import Refusal
from pqdcore.report.terminal import show_verdict
from pqdcore.standards.ieee519 import current_limits
from waves import mains, time
from weeks import HV, LV, MV, TICK, WEEK, Record, analysed, failed, second

pytestmark = pytest.mark.filterwarnings("error")

SIDES = pytest.mark.parametrize("factor", [0.999, 1.001])
PERCENT_BY_ORDER = {2: 2, 3: 5, 4: 1, 5: 6, 7: 5, 9: 1.5, 11: 3.5, 13: 3, 17: 2, 19: 1.5, 23: 1.5, 25: 1.5}
PERCENT_BY_ORDER |= dict.fromkeys([6, 8, 10, 12, 14, 15, 16, 18, 20, 21, 22, 24], 0.5)


def assert_verdict(record, name, outside):
    assessment = record.assess()
    assert failed(assessment) == [name] * outside
    assert assessment.verdict == ("not compliant" if outside else "compliant")


def spoil(record, name, rows, size):
    if name == "unbalance":
        record.column("unbalance")[rows] = size**2
    elif name == "THD":
        record.harmonic(rows, 40, size * record.volts)
    else:
        record.harmonic(rows, int(name.split()[1]), size * record.volts)


WEEKLY = {"unbalance": 2, "THD": 8} | {f"harmonic {order}": one for order, one in PERCENT_BY_ORDER.items()}


@SIDES
@pytest.mark.parametrize("volts", [LV, MV])
@pytest.mark.parametrize("name", WEEKLY)
def test_the_limits_of_unbalance_and_harmonics(name, volts, factor):
    record = Record(volts, 3)
    spoil(record, name, slice(None), factor * WEEKLY[name] / 100)
    assessment = record.assess()
    assert failed(assessment) == [name] * (factor > 1)
    assert min(check.margin for check in assessment.checks) == pytest.approx(1 - factor, abs=1e-4)


HV_WEEKLY = {"unbalance": 2} | {
    f"harmonic {order}": percent
    for order, percent in (
        {2: 1.9, 3: 3, 4: 1, 5: 5, 7: 4, 9: 1.3, 11: 3, 13: 2.5} | dict.fromkeys([6, 8, 10, 12, 15, 21], 0.5)
    ).items()
}


@SIDES
@pytest.mark.parametrize("name", HV_WEEKLY)
def test_the_limits_of_hv(name, factor):
    record = Record(HV)
    spoil(record, name, slice(None), factor * HV_WEEKLY[name] / 100)
    assert_verdict(record, name, factor > 1)


def test_hv_has_no_limit_of_magnitude_thd_or_other_orders():
    shared = {"frequency", "frequency above", "frequency below", "flicker Plt"}
    for assessment in (Record(HV, 1).assess(), Record(57.7, 1).assess("en50160-hv")):
        assert {check.name for check in assessment.checks} == shared | HV_WEEKLY.keys()
    assert [noted(Record(volts, 1).assess(), "scope") for volts in (86_600, 127_000)] == [False, True]


@pytest.mark.parametrize("count", [50, 51])
@pytest.mark.parametrize("volts", [LV, MV])
@pytest.mark.parametrize("name", ["unbalance", "THD", "harmonic 11"])
def test_they_hold_for_95_percent_of_a_week(name, volts, count):
    record = Record(volts)
    spoil(record, name, slice(count), 1.01 * WEEKLY[name] / 100)
    assert_verdict(record, name, count > 50)


@pytest.mark.parametrize(("volts", "allowed"), [(LV, 50), (MV, 10)])
@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize(
    ("extra", "off", "outside"), [(900, 0.0999, False), (0, 0.1001, False), (1, 0.1001, True)]
)
def test_the_band_of_magnitude(volts, allowed, sign, extra, off, outside):
    record = Record(volts)
    record.magnitude(slice(allowed + extra), 1 + sign * off)
    assert ("magnitude" in failed(record.assess())) == outside


@pytest.mark.parametrize(("volts", "each", "outside"), [(LV, 26, True), (MV, 10, False)])
def test_mv_counts_each_side_of_the_band_apart(volts, each, outside):
    record = Record(volts)
    record.magnitude(slice(each), 1.11)
    record.magnitude(slice(-each, None), 0.89)
    assert ("magnitude" in failed(record.assess())) == outside


@SIDES
@pytest.mark.parametrize(("volts", "off"), [(LV, 0.1), (LV, -0.15), (MV, 0.15), (MV, -0.15)])
def test_the_extremes_of_magnitude(volts, off, factor):
    record = Record(volts)
    record.magnitude(500, 1 + factor * off)
    assert_verdict(record, "magnitude above" if off > 0 else "magnitude below", factor > 1)


@pytest.mark.parametrize("volts", [LV, MV])
@pytest.mark.parametrize(
    ("count", "hertz", "name"),
    [
        (60_000, 50.499, ""), (60_000, 49.501, ""), (302, 50.501, ""),
        (303, 50.501, "frequency"), (303, 49.499, "frequency"),
        (1, 51.999, ""), (1, 52.001, "frequency above"), (1, 47.001, ""), (1, 46.999, "frequency below"),
    ],
)  # fmt: skip
def test_the_limits_of_frequency(volts, count, hertz, name):
    record = Record(volts)
    record.frequencies[:count, 2] = hertz
    assert_verdict(record, name, bool(name))


@pytest.mark.parametrize(("seconds", "flagged", "counts"), [(9.1, 0, True), (8.9, 0, False), (10, 1, False)])
def test_only_whole_unflagged_frequencies_count(seconds, flagged, counts):
    record = Record(count=1)
    record.frequencies[5, 1:] = seconds, 40, flagged
    assert ("frequency below" in failed(record.assess())) == counts


@pytest.mark.parametrize("volts", [LV, MV])
@pytest.mark.parametrize(
    ("count", "plt", "outside"), [(84, 0.999, False), (4, 1.001, False), (5, 1.001, True)]
)
def test_the_limit_of_flicker(volts, count, plt, outside):
    record = Record(volts)
    record.column("pst")[: 12 * count : 12, 2] = 12 * plt**3
    assert_verdict(record, "flicker Plt", outside)


@pytest.mark.parametrize(("rows", "outside"), [(slice(11, 120, 12), False), (slice(120), True)])
def test_a_flagged_value_takes_only_its_own_pst_out_of_plt(rows, outside):
    record = Record()
    record.column("pst")[rows] = 20
    record.flag(slice(11, 120, 12))
    assert_verdict(record, "flicker Plt", outside)


@pytest.mark.parametrize(("flagged", "outside"), [(6, True), (7, False)])
def test_a_plt_needs_half_of_its_pst(flagged, outside):
    record = Record()
    record.column("pst")[:60] = 8
    record.flag(np.flatnonzero(np.arange(60) % 12 < flagged))
    assert_verdict(record, "flicker Plt", outside)


@pytest.mark.parametrize(("flagged", "passed"), [([], False), ([0], True), (slice(0, None, 12), None)])
def test_without_pst_an_analysers_plt_counts_where_nothing_flags_it(flagged, passed):
    record = Record()
    record.column("pst")[:] = np.nan
    record.column("stated_plt")[:] = np.where(np.arange(WEEK) < 60, 8, 0.1)[:, None]
    record.flag(flagged)
    assert record.assess().passed is passed


@pytest.mark.parametrize(
    ("mean", "extreme", "count", "passed"),
    [
        (50, 50.4, WEEK, True),
        (50, np.nan, WEEK, None),
        (50, 50.6, 5, True),
        (50, 50.6, 6, None),
        (50.6, np.nan, 6, False),
    ],
)
def test_ten_minute_frequencies_pass_by_their_extremes_and_fail_by_their_mean(mean, extreme, count, passed):
    record = Record()
    record.column("cycle_seconds")[:count] = 1 / mean
    record.column("frequency_max")[:count] = extreme
    assessment = pqdcore.assess(replace(record.values, ten_seconds=None))
    assert (assessment.checks[0].name, assessment.checks[0].passed) == ("frequency", passed)


def test_a_check_passes_only_if_every_phase_has_values():
    record = Record()
    record.column("pst")[:, 1] = np.nan
    assert record.assess().verdict == "incomplete"
    record.column("pst")[:, 2] = 8
    assert failed(record.assess()) == ["flicker Plt"]


@pytest.mark.parametrize(("seconds", "passed"), [(59, None), (61, True)])
def test_flicker_needs_a_minute(seconds, passed):
    record = Record(count=1)
    record.column("count")[:] = 5 * seconds
    record.column("stop")[:] = seconds
    assert record.assess().passed is passed


@pytest.mark.parametrize(
    ("seconds", "lost", "outside"), [(59, False, False), (61, False, True), (61, True, False)]
)
def test_a_flagged_value_counts_only_for_a_lasting_undervoltage(seconds, lost, outside):
    record = Record()
    record.magnitude(7, 0.8)
    record.flag(7, seconds, lost)
    assert_verdict(record, "magnitude below", outside)


@pytest.mark.parametrize("first", [0, WEEK - 25, 2 * WEEK + 40])
def test_the_worst_week_decides(first):
    record = Record(count=2 * WEEK + 200)
    spoil(record, "unbalance", slice(first, first + 51), 0.03)
    assert_verdict(record, "unbalance", True)


@pytest.mark.parametrize(("count", "verdict"), [(1006, "indicative: within the limits"), (1007, "compliant")])
def test_less_than_a_week_is_never_compliant(count, verdict):
    assert Record(count=count).assess().verdict == verdict


@pytest.mark.parametrize("standard", ["en50160", "ieee519"])
@pytest.mark.parametrize(("count", "verdict"), [(50, "compliant"), (51, "incomplete"), (900, "incomplete")])
@pytest.mark.parametrize("cause", ["absent", "missing", "flagged", "interrupted"])
def test_a_week_needs_values_for_95_percent_of_its_time(standard, count, verdict, cause):
    record = Record()
    rows = np.arange(5, 5 + count)
    if cause == "absent":
        record.values = record.values[~np.isin(np.arange(WEEK), rows)]
    elif cause == "missing":
        record.column("missing")[rows] = 1
    else:
        record.flag(rows, lost=cause == "interrupted")
    record.frequencies = np.delete(record.frequencies, slice(300, 300 + 60 * count), axis=0)
    assessment = record.assess(standard)
    assert assessment.verdict == verdict
    assert [check.coverage for check in assessment.checks] == pytest.approx(
        [1 - count / WEEK] * len(assessment.checks)
    )
    assert any(note.startswith(f"{count} ") for note in assessment.notes)


@pytest.mark.parametrize(
    ("count", "flagged", "passed"), [(20, 10, True), (20, 11, None), (500, 50, True), (500, 51, None)]
)
def test_a_shorter_record_may_lack_half_of_its_time_and_no_more_than_a_week_may(count, flagged, passed):
    record = Record(count=count)
    record.flag(slice(1, 1 + flagged))
    assert record.assess().passed is passed


@pytest.mark.parametrize(("missing", "counts"), [(0.049, True), (0.051, False)])
def test_a_value_with_a_brief_gap_counts(missing, counts):
    record = Record()
    record.magnitude(7, 0.8)
    record.column("flagged")[7] = 1
    record.column("missing")[7] = missing
    assert_verdict(record, "magnitude below", counts)


@pytest.mark.parametrize(("count", "verdict"), [(50, "incomplete"), (51, "not compliant")])
def test_a_week_with_few_values_fails_only_beyond_doubt(count, verdict):
    record = Record()
    spoil(record, "unbalance", slice(count), 0.03)
    record.flag(slice(100, None))
    assert record.assess().verdict == verdict


@pytest.mark.parametrize(
    ("volts", "level", "high"),
    [(577.4, "LV", False), (585, "MV", False), (20_785, "MV", False), (21_000, "HV", True)],
)
def test_the_level_goes_by_the_voltage_between_lines(volts, level, high):
    assessment = Record(volts, 1).assess()
    assert assessment.standard == f"EN 50160:2010, {level}"
    assert any("high voltage" in note for note in assessment.notes) == high
    assert Record(volts, 1).assess("en50160-lv").standard.endswith("LV")


@pytest.mark.parametrize(
    ("days", "verdict"), [(range(7), "compliant"), ([0, 1, 2] * 3, "indicative: within the limits")]
)
def test_reports_join_in_any_order_and_count_once(days, verdict):
    reports = [Record(count=144).report(start_time=TICK + timedelta(days=day)) for day in days]
    assessment = pqdcore.assess([*reports[::-1], Refusal("bad.cfg", "it is empty")])
    assert assessment.verdict == verdict
    assert assessment.timelines[0].ten_minutes.start.tolist() == list(range(0, len(set(days)) * 86_400, 600))
    assert "bad.cfg was refused: it is empty" in assessment.notes


def test_reports_without_a_clock_follow_each_other_and_stations_stay_apart():
    day = Record(count=144)
    assert pqdcore.assess([day.report(start_time=None)] * 7).verdict == "compliant"
    assert len(pqdcore.assess([day.report(station=name) for name in "AB"]).timelines) == 2


def test_files_without_a_clock_are_no_ten_minute_values():
    minute = Record(count=1)
    minute.column("count")[:], minute.column("stop")[:], minute.column("pst")[:] = 305, 61, 8
    spoil(minute, "unbalance", 0, 0.05)
    report = replace(minute.report(start_time=None), duration=61)
    assert failed(pqdcore.assess(report)) == ["flicker Plt", "unbalance"]
    for standard in ("en50160", "ieee519"):
        assessment = pqdcore.assess([report] * 20, standard)
        assert (assessment.verdict, assessment.duration) == ("indicative: incomplete", 0)
        assert noted(assessment, "--start-time")
        assert len(assessment.timelines[0].days) == 1


def test_whole_values_without_a_clock_make_up_a_week():
    good, bad = Record(count=1), Record(count=1)
    spoil(bad, "unbalance", 0, 0.05)
    reports = [bad.report(start_time=None)] * 50 + [good.report(start_time=None)] * (WEEK - 50)
    assert pqdcore.assess(reports).verdict == "compliant"


def test_two_files_share_the_ten_minutes_between_them():
    x = 230 * mains(time(2, 800), 1, 1, 1)
    reports = [analysed(x, 800, nominal=230, start_time=TICK + timedelta(seconds=2 * n)) for n in range(2)]
    assert pqdcore.assess(reports).timelines[0].ten_minutes.duration.tolist() == [pytest.approx(4)]


@pytest.mark.parametrize(
    ("gains", "hertz", "eleventh", "names"),
    [
        ((1, 1, 1), 50, 0.034, []),
        ((1, 1, 1), 50, 0.036, ["harmonic 11"]),
        ((1, 1, 1), 48.5, 0, ["frequency"]),
        ((1, 1, 0.945), 50, 0, []),
        ((1, 1, 0.935), 50, 0, ["unbalance"]),
        ((0.87, 0.87, 0.87), 50, 0, ["magnitude"]),
        ((0.87, 0.87, 0.87), 48.5, 0, ["frequency", "magnitude"]),
        ((1.12, 1.12, 1.12), 50, 0, ["magnitude", "magnitude above"]),
    ],
)
def test_verdicts_on_waves(gains, hertz, eleventh, names):
    t = time(11, 3200)
    x = mains(t, *gains, frequency=hertz) + eleventh * mains(t, 1, 1, 1, frequency=11 * hertz)
    assessment = pqdcore.assess(analysed(230 * x, 3200, nominal=230))
    assert failed(assessment) == names
    assert json.loads(json.dumps(assessment.to_dict(), allow_nan=False))["verdict"].startswith("indicative")


def test_flicker_fails_from_waves():
    t = time(70, 800)
    x = 230 * mains(t, 1 + 0.005 * np.sin(2 * np.pi * 8.8 * t))
    assert failed(pqdcore.assess(analysed(x, 800, nominal=230))) == ["flicker Plt"]


def test_without_a_nominal_the_magnitude_is_not_judged():
    assessment = pqdcore.assess(analysed(200 * mains(time(2), 1, 1, 1)))
    assert {check.passed for check in assessment.checks if "magnitude" in check.name} == {None}
    assert all(any(option in note for note in assessment.notes) for option in ("--nominal", "--lamp"))


def test_an_order_beyond_the_rate_has_not_passed():
    assessment = pqdcore.assess(analysed(230 * mains(time(2, 1600), 1, 1, 1), 1600, nominal=230))
    assert [check.order for check in assessment.checks if check.order and not check.passed] == list(
        range(16, 26)
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"standard": "x"}, "choose from"),
        ({"il": 5}, "leave them out"),
        ({"standard": "ieee519", "il": 5}, "both isc and il"),
        ({"standard": "ieee519", "isc": 5}, "both isc and il"),
    ],
)
def test_wrong_options_are_refused(options, words):
    with pytest.raises(pqdcore.PQDError, match=words):
        pqdcore.assess(second(LV, 0), **options)


def test_a_report_without_measurements_is_refused():
    with pytest.raises(pqdcore.PQDError, match="interval"):
        pqdcore.assess(replace(second(LV, 0), summaries=[]))


@SIDES
@pytest.mark.parametrize(
    ("volts", "single", "total"),
    [(577.4, 5, 8), (585, 3, 5), (39_850, 3, 5), (40_000, 1.5, 2.5), (93_000, 1.5, 2.5), (94_000, 1, 1.5)],
)
def test_ieee_519_voltage_limits(volts, single, total, factor):
    one, many = Record(volts, 1), Record(volts, 1)
    one.harmonic(0, 50, factor * single / 100 * volts)
    many.harmonic(0, np.arange(47, 51), factor * total / 200 * volts)
    assert failed(one.assess("ieee519")) == ["harmonic 50"] * (factor > 1)
    assert failed(many.assess("ieee519")) == ["THD"] * (factor > 1)


TO_69_KV = {
    (1, 19.9): (4, 2, 1.5, 0.6, 0.3, 5),
    (20, 49.9): (7, 3.5, 2.5, 1, 0.5, 8),
    (50, 99.9): (10, 4.5, 4, 1.5, 0.7, 12),
    (100, 999): (12, 5.5, 5, 2, 1, 15),
    (1000, 1e6): (15, 7, 6, 2.5, 1.4, 20),
}
ABOVE_161_KV = {
    (1, 24.9): (1, 0.5, 0.38, 0.15, 0.1, 1.5),
    (25, 49.9): (2, 1, 0.75, 0.3, 0.15, 2.5),
    (50, 1e6): (3, 1.5, 1.15, 0.45, 0.22, 3.75),
}


@pytest.mark.parametrize(
    ("volts", "table", "scale"),
    [(69e3, TO_69_KV, 1), (69.1e3, TO_69_KV, 0.5), (161e3, TO_69_KV, 0.5), (162e3, ABOVE_161_KV, 1)],
)
def test_ieee_519_current_limits(volts, table, scale):
    for ratios, (*bands, total) in table.items():
        wanted = scale * np.r_[total, np.repeat(bands, [9, 6, 6, 12, 16])]
        wanted[[1, 3, 5]] /= 2
        for ratio in ratios:
            assert current_limits(volts, ratio) == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("channel", "size", "count", "statistic"),
    [
        (1, 0.0501 * LV, 50, ""), (1, 0.0501 * LV, 51, "95 %"), (4, 8.01, 50, ""), (4, 8.01, 51, "95 %"),
        (4, 7.99, WEEK, ""), (4, 11.99, 11, ""), (4, 12.01, 10, ""), (4, 12.01, 11, "99 %"),
    ],
)  # fmt: skip
def test_ieee_519_weekly_percentiles(channel, size, count, statistic):
    record = Record(currents=3)
    record.harmonic(slice(count), 5, size, channel)
    checks = record.assess("ieee519", isc=2000, il=200).checks
    found = [(check.statistic[:4], check.channel, check.order) for check in checks if not check.passed]
    assert found == [(statistic, record.values.channels[channel], 5)] * bool(statistic)


@pytest.mark.parametrize(("channel", "limit"), [(1, 0.075 * LV), (4, 16)])
@pytest.mark.parametrize(
    ("count", "factor", "outside"), [(300, 0.999, False), (3, 1.001, False), (4, 1.001, True)]
)
def test_ieee_519_daily_percentiles(channel, limit, count, factor, outside):
    record, threes = Record(count=1, currents=3), Record(count=300, currents=3)
    threes.harmonic(slice(count), 5, factor * limit, channel)
    threes.column("start")[:] /= 200
    record.days = with_days({}, threes.values)
    checks = record.assess("ieee519", isc=2000, il=200).checks
    assert [(one.order, "3-second" in one.statistic) for one in checks if not one.passed] == [
        (5, True)
    ] * outside


def test_a_day_keeps_enough_values_for_its_percentile():
    levels = np.random.default_rng(0).random((1, 2, 33_000), np.float32)
    day = Day(0, levels[..., :0])
    for part in np.array_split(levels, 100, axis=2):
        day = day.joined(Day(part.shape[2], part))
    assert day.highest.shape[2] < 1200
    assert (day.exceeded_by(330) == np.quantile(levels, 0.99, axis=2, method="inverted_cdf")).all()


@pytest.mark.parametrize(("amperes", "names"), [(0.9, []), (1.1, ["TDD"])])
def test_ieee_519_from_waves(amperes, names):
    t = time(4)
    load = mains(t, 10, 10, 10) + sum(mains(t, *[amperes / 2] * 3, frequency=50 * h) for h in (3, 5, 7, 9))
    report = analysed(np.vstack([230 * mains(t, 1, 1, 1), load]), nominal=230)
    assert failed(pqdcore.assess(report, "ieee519", isc=200, il=20)) == names
    assert any("--isc" in note for note in pqdcore.assess(report, "ieee519").notes)


def noted(assessment, words):
    return any(words in note for note in assessment.notes)


@pytest.mark.parametrize(("volts", "level"), [(57.7, "MV"), (69.3, "MV"), (100, "LV"), (120, "LV")])
def test_a_transformers_secondary_is_no_low_voltage_network(volts, level):
    assessment = Record(volts, 3).assess()
    assert assessment.standard.endswith(level)
    assert (
        noted(assessment, "secondary")
        == noted(Record(volts, 3).assess("ieee519"), "secondary")
        == (level == "MV")
    )
    assert Record(volts, 3).assess("en50160-lv").standard.endswith("LV")


def test_kilovolts_without_a_unit_get_a_note():
    assert noted(Record(11.5, 3).assess(), "en50160-mv")


@pytest.mark.parametrize(
    ("nominal", "level", "hint"), [(400, 0.58, "230.94"), (230, 1.73, "398.37"), (230, 0.8, "")]
)
def test_a_nominal_of_the_wrong_connection_is_named(nominal, level, hint):
    record = Record(nominal, 3)
    record.column("rms")[:] = (level * nominal) ** 2
    assert noted(record.assess(), f"wrong: give --nominal {hint}") == bool(hint)


def test_a_missing_plt_has_its_reason():
    record = Record(count=6)
    assert not noted(record.assess(), "Plt")
    record.column("pst")[:] = np.nan
    assert noted(record.assess(), "no values that count: flicker Plt")


def test_on_a_terminal_a_failure_does_not_read_as_its_limit():
    record = Record(count=3)
    spoil(record, "harmonic 5", slice(None), 0.06003)
    show_verdict(record.assess(), file := io.StringIO())
    assert "6.003 %" in file.getvalue()


@pytest.mark.parametrize(
    ("volts", "names", "level"), [(33e3, None, "MV"), (37e3, None, "HV"), (33e3, ["Va", "Vb", "Vc"], "HV")]
)
def test_unnamed_voltages_may_be_between_lines(volts, names, level):
    wave = volts * 2**0.5 * np.sin(2 * np.pi * (np.arange(3200) / 32 - np.arange(3)[:, None] / 3))
    report = pqdcore.analyze(wave, fs=1600, nominal=volts, channels=names, interval="10min")
    assert pqdcore.assess(report).standard.endswith(level)


@pytest.mark.parametrize("standard", ["en50160", "ieee519"])
@pytest.mark.parametrize(("volts", "count"), [(LV, 0), (MV, 1)])
def test_an_assumed_lamp_is_noted_once(standard, volts, count):
    notes = pqdcore.assess(second(volts, 0), standard).notes
    assert sum("lamp" in note for note in notes) == count
