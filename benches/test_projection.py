"""The hidden-layer projection beside NumPy's `tanh(x @ w + b) @ beta`."""

import numpy as np
import pytest

from pqdcore.model.network import Layer, forward


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(("inputs", "nodes", "outputs"), [(63, 290, 15), (80, 2000, 15)])
def test_projection_4500_rows(versus, inputs, nodes, outputs, dtype):
    rng = np.random.default_rng(0)
    shapes = [(4500, inputs), (inputs, nodes), (nodes,), (nodes, outputs)]
    x, w, b, beta = (rng.normal(0, 0.3, shape).astype(dtype) for shape in shapes)
    layers = [Layer(w, b, "tanh"), Layer(beta, np.zeros(outputs))]
    tolerance = 1e-4 if dtype == "float32" else 1e-9
    versus(lambda: forward(layers, x), lambda: np.tanh(x @ w + b) @ beta, tolerance=tolerance)
