import os
import pickle
import re
import subprocess
import sys
import time
import tracemalloc
from datetime import datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pqdcore import analyze
from pqdcore.errors import PQDError
from pqdcore.io import comtrade, open_recordings, read
from pqdcore.io.comtrade import write
from pqdcore.io.disk import Disk
from pqdcore.recording import ArraySource, Channel, Recording

KINDS = ["ASCII", "BINARY", "BINARY32", "FLOAT32"]


def gaps(recording):
    return np.argwhere(np.isnan(recording.samples)).tolist()


@pytest.mark.parametrize("kind", [*KINDS, "binary"])
@pytest.mark.parametrize("revision", ["", ",1997", ",1999", ",2013"])
@pytest.mark.parametrize("statuses", [0, 16, 17])
def test_every_revision_and_encoding(record, kind, revision, statuses):
    made = record(kind=kind, revision=revision, statuses=statuses)
    recording = read(made.pair())
    assert_array_equal(recording.samples, made.volts)
    assert (recording.fs, recording.frequency, recording.station) == (1600, 50, "Station")
    assert (recording.channels, recording.notes) == (("Va", "Vb", "Vc"), ())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("marker", ["--- file type: {} ---\r\n", "-- File Type  {} ---\n"])
def test_combined_file(record, kind, marker):
    made = record(kind=kind, revision=",2013")
    assert_array_equal(read(made.combined(marker)).samples, made.volts)


@pytest.mark.parametrize("names", [("r.cfg", "r.DAT"), ("R.CFG", "r.dat"), ("a.b.Cfg", "A.B.dAt")])
def test_either_file_in_any_case(record, names, monkeypatch):
    made = record()
    monkeypatch.chdir(made.pair(names=names).parent)
    for name in names:
        recording = read(f"./{name}")
        assert recording.name == f"./{name}"
        assert_array_equal(recording.samples, made.volts)


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("\r\n", "\n"),
        lambda text: text.replace("\r\n", "\r"),
        lambda text: text.replace("\r\n", "\r\n\r\n"),
        lambda text: text.replace("\r\n", ",,\r\n"),
        lambda text: text.replace(",", " , "),
        lambda text: text.replace(",", ",\t"),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: "\r\n".join('"' + line.replace(",", '","') + '"' for line in text.splitlines()),
        lambda text: text.rstrip() + "\x1a",
        lambda text: "\r\n" + text + "\r\n\r\n",
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
    ],
)
def test_text_as_editors_save_it(record, edit):
    made = record(kind="ASCII")
    config, data = edit(made.config()), edit(made.data().decode())
    recording = read(made.pair(config, data if isinstance(data, bytes) else data.encode()))
    assert_array_equal(recording.samples, made.volts)
    assert (recording.fs, recording.frequency, recording.notes) == (1600, 50, ())
    assert recording.details[0].to_primary == 100


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_combined_file_as_editors_save_it(record, encoding):
    made = record(kind="ASCII")
    text = f"--- file type: CFG ---\r\n{made.config()}--- file type: DAT ASCII ---\r\n{made.data().decode()}"
    (path := made.folder / "r.cff").write_bytes(text.encode(encoding))
    assert_array_equal(read(path).samples, made.volts)


def test_thousands_separators_are_not_taken_for_decimal_marks(record):
    made = record(kind="ASCII")
    data = re.sub(rb"(\d)(\d{3})\b", rb"\1.\2", made.data().replace(b",", b";"))
    with pytest.raises(PQDError, match="thousands separator"):
        read(made.pair(data=data))


@pytest.mark.parametrize("names", [["Va", "Vb", "Vc"], ["x", "y", "z"]])
@pytest.mark.parametrize("given", [None, 63.64])
@pytest.mark.parametrize(
    ("line", "factor"),
    [
        ("kV,1e-5,0,0,-32767,32767,11000,110,S", 1e-3),
        ("V,1,0,0,-32767,32767,11000,110,P", 100),
        ("kV,0.001,0,0,-32767,32767,11000,110,P", 0.1),
        ("V,0.01,0,0,-32767,32767,11000,110,P", 1),  # Secondary values, flagged primary.
    ],
)
def test_phases_stored_on_different_scales(record, names, given, line, factor):
    made = record(np.arange(1600) / 1600, names=names, analog=",,V,0.01,0,0,-32767,32767,11000,110,S")
    made.counts[1, 480:800] //= 2
    path = made.pair(made.config().replace(f"{names[1]},{made.analog}", f"{names[1]},,,{line}"))
    report = analyze(path, nominal=given)
    nominal = (given or 110 / 3**0.5) * np.array([1, factor, 1])
    assert list(report.nominal.values()) == pytest.approx(nominal, rel=1e-3)
    (sag,) = report.events
    assert (sag.kind, *sag.channels, sag.magnitude) == ("sag", names[1], pytest.approx(0.5, abs=0.01))
    assert sag.time == datetime(2021, 4, 3, 5, 6, 7, 250000) + timedelta(seconds=sag.start)


