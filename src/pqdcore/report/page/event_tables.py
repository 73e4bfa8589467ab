"""The sag table and the swell table of EN 50160."""

from collections import Counter
from collections.abc import Collection
from xml.etree.ElementTree import Element

from pqdcore.report import sag_table, swell_table
from pqdcore.report.page.markup import note, tag
from pqdcore.report.result import ReportData

Place = tuple[str, str] | str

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
    return _section("sag", "Residual voltage u (%)", *shape, counts, SAGS_NOTE)


def swell_section(reports: list[ReportData]) -> Element:
    """The `reports`' swells, counted by voltage and duration."""
    swells = swell_table.swells(event for report in reports for event in report.events)
    shape = swell_table.ROWS.values(), swell_table.COLUMNS.values()
    return _section(
        "swell", "Swell voltage u (%)", *shape, Counter(map(swell_table.place, swells)), SWELLS_NOTE
    )


def _section(
    kind: str, corner: str, rows: Collection[str], columns: Collection[str], counts: Counter[Place], text: str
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
