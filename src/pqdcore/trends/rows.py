"""Values of any step, brought into one site's 10-minute rows.

It works a column at a time, so a year of 1-minute values needs little more memory than the result. The sums
are those of `measure.values.aggregated`, which needs all the columns at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.axis import MIN_JUMP_RATIO
from pqdcore.io.disk import Floats, Indices, Mask
from pqdcore.measure.summary import FREQUENCY_SECONDS
from pqdcore.measure.values import SECONDS, SLACK_SECONDS, ratio
from pqdcore.standards.judging import MIN_COVERAGE
from pqdcore.standards.sites import MAX_REPEATED_SECONDS, YEAR_SECONDS
from pqdcore.trends.logs import Log, LogColumn
from pqdcore.trends.tables import JITTER_SHARE, TEN_MINUTES, occurrences, step_of

TWO_HOURS = SECONDS["2h"]
HOUR_SECONDS = 3600
MAX_REPEATS = 64  # A key holds the number of the interval, and below this, how often its time has come.
MAX_RIVAL_SHARE = 1 / 3  # If more rows share their time with another, the table holds several tables.


class Timed(NamedTuple):
    """One column's values, without the rows where it has none."""

    values: Floats
    start: Floats
    seconds: Floats
    repeat: Indices
    """1 for the second value of one time, as in the hour when the clocks go back."""
    step: float

    def keys(self, interval: float = TEN_MINUTES) -> Indices:
        slots = np.floor((self.start + SLACK_SECONDS) / interval).astype(np.int64)
        return slots * MAX_REPEATS + self.repeat

    def where(self, kept: Mask | Indices) -> "Timed":
        return Timed(self.values[kept], self.start[kept], self.seconds[kept], self.repeat[kept], self.step)


