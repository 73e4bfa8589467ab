"""The generators' rate, frequency and ranges, and the 29 classes."""

import numpy as np
import pytest

from pqdcore import PQDError, synth
from pqdcore.cli import main

PRESETS = ("physical", "paper", "field")


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize(("fs", "frequency"), [(10_000, 60), (1600, 50), (None, 60)])
def test_rate_and_frequency(preset, fs, frequency):
    made = synth.labelled_windows(1, preset, fs=fs, frequency=frequency, snr=60)
    assert (made.fs, made.frequency) == (fs or 7680, frequency)
    assert made.windows.shape == (15, round(10 * made.fs / frequency))
    assert np.isfinite(made.windows).all()
    spectrum = abs(np.fft.rfft(made.windows[0]))
    assert spectrum.argmax() == 10
    assert spectrum[10] / made.windows.shape[1] == pytest.approx(0.5, abs=0.09)


def test_a_physical_window_keeps_its_timing_at_another_rate():
    usual, dense = (synth.labelled_windows(8, labels=["sag"], snr=90, fs=fs).windows for fs in (6400, 19_200))
    assert np.median(np.std(usual - dense[:, ::3], axis=1)) < 0.01


def test_each_window_has_the_noise_that_it_drew():
    made = synth.labelled_windows(20, "paper", labels=["normal"], snr=(20, 50))
    noise = made.windows - np.sin(2 * np.pi * np.arange(1280) / 128)
    snr = made.parameters["noise.snr"]
    assert 20 <= snr.min() < 30 < 40 < snr.max() <= 50
    np.testing.assert_allclose(10 * np.log10(0.5 / noise.var(axis=1)), snr, atol=0.7)


@pytest.mark.parametrize("preset", PRESETS)
def test_ranges_hold(preset):
    ranges = {"sag.magnitude": (0.7, 0.8), "sag.duration": (2, 6), "harmonics.thd": (0.1, 0.2)}
    made = synth.labelled_windows(5, preset, labels=["sag+harmonics"], ranges=ranges)
    for name, (low, high) in ranges.items():
        assert ((low <= made.parameters[name]) & (made.parameters[name] <= high)).all()


def test_one_value_fixes_a_parameter():
    made = synth.seven_classes(2, "paper", labels=["swell"], ranges={"swell.magnitude": 2}, fs=3200)
    np.testing.assert_allclose(abs(made.windows).max(axis=1), 2, atol=1e-3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"ranges": {"sag.depth": 0.5}}, "no parameter 'sag.depth'.*sag.magnitude"),
        ({"ranges": {"sag.magnitude": (1.1, 1.2)}}, "within 0 to 1"),
        ({"ranges": {"sag.duration": (1, 11)}}, "within 0 to 10"),
        ({"ranges": {"harmonics.thd": (2, 3)}}, "makes no harmonics"),
        ({"snr": (50, 20)}, "lowest and then the highest"),
        ({"fs": 400}, "8 a cycle"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(PQDError, match=cause):
        synth.labelled_windows(1, "paper", labels=["sag", "harmonics"], **options)


def test_the_29_classes_are_in_the_authors_order():
    made = synth.igual_classes(1)
    assert made.windows.shape == (29, 3200)
    assert len(set(made.labels)) == 29
    assert [synth.IGUAL[number - 1] for number in (5, 8, 16, 17, 21, 24)] == [
        "spike", "harmonics+sag", "swell+gated_harmonics", "notch",
        "swell+gated_harmonics+gated_flicker", "harmonics+sag+oscillatory_transient",
    ]  # fmt: skip
    assert made.present[28].sum() == 4


def test_only_gated_classes_are_clean_outside_their_event():
    made = synth.igual_classes(3, fs=3200)
    t = np.arange(640) / 64
    sine = np.column_stack([np.sin(2 * np.pi * t), np.cos(2 * np.pi * t)])
    truth = made.parameters
    for row in np.flatnonzero(np.isfinite(truth["sag.start"])):
        label = made.labels[row]
        age = t - truth["sag.start"][row]
        outside = (age < -0.01) | (age > truth["sag.duration"][row] + 0.01)
        error = np.linalg.lstsq(sine[outside], made.windows[row, outside], rcond=None)[1][0]
        assert (error < 1e-5) == label.startswith("sag"), label


def test_command(tmp_path):
    options = "--classes 29 --per-class 1 --fs 3000 --frequency 60 --snr 20:50 --range sag.magnitude=0.5"
    assert main(["synth", str(tmp_path / "a.npz"), *options.split()]) == 0
    with np.load(tmp_path / "a.npz") as file:
        assert (file["windows"].shape, file["fs"], file["frequency"]) == ((29, 500), 3000, 60)
        assert file["sag.magnitude"][1] == 0.5


@pytest.mark.parametrize("make", [synth.labelled_windows, synth.seven_classes, synth.igual_classes])
def test_every_generator_gives_the_same_kind_of_set(make):
    made = make(2, labels=["swell"])
    assert type(made) is synth.LabelledSet is synth.FiveCycleSet
    assert made.doubtful.shape == made.present.shape == (2, 8)
    assert made.present.sum(axis=1).tolist() == [1, 1]


def test_an_unknown_label_is_refused_with_each_component_once():
    with pytest.raises(PQDError, match="unknown label") as refusal:
        synth.igual_classes(1, labels=["dip"])
    assert str(refusal.value).count("swell") == 1
