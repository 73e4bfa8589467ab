"""What a relay's elements would say of a disturbance: on which phases it is, and in which direction."""

import cmath
import math
from typing import NamedTuple

from pqdcore.diagnose.episode import (
    MAX_ADDED_UNBALANCE_PU,
    MAX_LULL_SECONDS,
    MAX_SLIP_RADIANS,
    MIN_FAULT_RISE,
    Episode,
)
from pqdcore.diagnose.states import MIN_CURRENT_STEP, MIN_VOLTAGE_STEP_PU
from pqdcore.diagnose.trace import MAX_SPARED_PU
from pqdcore.incident import Cause, Direction
from pqdcore.measure.sequence import Sequences

# The faulted columns, by the angle from the change of positive sequence to that of negative sequence,
# in steps of 60 degrees.
SECTORS = ((0,), (0, 1), (1,), (1, 2), (2,), (2, 0))
MAX_BALANCED_RATIO = 0.4  # An unbalanced fault changes the other sequences as much as the positive one.
MIN_EARTH_RATIO = 0.1  # This much zero sequence to the negative is above the errors of three transformers.
MIN_STRAIGHTNESS = 0.95  # Changes this near one line show it even where the network swings off frequency.
MIN_ANGLED_STEP_PU = 0.01  # A smaller change of voltage has no angle to go by.
# A change counts by the square of its size over the least that tells anything. Beyond these ratios its angle
# gets no surer, so that neither the voltages nor the currents drown the other.
MAX_VOLTAGE_SURENESS = 10
MAX_CURRENT_SURENESS = 5
MIN_SPREAD_SHARE = 0.75  # A phase that a fault spreads to falls nearly as far as the first.

MIN_FLOW = 0.1  # A weaker flow of energy may be the transformers' error.
MIN_CLEAR_FLOW = 0.5  # A current that hardly changes must follow the voltage this closely, or it is noise.
MIN_BANK_SHARE = 0.03  # A capacitor bank adds at least this share of the load as a leading current.
MIN_SEQUENCE_SHARE = 0.002  # The transformers' errors cancel in a change, so this much of the load will do.
# These are the degrees by which a current leads its voltage.
SOURCE_LEAD = (80, 150)  # The negative sequence is drawn from an inductive source.
LOAD_LEAD = (-90, 0)  # What lies downstream takes it as a load would.
CHARGING_LEAD = (60, 92)  # A healthy feeder's zero sequence only charges its own capacitance.
EARTH_FAULT_LEAD = (110, 300)  # A faulted feeder's also feeds the other feeders and the neutral's resistor.


class Unbalance(NamedTuple):
    """Ratios between the changes of the symmetrical components."""

    ratio: complex
    """The negative sequence over the positive."""
    shift: float
    """The zero sequence over the negative, in the voltages."""
    residual: float
    """The same in the currents."""

    @property
    def is_balanced(self) -> bool:
        """Two phases to a good earth split the unbalance between the negative and the zero sequence."""
        return abs(self.ratio) * (1 + self.shift) < MAX_BALANCED_RATIO


def unbalance_of(episode: Episode) -> Unbalance:
    """The voltages and the currents each count as far as they have changed."""
    trace = episode.trace
    phasors = episode.opening
    volts = Sequences.of(episode.voltage_steps(phasors))
    weight = 0.0
    if trace.phases == 3:
        weight = min(abs(volts.positive) / MIN_ANGLED_STEP_PU, MAX_VOLTAGE_SURENESS) ** 2
    ratio = weight * volts.negative / volts.positive if weight else 0j
    residual = 0.0
    amps = Sequences.of(episode.current_steps(phasors))
    if len(trace.poles) == 3 and amps.positive:
        least = MIN_CURRENT_STEP * (episode.load_amps or abs(amps.positive))
        residual = abs(amps.zero) / (abs(amps.negative) + least / 3)
        if (episode.before or episode.is_fed) and trace.is_trusted:
            own = min(abs(amps.positive) / least, MAX_CURRENT_SURENESS) ** 2
            ratio += own * amps.negative / amps.positive
            weight += own
    # A neutral that only returns to its place tells of no earth fault.
    zero = min(abs(volts.zero), abs(Sequences.of(phasors[: trace.phases]).zero))
    shift = zero / (abs(volts.negative) + MIN_ANGLED_STEP_PU)
    return Unbalance(ratio / (weight or 1), shift, residual)


