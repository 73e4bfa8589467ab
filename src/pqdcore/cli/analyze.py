"""List the incidents and the disturbances in recordings."""

import argparse
import re
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import get_args

from pqdcore.analysis.batch import Batch, Result
from pqdcore.analysis.options import Options
from pqdcore.cli import inputs, outputs
from pqdcore.cli.common import complain, uninterrupted
from pqdcore.cli.progress import Progress
from pqdcore.incident import Cause
from pqdcore.report import Refusal


def configure(parser: argparse.ArgumentParser) -> None:
    inputs.add_options(parser)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    results = parser.add_argument_group("results")
    results.add_argument("--events", action="store_true", help="list every event, in place of the incidents")
    results.add_argument(
        "--evidence", action="store_true", help="give the reasons and assumptions for several recordings too"
    )
    results.add_argument(
        "--cause",
        type=_causes,
        metavar="NAMES",
        help="keep only the incidents of these, such as fault,motor_start",
    )
    results.add_argument("--order", choices=("time", "severity"), default="time", help="of the incidents")
    results.add_argument("--json", action="store_true", help="print one line of JSON for each recording")
    results.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="write the events to .csv or .jsonl, and not the screen",
    )
    results.add_argument("--incidents", type=Path, metavar="FILE", help="write the incidents to a .csv")
    results.add_argument("--html", type=Path, metavar="FILE", help="write one self-contained page")
    results.add_argument(
        "--plot", type=Path, metavar="PATH", help="draw to a .png, .svg or .pdf, or a folder"
    )
    results.add_argument("--force", action="store_true", help="replace files that exist")


def _causes(text: str) -> list[str]:
    known = get_args(Cause)
    causes = [re.sub(r"[ -]", "_", name.strip().lower()) for name in text.split(",")]
    if unknown := [cause for cause in causes if cause not in known]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is no cause; choose from {', '.join(known)}")
    return causes


def run(arguments: argparse.Namespace) -> int:
    files = _inputs(arguments)
    refused: list[Refusal] = []
    with ExitStack() as stack:
        options = Options.of(**inputs.options(arguments))
        batch = _start(arguments, options, files, stack)
        writers = outputs.writers(arguments, len(files) == 1, options.site.has_lines, refused, stack)
        progress = Progress(len(files))
        prints = sys.stdout.isatty() and (arguments.json or arguments.events)
        stack.callback(progress.hide)
        recordings = events = 0

        def deliver(result: Result) -> None:
            nonlocal recordings, events
            if prints or isinstance(result, Refusal):
                progress.hide()
            if isinstance(result, Refusal):
                refused.append(result)
                complain(f"{result.source}: {result.reason}")
                return
            for write in writers:
                write(result)
            recordings, events = recordings + 1, events + len(result.events)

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
    output, plot = arguments.output, arguments.plot
    if output and output.suffix.lower() not in (".csv", *outputs.JSON_SUFFIXES):
        arguments.refuse("--output takes a name that ends in .csv or .jsonl")
    if arguments.incidents and arguments.incidents.suffix.lower() != ".csv":
        arguments.refuse("--incidents takes a name that ends in .csv; --json holds the incidents too")
    if (
        arguments.cause
        and (arguments.json or arguments.events)
        and not (arguments.incidents or arguments.html)
    ):
        arguments.refuse(
            "--cause is for the list, the table and the page of incidents; --json and --events give all"
        )
    is_picture = plot and plot.suffix.lower() in outputs.PICTURE_SUFFIXES
    if plot and not is_picture and plot.suffix and not plot.is_dir():
        arguments.refuse(
            f"--plot takes a folder, or a name that ends in {', '.join(outputs.PICTURE_SUFFIXES)}"
        )
    targets = output, arguments.incidents, arguments.html, is_picture and plot
    return inputs.files(arguments, [path for path in targets if path])


def _start(arguments: argparse.Namespace, options: Options, files: list[str], stack: ExitStack) -> Batch:
    address = arguments.scheduler
    workers = min(len(files), arguments.workers)
    if not address and workers <= 1:
        return Batch(files, None, replace(options, workers=arguments.workers), complain)
    from pqdcore.cli.pools import Processes, cluster

    executor = stack.enter_context(cluster(address) if address else Processes(workers))
    return Batch(files, executor, options, complain)
