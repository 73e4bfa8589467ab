"""When each stored row was sampled, gathered a piece at a time into a few straight lines."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pqdcore.io.vectors import Floats, Indices, Mask

SLOWEST_WAVEFORM = 350.0
"""Hertz. Recorders store RMS summaries at one to four values a cycle, and waveforms at eight or more."""
SUMMARY_RATIO = 1.25
"""How many times slower than the waveform a stretch must be to count as a summary of it."""

_CONTEXT = 8
"""Rows on either side of a step that help to judge it."""
_LONGEST_STEP = 1e9
"""Periods. A longer jump would leave the times after it too few digits."""


def pieces(
    length: int, size: int, first: int = 0, end: int | None = None
) -> Iterator[tuple[int, int, slice]]:
    """Cover `length` rows: yield the start and stop of each piece with its context, and the piece within.

    `first` and `end` keep to the pieces that begin between them.
    """
    for start in range(first, length if end is None else end, size):
        low, stop = max(start - 2 * _CONTEXT, 0), min(start + size, length)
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
class Timeline:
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
        return unbroken and abs(self.end - self.length * self.period) < 1e-3 * self.period

    def add_steady(self, count: int, period: float) -> None:
        """Append `count` evenly spaced rows."""
        knots = np.array([0, count - 1] if count > 1 else [0])
        self._append(knots, knots * period, count * period)
        self.period = period

    def add_steps(self, steps: Floats, periods: Floats, jumps: Mask, piece: slice, tolerance: float) -> None:
        """Append a piece, given each row's step to the next, its sampling period, and which steps jump."""
        shorter, longer = np.minimum(periods[:-1], periods[1:]), np.maximum(periods[:-1], periods[1:])
        summary_edges = (longer * SLOWEST_WAVEFORM > 1) & (longer > SUMMARY_RATIO * shorter)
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
        self.tick = max(self.tick, tick, 1e-9 * period)
        if not jumps.any():
            self.add_steady(piece.stop - piece.start, period)
            return
        steps, periods = np.full((2, len(jumps) + 1), period)
        steps[:-1][jumps] = np.maximum(leaps, 2 * period)
        self.add_steps(steps, periods, np.append(jumps, False), piece, 1e-3 * period)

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
        odd = np.abs(steps - periods) > 0.5 * periods + noise
        steps = np.where(~(steps >= 0) | (odd & doubtful(steps)), periods, steps)
        self.add_steps(steps, slower, steps > 1.5 * slower + noise, piece, noise + 0.1 * periods.min())

    def _append(self, knots: Indices, times: Floats, duration: float) -> None:
        self.rows.append(self.length + knots)
        self.times.append(self.end + times)
        self.length += int(knots[-1]) + 1
        self.end += duration


def _sampling_periods(steps: Floats, tick: float) -> tuple[Floats, float]:
    """The period around each step, unmoved by lone jumps, and how far rounding and jitter move a step."""
    forward = steps > 0
    known = steps[forward]
    if np.count_nonzero(steps == 0) > 0.2 * len(known):  # The clock ticks more slowly than the rows come.
        tick = float(np.median(known))
        return np.full_like(steps, steps[(steps >= 0) & (steps < 2.5 * tick)].mean()), tick
    if np.ptp(known) <= 2.5 * tick:
        return np.full_like(steps, known.mean()), tick
    windows = sliding_window_view(np.pad(known, _CONTEXT // 2, mode="reflect"), _CONTEXT + 1)
    medians = np.sort(windows)[:, _CONTEXT // 2]
    jitter = float(np.median(np.abs(known - medians)))
    return medians[np.maximum(np.cumsum(forward) - 1, 0)], tick + 4 * jitter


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
