"""What each column of a table is taken for: by its headings, its sheet's name and its neighbours.

A column that is in doubt is left out. A wrong guess could pass a bad supply, and a missing column cannot.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Literal, NamedTuple

from pqdcore.circuit import PHASES
from pqdcore.io.text import kind_of
from pqdcore.measure.values import ORDERS, THD_ORDERS
from pqdcore.recording import Channel
from pqdcore.survey.names import is_line_voltage, phase_of
from pqdcore.trends import words as marks
from pqdcore.trends.words import Word, unit_of, words_in

LINES = ("AB", "BC", "CA")
RATIO = {"%": 0.01, "ratio": 1.0}
VOLTS = {"V": 1.0, "kV": 1e3}
AMPERES = {"A": 1.0, "kA": 1e3, "mA": 1e-3}
WATTS = {
    prefix + unit: size for prefix, size in (("", 1), ("k", 1e3), ("M", 1e6)) for unit in ("W", "var", "VA")
}

Measure = Literal["magnitude", "ratio", "power", "plain"]


class TrendQuantity(NamedTuple):
    """One of `measure.values.QUANTITIES` that is read from trends. That list says where it is stored."""

    name: str
    title: str
    topic: str
    """What `Clues.topic` calls it. That of a whole bay begins with "total", if each current has one too."""
    measure: Measure
    """It tells the unit: that of the channel, percent, watts or none."""
    exponent: int
    """The table stores the value to this power."""
    signals: tuple[str, ...] = ("voltage",)
    statistic: str = "mean"


EITHER = ("voltage", "current")
CURRENT = ("current",)
TREND_QUANTITIES = {
    quantity.name: quantity
    for quantity in (
        TrendQuantity("rms", "RMS", "rms", "magnitude", 2, EITHER),
        TrendQuantity("rms_min", "lowest RMS", "rms", "magnitude", 1, statistic="min"),
        TrendQuantity("rms_max", "highest RMS", "rms", "magnitude", 1, statistic="max"),
        TrendQuantity("frequency", "frequency", "frequency", "plain", -1),
        TrendQuantity("frequency_min", "lowest frequency", "frequency", "plain", 1, statistic="min"),
        TrendQuantity("frequency_max", "highest frequency", "frequency", "plain", 1, statistic="max"),
        TrendQuantity("unbalance", "unbalance", "unbalance", "ratio", 2),
        TrendQuantity("zero_unbalance", "zero-sequence unbalance", "zero unbalance", "ratio", 2),
        TrendQuantity("thd", "THD", "thd", "ratio", 2, EITHER),
        TrendQuantity("pst", "Pst", "pst", "plain", 3),
        TrendQuantity("plt", "Plt", "plt", "plain", 3),
        TrendQuantity("active_power", "active power", "active", "power", 1, CURRENT),
        TrendQuantity("reactive_power", "reactive power", "reactive", "power", 1, CURRENT),
        TrendQuantity("apparent_power", "apparent power", "apparent", "power", 1, CURRENT),
        TrendQuantity("total_active_power", "total active power", "total active", "power", 1, CURRENT),
        TrendQuantity("total_reactive_power", "total reactive power", "total reactive", "power", 1, CURRENT),
        TrendQuantity("total_apparent_power", "total apparent power", "total apparent", "power", 1, CURRENT),
        TrendQuantity("harmonics", "harmonics", "harmonic", "magnitude", 2, EITHER),
    )
}
FLAGS = ("flagged", "status")
"""A status is a flag only if it holds nothing but marks, such as 0 and 1."""
STATES = ("disturbed", "lasting", "interrupted", "missing")
"""Only the files of `pqdcore measure` have these."""

NOT_READ = "no quantity that is read"
NO_SIGNAL = "nothing tells whether it is of a voltage or of a current"
SET_ASIDE = "the site file leaves it out"


class Meaning(NamedTuple):
    """What a column holds. One with no `quantity` is not used, for its `reason`."""

    quantity: str = ""
    """One of `TREND_QUANTITIES`, `FLAGS` or `STATES`."""
    signal: str = ""
    phase: str = ""
    """One of A, B, C or of `LINES`. It is empty if the column names none."""
    order: int = 0
    unit: str = ""
    symbol: str = ""
    """How a numbered phase is written, such as "u" or "vl". Some makers write U1 for a line voltage."""
    is_second_best: bool = False
    label: tuple[str, ...] = ()
    """The words that are not known. They may name the circuit."""
    channel: str = ""
    """The name of its channel, if the file gives one."""
    bay: int = 0
    reason: str = ""

    @property
    def is_voltage_rms(self) -> bool:
        return self.quantity == "rms" and self.signal == "voltage"


# One column

_PHASE_NUMBERS = {1: "A", 2: "B", 3: "C", 12: "AB", 23: "BC", 31: "CA", 13: "CA"}
_SCHEMES: dict[tuple[str, ...], tuple[str, ...]] = {
    **dict.fromkeys([("a", "b", "c"), ("r", "s", "t"), ("r", "y", "b"), ("u", "v", "w")], tuple(PHASES)),
    **{tuple(one + end for one in three): tuple(PHASES) for three in ("abc", "rst", "ryb") for end in "neg"},
    **dict.fromkeys([("ab", "bc", "ca"), ("ab", "bc", "ac"), ("rs", "st", "tr"), ("ry", "yb", "br")], LINES),
}
"""Letters are phases where the table has the same heading with each of the three."""
_SURE_PHASES = {"b": "B", "c": "C", "bn": "B", "cn": "C", "ab": "AB", "bc": "BC", "ca": "CA"}
_LETTER_TOPICS = {"h": "harmonic", "f": "frequency", "p": "active", "q": "reactive", "s": "apparent"}
_UNIT_TOPICS = {"Hz": "frequency", "W": "active", "var": "reactive", "VA": "apparent"}
_UNIT_SIGNALS = dict.fromkeys(VOLTS, "voltage") | dict.fromkeys(AMPERES, "current")
_TOPICS = (
    *("flag", "status", "power factor", "displacement factor", "signalling", "pst", "plt", "flicker", "thd"),
    *("unbalance", "reactive", "apparent", "active", "power", "negative", "zero", "positive", "distortion"),
    *("fundamental", "harmonic", "frequency", "rms"),
)
"""Where a heading has several, the first of these is its topic."""


class _Number(NamedTuple):
    value: int
    after: Word | None


@dataclass
class Clues:
    """What the words of one heading say. Two values in one set contradict each other."""

    signals: set[str] = field(default_factory=set)
    topics: set[str] = field(default_factory=set)
    statistics: set[str] = field(default_factory=set)
    phases: set[str] = field(default_factory=set)
    against: set[str] = field(default_factory=set)
    """It may hold "lines", "star" for L-N, and "neutral", which with no phase is that wire itself."""
    units: set[str] = field(default_factory=set)
    marks: set[Word] = field(default_factory=set)
    numbers: list[_Number] = field(default_factory=list)
    label: list[str] = field(default_factory=list)
    letter: str = ""
    """The U or V that stands for the voltage."""

    @classmethod
    def of(cls, words: Sequence[Word], has_sibling: Callable[[int, str], bool] = lambda *_: False) -> "Clues":
        """`has_sibling` tells whether the table has the same words, with other letters at one place."""
        clues = cls()
        sets = {"signal": clues.signals, "topic": clues.topics, "statistic": clues.statistics}
        sets |= {"phase": clues.phases, "against": clues.against, "unit": clues.units}
        for word in words:
            if word.kind in sets:
                sets[word.kind].add(word.value)
        has_phase = bool(clues.phases - {"total"})
        open_letters = []
        for at, word in enumerate(words):
            before = words[at - 1] if at else None
            if word.kind == "mark":
                clues.marks.add(word)
            elif word.kind == "unknown" or (word.kind == "number" and before and before.kind == "unknown"):
                clues.label.append(word.value)
            elif word.kind == "number":
                clues.numbers.append(_Number(int(word.value), before))
            elif word.kind == "letter":
                phase = _lettered_phase(word.value, before, partial(has_sibling, at))
                if has_phase and (phase or (before and before.kind == "unknown" and word.value == "a")):
                    clues.label.append(word.value)  # It is as in "Bus B U L1".
                elif phase:
                    clues.phases.add(phase)
                    if word.value[1:] in ("n", "e", "g"):
                        clues.against.add("neutral")
                else:
                    open_letters.append(word.value)
        # The letters of the signal are taken first, since an A depends on them.
        for letter in sorted(open_letters, key=lambda letter: (letter not in "uv", letter != "i")):
            clues._add_letter(letter)
        return clues

    def _add_letter(self, letter: str) -> None:
        is_voltage = "voltage" in self.signals or bool(self.units & VOLTS.keys())
        has_phase = bool(self.phases or self.numbers)
        leads_later_number = any(one.after == Word("letter", letter) for one in self.numbers[1:])
        if letter in ("u", "v"):
            self.signals.add("voltage")
            self.letter = self.letter or letter
        elif letter == "i":
            self.signals.add("current")
        elif letter == "a" and is_voltage and leads_later_number:
            self.topics.add("harmonic")  # It stands for the Spanish "armónico", as in "U1 a5".
        elif letter in ("a", "an") and not has_phase and (is_voltage or self.topics & {"pst", "plt"}):
            self.phases.add("A")
        elif letter == "a":
            self.signals.add("current")
        elif letter in ("n", "z") and "unbalance" in self.topics:
            self.topics.add("negative" if letter == "n" else "zero")
        elif letter in ("n", "e", "g"):
            self.against.add("neutral")
        elif letter == "an":
            self.marks.add(marks.OTHER)  # It is the current in the neutral.
        elif letter in _LETTER_TOPICS:
            self.topics.add(_LETTER_TOPICS[letter])
        elif letter != "ac":
            self.label.append(letter)

    @property
    def topic(self) -> str:
        """What the heading is about. It is empty if nothing says."""
        topics = self.topics
        by_unit = next((_UNIT_TOPICS.get(unit.lstrip("kM"), "") for unit in self.units), "")
        topic = next((one for one in _TOPICS if one in topics), by_unit)
        if topic == "flicker" and len(topics & {"short", "long"}) == 1:
            return "pst" if "short" in topics else "plt"
        if topic == "distortion":
            has_order = any(one.after == marks.ORDER_FOLLOWS for one in self.numbers)
            return "harmonic" if has_order else "thd"
        if topic == "unbalance" or (topic in ("negative", "zero") and "%" in self.units):
            is_zero = "zero" in topics or any(one.value == 0 for one in self.numbers)
            return "zero unbalance" if is_zero else "unbalance"
        return by_unit if topic == "power" and by_unit else topic

    @property
    def signal(self) -> str:
        """It is "both" where the name and the unit disagree."""
        found = self.signals | {_UNIT_SIGNALS[unit] for unit in self.units & _UNIT_SIGNALS.keys()}
        return "both" if len(found) > 1 else "".join(found)

    def placed(self) -> tuple[str, list[int]]:
        """The phase, and the numbers that are not it."""
        numbers = list(self.numbers)
        phases = self.phases - {"total"} if self.topic == "thd" else self.phases
        if phases or self.topic.endswith("unbalance"):
            return "+".join(sorted(phases)), [one.value for one in numbers]
        likely = [one for one in numbers if one.value in _PHASE_NUMBERS]
        if self.topic == "harmonic":
            marked = [one for one in likely if _leads_to_phase(one.after)]
            likely = marked or _unlike_an_order(likely, numbers)
        if not likely:
            return "", [one.value for one in numbers]
        numbers.remove(likely[0])
        return _PHASE_NUMBERS[likely[0].value], [one.value for one in numbers]

    def completed(self, context: "Clues") -> "Clues":
        """With what a sheet's name or a title says, wherever the heading itself is silent."""
        found = replace(self, marks=self.marks | (context.marks & {marks.OTHER}))
        own_phase, own_numbers = context.placed()
        is_level = bool(self.units & _UNIT_SIGNALS.keys())
        if context.topic == "harmonic":
            is_level = not (self._has_spare_number() or own_numbers)
        if not self.topic and not is_level:
            found.topics = context.topics
        if not self.signal and context.signal in EITHER:
            found.signals = {context.signal}
        if not self.statistics and len(context.statistics) == 1:
            found.statistics = context.statistics
        if not self.units and "%" in context.units and found.topic in ("harmonic", "thd"):
            found.units = {"%"}
        if own_phase and not found.topic.endswith("unbalance"):
            found.phases = self.phases or {own_phase}
        if found.topic == context.topic == "harmonic" and not found.placed()[1]:
            found.numbers = [*self.numbers, *(_Number(one, marks.ORDER_FOLLOWS) for one in own_numbers)]
        return found

    def without(self, columns: Sequence["Clues"]) -> "Clues":
        """A title speaks for the columns only on matters on which all of them are silent.

        A sheet named "Voltage THD" may hold "THD U1", and beside it "U1" for the RMS.
        """
        found = replace(self)
        topics = {one.topic for one in columns}
        if self.topic in (*topics - {"harmonic"}, "flag", "status"):
            found.topics = set()
        if self.signal == "voltage" and any(one.signal == "current" for one in columns):
            found.signals = set()
            found.units = self.units - VOLTS.keys()
        if any(one.statistics for one in columns):
            found.statistics = set()
        if any(one.phases or any(_leads_to_phase(own.after) for own in one.numbers) for one in columns):
            found.phases = set()
            found.numbers = [_Number(one, marks.ORDER_FOLLOWS) for one in self.placed()[1]]
        return found

    def _has_spare_number(self) -> bool:
        return any(not _leads_to_phase(one.after) for one in self.numbers) or bool(self.placed()[1])

    def overruled(self, stated: "Clues") -> "Clues":
        """What the site file states replaces what the heading says of the same matter."""
        topics = stated.topics or self.topics
        phase, numbers = replace(stated, topics=topics).placed()
        own_phase, own_numbers = self.placed()
        orders = numbers or (own_numbers if replace(self, topics=topics).topic == "harmonic" else [])
        keeps_unit = not stated.signal or stated.signal == self.signal
        return Clues(
            signals={stated.signal or self.signal} - {""},
            topics=topics,
            statistics=stated.statistics or self.statistics,
            phases={phase or own_phase} - {""},
            against=stated.against,
            units=stated.units or (self.units if keeps_unit else self.units - _UNIT_SIGNALS.keys()),
            numbers=[_Number(order, marks.ORDER_FOLLOWS) for order in orders],
        )

    def meaning(self) -> Meaning:
        topic = self.topic or ("rms" if self.signal or self.against or self.phases & set(LINES) else "")
        if topic in ("flag", "status") and marks.OTHER not in self.marks:
            return Meaning("flagged" if topic == "flag" else "status", label=tuple(self.label))
        if marks.OTHER in self.marks or len(self.statistics) > 1 or len(self.units) > 1:
            return Meaning(reason=NOT_READ)
        phase, numbers = self.placed()
        unit = "".join(self.units)
        order = 0
        if topic == "fundamental":
            topic = "harmonic"
            order = 1
        elif topic == "harmonic" and numbers:
            order = numbers.pop()
        elif topic == "thd" and numbers in ([THD_ORDERS], [ORDERS]):
            numbers = []
        elif topic.endswith("unbalance"):
            numbers = [number for number in numbers if number not in (0, 2)]
        if self.against == {"lines"} and phase in tuple(PHASES):
            phase = LINES[PHASES.index(phase)]
        is_neutral = "neutral" in self.against and not phase
        quantity = _quantity_of(topic, self.signal, "".join(self.statistics) or "mean", phase)
        if not quantity or is_neutral or not _fits(quantity, phase, order, unit, self.marks):
            return Meaning(reason=NOT_READ)
        signal = self.signal
        is_implied = len(quantity.signals) == 1 and quantity.measure in ("plain", "power")
        if not signal and (is_implied or self.against or phase in LINES):
            signal = quantity.signals[0]
        if signal == "current" and phase in LINES:
            return Meaning(reason=NOT_READ)
        symbol = self.letter + ("l" if marks.WITH_L in self.marks else "")
        return Meaning(
            quantity=quantity.name,
            signal=signal,
            phase="" if phase == "total" or topic == "frequency" else phase,
            order=order,
            unit=unit,
            symbol=symbol if signal == "voltage" and (self.numbers or marks.WITH_L in self.marks) else "",
            is_second_best=marks.SECOND_BEST in self.marks or (self.against == {"lines"} and not phase),
            label=(*self.label, *map(str, numbers)),
        )


