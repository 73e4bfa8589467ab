"""Score a model on labelled data, or cross-validate a method."""

from __future__ import annotations

import argparse
import json
import sys
from typing import TYPE_CHECKING

from pqdcore.cli.common import count
from pqdcore.cli.labelled import READING, TRAINING, add_options, given
from pqdcore.report.wording import printable

if TYPE_CHECKING:
    from pqdcore.learn.evaluation import Evaluation


def configure(parser: argparse.ArgumentParser) -> None:
    add_options(parser, "training, with --folds")
    judged = parser.add_mutually_exclusive_group()
    judged.add_argument("--model", metavar="MODEL", help="a model file, dwt-pso-helm or ambiguity-mlp")
    judged.add_argument("--folds", type=count, metavar="K", help="cross-validate a method in K folds")
    parser.add_argument("--json", action="store_true", help="print one line of JSON")


def run(arguments: argparse.Namespace) -> int:
    if arguments.folds == 1:
        arguments.refuse("--folds needs 2 or more")
    if not arguments.folds and (idle := given(arguments, TRAINING)):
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
    from rich import box
    from rich.table import Column, Table

    from pqdcore.report.terminal import console

    print(result.table(), end="\n\n")
    print("Confusion matrix: rows are the truth, and columns the prediction, numbered like the rows.")
    titles = ["Recall", *(str(number) for number in range(1, len(result.labels) + 1))]
    numbers = [Column(title, justify="right") for title in titles]
    table = Table("", "Class", *numbers, box=box.SIMPLE_HEAD, collapse_padding=True)
    recall = result.recall
    for number, (label, counts) in enumerate(zip(result.labels, result.confusion.tolist(), strict=True), 1):
        cells = [f"{100 * recall[label]:.1f} %", *(str(n or ".") for n in counts)] if label in recall else []
        table.add_row(str(number), printable(label), *cells)
    out = console(sys.stdout)
    out.width = 10_000  # A matrix squeezed to fit would lose digits.
    out.print(table)
