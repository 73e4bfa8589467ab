"""The trends and the harmonic spectra of each measured circuit."""

from collections.abc import Callable, Iterator
from xml.etree.ElementTree import Element

import numpy as np

from pqdcore.report import measured, palette
from pqdcore.report.measured import Measured
from pqdcore.report.page.chart import Chart
from pqdcore.report.page.markup import note, swatch, tag
from pqdcore.report.spectra import Spectrum, spectra
from pqdcore.report.trends import Trend, Trends, trends

MOST_CIRCUITS = 6
WIDTH, TREND_HEIGHT, SPECTRUM_HEIGHT = 960, 170, 260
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


def sections(found: list[Measured], folder: str) -> list[Element | None]:
    """The sections on the circuits `found` that have the least margin. Names omit `folder`."""
    shown = measured.worst(found, MOST_CIRCUITS)
    chosen = f" The {len(shown)} of {len(found):,} circuits with the least margin are drawn."
    chosen *= len(shown) < len(found)

    def section(name: str, text: str, draw: Callable[[Measured], Iterator[Element]]) -> Element | None:
        parts = []
        for circuit in shown:
            if figures := list(draw(circuit)):
                title = f"{circuit.timeline.source.removeprefix(folder)}: {', '.join(circuit.channels)}"
                parts += [tag("h3", title, class_="circuit"), note(f"{circuit.basis}."), *figures]
        heading = tag("h2", name.capitalize()), note(text + chosen)
        return tag("section", *heading, *parts, id=name) if parts else None

    return [section("trends", TRENDS_NOTE, _trends), section("harmonics", SPECTRA_NOTE, _spectra)]


def _trends(circuit: Measured) -> Iterator[Element]:
    found = trends(circuit)
    if found.panels:
        key = _key({"Limit": palette.LIMIT, "Flagged": palette.FLAGGED, "No data": palette.MISSING})
        key.append(tag("span", f"{found.axis}." + f" Faint lines: {found.detail}." * bool(found.detail)))
        yield key
    yield from (_trend(panel, found) for panel in found.panels)


def _trend(trend: Trend, found: Trends) -> Element:
    title = "; ".join(filter(None, [trend.title, trend.beyond]))
    chart = Chart((WIDTH, TREND_HEIGHT), found.span, trend.scale, title, "", LABEL_ROOM)
    chart.bands(trend.flagged, palette.FLAGGED, "flagged")
    chart.bands(found.gaps, palette.MISSING, "missing")
    chart.grid(found.ticks)
    for trace, style in ((trend.detail, "trace detail"), (trend.values, "trace level")):
        if trace:
            for values, colour in zip(trace.values, trend.colours.values(), strict=False):
                chart.clipped_line(trace.times, values, style, colour)
    for level, text in trend.limits.items():
        chart.limit(level, text, palette.LIMIT)
    return tag("figure", chart.svg, _key(trend.colours), class_="wide")


def _spectra(circuit: Measured) -> Iterator[Element]:
    return map(_spectrum, spectra(circuit))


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
        chart.bar(order, highest, palette.HIGHEST, text)
        chart.bar(order, usual, colour, text)
        if not np.isnan(limit):
            chart.line([order - 0.45, order + 0.45], [limit, limit], "limit")
    limit_key = {} if np.isnan(spectrum.limits).all() else {"Limit": palette.INK}
    return tag("figure", chart.svg, _key(spectrum.key | limit_key), class_="wide")


def _key(colours: dict[str, str]) -> Element:
    return tag(
        "p", *(part for name, colour in colours.items() for part in (swatch(colour), name)), class_="key"
    )
