"""What was measured of one incident: a row for each half cycle, and the samples around each onset."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from pqdcore._kernels import onset as onset_kernel
from pqdcore._kernels import rows as rows_kernel
from pqdcore.circuit import PHASES, RESIDUAL, Bay, Circuit, Connection
from pqdcore.detect.criteria import Thresholds
from pqdcore.measure.base import TO_STAR
from pqdcore.measure.meter import PERIOD, Cycles, Floats
from pqdcore.measure.sequence import Phasors

# A healthy isolated neutral stays within this.
MAX_NEUTRAL_SHIFT_PU = 0.15
# An earth fault with less negative sequence spares the voltages between lines.
MAX_SPARED_PU = 0.05
# A current's fundamental is at least this much of its distortion, even in inrush. Less is only noise.
MIN_WAVE_RATIO = 0.75
MIN_LOAD_WAVE_RATIO = 2  # One cycle must be this much cleaner before it is taken for a load.
MAX_IDLE_SHARE = 0.05  # An input that is not wired picks up less than this share of the load.
MAX_HUM_SHARE = 0.001  # Less than this share of a bay's greatest current is a few steps of its converter.
# A bay whose current changes by this share of the greatest change may carry the same current.
MIN_THROUGH_SHARE = 0.75
SOURCE_TURN = cmath.rect(1, math.radians(45))  # A source or a load lags by 0 to 90 degrees, so by about this.
# A healthy feeder's residual leads by just under 90 degrees.
CHARGING_TURN = cmath.rect(1, math.radians(-10))
MIN_WAVE_ROWS = 5  # Noise may look like a wave by chance, but not for so many half cycles in turn.

# So many cycles of samples are kept before a mark: one to compare with, and one for its noise.
LEAD_CYCLES = 3.5
FOLLOW_CYCLES = 7
# A change may begin so long before the cycle that marks it, and so long after that cycle's start.
EARLIEST_ONSET_CYCLES = 0.75
LATEST_ONSET_CYCLES = 1.5
MIN_HEALTHY_CYCLES = 1.25  # A change that shows sooner may have begun in the cycle that it is compared with.
AXIS_CYCLES = 1.5  # Even the quickest breaker opens later than this.
# Harmonics are taken over two windows after the onset. An edge or an oscillation reaches into only one.
HARMONIC_WINDOW_CYCLES = 2
HARMONIC_WINDOW_STARTS = (0.5, 2.5)
MIN_SAMPLES_FOR_ORDERS = 7  # With fewer in a cycle, the fifth harmonic folds onto the second.

MIN_LOAD_BALANCE = 0.5  # A load tells its wiring only if its least phase has this share of its greatest.
MAX_LOAD_SPREAD = 0.35  # The three admittances of a sound load lie this near their mean.
MIN_MISWIRED_SPREAD = 0.9  # A swap or a reversal takes them this far off.

# The fields of a row. _kernels/row.pxd says what each holds.
VOLTAGES = slice(0, 6)
CURRENTS = slice(6, 12)
PHASE_RMS = slice(12, 15)
DISTORTION = slice(15, 18)
STARTS = slice(18, 24)
LOWEST, GREATEST, AMPS, EARLIEST, LATEST, TIME = range(24, 30)

Weights = list[list[float]]
"""For each phase, the weight of each of some channels in it."""

_FROM_DELTA = (math.sqrt(3) * TO_STAR).tolist()


class Mark(NamedTuple):
    """Where a circuit began to change. Places are in samples."""

    start: float
    samples: Floats | None = None
    """Those of every channel around its start, if they were kept."""
    origin: int = 0
    """The place of the first of them."""


class Onset(NamedTuple):
    """What the samples tell of the start of a change."""

    place: float
    flow: float = 0.0
    """It is -1 if all the energy of the first changes came from downstream, and 1 if from upstream."""
    axis: complex = 0j
    """The line along which three phases first changed. Its size is 1 if they did so along only one."""
    point_on_wave: float | None = None
    changes: Floats | None = None
    """The voltages and then the currents from the onset on, less their last cycle before it."""


class Trace(NamedTuple):
    """The voltages from the star point, and the currents of the bay that feeds the incident.

    The phases are in the order in which they reach their crests, so everything rotates as A, B, C.
    """

    circuit: Circuit
    thresholds: Thresholds
    fs: float
    period: float
    rows: Floats
    letters: str
    """The phase that each of three columns is. The circuit may have voltages for only the first ones."""
    bay: Bay | None
    voltage_channels: list[int]
    voltage_weights: Weights
    current_channels: list[int]
    current_weights: Weights
    is_mended: bool = False
    """Whether a current was found reversed, or two were found swapped."""
    is_trusted: bool = True
    """Whether the currents fit the voltages' phases."""
    peak_amps: float = 0.0

    @property
    def phases(self) -> int:
        return len(self.voltage_channels)

    @property
    def to_earth(self) -> bool:
        """Whether the voltages can show a zero sequence."""
        return self.phases == 3 and self.circuit.connection == Connection.STAR

    @property
    def poles(self) -> list[int]:
        """The columns that hold a phase's own current."""
        if not self.bay or self.bay.is_residual:
            return []
        return [column for column, weights in enumerate(self.current_weights) if any(weights)]

    @property
    def has_residual(self) -> bool:
        """Whether the currents can show a return through earth."""
        return bool(self.bay and (self.bay.is_residual or len(self.bay.channels) == 3))

    @property
    def half_cycle(self) -> float:
        """In seconds."""
        return self.period / self.fs / 2

    @property
    def voltages(self) -> Phasors:
        return self.rows[:, VOLTAGES].view(complex)

    @property
    def currents(self) -> Phasors:
        return self.rows[:, CURRENTS].view(complex)

    def onset(self, mark: Mark) -> Onset | None:
        """Find the first sample that differs from the cycle before. None if no samples show one."""
        if mark.samples is None:
            return None
        period = self.period
        marked = mark.start - mark.origin
        calm = math.ceil(max(marked - EARLIEST_ONSET_CYCLES * period, period + 2))
        stop = min(math.ceil(marked + LATEST_ONSET_CYCLES * period), mark.samples.shape[1])
        if calm > stop - 2:
            return None
        gains = [math.sqrt(2) * signal.gain for signal in self.circuit.signals]
        to_volts = _spread(self.voltage_weights, self.voltage_channels, gains)
        to_amps = _spread(self.current_weights, self.current_channels, [1.0] * len(gains))
        changes = onset_kernel.changes(mark.samples, to_volts + to_amps, calm, period)
        volts = changes[: self.phases]
        amps = changes[self.phases :]
        index = min(onset_kernel.first_change(some, calm, stop) for some in (volts, amps))
        if index == stop:
            return None
        sets = [volts, amps] if self.is_trusted and len(self.poles) == 3 else [volts]
        until = index + round(AXIS_CYCLES * period)
        axes = [onset_kernel.axis(some, index, until) for some in sets if len(some) == 3]
        return Onset(
            place=mark.origin + index,
            flow=onset_kernel.energy_flow(volts, amps[: self.phases], index, period) if self.bay else 0.0,
            axis=max(axes, key=abs, default=0j),
            point_on_wave=onset_kernel.point_on_wave(mark.samples, to_volts, volts, index, period),
            changes=changes[:, index:] if index > MIN_HEALTHY_CYCLES * period else None,
        )

    def orders(self, onset: Onset, seconds: float) -> list[list[list[float]]]:
        """Orders 1 to 4 of each channel's change, in each window that ends within so many seconds."""
        if onset.changes is None or self.period < MIN_SAMPLES_FOR_ORDERS:
            return []
        changes = np.ascontiguousarray(onset.changes)
        cycles = min(seconds * self.fs, changes.shape[1] - 2) / self.period
        return [
            onset_kernel.low_orders(changes, round(start * self.period), self.period, HARMONIC_WINDOW_CYCLES)
            for start in HARMONIC_WINDOW_STARTS
            if start + HARMONIC_WINDOW_CYCLES <= cycles
        ]