def faulted_phases(episode: Episode, unbalance: Unbalance) -> tuple[str | None, bool | None]:
    """The phases on which a fault began, as in "CAG", and whether earth is involved."""
    trace = episode.trace
    if trace.phases < 3 and len(trace.poles) < 3:
        return None, None
    first = next((state for state in episode.during if state.is_steady), episode.during[0])
    if episode.kind == "neutral_shifted" and first.negative < MAX_SPARED_PU:
        return trace.letters[_earthed_column(episode)] + "G", True
    if unbalance.is_balanced:
        return "ABC", None
    axis = episode.onset.axis if episode.before else 0j
    ratio = axis if abs(axis) > MIN_STRAIGHTNESS else unbalance.ratio
    faulted = _letters(episode, ratio)
    earth = len(faulted) == 1 or max(unbalance.shift, unbalance.residual) > MIN_EARTH_RATIO
    can_tell = earth or trace.to_earth or trace.has_residual
    return _named(faulted, earth), earth if can_tell else None


def spread_phases(episode: Episode, phases: str) -> str:
    """The phases of a fault that may have reached others."""
    trace = episode.trace
    if trace.phases < 3:
        return phases
    began = phases.rstrip("G")
    sag = trace.thresholds.sag
    sound = [column for column, letter in enumerate(trace.letters) if letter not in began]
    sound = [column for column in sound if abs(episode.opening[column]) >= sag]
    faulted = began
    for state, condition, _ in episode.stages[1 : episode.count]:
        if not state.is_steady or state.slip > MAX_SLIP_RADIANS or condition != "disturbed":
            continue
        own = max(level for level, letter in zip(state.levels, trace.letters, strict=True) if letter in began)
        for column in sound:
            falls = own < sag and state.levels[column] < min(1 - MIN_SPREAD_SHARE * (1 - own), sag)
            was = max(map(abs, episode.opening[3:]))
            draws = state.amps[column] > max(MIN_FAULT_RISE * was, MIN_SPREAD_SHARE * max(state.amps))
            if (falls or draws) and trace.letters[column] not in faulted:
                faulted += trace.letters[column]
    return _named(faulted, "G" in phases)


def _earthed_column(episode: Episode) -> int:
    """An earth fault pulls the neutral away from its own phase.

    Through a resistance the shift is less. An isolated neutral's then lags by its arc cosine, and an earthed
    one's not at all, so half of that is allowed for.
    """
    scores = [0.0] * 3
    for state, condition, _ in episode.stages[: episode.count]:
        if condition == "neutral_shifted":
            zero, positive, _ = Sequences.of(state.early[:3])
            angle = -zero / positive * cmath.rect(state.duration, math.acos(min(abs(zero), 1)) / 2)
            for column in range(3):
                scores[column] += (angle * cmath.rect(1, column * math.tau / 3)).real
    return scores.index(max(scores))


def _letters(episode: Episode, ratio: complex) -> str:
    sector = round(cmath.phase(ratio) / (math.pi / 3)) % 6
    return "".join(episode.trace.letters[column] for column in SECTORS[sector])


def _named(faulted: str, earth: bool) -> str:
    if len(faulted) == 3:
        return "ABC"
    # Two phases are spelt AB, BC or CA.
    name = faulted if faulted in "ABCA" else faulted[::-1]
    return f"{name}G" if earth else name


def direction_of(episode: Episode, cause: Cause) -> tuple[Direction | None, str]:
    """The direction, and its evidence."""
    trace = episode.trace
    if not trace.bay or cause in ("unknown", "voltage_signal_lost"):
        return None, ""
    if not trace.is_trusted:
        return None, "the currents do not fit the voltages' phases, so they give no direction"
    if episode.was_dead and episode.is_fed:
        return "downstream", "the current flows into the line that was energised"
    if cause == "fault":
        side, evidence = _of_fault(episode)
    elif cause == "capacitor_switching":
        side, evidence = _of_bank(episode)
    elif episode.stages[-1].state.flowing:
        side, evidence = _by_energy(episode)
    else:
        return None, ""  # The breaker that opened may be this bay's own, or one on either side.
    if side and trace.is_mended:
        evidence += ", after mending the currents' polarity or order by the load before"
    return side, evidence