def _lettered_phase(letter: str, before: Word | None, has_sibling: Callable[[str], bool]) -> str:
    follows_signal = bool(before and (before.kind == "signal" or before.value in ("u", "v", "i")))
    for letters, phases in _SCHEMES.items():
        is_possible = letter in letters and (follows_signal or "u" not in letters)
        if is_possible and all(map(has_sibling, letters)):
            return phases[letters.index(letter)]
    if letter == "a" and (
        before in (marks.PHASE_FOLLOWS, Word("letter", "i")) or has_sibling("b") or has_sibling("c")
    ):
        return "A"
    return _SURE_PHASES.get(letter, "")


def _leads_to_phase(word: Word | None) -> bool:
    return word == marks.PHASE_FOLLOWS or word in [Word("letter", letter) for letter in "uvia"]


def _unlike_an_order(likely: list[_Number], numbers: list[_Number]) -> list[_Number]:
    """Of two numbers, the order stands in brackets, or else it follows the word for a harmonic."""
    leads = (marks.ORDER_FOLLOWS, Word("letter", "h"), Word("topic", "harmonic"))
    order = next((one for lead in leads for one in numbers if one.after == lead), None)
    return [one for one in likely if one is not order] if order and len(numbers) == 2 else []


def _quantity_of(topic: str, signal: str, statistic: str, phase: str) -> TrendQuantity | None:
    topics = (f"total {topic}", topic) if phase in ("", "total") else (topic,)
    for own in topics:
        for quantity in TREND_QUANTITIES.values():
            if (quantity.topic, quantity.statistic) == (own, statistic) and signal in ("", *quantity.signals):
                return quantity
    return None


