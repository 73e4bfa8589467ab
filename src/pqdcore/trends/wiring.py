"""One site's circuit: which voltages are judged, in what unit and against what nominal; and its currents."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np

from pqdcore._utils.checks import Nominal, nominal_of
from pqdcore.circuit import PHASES, Bay, Circuit, Connection, Signal
from pqdcore.errors import PQDError, some
from pqdcore.io.disk import Floats
from pqdcore.recording import Channel
from pqdcore.standards.en50160 import LEVELS
from pqdcore.standards.level import SECONDARY_VOLTS
from pqdcore.survey.standard import is_standard_between_lines, with_likely_unit
from pqdcore.trends.logs import MAX_LEVEL_RATIO, Log, LogColumn
from pqdcore.trends.meanings import LINES, NO_SIGNAL, TREND_QUANTITIES, VOLTS, Meaning
from pqdcore.trends.rows import Timed, TimedLog
from pqdcore.trends.uses import MAX_NAMED_COLUMNS

ROOT_THREE = math.sqrt(3)
LIVE_SHARE = 0.1  # Values below this share of the usual highest do not tell the level of the supply.
HIGHEST_QUANTILE = 0.99  # The usual highest value is this quantile, so that a few wild ones do not set it.
KIND_TOLERANCE = 0.15  # Voltages between lines are within this share of the root of three times the others.
MAX_MAGNITUDE = 2e6  # No network has so many volts or amperes. Analysers write 9.9e9 or more for an overflow.
MIN_HERTZ = 10  # Analysers write 0 or 1 Hz for a dead line.
MIDWAY_HERTZ = 55  # A higher usual frequency is nearer to 60 Hz than to 50 Hz.
# IEC 60038 rounds these pairs of nominals, to neutral and between lines.
ROUNDED_PAIRS = (
    (120, 208),
    (127, 220),
    (220, 380),
    (230, 400),
    (240, 415),
    (277, 480),
    (347, 600),
    (400, 690),
)

DOUBLED = "another column gives the same"


class Choices(NamedTuple):
    """What the caller or the site file gives. The rest is found from the logs."""

    nominal: Nominal | None = None
    frequency: float | None = None
    lamp: int | None = None
    start_time: datetime | None = None


@dataclass(eq=False)
class Offer:
    """What one column of one log offers, and what becomes of it."""

    log: TimedLog
    column: LogColumn
    meaning: Meaning
    channels: tuple[str, ...] | None = None
    """The channels that it is used for. It is None until it is used."""
    reason: str = DOUBLED

    def raw(self) -> Floats:
        """A negative or huge magnitude is a code for a missing value. So is a THD or a flicker of 0."""
        values = self.log.read(self.column)
        quantity = TREND_QUANTITIES.get(self.meaning.quantity)
        if quantity and quantity.measure != "power":
            values[values < (MIN_HERTZ if quantity.topic == "frequency" else 0)] = np.nan
            if not self.log.log.is_own:
                values[values > MAX_MAGNITUDE] = np.nan
                if quantity.topic in ("thd", "pst", "plt"):
                    values[values == 0] = np.nan
        return values

    def timed(self, scale: float = 1.0) -> Timed:
        return self.log.timed(scale * self.raw())


class Place(NamedTuple):
    """A channel of the circuit, a bay, or the whole circuit."""

    name: str = ""
    signal: str = "voltage"
    phase: str = ""
    bay: int = 0


class NoVoltageError(PQDError):
    """The logs hold only currents or powers."""


class LoggedWiring:
    """The circuit that some columns describe, and the place of each of its channels and bays."""

    def __init__(self, logs: Sequence[Log], offers: list[Offer], choices: Choices, notes: list[str]) -> None:
        self._logs = logs
        self._offers = offers
        self._choices = choices
        self._notes = notes
        self.frequency = self._nominal_frequency()
        self._mark_line_voltages()
        self.circuit = self._wired()

    def having(self, quantity: str, signal: str = "voltage") -> list[Offer]:
        return [one for one in self._offers if one.meaning[:2] == (quantity, signal)]

    def _nominal_frequency(self) -> float:
        stated = self._choices.frequency or next(filter(None, (log.table.frequency for log in self._logs)), 0)
        if stated:
            return stated
        hertz = usual(one.raw() for one in self.having("frequency")[:1])
        return 60.0 if hertz > MIDWAY_HERTZ else 50.0

    def _level(self, offers: Iterable[Offer]) -> float:
        """The usual RMS of some voltages, in volts if they state a unit."""
        return usual(one.raw() * VOLTS.get(one.meaning.unit, 1) for one in offers)

    def _mark_line_voltages(self) -> None:
        """Where both U1 and V1 are phases by their names, those that are higher are between lines."""
        by_symbol = defaultdict(list)
        for offer in self.having("rms"):
            if offer.meaning.phase in tuple(PHASES):
                by_symbol[offer.meaning.symbol].append(offer)
        if len(by_symbol) < 2:
            return
        levels = {symbol: self._level(offers) for symbol, offers in by_symbol.items()}
        lowest = min(levels.values())
        symbols = [one for one, level in levels.items() if one and _is_near(level, ROOT_THREE * lowest)]
        for offer in self._offers:
            meaning = offer.meaning
            if meaning.symbol in symbols and meaning.phase in tuple(PHASES):
                offer.meaning = meaning._replace(phase=LINES[PHASES.index(meaning.phase)])

    def _wired(self) -> Circuit:
        """The voltages of the kind that the level is judged on, and the currents."""
        rms = self.having("rms")
        of_channels = [one for one in self._offers if _is_of_a_voltage(one.meaning)]
        phased = [one for one in rms or of_channels if one.meaning.phase]
        leading = self._connected(phased) or rms or of_channels
        if not leading:
            raise NoVoltageError(self._why_no_voltage())
        kinds = {}
        for are_lines in (False, True):
            own = [one for one in leading if (one.meaning.phase in LINES) == are_lines]
            if own:
                kinds[are_lines] = own
        levels = {are_lines: self._level(own) if rms else 0.0 for are_lines, own in kinds.items()}
        first = next(iter(kinds))
        self._unit = self._voltage_unit(kinds[first][0], levels[first])
        if any(one.meaning.unit in VOLTS for one in rms):
            levels = {are_lines: level / VOLTS[self._unit] for are_lines, level in levels.items()}
        self.are_lines = self._kind_to_judge(kinds, levels)
        self.voltages = _voltage_places(self._with_lost_phase(kinds[self.are_lines]))
        nominals, origin = self._nominals(levels, kinds[self.are_lines])
        self.currents = self._current_places()
        bays = defaultdict(list)
        for place in self.currents:
            bays[place.bay].append(place)
        self.bays = [Place(", ".join(one.name for one in own), "current", "", at) for at, own in bays.items()]
        unit = "" if self._logs[0].is_own else "A"
        return Circuit(
            tuple(Signal(one.name, row, nominals[row]) for row, one in enumerate(self.voltages)),
            tuple(Signal(one.name, row) for row, one in enumerate(self.currents, len(self.voltages))),
            Connection.DELTA if self.are_lines else Connection.STAR,
            nominal_source=origin,
            unit=self._unit,
            to_volts=VOLTS.get(self._unit, 1.0),
            current_unit=unit,
            is_declared=origin in ("given", "declared"),
            bays=tuple(
                Bay(bay.name, tuple(one.name for one in own), "".join(one.phase or "A" for one in own), unit)
                for bay, own in zip(self.bays, bays.values(), strict=True)
            ),
            phases="".join(place.phase[:1] or "A" for place in self.voltages),
        )

    def _connected(self, offers: list[Offer]) -> list[Offer]:
        """If only one phase ever has a voltage, the analyser's other inputs were not connected."""
        rms = [one for one in offers if one.meaning.is_voltage_rms and one.meaning.phase not in LINES]
        highest = [np.fmax.reduce(one.raw(), initial=0) for one in rms]
        floor = LIVE_SHARE * max(highest, default=0)
        live = {one.meaning.phase for one, level in zip(rms, highest, strict=True) if level > floor}
        if len(live) != 1 or len({one.meaning.phase for one in rms}) == 1:
            return offers
        return [one for one in offers if one.meaning.phase in live]

    def _with_lost_phase(self, offers: list[Offer]) -> list[Meaning]:
        """The voltages, with any phase that lacks its RMS.

        One phase with no values stays, so that its checks cannot pass. Two such phases were not connected.
        """
        kind = LINES if self.are_lines else tuple(PHASES)
        meanings = [offer.meaning for offer in offers]
        if not any(meaning.phase for meaning in meanings):
            return meanings
        with_rms = {one.meaning.phase for one in self.having("rms")}
        others = (one.meaning for one in self._offers if _is_of_a_voltage(one.meaning))
        meanings += [one for one in others if one.phase in kind and one.phase not in with_rms]
        named = (column.meaning for log in self._logs for column in log.columns)
        every = [*meanings, *(one for one in named if one.is_voltage_rms and one.phase in kind)]
        if len({meaning.phase for meaning in meanings}) > 1:
            return every
        if len({meaning.phase for meaning in every}) > 1:
            self._notes.append("only one phase has a voltage, so the others are taken as not connected")
        return meanings

    def _why_no_voltage(self) -> str:
        doubtful = [name for log in self._logs for name, reason in log.unused if reason == NO_SIGNAL]
        if doubtful:
            return f"{NO_SIGNAL}: {some(doubtful, MAX_NAMED_COLUMNS)}; say so in the site file's columns"
        return "no column holds values of a voltage; export them, or name them in the site file's columns"

    def _voltage_unit(self, offer: Offer, level: float) -> str:
        stated = [one.meaning.unit for one in self.having("rms") if one.meaning.unit in VOLTS]
        if stated or not level:
            return stated[0] if stated else ""
        name = "Uab" if offer.meaning.phase in LINES else "Ua"
        unit = with_likely_unit(Channel(name), np.array([[level]]), self.frequency).unit
        if unit:
            self._notes.append(
                f"the voltages have no unit, and at {level:.4g} they are taken to be in {unit}"
            )
        return unit

    def _kind_to_judge(self, kinds: dict[bool, list[Offer]], levels: dict[bool, float]) -> bool:
        """Whether to judge the voltages between lines. A live kind goes first, then one with more phases."""
        live = [are_lines for are_lines, level in levels.items() if level]
        if len(live) == 1:
            return live[0]
        counts = {are_lines: len({one.meaning.phase for one in own}) for are_lines, own in kinds.items()}
        if len(set(counts.values())) > 1 or len(kinds) == 1:
            return max(counts, key=counts.__getitem__)
        declared = [one.column.nominal or 0 for one in kinds[True]]
        volts = (levels[True] or max(declared)) * VOLTS.get(self._unit, 1.0)
        return volts > LEVELS["lv"].highest_volts or SECONDARY_VOLTS[0] <= volts <= SECONDARY_VOLTS[1]

    def _nominals(self, levels: dict[bool, float], offers: list[Offer]) -> tuple[list[float], str]:
        """Each voltage's nominal, and where it is from."""
        level = levels[self.are_lines]
        given = self._choices.nominal
        if given is not None:
            if not isinstance(given, Mapping) and np.size(given) == 1:
                given = self._converted(float(np.asarray(given).item()), levels)
            return nominal_of([place.name for place in self.voltages], given).tolist(), "given"
        count = len(self.voltages)
        stated = (one.column.nominal for one in offers if one.meaning.is_voltage_rms)
        declared = next(filter(None, stated), 0)
        if declared and not level:
            nominal = f"{declared:.6g} {self._unit}".strip()
            self._notes.append(
                f"the file declares a nominal of {nominal}, but has no voltage that could confirm it; "
                "if it is wrong, give --nominal"
            )
            return [declared] * count, "declared"
        if declared:
            # Meters declare the network's voltage for channels to neutral too.
            options = (declared, declared / ROOT_THREE, declared * ROOT_THREE)
            if fitting := [one for one in options if _is_near(level, one)]:
                return [fitting[0]] * count, "declared"
            self._notes.append(f"the declared nominal of {declared:.4g} does not fit the usual {level:.4g}")
        return [level or 1.0] * count, "estimated from the median voltage"

    def _converted(self, given: float, levels: dict[bool, float]) -> float:
        """A nominal may be in volts for values in kV, and it may be that of the kind that is not judged."""
        live = {are_lines: level for are_lines, level in levels.items() if level}
        if not live:
            return given
        if len(live) == 1 and not self._logs[0].is_own:
            live |= self._other_kind(given, live)
        options = [(are_lines, size) for are_lines in live for size in (1, 1e3, 1e-3)]
        are_lines, size = min(options, key=lambda one: abs(math.log(given * one[1] / live[one[0]])))
        nominal = given * size
        if not 1 / MAX_LEVEL_RATIO < nominal / live[are_lines] < MAX_LEVEL_RATIO:
            nominal = given
            level = f"{live[are_lines]:.5g} {self._unit}".strip()
            self._notes.append(f"the nominal of {given:g} is far from the usual {level}; check --nominal")
        if are_lines != self.are_lines:
            nominal = _between_lines(nominal) if self.are_lines else _to_neutral(nominal)
        if nominal != given:
            names = ", ".join(place.name for place in self.voltages)
            self._notes.append(f"the nominal of {given:g} is taken as {nominal:.5g} for {names}")
        return nominal

    def _other_kind(self, given: float, live: dict[bool, float]) -> dict[bool, float]:
        """The level of the voltages that the file lacks, if the nominal is surely theirs.

        No supply stays at 173 %. One at 58 % must fail, unless its nominal is only used between lines.
        """
        ((are_lines, level),) = live.items()
        other = level / ROOT_THREE if are_lines else level * ROOT_THREE
        volts = other * VOLTS.get(self._unit, 1.0)
        for given_volts in (given, given * VOLTS["kV"]):
            if _is_near(volts, given_volts) and (
                are_lines or is_standard_between_lines(given_volts, self.frequency)
            ):
                return {not are_lines: other}
        return {}

    def _current_places(self) -> list[Place]:
        """A current needs its RMS or its fundamental, or its other values say nothing of its size."""
        found = {}
        for offer in self._offers:
            meaning = offer.meaning
            is_size = meaning.quantity == "rms" or (meaning.order == 1 and meaning.unit != "%")
            if meaning.signal == "current" and is_size:
                number = PHASES.find(meaning.phase) + 1 if meaning.phase else ""
                name = meaning.channel or (f"IL{number}" if number else "I")
                found[meaning.bay, meaning.phase] = Place(name, "current", meaning.phase, meaning.bay)
        places = [found[key] for key in sorted(found)]
        return [place for place in places if place.phase] or places


