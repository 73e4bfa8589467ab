"""One thing that happened: the events of one physical cause, and their diagnosis."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal

from pqdcore._utils import json_types
from pqdcore._utils.display import Section, Shown, duration_in_words
from pqdcore.event import Event, events_section, in_order, time_after
from pqdcore.line import FaultCycles, LineEnd, Location, distance_in_words
from pqdcore.recording import StatusChange

Cause = Literal[
    "fault",
    "motor_start",
    "transformer_energizing",
    "capacitor_switching",
    "switching",
    "voltage_signal_lost",
    "unknown",
]
MINOR_CAUSES: tuple[Cause, ...] = ("switching", "unknown")
Condition = Literal[
    "load",
    "fault",
    "neutral_shifted",
    "motor_start",
    "inrush",
    "disturbed",
    "pole_open",
    "open",
    "dead",
    "voltage_signal_lost",
]
Direction = Literal["downstream", "upstream"]
Curve = Sequence[tuple[float, float]]
"""A ride-through curve, as pairs of (up to this many seconds, lowest voltage per unit), in order of time."""

SEMI_F47: Curve = ((0.02, 0.0), (0.2, 0.5), (0.5, 0.7), (10.0, 0.8), (math.inf, 0.9))
LEVEL_STEP_PU = 0.01


@dataclass(frozen=True, repr=False)
class Fault(Shown):
    """The fault itself, apart from any outage that follows.

    Attributes
    ----------
    depth
        The residual voltage: the lowest RMS of any phase while it lasted, per unit.
    duration
        In seconds. Where a breaker ends it, this is the clearing time.
    earth
        Whether it is to earth. None where the channels cannot tell.
    current
        The highest RMS of the fundamental on any phase. It is in primary amperes if the file gives the
        current's unit, and else as recorded.
    sequence
        What followed, in order: "cleared", "tripped", "reclosed" or "transferred". It is empty if the
        recording ends first.
    current_unit
        "A" for primary amperes. Otherwise it is the file's own unit, which may be empty.
    onset
        When the fault itself began, in seconds from the first sample. None if the recording opens inside it,
        or if it built up gradually.
    poles
        Those that opened at the first trip, such as "A" or "ABC".
    dead_time
        The seconds from that trip to the reclose.
    relay_time, breaker_time
        The seconds from the onset to the trip command, and from that to the end of the fault. They need a
        status channel that is named as a trip.
    cycles
        What `locate` needs. It is None without three voltages and three currents.
    """

    depth: float
    duration: float
    earth: bool | None
    current: float | None
    sequence: tuple[str, ...]
    current_unit: str = ""
    onset: float | None = None
    poles: str = ""
    dead_time: float | None = None
    relay_time: float | None = None
    breaker_time: float | None = None
    cycles: FaultCycles | None = field(default=None, compare=False)

    def _headline(self) -> str:
        return f"Fault with a {_fault_in_words(self)}"

    def _sections(self) -> list[Section]:
        times = {
            "Dead time": self.dead_time,
            "Relay time": self.relay_time,
            "Breaker time": self.breaker_time,
        }
        facts = {
            "To earth": {True: "yes", False: "no", None: "not known"}[self.earth],
            "Current": _current_in_words(self),
            "Poles opened": self.poles,
        }
        facts |= {name: duration_in_words(time) for name, time in times.items() if time is not None}
        return [Section.of_facts(facts)]


def _fault_in_words(fault: Fault) -> str:
    level = f"residual voltage of {fault.depth:.2f} pu for {duration_in_words(fault.duration)}"
    return ", ".join([level, *fault.sequence])


def _current_in_words(fault: Fault) -> str:
    if not fault.current:
        return ""
    if fault.current_unit:
        return f"{fault.current:.5g} {fault.current_unit}"
    return f"{fault.current:.5g} as recorded, with no unit; a site file can give ct_ratio"


@dataclass(frozen=True)
class State:
    """A stretch of an incident in which the voltages and the currents hold steady.

    Attributes
    ----------
    start, duration
        In seconds. The first and the last state are cut to the time that was looked at.
    condition
        Such as "load", "fault", "neutral_shifted", "pole_open", "open" or "dead".
    open_poles
        The phases whose current has stopped, such as "A".
    phasors
        The fundamental of each of the incident's channels. Voltages are per unit, and currents are RMS in
        their own unit.
    """

    start: float
    duration: float
    condition: Condition
    open_poles: str
    phasors: tuple[complex, ...] = field(compare=False, repr=False)


@dataclass(frozen=True)
class Exposure:
    """What a load saw. With three phases it is one between lines, such as a drive. Levels are per unit.

    Attributes
    ----------
    residual, highest
        The residual voltage, which is the lowest RMS; and the highest RMS.
    dip_type
        Bollen's letter, from A to G.
    characteristic, phase_jump
        The size of the sag's characteristic voltage, and its angle in degrees.
    point_on_wave
        The angle of the most disturbed voltage at the onset, in degrees from its rising zero crossing.
    sag_energy
        IEEE 1564's, in seconds, summed over the phases.
    inside_itic, inside_semi_f47
        Whether equipment built to that curve should ride it through.
    seconds_below
        How long the RMS was below each level from 0 up, in steps of 0.01.
    """

    residual: float
    highest: float
    dip_type: str | None
    characteristic: float | None
    phase_jump: float | None
    point_on_wave: float | None
    sag_energy: float
    inside_itic: bool
    seconds_below: tuple[float, ...] = field(repr=False)
    inside_semi_f47: bool = field(init=False)

    def __post_init__(self) -> None:
        # It follows from `seconds_below`. It is a field, and no property, so that the JSON holds it.
        object.__setattr__(self, "inside_semi_f47", self.rides_through(SEMI_F47))

    def time_below(self, level: float) -> float:
        """The seconds for which the RMS was below a `level` of under 1 per unit."""
        return self.seconds_below[round(level / LEVEL_STEP_PU)]

    def rides_through(self, curve: Curve) -> bool:
        """Whether the voltage was never below a level for longer than the `curve` allows."""
        return stays_above(self.seconds_below, curve)


def stays_above(seconds_below: Sequence[float], curve: Curve) -> bool:
    """`Exposure.rides_through`, for an exposure that is not yet made."""
    allowed = 0.0
    top = len(seconds_below) - 1
    for until, level in curve:
        seconds = seconds_below[min(round(level / LEVEL_STEP_PU), top)]
        if seconds and round(seconds, 2) > allowed:
            return False
        allowed = until
    return True


@dataclass(frozen=True, repr=False)
class Incident(Shown):
    """The events of one cause, across phases and circuits. Times are seconds from the first sample.

    Attributes
    ----------
    start
        In seconds from the first sample.
    duration
        In seconds.
    cause
        Such as "fault", "motor_start" or "unknown".
    phases
        Of a fault: "AG", "BG", "CG", "AB", "BC", "CA", "ABG", "BCG", "CAG" or "ABC".
    direction
        Where the cause lies. Downstream is the way that positive current flows.
    evidence
        The reasons for the diagnosis, in words.
    events
        Those that it explains.
    channels
        The voltages and the currents that the diagnosis is from.
    fault
        The details of a fault; None for another cause.
    exposure
        What a load saw.
    phasors
        Each channel's fundamental "before", "during" and "after", as far as the recording holds them.
        Voltages are per unit, and currents are RMS in their own unit.
    status
        The status changes from just before it to a few seconds after it.
    time
        When it began, where the recording has a start time.
    trigger
        When the recorder was triggered, if that was in the same span.
    states
        The steady state before it, and each one that followed.
    bay
        The name of the bay whose currents were used.
    to_primary
        For each of the channels, the factor from its phasors to primary volts to earth or primary amperes.
    loads
        The current of each bay before it and after it, in the same unit as a fault's.
    line_end
        For a fault that was seen by the bay of a site file's line: which end of it that is.
    location
        Where on that line it is, as this end alone shows it.
    """

    start: float
    duration: float
    cause: Cause
    phases: str | None
    direction: Direction | None
    evidence: str
    events: tuple[Event, ...]
    channels: tuple[str, ...]
    fault: Fault | None
    exposure: Exposure
    # Phasors come back from JSON right only to rounding, so `==` leaves them out.
    phasors: dict[str, tuple[complex, ...]] = field(compare=False)
    status: tuple[StatusChange, ...] = ()
    time: datetime | None = None
    trigger: float | None = None
    states: tuple[State, ...] = ()
    bay: str | None = None
    to_primary: tuple[float, ...] = ()
    loads: dict[str, tuple[float, float]] = field(default_factory=dict, hash=False)
    line_end: LineEnd | None = field(default=None, compare=False)
    location: Location | None = None

    @property
    def end(self) -> float:
        """In seconds from the first sample."""
        return self.start + self.duration

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON types. A phasor is its size and its angle in degrees."""
        return json_types.to_dict(self)

    def _headline(self) -> str:
        diagnosis = " ".join(filter(None, [self.cause, self.phases, self.direction]))
        return f"Incident at {self.start:.3f} s: {diagnosis}"

    def _sections(self) -> list[Section]:
        facts = {
            "Time": self.time.isoformat(" ", "milliseconds") if self.time else None,
            "Duration": f"{self.duration:.3f} s",
            "A load saw": f"{self.exposure.residual:.2f} to {self.exposure.highest:.2f} pu",
        }
        if fault := self.fault:
            facts["Fault"] = _fault_in_words(fault)
            facts["Current"] = _current_in_words(fault)
        if self.location:
            end = self.line_end
            facts["Line"] = end.line.name if end else None
            distance = distance_in_words(self.location, end)
            if end and len(end.names) > 1 and self.location.method == "one end":
                distance += "; group_incidents can use both ends"
            facts["Distance"] = distance
        facts["Evidence"] = self.evidence
        return [Section.of_facts(facts), events_section(self.events)]


def timed(incidents: Iterable[Incident], start_time: datetime | None) -> list[Incident]:
    """The incidents by start, each with its absolute time if the first sample has one."""
    if start_time:
        incidents = (
            replace(
                one,
                time=time_after(start_time, one.start),
                events=tuple(in_order(one.events, start_time)),
            )
            for one in incidents
        )
    return sorted(incidents, key=lambda incident: incident.start)
