"""The page's incidents: their table, their timeline, and the viewer with the samples that it draws."""

import base64
import cmath
import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate, pairwise
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from pqdcore.circuit import Circuit, Connection
from pqdcore.errors import PQDError
from pqdcore.incident import Exposure, Incident
from pqdcore.measure.meter import Floats
from pqdcore.recording import Recording
from pqdcore.report import drawing, severity, wording
from pqdcore.report.drawing import CAUSE_COLOURS, CHANNEL_COLOURS
from pqdcore.report.groups import group_incidents
from pqdcore.report.page.markup import WIDTH, Chart, data, key, note, section, tag, to_html
from pqdcore.report.result import ReportData
from pqdcore.report.tables import Column
from pqdcore.report.wording import printable


@dataclass(frozen=True, eq=False)
class Sighting:
    """An incident on one recorder."""

    incident: Incident
    report: ReportData
    name: str
    """The recording's name, without the folder that all share."""


@dataclass(frozen=True, eq=False)
class Case:
    """An incident with its number on the page, and each recorder that saw it."""

    number: int
    time: datetime | None
    sightings: tuple[Sighting, ...]
    """The clearest is first."""
    worst: Sighting
    """Where a load fared worst."""

    @property
    def clearest(self) -> Incident:
        """The view of the incident that tells most."""
        return self.sightings[0].incident

    @property
    def link(self) -> str:
        """It opens the viewer."""
        return f"#incident-{self.number}"

    @property
    def title(self) -> str:
        """Its number, with the place and the headline of its worst view."""
        return f"No. {self.number}, {self.worst.name}: {wording.headline(self.worst.incident)}"


def cases_of(reports: list[ReportData], folder: str) -> list[Case]:
    """The cases by time. Those without a clock come last."""
    # Two reports may have one source, as arrays do, and copies of a report share their incidents.
    owners = {(report.source, id(one)): report for report in reports for one in report.incidents}
    cases = []
    for number, group in enumerate(group_incidents(reports), 1):
        clearest = group.clearest
        sightings = [
            Sighting(one, owners[source, id(one)], source.removeprefix(folder))
            for one, source in zip(group.incidents, group.sources, strict=True)
        ]
        sightings.sort(key=lambda one: one.incident is not clearest)
        worst = max(sightings, key=lambda one: severity.of_incident(one.incident))
        cases.append(Case(number, group.time, tuple(sightings), worst))
    return cases


def _gravest_first(cases: list[Case]) -> list[Case]:
    return sorted(cases, key=lambda case: severity.of_incident(case.worst.incident), reverse=True)


# The table

INCIDENT_PAGE_ROWS = 15  # A row takes several lines, and the rest of the page must stay in reach.
INCIDENTS_NOTE = (
    "Click a dot or a row to see its waveforms. A fault's depth and duration are those of its lowest phase "
    "until it ended. A load sees the voltage between lines, any outage that followed included, and is judged "
    "at the recorder where it fared worst. > marks a duration that the record cut short. Causes are "
    "inferred: check the evidence."
)


def _when(case: Case) -> str:
    return wording.clock_time(case.time) or f"at {case.clearest.start:.3f} s"


def _depth(case: Case) -> float:
    """The depth of the fault, or else of the lowest phase."""
    incident = case.clearest
    if incident.fault:
        return incident.fault.depth
    lows = [one.magnitude for one in incident.events if one.inside_itic is not None and one.kind != "swell"]
    return min(lows, default=incident.exposure.residual)


def _duration(case: Case) -> float:
    return wording.incident_duration(case.clearest)


def _duration_text(case: Case) -> str:
    return wording.at_least(wording.length(_duration(case)), wording.cut_short(case.clearest))


def _grounds(incident: Incident) -> str:
    return wording.joined(" \N{EM DASH} ", wording.protection(incident), incident.evidence)


