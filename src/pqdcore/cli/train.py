"""Train a model on labelled windows or recordings."""

import argparse
from pathlib import Path

from pqdcore._utils.display import printable
from pqdcore._utils.files import require_writable
from pqdcore.cli.common import add_workers, given, names, positive, seed
from pqdcore.errors import PQDError
from pqdcore.features.labels import METHODS

READING = ("labels", "fs", "frequency", "nominal", "channels", "workers")
TRAINING = ("method", "seed", "normal", "cycles", "augment")


def configure(parser: argparse.ArgumentParser) -> None:
    add_options(parser, "training")
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("model.pqm"), metavar="FILE", help="default: model.pqm"
    )
    parser.add_argument("--force", action="store_true", help="replace a file that exists")


def run(arguments: argparse.Namespace) -> int:
    from pqdcore.learn.training import train

    _require_writable(arguments)
    model = train(arguments.data, **given(arguments, READING + TRAINING))
    _require_writable(arguments)  # Another run may have taken the name meanwhile.
    model.save(arguments.output)
    summary = f"{model.about['method']} on {model.about['training']}, labels {', '.join(model.labels)}"
    print(printable(f"Wrote {arguments.output}: {summary}"))
    return 0


def _require_writable(arguments: argparse.Namespace) -> None:
    path: Path = arguments.output
    if path.resolve() == Path(arguments.data).resolve():
        raise PQDError(f"{path} is the data; name a file for the model")
    require_writable(path, arguments.force)


def add_options(parser: argparse.ArgumentParser, training_title: str) -> None:
    """Add the options that `train` and `evaluate` share."""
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
