"""Incidents as the rows of a table, for a spreadsheet or pandas."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from pqdcore.report.rows import typed_frame
from pqdcore.report.wording import headline, status_change

if TYPE_CHECKING:
    import pandas

    from pqdcore.report.result import ReportData

COLUMNS = {
    "source": "string",
    "station": "string",
    "time": None,  # with or without a zone, as the files have it
    "start": "float64",
    "duration": "float64",
    "cause": "string",
    "phases": "string",
    "direction": "string",
    "headline": "string",
    "fault_depth": "float64",
    "fault_duration": "float64",
    "fault_current": "float64",
    "fault_earth": "boolean",
    "fault_sequence": "string",
    "residual": "float64",
    "highest": "float64",
    "dip_type": "string",
    "characteristic": "float64",
    "phase_jump": "float64",
    "point_on_wave": "float64",
    "sag_energy": "float64",
    "inside_itic": "bool",
    "inside_semi_f47": "bool",
    "events": "int64",
    "channels": "string",
    "trigger": "float64",
    "status": "string",
    "evidence": "string",
}


def rows(report: ReportData) -> Iterator[dict[str, Any]]:
    """The cells of each of the `report`'s incidents, by column."""
    for incident in report.incidents:
        fault = incident.fault
        cells = {
            **vars(incident),
            **vars(incident.exposure),
            **{f"fault_{name}": value for name, value in (vars(fault) if fault else {}).items()},
            "source": report.source,
            "station": report.station,
            "headline": headline(incident),
            "fault_sequence": ", ".join(fault.sequence) if fault else None,
            "inside_semi_f47": incident.exposure.inside_semi_f47,
            "events": len(incident.events),
            "channels": ", ".join(incident.channels),
            "status": ", ".join(status_change(change, incident) for change in incident.status),
        }
        yield {name: cells.get(name) for name in COLUMNS}


def to_dataframe(reports: Iterable[ReportData]) -> pandas.DataFrame:
    """One row for each incident of the reports."""
    return typed_frame([row for report in reports for row in rows(report)], COLUMNS)
