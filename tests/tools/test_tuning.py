import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tuning
from pqdcore.model.network import Layer
from reference.dense import forward

RNG = np.random.default_rng(0)
X = RNG.standard_normal((60, 3)).astype(np.float32)
Y = np.column_stack([X[:, 0] * X[:, 1], abs(X[:, 2])])
LAYERS = tuple(
    Layer(0.5 * RNG.standard_normal(shape), 0.5 * RNG.standard_normal(shape[1]), activation)
    for shape, activation in (((3, 5), "linear"), ((5, 12), "tanh"), ((12, 6), "tanh"), ((6, 2), "linear"))
)


def parameters(layers):
    return [part for layer in layers for part in (layer.weights, layer.bias)]


def loss(layers, decay=0):
    penalty = decay * sum(np.sum(layer.weights**2) for layer in layers)
    return (np.sum((forward(layers, X) - Y) ** 2) / len(X) + penalty) / 2


def finite_differences(decay):
    """The loss's gradient, over all the parameters in turn."""

    def nudged(which, index, step):
        parts = [part.copy() for part in parameters(LAYERS)]
        parts[which][index] += step
        return loss([Layer(*parts[2 * n : 2 * n + 2], old.activation) for n, old in enumerate(LAYERS)], decay)

    return [
        (nudged(which, index, 1e-6) - nudged(which, index, -1e-6)) / 2e-6
        for which, part in enumerate(parameters(LAYERS))
        for index in np.ndindex(part.shape)
    ]


def tune(epochs, seed=0, rate=0.03, decay=0):
    rng = np.random.default_rng(seed)
    return tuning.fine_tune(
        LAYERS, X, lambda out, rows: out - Y[rows], rng, epochs=epochs, rate=rate, decay=decay
    )


@pytest.mark.parametrize("decay", [0, 0.1])
def test_the_gradient_matches_finite_differences(decay):
    signals = tuning._signals(LAYERS, parameters(LAYERS), X)
    gradients = tuning._gradients(LAYERS, parameters(LAYERS), signals, (signals[-1] - Y) / len(X), decay)
    assert_allclose(np.concatenate(gradients, axis=None), finite_differences(decay), atol=1e-7)


def test_the_first_step_goes_straight_downhill():
    # The rate has fallen to zero by the second and last step.
    tuned, start = (np.concatenate(parameters(layers), axis=None) for layers in (tune(2, decay=0.1), LAYERS))
    assert_array_equal(np.sign(start - tuned), np.sign(finite_differences(0.1)))


def test_it_learns_what_no_linear_map_can():
    linear_errors = np.linalg.lstsq(np.column_stack([X, np.ones(len(X))]), Y)[1]
    assert loss(tune(2000)) < 0.2 * linear_errors.sum() / len(X) / 2


def test_each_epoch_shows_every_row_once(monkeypatch):
    monkeypatch.setattr(tuning, "BATCH", 16)
    seen = []

    def slope(outputs, rows):
        seen.extend(rows)
        return outputs

    tuning.fine_tune(LAYERS, X, slope, np.random.default_rng(0), epochs=2, rate=0.01, decay=0)
    assert sorted(seen[:60]) == sorted(seen[60:]) == list(range(60))
    assert seen[:60] != seen[60:]
