"""Finding the power frequency."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pqdcore.dsp.steady import actual_period
from pqdcore.recording import Recording
from pqdcore.survey.excerpts import SCAN_VALUES, Excerpts

SYSTEMS = (50.0, 60.0)
SPAN_SECONDS = 0.1  # in which the frequency is judged
SEARCH = (40.0, 70.0)
PULL = (0.75, 1.3)  # of a given frequency: as far as the meter can follow
MAX_DEVIATION = 0.12  # A wave further from the stated frequency belongs to another system.
USUAL_HERTZ = 1  # A supply stays this near its system's frequency, and a tripped line's ringing seldom does.
CLEAN_SHARE = 0.98  # of the energy; a stretch with less in one sinusoid may hold a jump of phase
GRID_POINTS = 61  # half a hertz apart in the search
SAMPLES_PER_CYCLE = 12  # to which the wave is thinned
TONE_SHARE = 0.5  # of the energy; a channel with less in one line has no frequency worth naming
TONE_BINS = 2  # on each side of a line, over which a Hann window spreads it


def mains_frequency(sample: Excerpts, low: float, high: float) -> float:
    """The frequency, between `low` and `high`, of the stretch that looks most like a healthy supply.

    The strongest overall will not do: a tripped line may ring at another frequency for most of a record.
    """
    found, share = _clearest(sample, low, high, SPAN_SECONDS)
    if share < CLEAN_SHARE:  # A fault may leave no whole span undisturbed.
        brief, brief_share = _clearest(sample, low, high, SPAN_SECONDS / 2)
        if brief_share > CLEAN_SHARE and _is_usual(np.array([brief]))[0]:
            return brief
    return found


def brief_frequency(whole: Excerpts, systems: Sequence[float]) -> float:
    """The frequency near one of the `systems`, in a cycle or two. There, harmonics mislead a plain fit."""
    rows, band = (
        np.nan_to_num(whole.pieces[0], posinf=0, neginf=0),
        (PULL[0] * min(systems), PULL[1] * max(systems)),
    )
    cleanest = max(
        rows, key=lambda row: _clearest(Excerpts([row[None]], whole.fs, True), *band, SPAN_SECONDS)[1]
    )
    return whole.fs / actual_period(cleanest, [whole.fs / system for system in systems])


def tone(recording: Recording, rows: Sequence[int]) -> float | None:
    """The frequency of the clearest tone in the opening, whatever it is, if some channel is mostly one."""
    x = recording.source.block(rows, 0, min(recording.source.length, SCAN_VALUES // len(rows)))
    x = np.nan_to_num(x, posinf=0, neginf=0)
    power = abs(np.fft.rfft((x - x.mean(axis=1, keepdims=True)) * np.hanning(x.shape[1]))) ** 2
    bins = np.arange(power.shape[1])
    line = power * (abs(bins - power.argmax(axis=1)[:, None]) <= TONE_BINS)
    # What makes fewer turns than the line is wide may be a drift or a step.
    share = line.sum(axis=1) / (power.sum(axis=1) + np.finfo(float).tiny) * (line.argmax(axis=1) >= TONE_BINS)
    if share.max() <= TONE_SHARE:
        return None
    return float(np.average(bins, weights=line[share.argmax()]) * recording.fs / x.shape[1])


def _is_usual(frequencies: NDArray[np.float64]) -> NDArray[np.bool_]:
    return np.asarray(abs(frequencies[:, None] - SYSTEMS).min(axis=1) <= USUAL_HERTZ)


def _clearest(sample: Excerpts, low: float, high: float, span: float) -> tuple[float, float]:
    """The frequency of the best stretch of `span` seconds, and its greatest share of a channel's energy."""
    length = min(round(span * SEARCH[0] / low * sample.fs), *(piece.shape[1] for piece in sample.pieces))
    stride = max(1, int(sample.fs / (SAMPLES_PER_CYCLE * high)))
    parts = [
        piece[:, : piece.shape[1] // length * length].reshape(len(piece), -1, length)
        for piece in sample.pieces
    ]
    parts += [piece[:, None, -length:] for piece in sample.pieces if piece.shape[1] % length]
    x = np.concatenate([part[..., ::stride] for part in parts], axis=1)
    x[~np.isfinite(x)] = 0
    x -= x.mean(axis=2, keepdims=True)
    grid, cosines, sines = _tones(low, high, sample.fs / stride, x.shape[2])
    energy = (x * x).sum(axis=2, keepdims=True) + np.finfo(float).tiny
    x /= np.sqrt(energy)
    # (channels, spans, grid): the share of the energy in a steady sinusoid at each frequency
    share = (x @ cosines) ** 2 + (x @ sines) ** 2
    score = (np.sqrt(energy / energy.max(axis=1, keepdims=True)) * (share**2) ** 2).sum(axis=0)
    best = score.argmax(axis=1)
    place = np.argmax(score.max(axis=1) * (1 + _is_usual(grid[best])))
    return float(grid[best[place]]), float(share[:, place, best[place]].max())


@lru_cache(maxsize=8)
def _tones(low: float, high: float, fs: float, length: int) -> tuple[NDArray[np.float64], ...]:
    """The frequencies tried, and an orthonormal (samples, frequencies) cosine and sine without DC."""
    grid = np.linspace(low, high, GRID_POINTS)
    angle = 2 * np.pi / fs * np.arange(length)[:, None] * grid
    tones = np.stack([np.cos(angle.T), np.sin(angle.T)], axis=2)
    cosines, sines = np.linalg.qr(tones - tones.mean(axis=1, keepdims=True))[0].T
    return grid, np.ascontiguousarray(cosines), np.ascontiguousarray(sines)


def system_frequency(measured: float, declared: float | None) -> float:
    """The declared frequency where the wave agrees with it, else the nearer of 50 and 60 Hz."""
    nearest = min(SYSTEMS, key=lambda system: abs(measured - system))
    if declared and abs(measured - declared) <= min(
        abs(measured - nearest) + USUAL_HERTZ / 2, MAX_DEVIATION * declared
    ):
        return declared
    return nearest
