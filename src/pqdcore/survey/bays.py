"""The bays: which currents belong together, what they are called, and which voltages they go with.

A stream has only names to go by. So labels that tell the phases are believed, and the waves decide the rest.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from typing import NamedTuple

import numpy as np

from pqdcore._kernels import angles
from pqdcore.circuit import PHASES, RESIDUAL, Bay, Circuit, Connection, Signal, is_open_delta, metered_phases
from pqdcore.errors import PQDError
from pqdcore.recording import Channel, Recording, distinct_names
from pqdcore.survey.names import (
    by_all_labels,
    is_current,
    is_output_or_grid,
    named_sets,
    phase_of,
    phases_of,
    primary_amperes,
    stated_amperes,
    stem_of,
    words_of,
)
from pqdcore.survey.profile import MAX_OFFSET, MEAN, Waves, median
from pqdcore.survey.sets import group
from pqdcore.survey.stated import StatedWiring, rows_of

NOISE = "only noise: it is not wired, or no current flows"
NOT_ALTERNATING = "no alternating current: DC, or a magnitude"
NO_PHASE = "a current on no known phase; a site file can state it"
COMPUTED = "a value that the relay computes"

# Names, in lower case, of currents that are no bay's, with the reason.
NO_BAY = {
    re.compile(r"(?<![a-z])i_?dc"): "a DC quantity",
    re.compile(
        r"\bmag(?:nitude)?\b|(?<![a-z])i[abcng]87|\b87i|(?<![a-z])i?[ _]?diff|дифф|差[流动]"
    ): COMPUTED,
    re.compile(r"\bremote\b|对侧"): "a current at the far end of the line",
    re.compile(r"(?<![a-z])(?:i?fault|falt)|故障点"): "the current in a simulated fault's own branch",
}
# Beside IA, a SEL line differential relay records what it sends, receives and sums: IAL, IAX, IAY and IAT.
LINE_DIFFERENTIAL = re.compile(r"i[abc][lxyt]")
GENERIC_WORD = re.compile(
    r"i|amps?|currents?|phase|waveform|corri?ente|courant|strom|ток|[电電]流|\W*", re.IGNORECASE
)
TOKEN = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])|\d+|[\u0400-\u04ff]+|[^\W\x00-\u04ff]")

# This share of a mains current's power changes sign from one half cycle to the next. Of noise, none does.
MIN_ALTERNATING_SHARE = 0.5
MIN_BURST = 4  # Noise does not rise so far above its median RMS.
# A fault current's fundamental is at least this share of its DC. A step of DC leaks less into it.
MIN_FUNDAMENTAL_TO_STEP = 0.4
MIN_DC_TO_NOISE = 10  # A smaller mean is the offset of an idle input.
MAX_OFFSET_DRIFT = 0.1  # A converter's offset is the same at both ends of a recording, to within this share.
# A bus whose changes correlate with a bay's by this much less than another's is not its bus.
CORRELATION_MARGIN = 0.3
USUAL_LOAD_ANGLE = np.radians(30)  # A load's current lags by about this.
# The powers of three currents at one angle to their voltages add up to this share of their sizes, or more.
MIN_COHERENCE = 0.9


class _Draft(NamedTuple):
    """A bay that has no circuit yet. Its rows are in the order of its phases."""

    rows: tuple[int, ...]
    phases: str
    """It is empty for a lone current that is on the phase of a lone voltage, whichever that is."""
    name: str = ""


class _Found(NamedTuple):
    bay: Bay
    signals: tuple[Signal, ...]
    circuit: int


def with_bays(
    circuits: Sequence[Circuit],
    recording: Recording,
    rows: Sequence[int],
    wiring: StatedWiring,
    voltages: Waves | None = None,
    currents: Waves | None = None,
) -> tuple[tuple[Circuit, ...], dict[int, str]]:
    """The circuits with their bays, and the reason for each of the `rows` that is in none.

    `rows` may be currents, besides those that the `wiring` states. A stream has no waves to give.
    """
    details = recording.details
    width = max(len(circuit.voltages) for circuit in circuits)
    drafts, loose, reasons = _by_labels(details, tuple(rows), width)
    reasons = dict(reasons)
    if loose:
        drafts = [*drafts, *_without_phase_labels(details, loose, drafts, width, currents)]
        used = {row for draft in drafts for row in draft.rows}
        reasons |= {row: NO_PHASE for row in loose if row not in used}
    # Every bay is named before any is dropped, so that its name is the same in each recording.
    drafts = _named(details, tuple(sorted(drafts)), tuple(bay.name for bay in wiring.bays))
    idle = _idle(details, rows, currents) if currents else {}
    reasons |= {row: idle[row] for row, reason in reasons.items() if reason == NO_PHASE and row in idle}

    found = _stated(circuits, recording, wiring, voltages, currents)
    for draft in drafts:
        wired = _wired_part(draft, idle, currents) if currents and idle else draft
        reasons |= {row: idle[row] for row in draft.rows if row not in wired.rows}
        if not wired.rows:
            continue
        place = _place_of(wired, found, circuits, details, voltages, currents)
        if wired.rows[0] in loose and len(wired.rows) == 2 and is_open_delta(circuits[place]):
            wired = wired._replace(phases=metered_phases(circuits[place]))
        elif voltages and currents and wired.rows[0] in loose:
            wired = _in_step(wired, circuits[place], voltages, currents)
        found.append(_bay_of(wired, place, recording, wiring.ct_ratio, currents))
    return tuple(_joined(circuit, place, found, details) for place, circuit in enumerate(circuits)), reasons


# Which currents belong together


@by_all_labels
def _by_labels(
    channels: Sequence[Channel], rows: tuple[int, ...], width: int
) -> tuple[list[_Draft], list[int], dict[int, str]]:
    """The bays whose labels tell their phases, the other currents, and the reason against the rest."""
    reasons = _no_bays(channels, rows)
    residuals = [
        row
        for row in rows
        if row not in reasons
        and phase_of(channels[row]) == RESIDUAL
        and not (width == 1 and is_output_or_grid(channels[row]))
    ]
    others = [row for row in rows if row not in reasons and row not in residuals]
    drafts = [_Draft((row,), RESIDUAL) for row in residuals]
    sets = named_sets(channels, others)
    for found in sets:
        letters = phases_of([channels[row] for row in found]) or PHASES[: len(found)]
        ordered = sorted(zip(letters, found, strict=True))
        drafts.append(_Draft(tuple(row for _, row in ordered), "".join(sorted(letters))))
    loose = []
    for row in sorted(set(others).difference(*sets)):
        letter = phases_of([channels[row]])
        if letter:
            drafts.append(_Draft((row,), letter))
        else:
            loose.append(row)
    return drafts, loose, reasons


def _no_bays(channels: Sequence[Channel], rows: Sequence[int]) -> dict[int, str]:
    """The currents that their labels rule out, and why."""
    reasons = {}
    names = {channel.name.lower() for channel in channels}
    for row in rows:
        channel = channels[row]
        is_exchanged = {"ia", "ial"} <= names and LINE_DIFFERENTIAL.fullmatch(channel.name.lower())
        if channel.circuit == "differential" or is_exchanged:
            reasons[row] = COMPUTED
        for pattern, reason in NO_BAY.items():
            # A word that every channel has is the name of the place, or of the recorder.
            if pattern.search(words_of(channel)) and not all(pattern.search(name) for name in names):
                reasons[row] = reason
    return reasons


def _without_phase_labels(
    channels: Sequence[Channel], rows: list[int], labelled: list[_Draft], width: int, waves: Waves | None
) -> list[_Draft]:
    """Bays of three that balance. The rest are taken in order, as many at a time as there are voltages."""
    drafts = []
    if waves and len(rows) >= len(PHASES):
        sets = group([Channel("") for _ in rows], waves.of(rows))
        drafts = [_Draft(tuple(rows[index] for index in found), PHASES) for found in sets if len(found) == 3]
        rows = [row for row in rows if not any(row in draft.rows for draft in drafts)]
    if width == 1:
        return drafts + [_Draft((row,), "") for row in rows]

    def series_of(row: int) -> str:
        return re.sub(r"\d+", "", channels[row].name)

    # Beside another bay, only currents that are numbered alike make one. I1 and I2 are then sequence values.
    are_alone = all(draft.phases == RESIDUAL for draft in labelled + drafts)
    series = defaultdict(list)
    for row in rows:
        series["" if are_alone else series_of(row)].append(row)
    for own in series.values():
        for first in range(0, len(own) - width + 1, width):
            drafts.append(_Draft(tuple(own[first : first + width]), PHASES[:width]))
        is_pair = are_alone and len(own) == 2 < width
        if is_pair and (waves is None or is_current(channels[own[0]]) or _are_two_phases(own, waves)):
            drafts.append(_Draft(tuple(own), "AC"))
    # A meter's fourth input, such as I4, is for the neutral.
    used = {row for draft in drafts for row in draft.rows}
    thirds = {max(draft.rows) for draft in labelled + drafts if draft.phases == PHASES}
    for row in rows:
        is_fourth = row not in used and row - 1 in thirds and series_of(row) == series_of(row - 1)
        if is_fourth and is_current(channels[row]):
            drafts.append(_Draft((row,), RESIDUAL))
    return drafts


def _are_two_phases(pair: Sequence[int], waves: Waves) -> bool:
    frames = waves.of(pair).frames
    return angles.two_phases(frames) and angles.two_of_three(frames)


def _in_step(draft: _Draft, circuit: Circuit, voltages: Waves, currents: Waves) -> _Draft:
    """Give three unlabelled currents their phases by a load's usual angle, where their order cannot tell.

    The order is the better sign, since a line's current may stand at any angle.
    """
    if not len(draft.rows) == len(circuit.voltages) == 3:
        return draft
    supply = voltages.of(circuit.rows)
    load = currents.of(draft.rows)
    flowing = supply.live.all(axis=0) & load.live.all(axis=0)
    if not flowing.any():
        return draft
    frame = int(flowing.argmax())
    powers = {
        order: np.vdot(load.phasor[list(order), frame], supply.phasor[:, frame])
        for order in permutations(range(3))
    }
    turns_alike = abs(powers[0, 1, 2]) > abs(powers[0, 2, 1])
    if turns_alike and all(rows[1] - rows[0] == rows[2] - rows[1] for rows in (draft.rows, circuit.rows)):
        return draft
    best = max(powers, key=lambda order: (powers[order] * np.exp(-1j * USUAL_LOAD_ANGLE)).real)
    if abs(powers[best]) < MIN_COHERENCE * (load.rms[list(best), frame] @ supply.rms[:, frame]):
        return draft
    return draft._replace(rows=tuple(draft.rows[index] for index in best))


# Which of them are wired


def _idle(channels: Sequence[Channel], rows: Sequence[int], waves: Waves) -> dict[int, str]:
    """The reason for each current that never flows, as far as the excerpts show."""
    levels = dict(zip(waves.rows, waves.profile.levels, strict=True))
    reasons = {row: _why_idle(row, channels[row].noise_floor, waves) for row in rows if not levels[row]}
    return {row: reason for row, reason in reasons.items() if reason}


def _why_idle(row: int, noise_floor: float, waves: Waves) -> str | None:
    """A current need not look like mains voltage. It may be distorted, stand on an offset, or be brief."""
    if waves.alternating_share(row) > MIN_ALTERNATING_SHARE:
        return None
    own = waves.of([row])
    # A frame with missing samples is all 0, and so is one of a simulated line that is dead.
    counted = (own.rms[0] > 0) | (own.mean[0] != 0) if waves.sample.has_gaps else slice(None)
    rms = own.rms[0, counted]
    mean = own.mean[0, counted]
    if not len(rms):
        return NOISE
    usual = median(rms.tolist())
    if rms.max() > max(MIN_BURST * usual, noise_floor):
        is_alternating = abs(own.phasor).max() > MIN_FUNDAMENTAL_TO_STEP * np.ptp(mean)
        return None if is_alternating or waves.changes_sign(row) else NOT_ALTERNATING
    return NOT_ALTERNATING if abs(mean).min() > max(MIN_DC_TO_NOISE * usual, noise_floor) else NOISE


def _wired_part(draft: _Draft, idle: dict[int, str], waves: Waves) -> _Draft:
    """A bay is wired if any phase ever carries current: a dead line may be closed onto a fault of one phase.

    A recording that is only sampled may hold such a moment anywhere, so there no bay is taken for unwired.
    """
    flowing = [row for row in draft.rows if row not in idle]
    if not flowing:
        may_flow = not waves.sample.whole and any(idle[row] == NOISE for row in draft.rows)
        return draft if may_flow else draft._replace(rows=())
    # A relay has three inputs, even where only phases A and C have a current transformer.
    if draft.phases == PHASES and flowing == list(draft.rows[::2]) and _are_two_phases(flowing, waves):
        return draft._replace(rows=tuple(flowing), phases="AC")
    return draft


# What they are called


@by_all_labels
def _named(channels: Sequence[Channel], drafts: tuple[_Draft, ...], taken: tuple[str, ...]) -> list[_Draft]:
    """A bay takes the first name that no other has: its circuit field, its names' stem, or its channels.

    A residual current is called after the phases that share such a name with it.
    """
    names = distinct_names([channel.name for channel in channels])
    options = {draft: _short_names([channels[row] for row in draft.rows]) for draft in drafts}
    of_phases = Counter(taken)
    of_residuals: Counter[str] = Counter()
    for draft, own in options.items():
        if draft.phases == RESIDUAL:
            of_residuals.update(own)
        else:
            of_phases.update(own)
    named = []
    for draft, own in options.items():
        fitting = [name for name in own if of_phases[name] == 1]
        if draft.phases == RESIDUAL:
            fitting = [f"{name} {RESIDUAL}" for name in fitting if of_residuals[name] == 1]
        listed = ", ".join(names[row] for row in draft.rows)
        named.append(draft._replace(name=fitting[0] if fitting else listed))
    return named


def _short_names(channels: Sequence[Channel]) -> list[str]:
    """A lone letter or a number, as in IAW or Ia2, would not read as a name."""
    fields = {channel.circuit.strip() for channel in channels}
    names = [fields.pop() if len(fields) == 1 else "", _shared_words(channels)]
    return [name for name in dict.fromkeys(names) if len(name) > 1 and re.search(r"[^\W\d]", name)]


def _shared_words(channels: Sequence[Channel]) -> str:
    """The words that all their names have, besides the phase and the quantity."""
    if len(channels) == 1 and stem_of(channels[0]) == channels[0].name:
        return ""
    first, *others = (re.split(r"[\s|:,;/]+", stem_of(channel)) for channel in channels)
    shared = [word.strip("_-./") for word in first if all(word in other for other in others)]
    return " ".join(word for word in shared if not GENERIC_WORD.fullmatch(word))


# Which voltages they go with


def _place_of(
    draft: _Draft,
    found: Sequence[_Found],
    circuits: Sequence[Circuit],
    channels: Sequence[Channel],
    voltages: Waves | None,
    currents: Waves | None,
) -> int:
    """The index of a bay's circuit: by the labels, then the waves, and then the order of the channels."""
    if len(circuits) == 1:
        return 0
    if draft.phases == RESIDUAL:
        for other in found:
            follows = draft.rows[0] - 1 in (signal.row for signal in other.signals)
            if not other.bay.is_residual and (follows or draft.name == f"{other.bay.name} {RESIDUAL}"):
                return other.circuit
    sets = tuple((circuit.rows, circuit.connection) for circuit in circuits)
    places = _fitting_places(channels, draft, sets)
    if len(places) > 1 and voltages and currents:
        changes = currents.of(draft.rows).changes()
        likeness = [float(changes @ voltages.of(circuits[place].rows).changes()) for place in places]
        lowest = max(likeness) - CORRELATION_MARGIN
        places = [place for place, own in zip(places, likeness, strict=True) if own >= lowest]
    return places[0]


