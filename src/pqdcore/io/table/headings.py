"""What the lines above the samples say: each column's name and unit, and the sample rate."""

import re
from dataclasses import dataclass
from itertools import chain, pairwise, repeat

from pqdcore.errors import PQDError
from pqdcore.io.axis import MAX_RATE, MIN_RATE
from pqdcore.io.table.labels import TIME_NAME, UNIT, seconds_in, split_labels
from pqdcore.io.table.layout import Layout, side_notes
from pqdcore.io.table.sheet import Sheet
from pqdcore.io.text import SPACES, kind_of, marks_of, number, split
from pqdcore.recording import Channel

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
    rf"(?:\bsampl(?:e|ing)[ _]?(?:interval|period)|\bdelta[ _]?[xt]|\bdt|\btinc|hresolution"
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


def read_headings(sheet: Sheet, layout: Layout, used: list[int]) -> Headings:
    """`used` are the columns that hold any number or time."""
    texts = [line.lstrip("#%!/ ") for line in sheet.top[: layout.start] if line.strip(' \t,;|"')]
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
    columns = [
        Channel(name, in_cells or own or (in_row if kind_of(in_row) == "text" else ""))
        for (name, own), in_row, in_cells in zip(
            split_labels(names), units, chain(sheet.units, repeat("")), strict=False
        )
    ]
    return Headings(columns, _stated_rate(rows))


def _labels(text: str, separator: str, width: int) -> list[str]:
    """The cells of a heading. Between spaces, a name may itself hold one."""
    cells = split(text, separator)
    if separator == SPACES and len(cells) != width:
        ways = re.split(r"\s\s+|\t", text.strip()), re.split(r"(?<![/\s])\s++(?![(\[/])", text.strip())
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
        elif names and _tells_apart(cells, [names[at] for at in used]):
            pairs = zip(row, names, strict=False)
            names = [name if TIME_NAME.search(name) else f"{bus} {name}".strip() for bus, name in pairs]
    if not names and not units and rows and len(rows[-1]) == width - 1 > 1 and _is_name_row(rows[-1]):
        # R leaves its column of row numbers out of the header; others leave the last column unnamed.
        names = ["", *rows[-1]] if counted else rows[-1]
    for row in rows:  # Oscilloscopes list each setting as a label, then a value a channel.
        if len(row) > used[-1] > 0 and _NAME_ROW.fullmatch(row[0]):
            units = units or [unit for _, unit in split_labels(names)]
            names = [names[0] if names and used[0] == 0 else "", *row[1:]]
        elif len(row) > used[-1] > 0 and _UNIT_ROW.fullmatch(row[0]) and not any(units[1:]):
            units = [units[0] if units else "", *row[1:]]
    return (names + [""] * width)[:width], (units + [""] * width)[:width]


def _tells_apart(above: list[str], names: list[str]) -> bool:
    """Whether a row names the bus of each of the same quantities, as a simulator's first header does."""
    return len(set(names)) < len(names) == len(set(zip(above, names, strict=True))) and _is_name_row(above)


def _is_unit_row(cells: list[str]) -> bool:
    filled = [cell.strip("()[] ") for cell in cells if kind_of(cell) != "missing"]
    known = sum(bool(UNIT.fullmatch(cell)) for cell in filled)
    return 2 * known > len(filled) and not {"U", "B"} & set(filled)


def _is_name_row(cells: list[str]) -> bool:
    kinds = [kind_of(cell) for cell in cells]
    return "text" in (kinds[1:] or kinds) or (bool(TIME_NAME.search(cells[0])) and "stamp" not in kinds)


def _refuse_split_numbers(sheet: Sheet, layout: Layout, named: int) -> None:
    if not any("." in line for line in sheet.top[layout.start : layout.start + 100]):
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
        marks = marks_of(digits)
        if not marks or not (value := number(digits, marks[0])):
            continue
        if match.re is _PERIOD:
            rate = 1 / value / (seconds_in(unit) or 1)
        else:
            prefix = re.fullmatch(r"([kmg])(hz|sa?/s|sps|sa)", unit.lower())
            if prefix and len(marks) == 2:  # 6,400 kHz is 6.4 kHz.
                value = float(digits.replace(",", "."))
            elif len(marks) == 2 and value < 100:  # 6.400 Hz is 6400 Hz: no waveform is sampled at 6.4.
                value = float(re.sub(r"[.,](?=\d{3}$)", "", digits).replace(",", "."))
            rate = value * (1e3 ** ("kmg".index(prefix[1]) + 1) if prefix else 1)
        if MIN_RATE <= rate <= MAX_RATE:
            return float(f"{rate:.12g}")
    return None
