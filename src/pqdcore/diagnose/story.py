"""The cause of an incident and the breaker's story, read off its states.

Every rule is physics, and goes by ratios. Each gives its evidence, and weak evidence gives "unknown".
"""

import cmath
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pqdcore.diagnose.elements import Unbalance, unbalance_of
from pqdcore.diagnose.episode import MAX_FAULT_SECONDS, MIN_EARTH_SHARE, MIN_FAULT_RISE, SWITCHED_OFF, Episode
from pqdcore.diagnose.states import MIN_CURRENT_STEP, MIN_VOLTAGE_STEP_PU, Plateau
from pqdcore.diagnose.trace import MAX_NEUTRAL_SHIFT_PU
from pqdcore.event import Event
from pqdcore.incident import MINOR_CAUSES, Cause, Direction
from pqdcore.measure.sequence import Sequences, sequences

# Short circuits:
MIN_SUDDEN_PU = 0.04  # A fault or a motor changes the voltage at once, by about half a sag at least.
MIN_TURNED_PU = 0.15  # Series capacitors can hold a voltage up, but a fault still moves its phasor this far.
MIN_FAULT_SECONDS = 0.03  # Poles that switch in turn unbalance a network for less than this.
MIN_LAG = math.radians(45)  # A line, a locked rotor and a saturated core lag by more, and a load by less.
# Earth faults that draw little current:
MAX_SWING_PU = 0.5  # Only an earth fault shifts a neutral further, even one that keeps going out.
MIN_STRIKE_PU = 0.2  # Over a cycle, poles that close in turn elsewhere move the neutral by less.
MIN_COMMON_SHARE = 0.5  # An oscillation on one phase alone has a third of its energy in common to all three.
MAX_HELD_MOVE = 0.1  # A fault holds the neutral to the supply's frequency, to this share in half a cycle.
MAX_EARTHLESS_SHARE = 0.05  # The currents of a load with no neutral add up to less than this share of each.
MIN_RETURN_SHARE = 0.6  # At least this much of what a fault takes from its phase returns through earth.
MIN_BUILD_UP_ROWS = 3  # A switch adds its current within two half cycles. An arc or a tree takes longer.
MIN_ARC_DISTORTION = 0.08  # An arc goes out at each zero, which distorts its current by this share at least.
# Motors and other loads:
MIN_MOTOR_RESIDUAL_PU = 0.55  # At a lower voltage, a motor would stall.
MIN_RUN_UP_SECONDS = 0.25  # No motor that disturbs a network comes up to speed sooner.
MIN_ABRUPTNESS = 0.62  # A breaker takes away this much of a disturbance within a cycle. A motor takes many.
MAX_REMAINING = 0.6  # A motor that runs draws less than this share of its starting current.
MIN_PICKED_UP_SHARE = 0.12  # If this much of a surge stays as real power, load was switched on.
# Inrush:
MIN_SECOND_HARMONIC = 0.2  # Relays restrain on this share of the change of current.
MIN_EVEN_VOLTAGE_PU = 0.008  # In healthy mains, orders 2 and 4 together change by less than this.
MIN_EVEN_SHARE = 0.25  # An edge leaks less than this share of the fundamental's change into them.
MIN_INRUSH_RESIDUAL_PU = 0.65  # In a deeper sag, even harmonics are a saturated current transformer's.
# Capacitors:
MIN_CAPACITOR_STEP_PU = 0.001  # Even a small bank raises the voltage by this much.


class Finding(NamedTuple):
    cause: Cause
    evidence: str
    place: tuple[str | None, Direction | None] | None = None
    """The phases and the direction of a fault that a relay's elements would not find."""
    is_gradual: bool = False
    """Whether it has no sharp onset."""


class Story(NamedTuple):
    episode: Episode
    unbalance: Unbalance
    finding: Finding


class Breaker(NamedTuple):
    """What followed a fault."""

    sequence: tuple[str, ...]
    poles: str
    """The poles that opened first."""
    dead_time: float | None
    end: float
    """The time of the last step, in seconds."""


