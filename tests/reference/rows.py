"""The meter's cycles of an incident as rows, in NumPy."""

import numpy as np

from pqdcore.diagnose import capture as fields
from pqdcore.measure.meter import PERIOD, START, Cycles


def arrange(table, fs, order, mixing, trigger):
    phases, order = len(order), list(order)
    cycles = Cycles(table[Cycles(table, fs).valid[:, :phases].all(axis=1)], fs)
    starts, period = cycles.table[..., START], cycles.table[0, 0, PERIOD]
    columns = [phases + column for column in order[: table.shape[1] - phases]]
    waves = abs(cycles.phasor[:, columns]) > 0.6 * cycles.rms[:, columns]
    phasors = filled(cycles.phasor, starts[:, 0] > trigger - period / 4)
    rows, rms = np.zeros((len(starts), 23)), cycles.rms[:, order]
    rows[:, fields.VOLTAGES].view(complex)[:, :phases] = phasors[:, :phases] @ np.array(mixing)[:, :phases].T
    rows[:, fields.CURRENTS].view(complex)[:, : len(columns)] = phasors[:, columns]
    rows[:, fields.PHASE_RMS][:, :phases] = rms
    rows[:, fields.CURRENT_RMS][:, : len(columns)] = cycles.rms[:, phases:]
    rows[:, fields.LOWEST], rows[:, fields.GREATEST] = rms.min(axis=1), rms.max(axis=1)
    rows[:, fields.EARLIEST], rows[:, fields.LATEST] = starts.min(axis=1), starts.max(axis=1)
    rows[:, fields.TIME] = cycles.time[:, 0]
    return rows, period, waves.sum(axis=0).max(initial=0) >= 3


def filled(phasors, disturbed):
    for column in phasors.T:
        known, gaps = np.flatnonzero(~np.isnan(column)), np.flatnonzero(np.isnan(column))
        nearest = (known.searchsorted(gaps) - ~disturbed[gaps]).clip(0, len(known) - 1)
        column[gaps] = column[known[nearest]] if len(known) else 0
    return phasors
