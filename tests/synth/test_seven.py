import numpy as np
import pytest

from pqdcore import PQDError, synth

TIME = np.arange(1280) / 256
SINE = np.sin(2 * np.pi * TIME)


def pure(label):
    made = synth.seven_classes(40, "paper", labels=[label])
    return made.windows, {name.split(".")[1]: truth[:, None] for name, truth in made.parameters.items()}


def test_the_set_is_seeded_and_cycles_through_the_classes():
    made = synth.seven_classes(3, snr=30, seed=1)
    assert (made.windows.shape, made.labels.tolist(), made.fs) == ((21, 1280), [*synth.SEVEN] * 3, 12800)
    np.testing.assert_array_equal(made.windows, synth.seven_classes(3, snr=30, seed=1).windows)
    assert (made.windows != synth.seven_classes(3, snr=30, seed=2).windows).mean() > 0.99


def test_noise_has_the_asked_level():
    noise = synth.seven_classes(20, "paper", labels=["normal"], snr=30).windows - SINE
    assert 10 * np.log10(0.5 / noise.var()) == pytest.approx(30, abs=0.2)


@pytest.mark.parametrize(
    ("label", "low", "high"), [("capacitor_fast", 590, 760), ("capacitor_slow", 290, 460)]
)
def test_a_capacitor_rings_in_its_band(label, low, high):
    hertz = 10 * abs(np.fft.rfft(pure(label)[0] - SINE)).argmax(axis=1)
    assert low <= hertz.min() < hertz.max() <= high


@pytest.mark.parametrize("label", ["sag_sudden", "swell"])
def test_a_step_is_what_its_parameters_say(label):
    windows, truth = pure(label)
    inside = abs(TIME - truth["start"] - truth["duration"] / 2) < truth["duration"] / 2
    np.testing.assert_allclose(windows, np.where(inside, truth["magnitude"], 1) * SINE, atol=1e-4)
    assert ((truth["magnitude"] > 1) == (label == "swell")).all()


def test_a_gradual_sag_recovers_from_peak_to_peak():
    windows, truth = pure("sag_gradual")
    peaks = abs(windows[:, 64::128])
    after = TIME[64::128] > truth["start"]
    assert (np.diff(peaks)[after[:, :-1]] > 0).all()
    assert ((peaks < 0.999) == after).all()


def test_a_mixture_holds_both():
    made = synth.seven_classes(20, "paper", labels=["harmonics+swell"])
    assert (abs(np.fft.rfft(made.windows)[:, 35]) > 0.04 * 640).all()
    assert (made.windows.std(axis=1) > 1.02 * SINE.std()).all()


@pytest.mark.parametrize(
    "options",
    [
        {"labels": ["sag"]},
        {"labels": ["not_mains"]},
        {"labels": "swell"},
        {"preset": "physical"},
        {"snr": "x"},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(PQDError):
        synth.seven_classes(2, **options)
