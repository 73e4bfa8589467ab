"""What the lines above the samples say: each column's name and unit, and the sample rate."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import pairwise

from pqdcore.errors import PQDError
from pqdcore.io.limits import MAX_RATE, MIN_RATE
from pqdcore.io.table.cells import SPACES, kind_of, marks_of, number, split
from pqdcore.io.table.layout import Layout, side_notes
from pqdcore.io.table.sheet import Sheet
from pqdcore.recording import Channel

TIME_NAME = re.compile(
    r"^[tx]$|^x[-_ ]?(axis|value)$|^tout$|^domain$|time|zeit|temps|tiempo|tempo|czas"
    r"|epoch|elapsed|время|时间|時間",
    re.IGNORECASE,
)
_SECONDS = {
    r"s|se[ck]s?\.?|seconds?|sekunden?|секунды?|сек|с|秒": 1.0,  # noqa: RUF001
    r"m(s|se[ck]s?)|milli ?se[ck]\w*|millis|мс|毫秒": 1e-3,
    # A micro sign read in another code page is still the one letter beyond ASCII that can stand here.
    r"(u|[^\x00-\x7f])(s|se[ck]s?)|mi[ck]ro ?se[ck]\w*|micros|мкс|微秒": 1e-6,
    r"n(s|se[ck]s?)|nano ?se[ck]\w*|нс|纳秒": 1e-9,
    r"min|minutes?": 60.0,
}
_VOLTS = r"[kmк]?(?:v|volts?|в)(?:ac|rms|pk|peak)?"
_OTHER_UNITS = (
    r"[kmuµк]?(?:a|amps?|amperes?|а)|[km]?(?:w|va|var|wh|hz)"  # noqa: RUF001
    r"|p\.?u\.?|%|°[cf]?|deg ?c?|rad|rpm|nm|counts?|sequence"
)
_UNIT = re.compile("|".join([*_SECONDS, _VOLTS, _OTHER_UNITS]), re.IGNORECASE)
_BRACKETED = re.compile(r"(.*?)\s*[(\[{<\uff08]\s*(?:in )?([^()\[\]]*?)\s*[)\]}>\uff09]")
_SUFFIXED = re.compile(r"(.+?)(\s*/\s*| in |_in_|, ?|[_ ])([^\s_/]+)")
_PHASE_LEAD = re.compile(r"^[uv](?![a-z]{3})|volt|phase|spann|tens|^(ch\w*|line)$", re.IGNORECASE)
_NAME_ROW = re.compile(r"trace ?name|channel data|signal name|source", re.IGNORECASE)
_UNIT_ROW = re.compile(r"(v|vertical |y_)?units?(_label)?", re.IGNORECASE)
_VALUE = (
    r"\W{0,3}?(?:[(\[](?P<above>[^)\]]{1,8})[)\]])?[\s:=\"]*(?:CH\d:)?"
    r"(?P<value>\d[\d.,]*(?:e[+-]?\d+)?)\s*(?P<unit>[^\s,;]*)"
)
_RATE = re.compile(
    rf"(?:\bsampl(?:e|ing)[ _]?(?:rate|freq(?:uency)?)|\bfs|abtastrate|采样率){_VALUE}", re.IGNORECASE
)
_PERIOD = re.compile(
    rf"(?:\bsampl(?:e|ing)[ _]?(?:interval|period)|\bdelta[ _]?[xt]|\bdt|hresolution"
    rf"|\bx?increment|time ?step){_VALUE}",
    re.IGNORECASE,
)
_NEAREST_ROWS = 4
_LONGEST_LABEL = 200


@dataclass(frozen=True)
class Headings:
    columns: list[Channel]
    rate: float | None
    """The sample rate that the metadata states."""


def seconds_in(unit: str) -> float | None:
    return next((size for spelt, size in _SECONDS.items() if re.fullmatch(spelt, unit, re.IGNORECASE)), None)


def read_headings(sheet: Sheet, layout: Layout, used: list[int]) -> Headings:
    """`used` are the columns that hold any number or time."""
    texts = [line.lstrip("#%!/ ") for line in sheet.lines[: layout.start] if line.strip(' \t,;|"')]
    rows = [_labels(text, sheet.separator, layout.width) for text in texts]
    names, units = _names_and_units(rows, used, layout.width, sheet.cells(layout.start)[0] == "1")
    if sheet.separator == "," and rows and 1 < len(rows[-1]) <= used[-1] and _is_name_row(rows[-1]):
        _refuse_split_numbers(sheet, layout, len(rows[-1]))
    for side in layout.sides:
        pairs = side_notes(sheet, layout, side)
        stated = dict(pairs)
        names[side + 3 : side + 5] = "Time", stated.get("Source", "")
        units[side + 3 : side + 5] = "s", stated.get("Vertical Units", "")
        rows += map(list, pairs)
    columns = [_channel(name, unit) for name, unit in zip(names, units, strict=True)]
    return Headings(columns, _stated_rate(rows))


def _labels(text: str, separator: str, width: int) -> list[str]:
    """The cells of a heading. Between spaces, a name may itself hold one."""
    cells = split(text, separator)
    if separator == SPACES and len(cells) != width:
        ways = re.split(r"\s\s+|\t", text.strip()), re.split(r"(?<!/)\s+(?![\s(\[/])", text.strip())
        cells = next((way for way in ways if len(way) == width), cells)
    return [cell[:_LONGEST_LABEL] for cell in cells]


def _names_and_units(
    rows: list[list[str]], used: list[int], width: int, counted: bool
) -> tuple[list[str], list[str]]:
    names: list[str] = []
    units: list[str] = []
    for row in reversed(rows[-_NEAREST_ROWS:]):
        if len(row) <= used[-1]:
            continue
        cells = [row[at] for at in used]
        if not units and _is_unit_row(cells):
            units = [cell.strip("()[] ") for cell in row]
        elif not names and _is_name_row(cells):
            names = row
    if not names and not units and rows and len(rows[-1]) == width - 1 > 1 and _is_name_row(rows[-1]):
        # R leaves its column of row numbers out of the header; others leave the last column unnamed.
        names = ["", *rows[-1]] if counted else rows[-1]
    for row in rows:  # Oscilloscopes list each setting as a label, then a value a channel.
        if len(row) > used[-1] > 0 and _NAME_ROW.fullmatch(row[0]):
            units = units or [_channel(name, "").unit for name in names]
            names = [names[0] if names and used[0] == 0 else "", *row[1:]]
        elif len(row) > used[-1] > 0 and _UNIT_ROW.fullmatch(row[0]) and not any(units[1:]):
            units = [units[0] if units else "", *row[1:]]
    return (names + [""] * width)[:width], (units + [""] * width)[:width]


def _is_unit_row(cells: list[str]) -> bool:
    filled = [cell.strip("()[] ") for cell in cells if kind_of(cell) != "missing"]
    known = sum(bool(_UNIT.fullmatch(cell)) for cell in filled)
    return 2 * known > len(filled) and not {"U", "B"} & set(filled)


def _is_name_row(cells: list[str]) -> bool:
    kinds = [kind_of(cell) for cell in cells]
    return "text" in (kinds[1:] or kinds) or (bool(TIME_NAME.search(cells[0])) and "stamp" not in kinds)


def _channel(label: str, unit: str) -> Channel:
    """Part a label such as "Ua (kV)", "Ua/V" or "time_ms" from its unit."""
    name, own = label, ""
    if probe := re.fullmatch(r"([VI])\(.+\)", label):  # SPICE names a node, unless that is a unit.
        own = "V" if probe[1] == "V" else "A"
    if (match := _BRACKETED.fullmatch(label)) and _UNIT.fullmatch(match[2]):
        if not (
            match[2] in ("A", "a", "S")
            and _PHASE_LEAD.search(match[1])
            and "(" in label
            and match[1][:2].lower() != "ch"
        ):
            name, own = match[1], match[2]
    elif (match := _SUFFIXED.fullmatch(label)) and _UNIT.fullmatch(match[3]):
        # After a space or an underscore, a lone letter is more often a phase: U_A, U_S, U_V, U_W.
        phase = match[2] in "_ " and len(match[3]) == 1 and not TIME_NAME.search(match[1])
        if not phase or (match[3] == "V" and not re.fullmatch(r"(?i)[uvi]|phase|voltage|current", match[1])):
            name, own = match[1], match[3]
    elif len(label) > 1 and seconds_in(label):
        own = label
    return Channel(name, own or ("" if kind_of(unit) != "text" else unit))


def _refuse_split_numbers(sheet: Sheet, layout: Layout, named: int) -> None:
    if not any("." in line for line in sheet.lines[layout.start : layout.start + 100]):
        raise PQDError(
            f"{sheet.place(layout.start)} has {layout.width} cells under {named} names, as if commas "
            "were both separators and decimal marks; save the table with semicolons or decimal points"
        )


def _stated_rate(rows: list[list[str]]) -> float | None:
    # Rigol writes the label above its value.
    stacked = [
        [label, value]
        for above, below in pairwise(rows)
        for label, value in zip(above, below, strict=False)
        if label == "Increment"
    ]
    for text in (" ".join(row[:16]) for row in stacked + rows):
        if not (match := _RATE.search(text) or _PERIOD.search(text)):
            continue
        digits = match["value"].rstrip(",.")
        unit = match["above"] or match["unit"]
        if not (marks := marks_of(digits)) or not (value := number(digits, marks[0])):
            continue
        if match.re is _PERIOD:
            rate = 1 / value / (seconds_in(unit) or 1)
        else:
            prefix = re.fullmatch(r"([kmg])(hz|sa?/s|sps|sa)", unit.lower())
            if prefix and len(marks) == 2:  # 6,400 kHz is 6.4 kHz.
                value = float(digits.replace(",", "."))
            elif len(marks) == 2:  # 6.400 Hz is 6400 Hz: no waveform is sampled at 6.4.
                value = (
                    float(re.sub(r"[.,](?=\d{3}$)", "", digits).replace(",", ".")) if value < 100 else value
                )
            rate = value * (1e3 ** ("kmg".index(prefix[1]) + 1) if prefix else 1)
        if MIN_RATE <= rate <= MAX_RATE:
            return float(f"{rate:.12g}")
    return None
