"""Pictures of reports: a recording with its events, trends, harmonic spectra and the verdict."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from itertools import cycle, pairwise
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from pqdcore.circuit import PHASES, RESIDUAL, Bay, Circuit
from pqdcore.detect.criteria import Thresholds
from pqdcore.errors import PQDError
from pqdcore.event import Event, Gap, magnitude_in_words
from pqdcore.incident import Incident
from pqdcore.recording import Recording
from pqdcore.report import drawing, measured, severity, tables, wording
from pqdcore.report.drawing import PHASE_COLOURS, kind_colours
from pqdcore.report.measured import (
    HarmonicBars,
    JudgedCircuit,
    OneOrMoreReports,
    Trend,
    Trends,
    spectra_of,
    trends_of,
)
from pqdcore.report.plots.canvas import AxesLike, Target, finish, key_below, legend, legible, panels, tidy
from pqdcore.report.result import ReportData
from pqdcore.standards.assessment import Assessment

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

Spanning = TypeVar("Spanning", Event, Gap, Incident)

# The widths and heights in this file are in inches.
WIDTH = 11.0

# A recording

WAVE_HEIGHT = 0.95
CURRENT_HEIGHT = 1.8
RMS_HEIGHT = 2.2
WAVE_COLUMNS = 4000  # That is several for each pixel, so a thinned wave looks whole.
MOST_CIRCUITS = 12  # Each takes about five inches.
MOST_BAYS = 3  # So many are drawn for each circuit, in the order of their incidents.
NAME_ROWS = 3  # The events' names stand in so many rows above a panel.
LETTER_SHARE = 0.0068  # One letter of an event's name takes this share of the axes' width.


def recording(
    report: ReportData,
    path: Target = None,
    *,
    start: float | None = None,
    stop: float | None = None,
    ax: AxesLike = None,
) -> Figure:
    """Draw the waveforms and the one-cycle RMS of each circuit, with the events marked.

    Under the voltages are the currents that the incidents were diagnosed from, for up to 3 bays of a circuit.
    Up to 12 circuits are drawn, and those with events come first. A long stretch is drawn as the lowest and
    highest value of 4,000 columns, so no peak is lost. For more detail, give `start` and `stop`.

    Parameters
    ----------
    report : Report
        From `analyze`.
    path : str or path, optional
        A .png, .svg or .pdf file to save it in.
    start, stop : float, optional
        The stretch to draw, in seconds from the first sample.
    ax : matplotlib Axes, or one for each panel, optional
        Where to draw, in place of a new figure. One subplot is divided among the panels. Several take each
        phase and each circuit's RMS, and leave out the currents.

    Returns
    -------
    matplotlib.figure.Figure
    """
    start, stop = _window(report, start, stop)
    events = _between(report.events, start, stop)
    gaps = _between(report.gaps, start, stop)
    disturbed = {name for event in events for name in event.channels}
    circuits = sorted(report.circuits, key=lambda one: disturbed.isdisjoint(one.channels))[:MOST_CIRCUITS]
    circuits.sort(key=report.circuits.index)
    others = sorted(disturbed - set(report.channels))  # A trained model may judge currents.
    # A caller who gives an Axes for each panel cannot know how many bays the incidents will have.
    has_fixed_panels = np.array(ax, object).size > 1
    incidents = [] if has_fixed_panels else _between(report.incidents, start, stop)
    bays = {circuit: _bays_of(incidents, circuit) for circuit in circuits}
    heights = []
    for circuit in circuits:
        heights += [WAVE_HEIGHT] * len(circuit.rows) + [CURRENT_HEIGHT] * len(bays[circuit]) + [RMS_HEIGHT]
    heights += [WAVE_HEIGHT] * len(others)
    if not heights:
        heights = [RMS_HEIGHT]
    figure, column = panels(ax, WIDTH, sum(heights) + 1.2, heights, sharex=True)
    source = drawing.reopened(report)
    colours = kind_colours(event.kind for event in events)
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
        wave = drawing.waveform(source, circuit.rows, start, stop, WAVE_COLUMNS)
        for index, row in enumerate(circuit.rows):
            axes = next(unused)
            _waveform(axes, source, row, wave, index)
            mark(axes, [circuit.channels[index]])
        for bay in bays[circuit]:
            rows = [circuit.signals[place].row for place in circuit.columns_of(bay)]
            axes = next(unused)
            _currents(axes, bay, drawing.waveform(source, rows, start, stop, WAVE_COLUMNS))
            mark(axes, [*circuit.channels, *bay.channels])
        level = drawing.rms(source, circuit, report.frequency, start, stop, WAVE_COLUMNS)
        axes = next(unused)
        _rms(axes, circuit, level, report.thresholds)
        _name(axes, mark(axes, circuit.channels), colours)
    for name in others:
        row = source.channels.index(name)
        wave = drawing.waveform(source, [row], start, stop, WAVE_COLUMNS)
        axes = next(unused)
        _waveform(axes, source, row, wave, 0)
        _name(axes, mark(axes, [name]), colours)
    if ax is None:
        _caption(figure, report, events)
    key_below(ax, column, _key(bool(gaps), colours), 6)
    return finish(figure, path, None if ax is None else column)


def _window(report: ReportData, start: float | None, stop: float | None) -> tuple[float, float]:
    first = max(start or 0, 0)
    last = min(math.inf if stop is None else stop, report.duration)
    if not first < last:
        raise PQDError(
            f"nothing lies between start={start} and stop={stop}; give seconds from 0 to {report.duration:g}"
        )
    return first, last


def _between(spans: list[Spanning], start: float, stop: float) -> list[Spanning]:
    return [span for span in spans if span.start < stop and span.start + span.duration > start]


def _waveform(axes: Axes, source: Recording, row: int, wave: drawing.Polyline, index: int) -> None:
    unit = source.details[row].unit
    axes.plot(wave.times, wave.values[index], color=PHASE_COLOURS[index % len(PHASE_COLOURS)], linewidth=0.7)
    label = legible(source.channels[row], 22)
    if unit:
        label += f" ({legible(unit, 10)})"
    axes.set_ylabel(label, rotation=0, ha="right", va="center", fontsize=9)


def _bays_of(incidents: list[Incident], circuit: Circuit) -> list[Bay]:
    """The circuit's bays whose currents the incidents were diagnosed from."""
    used = (bay for one in incidents for bay in circuit.bays if set(bay.channels) & set(one.channels))
    return list(dict.fromkeys(used))[:MOST_BAYS]


