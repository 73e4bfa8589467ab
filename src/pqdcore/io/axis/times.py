"""Follow a time for each row, though the times are rounded, jitter, jump or change their rate."""

import math

import numpy as np

from pqdcore.io.axis.timeline import Timeline, doubtful, pieces, steps_after
from pqdcore.io.axis.unit import INSPECTED_CHANNELS
from pqdcore.io.vectors import Floats, Mask, Vector
from pqdcore.recording import Source

PIECE_ROWS = 1 << 16
_MAX_PIECE_ROWS = 1 << 20
_MIN_TICKS = 8  # in a piece, to fit a rate to a clock that ticks seldom
_JITTER_PERIODS = 0.25  # by which times may stray from a straight line and still stand for even sampling
_MAX_RATE_CHANGES = 8  # in a piece. More abrupt changes of step mark a variable-step solver.
_COARSE_SHARE = 0.2  # of steps that are zero, where the clock ticks more slowly than the rows come
_PROBES = 500


def timeline_of(times: Vector, stored: Source, channels: int) -> Timeline | None:
    """None for a solver's uneven steps, which show in the wave of the first `channels`."""
    timeline, raw, length = Timeline(), Vector(times.stored), stored.length
    size, inspected = PIECE_ROWS, range(min(channels, INSPECTED_CHANNELS))
    while size < min(length, _MAX_PIECE_ROWS) and len(np.unique(raw.read(slice(size)))) <= _MIN_TICKS:
        size *= 4
    for low, high, piece in pieces(length, math.ceil(length / math.ceil(length / size))):
        readings = raw.read(slice(low, high))
        seconds = (readings - np.fmin.reduce(readings)) * times.gain
        rounding = _rounding(readings)
        steps, tick = np.diff(seconds), rounding * abs(times.gain)
        if not len(steps) or not (steps >= 0).all() or not steps.any():
            timeline.add_times(seconds, piece, tick)
            continue
        jumps, tick = _jumps(steps, tick)
        coarse = np.mean(steps == 0) > _COARSE_SHARE
        line = _straight(seconds, tick, jumps)
        if coarse and np.count_nonzero(steps[~jumps]) < 2 and not timeline.period:
            return Timeline(fault="the times change too seldom to give a rate")
        if coarse and (not line or jumps.sum() > 1) and _in_bursts(steps, rounding * times.gain):
            return Timeline(fault="the times repeat in uneven bursts, as a computer stamps packets of rows")
        if line:
            timeline.add_line(*line, jumps, piece, tick)
        elif channels and _solver_steps(steps, tick, stored.block(inspected, low, high)):
            return None
        else:
            timeline.add_times(seconds, piece, tick)
    return timeline


