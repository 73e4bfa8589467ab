"""Which channels to look at: by their labels, or as the user chose."""

from collections.abc import Sequence

from pqdcore.errors import PQDError, some
from pqdcore.recording import Channel, Recording
from pqdcore.survey.names import (
    by_all_labels,
    declares_voltage,
    exclusion,
    is_current,
    is_output_or_grid,
    named_sets,
)

Selection = str | int | Sequence[str | int]


NOT_NAMED = "named as neither a voltage nor a current"
NO_SET = "not a phase of any circuit"


def candidates(recording: Recording, taken: Sequence[int] = ()) -> tuple[list[int], dict[int, str]]:
    """The rows that may be phase voltages by their labels, and the reason against each other.

    The rows that are `taken` are in neither.
    """
    rows, reasons = _candidates(recording.details, tuple(taken))
    return list(rows), dict(reasons)


@by_all_labels
def _candidates(channels: Sequence[Channel], taken: tuple[int, ...]) -> tuple[list[int], dict[int, str]]:
    offered = [row for row in range(len(channels)) if row not in taken]
    against = {row: exclusion(channels[row]) for row in offered}
    reasons = {row: reason for row, reason in against.items() if reason}
    rows = [row for row in offered if row not in reasons]
    declared = [row for row in rows if declares_voltage(channels[row])]
    if not declared:
        declared = [
            row for row in reasons if is_output_or_grid(channels[row]) and not is_current(channels[row])
        ]
        reasons = {row: reason for row, reason in reasons.items() if row not in declared}
    elif len(declared) < len(rows):
        # Of phases U, V and W, only two look like the names of voltages.
        kin = [found for found in named_sets(channels, rows) if set(found) & set(declared)]
        declared = sorted(set(declared).union(*kin))
    chosen = declared or rows
    return chosen, reasons | {row: NOT_NAMED for row in rows if row not in chosen}


def selected(recording: Recording, channels: Selection) -> list[int]:
    """Rows for names in any letter case, numbers from 1 as text, or row indices from 0 as integers."""
    names = recording.channels
    # Where two spellings are the same text, the later one wins.
    known: dict[str | int, int] = {row: row for row in range(len(names))}
    known |= {str(row + 1): row for row in range(len(names))}
    known |= {name.lower(): row for row, name in enumerate(names)}
    known |= {name: row for row, name in enumerate(names)}
    if isinstance(channels, str | int):
        channels = [channels]
    rows = []
    for wanted in channels:
        row = known.get(wanted)
        if row is None and isinstance(wanted, str):
            row = known.get(wanted.strip().lower())
        if row is None:
            raise PQDError(f"there is no channel {wanted!r}; choose from {some(names, 30)}")
        rows.append(row)
    if not rows:
        raise PQDError(f"no channel was chosen; choose from {some(names, 30)}")
    return list(dict.fromkeys(rows))


def none_labelled(recording: Recording, reasons: dict[int, str]) -> PQDError:
    """The labels alone rule out every channel, so the sample rate is not in doubt."""
    if not reasons:
        return PQDError("there is no voltage channel, nor any other analog one; export the voltages")
    if all(map(is_current, recording.details)):
        held = f"currents ({some(recording.channels, 8)})"
    else:
        held = some([f"{recording.channels[row]} ({reason})" for row, reason in reasons.items()], 8)
    return PQDError(
        f"there is no voltage channel: the recording holds only {held}. "
        "Export the phase voltages too, or choose what to analyse with --channels"
    )


def no_voltage(recording: Recording, reasons: dict[int, str]) -> PQDError:
    found = [
        f"{recording.channels[row]} ({reasons[row]})" for row in sorted(reasons, key=reasons.__getitem__)
    ]
    return PQDError(
        f"no voltage channel carries a mains waveform: {some(found, 8)}. "
        "Check the sample rate, or name the channels and the frequency (--channels, --frequency)"
    )


def other_frequency(recording: Recording, found: float, systems: Sequence[float]) -> PQDError:
    def likely_rate(system: float) -> float:
        """The wave's frequency is rough, so the rate is rounded to three figures."""
        return float(f"{recording.fs * system / found:.3g}")

    rates = " or ".join(f"{likely_rate(system):.0f} for {system:g} Hz" for system in systems)
    return PQDError(
        f"no voltage channel carries a mains waveform: at {recording.fs:g} samples a second, "
        f"the wave runs at about {found:.3g} Hz. "
        f"If that rate is wrong, give the right one with --fs (about {rates}); else give --frequency"
    )
