import io
import pickle
import struct
import zipfile
import zlib
from datetime import datetime

import numpy as np
import pytest
from scipy.io import savemat
from scipy.sparse import eye

from pqdcore.errors import PQDError
from pqdcore.io import open_recordings, read

pytestmark = pytest.mark.filterwarnings("error")
FS = 3200
T = np.arange(640) / FS
V = np.sin(100 * np.pi * T - 2 * np.pi / 3 * np.arange(3)[:, np.newaxis])
ABC, PLAIN = ("Va", "Vb", "Vc"), ("ch1", "ch2", "ch3")
STACK = np.stack([V, 2 * V, 3 * V, 4 * V])
WRITERS = {
    "npz": lambda path, arrays: np.savez(path, **arrays),
    "packed.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    "mat": savemat,
    "packed.mat": lambda path, arrays: savemat(path, arrays, do_compression=True, oned_as="column"),
}


@pytest.fixture(params=WRITERS)
def save(request, tmp_path):
    def save(**arrays):
        WRITERS[request.param](path := tmp_path / f"r.{request.param}", arrays)
        return path

    return save


def structured(**fields):
    return np.rec.fromarrays(list(fields.values()), names=list(fields))


@pytest.mark.parametrize(
    ("array", "fs", "names"),
    [
        (V, FS, PLAIN),
        (V.T.copy(), FS, PLAIN),
        (V.T, FS, PLAIN),
        (np.asfortranarray(V).astype(">f8"), FS, PLAIN),
        (np.vstack([T, V]), None, PLAIN),
        (np.column_stack([*V, T + 100]), None, PLAIN),
        (np.column_stack([np.arange(640), *V]), FS, PLAIN),
        (structured(Va=V[0], time_ms=1000 * T, Vb=V[1], Vc=V[2]), None, ABC),
    ],
)
def test_npy(tmp_path, array, fs, names):
    np.save(tmp_path / "r.npy", array)
    (recording,) = open_recordings(tmp_path / "r.npy", fs=fs)
    assert len(pickled := pickle.dumps(recording)) < 3000
    assert np.array_equal(pickle.loads(pickled).source.block([2, 0], 100, 700), V[[2, 0], 100:])
    assert (recording.fs, recording.channels, recording.notes) == (FS, names, ())


@pytest.mark.parametrize(("fs", "digits"), [(7680, 4), (6400, 5), (12_800, 4), (3200, 3)])
def test_times_rounded_to_few_digits(tmp_path, fs, digits):
    volts = np.tile(V[0], 10)
    np.save(tmp_path / "r.npy", np.column_stack([np.round(np.arange(6400) / fs, digits), volts]))
    recording = read(tmp_path / "r.npy")
    assert np.array_equal(recording.samples[0], volts)
    assert recording.fs == pytest.approx(fs, rel=1e-3)


def test_dates_and_unicode_fields(tmp_path):
    dates = np.datetime64("2021-03-04T05:06") + np.rint(1e9 * T).astype("m8[ns]")
    with pytest.warns(UserWarning, match="format 3.0"):
        np.save(tmp_path / "r.npy", structured(time=dates, 电压=V[0]))
    recording = read(tmp_path / "r.npy")
    assert (recording.fs, recording.start_time) == (FS, datetime(2021, 3, 4, 5, 6))
    assert recording.channels == ("电压",)


@pytest.mark.parametrize(
    ("arrays", "names"),
    [
        ({"x": V, "fs": FS}, PLAIN),
        ({"x": V.T, "Sample_Rate": [float(FS)], "channels": list(ABC)}, ABC),
        ({"x": V, "dt": 1 / FS, "labels": list(ABC)}, ABC),
        ({"Va": V[0], "Vb": V[1], "t": T, "Vc": V[2], "note": "bench", "z": 1j * T}, ABC),
        ({"Vabc": V.T, "tout": T, "Ts": 1e-6, "spectrum": np.ones(50)}, ABC),
        ({"volts": V, "fs": FS, "window": np.ones(50)}, PLAIN),
        ({"data": np.vstack([T, V]), "names": ["t", *ABC]}, ABC),
    ],
)
def test_named_arrays(save, arrays, names):
    recording = read(save(**arrays))
    assert np.array_equal(recording.samples, V)
    assert (recording.fs, recording.channels) == (FS, names)


@pytest.mark.parametrize("axes", [(0, 1, 2), (0, 2, 1), (2, 1, 0)])
def test_a_stack_is_several_recordings(save, axes):
    recordings = open_recordings(save(records=STACK.transpose(axes), fs=FS, channels=list(ABC)))
    assert np.array_equal([each.samples for each in recordings], STACK)
    assert {each.channels for each in recordings} == {ABC}


def test_labelled_windows_are_several_recordings(save):
    labels = ["sag", "normal", "sag"]
    recordings = open_recordings(save(windows=V, labels=labels), fs=FS)
    assert np.array_equal([each.samples[0] for each in recordings], V)
    assert [each.notes for each in recordings] == [(f"labelled {label}",) for label in labels]