def _currents(axes: Axes, bay: Bay, wave: drawing.Polyline) -> None:
    """They are in the unit of a fault's current, so in primary amperes where those are known."""
    entries = []
    for name, phase, values in zip(bay.channels, bay.phases, wave.values, strict=True):
        colour = drawing.CHANNEL_COLOURS[(PHASES + RESIDUAL).index(phase)]
        (line,) = axes.plot(wave.times, bay.scale * values, color=colour, linewidth=0.7)
        entries.append((line, legible(name, 22)))
    label = "Primary\ncurrent" if bay.scale != 1 else "Current"
    if bay.scaled_unit:
        label += f" ({legible(bay.scaled_unit, 10)})"
    axes.set_ylabel(label, rotation=0, ha="right", va="center", fontsize=9)
    legend(axes, entries, loc="center left", bbox_to_anchor=(1, 0.5), handlelength=1.4)


def _rms(axes: Axes, circuit: Circuit, levels: list[drawing.Polyline], thresholds: Thresholds) -> None:
    lines = [  # Each is thinner than the last, as healthy phases coincide.
        axes.plot(level.times, level.values[0], color=colour, linewidth=width)[0]
        for level, colour, width in zip(levels, cycle(PHASE_COLOURS), cycle((2.2, 1.5, 0.8)))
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
    axes: Axes, spans: list[Spanning], face: tuple[str, float], edge: tuple[str, float], kind: str | None
) -> None:
    """One artist draws them all. The outline keeps the briefest in sight. Gaps have no kind."""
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
    for event in sorted(events, key=severity.of_event, reverse=True):
        text = f"{legible(event.kind, 24)} {magnitude_in_words(event)}"
        width = LETTER_SHARE * (len(text) + 1)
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
    if len(report.circuits) > MOST_CIRCUITS:
        facts.append(f"{MOST_CIRCUITS} of {len(report.circuits)} circuits shown")
    figure.suptitle(f"{legible(report.source, 90)}\n{wording.joined(' · ', *facts)}", fontsize=11)


def _key(gaps: bool, colours: dict[str, str]) -> list[tuple[Patch, str]]:
    from matplotlib.patches import Patch

    entries = [(Patch(facecolor=(colour, 0.2), edgecolor=colour), kind) for kind, colour in colours.items()]
    if gaps:
        entries.append((Patch(facecolor="w", edgecolor="0.6", hatch="////"), "missing data"))
    return entries