def test_skew_does_not_hide_a_set(record):
    skews = np.array([[0], [0], [2400], [0], [0], [0]])
    made = record(np.arange(400) / 400, rates=[(400, 400)], names=list("pqxyzk"), analog=",,V,1,0,SKEW")
    times = np.arange(400) / 400 + skews / 1e6
    made.counts = np.rint(9000 * np.sin(100 * np.pi * times + np.c_[:6] * 2 * np.pi / 3)).astype(int)
    made.counts[3:] *= 3
    config = made.config().replace("SKEW", "{}").format(*skews[:, 0])
    assert [found.rows for found in analyze(made.pair(config)).circuits] == [(0, 1, 2), (3, 4, 5)]


def test_encoding_is_detected_or_given(record):
    names = ["母线电压Ua", "母线电压Ub", "线路零序电压"]
    made = record(names=names, analog="A,220kV母线电压,V,0.01,0.5,0,-32767,32767,11000,110,S")
    path = made.pair(made.config().encode("gbk"))
    assert read(path).channels == tuple(names)
    assert read(path, encoding="latin-1").channels[0] == names[0].encode("gbk").decode("latin-1")
    with pytest.raises(PQDError, match="is not utf-8 text"):
        read(path, encoding="utf-8")
    with pytest.raises(PQDError, match="unknown encoding"):
        read(path, encoding="morse")


def test_channel_details(record):
    made = record(names=["V", "V", "Bus, west"], analog="B,Bus 1,V,0.001,0,25,-32767,32767,11000,110,s")
    recording = read(made.pair())
    assert recording.channels == ("V #1", "V #2", "Bus,west")
    assert recording.details[0] == Channel(
        "V", "V", "B", "Bus 1", None, pytest.approx(0.98301), 100, 25e-6, 110
    )


def test_optional_fields_may_be_absent(record):
    made = record(analog=",,V,0.01,0.5", multiplier="", start="")
    recording = read(made.pair(made.config().replace("\r\n50\r\n", "\r\n\r\n")))
    assert_array_equal(recording.samples, made.volts)
    assert (recording.frequency, recording.start_time, recording.details[0].to_primary) == (None, None, 1)


@pytest.mark.parametrize(
    ("kind", "analog", "scale", "floor"),
    [
        ("BINARY", "V,0.01,0,0,-32767,32767,1,1,P", 1, 0.2),
        ("BINARY", "V,0.01,0,0,-32767,32767,11000,110,S", 1, 5),
        ("BINARY", "V,0.01,0,0,-32767,32767,11000,110,S", 0.005, 5),  # A dead line.
        ("BINARY", "kV,0.001,0,0,-32767,32767,11000,110,P", 1, 0.5),
        ("BINARY", "A,0.01,0,0,-32767,32767,11000,110,S", 1, 0.2),
        ("BINARY", "V,0.01,0,0,-32767,32767,220000,100,P", 1, 9.8301),  # Secondary values, flagged primary.
        ("FLOAT32", "V,1,0,0,-3e38,3e38,220000,100,P", 0.01, 0),
        ("ASCII", "V,1,0,0,-99999,99999,11000,110,S", 1 / 9000, 0),  # Per unit.
        ("ASCII", "kV,1,0,0,-99999,99999,1,1,P", 0.002, 0),  # Whole kilovolts.
    ],
)
def test_noise_floor(record, kind, analog, scale, floor):
    made = record(kind=kind, analog=f"A,,{analog}")
    made.counts = made.counts * scale if scale < 0.001 else np.rint(made.counts * scale).astype(int)
    assert read(made.pair()).details[0].noise_floor == pytest.approx(floor)


