import numpy as np
import pytest

from pqdcore._kernels import onset
from reference import onset as onset_twin


@pytest.mark.parametrize("period", [12.0, 33.3, 106.67])
def test_onset_matches_its_twin(period):
    rng, n = np.random.default_rng(0), np.arange(round(7 * period))
    x = np.sin(2 * np.pi * n / period + rng.uniform(0, 6, (6, 1))) + rng.normal(0, 1e-3, (6, len(n)))
    calm, begins = round(2.5 * period), round(3.2 * period)
    x[:, begins:] *= rng.uniform(0.3, 2, (6, 1))
    x[1, -5] = np.nan
    changes = onset.changes(x, np.eye(6).tolist(), calm, period)
    mixing = [[1, 0, -1], [-1, 1], [0, 0, 0, 0, 2]]
    np.testing.assert_allclose(changes, onset_twin.changes(x, np.eye(6).tolist(), calm, period), atol=1e-9)
    assert onset.first_change(changes, calm, len(n)) == begins
    for name, arguments in [
        ("changes", (x, mixing, calm, period)),
        ("point_on_wave", (x, mixing, changes[:3], begins, period)),
        ("first_change", (changes, calm, len(n))),
        ("first_change", (changes, calm, begins)),
        ("energy_flow", (changes[:3], changes[3:], begins, period)),
        ("energy_flow", (changes[:3], 0 * changes[3:], len(n) - 2, period)),
        ("axis", (changes[:3], begins, 2 * len(n))),
        ("low_orders", (changes, begins, period, 2)),
        ("fitted_phasors", (x, [1, begins], round(period), period)),
        ("fitted_phasors", (x, [calm], 3, period)),
    ]:
        found, expected = (getattr(module, name)(*arguments) for module in (onset, onset_twin))
        np.testing.assert_allclose(found, expected, atol=1e-9, err_msg=name)
    assert onset.point_on_wave(x, [[1, 1]], changes[:1], len(n) - 2, period) is None


def test_onset_refuses_places_outside_the_samples():
    x = np.zeros((3, 100))
    for function, *arguments in [
        (onset.changes, [[1]], 99, 20),
        (onset.changes, [[1]], 21, 20),
        (onset.changes, [[1] * 4], 50, 20),
        (onset.point_on_wave, [[1]] * 3, x, 19, 20),
        (onset.point_on_wave, [[1] * 4] * 3, x, 50, 20),
        (onset.first_change, 50, 101),
        (onset.energy_flow, x[:2], 0, 20),
        (onset.axis, -1, 20),
        (onset.low_orders, 61, 20, 2),
        (onset.fitted_phasors, [0], 20, 20),
        (onset.fitted_phasors, [80], 20, 20),
        (onset.fitted_phasors, [1], 1, 20),
    ]:
        with pytest.raises(ValueError, match=r"cycle|samples|currents|phases"):
            function(x, *arguments)
