"""FISTA beside a NumPy loop on the same precomputed Gram matrix."""

import numpy as np
import pytest

from pqdcore.learn.elm import fista
from reference.fista import fista as peer


@pytest.mark.parametrize(("nodes", "iterations", "rounds"), [(10, 500, 30), (200, 500, 5), (1000, 100, 3)])
def test_fista_63_features(versus, nodes, iterations, rounds):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 63))
    hidden = np.tanh(x @ rng.normal(0, 0.1, (63, nodes)))
    gram = hidden.T @ hidden
    cross = hidden.T @ x
    versus(
        lambda: fista(gram, cross, penalty=1.0, iterations=iterations),
        lambda: peer(gram, cross, penalty=1.0, iterations=iterations),
        rounds=rounds,
    )
