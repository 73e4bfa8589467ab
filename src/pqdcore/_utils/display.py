"""How a result shows itself: as one line in a list, a summary when printed, and tables in a notebook."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

T = TypeVar("T")

MAX_ROWS = 10  # With more, a summary would not fit on a screen.
MAX_CHARACTERS = 160  # A longer cell is cut. A file may give a name of any length.
ALMOST_A_SECOND = 0.9995  # From here on, a time in milliseconds would read as 1000.


def printable(text: str) -> str:
    """The text with control codes and direction overrides spelt out, so that it cannot steer a display."""
    if text.isprintable():
        return text
    hidden = ("Cc", "Cf", "Cs", "Zl", "Zp")
    return "".join(ascii(char)[1:-1] if unicodedata.category(char) in hidden else char for char in text)


def counted(count: int, noun: str) -> str:
    """Such as "1 event" or "1,200 events"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def at_least(text: str, may_be_more: bool) -> str:
    """A figure, marked with ">" if the true one may be greater."""
    return f">{text}" if may_be_more else text


def duration_in_words(seconds: float) -> str:
    """In milliseconds if it is under a second."""
    return f"{1000 * seconds:.3g} ms" if seconds < ALMOST_A_SECOND else f"{seconds:.2f} s"


class Section(NamedTuple):
    """A table in a summary. A section without headings lists facts, each with its name."""

    title: str
    headings: Sequence[str]
    rows: list[Sequence[str]]
    left_out: int = 0

    @classmethod
    def of(
        cls, title: str, headings: Sequence[str], items: Sequence[T], row: Callable[[T], Sequence[str]]
    ) -> "Section":
        """The first of some items, and a count of the rest."""
        return cls(title, headings, list(map(row, items[:MAX_ROWS])), max(len(items) - MAX_ROWS, 0))

    @classmethod
    def of_facts(cls, facts: Mapping[str, str | None]) -> "Section":
        """Those that are known."""
        return cls("", (), [(name, fact) for name, fact in facts.items() if fact])


class Shown(ABC):
    """A result that shows itself. A dataclass must leave its own `repr` out."""

    @abstractmethod
    def _headline(self) -> str: ...

    def _sections(self) -> list[Section]:
        """Those without rows are not shown. A small result has none."""
        return []

    def __repr__(self) -> str:
        return f"<{_cell(self._headline())}>"

    def __str__(self) -> str:
        tables = (_as_text(section) for section in self._sections() if section.rows)
        return "\n".join([_cell(self._headline()), *tables])

    def _repr_html_(self) -> str:
        tables = "".join(_as_html(section) for section in self._sections() if section.rows)
        # Without these classes, a notebook would typeset the text between two dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{_tag("b", self._headline())}{tables}</div>'


def _cell(text: str) -> str:
    return printable(text if len(text) <= MAX_CHARACTERS else text[: MAX_CHARACTERS - 3] + "...")


def _as_text(section: Section) -> str:
    rows = [list(map(_cell, row)) for row in (section.headings, *section.rows) if row]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if section.title:
        lines.insert(0, f"{section.title}:")
    if section.left_out:
        lines.append(f"  and {section.left_out:,} more")
    return "\n".join(lines)


def _tag(name: str, text: str) -> str:
    from html import escape  # Its table of entities takes a millisecond to load.

    return f'<{name} style="text-align:left">{escape(_cell(text))}</{name}>'


def _as_html(section: Section) -> str:
    rows = [[_tag("td", cell) for cell in row] for row in section.rows]
    if section.headings:
        rows.insert(0, [_tag("th", heading) for heading in section.headings])
    if section.left_out:
        rows.append([_tag("td", f"and {section.left_out:,} more")])
    caption = _tag("caption", section.title) if section.title else ""
    return f"<table>{caption}{''.join('<tr>' + ''.join(row) + '</tr>' for row in rows)}</table>"
