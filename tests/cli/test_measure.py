import json
import re
import sys
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas
import pytest

import pqdcore
from joined_files import FS, cut, supply
from pqdcore.io.comtrade import write
from pqdcore.io.joining import FileSource
from pqdcore.recording import ArraySource, Channel

WHOLE = supply(("sag", 3.9, 0.3, 0.6))


@pytest.fixture
def files(run):
    return [cut(WHOLE, "b.cfg", 6, 12), cut(WHOLE, "a.cfg", 0, 6)]


def with_channels(samples, names):
    details = tuple(Channel(name, "A" if name.startswith("I") else "V") for name in names)
    return replace(WHOLE, source=ArraySource(samples), details=details)


@pytest.mark.parametrize(("name", "read"), [("v.csv", pandas.read_csv), ("v.parquet", pandas.read_parquet)])
def test_the_file_holds_the_values(run, files, monkeypatch, name, read):
    monkeypatch.setattr("pqdcore.cli.sink.GROUP_ROWS", 20)
    assert run("measure", *files, "--interval", "base", "-o", name)[0] == 0
    (report,) = pqdcore.analyze_joined(files, interval="base")
    table = read(name)
    table["time"] = pandas.to_datetime(table["time"], format="ISO8601")
    pandas.testing.assert_frame_equal(table, report.measurements[0].to_dataframe(), check_dtype=False)
    assert len(table) >= 59
    assert not list(Path().glob("*partial*"))


def test_the_summary(run, files):
    status, out, _ = run("measure", *files, "--interval", "3s")
    assert status == 0
    assert "4 (3s); flagged: 1" in out
    assert "Flagged intervals, which an event or a gap touches, are included" in out
    (summary,) = json.loads(run("measure", *files, "--interval", "base", "--json")[1])["summary"]
    rms = next(row for row in summary["ranges"] if (row["name"], row["channel"]) == ("rms", "Va"))
    assert (rms["lowest"], rms["mean"], rms["highest"]) == pytest.approx((138, 227.8, 230), abs=1)


def test_the_verdict_puts_failures_first_and_is_short(run):
    angles = 2 * np.pi * (50 * np.arange(12 * FS) / FS - np.arange(3)[:, None] / 3)
    volts = 230 * np.sqrt(2) * (np.sin(angles) + 0.04 * np.sin(11 * angles))
    cut(with_channels(np.vstack([volts, volts / 23]), ["Va", "Vb", "Vc", "Ia", "Ib", "Ic"]), "a.cfg", 0, 12)
    status, out, _ = run("measure", "a.cfg", "--standard", "en50160", "--nominal", 230)
    first = next(line for line in out.splitlines() if line.split()[:1] in (["FAIL"], ["pass"], ["no"]))
    assert status == 0
    assert " ".join(first.split()[:3] + first.split()[-8:]) == "FAIL Harmonic 11 4.00 % 3.5 % -14 % <1 %"
    assert "EN 50160:2010, LV: indicative: outside the limits" in out
    assert "no certificate" in out
    ieee = ("measure", "a.cfg", "--standard", "ieee519", "--isc", 100, "--il", 10)
    lines = run(*ieee)[1].splitlines()
    assert len(lines) < 40
    assert max(map(len, lines + out.splitlines())) <= 100
    checks = json.loads(run(*ieee, "--json")[1])["checks"]
    assert {check["name"] for check in checks if check["passed"] is False} == {"current harmonic 11"}


def test_mv_is_judged_between_lines(run):
    angles = 2 * np.pi * (50 * np.arange(12 * FS) / FS - np.arange(3)[:, None] / 3)
    volts = 11_500 * np.sqrt(2) * (np.sin(angles) + 0.08 * np.sin(3 * angles))
    cut(with_channels(np.vstack([volts, volts / 23]), ["Va", "Vb", "Vc", "Ia", "Ib", "Ic"]), "a.cfg", 0, 12)
    out = run("measure", "a.cfg", "--standard", "en50160", "--nominal", 11_500, "--html", "page.html")[1]
    assert "Checks that fail: 0;" in out
    assert "computed from Va, Vb, Vc" in out
    assert "Va-Vb" in Path("page.html").read_text(encoding="utf-8")


def test_each_recorder_and_circuit_has_a_file(run, files):
    names = [f"{bus} V{phase}" for bus in ("Bus1", "Bus2") for phase in "abc"]
    two = with_channels(np.vstack([WHOLE.samples, WHOLE.samples / 2]), names)
    cut(replace(two, station="../South"), "c.cfg", 0, 2)
    for again in ([], ["--force"]):
        assert run("measure", ".", "-o", "v.csv", *again)[0] == 0
    written = sorted(path.name for path in Path().glob("*.csv"))
    assert written == ["v-.._South-Bus1_Va.csv", "v-.._South-Bus2_Va.csv", "v-North.csv"]
    assert pandas.read_csv(written[1])["Bus2 Va rms"][0] == pytest.approx(115, abs=0.2)
    status, _, err = run("measure", ".", "-o", "v.csv")
    assert (status, "--force" in err) == (1, True)


