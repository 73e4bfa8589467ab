"""Windows of ten cycles for the shape kernels. Times are in cycles, and the nominal peak is 1."""

import numpy as np

TAU = 2 * np.pi


def times(cycle=128):
    return np.arange(10 * cycle) / cycle


T = times()


def sine(t=T, order=1, phase=0.3):
    return np.sin(order * (TAU * t + phase))


def during(start, stop=np.inf, t=T):
    return (t >= start) & (t < stop)


def oscillation(start, rate=14, decay=0.25, t=T):
    since = np.maximum(t - start, 0)
    shape = np.exp(-since / decay) * np.sin(TAU * rate * since)
    return shape / shape.max()


def impulse(start, tail=0.015, t=T):
    since = np.maximum(t - start, 0)
    shape = np.exp(-since / tail) - np.exp(-40 * since / tail)
    return shape / shape.max()


def pulses(phase=0.2, width=0.03, t=T):
    """One in each cycle; by default, at the crest of `sine`."""
    return (t - phase) % 1 < width


def noise(snr, shape=T.shape, seed=0):
    return np.random.default_rng(seed).normal(0, 10 ** (-snr / 20) / np.sqrt(2), shape)


def arguments(rows, recorded=10, dtype=np.float32):
    rows = np.atleast_2d(np.ascontiguousarray(rows, dtype))
    return rows, np.full(len(rows), recorded, float)


def mixtures(count, cycle=128):
    """Windows with any number of disturbances each, and how many of their cycles are recorded."""
    rng, t = np.random.default_rng(cycle), times(cycle)
    draw, windows = rng.uniform, []
    for seed in range(count):
        x = sine(t * draw(0.999, 1.001), phase=draw(-0.5, 0.5))
        added = (
            draw(0.03, 0.2) * sine(t, rng.integers(2, 20)) * during(draw(-6, 5), t=t),
            draw(-0.4, 0.4) * pulses(draw(), draw(0.02, 0.05), t) * during(draw(-6, 5), t=t),
            draw(0.05, 1.2) * oscillation(draw(0, 9), draw(6, cycle / 5), draw(0.1, 0.4), t),
            draw(-1.2, 1.2) * impulse(draw(0, 9), draw(1, 4) / cycle, t),
            draw(-1, 0.3) * x * during(draw(0, 5), draw(5, 12), t),
            draw(0, 0.15) * x * sine(t, draw(0.1, 0.6)),
        )
        windows.append(
            x + (draw(size=len(added)) < 0.3) @ np.array(added) + noise(draw(30, 60), t.shape, seed)
        )
    return np.array(windows, np.float32), np.minimum(draw(2.9, 30, count), 10)


def scattered(seed, depth=0.3):
    """One notch in each cycle of `sine`, at a place of its own."""
    places = np.random.default_rng(seed).permutation(np.linspace(0.03, 0.35, 10)) + np.arange(10)
    return -sum(d * during(at, at + 0.02) for at, d in zip(places, np.resize(depth, 10), strict=True))


def envelopes(windows):
    """The RMS of each half cycle, for waves that begin at a zero crossing."""
    return np.sqrt(2 * (np.reshape(windows, (-1, 20, 64)).astype(float) ** 2).mean(axis=2))
