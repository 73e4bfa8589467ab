"""The bundled model's wave-shape features, and the general features that build on them.

The general features suit windows of any length, rate and number of channels. They come in families, from
which training chooses.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore import _kernels
from pqdcore._utils.checks import real_array
from pqdcore._utils.parallel import run_blocks
from pqdcore.dsp.windows import prolonged, resampled
from pqdcore.errors import PQDError
from pqdcore.features.cycles import Floats, Frames
from pqdcore.features.labels import CYCLE, WINDOW
from pqdcore.features.wavelet import STATISTICS, wavelet_features

Array = NDArray[np.floating[Any]]

FAMILIES = ("bands", "cycles", "waveshape")
SPECTRUM_BANDS = 24
DETAIL_FLOOR = 1e-3  # Detail under this share of the peak tells of the recorder more than of the network.
MOMENTS = 6  # Each quantity is sampled at so many places along the window.

NO_MAINS_FLAG = 0
"""The column of `waveshape_features` that is 1 where a window plainly holds no mains voltage, and else 0."""

FIRST_WAVESHAPE_COLUMNS = 163  # Version 1 of the wave-shape features has only these first columns.
CLIP_PU = 1e3  # Larger samples are clipped, so that a wrong unit cannot overflow the features.
MAX_CYCLES = 1e6  # Only a damaged model file asks for a longer window.

_BLOCK_VALUES = 1 << 18
_BLOCK_WINDOWS = 512


def waveshape_features(windows: ArrayLike, workers: int = 1) -> NDArray[np.float32]:
    """Describe (n, 1280) windows by features that ignore start phase and frequency errors up to 3 %.

    Each window is first stretched to exactly ten cycles. Its features then come in six groups:

    - Levels: the one-cycle RMS and fundamental, their extremes, and whether the wave is mains at all.
    - Harmonics: the spectrum of the typical cycle.
    - Pulses: narrow pulses in the typical cycle, towards zero or away from it.
    - Envelope: how well a constant, a step, a sinusoid, and a step with a sinusoid fit the amplitude.
    - Bursts: the short-time band energy of what is left, against the noise floor and away from steps.
    - The remainder: what shows once the strongest disturbance is taken away, such as a second transient.

    There are no wavelet statistics among them, because those raised no validation score.
    """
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


def first_waveshape_features(windows: ArrayLike, workers: int = 1) -> NDArray[np.float32]:
    """Version 1 of `waveshape_features`: the first five groups, without the remainder."""
    return waveshape_features(windows, workers)[:, :FIRST_WAVESHAPE_COLUMNS]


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
    """(n, features) by name, for windows of `cycle` samples a cycle. Model files hold these keywords.

    Each channel is divided by its nominal peak or, where that is None, by the window's own; only "level"
    keeps its size. Each family comes as it is, and as "sorted FAMILY", where each feature is sorted across
    each of the three-phase `sets`, so that it does not matter which phase is hit. Families that are not
    `wanted`, or that the window is too short for, are left out.
    """
    rows = windows if windows.ndim == 3 else windows[:, None]
    families = {name.removeprefix("sorted ") for name in wanted}
    if not 0 < cycle < math.inf or rows.shape[2] / cycle > MAX_CYCLES or len(peaks) != rows.shape[1]:
        raise PQDError("the features' settings do not fit the windows")
    blocks: dict[int, dict[str, NDArray[np.float32]]] = {}

    def describe(part: slice) -> None:
        block = rows[part].astype(np.float64)
        if not np.isfinite(block).all():
            raise PQDError("a window holds NaN or infinity; remove or repair it")
        blocks[part.start] = _parts(block, cycle, peaks, sets, taps, families)

    if not len(rows):  # One blank window shows how many columns the empty result has.
        rows = np.zeros((1, *rows.shape[1:]))
    run_blocks(describe, len(rows), block=_BLOCK_VALUES // rows[0].size, workers=workers)
    ordered = [blocks[start] for start in sorted(blocks)]
    return {name: np.vstack([block[name] for block in ordered])[: len(windows)] for name in ordered[0]}


def _parts(
    windows: NDArray[np.float64],
    samples_per_cycle: float,
    peaks: Sequence[float | None],
    sets: Sequence[Sequence[int]],
    taps: Sequence[Sequence[float]],
    families: set[str],
) -> dict[str, NDArray[np.float32]]:
    """`feature_parts` of one block of (n, channels, samples)."""
    own = _own_peak(windows, samples_per_cycle)
    scale = np.where([peak is None for peak in peaks], own, [peak or 1 for peak in peaks])
    scaled = np.clip(windows / scale[..., None], -CLIP_PU, CLIP_PU)
    found: dict[str, Array] = {"level": np.log(own)[..., None]}
    if "bands" in families:
        bands = _wavelet_bands(scaled, samples_per_cycle, taps)
        found["bands"] = np.concatenate([bands, _spectrum(scaled)], axis=2)
    balance = []
    if windows.shape[2] >= 2 * samples_per_cycle and families & {"cycles", "waveshape"}:
        wave = resampled(scaled, samples_per_cycle / CYCLE)
        if "cycles" in families:
            found["cycles"] = _cycle_features(wave, CYCLE)
            balance = [_sequence_features(wave[:, list(phases)], CYCLE) for phases in sets]
        if "waveshape" in families:
            found["waveshape"] = _waveshape(wave)
    parts = {}
    for name, features in found.items():
        ranked = features.copy()
        for phases in sets:
            ranked[:, list(phases)] = np.sort(features[:, list(phases)], axis=1)
        for title, values in ((name, features), (f"sorted {name}", ranked)):
            columns = [values.reshape(len(windows), -1)]
            if name == "cycles":
                columns += balance
            parts[title] = np.hstack(columns, dtype=np.float32)
    return parts


def _own_peak(windows: NDArray[np.float64], samples_per_cycle: float) -> NDArray[np.float64]:
    """(n, channels): the opening cycle's level as a sinusoid's peak.

    If a channel opens dead, a small share of its overall level is used instead.
    """
    power = windows * windows
    opening = power[..., : max(1, round(samples_per_cycle))].mean(axis=2)
    return np.asarray(np.sqrt(2 * np.maximum(opening, 1e-3 * power.mean(axis=2))) + 1e-30)


def _wavelet_bands(windows: Array, samples_per_cycle: float, taps: Sequence[Sequence[float]]) -> Array:
    """The statistics that do not depend on a wave's sign, on scales that even out their spread."""
    levels = int(np.clip(math.log2(min(windows.shape[2] / 4, 2 * samples_per_cycle)), 1, 12))
    bands = wavelet_features(windows, taps, levels, "symmetric").reshape(*windows.shape[:2], levels + 1, -1)
    statistic = dict(zip(STATISTICS, np.moveaxis(bands, -1, 0), strict=True))
    # Each has a floor added, so that its logarithm does not magnify noise.
    sizes = [
        statistic["rms"] + DETAIL_FLOOR,
        statistic["range"] + 5 * DETAIL_FLOOR,
        statistic["kurtosis"] + 1,
        abs(statistic["skewness"]) + 0.3,
    ]
    return np.log(np.concatenate(sizes, axis=2))


