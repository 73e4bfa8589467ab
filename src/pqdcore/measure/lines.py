"""The voltages between lines, computed from three voltages to earth."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pqdcore.circuit import Circuit, Connection
from pqdcore.event import Gap
from pqdcore.measure.base import common_gains
from pqdcore.measure.meter import Floats
from pqdcore.recording import Source

NODES = range(-3, 5)  # the samples around a place from which its value is interpolated


def has_lines(circuit: Circuit) -> bool:
    """Whether its voltages between lines can be computed."""
    return circuit.connection == Connection.STAR and len(circuit.voltages) == 3


class LineSource:
    """A `Source` of a star's signals, in which the row of each phase holds that phase less the next.

    `circuit` describes them. They are in the first phase's unit, and on its clock.
    """

    def __init__(self, source: Source, star: Circuit, fs: float, gaps: Sequence[Gap]) -> None:
        self._source, self._star, self.length = source, star, source.length
        phases, gains = star.voltages, common_gains(star)
        self._scales = gains / gains[0]
        self._shifts = [(phases[0].skew - phase.skew) * fs for phase in phases]
        # A phase that the recorder has frozen no longer looks so once another is taken from it.
        spans = [
            (index, gap.start * fs, (gap.start + gap.duration) * fs)
            for gap in gaps
            for index, phase in enumerate(phases)
            if phase.name in gap.channels
        ]
        self._gaps = np.rint(spans).astype(np.int64).reshape(-1, 3)
        nominal = math.sqrt(3) * float(np.mean(self._scales * star.nominal))
        lines = tuple(
            replace(one, name=f"{one.name}-{other.name}", nominal=nominal, offset=0.0, skew=phases[0].skew)
            for one, other in zip(phases, (*phases[1:], phases[0]), strict=True)
        )
        self.circuit = replace(star, voltages=lines, connection=Connection.DELTA)

    def block(self, rows: Sequence[int], start: int, stop: int) -> Floats:
        own = [signal.row for signal in self._star.signals]
        margin = math.ceil(max(map(abs, self._shifts))) + NODES[-1] if any(self._shifts) else 0
        low, high = max(start - margin, 0), min(stop + margin, self.length)
        wide = np.array(self._source.block(own, low, high))
        for index, first, last in self._gaps[(self._gaps[:, 1] < high) & (self._gaps[:, 2] > low)]:
            wide[index, max(first - low, 0) : last - low] = np.nan
        block, places = wide[:, start - low : stop - low], np.arange(start - low, stop - low)
        phases = np.array(
            [
                scale * ((_between(wide[index], places, shift) if shift else block[index]) - phase.offset)
                for index, (phase, scale, shift) in enumerate(
                    zip(self._star.voltages, self._scales, self._shifts, strict=True)
                )
            ]
        )
        block[:3] = phases - np.roll(phases, -1, axis=0)
        return block[[own.index(row) for row in rows]]


def _between(samples: Floats, places: np.ndarray, shift: float) -> Floats:
    """The wave `shift` samples after the `places`, by Lagrange's polynomial. Skew would read as unbalance."""
    whole, part = divmod(shift, 1)
    weights = [
        math.prod((part - other) / (node - other) for other in NODES if other != node) for node in NODES
    ]
    return np.dot(weights, samples.take(np.add.outer(NODES, places + int(whole)), mode="clip"))
