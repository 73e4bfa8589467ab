"""Three-phase records from phasors: a 230 V supply with a load of 100 A."""

import numpy as np

import pqdcore

FS = 3200
NAMES = ["Va", "Vb", "Vc", "Ia", "Ib", "Ic"]
ABC = np.exp(-2j * np.pi / 3 * np.arange(3))
HEALTHY = np.concatenate([ABC, ABC * np.exp(-0.4j)])
SOURCE = 0.02 * np.exp(1.3j)  # its impedance, per unit of the load's
UNITS = np.sqrt(2) * np.repeat([230, 100], 3)[:, None]


def record(seconds, *spans, fs=FS):
    """Each span is a start, a stop, and the phasors of the voltages or of all channels."""
    t = np.arange(round(seconds * fs)) / fs
    phasors = np.repeat(HEALTHY[:, None], len(t), axis=1)
    turn, rest = np.exp(100j * np.pi * t), np.random.default_rng(0).normal(0, 3e-4, phasors.shape)
    for start, stop, values in spans:
        first = round(start * fs)
        if len(values) == 6 and values.any() and 0 < first < len(t):  # An inductive current cannot jump.
            jump = ((values[3:] - phasors[3:, first]) * turn[first]).imag
            decay = np.exp(-100 * np.pi * SOURCE.real / SOURCE.imag * t[: min(len(t) - first, fs // 10)])
            rest[3:, first : first + len(decay)] -= np.outer(jump, decay)
        phasors[: len(values), first : round(stop * fs)] = values[:, None]
    return UNITS * ((phasors * turn).imag + rest)


def drawing(added):
    """The phasors while these currents are added downstream."""
    return HEALTHY + np.concatenate([-SOURCE * added, added])


def earth_fault(phase=0, size=25):
    return drawing(size * np.exp(-1.3j) * ABC * np.eye(3)[phase])


def incidents(x, channels=NAMES, fs=FS, nominal=230):
    return pqdcore.analyze(pqdcore.Recording.from_array(x, fs, channels[: len(x)]), nominal=nominal).incidents


def only(x, *arguments, **options):
    (incident,) = incidents(x, *arguments, **options)
    return incident


def verdict(incident):
    return incident.cause, incident.phases, incident.direction
