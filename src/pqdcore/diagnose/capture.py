"""What is known of one incident on one circuit, in the form that the diagnosis reads."""

import cmath
import math
from collections.abc import Sequence
from itertools import permutations, product
from operator import mul, sub
from typing import NamedTuple

import numpy as np

from pqdcore._kernels import onset as onset_kernel
from pqdcore._kernels import rows as rows_kernel
from pqdcore.circuit import Circuit, Connection
from pqdcore.detect.criteria import Thresholds
from pqdcore.measure.base import TO_STAR
from pqdcore.measure.meter import Cycles, Floats
from pqdcore.measure.sequence import TURN, Phasors, sequences

LEAD_CYCLES = 3.5  # of samples before the cycle that triggered: one to compare with, and one for its noise
FOLLOW_CYCLES = 7  # and after its start
CALM_CYCLES = 0.75  # A change may begin this long before the cycle in which it triggers,
LATEST_ONSET_CYCLES = 1.5  # and this long after that cycle's start.
SETTLE_CYCLES = 0.1  # after the onset, before a cycle counts as lying wholly inside the incident
AXIS_CYCLES = 1.5  # after the onset; the quickest breakers open later
SETTLED_ROWS = 6  # half cycles
WINDOW_CYCLES = 2  # over which harmonics are taken
WINDOW_STARTS = (0.5, 2.5)  # in cycles after the onset; an edge or a ring reaches into only one
MIN_ORDERS_SAMPLES = 10  # a cycle, to show the fourth harmonic

# The fields of a row. _kernels/row.pxd says what each holds.
VOLTAGES, CURRENTS, PHASE_RMS, CURRENT_RMS = slice(0, 6), slice(6, 12), slice(12, 15), slice(15, 18)
LOWEST, GREATEST, EARLIEST, LATEST, TIME = range(18, 23)
# From the channels' voltages to those of the phases:
FROM_STAR, FROM_DELTA = np.eye(3).tolist(), (math.sqrt(3) * TO_STAR).tolist()


MIN_LOAD_PURITY = 0.9  # of a current's RMS is its fundamental; less is noise, and tells nothing
MIN_BALANCE = 0.5  # of the largest phase; a less even load does not tell its wiring
MAX_SPREAD = 0.35  # The three admittances of a sound load lie this near their mean,
MIN_MISWIRED_SPREAD = 0.9  # and a swap or a reversal takes them this far off.


class Wiring(NamedTuple):
    """For each phase: the column that holds its current, and that column's sign."""

    columns: tuple[int, ...] = (0, 1, 2)
    signs: tuple[int, ...] = (1, 1, 1)
    trusted: bool = True

    @property
    def is_plain(self) -> bool:
        return (self.columns, self.signs) == ((0, 1, 2), (1, 1, 1))

    def mend(self, currents: Phasors) -> None:
        """Of (rows, phases), in place."""
        if not self.is_plain:
            currents[:] = currents[:, list(self.columns)] * self.signs


PLAIN = Wiring()


def check_wiring(voltages: list[complex], currents: list[complex], rms: list[float]) -> Wiring:
    """A balanced load draws its three currents at one angle to their voltages.

    All three reversed look like exported power, so that is taken as it is.
    """
    sizes = list(map(abs, currents))
    if len(currents) < 3 or not min(sizes) > max(MIN_BALANCE * max(sizes), MIN_LOAD_PURITY * min(rms)):
        return PLAIN

    def angles(wiring: Wiring) -> list[complex]:
        pairs = zip(wiring.columns, wiring.signs, voltages, strict=True)
        return [cmath.rect(sign, cmath.phase(currents[column] / voltage)) for column, sign, voltage in pairs]

    def spread(wiring: Wiring) -> float:
        a, b, c = angles(wiring)
        mean = (a + b + c) / 3
        return max(abs(a - mean), abs(b - mean), abs(c - mean))

    if spread(PLAIN) < MIN_MISWIRED_SPREAD:
        return PLAIN
    one_reversed = [Wiring(signs=signs) for signs in product((1, -1), repeat=3) if sum(signs) == 1]
    swapped = [
        Wiring(columns) for columns in permutations(range(3)) if sum(map(int.__eq__, columns, range(3))) == 1
    ]
    if mended := [wiring for wiring in one_reversed if spread(wiring) < MAX_SPREAD]:
        return mended[0]
    # Every swap of two gives a balanced load. The right one gives a load that mostly draws real power.
    best = max(swapped, key=lambda wiring: sum(angles(wiring)).real)
    sound = spread(best) < MAX_SPREAD and abs(cmath.phase(sum(angles(best)))) < math.pi / 4
    return best if sound else Wiring(trusted=False)


