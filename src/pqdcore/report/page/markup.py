"""HTML and SVG as a tree, so that whatever is text is escaped: tags, tables and charts."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import ArrayLike

from pqdcore._utils.display import printable
from pqdcore.measure.meter import Floats
from pqdcore.report.tables import CellStyle, Column, Row, text_rows


def tag(name: str, /, *children: Element | str | None, **attributes: str | float | None) -> Element:
    """In an attribute's name, `class_` is "class" and `stroke_width` is "stroke-width". None is left out."""
    element = Element(name)
    for attribute, value in attributes.items():
        if value is not None:
            text = printable(value) if isinstance(value, str) else f"{round(value, 1):g}"
            element.set(attribute.rstrip("_").replace("_", "-"), text)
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


def key(colours: dict[str, str]) -> Element:
    """A legend: each name after a square of its colour."""
    parts = [part for name, colour in colours.items() for part in (swatch(colour), name)]
    return tag("p", *parts, class_="key")


def section(name: str, title: str, *parts: Element | None, style: str | None = None) -> Element:
    """A part of the page, which the links at the top find by its `name`."""
    return tag("section", tag("h2", title), *parts, id=name, class_=style)


# Tables

PAGE_ROWS = 200  # So many rows are in the document at one time.


def to_html(name: str, rows: Sequence[Row], columns: Sequence[Column[Row]], page: int = PAGE_ROWS) -> Element:
    """A table that sorts, and stays light. The first `page` rows are markup, and the script has them all."""
    heads = [
        tag("th", tag("button", column.heading, type="button"), class_=column.style or None, scope="col")
        for column in columns
    ]
    status = f"Rows 1 to {page} of {len(rows):,}; the others need JavaScript" if len(rows) > page else ""
    return tag(
        "div",
        tag("div", tag("span", status, class_="status"), class_="controls"),
        tag("table", tag("thead", tag("tr", *heads)), _body(rows[:page], columns), id=name),
        data([_ranked(rows, column) for column in columns]),
        class_="sortable",
        data_page=page,
    )


def plain_table(name: str, rows: Sequence[Row], columns: Sequence[Column[Row]], styles: list[str]) -> Element:
    """A short table that keeps its order. Each row has one of the `styles` as its class."""
    heads = [tag("th", column.heading, class_=column.style or None) for column in columns]
    body = _body(rows, columns)
    for row, style in zip(body, styles, strict=True):
        row.set("class", style)
    return tag("table", tag("thead", tag("tr", *heads)), body, id=name)


def _body(rows: Sequence[Row], columns: Sequence[Column[Row]]) -> Element:
    styles = [column.style for column in columns]
    return tag("tbody", *(tag("tr", *map(_cell, texts, styles)) for texts in text_rows(rows, columns)))


def _cell(text: str, style: CellStyle) -> Element:
    content = tag("a", text, href=f"#incident-{text}") if style == "incident" else text
    return tag("td", content, class_=style or None)


def _ranked(rows: Sequence[Row], column: Column[Row]) -> dict[str, list[Any]]:
    """A column as its distinct texts in rising order, and each row's place among them."""
    numbers = [_number(value, column.digits) for value in column.values(rows)]
    cells = list(zip(numbers, column.texts(rows), strict=True))
    distinct = sorted(
        dict.fromkeys(cells), key=lambda cell: _natural(cell[1]) if cell[0] is None else cell[0]
    )
    ranks = {cell: rank for rank, cell in enumerate(distinct)}
    return {"texts": [printable(text) for _, text in distinct], "ranks": [ranks[cell] for cell in cells]}


def _number(value: object, digits: int | None) -> float | None:
    """The number to sort a cell by, or None if it sorts by its text. NaN sorts lowest."""
    if isinstance(value, bool) or not isinstance(value, int | float | np.number):
        return None
    if math.isnan(value):
        return -math.inf
    return float(value) if digits is None else round(float(value), digits)


def _natural(text: str) -> str:
    """Digits within a name count as a number, so that "bay 9" comes before "bay 10"."""
    return re.sub(r"\d+", lambda run: run[0].zfill(20), text.casefold())


# Charts. Their sizes are in pixels.

WIDTH = 960
LEFT_MARGIN = 48
TOP_MARGIN = 22
RIGHT_MARGIN = 18
BOTTOM_MARGIN = 36
OVERSHOOT = 4  # A clipped line goes so far beyond the frame, which hides it.


