"""What is left when the strongest disturbance is taken away."""

import numpy as np
from numpy.linalg import norm
from scipy.ndimage import maximum_filter1d

from reference.waveshape import periodic
from reference.waveshape.scales import CYCLE, HALF, log, margin

EIGHTH, PHASES, GAPS, TALL_LINES = 16, 8, (2, 5, 12), 9


def _eighths(x):
    return x.reshape(-1, EIGHTH).max(axis=1, initial=0)


def _clearance(rest, gap):
    """(up and down, eighths)"""
    padded = np.pad(rest, gap)
    clear = rest - np.median([padded[: -2 * gap], rest, padded[2 * gap :]], axis=0)
    return [_eighths(clear), _eighths(-clear)]


def _nearby(score):
    return maximum_filter1d(score, 3)


def _cycles(score):
    return log(np.sort(score.reshape(-1, PHASES).max(axis=1))[[2, 5, 7]], 0.01)


def _places(score, clear, s, calm):
    recurring = np.sort(_nearby(score).reshape(-1, PHASES), axis=0)[-3]
    novel = score - np.resize(recurring, len(score))
    columns = [_cycles(score)]
    for _ in range(2):
        at = novel.argmax()
        frame = int(np.floor(at / 2 - 0.25))
        scale = max(clear[..., at].max(), 0.02)
        around = s.total.take(frame + np.array([-2, 0, 2]), mode="clip")
        columns += [log(novel[at], 0.01), np.log(scale), abs(clear[:, 0, at] - clear[:, 1, at]) / scale]
        columns += [calm.take(frame, mode="clip"), log((around - s.noise) / scale, 0.02)]
        novel[max(at - 2, 0) : at + 5] = -1
    return [*columns, log(novel.max(), 0.01)]


def _transients(rest, clear, s, calm):
    near = _nearby(clear)
    lopsided = np.maximum(clear - near[:, ::-1], 0).max(axis=1)
    pitch = rest[1:-1] @ (rest[2:] + rest[:-2]) / (rest[1:-1] @ rest[1:-1] + 1e-6)
    jumps = _eighths(np.pad(abs(rest[2:] + rest[:-2] - pitch * rest[1:-1]), 1))
    return [
        log(lopsided.max(axis=1), 0.01),
        *_places(lopsided.max(axis=0), clear, s, calm),
        *_places(near.min(axis=1).max(axis=0), clear, s, calm),
        pitch,
        *_places(jumps, clear, s, calm),
    ]


def _directions(clear, cycle):
    up, down = clear[1:].max(axis=0)
    negative = np.resize(cycle.fundamental[EIGHTH // 2 :: EIGHTH] < 0, len(up))
    return [_cycles(np.where(negative, up, down)), _cycles(np.where(negative, down, up))]


def _smooth_cycle(cycle):
    slopes = np.roll(cycle.wave, -1) - cycle.wave
    smooth = np.median([np.roll(slopes, shift) for shift in range(5)], axis=0)
    size = abs(np.fft.rfft(smooth))[:16] / (np.pi * np.arange(16).clip(1)) / max(cycle.amplitude, 0.2)
    return [
        log([norm(size[2:8:2]), size[3], norm(size[5:8:2])], 0.01),
        log(norm(size[8:]), 0.005),
        margin(norm(size[2:]), 0.06, 0.02),
    ]


def _trains_apart(cycle, rest, gap):
    clear = rest - np.median([np.roll(rest, shift) for shift in (-gap, 0, gap)], axis=0)
    outward = np.where(cycle.fundamental < 0, -clear, clear)
    beside = np.array([0 * outward, *(np.roll(outward, shift) for shift in range(-6, 7, 2))])
    sine = np.minimum(5 * abs(cycle.fundamental), 1)
    scores = outward, -outward, sine * (outward + beside.min(axis=0)), -sine * (outward + beside.max(axis=0))
    return log(np.max(scores, axis=1), 0.015)


def _hidden_trains(cycle, noise):
    sizes = abs(cycle.lines[2:])
    cap = np.sort(sizes)[-TALL_LINES]
    lines = cycle.lines[2:] * np.minimum(cap / (sizes + 1e-9), 1)
    capped = np.fft.irfft(np.pad(lines, (2, 1)) * HALF, CYCLE)
    pulses = np.where(cycle.fundamental < 0, -capped, capped)
    return [
        _trains_apart(cycle, cycle.without(1), 6),
        log(norm(np.maximum(sizes - cap, 0)), 0.01),
        log(cap, 0.002),
        _trains_apart(cycle, capped, 4),
        *periodic.trains(pulses, noise),
        *periodic.sparsity(cycle, pulses),
    ]


def _quiet_swing(fit, s):
    fit.trust = fit.trust / (1 + (np.maximum(s.total - s.noise, 0) / (s.noise + 0.01)) ** 2)
    misfit = fit.sinusoid().misfit + 0.1 * s.noise + 0.001
    return [
        log(fit.depth, 0.005),
        np.log(misfit),
        fit.rate * fit.depth / (fit.depth + 0.02),
        margin(fit.depth * max(fit.inner, fit.outer) / misfit, 6, 3),
    ]


def describe(rest, s, calm, cycle, fit):
    clear = np.array([_clearance(rest, gap) for gap in GAPS])
    return [
        *_transients(rest, clear, s, calm),
        *_directions(clear, cycle),
        *_smooth_cycle(cycle),
        *_hidden_trains(cycle, s.noise),
        *_quiet_swing(fit, s),
    ]
