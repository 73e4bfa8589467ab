"""Measurements against their limits: trends, and harmonic spectra."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.report import measured, palette
from pqdcore.report.measured import Measured, Results
from pqdcore.report.plots.canvas import Place, Target, finish, key_below, legend, panels, tidy
from pqdcore.report.plots.lettering import legible
from pqdcore.report.spectra import Spectrum, spectra
from pqdcore.report.trends import Trend, Trends
from pqdcore.report.trends import trends as trends_of
from pqdcore.standards import Assessment

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

WIDTH, TREND_HEIGHT, SPECTRUM_HEIGHT = 11.0, 1.45, 3.2  # inches


def trends(
    reports: Results,
    path: Target = None,
    *,
    assessment: Assessment | None = None,
    channel: str | None = None,
    ax: Place = None,
) -> Figure:
    """One circuit's measurements over time, with their limits.

    Parameters
    ----------
    reports : Report, or several
        From `analyze` with an `interval`. Those of one station and the same channels join into one timeline.
    path : str or path, optional
        A .png, .svg or .pdf file to save it in.
    assessment : Assessment, optional
        Of the same reports. It gives the limits. Without it, those of EN 50160 are drawn for reference.
    channel : str, optional
        A channel of the circuit to draw. By default it is the circuit with the least margin.
    ax : matplotlib Axes, or one for each panel, optional
        Where to draw, in place of a new figure. One subplot is divided among the panels.

    Returns
    -------
    matplotlib.figure.Figure
    """
    circuit, title = _chosen(reports, assessment, channel)
    found = trends_of(circuit)
    if not found.panels:
        raise PQDError("the record is too short for a trend; it needs 10 cycles (12 at 60 Hz)")
    count = len(found.panels)
    figure, column = panels(ax, WIDTH, TREND_HEIGHT * count + 1.2, [1] * count, sharex=True)
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    for axes, trend in zip(column, found.panels, strict=True):
        _trend(axes, trend, found)
    column[-1].set_xticks(list(found.ticks), list(found.ticks.values()))
    column[-1].set(xlim=found.span, xlabel=found.axis)
    key = [
        (Line2D([], [], color=palette.LIMIT, linestyle="--", linewidth=0.9), "Limit"),
        (Patch(color=palette.FLAGGED), "Flagged"),
        (Patch(color=palette.MISSING), "No data"),
        *[(Line2D([], [], color=palette.INK, alpha=0.3), found.detail)] * bool(found.detail),
    ]
    key_below(ax, column, key, len(key))
    if ax is None:
        figure.suptitle(title, fontsize=11)
    return finish(figure, path, None if ax is None else column)


def spectrum(
    reports: Results,
    path: Target = None,
    *,
    assessment: Assessment | None = None,
    channel: str | None = None,
    ax: Place = None,
) -> Figure:
    """One circuit's harmonics: the 95 % value and the highest 10-minute value of each order, and its limit.

    Parameters
    ----------
    reports, path, assessment, channel, ax
        As for `trends`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    circuit, title = _chosen(reports, assessment, channel)
    if not (found := list(spectra(circuit))):
        raise PQDError("there is no spectrum to draw, as every value is flagged or missing")
    figure, column = panels(ax, WIDTH, SPECTRUM_HEIGHT * len(found) + 0.6, [1] * len(found))
    for axes, own in zip(column, found, strict=True):
        _spectrum(axes, own)
    if ax is None:
        figure.suptitle(title, fontsize=11)
    return finish(figure, path, None if ax is None else column)


def _chosen(reports: Results, assessment: Assessment | None, channel: str | None) -> tuple[Measured, str]:
    """The circuit, and a title for it."""
    if not (found := measured.circuits(reports, assessment)):
        raise PQDError('there are no measurements to draw; analyse with an interval, as in interval="10min"')
    if not (named := [one for one in found if channel is None or channel in one.channels]):
        names = dict.fromkeys(name for one in found for name in one.channels)
        raise PQDError(f"no measured circuit has the channel {channel!r}; choose from {', '.join(names)}")
    (circuit,) = measured.worst(named, 1)
    title = f"{legible(circuit.timeline.source, 60)}: {legible(', '.join(circuit.channels), 50)}"
    among = f" · the least margin of {len(named):,} circuits" * (len(named) > 1)
    return circuit, f"{title}\n{circuit.basis}{among}"


def _trend(axes: Axes, trend: Trend, found: Trends) -> None:
    for spans, colour, name in (
        (trend.flagged, palette.FLAGGED, "flagged"),
        (found.gaps, palette.MISSING, "gap"),
    ):
        axes.broken_barh(
            [(start, stop - start) for start, stop in spans], (0, 1), transform=axes.get_xaxis_transform(),
            color=colour, linewidth=0.8, label=name,
        )  # fmt: skip
    entries = []
    for row, (name, colour) in enumerate(trend.colours.items()):
        if trend.detail:
            axes.plot(trend.detail.times, trend.detail.values[row], color=colour, linewidth=0.7, alpha=0.3)
        (line,) = axes.plot(
            trend.values.times, trend.values.values[row], color=colour, linewidth=1.2, zorder=3
        )
        entries.append((line, name))
    for level, text in trend.limits.items():
        axes.axhline(level, color=palette.LIMIT, linestyle="--", linewidth=0.9)
        axes.text(
            1.005,
            level,
            text,
            transform=axes.get_yaxis_transform(),
            color=palette.LIMIT,
            fontsize=8,
            va="center",
        )
    axes.set_ylim(trend.scale)
    axes.set_title(legible("; ".join(filter(None, [trend.title, trend.beyond])), 130), loc="left", fontsize=9)
    axes.grid(alpha=0.25)
    tidy(axes)
    if len(entries) > 1:
        legend(axes, entries, loc="center left", bbox_to_anchor=(1.055, 0.5), handlelength=1.2)


def _spectrum(axes: Axes, own: Spectrum) -> None:
    from matplotlib.artist import Artist
    from matplotlib.patches import Patch

    orders = np.array(own.orders)
    axes.bar(orders, own.highest, 0.6, color=palette.HIGHEST)
    axes.bar(orders, own.usual, 0.6, color=own.colours)
    key: list[tuple[Artist, str]] = [(Patch(color=colour), name) for name, colour in own.key.items()]
    if not np.isnan(own.limits).all():
        key.append((axes.hlines(own.limits, orders - 0.45, orders + 0.45, palette.INK), "Limit"))
    tidy(axes)
    axes.set(xticks=orders, xlim=(orders[0] - 0.7, orders[-1] + 0.7), ylim=(0, own.top), xlabel=own.axis)
    axes.set_title(legible(own.title, 130), loc="left", fontsize=9)
    axes.grid(axis="y", alpha=0.25)
    axes.set_axisbelow(True)
    legend(axes, key, loc="lower right", bbox_to_anchor=(1, 1), ncols=len(key), borderaxespad=0)