def trace_of(circuit: Circuit, thresholds: Thresholds, cycles: Cycles) -> Trace | None:
    """None if no cycle was measured whole."""
    if not len(cycles.table):
        return None
    phases = len(circuit.voltages)
    order = [0, 2, 1] if phases == 3 and rows_kernel.rotates_backwards(cycles.table) else [0, 1, 2]
    every_letter = circuit.phases + "".join(letter for letter in "ABC" if letter not in circuit.phases)
    letters = "".join(every_letter[index] for index in order)
    order = order[:phases]
    if circuit.connection == Connection.DELTA and phases == 3:
        weights = [[_FROM_DELTA[phase][channel] for channel in order] for phase in order]
    else:
        weights = [[float(phase == channel) for channel in order] for phase in order]
    period = cycles.table.item(0, 0, PERIOD)
    bare = Trace(circuit, thresholds, cycles.fs, period, np.empty(0), letters, None, order, weights, [], [])
    bay = _feeding_bay(circuit, cycles)
    trace = _arranged(_with_bay(bare, bay), cycles) if bay else bare
    # Currents that are only noise are unwired, or their line is open.
    if not (len(trace.rows) and rows_kernel.flows(trace.rows, MIN_WAVE_RATIO, MIN_WAVE_ROWS)):
        trace = _arranged(bare, cycles)
    elif bay and _lacks_middle_transformer(trace):
        trace = _arranged(_with_bay(bare, replace(bay, channels=bay.channels[::2], phases="AC")), cycles)
    elif len(trace.poles) == trace.phases == 3:
        trace = _checked(trace, cycles)
    return trace if len(trace.rows) else None


