"""A circuit: up to three phase voltages, and the currents that go with them."""

import math
from dataclasses import dataclass
from enum import StrEnum


class Connection(StrEnum):
    """In a star, each voltage is from a phase to neutral or earth. In a delta, it is between two phases."""

    STAR = "star"
    DELTA = "delta"


class PhaseOrder(StrEnum):
    """The order in which the phases reach their crests."""

    ABC = "ABC"
    ACB = "ACB"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Signal:
    """One row of a recording, and how to read it.

    Attributes
    ----------
    nominal
        The RMS that is 1 per unit. A current has none, and stays in its own unit.
    offset
        The converter's DC offset, as far as it is known beforehand.
    skew
        The seconds by which it is sampled late.
    """

    name: str
    row: int
    nominal: float | None = None
    offset: float = 0.0
    skew: float = 0.0

    @property
    def gain(self) -> float:
        """The factor from its samples to a peak of 1 at the nominal voltage."""
        return 1 / (math.sqrt(2) * self.nominal) if self.nominal else 1.0


@dataclass(frozen=True)
class Circuit:
    """Voltages and currents, each in the order A, B, C, N as far as their names tell.

    Attributes
    ----------
    nominal_source
        How the nominal voltage was found, in words.
    unit, current_unit
        The unit of the voltages, and that of the currents. It is empty unless they share one.
    to_volts
        The factor from the first voltage's unit to volts on the primary side, as far as its labels tell.
    is_declared
        Whether the user or the file gave the nominal voltage. If not, it is an estimate.
    """

    voltages: tuple[Signal, ...]
    currents: tuple[Signal, ...] = ()
    connection: Connection = Connection.STAR
    order: PhaseOrder = PhaseOrder.UNKNOWN
    nominal_source: str = "given"
    unit: str = ""
    to_volts: float = 1.0
    current_unit: str = ""
    is_declared: bool = True

    @property
    def phase_volts(self) -> float:
        """The nominal voltage from a phase to neutral, on the primary side."""
        volts = (self.voltages[0].nominal or 0) * self.to_volts
        return volts / math.sqrt(3) if self.connection == Connection.DELTA else volts

    @property
    def signals(self) -> tuple[Signal, ...]:
        return self.voltages + self.currents

    @property
    def channels(self) -> tuple[str, ...]:
        """The names of the voltages."""
        return tuple(voltage.name for voltage in self.voltages)

    @property
    def rows(self) -> tuple[int, ...]:
        """The rows of the voltages in their recording."""
        return tuple(voltage.row for voltage in self.voltages)

    @property
    def offsets(self) -> tuple[float, ...]:
        """The converter's DC offset that is taken off each voltage. It is nearly always 0."""
        return tuple(voltage.offset for voltage in self.voltages)

    @property
    def nominal(self) -> tuple[float, ...]:
        """The RMS that is 1 per unit on each voltage."""
        return tuple(voltage.nominal or 0.0 for voltage in self.voltages)
