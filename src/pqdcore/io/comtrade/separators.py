"""Undo the separators of a spreadsheet that saved COMTRADE text for a locale with decimal commas."""

import re
from collections.abc import Iterable, Iterator

from pqdcore.errors import PQDError

# The channel counts and every data line open with a whole number.
_FIRST_SEPARATOR = re.compile(r'(?:^|[\r\n])[ "]*\d+[ "]*([,;]|\t(?![ \t]*,))')
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_FRACTION = re.compile(r"(?<!\d)\d+[.,]\d+")
_SAMPLED = 1 << 16


def with_commas(text: str) -> str:
    """`text` with commas between its fields, and points as decimal marks."""
    text = re.sub(r'(?i)\A"?sep=[^\r\n]*', "", text)
    return text if (mark := _separator(text)) == "," else text.replace(",", ".").replace(mark, ",")


def _separator(text: str) -> str:
    return found[1] if (found := _FIRST_SEPARATOR.search(text, 0, _SAMPLED)) else ","


def data_with_commas(pieces: Iterable[str], file: str) -> Iterator[str]:
    """Likewise, but refuse counts whose thousands separators would pass for decimal marks."""
    for text in pieces:
        if _separator(text) != ",":
            numbers = _FRACTION.findall(text, 0, _SAMPLED)[:-1]
            if numbers and all(map(_GROUPED.fullmatch, numbers)):
                raise PQDError(
                    f"{numbers[0]} in {file} may hold a thousands separator; save the numbers without any"
                )
        yield with_commas(text)
