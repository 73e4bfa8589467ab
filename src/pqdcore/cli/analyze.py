"""List the incidents and the events in recordings."""

import argparse
import re
import sys
import time
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import get_args

from pqdcore.analysis.batch import Batch, Result
from pqdcore.analysis.options import Options
from pqdcore.cli import inputs, outputs
from pqdcore.cli.common import add_force, add_workers, complain, uninterrupted
from pqdcore.errors import PQDError
from pqdcore.incident import Cause
from pqdcore.io.folders import OWN_TABLES
from pqdcore.report import Refusal

REDRAW_SECONDS = 0.1  # Drawing the bar for every small file would slow the run.


def configure(parser: argparse.ArgumentParser) -> None:
    inputs.add_options(parser)
    add_workers(parser)
    parser.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="run on the Dask cluster at this address, such as tcp://host:8786, with all of its workers "
        "(default: on this machine)",
    )
    results = parser.add_argument_group("results", "By default, the list of incidents is printed.")
    results.add_argument(
        "--events", action="store_true", help="list each recording's events, in place of the incidents"
    )
    results.add_argument(
        "--evidence",
        action="store_true",
        help="add the reasons for each incident, and what was assumed; a single recording always has them",
    )
    results.add_argument(
        "--cause",
        type=_causes,
        metavar="NAMES",
        help="keep only the incidents of these causes, separated by commas: "
        f"{', '.join(get_args(Cause))} (default: all)",
    )
    results.add_argument(
        "--order",
        choices=("time", "severity"),
        default="time",
        help="list the incidents by time, or the most severe first (default: time)",
    )
    results.add_argument(
        "--json", action="store_true", help="print one line of JSON for each recording, in place of the list"
    )
    results.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="write the events to a .csv file, or the whole reports to a .jsonl file, in place of the list",
    )
    results.add_argument("--incidents", type=Path, metavar="FILE", help="write the incidents to a .csv file")
    results.add_argument(
        "--html", type=Path, metavar="FILE", help="write one HTML page with the incidents and their waveforms"
    )
    results.add_argument(
        "--plot",
        type=Path,
        metavar="PATH",
        help="draw each recording, to a .png, .svg or .pdf file or into a folder; this needs matplotlib",
    )
    add_force(results)


def _causes(text: str) -> Collection[str]:
    from pqdcore.report.listing import checked_causes

    causes = [re.sub(r"[ -]", "_", name.strip().lower()) for name in text.split(",")]
    try:
        return checked_causes(causes)
    except PQDError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def run(arguments: argparse.Namespace) -> int:
    files = _inputs(arguments)
    refused: list[Refusal] = []
    with ExitStack() as stack:
        options = Options.of(**inputs.options(arguments))
        batch = _start(arguments, options, files, stack)
        writers = outputs.writers(arguments, len(files) == 1, options.site.has_lines, refused, stack)
        progress = _Progress(len(files))
        prints_at_once = sys.stdout.isatty() and (arguments.json or arguments.events)
        stack.callback(progress.hide)
        recordings = 0
        events = 0

        def deliver(result: Result) -> None:
            nonlocal recordings, events
            if prints_at_once or isinstance(result, Refusal):
                progress.hide()
            if isinstance(result, Refusal):
                refused.append(result)
                complain(f"{result.source}: {result.reason}")
                return
            for write in writers:
                write(result)
            recordings += 1
            events += len(result.events)

        try:
            progress.show(0)
            for result in batch:
                with uninterrupted():
                    deliver(result)
                progress.show(batch.done)
        except KeyboardInterrupt:
            with uninterrupted():
                for result in batch.stop():
                    deliver(result)
            raise
    if arguments.output or (len(files) > 1 and sys.stderr.isatty()):
        complain(f"events: {events:,}; recordings: {recordings:,}; refused: {len(refused):,}")
    return 1 if refused else 0


def _inputs(arguments: argparse.Namespace) -> list[str]:
    """The files to analyse, once it is clear that writing the results will harm none."""
    output = arguments.output
    plot = arguments.plot
    if output and output.suffix.lower() not in (".csv", *outputs.JSON_SUFFIXES):
        arguments.refuse("--output takes a name that ends in .csv or .jsonl")
    if arguments.incidents and arguments.incidents.suffix.lower() != ".csv":
        arguments.refuse("--incidents takes a name that ends in .csv; --json holds the incidents too")
    _check_idle_options(arguments)
    is_picture = plot and plot.suffix.lower() in outputs.PICTURE_SUFFIXES
    if plot and not is_picture and plot.suffix and not plot.is_dir():
        arguments.refuse(
            f"--plot takes a folder, or a name that ends in {', '.join(outputs.PICTURE_SUFFIXES)}"
        )
    targets = [output, arguments.incidents, arguments.html, plot if is_picture else None]
    return inputs.files(arguments, [path for path in targets if path], OWN_TABLES)


def _check_idle_options(arguments: argparse.Namespace) -> None:
    """Tell of an option that changes nothing. An idle `--cause` is refused, as the results would mislead."""
    shows_incidents = outputs.lists_incidents(arguments) or arguments.incidents or arguments.html
    if arguments.cause and not shows_incidents:
        arguments.refuse(
            "--cause is for the list, the table and the page of incidents; "
            "--json and --events give all, and so does --output"
        )
    if arguments.order != "time" and not shows_incidents:
        complain("--order is not used; --json, --events and --output go by recording, and then by time")
    if arguments.events and arguments.json:
        complain("--events is not used; the JSON holds the events too")
    if arguments.events and arguments.evidence:
        complain("--evidence is not used; it is for the list of incidents, which --events replaces")


def _start(arguments: argparse.Namespace, options: Options, files: list[str], stack: ExitStack) -> Batch:
    address = arguments.scheduler
    workers = min(len(files), arguments.workers)
    if not address and workers <= 1:
        return Batch(files, None, replace(options, workers=arguments.workers), complain)
    from pqdcore.cli.pools import Processes, cluster

    executor = stack.enter_context(cluster(address) if address else Processes(workers))
    return Batch(files, executor, options, complain)


class _Progress:
    """A progress bar on standard error, where that is a terminal.

    It has no thread of its own, which a forked worker could deadlock on.
    """

    def __init__(self, total: int) -> None:
        self._bar = None
        self._drawn = 0.0
        if total > 1 and sys.stderr.isatty():
            from rich import progress
            from rich.console import Console

            self._bar = progress.Progress(
                progress.BarColumn(),
                progress.MofNCompleteColumn(),
                "files",
                progress.TimeRemainingColumn(),
                console=Console(stderr=True),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._task = self._bar.add_task("", total=total)

    def show(self, done: int) -> None:
        if self._bar:
            self._bar.update(self._task, completed=done)
            self._bar.start()
            if time.monotonic() > self._drawn + REDRAW_SECONDS:
                self._bar.refresh()
                self._drawn = time.monotonic()

    def hide(self) -> None:
        if self._bar:
            self._bar.stop()
