"""The changes of a circuit and the states between them, in NumPy."""

import numpy as np

from pqdcore.diagnose import trace as fields
from pqdcore.measure.meter import PERIOD, START, Cycles
from pqdcore.measure.sequence import sequences

RATE = 1 / 32


class Gauge:
    """It keeps every row since the last gap."""

    def __init__(self):
        self.phasors = []
        self.levels = []
        self.noise = 0.0
        self.residual = 0.0

    def back(self, values, now):
        """The values one cycle and two cycles ago."""
        padded = [values[0] if values else now] * 4 + values[-4:]
        return padded[-2], padded[-4]

    def turns(self, now):
        if not self.phasors:
            return [1, 1]
        return [np.exp(1j * np.angle(0.01 + np.vdot(old, now))) for old in self.back(self.phasors, now)]

    def changes(self, now, turns, level, step):
        most = max(
            abs(now - old * turn).max() for old, turn in zip(self.back(self.phasors, now), turns, strict=True)
        )
        floor = step * max(level, *self.back(self.levels, level))
        limit = max(floor, 4 * self.noise)
        self.noise += RATE * ((min(most, limit) if floor else most) - self.noise)
        self.noise = min(self.noise, 10 * most)
        self.phasors.append(now)
        self.levels.append(level)
        return floor > 0 and most > limit

    def creeps(self, now, step, has_changed):
        is_first = len(self.phasors) == 1
        residual = abs(now.sum())
        has_crept = not is_first and residual - self.residual > step > 0
        self.residual += (1 if has_changed or has_crept or is_first else RATE) * (residual - self.residual)
        return has_crept

    def forget(self):
        self.phasors = []
        self.levels = []


def wave_level(currents, distortion, limits):
    return abs(currents).max(initial=0, where=abs(currents) > limits["wave"] * distortion)


def moves(cycles, sets, limits):
    """For each row, whether any set changes."""
    gauges = [Gauge() for _ in sets]
    turns = [1, 1]
    for phasors, distortion, valid in zip(cycles.phasor, cycles.distortion, cycles.valid, strict=True):
        busy = False
        for gauge, channels in zip(gauges, sets, strict=True):
            own = (channels + channels[-1:] * 2)[:3]
            if not (valid[own].all() and valid[sets[0]].all()):
                gauge.forget()
            elif gauge is gauges[0]:
                turns = gauge.turns(phasors[own])
                busy |= gauge.changes(phasors[own], turns, 1, limits["voltage_step"])
            else:
                level = wave_level(phasors[own], distortion[own], limits)
                changed = gauge.changes(phasors[own], turns, level, limits["current_step"])
                step = max(limits["current_step"] * level, 4 * gauge.noise) if level else 0
                busy |= changed | (len(channels) == 3 and gauge.creeps(phasors[own], step, changed))
        yield busy


def watch(table, sets, limits):
    cycles = Cycles(table, 1)
    marks = []
    beyond = busy = False
    for row, moved in enumerate(moves(cycles, sets, limits)):
        start, period = table[row, 0, [START, PERIOD]]
        rms = cycles.rms[row, sets[0]]
        was_beyond, was_busy = beyond, busy
        margin = limits["hysteresis"] * was_beyond
        outside = (rms < limits["sag"] + margin) | (rms > limits["swell"] - margin)
        beyond = bool((outside | (was_beyond & np.isnan(rms))).any())
        busy = moved or beyond != was_beyond
        if not busy:
            continue
        if not was_busy or (beyond and not was_beyond and start > marks[-1][0] + 1.25 * period):
            marks.append((start, None, None))
        marks[-1] = (marks[-1][0], start + period / 2, beyond)
    return marks


def phasors_of(rows):
    return rows[:, fields.VOLTAGES.start : fields.CURRENTS.stop].view(complex)


def edges(rows, period, limits):
    phasors = phasors_of(rows)
    voltages, currents = Gauge(), Gauge()
    levels = [
        wave_level(row[3:], own, limits) for row, own in zip(phasors, rows[:, fields.DISTORTION], strict=True)
    ]
    changed = []
    for row, level in zip(phasors, levels, strict=True):
        turns = voltages.turns(row[:3])
        moved = voltages.changes(row[:3], turns, 1, limits["voltage_step"])
        changed.append(moved | currents.changes(row[3:], turns, level, limits["current_step"]))
    scaled = phasors * np.repeat([1, 3 / max(levels) if max(levels) else 0], 3)
    speed = np.pad(abs(scaled[2:] - scaled[:-2]).max(axis=1, initial=0), (1, 3))
    found = []
    for k in range(1, len(rows) - 1):
        if speed[k - 1] <= speed[k] > speed[k + 1] and changed[k + 1] and changed[min(k + 2, len(rows) - 1)]:
            first = k - 1 - (k > 1 and speed[k - 2] <= speed[k - 1])
            last = k + 1 + (k + 2 < len(rows) and speed[k + 2] <= speed[k + 1])
            column = abs(scaled[last] - scaled[first]).argmax()
            own = phasors[first : last + 1, column]
            starts = rows[first : last + 1, fields.STARTS.start + column]
            shares = ((own[1:-1] - own[-1]) / (own[0] - own[-1])).real.clip(0, 1)
            found.append(
                ((starts[0] + starts[1] + period + shares @ (starts[2:] - starts[:-2])) / 2, speed[k])
            )
    return found


def describe(rows, first, stop):
    rows = rows[first:stop]
    phasors = phasors_of(rows)
    few = min(len(rows), 3)
    weights = [[1], [1, 1], [1, 2, 1]][few - 1]
    places = 0, min((len(rows) - few) // 2, 10), len(rows) - few
    zero, positive, negative = sequences(*phasors[:, :3].T)
    turns = np.angle(positive[1:] * positive[:-1].conj())
    return (
        *(np.average(phasors[place : place + few], axis=0, weights=weights) for place in places),
        rows[:, fields.PHASE_RMS].mean(axis=0),
        abs(phasors[:, 3:]).mean(axis=0),
        rows[:, fields.DISTORTION].mean(axis=0),
        rows[:, fields.LOWEST].min(),
        rows[:, fields.GREATEST].max(),
        rows[:, fields.AMPS].max(),
        *(abs(sequence).mean() for sequence in (zero, positive, negative)),
        abs(turns.mean()) if len(turns) else 0,
    )
