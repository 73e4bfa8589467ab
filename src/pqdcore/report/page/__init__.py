"""Reports as one HTML page that needs no other file and no network: its frame, summary and recordings."""

import base64
import hashlib
import os
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from pqdcore import __version__
from pqdcore._utils.files import replacing
from pqdcore.errors import Refusal
from pqdcore.measure.values import Measurements
from pqdcore.report import measured, wording
from pqdcore.report.drawing import kind_colours
from pqdcore.report.listing import Listing, Order
from pqdcore.report.page import events, incidents, measurements
from pqdcore.report.page.cases import cases_of
from pqdcore.report.page.markup import note, section, swatch, tag, to_html, verbatim
from pqdcore.report.result import ReportData
from pqdcore.report.tables import Column, count_column
from pqdcore.standards.assessment import Assessment

__all__ = ["write_html"]

TITLE = "Power-quality report"
SCRIPTS = ("page.js", "samples.js", "plot.js", "phasors.js", "viewer.js")


def write_html(
    reports: Iterable[ReportData | Measurements | Refusal],
    path: str | os.PathLike[str],
    refused: Iterable[Refusal] = (),
    assessment: Assessment | None = None,
    *,
    causes: Collection[str] | None = None,
    order: Order = "time",
) -> None:
    """Write one HTML page of the reports. It needs no other file and no network.

    Parameters
    ----------
    reports : iterable of Report
        From `analyze` or `analyze_all`. Refusals and the values of `read_trends` may be among them.
        Measurements are drawn as trends and spectra.
    path : str or path
        The file to write.
    refused : iterable of Refusal, optional
        More files to list as refused.
    assessment : Assessment, optional
        From `assess`, of the same reports. It adds the verdict, and gives the limits. Without it, the limits
        of EN 50160 are drawn for reference.
    causes : collection of str, optional
        Keeps only the incidents of these causes, such as ["fault"].
    order : "time" or "severity"
        The order of the table of incidents.
    """
    style = _asset("page.css")
    script = "\n".join(map(_asset, SCRIPTS))
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", TITLE),
        verbatim("style", style),
    )
    body = tag("body", *_content([*reports, *refused], assessment, causes, order), verbatim("script", script))
    page = tostring(tag("html", head, body, lang="en"), "unicode", method="html")
    with replacing(path) as file:
        file.write(f"<!DOCTYPE html>\n{page}\n".encode())


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


