"""The page's sections on events: the ITIC curve, counts by site and by depth, the worst, and the list."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.event import RMS_KINDS, Event
from pqdcore.incident import Incident
from pqdcore.recording import Recording
from pqdcore.report import drawing, sag_table, sarfi, severity, swell_table, wording
from pqdcore.report.drawing import PHASE_COLOURS
from pqdcore.report.page.incidents import Case
from pqdcore.report.page.markup import WIDTH, Cell, Chart, note, number, sortable, swatch, tag
from pqdcore.report.result import ReportData
from pqdcore.standards import itic

INSIDE, OUTSIDE = "#15803d", "#dc2626"
CEILING = 4.0  # per unit
CROWD = 2000  # dots; beyond it, neighbours share one


class Dot(NamedTuple):
    point: severity.IticPoint
    inside: bool
    truncated: bool
    title: str
    link: str | None = None


def dots(reports: list[ReportData], found: list[Case], folder: str) -> list[Dot]:
    """One for each incident in which a load saw a sag or swell, and one for each event of no incident."""
    made = []
    for case in found:
        incident = case.worst.incident
        if point := severity.itic_point(incident):
            cut = any(event.truncated for event in incident.events if event.inside_itic is not None)
            size = f"{point.level:.2f} pu for {wording.seconds(point.seconds)}"
            title = f"No. {case.number}, {case.worst.name}: {size} at a load"
            made.append(Dot(point, incident.exposure.inside_itic, cut, title, case.link))
    for report in reports:
        for event in severity.lone_events(report):
            size = f"{wording.size(event)} for {wording.seconds(event.duration)}"
            title = f"{report.source.removeprefix(folder)}: {event.kind}, {size}"
            point = severity.IticPoint(event.duration, event.magnitude)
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


NO_STATION, NO_CLOCK = "(no station named)", "(no clock)"
SITE_PAGE_ROWS = 24  # two years of one site
SARFI_NOTE = (
    "SARFI-X (IEEE 1564) counts the sags in which a load saw less than X % for up to 60 s. SARFI-ITIC and "
    "SARFI-SEMI count what lay beyond those curves. Incidents at a site within a minute count once. These "
    "are counts, not rates: triggered records do not tell how long a site was watched."
)
MONTHS_NOTE = "An incident counts once at each site that saw it, in the month of that site's clock."


def site_section(reports: list[ReportData], found: list[Case]) -> Element | None:
    """SARFI for the `reports`, and the cases `found` by month. None without a case."""
    if not found:
        return None
    months = tag("h3", "By month"), note(MONTHS_NOTE), _months(found)
    return tag(
        "section", tag("h2", "Sites and SARFI"), note(SARFI_NOTE), _sarfi(reports), *months, id="sites"
    )


def _sarfi(reports: list[ReportData]) -> Element:
    sites = defaultdict(list)
    for report in reports:
        sites[report.station or NO_STATION].append(report)
    rows: list[list[Cell]] = [
        [site, number(len(own)), *map(number, sarfi.sarfi(own).values())]
        for site, own in sorted(sites.items())
    ]
    columns = {"Site": "name"} | dict.fromkeys(["Recordings", *sarfi.NAMES], "number")
    return sortable("sarfi-table", columns, rows, SITE_PAGE_ROWS)


def _months(found: list[Case]) -> Element:
    months: dict[tuple[str, str], dict[Case, list[Incident]]] = defaultdict(lambda: defaultdict(list))
    for case in found:
        for one in case.sightings:
            month = f"{one.incident.time:%Y-%m}" if one.incident.time else NO_CLOCK
            months[one.report.station or NO_STATION, month][case].append(one.incident)
    rows: list[list[Cell]] = [
        [
            *place,
            number(len(own)),
            number(sum(case.clearest.cause == "fault" for case in own)),
            number(sum(any(not one.exposure.inside_semi_f47 for one in seen) for seen in own.values())),
            number(sum(any(not one.exposure.inside_itic for one in seen) for seen in own.values())),
        ]
        for place, own in sorted(months.items())
    ]
    counts = dict.fromkeys(["Incidents", "Faults", "Outside SEMI F47", "Outside ITIC"], "number")
    return sortable("month-table", {"Site": "name", "Month": "time"} | counts, rows, SITE_PAGE_ROWS)


_Place = tuple[str, str] | str

SAGS_NOTE = (
    "A dip counts once, from the first crossing of the threshold to recovery, at its lowest phase. "
    "One in which every phase fell below 5 % is an interruption, and is counted apart, as is a sag "
    "that fits no cell. An event that the record cut short counts with the duration that was seen."
)
SWELLS_NOTE = (
    "A swell counts once, at its highest phase. Both tables count the voltages as they were recorded, so "
    "they hold earth faults that a load between lines did not see."
)


def sag_section(reports: list[ReportData]) -> Element:
    """The `reports`' sags, counted by residual voltage and duration."""
    counts = Counter(sag_table.place(dip) for report in reports for dip in sag_table.dips(report.events))
    shape = sag_table.ROWS.values(), sag_table.COLUMNS.values()
    return _count_section("sag", "Residual voltage u (%)", *shape, counts, SAGS_NOTE)


