"""Where `analyze` puts its results. Each goes out whole, as soon as it is ready."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from pqdcore._utils.files import append_whole, unwritable
from pqdcore.report import Refusal, Report

if TYPE_CHECKING:
    from pqdcore.report.result import ReportData
    from pqdcore.report.tables import ReportTable

ReportWriter = Callable[[Report], None]

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
PICTURE_SUFFIXES = (".png", ".svg", ".pdf")
# A picture's name takes up to this many bytes of its recording's name. File systems allow 255 in all.
MAX_NAME_BYTES = 160


def lists_incidents(arguments: argparse.Namespace) -> bool:
    """Whether the list of incidents is printed."""
    if arguments.json or arguments.events:
        return False
    return arguments.evidence or not arguments.output


def writers(
    arguments: argparse.Namespace, alone: bool, has_lines: bool, refused: list[Refusal], stack: ExitStack
) -> list[ReportWriter]:
    """A writer for each form of result that is asked for. Only those forms are imported.

    `alone` says that there is one file, and `has_lines` that the site file describes a line.
    """
    found: list[ReportWriter] = []
    if arguments.plot:
        found.append(_pictures(arguments.plot, alone, arguments.force))
    if arguments.html:
        found.append(_page(arguments, refused, stack))
    if path := arguments.output:
        file = stack.enter_context(_created(path, arguments.force))
        if path.suffix.lower() in JSON_SUFFIXES:
            found.append(_json_lines(file, path))
        else:
            from pqdcore.report.tables import EVENT_TABLE

            found.append(_csv(file, path, EVENT_TABLE))
    if path := arguments.incidents:
        file = stack.enter_context(_created(path, arguments.force))
        found.append(_incident_table(file, arguments, has_lines, stack))
    if arguments.json:
        sys.stdout.flush()
        found.append(_json_lines(getattr(sys.stdout.buffer, "raw", sys.stdout.buffer), "the output"))
    elif arguments.events:
        found.append(_event_list())
    elif lists_incidents(arguments):
        found.append(_incident_list(arguments, refused, stack))
    return found[::-1]  # The text comes first, so that a picture that fails loses none of it.


@contextmanager
def _naming_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise unwritable(path, error) from error


@contextmanager
def _created(path: Path, force: bool) -> Iterator[BinaryIO]:
    with _naming_failures(path):
        file = path.open("wb" if force else "xb", buffering=0)
    try:
        yield file
    finally:
        with _naming_failures(path):  # A network drive may report a full disk only now.
            file.close()


def _event_list() -> ReportWriter:
    from pqdcore.report.terminal import show

    return lambda report: show(report, sys.stdout)


def _incident_list(arguments: argparse.Namespace, refused: list[Refusal], stack: ExitStack) -> ReportWriter:
    """It is printed as `stack` closes, since any later file may hold another view of an incident."""
    from pqdcore.report.terminal import show_incidents

    reports: list[Report] = []
    stack.callback(
        show_incidents, reports, sys.stdout, arguments.evidence, refused, arguments.cause, arguments.order
    )
    return reports.append


def _page(arguments: argparse.Namespace, refused: list[Refusal], stack: ExitStack) -> ReportWriter:
    """It is written as `stack` closes, after Ctrl-C too."""
    from pqdcore.report.page import write_html

    reports: list[Report] = []

    def write() -> None:
        if reports or refused:
            write_html(reports, arguments.html, refused, causes=arguments.cause, order=arguments.order)

    stack.callback(write)
    return reports.append


def _incident_table(
    file: BinaryIO, arguments: argparse.Namespace, has_lines: bool, stack: ExitStack
) -> ReportWriter:
    """If a later file may hold a line's other end, or a worse incident, rows wait until `stack` closes."""
    from pqdcore.report import listing, severity
    from pqdcore.report.tables import INCIDENT_TABLE

    causes = listing.checked_causes(arguments.cause)
    append_whole(file, INCIDENT_TABLE.csv_heading().encode(), arguments.incidents)

    def write(reports: Sequence[ReportData]) -> None:
        rows = [
            row for report in reports for row in INCIDENT_TABLE.rows(report) if row.incident.cause in causes
        ]
        if arguments.order == "severity":
            rows.sort(key=lambda row: severity.of_incident(row.incident), reverse=True)
        append_whole(file, INCIDENT_TABLE.csv_rows(rows).encode(), arguments.incidents)

    if not has_lines and arguments.order == "time":
        return lambda report: write([report])
    held: list[Report] = []
    stack.callback(lambda: write(listing.located_together(held)))
    return held.append


def _json_lines(file: BinaryIO, name: Path | str) -> ReportWriter:
    return lambda report: append_whole(file, f"{report.to_json()}\n".encode(), name)


def _csv(file: BinaryIO, name: Path, table: ReportTable[Any]) -> ReportWriter:
    append_whole(file, table.csv_heading().encode(), name)
    return lambda report: append_whole(file, table.csv_rows(table.rows(report)).encode(), name)


def _pictures(target: Path, alone: bool, force: bool) -> ReportWriter:
    """A lone recording is drawn to `target`. Several are named after their files, beside it or inside it."""
    from pqdcore.report import plots

    plots.require_matplotlib()
    is_file = target.suffix.lower() in PICTURE_SUFFIXES
    taken: set[Path] = set()

    def wanted_path(source: Path) -> Path:
        # A source such as meter.pqd#2 is one recording of several, and no file.
        if is_file and alone and source.exists():
            return target
        name = os.fsencode(source.name)[-MAX_NAME_BYTES:].decode(errors="ignore")
        return target.with_stem(f"{target.stem}-{name}") if is_file else target / f"{name}.png"

    def draw(report: Report) -> None:
        wanted = wanted_path(Path(report.source))
        path = wanted
        number = 1
        while path in taken or (path.exists() and not force):
            number += 1
            path = wanted.with_stem(f"{wanted.stem}-{number}")
        taken.add(path)
        with _naming_failures(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        report.plot(path)

    return draw
