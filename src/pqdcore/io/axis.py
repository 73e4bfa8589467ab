"""One time axis for every format: from a rate, a list of rates or a time for each row, to even samples.

A reader calls `time_axis`. The rows' times are first gathered into a few straight lines, the `RowTimes`.
The rows are then laid on an even `Grid`: untouched where that is true enough, and otherwise interpolated.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pqdcore.errors import PQDError
from pqdcore.io.disk import Floats, Indices, Mask, Vector
from pqdcore.recording import ArraySource, Source

MAX_SAMPLES = 9_999_999_999
"""The most samples that a header may declare for one channel. COMTRADE has ten digits for them."""

MIN_RATE = 1e-3
MAX_RATE = 1e10
"""The range of sample rates, in hertz."""

MIN_TREND_SECONDS = 0.15
"""The shortest trends are of 10 or 12 cycles. Values in shorter steps are a waveform, or one event's RMS."""
UNIX_SECONDS = (6e8, 4.2e9)
"""These are the years from about 1989 to 2100. A time between them is a date."""

_MAX_SCALE = 1e12
"""No true multiplier, rating or duration in seconds is further from 1 than this factor."""
_SPARE_SAMPLES_A_ROW = 10
_MIN_SPARE_VALUES = 1 << 23
"""Gaps may take so many samples for each stored row, or in a small file so many values, which are 64 MiB."""


def is_plausible(size: float) -> bool:
    """Whether a multiplier, a rating or a duration in seconds can be true."""
    return 1 / _MAX_SCALE < size < _MAX_SCALE


