"""The ITIC curve, with what loads saw."""

import math
from collections import defaultdict
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from pqdcore.report import loads, wording
from pqdcore.report.page.cases import Case
from pqdcore.report.page.chart import Chart
from pqdcore.report.page.markup import note, swatch, tag
from pqdcore.report.result import ReportData
from pqdcore.standards import itic

INSIDE, OUTSIDE = "#15803d", "#dc2626"
CEILING = 4.0  # per unit
CROWD = 2000  # dots; beyond it, neighbours share one


class Dot(NamedTuple):
    point: loads.Point
    inside: bool
    truncated: bool
    title: str
    link: str | None = None


def dots(reports: list[ReportData], found: list[Case], folder: str) -> list[Dot]:
    """One for each incident in which a load saw a sag or swell, and one for each event of no incident."""
    made = []
    for case in found:
        incident = case.worst.incident
        if point := loads.itic_point(incident):
            cut = any(event.truncated for event in incident.events if event.inside_itic is not None)
            size = f"{point.level:.2f} pu for {wording.seconds(point.seconds)}"
            title = f"No. {case.number}, {case.worst.name}: {size} at a load"
            made.append(Dot(point, incident.exposure.inside_itic, cut, title, case.link))
    for report in reports:
        for event in loads.lone_events(report):
            size = f"{wording.size(event)} for {wording.seconds(event.duration)}"
            title = f"{report.source.removeprefix(folder)}: {event.kind}, {size}"
            point = loads.Point(event.duration, event.magnitude)
            made.append(Dot(point, bool(event.inside_itic), event.truncated, title))
    return made


def itic_section(found: list[Dot]) -> Element:
    """The dots `found` against the ITIC curve, by duration and voltage."""
    last = math.ceil(math.log10(max([100, *(dot.point.seconds for dot in found)])))
    top = min(max([2.0, *(dot.point.level for dot in found)]), CEILING)
    title = "RMS voltage at a load (% of nominal)"
    chart = Chart((960, 400), (-3, last), (-4, 100 * top + 4), title, "Duration")
    chart.grid({n: f"{10 ** (n + 3)} ms" if n < 0 else f"{10**n:,} s" for n in range(-3, last + 1)})
    upper = [*itic.IMPULSES, *_stairs(itic.UPPER, itic.IMPULSES[-1][0], 10**last)]
    lower = _stairs(itic.LOWER, itic.IMPULSES[0][0], 10**last)
    for corners, style in ((upper + lower[::-1], "tolerated"), (upper, "limit"), (lower, "limit")):
        seconds, levels = np.array(corners).T
        chart.line(np.log10(seconds), 100 * levels, style)
    chart.svg.extend(_drawn(chart, found))
    inside = sum(dot.inside for dot in found)
    key = tag(
        "p", swatch(INSIDE), f"{inside:,} inside the curve", swatch(OUTSIDE),
        f"{len(found) - inside:,} outside", class_="key",
    )  # fmt: skip
    text = (
        "Equipment built to the curve should ride through a sag, swell or interruption in the shaded area. "
        "Each dot is an incident as a load saw it: with three phases, between lines. One that left those "
        "voltages between 90 and 110 % has no dot. A sag lasts for its time below the step of the curve that "
        "decides. A hollow dot was cut short by the record, and may have lasted longer."
    )
    text += " An event of no incident is drawn as recorded." * any(not dot.link for dot in found)
    text += " Those that lie close together share a dot." * (len(found) > CROWD)
    text += f" Those above {100 * CEILING:g} % are drawn at the top." * (top == CEILING)
    return tag("section", tag("h2", "ITIC curve"), key, chart.svg, note(text), id="itic", class_="whole")


def _stairs(steps: tuple[tuple[float, float], ...], start: float, stop: float) -> list[tuple[float, float]]:
    corners = []
    for until, level in steps:
        corners += [(start, level), (min(until, stop), level)]
        start = until
    return corners


def _drawn(chart: Chart, found: list[Dot]) -> list[Element]:
    xs = chart.x(np.log10([max(dot.point.seconds, 1e-9) for dot in found])).tolist()
    ys = chart.y([100 * dot.point.level for dot in found]).tolist()
    crowded, places = len(found) > CROWD, defaultdict(list)
    for index, (x, y, dot) in enumerate(zip(xs, ys, found, strict=True)):
        places[(x // 5, y // 5, dot.inside, dot.truncated) if crowded else index].append(index)
    drawn = []
    for first, *others in places.values():
        dot = found[first]
        colour = INSIDE if dot.inside else OUTSIDE
        circle = tag(
            "circle", tag("title", f"{len(others) + 1:,} events" if others else dot.title),
            cx=xs[first], cy=ys[first], r=2 if crowded else 4, stroke=colour,
            fill="#fff" if dot.truncated else colour,
        )  # fmt: skip
        drawn.append(tag("a", circle, href=dot.link, tabindex="-1") if dot.link and not others else circle)
    return drawn