def test_names_stay_text(run):
    cut(with_channels(WHOLE.samples[:1], ["=Va"]), "a.cfg", 0, 1)
    run("measure", "a.cfg", "-o", "v.csv")
    assert ",'=Va rms," in Path("v.csv").read_text()


@pytest.mark.parametrize(("suffix", "read"), [("csv", pandas.read_csv), ("parquet", pandas.read_parquet)])
@pytest.mark.parametrize(("failure", "status"), [(KeyboardInterrupt, 130), (pqdcore.PQDError("gone"), 1)])
def test_a_failed_run_loses_nothing(run, files, monkeypatch, suffix, read, failure, status):
    block = FileSource.block

    def failing(self, rows, start, stop):
        if self.path.endswith("b.cfg") and stop - start > FS:
            raise failure
        return block(self, rows, start, stop)

    monkeypatch.setattr(FileSource, "block", failing)
    monkeypatch.setattr("pqdcore.analysis.whole.BLOCK", 5 * FS)  # so that the first file is done by then
    Path(f"v.{suffix}").write_text("earlier")
    assert run("measure", *files, "--interval", "base", "-o", f"v.{suffix}", "--force")[0] == status
    assert Path(f"v.{suffix}").read_text() == "earlier"
    assert read(f"v.partial.{suffix}")["start"].max() == pytest.approx(4.7, abs=0.3)


def test_a_corrected_nominal_writes_each_value_once(run, monkeypatch, files):
    monkeypatch.setattr("pqdcore.analysis.whole._energised", lambda *_: [FS])
    assert run("measure", *files, "--interval", "3s", "-o", "v.csv")[0] == 0
    assert pandas.read_csv("v.csv")["start"].tolist() == pytest.approx([0, 3, 6, 9], abs=0.01)


def test_a_bad_file_is_refused_and_the_rest_are_judged(run, files):
    status, out, err = run("measure", *files, "lost.cfg", "--standard", "en50160")
    assert (status, "lost.cfg" in err, "lost.cfg was refused" in out) == (1, True, True)


def test_the_page_has_the_verdict(run, files):
    assert run("measure", *files, "--standard", "en50160", "--html", "page.html")[0] == 0
    page = Path("page.html").read_text(encoding="utf-8")
    assert page.index("<h2>Verdict") < page.index("EN 50160:2010") < page.index("<h2>Incidents")


def test_the_verdict_counts_the_events_that_it_does_not_judge(run, files):
    out = run("measure", *files, "--standard", "en50160")[1]
    assert "Events: 1 sag;" in out


def test_a_late_gap_and_a_late_rapid_change_have_their_clock_time(run):
    stepped = supply(("sag", 3.2, 4, 0.92))
    for name, minutes in [("a.cfg", 0), ("b.cfg", 5), ("c.cfg", 10)]:
        write(replace(stepped, start_time=datetime(2030, 1, 7, 8, minutes)), name)
    out = run("measure", ".")[1]
    assert "min at 2030-01-07 08:05:12" in out
    assert re.search(r"Rapid change of 8.0 % at 2030-01-07 08:(05|10):0[37] on", out)


@pytest.mark.parametrize(
    "call",
    ["-o v.xlsx", "-o v", "--isc 9 --il 1", "--standard ieee519 --il 1", "--start-time noon", "--lamp 9"],
)
def test_wrong_calls(run, call):
    assert run("measure", "a.cfg", *call.split())[0] == 2


def test_parquet_names_its_extra(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    assert "[formats]" in run("measure", "a.cfg", "-o", "v.parquet")[2]


@pytest.mark.parametrize(
    "call",
    [
        "measure",
        "measure -o v.csv",
        "measure --standard en50160",
        "analyze",
        "analyze --events",
        "analyze b.csv",
    ],
)
def test_readings_are_shown_for_a_record_too_short_for_an_interval(run, call):
    t = np.arange(5 * 128) / FS
    volts = 230 * np.sqrt(2) * (np.sin(100 * np.pi * t) + 0.05 * np.sin(500 * np.pi * t))
    for name in "a.csv", "b.csv":
        np.savetxt(name, np.c_[t, volts], "%.8f", ",", header="t,Va (V)", comments="")
    command, *options = call.split()
    status, out, _ = run(command, "a.csv", *options, "--workers", 1, "--html", "page.html")
    assert status == 0
    assert "Va: RMS 230.3 V, THD 5.0 %" in out
    assert "Va: RMS 230.3 V, THD 5.0 %" in Path("page.html").read_text(encoding="utf-8")