@by_all_labels
def _fitting_places(
    channels: Sequence[Channel], draft: _Draft, sets: tuple[tuple[tuple[int, ...], Connection], ...]
) -> list[int]:
    """The circuits that the labels of a bay fit best, with the likeliest by the order of channels first."""
    first = min(draft.rows)
    field = channels[first].circuit
    tokens = _tokens(channels, draft.rows)
    needed = 3 if draft.phases in ("AC", RESIDUAL) else len(draft.rows)

    def fit(place: int) -> tuple[int, bool, int, int, int, bool]:
        """The signs that a circuit is the bay's, from the surest to the weakest."""
        rows, connection = sets[place]
        shared = tokens & _tokens(channels, rows)
        has_field = bool(field) and channels[rows[0]].circuit == field
        numbers = sum(token.isdecimal() for token in shared)
        return (
            min(len(rows), needed),
            has_field,
            numbers,
            len(shared),
            len(rows),
            connection == Connection.STAR,
        )

    # A recorder lists each bus's voltages either before its currents, or after them.
    current_rows = [row for row, channel in enumerate(channels) if is_current(channel)] or [first]
    voltages_lead = min(min(rows) for rows, _ in sets) < current_rows[0]

    def distance(place: int) -> tuple[bool, int]:
        """Of several sets side by side, the first is the main one, and the others serve to synchronise."""
        row = min(sets[place][0])
        if (row < first) != voltages_lead:
            return True, abs(row - first)
        return False, sum(min(row, first) < other < max(row, first) for other in current_rows)

    fits = [fit(place) for place in range(len(sets))]
    return sorted((place for place, own in enumerate(fits) if own == max(fits)), key=distance)


