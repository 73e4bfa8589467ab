"""A recording over time: each waveform, and each set's RMS, with the events marked."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING, TypeVar

from pqdcore.circuit import Circuit
from pqdcore.detect.criteria import Thresholds
from pqdcore.errors import PQDError
from pqdcore.event import Event, Gap
from pqdcore.recording import Recording
from pqdcore.report import ranking, traces, wording
from pqdcore.report.palette import PHASES, kind_colours
from pqdcore.report.plots.canvas import Place, Target, finish, key_below, legend, panels, tidy
from pqdcore.report.plots.lettering import legible
from pqdcore.report.result import ReportData

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

Span = TypeVar("Span", Event, Gap)

WIDTH, WAVE_HEIGHT, RMS_HEIGHT = 11.0, 0.95, 2.2  # inches
COLUMNS = 4000
MOST_SETS = 12
NAME_ROWS = 3
LETTER = 0.0068  # of the axes' width


def recording(
    report: ReportData,
    path: Target = None,
    *,
    start: float | None = None,
    stop: float | None = None,
    ax: Place = None,
) -> Figure:
    """The waveforms and the one-cycle RMS of each set, from `start` to `stop` seconds if given.

    Parameters
    ----------
    report : Report
        From `analyze`.
    path : str or path, optional
        A .png, .svg or .pdf file to save it in.
    start, stop : float, optional
        Seconds from the first sample.
    ax : matplotlib Axes, or one for each panel, optional
        Where to draw, in place of a new figure. One subplot is divided among the panels.

    Returns
    -------
    matplotlib.figure.Figure
    """
    start, stop = _window(report, start, stop)
    events, gaps = _between(report.events, start, stop), _between(report.gaps, start, stop)
    disturbed = {name for event in events for name in event.channels}
    circuits = sorted(report.circuits, key=lambda one: disturbed.isdisjoint(one.channels))[:MOST_SETS]
    circuits.sort(key=report.circuits.index)
    others = sorted(disturbed - set(report.channels))  # A trained model may judge currents.
    heights = [height for circuit in circuits for height in [WAVE_HEIGHT] * len(circuit.rows) + [RMS_HEIGHT]]
    heights = heights + [WAVE_HEIGHT] * len(others) or [RMS_HEIGHT]
    figure, column = panels(ax, WIDTH, sum(heights) + 1.2, heights, sharex=True)
    source, colours = traces.reopened(report), kind_colours(event.kind for event in events)
    column[-1].set(xlim=(start, stop), xlabel="Time (s)")
    unused = iter(column)

    def mark(axes: Axes, channels: Sequence[str]) -> list[Event]:
        own = [event for event in events if set(event.channels) & set(channels)]
        for kind, colour in colours.items():
            _shade(axes, [event for event in own if event.kind == kind], (colour, 0.13), (colour, 0.7), kind)
        _shade(axes, [gap for gap in gaps if set(gap.channels) & set(channels)], ("w", 0), ("k", 0.35), None)
        tidy(axes)
        return own

    for circuit in circuits:
        wave = traces.waveform(source, circuit.rows, start, stop, COLUMNS)
        for index, row in enumerate(circuit.rows):
            _waveform(axes := next(unused), source, row, wave, index)
            mark(axes, [circuit.channels[index]])
        level = traces.rms(source, circuit, report.frequency, start, stop, COLUMNS)
        _rms(axes := next(unused), circuit, level, report.thresholds)
        _name(axes, mark(axes, circuit.channels), colours)
    for name in others:
        row = source.channels.index(name)
        _waveform(axes := next(unused), source, row, traces.waveform(source, [row], start, stop, COLUMNS), 0)
        _name(axes, mark(axes, [name]), colours)
    if ax is None:
        _caption(figure, report, events)
    key_below(ax, column, _key(bool(gaps), colours), 6)
    return finish(figure, path, None if ax is None else column)


def _window(report: ReportData, start: float | None, stop: float | None) -> tuple[float, float]:
    first, last = max(start or 0, 0), min(math.inf if stop is None else stop, report.duration)
    if not first < last:
        raise PQDError(
            f"nothing lies between start={start} and stop={stop}; give seconds from 0 to {report.duration:g}"
        )
    return first, last


def _between(spans: list[Span], start: float, stop: float) -> list[Span]:
    return [span for span in spans if span.start < stop and span.start + span.duration > start]


def _waveform(axes: Axes, source: Recording, row: int, wave: traces.Trace, index: int) -> None:
    unit = source.details[row].unit
    axes.plot(wave.times, wave.values[index], color=PHASES[index % len(PHASES)], linewidth=0.7)
    label = legible(source.channels[row], 22) + (f" ({legible(unit, 10)})" if unit else "")
    axes.set_ylabel(label, rotation=0, ha="right", va="center", fontsize=9)


def _rms(axes: Axes, circuit: Circuit, levels: list[traces.Trace], thresholds: Thresholds) -> None:
    lines = [  # Each is thinner than the last, as healthy phases coincide.
        axes.plot(level.times, level.values[0], color=colour, linewidth=width)[0]
        for level, colour, width in zip(levels, cycle(PHASES), cycle((2.2, 1.5, 0.8)))
    ]
    entries = list(zip(lines, circuit.channels, strict=True))
    limits = [thresholds.sag, thresholds.swell]
    if any((level.values < 2 * thresholds.interruption).any() for level in levels):
        limits.append(thresholds.interruption)
    dashes = [axes.axhline(limit, color="0.45", linestyle="--", linewidth=0.7) for limit in limits]
    entries.append((dashes[0], "thresholds"))
    axes.margins(y=0.08)
    axes.tick_params(labelbottom=True)
    axes.set_ylabel("RMS (pu)", rotation=0, ha="right", va="center", fontsize=9)
    legend(axes, entries, loc="center left", bbox_to_anchor=(1, 0.5), handlelength=1.4)


def _shade(
    axes: Axes, spans: list[Span], face: tuple[str, float], edge: tuple[str, float], kind: str | None
) -> None:
    """One artist for them all. The outline keeps the briefest in sight. Gaps have no kind."""
    if spans:
        axes.broken_barh(
            [(span.start, span.duration) for span in spans], (0, 1), transform=axes.get_xaxis_transform(),
            facecolor=face, edgecolor=edge, linewidth=0.6, hatch=None if kind else "////",
            label=kind or "gap",
        )  # fmt: skip


def _name(axes: Axes, events: list[Event], colours: dict[str, str]) -> None:
    """Name the events above the axes, the worst first, as far as there is room."""
    start, stop = axes.get_xlim()
    rows: list[list[tuple[float, float]]] = [[] for _ in range(NAME_ROWS)]
    for event in sorted(events, key=ranking.severity, reverse=True):
        text = f"{legible(event.kind, 24)} {wording.size(event)}"
        width = LETTER * (len(text) + 1)
        left = min(max((event.start - start) / (stop - start), 0), 1 - width)
        for number, taken in enumerate(rows):
            if all(left + width <= low or high <= left for low, high in taken):
                taken.append((left, left + width))
                axes.annotate(
                    text, (left, 1), (0, 3 + 10 * number), xycoords="axes fraction",
                    textcoords="offset points", fontsize=8, color=colours[event.kind],
                )  # fmt: skip
                break


def _caption(figure: Figure, report: ReportData, events: list[Event]) -> None:
    facts = [legible(report.station), report.start_time.isoformat(" ") if report.start_time else ""]
    facts += [f"{report.frequency:g} Hz", f"events: {len(events):,}"]
    if len(report.circuits) > MOST_SETS:
        facts.append(f"{MOST_SETS} of {len(report.circuits)} sets shown")
    figure.suptitle(f"{legible(report.source, 90)}\n{' · '.join(filter(None, facts))}", fontsize=11)


def _key(gaps: bool, colours: dict[str, str]) -> list[tuple[Patch, str]]:
    from matplotlib.patches import Patch

    entries = [(Patch(facecolor=(colour, 0.2), edgecolor=colour), kind) for kind, colour in colours.items()]
    if gaps:
        entries.append((Patch(facecolor="w", edgecolor="0.6", hatch="////"), "missing data"))
    return entries
