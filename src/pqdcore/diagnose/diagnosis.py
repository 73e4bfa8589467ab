"""From the states of one circuit to an incident, and from several circuits' incidents to one."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import permutations
from typing import NamedTuple

from pqdcore.circuit import RESIDUAL, Bay, Circuit
from pqdcore.detect.criteria import TRANSIENTS, Thresholds
from pqdcore.diagnose.elements import direction_of, faulted_phases, spread_phases
from pqdcore.diagnose.episode import MIN_RISE, OPEN_SHARE, Episode, Stage, creeping, episodes
from pqdcore.diagnose.exposure import EDGE_ROWS, exposure_of
from pqdcore.diagnose.fault_cycles import fault_cycles
from pqdcore.diagnose.states import MIN_CURRENT_STEP
from pqdcore.diagnose.story import (
    MIN_INRUSH_RESIDUAL_PU,
    MIN_MOTOR_RESIDUAL_PU,
    Breaker,
    Story,
    breaker_story,
    read,
)
from pqdcore.diagnose.trace import MIN_LOAD_WAVE_RATIO, Mark, Trace, trace_of
from pqdcore.event import RMS_KINDS, Event, in_order
from pqdcore.incident import MINOR_CAUSES, Cause, Condition, Direction, Fault, Incident, State
from pqdcore.measure.meter import DISTORTION, IMAG, REAL, RMS, Cycles

SAME_ONSET_SECONDS = 0.1  # Circuits of one recorder that change this close together share a cause.
MAX_TRANSFER_RATIO = 5  # A load that moves between two bays adds to one about what it takes from the other.
MAX_STATES = 50  # An incident lists no more. An arcing fault may have hundreds, which tell nothing new.

_DISTURBED_BY: dict[Cause, Condition] = {
    "fault": "fault",
    "motor_start": "motor_start",
    "transformer_energizing": "inrush",
    "switching": "load",
    "capacitor_switching": "load",
}


class _Place(NamedTuple):
    began: str | None
    """The phases on which a fault began. It may have spread to other `phases`."""
    phases: str | None
    direction: Direction | None
    earth: bool | None
    remarks: list[str]


class Diagnosis:
    """What one circuit shows of an incident. Its events may still come in. Times are in seconds."""

    def __init__(self, story: Story, opening: Episode, cycles: Cycles, marks: Sequence[Mark]) -> None:
        episode = story.episode
        self.episode = episode
        self.opening = opening
        """The view from the first change. A later one may tell more."""
        self.cause = story.finding.cause
        self.events: list[Event] = []
        self._story = story
        self._cycles = cycles
        self._marks = marks
        self._breaker = breaker_story(episode) if self.cause == "fault" else None
        self.may_go_on = episode.ends_disturbed or opening.ends_disturbed
        """Whether the disturbance outlasts the rows. Its end may still tell its cause."""
        self.may_reclose = bool(self._breaker and self._breaker.sequence[-1:] == ("tripped",))
        is_instant = self.cause in ("switching", "capacitor_switching") or not episode.count
        self.end = episode.start if is_instant else episode.during[-1].end
        """The time of the last change that the story tells of."""
        if self._breaker:
            self.end = max(self.end, self._breaker.end)

    @classmethod
    def of(
        cls,
        circuit: Circuit,
        thresholds: Thresholds,
        cycles: Cycles,
        marks: Sequence[Mark],
        oscillations: Sequence[Event],
    ) -> "Diagnosis | None":
        """None if too little was measured, or if the line is dead all along."""
        trace = trace_of(circuit, thresholds, cycles)
        if not trace:
            return None
        views = [view for view in episodes(trace, marks) if not view.stays_dead]
        if not views:
            return None
        slow = creeping(views[0])
        if slow:
            views.insert(0, slow)
        return cls(read(views, oscillations), views[0], cycles, marks)

    def continues(self, earlier: "Diagnosis", change: float) -> bool:
        """Whether it tells the same story as an `earlier` one, and goes on to the time of a later change."""
        reaches = self.end > change - 2 * self.episode.trace.half_cycle
        # A line that is switched off changes too, as its arc goes out or its far end opens.
        is_off = self.may_reclose and earlier.episode.stages[-1].condition in ("dead", "pole_open")
        begins_alike = self.episode.start <= earlier.episode.start + self.episode.trace.half_cycle
        return begins_alike and (reaches or is_off)

    def is_incident(self, crossed: bool) -> bool:
        """Without an event it takes a known cause. `crossed` is whether the voltage crossed a threshold."""
        if any(event.kind in RMS_KINDS + TRANSIENTS and not event.explained_by for event in self.events):
            return True
        # The troughs of flicker cross a threshold, but they are no events.
        is_flicker = crossed and not (self.episode.is_fed or self.episode.was_dead)
        return self.cause != "unknown" and not is_flicker

    def incident(self) -> Incident:
        episode = self.episode
        trace = episode.trace
        causing = [event for event in self.events if event.kind in RMS_KINDS + TRANSIENTS]
        first = min(causing, key=lambda event: event.start, default=None)
        start = min(episode.start, first.start) if first else episode.start
        end = max([self.end, *(event.end for event in self.events)])
        place = self._place()
        remarks = place.remarks
        if first and start < episode.start - 2 * EDGE_ROWS * trace.half_cycle:
            lead = 1000 * (episode.start - start)
            remarks.append(f"the first {first.kind.replace('_', ' ')} came {lead:.0f} ms earlier")
        circuit = trace.circuit
        currents = trace.bay.channels if trace.bay else ()
        scale = trace.bay.scale if trace.bay else 1.0
        return Incident(
            start=start,
            duration=max(end - start, trace.half_cycle),
            cause=self.cause,
            phases=place.phases,
            direction=place.direction,
            evidence="; ".join(filter(None, [self._story.finding.evidence, *remarks])),
            events=tuple(in_order(self.events, None)),
            channels=circuit.channels + currents,
            fault=self._fault(self._breaker, place, end) if self._breaker else None,
            exposure=exposure_of(episode, start, end),
            phasors=_moments(episode),
            states=_states(episode, self.cause),
            bay=trace.bay.name if trace.bay else None,
            to_primary=(circuit.phase_volts,) * trace.phases + (scale,) * len(currents),
            loads=_loads(circuit, self._cycles),
        )

    def _place(self) -> _Place:
        if self._story.finding.place:
            phases, direction = self._story.finding.place
            return _Place(phases, phases, direction, True, [])
        direction, heading = direction_of(self.episode, self.cause)
        if self.cause != "fault":
            return _Place(None, None, direction, None, [heading])
        began, earth = faulted_phases(self.episode, self._story.unbalance)
        phases = began and spread_phases(self.episode, began)
        spread = f"it began as {began}" if phases != began else ""
        return _Place(began, phases, direction, earth, [spread, heading])

    def _fault(self, breaker: Breaker, place: _Place, end: float) -> Fault:
        episode = self.episode
        bay = episode.trace.bay
        current = self._fault_current(place.phases)
        return Fault(
            depth=episode.depth,
            duration=max(episode.duration, end - episode.start if episode.outlasts_rows else 0),
            earth=place.earth,
            current=current * bay.scale if bay and current else None,
            sequence=breaker.sequence,
            current_unit=bay.scaled_unit if bay and current else "",
            onset=episode.start if episode.last and not self._story.finding.is_gradual else None,
            poles=breaker.poles,
            dead_time=breaker.dead_time,
            cycles=fault_cycles(episode, self._marks, place.began),
        )

    def _fault_current(self, phases: str | None) -> float | None:
        """The highest on a faulted phase. If only the neutral shifts, it is the current to earth."""
        episode = self.episode
        trace = episode.trace
        if not trace.bay:
            return None
        # The breaker may reclose onto the fault.
        again = [state for state, *_ in episode.stages if episode.is_raised(state) and state.start < self.end]
        if again or episode.rise > MIN_RISE:
            return max(state.peak_amps for state in [*episode.during, *again])
        currents = trace.currents[episode.during[0].first : episode.during[-1].stop]
        if (
            episode.kind == "neutral_shifted"
            or trace.bay.is_residual
            or self._story.finding.place == (None, None)
        ):
            return float(abs(currents.sum(axis=1)).max()) if trace.has_residual else None
        faulted = [pole for pole in trace.poles if trace.letters[pole] in (phases or "")]
        return float(abs(currents[:, faulted or trace.poles]).max())


def _by_channel(trace: Trace, phasors: Sequence[complex]) -> tuple[complex, ...]:
    """From the columns of a row to the circuit's voltages and the bay's currents."""
    voltages = [phasors[trace.voltage_channels.index(channel)] for channel in range(trace.phases)]
    if not trace.bay:
        return tuple(voltages)
    currents = dict(zip(trace.letters, phasors[3:], strict=True)) | {RESIDUAL: sum(phasors[3:])}
    return (*voltages, *(currents[letter] for letter in trace.bay.phases))


def _moments(episode: Episode) -> dict[str, tuple[complex, ...]]:
    moments = {}
    if episode.before:
        moments["before"] = episode.before.late
    moments["during"] = max(episode.during, key=lambda state: state.is_steady).middle
    final = episode.stages[-1].state
    if episode.following and final.is_steady:
        moments["after"] = final.late
    return {when: _by_channel(episode.trace, phasors) for when, phasors in moments.items()}


def _states(episode: Episode, cause: Cause) -> tuple[State, ...]:
    """The state before the onset, and each one after it that lasts."""
    trace = episode.trace
    states: list[State] = []
    last = episode.last
    if last:
        before: Condition = "disturbed"
        if episode.was_dead:
            before = "dead"
        elif last is episode.before:
            before = "load"
        states.append(State(last.start, last.duration, before, "", _by_channel(trace, last.late)))
    lasting = [stage for stage in episode.stages if episode.lasts(stage)]
    if not any(stage.state in episode.during for stage in lasting):
        lasting.insert(0, episode.stages[0])
    for stage in lasting[:MAX_STATES]:
        state = _state(trace, stage, cause)
        # A line that rings down passes through many states, and they tell nothing.
        if state.condition == "dead" and states and states[-1].condition == "dead":
            states[-1] = replace(states[-1], duration=stage.state.end - states[-1].start)
        else:
            states.append(state)
    return tuple(states)


def _state(trace: Trace, stage: Stage, cause: Cause) -> State:
    condition = _DISTURBED_BY.get(cause, "disturbed") if stage.condition == "disturbed" else stage.condition
    poles = "".join(sorted(trace.letters[pole] for pole in stage.open_poles))
    return State(
        stage.state.start, stage.state.duration, condition, poles, _by_channel(trace, stage.state.middle)
    )


def _loads(circuit: Circuit, cycles: Cycles) -> dict[str, tuple[float, float]]:
    """The greatest current of each bay, in the first and in the last cycle. Noise counts as none."""
    first = next(row for row in cycles.table if not math.isnan(row[0, RMS])).tolist()
    last = next(row for row in cycles.table[::-1] if not math.isnan(row[0, RMS])).tolist()

    def load(row: list[list[float]], bay: Bay) -> float:
        own = (row[column] for column in circuit.columns_of(bay))
        sizes = ((math.hypot(cycle[REAL], cycle[IMAG]), cycle[DISTORTION]) for cycle in own)
        return bay.scale * max((size for size, rest in sizes if size > MIN_LOAD_WAVE_RATIO * rest), default=0)

    return {bay.name: (load(first, bay), load(last, bay)) for bay in circuit.bays if not bay.is_residual}


def clearest(incidents: Iterable[Incident]) -> Incident:
    """The view of one incident that tells most: a known cause, seen from upstream of it, and from nearest."""
    return max(incidents, key=_clarity)


def _clarity(incident: Incident) -> tuple[float, ...]:
    fault = incident.fault
    is_downstream = incident.direction == "downstream"
    # A shallow sag may pass for a fault where the current that causes it is not seen.
    is_explained = is_downstream and incident.cause not in (*MINOR_CAUSES, "capacitor_switching")
    return (
        fault is not None and (is_downstream or fault.depth < MIN_INRUSH_RESIDUAL_PU),
        is_explained,
        fault is not None,
        incident.cause != "unknown",
        incident.phases is not None,
        is_downstream,
        incident.direction is not None,
        (fault.current or 0) if fault and is_downstream else 0,
        -(fault.depth if fault else incident.exposure.residual),
    )


def across_circuits(incidents: Iterable[Incident]) -> list[Incident]:
    """Join the views that several circuits have of one incident. The clearest gives the diagnosis."""
    groups: list[list[Incident]] = []
    recent: list[list[Incident]] = []
    for incident in sorted(incidents, key=lambda one: one.start):
        recent = [
            group for group in recent if incident.start < max(one.end for one in group) + SAME_ONSET_SECONDS
        ]
        group = next(
            (group for group in reversed(recent) if any(_follows(incident, one) for one in group)), None
        )
        if group:
            group.append(incident)
        else:
            groups.append([incident])
            recent.append(groups[-1])
    return [_with_transfer(group[0] if len(group) == 1 else _joined(group)) for group in groups]


def _follows(later: Incident, earlier: Incident) -> bool:
    """Whether another circuit is disturbed just as this one changes. Only a fault's changes cause a fault."""
    if later.channels[0] == earlier.channels[0]:
        return False
    changes = [earlier.start]
    if earlier.cause == "fault" or not _is_sure_fault(later):
        changes += [state.start for state in earlier.states[1:]]
    return any(abs(later.start - change) < SAME_ONSET_SECONDS for change in changes)


