"""IEEE 519: harmonics at the point of common coupling."""

import math
from collections.abc import Iterator
from functools import reduce

import numpy as np

from pqdcore.circuit import Bay
from pqdcore.measure.meter import Floats
from pqdcore.measure.summary import HIGHEST_SHARE, Day
from pqdcore.measure.values import DAY_SECONDS, ORDERS, Measurements, ratio
from pqdcore.standards.judging import MIN_COVERAGE, WEEK_SECONDS, Check, Statistic, check_of
from pqdcore.standards.level import SECONDARY_VOLTS, line_volts
from pqdcore.standards.sites import CircuitTimeline

EDITION = "IEEE 519-2022"
# Up to these volts between lines, these are the limits of one order and of the THD, in percent.
VOLTAGE = {1e3: (5, 8), 69e3: (3, 5), 161e3: (1.5, 2.5), math.inf: (1, 1.5)}
BAND_STARTS = (2, 11, 17, 23, 35)  # Each band of limits begins at one of these orders.
# Below these Isc / IL, these are the limits of each band of odd orders and of the TDD, in percent of IL.
CURRENT_TO_69_KV: dict[float, tuple[float, ...]] = {
    20: (4, 2, 1.5, 0.6, 0.3, 5),
    50: (7, 3.5, 2.5, 1, 0.5, 8),
    100: (10, 4.5, 4, 1.5, 0.7, 12),
    1000: (12, 5.5, 5, 2, 1, 15),
    math.inf: (15, 7, 6, 2.5, 1.4, 20),
}
CURRENT: dict[float, dict[float, tuple[float, ...]]] = {
    69e3: CURRENT_TO_69_KV,
    161e3: {ratio: tuple(limit / 2 for limit in row) for ratio, row in CURRENT_TO_69_KV.items()},
    math.inf: {
        25: (1, 0.5, 0.38, 0.15, 0.1, 1.5),
        50: (2, 1, 0.75, 0.3, 0.15, 2.5),
        math.inf: (3, 1.5, 1.15, 0.45, 0.22, 3.75),
    },
}
HALVED_ORDERS = (2, 4, 6)  # These orders of a current have half the limit of their band.
VALUE_SECONDS = 3
DAILY = "99 % of 3-second values in a day"
# Each statistic has its share of the week, or None for the daily one, and its multiple of the limit.
VOLTAGE_STATISTICS = ((0.95, 1.0), (None, 1.5))
CURRENT_STATISTICS = ((0.95, 1.0), (0.99, 1.5), (None, 2.0))


def checks(
    timeline: CircuitTimeline, isc: float | None, il: float | None, notes: list[str]
) -> Iterator[Check]:
    """Judge a `timeline`, and add to `notes`. `isc` and `il` are in the unit of the current's samples."""
    values = timeline.ten_minutes
    circuit = values.circuit
    phases = len(circuit.voltages)
    volts = line_volts(circuit, values.nominal_frequency, notes)
    if not circuit.is_declared:
        notes.append(f"the limits are those for {volts:g} V between lines, as estimated; give --nominal")
    if volts <= SECONDARY_VOLTS[1]:
        notes.append(
            f"no public supply has {volts:g} V between lines; the limits are those up to 1 kV, and are too "
            "wide if these are secondary values, or kV with no unit"
        )
    daily, coverage, is_enough = _worst_day(timeline)

    def checks_of(
        total: str,
        single: str,
        rows: list[int],
        limits: Floats,
        scale: float,
        statistics: tuple[tuple[float | None, float], ...],
    ) -> Iterator[Check]:
        """`total` and `single` name the checks. `limits` has the total's percent, then each order's."""
        channels = tuple(values.channels[row] for row in rows)
        for share, multiple in statistics:
            statistic = DAILY if share is None else f"{100 * share:g} % of 10-minute values in a week"
            for index, limit in enumerate((multiple * limits / 100).tolist()):
                order = index + 1 if index else None
                if share is None:
                    found = [
                        Statistic(level, coverage * (level >= 0), is_enough)
                        for level in daily[rows, index] / scale
                    ]
                else:
                    found = timeline.weekly(level_of(values, order)[:, rows] / scale, share)
                yield check_of(
                    f"{single} {order}" if order else total, found, channels, limit, statistic, order
                )

    single, total = next(limits for most, limits in VOLTAGE.items() if volts <= most)
    yield from checks_of(
        "THD",
        "harmonic",
        list(range(phases)),
        np.array([total] + [single] * (ORDERS - 1)),
        1,
        VOLTAGE_STATISTICS,
    )
    bays = [bay for bay in circuit.bays if not bay.is_residual]
    if bays and isc and il:
        bay = min(bays, key=lambda bay: _misfit(timeline, bay, il))
        if len(bays) > 1:
            notes.append(
                f"Isc and IL are taken to be those of {bay.name}, whose highest current is nearest IL; "
                "to judge another bay, choose its currents and voltages with --channels"
            )
        yield from checks_of(
            "TDD",
            "current harmonic",
            circuit.columns_of(bay),
            current_limits(volts, isc / il),
            il,
            CURRENT_STATISTICS,
        )
    elif bays or isc:
        notes.append(
            "currents are judged only where they are recorded, and Isc and IL are given (--isc, --il)"
        )


