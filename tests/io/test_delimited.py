"""Text tables, as instruments and spreadsheets save them, give the samples of a clean one."""

import pickle
import random
import re
import time
import tracemalloc
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from pqdcore.errors import PQDError
from pqdcore.io import axis, columns, delimited, disk, open_recordings, read, waveform
from pqdcore.io import text as decoding

pytestmark = pytest.mark.filterwarnings("error")
FS = 6400
T = np.arange(640) / FS
START = datetime(2024, 3, 25, 23, 59, 59, 950000)


def wave(t):
    return np.round(1325 * np.sin(2 * np.pi * 50 * t + np.array([[0.3], [-1.8]])), 2)


V = wave(T)


def rows(form="{t:.8f},{a},{b}", times=T, start=START):
    return "".join(
        form.format(n=n, t=t, ms=t * 1e3, us=t * 1e6, a=a, b=b, at=start + timedelta(seconds=t)) + "\n"
        for n, (t, a, b) in enumerate(zip(times.tolist(), *wave(times).tolist(), strict=True))
    )


def edited(text, line, new):
    lines = text.split("\n")
    lines[line] = new
    return "\n".join(lines)


@pytest.fixture
def load(tmp_path):
    def load(text, saved_as="utf-8", **options):
        (tmp_path / "t.csv").write_bytes(text.encode(saved_as))
        return read(tmp_path / "t.csv", **options)

    return load


