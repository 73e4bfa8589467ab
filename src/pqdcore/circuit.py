"""A circuit: up to three phase voltages, and the currents that go with them."""

import math
from dataclasses import dataclass
from enum import StrEnum


class Connection(StrEnum):
    STAR = "star"  # each voltage is from a phase to neutral or earth
    DELTA = "delta"  # between two phases


class PhaseOrder(StrEnum):
    """The order in which the phases reach their crests."""

    ABC = "ABC"
    ACB = "ACB"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Signal:
    """One row of a recording, and how to read it."""

    name: str
    row: int
    nominal: float | None = None
    """The RMS that is 1 per unit. A current has none, and stays in its own unit."""
    offset: float = 0.0
    """The converter's DC offset, as far as it is known beforehand."""
    skew: float = 0.0
    """Seconds by which it is sampled late."""

    @property
    def gain(self) -> float:
        """From its samples to a peak of 1 at the nominal voltage."""
        return 1 / (math.sqrt(2) * self.nominal) if self.nominal else 1.0


@dataclass(frozen=True)
class Circuit:
    """Voltages and currents, each in the order A, B, C, N as far as their names tell."""

    voltages: tuple[Signal, ...]
    currents: tuple[Signal, ...] = ()
    connection: Connection = Connection.STAR
    order: PhaseOrder = PhaseOrder.UNKNOWN
    nominal_source: str = "given"
    unit: str = ""
    """Of the voltages; empty unless they share one."""
    to_volts: float = 1.0
    """From the first voltage's unit to volts on the primary side, as far as its labels tell."""
    current_unit: str = ""
    """Empty unless the currents share one."""

    @property
    def is_declared(self) -> bool:
        """Whether the user or the file gave the nominal."""
        return not self.nominal_source.startswith("estimated")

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
