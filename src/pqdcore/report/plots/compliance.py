"""The verdict table as a picture."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from pqdcore.report import verdict as table
from pqdcore.report.plots.canvas import Place, Target, finish, panels
from pqdcore.report.plots.lettering import legible
from pqdcore.standards import Assessment

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LETTER, ROW = 0.075, 0.25  # inches
GUTTER_LETTERS, MIN_LETTERS, MOST_NOTE_LETTERS = 3, 110, 400


def verdict(assessment: Assessment, path: Target = None, *, ax: Place = None) -> Figure:
    """The verdict and its table, failures first. Of the harmonics that pass, only the closest are listed.

    Parameters
    ----------
    assessment : Assessment
        From `pqdcore.assess`.
    path : str or path, optional
        A .png, .svg or .pdf file to save it in.
    ax : matplotlib Axes, optional
        Where to draw, in place of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
    """
    checks, several = table.leading(assessment), len({check.source for check in assessment.checks}) > 1
    headings = ["Recording"] * several + list(table.HEADINGS)
    rows = [[legible(text) for text in [one.source] * several + table.cells(one)] for one in checks]
    widths = np.char.str_len([headings, *rows]).max(axis=0) + GUTTER_LETTERS
    edges = np.append(0, widths.cumsum()) * max(MIN_LETTERS / widths.sum(), 1)
    others = table.others(assessment)
    notes = [*[f"Other checks: {others}."] * bool(others), table.MARGIN_NOTE, *table.notes(assessment)]
    notes = [
        line for note in notes for line in textwrap.wrap(legible(note, MOST_NOTE_LETTERS), int(edges[-1]))
    ]
    height = len(rows) + len(notes) + 4
    figure, column = panels(ax, LETTER * edges[-1] + 0.3, ROW * height)
    (axes,) = column
    axes.set(xlim=(0, edges[-1]), ylim=(height - 0.5, -0.7))
    axes.set_axis_off()

    def write(x: float, y: float, text: str, size: int = 9, **style: Any) -> None:
        axes.text(x, y, text, fontsize=size, va="center", **style)

    write(0, 0, table.headline(assessment), size=12, weight="bold", color=table.COLOURS[assessment.passed])
    write(0, 1.2, table.summary(assessment))
    styles: list[dict[str, Any]] = [
        {"weight": "bold"},
        *({} if one.passed else {"color": table.COLOURS[one.passed]} for one in checks),
    ]
    for y, (cells, style) in enumerate(zip([headings, *rows], styles, strict=True), 3):
        axes.axhline(y + 0.5, color="0.85", linewidth=0.6)
        for title, text, left, right in zip(headings, cells, edges, edges[1:], strict=False):
            if title in table.NUMBERS:
                write(right - GUTTER_LETTERS, y, text, ha="right", **style)
            else:
                write(left, y, text, **style)
    for y, line in enumerate(notes, len(rows) + 4):
        write(0, y + 0.2, line, size=8, color="0.35")
    return finish(figure, path, None if ax is None else column)
