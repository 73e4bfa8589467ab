"""The values of base intervals, from their samples."""

from typing import Any

import numpy as np

from pqdcore import _kernels
from pqdcore.circuit import Circuit, Connection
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


def transform(circuit: Circuit, meter: Meter, bounds: Floats, cycles: int) -> tuple[Floats, Floats]:
    """New rows with the spectra of the intervals that the kernel has bounded, and the sums for `fill`."""
    rows, phases = new_rows(circuit, len(bounds)), len(circuit.voltages)
    spectra = rows[:, columns(phases, len(circuit.currents))["harmonics"].start :]
    return rows, _kernels.spectrum.measure(meter.samples, meter.origin, bounds, cycles, phases, spectra)


def fill(values: Measurements, sums: Floats, bounds: Floats, cycles: int, fs: float) -> None:
    """Fill in all else that the samples tell, for intervals of `cycles` cycles."""
    circuit, column, phases = values.circuit, values.column, len(values.circuit.voltages)
    length = (bounds[:, 1:2] - bounds[:, :1]) / fs
    recorded, squares = sums[..., 0] + 1j * sums[..., 1], sums[..., 2]
    phasors = recorded * np.exp(-2j * np.pi * cycles / length * [signal.skew for signal in circuit.signals])
    per_unit = squares[:, :phases] / np.square(circuit.nominal)
    live = (per_unit > MIN_TIMED_PU**2).any(axis=1, keepdims=True)
    column("count")[:], column("length")[:], column("pst")[:] = 1, length, np.nan
    column("start")[:], column("stop")[:] = bounds[:, :1] / fs, bounds[:, 1:2] / fs
    column("cycle_seconds")[:] = np.where(live, length / cycles, np.nan)
    column("rms")[:], column("under")[:], column("over")[:] = (
        squares,
        per_unit.clip(max=1),
        per_unit.clip(min=1),
    )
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
    phases = len(values.circuit.voltages)
    delta = values.circuit.connection == Connection.DELTA and phases == 3
    to_star, squares_to_star = (TO_STAR, SQUARES_TO_STAR) if delta else (np.eye(phases), np.eye(phases))
    if values.circuit.connection == Connection.DELTA and phases == 2:  # Neither is the voltage of a current.
        to_star = squares_to_star = np.full((2, 2), np.nan)

    elif delta:
        to_star = TO_STAR * _polarities(phasors[:, :3])[:, None]

    def of_phases(mixing: Floats, voltages: Any) -> Any:
        return np.where(mixing != 0, mixing * voltages, 0).sum(axis=2)  # A missing phase spoils no other.

    true, skewed = (
        of_phases(to_star, one[:, None, :phases]) * one[:, phases:].conj() for one in (phasors, recorded)
    )
    values.column("active")[:] = of_phases(to_star, products) + (true - skewed).real
    values.column("reactive")[:] = true.imag
    values.column("apparent")[:] = np.sqrt(
        abs(of_phases(squares_to_star, squares[:, None, :phases])) * squares[:, phases:]
    )
