"""Planning windows, and placing and joining their findings, in plain Python."""

import numpy as np

from pqdcore.measure.meter import ALIGNED, CHANGE, DISTORTION, HALF, IMAG, OFFSET, PERIOD, REAL, RMS, START


def end_of(cycle):
    return cycle[START] + cycle[PERIOD] + 1


def runs(cycles):
    """The rows of each unbroken run of one channel."""
    found = []
    for k in np.flatnonzero(~np.isnan(cycles[:, RMS]) & (cycles[:, -1] == 0)):
        joined = cycles[k, ALIGNED] * cycles[k - 1, ALIGNED] or cycles[k, START] < end_of(cycles[k - 1])
        if found and found[-1][-1] == k - 1 and joined:
            found[-1].append(k)
        else:
            found.append([k])
    return found


def envelope(run, last):
    """How many half cycles there are, and the RMS of the last twenty."""
    aligned = run[run[:, ALIGNED] > 0]
    halves = list(aligned[:, HALF])
    if halves and (last or len(halves) < 20):
        halves.append(np.sqrt(abs(2 * aligned[-1, RMS] ** 2 - halves[-1] ** 2)))
    return [len(halves[-20:]), *halves[-20:], *[0] * (20 - len(halves))]


def windows_of(run, channel, gain):
    """Each window, after the count of the run's cycles at which it is complete."""
    graded, counts = 0, [*range(20, len(run) + 1, 10), len(run)]
    for number, count in enumerate(counts):
        last, own, since = number == len(counts) - 1, run[:count][-20:], run[10 * number, START]
        step, end = own[:, PERIOD].mean() / 128, end_of(own[-1])
        start = max(run[0, START], min(np.inf if last else since, end - 1280 * step))
        stop = min(start + 1280 * step, end)
        recorded = np.floor((stop - start) / step + 1e-6) / 128
        if fresh := graded == 0 or run[graded - 1 : count, CHANGE].any():
            graded = count - len(own)
        change = np.nan_to_num(own[:, CHANGE], posinf=0).max()
        shares = own[:, DISTORTION] ** 2 / (own[:, REAL] ** 2 + own[:, IMAG] ** 2 + 1e-30)
        where = [
            channel,
            start,
            step,
            own[-1, OFFSET],
            gain,
            recorded,
            since,
            stop,
            start == run[0, START],
            last,
        ]
        what = [fresh, change, np.sqrt(sorted([0, 0, *shares])[-3]), np.nan]
        yield count + last, where + what + envelope(run[:count], last)


def without_spares(windows):
    """A midway window that is not fresh stays only before a fresh one. It is then due with that one."""
    for number, (count, window) in enumerate(windows):
        if number % 2 == 0 or window[9] or window[10]:
            yield count, window
        elif windows[number + 1][1][10]:
            later, following = windows[number + 1]
            yield later, [*window[:6], following[6], *window[7:]]


def plan(table, gains, shortest):
    """The windows of a table whose last cycles are not valid."""
    due = [
        (rows[0] + count, window)
        for channel, gain in enumerate(gains)
        for rows in runs(table[:, channel])
        for count, window in without_spares(list(windows_of(table[rows, channel], channel, gain)))
        if window[5] >= shortest
    ]
    windows = np.reshape(
        [window for _, window in sorted(due, key=lambda pair: (pair[0], pair[1][0]))], (-1, 35)
    )
    sources = {}
    for window, number in zip(windows, len(gains) - 1 + windows[:, 10].cumsum(), strict=True):
        window[13] = sources[window[0]] = number if window[10] else sources[window[0]]
    return windows


def is_scrap(near, far):
    return far <= 2 or (near < 0.5 and far < 4.5)


def place(found, windows, kind, transient, spike, least, opening):
    rows, slack = [], 1 / 16 if transient else 1
    for index, start, stop, size, weight, rate, excess in found:
        channel, origin, step, _, _, recorded, since, _, first, last = windows[int(index), :10]
        stop, period = min(stop, recorded), 128 * step
        begins, ends = first and start < slack, last and stop > recorded - slack
        scrap = (not first and is_scrap(start, stop)) or (not last and is_scrap(10 - stop, 10 - start))
        if (transient and scrap) or (spike and (begins or ends) and stop - start < 1):
            continue
        if transient and size <= least:
            continue
        opens = opening[int(index)] and size > least
        start, stop = max(origin + start * period, since), origin + stop * period
        if start < stop:
            span = [start, stop, start if opens else np.inf, (begins and opens) or ends]
            rows.append([kind, channel, *span, size, weight, rate / period, excess])
    return np.reshape(rows, (-1, 10))


def join(findings, pauses):
    episodes, rows = [], []
    for row in findings:
        kind, start = int(row[0]), row[2]
        if (
            episodes
            and episodes[-1][0][0] == kind
            and start <= max(r[3] for r in episodes[-1]) + pauses[kind]
        ):
            episodes[-1].append(row)
        else:
            episodes.append([row])
    for episode in map(np.array, episodes):
        low, high = episode.min(axis=0), episode.max(axis=0)
        for channel in dict.fromkeys(episode[:, 1]):
            best = max(episode[episode[:, 1] == channel], key=lambda row: (row[4] < np.inf, row[7], row[6]))
            opened = low[4] if best[4] < np.inf else np.inf
            rows.append([*best[:2], low[2], high[3], opened, high[5], *best[6:9], high[9]])
    return np.reshape(rows, (-1, 10))
