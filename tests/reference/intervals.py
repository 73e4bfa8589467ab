"""The base intervals and their aggregation, in NumPy."""

import numpy as np

from pqdcore.measure.meter import OFFSET, PERIOD, START

MAX_PULL, LIVE_PU = 0.03, 0.05


def probe(x, taps, place):
    whole, part = int(place), place % 1
    early, late = (x[:, n : n + taps.shape[1]] @ (taps[0] + 1j * taps[1]) for n in (whole, whole + 1))
    return (1 - part) * early + part * late


def refined(x, taps, start, guess, period):
    width, length = taps.shape[1], guess
    first = min(max(start - width // 2, 0), x.shape[1] - (1 + MAX_PULL) * guess - width - 2)
    for _ in range(3 if first >= 0 else 0):
        turn = np.nansum(probe(x, taps, first + length) * probe(x, taps, first).conj())
        length -= period * np.angle(turn) / (2 * np.pi) * (turn.real > LIVE_PU**2)
        if abs(length / guess - 1) > MAX_PULL:
            return guess
    return length


def bounds(cycles, x, gains, taps, count, ticks, slack):
    """For a whole run, with the places of all its `ticks`."""
    volts, start, found = x[: len(gains)] * gains[:, None], 0.0, []
    for row in cycles:
        period = row[0, PERIOD]
        if row[0, START] < start + (count + 1) * period:
            continue
        stop = start + refined(volts, taps, start, count * period, period)
        if stop > x.shape[1] + 1:
            break
        tick = ticks[ticks > start + slack][0]
        reached = stop > tick - slack
        found.append([start, stop, reached, *row[:, OFFSET]])
        start = tick if reached else stop
    return np.reshape(found, (-1, 3 + len(x)))


def accumulate(rows, keys, closing, highest):
    """For rows of which the last is `closing`."""
    found = []
    for group in np.split(rows, 1 + np.flatnonzero(closing[:-1] | (np.diff(keys) != 0))):
        weights, rest = group[:, :1], group[:, highest:]
        with np.errstate(invalid="ignore"):
            means = np.nansum(weights * rest, axis=0) / (weights * ~np.isnan(rest)).sum(axis=0)
        found.append([weights.sum(), group[0, 1], *np.fmax.reduce(group[:, 2:highest]), *means])
    return np.array(found)