def read(episodes: Sequence[Episode], oscillations: Sequence[Event]) -> Story:
    """The first clear fault among the views from each onset, or else the view that tells most."""
    stories: list[Story] = []
    for episode in episodes:
        if stories and episode.is_recovery:
            continue
        unbalance = unbalance_of(episode)
        story = Story(episode, unbalance, _finding(episode, unbalance) or _switching(episode, oscillations))
        # A slight change may come first, and take the fault that follows for its own.
        is_clear = episode.step > MIN_SUDDEN_PU and episode.stages[0].condition != "load"
        if story.finding.cause == "fault" and is_clear:
            return story
        stories.append(story)
    return max(stories, key=_weight)


def _weight(story: Story) -> tuple[float, ...]:
    """A fault tells most. The return of the supply tells less than its loss."""
    cause = story.finding.cause
    episode = story.episode
    step = max(map(abs, episode.current_steps(episode.opening))) if cause in MINOR_CAUSES else 0
    return cause == "fault", cause not in MINOR_CAUSES, not episode.was_dead, cause != "unknown", step


def _finding(episode: Episode, unbalance: Unbalance) -> Finding | None:
    """The reading of each kind of state that an onset may lead to. None leaves a plain switching."""
    match episode.kind:
        case "voltage_signal_lost":
            return Finding("voltage_signal_lost", "the voltage vanished while the load current flowed on")
        case "dead":
            return Finding("unknown", "the supply was lost, with no fault in sight")
        case "neutral_shifted":
            return _earth_fault(episode) or _strike(episode)
        case "disturbed":
            sudden = _inrush(episode) or _short_circuit_or_start(episode, unbalance)
            if sudden and sudden.cause == "fault":
                return sudden
            return _strike(episode) or sudden or _path_to_earth(episode)
        case "load":
            return _strike(episode) or _inrush(episode)
    return None


def breaker_story(episode: Episode) -> Breaker:
    """Each change between a closed bay and an open one is a step."""
    steps: list[tuple[str, float]] = []
    poles = ""
    was_open = False
    opened: set[int] = set()
    since = episode.start
    for index, stage in enumerate(episode.stages):
        if index == episode.count:
            since = episode.during[-1].end
        if not episode.lasts(stage):
            continue
        # An isolated neutral may stay shifted while the bay is open.
        has_open_poles = bool(stage.open_poles) and stage.condition != "disturbed"
        stays_open = was_open and bool(opened) and opened <= stage.open_poles
        is_open = stage.condition in SWITCHED_OFF or has_open_poles or stays_open
        opened = stage.open_poles if is_open else set()
        if is_open and not poles:
            own = [episode.trace.letters[pole] for pole in stage.open_poles]
            poles = "".join(sorted(own)) if stage.condition == "pole_open" else "ABC"
        if is_open != was_open:
            steps.append(("tripped" if is_open else "reclosed", since))
        elif stage.condition == "load" and index >= episode.count and not steps:
            steps.append(("cleared", since))
        was_open = is_open
        since = stage.state.end
    steps = [step for step in steps if step[0] != "cleared"] or steps
    firsts = dict(reversed(steps))
    dead_time = firsts["reclosed"] - firsts["tripped"] if "reclosed" in firsts else None
    end = steps[-1][1] if steps else episode.start
    return Breaker(tuple(step for step, _ in steps), poles, dead_time, end)


# Earth faults in networks that are not solidly earthed.


