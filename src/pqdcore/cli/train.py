"""Train a model on labelled windows or recordings."""

import argparse
from pathlib import Path

from pqdcore._utils.display import printable
from pqdcore._utils.files import require_writable
from pqdcore.cli.common import add_force, add_workers, given, names, positive, seed
from pqdcore.errors import PQDError
from pqdcore.features.labels import METHODS

READING = ("labels", "fs", "frequency", "nominal", "channels", "workers")
TRAINING = ("method", "seed", "normal", "cycles", "augment")


def configure(parser: argparse.ArgumentParser) -> None:
    add_options(parser, "training")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("model.pqm"),
        metavar="FILE",
        help="the model file to write (default: model.pqm)",
    )
    add_force(parser)


def run(arguments: argparse.Namespace) -> int:
    from pqdcore.learn.training import train

    _require_writable(arguments)
    model = train(arguments.data, **given(arguments, READING + TRAINING))
    _require_writable(arguments)  # Another run may have taken the name meanwhile.
    model.save(arguments.output)
    summary = f"{model.about['method']} on {model.about['training']}, labels {', '.join(model.labels)}"
    print(printable(f"Wrote {arguments.output}: {summary}"))
    for note in model.about.get("notes", ()):
        print(printable(f"Note: {note}"))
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
        metavar="DATA",
        help="labelled windows in a table, an .npz file or a .mat file; or a folder that has a table or a "
        "sub-folder of recordings for each class",
    )
    add_workers(parser)
    found = parser.add_argument_group("what the data may not tell")
    found.add_argument(
        "--label-name",
        dest="labels",
        metavar="NAME",
        help="the column or variable that holds the labels (default: one named label, class or the like)",
    )
    found.add_argument("--fs", type=positive, metavar="HZ", help="the sample rate (default: from the data)")
    found.add_argument(
        "--frequency",
        type=positive,
        metavar="HZ",
        help="the nominal power frequency (default: the data's own, or 50 or 60 as the windows suggest)",
    )
    found.add_argument(
        "--nominal",
        type=positive,
        metavar="RMS",
        help="the RMS voltage that is 1 pu, in the samples' unit (default: found from the data)",
    )
    found.add_argument(
        "--channels",
        type=names,
        metavar="A,B,C",
        help="the names of the windows' channels, or the channels to take from a folder's recordings "
        "(default: from the data)",
    )
    training = parser.add_argument_group(training_title)
    training.add_argument("--method", choices=METHODS, help="the method of training (default: helm)")
    training.add_argument(
        "--seed", type=seed, metavar="N", help="the seed of the random numbers (default: 0)"
    )
    training.add_argument(
        "--normal",
        metavar="LABEL",
        help="the label that means no disturbance (default: normal, healthy, clean, ok or none)",
    )
    training.add_argument(
        "--cycles",
        type=positive,
        metavar="N",
        help="the length in cycles of the windows that are cut from a folder's recordings "
        "(default: the recordings' length if that is up to 20 cycles, or else 10)",
    )
    training.add_argument(
        "--augment",
        action="store_true",
        default=None,
        help="add varied copies of windows, until each class is as large as the largest",
    )