def _between_lines(to_neutral: float) -> float:
    return next((high for low, high in ROUNDED_PAIRS if low == to_neutral), to_neutral * ROOT_THREE)


def _to_neutral(between_lines: float) -> float:
    return next((low for low, high in ROUNDED_PAIRS if high == between_lines), between_lines / ROOT_THREE)


def _is_of_a_voltage(meaning: Meaning) -> bool:
    return meaning.signal == "voltage" and not meaning.quantity.startswith("frequency")


def _voltage_places(meanings: list[Meaning]) -> list[Place]:
    """Only a name with an L says that it is to neutral. A bare U1 may be between lines."""
    found = {}
    for meaning in reversed(meanings):
        numbers = "".join(str(PHASES.index(letter) + 1) for letter in meaning.phase)
        is_bare = len(numbers) != 1 or meaning.symbol in ("u", "v")
        found[meaning.phase] = meaning.channel or f"{'U' if is_bare else 'UL'}{numbers}"
    return [Place(found[phase], "voltage", phase) for phase in sorted(found)]


def usual(columns: Iterable[Floats]) -> float:
    """The median of the values, without those of a dead line. It is 0 if there are none."""
    values = np.concatenate([np.empty(0), *columns])
    values = values[~np.isnan(values)]
    if not len(values):
        return 0.0
    return float(np.median(values[values >= LIVE_SHARE * np.quantile(values, HIGHEST_QUANTILE)]))


def _is_near(level: float, other: float) -> bool:
    return abs(level - other) < KIND_TOLERANCE * other