HEAD = "time,Ua,Ub\n"
CLEAN = HEAD + rows()
NAMED = {
    "clean": CLEAN,
    "titles and footer": "Bay 4\nDate,2024-01-02\n640,2\n\n" + CLEAN + "\nMean,0.1,0.2\nEnd of data\n",
    "summary": "Sample rate: 6.4 kHz\nUa,Ub\n" + rows("{a},{b}") + "\nRMS Ua,RMS Ub\n937,937\n",
    "header above the last row": HEAD + rows(times=T[:-1]) + HEAD + rows(times=T[-1:]),
    "comments": "# made by a logger\n# " + HEAD + rows().replace("\n", "\n# note, 1, 2\n\n", 1),
    "empty rows and columns": ",time,,Ua,Ub,\n" + rows(",{t:.8f},,{a},{b},\n,,,,,"),
    "trailing separator": HEAD + rows("{t:.8f},{a},{b},"),
    "quotes": '"time","Ua","Ub"\n' + rows('"{t:.8f}","{a}","{b}"'),
    "declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    **{f"separator {mark!r}": CLEAN.replace(",", mark) for mark in ("\t", "|", "   ", ", ")},
    **{f"decimal comma {mark!r}": CLEAN.replace(",", mark).replace(".", ",") for mark in ";\t "},
    "thousands": HEAD + rows('{t:.8f},"{a:,}","{b:,}"'),
    "german": "Zeit;Ua;Ub\n" + rows("{t:.8f};{a:,};{b:,}").translate(str.maketrans(".,", ",.")),
    "minus": CLEAN.replace("-", "\u2212"),
    "cr": CLEAN.replace("\n", "\r"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "no last break": CLEAN.rstrip(),
    "status": "time,state,Ua,Ub\n" + rows("{t:.8f},OK,{a},{b}"),
    "text with a number": "time\tsite\tUa\tUb\n" + rows("{t:.8f}\tBay 4 North\t{a}\t{b}"),
    "line break in a cell": 'time,"the\nnote",Ua,Ub\n' + rows('{t:.8f},"trip,\n""2""\nreset",{a},{b}'),
    "text with numbers and commas": "time\tUa\tUb\tsite\n" + rows("{t:.8f}\t{a}\t{b}\tBay 56, row 18, 46 m"),
    "inch marks": "time,note,Ua,Ub\n" + rows('{t:.8f},6" bar,{a},{b}'),
    "open quote": "time,note,Ua,Ub\n" + rows("{t:.8f},x,{a},{b}").replace("x", '"x', 1),
    "tInc": "Ua,Ub,t0 =0.0e+00, tInc = 1.5625e-04,\n" + rows("{a},{b},,"),
    "padding": CLEAN + "\0" * 300,
    "pandas": ",time,Ua,Ub\n" + rows("{n},{t:.8f},{a},{b}"),
    "r": '"time","Ua","Ub"\n' + "".join(f'"{n}",{row}\n' for n, row in enumerate(rows().split(), 1)),
    "time last": "Ua,Ub,time\n" + rows("{a},{b},{t:.8f}"),
    **{
        f"ms as {name}": f"{name},Ua,Ub\n" + rows("{ms},{a},{b}")
        for name in ("t [ms]", "time_ms", "t/ms", "t")
    },
    "us": "Time (µs),Ua,Ub\n" + rows("{us:.0f},{a},{b}"),
    "four decimals": HEAD + rows("{t:.4f},{a},{b}"),
    "three decimals": HEAD + rows("{t:.3f},{a},{b}"),
    "three digits": HEAD + rows("{t:.2e},{a},{b}"),
    "newest first": HEAD + "\n".join(rows().split()[::-1]) + "\n",
    "row twice": CLEAN + CLEAN.split()[-1] + "\n",
    "in rows": "\n".join(map(",".join, zip(*(line.split(",") for line in CLEAN.split()), strict=True))),
    "siglent": "Record Length,Analog:640\nSource,Ua,Ub\nSecond,Value,Value\n" + rows(),
    "picoscope": "Time,Ua,Ub\n(ms),(V),(V)\n\n" + rows("{ms},{a},{b}"),
    "hioki": '"File name","A.CSV","V 1.0"\n"Time","Ua[V]","Ub[V]",\n' + rows("{t:+.6E},{a:+.5E},{b:+.5E},"),
    "spaces in headings": "  Time (s)  Ua (kV)  Ub (kV)\n" + rows("  {t:.6E}  {a:12}  {b:12}"),
    "stated rate": "Sample rate: 6.4 kHz\nUa,Ub\n" + rows("{a},{b}"),
    "rigol": "X,Ua,Ub,Start,Increment,\nSequence,Volt,Volt,-1e-2,1.5625e-04,\n" + rows("{n},{a},{b},"),
    "yokogawa": '"TraceName","Ua","Ub"\n"VUnit","V","V"\n"HResolution",1.5625E-04,1.5625E-04\n'
    '"Date","2024/03/25","2024/03/25"\n"Time","10:00:00","10:00:00"\n' + rows(",{a},{b}"),
    "labview": "LabVIEW Measurement\t\nY_Unit_Label\tVolts\tVolts\t\nDelta_X\t0.00015625\t0.00015625\t\n"
    "***End_of_Header***\t\t\t\nX_Value\tUa\tUb\tComment\n" + rows("\t{a}\t{b}"),
    "units in cells": HEAD + rows("{us:.2f} us,{a} V,{b}V"),
    "unit in the times": HEAD + rows("{t:.8f} s,{a},{b}"),
    "units and decimal commas": (HEAD + rows("{ms:.5f} ms,{a} V,{b} V")).translate(str.maketrans(",.", ";,")),
    "fraction after a colon": HEAD + rows("{at:%H:%M:%S:%f},{a},{b}"),
    "time of day": HEAD + rows("{at:%H:%M:%S.%f},{a},{b}"),
}


@pytest.fixture(params=["whole", "in pieces"])
def any_pieces(request, monkeypatch):
    """Make a small file take the way of a large one."""
    if request.param == "in pieces":
        monkeypatch.setattr(decoding, "PIECE_CHARACTERS", 1500)
        monkeypatch.setattr(delimited, "PIECE_CHARACTERS", 1500)
        monkeypatch.setattr(delimited, "_MAX_HELD_CHARACTERS", 3000)
        monkeypatch.setattr(delimited, "_TOP_LINES", 200)
        monkeypatch.setattr(disk, "_PIECE_VALUES", 600)
        monkeypatch.setattr(columns, "_PARSED_STAMPS", 150)
        monkeypatch.setattr(axis, "PIECE_ROWS", 350)
        monkeypatch.setattr(disk, "MAX_SCRATCH_MEMORY_BYTES", 5000)


@pytest.mark.parametrize("form", NAMED)
def test_forms(load, form, any_pieces):
    recording = load(NAMED[form])
    assert (recording.fs, recording.channels) == (FS, ("Ua", "Ub"))
    np.testing.assert_array_equal(recording.samples, V)


@pytest.mark.parametrize("names", ["UR US UT", "U/R U/S U/T", "Bus_ur Bus_us Bus_ut", "U[U] U[V] U[W]"])
def test_a_phase_letter_is_no_unit(load, names):
    recording = load(",".join(["t", *names.split()]) + "\n" + rows("{t:.8f},{a},{b},{a}"))
    assert [(one.name, one.unit) for one in recording.details] == [(name, "") for name in names.split()]


def test_prefixes_in_cells_may_change_from_row_to_row(load):
    cells = [f"{a / 1000:.5f} kV" if abs(a) > 1000 else f"{a} V" for a in V[0]]
    recording = load("".join(f"{t:.8f},{cell},{b} mA\n" for t, cell, b in zip(T, cells, V[1], strict=True)))
    assert [channel.unit for channel in recording.details] == ["V", "A"]
    np.testing.assert_allclose(recording.samples, V * [[1], [1e-3]])


@pytest.mark.parametrize("code", [-9999, 9999.9, 999999, -32768])
def test_a_code_far_beyond_the_wave_is_a_gap(load, code, any_pieces):
    samples = load(edited(CLEAN, 101, f"{T[100]:.8f},{code},{V[1, 100]}")).samples
    assert np.argwhere(samples != V).tolist() == [[0, 100]]
    assert np.isnan(samples[0, 100])


def test_a_wave_clipped_at_a_code_is_kept(load):
    clipped = V[0].clip(-999, 999)
    np.testing.assert_array_equal(load("".join(f"{a}\n" for a in clipped), fs=FS).samples[0], clipped)


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Напряжение", "cp1251"),
        ("Spannung ä", "cp1252"),
        ("Tensão fase A", "cp1252"),
        ("Napięcie L1", "cp1250"),
    ],
)
def test_names_in_a_windows_code_page(load, name, encoding):
    time_name = "Время (с)" if encoding == "cp1251" else "Zeit (s)"  # noqa: RUF001
    assert load(f"{time_name},{name},Ub\n" + rows(), encoding).channels == (name, "Ub")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_encodings(load, encoding):
    np.testing.assert_array_equal(load(CLEAN, encoding).samples, V)


