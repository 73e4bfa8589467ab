"""One statistic against one limit."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pqdcore._utils import json_types
from pqdcore.measure.meter import Floats

WEEK_SECONDS = 7 * 86_400


@dataclass(frozen=True)
class Check:
    """A statistic against its limit. Both are ratios, except that Plt has no unit."""

    name: str
    value: float
    """On the worst channel, in the worst week or day. It is NaN where there is too little data."""
    limit: float
    """The most that is allowed."""
    statistic: str
    """How the value is taken, in words."""
    channel: str
    source: str = ""
    order: int | None = None
    """Of a harmonic."""

    @property
    def passed(self) -> bool | None:
        """None where there is too little data."""
        return None if math.isnan(self.value) else self.value <= self.limit

    @property
    def margin(self) -> float:
        """The share of the limit that is left. It is negative where the check fails."""
        return 1 - self.value / self.limit

    def to_dict(self) -> dict[str, Any]:
        """The fields, `passed` and `margin` as JSON types. NaN becomes None."""
        derived = {"passed": self.passed, "margin": self.margin}
        return json_types.to_dict(vars(self) | derived, nan_as_none=True)


def within(values: Floats, share: float) -> Floats:
    """For each column: the level that a share of its values do not exceed. NaN is passed over."""
    ordered, counts = np.sort(values, axis=0), np.count_nonzero(~np.isnan(values), axis=0)
    if not len(values):
        return np.full(values.shape[1:], np.nan)
    # Rounded, or 95 % of 20 values would be more than 19.
    ranks = np.maximum(np.ceil(np.round(share * counts, 9)).astype(np.intp) - 1, 0)
    return np.take_along_axis(ordered, np.expand_dims(ranks, 0), axis=0)[0]


def in_worst_week(times: Floats, values: Floats, share: float) -> Floats:
    """`within`, for each column's worst week. The last week ends with the record, so each is whole."""
    if not len(times):
        return within(values, share)
    last = max(times[0], times[-1] + 1 - WEEK_SECONDS)
    starts = [*np.arange(times[0], last, WEEK_SECONDS), last]
    weeks = (values[slice(*times.searchsorted([start, start + WEEK_SECONDS]))] for start in starts)
    return np.fmax.reduce([within(week, share) for week in weeks])


def worst(
    name: str,
    values: Floats,
    channels: tuple[str, ...],
    limit: float,
    statistic: str,
    order: int | None = None,
) -> Check:
    """The check of the channel with the highest value. One value stands for all the channels."""
    index = int(np.nan_to_num(values, nan=-np.inf).argmax())
    channel = (
        channels[index]
        if len(values) == len(channels) and not np.isnan(values[index])
        else ", ".join(channels)
    )
    return Check(name, float(values[index]), limit, statistic, channel, order=order)
