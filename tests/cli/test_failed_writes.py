"""Whichever output cannot be written or closed, the command says so in one line and leaves no broken file."""

import errno
import io
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas
import pytest

import pqdcore
from joined_files import FS, cut, supply

WHOLE = supply(("sag", 3.9, 0.3, 0.6))
MEASURE = ["measure", "a.cfg", "--interval", "base"]


@pytest.fixture(autouse=True)
def recording(run):
    cut(WHOLE, "a.cfg", 0, 12)


def results():
    return sorted(path.name for path in Path().iterdir() if path.suffix not in (".cfg", ".dat"))


def with_room_for(size, *arguments):
    """Run the command where no file may grow past `size` bytes. It writes small groups and blocks."""
    resource = pytest.importorskip("resource")
    code = (
        "import sys, matplotlib.font_manager, resource, pqdcore.analysis.whole, pqdcore.cli.sink;"
        f"pqdcore.cli.sink.GROUP_ROWS = 20; pqdcore.analysis.whole.BLOCK = {FS};"
        f"resource.setrlimit({resource.RLIMIT_FSIZE}, ({size}, {size}));"
        "sys.exit(pqdcore.cli.main(sys.argv[1:]))"
    )
    done = subprocess.run([sys.executable, "-B", "-c", code, *arguments], capture_output=True, text=True)
    assert done.returncode == 1
    return done.stderr.splitlines()


@pytest.mark.parametrize(
    "call",
    [
        "analyze a.cfg --html out.html",
        "analyze a.cfg --plot out.png",
        "analyze a.cfg --plot out.svg",
        "analyze a.cfg --plot out.pdf",
        "measure a.cfg --html out.html",
        "measure a.cfg -o out.csv",
        "measure a.cfg -o out.parquet",
    ],
)
def test_a_file_that_does_not_fit_leaves_the_earlier_one(call):
    name = call.split()[-1]
    Path(name).write_text("earlier")
    (line,) = with_room_for(2000, *call.split(), "--force")
    assert line.startswith("pqdcore: cannot write out.")
    assert (results(), Path(name).read_text()) == ([name], "earlier")


@pytest.mark.parametrize("option", ["-o out.csv", "-o out.jsonl", "--incidents out.csv"])
def test_a_list_that_does_not_fit_has_no_half_line(option):
    (line,) = with_room_for(130, "analyze", "a.cfg", *option.split())
    assert line.startswith("pqdcore: cannot write out.")
    assert Path(option.split()[1]).read_bytes()[-1:] in (b"", b"\n")


def test_a_csv_file_keeps_the_rows_that_fitted():
    kept, failure = with_room_for(100_000, *MEASURE, "-o", "v.csv")
    assert kept == "pqdcore: the values so far are in v.partial.csv"
    assert failure.startswith("pqdcore: cannot write v.partial.csv")
    assert results() == ["v.partial.csv"]
    assert 5 < pandas.read_csv("v.partial.csv")["Vc ih49"].count() < 59


@pytest.mark.parametrize("where", ["the first group", "a later group", "the last byte"])
def test_a_parquet_file_that_cannot_be_read_is_not_kept(run, monkeypatch, where):
    monkeypatch.setattr("pqdcore.cli.sink.GROUP_ROWS", 20)
    monkeypatch.setattr("pqdcore.analysis.whole.BLOCK", FS)
    run(*MEASURE, "-o", "v.parquet")
    size = Path("v.parquet").stat().st_size
    Path("v.parquet").unlink()
    room = {"the first group": 20_000, "a later group": size // 2, "the last byte": size - 1}[where]
    (line,) = with_room_for(room, *MEASURE, "-o", "v.parquet")
    assert line.startswith("pqdcore: cannot write v.parquet: File too large")
    assert results() == []


def test_a_failed_write_is_no_fault_of_the_recording_and_ends_the_run():
    cut(replace(WHOLE, station="South"), "b.cfg", 0, 12)
    (line,) = with_room_for(2000, "measure", ".", "--interval", "base", "-o", "v.csv")
    assert ".cfg" not in line


class LateFailure(io.FileIO):
    """It reports a full disk only as it closes, as a network drive may."""

    def close(self):
        if not self.closed:
            super().close()
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize(
    ("call", "left"),
    [
        ("analyze a.cfg -o out.csv", ["out.csv"]),
        ("analyze a.cfg -o out.jsonl", ["out.jsonl"]),
        ("analyze a.cfg --incidents out.csv", ["out.csv"]),
        ("analyze a.cfg --html out.html", []),
        ("analyze a.cfg --plot out.png", []),
        ("measure a.cfg -o out.csv", ["out.partial.csv"]),
        ("measure a.cfg -o out.parquet", []),
    ],
)
def test_a_failed_close_names_its_file(run, monkeypatch, call, left):
    opened = Path.open

    def failing(path, mode="r", *arguments, **options):
        return LateFailure(path, mode) if mode == "xb" else opened(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", failing)
    status, _, errors = run(*call.split())
    assert status == 1
    assert errors.splitlines()[-1].startswith(f"pqdcore: cannot write {call.split()[-1]}: No space left")
    assert results() == left


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_values_that_cannot_take_their_name_stay_in_their_draft(run, monkeypatch, suffix):
    def refuse(*_):
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(Path, "replace", refuse)
    status, _, errors = run(*MEASURE, "-o", f"v.{suffix}")
    assert (status, f"cannot write v.{suffix}: Permission denied" in errors) == (1, True)
    assert len(getattr(pandas, f"read_{suffix}")(f"v.partial.{suffix}")) >= 59


def test_a_folder_of_pictures_that_cannot_be_made(run):
    Path("taken").touch()
    status, _, errors = run("analyze", "a.cfg", "--plot", "taken")
    assert (status, errors.startswith("pqdcore: cannot write taken")) == (1, True)


@pytest.mark.parametrize("suffix", ["pdf", "jpg"])
def test_a_picture_is_refused_wherever_the_room_ends(suffix):
    resource = pytest.importorskip("resource")
    report = pqdcore.analyze(supply(duration=0.3))
    path = Path(f"out.{suffix}")
    report.plot(path)
    size = path.stat().st_size
    path.unlink()
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in size // 8, size // 3, size // 2, size - 200:
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
        try:
            with pytest.raises(pqdcore.PQDError, match="cannot write"):
                report.plot(path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert results() == []
