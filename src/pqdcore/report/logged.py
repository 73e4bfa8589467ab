"""What was made of trend files, on a terminal."""

import textwrap
from typing import TextIO

from rich.text import Text

from pqdcore._utils.display import printable
from pqdcore.measure.summary import Ranges
from pqdcore.report import wording
from pqdcore.report.terminal import RANGE_COLUMNS, WIDTH, console, to_terminal
from pqdcore.trends.uses import LoggedMeasurements


def show_logged(values: LoggedMeasurements, ranges: Ranges | None, file: TextIO, with_notes: bool) -> None:
    """Print what each column was taken for, and any `ranges`. A verdict prints the notes itself."""
    out = console(file, WIDTH)
    out.print(Text(printable(": ".join(filter(None, (values.source, values.station)))), "bold"))
    start = f" from {wording.clock_time(values.start_time, 'seconds')}" if values.start_time else ""
    lines = [
        f"{len(values):,} stored values{start}; flagged: {int(values.flagged.sum()):,}",
        f"Nominal: {values.describe_nominal()}",
        *(f"{taken[0].upper()}{taken[1:]}: {names}" for taken, names in values.describe_columns()),
        *(f"Note: {note}" for note in (values.notes if with_notes else ())),
    ]
    for line in lines:
        out.print(textwrap.fill(printable(line), out.width, initial_indent="  ", subsequent_indent="    "))
    if ranges and (rows := ranges.rows()):
        console(file).print(to_terminal(rows, RANGE_COLUMNS, show_edge=False))
        out.print()
