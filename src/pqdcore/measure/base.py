"""The values of base intervals, from their samples."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqdcore import _kernels
from pqdcore._utils.checks import require_positive
from pqdcore.circuit import PHASES, Bay, Circuit, Connection, Terms, is_open_delta, sides_of
from pqdcore.errors import PQDError
from pqdcore.measure.lines import closing_signs, common_gains
from pqdcore.measure.meter import OFFSET, PERIOD, Cycles, Floats, Meter
from pqdcore.measure.sequence import Phasors, sequences
from pqdcore.measure.values import MIN_LIVE_PU, ORDERS, Mask, Measurements, columns, new_rows, ratio

MAX_BASE_CYCLES = 12  # A base interval has 10 cycles at 50 Hz, and 12 at 60 Hz.
# This turns the voltages AB, BC and CA into those of A, B and C against their star point.
TO_STAR = np.array([[1, 0, -1], [-1, 1, 0], [0, -1, 1]]) / 3
UNKNOWN: Terms = ((0, math.nan),)  # This sum of signals is always NaN.

# A current has no nominal, so it flows if its fundamental stands out of its own noise. The noise is read
# between these orders: near enough to be of the same kind, and clear of what a changing load leaks.
NOISE_ORDERS = slice(2, 6)
# This is a ratio of the mean squares of a bin. White noise reaches it in under one interval in a billion at
# 12 samples a cycle or more, and a load that is on for one cycle of the ten exceeds it.
MIN_FUNDAMENTAL_TO_NOISE = 20
MIN_FUNDAMENTAL_SHARE = 1e-3  # Less of the RMS may be the transform's own error, beside DC or a harmonic.
MIN_POSITIVE_SHARE = 0.01  # A positive sequence that is smaller beside the others is only their error.
MIN_ROTATION_RATIO = 2  # The voltages show their rotation if one sequence is this many times the other.

CARRIER_HERTZ = (100, 3000)  # EN 50160 has mains signalling from the first, and IEC 61000-4-30 to the second.
CARRIER_REACH_HERTZ = 10  # The bins that a carrier is read from lie within this of it.


def require_carrier(hertz: float | None, fs: float = math.inf) -> float | None:
    """What a `signalling=` option stands for, if the sample rate `fs` can show it."""
    if hertz is None:
        return None
    hertz = require_positive("the carrier of mains signalling", hertz)
    lowest, highest = CARRIER_HERTZ
    if not lowest <= hertz <= highest:
        raise PQDError(f"signalling is {hertz:g}; give the carrier in hertz, from {lowest} to {highest}")
    needed = 2 * (hertz + CARRIER_REACH_HERTZ)
    if fs <= needed:
        raise PQDError(
            f"mains signalling at {hertz:g} Hz needs a sample rate over {needed:g} Hz, but it is {fs:g} Hz; "
            "record at a higher rate, or leave out the carrier"
        )
    return hertz


class Transformed(NamedTuple):
    """Base intervals as the kernel leaves them."""

    bounds: Floats
    rows: Floats
    """Only their spectra and their signalling are filled in."""
    phasors: Phasors
    """Each channel's fundamental, with its skew."""
    products: Floats
    """The mean square of each channel, and then the other mean products that the power needs."""