class Chart:
    """A frame that shows the ranges `xs` and `ys`. What lies beyond them is held at its edge."""

    def __init__(
        self,
        size: tuple[int, int],
        xs: tuple[float, float],
        ys: tuple[float, float],
        title: str,
        across: str,
        right: int = RIGHT_MARGIN,
    ) -> None:
        width, height = size
        self._xs = xs
        self._ys = ys
        self._right = width - right
        self._bottom = height - (BOTTOM_MARGIN if across else TOP_MARGIN)
        self.svg = tag(
            "svg",
            tag("text", title, x=LEFT_MARGIN, y=13, class_="heading"),
            tag("text", across, x=(LEFT_MARGIN + self._right) / 2, y=height - 4, text_anchor="middle"),
            viewBox=f"0 0 {width} {height}", width=width, role="img", aria_label=title, class_="chart",
        )  # fmt: skip

    def x(self, values: ArrayLike) -> Floats:
        """Where `values` of the horizontal axis lie, in pixels."""
        return np.interp(np.asarray(values, float), self._xs, (LEFT_MARGIN, self._right))

    def y(self, values: ArrayLike) -> Floats:
        """Where `values` of the vertical axis lie, in pixels."""
        return np.interp(np.asarray(values, float), self._ys, (self._bottom, TOP_MARGIN))

    def grid(self, across: dict[float, str] | None = None, *, upright: bool = True) -> None:
        """Draw the grid. `across` labels places on the horizontal axis; `upright` gives them lines."""
        for value, text in (across or _ticks(*self._xs, (self._right - LEFT_MARGIN) / 60)).items():
            x = float(self.x(value))
            if upright:
                self.svg.append(tag("line", x1=x, x2=x, y1=TOP_MARGIN, y2=self._bottom, class_="grid"))
            self.svg.append(tag("text", text, x=x, y=self._bottom + 15, text_anchor="middle"))
        for value, text in _ticks(*self._ys, (self._bottom - TOP_MARGIN) / 22).items():
            y = float(self.y(value))
            self.svg.append(tag("line", x1=LEFT_MARGIN, x2=self._right, y1=y, y2=y, class_="grid"))
            self.svg.append(tag("text", text, x=LEFT_MARGIN - 6, y=y + 4, text_anchor="end"))

    def shade(self, start: float, stop: float, colour: str) -> None:
        """Fill with `colour` from `start` to `stop`, in the horizontal axis's unit."""
        left, right = self.x([start, stop]).tolist()
        size = {"width": max(right - left, 2), "height": self._bottom - TOP_MARGIN}
        self.svg.append(tag("rect", x=left, y=TOP_MARGIN, fill=colour, class_="span", **size))

    def clipped_line(self, xs: ArrayLike, ys: ArrayLike, style: str, colour: str) -> None:
        """Draw a line that may leave the frame. One that was held at the edge would read as a value."""
        heights = np.interp(
            np.asarray(ys, float),
            self._ys,
            (self._bottom, TOP_MARGIN),
            self._bottom + OVERSHOOT,
            TOP_MARGIN - OVERSHOOT,
        )
        path = tag("path", d="".join(_steps(self.x(xs), heights)), class_=style, stroke=colour)
        frame = {
            "x": LEFT_MARGIN,
            "y": TOP_MARGIN,
            "width": self._right - LEFT_MARGIN,
            "height": self._bottom - TOP_MARGIN + 1,
        }
        self.svg.append(tag("svg", path, viewBox=" ".join(map(str, frame.values())), **frame))

    def bands(self, spans: Floats, colour: str, style: str) -> None:
        """Draw (n, 2) starts and stops as one shape. The briefest stays in sight."""
        boxes = [
            f"M{left:.1f},{TOP_MARGIN}h{max(right - left, 1.5):.1f}V{self._bottom}H{left:.1f}z"
            for left, right in self.x(spans).tolist()
        ]
        if boxes:
            self.svg.append(tag("path", d="".join(boxes), fill=colour, class_=style))

    def bar(self, place: float, value: float, colour: str, text: str) -> None:
        """Draw a bar in `colour` at `place` up to `value`, in the axes' units. `text` is its tooltip."""
        left, right = self.x([place - 0.3, place + 0.3]).tolist()
        top = float(self.y(value))
        size = {"width": right - left, "height": self._bottom - top}
        self.svg.append(tag("rect", tag("title", text), x=left, y=top, fill=colour, **size))

    def limit(self, level: float, text: str, colour: str) -> None:
        """Draw a dashed line in `colour` at `level`, in the vertical axis's unit, labelled `text`."""
        self.line(self._xs, [level, level], "dashed", colour)
        self.svg.append(tag("text", text, x=self._right + 5, y=float(self.y(level)) + 4, class_="bound"))

    def line(self, xs: ArrayLike, ys: ArrayLike, style: str, colour: str | None = None) -> None:
        """Draw a line, which breaks at NaN."""
        self.svg.append(tag("path", d="".join(_steps(self.x(xs), self.y(ys))), class_=style, stroke=colour))


def _steps(xs: Floats, ys: Floats) -> Iterable[str]:
    command = "M"
    for x, y in zip(xs.tolist(), ys.tolist(), strict=True):
        if not math.isnan(y):
            yield f"{command}{x:.1f},{y:.1f}"
        command = "M" if math.isnan(y) else " "


def _ticks(low: float, high: float, most: float) -> dict[float, str]:
    """Round values within a range."""
    least = (high - low) / most
    decade = 10.0 ** math.floor(math.log10(least))
    step = next(factor * decade for factor in (1, 2, 5, 10) if factor * decade >= least)
    return {n * step: f"{n * step:.9g}" for n in range(math.ceil(low / step), math.floor(high / step) + 1)}
