"""Seven statistics of each band of the discrete wavelet transform."""

from collections.abc import Sequence
from functools import cache
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pqdcore import _kernels
from pqdcore._utils.checks import real_array
from pqdcore._utils.parallel import run_blocks
from pqdcore.dsp.windows import as_windows
from pqdcore.errors import PQDError
from pqdcore.features.cycles import rms_extremes

Mode = Literal["periodization", "symmetric"]

STATISTICS = ("mean", "std", "rms", "kurtosis", "entropy", "skewness", "range")
MAX_LEVELS = 32
MAX_TAPS = 1024

RMS_MARGINS = ("interruption_margin", "sag_margin", "swell_margin")
RMS_LIMITS_PU = (0.1, 0.9, 1.1)  # IEEE 1159 puts the borders of those three events here.

_BLOCK_SAMPLES = 1 << 20  # So many samples are converted at a time.
_LANE_SAMPLES = 1 << 12  # Longer windows use wide registers only if they can fill more lanes.
_MOST_LANES = 16


def wavelet_features(
    windows: ArrayLike,
    wavelet: str | ArrayLike = "db4",
    levels: int = 8,
    mode: Mode = "periodization",
    workers: int = 1,
    *,
    columns: Sequence[int] | NDArray[np.integer] | None = None,
    dtype: DTypeLike = np.float64,
) -> NDArray[Any]:
    """Describe windows (..., samples) by (..., 7 * (levels + 1)) statistics of their wavelet bands.

    The bands run D1, D2, ... and end with the approximation. The statistics of each are its mean, standard
    deviation, RMS, kurtosis, entropy, skewness and range.

    For a band's n coefficients c, with mean m and standard deviation s (over n - 1; 0 if n is 1):
    kurtosis is mean((c - m)^4) / s^4, skewness is mean((c - m)^3) / s^3, and entropy is -sum(c^2 ln c^2).
    Kurtosis and skewness are 0 where s is rounding noise, below 1e-12 of the window's Euclidean norm.

    Parameters
    ----------
    windows : array of (..., samples)
        In any unit. Kurtosis and skewness have no unit; the other statistics scale with it.
    wavelet : str or array of (2, taps)
        The name of a discrete wavelet in PyWavelets, or its low-pass and high-pass filters.
    levels : int
        The number of detail bands. Band Dk spans fs / 2^(k + 1) to fs / 2^k hertz.
    mode : {"periodization", "symmetric"}
        How a window's ends are extended, as in PyWavelets.
    workers : int
        Threads.
    columns : sequence of int, optional
        The columns to return. Only what they need is computed.
    dtype : np.float64 or np.float32
        The precision of the arithmetic and the result. Single precision is faster, and its rounding noise is
        3e-8 of the norm. On windows with any measurement noise, its results are right to 1e-3.
    """
    samples = as_windows(windows)
    if mode not in ("periodization", "symmetric"):
        raise PQDError(f"Unknown mode {mode!r}. Choose 'periodization' or 'symmetric'.")
    taps = wavelet_taps(wavelet) if isinstance(wavelet, str) else _checked_taps(wavelet)
    chosen = checked_columns(columns, _column_count(levels))
    if dtype not in (np.float64, np.float32, float, "float64", "float32"):
        raise PQDError(f"Unknown dtype {dtype!r}. Choose np.float64 or np.float32.")
    rows = samples.reshape(-1, samples.shape[-1])
    # Each lane of a register takes one window. For a few long ones, wide registers would only waste memory.
    is_few_and_long = rows.shape[1] > _LANE_SAMPLES * min(len(rows), _MOST_LANES)
    out = np.empty((len(rows), len(chosen)), np.float64 if is_few_and_long else dtype)
    level = "baseline" if is_few_and_long else _kernels.LEVEL
    kernel = _kernels.load("wavelet" if out.dtype == np.float64 else "wavelet32", level)
    taps = taps.astype(out.dtype, copy=False)

    def describe(part: slice) -> None:
        block = rows[part].astype(out.dtype, order="C", copy=not rows.flags.aligned)
        refused = kernel.band_statistics(block, taps, levels, mode == "periodization", chosen, out[part])
        if refused >= 0:
            finite = np.isfinite(rows[part][refused]).all()
            cause = f"is too large for {out.dtype}" if finite else "holds NaN or infinity"
            raise PQDError(f"Window {part.start + refused} {cause}. Remove or repair that window.")

    block = _BLOCK_SAMPLES // rows.shape[1]
    if block >= _MOST_LANES:
        block -= block % _MOST_LANES
    run_blocks(describe, len(rows), block=block, workers=workers)
    if not isinstance(wavelet, str) and not np.isfinite(out).all():
        raise PQDError("The wavelet's taps are so large that the bands overflow. Normalise them.")
    return out.astype(dtype, copy=False).reshape(*samples.shape[:-1], len(chosen))


