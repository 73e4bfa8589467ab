import io
import json
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pqdcore import PQDError, load_model
from pqdcore.features.general import first_waveshape_features
from pqdcore.model import frozen
from pqdcore.model.network import Layer
from reference import dense

# Saved once with random weights, and never to be saved again: users' files must keep their meaning.
VERSION_1 = Path(__file__).with_name("version_1.pqm")

T = np.arange(1280) / 128
SINE = np.sin(2 * np.pi * T + 0.3)
RIPPLE = 0.02 * np.sin(37 * T**2)
WINDOWS = RIPPLE + np.array(
    [
        SINE,
        SINE * np.where(abs(T - 4) < 1.7, 0.5, 1),
        SINE + 0.15 * np.sin(10 * np.pi * T),
        SINE * (1 + 0.1 * np.sin(T)) + 0.5 * (T > 3) * np.exp(-abs(T - 3)) * np.sin(70 * T),
    ]
)


@pytest.fixture(scope="module")
def model():
    return load_model(VERSION_1)


def test_a_version_1_file_keeps_its_meaning(cpu_level, model):
    assert (model.labels, model.components) == (("normal", "sag", "harmonics"), ("sag", "harmonics"))
    assert (model.shape, model.fs, model.frequency, model.about) == ((1280,), 6400, 50, {"seed": 0})
    assert list(model.predict(WINDOWS)) == ["sag", "harmonics", "sag", "harmonics"]
    assert_allclose(
        model.grades(WINDOWS),
        [[0.5516, 0.7564], [0.5136, 0.4723], [0.3933, 0.5976], [0.5419, 0.1665]],
        atol=1e-3,
    )


def test_outputs_are_the_layers_on_the_features(model):
    outputs = dense.forward(model.layers, first_waveshape_features(WINDOWS))
    assert list(model.predict(WINDOWS)) == [model.labels[best] for best in outputs[:, :3].argmax(axis=1)]
    assert_allclose(model.grades(WINDOWS), 1 / (1 + np.exp(-outputs[:, 3:])), atol=1e-5)


def test_one_window_none_and_many(model):
    grades = model.grades(WINDOWS)
    assert_array_equal(model.grades(WINDOWS[1]), grades[1:2])
    assert_array_equal(model.grades(WINDOWS[:, None]), grades)
    assert_array_equal(model.grades(np.tile(WINDOWS, (120, 1)), workers=2), np.tile(grades, (120, 1)))
    assert (model.predict(WINDOWS[:0]).shape, model.grades(WINDOWS[:0]).shape) == ((0,), (0, 2))


@pytest.mark.parametrize("shape", [(), (1000,), (2, 1279), (1280, 2), (2, 3, 1280)])
def test_windows_of_another_shape_are_refused(model, shape):
    with pytest.raises(PQDError, match=r"takes \(n, 1280\) at 128 samples a cycle"):
        model.predict(np.zeros(shape))


def test_a_window_with_nan_is_named_by_its_place_in_the_whole(model):
    windows = np.zeros((500, 1280))
    windows[450, 7] = np.nan
    with pytest.raises(PQDError, match="window 450 "):
        model.grades(windows)


def test_saving_gives_the_same_bytes(model, tmp_path):
    replace(model, fs=np.float32(6400), frequency=np.int64(50)).save(tmp_path / "model")
    assert (tmp_path / "model").read_bytes() == VERSION_1.read_bytes()


def test_a_new_process_gives_the_same_grades(model, tmp_path):
    model.save(tmp_path / "model")
    np.save(tmp_path / "windows.npy", WINDOWS)
    code = (
        "import sys, numpy, pqdcore\n"
        "print(pqdcore.load_model(sys.argv[1]).grades(numpy.load(sys.argv[2])).tolist())"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", code, tmp_path / "model", tmp_path / "windows.npy"]
    )
    assert json.loads(printed) == model.grades(WINDOWS).tolist()


def test_layers_must_fit_the_features_and_labels(model):
    for change in ({"labels": ("normal",)}, {"layers": (Layer(np.ones((3, 5)), np.ones(5)),)}):
        with pytest.raises(PQDError, match="do not fit"):
            replace(model, **change)


def test_bad_paths_are_refused(model, tmp_path):
    for path in (tmp_path / "absent" / "model", tmp_path):
        with pytest.raises(PQDError, match="cannot open"):
            load_model(path)
        with pytest.raises(PQDError, match="cannot write"):
            model.save(path)


