"""The states from one onset on, each told by its ratios to the last healthy state before."""

import cmath
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import takewhile
from operator import sub
from typing import NamedTuple

import numpy as np

from pqdcore.diagnose.states import MIN_CURRENT_STEP, MIN_VOLTAGE_STEP_PU, Plateau, cut, plateau
from pqdcore.diagnose.trace import (
    AMPS,
    LATEST,
    LOWEST,
    MAX_NEUTRAL_SHIFT_PU,
    MAX_SPARED_PU,
    Mark,
    Onset,
    Trace,
)
from pqdcore.incident import Condition
from pqdcore.measure.meter import Floats
from pqdcore.measure.sequence import TURN, Sequences

OPENING_CYCLES = 3  # The height of a disturbance is that of its first cycles.
MIN_FAULT_RISE = 3  # A fault that leaves the voltage within its thresholds draws this many times the load.
MIN_CLOSING_RISE = 10  # On a dead line, noise and induced currents do not grow by so many times.
MIN_RISE = 1.5  # From this many times the load, the current shows a disturbance better than the voltage.
MAX_ADDED_UNBALANCE_PU = 0.03  # No load is allowed to add this much negative sequence.
MIN_EARTH_SHARE = 0.25  # A path to earth that takes less of the load current cannot be told from unbalance.
OPEN_SHARE = 0.15  # Less than this share of the load flows only as a line's charging current.
MAX_STOPPED_SHARE = 0.03  # An open pole shows no more than this share of the other phases' current.
MAX_SLIP_RADIANS = 0.06  # This turn in half a cycle is 1 Hz. A tripped line rings further off its supply.
MAX_LOST_SIGNAL_PU = 0.25  # An open voltage transformer picks up no more than this from its neighbours.
MAX_FED_BACK_PU = 0.7  # Through its burden, it is fed back to less than this.
MAX_IGNORING_SHARE = 0.2  # A load's current is unbalanced by more than this share of its voltage's unbalance.
MAX_FAULT_SECONDS = 1.0  # Protection clears a fault sooner, unless its current is small.
MAX_CABLE_ANGLE = math.radians(45)  # The supply of a building is more resistive, and any other network less.
# A disturbance has ended when it is down to these shares of its height. A fault current that swings keeps
# more, and motors that speed up again hold the voltage down by less.
ENDED_CURRENT_SHARE = 0.2
ENDED_VOLTAGE_SHARE = 0.4
MAX_LULL_SECONDS = 0.1  # An arc that has been out for less than this is still the same disturbance.
MAX_COLLAPSE_SECONDS = 0.25  # A breaker takes longer than this to reclose, and less to trip a close fault.

ONGOING: tuple[Condition, ...] = ("disturbed", "neutral_shifted", "voltage_signal_lost")
SWITCHED_OFF: tuple[Condition, ...] = ("pole_open", "open", "dead")


class Stage(NamedTuple):
    """A state, and what it is."""

    state: Plateau
    condition: Condition
    open_poles: set[int]
    """The columns whose current has stopped."""


