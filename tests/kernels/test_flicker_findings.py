import numpy as np
import pytest

from pqdcore import _kernels
from ten_cycles import TAU, T, arguments, during, envelopes, sine

pytestmark = pytest.mark.usefixtures("cpu_level")


def findings(gains, recorded=10):
    return _kernels.flicker.findings(
        *arguments(envelopes(np.multiply(gains, sine(phase=0))), recorded, float)
    )


def swing(depth=0.1, rate=0.3):
    return 1 + depth * np.sin(TAU * rate * T + 1)


@pytest.mark.parametrize("rate", [0.13, 0.25, 0.41, 0.61])
def test_depth_and_rate_are_those_of_the_modulation(rate):
    assert findings(swing(0.05, rate))[0, [3, 5]] == pytest.approx([0.05, rate], rel=0.01)


def test_a_sag_does_not_count_as_modulation():
    assert findings(swing(0.05) * (1 - 0.3 * during(3, 6)))[0, 3] == pytest.approx(0.05, rel=0.02)


def test_flicker_that_begins_in_the_window_is_timed_and_has_its_full_depth():
    ((_, start, stop, depth, *_),) = findings(1 + 0.1 * np.sin(TAU * 0.4 * (T - 4)) * during(4))
    assert (start, stop, depth) == (3.5, 10, pytest.approx(0.1, rel=0.1))


def test_values_beyond_the_record_are_ignored():
    found = findings([np.where(during(6), filling, swing()) for filling in (1, np.nan)], 6.2)
    assert found[0, 1:].tolist() == found[1, 1:].tolist()
    assert found[0, 2] <= 6


def tones(count):
    return 1 + sum(swing(0.02 / np.sin(np.pi * rate / 2), rate) - 1 for rate in (0.3, 0.5, 0.7, 0.9)[:count])


@pytest.mark.parametrize(
    ("found", "missed"),
    [
        pytest.param(swing(0.011), swing(0.009), id="least depth"),
        pytest.param(swing(0.34), swing(0.36), id="most depth"),
        pytest.param(swing(rate=0.07), swing(rate=0.052), id="least rate"),
        pytest.param(swing(rate=0.61), swing(rate=0.63), id="most rate"),
        pytest.param(0.66 * swing(), 0.62 * swing(), id="supply"),
        pytest.param(tones(2), tones(4), id="explained"),
    ],
)
def test_both_sides_of_a_limit(found, missed):
    assert findings([found, missed])[:, 0].tolist() == [0]
