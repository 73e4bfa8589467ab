"""When the incidents happened, and how deep they were at a load."""

from collections import Counter
from datetime import UTC, datetime
from itertools import accumulate
from xml.etree.ElementTree import Element

from pqdcore.report import incident_text, time_axis
from pqdcore.report.page.cases import Case, gravest_first
from pqdcore.report.page.chart import Chart
from pqdcore.report.page.markup import swatch, tag
from pqdcore.report.palette import CAUSES

WIDTH, HEIGHT = 960, 190
DOT_PIXELS = 5  # Closer dots would hide one another, so only the gravest is drawn.
MARGIN_SHARE = 0.03  # of the span on each side, so that no dot lies on the frame
MONTHLY_SECONDS = 120 * time_axis.DAY  # Over a longer span, days are too fine to name.
STEP_MONTHS = (1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 2400, 12_000)
TITLE = "Lowest voltage at a load (% of nominal)"


def figure(found: list[Case]) -> Element:
    """Incidents without a clock have an axis of their own."""
    timed = {case: case.time for case in found if case.time}
    untimed = [case for case in found if not case.time]
    charts = [_by_clock(timed) if timed else None, _in_turn(untimed) if untimed else None]
    counts = Counter(case.clearest.cause for case in found)
    names = {case.clearest.cause: incident_text.cause(case.clearest) for case in found}
    key = tag("p", class_="key")
    for cause, count in counts.most_common():
        key.append(swatch(CAUSES[cause]))
        key[-1].tail = f"{names[cause]}: {count:,}"
    key.append(tag("span", "A large dot is outside the ITIC curve."))
    return tag("figure", *charts, key, class_="wide", id="timeline")


def _by_clock(times: dict[Case, datetime]) -> Element:
    zone = next((time.tzinfo for time in times.values() if time.tzinfo), None)
    aware = {case: time.replace(tzinfo=time.tzinfo or zone or UTC) for case, time in times.items()}
    began = min(aware.values())
    places = {case: (time - began).total_seconds() for case, time in aware.items()}
    span = _padded(0, max(places.values()))
    if span[1] - span[0] > MONTHLY_SECONDS:
        return _chart(places, span, "", _months(began, max(aware.values())))
    across, ticks = time_axis.ticks(began if zone else began.replace(tzinfo=None), *span)
    return _chart(places, span, across, ticks)


def _in_turn(found: list[Case]) -> Element:
    reports = {id(case.worst.report): case.worst.report for case in found}
    *starts, total = accumulate((report.duration for report in reports.values()), initial=0.0)
    began = dict(zip(reports, starts, strict=True))
    places = {case: began[id(case.worst.report)] + case.clearest.start for case in found}
    across, ticks = time_axis.ticks(None, 0, total)
    across += "; recordings without a clock, in turn" * (len(reports) > 1)
    return _chart(places, _padded(0, total), across, ticks)


def _padded(start: float, stop: float) -> tuple[float, float]:
    margin = MARGIN_SHARE * (stop - start) or 1.0
    return start - margin, stop + margin


def _months(began: datetime, ended: datetime) -> dict[float, str]:
    first, last = (12 * time.year + time.month - 1 for time in (began, ended))
    step = next(size for size in STEP_MONTHS if size * time_axis.MOST_TICKS >= last - first)
    months = [month for month in range(first + 1, last + 1) if month % step == 0]
    days = [datetime(month // 12, month % 12 + 1, 1, tzinfo=began.tzinfo) for month in months]
    return {(day - began).total_seconds(): f"{day:%b %Y}" if step < 12 else str(day.year) for day in days}


def _chart(
    places: dict[Case, float], span: tuple[float, float], across: str, ticks: dict[float, str]
) -> Element:
    chart = Chart((WIDTH, HEIGHT), span, (-6, 108), TITLE, across)
    chart.grid(ticks)
    ranked = gravest_first(list(places))
    xs = chart.x([places[case] for case in ranked]).tolist()
    ys = chart.y([100 * case.worst.incident.exposure.residual for case in ranked]).tolist()
    dots: dict[tuple[float, float], Element] = {}
    for case, x, y in zip(ranked, xs, ys, strict=True):
        if (cell := (x // DOT_PIXELS, y // DOT_PIXELS)) not in dots:
            radius = 3 if case.worst.incident.exposure.inside_itic else 5
            dot = tag("circle", cx=x, cy=y, r=radius, fill=CAUSES[case.clearest.cause])
            dots[cell] = tag("a", tag("title", case.title), dot, href=case.link, tabindex="-1")
    chart.svg.extend(reversed(dots.values()))
    return chart.svg
