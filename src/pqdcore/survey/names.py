"""What a channel's name, unit and phase field say about it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, wraps
from operator import attrgetter
from typing import TypeVar

from pqdcore.circuit import PHASES, RESIDUAL
from pqdcore.recording import Channel, Quantity

# Units

VOLTS = re.compile(
    r"\W?(?P<prefix>[kmк千]?)(?:v|в|伏)(?:olt.*|[\W_]*(?:ac|rms|eff|pk|peak|pri\w*|sec\w*|l-?[ln])?\W?)"
)
AMPERES = re.compile(r"\W?(?P<prefix>[kmкм千]?)(?:a|а|安|amp.*)(?:[\W_]*(?:ac|rms|pri\w*|sec\w*))?\W?")  # noqa: RUF001
OTHER_UNIT = re.compile(
    r"\W?(?:[kmgµuк]?(?:hz|гц|w|вт|wh|va|var|varh|ohms?|ω|ом|s|sec|nm|pa|bar)|deg.*|rad.*|°.*|rpm|db|m/s.*)\W?"
)
PER_UNIT = re.compile(r"p\.?u\.?")
PREFIXES = {"k": 1e3, "к": 1e3, "千": 1e3, "m": 1e-3, "м": 1e-3}

# Names, in lower case

PLACE = r"(?:abc|ac|bus|grid|in|inv|line|load|mains|out|pcc|ph|phase|source|src|supply)[abc]?"
VOLTAGE_NAME = re.compile(
    rf"(?<![a-z])(?:[uv](?:l?[abcrstuvwy]{{0,2}}[neg]?|[abc][xz]|o|{PLACE})(?![a-z])|tens)"
    r"|volt|spann[ui]ng|spänning|napi[eę]cie|[电電][压圧壓]|전압|напряж"
)
RESIDUAL_MARK = r"(?:[nego0]|ee|n[gs]|res|rsd|sef|sg)"
CURRENT_NAME = re.compile(
    rf"(?<![a-z])i_?(?:l?[abcrstuvwy1-4]|[abc][lstuwxyz]|{RESIDUAL_MARK}|dc|{PLACE})(?![a-z]|\d{{3}})"
    r"|^i(?![a-z])|\d[a-z]i[abc0]$"
    r"|\bamp(?:s|[eè]res?)?\b|curr|corri?ente|courant|intensi[td]|str(?:oo?|ö)m|prąd"
    r"|[电電]流|전류|\bток"  # noqa: RUF001
)
# Ug_A and Vo_L1 are phases of a generator or an output, so no phase may follow the mark of a neutral.
NO_PHASE_FOLLOWS = r"(?![_ ](?:[abc]|l[123])$)"
NEUTRAL_WORD = (
    r"residual|零序|中性|(?<!to[ _-])(?<![abce123]-)neutral(?!-l[123])|^(?:earth|ground)$|phase:? ?n$"
)
NEUTRAL_NAME = re.compile(
    rf"(?<![a-z])[uv]_?(?:[neg0o]|n[eg]|en|res)(?![a-z0-9]){NO_PHASE_FOLLOWS}|\d[a-z]u0$|{NEUTRAL_WORD}"
)
RESIDUAL_NAME = re.compile(
    rf"(?<![a-z])i_?{RESIDUAL_MARK}(?![a-z]|\d\d){NO_PHASE_FOLLOWS}|\d[a-z]i0$|{NEUTRAL_WORD}"
    r"|(?:earth|ground) curr|current[ _]n$"
)
LINE_NAME = re.compile(
    r"(?<![a-z])[uv]?_?(?:a-?b|b-?c|c-?a|r-?[sy]|s-?t|t-?r)(?![a-z])|[uvl]_?(?:12|23|31|21|32|13)(?!\d)|l[123][-_]?l[123]"
)
INPUT_NAME = re.compile(r"ch(?:an(?:nel)?)?[ _]?(?:\d+|[a-h])|(?:c|ai)?\d+")
OUTPUT_OR_GRID = re.compile(r"[vi]_?[og]")
NUMBERED_NAME = re.compile(r"(?<![a-z0-9])[uvi]_?([0-3])(?!\d)")

# Phases

NEUTRAL_FIELDS = ("n", "0", "e", "g", "ng", "ne")
PHASE_FIELD = re.compile(r"([abcавс]|l[123])[neg]?")  # noqa: RUF001 - Cyrillic
PHASE_NAMES = (
    re.compile(r"(?<![a-z])[uvi]_?([abcавс]|l[123])[neglstuwxyz]?(?![a-zа-я])"),  # noqa: RUF001
    re.compile(r"\d[a-z][uvi]([abc])$"),
    re.compile(r"(?:phase|fase|фаза):?[ _]?([abcавс]|l[123])\b"),  # noqa: RUF001
    re.compile(r"([abc])相"),
)
LETTERS = dict(zip([*"abcавс", "l1", "l2", "l3"], PHASES * 3, strict=True))  # noqa: RUF001

# The three phases as they are spelt in names, with what must stand before them.
LINE_SCHEMES = (("ab", "bc", "ca"), ("ab", "bc", "ac"))
SCHEMES = (
    *((lines, "") for lines in LINE_SCHEMES),
    (("a", "b", "c"), ""),
    (("а", "в", "с"), ""),  # noqa: RUF001 - Cyrillic
    (("r", "s", "t"), ""),
    (("r", "y", "b"), ""),
    (("a", "b", "v"), "fase[_ ]?"),  # In Brazil they are azul, branca and vermelha.
    (("u", "v", "w"), ""),
    (("x", "y", "z"), "[uv]_?"),
    *((lines, "[uvl]_?") for lines in (("12", "23", "31"), ("12", "23", "13"), ("21", "32", "13"))),
    *(((f"1{to}2", f"2{to}3", f"3{to}1"), "") for to in ("l", "-l", "_l", "-")),
    *(((f"{a}{to}{b}", f"{b}{to}{c}", f"{c}{to}{a}"), "") for a, b, c in ("rst", "ryb") for to in ("", "-")),
    (("a-b", "b-c", "c-a"), ""),
    (("1", "2", "3"), "(?:[uvil]|phase|voltage|current)[_ ]?"),
)
# Two letters or digits alone are a weak sign, so only these make a pair. V1 and V2 may well be two buses.
PAIRS = {("ab", "bc"), ("ab", "ac"), ("a", "b"), ("a", "c"), ("а", "с"), ("r", "t"), ("1", "3")}  # noqa: RUF001

Labels = tuple[str, str, str, str]
_labels_of: Callable[[Channel], Labels] = attrgetter("name", "unit", "phase", "circuit")
T = TypeVar("T")


def _by_labels(read: Callable[[Channel], T]) -> Callable[[Channel], T]:
    """Remembers the answer for a channel's labels, which an archive's files share. Their scales differ."""
    remembered = lru_cache(maxsize=4096)(lambda labels: read(Channel(*labels)))
    return wraps(read)(lambda channel: remembered(_labels_of(channel)))


def by_all_labels(read: Callable[..., T]) -> Callable[..., T]:
    """Remembers the answer for the labels of several channels, and for other hashable arguments.

    Callers share the answer, so they must not change it.
    """

    @lru_cache(maxsize=512)
    def remembered(labels: tuple[Labels, ...], *others: object) -> T:
        return read([Channel(*one) for one in labels], *others)

    return wraps(read)(lambda channels, *others: remembered(tuple(map(_labels_of, channels)), *others))


def words_of(channel: Channel) -> str:
    """The name in lower case, with "BusVa" split into its words."""
    return re.sub(r"(?<=[a-z]{2})(?=[IUV])", " ", channel.name).lower()


@_by_labels
def quantity(channel: Channel) -> Quantity:
    """By its name and its unit. Where they say nothing, or disagree, its wave must tell."""
    name = words_of(channel)
    unit = channel.unit.strip().lower()
    if OTHER_UNIT.fullmatch(unit):
        return Quantity.OTHER
    voltage = VOLTAGE_NAME.search(name)
    current = CURRENT_NAME.search(name)
    is_amperes = bool(AMPERES.fullmatch(unit))
    if voltage and current and not VOLTS.fullmatch(unit):  # such as "Ia 400 V"
        return Quantity.CURRENT if is_amperes or current.start() < voltage.start() else Quantity.VOLTAGE
    if voltage:
        return Quantity.UNKNOWN if is_amperes else Quantity.VOLTAGE
    # A current may be stored as the volts across its shunt or probe.
    if current or is_amperes:
        return Quantity.CURRENT
    return Quantity.VOLTAGE if VOLTS.fullmatch(unit) else Quantity.UNKNOWN


@_by_labels
def declares_voltage(channel: Channel) -> bool:
    return quantity(channel) == Quantity.VOLTAGE


@_by_labels
def is_current(channel: Channel) -> bool:
    return quantity(channel) == Quantity.CURRENT


def is_input(channel: Channel) -> bool:
    """Whether it has only an instrument's own name, such as CH2 or Channel B, which tells no phase."""
    return bool(INPUT_NAME.fullmatch(channel.name.lower())) and not channel.phase