class Gauge:
    """Works out a circuit's base values, for intervals of `cycles` cycles. The `carrier` is in hertz."""

    def __init__(self, circuit: Circuit, fs: float, cycles: int, carrier: float | None = None) -> None:
        self._circuit = circuit
        self._fs = fs
        self._cycles = cycles
        self._carrier = carrier
        self._columns = columns(circuit)
        self._phases = len(circuit.voltages)
        self._skews = [signal.skew for signal in circuit.signals]
        self._nominal_squares = np.square(circuit.nominal)
        self._gains = common_gains(circuit)
        self._wattmeter = _Wattmeter(circuit) if circuit.currents else None
        squares = [(channel, channel) for channel in range(len(circuit.signals))]
        self._pairs = np.array(self._wattmeter.pairs if self._wattmeter else squares, np.intp)

    def transform(self, meter: Meter, bounds: Floats) -> Transformed:
        """All that needs the samples, for the intervals that the kernel has bounded."""
        rows = new_rows(self._circuit, len(bounds))
        spectra = rows[:, self._columns["harmonics"].start :]
        signalling = rows[:, self._columns["signalling"] if self._carrier else slice(0)]
        carrier = (self._carrier or 0) / self._fs
        phasors, products = _kernels.spectrum.measure(
            meter.samples, meter.origin, bounds, self._cycles, self._pairs, carrier, spectra, signalling
        )
        return Transformed(bounds, rows, phasors, products)

    def fill(self, found: Transformed) -> None:
        """Fill in the rest of their rows, except for the flags and Pinst."""
        bounds, rows, phasors, products = found
        phases = self._phases

        def column(name: str) -> Floats:
            return rows[:, self._columns[name]]

        length = (bounds[:, 1:2] - bounds[:, :1]) / self._fs
        if any(self._skews):
            phasors = phasors * np.exp(-2j * np.pi * self._cycles / length * self._skews)
            # Skew turns the fundamental, so its share of each mean product is replaced by the true one.
            products = products + (self._crossed(phasors) - self._crossed(found.phasors))
        squares = products[:, : len(self._skews)]
        per_unit = squares[:, :phases] / self._nominal_squares
        fundamentals = column("harmonics")[:, 1 :: ORDERS + 1]
        floors = np.empty_like(squares)
        floors[:, :phases] = MIN_LIVE_PU**2 * self._nominal_squares
        if self._wattmeter:
            floors[:, phases:] = self._least_flowing(column("interharmonics"), squares)
        is_live = fundamentals > floors
        is_supplied = np.logical_or.reduce(is_live[:, :phases], axis=1, keepdims=True)
        column("dead")[:] = np.where(np.isnan(squares), np.nan, ~is_live)
        column("count")[:] = 1
        column("length")[:] = length
        for name in ("pst", "stated_thd", "stated_plt"):
            column(name)[:] = np.nan
        column("start")[:] = bounds[:, :1] / self._fs
        column("stop")[:] = bounds[:, 1:2] / self._fs
        column("cycle_seconds")[:] = np.where(is_supplied, length / self._cycles, np.nan)
        column("frequency_max")[:] = 1 / column("cycle_seconds")
        column("frequency_min")[:] = -column("frequency_max")
        column("rms")[:] = squares
        column("rms_max")[:] = np.sqrt(squares[:, :phases])
        column("rms_min")[:] = -column("rms_max")
        column("under")[:] = np.minimum(per_unit, 1)
        column("over")[:] = np.maximum(per_unit, 1)
        if not self._carrier:
            column("signalling")[:] = np.nan
        column("signalling_max")[:] = np.sqrt(column("signalling"))

        if self._circuit.connection == Connection.DELTA and phases > 1:
            signs = np.ones_like(squares)
            signs[:, :phases] = closing_signs(self._circuit, phasors[:, :phases])
            phasors = phasors * signs
            products = products * signs[:, self._pairs[:, 0]] * signs[:, self._pairs[:, 1]]
        supply = np.where(is_supplied, phasors[:, :phases] * self._gains, np.nan)
        column("unbalance")[:, 0], column("zero_unbalance")[:, 0] = _voltage_unbalance(self._circuit, supply)
        if self._wattmeter:
            for name, own in self._wattmeter.read(phasors, products, is_live, is_supplied).items():
                column(name)[:] = own

    def _crossed(self, phasors: Phasors) -> Floats:
        """The fundamental's share of each mean product, except of the squares, which no skew moves."""
        first, second = self._pairs.T
        return np.where(first == second, 0, _along(phasors[:, first], phasors[:, second]))

    def _least_flowing(self, interharmonics: Floats, squares: Floats) -> Floats:
        """(n, currents): the mean square that the subgroup of a fundamental must exceed."""
        between = interharmonics.reshape(len(squares), -1, ORDERS)[:, self._phases :, NOISE_ORDERS]
        is_shown = between >= 0
        # A harmonic subgroup has three bins, and the rest of each order's bins lie between two of them.
        bins = (self._cycles - 3) * np.maximum(is_shown.sum(axis=2), 1)
        noise = 3 * np.where(is_shown, between, 0).sum(axis=2) / bins
        return np.maximum(
            MIN_FUNDAMENTAL_TO_NOISE * noise, MIN_FUNDAMENTAL_SHARE**2 * squares[:, self._phases :]
        )


def whole_cycles(circuit: Circuit, meter: Meter, cycles: Cycles, fewest: int) -> Measurements | None:
    """One interval of as many cycles as a short run holds, if that is at least the `fewest`."""
    if not len(cycles.table):
        return None
    period = float(cycles.table[..., PERIOD].mean())
    count = min(int((meter.length + 1) / period), MAX_BASE_CYCLES)
    if count < fewest:
        return None
    gauge = Gauge(circuit, meter.fs, count)
    found = gauge.transform(meter, np.array([[0, count * period, 0, *cycles.table[-1, :, OFFSET]]]))
    gauge.fill(found)
    return Measurements(circuit, "base", None, 0, found.rows)


