"""The page's incidents: their table and their timeline."""

from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from itertools import accumulate
from xml.etree.ElementTree import Element

from pqdcore._utils.display import at_least
from pqdcore.incident import Exposure
from pqdcore.report import drawing, listing, wording
from pqdcore.report.drawing import CAUSE_COLOURS
from pqdcore.report.listing import Order
from pqdcore.report.page.cases import Case, gravest_first
from pqdcore.report.page.markup import WIDTH, Chart, key, note, section, tag, to_html
from pqdcore.report.page.viewer import viewer_parts
from pqdcore.report.tables import Column

# The table

INCIDENT_PAGE_ROWS = 15  # A row takes several lines, and the rest of the page must stay in reach.
INCIDENTS_NOTE = (
    "Click a dot or a row to see its waveforms. A fault's residual voltage and duration are those of its "
    "lowest phase until it ended. A load sees the voltage between lines, any outage that followed included, "
    "and is judged at the recorder where it fared worst. > marks a duration that the recording cut short. "
    "Causes are inferred: check the evidence."
)


def _when(case: Case) -> str:
    return wording.clock_time(case.time) or f"at {case.clearest.start:.3f} s"


def _residual(case: Case) -> float:
    """The residual voltage of the fault, or else of the lowest phase."""
    incident = case.clearest
    if incident.fault:
        return incident.fault.depth
    lows = [one.magnitude for one in incident.events if one.inside_itic is not None and one.kind != "swell"]
    return min(lows, default=incident.exposure.residual)


def _duration(case: Case) -> float:
    return wording.incident_duration(case.clearest)


def _duration_text(case: Case) -> str:
    return at_least(wording.length(_duration(case)), wording.cut_short(case.clearest))


def _current(case: Case) -> float:
    return (case.clearest.fault and case.clearest.fault.current) or 0


def _distance(case: Case) -> float:
    return case.as_one.location.km if case.as_one.location else -1


def _distance_lines(case: Case) -> list[str]:
    return [*filter(None, [wording.distance(case.as_one)]), *listing.place_lines(case.group)]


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


OPTIONAL_COLUMNS = ("Current", "Distance")  # They are left out where no incident has one.
CASE_COLUMNS: tuple[Column[Case], ...] = (
    Column("No.", "number", style="incident"),
    Column("Time", "number", _when, style="time"),
    Column("Cause", lambda case: wording.diagnosis(case.clearest)),
    Column("Current", _current, lambda case: wording.fault_current(case.clearest), style="number", digits=1),
    Column("Distance", _distance, lambda case: "; ".join(_distance_lines(case))),
    Column("Residual voltage", _residual, lambda case: f"{_residual(case):.2f} pu", style="number", digits=2),
    Column("Duration", _duration, _duration_text, style="number", digits=4),
    Column("Sequence", lambda case: ", ".join(case.as_one.fault.sequence) if case.as_one.fault else ""),
    Column("At a load", "worst.incident.exposure.residual", _at_load, style="number", digits=2),
    Column("SEMI F47", lambda case: _by_curve(case, lambda seen: seen.inside_semi_f47)),
    Column("ITIC", lambda case: _by_curve(case, lambda seen: seen.inside_itic)),
    Column("Recorders", lambda case: " \N{MIDDLE DOT} ".join(case.recorders), style="name"),
    Column("Evidence", "grounds", style="evidence"),
)


def incident_section(cases: list[Case], remarks: list[str], order: Order) -> Element | None:
    """The timeline, the table and the viewer. The `remarks` say what is not listed."""
    counted = list(map(note, remarks))
    if not cases:
        return section("incidents", "Incidents", *counted) if counted else None
    by_group = {id(case.group): case for case in cases}
    rows = [by_group[id(group)] for group in listing.in_order([case.group for case in cases], order)]
    columns = [one for one in CASE_COLUMNS if one.name not in OPTIONAL_COLUMNS or any(one.texts(cases))]
    table = to_html("incident-table", rows, columns, INCIDENT_PAGE_ROWS)
    return section(
        "incidents",
        "Incidents",
        _timeline(cases),
        note(INCIDENTS_NOTE),
        table,
        *counted,
        *viewer_parts(cases),
    )


# The timeline: when the incidents happened, and their residual voltage at a load

TIMELINE_HEIGHT = 190
TIMELINE_TITLE = "Residual voltage at a load (% of nominal)"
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
    ranked = gravest_first(list(places))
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
