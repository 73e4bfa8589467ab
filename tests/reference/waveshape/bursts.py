"""Oscillations and spikes in the residual, told apart from noise and from the edges of sags."""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from reference.waveshape.scales import FRAMES, HALF, QUARTER, frames, log, margin

LOWEST, BINS = 2, 32


class Spectrogram:
    def __init__(self, rest):
        taper = np.sin(np.pi * (np.arange(HALF) + 0.5) / HALF)
        self.power = abs(np.fft.rfft(frames(rest, HALF) * taper))[:, :BINS] ** 2 / QUARTER
        self.total = np.sqrt(self.power[:, LOWEST:].mean(axis=1))
        self.noise = np.sort(self.total)[14]


def calmness(along, across, swing, s):
    """Near 0 in the frames where the fundamental steps."""

    def change(x):
        return abs(x.take(np.arange(FRAMES) + 2, mode="clip") - x.take(np.arange(FRAMES) - 2, mode="clip"))

    step = np.minimum(change(along), change(along / swing)) ** 2 + change(across) ** 2
    return 1 / (1 + (step / (s.total**2 + 1e-4) / 6) ** 2)


def _band(power, calm, noise):
    usual, high = np.sqrt(np.sort(power.mean(axis=1))[[17, 30]])
    brief, medium, lasting = (
        np.sqrt(sliding_window_view(power.T * calm, width, axis=1).sum(axis=-1).max()) for width in (1, 3, 6)
    )
    return [
        log([usual, high], 0.003),
        log([np.sqrt(power.max()), brief, lasting], 0.03),
        margin(medium / ((usual + noise) / 2 + 0.02), 4, 1),
    ]


def _burst(s, calm, strength):
    at = strength.argmax()
    power = s.power[at, LOWEST:]
    lines, total = power[:-1] + power[1:], power[:-1].sum() + 0.003
    tallest, around = lines.max(), s.total.take(at + np.array([-2, 2, 4]), mode="clip")
    return [
        log(strength[at], 0.005),
        [tallest / total, power[0] / total, lines[0] / (tallest + 0.003)],
        log((LOWEST + lines.argmax()) * tallest / (tallest + 0.01), 2),
        calm[at],
        np.minimum((around - s.noise) / (s.total[at] + 0.01), 1),
    ]


def _quarter_peaks(x):
    return frames(x, QUARTER).max(axis=1, initial=0)


def _clearance(rest, gap):
    """How far, at most, a sample of each quarter stands clear of both its neighbours `gap` away."""
    padded = np.pad(rest, gap)
    sides = np.array([padded[: -2 * gap], padded[2 * gap :]])
    return _quarter_peaks(np.maximum(rest - sides.max(axis=0), sides.min(axis=0) - rest))


def _spikes(rest, s, calm):
    high, low = _quarter_peaks(rest), _quarter_peaks(-rest)
    calm = np.minimum(np.r_[calm[0], calm], np.r_[calm, calm[-1]])
    clearances = np.array([_clearance(rest, gap) for gap in (2, 5, 12)])
    ordered, discounted = np.sort(clearances[-1]), clearances * calm
    up, down = (sliding_window_view(np.pad(x, 1), 3).max(axis=1) for x in (high, low))
    one_sided = (calm * np.maximum(high - 2 * down, low - 2 * up))[1:-1].max(initial=0)
    two_sided = (calm * np.minimum(2 * up - down, 2 * down - up))[1:-1].max(initial=0)
    at = discounted[-1].argmax()
    peak, lopsided = max(up[at], down[at]) + 0.02, abs(up[at] - down[at])
    return [
        log([*discounted.max(axis=1), *ordered[[39, 34]], one_sided, two_sided - 2.5 * s.noise], 0.02),
        margin(discounted[-1, at] / (ordered[20] + 0.03), 2, 0.7),
        [np.log(peak), lopsided / peak, log(lopsided, 0.03)],
        s.total.take([at - 1, at], mode="clip").max() / peak,
    ]


def describe(rest, s, calm):
    columns = [log(s.noise, 0.002)]
    for low, stop in pairwise((LOWEST, 5, 11, 20, BINS)):
        columns += _band(s.power[:, low:stop], calm, s.noise)
    excess = s.total - s.noise
    return [*columns, *_burst(s, calm, excess), *_burst(s, calm, excess * calm), *_spikes(rest, s, calm)]