def _digest(code: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"


def _content(
    results: list[ReportData | Measurements | Refusal],
    assessment: Assessment | None,
    causes: Collection[str] | None,
    order: Order,
) -> list[Element]:
    """A section that has nothing to show is None. The names in every section omit the shared folder."""
    reports = [result for result in results if isinstance(result, ReportData)]
    refused = [result for result in results if isinstance(result, Refusal)]
    logged = [result for result in results if isinstance(result, Measurements)]
    folder = _shared_folder([result.source for result in results])
    colours = kind_colours(event.kind for report in reports for event in report.events)
    listed = Listing.of(reports, causes)
    cases = cases_of(listed.groups, reports, folder)
    dots = events.itic_dots(reports, cases, folder)
    outside = sum(not dot.inside for dot in dots)
    summary = _summary_section(reports, refused, colours, len(cases), outside)
    parts = [
        measurements.verdict_section(assessment, folder) if assessment else None,
        incidents.incident_section(cases, listed.remarks(), order),
        summary if reports or not logged else None,  # It counts events, which trend files do not hold.
        *measurements.circuit_sections(measured.circuits([*reports, *logged], assessment), folder),
        events.itic_section(dots) if reports else None,
        events.station_section(reports, cases),
        events.sag_section(reports) if reports else None,
        events.swell_section(reports) if reports else None,
        events.gallery_section(reports, folder, colours),
        events.event_section(reports, folder),
        measurements.rapid_change_section(reports, folder),
        _recording_section(reports, folder),
        _trend_file_section(logged, folder, with_notes=not assessment) if logged else None,
        _refusal_section(refused, folder),
    ]
    sections = [part for part in parts if part is not None]
    links = [tag("a", part.findtext("h2"), href=f"#{part.get('id')}") for part in sections]
    subject = results[0].source if len(results) == 1 else folder
    footer = (
        f"Made by pqdcore {__version__}. It follows the definitions of IEC 61000-4-30, IEEE 1159 and "
        "EN 50160, and is no certificate of compliance."
    )
    return [
        tag("header", tag("h1", TITLE), note(subject), tag("nav", *links)),
        tag("main", *sections),
        tag("footer", note(footer)),
    ]


def _shared_folder(sources: list[str]) -> str:
    """The folder that all sources share. They are compared as text, since they need not be paths."""
    shared = os.path.commonprefix(sources)  # noqa: RUF071
    return shared[: max(shared.rfind("/"), shared.rfind(os.sep)) + 1]


def _summary_section(
    reports: list[ReportData], refused: Sequence[Refusal], colours: dict[str, str], cases: int, outside: int
) -> Element:
    """`outside` is how often a load saw a voltage outside the ITIC curve."""
    counts = Counter(event.kind for report in reports for event in report.events)
    figures = {
        "Recordings": f"{len(reports):,}",
        "Time recorded": wording.length(sum(report.duration for report in reports)),
        "Incidents": f"{cases:,}",
        "Events": f"{counts.total():,}",
        "Outside ITIC": f"{outside:,}",
        "Gaps in the data": f"{sum(len(report.gaps) for report in reports):,}",
        "Refused": f"{len(refused):,}",
    }
    tiles = tag("dl", *(tag("div", tag("dt", name), tag("dd", text)) for name, text in figures.items()))
    if counts:
        found = _kind_bars(counts, colours)
    else:
        found = tag("p", "No events were found." if reports else "No recording was analysed.")
    return section("summary", "Summary", tiles, found, *map(note, _caveats(reports)))


def _kind_bars(counts: Counter[str], colours: dict[str, str]) -> Element:
    table = tag("table", id="kinds")
    for kind, colour in colours.items():
        bar = tag("rect", width=max(500 * counts[kind] / max(counts.values()), 1), height=1, fill=colour)
        drawn = tag("svg", bar, viewBox="0 0 500 1", preserveAspectRatio="none", class_="bar")
        name = tag("th", swatch(colour), kind, scope="row")
        table.append(tag("tr", name, tag("td", f"{counts[kind]:,}", class_="number"), tag("td", drawn)))
    return table


def _caveats(reports: list[ReportData]) -> list[str]:
    """What a reader must know before taking the counts at face value."""
    if len(reports) == 1:
        return wording.assumptions(reports[0])
    bases = {
        "Frequency": [f"{report.frequency:g} Hz ({report.frequency_source})" for report in reports],
        "Nominal voltage": [
            source
            for report in reports
            for source in dict.fromkeys(circuit.nominal_source for circuit in report.circuits)
        ],
        wording.NOT_ASSESSED: [kind for report in reports for kind in report.not_assessed],
    }
    tallies = {
        title: "; ".join(f"{text} in {n:,} of {len(reports):,}" for text, n in Counter(found).most_common())
        for title, found in bases.items()
    }
    return [f"{title}: {tally}." for title, tally in tallies.items() if tally]


def _recording_section(reports: list[ReportData], folder: str) -> Element | None:
    if not reports:
        return None
    columns: list[Column[ReportData]] = [
        Column("Recording", lambda report: report.source.removeprefix(folder), style="name"),
        Column("Station", "station", style="name"),
        Column("From", lambda report: wording.clock_time(report.start_time, "seconds"), style="time"),
        Column("Length", "duration", lambda report: wording.length(report.duration), style="number"),
        Column("Samples/s", "fs", lambda report: f"{report.fs:,.6g}", style="number"),
        count_column("Events", lambda report: len(report.events)),
        count_column("Gaps", lambda report: len(report.gaps)),
        Column("What was assumed", lambda report: " · ".join(wording.assumptions(report)[1:]), style="prose"),
    ]
    return section("recordings", "Recordings", to_html("recording-table", reports, columns))


def _trend_file_section(logged: list[Measurements], folder: str, with_notes: bool) -> Element | None:
    """A verdict shows the notes itself."""
    from pqdcore.trends.uses import LoggedMeasurements  # A page of waveforms need not wait for it.

    columns: list[Column[tuple[str, str]]] = [
        Column("Taken for", lambda line: line[0], style="prose"),
        Column("Columns", lambda line: line[1], style="prose"),
    ]
    parts = []
    for number, values in enumerate(one for one in logged if isinstance(one, LoggedMeasurements)):
        title = wording.joined(": ", values.source.removeprefix(folder), values.station)
        parts += [
            tag("h3", title, class_="circuit"),
            note(f"{len(values):,} values. Nominal: {values.describe_nominal()}."),
            to_html(f"column-table-{number}", values.describe_columns(), columns),
            *(note(f"Note: {text}.") for text in (values.notes if with_notes else ())),
        ]
    return section("trend-files", "Trend files", *parts) if parts else None


def _refusal_section(refused: Sequence[Refusal], folder: str) -> Element | None:
    if not refused:
        return None
    columns: list[Column[Refusal]] = [
        Column("File", lambda refusal: refusal.source.removeprefix(folder), style="name"),
        Column("Reason", "reason", style="prose"),
    ]
    text = "These could not be analysed, and count nowhere else on this page."
    return section("refused", "Refused", note(text), to_html("refusal-table", refused, columns))