def wavelet_feature_names(levels: int = 8) -> list[str]:
    """The names of `wavelet_features`' columns, from "D1_mean" to "A8_range"."""
    _column_count(levels)
    bands = [*(f"D{level}" for level in range(1, levels + 1)), f"A{levels}"]
    return [f"{band}_{statistic}" for band in bands for statistic in STATISTICS]


@cache
def wavelet_taps(name: str) -> NDArray[np.float64]:
    """A wavelet's low-pass and high-pass decomposition filters, as a read-only (2, taps) array."""
    import pywt  # It is slow to import, and a caller who holds the taps does not need it.

    try:
        wavelet = pywt.Wavelet(name)
    except (TypeError, ValueError) as error:
        raise PQDError(
            f"Unknown wavelet {name!r}. Choose one of pywt.wavelist(kind='discrete'), such as 'db4'."
        ) from error
    taps = np.array([wavelet.dec_lo, wavelet.dec_hi])
    taps.flags.writeable = False
    return taps


def _checked_taps(filters: ArrayLike) -> NDArray[np.float64]:
    taps = np.array(real_array(filters, "wavelet's taps"), np.float64, order="C")
    fits = taps.ndim == 2 and len(taps) == 2 and taps.shape[1] in range(2, MAX_TAPS + 1, 2)
    if not (fits and np.isfinite(taps).all()):
        raise PQDError(
            f"The wavelet's taps, of shape {taps.shape}, are unusable. Give a name such as 'db4', or a "
            f"low-pass and a high-pass filter, finite and of one even length up to {MAX_TAPS}."
        )
    return taps


def _column_count(levels: int) -> int:
    """How many statistics a transform of so many `levels` gives."""
    if not isinstance(levels, (int, Integral)) or not 1 <= levels <= MAX_LEVELS:
        raise PQDError(f"levels is {levels!r}. Give a whole number from 1 to {MAX_LEVELS}.")
    return len(STATISTICS) * (int(levels) + 1)


def checked_columns(columns: ArrayLike | None, count: int) -> NDArray[np.intp]:
    """`columns` as numbers below `count`."""
    if columns is None:
        return np.arange(count, dtype=np.intp)
    chosen = real_array(columns, "columns")
    if chosen.ndim != 1 or chosen.dtype == bool or not np.isin(chosen, np.arange(count)).all():
        raise PQDError(f"The columns are not all numbers of columns. Give a list of 0 to {count - 1}.")
    return chosen.astype(np.intp)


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
    width = _column_count(levels)
    owners, own = np.divmod(checked_columns(columns, channels.shape[1] * width), width)
    out = np.empty((len(windows), len(own)))
    for channel in np.unique(owners):
        mine = owners == channel
        out[:, mine] = wavelet_features(
            channels[:, channel], wavelet, levels, mode, workers, columns=own[mine]
        )
    return out if centres is None and spreads is None else signed_log(out, centres, spreads)


def rms_margins(windows: NDArray[Any], cycle: int, spread: float) -> NDArray[np.float64]:
    """How far the one-cycle RMS of aligned, per-unit windows lies above each of `RMS_LIMITS_PU`.

    The lowest RMS meets the first two limits, and the highest meets the third. The margins go through
    `signed_log`, so each changes fastest within `spread` per unit of its limit, where the class changes too.
    """
    lowest, highest = rms_extremes(windows, cycle)
    return signed_log(np.column_stack([lowest, lowest, highest]), RMS_LIMITS_PU, [spread] * len(RMS_MARGINS))


def wavelet_and_rms_rows(
    windows: NDArray[Any], workers: int = 1, *, cycle: int, spread: float, **statistics: Any
) -> NDArray[np.float64]:
    """`wavelet_rows` with the settings in `statistics`, and then `rms_margins`."""
    bands = wavelet_rows(windows, workers=workers, **statistics)
    return np.hstack([bands, rms_margins(windows, cycle, spread)])


def signed_log(x: NDArray[Any], centres: ArrayLike | None, spreads: ArrayLike | None) -> NDArray[np.float64]:
    """Linear within a spread of each column's centre, and logarithmic beyond it on both sides."""
    centre = np.asarray(centres, float)
    spread = np.asarray(spreads, float)
    fits = centre.shape == spread.shape == x.shape[1:]
    if not fits or not (np.isfinite(centre + spread) & (spread > 0)).all():
        raise PQDError("The scaling is unusable. Give each column a finite centre and a spread above 0.")
    return np.arcsinh((x - centre) / spread)