# Trends and spectra

TREND_HEIGHT = 1.45
SPECTRUM_HEIGHT = 3.2


def trends(
    reports: OneOrMoreReports,
    path: Target = None,
    *,
    assessment: Assessment | None = None,
    channel: str | None = None,
    ax: AxesLike = None,
) -> Figure:
    """Draw one circuit's measurements over time, with their limits.

    The panels are RMS, frequency, unbalance, THD, flicker, and each bay's currents and power. Solid lines are
    the values that the standards judge. Values of a shorter `interval` are drawn faintly behind them.
    Voltage limits are drawn only for a nominal that was given or declared. Where values crowd, their lowest
    and highest are drawn. Times have the UTC offset of the first sample.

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
        raise PQDError("the recording is too short for a trend; it needs 10 cycles (12 at 60 Hz)")
    count = len(found.panels)
    figure, column = panels(ax, WIDTH, TREND_HEIGHT * count + 1.2, [1] * count, sharex=True)
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    for axes, trend in zip(column, found.panels, strict=True):
        _trend(axes, trend, found)
    column[-1].set_xticks(list(found.ticks), list(found.ticks.values()))
    column[-1].set(xlim=found.span, xlabel=found.axis)
    key = [
        (Line2D([], [], color=drawing.LIMIT_COLOUR, linestyle="--", linewidth=0.9), "Limit"),
        (Patch(color=drawing.FLAGGED_COLOUR), "Flagged"),
        (Patch(color=drawing.MISSING_COLOUR), "No data"),
    ]
    if found.detail:
        key.append((Line2D([], [], color=drawing.INK_COLOUR, alpha=0.3), found.detail))
    key_below(ax, column, key, len(key))
    if ax is None:
        figure.suptitle(title, fontsize=11)
    return finish(figure, path, None if ax is None else column)


def spectrum(
    reports: OneOrMoreReports,
    path: Target = None,
    *,
    assessment: Assessment | None = None,
    channel: str | None = None,
    ax: AxesLike = None,
) -> Figure:
    """Draw one circuit's harmonics: each order's 95 % value, highest 10-minute value and limit.

    Each order shows its worst channel. Only the values that a verdict counts are drawn, so a recording that
    is flagged throughout has no spectrum.

    Parameters
    ----------
    reports, path, assessment, channel, ax
        As for `trends`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    circuit, title = _chosen(reports, assessment, channel)
    found = spectra_of(circuit)
    if not found:
        raise PQDError("there is no spectrum to draw, as the data has no harmonics, or all are flagged")
    figure, column = panels(ax, WIDTH, SPECTRUM_HEIGHT * len(found) + 0.6, [1] * len(found))
    for axes, own in zip(column, found, strict=True):
        _spectrum(axes, own)
    if ax is None:
        figure.suptitle(title, fontsize=11)
    return finish(figure, path, None if ax is None else column)


def _chosen(
    reports: OneOrMoreReports, assessment: Assessment | None, channel: str | None
) -> tuple[JudgedCircuit, str]:
    """The circuit, and a title for it."""
    found = measured.circuits(reports, assessment)
    if not found:
        raise PQDError('there are no measurements to draw; analyse with an interval, as in interval="10min"')
    named = [one for one in found if channel is None or channel in one.channels]
    if not named:
        names = dict.fromkeys(name for one in found for name in one.channels)
        raise PQDError(f"no measured circuit has the channel {channel!r}; choose from {', '.join(names)}")
    (circuit,) = measured.least_margin(named, 1)
    title = f"{legible(circuit.timeline.source, 60)}: {legible(', '.join(circuit.channels), 50)}"
    title += f"\n{circuit.basis}"
    if len(named) > 1:
        title += f" · the least margin of {len(named):,} circuits"
    return circuit, title


