"""The window's geometry, and the scales on which features are given."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

CYCLE, HALF, QUARTER, WINDOW, FRAMES = 128, 64, 32, 1280, 39
ANGLE = 2 * np.pi * np.arange(WINDOW) / CYCLE


def frames(x, width):
    """Stretches of `width` samples, a quarter cycle apart."""
    return sliding_window_view(x, width)[::QUARTER]


def log(value, floor):
    return np.log(np.maximum(value, 0) + floor)


def margin(value, limit, width):
    return (value - limit) / (abs(value - limit) + width)