def _is_sure_fault(incident: Incident) -> bool:
    """Motors that speed up again after a transfer make a shallow and balanced sag too."""
    fault = incident.fault
    return bool(fault and (incident.phases != "ABC" or fault.depth < MIN_MOTOR_RESIDUAL_PU))


def _joined(group: list[Incident]) -> Incident:
    """The exposure is the worst of the circuits that show the same cause."""
    start = group[0].start
    end = max(one.end for one in group)
    # What begins later on another circuit, as after a bus transfer, is only a consequence.
    first = [one for one in group if one.start < start + SAME_ONSET_SECONDS]
    is_decided = any(one.cause == "fault" for one in first)
    best = clearest(first if is_decided else [one for one in group if not one.fault])
    worst = min((one.exposure for one in group if one.cause == best.cause), key=lambda seen: seen.residual)
    events = in_order((event for one in group for event in one.events), None)
    loads = {name: load for one in group for name, load in one.loads.items()} | best.loads
    return replace(best, start=start, duration=end - start, events=tuple(events), exposure=worst, loads=loads)


def _with_transfer(incident: Incident) -> Incident:
    """Tell of load that has moved between two bays. That brings a sag and inrush, as any switching may."""
    pairs = permutations(incident.loads.items(), 2)
    moves = [(giver, taker) for (giver, old), (taker, new) in pairs if _is_transfer(old, new)]
    if not moves:
        return incident
    moved = "load moved from {} to {}".format(*moves[0])
    if incident.fault:
        fault = replace(incident.fault, sequence=(*incident.fault.sequence, "transferred"))
        return replace(incident, fault=fault, evidence=f"{incident.evidence}; then {moved}")
    return replace(incident, cause="switching", evidence=moved, direction=None)


def _is_transfer(giver: tuple[float, float], taker: tuple[float, float]) -> bool:
    """Each is a bay's current before and after. One of the two is switched, off or on."""
    given = giver[0] - giver[1]
    taken = taker[1] - taker[0]
    is_switched = giver[1] < OPEN_SHARE * giver[0] or taker[0] < OPEN_SHARE * taker[1]
    is_alike = given / MAX_TRANSFER_RATIO < taken < given * MAX_TRANSFER_RATIO
    return is_switched and is_alike and given > MIN_CURRENT_STEP * giver[0]