@pytest.mark.parametrize(
    ("text", "fs"),
    [
        (rows(), None),
        (rows("{us},{a},{b}"), None),
        (rows("{a},{b}"), FS),
        (rows("{n},{a},{b}"), FS),
        (",0,1\n" + rows("{n},{a},{b}"), FS),
        (rows("{a}").replace(".", ","), FS),
    ],
    ids=range(6),
)
def test_no_header(load, text, fs):
    recording = load(text, fs=fs)
    assert recording.fs == FS
    np.testing.assert_array_equal(recording.samples, V[: len(recording.channels)])


@pytest.mark.parametrize(
    ("head", "labels"),
    [
        ("t,Ua (kV),Ia [A]", [("Ua", "kV"), ("Ia", "A")]),
        ("t,Ua/V,Ub_kV", [("Ua", "V"), ("Ub", "kV")]),
        ("t,Ua,Ia\n(s),(kV),(A)", [("Ua", "kV"), ("Ia", "A")]),
        ("s,kV,A\nt,Ua,Ia", [("Ua", "kV"), ("Ia", "A")]),
        ("t,U_A,Voltage (A)", [("U_A", ""), ("Voltage (A)", "")]),
        ("t,Bus_Ua,Bus Va", [("Bus_Ua", ""), ("Bus Va", "")]),
        ("t,Bus_Us,Feeder (VA)\ns,kV,V", [("Bus_Us", "kV"), ("Feeder (VA)", "V")]),
        ("t,Va sec,Vb (sec)", [("Va sec", ""), ("Vb (sec)", "")]),
        ("t,Ua,Real-time voltage", [("Ua", ""), ("Real-time voltage", "")]),
        ("time,V(n1),I(R1)", [("V(n1)", "V"), ("I(R1)", "A")]),
        ("x-axis,1,2\nsecond,Volt,Volt", [("1", "Volt"), ("2", "Volt")]),
    ],
)
def test_names_and_units(load, head, labels):
    assert [(channel.name, channel.unit) for channel in load(f"{head}\n{rows()}").details] == labels


def test_metadata_beside_the_samples(load):
    sides = ["Record Length,640,", "Sample Interval,1.5625e-4,", "Source,CH1,", "Vertical Units,V,"]
    lines = rows("{t:.8f},{a},", T - 0.02).split()
    recording = load(
        "".join(f"{side},{line}\n" for side, line in zip(sides + [",,"] * 636, lines, strict=True))
    )
    assert (recording.fs, recording.channels, recording.details[0].unit) == (FS, ("CH1",), "V")
    np.testing.assert_array_equal(recording.samples, wave(T - 0.02)[:1])


