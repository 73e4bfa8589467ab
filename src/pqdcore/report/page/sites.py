"""Counts for each site: the SARFI indices, and the incidents of each month."""

from collections import defaultdict
from xml.etree.ElementTree import Element

from pqdcore.incident import Incident
from pqdcore.report import sarfi
from pqdcore.report.page.cases import Case
from pqdcore.report.page.markup import note, tag
from pqdcore.report.page.table import Cell, number, sortable
from pqdcore.report.result import ReportData

NO_STATION, NO_CLOCK = "(no station named)", "(no clock)"
PAGE_ROWS = 24  # two years of one site
SARFI_NOTE = (
    "SARFI-X (IEEE 1564) counts the sags in which a load saw less than X % for up to 60 s. SARFI-ITIC and "
    "SARFI-SEMI count what lay beyond those curves. Incidents at a site within a minute count once. These "
    "are counts, not rates: triggered records do not tell how long a site was watched."
)
MONTHS_NOTE = "An incident counts once at each site that saw it, in the month of that site's clock."


def section(reports: list[ReportData], found: list[Case]) -> Element | None:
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
    return sortable("sarfi-table", columns, rows, PAGE_ROWS)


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
    return sortable("month-table", {"Site": "name", "Month": "time"} | counts, rows, PAGE_ROWS)
