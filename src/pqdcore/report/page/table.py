"""Tables that sort, and that stay light however many rows they have."""

import json
import re
from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element

from pqdcore.report.page.markup import tag, verbatim
from pqdcore.report.wording import printable

PAGE = 200  # rows in the document at one time

Cell = str | tuple[float, str]
"""Text, or a number to sort by and the text that shows it."""


def number(value: int) -> Cell:
    return value, f"{value:,}"


def sortable(name: str, columns: dict[str, str], rows: Sequence[Sequence[Cell]]) -> Element:
    """`columns` gives each heading its class. The first page is markup; the script has all of the rows."""
    heads = [
        tag("th", tag("button", title, type="button"), class_=style or None, scope="col")
        for title, style in columns.items()
    ]
    body = [
        tag(
            "tr",
            *(
                tag("td", _text(cell), class_=style or None)
                for cell, style in zip(row, columns.values(), strict=True)
            ),
        )
        for row in rows[:PAGE]
    ]
    data = json.dumps([_ranked(cells) for cells in zip(*rows, strict=True)], separators=(",", ":"))
    status = f"Rows 1 to {PAGE} of {len(rows):,}; the others need JavaScript" if len(rows) > PAGE else ""
    return tag(
        "div",
        tag("div", tag("span", status, class_="status"), class_="controls"),
        tag("table", tag("thead", tag("tr", *heads)), tag("tbody", *body), id=name),
        verbatim("script", data.replace("<", "\\u003c"), type="application/json"),
        class_="sortable",
        data_page=PAGE,
    )


def _text(cell: Cell) -> str:
    return cell if isinstance(cell, str) else cell[1]


def _ranked(cells: Sequence[Cell]) -> dict[str, list[Any]]:
    """A column as its distinct texts in rising order, and each row's place among them."""
    ranks = {cell: rank for rank, cell in enumerate(sorted(dict.fromkeys(cells), key=_order))}
    return {"texts": [printable(_text(cell)) for cell in ranks], "ranks": [ranks[cell] for cell in cells]}


def _order(cell: Cell) -> float | str:
    """Digits within a name count as a number, so that "bay 9" comes before "bay 10"."""
    return re.sub(r"\d+", lambda run: run[0].zfill(20), cell.casefold()) if isinstance(cell, str) else cell[0]