@pytest.mark.parametrize(
    ("revision", "start", "expected"),
    [
        (",1999", "03/04/2021,05:06:07.25", datetime(2021, 4, 3, 5, 6, 7, 250000)),
        (",1999", "3/4/2021,5:06:07", datetime(2021, 4, 3, 5, 6, 7)),
        (",1999", "04/23/2021,05:06:07", datetime(2021, 4, 23, 5, 6, 7)),
        (",2013", "2021-04-03,05:06:07.123456789", datetime(2021, 4, 3, 5, 6, 7, 123456)),
        ("", "03/04/98,05:06:07", datetime(1998, 3, 4, 5, 6, 7)),
        (",1999", "00/00/0000,00:00:00", None),
        (",1999", "11/01/0,11:56:41", None),
        (",1999", "01/01/1970,00:00:00.000000", None),
    ],
)
def test_start_time(record, revision, start, expected):
    assert read(record(revision=revision, start=start).pair()).start_time == expected


@pytest.mark.parametrize(
    "start",
    [
        "4/23/2021,1:06:07 PM",
        '"23/04/2021","13:06:07",,,',
        "23-Apr-21,13:06:07",
        '"Apr 23, 2021",1:06:07 pm',
        '="2021/04/23",="13:06:07"',
    ],
)
def test_start_time_saved_by_a_spreadsheet(record, start):
    recording = read(record(start=start).pair())
    assert (recording.start_time, recording.notes) == (datetime(2021, 4, 23, 13, 6, 7), ())


def test_a_declared_separator(record):
    made = record(kind="ASCII")
    recording = read(made.pair("sep=,\r\n" + made.config(), b"sep=,\r\n" + made.data()))
    assert_array_equal(recording.samples, made.volts)


@pytest.mark.parametrize("start", ["4/23/2021,06:07.3", "4/23/2021,00:00.0", "44309,0.5459"])
def test_a_lost_start_time_is_noted(record, start):
    recording = read(record(start=start).pair())
    assert (recording.start_time, start in recording.notes[0]) == (None, True)


@pytest.mark.parametrize(
    ("codes", "offset", "noted"),
    [
        ("+5h30,+5h30", "+0530", False),
        ("-3h30,x", "-0330", False),
        ("0,-5", "+0000", False),
        ("14,14", "+1400", False),
        ("15,15", "", True),
        ("#NAME?,#NAME?", "", True),
        ("x,x", "", False),
    ],
)
def test_time_code(record, tmp_path, codes, offset, noted):
    made = record(revision=",2013")
    recording = read(made.pair(made.config() + f"{codes}\r\n0,0\r\n"))
    assert (f"{recording.start_time:%H:%M%z}", bool(recording.notes)) == (f"05:06{offset}", noted)
    assert (
        read(write(recording, tmp_path / "again")).start_time.isoformat() == recording.start_time.isoformat()
    )


@pytest.mark.parametrize(
    ("kind", "code"),
    [
        ("ASCII", 99999),
        ("ASCII", 999999),
        ("ASCII", ""),
        ("ASCII", "  "),
        ("BINARY", -(2**15)),
        ("BINARY32", -(2**31)),
        ("FLOAT32", np.nan),
        ("FLOAT32", -np.inf),
        ("FLOAT32", float(np.finfo(np.float32).min)),
    ],
)
@pytest.mark.parametrize("row", [0, 40])
def test_missing_values(record, kind, code, row):
    made = record(kind=kind)
    made.counts = made.counts.astype(object)
    made.counts[1, row] = made.counts[2, row] = code
    recording = read(made.pair())
    assert gaps(recording) == [[1, row], [2, row]]
    assert recording.notes == ("2 missing value(s) in Vb, Vc are left as gaps",)


def test_a_lone_code_inside_the_range_is_a_reading(record):
    made = record(kind="ASCII", analog="A,,V,0.01,0.5,0,-1000000,1000000")
    made.counts[0, [7, 20, 21]] = 99999
    assert gaps(read(made.pair())) == [[0, 20], [0, 21]]


@pytest.mark.parametrize(("count", "around", "missing"), [(2, 900, False), (3, 21, True), (50, 20, False)])
def test_a_run_of_minus_one_in_1991_is_missing_amid_a_wave(record, count, around, missing):
    made = record(revision="")
    made.counts[1, 90 : 110 + count], made.counts[1, 100 : 100 + count] = around, -1
    assert gaps(read(made.pair())) == [[1, 100 + n] for n in range(count * missing)]


def test_a_lone_minus_one_in_1991_is_missing_only_across_the_row(record):
    made = record(revision="")
    made.counts[0, 7] = made.counts[:, 9] = -1
    assert gaps(read(made.pair())) == [[0, 9], [1, 9], [2, 9]]


