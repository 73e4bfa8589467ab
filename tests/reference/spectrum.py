"""What one base interval holds, by a direct Fourier sum."""

import numpy as np

SOFT = 3
MAX_OFF_BIN = 0.05


def rise(since):
    share = np.clip(since / (2 * SOFT) + 0.5, 0, 1)
    return share - np.sin(2 * np.pi * share) / (2 * np.pi)


def measure(x, start, stop, offsets, cycles, carrier):
    """Each channel's phasor, mean products, and mean squares of harmonics, of gaps and of the carrier."""
    length, last = stop - start, x.shape[1] - 1
    start += min(max(min(last - SOFT - stop, 0), SOFT - start), max(last + 1 - stop, 0))
    places = np.arange(np.ceil(start) - SOFT, np.ceil(start + length) + SOFT).astype(int)
    wave = np.pad(x, [(0, 0), (8, 8)], "reflect", reflect_type="odd")[:, places + 8] - offsets[:, None]
    weighted = wave * rise(places - start) * rise(start + length - places) / length
    numbers = np.arange(710)
    bins = weighted @ np.exp(-2j * np.pi * np.outer(places - start, numbers) / length)
    power = abs(bins) ** 2 * np.where(numbers, 2, 1) * np.where(2 * numbers < length, 1, np.nan)
    centres = cycles * np.arange(1, 51)
    harmonics = np.column_stack([power[:, 0], *(power[:, k - 1 : k + 2].sum(axis=1) for k in centres)])
    between = np.column_stack([power[:, k - cycles + 2 : k - 1].sum(axis=1) for k in centres])
    distances = abs(numbers - carrier * length)
    nearest = distances.argsort()[: 1 if distances.min() < MAX_OFF_BIN else 4]
    return np.sqrt(2) * bins[:, cycles], weighted @ wave.T, harmonics, between, power[:, nearest].sum(axis=1)
