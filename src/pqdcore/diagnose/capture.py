"""What is known of one incident on one circuit, in the form that the diagnosis reads."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pqdcore._kernels import onset as onset_kernel
from pqdcore.circuit import Circuit, Connection, PhaseOrder
from pqdcore.detect.criteria import Thresholds
from pqdcore.diagnose.wiring import Wiring, check_wiring
from pqdcore.measure.base import TO_STAR
from pqdcore.measure.meter import PERIOD, START, Cycles, Floats
from pqdcore.measure.sequence import TURN, Phasors

LEAD_CYCLES = 3.5  # of samples before the cycle that triggered: one to compare with, and one for its noise
FOLLOW_CYCLES = 7  # and after its start
CALM_CYCLES = 0.75  # A change may begin this long before the cycle in which it triggers.
SETTLE_CYCLES = 0.1  # after the onset, before a cycle counts as lying wholly inside the incident
AXIS_CYCLES = 1.5  # after the onset; the quickest breakers open later
INRUSH_CYCLES = 3  # over which harmonics are taken, from a cycle after the onset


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
    point_on_wave: float | None
    flow: float
    """From -1, if the energy of the changes came from downstream, to 1."""
    axis: complex
    """The line along which three phases first changed. Its size is 1 if they did so along only one."""
    orders: Floats | None
    """(channels, 4): orders 1 to 4 of the changes, voltages first."""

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
    def load(self) -> list[complex]:
        return self.before[1] if self.before else [0j] * self.currents.shape[1]

    def steps(self, row: int) -> tuple[list[complex], list[complex]]:
        """The changes of the voltages and of the currents, from before to a row."""
        voltages = [now - was for now, was in zip(self.voltages[row].tolist(), self.supply, strict=True)]
        return voltages, [now - was for now, was in zip(self.currents[row].tolist(), self.load, strict=True)]


def capture(
    circuit: Circuit, thresholds: Thresholds, cycles: Cycles, samples: Samples | None, trigger: float
) -> Capture | None:
    """`trigger` is where the first disturbed cycle starts, in samples. None if too little was measured."""
    phases, fs = len(circuit.voltages), cycles.fs
    table = cycles.table[cycles.valid[:, :phases].all(axis=1)]
    if not len(table):
        return None
    cycles, starts = Cycles(table, fs), table[:, :, START]
    period = float(table[0, 0, PERIOD])
    order = [0, 2, 1] if circuit.order == PhaseOrder.ACB else list(range(phases))
    delta = circuit.connection == Connection.DELTA and phases == 3
    phasors, rms = np.nan_to_num(cycles.phasor), cycles.rms[:, order]
    mixing = (math.sqrt(3) * TO_STAR if delta else np.eye(phases))[order]
    voltages, currents = (
        phasors[:, :phases] @ mixing.T,
        phasors[:, phases:][:, order[: len(circuit.currents)]],
    )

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

    onset, flow, orders, point = max(trigger + period / 2 * supplied, float(starts[0].min())), 0.0, None, None
    axis = 0j
    if not supplied and rms[0].max() < thresholds.interruption:  # What matters is how it is energised.
        onset = float(starts[(rms.max(axis=1) > thresholds.sag / 2).argmax()].min())
    elif supplied and samples:
        calm = max(calm, samples.first + period + 2)
        gains = np.array([voltage.gain for voltage in circuit.voltages])
        changes = onset_kernel.changes(samples.values, math.ceil(calm) - samples.first, period)
        volts = (math.sqrt(2) * mixing * gains) @ changes[:phases]
        amps = np.ascontiguousarray(wiring.mended(changes[phases:][order[: len(circuit.currents)]].T).T)
        begin, stop = (
            math.ceil(calm) - samples.first,
            min(math.ceil(trigger + 1.5 * period) - samples.first, volts.shape[1]),
        )
        if (
            index := min(onset_kernel.first_change(some, min(begin, stop), stop) for some in (volts, amps))
        ) < stop:
            onset = samples.first + index
            flow = onset_kernel.energy_flow(volts, amps, index, period) if len(amps) else 0.0
            axes = [
                onset_kernel.axis(some, index, index + round(AXIS_CYCLES * period))
                for some in (volts, amps)[: 1 + wiring.trusted]
                if len(some) == 3
            ]
            axis = max(axes, key=abs, default=0j)
            worst = int(abs(volts[:, index : index + round(period)]).max(axis=1).argmax())
            point = _point_on_wave(mixing[worst] * gains @ samples.values[:phases, :index], period)
        start = round(onset + period) - samples.first
        if (count := min(INRUSH_CYCLES, int((volts.shape[1] - start - 1) / period))) >= 2:
            orders = onset_kernel.low_orders(np.concatenate([volts, amps]), start, period, count)
    first = min(int(starts.min(axis=1).searchsorted(onset + SETTLE_CYCLES * period)), len(table) - 1)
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
        onset=onset / fs,
        first=first,
        before=before,
        point_on_wave=point,
        flow=flow,
        axis=axis,
        orders=orders,
    )


def _point_on_wave(before: Floats, period: float) -> float | None:
    """A wave's angle half a sample after these samples, in degrees from a rising zero crossing."""
    last = before[-round(period) :]
    phasor = last @ np.exp(-2j * np.pi / period * np.arange(0.5 - len(last), 0))
    return None if cmath.isnan(phasor) else (math.degrees(cmath.phase(phasor)) + 90) % 360
