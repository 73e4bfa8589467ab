"""The search for the power frequency, in NumPy."""

import numpy as np


def spans(x, starts, length, stride):
    cut = np.stack([x[:, start : start + length : stride] for start in starts], axis=1)
    cut[~np.isfinite(cut)] = 0
    cut -= cut.mean(axis=2, keepdims=True)
    return cut.reshape(-1, cut.shape[2]), (cut * cut).sum(axis=2) + np.finfo(float).tiny


def clearest(parts, energy, favour):
    energy = energy[..., None]
    share = (parts.reshape(*energy.shape[:2], -1, 2) ** 2).sum(axis=3) / energy
    score = (np.sqrt(energy / energy.max(axis=1, keepdims=True)) * share**4).sum(axis=0)
    best = score.argmax(axis=1)
    place = np.argmax(score.max(axis=1) * favour[best])
    return best[place], share[:, place, best[place]].max()
