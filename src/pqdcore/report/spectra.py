"""A circuit's harmonics by order, against their limits."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pqdcore.measure.meter import Floats
from pqdcore.measure.summary import distortion_levels
from pqdcore.measure.values import ORDERS
from pqdcore.report import palette
from pqdcore.report.measured import Measured
from pqdcore.standards.check import in_worst_week

SHARE = 0.95  # of a week; both standards judge harmonics by it
HEADROOM = 1.12


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Of the 10-minute values that are judged, on each order's worst channel. NaN is none."""

    title: str
    orders: list[int]
    """From 2 to the last that the sample rate shows."""
    usual: Floats
    """What 95 % of the worst week's values do not exceed."""
    highest: Floats
    limits: Floats

    @property
    def top(self) -> float:
        """The upper end of the axis, with room above the highest bar or limit."""
        return HEADROOM * float(np.nanmax([self.highest, self.limits])) or 1

    @property
    def colours(self) -> list[str]:
        """For each order, by whether its usual value is over the limit."""
        return [palette.OVER if over else palette.WITHIN for over in self.usual > self.limits]

    @property
    def axis(self) -> str:
        """The title of the axis of orders."""
        return "Harmonic order" + f" (the sample rate shows none above {self.orders[-1]})" * (
            self.orders[-1] < ORDERS
        )

    @property
    def key(self) -> dict[str, str]:
        """The colours of its bars."""
        over = {"95 % value, over its limit": palette.OVER} if palette.OVER in self.colours else {}
        return {"95 % value": palette.WITHIN, **over, "Highest value": palette.HIGHEST}


def spectra(circuit: Measured) -> Iterator[Spectrum]:
    """Of its voltages, then of its currents."""
    values = circuit.timeline.judged
    if not len(values):
        return
    count, levels = len(values.circuit.voltages), distortion_levels(values)
    usual, highest = in_worst_week(values.start, levels, SHARE), np.fmax.reduce(levels)
    kinds = [("Voltage harmonics (% of the fundamental)", slice(count), 100.0, "harmonic")]
    if values.circuit.currents:
        unit, scale = circuit.current_unit or "as recorded", 1.0
        if (tdd := circuit.check("TDD")) and tdd.value > 0:  # The TDD is this distortion over IL.
            unit, scale = "% of IL", 100 * tdd.value / np.nanmax(usual[count:, 0])
        name = "current harmonic" if unit == "% of IL" else ""
        kinds.append((f"Current harmonics ({unit})", slice(count, None), scale, name))
    for title, rows, scale, name in kinds:
        most, peak = (scale * np.fmax.reduce(own[rows, 1:]) for own in (usual, highest))
        if orders := (np.flatnonzero(shown := ~np.isnan(most)) + 2).tolist():
            checks = [circuit.check(f"{name} {order}") for order in orders]
            limits = np.array([100 * check.limit if check else np.nan for check in checks])
            yield Spectrum(f"{title}, 10-minute values", orders, most[shown], peak[shown], limits)
