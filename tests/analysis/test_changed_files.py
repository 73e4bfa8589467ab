"""A file that is replaced or cut short is refused, and never mixed with what it was."""

import os
import shutil
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
from scipy.io import wavfile

import pqdcore
from pqdcore import PQDError, Recording, Refusal, Report
from pqdcore.analysis import whole
from pqdcore.analysis.recorders import find_recorders
from pqdcore.cli import main
from pqdcore.io import comtrade

FS = 6400
DATA = {".wav": ".wav", ".npy": ".npy", ".cfg": ".dat"}


def write(path, level=0.5):
    t = np.arange(12 * FS) / FS
    volts = 325 * np.sin(100 * np.pi * t) * np.where(abs(t - 0.5) < 0.1, level, 1)
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".wav":
        wavfile.write(path, FS, volts.astype(np.float32))
    elif path.suffix == ".npy":
        np.save(path, volts)
    else:
        comtrade.write(replace(Recording.from_array(volts, FS), start_time=datetime(2030, 1, 2)), path)
    return path


@pytest.fixture(params=DATA)
def path(request, tmp_path):
    return write(tmp_path / f"a{request.param}")


@pytest.fixture(params=["replaced", "cut short"])
def change(request, path):
    """Of a COMTRADE pair, only the data changes."""
    data = path.with_suffix(DATA[path.suffix])
    other = write(path.parent / "other" / path.name, 0.7).with_suffix(data.suffix)
    if request.param == "replaced":
        return lambda: os.replace(other, data)
    return lambda: os.truncate(data, data.stat().st_size // 2)


@pytest.fixture
def midway(change, monkeypatch):
    play = whole._Run.play
    monkeypatch.setattr(whole._Run, "play", lambda *arguments: change() or play(*arguments))


@pytest.mark.usefixtures("midway")
class TestDuringTheAnalysis:
    def test_analyze(self, path):
        with pytest.raises(PQDError, match="changed while it was being read"):
            pqdcore.analyze(path, fs=FS)

    def test_analyze_all(self, path):
        (refusal,) = pqdcore.analyze_all(path, fs=FS)
        assert "changed while it was being read" in refusal.reason

    def test_the_command(self, path, capsys):
        assert main(["analyze", str(path), "--fs", str(FS)]) == 1
        assert "changed while it was being read" in capsys.readouterr().err


def test_a_report_does_not_reopen_another_file(path, change):
    reports = [pqdcore.analyze(path, fs=FS), *pqdcore.analyze_all(path, fs=FS)]
    reports += [Report.from_json(report.to_json()) for report in reports]
    assert [report.reopen().duration for report in reports] == [12] * 4
    change()
    for report in reports:
        with pytest.raises(PQDError, match=r"has changed|cut short|truncated"):
            report.reopen()


def test_json_still_knows_a_copy_of_its_file(path):
    loaded = Report.from_json(pqdcore.analyze(path, fs=FS).to_json())
    os.replace(shutil.copy(path, path.with_name("copy")), path)
    assert loaded.reopen().duration == 12


def test_a_timeline_refuses_a_file_that_changed_after_the_sorting(path, change):
    (recorder, *_), _ = find_recorders([str(path), str(write(path.with_name("b.npy")))], fs=FS)
    change()
    assert isinstance(result := recorder.analyze(), Refusal)
    assert "has changed" in result.reason