@_by_labels
def surely_voltage(channel: Channel) -> bool:
    """An oscilloscope's input is in volts, whatever its probe measures."""
    return declares_voltage(channel) and not is_input(channel)


@_by_labels
def is_per_unit(channel: Channel) -> bool:
    return bool(PER_UNIT.fullmatch(channel.unit.strip().lower()))


@_by_labels
def stated_volts(channel: Channel) -> float | None:
    """The volts in its unit, if that is one of voltage."""
    volts = VOLTS.fullmatch(channel.unit.strip().lower())
    return PREFIXES.get(volts["prefix"], 1.0) if volts else None


@_by_labels
def stated_amperes(channel: Channel) -> float | None:
    """The amperes in its unit, if that is one of current."""
    amperes = AMPERES.fullmatch(channel.unit.strip().lower())
    return PREFIXES.get(amperes["prefix"], 1.0) if amperes else None


def primary_volts(channel: Channel) -> float:
    """What one stored unit stands for on the primary side, by the labels."""
    return channel.to_primary * (stated_volts(channel) or 1.0)


def primary_amperes(channel: Channel) -> float | None:
    """The primary amperes in one stored unit. None if the labels give neither a unit nor a ratio."""
    amperes = stated_amperes(channel)
    if amperes is None and channel.to_primary == 1:
        return None
    return channel.to_primary * (amperes or 1.0)


