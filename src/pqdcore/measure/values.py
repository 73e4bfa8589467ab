"""The values of a circuit's measuring intervals, their aggregation into longer ones, and their ranges."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from itertools import accumulate, groupby, pairwise
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore import _kernels
from pqdcore._utils import json_types
from pqdcore._utils.checks import require_module, require_positive
from pqdcore._utils.display import Section, Shown, counted
from pqdcore.circuit import Circuit, Connection
from pqdcore.errors import PQDError, some
from pqdcore.event import clock_seconds, time_after
from pqdcore.measure.meter import Floats

if TYPE_CHECKING:
    import pandas

Interval = Literal["base", "3s", "10min", "2h"]
Mask = NDArray[np.bool_]

ORDERS = 50  # Class A measures the harmonics up to this order.
THD_ORDERS = 40  # EN 50160 sums the THD up to this order. IEEE 519 takes every order.
BASE_PER_3S = 15
SECONDS = {"10min": 600, "2h": 7200}
DAY_SECONDS = 86_400
SLACK_SECONDS = 1e-3  # An interval that starts this near a tick starts on it, whatever the rounding.
# A voltage with less fundamental is dead. EN 50160 calls that an interruption, and class A measures from 0.1.
MIN_LIVE_PU = 0.05
MIN_WHOLE_SHARE = 0.999  # A whole interval holds this share of its time. A tick of the clock cuts off less.
LEADING_COLUMNS = ("start", "duration", "flagged", "partial")
FLAG_REASONS = ("disturbed", "lasting", "interrupted", "missing")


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
    """Likewise, where a longer interval takes the highest value. A lowest value is stored negated."""
    interval: Interval | None = None
    """The only interval that has it, if not all do."""
    needs_carrier: bool = False
    is_ratio_of_means: bool = False
    """Whether the summary's mean is the value of all the intervals as one, and not a mean of their values."""

    def is_in(self, values: Measurements) -> bool:
        """Whether such values have it at all."""
        has_carrier = values.carrier is not None
        return self.interval in (None, values.interval) and (has_carrier or not self.needs_carrier)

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
# quantity, give it a row here and a property of `Measurements`. `Gauge.fill` fills any column that it keeps.
QUANTITIES = (
    MeasuredQuantity("frequency", "circuit", "Frequency (Hz)", ".3f", mean_of="cycle_seconds"),
    MeasuredQuantity("unbalance", "circuit", "Unbalance (%)", factor=100, mean_of="unbalance"),
    MeasuredQuantity(
        "zero_unbalance", "circuit", "Zero-sequence unbalance (%)", factor=100, mean_of="zero_unbalance"
    ),
    MeasuredQuantity("rms", "channel", "RMS", "z,.2f", mean_of="rms"),
    MeasuredQuantity("thd", "channel", "THD (%)", factor=100, mean_of="stated_thd"),
    MeasuredQuantity("pinst", "voltage", "Highest Pinst", highest_of="pinst"),
    MeasuredQuantity("pst", "voltage", "Pst", mean_of="pst", interval="10min"),
    MeasuredQuantity("plt", "voltage", "Plt", mean_of="stated_plt", interval="2h"),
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
    MeasuredQuantity("rms_min", "voltage", highest_of="rms_min"),
    MeasuredQuantity("rms_max", "voltage", highest_of="rms_max"),
    MeasuredQuantity("frequency_min", "circuit", highest_of="frequency_min"),
    MeasuredQuantity("frequency_max", "circuit", highest_of="frequency_max"),
    MeasuredQuantity("power_factor", "current", "Power factor", "z.3f", is_ratio_of_means=True),
    MeasuredQuantity(
        "displacement_factor",
        "current",
        "Displacement factor",
        "z.3f",
        mean_of="fundamental_active",
        is_ratio_of_means=True,
    ),
    MeasuredQuantity("total_power_factor", "bay", "Total power factor", "z.3f", is_ratio_of_means=True),
    MeasuredQuantity(
        "total_displacement_factor",
        "bay",
        "Total displacement factor",
        "z.3f",
        mean_of="total_fundamental_active",
        is_ratio_of_means=True,
    ),
    MeasuredQuantity(
        "current_unbalance", "bay", "Current unbalance (%)", factor=100, mean_of="current_unbalance"
    ),
    MeasuredQuantity("current_zero_unbalance", "bay", mean_of="current_zero_unbalance"),
    MeasuredQuantity("signalling", "voltage", "Mains signalling", mean_of="signalling", needs_carrier=True),
    MeasuredQuantity(
        "signalling_max", "voltage", "Highest signalling", highest_of="signalling_max", needs_carrier=True
    ),
    MeasuredQuantity("dead", "channel", mean_of="dead"),
)


