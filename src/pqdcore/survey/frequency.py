"""Finding the power frequency."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pqdcore.survey.excerpts import Excerpts

SYSTEMS = (50.0, 60.0)
SPAN = 0.1  # seconds in which the frequency is judged
SEARCH = (40.0, 70.0)


def mains_frequency(sample: Excerpts, low: float, high: float) -> float:
    """The frequency, between `low` and `high`, of the stretch that looks most like a healthy supply.

    The strongest overall will not do: a tripped line may ring at another frequency for most of a record.
    """
    length = min(round(SPAN * SEARCH[0] / low * sample.fs), *(piece.shape[1] for piece in sample.pieces))
    stride = max(1, int(sample.fs / (12 * high)))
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
    x /= np.sqrt(energy * (x.shape[2] / 2))
    # (channels, spans, grid): the share of the energy in a steady sinusoid at each frequency
    share = (x @ cosines) ** 2 + (x @ sines) ** 2
    score = (np.sqrt(energy / energy.max(axis=1, keepdims=True)) * (share**2) ** 2).sum(axis=0)
    best = score.argmax(axis=1)
    usual = abs(grid[best, None] - SYSTEMS).min(axis=1) <= 1
    return float(grid[best[np.argmax(score.max(axis=1) * (1 + usual))]])


@lru_cache(maxsize=8)
def _tones(low: float, high: float, fs: float, length: int) -> tuple[NDArray[np.float64], ...]:
    """The frequencies tried, and a (samples, frequencies) cosine and sine at each."""
    grid = np.linspace(low, high, 61)
    angle = 2 * np.pi / fs * np.arange(length)[:, None] * grid
    return grid, np.cos(angle), np.sin(angle)


def system_frequency(measured: float, declared: float | None) -> float:
    """The declared frequency where the wave agrees with it, else the nearer of 50 and 60 Hz."""
    nearest = min(SYSTEMS, key=lambda system: abs(measured - system))
    if declared and abs(measured - declared) <= min(abs(measured - nearest) + 0.5, 0.12 * declared):
        return declared
    return nearest
