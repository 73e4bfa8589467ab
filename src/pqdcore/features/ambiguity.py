"""The instantaneous autocorrelation, the ambiguity plane, and the features taken from it."""

import math
from collections.abc import Callable
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore import _kernels
from pqdcore._utils.checks import real_array
from pqdcore._utils.parallel import run_blocks
from pqdcore.dsp.decimate import decimate
from pqdcore.dsp.windows import as_windows
from pqdcore.errors import PQDError
from pqdcore.features.cycles import Floats

MAX_PLANE_VALUES = 1 << 28  # The planes of one call may take 4 GiB.

_BLOCK_VALUES = 1 << 20  # So many values are read or written at a time.


def instantaneous_autocorrelation(x: ArrayLike, workers: int = 1, *, lags: int | None = None) -> Floats:
    """R[lag, n] = x[n] x[(n + lag) mod N] of windows (..., N), as (..., lags, N).

    `lags` counts the lags from 0, and is N // 2 + 1 unless fewer are asked for.
    """
    samples = as_windows(x)
    length = samples.shape[-1]
    shape = _checked_shape(samples, lags, length)
    return _fill(_kernels.ambiguity.autocorrelation, samples, shape, np.float64, workers)


def ambiguity_plane(x: ArrayLike, workers: int = 1, *, lags: int | None = None) -> NDArray[np.complex128]:
    """The ambiguity plane of windows (..., N), as (..., N // 2 + 1 lags, N // 2 + 1 dopplers).

    A[lag, doppler] = sum over n of x[n] x[(n + lag) mod N] exp(-2 pi i doppler n / N). For real x, the other
    three quarters of the plane follow from this one.

    Parameters
    ----------
    x : array of (..., N)
        In any unit; the plane is in its square. Lags are in samples, and dopplers in cycles a window.
    workers : int
        Threads.
    lags : int, optional
        Computes only so many of the first lags. One call returns at most 2^28 values.
    """
    samples = as_windows(x)
    length = samples.shape[-1]
    shape = _checked_shape(samples, lags, length // 2 + 1)

    def transform(block: Floats, out: Floats) -> int:
        if _kernels.ambiguity.has_plane(length):
            return _kernels.ambiguity.plane(block, _roots(length), out)
        products = np.empty((len(block), shape[0], length))
        refused = _kernels.ambiguity.autocorrelation(block, products)
        if refused < 0:
            np.fft.rfft(products, out=out.view(np.complex128))
        return refused

    return _fill(transform, samples, shape, np.complex128, workers)


def ambiguity_points(x: ArrayLike, points: ArrayLike, workers: int = 1) -> NDArray[np.complex128]:
    """`ambiguity_plane(x)` at k points of (lag, doppler), as (..., k), without the rest of the plane.

    Parameters
    ----------
    x : array of (..., N)
        In any unit; the result is in its square.
    points : whole numbers of (k, 2)
        The lag in samples, and the doppler in cycles a window.
    workers : int
        Threads.
    """
    samples = as_windows(x)
    length = samples.shape[-1]
    chosen = _checked_points(points, (length // 2 + 1,) * 2, "lag, doppler")

    def transform(block: Floats, out: Floats) -> int:
        return _kernels.ambiguity.points(block, _roots(length), chosen, out)

    return _fill(transform, samples, (len(chosen),), np.complex128, workers)


def ambiguity_features(windows: ArrayLike, factor: int, points: ArrayLike, workers: int = 1) -> Floats:
    """|A| / N of decimated windows (n, [channels,] samples), at points of (channel, lag, doppler)."""
    short = decimate(windows, factor, workers)
    if short.ndim == 2:
        short = short[:, None]
    _, channels, length = short.shape
    chosen = _checked_points(points, (channels, length // 2 + 1, length // 2 + 1), "channel, lag, doppler")
    sizes = np.empty((len(short), len(chosen)))
    for channel in set(chosen[:, 0].tolist()):
        columns = chosen[:, 0] == channel
        sizes[:, columns] = abs(ambiguity_points(short[:, channel], chosen[columns, 1:], workers))
    return sizes / length


def time_frequency(x: ArrayLike, points: ArrayLike, workers: int = 1) -> Floats:
    """The 2-D transform of plane x kernel, as (..., N // 2 + 1 frequencies, N times).

    The kernel is 1 at `points` of (lag, doppler) and at their mirror images, and 0 elsewhere. With every
    point, this is the real part of the Rihaczek distribution, x[n] conj(X[k]) exp(-2 pi i k n / N).
    """
    samples = as_windows(x)
    length = samples.shape[-1]
    shape = _checked_shape(samples, None, length)
    chosen = _checked_points(points, (length // 2 + 1,) * 2, "lag, doppler")
    lags, dopplers = chosen.T

    def draw(block: Floats, out: Floats) -> int:
        values = np.empty((len(block), len(chosen)), np.complex128)
        refused = _kernels.ambiguity.points(block, _roots(length), chosen, values.view(np.float64))
        if refused < 0:
            kept = np.zeros((len(block), length, length // 2 + 1), np.complex128)
            # R[-lag, n] is R[lag, n - lag], and a delay turns the phase.
            kept[:, -lags, dopplers] = values * np.exp(-2j * np.pi / length * lags * dopplers)
            kept[:, lags, dopplers] = values
            out[:] = np.fft.rfft(np.fft.irfft(kept, length), axis=1).real
        return refused

    return _fill(draw, samples, shape, np.float64, workers)


def _checked_points(points: ArrayLike, sizes: tuple[int, ...], axes: str) -> NDArray[np.intp]:
    """`points` as rows of indices into an array of shape `sizes`."""
    chosen = real_array(points, "points")
    if chosen.shape == (0,):
        chosen = chosen.reshape(0, len(sizes))
    if chosen.ndim != 2 or chosen.shape[1] != len(sizes) or chosen.dtype.kind == "b":
        raise PQDError(f"The points are {chosen.dtype} of shape {chosen.shape}. Give rows of ({axes}).")
    # The usual case avoids a NumPy reduction, which would make a small call a third slower.
    if chosen.dtype == np.intp:
        chosen = chosen.copy()
        if _kernels.ambiguity.all_below(chosen, min(sizes)):
            return chosen
    fits = (chosen >= 0) & (chosen < sizes)
    if chosen.dtype.kind == "f":
        fits &= chosen == np.floor(chosen)
    if not fits.all():
        raise PQDError(
            f"The point {chosen[fits.all(axis=1).argmin()].tolist()} is not on the plane. "
            f"Give ({axes}) as whole numbers from 0 up to {[size - 1 for size in sizes]}."
        )
    return chosen.astype(np.intp, order="C")


def _checked_shape(samples: NDArray[Any], lags: int | None, columns: int) -> tuple[int, int]:
    length = samples.shape[-1]
    lags = length // 2 + 1 if lags is None else lags
    if not isinstance(lags, (int, Integral)) or not 1 <= lags <= length // 2 + 1:
        raise PQDError(f"lags is {lags!r}. Give a whole number from 1 to {length // 2 + 1}.")
    values = samples.size // length * int(lags) * columns
    if values > MAX_PLANE_VALUES:
        raise PQDError(
            f"The result would hold {values:,} values, and the most is {MAX_PLANE_VALUES:,}. "
            "Decimate the windows, pass fewer at a time, or use ambiguity_points."
        )
    return int(lags), columns


@lru_cache(maxsize=8)
def _roots(length: int) -> Floats:
    """The roots of unity, as pairs of real and imaginary parts."""
    return np.exp(-2j * np.pi / length * np.arange(length)).view(np.float64)


def _fill(
    kernel: Callable[[Floats, Floats], int],
    samples: NDArray[Any],
    shape: tuple[int, ...],
    dtype: type[np.generic],
    workers: int,
) -> NDArray[Any]:
    """Have `kernel` write an array of `shape` for each window. It returns a row that it refuses, or -1."""
    rows = samples.reshape(-1, samples.shape[-1])
    out = np.empty((len(rows), *shape), dtype)
    reals = out.view(np.float64)

    def run(part: slice) -> None:
        block = rows[part].astype(np.float64, order="C", copy=not rows.flags.aligned)
        refused = kernel(block, reals[part])
        if refused >= 0:
            finite = np.isfinite(block[refused]).all()
            cause = "is too large (above 1e50)" if finite else "holds NaN or infinity"
            raise PQDError(f"Window {part.start + refused} {cause}. Remove or repair that window.")

    run_blocks(run, len(rows), block=_BLOCK_VALUES // max(rows.shape[1], math.prod(shape)), workers=workers)
    return out.reshape(*samples.shape[:-1], *shape)
