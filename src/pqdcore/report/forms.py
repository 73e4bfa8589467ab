"""The report that users get: its data, with a method for each form. A form is imported when first used."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pqdcore.report.result import ReportData

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

    from pqdcore.report.plots.canvas import Place


@dataclass(frozen=True)
class Report(ReportData):
    """What was found in one recording. Times are seconds from the first sample, and rates are in hertz.

    Attributes
    ----------
    source
        The recording's name.
    station
        The station's name, if it is known.
    start_time
        When the first sample was taken, if that is known.
    fs
        The sample rate, in hertz.
    duration
        In seconds.
    frequency
        The nominal power frequency, in hertz.
    frequency_source
        One of "given", "declared" and "measured".
    thresholds
        Those that were used, per unit.
    circuits
        Each set of phases, with its currents.
    left_out
        The reason for each channel that was not analysed.
    not_assessed
        Kinds that the sample rate, or the record's length, cannot show.
    gaps
        The stretches of missing data.
    notes
        What was repaired or assumed.
    events
        By start time.
    reopen
        Gives the recording again. A file's samples are not kept, so that many reports fit in memory.
    incidents
        By start time.
    measurements
        One for each circuit, if an `interval` was asked for.
    rapid_changes
        The rapid voltage changes, if an `interval` was asked for.
    summaries
        For each circuit, what `assess` judges: the 10-minute values, the 10-second frequencies and more.
    readings
        The RMS and THD of each voltage, if the record is under three cycles.
    fingerprint
        A checksum of some of a file's samples, by which a report from JSON knows that file again.
    """

    def to_dataframe(self) -> pandas.DataFrame:
        """A pandas row for each event. `start` and `duration` are seconds, and `magnitude` is per unit."""
        from pqdcore.report.rows import to_dataframe

        return to_dataframe([self])

    def incidents_dataframe(self) -> pandas.DataFrame:
        """A pandas row for each incident. Times are seconds, voltages per unit and angles degrees."""
        from pqdcore.report.incident_rows import to_dataframe

        return to_dataframe([self])

    def plot(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        start: float | None = None,
        stop: float | None = None,
        ax: Place = None,
    ) -> Figure:
        """Draw the waveforms and the RMS trace, with the events marked.

        Parameters
        ----------
        path : path, optional
            Where to save it too.
        start, stop : float, optional
            The stretch to draw, in seconds from the first sample.
        ax : matplotlib Axes, optional
            A subplot to draw in, in place of a new figure.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from pqdcore.report import plots

        return plots.recording(self, path, start=start, stop=stop, ax=ax)
