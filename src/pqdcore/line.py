"""A line, what a recorder holds of a fault for locating it, and the place that is found."""

import cmath
import math
from dataclasses import dataclass
from numbers import Complex, Real
from typing import Literal

from pqdcore._utils.checks import require_positive
from pqdcore._utils.display import Shown
from pqdcore.errors import PQDError

LocationMethod = Literal["one end", "two ends"]
Phasors = tuple[complex, ...]


@dataclass(frozen=True)
class Line:
    """An overhead line or a cable. Its impedances are primary ohms, for the whole length.

    Attributes
    ----------
    length_km
        Its length.
    z1, z0
        The positive-sequence and the zero-sequence impedance, such as 9.5 + 29.1j.
    b1
        The positive-sequence susceptance in siemens, if it is known. It matters only on a long line.
    name
        What reports call it.
    """

    length_km: float
    z1: complex
    z0: complex
    b1: float | None = None
    name: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "length_km", require_positive("length_km", self.length_km))
        for name in ("z1", "z0"):
            given = getattr(self, name)
            ohms = complex(given) if isinstance(given, Complex) else 0j
            if not (cmath.isfinite(ohms) and ohms.real >= 0 and ohms.imag > 0):
                raise PQDError(f"{name} is {given!r}; give ohms with a positive reactance, as in 9.5 + 29.1j")
            object.__setattr__(self, name, ohms)
        is_unknown = self.b1 is None or (isinstance(self.b1, Real) and (not self.b1 or math.isnan(self.b1)))
        object.__setattr__(self, "b1", None if is_unknown else require_positive("b1", self.b1))


@dataclass(frozen=True)
class LineEnd:
    """The end of a line at which an incident was recorded, as a site file describes it.

    Attributes
    ----------
    line
        The line.
    names
        What its ends are called, which is mostly their stations.
    number
        Which of those this is, from 0.
    """

    line: Line
    names: tuple[str, ...]
    number: int

    @property
    def name(self) -> str:
        return self.names[self.number]

    def is_of_same_line(self, other: "LineEnd") -> bool:
        return (self.line, self.names) == (other.line, other.names)


@dataclass(frozen=True, repr=False)
class Location(Shown):
    """Where a fault is on a line.

    Attributes
    ----------
    km
        The likeliest distance from the recorder.
    low_km, high_km
        The range to search. It is meant to hold the true distance 80 % of the time.
    method
        "one end" or "two ends".
    """

    km: float
    low_km: float
    high_km: float
    method: LocationMethod

    def _headline(self) -> str:
        return f"Location at {distance_in_words(self)}"


def distance_in_words(found: Location, end: LineEnd | None = None) -> str:
    """Such as "8.2 km from North (6.1 to 10.3 km), by one end"."""
    origin = f" from {end.name}" if end else ""
    stretch = f"{kilometres(found.low_km)} to {kilometres(found.high_km)} km"
    return f"{kilometres(found.km)} km{origin} ({stretch}), by {found.method}"


def kilometres(km: float) -> str:
    return f"{km:.1f}" if km >= 1 else f"{km:.2f}"


@dataclass(frozen=True)
class FaultCycles:
    """The phasors that a fault is located from, in primary volts to earth and primary amperes.

    Each set holds three voltages, three currents, and the three slopes of those currents. A slope is scaled
    to equal its current in a steady state. It lacks the decaying offset, as the line's voltage drop does.

    Attributes
    ----------
    phases
        The letters of the phases, in the order of each set. That is the order of rotation.
    faulted
        The phases on which the fault began, such as "AG". It is empty if they are not known.
    frequency
        The supply's, in hertz.
    before
        The set before the fault. It is empty if the recording has none in step with the others.
    during
        A set for every half cycle of the fault's first cycles.
    skipped
        The half cycles from the onset to the first of those. A fault may take some to reach its full current.
    cycles
        How many cycles of the fault those cover together.
    shows_earth
        Whether both the voltages and the currents can show a zero sequence.
    """

    phases: str
    faulted: str
    frequency: float
    before: Phasors
    during: tuple[Phasors, ...]
    skipped: int
    cycles: float
    shows_earth: bool
