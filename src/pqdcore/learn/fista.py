"""Sparse least squares by FISTA (Beck and Teboulle's fast iterative shrinkage-thresholding)."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore import _kernels
from pqdcore._utils.checks import real_array
from pqdcore._utils.parallel import run_blocks
from pqdcore.errors import PQDError

_BLOCK_COLUMNS = 64
_LANCZOS_NODES = 300  # From here on, one eigenvalue alone comes sooner than all of them.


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
    from scipy.sparse.linalg import eigsh

    # The eigenvalue's error is the square of this tolerance.
    start = np.random.default_rng(0).normal(size=len(gram))
    return float(eigsh(gram, 1, which="LA", v0=start, tol=1e-9, return_eigenvectors=False)[0])
