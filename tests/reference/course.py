"""Following a disturbance row by row, in NumPy."""

from itertools import groupby

import numpy as np

from pqdcore.diagnose.capture import CURRENTS, GREATEST, LOWEST, PHASE_RMS, VOLTAGES
from pqdcore.measure.sequence import sequences


def follow(table, first, known, supply, load, limits):
    rows, hold, edge = table[first:], limits["hold_rows"], limits["edge_rows"]
    voltages, amps = rows[:, VOLTAGES].view(complex), abs(rows[:, CURRENTS].view(complex)[:, : len(load)])
    lowest, greatest, highest = rows[:, LOWEST], rows[:, GREATEST], amps.max(axis=1, initial=0)
    star = voltages - voltages.mean(axis=1, keepdims=True)
    turned = (star[1:] * star[:-1].conj()).sum(axis=1)
    slipping = np.append([False] * edge, abs(turned.imag) > 0.06 * turned.real)[: len(rows)]
    dead = (greatest < limits["interruption"]) | lasting(slipping, hold)
    zero, _, negative = map(abs, sequences(*np.transpose(voltages)))
    disturbed = (lowest < limits["sag"]) | (greatest > limits["swell"])
    disturbed |= (zero > limits["neutral_shift"]) | (negative > limits["unbalance"])
    early, before = highest[: 2 * hold].max(), max(map(abs, load), default=0)
    if by_current := known and early > limits["rise"] * before:
        size = highest - before
        going = size > 0.2 * (early - before)
    else:
        size = max(map(abs, supply)) - lowest
        going = disturbed & (~dead | dead[0])
    over = lasting(~going, hold) | np.minimum.accumulate(~going[::-1])[::-1]
    stop = over.argmax() if over.any() else len(rows)
    inside = slice(max(stop - edge * over.any(), 1))
    peak, fall = size[inside].max(), (size[:-2] - size[2:])[: stop + hold - 2].max(initial=0)
    shares = (fall / peak, size[-1] / peak) if peak > 0 else (0, 1)
    opened = dead
    if known and before:
        opened = (amps < limits["open_share"] * np.abs(load)).any(axis=1) | (dead & ~(by_current & going))
    each = np.where(opened, 0, np.where(going if by_current else disturbed, 1, 2))[stop:]
    states = [state for state, run in groupby(each) if len(list(run)) > hold]
    return first + stop, lowest[inside].min(), highest[inside].max(), *shares, states


def between_edges(table, onset, end, least):
    rms = table[:, PHASE_RMS]
    rms = rms[:, (rms[end[0]] == table[end[0], LOWEST]).argmax()]
    if min(rms[onset[0]] - rms[onset[1]], rms[end[1]] - rms[end[0]]) <= least:
        return None
    began, ended = (
        old + ((rms[old:new] ** 2 - rms[new] ** 2) / (rms[old] ** 2 - rms[new] ** 2)).clip(0, 1).sum()
        for old, new in (onset, end)
    )
    return ended - began


def lasting(state, hold):
    held = state.copy()
    for ahead in range(1, hold):
        held[:-ahead] &= state[ahead:]
    held[1 - hold :] = False
    return held