def _at_load(case: Case) -> str:
    seen = case.worst.incident.exposure
    if seen.highest > wording.HIGHEST_NORMAL_PU:
        return f"{seen.residual:.2f}\N{EN DASH}{seen.highest:.2f} pu"
    return f"{seen.residual:.2f} pu"


def _by_curve(case: Case, inside: Callable[[Exposure], bool]) -> str:
    outside = sum(not inside(one.incident.exposure) for one in case.sightings)
    if not outside:
        return "inside"
    return "outside" if outside == len(case.sightings) else f"outside at {outside} of {len(case.sightings)}"


CASE_COLUMNS: tuple[Column[Case], ...] = (
    Column("No.", "number", style="incident"),
    Column("Time", "number", _when, style="time"),
    Column("Cause", lambda case: wording.diagnosis(case.clearest)),
    Column("Depth", _depth, lambda case: f"{_depth(case):.2f} pu", style="number", digits=2),
    Column("Duration", _duration, _duration_text, style="number", digits=4),
    Column("Sequence", lambda case: ", ".join(case.clearest.fault.sequence) if case.clearest.fault else ""),
    Column("At a load", "worst.incident.exposure.residual", _at_load, style="number", digits=2),
    Column("SEMI F47", lambda case: _by_curve(case, lambda seen: seen.inside_semi_f47)),
    Column("ITIC", lambda case: _by_curve(case, lambda seen: seen.inside_itic)),
    Column("Recorders", lambda case: ", ".join(one.name for one in case.sightings), style="name"),
    Column("Evidence", lambda case: _grounds(case.clearest), style="evidence"),
)


def incident_section(cases: list[Case], minor: int) -> Element | None:
    """The timeline, the table and the viewer. So many `minor` switchings are only counted."""
    counted = [note(wording.minor_switchings(minor))] if minor else []
    if not cases:
        return section("incidents", "Incidents", *counted) if minor else None
    table = to_html("incident-table", cases, CASE_COLUMNS, INCIDENT_PAGE_ROWS)
    return section(
        "incidents", "Incidents", _timeline(cases), note(INCIDENTS_NOTE), table, *counted, *_viewer(cases)
    )


# The timeline: when the incidents happened, and how deep they were at a load

TIMELINE_HEIGHT = 190
TIMELINE_TITLE = "Lowest voltage at a load (% of nominal)"
DOT_PIXELS = 5  # Closer dots would hide one another, so only the gravest is drawn.
MARGIN_SHARE = 0.03  # This share of the span is added on each side, so that no dot lies on the frame.
MONTHLY_SECONDS = 120 * drawing.DAY  # Over a longer span, days are too fine to name.
STEP_MONTHS = (1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 2400, 12_000)


def _timeline(cases: list[Case]) -> Element:
    """Incidents without a clock have an axis of their own."""
    timed = {case: case.time for case in cases if case.time}
    untimed = [case for case in cases if not case.time]
    charts = [_by_clock(timed) if timed else None, _in_turn(untimed) if untimed else None]
    counts = Counter(case.clearest.cause for case in cases)
    names = {case.clearest.cause: wording.cause(case.clearest) for case in cases}
    legend = key(
        {f"{names[cause]}: {count:,}": CAUSE_COLOURS[cause] for cause, count in counts.most_common()}
    )
    legend.append(tag("span", "A large dot is outside the ITIC curve."))
    return tag("figure", *charts, legend, class_="wide", id="timeline")


def _by_clock(times: dict[Case, datetime]) -> Element:
    zone = next((time.tzinfo for time in times.values() if time.tzinfo), None)
    aware = {case: time.replace(tzinfo=time.tzinfo or zone or UTC) for case, time in times.items()}
    began = min(aware.values())
    places = {case: (time - began).total_seconds() for case, time in aware.items()}
    span = _padded(0, max(places.values()))
    if span[1] - span[0] > MONTHLY_SECONDS:
        return _dot_chart(places, span, "", _month_ticks(began, max(aware.values())))
    across, ticks = drawing.time_ticks(began if zone else began.replace(tzinfo=None), *span)
    return _dot_chart(places, span, across, ticks)