def columns(circuit: Circuit) -> dict[str, slice]:
    """Where each stored column lies in a row.

    An aggregate sums `count` and keeps the first `start`. It takes the highest of the columns before
    `disturbed`, and the mean of the rest. The spectra come last, as a kernel writes them in one piece.
    A table that has no interharmonics, or no harmonics either, may end before them.
    """
    return _columns(len(circuit.voltages), len(circuit.currents), len(circuit.bays))


@cache
def _columns(voltages: int, currents: int, bays: int) -> dict[str, slice]:
    channels = voltages + currents
    width = {"circuit": 1, "channel": channels, "voltage": voltages, "current": currents, "bay": bays}
    widths = dict.fromkeys(("count", "start", "stop", "flagged", "interrupted", "lasting"), 1)
    widths |= {quantity.highest_of: width[quantity.per] for quantity in QUANTITIES if quantity.highest_of}
    widths |= {"disturbed": 1, "missing": 1, "length": 1}
    widths |= {quantity.mean_of: width[quantity.per] for quantity in QUANTITIES if quantity.mean_of}
    widths |= {"harmonics": channels * (ORDERS + 1), "interharmonics": channels * ORDERS}
    ends = accumulate(widths.values())
    return {name: slice(end - widths[name], end) for name, end in zip(widths, ends, strict=True)}


def new_rows(circuit: Circuit, count: int) -> Floats:
    return np.empty((count, columns(circuit)["interharmonics"].stop))


class Aggregator:
    """Joins rows into longer intervals, with the same bits however they arrive."""

    def __init__(self, circuit: Circuit, width: int | None = None) -> None:
        self._state = np.zeros_like(new_rows(circuit, 3)[:, :width])
        self._columns = columns(circuit)
        self._highest = self._columns["disturbed"].start

    def push(self, rows: Floats, keys: Floats, closing: Mask) -> Floats:
        """The groups that end: before a row of another key, or with one that is `closing`."""
        return _kernels.intervals.accumulate(self._state, rows, keys, closing.view(np.uint8), self._highest)

    @property
    def count(self) -> int:
        """The base values in the group under way."""
        return int(self._state[0, 0])

    def mark_gap(self) -> None:
        """Flag the group under way, if there is one."""
        self._state[0, self._columns["flagged"]] = self.count > 0

    def flush(self) -> Floats:
        if not self.count:
            return np.empty((0, self._state.shape[1]))
        return self.push(np.zeros_like(self._state[:1]), np.full(1, np.nan), np.ones(1, bool))


class ThreeSeconds:
    """Joins base values in fifteens, counted from each 10-minute tick.

    The group that is under way at a tick is finished all the same, so two groups share some base values.
    """

    def __init__(self, circuit: Circuit) -> None:
        self._current = Aggregator(circuit)
        self._overrunning = Aggregator(circuit)
        self._slot = np.nan

    def push(self, rows: Floats, slots: Floats) -> Floats:
        """The groups that end. `slots` are the numbers of the rows' 10 minutes."""
        closed = []
        ticks = np.flatnonzero(slots[1:] != slots[:-1]) + 1
        for first, stop in pairwise([0, *ticks, len(rows)]):
            if slots[first] != self._slot:
                self._slot = slots[first]
                self._overrunning, self._current = self._current, self._overrunning
            own = rows[first:stop]
            if self._overrunning.count:
                closed.append(self._counted(self._overrunning, own[: BASE_PER_3S - self._overrunning.count]))
            closed.append(self._counted(self._current, own))
        return np.concatenate(closed)

    @staticmethod
    def _counted(aggregator: Aggregator, rows: Floats) -> Floats:
        counts = aggregator.count + np.arange(1, len(rows) + 1)
        return aggregator.push(rows, np.zeros(len(rows)), counts % BASE_PER_3S == 0)

    def mark_gap(self) -> None:
        self._overrunning.mark_gap()
        self._current.mark_gap()

    def flush(self) -> Floats:
        """End the groups under way, as partial ones."""
        return np.concatenate([self._overrunning.flush(), self._current.flush()])