@_by_labels
def is_output_or_grid(channel: Channel) -> bool:
    """Vo, Vg, Io and Ig are a relay's residuals, but a simulator's output and grid. Relays state units."""
    return not channel.unit and bool(OUTPUT_OR_GRID.fullmatch(channel.name.lower()))


@_by_labels
def exclusion(channel: Channel) -> str | None:
    """Why the channel is no phase voltage, if its labels say so."""
    if quantity(channel) == Quantity.OTHER:
        return "neither a voltage nor a current"
    if is_current(channel):
        return "a current"
    return "neutral" if phase_of(channel) == RESIDUAL else None


@_by_labels
def phase_of(channel: Channel) -> str:
    """What the phase field gives, or else the name: "A", "B", "C", "N" for a neutral or a residual, or ""."""
    if not is_current(channel) and is_line_voltage(channel):
        return ""
    field = channel.phase.strip().lower()
    name = words_of(channel)
    if stated := PHASE_FIELD.fullmatch(field):
        return LETTERS[stated[1]]
    neutral_name = RESIDUAL_NAME if is_current(channel) else NEUTRAL_NAME
    if field in NEUTRAL_FIELDS or neutral_name.search(name):
        return RESIDUAL
    for pattern in PHASE_NAMES:
        if named := pattern.search(name):
            return LETTERS[named[1]]
    return ""


@_by_labels
def is_line_voltage(channel: Channel) -> bool:
    name = channel.name.lower()
    field = channel.phase.strip().lower()
    marks = [match[0] for label in (name, field) for match in LINE_NAME.finditer(label)]
    # In "TR Va", the letters without a V or a U are the name of a place.
    if PHASE_NAMES[0].search(name) and not LINE_NAME.search(field):
        return any(mark[0] in "uvl" for mark in marks)
    return bool(marks)


@by_all_labels
def phases_of(channels: Sequence[Channel]) -> str:
    """A letter for each channel of one set, or "" if the labels do not tell them apart."""
    letters = "".join(map(phase_of, channels))
    if len(set(letters) - {RESIDUAL}) == len(channels):
        return letters
    names = [channel.name.lower() for channel in channels]
    if len(names) < 2 or len(set(names)) < len(names):
        return ""
    for name in names:
        for _, spelt in _spellings(name):
            if set(names) <= set(spelt):
                return "".join(PHASES[spelt.index(one)] for one in names)
    return ""


def in_phase_order(channels: Sequence[Channel]) -> list[int]:
    """Their indices in the order A, B, C, or as they are if the labels do not tell every phase."""
    indices = range(len(channels))
    letters = phases_of(channels)
    return sorted(indices, key=letters.__getitem__) if letters else list(indices)