class OnsetSamples(NamedTuple):
    first: int
    values: Floats


class Sequences(NamedTuple):
    zero: complex
    positive: complex
    negative: complex

    @classmethod
    def of(cls, phasors: Sequence[complex]) -> "Sequences":
        """Of A, B and C. Fewer phases count as a positive sequence of the largest."""
        if len(phasors) < 3:
            return cls(0, max(phasors, key=abs, default=0), 0)
        return cls(*sequences(*phasors))


class Capture(NamedTuple):
    """Rows are half cycles. Three voltages are from the star point, and everything rotates as A, B, C."""

    letters: str
    """The phase that each column is."""
    to_earth: bool
    """Whether the voltages can show a zero sequence."""
    line_volts: float
    """The nominal between lines, as far as the record tells it."""
    thresholds: Thresholds
    half_cycle: float
    rows: Floats
    voltages: Phasors
    """A view of the rows, as the currents are."""
    currents: Phasors
    current_unit: str
    wiring: Wiring
    onset: float
    first: int
    """The first row that lies wholly after the onset."""
    supplied: bool
    """Whether the record holds a supplied cycle before the onset."""
    supply: list[complex]
    """The voltages before, or else a healthy supply in step with the voltages during."""
    load: list[complex]
    """The currents before, or else zeros."""
    load_amps: float
    """The greatest of them, or 0."""
    energised: bool
    """Whether the line was dead before the onset."""
    point_on_wave: float | None
    flow: float
    """From -1, if the energy of the changes came from downstream, to 1."""
    axis: complex
    """The line along which three phases first changed. Its size is 1 if they did so along only one."""
    changes: Floats | None
    """(channels, samples) from the onset on: the voltages and currents, less their last cycle before it."""
    period: float
    """In samples."""

    def orders(self, cycles: float) -> list[list[list[float]]]:
        """Orders 1 to 4 of each channel's change, in each window that lies within so many cycles."""
        if self.changes is None or self.period < MIN_ORDERS_SAMPLES:
            return []
        changes = np.ascontiguousarray(self.changes)
        cycles = min(cycles, (changes.shape[1] - 2) / self.period)
        return [
            onset_kernel.low_orders(changes, round(start * self.period), self.period, WINDOW_CYCLES)
            for start in WINDOW_STARTS
            if start + WINDOW_CYCLES <= cycles
        ]

    @property
    def second(self) -> int:
        """The row after the first, if there is one."""
        return min(self.first + 1, len(self.rows) - 1)

    @property
    def settled(self) -> int:
        """The row by which a ring has died away."""
        return min(self.first + SETTLED_ROWS, len(self.rows) - 1)

    def voltage_steps(self, row: int) -> list[complex]:
        """The changes from before to a row."""
        return list(map(sub, self.voltages[row].tolist(), self.supply))

    def current_steps(self, row: int) -> list[complex]:
        return list(map(sub, self.currents[row].tolist(), self.load))


class _Onset(NamedTuple):
    """Its place is in samples. The other fields are a capture's."""

    place: float
    flow: float = 0.0
    axis: complex = 0j
    point_on_wave: float | None = None
    changes: Floats | None = None


def capture(
    circuit: Circuit, thresholds: Thresholds, cycles: Cycles, samples: OnsetSamples | None, trigger: float
) -> Capture | None:
    """`trigger` is where the first disturbed cycle starts, in samples. None if too little was measured."""
    phases, fs = len(circuit.voltages), cycles.fs
    backwards = _rotates_backwards(cycles, phases)
    order = (0, 2, 1) if backwards else (0, 1, 2)[:phases]
    delta = circuit.connection == Connection.DELTA and phases == 3
    mixing = [(FROM_DELTA if delta else FROM_STAR)[channel] for channel in order]
    rows, period, flowing = rows_kernel.arrange(cycles.table, fs, order, mixing, trigger)
    if not len(rows):
        return None
    voltages = rows[:, VOLTAGES].view(complex)[:, :phases]
    # Currents that do not flow are not wired, or the line is open.
    currents = rows[:, CURRENTS].view(complex)[:, : phases if flowing else 0]

    earlier = _supplied_row(rows, thresholds, trigger, period)
    supplied, wiring, supply, load = earlier is not None, PLAIN, [], [0j] * currents.shape[1]
    if earlier is not None:
        supply = voltages[earlier].tolist()
        if flowing:
            wiring = check_wiring(supply, currents[earlier].tolist(), rows[earlier, CURRENT_RMS].tolist())
            wiring.mend(currents)
            load = currents[earlier].tolist()

    energising = None if supplied else _energising(rows, thresholds, period)
    onset = energising
    if supplied and samples:
        gains = [math.sqrt(2) * voltage.gain for voltage in circuit.voltages]
        to_volts = [list(map(mul, weights, gains)) for weights in mixing]
        to_amps = [_picking(phases + order[wiring.columns[k]], wiring.signs[k]) for k in range(len(load))]
        onset = _locate(samples, to_volts, to_amps, wiring.trusted, trigger, period)
    onset = onset or _Onset(max(trigger + period / 2 * supplied, rows.item(0, EARLIEST)))
    first = min(int(rows[:, EARLIEST].searchsorted(onset.place + SETTLE_CYCLES * period)), len(rows) - 1)
    return Capture(
        letters="ACB" if backwards else "ABC"[:phases],
        to_earth=not delta and phases == 3,
        line_volts=math.sqrt(3) * circuit.phase_volts,
        thresholds=thresholds,
        half_cycle=period / fs / 2,
        rows=rows,
        voltages=voltages,
        currents=currents,
        current_unit=circuit.current_unit,
        wiring=wiring,
        onset=onset.place / fs,
        first=first,
        supplied=supplied,
        supply=supply or _healthy(voltages[first].tolist()),
        load=load,
        load_amps=max(map(abs, load)) if load else 0.0,
        energised=energising is not None,
        point_on_wave=onset.point_on_wave,
        flow=onset.flow,
        axis=onset.axis,
        changes=onset.changes,
        period=period,
    )


