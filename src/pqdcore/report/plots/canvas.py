"""Making, saving and showing figures, with users' names as plain text."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Union, cast

import numpy as np

from pqdcore._utils.checks import require_module
from pqdcore._utils.display import printable
from pqdcore._utils.files import replacing
from pqdcore.errors import PQDError

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Target = str | os.PathLike[str] | None
AxesLike = Union["Axes", Sequence["Axes"], None]
"""Where to draw: one Axes, which is divided if there are several panels, or an Axes for each panel."""


FALLBACK_FONTS = (
    "Noto Sans CJK SC", "Noto Sans CJK JP", "Microsoft YaHei", "PingFang SC", "Hiragino Sans GB",
    "WenQuanYi Micro Hei", "WenQuanYi Zen Hei", "Malgun Gothic", "Arial Unicode MS", "Droid Sans Fallback",
)  # fmt: skip


def require_matplotlib() -> None:
    """Refuse to go on without matplotlib, and say how to install it."""
    require_module("matplotlib", "a plot", "plot")


def new_figure(width: float, height: float) -> Figure:
    """A figure of so many inches. pyplot does not hold it, so it is freed like any other object."""
    require_matplotlib()
    from matplotlib.figure import Figure

    figure = Figure((width, height), dpi=100, layout="constrained")
    # Without this, a notebook draws a figure only once pyplot has been used.
    figure._repr_png_ = partial(_rendered, figure, "png")  # type: ignore[attr-defined]
    return figure


def _rendered(figure: Figure, kind: str) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=kind)
    return content.getvalue()


def panels(
    ax: AxesLike, width: float, height: float, shares: Sequence[float] = (1,), *, sharex: bool = False
) -> tuple[Figure, list[Axes]]:
    """A column of axes with these `shares` of the height: in `ax`, or in a new figure of so many inches."""
    count = len(shares)
    if ax is None:
        figure = new_figure(width, height)
        return figure, list(figure.subplots(count, sharex=sharex, squeeze=False, height_ratios=shares)[:, 0])
    column: list[Axes] = np.ravel(np.array(ax, object)).tolist()
    if not all(hasattr(axes, "get_subplotspec") for axes in column):
        raise PQDError(f"ax is {ax!r}; give a matplotlib Axes")
    cell = column[0].get_subplotspec() if len(column) == 1 else None
    if cell and count > 1:
        grid = cell.subgridspec(count, 1, height_ratios=shares)
        column[0].set_subplotspec(grid[0])
        column += [column[0].figure.add_subplot(grid[row]) for row in range(1, count)]
        if sharex:
            for axes in column[:-1]:
                axes.sharex(column[-1])
                axes.tick_params(labelbottom=False)
    if len(column) != count:
        raise PQDError(f"got {len(column)} axes for {count} panels; give one subplot, or one for each")
    return column[0].figure.figure, column


def key_below(
    ax: AxesLike, column: Sequence[Axes], entries: Iterable[tuple[Artist, str]], columns: int
) -> None:
    """A legend under the panels: the figure's own or, in a caller's figure, one that hangs from the last."""
    if ax is None:
        legend(cast("Figure", column[0].figure), entries, loc="outside lower center", ncols=columns)
        return
    own = column[-1].get_legend()
    legend(column[-1], entries, loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=4, ncols=columns)
    if own and own is not column[-1].get_legend():
        column[-1].add_artist(own)


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8)
    axes.ticklabel_format(useOffset=False)


def legend(owner: Figure | Axes, entries: Iterable[tuple[Artist, str]], **options: Any) -> None:
    if pairs := list(entries):
        # The names go in afterwards, as matplotlib drops those that begin with an underscore.
        made = owner.legend(
            [mark for mark, _ in pairs], [" "] * len(pairs), frameon=False, fontsize=8, **options
        )
        for text, (_, name) in zip(made.get_texts(), pairs, strict=True):
            text.set_text(legible(name))


def finish(figure: Figure, path: Target, only: Sequence[Axes] | None = None) -> Figure:
    """Make all of its text plain, or `only` that of some axes, and save it whole if there is a path."""
    from matplotlib.text import Text

    fonts = list(_font_families())
    parts: Sequence[Artist] = only or [figure]
    for text in [text for part in parts for text in part.findobj(Text)]:
        text.set_parse_math(text.get_parse_math() and "$" not in text.get_text())
        text.set_usetex(False)
        text.set_fontfamily(fonts)
    if path is not None:
        suffix = Path(path).suffix[1:].lower()
        if suffix not in figure.canvas.get_supported_filetypes():
            raise PQDError(f"{path} does not name a picture; end it in .png, .svg or .pdf")
        # It is drawn in memory first. After a failed write, matplotlib may raise a zlib error, or none.
        content = _rendered(figure, suffix)
        with replacing(path) as file:
            file.write(content)
    return figure


def show(*figures: Figure) -> None:
    """Open the figures in windows, as `pyplot.show` does.

    Parameters
    ----------
    *figures : matplotlib Figure
        What the functions of `plots` returned. A notebook shows them without this.
    """
    require_matplotlib()
    from matplotlib import pyplot

    for figure in figures:
        # pyplot manages only the figures that it makes, so it is given a "class" that returns this one.
        adopt: Any = lambda *_, made=figure, **__: made  # noqa: E731
        pyplot.figure(FigureClass=adopt)
    pyplot.show()


def _font_families() -> tuple[str, ...]:
    """The user's fonts, then those installed that add Chinese, Japanese and Korean."""
    from matplotlib import font_manager, rcParams

    installed = {font.name for font in font_manager.fontManager.ttflist}
    return (*rcParams["font.family"], "DejaVu Sans", *(name for name in FALLBACK_FONTS if name in installed))


def legible(name: str, longest: int = 40) -> str:
    """The name without control codes, cut in the middle if long, with a box for what no font can show."""
    text = printable(name)
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    if text.isascii():
        return text
    known = _characters(_font_families())
    return "".join(char if ord(char) in known else "□" for char in text)


@cache
def _characters(names: tuple[str, ...]) -> frozenset[int]:
    from matplotlib.font_manager import FontProperties, findfont, get_font

    fonts = (get_font(findfont(FontProperties(family=[name]))) for name in names)
    return frozenset(code for font in fonts for code in font.get_charmap())
