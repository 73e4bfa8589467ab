"""A report as a table on a terminal."""

from collections import Counter
from typing import TextIO

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from pqdcore.report import wording
from pqdcore.report.result import ReportData


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # Rich would exit with 1, which here means that a file was refused.


def console(file: TextIO) -> Console:
    """A console that reads no markup in text, and that does not wrap lines for a pipe."""
    return _Console(
        file=file, markup=False, emoji=False, highlight=False, width=None if file.isatty() else 1000
    )


def show_table(table: Table, out: Console) -> None:
    """Print a `table` with no spaces after its lines, which would wrap when pasted."""
    for segments in out.render_lines(table, pad=False):
        line = Text.assemble(*((one.text, one.style or "") for one in segments))
        line.rstrip()
        out.print(Text.assemble(" ", line), soft_wrap=True)


def show(report: ReportData, file: TextIO) -> None:
    """Print to `file` what a `report` assumed, and what it found."""
    out = console(file)
    out.print(Text(wording.printable(report.source), "bold"), soft_wrap=True)
    for line in wording.assumptions(report):
        out.print("  " + wording.printable(line), soft_wrap=True)
    if not report.events:
        out.print("  No events.\n")
        return
    show_events(report, out)
    out.print()


def show_events(report: ReportData, out: Console) -> None:
    """Print to `out` a table of the `report`'s events, without the side effects."""
    numbers = [Column(title, justify="right", no_wrap=True) for title in ("Start (s)", "Duration")]
    words = [Column(title, overflow="fold") for title in ("Kind", "Size", "Channels", "Category")]
    table = Table(*numbers, *words, box=box.SIMPLE_HEAD, collapse_padding=True, show_edge=False)
    for event in (event for event in report.events if not event.explained_by):
        table.add_row(
            f"{event.start:.4f}",
            ">" * event.truncated + wording.length(event.duration),
            wording.printable(event.kind),
            wording.size(event),
            wording.printable(", ".join(event.channels)),
            event.category,
        )
    show_table(table, out)
    folded = Counter((event.explained_by, event.kind) for event in report.events if event.explained_by)
    for (cause, kind), count in folded.items():
        out.print(
            wording.printable(f"  Side effects of {cause}, not listed: {count} x {kind}"), soft_wrap=True
        )
