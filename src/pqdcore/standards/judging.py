"""What every standard judges with: the check, and the statistics of a week in which values may be missing."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pqdcore._utils import json_types
from pqdcore._utils.display import Section, Shown
from pqdcore.measure.meter import Floats
from pqdcore.measure.values import DAY_SECONDS, Mask

WEEK_SECONDS = 7 * DAY_SECONDS
# No source says how much of a week may be missing. Most limits may be exceeded for 5 % of it, so if more
# than that is missing, the missing values alone could fail the supply.
MIN_COVERAGE = 0.95
# A shorter period may lack as much time as a week may, but it must have values for this share of its own.
MIN_SHORT_COVERAGE = 0.5
# This share of a week counts as a whole one, since the first and the last interval may be partial.
MIN_PERIOD_SHARE = 0.999
ROUNDING_SHARE = 1e-6  # A value that was stored in single precision is off by less than this.


@dataclass(frozen=True, repr=False)
class Check(Shown):
    """One statistic against one limit of a standard.

    Attributes
    ----------
    name
        What is judged, such as "magnitude" or "harmonic 5".
    value
        The statistic of the worst channel, in the worst week or day. It is a ratio, so 0.02 is 2 %; only Plt
        is a plain number. It is NaN where there is too little data.
    limit
        The highest value that passes.
    statistic
        How the value is taken, such as "95 % of 10-minute values in a week".
    channel
        The worst channel. It names all of them if the check is undecided, or is of the whole circuit.
    source
        The name of the site.
    order
        The order of a harmonic, or else None.
    coverage
        The share of a week that has valid values: in the best-covered week, and on the emptiest channel.
    unjudged
        The seconds that lie in no week with enough values. It is 0 if the values span less than a week.
    """

    name: str
    value: float
    limit: float
    statistic: str
    channel: str
    source: str = ""
    order: int | None = None
    coverage: float = 0.0
    unjudged: float = 0.0

    @property
    def passed(self) -> bool | None:
        """Whether the value is within the limit. It is None where there is too little data."""
        return None if math.isnan(self.value) else self.value <= self.limit

    @property
    def margin(self) -> float:
        """The share of the limit that is left. It is negative where the check fails."""
        return 1 - self.value / self.limit

    def to_dict(self) -> dict[str, Any]:
        """The fields, `passed` and `margin` as JSON types. NaN becomes None."""
        derived = {"passed": self.passed, "margin": self.margin}
        return json_types.to_dict(vars(self) | derived, nan_as_none=True)

    def _headline(self) -> str:
        subject = f"Check of {self.name} on {self.channel}"
        if self.passed is None:
            return f"{subject}: not judged"
        result = "passed" if self.passed else "failed"
        return f"{subject}: {result}, with {self.value:.4g} against a limit of {self.limit:.4g}"

    def _sections(self) -> list[Section]:
        facts = {
            "Site": self.source,
            "Statistic": self.statistic,
            "Margin": None if self.passed is None else f"{100 * self.margin:+.1f} % of the limit",
            "Coverage": f"{100 * self.coverage:.3g} % of a week",
        }
        return [Section.of_facts(facts)]


class Statistic(NamedTuple):
    """What the values of one channel show."""

    level: float
    """The statistic is at least this, whatever the missing values were."""
    coverage: float
    is_enough: bool
    """Whether there are enough values to take the level for the statistic itself."""
    unjudged: float = 0.0


def check_of(
    name: str,
    found: list[Statistic],
    channels: tuple[str, ...],
    limit: float,
    statistic: str,
    order: int | None = None,
) -> Check:
    """The check of the worst channel. Any channel can fail it, but it passes only if all have enough values.

    One statistic may stand for all the channels.
    """
    levels = np.nan_to_num([one.level for one in found], nan=-np.inf, neginf=-np.inf)
    # An analyser often stores the limit itself, such as 0.5 %, and our own rounding must not fail that.
    levels[np.isclose(levels, limit, rtol=ROUNDING_SHARE, atol=0)] = limit
    worst = int(levels.argmax())
    is_decided = levels[worst] > limit or all(one.is_enough and not math.isnan(one.level) for one in found)
    channel = channels[worst] if is_decided and len(found) == len(channels) else ", ".join(channels)
    value = float(levels[worst]) if is_decided else math.nan
    coverage = min(1.0, *(float(one.coverage) for one in found))
    unjudged = max(one.unjudged for one in found)
    return Check(name, value, limit, statistic, channel, order=order, coverage=coverage, unjudged=unjudged)


def within(values: Floats, share: float, count: int = 0) -> float:
    """The level that a share of the values do not exceed. NaN is passed over.

    If there should be a greater `count` of them, the missing ones are taken as the lowest.
    """
    known = values[~np.isnan(values)]
    above = allowed_above(share, max(len(known), count))
    return float(np.partition(known, -1 - above)[-1 - above]) if above < len(known) else math.nan


def allowed_above(share: float, count: Any) -> Any:
    """How many of so many values may exceed a limit that holds for a share of them."""
    # Without the rounding, 5 % of 20 values would be under 1.
    return np.floor(np.round((1 - share) * count, 9)).astype(np.intp)


class Weeks:
    """The weeks that begin at each interval of a site. Values that span less than a week are one period.

    `slots` are the rising numbers of the values' intervals, which last `step` seconds. One may repeat.
    The values span `span` seconds.
    """

    def __init__(self, slots: Floats, step: float, span: float) -> None:
        self.is_week = span >= MIN_PERIOD_SHARE * WEEK_SECONDS
        self._step = step
        self._full = round(WEEK_SECONDS / step)
        self._needed = MIN_COVERAGE * WEEK_SECONDS
        distinct, self._firsts = np.unique(slots, return_index=True)
        if self.is_week:
            starts = np.union1d(distinct, distinct + 1 - self._full)
            starts = np.unique(starts.clip(slots[0], max(slots[-1] + 1 - self._full, slots[0])))
            bounds = np.array([starts, starts + self._full])
        else:
            self._needed = max(span - (WEEK_SECONDS - self._needed), MIN_SHORT_COVERAGE * span)
            bounds = np.array([[-np.inf], [np.inf]])
        self._rows = slots.searchsorted(bounds)
        self._slots = distinct.searchsorted(bounds)

    def seconds_in(self, seconds: Floats) -> Floats:
        """The time that some values fill in each week. An interval that repeats counts once."""
        if not len(seconds):
            return np.zeros(1)
        return _sums(np.maximum.reduceat(seconds, self._firsts).clip(max=self._step), self._slots)

    def coverage(self, seconds: Floats) -> tuple[float, bool]:
        """The coverage of the fullest week, and whether it is enough."""
        return self.coverage_of(float(self.seconds_in(seconds).max()))

    def coverage_of(self, seconds: float) -> tuple[float, bool]:
        return seconds / WEEK_SECONDS, seconds >= self._needed

    def worst(self, values: Floats, seconds: Floats, share: float) -> list[Statistic]:
        """`within`, for the worst week of each channel. Both arrays are (intervals, channels).

        Values that do not count are NaN, and have no `seconds`. A week has enough only if every channel has.
        """
        filled = np.array([self.seconds_in(column) for column in seconds.T])
        joint = filled.min(axis=0)
        coverage = self.coverage_of(float(joint.max()))
        unjudged = self._seconds_outside(joint >= self._needed) if self.is_week else 0.0
        levels = (self._level(*own, share) for own in zip(values.T, filled, strict=True))
        return [Statistic(level, *coverage, unjudged) for level in levels]

    def _level(self, values: Floats, filled: Floats, share: float) -> float:
        """A week with too few values shows only what no missing value could undo."""
        counts = _sums(~np.isnan(values), self._rows)
        if self.is_week:
            counts = np.where(filled >= self._needed, counts, np.maximum(counts, self._full))
        allowed = allowed_above(share, counts)
        # Each turn raises the level to that of the week which exceeds it most often. A few turns will do.
        level = -math.inf
        while (excess := _sums(values > level, self._rows) - allowed).max() > 0:
            week = int(excess.argmax())
            level = within(values[slice(*self._rows[:, week])], share, int(counts[week]))
        return level if level > -math.inf else math.nan

    def _seconds_outside(self, weeks: Mask) -> float:
        """The seconds of the intervals that lie in none of the `weeks`."""
        size = len(self._firsts) + 1
        first, stop = self._slots[:, weeks]
        depths = (np.bincount(first, minlength=size) - np.bincount(stop, minlength=size)).cumsum()
        return self._step * np.count_nonzero(depths[:-1] == 0)


def _sums(values: np.ndarray, bounds: np.ndarray) -> Floats:
    """The sum of each stretch of the values. `bounds` is (2, stretches): the starts, and the stops."""
    totals = np.concatenate([[0], values.cumsum()])
    return totals[bounds[1]] - totals[bounds[0]]
