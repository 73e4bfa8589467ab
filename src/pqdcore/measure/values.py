"""The values of a circuit's measuring intervals, and their aggregation into longer ones."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore import _kernels
from pqdcore._utils.checks import require_module, require_positive
from pqdcore.circuit import Circuit
from pqdcore.event import time_after
from pqdcore.measure.meter import Floats

if TYPE_CHECKING:
    import pandas

Interval = Literal["base", "3s", "10min", "2h"]
Mask = NDArray[np.bool_]

ORDERS = 50
THD_ORDERS = 40  # EN 50160 takes the THD so far. IEEE 519 takes every order.
BASE_PER_3S = 15
SECONDS = {"10min": 600, "2h": 7200}
MIN_COVERAGE = 0.999  # A whole interval holds this share of its time. A tick of the clock cuts off less.


class MeasuredQuantity(NamedTuple):
    """A property of `Measurements`: how it is stored, and how it is shown."""

    name: str
    per: Literal["circuit", "channel", "voltage", "current", "bay"]
    """What there is one value of in each interval."""
    title: str = ""
    """The summary on the terminal lists the quantities that have one."""
    form: str = ".2f"
    factor: float = 1
    """The summary shows the value times this factor, such as 100 for percent."""
    mean_of: str = ""
    """A column that the table keeps for it, of which a longer interval takes the mean."""
    highest_of: str = ""
    """Likewise, where a longer interval takes the highest value."""
    interval: Interval | None = None
    """The only interval that has it, if not all do."""

    def channels(self, circuit: Circuit) -> tuple[str, ...]:
        """The channels, or the bays, that have it. A value of the whole circuit has one empty name."""
        if self.per == "circuit":
            return ("",)
        if self.per == "bay":
            return tuple(bay.name for bay in circuit.bays)
        signals = {"channel": circuit.signals, "voltage": circuit.voltages, "current": circuit.currents}
        return tuple(signal.name for signal in signals[self.per])

    def read(self, values: Measurements) -> Floats:
        """(intervals, channels), for the channels that have it."""
        found: Floats = getattr(values, self.name)
        if self.per == "circuit":
            return found[:, None]
        return found[:, : len(self.channels(values.circuit))]


# The stored table, the files, the DataFrame and the summary all follow this list, in its order. To add a
# quantity, give it a row here and a property of `Measurements`. `base.fill` fills any column that it keeps.
QUANTITIES = (
    MeasuredQuantity("frequency", "circuit", "Frequency (Hz)", ".3f", mean_of="cycle_seconds"),
    MeasuredQuantity("unbalance", "circuit", "Unbalance (%)", factor=100, mean_of="unbalance"),
    MeasuredQuantity(
        "zero_unbalance", "circuit", "Zero-sequence unbalance (%)", factor=100, mean_of="zero_unbalance"
    ),
    MeasuredQuantity("rms", "channel", "RMS", "z,.2f", mean_of="rms"),
    MeasuredQuantity("thd", "channel", "THD (%)", factor=100),
    MeasuredQuantity("pinst", "voltage", "Highest Pinst", highest_of="pinst"),
    MeasuredQuantity("pst", "voltage", "Pst", mean_of="pst", interval="10min"),
    MeasuredQuantity("plt", "voltage", "Plt", interval="2h"),
    MeasuredQuantity("underdeviation", "voltage", mean_of="under"),
    MeasuredQuantity("overdeviation", "voltage", mean_of="over"),
    MeasuredQuantity("active_power", "current", "Active power", "z,.2f", mean_of="active"),
    MeasuredQuantity("reactive_power", "current", "Reactive power", "z,.2f", mean_of="reactive"),
    MeasuredQuantity("apparent_power", "current", "Apparent power", "z,.2f", mean_of="apparent"),
    MeasuredQuantity("total_active_power", "bay", "Total active power", "z,.2f", mean_of="total_active"),
    MeasuredQuantity(
        "total_reactive_power", "bay", "Total reactive power", "z,.2f", mean_of="total_reactive"
    ),
    MeasuredQuantity(
        "total_apparent_power", "bay", "Total apparent power", "z,.2f", mean_of="total_apparent"
    ),
)


def columns(circuit: Circuit) -> dict[str, slice]:
    """Where each stored column lies in a row.

    An aggregate sums `count` and keeps the first `start`. It takes the highest of the columns before
    `disturbed`, and the mean of the rest. The spectra come last, as a kernel writes them in one piece.
    """
    return _columns(len(circuit.voltages), len(circuit.currents), len(circuit.bays))


@cache
def _columns(voltages: int, currents: int, bays: int) -> dict[str, slice]:
    channels = voltages + currents
    width = {"circuit": 1, "channel": channels, "voltage": voltages, "current": currents, "bay": bays}
    widths = dict.fromkeys(("count", "start", "stop", "flagged", "lost"), 1)
    widths |= {quantity.highest_of: width[quantity.per] for quantity in QUANTITIES if quantity.highest_of}
    widths |= {"disturbed": 1, "length": 1}
    widths |= {quantity.mean_of: width[quantity.per] for quantity in QUANTITIES if quantity.mean_of}
    widths |= {"harmonics": channels * (ORDERS + 1), "interharmonics": channels * ORDERS}
    ends = accumulate(widths.values())
    return {name: slice(end - widths[name], end) for name, end in zip(widths, ends, strict=True)}


def new_rows(circuit: Circuit, count: int) -> Floats:
    return np.empty((count, columns(circuit)["interharmonics"].stop))


class Aggregator:
    """Joins rows into longer intervals, with the same bits however they arrive."""

    def __init__(self, circuit: Circuit) -> None:
        self._state = np.zeros_like(new_rows(circuit, 3))
        self._columns = columns(circuit)
        self._highest = self._columns["disturbed"].start

    def push(self, rows: Floats, keys: Floats, closing: Mask) -> Floats:
        """The groups that end: before a row of another key, or with one that is `closing`."""
        return _kernels.intervals.accumulate(self._state, rows, keys, closing.view(np.uint8), self._highest)

    def mark_gap(self) -> None:
        """Flag the group under way, if there is one."""
        totals = self._state[0]
        under_way = totals[self._columns["count"]] > 0
        totals[self._columns["flagged"]] = under_way
        totals[self._columns["lost"]] = under_way

    def flush(self) -> Floats:
        return self.push(np.zeros_like(self._state[:1]), np.full(1, np.nan), np.ones(1, bool))


@dataclass(frozen=True, eq=False)
class Measurements:
    """One circuit's values for each interval, as IEC 61000-4-30 defines them.

    Arrays have the intervals on the first axis. Channels are the voltages, then the currents. Magnitudes are
    RMS in the samples' unit, and THD, unbalance and deviation are ratios. What cannot be measured is NaN.

    Attributes
    ----------
    circuit
        The channels that were measured.
    interval
        "base", "3s", "10min" or "2h".
    start_time
        Of the first sample.
    lamp
        The volts of the lamp that flicker is weighted for.
    table
        Laid out by `columns`. Magnitudes are squared and Pst is cubed, so that an aggregate is a mean.
    """

    circuit: Circuit
    interval: Interval
    start_time: datetime | None
    lamp: int
    table: Floats = field(repr=False)

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: slice | ArrayLike) -> Measurements:
        """Some of the intervals."""
        return replace(self, table=np.atleast_2d(self.table[rows]))  # type: ignore[index]

    def column(self, name: str) -> Floats:
        """A view of the table.

        Parameters
        ----------
        name : str
            One of `columns`, such as "rms".
        """
        return self.table[:, columns(self.circuit)[name]]

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(signal.name for signal in self.circuit.signals)

    @property
    def start(self) -> Floats:
        """Seconds from the first sample."""
        return self.column("start")[:, 0]

    @property
    def duration(self) -> Floats:
        """The seconds that were measured."""
        return (self.column("count") * self.column("length"))[:, 0]

    @property
    def flagged(self) -> Mask:
        """Whether a sag, a swell, an interruption or a gap touches it."""
        return self.column("flagged")[:, 0] > 0

    @property
    def partial(self) -> Mask:
        """Whether the record, a gap in a stream or a tick of the clock has cut it short."""
        if self.interval in SECONDS:
            return self.duration < MIN_COVERAGE * SECONDS[self.interval]
        return self.column("count")[:, 0] < (BASE_PER_3S if self.interval == "3s" else 1)

    @property
    def frequency(self) -> Floats:
        """Its whole cycles over their duration, in hertz."""
        return 1 / self.column("cycle_seconds")[:, 0]

    @property
    def rms(self) -> Floats:
        return np.sqrt(self.column("rms"))

    @property
    def harmonics(self) -> Floats:
        """(n, channels, 51): the subgroups by order. Order 0 is DC."""
        return np.sqrt(self._squares("harmonics"))

    @property
    def interharmonics(self) -> Floats:
        """(n, channels, 50): the centred subgroup above each order."""
        return np.sqrt(self._squares("interharmonics"))

    def distortion(self, orders: int = THD_ORDERS) -> Floats:
        """The RMS of the harmonic subgroups, in the samples' unit, as far as the sample rate shows them.

        Parameters
        ----------
        orders : int
            The highest order; the lowest is 2.
        """
        squares = self._squares("harmonics")[..., 2 : orders + 1]
        return np.sqrt(squares[..., 0] + np.nansum(squares[..., 1:], axis=2))

    @property
    def thd(self) -> Floats:
        """The distortion to order 40, over the fundamental."""
        return ratio(self.distortion(), np.sqrt(self._squares("harmonics")[..., 1]))

    def tdd(self, load_current: float) -> Floats:
        """(n, currents): the distortion to order 50, as a ratio to the maximum demand current.

        Parameters
        ----------
        load_current
            That current's RMS, in the samples' unit.
        """
        currents = self.distortion(ORDERS)[:, len(self.circuit.voltages) :]
        return currents / require_positive("the load current", load_current)

    @property
    def unbalance(self) -> Floats:
        """The negative sequence of three voltages over the positive."""
        return np.sqrt(self.column("unbalance")[:, 0])

    @property
    def zero_unbalance(self) -> Floats:
        """The zero sequence over the positive. Line voltages have none to show."""
        return np.sqrt(self.column("zero_unbalance")[:, 0])

    @property
    def pinst(self) -> Floats:
        """The highest instantaneous flicker."""
        return self._with_currents(self.column("pinst"))

    @property
    def pst(self) -> Floats:
        """The short-term flicker severity of 10 minutes. For two hours it is their cubic mean, Plt."""
        return self._with_currents(np.cbrt(self.column("pst")))

    @property
    def plt(self) -> Floats:
        """The long-term flicker severity. Only 2-hour values have one."""
        return self.pst * (1 if self.interval == "2h" else np.nan)

    @property
    def underdeviation(self) -> Floats:
        return self._with_currents(1 - np.sqrt(self.column("under")))

    @property
    def overdeviation(self) -> Floats:
        return self._with_currents(np.sqrt(self.column("over")) - 1)

    @property
    def active_power(self) -> Floats:
        """(n, currents): each with the voltage of its phase, in the product of the samples' units.

        Line voltages count from their star point. A residual current has no power.
        """
        return self.column("active")

    @property
    def reactive_power(self) -> Floats:
        """The reactive power of the fundamental. It is positive where the current lags."""
        return self.column("reactive")

    @property
    def apparent_power(self) -> Floats:
        return self.column("apparent")

    @property
    def total_active_power(self) -> Floats:
        """(n, bays): over all phases. Of two currents on three phases, the third is minus their sum."""
        return self.column("total_active")

    @property
    def total_reactive_power(self) -> Floats:
        return self.column("total_reactive")

    @property
    def total_apparent_power(self) -> Floats:
        """The sum over the phases. It is NaN where one of their currents is not recorded."""
        return self.column("total_apparent")

    def to_columns(self) -> dict[str, Any]:
        """One array for each quantity and channel, named as "Va rms", "Va h5" and "Ia active_power"."""
        found: dict[str, Any] = {}
        if self.start_time:
            found["time"] = [time_after(self.start_time, start) for start in self.start]
        found |= {name: getattr(self, name) for name in ("start", "duration", "flagged", "partial")}
        for quantity in QUANTITIES:
            if quantity.interval in (None, self.interval):
                for channel, own in zip(quantity.channels(self.circuit), quantity.read(self).T, strict=True):
                    found[f"{channel} {quantity.name}" if channel else quantity.name] = own
        for prefix, spectra in (("h", self.harmonics), ("ih", self.interharmonics)):
            for channel, orders in zip(self.channels, spectra.transpose(1, 2, 0), strict=True):
                found |= {f"{channel} {prefix}{order}": own for order, own in enumerate(orders)}
        return found

    def to_dataframe(self) -> pandas.DataFrame:
        """One row for each interval, with the columns of `to_columns`."""
        return require_module("pandas", "a DataFrame").DataFrame(self.to_columns())

    def _squares(self, name: str) -> Floats:
        values = self.column(name)
        return values.reshape(len(values), len(self.channels), values.shape[1] // len(self.channels))

    def _with_currents(self, of_voltages: Floats) -> Floats:
        return np.hstack([of_voltages, np.full((len(self), len(self.circuit.currents)), np.nan)])


def ratio(top: Floats, bottom: Floats) -> Floats:
    """NaN where there is nothing to divide by, as on a dead line."""
    return top / np.where(bottom > 0, bottom, np.nan)