def level_of(values: Measurements, order: int | None) -> Floats:
    """(n, channels): an order, or else the distortion to order 50.

    That of a voltage is over its fundamental, and that of a current is in its own unit.
    """
    phases = len(values.circuit.voltages)
    levels = values.harmonic(order) if order else values.distortion(ORDERS)
    levels[:, :phases] = ratio(levels[:, :phases], values.fundamental[:, :phases])
    if order:
        return levels
    stated = np.where(np.isnan(values.column("stated_thd")), np.nan, values.thd)
    # A current's THD times its fundamental is in its own unit. The RMS and the THD give that fundamental.
    stated[:, phases:] *= values.rms[:, phases:] / np.hypot(1, stated[:, phases:])
    return np.fmax(levels, stated)


def _worst_day(timeline: CircuitTimeline) -> tuple[Floats, float, bool]:
    """(channels, 50): the levels of the worst day. Also their coverage, and whether that is enough.

    A day with too few values shows only what no missing value could undo. Values that span less than a
    week, and fill no day, are taken as one day.
    """
    full = DAY_SECONDS // VALUE_SECONDS
    days = list(timeline.days.values())
    counts = [day.count if day.count >= MIN_COVERAGE * full else full for day in days]
    if days and not timeline.weeks.is_week and max(day.count for day in days) < MIN_COVERAGE * full:
        days = [reduce(Day.joined, days)]
        counts = [days[0].count]
    levels = np.full((len(timeline.ten_minutes.channels), ORDERS), np.nan)
    for day, count in zip(days, counts, strict=True):
        levels = np.fmax(levels, day.exceeded_by(int(HIGHEST_SHARE * count)))
    # A week lies on eight days, unless it begins at midnight.
    spanned = range(WEEK_SECONDS // DAY_SECONDS + 1)
    weeks = (
        sum(timeline.days[first + day].count for day in spanned if first + day in timeline.days)
        for first in timeline.days
    )
    steady = timeline.weeks.seconds_in(timeline.seconds * timeline.is_steady).max()
    seconds = VALUE_SECONDS * max(weeks, default=0)
    return levels, *timeline.weeks.coverage_of(min(seconds, steady) if timeline.weeks.is_week else seconds)


def _misfit(timeline: CircuitTimeline, bay: Bay, il: float) -> float:
    """How far a bay's highest 10-minute current is from IL, as the logarithm of their ratio."""
    values = timeline.ten_minutes
    highest = np.fmax.reduce(values.rms[:, values.circuit.columns_of(bay)], axis=None, initial=0)
    return abs(math.log(highest / il)) if highest else math.inf


def current_limits(volts: float, strength: float) -> Floats:
    """The TDD, then orders 2 to 50, in percent of IL. The `strength` is Isc / IL."""
    table = next(table for most, table in CURRENT.items() if volts <= most)
    *bands, total = next(row for below, row in table.items() if strength < below)
    orders = np.arange(2, ORDERS + 1)
    limits = np.take(bands, np.searchsorted(BAND_STARTS, orders, "right") - 1)
    return np.append(total, limits / np.where(np.isin(orders, HALVED_ORDERS), 2, 1))
