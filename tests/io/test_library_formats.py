"""Excel, Parquet, HDF5 with MAT v7.3, and TDMS."""

import pickle
import sys
import zipfile
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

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

FS, ABC = 3200, ("Va", "Vb", "Vc")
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


def test_a_sheet_is_read_as_a_table_and_notes_are_passed_over(tmp_path):
    rows = [['Bay 4,\t"north"\nside'], [], *TABLE]
    assert not check(book(tmp_path / "r.xlsm", notes=[["gain", 1], ["range", 2]], wave=rows), "kV").notes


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
    for bomb in b'<row r="999999999"/>', b'<row r="700"><c r="XFD700"/></row><row r="9000"/>':
        with pytest.raises(PQDError, match="unpacks to more"):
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
    monkeypatch.setattr("pqdcore.io.parquet._TEXT_ROWS", 100)
    recording = check(parquet(tmp_path / "r.parquet", times | {"site": ["a"] * 640} | COLUMNS), fs=fs)
    assert (recording.start_time, recording.notes) == (start, ())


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
    check(tmp_path / "r.mat")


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


def test_tdms_groups(tmp_path):
    recordings = open_recordings(tdms(tmp_path / "r.tdms", groups="ab"))
    assert [one.notes for one in recordings] == [("from group 'a'",), ("from group 'b'",)]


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