def _tokens(channels: Sequence[Channel], rows: Sequence[int]) -> set[str]:
    """The words and numbers that the labels of all these channels have."""
    labels = (f"{channels[row].name} {channels[row].circuit}" for row in rows)
    return set.intersection(*({token.lower() for token in TOKEN.findall(label)} for label in labels))


# Bays and circuits


def _bay_of(
    draft: _Draft, place: int, recording: Recording, ct_ratio: float | None, waves: Waves | None
) -> _Found:
    details = [recording.details[row] for row in draft.rows]
    signals = tuple(
        Signal(recording.channels[row], row, offset=_offset(row, waves) if waves else 0.0, skew=channel.skew)
        for row, channel in zip(draft.rows, details, strict=True)
    )
    units = {channel.unit for channel in details}
    factors = [
        ct_ratio * (stated_amperes(channel) or 1.0) if ct_ratio else primary_amperes(channel)
        for channel in details
    ]
    names = tuple(signal.name for signal in signals)
    bay = Bay(draft.name, names, draft.phases, units.pop() if len(units) == 1 else "", factors[0])
    return _Found(bay, signals, place)


def _offset(row: int, waves: Waves) -> float:
    """The DC that stands at both ends of the recording, if it is too large for the network's own."""
    index = waves.rows.index(row)
    first = waves.profile.frames.item(index, 0, MEAN)
    last = waves.profile.frames.item(index, -1, MEAN)
    if abs(first) <= MAX_OFFSET * waves.profile.levels[index]:
        return 0.0
    if abs(last - first) > MAX_OFFSET_DRIFT * abs(first):
        return 0.0
    return first if abs(first) > MAX_OFFSET * waves.profile.rms[index].max() else 0.0


