"""Excel, Parquet, HDF5 with MAT v7.3, and TDMS."""

import pickle
import struct
import subprocess
import sys
import zipfile
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import h5py
import nptdms
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pqdcore import PQDError, analyze, open_recordings, read
from pqdcore.io import hdf5
from pqdcore.learn.labelled import read_labelled

SAMPLES = Path(__file__).with_name("samples")
FS = 3200
ABC = ("Va", "Vb", "Vc")
T = np.arange(640) / FS
V = np.round(325 * np.sin(100 * np.pi * T - np.array([[0.3], [2.4], [4.5]])), 3)
COLUMNS = dict(zip(ABC, V, strict=True))
BEGAN = datetime(2021, 4, 3, 5, 6, 7)
DATES = np.datetime64(BEGAN, "ns") + np.arange(640) * 312_500
TABLE = [["Time (s)", "Va (kV)", "Vb (kV)", "Vc (kV)"], *np.vstack([T, V]).T.tolist()]


def check(path, unit="", samples=V, **options):
    (recording,) = pickle.loads(pickle.dumps(open_recordings(path, **options)))
    assert recording.fs == pytest.approx(FS, rel=1e-3)
    assert [(one.name, one.unit) for one in recording.details] == [(name, unit) for name in ABC]
    np.testing.assert_allclose(recording.samples, samples, atol=1e-9)
    return recording


def book(path, **sheets):
    workbook = openpyxl.Workbook()
    for title, rows in (sheets or {"wave": TABLE}).items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def rewrite(path, old, new):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert any(old in content for content in members.values())
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(old, new))
    return path


def parquet(path, columns=COLUMNS | {"t": T}):
    pq.write_table(pa.table(columns), path, row_group_size=250)
    return path


def h5(path, **options):
    with h5py.File(path, "w") as file:
        volts = file.create_dataset("bay/volts", data=V, **options)
        volts.attrs.update(sample_rate=FS, units="kV", channels=ABC, history=np.arange(640))
    return path


