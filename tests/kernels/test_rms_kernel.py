import numpy as np
import pytest
from numpy.testing import assert_allclose

from metering import measured, troubled, written
from pqdcore import Thresholds
from pqdcore._kernels import rms
from reference import rms as reference
from reference.rms import INTERRUPTION, SAG

LIMITS = Thresholds()


def events(table, cuts=()):
    state, rest = rms.new_state(), (table.shape[1], vars(LIMITS))
    found = [event for part in np.split(table, cuts) for event in rms.follow(state, part, *rest)]
    return found + rms.cut_short(state, *rest)


@pytest.mark.parametrize("seed", range(30))
def test_events_match_their_twin_however_the_cycles_come(seed):
    table = measured(troubled(seed, 1600), 1600).table
    found = events(table, np.sort(np.random.default_rng(seed).integers(0, len(table), 20)))
    wanted = reference.events(table, LIMITS)
    assert len(found) == len(wanted) > 0
    for one, other in zip(sorted(found), sorted(wanted), strict=True):
        assert_allclose(np.hstack(one), np.hstack(other), atol=1e-6)


ROWS = np.arange(8)


@pytest.mark.parametrize(
    ("phasors", "purity", "supplied"),
    [
        pytest.param([0.5] * 8, 0.62, True, id="above MIN_PURITY"),
        pytest.param([0.5] * 8, 0.58, False, id="below MIN_PURITY"),
        pytest.param(0.5 * np.exp(0.14j * ROWS), 1, True, id="within MAX_SLIP_RADIANS"),
        pytest.param(0.5 * np.exp(0.16j * ROWS), 1, False, id="beyond MAX_SLIP_RADIANS"),
        pytest.param(0.5 * np.exp(-0.16j * ROWS), 1, False, id="beyond MAX_SLIP_RADIANS, slow"),
        pytest.param(0.5 * np.sqrt(0.52) ** (ROWS % 2), 1, True, id="above MIN_POWER_RATIO"),
        pytest.param(0.8 * np.sqrt(0.48) ** ROWS[:4], 1, False, id="below MIN_POWER_RATIO, falling"),
        pytest.param(0.8 * np.sqrt(0.48) ** ROWS[3::-1], 1, False, id="below MIN_POWER_RATIO, rising"),
        pytest.param([0.5] * 3, 1, True, id="MIN_HOLDS"),
        pytest.param([0.5] * 2, 1, False, id="fewer than MIN_HOLDS"),
    ],
)
def test_only_power_frequency_voltage_parts_an_outage(phasors, purity, supplied):
    phasors = np.r_[[1] * 4, [0] * 4, phasors, [0] * 4]
    found = events(written(phasors, abs(phasors) / np.where(abs(phasors) < 1, np.sqrt(purity), 1)).table)
    assert [event[0] for event in found] == (
        [INTERRUPTION, SAG, INTERRUPTION] if supplied else [INTERRUPTION]
    )


@pytest.mark.parametrize(("state", "phases"), [(bytearray(3), 1), (rms.new_state(), 2), (rms.new_state(), 0)])
def test_a_wrong_state_or_count_of_phases_is_refused(state, phases):
    with pytest.raises(ValueError, match=r"no state|not the meter's"):
        rms.follow(state, written([1, 1]).table, phases, vars(LIMITS))
