"""Values that were read from trend files, with what was made of each column."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pqdcore._utils import json_types
from pqdcore.errors import some
from pqdcore.measure.values import Measurements
from pqdcore.trends.meanings import TREND_QUANTITIES

MAX_NAMED_COLUMNS = 6


class ColumnUse(NamedTuple):
    """What one column of a trend file was taken for.

    Attributes
    ----------
    column
        The column's name in the file. The sheet's name comes first, if the file has several sheets.
    quantity
        The property of `Measurements` that it fills, such as "rms_min". It is empty if it is not used.
    channel
        The channel that it fills. It is empty for a quantity of the whole circuit.
    order
        The order of a harmonic, or else 0.
    reason
        Why it is not used.
    """

    column: str
    quantity: str = ""
    channel: str = ""
    order: int = 0
    reason: str = ""


@dataclass(frozen=True, eq=False, repr=False)
class LoggedMeasurements(Measurements):
    """`Measurements` from trend files. `uses` has a `ColumnUse` for each of the files' columns."""

    uses: tuple[ColumnUse, ...] = field(default=(), repr=False)

    def to_columns(self) -> dict[str, Any]:
        """The columns of `Measurements.to_columns`, and the analyser's own Plt."""
        plt = zip(self.circuit.channels, self.plt.T, strict=False)
        return super().to_columns() | {f"{channel} plt": own for channel, own in plt}

    def basis(self) -> dict[str, Any]:
        """Where the values are from and how they were read, ready for `json.dumps`."""
        facts = {
            "source": self.source,
            "station": self.station,
            "start_time": self.start_time,
            "frequency": self.nominal_frequency,
            "nominal": self.circuit.nominal,
            "nominal_source": self.circuit.nominal_source,
            "unit": self.circuit.unit,
            "notes": self.notes,
            "columns": [use._asdict() for use in self.uses],
        }
        return json_types.to_dict(facts)

    def describe_nominal(self) -> str:
        """The nominal voltage and frequency in words, such as "230 V (given), 50 Hz"."""
        circuit = self.circuit
        levels = ", ".join(dict.fromkeys(f"{nominal:.6g}" for nominal in circuit.nominal))
        nominal = f"{levels} {circuit.unit}".strip()
        return f"{nominal} ({circuit.nominal_source}), {self.nominal_frequency:g} Hz"

    def describe_columns(self) -> list[tuple[str, str]]:
        """A pair for each group of columns: what they were taken for, and their names."""
        groups = defaultdict(list)
        for use in self.uses:
            groups[use.quantity, use.channel if use.order else "", use.reason].append(use)
        lines = []
        for (quantity, channel, reason), uses in sorted(groups.items(), key=lambda group: not group[0][0]):
            names = list(dict.fromkeys(use.column for use in uses))
            if not quantity:
                lines.append((f"not used ({reason})", some(names, MAX_NAMED_COLUMNS)))
            elif channel:
                orders = sorted({use.order for use in uses})
                listed = f"{names[0]} to {names[-1]}" if len(names) > 2 else ", ".join(names)
                lines.append((f"{_orders_in_words(orders)} of {channel}", listed))
            else:
                title = TREND_QUANTITIES[quantity].title if quantity in TREND_QUANTITIES else quantity
                channels = ", ".join(dict.fromkeys(use.channel for use in uses if use.channel))
                lines.append(
                    (f"{title} of {channels}" if channels else title, some(names, MAX_NAMED_COLUMNS))
                )
        return lines


def _orders_in_words(orders: list[int]) -> str:
    if len(orders) == 1:
        return f"harmonic {orders[0]}"
    span = f"harmonics from {orders[0]} to {orders[-1]}"
    return span if len(orders) == 1 + orders[-1] - orders[0] else f"{len(orders)} {span}"
