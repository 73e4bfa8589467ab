"""Fine-tuning a frozen network by gradient descent."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from pqdcore.model.network import Layer

Array = NDArray[np.float32]
Slope = Callable[[Array, NDArray[np.intp]], Array]

BATCH = 512
WARM_UP_STEPS = 200  # The learning rate rises from zero over so many steps.
# Each step moves Adam's running means of the gradient and of its square by these shares.
MEAN_RATE = 0.1
SQUARE_RATE = 0.002


def fine_tune(
    layers: Sequence[Layer],
    x: Array,
    slope: Slope,
    rng: np.random.Generator,
    *,
    epochs: int,
    rate: float,
    decay: float,
) -> tuple[Layer, ...]:
    """Adam, with a learning rate that falls to zero. x should be z-scored.

    `slope(outputs, rows)` is the loss's gradient at the outputs for those rows of x. That lets a loss leave
    out doubtful targets, which scikit-learn's network cannot do.
    """
    parameters = [np.array(part, np.float32) for layer in layers for part in (layer.weights, layer.bias)]
    means = [np.zeros_like(part) for part in parameters]
    squares = [np.zeros_like(part) for part in parameters]
    batches = max(1, len(x) // BATCH)
    schedule = (rows for _ in range(epochs) for rows in np.array_split(rng.permutation(len(x)), batches))
    for step, rows in enumerate(schedule, 1):
        signals = _signals(layers, parameters, x[rows])
        error = slope(signals[-1], rows) / np.float32(len(rows))
        gradients = _gradients(layers, parameters, signals, error, decay)
        warmth = min(step / WARM_UP_STEPS, 1)
        remaining = 1 - step / (epochs * batches)
        size = rate * warmth * remaining * (1 - (1 - SQUARE_RATE) ** step) ** 0.5
        for parameter, gradient, mean, square in zip(parameters, gradients, means, squares, strict=True):
            mean += MEAN_RATE * (gradient - mean)
            square += SQUARE_RATE * (gradient * gradient - square)
            parameter -= size * mean / (np.sqrt(square) + 1e-8)
    tuned = zip(parameters[::2], parameters[1::2], layers, strict=True)
    return tuple(Layer(weights, bias, layer.activation) for weights, bias, layer in tuned)


def softmax(scores: Array) -> Array:
    """The probabilities of each row's scores. None is so small that it is subnormal, which is slow."""
    odds = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -30))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _signals(layers: Sequence[Layer], parameters: list[Array], x: Array) -> list[Array]:
    """x, then each layer's output. `parameters` holds the weights and the bias of each layer in turn."""
    signals = [x]
    for layer, weights, bias in zip(layers, parameters[::2], parameters[1::2], strict=True):
        total = signals[-1] @ weights + bias
        signals.append(np.tanh(total) if layer.activation == "tanh" else total)
    return signals


def _gradients(
    layers: Sequence[Layer], parameters: list[Array], signals: list[Array], error: Array, decay: float
) -> list[Array]:
    """Carry the gradient at the outputs back to each parameter, adding the weights' decay."""
    gradients: list[Array] = []
    for number in reversed(range(len(layers))):
        weights = parameters[2 * number]
        if layers[number].activation == "tanh":
            error = error * (1 - signals[number + 1] ** 2)
        gradients[:0] = signals[number].T @ error + decay * weights, error.sum(axis=0)
        if number:
            error = error @ weights.T
    return gradients
