"""The signs that channels are phases of one circuit, in NumPy."""

import numpy as np

from reference.frames import fields, steady

ALIKE, THIRD, ANGLE_TOLERANCE, MAX_RESIDUAL = 0.8, 2 * np.pi / 3, np.pi / 5, 0.1


def opens_balanced(frames):
    _, phasor, live = fields(frames[:, 0])
    alike = abs(phasor).min() > ALIKE * abs(phasor).max()
    return alike and abs(phasor.sum()) < MAX_RESIDUAL * abs(phasor).max() and live.all()


def three_phase(frames):
    rms, phasor, live = fields(frames)
    sides = abs(phasor - phasor[[2, 0, 1]])
    shortest, longest = sides.min(axis=0), sides.max(axis=0)
    regular = (shortest > ALIKE * longest) & (longest > ALIKE * rms.max(axis=0))
    around = abs(phasor.sum(axis=0)) < np.sqrt(3) * longest / ALIKE**0.25
    return (regular & around & (live.sum(axis=0) >= 2)).any()


def spread_evenly(frames):
    _, phasor, live = fields(frames)
    angles = abs(np.angle(phasor * phasor[[2, 0, 1]].conj()))
    return (live & (abs(angles - THIRD) < ANGLE_TOLERANCE)).all(axis=0).mean() > 0.5


def sum_to_zero(frames):
    rms, phasor, live = fields(frames)
    return ((abs(phasor.sum(axis=0)) < MAX_RESIDUAL * rms.max(axis=0)) & live.all(axis=0)).mean() > 0.5


def two_phases(frames):
    rms, phasor, live = fields(frames)
    alike = rms.min(axis=0) > ALIKE * rms.max(axis=0)
    apart = abs(np.angle(phasor[0] * phasor[1].conj())) > THIRD - ANGLE_TOLERANCE / 2
    return (alike & apart & live.all(axis=0) & steady(frames)).any()


def two_of_three(frames):
    first, second = fields(frames)[1]
    return np.pi / 6 < abs(np.angle((first * second.conj()).sum())) < np.pi - ANGLE_TOLERANCE


def lag(frames):
    phasor = fields(frames)[1]
    return (phasor * np.roll(phasor, -1, axis=0).conj()).imag.sum()
