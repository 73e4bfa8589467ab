"""PSCAD, ATP and SEL. Each sample holds a sag to 0.5 pu of 230 V, from 0.10 s for 0.06 s."""

import pickle
import re
import shutil
import struct
import zipfile
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pqdcore import analyze, open_recordings, read
from pqdcore.errors import PQDError
from pqdcore.io import formats, sel
from pqdcore.io.folders import expand

pytestmark = pytest.mark.filterwarnings("error")
SAMPLES = Path(__file__).with_name("samples")
NAMES = ["pscad_01.out", "pscad.inf", "relay.cev", "atp.pl4", "atp_pl42mat.MAT"]
T = np.arange(200) / 1000
WAVES = np.sin(100 * np.pi * T - np.arange(12)[:, np.newaxis] * 2 * np.pi / 3)


@pytest.fixture
def edited(tmp_path):
    shutil.copytree(SAMPLES, tmp_path, dirs_exist_ok=True)

    def edit(name, change):
        (tmp_path / name).write_bytes(change((SAMPLES / name).read_bytes()))
        return tmp_path / name

    return edit


@pytest.mark.parametrize("name", NAMES)
def test_one_sag(name):
    report = analyze(SAMPLES / name)
    (event,), (circuit,) = report.events, report.circuits
    assert (event.kind, len(event.channels), report.notes) == ("sag", 3, [])
    assert (event.start, event.duration, event.magnitude) == pytest.approx((0.1, 0.06, 0.5), abs=0.005)
    assert circuit.voltages[0].nominal * circuit.to_volts == pytest.approx(230, abs=0.1)
    assert len(circuit.currents) == (0 if name == "atp.pl4" else 3)
    (recording,) = open_recordings(SAMPLES / name)
    assert_array_equal(pickle.loads(pickle.dumps(recording)).samples, recording.samples)


@pytest.mark.parametrize("name", NAMES)
def test_damage_gives_a_result_or_a_refusal(edited, name):
    rng = np.random.default_rng(1)

    def damage(content):
        at = int(rng.integers(min(len(content), rng.choice([100, 500, 10**6]))))
        new = [rng.bytes(2), b"", b"0", b"-1e999", b'"', b",", b"\n", b"\xff" * 4][rng.integers(8)]
        return content[:at] + new + content[at + rng.choice([0, 1, len(new), len(new), 40, 10**6]) :]

    for _ in range(80):
        with suppress(PQDError):
            list(read(edited(name, damage)).status)


@pytest.mark.parametrize(
    ("module", "limit", "name", "size"),
    [
        (formats, "MAX_CHANNELS", "pscad.inf", 6),
        (formats, "MAX_CHANNELS", "atp.pl4", 3),
        (formats, "MAX_CHANNELS", "atp_pl42mat.MAT", 6),
        (formats, "MAX_CHANNELS", "relay.cev", 7),
        (sel, "MAX_BYTES", "relay.cev", (SAMPLES / "relay.cev").stat().st_size),
    ],
)
def test_limits(monkeypatch, module, limit, name, size):
    monkeypatch.setattr(module, limit, size)
    read(SAMPLES / name)
    monkeypatch.setattr(module, limit, size - 1)
    with pytest.raises(PQDError, match="above"):
        read(SAMPLES / name)


@pytest.fixture
def run(tmp_path):
    names = [(f"{name}:{n}", group) for group in ("Main", "Bay") for name in ("E", "Is") for n in (1, 2, 3)]
    lines = (
        f'PGB({n}) Output Desc="{name}" Group="{group}" Units=""\n'
        for n, (name, group) in enumerate(names, 1)
    )
    (tmp_path / "run.inf").write_text("".join(lines))
    for name, part in ("run_01.out", WAVES[:10]), ("run_02.out", WAVES[10:]):
        np.savetxt(tmp_path / name, np.vstack([T, part]).T, header="Case 1", comments="")
    return tmp_path


def test_pscad_parts_are_one_recording(run):
    assert len(expand([run])) == len(expand([run / "*"])) == len(expand(run.iterdir())) == 1
    with zipfile.ZipFile(run / "run.zip", "w") as archive:
        for path in run.glob("run*.[io]*"):
            archive.write(path, path.name)
    for path in run.iterdir():
        recording = read(path)
        assert_allclose(recording.samples, WAVES, atol=1e-12)
        assert (recording.fs, recording.channels[::6]) == (1000, ("Main E:1", "Bay E:1"))
    assert [(len(c.voltages), len(c.currents)) for c in analyze(run / "run.inf").circuits] == [(3, 3)] * 2


def test_pscad_parts_that_do_not_fit(run):
    second, table = run / "run_02.out", np.vstack([T, WAVES[10:]]).T
    np.savetxt(second, table[:150])
    assert np.isnan(read(second).samples[0]).tolist() == [False] * 150 + [True] * 50
    for wrong, cause in (2 * table, "different times"), (table[:, :2], "has 2 column"):
        np.savetxt(second, wrong)
        with pytest.raises(PQDError, match=cause):
            read(second)
    second.unlink()
    assert read(run / "run_01.out").notes == ("run_02.out is missing, with its 2 channel(s)",)


