"""HTML and SVG as a tree, so that whatever is text is escaped: tags, tables and charts."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore.report.wording import printable


def tag(name: str, /, *children: Element | str | None, **attributes: str | float | None) -> Element:
    """In an attribute's name, `class_` is "class" and `stroke_width` is "stroke-width". None is left out."""
    element = Element(name)
    for key, value in attributes.items():
        if value is not None:
            text = printable(value) if isinstance(value, str) else f"{round(value, 1):g}"
            element.set(key.rstrip("_").replace("_", "-"), text)
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif child and len(element):
            element[-1].tail = (element[-1].tail or "") + printable(child)
        elif child:
            element.text = (element.text or "") + printable(child)
    return element


def verbatim(name: str, code: str, **attributes: str) -> Element:
    """A script or a style, whose content is not escaped."""
    element = Element(name, attributes)
    element.text = code
    return element


def data(content: object) -> Element:
    """JSON for the script. With no "<" in it, no text can end the element."""
    text = json.dumps(content, separators=(",", ":"))
    return verbatim("script", text.replace("<", "\\u003c"), type="application/json")


def note(text: str) -> Element:
    """A paragraph of explanatory `text`."""
    return tag("p", text, class_="note")


def swatch(colour: str) -> Element:
    """A small square of a `colour`, for a legend."""
    return tag(
        "svg", tag("rect", width=10, height=10, rx=2, fill=colour), viewBox="0 0 10 10", class_="swatch"
    )


PAGE_ROWS = 200  # rows in the document at one time
LINK = "incident"  # the class of a column of incidents' numbers, each of which opens the viewer

Cell = str | tuple[float, str]
"""Text, or a number to sort by and the text that shows it."""


def number(value: int) -> Cell:
    """A cell that sorts by `value`, and shows it with thousands apart."""
    return value, f"{value:,}"


def sortable(
    name: str, columns: dict[str, str], rows: Sequence[Sequence[Cell]], page: int = PAGE_ROWS
) -> Element:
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


WIDTH = 960
LEFT, TOP, RIGHT, BOTTOM = 48, 22, 18, 36  # margins
OVERSHOOT = 4  # beyond the frame, which hides a line


class Chart:
    """A frame that shows the ranges `xs` and `ys`. What lies beyond them is held at its edge."""

    def __init__(
        self,
        size: tuple[int, int],
        xs: tuple[float, float],
        ys: tuple[float, float],
        title: str,
        across: str,
        right: int = RIGHT,
    ) -> None:
        width, height = size
        self._xs, self._ys = xs, ys
        self._right, self._bottom = width - right, height - (BOTTOM if across else TOP)
        self.svg = tag(
            "svg",
            tag("text", title, x=LEFT, y=13, class_="heading"),
            tag("text", across, x=(LEFT + self._right) / 2, y=height - 4, text_anchor="middle"),
            viewBox=f"0 0 {width} {height}", width=width, role="img", aria_label=title, class_="chart",
        )  # fmt: skip

    def x(self, values: ArrayLike) -> NDArray[np.float64]:
        """Where `values` of the horizontal axis lie, in pixels."""
        return np.interp(np.asarray(values, float), self._xs, (LEFT, self._right))

    def y(self, values: ArrayLike) -> NDArray[np.float64]:
        """Where `values` of the vertical axis lie, in pixels."""
        return np.interp(np.asarray(values, float), self._ys, (self._bottom, TOP))

    def grid(self, across: dict[float, str] | None = None, *, upright: bool = True) -> None:
        """Draw the grid. `across` labels places on the horizontal axis; `upright` gives them lines."""
        for value, text in (across or _ticks(*self._xs, (self._right - LEFT) / 60)).items():
            x = float(self.x(value))
            if upright:
                self.svg.append(tag("line", x1=x, x2=x, y1=TOP, y2=self._bottom, class_="grid"))
            self.svg.append(tag("text", text, x=x, y=self._bottom + 15, text_anchor="middle"))
        for value, text in _ticks(*self._ys, (self._bottom - TOP) / 22).items():
            y = float(self.y(value))
            self.svg.append(tag("line", x1=LEFT, x2=self._right, y1=y, y2=y, class_="grid"))
            self.svg.append(tag("text", text, x=LEFT - 6, y=y + 4, text_anchor="end"))

    def shade(self, start: float, stop: float, colour: str) -> None:
        """Fill with `colour` from `start` to `stop`, in the horizontal axis's unit."""
        left, right = self.x([start, stop]).tolist()
        size = {"width": max(right - left, 2), "height": self._bottom - TOP}
        self.svg.append(tag("rect", x=left, y=TOP, fill=colour, class_="span", **size))

    def clipped_line(self, xs: ArrayLike, ys: ArrayLike, style: str, colour: str) -> None:
        """It leaves the frame, where a line held at the edge would read as a value."""
        heights = np.interp(
            np.asarray(ys, float), self._ys, (self._bottom, TOP), self._bottom + OVERSHOOT, TOP - OVERSHOOT
        )
        path = tag("path", d="".join(_steps(self.x(xs), heights)), class_=style, stroke=colour)
        frame = {"x": LEFT, "y": TOP, "width": self._right - LEFT, "height": self._bottom - TOP + 1}
        self.svg.append(tag("svg", path, viewBox=" ".join(map(str, frame.values())), **frame))

    def bands(self, spans: NDArray[np.float64], colour: str, style: str) -> None:
        """(n, 2) starts and stops, as one shape. The briefest stays in sight."""
        boxes = [
            f"M{left:.1f},{TOP}h{max(right - left, 1.5):.1f}V{self._bottom}H{left:.1f}z"
            for left, right in self.x(spans).tolist()
        ]
        if boxes:
            self.svg.append(tag("path", d="".join(boxes), fill=colour, class_=style))

    def bar(self, place: float, value: float, colour: str, text: str) -> None:
        """Draw a bar in `colour` at `place` up to `value`, in the axes' units. `text` is its tooltip."""
        (left, right), top = self.x([place - 0.3, place + 0.3]).tolist(), float(self.y(value))
        size = {"width": right - left, "height": self._bottom - top}
        self.svg.append(tag("rect", tag("title", text), x=left, y=top, fill=colour, **size))

    def limit(self, level: float, text: str, colour: str) -> None:
        """Draw a dashed line in `colour` at `level`, in the vertical axis's unit, labelled `text`."""
        self.line(self._xs, [level, level], "dashed", colour)
        self.svg.append(tag("text", text, x=self._right + 5, y=float(self.y(level)) + 4, class_="bound"))

    def line(self, xs: ArrayLike, ys: ArrayLike, style: str, colour: str | None = None) -> None:
        """It breaks at NaN."""
        self.svg.append(tag("path", d="".join(_steps(self.x(xs), self.y(ys))), class_=style, stroke=colour))


def _steps(xs: NDArray[np.float64], ys: NDArray[np.float64]) -> Iterable[str]:
    command = "M"
    for x, y in zip(xs.tolist(), ys.tolist(), strict=True):
        if not math.isnan(y):
            yield f"{command}{x:.1f},{y:.1f}"
        command = "M" if math.isnan(y) else " "


def _ticks(low: float, high: float, most: float) -> dict[float, str]:
    """Round values within a range."""
    least = (high - low) / most
    step = next(size for m in (1, 2, 5, 10) if (size := m * 10.0 ** math.floor(math.log10(least))) >= least)
    return {n * step: f"{n * step:.9g}" for n in range(math.ceil(low / step), math.floor(high / step) + 1)}
