import tracemalloc
from itertools import pairwise

import numpy as np
import pytest

from pqdcore.errors import PQDError
from pqdcore.model.network import Layer, forward
from reference import dense as reference

DTYPES = [np.float64, np.float32]


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def network(*sizes, dtype=np.float64):
    """Tanh and linear layers in turn."""
    return [
        Layer(noise(inputs, outputs) / inputs**0.5, noise(outputs), ("tanh", "linear")[i % 2]).astype(dtype)
        for i, (inputs, outputs) in enumerate(pairwise(sizes))
    ]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("sizes", [(1, 1), (63, 290, 15), (200, 3, 64, 33, 32), (16, 8, 17)])
def test_matches_numpy(cpu_level, dtype, sizes):
    layers = network(*sizes, dtype=dtype)
    tolerance = 100 * np.finfo(dtype).eps
    for rows in (0, 1, 6, 7, 96, 205):
        x = noise(rows, sizes[0]).astype(dtype)
        expected = reference.forward(layers, x)
        np.testing.assert_allclose(forward(layers, x), expected, rtol=tolerance, atol=tolerance, strict=True)


@pytest.mark.parametrize("dtype", DTYPES)
def test_tanh_is_accurate_from_tiny_to_huge(cpu_level, dtype):
    positive = np.concatenate([[0], np.geomspace(1e-30, 1e30, 500), np.linspace(0, 25, 5000)])
    x = np.concatenate([positive, -positive]).astype(dtype)[:, None]
    identity = Layer(np.ones((1, 1), dtype), np.zeros(1), "tanh")
    np.testing.assert_allclose(forward([identity], x), np.tanh(x.astype(float)), rtol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", DTYPES)
def test_result_does_not_depend_on_batch_or_workers(cpu_level, dtype):
    layers = network(20, 50, 7, dtype=dtype)
    x = noise(200, 20)
    singly = np.vstack([forward(layers, row[None]) for row in x])
    np.testing.assert_array_equal(forward(layers, x), singly)
    np.testing.assert_array_equal(forward(layers, x, workers=3), singly)


def test_any_real_array_works(awkward):
    layers = network(9, 20, 3)
    x = awkward(3 * noise(10, 9))
    np.testing.assert_array_equal(forward(layers, x), forward(layers, np.array(x, float)))


def test_memory_does_not_grow_with_rows_times_nodes():
    layers = network(4, 1000, 2)
    x = noise(20_000, 4)
    tracemalloc.start()
    forward(layers, x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6  # The whole hidden layer would take 160 MB.


def test_a_layer_cannot_be_changed():
    weights = np.ones((2, 2))
    layer = Layer(weights, np.zeros(2))
    weights[:] = 0
    assert layer.weights.all()
    assert not layer.weights.flags.writeable


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Layer(np.ones((2, 3)), np.ones(2)), "shape"),
        (lambda: Layer(np.ones((0, 3)), np.ones(3)), "shape"),
        (lambda: Layer(np.ones((2, 1)), [np.nan]), "NaN"),
        (lambda: Layer(np.ones((2, 1)), [0], "relu"), "activation"),
        (lambda: forward([], noise(1, 2)), "no layers"),
        (lambda: forward(network(2, 3) + network(4, 1), noise(1, 2)), "3 outputs"),
        (lambda: forward(network(2, 3) + network(3, 1, dtype=np.float32), noise(1, 2)), "mix"),
        (lambda: forward(network(2, 3), noise(5, 3)), r"\(n, 2\)"),
        (lambda: forward(network(2, 3), [[0, 0], [0, np.inf]]), "Row 1"),
        (lambda: forward(network(2, 3, dtype=np.float32), [[0, 1e100]]), "too large"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(PQDError, match=message):
        call()
