"""The three voltages between lines, computed from three voltages to earth or from two between lines."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pqdcore.circuit import PHASES, Circuit, Connection, is_open_delta, sides_of
from pqdcore.event import Gap
from pqdcore.measure.meter import Floats
from pqdcore.measure.sequence import Phasors
from pqdcore.recording import Source

OTHER_UNIT_RATIO = 100  # Phases whose levels differ by more are in different units, such as V and kV.
# Any one of three line voltages may be wired the other way round.
POLARITIES = np.array([[1.0, 1, 1], [1, 1, -1], [1, -1, 1], [-1, 1, 1]])
# No swell takes a line voltage so high, but a reversed transformer makes the third of an open delta 1.73.
MAX_THIRD_PU = 1.3
MIN_HEALTHY_PU = 0.8  # From here up, a reversed transformer takes the third voltage beyond that limit.
POLARITY_SECONDS = 1.0  # The polarity of an open delta is looked for in blocks of this length.
NODES = range(-3, 5)  # A value between two samples is interpolated from these samples around it.


def common_gains(circuit: Circuit) -> Floats:
    """The gains that bring the voltages to one scale. Each phase's own estimate would hide the unbalance."""
    gains = np.array([voltage.gain for voltage in circuit.voltages])
    scaled = circuit.is_declared or gains.max() > OTHER_UNIT_RATIO * gains.min()
    return gains if scaled else np.ones_like(gains)


def has_lines(circuit: Circuit) -> bool:
    """Whether its three voltages between lines are not all recorded, but can be computed."""
    return is_open_delta(circuit) or (circuit.connection == Connection.STAR and len(circuit.voltages) == 3)


def closing_signs(delta: Circuit, lines: Phasors) -> Floats:
    """For each row of two or three line voltages, the signs that make them run AB, BC and CA."""
    if len(delta.voltages) == 3:
        return POLARITIES[abs((lines[:, None] * POLARITIES).sum(axis=2)).argmin(axis=1)]
    signs = np.full(lines.shape, [side.sign for side in sides_of(delta)], float)
    first, second = (signs * lines / delta.nominal).T
    signs[_is_reversed(abs(first + second), abs(first - second)), 1] *= -1
    return signs


def _is_reversed(third: Floats, otherwise: Floats) -> np.ndarray:
    """Whether the second voltage of an open delta runs against its name, by the third voltage per unit.

    The smaller third is not always the true one: a deep sag can leave the triangle obtuse.
    """
    return third > np.maximum(otherwise, MAX_THIRD_PU)


class LineSource:
    """A `Source` of a circuit's signals, with the voltages AB, BC and CA in place of its own.

    `circuit` describes them. They are in the first voltage's unit, and on its clock.
    """

    def __init__(self, source: Source, recorded: Circuit, fs: float, gaps: Sequence[Gap]) -> None:
        self.length = source.length
        self._source = source
        self._recorded = recorded
        voltages = recorded.voltages
        gains = common_gains(recorded)
        self._scales = gains / gains[0]
        self._shifts = [(voltages[0].skew - voltage.skew) * fs for voltage in voltages]
        # A voltage that the recorder has frozen no longer looks so once another is taken from it.
        spans = [
            (index, gap.start * fs, (gap.start + gap.duration) * fs)
            for gap in gaps
            for index, voltage in enumerate(voltages)
            if voltage.name in gap.channels
        ]
        self._gaps = np.rint(spans).astype(np.int64).reshape(-1, 3)
        nominal = float(np.mean(self._scales * recorded.nominal))
        if is_open_delta(recorded):
            self._weights, names = self._closed(nominal, math.ceil(POLARITY_SECONDS * fs))
        else:
            self._weights = np.eye(3) - np.roll(np.eye(3), 1, axis=1)
            names = [f"{voltages[row].name}-{voltages[(row + 1) % 3].name}" for row in range(3)]
            nominal *= math.sqrt(3)
        lines = tuple(
            replace(voltages[0], name=name, row=row, nominal=nominal, offset=0.0)
            for row, name in enumerate(names)
        )
        currents = tuple(replace(current, row=row) for row, current in enumerate(recorded.currents, 3))
        self.circuit = replace(
            recorded, voltages=lines, currents=currents, connection=Connection.DELTA, phases=PHASES
        )

    def block(self, rows: Sequence[int], start: int, stop: int) -> Floats:
        voltages, currents = self._aligned(start, stop)
        # Only the voltages that a line is made of enter it, so a missing one spoils no other.
        lines = [
            sum(weights[used] * voltages[used] for used in weights.nonzero()[0]) for weights in self._weights
        ]
        signals = [*lines, *currents]
        return np.array([signals[row] for row in rows])

    def _aligned(self, start: int, stop: int) -> tuple[list[Floats], Floats]:
        """The recorded voltages on one scale and one clock, and the currents."""
        rows = [signal.row for signal in self._recorded.signals]
        margin = math.ceil(max(map(abs, self._shifts))) + NODES[-1] if any(self._shifts) else 0
        low = max(start - margin, 0)
        high = min(stop + margin, self.length)
        wide = np.array(self._source.block(rows, low, high))
        for index, first, last in self._gaps[(self._gaps[:, 1] < high) & (self._gaps[:, 2] > low)]:
            wide[index, max(first - low, 0) : last - low] = np.nan
        block = wide[:, start - low : stop - low]
        voltages = []
        for index, voltage in enumerate(self._recorded.voltages):
            shift = self._shifts[index]
            wave = _between(wide[index], np.arange(start - low, stop - low), shift) if shift else block[index]
            voltages.append(self._scales[index] * (wave - voltage.offset))
        return voltages, block[len(voltages) :]

    def _closed(self, nominal: float, step: int) -> tuple[Floats, list[str]]:
        """(3, 2): the weights of an open delta's voltages in AB, BC and CA; and the names of the three."""
        first, second = sides_of(self._recorded)
        signs = np.array([first.sign, second.sign])
        for start in range(0, self.length, step):
            voltages, _ = self._aligned(start, min(start + step, self.length))
            one, other = signs[:, None] * np.array(voltages) / nominal
            levels = np.sqrt(np.mean(np.square([one, other, one + other, one - other]), axis=1))
            is_reversed = _is_reversed(*levels[2:])
            if is_reversed:
                signs[1] *= -1
            if is_reversed or levels[:2].min() > MIN_HEALTHY_PU:
                break
        weights = np.tile(-signs.astype(float), (3, 1))
        weights[[first.number, second.number]] = np.diag(signs)
        operator = "+" if signs[0] == signs[1] else "-"
        names = [operator.join(self._recorded.channels)] * 3
        names[first.number], names[second.number] = self._recorded.channels
        return weights, names


def _between(samples: Floats, places: np.ndarray, shift: float) -> Floats:
    """The wave `shift` samples after the `places`, by Lagrange's polynomial. Skew would read as unbalance."""
    whole, part = divmod(shift, 1)
    weights = [
        math.prod((part - other) / (node - other) for other in NODES if other != node) for node in NODES
    ]
    return np.dot(weights, samples.take(np.add.outer(NODES, places + int(whole)), mode="clip"))
