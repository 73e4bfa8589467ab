import numpy as np
import pytest

import pqdcore
from pqdcore import PQDError, load_model, synth
from pqdcore.cli import main
from pqdcore.model.frozen import SHIPPED
from pqdcore.synth.three_phase import healthy_mains


def test_the_wavelet_model_names_the_fifteen_classes_at_any_phase():
    made = synth.labelled_windows(20, "field", snr=40, seed=77)
    assert np.mean(load_model("dwt-pso-helm").predict(made.windows) == made.labels) > 0.75


@pytest.mark.parametrize(("level", "kind"), [(0.08, "interruption"), (0.12, "sag")])
def test_the_wavelet_model_parts_sags_from_interruptions_at_a_tenth(level, kind):
    rng = np.random.default_rng(77)
    cycles = np.arange(1280) / 128
    start = rng.uniform(0, 6, (100, 1))
    gain = np.where((cycles >= start) & (cycles < start + 4), level, 1)
    windows = gain * np.sin(2 * np.pi * cycles + rng.uniform(0, 7, (100, 1))) + rng.normal(
        0, 0.005, gain.shape
    )
    assert np.mean([kind in label for label in load_model("dwt-pso-helm").predict(windows)]) >= 0.97


@pytest.mark.parametrize("pickup", [0, 0.02])
@pytest.mark.parametrize("noise", [0, 0.001, 0.02])
def test_the_wavelet_model_calls_a_dead_line_an_interruption(noise, pickup):
    hum = pickup * np.sin(2 * np.pi * np.arange(1280) / 128)
    windows = hum + np.random.default_rng(77).normal(0, noise, (20, 1280))
    labels = load_model("dwt-pso-helm").predict(windows, nominal=0.5**0.5)
    assert all("interruption" in label for label in labels)


def test_the_ambiguity_model_names_the_seven_classes():
    made = synth.seven_classes(100, snr=30, seed=77)
    assert np.mean(load_model("ambiguity-mlp").predict(made.windows) == made.labels) >= 0.99


@pytest.mark.parametrize("name", SHIPPED)
@pytest.mark.parametrize(("fs", "frequency"), [(6400, 50), (3840, 60)])
def test_healthy_mains_raise_no_events(name, fs, frequency):
    assert pqdcore.analyze(healthy_mains(4, fs, frequency, seed=77), fs=fs, model=name).events == []


@pytest.mark.parametrize(
    ("name", "kind"), [("dwt-pso-helm", "oscillatory_transient"), ("ambiguity-mlp", "capacitor_slow")]
)
def test_an_oscillation_is_found_in_a_recording(name, kind):
    t = np.arange(7680) / 7680
    since = np.maximum(t - 0.5, 0)
    oscillation = 0.6 * np.exp(-since / 0.012) * np.sin(2 * np.pi * 450 * since)
    (event,) = pqdcore.analyze(
        170 * (np.sin(2 * np.pi * 60 * t + 1) + oscillation), fs=7680, model=name
    ).events
    assert (event.kind, event.start) == (kind, pytest.approx(0.5, abs=0.02))


def test_a_file_of_the_same_name_comes_first_and_a_misspelling_gets_a_hint(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    load_model().save("ambiguity-mlp")
    assert load_model("ambiguity-mlp").labels == load_model().labels
    with pytest.raises(PQDError, match="or give dwt-pso-helm"):
        load_model("dwt_pso_helm")


@pytest.mark.parametrize(
    ("names", "words"), [([], "trained by gradient descent"), (["dwt-pso-helm"], "aligned to the")]
)
def test_info_says_what_a_model_is(names, words, capsys):
    assert main(["info", *names]) == 0
    assert words in capsys.readouterr().out


@pytest.mark.parametrize("name", ["dwt-pso-helm", "ambiguity-mlp"])
def test_volts_are_refused_without_their_nominal(name):
    model = pqdcore.load_model(name)
    volts = 325 * np.sin(2 * np.pi * model.frequency * np.arange(model.shape[-1]) / model.fs)[None]
    assert model.predict(volts, nominal=230).tolist() == ["normal"]
    with pytest.raises(pqdcore.PQDError, match="nominal"):
        model.predict(volts)


def test_classify_takes_a_generated_set():
    made = pqdcore.synth.labelled_windows(4, "paper", labels=["sag"], fs=3840, frequency=60, seed=0)
    assert pqdcore.classify(made).tolist() == ["sag"] * 4


def test_the_wavelet_model_analyses_a_dead_line_with_pick_up():
    volts = synth.recording([synth.Disturbance("interruption", 0.5, 3.5, 0.02)], duration=4).samples
    stream = pqdcore.Stream(6400, 50, 230, model="dwt-pso-helm")
    events = [one for block in np.split(volts, 8, axis=1) for one in stream.push(block)] + stream.flush()
    assert [event.kind for event in events if not event.explained_by] == ["interruption"]