@pytest.mark.parametrize(
    ("form", "start"),
    [
        ("{at:%Y-%m-%dT%H:%M:%S.%f}", START),
        ("{at:%d.%m.%Y %H:%M:%S.%f}", START),
        ("{at:%m/%d/%Y %I:%M:%S.%f %p}", START),
        ("{at:%d-%b-%Y},{at:%H:%M:%S.%f}", START),
        ("{at:%H:%M:%S.%f},{at:%Y-%m-%d}", START),
        ("{at:%Y-%m-%d},{at:%I:%M:%S.%f},{at:%p}", START),
        ("{at:%m/%d/%Y %H:%M:%S.%f %p}", START),
        ("{at:%Y-%m-%d %H:%M:%S},{at:%Y-%m-%d %H:%M:%S.%f}", START),
        ("{at:%Y-%m-%d %H:%M:%S.%f}+02:00", (START - timedelta(hours=2)).replace(tzinfo=UTC)),
    ],
)
def test_date_times_across_midnight(load, form, start, any_pieces):
    recording = load(rows(form + ",{a},{b}"))
    assert (recording.fs, recording.start_time) == (FS, start)
    np.testing.assert_array_equal(recording.samples, V)


@pytest.mark.parametrize("form", ["{t}", "{t:.8g}"])
def test_single_precision_times(load, form):
    recording = load(HEAD + rows(form + ",{a},{b}", (T + 2000).astype(np.float32).astype(float)))
    assert (recording.fs, recording.samples.shape, recording.notes) == (FS, V.shape, ())


def test_long_file_with_headings_in_another_encoding(load):
    recording = load("时间,电压a,电压b\n" + rows(times=np.arange(FS) / FS), "gbk", encoding="gbk")
    assert (recording.fs, recording.duration, recording.channels) == (FS, 1, ("电压a", "电压b"))


def test_epoch_seconds(load):
    recording = load(HEAD + rows("{t:.6f},{a},{b}", T + 1.7e9))
    assert (recording.fs, recording.start_time) == (FS, datetime.fromtimestamp(1.7e9, UTC))


