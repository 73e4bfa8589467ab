"""The values of base intervals, from their samples."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore import _kernels
from pqdcore.circuit import PHASES, Circuit, Connection
from pqdcore.measure.meter import OFFSET, PERIOD, Cycles, Floats, Meter
from pqdcore.measure.sequence import Phasors, sequences
from pqdcore.measure.values import Measurements, columns, new_rows, ratio

MAX_BASE_CYCLES = 12
MIN_TIMED_PU = 0.05  # A dead line has no frequency.
OTHER_UNIT_RATIO = 100  # Phases whose levels differ by more are in different units, such as V and kV.
# From the voltages AB, BC and CA to those of A, B and C against their star point, and likewise their squares.
TO_STAR = np.array([[1, 0, -1], [-1, 1, 0], [0, -1, 1]]) / 3
SQUARES_TO_STAR = np.array([[2, -1, 2], [2, 2, -1], [-1, 2, 2]]) / 9
POLARITIES = np.array([[1.0, 1, 1], [1, 1, -1], [1, -1, 1], [-1, 1, 1]])
NO_POWER = complex(np.nan, np.nan)


def transform(circuit: Circuit, meter: Meter, bounds: Floats, cycles: int) -> tuple[Floats, Floats]:
    """New rows with the spectra of the intervals that the kernel has bounded, and the sums for `fill`."""
    rows = new_rows(circuit, len(bounds))
    phases = len(circuit.voltages)
    spectra = rows[:, columns(circuit)["harmonics"].start :]
    return rows, _kernels.spectrum.measure(meter.samples, meter.origin, bounds, cycles, phases, spectra)


def fill(values: Measurements, sums: Floats, bounds: Floats, cycles: int, fs: float) -> None:
    """Fill in all else that the samples tell, for intervals of `cycles` cycles."""
    circuit = values.circuit
    column = values.column
    phases = len(circuit.voltages)
    length = (bounds[:, 1:2] - bounds[:, :1]) / fs
    recorded = sums[..., 0] + 1j * sums[..., 1]
    squares = sums[..., 2]
    phasors = recorded * np.exp(-2j * np.pi * cycles / length * [signal.skew for signal in circuit.signals])
    per_unit = squares[:, :phases] / np.square(circuit.nominal)
    live = (per_unit > MIN_TIMED_PU**2).any(axis=1, keepdims=True)
    column("count")[:] = 1
    column("length")[:] = length
    column("pst")[:] = np.nan
    column("start")[:] = bounds[:, :1] / fs
    column("stop")[:] = bounds[:, 1:2] / fs
    column("cycle_seconds")[:] = np.where(live, length / cycles, np.nan)
    column("rms")[:] = squares
    column("under")[:] = per_unit.clip(max=1)
    column("over")[:] = per_unit.clip(min=1)
    column("unbalance")[:, 0], column("zero_unbalance")[:, 0] = _unbalance(circuit, phasors[:, :phases])
    if circuit.currents:
        _fill_power(values, sums[:, phases:, 3:], squares, recorded, phasors)


def whole_cycles(circuit: Circuit, meter: Meter, cycles: Cycles, fewest: int) -> Measurements | None:
    """One interval of as many cycles as a short run holds, if that is at least the `fewest`."""
    if not len(cycles.table):
        return None
    period = float(cycles.table[..., PERIOD].mean())
    count = min(int((meter.length + 1) / period), MAX_BASE_CYCLES)
    if count < fewest:
        return None
    bounds = np.array([[0, count * period, 0, *cycles.table[-1, :, OFFSET]]])
    rows, sums = transform(circuit, meter, bounds, count)
    values = Measurements(circuit, "base", None, 0, rows)
    fill(values, sums, bounds, count, meter.fs)
    return values


def common_gains(circuit: Circuit) -> Floats:
    """What brings the voltages to one scale. Each phase's own estimate would hide the unbalance."""
    gains = np.array([voltage.gain for voltage in circuit.voltages])
    scaled = circuit.is_declared or gains.max() > OTHER_UNIT_RATIO * gains.min()
    return gains if scaled else np.ones_like(gains)