def _spectrum(windows: Array) -> Array:
    """The size of bands that widen with frequency."""
    length = windows.shape[2]
    power = abs(np.fft.rfft(windows * np.hanning(length + 2)[1:-1]) * (4 / length)) ** 2
    edges = np.unique(np.geomspace(1, power.shape[2], SPECTRUM_BANDS + 1).astype(int) - 1)
    return np.asarray(np.log(np.add.reduceat(power, edges, axis=2) + DETAIL_FLOOR**2) / 2)


def _waveshape(wave: NDArray[np.float32]) -> Array:
    """The bundled model's features; for a longer window, their extremes over ten-cycle stretches."""
    wave = prolonged(wave, max(WINDOW, wave.shape[2]), CYCLE)
    count = math.ceil(wave.shape[2] / WINDOW - 0.05)  # Half a cycle left over is not worth another stretch.
    starts = np.linspace(0, wave.shape[2] - WINDOW, count).astype(int)
    stretches = (wave[..., start : start + WINDOW].reshape(-1, WINDOW) for start in starts)
    found = [first_waveshape_features(stretch) for stretch in stretches]
    features = found[0] if len(found) == 1 else np.hstack([np.min(found, axis=0), np.max(found, axis=0)])
    return features.reshape(*wave.shape[:2], -1)


