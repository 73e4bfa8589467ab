"""The changes around an onset, in NumPy."""

import numpy as np


def changes(x, mixing, calm, period):
    out = np.zeros_like(x)
    for n in range(int(period) + 2, x.shape[1]):
        place = n - period * (1 + max(np.floor((n - calm) / period), 0))
        near = int(place) + np.arange(-1, 3)
        weights = np.linalg.solve(np.vander(near - place, increasing=True).T, [1, 0, 0, 0])
        out[:, n] = x[:, n] - x[:, near] @ weights
    return np.array([weights @ np.nan_to_num(out[: len(weights)]) for weights in mixing])


def first_change(changes, calm, stop):
    size = abs(changes).max(axis=0, initial=0)
    clear = size[calm:stop] > max(2.5 * size[:calm].max(), 0.08 * size[calm:stop].max())
    return calm + int(clear.argmax()) if clear.any() else stop


def point_on_wave(x, mixing, changes, onset, period):
    weights = mixing[abs(changes[:, onset : onset + round(period)]).max(axis=1).argmax()]
    last = weights @ x[: len(weights), onset - round(period) : onset]
    phasor = last @ np.exp(-2j * np.pi / period * np.arange(0.5 - len(last), 0))
    return None if np.isnan(phasor) else (np.angle(phasor, deg=True) + 90) % 360


def energy_flow(voltages, currents, onset, period):
    u, i = (x[:, onset : onset + int(period / 4 + 1)] for x in (voltages, currents))
    return (u * i).sum() / (np.linalg.norm(u) * np.linalg.norm(i) or 1)


def axis(changes, start, stop):
    vector = np.exp(2j * np.pi / 3 * np.arange(3)) @ changes[:, start:stop]
    return (vector**2).sum().conjugate() / ((abs(vector) ** 2).sum() or 1)


def low_orders(changes, start, period, cycles):
    n = np.arange(int(cycles * period + 0.5))
    windowed = changes[:, start + n] * (1 - np.cos(2 * np.pi * n / len(n)))
    return abs(windowed @ np.exp(2j * np.pi / period * np.outer(n, [1, 2, 3, 4]))) * np.sqrt(2) / len(n)


def fitted_phasors(x, starts, count, period):
    slopes = np.gradient(x, axis=1) / np.sin(2 * np.pi / period)
    found = []
    for start in starts:
        n = np.arange(start, start + count)
        basis = np.sqrt(2) * np.column_stack(
            [np.cos(2 * np.pi * n / period), -np.sin(2 * np.pi * n / period)]
        )
        own, slope = ([1, 1j] @ np.linalg.lstsq(basis, some[:, n].T)[0] for some in (x, slopes))
        found.append([own, slope / 1j])
    return np.array(found)
