"""The parts of an extreme learning machine, as functions from data to frozen layers.

Each reads its rows in blocks and keeps only their covariance, so memory does not grow with rows x nodes.
"""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import lu_factor, lu_solve
from scipy.sparse.linalg import eigsh

from pqdcore import _kernels
from pqdcore._utils.checks import real_array
from pqdcore._utils.parallel import run_blocks
from pqdcore.errors import PQDError
from pqdcore.features.cycles import Floats
from pqdcore.model.network import Layer, forward

_BLOCK_ROWS = 2048
_CACHED_ROWS = 256  # The nodes' outputs for so many rows stay in cache between two products.
_BLOCK_COLUMNS = 64
_LANCZOS_NODES = 300  # From this size on, finding one eigenvalue is faster than finding all of them.


def _mean_and_covariance(rows: Callable[[slice], NDArray[Any]], count: int) -> tuple[Floats, Floats]:
    """The mean and covariance (over `count`) of the rows that `rows(slice)` gives, a block at a time."""
    if count == 0:
        raise PQDError("There are no rows to learn from. Give at least one.")
    with np.errstate(over="ignore", invalid="ignore"):
        # Sums about the first block's mean do not cancel when a column is nearly constant.
        origin = rows(slice(0, _BLOCK_ROWS)).mean(axis=0, dtype=np.float64)
        total = np.zeros_like(origin)
        gram = np.zeros((len(origin), len(origin)))
        for start in range(0, count, _BLOCK_ROWS):
            block = rows(slice(start, start + _BLOCK_ROWS)) - origin
            total += block.sum(axis=0)
            gram += block.T @ block
        shift = total / count
        covariance = gram / count - np.outer(shift, shift)
    if not np.isfinite(covariance).all():
        raise PQDError("The data holds NaN, infinity or values too large to square. Remove or rescale them.")
    return origin + shift, covariance


def sparse_autoencoder(
    covariance: Floats, nodes: int, rng: np.random.Generator, *, penalty: float, iterations: int
) -> Floats:
    """Encoding weights (inputs, nodes) for centred data X of this covariance.

    FISTA finds the sparse B that best rebuilds X from a random projection, X W B, and B' is the encoder.
    `penalty` weighs |B|_1 against the squared error of an average row.
    """
    projection = rng.normal(0, len(covariance) ** -0.5, (len(covariance), nodes))
    cross = projection.T @ covariance
    return fista(cross @ projection, cross, penalty=penalty, iterations=iterations).T


def fit_encoder(
    x: NDArray[Any],
    sizes: Sequence[int],
    rng: np.random.Generator,
    *,
    penalty: float = 1e-4,
    iterations: int = 500,
) -> Layer:
    """One linear layer that z-scores x, then applies a sparse autoencoder of each size, z-scoring each.

    The autoencoders are linear, so one pass over x serves them all. With no sizes it only z-scores.
    """
    mean, covariance = _mean_and_covariance(x.__getitem__, len(x))
    weights = np.diag(_inverse_spread(covariance.diagonal(), noise=1e-12 * np.abs(mean)))
    for nodes in sizes:
        coded = weights.T @ covariance @ weights
        encoder = sparse_autoencoder(coded, nodes, rng, penalty=penalty, iterations=iterations)
        variance = np.sum(encoder * (coded @ encoder), axis=0)
        weights = weights @ encoder * _inverse_spread(variance, noise=1e-9)
    return Layer(weights, -mean @ weights)


def random_layer(inputs: int, nodes: int, rng: np.random.Generator, *, scale: float) -> Layer:
    """A random tanh layer. For z-scored inputs, the product and the bias each have an RMS near `scale`."""
    return Layer(rng.normal(0, scale / np.sqrt(inputs), (inputs, nodes)), rng.normal(0, scale, nodes), "tanh")


def with_peak(layer: Layer, x: NDArray[Any], peak: float, workers: int = 1) -> Layer:
    """The layer, scaled so that over the rows of x its activation's input is at most `peak` in size."""
    linear = [Layer(layer.weights, layer.bias)]
    blocks = (x[start : start + _BLOCK_ROWS] for start in range(0, len(x), _BLOCK_ROWS))
    largest = max(abs(forward(linear, block, workers)).max() for block in blocks)
    gain = peak / (largest or 1)
    return Layer(gain * layer.weights, gain * layer.bias, layer.activation)


def fit_readout(
    layers: Sequence[Layer], x: NDArray[Any], targets: NDArray[Any], *, alpha: float, workers: int = 1
) -> Layer:
    """The ridge regression of `targets` (n, outputs) on H, the layers' output: (H'H + alpha I)^-1 H'T.

    H and T are centred first, so the bias is not penalised.
    """
    mean, gram, cross = _normal_equations(layers, x, targets, alpha, workers)
    weights = np.linalg.solve(gram, cross)
    return Layer(weights, mean[len(gram) :] - mean[: len(gram)] @ weights)


