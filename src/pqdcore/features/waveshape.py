"""What the bundled model sees of a window: its levels, envelope, harmonics, pulses and bursts."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore import _kernels
from pqdcore._utils.checks import real_array
from pqdcore._utils.parallel import run_blocks
from pqdcore.errors import PQDError
from pqdcore.features.labels import WINDOW

NO_MAINS_FLAG = 0
"""The column that is 1 where a window plainly holds no mains voltage, and else 0."""

_BLOCK_WINDOWS = 512


def waveshape_features(windows: ArrayLike, workers: int = 1) -> NDArray[np.float32]:
    """Describe (n, 1280) windows by features that ignore start phase and frequency errors up to 3 %."""
    rows = real_array(windows, "windows")
    if rows.ndim != 2 or rows.shape[1] != WINDOW:
        raise PQDError(f"The windows have shape {rows.shape}. Give (n, {WINDOW}): 10 cycles of 128 samples.")
    out = np.empty((len(rows), _kernels.waveshape.FEATURES), np.float32)
    dtype = np.float32 if rows.dtype == np.float32 else np.float64

    def describe(part: slice) -> None:
        refused = _kernels.waveshape.features(np.require(rows[part], dtype, ["C", "A"]), out[part])
        if refused >= 0:
            raise PQDError(f"Window {part.start + refused} holds NaN or infinity. Remove or repair it.")

    run_blocks(describe, len(rows), block=_BLOCK_WINDOWS, workers=workers)
    return out
