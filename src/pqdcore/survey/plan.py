"""The survey itself: from a recording and the user's choices to what will be analysed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore.dsp.limits import MIN_CYCLES, check_rate, per_channel
from pqdcore.errors import PQDError
from pqdcore.recording import Channel, Recording, require_positive
from pqdcore.survey.declared import agreeing, throughout_event
from pqdcore.survey.excerpts import Excerpts, excerpts, liveliest
from pqdcore.survey.frequency import SEARCH, SYSTEMS, mains_frequency, system_frequency
from pqdcore.survey.names import declares_voltage, exclusion, named_sets, simulated_supply
from pqdcore.survey.nominal import estimate_nominal
from pqdcore.survey.profile import Profile, median
from pqdcore.survey.sets import PICK_UP, common_scale, drop_idle, group

Selection = str | int | Sequence[str | int]

MAX_OFFSET = 0.2  # of nominal RMS; standing DC beyond it comes from the instrument, not the network


@dataclass(frozen=True)
class PhaseSet:
    """One to three voltage channels whose events are merged."""

    channels: tuple[str, ...]
    rows: tuple[int, ...]
    nominal: tuple[float, ...]
    """The RMS that is 1 per unit on each channel."""
    nominal_source: str
    unit: str
    offsets: tuple[float, ...]
    """The instrument's DC offset that is taken off each channel; nearly always 0."""


@dataclass(frozen=True)
class Survey:
    frequency: float
    frequency_source: str
    sets: tuple[PhaseSet, ...]
    left_out: dict[str, str]
    """The reason for each channel that is not analysed."""
    notes: tuple[str, ...]


def survey(
    recording: Recording,
    frequency: float | None = None,
    nominal: ArrayLike | None = None,
    channels: Selection | None = None,
) -> Survey:
    """Work out whichever of the frequency, the nominal voltage and the channels is not given."""
    expected = require_positive("the frequency", frequency) if frequency is not None else None
    _require_analysable(recording, expected or min(SYSTEMS), expected or max(SYSTEMS))
    rows, reasons = _candidates(recording) if channels is None else (selected(recording, channels), {})
    details = [recording.details[row] for row in rows]

    sample = excerpts(recording, rows)
    if sample.whole:
        _require_present(sample, recording.duration)
    measured, profile = _measure(sample, expected)
    if not sample.whole and (
        unseen := [row for row, level in zip(rows, profile.levels(), strict=True) if not level]
    ):
        measured, profile = _measure(excerpts(recording, rows, liveliest(recording, unseen)), expected)

    profile = profile.without_skew([channel.skew * measured for channel in details])
    grouped = group(details, profile)
    if channels is None:
        sets, idle = drop_idle(grouped, details, profile)
        reasons |= {rows[index]: reason for index, reason in idle.items()}
    else:
        sets = grouped
    given = None if nominal is None else _spread(nominal, grouped, sets, len(rows))
    if not profile.levels().any() or not sets:
        if given is None or np.median(np.hypot(profile.rms, profile.mean)) > 0.1 * given.max():
            raise _no_voltage(recording, reasons | dict.fromkeys(rows, "no mains voltage"))
        # With the nominal known, a record that is dead nearly throughout is an outage.
        glimpsed = (abs(profile.phasor) > 0.05 * given.max()).any()
        sets, measured = grouped, measured if glimpsed else expected or recording.frequency or min(SYSTEMS)
        reasons = {row: reason for row, reason in reasons.items() if row not in rows}

    notes: list[str] = []
    if channels is None and len(sets) > 1 and not any(map(declares_voltage, details)):
        notes.append(
            "no channel is labelled a voltage; if some are currents, choose the rest with --channels"
        )
    return Survey(
        *_settle_frequency(expected, measured, recording.frequency, notes),
        tuple(
            _phase_set(
                recording,
                [rows[index] for index in found],
                profile.rows(found),
                given if given is None else given[list(found)],
                notes,
            )
            for found in sets
        ),
        {recording.channels[row]: reasons[row] for row in sorted(reasons)},
        tuple(notes),
    )


def _require_analysable(recording: Recording, lowest: float, highest: float) -> None:
    check_rate(recording.fs, lowest)
    if recording.source.length + 1 < MIN_CYCLES * recording.fs / highest:
        raise PQDError(
            f"the record is too short: {recording.source.length} samples at {recording.fs:g} Hz last "
            f"{1000 * recording.duration:.3g} ms; "
            f"give at least {MIN_CYCLES} cycles, and check the sample rate"
        )


def _require_present(whole: Excerpts, duration: float) -> None:
    present = np.count_nonzero(np.isfinite(whole.pieces[0]).any(axis=0)) / whole.fs
    if present < MIN_CYCLES / max(SYSTEMS) < 0.9 * duration:
        raise PQDError(
            f"the record is too short: all but {1000 * present:.3g} ms is missing; fetch the whole file"
        )


def _measure(sample: Excerpts, expected: float | None) -> tuple[float, Profile]:
    measured = mains_frequency(sample, *((0.75 * expected, 1.3 * expected) if expected else SEARCH))
    return measured, Profile.of(sample, measured)


