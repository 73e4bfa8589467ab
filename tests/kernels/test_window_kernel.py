import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from metering import measured, troubled, written
from pqdcore._kernels import windows as kernel
from pqdcore.detect.detector import TRUNCATED
from pqdcore.detect.waveform import SINCE, SOURCE, STOP
from reference import windows as reference
from waves import mains, time


def planned(table, shortest=2.9):
    return kernel.plan(kernel.new_state(), table, np.full(table.shape[1], 0.7), shortest)[0]


@pytest.mark.parametrize("seed", range(12))
def test_the_plan_matches_its_twin_however_the_cycles_come(seed):
    table = measured(troubled(seed, 1600, 3), 1600).table
    gains, state = np.full(table.shape[1], 0.7), kernel.new_state()
    whole = planned(table)
    assert_allclose(whole, reference.plan(table, gains, 2.9), atol=1e-9)
    parts = np.concatenate([kernel.plan(state, row[None], gains, 2.9)[0] for row in table])
    assert_array_equal(np.delete(parts, SOURCE, 1), np.delete(whole, SOURCE, 1))


def test_windows_overlap_only_where_the_wave_changes():
    t = time(3)
    windows = planned(measured(mains(t, 1) * np.where((t > 1.5) & (t < 1.6), 0.5, 1)).table)
    starts = windows[:-1, 1] / 6400
    steps = np.diff(starts).round(2)
    assert set(steps) == {0.1, 0.2}
    assert (steps[(starts[:-1] > 1.25) & (starts[:-1] < 1.6)] == 0.1).all()
    assert (steps[((starts[:-1] > 0.35) & (starts[:-1] < 1.05)) | (starts[:-1] > 1.95)] == 0.2).all()
    assert (windows[1:, SINCE] < windows[:-1, STOP] + 1).all()


def test_the_plan_has_room_for_a_window_in_every_run():
    table = written([1, np.nan] * 200).table
    assert_allclose(planned(table, 0), reference.plan(table, [0.7], 0))


@pytest.mark.parametrize(("transient", "impulse"), [(False, False), (True, False), (True, True)])
def test_placing_matches_its_twin(transient, impulse):
    rng, windows = np.random.default_rng(0), planned(measured(troubled(3, 1600), 1600).table)
    found = rng.uniform(size=(2000, 7))
    found[:, 0], found[:, 1] = rng.integers(len(windows), size=2000), rng.uniform(-1, 10, 2000).clip(0)
    found[:, 2] = found[:, 1] + rng.exponential(2, 2000)
    arguments = found, windows, 2, transient, impulse, 0.3, rng.integers(2, size=len(windows), dtype=np.uint8)
    assert_allclose(kernel.place(*arguments), reference.place(*arguments))


@pytest.mark.parametrize("count", [0, 1, 30, 300])
def test_joining_matches_its_twin(count):
    rng, pauses = np.random.default_rng(count), np.array([0.0, 3, 10])
    rows = rng.integers(3, size=(count, 10)).astype(float)
    rows[:, 2] = rng.integers(500, size=count)
    rows[:, 3] = rows[:, 2] + rng.integers(1, 9, count)
    rows[:, 4] = np.where(rows[:, 4], rows[:, 2], np.inf)
    rows = rows[np.lexsort(rows.T[[2, 0]])]
    assert_array_equal(kernel.join(rows, pauses), reference.join(rows, pauses))


FIRST, MIDDLE, LAST = 0, 2, -1


@pytest.mark.parametrize(
    ("window", "transient", "start", "stop", "truncated"),
    [
        pytest.param(MIDDLE, True, 1, 1.9, [], id="within SCRAP_CYCLES"),
        pytest.param(MIDDLE, True, 1, 2.1, [0], id="beyond SCRAP_CYCLES"),
        pytest.param(MIDDLE, True, 8.1, 9, [], id="within SCRAP_CYCLES of the end"),
        pytest.param(MIDDLE, True, 7.9, 9, [0], id="beyond SCRAP_CYCLES of the end"),
        pytest.param(MIDDLE, True, 0.45, 3, [], id="within CUT_CYCLES"),
        pytest.param(MIDDLE, True, 0.55, 3, [0], id="beyond CUT_CYCLES"),
        pytest.param(MIDDLE, True, 0, 4.4, [], id="within LONGEST_SCRAP_CYCLES"),
        pytest.param(MIDDLE, True, 0, 4.6, [0], id="beyond LONGEST_SCRAP_CYCLES"),
        pytest.param(FIRST, True, 0.06, 1, [1], id="within TRANSIENT_SLACK_CYCLES"),
        pytest.param(FIRST, True, 0.065, 1, [0], id="beyond TRANSIENT_SLACK_CYCLES"),
        pytest.param(FIRST, False, 0.95, 5, [1], id="within LASTING_SLACK_CYCLES"),
        pytest.param(FIRST, False, 1.05, 5, [0], id="beyond LASTING_SLACK_CYCLES"),
        pytest.param(LAST, False, 5, 9.05, [1], id="within LASTING_SLACK_CYCLES of the end"),
        pytest.param(LAST, False, 5, 8.95, [0], id="beyond LASTING_SLACK_CYCLES of the end"),
    ],
)
def test_findings_near_an_edge_are_left_to_a_neighbour_or_truncated(
    window, transient, start, stop, truncated
):
    windows = planned(measured(mains(time(1), 1)).table)[[window]]
    found = np.array([[0, start, stop, 1, 1, 1, 1]], float)
    placed = kernel.place(found, windows, 0, transient, False, 0, np.ones(1, np.uint8))
    assert placed[:, TRUNCATED].tolist() == truncated


def test_a_finding_outside_the_windows_is_refused():
    with pytest.raises(IndexError, match="outside"):
        kernel.place(np.ones((1, 7)), np.zeros((1, 35)), 0, False, False, 0, np.ones(1, np.uint8))