@contextmanager
def mat_file(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        yield file
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def put(group, name, value):
    """Store a variable as MATLAB does."""
    if isinstance(value, dict):
        node, kind = group.create_group(name), "struct"
        for field, inner in value.items():
            put(node, field, inner)
    elif isinstance(value, list):
        cells = group.file.require_group("#refs#")
        refs = [[put(cells, str(len(cells)), item).ref] for item in value]
        node, kind = group.create_dataset(name, data=refs, dtype=h5py.ref_dtype), "cell"
    elif isinstance(value, str):
        node, kind = group.create_dataset(name, data=[[ord(one)] for one in value], dtype="u2"), "char"
    else:
        node, kind = group.create_dataset(name, data=np.atleast_2d(value).T, compression="gzip"), "double"
    node.attrs["MATLAB_class"] = np.bytes_(kind)
    return node


def mat(path, **variables):
    with mat_file(path) as file:
        for name, value in (variables or {"run": {"data": V, "fs": FS, "names": list(ABC)}}).items():
            put(file, name, value)
    return path


def tdms(path, columns=COLUMNS, groups=("bay",), **properties):
    with nptdms.TdmsWriter(path) as writer:
        for part in slice(320), slice(320, None):
            writer.write_segment(
                [
                    nptdms.ChannelObject(group, name, values[part], {"wf_increment": 1 / FS} | properties)
                    for group in groups
                    for name, values in columns.items()
                ]
            )
    return path


WRITERS = {"r.xlsx": book, "r.parquet": parquet, "r.h5": h5, "r.mat": mat, "r.tdms": tdms}


def test_a_sheet_is_read_as_a_table_and_other_sheets_are_named(tmp_path):
    rows = [['Bay 4,\t"north"\nside'], [], *TABLE]
    recording = check(book(tmp_path / "r.xlsm", notes=[["gain", 1], ["range", 2]], wave=rows), "kV")
    assert recording.notes == ("parts without a waveform were left out: sheet 'notes'",)


def test_each_sheet_is_a_recording_or_a_note(tmp_path):
    recordings = open_recordings(book(tmp_path / "r.xlsx", a=TABLE, bare=V.T.tolist(), b=TABLE))
    assert [one.notes[0] for one in recordings] == ["from sheet 'a'", "from sheet 'b'"]
    assert "sheet 'bare' was not read" in recordings[0].notes[-1]


@pytest.mark.parametrize("origin", [BEGAN, timedelta(0)])
def test_dates_and_durations_in_cells(tmp_path, origin):
    rows = [TABLE[0], *([origin + timedelta(seconds=t), *rest] for t, *rest in TABLE[1:])]
    start = check(book(tmp_path / "r.xlsx", wave=rows), "kV").start_time
    assert not origin or abs(start - BEGAN) < timedelta(milliseconds=1)


def test_empty_cells_are_gaps_and_a_wrong_stated_size_is_ignored(tmp_path):
    rows, samples = [*TABLE[:2], TABLE[2][:3], *TABLE[3:]], V.copy()
    samples[2, 1] = np.nan
    check(rewrite(book(tmp_path / "r.xlsx", wave=rows), b"A1:D641", b"A1:B2"), "kV", samples)


def test_a_workbook_may_not_claim_too_much(tmp_path):
    path = tmp_path / "r.xlsx"
    check(rewrite(book(path), b"</row></sheetData>", b'</row><row r="20000"/></sheetData>'), "kV")
    wide = b'<row r="700"><c r="XFD700"><v>1</v></c></row><row r="90000"><c r="A90000"><v>1</v></c></row>'
    for bomb, cause in (b'<row r="1048577"/>', "over 1,048,576 rows"), (wide, "unpacks to more"):
        with pytest.raises(PQDError, match=cause):
            read(rewrite(book(path), b"</row></sheetData>", b"</row>" + bomb + b"</sheetData>"))
    with zipfile.ZipFile(book(path), "a") as archive:
        archive.writestr("padding", b"")
        archive.getinfo("padding").file_size = 1 << 29
    with pytest.raises(PQDError, match="unpacks to more"):
        read(path)


@pytest.mark.parametrize(
    ("name", "opening"), [("r.xls", b"\xd0\xcf\x11\xe0"), ("r.xlsb", b"PK\3\4"), ("r.ods", b"PK\3\4")]
)
def test_other_workbooks_say_how_to_save(tmp_path, name, opening):
    (tmp_path / name).write_bytes(opening + bytes(100))
    with pytest.raises(PQDError, match=r"save it as plain \.xlsx"):
        read(tmp_path / name)


def test_a_strict_workbook_is_refused_for_what_it_is(tmp_path):
    usual = b"http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    path = rewrite(book(tmp_path / "r.xlsx"), usual, b"http://purl.oclc.org/ooxml/spreadsheetml/main")
    with pytest.raises(PQDError, match=r"Strict Open XML.*Excel Workbook \(\.xlsx\)"):
        read(path)


def edited_book(path, rows, edit):
    workbook = openpyxl.load_workbook(book(path, wave=rows))
    edit(workbook["wave"])
    workbook.save(path)
    return path


@pytest.mark.parametrize("cell", ["A1048576", "XFD1", "XFD1048576", "Z300"])
@pytest.mark.parametrize("has_times", [True, False])
def test_a_far_cell_that_is_only_formatted_changes_nothing(tmp_path, cell, has_times):
    rows = TABLE if has_times else [row[1:] for row in TABLE]
    path = edited_book(tmp_path / "r.xlsx", rows, lambda sheet: setattr(sheet[cell], "number_format", "0.00"))
    assert check(path, "kV", fs=FS).notes == ()


@pytest.mark.parametrize("cell", ["A200000", "Z200000", "Z300", "E2"])
def test_a_far_remark_is_named(tmp_path, cell):
    path = edited_book(tmp_path / "r.xlsx", TABLE, lambda sheet: setattr(sheet[cell], "value", "checked"))
    (note,) = check(path, "kV").notes
    assert "'checked' on line" in note or "left out: column" in note


def test_formulas_without_values_are_named(tmp_path):
    rows = [[*TABLE[0], "Sum"], *([*row, "=B2+C2"] for row in TABLE[1:])]
    notes = check(book(tmp_path / "r.xlsx", wave=rows), "kV").notes
    assert notes[0] == "columns without numbers were left out: Sum"
    assert "formulas in column E have no saved values" in notes[1]


@pytest.mark.parametrize("columns", [[0], [1, 2, 3], [0, 1, 2, 3]])
def test_formulas_without_values_are_the_cause_of_a_refusal(tmp_path, columns):
    rows = [["=1+1" if at in columns else cell for at, cell in enumerate(row)] for row in TABLE[1:]]
    with pytest.raises(PQDError, match="no saved values; open the workbook"):
        read(book(tmp_path / "r.xlsx", wave=[TABLE[0], *rows]))


def test_every_sheet_that_is_not_read_is_named(tmp_path):
    sheets = {f"bare{number}": V.T.tolist() for number in range(6)}
    notes = "".join(read(book(tmp_path / "r.xlsx", wave=TABLE, **sheets)).notes)
    assert all(name in notes for name in sheets)


def test_text_named_as_a_workbook(tmp_path):
    (tmp_path / "r.xls").write_text("".join("\t".join(map(str, row)) + "\n" for row in TABLE))
    check(tmp_path / "r.xls", "kV")


def test_public_workbook(public_data):
    first = analyze(public_data / "other_formats" / "powerfactory_output.xlsx").events[0]
    assert first.start == pytest.approx(0.12, abs=0.005)


def test_parquet_names_units_and_nulls(tmp_path):
    lost = np.arange(640) == 300
    columns = {f"{name} [kV]": pa.array(row.astype(int), mask=lost) for name, row in COLUMNS.items()}
    path = parquet(
        tmp_path / "r.parquet", {"row": np.arange(640), "Time (ms)": T * 1e3, "site": ["a"] * 640} | columns
    )
    check(path, "kV", np.where(lost, np.nan, V.astype(int)))


@pytest.mark.parametrize(
    ("index", "fs", "start"),
    [
        (T, None, None),
        (pd.RangeIndex(0, 640 * 312_500, 312_500, name="time_ns"), None, None),
        (np.arange(640) ** 2, FS, None),
        (pd.to_timedelta(T, "s"), None, None),
        (DATES, None, "2021-04-03T05:06:07"),
        (pd.DatetimeIndex(DATES, tz="Europe/Oslo"), None, "2021-04-03T05:06:07+02:00"),
    ],
)
def test_parquet_with_the_index_of_pandas(tmp_path, index, fs, start):
    pd.DataFrame(COLUMNS, index).to_parquet(tmp_path / "r.parquet")
    began = check(tmp_path / "r.parquet", fs=fs).start_time
    assert (began and began.isoformat()) == start


TEXT = DATES.astype(str).tolist()


@pytest.mark.parametrize(
    ("times", "fs", "start"),
    [
        ({"when": TEXT}, None, BEGAN),
        ({"when": pa.array(TEXT, pa.large_string())}, None, BEGAN),
        pytest.param(
            {"when": pa.array(TEXT, pa.string_view())},
            None,
            BEGAN,
            marks=pytest.mark.skipif(int(pa.__version__.split(".")[0]) < 21, reason="it cannot be written"),
        ),
        ({"when": pa.array(TEXT).cast(pa.binary())}, None, BEGAN),
        ({"when": pa.array(TEXT).dictionary_encode()}, None, BEGAN),
        ({"when": [f"{one}+02:00" for one in TEXT]}, None, BEGAN.replace(hour=3, tzinfo=UTC)),
        ({"day": ["03.04.2021"] * 640, "clock": [one[11:] for one in TEXT]}, None, BEGAN),
        ({"day": [BEGAN.date()] * 640, "clock": [one[11:] for one in TEXT]}, None, BEGAN),
        ({"row": np.arange(640), "clock": [one[11:] for one in TEXT]}, None, None),
        ({"when": [one[:19] for one in TEXT], "t": T}, None, BEGAN),
        ({"when": [one[:19] for one in TEXT]}, FS, BEGAN),
    ],
)
def test_parquet_with_dates_as_text(tmp_path, monkeypatch, times, fs, start):
    monkeypatch.setattr("pqdcore.io.parquet.TEXT_ROWS", 100)
    recording = check(parquet(tmp_path / "r.parquet", times | {"site": ["a"] * 640} | COLUMNS), fs=fs)
    assert recording.start_time == start
    assert recording.notes[-1] == "columns without numbers were left out: site"
    assert len(recording.notes) == 1 + ("row" in times)


@pytest.mark.parametrize("columns", [{"site": ["a"]}, {"Va": np.empty(0)}, {"t": T}])
def test_parquet_without_samples(tmp_path, columns):
    with pytest.raises(PQDError, match="no samples"):
        read(parquet(tmp_path / "r.parquet", columns))


@pytest.mark.parametrize("slab", [100, 6000, 1 << 24])
@pytest.mark.parametrize("options", [{}, {"dtype": ">f8"}, {"compression": "gzip", "chunks": (2, 50)}])
def test_hdf5_with_attributes(tmp_path, monkeypatch, options, slab):
    monkeypatch.setattr(hdf5, "_SLAB_BYTES", slab)
    assert not check(h5(tmp_path / "r.h5", **options), "kV").notes


@pytest.mark.parametrize("slab", [100, 1 << 24])
@pytest.mark.parametrize("options", [{}, {"compression": "gzip"}])
@pytest.mark.parametrize("scale", [0.02, [0.02, 0.05, 0.1]])
def test_hdf5_counts_are_scaled_and_fill_values_are_gaps(tmp_path, monkeypatch, scale, options, slab):
    monkeypatch.setattr(hdf5, "_SLAB_BYTES", slab)
    gains, lost = np.reshape(scale, (-1, 1)), np.arange(640) == 300
    counts = np.rint((V - 7) / gains)
    with h5py.File(tmp_path / "r.h5", "w") as file:
        volts = file.create_dataset("volts", data=np.where(lost, -32768, counts).astype("i2"), **options)
        volts.attrs.update(scale_factor=scale, add_offset=7.0, _FillValue=np.int16(-32768), channels=ABC)
        file["time"] = np.arange(640)
        file["time"].attrs["scale_factor"] = 1 / FS
    check(tmp_path / "r.h5", samples=np.where(lost, np.nan, counts * gains + 7))


def test_hdf5_fill_value_of_another_precision_and_a_scale_that_does_not_fit(tmp_path):
    with h5py.File(h5(tmp_path / "r.h5", dtype="f4"), "a") as file:
        file["bay/volts"][1, 300], file["bay/volts"].attrs["missing_value"] = -999.9, -999.9
    assert np.argwhere(np.isnan(read(tmp_path / "r.h5").samples)).tolist() == [[1, 300]]
    with h5py.File(tmp_path / "r.h5", "a") as file:
        file["bay/volts"].attrs["scale_factor"] = [1, 2]
    with pytest.raises(PQDError, match="scale_factor"):
        read(tmp_path / "r.h5")


def test_hdf5_attributes_stay_with_their_data_set(tmp_path):
    with h5py.File(h5(tmp_path / "r.h5"), "a") as file:
        file["bay/load"], file["time"] = V.T, T * 1e3
        file["time"].attrs["unit"] = np.bytes_("ms")
    recording = read(tmp_path / "r.h5")
    assert recording.fs == FS
    assert [(one.name, one.unit) for one in recording.details[2:4]] == [("load3", ""), ("Va", "kV")]


@pytest.mark.parametrize("extra", [[], [("note", h5py.string_dtype())]])
def test_hdf5_table_of_fields(tmp_path, extra):
    rows = [(*row, *["a"] * len(extra)) for row in TABLE[1:]]
    with h5py.File(tmp_path / "r.hdf5", "w") as file:
        file["log"] = np.array(rows, [(name, "f8") for name in ("t", *ABC)] + extra)
    check(tmp_path / "r.hdf5")


def test_parquet_lists_are_named(tmp_path):
    columns = COLUMNS | {"t": T, "spectrum": [[1, 2]] * 640, "nothing": pa.nulls(640)}
    notes = check(parquet(tmp_path / "r.parquet", columns)).notes
    assert notes == ("columns without numbers were left out: spectrum, nothing",)


def test_hdf5_data_sets_that_are_not_used_are_named(tmp_path):
    with h5py.File(h5(tmp_path / "r.h5"), "a") as file:
        file.update(gains=[1.0, 2.0], phasors=V[0] * 1j, image=np.ones((2, 2, 2, 2)), site="North")
    notes = "".join(check(tmp_path / "r.h5", "kV").notes)
    assert all(name in notes for name in ("gains", "phasors", "image", "site"))


@pytest.mark.parametrize("slab", [1000, 1 << 24])
@pytest.mark.parametrize(
    "options", [{}, {"fillvalue": -9999.0}, {"fillvalue": -1.0}, {"compression": "gzip"}]
)
@pytest.mark.parametrize("written", [np.s_[:300], np.s_[:333], np.s_[123:], np.r_[:150, 420:640]])
def test_hdf5_rows_that_were_never_written_are_a_gap(tmp_path, monkeypatch, written, options, slab):
    monkeypatch.setattr(hdf5, "_SLAB_BYTES", slab)
    volts = np.where((T > 0.04) & (T < 0.045), 0, V)  # True zeros are kept.
    with h5py.File(tmp_path / "r.h5", "w") as file:
        file.create_dataset("Vabc", V.shape, "f8", chunks=(2, 50), **options)[:, written] = volts[:, written]
    expected = np.full_like(V, np.nan)
    expected[:, written] = volts[:, written]
    assert "missing value(s) in Va, Vb, Vc" in check(tmp_path / "r.h5", samples=expected, fs=FS).notes[0]


def test_hdf5_fields_and_whole_data_sets_that_were_never_written(tmp_path):
    rows = np.rec.fromarrays(V, names=ABC)
    with h5py.File(tmp_path / "r.h5", "w") as file:
        file.create_dataset("log", (640,), rows.dtype, chunks=(64,))[:300] = rows[:300]
        file.create_dataset("Vn", (640,), "f8")
    notes = check(tmp_path / "r.h5", samples=np.where(T[300] > T, V, np.nan), fs=FS).notes
    assert notes[0] == "columns without numbers were left out: Vn"


def test_hdf5_fill_value_of_a_contiguous_data_set(tmp_path):
    with h5py.File(tmp_path / "r.h5", "w") as file:
        file.create_dataset("Vabc", V.shape, "f8", fillvalue=400.0)[:, :500] = V[:, :500]
    check(tmp_path / "r.h5", samples=np.where(T[500] > T, V, np.nan), fs=FS)


STORED = np.round(325 * np.sin(100 * np.pi * np.arange(64) / 800 - np.array([[0.3], [2.4], [4.5]])))


@pytest.mark.parametrize("layout", ["fixed", "table"])
def test_a_frame_that_pandas_stored(monkeypatch, layout):
    for name in "load", "loads", "Unpickler":
        monkeypatch.delattr(pickle, name)
    recording = read(SAMPLES / f"pandas_{layout}.h5")
    assert [(one.name, one.unit) for one in recording.details] == [(name, "kV") for name in ABC]
    assert (recording.fs, str(recording.start_time)) == (800, "2030-07-01 08:00:00+02:00")
    expected = STORED.copy()
    expected[2, 8] = np.nan
    np.testing.assert_array_equal(recording.samples, expected)
    assert recording.notes[0] == "columns without numbers were left out: site, trip"


def test_each_frame_that_pandas_stored_is_a_recording():
    columns, levels, offset, series = open_recordings(SAMPLES / "pandas_several.h5")
    for recording, rows in (columns, STORED), (levels, STORED), (offset, STORED), (series, STORED[1:2]):
        assert recording.fs == 800
        np.testing.assert_array_equal(recording.samples, rows)
    assert (columns.channels, levels.channels[0], series.channels) == (ABC, "Bus Va", ("Vb",))
    assert str(offset.start_time) == "2030-07-01 01:00:00-05:00"
    assert "frame '/settings' was not read" in series.notes[-1]


def test_hdf5_link_loops(tmp_path):
    with h5py.File(h5(tmp_path / "r.h5"), "a") as file:
        file["bay/up"], file["soft"] = file["/"], h5py.SoftLink("/soft")
        cell = file.create_dataset("cell", (1,), h5py.ref_dtype)
        cell[0] = cell.ref
    check(tmp_path / "r.h5", "kV")


@pytest.mark.parametrize("way", ["link", "storage", "virtual"])
def test_hdf5_opens_no_other_file(tmp_path, way):
    other = str(h5(tmp_path / "other.h5"))
    with h5py.File(tmp_path / "r.h5", "w") as file:
        if way == "link":
            file["v"] = h5py.ExternalLink(other, "bay/volts")
        elif way == "storage":
            file.create_dataset("v", (640,), "f8", external=[(other, 0, 5120)])
        else:
            layout = h5py.VirtualLayout(V.shape, "f8")
            layout[:] = h5py.VirtualSource(other, "bay/volts", V.shape)
            file.create_virtual_dataset("v", layout)
    with pytest.raises(PQDError, match="another file"):
        read(tmp_path / "r.h5", fs=FS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shape": (1 << 40,), "chunks": (1024,)}, "unpacks to more"),
        ({"shape": ((1 << 25) + 1,)}, "unpacks to more"),
        ({"shape": (16,), "maxshape": (None,), "chunks": (1 << 26,)}, "unpacks to more"),
        ({"shape": (16,), "compression": 32001, "allow_unknown_filter": True}, "compression"),
    ],
)
def test_hdf5_refuses_what_it_cannot_unpack(tmp_path, options, message):
    with h5py.File(tmp_path / "r.h5", "w") as file:
        file.create_dataset("v", dtype="f8", **options)
    with pytest.raises(PQDError, match=message):
        read(tmp_path / "r.h5", fs=FS)


