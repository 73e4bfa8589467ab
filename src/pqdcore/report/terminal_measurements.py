"""A summary of measurements on a terminal."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import TextIO

from rich import box
from rich.table import Column, Table
from rich.text import Text

from pqdcore.report import wording
from pqdcore.report.ranges import Ranges
from pqdcore.report.result import ReportData
from pqdcore.report.terminal import console, show_table

WIDTH = 100
MOST_CHANGES = 5
# The title, the factor and the format of each quantity.
QUANTITIES = {
    "frequency": ("Frequency (Hz)", 1, ".3f"),
    "unbalance": ("Unbalance (%)", 100, ".2f"),
    "zero_unbalance": ("Zero-sequence unbalance (%)", 100, ".2f"),
    "rms": ("RMS", 1, "z,.2f"),
    "thd": ("THD (%)", 100, ".2f"),
    "pinst": ("Highest Pinst", 1, ".2f"),
    "pst": ("Pst", 1, ".2f"),
    "plt": ("Plt", 1, ".2f"),
    "active_power": ("Active power", 1, "z,.2f"),
    "reactive_power": ("Reactive power", 1, "z,.2f"),
    "apparent_power": ("Apparent power", 1, "z,.2f"),
}


def show_basis(report: ReportData, file: TextIO) -> None:
    """What was measured, what was assumed, and how many events were found."""
    out = console(file)
    out.width = min(out.width, WIDTH)
    out.print(Text(wording.printable(report.source), "bold"))
    kinds = ", ".join(
        f"{count:,} {kind}" for kind, count in Counter(one.kind for one in report.events).items()
    )
    counts = f"Events: {kinds or 0}; rapid voltage changes: {len(report.rapid_changes):,}"
    for line in [*wording.assumptions(report), counts]:
        out.print(
            textwrap.fill(wording.printable(line), out.width, initial_indent="  ", subsequent_indent="    ")
        )


def show_summary(report: ReportData, circuits: Sequence[Ranges], file: TextIO) -> None:
    """Print to `file` the basis of a `report`, and the ranges of each of its `circuits`."""
    show_basis(report, file)
    out = console(file)
    for circuit in circuits:
        facts = circuit.to_dict()
        counts = "{intervals:,} ({interval}); flagged: {flagged:,}; partial: {partial:,}".format(**facts)
        out.print(wording.printable(f"  Intervals of {', '.join(facts['channels'])}: {counts}"))
        numbers = [Column(title, justify="right") for title in ("Lowest", "Mean", "Highest")]
        table = Table(
            "Quantity", Column("Channel", overflow="fold"), *numbers, box=box.SIMPLE_HEAD, show_edge=False
        )
        for row in facts["ranges"]:
            title, factor, form = QUANTITIES[row["name"]]
            cells = [format(factor * row[name], form) for name in ("lowest", "mean", "highest")]
            table.add_row(title, wording.printable(row["channel"]), *cells)
        if table.rows:
            show_table(table, out)
        if facts["flagged"]:
            out.print("  Flagged intervals, which an event or a gap touches, are included.")
    for change in sorted(report.rapid_changes, key=lambda change: -change.magnitude)[:MOST_CHANGES]:
        size = f"{100 * change.magnitude:.1f} % at {wording.moment(report, change.start)}"
        out.print(wording.printable(f"  Rapid change of {size} on {', '.join(change.channels)}"))
    out.print()
