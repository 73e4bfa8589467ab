"""The page as a whole."""

import base64
import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from pqdcore import __version__
from pqdcore._utils.files import replacing
from pqdcore.errors import Refusal
from pqdcore.report import measured, wording
from pqdcore.report.drawing import kind_colours
from pqdcore.report.page import events, incidents, measurements
from pqdcore.report.page.markup import Cell, note, number, sortable, swatch, tag, verbatim
from pqdcore.report.result import ReportData
from pqdcore.standards import Assessment

TITLE = "Power-quality report"
SCRIPTS = ("page.js", "plot.js", "phasors.js", "viewer.js")


def write_html(
    reports: Iterable[ReportData | Refusal],
    path: str | os.PathLike[str],
    refused: Iterable[Refusal] = (),
    assessment: Assessment | None = None,
) -> None:
    """Write the page.

    Parameters
    ----------
    reports : iterable of Report
        Refusals may be among them, as an archive yields them. Those with measurements get trends and spectra.
    path : str or path
        The file to write.
    refused : iterable of Refusal, optional
    assessment : Assessment, optional
        Of the same reports. It adds the verdict, and gives the limits. Without it, those of EN 50160 are
        drawn for reference.
    """
    results = [*reports, *refused]
    style, script = _asset("page.css"), "\n".join(map(_asset, SCRIPTS))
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
    page = tag(
        "html", head, tag("body", *_content(results, assessment), verbatim("script", script)), lang="en"
    )
    with replacing(path) as file:
        file.write(f"<!DOCTYPE html>\n{tostring(page, 'unicode', method='html')}\n".encode())


def _content(results: list[ReportData | Refusal], assessment: Assessment | None) -> list[Element]:
    reports = [result for result in results if isinstance(result, ReportData)]
    refused = [result for result in results if isinstance(result, Refusal)]
    folder = _shared_folder([result.source for result in results])
    colours = kind_colours(event.kind for report in reports for event in report.events)
    found = incidents.cases_of(reports, folder)
    dots = events.dots(reports, found, folder)
    parts = [
        measurements.verdict_section(assessment, folder) if assessment else None,
        incidents.incident_section(found),
        summary_section(reports, refused, colours, len(found), sum(not dot.inside for dot in dots)),
        *measurements.trend_sections(measured.circuits(reports, assessment), folder),
        events.itic_section(dots) if reports else None,
        events.site_section(reports, found),
        events.sag_section(reports) if reports else None,
        events.swell_section(reports) if reports else None,
        events.gallery_section(reports, folder, colours),
        events.event_section(reports, folder),
        measurements.rapid_change_section(reports, folder),
        recording_section(reports, folder),
        refusal_section(refused, folder),
    ]
    sections = [part for part in parts if part is not None]
    links = [tag("a", section.findtext("h2"), href=f"#{section.get('id')}") for section in sections]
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
    """It is said once, at the top. As text, since sources need not be paths, nor all absolute."""
    shared = os.path.commonprefix(sources)  # noqa: RUF071
    return shared[: max(shared.rfind("/"), shared.rfind(os.sep)) + 1]


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


def _digest(code: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"


def summary_section(
    reports: list[ReportData],
    refused: Sequence[Refusal],
    colours: dict[str, str],
    incidents: int,
    outside: int,
) -> Element:
    """`outside` is how often a load saw a voltage outside the ITIC curve."""
    events = [event for report in reports for event in report.events]
    figures = {
        "Recordings": f"{len(reports):,}",
        "Time recorded": wording.length(sum(report.duration for report in reports)),
        "Incidents": f"{incidents:,}",
        "Events": f"{len(events):,}",
        "Outside ITIC": f"{outside:,}",
        "Gaps in the data": f"{sum(len(report.gaps) for report in reports):,}",
        "Refused": f"{len(refused):,}",
    }
    tiles = tag("dl", *(tag("div", tag("dt", name), tag("dd", text)) for name, text in figures.items()))
    counts, kinds = Counter(event.kind for event in events), tag("table", id="kinds")
    for kind, colour in colours.items():
        bar = tag("rect", width=max(500 * counts[kind] / max(counts.values()), 1), height=1, fill=colour)
        drawn = tag("svg", bar, viewBox="0 0 500 1", preserveAspectRatio="none", class_="bar")
        name = tag("th", swatch(colour), kind, scope="row")
        kinds.append(tag("tr", name, tag("td", f"{counts[kind]:,}", class_="number"), tag("td", drawn)))
    found = (
        kinds if events else tag("p", "No events were found." if reports else "No recording was analysed.")
    )
    return tag("section", tag("h2", "Summary"), tiles, found, *_limits(reports), id="summary")


def _limits(reports: list[ReportData]) -> list[Element]:
    """What a reader must know before taking the counts at face value."""
    if len(reports) == 1:
        return [note(line) for line in wording.assumptions(reports[0])]
    bases = {
        "Frequency": [f"{report.frequency:g} Hz ({report.frequency_source})" for report in reports],
        "Nominal voltage": [
            source
            for report in reports
            for source in {phases.nominal_source: 0 for phases in report.circuits}
        ],
        "Not assessed (sample rate too low, or record too short)": [
            kind for report in reports for kind in report.not_assessed
        ],
    }
    tallies = {
        title: "; ".join(f"{text} in {n:,} of {len(reports):,}" for text, n in Counter(found).most_common())
        for title, found in bases.items()
    }
    return [note(f"{title}: {tally}.") for title, tally in tallies.items() if tally]


def recording_section(reports: list[ReportData], folder: str) -> Element | None:
    """A row for each of the `reports`, with what was assumed. Names omit `folder`."""
    if not reports:
        return None
    columns = {
        "Recording": "name", "Station": "name", "From": "time", "Length": "number", "Samples/s": "number",
        "Events": "number", "Gaps": "number", "What was assumed": "prose",
    }  # fmt: skip
    rows: list[list[Cell]] = [
        [
            report.source.removeprefix(folder),
            report.station,
            report.start_time.isoformat(" ", "seconds") if report.start_time else "",
            (report.duration, wording.length(report.duration)),
            (report.fs, f"{report.fs:,.6g}"),
            number(len(report.events)),
            number(len(report.gaps)),
            " · ".join(wording.assumptions(report)[1:]),
        ]
        for report in reports
    ]
    return tag(
        "section", tag("h2", "Recordings"), sortable("recording-table", columns, rows), id="recordings"
    )


def refusal_section(refused: Sequence[Refusal], folder: str) -> Element | None:
    """The table of the files `refused`, if there are any. Names omit `folder`."""
    if not refused:
        return None
    rows = [[refusal.source.removeprefix(folder), refusal.reason] for refusal in refused]
    table = sortable("refusal-table", {"File": "name", "Reason": "prose"}, rows)
    text = "These could not be analysed, and count nowhere else on this page."
    return tag("section", tag("h2", "Refused"), note(text), table, id="refused")