class Episode:
    """What follows one onset. Times are in seconds, and voltages are per unit."""

    def __init__(self, trace: Trace, onset: Onset, earlier: list[Plateau], later: list[Plateau]) -> None:
        self.trace = trace
        self.onset = onset
        self.earlier = earlier
        self.start = later[0].start
        self._states = later
        # The last states may be only the change itself, as it spreads over the phases.
        steady = [state for state in earlier if state.is_steady] or earlier
        self.last = steady[-1] if steady else None
        """The state just before the onset, if the recording holds one."""
        self.was_dead = bool(self.last and max(self._sizes(self.last.late)) < trace.thresholds.interruption)
        healthy = [state for state in steady if self.is_healthy(state) and not self.was_dead]
        self.before = healthy[-1] if healthy else None
        """The last state with a healthy supply."""
        phases = trace.phases
        self.supply = self.before.late[:phases] if self.before else _ideal(later[0].early[:phases])
        """The voltages before, or else a healthy supply in step with the voltages during."""
        # A recording that opens inside a disturbance may show the load after it.
        after = (state for state in later if state.is_steady and state.flowing and self.is_healthy(state))
        loaded = self.before if self.last else next(after, None)
        self.load = loaded.late[3:] if loaded and loaded.flowing else [0j] * 3
        self.load_amps = max(map(abs, self.load))
        self._unbalance = abs(Sequences.of(self.supply).negative)
        opening_end = self.start + 2 * OPENING_CYCLES * trace.half_cycle
        self._opening_states = [state for state in later if state.start < opening_end]
        self._height = max(map(self._departure, self._opening_states))
        flowing = [state for state in self._opening_states if state.flowing and trace.poles]
        self._amps = max((max(state.amps) for state in flowing), default=0)
        self.is_fed = loaded is not None and self._amps > MIN_RISE * self.load_amps
        """Whether the disturbance draws its current through the bay."""
        if self.last and self.was_dead:
            self.is_fed = self._amps > MIN_CLOSING_RISE * max(self.last.amps)

    # How some phasors differ from those before.

    def voltage_steps(self, phasors: Sequence[complex]) -> list[complex]:
        return list(map(sub, phasors, self.supply))

    def current_steps(self, phasors: Sequence[complex]) -> list[complex]:
        return list(map(sub, phasors[3:], self.load))

    def has_stepped(self, phasors: Sequence[complex]) -> bool:
        """Whether a current has changed by more than a load wanders."""
        return max(map(abs, self.current_steps(phasors))) > MIN_CURRENT_STEP * self.load_amps

    def lag(self, phasors: Sequence[complex]) -> float:
        """The radians by which the change of current lags the voltage."""
        return cmath.phase(_power(phasors[: self.trace.phases], self.current_steps(phasors)))

    def added_power(self, phasors: Sequence[complex]) -> complex:
        """The power beyond what the old load would draw at the new voltage, per unit times amperes.

        It holds however far the angles have drifted.
        """
        voltages = phasors[: self.trace.phases]
        growth = (sum(map(abs, voltages)) / sum(map(abs, self.supply))) ** 2
        return _power(voltages, phasors[3:]) - growth * _power(self.supply, self.load)

    # What a state is.

    def is_unbalanced(self, state: Plateau) -> bool:
        return self.trace.phases == 3 and state.negative > self._unbalance + MAX_ADDED_UNBALANCE_PU

    def is_raised(self, state: Plateau) -> bool:
        excess = max(state.amps) - self.load_amps
        return self.is_fed and excess > ENDED_CURRENT_SHARE * (self._amps - self.load_amps)

    def leaks(self, state: Plateau) -> bool:
        """Whether more current than before returns through earth, or through a neutral."""
        if not (self.before and self.load_amps and self.trace.has_residual):
            return False
        # The angles may have drifted, so each residual is taken against its own voltage.
        now = _turned_residual(state.late)
        was = _turned_residual(self.before.late)
        return abs(now - was) > MIN_EARTH_SHARE * self.load_amps and abs(now) > abs(was) / 2

    def _sizes(self, phasors: Sequence[complex]) -> list[float]:
        return [abs(voltage) for voltage in phasors[: self.trace.phases]]

    def is_healthy(self, state: Plateau) -> bool:
        sizes = self._sizes(state.late)
        return self.trace.thresholds.sag <= min(sizes) and max(sizes) <= self.trace.thresholds.swell

    def _departure(self, state: Plateau) -> float:
        """How far the worst voltage lies from what it was."""
        return max(abs(level - abs(was)) for level, was in zip(state.levels, self.supply, strict=False))

    def _has_lost_signal(self, state: Plateau) -> bool:
        """Whether a voltage is gone or stays far off while the load current takes no notice.

        An open transformer may be fed back through its burden, so its phase need not fall to nothing.
        """
        if not (state.flowing and self.trace.poles and state.greatest < self.trace.thresholds.swell):
            return False
        stays = state is self._states[-1] or state.duration > MAX_FAULT_SECONDS
        is_far_off = state.lowest < MAX_FED_BACK_PU and self.is_unbalanced(state)
        if stays and is_far_off and state.is_steady and len(self.trace.poles) == 3:
            now = Sequences.of(state.late[3:])
            was = Sequences.of(self.load)
            added = abs(abs(now.negative) - abs(was.negative)) + abs(abs(now.zero) - abs(was.zero))
            if added < MAX_IGNORING_SHARE * state.negative * abs(now.positive):
                return True
        moved = max(abs(amps - abs(was)) for amps, was in zip(state.amps, self.load, strict=True))
        holds = moved < MIN_CURRENT_STEP * self.load_amps and not self.has_stepped(self._states[0].early)
        return holds and state.lowest < MAX_LOST_SIGNAL_PU

    @property
    def stays_dead(self) -> bool:
        """Whether there is no voltage before it or after it, and no fault on all phases draws current."""
        first = self._states[0]
        if not self.last:
            is_gone = max(first.levels) < self.trace.thresholds.interruption
            return is_gone or self.stages[0].condition == "dead"
        is_live = any(self._live_level(state) > MAX_LOST_SIGNAL_PU for state in self._opening_states)
        is_shorted = self.is_fed and first.flowing == set(self.trace.poles)
        return self.was_dead and not (is_live or is_shorted)

    def _live_level(self, state: Plateau) -> float:
        """A charge that is trapped on a line gives an RMS, but no voltage between the lines."""
        return state.positive + state.negative if self.trace.phases == 3 else max(state.levels)

    def _shifts(self) -> Iterator[bool]:
        """For each state, whether the neutral has moved and the voltages between lines are spared.

        Each phase has cycles of its own, so a neutral that swings seems to add some negative sequence.
        """
        sag = self.trace.thresholds.sag
        shift = 0.0
        for state in self._states:
            if self.trace.to_earth and state.negative < min(state.zero / 2, 2 * MAX_SPARED_PU):
                shift = max(shift, state.zero)
            is_spared = state.negative < shift / 2 and state.positive > sag - state.negative
            swings = self.is_unbalanced(state) and state.duration < MAX_LULL_SECONDS
            yield shift > MAX_NEUTRAL_SHIFT_PU and is_spared and (state.zero > MAX_NEUTRAL_SHIFT_PU or swings)

    def _open_poles(self) -> Iterator[set[int]]:
        """For each state, the columns that have carried current and no longer do."""
        poles = set(self.trace.poles)
        carried = self._carrying_poles()
        highest = 0.0
        for state in self._states:
            # Without a load to go by, the highest current so far must do.
            floor = OPEN_SHARE * (self.load_amps or OPEN_SHARE * highest)
            if not self.is_fed:  # A load draws less in a sag.
                floor *= min(state.lowest, 1)
            closed = {pole for pole in state.flowing & poles if state.amps[pole] >= floor}
            idle = None if self.before or self.was_dead else self._idle_pole(state)
            if idle is not None:
                closed -= {idle}
                carried.add(idle)
            yield carried - closed if closed or not carried else poles
            highest = max(highest, *state.amps)
            least = self.load_amps or OPEN_SHARE * highest
            carried |= {pole for pole in closed if state.amps[pole] > least}

    def _carrying_poles(self) -> set[int]:
        """The poles with a load before, unless the disturbance itself takes most of it from one phase."""
        carried = {
            pole for pole in self.trace.poles if abs(self.load[pole]) > 2 * OPEN_SHARE * self.load_amps
        }
        first = next((state for state in self._states if state.is_steady), self._states[0])
        least, middle, _ = sorted(first.amps)
        goes_on = middle > OPEN_SHARE * self.load_amps and least > MAX_STOPPED_SHARE * middle
        if goes_on and self.is_unbalanced(first):
            return {
                pole for pole in carried & first.flowing if first.amps[pole] > OPEN_SHARE * self.load_amps
            }
        return carried

    def _idle_pole(self, state: Plateau) -> int | None:
        """A trace may open in a dead time. The open pole has the least current, and no higher voltage."""
        least, middle, _ = sorted(range(3), key=state.amps.__getitem__)
        is_lowest = state.levels[least] < min(state.levels) + MIN_VOLTAGE_STEP_PU
        is_idle = len(self.trace.poles) == 3 and state.amps[least] < OPEN_SHARE * state.amps[middle]
        return least if is_idle and is_lowest else None

    def _condition(self, state: Plateau, is_shifted: bool, open_poles: set[int]) -> Condition:
        """What a state is. It is "disturbed" while the disturbance itself goes on."""
        trace = self.trace
        is_first = state is self._states[0]
        is_open = bool(open_poles) and len(open_poles) == len(trace.poles)
        rings = state.slip > MAX_SLIP_RADIANS and state.is_steady and not (is_first and self.last)
        level = max(state.levels) if is_first else self._live_level(state)
        is_gone = level < trace.thresholds.interruption
        # After a fault, other lines may be out and machines may swing. So a current tells that the
        # disturbance goes on only while the voltage agrees.
        departure = self._departure(state)
        is_felt = self._height < MIN_VOLTAGE_STEP_PU or departure > ENDED_CURRENT_SHARE * self._height
        is_beyond = state.lowest < trace.thresholds.sag or state.greatest > trace.thresholds.swell
        if self.was_dead:  # With no load to go by, a current that stays at a healthy voltage is the load.
            is_brief = state.duration < MAX_COLLAPSE_SECONDS and state is not self._states[-1]
            is_felt = is_beyond or is_brief or self.is_unbalanced(state)

        if self._has_lost_signal(state):
            return "voltage_signal_lost"
        # An earth fault may become a short circuit.
        has_flashed_over = max(state.amps) > MIN_FAULT_RISE * self._amps > 0
        if is_shifted and not has_flashed_over:
            return "neutral_shifted"
        # A bolted fault at a small generator leaves no voltage, and hardly more current than the load.
        is_bolted = is_gone and max(state.amps) > self.load_amps > 0
        if is_shifted or is_bolted or (is_felt and self.is_raised(state)):
            return "disturbed"
        if is_gone or (rings and (is_open or not state.flowing)):
            return "dead"
        if open_poles:
            return "open" if is_open else "pole_open"
        if self.is_unbalanced(state) or (is_felt and self.leaks(state)):
            return "disturbed"
        return "disturbed" if is_beyond and departure > ENDED_VOLTAGE_SHARE * self._height else "load"

    @cached_property
    def stages(self) -> list[Stage]:
        facts = zip(self._states, self._shifts(), self._open_poles(), strict=True)
        stages = [
            Stage(state, self._condition(state, shifted, poles), poles) for state, shifted, poles in facts
        ]
        # An outage this brief is a fault close by, since a breaker takes longer to reclose.
        live = next((one for one in stages if one.state.is_steady and one.condition != "dead"), stages[-1])
        is_back = live.condition == "load" or (live is stages[-1] and live.condition == "disturbed")
        if self.last and is_back and live.state.start < self.start + MAX_COLLAPSE_SECONDS:
            for index, stage in enumerate(stages[: stages.index(live)]):
                if stage.condition == "dead" and stage.state.lowest < self.trace.thresholds.interruption:
                    stages[index] = stage._replace(condition="disturbed", open_poles=set())
        return stages

    # The disturbance itself.

    @cached_property
    def count(self) -> int:
        """How many stages it lasts. It has none if the onset leads straight to a load, or to an outage."""
        stages = self.stages
        count = 0
        for index, (state, condition, _) in enumerate(stages):
            if condition in ONGOING:
                count = index + 1
            elif state.is_steady and condition == "load" and state.duration > MAX_LULL_SECONDS:
                break
            elif state.is_steady and condition != "load":
                # A line that has been switched off may ring, at first too briefly to show its frequency.
                # But a neutral that has been shifted since the onset is the disturbance itself.
                shifted = list(takewhile(lambda one: one.condition == "neutral_shifted", stages))
                while count > max(1, len(shifted)) and not self.lasts(stages[count - 1]):
                    count -= 1
                break
        return count

    def lasts(self, stage: Stage) -> bool:
        """Whether it is more than a part of a change. A fault current counts however briefly it flows."""
        is_last_trip = stage is self.stages[-1] and stage.condition in SWITCHED_OFF and bool(stage.open_poles)
        is_fault = stage.condition == "disturbed" and self.is_raised(stage.state)
        return stage.state.is_steady or is_fault or is_last_trip

    @cached_property
    def during(self) -> list[Plateau]:
        """Its states, or else the first state."""
        return self._states[: self.count or 1]

    @cached_property
    def kind(self) -> Condition:
        """What it is when it first holds steady."""
        ongoing = [stage for stage in self.stages[: self.count] if stage.condition in ONGOING] or self.stages
        return next((stage for stage in ongoing if stage.state.is_steady), ongoing[-1]).condition

    @cached_property
    def following(self) -> Condition | None:
        """What follows it, if the recording holds its end."""
        later = self.stages[len(self.during) :]
        steady = [stage for stage in later if stage.state.is_steady] or later[-1:]
        return steady[0].condition if steady else None

    @property
    def outlasts_rows(self) -> bool:
        """Whether its first disturbance is still there in the last row."""
        return self.count > 0 and not self.following

    @property
    def ends_disturbed(self) -> bool:
        return self.stages[-1].condition in ONGOING

    @property
    def duration(self) -> float:
        return self.during[-1].end - self.start

    @cached_property
    def depth(self) -> float:
        return min(state.lowest for state in self.during)

    @cached_property
    def peak_amps(self) -> float:
        return max(state.peak_amps for state in self.during)

    @property
    def rise(self) -> float:
        """The highest current over the load before."""
        if self.load_amps:
            return self.peak_amps / self.load_amps
        return math.inf if self.is_fed else 0.0

    @cached_property
    def opening(self) -> list[complex]:
        """The phasors of its first whole cycles. Later, machines and swings blur the angles."""
        if self.during[0].is_steady or len(self.during) == 1:
            return self.during[0].early
        return plateau(self.trace, self.onset.place, self.during[-1].end * self.trace.fs).early

    @cached_property
    def last_voltages(self) -> list[complex]:
        """The voltages just before the onset, even if they were disturbed already."""
        return self.last.late[: self.trace.phases] if self.last and not self.was_dead else self.supply

    @cached_property
    def step(self) -> float:
        """By how much the most disturbed voltage moves at the onset."""
        return max(map(abs, map(sub, self.opening, self.last_voltages)))

    @property
    def is_installation(self) -> bool:
        """Whether the current lowers the voltage as through a resistance, as it does at low voltage.

        There an appliance on one phase may draw many times the load, and look like a small fault.
        """
        drop = -_power(self.voltage_steps(self.opening), self.current_steps(self.opening))
        untouched = min(map(abs, self.current_steps(self.opening))) < MIN_CURRENT_STEP * self.load_amps
        is_felt = self.before is not None and untouched and self.step > MIN_VOLTAGE_STEP_PU / 10
        return is_felt and -MAX_CABLE_ANGLE / 4 < cmath.phase(drop) < MAX_CABLE_ANGLE

    @cached_property
    def heights(self) -> Floats:
        """Its height in each row from the onset on: by the current if it is fed, and else by the voltage."""
        rows = self.trace.rows[self.during[0].first :]
        if self.is_fed:
            return rows[:, AMPS] - self.load_amps
        return max(map(abs, self.supply)) - rows[:, LOWEST]

    @cached_property
    def abruptness(self) -> float:
        """The most of it that went away within one cycle, as a share."""
        stop = max(self.during[-1].stop - self.during[0].first, 1)
        highest = self.heights[:stop].max()
        heights = self.heights[: stop + 2 * OPENING_CYCLES]
        return float((heights[:-2] - heights[2:]).max(initial=0) / highest) if highest > 0 else 0.0

    @property
    def is_recovery(self) -> bool:
        """Whether it is only a step on the way back from a disturbance that began earlier."""
        if not self.last or self.last is self.before or self.was_dead:
            return False
        floor = min(map(abs, [*self.last_voltages, *self.supply]))
        return min(self._states[0].levels[: self.trace.phases]) > floor - MIN_VOLTAGE_STEP_PU