@pytest.mark.parametrize("kind", KINDS)
def test_short_data_ends_in_a_gap(record, kind):
    made = record(kind=kind, statuses=0)
    config, volts = made.config(), made.volts
    made.counts = made.counts[:, :101]
    recording = read(made.pair(config, made.data()[:-3]))
    volts[:, 100:] = np.nan
    assert_array_equal(recording.samples, volts)
    assert "100 of 320" in recording.notes[0]


@pytest.mark.parametrize("byte", [b"\x00", b"\x1a", b"\xff"])
def test_padding_is_never_an_outage(record, byte):
    made = record()
    assert_array_equal(read(made.pair(data=made.data() + byte * 500)).samples, made.volts)
    for kept in 5, 200:
        volts = made.volts
        volts[:, kept:] = np.nan
        assert_array_equal(read(made.pair(data=made.data()[: 16 * kept].ljust(5120, byte))).samples, volts)


def test_samples_beyond_the_declared_count_are_read(record):
    made = record(rates=[(1600, 200)])
    recording = read(made.pair())
    assert_array_equal(recording.samples, made.volts)
    assert "not the 200 declared" in recording.notes[0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("6,3A,3D", "6,999999999A,3D", "count of analog channels, from 0 to 10,000"),
        ("6,3A,3D", "3,0A,3D", "no analog channel"),
        ("6,3A,3D", "7,3A,4D", "status channels"),
        ("6,3A,3D", "5,3A,2D", "line frequency"),
        ("6,3A,3D", "time,volts", "COMTRADE channel counts"),
        ("0.01,0.5", "x,0.5", "line 3 .* multiplier a"),
        ("0.01,0.5", "0,01,0,5", "decimal marks"),
        ("A,Bus 1,V,", "A,V,", "the unit in field 5"),
        ("1600,320", "1600,99999999999999", "last sample number"),
        ("1600,320", "-1600,320", "sample rate"),
        ("1600,320", "1600,5,320", "sample rate"),
        ("BINARY", "BINARY64", "data file type"),
        ("BINARY", "FLOAT32", "does not hold the FLOAT32 records"),
        ("BINARY", "ASCII", r"r\.dat"),
    ],
)
def test_bad_configuration(record, old, new, message):
    made = record()
    with pytest.raises(PQDError, match=message):
        read(made.pair(made.config().replace(old, new)))


@pytest.mark.parametrize(("new", "message"), [(b"\n7,x", "all numbers"), (b"\n7,7,", "9 comma-separated")])
def test_bad_data_line_is_named(record, new, message):
    made = record(kind="ASCII")
    with pytest.raises(PQDError, match=rf"line 7 of r\.dat .*{message}"):
        read(made.pair(data=made.data().replace(b"\n7,", new)))


def test_bad_paths(record, tmp_path):
    path = record().pair(data=b"")
    with pytest.raises(PQDError, match="no complete sample"):
        read(path)
    path.with_suffix(".dat").rename(tmp_path / "r.xyz")
    causes = {"r.cfg": r"r\.dat is missing", "r.xyz": r"\.cff", "s.cfg": "no such file", ".": "is a folder"}
    for name, message in causes.items():
        with pytest.raises(PQDError, match=message):
            read(tmp_path / name)


def test_source_outlives_the_working_directory_and_sees_the_file_shrink(record, monkeypatch):
    made = record()
    monkeypatch.chdir(made.pair().parent)
    source = pickle.loads(pickle.dumps(open_recordings("r.cfg")[0].source))
    monkeypatch.chdir("..")
    assert_array_equal(source.block([2, 0], 300, 999), made.volts[[2, 0], 300:])
    os.truncate(made.folder / "r.dat", 100)
    with pytest.raises(PQDError, match="changed while"):
        source.block([0], 0, 320)


