"""Axes and lines in SVG."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore.report.page.markup import tag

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
