import numpy as np
import pytest

from pqdcore import _kernels
from ten_cycles import TAU, T, arguments, during, impulse, noise, oscillation, sine

pytestmark = pytest.mark.usefixtures("cpu_level")

FIFTH = sine(order=5)
HEALTHY = sine() + 0.015 * sine(order=3) + 0.035 * FIFTH + 0.02 * sine(order=7)


def findings(x, recorded=10):
    return _kernels.harmonics.findings(*arguments(x, recorded))


@pytest.mark.parametrize("width", [6, 14, 30])
def test_wide_notches_give_the_subgroup_thd(width):
    x = sine(1.001 * T) * (1 - 0.6 * (width > 360.36 * T % 60))
    subgroups = (abs(np.fft.rfft(x)[9:409]) ** 2).reshape(40, 10)[:, :3].sum(axis=1)
    thd = np.sqrt(subgroups[1:].sum() / subgroups[0])
    np.testing.assert_allclose(findings(x), [[0, 0, 10, thd, 1 + thd, np.nan, 0]], rtol=1e-5)


@pytest.mark.parametrize(
    ("found", "missed"),
    [
        pytest.param(sine() + 0.052 * FIFTH, sine() + 0.048 * FIFTH, id="THD"),
        pytest.param(*(sine() + thd * FIFTH * during(4) for thd in (0.052, 0.048)), id="THD of a part"),
        pytest.param(*(sine() + 0.1 * sine(order=order) for order in (40, 41)), id="order"),
        pytest.param(*(level * (sine() + 0.1 * FIFTH) for level in (0.16, 0.14)), id="live"),
        pytest.param(*(sine((1 + slip / TAU) * T) + 0.2 * FIFTH for slip in (0.18, 0.22)), id="slip"),
        pytest.param(*(sine() + 0.1 * FIFTH * during(3, stop) for stop in (6, 5)), id="cycles"),
        pytest.param(
            *(sine() + 0.3 * FIFTH * during(3) * ratio ** ((3 - T) / 2) for ratio in (1.25, 1.35)), id="decay"
        ),
        pytest.param(*(sine() + noise(snr) for snr in (13, 17)), id="noise"),
        pytest.param(*((sine() + thd * FIFTH) * np.exp(-0.17 * T) for thd in (0.11, 0.07)), id="leakage"),
        pytest.param(
            *(sine() + 0.1 * FIFTH * during(3 - part, 5 + part) for part in (0.25, 0.15)), id="flanks"
        ),
        pytest.param(
            *(sine() + 0.1 * during(2.5, 5.5) * sine(order=5 + slip / TAU) for slip in (0.12, 0.18)),
            id="twins",
        ),
    ],
)
def test_both_sides_of_a_limit(found, missed):
    assert findings([found, missed])[:, 0].tolist() == [0]


@pytest.mark.parametrize(
    ("uniform", "other"),
    [
        pytest.param(*((sine() + 0.1 * FIFTH) * (1 - step * during(5)) for step in (0.09, 0.11)), id="level"),
        pytest.param(*(sine() + FIFTH * np.where(during(5), thd, 0.1) for thd in (0.19, 0.21)), id="THD"),
    ],
)
def test_a_uniform_window_has_more_weight(uniform, other):
    assert (findings([uniform, other])[:, 4] > 1).tolist() == [True, False]


@pytest.mark.parametrize(("share", "start"), [(0.65, 2), (0.55, 3)])
def test_distortion_inside_a_sag_is_timed_and_measured(share, start):
    x = (sine() + 0.2 * FIFTH * (during(3, 7) + share * during(2, 3))) * (1 - 0.3 * during(2, 7))
    assert findings(x)[0, 1:4] == pytest.approx([start, 7, 0.2])


@pytest.mark.parametrize(
    ("found", "missed"),
    [
        pytest.param(*(size * sine(order=7.5) for size in (0.042, 0.038)), id="size"),
        pytest.param(*(0.1 * sine(order=order) for order in (1.7, 1.6)), id="side band"),
        pytest.param(*(0.1 * sine(order=order) for order in (7.2, 7.1)), id="subgroup"),
        pytest.param(*(0.1 * sine(order=7.5) + noise(snr) for snr in (18, 15)), id="share"),
        pytest.param(*(0.1 * sine(order=7.5) * ratio ** (-T / 9) for ratio in (1.8, 2.2)), id="decay"),
    ],
)
def test_both_sides_of_an_interharmonics_limit(found, missed):
    table = findings(sine() + np.array([found, missed]))
    assert table[table[:, 6] > 0, 0].tolist() == [0]


def test_the_filling_of_a_short_record_is_no_lasting_distortion():
    x = sine() + 0.1 * FIFTH * during(2)
    assert (len(findings(x, 5)), len(findings(x, 4))) == (1, 0)


OTHERS = {
    "healthy": lambda u: HEALTHY,
    "oscillation": lambda u: sine() + u(0.1, 1.5) * oscillation(u(-1, 9), u(5, 30), u(0.1, 2.5)),
    "spike": lambda u: sine() + u(0.3, 3) * impulse(u(0, 9), u(0.005, 0.05)),
    "sag": lambda u: np.where(during(u(0, 5), u(5, 10)), u(0, 1.8) * sine(phase=u(-1, 1)), sine()),
    "slide": lambda u: sine() * np.exp(-np.maximum(T - u(-3, 8), 0) / u(1, 15)),
    "flicker": lambda u: sine() * (1 + u(0, 0.33) * sine(order=u(0.05, 0.62), phase=u(0, 99))),
    "dead": lambda u: u(0, 0.1) * (sine() + FIFTH),
    "ringing line": lambda u: u(0.2, 1) * sine(order=u(0.05, 1.1)) * np.exp(-T / u(5, 50)),
}


@pytest.mark.parametrize("name", OTHERS)
@pytest.mark.parametrize("snr", [20, 30, 60])
def test_other_disturbances_open_no_event(name, snr):
    draw = np.random.default_rng(snr).uniform
    x = np.array([OTHERS[name](draw) for _ in range(100)])
    assert findings(x + noise(snr, x.shape))[:, 3].max(initial=0) < 0.065