@pytest.mark.parametrize(("mark", "after"), [(b"GCOL", 24), (b"units\0", 9)])
def test_hdf5_damage_that_would_hang_or_crash_the_library(tmp_path, mark, after):
    data = bytearray((path := h5(tmp_path / "r.h5")).read_bytes())
    data[data.index(mark) + after] = 200
    path.write_bytes(data)
    with suppress(PQDError):
        read(path)


def test_hdf5_limit_on_texts(tmp_path):
    with h5py.File(h5(path := tmp_path / "r.h5"), "a") as file:
        file.create_dataset("log", (hdf5.MAX_ITEMS,), "S1")
    check(path, "kV")
    with h5py.File(path, "a") as file:
        file["more"] = "a"
    with pytest.raises(PQDError, match="texts or cells"):
        read(path)


def test_mat_structs_cells_and_text(tmp_path):
    check(mat(tmp_path / "r.mat"))
    with mat_file(tmp_path / "r.mat") as file:
        log = put(file, "log", {"time": T[:, None], "signals": {"values": list(V), "label": list(ABC)}})
        for field in log["signals"].values():  # It is a struct array.
            del field.attrs["MATLAB_class"]
        put(file, "flags", V[0]).attrs["MATLAB_class"] = np.bytes_("logical")
    assert check(tmp_path / "r.mat").notes == ("columns without numbers were left out: flags",)