class TimedLog:
    """A log's rows in order of time. Those that are empty, or only repeat another, are left out."""

    def __init__(self, log: Log) -> None:
        self.log = log
        rows = np.flatnonzero(~np.isnan(log.digests))
        stamps = log.times.stamps[rows]
        lengths = None if log.times.lengths is None else np.nan_to_num(log.times.lengths[rows])
        self.step = log.step
        if lengths is not None and not np.ptp(stamps):
            # A single time shows no step, but its interval has a length.
            self.step = float(lengths.max()) or log.step
        if not log.is_own:
            stamps = _on_grid(stamps, self.step)
        # One complex number holds a row's time and its digest, so that equal rows can be found.
        firsts = np.sort(np.unique(stamps + 1j * log.digests[rows], return_index=True)[1])
        self.copies = len(rows) - len(firsts)
        order = firsts[stamps[firsts].argsort(kind="stable")]
        self._rows = rows[order]
        self.stamps = stamps[order]
        self._repeat = occurrences(self.stamps).clip(max=MAX_REPEATS - 1)
        self._lengths = None if lengths is None else lengths[order]
        if self._lengths is not None and not log.is_own:
            is_whole = (abs(self._lengths / self.step - 1) <= JITTER_SHARE) | (self._lengths == 0)
            # The hour by which the clocks change is no part of an interval.
            self._lengths[is_whole | (self._lengths > self.step + HOUR_SECONDS - 1)] = self.step
        self.role = log.times.role
        rivals = np.count_nonzero(self._repeat)
        allowed = MAX_REPEATED_SECONDS * (1 + np.ptp(stamps) // YEAR_SECONDS)
        if rivals > MAX_RIVAL_SHARE * len(order) and rivals * self.step > allowed:
            raise PQDError(
                f"{rivals:,} rows have the time of another row, and other values; if several meters or "
                "quantities follow each other, name each row's in a column, or give each a file"
            )

    def fills_whole_periods(self) -> bool:
        """Whether the times run as from 00:00 to 23:50. Then they are those of the starts."""
        period = TEN_MINUTES if self.step < TEN_MINUTES else max(HOUR_SECONDS, self.step)
        ends = np.array([self.stamps[0], self.stamps[-1] + self.step])
        return self.step != period and bool((abs((ends + 0.5) % period - 0.5) < SLACK_SECONDS).all())

    def read(self, column: LogColumn) -> Floats:
        return self.log.read(column)[self._rows]

    def timed(self, values: Floats) -> Timed:
        """A table of short steps may hold a longer one's values in every so many rows."""
        known = ~np.isnan(values)
        stamps = self.stamps[known]
        step = self.step
        if step < TEN_MINUTES and 2 * len(stamps) <= len(values) + 1 and not self.log.is_own:
            own = step_of(stamps)
            step = own if step < own <= TEN_MINUTES else step
        if self._lengths is not None and step == self.step:
            seconds = self._lengths[known]
        else:
            seconds = np.full(len(stamps), step)
        start = stamps if self.role == "start" else stamps - seconds
        return Timed(values[known], start, seconds, self._repeat[known], step)

    def every_row(self) -> Timed:
        return self.timed(np.zeros(len(self.stamps)))


def _on_grid(stamps: Floats, step: float) -> Floats:
    """The times without their jitter, which could move a value into the next interval."""
    turn = np.exp(2j * np.pi * (stamps % step) / step).mean()
    shift = np.angle(turn) / (2 * np.pi) * step
    for zero in (0.0, round(shift)):
        grid = np.round((stamps - zero) / step) * step + zero
        is_near = abs(grid - stamps) <= JITTER_SHARE * step
        if 2 * is_near.sum() >= len(stamps):
            return np.where(is_near, grid, stamps)
    return stamps


@dataclass(frozen=True, eq=False)
class Rows:
    """A site's intervals, in order of time. Times are on its logs' clock."""

    keys: Indices
    start: Floats
    stop: Floats
    seconds: Floats

    @classmethod
    def of(cls, leading: Sequence[Timed], others: Sequence[Timed]) -> "Rows":
        """An interval lasts as long as its `leading` values do. Without any, the `others` tell."""
        keys = np.unique(np.concatenate([one.keys() for one in (*leading, *others)]))
        start, stop, seconds = np.zeros((3, len(keys)))
        for group in (leading, others):
            is_open = seconds == 0
            for timed in group:
                at = keys.searchsorted(timed.keys())
                own = _sums(at, timed.seconds, len(keys))
                longer = is_open & (own > seconds)
                seconds[longer] = own[longer]
                start[longer] = -_highest(at, -timed.start, len(keys))[longer]
                stop[longer] = _highest(at, timed.start + timed.seconds, len(keys))[longer]
        kept = seconds > 0
        return cls(keys[kept], start[kept], stop[kept], np.minimum(seconds, stop - start)[kept])

    def __len__(self) -> int:
        return len(self.keys)

    def _placed(self, timed: Timed) -> tuple[Indices, Timed]:
        """The row of each value that has one."""
        keys = timed.keys()
        at = self.keys.searchsorted(keys).clip(max=len(self) - 1)
        has_row = self.keys[at] == keys
        return (at, timed) if has_row.all() else (at[has_row], timed.where(has_row))

    def mean(self, timed: Timed, exponent: int = 1) -> Floats:
        """Each row's mean of the values, taken to the `exponent`. An exponent of 2 gives the RMS."""
        at, timed = self._placed(timed)
        seconds = _sums(at, timed.seconds, len(self))
        if len(at) == np.count_nonzero(seconds):
            return self._where_whole(_highest(at, timed.values, len(self)), seconds)
        means = ratio(_sums(at, timed.seconds * timed.values**exponent, len(self)), seconds)
        return self._where_whole(means ** (1 / exponent), seconds)

    def highest(self, timed: Timed, needs_whole: bool = True) -> Floats:
        at, timed = self._placed(timed)
        found = _highest(at, timed.values, len(self))
        return self._where_whole(found, _sums(at, timed.seconds, len(self))) if needs_whole else found

    def lowest(self, timed: Timed, needs_whole: bool = True) -> Floats:
        return -self.highest(timed._replace(values=-timed.values), needs_whole)

    def last(self, timed: Timed) -> Floats:
        """The last value of each interval. A file that repeats a Pst has that of the interval there."""
        at, timed = self._placed(timed)
        is_last = timed.start + MIN_JUMP_RATIO * timed.seconds > self.stop[at]
        return _highest(at[is_last], timed.values[is_last], len(self))

    def over_two_hours(self, timed: Timed) -> Floats:
        """Values that come every two hours, each in all the rows of those hours.

        They end with the value's row, unless that is the first row of two hours of the clock.
        """
        is_first = (timed.start + SLACK_SECONDS) % TWO_HOURS < 2 * SLACK_SECONDS
        ends = np.where(is_first, timed.start + TWO_HOURS, timed.start + timed.seconds)
        if not len(ends):
            return np.full(len(self), np.nan)
        order = ends.argsort(kind="stable")
        middles = (self.start + self.stop) / 2
        at = order[ends[order].searchsorted(middles).clip(max=len(ends) - 1)]
        return np.where((middles <= ends[at]) & (middles > ends[at] - TWO_HOURS), timed.values[at], np.nan)

    def _where_whole(self, values: Floats, seconds: Floats) -> Floats:
        """A value made from a part of its interval could hide the worst of it."""
        return np.where(seconds >= MIN_COVERAGE * np.minimum(self.seconds, TEN_MINUTES), values, np.nan)

    def beside(self, marked: Mask) -> tuple[Mask, Mask]:
        """Which rows follow a marked one without a hole, and which lead to one."""
        touches = self.start[1:] - self.stop[:-1] < TEN_MINUTES / 2
        return np.append(False, marked[:-1] & touches), np.append(marked[1:] & touches, False)

    def ten_seconds(self, hertz: Timed, flags: Floats | None, flagged: Mask) -> Floats:
        """As `Measurements.ten_seconds`. Values without `flags` of their own take those of their rows."""
        keys, firsts, at = np.unique(hertz.keys(FREQUENCY_SECONDS), return_index=True, return_inverse=True)
        seconds = _sums(at, hertz.seconds, len(keys))
        means = ratio(seconds, _sums(at, hertz.seconds / hertz.values, len(keys)))
        # Three values of 3 s stand for their 10 seconds as well as four do.
        seconds[seconds > FREQUENCY_SECONDS - hertz.step / 2] = FREQUENCY_SECONDS
        if flags is None:
            flags = flagged[self.keys.searchsorted(hertz.keys()).clip(max=len(self) - 1)].astype(float)
        start = keys // MAX_REPEATS * float(FREQUENCY_SECONDS)
        start = np.maximum(start, np.minimum(hertz.start[firsts], self.start[0]))
        return np.column_stack([start, seconds, means, np.bincount(at, flags) > 0])


def _sums(at: Indices, values: Floats, length: int) -> Floats:
    return np.bincount(at, values, length).astype(float, copy=False)


def _highest(at: Indices, values: Floats, length: int) -> Floats:
    found = np.full(length, -np.inf)
    np.maximum.at(found, at, values)
    return np.where(found > -np.inf, found, np.nan)


def is_repeated(timed: Timed) -> bool:
    """Whether short values change no more often than every 10 minutes."""
    changes = timed.start[1:][np.diff(timed.values) != 0]
    steps = np.diff(changes)
    return not len(steps) or bool(np.median(steps) >= MIN_COVERAGE * TEN_MINUTES)
