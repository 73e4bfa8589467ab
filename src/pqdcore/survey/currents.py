"""Which currents go with which voltages."""

from collections.abc import Sequence
from dataclasses import replace

from pqdcore.circuit import Circuit, Signal
from pqdcore.recording import Channel, Recording
from pqdcore.survey.names import in_phase_order, is_current, named_sets, phase_of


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
    loose = sorted(set(rows).difference(*sets), key=rows.index)
    if not sets and [len(loose)] == [len(circuit.voltages) for circuit in circuits]:
        sets = [tuple(loose)]  # There is one for each voltage, so their names need not tell their phases.
    else:
        sets += [(row,) for row in loose]
    sets += unlabelled
    result = []
    for circuit in circuits:
        first = circuit.voltages[0].row
        own_phases = {phase_of(details[row]) for row in circuit.rows}
        own = [_of_phases(found, own_phases, details) for found in sets]
        fitting = [found for found in own if len(found) == len(circuit.voltages)]
        unlike = {
            found: (details[found[0]].circuit != details[first].circuit, abs(found[0] - first))
            for found in fitting
        }
        best = min(fitting, key=unlike.__getitem__, default=())
        sets = [found for found in sets if set(found).isdisjoint(best)]
        ordered = [best[index] for index in in_phase_order([details[row] for row in best])]
        currents = tuple(Signal(recording.channels[row], row, skew=details[row].skew) for row in ordered)
        units = {details[row].unit for row in ordered}
        unit = units.pop() if len(units) == 1 else ""
        result.append(replace(circuit, currents=currents, current_unit=unit))
    return tuple(result)


def _of_phases(rows: tuple[int, ...], phases: set[str], details: Sequence[Channel]) -> tuple[int, ...]:
    """Those of the currents that are on these phases, if the labels tell every phase. Else all of them."""
    own = [phase_of(details[row]) for row in rows]
    if "" in phases or "" in own:
        return rows
    return tuple(row for row, phase in zip(rows, own, strict=True) if phase in phases)
