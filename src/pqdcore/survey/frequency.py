"""Finding the power frequency."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from pqdcore._kernels import mains
from pqdcore.dsp.fundamental import actual_period
from pqdcore.recording import SYSTEMS, Recording
from pqdcore.survey.excerpts import SCAN_VALUES, Excerpts

SPAN_SECONDS = 0.1  # The frequency is judged in stretches of this length.
SEARCH = (40.0, 70.0)  # Mains is looked for in this band, in hertz, unless a frequency is given.
PULL = (0.75, 1.3)  # The meter can follow a wave between these shares of a given frequency.
MAX_DEVIATION = 0.12  # A wave further from the stated frequency belongs to another system.
USUAL_HERTZ = 1  # A supply stays this near its system's frequency, and a tripped line's ringing seldom does.
USUAL_FAVOUR = 2.0  # So a stretch that is this near scores double.
CLEAN_SHARE = 0.98  # A stretch with less of its energy in one sinusoid may hold a jump of phase.
GRID_POINTS = 61  # So many frequencies are tried. In SEARCH they are half a hertz apart.
SAMPLES_PER_CYCLE = 12  # The wave is thinned to about this rate, since only its fundamental matters.
TONE_SHARE = 0.5  # A channel with less of its energy in one line has no frequency worth naming.
TONE_BINS = 2  # A Hann window spreads a line over so many bins on each side.


def mains_frequency(sample: Excerpts, low: float, high: float) -> float:
    """The frequency, between `low` and `high`, of the stretch that looks most like a healthy supply.

    The strongest overall will not do: a tripped line may ring at another frequency for most of a recording.
    """
    found, share = _clearest(sample, low, high, SPAN_SECONDS)
    if share < CLEAN_SHARE:  # A fault may leave no whole span undisturbed.
        brief, brief_share = _clearest(sample, low, high, SPAN_SECONDS / 2)
        if brief_share > CLEAN_SHARE and _is_usual(brief):
            return brief
    return found


def brief_frequency(whole: Excerpts, systems: Sequence[float]) -> float:
    """The frequency near one of the `systems`, in a cycle or two. There, harmonics mislead a plain fit."""
    rows = np.nan_to_num(whole.joined, posinf=0, neginf=0)
    low = PULL[0] * min(systems)
    high = PULL[1] * max(systems)

    def purity(row: NDArray[np.float64]) -> float:
        _, share = _clearest(Excerpts([row[None]], whole.fs, True), low, high, SPAN_SECONDS)
        return share

    cleanest = max(rows, key=purity)
    return whole.fs / actual_period(cleanest, [whole.fs / system for system in systems])


def tone(recording: Recording, rows: Sequence[int]) -> float | None:
    """The frequency of the clearest tone in the opening, whatever it is, if some channel is mostly one."""
    x = recording.source.block(rows, 0, min(recording.source.length, SCAN_VALUES // len(rows)))
    x = np.nan_to_num(x, posinf=0, neginf=0)
    power = abs(np.fft.rfft((x - x.mean(axis=1, keepdims=True)) * np.hanning(x.shape[1]))) ** 2
    bins = np.arange(power.shape[1])
    line = power * (abs(bins - power.argmax(axis=1)[:, None]) <= TONE_BINS)
    share = line.sum(axis=1) / (power.sum(axis=1) + np.finfo(float).tiny)
    # What makes fewer turns than the line is wide may be a drift or a step.
    share[line.argmax(axis=1) < TONE_BINS] = 0
    if share.max() <= TONE_SHARE:
        return None
    return float(np.average(bins, weights=line[share.argmax()]) * recording.fs / x.shape[1])


def _is_usual(frequency: float) -> bool:
    return any(abs(frequency - system) <= USUAL_HERTZ for system in SYSTEMS)


def _clearest(sample: Excerpts, low: float, high: float, span: float) -> tuple[float, float]:
    """The frequency of the best stretch of `span` seconds, and its greatest share of a channel's energy."""
    length = min(round(span * SEARCH[0] / low * sample.fs), *sample.lengths)
    stride = max(1, int(sample.fs / (SAMPLES_PER_CYCLE * high)))
    pieces = list(pairwise(accumulate(sample.lengths, initial=0)))
    starts = [start for first, end in pieces for start in range(first, end - length + 1, length)]
    starts += [end - length for first, end in pieces if (end - first) % length]
    spans, energy = mains.spans(sample.joined, starts, length, stride)
    grid, favour, tones = _tones(low, high, sample.fs / stride, spans.shape[1])
    best, share = mains.clearest(spans @ tones, energy, favour)
    return float(grid[best]), share


@lru_cache(maxsize=8)
def _tones(low: float, high: float, fs: float, length: int) -> tuple[NDArray[np.float64], ...]:
    """The frequencies tried, the favour shown to each, and its orthonormal cosine and sine without DC.

    Those are the columns of a (samples, 2 * frequencies) array.
    """
    grid = np.linspace(low, high, GRID_POINTS)
    angle = 2 * np.pi / fs * np.arange(length) * grid[:, None]
    tones = np.stack([np.cos(angle), np.sin(angle)], axis=2)
    favour = np.array([USUAL_FAVOUR if _is_usual(frequency) else 1.0 for frequency in grid.tolist()])
    return grid, favour, np.hstack(list(np.linalg.qr(tones - tones.mean(axis=1, keepdims=True))[0]))


def system_frequency(measured: float, declared: float | None) -> float:
    """The declared frequency where the wave agrees with it, else the nearer of 50 and 60 Hz."""
    nearest = min(SYSTEMS, key=lambda system: abs(measured - system))
    if not declared:
        return nearest
    allowed = min(abs(measured - nearest) + USUAL_HERTZ / 2, MAX_DEVIATION * declared)
    return declared if abs(measured - declared) <= allowed else nearest
