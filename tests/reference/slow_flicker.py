import numpy as np

from pqdcore.measure.meter import PERIOD, RMS, START

MAX_EDGE_CYCLES, MIN_STREAK_CYCLES = 15, 40
MIN_PERIOD_CYCLES, FINE_PERIOD_CYCLES, MAX_PERIOD_CYCLES = 3.5, 7, 255
PACE_RATIO, SWING_RATIO, DUTY_RATIO = 1.3, 1.3, 2
MAX_DEPTH, MIN_SUPPLY_PU, HOLD_PERIODS, EDGES = 0.35, 0.7, 1.5, 6


def is_even(values, ratio):
    return values.max() < ratio * values.min()


def regular_depth(edges, period, limits):
    if len(edges) < EDGES:
        return 0
    places, levels = np.transpose(edges[-EDGES:])
    low, high = sorted(levels[-2:])
    swings = abs(np.diff(levels))
    regular = (
        (places[-1] - places[1]) / 2 > MIN_PERIOD_CYCLES * period
        and high > MIN_SUPPLY_PU
        and is_even(places[2:] - places[:-2], PACE_RATIO)
        and (limits["sag"] <= low <= high <= limits["swell"] or is_even(np.diff(places), DUTY_RATIO))
        and is_even(swings, SWING_RATIO)
    )
    depth = swings.min() / (low + high)
    return depth if regular and depth < MAX_DEPTH else 0


def findings(run, channel, limits):
    """Of one unbroken run of a channel's cycles."""
    rows, edges, sides, pace, since, turned = [], [], (1, -1), 0, np.inf, 0
    times, first, least = run[:, START] + run[:, PERIOD] / 2, run[0, START], limits["flicker"]
    for k, (now, period) in enumerate(zip(times, run[:, PERIOD], strict=True)):
        if edges and now - edges[-1][0] > HOLD_PERIODS * pace:
            pace = 0
        if len(edges) > 1 and now - edges[-2][0] > MAX_PERIOD_CYCLES * period:
            edges = edges[-1:]
        if len(edges) == 1 and now - edges[-1][0] > MAX_PERIOD_CYCLES * period:
            edges, pace, sides = [], 0, (1, -1)
        for side in sides:
            values = side * run[turned : k + 1, RMS]
            if values[-1] - values.min() <= 2 * least:
                continue
            left = times[turned + np.flatnonzero(values - np.minimum.accumulate(values) < least)[-1]]
            sides, turned = (-side,), k
            if now - left > MAX_EDGE_CYCLES * period:
                edges, pace = [], 0
                break
            edges.append((now, abs(values.min())))
            if (depth := regular_depth(edges, period, limits)) > least:
                own = (now - edges[1 - EDGES][0]) / 2
                since = min(since, first if edges[-EDGES][0] - first < own else edges[-EDGES][0])
            else:
                since = np.inf
            if now - since > MIN_STREAK_CYCLES * period:
                weight = 2 * (own > FINE_PERIOD_CYCLES * period)
                rows.append([0, channel, since, now, since, since == first, depth, weight, 1 / own, 0])
                pace, since = own, now - MIN_STREAK_CYCLES * period
            elif pace:
                rows.append([0, channel, edges[-2][0], now, np.inf, 0, 0, 0, 0, 0])
            break
    end = run[-1, START] + run[-1, PERIOD] + 1
    if edges and end - edges[-1][0] < pace:
        rows.append([0, channel, edges[-1][0], end, np.inf, 1, 0, 0, 0, 0])
    return rows
