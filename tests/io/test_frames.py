from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from dateutil import tz

import pqdcore
from pqdcore import PQDError

FS = 6400
T = np.arange(FS) / FS
NAMES = ["Va", "Vb", "Vc"]
VOLTS = 325 * np.sin(2 * np.pi * (50 * T - np.arange(3)[:, None] / 3))
VOLTS[1, 2560:3840] *= 0.5
COLUMNS = dict(zip(NAMES, VOLTS, strict=True))
BEGAN = datetime(2030, 1, 7, 8)
STEPS = np.arange(FS) * np.timedelta64(156_250, "ns")
DATES = np.datetime64(BEGAN, "ns") + STEPS
TEXT = DATES.astype(str).tolist()

DATED = {
    "pandas index": lambda: pd.DataFrame(COLUMNS, index=DATES),
    "pandas column": lambda: pd.DataFrame(COLUMNS | {"when": DATES, "remark": "text"}),
    "polars": lambda: pl.DataFrame(COLUMNS | {"when": DATES}),
    "polars lazy": lambda: pl.LazyFrame(COLUMNS | {"when": DATES.astype("datetime64[us]")}),
    "arrow": lambda: pa.table(COLUMNS | {"when": DATES}),
    "mapping": lambda: COLUMNS | {"when": DATES},
    "mapping of lists": lambda: COLUMNS | {"when": DATES.astype("datetime64[us]").tolist()},
    "mapping of series": lambda: dict(pd.DataFrame(COLUMNS, index=DATES).items()),
    "data set": lambda: xr.Dataset({name: ("time", own) for name, own in COLUMNS.items()}, {"time": DATES}),
    "data array": lambda: xr.DataArray(VOLTS.T, {"time": DATES, "phase": NAMES}),
    "pandas text": lambda: pd.DataFrame(COLUMNS | {"remark": "text", "when": TEXT}),
    "pandas text index": lambda: pd.DataFrame(COLUMNS, index=TEXT),
    "polars text": lambda: pl.DataFrame(COLUMNS | {"day": "2030-01-07", "time": [one[11:] for one in TEXT]}),
    "arrow text": lambda: pa.table(COLUMNS | {"when": TEXT}),
    "mapping of text": lambda: COLUMNS | {"when": TEXT},
    "text coordinate": lambda: xr.DataArray(VOLTS.T, {"time": TEXT, "phase": NAMES}),
}
UNDATED = {
    "seconds": lambda: pd.DataFrame(COLUMNS, index=T),
    "durations": lambda: pd.DataFrame(COLUMNS, index=STEPS),
    "milliseconds": lambda: pl.DataFrame(COLUMNS | {"Time (ms)": 1000 * T}),
    "stated rate": lambda: COLUMNS | {"fs": FS},
    "coordinate": lambda: xr.DataArray(VOLTS, {"phase": NAMES, "time": T}),
    "attribute": lambda: xr.DataArray(VOLTS, {"phase": NAMES}, ("phase", "n"), attrs={"fs": FS}),
}


@pytest.mark.parametrize("name", DATED | UNDATED)
def test_a_table_gives_its_names_and_its_clock(name):
    report = pqdcore.analyze((DATED | UNDATED)[name]())
    assert (report.fs, report.start_time) == (pytest.approx(FS), BEGAN if name in DATED else None)
    assert report.channels == tuple(NAMES)
    (sag,) = report.events
    assert (sag.kind, sag.channels, sag.start) == ("sag", ("Vb",), pytest.approx(0.4, abs=0.01))


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table, lambda one: one.set_index("t")])
def test_the_zone_is_kept(convert):
    zone = ZoneInfo("Europe/Oslo")
    frame = pd.DataFrame(COLUMNS | {"t": pd.DatetimeIndex(DATES).tz_localize(zone)})
    assert pqdcore.analyze(convert(frame)).start_time.isoformat() == "2030-01-07T08:00:00+01:00"


@pytest.mark.parametrize("zone", ["dateutil/Europe/Oslo", "Europe/Oslo", "+01:00", tz.tzoffset(None, 3600)])
@pytest.mark.parametrize(
    "hold",
    [
        lambda times: pd.DataFrame(COLUMNS, times),
        lambda times: pd.DataFrame(COLUMNS | {"when": times}),
        lambda times: COLUMNS | {"when": times},
        lambda times: COLUMNS | {"when": times.floor("us").to_pydatetime().tolist()},
        lambda times: COLUMNS | {"when": pa.array(times)},
        lambda times: xr.DataArray(VOLTS, {"phase": NAMES, "time": times}),
    ],
)
def test_a_zone_of_any_library_is_kept(hold, zone):
    try:
        times = pd.DatetimeIndex(DATES).tz_localize(zone)
    except AttributeError:
        pytest.skip("this pandas cannot use the system's file of that zone through dateutil")
    report = pqdcore.analyze(hold(times))
    assert report.start_time.isoformat() == "2030-01-07T08:00:00+01:00"


