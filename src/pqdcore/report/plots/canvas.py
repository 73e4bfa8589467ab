"""Making, saving and showing figures."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pqdcore.errors import PQDError
from pqdcore.files import replacing
from pqdcore.report.plots.lettering import families, legible

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Target = str | os.PathLike[str] | None


def require_matplotlib() -> None:
    try:
        import matplotlib  # noqa: F401
    except ImportError as error:
        raise PQDError("plots need matplotlib; install it with: pip install 'pqdcore[plot]'") from error


def new_figure(width: float, height: float) -> Figure:
    require_matplotlib()
    from pqdcore.report.plots.figure import Picture

    return Picture((width, height), dpi=100, layout="constrained")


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


def finish(figure: Figure, path: Target) -> Figure:
    """Make all of its text plain, and save it whole if there is a path."""
    from matplotlib.text import Text

    fonts = list(families())
    for text in figure.findobj(Text):
        text.set_parse_math(text.get_parse_math() and "$" not in text.get_text())
        text.set_usetex(False)
        text.set_fontfamily(fonts)
    if path is not None:
        suffix = Path(path).suffix[1:].lower()
        if suffix not in figure.canvas.get_supported_filetypes():
            raise PQDError(f"{path} does not name a picture; end it in .png, .svg or .pdf")
        with replacing(path) as file:
            figure.savefig(file, format=suffix)
    return figure


def show(*figures: Figure) -> None:
    """Open the figures in windows, as `pyplot.show` does."""
    require_matplotlib()
    from matplotlib import pyplot

    for figure in figures:
        adopt: Any = lambda *_, made=figure, **__: made  # noqa: E731
        pyplot.figure(FigureClass=adopt)
    pyplot.show()
