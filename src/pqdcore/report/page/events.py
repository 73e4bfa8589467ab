"""The page's sections on events: the ITIC curve, counts by site and by voltage, the worst, and the list."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from pqdcore._utils.display import duration_in_words
from pqdcore.circuit import Circuit
from pqdcore.detect.criteria import TRANSIENTS
from pqdcore.errors import PQDError
from pqdcore.event import RMS_KINDS, Event, magnitude_in_words
from pqdcore.incident import Exposure
from pqdcore.measure.meter import Floats
from pqdcore.recording import Recording
from pqdcore.report import drawing, severity, tables, wording
from pqdcore.report.drawing import PHASE_COLOURS
from pqdcore.report.page.cases import Case
from pqdcore.report.page.markup import WIDTH, Chart, key, note, section, swatch, tag, to_html
from pqdcore.report.result import ReportData
from pqdcore.report.sarfi import sarfi
from pqdcore.report.tables import Column, count_column
from pqdcore.standards import itic
from pqdcore.standards.indices import SARFI_NAMES, TableCell, VoltageTable, sag_table, swell_table

# The ITIC curve

ITIC_HEIGHT = 400
HIGHEST_DRAWN_PU = 4.0  # A higher axis would flatten the sags.
CROWD = 2000  # With more dots than this, neighbours share one.
CROWD_PIXELS = 5
ITIC_NOTE = (
    "Equipment built to the curve should ride through a sag, swell or interruption in the shaded area. "
    "Each dot is an incident as a load saw it: with three phases, between lines. One that left those "
    "voltages between 90 and 110 % has no dot. A sag lasts for its time below the step of the curve that "
    "decides. A hollow dot was cut short by the recording, and may have lasted longer."
)


class IticDot(NamedTuple):
    point: severity.IticPoint
    inside: bool
    truncated: bool
    title: str
    link: str | None = None


def itic_dots(reports: list[ReportData], cases: list[Case], folder: str) -> list[IticDot]:
    """One for each incident in which a load saw a sag or swell, and one for each event of no incident."""
    dots = []
    for case in cases:
        incident = case.worst.incident
        if point := severity.itic_point(incident):
            cut = any(event.truncated for event in incident.events if event.inside_itic is not None)
            size = f"{point.level:.2f} pu for {duration_in_words(point.seconds)}"
            title = f"No. {case.number}, {case.worst.name}: {size} at a load"
            dots.append(IticDot(point, incident.exposure.inside_itic, cut, title, case.link))
    for report in reports:
        # Only their own phases tell what a load saw of these.
        for event in severity.outside_incidents(report):
            if event.inside_itic is not None:
                size = f"{magnitude_in_words(event)} for {duration_in_words(event.duration)}"
                title = f"{report.source.removeprefix(folder)}: {event.kind}, {size}"
                point = severity.IticPoint(event.duration, event.magnitude)
                dots.append(IticDot(point, event.inside_itic, event.truncated, title))
    return dots


def itic_section(dots: list[IticDot]) -> Element:
    """The `dots` against the ITIC curve, by the logarithm of their duration and by their voltage."""
    last = math.ceil(math.log10(max([100, *(dot.point.seconds for dot in dots)])))
    top = min(max([2.0, *(dot.point.level for dot in dots)]), HIGHEST_DRAWN_PU)
    title = "RMS voltage at a load (% of nominal)"
    chart = Chart((WIDTH, ITIC_HEIGHT), (-3, last), (-4, 100 * top + 4), title, "Duration")
    chart.grid({n: f"{10 ** (n + 3)} ms" if n < 0 else f"{10**n:,} s" for n in range(-3, last + 1)})
    upper = [*itic.IMPULSES, *_stairs(itic.UPPER, itic.IMPULSES[-1][0], 10**last)]
    lower = _stairs(itic.LOWER, itic.IMPULSES[0][0], 10**last)
    for corners, style in ((upper + lower[::-1], "tolerated"), (upper, "limit"), (lower, "limit")):
        seconds, levels = np.array(corners).T
        chart.line(np.log10(seconds), 100 * levels, style)
    chart.svg.extend(_circles(chart, dots))
    inside = sum(dot.inside for dot in dots)
    legend = {
        f"{inside:,} inside the curve": drawing.PASS_COLOUR,
        f"{len(dots) - inside:,} outside": drawing.OVER_COLOUR,
    }
    text = ITIC_NOTE
    if any(not dot.link for dot in dots):
        text += " An event of no incident is drawn as recorded."
    if len(dots) > CROWD:
        text += " Those that lie close together share a dot."
    if top == HIGHEST_DRAWN_PU:
        text += f" Those above {100 * HIGHEST_DRAWN_PU:g} % are drawn at the top."
    return section("itic", "ITIC curve", key(legend), chart.svg, note(text), style="whole")


def _stairs(steps: tuple[tuple[float, float], ...], start: float, stop: float) -> list[tuple[float, float]]:
    corners = []
    for until, level in steps:
        corners += [(start, level), (min(until, stop), level)]
        start = until
    return corners


def _circles(chart: Chart, dots: list[IticDot]) -> list[Element]:
    xs = chart.x(np.log10([max(dot.point.seconds, 1e-9) for dot in dots])).tolist()
    ys = chart.y([100 * dot.point.level for dot in dots]).tolist()
    crowded = len(dots) > CROWD
    places = defaultdict(list)
    for index, (x, y, dot) in enumerate(zip(xs, ys, dots, strict=True)):
        place = (x // CROWD_PIXELS, y // CROWD_PIXELS, dot.inside, dot.truncated) if crowded else index
        places[place].append(index)
    circles = []
    for first, *others in places.values():
        dot = dots[first]
        colour = drawing.PASS_COLOUR if dot.inside else drawing.OVER_COLOUR
        title = tag("title", f"{len(others) + 1:,} events" if others else dot.title)
        radius = 2 if crowded else 4
        fill = "#fff" if dot.truncated else colour
        circle = tag("circle", title, cx=xs[first], cy=ys[first], r=radius, stroke=colour, fill=fill)
        circles.append(tag("a", circle, href=dot.link, tabindex="-1") if dot.link and not others else circle)
    return circles


# Counts for each station

NO_STATION = "(no station named)"
NO_CLOCK = "(no clock)"
STATION_PAGE_ROWS = 24  # That is two years of one station.
SARFI_NOTE = (
    "SARFI-X (IEEE 1564) counts the sags in which a load saw less than X % for up to 60 s. SARFI-ITIC and "
    "SARFI-SEMI count what lay beyond those curves. Incidents at a station within a minute count once. "
    "These are counts, not rates: triggered recordings do not tell how long a station was watched."
)
MONTHS_NOTE = "An incident counts once at each station that saw it, in the month of that station's clock."


class _StationRow(NamedTuple):
    station: str
    recordings: int
    indices: dict[str, int]


class _MonthRow(NamedTuple):
    station: str
    month: str
    seen: dict[Case, list[Exposure]]
    """What loads saw of each incident, at the recorders of that station."""


def _sarfi_column(name: str) -> Column[_StationRow]:
    return count_column(name, lambda row: row.indices[name])


STATION_COLUMNS: tuple[Column[_StationRow], ...] = (
    Column("Station", "station", style="name"),
    count_column("Recordings", lambda row: row.recordings),
    *map(_sarfi_column, SARFI_NAMES),
)
MONTH_COLUMNS: tuple[Column[_MonthRow], ...] = (
    Column("Station", "station", style="name"),
    Column("Month", "month", style="time"),
    count_column("Incidents", lambda row: len(row.seen)),
    count_column("Faults", lambda row: sum(case.clearest.cause == "fault" for case in row.seen)),
    count_column(
        "Outside SEMI F47",
        lambda row: sum(not all(one.inside_semi_f47 for one in own) for own in row.seen.values()),
    ),
    count_column(
        "Outside ITIC", lambda row: sum(not all(one.inside_itic for one in own) for own in row.seen.values())
    ),
)


def station_section(reports: list[ReportData], cases: list[Case]) -> Element | None:
    """The SARFI indices of each station, and its incidents in each month."""
    if not cases:
        return None
    return section(
        "stations",
        "Stations and SARFI",
        note(SARFI_NOTE),
        to_html("sarfi-table", _station_rows(reports), STATION_COLUMNS, STATION_PAGE_ROWS),
        tag("h3", "By month"),
        note(MONTHS_NOTE),
        to_html("month-table", _month_rows(cases), MONTH_COLUMNS, STATION_PAGE_ROWS),
    )


def _station_rows(reports: list[ReportData]) -> list[_StationRow]:
    stations = defaultdict(list)
    for report in reports:
        stations[report.station or NO_STATION].append(report)
    return [_StationRow(station, len(own), sarfi(own)) for station, own in sorted(stations.items())]


def _month_rows(cases: list[Case]) -> list[_MonthRow]:
    months: dict[tuple[str, str], dict[Case, list[Exposure]]] = defaultdict(lambda: defaultdict(list))
    for case in cases:
        for sighting in case.sightings:
            time = sighting.incident.time
            month = f"{time:%Y-%m}" if time else NO_CLOCK
            months[sighting.report.station or NO_STATION, month][case].append(sighting.incident.exposure)
    return [_MonthRow(station, month, seen) for (station, month), seen in sorted(months.items())]


# The sag table and the swell table of EN 50160

SAGS_NOTE = (
    "A sag, or dip, counts once, from the first crossing of the threshold to recovery, at its lowest phase. "
    "One in which every phase fell below 5 % is an interruption, and is counted apart, as is a sag "
    "that fits no cell. An event that the recording cut short counts with the duration that was seen."
)
SWELLS_NOTE = (
    "A swell counts once, at its highest phase. Both tables count the voltages as they were recorded, so "
    "they hold earth faults that a load between lines did not see."
)


def sag_section(reports: list[ReportData]) -> Element:
    counts = Counter(sag_table.place(sag) for report in reports for sag in sag_table.dips(report.events))
    return _count_section(sag_table, counts, "Residual voltage u (%)", SAGS_NOTE)


def swell_section(reports: list[ReportData]) -> Element:
    swells = swell_table.swells(event for report in reports for event in report.events)
    counts = Counter(map(swell_table.place, swells))
    return _count_section(swell_table, counts, "Swell voltage u (%)", SWELLS_NOTE)


def _count_section(table: VoltageTable, counts: Counter[TableCell], corner: str, text: str) -> Element:
    head = tag("tr", *(tag("th", title, scope="col") for title in [corner, *table.columns.values()]))
    body = tag("tbody")
    for row in table.rows.values():
        found = [counts[row, column] for column in table.columns.values()]
        cells = [tag("td", f"{count:,}", class_="some" if count else "none") for count in found]
        body.append(tag("tr", tag("th", row, scope="row"), *cells))
    apart = [tag("li", f"{why}: {count:,}") for why, count in counts.items() if isinstance(why, str)]
    return section(
        f"{table.kind}s",
        f"EN 50160 {table.kind} table",
        tag("table", tag("thead", head), body, id=f"{table.kind}-table", class_="counts"),
        tag("div", tag("h3", "Counted apart"), tag("ul", *apart)) if apart else None,
        note(text),
        style="whole",
    )


# The waveforms of the worst events

MOST_DRAWN = 12  # Each drawing may mean that a file is read again.
PANEL_HEIGHT = 200
PANEL_CYCLES = 12  # One panel can show so many cycles.
GALLERY_NOTE = (
    f"The worst event of each kind, then the second worst, and so on, up to {MOST_DRAWN}. Sags, swells "
    "and interruptions outside the ITIC curve come first, ranked by voltage and duration; the others are "
    "ranked by magnitude. The event is shaded."
)


@dataclass(frozen=True)
class _Panel:
    title: str
    start: float
    stop: float
    is_rms: bool = False
    thirds: int = 1
    """Its share of the page's width."""


