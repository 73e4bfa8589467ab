"""Levels are written down, one for each half cycle."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from metering import PERIOD, written
from pqdcore import Thresholds
from pqdcore._kernels import slow_flicker as kernel
from pqdcore.detect.detector import END, OPENED, RATE, SIZE, START, TRUNCATED, WEIGHT
from reference import slow_flicker as reference

LIMITS = vars(Thresholds())


def square(depth=0.04, halves=(20, 20), edges=9, level=1.0):
    """`halves` gives the lengths of its plateaus, and `depth` may give their sizes, in turn."""
    sizes = np.resize(depth, edges + 1) * np.resize([1, -1], edges + 1)
    return level + np.repeat(sizes, np.resize(halves, edges + 1))


def follow(levels):
    return kernel.follow(kernel.new_state(), written(np.append(levels, np.nan)).table, 1, LIMITS)[0]


@pytest.mark.parametrize("seed", range(10))
def test_it_matches_its_twin_in_any_chunks_and_keeps_its_promise(seed):
    rng = np.random.default_rng(seed)
    parts = [square(rng.uniform(0.005, 0.2), rng.integers(3, 40, 2), rng.integers(2, 30)) for _ in range(9)]
    levels = np.concatenate([*parts, np.ones(600), square()])
    table = written(np.append(levels + rng.normal(0, 0.002, len(levels)), np.nan)).table
    whole, _ = kernel.follow(kernel.new_state(), table, 1, LIMITS)
    assert_allclose(whole, reference.findings(table[:-1, 0], 0, LIMITS))
    state, found, promised = kernel.new_state(), [], 0
    for row in table:
        new, pending = kernel.follow(state, row[None], 1, LIMITS)
        assert (new[:, START] >= promised).all()
        found, promised = [*found, *new], max(promised, min(pending, row[0, 0]))
    assert_array_equal(found, whole)


def test_depth_rate_and_span_are_those_of_the_modulation():
    found = follow(square())
    assert found[0, [START, TRUNCATED, SIZE, RATE]] == pytest.approx([0, 1, 0.04, 1 / (20 * PERIOD)])
    assert found[-1, [END, TRUNCATED]] == pytest.approx([100.5 * PERIOD + 1, 1])


def ramps(halves):
    return np.interp(np.arange(12 * halves), halves * np.arange(13), np.resize([0.985, 1.015], 13))


@pytest.mark.parametrize(
    ("found", "missed"),
    [
        pytest.param(square(0.0105), square(0.0095), id="least depth"),
        pytest.param(square(0.34), square(0.36), id="most depth"),
        pytest.param(square(edges=6), square(edges=5), id="edges"),
        pytest.param(square(halves=4, edges=40), square(halves=3, edges=40), id="least period"),
        pytest.param(square(halves=250), square(halves=260), id="most period"),
        pytest.param(square(halves=8, edges=11), square(halves=8, edges=9), id="streak"),
        pytest.param(square(halves=(20, 20, 31, 20)), square(halves=(20, 20, 33, 20)), id="pace"),
        pytest.param(*(square((0.04, 0.04, size, size)) for size in (0.051, 0.053)), id="swing"),
        pytest.param(square(0.12, (39, 20)), square(0.12, (41, 20)), id="duty of sags"),
        pytest.param(square(0.09, (80, 20)), square(0.11, (80, 20)), id="duty within the thresholds"),
        pytest.param(square(level=0.67), square(level=0.65), id="supply"),
        pytest.param(ramps(80), ramps(100), id="drift"),
    ],
)
def test_both_sides_of_a_limit(found, missed):
    assert np.isfinite(follow(found)[:, OPENED]).any()
    assert not len(follow(missed))


@pytest.mark.parametrize(("halves", "weight"), [(8, 2), (6, 0)])
def test_it_outweighs_a_window_only_where_it_is_slow(halves, weight):
    assert follow(square(halves=halves, edges=30))[0, WEIGHT] == weight


@pytest.mark.parametrize(("pause", "held"), [(58, True), (62, False)])
def test_it_is_held_across_a_late_edge(pause, held):
    found = follow(square(halves=(*[20] * 9, pause, 70), edges=10))
    assert (found[-1, END] > 100 * PERIOD) == held


def test_a_wrong_state_is_refused():
    with pytest.raises(ValueError, match="no state"):
        kernel.follow(bytearray(3), written([1]).table, 1, LIMITS)
