"""The frames of the survey's profile, in NumPy."""

import numpy as np

RMS, MEAN, REAL, IMAG, PURITY, LIVE = range(6)


def measure(x, taps, stops):
    cycle = taps.shape[1]
    window, wave = taps[:2].ravel(), np.tile(taps[2] + 1j * taps[3], 2)
    weighted = [x[:, stop - 2 * cycle : stop] for stop in stops]
    cut = np.stack([np.tile(x[:, :cycle], 2), *weighted, np.tile(x[:, -cycle:], 2)], axis=1)
    cut[~np.isfinite(cut).all(axis=2)] = 0
    mean, phasor = cut @ window, cut @ (window * wave)
    rms = np.sqrt(np.maximum(cut**2 @ window - mean**2, 0))
    purity = (abs(phasor) / (rms + np.finfo(float).tiny)).clip(max=1) ** 2
    live = (purity > 0.7) & (rms > 0.15 * abs(mean))
    return np.stack([rms, mean, phasor.real, phasor.imag, purity, live], axis=2)


def levels(frames):
    rms, _, live = fields(frames)
    clean = live & (frames[..., PURITY] > 0.95)
    lasting = (clean[:, 2:] & clean[:, 1:-1] & clean[:, :-2]).any(axis=1)
    lasting |= clean[:, :2].any(axis=1) | clean[:, -2:].all(axis=1)
    return np.where((live.mean(axis=1) > 0.3) | lasting, (rms * live).max(axis=1), 0.0).tolist()


def holds(frames, level, tolerance):
    rms, _, live = fields(frames)
    return ((abs(rms / level - 1) < tolerance) & live).all(axis=0).any()


def fields(frames):
    """The RMS, the phasor and the liveness, each as (channels, frames)."""
    return frames[..., RMS], frames[..., REAL] + 1j * frames[..., IMAG], frames[..., LIVE] > 0


def steady(frames):
    rms = frames[..., RMS]
    calm = abs(np.diff(rms, axis=1)).max(axis=0) <= 0.02 * rms[:, 1:].max(axis=0)
    return np.r_[True, calm] & np.r_[calm, True]