@dataclass(frozen=True, eq=False, repr=False)
class Measurements(Shown):
    """One circuit's values for each interval, as IEC 61000-4-30 defines them.

    Each quantity is an array with the intervals on its first axis. The channels are the voltages, and then
    the currents of each bay. Magnitudes are RMS values in the samples' unit. Ratios are not percentages:
    0.02 is 2 %. A value that cannot be measured is NaN. So is each ratio of a channel that is `dead` for
    the whole interval.

    An index selects intervals, as in `values[~values.flagged]`.

    Attributes
    ----------
    circuit
        The channels that were measured.
    interval
        "base", "3s", "10min" or "2h".
    start_time
        The time from which `start` counts, or None if there is no clock.
    lamp
        The volts of the lamp that flicker is weighted for.
    table
        The stored values, with a row for each interval. Read them through the properties: here magnitudes
        are squared and Pst is cubed, so that an aggregate is a mean.
    nominal_frequency
        The frequency of the system, in hertz.
    source, station
        The file that the values were read from, and the station that it names. In a report, both are empty.
    notes
        What was assumed or left out in reading them.
    ten_seconds
        The frequency of every 10 seconds, which the verdict judges. Each row holds a start and a duration in
        seconds, the hertz, and 1 if the value is flagged. Only 10-minute values have it, if they come from
        waveforms or from a trend file with such values. Otherwise it is None.
    carrier
        The hertz at which mains signalling was measured, if it was.
    """

    circuit: Circuit
    interval: Interval
    start_time: datetime | None
    lamp: int
    table: Floats
    nominal_frequency: float = 50.0
    source: str = ""
    station: str = ""
    notes: tuple[str, ...] = ()
    ten_seconds: Floats | None = None
    carrier: float | None = None

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: slice | ArrayLike) -> Measurements:
        """Some of the intervals."""
        chosen = replace(self, table=np.atleast_2d(self.table[rows]))  # type: ignore[index]
        if self.ten_seconds is None:
            return chosen
        middles = self.ten_seconds[:, 0] + self.ten_seconds[:, 1] / 2
        begun = np.sort(chosen.start).searchsorted(middles)
        ended = np.sort(chosen.column("stop")[:, 0]).searchsorted(middles)
        return replace(chosen, ten_seconds=self.ten_seconds[begun > ended])

    def column(self, name: str) -> Floats:
        """A view of one stored column of `table`.

        Parameters
        ----------
        name : str
            The name of the column, such as "rms".
        """
        return self.table[:, columns(self.circuit)[name]]

    @property
    def channels(self) -> tuple[str, ...]:
        """The names of the voltages, and then of the currents."""
        return tuple(signal.name for signal in self.circuit.signals)

    @property
    def start(self) -> Floats:
        """When each interval starts, in seconds from the first sample. Shape (intervals,)."""
        return self.column("start")[:, 0]

    @property
    def duration(self) -> Floats:
        """The seconds that were measured in each interval. Shape (intervals,)."""
        return (self.column("count") * self.column("length"))[:, 0]

    @property
    def flagged(self) -> Mask:
        """Whether a sag, a swell, an interruption or a gap touches the interval.

        Shape (intervals,). The first interval after a gap is flagged too. `disturbed`, `lasting`,
        `interrupted` and `missing` give the reason.
        """
        return self.column("flagged")[:, 0] > 0

    @property
    def disturbed(self) -> Floats:
        """The share of the base intervals that a sag, a swell or an interruption touches.

        Shape (intervals,). Base intervals with missing samples do not count. It is NaN if there are no
        others.
        """
        return self.column("disturbed")[:, 0]

    @property
    def lasting(self) -> Mask:
        """Whether the interval holds a disturbance that has gone on for over a minute.

        Shape (intervals,). A disturbance that is there when the recording begins is lasting too. The minute
        counts from the last base interval within the limits, so it runs on through a gap. The first minute
        of a long sag is not lasting.
        """
        return self.column("lasting")[:, 0] > 0

    @property
    def interrupted(self) -> Mask:
        """Whether an interruption touches the interval.

        Shape (intervals,). It counts from when all phases are below the `interruption` threshold, until one
        is back by the hysteresis.
        """
        return self.column("interrupted")[:, 0] > 0

    @property
    def missing(self) -> Floats:
        """The share of `duration` in which a voltage lacks samples.

        Shape (intervals,). A gap between two files shortens `duration` instead.
        """
        return self.column("missing")[:, 0]

    @property
    def dead(self) -> Floats:
        """The share of the interval in which a voltage is dead, or a current does not flow.

        Shape (intervals, channels). A voltage is dead if its fundamental is under 5 % of the nominal. A
        current is dead if its fundamental is lost in its own noise, or is under 0.1 % of its RMS.
        """
        return self.column("dead")

    @property
    def partial(self) -> Mask:
        """Whether a gap, or an end of the recording, has cut the interval short. Shape (intervals,)."""
        if self.interval in SECONDS:
            return self.duration < MIN_WHOLE_SHARE * SECONDS[self.interval]
        return self.column("count")[:, 0] < (BASE_PER_3S if self.interval == "3s" else 1)

    @property
    def frequency(self) -> Floats:
        """The number of whole cycles over their duration, in hertz. Shape (intervals,)."""
        return 1 / self.column("cycle_seconds")[:, 0]

    @property
    def frequency_min(self) -> Floats:
        """The lowest frequency of any base interval, in hertz. Shape (intervals,)."""
        return -self.column("frequency_min")[:, 0]

    @property
    def frequency_max(self) -> Floats:
        """The highest frequency of any base interval, in hertz. Shape (intervals,)."""
        return self.column("frequency_max")[:, 0]

    @property
    def rms(self) -> Floats:
        """The true RMS, with the harmonics, in the samples' unit. Shape (intervals, channels)."""
        return np.sqrt(self.column("rms"))

    @property
    def rms_min(self) -> Floats:
        """The lowest RMS of any base interval, in the samples' unit.

        Shape (intervals, channels); NaN for currents.
        """
        return self._with_currents(-self.column("rms_min"))

    @property
    def rms_max(self) -> Floats:
        """The highest RMS of any base interval, in the samples' unit.

        Shape (intervals, channels); NaN for currents.
        """
        return self._with_currents(self.column("rms_max"))

    @property
    def harmonics(self) -> Floats:
        """The RMS of the harmonic subgroups of orders 0 to 50, in the samples' unit.

        Shape (intervals, channels, 51). A subgroup is the harmonic's spectral line with its two neighbours.
        Order 0 is DC, without the recorder's standing offset. An order that the sample rate cannot show is
        NaN.
        """
        return np.sqrt(self._squares("harmonics"))

    @property
    def interharmonics(self) -> Floats:
        """The RMS of the centred subgroup above each of orders 0 to 49, in the samples' unit.

        Shape (intervals, channels, 50).
        """
        return np.sqrt(self._squares("interharmonics"))

    def distortion(self, orders: int = THD_ORDERS) -> Floats:
        """The RMS of all the harmonic subgroups from order 2 on, in the samples' unit.

        Shape (intervals, channels). Orders that the sample rate cannot show are left out.

        Parameters
        ----------
        orders : int
            The highest order, from 2 to 50.
        """
        _require_order(orders, lowest=2)
        squares = self._squares("harmonics")[..., 2 : orders + 1]
        return np.sqrt(squares[..., 0] + np.add.reduce(squares[..., 1:], 2, where=squares[..., 1:] > 0))

    def harmonic(self, order: int) -> Floats:
        """One order of `harmonics`, without the memory that all of them take.

        Shape (intervals, channels).

        Parameters
        ----------
        order : int
            From 0 to 50.
        """
        _require_order(order, lowest=0)
        return np.sqrt(self._squares("harmonics")[..., order])

    @property
    def fundamental(self) -> Floats:
        """The RMS of order 1, in the samples' unit. Divide a harmonic by it to get a ratio.

        Shape (intervals, channels). It is NaN where the channel is dead for the whole interval.
        """
        return np.where(self._is_dead(), np.nan, self.harmonic(1))

    @property
    def thd(self) -> Floats:
        """The total harmonic distortion: orders 2 to 40, as a ratio to the fundamental.

        Shape (intervals, channels). If a trend file states the THD, that value is used.
        """
        stated = np.sqrt(self.column("stated_thd"))
        found = np.where(np.isnan(stated), ratio(self.distortion(), self.harmonic(1)), stated)
        return np.where(self._is_dead(), np.nan, found)

    def tdd(self, load_current: float) -> Floats:
        """The total demand distortion: orders 2 to 50, as a ratio to the maximum demand current.

        Shape (intervals, currents).

        Parameters
        ----------
        load_current : float
            The RMS of the maximum demand current, in the samples' unit.
        """
        currents = self.distortion(ORDERS)[:, len(self.circuit.voltages) :]
        return currents / require_positive("the load current", load_current)

    @property
    def unbalance(self) -> Floats:
        """The negative sequence of the voltages, as a ratio to the positive sequence.

        Shape (intervals,). It needs three voltages, or two between lines.
        """
        return self._of_live_supply(np.sqrt(self.column("unbalance")[:, 0]))

    @property
    def zero_unbalance(self) -> Floats:
        """The zero sequence of the voltages, as a ratio to the positive sequence.

        Shape (intervals,). It is NaN for voltages between lines, which show no zero sequence.
        """
        return self._of_live_supply(np.sqrt(self.column("zero_unbalance")[:, 0]))

    @property
    def current_unbalance(self) -> Floats:
        """The negative sequence of each bay's currents, as a ratio to the positive sequence.

        Shape (intervals, bays). The positive sequence turns as the voltages do, so two swapped current
        transformers read far over 1. If the voltages show no rotation, the larger sequence is the positive.
        The ratio is NaN if the positive sequence is under 1 % of the others.
        """
        return np.sqrt(self.column("current_unbalance"))

    @property
    def current_zero_unbalance(self) -> Floats:
        """The zero sequence of each bay's currents, as a ratio to the positive sequence.

        Shape (intervals, bays). It is NaN for a bay with only two currents.
        """
        return np.sqrt(self.column("current_zero_unbalance"))

    @property
    def signalling(self) -> Floats:
        """The RMS of mains signalling at the `carrier`, in the samples' unit.

        Shape (intervals, channels); NaN for currents. It is the carrier's spectral line. If the carrier lies
        between two lines, it is the root sum of squares of the four nearest. Without a carrier it is NaN.
        """
        return self._with_currents(np.sqrt(self.column("signalling")))

    @property
    def signalling_max(self) -> Floats:
        """The highest `signalling` of any base interval. It shows a short telegram.

        Shape (intervals, channels); NaN for currents.
        """
        return self._with_currents(self.column("signalling_max"))

    @property
    def pinst(self) -> Floats:
        """The highest instantaneous flicker. A value of 1 is just visible.

        Shape (intervals, channels); NaN for currents.
        """
        return self._with_currents(self.column("pinst"))

    @property
    def pst(self) -> Floats:
        """The short-term flicker severity, of 10 minutes.

        Shape (intervals, channels); NaN for currents. It is NaN for shorter intervals. For 2-hour intervals
        it equals `plt`.
        """
        return self._with_currents(np.cbrt(self.column("pst")))

    @property
    def plt(self) -> Floats:
        """The long-term flicker severity, of two hours.

        Shape (intervals, channels); NaN for currents. Only 2-hour intervals have it, unless a trend file
        states it.
        """
        stated = self._with_currents(np.cbrt(self.column("stated_plt")))
        return np.where(np.isnan(self.pst), stated, self.pst) if self.interval == "2h" else stated

    @property
    def underdeviation(self) -> Floats:
        """How far the RMS was below the nominal, as a ratio to the nominal.

        Shape (intervals, channels); NaN for currents.
        """
        return self._with_currents(1 - np.sqrt(self.column("under")))

    @property
    def overdeviation(self) -> Floats:
        """How far the RMS was above the nominal, as a ratio to the nominal.

        Shape (intervals, channels); NaN for currents.
        """
        return self._with_currents(np.sqrt(self.column("over")) - 1)

    @property
    def active_power(self) -> Floats:
        """The mean of voltage times current (P), in the product of the samples' units.

        Shape (intervals, currents). Each current is taken with the voltage of its own phase. Voltages
        between lines are first converted to voltages against their star point. A residual current has no
        power.
        """
        return self.column("active")

    @property
    def reactive_power(self) -> Floats:
        """The reactive power of the fundamental (Q1), in the product of the samples' units.

        Shape (intervals, currents). It is positive where the current lags.
        """
        return self.column("reactive")

    @property
    def apparent_power(self) -> Floats:
        """RMS voltage times RMS current (S), in the product of the samples' units.

        Shape (intervals, currents).
        """
        return self.column("apparent")

    @property
    def total_active_power(self) -> Floats:
        """The sum of `active_power` over the phases of each bay.

        Shape (intervals, bays). Of two currents on three phases, the third is taken as minus their sum.
        """
        return self.column("total_active")

    @property
    def total_reactive_power(self) -> Floats:
        """The sum of `reactive_power` over the phases of each bay. Shape (intervals, bays)."""
        return self.column("total_reactive")

    @property
    def total_apparent_power(self) -> Floats:
        """The sum of `apparent_power` over the phases of each bay.

        Shape (intervals, bays). IEEE 1459 calls it the arithmetic apparent power (SA).
        """
        return self.column("total_apparent")

    @property
    def power_factor(self) -> Floats:
        """The active power over the apparent power (PF).

        Shape (intervals, currents). It has the sign of the active power.
        """
        return np.where(self._is_idle(), np.nan, ratio(self.active_power, self.apparent_power))

    @property
    def displacement_factor(self) -> Floats:
        """The power factor of the fundamental alone (PF1), or cos phi.

        Shape (intervals, currents). It has the sign of the fundamental's active power.
        """
        return np.where(
            self._is_idle(), np.nan, _cosine(self.column("fundamental_active"), self.reactive_power)
        )

    @property
    def total_power_factor(self) -> Floats:
        """The total active power over the total apparent power (PFA). Shape (intervals, bays)."""
        return self._of_live_bays(ratio(self.total_active_power, self.total_apparent_power))

    @property
    def total_displacement_factor(self) -> Floats:
        """Cos phi of the fundamental's total active and reactive power. Shape (intervals, bays)."""
        return self._of_live_bays(_cosine(self.column("total_fundamental_active"), self.total_reactive_power))

    def to_columns(self) -> dict[str, Any]:
        """One array for each quantity and channel, named as "Va rms", "Va h5" and "Ia active_power"."""
        found: dict[str, Any] = {}
        if self.start_time:
            found["time"] = [time_after(self.start_time, start) for start in self.start]
        found |= {name: getattr(self, name) for name in LEADING_COLUMNS}
        for quantity in QUANTITIES:
            if quantity.is_in(self):
                for channel, own in zip(quantity.channels(self.circuit), quantity.read(self).T, strict=True):
                    found[f"{channel} {quantity.name}" if channel else quantity.name] = own
        for prefix, spectra in (("h", self.harmonics), ("ih", self.interharmonics)):
            for channel, orders in zip(self.channels, spectra.transpose(1, 2, 0), strict=True):
                found |= {f"{channel} {prefix}{order}": own for order, own in enumerate(orders)}
        found |= {name: getattr(self, name) for name in FLAG_REASONS}
        return found

    def to_dataframe(self) -> pandas.DataFrame:
        """One row for each interval, with the columns of `to_columns`."""
        return require_module("pandas", "a DataFrame").DataFrame(self.to_columns())

    def to_dict(self, quantities: str | Iterable[str] | None = None) -> dict[str, Any]:
        """The `interval`, and a list for each of `to_columns`, as JSON types. NaN becomes None.

        Parameters
        ----------
        quantities : str, or several, optional
            Only these, such as ["rms", "thd", "h5"], with the times, `flagged` and `partial`.
        """
        found = self.to_columns()
        if quantities is not None:
            kept = {"time", *LEADING_COLUMNS, *_checked_quantities(quantities)}
            found = {name: own for name, own in found.items() if name.rpartition(" ")[2] in kept}
        lists = {name: np.asarray(own).tolist() for name, own in found.items()}
        return json_types.to_dict({"interval": self.interval, **lists}, nan_as_none=True)

    def _headline(self) -> str:
        intervals = counted(len(self), f"{self.interval} interval")
        return f"Measurements of {', '.join(self.channels)}: {intervals}, {self.flagged.sum():,} flagged"

    def _sections(self) -> list[Section]:
        ranges = Ranges(self.circuit)
        ranges.add(self)
        currents = {current.name for current in self.circuit.currents}
        groups = groupby(ranges.rows(), lambda row: (row.quantity, row.channel in currents))
        rows = [_joined_ranges(list(group)) for _, group in groups]
        began = time_after(self.start_time, self.start[0]) if self.start_time and len(self) else None
        facts = {"Source": self.source, "From": began.isoformat(" ", "seconds") if began else None}
        return [Section.of_facts(facts), Section("", ("Quantity", "Of", "Lowest", "Mean", "Highest"), rows)]

    def _squares(self, name: str) -> Floats:
        values = self.column(name)
        orders = ORDERS + 1 if name == "harmonics" else ORDERS
        shape = len(values), len(self.channels), orders
        return values.reshape(shape) if values.shape[1] else np.broadcast_to(np.nan, shape)

    def _is_dead(self) -> Mask:
        """Which channels are dead for the whole interval. If an analyser does not say, the RMS tells."""
        share = self.dead
        is_unknown = np.isnan(share)
        if not is_unknown.any():
            return np.equal(share, 1)
        floors = np.square([MIN_LIVE_PU * (signal.nominal or 0) for signal in self.circuit.signals])
        return np.where(is_unknown, self.column("rms") < floors, share == 1)

    def _is_idle(self) -> Mask:
        """Which currents do not flow, or have a dead voltage on their phase."""
        is_dead = self._is_dead()
        phases = len(self.circuit.voltages)
        if self.circuit.connection == Connection.DELTA:
            return is_dead[:, phases:] | is_dead[:, :phases].all(axis=1, keepdims=True)
        return is_dead[:, phases:] | is_dead[:, [place or 0 for place in self.circuit.own_voltages]]

    def _of_live_supply(self, ratios: Floats) -> Floats:
        return np.where(self._is_dead()[:, : len(self.circuit.voltages)].all(axis=1), np.nan, ratios)

    def _of_live_bays(self, ratios: Floats) -> Floats:
        """Blank the `ratios` of each bay in which no phase has both a voltage and a current."""
        is_idle = self._is_idle()
        phases = len(self.circuit.voltages)
        for number, bay in enumerate(self.circuit.bays):
            currents = [column - phases for column in self.circuit.columns_of(bay)]
            ratios[is_idle[:, currents].all(axis=1), number] = np.nan
        return ratios

    def _with_currents(self, of_voltages: Floats) -> Floats:
        return np.hstack([of_voltages, np.full((len(self), len(self.circuit.currents)), np.nan)])


