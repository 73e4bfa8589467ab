"""IEEE 519: harmonics at the point of common coupling."""

import math
from collections.abc import Iterator

import numpy as np

from pqdcore.circuit import Bay
from pqdcore.measure.meter import Floats
from pqdcore.measure.summary import distortion_levels
from pqdcore.measure.values import ORDERS
from pqdcore.standards.judging import SECONDARY_VOLTS, Check, CircuitTimeline, in_worst_week, worst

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
HALVED_ORDERS = (2, 4, 6)
DAILY = "99 % of 3-second values in a day"
# Each statistic has its share of the week, or None for the daily one, and its multiple of the limit.
VOLTAGE_STATISTICS = ((0.95, 1.0), (None, 1.5))
CURRENT_STATISTICS = ((0.95, 1.0), (0.99, 1.5), (None, 2.0))


def checks(
    timeline: CircuitTimeline, isc: float | None, il: float | None, notes: list[str]
) -> Iterator[Check]:
    """Judge a `timeline`, and add to `notes`. `isc` and `il` are in the unit of the current's samples."""
    values = timeline.judged
    circuit = timeline.ten_minutes.circuit
    phases = len(circuit.voltages)
    volts = timeline.line_volts
    if not circuit.is_declared:
        notes.append(f"the limits are those for {volts:g} V between lines, as estimated; give --nominal")
    if volts <= SECONDARY_VOLTS[1]:
        notes.append(
            f"no public supply has {volts:g} V between lines; the limits are those up to 1 kV, and are too "
            "wide if these are secondary values, or kV with no unit"
        )
    levels = distortion_levels(values)
    daily = np.fmax.reduce([np.full(levels.shape[1:], np.nan), *(day.percentile for day in timeline.days)])

    def of(
        total: str,
        single: str,
        rows: list[int],
        limits: Floats,
        scale: float,
        statistics: tuple[tuple[float | None, float], ...],
    ) -> Iterator[Check]:
        channels = tuple(values.channels[row] for row in rows)
        for share, multiple in statistics:
            found = (daily if share is None else in_worst_week(values.start, levels, share))[rows] / scale
            statistic = DAILY if share is None else f"{100 * share:g} % of 10-minute values in a week"
            for index, limit in enumerate((multiple * limits / 100).tolist()):
                order = index + 1 if index else None
                name = f"{single} {order}" if order else total
                yield worst(name, found[:, index], channels, limit, statistic, order)

    single, total = next(limits for most, limits in VOLTAGE.items() if volts <= most)
    yield from of(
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
        yield from of(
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


def _misfit(timeline: CircuitTimeline, bay: Bay, il: float) -> float:
    """How far a bay's highest 10-minute current is from IL, as the logarithm of their ratio."""
    values = timeline.ten_minutes
    highest = np.fmax.reduce(values.rms[:, values.circuit.columns_of(bay)], axis=None, initial=0)
    return abs(math.log(highest / il)) if highest else math.inf


def current_limits(volts: float, ratio: float) -> Floats:
    """The TDD, then orders 2 to 50, in percent of IL."""
    table = next(table for most, table in CURRENT.items() if volts <= most)
    *bands, total = next(row for below, row in table.items() if ratio < below)
    orders = np.arange(2, ORDERS + 1)
    limits = np.take(bands, np.searchsorted(BAND_STARTS, orders, "right") - 1)
    return np.append(total, limits / np.where(np.isin(orders, HALVED_ORDERS), 2, 1))