def _trend(axes: Axes, trend: Trend, found: Trends) -> None:
    for spans, colour, name in (
        (trend.flagged, drawing.FLAGGED_COLOUR, "flagged"),
        (found.gaps, drawing.MISSING_COLOUR, "gap"),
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
        axes.axhline(level, color=drawing.LIMIT_COLOUR, linestyle="--", linewidth=0.9)
        axes.text(
            1.005,
            level,
            text,
            transform=axes.get_yaxis_transform(),
            color=drawing.LIMIT_COLOUR,
            fontsize=8,
            va="center",
        )
    axes.set_ylim(trend.scale)
    axes.set_title(legible(trend.title, 130), loc="left", fontsize=9)
    axes.grid(alpha=0.25)
    tidy(axes)
    if len(entries) > 1:
        legend(axes, entries, loc="center left", bbox_to_anchor=(1.055, 0.5), handlelength=1.2)


def _spectrum(axes: Axes, own: HarmonicBars) -> None:
    from matplotlib.artist import Artist
    from matplotlib.patches import Patch

    orders = np.array(own.orders)
    axes.bar(orders, own.highest, 0.6, color=drawing.HIGHEST_COLOUR)
    axes.bar(orders, own.usual, 0.6, color=own.colours)
    key: list[tuple[Artist, str]] = [(Patch(color=colour), name) for name, colour in own.key.items()]
    if not np.isnan(own.limits).all():
        key.append((axes.hlines(own.limits, orders - 0.45, orders + 0.45, drawing.INK_COLOUR), "Limit"))
    tidy(axes)
    axes.set(xticks=orders, xlim=own.span, ylim=(0, own.top), xlabel=own.axis)
    axes.set_title(legible(own.title, 130), loc="left", fontsize=9)
    axes.grid(axis="y", alpha=0.25)
    axes.set_axisbelow(True)
    legend(axes, key, loc="lower right", bbox_to_anchor=(1, 1), ncols=len(key), borderaxespad=0)


# The verdict

LETTER_WIDTH = 0.075
ROW_HEIGHT = 0.25
GUTTER_LETTERS = 3
MIN_LETTERS = 110
MOST_NOTES = 20
MOST_NOTE_LETTERS = 400


def verdict(assessment: Assessment, path: Target = None, *, ax: AxesLike = None) -> Figure:
    """Draw the verdict and up to 25 checks, with the failures first.

    Of the harmonics that pass, only the closest to their limits are listed.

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
    checks = tables.leading_checks(assessment)
    columns = tables.check_columns(assessment)
    rows = [[column.heading for column in columns]]
    rows += [[legible(text) for text in texts] for texts in tables.text_rows(checks, columns)]
    widths = np.char.str_len(rows).max(axis=0) + GUTTER_LETTERS
    edges = np.append(0, widths.cumsum()) * max(MIN_LETTERS / widths.sum(), 1)
    sites = assessment.sites if len(assessment.sites) > 1 else ()
    notes = [*map(wording.site_verdict, sites), *(f"Note: {note}." for note in assessment.notes)]
    if len(notes) > MOST_NOTES:
        more = len(notes) - MOST_NOTES
        notes[MOST_NOTES:] = [f"And {more:,} more notes, which the page and the JSON hold."]
    notes.insert(0, wording.MARGIN_NOTE)
    if others := tables.other_checks(assessment):
        notes.insert(0, f"Other checks: {wording.tally(others)}.")
    lines = [
        line for note in notes for line in textwrap.wrap(legible(note, MOST_NOTE_LETTERS), int(edges[-1]))
    ]
    first_row = 3  # The headline and the summary stand above it.
    height = first_row + len(rows) + len(lines)
    figure, (axes,) = panels(ax, LETTER_WIDTH * edges[-1] + 0.3, ROW_HEIGHT * height)
    axes.set(xlim=(0, edges[-1]), ylim=(height - 0.5, -0.7))
    axes.set_axis_off()

    def write(x: float, y: float, text: str, size: int = 9, **style: Any) -> None:
        axes.text(x, y, text, fontsize=size, va="center", **style)

    colour = drawing.RESULT_COLOURS[assessment.passed]
    write(0, 0, wording.verdict_headline(assessment), size=12, weight="bold", color=colour)
    write(0, 1.2, wording.verdict_summary(assessment))
    styles: list[dict[str, Any]] = [{"weight": "bold"}]
    styles += [{} if check.passed else {"color": drawing.RESULT_COLOURS[check.passed]} for check in checks]
    for y, (texts, style) in enumerate(zip(rows, styles, strict=True), first_row):
        axes.axhline(y + 0.5, color="0.85", linewidth=0.6)
        for column, text, (left, right) in zip(columns, texts, pairwise(edges), strict=True):
            if column.style == "number":
                write(right - GUTTER_LETTERS, y, text, ha="right", **style)
            else:
                write(left, y, text, **style)
    for y, line in enumerate(lines, first_row + len(rows)):
        write(0, y + 0.2, line, size=8, color="0.35")
    return finish(figure, path, None if ax is None else [axes])
