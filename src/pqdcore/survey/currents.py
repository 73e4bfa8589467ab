"""Which currents go with which voltages."""

from collections.abc import Sequence
from dataclasses import replace

from pqdcore.circuit import Circuit, Signal
from pqdcore.recording import Recording
from pqdcore.survey.names import in_phase_order, is_current, named_sets


def with_currents(
    circuits: Sequence[Circuit],
    recording: Recording,
    rows: Sequence[int],
    unlabelled: Sequence[tuple[int, ...]],
) -> tuple[Circuit, ...]:
    """Each circuit takes a set of as many currents: one of the same circuit name, or else the nearest.

    Those are the channels among `rows` that are labelled as currents, and the `unlabelled` sets.
    """
    details, taken = recording.details, {signal.row for circuit in circuits for signal in circuit.voltages}
    rows = [row for row in rows if row not in taken and is_current(details[row])]
    if not rows and not unlabelled:
        return tuple(circuits)
    sets = named_sets(details, rows)
    sets += [(row,) for row in sorted(set(rows).difference(*sets), key=rows.index)]
    sets += unlabelled
    result = []
    for circuit in circuits:
        first = circuit.voltages[0].row
        fitting = [found for found in sets if len(found) == len(circuit.voltages)]
        unlike = {
            found: (details[found[0]].circuit != details[first].circuit, abs(found[0] - first))
            for found in fitting
        }
        best = min(fitting, key=unlike.__getitem__, default=())
        sets = [found for found in sets if found != best]
        ordered = [best[index] for index in in_phase_order([details[row] for row in best])]
        currents = tuple(Signal(recording.channels[row], row, skew=details[row].skew) for row in ordered)
        units = {details[row].unit for row in ordered}
        unit = units.pop() if len(units) == 1 else ""
        result.append(replace(circuit, currents=currents, current_unit=unit))
    return tuple(result)
