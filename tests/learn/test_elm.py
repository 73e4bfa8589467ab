import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

from pqdcore.learn.elm import (
    _mean_and_covariance,
    fit_encoder,
    fit_readout,
    fit_retargeted_readout,
    fold,
    random_layer,
    sparse_autoencoder,
)
from pqdcore.model.network import Layer, forward


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_covariance_in_blocks_survives_a_large_mean(rng):
    x = rng.normal(size=(5000, 3)) + np.array([0, 1e8, -5])
    mean, covariance = _mean_and_covariance(x.__getitem__, len(x))
    np.testing.assert_allclose(mean, x.mean(axis=0))
    np.testing.assert_allclose(covariance, np.cov(x.T, bias=True), atol=1e-9)


@pytest.mark.parametrize("sizes", [(), (4,), (20, 3)])
def test_codes_are_z_scores_and_ignore_a_constant_column(rng, sizes):
    x = rng.normal(3, [1e-6, 1, 1e6, 2, 0], (500, 5)) + 0.1
    encoder = fit_encoder(x, sizes, rng)
    codes = forward([encoder], x)[:, :4]
    np.testing.assert_allclose(codes.mean(axis=0), 0, atol=1e-6)
    np.testing.assert_allclose(codes.std(axis=0), 1, atol=1e-6)
    assert not encoder.weights[4].any()


def test_the_autoencoder_rebuilds_its_input_and_a_penalty_makes_it_sparse():
    def encoder(penalty):
        return sparse_autoencoder(np.eye(5), 30, np.random.default_rng(1), penalty=penalty, iterations=2000)

    projection = np.random.default_rng(1).normal(0, 5**-0.5, (5, 30))
    np.testing.assert_allclose(projection @ encoder(0).T, np.eye(5), atol=1e-9)
    assert np.mean(encoder(0.05) == 0) > 0.7


def test_the_readout_is_ridge_regression(rng):
    x = rng.normal(size=(5000, 6))
    targets = rng.normal(2, 1, (5000, 3))
    hidden = [random_layer(6, 40, rng, scale=1)]
    readout = fit_readout(hidden, x, targets, alpha=3)
    ridge = Ridge(alpha=3).fit(forward(hidden, x), targets)
    np.testing.assert_allclose(readout.weights, ridge.coef_.T, atol=1e-9)
    np.testing.assert_allclose(readout.bias, ridge.intercept_, atol=1e-9)


def test_a_readout_without_ridge_fits_fewer_rows_than_nodes(rng):
    x = rng.normal(size=(10, 6))
    targets = rng.normal(size=(10, 1))
    hidden = [random_layer(6, 200, rng, scale=1)]
    readout = fit_readout(hidden, x, targets, alpha=0)
    np.testing.assert_allclose(forward([*hidden, readout], x), targets, atol=1e-6)


def test_folding_keeps_the_function(rng):
    activations = ["linear", "linear", "tanh", "tanh", "linear", "linear"]
    layers = [Layer(rng.normal(size=(3, 3)), rng.normal(size=3), activation) for activation in activations]
    x = rng.normal(size=(20, 3))
    assert [layer.activation for layer in fold(layers)] == ["tanh", "tanh", "linear"]
    np.testing.assert_allclose(forward(fold(layers), x), forward(layers, x), atol=1e-12)


def test_retargeting_goes_from_least_squares_to_the_squared_hinge_loss(rng):
    x = rng.normal(size=(600, 2))
    members = (x[:, :1] + 0.5 * rng.normal(size=(600, 1))) > 0.8
    layers = [random_layer(2, 5, rng, scale=1)]
    first = fit_retargeted_readout(layers, x, members, alpha=1, passes=0)
    np.testing.assert_allclose(first.weights, fit_readout(layers, x, members, alpha=1).weights)

    last = fit_retargeted_readout(layers, x, members, alpha=1, passes=300)
    hidden = forward(layers, x)
    svm = LinearSVC(C=0.5, intercept_scaling=100, tol=1e-10).fit(hidden, members[:, 0])
    np.testing.assert_allclose(
        2 * forward([last], hidden)[:, 0] - 1, svm.decision_function(hidden), atol=0.01
    )
