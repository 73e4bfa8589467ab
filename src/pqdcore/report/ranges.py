"""The lowest, mean and highest of a circuit's main quantities, kept as the intervals go by."""

from typing import Any

import numpy as np

from pqdcore.circuit import Circuit
from pqdcore.measure.meter import Floats
from pqdcore.measure.values import Measurements, ratio

SHARED = ("frequency", "unbalance", "zero_unbalance")
OF_CHANNELS = ("rms", "thd", "pinst", "pst")
OF_CURRENTS = ("active_power", "reactive_power", "apparent_power")


class Ranges:
    """Flagged intervals count too. The mean is weighted by each interval's duration."""

    def __init__(self, circuit: Circuit) -> None:
        self.circuit, self.intervals, self.flagged, self.partial = circuit, 0, 0, 0
        self._names = [(name, "") for name in SHARED]
        self._names += [(name, signal.name) for name in OF_CHANNELS for signal in circuit.signals]
        self._names += [(name, signal.name) for name in OF_CURRENTS for signal in circuit.currents]
        self._lowest, self._highest = np.full((2, len(self._names)), np.nan)
        self._sums, self._seconds = np.zeros((2, len(self._names)))
        self._interval = ""

    def add(self, values: Measurements) -> None:
        """Widen the ranges by the `values` of more intervals."""
        self._interval = values.interval
        if not len(values):
            return
        self.intervals += len(values)
        self.flagged += int(values.flagged.sum())
        self.partial += int(values.partial.sum())
        table: Floats = np.column_stack(
            [getattr(values, name) for name in SHARED + OF_CHANNELS + OF_CURRENTS]
        )
        self._lowest = np.fmin(self._lowest, np.fmin.reduce(table))
        self._highest = np.fmax(self._highest, np.fmax.reduce(table))
        self._sums += values.duration @ np.nan_to_num(table)
        self._seconds += values.duration @ ~np.isnan(table)

    def to_dict(self) -> dict[str, Any]:
        """Ready for `json.dumps`. A quantity that was never measured is left out."""
        figures = np.column_stack([self._lowest, ratio(self._sums, self._seconds), self._highest]).tolist()
        renamed = {"pst": "plt"} if self._interval == "2h" else {}
        return {
            "channels": [signal.name for signal in self.circuit.signals],
            "interval": self._interval,
            "intervals": self.intervals,
            "flagged": self.flagged,
            "partial": self.partial,
            "ranges": [
                {
                    "name": renamed.get(name, name),
                    "channel": channel,
                    "lowest": low,
                    "mean": mean,
                    "highest": high,
                }
                for (name, channel), (low, mean, high) in zip(self._names, figures, strict=True)
                if np.isfinite(mean)
            ],
        }
