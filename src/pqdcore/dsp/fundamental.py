"""The fundamental before its frequency is known: a probe for any length, and a fit for a cycle or two."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_MAX_ORDER = 40
"""The highest harmonic that is fitted. The THD of a longer recording ends there too."""
_MAX_CYCLE_POINTS = 512
"""A faster recording is averaged down to so many points a cycle for the fit."""
_HARMONIC_COST = 0.25
"""A harmonic costs this share of a misfit as large. A tone must then fill about 0.4 of the samples."""
_DRIFT_COST = 0.5
"""One cycle hardly shows its frequency. So a drift from the nominal costs this share of a misfit as large."""
_NEGLIGIBLE_SHARE = 1e-3
"""A misfit or a harmonic below this share of the wave's RMS counts as none."""
_ROUNDS = 30
"""The fit has settled after so many rounds of reweighting."""
_MAX_STEP_SHARE = 0.02
"""One round may change the period by this share, so that noise cannot throw it far."""


@lru_cache(maxsize=8)
def probe_taps(cycle: int) -> Floats:
    """(3, 2 * cycle): Hann-weighted taps for the fundamental's real and imaginary peak, and for the mean.

    The first two are blind to DC and to every harmonic.
    """
    angle = 2 * np.pi * np.arange(2 * cycle) / cycle
    hann = 1 - np.cos(angle / 2)
    return np.stack([np.cos(angle), -np.sin(angle), np.full(2 * cycle, 0.5)]) * hann / cycle


class _Fit(NamedTuple):
    cost: float
    period: float
    terms: Floats


def steady_wave(samples: Floats, period: float) -> Floats:
    """The offset, the fundamental and the harmonics, without what is brief. `period` is in samples."""
    terms = _fit(samples, period, tune=False).terms
    turns = np.linspace(0, 1, 4 * _MAX_CYCLE_POINTS, endpoint=False)
    one_cycle = _tones(turns, len(terms) // 2) @ terms
    return np.interp(np.arange(len(samples)) / period, turns, one_cycle, period=1)


def actual_period(samples: Floats, nominals: Iterable[float]) -> float:
    """The best period near one of the `nominals`, all in samples."""
    return min((_fit(samples, one, tune=True) for one in nominals), key=lambda fit: fit.cost).period


def spectrum(samples: Floats, period: float) -> tuple[float, Floats]:
    """The offset, and the peaks of the fundamental and of each harmonic."""
    places, values, orders = _averaged(samples, period)
    tones = _tones(places / period, orders)
    # Less than a whole cycle leaves some mixtures of harmonics unseen. The cut-off keeps noise out of them.
    terms = np.linalg.lstsq(tones, values, rcond=0.2)[0]
    return float(terms[0]), np.hypot(terms[1::2], terms[2::2])


def _fit(samples: Floats, period: float, tune: bool) -> _Fit:
    """The least sum of absolute misfits and harmonics.

    In one cycle, enough harmonics could copy any transient. But that takes many, and the misfit is brief.
    """
    places, values, orders = _averaged(samples, period)
    negligible = _NEGLIGIBLE_SHARE * values.std() or 1.0
    order = np.arange(1, orders + 1)
    cost = _HARMONIC_COST * len(values) * (order > 1)
    misfit = np.full(len(values), values.std())
    peaks = np.full(orders, values.std() / orders)
    tones = _tones(places / period, orders)
    drift = np.zeros(len(values))  # This is what a rise in frequency would add to the wave.
    nominal = period
    strayed = _MAX_STEP_SHARE
    pull = _DRIFT_COST * len(values) * values.std() + negligible
    for _ in range(_ROUNDS):
        columns = np.column_stack([tones, drift])
        weighted = columns.T / np.hypot(misfit, negligible)
        stiffness = pull / np.hypot(strayed, _NEGLIGIBLE_SHARE)
        penalty = np.diag([0, *np.repeat(cost / np.hypot(peaks, negligible), 2), stiffness])
        wanted = weighted @ values
        wanted[-1] -= stiffness * np.log(nominal / period)
        solved = np.linalg.solve(weighted @ columns + penalty, wanted)
        terms = solved[:-1]
        misfit = values - columns @ solved
        peaks = np.hypot(terms[1::2], terms[2::2])
        if tune:
            period /= 1 + float(solved[-1].clip(-_MAX_STEP_SHARE, _MAX_STEP_SHARE))
            if drift.any():
                strayed = np.log(nominal / period)
            tones = _tones(places / period, orders)
            slope = tones[:, 1::2] @ (order * terms[2::2]) - tones[:, 2::2] @ (order * terms[1::2])
            drift = 2 * np.pi * places / period * slope
    return _Fit((abs(misfit).sum() + cost @ peaks + pull * abs(strayed)) / len(values), period, terms)


def _averaged(samples: Floats, period: float) -> tuple[Floats, Floats, int]:
    """The places and values of the points to fit, and how many orders they can show."""
    step = int(np.ceil(period / _MAX_CYCLE_POINTS))
    values = samples[: len(samples) // step * step].reshape(-1, step).mean(axis=1)
    places = np.arange(len(values), dtype=np.float64) * step + (step - 1) / 2
    orders = min(max(int(period / 2) - 1, 1), _MAX_ORDER)
    return places, values, orders


def _tones(turns: Floats, orders: int) -> Floats:
    """Columns of 1, and of the cosine and the sine of each order."""
    waves = np.exp(2j * np.pi * np.outer(turns, np.arange(1, orders + 1)))
    return np.column_stack([np.ones(len(turns)), waves.view(np.float64)])
