"""A stack of dense layers: what every trained classifier is frozen into."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore import _kernels
from pqdcore._utils.checks import real_array
from pqdcore._utils.parallel import run_blocks
from pqdcore.errors import PQDError

Activation = Literal["linear", "tanh"]

_BLOCK_VALUES = 1 << 18  # So many input values are converted at a time.


@dataclass(frozen=True, eq=False)
class Layer:
    """`activation(x @ weights + bias)`, with weights shaped (inputs, outputs).

    It keeps read-only copies of the arrays: float32 if the weights are, else float64.
    """

    weights: NDArray[np.floating[Any]]
    bias: NDArray[np.floating[Any]]
    activation: Activation = "linear"

    def __post_init__(self) -> None:
        weights = real_array(self.weights, "weights")
        bias = real_array(self.bias, "bias")
        if weights.ndim != 2 or weights.size == 0 or bias.shape != weights.shape[1:]:
            raise PQDError(
                f"A layer has weights of shape {weights.shape} and a bias of shape {bias.shape}. "
                "Give (inputs, outputs) and (outputs,), with at least one of each."
            )
        if self.activation not in get_args(Activation):
            raise PQDError(f"Unknown activation {self.activation!r}. Choose 'linear' or 'tanh'.")
        dtype = np.float32 if weights.dtype == np.float32 else np.float64
        for name, values in (("weights", weights), ("bias", bias)):
            frozen = np.array(values, dtype, order="C")
            if not np.isfinite(frozen).all():
                raise PQDError(f"NaN or infinity in a layer's {name}. Train the model again.")
            frozen.flags.writeable = False
            object.__setattr__(self, name, frozen)

    @property
    def inputs(self) -> int:
        """How many values it takes."""
        return int(self.weights.shape[0])

    @property
    def outputs(self) -> int:
        """How many values it gives."""
        return int(self.weights.shape[1])

    def astype(self, dtype: type[np.float32] | type[np.float64]) -> "Layer":
        """The same layer in another precision."""
        return Layer(self.weights.astype(dtype), self.bias, self.activation)


def logistic(log_odds: NDArray[Any]) -> NDArray[Any]:
    """The probabilities that have these log-odds. This form cannot overflow."""
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def check_stack(layers: Sequence[Layer]) -> None:
    """Refuse layers that cannot run one after another."""
    if not layers:
        raise PQDError("The network has no layers. Give at least one.")
    for number, (layer, following) in enumerate(pairwise(layers), start=1):
        if layer.outputs != following.inputs:
            raise PQDError(
                f"Layer {number} has {layer.outputs} outputs but layer {number + 1} has "
                f"{following.inputs} inputs. Give layers of one network, in order."
            )
        if layer.weights.dtype != following.weights.dtype:
            raise PQDError("The layers mix float32 and float64. Convert them with Layer.astype.")


def forward(layers: Sequence[Layer], x: ArrayLike, workers: int = 1) -> NDArray[np.floating[Any]]:
    """Pass rows (n, inputs) through the layers, in the layers' precision, giving (n, outputs).

    Working memory does not grow with n. A row's result is the same to the last bit whatever rows come
    with it, so a stream and a whole file agree.
    """
    check_stack(layers)
    rows = real_array(x, "features")
    inputs = layers[0].inputs
    dtype = layers[0].weights.dtype
    if rows.ndim != 2 or rows.shape[1] != inputs:
        raise PQDError(f"The features have shape {rows.shape}. Give an array of shape (n, {inputs}).")
    stack = [(layer.weights, layer.bias, layer.activation == "tanh") for layer in layers]
    out = np.empty((len(rows), layers[-1].outputs), dtype)

    def project(part: slice) -> None:
        with np.errstate(over="ignore"):
            block = np.require(rows[part], dtype, ["C", "A"])
        if not np.isfinite(block).all():
            row = part.start + np.isfinite(block).all(axis=1).argmin()
            raise PQDError(
                f"Row {row} of the features holds NaN, infinity or a value too large for {dtype}. "
                "Remove or repair that row."
            )
        _kernels.dense.forward(stack, block, out[part])

    run_blocks(project, len(rows), block=_BLOCK_VALUES // inputs, workers=workers)
    return out
