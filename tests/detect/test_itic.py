import pytest

from pqdcore.standards import itic
from waves import events, levels, mains, oscillation, time


@pytest.mark.parametrize(
    ("duration", "limits"),
    [
        (0.001, (0, 2)),
        (0.003, (0, 1.4)),
        (0.01, (0, 1.2)),
        (1 / 49.9, (0, 1.2)),
        (0.025, (0.7, 1.2)),
        (0.5, (0.7, 1.2)),
        (0.51, (0.8, 1.1)),
        (10, (0.8, 1.1)),
        (10.01, (0.9, 1.1)),
    ],
)
def test_the_limits(duration, limits):
    assert itic.limits(duration) == pytest.approx(limits)


def test_each_rms_event_says_whether_it_is_inside():
    t = time(4)
    gain = levels(t, (0.3, 0.5, 0.75), (1, 1.7, 0.75), (2, 2.2, 1.15), (2.5, 2.7, 1.25), (3, 3.1, 0))
    found = events(mains(t, gain) + oscillation(t, 3.6))
    assert [event.inside_itic for event in found] == [True, False, True, False, False, None]