def _lacks_middle_transformer(trace: Trace) -> bool:
    """Whether phases A and C carry a load, and B never any current. A stream cannot know that beforehand."""
    if not (trace.bay and trace.bay.phases == PHASES and trace.phases == 3):
        return False
    middle = trace.letters.index("B")
    first = zip(trace.currents[0].tolist(), trace.rows[0, DISTORTION].tolist(), strict=True)
    idle = [column for column, (amps, rest) in enumerate(first) if abs(amps) <= MIN_LOAD_WAVE_RATIO * rest]
    if idle != [middle]:
        return False
    return abs(trace.currents[:, middle]).max() < MAX_IDLE_SHARE * trace.rows.item(0, AMPS)


def _arranged(trace: Trace, cycles: Cycles) -> Trace:
    rows = rows_kernel.arrange(
        cycles.table,
        cycles.fs,
        trace.voltage_channels,
        trace.voltage_weights,
        trace.current_channels,
        trace.current_weights,
    )
    return trace._replace(rows=rows, peak_amps=rows[:, AMPS].max(initial=0))


def _feeding_bay(circuit: Circuit, cycles: Cycles) -> Bay | None:
    """The bay whose current changes most, in primary amperes. A fault draws the sum of all that feed it.

    Where only the neutral shifts, an earth fault's current is small beside the loads, and the residual tells.
    What passes through two bays is told by the one that opens, or else by the one that it leaves through.
    """
    bays = [bay for bay in circuit.bays if not bay.is_residual]
    if len(circuit.bays) < 2:
        return circuit.bays[0] if circuit.bays else None
    phasors = cycles.phasor[cycles.valid.all(axis=1)]
    if not len(phasors):
        phasors = np.nan_to_num(cycles.phasor)
    phases = len(circuit.voltages)
    voltages = phasors[:, :phases]
    neutral = voltages.mean(axis=1)
    lines = abs(voltages - np.roll(voltages, 1, axis=1)).min(axis=1) / math.sqrt(3)
    is_shifted = abs(neutral) > MAX_NEUTRAL_SHIFT_PU
    spares_lines = is_shifted & (lines > 1 - MAX_NEUTRAL_SHIFT_PU)
    only_shifts = phases == 3 and spares_lines.sum() > is_shifted.sum() / 2
    if only_shifts:
        bays = [_with_residual(bay, circuit) for bay in bays]
        used = {channel for bay in bays for channel in bay.channels}
        bays += [bay for bay in circuit.bays if bay.is_residual and bay.channels[0] not in used]
    if len(bays) < 2:
        return (bays or circuit.bays)[0]

    def traits(bay: Bay) -> tuple[float, bool, bool, float]:
        """The size of its change, whether it opens, whether the change leaves through it, and its load."""
        currents = bay.scale * phasors[:, circuit.columns_of(bay)]
        sizes = abs(currents).max(axis=1)
        if only_shifts and len(bay.channels) != 2:
            residual = currents[:, -1] if bay.phases[-1] == RESIDUAL else currents.sum(axis=1)
            changes = abs(residual) - abs(residual).min()
            flow = residual * neutral.conj() * CHARGING_TURN
        else:
            changes = abs(abs(currents) - abs(currents[0])).max(axis=1)
            own = [circuit.phases.find(letter) for letter in bay.phases]
            powers = (currents - currents[0]) * (voltages - voltages[0])[:, own].conj()
            flow = powers.sum(axis=1) * SOURCE_TURN
        row = int(changes.argmax())
        opens = sizes[row:].min() < MAX_IDLE_SHARE * sizes[0]
        return changes[row], opens, flow[row].real < 0, sizes[0]

    found = {bay: traits(bay) for bay in bays}
    greatest = max(size for size, *_ in found.values())

    def rank(bay: Bay) -> tuple[float, ...]:
        size, opens, leaves, load = found[bay]
        # With a coil, the faulted feeder's residual need not be the greatest.
        may_feed = size >= MIN_THROUGH_SHARE * greatest or (only_shifts and opens)
        return may_feed, opens, leaves, -load

    return max(found, key=rank)


