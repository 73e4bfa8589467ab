"""An archive in which only some files say their zone."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone

import pytest

import pqdcore
from pqdcore.cli import main
from pqdcore.io.comtrade import write
from pqdcore.report.groups import group_incidents
from pqdcore.report.sarfi import sarfi
from pqdcore.report.tables import EVENT_TABLE, INCIDENT_TABLE
from pqdcore.standards.sites import timelines

INDIA = timezone(timedelta(hours=5.5))
NOON = datetime(2024, 2, 13, 12)
STARTS = [NOON, NOON.replace(tzinfo=INDIA), NOON.replace(tzinfo=INDIA).astimezone(UTC)]


@pytest.fixture
def archive(tmp_path, request):
    sag = pqdcore.read(request.path.parents[1] / "io/samples/relay.cev")
    (folder := tmp_path / "records").mkdir()
    for number, start in enumerate([*STARTS, None]):
        write(replace(sag, start_time=start, station="Bay"), folder / f"r{number}")
    return folder


def test_times_without_a_zone_are_read_in_the_first(archive):
    reports = list(pqdcore.analyze_all(archive))
    assert [len(group.incidents) for group in group_incidents(reports)] == [3, 1]
    assert sarfi(reports[:3])["SARFI-90"] == 1
    for table in EVENT_TABLE, INCIDENT_TABLE:
        times = table.to_dataframe(reports).sort_values("time")["time"]
        assert (times.nunique(), times.dt.tz) == (1, INDIA)


def test_timelines_keep_the_kinds_of_clock_apart(archive):
    reports = [pqdcore.analyze(path, interval="10min") for path in sorted(archive.glob("*.cfg"))]
    assert len(list(timelines(reports))) == 3


@pytest.mark.parametrize("command", ["analyze", "measure"])
@pytest.mark.parametrize("options", [[], ["--json"], ["--html", "page.html"]])
def test_commands(archive, monkeypatch, capsys, command, options):
    monkeypatch.chdir(archive.parent)
    assert main([command, str(archive), *options]) in (0, 1)
    printed = capsys.readouterr()
    assert "Error" not in printed.out + printed.err
    if options == ["--json"]:
        assert "12:00:00+05:30" in printed.out
        assert len(printed.out.splitlines()) == (3 if command == "measure" else 4)
