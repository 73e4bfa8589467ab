import gzip
import zipfile
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest

import pqdcore
from analysers import WEEK, Supply, assert_holds, spelt, three
from pqdcore.measure.values import aggregated

SUPPLY = Supply(rows=150)  # It passes midnight.


def read(source, **options):
    (values,) = pqdcore.read_trends(source, **options)
    return values


def saved(frame, path):
    path.parent.mkdir(exist_ok=True)
    frame.to_csv(path, index=False)
    return path


def with_times(times, supply=SUPPLY):
    return pd.DataFrame(times | three("U L{}", supply.rms))


def times_of(values):
    return [values.start_time + timedelta(seconds=start) for start in values.start]


def written(form, times=SUPPLY.ends):
    return times.strftime(form)


DAY_ENDS = SUPPLY.ends - pd.Timedelta(seconds=1)
SPELLINGS = {
    "no seconds": {"Date": written("%d.%m.%Y"), "Time": written("%H:%M")},
    "month first": {"Date": written("%m/%d/%Y"), "Time": written("%I:%M:%S %p")},
    "24:00": {"Date": written("%Y-%m-%d", DAY_ENDS), "Time": written("%H:%M").str.replace("00:00", "24:00")},
    "midnight as a date": {"Time": written("%Y-%m-%d %H:%M:%S").str.removesuffix(" 00:00:00")},
    "a. m.": {"Fecha": written("%d/%m/%Y %I:%M:%S %p").str.replace("AM", "a. m.").str.replace("PM", "p. m.")},
    "msec": {"Date": written("%d/%m/%Y"), "Time": written("%H:%M:%S 437msec")},
    "closing dot": {"Time": written("%d.%m.%Y. %H:%M:%S,000")},
    "Chinese": {"时间": written("%Y年%m月%d日 %H:%M:%S")},
    "a second early": {"Time": DAY_ENDS},
    "spreadsheet days": {
        "Date": ((SUPPLY.ends - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)).round(5)
    },
    "elapsed first": {
        "Elapsed time": written("%H:%M:%S", SUPPLY.ends - pd.Timedelta(hours=8)),
        "Time": SUPPLY.ends,
    },
    "start": {"Start time": SUPPLY.starts},
    "start and stop": {"Start(W. Europe Time)": SUPPLY.starts, "Stop(W. Europe Time)": SUPPLY.ends},
    "one date for both": {
        "Datum": written("%d.%m.%Y", SUPPLY.starts),
        "von": written("%H:%M:%S", SUPPLY.starts),
        "bis": written("%H:%M:%S"),
    },
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_ways_to_write_a_time(spelling, tmp_path):
    values = read(saved(with_times(SPELLINGS[spelling]), tmp_path / "a.csv"))
    assert times_of(values) == list(SUPPLY.starts)
    assert (values.duration == 600).all()
    assert_holds(values, SUPPLY, ["rms"])


@pytest.mark.parametrize(
    "times",
    [
        {"Time": written("%Y-%m-%dT%H:%M:%S+01:00")},
        {"Time": written("%d.%m.%Y %H:%M:%S CET")},
        {"Date": written("%Y-%m-%d"), "Time (UTC+1)": written("%H:%M:%S")},
        {"timestamp": (SUPPLY.ends - pd.Timestamp("1970-01-01 01:00")) // pd.Timedelta(milliseconds=1)},
    ],
)
def test_a_zone_is_honoured(times, tmp_path):
    values = read(saved(with_times(times), tmp_path / "a.csv"))
    assert values.start_time == datetime(2030, 1, 14, 7, 20, tzinfo=UTC)


@pytest.mark.parametrize(("rows", "minutes_early"), [(144, 0), (143, 10)])
def test_times_that_fill_whole_hours_are_starts(rows, minutes_early):
    supply = Supply(rows, start="2030-01-14")
    values = read(with_times({"Time": supply.starts}, supply))
    assert values.start_time == datetime(2030, 1, 14) - timedelta(minutes=minutes_early)
    assert f"the {'end' if minutes_early else 'start'} of its interval" in values.notes[0]


def test_rows_in_any_order_and_twice():
    frame = SUPPLY.frame()
    values = read(pd.concat([frame, frame[40:60]]).sample(frac=1, random_state=0))
    assert_holds(values, SUPPLY, ["rms"])
    assert "20 row(s) that repeat another count once" in values.notes


@pytest.mark.parametrize("step", [600, 60])
@pytest.mark.parametrize("has_offset", [False, True])
def test_the_hour_that_comes_twice(tmp_path, step, has_offset):
    supply = Supply(4 * 3600 // step, step, start=pd.Timestamp("2030-10-27 01:00", tz="Europe/Oslo"))
    supply.rms[2 * 3600 // step : 3 * 3600 // step] = 180
    times = supply.starts.strftime("%Y-%m-%d %H:%M:%S" + "%z" * has_offset)
    values = read(saved(with_times({"Start": times}, supply), tmp_path / "a.csv"), nominal=230)
    assert (len(values), len(set(values.start))) == (24, 24 if has_offset else 18)
    assert np.isclose(values.rms, 180).sum() == 18
    assert pqdcore.assess(values).passed is False
    assert values.start_time.tzinfo == (timezone(timedelta(hours=2)) if has_offset else None)


def test_tables_that_follow_each_other_unnamed_are_refused():
    with pytest.raises(pqdcore.PQDError, match="150 rows have the time of another row"):
        read(pd.concat([SUPPLY.frame(), SUPPLY.frame().assign(**{"U L1 [V]": 20.0})]))


@pytest.mark.parametrize("step", [0.2, 1, 3, 10, 60, 300])
def test_short_values_are_aggregated_as_measured_ones(step):
    supply = Supply(round(1800 / step), step)
    columns = three("U L{} min", supply.low) | three("THD U{}", supply.thd) | {"f": supply.hertz}
    values = read(supply.frame(**columns))
    fine = values[np.zeros(len(supply.rms), int)]
    fine.column("start")[:, 0] = step * np.arange(len(fine))
    fine.column("rms")[:] = supply.rms**2
    fine.column("rms_min")[:] = -supply.low
    fine.column("stated_thd")[:] = (supply.thd / 100) ** 2
    fine.column("cycle_seconds")[:, 0] = 1 / supply.hertz
    expected = aggregated(fine, "10min")
    for name in ("rms", "rms_min", "thd", "frequency"):
        np.testing.assert_allclose(getattr(values, name), getattr(expected, name), rtol=1e-9)
    assert values.duration == pytest.approx(600)
    assert (values.ten_seconds is not None) == (step <= 10)


@pytest.mark.parametrize(("lacking", "is_known"), [(3, True), (4, False)])
def test_a_value_needs_most_of_its_interval(lacking, is_known):
    supply = Supply(120, 10)
    supply.rms[:lacking, 1] = np.nan
    assert np.isnan(read(supply.frame()).rms).tolist() == [[False, not is_known, False], [False] * 3]


@pytest.mark.parametrize("step", [10, 3, 1])
def test_ten_seconds_of_frequency_decide_its_checks(step):
    fine = Supply(150 * 600 // step, step)
    frame = SUPPLY.frame().merge(pd.DataFrame({"Time": fine.ends, "f [Hz]": fine.hertz}), how="outer")

    def results():
        return [check.passed for check in pqdcore.assess(read(frame, nominal=230)).checks[:4]]

    assert_holds(read(frame.drop(columns="f [Hz]")), SUPPLY, ["rms"])
    assert read(frame).rms == pytest.approx(SUPPLY.rms)
    assert results() == [True] * 4
    frame.loc[1000 : 1000 + 20 // step, "f [Hz]"] = 52.5
    assert results() == [True, False, True, True]


@pytest.mark.parametrize("form", ["sparse", "held", "repeated", "sliding"])
def test_pst_among_one_minute_values(form):
    fine = Supply(60, 60)
    own = np.repeat(SUPPLY.pst[:6, 0], 10)
    pst = {
        "sparse": np.where(np.arange(60) % 10 == 9, own, np.nan),
        "held": np.append([0] * 9, own[:-9]),
        "repeated": own,
        "sliding": fine.pst[:, 0],
    }
    values = read(fine.frame(**{"Pst L1": pst[form]}))
    expected = np.full(6, np.nan) if form == "sliding" else SUPPLY.pst[:6, 0]
    np.testing.assert_allclose(values.pst[:, 0], expected)
    assert any("cannot be made from shorter" in note for note in values.notes) == (form == "sliding")


@pytest.mark.parametrize("apart", [False, True])
def test_a_plt_fills_its_two_hours(apart):
    supply = Supply(36, start="2030-01-14 08:00")
    plt = pd.DataFrame({"Time": supply.ends[11::12], "Plt": [0.4, 1.3, 0.6]})
    values = read([supply.frame(), plt] if apart else supply.frame().merge(plt, how="left"))
    assert values.plt == pytest.approx(np.repeat([0.4, 1.3, 0.6], 36).reshape(36, 3))
    assert next(one.value for one in pqdcore.assess(values).checks if "Plt" in one.name) == pytest.approx(1.3)


@pytest.mark.parametrize(("volts", "result"), [(230, None), (180, False)])
def test_longer_values_can_fail_a_week_but_not_pass_it(volts, result):
    assessment = pqdcore.assess(read(Supply(WEEK, 900, volts).frame(), nominal=230))
    assert {check.passed for check in assessment.checks if "magnitude" in check.name} <= {result, None}
    assert assessment.passed is result
    assert any("15 minutes are longer" in note for note in assessment.notes)


# Several files


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y"])
def test_daily_files_are_joined_and_tell_which_is_the_month(tmp_path, form):
    supply = Supply(WEEK, start="2030-02-03")
    frame = with_times({"Time": supply.starts.strftime(f"{form} %H:%M")}, supply)
    for day in range(7):
        saved(frame[144 * day : 144 * (day + 1)], tmp_path / f"day{day}" / f"{9 - day}.csv")
    values = read(tmp_path, nominal=230)
    assert times_of(values) == list(supply.starts)
    assert not pqdcore.assess(values).indicative
    assert "the day is taken to come first" in read(tmp_path / "day0").notes[0]


def test_two_meters_in_one_folder_keep_their_own_files(tmp_path):
    for name, fifth in (("north", 1), ("south", 3)):
        harmonics = fifth * pd.DataFrame(spelt(SUPPLY, "123", "", {"shares": "U{} H{} [%]"}))
        for number, rows in enumerate([slice(0, 80), slice(70, 150)]):
            saved(SUPPLY.frame(f=50 + fifth / 100)[rows], tmp_path / f"{number} {name}.csv")
            saved(harmonics.assign(Time=SUPPLY.ends)[rows], tmp_path / f"{number} {name} harmonics.csv")
    north, south = pqdcore.read_trends(tmp_path)
    assert (len(north), len(south)) == (150, 150)
    assert 100 * south.harmonic(5) / south.harmonic(1) == pytest.approx(3 * SUPPLY.orders[5])
    assert south.frequency == pytest.approx(50.03)
    assert [site.passed for site in pqdcore.assess([north, south]).sites] == [None, False]


def test_two_sides_of_a_transformer_are_two_sites(tmp_path):
    saved(SUPPLY.frame(), tmp_path / "lv.csv")
    lines = three("U{} [kV]", SUPPLY.lines / 20, ["12", "23", "31"])
    saved(pd.DataFrame({"Time": SUPPLY.ends} | lines), tmp_path / "mv.csv")
    assert pqdcore.assess(pqdcore.read_trends(tmp_path)).standard == "EN 50160:2010, LV and MV"


def test_every_container(tmp_path):
    frame = SUPPLY.frame()
    text = frame.to_csv(index=False).encode()
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(text))
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr("first.csv", frame[:50].to_csv(index=False))
        archive.writestr("second.csv", frame[50:].to_csv(index=False))
        archive.writestr("README.txt", "Two exports")
    frame.to_parquet(tmp_path / "c.parquet")
    frame.to_excel(tmp_path / "d.xlsx", index=False)
    for source in (*tmp_path.iterdir(), frame.set_index("Time"), frame.to_dict("series")):
        assert_holds(read(source), SUPPLY, ["rms"])


def test_a_file_that_cannot_be_read_reaches_the_verdict(tmp_path):
    saved(SUPPLY.frame(), tmp_path / "a.csv")
    (tmp_path / "b.pqd").write_bytes(b"lost")
    assert any("b.pqd was refused" in note for note in pqdcore.assess(read(tmp_path)).notes)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (SUPPLY.frame().drop(columns="Time"), "no column gives each row's date and time"),
        (pd.DataFrame({"Time": SUPPLY.ends, "K1": SUPPLY.hertz}), "no column is known .* K1"),
        (pd.DataFrame({"Time": SUPPLY.ends, "I L1": SUPPLY.hertz}), "no column holds values of a voltage"),
        (Supply(500, 0.001).frame(), "too fast for a trend"),
        (SUPPLY.frame()[:0], "date and time"),
    ],
)
def test_what_is_no_trend_is_refused(frame, cause):
    with pytest.raises(pqdcore.PQDError, match=cause):
        pqdcore.read_trends(frame)
