"""What is kept of a long measurement, in little memory: the values for a verdict, and the ranges."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqdcore.circuit import Circuit
from pqdcore.measure.meter import Floats
from pqdcore.measure.values import ORDERS, QUANTITIES, MeasuredQuantity, Measurements, ratio
from pqdcore.recording import Recording

DAY_SECONDS = 86_400
FREQUENCY_SECONDS = 10
HIGHEST_SHARE = 0.01  # IEEE 519 asks for each day's 99th percentile of the 3-second values.
# Twice that share of a day is kept, which allows for a fast supply and for ties.
HIGHEST_KEPT = 2 * round(HIGHEST_SHARE * DAY_SECONDS / 3)
MAX_DIP_SECONDS = 60  # A longer sag or swell is the level of the supply.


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

    @property
    def percentile(self) -> Floats:
        """(channels, 50): the 99th. It is NaN for an order that the sample rate cannot show."""
        above = min(int(HIGHEST_SHARE * self.count), self.highest.shape[2] - 1)
        levels = np.sort(self.highest)[..., -1 - above].astype(float)
        return np.where(levels < 0, np.nan, levels)


@dataclass(frozen=True, eq=False)
class Summary:
    """The values that the standards judge, whatever interval was asked for."""

    ten_minutes: Measurements
    nominal_frequency: float
    frequencies: Floats
    """(n, 4): each 10-second value's start, the seconds measured, its hertz, and 1 if it is flagged."""
    days: dict[int, Day]
    """By their number since 1970, or since the first sample if there is no clock."""
    lamp_source: str
    between_lines: "Callable[[Recording], Summary] | None" = None
    """Of three voltages to earth: measures the recording again, between lines. Few verdicts need that."""


def distortion_levels(values: Measurements) -> Floats:
    """(n, channels, 50): the distortion to order 50, then orders 2 to 50.

    Those of a voltage are over its fundamental, and those of a current are in its own unit.
    """
    harmonics = values.harmonics
    phases = len(values.circuit.voltages)
    levels = np.concatenate([values.distortion(ORDERS)[..., None], harmonics[..., 2:]], axis=2)
    levels[:, :phases] = ratio(levels[:, :phases], harmonics[:, :phases, 1:2])
    return levels


def day_of(values: Measurements) -> Day:
    levels = np.nan_to_num(distortion_levels(values), nan=-1).astype(np.float32)
    return Day(len(values), np.moveaxis(levels, 0, 2))


def judged(values: Measurements) -> Measurements:
    """Those that count for a verdict: the unflagged, and those of a lasting under- or overvoltage.

    Without the second, a supply that is always too low would have nothing held against it.
    """
    share = values.column("disturbed")[:, 0]
    lasting = (share * values.duration > MAX_DIP_SECONDS) | (share == 1)
    unbroken = values.column("lost")[:, 0] == 0
    return replace(values, table=values.table[~values.flagged | (lasting & unbroken)])


class QuantityRange(NamedTuple):
    """How far one quantity of one channel moved. The mean is weighted by each interval's duration."""

    quantity: MeasuredQuantity
    channel: str
    lowest: float
    mean: float
    highest: float


class Ranges:
    """The ranges of a circuit's main quantities, kept as the intervals go by. Flagged intervals count too."""

    def __init__(self, circuit: Circuit) -> None:
        self.channels = [signal.name for signal in circuit.signals]
        self.interval = ""
        self.intervals = 0
        self.flagged = 0
        self.partial = 0
        self._quantities = [quantity for quantity in QUANTITIES if quantity.title]
        self._series = [(one, channel) for one in self._quantities for channel in one.channels(circuit)]
        self._lowest = np.full(len(self._series), np.nan)
        self._highest = np.full(len(self._series), np.nan)
        self._sums = np.zeros(len(self._series))
        self._seconds = np.zeros(len(self._series))

    def add(self, values: Measurements) -> None:
        """Widen the ranges by the `values` of more intervals."""
        self.interval = values.interval
        if not len(values):
            return
        self.intervals += len(values)
        self.flagged += int(values.flagged.sum())
        self.partial += int(values.partial.sum())
        table = np.hstack([quantity.read(values) for quantity in self._quantities])
        self._lowest = np.fmin(self._lowest, np.fmin.reduce(table))
        self._highest = np.fmax(self._highest, np.fmax.reduce(table))
        self._sums += values.duration @ np.nan_to_num(table)
        self._seconds += values.duration @ ~np.isnan(table)

    def rows(self) -> list[QuantityRange]:
        """The ranges so far. A quantity that was never measured has none."""
        figures = np.column_stack([self._lowest, ratio(self._sums, self._seconds), self._highest]).tolist()
        found = [QuantityRange(*series, *own) for series, own in zip(self._series, figures, strict=True)]
        return [
            row for row in found if np.isfinite(row.mean) and row.quantity.interval in (None, self.interval)
        ]

    def to_dict(self) -> dict[str, Any]:
        """The `summary` of `pqdcore measure --json`."""
        facts = ("channels", "interval", "intervals", "flagged", "partial")
        ranges = [
            {"name": quantity.name, "channel": channel, "lowest": lowest, "mean": mean, "highest": highest}
            for quantity, channel, lowest, mean, highest in self.rows()
        ]
        return {name: getattr(self, name) for name in facts} | {"ranges": ranges}
