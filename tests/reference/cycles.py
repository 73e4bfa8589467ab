"""Sums over stretches of a sampled wave, in NumPy."""

from itertools import pairwise

import numpy as np


def correlate(x, taps, start, hop, count):
    return x[:, start + hop * np.arange(count)[:, None] + np.arange(taps.shape[1])] @ taps.T


def resample(x, origin, places, factor, table, length):
    width, windows = table.shape[1], []
    for row, start, step, offset, gain in places:
        whole, fraction = np.divmod(start - origin + step / factor * np.arange(length), 1)
        holes = np.r_[-1, np.flatnonzero(np.isnan(x[int(row)])), x.shape[1]]
        low, high = holes[holes < whole[0]].max() + 1, holes[holes > whole[0]].min()
        wave = np.pad((x[int(row), low:high] - offset) * gain, width, "reflect", reflect_type="odd")
        near = wave[whole.astype(int)[:, None] - low + np.arange(width) + width // 2 + 1]
        windows.append((near * table[(fraction * (len(table) - 1) + 0.5).astype(int)]).sum(axis=1))
    return np.array(windows)


def sharpest_bends(x, origin, places, steps, parts, gap):
    bends, found = abs(np.roll(x, gap, axis=1) - 2 * x + np.roll(x, -gap, axis=1)), []
    for row, start, step, _, gain in places:
        edges = (start - origin + steps * step * np.arange(parts + 1)).astype(int)
        edges = np.minimum(np.maximum(edges, edges[0] + gap), x.shape[1] - gap)
        found.append([gain * np.fmax.reduce(bends[int(row), a:b], initial=0) for a, b in pairwise(edges)])
    return np.array(found)


def resample_sharp(row, start, step, length):
    """Away from the ends of the row."""
    positions = start + step * np.arange(length)
    nearest = np.floor(positions + 0.5).astype(int)
    before, after = row - np.roll(row, 1), np.roll(row, -1) - row
    bends, slopes = abs(after - before), np.median([before, after, 0 * row], axis=0)
    for n in range(1, length):
        if nearest[n] > nearest[n - 1] + 1 and bends[nearest[n] - 1] > bends[nearest[n]]:
            nearest[n] -= 1
    return row[nearest] + (positions - nearest) * slopes[nearest]