def clock(seconds):
    minutes, second = divmod(abs(seconds), 60)
    return {"sign": "-" * (seconds < 0), "h": int(minutes // 60), "m": int(minutes % 60), "s": second}


@pytest.mark.parametrize(
    ("form", "first"),
    [
        ("{h:02}:{m:02}:{s:09.6f}", 24 * 3600 - 0.05),
        ("{h:02}:{m:02}:{s:09.6f}", 100 * 3600 - 0.05),
        ("7{m}:{s:09.6f}", 59.95),
        ("2 days {h:02}:{m:02}:{s:09.6f}", 3599.95),
        ("{sign}{h:02}:{m:02}:{s:09.6f}", -0.05),
    ],
)
def test_a_time_since_the_start_may_leave_the_clock_face(load, form, first, any_pieces):
    times = [form.format(**clock(round(first + t, 6))) for t in T.tolist()]
    recording = load(HEAD + "".join(f"{t},{a},{b}\n" for t, a, b in zip(times, *V, strict=True)))
    assert (recording.fs, recording.start_time, recording.notes) == (FS, None, ())
    np.testing.assert_array_equal(recording.samples, V)


@pytest.mark.parametrize(
    ("form", "start"),
    [
        ("{at:%d.%m.%Y %H:%M}", datetime(2024, 9, 25, 14, 35)),
        ("{at:%m/%d/%Y %I:%M %p}", datetime(2024, 9, 25, 14, 35)),
        ("{at:%d.%m.%Y},{at:%M:%S.%f}", None),
        ("{at:%d} Sept {at:%Y %H:%M:%S.%f}", datetime(2024, 9, 25, 14, 35, 7)),
    ],
)
def test_start_times_as_a_spreadsheet_shows_them(load, form, start):
    recording = load(rows(form + ",{a},{b}", start=datetime(2024, 9, 25, 14, 35, 7)), fs=FS)
    assert (recording.fs, recording.start_time) == (FS, start)
    np.testing.assert_array_equal(recording.samples, V)


@pytest.mark.parametrize("count", [3, 8, 20])
def test_a_voltage_that_only_rises_is_no_clock(load, count):
    np.testing.assert_array_equal(load(HEAD + rows(times=T[:count])).samples, V[:, :count])
    recording = load("Ua,Ub\n" + rows("{a},{b}", T[:count]), fs=FS)
    assert (recording.fs, recording.channels) == (FS, ("Ua", "Ub"))


def test_a_rising_total_does_not_replace_the_date_times(load):
    recording = load("time,Ua,Ub,Energy\n" + rows("{at:%Y-%m-%d %H:%M:%S.%f},{a},{b},{t:.8f}e-1"))
    assert (recording.fs, recording.start_time, recording.channels) == (FS, START, ("Ua", "Ub"))
    assert recording.notes == ("columns that only rise or fall, as no wave does, were left out: Energy",)


def test_codes_in_many_columns_cost_one_pass(load, monkeypatch):
    passes, parts = [], waveform._parts
    monkeypatch.setattr(waveform, "_parts", lambda stored: passes.append(1) or parts(stored))
    text = edited(rows("{t:.8f}" + ",{a}" * 30), 100, f"{T[100]:.8f}" + ",-9999" * 30)
    assert np.isnan(load(text).samples[:, 100]).all()
    assert len(passes) == 2


def test_a_long_run_of_spaces_in_a_title_is_read_quickly(load):
    began = time.process_time()
    np.testing.assert_array_equal(load("Bay" + " " * 100_000 + "(4)\n" + CLEAN.replace(",", " ")).samples, V)
    assert time.process_time() - began < 10


def test_ambiguous_date_is_not_guessed(load):
    recording = load(rows("{at:%d/%m/%Y %H:%M:%S.%f},{a},{b}", start=datetime(2024, 2, 1)))
    assert (recording.fs, recording.start_time) == (FS, None)
    assert "day first or month first" in recording.notes[0]


@pytest.mark.parametrize("mark", ["", "NaN", "#N/A", "9.9E+37", "+OVER", "-inf"])
def test_missing_cell(load, mark):
    expected = V.copy()
    expected[0, 99] = np.nan
    np.testing.assert_array_equal(load(edited(CLEAN, 100, f"{T[99]},{mark},{V[1, 99]}")).samples, expected)


@pytest.mark.parametrize(("form", "lost"), [("{t:.8f}", 1), ("{t:.8f}", 200), ("{t:.4f}", 50), ("{n}", 3)])
def test_jump_is_a_gap(load, form, lost, any_pieces):
    lines = rows(form + ",{a},{b}").split()
    expected = V.copy()
    expected[:, 300 : 300 + lost] = np.nan
    np.testing.assert_array_equal(load("\n".join(lines[:300] + lines[300 + lost :]), fs=FS).samples, expected)


def test_cut_off_file_is_never_misread(load, any_pieces):
    text = HEAD + rows("{t:.8f},{a:.2f},{b:.2f}")
    for cut in range(1, 30):
        samples = load(text[:-cut]).samples
        assert ((samples == V[:, : samples.shape[1]]) | np.isnan(samples)).all()


def test_solver_steps(load, any_pieces):
    times = np.append(0, np.cumsum(np.random.default_rng(0).uniform(1e-6, 3e-4, 900)))
    recording = load("time\tV(a)\tV(b)\n" + rows("{t:.15e}\t{a}\t{b}", times))
    np.testing.assert_allclose(
        recording.samples, wave(np.arange(recording.source.length) / recording.fs), atol=2
    )


def test_two_rates(load):
    recording = load(HEAD + rows(times=np.append(T, 0.1 + np.arange(160) / 1600)))
    assert recording.fs == pytest.approx(FS, rel=1e-3)
    np.testing.assert_allclose(
        recording.samples, wave(np.arange(recording.source.length) / recording.fs), atol=20
    )


BURSTS = np.repeat(np.cumsum(np.random.default_rng(0).uniform(0.4, 1.6, 40)) * 16 / FS, 16)
REFUSED = {
    "--fs": "Ua,Ub\n" + rows("{a},{b}"),
    "'12x' on line 101": edited(CLEAN, 100, f"{T[99]},12x,3"),
    "'0.0x' on line 2": edited(CLEAN, 1, "0,0.0x,3"),
    "line 101 has 4 cell": edited(CLEAN, 100, f"{T[99]},1,2,3"),
    "steps back on line 642": CLEAN + rows(),
    "both separators and decimal marks": CLEAN.replace(".", ","),
    "take turns": "time,phase,volts\n" + rows("{t:.8f},A,{a}\n{t:.8f},B,{b}"),
    "have no unit": HEAD + rows("{n}.5,{a},{b}"),
    "thousands separator": "Ua;Ub\n" + rows("{a:,.0f};{b:,.0f}"),
    "no table of numbers": "Dear reader,\nnothing here.\n",
    "first 10,000 lines": "A title\n" * 10_001 + rows(),
    "no row of samples in the first": "Bay 4, note 7\n" * 60_000 + CLEAN,
    "more columns than": ",".join(f"U{n}" for n in range(10_001)) + "\n" + ("1.5," * 10_000 + "2\n") * 40,
    "repeat in uneven bursts": HEAD
    + "".join(f"{t:.6f},{a},{b}\n" for t, a, b in zip(BURSTS, *V, strict=True)),
    "no valid time": rows("{at:%Y-%m-%d %H:%M:%S.%f},{a},{b}").replace(" 00:00:00.010", " 77:00:00.010"),
    "limit of 10,000": ("1," * 10_001 + "\n") * 3 + "# more\n" * 10_000,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals(load, cause, any_pieces):
    with pytest.raises(PQDError, match=cause):
        load(REFUSED[cause])


def test_damaged_files_end_in_a_result_or_a_refusal(load):
    rng = random.Random(0)
    scraps = ["", "0", "-", "1e308", "1e-300", "9" * 30, "nan", '"', "\n", ",", ";", "\x00", "99:99:99", "e9"]
    texts = [*NAMED.values(), rows("{at:%d/%m/%Y %H:%M:%S.%f},{a},{b}")]
    refused, began = 0, time.process_time()
    tracemalloc.start()
    try:
        for _ in range(trials := 100):
            text = rng.choice(texts)[: rng.choice([60, 200, 1500])]
            for _ in range(rng.randrange(4)):
                at = rng.randrange(len(text) + 1)
                text = text[:at] + rng.choice(scraps) + text[at + rng.choice([0, 1, 9]) :]
            try:
                assert not np.isinf(load(text, encoding="utf-8", fs=rng.choice([None, FS])).samples).any()
            except PQDError:
                refused += 1
        assert tracemalloc.get_traced_memory()[1] < 250e6
    finally:
        tracemalloc.stop()
    assert 0 < refused < trials
    assert time.process_time() - began < 60


def test_signs_garbled_by_the_wrong_encoding_are_explained(load):
    with pytest.raises(PQDError, match="--encoding utf-8"):
        load(NAMED["minus"], encoding="cp866")


@pytest.mark.parametrize(("peak", "value", "gap"), [(325, 999, False), (160, 999, True), (325, -999, True)])
def test_a_value_that_a_surge_could_reach_is_no_code(load, peak, value, gap):
    wave = peak * np.sin(np.arange(640) / 20)
    wave[100] = value
    assert np.isnan(load("".join(f"{sample}\n" for sample in wave), fs=FS).samples[0, 100]) == gap


def test_valid_utf8_is_never_misread():
    rng = random.Random(0)
    letters = [
        *"a1,; \n\u2212",
        *map(chr, [*range(0xA1, 0x180), *range(0x400, 0x450), *range(0x4E00, 0x4E50)]),
    ]
    for text in ["Łódź", "Duë", *("".join(rng.choices(letters, k=rng.randrange(1, 12))) for _ in range(500))]:
        assert decoding.decode(text.encode(), None, "a name") == text


def test_as_many_titles_as_the_limit_allows(load):
    np.testing.assert_array_equal(load("A title\n" * 9_999 + CLEAN).samples, V)


def test_bursts_are_read_at_a_given_rate(load):
    recording = load(REFUSED["repeat in uneven bursts"], fs=FS)
    np.testing.assert_array_equal(recording.samples, V)
    assert "uneven bursts" in recording.notes[0]


def test_jitter_that_the_wave_does_not_follow_changes_no_sample(load):
    late = T + np.random.default_rng(0).uniform(0, 0.9, len(T)) / FS
    recording = load(HEAD + "".join(f"{t:.8f},{a},{b}\n" for t, a, b in zip(late, *V, strict=True)))
    np.testing.assert_array_equal(recording.samples, V)


def test_a_row_above_the_header_names_the_buses(load):
    recording = load("All,Bus 1,Bus 2\ntime,U in kV,U in kV\n" + rows())
    assert [(one.name, one.unit) for one in recording.details] == [("Bus 1 U", "kV"), ("Bus 2 U", "kV")]


@pytest.mark.parametrize(
    ("factor", "asked", "used"), [(2.5, FS, FS), (1, 2 * FS, FS), (2.5, 3 * FS, FS / 2.5)]
)
def test_a_given_rate_wins_only_where_it_alone_gives_a_mains_wave(load, factor, asked, used):
    text = HEAD + "".join(f"{t:.9f},{a},{b}\n" for t, a, b in zip(T * factor, *V, strict=True))
    assert load(text, fs=asked).fs == used


@pytest.mark.parametrize("form", ["{t:.3f}", "{t:.6g}", "{at:%Y-%m-%d %H:%M:%S}"])
def test_a_long_table_takes_no_more_memory(tmp_path, form):
    def peak(seconds):
        times = np.arange(seconds * 1600) / 1600
        (tmp_path / "t.csv").write_text("t (s),Ua,Ub\n" + rows(form + ",{a},{b}", times))
        tracemalloc.start()
        (recording,) = open_recordings(tmp_path / "t.csv")
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert (recording.fs, recording.notes) == (1600, ())
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(recording)).samples, wave(times))
        return most

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(disk, "MAX_SCRATCH_MEMORY_BYTES", 1 << 16)
        patch.setattr(decoding, "PIECE_CHARACTERS", 1 << 17)
        patch.setattr(delimited, "PIECE_CHARACTERS", 1 << 17)
        patch.setattr(disk, "_PIECE_VALUES", 1 << 14)
        patch.setattr(columns, "_PARSED_STAMPS", 1 << 13)
        patch.setattr(waveform, "_RUN_ROWS", 1 << 8)
        patch.setattr(axis, "PIECE_ROWS", 1 << 14)
        short = peak(20)
        assert peak(100) < 1.3 * short


def test_two_short_steps_do_not_bend_the_rate(load):
    steps = np.full(1600, 1e-4)
    steps[[300, 1200]] = 0.5e-4, 0.68e-4
    assert load(HEAD + rows(times=np.cumsum(steps))).fs == pytest.approx(10_000, rel=2e-5)


def beside(cells, form="{row},{side}", head=HEAD, empty=""):
    """The clean table, with more cells on some rows."""
    lines = (form.format(row=row, side=cells.get(n, empty)) for n, row in enumerate(rows().split()))
    return head + "".join(line.removesuffix(",") + "\n" if not empty else line + "\n" for line in lines)


def statistics(count, first=0):
    return {first + n: f"h{n + 1},{1 / (1 + n % 4):.2f}" for n in range(count)}


WIDE_HEAD = "time,Ua,Ub,,Stats,\n"
LEFT_OUT = {
    **{
        f"a side table of {count} rows": (
            beside(statistics(count), "{row},,{side}", WIDE_HEAD, ","),
            ["left out: Stats", "left out: column 6"],
        )
        for count in (1, 50, 300)
    },
    "a side table with a header of its own": (
        beside({2: "Order,Size"} | statistics(40, 3), "{row},,{side}", "time,Ua,Ub,,,\n", ","),
        ["left out: column 5, column 6"],
    ),
    "a side table on the left": (
        beside(statistics(50), "{side},,{row}", "Stats,,,time,Ua,Ub\n", ","),
        ["left out: Stats", "left out: column 2"],
    ),
    "a side table on longer lines": (
        beside({n: f",{cells}" for n, cells in statistics(20).items()}),
        ["20 remark.*'h1 1.00' on line 2"],
    ),
    "a spectrum beside the samples": (
        beside({n: f"{50 * n},{n % 3}" for n in range(200)}, head="time,Ua,Ub,f (Hz),U (V)\n", empty=","),
        ["few rows were left out: f, U"],
    ),
    "a remark on a longer line": (beside({320: "sag starts here"}), ["'sag starts here' on line 322"]),
    "a remark after an empty cell": (beside({600: ",,seen 2"}), ["'seen 2' on line 602"]),
    "a remark in the first column": (
        beside({320: "sag"}, "{side},{row}", "Marker,time,Ua,Ub\n"),
        ["left out: Marker"],
    ),
    "a line of words": (edited(CLEAN, 300, "Trigger\n" + CLEAN.split()[300]), ["'Trigger' on line 301"]),
    "a footer": (CLEAN + "Mean,0.1,0.2\nEnd\n", ["2 line.*'Mean,0.1,0.2' on line 642"]),
    "a row of offsets": (HEAD + "Offset,1,2\n" + rows(), ["'Offset,1,2' on line 2"]),
    "rows of numbers above the header": ("1,2,3\n" + CLEAN, ["'1,2,3' on line 1"]),
    "titles and comments": ("Bay 4\n\n# note\n" + CLEAN + "\n# end\n", []),
    "a spreadsheet's empty rows": (CLEAN + ",,\n" * 800_000, []),
}


@pytest.mark.parametrize("form", LEFT_OUT)
def test_what_is_left_out_costs_no_sample_and_is_named(load, form, any_pieces):
    text, patterns = LEFT_OUT[form]
    recording = load(text)
    assert (recording.fs, recording.channels) == (FS, ("Ua", "Ub"))
    np.testing.assert_array_equal(recording.samples, V)
    assert len(recording.notes) == len(patterns)
    assert all(re.search(pattern, "\n".join(recording.notes)) for pattern in patterns)


@pytest.mark.parametrize(("count", "is_channel"), [(320, True), (319, False)])
def test_a_column_that_is_no_wave_needs_values_in_half_the_rows(load, count, is_channel):
    text = beside({n: str(20 + n % 3) for n in range(count)}, head="time,Ua,Ub,Heat\n", empty=" ")
    assert ("Heat" in load(text).channels) == is_channel


def test_a_wave_that_ends_early_is_a_channel_whatever_its_name(load):
    text = beside({n: str(V[0, n]) for n in range(160)}, head="time,Ua,Ub,Feeder\n", empty=" ")
    assert np.isfinite(load(text).samples[2]).sum() == 160


def test_a_table_of_many_columns_with_flags_keeps_its_names_text_and_times(tmp_path):
    """Its rows are no samples, so it shows that a table stands without a recording."""
    names = [f"U{number}_[V]" for number in range(400)]
    moments = [datetime(2030, 1, 17, 23) + timedelta(minutes=10 * row) for row in range(300)]
    lines = [
        f"{moment:%d.%m.%Y;%H:%M:%S};{'X' if row == 7 else ''};" + ";".join([f"230,{row % 10}"] * 400)
        for row, moment in enumerate(moments)
    ]
    (tmp_path / "t.csv").write_text("\n".join([";".join(["Date", "Time", "Flag", *names]), *lines, ""]))
    table = delimited.read_table(disk.File.at(tmp_path / "t.csv"), None)
    flag, last = table.columns[2], table.columns[-1]
    assert (last.unit, np.asarray(last.values)[:2].tolist()) == ("V", [230.0, 230.1])
    assert [row for row, cell in enumerate(flag.cells.read()) if cell] == [7]
    stamps = columns.stamps_of(table)
    assert [stamps.origin + timedelta(seconds=one) for one in np.asarray(stamps.seconds)] == moments


@pytest.mark.parametrize(
    ("head", "encoding"),
    [("时间,电压a,电压b", "gbk"), ("時間,電圧,電流", "cp932"), ("Temps,Tension réseau,Intensité", "cp1252")],
)
def test_the_rows_do_not_drown_the_words_of_the_header(load, head, encoding):
    text = "Report\n" * 3 + f"{head}\n" + rows(times=np.arange(FS) / FS) + "\0" * 5000
    assert load(text, encoding).channels == tuple(head.split(",")[1:])


def test_a_code_page_that_shows_only_in_the_rows(load):
    text = "t;Ua;Ub\n" + rows("{t:.8f};{a:,};{b:,}").translate(str.maketrans(".,", ",\xa0"))
    np.testing.assert_array_equal(load(text, "cp1252").samples, V)


def test_empty_lines_in_a_wide_table_take_little_memory(tmp_path):
    lines = [f"{row},{'x' if row % 2 else 'y'}{',1' * 98}\n" for row in range(12_000)]
    lines[11_500] = "\n" * 200_000 + lines[11_500]
    (tmp_path / "t.csv").write_text("".join(lines))
    tracemalloc.start()
    table = delimited.read_table(disk.File.at(tmp_path / "t.csv"), None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6  # A row for every line would take 160 MB.
    np.testing.assert_array_equal(table.columns[0].values, np.arange(12_000))
    assert "".join(table.columns[1].cells.read()) == "yx" * 6000
    assert table.place(11_500) == "line 211501"


@pytest.mark.parametrize(("surplus", "firsts"), [(0, [0]), (1, [0, 512])])
def test_text_is_split_only_beyond_the_limit_on_cells(surplus, firsts):
    text = "1\n" * (512 + surplus)
    parts = dict(decoding.bounded_parts(text, decoding.MAX_PARSED_CELLS // 512))
    assert (list(parts), "".join(parts.values())) == (firsts, text)
