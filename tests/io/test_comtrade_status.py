import pickle
import struct
import tracemalloc
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest

from pqdcore import analyze, analyze_joined, open_recordings, read, synth
from pqdcore.io import text
from pqdcore.io.comtrade import data, write
from pqdcore.recording import Recording, StatusChange

KINDS = ["ASCII", "BINARY", "BINARY32", "FLOAT32"]
NOON = datetime(2030, 1, 7, 12)


def with_states(made, states):
    """The record's files, with (rows, channels) states in place of its constant ones."""
    if made.kind == "ASCII":
        lines = [line.split(",")[:5] for line in made.data().decode().splitlines()]
        text = "".join(",".join([*a, *map(str, b)]) + "\r\n" for a, b in zip(lines, states, strict=True))
        return made.pair(data=text.encode())
    data, words = bytearray(made.data()), -(-made.statuses // 16)
    for row, state in enumerate(states.tolist(), 1):
        values = [sum(on << bit for bit, on in enumerate(state[16 * n : 16 * n + 16])) for n in range(words)]
        struct.pack_into(f"<{words}H", data, row * len(data) // len(states) - 2 * words, *values)
    return made.pair(data=bytes(data))


def changes(status):
    return [(change.name, round(change.start, 6), change.state) for change in status]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("revision", ["", ",1999", ",2013"])
@pytest.mark.parametrize("piece", [100, 1 << 20])
def test_every_revision_and_encoding_in_any_pieces(record, monkeypatch, kind, revision, piece):
    monkeypatch.setattr(text, "PIECE_CHARACTERS", piece)
    monkeypatch.setattr(data, "_STATUS_PIECE_BYTES", piece)
    states = np.zeros((320, 17), int)
    states[80:160, 0] = states[:319, 16] = states[1:, 9] = states[:, 3] = 1
    path = with_states(record(kind=kind, revision=revision, statuses=17), states)
    expected = [("Trip 9", 0.000625, True), ("Trip 0", 0.05, True), ("Trip 0", 0.1, False)]
    for recording in open_recordings(path)[0], pickle.loads(pickle.dumps(read(path))):
        assert changes(recording.status) == [*expected, ("Trip 16", 0.199375, False)]
        assert changes(recording.status_between(0.05, 0.1)) == expected[1:2]
        assert changes(recording.status_between(0.0501, 0.1001)) == expected[2:]
        assert changes(recording.status_between(0, 0)) == changes(recording.status_between(5, 6)) == []


@pytest.mark.parametrize("kind", ["ASCII", "BINARY"])
@pytest.mark.parametrize(
    ("times", "rates"),
    [
        (np.r_[np.arange(160) / 1600, 0.1 + np.arange(160) / 800], [(1600, 160), (800, 320)]),
        (np.r_[np.arange(160), 200 + np.arange(160)] / 1600, None),
        (np.r_[np.arange(195) / 1600, 195 / 1600 + np.arange(125) / 50], [(1600, 195), (50, 320)]),
    ],
    ids=["two rates", "a jump", "a summary"],
)
def test_changes_keep_their_time_on_an_uneven_clock(record, kind, times, rates):
    states = np.zeros((320, 3), int)
    states[200:, 1] = 1
    (change,) = read(with_states(record(times, kind=kind, rates=rates), states)).status
    assert change.start == pytest.approx(times[200], abs=1e-6)


@pytest.mark.parametrize("kind", ["ASCII", "BINARY"])
def test_a_recording_in_memory_no_longer_needs_its_file(record, kind):
    path = with_states(record(kind=kind), np.tri(320, 3, -100, dtype=int))
    recording = read(path)
    path.with_suffix(".dat").unlink()
    assert len(list(recording.status)) == 3


def test_padding_and_empty_cells_change_nothing(record):
    made = record()
    data = made.data()
    assert list(read(made.pair(data=data[:-160] + b"\x1a" * 160)).status) == []
    made = record(kind="ASCII")
    data = made.data().replace(b",1,1,1\r\n50,", b', ,"1",x\r\n\r\n50,').replace(b",1,1,1\r\n60,", b"\r\n60,")
    assert list(read(made.pair(data=data)).status) == []


def test_a_record_without_incidents_is_not_searched(tmp_path, monkeypatch):
    path = write(replace(synth.recording([]), status=[StatusChange("52A", 1, False)]), tmp_path / "a")
    monkeypatch.setattr(data.Records, "states", None)
    assert analyze(path).incidents == []


def test_memory_does_not_grow_with_the_record(tmp_path):
    long = replace(Recording.from_array(np.zeros(2_000_000), 1000), status=[StatusChange("52A", 1999, True)])
    (recording,) = open_recordings(write(long, tmp_path / "long"))
    tracemalloc.start()
    found, peak = list(recording.status), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found, peak < 4e6) == (long.status, True)


def test_the_writer_keeps_status_and_trigger(tmp_path):
    status = [StatusChange(f"S{n}", n / 100, n % 2 == 0) for n in range(1, 19)] + [
        StatusChange("S1", 1, True)
    ]
    back = read(
        write(replace(synth.recording([]), status=status, trigger=0.25, start_time=NOON), tmp_path / "a")
    )
    assert (changes(back.status), back.trigger) == (changes(status), 0.25)


def test_joined_files_keep_their_changes(tmp_path):
    trip = [StatusChange("Trip", 1.05, True)]
    for number, events in enumerate([[], [synth.Disturbance("sag", 1, 0.1, 0.5, "A")]]):
        made = synth.recording(events, duration=2)
        write(
            replace(made, status=trip, start_time=NOON + timedelta(seconds=2 * number)),
            tmp_path / f"{number}",
        )
    (report,) = analyze_joined(tmp_path)
    assert changes(report.incidents[0].status) == [("Trip", 3.05, True)]
