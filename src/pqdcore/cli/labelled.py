"""The options that `train` and `evaluate` share."""

import argparse
from typing import Any

from pqdcore.cli.common import add_workers, names, positive, seed
from pqdcore.features.labels import METHODS

READING = ("labels", "fs", "frequency", "nominal", "channels", "workers")
TRAINING = ("method", "seed", "normal", "cycles", "augment")


def add_options(parser: argparse.ArgumentParser, training_title: str) -> None:
    parser.add_argument(
        "data",
        help="labelled windows in a table, .npz or .mat file, or a folder with a table or sub-folder a class",
    )
    add_workers(parser)
    found = parser.add_argument_group("found from the data unless given")
    found.add_argument("--label-name", dest="labels", metavar="NAME", help="the column or variable of labels")
    found.add_argument("--fs", type=positive, metavar="HZ", help="sample rate")
    found.add_argument("--frequency", type=positive, metavar="HZ", help="power frequency")
    found.add_argument(
        "--nominal", type=positive, metavar="RMS", help="nominal voltage, in the samples' unit"
    )
    found.add_argument(
        "--channels",
        type=names,
        metavar="A,B,C",
        help="the windows' channels, or those to take from a folder",
    )
    training = parser.add_argument_group(training_title)
    training.add_argument("--method", choices=METHODS, help="default: helm")
    training.add_argument("--seed", type=seed, help="default: 0")
    training.add_argument("--normal", metavar="LABEL", help="the label that means no disturbance")
    training.add_argument(
        "--cycles", type=positive, metavar="N", help="length of the windows cut from a folder"
    )
    training.add_argument("--augment", action="store_true", default=None, help="balance rare classes")


def given(arguments: argparse.Namespace, options: tuple[str, ...]) -> dict[str, Any]:
    """Those of the options that the user gave, with their values."""
    return {name: getattr(arguments, name) for name in options if getattr(arguments, name) is not None}
