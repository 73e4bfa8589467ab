"""The wavelet statistics of each of a window's channels, side by side in one row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore.errors import PQDError
from pqdcore.features.wavelet import Mode, checked_columns, column_count, wavelet_features


def wavelet_rows(
    windows: NDArray[Any],
    wavelet: str | ArrayLike = "db4",
    levels: int = 8,
    mode: Mode = "periodization",
    workers: int = 1,
    *,
    columns: Sequence[int] | NDArray[np.integer] | None = None,
    centres: ArrayLike | None = None,
    spreads: ArrayLike | None = None,
) -> NDArray[np.float64]:
    """Describe windows (n, samples) or (n, channels, samples) by `wavelet_features`, channel after channel.

    `columns` numbers that whole row, and a channel is transformed only as far as its own columns need.
    With `centres` and `spreads`, one for each chosen column, the result goes through `signed_log`.
    """
    if windows.ndim not in (2, 3):
        raise PQDError(
            f"The windows have shape {windows.shape}. Give (n, samples) or (n, channels, samples)."
        )
    channels = windows[:, None] if windows.ndim == 2 else windows
    width = column_count(levels)
    owners, own = np.divmod(checked_columns(columns, channels.shape[1] * width), width)
    out = np.empty((len(windows), len(own)))
    for channel in np.unique(owners):
        mine = owners == channel
        out[:, mine] = wavelet_features(
            channels[:, channel], wavelet, levels, mode, workers, columns=own[mine]
        )
    return out if centres is None and spreads is None else signed_log(out, centres, spreads)


def signed_log(x: NDArray[Any], centres: ArrayLike | None, spreads: ArrayLike | None) -> NDArray[np.float64]:
    """Linear within a spread of each column's centre, and logarithmic beyond it on both sides."""
    centre, spread = np.asarray(centres, float), np.asarray(spreads, float)
    if not (
        centre.shape == spread.shape == x.shape[1:] and (np.isfinite(centre + spread) & (spread > 0)).all()
    ):
        raise PQDError("The scaling is unusable. Give each column a finite centre and a spread above 0.")
    return np.arcsinh((x - centre) / spread)
