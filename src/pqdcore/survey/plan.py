"""The survey itself: from a recording and the user's choices to what will be analysed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pqdcore._utils.checks import MIN_CYCLES, Nominal, check_rate, nominal_of, require_positive
from pqdcore.circuit import Circuit, Signal
from pqdcore.errors import PQDError
from pqdcore.recording import SYSTEMS, ArraySource, Channel, Recording
from pqdcore.survey.choice import Selection, candidates, no_voltage, other_frequency, selected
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
from pqdcore.survey.names import declares_voltage, is_current, named_sets, phase_of, surely_voltage
from pqdcore.survey.nominal import circuit_of, labelled_circuit
from pqdcore.survey.profile import Profile
from pqdcore.survey.sets import CURRENT, group, voltage_sets, with_currents

MAX_PHASES = 3
MIN_RECORD_CYCLES = 0.95  # One nominal cycle of a slow supply passes; less does not show the wave's RMS.
BRIEF_CYCLES = 2.4  # of 50 Hz, or 2.9 of 60 Hz; in less, the frequency is fitted with the harmonics
MAX_DEAD_PU = 0.25  # A record without mains that is mostly above this is no outage, but some other signal.
MIN_GLIMPSE_PU = 0.05  # A fundamental above this tells the frequency, however briefly it shows.


@dataclass(frozen=True)
class Survey:
    frequency: float
    frequency_source: str
    circuits: tuple[Circuit, ...]
    left_out: dict[str, str]
    """The reason for each channel that is not analysed."""
    notes: tuple[str, ...]
    measured: float
    """The frequency of the wave itself, in hertz."""

    @property
    def voltages(self) -> dict[int, Signal]:
        """By row."""
        return {voltage.row: voltage for circuit in self.circuits for voltage in circuit.voltages}


def survey(
    recording: Recording,
    frequency: float | None = None,
    nominal: Nominal | None = None,
    channels: Selection | None = None,
    also: Sequence[int] = (),
    fewest: float = MIN_CYCLES,
    one_set: bool = False,
) -> Survey:
    """Work out whichever of the frequency, the nominal voltage and the channels is not given.

    A long recording is only sampled. `also` are places, in samples, that must be among the excerpts.
    A record of under `fewest` cycles is refused. With `one_set`, the `channels` are one circuit's phases.
    """
    expected = require_positive("the frequency", frequency) if frequency is not None else None
    _require_length(recording, fewest * recording.fs / (expected or max(SYSTEMS)) - 1, fewest)
    _require_waveform(recording, expected or min(SYSTEMS))
    rows, reasons = candidates(recording) if channels is None else (selected(recording, channels), {})
    offered = range(len(recording.details)) if channels is None else rows
    # Currents that are chosen beside voltages go with them. Alone, they are analysed as asked.
    rows = [row for row in rows if not is_current(recording.details[row])] or rows
    details = [recording.details[row] for row in rows]

    sample = excerpts(recording, rows, slowest := expected or min(SYSTEMS), also)
    if sample.whole:
        _require_present(sample, recording.duration)
    measured, profile = _measure(sample, expected)
    _require_length(recording, MIN_RECORD_CYCLES * recording.fs / measured, fewest)
    if not sample.whole and (
        unseen := [row for row, level in zip(rows, profile.levels, strict=True) if not level]
    ):
        also = [*also, *liveliest(recording, unseen, slowest)]
        measured, profile = _measure(excerpts(recording, rows, slowest, also), expected)

    profile = profile.without_skew([channel.skew * measured for channel in details])
    grouped = group(details, profile)
    if channels is None:
        sets, idle = voltage_sets(grouped, details, profile, measured)
        reasons |= {rows[index]: reason for index, reason in idle.items()}
    elif one_set or (
        nominal is not None and len(rows) <= MAX_PHASES and not any(map(declares_voltage, details))
    ):
        sets = grouped = [tuple(range(len(rows)))]  # as a stream takes them, dead or alive
    else:
        sets = grouped
    names = [recording.channels[row] for row in rows]
    given = None if nominal is None else _spread(nominal, grouped, sets, names)
    if not any(profile.levels) or not sets:
        if given is None or np.median(np.hypot(profile.rms, profile.mean)) > MAX_DEAD_PU * max(given):
            low, high = _band(expected)
            if (found := tone(recording, rows)) and not low <= found <= high:
                raise other_frequency(recording, found, [expected] if expected else SYSTEMS)
            raise no_voltage(recording, reasons | dict.fromkeys(rows, "no mains voltage"))
        # With the nominal known, a record that is dead nearly throughout is an outage.
        glimpsed = (abs(profile.phasor) > MIN_GLIMPSE_PU * max(given)).any()
        sets, measured = grouped, measured if glimpsed else expected or recording.frequency or min(SYSTEMS)
        reasons = {row: reason for row, reason in reasons.items() if row not in rows}

    currents = [
        tuple(rows[index] for index in found)
        for found in grouped
        if any(reasons.get(rows[index]) == CURRENT for index in found)
    ]
    notes: list[str] = []
    if channels is None and len(sets) > 1 and not any(map(surely_voltage, details)):
        notes.append(
            "no channel is named as a voltage; if some are currents, choose the rest with --channels"
        )
    return Survey(
        *_settle_frequency(expected, measured, recording.frequency, notes),
        with_currents(
            [
                circuit_of(
                    recording,
                    [rows[index] for index in found],
                    profile.rows(found),
                    measured,
                    given if given is None else [given[index] for index in found],
                    notes,
                )
                for found in sets
            ],
            recording,
            offered,
            currents,
        ),
        {recording.channels[row]: reasons[row] for row in sorted(reasons)},
        tuple(notes),
        measured,
    )


def survey_labels(names: Sequence[str], fs: float, nominal: Nominal | None) -> tuple[Circuit, dict[str, str]]:
    """The one circuit of a stream, before it has samples, and the reason for each channel outside it."""
    recording = Recording(ArraySource(np.empty((len(names), 0))), fs, tuple(map(Channel, names)))
    rows, reasons = candidates(recording)
    sets = named_sets(recording.details, rows)
    if len(sets) == 1:
        # As in a file, a voltage that names no phase does not join those that do.
        others = [row for row in rows if row not in sets[0] and not phase_of(recording.details[row])]
        reasons |= dict.fromkeys(others, "not one of the stream's set of phases")
        rows = [row for row in rows if row not in others]
    if len(rows) > MAX_PHASES:
        raise PQDError(
            f"got {len(rows)} voltages, but a stream takes one set of up to {MAX_PHASES} phases; "
            "put time on the last axis, name any currents, and make a stream for each set"
        )
    levels = (
        [None] * len(rows) if nominal is None else nominal_of([names[row] for row in rows], nominal).tolist()
    )
    circuit = labelled_circuit(recording, rows, levels, [0.0] * len(rows))
    (circuit,) = with_currents([circuit], recording, range(len(names)), [])
    return circuit, {names[row]: reasons[row] for row in sorted(reasons)}


def _require_length(recording: Recording, samples: float, cycles: float) -> None:
    if recording.source.length < samples:
        wanted = f"{cycles} cycles" if cycles > 1 else "one cycle"
        raise PQDError(
            f"the record is too short: {recording.source.length} samples at {recording.fs:g} Hz last "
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
            f"the record is too short: all but {1000 * present:.3g} ms is missing; fetch the whole file"
        )


def _band(expected: float | None) -> tuple[float, float]:
    return (PULL[0] * expected, PULL[1] * expected) if expected else SEARCH


def _measure(sample: Excerpts, expected: float | None) -> tuple[float, Profile]:
    systems = [expected] if expected else SYSTEMS
    brief = sample.whole and sample.lengths[0] * min(systems) < BRIEF_CYCLES * sample.fs
    measured = brief_frequency(sample, systems) if brief else mains_frequency(sample, *_band(expected))
    return measured, Profile.of(sample, measured)


def _spread(
    nominal: Nominal, grouped: list[tuple[int, ...]], sets: list[tuple[int, ...]], names: list[str]
) -> list[float]:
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
    return frequency, "given" if given else "declared" if frequency == declared else "measured"
