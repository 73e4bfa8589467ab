"""Events as the rows of a table, for a spreadsheet or pandas."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from pqdcore._utils.checks import require_module
from pqdcore.event import in_one_zone
from pqdcore.report.wording import printable

if TYPE_CHECKING:
    import pandas

    from pqdcore.report.result import ReportData

EVENT_COLUMNS = {
    "source": "string",
    "station": "string",
    "kind": "string",
    "start": "float64",
    "duration": "float64",
    "time": None,  # with or without a zone, as the files have it
    "magnitude": "float64",
    "channels": "string",
    "category": "string",
    "truncated": "bool",
    "inside_itic": "boolean",
    "rate": "float64",
    "grade": "float64",
    "peak": "float64",
    "explained_by": "string",
}
# Spreadsheets in many locales also begin a new cell after a semicolon.
FORMULA = re.compile(r"""(^|;)(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])""")


def event_rows(report: ReportData) -> Iterator[dict[str, Any]]:
    """The cells of each of the `report`'s events, by column."""
    for event in report.events:
        derived = {
            "source": report.source,
            "station": report.station,
            "channels": ", ".join(event.channels),
            "rate": event.details.get("frequency", event.details.get("rate")),
            "peak": event.details.get("peak"),
            "grade": event.grades.get(event.kind),
        }
        yield {name: derived[name] if name in derived else getattr(event, name) for name in EVENT_COLUMNS}


def to_dataframe(reports: Iterable[ReportData]) -> pandas.DataFrame:
    """One row for each event of the reports."""
    return typed_frame([row for report in reports for row in event_rows(report)], EVENT_COLUMNS)


def typed_frame(found: list[dict[str, Any]], columns: Mapping[str, Any]) -> pandas.DataFrame:
    """The rows as a table with the types of `columns`, and their times in one zone."""
    pandas = require_module("pandas", "a DataFrame")
    table = pandas.DataFrame(found, columns=list(columns)).assign(
        time=in_one_zone([row["time"] for row in found])
    )
    return table.astype({name: kind for name, kind in columns.items() if kind})


def csv_lines(table: Iterable[Iterable[Any]]) -> str:
    """One line for each row, with no text that a spreadsheet would run."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [FORMULA.sub(r"\1'", printable(cell)) if isinstance(cell, str) else cell for cell in row]
        for row in table
    )
    return text.getvalue()
