"""From a capture and its events to an incident, and from several circuits' incidents to one."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from pqdcore.circuit import Circuit
from pqdcore.diagnose.capture import Capture
from pqdcore.diagnose.cause import cause_of
from pqdcore.diagnose.course import EDGE_ROWS, HOLD_ROWS, course_of
from pqdcore.diagnose.direction import direction_of
from pqdcore.diagnose.exposure import exposure_of
from pqdcore.diagnose.phases import faulted_phases
from pqdcore.event import Event, in_order
from pqdcore.incident import Fault, Incident

DURING_ROWS = 10  # Phasors are from the middle of a disturbance, but no more half cycles after its onset.
RISE_ROWS = 4  # half cycles in which the RMS of every phase shows that a line is live
SAME_ONSET_SECONDS = 0.1  # Circuits of one recorder that are disturbed this close together share a cause.


def diagnose(circuit: Circuit, capture: Capture, events: Sequence[Event], end: float) -> Incident:
    """`end` is where the circuit was last disturbed, in seconds."""
    course = course_of(capture)
    cause, evidence = cause_of(capture, course, events)
    start = min([capture.onset, *(event.start for event in events)])
    if capture.energised:  # The outage before had another cause.
        start, risen = capture.onset, capture.onset + RISE_ROWS * capture.half_cycle
        events = [one for one in events if one.start > start - 2 * capture.half_cycle or one.end > risen]
    end = max([end, *(event.end for event in events)])
    direction, heading = direction_of(capture, cause)
    phases, fault = None, None
    if cause == "fault":
        phases, earth = faulted_phases(capture, course.stop)
        duration = course.duration if course.ended else max(course.duration, end - capture.onset)
        fault = Fault(course.depth, duration, earth, course.current or None, course.sequence)
    during = capture.first + min(max(course.stop - EDGE_ROWS - capture.first, 0) // 2, DURING_ROWS)
    rows = {"during": during} | ({"after": -1} if course.stop + HOLD_ROWS < len(capture.rms) else {})
    moments = {"before": capture.before} if capture.before else {}
    moments |= {
        when: (capture.voltages[row].tolist(), capture.currents[row].tolist()) for when, row in rows.items()
    }
    order = ["ABC".index(letter) for letter in capture.letters]  # which is its own inverse
    return Incident(
        start=start,
        duration=max(end - start, capture.half_cycle),
        cause=cause,
        phases=phases,
        direction=direction,
        evidence="; ".join(filter(None, [evidence, heading])),
        events=tuple(in_order(events, None)),
        channels=tuple(
            signal.name for signal in (circuit.signals if capture.currents.size else circuit.voltages)
        ),
        fault=fault,
        exposure=exposure_of(capture, course, end),
        phasors={
            when: tuple(some[index] for some in both for index in order[: len(some)])
            for when, both in moments.items()
        },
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
