"""One table gives one recording and one report, whatever holds it."""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import h5py
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy.io import savemat

import pqdcore
from pqdcore import PQDError
from pqdcore.io import as_recording

FS = 2000
ROWS = np.arange(800)
T = ROWS / FS
NAMES = ("Va", "Vb", "Vc")
LEVELS = np.where((T >= 0.1) & (T < 0.16), [[1], [0.5], [1]], 1)
V = np.round(325 * LEVELS * np.sin(2 * np.pi * (50 * T - np.arange(3)[:, None] / 3) + 0.3), 2)
VOLTS = dict(zip(NAMES, V, strict=True))
PLAIN = {"Time (s)": T} | VOLTS

BEGAN = datetime(2030, 1, 7, 23, 59, 59, 750_000)
MOMENTS = [BEGAN + timedelta(seconds=t) for t in T.tolist()]
DATES = np.array(MOMENTS, "M8[us]")
UNIX = 1.9e9
UNIX_START = datetime.fromtimestamp(UNIX, UTC)
INDIA = timezone(timedelta(hours=5, minutes=30))


def spelt(form):
    return np.array([f"{moment:{form}}" for moment in MOMENTS])


def changed(values, rows, new):
    values = np.array(values, object if isinstance(new, str) else None)
    values[rows] = new
    return values


def in_rows(columns, rows):
    return {name: np.asarray(values)[rows] for name, values in columns.items()}


def with_gap(channels, rows):
    return changed(V, np.ix_(channels, rows), np.nan)


def sparse(cells, empty):
    """A column that has only these cells, by their rows."""
    return np.array([cells.get(row, empty) for row in range(len(T))])


class Quirk(NamedTuple):
    """A table, and what is to be read from it. Each pattern in `notes` stands for one note."""

    columns: dict
    notes: tuple = ()
    start: datetime | None = None
    samples: np.ndarray = V
    unit: str = ""
    channels: tuple = NAMES
    fs: float | None = None