def _fits(quantity: TrendQuantity, phase: str, order: int, unit: str, found: set[Word]) -> bool:
    """Whether the phase, the order and the unit are such as the quantity can have."""
    units = {
        "magnitude": ("", *VOLTS, *AMPERES, *(RATIO if order else ())),
        "ratio": ("", *RATIO),
        "power": tuple(WATTS),
        "plain": ("", "Hz") if quantity.topic == "frequency" else ("", "other"),
    }
    phases = ("", *PHASES, *LINES)
    if quantity.topic.endswith("unbalance") or quantity.topic.startswith("total"):
        phases = ("", "total")
    elif quantity.topic == "frequency":
        phases = (*phases, "total")
    is_brief_flicker = quantity.topic in ("pst", "plt") and marks.BRIEF in found
    has_order = quantity.topic != "harmonic" or 1 <= order <= ORDERS
    return unit in units[quantity.measure] and phase in phases and has_order and not is_brief_flicker


# All the columns of a table

UNUSED = "unused"
TIME_ROLES = ("start", "end")
"""A site file may say these of a column, besides what quantity it is."""

Headings = tuple[str, ...]


def is_understood(statement: str) -> bool:
    """Whether a site file's words for a column are all known."""
    clues = Clues.of(words_in(statement))
    is_known = bool(words_in(statement)) and not clues.label and marks.OTHER not in clues.marks
    return statement.lower() in (UNUSED, *TIME_ROLES) or is_known


