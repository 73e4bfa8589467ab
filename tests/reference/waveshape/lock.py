"""Stretching a window so that a cycle of its own frequency is 128 samples."""

import numpy as np

from reference.waveshape.scales import ANGLE, CYCLE, WINDOW, frames

MARGIN, RUN = 32, 16


def frequency_error(x):
    phasors = 2 * frames(x * np.exp(-1j * ANGLE), CYCLE)[::2].mean(axis=1)
    product = phasors[2:] * phasors[:-2].conj()
    power = abs(product) + 1e-6
    turn, weight = product.imag / power, power * np.arange(2, 19) * np.arange(18, 1, -1)
    mean = 0
    for tolerance in (0.32, 0.16, 0.08, 0.04, 0.04):
        share = weight / (1 + ((turn - mean) / tolerance) ** 2) ** 2
        mean = share @ turn / (share.sum() + 0.02)
    return np.clip((mean + mean**3 / 6) / (2 * np.pi), -0.03, 0.03)


def stretch(x, error):
    n, period = np.arange(WINDOW), CYCLE / (1 + error)
    before = np.interp(np.arange(-MARGIN, 0) + period, n, x)
    after = np.interp(np.arange(WINDOW, WINDOW + MARGIN) - period, n, x)
    slope = 1 / (1 + error) - 1
    whole = np.floor(slope * (n // RUN * RUN + RUN // 2 - WINDOW // 2)).astype(int)
    t = slope * (n - WINDOW // 2) - whole
    a, b, c, d = (np.r_[before, x, after][MARGIN + n + whole + i] for i in (-1, 0, 1, 2))
    return t * (t - 1) * (d * (t + 1) - a * (t - 2)) / 6 + (t + 1) * (t - 2) * (b * (t - 1) - c * t) / 2