def _earth_fault(episode: Episode) -> Finding | None:
    """It shifts the neutral, and spares the voltages between lines.

    An arc that goes out leaves the neutral swinging off the supply's frequency. So may a switching, but that
    changes the load current.
    """
    voltages = episode.trace.voltages[episode.during[0].first : episode.during[-1].stop]
    zero, positive, _ = sequences(*voltages.T)
    shift = abs(zero)
    moves = abs(np.diff(zero * np.exp(-1j * np.angle(positive))))
    held = (shift[1:] > MAX_NEUTRAL_SHIFT_PU) & (moves < MAX_HELD_MOVE * shift[1:])
    is_far = shift.max() > MAX_SWING_PU
    lasts = episode.duration >= MIN_FAULT_SECONDS
    if lasts and (is_far or (held[1:] & held[:-1]).any()):
        return Finding("fault", f"the neutral shifted by up to {shift.max():.2f} pu {_lasted(episode)}")
    if _is_switched(episode) or not (lasts or is_far):
        return None
    swung = f"the neutral swung by up to {shift.max():.2f} pu with no switching"
    return Finding(
        "fault", f"{swung}, as when an arc or a tree touches a phase and goes out", (None, None), True
    )


def _strike(episode: Episode) -> Finding | None:
    """An arc to earth that goes out at once moves all three phases alike, and may leave them charged."""
    changes = episode.onset.changes
    if changes is None or not (episode.trace.to_earth and episode.before) or _is_switched(episode):
        return None
    volts = changes[:3, : round(episode.trace.period)]
    common = float(np.mean(volts.mean(axis=0) ** 2))
    if not common > max(MIN_STRIKE_PU**2, MIN_COMMON_SHARE * np.mean(volts**2)):
        return None
    # A core that saturates on one limb moves the neutral too, but not far.
    if common < MAX_SWING_PU**2 and _inrush(episode):
        return None
    moved = f"the neutral jumped by {math.sqrt(common):.2f} pu with no switching"
    return Finding("fault", f"{moved}, as when an arc to earth strikes and goes out", (None, None), True)


def _is_switched(episode: Episode) -> bool:
    moved = abs(max(episode.stages[-1].state.amps) - episode.load_amps)
    is_on_or_off = episode.was_dead or episode.following in SWITCHED_OFF
    return is_on_or_off or moved > MIN_CURRENT_STEP * episode.load_amps > 0


def _path_to_earth(episode: Episode) -> Finding | None:
    """A tree or an arc takes a small resistive current from one phase, which builds up as its path burns in.

    A load may start softly too, but it neither arcs nor trips the breaker.
    """
    trace = episode.trace
    leaking = [state for state in episode.during if episode.leaks(state)]
    if not (leaking and episode.before and len(trace.poles) == 3) or episode.is_installation:
        return None
    rows = slice(episode.before.stop - 1, leaking[-1].stop)
    # The angles may drift, so every row is turned back by its own first voltage.
    turns = np.exp(-1j * np.angle(trace.voltages[rows, :1]))
    currents = trace.currents[rows] * turns
    added = currents - currents[0]
    residual = abs(added.sum(axis=1))
    row = int(residual.argmax())
    column = int(abs(added[row]).argmax())
    if column >= trace.phases or residual[row] < MIN_RETURN_SHARE * abs(added[row, column]):
        return None
    voltage = trace.voltages[rows][row, column] * turns[row, 0]
    if abs(cmath.phase(added[row, column] / voltage)) > MIN_LAG:
        return None

    letter = trace.letters[column]
    path = f"a resistive current from phase {letter} to earth"
    place: tuple[str, Direction] = f"{letter}G", "downstream"
    tripped = episode.following in SWITCHED_OFF
    shares = residual[:row] / residual[row]
    is_partway = (shares > MIN_CURRENT_STEP) & (shares < 1 - MIN_CURRENT_STEP)
    builds_up = np.count_nonzero(is_partway) >= MIN_BUILD_UP_ROWS
    was = episode.before.distortion[column]
    now = leaking[-1].distortion[column]
    arcs = now**2 - was**2 > (MIN_ARC_DISTORTION * residual[row]) ** 2
    if builds_up and (arcs or tripped):
        sign = "until the breaker opened" if tripped else "with the distortion of an arc"
        return Finding("fault", f"{path} built up slowly, {sign}", place, True)
    if _was_earthless(episode) and (tripped or _is_brief(episode)):
        return Finding("fault", f"{path} flowed {_lasted(episode)}, though the load has no neutral", place)
    return None


