"""What is kept of a long measurement, in little memory: the values for a verdict."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pqdcore.event import clock_seconds
from pqdcore.measure.meter import Floats
from pqdcore.measure.values import (
    DAY_SECONDS,
    ORDERS,
    Mask,
    Measurements,
    aggregated,
    ratio,
    slots_of,
)
from pqdcore.recording import Recording

FREQUENCY_SECONDS = 10  # Class A measures the frequency over this time.
HIGHEST_SHARE = 0.01  # IEEE 519 asks for each day's 99th percentile of the 3-second values.
# Twice that share of a day is kept, which allows for a fast supply and for ties.
HIGHEST_KEPT = 2 * round(HIGHEST_SHARE * DAY_SECONDS / 3)
# A value that is disturbed for this share lies wholly in one sag. It is under 1, as a gap may break the sag.
MIN_STEADY_SHARE = 0.99


@dataclass(frozen=True, eq=False)
class Day:
    """The highest of a day's 3-second values."""

    count: int
    highest: NDArray[np.float32]
    """(channels, 50, values): the distortion to order 50, then orders 2 to 50. See `distortion_levels`."""

    def joined(self, other: "Day") -> "Day":
        values = np.concatenate([self.highest, other.highest], axis=2)
        if values.shape[2] > 2 * HIGHEST_KEPT:
            values = np.partition(values, -HIGHEST_KEPT)[..., -HIGHEST_KEPT:].copy()
        return Day(self.count + other.count, values)

    def exceeded_by(self, count: int) -> Floats:
        """(channels, 50): the level that so many values lie above. NaN if there are no more, or none."""
        if count >= self.highest.shape[2]:
            return np.full(self.highest.shape[:2], np.nan)
        levels = np.sort(self.highest)[..., -1 - count].astype(float)
        return np.where(levels < 0, np.nan, levels)


@dataclass(frozen=True, eq=False)
class Summary:
    """The values that the standards judge, whatever interval was asked for."""

    ten_minutes: Measurements
    """They carry the frequency of every 10 seconds."""
    days: dict[int, Day]
    """The key is the day's number since 1970, or since the first sample if there is no clock."""
    between_lines: "Callable[[Recording], Summary] | None" = None
    """It measures the recording again as three voltages between lines, if they can be computed."""


def distortion_levels(values: Measurements) -> Floats:
    """(n, channels, 50): the distortion to order 50, then orders 2 to 50.

    Those of a voltage are over its fundamental, and those of a current are in its own unit.
    """
    harmonics = values.harmonics
    phases = len(values.circuit.voltages)
    levels = np.concatenate([values.distortion(ORDERS)[..., None], harmonics[..., 2:]], axis=2)
    levels[:, :phases] = ratio(levels[:, :phases], values.fundamental[:, :phases, None])
    return levels


def with_days(days: dict[int, Day], three_seconds: Measurements) -> dict[int, Day]:
    """The `days`, with more 3-second values."""
    values = three_seconds[is_steady(three_seconds) & (three_seconds.missing == 0)]
    numbers = slots_of(values, DAY_SECONDS) + clock_seconds(values.start_time) // DAY_SECONDS
    days = dict(days)
    for number in np.unique(numbers).astype(int).tolist():
        levels = np.nan_to_num(distortion_levels(values[numbers == number]), nan=-1).astype(np.float32)
        day = Day(len(levels), np.moveaxis(levels, 0, 2))
        days[number] = days[number].joined(day) if number in days else day
    return days


def summary_of(values: Measurements) -> Summary:
    """What a verdict can take from values of 10 minutes or less, such as a stream's or an analyser's."""
    if values.interval == "10min":
        return Summary(values, {})
    three_seconds = values if values.interval == "3s" else aggregated(values, "3s", 3)
    ten_minutes = aggregated(values, "10min")
    if values.interval == "base":
        ten_seconds = aggregated(values, "base", FREQUENCY_SECONDS)
        figures = ten_seconds.start, ten_seconds.duration, ten_seconds.frequency, ten_seconds.flagged
        ten_minutes = replace(ten_minutes, ten_seconds=np.column_stack(figures))
    return Summary(ten_minutes, with_days({}, three_seconds))


def shows_level(values: Measurements) -> Mask:
    """Which values show the supply's magnitude: the undisturbed, and those of a lasting sag or swell.

    Without the lasting ones, a supply that is always too low would have nothing held against it.
    """
    return ~values.interrupted & ((values.disturbed == 0) | values.lasting)


def is_steady(values: Measurements) -> Mask:
    """Which values show the level, and hold no edge of a sag or swell.

    An edge would read as flicker and as harmonics.
    """
    return shows_level(values) & ((values.disturbed == 0) | (values.disturbed > MIN_STEADY_SHARE))