@lru_cache(maxsize=16)
def meanings_of(
    headings: tuple[Headings, ...], titles: tuple[str, ...], stated: tuple[str, ...] = ()
) -> tuple[tuple[str, ...], tuple[Meaning, ...]]:
    """The name and the meaning of each column of values. Daily files repeat their headings.

    The lowest row of headings is tried alone, and then with each row above it. The reading that tells the
    most columns apart is kept. The `titles` name the sheet. `stated` is what the site file says of each
    column, if it says anything.
    """
    rows = [list(row) for row in zip(*headings, strict=True)]
    readings = []
    for depth in range(1, len(rows) + 1):
        if depth == 1 or _is_heading_row(rows[-depth]):
            names = _joined(rows[-depth:])
            readings.append((names, _meanings(names, _context(titles), ())))
    if not readings:
        return ("",) * len(headings), (Meaning(reason=NOT_READ),) * len(headings)
    names, meanings = max(reversed(readings), key=lambda reading: _yield_of(reading[1]))
    if stated:
        meanings = _meanings(names, _context(titles), stated)
    return tuple(names), tuple(meanings)


def _is_heading_row(cells: list[str]) -> bool:
    return any(cells) and not any(kind_of(cell) == "stamp" for cell in cells)


def _yield_of(meanings: list[Meaning]) -> tuple[int, int]:
    """A reading is better if it uses more columns, and then if it leaves fewer words unknown."""
    kept = {one for members in circuits_in(meanings).values() for one in map(meanings.__getitem__, members)}
    named = [one for one in kept if one.quantity not in FLAGS]
    distinct = {one._replace(unit="", is_second_best=False) for one in named}
    return len(distinct), -len({one.label for one in named} - {()})