def _with_residual(bay: Bay, circuit: Circuit) -> Bay:
    """The bay's phases A and C with its own residual current, if it has one. That is the more exact."""
    residuals = [other for other in circuit.bays if other.is_residual]
    is_only = len(circuit.bays) == 2
    own = next((one for one in residuals if is_only or one.name == f"{bay.name} {RESIDUAL}"), None)
    if not own or bay.phases not in ("AC", PHASES):
        return bay
    return replace(bay, channels=(bay.channels[0], bay.channels[-1], *own.channels), phases=f"AC{RESIDUAL}")


def _with_bay(trace: Trace, bay: Bay) -> Trace:
    """Of two currents, the third is the residual less their sum. A lone residual is shared by the phases."""
    weights = [[float(own == letter) for own in bay.phases] for letter in trace.letters]
    if bay.is_residual:
        weights = [[1 / 3]] * 3
    elif len(bay.phases) > 1 and trace.phases == 3:
        scales = {one.channels[0]: one.scale / bay.scale for one in trace.circuit.bays if one.is_residual}
        third = [scales.get(channel, -1.0) for channel in bay.channels]
        weights = [own if any(own) else third for own in weights]
    return trace._replace(bay=bay, current_channels=trace.circuit.columns_of(bay), current_weights=weights)


def _spread(weights: Weights, channels: Sequence[int], gains: Sequence[float]) -> Weights:
    """The same weights over all of the circuit's channels, each with its gain."""
    spread = [[0.0] * len(gains) for _ in weights]
    for own, wide in zip(weights, spread, strict=True):
        for weight, channel in zip(own, channels, strict=True):
            wide[channel] = weight * gains[channel]
    return spread


def _checked(trace: Trace, cycles: Cycles) -> Trace:
    """Mend the currents by the opening load, which draws its three currents at one angle to their voltages.

    All three reversed look like exported power, so that is taken as it is.
    """
    row = trace.rows[0].tolist()
    voltages = trace.voltages[0].tolist()
    currents = trace.currents[0].tolist()
    healthy = trace.thresholds.sag <= row[LOWEST] and row[GREATEST] <= trace.thresholds.swell
    floor = max(MIN_LOAD_BALANCE * row[AMPS], MIN_LOAD_WAVE_RATIO * min(row[DISTORTION]))
    if not (healthy and min(map(abs, currents)) > floor):
        return trace

    def angles(wiring: Sequence[tuple[int, int]]) -> list[complex]:
        """`wiring` gives each phase the column that holds its current, and that column's sign."""
        pairs = zip(wiring, voltages, strict=True)
        return [
            cmath.rect(sign, cmath.phase(currents[column] / voltage)) for (column, sign), voltage in pairs
        ]

    def spread(wiring: Sequence[tuple[int, int]]) -> float:
        own = angles(wiring)
        mean = sum(own) / 3
        return max(abs(angle - mean) for angle in own)

    if spread([(0, 1), (1, 1), (2, 1)]) < MIN_MISWIRED_SPREAD:
        return trace
    one_reversed = [list(enumerate(signs)) for signs in product((1, -1), repeat=3) if sum(signs) == 1]
    # Every swap of two gives a balanced load. The right one gives a load that mostly draws real power.
    swaps = [[(column, 1) for column in columns] for columns in permutations(range(3))]
    swaps = [wiring for wiring in swaps if abs(cmath.phase(sum(angles(wiring)))) < math.pi / 4]
    for wiring in one_reversed + swaps:
        if spread(wiring) < MAX_LOAD_SPREAD:
            weights = [[sign * one for one in trace.current_weights[column]] for column, sign in wiring]
            return _arranged(trace._replace(current_weights=weights, is_mended=True), cycles)
    return trace._replace(is_trusted=False)