def _candidates(recording: Recording) -> tuple[list[int], dict[int, str]]:
    """The rows that may be phase voltages by their labels, and the reason against each other."""
    reasons = {row: reason for row, channel in enumerate(recording.details) if (reason := exclusion(channel))}
    rows = [row for row in range(len(recording.details)) if row not in reasons]
    declared = [row for row in rows if declares_voltage(recording.details[row])]
    if not declared:
        declared = [row for row in reasons if simulated_supply(recording.details[row])]
        reasons = {row: reason for row, reason in reasons.items() if row not in declared}
    elif len(declared) < len(rows):
        # Of phases U, V and W, only two look like the names of voltages.
        kin = [found for found in named_sets(recording.details, rows) if set(found) & set(declared)]
        declared = sorted(set(declared).union(*kin))
    if not declared and not rows:
        raise _no_voltage(recording, reasons)
    chosen = declared or rows
    return chosen, reasons | {row: "not a voltage" for row in rows if row not in chosen}


def selected(recording: Recording, channels: Selection) -> list[int]:
    """Rows for names in any letter case, numbers from 1 as text, or row indices from 0 as integers."""
    names = recording.channels
    known: dict[str | int, int] = {}
    for spell in (
        lambda row: row,
        lambda row: str(row + 1),
        lambda row: names[row].lower(),
        names.__getitem__,
    ):
        known |= {spell(row): row for row in range(len(names))}
    rows = []
    for wanted in [channels] if isinstance(channels, str | int) else channels:
        row = known.get(wanted, known.get(str(wanted).strip().lower()) if isinstance(wanted, str) else None)
        if row is None:
            raise PQDError(f"there is no channel {wanted!r}; choose from {_some(names, 30)}")
        rows.append(row)
    if not rows:
        raise PQDError(f"no channel was chosen; choose from {_some(names, 30)}")
    return list(dict.fromkeys(rows))


def _spread(
    nominal: ArrayLike, grouped: list[tuple[int, ...]], sets: list[tuple[int, ...]], count: int
) -> NDArray[np.float64]:
    """One nominal for each candidate, from one for all or one for each channel analysed."""
    analysed = sorted(index for found in sets or grouped for index in found)
    spread = np.zeros(count)
    spread[analysed] = per_channel(nominal, len(analysed))
    return spread


def _settle_frequency(
    given: float | None, measured: float, declared: float | None, notes: list[str]
) -> tuple[float, str]:
    frequency = given or system_frequency(measured, declared)
    stated = given or declared
    if stated and abs(measured / stated - 1) > 0.12:
        notes.append(
            f"the frequency is stated as {stated:g} Hz, but the wave runs at about {measured:.0f} Hz"
        )
    return frequency, "given" if given else "declared" if frequency == declared else "measured"


def _phase_set(
    recording: Recording,
    rows: list[int],
    profile: Profile,
    given: NDArray[np.float64] | None,
    notes: list[str],
) -> PhaseSet:
    names = tuple(recording.channels[row] for row in rows)
    first: Channel = recording.details[rows[0]]
    scale = common_scale([recording.details[row] for row in rows], profile)
    profile, dead = profile.scaled(scale), np.zeros(len(rows))
    if profile.levels().any():
        estimate, offsets, source = estimate_nominal(profile)
    elif given is None:
        raise PQDError(
            f"{_some(names, 3)} never shows mains voltage; leave it out, or give the nominal voltage"
        )
    else:
        estimate, offsets, source = dead, dead, ""
    nominal, typical = estimate / scale, float(median(estimate))
    if given is not None:
        nominal, source = given / scale if np.ptp(given) == 0 else given, "given"
        if abs(typical / (stated := median(nominal * scale)) - 1) > 0.25:
            notes.append(
                f"the nominal is given as {stated:.4g}, but the steady RMS of {', '.join(names)} "
                f"is {typical:.4g}; the nominal is an RMS value in the samples' own unit"
            )
    elif declared := agreeing(first, typical, profile):
        nominal, source = declared / scale, "declared"
    elif first.nominal and (declared := throughout_event(first.nominal, typical, recording.duration)):
        nominal, source = declared / scale, "declared"
        notes.append(
            f"the declared nominal, taken as {declared:.4g}, is never held by {', '.join(names)}; "
            "if the record does not lie inside one event, give the right one with --nominal"
        )
    elif first.nominal:
        notes.append(f"the declared nominal of {first.nominal:.4g} does not fit {', '.join(names)}")
    levels = profile.levels()
    if lost := [name for name, level in zip(names, levels, strict=True) if level < PICK_UP * levels.max()]:
        notes.append(
            f"{', '.join(lost)} is taken as a lost phase; if it is not wired, choose others with --channels"
        )
    offsets = offsets / scale
    offsets = np.where(abs(offsets) > MAX_OFFSET * nominal, offsets, 0.0)
    if offsets.any():
        notes.append(f"a standing DC offset was taken off {', '.join(names)}")
    return PhaseSet(names, tuple(rows), tuple(nominal.tolist()), source, first.unit, tuple(offsets.tolist()))


def _no_voltage(recording: Recording, reasons: dict[int, str]) -> PQDError:
    found = [
        f"{recording.channels[row]} ({reasons[row]})" for row in sorted(reasons, key=reasons.__getitem__)
    ]
    return PQDError(
        f"no voltage channel carries a mains waveform: {_some(found, 8) or 'there are no analog channels'}. "
        "Check the sample rate, or name the channels and the frequency (--channels, --frequency)"
    )


def _some(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