def _stated(
    circuits: Sequence[Circuit],
    recording: Recording,
    wiring: StatedWiring,
    voltages: Waves | None,
    currents: Waves | None,
) -> list[_Found]:
    """The bays of a site file. They are kept even where no current flows."""
    found: dict[str, _Found] = {}
    for stated, rows in zip(wiring.bays, wiring.current_rows(recording), strict=True):
        ordered = tuple(row for _, row in sorted(zip(stated.phases, rows, strict=True)))
        draft = _Draft(ordered, "".join(sorted(stated.phases)), stated.name)
        named = rows_of(recording, (stated.voltage,)) if stated.voltage else []
        places = [place for place, circuit in enumerate(circuits) if set(named) & set(circuit.rows)]
        if named and is_current(recording.details[named[0]]):
            raise PQDError(
                f'the site file gives {stated.voltage} as the voltage of "{stated.name}", but it is a current'
            )
        # A bay whose own bus is dead throughout goes with another.
        place = places[0] if places else _place_of(draft, [], circuits, recording.details, voltages, currents)
        own = _bay_of(draft, place, recording, stated.ct_ratio or wiring.ct_ratio, currents)
        found[stated.name] = _summed(found[stated.name], own) if stated.name in found else own
    return list(found.values())


def _summed(one: _Found, other: _Found) -> _Found:
    """Two breakers that feed one line, in the first one's unit."""
    weight = (other.bay.to_amperes or 1.0) / (one.bay.to_amperes or 1.0)
    signals = tuple(
        replace(
            first,
            name=f"{first.name} + {second.name}",
            offset=first.offset + weight * second.offset,
            terms=(*(first.terms or ((first.row, 1.0),)), (second.row, weight)),
        )
        for first, second in zip(one.signals, other.signals, strict=True)
    )
    return _Found(replace(one.bay, channels=tuple(signal.name for signal in signals)), signals, one.circuit)


def _joined(circuit: Circuit, place: int, found: Sequence[_Found], channels: Sequence[Channel]) -> Circuit:
    """The circuit with its own bays. Residual currents come last."""
    own = sorted((one for one in found if one.circuit == place), key=lambda one: one.bay.is_residual)
    if not own:
        return circuit
    phases = circuit.phases
    first = own[0].bay
    # Voltages whose labels tell no phases are on those of as many currents.
    is_match = len(first.phases) == len(phases) < 3 and not first.is_residual
    if is_match and not phases_of([channels[row] for row in circuit.rows]):
        phases = first.phases
    units = {one.bay.unit for one in own}
    return replace(
        circuit,
        currents=tuple(signal for one in own for signal in one.signals),
        bays=tuple(one.bay if one.bay.phases else replace(one.bay, phases=phases[0]) for one in own),
        current_unit=units.pop() if len(units) == 1 else "",
        phases=phases,
    )
