"""What a channel's name, unit and phase field say about it."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, wraps
from operator import attrgetter
from typing import TypeVar

from pqdcore.recording import Channel, Quantity

VOLTS = re.compile(
    r"\W?(?P<prefix>[kmк千]?)(?:v|в|伏)(?:olt.*|[\W_]*(?:ac|rms|eff|pk|peak|pri\w*|sec\w*|l-?[ln])?\W?)"
)
AMPERES = re.compile(r"\W?[kmк千]?(?:a|а|安|amp.*)(?:[\W_]*(?:ac|rms|pri\w*|sec\w*))?\W?")  # noqa: RUF001
OTHER_UNIT = re.compile(
    r"\W?(?:[kmgµuк]?(?:hz|гц|w|вт|wh|va|var|varh|ohms?|ω|ом|s|sec|nm|pa|bar)|deg.*|rad.*|°.*|rpm|db|m/s.*)\W?"
)
PER_UNIT = re.compile(r"p\.?u\.?")
PREFIXES = {"k": 1e3, "к": 1e3, "千": 1e3, "m": 1e-3}
PLACE = r"(?:abc|ac|bus|grid|in|inv|line|load|mains|out|pcc|ph|phase|source|src|supply)[abc]?"
VOLTAGE_NAME = re.compile(
    rf"(?<![a-z])(?:[uv](?:l?[abcrstuvwy]{{0,2}}[neg]?|{PLACE})(?![a-z])|tens)"
    r"|volt|spann[ui]ng|spänning|napi[eę]cie|[电電][压圧壓]|전압|напряж"
)
CURRENT_NAME = re.compile(
    rf"(?<![a-z])i_?(?:l?[abcrstuvwyneg0-4]|{PLACE})(?![a-z])|^i(?![a-z])|\d[a-z]i[abc]$"
    r"|\bamp(?:s|[eè]res?)?\b|curr|corri?ente|courant|intensi[td]|str(?:oo?|ö)m|prąd"
    r"|[电電]流|전류|\bток"  # noqa: RUF001
)
NEUTRAL_NAME = re.compile(
    r"(?<![a-z])[uv]_?(?:[neg0o]|n[eg]|en|res)(?![a-z0-9])|residual|零序|中性"
    r"|(?<!to[ _-])(?<![abce123]-)neutral(?!-l[123])|^(?:earth|ground)$"
)
LINE_NAME = re.compile(
    r"(?<![a-z])[uv]?_?(?:a-?b|b-?c|c-?a|r-?[sy]|s-?t|t-?r)(?![a-z])|[uvl]_?(?:12|23|31|21|32|13)(?!\d)|l[123][-_]?l[123]"
)
INPUT_NAME = re.compile(r"ch(?:an(?:nel)?)?[ _]?(?:\d+|[a-h])|(?:c|ai)?\d+")
OUTPUT_OR_GRID = re.compile(r"v_?[og]")
NEUTRAL_PHASES = ("n", "0", "e", "g", "ng", "ne")

# The three phases as they are spelt in names, with what must stand before them.
SCHEMES = (
    (("ab", "bc", "ca"), ""),
    (("ab", "bc", "ac"), ""),
    (("a", "b", "c"), ""),
    (("а", "в", "с"), ""),  # noqa: RUF001 - Cyrillic
    (("r", "s", "t"), ""),
    (("r", "y", "b"), ""),
    (("u", "v", "w"), ""),
    (("x", "y", "z"), "[uv]_?"),
    *((lines, "[uvl]_?") for lines in (("12", "23", "31"), ("12", "23", "13"), ("21", "32", "13"))),
    *(((f"1{to}2", f"2{to}3", f"3{to}1"), "") for to in ("l", "-l", "_l", "-")),
    *(((f"{a}{to}{b}", f"{b}{to}{c}", f"{c}{to}{a}"), "") for a, b, c in ("rst", "ryb") for to in ("", "-")),
    (("a-b", "b-c", "c-a"), ""),
    (("1", "2", "3"), "(?:[uvl]|phase|voltage)[_ ]?"),
)

Labels = tuple[str, str, str, str]
_labels_of: Callable[[Channel], Labels] = attrgetter("name", "unit", "phase", "circuit")
T = TypeVar("T")


def _by_labels(read: Callable[[Channel], T]) -> Callable[[Channel], T]:
    """Remembers the answer for a channel's labels, which an archive's records share. Their scales differ."""
    remembered = lru_cache(maxsize=4096)(lambda labels: read(Channel(*labels)))
    return wraps(read)(lambda channel: remembered(_labels_of(channel)))


def _words(channel: Channel) -> str:
    """The name in lower case, with "BusVa" split into its words."""
    return re.sub(r"(?<=[a-z]{2})(?=[IUV])", " ", channel.name).lower()


@_by_labels
def quantity(channel: Channel) -> Quantity:
    """By its name and its unit. Where they say nothing, or disagree, its wave must tell."""
    name, unit = _words(channel), channel.unit.strip().lower()
    if OTHER_UNIT.fullmatch(unit):
        return Quantity.OTHER
    if VOLTAGE_NAME.search(name):
        return Quantity.UNKNOWN if AMPERES.fullmatch(unit) else Quantity.VOLTAGE
    # A current may be stored as the volts across its shunt or probe.
    if CURRENT_NAME.search(name) or AMPERES.fullmatch(unit):
        return Quantity.CURRENT
    return Quantity.VOLTAGE if VOLTS.fullmatch(unit) else Quantity.UNKNOWN


@_by_labels
def declares_voltage(channel: Channel) -> bool:
    return quantity(channel) == Quantity.VOLTAGE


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


def primary_volts(channel: Channel) -> float:
    """What one stored unit stands for on the primary side, by the labels."""
    return channel.to_primary * (stated_volts(channel) or 1.0)


@_by_labels
def simulated_supply(channel: Channel) -> bool:
    """Vo and Vg are a relay's residual voltage, but a simulator's output and grid. Relays state units."""
    return not channel.unit and bool(OUTPUT_OR_GRID.fullmatch(channel.name.lower()))


@_by_labels
def exclusion(channel: Channel) -> str | None:
    """Why the channel is no phase voltage, if its labels say so."""
    if quantity(channel) in (Quantity.CURRENT, Quantity.OTHER):
        return "not a voltage"
    named_neutral = NEUTRAL_NAME.search(_words(channel)) or channel.phase.strip().lower() in NEUTRAL_PHASES
    return "neutral" if named_neutral and not is_line_voltage(channel) else None


@_by_labels
def phase_of(channel: Channel) -> str:
    """The phase, "a", "b" or "c", that the phase field or the name gives; else ""."""
    field = re.fullmatch(r"([abc])[neg]?", channel.phase.strip().lower())
    match = field or re.search(r"(?<![a-z])[uvi]_?([abc])[neg]?(?![a-z])", channel.name.lower())
    return match[1] if match else ""


def in_phase_order(channels: Sequence[Channel]) -> list[int]:
    """Their indices in the order A, B, C, or as they are if the labels do not tell every phase."""
    phases = [phase_of(channel) for channel in channels]
    return sorted(range(len(phases)), key=phases.__getitem__ if all(phases) else int)


@_by_labels
def is_line_voltage(channel: Channel) -> bool:
    return any(LINE_NAME.search(label.lower()) for label in (channel.name, channel.phase))


@_by_labels
def is_current(channel: Channel) -> bool:
    return quantity(channel) == Quantity.CURRENT


def named_sets(channels: Sequence[Channel], rows: Sequence[int]) -> list[tuple[int, ...]]:
    """Sets among `rows` whose labels differ only in the phase."""
    return list(_named_sets(tuple(map(_labels_of, channels)), tuple(rows)))


@lru_cache(maxsize=256)
def _named_sets(labels: tuple[Labels, ...], rows: tuple[int, ...]) -> list[tuple[int, ...]]:
    channels = [Channel(*one) for one in labels]
    free, sets = [row for row in rows if not is_input(channels[row])], []
    for size in (3, 2):
        for row in rows:
            if row in free and (found := next(_siblings(channels, row, free, size), None)):
                sets.append(found)
                free = [other for other in free if other not in found]
    return sets


def _siblings(channels: Sequence[Channel], row: int, free: list[int], size: int) -> Iterator[tuple[int, ...]]:
    name, circuit = channels[row].name.lower(), channels[row].circuit
    others = sorted((other for other in free if other != row), key=lambda other: (other < row, other))
    by_name = {channels[other].name.lower(): other for other in reversed(others)}
    # Two letters or digits alone are too weak a sign, except for the first schemes.
    for (first, *rest), lead in SCHEMES if size == 3 else SCHEMES[:3]:
        for match in re.finditer(f"{lead}({first})", name):
            wanted = (name[: match.start(1)] + phase + name[match.end(1) :] for phase in rest)
            found = [by_name[sibling] for sibling in wanted if sibling in by_name]
            if len(found) == size - 1 and (size == 3 or declares_voltage(channels[row])):
                yield (row, *found)
    following = [other for other in others if other > row and channels[other].circuit == circuit][: size - 1]
    phases = {phase_of(channels[other]) for other in (row, *following)} - {""}
    if len(phases) == size:
        yield (row, *following)
