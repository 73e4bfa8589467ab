"""The meter's cycles for tests: measured from test waves, or written down. Nominal RMS is 1."""

import numpy as np

from pqdcore.circuit import Circuit, Signal
from pqdcore.measure import meter
from pqdcore.measure.meter import Cycles, Meter
from waves import FS, levels, mains, noisy, time

PERIOD = FS // 50


def circuit(voltages, currents=0):
    signals = [
        Signal(f"ch{row + 1}", row, 1.0 if row < voltages else None) for row in range(voltages + currents)
    ]
    return Circuit(tuple(signals[:voltages]), tuple(signals[voltages:]))


def closed_meter(x, fs=FS, currents=0):
    one = Meter(circuit(len(x) - currents, currents), fs, 50)
    one.append(x)
    one.close()
    return one


def measured(x, fs=FS, currents=0):
    return closed_meter(x, fs, currents).measure()


def written(phasors, rms=None):
    """Cycles of one phase with these fundamentals, and nothing beside them unless `rms` says so."""
    phasors = np.asarray(phasors, complex)
    table = np.zeros((len(phasors), 1, meter.CLIPPED + 1))
    own = table[:, 0].T
    own[meter.START], own[meter.PERIOD], own[meter.ALIGNED] = np.arange(len(table)) * PERIOD / 2, PERIOD, 1
    own[[meter.RMS, meter.HALF, meter.PEAK]] = abs(phasors) if rms is None else rms
    own[meter.REAL], own[meter.IMAG] = phasors.real, phasors.imag
    return Cycles(table, FS)


def troubled(seed, fs=FS, duration=1.5):
    """One to three phases off their frequency, with steps, outages, ringing, offsets and long gaps."""
    rng, t = np.random.default_rng(seed), time(duration, fs)

    def spans(count, choices):
        starts = rng.uniform(-0.1, duration, count)
        return [(start, start + rng.uniform(0.01, 0.3), rng.choice(choices)) for start in starts]

    shared = levels(t, *spans(5, [0, 0, 0.07, 0.5, 0.85, 1.3]))
    gains = [shared * levels(t, *spans(1, [0, 0.6, 1.2])) for _ in range(3 - seed % 3)]
    x = mains(t, *gains, frequency=rng.uniform(46, 54), phase=rng.uniform(0, 6) + 0.4 * (shared == 0.5))
    x += (shared == 0) * rng.choice([0, 0.3]) * np.sin(2 * np.pi * rng.uniform(3, 45) * t)
    x = noisy(x + rng.uniform(-0.02, 0.02), 60, seed)
    x = x.clip(-1.6, 1.6) if seed % 5 == 0 else x
    for start in rng.integers(0, len(t), 3 * (seed % 2)):
        x[rng.integers(len(x)), start : start + int(fs * rng.uniform(0.006, 0.06))] = np.nan
    return x
