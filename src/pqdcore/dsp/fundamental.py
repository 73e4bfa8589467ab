"""The fundamental before its frequency is known: a probe for any record, and a fit for a cycle or two."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


@lru_cache(maxsize=8)
def probe_taps(cycle: int) -> NDArray[np.float64]:
    """(3, 2 * cycle): Hann-weighted taps for the fundamental's real and imaginary peak, and for the mean.

    The first two are blind to DC and to every harmonic.
    """
    angle = 2 * np.pi * np.arange(2 * cycle) / cycle
    return (
        np.stack([np.cos(angle), -np.sin(angle), np.full(2 * cycle, 0.5)]) * (1 - np.cos(angle / 2)) / cycle
    )


Floats = NDArray[np.float64]

MAX_ORDER = 40  # of the harmonics, as in a longer record's THD
MAX_POINTS = 512  # in a cycle; a faster record is averaged down to this for the fit
HARMONIC_COST = 0.25  # of a misfit as large; a tone must then last about 0.4 of the record to be a harmonic
DRIFT_COST = 0.5  # of a misfit, for the same share off the system's frequency, which one cycle hardly shows
EXACT = 1e-3  # of the wave's RMS; a smaller misfit or harmonic counts as none
ROUNDS = 30  # of reweighting; the fit has settled by then
MAX_STEP = 0.02  # of the period in one round, so that noise cannot throw it far


class _Fit(NamedTuple):
    cost: float
    period: float
    terms: Floats


def steady_wave(samples: Floats, period: float) -> Floats:
    """The offset, the fundamental and the harmonics, without what is brief. `period` is in samples."""
    terms = _fit(samples, period, tune=False).terms
    turns = np.linspace(0, 1, 4 * MAX_POINTS, endpoint=False)
    return np.interp(
        np.arange(len(samples)) / period, turns, _tones(turns, len(terms) // 2) @ terms, period=1
    )


def actual_period(samples: Floats, nominals: Iterable[float]) -> float:
    """The best period near one of the `nominals`, all in samples."""
    return min((_fit(samples, one, tune=True) for one in nominals), key=lambda fit: fit.cost).period


def spectrum(samples: Floats, period: float) -> tuple[float, Floats]:
    """The offset, and the peaks of the fundamental and of each harmonic."""
    places, values, orders = _averaged(samples, period)
    tones = _tones(places / period, orders)
    # A record just short of a cycle leaves some mixtures unseen, and the cut-off keeps noise out of those.
    terms = np.linalg.lstsq(tones, values, rcond=0.2)[0]
    return float(terms[0]), np.hypot(terms[1::2], terms[2::2])


def _fit(samples: Floats, period: float, tune: bool) -> _Fit:
    """The least sum of absolute misfits and harmonics.

    In one cycle, enough harmonics could copy any transient. But that takes many, and the misfit is brief.
    """
    places, values, orders = _averaged(samples, period)
    exact = EXACT * values.std() or 1.0
    order = np.arange(1, orders + 1)
    cost = HARMONIC_COST * len(values) * (order > 1)
    misfit, peaks = np.full(len(values), values.std()), np.full(orders, values.std() / orders)
    tones = _tones(places / period, orders)
    drift = np.zeros(len(values))  # what a rise in frequency would add to the wave
    nominal, strayed, pull = period, MAX_STEP, DRIFT_COST * len(values) * values.std() + exact
    for _ in range(ROUNDS):
        columns = np.column_stack([tones, drift])
        weighted = columns.T / np.hypot(misfit, exact)
        stiffness = pull / np.hypot(strayed, EXACT)
        penalty = np.diag([0, *np.repeat(cost / np.hypot(peaks, exact), 2), stiffness])
        wanted = weighted @ values
        wanted[-1] -= stiffness * np.log(nominal / period)
        solved = np.linalg.solve(weighted @ columns + penalty, wanted)
        terms, misfit = solved[:-1], values - columns @ solved
        peaks = np.hypot(terms[1::2], terms[2::2])
        if tune:
            period /= 1 + float(solved[-1].clip(-MAX_STEP, MAX_STEP))
            strayed = np.log(nominal / period) if drift.any() else strayed
            tones = _tones(places / period, orders)
            slope = tones[:, 1::2] @ (order * terms[2::2]) - tones[:, 2::2] @ (order * terms[1::2])
            drift = 2 * np.pi * places / period * slope
    return _Fit((abs(misfit).sum() + cost @ peaks + pull * abs(strayed)) / len(values), period, terms)


def _averaged(samples: Floats, period: float) -> tuple[Floats, Floats, int]:
    """The places and values of the points to fit, and how many orders they can show."""
    step = int(np.ceil(period / MAX_POINTS))
    values = samples[: len(samples) // step * step].reshape(-1, step).mean(axis=1)
    return (
        np.arange(len(values), dtype=np.float64) * step + (step - 1) / 2,
        values,
        min(max(int(period / 2) - 1, 1), MAX_ORDER),
    )


def _tones(turns: Floats, orders: int) -> Floats:
    """Columns of 1, and of the cosine and the sine of each order."""
    waves = np.exp(2j * np.pi * np.outer(turns, np.arange(1, orders + 1)))
    return np.column_stack([np.ones(len(turns)), waves.view(np.float64)])
