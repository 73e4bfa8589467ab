"""From a capture and its events to an incident, and from several circuits' incidents to one."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice, pairwise

from pqdcore.circuit import Circuit
from pqdcore.diagnose.capture import Capture
from pqdcore.diagnose.cause import cause_of
from pqdcore.diagnose.course import EDGE_ROWS, HOLD_ROWS, course_of
from pqdcore.diagnose.direction import direction_of
from pqdcore.diagnose.exposure import exposure_of
from pqdcore.diagnose.phases import faulted_phases, spread, unbalance_of_steps
from pqdcore.event import Event, in_order
from pqdcore.incident import Fault, Incident
from pqdcore.recording import Recording

DURING_ROWS = 10  # Phasors are from the middle of a disturbance, but no more half cycles after its onset.
RISE_ROWS = 4  # half cycles in which the RMS of every phase shows that a line is live
SAME_ONSET_SECONDS = 0.1  # Circuits of one recorder that are disturbed this close together share a cause.


def diagnose(circuit: Circuit, capture: Capture, events: Sequence[Event], end: float) -> Incident:
    """`end` is where the circuit was last disturbed, in seconds."""
    course = course_of(capture)
    unbalance = unbalance_of_steps(capture, course.stop)
    cause, evidence = cause_of(capture, course, unbalance, events)
    start = min([capture.onset] + [event.start for event in events])
    if capture.energised:  # The outage before had another cause.
        start, risen = capture.onset, capture.onset + RISE_ROWS * capture.half_cycle
        events = [one for one in events if one.start > start - 2 * capture.half_cycle or one.end > risen]
    end = max([end] + [event.end for event in events])
    direction, heading = direction_of(capture, cause)
    phases, fault = None, None
    if cause == "fault":
        phases, earth = faulted_phases(capture, unbalance)
        if phases and (wider := spread(capture, phases, course.stop - 1 - EDGE_ROWS * course.ended)):
            phases, evidence = wider, f"{evidence}; it began as {phases}"
        duration = course.duration if course.ended else max(course.duration, end - capture.onset)
        fault = Fault(course.depth, duration, earth, course.current or None, course.sequence)
    return Incident(
        start=start,
        duration=max(end - start, capture.half_cycle),
        cause=cause,
        phases=phases,
        direction=direction,
        evidence="; ".join(filter(None, [evidence, heading])),
        events=tuple(in_order(events, None)),
        channels=tuple([one.name for one in (circuit.signals if capture.load else circuit.voltages)]),
        fault=fault,
        exposure=exposure_of(capture, course, end),
        phasors=_phasors(capture, course.stop),
    )


def _phasors(capture: Capture, stop: int) -> dict[str, tuple[complex, ...]]:
    """Each channel's before, during and after a disturbance that lasts up to row `stop`."""
    during = capture.first + min(max(stop - EDGE_ROWS - capture.first, 0) // 2, DURING_ROWS)
    moments = {"before": capture.supply + capture.load} if capture.supplied else {}
    moments["during"] = capture.voltages[during].tolist() + capture.currents[during].tolist()
    if stop + HOLD_ROWS < len(capture.rows):
        moments["after"] = capture.voltages[-1].tolist() + capture.currents[-1].tolist()
    if capture.letters == "ACB":  # Swap B and C back, in the voltages and in any currents.
        for phasors in moments.values():
            phasors[1::3], phasors[2::3] = phasors[2::3], phasors[1::3]
    return {when: tuple(phasors) for when, phasors in moments.items()}


def with_prelude(incident: Incident, events: Sequence[Event]) -> Incident:
    """The incident, begun by `events` that came just before the onset that it was diagnosed from."""
    first = min(events, key=lambda one: one.start)
    start, kind = min(first.start, incident.start), first.kind.replace("_", " ")
    lead = f"the first {kind} came {1000 * (incident.start - start):.0f} ms earlier"
    return replace(
        incident,
        start=start,
        duration=incident.end - start,
        evidence=f"{incident.evidence}; {lead}",
        events=tuple(in_order([*events, *incident.events], None)),
    )


def clearest(incidents: Iterable[Incident]) -> Incident:
    """The view of one incident that tells most: a known cause, seen from upstream of it, and from nearest."""
    return max(
        incidents,
        key=lambda one: (
            one.cause == "fault",
            one.cause != "unknown",
            one.direction == "downstream",
            one.direction is not None,
            len(one.channels),
            -(one.fault.depth if one.fault else one.exposure.residual),
        ),
    )


def across_circuits(incidents: Iterable[Incident]) -> list[Incident]:
    """Join those that begin together on different circuits. The clearest gives the diagnosis.

    The exposure is the worst of the circuits that show the same cause.
    """
    groups: list[list[Incident]] = []
    for incident in sorted(incidents, key=lambda one: one.start):
        joins = groups and any(incident.start < one.end + SAME_ONSET_SECONDS for one in groups[-1][:1])
        if joins and all(one.channels != incident.channels for one in groups[-1]):
            groups[-1].append(incident)
        else:
            groups.append([incident])
    return [group[0] if len(group) == 1 else _joined(group) for group in groups]


def _joined(group: list[Incident]) -> Incident:
    start, events = group[0].start, in_order((event for one in group for event in one.events), None)
    best, end = clearest(group), max(one.end for one in group)
    worst = min((one.exposure for one in group if one.cause == best.cause), key=lambda seen: seen.residual)
    return replace(best, start=start, duration=end - start, events=tuple(events), exposure=worst)


BEFORE_SECONDS = 0.2  # A close command leads the breaker's contacts by up to about ten cycles.
AFTER_SECONDS = 5.0  # takes in a delayed trip, and the dead time of a usual first reclosure
MAX_CHANGES = 1000  # A relay's own bits give a few hundred for a fault. More is a contact that chatters.


def with_status(incidents: Sequence[Incident], recording: Recording) -> list[Incident]:
    """`incidents` are by start. No change goes to two of them."""
    if not incidents:
        return []
    borders = [
        max(later.start - BEFORE_SECONDS, min(earlier.end, later.start))
        for earlier, later in pairwise(incidents)
    ]
    noted = []
    for incident, (earliest, latest) in zip(incidents, pairwise([0.0, *borders, math.inf]), strict=True):
        start, stop = (
            max(incident.start - BEFORE_SECONDS, earliest),
            min(incident.end + AFTER_SECONDS, latest),
        )
        changes = tuple(islice(recording.status_between(start, stop), MAX_CHANGES))
        # A writer that has no trigger time repeats that of the first sample.
        trigger = recording.trigger if recording.trigger and start <= recording.trigger < stop else None
        noted.append(replace(incident, status=changes, trigger=trigger) if changes or trigger else incident)
    return noted
