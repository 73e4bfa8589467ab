"""List the disturbances in recordings."""

import argparse
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from pqdcore.batch import Batch, Result
from pqdcore.cli import outputs
from pqdcore.cli.common import add_workers, complain, encoding, names, positive, thresholds, uninterrupted
from pqdcore.cli.progress import Progress
from pqdcore.detect.criteria import Thresholds
from pqdcore.errors import PQDError
from pqdcore.files import require_writable
from pqdcore.io.folders import expand
from pqdcore.report import Refusal

OPTIONS = ("fs", "frequency", "nominal", "channels", "encoding", "model", "site", "thresholds")


def configure(parser: argparse.ArgumentParser) -> None:
    defaults = ", ".join(f"{name}={value:g}" for name, value in vars(Thresholds()).items())
    parser.add_argument("paths", nargs="+", metavar="PATH", help="recordings, folders or patterns")
    parser.add_argument("--model", metavar="FILE", help="a trained model in place of the bundled one")
    parser.add_argument(
        "--site", metavar="FILE", help="TOML: nominals, channels and thresholds by station or path"
    )
    parser.add_argument(
        "--thresholds",
        type=thresholds,
        metavar="NAME=VALUE,...",
        help=f"per unit; the defaults are {defaults}",
    )
    add_workers(parser)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    results = parser.add_argument_group("results")
    results.add_argument("--json", action="store_true", help="print one line of JSON for each recording")
    results.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="write .csv or .jsonl, not a table"
    )
    results.add_argument("--html", type=Path, metavar="FILE", help="write one self-contained page")
    results.add_argument(
        "--plot", type=Path, metavar="PATH", help="draw to a .png, .svg or .pdf, or a folder"
    )
    results.add_argument("--force", action="store_true", help="replace files that exist")
    found = parser.add_argument_group("found from the file unless given")
    found.add_argument("--fs", type=positive, metavar="HZ", help="sample rate")
    found.add_argument("--frequency", type=positive, metavar="HZ", help="power frequency")
    found.add_argument(
        "--nominal", type=positive, metavar="RMS", help="nominal voltage, in the samples' unit"
    )
    found.add_argument("--channels", type=names, metavar="A,B,C", help="names, or numbers from 1")
    found.add_argument("--encoding", type=encoding, metavar="NAME", help="text encoding, such as cp1252")


def run(arguments: argparse.Namespace) -> int:
    files = _inputs(arguments)
    refused: list[Refusal] = []
    with ExitStack() as stack:
        batch = _start(arguments, files, stack)
        writers = outputs.writers(arguments, len(files) == 1, refused, stack)
        progress = Progress(len(files))
        prints = sys.stdout.isatty() and (arguments.json or not arguments.output)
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
    is_picture = plot and plot.suffix.lower() in outputs.PICTURE_SUFFIXES
    if plot and not is_picture and plot.suffix and not plot.is_dir():
        arguments.refuse(
            f"--plot takes a folder, or a name that ends in {', '.join(outputs.PICTURE_SUFFIXES)}"
        )
    targets = [path for path in (output, arguments.html, is_picture and plot) if path]
    written = {os.path.realpath(path) for path in targets}
    if len(written) < len(targets):
        arguments.refuse("--output, --html and --plot need different names")
    if written and (both := [path for path in arguments.paths if os.path.realpath(path) in written]):
        raise PQDError(f"{both[0]} is both read and written; choose another name for the results")
    for path in targets:
        require_writable(path, arguments.force)
    files = expand(arguments.paths)
    if any(path.exists() for path in targets):  # The last run's results may lie among the recordings.
        files = [file for file in files if os.path.realpath(file) not in written]
    return files


def _start(arguments: argparse.Namespace, files: list[str], stack: ExitStack) -> Batch:
    options: dict[str, Any] = {name: getattr(arguments, name) for name in OPTIONS}
    address, workers = arguments.scheduler, min(len(files), arguments.workers)
    if not address and workers <= 1:
        return Batch(files, None, options | {"workers": arguments.workers})
    from pqdcore.cli.pools import Processes, cluster

    return Batch(files, stack.enter_context(cluster(address) if address else Processes(workers)), options)
