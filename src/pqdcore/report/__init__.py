"""The result of an analysis, and its forms for people and programs.

`page` writes the HTML page, and `sarfi` counts sags. `plots` draws with matplotlib: each of its functions
returns a Figure, and also saves it if you give a path.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from pqdcore._utils.display import Section, Shown, counted
from pqdcore.detect.brief import Reading
from pqdcore.errors import Refusal
from pqdcore.event import Gap, events_section
from pqdcore.incident import Incident
from pqdcore.report.result import ReportData, json_schema
from pqdcore.standards.indices import swell_table

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

    from pqdcore.report.plots.canvas import AxesLike

__all__ = ["Gap", "Reading", "Refusal", "Report", "json_schema", "swell_table"]


# The tables and the plots read a `ReportData`. If it had these methods, imports would run in a circle.
class Report(Shown, ReportData):
    __doc__ = ReportData.__doc__

    def to_dataframe(self) -> pandas.DataFrame:
        """A pandas row for each event. `start` and `duration` are seconds, and `magnitude` is per unit."""
        from pqdcore.report.tables import EVENT_TABLE

        return EVENT_TABLE.to_dataframe([self])

    def incidents_dataframe(self) -> pandas.DataFrame:
        """A pandas row for each incident. Times are seconds, voltages per unit and angles degrees."""
        from pqdcore.report.tables import INCIDENT_TABLE

        return INCIDENT_TABLE.to_dataframe([self])

    def plot(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        start: float | None = None,
        stop: float | None = None,
        ax: AxesLike = None,
    ) -> Figure:
        """Draw the voltages, their RMS and the currents of each incident, with the events marked.

        Parameters
        ----------
        path : path, optional
            A .png, .svg or .pdf file to save it in.
        start, stop : float, optional
            The stretch to draw, in seconds from the first sample.
        ax : matplotlib Axes, optional
            A subplot to draw in, in place of a new figure.
        """
        from pqdcore.report import plots

        return plots.recording(self, path, start=start, stop=stop, ax=ax)

    def _headline(self) -> str:
        counts = f"{counted(len(self.incidents), 'incident')}, {counted(len(self.events), 'event')}"
        return f"Report of {self.source}: {counts}"

    def _sections(self) -> list[Section]:
        from pqdcore.report import wording

        def row(incident: Incident) -> tuple[str, str]:
            return f"{incident.start:.3f}", wording.headline(incident)

        return [
            Section.of("", (), wording.assumptions(self), lambda line: [line]),
            Section.of("Incidents", ("Start (s)", "Diagnosis"), self.incidents, row),
            events_section(self.events),
        ]
