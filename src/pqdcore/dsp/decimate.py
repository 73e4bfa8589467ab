"""Low-pass windows and keep every few samples."""

import math
from numbers import Integral

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from pqdcore._utils.parallel import run_blocks
from pqdcore.dsp.windows import as_windows
from pqdcore.errors import PQDError

HALF_WIDTH = 10  # The filter reaches this far to each side, in samples of the result.
MAX_FACTOR = 1 << 16  # The filter's length grows with the factor, so this bounds its memory.

_BLOCK_SAMPLES = 1 << 17


def decimate(windows: ArrayLike, factor: int = 8, workers: int = 1) -> NDArray[np.float64]:
    """Low-pass filter windows of (..., samples), and keep samples 0, factor, 2 factor and so on.

    The filter is a Hamming-windowed sinc without delay, at half gain at the new Nyquist frequency. Each end
    is extended by turning the wave about its last point, which adds neither a step nor a kink.

    Parameters
    ----------
    windows : array of (..., samples)
        The windows, in any unit.
    factor : int
        One sample in this many is kept.
    workers : int
        The number of threads.
    """
    samples = as_windows(windows)
    length = samples.shape[-1]
    if not isinstance(factor, (int, Integral)) or not 1 <= factor <= min(length, MAX_FACTOR):
        raise PQDError(f"factor is {factor!r}. Give a whole number from 1 to {min(length, MAX_FACTOR)}.")
    factor = int(factor)
    reach = HALF_WIDTH * factor if factor > 1 else 0
    taps = np.sinc(np.arange(-reach, reach + 1) / factor) * np.hamming(2 * reach + 1)
    taps /= taps.sum()
    rows = samples.reshape(-1, length)
    out = np.empty((len(rows), math.ceil(length / factor)))

    def run(part: slice) -> None:
        block = rows[part].astype(np.float64, order="C")
        finite = np.isfinite(block).all(axis=1)
        if not finite.all():
            rows_per_window = math.prod(samples.shape[1:-1])
            window = (part.start + finite.argmin()) // rows_per_window
            raise PQDError(f"Window {window} holds NaN or infinity. Remove or repair that window.")
        extended = np.pad(block, [(0, 0), (reach, reach)], "reflect", reflect_type="odd")
        # Unlike a matrix product, this gives a window the same bits whatever others come with it.
        np.vecdot(sliding_window_view(extended, len(taps), axis=1)[:, ::factor], taps, out=out[part])

    run_blocks(run, len(rows), block=_BLOCK_SAMPLES // length, workers=workers)
    return out.reshape(*samples.shape[:-1], out.shape[1])
