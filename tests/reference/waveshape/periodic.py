"""The cycle that a window repeats: its harmonics, and the pulses in it."""

import numpy as np
from numpy.linalg import norm

from reference.waveshape.scales import ANGLE, CYCLE, HALF, QUARTER, WINDOW, log, margin


class Cycle:
    def __init__(self, wave):
        self.wave = wave
        self.lines = np.fft.rfft(wave)[:HALF] / HALF
        self.amplitude = abs(self.lines[1]) + 1e-6
        phasor = self.lines[1] * np.exp(1j * ANGLE[:CYCLE]) / self.amplitude
        self.fundamental, self.quadrature = phasor.real, -phasor.imag

    def without(self, *orders):
        spectrum = np.fft.rfft(self.wave)
        spectrum[list(orders)] = 0
        return np.fft.irfft(spectrum)


def fold(y, amplitude):
    level = ((amplitude**3).sum() + 1e-9) / ((amplitude**2).sum() + 1e-6)
    weight = amplitude.take(np.arange(WINDOW) // QUARTER - 2, mode="clip").reshape(-1, CYCLE) / level
    y, total = y.reshape(-1, CYCLE), (weight**2).sum(axis=0) + 1e-3
    mean = (weight * y).sum(axis=0) / total
    miss = np.sort(np.vstack([weight * (y - weight * mean), np.zeros((2, CYCLE))]), axis=0)
    return Cycle(mean - (miss[0] - miss[1] + miss[-1] - miss[-2]) / np.maximum(total, 3))


def describe_harmonics(cycle):
    size = abs(cycle.lines) / max(cycle.amplitude, 0.2)
    ordered = np.sort(size[2:41])
    return [
        log([norm(size[2:8:2]), norm(size[3:8:2])], 0.01),
        log(norm(size[8:14]), 0.005),
        log([norm(size[14:26]), norm(size[26:41]), norm(size[41:]), norm(size[8:41:2])], 0.003),
        margin(norm(ordered), 0.06, 0.015),
        margin(norm(size[2:8]), 0.06, 0.02),
        log(ordered[[38, 36, 33, 26, 14]], 0.002),
        margin(norm(ordered[35:]), 0.055, 0.015),
        norm(ordered[35:]) / (norm(ordered) + 0.005),
    ]


def trains(pulses, noise):
    widths = np.array([[1], [2], [3], [5]])
    sums = np.cumsum([np.roll(pulses, shift) for shift in range(5)], axis=0)[widths[:, 0] - 1]
    extremes = np.column_stack([sums.max(axis=1, initial=0), -sums.min(axis=1, initial=0)])
    outward, inward = (extremes / np.sqrt(widths)).max(axis=0)
    return [
        log(extremes / widths, 0.015).ravel(),
        margin(max(outward, inward) / (noise + 0.02), 1.1, 0.3),
        margin((outward - inward) / (outward + inward + 0.03), 0, 0.15),
    ]


def describe_pulses(cycle, noise):
    outward = np.where(cycle.fundamental < 0, -1, 1)
    rest = cycle.without(*range(8))
    pulses = outward * (rest - np.median([np.roll(rest, shift) for shift in range(-8, 9, 2)], axis=0))
    odd_orders_off = outward * cycle.without(0, 1, 3, 5, 7)
    return [*trains(odd_orders_off, noise), *trains(pulses, noise), *sparsity(cycle, pulses)]


def sparsity(cycle, pulses):
    rms, tallest = np.sqrt(np.mean(pulses**2)) + 0.003, abs(pulses).max()
    return [
        np.log(rms),
        abs(pulses).mean() / rms,
        tallest / rms,
        margin(np.mean(pulses**3) / rms**3, 0, 1.5),
        min(abs(cycle.fundamental[abs(pulses).argmax()]), 0.3) * tallest / (tallest + 0.05),
    ]