def _was_earthless(episode: Episode) -> bool:
    return episode.trace.has_residual and abs(sum(episode.load)) < MAX_EARTHLESS_SHARE * episode.load_amps


def _is_brief(episode: Episode) -> bool:
    """Whether it is over as soon as a fault would be, or the recording ends before a load could be told."""
    return episode.duration < (MAX_FAULT_SECONDS if episode.following else MIN_RUN_UP_SECONDS)


# Inrush.


def _inrush(episode: Episode) -> Finding | None:
    """A saturated core draws current in one half of each cycle, so it makes even harmonics."""
    if episode.depth < MIN_INRUSH_RESIDUAL_PU:
        return None
    # An edge has every harmonic, so no window may reach a sudden end.
    is_cut_off = episode.abruptness > MIN_ABRUPTNESS
    windows = episode.trace.orders(episode.onset, episode.duration if is_cut_off else math.inf)
    signs = [_even_harmonics(episode, orders) for orders in windows]
    if not (signs and all(signs)):
        return None
    if _picks_up_load(episode):
        return Finding("switching", f"{signs[0]}, but load stays on")
    return Finding("transformer_energizing", signs[0])


def _even_harmonics(episode: Episode, orders: list[list[float]]) -> str:
    """The evidence in one window, if it holds any."""
    phases = episode.trace.phases
    fundamental = math.hypot(*(current[0] for current in orders[phases:]))
    second = math.hypot(*(current[1] for current in orders[phases:]))
    draws = max(map(abs, episode.opening[3:])) > (1 + MIN_CURRENT_STEP) * episode.load_amps
    if draws and second > MIN_SECOND_HARMONIC * fundamental > 0:
        return f"the change of current has {100 * second / fundamental:.0f} % of second harmonic"
    first, second, _, fourth = max(orders[:phases], key=lambda voltage: math.hypot(voltage[1], voltage[3]))
    even = math.hypot(second, fourth)
    fall = sum(map(abs, episode.supply)) - sum(map(abs, episode.opening[:phases]))
    is_upstream = fall > MIN_EVEN_VOLTAGE_PU and episode.rise < MIN_FAULT_RISE
    if is_upstream and even > max(MIN_EVEN_VOLTAGE_PU, MIN_EVEN_SHARE * first):
        return f"the voltage gained {100 * even:.1f} % of even harmonics"
    return ""


def _picks_up_load(episode: Episode) -> bool:
    """Whether a good part of the surge stays as real power, at a healthy voltage."""
    trace = episode.trace
    states = (stage.state for stage in reversed(episode.stages))
    settled = next((state for state in states if episode.is_healthy(state)), None)
    if not settled or settled.end < episode.start + MIN_RUN_UP_SECONDS:
        return False
    stays = episode.added_power(settled.late).real
    surge = sum(map(abs, episode.current_steps(episode.opening)[: trace.phases]))
    return stays > max(MIN_PICKED_UP_SHARE * surge, MIN_CURRENT_STEP * trace.phases * episode.load_amps)


# Short circuits and motors.


