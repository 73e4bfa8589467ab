"""Plain test waves, made without pqdcore.synth. Nominal RMS is 1."""

import numpy as np

import pqdcore

FS = 6400


def time(duration, fs=FS):
    return np.arange(round(duration * fs)) / fs


def levels(t, *spans):
    """1, except for each (start, stop, level)."""
    out = np.ones_like(t)
    for start, stop, level in spans:
        out[(t >= start) & (t < stop)] = level
    return out


def mains(t, *envelopes, frequency=50, phase=0.3):
    """One phase for each envelope, 120 degrees apart."""
    angle = 2 * np.pi * frequency * t + phase
    return np.sqrt(2) * np.array(
        [gain * np.sin(angle - k * 2 * np.pi / 3) for k, gain in enumerate(envelopes)]
    )


def oscillation(t, start, size=0.5, frequency=700, lifetime=0.005):
    since = np.maximum(t - start, 0)
    return np.sqrt(2) * size * np.exp(-since / lifetime) * np.sin(2 * np.pi * frequency * since)


def noisy(x, snr=50, seed=0):
    return x + 10 ** (-snr / 20) * np.random.default_rng(seed).standard_normal(x.shape)


def all_events(x, fs=FS, **options):
    return pqdcore.analyze(x, fs=fs, **{"nominal": 1} | options).events


def events(x, fs=FS, **options):
    """Those that are no side effect of another."""
    return [event for event in all_events(x, fs, **options) if not event.explained_by]


def kinds(x, fs=FS, **options):
    return [event.kind for event in events(x, fs, **options)]