def spare_samples(rows: int, channels: int) -> int:
    """Samples a channel that gaps, and likewise resampling, may make of a file that stores `rows`.

    Tying it to what is stored keeps a wild time or count from costing more than the file's size warrants.
    """
    return max(_SPARE_SAMPLES_A_ROW * rows, _MIN_SPARE_VALUES // channels)


# The times of the rows, as a few straight lines

SLOWEST_WAVEFORM = 350.0
"""The lowest rate of a waveform, in hertz. Recorders store RMS summaries at one to four values a cycle."""
_SUMMARY_RATIO = 1.25
"""How many times slower than the waveform a stretch must be to count as a summary of it."""

_CONTEXT = 8
"""Rows on either side of a step that help to judge it."""
_LONGEST_STEP = 1e9
"""A jump of more periods than this would leave the times after it too few digits."""
MIN_JUMP_RATIO = 1.5
"""A step of over so many periods is nearer to two periods than to one, so a row is lost in it."""
MAX_TICKS_A_STEP = 2.5
"""A coarse clock moves by up to two of its usual ticks at once. A step of over so many is a jump."""
_MAX_SPREAD_TICKS = 2.5
"""Rounding moves a step by up to a tick each way, so steps within so many ticks have one period."""
_JITTER_REACH = 4
"""Jitter moves a step by up to so many times its median size, which is nearly three standard deviations."""
_FOLLOWING_PERIODS = 0.1
"""The lines may miss a file's own times by so many periods beyond their noise, which keeps the knots few."""
_ON_GRID_SAMPLES = 1e-3
"""A sample this near a place of the grid lies on it, as moving it would not change a wave."""
_DOUBLE_PRECISION = 1e-9
"""A period or a rate that is summed from many 64-bit times may be off by this share."""


def pieces(
    length: int, size: int, first: int = 0, end: int | None = None
) -> Iterator[tuple[int, int, slice]]:
    """Cover `length` rows: yield the start and stop of each piece with its context, and the piece within.

    `first` and `end` keep to the pieces that begin between them.
    """
    for start in range(first, length if end is None else end, size):
        low = max(start - 2 * _CONTEXT, 0)
        stop = min(start + size, length)
        yield low, min(stop + 2 * _CONTEXT, length), slice(start - low, stop - low)


def steps_after(times: Floats) -> Floats:
    """The step from each row to the next; NaN after the last."""
    steps = np.empty_like(times)
    np.subtract(times[1:], times[:-1], out=steps[:-1])
    steps[-1] = np.nan
    return steps


def doubtful(steps: Floats) -> Mask:
    """Steps that cannot prove a jump: a wild time steps forward and soon back, or lies at either end."""
    near = np.convolve(steps < 0, np.ones(2 * _CONTEXT + 1, dtype=bool))[_CONTEXT:-_CONTEXT]
    near[:1] = near[-2:] = True
    return near


@dataclass
class RowTimes:
    """Knots of (row, seconds), straight between them, and the rows after which the waveform breaks off."""

    length: int = 0
    end: float = 0.0
    """The time of the row that would come next."""
    period: float = 0.0
    """The latest sampling period; zero until one is known."""
    tolerance: float = 0.0
    """Seconds by which the lines may miss the file's own times."""
    setbacks: int = 0
    """How often the file's clock went backwards."""
    tick: float = 0.0
    """Seconds to which the file's own times are rounded; zero where it states its rates."""
    fault: str = ""
    """Why the file's times are of no use, if they are not."""
    rows: list[Indices] = field(default_factory=list)
    times: list[Floats] = field(default_factory=list)
    breaks: list[Indices] = field(default_factory=list)

    @property
    def steady(self) -> bool:
        """Whether all rows came evenly spaced, at one rate."""
        unbroken = not self.breaks and not self.setbacks
        return unbroken and abs(self.end - self.length * self.period) < _ON_GRID_SAMPLES * self.period

    def add_steady(self, count: int, period: float) -> None:
        """Append `count` evenly spaced rows."""
        knots = np.array([0, count - 1] if count > 1 else [0])
        self._append(knots, knots * period, count * period)
        self.period = period

    def add_steps(self, steps: Floats, periods: Floats, jumps: Mask, piece: slice, tolerance: float) -> None:
        """Append a piece, given each row's step to the next, its sampling period, and which steps jump."""
        shorter = np.minimum(periods[:-1], periods[1:])
        longer = np.maximum(periods[:-1], periods[1:])
        summary_edges = (longer * SLOWEST_WAVEFORM > 1) & (longer > _SUMMARY_RATIO * shorter)
        breaks = np.flatnonzero((jumps | np.append(summary_edges, False))[piece])
        steps = np.minimum(steps, _LONGEST_STEP * periods)[piece]
        times = np.concatenate([[0.0], np.cumsum(steps)])
        corners = np.concatenate([[0, len(steps) - 1], breaks, breaks + 1])
        knots = _fit_knots(times[:-1], np.unique(corners[corners < len(steps)]), tolerance)
        self.breaks.append(self.length + breaks)
        self._append(knots, times[knots], times[-1])
        self.period = float(periods[piece][-1])
        self.tolerance = max(self.tolerance, tolerance)

    def add_line(self, period: float, leaps: Floats, jumps: Mask, piece: slice, tick: float) -> None:
        """Append a piece of evenly spaced rows, but for the steps that are `jumps`, which last `leaps`."""
        self.tick = max(self.tick, tick, _DOUBLE_PRECISION * period)
        if not jumps.any():
            self.add_steady(piece.stop - piece.start, period)
            return
        periods = np.full(len(jumps) + 1, period)
        steps = periods.copy()
        steps[:-1][jumps] = np.maximum(leaps, 2 * period)
        self.add_steps(steps, periods, np.append(jumps, False), piece, _ON_GRID_SAMPLES * period)

    def add_times(self, times: Floats, piece: slice, tick: float) -> None:
        """Append a piece of rows whose only clock is `times`: seconds, rounded to `tick`, NaN if unknown.

        Where the clock wraps, is set back or is wild, the rows are taken to go on at the rate around them.
        Until some times advance, `period` stays zero and the timeline is of no use.
        """
        steps = steps_after(times)
        self.setbacks += int(np.count_nonzero(steps[piece] < 0))
        if not (steps > 0).any():
            self.add_steady(piece.stop - piece.start, self.period)
            return
        periods, noise = _sampling_periods(steps, tick)
        # A rate change is one step early or late at worst, which is no jump.
        slower = np.maximum(periods, np.concatenate([periods[:1], periods[:-1]]))
        odd = np.abs(steps - periods) > (MIN_JUMP_RATIO - 1) * periods + noise
        steps = np.where(~(steps >= 0) | (odd & doubtful(steps)), periods, steps)
        jumps = steps > MIN_JUMP_RATIO * slower + noise
        self.add_steps(steps, slower, jumps, piece, noise + _FOLLOWING_PERIODS * periods.min())

    def _append(self, knots: Indices, times: Floats, duration: float) -> None:
        self.rows.append(self.length + knots)
        self.times.append(self.end + times)
        self.length += int(knots[-1]) + 1
        self.end += duration


def _sampling_periods(steps: Floats, tick: float) -> tuple[Floats, float]:
    """The period around each step, unmoved by lone jumps, and how far rounding and jitter move a step."""
    forward = steps > 0
    known = steps[forward]
    if np.count_nonzero(steps == 0) > _COARSE_SHARE * len(known):
        tick = float(np.median(known))
        return np.full_like(steps, steps[(steps >= 0) & (steps < MAX_TICKS_A_STEP * tick)].mean()), tick
    if np.ptp(known) <= _MAX_SPREAD_TICKS * tick:
        return np.full_like(steps, known.mean()), tick
    windows = sliding_window_view(np.pad(known, _CONTEXT // 2, mode="reflect"), _CONTEXT + 1)
    medians = np.sort(windows)[:, _CONTEXT // 2]
    jitter = float(np.median(np.abs(known - medians)))
    return medians[np.maximum(np.cumsum(forward) - 1, 0)], tick + _JITTER_REACH * jitter


def _fit_knots(times: Floats, knots: Indices, tolerance: float) -> Indices:
    """Halve the spans between knots until straight lines follow `times` within `tolerance`."""
    rows = np.arange(len(times))
    while len(knots) > 1:
        misses = np.abs(np.interp(rows, knots, times[knots]) - times)
        loose = (np.maximum.reduceat(misses, knots[:-1]) > tolerance) & (np.diff(knots) > 1)
        if not loose.any():
            break
        knots = np.union1d(knots, (knots[:-1] + knots[1:])[loose] // 2)
    return knots


# What the wave itself says of the times: the mains is at 45 to 65 Hz

DAY = 86_400.0
"""Spreadsheets count time in days."""

_UNITS = (1.0, 1e-3, 1e-6, 1e-9, DAY)
_MAINS_HERTZ = (45.0, 65.0)
_FEW_ROWS = 1 << 12
_INSPECTED_ROWS = 1 << 18
_INSPECTED_CHANNELS = 12
_NEAR_RATE_SHARE = 0.02
"""A unit fits a known rate if it gives that rate within this share, since both may be rounded."""
_MIN_TONE_SHARE = 0.5
"""A channel is one tone if over this share of its power lies near the peak of its spectrum."""
_TONE_WIDTH_SHARE = 0.1
"""Power within this share of the peak's frequency is near it, as a sag or a drift widens a tone."""
_BINS_A_LINE = 4
"""The spectrum is padded to so many bins for each of its lines, to show the frequency of a few cycles."""


def unstated_unit(step: float, stored: Source, channels: int, rates: list[float]) -> float | None:
    """The seconds in one unit of times that are `step` units apart, if the wave or a rate shows that."""
    units = {1 / (step * unit): unit for unit in _UNITS}
    # A few cycles nearly always tell. Only a very fast recording needs the longer look.
    for rows in sorted({min(rows, stored.length) for rows in (_FEW_ROWS, _INSPECTED_ROWS)}):
        for tone in _tones(stored, channels, rows):
            for rate, unit in units.items():
                if _is_mains(tone * rate):
                    return unit
    for own, unit in units.items():
        if any(abs(rate / own - 1) < _NEAR_RATE_SHARE for rate in rates):
            return unit
    return None


def mains_rates(stored: Source, channels: int, rates: list[float]) -> list[float]:
    """Those of the sample rates at which some channel is mostly a mains wave."""
    tones = list(_tones(stored, channels, min(stored.length, _INSPECTED_ROWS)))
    return [rate for rate in rates if any(_is_mains(tone * rate) for tone in tones)]


def _is_mains(hertz: float) -> bool:
    return _MAINS_HERTZ[0] < hertz < _MAINS_HERTZ[1]


def _tones(stored: Source, channels: int, rows: int) -> Iterator[float]:
    """The cycles a sample of each channel whose first rows are mostly one tone."""
    for row in range(min(channels, _INSPECTED_CHANNELS)):
        channel = stored.block([row], 0, rows)[0]
        known = np.isfinite(channel)
        if not known.any():
            continue
        size = 1 << (_BINS_A_LINE * len(channel) - 1).bit_length()
        power = np.abs(np.fft.rfft(np.where(known, channel - channel[known].mean(), 0), size)) ** 2
        peak = int(power.argmax())
        reach = max(int(_TONE_WIDTH_SHARE * peak), 2 * _BINS_A_LINE)
        if power[max(peak - reach, 0) : peak + reach].sum() > _MIN_TONE_SHARE * power.sum():
            yield peak / size


# Following a time for each row, though the times are rounded, jitter, jump or change their rate

PIECE_ROWS = 1 << 16
_MAX_PIECE_ROWS = 1 << 20
_MIN_TICKS = 8
"""A piece needs so many ticks, to fit a rate to a clock that ticks seldom."""
_JITTER_PERIODS = 0.25
"""Times may stray so far from a straight line, and still stand for even sampling."""
_ABRUPT_SHARE = 0.2
"""A step that differs from the next by over this share, beyond their rounding, is more than a drift."""
_MAX_ABRUPT_TICKS_SHARE = 0.1
"""If a larger share of a coarse clock's ticks change abruptly, it stamps packets of rows as they come."""
_MAX_RATE_CHANGES = 8
"""More abrupt changes of step than this in one piece mark a variable-step solver."""
_COARSE_SHARE = 0.2
"""If a larger share of the steps is zero, the clock ticks more slowly than the rows come."""
_PROBES = 500
"""So many times show the digits to which all are rounded."""
_WILD_TIME_RATIO = 10
"""A time of over so many times most others is wild, and its digits say nothing of theirs."""
_SINGLE_MISS_TICKS = 0.6
"""Times of 32 bits that are written as text move by half a tick. The rest allows for the error of floats."""
_EXACT_SHARE = 1e-6
"""Steps that differ by less than this share of a step need no fitted line."""
_MAX_EVEN_RATIO = 1.4
"""Steps within this ratio of the shortest hold no jump, since a lost row doubles a step."""
_ALIKE_SHARE = 1e-3
"""A step within this share of the usual one shows no rounding."""
_MIN_ALIKE_STEPS = 0.98
"""If over this share of the steps show no rounding, the times are exact, however few digits they have."""
_MIN_SLOW_TICK_DIGITS = 1.5
"""A coarse clock that usually steps by more than so many of its last digit ticks less often than that."""
_SLOW_TICK_RATIO = 1.2
"""A tick of such a clock may take up to so many times its usual one."""
_ROUNDING_TICKS = 1.01
"""Rounding moves a step by up to one tick. The rest allows for the error of floats."""
_MAX_CHAINED_JUMPS = 2
_MAX_CHAINED_SHARE = 1e-3
"""Lost rows seldom make three jumps in a row. With more such chains than this count, plus this share of the
rows, the jumps are a stretch at a slower rate."""


class _Line(NamedTuple):
    """Evenly spaced rows, in seconds."""

    period: float
    leaps: Floats
    """The length of each jump."""


def timeline_of(times: Vector, stored: Source, channels: int) -> RowTimes | None:
    """The rows' times as straight lines, or None if the first `channels` show a solver's uneven steps.

    Each piece of rows becomes one line with jumps, if that fits. Otherwise its own times are followed.
    """
    timeline = RowTimes()
    raw = replace(times, gain=1.0, offset=0.0)
    inspected = range(min(channels, _INSPECTED_CHANNELS))
    for low, high, piece in pieces(stored.length, _piece_rows(raw, stored.length)):
        readings = raw.read(slice(low, high))
        seconds = (readings - np.fmin.reduce(readings)) * times.gain
        rounding = _rounding(readings)
        steps = np.diff(seconds)
        tick = rounding * abs(times.gain)
        runs_forward = (steps >= 0).all() and steps.any()
        if not runs_forward:
            timeline.add_times(seconds, piece, tick)
            continue
        jumps, tick = _jumps(steps, tick)
        line = _straight(seconds, tick, jumps)
        if _is_coarse(steps):
            if np.count_nonzero(steps[~jumps]) < 2 and not timeline.period:
                return RowTimes(fault="the times change too seldom to give a rate")
            is_explained = line and jumps.sum() <= 1
            if not is_explained and _in_bursts(steps, rounding * times.gain):
                cause = "the times repeat in uneven bursts, as a computer stamps packets of rows"
                return RowTimes(fault=cause)
        if line:
            timeline.add_line(line.period, line.leaps, jumps, piece, tick)
        elif channels and _solver_steps(steps, tick, stored.block(inspected, low, high)):
            return None
        else:
            timeline.add_times(seconds, piece, tick)
    return timeline


def _piece_rows(times: Vector, length: int) -> int:
    """The rows in each of some equal pieces, which are long enough for the clock to tick in them."""
    size = PIECE_ROWS
    while size < min(length, _MAX_PIECE_ROWS) and len(np.unique(times.read(slice(size)))) <= _MIN_TICKS:
        size *= 4
    count = math.ceil(length / size)
    return math.ceil(length / count)


def _is_coarse(steps: Floats) -> bool:
    return bool(np.mean(steps == 0) > _COARSE_SHARE)


def typical_step(times: Vector) -> float:
    """The mean opening step without the jumps, or zero. Unlike a median, it suits a coarse clock."""
    readings = times.read(slice(_MAX_PIECE_ROWS // 4))
    steps = np.diff(readings)
    if not (steps > 0).any():
        return 0.0
    if _are_even(steps):
        return float(steps.mean())
    if (steps >= 0).all():
        # The doubled step of a lost row would count in a mean, and bend a rate that is scaled by it.
        jumps, tick = _jumps(steps, _rounding(readings))
        if _are_even(steps[~jumps]):
            return float(steps[~jumps].mean())
        if line := _straight(readings - readings[0], tick, jumps):
            return line.period
    return _mean_step(steps)


def _are_even(steps: Floats) -> bool:
    return bool(steps.max() < _MAX_EVEN_RATIO * steps.min())


def _mean_step(steps: Floats) -> float:
    longest = MAX_TICKS_A_STEP * np.percentile(steps[steps > 0], 90, method="lower")
    return float(steps[(steps >= 0) & (steps <= longest)].mean())


def _rounding(times: Floats) -> float:
    """The last digit's worth in the largest times, whether they have so many decimals or so many digits."""
    some = times[np.random.default_rng(0).integers(len(times), size=_PROBES)]  # A stride may hit round times.
    some = np.abs(some[np.abs(some) > 0])
    if not len(some):
        return 0.0
    some = some[some <= _WILD_TIME_RATIO * np.sort(some)[len(some) * 9 // 10]]
    blur = 4 * np.spacing(some)
    decades = 10 ** np.floor(np.log10(np.maximum(some, 1e-30)))
    ticks = decades.max() * 10.0 ** -np.arange(15)[:, np.newaxis]
    tick = float(blur.max())
    for scale in 1, decades / decades.max():
        exact = (np.abs(some - np.round(some / (ticks * scale)) * ticks * scale) <= blur).all(axis=1)
        tick = max(tick, float(ticks[exact].max(initial=0)))
    single = some.astype(np.float32)  # Times kept in single precision are coarser than their digits.
    is_single = (np.abs(single - some) <= _SINGLE_MISS_TICKS * tick).all()
    return tick + float(np.spacing(single.max())) if is_single else tick


def _jumps(steps: Floats, tick: float) -> tuple[Mask, float]:
    """Which steps are too long for rounding to explain, and the clock's true tick.

    `tick` is the worth of the times' last digit. The steps may show the true one to be finer or coarser.
    """
    if _are_even(steps):
        return np.zeros(len(steps), bool), min(tick, float(np.ptp(steps)))
    usual = float(np.median(steps[steps > 0]))
    mean = _mean_step(steps)
    are_alike = np.abs(steps - usual) < _ALIKE_SHARE * usual
    has_no_short_step = steps.min() > (1 - _ALIKE_SHARE) * usual
    if has_no_short_step and (are_alike.mean() > _MIN_ALIKE_STEPS or _are_scattered(~are_alike)):
        tick = min(tick, float(np.ptp(steps[steps < _MAX_EVEN_RATIO * usual])))
    elif _is_coarse(steps) and usual > _MIN_SLOW_TICK_DIGITS * tick:
        tick = _SLOW_TICK_RATIO * usual
    longest = max(MIN_JUMP_RATIO * min(mean, usual), mean + _ROUNDING_TICKS * tick)
    return steps > longest, tick


def _are_scattered(long: Mask) -> bool:
    """Whether the long steps come at random, as rows are lost. Rounding spaces them evenly, to a row."""
    apart = np.diff(np.flatnonzero(long))
    return len(apart) > 0 and bool(np.mean(np.abs(apart - np.median(apart)) > 1) > 0.5)


def _straight(times: Floats, tick: float, jumps: Mask) -> _Line | None:
    """The line that the rows lie on, if all the runs between the jumps have one slope."""
    if jumps.any():
        if not _may_be_lost_rows(times, jumps):
            return None
    elif len(times) > 2 and np.ptp(np.diff(times)) < _EXACT_SHARE * (times[1] - times[0]):
        return _Line(float(times[-1] - times[0]) / (len(times) - 1), np.empty(0))
    firsts = np.append(0, np.flatnonzero(jumps) + 1)
    period = _shared_period(times, jumps, firsts)
    if period is None:
        return None
    # A run's origin is the time that row 0 would have on its line.
    sizes = np.diff(firsts, append=len(times))
    offsets = times - period * np.arange(len(times))
    origins = np.add.reduceat(offsets, firsts) / sizes
    if np.abs(offsets - origins.repeat(sizes)).max() > _JITTER_PERIODS * period + tick:
        return None
    return _Line(period, np.diff(origins) + period)


def _may_be_lost_rows(times: Floats, jumps: Mask) -> bool:
    """Whether the jumps are neither wild times nor a slower stretch, which is all jumps and fits any line."""
    chains = np.count_nonzero(jumps[2:] & jumps[1:-1] & jumps[:-2])
    if chains > _MAX_CHAINED_JUMPS + _MAX_CHAINED_SHARE * len(times):
        return False
    return not (jumps & doubtful(steps_after(times))[:-1]).any()


def _shared_period(times: Floats, jumps: Mask, firsts: Indices) -> float | None:
    """The least-squares slope of the runs that begin at the rows `firsts`, or None if none ticks twice.

    It is fitted to the moments at which the clock ticks over. However coarse a clock is, those are known to
    half a row.
    """
    rows = np.flatnonzero((times[1:] > times[:-1]) & ~jumps)
    run_starts = np.unique(rows.searchsorted(firsts))
    across = _less_run_means(rows.astype(np.float64), run_starts)
    moments = _less_run_means((times[rows] + times[rows + 1]) / 2, run_starts)
    if not across.any():
        return None
    return float(np.sum(across * moments) / np.sum(across**2))


def _less_run_means(values: Floats, firsts: np.ndarray) -> Floats:
    firsts = firsts[firsts < len(values)]
    sizes = np.diff(firsts, append=len(values))
    return values - (np.add.reduceat(values, firsts) / sizes).repeat(sizes) if len(values) else values


def _in_bursts(steps: Floats, tick: float) -> bool:
    """Whether a coarse clock's ticks are so irregular that a late packet cannot be told from a lost one."""
    ticks = steps[steps > 0]
    are_abrupt = np.abs(np.diff(ticks)) > _ABRUPT_SHARE * ticks[1:] + tick
    return len(ticks) > 2 and bool(are_abrupt.mean() > _MAX_ABRUPT_TICKS_SHARE)


def _solver_steps(steps: Floats, tick: float, values: Floats) -> bool:
    """Whether the step often changes abruptly, and the wave follows it. It does not follow mere jitter."""
    # This leaves out the lone jumps of lost rows.
    inner = np.minimum(steps[1:-1], np.maximum(steps[:-2], steps[2:]))
    at = np.flatnonzero(np.abs(np.diff(inner)) > _ABRUPT_SHARE * inner[1:] + 2 * tick) + 2
    if len(at) <= _MAX_RATE_CHANGES:
        return False
    before = values[:, at - 1]
    middle = values[:, at]
    after = values[:, at + 1]
    shares = steps[at - 1] / (steps[at - 1] + steps[at])
    # Each sample is compared with the line between its neighbours: at its stated time, and halfway.
    timed = np.abs(before + shares * (after - before) - middle)
    even = np.abs(before + 0.5 * (after - before) - middle)
    return bool(np.count_nonzero(timed < even) >= np.count_nonzero(timed > even))


# One even grid

_MAX_DRIFT = 0.003
"""Seconds by which untouched samples may stray from their true times."""
_MAX_WANDER = 0.05
"""The share by which the rate of untouched samples may stray from its mean."""
_MIN_TIMED_TOLERANCES = 20
"""A stretch that lasts so many times the tolerance of its times gives its rate to about 5 %."""
_NODES = 6
"""Rows behind an interpolated sample. Unlike a filter, a short polynomial does not ring at gaps."""
_SINGLE_PRECISION = 1e-7
"""A rate that was stored in 32 bits may be off by this share."""
_INTERPOLATED_ROWS = 1 << 13
"""So many samples are interpolated at once."""


class Grid(NamedTuple):
    source: Source
    fs: float
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Runs:
    """The unbroken stretches of waveform: the first and last row of each, and the knots that time them."""

    first: Indices
    last: Indices
    knot_rows: Floats
    knot_times: Floats

    def time_of(self, rows: Indices | Floats) -> Floats:
        return np.interp(rows, self.knot_rows, self.knot_times)

    def row_at(self, times: Floats) -> Floats:
        return np.interp(times, self.knot_times, self.knot_rows)

    def spans(self) -> tuple[Indices, Floats, Floats]:
        """Each straight line that lies within a run: its first knot, its rows and its seconds."""
        run = np.searchsorted(self.first, self.knot_rows[:-1], side="right") - 1
        rows = np.diff(self.knot_rows)
        seconds = np.diff(self.knot_times)
        inside = np.flatnonzero((run >= 0) & (self.knot_rows[1:] <= self.last[run]) & (seconds > 0))
        return inside, rows[inside], seconds[inside]


@dataclass(frozen=True, eq=False)
class RowClock:
    """Where each stored row lies on a grid. It holds no samples."""

    fs: float
    layout: GridSource | None

    @classmethod
    def of(cls, grid: Grid) -> RowClock:
        if not isinstance(grid.source, GridSource):
            return cls(grid.fs, None)
        return cls(grid.fs, replace(grid.source, stored=ArraySource(np.empty((0, 0)))))

    def seconds(self, row: int) -> float:
        return (self.layout.place_of(row, self.fs) if self.layout else row) / self.fs


def _even_grid(stored: Source, channels: int, timeline: RowTimes, absent: int, rates: list[float]) -> Grid:
    """Lay `stored` out in time. `absent` rows are missing from its end; `rates` are those that are stated."""
    if timeline.steady and not absent:
        return Grid(stored, _settled(1 / timeline.period, timeline, rates), [])
    runs, notes = _waveform_runs(timeline)
    if absent:
        held = f"the data holds {stored.length:,} of {stored.length + absent:,} declared samples"
        notes.insert(0, f"{held}; the rest is a gap")
    spare = spare_samples(stored.length, channels)
    _, rows, seconds = runs.spans()
    mean_rate = float(rows.sum() / seconds.sum()) if len(rows) else 1 / timeline.period
    fs = mean_rate
    resample = not _nearly_even(runs, fs, timeline.tolerance)
    regular = np.abs(seconds * fs - rows) <= _MAX_WANDER * rows + 2 * timeline.tolerance * fs
    if resample:
        well_timed = seconds > _MIN_TIMED_TOLERANCES * timeline.tolerance
        fs = min(float(np.max((rows / seconds)[well_timed], initial=fs)), spare / seconds.sum())
    elif regular.any():
        fs = float(rows[regular].sum() / seconds[regular].sum())  # An odd step or two must not bend the rate.
    fs = _settled(fs, timeline, rates)

    starts = runs.time_of(runs.first) * fs
    ends = runs.time_of(runs.last) * fs
    if resample:
        notes.append(f"the sample rate varies; resampled to {fs:.6g} Hz")
        origins = np.ceil(starts - _ON_GRID_SAMPLES)
        counts = (np.floor(ends + _ON_GRID_SAMPLES) - origins + 1).astype(np.intp)
    else:
        origins = np.round(starts)
        counts = runs.last - runs.first + 1
    tail = absent * fs / mean_rate
    if runs.last[-1] < stored.length - 1:
        tail += timeline.end * fs - ends[-1] - 1
    blanks = np.append(origins - np.append(0, (origins + counts)[:-1]), max(round(tail), 0))
    blanks[1:-1] = np.maximum(blanks[1:-1], 1)
    if not resample and len(counts) == 1 and not blanks.any():
        return Grid(stored, fs, notes)

    gaps = _shorten(blanks, spare, fs)
    places = np.cumsum(gaps[:-1] + counts) - counts
    cut = np.flatnonzero(gaps[:-1] < blanks[:-1])
    if len(cut):
        notes.append(
            f"a gap of {blanks[cut[0]] / fs:.6g} s is too long to keep and was shortened; "
            f"times from {places[cut[0]] / fs:.6g} s on are too early"
        )
    length = int(gaps.sum() + counts.sum())
    source = GridSource(stored, length, runs, places, counts, origins, fs if resample else None)
    return Grid(source, fs, notes)


def _settled(fs: float, timeline: RowTimes, stated: list[float]) -> float:
    """A stated rate, or else the roundest one, that fits the times as well as their rounding lets any."""
    doubt = min(timeline.tick * fs, 1) / timeline.length + _DOUBLE_PRECISION
    stated = [rate for rate in stated if abs(rate / fs - 1) <= max(doubt, _SINGLE_PRECISION)]
    if abs(round(fs) / fs - 1) <= _SINGLE_PRECISION:
        stated.append(float(round(fs)))
    rounded = (float(f"{fs:.{digits}g}") for digits in range(2, 12))
    fs = stated[0] if stated else next((rate for rate in rounded if abs(rate / fs - 1) <= doubt), fs)
    if not MIN_RATE <= fs <= MAX_RATE:
        raise PQDError(f"the file's times give a sample rate of {fs:g} Hz; correct their unit or multiplier")
    return fs


def _jump_note(times: Floats) -> list[str]:
    if not len(times):
        return []
    return [f"time jumps {len(times)} time(s), first at {times[0]:.6g} s; each jump is a gap"]


def _waveform_runs(timeline: RowTimes) -> tuple[Runs, list[str]]:
    """Split the rows at their breaks and leave out the summaries, with a note on each kind of gap."""
    knots = np.concatenate(timeline.rows).astype(np.float64), np.concatenate(timeline.times)
    last = np.concatenate([*timeline.breaks, [timeline.length - 1]])
    first = np.append(0, last[:-1] + 1)
    starts = np.interp(first, *knots)
    ends = np.interp(last, *knots)
    rates = np.divide(last - first, ends - starts, out=np.zeros(len(first)), where=ends > starts)
    summary = (rates < SLOWEST_WAVEFORM) & (rates * _SUMMARY_RATIO < rates.max()) & (rates > 0)
    notes = []
    if summary.any():
        notes.append(
            f"{summary.sum()} slow segment(s), the first at {starts[summary][0]:.6g} s and "
            f"{rates[summary][0]:.4g} Hz, hold no waveform and are left as gaps"
        )
    notes += _jump_note(ends[:-1][~summary[:-1] & ~summary[1:]])
    if timeline.setbacks:
        notes.append(f"time wraps or steps back {timeline.setbacks} time(s); the samples are taken in order")
    return Runs(first[~summary], last[~summary], *knots), notes


def _nearly_even(runs: Runs, fs: float, tolerance: float) -> bool:
    """Whether every run can pass for sampled at `fs`."""
    knots, rows, seconds = runs.spans()
    wanders = np.abs(seconds - rows / fs) > _MAX_WANDER * seconds + 2 * tolerance
    if rows[wanders].sum() > _NODES:  # An odd step or two is a clock being corrected, not a new rate.
        return False
    first = runs.first[np.searchsorted(runs.first, runs.knot_rows[knots], side="right") - 1]
    drift = runs.knot_times[knots + 1] - runs.time_of(first) - (runs.knot_rows[knots + 1] - first) / fs
    return bool((np.abs(drift) <= max(_MAX_DRIFT, 1 / fs) + tolerance).all())


def _shorten(blanks: Floats, spare: int, fs: float) -> Indices:
    """Keep the shortest gaps that fit in `spare` samples, and cut the others to at most a second."""
    order = np.argsort(blanks)
    long = order[np.cumsum(blanks[order]) > spare]
    gaps = blanks.copy()
    gaps[long] = np.minimum(blanks[long], max(min(int(fs), spare // max(len(long), 1)), 1))
    return gaps.astype(np.intp)


@dataclass(frozen=True, eq=False)
class GridSource:
    """Runs of stored rows at their places on the grid, with NaN between them."""

    stored: Source
    length: int
    runs: Runs
    places: Indices
    counts: Indices
    origins: Floats
    """Where each run would begin had no gap been shortened."""
    resampled_to: float | None

    def block(self, rows: Sequence[int], start: int, stop: int) -> Floats:
        start, stop, _ = slice(start, stop).indices(self.length)
        block = np.full((len(rows), max(stop - start, 0)), np.nan)
        begun_before, begun_by_stop = np.searchsorted(self.places, [start, stop])
        for run in range(max(begun_before - 1, 0), begun_by_stop):
            place = int(self.places[run])
            end = min(stop, place + int(self.counts[run]))
            for low in range(max(start, place), end, _INTERPOLATED_ROWS):
                high = min(low + _INTERPOLATED_ROWS, end)
                block[:, low - start : high - start] = self._within(rows, run, low - place, high - place)
        return block

    def place_of(self, row: int, fs: float) -> float:
        """The sample at which a stored row lies. A row of a summary lies in a gap."""
        runs = self.runs
        run = int(self.runs.first.searchsorted(row, side="right")) - 1
        if run >= 0 and self.resampled_to is None and row <= runs.last[run]:
            return float(self.places[run] + row - runs.first[run])
        shift = self.places[run] - self.origins[run] if run >= 0 else 0
        limit = self.places[run + 1] - 1 if run + 1 < len(self.places) else self.length
        return float(min(runs.time_of(np.array(row)) * fs + shift, limit))

    def _within(self, rows: Sequence[int], run: int, start: int, stop: int) -> Floats:
        """Samples start..stop of one run."""
        first = int(self.runs.first[run])
        last = int(self.runs.last[run])
        if self.resampled_to is None:
            return self.stored.block(rows, first + start, first + stop)
        times = (self.origins[run] + np.arange(start, stop)) / self.resampled_to
        nodes = _nodes(self.runs, times, first, last)
        low = int(nodes.min())
        values = self.stored.block(rows, low, int(nodes.max()) + 1)
        weights = _lagrange_weights(self.runs.time_of(nodes) - times)
        samples = np.zeros((len(rows), len(times)))
        for node, weight in zip(nodes - low, weights, strict=True):
            samples += weight * values.take(node, axis=1)
        return samples


def _nodes(runs: Runs, times: Floats, first: int, last: int) -> Indices:
    """The (nodes, times) rows to interpolate from, all within first..last."""
    count = min(_NODES, last - first + 1)
    offsets = np.arange(count)[:, np.newaxis] - (count - 1) // 2
    before = np.clip(runs.row_at(times).astype(np.intp), first, max(last - 1, first))
    adjacent = np.clip(before + offsets[0], first, last - count + 1) + offsets - offsets[0]
    # Beside a faster segment, adjacent rows bunch up and amplify noise: skip rows to keep the spacing.
    time = runs.time_of(before)
    spaced = np.rint(runs.row_at(time + offsets * (runs.time_of(before + 1) - time))).astype(np.intp)
    usable = (np.diff(spaced, axis=0) > 0).all(axis=0) & (spaced[0] >= first) & (spaced[-1] <= last)
    return np.where(usable, spaced, adjacent)


def _lagrange_weights(offsets: Floats) -> Floats:
    """Weights that give, at time zero, the polynomial through nodes at the given (nodes, times) offsets."""
    weights = np.ones_like(offsets)
    for node, own in enumerate(offsets):
        for other in np.delete(offsets, node, axis=0):
            weights[node] *= np.divide(other, other - own, out=np.full_like(own, 0.5), where=other != own)
    return weights


# A solver's uneven steps, resampled with a curve that does not ring where they bunch up

_MARK_ROWS = 256  # The time of one row in so many is kept, to find the others by.
_MAX_OVERSAMPLING = 4
"""Uneven steps are resampled to at most so many times their mean rate."""
_MIN_SOLVER_GAP_RATIO = 3
"""A solver keeps to a longest step, so a step of over so many times its long ones is a gap."""
_TOO_UNEVEN = "the times are too uneven for one recording; check their unit, or split the file at its jumps"


@dataclass(frozen=True, eq=False)
class _SplineSource:
    stored: Source
    times: Vector
    marks: Floats
    longest_step: float
    fs: float
    length: int

    def block(self, rows: Sequence[int], start: int, stop: int) -> Floats:
        from scipy.interpolate import Akima1DInterpolator

        grid = np.arange(*slice(start, stop).indices(self.length)) / self.fs
        samples = np.full((len(rows), len(grid)), np.nan)
        if not len(grid):
            return samples
        first, last = self.marks.searchsorted(grid[[0, -1]]).tolist()
        low = max(first - 2, 0) * _MARK_ROWS
        high = min((last + 1) * _MARK_ROWS, self.stored.length)
        times = self.times.read(slice(low, high))
        distinct = np.append(np.diff(times) > 0, True)
        times = times[distinct]
        values = self.stored.block(rows, low, high)[:, distinct]
        step = np.clip(times.searchsorted(grid, side="right") - 1, 0, len(times) - 2)
        for channel, row in zip(samples, values, strict=True):
            known = np.isfinite(row)
            if known.sum() > 2:
                inside = (known[:-1] & known[1:] & (np.diff(times) <= self.longest_step))[step]
                channel[inside] = Akima1DInterpolator(times[known], row[known])(grid[inside])
        return samples


def _splined(stored: Source, channels: int, times: Vector) -> Grid:
    """Resample at the median step. A step far longer than the others is a gap."""
    times = replace(times, offset=times.offset - float(times.read(slice(1))[0]))
    starts = range(0, stored.length - 1, PIECE_ROWS)
    parts = [slice(start, min(start + PIECE_ROWS + 1, stored.length)) for start in starts]
    some = np.concatenate([np.diff(times.read(part))[:: len(parts)].copy() for part in parts])
    some = some[some > 0]
    if not len(some):
        raise PQDError(_TOO_UNEVEN)
    longest = max(_MIN_SOLVER_GAP_RATIO * float(np.percentile(some, 95)), 1 / SLOWEST_WAVEFORM)
    marks = []
    jumps = []
    for part in parts:
        seconds = times.read(part)
        steps = np.diff(seconds)
        if not (steps >= 0).all():
            raise PQDError(_TOO_UNEVEN)
        marks.append(seconds[:-1:_MARK_ROWS].copy())
        jumps.append(seconds[:-1][steps > longest])
    mean_rate = 1 / some[some <= longest].mean()
    fs = float(f"{np.clip(1 / np.median(some), mean_rate, _MAX_OVERSAMPLING * mean_rate):.3g}")
    if not MIN_RATE <= fs <= MAX_RATE or seconds[-1] * fs > spare_samples(stored.length, channels):
        raise PQDError(_TOO_UNEVEN)
    source = _SplineSource(stored, times, np.concatenate(marks), longest, fs, int(seconds[-1] * fs) + 1)
    notes = [f"the time steps are uneven; resampled to {fs:.6g} Hz", *_jump_note(np.concatenate(jumps))]
    return Grid(source, fs, notes)


# Channels that were sampled at different rates or times, on one grid


class Placed(NamedTuple):
    """Some channels, whose first sample is at `start` seconds."""

    grid: Grid
    channels: int
    start: float

    @property
    def end(self) -> float:
        return self.start + (self.grid.source.length - 1) / self.grid.fs


@dataclass(frozen=True, eq=False)
class _MergedSource:
    """Each channel is a row of some source on the common grid."""

    channels: tuple[tuple[Source, int], ...]
    length: int

    def block(self, rows: Sequence[int], start: int, stop: int) -> Floats:
        start, stop, _ = slice(start, stop).indices(self.length)
        block = np.empty((len(rows), max(stop - start, 0)))
        for samples, (source, row) in zip(block, (self.channels[row] for row in rows), strict=True):
            samples[:] = source.block([row], start, stop)[0]
        return block


def on_one_grid(parts: Sequence[Placed], fs: float, anchor: float) -> Placed:
    """Interpolate onto a grid that has a sample at `anchor` seconds. Where a part has none, it has a gap."""
    earliest = min(part.start for part in parts)
    start = anchor - math.floor((anchor - earliest) * fs + _ON_GRID_SAMPLES) / fs
    length = round((max(part.end for part in parts) - start) * fs) + 1
    count = sum(part.channels for part in parts)
    if length > spare_samples(max(part.grid.source.length for part in parts), count):
        raise PQDError("its channels differ too much in rate to share a recording")
    channels: list[tuple[Source, int]] = []
    for part in parts:
        source = _interpolated(part, start, fs, length)
        channels += [(source, row) for row in range(part.channels)]
    notes = dict.fromkeys(note for part in parts for note in part.grid.notes)
    return Placed(Grid(_MergedSource(tuple(channels), length), fs, list(notes)), count, start)


def _interpolated(part: Placed, start: float, fs: float, length: int) -> Source:
    source = part.grid.source
    first = (part.start - start) * fs
    last = (part.end - start) * fs
    ends = np.array([0, source.length - 1])
    runs = Runs(ends[:1], ends[1:], ends.astype(np.float64), np.array([first, last]) / fs)
    place = np.array([math.ceil(first - _ON_GRID_SAMPLES)])
    on_grid = max(abs(first - place[0]), abs(last - place[0] - ends[1])) < _ON_GRID_SAMPLES
    count = ends[1:] + 1 if on_grid else math.floor(last + _ON_GRID_SAMPLES) - place + 1
    return GridSource(source, length, runs, place, count, place.astype(np.float64), None if on_grid else fs)


# What the readers call

_SAME_RATE = 1e-3  # A given rate within this share of the file's own is the same rate.


class NoRateError(PQDError):
    """Nothing gives the sample rate."""


def time_axis(
    stored: Source,
    channels: int,
    clock: Vector | RowTimes | None,
    *,
    stated: Iterable[float | None] = (),
    fs: float | None = None,
    absent: int = 0,
) -> Grid:
    """Lay out the rows of `stored` evenly in time.

    The `clock` has each row's seconds. Without a usable one, the rate in hertz is the first that the file has
    `stated`, else the user's `fs`. `absent` rows are missing from the end of a file that was cut short.
    """
    rates = [rate for rate in (*stated, fs) if rate]
    timeline = timeline_of(clock, stored, channels) if isinstance(clock, Vector) else (clock or RowTimes())
    notes = []
    if timeline is None:
        assert isinstance(clock, Vector)
        grid = _splined(stored, channels, clock)
    else:
        if not timeline.period:
            cause = timeline.fault or "the file has no usable times and states no single sample rate"
            if not rates:
                raise NoRateError(f"{cause}; give the rate with --fs")
            if not MIN_RATE <= rates[0] <= MAX_RATE:
                raise PQDError(f"the rate is {rates[0]:g} Hz; give one from {MIN_RATE:g} to {MAX_RATE:g} Hz")
            if timeline.fault:
                notes.append(f"{cause}; the rows are taken as evenly spaced")
            timeline = RowTimes()
            timeline.add_steady(stored.length, 1 / rates[0])
        grid = _even_grid(stored, channels, timeline, absent, rates)
    if fs and abs(fs / grid.fs - 1) > _SAME_RATE:
        if mains_rates(grid.source, channels, [grid.fs, fs]) == [fs]:
            notes.append(f"the file's own {grid.fs:g} Hz gives no mains wave; used the {fs:g} Hz asked for")
            grid = grid._replace(fs=fs)
        else:
            notes.append(f"the file gives its own rate, so the {fs:g} Hz asked for was not used")
    return grid._replace(notes=grid.notes + notes)
