import json
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

import pqdcore
from analysers import STYLES, Supply, spelt, three
from pqdcore.io.comtrade import write
from pqdcore.recording import Channel
from pqdcore.report import plots

FS = 2800
SUPPLY = Supply(rows=144)


@pytest.fixture
def export(run):
    phases, lines, names = STYLES["Sonel"]
    SUPPLY.frame(**spelt(SUPPLY, phases, lines, names)).drop(columns=SUPPLY.frame().columns[1:]).to_csv(
        "export.csv", index=False
    )
    return "export.csv"


def waveform(path, volts, names, seconds=1860, start=datetime(2030, 1, 7, 8), unit="V"):
    """With 7 % of third harmonic, a brief sag on one phase, and then a lasting one on all."""
    t = np.arange(seconds * FS) / FS
    angles = 2 * np.pi * (50 * t - np.arange(len(names))[:, None] / 3)
    samples = volts * 2**0.5 * (np.sin(angles) + 0.07 * np.sin(3 * angles) + 0.02 * np.sin(5 * angles))
    samples[0, 1810 * FS : 1811 * FS] *= 0.5
    samples[:, 700 * FS : 1150 * FS] *= 0.75
    recording = pqdcore.Recording.from_array(samples, FS, names)
    if start:
        write(
            replace(recording, start_time=start, details=tuple(Channel(name, unit) for name in names)), path
        )
    else:
        np.savez(path, fs=FS, **dict(zip(names, samples.astype(np.float32), strict=True)))
    return path


def verdict(run, *arguments):
    status, out, err = run("measure", *arguments, "--standard", "en50160", "--json")
    assert status == 0, err
    return json.loads(out)


def assert_same(again, first, undecided=()):
    assert again["standard"] == first["standard"]
    assert any(check["passed"] is False for check in first["checks"])
    for one, other in zip(again["checks"], first["checks"], strict=True):
        assert (one["name"], one["passed"]) == (
            other["name"],
            None if one["name"] in undecided else other["passed"],
        )
        if one["passed"] is not None and not one["name"].startswith("frequency"):
            assert one["value"] == pytest.approx(other["value"], abs=1e-3), one["name"]


@pytest.mark.parametrize(
    ("interval", "output", "has_clock"),
    [
        ("10min", "v.csv", True),
        ("10min", "v.parquet", False),
        ("3s", "v.csv", False),
        ("base", "v.parquet", True),
    ],
)
def test_written_values_get_the_verdict_again(run, interval, output, has_clock):
    start = {} if has_clock else {"start": None}
    path = waveform("a.cfg" if has_clock else "a.npz", 230, ["K1", "K2", "K3"], **start)
    first = verdict(run, path, "--nominal", 230, "--interval", interval, "-o", output)
    # Only 10-minute values have a Pst.
    assert_same(verdict(run, output, "--nominal", 230), first, () if interval == "10min" else ["flicker Plt"])
    assert verdict(run, ".", "--nominal", 230)["checks"][0]["source"].endswith(path)
    Path(path).unlink()
    Path("a.dat").unlink(missing_ok=True)
    assert verdict(run, ".", "--nominal", 230)["checks"][0]["source"].endswith(output)


@pytest.mark.parametrize(("volts", "unit", "output"), [(11_547, "V", "v.csv"), (11.547, "kV", "v.parquet")])
def test_mv_to_earth_is_read_back_between_lines(run, volts, unit, output):
    first = verdict(
        run, waveform("a.cfg", volts, ["Va", "Vb", "Vc"], unit=unit), "--nominal", volts, "-o", output
    )
    again = verdict(run, output, "--nominal", volts)
    assert_same(again, first)
    assert next(check for check in again["checks"] if check["name"] == "harmonic 3")["passed"] is True


def test_each_circuits_file_is_a_site_again(run):
    names = [f"{bus} V{phase}" for bus in ("Bus1", "Bus2") for phase in "abc"]
    verdict(run, waveform("a.cfg", 230, names, seconds=20), "-o", "v.csv")
    sites = verdict(run, "v-Bus1_Va.csv", "v-Bus2_Va.csv")["sites"]
    assert [site["channels"] for site in sites] == [names[:3], names[3:]]


