"""The recordings and the options that `analyze` and `measure` share."""

import argparse
import os
from pathlib import Path
from typing import Any

from pqdcore._utils.files import require_writable
from pqdcore.cli.common import add_workers, encoding, names, positive, thresholds
from pqdcore.detect.criteria import Thresholds
from pqdcore.errors import PQDError
from pqdcore.io.folders import expand

OPTIONS = ("fs", "frequency", "nominal", "channels", "encoding", "model", "site", "thresholds")


def add_options(parser: argparse.ArgumentParser, files: str = "recordings") -> None:
    defaults = ", ".join(f"{name}={value:g}" for name, value in vars(Thresholds()).items())
    parser.add_argument("paths", nargs="+", metavar="PATH", help=f"{files}, folders or patterns")
    parser.add_argument("--model", metavar="MODEL", help="a model file, dwt-pso-helm or ambiguity-mlp")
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
    found = parser.add_argument_group("found from the file unless given")
    found.add_argument("--fs", type=positive, metavar="HZ", help="sample rate")
    found.add_argument("--frequency", type=positive, metavar="HZ", help="power frequency")
    found.add_argument(
        "--nominal",
        type=positive,
        metavar="RMS",
        help="nominal voltage in the samples' unit; for phase to neutral, 230 and not 400",
    )
    found.add_argument("--channels", type=names, metavar="A,B,C", help="names, or numbers from 1")
    found.add_argument("--encoding", type=encoding, metavar="NAME", help="text encoding, such as cp1252")


def options(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in OPTIONS}


def files(arguments: argparse.Namespace, targets: list[Path]) -> list[str]:
    """The files to read, once it is clear that writing the `targets` will harm none."""
    written = {os.path.realpath(path) for path in targets}
    if len(written) < len(targets):
        arguments.refuse("the files of results need different names")
    if written and (both := [path for path in arguments.paths if os.path.realpath(path) in written]):
        raise PQDError(f"{both[0]} is both read and written; choose another name for the results")
    for path in targets:
        require_writable(path, arguments.force)
    found = expand(arguments.paths)
    if any(path.exists() for path in targets):  # The last run's results may lie among the recordings.
        found = [file for file in found if os.path.realpath(file) not in written]
    return found