def _joined(rows: list[list[str]]) -> list[str]:
    """Each column's headings as one. A cell of an upper row spans the empty cells that follow it."""
    names = [""] * len(rows[0])
    starts = [False] * len(names)
    for number, row in enumerate(rows):
        units = [cell for cell in row if unit_of(cell) or kind_of(cell) == "missing"]
        are_units = 2 * sum(map(bool, units)) > sum(map(bool, row))
        is_unit_row = number > 0 and are_units and not {"U", "B"} & set(row)
        spans = not is_unit_row and any(map(_holds_names, rows[number + 1 :]))
        held = ""
        for at, cell in enumerate(row):
            held = cell if cell or starts[at] or not spans else held
            starts[at] |= bool(cell)
            text = f"[{held.strip('[]() ')}]" if is_unit_row and unit_of(held) else held
            names[at] = f"{names[at]} {text}".strip()
    return names


def _holds_names(row: list[str]) -> bool:
    return any(cell and not unit_of(cell) for cell in row)


def _context(titles: Sequence[str]) -> Clues:
    """What the sheet's name and the titles say together.

    One with unknown words says nothing, as it may be about anything. So does one that states a setting.
    """
    spelt = [words_in(title) for title in titles if ":" not in title and "=" not in title]
    return Clues.of([word for words in spelt if not Clues.of(words).label for word in words])


