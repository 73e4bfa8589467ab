import numpy as np
import pytest

from pqdcore import _kernels
from reference import likeness as reference

pytestmark = pytest.mark.usefixtures("cpu_level")
N = np.arange(1280)
SINE = np.sin(2 * np.pi * N / 128)


def sources(windows, channels=None, state=None):
    channels = np.zeros(len(windows), np.intp) if channels is None else channels
    state = state or _kernels.likeness.new_state()
    return _kernels.likeness.sources(state, np.array(windows, np.float32), channels, 0.015)


def notched(depth=0.3, first=20, last=28):
    return SINE - depth * (first <= N % 128) * (last > N % 128)


def test_it_matches_its_twin():
    rng = np.random.default_rng(0)
    windows = []
    for _ in range(40):
        depth, swing, noise = rng.choice([0, 0.05, 0.3]), rng.choice([0, 0.05]), rng.choice([0.001, 0.005])
        for _ in range(15):
            wave = notched(depth, 20 + rng.integers(2), 28 + rng.integers(2))
            wave *= 1 + swing * np.sin(N / 100 + rng.uniform(0, 7))
            windows.append(wave + rng.normal(0, noise, 1280))
    windows, channels = np.array(windows, np.float32), np.arange(600) % 3
    expected = reference.sources(windows, channels, 0.015)
    assert 100 < np.count_nonzero(expected != np.arange(600)) < 500
    np.testing.assert_array_equal(sources(windows, channels) - 3, expected)


def test_a_later_call_points_to_the_channel():
    state, channels = _kernels.likeness.new_state(), np.array([2, 2], np.intp)
    assert sources([SINE] * 2, channels, state).tolist() == [3, 4]
    assert sources([SINE, -SINE], channels, state).tolist() == [2, 4]


@pytest.mark.parametrize(
    ("pattern", "alike", "unlike"),
    [
        pytest.param(SINE, SINE + 0.013 * (N == 700), SINE + 0.017 * (N == 700), id="tolerance"),
        pytest.param(SINE, 1.003 * SINE, 1.005 * SINE, id="level"),
        pytest.param(*(SINE * (1 + depth * np.sign(N - 639.5)) for depth in (0.1, 0.12, 0.13)), id="swing"),
        pytest.param(notched(), notched(first=21, last=29), notched(first=22, last=30), id="edge"),
        pytest.param(*(notched() + size * (N == 17) for size in (0, 0.05, 0.07)), id="ringing"),
        pytest.param(notched(), *(notched() + 0.05 * (place == N) for place in (15, 14)), id="reach"),
    ],
)
def test_each_margin_from_both_sides(pattern, alike, unlike):
    assert sources([pattern, pattern, alike])[2] == 4
    assert sources([pattern, pattern, unlike])[2] == 5
    assert sources([unlike, unlike, pattern])[2] == 5


@pytest.mark.parametrize(("depth", "source"), [(0.055, 5), (0.065, 4)])
def test_only_a_sharp_edge_may_move(depth, source):
    assert sources([notched(depth), notched(depth), notched(depth, 21, 29)])[2] == source


def test_what_does_not_fit_is_refused():
    with pytest.raises(ValueError, match="1280"):
        sources([SINE[1:]])
    with pytest.raises(IndexError):
        sources([SINE], np.array([3], np.intp))
    with pytest.raises(ValueError, match="state"):
        sources([SINE], state=bytearray(8))
