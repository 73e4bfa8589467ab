import numpy as np
import pytest

import pqdcore
from pqdcore import PQDError, synth
from pqdcore.synth.augmentation import _cropped, _noise_floor, _strongest_samples_per_cycle


def rare(label, count=10, common=60, preset="field"):
    """Many healthy windows and a few of `label`."""
    made = synth.labelled_windows(common, preset, labels=["normal", label], snr=40)
    rows = np.r_[0 : 2 * common : 2, 1 : 2 * count : 2]
    return made.windows[rows], made.labels[rows]


def test_balances_the_classes_and_keeps_what_it_was_given():
    windows, labels = rare("swell")
    groups = np.array([f"file {row // 3}" for row in range(70)])
    more = synth.augment(windows, labels, groups=groups)
    assert np.unique(more.labels, return_counts=True)[1].tolist() == [60, 60]
    np.testing.assert_array_equal(more.windows[:70], windows)
    np.testing.assert_array_equal(more.groups, groups[more.sources])
    assert np.bincount(more.sources).tolist() == [1] * 60 + [6] * 10
    assert (more.windows[70:] == windows[more.sources[70:]]).all(axis=1).sum() == more.copied < 10


def test_per_class_sets_a_floor_and_drops_nothing():
    more = synth.augment(*rare("swell"), per_class=15)
    assert np.unique(more.labels, return_counts=True)[1].tolist() == [60, 15]
    np.testing.assert_array_equal(more.groups, more.sources)


def test_the_seed_decides_the_windows():
    first, again, other = (synth.augment(*rare("swell"), seed=seed).windows for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("cycle", [128, 81.92])
@pytest.mark.parametrize("cycles", [-3, 2])
def test_a_crop_moves_the_event_and_carries_the_wave_on(cycle, cycles):
    def swell(time):
        return np.sin(2 * np.pi * time / cycle) * (1 + (abs(time / cycle - 5) < 1))

    time = np.arange(round(10 * cycle))
    np.testing.assert_allclose(
        _cropped(swell(time), cycles, cycle), swell(time + round(cycles * cycle)), atol=1e-3
    )


def test_finds_the_cycle_and_each_channels_noise():
    rng = np.random.default_rng(0)
    windows = 900 + 300 * np.sin(2 * np.pi * (np.arange(1312) / 81.92 + rng.random((9, 2, 1))))
    windows += [[1], [10]] * rng.normal(size=windows.shape)
    assert _strongest_samples_per_cycle(windows) == pytest.approx(81.92, rel=0.002)
    np.testing.assert_allclose(_noise_floor(windows).mean(axis=0), [[1], [10]], rtol=0.1)


def test_added_noise_does_not_mark_a_class():
    windows, labels = rare("swell")
    more = synth.augment(windows, labels, operations=["noise"], check=False)
    ratios = _noise_floor(more.windows[70:]) / _noise_floor(windows[more.sources[70:]])
    assert 1.01 < ratios.mean() < ratios.max() < 1.25


def test_the_check_refuses_crops_that_lose_the_event():
    def lost(check):
        more = synth.augment(*rare("oscillatory_transient", 20, 200), operations=["crop"], check=check)
        return np.sum(pqdcore.load_model().predict(more.windows[220:]) == "normal")

    assert lost(False) >= 10
    assert lost(True) <= 2


@pytest.mark.parametrize(("label", "low", "high"), [("oscillatory_transient", 45, 50), ("flicker", 0, 25)])
def test_the_check_refuses_an_oscillation_that_grows(label, low, high):
    assert low <= synth.augment(*rare(label), operations=["reverse"]).copied <= high


def test_channels_are_altered_together():
    windows, labels = rare("sag")
    more = synth.augment(np.stack([windows, 2 * windows], axis=1), labels, operations=["crop", "reverse"])
    np.testing.assert_array_equal(more.windows[:, 1], 2 * more.windows[:, 0])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("length", [1, 2, 5, 64])
@pytest.mark.parametrize("level", [0, 30_000])
def test_short_flat_and_integer_windows_work(length, level):
    windows = np.random.default_rng(0).integers(-level, level + 1, (4, length), np.int16)
    more = synth.augment(windows, [0, 0, 0, 1])
    assert more.windows.shape == (6, length)
    assert np.isfinite(more.windows).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"windows": np.zeros(3)}, "shape"),
        ({"windows": [[0], [np.nan], [0]]}, "window 1 holds NaN"),
        ({"labels": ["a"]}, "labels"),
        ({"groups": [1]}, "groups"),
        ({"per_class": 0}, "per_class"),
        ({"per_class": 10**30}, "limit"),
        ({"cycle": 0}, "cycle"),
        ({"operations": "crop"}, "operations"),
        ({"operations": []}, "operations"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(PQDError, match=message):
        synth.augment(**{"windows": np.zeros((3, 8)), "labels": ["a", "a", "b"]} | arguments)


def test_a_gap_among_the_labels_is_refused():
    with pytest.raises(PQDError, match="mix text with gaps"):
        synth.augment(np.ones((4, 64)), [None, "a", "a", "b"])