def members():
    with zipfile.ZipFile(VERSION_1) as file:
        return {name: file.read(name) for name in file.namelist()}


def zipped(changes, compression=zipfile.ZIP_STORED):
    """The file with members changed, or dropped by None. Its checksums are right."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as file:
        for name, content in (members() | changes).items():
            if content is not None:
                file.writestr(zipfile.ZipInfo(name), content, compression)
    return buffer.getvalue()


def with_header(**changes):
    return zipped({"model.json": json.dumps(json.loads(members()["model.json"]) | changes)})


def with_bias(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return zipped({"bias1.npy": buffer.getvalue()})


DAMAGED = {
    "empty": b"",
    "text": b"time,volts\n0,1\n",
    "cut short": VERSION_1.read_bytes()[:-30],
    "no header": zipped({"model.json": None}),
    "no weights": zipped({"weights1.npy": None}),
    "header is no JSON": zipped({"model.json": b"\xff{"}),
    "header is a list": zipped({"model.json": b"[]"}),
    "header nests deeply": zipped({"model.json": b"[" * 100_000}),
    "another format": with_header(format="other"),
    "version is text": with_header(version="1"),
    "labels are numbers": with_header(labels=[1, 2, 3]),
    "too few labels": with_header(labels=["normal"]),
    "no components": with_header(components=None),
    "another window": with_header(shape=[640]),
    "fractional window": with_header(shape=[1280.5]),
    "huge window": with_header(shape=[10**12]),
    "no rate": with_header(fs=0),
    "huge rate": with_header(fs=10**400),
    "no layers": with_header(activations=[]),
    "unknown activation": with_header(activations=["relu", "linear"]),
    "unknown setting": with_header(recipe={"name": "waveshape", "settings": {"levels": 3}}),
    "array cut short": zipped({"bias1.npy": members()["bias1.npy"][:-4]}),
    "array's header unclosed": zipped({"bias1.npy": members()["bias1.npy"].replace(b"}", b"(")}),
    "pickled array": with_bias(np.array([None] * 5)),
    "integer array": with_bias(np.arange(5)),
    "array of another size": with_bias(np.ones(4)),
    "NaN in an array": with_bias(np.full(5, np.nan)),
}


@pytest.fixture
def load(tmp_path):
    def from_bytes(content):
        (tmp_path / "model").write_bytes(content)
        return load_model(tmp_path / "model")

    return from_bytes


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_file_is_refused(load, damage):
    with pytest.raises(PQDError, match=r"damaged.*restore a copy"):
        load(DAMAGED[damage])


@pytest.mark.parametrize("change", [{"version": 2}, {"recipe": {"name": "waveshape", "version": 99}}])
def test_a_newer_file_asks_for_an_upgrade(load, change):
    with pytest.raises(PQDError, match="upgrade pqdcore"):
        load(with_header(**change))


def test_a_file_that_unpacks_too_large_is_refused(load, monkeypatch):
    monkeypatch.setattr(frozen, "MAX_UNPACKED_BYTES", 1 << 20)
    with pytest.raises(PQDError, match="over 1 MB"):
        load(zipped({"padding": bytes(1 << 20)}, zipfile.ZIP_DEFLATED))


def mutated(content, rng):
    changed = bytearray(content)
    changed[rng.integers(len(changed))] ^= 1 << int(rng.integers(8))
    return bytes(changed)


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_LZMA])
def test_a_flipped_bit_is_refused_or_changes_nothing(load, model, compression):
    rng = np.random.default_rng(0)
    whole = zipped({}, compression)
    refused = 0
    for _ in range(200):
        try:
            loaded = load(mutated(whole, rng))
        except PQDError:
            refused += 1
        else:
            assert_array_equal(loaded.grades(WINDOWS), model.grades(WINDOWS))
    assert refused > 150


# NumPy's parser gives these warnings.
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::SyntaxWarning")
@pytest.mark.parametrize("name", ["model.json", "bias1.npy"])
def test_a_mutated_member_is_refused_or_still_works(load, name):
    rng = np.random.default_rng(0)
    content = members()[name]
    refused = 0
    for _ in range(200):
        try:
            loaded = load(zipped({name: mutated(content, rng)}))
        except PQDError:
            refused += 1
        else:
            assert np.isfinite(loaded.grades(WINDOWS)).all()
    assert refused > 100
