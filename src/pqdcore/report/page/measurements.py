"""The page's sections on measurements: the verdict, trends, harmonics and rapid voltage changes."""

from collections.abc import Callable, Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from pqdcore._utils.display import duration_in_words
from pqdcore.event import RapidChange
from pqdcore.report import drawing, measured, tables, wording
from pqdcore.report.measured import HarmonicBars, JudgedCircuit, Trend, Trends
from pqdcore.report.page.markup import WIDTH, Chart, key, note, plain_table, section, tag, to_html
from pqdcore.report.result import ReportData
from pqdcore.report.tables import Column
from pqdcore.standards.assessment import Assessment

RESULT_CLASSES = {False: "failed", None: "unjudged", True: "passed"}
MOST_CIRCUITS = 6  # Each circuit takes several screens.
MOST_NOTES = 12  # The rest are folded.
TREND_HEIGHT = 170
SPECTRUM_HEIGHT = 260
LABEL_ROOM = 50  # So many pixels on the right hold the labels of the limits.
TRENDS_NOTE = (
    "A value is flagged when a sag, a swell, an interruption or a gap touches it. Where values crowd, their "
    "lowest and highest are drawn. Most limits hold for a share of the week, so one value over a limit need "
    "not fail."
)
SPECTRA_NOTE = (
    "Each order shows its worst channel, in the values that are judged. Limits are for the 95 % value. "
    "With fewer than 20 values, that is also the highest."
)
CHANGES_NOTE = (
    "Quick changes between two steady voltages that are no sag or swell. ΔUmax is the furthest that a "
    "phase moved, and ΔUss is the step that remained. Both are in percent of the nominal."
)


def verdict_section(assessment: Assessment, folder: str) -> Element:
    """The verdict and its leading checks. The table of all the checks is folded."""
    columns = tables.check_columns(assessment, folder)
    leading = tables.leading_checks(assessment)
    result = RESULT_CLASSES[assessment.passed]
    parts = [
        tag("p", wording.verdict_headline(assessment), class_=f"headline {result}"),
        tag("p", wording.verdict_summary(assessment)),
    ]
    if len(assessment.sites) > 1:
        parts.append(tag("ul", *(tag("li", wording.site_verdict(site, folder)) for site in assessment.sites)))
    results = [RESULT_CLASSES[check.passed] for check in leading]
    parts.append(plain_table("verdict-table", leading, columns, results))
    if others := tables.other_checks(assessment):
        summary = tag("summary", f"Other checks: {wording.tally(others)}", tag("u", "Show all"))
        parts.append(
            tag("details", summary, to_html("check-table", tables.ordered_checks(assessment), columns))
        )
    notes = [note(f"Note: {text}.") for text in assessment.notes]
    if len(notes) > MOST_NOTES:
        summary = tag("summary", f"{len(notes) - MOST_NOTES:,} more notes", tag("u", "Show all"))
        notes[MOST_NOTES:] = [tag("details", summary, *notes[MOST_NOTES:])]
    return section("verdict", "Verdict", *parts, note(wording.MARGIN_NOTE), *notes)


def circuit_sections(circuits: list[JudgedCircuit], folder: str) -> list[Element | None]:
    """The trends and the harmonics of the `circuits` that have the least margin."""
    shown = measured.least_margin(circuits, MOST_CIRCUITS)

    def drawn(name: str, text: str, draw: Callable[[JudgedCircuit], Iterator[Element]]) -> Element | None:
        if len(shown) < len(circuits):
            text += f" The {len(shown)} of {len(circuits):,} circuits with the least margin are drawn."
        parts = []
        for circuit in shown:
            if figures := list(draw(circuit)):
                title = f"{circuit.timeline.source.removeprefix(folder)}: {', '.join(circuit.channels)}"
                parts += [tag("h3", title, class_="circuit"), note(f"{circuit.basis}."), *figures]
        return section(name, name.capitalize(), note(text), *parts) if parts else None

    return [drawn("trends", TRENDS_NOTE, _trends), drawn("harmonics", SPECTRA_NOTE, _spectra)]