def _short_circuit_or_start(episode: Episode, unbalance: Unbalance) -> Finding | None:
    """Both draw a heavy current, and lower the voltage at once. Only a fault is unbalanced."""
    is_balanced = unbalance.is_balanced or _evens_out(episode)
    # A sag that follows a standing one must add to it.
    lowered = episode.depth < min(map(abs, episode.last_voltages)) - MIN_VOLTAGE_STEP_PU
    fall = max(abs(was) - abs(now) for now, was in zip(episode.opening, episode.last_voltages, strict=False))
    is_sudden = (fall if is_balanced else episode.step) > MIN_SUDDEN_PU
    sags = lowered and is_sudden and episode.depth < episode.trace.thresholds.sag
    lasts = episode.duration >= MIN_FAULT_SECONDS
    draws = episode.is_fed or (not episode.last and bool(episode.during[0].flowing))
    if not (lasts or draws) and (episode.following in SWITCHED_OFF or episode.was_dead):
        return None  # It is only the poles of a breaker, switching in turn.

    moved = max(
        episode.step, *(abs(step) for state in episode.during for step in episode.voltage_steps(state.late))
    )
    # Where the load has no neutral, a current to earth needs no word from the voltage.
    is_felt = moved > MIN_SUDDEN_PU or (_was_earthless(episode) and unbalance.residual > MIN_EARTH_SHARE)
    # A fuse, or an arc in a cable, may end a fault within a cycle. The load is then as it was.
    is_over = episode.following == "load" and not episode.has_stepped(episode.stages[-1].state.late)
    is_heavy = (
        (lasts or is_over) and is_felt and episode.rise > MIN_FAULT_RISE and not episode.is_installation
    )
    if is_balanced:
        turned = is_heavy and moved > MIN_TURNED_PU
        return _balanced(episode, sags or turned, is_heavy)

    unbalances = lasts and any(map(episode.is_unbalanced, episode.during))
    unbalances = unbalances and (lowered or episode.has_stepped(episode.opening))
    is_slight_fault = (unbalances or (is_heavy and _is_brief(episode))) and not episode.is_installation
    if not (sags or is_slight_fault):
        return None
    if episode.is_fed and episode.abruptness < MIN_ABRUPTNESS and _picks_up_load(episode):
        return None
    return Finding("fault", f"{_sag(episode)}, unbalanced")


def _evens_out(episode: Episode) -> bool:
    """Whether an unbalanced change only takes away an unbalance that was there."""
    was = Sequences.of(episode.supply)
    now = Sequences.of(episode.opening[: episode.trace.phases])
    return abs(now.negative) + abs(now.zero) < abs(was.negative) + abs(was.zero) - MIN_VOLTAGE_STEP_PU / 2


def _balanced(episode: Episode, sags: bool, is_heavy: bool) -> Finding | None:
    """A motor comes up to speed slowly. A breaker ends a fault at once, and soon."""
    lags = not episode.is_fed or episode.lag(episode.opening) > MIN_LAG
    if episode.was_dead and episode.is_fed and lags and episode.following in SWITCHED_OFF:
        return Finding("fault", f"{_sag(episode)}, until the breaker opened again")
    if not (sags or (episode.before and episode.is_fed)):
        return None
    evidence = _sag(episode)
    if not (episode.last or episode.following):
        return Finding("unknown", f"the recording lies inside it: {evidence}")
    # A fault steps the voltage to a level, and a bus that only motors hold up keeps sinking.
    first_fall = 1 - min(map(abs, episode.opening[: episode.trace.phases]))
    if not episode.is_fed and first_fall < MAX_REMAINING * (1 - episode.depth):
        return Finding("unknown", "the voltage ran down, with no fault in sight")
    if sags and episode.depth < MIN_MOTOR_RESIDUAL_PU:
        return Finding("fault", evidence)
    if episode.following == "open" and not episode.is_fed:
        return Finding("unknown", f"{evidence}, until this bay was switched off")

    is_abrupt = episode.following in SWITCHED_OFF or episode.abruptness > MIN_ABRUPTNESS
    # After a fault the voltage may recover slowly, but its own current stops at once.
    is_seen = episode.is_fed and episode.following == "load" and episode.depth > MIN_INRUSH_RESIDUAL_PU
    is_slow = is_seen or episode.duration > MIN_RUN_UP_SECONDS
    may_be_motor = is_slow and not is_abrupt
    if may_be_motor and lags and episode.heights[-1] < MAX_REMAINING * episode.heights.max():
        return Finding("motor_start", f"{evidence}, balanced, and it died away slowly")
    if episode.is_fed and not (is_abrupt or (sags and lags)) and _picks_up_load(episode):
        return None
    is_soon = _is_brief(episode) or (episode.is_fed and episode.following in SWITCHED_OFF)
    if episode.following and not may_be_motor and (sags or (is_heavy and lags)) and is_soon:
        return Finding("fault", f"{evidence}, and it ended at once")
    if not sags:
        return None
    if episode.is_fed and episode.duration < MAX_FAULT_SECONDS / 2:
        return Finding("fault", evidence)
    if episode.is_fed and lags:
        return Finding("motor_start", f"{evidence}, balanced and lagging, for longer than a fault would last")
    return Finding("unknown", f"{evidence}, balanced, but neither like a fault nor like a motor")


