"""A verdict on a terminal: what fails comes first, and harmonics that pass take a few lines."""

from collections.abc import Iterator
from typing import TextIO

from rich import box
from rich.table import Column, Table
from rich.text import Text

from pqdcore.report import verdict
from pqdcore.report.terminal import console, show_table
from pqdcore.report.terminal_measurements import WIDTH
from pqdcore.report.wording import printable
from pqdcore.standards import Assessment, Check

MOST_PASSING_ORDERS = 3  # those nearest their limits
MOST_UNDECIDED_ORDERS = 3
RESULTS = {False: Text("FAIL", "bold red"), None: Text("no data", "yellow"), True: Text("pass", "green")}
HYPHENS = str.maketrans("\N{EN DASH}\N{MINUS SIGN}", "--")  # Old code pages lack them.
NO_CERTIFICATE = "This follows the standard's definitions. It is no certificate."


def show_verdict(assessment: Assessment, file: TextIO) -> None:
    """Print to `file` the verdict of an `assessment`, and its checks."""
    out = console(file)
    out.width = min(out.width, WIDTH) - 1  # Tables are indented.
    out.print(Text(f"\n{assessment.standard}: {assessment.verdict}", "bold"))
    results = [check.passed for check in assessment.checks]
    failed, undecided, passed = (results.count(result) for result in RESULTS)
    out.print(f"Checks that fail: {failed}; without enough data: {undecided}; that pass: {passed}")
    if assessment.indicative:
        out.print(f"The standard asks for a week, and {_length(assessment.duration)} could be judged.")
    tens = [line.ten_minutes for line in assessment.timelines]
    if flagged := sum(int(values.flagged.sum()) for values in tens):
        share = f"{flagged:,} of {sum(map(len, tens)):,}"
        out.print(f"Flagged 10-minute values: {share} (an event or a gap touches them).")
        out.print("They are left out, unless the voltage was too low or too high for over a minute.")
    sources = dict.fromkeys(check.source for check in assessment.checks)
    for source in sources:
        if len(sources) > 1:
            out.print(Text(f"\n{printable(source)}", "bold"))
        checks = [check for check in assessment.checks if check.source == source]
        listed, remarks = _chosen(checks)
        out.print()
        show_table(_table(listed), out)
        out.print()
        for remark in remarks:
            out.print(remark)
    for note in assessment.notes:
        out.print(printable(f"Note: {note}"))
    out.print(NO_CERTIFICATE)


def _chosen(checks: list[Check]) -> tuple[list[Check], list[str]]:
    """Those to list, in order, and a line about each kind of the rest."""
    failed = sorted((check for check in checks if check.passed is False), key=lambda check: check.margin)
    undecided, passed = (
        [check for check in checks if check.passed is result and not check.order] for result in (None, True)
    )
    unseen, within = (
        [check for check in checks if check.passed is result and check.order] for result in (None, True)
    )
    within.sort(key=lambda check: check.margin)
    remarks = []
    if len(unseen) > MOST_UNDECIDED_ORDERS:
        orders = ", ".join(_spans({check.order for check in unseen if check.order}))
        remarks.append(f"No data for harmonic orders {orders}: too low a sample rate, or too few values.")
        unseen = []
    if rest := within[MOST_PASSING_ORDERS:]:
        remarks.append(f"{len(rest)} more checks of harmonics pass with more margin; --json lists them all.")
    return failed + undecided + unseen + passed + within[:MOST_PASSING_ORDERS], remarks


def _table(checks: list[Check]) -> Table:
    words = [Column(title, overflow="fold") for title in ("Check", "Channel", "Statistic")]
    numbers = [Column(title, justify="right", no_wrap=True) for title in ("Value", "Limit", "Margin")]
    table = Table(
        Column("Result", no_wrap=True),
        *words,
        *numbers,
        box=box.SIMPLE_HEAD,
        padding=0,
        pad_edge=False,
        show_edge=False,
    )
    for check in checks:
        *cells, _ = verdict.cells(check)
        table.add_row(RESULTS[check.passed], *(printable(cell).translate(HYPHENS) for cell in cells))
    return table


def _spans(orders: set[int]) -> Iterator[str]:
    """Neighbours are joined, as in "16 to 25"."""
    firsts, lasts = (sorted(order for order in orders if order + step not in orders) for step in (-1, 1))
    for first, last in zip(firsts, lasts, strict=True):
        yield str(first) if first == last else f"{first} to {last}"


def _length(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"