QUIRKS = {
    "plain": Quirk(PLAIN),
    "units in names": Quirk({"t [s]": T} | {f"{name} (kV)": VOLTS[name] for name in NAMES}, unit="kV"),
    "units as suffixes": Quirk({"time_us": T * 1e6} | {f"{name}_V": VOLTS[name] for name in NAMES}, unit="V"),
    "units in cells": Quirk(
        {"Time (s)": T} | {name: np.array([f"{v} V" for v in VOLTS[name]]) for name in NAMES}, unit="V"
    ),
    "time in ms": Quirk({"Time (ms)": T * 1e3} | VOLTS),
    "time in ms, unstated": Quirk({"time": T * 1e3} | VOLTS, ["shows it to be 0.001 s"]),
    "time in another language": Quirk({"Aika": T} | VOLTS),
    "time last": Quirk(VOLTS | {"time": T}),
    "no time": Quirk(VOLTS, fs=FS),
    "Unix seconds": Quirk({"time": UNIX + T} | VOLTS, start=UNIX_START),
    "Unix milliseconds": Quirk({"timestamp": UNIX * 1e3 + ROWS / 2} | VOLTS, ["0.001 s"], UNIX_START),
    "Unix nanoseconds": Quirk({"time_ns": int(UNIX) * 10**9 + ROWS * 500_000} | VOLTS, start=UNIX_START),
    "date-times": Quirk({"when": DATES} | VOLTS, start=BEGAN),
    "dates as text": Quirk({"when": spelt("%Y-%m-%dT%H:%M:%S.%f")} | VOLTS, start=BEGAN),
    "dates with dots": Quirk({"when": spelt("%d.%m.%Y %H:%M:%S.%f")} | VOLTS, start=BEGAN),
    "date and time as text": Quirk(
        {"Date": spelt("%Y-%m-%d"), "Time": spelt("%H:%M:%S.%f")} | VOLTS, start=BEGAN
    ),
    "date at midnight, and time": Quirk(
        {"Date": spelt("%Y-%m-%d 00:00:00"), "Time": spelt("%H:%M:%S.%f")} | VOLTS, start=BEGAN
    ),
    "a spreadsheet's day, and time": Quirk(
        {
            "Date": (DATES.astype("M8[D]") - np.datetime64("1899-12-30")).astype(int),
            "Time": spelt("%H:%M:%S.%f"),
        }
        | VOLTS,
        start=BEGAN,
    ),
    "a date as one number, and time": Quirk(
        {"Date": spelt("%Y%m%d").astype(int), "Time": spelt("%H:%M:%S.%f")} | VOLTS, start=BEGAN
    ),
    "typed date and time": Quirk(
        {"Date": [one.date() for one in MOMENTS], "Time": [one.time() for one in MOMENTS]} | VOLTS,
        start=BEGAN,
    ),
    "typed date and duration": Quirk(
        {"Date": DATES.astype("M8[D]").astype("M8[us]"), "Time": DATES - DATES.astype("M8[D]")} | VOLTS,
        start=BEGAN,
    ),
    "durations": Quirk({"elapsed": DATES - DATES[0]} | VOLTS),
    "time of day": Quirk({"Time": spelt("%H:%M:%S.%f")} | VOLTS),
    "date alone": Quirk({"Date": np.full(len(T), "2030-01-07")} | PLAIN, ["left out: Date"]),
    "date-times beside seconds": Quirk({"when": spelt("%Y-%m-%d %H:%M:%S.%f")} | PLAIN, start=BEGAN),
    "zone as text": Quirk(
        {"when": spelt("%Y-%m-%d %H:%M:%S.%f+05:30")} | VOLTS, start=BEGAN.replace(tzinfo=INDIA)
    ),
    "typed zone": Quirk(
        {"when": pd.Series(DATES).dt.tz_localize("Asia/Kolkata")} | VOLTS, start=BEGAN.replace(tzinfo=INDIA)
    ),
    "newest first": Quirk(in_rows(PLAIN, ROWS[::-1])),
    "newest first, with fs": Quirk(in_rows(PLAIN, ROWS[::-1]), fs=FS),
    "newest date first": Quirk(in_rows({"when": DATES} | VOLTS, ROWS[::-1]), start=BEGAN),
    "newest number first": Quirk(in_rows({"sample": ROWS} | VOLTS, ROWS[::-1]), fs=FS),
    **{
        f"missing as {code}": Quirk(
            PLAIN | {"Va": changed(V[0], [500, 600], code)},
            ["2 missing value.* in Va"],
            samples=with_gap([0], [500, 600]),
        )
        for code in (-9999, 99999.9, -32768, 9.9e37, np.nan, np.inf, "OVER", "#N/A", "")
    },
    "numbers as text": Quirk(PLAIN | {"Vb": V[1].astype(str)}),
    "decimal commas": Quirk(PLAIN | {"Vb": np.char.replace(V[1].astype(str), ".", ",")}),
    "a phase that ends early": Quirk(
        PLAIN | {"Vc": changed(V[2], ROWS[200:], np.nan)},
        ["600 missing value.* in Vc"],
        samples=with_gap([2], ROWS[200:]),
    ),
    "empty rows": Quirk({name: np.insert(one, [0, 400, 800], np.nan) for name, one in PLAIN.items()}),
    "an empty row and no time": Quirk(
        {name: changed(one, 500, np.nan) for name, one in VOLTS.items()},
        ["3 missing value"],
        samples=with_gap([0, 1, 2], [500]),
        fs=FS,
    ),
    "lost rows": Quirk(
        in_rows(PLAIN, np.delete(ROWS, ROWS[500:560])), ["jumps"], samples=with_gap([0, 1, 2], ROWS[500:560])
    ),
    "repeated rows": Quirk(in_rows(PLAIN, np.insert(ROWS, [300, 600], [300, 600])), ["2 row.* repeat"]),
    "a missing time": Quirk(
        PLAIN | {"Time (s)": changed(T, 500, np.nan)},
        ["jumps", "1 row.* no time"],
        samples=with_gap([0, 1, 2], [500]),
    ),
    "a missing first date": Quirk(
        {"when": changed(DATES, 0, np.datetime64("NaT"))} | VOLTS,
        ["1 row.* no time"],
        MOMENTS[1],
        samples=V[:, 1:],
    ),
    "a text column": Quirk(PLAIN | {"site": np.full(len(T), "Bay 12, row 34, 56 m")}, ["left out: site"]),
    "one comment": Quirk(PLAIN | {"remark": sparse({333: "sag ends here"}, "")}, ["left out: remark"]),
    "a comment on the first row": Quirk(
        PLAIN | {"remark": sparse({0: "start", 5: "3"}, "")}, ["left out: remark"]
    ),
    "an empty column": Quirk(PLAIN | {"spare": np.full(len(T), np.nan)}, ["left out: spare"]),
    "a boolean column": Quirk(PLAIN | {"trip": T > 0.15}, ["left out: trip"]),
    "a status column": Quirk(
        PLAIN | {"trip": (T > 0.15).astype(int)}, samples=np.vstack([V, T > 0.15]), channels=(*NAMES, "trip")
    ),
    "sample numbers": Quirk({"row": ROWS} | PLAIN, ["left out: row"]),
    "a rising total": Quirk(PLAIN | {"energy": T**2 + 7}, ["only rise.*left out: energy"]),
    "a rising total and no time": Quirk(VOLTS | {"energy": T**2 + 7}, ["left out: energy"], fs=FS),
    "a side table": Quirk(
        PLAIN
        | {
            "label": sparse({row: f"h{row}" for row in range(50)}, ""),
            "order": sparse({row: row + 1 for row in range(50)}, np.nan),
            "size (V)": sparse({row: 1 / (1 + row % 3) for row in range(50)}, np.nan),
        },
        ["left out: label", "left out: order, size"],
    ),
    "phases R, S and T": Quirk({"time": T} | dict(zip("RST", V, strict=True)), channels=("R", "S", "T")),
}
FLAWS = {
    "'12x' on (line 502|row 501) of 'Vb'": PLAIN | {"Vb": changed(V[1], 500, "12x")},
    "'oops' on (line 2|row 1) of 'Vb'": PLAIN | {"Vb": changed(V[1], 0, "oops")},
    "time steps back on (line 402|row 401)": in_rows(PLAIN, np.roll(ROWS, 400)),
    "rows have samples but no time": PLAIN | {"Time (s)": changed(T, ROWS[::4], np.nan)},
    "take turns": {"time": T.repeat(3), "phase": np.tile(NAMES, len(T)), "volts": V.T.ravel()},
    "in id take turns": {"time": T.repeat(3), "id": np.tile([1, 2, 3], len(T)), "volts": V.T.ravel()},
    "units in its cells": PLAIN | {"Vb": np.array([f"{v} pu" for v in V[1]])},
    "no samples": {"time": T, "site": np.full(len(T), "North")},
}