def named_sets(channels: Sequence[Channel], rows: Sequence[int]) -> list[tuple[int, ...]]:
    """Sets of three or two among `rows` whose labels differ only in the phase."""
    return list(_named_sets(channels, tuple(rows)))


@by_all_labels
def _named_sets(channels: Sequence[Channel], rows: tuple[int, ...]) -> list[tuple[int, ...]]:
    free = [row for row in rows if not is_input(channels[row])]
    sets = []
    for size in (3, 2):
        for find in (_siblings, _neighbours):
            for row in rows:
                found = find(channels, row, free, size) if row in free else None
                if found:
                    sets.append(found)
                    free = [other for other in free if other not in found]
    return sets


def _spellings(name: str) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    """Each way to read a name as the first of three phases: the scheme, and the three names."""
    for scheme, lead in SCHEMES:
        for match in re.finditer(f"{lead}({scheme[0]})", name):
            yield scheme, [name[: match.start(1)] + phase + name[match.end(1) :] for phase in scheme]


def _siblings(channels: Sequence[Channel], row: int, free: list[int], size: int) -> tuple[int, ...] | None:
    """A set whose names differ only in how the phase is spelt. Of two equal names, the next one counts."""
    own = channels[row]
    by_name: dict[str, int] = {}
    for other in sorted(free, key=lambda other: (other < row, other)):
        # "Feeder A Ia" and "Feeder B Ia" differ in a letter, but not in their phase.
        if not phase_of(own) or phase_of(channels[other]) != phase_of(own):
            by_name.setdefault(channels[other].name.lower(), other)
    for scheme, spelt in _spellings(own.name.lower()):
        present = [index for index in (1, 2) if spelt[index] in by_name]
        if len(present) != size - 1:
            continue
        is_pair = (scheme[0], scheme[present[0]]) in PAIRS and quantity(own) != Quantity.UNKNOWN
        if size == 3 or is_pair:
            return (row, *(by_name[spelt[index]] for index in present))
    return None


def _neighbours(channels: Sequence[Channel], row: int, free: list[int], size: int) -> tuple[int, ...] | None:
    """A set of channels that follow each other, and are each on another phase, such as F1-IA and F2-IB."""
    found = [other for other in free if other >= row][:size]
    if len({phase_of(channels[other]) for other in found} - {"", RESIDUAL}) < size:
        return None
    # A circuit field that others share is a circuit's name. One that each has to itself is an input's.
    circuits = {channels[other].circuit for other in found}
    is_shared = sum(channel.circuit in circuits for channel in channels) > size
    if len(circuits) > 1 and (is_shared or len(circuits) < size):
        return None
    # "F1 Ia, F1 Ic, F2 Ib" are not one set: the same two phases of F1 have a name in common.
    stems = {stem_of(channels[other]) for other in found}
    return tuple(found) if len(stems) in (1, size) else None


QUANTITY_AND_PHASE = re.compile(
    r"(?:phase|fase|фаза):?[ _]?(?:[abcnавс]|l?[123])\b|[abc]相"  # noqa: RUF001
    # A Chinese character ends a word too. To ignore the case of so many would take long to compile.
    r"|(?-i:(?<![^\W_\u4e00-\u9fff]))"
    rf"3?[uvi]_?(?:{RESIDUAL_MARK}|l?[abcrstuvwyавс1-4])"  # noqa: RUF001
    r"(?-i:(?![^\W\d_\u4e00-\u9fff]))",
    re.IGNORECASE,
)


@_by_labels
def stem_of(channel: Channel) -> str:
    """The name without the mark of its phase: "Feeder3 Ia" gives "Feeder3 "."""
    return QUANTITY_AND_PHASE.sub("", channel.name, count=1)


@by_all_labels
def numbered_from_zero(channels: Sequence[Channel]) -> list[int]:
    """The rows of voltages such as V0, V1 and V2, if they stand in that order. They may be three phases."""
    rows = [row for row, channel in enumerate(channels) if declares_voltage(channel)][:3]
    numbers = [NUMBERED_NAME.search(channels[row].name.lower()) for row in rows]
    if [number and number[1] for number in numbers] != ["0", "1", "2"]:
        return []
    return [] if channels[rows[0]].phase.strip().lower() == "n" else rows


def counted_from_zero(channel: Channel) -> Channel:
    """With the phase that its number stands for, where 0 is the first phase and 3 is the neutral."""
    number = NUMBERED_NAME.search(channel.name.lower())
    return replace(channel, phase=(PHASES + RESIDUAL)[int(number[1])]) if number else channel