def _unbalance(circuit: Circuit, phasors: Phasors) -> tuple[Floats | float, Floats | float]:
    """The negative and the zero sequence over the positive, squared, whichever way the phases rotate."""
    if phasors.shape[1] < 3:
        return np.nan, np.nan
    phasors = phasors * common_gains(circuit)
    if circuit.connection == Connection.DELTA:
        # By their sizes alone, so it does not matter which way round each was connected.
        squares = phasors.real**2 + phasors.imag**2
        root = np.sqrt(np.clip(3 - 6 * ratio((squares**2).sum(axis=1), squares.sum(axis=1) ** 2), 0, 1))
        return (1 - root) / (1 + root), np.nan
    zero, one, other = (part.real**2 + part.imag**2 for part in sequences(*phasors.T))
    return ratio(np.minimum(one, other), np.maximum(one, other)), ratio(zero, np.maximum(one, other))


def _polarities(lines: Phasors) -> Floats:
    """The signs that close the triangle of three line voltages, where one is recorded as AC and not as CA."""
    return POLARITIES[abs((lines[:, None] * POLARITIES).sum(axis=2)).argmin(axis=1)]


def _fill_power(
    values: Measurements, products: Floats, squares: Floats, recorded: Phasors, phasors: Phasors
) -> None:
    """`products` is (n, currents, voltages). `phasors` are the `recorded` ones without their skew."""
    circuit = values.circuit
    phases = len(circuit.voltages)
    # Skew turns the fundamental, so its share of each mean product is replaced by the true one.
    fundamental = _crossed(phasors, phases)
    power = products + fundamental - _crossed(recorded, phases).real
    voltage_squares = squares[:, :phases]
    if circuit.connection == Connection.DELTA and phases == 3:
        to_star = TO_STAR * _polarities(phasors[:, :3])[:, None]
        power = _mixed(to_star[:, None], power)
        voltage_squares = abs(_mixed(SQUARES_TO_STAR, voltage_squares))

    places = circuit.own_voltages
    is_open_delta = circuit.connection == Connection.DELTA and phases == 2  # Neither is a phase's voltage.
    is_known = [place is not None and not is_open_delta for place in places]
    own = [place or 0 for place in places]
    of_currents = np.where(is_known, power[:, range(len(own)), own], NO_POWER)
    apparent = np.where(is_known, np.sqrt(voltage_squares[:, own] * squares[:, phases:]), np.nan)
    values.column("active")[:] = of_currents.real
    values.column("reactive")[:] = of_currents.imag
    values.column("apparent")[:] = apparent
    for number, bay in enumerate(circuit.bays):
        currents = [column - phases for column in circuit.columns_of(bay)]
        total = of_currents[:, currents].sum(axis=1)
        total_apparent = apparent[:, currents].sum(axis=1)
        if len(currents) == 2 and phases == 3:
            # These are the two wattmeters of Aron's circuit: the third current is minus the sum of the two.
            (third,) = set(PHASES) - set(bay.phases)
            total -= power[:, currents, circuit.phases.index(third)].sum(axis=1)
        elif len(currents) < phases:
            total[:] = NO_POWER
        values.column("total_active")[:, number] = total.real
        values.column("total_reactive")[:, number] = total.imag
        values.column("total_apparent")[:, number] = total_apparent if len(currents) == phases else np.nan


def _crossed(phasors: Phasors, phases: int) -> Phasors:
    """(n, currents, voltages): the complex power of each current with each voltage."""
    return phasors[:, None, :phases] * phasors[:, phases:, None].conj()


def _mixed(weights: Floats, lines: NDArray[Any]) -> NDArray[Any]:
    """From three line voltages on the last axis to three phases. A missing one spoils only those it is in."""
    return np.where(weights != 0, weights * lines[..., None, :], 0).sum(axis=-1)
