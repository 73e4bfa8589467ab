"""Finding the power frequency."""

import numpy as np

from pqdcore.survey.excerpts import PIECE, Excerpts

SYSTEMS = (50.0, 60.0)
SEARCH = (40.0, 70.0)


def strongest_frequency(sample: Excerpts, low: float, high: float) -> float:
    """The frequency between `low` and `high` with most power, each channel having an equal say."""
    length = min(round(PIECE * sample.fs), *(piece.shape[1] for piece in sample.pieces))
    stride = max(1, int(sample.fs / (8 * high)))
    parts = [piece[:, : piece.shape[1] // length * length].reshape(len(piece), -1, length) for piece in sample.pieces]
    x = np.concatenate(parts, axis=1)[..., ::stride]
    x = np.nan_to_num(x)
    x = x - x.mean(axis=2, keepdims=True)
    x /= np.sqrt((x * x).sum(axis=(1, 2), keepdims=True)) + np.finfo(float).tiny
    grid = np.linspace(low, high, 61)
    angle = 2 * np.pi * stride / sample.fs * np.arange(x.shape[2])[:, None] * grid
    x *= np.hanning(x.shape[2])
    return float(grid[((x @ np.cos(angle)) ** 2 + (x @ np.sin(angle)) ** 2).sum(axis=(0, 1)).argmax()])


def system_frequency(measured: float, declared: float | None) -> float:
    """The declared frequency where the wave agrees with it, else the nearer of 50 and 60 Hz."""
    nearest = min(SYSTEMS, key=lambda system: abs(measured - system))
    if declared and abs(measured - declared) <= min(abs(measured - nearest) + 0.5, 0.12 * declared):
        return declared
    return nearest