class UnfitError(Exception):
    """The container has no type for one of the columns."""


def typed(columns):
    """The columns with one type each, as all but a spreadsheet and Python's own containers need."""
    frame = pd.DataFrame(columns)
    for name, column in frame.items():
        if column.dtype == object and not isinstance(column[0], date | time):
            frame[name] = column.astype(str)
    return frame


def arrays(columns, kinds):
    found = {}
    for name, column in typed(columns).items():
        found[name] = np.array(column.tolist()) if isinstance(column[0], str) else column.to_numpy()
        if found[name].dtype.kind not in kinds:
            raise UnfitError
    return found


def as_csv(columns, folder):
    pd.DataFrame(columns).to_csv(folder / "t.csv", index=False)
    return folder / "t.csv"


def as_workbook(columns, folder):
    frame = pd.DataFrame(columns)
    if any(isinstance(dtype, pd.DatetimeTZDtype) for dtype in frame.dtypes):
        raise UnfitError
    book = openpyxl.Workbook()
    book.active.append(list(columns))
    for row in frame.replace(np.inf, "inf").astype(object).itertuples(index=False):
        book.active.append([None if pd.isna(cell) else cell for cell in row])
    book.save(folder / "t.xlsx")
    return folder / "t.xlsx"


def as_parquet(columns, folder):
    parquet.write_table(pa.table(typed(columns)), folder / "t.parquet", row_group_size=300)
    return folder / "t.parquet"


def in_bytes(columns):
    found = arrays(columns, "iufbUMm")
    return {name: one.astype("S") if one.dtype.kind == "U" else one for name, one in found.items()}