def aggregated(values: Measurements, interval: Interval, seconds: float | None = None) -> Measurements:
    """Values in order of time, joined within each such interval of the clock, or within so many seconds."""
    aggregator = Aggregator(values.circuit, values.table.shape[1])
    keys = slots_of(values, seconds or SECONDS[interval])
    rows = aggregator.push(np.ascontiguousarray(values.table), keys, np.zeros(len(values), bool))
    return replace(values, interval=interval, table=np.concatenate([rows, aggregator.flush()]))


def slots_of(values: Measurements, seconds: float) -> Floats:
    """The number of the stretch of the clock that each value begins in, counted from the first midnight."""
    return np.floor((values.start + clock_seconds(values.start_time) % DAY_SECONDS + SLACK_SECONDS) / seconds)


def ratio(top: Floats, bottom: Floats) -> Floats:
    """NaN where there is nothing to divide by, as on a dead line."""
    return top / np.where(bottom > 0, bottom, np.nan)


def _checked_quantities(quantities: str | Iterable[str]) -> list[str]:
    chosen = [quantities] if isinstance(quantities, str) else list(quantities)
    named = [*(quantity.name for quantity in QUANTITIES), *FLAG_REASONS]
    orders = [*(f"h{order}" for order in range(ORDERS + 1)), *(f"ih{order}" for order in range(ORDERS))]
    for name in chosen:
        if name not in ("time", *LEADING_COLUMNS, *named, *orders):
            raise PQDError(
                f"there is no quantity {name!r}; choose from {', '.join(named)}, "
                f"h0 to h{ORDERS}, and ih0 to ih{ORDERS - 1}"
            )
    return chosen


