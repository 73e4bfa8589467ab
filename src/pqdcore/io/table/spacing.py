"""Turn a column of rounded, broken or uneven times into evenly spaced samples."""

from __future__ import annotations

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.grid import Grid, even_grid
from pqdcore.io.limits import MAX_RATE, MIN_RATE, spare_samples
from pqdcore.io.timeline import SLOWEST_WAVEFORM, Floats, Mask, Timeline, pieces
from pqdcore.recording import ArraySource

_JITTER = 0.25
"""Periods by which times may stray from a straight line and still stand for even sampling."""
_RATE_CHANGES = 8
"""More abrupt changes of step than this mark a variable-step solver."""
_PROBES = 2000


def steady(values: Floats, rate: float) -> Grid:
    timeline = Timeline()
    timeline.add_steady(values.shape[1], 1 / rate)
    return even_grid(ArraySource(values), len(values), timeline, rates=[rate])


def rounding(times: Floats) -> Floats:
    """The last digit's worth in each time, whether they have so many decimals or so many digits."""
    blur = 4 * np.spacing(np.abs(times))
    decades = 10 ** np.floor(np.log10(np.maximum(np.abs(times), 1e-30)))
    some = np.random.default_rng(0).integers(len(times), size=_PROBES)  # A stride could hit only round times.

    def coarsest(scales: Floats) -> Floats:
        for digits in range(15):
            ticks = scales[some] * 10.0**-digits
            if (np.abs(times[some] - np.round(times[some] / ticks) * ticks) <= blur[some]).all():
                return scales * 10.0**-digits
        return blur

    ticks = np.maximum.reduce([coarsest(np.full_like(times, decades.max())), coarsest(decades), blur])
    single = times.astype(np.float32)  # Times kept in single precision are coarser than their digits.
    return ticks + np.abs(np.spacing(single)) if (np.abs(single - times) <= 0.6 * ticks).all() else ticks


def typical_step(steps: Floats) -> float:
    """The mean step without the jumps. Unlike a median, it is right for a coarse clock too."""
    return float(steps[steps <= 2.5 * np.percentile(steps[steps > 0], 90, method="lower")].mean())


def spaced(values: Floats, times: Floats, ticks: Floats, rates: list[float]) -> Grid:
    """Lay out (channels, rows) at `times`: rising seconds, rounded to `ticks`. `rates` are those stated."""
    steps, ticks = np.diff(times), np.maximum(ticks[:-1], ticks[1:])
    usual = float(np.median(steps[steps > 0]))
    if np.mean(np.abs(steps - usual) < 1e-3 * usual) > 0.98 and steps.min() > 0.999 * usual:
        ticks = np.minimum(ticks, np.ptp(steps[steps < 1.4 * usual]))  # Short times, but exact.
    elif np.mean(steps == 0) > 0.2 and usual > 1.5 * ticks.max():
        ticks = np.full_like(
            ticks, 1.2 * usual
        )  # A computer's clock, which ticks less often than its digits.
    rough = typical_step(steps)
    jumps = steps > np.maximum(1.5 * min(rough, usual), rough + 1.01 * ticks)
    if line := _straight(times, ticks, jumps):
        period, leaps = line
        doubt = min(float(ticks.max()), period) / (period * len(times)) + 1e-9
        rounded = [float(f"{1 / period:.{digits}g}") for digits in range(2, 12)]
        rate = next(rate for rate in rates + rounded if abs(rate * period - 1) <= doubt)
        if not jumps.any():
            return steady(values, rate)
        timeline, periods = Timeline(), np.full(len(times), 1 / rate)
        steps = periods.copy()
        steps[:-1][jumps] = np.maximum(leaps, 2 / rate)
        timeline.add_steps(steps, periods, np.append(jumps, False), slice(0, len(times)), 1e-3 / rate)
        return even_grid(ArraySource(values), len(values), timeline, rates=[rate])
    if np.count_nonzero(np.abs(np.diff(steps)) > 0.2 * steps[1:] + 2 * ticks[1:]) > _RATE_CHANGES:
        return _interpolated(values, times)
    timeline = Timeline()
    for low, high, piece in pieces(len(times), 1 << 16):
        timeline.add_times(times[low:high], piece, float(ticks[low:high].max()))
    return even_grid(ArraySource(values), len(values), timeline, rates=rates)


def _straight(times: Floats, ticks: Floats, jumps: Mask) -> tuple[float, Floats] | None:
    """The period and each jump's length, if the runs between jumps all lie on lines of one slope."""
    runs = np.append(0, np.cumsum(jumps))
    # However coarse a clock is, the moment at which it ticks over is known to half a row.
    rows = np.flatnonzero((np.diff(times) > 0) & ~jumps)
    moments, run = (times[rows] + times[rows + 1]) / 2, runs[rows]
    counts = np.maximum(np.bincount(run), 1)
    across = rows - (np.bincount(run, rows) / counts)[run]
    if not across.any():
        if len(times) > 2:
            raise PQDError(
                "the times change too seldom to give a rate; remove them and give the rate with --fs"
            )
        return None
    period = float(np.sum(across * (moments - (np.bincount(run, moments) / counts)[run])) / np.sum(across**2))
    offsets = times - period * np.arange(len(times))
    origins = np.bincount(runs, offsets) / np.bincount(runs)
    misses = np.abs(offsets - origins[runs])
    allowed = _JITTER * period + np.append(ticks, ticks[-1])
    # A slower stretch is all jumps, and so on any line; lost rows seldom follow each other like that.
    if (misses > allowed).any() or np.count_nonzero(jumps[2:] & jumps[1:-1] & jumps[:-2]) > 2 + 1e-3 * len(
        times
    ):
        return None
    return period, np.diff(origins) + period


def _interpolated(values: Floats, times: Floats) -> Grid:
    """Resample a solver's uneven steps, with a curve that does not ring where they bunch up."""
    from scipy.interpolate import Akima1DInterpolator

    distinct = np.append(np.diff(times) > 0, True)
    values, times = values[:, distinct], times[distinct]
    steps = np.diff(times)
    gaps = steps > max(3 * np.percentile(steps, 95), 1 / SLOWEST_WAVEFORM)
    mean_rate = 1 / steps[~gaps].mean()
    rate = float(f"{np.clip(1 / np.median(steps), mean_rate, 4 * mean_rate):.3g}")
    if not MIN_RATE <= rate <= MAX_RATE or times[-1] * rate > spare_samples(len(times), len(values)):
        raise PQDError(
            "the times are too uneven for one recording; check their unit, or split the file at its jumps"
        )
    grid = np.arange(int(times[-1] * rate) + 1) / rate
    step = np.minimum(np.searchsorted(times, grid, side="right") - 1, len(steps) - 1)
    samples = np.full((len(values), len(grid)), np.nan)
    for channel, row in zip(samples, values, strict=True):
        if (known := np.isfinite(row)).sum() > 2:
            inside = (known[:-1] & known[1:] & ~gaps)[step]
            channel[inside] = Akima1DInterpolator(times[known], row[known])(grid[inside])
    notes = [f"the time steps are uneven; resampled to {rate:.6g} Hz"]
    if gaps.any():
        notes.append(
            f"time jumps {gaps.sum()} time(s), first at {times[:-1][gaps][0]:.6g} s; each jump is a gap"
        )
    return Grid(ArraySource(samples), rate, notes)
