"""Features for windows of any length, rate and number of channels, in families that training chooses from."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore._utils.parallel import run_blocks
from pqdcore.dsp.windows import prolonged, resampled
from pqdcore.errors import PQDError
from pqdcore.features.cycles import cycle_features, sequence_features
from pqdcore.features.labels import CYCLE, WINDOW
from pqdcore.features.wavelet import STATISTICS, wavelet_features
from pqdcore.features.waveshape import waveshape_features

Array = NDArray[np.floating[Any]]

FAMILIES = ("bands", "cycles", "waveshape")
BANDS = 24  # of the spectrum
FLOOR = 1e-3  # of the peak; finer detail tells of the recorder more than of the network

_BLOCK_VALUES = 1 << 18


def general_features(
    windows: NDArray[Any],
    workers: int = 1,
    *,
    parts: Sequence[str],
    columns: Sequence[int] | None = None,
    **settings: Any,
) -> NDArray[np.float32]:
    """The chosen `columns` of the named `parts` of `feature_parts`, side by side."""
    found = feature_parts(windows, workers, wanted=parts, **settings)
    features = np.hstack([found[name] for name in parts])
    return features if columns is None else features[:, list(columns)]


def feature_parts(
    windows: NDArray[Any],
    workers: int = 1,
    *,
    cycle: float,
    peaks: Sequence[float | None],
    sets: Sequence[Sequence[int]],
    taps: Sequence[Sequence[float]],
    wanted: Sequence[str] = FAMILIES,
) -> dict[str, NDArray[np.float32]]:
    """(n, features) by name, for windows of `cycle` samples a cycle.

    Each channel is divided by its nominal peak or, where that is None, by the window's own; only "level"
    keeps its size. Each family comes as it is, and as "sorted FAMILY", where each feature is sorted across
    each of the three-phase `sets`, so that it does not matter which phase is hit. Families that are not
    `wanted`, or that the window is too short for, are left out.
    """
    rows = windows if windows.ndim == 3 else windows[:, None]
    families = {name.removeprefix("sorted ") for name in wanted}
    if not 0 < cycle < math.inf or rows.shape[2] / cycle > 1e6 or len(peaks) != rows.shape[1]:
        raise PQDError("the features' settings do not fit the windows")
    blocks: dict[int, dict[str, NDArray[np.float32]]] = {}

    def describe(part: slice) -> None:
        if not np.isfinite(block := rows[part].astype(np.float64)).all():
            raise PQDError("a window holds NaN or infinity; remove or repair it")
        blocks[part.start] = _parts(block, cycle, peaks, sets, taps, families)

    if not len(rows):
        rows = np.zeros((1, *rows.shape[1:]))
    run_blocks(describe, len(rows), block=_BLOCK_VALUES // rows[0].size, workers=workers)
    ordered = [blocks[start] for start in sorted(blocks)]
    return {name: np.vstack([block[name] for block in ordered])[: len(windows)] for name in ordered[0]}


def _parts(
    windows: NDArray[np.float64],
    cycle: float,
    peaks: Sequence[float | None],
    sets: Sequence[Sequence[int]],
    taps: Sequence[Sequence[float]],
    families: set[str],
) -> dict[str, NDArray[np.float32]]:
    own = _own_peak(windows, cycle)
    scale = np.where([peak is None for peak in peaks], own, [peak or 1 for peak in peaks])
    scaled = np.clip(windows / scale[..., None], -1e3, 1e3)
    found: dict[str, Array] = {"level": np.log(own)[..., None]}
    if "bands" in families:
        found["bands"] = np.concatenate([_wavelet_bands(scaled, cycle, taps), _spectrum(scaled)], axis=2)
    balance = []
    if windows.shape[2] >= 2 * cycle and families & {"cycles", "waveshape"}:
        wave = resampled(scaled, cycle / CYCLE)
        if "cycles" in families:
            found["cycles"] = cycle_features(wave, CYCLE)
            balance = [sequence_features(wave[:, list(phases)], CYCLE) for phases in sets]
        if "waveshape" in families:
            found["waveshape"] = _waveshape(wave)
    parts = {}
    for name, features in found.items():
        ranked = features.copy()
        for phases in sets:
            ranked[:, list(phases)] = np.sort(features[:, list(phases)], axis=1)
        for title, values in ((name, features), (f"sorted {name}", ranked)):
            columns = [values.reshape(len(windows), -1), *(balance if name == "cycles" else [])]
            parts[title] = np.hstack(columns, dtype=np.float32)
    return parts


def _own_peak(windows: NDArray[np.float64], cycle: float) -> NDArray[np.float64]:
    """(n, channels): the opening cycle's level as a sinusoid's peak, unless the channel opens dead."""
    power = windows * windows
    opening = power[..., : max(1, round(cycle))].mean(axis=2)
    return np.asarray(np.sqrt(2 * np.maximum(opening, 1e-3 * power.mean(axis=2))) + 1e-30)


def _wavelet_bands(windows: Array, cycle: float, taps: Sequence[Sequence[float]]) -> Array:
    """The statistics that do not depend on a wave's sign, on scales that even out their spread."""
    levels = int(np.clip(math.log2(min(windows.shape[2] / 4, 2 * cycle)), 1, 12))
    bands = wavelet_features(windows, taps, levels, "symmetric").reshape(*windows.shape[:2], levels + 1, -1)
    rms, reach, kurtosis, skewness = (
        bands[..., STATISTICS.index(name)] for name in ("rms", "range", "kurtosis", "skewness")
    )
    return np.log(np.concatenate([rms + FLOOR, reach + 5 * FLOOR, kurtosis + 1, abs(skewness) + 0.3], axis=2))


def _spectrum(windows: Array) -> Array:
    """The size of bands that widen with frequency."""
    length = windows.shape[2]
    power = abs(np.fft.rfft(windows * np.hanning(length + 2)[1:-1]) * (4 / length)) ** 2
    edges = np.unique(np.geomspace(1, power.shape[2], BANDS + 1).astype(int) - 1)
    return np.asarray(np.log(np.add.reduceat(power, edges, axis=2) + FLOOR**2) / 2)


def _waveshape(wave: NDArray[np.float32]) -> Array:
    """The bundled model's features; for a longer window, their extremes over ten-cycle stretches."""
    wave = prolonged(wave, max(WINDOW, wave.shape[2]), CYCLE)
    starts = np.linspace(0, wave.shape[2] - WINDOW, math.ceil(wave.shape[2] / WINDOW - 0.05)).astype(int)
    found = [waveshape_features(wave[..., start : start + WINDOW].reshape(-1, WINDOW)) for start in starts]
    features = found[0] if len(found) == 1 else np.hstack([np.min(found, axis=0), np.max(found, axis=0)])
    return features.reshape(*wave.shape[:2], -1)