def gallery_section(reports: list[ReportData], folder: str, colours: dict[str, str]) -> Element | None:
    """Drawings of the worst events, in the `colours` of their kinds."""
    worst = severity.worst_events(map(severity.judged_at_load, reports), MOST_DRAWN)
    if not worst:
        return None
    cards = [_card(report, event, folder, colours[event.kind]) for report, event in worst]
    return section("worst", "Worst events", note(GALLERY_NOTE), *cards)


def _card(report: ReportData, event: Event, folder: str, colour: str) -> Element:
    duration = duration_in_words(event.duration)
    if event.truncated:
        duration = f"at least {duration}"
    facts = [report.source.removeprefix(folder), ", ".join(event.channels), f"at {event.start:.4f} s"]
    if event.inside_itic is not None:
        facts.append(f"{'inside' if event.inside_itic else 'outside'} the ITIC curve at a load")
    heading = tag("h3", swatch(colour), f"{event.kind}: {magnitude_in_words(event)} for {duration}")
    try:
        parts = _charts(report, drawing.reopened(report), event, colour)
    except (PQDError, OSError) as error:
        parts = [note(f"The waveform could not be read again: {error}")]
    return tag("figure", tag("figcaption", heading, note(" · ".join(facts))), *parts)


def _panels(event: Event, report: ReportData, has_nominal: bool) -> list[_Panel]:
    """The stretches to draw: close enough to show a transient, and both edges of a long event."""
    start, end = np.clip([event.start, event.end], 0, report.duration).tolist()
    cycle = 1 / report.frequency
    margin = max(3 * cycle, event.duration / 8)
    rms = _Panel("RMS", start - margin, end + margin, is_rms=True)
    shows_rms = has_nominal and event.kind in (*RMS_KINDS, "flicker")
    if event.duration <= PANEL_CYCLES * cycle:
        reach = cycle if event.kind in TRANSIENTS else 2 * cycle
        if shows_rms:
            return [_Panel("Waveform", start - reach, end + reach, thirds=2), rms]
        return [_Panel("Waveform", start - reach, end + reach, thirds=3)]
    first = _Panel("Start", start - 3 * cycle, start + 3 * cycle)
    last = _Panel("End", end - 3 * cycle, end + 3 * cycle)
    if shows_rms:
        return [first, last, rms]
    if event.kind in ("harmonics", "notch"):
        middle = (start + end) / 2
        return [first, _Panel("Middle", middle - cycle, middle + cycle), last]
    return [first, last, _Panel("Whole", rms.start, rms.stop)]