# Unbalance. Every result is squared, as the table keeps it.


def _voltage_unbalance(circuit: Circuit, phasors: Phasors) -> tuple[Floats | float, Floats | float]:
    """The negative and the zero sequence over the positive, whichever way the phases rotate."""
    if is_open_delta(circuit):
        phasors = np.column_stack([phasors, phasors[:, 0] + phasors[:, 1]])
    if phasors.shape[1] < 3:
        return np.nan, np.nan
    if circuit.connection == Connection.DELTA:
        # The sizes of line voltages are enough, and errors of their angles do not enter.
        squares = _along(phasors, phasors)
        root = np.sqrt(np.clip(3 - 6 * ratio((squares**2).sum(axis=1), squares.sum(axis=1) ** 2), 0, 1))
        return (1 - root) / (1 + root), np.nan
    zero, forward, backward = _sequence_squares(phasors)
    return _unbalance(zero, np.maximum(forward, backward), np.minimum(forward, backward))


def _current_unbalance(phasors: Phasors, is_supplied: Mask) -> tuple[Floats, Floats]:
    """The negative and the zero sequence of each bay over the positive.

    `phasors` is (intervals, 2, bays, 3), and holds the voltages and then the currents.
    Where the voltages show no rotation, the larger sequence of the currents is the positive.
    """
    (_, zero), (with_order, forward), (against_order, backward) = (
        squares.swapaxes(0, 1) for squares in _sequence_squares(phasors)
    )
    lesser = np.minimum(with_order, against_order)
    shows_rotation = is_supplied & (np.maximum(with_order, against_order) > MIN_ROTATION_RATIO**2 * lesser)
    is_forward = np.where(shows_rotation, with_order > against_order, forward > backward)
    return _unbalance(zero, np.where(is_forward, forward, backward), np.where(is_forward, backward, forward))


def _sequence_squares(phasors: Phasors) -> list[Floats]:
    return [_along(part, part) for part in sequences(phasors[..., 0], phasors[..., 1], phasors[..., 2])]


def _unbalance(zero: Floats, positive: Floats, negative: Floats) -> tuple[Floats, Floats]:
    positive = np.where(positive > MIN_POSITIVE_SHARE**2 * (zero + negative), positive, np.nan)
    return negative / positive, zero / positive


def _along(one: Phasors, other: Phasors) -> Floats:
    """The real part of one times the other's conjugate. Real arithmetic rounds alike for any length."""
    return one.real * other.real + one.imag * other.imag


# Power


class _Conductor(NamedTuple):
    """One phase of a bay. Its voltage and its current are sums of the circuit's signals."""

    voltage: Terms
    current: Terms


class _Sums:
    """Weighted sums along the last axis of a table. A missing value spoils only the sums that it is in."""

    def __init__(self, sums: Sequence[Terms]) -> None:
        self._columns = np.array([column for terms in sums for column, _ in terms], np.intp)
        self._weights = np.array([weight for terms in sums for _, weight in terms])
        self._starts = np.array([0, *accumulate(map(len, sums))][:-1], np.intp)

    def of(self, table: NDArray[Any]) -> NDArray[Any]:
        return np.add.reduceat(table.take(self._columns, axis=-1) * self._weights, self._starts, axis=-1)


