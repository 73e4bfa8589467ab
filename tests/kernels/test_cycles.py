import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pqdcore import _kernels
from reference import cycles as reference

pytestmark = pytest.mark.usefixtures("cpu_level")

X = np.random.default_rng(0).standard_normal((3, 400))
X.flags.writeable = False


def filters(count, width, dtype="d"):
    return np.random.default_rng(1).standard_normal((count, width)).astype(dtype)


@pytest.mark.parametrize("width", [1, 7, 8, 37, 128])
def test_correlate_matches_its_twin_up_to_the_last_sample(width):
    arguments = X, filters(4, width), 400 - width - 9 * 13, 13, 10
    assert_allclose(_kernels.cycles.correlate(*arguments), reference.correlate(*arguments), atol=1e-12)


def test_correlate_at_no_positions_is_empty():
    assert _kernels.cycles.correlate(X, filters(2, 500), 0, 1, 0).shape == (3, 0, 2)


def test_mean_squares_match_their_twin():
    edges = np.array([0, 0.25, 0.75, 3, 11, 40.5, 170.01, 398.99])
    assert_allclose(_kernels.cycles.mean_squares(X, edges), reference.mean_squares(X, edges), rtol=1e-12)


def test_a_sine_has_mean_square_one_half_between_fractional_edges():
    sine = np.sin(2 * np.pi * np.arange(400) / 33.3 + 1)[None]
    assert_allclose(_kernels.cycles.mean_squares(sine, 0.4 + 33.3 * np.arange(11)), 0.5, atol=1e-4)


@pytest.mark.parametrize("width", [16, 32, 48])
def test_resample_matches_its_twin(width):
    starts, steps = np.array([width // 2 - 1, 30.37, 200.999]), np.array([1, 2.7183, 0.3141])
    arguments = X, np.array([2, 0, 2], np.intp), starts, steps, filters(65, width, "f"), 100
    assert_allclose(_kernels.cycles.resample(*arguments), reference.resample(*arguments), atol=1e-5)


@pytest.mark.parametrize("gap", [1, 4])
def test_sharpest_bends_match_their_twin(gap):
    edges = np.array([[gap, 20, 20, 21, 90], [100, 164, 228, 292, 399 - gap]], np.intp)
    found = _kernels.cycles.sharpest_bends(X, edges, gap)
    assert_allclose(found, reference.sharpest_bends(X, edges, gap), atol=1e-12)


def test_the_bits_do_not_depend_on_where_the_buffer_begins():
    def results(origin):
        x, kernel = X[:, origin:].copy(), _kernels.cycles
        places = np.array([50.25, 121.625]) - origin
        return (
            kernel.correlate(x, filters(2, 37), 50 - origin, 13, 5),
            kernel.mean_squares(x, places),
            kernel.resample(
                x, np.arange(2, dtype=np.intp), places, np.full(2, 1.1), filters(65, 16, "f"), 99
            ),
        )

    for whole, part in zip(results(0), results(19), strict=True):
        assert_array_equal(whole, part)


def resampling(row=0, start=10.0, step=1.0):
    return "resample", np.array([row], np.intp), np.array([start]), np.array([step]), filters(9, 16, "f"), 10


@pytest.mark.parametrize(
    "call",
    [
        ("correlate", filters(1, 8), -1, 1, 1),
        ("correlate", filters(1, 8), 392, 1, 2),
        ("correlate", filters(1, 8), 0, -1, 2),
        ("mean_squares", np.array([-0.5, 3])),
        ("mean_squares", np.array([0, 399.0])),
        ("mean_squares", np.array([5, 4.0])),
        ("mean_squares", np.array([0, np.nan])),
        resampling(row=3),
        resampling(start=6.9),
        resampling(start=390.0),
        resampling(start=7.0, step=-0.5),
        resampling(step=np.nan),
        ("sharpest_bends", np.array([[1, 9]], np.intp), 2),
        ("sharpest_bends", np.array([[9, 399]], np.intp), 2),
    ],
)
def test_positions_outside_the_samples_are_refused(call):
    with pytest.raises(IndexError, match="outside"):
        getattr(_kernels.cycles, call[0])(X, *call[1:])