def _charts(report: ReportData, source: Recording, event: Event, colour: str) -> list[Element]:
    circuit = next((one for one in report.circuits if set(event.channels) <= set(one.channels)), None)
    # A trained model may judge channels that belong to no circuit, and that have no nominal.
    names = circuit.channels if circuit else event.channels[: len(PHASE_COLOURS)]
    colours = {name: PHASE_COLOURS[index % len(PHASE_COLOURS)] for index, name in enumerate(names)}
    rows = [source.channels.index(name) for name in names]
    charts = tag("div", class_="panels")
    for panel in _panels(event, report, circuit is not None):
        start = max(panel.start, 0)
        stop = min(panel.stop, report.duration)
        width = WIDTH * panel.thirds // 3
        if panel.is_rms and circuit:
            levels = drawing.rms(source, circuit, report.frequency, start, stop, width)
            lines = [(level.times, level.values[0]) for level in levels]
            always_shown = [wording.LOWEST_NORMAL_PU, wording.HIGHEST_NORMAL_PU]
            unit = "pu"
        else:
            trace = drawing.waveform(source, rows, start, stop, width)
            lines = [(trace.times, values) for values in _per_unit(trace.values, circuit)]
            always_shown = [-1.0, 1.0]
            unit = "pu of the nominal peak" if circuit else "as recorded"
        extent = np.concatenate([always_shown, *(values[np.isfinite(values)] for _, values in lines)])
        pad = 0.05 * np.ptp(extent)
        scale = (extent.min() - pad, extent.max() + pad)
        chart = Chart((width, PANEL_HEIGHT), (start, stop), scale, f"{panel.title} ({unit})", "Time (s)")
        chart.grid()
        chart.shade(event.start, event.end, colour)
        # The disturbed channels go on top.
        for name, line in sorted(zip(names, lines, strict=True), key=lambda pair: pair[0] in event.channels):
            chart.line(*line, "trace" if name in event.channels else "trace calm", colours[name])
        charts.append(chart.svg)
    return [charts, key(colours)]


def _per_unit(samples: Floats, circuit: Circuit | None) -> Floats:
    """A circuit's voltages over their nominal peak. Other channels stay as they are."""
    if not circuit:
        return samples
    return (samples - np.c_[list(circuit.offsets)]) / (math.sqrt(2) * np.c_[list(circuit.nominal)])


# The list of events

EVENTS_NOTE = (
    "The magnitude of a sag or an interruption is its residual voltage, which is its lowest one-cycle RMS. "
    "That of a swell is its highest RMS. Categories follow IEEE 1159. "
    'A duration marked > was cut short by the recording. "Inside at a load" is outside the ITIC curve '
    "on a phase, but not between lines."
)


def event_section(reports: list[ReportData], folder: str) -> Element | None:
    rows = [row for report in reports for row in tables.event_rows(report, folder)]
    if not rows:
        return None
    columns = tables.without_empty_times(rows, tables.EVENTS_ON_THE_PAGE)
    return section("events", "Events", note(EVENTS_NOTE), to_html("event-table", rows, columns))
