"""The meter's cycles of an incident as rows, in NumPy."""

import numpy as np

from pqdcore.diagnose import trace as fields
from pqdcore.measure.meter import START, Cycles


def mixed(cycles, channels, weights):
    """The phasor, the start and the distortion of each of three phases."""
    full = np.zeros((3, len(channels)))
    full[: len(weights)] = weights
    starts = [cycles.table[:, channels[abs(own).argmax()] if own.any() else 0, START] for own in full]
    distortion = np.sqrt(cycles.distortion[:, channels] ** 2 @ full.T**2)
    return cycles.phasor[:, channels] @ full.T, np.transpose(starts), distortion


def arrange(table, fs, voltage_channels, voltage_weights, current_channels, current_weights):
    cycles = Cycles(table[Cycles(table, fs).valid[:, voltage_channels + current_channels].all(axis=1)], fs)
    voltages, voltage_starts, _ = mixed(cycles, voltage_channels, voltage_weights)
    currents, current_starts, distortion = mixed(cycles, current_channels, current_weights)
    starts = np.hstack([voltage_starts, current_starts])
    rms = cycles.rms[:, voltage_channels]
    rows = np.zeros((len(starts), fields.TIME + 1))
    rows[:, fields.VOLTAGES].view(complex)[:] = voltages
    rows[:, fields.CURRENTS].view(complex)[:] = currents
    rows[:, fields.PHASE_RMS][:, : len(voltage_channels)] = rms
    rows[:, fields.DISTORTION] = distortion
    rows[:, fields.STARTS] = starts
    rows[:, fields.LOWEST] = rms.min(axis=1)
    rows[:, fields.GREATEST] = rms.max(axis=1)
    rows[:, fields.AMPS] = abs(currents).max(axis=1)
    rows[:, fields.EARLIEST] = np.minimum(starts.min(axis=1), cycles.table[:, 0, START])
    rows[:, fields.LATEST] = np.maximum(starts.max(axis=1), cycles.table[:, 0, START])
    rows[:, fields.TIME] = cycles.time[:, 0]
    return rows


def flows(rows, wave, rows_in_turn):
    waves = abs(rows[:, fields.CURRENTS].view(complex)) > wave * rows[:, fields.DISTORTION]
    runs = np.lib.stride_tricks.sliding_window_view(waves, min(rows_in_turn, len(rows)), axis=0)
    return runs.all(axis=2).any()


def rotates_backwards(table):
    phasors = Cycles(table, 1).phasor[:, :3]
    return np.nansum((np.roll(phasors, -1, axis=1) * phasors.conj()).imag.sum(axis=1)) > 0