def _in_turn(cases: list[Case]) -> Element:
    reports = {id(case.worst.report): case.worst.report for case in cases}
    *starts, total = accumulate((report.duration for report in reports.values()), initial=0.0)
    began = dict(zip(reports, starts, strict=True))
    places = {case: began[id(case.worst.report)] + case.clearest.start for case in cases}
    across, ticks = drawing.time_ticks(None, 0, total)
    if len(reports) > 1:
        across += "; recordings without a clock, in turn"
    return _dot_chart(places, _padded(0, total), across, ticks)


def _padded(start: float, stop: float) -> tuple[float, float]:
    margin = MARGIN_SHARE * (stop - start) or 1.0
    return start - margin, stop + margin


def _month_ticks(began: datetime, ended: datetime) -> dict[float, str]:
    first = 12 * began.year + began.month - 1
    last = 12 * ended.year + ended.month - 1
    step = next(size for size in STEP_MONTHS if size * drawing.MOST_TICKS >= last - first)
    months = [month for month in range(first + 1, last + 1) if month % step == 0]
    days = [datetime(month // 12, month % 12 + 1, 1, tzinfo=began.tzinfo) for month in months]
    return {(day - began).total_seconds(): f"{day:%b %Y}" if step < 12 else str(day.year) for day in days}


def _dot_chart(
    places: dict[Case, float], span: tuple[float, float], across: str, ticks: dict[float, str]
) -> Element:
    chart = Chart((WIDTH, TIMELINE_HEIGHT), span, (-6, 108), TIMELINE_TITLE, across)
    chart.grid(ticks)
    ranked = _gravest_first(list(places))
    xs = chart.x([places[case] for case in ranked]).tolist()
    ys = chart.y([100 * case.worst.incident.exposure.residual for case in ranked]).tolist()
    dots: dict[tuple[float, float], Element] = {}
    for case, x, y in zip(ranked, xs, ys, strict=True):
        cell = x // DOT_PIXELS, y // DOT_PIXELS
        if cell not in dots:
            radius = 3 if case.worst.incident.exposure.inside_itic else 5
            dot = tag("circle", cx=x, cy=y, r=radius, fill=CAUSE_COLOURS[case.clearest.cause])
            dots[cell] = tag("a", tag("title", case.title), dot, href=case.link, tabindex="-1")
    chart.svg.extend(reversed(dots.values()))
    return chart.svg


# The viewer's frame, and the data from which viewer.js draws one incident

MOST_STATUS_CHANGES = 50_000  # They take about 1 MB of a page. The gravest incidents get them first.
HELP = "Turn the wheel to zoom, drag to move, or hold Shift and drag to choose a stretch. Keys: + - ← → 0."


def _viewer(cases: list[Case]) -> list[Element]:
    ranked = [one for case in _gravest_first(cases) for one in case.sightings]
    waveforms = _waveforms(ranked)
    totals = accumulate(len(one.incident.status) for one in ranked)
    fits = {one: total <= MOST_STATUS_CHANGES for one, total in zip(ranked, totals, strict=True)}
    views = [[_viewer_data(one, waveforms.get(one), fits[one]) for one in case.sightings] for case in cases]
    parts = [_viewer_frame(), data({"colours": CHANNEL_COLOURS, "cases": views})]
    if len(waveforms) < len(ranked):
        text = (
            f"To keep the page light, it holds the waveforms of the {len(waveforms):,} most severe of "
            f"{len(ranked):,} incident records. The others have their phasors."
        )
        parts.insert(0, note(text))
    return parts


def _viewer_frame() -> Element:
    buttons = {"all": "", "reset": "Reset zoom", "earlier": "Previous", "later": "Next", "close": "Close"}
    controls = tag(
        "div",
        tag("select", name="recorder", aria_label="Recorder"),
        tag("span", class_="status"),
        *(tag("button", text, type="button", name=name) for name, text in buttons.items()),
        class_="controls",
    )
    canvas = tag("canvas", tabindex="0", autofocus="", role="img", aria_label=f"Waveforms. {HELP}")
    traces = tag("div", canvas, tag("p", class_="note remark"), tag("p", HELP, class_="note help"))
    return tag(
        "dialog",
        tag("h3", id="viewer-title"),
        tag("p", class_="note evidence"),
        controls,
        tag("div", traces, tag("div", class_="phasors"), class_="drawings"),
        id="viewer",
        aria_labelledby="viewer-title",
    )


def _viewer_data(sighting: Sighting, waveform: dict[str, Any] | None, with_status: bool) -> dict[str, Any]:
    incident = sighting.incident
    report = sighting.report
    circuit = next(one for one in report.circuits if one.voltages[0].name == incident.channels[0])
    if waveform:
        units = [printable(unit) for unit in waveform.get("units", [])]
        waveform = waveform | {"error": printable(waveform.get("error", "")), "units": units}
    return {
        "name": printable(wording.joined(" · ", report.station, sighting.name)),
        "headline": wording.headline(incident),
        "evidence": printable(_grounds(incident)),
        "time": wording.clock_time(incident.time),
        "incident": [round(incident.start, 6), round(incident.end, 6)],
        "frequency": report.frequency,
        "span": [round(time, 6) for time in _span(sighting)],
        "channels": [printable(name) for name in incident.channels],
        "voltages": len(circuit.voltages),
        "star": _shown_as_star(circuit),
        "phasors": _phasors(incident),
        "status": _status(incident) if with_status or not incident.status else None,
        "trigger": incident.trigger,
        "waveform": waveform,
    }


def _status(incident: Incident) -> list[tuple[str, bool, list[float]]]:
    """Each channel's name, the state that it first changed to, and the times of its changes."""
    lanes: dict[str, tuple[str, bool, list[float]]] = {}
    for change in incident.status:
        if change.name not in lanes:
            lanes[change.name] = printable(change.name), bool(change.state), []
        lanes[change.name][2].append(round(change.start, 5))
    return list(lanes.values())


def _shown_as_star(circuit: Circuit) -> bool:
    """The phasors of three voltages between lines are those of the equivalent star."""
    return circuit.connection == Connection.DELTA and len(circuit.voltages) == len("ABC")


def _phasors(incident: Incident) -> dict[str, list[tuple[float, int]]]:
    """Sizes, and degrees from the first voltage at the earliest moment that is known."""
    known = {when: incident.phasors[when] for when in ("before", "during") if when in incident.phasors}
    reference = next(iter(known.values()), [1])[0]
    turn = cmath.rect(1, -cmath.phase(reference))
    return {
        when: [(float(f"{abs(one):.4g}"), round(math.degrees(cmath.phase(one * turn)))) for one in phasors]
        for when, phasors in known.items()
    }


# The samples that the page carries for its viewer, within one budget

MOST_VALUES = 4_000_000  # At up to 1.5 bytes each, a page of so many can still be sent by mail.
MOST_WAVEFORMS = 400  # Each may mean that a file is read again.
MOST_POINTS = 12_000  # A channel has so many in one incident, which is nearly 2 s at 128 samples a cycle.
MARGIN_CYCLES = 5  # So many cycles before and after show the undisturbed wave.
EDGE_CYCLES = 15  # So many cycles at each end of a long incident keep their detail. A breaker takes fewer.
LEVELS = 8000  # With so many steps on each side of zero, a load of 1 % of the fault current is still smooth.
MISSING_LEVEL = -LEVELS - 1


def _waveforms(ranked: list[Sighting]) -> dict[Sighting, dict[str, Any]]:
    """For the first that fit in the page: the samples, or else the `error` that kept them out."""
    sizes = np.cumsum([_count_values(one) for one in ranked[:MOST_WAVEFORMS]])
    by_report = defaultdict(list)
    for sighting in ranked[: int(sizes.searchsorted(MOST_VALUES, "right"))]:
        by_report[id(sighting.report)].append(sighting)
    packed: dict[Sighting, dict[str, Any]] = {}
    for sightings in by_report.values():
        try:
            recording = drawing.reopened(sightings[0].report)
            packed |= {one: _waveform(one, recording) for one in sightings}
        except (PQDError, OSError) as error:
            packed |= {one: {"error": str(error)} for one in sightings}
    return packed


def _count_values(sighting: Sighting) -> float:
    start, stop = _span(sighting)
    return min((stop - start) * sighting.report.fs, MOST_POINTS) * len(sighting.incident.channels)


def _span(sighting: Sighting) -> tuple[float, float]:
    """The seconds that the viewer shows: the incident, its status changes and the trigger."""
    incident = sighting.incident
    times = [incident.start, incident.end, *(change.start for change in incident.status)]
    if incident.trigger is not None:
        times.append(incident.trigger)
    margin = MARGIN_CYCLES / sighting.report.frequency
    return max(min(times) - margin, 0), min(max(times) + margin, sighting.report.duration)


def _waveform(sighting: Sighting, recording: Recording) -> dict[str, Any]:
    row_of = {signal.name: signal.row for circuit in sighting.report.circuits for signal in circuit.signals}
    rows = [row_of[name] for name in sighting.incident.channels]
    cuts = _cuts(sighting)
    columns = MOST_POINTS // (2 * (len(cuts) - 1))
    pieces = [drawing.waveform(recording, rows, start, stop, columns) for start, stop in pairwise(cuts)]
    values = np.hstack([piece.values for piece in pieces])
    peaks = np.fmax.reduce(abs(values), axis=1, initial=0)
    steps = np.where(peaks > 0, peaks, 1) / LEVELS
    return {
        "units": [recording.details[row].unit for row in rows],
        "pieces": [_axis(piece.times, recording.fs) for piece in pieces],
        "steps": steps.tolist(),
        "missing": MISSING_LEVEL,
        "packed": _packed(np.nan_to_num(np.rint(values / steps[:, None]), nan=MISSING_LEVEL)),
    }


def _cuts(sighting: Sighting) -> list[float]:
    """A long incident is cut in pieces with equal numbers of points, so that its ends keep their detail."""
    start, stop = _span(sighting)
    cuts = [start]
    if (stop - start) * sighting.report.fs > MOST_POINTS:
        incident = sighting.incident
        cycle = 1 / sighting.report.frequency
        edge = EDGE_CYCLES * cycle
        margin = MARGIN_CYCLES * cycle
        for cut in incident.start - margin, incident.start + edge, incident.end - edge, incident.end + margin:
            if cuts[-1] + margin < cut < stop - margin:
                cuts.append(cut)
    return [*cuts, stop]


def _axis(times: Floats, fs: float) -> dict[str, float | bool]:
    """Evenly spaced points. A thinned piece has a lowest and a highest value at each of its times."""
    thinned = len(times) > 2 and math.isclose(times[0], times[1], rel_tol=0, abs_tol=0.5 / fs)
    step = float(times[2] - times[0]) / 2 if thinned else 1 / fs
    return {"start": float(times[0]), "step": step, "count": len(times), "thinned": thinned}


def _packed(levels: Floats) -> str:
    """The differences as 16-bit integers, low bytes first and then high bytes, which deflates best."""
    differences = np.diff(levels.ravel(), prepend=0).astype("<i2")
    planes = differences.view(np.uint8).reshape(-1, 2).T.tobytes()
    return base64.b64encode(zlib.compress(planes, 3)).decode()
