"""Cells that carry their unit, such as "230.1 V" and "12 ms"."""

import re
from itertools import zip_longest

from pqdcore.io.text import split

_POWERS = {"": 0, "k": 3, "m": -3, "u": -6, "\xb5": -6, "\u03bc": -6, "n": -9}
_QUANTITY = re.compile(
    r'(?<![^\s,;|"])(?P<digits>[+-]?\d+(?:\.\d+)?)(?:[eE](?P<power>[+-]?\d{1,3}))?'
    rf'[ \xa0]?(?P<prefix>[{"".join(_POWERS)}]?)(?P<unit>[VAs])(?![^\s,;|"])'
)


def lines_with_units(lines: list[str]) -> list[str]:
    """Those with a number in volts or seconds, if most have one. A lone A may be a phase."""
    found = [line for line in lines if any(q["unit"] != "A" for q in _QUANTITY.finditer(line))]
    return found if 2 * len(found) > len(lines) else []


def as_numbers(text: str) -> str:
    """Each quantity as a number in its plain unit, since the prefix may change from row to row."""
    return _QUANTITY.sub(
        lambda match: f"{match['digits']}e{int(match['power'] or 0) + _POWERS[match['prefix']]}", text
    )


def column_units(lines: list[str], separator: str) -> tuple[str, ...]:
    rows = (split(_QUANTITY.sub(r"\g<unit>", line), separator) for line in lines)
    return tuple(
        next((cell[-1] for cell in cells if cell.endswith(("V", "A", "s"))), "")
        for cells in zip_longest(*rows, fillvalue="")
    )