def episodes(trace: Trace, marks: Sequence[Mark]) -> list[Episode]:
    """The view from each onset."""
    states, onsets = cut(trace, marks)
    return [Episode(trace, onset, states[:index], states[index:]) for index, onset in onsets.items()]


def creeping(episode: Episode) -> Episode | None:
    """The view from where a current to earth began to grow, if it did so before the first mark."""
    trace = episode.trace
    if len(trace.poles) < 3 or not (episode.earlier and episode.load_amps):
        return None
    calm = episode.earlier[0]
    first = abs(sum(calm.early[3:]))
    grown = abs(sum(calm.late[3:])) - first
    if grown < MIN_CURRENT_STEP / 2 * max(map(abs, calm.early[3:])):
        return None
    residual = abs(trace.currents[: calm.stop].sum(axis=1))
    # The first cycles stand for the load.
    row = max(int(np.argmax(residual - first > grown / 10)), 2)
    start = trace.rows.item(min(row, calm.stop - 1), LATEST)
    return episodes(trace, [Mark(start)])[0]


def _power(voltages: Sequence[complex], currents: Sequence[complex]) -> complex:
    return sum(voltage * current.conjugate() for voltage, current in zip(voltages, currents, strict=False))


def _turned_residual(phasors: Sequence[complex]) -> complex:
    """The sum of the currents, with its angle counted from the first voltage."""
    return sum(phasors[3:]) * cmath.rect(1, -cmath.phase(phasors[0]))


def _ideal(during: list[complex]) -> list[complex]:
    """Healthy voltages that are in step with some disturbed ones."""
    if len(during) < 3:
        return [cmath.rect(1, cmath.phase(one)) for one in during]
    turned = cmath.rect(1, cmath.phase(Sequences.of(during).positive))
    return [turned, turned / TURN, turned * TURN]
