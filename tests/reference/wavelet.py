"""PyWavelets' transform, then the statistics in NumPy, batched over windows."""

import numpy as np
import pywt


def wavelet_features(windows, wavelet="db4", levels=8, mode="periodization"):
    approximation = np.asarray(windows, np.float64)
    noise = 1e-12 * np.sqrt(np.einsum("...i,...i", approximation, approximation)) + 1e-70
    columns = []
    for _ in range(levels):  # What pywt.wavedec does, without its warning about deep levels.
        approximation, detail = pywt.dwt(approximation, wavelet, mode)
        columns += statistics(detail, noise)
    return np.stack(columns + statistics(approximation, noise), axis=-1)


def statistics(c, noise):
    n = c.shape[-1]
    mean = c.mean(axis=-1)
    deviation = c - mean[..., None]
    square, energy = deviation * deviation, c * c  # Products, because ** 3 and ** 4 are far slower.
    std = np.sqrt(square.sum(axis=-1) / max(n - 1, 1))
    scale = np.where(std > noise, std, np.inf)
    return [
        mean,
        std,
        np.sqrt(energy.mean(axis=-1)),
        (square * square).mean(axis=-1) / scale**4,
        -(energy * np.log(np.maximum(energy, np.finfo(c.dtype).tiny))).sum(axis=-1),
        (square * deviation).mean(axis=-1) / scale**3,
        np.ptp(c, axis=-1),
    ]