def swell_section(reports: list[ReportData]) -> Element:
    """The `reports`' swells, counted by voltage and duration."""
    swells = swell_table.swells(event for report in reports for event in report.events)
    shape = swell_table.ROWS.values(), swell_table.COLUMNS.values()
    return _count_section(
        "swell", "Swell voltage u (%)", *shape, Counter(map(swell_table.place, swells)), SWELLS_NOTE
    )


def _count_section(
    kind: str,
    corner: str,
    rows: Collection[str],
    columns: Collection[str],
    counts: Counter[_Place],
    text: str,
) -> Element:
    head = tag("thead", tag("tr", *(tag("th", title, scope="col") for title in [corner, *columns])))
    body = tag("tbody")
    for row in rows:
        found = [counts[row, column] for column in columns]
        cells = [tag("td", f"{count:,}", class_="some" if count else "none") for count in found]
        body.append(tag("tr", tag("th", row, scope="row"), *cells))
    apart = [tag("li", f"{why}: {count:,}") for why, count in counts.items() if isinstance(why, str)]
    return tag(
        "section",
        tag("h2", f"EN 50160 {kind} table"),
        tag("table", head, body, id=f"{kind}-table", class_="counts"),
        tag("div", tag("h3", "Counted apart"), tag("ul", *apart)) if apart else None,
        note(text),
        id=f"{kind}s",
        class_="whole",
    )


MOST_DRAWN = 12
GALLERY_HEIGHT = 200
PANEL_CYCLES = 12  # cycles that one panel can show
BRIEF_KINDS = ("spike", "oscillatory_transient")


@dataclass(frozen=True)
class _Panel:
    title: str
    start: float
    stop: float
    rms: bool = False
    thirds: int = 1
    """Its share of the page's width."""


def gallery_section(reports: list[ReportData], folder: str, colours: dict[str, str]) -> Element | None:
    """Drawings of the worst events, in the `colours` of their kinds. Names omit `folder`."""
    if not (chosen := severity.worst_events(map(severity.judged_at_load, reports), MOST_DRAWN)):
        return None
    text = (
        f"The worst event of each kind, then the second worst, and so on, up to {MOST_DRAWN}. Sags, swells "
        "and interruptions outside the ITIC curve come first, ranked by depth and duration; the others are "
        "ranked by size. The event is shaded."
    )
    cards = [_card(report, event, folder, colours[event.kind]) for report, event in chosen]
    return tag("section", tag("h2", "Worst events"), note(text), *cards, id="worst")


def _card(report: ReportData, event: Event, folder: str, colour: str) -> Element:
    duration = "at least " * event.truncated + wording.seconds(event.duration)
    facts = [report.source.removeprefix(folder), ", ".join(event.channels), f"at {event.start:.4f} s"]
    if event.inside_itic is not None:
        facts.append(f"{'inside' if event.inside_itic else 'outside'} the ITIC curve at a load")
    heading = tag("h3", swatch(colour), f"{event.kind}: {wording.size(event)} for {duration}")
    try:
        parts = _drawing(report, drawing.reopened(report), event, colour)
    except (PQDError, OSError) as error:
        parts = [note(f"The waveform could not be read again: {error}")]
    return tag("figure", tag("figcaption", heading, note(" · ".join(facts))), *parts)


def _panels(event: Event, report: ReportData, has_rms: bool) -> list[_Panel]:
    """Close enough to see a transient, and both edges of an event too long to see whole."""
    start, end = np.clip([event.start, event.end], 0, report.duration).tolist()
    cycle = 1 / report.frequency
    margin = max(3 * cycle, event.duration / 8)
    level = _Panel("RMS", start - margin, end + margin, rms=True)
    has_rms = has_rms and event.kind in (*RMS_KINDS, "flicker")
    if event.duration <= PANEL_CYCLES * cycle:
        reach = cycle if event.kind in BRIEF_KINDS else 2 * cycle
        return [_Panel("Waveform", start - reach, end + reach, thirds=3 - has_rms), *[level] * has_rms]
    edges = [_Panel(title, at - 3 * cycle, at + 3 * cycle) for title, at in (("Start", start), ("End", end))]
    if has_rms:
        return [*edges, level]
    if event.kind in ("harmonics", "notch"):
        return [edges[0], _Panel("Middle", (start + end) / 2 - cycle, (start + end) / 2 + cycle), edges[1]]
    return [*edges, _Panel("Whole", level.start, level.stop)]