def test_out_without_a_pscad_description_is_a_table(run):
    (run / "run.inf").write_text("[Public Record_Information]\nSource=Relay\n")
    assert len(read(run / "run_02.out").channels) == 2
    (run / "run.inf").unlink()
    assert len(read(run / "run_02.out").channels) == 2
    assert len(expand([run])) == 2


def test_pl4_length(edited):
    whole = read(SAMPLES / "atp.pl4").samples
    cut = read(edited("atp.pl4", lambda data: data[:-1603])).samples
    assert_array_equal(cut, np.where(np.arange(960) < 859, whole, np.nan))
    for change in (lambda data: data + data[-1600:]), (lambda data: data[:56] + bytes(4) + data[60:]):
        assert_array_equal(read(edited("atp.pl4", change)).samples, whole)


def test_pl4_branches(edited):
    labels = b"   8BUS  ABUS  B   9BUS  CLOAD C   2TACS  GATEA "
    recording = read(edited("atp.pl4", lambda data: data[:80] + struct.pack("48s", labels) + data[128:]))
    assert [(each.name, each.unit, each.phase) for each in recording.details] == [
        ("v:BUSA-BUSB", "V", "AB"),
        ("i:BUSC-LOADC", "A", "C"),
        ("TACS-GATEA", "", ""),
    ]


def test_atp_mat_cut_short_keeps_its_whole_channels(edited):
    recording = read(edited("atp_pl42mat.MAT", lambda data: data[:-9]))
    assert (len(recording.channels), "cut short" in recording.notes[0]) == (5, True)


@pytest.mark.parametrize(
    "settings",
    [
        b"RID     := BAY 4    \nTID     := NORTH",
        b"RID   =BAY 4  TID   =NORTH",
        b'SID := "NORTH" RID := "BAY 4"',
    ],
)
def test_cev_facts(edited, settings):
    recording = read(edited("relay.cev", lambda data: data.replace(b"FNOM := 50", settings)))
    assert (recording.station, recording.frequency, recording.fs) == ("NORTH: BAY 4", 50, 800)
    assert (recording.start_time, recording.trigger) == (datetime(2024, 2, 1, 10), 0.1)
    assert recording.samples[[3, 6], 4] == pytest.approx([230 * 2**0.5, 50])


@pytest.mark.parametrize(
    "change",
    [
        lambda data: b"=>CEV\r\x02" + data.replace(b"\n", b"") + b"\x03",
        lambda data: data.replace(b",", b";").replace(b".", b",").replace(b'"', b""),
        lambda data: data.replace(b',>,"01","0821"', b',*,"01","080D"'),
    ],
)
def test_cev_as_it_is_saved(edited, change):
    recording, original = read(edited("relay.cev", change)), read(SAMPLES / "relay.cev")
    assert_array_equal(recording.samples, original.samples)
    assert (recording.start_time, recording.notes) == (original.start_time, ())


def test_cev_word_bits(edited):
    def change(data):
        before, after = re.sub(rb',"\w{4}"\r', b"\r", data).split(b",>,")
        return before.replace(b'"01"', b'""', 3) + b",>," + after.replace(b'"01"', b'"84"')

    changes = read(edited("relay.cev", change)).status
    assert [(one.name, one.start, one.state) for one in changes] == [("TRIP", 0.1, True), ("52A", 0.1, False)]


def test_cev_damage_is_a_gap(edited):
    recording = read(edited("relay.cev", lambda data: data.replace(b"88.0", b"8.0", 1)[:-2000]))
    lost = np.isnan(recording.samples[3])
    assert (len(lost), lost[:3].tolist(), lost[-20:].all()) == (240, [False, True, False], True)
    assert "checksum" in recording.notes[0]


def test_cev_differential_currents_are_not_the_feeders(public_data):
    (circuit,) = analyze(public_data / "other_formats/sel710.cev").circuits
    assert [current.name for current in circuit.currents] == ["IA", "IB", "IC", "IN", "IG"]


def test_cev_log_of_two_reports(edited):
    assert len(open_recordings(edited("relay.cev", lambda data: 2 * data))) == 2


@pytest.mark.parametrize(
    ("name", "kind", "start", "magnitude"),
    [
        ("sel710.cev", "sag", 0.54, 0.5),
        ("pnnl_F1.pl4", "sag", 0.15, 0.38),
        ("atp_V6.MAT", "oscillatory_transient", 0.05, 0.61),
    ],
)
def test_public_records(public_data, name, kind, start, magnitude):
    (event,) = (one for one in analyze(public_data / "other_formats" / name).events if one.kind == kind)
    assert (event.start, event.magnitude) == pytest.approx((start, magnitude), abs=0.015)
