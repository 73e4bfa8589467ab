import numpy as np
import pytest
from sklearn.linear_model import Lasso

from pqdcore.errors import PQDError
from pqdcore.learn.elm import fista
from reference import fista as reference


def problem(nodes, columns):
    rng = np.random.default_rng(0)
    return rng.normal(size=(100, nodes)), rng.normal(size=(100, columns))


@pytest.mark.parametrize(("nodes", "columns"), [(1, 1), (10, 63), (12, 16), (37, 130), (120, 3), (5, 0)])
@pytest.mark.parametrize("iterations", [0, 1, 3, 50])
def test_matches_numpy(cpu_level, nodes, columns, iterations):
    a, x = problem(nodes, columns)
    expected = reference.fista(a.T @ a, a.T @ x, penalty=5, iterations=iterations)
    actual = fista(a.T @ a, a.T @ x, penalty=5, iterations=iterations, workers=2)
    np.testing.assert_allclose(actual, expected, atol=1e-12)


def test_converges_to_the_lasso_with_its_exact_zeros(cpu_level):
    a, x = problem(20, 4)
    lasso = Lasso(alpha=15 / (2 * len(a)), fit_intercept=False, tol=1e-14).fit(a, x).coef_.T
    solution = fista(a.T @ a, a.T @ x, penalty=15, iterations=500)
    np.testing.assert_allclose(solution, lasso, atol=1e-9)
    np.testing.assert_array_equal(solution == 0, lasso == 0)
    assert 0.2 < np.mean(solution == 0) < 0.8


def test_any_real_array_works(awkward):
    a, x = problem(6, 6)
    gram = awkward(a.T @ a)
    cross = awkward(a.T @ x)
    expected = fista(np.array(gram, float), np.array(cross, float), penalty=1, iterations=3)
    np.testing.assert_array_equal(fista(gram, cross, penalty=1, iterations=3), expected)


@pytest.mark.parametrize("nodes", [0, 3])
def test_no_signal_gives_zeros(nodes):
    solution = fista(np.zeros((nodes, nodes)), np.zeros((nodes, 2)), penalty=1, iterations=5)
    np.testing.assert_array_equal(solution, np.zeros((nodes, 2)))


@pytest.mark.parametrize(
    "change", [{"gram": np.eye(3)}, {"cross": [[np.nan], [0]]}, {"penalty": -1}, {"iterations": 1.5}]
)
def test_bad_input_is_refused(change):
    with pytest.raises(PQDError, match=next(iter(change))):
        fista(**{"gram": np.eye(2), "cross": np.ones((2, 1)), "penalty": 0, "iterations": 1} | change)


@pytest.mark.parametrize("nodes", [299, 300])
def test_either_way_to_the_step_size_matches_numpy(nodes):
    a, x = problem(nodes, 3)
    expected = reference.fista(a.T @ a, a.T @ x, penalty=5, iterations=20)
    np.testing.assert_allclose(fista(a.T @ a, a.T @ x, penalty=5, iterations=20), expected, atol=1e-12)
