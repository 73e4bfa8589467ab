import numpy as np
import pytest

from pqdcore import _kernels
from ten_cycles import T, arguments, during, noise, pulses, scattered, sine

pytestmark = pytest.mark.usefixtures("cpu_level")


def notches(x, recorded=10):
    return _kernels.pulses.notches(*arguments(x + noise(60), recorded))


@pytest.mark.parametrize(("share", "start"), [(0.28, 2), (0.22, 3)])
def test_notches_are_timed_and_measured(share, start):
    x = sine() - 0.3 * pulses() * (during(3, 8) + share * during(2, 3))
    assert notches(x)[0, 1:4] == pytest.approx([start, 8, 0.3], abs=0.02)


@pytest.mark.parametrize(
    ("share", "cycles", "wander"), [(0.55, 6, False), (0.45, 6, True), (0.45, 5, False)], ids=str
)
def test_notches_count_as_wandering_if_most_are_of_unlike_depth(share, cycles, wander):
    assert (notches(sine() - 0.3 * pulses() * np.where(cycles > T, share, 1))[0, 6] > 0) == wander


@pytest.mark.parametrize(("depth", "count"), [(0.07, 0), (0.16, 1)])
def test_a_train_stands_clear_of_what_noise_gives_by_chance(depth, count):
    assert len(notches(sine() - depth * pulses() + noise(19))) == count


def test_wandering_notches_are_measured():
    assert notches(sine() + scattered(0))[0, [1, 2, 3, 6]] == pytest.approx([0, 10, 0.3, 0.3], abs=0.02)


def test_a_notch_amid_harmonics_is_known_by_its_corners():
    assert len(notches(sine() + 0.1 * sine(order=11) - 0.2 * pulses())) == 1


@pytest.mark.parametrize("order", [3, 7, 13, 25])
def test_the_troughs_of_harmonics_are_no_notches(order):
    assert not len(notches(sine() + 0.15 * sine(order=order)))


@pytest.mark.parametrize(
    ("found", "missed"),
    [
        pytest.param(*(sine() - depth * pulses() for depth in (0.05, 0.04)), id="depth"),
        pytest.param(*(sine() + size * pulses() for size in (-0.3, 0.3)), id="direction"),
        pytest.param(*(sine() - 0.3 * pulses() * during(3, stop) for stop in (6, 5)), id="cycles"),
        pytest.param(*(sine() - 0.2 * pulses(width=samples / 128) for samples in (10, 12)), id="width"),
        pytest.param(*(level * sine() - 0.1 * pulses() for level in (0.17, 0.14)), id="live"),
        pytest.param(*(sine() + scattered(0, size) for size in (0.3, -0.3)), id="wandering direction"),
        pytest.param(
            *(sine() + scattered(0) - share * np.roll(scattered(0), 3) for share in (1.15, 1.35)),
            id="overshoot",
        ),
    ],
)
def test_both_sides_of_a_limit(found, missed):
    assert notches([found, missed])[:, 0].tolist() == [0]


@pytest.mark.parametrize(("depth", "found"), [(0.17, True), (0.07, False)])
def test_a_wandering_notch_stands_clear_of_the_ripple(depth, found):
    assert (notches(sine() + scattered(0, depth) + 0.03 * sine(order=23.5))[:, 6] > 0).any() == found


def test_a_short_record_needs_fewer_notches():
    x = sine() - 0.3 * pulses() * (T > 3)
    assert (len(notches(x, 5)), len(notches(x, 4))) == (1, 0)