def test_missing_values_and_jumps_are_gaps(save):
    volts, kept = V[0].copy(), np.r_[:300, 350:640]
    volts[[5, 6]] = np.nan, np.inf
    (samples,) = read(save(t=T[kept], v=volts[kept])).samples
    assert np.flatnonzero(np.isnan(samples)).tolist() == [5, 6, *range(300, 350)]
    assert np.array_equal(samples[350:], V[0, 350:])


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"v": V}, "--fs"),
        ({"v": V, "t": FS * T}, "have no unit.*--fs"),
        ({"v": V, "fs": FS, "rate": 2 * FS}, "--fs"),
        ({"v": V, "t": T, "time": 2 * T}, "disagree"),
        ({"a": V, "b": V[:, :300], "fs": FS}, "cannot tell which.*'volts'"),
        ({"v": np.ones((200, 100)), "fs": FS}, "channels or windows"),
        ({"fs": FS}, "no array"),
    ],
)
def test_refusals(save, arrays, cause):
    with pytest.raises(PQDError, match=cause):
        open_recordings(save(**arrays))


def test_nothing_is_unpickled(tmp_path, monkeypatch):
    np.save(tmp_path / "r.npy", np.array([{"v": V}]))
    np.savez(tmp_path / "r.npz", v=V, fs=FS, extra={"a": 1})
    monkeypatch.delattr(pickle, "load")
    with pytest.raises(PQDError, match="never unpickled"):
        read(tmp_path / "r.npy")
    assert np.array_equal(read(tmp_path / "r.npz").samples, V)


def test_a_cut_npy_ends_in_a_gap_unless_whole_channels_are_lost(tmp_path):
    np.save(path := tmp_path / "r.npy", V.T.copy())
    path.write_bytes(path.read_bytes()[: -24 * 40 + 5])
    assert np.array_equal(read(path, fs=FS).samples, np.where(T[600] > T, V, np.nan), equal_nan=True)
    np.save(path, V)
    path.write_bytes(path.read_bytes()[:-999])
    with pytest.raises(PQDError, match="declares 1,920 values"):
        read(path, fs=FS)


def test_absurd_shapes_and_bombs(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**13,)})
    (tmp_path / "r.npy").write_bytes(content := header.getvalue() + V.tobytes())
    for name, size in ("r.npz", len(content)), ("bomb.npz", 10**9):
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("v.npy", content)
            archive.infolist()[0].file_size = size
    packer = zlib.compressobj()
    head, more = (packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    savemat(tmp_path / "bomb.mat", {})
    with (tmp_path / "bomb.mat").open("ab") as file:
        file.write(struct.pack("<II", 15, len(bomb := head + 300 * more)) + bomb)
    for name in "r.npy", "r.npz", "bomb.npz", "bomb.mat":
        with pytest.raises(
            PQDError, match="unpacks to more" if "bomb" in name else "declares 10,000,000,000,000"
        ):
            read(tmp_path / name, fs=FS)


def signals(*pairs):
    return np.array([(values, label) for label, values in pairs], [("values", object), ("label", object)])


@pytest.mark.parametrize(
    ("variables", "options"),
    [
        ({"Vabc": V, "fs": FS}, {"format": "4"}),
        ({"run": {"setup": {"Fs": FS, "mask": eye(40)}, "v": V.T, "names": np.array(ABC, object)}}, {}),
        ({"Vabc": {"time": T, "signals": {"values": V.T, "dimensions": 3, "label": ""}}, "tout": T}, {}),
        (
            {"ScopeData": {"time": T, "signals": signals(*zip(ABC, V, strict=True)), "blockName": "m/Scope"}},
            {},
        ),
    ],
)
def test_mat_forms(tmp_path, variables, options):
    savemat(tmp_path / "r.mat", variables, **options)
    recording = read(tmp_path / "r.mat")
    assert np.array_equal(recording.samples, V)
    assert (recording.fs, recording.channels) == (FS, ABC)


def test_public_stacks(public_data):
    for name, array in ("transmission_faults", "volts"), ("feeder_faults", "records"):
        with np.load(path := public_data / f"{name}.npz") as archive:
            assert np.array_equal([each.samples for each in open_recordings(path)], archive[array])


@pytest.mark.parametrize("per_second", [1e3, 1e6])
def test_the_wave_shows_the_unit_of_the_times(tmp_path, per_second):
    t = np.delete(np.arange(3200), slice(2000, 2128)) / 6400
    np.savez(tmp_path / "a.npz", v=np.sin(100 * np.pi * t), t=t * per_second)
    recording = read(tmp_path / "a.npz")
    assert recording.fs == 6400
    assert np.flatnonzero(np.isnan(recording.samples[0])).tolist() == list(range(2000, 2128))


def test_arrays_that_are_not_used_are_named(save):
    others = {"phasor": 1j * T, "trip": T > 0.1, "gains": [1.0, 2.0], "site": "North", "log": {"a": 1}}
    notes = "".join(read(save(Vabc=V, fs=FS, **others)).notes)
    assert all(name in notes for name in ("phasor", "trip", "gains", "site"))
    assert "fs" not in notes


def test_time_vectors_in_other_units_do_not_disagree(save):
    assert read(save(Vabc=V, t=T, time_ms=1000 * T)).fs == FS


def test_times_that_only_count_take_the_rate_that_gives_a_mains_wave(save):
    """In milliseconds, this wave would be one of 50 Hz."""
    assert read(save(v=np.sin(np.pi * np.arange(640) / 10), t=np.arange(640), fs=1200)).fs == 1200