def _drawing(report: ReportData, source: Recording, event: Event, colour: str) -> list[Element]:
    circuit = next((one for one in report.circuits if set(event.channels) <= set(one.channels)), None)
    # A trained model may judge channels that belong to no set, and that have no nominal.
    names = circuit.channels if circuit else event.channels[: len(PHASE_COLOURS)]
    rows = [source.channels.index(name) for name in names]
    nominal, offsets = np.array([circuit.nominal, circuit.offsets] if circuit else [[0.5**0.5], [0]])[
        ..., None
    ]
    panels = tag("div", class_="panels")
    for view in _panels(event, report, circuit is not None):
        start, stop, width = max(view.start, 0), min(view.stop, report.duration), WIDTH * view.thirds // 3
        if view.rms and circuit:
            levels = drawing.rms(source, circuit, report.frequency, start, stop, width)
            lines, shown, unit = [(level.times, level.values[0]) for level in levels], [0.9, 1.1], "pu"
        else:
            trace = drawing.waveform(source, rows, start, stop, width)
            scaled, shown = (trace.values - offsets) / (math.sqrt(2) * nominal), [-1.0, 1.0]
            lines = [(trace.times, values) for values in scaled]
            unit = "pu of the nominal peak" if circuit else "as recorded"
        extent = np.concatenate([shown, *(values[np.isfinite(values)] for _, values in lines)])
        pad = 0.05 * np.ptp(extent)
        ys = (extent.min() - pad, extent.max() + pad)
        chart = Chart((width, GALLERY_HEIGHT), (start, stop), ys, f"{view.title} ({unit})", "Time (s)")
        chart.grid()
        chart.shade(event.start, event.end, colour)
        # The disturbed channels go on top.
        for index in sorted(range(len(names)), key=lambda index: names[index] in event.channels):
            style = "trace" if names[index] in event.channels else "trace calm"
            chart.line(*lines[index], style, PHASE_COLOURS[index % len(PHASE_COLOURS)])
        panels.append(chart.svg)
    key = [
        part
        for index, name in enumerate(names)
        for part in (swatch(PHASE_COLOURS[index % len(PHASE_COLOURS)]), name)
    ]
    return [panels, tag("p", *key, class_="key")]


ITIC = {True: "inside", False: "outside", None: ""}


def event_section(reports: list[ReportData], folder: str) -> Element | None:
    """The table of the `reports`' events, if there are any. Names omit `folder`."""
    found = [
        (report.source.removeprefix(folder), event, _itic(event, judged))
        for report in reports
        for event, judged in zip(report.events, severity.judged_at_load(report).events, strict=True)
    ]
    if not found:
        return None
    columns = {
        "Recording": "name", "Time": "time", "Start (s)": "number", "Duration": "number", "Kind": "",
        "Size": "number wraps", "Channels": "name", "Category": "", "ITIC": "",
    }  # fmt: skip
    rows: list[list[Cell]] = [
        [
            name,
            event.time.isoformat(" ", "milliseconds") if event.time else "",
            (round(event.start, 4), f"{event.start:.4f}"),
            (round(event.duration, 6), ">" * event.truncated + wording.seconds(event.duration)),
            wording.kind(event),
            (round(event.magnitude, 3), wording.size(event)),
            ", ".join(event.channels),
            event.category,
            verdict,
        ]
        for name, event, verdict in found
    ]
    if not any(event.time for _, event, _ in found):
        del columns["Time"]
        rows = [[row[0], *row[2:]] for row in rows]
    text = (
        "The size of a sag, swell or interruption is its worst one-cycle RMS. Categories follow IEEE 1159. "
        'A duration marked > was cut short by the record. "Inside at a load" is outside the ITIC curve '
        "on a phase, but not between lines."
    )
    return tag(
        "section", tag("h2", "Events"), note(text), sortable("event-table", columns, rows), id="events"
    )


def _itic(recorded: Event, judged: Event) -> str:
    verdict = ITIC[judged.inside_itic] + " at a load" * (judged.inside_itic != recorded.inside_itic)
    return verdict + " so far" * bool(judged.inside_itic and judged.truncated)
