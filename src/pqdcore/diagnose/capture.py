"""What is known of one incident on one circuit, in the form that the diagnosis reads."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqdcore._kernels import onset as onset_kernel
from pqdcore.circuit import Circuit, Connection, PhaseOrder
from pqdcore.detect.criteria import Thresholds
from pqdcore.diagnose.wiring import Wiring, check_wiring
from pqdcore.measure.base import TO_STAR
from pqdcore.measure.meter import PERIOD, START, Cycles, Floats
from pqdcore.measure.sequence import TURN, Phasors

LEAD_CYCLES = 3.5  # of samples before the cycle that triggered: one to compare with, and one for its noise
FOLLOW_CYCLES = 7  # and after its start
CALM_CYCLES = 0.75  # A change may begin this long before the cycle in which it triggers,
LATEST_ONSET_CYCLES = 1.5  # and this long after that cycle's start.
SETTLE_CYCLES = 0.1  # after the onset, before a cycle counts as lying wholly inside the incident
AXIS_CYCLES = 1.5  # after the onset; the quickest breakers open later
MIN_PURITY = 0.6  # of a current's RMS is its fundamental, even in inrush,
MIN_WAVE_ROWS = 3  # for so many half cycles. The others are only noise.
SETTLED_ROWS = 6  # half cycles
WINDOW_CYCLES = 2  # over which harmonics are taken
WINDOW_STARTS = (0.5, 2.5)  # in cycles after the onset; an edge or a ring reaches into only one
MIN_ORDERS_SAMPLES = 10  # a cycle, to show the fourth harmonic


class Samples(NamedTuple):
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
        a, b, c = phasors
        return cls((a + b + c) / 3, (a + TURN * b + c / TURN) / 3, (a + b / TURN + TURN * c) / 3)


@dataclass(frozen=True, eq=False)
class Capture:
    """Rows are half cycles. Three voltages are from the star point, and everything rotates as A, B, C."""

    letters: str
    """The phase that each column is."""
    to_earth: bool
    """Whether the voltages can show a zero sequence."""
    line_volts: float
    """The nominal between lines, as far as the record tells it."""
    thresholds: Thresholds
    half_cycle: float
    times: Floats
    """The middle of each row's cycle, in seconds."""
    voltages: Phasors
    rms: Floats
    currents: Phasors
    wiring: Wiring
    onset: float
    first: int
    """The first row that lies wholly after the onset."""
    before: tuple[list[complex], list[complex]] | None
    """The voltages and the currents, if the record holds a supplied cycle before the onset."""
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
        cycles = min(cycles, (self.changes.shape[1] - 2) / self.period)
        return [
            onset_kernel.low_orders(
                self.changes, round(start * self.period), self.period, WINDOW_CYCLES
            ).tolist()
            for start in WINDOW_STARTS
            if start + WINDOW_CYCLES <= cycles
        ]

    @property
    def supply(self) -> list[complex]:
        """The voltages before, or else a healthy supply in step with the voltages during."""
        if self.before:
            return self.before[0]
        during = self.voltages[self.first].tolist()
        if len(during) < 3:
            return [cmath.rect(1, cmath.phase(one)) for one in during]
        turned = cmath.rect(1, cmath.phase(Sequences.of(during).positive))
        return [turned, turned / TURN, turned * TURN]

    @property
    def second(self) -> int:
        """The row after the first, if there is one."""
        return min(self.first + 1, len(self.rms) - 1)

    @property
    def settled(self) -> int:
        """The row by which a ring has died away."""
        return min(self.first + SETTLED_ROWS, len(self.rms) - 1)

    @property
    def load(self) -> list[complex]:
        return self.before[1] if self.before else [0j] * self.currents.shape[1]

    def steps(self, row: int) -> tuple[list[complex], list[complex]]:
        """The changes of the voltages and of the currents, from before to a row."""
        voltages = [now - was for now, was in zip(self.voltages[row].tolist(), self.supply, strict=True)]
        return voltages, [now - was for now, was in zip(self.currents[row].tolist(), self.load, strict=True)]


class _Onset(NamedTuple):
    """Its place is in samples. The other fields are a capture's."""

    place: float
    flow: float = 0.0
    axis: complex = 0j
    point_on_wave: float | None = None
    changes: Floats | None = None


