"""The wiring and the ratios that a site file states, where a recording cannot tell them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore.circuit import PHASES, RESIDUAL, Circuit, Connection, Signal, Terms
from pqdcore.errors import PQDError
from pqdcore.recording import Recording, Source
from pqdcore.survey.choice import selected

WIRING_KEYS = ("circuit", "bay", "reversed", "vt_ratio", "ct_ratio")

Names = tuple[str, ...]


@dataclass(frozen=True)
class StatedCircuit:
    """One set of voltages. `phases` has a letter for each."""

    voltages: Names
    phases: str
    connection: Connection | None
    vt_ratio: float | None


@dataclass(frozen=True)
class StatedBay:
    """The currents of one breaker. `voltage` names any voltage of their circuit."""

    name: str
    currents: Names
    phases: str
    voltage: str | None
    ct_ratio: float | None


@dataclass(frozen=True)
class StatedWiring:
    """What is not stated is found as usual. A ratio is the factor from stored values to primary ones."""

    circuits: tuple[StatedCircuit, ...] = ()
    bays: tuple[StatedBay, ...] = ()
    """Bays that share a name are summed."""
    reversed: Names = ()
    vt_ratio: float | None = None
    ct_ratio: float | None = None

    @classmethod
    def of(cls, entry: Mapping[str, Any]) -> "StatedWiring":
        """From the `WIRING_KEYS` of a site file. It refuses at once what would fail on every recording."""
        wiring = cls(
            tuple(map(_circuit, _tables(entry, "circuit", ("voltages", "phases", "connection", "vt_ratio")))),
            tuple(map(_bay, _tables(entry, "bay", ("name", "currents", "phases", "voltage", "ct_ratio")))),
            _names(entry, "reversed") if entry.get("reversed", []) != [] else (),
            _ratio(entry, "vt_ratio"),
            _ratio(entry, "ct_ratio"),
        )
        phases: dict[str, str] = {}
        for bay in wiring.bays:
            if sorted(phases.setdefault(bay.name, bay.phases)) != sorted(bay.phases):
                raise PQDError(f'the bays named "{bay.name}" are summed, so give them the same phases')
        return wiring

    def voltage_rows(self, recording: Recording) -> list[list[int]]:
        """The rows of each circuit."""
        return [rows_of(recording, circuit.voltages) for circuit in self.circuits]

    def current_rows(self, recording: Recording) -> list[list[int]]:
        """The rows of each bay."""
        return [rows_of(recording, bay.currents) for bay in self.bays]

    def reversed_rows(self, recording: Recording) -> list[int]:
        return rows_of(recording, self.reversed) if self.reversed else []

    def applied(self, recording: Recording) -> Recording:
        """The recording with the stated phases in its labels, and with reversed channels the right way up."""
        if not (self.circuits or self.bays or self.reversed):
            return recording
        voltages = self.voltage_rows(recording)
        used = [row for rows in voltages + self.current_rows(recording) for row in rows]
        for row in used:
            if used.count(row) > 1:
                raise PQDError(f"the site file wires {recording.channels[row]} twice; give each channel once")
        details = list(recording.details)
        for circuit, rows in zip(self.circuits, voltages, strict=True):
            for row, letter in zip(rows, circuit.phases, strict=True):
                following = PHASES[(PHASES.index(letter) + 1) % 3]
                is_delta = circuit.connection == Connection.DELTA
                details[row] = replace(details[row], phase=letter + following if is_delta else letter)
        signals = [Signal("", row, terms=((row, -1.0),)) for row in self.reversed_rows(recording)]
        return replace(recording, details=tuple(details), source=as_wired(recording.source, signals))

    def with_vt_ratios(self, recording: Recording, rows: list[int]) -> Recording:
        """The recording with the stated ratio on each of the voltages in `rows`."""
        if not (self.vt_ratio or self.circuits):
            return recording
        ratios = dict.fromkeys(rows, self.vt_ratio)
        for circuit, own in zip(self.circuits, self.voltage_rows(recording), strict=True):
            ratios |= dict.fromkeys(own, circuit.vt_ratio or self.vt_ratio)
        details = [
            replace(channel, to_primary=ratios.get(row) or channel.to_primary)
            for row, channel in enumerate(recording.details)
        ]
        return replace(recording, details=tuple(details))

    def completed(self, circuit: Circuit, recording: Recording) -> Circuit:
        """A circuit of the `applied` recording, with its stated connection and polarities."""
        if not (self.circuits or self.reversed):
            return circuit
        stated = zip(self.circuits, self.voltage_rows(recording), strict=True)
        connection = next((one.connection for one, rows in stated if circuit.rows[0] in rows), None)
        reversed_rows = self.reversed_rows(recording)
        return replace(
            circuit,
            voltages=tuple(_with_polarity(signal, reversed_rows) for signal in circuit.voltages),
            currents=tuple(_with_polarity(signal, reversed_rows) for signal in circuit.currents),
            connection=connection or circuit.connection,
        )


NOTHING_STATED = StatedWiring()


def rows_of(recording: Recording, names: Names) -> list[int]:
    """The row of each channel that a site file names."""
    try:
        return [selected(recording, name)[0] for name in names]
    except PQDError as error:
        raise PQDError(f"the site file's wiring does not fit: {error}") from error


@dataclass(frozen=True, eq=False)
class _WiredSource:
    """A `Source` in which some rows are replaced by weighted sums of rows."""

    source: Source
    terms: dict[int, Terms]

    @property
    def length(self) -> int:
        return self.source.length

    def block(self, rows: Sequence[int], start: int, stop: int) -> NDArray[np.float64]:
        sums = [self.terms.get(row, ((row, 1.0),)) for row in rows]
        needed = sorted({row for terms in sums for row, _ in terms})
        recorded = dict(zip(needed, self.source.block(needed, start, stop), strict=True))
        return np.array([sum(weight * recorded[row] for row, weight in terms) for terms in sums])


def as_wired(source: Source, signals: Iterable[Signal]) -> Source:
    """The same source, in which the row of each signal gives the sum of its `terms`."""
    terms = {signal.row: signal.terms for signal in signals if signal.terms}
    return _WiredSource(source, terms) if terms else source


def _with_polarity(signal: Signal, reversed_rows: list[int]) -> Signal:
    """The signal with the sign of each reversed row in its terms."""
    terms: Terms = signal.terms or ((signal.row, 1.0),)
    if not any(row in reversed_rows for row, _ in terms):
        return signal
    return replace(
        signal, terms=tuple((row, -weight if row in reversed_rows else weight) for row, weight in terms)
    )


def _tables(entry: Mapping[str, Any], key: str, known: Names) -> list[dict[str, Any]]:
    tables = entry.get(key, [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise PQDError(f"begin each {key} with [[site.{key}]], in double brackets")
    tables = [{name.lower(): value for name, value in table.items()} for table in tables]
    for table in tables:
        unknown = table.keys() - set(known)
        if unknown:
            raise PQDError(f"{min(unknown)!r} is unknown in a {key}; give {', '.join(known)}")
    return tables


def _circuit(table: dict[str, Any]) -> StatedCircuit:
    voltages = _names(table, "voltages")
    connection = table.get("connection")
    if connection not in (None, *Connection):
        raise PQDError(f"connection is {connection!r}; choose from {', '.join(Connection)}")
    phases = _phases(table, voltages, PHASES[: len(voltages)], PHASES)
    return StatedCircuit(voltages, phases, connection and Connection(connection), _ratio(table, "vt_ratio"))


def _bay(table: dict[str, Any]) -> StatedBay:
    currents = _names(table, "currents")
    name = table.get("name", ", ".join(currents))
    if not isinstance(name, str) or not name.strip():
        raise PQDError(f"a bay's name is {name!r}; give text in quotes")
    usual = "AC" if len(currents) == 2 else PHASES[: len(currents)]
    phases = _phases(table, currents, usual, PHASES + RESIDUAL if len(currents) == 1 else PHASES)
    voltage = _names(table, "voltage")[0] if "voltage" in table else None
    return StatedBay(name.strip(), currents, phases, voltage, _ratio(table, "ct_ratio"))


def _names(table: Mapping[str, Any], key: str) -> Names:
    """As on the command line, numbers count from 1."""
    given = table.get(key, [])
    names = given if isinstance(given, list) else [given]
    if not names or not all(type(name) in (str, int) for name in names):
        raise PQDError(f'{key} is {given!r}; give channels by name or number, as in {key} = ["CH1", 2]')
    return tuple(str(name).strip() for name in names)


def _phases(table: dict[str, Any], channels: Names, usual: str, allowed: str) -> str:
    if len(channels) > len(PHASES):
        raise PQDError(
            f"{', '.join(channels)} are more than three phases; a residual current is a bay of its own"
        )
    given = table.get("phases", usual)
    phases = given.upper() if isinstance(given, str) else ""
    if not len(set(phases) & set(allowed)) == len(phases) == len(channels):
        raise PQDError(
            f"phases is {given!r}; give another letter of {allowed} for each of {', '.join(channels)}"
        )
    return phases


def _ratio(table: Mapping[str, Any], key: str) -> float | None:
    """A number, or the two ratings on a nameplate."""
    if key not in table:
        return None
    primary, _, secondary = str(table[key]).replace(":", "/").partition("/")
    try:
        ratio = float(primary) / float(secondary or 1)
    except (ValueError, ZeroDivisionError):
        ratio = math.nan
    if not 0 < ratio < math.inf:
        raise PQDError(f'{key} is {table[key]!r}; give a positive number, or two ratings such as "600/5"')
    return ratio
