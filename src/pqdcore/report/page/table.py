"""Tables that sort, and that stay light however many rows they have."""

import re
from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element

from pqdcore.report.page.markup import data, tag
from pqdcore.report.wording import printable

PAGE = 200  # rows in the document at one time
LINK = "incident"  # the class of a column of incidents' numbers, each of which opens the viewer

Cell = str | tuple[float, str]
"""Text, or a number to sort by and the text that shows it."""


def number(value: int) -> Cell:
    """A cell that sorts by `value`, and shows it with thousands apart."""
    return value, f"{value:,}"


def sortable(name: str, columns: dict[str, str], rows: Sequence[Sequence[Cell]], page: int = PAGE) -> Element:
    """`columns` gives each heading its class. The first page is markup; the script has all of the rows."""
    heads = [
        tag("th", tag("button", title, type="button"), class_=style or None, scope="col")
        for title, style in columns.items()
    ]
    body = [
        tag(
            "tr",
            *(
                tag("td", _content(cell, style), class_=style or None)
                for cell, style in zip(row, columns.values(), strict=True)
            ),
        )
        for row in rows[:page]
    ]
    status = f"Rows 1 to {page} of {len(rows):,}; the others need JavaScript" if len(rows) > page else ""
    return tag(
        "div",
        tag("div", tag("span", status, class_="status"), class_="controls"),
        tag("table", tag("thead", tag("tr", *heads)), tag("tbody", *body), id=name),
        data([_ranked(cells) for cells in zip(*rows, strict=True)]),
        class_="sortable",
        data_page=page,
    )


def _content(cell: Cell, style: str) -> Element | str:
    return tag("a", _text(cell), href=f"#incident-{_text(cell)}") if style == LINK else _text(cell)


def _text(cell: Cell) -> str:
    return cell if isinstance(cell, str) else cell[1]


def _ranked(cells: Sequence[Cell]) -> dict[str, list[Any]]:
    """A column as its distinct texts in rising order, and each row's place among them."""
    ranks = {cell: rank for rank, cell in enumerate(sorted(dict.fromkeys(cells), key=_order))}
    return {"texts": [printable(_text(cell)) for cell in ranks], "ranks": [ranks[cell] for cell in cells]}


def _order(cell: Cell) -> float | str:
    """Digits within a name count as a number, so that "bay 9" comes before "bay 10"."""
    return re.sub(r"\d+", lambda run: run[0].zfill(20), cell.casefold()) if isinstance(cell, str) else cell[0]