def _meanings(names: list[str], context: Clues, stated: tuple[str, ...]) -> list[Meaning]:
    spelt = [words_in(name) for name in names]
    known = set(spelt)

    def has_sibling(words: tuple[Word, ...], at: int, letter: str) -> bool:
        return (*words[:at], Word("letter", letter), *words[at + 1 :]) in known

    clues = [Clues.of(words, partial(has_sibling, words)) for words in spelt]
    context = context.without(clues)
    clues = [one.completed(context) if words else one for one, words in zip(clues, spelt, strict=True)]
    _mark_sequences(clues)
    for at, statement in enumerate(stated):
        if statement:
            clues[at] = clues[at].overruled(Clues.of(words_in(statement)))
    meanings = _with_signals([one.meaning() for one in clues], clues)
    for at, statement in enumerate(stated):
        if statement.lower() == UNUSED:
            meanings[at] = Meaning(reason=SET_ASIDE)
    return meanings


def _mark_sequences(clues: list[Clues]) -> None:
    """In percent, u2 and u0 are the unbalances, unless there is a U3 to make them phases."""
    shares = [one for one in clues if not one.topic and one.units == {"%"} and not one.phases - {"total"}]
    if not any(number.value == 3 for one in shares for number in one.numbers):
        for one in shares:
            if [number.value for number in one.numbers] in ([0], [2]):
                one.topics = {"unbalance"}


def _with_signals(meanings: list[Meaning], clues: list[Clues]) -> list[Meaning]:
    """Tell from its neighbours whether a column such as "THD L1" is of a voltage."""
    signals = {one.signal for one in clues} & set(EITHER)
    named = {(one.topic.removeprefix("zero "), one.signal) for one in clues}
    # Only a voltage is measured between lines, or from neutral to earth, as in "THD12" and "THDNE".
    bare = [one for one in clues if not one.signal]
    of_voltages = {one.topic for one in bare if one.placed()[0] in LINES or one.label == ["ne"]}
    leads: dict[Meaning, list[str]] = {}
    latest = ""
    for meaning, own in zip(meanings, clues, strict=True):
        latest = own.signal or latest
        if meaning.quantity in TREND_QUANTITIES and not meaning.signal:
            leads.setdefault(meaning, []).append(latest)
    # A heading that stands twice follows its own signal each time.
    turns = {meaning: iter(found) for meaning, found in leads.items() if sorted(found) == sorted(EITHER)}

    def signal_of(meaning: Meaning, topic: str) -> str:
        if meaning in turns:
            return next(turns[meaning])
        if len(leads[meaning]) > 1 or meaning.quantity == "rms" or (topic, "voltage") in named:
            return ""
        is_voltage = (topic, "current") in named or topic in of_voltages or signals == {"voltage"}
        return "voltage" if is_voltage else ""

    found = []
    for meaning, own in zip(meanings, clues, strict=True):
        if meaning in leads:
            signal = signal_of(meaning, own.topic.removeprefix("zero "))
            if signal in TREND_QUANTITIES[meaning.quantity].signals:
                meaning = meaning._replace(signal=signal)
            else:
                meaning = Meaning(reason=NOT_READ if signal else NO_SIGNAL)
        found.append(meaning)
    return found