# Switchings.


def _switching(episode: Episode, oscillations: Sequence[Event]) -> Finding:
    """A lasting step, or an oscillation."""
    if episode.was_dead:
        return Finding("switching", "a dead line was energised")
    last = episode.last
    if not last:
        return Finding("unknown", "the recording opens inside it")
    if episode.following == "dead":
        return Finding("unknown", "the supply was lost, with no fault in sight")
    final = episode.stages[-1].state
    settled = next((stage.state for stage in episode.stages if stage.state.is_steady), final)
    rise = _mean_level(episode, settled) - _mean_level(episode, last)
    step = max(abs(now - was) for now, was in zip(settled.early[3:], last.late[3:], strict=True))
    has_stepped = bool(last.flowing or settled.flowing) and step > MIN_CURRENT_STEP * max(last.amps)
    oscillation = f"{_oscillation(oscillations[0])}, and " if oscillations else ""
    leads = -math.pi + MIN_LAG < episode.lag(settled.early) < -MIN_LAG
    is_small_rise = MIN_CAPACITOR_STEP_PU < rise < episode.trace.thresholds.swell - 1
    if oscillations and is_small_rise and (leads or not has_stepped):
        return Finding("capacitor_switching", f"{oscillation}the voltage stayed {100 * rise:.1f} % higher")
    if has_stepped:
        was, now = (max(state.amps) if state.flowing else 0 for state in (last, settled))
        return Finding("switching", oscillation + _current_went(episode, was, now))
    # In a voltage that keeps wandering, a step tells nothing.
    earlier = [_mean_level(episode, state) for state in episode.earlier if state.is_steady]
    wander = max(earlier, default=0) - min(earlier, default=0)
    wander += abs(_mean_level(episode, final) - _mean_level(episode, settled))
    wander += max(state.greatest - max(state.levels) for state in (last, settled))
    is_plain = not episode.count or not (episode.following or episode.is_unbalanced(settled))
    if oscillations or (is_plain and abs(rise) > max(MIN_VOLTAGE_STEP_PU / 2, 2 * wander)):
        return Finding("switching", f"{oscillation}the voltage changed by {100 * rise:+z.1f} %")
    lowest = min(state.lowest for state in episode.during)
    highest = max(state.greatest for state in episode.during)
    return Finding(
        "unknown", f"the voltage lay between {lowest:.2f} and {highest:.2f} pu, in no known pattern"
    )


def _mean_level(episode: Episode, state: Plateau) -> float:
    return sum(state.levels) / episode.trace.phases


# The words of the evidence.


def _lasted(episode: Episode) -> str:
    over = "" if episode.following and episode.last else "over "
    return f"for {over}{1000 * episode.duration:.0f} ms"


def _oscillation(event: Event) -> str:
    """A model that the user has trained gives this kind no frequency."""
    evidence = f"an oscillatory transient of {event.magnitude:.2f} pu"
    if "frequency" in event.details:
        evidence += f" at {event.details['frequency']:.0f} Hz"
    return evidence


def _sag(episode: Episode) -> str:
    evidence = f"the voltage fell to {episode.depth:.2f} pu {_lasted(episode)}"
    if episode.trace.poles and (episode.before or episode.was_dead):
        evidence += f", and {_current_went(episode, episode.load_amps, episode.peak_amps)}"
    return evidence


def _current_went(episode: Episode, was: float, now: float) -> str:
    bay = episode.trace.bay
    assert bay
    figures = [f"{amps:.0f}" if amps >= 100 else f"{amps:.3g}" for amps in (was * bay.scale, now * bay.scale)]
    return f"the current went from {figures[0]} to {figures[1]} {bay.scaled_unit}".strip()