def _of_fault(episode: Episode) -> tuple[Direction | None, str]:
    """A network with little loss stores the first energy and gives it back. There the sequences decide.

    They do not come first, since series capacitors turn their angles.
    """
    for state, condition, open_poles in episode.stages[: episode.count]:
        early = abs(Sequences.of(state.early[:3]).zero)
        late = abs(Sequences.of(state.late[:3]).zero)
        holds = state.duration > MAX_LULL_SECONDS and late > early - MIN_VOLTAGE_STEP_PU
        if holds and condition == "neutral_shifted" and len(open_poles) == 3:
            return "upstream", "the fault stayed while this bay was open"
    by_energy = _by_energy(episode)
    if by_energy[0] and abs(episode.onset.flow) > MIN_CLEAR_FLOW:
        return by_energy
    by_sequences = _by_sequences(episode)
    return by_sequences if by_sequences[0] else by_energy


def _by_energy(episode: Episode) -> tuple[Direction | None, str]:
    """A disturbance is the source of its own changes, so their energy flows away from it."""
    if not episode.before or not episode.trace.poles:
        return None, ""
    has_stepped = episode.has_stepped(episode.opening)
    if episode.step < MAX_ADDED_UNBALANCE_PU / 2:
        # The voltage's change may be only noise. But the supply cannot move a current without moving it.
        return ("downstream", "the current changed while the voltage held") if has_stepped else (None, "")
    flow = episode.onset.flow
    if abs(flow) < (MIN_FLOW if has_stepped else MIN_CLEAR_FLOW):
        return None, ""
    side: Direction = "downstream" if flow < 0 else "upstream"
    strength = "" if abs(flow) > MIN_CLEAR_FLOW else ", weakly"
    return side, f"the disturbance energy points {side}{strength}"


def _by_sequences(episode: Episode) -> tuple[Direction | None, str]:
    """Compare the angles of the negative or the zero sequence, as directional relays do."""
    trace = episode.trace
    volts = Sequences.of(episode.voltage_steps(episode.opening))
    amps = Sequences.of(episode.current_steps(episode.opening))
    # Without a load before, no change can be taken, and the unbalance must stand out from the whole current.
    least = MIN_SEQUENCE_SHARE * episode.load_amps or abs(amps.positive) / 2
    flows = len(trace.poles) == 3 and any(state.flowing for state in episode.during)
    least_volts = MIN_ANGLED_STEP_PU if episode.before else MAX_ADDED_UNBALANCE_PU
    if flows and abs(volts.negative) > least_volts and abs(amps.negative) > least:
        lead = math.degrees(cmath.phase(amps.negative / volts.negative))
        if SOURCE_LEAD[0] < lead < SOURCE_LEAD[1]:
            return "downstream", f"the negative-sequence current leads its voltage by {lead:.0f} degrees"
        if LOAD_LEAD[0] < lead < LOAD_LEAD[1]:
            return "upstream", f"the negative-sequence current lags its voltage by {-lead:.0f} degrees"
    # The errors of three transformers cancel only in a change. A residual's own transformer has none.
    shows_residual = trace.has_residual and (episode.before or not trace.poles)
    if (
        episode.kind == "neutral_shifted"
        and shows_residual
        and abs(amps.zero) > MIN_SEQUENCE_SHARE * episode.load_amps
    ):
        lead = math.degrees(cmath.phase(amps.zero / volts.zero)) % 360
        if CHARGING_LEAD[0] < lead < CHARGING_LEAD[1]:
            return "upstream", "the residual current only charges the feeder"
        if EARTH_FAULT_LEAD[0] < lead < EARTH_FAULT_LEAD[1]:
            return "downstream", "the residual current feeds the rest of the network"
    return None, ""


def _of_bank(episode: Episode) -> tuple[Direction | None, str]:
    """An oscillation's energy swings to and fro, but the bank's own current stays."""
    leading = -episode.added_power(episode.stages[-1].state.late).imag
    if leading > MIN_BANK_SHARE * sum(map(abs, episode.load)):
        return "downstream", "its leading current flows through the recorder"
    return "upstream", "no leading current was added"