def as_data_sets(columns, folder):
    with h5py.File(folder / "t.h5", "w", track_order=True) as file:
        for name, one in in_bytes(columns).items():
            file[name] = one.astype(h5py.opaque_dtype(one.dtype)) if one.dtype.kind in "Mm" else one
    return folder / "t.h5"


def records(columns):
    found = in_bytes(columns)
    return np.rec.fromarrays(list(found.values()), [(name, one.dtype) for name, one in found.items()])


def as_compound(columns, folder):
    arrays(columns, "iufbU")
    with h5py.File(folder / "t.h5", "w") as file:
        file.create_dataset("log", data=records(columns), compression="gzip")
    return folder / "t.h5"


def as_npy(columns, folder):
    np.save(folder / "t.npy", records(columns))
    return folder / "t.npy"


def as_npz(columns, folder):
    np.savez(folder / "t.npz", **arrays(columns, "iufbUMm"))
    return folder / "t.npz"


def as_mat(columns, folder):
    savemat(folder / "t.mat", arrays(columns, "iufbU"))
    return folder / "t.mat"


CONTAINERS = {
    "CSV": as_csv,
    "Excel": as_workbook,
    "Parquet": as_parquet,
    "HDF5 data sets": as_data_sets,
    "HDF5 compound": as_compound,
    "NPY": as_npy,
    "NPZ": as_npz,
    "MAT": as_mat,
    "pandas": lambda columns, _: pd.DataFrame(columns),
    "pandas from CSV": lambda columns, folder: pd.read_csv(as_csv(columns, folder)),
    "Polars": lambda columns, _: pl.from_pandas(typed(columns)),
    "Arrow": lambda columns, _: pa.table(typed(columns)),
    "mapping": lambda columns, _: columns,
}


def held(container, columns, folder):
    try:
        return CONTAINERS[container](columns, folder)
    except UnfitError:
        pytest.skip("the container has no such type")


def findings(report):
    events = [(one.kind, one.channels, round(one.start, 3), round(one.magnitude, 3)) for one in report.events]
    return events, report.channels, report.left_out, len(report.gaps), report.notes, report.circuits[0].unit


@cache
def findings_of_csv(name):
    with TemporaryDirectory() as folder:
        return findings(pqdcore.analyze(as_csv(QUIRKS[name].columns, Path(folder)), fs=QUIRKS[name].fs))


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("name", QUIRKS)
def test_every_container_gives_the_same(tmp_path, name, container):
    quirk = QUIRKS[name]
    recording, _ = as_recording(held(container, quirk.columns, tmp_path), quirk.fs, None, None)
    assert (recording.fs, recording.channels) == (FS, quirk.channels)
    assert {channel.unit for channel in recording.details} == {quirk.unit}
    np.testing.assert_allclose(recording.samples, quirk.samples, rtol=1e-14)
    if container == "Excel" and quirk.start:  # A spreadsheet's times are read to the millisecond.
        assert abs(recording.start_time - quirk.start) <= timedelta(milliseconds=1)
    else:
        assert str(recording.start_time) == str(quirk.start)
    assert len(recording.notes) == len(quirk.notes)
    for pattern in quirk.notes:
        assert any(re.search(pattern, note) for note in recording.notes)

    report = pqdcore.analyze(recording)
    assert [event.kind for event in report.events] == ["sag"]
    assert findings(report) == findings_of_csv(name)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    ("row", "line"),
    [(800, "End of record,,,"), (800, "Max,1,2,3"), (300, "paused,,,"), (0, "s,V,V,V")],
)
def test_a_line_of_words_costs_no_samples(tmp_path, row, line, container):
    cells = zip(PLAIN.items(), line.split(","), strict=True)
    columns = {name: np.insert(values.astype("U32"), row, cell) for (name, values), cell in cells}
    recording, _ = as_recording(held(container, columns, tmp_path), None, None, None)
    np.testing.assert_allclose(recording.samples, V)
    assert recording.notes or recording.details[0].unit == "V"


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("cause", FLAWS)
def test_every_container_is_refused_alike(tmp_path, cause, container):
    source = held(container, FLAWS[cause], tmp_path)
    with pytest.raises(PQDError, match=cause):
        pqdcore.analyze(source)
