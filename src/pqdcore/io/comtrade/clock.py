"""Time the rows of a record that states its sample rates."""

from dataclasses import dataclass

import numpy as np

from pqdcore.io.axis.timeline import Timeline, doubtful, pieces, steps_after
from pqdcore.io.comtrade.binary import Records
from pqdcore.io.vectors import Floats, Indices, Mask

_STRETCH = 8
"""Pieces that are timed by their first and last record."""


@dataclass(frozen=True, eq=False)
class StatedRates:
    """The rates govern. Timestamps and sample numbers, which are often wrong, only reveal lost data."""

    periods: Floats
    ends: Indices
    """The row after each segment but the last."""
    tick: float

    def timeline(self, table: Records, length: int, size: int) -> Timeline:
        """The rows' times, `size` at once. A stretch whose two ends keep to the rate is not read."""
        timeline = Timeline()
        for first, last, stretch in pieces(length, _STRETCH * size):
            ends = np.concatenate([table.records(row, row + 1) for row in (first, last - 1)])
            if period := self._steady_period(first, last, *table.clocks(ends)):
                timeline.add_steady(stretch.stop - stretch.start, period)
                continue
            for low, high, piece in pieces(length, size, first + stretch.start, first + stretch.stop):
                self._add(timeline, low, *table.clocks(table.records(low, high)), piece)
        return timeline

    def _steady_period(self, low: int, high: int, numbers: Floats, stamps: Floats) -> float | None:
        """The period of rows low..high, if the clocks of the first and the last show that none is lost."""
        first, last = np.searchsorted(self.ends, [low, high - 1], side="right")
        period, steps = float(self.periods[first]), high - low - 1
        # Stamps that are blank or stand still have nothing to add to the sample numbers.
        idle = np.isnan(stamps).all() or not stamps.any()
        on_time = abs((stamps[1] - stamps[0]) * self.tick - steps * period) <= 0.5 * period + self.tick
        return period if first == last and numbers[1] - numbers[0] == steps and (idle or on_time) else None

    def _add(self, timeline: Timeline, low: int, numbers: Floats, stamps: Floats, piece: slice) -> None:
        """Append a piece of the rows that begin at `low`."""
        counted, stamped = steps_after(numbers), steps_after(stamps)
        stamped *= self.tick
        first, last = np.searchsorted(self.ends, [low, low + len(numbers) - 1], side="right")
        period = float(self.periods[first])
        if first == last and not (counted > 1).any() and not (stamped > 1.5 * period + self.tick).any():
            timeline.add_steady(piece.stop - piece.start, period)
            return

        periods = self.periods[np.searchsorted(self.ends, low + np.arange(len(numbers)), side="right")]
        jumps = (counted > 1) & ~doubtful(counted) & (np.count_nonzero(counted == 1) > len(counted) / 2)
        steps = np.where(jumps, counted, 1) * periods
        following = np.append(periods[1:], periods[-1])
        longest = 1.5 * np.maximum(periods, following) + self.tick
        if _agree(stamped, periods, (stamped >= 0) & (stamped <= longest)):
            late = (stamped > longest) & ~doubtful(stamped)
            # Writers differ on which rate spans the step between two segments; the timestamps tell.
            spanned_by_next = np.abs(stamped - following) < np.abs(stamped - periods)
            steps = np.where(late, stamped, np.where(spanned_by_next & ~jumps, following, steps))
            jumps |= late
        timeline.add_steps(steps, periods, jumps, piece, 1e-4 * periods.min())

    def disagreement(self, stamps: Floats) -> list[str]:
        """A note if the opening timestamps tell of another rate than the first stated one."""
        steps = np.diff(stamps[: self.ends.min(initial=256)]) * self.tick
        period = float(self.periods[0])
        if not (steps > 0).any() or abs(steps - period).max() <= self.tick:
            return []
        # A mean, as a coarse clock steps by zero or by too much; without the wraps and jumps.
        step = float(steps[(steps >= 0) & (steps <= 2.5 * np.median(steps[steps > 0]))].mean())
        if abs(step - period) <= 0.05 * period + self.tick:
            return []
        return [f"the timestamps suggest {1 / step:.6g} Hz; used the stated {1 / period:.6g} Hz"]


def _agree(stamped: Floats, periods: Floats, regular: Mask) -> bool:
    """Whether most timestamps keep pace with the stated rates, so that their jumps can be believed."""
    if np.count_nonzero(regular) <= len(regular) / 2:
        return False
    return bool(abs(np.mean(stamped[regular] / periods[regular]) - 1) < 0.1)
