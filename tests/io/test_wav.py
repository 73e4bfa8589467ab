import pickle
import struct

import numpy as np
import pytest
from scipy.io import wavfile

import pqdcore
from pqdcore.errors import PQDError
from pqdcore.io import open_recordings, read

pytestmark = pytest.mark.filterwarnings("error")
COUNTS = np.random.default_rng(0).integers(-(2**23), 2**23, (3, 2000))
DATA = b"".join(int(count).to_bytes(3, "little", signed=True) for count in COUNTS.T.flat)


def chunk(name, body):
    return name + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)


@pytest.fixture
def save(tmp_path):
    def save(data=DATA, declared=18_000, code=1, extension=b"", magic=b"RIFF", before=b""):
        description = chunk(b"fmt ", struct.pack("<HHIIHH", code, 3, 6400, 57_600, 9, 24) + extension)
        head = magic + bytes(4) + b"WAVE" + before + description + b"data" + struct.pack("<I", declared)
        (tmp_path / "r.wav").write_bytes(head + data)
        return tmp_path / "r.wav"

    return save


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "f4", "f8"])
@pytest.mark.parametrize("channels", [1, 12])
def test_files_that_scipy_writes(tmp_path, dtype, channels):
    stored = np.random.default_rng(1).uniform(0 if dtype == "u1" else -250, 250, (99, channels)).astype(dtype)
    wavfile.write(tmp_path / "r.wav", 8000, stored)
    recording = read(tmp_path / "r.wav")
    assert np.array_equal(recording.samples, stored.T.astype(float) - 128 * (dtype == "u1"))
    assert (recording.fs, recording.notes) == (8000, ())


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"code": 0xFFFE, "extension": struct.pack("<HHIH14x", 22, 24, 7, 1)},
        {
            "magic": b"RF64",
            "declared": 2**32 - 1,
            "before": chunk(b"ds64", struct.pack("<3QI", 0, 18_000, 0, 0)),
        },
        {"before": chunk(b"LIST", b"odd"), "data": DATA + chunk(b"bext", 3000 * b"xy")},
        {"data": DATA + bytes(9000)},
        *({"declared": size} for size in (0, 900, 0x7FFFF000, 2**32 - 1)),
    ],
)
def test_forms_of_24_bit(save, form):
    (recording,) = pickle.loads(pickle.dumps(open_recordings(save(**form))))
    assert np.array_equal(recording.samples, COUNTS)
    assert np.array_equal(recording.source.block([2, 0], 700, 1500), COUNTS[[2, 0], 700:1500])


def test_short_data_is_a_gap(save):
    recording = read(save(DATA[:9004]))
    assert np.array_equal(recording.samples, np.where(np.arange(2000) < 1000, COUNTS, np.nan), equal_nan=True)
    assert "1,000 of 2,000" in recording.notes[0]


@pytest.mark.parametrize(
    ("form", "cause"),
    [({"code": 0x55}, "compressed"), ({"magic": b"OggS"}, "not a RIFF"), ({"data": b"1"}, "no complete")],
)
def test_refusals(save, form, cause):
    with pytest.raises(PQDError, match=cause):
        read(save(**form))


def test_a_file_that_shrinks_after_opening(save):
    (recording,) = open_recordings(save())
    save(DATA[:90])
    with pytest.raises(PQDError, match="changed while"):
        recording.loaded()


def test_public_files(public_data):
    assert pqdcore.analyze(public_data / "wav/005_ref.wav").events == []
    first = pqdcore.analyze(public_data / "wav/075_ref.wav").events[0]
    assert (first.kind, first.start) == ("sag", pytest.approx(363.6, abs=0.05))