def test_long_file_is_read_in_bounded_memory(tmp_path):
    samples = np.tile(np.sin(np.arange(128) * np.pi / 64), 16_000)
    path = write(Recording.from_array(samples, 6400), tmp_path / "long.cfg")
    tracemalloc.start()
    (recording,) = open_recordings(path)
    block = recording.source.block([0], 1_900_000, 2_000_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.with_suffix(".dat").stat().st_size / 4
    assert (recording.fs, recording.source.length) == (6400, len(samples))
    assert_allclose(block[0], samples[1_900_000:2_000_000], atol=2e-5)


def test_long_file_is_opened_unread_and_keeps_its_gaps(tmp_path, monkeypatch):
    samples = np.tile(np.sin(np.arange(128) * np.pi / 64), 4000)
    samples[100_000:100_010] = np.nan
    path = write(Recording.from_array(samples, 6400), tmp_path / "long.cfg")
    data = path.with_suffix(".dat").read_bytes()
    path.with_suffix(".dat").write_bytes(data[:3_000_000] + data[3_000_010:])
    samples[300_000] = np.nan
    fetched, fetch = [], Disk.read
    monkeypatch.setattr(comtrade, "_PIECE_BYTES", 10_000)
    monkeypatch.setattr(Disk, "read", lambda self, start, n: fetched.append(n) or fetch(self, start, n))
    (recording,) = open_recordings(path)
    assert sum(fetched) < len(data) / 20
    assert_allclose(recording.samples[0], samples, atol=2e-5)


def test_readers_load_only_when_used():
    code = "import sys, pqdcore.io; print({'pqdcore.io.comtrade', 'chardet'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_written_pair_round_trips(tmp_path):
    samples = np.random.default_rng(0).normal(size=(3, 500)) * [[325], [0.001], [0]]
    samples[0, 17] = np.nan
    details = (Channel("Uä", "V", "A", "a,b\nc", to_primary=100, skew=1e-5), Channel("I"), Channel("dead"))
    start = datetime(2024, 2, 3, 4, 5, 6, 789)
    written = Recording(ArraySource(samples), 7678.4833984375, details, "x", "Bay", 60, start)
    path = write(written, tmp_path / "out")
    write(open_recordings(path)[0], path)
    recording = read(path)
    for row, expected in zip(recording.samples, samples, strict=True):
        assert_allclose(row, expected, rtol=0, atol=np.nanmax(np.abs(expected)) / 65533)
    assert (recording.fs, recording.frequency, recording.start_time) == (written.fs, 60, start)
    first = recording.details[0]
    assert (first.name, first.circuit, first.to_primary, first.skew) == ("Uä", "a;b c", 100, 1e-5)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["out.cfg", "out.dat"]
    peer = pytest.importorskip("comtrade").load(str(path), use_double_precision=True)
    assert_array_equal(peer.analog, recording.samples)


def test_write_refuses(tmp_path):
    with pytest.raises(PQDError, match="cannot write 0 samples"):
        write(Recording.from_array([], 50), tmp_path / "a.cfg")
    with pytest.raises(PQDError, match="choose another path"):
        write(Recording.from_array([1.0], 50), tmp_path / "absent" / "a.cfg")


@pytest.mark.parametrize(
    "saved",
    [
        lambda data: data.rstrip() + b"\x1a\r\n",
        lambda data: data + b"--- end ---\r\n",
        lambda data: data + b"\f\r\n",
        lambda data: b"".join(b'"%s"\r\n' % line for line in data.split()),
    ],
)
@pytest.mark.parametrize("statuses", [0, 3])
def test_ascii_data_with_an_end_mark_or_quoted_lines(record, saved, statuses):
    made = record(kind="ASCII", statuses=statuses)
    np.testing.assert_allclose(read(made.pair(data=saved(made.data()))).samples, made.volts)


@pytest.mark.parametrize("ending", [b"", b"\r\n"])
@pytest.mark.parametrize("cut", [9, 16])
def test_a_last_ascii_line_that_is_cut_short_is_a_gap(record, cut, ending):
    made = record(kind="ASCII")
    samples = read(made.pair(data=made.data()[:-cut] + ending)).samples
    np.testing.assert_allclose(samples[:, :-1], made.volts[:, :-1])
    assert np.isnan(samples[:, -1]).all()


def test_a_long_run_of_digits_is_refused_quickly(record):
    made, began = record(kind="ASCII"), time.process_time()
    with pytest.raises(PQDError):
        read(made.pair(data=(b"1;" + b"1" * 65_000 + b"\n") * 3))
    assert time.process_time() - began < 10


@pytest.mark.parametrize("filler", [b"\r\n", b",\r\n"])
def test_empty_lines_among_many_channels_take_little_memory(record, filler):
    made = record(kind="ASCII", names=[f"U{number}" for number in range(2000)])
    made.counts = np.arange(2000 * 4).reshape(2000, 4)
    path = made.pair(data=made.data().replace(b"\n3,", b"\n" + filler * 5000 + b"3,"))
    tracemalloc.start()
    samples = read(path).samples
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(samples, made.volts)
    assert peak < 30e6  # A row for every line would take 80 MB.
    path = made.pair(data=made.data().replace(b"\n3,", b"\n" + filler * 5000 + b"3,x"))
    with pytest.raises(PQDError, match="line 5003 of"):
        read(path)
