import json
from dataclasses import replace
from pathlib import Path

import pytest

import pqdcore
from pqdcore import PQDError, synth
from pqdcore.analysis.site import Site
from pqdcore.cli import main
from pqdcore.io.comtrade import write

SITE = """
Frequency = 50
thresholds = { swell = 1.2 }

[[site]]
station = "north*"
nominal = 240
channels = ["Va", 2]

[[site]]
path = "Bay 4"
nominal = 220
thresholds = { sag = 0.7 }
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    made = synth.recording([synth.Disturbance("sag", 0.2, 0.1, 0.8)], duration=0.5)
    for name, station in (("bay 4/a", "North 1"), ("bay 40/b", "North 2"), ("c", "South")):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        write(replace(made, station=station), tmp_path / f"{name}.cfg")
    (tmp_path / "site.toml").write_text(SITE, encoding="utf-8-sig", newline="\r\n")
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("folder")
def test_entries_apply_by_station_and_path():
    a, b, c = pqdcore.analyze_all(".", site="site.toml")
    assert (a.nominal, b.nominal) == ({"Va": 220, "Vb": 220}, {"Va": 240, "Vb": 240})
    assert c.nominal == pytest.approx(dict.fromkeys(("Va", "Vb", "Vc"), 230), rel=0.002)
    assert [(one.thresholds.sag, one.thresholds.swell, len(one.events)) for one in (a, b, c)] == [
        (0.7, 1.2, 0),
        (0.9, 1.2, 1),
        (0.9, 1.2, 1),
    ]


@pytest.mark.usefixtures("folder")
def test_the_command_line_overrides_the_site(capsys):
    options = ["--site", "site.toml", "--nominal", "230", "--thresholds", "Sag=0.85, hysteresis=0.01"]
    assert main(["analyze", "bay 4", "--json", *options]) == 0
    report = json.loads(capsys.readouterr().out)
    assert [voltage["nominal"] for voltage in report["circuits"][0]["voltages"]] == [230, 230]
    assert [report["thresholds"][name] for name in ("sag", "swell", "hysteresis")] == [0.85, 1.2, 0.01]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nominal = ", "site.toml"),
        ("nominl = 230", "'nominl' is unknown"),
        ("[site]\nnominal = 230", "double brackets"),
        ("nominal = '230 V'", "nominal voltage"),
        ("[[site]]\nstation = 4", "text in quotes"),
        ("thresholds = { sag = 90 }", "out of order"),
        ("thresholds = { dip = 0.9 }", "threshold dip"),
        ("lamp = 110", "lamp is 110"),
        ("station = '\xe9'", "UTF-8"),
    ],
)
def test_a_bad_site_file_is_refused_before_any_recording(tmp_path, text, message):
    (tmp_path / "site.toml").write_text(text, encoding="cp1252")
    with pytest.raises(PQDError, match=message):
        pqdcore.analyze_all(tmp_path, site=tmp_path / "site.toml")


@pytest.mark.parametrize("text", ["0.85", "sag=85", "dip=0.8"])
def test_bad_thresholds_are_a_wrong_call(text):
    with pytest.raises(SystemExit, match="2"):
        main(["analyze", "a.cfg", "--thresholds", text])


@pytest.mark.parametrize(("written", "stored"), [("S\u00fcd", "Su\u0308d"), ("Su\u0308d", "S\u00fcd")])
def test_an_accent_matches_however_it_is_stored(written, stored):
    site = Site(({"station": written, "path": written, "frequency": 60},))
    assert site.options(f"{stored}/a.cfg", stored)["frequency"] == 60


@pytest.mark.parametrize("selector", ["station", "path"])
@pytest.mark.parametrize(
    ("written", "name", "matches"),
    [
        ("N [A]", "N [A]", True),
        ("N [A]", "N A", False),
        ("N [!A]*", "N [!A]2", True),
        ("N ?A?", "N [A]", True),
    ],
)
def test_only_star_and_question_mark_are_wildcards(selector, written, name, matches):
    assert bool(Site(({selector: written},)).matching(f"{name}/a.cfg", name)) == matches


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("extra", ["", '[[site]]\nstation = "Nroth"\npath = "x"'])
def test_an_entry_that_matches_nothing_is_named(extra, capsys, caplog):
    Path("site.toml").write_text(SITE + extra)
    said = """no recording matches the site file's entry for station "Nroth" with path "x\""""
    expected = [said] if extra else []
    assert pqdcore.analyze("bay 4/a.cfg", site="site.toml").notes == expected
    list(pqdcore.analyze_all(".", site="site.toml"))
    assert caplog.messages == expected
    for report in pqdcore.analyze_joined(".", site="site.toml"):
        assert [note for note in report.notes if "site file" in note] == expected
    assert main(["analyze", ".", "--site", "site.toml", "--workers", "1"]) == 0
    assert (said in capsys.readouterr().err) == bool(extra)