def test_the_columns_are_told_in_a_few_lines(run, export):
    status, out, _ = run("measure", export, "--channels", "U1")
    assert status == 0
    assert "THD of IL1, IL2, IL3, UL1, UL2, UL3: THD I L1 avg [%]," in out
    assert "Harmonics from 2 to 25 of UL2: U H 2 L2 avg [V] to U H 25 L2 avg [V]" in out
    assert "Not used (no quantity that is read): I2/I1 Σ avg [%], U1 Σ avg [V]" in out
    assert "trends are not changed by --channels" in out
    assert len(out.splitlines()) < 50
    found = json.loads(run("measure", export, "--json")[1])
    use = {"column": "U H 5 L3 avg [V]", "quantity": "harmonics", "channel": "UL3", "order": 5, "reason": ""}
    assert use in found["columns"]
    assert found["summary"][0]["intervals"] == 144


def test_a_trend_can_be_written_and_read_again(run, export):
    first = verdict(run, export, "--nominal", 200, "-o", "v.csv")
    assert_same(verdict(run, "v.csv", "--nominal", 200), first)
    assert first["trends"][0]["nominal_source"] == "given"
    assert len(verdict(run, ".", "--nominal", 200)["trends"]) == 1


def test_a_mixed_folder(run, export):
    waveform("a.cfg", 120, ["Va", "Vb", "Vc"], seconds=20)
    Path("site.toml").write_text(
        '[[site]]\npath = "export.csv"\nnominal = 230\n[[site]]\npath = "a.cfg"\nnominal = 120'
    )
    found = verdict(run, ".", "--site", "site.toml", "--html", "page.html")
    assert [site["passed"] for site in found["sites"]] == [None, False]
    assert not any("site file" in note for note in found["notes"])
    assert Path("page.html").read_text(encoding="utf-8").count("RMS voltage (V)") >= 2


def test_the_page_and_the_plots_draw_trends(run, export):
    assert run("measure", export, "--html", "page.html")[0] == 0
    page = Path("page.html").read_text(encoding="utf-8")
    titles = ["Frequency (Hz), 10-minute", "Long-term flicker Plt", "Voltage harmonics", "<h2>Trend files"]
    assert [title for title in [*titles, "taken for the end"] if title not in page] == []
    assert "No recording was analysed" not in page
    assert len(plots.trends(pqdcore.read_trends(export)).axes) == 7


def test_an_interruption_does_not_flatten_the_voltage():
    supply = Supply()
    supply.rms[3] = 0
    supply.rms[10] = 190
    frame = supply.frame(**three("U L{} min", 0.99 * supply.rms))
    low, high = plots.trends(pqdcore.read_trends(frame, nominal=230)).axes[0].get_ylim()
    assert 180 < low < 190 < 253 < high


def test_a_file_with_trends_and_captures(run, public_data):
    path = public_data / "pqdif/waveforms.pqd"
    assert [site["channels"] for site in verdict(run, path)["sites"]] == [["U12", "U23", "U31"]]
    found = [json.loads(line) for line in run("measure", path, "--json")[1].splitlines()]
    assert ("columns" in found[0], "events" in found[1]) == (True, True)


def test_a_trend_that_opens_without_values(run):
    supply = Supply(400)
    supply.rms[:320] = np.nan
    supply.frame().to_csv("a.csv", index=False, na_rep="- - -")
    assert len(verdict(run, "a.csv")["trends"]) == 1


def test_a_trend_that_is_not_understood_is_refused_as_one(run):
    Path("a.csv").write_text(SUPPLY.frame().to_csv(index=False, header=["Time", "K1", "K2", "K3"]))
    status, _, err = run("measure", "a.csv")
    assert (status, "K1, K2, K3" in err, "site file" in err) == (1, True, True)


def test_analyze_names_the_remedy(run, export):
    status, _, err = run("analyze", export)
    assert (status, "give it to pqdcore measure" in err) == (1, True)


def test_a_dead_meter_is_named_before_its_values(run):
    supply = Supply()
    supply.rms[:] = 0
    supply.frame().to_csv("dead.csv", index=False)
    assert run("measure", "dead.csv")[2].startswith("pqdcore: dead.csv: there is no voltage to judge")


def test_options_that_trends_cannot_follow_get_a_note(run, export):
    out = run("measure", export, "--json", "--lamp", 120, "--signalling", 175, "--start-time", "2031-01-01")[
        1
    ]
    notes = json.loads(out)["notes"]
    assert "trends are not changed by --lamp, --signalling" in notes
    assert any("the given start time is not used" in note for note in notes)