def test_labelled_mat(tmp_path):
    windows = np.stack([V, 2 * V])
    found = read_labelled(mat(tmp_path / "r.mat", windows=windows, labels=["sag", "swell"], fs=FS))
    assert np.array_equal(found["windows"], windows)
    assert (found["labels"].tolist(), found["fs"]) == (["sag", "swell"], FS)


def test_tdms_properties_and_scaling(tmp_path):
    scale = {"Scale_Type": "Linear", "Linear_Slope": 2.0, "Linear_Y_Intercept": 1.0}
    scale = {f"NI_Scale[0]_{name}": value for name, value in scale.items()}
    path = tdms(tmp_path / "r.tdms", unit_string="V", wf_start_time=BEGAN, wf_start_offset=2.0, **scale)
    assert check(path, "V", 2 * V + 1).start_time == BEGAN.replace(second=9, tzinfo=UTC)
    assert check(tdms(path, wf_start_time=datetime(1904, 1, 1))).start_time is None


@pytest.mark.parametrize("times", [T, DATES.astype("M8[us]")])
def test_tdms_time_channel(tmp_path, times):
    check(tdms(tmp_path / "r.tdms", {"Time": times} | COLUMNS, wf_increment=1.0))


def two_rates(path, rate, seconds=0.2, began=BEGAN, hosts=("volts",)):
    def channel(group, name, fs, duration, start):
        values = np.sin(100 * np.pi * np.arange(round(duration * fs)) / fs)
        return nptdms.ChannelObject(group, name, values, {"wf_increment": 1 / fs, "wf_start_time": start})

    with nptdms.TdmsWriter(path) as writer:
        voltages = [channel(group, "Va", FS, 0.2, BEGAN) for group in hosts]
        writer.write_segment([*voltages, channel("amps", "Ia", rate, seconds, began)])
    return open_recordings(path)


