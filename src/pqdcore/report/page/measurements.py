"""The page's sections on measurements: the verdict, trends, harmonics and rapid voltage changes."""

from collections.abc import Callable, Iterator
from xml.etree.ElementTree import Element

import numpy as np

from pqdcore.report import drawing, measured, verdict, wording
from pqdcore.report.measured import JudgedCircuit, Spectrum, Trend, Trends, spectra_of, trends_of
from pqdcore.report.page.markup import WIDTH, Cell, Chart, note, sortable, swatch, tag
from pqdcore.report.result import ReportData
from pqdcore.standards import Assessment, Check

MOST_CIRCUITS = 6
TREND_HEIGHT, SPECTRUM_HEIGHT = 170, 260
LABEL_ROOM = 50  # on the right, for the limits
TRENDS_NOTE = (
    "A value is flagged when a sag, a swell, an interruption or a gap touches it. Where values crowd, their "
    "lowest and highest are drawn. Most limits hold for a share of the week, so one value over a limit need "
    "not fail."
)
SPECTRA_NOTE = (
    "Each order shows its worst channel, in the values that are judged. Limits are for the 95 % value. "
    "With fewer than 20 values, that is also the highest."
)


def trend_sections(found: list[JudgedCircuit], folder: str) -> list[Element | None]:
    """The sections on the circuits `found` that have the least margin. Names omit `folder`."""
    shown = measured.least_margin(found, MOST_CIRCUITS)
    chosen = f" The {len(shown)} of {len(found):,} circuits with the least margin are drawn."
    chosen *= len(shown) < len(found)

    def section(name: str, text: str, draw: Callable[[JudgedCircuit], Iterator[Element]]) -> Element | None:
        parts = []
        for circuit in shown:
            if figures := list(draw(circuit)):
                title = f"{circuit.timeline.source.removeprefix(folder)}: {', '.join(circuit.channels)}"
                parts += [tag("h3", title, class_="circuit"), note(f"{circuit.basis}."), *figures]
        heading = tag("h2", name.capitalize()), note(text + chosen)
        return tag("section", *heading, *parts, id=name) if parts else None

    return [section("trends", TRENDS_NOTE, _trends), section("harmonics", SPECTRA_NOTE, _spectra)]


def _trends(circuit: JudgedCircuit) -> Iterator[Element]:
    found = trends_of(circuit)
    if found.panels:
        key = _key(
            {
                "Limit": drawing.LIMIT_COLOUR,
                "Flagged": drawing.FLAGGED_COLOUR,
                "No data": drawing.MISSING_COLOUR,
            }
        )
        key.append(tag("span", f"{found.axis}." + f" Faint lines: {found.detail}." * bool(found.detail)))
        yield key
    yield from (_trend(panel, found) for panel in found.panels)


def _trend(trend: Trend, found: Trends) -> Element:
    title = "; ".join(filter(None, [trend.title, trend.beyond]))
    chart = Chart((WIDTH, TREND_HEIGHT), found.span, trend.scale, title, "", LABEL_ROOM)
    chart.bands(trend.flagged, drawing.FLAGGED_COLOUR, "flagged")
    chart.bands(found.gaps, drawing.MISSING_COLOUR, "missing")
    chart.grid(found.ticks)
    for trace, style in ((trend.detail, "trace detail"), (trend.values, "trace level")):
        if trace:
            for values, colour in zip(trace.values, trend.colours.values(), strict=False):
                chart.clipped_line(trace.times, values, style, colour)
    for level, text in trend.limits.items():
        chart.limit(level, text, drawing.LIMIT_COLOUR)
    return tag("figure", chart.svg, _key(trend.colours), class_="wide")


def _spectra(circuit: JudgedCircuit) -> Iterator[Element]:
    return map(_spectrum, spectra_of(circuit))


