"""The flags of base values: what a sag, a swell, an interruption or a gap has done to each."""

import math
from collections.abc import Sequence

import numpy as np

from pqdcore.measure.meter import PERIOD, START, Cycles, Floats
from pqdcore.measure.values import SLACK_SECONDS, Mask, Measurements

MAX_SAG_SECONDS = 60  # A longer sag or swell is the level of the supply.

Span = tuple[float, float]
"""A start and an end, in seconds."""


class Flagger:
    """Flags one circuit's base values, through any number of runs. Times are in seconds.

    A flag depends only on the samples up to its interval's end, so the chunking makes no difference.
    """

    def __init__(self, phases: int, frequency: float, limits: dict[str, float]) -> None:
        self._phases = phases
        self._cycle_seconds = 1 / frequency
        self._limits = limits
        self._ended: list[Span] = []
        self._going_on: list[Span] = []
        self._outages: list[Span] = []
        self._since = -math.inf
        """Since when the voltage has not been seen within its limits. It is NaN while it is."""
        self._reached = -math.inf

    def begin_run(self, began: float, follows_gap: bool) -> None:
        self._began = began
        self._follows_gap = follows_gap
        self._is_out = False
        # A disturbance that is there when the run begins may have begun at any time since the last value.
        if math.isnan(self._since):
            self._since = self._reached

    def push(self, cycles: Cycles, ended: list[Span], going_on: list[Span]) -> None:
        """`ended` are the sags, swells and interruptions that these cycles end, and `going_on` the others."""
        self._ended += ended
        self._going_on = going_on
        if (ended or going_on) and len(cycles.table):
            self._follow_outages(cycles)

    def _follow_outages(self, cycles: Cycles) -> None:
        """Find the outages, which last from when all phases are low until one is back.

        Events cannot serve here. The event of a tripped line is dated back once its voltage has decayed.
        """
        rms = cycles.rms[:, : self._phases]
        limit = self._limits["interruption"]
        opens = rms.max(axis=1) < limit
        # A phase that goes missing does not end it, unless it is the last.
        closes = ~(np.fmax.reduce(rms, axis=1) < limit + self._limits["hysteresis"])
        is_out = _held(opens, opens | closes, self._is_out) > 0
        self._is_out = bool(is_out[-1])
        first, stop = np.flatnonzero(np.diff(is_out, prepend=False, append=False)).reshape(-1, 2).T
        starts = cycles.table[:, 0, START] / cycles.fs
        ends = starts + cycles.table[:, 0, PERIOD] / cycles.fs
        self._outages += zip(starts[first], ends[stop - 1], strict=True)

    def flag(self, values: Measurements) -> None:
        """Fill in the flags of the next base values of the run."""
        start = values.start
        stop = values.column("stop")[:, 0]
        dead = values.dead[:, : self._phases]
        missing = np.isnan(dead).any(axis=1)
        first, last = _touching(self._ended + self._going_on, start, stop)
        disturbed = ~np.isnan(first)
        is_opening = start < self._began + SLACK_SECONDS
        if disturbed.any() or missing.any():
            # Missing samples may hide the start of a disturbance, or a part of it.
            since = self._troubled_since(np.fmin(first, np.where(missing, start, np.nan)), is_opening[0])
            lasting = np.minimum(stop, last) - since > MAX_SAG_SECONDS
            is_out = ~np.isnan(_touching(self._outages, start, stop)[0])
            interrupted = disturbed & (is_out | (dead == 1).all(axis=1))
        else:
            lasting = np.zeros(len(start), bool)
            interrupted = np.zeros(len(start), bool)
            self._since = math.nan
        # The first interval after a gap in a stream only borders on it, but belongs with it.
        values.column("flagged")[:, 0] = missing | disturbed | (is_opening & self._follows_gap)
        values.column("interrupted")[:, 0] = interrupted
        values.column("lasting")[:, 0] = lasting
        values.column("disturbed")[:, 0] = np.where(missing, np.nan, disturbed)
        values.column("missing")[:, 0] = missing
        self._reached = float(stop[-1])
        # After a tick, the next interval starts before this one's end.
        self._ended = [span for span in self._ended if span[1] > start[-1]]
        self._outages = [span for span in self._outages if span[1] > start[-1]]

    def _troubled_since(self, onsets: Floats, opens_run: bool) -> Floats:
        """For each interval, the first of the `onsets` since the last clear interval, which has none."""
        if opens_run and not onsets[0] < self._began + self._cycle_seconds:
            self._since = math.nan
        is_clear = np.isnan(onsets)
        follows_clear = np.append(math.isnan(self._since), is_clear[:-1])
        since = _held(onsets, is_clear | follows_clear, self._since)
        self._since = float(since[-1])
        return since


def _touching(spans: Sequence[Span], start: Floats, stop: Floats) -> tuple[Floats, Floats]:
    """For each interval, the first start and the last end of the spans that touch it. NaN if none does."""
    if not spans:
        return np.full(len(start), np.nan), np.full(len(start), np.nan)
    first, last = np.transpose(spans)
    touches = (start[:, None] < last) & (stop[:, None] > first)
    return (
        np.fmin.reduce(np.where(touches, first, np.nan), axis=1),
        np.fmax.reduce(np.where(touches, last, np.nan), axis=1),
    )


def _held(values: Floats | Mask, is_new: Mask, before: float) -> Floats:
    """Each value that `is_new` holds until the next such. Until the first, the value from `before` holds."""
    latest = np.maximum.accumulate(np.where(is_new, np.arange(len(values)), -1))
    return np.append(values, float(before))[latest]