@pytest.mark.parametrize("rate", [1000, FS, 10_000])
def test_currents_at_any_rate_join_their_voltages(tmp_path, rate):
    (recording,) = two_rates(tmp_path / "r.tdms", rate)
    assert (recording.channels, recording.fs) == (("Va", "Ia"), FS)
    assert "the currents are from group 'amps'" in recording.notes[0]
    np.testing.assert_allclose(*recording.samples[:, :-4], atol=1e-3)


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({"seconds": 0.201}, 1),
        ({"seconds": 0.203}, 2),
        ({"began": BEGAN.replace(hour=1)}, 2),
        ({"hosts": "ab"}, 3),
    ],
)
def test_currents_of_another_time_or_of_no_certain_voltages_stay_apart(tmp_path, options, count):
    assert len(two_rates(tmp_path / "r.tdms", 1000, **options)) == count


def test_tdms_groups(tmp_path):
    recordings = open_recordings(tdms(tmp_path / "r.tdms", groups="ab"))
    assert [one.notes for one in recordings] == [("from group 'a'",), ("from group 'b'",)]


@pytest.mark.parametrize(
    ("unit", "size"), [("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("Seconds", 1), ("Time", 1)]
)
def test_tdms_steps_and_offsets_are_in_their_unit(tmp_path, unit, size):
    timing = {"wf_increment": 1 / FS / size, "wf_start_offset": 2 / size, "wf_xunit_string": unit}
    recording = check(tdms(tmp_path / "r.tdms", wf_start_time=BEGAN, **timing))
    assert recording.start_time == BEGAN.replace(second=9, tzinfo=UTC)


def in_segments(path, *properties):
    """The wave once for each set of properties."""
    with nptdms.TdmsWriter(path) as writer:
        for own in properties:
            own = {"wf_increment": 1 / FS} | own
            writer.write_segment([nptdms.ChannelObject("bay", *column, own) for column in COLUMNS.items()])
    return path


def after(seconds):
    return {"wf_start_time": BEGAN + timedelta(seconds=seconds)}


@pytest.mark.parametrize(
    ("segments", "captures"),
    [
        ([after(0), after(10)], [(0, FS, 0.2), (10, FS, 0.2)]),
        ([after(10), after(0)], [(10, FS, 0.2), (0, FS, 0.2)]),
        ([after(0), after(0.2), after(0.4)], [(0, FS, 0.6)]),
        ([after(0), after(0), {}], [(0, FS, 0.6)]),
        ([after(0), after(0.219)], [(0, FS, 0.4)]),
        ([after(0), after(0.221)], [(0, FS, 0.2), (0.221, FS, 0.2)]),
        ([after(0), {}, after(60), {}], [(0, FS, 0.4), (60, FS, 0.4)]),
        ([after(0), {"wf_start_offset": 0.2}, {"wf_start_offset": 5.0}], [(0, FS, 0.4), (5, FS, 0.2)]),
        ([after(0), after(0.2) | {"wf_increment": 2 / FS}], [(0, FS, 0.2), (0.2, FS / 2, 0.4)]),
    ],
)
def test_each_capture_of_an_appended_tdms_keeps_its_start(tmp_path, segments, captures):
    found = [
        (round((one.start_time - BEGAN.replace(tzinfo=UTC)).total_seconds(), 4), one.fs, one.duration)
        for one in open_recordings(in_segments(tmp_path / "r.tdms", *segments))
    ]
    assert found == captures


def test_a_tdms_scale_that_changes_is_refused(tmp_path):
    with pytest.raises(PQDError, match="scale or unit of Va changes"):
        read(in_segments(tmp_path / "r.tdms", {"unit_string": "V"}, {"unit_string": "kV"}))


def test_tdms_channels_without_a_waveform_are_named(tmp_path):
    with nptdms.TdmsWriter(tdms(tmp_path / "r.tdms"), "a") as writer:
        writer.write_segment(
            [
                nptdms.ChannelObject("bay", "remark", ["a"] * 640),
                nptdms.ChannelObject("bay", "gain", V[0, :3]),
                nptdms.ChannelObject("fft", "Va", V[0], {"wf_increment": 0.1, "wf_xunit_string": "Hz"}),
            ]
        )
    notes = check(tmp_path / "r.tdms").notes
    assert notes == ("channels without a waveform were left out: bay/remark, bay/gain, fft/Va",)


def test_tdms_properties_after_the_index_of_daqmx_raw_data(tmp_path):
    def text(value):
        return struct.pack("<I", len(value)) + value

    index = struct.pack("<IIIQI5III", 0x1269, 0xFFFFFFFF, 1, 640, 1, 3, 0, 0, 0, 0, 1, 2)
    properties = struct.pack("<I", 2) + text(b"NI_Number_Of_Scales") + struct.pack("<II", 7, 1)
    properties += text(b"wf_increment") + struct.pack("<Id", 10, 1 / FS)
    metadata = struct.pack("<I", 1) + text(b"/'bay'/'Va'") + index + properties
    data = V[0].astype("<i2").tobytes()
    lead_in = b"TDSm" + struct.pack("<IIQQ", 0xAE, 4713, len(metadata) + len(data), len(metadata))
    (tmp_path / "r.tdms").write_bytes(lead_in + metadata + data)
    recording = read(tmp_path / "r.tdms")
    assert (recording.fs, recording.samples[0].tolist()) == (FS, V[0].astype(int).tolist())


@pytest.mark.skipif(sys.platform != "linux", reason="it needs a cap on memory")
def test_a_damaged_length_is_refused_where_memory_is_short(tmp_path):
    data = bytearray(tdms(tmp_path / "r.tdms").read_bytes())
    at = data.index(b"wf_increment")
    data[at - 4 : at] = b"\xff" * 4
    (tmp_path / "r.tdms").write_bytes(data)
    code = (
        "import resource, sys, nptdms, pqdcore\n"
        "used = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize()\n"
        "resource.setrlimit(resource.RLIMIT_AS, (used + (1 << 30),) * 2)\n"
        "try: pqdcore.read(sys.argv[1])\n"
        "except pqdcore.PQDError as error: print(error)"
    )
    assert b"is damaged" in subprocess.check_output([sys.executable, "-c", code, tmp_path / "r.tdms"])


def test_tdms_cut_short_ends_in_a_gap(tmp_path):
    path, samples = tdms(tmp_path / "r.tdms"), V.copy()
    path.write_bytes(path.read_bytes()[:-80])
    samples[2, -10:] = np.nan
    assert "less data than expected" in check(path, samples=samples).notes[0]


@pytest.mark.parametrize(
    ("name", "library"), list(zip(WRITERS, ["openpyxl", "pyarrow", "h5py", "h5py", "nptdms"], strict=True))
)
def test_a_missing_library_is_named(tmp_path, monkeypatch, name, library):
    path = WRITERS[name](tmp_path / name)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(PQDError, match=rf'{library}.*pip install "\.\[formats\]"'):
        read(path)


@pytest.mark.parametrize("name", WRITERS)
def test_damage_is_read_or_refused(tmp_path, name):
    path, random = WRITERS[name](tmp_path / name), np.random.default_rng(0)
    sound = np.fromfile(path, np.uint8)
    for _ in range(60):
        data = sound.copy()
        data[random.integers(-400, 1500, 2)] = random.integers(256, size=2)
        data[: None if random.random() < 0.8 else random.integers(len(data))].tofile(path)
        with suppress(PQDError):
            for recording in open_recordings(path):
                recording.loaded()