def circuits_in(meanings: Sequence[Meaning]) -> dict[str, list[int]]:
    """The columns of each circuit, by the words that tell it from the others.

    Unknown words name a circuit, unless its voltages also stand without them. Then they name some other
    quantity, as a word for "peak" would.
    """
    values = [one for one in meanings if one.quantity in TREND_QUANTITIES]
    voltages = [one for one in values if one.is_voltage_rms]
    leading = [one for one in voltages if one.phase] or voltages or values
    labels = {frozenset(one.label): one.label for one in leading}
    least = [label for label in labels if not any(other < label for other in labels)]

    def belongs(meaning: Meaning, label: frozenset[str]) -> bool:
        if meaning.quantity in FLAGS:
            return label <= set(meaning.label) or not any(other <= set(meaning.label) for other in least)
        return bool(meaning.quantity) and label.issuperset(meaning.label)

    return {
        " ".join(labels[label]): [at for at, one in enumerate(meanings) if belongs(one, label)]
        for label in least
    }


# The files that `pqdcore measure` writes

OWN_COLUMNS = ("start", "duration", "flagged", "partial")
"""They come first, or after the time."""
BETWEEN_LINES = "between lines"
"""It begins the names of the values that were computed for a verdict between lines."""


def is_own(names: Sequence[str]) -> bool:
    return OWN_COLUMNS in (tuple(names[:4]), tuple(names[1:5]))


@lru_cache(maxsize=16)
def own_meanings(names: tuple[str, ...], are_computed: bool = False) -> tuple[Meaning, ...]:
    """The channels bear the recording's names, which may say anything. Only a voltage has a Pinst."""
    parts = [name.removeprefix("'").rpartition(" ")[::2] for name in names]

    def having(quantity: str) -> list[str]:
        return [channel for channel, own in parts if own == quantity]

    voltages = having("pinst")
    are_lines = are_computed or any(is_line_voltage(Channel(name)) for name in voltages[:1])
    places = {
        name: Meaning("", "voltage", phase, channel=name)
        for name, phase in zip(voltages, LINES if are_lines else PHASES, strict=False)
    }
    places |= _own_currents([name for name in having("rms") if name not in voltages])
    totals = {name: Meaning("", "current", bay=at) for at, name in enumerate(having("total_active_power"))}
    found = []
    for channel, quantity in parts:
        place = (totals if quantity.startswith("total_") else places).get(channel, Meaning("", "voltage"))
        order = int(quantity[1:]) if re.fullmatch(r"h[1-9]\d?", quantity) else 0
        known = TREND_QUANTITIES.get("harmonics" if order else quantity)
        if known:
            unit = "ratio" if known.measure == "ratio" else "own"
            found.append(place._replace(quantity=known.name, order=order, unit=unit))
        else:
            found.append(Meaning(quantity if quantity in ("flagged", *STATES) else ""))
    return tuple(found)


def _own_currents(names: list[str]) -> dict[str, Meaning]:
    """The bays follow each other. The next begins where a phase comes again."""
    found = {}
    bay = 0
    phases = ""
    for name in names:
        phase = phase_of(Channel(name, "A")) or PHASES[len(phases) % 3]
        if phases and (phase in phases or "N" in phase + phases):
            bay += 1
            phases = ""
        phases += phase
        found[name] = Meaning("", "current", phase, channel=name, bay=bay)
    return found
