"""Zip and gzip files, and files that are already open."""

import gzip
import io
import random
import zipfile

import numpy as np
import pytest

from pqdcore import PQDError, analyze_all, open_recordings, read
from pqdcore.io import packed
from pqdcore.io.disk import ChangedError
from pqdcore.io.folders import expand
from pqdcore.io.formats import gather

TABLE = "t,Va\n" + "".join(f"{n / 3200},{325 * np.sin(n * np.pi / 32):.2f}\n" for n in range(640))


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(data := io.BytesIO(), "w", method) as file:
        for name, content in members.items():
            file.writestr(name, content)
    return data.getvalue()


@pytest.mark.parametrize("name", ["r.zip", "r.ZIC", "r.7b2"])
def test_a_zip_is_known_whatever_its_suffix(record, tmp_path, name):
    made = record()
    members = {"./a/R.CFG": made.config(), "./a/r.dat": made.data(), "README.txt": "Hi", "__MACOSX/r.cfg": ""}
    (tmp_path / name).write_bytes(zipped(members))
    (tmp_path / "letter.docx").write_bytes(zipped({"word/document.xml": ""}))
    assert expand([tmp_path]) == [str(tmp_path / name)]
    recording = read(tmp_path / name)
    np.testing.assert_array_equal(recording.samples, made.volts)
    assert recording.notes == ()


def test_each_member_is_a_recording_and_a_bad_one_is_named(tmp_path):
    (tmp_path / "a.zip").write_bytes(zipped({"b.csv": TABLE, "a.csv": TABLE, "c.wav": "x"}))
    first, second = open_recordings(tmp_path / "a.zip")
    assert (first.name[-7:], first.notes[0], second.notes[0]) == ("a.zip#1", "from a.csv", "from b.csv")
    assert first.notes[1].startswith("c.wav was not read: not a RIFF")


@pytest.mark.parametrize("packed", [["r.cfg", "r.dat"], ["r.dat"], ["r.cfg"]])
def test_a_pair_may_be_packed_file_by_file(record, tmp_path, packed):
    (made := record(np.arange(640) / 1600)).pair()
    for path in map(tmp_path.joinpath, packed):
        path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    (report,) = analyze_all(tmp_path)
    np.testing.assert_array_equal(read(report.source).samples, made.volts)


def test_open_files(record, tmp_path):
    made = record()
    with made.pair().open("rb") as file:
        np.testing.assert_array_equal(read(file).samples, made.volts)
    np.testing.assert_array_equal(read(io.BytesIO(made.combined().read_bytes())).samples, made.volts)
    (tmp_path / "t.csv.gz").write_bytes(packed := gzip.compress(TABLE.encode()))
    with gzip.open(tmp_path / "t.csv.gz") as file:
        for source in (
            file,
            io.BytesIO(packed),
            io.BytesIO(TABLE.encode()),
            io.BytesIO(zipped({"t.csv": TABLE})),
        ):
            assert read(source).fs == 3200
    np.savez(arrays := io.BytesIO(), va=np.sin(np.arange(64)), fs=3200)
    assert read(io.BytesIO(arrays.getvalue())).fs == 3200
    for source in io.StringIO(TABLE), file, 7:
        with pytest.raises(PQDError, match="open for reading bytes"):
            read(source)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped({"a.pdf": ""}), "holds no file that ends in"),
        (zipped({"a.zip": zipped({"t.csv": TABLE})}), "archive within an archive"),
        (zipped({"t.csv": TABLE}, zipfile.ZIP_BZIP2), "deflate"),
        (zipped({"t.csv": TABLE, "T.csv": TABLE}), "twice"),
        (zipped({"t.csv": TABLE})[:-40], "damaged"),
        (gzip.compress(TABLE.encode())[:-40], "damaged"),
        (b"Some other text", "damaged"),
    ],
    ids=range(7),
)
def test_refusals(tmp_path, content, cause):
    (tmp_path / "a.zip").write_bytes(content)
    with pytest.raises(PQDError, match=cause):
        read(tmp_path / "a.zip")


@pytest.mark.parametrize(
    "pack", [lambda text: zipped({"t.csv": text}), lambda text: gzip.compress(text.encode())]
)
def test_the_unpacked_size_is_limited(monkeypatch, pack):
    for module in "archive", "packed":
        monkeypatch.setattr(f"pqdcore.io.{module}.MAX_UNPACKED_BYTES", len(TABLE))
    assert read(io.BytesIO(pack(TABLE))).fs == 3200
    with pytest.raises(PQDError, match="unpacks to more"):
        read(io.BytesIO(pack(TABLE + "\n")))


def test_the_number_of_members_is_limited(monkeypatch):
    monkeypatch.setattr(packed, "MAX_MEMBERS", 2)
    assert len(open_recordings(io.BytesIO(zipped({"a.csv": TABLE, "b.csv": TABLE})))) == 2
    with pytest.raises(PQDError, match="holds 3 files"):
        read(io.BytesIO(zipped(dict.fromkeys(["a.csv", "b.csv", "c.csv"], TABLE))))


def test_damaged_archives_are_read_whole_or_refused():
    rng, truth, refused = random.Random(0), read(io.BytesIO(TABLE.encode())).samples, 0
    for _ in range(300):
        data = bytearray(rng.choice([zipped({"t.csv": TABLE}), gzip.compress(TABLE.encode(), mtime=0)]))
        data[rng.randrange(-110, 60)] = rng.randrange(256)
        try:
            np.testing.assert_array_equal(read(io.BytesIO(data)).samples, truth)
        except PQDError:
            refused += 1
    assert 100 < refused < 300


def test_tables_beside_a_comtrade_inf_stay_apart(tmp_path):
    for name in "x.inf", "x_01.out", "x_02.out":
        (tmp_path / name).touch()
    assert len(expand([tmp_path])) == 1
    (tmp_path / "x.cfg").touch()
    assert len(expand([tmp_path])) == 3


def test_a_file_that_changes_between_its_parts_is_refused():
    def changed():
        raise ChangedError("it changed")

    with pytest.raises(ChangedError):
        gather([("first", lambda: [read(io.BytesIO(zipped({"t.csv": TABLE})))]), ("second", changed)], "")
