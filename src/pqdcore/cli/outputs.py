"""Where `analyze` puts its results. Each goes out whole, as soon as it is ready."""

import argparse
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

from pqdcore._utils.files import append_whole, unwritable
from pqdcore.report import Refusal, Report
from pqdcore.report.tables import EVENT_TABLE, INCIDENT_TABLE, ReportTable

Writer = Callable[[Report], None]

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
PICTURE_SUFFIXES = (".png", ".svg", ".pdf")
LONGEST_NAME = 160  # bytes of a recording's name in its picture's; file systems allow 255 in all


def writers(
    arguments: argparse.Namespace, alone: bool, refused: list[Refusal], stack: ExitStack
) -> list[Writer]:
    """`alone` says that there is one file. The page is written as `stack` closes, after Ctrl-C too."""
    found: list[Writer] = []
    if arguments.plot:
        found.append(_pictures(arguments.plot, alone, arguments.force))
    if arguments.html:
        from pqdcore.report.page import write_html

        reports: list[Report] = []
        found.append(reports.append)
        stack.callback(lambda: write_html(reports, arguments.html, refused) if reports or refused else None)
    if path := arguments.output:
        file = stack.enter_context(_create(path, arguments.force))
        found.append(
            _json_lines(file, path) if path.suffix.lower() in JSON_SUFFIXES else _csv(file, path, EVENT_TABLE)
        )
    if path := arguments.incidents:
        found.append(_csv(stack.enter_context(_create(path, arguments.force)), path, INCIDENT_TABLE))
    if arguments.json:
        sys.stdout.flush()
        found.append(_json_lines(getattr(sys.stdout.buffer, "raw", sys.stdout.buffer), "the output"))
    elif arguments.events or arguments.evidence or not arguments.output:
        found.append(
            _event_tables() if arguments.events else _incident_list(arguments.evidence, refused, stack)
        )
    return found[::-1]  # The text comes first, so that a picture that fails loses none of it.


def _create(path: Path, force: bool) -> BinaryIO:
    try:
        return path.open("wb" if force else "xb", buffering=0)
    except OSError as error:
        raise unwritable(path, error) from error


def _event_tables() -> Writer:
    from pqdcore.report.terminal import show

    return lambda report: show(report, sys.stdout)


def _incident_list(evidence: bool, refused: list[Refusal], stack: ExitStack) -> Writer:
    """Printed as `stack` closes, since any later file may hold another view of an incident."""
    from pqdcore.report.terminal import show_incidents

    reports: list[Report] = []
    stack.callback(show_incidents, reports, sys.stdout, evidence, refused)
    return reports.append


def _json_lines(file: BinaryIO, name: Path | str) -> Writer:
    return lambda report: append_whole(file, f"{report.to_json()}\n".encode(), name)


def _csv(file: BinaryIO, name: Path, table: ReportTable[Any]) -> Writer:
    append_whole(file, table.csv_heading().encode(), name)
    return lambda report: append_whole(file, table.to_csv(report).encode(), name)


def _pictures(target: Path, alone: bool, force: bool) -> Writer:
    """`target` itself for a lone recording; else a picture named after each, beside it or inside it."""
    from pqdcore.report import plots

    plots.require_matplotlib()
    is_file, taken = target.suffix.lower() in PICTURE_SUFFIXES, set()

    def draw(report: Report) -> None:
        name = os.fsencode(Path(report.source).name)[-LONGEST_NAME:].decode(errors="ignore")
        path = target.with_stem(f"{target.stem}-{name}") if is_file else target / f"{name}.png"
        if is_file and alone and Path(report.source).exists():  # not one of several, as in meter.pqd#2
            path = target
        first, number = path, 1
        while path in taken or (path.exists() and not force):
            number += 1
            path = first.with_stem(f"{first.stem}-{number}")
        taken.add(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        report.plot(path)

    return draw
