"""The recordings and the options that `analyze` and `measure` share."""

import argparse
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from pqdcore._utils.files import require_writable
from pqdcore.cli.common import MODEL_HELP, complain, encoding, names, positive, thresholds
from pqdcore.detect.criteria import Thresholds
from pqdcore.errors import PQDError
from pqdcore.io.folders import expand, without_own_tables

OPTIONS = ("fs", "frequency", "nominal", "channels", "encoding", "model", "site", "thresholds")


def add_options(parser: argparse.ArgumentParser, files: str = "recordings") -> None:
    defaults = ", ".join(f"{name}={value:g}" for name, value in vars(Thresholds()).items())
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help=f"{files}, folders to search at any depth, or patterns"
    )
    parser.add_argument("--model", metavar="MODEL", help=f"the classifier: {MODEL_HELP}")
    parser.add_argument(
        "--site",
        metavar="FILE",
        help="a TOML site file, with the options and the wiring of each station, and the lines between them",
    )
    parser.add_argument(
        "--thresholds",
        type=thresholds,
        metavar="NAME=VALUE,...",
        help=f"the per-unit levels at which events begin (default: {defaults})",
    )
    found = parser.add_argument_group("what a file may not tell")
    found.add_argument(
        "--fs", type=positive, metavar="HZ", help="the sample rate (default: from the file's header or times)"
    )
    found.add_argument(
        "--frequency",
        type=positive,
        metavar="HZ",
        help="the nominal power frequency (default: from the file's header or its waveform)",
    )
    found.add_argument(
        "--nominal",
        type=positive,
        metavar="RMS",
        help="the RMS voltage that is 1 pu, in the samples' unit; from phase to neutral, give 230 and not "
        "400 (default: found from the recording)",
    )
    found.add_argument(
        "--channels",
        type=names,
        metavar="A,B,C",
        help="the channels to analyse, by name or by number from 1 (default: found from the recording)",
    )
    found.add_argument(
        "--encoding",
        type=encoding,
        metavar="NAME",
        help="the encoding of the file's text, such as cp1252 (default: detected)",
    )


def options(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in OPTIONS}


def files(arguments: argparse.Namespace, targets: list[Path], unreadable: Collection[str]) -> list[str]:
    """The files to read, once it is clear that writing the `targets` will harm none.

    A search passes over the kinds of pqdcore's own tables that are `unreadable`, and says so.
    """
    written = {os.path.realpath(path) for path in targets}
    if len(written) < len(targets):
        arguments.refuse("the files of results need different names")
    for given in arguments.paths if written else ():
        if os.path.realpath(given) in written:
            raise PQDError(f"{given} is both read and written; choose another name for the results")
    for path in targets:
        require_writable(path, arguments.force)
    found = expand(arguments.paths)
    if any(path.exists() for path in targets):  # The last run's results may lie among the recordings.
        found = [file for file in found if os.path.realpath(file) not in written]
    found, notes = without_own_tables(found, arguments.paths, unreadable)
    for note in notes:
        complain(note)
    return found
