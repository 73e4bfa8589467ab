"""The levels that a load saw, in NumPy."""

import numpy as np

from pqdcore.diagnose.trace import PHASE_RMS, VOLTAGES
from pqdcore.measure.sequence import sequences


def levels(table, start, stop, phases, to_earth, half_cycle, unseen, limits):
    rms, step = table[start:stop, PHASE_RMS][:, :phases], limits["level_step"]
    seen = between_lines(table[:, VOLTAGES].view(complex), limits)[start:stop] if to_earth else rms
    lowest, highest, marks = seen.min(axis=1), seen.max(axis=1), np.arange(0, 1, step)
    below = np.sort(lowest).searchsorted(marks - step / 10) * half_cycle + unseen * (lowest[-1] < marks)
    losses = ((1 - rms * rms) * (rms < limits["sag"])).sum(axis=1)
    swelled = half_cycle * np.count_nonzero(highest > limits["swell"])
    return lowest.min(), highest.max(), swelled, losses.sum() * half_cycle + losses[-1] * unseen, below


def between_lines(voltages, limits):
    lines = abs(voltages - voltages[:, [1, 2, 0]]) / np.sqrt(3)
    zero, _, negative = sequences(*np.transpose(voltages))
    if not ((abs(zero) > limits["neutral_shift"]) & (abs(negative) < limits["spared"])).any():
        return lines
    moves = abs(np.diff(zero, prepend=zero[0], append=zero[-1])) > 0.03
    blurred = (moves[:-1] | moves[1:]) & (abs(negative) < abs(zero).max() / 3)
    if not blurred.all():
        for line in lines.T:
            line[blurred] = np.interp(np.flatnonzero(blurred), np.flatnonzero(~blurred), line[~blurred])
    return lines
