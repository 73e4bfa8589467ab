"""The survey itself: from a recording and the user's choices to what will be analysed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pqdcore._kernels import angles
from pqdcore._utils.checks import MIN_CYCLES, Nominal, check_rate, nominal_of, require_positive
from pqdcore.circuit import MAX_PHASES, Circuit, Signal
from pqdcore.errors import PQDError
from pqdcore.recording import SYSTEMS, ArraySource, Channel, Recording
from pqdcore.survey.bays import with_bays
from pqdcore.survey.choice import (
    NO_SET,
    NOT_NAMED,
    Selection,
    candidates,
    no_voltage,
    none_labelled,
    other_frequency,
    selected,
)
from pqdcore.survey.excerpts import Excerpts, excerpts, liveliest
from pqdcore.survey.frequency import (
    MAX_DEVIATION,
    PULL,
    SEARCH,
    brief_frequency,
    mains_frequency,
    system_frequency,
    tone,
)
from pqdcore.survey.names import (
    counted_from_zero,
    declares_voltage,
    is_current,
    named_sets,
    numbered_from_zero,
    phase_of,
    surely_voltage,
)
from pqdcore.survey.nominal import circuits_of, labelled_circuit
from pqdcore.survey.profile import Profile, Waves
from pqdcore.survey.sets import NO_MAINS, Sets, group, voltage_sets
from pqdcore.survey.stated import NOTHING_STATED, StatedWiring

MIN_RECORDING_CYCLES = 0.95  # One nominal cycle of a slow supply passes; less does not show the wave's RMS.
FITTED_CYCLES = 2.4  # In fewer cycles of 50 Hz, the frequency is fitted together with the harmonics.
MAX_DEAD_PU = 0.25  # A recording without mains that is mostly above this is no outage, but some other signal.
MIN_GLIMPSE_PU = 0.05  # A fundamental above this tells the frequency, however briefly it shows.


@dataclass(frozen=True)
class Survey:
    """What will be analysed, and what had to be assumed for it."""

    frequency: float
    frequency_source: str
    circuits: tuple[Circuit, ...]
    left_out: dict[str, str]
    """The reason for each channel that is left out."""
    notes: tuple[str, ...]
    measured: float
    """The frequency of the wave itself, in hertz."""
    is_sampled: bool = False
    """Whether the survey saw only excerpts of a long recording."""

    @property
    def voltages(self) -> dict[int, Signal]:
        """The voltages of all the circuits, by their rows in the recording."""
        return {voltage.row: voltage for circuit in self.circuits for voltage in circuit.voltages}


def survey(
    recording: Recording,
    frequency: float | None = None,
    nominal: Nominal | None = None,
    channels: Selection | None = None,
    also: Sequence[int] = (),
    fewest: float = MIN_CYCLES,
    one_set: bool = False,
    wiring: StatedWiring = NOTHING_STATED,
) -> Survey:
    """Work out whichever of the frequency, the nominal voltage, the channels and the `wiring` is not given.

    A long recording is only sampled. `also` are places, in samples, that must be among the excerpts.
    A recording of under `fewest` cycles is refused. With `one_set`, the `channels` are one circuit's phases.
    """
    expected = require_positive("the frequency", frequency) if frequency is not None else None
    _require_length(recording, fewest * recording.fs / (expected or max(SYSTEMS)) - 1, fewest)
    _require_waveform(recording, expected or min(SYSTEMS))
    recording = _with_first_phase(wiring.applied(recording), expected)
    rows, current_rows, reasons = _offered(recording, channels, wiring)
    details = [recording.details[row] for row in rows]
    voltages, also = _look(recording, rows, expected, also, fewest)
    profile = voltages.profile
    measured = voltages.frequency

    stated = [tuple(map(rows.index, own)) for own in wiring.voltage_rows(recording)]
    grouped = group(details, profile, stated)
    is_unlabelled = not stated and not any(map(surely_voltage, details))
    if channels is None:
        sets, idle = voltage_sets(grouped, details, profile, stated)
        reasons |= {rows[index]: reason for index, reason in idle.items()}
    elif one_set or (nominal is not None and not stated and _are_few_and_unnamed(details)):
        sets = grouped = [tuple(range(len(rows)))]  # They are taken as a stream takes them, dead or alive.
    else:
        sets = grouped
    names = [recording.channels[row] for row in rows]
    given = None if nominal is None else _spread(nominal, grouped, sets, names)
    if not any(profile.levels) or not sets:
        if given is None or np.median(np.hypot(profile.rms, profile.mean)) > MAX_DEAD_PU * max(given):
            raise _no_mains(recording, rows, reasons, expected)
        # With the nominal known, a recording that is dead nearly throughout is an outage.
        if not (abs(profile.phasor) > MIN_GLIMPSE_PU * max(given)).any():
            measured = expected or recording.frequency or min(SYSTEMS)
        sets = grouped
        reasons = {row: reason for row, reason in reasons.items() if row not in rows}

    notes: list[str] = []
    settled = _settle_frequency(expected, measured, recording.frequency, notes)
    analysed = [rows[index] for found in sets for index in found]
    rated = wiring.with_vt_ratios(recording, analysed)
    circuits = circuits_of(rated, rows, sets, profile, measured, given, notes)

    # An unlabelled channel that is no voltage may be a current. If it is in no bay either, its reason stands.
    unlabelled = {row: reasons[row] for row in rows if is_unlabelled and row not in analysed}
    current_rows = sorted([*current_rows, *unlabelled])
    reasons = {row: reason for row, reason in reasons.items() if row not in current_rows}
    seen = current_rows + [row for own in wiring.current_rows(recording) for row in own]
    if seen:
        sample = excerpts(recording, seen, expected or min(SYSTEMS), also)
        currents = Waves.seen(recording, seen, sample, voltages.frequency)
        circuits, unused = with_bays(circuits, recording, current_rows, wiring, voltages, currents)
        reasons |= {row: unlabelled.get(row, reason) for row, reason in unused.items()}
    notes += _wiring_notes(circuits, is_unlabelled and channels is None)
    left_out = {recording.channels[row]: reasons[row] for row in sorted(reasons)}
    circuits = tuple(wiring.completed(circuit, recording) for circuit in circuits)
    return Survey(*settled, circuits, left_out, tuple(notes), measured, not voltages.sample.whole)


def survey_labels(
    names: Sequence[str],
    fs: float,
    nominal: Nominal | None,
    channels: Selection | None = None,
    wiring: StatedWiring = NOTHING_STATED,
) -> tuple[Circuit, dict[str, str]]:
    """The one circuit of a stream, before it has samples, and the reason for each channel outside it."""
    details = tuple(map(Channel, names))
    if numbered_from_zero(details):
        details = tuple(map(counted_from_zero, details))
    recording = wiring.applied(Recording(ArraySource(np.empty((len(names), 0))), fs, details))
    rows, current_rows, reasons = _offered(recording, channels, wiring)
    sets = wiring.voltage_rows(recording) or named_sets(details, rows)
    if len(sets) == 1 and len(rows) < 2 * MAX_PHASES:
        # As in a file, a voltage does not join a whole set, nor any set if it names no phase.
        is_whole = len(sets[0]) == MAX_PHASES
        others = [row for row in rows if row not in sets[0] and (is_whole or not phase_of(details[row]))]
        reasons |= dict.fromkeys(others, NO_SET)
        rows = [row for row in rows if row not in others]
    if len(rows) > MAX_PHASES:
        raise PQDError(
            f"got {len(rows)} voltages, but a stream takes one circuit of up to {MAX_PHASES} phases; "
            "put time on the last axis, name any currents, and make a stream for each circuit"
        )
    levels: list[float | None] = [None] * len(rows)
    if nominal is not None:
        levels = nominal_of([names[row] for row in rows], nominal).tolist()
    circuit = labelled_circuit(wiring.with_vt_ratios(recording, rows), rows, levels, [0.0] * len(rows))
    (circuit,), unused = with_bays([circuit], recording, current_rows, wiring)
    circuit = wiring.completed(circuit, recording)
    reasons = {row: reason for row, reason in reasons.items() if row not in current_rows} | unused
    return circuit, {names[row]: reasons[row] for row in sorted(reasons)}


def _with_first_phase(recording: Recording, expected: float | None) -> Recording:
    """V0 is usually the neutral. Where V0, V1 and V2 are three phases, the labels are made to say so."""
    rows = numbered_from_zero(recording.details)
    if not rows:
        return recording
    sample = excerpts(recording, rows, expected or min(SYSTEMS))
    if not angles.three_phase(Profile.of(sample, _frequency(sample, expected)).frames):
        return recording
    return replace(recording, details=tuple(map(counted_from_zero, recording.details)))


def _offered(
    recording: Recording, channels: Selection | None, wiring: StatedWiring
) -> tuple[list[int], list[int], dict[int, str]]:
    """The rows that may be voltages, those labelled as currents but not stated, and why not the others."""
    details = recording.details
    stated = [row for rows in wiring.voltage_rows(recording) for row in rows]
    taken = stated + [row for rows in wiring.current_rows(recording) for row in rows]
    if channels is None:
        rows, reasons = candidates(recording, taken)
        currents = [row for row in reasons if is_current(details[row])]
        if stated:
            reasons |= {row: NOT_NAMED for row in rows if not surely_voltage(details[row])}
            rows = [row for row in rows if row not in reasons]
    else:
        chosen = [row for row in selected(recording, channels) if row not in taken]
        reasons = {}
        currents = [row for row in chosen if is_current(details[row])]
        rows = [row for row in chosen if row not in currents]
        # Currents that are chosen beside voltages go with them. Alone, they are analysed as asked.
        if not rows and not stated:
            rows = currents
            currents = []
    if not rows and not stated:
        raise none_labelled(recording, reasons)
    return stated + rows, currents, reasons


def _are_few_and_unnamed(channels: list[Channel]) -> bool:
    return len(channels) <= MAX_PHASES and not any(map(declares_voltage, channels))


def _look(
    recording: Recording, rows: list[int], expected: float | None, also: Sequence[int], fewest: float
) -> tuple[Waves, Sequence[int]]:
    """The waves of the voltages, and the places that had to be added to the excerpts."""
    slowest = expected or min(SYSTEMS)
    sample = excerpts(recording, rows, slowest, also)
    if sample.whole:
        _require_present(sample, recording.duration)
    waves = Waves.seen(recording, rows, sample, _frequency(sample, expected))
    _require_length(recording, MIN_RECORDING_CYCLES * recording.fs / waves.frequency, fewest)
    unseen = [row for row, level in zip(rows, waves.profile.levels, strict=True) if not level]
    if unseen and not sample.whole:
        also = [*also, *liveliest(recording, unseen, slowest)]
        sample = excerpts(recording, rows, slowest, also)
        waves = Waves.seen(recording, rows, sample, _frequency(sample, expected))
    return waves, also


def _no_mains(
    recording: Recording, rows: list[int], reasons: dict[int, str], expected: float | None
) -> PQDError:
    low, high = _band(expected)
    found = tone(recording, rows)
    if found and not low <= found <= high:
        return other_frequency(recording, found, [expected] if expected else SYSTEMS)
    return no_voltage(recording, reasons | dict.fromkeys(rows, NO_MAINS))


def _wiring_notes(circuits: Sequence[Circuit], is_guessed: bool) -> list[str]:
    notes = []
    if is_guessed and len(circuits) > 1:
        notes.append(
            "no channel is named as a voltage; if some are currents, choose the rest with --channels"
        )
    elif is_guessed and circuits[0].currents:
        notes.append(
            f"no channel is named as a voltage, and by their waves it is {', '.join(circuits[0].channels)}; "
            "if not, choose the voltages with --channels"
        )
    biased = [current.name for circuit in circuits for current in circuit.currents if current.offset]
    if biased:
        notes.append(f"a standing DC offset was taken off {', '.join(biased)}")
    return notes


def _require_length(recording: Recording, samples: float, cycles: float) -> None:
    if recording.source.length < samples:
        wanted = f"{cycles} cycles" if cycles > 1 else "one cycle"
        raise PQDError(
            f"the recording is too short: {recording.source.length} samples at {recording.fs:g} Hz last "
            f"{1000 * recording.duration:.3g} ms; give at least {wanted}, and check the sample rate"
        )


def _require_waveform(recording: Recording, lowest: float) -> None:
    if recording.fs < lowest:
        raise PQDError(
            f"a value every {1 / recording.fs:.4g} s is a trend, not a waveform; "
            "export the waveform's samples, or check the sample rate"
        )
    check_rate(recording.fs, lowest)


def _require_present(whole: Excerpts, duration: float) -> None:
    present = whole.present()
    if present < min(MIN_CYCLES / max(SYSTEMS), duration - 2 / whole.fs):
        raise PQDError(
            f"the recording is too short: all but {1000 * present:.3g} ms is missing; fetch the whole file"
        )


def _band(expected: float | None) -> tuple[float, float]:
    return (PULL[0] * expected, PULL[1] * expected) if expected else SEARCH


def _frequency(sample: Excerpts, expected: float | None) -> float:
    systems = [expected] if expected else SYSTEMS
    is_brief = sample.whole and sample.lengths[0] * min(systems) < FITTED_CYCLES * sample.fs
    return brief_frequency(sample, systems) if is_brief else mains_frequency(sample, *_band(expected))


def _spread(nominal: Nominal, grouped: Sets, sets: Sets, names: list[str]) -> list[float]:
    """One nominal for each candidate, from one for all or one for each channel analysed."""
    analysed = sorted(index for found in sets or grouped for index in found)
    spread = np.zeros(len(names))
    spread[analysed] = nominal_of([names[index] for index in analysed], nominal)
    return list(spread.tolist())


def _settle_frequency(
    given: float | None, measured: float, declared: float | None, notes: list[str]
) -> tuple[float, str]:
    frequency = given or system_frequency(measured, declared)
    stated = given or declared
    if stated and abs(measured / stated - 1) > MAX_DEVIATION:
        notes.append(
            f"the frequency is stated as {stated:g} Hz, but the wave runs at about {measured:.0f} Hz"
        )
    if given:
        return frequency, "given"
    return frequency, "declared" if frequency == declared else "measured"