def _trends(circuit: JudgedCircuit) -> Iterator[Element]:
    trends = measured.trends_of(circuit)
    if not trends.panels:
        return
    legend = key(
        {"Limit": drawing.LIMIT_COLOUR, "Flagged": drawing.FLAGGED_COLOUR, "No data": drawing.MISSING_COLOUR}
    )
    text = f"{trends.axis}."
    if trends.detail:
        text += f" Faint lines: {trends.detail}."
    legend.append(tag("span", text))
    yield legend
    for trend in trends.panels:
        yield _trend(trend, trends)


def _trend(trend: Trend, trends: Trends) -> Element:
    chart = Chart((WIDTH, TREND_HEIGHT), trends.span, trend.scale, trend.title, "", LABEL_ROOM)
    chart.bands(trend.flagged, drawing.FLAGGED_COLOUR, "flagged")
    chart.bands(trends.gaps, drawing.MISSING_COLOUR, "missing")
    chart.grid(trends.ticks)
    for trace, style in ((trend.detail, "trace detail"), (trend.values, "trace level")):
        if trace:
            for values, colour in zip(trace.values, trend.colours.values(), strict=False):
                chart.clipped_line(trace.times, values, style, colour)
    for level, text in trend.limits.items():
        chart.limit(level, text, drawing.LIMIT_COLOUR)
    return tag("figure", chart.svg, key(trend.colours), class_="wide")


def _spectra(circuit: JudgedCircuit) -> Iterator[Element]:
    return map(_spectrum, measured.spectra_of(circuit))


def _spectrum(spectrum: HarmonicBars) -> Element:
    size = WIDTH, SPECTRUM_HEIGHT
    chart = Chart(size, spectrum.span, (0, spectrum.top), spectrum.title, spectrum.axis, LABEL_ROOM)
    chart.grid({order: str(order) for order in spectrum.orders}, upright=False)
    for order, usual, highest, limit, colour in zip(
        spectrum.orders, spectrum.usual, spectrum.highest, spectrum.limits, spectrum.colours, strict=True
    ):
        text = f"Order {order}: 95 % value {usual:.3g}, highest {highest:.3g}"
        if not np.isnan(limit):
            text += f", limit {limit:g}"
        chart.bar(order, highest, drawing.HIGHEST_COLOUR, text)
        chart.bar(order, usual, colour, text)
        if not np.isnan(limit):
            chart.line([order - 0.45, order + 0.45], [limit, limit], "limit")
    limit_key = {} if np.isnan(spectrum.limits).all() else {"Limit": drawing.INK_COLOUR}
    return tag("figure", chart.svg, key(spectrum.key | limit_key), class_="wide")


class _ChangeRow(NamedTuple):
    source: str
    change: RapidChange


def _percent(size: float) -> str:
    return f"{100 * size:.1f} %"


CHANGE_COLUMNS: tuple[Column[_ChangeRow], ...] = (
    Column("Recording", "source", style="name"),
    Column("Time", lambda row: wording.clock_time(row.change.time), style="time"),
    Column("Start (s)", "change.start", lambda row: f"{row.change.start:.3f}", style="number"),
    Column("Duration", "change.duration", lambda row: duration_in_words(row.change.duration), style="number"),
    Column("Direction", lambda row: "up" if row.change.rising else "down"),
    Column("ΔUmax", "change.magnitude", lambda row: _percent(row.change.magnitude), style="number"),
    Column("ΔUss", "change.steady_change", lambda row: _percent(row.change.steady_change), style="number"),
    Column("Channels", lambda row: ", ".join(row.change.channels), style="name"),
)


def rapid_change_section(reports: list[ReportData], folder: str) -> Element | None:
    """The table of the rapid voltage changes, if they were measured."""
    rows = [
        _ChangeRow(report.source.removeprefix(folder), change)
        for report in reports
        for change in report.rapid_changes
    ]
    if rows:
        table = to_html("change-table", rows, tables.without_empty_times(rows, CHANGE_COLUMNS))
    elif any(report.summaries for report in reports):
        table = tag("p", "None were found.")
    else:
        return None
    return section("changes", "Rapid voltage changes", note(CHANGES_NOTE), table)