def _spectrum(spectrum: Spectrum) -> Element:
    orders, span = spectrum.orders, (spectrum.orders[0] - 0.7, spectrum.orders[-1] + 0.7)
    chart = Chart(
        (WIDTH, SPECTRUM_HEIGHT), span, (0, spectrum.top), spectrum.title, spectrum.axis, LABEL_ROOM
    )
    chart.grid({order: str(order) for order in orders}, upright=False)
    for order, usual, highest, limit, colour in zip(
        orders, spectrum.usual, spectrum.highest, spectrum.limits, spectrum.colours, strict=True
    ):
        text = f"Order {order}: 95 % value {usual:.3g}, highest {highest:.3g}"
        text += "" if np.isnan(limit) else f", limit {limit:g}"
        chart.bar(order, highest, drawing.HIGHEST_COLOUR, text)
        chart.bar(order, usual, colour, text)
        if not np.isnan(limit):
            chart.line([order - 0.45, order + 0.45], [limit, limit], "limit")
    limit_key = {} if np.isnan(spectrum.limits).all() else {"Limit": drawing.INK_COLOUR}
    return tag("figure", chart.svg, _key(spectrum.key | limit_key), class_="wide")


def _key(colours: dict[str, str]) -> Element:
    return tag(
        "p", *(part for name, colour in colours.items() for part in (swatch(colour), name)), class_="key"
    )


def rapid_change_section(reports: list[ReportData], folder: str) -> Element | None:
    """The table of the `reports`' rapid voltage changes, if they were measured. Names omit `folder`."""
    found = [(report.source.removeprefix(folder), one) for report in reports for one in report.rapid_changes]
    if not any(report.summaries for report in reports) and not found:
        return None
    columns = {
        "Recording": "name", "Time": "time", "Start (s)": "number", "Duration": "number", "Direction": "",
        "ΔUmax": "number", "ΔUss": "number", "Channels": "name",
    }  # fmt: skip
    rows: list[list[Cell]] = [
        [
            name,
            change.time.isoformat(" ", "milliseconds") if change.time else "",
            (change.start, f"{change.start:.3f}"),
            (change.duration, wording.seconds(change.duration)),
            "up" if change.rising else "down",
            *((size, f"{100 * size:.1f} %") for size in (change.magnitude, change.steady_change)),
            ", ".join(change.channels),
        ]
        for name, change in found
    ]
    if not any(change.time for _, change in found):
        del columns["Time"]
        rows = [[row[0], *row[2:]] for row in rows]
    text = (
        "Quick changes between two steady voltages that are no sag or swell. ΔUmax is the furthest that a "
        "phase moved, and ΔUss is the step that remained. Both are in percent of the nominal."
    )
    table = sortable("change-table", columns, rows) if rows else tag("p", "None were found.")
    return tag("section", tag("h2", "Rapid voltage changes"), note(text), table, id="changes")


STYLES = {False: "failed", None: "unjudged", True: "passed"}


def verdict_section(assessment: Assessment, folder: str) -> Element:
    """The verdict and the checks of an `assessment`. Names omit `folder`."""
    several = len({check.source for check in assessment.checks}) > 1
    columns = {"Recording": "name"} if several else {}
    columns |= {title: "number" if title in verdict.NUMBERS else "" for title in verdict.HEADINGS}

    def texts(check: Check) -> list[str]:
        return [check.source.removeprefix(folder)] * several + verdict.cells(check)

    def row(name: str, cells: list[str], style: str | None = None) -> Element:
        pairs = zip(cells, columns.values(), strict=True)
        return tag("tr", *(tag(name, text, class_=own or None) for text, own in pairs), class_=style)

    def with_numbers(check: Check) -> list[Cell]:
        """What has not been judged sorts lowest."""
        *words, value, limit, margin, result = texts(check)
        found, left = (float("-inf"),) * 2 if check.passed is None else (check.value, check.margin)
        return [*words, (found, value), (check.limit, limit), (left, margin), result]

    body = [row("td", texts(check), STYLES[check.passed]) for check in verdict.leading_checks(assessment)]
    parts = [
        tag("p", verdict.verdict_headline(assessment), class_=f"headline {STYLES[assessment.passed]}"),
        tag("p", verdict.verdict_summary(assessment)),
        tag("table", tag("thead", row("th", list(columns))), tag("tbody", *body), id="verdict-table"),
    ]
    if others := verdict.other_checks(assessment):
        table = sortable(
            "check-table", columns, [with_numbers(one) for one in verdict.ordered_checks(assessment)]
        )
        parts.append(tag("details", tag("summary", f"Other checks: {others}", tag("u", "Show all")), table))
    notes = map(note, [verdict.MARGIN_NOTE, *verdict.verdict_notes(assessment)])
    return tag("section", tag("h2", "Verdict"), *parts, *notes, id="verdict")