class _Wattmeter:
    """The power and the unbalance of each bay, however its voltages and currents are wired.

    A product of two sums of signals is a sum of their products. So the mean products of some `pairs` of
    signals give every power and every RMS, even of a voltage or a current that is not recorded.
    """

    def __init__(self, circuit: Circuit) -> None:
        phases = len(circuit.voltages)
        self._recorded = len(circuit.currents)
        self.pairs = [(channel, channel) for channel in range(len(circuit.signals))]
        conductors = [_Conductor(UNKNOWN, ((phases + number, 1),)) for number in range(self._recorded)]
        is_three_phase = phases == 3 or is_open_delta(circuit)
        totals: list[Terms] = []
        flowing: list[Terms] = []
        three_phases: dict[int, list[int]] = {}
        for number, bay in enumerate(circuit.bays):
            signals = circuit.columns_of(bay)
            supply = _phase_voltages(circuit, bay)
            own = {letter: signal - phases for letter, signal in zip(bay.phases, signals, strict=True)}
            for letter, place in own.items():
                conductors[place] = conductors[place]._replace(voltage=supply.get(letter, UNKNOWN))
            if is_three_phase and len(own) == 2:
                # This is Aron's circuit: the third current is minus the sum of the two.
                (third,) = set(PHASES) - own.keys()
                own[third] = len(conductors)
                conductors.append(_Conductor(supply[third], tuple((signal, -1) for signal in signals)))
            is_whole = len(own) >= (3 if is_three_phase else phases)
            totals.append(tuple((place, 1) for place in own.values()) if is_whole else UNKNOWN)
            flowing.append(tuple((signal, 1) for signal in signals))
            if len(own) == 3:
                three_phases[number] = [own[letter] for letter in PHASES]
        voltages, currents = zip(*conductors, strict=True)
        self._phasors = _Sums(voltages + currents)
        factors = zip(voltages + voltages + currents, currents + voltages + currents, strict=True)
        self._products = _Sums([self._product(one, other) for one, other in factors])
        """For each conductor its active power, then the square of its voltage, then that of its current."""
        self._totals = _Sums(totals)
        self._flowing = _Sums(flowing)
        self._three_phase_bays = np.array(list(three_phases), np.intp)
        self._their_conductors = np.array(list(three_phases.values()), np.intp).reshape(-1, 3)
        self._shows_zero_sequence = np.array([len(bay.channels) == 3 for bay in circuit.bays], bool)

    def _product(self, one: Terms, other: Terms) -> Terms:
        """The mean product of two sums of signals, as a sum over `pairs`, which grows as needed."""
        if UNKNOWN in (one, other):
            return UNKNOWN
        terms = []
        for first, first_weight in one:
            for second, second_weight in other:
                pair = min(first, second), max(first, second)
                if pair not in self.pairs:
                    self.pairs.append(pair)
                terms.append((self.pairs.index(pair), first_weight * second_weight))
        return tuple(terms)

    def read(self, phasors: Phasors, products: Floats, is_live: Mask, is_supplied: Mask) -> dict[str, Floats]:
        """The values, by the names of their columns. Line voltages must run AB, BC and CA."""
        phasors = self._phasors.of(phasors).reshape(len(phasors), 2, -1)
        voltages, currents = phasors.swapaxes(0, 1)
        products = self._products.of(products).reshape(len(products), 3, -1)
        active, voltage_squares, current_squares = products.swapaxes(0, 1)
        powers = {
            "active": active,
            "fundamental_active": _along(voltages, currents),
            "reactive": voltages.imag * currents.real - voltages.real * currents.imag,
            # Rounding may leave the square of a computed signal just under 0.
            "apparent": np.sqrt(abs(voltage_squares * current_squares)),
        }
        totals = self._totals.of(np.array(list(powers.values())))
        found = {name: own[:, : self._recorded] for name, own in powers.items()}
        found |= {f"total_{name}": own for name, own in zip(powers, totals, strict=True)}

        flows = self._flowing.of(is_live) > 0
        negative, zero = np.full((2, *flows.shape), np.nan)
        if len(self._three_phase_bays):
            negative[:, self._three_phase_bays], zero[:, self._three_phase_bays] = _current_unbalance(
                phasors.take(self._their_conductors, axis=2), is_supplied
            )
        found["current_unbalance"] = np.where(flows, negative, np.nan)
        found["current_zero_unbalance"] = np.where(flows & self._shows_zero_sequence, zero, np.nan)
        return found


def _phase_voltages(circuit: Circuit, bay: Bay) -> dict[str, Terms]:
    """The voltage of each phase that has one, by its letter. Line voltages count from their star point."""
    is_delta = circuit.connection == Connection.DELTA
    if not is_delta or len(circuit.voltages) == 1:
        # One line voltage is that of a load between its two lines, but of no phase of a larger bay.
        if is_delta and len(bay.channels) > 1:
            return {}
        return {letter: ((place, 1),) for place, letter in enumerate(circuit.phases)}
    weights = TO_STAR
    if is_open_delta(circuit):
        sides = [side.number for side in sides_of(circuit)]
        (third,) = {0, 1, 2} - set(sides)
        weights = TO_STAR[:, sides] - TO_STAR[:, [third]]
    return {
        letter: tuple((place, weight) for place, weight in enumerate(own) if weight)
        for letter, own in zip(PHASES, weights.tolist(), strict=True)
    }
