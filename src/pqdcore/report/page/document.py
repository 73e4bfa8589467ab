"""The page as a whole."""

import base64
import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from pqdcore import __version__
from pqdcore._utils.files import replacing
from pqdcore.errors import Refusal
from pqdcore.report import measured
from pqdcore.report.page import (
    cases,
    compliance,
    event_tables,
    gallery,
    incidents,
    listings,
    measurements,
    ride_through,
    sites,
)
from pqdcore.report.page.markup import note, tag, verbatim
from pqdcore.report.palette import kind_colours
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
    style, script = _text("page.css"), "\n".join(map(_text, SCRIPTS))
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
    found = cases.cases(reports, folder)
    dots = ride_through.dots(reports, found, folder)
    parts = [
        compliance.section(assessment, folder) if assessment else None,
        incidents.section(found),
        listings.summary(reports, refused, colours, len(found), sum(not dot.inside for dot in dots)),
        *measurements.sections(measured.circuits(reports, assessment), folder),
        ride_through.itic_section(dots) if reports else None,
        sites.section(reports, found),
        event_tables.sag_section(reports) if reports else None,
        event_tables.swell_section(reports) if reports else None,
        gallery.section(reports, folder, colours),
        listings.events(reports, folder),
        listings.rapid_changes(reports, folder),
        listings.recordings(reports, folder),
        listings.refusals(refused, folder),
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


def _text(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


def _digest(code: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"