def typical_step(times: Vector) -> float:
    """The mean opening step without the jumps, or zero. Unlike a median, it suits a coarse clock."""
    steps = np.diff(times.read(slice(_MAX_PIECE_ROWS // 4)))
    return _mean_step(steps) if (steps > 0).any() else 0.0


def _mean_step(steps: Floats) -> float:
    return float(
        steps[(steps >= 0) & (steps <= 2.5 * np.percentile(steps[steps > 0], 90, method="lower"))].mean()
    )


def _rounding(times: Floats) -> float:
    """The last digit's worth in the largest times, whether they have so many decimals or so many digits."""
    some = times[np.random.default_rng(0).integers(len(times), size=_PROBES)]  # A stride may hit round times.
    if not len(some := np.abs(some[np.abs(some) > 0])):
        return 0.0
    some = some[some <= 10 * np.sort(some)[len(some) * 9 // 10]]  # without wild ones
    blur, decades = 4 * np.spacing(some), 10 ** np.floor(np.log10(np.maximum(some, 1e-30)))
    ticks = decades.max() * 10.0 ** -np.arange(15)[:, np.newaxis]
    tick = float(blur.max())
    for scale in 1, decades / decades.max():
        exact = (np.abs(some - np.round(some / (ticks * scale)) * ticks * scale) <= blur).all(axis=1)
        tick = max(tick, float(ticks[exact].max(initial=0)))
    single = some.astype(np.float32)  # Times kept in single precision are coarser than their digits.
    is_single = (np.abs(single - some) <= 0.6 * tick).all()
    return tick + float(np.spacing(single.max())) if is_single else tick


def _jumps(steps: Floats, tick: float) -> tuple[Mask, float]:
    """Which steps are too long for rounding to explain, and the clock's true tick."""
    if steps.max() < 1.4 * steps.min():
        return np.zeros(len(steps), bool), min(tick, float(np.ptp(steps)))
    usual, rough = float(np.median(steps[steps > 0])), _mean_step(steps)
    if np.mean(np.abs(steps - usual) < 1e-3 * usual) > 0.98 and steps.min() > 0.999 * usual:
        tick = min(tick, float(np.ptp(steps[steps < 1.4 * usual])))  # Short times, but exact.
    elif np.mean(steps == 0) > _COARSE_SHARE and usual > 1.5 * tick:
        tick = 1.2 * usual  # A computer's clock, which ticks less often than its digits.
    return steps > max(1.5 * min(rough, usual), rough + 1.01 * tick), tick


def _straight(times: Floats, tick: float, jumps: Mask) -> tuple[float, Floats] | None:
    """The period and each jump's length, if the runs between jumps all lie on lines of one slope."""
    # A slower stretch is all jumps, and so on any line; lost rows seldom follow each other like that.
    if jumps.any() and (
        np.count_nonzero(jumps[2:] & jumps[1:-1] & jumps[:-2]) > 2 + 1e-3 * len(times)
        or (jumps & doubtful(steps_after(times))[:-1]).any()
    ):
        return None
    firsts = np.append(0, np.flatnonzero(jumps) + 1)
    sizes = np.diff(firsts, append=len(times))
    # However coarse a clock is, the moment at which it ticks over is known to half a row.
    rows = np.flatnonzero((times[1:] > times[:-1]) & ~jumps)
    across, moments = (
        _less_run_means(values, np.unique(rows.searchsorted(firsts)))
        for values in (rows.astype(np.float64), (times[rows] + times[rows + 1]) / 2)
    )
    if not across.any():
        return None
    period = float(np.sum(across * moments) / np.sum(across**2))
    offsets = times - period * np.arange(len(times))
    origins = np.add.reduceat(offsets, firsts) / sizes
    if np.abs(offsets - origins.repeat(sizes)).max() > _JITTER_PERIODS * period + tick:
        return None
    return period, np.diff(origins) + period


def _less_run_means(values: Floats, firsts: np.ndarray) -> Floats:
    firsts = firsts[firsts < len(values)]
    sizes = np.diff(firsts, append=len(values))
    return values - (np.add.reduceat(values, firsts) / sizes).repeat(sizes) if len(values) else values


def _in_bursts(steps: Floats, tick: float) -> bool:
    """Whether a coarse clock's ticks are so irregular that a late packet cannot be told from a lost one."""
    ticks = steps[steps > 0]
    return len(ticks) > 2 and bool(np.mean(np.abs(np.diff(ticks)) > 0.2 * ticks[1:] + tick) > 0.1)


def _solver_steps(steps: Floats, tick: float, values: Floats) -> bool:
    """Whether the step often changes abruptly, and the wave follows it. It does not follow mere jitter."""
    inner = np.minimum(steps[1:-1], np.maximum(steps[:-2], steps[2:]))  # without the lone jumps of lost rows
    at = np.flatnonzero(np.abs(np.diff(inner)) > 0.2 * inner[1:] + 2 * tick) + 2
    if len(at) <= _MAX_RATE_CHANGES:
        return False
    before, middle, after = values[:, at - 1], values[:, at], values[:, at + 1]
    shares = steps[at - 1] / (steps[at - 1] + steps[at])
    timed, even = (np.abs(before + share * (after - before) - middle) for share in (shares, 0.5))
    return bool(np.count_nonzero(timed < even) >= np.count_nonzero(timed > even))