def fit_retargeted_readout(
    layers: Sequence[Layer],
    x: NDArray[Any],
    members: NDArray[np.bool_],
    *,
    alpha: float,
    passes: int,
    workers: int = 1,
) -> Layer:
    """`fit_readout` of the classes' `members` (n, classes), fitted again `passes` times with moved targets.

    Least squares counts a score above 1 for a member, or below 0 for another row, as an error, and so spends
    its nodes on rows far from any border. Each pass takes such a score as its own target. This descends the
    squared hinge loss, here with Nesterov's momentum, and every pass uses the same Gram matrix.
    """
    mean, gram, cross = _normal_equations(layers, x, members, alpha, workers)
    centre = mean[: len(gram)]
    factors = lu_factor(gram)
    # The last row is the mean score, which is the bias of a read-out of centred nodes.
    fitted = np.vstack([lu_solve(factors, cross), mean[len(gram) :]])
    ahead = fitted
    for number in range(passes):
        products = np.zeros_like(cross)
        totals = np.zeros(members.shape[1])
        for start in range(0, len(x), _CACHED_ROWS):
            part = slice(start, start + _CACHED_ROWS)
            hidden = forward(layers, x[part], workers)
            hidden -= centre
            scores = hidden @ ahead[:-1] + ahead[-1]
            targets = np.where(members[part], np.maximum(scores, 1), np.minimum(scores, 0))
            products += (targets.T @ hidden).T
            totals += targets.sum(axis=0)
        latest = np.vstack([lu_solve(factors, products), totals]) / len(x)
        ahead = latest + number / (number + 3) * (latest - fitted)
        fitted = latest
    return Layer(fitted[:-1], fitted[-1] - centre @ fitted[:-1])


def _normal_equations(
    layers: Sequence[Layer], x: NDArray[Any], targets: NDArray[Any], alpha: float, workers: int
) -> tuple[Floats, Floats, Floats]:
    """The means of H and then of T; and, centred and divided by the rows, H'H + alpha I and H'T."""
    if targets.ndim != 2 or len(targets) != len(x):
        raise PQDError(
            f"The targets have shape {targets.shape}. Give ({len(x)}, outputs), a row for each of x."
        )
    nodes = layers[-1].outputs
    mean, covariance = _mean_and_covariance(
        lambda part: np.hstack([forward(layers, x[part], workers), targets[part]]), len(x)
    )
    gram = covariance[:nodes, :nodes]
    # A ridge below the Gram matrix's own rounding error would leave it singular.
    ridge = max(alpha / len(x), np.finfo(float).eps * gram.trace(), np.finfo(float).tiny)
    return mean, gram + ridge * np.eye(nodes), covariance[:nodes, nodes:]


def fold(layers: Sequence[Layer]) -> tuple[Layer, ...]:
    """The same network, with each linear layer merged into the one after it."""
    folded: list[Layer] = []
    for layer in layers:
        if folded and folded[-1].activation == "linear":
            linear = folded.pop()
            bias = linear.bias @ layer.weights + layer.bias
            layer = Layer(linear.weights @ layer.weights, bias, layer.activation)
        folded.append(layer)
    return tuple(folded)


def _inverse_spread(variance: Floats, noise: Floats | float) -> Floats:
    """1 / standard deviation, and 0 for a column that varies only by rounding noise."""
    spread = np.sqrt(np.maximum(variance, 0))
    return 1 / np.where(spread > noise, spread, np.inf)


def fista(
    gram: ArrayLike, cross: ArrayLike, *, penalty: float, iterations: int, workers: int = 1
) -> NDArray[np.float64]:
    """Approach the B that minimises |A B - X|^2 + penalty |B|_1, given gram = A'A and cross = A'X."""
    gram = np.asarray(real_array(gram, "Gram matrix's values"), np.float64)
    cross = np.asarray(real_array(cross, "cross products"), np.float64)
    if cross.ndim != 2 or gram.shape != (len(cross), len(cross)):
        raise PQDError(f"gram has shape {gram.shape} and cross {cross.shape}. Give (n, n) and (n, columns).")
    if not (np.isfinite(gram).all() and np.isfinite(cross).all()):
        raise PQDError("gram or cross holds NaN or infinity. Remove such rows from the data.")
    if not (0 <= penalty < np.inf and isinstance(iterations, (int, Integral)) and iterations >= 0):
        raise PQDError(
            f"penalty is {penalty!r} and iterations {iterations!r}. Give a finite number and a whole number, "
            "both 0 or more."
        )
    out = np.zeros(cross.shape)
    curvature = _largest_eigenvalue(gram)
    if curvature == 0:
        return out
    # A gradient step from Y is Y - (gram Y - cross) / curvature, which is one product: step Y + offset.
    step = np.divide(gram, -curvature, order="C")
    step[np.diag_indices_from(step)] += 1
    offset = cross / curvature
    threshold = penalty / (2 * curvature)

    def solve(part: slice) -> None:
        _kernels.fista.iterate(step, offset[:, part], threshold, iterations, out[:, part])

    run_blocks(solve, cross.shape[1], block=_BLOCK_COLUMNS, workers=workers)
    return out


def _largest_eigenvalue(gram: NDArray[np.float64]) -> float:
    if len(gram) < _LANCZOS_NODES or not gram.any():
        return float(np.linalg.eigvalsh(gram).max(initial=0))
    start = np.random.default_rng(0).normal(size=len(gram))
    # The eigenvalue's error is the square of this tolerance.
    return float(eigsh(gram, 1, which="LA", v0=start, tol=1e-9, return_eigenvectors=False)[0])
