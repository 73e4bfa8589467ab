"""Score a model on labelled data, or cross-validate a method."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from pqdcore.cli.common import MODEL_HELP, count, given
from pqdcore.cli.train import READING, TRAINING, add_options

if TYPE_CHECKING:
    from pqdcore.learn.evaluation import Evaluation


def configure(parser: argparse.ArgumentParser) -> None:
    add_options(parser, "training, with --folds")
    judged = parser.add_mutually_exclusive_group()
    judged.add_argument("--model", metavar="MODEL", help=f"the model to score: {MODEL_HELP}")
    judged.add_argument(
        "--folds",
        type=count,
        metavar="K",
        help="train and score --method by cross-validation in K folds, in place of scoring a model",
    )
    parser.add_argument("--json", action="store_true", help="print the scores as one line of JSON")


def run(arguments: argparse.Namespace) -> int:
    if arguments.folds == 1:
        arguments.refuse("--folds needs 2 or more")
    idle = given(arguments, TRAINING)
    if idle and not arguments.folds:
        arguments.refuse(f"--{next(iter(idle))} is for cross-validation; add --folds 5")
    from pqdcore.learn.evaluation import cross_validate, evaluate

    if arguments.folds:
        result = cross_validate(arguments.data, folds=arguments.folds, **given(arguments, READING + TRAINING))
    else:
        result = evaluate(arguments.data, model=arguments.model, **given(arguments, READING))
    if arguments.json:
        print(json.dumps(result.to_dict()))
    else:
        _show(result)
    return 0


def _show(result: Evaluation) -> None:
    from pqdcore.report.tables import Column
    from pqdcore.report.terminal import console, to_terminal

    labels = result.labels
    recall = result.recall

    def of_true_class(name: str, text: Callable[[int], str]) -> Column[int]:
        """A class that was only predicted has an empty row."""
        return Column(name, lambda row: text(row) if labels[row] in recall else "", style="number")

    def predicted(guess: int) -> Column[int]:
        return of_true_class(str(guess + 1), lambda row: str(result.confusion[row, guess] or "."))

    classes = range(len(labels))
    columns: list[Column[int]] = [
        Column("", lambda row: row + 1),
        Column("Class", lambda row: labels[row]),
        of_true_class("Recall", lambda row: f"{100 * recall[labels[row]]:.1f} %"),
        *map(predicted, classes),
    ]
    print(result.table(), end="\n\n")
    print("Confusion matrix: rows are the truth, and columns the prediction, numbered like the rows.")
    out = console(sys.stdout)
    out.width = 10_000  # A matrix squeezed to fit would lose digits.
    out.print(to_terminal(classes, columns, collapse_padding=True))