def capture(
    circuit: Circuit, thresholds: Thresholds, cycles: Cycles, samples: Samples | None, trigger: float
) -> Capture | None:
    """`trigger` is where the first disturbed cycle starts, in samples. None if too little was measured."""
    phases, fs = len(circuit.voltages), cycles.fs
    missing = np.isnan(cycles.rms[:, :phases])
    table = cycles.table[~missing.any(axis=1)] if missing.any() else cycles.table
    if not len(table):
        return None
    cycles, starts = (
        Cycles(table, fs),
        np.asfortranarray(table[:, :, START]),
    )  # for quick extremes of each row
    period = float(table[0, 0, PERIOD])
    order = [0, 2, 1] if circuit.order == PhaseOrder.ACB else list(range(phases))
    delta = circuit.connection == Connection.DELTA and phases == 3
    phasors, rms = _filled(cycles.phasor, starts[:, 0] > trigger - period / 4), cycles.rms[:, order]
    mixing = (math.sqrt(3) * TO_STAR if delta else np.eye(phases))[order]
    columns = [phases + column for column in order[: len(circuit.currents)]]
    waves = abs(phasors[:, columns]) > MIN_PURITY * cycles.rms[:, columns]
    if waves.sum(axis=0).max(initial=0) < MIN_WAVE_ROWS:
        columns = []  # They are not wired, or the line is open.
    voltages, currents = (mixing @ phasors[:, :phases].T).T, phasors[:, columns]

    calm = trigger - CALM_CYCLES * period
    earlier = int((starts.max(axis=1) + period).searchsorted(max(calm, starts[0].max() + period + 1))) - 1
    within = thresholds.sag <= rms[earlier].min() and rms[earlier].max() <= thresholds.swell
    supplied = bool(within and starts[earlier].max() < trigger - period / 4)
    wiring = (
        check_wiring(
            voltages[earlier].tolist(), currents[earlier].tolist(), cycles.rms[earlier, phases:].tolist()
        )
        if supplied
        else Wiring()
    )
    currents = wiring.mended(currents)
    before = (voltages[earlier].tolist(), currents[earlier].tolist()) if supplied else None

    onset = _Onset(max(trigger + period / 2 * supplied, float(starts[0].min())))
    live = rms.max(axis=1) > thresholds.sag / 2
    if energised := bool(not supplied and rms[0].max() < thresholds.interruption and live.any()):
        onset = _Onset(float(starts[live.argmax()].min()) + period / 2)
    elif supplied and samples:
        to_phases = math.sqrt(2) * mixing * [voltage.gain for voltage in circuit.voltages]
        onset = _locate(samples, to_phases, columns, wiring, trigger, period) or onset
    first = min(int(starts.min(axis=1).searchsorted(onset.place + SETTLE_CYCLES * period)), len(table) - 1)
    return Capture(
        letters="".join("ABC"[index] for index in order),
        to_earth=not delta and phases == 3,
        line_volts=math.sqrt(3) * circuit.phase_volts,
        thresholds=thresholds,
        half_cycle=period / fs / 2,
        times=cycles.time[:, 0],
        voltages=voltages,
        rms=rms,
        currents=currents,
        wiring=wiring,
        onset=onset.place / fs,
        first=first,
        before=before,
        energised=energised,
        point_on_wave=onset.point_on_wave,
        flow=onset.flow,
        axis=onset.axis,
        changes=onset.changes,
        period=period,
    )


def _filled(phasors: Phasors, disturbed: NDArray[np.bool_]) -> Phasors:
    """A missing cycle takes the value of the next where `disturbed`, and else that of the last."""
    for column in set(np.isnan(phasors).nonzero()[1].tolist()):
        missing = np.isnan(phasors[:, column])
        known, rows = np.flatnonzero(~missing), np.flatnonzero(missing)
        nearest = (known.searchsorted(rows) - ~disturbed[rows]).clip(0, len(known) - 1)
        phasors[rows, column] = phasors[known[nearest], column] if len(known) else 0
    return phasors


def _locate(
    samples: Samples, to_phases: Floats, currents: list[int], wiring: Wiring, trigger: float, period: float
) -> _Onset | None:
    """`to_phases` turns the voltages' rows into phase voltages per unit. `currents` are rows too."""
    phases, length = len(to_phases), samples.values.shape[1]
    calm = math.ceil(max(trigger - CALM_CYCLES * period - samples.first, period + 2))
    stop = min(math.ceil(trigger + LATEST_ONSET_CYCLES * period) - samples.first, length)
    if calm > stop - 2:
        return None
    changes = onset_kernel.changes(samples.values, calm, period)
    volts, amps = to_phases @ changes[:phases], np.ascontiguousarray(wiring.mended(changes[currents].T).T)
    if (index := min(onset_kernel.first_change(some, calm, stop) for some in (volts, amps))) == stop:
        return None
    sets = [some for some in (volts, amps)[: 1 + wiring.trusted] if len(some) == 3]
    axes = [onset_kernel.axis(some, index, index + round(AXIS_CYCLES * period)) for some in sets]
    worst = int(abs(volts[:, index : index + round(period)]).max(axis=1).argmax())
    return _Onset(
        place=samples.first + index,
        flow=onset_kernel.energy_flow(volts, amps, index, period) if len(amps) == phases else 0.0,
        axis=max(axes, key=abs, default=0j),
        point_on_wave=_point_on_wave(to_phases[worst] @ samples.values[:phases, :index], period),
        changes=np.concatenate([volts[:, index:], amps[:, index:]]),
    )


def _point_on_wave(before: Floats, period: float) -> float | None:
    """A wave's angle half a sample after these samples, in degrees from a rising zero crossing."""
    last = before[-round(period) :]
    phasor = last @ np.exp(-2j * np.pi / period * np.arange(0.5 - len(last), 0))
    return None if cmath.isnan(phasor) else (math.degrees(cmath.phase(phasor)) + 90) % 360
