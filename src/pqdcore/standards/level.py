"""The voltage of the network that a circuit is on. The limits of both standards go by it."""

import math

from pqdcore.circuit import Circuit, Connection
from pqdcore.recording import SYSTEMS, Channel
from pqdcore.survey.names import phase_of
from pqdcore.survey.standard import is_standard_between_lines

# A voltage transformer gives 100 to 120 V between lines, and the lowest supply has 173 V.
SECONDARY_VOLTS = (90, 130)


def line_volts(circuit: Circuit, frequency: float, notes: list[str]) -> float:
    """The nominal between lines, to three figures: 93 kV to earth is a system of 161 kV.

    Channels that name no phase may be between lines. They are taken so, if only that is a standard voltage.
    """
    volts = math.sqrt(3) * circuit.phase_volts
    names_phases = any(phase_of(Channel(name)) for name in circuit.channels)
    if circuit.connection == Connection.STAR and len(circuit.voltages) == 3 and not names_phases:
        as_star = is_standard_between_lines(volts, frequency)
        as_lines = any(is_standard_between_lines(circuit.phase_volts, system) for system in SYSTEMS)
        if as_lines and not as_star and circuit.phase_volts > SECONDARY_VOLTS[1]:
            volts = circuit.phase_volts
            notes.append(
                f"no name says what {', '.join(circuit.channels)} are measured against, and {volts:.4g} V is "
                "a standard voltage between lines, so they are taken as such"
            )
    return float(f"{volts:.3g}")
