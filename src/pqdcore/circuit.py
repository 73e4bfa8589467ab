"""A circuit: up to three phase voltages, and the currents of each bay that goes with them."""

import math
import re
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from pqdcore._utils.display import Section, Shown

PHASES = "ABC"
MAX_PHASES = len(PHASES)
RESIDUAL = "N"

Terms = tuple[tuple[int, float], ...]
"""Rows of a recording, each with its weight in a sum."""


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
    terms
        Where a site file reverses it, or sums two breakers: each row that it is made of, and its weight.
    """

    name: str
    row: int
    nominal: float | None = None
    offset: float = 0.0
    skew: float = 0.0
    terms: Terms = ()

    @property
    def gain(self) -> float:
        """The factor from its samples to a peak of 1 at the nominal voltage."""
        return 1 / (math.sqrt(2) * self.nominal) if self.nominal else 1.0


@dataclass(frozen=True)
class Bay:
    """The currents of one feeder, line or breaker: three, two, one, or a residual.

    Attributes
    ----------
    name
        What the site file or the recording calls it, or else its channels' names. No other bay has it.
    channels
        The names of its currents.
    phases
        A letter for each of them, in order: such as "ABC" or "AC", or "N" for a residual.
    unit
        That of the samples, as the file gives it. It is empty unless they share one.
    to_amperes
        The factor from the samples to primary amperes. It is None if neither a unit nor a ratio is known.
    """

    name: str
    channels: tuple[str, ...]
    phases: str
    unit: str = ""
    to_amperes: float | None = None

    @property
    def is_residual(self) -> bool:
        return self.phases == RESIDUAL

    @property
    def scale(self) -> float:
        """The factor to primary amperes if they are known. Otherwise results give currents as recorded."""
        return self.to_amperes or 1.0

    @property
    def scaled_unit(self) -> str:
        return "A" if self.to_amperes else self.unit


@dataclass(frozen=True, repr=False)
class Circuit(Shown):
    """One set of voltages, and any number of bays. Each is in the order A, B, C as far as that is known.

    Attributes
    ----------
    voltages
        One to three phases.
    currents
        Those of all the bays, one bay after the other.
    connection
        Whether the voltages are from phase to neutral, or between lines.
    order
        The order in which the phases reach their crests.
    nominal_source
        How the nominal voltage was found, in words.
    unit, current_unit
        The unit of the voltages, and that of the currents. It is empty unless they share one.
    to_volts
        The factor from the first voltage's unit to volts on the primary side, as far as its labels tell.
    is_declared
        Whether the user or the file gave the nominal voltage. If not, it is an estimate.
    bays
        Which of the currents belong together, and on which phases.
    phases
        A letter for each voltage. Between lines, A stands for AB, B for BC and C for CA.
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
    bays: tuple[Bay, ...] = ()
    phases: str = ""

    def __post_init__(self) -> None:
        if not self.phases:
            object.__setattr__(self, "phases", PHASES[: len(self.voltages)])

    def columns_of(self, bay: Bay) -> list[int]:
        """The places of a bay's currents among the circuit's signals."""
        names = [signal.name for signal in self.signals]
        return [names.index(name) for name in bay.channels]

    @property
    def own_voltages(self) -> list[int | None]:
        """For each current, the place of the voltage of its phase, or None if there is none."""
        places = {letter: place for place, letter in enumerate(self.phases)}
        letters = {
            name: letter for bay in self.bays for name, letter in zip(bay.channels, bay.phases, strict=True)
        }
        return [places.get(letters.get(current.name, "")) for current in self.currents]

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

    @cached_property
    def nominal(self) -> tuple[float, ...]:
        """The RMS that is 1 per unit on each voltage."""
        return tuple(voltage.nominal or 0.0 for voltage in self.voltages)

    def _headline(self) -> str:
        return f"Circuit of {', '.join(self.channels)}"

    def _sections(self) -> list[Section]:
        def row(bay: Bay) -> tuple[str, ...]:
            to_amperes = f"{bay.to_amperes:g}" if bay.to_amperes else "not known"
            return bay.name, ", ".join(bay.channels), bay.phases, to_amperes

        levels = " / ".join(dict.fromkeys(f"{rms:.6g}" for rms in self.nominal))
        nominal = f"{levels} {self.unit}".strip()
        facts = {
            "Nominal": f"{nominal} ({self.nominal_source})",
            "To primary volts": f"{self.to_volts:g}",
            "Connection": self.connection,
            "Phase order": self.order,
        }
        headings = ("Name", "Channels", "Phases", "To primary amperes")
        return [Section.of_facts(facts), Section.of("Bays", headings, self.bays, row)]


# A line voltage is named after its two phases, in one of these spellings: Vab, U12, U_L1-L2, URS.
LINE_NAMES = {
    marks: re.compile(rf"(?:[uv]_?|(?<![a-z0-9]))l?([{marks}])[-_]?l?([{marks}])(?![a-z0-9])")
    for marks in ("abc", "123", "rst", "ryb")
}


class Side(NamedTuple):
    """The side of the triangle that a line voltage lies on."""

    number: int
    """0 for AB, 1 for BC and 2 for CA."""
    sign: int
    """-1 where it runs the other way, as CB does."""


def is_open_delta(circuit: Circuit) -> bool:
    return circuit.connection == Connection.DELTA and len(circuit.voltages) == 2


def sides_of(open_delta: Circuit) -> tuple[Side, Side]:
    """By the names of its two voltages. If they do not tell, they are AB and BC."""
    for marks, pattern in LINE_NAMES.items():
        sides = [_named_side(pattern.findall(name.lower()), marks) for name in open_delta.channels]
        first, second = sides
        if not (first and second and first.number != second.number):
            continue
        # Where both run backwards, as U21 and U32 do, the maker writes every voltage so.
        if first.sign == second.sign:
            return first._replace(sign=1), second._replace(sign=1)
        return first, second
    return Side(0, 1), Side(1, 1)


def metered_phases(open_delta: Circuit) -> str:
    """Two wattmeters take the currents of the phases that their voltages do not share."""
    first, second = ({side.number, (side.number + 1) % 3} for side in sides_of(open_delta))
    return "".join(PHASES[phase] for phase in sorted(first ^ second))


def _named_side(found: list[tuple[str, str]], marks: str) -> Side | None:
    if not found:
        return None
    start, end = map(marks.index, found[-1])
    if start == end:
        return None
    return Side(start, 1) if end == (start + 1) % 3 else Side(end, -1)