def _cycle_features(wave: NDArray[np.float32], samples_per_cycle: int) -> Floats:
    """Describe (..., samples) of two cycles or more, whose usual peak is near 1, by (..., features)."""
    frames = Frames.of(wave, samples_per_cycle)
    half = samples_per_cycle // 2
    count = wave.shape[-1] // half
    halves = wave[..., : count * half].reshape(*wave.shape[:-1], count, half)
    changes = halves[..., 2:, :] - halves[..., :-2, :]
    turn = np.angle(frames.phasor[..., 1:] * frames.phasor[..., :-1].conj())
    # In order: the fundamental, the offset, the distortion, jumps of phase, the crest of each half cycle,
    # and the size and the steepest step of the change from one cycle to the next.
    courses = (
        abs(frames.phasor),
        abs(frames.offset),
        frames.distortion,
        abs(turn - np.median(turn, axis=-1, keepdims=True)),
        abs(halves).max(axis=-1),
        np.sqrt((changes * changes).mean(axis=-1)),
        abs(np.diff(changes)).max(axis=-1),
    )
    return np.concatenate([_describe_course(course) for course in courses], axis=-1)


def _sequence_features(wave: NDArray[np.float32], samples_per_cycle: int) -> Floats:
    """How the balance of (n, 3, samples) moves, whichever way the phases rotate."""
    phasor = Frames.of(wave, samples_per_cycle).phasor
    rotations = np.exp(2j * np.pi / 3 * np.outer(range(3), range(3)))
    zero, *turning = (abs((phasor * rotation[:, None]).mean(axis=1)) for rotation in rotations)
    courses = zero, np.minimum(*turning), np.maximum(*turning)
    return np.concatenate([_describe_course(course) for course in courses], axis=-1)


def _describe_course(course: NDArray[Any]) -> Floats:
    """A quantity of 0 or more along (..., steps): its range, how far it strays, and for how long."""
    steps = course.shape[-1]
    ranked = np.sort(course)[..., np.linspace(0, steps - 1, 5).round().astype(int)]
    moments = course[..., np.linspace(0, steps - 1, MOMENTS).round().astype(int)]
    stray = abs(course - course[..., :1])
    most = stray.max(axis=-1, keepdims=True) + 1e-4
    away = stray > 0.4 * most
    span = steps - away[..., ::-1].argmax(axis=-1) - away.argmax(axis=-1)
    jumps = abs(np.diff(course, prepend=course[..., :1]))
    sizes = [ranked, moments, most, stray[..., -1:], jumps.max(axis=-1, keepdims=True)]
    shares = [stray.mean(axis=-1), stray[..., -1], jumps.sum(axis=-1)] / most[..., 0]
    timing = [*shares, away.sum(axis=-1), span]
    # The small constants keep noise near zero from being magnified. Saved models depend on them.
    return np.concatenate(
        [
            np.log(np.concatenate(sizes, axis=-1) + 3e-3),
            np.arcsinh((ranked - course[..., :1]) / 0.03),
            np.log(np.stack(timing, axis=-1) + 0.02),
        ],
        axis=-1,
        dtype=np.float64,
    )
