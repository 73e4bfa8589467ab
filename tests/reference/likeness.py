"""The outlines of windows, and which of them repeat."""

import numpy as np

PLACES = (np.arange(64) + 0.5) / 64
BASIS = np.sin(np.pi * PLACES) * np.array([np.ones(64), 2 * PLACES - 1])


def around(x, reach):
    return np.array([np.roll(x, shift) for shift in range(-reach, reach + 1)])


def outline(window, tolerance):
    """Its lowest and highest values, and their margins. The last two columns are the level and the slope."""
    halves = window.reshape(20, 64).astype(float)
    fits = np.linalg.lstsq(BASIS.T, halves.T)[0].T
    rest = (halves - fits @ BASIS).reshape(10, 128)
    low, high = rest.min(axis=0), rest.max(axis=0)
    bends = np.max([abs([1, -2, 1] @ around(side, 1)) for side in (low, high)], axis=0)
    is_edge = bends > 0.06
    margin = tolerance + 0.15 * around(bends * is_edge, 4).max(axis=0)
    floor = np.where(is_edge, around(low, 1).min(axis=0), low) - margin
    ceiling = np.where(is_edge, around(high, 1).max(axis=0), high) + margin
    fits[1::2] *= -1
    least, most = fits.min(axis=0), fits.max(axis=0)
    slack = [0.004, tolerance] + 0.1 * (most - least)
    return np.r_[low, least], np.r_[high, most], np.r_[floor, least - slack], np.r_[ceiling, most + slack]


def lies_within(inner, outer):
    return (inner[0] >= outer[2]).all() and (inner[1] <= outer[3]).all()


def sources(windows, channels, tolerance):
    """For each window, the number of the one whose grades it takes."""
    patterns, alike, found = {}, {}, []
    for number, (window, channel) in enumerate(zip(windows, channels, strict=True)):
        own, pattern = outline(window, tolerance), patterns.get(channel)
        if not (pattern and lies_within(own, pattern) and lies_within(pattern, own)):
            patterns[channel], alike[channel] = own, []
        alike[channel].append(number)
        found.append(alike[channel][:2][-1])
    return np.array(found)