def _rotates_backwards(cycles: Cycles, phases: int) -> bool:
    """Whether the phases reach their crests in the order A, C, B. A stream has no survey to tell that."""
    if phases < 3:
        return False
    _, positive, negative = sequences(*np.nan_to_num(cycles.phasor[:, :3]).T)
    return bool(np.vdot(negative, negative).real > np.vdot(positive, positive).real)


def _supplied_row(rows: Floats, thresholds: Thresholds, trigger: float, period: float) -> int | None:
    """The last row that surely ends before the onset, if its voltages are within the thresholds."""
    latest_start = max(trigger - (CALM_CYCLES + 1) * period, rows.item(0, LATEST) + 1)
    row = int(rows[:, LATEST].searchsorted(latest_start)) - 1
    within = thresholds.sag <= rows.item(row, LOWEST) and rows.item(row, GREATEST) <= thresholds.swell
    return row if within and rows.item(row, LATEST) < trigger - period / 4 else None


def _energising(rows: Floats, thresholds: Thresholds, period: float) -> _Onset | None:
    """Where a line that is dead in the first row comes to life."""
    if rows.item(0, GREATEST) >= thresholds.interruption:
        return None
    live = rows[:, GREATEST] > thresholds.sag / 2
    return _Onset(rows.item(int(live.argmax()), EARLIEST) + period / 2) if live.any() else None


def _healthy(during: list[complex]) -> list[complex]:
    if len(during) < 3:
        return [cmath.rect(1, cmath.phase(one)) for one in during]
    turned = cmath.rect(1, cmath.phase(Sequences.of(during).positive))
    return [turned, turned / TURN, turned * TURN]


def _picking(channel: int, sign: int) -> list[float]:
    """The weights that take one channel alone."""
    return [0.0] * channel + [sign]


def _locate(
    samples: OnsetSamples,
    to_volts: list[list[float]],
    to_amps: list[list[float]],
    trusted: bool,
    trigger: float,
    period: float,
) -> _Onset | None:
    """The weights turn the channels into each phase's voltage per unit, and into its current."""
    calm = math.ceil(max(trigger - CALM_CYCLES * period - samples.first, period + 2))
    stop = min(math.ceil(trigger + LATEST_ONSET_CYCLES * period) - samples.first, samples.values.shape[1])
    if calm > stop - 2:
        return None
    changes = onset_kernel.changes(samples.values, to_volts + to_amps, calm, period)
    volts, amps = changes[: len(to_volts)], changes[len(to_volts) :]
    index = onset_kernel.first_change(volts, calm, stop)
    if to_amps:
        index = min(index, onset_kernel.first_change(amps, calm, stop))
    if index == stop:
        return None
    sets = [some for some in (volts, amps)[: 1 + trusted] if len(some) == 3]
    axes = [onset_kernel.axis(some, index, index + round(AXIS_CYCLES * period)) for some in sets]
    return _Onset(
        place=samples.first + index,
        flow=onset_kernel.energy_flow(volts, amps, index, period) if to_amps else 0.0,
        axis=max(axes, key=abs, default=0j),
        point_on_wave=onset_kernel.point_on_wave(samples.values, to_volts, volts, index, period),
        changes=changes[:, index:],
    )
