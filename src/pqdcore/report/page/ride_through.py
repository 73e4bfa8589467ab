"""The RMS events against the standards: the ITIC curve, and the sag table of EN 50160."""

import math
from collections import Counter, defaultdict
from xml.etree.ElementTree import Element

import numpy as np

from pqdcore.detect import itic
from pqdcore.event import Event
from pqdcore.report import sag_table, wording
from pqdcore.report.page.chart import Chart
from pqdcore.report.page.markup import note, swatch, tag
from pqdcore.report.result import Report

INSIDE, OUTSIDE = "#15803d", "#dc2626"
CEILING = 4.0  # per unit
CROWD = 2000  # events; beyond it, neighbours share a dot


def itic_section(events: list[tuple[str, Event]]) -> Element:
    """Each event comes with the name of its recording."""
    measured = [(name, event) for name, event in events if event.inside_itic is not None]
    last = math.ceil(math.log10(max([100, *(event.duration for _, event in measured)])))
    top = min(max([2.0, *(event.magnitude for _, event in measured)]), CEILING)
    chart = Chart((960, 400), (-3, last), (-4, 100 * top + 4), "RMS voltage (% of nominal)", "Duration")
    chart.grid({n: f"{10 ** (n + 3)} ms" if n < 0 else f"{10**n:,} s" for n in range(-3, last + 1)})
    upper = [*itic.IMPULSES, *_stairs(itic.UPPER, itic.IMPULSES[-1][0], 10**last)]
    lower = _stairs(itic.LOWER, itic.IMPULSES[0][0], 10**last)
    for corners, style in ((upper + lower[::-1], "tolerated"), (upper, "limit"), (lower, "limit")):
        seconds, levels = np.array(corners).T
        chart.line(np.log10(seconds), 100 * levels, style)
    chart.svg.extend(_dots(chart, measured))
    inside = sum(bool(event.inside_itic) for _, event in measured)
    key = tag(
        "p", swatch(INSIDE), f"{inside:,} inside the curve", swatch(OUTSIDE),
        f"{len(measured) - inside:,} outside", class_="key",
    )  # fmt: skip
    text = (
        "Equipment built to the curve should ride through a sag, swell or interruption in the shaded area. "
        "A hollow dot was cut short by the record, and may have lasted longer."
    )
    text += " Events that lie close together share a dot." * (len(measured) > CROWD)
    text += f" Those above {100 * CEILING:g} % are drawn at the top." * (top == CEILING)
    return tag("section", tag("h2", "ITIC curve"), key, chart.svg, note(text), id="itic", class_="whole")


def _stairs(steps: tuple[tuple[float, float], ...], start: float, stop: float) -> list[tuple[float, float]]:
    corners = []
    for until, level in steps:
        corners += [(start, level), (min(until, stop), level)]
        start = until
    return corners


def _dots(chart: Chart, events: list[tuple[str, Event]]) -> list[Element]:
    xs = chart.x(np.log10([max(event.duration, 1e-9) for _, event in events])).tolist()
    ys = chart.y([100 * event.magnitude for _, event in events]).tolist()
    crowded, places = len(events) > CROWD, defaultdict(list)
    for index, (x, y, (_, event)) in enumerate(zip(xs, ys, events, strict=True)):
        places[(x // 5, y // 5, event.inside_itic, event.truncated) if crowded else index].append(index)
    dots = []
    for first, *others in places.values():
        name, event = events[first]
        title = f"{name}: {event.kind}, {wording.size(event)} for {wording.seconds(event.duration)}"
        colour = INSIDE if event.inside_itic else OUTSIDE
        dots.append(
            tag(
                "circle", tag("title", f"{len(others) + 1:,} events" if others else title),
                cx=xs[first], cy=ys[first], r=2 if crowded else 4, stroke=colour,
                fill="#fff" if event.truncated else colour,
            )
        )  # fmt: skip
    return dots


def sag_section(reports: list[Report]) -> Element:
    counts = Counter(sag_table.place(dip) for report in reports for dip in sag_table.dips(report.events))
    titles = ["Residual voltage u (%)", *sag_table.COLUMNS.values()]
    head = tag("thead", tag("tr", *(tag("th", title, scope="col") for title in titles)))
    body = tag("tbody")
    for row in sag_table.ROWS.values():
        found = [counts[row, column] for column in sag_table.COLUMNS.values()]
        cells = [tag("td", f"{count:,}", class_="some" if count else "none") for count in found]
        body.append(tag("tr", tag("th", row, scope="row"), *cells))
    apart = [tag("li", f"{why}: {count:,}") for why, count in counts.items() if isinstance(why, str)]
    text = (
        "A dip counts once, from the first crossing of the threshold to recovery, at its lowest phase. "
        "One in which every phase fell below 5 % is an interruption, and is counted apart, as is a sag "
        "that fits no cell. An event that the record cut short counts with the duration that was seen."
    )
    return tag(
        "section",
        tag("h2", "EN 50160 sag table"),
        tag("table", head, body, id="sag-table"),
        tag("div", tag("h3", "Counted apart"), tag("ul", *apart)) if apart else None,
        note(text),
        id="sags",
        class_="whole",
    )
