"""The disturbed stretches of a circuit, in NumPy."""

import numpy as np

from pqdcore.measure.meter import IMAG, PERIOD, REAL, RMS, START

BACK = 4


def current_steps(currents):
    rms, phasor = currents[..., RMS], currents[..., REAL] + 1j * currents[..., IMAG]
    level = np.nan_to_num(rms[:-BACK]).max(axis=1, initial=0, keepdims=True)
    wave = abs(phasor) ** 2 > 0.6 * rms**2
    real = wave[:-BACK] | wave[BACK:] | (rms[BACK:] > 4 * level)
    return np.append([False] * BACK, (real & (abs(phasor[BACK:] - phasor[:-BACK]) > level / 4)).any(axis=1))


def follow(table, phases, limits):
    rms, stepped = table[:, :phases, RMS], current_steps(table[:, phases:])
    moved = np.append([False] * BACK, (abs(rms[BACK:] - rms[:-BACK]) > limits["step"]).any(axis=1))
    found, beyond, busy = [], False, False
    for k, (start, period) in enumerate(table[:, 0, [START, PERIOD]]):
        was_beyond, margin = beyond, limits["hysteresis"] * beyond
        beyond = bool(((rms[k] < limits["sag"] + margin) | (rms[k] > limits["swell"] - margin)).any())
        faint, was_busy, busy = not (beyond or stepped[k]), busy, beyond or stepped[k] or moved[k]
        if not busy:
            continue
        crosses = was_busy and beyond and not was_beyond and start > found[-1][0] + 1.25 * period
        begun = found.pop()[0] if was_busy and found[-1][2] == faint and not crosses else start
        found.append((begun, start + period / 2, faint))
    return found