@pytest.mark.parametrize(
    ("table", "names"),
    [
        (COLUMNS | {"t": T, "site": "North", "gain": 2, "tags": ["a", "b"]}, "site, gain, tags"),
        (pl.DataFrame(COLUMNS | {"t": T, "spectrum": [[1, 2]] * FS}), "spectrum"),
        (pd.DataFrame(COLUMNS | {"t": T, "phasor": VOLTS[0] * 1j}), "phasor"),
        (pd.DataFrame(COLUMNS, pd.MultiIndex.from_arrays([["a"] * FS, T], names=["run", "t"])), "run"),
        (DATED["data set"]().assign(gain=("phase", [1, 2, 3])), "gain"),
    ],
)
def test_what_is_no_channel_is_named(table, names):
    report = pqdcore.analyze(table)
    assert (report.fs, report.channels) == (FS, tuple(NAMES))
    assert any(note.endswith(f"left out: {names}") for note in report.notes)


def test_labels_of_two_levels_are_joined():
    frame = pd.DataFrame(VOLTS.T, T, pd.MultiIndex.from_product([NAMES, ["kV"]]))
    report = pqdcore.analyze(frame)
    assert (report.channels, report.circuits[0].unit) == (tuple(NAMES), "kV")


@pytest.mark.parametrize("labels", [None, [1, 2, 3]])
def test_columns_that_are_only_numbered_take_the_names_given(labels):
    frame = pd.DataFrame(VOLTS.T, columns=labels)
    assert pqdcore.analyze(frame, fs=FS, channels=NAMES).channels == tuple(NAMES)


def test_a_series_is_one_channel():
    series = pd.Series(VOLTS[1], pd.DatetimeIndex(DATES).tz_localize(timezone(timedelta(hours=-5))), name="U")
    report = pqdcore.analyze(series)
    assert (report.channels, report.start_time.isoformat()) == (("U",), "2030-01-07T08:00:00-05:00")
    assert pqdcore.analyze(series, channels="L1").channels == ("L1",)
    assert pqdcore.analyze(pl.Series(VOLTS[1]), fs=FS).channels == ("ch1",)


def test_a_date_in_doubt_gives_the_rate_and_a_note():
    report = pqdcore.analyze(COLUMNS | {"when": [f"07/01/2030 {one[11:]}" for one in TEXT]})
    assert (report.fs, report.start_time) == (pytest.approx(FS), None)
    assert any("day first or month first" in note for note in report.notes)


def test_phase_t_is_not_the_time():
    assert pqdcore.analyze(pd.DataFrame(VOLTS.T, columns=list("RST")), fs=FS).channels == ("R", "S", "T")


def test_missing_rows_and_values_are_gaps():
    frame = pd.DataFrame(COLUMNS, index=DATES).astype("Float64")
    frame.iloc[640:1280, 0] = pd.NA
    report = pqdcore.analyze(frame.drop(frame.index[5120:5760]))
    assert [(round(gap.start, 2), len(gap.channels)) for gap in report.gaps] == [(0.1, 1), (0.8, 3)]
    assert [event.kind for event in report.events] == ["sag"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (COLUMNS, "fs=6400"),
        (pd.DataFrame(COLUMNS), "fs=6400"),
        ({}, "no samples"),
        (pd.DataFrame({"Va": []}), "no samples"),
        (pl.DataFrame({"remark": ["a", "b"]}), "no samples"),
        ({"Va": pd.Series(VOLTS[0], T), "Vb": pd.Series(VOLTS[1], 2 * T)}, "different indexes"),
        (COLUMNS | {"t": T, "spectra": np.ones((FS, 2))}, "one-dimensional"),
        (COLUMNS | {"when": [*TEXT[:-1], "2030-01-07T08:61:00"]}, "row 6400 of 'when'"),
        (COLUMNS | {"t": T[1:]}, "equal length"),
    ],
)
def test_a_bad_table_is_refused(table, message):
    with pytest.raises(PQDError, match=message):
        pqdcore.analyze(table)
