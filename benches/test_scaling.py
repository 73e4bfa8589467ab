"""Each hot path beside itself: on two workers, and at ten times the size."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import peers
import pqdcore

POINTS = np.random.default_rng(1).integers(81, size=(40, 2))
PATHS = {
    "wavelet": (4500, 1280, lambda x, workers=1: pqdcore.wavelet_features(x, workers=workers)),
    "plane": (300, 160, lambda x, workers=1: pqdcore.ambiguity_plane(x, workers=workers)),
    "points": (20_000, 160, lambda x, workers=1: pqdcore.ambiguity_points(x, POINTS, workers)),
    "predict": (4500, 1280, lambda x, workers=1: pqdcore.load_model().predict(x, workers)),
}


def windows_for(path):
    count, length, call = PATHS[path]
    return np.ascontiguousarray(
        peers.noisy_sines(count * length // 1280 + 1).reshape(-1, length)[:count]
    ), call


@pytest.mark.parametrize("path", PATHS)
def test_two_workers_beside_one(versus, path):
    windows, call = windows_for(path)
    windows = np.tile(windows, (4, 1))  # long enough that the time to wake a core does not count
    versus(lambda: call(windows, 2), lambda: call(windows, 1), check=np.testing.assert_array_equal, rounds=30)


def test_two_workers_on_independent_products(versus):
    """What this machine's two cores can give at best."""
    square = np.ones((900, 900))

    def products(workers):
        with ThreadPoolExecutor(workers) as pool:
            return list(pool.map(np.matmul, [square] * 2, [square] * 2))

    versus(lambda: products(2), lambda: products(1), rounds=30)


@pytest.mark.parametrize("path", PATHS)
def test_one_call_beside_ten_tenths(versus, path):
    windows, call = windows_for(path)
    many = np.tile(windows, (10, 1))
    versus(
        lambda: call(many),
        lambda: [call(part) for part in np.split(many, 10)],
        check=lambda whole, parts: np.testing.assert_array_equal(whole[-len(windows) :], parts[-1]),
        rounds=3,
    )


def test_ten_minutes_beside_ten_of_one(versus):
    sag = pqdcore.synth.Disturbance("sag", 30, 0.2, 0.6)
    volts = np.tile(pqdcore.synth.recording([sag], duration=60).samples, 10)
    versus(
        lambda: len(pqdcore.analyze(volts, fs=6400).events),
        lambda: sum(len(pqdcore.analyze(minute, fs=6400).events) for minute in np.hsplit(volts, 10)),
        rounds=3,
    )
