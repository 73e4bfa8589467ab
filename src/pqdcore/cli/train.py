"""Train a model on labelled windows or recordings."""

import argparse
from pathlib import Path

from pqdcore._utils.files import require_writable
from pqdcore.cli.labelled import READING, TRAINING, add_options, given
from pqdcore.errors import PQDError
from pqdcore.report.wording import printable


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
