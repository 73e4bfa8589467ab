"""List the disturbances in recordings."""

import argparse
import json
import sys

from pqdcore.analysis import analyze
from pqdcore.cli.common import complain, names, positive
from pqdcore.errors import PQDError
from pqdcore.model import load_model


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="recordings")
    parser.add_argument("--json", action="store_true", help="print one line of JSON for each recording")
    found = parser.add_argument_group("found from the file unless given")
    found.add_argument("--fs", type=positive, metavar="HZ", help="sample rate")
    found.add_argument("--frequency", type=positive, metavar="HZ", help="power frequency")
    found.add_argument(
        "--nominal", type=positive, metavar="RMS", help="nominal voltage, in the samples' unit"
    )
    found.add_argument("--channels", type=names, metavar="A,B,C", help="names, or numbers from 1")
    found.add_argument("--encoding", metavar="NAME", help="text encoding, such as cp1252")
    parser.add_argument("--model", metavar="FILE", help="a trained model in place of the bundled one")


def run(arguments: argparse.Namespace) -> int:
    options = {
        name: getattr(arguments, name) for name in ("fs", "frequency", "nominal", "channels", "encoding")
    }
    model, status = load_model(arguments.model), 0
    for path in arguments.paths:
        try:
            report = analyze(path, model=model, **options)
        except PQDError as error:
            complain(f"{path}: {error}")
            status = 1
            continue
        if arguments.json:
            print(json.dumps(report.to_dict()))
        else:
            from pqdcore.report.terminal import show

            show(report, sys.stdout)
    return status
