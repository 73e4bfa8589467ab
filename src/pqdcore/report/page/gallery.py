"""The waveforms of the worst events."""

import math
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.event import RMS_KINDS, Event
from pqdcore.recording import Recording
from pqdcore.report import loads, ranking, traces, wording
from pqdcore.report.page.chart import Chart
from pqdcore.report.page.markup import note, swatch, tag
from pqdcore.report.palette import PHASES
from pqdcore.report.result import ReportData

MOST = 12
WIDTH, HEIGHT = 960, 200
SHORT = 12  # cycles that one panel can show
BRIEF_KINDS = ("spike", "oscillatory_transient")


@dataclass(frozen=True)
class View:
    title: str
    start: float
    stop: float
    rms: bool = False
    thirds: int = 1
    """Its share of the page's width."""


def section(reports: list[ReportData], folder: str, colours: dict[str, str]) -> Element | None:
    """Drawings of the `reports`' worst events, in the `colours` of their kinds. Names omit `folder`."""
    if not (chosen := ranking.worst(map(loads.judged_at_load, reports), MOST)):
        return None
    text = (
        f"The worst event of each kind, then the second worst, and so on, up to {MOST}. Sags, swells and "
        "interruptions outside the ITIC curve come first, ranked by depth and duration; the others are "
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
        drawing = _drawing(report, traces.reopened(report), event, colour)
    except (PQDError, OSError) as error:
        drawing = [note(f"The waveform could not be read again: {error}")]
    return tag("figure", tag("figcaption", heading, note(" · ".join(facts))), *drawing)


def _views(event: Event, report: ReportData, has_rms: bool) -> list[View]:
    """Close enough to see a transient, and both edges of an event too long to see whole."""
    start, end = np.clip([event.start, event.end], 0, report.duration).tolist()
    cycle = 1 / report.frequency
    margin = max(3 * cycle, event.duration / 8)
    level = View("RMS", start - margin, end + margin, rms=True)
    has_rms = has_rms and event.kind in (*RMS_KINDS, "flicker")
    if event.duration <= SHORT * cycle:
        reach = cycle if event.kind in BRIEF_KINDS else 2 * cycle
        return [View("Waveform", start - reach, end + reach, thirds=3 - has_rms), *[level] * has_rms]
    edges = [View(title, at - 3 * cycle, at + 3 * cycle) for title, at in (("Start", start), ("End", end))]
    if has_rms:
        return [*edges, level]
    if event.kind in ("harmonics", "notch"):
        return [edges[0], View("Middle", (start + end) / 2 - cycle, (start + end) / 2 + cycle), edges[1]]
    return [*edges, View("Whole", level.start, level.stop)]


def _drawing(report: ReportData, source: Recording, event: Event, colour: str) -> list[Element]:
    circuit = next((one for one in report.circuits if set(event.channels) <= set(one.channels)), None)
    # A trained model may judge channels that belong to no set, and that have no nominal.
    names = circuit.channels if circuit else event.channels[: len(PHASES)]
    rows = [source.channels.index(name) for name in names]
    nominal, offsets = np.array([circuit.nominal, circuit.offsets] if circuit else [[0.5**0.5], [0]])[
        ..., None
    ]
    panels = tag("div", class_="panels")
    for view in _views(event, report, circuit is not None):
        start, stop, width = max(view.start, 0), min(view.stop, report.duration), WIDTH * view.thirds // 3
        if view.rms and circuit:
            levels = traces.rms(source, circuit, report.frequency, start, stop, width)
            lines, shown, unit = [(level.times, level.values[0]) for level in levels], [0.9, 1.1], "pu"
        else:
            trace = traces.waveform(source, rows, start, stop, width)
            scaled, shown = (trace.values - offsets) / (math.sqrt(2) * nominal), [-1.0, 1.0]
            lines = [(trace.times, values) for values in scaled]
            unit = "pu of the nominal peak" if circuit else "as recorded"
        extent = np.concatenate([shown, *(values[np.isfinite(values)] for _, values in lines)])
        pad = 0.05 * np.ptp(extent)
        ys = (extent.min() - pad, extent.max() + pad)
        chart = Chart((width, HEIGHT), (start, stop), ys, f"{view.title} ({unit})", "Time (s)")
        chart.grid()
        chart.shade(event.start, event.end, colour)
        # The disturbed channels go on top.
        for index in sorted(range(len(names)), key=lambda index: names[index] in event.channels):
            style = "trace" if names[index] in event.channels else "trace calm"
            chart.line(*lines[index], style, PHASES[index % len(PHASES)])
        panels.append(chart.svg)
    key = [part for index, name in enumerate(names) for part in (swatch(PHASES[index % len(PHASES)]), name)]
    return [panels, tag("p", *key, class_="key")]