def _require_order(order: int, lowest: int) -> None:
    if not isinstance(order, int | np.integer) or not lowest <= order <= ORDERS:
        raise PQDError(f"the harmonic order is {order!r}; give a whole number from {lowest} to {ORDERS}")


def _cosine(active: Floats, reactive: Floats) -> Floats:
    return ratio(active, np.hypot(active, reactive))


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
        self._series: list[tuple[MeasuredQuantity, str]] = []

    def _begin(self, values: Measurements) -> None:
        """The first values tell which quantities there are."""
        circuit = values.circuit
        shown = [one for one in QUANTITIES if one.title and one.is_in(values)]
        self._quantities = [one for one in shown if one.channels(circuit)]
        self._series = [(one, channel) for one in self._quantities for channel in one.channels(circuit)]
        self._lowest = np.full(len(self._series), np.nan)
        self._highest = np.full(len(self._series), np.nan)
        self._sums = np.zeros(len(self._series))
        self._seconds = np.zeros(len(self._series))
        self._totals = replace(
            values, table=np.zeros((1, columns(circuit)["harmonics"].start)), ten_seconds=None
        )
        """One row with the sums of the stored columns. A ratio of two is that of all the intervals as one."""

    def add(self, values: Measurements) -> None:
        """Widen the ranges by the `values` of more intervals."""
        self.interval = values.interval
        if not len(values):
            return
        if not self._series:
            self._begin(values)
        self.intervals += len(values)
        self.flagged += int(values.flagged.sum())
        self.partial += int(values.partial.sum())
        table = np.hstack([quantity.read(values) for quantity in self._quantities])
        duration = values.duration
        self._lowest = np.fmin(self._lowest, np.fmin.reduce(table))
        self._highest = np.fmax(self._highest, np.fmax.reduce(table))
        self._sums += _weighted_sums(table, duration)
        self._seconds += duration @ ~np.isnan(table)
        totals = self._totals.table
        totals += _weighted_sums(values.table[:, : totals.shape[1]], duration)

    def rows(self) -> list[QuantityRange]:
        """The ranges so far. A quantity that was never measured has none."""
        if not self._series:
            return []
        # Dead intervals hold next to no power, so none need be left out.
        self._totals.column("dead")[:] = 0
        means = ratio(self._sums, self._seconds)
        for number, (quantity, channel) in enumerate(self._series):
            if quantity.is_ratio_of_means and self._seconds[number]:
                place = quantity.channels(self._totals.circuit).index(channel)
                means[number] = quantity.read(self._totals)[0, place]
        figures = np.column_stack([self._lowest, means, self._highest]).tolist()
        found = [QuantityRange(*series, *own) for series, own in zip(self._series, figures, strict=True)]
        return [row for row in found if np.isfinite(row.mean)]

    def to_dict(self) -> dict[str, Any]:
        """The `summary` of `pqdcore measure --json`."""
        facts = ("channels", "interval", "intervals", "flagged", "partial")
        ranges = [
            {"name": quantity.name, "channel": channel, "lowest": lowest, "mean": mean, "highest": highest}
            for quantity, channel, lowest, mean, highest in self.rows()
        ]
        return {name: getattr(self, name) for name in facts} | {"ranges": ranges}


def _weighted_sums(table: Floats, weights: Floats) -> Floats:
    """The weighted sum of each column. NaN is passed over."""
    return weights @ np.where(np.isnan(table), 0, table)


def _joined_ranges(ranges: Sequence[QuantityRange]) -> Sequence[str]:
    """One quantity of several channels as its title, the channels, and its lowest, mean and highest value."""
    quantities, channels, lowest, means, highest = zip(*ranges, strict=True)
    quantity = quantities[0]
    figures = min(lowest), np.mean(means), max(highest)
    texts = (f"{quantity.factor * figure:{quantity.form}}" for figure in figures)
    return quantity.title, some(channels, 3), *texts
