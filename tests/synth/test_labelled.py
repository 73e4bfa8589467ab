"""The generator's stated truth is checked by measuring its waves."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

from pqdcore import PQDError
from pqdcore.features.labels import COMPONENTS, FIFTEEN, NOT_MAINS
from pqdcore.synth import labelled_windows

PRESETS = ("physical", "paper", "field")
T = np.arange(1280) / 128


def make(label, preset="physical", snr=120, count=96):
    made = labelled_windows(count, preset, labels=[label], snr=snr, seed=4)
    return made.windows.astype(float), {name.split(".")[1]: value for name, value in made.parameters.items()}


def cycle_rms(windows):
    """Per unit, over the cycle that begins at each eighth of a cycle."""
    return np.sqrt(2 * sliding_window_view(windows**2, 128, axis=1)[:, ::16].mean(axis=2))


def fit_harmonics(window, frequency, orders=40):
    """The size of each order from 1 up, and what they leave unexplained."""
    angles = 2 * np.pi * frequency * np.outer(T, np.arange(orders + 1))
    basis = np.hstack([np.cos(angles), np.sin(angles[:, 1:])])
    fitted = np.linalg.solve(basis.T @ basis, basis.T @ window)
    return np.hypot(fitted[1 : orders + 1], fitted[orders + 1 :]), window - basis @ fitted


def thd(window, frequency):
    sizes, _ = fit_harmonics(window, frequency)
    return np.linalg.norm(sizes[1:]) / sizes[0]


def pitch(waves, lowest=0):
    """The strongest line, in oscillations a cycle."""
    rates = np.fft.rfftfreq(16384, 1 / 128)
    return rates[(abs(np.fft.rfft(waves, 16384)) * (rates > lowest)).argmax(axis=1)]


@pytest.mark.parametrize("preset", PRESETS)
def test_a_seed_decides_the_set(preset):
    first, again, other = (
        labelled_windows(2, preset, seed=seed) for seed in (1, np.random.default_rng(1), 2)
    )
    assert_array_equal(first.windows, again.windows)
    np.testing.assert_equal(first.parameters, again.parameters)
    assert (first.windows != other.windows)[1:15].any(axis=1).all()


@pytest.mark.parametrize("preset", PRESETS)
def test_labels_and_parameters_line_up(preset):
    labels = (*FIFTEEN, "notch+sag", NOT_MAINS)
    made = labelled_windows(33, preset, labels=labels)
    assert (made.windows.shape, made.windows.dtype) == ((33 * 17, 1280), np.float32)
    assert np.isfinite(made.windows).all()
    assert list(made.labels) == 33 * list(labels)
    assert not (made.present & made.doubtful).any()
    for kind, present in zip(COMPONENTS, made.present.T, strict=True):
        assert list(present) == [kind in label for label in made.labels]
        size = made.parameters["harmonics.thd" if kind == "harmonics" else f"{kind}.magnitude"]
        assert_array_equal(np.isfinite(size), present)


def test_short_windows_and_empty_sets():
    assert labelled_windows(1, cycles=3.5).windows.shape == (15, 448)
    assert labelled_windows(0).windows.shape == (0, 1280)
    assert labelled_windows(3, labels=[]).present.shape == (0, 8)


@pytest.mark.parametrize("kind", ["sag", "swell", "interruption"])
def test_the_papers_steps_are_as_stated(kind):
    windows, truth = make(kind, "paper", None)
    since = T - truth["start"][:, None]
    gain = np.where((since >= 0) & (since < truth["duration"][:, None]), truth["magnitude"][:, None], 1)
    assert_allclose(windows, gain * np.sin(2 * np.pi * T), atol=2e-5)


@pytest.mark.parametrize(("kind", "sign"), [("spike", 1), ("notch", -1)])
def test_the_papers_pulses_are_as_stated(kind, sign):
    windows, truth = make(kind, "paper", None)
    pulses = sign * (windows - np.sin(2 * np.pi * T))
    assert_allclose(pulses.max(axis=1), truth["magnitude"], atol=1e-4)
    assert_allclose((abs(pulses) > 0.05).mean(axis=1), truth["width"], atol=1 / 128)


def test_the_papers_harmonics_flicker_and_oscillations_are_as_stated():
    sine = np.sin(2 * np.pi * T)
    windows, truth = make("harmonics", "paper", None, 8)
    assert_allclose([thd(window, 1) for window in windows], truth["thd"], atol=1e-4)
    windows, truth = make("flicker", "paper", None)
    swing = truth["magnitude"][:, None] * np.sin(2 * np.pi * truth["rate"][:, None] * T)
    assert_allclose(windows, (1 + swing) * sine, atol=2e-5)
    windows, truth = make("oscillatory_transient", "paper", None)
    assert_allclose(pitch(windows - sine), truth["rate"], rtol=0.02)
    assert_allclose(T[(abs(windows - sine) > 1e-3).argmax(axis=1)], truth["start"], atol=2 / 128)
    assert_allclose(abs(windows - sine).max(axis=1), truth["magnitude"], rtol=0.15)


def test_the_field_preset_varies_level_phase_and_frequency():
    windows, _ = make("normal", "field", None)
    assert 0.08 < np.ptp(cycle_rms(windows).mean(axis=1)) < 0.101
    assert np.ptp(windows[:, 0]) > 1.8
    assert 0.01 < np.ptp(pitch(windows)) < 0.03


@pytest.mark.parametrize("snr", [20, 40])
def test_noise_is_at_the_stated_level(snr):
    windows, _ = make("normal", "paper", snr)
    assert 10 * np.log10(0.5 / np.var(windows - np.sin(2 * np.pi * T))) == pytest.approx(snr, abs=0.1)


def test_physical_noise_is_at_the_stated_level():
    windows, truth = make("normal", snr=20, count=32)
    assert_allclose(truth["noise"], 0.1 * 0.5**0.5, rtol=1e-6)
    left = [
        fit_harmonics(*pair, orders=13)[1].std() for pair in zip(windows, truth["frequency"], strict=True)
    ]
    assert np.quantile(left / truth["noise"], 0.8) == pytest.approx(1, abs=0.1)


def test_healthy_mains_is_within_limits_at_its_stated_frequency():
    windows, truth = make("normal")
    assert abs(cycle_rms(windows) - 1).max() < 0.1
    assert_allclose(pitch(windows), truth["frequency"], atol=0.008)
    assert max(map(thd, windows[:32], truth["frequency"])) < 0.06


@pytest.mark.parametrize(("kind", "worst"), [("sag", np.min), ("swell", np.max), ("interruption", np.min)])
def test_physical_rms_events_reach_their_magnitude_at_their_time(kind, worst):
    """Offsets, ringing and tripped lines add to the stated level, so this holds for most, not all."""
    windows, truth = make(kind, count=192)
    rms = cycle_rms(windows)
    miss = abs(worst(rms, axis=1) - truth["magnitude"])
    assert np.median(miss) < 0.015
    assert np.mean(miss < 0.1) > 0.8
    since = np.arange(rms.shape[1]) / 8 - truth["start"][:, None]
    outside = (since < -2) | (since > truth["duration"][:, None] + 1)
    assert abs(rms[outside] - 1).max() < 0.11


@pytest.mark.parametrize(("kind", "low", "high"), [("sag", 0.1, 0.9), ("interruption", 0, 0.1)])
def test_a_dying_voltage_is_labelled_by_its_lowest_rms(kind, low, high):
    windows, truth = make(kind, count=640)
    rms = cycle_rms(windows)
    lowest = rms.min(axis=1)
    falling = (
        (rms[:, -25] > 1.3 * rms[:, -1]) & (truth["start"] < 5) & (truth["start"] + truth["duration"] > 10)
    )
    assert np.sum(falling & (abs(lowest - 0.1) < 0.08)) >= 5  # They lie on both sides of 0.1.
    assert np.mean((low < lowest) & (lowest < high), where=falling) > 0.93


def test_physical_harmonics_have_their_thd():
    windows, truth = make("harmonics", count=48)
    ratio = list(map(thd, windows, truth["frequency"])) / truth["thd"]
    assert np.median(ratio) == pytest.approx(1, abs=0.03)
    assert np.mean(abs(ratio - 1) < 0.25) > 0.8


def test_physical_flicker_has_its_depth_and_rate():
    windows, truth = make("flicker")
    rms = cycle_rms(windows)
    depth = np.ptp(rms, axis=1) / 2 / np.sinc(truth["rate"])
    assert np.median(depth / truth["magnitude"]) == pytest.approx(1, abs=0.1)
    assert np.mean(abs(pitch(rms - rms.mean(axis=1, keepdims=True)) / 16 - truth["rate"]) < 0.03) > 0.85


def test_physical_oscillations_have_their_time_and_rate():
    windows, truth = make("oscillatory_transient", count=48)
    rest = np.array([fit_harmonics(*pair)[1] for pair in zip(windows, truth["frequency"], strict=True)])
    first = (abs(rest) > 0.7 * abs(rest).max(axis=1, keepdims=True)).argmax(axis=1)  # It may strike again.
    assert np.mean(abs(T[first] - truth["start"]) < 0.5) > 0.9
    assert np.mean(abs(pitch(rest, lowest=3) / truth["rate"] - 1) < 0.15) > 0.9


def test_a_lone_spike_has_a_time_and_a_train_has_a_count():
    windows, truth = make("spike", count=64)
    lone = truth["pulses"] == 0
    assert 10 < lone.sum() < 54
    assert_array_equal(np.isfinite(truth["start"]), lone)
    pairs = zip(windows[lone], truth["frequency"][lone], strict=True)
    rest = abs(np.array([fit_harmonics(*pair, orders=13)[1] for pair in pairs]))
    peak = (rest * (abs(T - truth["start"][lone, None]) < 0.1)).max(axis=1)
    assert np.median(peak / truth["magnitude"][lone]) == pytest.approx(0.9, abs=0.15)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"preset": "real"}, "choose from physical"),
        ({"per_class": -1}, "out of range"),
        ({"per_class": 1.5}, "out of range"),
        ({"per_class": "3"}, "out of range"),
        ({"per_class": 10**9}, "2,000,000"),
        ({"labels": ["dip"]}, "unknown label"),
        ({"labels": ["sag+normal"]}, "unknown label"),
        ({"labels": [3]}, "unknown label"),
        ({"labels": "sag"}, "give a list"),
        ({"cycles": 2}, "3 to 10"),
        ({"cycles": np.nan}, "3 to 10"),
        ({"cycles": "5"}, "3 to 10"),
        ({"cycles": 5, "preset": "paper"}, "3 to 10"),
        ({"snr": np.nan}, "decibels"),
        ({"snr": -1e9}, "decibels"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(PQDError, match=message):
        labelled_windows(**{"per_class": 1} | arguments)
